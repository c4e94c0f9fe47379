"""Agreement as 1 less a ratio: the distance between workers' answers, over the distance that chance gives.

The distance between two classes is 0 if they are the same and otherwise 1. That between two ratings is their
squared difference. A `key` is an array of group numbers, such as each answer's item.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammaincinv

from ..intervals import margin
from ..tables import Votes, renumber, totals


def distances(values: np.ndarray, key: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Return for each answer the weighted sum of its distances from the answers with its `key`.

    Integer `values` are classes, at a distance of 0 or 1. Floats are at their squared difference.

    For the classes [0, 0, 1], with one key and weights of 1, the result is [1, 1, 2].
    """
    if values.dtype.kind == "i":
        return totals(key, weight) - totals(renumber(key, values), weight)
    x = values - values.mean()
    return totals(key, weight * x**2) - 2 * x * totals(key, weight * x) + totals(key, weight) * x**2


def distances_to_others(votes: Votes, values: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Return for each vote the weighted sum of its distances from the other workers' votes on its item."""
    return distances(values, votes.item, weight) - distances(values, votes.meeting, weight)


@np.errstate(divide="ignore", invalid="ignore")
def agreement_by(
    key: np.ndarray, weight: np.ndarray, observed: np.ndarray, by_chance: Any = 1, correction: float = 1
) -> pd.DataFrame:
    """Return for each key 1 − Σ `observed` / Σ `by_chance`, with a 95% interval.

    The interval is Fay and Feuer's gamma interval with a half step, which stays open where nobody has yet
    disagreed.

    Parameters
    ----------
    key, weight : ndarray
        Each row's group, numbered from 0, and the number of items that the row stands for.
    observed, by_chance : ndarray
        Each row's part in the two distances. Leave `by_chance` at 1 for raw agreement.
    correction : float
        A factor on the ratio, for Krippendorff's small-sample correction.

    Returns
    -------
    DataFrame
        By key: the `estimate`, `low` and `high`. What a key has too few items for is NaN.
    """
    n = np.bincount(key, weight).round()
    total = np.bincount(key, weight * by_chance)
    ratio = np.bincount(key, weight * observed).clip(0) / total
    squares = ((observed - ratio[key] * by_chance) / total[key]) ** 2
    variance = np.bincount(key, weight * squares)
    # Widened as Student's is, with fewer degrees of freedom where a few items make most of the error.
    dof = np.minimum(2 * variance**2 / np.bincount(key, weight * squares**2).clip(1e-300), n - 1).clip(4)
    variance = (margin(variance * n / (n - 1), dof) / 1.96) ** 2
    ratio *= correction
    # `step` is about what one more disagreement would add to the ratio. The interval is that of a gamma
    # distribution whose mean is half a step above the ratio.
    step = np.maximum(variance / ratio.clip(1e-12), 1 / n)
    mean = ratio + step / 2
    variance += step**2 / 2
    least, most = gammaincinv(mean**2 / variance, [[0.025], [0.975]]) * variance / mean
    return 1 - pd.DataFrame({"estimate": ratio, "low": most, "high": np.minimum(least, ratio)})
