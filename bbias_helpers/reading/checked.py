"""Read a file of labels that are to be measured, and the sheet on which some of them are checked.

The *check sheet* lists a random sample of the items, and a person writes the right label of each in its
column `gold`. On a sheet that we drew, `design` holds a code that says how the row was drawn. In a labels
file, `doubt` is the probability that the label is wrong.

A *role* is one of our own columns, such as `item` or `label`. `given` maps roles to the columns that the user
named.
"""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from ..tables import UNAIDED, Coding, DataError, as_list, by_item, is_binary, some
from ..tables.corrections import as_corrected
from .containers import FileOptions
from .items import ITEM_NAMES, Reading, item_rows
from .sources import load
from .table import NAMES, Roles, Table, key, naming, parse_columns
from .values import answers

_LABEL_NAMES = {
    "item": ITEM_NAMES["item"],
    "label": NAMES["label"].replace(">", "> prediction predicted class >"),
    "text": NAMES["text"],
    "doubt": "doubt",
}
_SHEET_NAMES = {"item": ITEM_NAMES["item"], "gold": NAMES["gold"], "design": "design"}


def _one_table(path: Any, encoding: str | None) -> Table:
    """Return a source's table, and refuse a source of several."""
    first, *others = load(path, FileOptions(encoding))
    if others:
        raise DataError(f"{first.name} and {others[0].name} are two tables. Put the rows in one.")
    return first


def _with_roles(table: Table, names: Roles, given: Roles, required: str) -> pd.DataFrame:
    """Return all of a table's columns, and those with a role in `names` also under that role."""
    given = {role: given[role] for role in names if role in given}
    # Only a check sheet requires gold. Its cells are left as typed, since the sheet is written back.
    ours = item_rows(table, names, given, required, raw=required == "gold")
    respelt = [name for role, name in table.taken.items() if key(name) == role != name]
    return table.cells.drop(columns=respelt, errors="ignore").assign(**ours)


def roles_in(columns: Any, answer: Any) -> Roles:
    """Return the columns that the settings name in a file of labels or a check sheet."""
    given = parse_columns(columns, _LABEL_NAMES | _SHEET_NAMES, "`columns`")
    return given | {"label": answer} if answer else given


def labels_in(path: Any, given: Roles, positive: Any, missing: Any, encoding: str | None) -> Reading:
    """Read one label for each item. Every other column stays text."""
    table = _one_table(path, encoding)
    with naming(table.name):
        cells = by_item(_with_roles(table, _LABEL_NAMES, given, "label"), "labels_file")
        if "label" not in given:
            cells = as_corrected(cells)
        # In a file that we wrote, only a blank is no label.
        coding = Coding(cells["label"], positive, () if "votes" in cells else missing, separator="")
        # An `UNAIDED` column holds our labels as they were before gold or corrections. If the user chose to
        # measure some other column, those labels are beside the point, and that column replaces them.
        is_ours = given.get("label", "label") in ("label", "class")
        for column in list(cells.filter(UNAIDED))[:1]:
            cells[column] = coding.labels(answers(cells[column if is_ours else "label"]))
        cells["label"] = coding.labels(cells["label"])
    if is_binary(cells["label"]) and (as_list(positive) or "class" not in cells):
        cells["class"] = cells["label"].map(dict(enumerate(coding.meanings)))
    dropped = ["gold", "probability"] if as_list(positive) else "gold"
    notes = table.notes + [note for note in coding.notes if coding.positive or "no label" in note]
    return Reading(
        cells.drop(columns=dropped, errors="ignore"), "labels", notes, classes=[*coding.names.values()]
    )


def sheet_in(path: Any, given: Roles | None = None, encoding: str | None = None) -> pd.DataFrame:
    """Read a check sample as text, with any columns that the checker added."""
    table = _one_table(path, encoding)
    given = {} if table.has("design") else given or {}  # a sheet that we drew has our names
    return _with_roles(table, _SHEET_NAMES, given, "gold").reset_index(drop=True)


def table_in(source: Any, needed: Iterable[str] = ()) -> pd.DataFrame:
    """Read a file of ours as text, however it was saved since. It must still have the `needed` columns."""
    try:
        table = _one_table(source, None)
    except DataError as fault:
        raise DataError(f"{fault} If it holds no work of yours, delete it.") from None
    cells = table.cells.rename(
        columns=lambda name: name if name[:2] == "p_" else name.lower().replace(" ", "_")
    )
    if not set(needed).issubset(cells):
        raise DataError(f"{table.name}: It must have the columns {some(needed)}. Put them back.")
    return cells.reset_index(drop=True)
