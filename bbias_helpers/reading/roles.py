"""Interpret the cells of each role: ids, answers, statuses, positions and times."""

import pandas as pd

from ..tables import DataError, word
from .platforms import Layout
from .table import Given, Table
from .values import answers, each, flags, ids, numbers, refuse, times

SET_ASIDE = ("tainted", "rejected", "expired", "cancelled", "blank", "duplicate", "anonymous")
STATUS_WORDS = {name: name for name in SET_ASIDE} | {"canceled": "cancelled", "skipped": "cancelled"}
_KEPT = dict.fromkeys(["", "kept", "approved", "accepted", "submitted"], "kept")
_COMMA = r",(?!\s|\d{3}\b)"
_UPLOAD = r"^/data/upload/\d+/[0-9a-f]{8}-"  # Label Studio puts this before the name of an uploaded file


def interpret(table: Table, layout: Layout, given: Given) -> Layout:
    """The layout, with its ids, answers, statuses, positions and times interpreted."""
    rows = layout.rows
    if layout.name == "Label Studio":
        rows["item"] = without_upload(rows["item"])
    for role in rows.columns.intersection(["worker", "item", "batch", "page", "group"]):
        cells = rows[role]
        rows[role] = ids(cells, role)
        remedy = f"Fill it in, remove the row, or set `columns` to {role}=NAME."
        refuse(rows[role].isna() & (role != "group"), cells, f"has no {role}. {remedy}")
    for role in rows.columns.intersection(["label", "gold"]):
        rows[role] = answers(rows[role])
        if layout.name in ("Toloka", "Qualtrics") and rows[role].str.contains(_COMMA).any():
            rows[role] = rows[role].str.replace(_COMMA, "|", regex=True)
            table.notes.append("A comma with no space after it is taken to part several choices.")
    rows["status"] = (
        _statuses(rows["status"], bool(layout.shape) and "status" not in given)
        if "status" in rows
        else "kept"
    )
    for role in rows.columns.intersection(["focal", "test_question"]):
        rows[role] = flags(rows[role], role)
    if "position" in rows:
        place = numbers(rows["position"], "position")
        impossible = (place % 1 > 0) | (place < 0) | (place > 1e9)
        refuse(impossible, rows["position"], "has position {}. Count from 1.")
        if place.min() == 0:
            table.notes.append("Positions start at 0 in the file, and at 1 here.")
            place += 1
        rows["position"] = place.astype("Int64")
    for role in rows.columns.intersection(["time", "edited"]):
        try:
            rows[role] = times(rows[role], month_first=layout.name == "CrowdFlower")
        except DataError as error:
            if role in given:
                raise
            table.notes.append(f"Times were left out. {error}")
            del rows[role]
    return layout


def without_upload(cells: pd.Series) -> pd.Series:
    """The names of files as they were before Label Studio stored them."""
    return cells.str.replace(_UPLOAD, "", regex=True)


def _statuses(cells: pd.Series, lenient: bool) -> pd.Series:
    """Our status for each row. A column that only has the name `status` may hold any other words."""
    if lenient:
        return each(cells, lambda value: STATUS_WORDS.get(word(value), "kept"))
    known = STATUS_WORDS | _KEPT | {"active": "blank"}
    status = each(cells, lambda value: known.get(word(value)))
    refuse(
        status.isna(), cells, "has the status {}. Write approved, submitted, rejected, expired or skipped."
    )
    return status
