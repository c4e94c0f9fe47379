"""What a campaign asks and how it chooses. Everything that could stop a later round is checked here."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, NoReturn

from ..learning import fast_solver
from ..learning.own_strategy import name_of
from ..learning.strategies import CommonOptions, resolve
from ..tables import MAX_CLASSES, Classes, DataError, as_list, class_key, some
from ..tables.checks import RULES, check

OWN = "function:"  # before the name of a user's own strategy, which is all that is stored of it
CHANGEABLE = ("budget", "wanted_precision", "precision_for")  # a new value takes the stored one's place
# These can never change. A setting that is in neither list can be changed by editing campaign.json.
FIXED = ("classes", "pilot", "pilot_batches", "tpr_ratio", "fpr_ratio", "base_tpr", "base_fpr", "power")


def tidied(given: dict[str, Any]) -> dict[str, Any]:
    """Return the settings that were given, spelt as they are stored. Empty ones are left out."""
    known = [setting.name for setting in fields(CampaignSettings)]
    unknown = given.keys() - known
    if unknown:
        raise DataError(f"There is no setting {some(unknown)}. Choose from {some(known, 30)}.")
    # A number or an array from numpy becomes its plain Python form.
    given = {name: value.tolist() if hasattr(value, "tolist") else value for name, value in given.items()}
    given = {name: value for name, value in given.items() if value not in (None, "", [])}
    strategy = given.get("strategy")
    if callable(strategy):
        given["strategy"] = OWN + name_of(strategy)
    elif strategy is not None and not str(strategy).startswith(OWN):
        given["strategy"] = "auto" if str(strategy).lower() == "auto" else resolve(strategy)
    if "embedding" in given:
        given["embedding"] = str(given["embedding"])
    if "classes" in given:
        given["classes"] = [name.strip() for name in as_list(given["classes"])]
        if Classes(given["classes"]).binary:
            given["classes"].sort(key=class_key)
    return given


@dataclass(frozen=True)
class CampaignSettings(CommonOptions):
    """A campaign's settings, as docs/campaigns.md and docs/study.md list them.

    `classes` are the choices that workers see, and `votes` is how many workers should answer a batch. The
    options for choosing batches, such as `k`, are inherited with their defaults.
    """

    question: str = "Choose a label for each item."
    classes: list[str] = field(default_factory=lambda: ["no", "yes"])
    strategy: str = "auto"
    votes: int = 5
    pilot: str = "none"
    pilot_batches: int | None = None
    tpr_ratio: float | None = None
    fpr_ratio: float | None = None
    base_tpr: float = 0.8
    base_fpr: float = 0.15
    power: float = 0.8
    pages: str = "fixed"
    embedding: str | None = None
    check_share: float = 0.2
    budget: int | None = None
    wanted_precision: float | None = None
    precision_for: str | None = None

    def __post_init__(self) -> None:
        """Refuse a setting that is out of range, or that does not go with the others."""

        def refuse(name: str, remedy: str) -> NoReturn:
            """Raise an error that quotes a setting's name and value."""
            raise DataError(f"`{name}` is {getattr(self, name)!r}. {remedy}.")

        check(**{name: value for name, value in vars(self).items() if name in RULES and value is not None})
        n_classes = len(self.classes)
        distinct = set(map(class_key, self.classes)) - {""}
        largest = fast_solver.LARGEST_K["optimistic"]
        if not isinstance(self.question, str):
            refuse("question", "Give a sentence")
        if len(distinct) != n_classes or not 2 <= n_classes <= MAX_CLASSES:
            refuse("classes", f"Set it to 2 to {MAX_CLASSES} different choices, such as ham,spam")
        if any(set(name) & set("$|") or not name.isprintable() for name in self.classes):
            refuse("classes", "Label Studio cannot offer a choice that holds $, | or a line break. Rename it")
        strategy = self.strategy if self.strategy.startswith(OWN) else resolve(self.strategy, n_classes)
        if n_classes > 2 and self.experiments:
            refuse("pilot", "It takes only two `classes`. Leave it out")
        if not self.experiments and (self.tpr_ratio or self.fpr_ratio):
            refuse("pilot", "A ratio sets the size of a pilot, so set it to both, size or positives")
        if n_classes > 2 and self.wanted_precision:
            refuse("wanted_precision", "It takes only two `classes`. Leave it out")
        if self.precision_for is not None and (n_classes > 2 or not self.coding.name_of(self.precision_for)):
            refuse("precision_for", f"It must be one of two `classes`, and they are {some(self.classes, 20)}")
        # Only the strategies DA and WDA, which are the paper's discriminative selection without and with a
        # model of the crowd, use a `solver` to search for the best batch.
        if strategy in ("DA", "WDA") and self.solver == "fast" and (n_classes > 2 or self.k > largest):
            refuse("solver", f"It takes two classes and a `k` of up to {largest}. Set it to 'algorithm1'")

    def affordable(self, committed: int) -> int:
        """Return how many batches a round may have, once `committed` votes are received or awaited."""
        if self.budget is None:
            return self.n_batches
        return max(min(self.n_batches, (self.budget - committed) // (self.k * self.votes)), 0)

    @property
    def experiments(self) -> list[str]:
        """What the pilot, which is the paper's paired experiment, varies. The list is empty without a pilot.

        "size" is the number of items on a page (the paper's Figure 1), and "positives" is the number of other
        positive items on it (Figure 2).
        """
        return [by for by in ("size", "positives") if self.pilot in (by, "both")]

    @cached_property
    def coding(self) -> Classes:
        """How the classes are written in the tables."""
        return Classes(self.classes)

    @property
    def labels(self) -> list[Any]:
        """Each class as the tables write it: 0 and 1 for no and yes, and otherwise its name."""
        return self.coding.labels
