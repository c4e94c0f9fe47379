"""Margin sampling, for any number of classes: the items whose two likeliest classes are closest.

With many classes, the entropy is highest on items that resemble no class, and their labels teach little.
"""

import numpy as np

from ..paper import baselines, logistic
from ..paper.objective import Batch, Problem, best_first

# Both numbers were tuned on seeds below 20 of the `classes` benchmark.
# Items are ranked under this share of the classifier's ridge penalty. With a weaker penalty, a rare class
# needs fewer labels to become one of an item's two likeliest.
RIDGE_SHARE = 0.5
JITTER = 0.5  # the scale of the noise on an item's log rank, so that a round is not all of one kind


def smallest_margins(problem: Problem, chances: np.ndarray | None, rng: np.random.Generator) -> list[Batch]:
    """Return batches of the unlabelled items that have the smallest margins, with some random variation.

    An item's margin is the probability of its likeliest class less that of its second. `chances` holds those
    probabilities, as (pool items, classes). If it is None, a logistic regression is fitted to get them.
    """
    if chances is None:
        ridge = RIDGE_SHARE * problem.regularization
        weights = logistic.fit(problem.labelled, problem.targets, ridge, problem.weights)
        chances = logistic.probabilities(problem.pool, weights)
    second, first = np.sort(chances, axis=1)[:, -2:].T
    rank = best_first(second - first).argsort() + 1
    return baselines.highest_scores(problem, JITTER * rng.gumbel(size=len(rank)) - np.log(rank))
