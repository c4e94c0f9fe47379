"""The regression behind the tests of context, the previous item, position and page size.

    outcome = slope × cause + stratum + control + worker + error

A stratum is an item wherever enough items were seen in more than one circumstance, so that each is compared
with itself. Otherwise it is a block and a level of gold, which compares different items. The control is the
slot, unless a test names another. These fixed effects are first taken out of every variable. The variance is
clustered two ways, by item and by page, and intervals use t with the effective number of clusters.

A *page* is what one worker answered at one time, a *slot* is a place on it, and *gold* is an item's known
true label. The *cause* is what is being tested, such as how positive the page's other items are. A *block* is
the pages of one group of items in one round of the job. A *key* is an array of whole numbers from 0 with an
entry for each answer.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import fdtrc, stdtr, stdtrit

from ..intervals import LEVEL, clustered_covariance, effective_clusters, margin
from ..tables import indicators, renumber, totals
from .answers import Answers, mean_by

FEWEST_OWN_PAGES = 4  # for a worker to get a bias of their own
FEWEST_ANSWERS = 30  # for a regression, and for a row of the table behind an effect
FEWEST_CLUSTERS = 6  # effective ones, below which there is no interval
MANY_CLUSTERS = 15  # effective ones, from which a clustered variance is trusted
N_BANDS = 6  # at most, in the table behind an effect
NO_VARIATION = 1e-6  # a mean square below this counts as none
RIDGE = 1e-8  # settles the terms that the data cannot tell apart
RANGE_IN_SDS = 4.0  # from a low exposure to a high one, which holds about 95% of the answers
FEW_ITEMS = "The estimate rests on a handful of items, which may not stand for others."
NOT_KNOWN_RANDOM = (
    "The test compares different items, which is fair only if they were assigned to pages at random. "
    "If they were, run again with `dealt` set to 'random'."
)


@dataclass
class Estimate:
    """One kind of page effect: `slope` is the change in `measure` as an answer's `exposure` goes up by 1.

    The exposure says, for each answer, how much of the cause it met. For an effect of the last slot, it is 1
    in that slot and 0 elsewhere. It is 0 where the page does no harm.

    What workers really saw differs from the exposure by an unknown amount with standard deviation `unseen`.
    That amount is the same for the answers that share the key `source`, such as those after one same item.
    """

    answers: Answers
    slope: float
    error: float  # the standard error
    dof: float  # the degrees of freedom of its t distribution
    caveat: str = ""  # sentences on what it rests on that the data cannot show
    exposure: Any = None
    unseen: Any = 0.0
    source: Any = 0
    fixed: bool = False  # whether an item's voters all had the same exposure
    span: float = 1.0  # a unit of exposure, in its cause's own units
    measure: str = "yeses"  # or "errors" or "disagreement"
    compares: str = ""  # the two circumstances, in words
    profile: Callable = pd.DataFrame  # returns the table behind it: see `Regression.profile`
    n_tests: float = 1  # how many tests it stands for, under Bonferroni's rule
    n_rivals: int = 1  # how many of those could have come first by chance
    # Only coupling has these.
    confounds: tuple[str, ...] = ()  # the names of the other causes in the caveat
    confirmed: bool = False  # whether a significant context effect, which it explains, shows it to be real
    statistic: Any = None  # the `Statistic` of `coupling.py`

    @property
    def t(self) -> float:
        """How many standard errors the slope is from 0, in either direction."""
        return abs(self.slope / self.error)

    @property
    def p_value(self) -> float:
        """The two-sided p-value, corrected for the tests that this one was chosen from."""
        return min(2 * stdtr(self.dof, -self.t) * self.n_tests, 1.0)

    def interval(self, level: float = LEVEL) -> np.ndarray:
        """Return the two ends of the interval that misses the true slope with chance `level`."""
        return self.slope + stdtrit(self.dof, level / 2) * self.error * np.array([1, -1])

    def reported(self) -> np.ndarray:
        """Return the slope and the ends of its 95% interval, in the user's units.

        The interval is widened for having been picked from `n_rivals` estimates, and cut off at a change of
        the whole scale.
        """
        low, high = self.interval(LEVEL / self.n_rivals)
        return self.answers.unit * np.array([self.slope, max(low, -1), min(high, 1)])

    def rescale(self, sd: float, unit: float, centre: float, phrases: dict[str, str]) -> None:
        """Change the slope, in place, to the effect of going from a low exposure to a high one.

        The range is RANGE_IN_SDS times the exposure's standard deviation `sd`, but at most `unit`, which is
        the step from wholly negative to wholly positive. So the effect is never stated beyond the data.

        This also sets `compares`, to words such as "when 70% of the other items are positive rather than
        30%". `centre` is the middle of that range, as a share of the unit. `phrases` has the templates for
        the "whole" unit, for "part" of it, and for "ratings".
        """
        span = max(min(RANGE_IN_SDS * sd, unit), 1e-9)
        span /= max(abs(self.slope) * span, 1)  # no rate can move by more than 1
        self.span = span
        self.slope *= span
        self.error *= span
        self.exposure /= span
        self.unseen /= span
        share = span / max(unit, span)
        low = np.clip(centre - share / 2, 0, 1 - share)
        phrase = "part" if share < 0.995 else "whole"
        name = self.answers.name
        poles = ("positive", "negative") if name is None else (repr(name), "something else")
        self.compares = phrases[phrase if self.answers.n_classes else "ratings"].format(
            *poles, low=low, high=low + share, step=span * self.answers.unit
        )


def clearest(estimates: list[Estimate]) -> Estimate:
    """Return the estimate with the largest t, and multiply its `n_rivals` by the number within 3 of that t.

    Any of those could have come first by chance, so the winner's reported interval is widened for them.
    """
    t = np.round([one.t for one in estimates], 6)
    best = estimates[t.argmax()]
    best.n_rivals *= sum(t > t.max() - 3)
    return best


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

    def estimate(
        self,
        outcome: np.ndarray,
        cause: np.ndarray,
        *others: np.ndarray,
        instrument: Any = None,
        **fields: Any,
    ) -> Estimate | None:
        """Fit the slope of `outcome` on `cause` beside `others`, or return None if too little varies.

        All are rows of `residuals`. With an `instrument`, only the part of the cause that follows it counts.
        `fields` are passed on to the `Estimate`.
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
        slope = instrument @ outcome / total
        score = instrument * (outcome - slope * cause)

        few_items = n_items < MANY_CLUSTERS
        by_item = 0.0 if few_items and self.same_items else clustered_covariance(score, self.item)
        score *= self._inflation
        by_cluster = clustered_covariance(score, self.cluster)
        by_both = clustered_covariance(score, self._item_in_cluster)
        least = by_item if self.same_items and not few_items else by_cluster
        # One more answer that goes the other way keeps the variance above 0 where voters always agree.
        variance = max(by_item + by_cluster - by_both, least) + weight @ weight / weight.sum()
        dof = n_clusters if few_items else min(n_items, n_clusters)
        caveat = FEW_ITEMS if few_items else ""
        if not (self.same_items or self.answers.is_random):
            caveat = NOT_KNOWN_RANDOM
        return Estimate(self.answers, slope, np.sqrt(variance) / total, dof - 1, caveat, **fields)

    def level_effects(self, outcome: np.ndarray, levels: Any, n_answers: np.ndarray, share: Any) -> tuple:
        """Fit an effect for each level of a factor, as its distance from the mean weighted by `share`.

        `outcome` and the indicators `levels` (used answers, levels) are residualised already, and `n_answers`
        counts each level's answers. Returns a table of each `effect` with its 95% interval, and the
        p-value of all effects at once.
        """
        k = len(n_answers)
        gram = clustered_covariance(levels, np.arange(len(outcome)))
        # `bread` is the outer factor of the sandwich covariance. It also centres the effects on their mean.
        bread = (np.eye(k) - share) @ np.linalg.pinv(gram, rtol=1e-8, hermitian=True)
        effect = bread @ (outcome @ levels)
        scores = levels * (outcome - levels @ effect)[:, None]
        by_item, by_cluster, by_both = (
            bread @ clustered_covariance(scores, key) @ bread.T
            for key in (self.item, self.cluster, self._item_in_cluster)
        )
        n_items = effective_clusters(abs(outcome) + 1e-12, self.item)
        n_clusters = effective_clusters(abs(outcome) + 1e-12, self.cluster)
        by_cluster *= n_clusters / max(n_clusters - 1, 1)  # the usual correction for few clusters
        added = (by_cluster - by_both).diagonal().clip(0)  # by the second way of clustering
        # The fit uses up k of the items. As in `estimate`, one more answer that goes the other way keeps the
        # variance above 0 where the factor explains every disagreement.
        covariance = by_item * n_items / max(n_items - k, 1) + np.diag(added + n_answers**-2.0)
        variance = covariance.diagonal()
        # Satterthwaite's degrees of freedom, for a sum of two variances.
        part = added / variance
        dof = 1 / ((1 - part) ** 2 / max(n_items - 1, 1) + part**2 / max(n_clusters - 1, 1))
        half_width = margin(variance, dof)
        wald = effect[1:] @ np.linalg.solve(covariance[1:, 1:], effect[1:])
        p_value = fdtrc(k - 1, max(n_items - k + 1, 1), wald / max(k - 1, 1))
        return pd.DataFrame(
            {"effect": effect, "low": effect - half_width, "high": effect + half_width}
        ), p_value

    def profile(self, outcome: np.ndarray, x: np.ndarray, band: Any = None) -> pd.DataFrame:
        """Tabulate the mean `outcome` at each level of its cause `x`, with the fixed effects taken out.

        `band` is a key that puts the answers into the table's rows. By default the bands cut `x` at equal
        widths, and rare extremes are in the outer ones. A row has the mean of `x` (`at`), the outcome's
        `rate` in the user's units, `low`, `high` and the number of `answers`. The intervals are for a band's
        distance from the mean of all.
        """
        used = self.used
        if band is None:
            low, high = np.quantile(x[used], [0.02, 0.98], method="inverted_cdf")
            edges = np.linspace(low, high, 2 * N_BANDS - 1)[1::2] + 1e-6
            band = pooled(np.digitize(x, edges), used, max(used.sum() / 50, FEWEST_ANSWERS))
        bands, code, n_answers = np.unique(band[used], return_inverse=True, return_counts=True)
        left = self.residuals(outcome, *(band == one for one in bands))
        effects, _ = self.level_effects(left[0], left[1:].T, n_answers, n_answers / len(code))
        table = outcome[used].mean() + effects.rename(columns={"effect": "rate"})
        table = self.answers.unit * (table.clip(0, 1) if self.answers.n_classes else table)
        table.insert(0, "at", mean_by(code, x[used]))
        return table.assign(answers=n_answers).round(6)


