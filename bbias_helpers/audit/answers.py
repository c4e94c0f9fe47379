"""`Answers`, which holds a job's judgments as arrays for the audit, and helpers for rows that share a key.

Every array in the audit has one entry (a *row*) for each answer, unless its docstring gives another shape.

- A *key* is such an array of whole numbers from 0, like the answers' items or pages. `totals(key, values)`
  gives each row the sum over the rows with its key, and `renumber(a, b)` makes one key for each pair.
- A *page* is what one worker answered at one time, and a *slot* is a place on a page.
- *Gold* is an item's known true label, and its *yes-share* is the share of its answers that are yes.
- A job has *rounds* if items were sent out again because of their first answers.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from ..tables import means, places_within, renumber, totals, varies

MOSTLY = 0.9  # the share of answers that must have a trait, such as gold, for the job to count as having it
# A mix of answers counts as the task's rule only if more pages than this have it. Fewer could agree by
# chance.
FEWEST_ALIKE = 10


def largest(key: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return, for each row, the largest of the `values` with its key."""
    top = np.full(key.max() + 1, values.min())
    np.maximum.at(top, key, values)
    return top[key]


def mean_by(key: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the mean of the `values` for each key, with shape (keys,)."""
    return np.bincount(key, values) / np.bincount(key)


def first_rows(key: np.ndarray) -> np.ndarray:
    """Return the first row that has each key, with shape (keys,)."""
    return np.unique(key, return_index=True)[1]


def rank_within(key: np.ndarray, *order: np.ndarray) -> np.ndarray:
    """Return each row's rank, from 0, among the rows with its key, when those are sorted by `order`."""
    rank = np.empty_like(key)
    rank[np.lexsort((*order[::-1], key))] = places_within(np.bincount(key))
    return rank


def shuffled_within(key: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a random permutation of the rows that only exchanges rows with the same key."""
    order = np.empty_like(key)
    order[np.argsort(key, kind="stable")] = np.argsort(key + rng.random(len(key)))
    return order


def pair_sum(key: np.ndarray, terms: np.ndarray | None = None) -> float:
    """Sum the dot product of two rows' `terms` over all pairs of rows with the same key.

    `terms` has shape (answers,) or (answers, terms). Without it, the pairs are counted.
    """
    columns = np.atleast_2d(np.ones(len(key)) if terms is None else terms.T)
    return sum((np.bincount(key, column) ** 2).sum() - column @ column for column in columns) / 2


def runs(key: np.ndarray) -> Iterator[tuple[int, int]]:
    """Return the start and the stop of each run of rows with the same key."""
    return pairwise([0, *np.flatnonzero(np.diff(key)) + 1, len(key)])


def hash_by(key: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """Combine the `hashes` of all rows with each row's key into one, which does not depend on their order."""
    sums = np.zeros(key.max() + 1, dtype=np.uint64)
    np.add.at(sums, key, hashes)
    return sums[key]


def item_sets(key: np.ndarray, item: np.ndarray) -> np.ndarray:
    """Return a key that is equal for two pages with the same items, if `key` is the answers' pages.

    `key` may also divide the answers in another way, such as by page and group.
    """
    return pd.factorize(hash_by(key, pd.util.hash_array(item)))[0]


@dataclass(frozen=True)
class Answers:
    """A job's answers, with one class taken against the rest or as ratings.

    A page is a run of rows, and -1 stands for unknown. Ratings are rescaled to run from 0 to 1, like no and
    yes. `answers[mask]` keeps some of the rows.

    With classes such as "cat", "dog" and "bird", the audit makes one `Answers` for each. In that for "dog",
    `label` is 1 for a "dog" and 0 for the others, while `value` still tells all three apart.
    """

    table: pd.DataFrame  # the judgments that the arrays were read from
    label: np.ndarray  # 1 for the class that is being tested and 0 for the rest, or the rating
    value: np.ndarray  # the class's number or the rating, whichever class is being tested
    truth: np.ndarray  # gold on the scale of `value`, and NaN where there is none
    item: np.ndarray  # an item counts as a new one in each round: see `rounds`
    original_item: np.ndarray  # the same in all rounds
    worker: np.ndarray
    page: np.ndarray
    size: np.ndarray  # the number of answers on the page
    position: np.ndarray  # the rank among all recorded positions
    time: np.ndarray  # the rank among all recorded times
    group: np.ndarray  # the item's group
    row: np.ndarray  # the answer's row in `table`
    # The page as it was shown, which may have held more items than were answered.
    item_set: np.ndarray  # equal for pages with the same items
    shown_size: np.ndarray
    slot: np.ndarray  # 0 for the first on its page
    page_group: np.ndarray  # 0 throughout, unless pages stay within groups
    block: np.ndarray  # the page's group and round, within which items may have been assigned at random

    is_random: bool = False  # whether items are known to have been assigned to pages at random
    n_classes: int = 2  # 0 for ratings
    unit: float = 100.0  # a change from 0 to 1 in the user's units: 100 points, or the rating scale's length
    code: int = 1  # the `value` that counts as a yes
    name: str | None = None  # of that class, if there are class names

    def __len__(self) -> int:
        return len(self.label)

    def __getitem__(self, mask: np.ndarray) -> "Answers":
        if mask.all():
            return self
        rows = np.flatnonzero(mask)
        arrays = {one.name: getattr(self, one.name)[rows] for one in fields(self) if one.type is np.ndarray}
        return replace(self, **arrays)

    @property
    def share(self) -> np.ndarray:
        """The yes-share of each answer's item."""
        return means(self.item, self.label)

    @property
    def votes(self) -> np.ndarray:
        """The number of answers to each answer's item."""
        return totals(self.item)

    @property
    def disputed(self) -> np.ndarray:
        """Whether each answer's item drew both a yes and a no, or several ratings not all at one end."""
        return (abs(self.share - 0.5) < 0.5) & (self.votes > 1)

    @property
    def paged(self) -> np.ndarray:
        """Whether each answer shares its page with another."""
        return self.size > 1

    @property
    def n_others(self) -> np.ndarray:
        """The number of other answers on each answer's page, but at least 1, so that it can divide."""
        return np.maximum(self.size - 1, 1)

    def mean_of_others(self, values: np.ndarray) -> np.ndarray:
        """Return the mean of the `values` over the other answers on each answer's page, or 0 if none."""
        return (totals(self.page, values) - values) / self.n_others

    def centred(self, values: np.ndarray) -> np.ndarray:
        """Return the `values` less their mean over the answers that share a page, and 0 for the others."""
        return self.paged * (values - values[self.paged].mean())

    def moves(self, circumstance: np.ndarray, among: np.ndarray) -> np.ndarray:
        """Mark the answers in the mask `among` whose item was seen in several circumstances within that mask.

        For example, `moves(slot, paged)` marks the answers on pages of two or more whose item was in at least
        two different slots on such pages. Such an item can be compared with itself.
        """
        # `2 * item + among` is a key that keeps an item's answers inside the mask apart from those outside.
        return among & varies(2 * self.item + among, circumstance)

    @cached_property
    def repeats(self) -> np.ndarray:
        """How many times each answer's item is on its page."""
        return totals(renumber(self.page, self.item)).astype(np.uint8)

    def without_repeats(self) -> "Answers":
        """Keep only an item's first answer on each page.

        A worker who meets an item twice on a page tends to answer alike, which would look like a page effect.
        """
        if self.repeats.max() == 1:
            return self
        kept = self[rank_within(renumber(self.page, self.item), self.position) == 0]
        return replace(kept, size=totals(kept.page), item_set=item_sets(kept.page, kept.item))

    @cached_property
    def gold(self) -> np.ndarray:
        """Gold on the scale of `label`, and NaN where there is none."""
        if self.n_classes:
            return np.where(np.isnan(self.truth), np.nan, self.truth == self.code)
        return self.truth

    @property
    def gold_level(self) -> np.ndarray:
        """A key for the gold: 0 for none, and 1 to 5 for gold nearest to 0, 0.25, 0.5, 0.75 and 1."""
        return np.nan_to_num(np.round(4 * self.gold.clip(0, 1)) + 1).astype(int)

    @property
    def has_gold(self) -> bool:
        """Whether at least 90% of the answers have gold."""
        return bool(np.isfinite(self.truth).mean() >= MOSTLY)

    @property
    def has_rounds(self) -> bool:
        """Whether items' later votes depend on their earlier answers."""
        return self.item.max() > self.original_item.max()

    @cached_property
    def has_fixed_answers(self) -> bool:
        """Whether nearly all pages of a size hold the same mix of answers, as when items are ranked.

        Exactly one yes on every page is no such sign, since workers with a strict quota give that too.

        For example, every page of three holds the ranks 1, 2 and 3. Pages are compared by the sum of their
        values. A job with two classes never counts as having fixed answers.
        """
        if self.n_classes == 2:
            return False
        page_total = pd.factorize(totals(self.page, self.value).round(6))[0]
        n_alike = totals(renumber(self.size, page_total))
        is_usual = n_alike > np.maximum(totals(self.size) / 2, FEWEST_ALIKE * self.size)
        return (is_usual & varies(self.page, self.value)).mean() >= MOSTLY

    def distance(self, other: np.ndarray) -> np.ndarray:
        """Return how far each answer is from another value: 0 or 1 for classes, and NaN from NaN."""
        gap = abs(self.value - other)
        return np.sign(gap) if self.n_classes else gap

    @cached_property
    def errors(self) -> np.ndarray:
        """Each answer's distance from gold, or without gold from its item's majority or mean rating."""
        item = self.item
        weight = 1 / self.repeats  # an item's repeats on a page are one vote
        if self.n_classes:
            support = totals(renumber(item, self.value), weight).round(6)
            leads = support == largest(item, support)
            # Each of n tied classes is right with chance 1/n.
            dissent = 1 - leads * support / totals(item, leads * weight)
        else:
            dissent = self.distance(totals(item, weight * self.value) / totals(item, weight))
        return np.where(np.isnan(self.truth), dissent, self.distance(self.truth))
