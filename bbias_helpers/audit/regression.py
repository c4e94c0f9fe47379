"""The regression behind the tests of context, the previous item, position and page size.

    outcome = slope × cause + stratum + control + worker + error

A stratum is an item wherever enough items were seen in more than one circumstance, so that each is compared
with itself. Otherwise it is a block and a level of gold, which compares different items. The control is the
slot, unless a test names another. These fixed effects are first taken out of every variable. The variance is
clustered two ways, by item and by page, and intervals use t with the effective number of clusters.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import stdtr, stdtrit

from ..intervals import clustered_covariance, effective_clusters, margin
from ..tables import indicators, renumber, totals
from .answers import Answers, mean_by

FEWEST_OWN_PAGES = 4  # for a worker to get a bias of their own
FEWEST_ANSWERS = 30
FEWEST_CLUSTERS = 6  # effective ones, below which there is no interval
MANY_CLUSTERS = 15
NO_VARIATION = 1e-6  # a mean square below this counts as none
RIDGE = 1e-8  # settles the terms that the data cannot tell apart
RANGE_IN_SDS = 4.0  # from a low exposure to a high one, which holds about 95% of the answers
NOT_KNOWN_RANDOM = (
    "The test compares different items, which is fair only if they were assigned to pages at random. "
    "If they were, run again with `dealt` set to 'random'."
)


class Slope(NamedTuple):
    """An estimate with a t distribution. `few_items` means that it holds for these items only."""

    value: float
    error: float  # the standard error
    dof: float
    few_items: bool = False

    @property
    def t(self) -> float:
        """The estimate in standard errors."""
        return self.value / self.error

    @property
    def p_value(self) -> float:
        """The two-sided p-value against a slope of 0."""
        return 2 * stdtr(self.dof, -abs(self.t))

    def interval(self, level: float) -> np.ndarray:
        """Return the two ends of the interval that misses the true slope with chance `level`."""
        return self.value + stdtrit(self.dof, level / 2) * self.error * np.array([1, -1])


@dataclass(frozen=True)
class Estimate:
    """One kind of page effect: `slope` is the change in `measure` as an answer's `exposure` goes up by 1.

    The exposure is 0 where the page does no harm. What workers really saw differs from it by an unknown
    amount with standard deviation `unseen`, which is the same for the answers that share a `source`.
    """

    answers: Answers
    slope: Slope
    exposure: np.ndarray
    measure: str = "yeses"  # or "errors" or "disagreement"
    compares: str = ""  # the two circumstances, in words
    unseen: Any = 0.0
    source: Any = None
    baseline: float = 0.0  # the rate of errors or disagreement at no exposure
    fixed: bool = False  # whether an item's voters all had the same exposure
    n_tests: float = 1  # how many tests it stands for, under Bonferroni's rule
    n_rivals: int = 1  # how many of those could have come first by chance
    method: str = ""  # a sentence on how it was measured
    caveat: str = ""  # sentences on what it rests on that the data cannot show
    confounds: tuple[str, ...] = ()  # the names of the other causes in the caveat of coupling
    profile: Callable = pd.DataFrame  # returns the data behind it
    confirmed: bool = False  # by another test, which passed in its place
    span: float = 1.0  # a unit of exposure, in its cause's own units
    details: Any = None  # of the test behind it

    @property
    def p_value(self) -> float:
        """The p-value, corrected for the tests that this one was chosen from."""
        return min(self.slope.p_value * self.n_tests, 1.0)

    def interval(self) -> np.ndarray:
        """Return the 95% interval, widened for its rivals and cut off where no rate can move further."""
        return self.slope.interval(0.05 / self.n_rivals).clip([-1, -np.inf], [np.inf, 1])

    def over_range(self, sd: float, unit: float, centre: float, phrases: dict[str, str]) -> "Estimate":
        """Restate the effect from a low exposure to a high one, as far as the data reach, up to a `unit`.

        `sd` is the exposure's. `centre` is its mean as a share of the unit, around which the range is named.
        `phrases` has the words for the "whole" unit, for "part" of it, and for "ratings".
        """
        value, error, dof, _ = self.slope
        span = max(min(RANGE_IN_SDS * sd, unit), 1e-9)
        if abs(value) * span > 1:
            span = 1 / abs(value)
        share = span / max(unit, span)
        low = np.clip(centre - share / 2, 0, 1 - share)
        phrase = phrases["part" if share < 0.995 else "whole"]
        if not self.answers.n_classes:
            phrase = phrases["ratings"]
        return replace(
            self,
            slope=Slope(value * span, error * span, dof),
            exposure=self.exposure / span,
            compares=phrase.format(
                *self.answers.poles, low=low, high=low + share, step=span * self.answers.unit
            ),
            unseen=self.unseen / span,
            span=span,
        )


def clearest(estimates: list[Estimate]) -> Estimate:
    """Return the estimate furthest from chance. Those near enough to have come first count as its rivals."""
    t = np.abs([one.slope.t for one in estimates]).round(6)
    best = estimates[t.argmax()]
    return replace(best, n_rivals=best.n_rivals * (t > t.max() - 3).sum())


def residualise(
    values: np.ndarray, stratum: np.ndarray, weight: np.ndarray, terms: sparse.csr_array, ridge: Any = RIDGE
) -> tuple[np.ndarray, np.ndarray]:
    """Return `values` less their strata's means, and also less a fit of the `terms` within strata.

    `values` and both results have shape (answers, variables), and `terms` has shape (answers, terms). With
    a `weight` of 1 the fit is least squares, and with working weights it is one Newton step of a logit fit.
    `ridge` is the prior precision of the terms: one number, or a column with one for each term.
    """
    members = indicators(stratum)
    averaging = indicators(stratum, 1 / totals(stratum)).T.tocsr()
    weighted = (sparse.diags_array(weight) @ terms).T.tocsr()
    gram = weighted @ terms
    by_stratum = weighted @ members
    term_means = averaging @ terms
    centred = values - members @ (averaging @ values)
    score = terms.T @ centred

    def hessian_times(flat: np.ndarray) -> np.ndarray:
        """Multiply by the Hessian without forming it. All variables are solved for as one flat vector."""
        b = flat.reshape(score.shape)
        return (gram @ b - by_stratum @ (term_means @ b) + ridge * b).ravel()

    hessian = LinearOperator((score.size, score.size), hessian_times, dtype=float)
    scale = sparse.diags_array(np.repeat(1 / (gram.diagonal() + np.ravel(ridge) + 1e-3), values.shape[1]))
    effects = cg(hessian, score.ravel(), rtol=1e-9, atol=1e-10, maxiter=1000, M=scale)[0].reshape(score.shape)
    return centred, centred - weight[:, None] * (terms @ effects - members @ (term_means @ effects))


class Regression:
    """Which answers are compared with which. Its arrays have one entry for each answer in the mask `used`.

    `same_items` compares each item with itself. `control` is a key that gets fixed effects in place of the
    slot. `workers=False` leaves out the workers' fixed effects, and clusters by worker.
    """

    def __init__(
        self, answers: Answers, used: np.ndarray, same_items: bool, control: Any = None, workers: bool = True
    ) -> None:
        self.answers = answers
        self.used = used
        self.same_items = same_items
        self.item = renumber(answers.item[used])
        self.stratum = self.item if same_items else renumber(answers.block[used], answers.gold_level[used])
        page = renumber(answers.page[used])
        worker = renumber(answers.worker[used])
        if control is None:
            # Where a worker left may depend on the answers, and it decides which other items are known.
            control = renumber(answers.shown_size, answers.size, answers.slot + 1)
        has_own_bias = workers & (totals(worker, 1 / totals(page)) > FEWEST_OWN_PAGES - 0.5)
        self.controls = renumber(control[used]), renumber(has_own_bias * (worker + 1))
        # An answer's leverage on its worker's bias, with its own page left out.
        free = 1 - 1 / totals(self.stratum)
        self.leverage = has_own_bias / np.maximum(totals(worker, free) - totals(page, free), 1)
        # Pages are clustered more widely if there are enough clusters. Different items always are, since
        # the voters on one batch share its items' quirks.
        wider = renumber(answers.item_set[used]) if workers else worker
        is_enough = effective_clusters(np.ones(len(page)), wider) >= MANY_CLUSTERS
        self.cluster = wider if is_enough or (workers and not same_items) else page
        self._item_in_cluster = renumber(self.item, self.cluster)
        # A cluster's residuals are too small by this factor, for the share that it holds of their strata.
        share = totals(renumber(self.stratum, self.cluster)) / totals(self.stratum)
        self._inflation = np.maximum(1 - share, 0.25) ** -0.5

    def residuals(self, *variables: np.ndarray) -> np.ndarray:
        """Residualise each variable on the fixed effects. Returns an array of (variables, used answers)."""
        values = np.column_stack([variable[self.used] for variable in variables])
        terms = sparse.hstack(list(map(indicators, self.controls)), "csr")
        return residualise(values, self.stratum, np.ones(len(values)), terms)[1].T

    def slope(
        self, outcome: np.ndarray, cause: np.ndarray, *others: np.ndarray, instrument: Any = None
    ) -> Slope | None:
        """Fit the slope of `outcome` on `cause` beside `others`, or return None if too little varies.

        All are rows of `residuals`. With an `instrument`, only the part of the cause that follows it counts.
        """
        beside = np.array([other for other in others if (other**2).mean() > NO_VARIATION])
        if len(beside):
            both = np.array([outcome, cause])
            outcome, cause = both - both @ beside.T @ np.linalg.pinv(beside @ beside.T, rtol=1e-8) @ beside
        if instrument is None:
            instrument = cause
        total = instrument @ cause
        if total < NO_VARIATION * len(cause):
            return None
        weight = instrument**2
        n_items = effective_clusters(weight, self.item)
        n_clusters = effective_clusters(weight, self.cluster)
        if n_clusters < FEWEST_CLUSTERS or (n_items < FEWEST_CLUSTERS and not self.same_items):
            return None
        value = instrument @ outcome / total
        score = instrument * (outcome - value * cause)

        few_items = n_items < MANY_CLUSTERS
        by_item = 0.0 if few_items and self.same_items else clustered_covariance(score, self.item)
        score *= self._inflation
        by_cluster = clustered_covariance(score, self.cluster)
        by_both = clustered_covariance(score, self._item_in_cluster)
        least = by_item if self.same_items and not few_items else by_cluster
        # One more answer that goes the other way keeps the variance above 0 where voters always agree.
        variance = max(by_item + by_cluster - by_both, least) + weight @ weight / weight.sum()
        dof = n_clusters if few_items else min(n_items, n_clusters)
        return Slope(value, np.sqrt(variance) / total, dof - 1, few_items)

    def estimate(self, slope: Slope, exposure: np.ndarray, **fields: Any) -> Estimate:
        """Make an `Estimate` of a slope, with the caveat that this comparison needs."""
        caveat = ""
        if not (self.same_items or self.answers.is_random):
            caveat = NOT_KNOWN_RANDOM
        elif slope.few_items:
            caveat = "The estimate rests on a handful of items, which may not stand for others."
        return Estimate(self.answers, slope, exposure, caveat=caveat, **fields)

    def level_effects(self, outcome: np.ndarray, levels: Any, share: Any) -> list[np.ndarray]:
        """Fit an effect for each level of a factor, as its distance from the mean weighted by `share`.

        `outcome` and the indicators `levels` (used answers, levels) are residualised already. Returns the
        effects, and their covariances (levels, levels) clustered by item, by `cluster` and by both at once.
        """
        gram = clustered_covariance(levels, np.arange(len(outcome)))
        bread = (np.eye(len(gram)) - share) @ np.linalg.pinv(gram, rtol=1e-8, hermitian=True)
        effects = bread @ (outcome @ levels)
        scores = levels * (outcome - levels @ effects)[:, None]
        keys = self.item, self.cluster, self._item_in_cluster
        return [effects, *(bread @ clustered_covariance(scores, key) @ bread.T for key in keys)]

    def profile(self, outcome: np.ndarray, level: np.ndarray, x: np.ndarray) -> pd.DataFrame:
        """Tabulate the mean `outcome` at each `level`, for like items and workers, with the mean `x` there.

        The intervals are for a level's distance from the mean of all.
        """
        levels, code, n_answers = np.unique(level[self.used], return_inverse=True, return_counts=True)
        left = self.residuals(outcome, *(level == one for one in levels))
        effects, by_item, by_cluster, _ = self.level_effects(left[0], left[1:].T, n_answers / len(code))
        rate = outcome[self.used].mean() + effects
        half_width = margin(np.maximum(by_item, by_cluster).diagonal().clip(0), self.cluster.max())
        table = pd.DataFrame({"rate": rate, "low": rate - half_width, "high": rate + half_width})
        table = self.answers.unit * (table.clip(0, 1) if self.answers.n_classes else table)
        table.insert(0, "at", mean_by(code, x[self.used]))
        return table.assign(answers=n_answers).round(6)


def best_comparison(
    fit: Callable, answers: Answers, moving: np.ndarray, usable: np.ndarray, **options: Any
) -> Estimate | None:
    """Compare the `moving` items with themselves, unless they are so few that `usable` others tell far more.

    `fit` turns a `Regression`, made with the `options`, into an `Estimate` or None.
    """

    def attempt(used: np.ndarray, same_items: bool) -> Estimate | None:
        """Fit one comparison. An interval that holds 0 and is wider than the whole scale says nothing."""
        if used.sum() < FEWEST_ANSWERS:
            return None
        estimate = fit(Regression(answers, used, same_items, **options))
        if estimate:
            low, high = estimate.slope.interval(0.05)
            if high - low > 1 and low < 0 < high:
                return None
        return estimate

    same = attempt(moving, same_items=True)
    if same and moving.mean() > 0.3:
        return same
    other = attempt(usable & np.isfinite(answers.gold) if answers.has_gold else usable, same_items=False)
    return other if not same or (other and other.slope.error < same.slope.error / 2) else same


def bands(values: np.ndarray, used: np.ndarray, most: int = 6) -> np.ndarray:
    """Cut values into up to `most` bands of equal width, with the rare extremes in the outer ones."""
    values = values.round(9)
    low, high = np.quantile(values[used], [0.02, 0.98], method="inverted_cdf")
    band = np.digitize(values, np.linspace(low, high, 2 * most - 1)[1::2] + 1e-9)
    return pooled(band, used, np.clip(used.sum() / 50, FEWEST_ANSWERS, used.sum() / 2))


def pooled(levels: np.ndarray, counted: np.ndarray, enough: float) -> np.ndarray:
    """Number the levels from the lowest up, pooling neighbours until each has `enough` `counted` answers."""
    band_of = []
    band = held = 0
    for n_answers in np.bincount(levels, counted):
        if n_answers and held >= enough:
            band += 1
            held = 0
        band_of.append(band)
        held += n_answers
    return np.minimum(band_of, max(band - (held < enough), 0))[levels]
