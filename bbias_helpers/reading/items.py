"""Items, gold and features: tables with one row an item."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..tables import DataError, as_items, as_text, corrections, count, one_per_item, some
from .datasets import DATASETS, dataset_name
from .labels import MISSING, Coding, as_list
from .sources import load, name_of, stack, with_rows
from .table import NAMES, Table, key, naming, parse_columns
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
    "group": [*NAMES["group"]],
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

    def with_attrs(self) -> pd.DataFrame:
        """The table, with the other two in its `attrs`."""
        self.table.attrs = {"layout": self.layout, "notes": self.notes}
        return self.table


def notes_of(tables: list[Table]) -> list[str]:
    return list(dict.fromkeys(note for table in tables for note in table.notes))


def item_ids(cells: pd.Series) -> pd.Series:
    refuse((items := ids(cells, "item")).isna(), cells, "has no item id. Fill it in or remove the row.")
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
) -> pd.DataFrame:
    """Read the things to label: `item`, and `text`, `group` and `gold` where the source has them.

    `path` is a file, several files, a pattern, a folder, a DataFrame or `dataset:NAME`. `columns` maps our
    names to the source's, as in `{"group": "media"}`; the name `file` stands for the file's own name.
    `positive` is the gold value, or values, that mean 1, and `missing` lists the words that mean no gold.
    With `numbered`, one file that has no ids gets row numbers. `attrs["notes"]` says what was inferred.
    """
    return items_in(path, positive, columns, missing, numbered, encoding).with_attrs()


def items_in(
    path: Any, positive: Any, columns: Any, missing: Any, numbered: bool, encoding: str | None
) -> Reading:
    """`read_items`, with the notes beside the table."""
    given = parse_columns(columns, list(ITEM_NAMES), _COLUMNS)
    if name := dataset_name(path):
        if not as_list(positive) and "gold" not in given:
            positive = DATASETS[name].positive
        given = DATASETS[name].columns | given
    tables, parts, listed = with_rows(load(path, encoding), _COLUMNS), [], False
    for table in tables:
        with naming(table.name):
            if "gold" not in given:
                _take_corrections(table)
            chosen = table.choose(ITEM_NAMES, given)
            if "item" not in chosen and numbered and len(tables) == 1:
                chosen = table.choose(ITEM_NAMES, given | {"item": "row"})
                table.notes.append("No id column was found, so the items are numbered by row.")
            if "item" not in chosen:
                raise DataError(f"{table.unclear('item')} Without ids, item=row numbers the rows.")
            part = table.pick(chosen, [])
            part["item"] = item_ids(part["item"])
            if "gold" in part:
                listed |= bool(part["gold"].str.startswith("[").any())
                part["gold"] = answers(part["gold"])
            parts.append(part.assign(group=ids(part["group"], "group")) if "group" in part else part)
    rows, notes = stack(tables, parts), notes_of(tables)
    with naming(name_of(tables)):
        if "gold" in rows:
            coding = Coding(rows["gold"], positive, missing, "|" * listed, _POSITIVE)
            rows["gold"] = coding.labels(rows["gold"])
            notes += coding.notes
        elif as_list(positive):
            raise tables[0].unclear("gold")
        if "text" in rows:
            rows["text"] = rows["text"].replace("", None)
        items = rows[["item"]].drop_duplicates()
        for column in ("text", "group", "gold"):
            if column in rows:
                remedy = f"Keep one, or set {_COLUMNS} to item=NAME (item=file+NAME if files reuse ids)."
                items[column] = one_per_item(rows, column, remedy).reindex(items["item"]).array
            if lacking := sum(column not in part for part in parts):
                where = f" in {count(lacking, 'file')}" * (column in rows)
                notes.append(f"No {column} column was found{where}. Name one in {_COLUMNS} as {column}=NAME.")
        if len(items) < len(rows):
            notes.append(f"Merged {count(len(rows) - len(items), 'repeated row')} with the same item id.")
        items = as_items(items)
    return Reading(items, "items table", notes, numbered=tables[0].taken["item"] == "row")


def rows_in(path: Any, columns: Any, numbered: bool, encoding: str | None) -> tuple[pd.DataFrame, Reading]:
    """Every row of a source as it stands, and beside it that row's `item` and `text`. None is merged.

    With `numbered`, ids are not needed: one may be blank, and a file without any gets row numbers.
    """
    given = parse_columns(columns, list(ITEM_NAMES), "--columns")
    if name := dataset_name(path):
        given = DATASETS[name].columns | given
    tables, parts = with_rows(load(path, encoding), "--columns"), []
    for table in tables:
        with naming(table.name):
            chosen = table.choose(ITEM_NAMES, given | {"group": "", "gold": ""})
            if "item" not in chosen and numbered:
                chosen["item"] = "row" if len(tables) == 1 else "file+row"
                table.notes.append("No id column was found, so the items are numbered by row.")
            part = table.pick(chosen, ["item"])
            named = ids(part["item"], "item").fillna("") if numbered else item_ids(part["item"])
            parts.append(part.assign(item=named))
    cells = pd.concat([table.cells for table in tables], ignore_index=True)
    return cells, Reading(pd.concat(parts, ignore_index=True), "items table", notes_of(tables))


def read_gold(source: Any, item: Any, answer: str, encoding: str | None) -> tuple[pd.DataFrame, list[str]]:
    """`item` and `gold` as written, and notes. The columns may be named as in the judgments."""
    if isinstance(source, pd.Series | dict):
        values = source if isinstance(source, pd.Series) else pd.Series(source, dtype=object)
        source = pd.DataFrame({"item": values.index, "gold": values.array})
    tables, parts = with_rows(load(source, encoding), GOLD), []
    for table in tables:
        with naming(table.name):
            _take_corrections(table)
            found = list(table.cells.columns)
            try:
                first = table.find("item", ["item"]) or next(iter(table.matches(str(item))), None)
                first = first or table.find("item", ITEM_NAMES["item"])
                others = [column for column in found if column != first]
                second = table.find(
                    "gold", [*ITEM_NAMES["gold"], key(f"{answer}_gold"), key(answer), "value"]
                )
            except DataError:
                first = None
            if not first or not (second or len(others) == 1):
                raise DataError(f"{GOLD} needs one column `item` and one `gold`. It has {some(found, 20)}.")
            named, gold = item_ids(table.cells[first]), answers(table.cells[second or others[0]])
            parts.append(pd.DataFrame({"item": named, "gold": gold}))
            if second and key(second) != "gold":
                table.notes.append(f"Gold is the column {second!r}.")
    return stack(tables, parts), [f"Gold file: {note}" for note in notes_of(tables)]


def read_features(path: Any, *, encoding: str | None = None) -> pd.DataFrame:
    """Read numeric features, as floats indexed by item id. Every column but the id is a feature."""
    return features_in(path, encoding).with_attrs()


def features_in(path: Any, encoding: str | None) -> Reading:
    """`read_features`, with the notes beside the table."""
    in_memory = isinstance(path, pd.DataFrame)
    if in_memory and not Table("", path.rename(columns=str)).find("item", ITEM_NAMES["item"]):
        path = path.rename_axis("item")
    tables, parts = with_rows(load(path, encoding), "the header"), []
    for table in tables:
        with naming(table.name):
            parts.append(_features(table))
            if differing := sorted(set(parts[0].columns) ^ set(parts[-1].columns)):
                raise DataError(f"Only some of the files have {some(differing)}. Give all the same columns.")
    features = pd.concat(parts)
    notes = notes_of(tables)
    if features.index.has_duplicates:
        distinct = features[~features.reset_index(allow_duplicates=True).duplicated().to_numpy()]
        if (twice := distinct.index[distinct.index.duplicated()]).size:
            raise DataError(f"{name_of(tables)}: Item {some(twice)} has two different rows. Keep one.")
        notes.append(f"Merged {count(len(features) - len(distinct), 'repeated row')} with the same item id.")
        features = distinct
    order = sorted(features.columns, key=lambda name: re.sub(r"\d+", lambda m: m[0].zfill(9), name.lower()))
    return Reading(features.sort_index()[order], "features table", notes)


def _features(table: Table) -> pd.DataFrame:
    unnamed = [column for column in table.cells.columns if column.startswith("Unnamed: ")]
    named = [column for tier in ITEM_NAMES["item"] for name in tier.split() for column in table.matches(name)]
    if not (item := next(iter(named + unnamed), None)):
        raise DataError(f"Name the column of item ids `item`. It has {some(table.cells.columns, 12)}.")
    if set(unnamed) - {item}:
        table.notes.append("A column with no name is not used as a feature.")
    columns = {}
    for column in [column for column in table.cells.columns if column not in (item, *unnamed)]:
        if key(column) in ("gold", "label", "class"):
            raise DataError(f"As a feature, the column {column!r} would give the answer away. Remove it.")
        cells = table.cells[column]
        bits = cells.replace({r"(?i)^true$": "1", r"(?i)^false$": "0"}, regex=True)
        values = numbers(bits, column)
        refuse(~np.isfinite(values), cells, f"has no finite number in {column!r}. Fill it in.")
        columns[column] = values.to_numpy()
    if not columns:
        raise DataError("It has item ids and no features. Add numeric columns.")
    return pd.DataFrame(columns, index=pd.Index(item_ids(table.cells[item]), name="item"))
