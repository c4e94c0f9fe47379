"""Answers that are numbers on a scale, rather than classes."""

import numpy as np
import pandas as pd

from .classes import as_names
from .errors import DataError, some
from .judgments import as_judgments, one_per_item


def as_numbers(values: pd.Series) -> np.ndarray:
    numbers = pd.to_numeric(values, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    words = values[values.notna() & ~np.isfinite(numbers)]
    if len(words):
        raise DataError(
            f"`scale` is 'rating', but {values.name!r} holds {some(words.unique())}. Use numbers."
        )
    return numbers


def as_ratings(judgments: pd.DataFrame) -> pd.DataFrame:
    """`as_judgments`, with ratings as class names and gold as any numbers."""
    if isinstance(judgments, pd.DataFrame):
        judgments = judgments.rename(columns={"gold": "gold rating"})
    table = as_judgments(judgments, named=True).rename(columns={"gold rating": "gold"})
    if "gold" in table:
        table["gold"] = pd.Series(as_numbers(as_names(table["gold"])))
        known = one_per_item(table.assign(file="the judgments"), "gold", "Keep one.")
        table["gold"] = table["item"].map(known)
    return table


def is_share(gold: np.ndarray, ratings: np.ndarray) -> bool:
    """Whether gold is a yes or no, or a share, beside ratings on a longer scale."""
    return bool(
        np.isfinite(gold).any() and np.nanmin(gold) >= 0 and np.nanmax(gold) <= 1 and ratings.max() >= 2
    )


def upper_half(judgments: pd.DataFrame) -> pd.DataFrame:
    """Ratings as 1 above their mean and 0 otherwise, without gold, for the methods that take yes and no."""
    ratings = as_numbers(judgments["label"])
    return judgments.drop(columns="gold", errors="ignore").assign(
        label=(ratings > ratings.mean()).astype(int)
    )
