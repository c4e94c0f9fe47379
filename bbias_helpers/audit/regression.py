"""Least squares within strata, with a variance that allows for answers that share an item or a page."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import stdtr, stdtrit

from ..intervals import effective_clusters
from ..tables import indicators, renumber, totals
from .job import Job
from .residuals import after_fit

FEWEST_OWN_PAGES = 4  # for a worker to get a bias of their own
FEWEST_ANSWERS = 30
FEWEST_CLUSTERS = 6  # effective ones, below which there is no interval
MANY_CLUSTERS = 15
SAME = 1e-6  # a mean square below this is no variation


class Slope(NamedTuple):
    """An estimate with a t distribution. `few_items` means that it holds for these items only."""

    value: float
    error: float
    dof: float
    few_items: bool = False

    @property
    def t(self) -> float:
        return self.value / self.error

    @property
    def p_value(self) -> float:
        return float(2 * stdtr(self.dof, -abs(self.t)))

    def interval(self, level: float) -> tuple[float, float]:
        half_width = -stdtrit(self.dof, level / 2) * self.error
        return self.value - half_width, self.value + half_width


@dataclass(frozen=True)
class Design:
    """Which answers are compared with which. Arrays have an entry for each of `rows`."""

    rows: np.ndarray
    same_items: bool  # or else items of one block and gold class
    stratum: np.ndarray
    controls: list[np.ndarray]
    item: np.ndarray
    page: np.ndarray  # the page, or where there are enough of them its set of items or its worker
    leverage: np.ndarray  # of an answer on its worker's bias, with its own page left out

    @classmethod
    def of(
        cls, job: Job, used: np.ndarray, *, same_items: bool, slots: bool = True, workers: bool = True
    ) -> "Design | None":
        """Compare the `used` answers, allowing for each worker's bias and each slot's unless told not to."""
        rows = np.flatnonzero(used)
        if len(rows) < FEWEST_ANSWERS:
            return None
        answers = job.answers
        item, page, worker = (renumber(key[rows]) for key in (answers.item, answers.page, answers.worker))
        stratum = item if same_items else renumber(job.block[rows], job.gold_class[rows])
        # Where a worker left may depend on the answers, and it decides which other items are known.
        controls = [renumber(job.size[rows], answers.size[rows], job.slot[rows] + 1)] if slots else []
        own_bias = workers & (totals(worker, 1 / totals(page)) > FEWEST_OWN_PAGES - 0.5)
        if workers:
            controls.append(renumber(np.where(own_bias, worker + 1, 0)))
        free = 1 - 1 / totals(stratum)  # the part of an answer that its stratum's mean leaves
        leverage = own_bias / np.maximum(totals(worker, free) - totals(page, free), 1)
        wider = renumber(job.item_set[rows]) if workers else worker
        enough = effective_clusters(np.ones(len(rows)), wider) >= MANY_CLUSTERS
        by_batch = workers and not same_items  # the voters on one batch share its items' quirks
        return cls(rows, same_items, stratum, controls, item, wider if enough or by_batch else page, leverage)

    def residuals(self, *columns: np.ndarray) -> np.ndarray:
        """What the strata and the controls leave of each column of the job, one to a row."""
        values = np.column_stack([column[self.rows] for column in columns]).astype(float)
        design = sparse.hstack([indicators(key) for key in self.controls or [self.stratum * 0]], format="csr")
        ridge = np.full(design.shape[1], 1e-8)
        return after_fit(values, self.stratum, np.ones(len(values)), design, ridge)[1].T

    def variance(self, score: np.ndarray, key: np.ndarray) -> float:
        return float((np.bincount(key, score) ** 2).sum())

    @cached_property
    def _item_and_page(self) -> np.ndarray:
        return renumber(self.item, self.page)

    @cached_property
    def _enlargement(self) -> np.ndarray:
        """A page's residuals are too small by the share that it holds of their strata."""
        shared = self._item_and_page if self.same_items else renumber(self.stratum, self.page)
        return np.maximum(1 - totals(shared) / totals(self.stratum), 0.25) ** -0.5

    def slope(
        self,
        outcome: np.ndarray,
        cause: np.ndarray,
        *others: np.ndarray,
        instrument: np.ndarray | None = None,
    ) -> Slope | None:
        """The slope of `outcome` on `cause` beside `others`, all `residuals`. None if too little varies.

        With an `instrument`, only the part of the cause that follows it counts.
        """
        if varying := [other for other in others if (other**2).mean() > SAME]:
            beside, both = np.array(varying), np.array([outcome, cause])
            outcome, cause = both - both @ beside.T @ np.linalg.pinv(beside @ beside.T, rtol=1e-8) @ beside
        instrument = cause if instrument is None else instrument
        weight, total = instrument**2, instrument @ cause
        if total < SAME * len(cause):
            return None
        n_items, n_pages = (effective_clusters(weight, key) for key in (self.item, self.page))
        if n_pages < FEWEST_CLUSTERS or (n_items < FEWEST_CLUSTERS and not self.same_items):
            return None
        value = instrument @ outcome / total
        score = instrument * (outcome - value * cause)

        by_page = self.variance(score * self._enlargement, self.page)
        few_items = n_items < MANY_CLUSTERS
        by_item = 0.0 if few_items and self.same_items else self.variance(score, self.item)
        by_both = self.variance(score * self._enlargement, self._item_and_page)
        variance = max(by_item + by_page - by_both, by_item if self.same_items and not few_items else by_page)
        # One more answer that goes the other way keeps the variance above 0 where voters always agree.
        variance += weight @ weight / weight.sum()
        dof = n_pages if few_items else min(n_items, n_pages)
        return Slope(value, np.sqrt(variance) / total, dof - 1, few_items)
