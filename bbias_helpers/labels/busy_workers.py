"""A whole confusion matrix for each busy worker, as ordered classes and a worker's own confusions need.

Each row has a Dirichlet prior around the row that `Workers` gives. The prior's weight is the one that makes
the votes likeliest, so the matrices depart from those rows only in a crowd that needs it.
"""

import numpy as np
from scipy import sparse
from scipy.special import gammaln, softmax

from .workers import Workers

# A worker is busy from this many answers for each cell of the matrix, so memory follows the judgments.
ANSWERS_A_CELL = 5
PRIOR_WEIGHTS = (10, 30, 100, 300, 10_000)  # in answers


class BusyWorkers:
    """Over judgments given as item, worker and class numbers. Two classes need none: see `Workers`."""

    def __init__(
        self, item: np.ndarray, worker: np.ndarray, label: np.ndarray, weight: np.ndarray, m: int
    ) -> None:
        busy = (np.bincount(worker, weight) >= ANSWERS_A_CELL * m**2) & (m > 2)
        self.numbers, rows = np.flatnonzero(busy), np.flatnonzero(busy[worker])
        cell, n_cells = (busy.cumsum() - 1)[worker[rows]] * m + label[rows], busy.sum() * m
        # A column for each busy worker and answer.
        self.by_vote = sparse.csr_array((np.ones(len(rows)), (rows, cell)), (len(item), n_cells))
        self.by_item = sparse.csr_array((weight[rows], (item[rows], cell)), (item.max() + 1, n_cells))

    def log_ratios(self, workers: Workers, usual: np.ndarray) -> np.ndarray:
        """(busy worker × answer, class): the log of the chance of an answer, over that which `workers` give.

        `usual` is (class, item): the chance that an item is a usual one of that class.
        """
        m, bias, skill = len(usual), workers.bias.T[self.numbers], workers.skill.T[self.numbers]
        seen = (self.by_item.T @ usual.T).reshape(-1, m, m)
        total = seen.sum(axis=1, keepdims=True)
        expected = softmax(workers.crowd.T + bias[:, :, None] + workers.diagonal * skill[:, None], axis=1)

        def log_likelihood(weight: float) -> float:
            cells = gammaln(seen + weight * expected) - gammaln(weight * expected)
            return cells.sum() + (gammaln(weight) - gammaln(total + weight)).sum()

        weight = max(PRIOR_WEIGHTS, key=log_likelihood)
        return np.log((seen / expected + weight) / (total + weight)).reshape(-1, m)
