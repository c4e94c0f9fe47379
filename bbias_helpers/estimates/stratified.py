"""Estimate totals over a set of items from a stratified random sample of them, with 95% intervals.

A *check* is a sampled item whose true value a person has given, or has *skipped*. A *stratum* is a set of
items that was sampled by itself. A *part* is a set of items whose total is wanted, such as those with one
label. A *cell* is a set of items in one part whose checks are averaged: a stratum, or several pooled.

A total is Σ size × mean over its cells. Its interval holds every total that some cell means could give
without fitting the checks clearly worse than the observed means do. The *misfit* that measures this is
Cressie and Read's statistic, a relative of χ², which gives an interval above 0 even for a count of 0. For the
lower end under a count of 1 to 3 it gives too short an interval, so there the misfit is the likelihood ratio.
docs/methods/estimates.md explains the method.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import xlogy

from ..tables import renumber, totals

CRITICAL = 3.8415  # χ² with one degree of freedom, at 95%
FEWEST = 8  # checks in a stratum for it to stand alone. The spread of fewer looks smaller than it is
FEW = 4  # under this count, the misfit is the likelihood ratio
# Counts move in steps, so a bare 95% interval holds some true values only 90% of the time, and less with few
# checks. Each end therefore moves out by this much of the heaviest check, as Clopper and Pearson's do.
CONTINUITY = 0.5
HALVINGS = 16  # steps of the bisection


class Checks(NamedTuple):
    """The checked items."""

    rows: np.ndarray  # each one's place among the job's own items
    stratum: np.ndarray
    weight: np.ndarray  # how many items it stands for


class Cells(NamedTuple):
    """Sets of items that were each sampled at random. The last axis of every array is the cells."""

    total: np.ndarray  # the number of the total that the cell adds to
    size: np.ndarray  # in items
    n: np.ndarray  # the effective number of checks, which is huge if every item was checked
    means: np.ndarray  # (3, cell): with skipped checks as low as can be, as the others, and as high
    variances: np.ndarray  # (2, cell), at those two ends
    ends: np.ndarray  # (2, cell): the lowest and the highest that a value may be
    continuity: np.ndarray  # `CONTINUITY` checks as a share of the cell, by which the interval is widened

    def only(self, totals: np.ndarray) -> "Cells":
        """Return the cells of the `totals` that are marked."""
        return Cells(*(column[..., totals[self.total]] for column in self))


class Total(NamedTuple):
    """Some estimated totals. The first three fields are the estimate and its 95% interval."""

    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray
    least: np.ndarray  # the estimate, had every skipped check been as low as can be
    most: np.ndarray  # and as high


def _ratio(top: np.ndarray, bottom: np.ndarray, otherwise: float) -> np.ndarray:
    """Return top / bottom, or `otherwise` where the bottom is next to nothing."""
    return np.where(bottom > 1e-9, top / bottom.clip(1e-9), otherwise)


def cells(
    checks: Checks, part: np.ndarray, sizes: np.ndarray, value: np.ndarray, ends: tuple = (0, 1)
) -> Cells:
    """Return the cells of a total of `value` for each of some parts of the items.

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
    inside = part >= 0
    part = part[inside]
    value = value[inside]
    weight = checks.weight[inside]
    stratum = checks.stratum[inside]
    stands_for = np.bincount(part, weight, len(sizes))
    # A stratum is a cell of its own only if the part consists of whole strata, which shows in the weights
    # adding up to its size. Otherwise the strata's sizes within the part are unknown, and they are pooled.
    alone = np.isclose(stands_for, sizes)[part] & (totals(renumber(part, stratum)) >= FEWEST)
    cell = renumber(part, (stratum + 1) * alone)
    # A part with no checks is one more cell.
    unchecked = np.flatnonzero((stands_for == 0) & (sizes > 0))
    total = np.r_[part[np.unique(cell, return_index=True)[1]], unchecked]
    known = ~np.isnan(value)
    usual = np.average(value[known], weights=weight[known]) if known.any() else np.mean(ends)

    def sums(values: Any = None) -> np.ndarray:
        """Return each cell's sum of the checks' values, or its number of checks."""
        return np.bincount(cell, values, len(total))

    def mean(values: np.ndarray, weights: np.ndarray = weight, empty: Any = usual) -> np.ndarray:
        """Return each cell's weighted mean of the checks' values, or `empty` if it has no weight."""
        return _ratio(sums(weights * values), sums(weights), empty)

    lowest = np.where(known, value, ends[0])
    highest = np.where(known, value, ends[1])
    means = np.array([mean(lowest), mean(np.nan_to_num(value), weight * known), mean(highest)])
    variances = np.clip([mean(x**2, empty=usual**2) - mean(x) ** 2 for x in (lowest, highest)], 0, None)
    size = sizes[total] * _ratio(sums(weight), stands_for[total], 1)
    # Kish's effective number of checks. It is divided below by the share of the cell that is unchecked, which
    # is the finite population correction.
    n = _ratio(sums(weight) ** 2, sums(weight**2), 0)
    unseen = 1 - sums() / size
    continuity = _ratio(CONTINUITY * (unseen > 1e-9), n, 0)
    limits = np.outer(ends, np.ones(len(total)))
    return Cells(total, size, n / unseen.clip(1e-12), means, variances, limits, continuity)


def joined(*parts: Cells) -> Cells:
    """Return the cells of totals that are each the sum of those of these `parts`."""
    return Cells(*(np.concatenate(columns, axis=-1) for columns in zip(*parts, strict=True)))


