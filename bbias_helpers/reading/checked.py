"""A file of labels to be measured, and the sheet on which some of them are checked."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from ..tables import UNAIDED, DataError, by_item, is_binary, some
from ..tables.corrections import as_corrected
from .items import ITEM_NAMES, Reading, item_ids, notes_of
from .labels import Coding, as_list
from .sources import load
from .table import NAMES, Table, key, naming, parse_columns
from .values import answers

_ROLES: dict[str, Any] = {
    "item": ITEM_NAMES["item"],
    "label": ["label", "prediction predicted class", *NAMES["label"][1:]],
}
_ROLES |= {"text": ITEM_NAMES["text"], "gold": NAMES["gold"], "doubt": ["doubt"], "design": ["design"]}


def _table(path: Any, encoding: str | None) -> Table:
    first, *others = load(path, encoding)
    if others:
        raise DataError(f"{first.name} and {others[0].name} are two tables. Put the rows in one.")
    return first


def _with_roles(table: Table, roles: list[str], needed: list[str], given: dict[str, Any]) -> pd.DataFrame:
    """All the table's columns, and those with these `roles` also under our names."""
    given = {role: name for role, name in given.items() if role in roles}
    chosen = table.choose({role: _ROLES[role] for role in roles}, given)
    ours = table.pick(chosen, *needed)
    respelt = [name for role, name in chosen.items() if key(str(name)) == role != name]
    return table.cells.drop(columns=respelt, errors="ignore").assign(**ours)


def roles_in(columns: Any, answer: Any) -> dict[str, Any]:
    given = parse_columns(columns, _ROLES, "`columns`")
    return given | ({"label": answer} if answer else {})


def labels_in(path: Any, given: dict[str, Any], positive: Any, missing: Any, encoding: str | None) -> Reading:
    """One label an item, with every other column as text."""
    table = _table(path, encoding)
    with naming(table.name):
        cells = _with_roles(table, ["item", "label", "text", "doubt"], ["item", "label"], given)
        cells = by_item(cells.assign(item=item_ids(cells["item"])), "labels_file")
        if "label" not in given:
            cells = as_corrected(cells)
        # In a file that we wrote, only a blank is no label.
        coding = Coding(
            answers(cells["label"]), positive, () if "votes" in cells else missing, "", "`positive`"
        )
        # The labels before corrections say nothing of another column that the user chose.
        is_ours = given.get("label", "label") in ("label", "class")
        for column in [name for name in UNAIDED if name in cells][:1]:
            cells[column] = coding.labels(answers(cells[column if is_ours else "label"]))
        cells["label"] = coding.labels(answers(cells["label"]))
    if is_binary(cells["label"]) and (as_list(positive) or "class" not in cells):
        cells["class"] = cells["label"].map(dict(enumerate(coding.meanings)))
        if as_list(positive):
            cells = cells.drop(columns="probability", errors="ignore")
    notes = notes_of([table]) + [note for note in coding.notes if not note.startswith("The classes are")]
    cells = cells.drop(columns="gold", errors="ignore")
    return Reading(cells, "labels", notes, classes=[*coding.names.values()])


def sheet_in(path: Any, given: dict[str, Any] | None = None, encoding: str | None = None) -> pd.DataFrame:
    """A check sample as text, with any columns that the checker added."""
    table = _table(path, encoding)
    with naming(table.name):
        own = {} if table.has("design") else given or {}
        cells = _with_roles(table, ["item", "gold", "design"], ["item", "gold"], own)
    return cells.assign(item=cells["item"].str.strip()).reset_index(drop=True)


def table_in(source: Any, needed: Sequence[str] = ()) -> pd.DataFrame:
    """A file of ours as text, however it was saved since. It must still have the `needed` columns."""
    try:
        table = _table(source, None)
    except DataError as fault:
        raise DataError(f"{fault} If it holds no work of yours, delete it.") from None
    cells = table.cells.rename(
        columns=lambda name: name if name.startswith("p_") else name.lower().replace(" ", "_")
    )
    if not set(needed).issubset(cells):
        raise DataError(f"{table.name}: It must have the columns {some(needed)}. Put them back.")
    return cells.reset_index(drop=True)
