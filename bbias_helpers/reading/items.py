"""Read tables with one row an item: items, gold and features. `item_rows` does what they all need.

A *role* is one of our own columns: `item`, `text`, `group` or `gold` (the trusted label). `given` maps roles
to the columns that the user named. Any other role is found by its *familiar names*, which are listed in a
text such as "item > item_id > id", where the names before a `>` win over those after it.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..tables import (
    MISSING,
    Coding,
    DataError,
    as_labels,
    as_list,
    as_text,
    corrections,
    count,
    feature_matrix,
    one_per_item,
    some,
)
from .containers import FileOptions
from .datasets import DATASETS, dataset_name
from .roles import interpret
from .sources import load, name_of, notes_of, stack
from .table import NAMES, Roles, Table, key, names_of, naming, parse_columns
from .values import numbers

_IDS = (
    "item > item_id comment_id _unit_id unit_id ASSIGNMENT:task_id orig_id > id > task task_id > instance_id"
)
_GOLD = f"{NAMES['gold']} > label class"
ITEM_NAMES = {"item": _IDS, **names_of("text", "group"), "gold": _GOLD}
_COLUMNS = "`item_columns` (`columns` in read_items)"


class Reading(NamedTuple):
    """A table that was read, the name of its file's layout, and notes on how it was read."""

    table: pd.DataFrame
    layout: str
    notes: list[str]
    meanings: tuple[str, str] = ("no", "yes")  # of labels 0 and 1
    answer: str = ""  # the column or question that was taken as the answer
    answers: Sequence[str] = ()  # what `answer` could be set to
    classes: Sequence[str] = ()  # in the file, before `positive` joins any
    numbered: bool = False  # whether the ids are only the numbers of the rows
    strays: str = ""  # why the answers are refused if they are ratings, with the row in the file
    columns: Sequence[str] = ()  # all of the source's
    unused: Sequence[str] = ()  # the columns that no role took

    def with_attrs(self) -> pd.DataFrame:
        """Return the table, with the layout and the notes in its `attrs`."""
        self.table.attrs = {"layout": self.layout, "notes": self.notes}
        return self.table


def item_rows(
    table: Table, names: Roles, given: Roles, *required: str, numbered: bool = False, raw: bool = False
) -> pd.DataFrame:
    """Return a table's `item` and its other roles, as `given` or as found by their familiar `names`.

    With `numbered`, the rows' numbers stand in for ids if no column holds any. With `raw`, the cells are not
    interpreted, so an id may be blank.
    """
    with naming(table.name):
        # Our labels file has a yes or no both as `label` and as `class`, and either may have been corrected.
        is_ours = {"item", "label", "class", "probability", "voted_label"}.issubset(table.cells)
        if is_ours and "gold" in names.keys() - given and not raw:
            labels = as_text(corrections(table.cells.set_index("item"))[0]).fillna("")
            table.cells = table.cells.drop(columns="class").assign(label=labels.array)
        chosen = table.choose(names, given)
        if "item" not in chosen:
            if numbered:
                chosen["item"] = "row" if table.alone else "file+row"
                table.notes.append("No id column was found, so the items are numbered by row.")
            elif table.parameter:
                raise table.unclear(
                    "item", problem="No ids were found. Without any, item=row numbers the rows."
                )
        rows = table.pick(chosen, "item", *required)
        return rows.assign(item=rows["item"].str.strip(" \xa0")) if raw else interpret(table, rows, given)


