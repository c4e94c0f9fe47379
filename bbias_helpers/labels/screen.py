"""Find the workers whose answers hardly follow the other voters'.

The audit's test of coupling leaves such a worker out.
"""

import numpy as np
import pandas as pd

from ..tables import renumber, totals

MIN_RELATIVE_SLOPE = 0.5
ROUNDING = 1e-9


def others_mean(item: np.ndarray, worker: np.ndarray, value: np.ndarray) -> np.ndarray:
    """Return for each answer the mean of the other workers' answers to its item, or NaN if there are none."""
    own = renumber(item, worker)
    n_others = totals(item) - totals(own)
    return (totals(item, value) - totals(own, value)) / np.where(n_others > 0, n_others, np.nan)


def rise_and_run(item: np.ndarray, worker: np.ndarray, value: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the numerator and the denominator of the slope of each worker's answers on `others_mean`."""
    others = pd.Series(others_mean(item, worker, value))
    centred = (others - others.groupby(worker).transform("mean")).fillna(0)
    return np.bincount(worker, centred * value), np.bincount(worker, centred**2)


def slopes(item: np.ndarray, worker: np.ndarray, yes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the slope of each worker's yeses on the others' yes-share, and whether it is too low.

    A worker whose items all look alike to the others has no slope and passes. So does everyone
    when the crowd as a whole does not agree.
    """
    rise, run = rise_and_run(item, worker, yes)
    slope = np.divide(rise, run, out=np.full(len(run), np.nan), where=run > ROUNDING)
    pooled = rise.sum() / max(run.sum(), ROUNDING)
    return slope, (slope < MIN_RELATIVE_SLOPE * pooled - ROUNDING) & (pooled > ROUNDING)
