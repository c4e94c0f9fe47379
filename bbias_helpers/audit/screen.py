"""Find the workers whose answers hardly follow the other voters'.

Such a worker says yes too often on a page of negatives and too seldom on a page of positives,
which looks like polarisation wherever pages hold like items.
"""

import numpy as np

from ..tables import renumber, totals
from .answers import Answers

MIN_RELATIVE_SLOPE = 0.5
ROUNDING = 1e-9


def screen(answers: Answers) -> tuple[np.ndarray, np.ndarray]:
    """For each worker, the slope of their answers on the others' yes-share, and whether it is too low.

    A worker whose items all look alike to the others has no slope and stays. So does everyone
    when the crowd as a whole does not agree.
    """
    own = renumber(answers.item, answers.worker)
    voters = totals(answers.item) - totals(own)
    share = (totals(answers.item, answers.label) - totals(own, answers.label)) / np.maximum(voters, 1)
    shared = voters > 0
    x = shared * (share - totals(answers.worker, share) / np.maximum(totals(answers.worker, shared), 1))
    rise, run = np.bincount(answers.worker, x * answers.label), np.bincount(answers.worker, x * x)
    slope = np.divide(rise, run, out=np.full(len(run), np.nan), where=run > ROUNDING)
    pooled = rise.sum() / max(run.sum(), ROUNDING)
    return slope, (slope < MIN_RELATIVE_SLOPE * pooled - ROUNDING) & (pooled > ROUNDING)


def screened(answers: Answers) -> Answers:
    """The answers of the workers who pass the screen."""
    return answers[~screen(answers)[1][answers.worker]]
