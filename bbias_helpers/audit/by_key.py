"""Two steps on rows that share a key, such as the answers of one page."""

import numpy as np

from ..tables import places_within


def largest(key: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each row, the largest of the `values` with its key."""
    top = np.full(key.max() + 1, values.min())
    np.maximum.at(top, key, values)
    return top[key]


def turns(key: np.ndarray, *order: np.ndarray) -> np.ndarray:
    """Each row's place among the rows with its key, in this order."""
    turn = np.empty(len(key), dtype=int)
    turn[np.lexsort((*order[::-1], key))] = places_within(np.bincount(key))
    return turn
