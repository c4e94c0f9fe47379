"""Judgments as arrays of numbers: the one form in which the methods for labels take them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from .keys import codes, renumber, totals


def vote_weights(item: np.ndarray, worker: np.ndarray) -> np.ndarray:
    """Return each vote's weight: 1, or 1/n for each of the n votes that one worker gave to one item."""
    return 1 / totals(renumber(item, worker))


@dataclass
class Votes:
    """Who gave which answer to which item. The arrays have an entry for each vote.

    Attributes
    ----------
    table : DataFrame
        The judgments of the whole job.
    item, ids : ndarray, Index
        Each vote's item, as its place among the sorted ids.
    worker, names : ndarray, Index
        Each vote's worker, as their place among the sorted names.
    label : ndarray
        Integers are the places of classes, and floats are ratings.
    n_classes : int
        Needed only for the sums by class.
    rows : ndarray or slice
        After `only`, the place of these votes among those that they were taken from.
    """

    table: pd.DataFrame
    item: np.ndarray
    ids: pd.Index
    worker: np.ndarray
    names: pd.Index
    label: np.ndarray
    n_classes: int = 2
    rows: Any = ...

    @classmethod
    def of(cls, table: pd.DataFrame) -> Self:
        """Number the items, workers and labels of a table of judgments, each in sorted order."""
        item, ids = pd.factorize(table["item"], sort=True)
        worker, names = pd.factorize(table["worker"], sort=True)
        return cls(table, item, ids, worker, names, codes(table, "label"))

    def only(self, rows: np.ndarray) -> Self:
        """Return the votes in these rows. Items and workers keep their numbers."""
        return replace(
            self, item=self.item[rows], worker=self.worker[rows], label=self.label[rows], rows=rows
        )

    def without_repeats(self) -> Self:
        """Return each worker's first vote on each item."""
        return self.only(~pd.Index(self.meeting).duplicated())

    def merged(self, source: np.ndarray) -> Self:
        """Return the votes with workers who are not independent counted as one voter.

        `source` has a number for each worker, and workers with the same number become one.
        """
        return replace(self, worker=source[self.worker], names=np.unique(source))

    @property
    def is_rated(self) -> bool:
        """Whether the labels are ratings."""
        return self.label.dtype.kind == "f"

    @cached_property
    def meeting(self) -> np.ndarray:
        """For each vote, a number that is shared by one worker's votes on one item."""
        return renumber(self.item, self.worker)

    @cached_property
    def weight(self) -> np.ndarray:
        """Each vote's weight, which is 1 unless the worker answered the item again."""
        return vote_weights(self.item, self.worker)

    @cached_property
    def n_voters(self) -> np.ndarray:
        """How many different workers answered each item."""
        return np.bincount(self.item, self.weight).round()

    @cached_property
    def met(self) -> sparse.csr_array:
        """A matrix of (items, workers), with a 1 where the worker answered the item."""
        return sparse.csr_array((self.weight, (self.item, self.worker)), (len(self.ids), len(self.names)))

    @cached_property
    def _said(self) -> sparse.coo_array:
        """A matrix of (classes × items, classes × workers), with the weight of each vote."""
        n_items = len(self.ids)
        n_workers = len(self.names)
        cells = self.label * n_items + self.item, self.label * n_workers + self.worker
        return sparse.coo_array((self.weight, cells), (self.n_classes * n_items, self.n_classes * n_workers))

    def sum_by_item(self, values: Any = 1) -> np.ndarray:
        """Sum `values` (classes, workers) over those who gave an item a class. Returns (classes, items)."""
        values = np.broadcast_to(values, (self.n_classes, len(self.names)))
        return (self._said @ values.ravel()).reshape(self.n_classes, -1)

    def sum_by_worker(self, values: np.ndarray) -> np.ndarray:
        """Sum `values` (classes, items) over the items that a worker gave a class: (classes, workers)."""
        values = np.broadcast_to(values, (self.n_classes, len(self.ids)))
        return (self._said.T @ values.ravel()).reshape(self.n_classes, -1)

    @cached_property
    def tally(self) -> np.ndarray:
        """The weight of each item's votes for each class, as (classes, items)."""
        return self.sum_by_item()
