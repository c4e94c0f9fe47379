"""The paper's baselines: random batches (RND) and maximum uncertainty (MU)."""

import numpy as np
from scipy.special import entr

from . import logistic
from .objective import Batch, Problem, rounded


def random(problem: Problem, rng: np.random.Generator) -> list[Batch]:
    """Groups uniformly at random, whatever their size, and then items within each."""
    return problem.top_batches(lambda groups: [Batch(rows[: problem.k], rng.random()) for rows in groups])


def maximum_uncertainty(problem: Problem, chances: np.ndarray | None = None) -> list[Batch]:
    """The batches whose items have the largest summed entropy, by another classifier's `chances` if given."""
    chances = logistic.probabilities(problem.pool, problem.weights) if chances is None else chances
    entropy = entr(chances).sum(axis=1)
    rank = -rounded(entropy)

    def best_of(rows: np.ndarray) -> Batch:
        top = rows[rank[rows].argsort(kind="stable")[: problem.k]]
        return Batch(top, entropy[top].sum())

    return problem.top_batches(lambda groups: [best_of(rows) for rows in groups])
