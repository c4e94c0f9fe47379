"""The page test's statistic: the sum of products of one worker's residuals on one page.

A residual is what is left of an answer after its item's yes-share, its slot (page
size and position) and its worker's terms: an intercept, a slope on the yes-share and, if sizes vary, a slope
on the page size. Without a page effect the product of two residuals on a page averages zero. Drift and
worker-by-group interaction raise that product too, but they also raise it between pages, where a page effect
does not: those are the controls.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from ..tables import indicators, renumber, totals
from .answers import Answers
from .by_key import largest

MIN_LINKS = 20  # pairs of pages behind a control
PROBED_ANSWERS = 100_000
PAIRS_AT_ONCE = 4_000_000


class Sum(NamedTuple):
    value: float
    variance: float

    @property
    def z(self) -> float:
        # The digits past these depend on where the solver stopped.
        return round(float(self.value / np.sqrt(self.variance)), 6) + 0.0 if self.variance else 0.0

    def less(self, *others: "Sum") -> "Sum":
        return Sum(self.value - sum(o.value for o in others), self.variance + sum(o.variance for o in others))


def after_fit(
    labels: np.ndarray,
    item: np.ndarray,
    working_weight: np.ndarray,
    design: sparse.csr_array,
    ridge: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each column of `labels` less its items' means, and what is left after a Newton step of a logit fit."""
    spread, averaging = indicators(item), indicators(item, 1 / totals(item)).T.tocsr()
    weighted = (sparse.diags_array(working_weight) @ design).T.tocsr()
    own, shared, item_means = weighted @ design, weighted @ spread, averaging @ design
    centred = labels - spread @ (averaging @ labels)
    score = design.T @ centred

    def hessian_times(flat: np.ndarray) -> np.ndarray:
        b = flat.reshape(score.shape)
        return (own @ b - shared @ (item_means @ b) + ridge[:, None] * b).ravel()

    hessian = LinearOperator((score.size, score.size), hessian_times, dtype=float)
    scale = sparse.diags_array(np.repeat(1 / (own.diagonal() + ridge + 1e-3), labels.shape[1]))
    effects = cg(hessian, score.ravel(), rtol=1e-9, atol=1e-10, maxiter=1000, M=scale)[0].reshape(score.shape)
    return centred, centred - working_weight[:, None] * (design @ effects - spread @ (item_means @ effects))


def _worker_terms(worker: np.ndarray, working_weight: np.ndarray, *covariates: np.ndarray) -> np.ndarray:
    """A constant and the covariates that vary, one to a row, orthonormal within each worker."""
    terms = [totals(worker, working_weight) ** -0.5]
    for covariate in covariates:
        left = covariate - sum(term * totals(worker, working_weight * term * covariate) for term in terms)
        if (length := totals(worker, working_weight * left**2)).max() > 1e-7:
            terms.append(left / np.sqrt(np.where(length > 1e-7, length, np.inf)))
    return np.array(terms)


def pair_sum(key: np.ndarray, terms: np.ndarray | None = None) -> float:
    """Over all pairs of rows with one key, the sum of the dot products of their `terms`, or their number."""
    columns = np.atleast_2d(np.ones(len(key)) if terms is None else terms.T)
    return float(sum((np.bincount(key, column) ** 2).sum() - (column**2).sum() for column in columns) / 2)


