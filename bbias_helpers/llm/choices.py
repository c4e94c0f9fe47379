"""Work out the classes that a model is offered, and code the user's gold as the model's labels are."""

from math import ceil, floor
from typing import Any

import numpy as np
import pandas as pd

from ..tables import MAX_JUDGED_CLASSES, Classes, DataError, as_list, classes_of, has, is_binary, some
from ..tables.ratings import as_numbers, is_scale
from .model import LanguageModel


def choices_for(items: pd.DataFrame, classes: Any, scale: str | None, accepted_loss: float | None) -> tuple:
    """Return the model's classes and their scale. They are `classes`, or else the gold's, or else no and yes.

    Numbers are taken for a rating scale, unless that would change the unit of the user's `accepted_loss`.
    """
    from_gold = not classes and has(items, "gold") and not is_binary(items["gold"])
    choices = as_list(items["gold"].dropna().unique() if from_gold else classes or "no,yes")
    numbers = pd.to_numeric(pd.Series(choices), errors="coerce")
    if not (scale or accepted_loss) and is_scale(numbers):
        scale = "rating"
    if not from_gold:
        return choices, scale
    if scale == "rating" and np.ptp(numbers.to_numpy()) < MAX_JUDGED_CLASSES:  # False if one is no number
        return as_list(range(floor(numbers.min()), ceil(numbers.max()) + 1)), scale
    return classes_of(items["gold"], limit=MAX_JUDGED_CLASSES), scale


def gold_as_classes(gold: pd.Series, classes: list[str], positive: Any, source: str) -> pd.Series:
    """Return the gold as names among the `classes`, or refuse it. `source` names its file in a message.

    Gold that was read as 0 and 1 becomes no and yes, or the class that is `positive` and the other one.
    """
    coding = Classes(classes)
    names = coding.named(gold)
    positives = set(map(coding.name_of, as_list(positive))) - {None}
    if is_binary(gold) and len(classes) == 2 and len(positives) == 1 and not coding.name_of(1):
        names = gold.map({int(name in positives): name for name in classes})
    foreign = gold[names.isna()].dropna().unique()
    if len(foreign):
        raise DataError(
            f"The gold in {source} holds {some(foreign)}, but `classes` is {some(classes, 20)}. "
            "Use the same names in both, or ask for yes or no and set `item_positive` to the gold for yes."
        )
    return names


def with_coded_gold(items: pd.DataFrame, model: LanguageModel, positive: Any, examples: Any) -> pd.DataFrame:
    """Return the items with the user's labels coded as the model's are.

    `own` has all those labels, and `gold` those whose text is not among the texts of the worked `examples`.
    """
    if not has(items, "gold"):
        return items
    gold = items["gold"]
    if model.levels is None:
        own = model.coding.coded(gold_as_classes(gold, model.classes, positive, "`items_file`"))
    else:  # gold may lie between the levels, as a mean of several raters does
        own = pd.Series(as_numbers(gold), gold.index)
        lowest, *_, highest = model.levels
        outside = gold[(own < lowest) | (own > highest)].unique()
        if len(outside):
            raise DataError(
                f"The gold in `items_file` holds {some(outside)}, but the scale runs from {lowest:g} to "
                f"{highest:g}. Set `classes` to the levels of the gold's scale."
            )
    return items.assign(own=own, gold=own.mask(items["text"].isin(examples)))
