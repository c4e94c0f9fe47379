"""Tell whether a saved check sheet belongs to the present job, and what the user has written in it.

A *sheet* is a file of randomly drawn items, in whose `gold` column a person writes *checks*. A *job* is one
question about one set of items, and has a `job_name`. Each row's `design` is a code that records the *draw*:
how many items it was made from, and a checksum of their labels. A label's *doubt* is its chance of being
wrong. A *release* is a version of this package.
"""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from ..reading.checked import table_in
from ..tables import DataError, among, as_names, places
from ..tables.corrections import as_issued
from .design import Design
from .label_set import LabelSet

SURE = 0.1  # the doubt below which a label does not depend on the release that made it


def how_to_take_over(names: Iterable[str]) -> str:
    """Return what to say of a file that holds the work of the jobs with these `names`."""
    return (
        f"It is for another job, {' or '.join(map(repr, names))}. If this run asks the same question "
        "about the same items, set `job_name` to that name."
    )


def same_texts(rows: pd.DataFrame, labels: pd.DataFrame) -> pd.Series:
    """For each row, whether its `item` has the same `text` among the `labels`, or lacks a text in either.

    Only plain letters and digits are compared, since a spreadsheet may have garbled the rest.
    """
    texts = pd.DataFrame({"then": rows.get("text"), "now": rows["item"].map(labels.get("text", {}))})
    texts = texts.astype("str").fillna("").replace("[^A-Za-z0-9]", "", regex=True)
    return (texts["then"] == texts["now"]) | (texts == "").any(axis=1)


def first_design(rows: pd.DataFrame) -> Any:
    """Return the `Design` of the first row that has one, or None."""
    return next(filter(None, map(Design.of, rows.get("design", []))), None)


class Sheet:
    """The `rows` of the file at `path`, as seen by the job that has these `labels`.

    Attributes
    ----------
    job_name : str
        Blank if an earlier release or `check_sample` drew the sheet.
    written_in : list
        The columns in which the user has written: `gold`, and any of their own.
    draw : Design or None
        The design of its first row, if the sheet is a sample of the items that the labels are for.
    """

    def __init__(self, path: Path, rows: pd.DataFrame, labels: LabelSet) -> None:
        self.path = path
        self.rows = rows
        self.n_checks = as_names(rows["gold"]).count()
        self.job_name = max(rows.get("job_name", []), default="")
        theirs = rows.columns.difference(["item", "text", "design", "job_name", "weight"])
        self.written_in = [column for column in theirs if any(rows[column])]
        self.draw = first_design(rows)
        if self.draw and not self._is_of(labels):
            self.draw = None

    def _is_of(self, labels: LabelSet) -> bool:
        """Whether the sheet is a sample of the items that these labels are for."""
        # A row's code confirms its id. An id that a spreadsheet has changed is no sign of other items.
        for row in self.rows[~among(self.rows["item"], labels.ids)].itertuples():
            design = Design.of(row.design)
            if design and design.code(row.item) == row.design:
                return False
        as_many = self.draw.n_items == len(self.draw.items_of(labels).ids)
        return as_many and same_texts(self.rows, labels.table).mean() >= 0.5

    def is_of_the_same_labels(self, labels: LabelSet) -> bool:
        """Whether the sheet was drawn from these labels, or from those that an earlier release made.

        A new release may combine the same votes into slightly different labels. So a labels file beside the
        sheet also counts, if the sheet was drawn from it and all its sure labels are the same today.
        """
        for path in self.path.parent.glob("*_labels*.csv"):
            with suppress(DataError, KeyError):  # it is no labels file as we wrote it
                table = table_in(path).set_index("item")
                earlier = LabelSet(table.assign(label=as_issued(table)))
                sure = earlier.doubt < SURE
                now = labels.code[places(earlier.ids[sure], labels.ids)]
                unchanged = (now == earlier.code[sure]).all() and len(set(now)) == len(earlier.classes)
                if unchanged and self.draw.fits(earlier):
                    return True
        return self.draw.fits(labels)

    def why_unused(self) -> str:
        """Say why its checks do not count, and how to make them count."""
        if not self.draw:
            return "It was drawn from other items."
        if self.job_name:
            return how_to_take_over([self.job_name])
        return "It names no job, and the labels have changed. If it is this job's, give it as `checked_file`."
