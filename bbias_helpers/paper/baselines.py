"""The paper's baselines: random batches (RND) and maximum uncertainty (MU).

Each function chooses batches of k items from the pool, which is the items that have no label yet. A batch
stays within one group of items. The paper is Zhuang and Young (WSDM 2015).
"""

import numpy as np
from scipy.special import entr

from . import logistic
from .objective import Batch, Problem, rounded


def random(problem: Problem, rng: np.random.Generator) -> list[Batch]:
    """Return random batches. Every group is as likely to be picked, whatever its size.

    A batch is the first k rows that its group has left, since the pool's rows are already in random order.
    """
    return problem.top_batches(lambda groups: [Batch(rows[: problem.k], rng.random()) for rows in groups])


def maximum_uncertainty(problem: Problem, chances: np.ndarray | None = None) -> list[Batch]:
    """Return the batches about whose items the classifier is least sure, by their summed entropy.

    `chances` is (pool items, classes). By default it comes from the problem's own logistic regression.
    """
    if chances is None:
        chances = logistic.probabilities(problem.pool, problem.weights)
    return highest_scores(problem, entr(chances).sum(axis=1))


def highest_scores(problem: Problem, score: np.ndarray) -> list[Batch]:
    """Pick the batches whose items have the largest summed `score`."""
    rank = -rounded(score)

    def best_of(groups: list[np.ndarray]) -> list[Batch]:
        """Return the k best rows of each group, as a batch."""
        tops = np.array([rows[rank[rows].argsort(kind="stable")[: problem.k]] for rows in groups])
        return list(map(Batch, tops, score[tops].sum(axis=1)))

    return problem.top_batches(best_of)
