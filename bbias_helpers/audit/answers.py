"""Judgments as flat arrays, in an order that depends on what they say and not on their ids."""

from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..reading.values import times
from ..tables import (
    DataError,
    against_rest,
    as_judgments,
    as_text,
    codes,
    has,
    means,
    page_sizes,
    renumber,
    totals,
)
from .remark import Remark
from .rounds import rounds

MIN_SLOT_ANSWERS = 50


@dataclass(frozen=True)
class Answers:
    """One entry for each judgment. A page is a run of rows, and -1 stands for unknown."""

    label: np.ndarray
    item: np.ndarray
    worker: np.ndarray
    page: np.ndarray
    size: np.ndarray  # the answers on the page
    batch: np.ndarray
    position: np.ndarray  # the rank among all positions
    time: np.ndarray  # the rank among all times
    group: np.ndarray
    row: np.ndarray  # in the canonical table

    def __len__(self) -> int:
        return len(self.label)

    def __getitem__(self, rows: np.ndarray) -> "Answers":
        if rows.dtype == bool:
            if rows.all():
                return self
            rows = np.flatnonzero(rows)  # once, and not for each field
        return Answers(*(getattr(self, field.name)[rows] for field in fields(self)))

    def share(self) -> np.ndarray:
        """The yes-share of each answer's item."""
        return means(self.item, self.label)

    def disputed(self) -> np.ndarray:
        """Whether each answer's item drew both a yes and a no, or several ratings not all at one end."""
        return (np.abs(self.share() - 0.5) < 0.5) & (totals(self.item) > 1)

    @cached_property
    def item_set(self) -> np.ndarray:
        """A number for each set of items that shared a page."""
        hashes = np.zeros(self.page.max() + 1, dtype=np.uint64)
        np.add.at(hashes, self.page, pd.util.hash_array(self.item))
        return pd.factorize(hashes[self.page])[0]

    @cached_property
    def repeats(self) -> np.ndarray:
        """How many times each answer's item is on its page."""
        return totals(renumber(self.page, self.item)).astype(np.uint8)

    def once(self) -> "Answers":
        """Without the repeats of an item on a page, which are alike whether or not the page matters."""
        if self.repeats.max() == 1:
            return self
        pair = renumber(self.page, self.item)
        by_position = np.lexsort((self.position, pair))
        kept = self[np.sort(by_position[np.unique(pair[by_position], return_index=True)[1]])]
        return replace(kept, size=totals(kept.page))

    def rounds(self, gold: np.ndarray, *, nominal: bool = True) -> np.ndarray:
        """See `rounds.rounds`."""
        keys = self.item, self.page, self.item_set, self.time
        return rounds(*keys, self.label, gold, self.group, nominal=nominal)

    def slot(self) -> np.ndarray:
        """Page size and position as one factor. Levels too rare to estimate are pooled."""
        slot = renumber(self.size, self.position + 1)
        enough = MIN_SLOT_ANSWERS * np.where(self.position < 0, self.size, 1)
        return renumber(np.where(totals(slot) >= enough, slot + 1, 0))


def _date_ranks(dates: pd.Series) -> np.ndarray:
    """Where day and month cannot be told apart, dates have an order only if both readings give the same."""
    swapped = dates.str.replace(r"^\s*(\d\d?)([/-])(\d\d?)\b", r"\3\2\1", regex=True)
    one, other = (pd.factorize(times(text, month_first=True), sort=True)[0] for text in (dates, swapped))
    return one if (one == other).all() else np.full(len(dates), -1)


def ranks(table: pd.DataFrame, column: str) -> np.ndarray:
    """Each row's rank among a column's numbers or dates, or -1 where it holds neither."""
    if not has(table, column):
        return np.full(len(table), -1)
    values = table[column]
    if values.dtype.kind not in "iufmM":
        numbers = pd.to_numeric(values, errors="coerce")
        if column == "time" and numbers.isna().all():
            with suppress(DataError):  # text that is no date gives no order
                return _date_ranks(as_text(values).fillna(""))
        values = numbers
    return pd.factorize(values, sort=True)[0]


def _order_by_content(answers: Answers) -> np.ndarray:
    """Sort rows by a hash of what is around them, so that a seed draws alike however ids are spelled."""
    colour = pd.util.hash_array(answers.label + 2 * (answers.position + 1) + (answers.time + 1 << 32))
    for key in [answers.item, answers.page, answers.group + 1, answers.worker] * 3 + [answers.page]:
        around = np.zeros(key.max() + 1, dtype=np.uint64)
        np.add.at(around, key, colour)
        colour = pd.util.hash_array(colour + pd.util.hash_array(around)[key])
    return np.lexsort((colour, answers.page, around[answers.page]))


def arrays_of(table: pd.DataFrame, label: np.ndarray) -> Answers:
    """Canonical judgments, with these numbers for their labels."""
    sizes = page_sizes(table)
    answers = Answers(
        label=label,
        item=codes(table, "item"),
        worker=codes(table, "worker"),
        page=np.repeat(np.arange(len(sizes)), sizes),
        size=np.repeat(sizes, sizes),
        batch=codes(table, "batch"),
        position=ranks(table, "position"),
        time=ranks(table, "time"),
        group=pd.factorize(table["group"])[0] if "group" in table else np.full(len(table), -1),
        row=np.arange(len(table)),
    )
    return answers[_order_by_content(answers)]


def as_answers(judgments: pd.DataFrame, positive: Any) -> Answers:
    """The answers, one class against the rest, with each item new in each of its `rounds`."""
    table = against_rest(as_judgments(judgments).drop(columns="gold", errors="ignore"), positive)
    answers = arrays_of(table, table["label"].to_numpy()).once()
    if (number := answers.rounds(np.zeros(len(answers), dtype=int))).any():
        return replace(answers, item=renumber(answers.item, number))
    return answers


def obstacle(answers: Answers) -> Remark | None:
    """Why these answers can say nothing about coupling, if that is plain before any fitting."""
    if answers.size.max() == 1:
        return Remark("one-item pages")
    if answers.worker.max() == 0:
        return Remark("one worker")
    if (totals(answers.item) == totals(renumber(answers.item, answers.worker))).all():
        return Remark("one voter an item")
    if not answers.disputed().any():
        return Remark("unanimous")
    if (totals(answers.worker) == answers.size).all():
        return Remark("one page a worker")
    return None
