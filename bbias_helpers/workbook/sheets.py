"""The check sheets in a folder, and which of them are a job's own."""

from pathlib import Path

import pandas as pd

from ..labels.check_design import Design
from ..reading.checked import sheet_in
from ..tables import DataError, as_names
from .history import History, same_job, same_texts

SHEETS = "*check_sample*"


def sheets_in(folder: Path) -> tuple[dict[Path, pd.DataFrame], list[str]]:
    """Each sheet in a folder, and why any other file of such a name cannot be read."""
    sheets = {}
    faults = []
    for path in sorted(folder.glob(SHEETS)):
        try:
            if not path.name.startswith((".", "~")):  # a spreadsheet's lock file
                sheets[path] = sheet_in(path)
        except DataError as fault:
            faults.append(str(fault))
    return sheets, faults


def holds_work(sheet: pd.DataFrame) -> bool:
    """Whether the user has written in `gold`, or in a column of their own."""
    return sheet.drop(columns=["item", "text", "design"], errors="ignore").ne("").any(axis=None)


def designs_of(sheet: pd.DataFrame) -> pd.Series:
    """The `Design` of each row that has one, by item."""
    return sheet.set_index("item").get("design", pd.Series()).map(Design.of).dropna()


def draw_of(sheet: pd.DataFrame, history: History, *, named: bool) -> Design | None:
    """The design of a sheet's first row, if the sheet was drawn for this job.

    Unless it was drawn from this job's earlier labels, its strata or its checks must predict the labels.
    A sheet for another column of answers counts only if the user has `named` it. To name it beside
    labels to compare against is their word that the question is the same.
    """
    designs = designs_of(sheet)
    labels = history.job.table
    if designs.empty or designs.iloc[0].n_items != len(labels) or not same_texts(sheet, labels):
        return None
    first = designs.iloc[0]
    if any(map(first.fits, history.records.values())):
        return first
    if not named and any(map(first.fits, history.other_questions)):
        return None
    strata = pd.DataFrame({"item": designs.index, "label": [design.stratum for design in designs]})
    checks = pd.DataFrame({"item": sheet["item"], "label": as_names(sheet["gold"])}).dropna()
    related = same_job(strata, labels) or (checks["label"].nunique() > 1 and same_job(checks, labels))
    return first if related or (named and "against" in history.data.given) else None
