"""The parts of a 95% interval for answers that depend on each other through items, pages or workers.

A *cluster* is a set of rows that may depend on each other, such as all the answers of one worker. A *key* is
an array that gives each row's cluster as a number from 0.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import stdtrit

LEVEL = 0.05  # the significance level: the chance that a test finds an effect where there is none


def clustered_covariance(scores: Any, *keys: np.ndarray) -> np.ndarray:
    """Return the covariance of the column sums of `scores`, allowing for dependence within clusters.

    `scores` has a row for each observation, with its contribution to each parameter. The rows are summed
    within each cluster, and the result is the sum of those sums' outer products. With several `keys`, a row
    counts toward its cluster in each, as a pair of answers does toward both of its workers.
    """
    clusters = np.column_stack(keys).ravel()
    starts = np.arange(0, len(clusters) + 1, len(keys))
    sums = sparse.csc_array((np.ones(len(clusters)), clusters, starts)) @ scores
    covariance = sums.T @ sums
    return covariance.toarray() if sparse.issparse(covariance) else covariance


def effective_clusters(weight: np.ndarray, key: np.ndarray) -> float:
    """Return Kish's effective number of clusters, from each row's `weight` and cluster.

    Ten clusters of equal total weight give 10. If one of them has nearly all the weight, the result is near
    1.
    """
    mass = np.bincount(key, weight)
    return mass.sum() ** 2 / (mass**2).sum()


def margin(variance: Any, dof: Any) -> Any:
    """Return half the width of a 95% t interval, from a variance and its degrees of freedom."""
    return stdtrit(dof, 0.975) * np.sqrt(variance)


def wilson(share: Any, n: Any) -> tuple[Any, Any]:
    """Return the ends of Wilson's 95% interval for a `share` of `n`."""
    z_squared = margin(1, np.inf) ** 2
    middle = (share * n + z_squared / 2) / (n + z_squared)
    half_width = np.sqrt(z_squared * (n * share * (1 - share) + z_squared / 4)) / (n + z_squared)
    return middle - half_width, middle + half_width
