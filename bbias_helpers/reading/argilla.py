"""Argilla: a row for each record, with a list of responses to each question. It shows one item at a time."""

import pandas as pd

from ..tables import DataError
from .table import NAMES, Given, Table, key
from .values import cell, choices, parsed


def _questions(table: Table) -> dict[str, str]:
    """Each question's column of responses: nested, flattened, or beside its suggestion as in version 1."""
    found = {}
    names = table.cells.columns.str.lower()
    for column in names:
        if column.startswith("responses.") and table.prefixed("fields."):
            found[column.partition(".")[2]] = column
        elif f"{column}.users" in names or f"{column}-suggestion" in names:
            found[column.removesuffix(".responses")] = column
    return found


def is_export(table: Table) -> bool:
    """Whether the header has Argilla's responses to some question."""
    return bool(_questions(table))


def read(table: Table, given: Given) -> tuple[pd.DataFrame, str]:
    """The judgments of an export, and the question that they answer."""
    offered = _questions(table)
    named = [name for name in offered if key(name) == key(given.get("label", name))]
    if len(named) != 1:
        raise table.unclear("label", list(offered))
    table.offer(named[0], offered)
    column, records = offered[named[0]], []
    parts = {"value": column, "user_id": f"{column}.users", "status": f"{column}.status"}
    for row, cells in table.cells.rename(columns=str.lower).filter(parts.values()).to_dict("index").items():
        lists = {part: parsed(cells[name] or "[]") for part, name in parts.items() if name in cells}
        try:
            flat = [dict(zip(lists, one, strict=True)) for one in zip(*lists.values(), strict=True)]
            for one in flat if "user_id" in lists else lists["value"]:
                records.append((row, cell(one["user_id"]), choices(one["value"]), cell(one.get("status"))))
        except (KeyError, TypeError, ValueError):
            raise DataError(f"Row {row:,} has no list of responses in {column!r}. Export again.") from None
    said = pd.DataFrame(records, columns=["row", "worker", "label", "status"]).set_index("row")
    said["status"] = said["status"].replace({"draft": "blank", "discarded": "cancelled"})
    if (said["status"] == "").all():
        table.notes.append("Only a flattened export has statuses, so drafts count as submitted here.")
    long = table.with_cells(table.cells.loc[said.index].assign(**said))
    names = {"item": ["external_id", "id"], "text": NAMES["text"], "gold": ["gold"], "group": ["group"]}
    chosen = long.choose(names, {role: role for role in said} | given | {"label": "label"})
    return long.pick({"item": "row"} | chosen), named[0]
