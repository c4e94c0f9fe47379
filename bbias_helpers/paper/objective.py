"""One round's choice of batches: the labelled items, the pool, and the paper's objective on them (section 4).

DA and WDA maximise q × (F with the batch − F without it). q is the chance that the crowd gives the batch the
hoped-for labels, and DA leaves it out. The utility F is

    (1 − λ) × the log-likelihood of the labelled items and the batch  +  λ × a term in the entropy.

The paper has two such terms, which `utility` chooses between:

"batch"  Equation 6 as printed: (k − 1) Σ_y Σ_i S_iy (−p log p), where p = p(y | x_i). Each label earns the
         mean of −p log p over the items that are taken with it.
"pool"   Section 4's F: minus the entropy of the items that stay in the pool.

S is (items, m), and its column y says which items are taken with label y. ν (`nu`) is (m,), and counts the
batch's labels. So `s * nu` is each item's share of each label.

The paper is Zhuang and Young (WSDM 2015). DA is its discriminative active learning, and WDA is weighted DA.
The pool is the items that have no label yet. A batch is k of them from one group, and there are m classes.
The gain is F with the batch less F without it. F̂ is F for a relaxed batch, which may take items in part.
"""

import heapq
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import entr

from . import counts, logistic
from .designs import members

# λ for each utility. The paper gives none. WDA's was chosen on seeds below 20 of the `wda` benchmark.
ENTROPY_WEIGHTS = {"batch": 0.99, "pool": 0.5}


class Batch(NamedTuple):
    """Some rows of the pool, with the score that a strategy gives them."""

    rows: np.ndarray
    score: float
    guess: np.ndarray | None = None  # the best-case labels behind the score of DA or WDA


def rounded(scores: np.ndarray) -> np.ndarray:
    """Cut scores to about seven digits, so that the seeded order breaks ties and rounding error does not."""
    return scores.astype(np.float32).astype(float)


def best_first(scores: np.ndarray) -> np.ndarray:
    """Return the order of the scores along their last axis, from the highest. Ties keep their order."""
    return np.argsort(-rounded(scores), kind="stable")


def weighted(gain: np.ndarray | float, q: np.ndarray | float) -> np.ndarray:
    """Return q × gain. A loss stays unweighted: weighting it would favour the least likely annotation."""
    return np.where(gain > 0, q * gain, gain)


