"""Items, gold and features: tables with one row an item."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..tables import DataError, as_labels, as_text, corrections, count, one_per_item, some
from .datasets import DATASETS, dataset_name
from .labels import MISSING, Coding, as_list
from .sources import load, name_of, stack
from .table import NAMES, Given, Table, key, naming, parse_columns
from .values import answers, ids, numbers, refuse

ITEM_NAMES = {
    "item": [
        "item",
        "item_id comment_id _unit_id unit_id ASSIGNMENT:task_id orig_id",
        "id",
        "task task_id",
        "instance_id",
    ],
    "text": NAMES["text"],
    "group": NAMES["group"],
    "gold": [*NAMES["gold"], "label class"],
}
_COLUMNS = "`item_columns` (`columns` in read_items)"
_POSITIVE = "`item_positive` (`positive` in read_items)"
GOLD = "`gold_file` (`gold` in read_judgments)"


class Reading(NamedTuple):
    """A table, the name of its file's layout, and notes on what was inferred."""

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
        """The table, with the other two in its `attrs`."""
        self.table.attrs = {"layout": self.layout, "notes": self.notes}
        return self.table


def notes_of(tables: list[Table]) -> list[str]:
    return list(dict.fromkeys(note for table in tables for note in table.notes))


def item_ids(cells: pd.Series) -> pd.Series:
    items = ids(cells, "item")
    refuse(items.isna(), cells, "has no item id. Fill it in or remove the row.")
    return items


def _take_corrections(table: Table) -> None:
    """Our labels file has a yes or no both as `label` and as `class`. Leave one column, with any change."""
    if {"item", "label", "class", "probability", "voted_label"} <= set(table.cells):
        labels = corrections(table.cells.set_index("item"))[0]
        table.cells = table.cells.drop(columns="class").assign(label=as_text(labels).fillna("").array)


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
    """Read the things to label: `item`, and `text`, `group` and `gold` where the source has them.

    Parameters
    ----------
    path : str, Path, DataFrame or list
        A file, several files, a pattern, a folder, a DataFrame or `dataset:NAME`.
    positive : optional
        The gold value, or values, that mean 1.
    columns : dict or str, optional
        Our names to the source's, as in `{"group": "media"}`. The name `file` stands for the file's own.
    missing : list of str
        The words that mean no gold.
    numbered : bool
        Whether items that have no ids get their rows' numbers.
    encoding, sheet, header : optional
        How the file is saved, as in `read_judgments`.

    Returns
    -------
    DataFrame
        A row for each item, in the file's order. `attrs["notes"]` says how the file was read.
    """
    return items_in(
        path, positive, columns, missing, numbered, encoding, sheet=sheet, header=header
    ).with_attrs()


def _item_columns(tables: list[Table], given: Given, numbered: bool) -> list[pd.DataFrame]:
    """Each table's `item`, `text`, `group` and `gold`. With `numbered`, rows' numbers stand in for ids."""
    parts = []
    for table in tables:
        with naming(table.name):
            if "gold" not in given:
                _take_corrections(table)
            chosen = table.choose(ITEM_NAMES, given)
            if "item" not in chosen:
                if not numbered:
                    raise DataError(f"{table.unclear('item')} Without ids, item=row numbers the rows.")
                chosen["item"] = "row" if table.alone else "file+row"
                table.notes.append("No id column was found, so the items are numbered by row.")
            parts.append(table.pick(chosen))
    return parts


def _given(path: Any, columns: Any, parameter: str) -> Given:
    """The columns that the user named, and those of a dataset."""
    name = dataset_name(path)
    return (DATASETS[name].columns if name else {}) | parse_columns(columns, ITEM_NAMES, parameter)


def items_in(
    path: Any, positive: Any, columns: Any, missing: Any, numbered: bool, encoding: str | None, **saved: Any
) -> Reading:
    """`read_items`, with the notes beside the table."""
    given = _given(path, columns, _COLUMNS)
    dataset = DATASETS.get(dataset_name(path) or "")
    if dataset and not as_list(positive) and given["gold"] == dataset.columns["gold"]:
        positive = dataset.positive
    tables = load(path, encoding, _COLUMNS, **saved)
    parts = _item_columns(tables, given, numbered and len(tables) == 1)
    for table, part in zip(tables, parts, strict=True):
        with naming(table.name):
            part["item"] = item_ids(part["item"])
            if "group" in part:
                part["group"] = ids(part["group"], "group")
            if "gold" in part:
                part["gold"] = answers(part["gold"])
    rows = stack(tables, parts)
    notes = notes_of(tables)
    with naming(name_of(tables)):
        if "gold" in rows:
            coding = Coding(rows["gold"], positive, missing, "|", _POSITIVE)
            rows["gold"] = coding.labels(rows["gold"])
            notes += coding.notes
        elif as_list(positive):
            raise tables[0].unclear("gold")
        rows = rows.replace({"text": ""}, np.nan)
        items = rows[["item"]].drop_duplicates(ignore_index=True)
        for column in ("text", "group", "gold"):
            if column in rows:
                remedy = f"Keep one, or set {_COLUMNS} to item=NAME (item=file+NAME if files reuse ids)."
                items[column] = one_per_item(rows, column, remedy).reindex(items["item"]).array
            lacking = sum(column not in part for part in parts)
            if lacking:
                where = f" in {count(lacking, 'file')}" if column in rows else ""
                notes.append(f"No {column} column was found{where}. Name one in {_COLUMNS} as {column}=NAME.")
        if len(items) < len(rows):
            notes.append(f"Merged {count(len(rows) - len(items), 'repeated row')} with the same item id.")
        if "gold" in items:
            items["gold"] = as_labels(items["gold"])
    return Reading(items, "items table", notes, numbered=tables[0].taken["item"] == "row")


