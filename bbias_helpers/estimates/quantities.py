"""Shares, accuracy, precision, recall, means and gains, each as a total over parts of the items.

Accuracy, for example, is the total of "the label is right" over all the items, divided by their number.
Precision takes that total over the items with one label. `stratified.py` estimates the totals.

A *check* is an item of a random sample that a person has labelled afresh, and its *gold* is that person's
answer. A *skipped* check has none. A *cell* is a set of items whose checks are averaged together, and a total
is the sum of size × mean over its cells. `among` is a mask of the items that a total runs over, and `ends`
are the lowest and the highest that a value can be. Every result has an entry for each group of items. A label
or a rating is *unmet* if no check has it. `counted` is a figure from the labels alone.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..tables import DataError, some
from .stratified import Cells, Checks, Total, cells, joined, share_of_both, solved

MOST_UNMET = 0.1  # if more of a group's items have a label that none of its checks has, its labels are pooled
FEWEST_FOR_A_SLOPE = 20  # checks, before the scores help to estimate the mean rating
FARTHEST = 3.0  # standard deviations: how far from their mean an unmet rating is supposed to lie


def _rows(quantity: str, interval: Any, checked: np.ndarray, label: Any = None) -> dict:
    """Return the columns of a quantity's rows, one for each group. With no check there is no estimate."""
    estimate, low, high = interval
    return {
        "quantity": quantity,
        "class": label,
        "estimate": np.where(checked, estimate, np.nan),
        "low": low,
        "high": high,
        "checked": checked,
    }