def read_items(
    path: Any,
    *,
    positive: Any = None,
    columns: Any = None,
    missing: Any = MISSING,
    numbered: bool = False,
    encoding: str | None = None,
    sheet: Any = None,
    header: bool = True,
) -> pd.DataFrame:
    """Read the things that are to be labelled.

    Parameters
    ----------
    path : str, Path, DataFrame or list
        A file, a pattern, a folder, `dataset:NAME` or a DataFrame, or a list of them.
    positive : str, number or list, optional
        The gold value or values that become the label 1. All others become 0.
    columns : dict or str, optional
        The source's column for `item`, `text`, `group` or `gold`, as in `{"group": "media"}`. The name `file`
        stands for the file's name, and `row` for the row's number.
    missing : str or list
        The words that mean that an item has no gold.
    numbered : bool
        Whether items that have no ids get their rows' numbers.
    encoding : str, optional
        The encoding of text files, in place of the detected one.
    sheet : str or list, optional
        The sheets of a workbook to read, by title or by pattern.
    header : bool
        False says that no row names the columns, which then go by number from 1.

    Returns
    -------
    DataFrame
        A row for each item, in the file's order. It has `item`, and `text`, `group` and `gold` where the
        source has them. `attrs["notes"]` says how the file was read.

    Examples
    --------
    >>> import pandas as pd
    >>> import bbias_helpers as bb
    >>> table = pd.DataFrame({"id": [7, 8], "comment": ["Buy now", "Nice song"], "type": ["scam", "real"]})
    >>> bb.read_items(table, columns="gold=type", positive="scam")
      item       text  gold
    0    7    Buy now     1
    1    8  Nice song     0
    """
    return items_in(**locals()).with_attrs()


def _given(path: Any, columns: Any, parameter: str) -> Roles:
    """Return the columns that the user named, over those of a dataset."""
    name = dataset_name(path)
    return (DATASETS[name].columns if name else {}) | parse_columns(columns, ITEM_NAMES, parameter)


def items_in(
    path: Any, positive: Any, columns: Any, missing: Any, numbered: bool, encoding: str | None, **saved: Any
) -> Reading:
    """As `read_items`, with the notes beside the table."""
    given = _given(path, columns, _COLUMNS)
    dataset = DATASETS.get(dataset_name(path))
    if dataset and not as_list(positive) and given["gold"] == dataset.columns["gold"]:
        positive = dataset.positive
    tables = load(path, FileOptions(encoding, **saved), _COLUMNS)
    parts = [item_rows(table, ITEM_NAMES, given, numbered=numbered and table.alone) for table in tables]
    rows = stack(tables, parts).replace({"text": ""}, np.nan)
    notes = notes_of(tables)
    with naming(name_of(tables)):
        if "gold" in rows:
            coding = Coding(
                rows["gold"], positive, missing, parameter="`item_positive` (`positive` in read_items)"
            )
            rows["gold"] = as_labels(coding.labels(rows["gold"]))
            notes += coding.notes
        elif as_list(positive):
            raise tables[0].unclear("gold")
        items = rows[["item"]].drop_duplicates(ignore_index=True)
        for role in ("text", "group", "gold"):
            if role in rows:
                remedy = f"Keep one, or set {_COLUMNS} to item=NAME (item=file+NAME if files reuse ids)."
                items[role] = one_per_item(rows, role, remedy).reindex(items["item"]).array
            if not all(role in part for part in parts):
                where = " in some of the files" if role in rows else ""
                notes.append(f"No {role} column was found{where}. Name one in {_COLUMNS} as {role}=NAME.")
    notes += _about_merged(len(rows) - len(items))
    return Reading(items, "items table", notes, numbered=tables[0].taken["item"] == "row")


def _about_merged(n_rows: int) -> list[str]:
    """Return a note if any rows were merged."""
    return [f"Merged {count(n_rows, 'repeated row')} with the same item id."] if n_rows else []


def rows_in(path: Any, columns: Any, numbered: bool, encoding: str | None) -> tuple[pd.DataFrame, Reading]:
    """Return every row of a source as it stands, and beside it that row's `item` and `text`. None is merged.

    With `numbered`, ids are not needed: one may be blank, and a file without any gets row numbers.
    """
    given = _given(path, columns, "--columns") | {"group": "", "gold": ""}
    tables = load(path, FileOptions(encoding), "--columns")
    rows = pd.concat(item_rows(table, ITEM_NAMES, given, numbered=numbered, raw=numbered) for table in tables)
    cells = pd.concat([table.cells for table in tables], ignore_index=True)
    return cells, Reading(rows.reset_index(drop=True), "items table", notes_of(tables))


