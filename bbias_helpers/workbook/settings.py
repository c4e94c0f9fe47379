"""Every notebook parameter, declared once. Its type says how it is read, and the manual says what it means.

None means that a parameter is not set. The function that takes it then has the default.

The parameters are declared in groups, one dataclass each. `Settings` inherits them all, and
`settings.keywords(Group)` picks out those of one group, to pass on to a function.
"""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import Any

from ..campaign.settings import CampaignSettings
from ..reading.checked import roles_in
from ..tables import DataError
from .parsers import (
    Choice,
    Columns,
    Encoding,
    Files,
    Flag,
    Json,
    KeyVariable,
    Model,
    ModelAddress,
    Number,
    Sizes,
    Strategies,
    StudioAddress,
    Text,
    Values,
    Whole,
    parse,
)

Given = dict[str, Any]  # some parameters' values, by name


@dataclass
class Reader:
    """How to read `judgments_file`: the keywords of `read_judgments`."""

    answer: Text = None
    positive: Values = None
    columns: Columns = None
    layout: Text = None
    blank: Values = None
    levels: Values = None
    sheet: Text = None
    header: Flag = None
    missing: Values = None
    encoding: Encoding = None


@dataclass
class Input(Reader):
    """The user's files, and what the user knows about them."""

    labels_file: Files = None
    judgments_file: Files = None
    gold_file: Files = None
    items_file: Files = None
    item_positive: Values = None
    item_columns: Columns = None
    features_file: Files = None
    campaign_dir: Text = None
    results_file: Files = None
    scale: Choice = None
    dealt: Choice = None
    leave_out: Values = None


@dataclass
class Crowd:
    """The simulated crowd: keywords of `SimulatedCrowd`."""

    bias: Choice = None
    bias_strength: Number = None
    votes: Whole = None


@dataclass
class General:
    """What every notebook takes besides its input and its crowd."""

    k: int = 5
    seed: int = 0
    n_jobs: Whole = None
    output_dir: Text = None
    saved_choice: Text = None
    shared_dir: Text = None


@dataclass
class Selection:
    """How batches are chosen: keywords of `compare_strategies`, and of `Campaign`."""

    strategies: Strategies = None
    rounds: Whole = None
    n_batches: Whole = None
    max_per_group: Whole = None
    pages: Choice = None
    solver: Choice = None
    objective: Choice = None
    utility: Choice = None
    entropy_weight: Number = None
    regularization: Number = None
    pilot_batches: Whole = None
    n_seeds: Whole = None


@dataclass
class Experiment:
    """The features, the simulated world and the machines with which strategies are compared."""

    embedding: Text = None
    example_world: Choice = None
    study: Choice = None
    scheduler: Text = None


@dataclass
class Campaigning:
    """What only a campaign takes."""

    embedding: Text = None
    pilot: Choice = None
    tpr_ratio: Number = None
    fpr_ratio: Number = None
    base_tpr: Number = None
    base_fpr: Number = None
    power: Number = None
    budget: Whole = None
    check_share: Number = None
    wanted_precision: Number = None
    precision_for: Text = None
    new_items_file: Files = None
    close_round: Whole = None
    label_studio_url: StudioAddress = None


@dataclass
class ModelOptions:
    """Keywords of `LanguageModel`."""

    model: Model = None
    base_url: ModelAddress = None
    api_key_env: KeyVariable = None
    instructions: Text = None
    prompt: Text = None
    cache_dir: Text = None
    max_tokens_total: Whole = None
    concurrency: Whole = None
    thinking_tokens: Whole = None
    reasoning_effort: Text = None
    json_schema: Flag = None
    retry_failed: Flag = None


@dataclass
class Asking(ModelOptions):
    """What a language model is asked, and at what price."""

    question: Text = None
    classes: Values = None
    examples_file: Files = None
    request_fields: Json = None
    dry_run: Flag = None
    price: Number = None
    reply_price: Number = None


@dataclass
class Trial:
    """Keywords of `PageSizeTrial`."""

    sizes: Sizes = None
    deals: Whole = None
    trial_items: Whole = None
    accepted_loss: Number = None


@dataclass
class Labelling(Trial):
    """What a language model is shown of each item, and whether it labels the whole file."""

    fields: Values = None
    label_all: Flag = None


@dataclass
class Checking:
    """The labels, the workers, and the check sample."""

    aggregation: str = "dawid-skene"
    reference: Values = None
    n_checks: Whole = None
    checked_file: Files = None
    job_name: Text = None


@dataclass
class Estimating:
    """What is estimated from the checks."""

    question: Text = None
    checked_at_random: Flag = None
    by: Text = None
    against: Text = None


# The groups that only some notebooks take. In the others, a name such as `model` is an ordinary variable.
OWN_GROUPS: dict[str, list] = {
    "01": [],
    "02": [],
    "03": [],
    "04": [Selection, Experiment],
    "05": [Selection],
    "06": [Checking],
    "07": [Selection, Campaigning, Asking],
    "08": [Asking, Labelling, Checking],
    "09": [Checking, Estimating],
}


def names_in(*groups: type) -> list[str]:
    """List the names of the parameters in these groups."""
    return [parameter.name for group in groups for parameter in fields(group)]


@dataclass
class Parameters(
    Input, Crowd, General, Selection, Experiment, Campaigning, Asking, Labelling, Checking, Estimating
):
    """All the groups."""


