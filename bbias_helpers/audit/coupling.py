"""The page test, which finds *coupling*: a pull of one worker's answers on a page on each other.

Coupled answers are *polarised* if they are too much alike (z > 0), and follow a *quota* if a yes makes other
yeses rarer (z < 0). An item's *yes-share* is the share of its answers that are yes. A *confound* is another
cause that would look like coupling.

The statistic is the sum of products of one worker's residuals on one page. A residual is what is left of an
answer after its item's yes-share, its slot (page size and position) and its worker's terms: an intercept, a
slope on the yes-share and, if sizes vary, a slope on the page size. Without a page effect, the product of two
residuals on a page averages zero, so

    z = (the same-page sum − the controls) / its standard error.

Two confounds raise that product too. *Drift* is a change in a worker's leniency over time, and *group taste*
is a worker's leniency toward one group of items. But both also raise the product between a worker's pages,
where a page effect does not. Those sums are the *controls*.
"""

from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from ..labels.screen import slopes
from ..tables import indicators, renumber, totals, varies
from .answers import Answers, first_rows, item_sets, largest, pair_sum, runs
from .regression import Estimate, residualise
from .wording import CONFOUNDS, NO_PAGES

MIN_SLOT_ANSWERS = 50  # for a slot to get a term of its own
MIN_LINKS = 20  # a control needs this many pairs of one worker's pages
# With fewer pairs of items or fewer pages than these, z is too far from normal.
MIN_PAIRS = 30
MIN_PAGES = 15
PROBED_ANSWERS = 100_000  # probes × answers, with 4 to 64 probes. `Residuals` says what a probe is
PAIRS_AT_ONCE = 4_000_000  # pairs of answers are multiplied in chunks of about this many, to limit memory
EVIDENCE = 2.0  # the z of a control above which it is subtracted
EVIDENCE_LAGS = 3  # the evidence for drift comes from a worker's pages up to this many apart
# Workers differ in skill in ways that their terms miss. Where pages hold like items, that leaves residuals
# correlated by up to about this multiple of `likeness`, which enough data would take for polarisation.
# `benchmarks.verdicts constants` measures it.
MISFIT = 0.012

TOO_FEW = (
    f"Too few pages hold two items on which voters disagree. The test needs {MIN_PAIRS} such pairs, on "
    f"{MIN_PAGES} pages beyond each worker's first. Collect more pages from the same workers."
)
REQUIREMENTS = {  # for ruling out each confound
    "drift": "a `time` column, and enough pages in a row from each worker",
    "group taste": "a `group` column, and pages that mix groups or several pages of a group from each worker",
    "position": "a `position` column",
}
PHRASES = {  # what the slope compares, in words. `Estimate.rescale` picks one
    "whole": "when the worker's other answers on the page are all yes rather than all no",
    "part": "when {high:.0%} of the worker's other answers on the page are yes rather than {low:.0%}",
    "ratings": "when the worker's other ratings on the page are {step:.2g} higher",
}


def obstacle(answers: Answers) -> str:
    """Say why these answers cannot show coupling, if that is plain before any fitting. Else return ""."""
    like_items = "so a page effect looks the same as a page of like items"
    if not answers.paged.any():
        return NO_PAGES
    if not answers.worker.any():
        return f"One worker gave every answer, {like_items}."
    if not varies(answers.item, answers.worker).any():
        return f"Each item has one worker's vote, {like_items}. Collect three or more votes an item."
    if not answers.disputed.any():
        return "The votes on every item are unanimous, so there is no disagreement for a page to explain."
    if not varies(answers.worker, answers.page).any():
        return "Each worker answered one page, so a page effect looks like leniency. Give workers several."
    return ""


def screened(answers: Answers) -> Answers:
    """Leave out the workers whose answers hardly follow the other voters'.

    Such a worker says yes too often on a page of negatives and too seldom on a page of positives, which looks
    like polarisation wherever pages hold like items.
    """
    _, set_aside = slopes(answers.item, answers.worker, answers.label)
    return answers[~set_aside[answers.worker]]


def slot_terms(answers: Answers) -> sparse.csr_array:
    """Return an indicator column for each page size and position. Those too rare to estimate share one."""
    slot = renumber(answers.size, answers.position + 1)
    enough = MIN_SLOT_ANSWERS * np.where(answers.position < 0, answers.size, 1)
    return indicators(renumber((totals(slot) >= enough) * (slot + 1)))


