"""What a model is shown, from files: the items' fields, worked examples, and a file of its earlier labels."""

from typing import Any

import pandas as pd

from .. import tables
from ..reading import Reading, read_items
from ..reading.items import ITEM_NAMES, rows_in
from ..reading.table import parse_columns
from ..tables import Classes, DataError, as_list, class_key, some
from ..tables.corrections import YOU
from .choices import gold_as_classes

RECORDED = {"label", "model", "question", "prompt_id"}  # the columns of every file of a model's labels


def read_fields(path: Any, fields: Any, columns: Any, encoding: str | None) -> pd.DataFrame:
    """By item, the columns of a file that `fields` names."""
    cells, listed = rows_in(path, columns, True, encoding)
    spelt = {tables.word(column): column for column in cells}
    fields = as_list(fields)
    absent = [field for field in fields if tables.word(field) not in spelt]
    if absent:
        raise DataError(f"`fields` names {some(absent)}, but {path} has {some(cells.columns, 20)}.")
    table = cells[[spelt[tables.word(field)] for field in fields]].fillna("").set_axis(fields, axis=1)
    table = table.set_axis(listed.table["item"].rename(None))
    table = table[~table.reset_index(allow_duplicates=True).duplicated().to_numpy()]
    twice = table.index[table.index.duplicated()]
    if len(twice):
        raise DataError(
            f"In {path}, item {some(twice.unique())} has rows with different fields. "
            "Set `item_columns` to item=row, or to item=A+B for the columns that tell the rows apart."
        )
    return table


def as_text(fields: pd.DataFrame) -> pd.Series:
    """An item's fields, a line to each, for people to read."""
    first, *others = (f"{name}: " + column for name, column in fields.items())
    return first.str.cat(others, sep="\n") if others else first


def read_examples(path: Any, classes: list[str], fields: Any, positive: Any, encoding: str | None) -> Any:
    """The worked examples, if there is a `path`: what is `shown`, that as `text`, and the class as `gold`."""
    if not path:
        return pd.DataFrame(columns=["shown", "text", "gold"])
    examples = read_items(path, columns="item=row", encoding=encoding)
    examples["shown"] = examples.get("text")
    if fields:
        shown = read_fields(path, fields, "item=row", encoding).loc[examples["item"]]
        examples = examples.assign(shown=shown.to_dict("records"), text=as_text(shown).array)
    if examples.reindex(columns=["text", "gold"]).isna().any(axis=None):
        raise DataError("`examples_file` needs a `text`, or the `fields`, and a `label` on every row.")
    gold = examples["gold"]
    if positive and Classes(classes).binary and not tables.is_binary(gold):
        gold = gold.map(class_key).isin(map(class_key, as_list(positive))).astype(int)
    examples["gold"] = gold_as_classes(gold, classes, positive, "`examples_file`")
    return examples.drop_duplicates("text")


def with_own_gold_only(reading: Reading, path: Any, columns: Any, encoding: Any, question: Any) -> Reading:
    """The `reading` of a file of items, less any gold that a model gave or that answers another `question`.

    Gold that `columns` names is the user's by their own word.
    """
    if "gold" in parse_columns(columns, list(ITEM_NAMES), "`item_columns`") or "gold" not in reading.table:
        return reading
    cells, listed = rows_in(path, columns, True, encoding)
    if not RECORDED.issubset(cells):
        return reading
    by_user = cells["gold"] != "" if "gold" in cells else cells.get("labelled_by", cells["model"]) == YOU
    same_question = cells["question"].str.strip() == (question or "").strip()
    own = listed.table["item"][by_user & same_question]
    items = reading.table
    gold = items["gold"].where(items["item"].isin(own))
    left_out = items["gold"].count() - gold.count()
    if not left_out:
        return reading
    items = items.assign(gold=gold) if gold.count() else items.drop(columns="gold")
    note = (
        f"{left_out:,} labels in this file are a model's or answer another question, so they are not taken "
        "as gold. If you have checked them, set `item_columns` to gold=label."
    )
    return reading._replace(table=items, notes=[*reading.notes, note])
