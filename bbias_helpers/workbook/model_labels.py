"""A model's labels beside the user's own."""

import pandas as pd

from ..labels import aggregate
from ..llm import LanguageModel
from ..tables import has

YOU = "you"  # in `labelled_by`


def all_labels(model: LanguageModel, judgments: pd.DataFrame, items: pd.DataFrame) -> pd.DataFrame:
    """Every item's `label`: the user's own if there is one, or else the model's, or else blank.

    The model's is its commonest answer, or its middle rating. The items keep their order.
    """
    items, by_item = items.set_index("item"), judgments.groupby("item")["label"]
    if judgments.empty:
        voted = by_item.first()
    elif model.levels is None:
        voted = aggregate(judgments, method="majority", scale="classes")["label"]
    else:
        voted = by_item.median()
    table = pd.DataFrame({"label": voted.convert_dtypes(), "votes": by_item.size()}).reindex(items.index)
    table = table.assign(votes=table["votes"].fillna(0).astype(int), text=items["text"])
    if has(items, "own"):
        by = pd.Series(model.name, items.index).where(table["label"].notna()).mask(items["own"].notna(), YOU)
        label = items["own"].astype(object).where(items["own"].notna(), table["label"].astype(object))
        table = table.assign(label=label.convert_dtypes(), model_label=table["label"], labelled_by=by)
    return table
