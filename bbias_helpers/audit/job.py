"""A job's answers as the tests of page effects take them: one class against the rest, or a rating."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .. import tables
from ..tables import DEALT_WITHIN_GROUPS, DataError, has, renumber, totals, varies
from ..tables.ratings import as_numbers, as_ratings, is_share, scale_tops
from .answers import Answers, arrays_of
from .by_key import largest
from .layout import layout
from .leaving import whole_sizes

MOSTLY = 0.9  # the share of answers that must have a trait, such as gold, for the job to count as having it
FEWEST_ALIKE = 10  # pages, below which chance could give them all the same answers
MOST_CLASSES = 10  # the commonest, each of which is tested against the rest


@dataclass(frozen=True)
class Job:
    """Arrays hold one entry for each answer. Ratings are rescaled to run from 0 to 1, like no and yes."""

    answers: Answers  # whose items are new in each round
    item: np.ndarray  # the same in all rounds
    value: np.ndarray  # the class's number or the rating, whichever class is being tested
    truth: np.ndarray  # gold on the scale of `value`, NaN where there is none
    item_set: np.ndarray  # the set of items on the page
    size: np.ndarray  # of the page as it was shown
    slot: np.ndarray  # 0 for the first on its page, and -1 where the order is unknown
    group: np.ndarray  # 0 throughout, unless pages stay within groups
    block: np.ndarray  # the group and the round, within which items may have been assigned at random
    random: bool  # whether items were assigned to pages at random
    n_classes: int  # 0 for ratings
    unit: float = 100.0  # what a change from 0 to 1 is in the user's units
    code: int = 1  # the value that counts as a yes
    name: str | None = None  # of that class, if there are class names

    @property
    def yes(self) -> np.ndarray:
        return self.answers.label

    @cached_property
    def gold(self) -> np.ndarray:
        """Gold on the scale of `yes`."""
        return (
            np.where(np.isnan(self.truth), np.nan, self.truth == self.code) if self.n_classes else self.truth
        )

    @property
    def has_gold(self) -> bool:
        return bool(np.isfinite(self.truth).mean() >= MOSTLY)

    @property
    def has_rounds(self) -> bool:
        """Whether items' later votes depend on their earlier answers."""
        return bool(self.answers.item.max() > self.item.max())

    @cached_property
    def has_fixed_answers(self) -> bool:
        """Whether nearly all pages of a size hold the same mix of answers, as when items are ranked.

        One yes on every page is no such sign: it is also what the strongest bias gives.
        """
        if self.n_classes == 2:
            return False
        page, size = self.answers.page, self.answers.size
        page_total = pd.factorize(totals(page, self.value).round(6))[0]
        alike = totals(renumber(size, page_total))
        usual = alike > np.maximum(totals(size) / 2, FEWEST_ALIKE * size)
        return bool((usual & varies(page, self.value)).mean() >= MOSTLY)

    @cached_property
    def gold_class(self) -> np.ndarray:
        """A code for each of five levels of gold, and 0 for none."""
        return _levels(self.gold)

    def distance(self, other: np.ndarray) -> np.ndarray:
        """How far each answer is from another value: 0 or 1 for classes. It is NaN where that value is."""
        gap = np.abs(self.value - other)
        return np.sign(gap) if self.n_classes else gap

    @cached_property
    def errors(self) -> np.ndarray:
        """Each answer's distance from gold, or without gold from its item's majority or mean rating."""
        item = self.answers.item
        weight = 1 / self.answers.repeats  # an item's repeats on a page are one vote
        if self.n_classes:
            support = totals(renumber(item, self.value), weight).round(6)
            leads = support == largest(item, support)
            # Each of n tied classes is right with chance 1/n.
            dissent = 1 - leads * support / totals(item, leads * weight)
        else:
            dissent = self.distance(totals(item, weight * self.value) / totals(item, weight))
        return np.where(np.isnan(self.truth), dissent, self.distance(self.truth))

    def about(self, code: int, name: str | None) -> "Job":
        """The same job with another class as its yes."""
        answers = replace(self.answers, label=(self.value == code).astype(float))
        return replace(self, answers=answers, code=code, name=name)


def _levels(gold: np.ndarray) -> np.ndarray:
    return np.nan_to_num(np.round(4 * gold.clip(0, 1)) + 1).astype(int)


