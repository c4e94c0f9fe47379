"""Find the workers whose answers hardly follow the other voters'.

The audit's test of coupling leaves such a worker out, and the table of workers marks them.
"""

import numpy as np

from ..tables import renumber, totals

MIN_RELATIVE_SLOPE = 0.5
ROUNDING = 1e-9


def slopes(item: np.ndarray, worker: np.ndarray, yes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each worker, the slope of their yeses on the others' yes-share, and whether it is too low.

    A worker whose items all look alike to the others has no slope and passes. So does everyone
    when the crowd as a whole does not agree.
    """
    own = renumber(item, worker)
    voters = totals(item) - totals(own)
    share = (totals(item, yes) - totals(own, yes)) / np.maximum(voters, 1)
    shared = voters > 0
    x = shared * (share - totals(worker, share) / np.maximum(totals(worker, shared), 1))
    rise, run = np.bincount(worker, x * yes), np.bincount(worker, x * x)
    slope = np.divide(rise, run, out=np.full(len(run), np.nan), where=run > ROUNDING)
    pooled = rise.sum() / max(run.sum(), ROUNDING)
    return slope, (slope < MIN_RELATIVE_SLOPE * pooled - ROUNDING) & (pooled > ROUNDING)
