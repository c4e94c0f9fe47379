"""Measure how wrong a model's answers are, as their distance from reference labels.

The reference is the *gold* (the user's own labels), or else the model's answers on the smallest pages. A page
is the items of one prompt. A right class is at distance 0, and a wrong one at 1. A rating's distance is
counted in quarters of its scale, so that the trial's constants serve both: on a scale of 0 to 100, a miss of
25 is a distance of 1. `levels` are the numbers of a rating scale, or None for classes.
"""

import numpy as np
import pandas as pd

from ..tables import has


def unit_of(levels: np.ndarray | None) -> float:
    """Return what a distance of 1 is shown as: 100 percentage points, or a quarter of the scale."""
    return 100.0 if levels is None else float(np.ptp(levels)) / 4


def scores_against_gold(judgments: pd.DataFrame) -> dict:
    """Return the ratings' rank correlation with the gold, their mean bias, and the % within one point."""
    both = judgments[["label", "gold"]].astype(float)
    off = both["label"] - both["gold"]
    return {
        "rank_correlation": both.rank().corr().iloc[0, 1],
        "mean_bias": off.mean(),
        "within_one": 100 * (off.abs().round(9) <= 1).mean(),
    }


class Reference:
    """What answers are compared with: the gold if there is any, or else the answers at the `smallest` size.

    Attributes
    ----------
    is_gold : bool
    class_of : Series
        Each item's commonest reference label. For ratings, the level nearest to it.
    """

    def __init__(self, judgments: pd.DataFrame, smallest: int, levels: np.ndarray | None) -> None:
        self.levels = levels
        self.unit = unit_of(levels)
        self.is_gold = has(judgments, "gold")
        if self.is_gold:
            self._labels = judgments.groupby("item")["gold"].first().dropna()
        else:
            self._labels = judgments[judgments["size"] == smallest].set_index("item")["label"].rename("gold")
        if levels is not None:
            self._labels = self._labels.astype(float)
        counts = self._labels.reset_index().groupby(["item", "gold"]).size().sort_values(kind="stable")
        self.class_of = counts.reset_index("gold").groupby("item")["gold"].last()
        if levels is not None:
            self.class_of = self.class_of.map(lambda label: levels[abs(levels - label).argmin()])

    def _distance(self, answers: pd.Series, reference: pd.Series) -> pd.Series:
        """Return the distance of each answer from the reference label beside it."""
        distance = answers != reference if self.levels is None else abs(answers - reference) / self.unit
        return distance.astype(float)

    def distance(self, rows: pd.DataFrame, own: bool = False) -> pd.Series:
        """Return each answer's mean distance from its item's reference labels, or NaN if it has none.

        With `own`, the answers are themselves among those labels, and each is compared with the others.
        """
        pairs = rows[["item", "label"]].join(self._labels, on="item", how="inner")
        by_answer = self._distance(pairs["label"], pairs["gold"]).groupby(level=0)
        return by_answer.sum() / (by_answer.size() - own)

    def error_of_a_constant(self) -> float:
        """Return the error of always giving the commonest class, or the middle rating."""
        constant = self._labels.mode()[0] if self.levels is None else self._labels.median()
        return self.unit * self._distance(self._labels, constant).mean()
