"""The choices that a model is offered, and the user's gold in the coding of its labels."""

from typing import Any

import numpy as np
import pandas as pd

from .. import tables
from ..tables import MAX_JUDGED_CLASSES, Classes, DataError, as_list, has, some
from ..tables.ratings import as_numbers, is_scale
from .model import LanguageModel


def choices_for(items: pd.DataFrame, classes: Any, scale: str | None, accepted_loss: float | None) -> Any:
    """The `classes`, or else the gold's, or else no and yes, and then their `scale`.

    A scale is not inferred if that would change the unit of the user's `accepted_loss`.
    """
    from_gold = not classes and has(items, "gold") and not tables.is_binary(items["gold"])
    choices = items["gold"].dropna().unique() if from_gold else as_list(classes or ["no", "yes"])
    numbers = pd.to_numeric(pd.Series(choices, dtype="str"), errors="coerce")
    if not (scale or accepted_loss) and is_scale(numbers):
        scale = "rating"
    if not from_gold:
        return choices, scale
    if scale == "rating" and np.isfinite(numbers).all() and np.ptp(numbers) < MAX_JUDGED_CLASSES:
        return as_list(range(int(np.floor(numbers.min())), int(np.ceil(numbers.max())) + 1)), scale
    return tables.classes_of(items["gold"], limit=MAX_JUDGED_CLASSES), scale


def gold_as_classes(gold: pd.Series, classes: list[str], positive: Any, source: str) -> pd.Series:
    """Gold that was read as 0 and 1 goes to no and yes, or to the class that is `positive` and the other."""
    coding = Classes(classes)
    names = coding.named(gold)
    positives = set(map(coding.name_of, as_list(positive))) - {None}
    if tables.is_binary(gold) and len(classes) == 2 and len(positives) == 1 and not coding.name_of(1):
        names = gold.map({int(name in positives): name for name in classes})
    foreign = gold[gold.notna() & names.isna()]
    if len(foreign):
        raise DataError(
            f"The gold in {source} holds {some(foreign.unique())}, but `classes` is {some(classes, 20)}. "
            "Use the same names in both, or ask for yes or no and set `item_positive` to the gold for yes."
        )
    return names


def with_coded_gold(items: pd.DataFrame, model: LanguageModel, positive: Any, examples: Any) -> pd.DataFrame:
    """The items with all the user's labels as `own`, and as `gold` those that are no worked `examples`."""
    if not has(items, "gold"):
        return items
    gold = items["gold"]
    if model.levels is None:
        own = model.coding.coded(gold_as_classes(gold, model.classes, positive, "`items_file`"))
    else:  # gold may lie between the levels, as a mean of several raters does
        own = pd.Series(as_numbers(gold), gold.index)
        lowest, *_, highest = model.levels
        outside = gold[(own < lowest) | (own > highest)]
        if len(outside):
            raise DataError(
                f"The gold in `items_file` holds {some(outside.unique())}, but the scale runs from "
                f"{lowest:g} to {highest:g}. Set `classes` to the levels of the gold's scale."
            )
    return items.assign(own=own, gold=own.mask(items["text"].isin(examples)))