def read_gold(source: Any, taken: Roles, encoding: str | None, notes: list[str]) -> pd.DataFrame | None:
    """Return `item` and `gold` as written, if there is a `source`, and add to the `notes`.

    The columns may have the names that were `taken` in the judgments. Beside the ids, a lone column is gold.
    """
    if isinstance(source, pd.Series | dict):
        source = pd.Series(source, dtype=object, name="gold").rename_axis("item").reset_index()
    elif source is None or (isinstance(source, str) and not source):
        return None
    tables = load(source, FileOptions(encoding), parameter="")
    answer = key(taken["answer"]).removeprefix("output:")
    names = {
        "item": f"item > {key(taken['item'])} > {_IDS}",
        "gold": f"{_GOLD} > {answer}_gold > {answer} > value",
    }
    others = tables[0].cells.columns.difference(tables[0].named(names["item"]))
    if len(others) == 1:
        names["gold"] += f" > {key(others[0])}"
    rows = stack(tables, [item_rows(table, names, {}, "gold") for table in tables])
    notes += [f"Gold file: {note}" for note in notes_of(tables)]
    return rows


def read_features(path: Any, *, encoding: str | None = None) -> pd.DataFrame:
    """Read numeric features of the items. Every column but the id is a feature.

    Parameters
    ----------
    path : str, Path, DataFrame or list
        A file, a pattern, a folder or a DataFrame, or a list of them.
    encoding : str, optional
        The encoding of text files, in place of the detected one.

    Returns
    -------
    DataFrame
        Floats indexed by item id, with the items in the file's order and the columns in order of their names.

    Examples
    --------
    >>> import pandas as pd
    >>> import bbias_helpers as bb
    >>> table = pd.DataFrame({"id": [7], "length": [12], "has_link": [True]})
    >>> bb.read_features(table).loc["7"].to_dict()
    {'has_link': 1.0, 'length': 12.0}
    """
    return features_in(path, encoding).with_attrs()


def features_in(path: Any, encoding: str | None) -> Reading:
    """As `read_features`, with the notes beside the table."""
    if isinstance(path, pd.DataFrame) and not Table("", path.rename(columns=str)).named(_IDS):
        path = path.rename_axis("item")
    tables = load(path, FileOptions(encoding), parameter="")
    rows = pd.concat(map(_features, tables))
    features = rows[~rows.reset_index(allow_duplicates=True).duplicated().to_numpy()]
    with naming(name_of(tables)):
        feature_matrix(features, features.index)  # refuses a blank, and two different rows for one item
    order = sorted(features, key=lambda name: re.sub(r"\d+", lambda m: m[0].zfill(9), name.lower()))
    return Reading(
        features[order], "features table", notes_of(tables) + _about_merged(len(rows) - len(features))
    )


def _features(table: Table) -> pd.DataFrame:
    """Return one table's features as floats, by item."""
    unnamed = table.prefixed("unnamed: ")
    names = " > ".join([*_IDS.replace(">", "").split(), *map(key, unnamed)])
    items = item_rows(table, {"item": names}, {})["item"]
    if set(unnamed) - {table.taken["item"]}:
        table.notes.append("A column with no name is not used as a feature.")
    cells = table.cells.drop(columns=[table.taken["item"], *unnamed])
    with naming(table.name):
        if cells.empty:
            raise DataError("It has item ids and no features. Add numeric columns.")
        labels = table.named("gold label class")
        if labels:
            raise DataError(f"As a feature, the column {some(labels)} would give the answer away. Remove it.")
        return (
            cells.replace({"(?i)^true$": "1", "(?i)^false$": "0"}, regex=True).apply(numbers).set_index(items)
        )
