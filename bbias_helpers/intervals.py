"""The parts of a 95% interval for answers that depend on each other through items, pages or workers."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import stdtrit

LEVEL = 0.05  # the usual rate of false alarms


def clustered_covariance(scores: Any, *keys: np.ndarray) -> np.ndarray:
    """Return the covariance of the sum of `scores` (rows, parameters), clustered by the `keys`.

    A row counts toward its cluster in each of several `keys`, as a pair of answers does toward two workers.
    """
    clusters = np.column_stack(keys).ravel()
    starts = np.arange(0, len(clusters) + 1, len(keys))
    sums = sparse.csc_array((np.ones(len(clusters)), clusters, starts)) @ scores
    covariance = sums.T @ sums
    return covariance.toarray() if sparse.issparse(covariance) else covariance


def effective_clusters(weight: np.ndarray, key: np.ndarray) -> float:
    """Return how many clusters of equal weight these are worth, by Kish's formula. `key` is each row's."""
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