def best_comparison(
    fit: Callable, answers: Answers, moving: np.ndarray, usable: np.ndarray, **options: Any
) -> Estimate | None:
    """Estimate an effect by comparing items with themselves if possible, or else with different items.

    `moving` marks the answers whose item was seen in several circumstances, and `usable` those that may serve
    to compare different items. The second comparison is tried if the first fails or has at most 30% of the
    answers. It wins if the first failed, or if it halves the standard error.

    `fit` turns a `Regression`, made with the `options`, into an `Estimate` or None.
    """

    def attempt(used: np.ndarray, same_items: bool) -> Estimate | None:
        """Fit one comparison. An interval that holds 0 and is wider than the whole scale says nothing."""
        if used.sum() < FEWEST_ANSWERS:
            return None
        estimate = fit(Regression(answers, used, same_items, **options))
        if estimate:
            low, high = estimate.interval()
            if high - low > 1 and low < 0 < high:
                return None
        return estimate

    same = attempt(moving, same_items=True)
    if same and moving.mean() > 0.3:
        return same
    other = attempt(usable & np.isfinite(answers.gold) if answers.has_gold else usable, same_items=False)
    return other if not same or (other and other.error < same.error / 2) else same


def pooled(levels: np.ndarray, counted: np.ndarray, enough: float) -> np.ndarray:
    """Return each answer's band, numbered from 0, where a band is a run of neighbouring `levels`.

    Levels join a band from the lowest up, until it has `enough` of the answers that are `counted`. A last
    band with too few joins the one before it.
    """
    band_of = []
    band = held = 0
    for n_answers in np.bincount(levels, counted):
        if n_answers and held >= enough:
            band += 1
            held = 0
        band_of.append(band)
        held += n_answers
    return np.minimum(band_of, max(band - (held < enough), 0))[levels]