@dataclass(frozen=True)
class Residuals:
    """The answers that can show a page effect, and what is left of each.

    Fitting a worker's terms biases the product of two of that worker's residuals below zero. So a row
    of `terms` holds the residual and then one number for each fitted term, such that the dot product of
    two rows is their product with that bias undone. The fit of a worker's fellow voters adds a bias too, most
    where votes are few. That is measured on probes: columns of random signs put through the same fit.
    """

    answers: Answers
    terms: np.ndarray  # (answers, 1 + worker terms)
    restored: np.ndarray  # the residual at the spread it had before the worker's terms were fitted
    working_weight: np.ndarray  # share × (1 − share): how far a unit of log-odds moves the answer
    votes: np.ndarray  # on the answer's item
    bias: Sum  # the bias that the fit still gives the same-page sum

    @classmethod
    def of(cls, answers: Answers, *, rough: bool = False) -> "Residuals | None":
        answers = answers[answers.disputed()]
        if not len(answers):
            return None
        share, worker, slot = answers.share(), renumber(answers.worker), answers.slot()
        working_weight, votes = share * (1 - share), totals(answers.item)
        own = _worker_terms(worker, working_weight, share, answers.size)
        design = sparse.hstack([indicators(worker, term) for term in own] + [indicators(slot)], format="csr")
        n_probes = 1 if rough else int(np.clip(PROBED_ANSWERS // len(answers), 4, 64))
        signs = np.random.default_rng(0).choice([-1, 1], (len(answers), n_probes))
        labels = np.column_stack(
            [answers.label, signs * np.sqrt(working_weight * votes / (votes - 1))[:, None]]
        )
        # The trace of ridge settles the terms that the data cannot tell apart.
        ridge = np.full(design.shape[1], 1e-8)
        before, after = after_fit(labels, renumber(answers.item), working_weight, design, ridge)
        del design, signs, labels, share, slot  # which would otherwise add to the peak of memory below

        free = 1 - working_weight * (own**2).sum(axis=0)
        room = np.maximum(totals(worker, working_weight * free), 1e-6)
        # A worker with one page has nothing to compare it with.
        keep = (totals(answers.page) < totals(worker)) & (free > 1e-6)
        if not keep.any():
            return None

        def terms(residual: np.ndarray) -> np.ndarray:
            scale = working_weight * np.sqrt(totals(worker, residual**2) / room)
            return np.column_stack([residual, *(scale * own)])[keep]

        # The bias that the fit gives each probe's sum, scaled to the variance of the real residuals.
        page, squares = answers.page[keep], (after[keep] ** 2).sum(axis=0)
        fitted_sums = np.array([pair_sum(page, terms(probe)) for probe in after.T[1:]])
        plain_sums = np.array([pair_sum(page, probe[keep]) for probe in before.T[1:]])
        biases = (fitted_sums - plain_sums) * squares[0] / (squares[1:].mean() + 1e-12)
        bias = Sum(biases.mean(), biases.var() / max(n_probes - 1, 1))
        restored = after[keep, 0] / np.sqrt(free[keep])
        return cls(answers[keep], terms(after[:, 0]), restored, working_weight[keep], votes[keep], bias)

    def same_page(self) -> tuple[Sum, float]:
        """The sum over pairs on a page, and the effective number of item pairs in its variance.

        Workers who saw the same two items are tied by the items' shares, so their products are summed
        before squaring.
        """
        page, item = renumber(self.answers.page), renumber(self.answers.item)
        by_item = sparse.csr_array((self.restored, (item, page)))
        by_page = by_item.T.tocsr()
        work = np.bincount(item, totals(page)).cumsum() // PAIRS_AT_ONCE
        variance = fourth = 0.0
        for start, stop in pairwise([0, *np.flatnonzero(np.diff(work)) + 1, len(work)]):
            pairs = (by_item[start:stop] @ by_page).tocoo()
            squares = pairs.data[pairs.col > pairs.row + start] ** 2
            variance, fourth = variance + squares.sum(), fourth + (squares**2).sum()
        # For normal sums the fourth moment is three times the squared variance.
        n_pairs = min(3 * variance**2 / fourth, pair_sum(page)) if variance > 1e-12 else 0.0
        return Sum(pair_sum(page, self.terms), variance).less(self.bias), n_pairs

    def spare_pages(self) -> int:
        """How many pages hold a pair, not counting one for each worker."""
        paired = self.answers[totals(self.answers.page) > 1]
        return len(np.unique(paired.page)) - len(np.unique(paired.worker))

    def free_share(self) -> float:
        """The share of the same-page variance that is left once a worker's own pages are the baseline."""
        on_page = totals(self.answers.page) - 1
        others = np.maximum(totals(self.answers.worker) - 1, 1)
        return 1 - (on_page**2 / others).sum() / max(on_page.sum(), 1)

    def _exposure(self, unit: np.ndarray) -> float:
        """The expected sum over pairs within units, if each unit had its own lean of variance 1.

        A lean reaches the unit's own residuals and, through the shares, those of whoever saw the same items.
        """
        # Units with the same items have the same sum of hashes, which are cut to add up exactly.
        hashes = pd.util.hash_array(self.answers.item) >> np.uint64(24)
        same_items, _ = pd.factorize(totals(unit, hashes))
        twins = totals(same_items) / totals(unit) - 1
        leak = self.working_weight / self.votes
        return pair_sum(unit, self.working_weight - leak) + pair_sum(unit, leak * np.sqrt(twins))

    def _by_unit(self, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each unit's summed terms, its response to a lean, and its factor in the variance of a product."""
        sums = np.column_stack([np.bincount(unit, column) for column in self.terms.T])
        # The fourth root allows for all of an item's voters having taken the same two pages.
        spread = np.bincount(unit, self.restored * (1 - 1 / self.votes) ** -0.25) ** 2
        return sums, np.bincount(unit, self.working_weight * (1 - 1 / self.votes)), spread

    def drift(self, lags: int = 1) -> Sum | None:
        """The same-page sum as predicted from each worker's pages up to `lags` apart in time."""
        page = renumber(self.answers.page)
        sums, response, spread = self._by_unit(page)
        first = np.unique(page, return_index=True)[1]
        worker = self.answers.worker[first]
        time = largest(page, self.answers.time)[first]
        order = np.lexsort((time, worker))
        a = np.concatenate([order[:-lag] for lag in range(1, lags + 1)])
        b = np.concatenate([order[lag:] for lag in range(1, lags + 1)])
        # Pages that share a time stamp have no known order.
        known = (time >= 0) & (totals(renumber(worker, time + 1)) == 1)
        linked = (worker[a] == worker[b]) & known[a] & known[b]
        a, b = a[linked], b[linked]
        if len(a) < MIN_LINKS:
            return None
        # Giving an item the same answer twice is not drift.
        by_page = sparse.csr_array((self.terms[:, 0], (page, self.answers.item)))
        total = (sums[a] * sums[b]).sum() - by_page[a].multiply(by_page[b]).sum()
        weight = self._exposure(page) / (response[a] * response[b]).sum()
        return Sum(weight * total, weight**2 * (spread[a] * spread[b]).sum())

    def group_interaction(self) -> Sum | None:
        """The same-page sum as predicted from each worker's different pages in one group."""
        answers, group = self.answers, self.answers.group + 1
        if not group.any():
            return None
        unit = renumber(answers.page, group)
        if not pair_sum(unit):
            return Sum(0.0, 0.0)
        sums, response, spread = self._by_unit(unit)
        circle = renumber(answers.worker, group, np.where(group, 0, unit))
        block = np.zeros(len(sums), dtype=int)
        block[unit] = circle
        repeat = renumber(circle, answers.item)
        exposure_between = pair_sum(block, response) - pair_sum(
            repeat, self.working_weight * (1 - 1 / self.votes)
        )
        if pair_sum(block) < MIN_LINKS or exposure_between < 1e-6:
            return None
        weight = self._exposure(unit) / exposure_between
        total = pair_sum(block, sums) - pair_sum(repeat, self.terms)
        return Sum(weight * total, weight**2 * pair_sum(block, spread))
