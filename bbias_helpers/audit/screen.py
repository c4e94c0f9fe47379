"""Leave out the workers whose answers hardly follow the other voters'.

Such a worker says yes too often on a page of negatives and too seldom on a page of positives,
which looks like polarisation wherever pages hold like items.
"""

import numpy as np

from ..labels.screen import slopes
from .answers import Answers


def screen(answers: Answers) -> tuple[np.ndarray, np.ndarray]:
    """For each worker, the slope of their answers on the others' yes-share, and whether it is too low."""
    return slopes(answers.item, answers.worker, answers.label)


def screened(answers: Answers) -> Answers:
    """The answers of the workers who pass the screen."""
    return answers[~screen(answers)[1][answers.worker]]
