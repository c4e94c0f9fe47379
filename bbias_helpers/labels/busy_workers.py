"""A whole confusion matrix for each busy worker, as ordered classes and a worker's own confusions need.

Each row has a Dirichlet prior around the row that `Workers` gives. The prior's weight is the one that makes
the votes likeliest, so the matrices depart from those rows only in a crowd that needs it.
"""

import numpy as np
from scipy import sparse
from scipy.special import gammaln, softmax

from .vote_sums import VoteSums
from .workers import Workers

# A worker is busy from this many answers for each cell of the matrix, so memory follows the judgments.
ANSWERS_A_CELL = 5
PRIOR_WEIGHTS = (10, 30, 100, 300, 10_000)  # in answers


def busy_ones(votes: VoteSums) -> np.ndarray:
    """For each worker, whether they get a matrix. With two classes, `Workers` already gives a whole one."""
    n_answers = np.bincount(votes.worker, votes.weight)
    return (n_answers >= ANSWERS_A_CELL * votes.n_classes**2) & (votes.n_classes > 2)


def answers(votes: VoteSums, busy: np.ndarray) -> sparse.coo_array:
    """(item, busy worker and answer): whether that worker gave that answer to the item."""
    rows = busy[votes.worker]
    column = (busy.cumsum() - 1)[votes.worker[rows]] * votes.n_classes + votes.label[rows]
    shape = votes.n_items, busy.sum() * votes.n_classes
    return sparse.coo_array((votes.weight[rows], (votes.item[rows], column)), shape)


def log_ratios(workers: Workers, busy: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """The log of the chance of an answer, over that which `workers` give.

    The result and the answers `seen` on usual items are both (busy worker and answer, class).
    """
    m = len(workers.crowd)
    seen = seen.reshape(-1, m, m)
    total = seen.sum(axis=1, keepdims=True)
    skill = workers.diagonal * workers.skill.T[busy, None]
    expected = softmax(workers.crowd.T + workers.bias.T[busy, :, None] + skill, axis=1)

    def log_likelihood(weight: float) -> float:
        cells = gammaln(seen + weight * expected) - gammaln(weight * expected)
        return cells.sum() + (gammaln(weight) - gammaln(total + weight)).sum()

    weight = max(PRIOR_WEIGHTS, key=log_likelihood)
    return np.log((seen / expected + weight) / (total + weight)).reshape(-1, m)
