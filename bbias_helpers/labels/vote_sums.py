"""Votes as sparse matrices, for sums over each item's votes and over each worker's."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from ..paper.designs import members
from ..tables import renumber, totals

CELLS_AT_ONCE = 100_000  # items × classes in a block


def vote_weights(item: np.ndarray, worker: np.ndarray) -> np.ndarray:
    """A worker who meets an item again tends to repeat themselves, so their answers together count as one."""
    return 1 / totals(renumber(item, worker))


@dataclass
class VoteSums:
    """The votes on some of a job's items. Arrays by item are (class, item), and by worker (class, worker)."""

    items: slice  # of the job
    rows: np.ndarray  # of the job
    item: np.ndarray  # for each vote, counted from 0 within `items`
    worker: np.ndarray
    label: np.ndarray
    weight: np.ndarray
    n_classes: int
    n_workers: int

    @cached_property
    def n_items(self) -> int:
        return self.item.max() + 1

    @cached_property
    def met(self) -> sparse.csr_array:
        """(item, worker): whether the worker answered the item."""
        return sparse.csr_array((self.weight, (self.item, self.worker)), (self.n_items, self.n_workers))

    @cached_property
    def said(self) -> sparse.coo_array:
        """(class and item, class and worker): whether the worker gave that class to the item."""
        cells = self.label * self.n_items + self.item, self.label * self.n_workers + self.worker
        shape = self.n_classes * self.n_items, self.n_classes * self.n_workers
        return sparse.coo_array((self.weight, cells), shape)

    @cached_property
    def tally(self) -> np.ndarray:
        """Each item's votes for each class."""
        return self.of_answers(1)

    def of_voters(self, by_worker: np.ndarray) -> np.ndarray:
        """For each item, the sums over its voters."""
        return (self.met @ by_worker.T).T

    def of_answers(self, by_worker: np.ndarray | float) -> np.ndarray:
        """For each class and item, the sum over the voters who gave that class."""
        by_worker = np.broadcast_to(by_worker, (self.n_classes, self.n_workers))
        return (self.said @ by_worker.ravel()).reshape(self.n_classes, -1)

    def per_worker(self, by_item: np.ndarray) -> np.ndarray:
        """For each worker, the sums over the items that they met."""
        return (self.met.T @ by_item.T).T

    def per_answer(self, by_item: np.ndarray | float) -> np.ndarray:
        """For each class and worker, the sum over the items to which they gave that class."""
        by_item = np.broadcast_to(by_item, (self.n_classes, self.n_items))
        return (self.said.T @ by_item.ravel()).reshape(self.n_classes, -1)

    def _part(self, items: slice, rows: np.ndarray) -> "VoteSums":
        votes = self.item[rows] - items.start, self.worker[rows], self.label[rows], self.weight[rows]
        return VoteSums(items, rows, *votes, self.n_classes, self.n_workers)

    def blocks(self) -> list["VoteSums"]:
        """A whole job in runs of items, so that memory does not grow with items × classes."""
        size = max(CELLS_AT_ONCE // self.n_classes, self.n_workers)  # a block also has arrays by worker
        if self.n_items <= size:
            return [self]
        return [
            self._part(slice(n * size, (n + 1) * size), rows)
            for n, rows in enumerate(members(self.item // size))
        ]

    def one_by_one(self) -> "VoteSums":
        """With each vote on a copy of its item that has no other vote."""
        return replace(self, item=np.arange(len(self.rows)))
