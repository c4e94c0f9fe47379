"""A file of labels to be measured, and the sheet on which some of them are checked."""

from itertools import count as counting
from pathlib import Path
from typing import Any

import pandas as pd

from ..tables import DataError, by_item, corrections, is_binary
from .items import ITEM_NAMES, Reading, item_ids, notes_of
from .labels import Coding, as_list
from .sources import load, with_rows
from .table import NAMES, Table, key, naming, parse_columns
from .values import answers
from .writing import write_csv

_ROLES: dict[str, Any] = {
    "item": ITEM_NAMES["item"],
    "label": ["label", "prediction predicted class", *NAMES["label"][1:]],
}
_ROLES |= {"text": ITEM_NAMES["text"], "gold": NAMES["gold"], "doubt": ["doubt"], "design": ["design"]}


def _table(path: Any, encoding: str | None) -> Table:
    first, *others = with_rows(load(path, encoding), "`columns`")
    if others:
        raise DataError(f"{first.name} and {others[0].name} are two tables. Put the rows in one.")
    return first


def _with_roles(table: Table, roles: list[str], needed: list[str], given: dict[str, Any]) -> pd.DataFrame:
    """All the table's columns, and those with these `roles` also under our names."""
    given = {role: name for role, name in given.items() if role in roles}
    chosen = table.choose({role: _ROLES[role] for role in roles}, given)
    ours = table.pick(chosen, needed)
    respelt = [name for role, name in chosen.items() if key(str(name)) == role]
    return table.cells.drop(columns=respelt, errors="ignore").assign(**ours)


def roles_in(columns: Any, answer: Any) -> dict[str, Any]:
    given = parse_columns(columns, [*_ROLES], "`columns`")
    return given | ({"label": answer} if answer else {})


def labels_in(
    path: Any, given: dict[str, Any], positive: Any, missing: Any, encoding: str | None
) -> tuple[Reading, Coding]:
    """One label an item, with every other column as text, and how the file's words became labels."""
    table = _table(path, encoding)
    with naming(table.name):
        cells = _with_roles(table, ["item", "label", "text", "doubt"], ["item", "label"], given)
        cells = by_item(cells.assign(item=item_ids(cells["item"])), "labels_file")
        if {"class", "probability"} <= set(cells) and "label" not in given:
            cells["label"] = corrections(cells)[0].astype("str").fillna("")
        # In a file that we wrote, only a blank is no label.
        coding = Coding(
            answers(cells["label"]), positive, () if "votes" in cells else missing, "", "`positive`"
        )
        cells["label"] = coding.labels(answers(cells["label"]))
    if is_binary(cells["label"]) and (as_list(positive) or "class" not in cells):
        cells["class"] = cells["label"].map(dict(enumerate(coding.meanings)))
        cells = cells.drop(columns="probability") if as_list(positive) and "probability" in cells else cells
    notes = notes_of([table]) + [note for note in coding.notes if not note.startswith("The classes are")]
    return Reading(cells.drop(columns="gold", errors="ignore"), "labels", notes), coding


def sheet_in(path: Any, given: dict[str, Any] | None = None, encoding: str | None = None) -> pd.DataFrame:
    """A check sample as text, with any columns that the checker added."""
    table = _table(path, encoding)
    with naming(table.name):
        own = {} if table.has("design") else given or {}
        cells = _with_roles(table, ["item", "gold", "design"], ["item", "gold"], own)
    return cells.assign(item=cells["item"].str.strip()).reset_index(drop=True)


def write_sheet(sample: pd.DataFrame, path: Path) -> Path | None:
    """Write a check sample. A file in its place that holds other work is kept, under the name returned."""
    kept = None
    if path.exists():
        try:
            old = sheet_in(path)
            checks = old.query("gold != ''").reindex(columns=["design", "gold"]).drop_duplicates()
            lost = len(checks.merge(sample[["design", "gold"]].astype("str")).drop_duplicates()) < len(checks)
            lost |= (old.drop(columns=["text", *sample.columns], errors="ignore") != "").any(axis=None)
        except (DataError, ValueError):
            lost = True
        if lost:
            names = (path.with_stem(f"{path.stem}_earlier_{n}") for n in counting(1))
            kept = path.rename(next(name for name in names if not name.exists()))
    write_csv(sample, path)
    return kept
