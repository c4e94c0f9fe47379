"""The paper's baselines: random batches (RND) and maximum uncertainty (MU)."""

import numpy as np
from scipy.special import entr

from . import logistic
from .objective import Batch, Problem, rounded


def random(problem: Problem, rng: np.random.Generator) -> list[Batch]:
    """Pick groups at random, whatever their size, and the first k rows of each, whose order is random."""
    return problem.top_batches(lambda groups: [Batch(rows[: problem.k], rng.random()) for rows in groups])


def maximum_uncertainty(problem: Problem, chances: np.ndarray | None = None) -> list[Batch]:
    """Pick the batches with the largest summed entropy, by another classifier's `chances` if given."""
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
