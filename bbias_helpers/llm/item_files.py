"""Read what a model is shown from files: the items' fields, worked examples, and its own earlier labels.

*Fields* are the columns of an item that the model is shown in place of one text. *Worked examples* are items
that the prompt shows with their right answers. *Gold* is the user's own labels. `columns` is the user's
`item_columns` setting, which says what a file's columns mean, such as "item=id".
"""

from typing import Any

import pandas as pd

from ..reading import Reading, read_items
from ..reading.items import ITEM_NAMES, rows_in
from ..reading.table import parse_columns
from ..tables import Classes, DataError, as_list, class_key, is_binary, some, word
from ..tables.corrections import YOU
from .choices import gold_as_classes

RECORDED = {"label", "model", "question", "prompt_id"}  # the columns of every file of a model's labels


def read_fields(path: Any, fields: Any, columns: Any, encoding: str | None) -> pd.DataFrame:
    """Return by item the columns of a file that `fields` names, in any letter case."""
    cells, listed = rows_in(path, columns, True, encoding)
    spelt = {word(column): column for column in cells}
    table = pd.DataFrame(index=listed.table["item"].rename(None))
    for field in as_list(fields):
        if word(field) not in spelt:
            raise DataError(f"`fields` names {field!r}, but {path} has {some(cells, 20)}.")
        table[field] = cells[spelt[word(field)]].fillna("").array
    table = table[~table.reset_index(allow_duplicates=True).duplicated().array]
    twice = table.index[table.index.duplicated()]
    if len(twice):
        raise DataError(
            f"In {path}, item {some(twice.unique())} has rows with different fields. "
            "Set `item_columns` to item=row, or to item=A+B for the columns that tell the rows apart."
        )
    return table


def as_text(fields: pd.DataFrame) -> pd.Series:
    """Return each item's fields as one text for people to read, with a line for each field."""
    first, *others = (f"{name}: " + column for name, column in fields.items())
    return first.str.cat(others, sep="\n") if others else first


def read_examples(path: Any, classes: list[str], fields: Any, positive: Any, encoding: str | None) -> Any:
    """Return a table of the worked examples in a file, which is empty if there is no `path`.

    `shown` is what the model sees: a text, or a dictionary of the `fields`. `text` is the same as one text,
    and `gold` is the example's answer among the `classes`. `positive` names the labels that mean yes.
    """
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
    if positive and Classes(classes).binary and not is_binary(gold):
        gold = gold.map(class_key).isin(map(class_key, as_list(positive))).astype(int)
    examples["gold"] = gold_as_classes(gold, classes, positive, "`examples_file`")
    return examples.drop_duplicates("text")


def with_own_gold_only(reading: Reading, path: Any, columns: Any, encoding: Any, question: Any) -> Reading:
    """Return the `reading` of the items at `path`, without any gold that is not the user's own.

    A user may load a file of labels that this package saved from a model. Its `label` column would be read as
    gold, and the model would be measured against itself. So in such a file, only the labels that the user
    gave to this same `question` are kept. If `columns` names the gold column, all of it is kept.
    """
    items = reading.table
    if "gold" not in items or "gold" in parse_columns(columns, list(ITEM_NAMES), "`item_columns`"):
        return reading
    cells, listed = rows_in(path, columns, True, encoding)
    if not RECORDED.issubset(cells):
        return reading
    by_user = cells["gold"] != "" if "gold" in cells else cells.get("labelled_by") == YOU
    same_question = cells["question"].str.strip() == (question or "").strip()
    gold = items["gold"].where(items["item"].isin(listed.table["item"][same_question & by_user]))
    left_out = items["gold"].count() - gold.count()
    if not left_out:
        return reading
    items = items.assign(gold=gold) if gold.count() else items.drop(columns="gold")
    note = (
        f"{left_out:,} labels in this file are a model's or answer another question, so they are not taken "
        "as gold. If you have checked them, set `item_columns` to gold=label."
    )
    return reading._replace(table=items, notes=[*reading.notes, note])
