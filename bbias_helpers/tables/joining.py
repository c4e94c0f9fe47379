"""Judgments and a table of their items, each completed by the other."""

import pandas as pd

from .classes import gold_like, is_binary
from .errors import DataError, some
from .judgments import gold_of
from .keys import among, has


def judged_items(judgments: pd.DataFrame) -> pd.DataFrame:
    """Return each judged item once, in the judgments' order, with any `text`, `group` and `gold`."""
    columns = [column for column in ("text", "group", "gold") if has(judgments, column)]
    return judgments.groupby("item", sort=False)[columns].first().reset_index()


def judgments_with(judgments: pd.DataFrame, items: pd.DataFrame) -> pd.DataFrame:
    """Return the judgments with whatever text, group and gold the items add. Gold that differs is refused."""
    judgments = judgments.copy()
    items = items[among(items["item"], judgments["item"])].set_index("item")
    for column in ("text", "group"):
        if has(items, column):
            added = judgments["item"].map(items[column])
            judgments[column] = added.fillna(judgments.get(column, added))
    if has(items, "gold"):
        if is_binary(items["gold"]) != is_binary(judgments["label"]):
            raise DataError(
                f"The answers are {some(judgments['label'].unique())} but the items' gold is "
                f"{some(items['gold'].dropna().unique())}. "
                "Set both `positive` and `item_positive`, or neither."
            )
        judgments["gold"] = judgments["item"].map(gold_of(judgments, items["gold"], "`items_file`"))
    return judgments


def items_with(items: pd.DataFrame, judgments: pd.DataFrame) -> pd.DataFrame:
    """Return the items with whatever the judgments add, and with gold spelt as the answers are."""
    items = items.copy()
    if has(items, "gold") and not is_binary(items["gold"]):
        items["gold"] = gold_like(items["gold"], judgments["label"])
    added = items[["item"]].merge(judged_items(judgments), how="left").dropna(axis=1, how="all")
    for column in added:
        items[column] = items[column].fillna(added[column]) if has(items, column) else added[column]
    return items
