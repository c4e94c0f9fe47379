"""Find the workers whose answers hardly follow the other workers' answers to the same items.

The audit leaves such a worker out when it tests for coupling, which is whether one worker's answers on a page
sway each other. The arrays have an entry for each answer: its item's number, its worker's, and its value.
"""

import numpy as np

from ..tables import renumber, totals

MIN_RELATIVE_SLOPE = 0.5  # a slope is too low below this share of the slope of all workers together
ROUNDING = 1e-9  # anything smaller is taken for 0


def rise_and_run(item: np.ndarray, worker: np.ndarray, value: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Regress each worker's answers on the mean of the other workers' answers to the same item.

    Returns the numerator and the denominator of each worker's slope.
    """
    own = renumber(item, worker)
    n_others = totals(item) - totals(own)
    others = (totals(item, value) - totals(own, value)) / n_others.clip(1)
    shared = n_others > 0
    centred = shared * (others - totals(worker, others) / totals(worker, shared).clip(1))
    return np.bincount(worker, centred * value), np.bincount(worker, centred**2)


def slopes(item: np.ndarray, worker: np.ndarray, yes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the slope of each worker's yeses on the others' yes-share, and whether it is too low.

    A worker whose items all look alike to the others has no slope and passes. So does everyone
    when the crowd as a whole does not agree.
    """
    rise, run = rise_and_run(item, worker, yes)
    slope = rise / np.where(run > ROUNDING, run, np.nan)
    pooled = rise.sum() / max(run.sum(), ROUNDING)
    return slope, (slope < MIN_RELATIVE_SLOPE * pooled - ROUNDING) & (pooled > ROUNDING)
