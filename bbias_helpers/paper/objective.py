"""One round's selection problem: the labelled items, the pool, and the paper's objective on them."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg

from . import counts, logistic
from .designs import members


class Batch(NamedTuple):
    rows: np.ndarray  # of the pool
    score: float
    guess: np.ndarray | None = None  # the best-case labels behind the fast solver's score


def rounded(scores: np.ndarray) -> np.ndarray:
    """Scores cut to about seven digits, so that the seeded order breaks ties and rounding error does not."""
    fraction, exponent = np.frexp(scores)
    return np.ldexp(np.round(fraction, 7), exponent)


def best_first(scores: np.ndarray) -> np.ndarray:
    return np.argsort(-rounded(scores), axis=-1, kind="stable")


def weighted(gain: np.ndarray, q: np.ndarray | float) -> np.ndarray:
    """q × gain. A loss stays unweighted: weighting it would favour the least likely annotation."""
    return np.where(gain > 0, q * gain, gain)


@dataclass
class Problem:
    """What a strategy may see. The pool's rows are in a seeded random order, which settles every tie."""

    labelled: np.ndarray  # (labelled, d)
    targets: np.ndarray  # (labelled, m)
    pool: np.ndarray  # (pool, d)
    groups: np.ndarray  # (pool,)
    k: int
    n_batches: int
    limits: np.ndarray  # (groups,) the most batches that each may give
    regularization: float
    entropy_weight: float
    crowd_logits: np.ndarray | None = None  # (pool, m); None leaves gains unweighted
    beta: np.ndarray | None = None
    aim: float = 0.5  # the probability of a yes around which VR picks

    @cached_property
    def weights(self) -> np.ndarray:
        return logistic.fit(self.labelled, self.targets, self.regularization)

    @cached_property
    def inverse_hessian(self) -> np.ndarray:
        row_weight = self.targets.sum(axis=1)
        return linalg.inv(logistic.hessian(self.labelled, row_weight, self.weights, self.regularization))

    @cached_property
    def utility_now(self) -> float:
        return self.utility(self.weights, np.empty(0, dtype=int), self.targets[:0])

    def refit(self, rows: np.ndarray, shares: np.ndarray, start: np.ndarray | None = None) -> np.ndarray:
        """The classifier once pool `rows` join the labelled set with these `shares` (rows, m) of a label."""
        used = shares.any(axis=1)
        design, targets = np.r_[self.labelled, self.pool[rows[used]]], np.r_[self.targets, shares[used]]
        return logistic.fit(design, targets, self.regularization, self.weights if start is None else start)

    def utility(self, weights: np.ndarray, rows: np.ndarray, shares: np.ndarray) -> float:
        """The paper's F: the labelled items' log-likelihood less the entropy of what stays in the pool.

        With fractional `shares` (ν_y S_iy) it is the relaxed F of equation 6, whose printed third term is
        corrected here: an item stays in the pool by 1 − Σ_y ν_y S_iy.
        """
        log_p = logistic.log_probabilities(self.pool, weights)
        entropy = logistic.entropy(log_p)
        likelihood = (self.targets * logistic.log_probabilities(self.labelled, weights)).sum()
        likelihood += (shares * log_p[rows]).sum()
        left = entropy.sum() - shares.sum(axis=1) @ entropy[rows]
        return float((1 - self.entropy_weight) * likelihood - self.entropy_weight * left)

    def q(self, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """The crowd's chance of giving each batch (batches, k) its labels: 1 without a crowd model."""
        if self.crowd_logits is None or self.beta is None:
            return np.ones(len(rows))
        return np.exp(counts.log_probability(self.crowd_logits[rows], self.beta, labels))

    def top_batches(self, best_of: Callable[[list[np.ndarray]], list[Batch]]) -> list[Batch]:
        """The best batches overall, given a function from some groups' rows to each group's best batch.

        A group that may give another batch competes again with the items it has left.
        """
        left = {self.groups[rows[0]]: rows for rows in members(self.groups) if len(rows) >= self.k}
        queue: list[tuple[float, int, Batch]] = []
        chosen: list[Batch] = []
        allowed = self.limits.copy()
        due = list(left.values())
        while len(chosen) < self.n_batches:
            found = best_of(due) if due else []
            for batch, score in zip(found, rounded(np.array([batch.score for batch in found])), strict=True):
                heapq.heappush(queue, (-score, batch.rows.min(), batch))
            if not queue:
                break
            chosen.append(batch := heapq.heappop(queue)[2])
            group = self.groups[batch.rows[0]]
            allowed[group] -= 1
            left[group] = left[group][~np.isin(left[group], batch.rows)]
            due = [left[group]] if len(left[group]) >= self.k and allowed[group] > 0 else []
        return chosen