def _page_groups(answers: Answers) -> np.ndarray:
    """The group of each answer's page. An item with none, such as a check, takes its page's."""
    of_page = largest(answers.page, answers.group)
    mixed = totals(answers.page, (answers.group >= 0) & (answers.group != of_page)) > 0
    return renumber(of_page + 1) if mixed.mean() < 1 - MOSTLY else np.zeros_like(of_page)


def _recorded_as_random(table: pd.DataFrame) -> bool:
    """Whether a `dealt` column vouches for every page. Within groups, it needs `group` too."""
    vouching = ["random", DEALT_WITHIN_GROUPS] if has(table, "group") else ["random"]
    return "dealt" in table and bool(table["dealt"].str.strip().str.lower().isin(vouching).all())


def _ratings(table: pd.DataFrame, gold: pd.Series) -> tuple[np.ndarray, np.ndarray, float]:
    """The ratings and their gold from 0 to 1 on each one's own scale, and the length of the usual scale."""
    value, truth = as_numbers(table["label"]), as_numbers(gold)
    by_scale = pd.Series(value).groupby(scale_tops(table))
    lowest = by_scale.transform("min").to_numpy()
    length = (by_scale.transform("max") - lowest).replace(0, 1).to_numpy()
    if not is_share(truth, value):  # a share already stands for the two ends of the scale
        truth = (truth - lowest) / length
    return (value - lowest) / length, truth, pd.Series(length).mode()[0]


def canonical(judgments: pd.DataFrame, positive: Any, scale: str | None) -> pd.DataFrame:
    """`as_judgments`, with `positive` applied. Ratings may have gold of any numbers."""
    if not scale:
        table = tables.as_judgments(judgments)
        return table if positive is None else tables.against_rest(table, positive)
    if positive is not None:
        raise DataError(
            "`positive` turns answers into yes and no, and `scale` keeps them as ratings. Set one."
        )
    return as_ratings(judgments)


def _by_class(job: Job, classes: list[Any]) -> list[Job]:
    if classes == [0, 1]:
        return [job.about(1, None)]
    n_answers = np.bincount(job.value)
    given = np.argsort(-n_answers, kind="stable")[: np.count_nonzero(n_answers)].tolist()
    tested = given[-1:] if len(given) <= 2 else given[:MOST_CLASSES]
    return [job.about(code, classes[code]) for code in tested]


def as_jobs(table: pd.DataFrame, scale: str | None, dealt: str | None) -> list[Job]:
    """One job for yes and no, two classes or ratings, and else one for each of the commonest classes."""
    gold = table["gold"] if has(table, "gold") else table["label"].where(table.index < 0).rename("gold")
    classes: list[Any] = []
    if scale:
        value, truth, unit = _ratings(table, gold)
    else:
        classes = tables.classes_of(table["label"], gold, limit=tables.MAX_JUDGED_CLASSES)
        value, truth, unit = *(pd.Index(classes).get_indexer(c) for c in (table["label"], gold)), 100.0
        truth = np.where(truth < 0, np.nan, truth)
    answers = arrays_of(table, value)
    numbered = {name: renumber(getattr(answers, name)) for name in ("item", "worker", "page")}
    answers = replace(answers, **numbered)
    random = dealt == "random" or _recorded_as_random(table)
    truth, shown, group = truth[answers.row], layout(answers), _page_groups(answers)
    number = answers.rounds(
        _levels(truth) if scale else np.nan_to_num(truth + 1).astype(int), nominal=not scale
    )
    within_rounds, block = answers, group
    if number.any():
        within_rounds = replace(answers, item=renumber(answers.item, number))
        block = renumber(group, largest(answers.page, number))
    job = Job(
        within_rounds, answers.item, answers.label, truth, *shown, group, block, random, len(classes), unit
    )
    jobs = [job] if scale else _by_class(job, classes)
    size = whole_sizes(shown, [job.errors, *(one.yes for one in jobs)])
    return [replace(one, size=size) for one in jobs]


def moves(job: Job, circumstance: np.ndarray, among: np.ndarray | bool = True) -> np.ndarray:
    """Whether each answer's item was seen in more than one circumstance, such as a set of items or a slot."""
    return varies(2 * job.answers.item + among, circumstance)
