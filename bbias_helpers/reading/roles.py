"""Interpret the cells of each role: ids, answers, statuses, positions and times.

A *role* is one of our own columns, and docs/data-formats.md defines them all. `given` holds the roles whose
columns the user named. `focal` marks the item of interest in a batch of a designed experiment. A row's
*status* is `kept`, or the reason why the row is set aside.
"""

import pandas as pd

from ..tables import DataError, as_flags, each, word
from .table import Roles, Table
from .values import answers, ids, numbers, refuse, times

STATUSES = ("kept", "tainted", "rejected", "expired", "cancelled", "blank", "duplicate", "anonymous")
_STATUS_WORDS = {"canceled": "cancelled", "skipped": "cancelled"} | {status: status for status in STATUSES}
_PLATFORM_WORDS = {"active": "blank", "draft": "blank", "discarded": "cancelled"}
_PLATFORM_WORDS |= dict.fromkeys(["", "approved", "accepted", "submitted"], "kept")
_COMMA = r",(?!\s|\d{3}\b)"  # between choices, and not in a sentence or a number
UPLOAD = r"^/data/upload/\d+/[0-9a-f]{8}-"  # Label Studio puts this before the name of an uploaded file


def interpret(table: Table, rows: pd.DataFrame, given: Roles) -> pd.DataFrame:
    """Convert each column of `rows` from text to the type of its role, and return the rows."""
    for role, cells in list(rows.items()):
        if role in ("worker", "item", "batch", "page", "group"):
            rows[role] = ids(cells, role)
            problem = f"has no {role} id. Fill it in, remove the row, or name another column."
            refuse(rows[role].isna() & (role != "group"), cells, problem)
        elif role in ("label", "gold"):
            rows[role] = answers(cells)
            if table.platform in ("Toloka", "Qualtrics") and rows[role].str.contains(_COMMA).any():
                rows[role] = rows[role].str.replace(_COMMA, "|", regex=True)
                table.notes.append("A comma with no space after it is taken to part several choices.")
        elif role == "status":
            rows[role] = _statuses(cells, bool(table.layout) and role not in given)
        elif role in ("focal", "test_question"):
            rows[role] = as_flags(cells)
        elif role == "position":
            place = numbers(cells)
            refuse((place % 1 > 0) | (place < 0) | (place > 1e9), cells, "has position {}. Count from 1.")
            if place.min() == 0:
                table.notes.append("Positions start at 0 in the file, and at 1 here.")
                place += 1
            rows[role] = place.astype("Int64")
        elif role in ("time", "edited"):
            try:
                rows[role] = times(cells, month_first=table.platform == "CrowdFlower")
            except DataError as error:
                if role in given:
                    raise
                table.notes.append(f"Times were left out. {error}")
                del rows[role]
    if "worker" in rows and "status" not in rows:
        rows["status"] = "kept"
    return rows


def _statuses(cells: pd.Series, is_lenient: bool) -> pd.Series:
    """Return one of `STATUSES` for each row. If `is_lenient`, an unknown word means kept."""
    words = each(cells, word)
    if is_lenient:
        return words.map(_STATUS_WORDS).fillna("kept")
    status = words.map(_STATUS_WORDS | _PLATFORM_WORDS)
    refuse(status.isna(), cells, "has the status {}. Write approved, rejected, expired or skipped.")
    return status
