"""How positive each item on a page is: by its gold, or else by what other pages said of it."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..tables import means, places_within, renumber, totals
from .job import Job
from .remark import Remark
from .residuals import pair_sum

BIAS_PRIOR = 20  # answers' worth of belief that a worker has no bias
PAIRS_AT_ONCE = 30_000  # few enough to stay in the processor's cache


def bias_elsewhere(excess: np.ndarray, worker: np.ndarray, page: np.ndarray) -> np.ndarray:
    """The worker's shrunk mean `excess` on their other pages, which holds nothing of the answer's own."""
    return (totals(worker, excess) - totals(page, excess)) / (totals(worker) - totals(page) + BIAS_PRIOR)


@dataclass(frozen=True)
class Content:
    """An item's content is its `prior` plus the sum of its `residual`s over (their number + `shrinkage`).

    That is the best linear guess at its true yes-rate, so a slope on it is not flattened by its noise.
    With gold for most items the prior is the gold, and votes add nothing.
    """

    job: Job
    prior: np.ndarray
    residual: np.ndarray
    shrinkage: float
    spread: float  # the variance of the items' true content around their priors
    gain: float = 1.0  # in an item's own yes-rate, for a unit of content

    @classmethod
    def of(cls, job: Job) -> "Content":
        answers, known = job.answers, np.isfinite(job.gold)
        worker_bias = bias_elsewhere(job.yes - answers.share(), answers.worker, answers.page)
        yes, gold = (
            job.yes - worker_bias,
            np.where(known, job.gold, np.nanmean(job.gold) if known.any() else 0),
        )
        gold = np.where(known, gold - gold.mean(), 0)
        gap = gold @ yes / max(gold @ gold, 1e-9)  # in yes-rate, between positive and negative items
        prior = np.where(known, yes.mean() + gap * gold, means(renumber(job.group, known), yes))
        residual, n_pairs = yes - prior, pair_sum(answers.item)
        spread = max(pair_sum(answers.item, residual) / n_pairs, 0) if n_pairs else 0.0
        if job.has_gold:
            gold_spread = min(spread / max(gap**2, 1e-9), gold.var())
            return cls(job, gold + np.nanmean(job.gold), residual, np.inf, gold_spread, gap)
        noise = max(residual.var() - spread, 1e-3)
        return cls(job, prior, residual, noise / spread if spread > 1e-9 else np.inf, spread)

    def basis(self) -> Remark:
        return Remark("content by gold" if self.job.has_gold else "content by votes")

    def unknown(self) -> np.ndarray:
        """The variance of what the guess at each answer's item misses."""
        return self.spread / (1 + (totals(self.job.answers.item) - 1) / self.shrinkage)

    def noise_share(self) -> float:
        """The share of the guesses' variance that is noise in the votes, at the usual number of them."""
        if not np.isfinite(self.shrinkage):
            return 0.0
        return self.shrinkage / (np.median(totals(self.job.answers.item)) - 1 + self.shrinkage)

    def elsewhere(self) -> np.ndarray:
        """The content of each answer's item, without that answer."""
        item = self.job.answers.item
        return self.prior + (totals(item, self.residual) - self.residual) / (
            totals(item) - 1 + self.shrinkage
        )

    def of_others(self) -> np.ndarray:
        """The mean content of the other items on each answer's page, from pages without the answer's item.

        A page that holds both would tie the two through its worker's drift.
        """
        answers = self.job.answers
        total = totals(answers.page, self.prior) - self.prior
        if np.isfinite(self.shrinkage):
            total += self._from_votes()
        return total / np.maximum(answers.size - 1, 1)

    def _from_votes(self) -> np.ndarray:
        answers = self.job.answers
        first, n_votes = np.searchsorted(answers.page, answers.page), np.bincount(answers.item)
        sums, total = np.bincount(answers.item, self.residual), np.zeros(len(answers))
        by_item = np.argsort(answers.item, kind="stable")
        part = (np.bincount(answers.item, answers.size).cumsum() // PAIRS_AT_ONCE)[answers.item[by_item]]
        for start, stop in pairwise([0, *np.flatnonzero(np.diff(part)) + 1, len(answers)]):
            rows, sizes = by_item[start:stop], answers.size[by_item[start:stop]]
            other_row = np.repeat(first[rows], sizes) + places_within(sizes)
            other = answers.item[other_row]
            pair = renumber(np.repeat(answers.item[rows], sizes), other)
            apart = sums[other] - totals(pair, self.residual[other_row])
            guess = apart / (n_votes[other] - totals(pair) + self.shrinkage)
            total[rows] = np.add.reduceat(guess, sizes.cumsum() - sizes)
        return total
