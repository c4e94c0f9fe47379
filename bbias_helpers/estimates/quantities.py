"""Shares, accuracy, precision, recall, means and gains, each as a total over parts of the items."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .stratified import Cells, Checks, Total, cells, joined, share_of_both, solved

MOST_UNMET = 0.1  # of a group's items may have a label that no check in the group has
FARTHEST = 3.0  # standard deviations: how far from their mean an unmet rating is supposed to lie


class Figures(NamedTuple):
    """One quantity, for each group."""

    quantity: str
    label: Any
    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray
    checked: np.ndarray


class Sampled:
    """Items in groups, some of whose `rows` are checked. Arrays are for all items, and `gold` for the checks.

    A gold of NaN is a check that was skipped.
    """

    def __init__(self, group: np.ndarray, rows: np.ndarray, checks: Checks, gold: np.ndarray) -> None:
        self.group, self.rows, self.checks, self.gold = group, rows, checks, gold
        self.sizes, self.skipped = np.bincount(group), np.isnan(gold)

    def _count(self, among: np.ndarray | None) -> np.ndarray:
        return self.sizes if among is None else np.bincount(self.group[among], minlength=len(self.sizes))

    def _checked(self, among: np.ndarray | bool = True) -> np.ndarray:
        return np.bincount(self.group[self.rows[among & ~self.skipped]], minlength=len(self.sizes))

    def _cells(
        self, value: np.ndarray, among: np.ndarray | None, ends: tuple[float, float] = (0, 1)
    ) -> Cells:
        part = np.where(True if among is None else among[self.rows], self.group[self.rows], -1)
        return cells(self.checks, part, self._count(among), np.where(self.skipped, np.nan, value), ends)

    def _mean(self, total: Total, sizes: np.ndarray, checked: np.ndarray) -> tuple[np.ndarray, ...]:
        estimate, low, high = np.array(total)[[2, 0, 4]] / np.where(sizes > 0, sizes, np.nan)
        return np.where(checked > 0, estimate, np.nan), low, high, checked

    def _share(self, by_label: Cells, together: Cells) -> Cells:
        """The labels sharpen a share, except in a group where one of them has had no check.

        Checks of many kinds make a share's steps small, so it needs no correction for continuity.
        """
        unmet = np.bincount(by_label.total, by_label.size * (by_label.n == 0), len(self.sizes))
        pooled = unmet > MOST_UNMET * self.sizes
        chosen = joined(by_label.only(~pooled), together.only(pooled))
        return chosen._replace(continuity=0 * chosen.continuity)

    def of_classes(self, label: np.ndarray, classes: dict[int, Any]) -> Iterator[Figures]:
        """Accuracy, and the share, precision and recall of these `classes`, which are by their numbers."""
        wanted, checked = [self._cells(label[self.rows] == self.gold, None)], self._checked()
        for c in classes:
            found, missed = (self._cells(self.gold == c, among) for among in (label == c, label != c))
            wanted += [found, missed, self._share(joined(found, missed), self._cells(self.gold == c, None))]
        right, *totals = solved(wanted, len(self.sizes))
        for name, total in zip(classes.values(), totals[2::3], strict=True):
            yield Figures("share", name, *self._mean(total, self.sizes, checked))
        yield Figures("accuracy", None, *self._mean(right, self.sizes, checked))
        for (c, name), hits, misses in zip(classes.items(), totals[::3], totals[1::3], strict=True):
            given, met = self._checked(label[self.rows] == c), self._checked(self.gold == c)
            yield Figures("precision", name, *self._mean(hits, self._count(label == c), given))
            recall, low, high = share_of_both(hits, misses)
            yield Figures("recall", name, np.where(met > 0, recall, np.nan), low, high, met)

    def accuracy_gain(self, label: np.ndarray, other: np.ndarray) -> Figures:
        """Where two labels agree the gain is known to be 0, so only the other checks are needed."""
        differ, gain = label != other, 1.0 * (label[self.rows] == self.gold) - (other[self.rows] == self.gold)
        (total,) = solved([self._cells(gain, differ, (-1, 1))], len(self.sizes))
        checked = self._checked(differ[self.rows])
        estimate, *rest = self._mean(total, self.sizes, checked)
        return Figures("accuracy_gain", None, np.where(self._count(differ) > 0, estimate, 0), *rest)

    def _of_numbers(
        self, value: np.ndarray, among: np.ndarray | None, ends: tuple[float, float]
    ) -> tuple[np.ndarray, ...]:
        """Each group's mean of a `value` of the checks, which cannot pass the `ends`."""
        counted = ~self.skipped & (True if among is None else among[self.rows])
        found = self._cells(value, among, ends)
        if counted.any() and (spread := value[counted].std()) > 0:
            # With few checks in a cell, or none, anything on the scale is still possible.
            reach = FARTHEST * spread + (ends[1] - ends[0]) / np.maximum(found.n, 1) ** 2
            near = found.means[::2] + [[-1], [1]] * reach
            found = found._replace(ends=near.clip(*ends), continuity=0 * found.continuity)
        (total,) = solved([found], len(self.sizes))
        return self._mean(total, self._count(among), self._checked(counted))

    def of_ratings(self, score: np.ndarray, other: np.ndarray | None, *, errors: bool) -> Iterator[Figures]:
        """The mean of the gold and, with `errors`, how far the scores are from it, and the `other` scores.

        The mean is the scores' own, times their slope, plus the mean of what that leaves of the gold.
        """
        both = np.r_[self.gold, np.nanmin(score), np.nanmax(score)]
        lowest, highest, known = np.nanmin(both), np.nanmax(both), ~self.skipped
        guess = np.nan_to_num(score, nan=np.nanmean(score))
        spreads = np.cov(
            guess[self.rows][known], self.gold[known], aweights=self.checks.weight[known], ddof=0
        )
        guess *= np.clip(spreads[0, 1] / max(spreads[0, 0], 1e-12), 0, 1) * (known.sum() >= 20)
        left = self.gold - guess[self.rows]
        *mean, checked = self._of_numbers(left, None, (lowest - guess.max(), highest - guess.min()))
        mean = (np.array(mean) + np.bincount(self.group, guess) / self.sizes).clip(lowest, highest)
        yield Figures("mean", None, mean[0], mean[1], mean[2], checked)
        if not errors:
            return
        error, span = np.abs(score[self.rows] - self.gold), highest - lowest
        yield Figures("error", None, *self._of_numbers(error, ~np.isnan(score), (0, span)))
        if other is not None:
            gain, span = np.abs(other[self.rows] - self.gold) - error, np.nanmax(np.abs(score - other))
            yield Figures(
                "error_gain", None, *self._of_numbers(gain, ~np.isnan(score + other), (-span, span))
            )
