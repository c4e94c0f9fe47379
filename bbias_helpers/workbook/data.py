"""What a notebook works on: the user's files, or else the built-in example, never a mixture."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .. import tables
from ..learning import text_features
from ..markup import Answer, Note
from ..paper import gold_features
from ..paper.logistic import REGULARIZATION
from ..reading.checked import labels_in, roles_in
from ..reading.items import rows_in
from ..reading.judgments import judgments_in
from ..simulation import PAPER_RIDGE, SimulatedCrowd, fitted_crowd, paper_crowd
from ..tables import MISSING, DataError, count, has, some
from ..tables.joining import judged_items
from ..tables.ratings import about_ratings
from .settings import INPUTS, Crowd, Input, Reader, Selection, Settings
from .sharing import shared_table

EXAMPLE_STRENGTH = 2.0  # of the page effect of the example's crowd


def described(inputs: dict[str, Any]) -> str:
    """Some parameters in words."""
    return "; ".join(f"`{name}` is {', '.join(map(str, np.ravel(inputs[name])))}" for name in inputs)


@dataclass(repr=False)
class Data:
    """A notebook's input. A table is None if the input lacks it.

    Attributes
    ----------
    settings : Settings
    judgments : DataFrame
        The usable crowd labels in the file's order, with whatever text, group and gold the items add.
    rows : DataFrame
        Every row of the crowd labels, with its `status`.
    items : DataFrame
        Those of `items_file`, with whatever the judgments add about them, or else the judged ones.
    labels : DataFrame
        Those of `labels_file`.
    reading : Reading
        What the reader made of `labels_file`, or else of the crowd labels.
    new_items : DataFrame
        Those of `new_items_file`. If the file has no ids, neither have they.
    given_features : DataFrame
        Those of `features_file`, or of the paper-like world.
    is_rated : bool
        Whether the crowd labels are ratings.
    notes : list of str
        How the files were read, and what did not join.
    """

    settings: Settings
    judgments: Any = None
    rows: Any = None
    items: Any = None
    labels: Any = None
    reading: Any = None
    new_items: Any = None
    given_features: Any = None
    is_rated: bool = False
    notes: list[str] = field(default_factory=list)

    @property
    def simulated(self) -> bool:
        """Whether this is the built-in example."""
        return not self.settings.source

    @property
    def stamp(self) -> str:
        """What marks this notebook's results as simulated, or nothing."""
        if self.simulated:
            return "simulated data"
        if self.settings.number == "04" or (self.settings.number == "05" and self.judgments is None):
            return "simulated crowd"
        return ""

    @property
    def name(self) -> str:
        """The name of the main input file."""
        return (
            Path(np.ravel(self.settings.source or "simulated")[0]).name.replace(":", "-").replace("*", "all")
        )

    @property
    def has_pages(self) -> bool:
        """Whether any page of the judgments holds several items."""
        return self.judgments is not None and self.judgments.duplicated(["batch", "worker"]).any()

    @property
    def scale(self) -> str:
        """The crowd labels' `scale`, as the methods take it."""
        return "rating" if self.is_rated else "classes"

    @property
    def is_yes_no(self) -> bool:
        """Whether the crowd labels are yes and no."""
        return self.judgments is not None and tables.is_binary(self.judgments["label"]) and not self.is_rated

    @property
    def classes(self) -> list[str]:
        """Those in the file of answers or labels, before `positive` joins any."""
        return getattr(self.reading, "classes", [])

    def _note(self) -> Note:
        if self.simulated:
            return Note("No input was given, so this is the simulated example. Choose yours in notebook 01.")
        lead = "Your data, as chosen in notebook 01:" if self.settings.chosen else "Your data:"
        return Note(f"{lead} {described(self.settings.keywords(Input))}.", self.about_scale())

    def _repr_html_(self) -> str:
        return self._note()._repr_html_()

    def __repr__(self) -> str:
        return repr(self._note())

    def about_scale(self) -> str:
        """If the answers are taken as ratings, that and how to change it."""
        return about_ratings(self.judgments, bool(self.settings.scale)) if self.is_rated else ""

    def summary(self) -> Answer:
        """How much was read, and how much was set aside."""
        if self.judgments is None:
            with_gold = self.items.get("gold", pd.Series()).count()
            return Answer(f"{len(self.items):,} items and no crowd labels.", f"{with_gold:,} have gold.")
        kept = self.judgments
        pages = f" on {count(kept.groupby(['batch', 'worker']).ngroups, 'page')}" if self.has_pages else ""
        aside = self.rows["status"].value_counts().drop("kept")
        reasons = ", ".join(f"{n:,} {status}" for status, n in aside.items())
        return Answer(
            f"{count(len(kept), 'judgment')}{pages}.",
            f"{count(kept['worker'].nunique(), 'worker')} labelled {count(kept['item'].nunique(), 'item')}.",
            f"{reasons} rows were set aside." if reasons else "No row was set aside.",
            "Tainted means that the platform did not trust the worker." * ("tainted" in aside),
        )

    @cached_property
    def _texts(self) -> pd.DataFrame:
        with_text = [
            table for table in (self.items, self.judgments) if table is not None and has(table, "text")
        ]
        texts = pd.concat(with_text or [pd.DataFrame()]).reindex(columns=["item", "text"])
        return texts.drop_duplicates("item") if texts["text"].nunique() > 1 else texts[:0]

    @cached_property
    def features(self) -> pd.DataFrame | None:
        """Those of `features_file`, or else features of the items' texts, which are made on first use."""
        if self.given_features is not None or self._texts.empty:
            return self.given_features
        embedding = self.settings.embedding
        key = pd.util.hash_pandas_object(self._texts).sum(), embedding
        return shared_table(self.settings, key, lambda: text_features(self._texts, embedding=embedding))

    def has_features(self, table: pd.DataFrame) -> bool:
        """Whether this table's items have features. A `features_file` must cover them all."""
        if self.given_features is None:
            return bool(tables.among(table["item"], self._texts["item"]).all())
        tables.feature_matrix(self.given_features, table["item"].unique())
        return True

    @property
    def judged_features(self) -> pd.DataFrame | None:
        """The `features`, if all the judged items have them."""
        return self.features if self.has_features(self.judgments) else None

    def gold_and_features(self) -> dict[str, pd.DataFrame]:
        """What sets the judged items apart, as numbers by item: their "gold", their "features", or both."""
        known = {}
        if has(self.judgments, "gold"):
            classes = tables.classes_of(self.judgments["label"], self.judgments["gold"])
            known["gold"] = gold_features(self.judgments, classes)
        if self.has_features(self.judgments):
            known["features"] = self.features
        return known

    @cached_property
    def crowd(self) -> Any:
        """A simulated crowd that can answer any batch of the items that have gold."""
        options: dict[str, Any] = self.settings.keywords(Crowd) | {"seed": self.settings.seed}
        if self.settings.example_world == "paper":
            return paper_crowd(self.items, **options)
        if self.simulated:
            options.setdefault("bias_strength", EXAMPLE_STRENGTH)
        elif self.is_yes_no:
            return fitted_crowd(self.items, self.judgments, dealt=self.settings.dealt, **options)
        options.setdefault("bias", "polarised")
        return SimulatedCrowd(self.items, **options)

    @property
    def protocol(self) -> dict[str, Any]:
        """The keywords of `compare_strategies`. The paper-like world has a ridge of its own."""
        settings = self.settings
        ridge = PAPER_RIDGE if settings.example_world == "paper" else REGULARIZATION
        return {"k": settings.k, "seed": settings.seed, "regularization": ridge} | settings.keywords(
            Selection
        )

    @cached_property
    def example(self) -> "Data":
        """The built-in example under the same settings, without any of the user's files."""
        from .loading import read_data

        return self if self.simulated else read_data(self.settings.changed(**dict.fromkeys(INPUTS)))

    def supported(self) -> pd.Series:
        """By analysis, what this input lacks for it."""
        from .needs import supported

        return supported(self)

    def experiment(self, by: str) -> pd.DataFrame:
        """The user's judgments. In the example, those of its experiment on "size" or on "positives"."""
        if not self.simulated or self.settings.k == 1:
            return self.judgments
        return self.judgments[self.judgments["batch"].str.startswith(by)]

    def column(self, name: str | None, labels: pd.DataFrame) -> pd.Series | None:
        """By item, the column of this `name` in the `labels`, `items_file` or the crowd labels' file."""
        if not name:
            return None
        settings = self.settings
        sources = [labels]
        if settings.items_file:
            cells, listed = rows_in(settings.items_file, settings.item_columns, True, settings.encoding)
            sources.append(cells.set_axis(listed.table["item"]).groupby(level=0).first())
        if self.judgments is not None:
            sources.append(judged_items(self.judgments).set_index("item"))
        columns = [*self.reading.columns, *(column for source in sources[::-1] for column in source)]
        names = {tables.word(column): column for column in columns}
        column = names.get(tables.word(name))
        if not column:
            raise DataError(f"`by` is {name!r}, and there is no such column. Choose from {some(names, 60)}.")
        for source in sources:
            if column in source:
                return source[column]
        rows = judgments_in(settings.judgments_file, carry=[column], **settings.keywords(Reader)).table
        rows = rows.assign(file=self.name).replace({column: {"": None}})
        values = tables.one_per_item(rows, column, "`by` needs a column that has one value for each item.")
        return values.reindex(labels.index)

    def other_labels(self, name: str | None) -> pd.DataFrame | None:
        """The labels in the file of this `name`, or in that column of `labels_file`."""
        if not name:
            return None
        settings = self.settings
        path = name
        roles = {}
        positive = None
        if self.labels is not None:
            roles = roles_in(settings.columns, settings.answer)
            positive = settings.positive
            if name in self.labels:
                path = settings.labels_file
                roles["label"] = name
        if path == name and not Path(name).exists():
            choices = self.labels.columns if self.judgments is None else self.judgments["worker"].unique()
            raise DataError(f"`against` is {name!r}. It must be a file, or one of {some(choices, 20)}.")
        return labels_in(path, roles, positive, settings.missing or MISSING, settings.encoding).table
