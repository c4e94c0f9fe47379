"""The paper's baselines: random batches (RND) and maximum uncertainty (MU)."""

import numpy as np

from ..labels import classifier
from .problem import Batch, Problem, rounded


def random(problem: Problem, rng: np.random.Generator) -> list[Batch]:
    """Groups uniformly at random, whatever their size, and then items within each."""
    return problem.top_batches(lambda groups: [Batch(rows[: problem.k], rng.random()) for rows in groups])


def maximum_uncertainty(problem: Problem) -> list[Batch]:
    """The batches whose items have the largest summed entropy."""
    entropy = classifier.entropy(classifier.log_probabilities(problem.pool, problem.weights))
    rank = -rounded(entropy)

    def best_of(rows: np.ndarray) -> Batch:
        top = rows[rank[rows].argsort(kind="stable")[: problem.k]]
        return Batch(top, entropy[top].sum())

    return problem.top_batches(lambda groups: [best_of(rows) for rows in groups])
