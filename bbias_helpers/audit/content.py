"""How positive each item on a page is: by its gold, or else by what other pages said of it."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..tables import means, places_within, renumber, totals
from .estimate import REACH
from .job import Job
from .remark import Remark
from .residuals import pair_sum

BIAS_PRIOR = 20  # answers' worth of belief that a worker has no bias
MANY_VOTES = 20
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
        prior = np.where(known, yes.mean() + gap * gold, means(renumber(job.block, known), yes))
        residual, n_pairs = yes - prior, pair_sum(answers.item)
        spread = max(pair_sum(answers.item, residual) / n_pairs, 0) if n_pairs else 0.0
        if job.has_gold:
            gold_spread = min(spread / max(gap**2, 1e-9), gold.var())
            return cls(job, gold + np.nanmean(job.gold), residual, np.inf, gold_spread, gap)
        noise = max(residual.var() - spread, 1e-3)
        return cls(job, prior, residual, noise / spread if spread > 1e-9 else np.inf, spread)

    def basis(self) -> Remark:
        return Remark("content by gold" if self.job.has_gold else "content by votes")

    @property
    def unexplained(self) -> float:
        """The variance of the items' content beyond their priors. Gold is taken as all of it."""
        return 0.0 if self.job.has_gold else self.spread

    def unit(self) -> float:
        """The content of a positive item less that of a negative one, which is 1 for gold.

        Without gold it is the gap between two classes that would spread as the items do.
        """
        variance, rate = self.prior.var() + self.unexplained, self.prior.mean()
        if not self.job.n_classes:
            return min(REACH * np.sqrt(variance), 1.0)
        return 1.0 if self.job.has_gold else min(np.sqrt(variance / max(rate * (1 - rate), 1e-9)), 1.0)

    def spread_of_pages(self, others: np.ndarray | float = 0.0) -> float:
        """The sd of the other items' true mean content, given `of_others` if the votes can tell it."""
        answers = self.job.answers
        paged = answers.size > 1
        by_priors = ((totals(answers.page, self.prior) - self.prior)[paged] / (answers.size[paged] - 1)).var()
        if_random = by_priors + self.unexplained * (1 / (answers.size[paged] - 1)).mean()
        return float(np.sqrt(max(if_random, np.broadcast_to(others, paged.shape)[paged].var())))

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
            once = np.repeat(1 / answers.repeats[rows], sizes)
            together, n_together = totals(pair, once * self.residual[other_row]), totals(pair, once)
            # Of an item that many saw, and always beside this one, only this page's answer is left out.
            bound = (n_together > n_votes[other] - 0.5) & (n_votes[other] >= MANY_VOTES)
            together, n_together = (
                np.where(bound, self.residual[other_row], together),
                np.where(bound, 1, n_together),
            )
            own = other_row == np.repeat(rows, sizes)
            guess = ~own * (sums[other] - together) / (n_votes[other] - n_together + self.shrinkage)
            total[rows] = np.add.reduceat(guess, sizes.cumsum() - sizes)
        return total
