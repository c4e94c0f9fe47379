"""One round's selection problem: the labelled items, the pool, and the paper's objective on them."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from . import counts, logistic
from .designs import members

# λ for each utility. The paper gives none. WDA's was chosen on seeds below 20 of the `wda` benchmark.
ENTROPY_WEIGHTS = {"batch": 0.99, "pool": 0.5}


class Batch(NamedTuple):
    rows: np.ndarray  # of the pool
    score: float
    guess: np.ndarray | None = None  # the best-case labels behind the score of DA or WDA


def rounded(scores: np.ndarray) -> np.ndarray:
    """Scores cut to about seven digits, so that the seeded order breaks ties and rounding error does not."""
    return scores.astype(np.float32).astype(float)


def best_first(scores: np.ndarray) -> np.ndarray:
    return np.argsort(-rounded(scores), axis=-1, kind="stable")


def weighted(gain: np.ndarray | float, q: np.ndarray | float) -> np.ndarray:
    """q × gain. A loss stays unweighted: weighting it would favour the least likely annotation."""
    return np.where(gain > 0, q * gain, gain)


@dataclass
class Problem:
    """What a strategy may see. The pool's rows are in a seeded random order, which settles every tie.

    DA and WDA maximise the gain in a utility F, which is (1 − λ) × the log-likelihood of the labelled items
    and the batch, plus λ × a term in the entropy. There are two such terms:

    "batch"  Equation 6 as printed: (k − 1) Σ_y Σ_i S_iy (−p log p), where p = p(y | x_i). Each label earns
             the mean of −p log p over the items that are taken with it.
    "pool"   Section 4's F: minus the entropy of the items that stay in the pool.
    """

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
    utility: str = "batch"
    fitted: np.ndarray | None = None  # the classifier's weights, if they are known already

    @cached_property
    def weights(self) -> np.ndarray:
        if self.fitted is not None:
            return self.fitted
        return logistic.fit(self.labelled, self.targets, self.regularization)

    @property
    def batch_weight(self) -> float:
        """λ(k − 1) of equation 6. A batch of one gets λ, since its only reward would otherwise vanish."""
        return self.entropy_weight * max(self.k - 1, 1)

    def refit(self, rows: np.ndarray, shares: np.ndarray, start: np.ndarray | None = None) -> np.ndarray:
        """The classifier once pool `rows` join the labelled set with these `shares` (rows, m) of a label."""
        used = shares.any(axis=1)
        design = np.concatenate([self.labelled, self.pool[rows[used]]])
        targets = np.concatenate([self.targets, shares[used]])
        return logistic.fit(design, targets, self.regularization, self.weights if start is None else start)

    def _without_a_batch(self, weights: np.ndarray) -> float:
        """F with nothing taken."""
        likelihood = (self.targets * logistic.log_probabilities(self.labelled, weights)).sum()
        value = (1 - self.entropy_weight) * likelihood
        if self.utility == "pool":
            entropy = logistic.entropy(logistic.log_probabilities(self.pool, weights))
            value -= self.entropy_weight * entropy.sum()
        return float(value)

    @cached_property
    def _utility_now(self) -> float:
        return self._without_a_batch(self.weights)

    def rewards(self, weights: np.ndarray, rows: np.ndarray, nu: np.ndarray) -> np.ndarray:
        """(rows, m): what each entry of S adds to F, with the classifier held at these `weights`."""
        log_p = logistic.log_probabilities(self.pool[rows], weights)
        likelihood = (1 - self.entropy_weight) * nu * log_p
        if self.utility == "pool":
            return likelihood + self.entropy_weight * nu * logistic.entropy(log_p)[:, None]
        # A label that no item is taken with earns nothing.
        return likelihood - self.batch_weight * (nu > 0) * np.exp(log_p) * log_p

    def relaxed_gain(self, weights: np.ndarray, rows: np.ndarray, s: np.ndarray, nu: np.ndarray) -> float:
        """F̂(S, ν) of equation 6 under these `weights`, less F with nothing taken."""
        taken = (s * self.rewards(weights, rows, nu)).sum()
        return float(self._without_a_batch(weights) + taken - self._utility_now)

    def gain(self, rows: np.ndarray, labels: np.ndarray) -> float:
        """The rise in F if one batch of pool `rows` came back with these `labels`, by a full refit."""
        shares = np.eye(self.targets.shape[1])[labels]
        nu = shares.sum(axis=0)
        return self.relaxed_gain(self.refit(rows, shares), rows, shares / np.maximum(nu, 1), nu)

    def q(self, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """The crowd's chance of giving each batch (batches, k) its labels: 1 without a crowd model."""
        if self.crowd_logits is None or self.beta is None:
            return np.ones(len(rows))
        return np.exp(counts.log_probability(self.crowd_logits.take(rows, axis=0), self.beta, labels))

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
            if due:
                found = best_of(due)
                scores = rounded(np.array([batch.score for batch in found]))
                for batch, score in zip(found, scores.tolist(), strict=True):
                    heapq.heappush(queue, (-score, min(batch.rows.tolist()), batch))
            if not queue:
                break
            batch = heapq.heappop(queue)[2]
            chosen.append(batch)
            group = self.groups[batch.rows[0]]
            allowed[group] -= 1
            due = []
            if allowed[group] > 0 and len(left[group]) >= 2 * self.k:
                left[group] = left[group][~np.isin(left[group], batch.rows)]
                due = [left[group]]
        return chosen
