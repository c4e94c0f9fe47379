"""Answers that are numbers on a scale, rather than classes.

A *level* is one of the numbers that occur. The *top* of a scale is its highest rating. A *stray* is a rating
far off a short scale, such as a mistyped 44 among ratings from 1 to 5.
"""

import numpy as np
import pandas as pd

from .classes import MAX_JUDGED_CLASSES, as_names
from .errors import DataError, some
from .judgments import as_judgments, one_per_item
from .keys import group_codes, means, renumber, totals

# Numbers are taken for ratings, without the setting `scale`, only if they have this many levels.
FEWEST_LEVELS = 4
# A scale is short if its top is at most this. Only then can the ratings show where it ends.
SHORT_SCALE = 10
# If more than this share of the ratings are above `SHORT_SCALE`, they are no strays and the scale is long.
MOST_STRAYS = 0.02
# A group has a shorter scale than the others only if two things hold. First, at least this share of its
# ratings are within a tenth of its own top.
PILED_AT_THE_TOP = 0.05
# Second, at least this many of its items would be rated above that top, if it were like the other groups.
MISSING_ABOVE = 10


def _parsed(values: pd.Series) -> np.ndarray:
    """Return values as numbers, and NaN where one is none. Each distinct value is parsed once."""
    place, distinct = pd.factorize(values, use_na_sentinel=False)
    return pd.to_numeric(distinct.astype(object), errors="coerce").to_numpy(float)[place]


def _near_misses(item: np.ndarray, numbers: np.ndarray) -> bool:
    """Whether workers who disagree on an item give numbers that are closer together than chance would give.

    On a scale, a 4 is confused with a 5 more often than with a 1. Codes for classes show no such pattern.
    Distances are between ranks. The answer is yes if the sum over items is two standard errors above zero.
    """
    rank = pd.Series(numbers).rank(pct=True).to_numpy()
    level = pd.factorize(rank)[0]
    n_answers = totals(item)
    # For each answer: how many of its item's others differ from it, and its part of their squared distances.
    differing = n_answers - totals(renumber(item, level))
    squares = 2 * n_answers * (rank - means(item, rank)) ** 2
    square_by_chance = 2 * rank.var() / (1 - totals(level).mean() / len(level))
    nearer = np.bincount(item, (differing * square_by_chance - squares) / np.maximum(n_answers - 1, 1))
    return bool(nearer.sum() > 2 * np.linalg.norm(nearer) + 1e-9)


def could_be_codes(numbers: np.ndarray) -> bool:
    """Whether these could be the names of classes: whole numbers, and not too many. NaN is passed over."""
    levels = np.unique(numbers[np.isfinite(numbers)])
    return len(levels) <= MAX_JUDGED_CLASSES and not (levels % 1).any()


def is_scale(answers: pd.Series, items: pd.Series | None = None) -> bool:
    """Whether answers are ratings on a scale, rather than classes. Every function and notebook asks this.

    A scale has four or more numbers. Whole numbers may only name classes, which are confused with near and
    far ones alike. So they are a scale if the workers who disagree on an item tend to give near numbers.

    Parameters
    ----------
    answers : Series
        The answers, or without `items` the choices that will be offered, whose numbers alone then decide.
    items : Series, optional
        The item of each answer.

    Returns
    -------
    bool
    """
    numbers = _parsed(answers)
    if not np.isfinite(numbers).all() or len(pd.unique(numbers)) < FEWEST_LEVELS:
        return False
    if items is None or (numbers % 1).any():
        return True
    return _near_misses(pd.factorize(items, use_na_sentinel=False)[0], numbers)


def is_rated(judgments: pd.DataFrame, scale: str | None) -> bool:
    """Whether judgments hold ratings: as the user's `scale` says, or else by `is_scale`."""
    if scale or not {"label", "item"} <= set(getattr(judgments, "columns", [])):
        return scale == "rating"
    return is_scale(judgments["label"], judgments["item"])


def as_numbers(values: pd.Series) -> np.ndarray:
    """Return ratings as floats, with NaN where one is missing. Refuse any that is no number."""
    numbers = _parsed(values)
    words = values[values.notna() & ~np.isfinite(numbers)]
    if len(words):
        raise DataError(
            f"The answers are taken as ratings, but {values.name!r} holds {some(words.unique())}. "
            "Use numbers, or set `scale` to classes."
        )
    return numbers