def _misfit(seen: np.ndarray, supposed: np.ndarray, few: np.ndarray) -> np.ndarray:
    """Return the misfit for each check between the share of yeses that was `seen` and a `supposed` one.

    It is Cressie and Read's statistic, or the likelihood ratio where the noes are `few`.
    """
    yes = seen / supposed.clip(1e-300)
    no = (1 - seen) / (1 - supposed).clip(1e-300)
    # Cressie and Read's power is 2/3, and their factor is 2 / (power × (power + 1)) = 1.8.
    usual = 1.8 * (seen * np.cbrt(yes) ** 2 + (1 - seen) * np.cbrt(no) ** 2 - 1)
    return np.where(few, 2 * (xlogy(seen, yes) + xlogy(1 - seen, no)), usual)


def _largest(total: np.ndarray, values: np.ndarray, n_totals: int) -> np.ndarray:
    """Return the largest of the `values` among each total's cells, and at least 0."""
    largest = np.zeros(n_totals)
    np.maximum.at(largest, total, values)
    return largest


def _most_rise(
    total: np.ndarray, span: np.ndarray, n: np.ndarray, seen: np.ndarray, n_totals: int
) -> np.ndarray:
    """Return for each total the distance from its estimate up to the end of its 95% interval.

    Each array has an entry for each cell: the `total` that it adds to, its effective number of checks `n`,
    the share of yeses `seen` in them, and its `span`, which is how much the total grows if its share goes
    from 0 to 1. A total is thus Σ span × share.

    The best fitting shares p for any higher total solve n (p − seen) = λ span p (1 − p), so each total has
    one Lagrange multiplier λ. Bisection finds the λ at which the misfit is `CRITICAL`.
    """
    # A cell with no checks can rise all the way, and one that was checked whole cannot move.
    rise = np.bincount(total, (n == 0) * span * (1 - seen), n_totals)
    free = (n > 0) & (n < 1e10) & (span > 0) & (seen < 1)
    total, span, n, seen = (column[free] for column in (total, span, n, seen))
    few = (n * (1 - seen) < FEW) & (seen > 1e-12)  # a share under 1e-12 is a rounded 0
    # Scale λ so that the largest span / n of each total is 1. Then one range of λ serves every total.
    slope = span / n / _largest(total, span / n, n_totals)[total]

    def shares(log_multiplier: np.ndarray) -> np.ndarray:
        """Return each cell's best fitting share at its total's λ."""
        pull = np.exp(log_multiplier)[total] * slope
        return ((pull - 1 + np.sqrt((pull - 1) ** 2 + 4 * pull * seen)) / (2 * pull)).clip(seen, 1)

    high = np.full(n_totals, 12.0)
    for step in 11 / 2 ** np.arange(HALVINGS):  # log λ is between -10 and 12
        misfit = np.bincount(total, n * _misfit(seen, shares(high - step), few), n_totals)
        high[misfit >= CRITICAL] -= step
    return rise + np.bincount(total, span * (shares(high) - seen), n_totals)


def solved(wanted: list[Cells], n_totals: int) -> list[Total]:
    """Return a `Total` for each set of cells in `wanted`, with `n_totals` estimates and their intervals.

    The intervals are worked out for shares of yeses. Any other value, such as a rating, is treated as one
    that takes only two values and has the same mean and variance. One of the two, its "yes", is the end of
    its range. So a rating's interval allows for a rare extreme that no check met.
    """
    every = joined(*(one._replace(total=one.total + place * n_totals) for place, one in enumerate(wanted)))
    n_all = len(wanted) * n_totals

    def summed(means: np.ndarray) -> np.ndarray:
        """Return each total, Σ size × mean over its cells."""
        return np.bincount(every.total, every.size * means, n_all)

    def margin(mean: np.ndarray, variance: np.ndarray, end: np.ndarray) -> np.ndarray:
        """Return how far each total may lie from that of `mean`, toward one `end` of the range."""
        # The two-valued stand-in is `end` with a chance of variance / square. Its two values are square /
        # room apart.
        room = np.abs(end - mean)
        square = np.maximum(variance + room**2, 1e-300)
        span = every.size * _ratio(square, room, 0)
        rise = _most_rise(every.total, span, every.n, variance / square, n_all)
        return rise + _largest(every.total, span * every.continuity, n_all)

    least, estimate, most = map(summed, every.means)
    lowest, highest = map(summed, every.ends)
    down, up = map(margin, every.means[::2], every.variances, every.ends)
    low = np.maximum(least - down, lowest)
    high = np.minimum(most + up, highest)
    found = np.array([estimate, low, high, least, most])
    return [Total(*part) for part in np.split(found, len(wanted), axis=1)]


def _least_share(part: Total, rest: Total) -> np.ndarray:
    """Return the low end of the 95% interval of part / (part + rest), for two independent totals.

    Zou and Donner's method of variance estimates recovery (MOVER) gives the low end of part / rest from the
    two totals' own intervals. That low end is `a / against` below.
    """
    low = part.low.clip(0)
    a = low * (2 * part.least - low)
    b = rest.high * (2 * rest.most - rest.high)
    product = part.least * rest.most
    against = product + np.sqrt((product**2 - a * b).clip(0))
    return _ratio(a, a + against, 0) * (a > 1e-9)


def share_of_both(part: Total, rest: Total) -> list[np.ndarray]:
    """Return part / (part + rest), and the ends of its interval. The two come from different checks."""
    estimate = _ratio(part.estimate, part.estimate + rest.estimate, np.nan)
    return [estimate, _least_share(part, rest), 1 - _least_share(rest, part)]
