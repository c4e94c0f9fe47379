"""The pages as they were shown, though some of their answers are missing.

An unfinished page is no smaller page, and a skipped item moves no other to a new slot or to new neighbours.
"""

from typing import NamedTuple

import numpy as np

from ..tables import renumber, totals
from .answers import Answers
from .by_key import largest, turns

MOST_EXTRA = 1.25  # a batch's items, over those of its fullest page. With more, its id was used again


class Layout(NamedTuple):
    """One entry for each answer."""

    item_set: np.ndarray  # the set of items on the page
    size: np.ndarray
    slot: np.ndarray  # 0 for the first on its page, and -1 where the order is unknown


def _by_batch(answers: Answers, item_set: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Short pages of one batch take the set and the size of all its items."""
    batch, size = answers.batch, answers.size
    distinct = totals(batch, 1 / totals(renumber(batch, answers.item))).round().astype(int)
    fullest = largest(batch, size)
    repaired = (distinct <= MOST_EXTRA * fullest) & (totals(batch, size < fullest) > 0)
    whole = largest(batch, size * len(size) + item_set) % len(size)
    return np.where(repaired, whole, item_set), np.where(repaired, np.maximum(distinct, fullest), size)


def _by_position(answers: Answers, item_set: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """So does a page whose items all have the positions that they have on one larger, repeated page."""
    repeated = (totals(item_set) > size) & (answers.position >= 0)
    home = largest(renumber(answers.item, answers.position + 1), repeated * (size * len(size) + item_set))
    alike = totals(answers.page, home != largest(answers.page, home)) == 0
    part = alike & (size > 1) & (home // len(size) > size)
    return np.where(part, home % len(size), item_set), np.where(part, home // len(size), size)


def layout(answers: Answers) -> Layout:
    item_set, size = answers.item_set, answers.size
    if size.min() < size.max():
        item_set, size = _by_position(answers, *_by_batch(answers, item_set))
    position, page = answers.position, answers.page
    unclear = (position < 0) | (totals(renumber(page, position + 1)) > 1)
    slot = turns(page, position)
    # Positions that number the places on a page keep their gaps. Others, such as a running count, only order.
    if position.max() < MOST_EXTRA * size.max() and (position == slot).mean() > 0.25:
        slot, size = position, np.maximum(size, largest(page, position) + 1)
    return Layout(renumber(item_set), size, np.where(totals(page, unclear) > 0, -1, slot))
