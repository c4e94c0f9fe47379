"""Work out the classes that a model is offered, and code the user's gold as the model's labels are.

*Gold* is the labels that the user already has for some items. *Coded* labels are 0 and 1 for no and yes,
numbers for a rating scale, and otherwise the classes' names.
"""

from math import ceil, floor
from typing import Any

import numpy as np
import pandas as pd

from ..tables import MAX_JUDGED_CLASSES, Classes, DataError, as_list, classes_of, has, is_binary, some
from ..tables.ratings import as_numbers, is_scale
from .model import LanguageModel


def choices_for(items: pd.DataFrame, classes: Any, scale: str | None, accepted_loss: float | None) -> tuple:
    """Return the classes that the model chooses from, and the `scale`: "rating", "classes" or None.

    The classes are the user's `classes`, or else those in the items' gold, or else no and yes. Gold on a
    rating scale gives every whole number of its range, so gold of 1, 2.5 and 4 gives 1, 2, 3 and 4.

    With no `scale`, classes that look like a numeric scale are taken as ratings, unless the user has set
    `accepted_loss`. That setting is in wrong labels in 100 for classes but in points for ratings, so a guess
    would change its meaning.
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

    The new column `own` has all the user's labels. The column `gold`, against which the model is measured,
    leaves out the items whose text is in `examples`, since the prompt shows the model those answers.
    `positive` names the class that means yes.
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
