"""What a notebook works on: the user's files, or else the built-in example, never a mixture.

The example is simulated. With `example_world` set to "paper" it is the paper-like world, whose items,
features and crowd imitate those of Zhuang and Young's study.
"""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..learning import text_features
from ..markup import Answer, Note
from ..paper import gold_features
from ..paper.logistic import REGULARIZATION
from ..reading.checked import labels_in
from ..reading.items import rows_in
from ..reading.judgments import judgments_in
from ..simulation import PAPER_RIDGE, SimulatedCrowd, fitted_crowd, paper_crowd
from ..tables import (
    MISSING,
    DataError,
    among,
    classes_of,
    count,
    feature_matrix,
    has,
    is_binary,
    one_per_item,
    some,
    word,
)
from ..tables.joining import judged_items
from ..tables.ratings import about_ratings
from .settings import INPUTS, Crowd, Given, Input, Reader, Selection, Settings
from .sharing import shared_table

EXAMPLE_STRENGTH = 2.0  # of the page effect of the example's crowd


def described(inputs: Given) -> str:
    """Write some parameters in words, such as "`answer` is verdict; `positive` is spam"."""
    return "; ".join(f"`{name}` is {', '.join(map(str, np.ravel(inputs[name])))}" for name in inputs)


@dataclass(repr=False)
class Data:
    """A notebook's input, as `load` returns it. A table is None if the input lacks it.

    Attributes
    ----------
    settings : Settings
        The notebook's parameters.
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

    Examples
    --------
    >>> from pathlib import Path
    >>> from bbias_helpers.workbook import load, read_settings
    >>> _ = Path("job.csv").write_text("worker,item,label\\nw1,a,spam\\nw1,b,ham\\nw2,a,spam\\nw2,b,ham\\n")
    >>> data = load(read_settings("06", {"judgments_file": "job.csv"}))
    >>> data.judgments["label"].tolist()
    ['spam', 'ham', 'spam', 'ham']
    >>> data.simulated, data.is_yes_no, data.scale
    (False, False, 'classes')
    >>> data.summary().lead
    '4 judgments.'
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
        """The words that mark this notebook's results as simulated, or "" if they are not.

        On the user's own items, notebook 04 still simulates the crowd. So does 05 if there are no crowd
        labels.
        """
        if self.simulated:
            return "simulated data"
        if self.settings.number == "04" or (self.settings.number == "05" and self.judgments is None):
            return "simulated crowd"
        return ""

    @property
    def name(self) -> str:
        """The name of the main input file."""
        path = Path(np.ravel(self.settings.source or "simulated")[0])
        return path.name.replace(":", "-").replace("*", "all")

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
        return self.judgments is not None and is_binary(self.judgments["label"]) and not self.is_rated

    @property
    def classes(self) -> list[str]:
        """The classes in the file of answers or labels, before `positive` joins any."""
        return getattr(self.reading, "classes", [])

    def _note(self) -> Note:
        """Say which input this is. A notebook shows this note for the data."""
        if self.simulated:
            return Note("No input was given, so this is the simulated example. Choose yours in notebook 01.")
        lead = "Your data, as chosen in notebook 01:" if self.settings.chosen else "Your data:"
        return Note(f"{lead} {described(self.settings.keywords(Input))}.", self.about_scale())

    def _repr_html_(self) -> str:
        return self._note()._repr_html_()

    def __repr__(self) -> str:
        return repr(self._note())

    def about_scale(self) -> str:
        """If the answers are taken as ratings, say so and how to change it. Otherwise say nothing."""
        return about_ratings(self.judgments, bool(self.settings.scale)) if self.is_rated else ""

    def summary(self) -> Answer:
        """Say how much was read, and how much was set aside.

        Returns
        -------
        Answer
            A paragraph.
        """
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
            "Tainted means that the platform did not trust the worker." if "tainted" in aside else "",
        )

    @cached_property
    def _texts(self) -> pd.DataFrame:
        """A table of each `item` and its `text`. It is empty if all texts are the same, or there are none."""
        with_text = [
            table for table in (self.items, self.judgments) if table is not None and has(table, "text")
        ]
        texts = pd.concat(with_text or [pd.DataFrame()]).reindex(columns=["item", "text"])
        return texts.drop_duplicates("item") if texts["text"].nunique() > 1 else texts[:0]

    @cached_property
    def features(self) -> pd.DataFrame | None:
        """The features of `features_file`, or else those of the items' texts, which are made on first use."""
        if self.given_features is not None or self._texts.empty:
            return self.given_features
        embedding = self.settings.embedding
        key = pd.util.hash_pandas_object(self._texts).sum(), embedding
        return shared_table(self.settings, key, lambda: text_features(self._texts, embedding=embedding))

    def has_features(self, table: pd.DataFrame) -> bool:
        """Say whether this table's items have features. A `features_file` must cover them all."""
        if self.given_features is None:
            return bool(among(table["item"], self._texts["item"]).all())
        feature_matrix(self.given_features, table["item"].unique())
        return True

    @property
    def judged_features(self) -> pd.DataFrame | None:
        """The `features`, if all the judged items have them."""
        return self.features if self.has_features(self.judgments) else None

    def gold_and_features(self) -> dict[str, pd.DataFrame]:
        """Give what sets the judged items apart, as numbers.

        Returns
        -------
        dict of str to DataFrame
            Tables by item, under "gold" and "features". Each is there only if the input has it.
        """
        known = {}
        if has(self.judgments, "gold"):
            classes = classes_of(self.judgments["label"], self.judgments["gold"])
            known["gold"] = gold_features(self.judgments, classes)
        if self.has_features(self.judgments):
            known["features"] = self.features
        return known

    @cached_property
    def crowd(self) -> Any:
        """A simulated crowd that can answer any batch of the items that have gold."""
        options: Given = self.settings.keywords(Crowd) | {"seed": self.settings.seed}
        if self.settings.example_world == "paper":
            return paper_crowd(self.items, **options)
        if self.simulated:
            options.setdefault("bias_strength", EXAMPLE_STRENGTH)
        elif self.is_yes_no:
            return fitted_crowd(self.items, self.judgments, dealt=self.settings.dealt, **options)
        options.setdefault("bias", "polarised")
        return SimulatedCrowd(self.items, **options)

    @property
    def protocol(self) -> Given:
        """The keywords of `compare_strategies`.

        The classifier's ridge penalty, `regularization`, has another default in the paper-like world.
        """
        settings = self.settings
        ridge = PAPER_RIDGE if settings.example_world == "paper" else REGULARIZATION
        general = {"k": settings.k, "seed": settings.seed, "regularization": ridge}
        return general | settings.keywords(Selection)

    @cached_property
    def example(self) -> "Data":
        """The built-in example under the same settings, without any of the user's files."""
        from .loading import read_data

        return self if self.simulated else read_data(self.settings.changed(**dict.fromkeys(INPUTS)))

    def supported(self) -> pd.Series:
        """Say what this input lacks for each analysis.

        Returns
        -------
        Series
            A sentence for each of notebooks 02 to 06.
        """
        from .needs import supported

        return supported(self)

    def experiment(self, by: str) -> pd.DataFrame:
        """Give the judgments from which Figure 1 or Figure 2 is drawn.

        Parameters
        ----------
        by : {"size", "positives"}
            What the experiment varies.

        Returns
        -------
        DataFrame
            In the example, the judgments of that experiment. Otherwise, all of the user's.
        """
        if not self.simulated or self.settings.k == 1:
            return self.judgments
        return self.judgments[self.judgments["batch"].str.startswith(by)]

    def column(self, name: str | None, labels: pd.DataFrame) -> pd.Series | None:
        """Find the column that the parameter `by` names.

        Parameters
        ----------
        name : str or None
            A column of the `labels`, of `items_file` or of the crowd labels' file.
        labels : DataFrame
            The labels, by item.

        Returns
        -------
        Series or None
            The column's value for each item, or None if there is no `name`.
        """
        if not name:
            return None
        settings = self.settings
        sources = [labels]
        if settings.items_file:
            cells, listed = rows_in(settings.items_file, settings.item_columns, True, settings.encoding)
            sources.append(cells.set_axis(listed.table["item"]).groupby(level=0).first())
        if self.judgments is not None:
            sources.append(judged_items(self.judgments).set_index("item"))
        wanted = word(name)
        known = {word(column): source[column] for source in reversed(sources) for column in source}
        if wanted in known:
            return known[wanted]
        in_file = {word(column): column for column in self.reading.columns}
        if wanted not in in_file:
            raise DataError(
                f"`by` is {name!r}, and there is no such column. Choose from {some(in_file | known, 60)}."
            )
        column = in_file[wanted]
        rows = judgments_in(settings.judgments_file, carry=[column], **settings.keywords(Reader)).table
        rows = rows.assign(file=self.name).replace({column: {"": None}})
        values = one_per_item(rows, column, "`by` needs a column that has one value for each item.")
        return values.reindex(labels.index)

    def other_labels(self, name: str | None) -> pd.DataFrame | None:
        """Read the labels that the parameter `against` names.

        Parameters
        ----------
        name : str or None
            A file, or a column of `labels_file`.

        Returns
        -------
        DataFrame or None
            The labels by item, or None if there is no `name`.
        """
        if not name:
            return None
        settings = self.settings
        missing = settings.missing or MISSING
        if self.labels is not None and name in self.labels:
            roles = settings.roles | {"label": name}
            return labels_in(settings.labels_file, roles, settings.positive, missing, settings.encoding).table
        if not Path(name).exists():
            choices = self.judgments["worker"].unique() if self.labels is None else self.labels.columns
            raise DataError(f"`against` is {name!r}. It must be a file, or one of {some(choices, 20)}.")
        if self.labels is None:  # `columns` and `positive` then describe the crowd labels
            return labels_in(name, {}, None, missing, settings.encoding).table
        return labels_in(name, settings.roles, settings.positive, missing, settings.encoding).table