def about_strays(rows: pd.DataFrame) -> str:
    """Return an error message about a stray rating, such as 44 among 1 to 5, or a blank if there is none.

    The scale must clearly end at its top: the top is often used (3 times, and in 1% of the rows), the number
    below it is used too, and every stray is more than twice the top. A long, skewed scale thins out by
    degrees instead. The message names the rating's `file` and `row`, or without those columns its index.
    """
    ratings = _parsed(rows["label"])
    far = np.abs(ratings) > SHORT_SCALE
    if far.all() or not 0 < far.sum() <= max(1, MOST_STRAYS * len(rows)):
        return ""
    top = ratings[~far].max()
    ends_there = (ratings == top).sum() >= max(3, len(rows) / 100) and top - 1 in ratings
    if not ends_there or np.abs(ratings[far]).min() <= 2 * top:
        return ""
    stray = rows[far].iloc[0]
    place = f"row {stray['row']} of {stray['file']}" if "file" in rows else f"index {stray.name}"
    return (
        f"The rating at {place} is {stray['label']} (worker {stray['worker']}, item {stray['item']}), but "
        f"the scale runs from {ratings[~far].min():g} to {top:g}. Correct or remove it, and any like it "
        f"({far.sum():,} in all). If the numbers only name classes, set `scale` to classes."
    )


def as_ratings(judgments: pd.DataFrame) -> pd.DataFrame:
    """As `as_judgments`, with ratings as class names and gold as any numbers."""
    if isinstance(judgments, pd.DataFrame):
        judgments = judgments.rename(columns={"gold": "gold rating"})
    table = as_judgments(judgments, named=True).rename(columns={"gold rating": "gold"})
    refusal = about_strays(judgments[["worker", "item", "label"]])
    if refusal:
        raise DataError(refusal)
    if "gold" in table:
        table["gold"] = pd.Series(as_numbers(as_names(table["gold"])))
        known = one_per_item(table.assign(file="the judgments"), "gold", "Keep one.")
        table["gold"] = table["item"].map(known)
    return table


def scale_tops(judgments: pd.DataFrame) -> np.ndarray:
    """Return the top of each rating's scale: the highest rating, or less if its `group` has a shorter scale.

    One group may be rated from 1 to 5, and the others from 1 to 10. Its ratings then pile up at 5, while
    every group that goes above 5 does so often. Groups that share a scale and only differ in quality, such as
    the results for each search query, show no such gap.
    """
    ratings = as_numbers(judgments["label"])
    group = group_codes(judgments)
    highest = np.ceil(pd.Series(ratings).groupby(group).transform("max").to_numpy())
    piled = means(group, ratings > 0.9 * highest) >= PILED_AT_THE_TOP
    n_items = totals(group, ~judgments["item"].duplicated())
    tops = np.full(len(ratings), highest.max())
    for top in np.unique(highest[highest < highest.max()].clip(max=SHORT_SCALE)):
        least_above = means(group, ratings > top)[highest > top].min()
        tops[(highest == top) & piled & (n_items * least_above >= MISSING_ABOVE)] = top
    return tops


def about_scales(judgments: pd.DataFrame) -> list[str]:
    """Return a note that names each scale's groups, or no note if all ratings are on one scale."""
    scales = [
        f"up to {top:g} for {some(sorted(rows['group'].dropna().unique()))}"
        for top, rows in judgments.reindex(columns=["group"]).groupby(scale_tops(judgments))
    ]
    if len(scales) == 1:
        return []
    return [
        f"The groups seem to be rated on different scales: {'; '.join(scales)}. Compare scores only within "
        "a scale. Agreement and correlations are taken within each, and page effects are in the points of "
        "the commonest. If all groups share one scale, leave `group` out."
    ]


def is_share(gold: np.ndarray, ratings: np.ndarray) -> bool:
    """Whether all gold is from 0 to 1 while the ratings reach 2 or more, so that the gold is no rating."""
    return bool(
        np.isfinite(gold).any() and np.nanmin(gold) >= 0 and np.nanmax(gold) <= 1 and ratings.max() >= 2
    )


def about_ratings(judgments: pd.DataFrame, is_told: bool) -> str:
    """Say that the answers are taken as ratings, and how to change that. `is_told` if `scale` was set."""
    ratings = as_numbers(judgments["label"])
    return " ".join(
        [
            f"The answers are taken as ratings on a scale from {ratings.min():g} to {ratings.max():g}.",
            *about_scales(judgments),
            f"For yes and no, set `positive` to a cut such as >={np.median(ratings):g}.",
            "" if is_told else "If the numbers only name classes, set `scale` to classes.",
        ]
    ).strip()