TYPES: dict[str, Any] = {parameter.name: parameter.type for parameter in fields(Parameters)}
INPUTS = names_in(Input)
FILES = [name for name in TYPES if TYPES[name] is Files]
MAY_HOLD_A_KEY = ("base_url", "api_key_env", "label_studio_url")  # so an error never quotes their values
# Any one of these turns the example off.
SOURCES = ("labels_file", "judgments_file", "items_file", "features_file", "campaign_dir")
ONLY_FOR_CROWD_LABELS = ("layout", "blank", "levels", "sheet", "header", "gold_file", "leave_out")
# For each file, the parameters that say how to read it.
DESCRIBING = {
    "judgments_file": ("answer", "positive", "columns", *ONLY_FOR_CROWD_LABELS),
    "items_file": ("item_positive", "item_columns"),
}


@dataclass
class Settings(Parameters):
    """A notebook's parameters, each as an attribute of its own type.

    Attributes
    ----------
    number : str
        The notebook's, such as "02". It starts the names of saved files.
    given : dict
        The parameters that are set.
    chosen : dict
        Those of them that come from the choice saved by notebook 01.

    Examples
    --------
    >>> from bbias_helpers.workbook import read_settings
    >>> settings = read_settings("08", {"sizes": "5,1", "price": "2"})
    >>> settings.sizes, settings.prices
    ([1, 5], (2.0, 2.0))
    >>> sorted(settings.trial)
    ['prices', 'seed', 'sizes']
    """

    number: str = ""
    given: Given = field(default_factory=dict)
    chosen: Given = field(default_factory=dict)

    @classmethod
    def of(cls, values: Given, number: str = "") -> "Settings":
        """Check those of the `values` that the notebook of this `number` takes, and return its settings."""
        given = checked(values, number)
        return cls(**given, number=number, given=given)

    def changed(self, **values: Any) -> "Settings":
        """Return a copy with these `values` in place of its own."""
        return self.of(self.given | values, self.number)

    def keywords(self, *groups: type) -> Given:
        """Return the parameters of these groups that are set, by name."""
        return {name: self.given[name] for name in names_in(*groups) if name in self.given}

    @property
    def source(self) -> Any:
        """The main input file or files, or None for the example."""
        return next((self.given[name] for name in SOURCES if name in self.given), None)

    @property
    def roles(self) -> Given:
        """Which column of `labels_file` has each role, by `columns` and `answer`."""
        return roles_in(self.columns, self.answer)

    @property
    def prices(self) -> tuple[float, float] | None:
        """The prices of a million prompt tokens and of a million reply tokens, or None if none is given."""
        if self.price is not None:
            return self.price, self.price if self.reply_price is None else self.reply_price
        if self.reply_price is not None:
            raise DataError("`reply_price` needs `price`, which is that of a million prompt tokens.")
        return None

    @property
    def trial(self) -> Given:
        """The keywords of `PageSizeTrial`."""
        return self.keywords(Trial) | {"prices": self.prices, "seed": self.seed}

    @property
    def campaign(self) -> Given:
        """The keywords of `Campaign`. What is not set keeps its stored value."""
        keywords = {name: self.given.get(name) for name in names_in(CampaignSettings)}
        # Several strategies, or one with options after a colon, are meant for notebook 04's comparison. The
        # example's campaign ignores them, and a real campaign refuses them.
        strategy, *others = self.strategies or [None]
        if not others and ":" not in str(strategy):
            return keywords | {"strategy": strategy}
        if self.source:
            raise DataError("A campaign follows one strategy. Set `strategies` to one name, such as MU.")
        return keywords


def taken_by(number: str) -> list[str]:
    """List the parameters that the notebook of this number reads. One that is not ours reads them all."""
    return names_in(Input, Crowd, General, *OWN_GROUPS.get(number, [Parameters]))


def inputs_among(given: Given) -> Given:
    """Return those of the `given` parameters that are set, and that name or describe an input."""
    return {name: value for name, value in given.items() if name in INPUTS and value not in (None, "")}


def refuse_unknown(names: Iterable[str], own: Iterable[str] = ()) -> None:
    """Refuse a name that is no parameter. `own` are those that a user's notebook declares besides ours."""
    known = [*TYPES, *own]
    for name in names:
        if name not in known:
            nearest = difflib.get_close_matches(str(name), known, n=1, cutoff=0)[0]
            raise DataError(f"There is no parameter {name!r}. The nearest is {nearest!r}.")


def checked(values: Given, number: str = "") -> Given:
    """Return the parameters of notebook `number` that `values` sets, each as its own type.

    None and an empty text set nothing. A parameter that describes a file is refused without that file.
    """
    given = {}
    for name in taken_by(number):
        value = values.get(name)
        if value is None or value == "":
            continue
        try:
            given[name] = parse(name, TYPES[name], value)
        except DataError as error:
            if name in MAY_HOLD_A_KEY:
                raise
            raise DataError(f"Parameter `{name}` is {value!r}. {error}") from None
    for file, describing in DESCRIBING.items():
        for name in describing:
            fits_labels = "labels_file" in given and name not in ONLY_FOR_CROWD_LABELS
            if name in given and not (fits_labels or file in given or "campaign_dir" in given):
                raise DataError(
                    f"`{name}` describes `{file}`, which is not set. Crowd labels take `answer`, "
                    "`positive`, `columns` and `gold_file`; items take `item_positive` and `item_columns`."
                )
    return given
