"""Totals over a set of items from a stratified random sample of them, with 95% intervals.

A total is Σ size × mean over cells, each of which was sampled at random. Its interval holds every total that
some means could give without fitting the checks clearly worse than the best ones do. The misfit is
Cressie and Read's statistic, which leaves room above a count of 0. Below a count of 1 to 3 it leaves too
little, so there it is the likelihood ratio.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from ..tables import renumber, totals

CRITICAL = 3.8415  # χ² with one degree of freedom, at 95%
FEWEST = 8  # checks in a stratum for it to stand alone. The spread of fewer looks smaller than it is
FEW = 4
# Counts move in steps, so a bare 95% interval holds some true values only 90% of the time, and less with few
# checks. Each end therefore moves out by this much of the heaviest check, as Clopper and Pearson's do.
CONTINUITY = 0.5
HALVINGS = 16


class Checks(NamedTuple):
    """For each checked item, its `stratum` and how many items it stands for."""

    stratum: np.ndarray
    weight: np.ndarray


class Cells(NamedTuple):
    """Each adds to one `total`. `n` is how many checks it is worth, which is endless if all was checked."""

    total: np.ndarray
    size: np.ndarray
    n: np.ndarray
    means: np.ndarray  # (3, cell): with skipped checks as low as can be, as the others, and as high
    variances: np.ndarray  # (2, cell), at those two ends
    ends: np.ndarray  # (2, cell): the lowest and the highest that a value may be
    continuity: np.ndarray  # as a share of the cell

    def only(self, totals: np.ndarray) -> "Cells":
        """Those of the `totals` that are marked."""
        return Cells(*(column[..., totals[self.total]] for column in self))


class Total(NamedTuple):
    low: np.ndarray
    least: np.ndarray  # the estimate, had every skipped check been as low as can be
    estimate: np.ndarray
    most: np.ndarray
    high: np.ndarray


def cells(
    checks: Checks, part: np.ndarray, sizes: np.ndarray, value: np.ndarray, ends: tuple[float, float] = (0, 1)
) -> Cells:
    """The cells of a total of `value` for each of some parts of the items.

    Parameters
    ----------
    checks : Checks
    part : ndarray
        Each check's part, or -1 if it is in none.
    sizes : ndarray
        How many items each part has.
    value : ndarray
        Each check's, or NaN if it was skipped.
    ends : tuple
        The range of the values. A part with no checks may be anywhere in it.
    """
    (stratum, weight, value), part = (column[part >= 0] for column in (*checks, value)), part[part >= 0]
    stands_for = np.bincount(part, weight, len(sizes))
    # Strata stand alone where they make up a part exactly. Otherwise their sizes in it are unknown.
    alone = np.isclose(stands_for, sizes)[part] & (totals(renumber(part, stratum)) >= FEWEST)
    cell = renumber(part, (stratum + 1) * alone)
    unchecked = np.flatnonzero((stands_for == 0) & (sizes > 0))
    total = np.r_[part[np.unique(cell, return_index=True)[1]], unchecked]
    known = ~np.isnan(value)
    usual = float(np.average(value[known], weights=weight[known]) if known.any() else np.mean(ends))

    def sums(values: np.ndarray) -> np.ndarray:
        return np.bincount(cell, values, len(total))

    def mean(values: np.ndarray, weights: np.ndarray = weight, empty: float = usual) -> np.ndarray:
        found = np.full(len(total), empty, dtype=float)
        return np.divide(sums(weights * values), sums(weights), out=found, where=sums(weights) > 0)

    lowest, highest = (np.where(known, value, end) for end in ends)
    means = np.array([mean(lowest), mean(np.nan_to_num(value), weight * known), mean(highest)])
    variances = np.array([mean(x**2, empty=usual**2) - mean(x) ** 2 for x in (lowest, highest)]).clip(0)
    size = sizes[total] * np.r_[sums(weight)[: len(total) - len(unchecked)], np.ones(len(unchecked))]
    size = size / np.where(stands_for[total] > 0, stands_for[total], 1)
    # Kish's effective number of checks, raised for the share of the cell that they are.
    unseen = 1 - sums(np.ones(len(cell))) / size
    n = sums(weight) ** 2 / np.maximum(sums(weight**2), 1e-9)
    continuity = CONTINUITY * (unseen > 1e-9) / np.where(n > 0, n, np.inf)
    limits = np.outer(ends, np.ones(len(total)))
    return Cells(total, size, n / np.maximum(unseen, 1e-12), means, variances, limits, continuity)


def joined(*parts: Cells) -> Cells:
    """The cells of totals that are each the sum of those of these `parts`."""
    return Cells(*(np.concatenate(columns, axis=-1) for columns in zip(*parts, strict=True)))


def _misfit(seen: np.ndarray, supposed: np.ndarray, few: np.ndarray) -> np.ndarray:
    """For one yes/no check: Cressie and Read's statistic, or the likelihood ratio where noes are `few`."""
    yes, no = seen / supposed.clip(1e-300), (1 - seen) / (1 - supposed).clip(1e-300)
    usual = 1.8 * (seen * np.cbrt(yes) ** 2 + (1 - seen) * np.cbrt(no) ** 2 - 1)
    return np.where(few, 2 * (xlogy(seen, yes) + xlogy(1 - seen, no)), usual)