def _worker_terms(worker: np.ndarray, weight: np.ndarray, *covariates: np.ndarray) -> np.ndarray:
    """Return the regressors that are fitted for each worker, with shape (terms, answers).

    They are a constant and those of the `covariates` that vary. Gram and Schmidt's method makes them
    orthonormal under the `weight`, within each worker's answers.
    """
    terms = [totals(worker, weight) ** -0.5]
    for covariate in covariates:
        left = covariate - sum(term * totals(worker, weight * term * covariate) for term in terms)
        length = totals(worker, weight * left**2)
        if length.max() > 1e-7:
            terms.append(left / np.sqrt(np.where(length > 1e-7, length, np.inf)))
    return np.array(terms)


class Sum(NamedTuple):
    """A sum of products of two residuals, with the variance that it has if there is no page effect."""

    value: float
    variance: float

    @property
    def z(self) -> float:
        """The sum in standard errors. The digits past the sixth depend on where the solver stopped."""
        return round(float(self.value / np.sqrt(self.variance)), 6) + 0.0 if self.variance else 0.0

    def __sub__(self, other: "Sum") -> "Sum":
        """Subtract an independent sum, whose variance adds to this one's."""
        return Sum(self.value - other.value, self.variance + other.variance)


@dataclass(frozen=True)
class Residuals:
    """The residuals of the answers that can show coupling: those to disputed items, by workers with 2+ pages.

    Fitting a worker's terms biases the product of two of that worker's residuals below zero. So a row
    of `terms` holds the residual and then one number for each fitted term, such that the dot product of
    two rows is their product with that bias undone. The fit of a worker's fellow voters adds a bias too, most
    where votes are few. That is measured on probes: columns of random signs put through the same fit.
    """

    answers: Answers
    terms: np.ndarray  # (answers, 1 + worker terms)
    restored: np.ndarray  # the residual at the spread it had before the worker's terms were fitted
    working_weight: np.ndarray  # share × (1 − share): how far a unit of log-odds moves the answer
    retained: np.ndarray  # 1 − 1 / votes: the part of an answer that its item's share leaves in its residual
    bias: Sum  # the bias that the fit still gives the same-page sum

    @classmethod
    def of(cls, answers: Answers, *, rough: bool = False) -> "Residuals | None":
        """Fit the answers, with a single probe if `rough`. Return None if none can show a page effect."""
        answers = answers[answers.disputed]
        if not answers:
            return None
        worker = renumber(answers.worker)
        share = answers.share
        weight = share * (1 - share)
        retained = 1 - 1 / answers.votes
        own = _worker_terms(worker, weight, share, answers.size)
        # `free` is 1 less the answer's leverage: the share of its variance that the worker's terms leave.
        free = 1 - weight * (own**2).sum(axis=0)
        # A worker with one page has nothing to compare it with.
        keep = varies(worker, answers.page) & (free > 1e-6)
        if not keep.any():
            return None

        n_probes = 1 if rough else np.clip(PROBED_ANSWERS // len(answers), 4, 64)
        probes = np.random.default_rng(0).choice([-1, 1], (len(answers), n_probes))
        values = np.column_stack([answers.label, probes * np.sqrt(weight / retained)[:, None]])
        design = sparse.hstack([*(indicators(worker, term) for term in own), slot_terms(answers)], "csr")
        # Column 0 is the real answers, and the others are probes. `before` has only the item's mean taken
        # out, and `after` also has the terms for workers and slots taken out.
        before, after = residualise(values, renumber(answers.item), weight, design)
        del design, probes, values  # which would otherwise add to the peak of memory below
        free_weight = np.maximum(totals(worker, weight * free), 1e-6)

        def terms(residual: np.ndarray) -> np.ndarray:
            """Return the residual beside the numbers that undo the bias of the worker's terms."""
            scale = weight * np.sqrt(totals(worker, residual**2) / free_weight)
            return np.column_stack([residual, *(scale * own)])[keep]

        # The bias that the fit gives each probe's sum, scaled to the variance of the real residuals.
        page = answers.page[keep]
        biases = np.array(
            [
                pair_sum(page, terms(after[:, n])) - pair_sum(page, before[keep, n])
                for n in range(1, n_probes + 1)
            ]
        )
        squares = (after[keep] ** 2).sum(axis=0)
        biases *= squares[0] / (squares[1:].mean() + 1e-12)
        bias = Sum(biases.mean(), biases.var() / max(n_probes - 1, 1))
        restored = after[keep, 0] / np.sqrt(free[keep])
        return cls(answers[keep], terms(after[:, 0]), restored, weight[keep], retained[keep], bias)

    @property
    def response(self) -> np.ndarray:
        """How far a unit of log-odds moves each answer's residual."""
        return self.working_weight * self.retained

    def same_page(self) -> tuple[Sum, float]:
        """Return the sum over pairs on a page, and the effective number of item pairs in its variance.

        Workers who saw the same two items are tied by the items' shares, so their products are summed
        before squaring.
        """
        page = renumber(self.answers.page)
        item = renumber(self.answers.item)
        by_item = sparse.csr_array((self.restored, (item, page)))
        by_page = by_item.T.tocsr()
        # These sum the second and the fourth power of each item pair's summed products.
        variance = fourth = 0.0
        for start, stop in runs(np.bincount(item, totals(page)).cumsum() // PAIRS_AT_ONCE):
            squares = sparse.triu(by_item[start:stop] @ by_page, start + 1).data ** 2
            variance += squares.sum()
            fourth += squares @ squares
        # For normal sums the fourth moment is three times the squared variance.
        n_pairs = min(3 * variance**2 / fourth, pair_sum(page)) if variance > 1e-12 else 0.0
        return Sum(pair_sum(page, self.terms), variance) - self.bias, n_pairs

    def expected_sum(self, unit: np.ndarray) -> float:
        """Return the expected sum of products within units, if each unit had its own bias of variance 1.

        `unit` is a key for the answers that would share a bias in log-odds: a page, or a page's items of one
        group. A bias reaches the unit's own residuals. Through the items' yes-shares it also leaks into those
        of the unit's twins, which are other units with the same items. The controls use this sum to convert
        products between pages to the scale of the same-page sum.
        """
        n_twins = totals(item_sets(unit, self.answers.item)) / totals(unit) - 1
        leak = self.working_weight - self.response
        return pair_sum(unit, self.response) + pair_sum(unit, leak * np.sqrt(n_twins))

    def _by_unit(self, unit: np.ndarray) -> tuple[np.ndarray, ...]:
        """Add up the answers that share the key `unit`, such as a page. Return three arrays, by unit.

        They are the sum of the `terms`, the sum of the `response`, and the spread. The variance of the
        product of two units' sums is estimated by the product of their spreads.
        """
        sums = indicators(unit).T @ self.terms
        # The fourth root allows for all of an item's voters having taken the same two pages.
        spread = np.bincount(unit, self.restored * self.retained**-0.25) ** 2
        return sums, np.bincount(unit, self.response), spread

    def drift(self, lags: int = 1) -> Sum | None:
        """Return the control for drift: the part of the same-page sum that changing leniency explains.

        It is estimated from products between a worker's pages that are up to `lags` apart in time. The result
        is None if too few pages have a known order.
        """
        page = renumber(self.answers.page)
        first = first_rows(page)
        worker = self.answers.worker[first]
        time = largest(page, self.answers.time)[first]
        order = np.lexsort((time, worker))
        # Page a[i] comes up to `lags` places before page b[i], in order of worker and time.
        a, b = np.hstack([[order[:-lag], order[lag:]] for lag in range(1, lags + 1)])
        # Pages that share a time stamp have no known order.
        known = (time >= 0) & (totals(renumber(worker, time + 1)) == 1)
        linked = (worker[a] == worker[b]) & known[a] & known[b]
        if linked.sum() < MIN_LINKS:
            return None
        a = a[linked]
        b = b[linked]
        sums, response, spread = self._by_unit(page)
        # Giving an item the same answer twice is not drift.
        by_page = sparse.csr_array((self.terms[:, 0], (page, self.answers.item)))
        total = (sums[a] * sums[b]).sum() - (by_page[a] * by_page[b]).sum()
        weight = self.expected_sum(page) / (response[a] @ response[b])
        return Sum(weight * total, weight**2 * spread[a] @ spread[b])

    def group_interaction(self) -> Sum | None:
        """Return the control for group taste: the part of the same-page sum that it explains.

        It is estimated from products between a worker's answers to one group on different pages. The result
        is None if there are no groups, or too few such pairs of pages.
        """
        answers = self.answers
        group = answers.group + 1
        if not group.any():
            return None
        unit = renumber(answers.page, group)
        if not pair_sum(unit):
            return Sum(0.0, 0.0)
        sums, response, spread = self._by_unit(unit)
        # Items with no group have `group` 0, and are never linked between pages.
        worker_in_group = renumber(answers.worker, group, np.where(group, 0, unit))
        of_unit = worker_in_group[first_rows(unit)]
        repeat = renumber(worker_in_group, answers.item)
        expected_between = pair_sum(of_unit, response) - pair_sum(repeat, self.response)
        if pair_sum(of_unit) < MIN_LINKS or expected_between < 1e-6:
            return None
        weight = self.expected_sum(unit) / expected_between
        total = pair_sum(of_unit, sums) - pair_sum(repeat, self.terms)
        return Sum(weight * total, weight**2 * pair_sum(of_unit, spread))


class Statistic(NamedTuple):
    """The page test's z, and what went into it."""

    z: float
    error: float = np.nan  # the standard error of the change in P(yes), from all other answers no to all yes
    removed: tuple[str, ...] = ()  # the confounds that showed themselves and were subtracted
    widening: float = 1.0  # the factor by which that subtraction raised the standard error
    z_without: Any = None  # by confound, the z after subtracting its control alone, or 0 if it has none


def likeness(answers: Answers) -> float:
    """Return the correlation between the yes-shares of two items on a page, or 0 if it is negative."""
    share = answers.share - answers.label.mean()
    return max(pair_sum(answers.page, share) / (pair_sum(answers.page) * share.var() + 1e-12), 0.0)


def statistic(answers: Answers, *, rough: bool = False) -> Statistic | None:
    """Compute the z of same-page pairs, less whichever controls show a confound.

    A control costs power, so it is subtracted only on evidence. When both are, they may or may not
    measure the same thing, and z is the most cautious reading. A `rough` z, which is for averaging
    over simulated answers, takes no controls and a single probe. With too few pairs the result is None.
    """
    fit = Residuals.of(answers, rough=rough)
    if not fit:
        return None
    same, n_pairs = fit.same_page()
    kept = fit.answers
    n_beside = totals(kept.page) - 1
    n_pages = len(np.unique(kept.page[n_beside > 0])) - len(np.unique(kept.worker[n_beside > 0]))
    if n_pairs < MIN_PAIRS or n_pages < MIN_PAGES:
        return None
    # This variance is added to allow for workers' differences in skill: see MISFIT.
    misfit = (MISFIT * likeness(answers) * pair_sum(kept.page, np.sqrt(fit.working_weight))) ** 2

    def z(reading: Sum) -> float:
        """Return the z of a sum. Misfit can only raise a sum, so only a positive one allows for it."""
        return Sum(reading.value, reading.variance + misfit * (reading.value > 0)).z

    # A worker's own pages are the baseline, which takes away a share of the variance.
    lost = (n_beside**2 / np.maximum(totals(kept.worker) - 1, 1)).sum() / n_beside.sum()
    plain = Sum(same.value, same.variance * (1 - lost))
    if rough:
        return Statistic(z(plain))
    controls = {"drift": fit.drift(), "group taste": fit.group_interaction()}
    evidence = controls | {"drift": fit.drift(EVIDENCE_LAGS)}
    removed = {name: one for name, one in controls.items() if one and (evidence[name] or one).z > EVIDENCE}
    final = reduce(Sum.__sub__, removed.values(), same) if removed else plain
    zs = [z(same - one) for one in removed.values()] + [z(final)]
    error = np.sqrt(final.variance + misfit)
    # The same-page sum grows by its own variance for each unit of log-odds that another item's yes adds.
    log_odds = error / plain.variance
    response = np.mean(fit.restored**2 / fit.retained) * answers.disputed.sum() / (answers.votes > 1).sum()
    return Statistic(
        z=min(zs, key=abs) if min(zs) * max(zs) > 0 else 0.0,
        error=log_odds * kept.n_others[kept.paged].mean() * response,
        removed=tuple(removed),
        widening=error / np.sqrt(plain.variance + misfit),
        z_without={name: z(same - one) if one else 0.0 for name, one in controls.items()},
    )


def coupling(answers: Answers, level: float) -> Estimate | str:
    """Estimate the slope of an answer on the worker's other answers on the page, or say why there is none.

    A confound is ruled out if z is still significant at `level` after its control is subtracted. The others
    are named in the estimate's caveat. `verdict.py` decides whether the page's other items explain the slope.
    """
    if answers.has_fixed_answers:
        return (
            "Every page, or nearly, holds the same answers, as when items are ranked. "
            "That is the task's rule and no bias, so it is not tested whether items sway each other."
        )
    kept = answers.without_repeats()
    reason = obstacle(kept)
    if reason:
        return reason
    found = statistic(screened(kept))
    if not found:
        return TOO_FEW
    # Drift and worker-by-group interaction only ever make a page's answers more alike, and position less.
    if found.z > 0:
        confounds = tuple(name for name, z in found.z_without.items() if z <= -ndtri(level / 2))
    else:
        confounds = ("position",) if (kept.position < 0).mean() > 0.1 else ()
    caveat = " ".join(
        f"The effect could also come from {CONFOUNDS[name]}. Ruling that out takes {REQUIREMENTS[name]}."
        for name in confounds
    )
    others = answers.mean_of_others(answers.label)
    rate = answers.label.mean()
    estimate = Estimate(
        answers,
        found.z * found.error,
        found.error,
        dof=1e9,
        caveat=caveat,
        exposure=answers.paged * (others - rate),
        fixed=varies(answers.item, answers.item_set).mean() < 0.5,
        confounds=confounds,
        statistic=found,
    )
    estimate.rescale(others[answers.paged].std(), 1.0, rate, PHRASES)
    return estimate