@dataclass
class Problem:
    """One round's choice of batches, as arrays: all that a strategy may see.

    Parameters
    ----------
    labelled, pool : ndarray
        The features of the labelled items and of the others, as (items, d) with a 1 last for the intercept.
        The order of the pool's rows settles every tie.
    targets : ndarray
        (labelled items, m): how much each counts for each of the m classes.
    groups : ndarray
        The number of each pool item's group. A batch stays within one group.
    k, n_batches : int
        The size of a batch, and how many are wanted.
    limits : ndarray
        The most batches that each group may give.
    regularization : float
        The classifier's ridge penalty.
    entropy_weight : float
        The paper's λ.
    crowd_logits, beta : ndarray, optional
        The factor graph of the crowd: (pool items, m) logits, and the page factor. Without them, q is 1.
    utility : {"batch", "pool"}
        Equation 6, or section 4's F with the entropy of the pool.
    fitted : ndarray, optional
        The classifier's weights, if they are known already.

    Examples
    --------
    >>> import numpy as np
    >>> from bbias_helpers.paper import Problem, algorithm1
    >>> labelled = np.array([[-1.0, 1], [1, 1]])
    >>> pool = np.array([[-2.0, 1], [0.1, 1], [0.5, 1]])
    >>> problem = Problem(labelled, np.eye(2), pool, np.zeros(3, int), 2, 1, np.ones(1), 0.5, 0.99)
    >>> problem.weights.shape
    (2, 1)
    """

    labelled: np.ndarray
    targets: np.ndarray
    pool: np.ndarray
    groups: np.ndarray
    k: int
    n_batches: int
    limits: np.ndarray
    regularization: float
    entropy_weight: float
    crowd_logits: np.ndarray | None = None
    beta: np.ndarray | None = None
    utility: str = "batch"
    fitted: np.ndarray | None = None

    @cached_property
    def weights(self) -> np.ndarray:
        """The weights of the classifier, fitted to the labelled items."""
        if self.fitted is not None:
            return self.fitted
        return logistic.fit(self.labelled, self.targets, self.regularization)

    @property
    def batch_weight(self) -> float:
        """λ(k − 1) of equation 6. A batch of one gets λ, since its only reward would otherwise vanish."""
        return self.entropy_weight * max(self.k - 1, 1)

    def refit(self, rows: np.ndarray, shares: np.ndarray, start: np.ndarray | None = None) -> np.ndarray:
        """Fit the classifier to the labelled items and some of the pool.

        Parameters
        ----------
        rows : ndarray
            Of the pool.
        shares : ndarray
            (rows, m): how much each of them counts for each class.
        start : ndarray, optional
            The weights to start from.

        Returns
        -------
        ndarray
            The weights, as (d, m − 1).

        Examples
        --------
        >>> import numpy as np
        >>> from bbias_helpers.paper import Problem, algorithm1
        >>> labelled = np.array([[-1.0, 1], [1, 1]])
        >>> pool = np.array([[-2.0, 1], [0.1, 1], [0.5, 1]])
        >>> problem = Problem(labelled, np.eye(2), pool, np.zeros(3, int), 2, 1, np.ones(1), 0.5, 0.99)
        >>> problem.refit(np.array([0]), np.array([[0, 1]])).shape
        (2, 1)
        """
        used = shares.any(axis=1)
        design = np.concatenate([self.labelled, self.pool[rows[used]]])
        targets = np.concatenate([self.targets, shares[used]])
        return logistic.fit(design, targets, self.regularization, self.weights if start is None else start)

    def _without_a_batch(self, weights: np.ndarray) -> float:
        """Return F with nothing taken, under these weights of the classifier."""
        log_p = logistic.log_probabilities(self.labelled, weights)
        value = (1 - self.entropy_weight) * np.vdot(self.targets, log_p)
        if self.utility == "pool":
            value -= self.entropy_weight * entr(logistic.probabilities(self.pool, weights)).sum()
        return value

    @cached_property
    def _utility_now(self) -> float:
        """F before this round."""
        return self._without_a_batch(self.weights)

    def relaxed_gain(
        self, weights: np.ndarray, rows: np.ndarray, s: np.ndarray, nu: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """Return F̂(S, ν) of equation 6 less F now, and its gradient in S with the `weights` held."""
        log_p = logistic.log_probabilities(self.pool[rows], weights)
        entropy = -np.exp(log_p) * log_p
        rewards = (1 - self.entropy_weight) * nu * log_p
        if self.utility == "pool":
            rewards += self.entropy_weight * nu * entropy.sum(axis=1, keepdims=True)
        else:  # a label that no item is taken with earns nothing
            rewards += self.batch_weight * (nu > 0) * entropy
        return float(self._without_a_batch(weights) + np.vdot(s, rewards) - self._utility_now), rewards

    def gain(self, rows: np.ndarray, labels: np.ndarray) -> float:
        """Return the rise in F if one batch came back with certain labels. The classifier is refitted.

        Parameters
        ----------
        rows, labels : ndarray
            (k,): the batch's rows of the pool, and the number of each one's class.

        Returns
        -------
        float

        Examples
        --------
        >>> import numpy as np
        >>> from bbias_helpers.paper import Problem, algorithm1
        >>> labelled = np.array([[-1.0, 1], [1, 1]])
        >>> pool = np.array([[-2.0, 1], [0.1, 1], [0.5, 1]])
        >>> problem = Problem(labelled, np.eye(2), pool, np.zeros(3, int), 2, 1, np.ones(1), 0.5, 0.99)
        >>> round(problem.gain(np.array([1, 2]), np.array([1, 0])), 2)
        0.69
        """
        shares = np.eye(self.targets.shape[1])[labels]
        nu = shares.sum(axis=0)
        return self.relaxed_gain(self.refit(rows, shares), rows, shares / nu.clip(1), nu)[0]

    def q(self, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return the chance that the crowd gives each of some batches certain labels.

        Parameters
        ----------
        rows, labels : ndarray
            (batches, k): each batch's rows of the pool, and the number of each one's class.

        Returns
        -------
        ndarray
            (batches,). Without a model of the crowd, each chance is 1.

        Examples
        --------
        >>> import numpy as np
        >>> from bbias_helpers.paper import Problem, algorithm1
        >>> labelled = np.array([[-1.0, 1], [1, 1]])
        >>> pool = np.array([[-2.0, 1], [0.1, 1], [0.5, 1]])
        >>> problem = Problem(labelled, np.eye(2), pool, np.zeros(3, int), 2, 1, np.ones(1), 0.5, 0.99)
        >>> problem.q(np.array([[1, 2]]), np.array([[1, 0]])).tolist()
        [1.0]
        """
        if self.crowd_logits is None or self.beta is None:
            return np.ones(len(rows))
        return np.exp(counts.log_probability(self.crowd_logits.take(rows, axis=0), self.beta, labels))

    def top_batches(self, best_of: Callable[[list[np.ndarray]], list[Batch]]) -> list[Batch]:
        """Return up to `n_batches` batches, the best first, with no item in two of them.

        `best_of` takes a list with some groups' rows of the pool, and returns the best batch of each group.
        After a group has given a batch, it competes again with the items that it has left, up to its entry in
        `limits`.
        """
        left = {self.groups[rows[0]]: rows for rows in members(self.groups) if len(rows) >= self.k}
        allowed = self.limits.copy()
        due = list(left.values())  # the groups whose best batch is not yet in the queue
        queue: list[tuple[float, int, Batch]] = []
        chosen: list[Batch] = []
        while len(chosen) < self.n_batches and (due or queue):
            for batch in best_of(due) if due else []:
                score = float(np.float32(batch.score))  # as in `rounded`
                heapq.heappush(queue, (-score, min(batch.rows.tolist()), batch))
            *_, batch = heapq.heappop(queue)
            chosen.append(batch)
            group = self.groups[batch.rows[0]]
            allowed[group] -= 1
            due = []
            if allowed[group] > 0 and len(left[group]) >= 2 * self.k:
                left[group] = left[group][~np.isin(left[group], batch.rows)]
                due = [left[group]]
        return chosen