def _reach(total: np.ndarray, span: np.ndarray, n: np.ndarray, seen: np.ndarray, n_totals: int) -> np.ndarray:
    """How far each Σ span × share can rise above its value at the shares `seen` in n checks.

    The best fitting shares for any such sum solve n (p − seen) = λ span p (1 − p), so each total has one λ.
    """
    rise = np.bincount(total, (n == 0) * span * (1 - seen), n_totals)
    free = (n > 0) & (n < 1e10) & (span > 0) & (seen < 1)
    total, span, n, seen = total[free], span[free], n[free], seen[free]
    # No cell moves much before λ span / n is about 1 / √n, and one has moved far enough by a few.
    steepest = np.zeros(n_totals)
    np.maximum.at(steepest, total, span / n)
    low, high = np.full(n_totals, -10.0), np.full(n_totals, 12.0)

    few = (n * (1 - seen) < FEW) & (seen > 0)

    def shares(log_pull: np.ndarray) -> np.ndarray:
        pull = np.exp(log_pull)[total] * span / n / steepest[total]
        return ((pull - 1 + np.sqrt((pull - 1) ** 2 + 4 * pull * seen)) / (2 * pull)).clip(seen, 1)

    for _ in range(HALVINGS):
        middle = (low + high) / 2
        fits = np.bincount(total, n * _misfit(seen, shares(middle), few), n_totals) < CRITICAL
        low, high = np.where(fits, middle, low), np.where(fits, high, middle)
    return rise + np.bincount(total, span * (shares(high) - seen), n_totals)


def solved(wanted: list[Cells], n_totals: int) -> list[Total]:
    """The `n_totals` totals of each set of cells, with their intervals.

    A value that is no yes or no is taken as one with the same mean and variance, whose yes is the end of its
    range. So a rating's interval allows for a rare extreme that no check met.
    """
    every = joined(*(one._replace(total=one.total + place * n_totals) for place, one in enumerate(wanted)))
    n_all = len(wanted) * n_totals
    least, estimate, most = (np.bincount(every.total, every.size * mean, n_all) for mean in every.means)
    room, variance = np.abs(every.ends - every.means[::2]).ravel(), every.variances.ravel()
    moves, square = room > 1e-9, np.maximum(variance + room**2, 1e-300)
    span = np.tile(every.size, 2) * moves * square / np.maximum(room, 1e-9)
    sides = np.r_[every.total, every.total + n_all]
    down, up = _reach(sides, span, np.tile(every.n, 2), variance / square, 2 * n_all).reshape(2, -1)
    step = np.zeros(2 * n_all)
    np.maximum.at(step, sides, span * np.tile(every.continuity, 2))
    lowest, highest = (np.bincount(every.total, every.size * end, n_all) for end in every.ends)
    low, high = np.maximum(least - down - step[:n_all], lowest), np.minimum(most + up + step[n_all:], highest)
    found = np.array([low, least, estimate, most, high])
    return [Total(*part) for part in np.split(found, len(wanted), axis=1)]


def _least_share(
    part: np.ndarray, part_low: np.ndarray, rest: np.ndarray, rest_high: np.ndarray
) -> np.ndarray:
    """The low end of part / (part + rest), for independent totals, by Zou and Donner's MOVER."""
    a, b = part_low.clip(0) * (2 * part - part_low.clip(0)), rest_high * (2 * rest - rest_high)
    against = part * rest + np.sqrt(((part * rest) ** 2 - a * b).clip(0))
    return np.divide(a, a + against, out=np.zeros(len(a)), where=a > 1e-9)


def share_of_both(part: Total, rest: Total) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """part / (part + rest), and its interval. The two come from different checks."""
    both = part.estimate + rest.estimate
    estimate = np.divide(part.estimate, both, out=np.full(len(both), np.nan), where=both > 1e-9)
    low = _least_share(part.least, part.low, rest.most, rest.high)
    return estimate, low, 1 - _least_share(rest.least, rest.low, part.most, part.high)
