"""Pages that end where the worker chose to leave, and that no other worker's page shows to be longer.

If workers tend to leave after a yes, the last answer of a short page is a yes more often than others are.
Taken for a whole page, it would show an effect of the last slot, and of the page size.
"""

import numpy as np

from ..tables import means, totals
from .layout import Layout

SPIKE = 5  # a size that the job gave out has this many times the pages of a size just above it
CLEAR_Z = 2.5


def _next_size_given_out(size: np.ndarray) -> np.ndarray:
    """Round each page's size up. A job gives out a few sizes, and those who leave make all the others."""
    n_pages = np.bincount(size, 1 / size)
    above = np.append(n_pages[1:], [np.inf, np.inf])
    given_out = n_pages > SPIKE * (np.minimum(above[:-1], above[1:]) + 1)
    given_out[-1] = True
    sizes = np.flatnonzero(given_out)
    return sizes[np.searchsorted(sizes, size)]


def whole_sizes(shown: Layout, outcomes: list[np.ndarray]) -> np.ndarray:
    """The size of each answer's page, rounded up if short pages end on unusual values of an outcome."""
    whole = _next_size_given_out(shown.size)
    last = shown.slot == shown.size - 1
    may_have_left = (whole > shown.size) & (totals(shown.item_set, last) == 1)
    rows = may_have_left | ~last
    # Last answers are compared with earlier ones on pages of their size, since size may have a real effect.
    stratum = shown.size[rows].clip(2)
    cause = last[rows] - means(stratum, last[rows])
    for outcome in outcomes:
        score = cause * (outcome[rows] - means(stratum, outcome[rows]))
        if abs(score.sum()) > CLEAR_Z * np.linalg.norm(score):
            return whole
    return shown.size