class Sampled:
    """Items in groups, some of which are checked. Each public method gives the `_rows` of quantities.

    Parameters
    ----------
    group : ndarray
        Each item's group, as a number from 0.
    checks : Checks
    gold : ndarray
        Each check's class or rating, or NaN if it was skipped.
    """

    def __init__(self, group: np.ndarray, checks: Checks, gold: np.ndarray) -> None:
        self.group = group
        self.checks = checks
        self.rows = checks.rows
        self.gold = gold
        self.answered = ~np.isnan(gold)
        self.sizes = np.bincount(group)
        self.all = np.ones(len(group), dtype=bool)

    def _count(self, among: np.ndarray) -> np.ndarray:
        """Count some items in each group. `among` is a mask of all the items, or the places of some."""
        return np.bincount(self.group[among], minlength=len(self.sizes))

    def _checked(self, among: np.ndarray) -> np.ndarray:
        """Count each group's answered checks of the items `among`."""
        return self._count(self.rows[among[self.rows] & self.answered])

    def _cells(self, value: np.ndarray, among: np.ndarray, ends: Any = (0, 1)) -> Cells:
        """Return the cells of each group's total of a `value` of the checks, over the items `among`."""
        part = np.where(among[self.rows], self.group[self.rows], -1)
        return cells(self.checks, part, self._count(among), np.where(self.answered, value, np.nan), ends)

    def _mean(self, quantity: str, total: Total, among: np.ndarray, label: Any = None) -> dict:
        """Return the rows of a `total` over the items `among`, divided by their number."""
        sizes = self._count(among)
        return _rows(quantity, total[:3] / np.where(sizes, sizes, np.nan), self._checked(among), label)

    def _share(self, by_label: Cells, together: Cells) -> Cells:
        """Return the cells from which to estimate a class's share in each group.

        `by_label` has separate cells for the items that have the class as their label and for those that do
        not, which uses what the labels know. `together` ignores the labels. A group gets `together` if over
        `MOST_UNMET` of its items are in cells of `by_label` with no check.

        Other intervals are widened by half a check, because counts move in steps. A share adds up checks of
        many different weights, so its steps are small and it is not widened.
        """
        unmet = np.bincount(by_label.total, by_label.size * (by_label.n == 0), len(self.sizes))
        pooled = unmet > MOST_UNMET * self.sizes
        chosen = joined(by_label.only(~pooled), together.only(pooled))
        return chosen._replace(continuity=0 * chosen.continuity)

    def of_classes(self, label: np.ndarray, classes: dict) -> Iterator[dict]:
        """Yield the rows of the accuracy, and of each class's share, precision and recall.

        `label` has each item's class as a number. `classes` maps the numbers to report on to their names.
        """
        # All the totals are solved in one go: the right labels, and then three totals for each class.
        wanted = [self._cells(label[self.rows] == self.gold, self.all)]
        for c in classes:
            is_of_class = self.gold == c
            found = self._cells(is_of_class, label == c)
            missed = self._cells(is_of_class, label != c)
            wanted += [found, missed, self._share(joined(found, missed), self._cells(is_of_class, self.all))]
        right, *totals = solved(wanted, len(self.sizes))
        for (c, name), total in zip(classes.items(), totals[2::3], strict=True):
            counted = self._count(label == c) / self.sizes
            yield self._mean("share", total, self.all, name) | {"counted": counted}
        yield self._mean("accuracy", right, self.all)
        for (c, name), hits, misses in zip(classes.items(), totals[::3], totals[1::3], strict=True):
            yield self._mean("precision", hits, label == c, name)
            checked = self._count(self.rows[self.gold == c])
            yield _rows("recall", share_of_both(hits, misses), checked, name)

    def accuracy_gain(self, label: np.ndarray, other: np.ndarray) -> dict:
        """Return how much more often `label` is right than `other`. Only items where they differ can tell."""
        differ = label != other
        gain = 1.0 * (label[self.rows] == self.gold) - (other[self.rows] == self.gold)
        (total,) = solved([self._cells(gain, differ, (-1, 1))], len(self.sizes))
        rows = _rows("accuracy_gain", total[:3] / self.sizes, self._checked(differ))
        rows["estimate"][self._count(differ) == 0] = 0
        return rows

    def _of_numbers(self, quantity: str, value: np.ndarray, among: np.ndarray, ends: Any) -> dict:
        """Return the mean over the items `among` of a `value` of the checks, which is between `ends`."""
        seen = value[self.answered & among[self.rows]]
        found = self._cells(value, among, ends)
        if len(seen) and seen.std() > 0:
            # With few checks in a cell, or none, anything on the scale is still possible.
            reach = FARTHEST * seen.std() + np.ptp(ends) / np.maximum(found.n, 1) ** 2
            # Narrow each cell's range to `reach` below its lowest mean and above its highest.
            near = found.means[::2] + [[-1], [1]] * reach
            found = found._replace(ends=near.clip(*ends), continuity=0 * found.continuity)
        (total,) = solved([found], len(self.sizes))
        return self._mean(quantity, total, among)

    def mean_rating(self, score: np.ndarray) -> dict:
        """Return the mean of the gold, with the help of the labels' `score`.

        This is a regression estimate: the mean of slope × score over all the items, plus the mean of the
        checks' residuals.
        """
        both = np.r_[self.gold, score]
        lowest = np.nanmin(both)
        highest = np.nanmax(both)
        known = self.answered
        guess = np.nan_to_num(score, nan=np.nanmean(score))
        slope = 0
        if known.sum() >= FEWEST_FOR_A_SLOPE:
            (variance, covariance), _ = np.cov(
                guess[self.rows[known]], self.gold[known], aweights=self.checks.weight[known], ddof=0
            )
            slope = np.clip(covariance / max(variance, 1e-12), 0, 1)
        guess *= slope
        residual = self.gold - guess[self.rows]
        mean = self._of_numbers("mean", residual, self.all, (lowest - guess.max(), highest - guess.min()))
        for column in ("estimate", "low", "high"):
            mean[column] = (mean[column] + np.bincount(self.group, guess) / self.sizes).clip(lowest, highest)
        return mean | {"counted": pd.Series(score).groupby(self.group).mean()}

    def errors(self, score: np.ndarray, other: Any) -> Iterator[dict]:
        """Yield the rows of the mean distance of `score` from the gold.

        If there is an `other` `LabelSet`, also yield how much nearer to the gold `score` is than its numbers.
        """
        error = abs(score[self.rows] - self.gold)
        both = np.r_[self.gold, score]
        yield self._of_numbers("error", error, ~np.isnan(score), (0, np.nanmax(both) - np.nanmin(both)))
        if other:
            if other.numbers is None:
                raise DataError(
                    f"The labels are ratings, but `against` holds {some(other.names())}. Use numbers."
                )
            gain = abs(other.numbers[self.rows] - self.gold) - error
            # An item's gain cannot be larger than the distance between its two scores.
            apart = abs(score - other.numbers)
            span = np.nanmax(apart)
            yield self._of_numbers("error_gain", gain, ~np.isnan(apart), (-span, span))