def rows_in(path: Any, columns: Any, numbered: bool, encoding: str | None) -> tuple[pd.DataFrame, Reading]:
    """Every row of a source as it stands, and beside it that row's `item` and `text`. None is merged.

    With `numbered`, ids are not needed: one may be blank, and a file without any gets row numbers.
    """
    given = _given(path, columns, "--columns") | {"group": "", "gold": ""}
    tables = load(path, encoding, "--columns")
    rows = pd.concat(_item_columns(tables, given, numbered))
    with naming(name_of(tables)):
        rows["item"] = ids(rows["item"], "item").fillna("") if numbered else item_ids(rows["item"])
    cells = pd.concat([table.cells for table in tables], ignore_index=True)
    return cells, Reading(rows.reset_index(drop=True), "items table", notes_of(tables))


def read_gold(source: Any, item: Any, answer: str, encoding: str | None) -> tuple[pd.DataFrame, list[str]]:
    """`item` and `gold` as written, and notes. The columns may be named as in the judgments."""
    if isinstance(source, pd.Series | dict):
        source = pd.Series(source, dtype=object, name="gold").rename_axis("item").reset_index()
    names = {
        "item": ["item", key(str(item)), *ITEM_NAMES["item"]],
        "gold": [*ITEM_NAMES["gold"], key(f"{answer}_gold"), key(answer), "value"],
    }
    tables = load(source, encoding, GOLD)
    parts = []
    for table in tables:
        with naming(table.name):
            _take_corrections(table)
            try:
                chosen = table.choose(names, {})
                others = table.cells.columns.drop(chosen["item"])
                gold = chosen.get("gold") or others.item()  # the only other column
            except (KeyError, ValueError):
                found = some(table.cells.columns, 20)
                raise DataError(f"{GOLD} needs one column `item` and one `gold`. It has {found}.") from None
            rows = table.pick(chosen | {"gold": gold})
            parts.append(rows.assign(item=item_ids(rows["item"]), gold=answers(rows["gold"])))
    return stack(tables, parts), [f"Gold file: {note}" for note in notes_of(tables)]


def read_features(path: Any, *, encoding: str | None = None) -> pd.DataFrame:
    """Read numeric features. Every column but the id is a feature.

    Parameters
    ----------
    path : str, Path, DataFrame or list
        A file, several files, a pattern, a folder or a DataFrame.
    encoding : str, optional
        That of text files, in place of the detected one.

    Returns
    -------
    DataFrame
        Floats indexed by item id, in the file's order of items.
    """
    return features_in(path, encoding).with_attrs()


def features_in(path: Any, encoding: str | None) -> Reading:
    """`read_features`, with the notes beside the table."""
    if isinstance(path, pd.DataFrame) and not Table("", path.rename(columns=str)).find(
        "item", ITEM_NAMES["item"]
    ):
        path = path.rename_axis("item")
    tables = load(path, encoding, "the header")
    rows = pd.concat(map(_features, tables))
    notes = notes_of(tables)
    with naming(name_of(tables)):
        if rows.isna().any(axis=None):
            lacking = rows.columns[rows.isna().any()]
            raise DataError(f"Only some of the files have {some(lacking)}. Give all the same columns.")
        repeated = rows.index.duplicated()
        if repeated.any():
            different = rows.index[repeated & ~rows.reset_index(allow_duplicates=True).duplicated()]
            if len(different):
                raise DataError(f"Item {some(different)} has two different rows. Keep one.")
            notes.append(f"Merged {count(repeated.sum(), 'repeated row')} with the same item id.")
    order = sorted(rows.columns, key=lambda name: re.sub(r"\d+", lambda m: m[0].zfill(9), name.lower()))
    return Reading(rows.loc[~repeated, order], "features table", notes)


def _features(table: Table) -> pd.DataFrame:
    with naming(table.name):
        unnamed = table.prefixed("unnamed: ")
        item = table.find("item", [*" ".join(ITEM_NAMES["item"]).split(), *map(key, unnamed)])
        if not item:
            raise DataError(f"Name the column of item ids `item`. It has {some(table.cells.columns, 12)}.")
        if set(unnamed) - {item}:
            table.notes.append("A column with no name is not used as a feature.")
        columns = {}
        for column, cells in table.cells.drop(columns=[item, *unnamed]).items():
            if key(column) in ("gold", "label", "class"):
                raise DataError(f"As a feature, the column {column!r} would give the answer away. Remove it.")
            values = numbers(cells.replace({r"(?i)^true$": "1", r"(?i)^false$": "0"}, regex=True), column)
            refuse(~np.isfinite(values), cells, f"has no finite number in {column!r}. Fill it in.")
            columns[column] = values
        if not columns:
            raise DataError("It has item ids and no features. Add numeric columns.")
        return pd.DataFrame(columns).set_index(item_ids(table.cells[item]).rename("item"))
