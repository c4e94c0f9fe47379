"""Estimate how good a job's labels are, and what they add up to, from a check sample.

`estimate` reads the checks, makes sure that the labels have not learned from them, codes the gold as classes
or as ratings, works out each quantity for each group, and notes what it allowed for.

A *job* is all the items that were labelled. A *check sample* is a random *draw* of them, and a *check*, or
*gold*, is the answer that a person gave for one. The sample's `design` records how it was drawn, and from
which labels. Labels have *learned* from the checks if the checks were used to make or correct them. Such
labels agree with the checks more often than with the truth elsewhere. A class's *place* is its index in the
list of classes.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from ..tables import MAX_JUDGED_CLASSES, DataError, as_names, by_item, count, means, places, some
from ..tables.checks import check
from ..tables.ratings import could_be_codes
from .answer_coding import AnswerCoding
from .filled_sample import read_checks, refuse_unless_like_the_job
from .label_set import LabelSet, as_floats
from .quantities import Sampled
from .results import Estimates
from .stratified import Checks

COLUMNS = ["quantity", "class", "group", "estimate", "low", "high", "checked"]
MOST_GROUPS = 10_000
BEYOND_CHANCE = 1e-3  # the p-value at which two sets of labels differ too often on the checked items
CHANGED_REFUSAL = (
    "The labels have changed since the check sample was drawn. Labels that learned from the checks would "
    "look better than they are. Give the labels as they were then. New ones, made without the checks, can be "
    "measured beside them: give the old ones as `against`."
)
LEARNED_REFUSAL = (
    "The two sets of labels differ far more often on the checked items than elsewhere, so one of them has "
    "learned from the checks. Measure it with a new check sample."
)
REPLACED_NOTE = (
    "Gold or corrections have replaced labels of checked items, which would pass their own checks. So the "
    "figures are for the labels without those changes."
)
CHANGED_NOTE = (
    "The labels have changed since the sheet was drawn, and these figures are for the new labels. Your "
    "checks still count, unless you have changed what the classes mean."
)


def _aligned(values: Any, labels: LabelSet, name: str) -> Any:
    """Return a table or Series by item in the order of the `labels`. Messages call it `name`."""
    values = by_item(values, name)
    rows = places(labels.ids, values.index)
    absent = labels.ids[rows < 0]
    if len(absent):
        raise DataError(
            f"`{name}` lacks {count(len(absent), 'item')}, such as {some(absent)}. "
            "Give it a row for every item, with a blank where it has no value."
        )
    return values.take(rows)


def _groups(by: Any, labels: LabelSet) -> tuple:
    """Return each item's group as a number from 0, and the groups' names."""
    values = _aligned(by, labels, "by") if isinstance(by, pd.Series) else labels.table.get(str(by))
    if values is None:
        raise DataError(
            f"`by` is {by!r}. It must be one of the labels' columns ({some(labels.table, 20)}), "
            "or a Series by item."
        )
    group, names = pd.factorize(values, sort=values.dtype != object, use_na_sentinel=False)
    if len(names) > MOST_GROUPS:
        raise DataError(f"`by` makes {len(names):,} groups, and the limit is {MOST_GROUPS:,}. Join some.")
    return group, as_names(names).fillna("(blank)")


def _learned(differ: np.ndarray, checks: Checks) -> bool:
    """Whether two sets of labels differ on more of the checked items than a random draw would explain.

    `differ` marks the items of the whole job on which they differ. An item with weight w had a chance of 1 /
    w to be checked, so the number of those that were checked is compared with a binomial distribution.
    """
    weights = checks.weight[differ[checks.rows]]
    return len(weights) > 0 and bdtrc(len(weights) - 1, differ.sum(), 1 / weights.mean()) < BEYOND_CHANCE


def _before_the_checks(labels: LabelSet, checks: Checks, drawn_from: Any = None) -> LabelSet:
    """Return the labels without changes that the checks caused, since such labels would pass the checks.

    The earlier labels are `labels.unaided`, which the table keeps from before any gold or correction, or else
    those that the sample was `drawn_from`. If the checks caused no change, `labels` itself is returned.
    """
    coding = AnswerCoding(labels)
    if labels.unaided is not None:
        code = coding.of_labels(LabelSet(labels.unaided))
        changed = any((code != labels.code)[checks.rows])
    elif drawn_from is not None:
        before = LabelSet(by_item(drawn_from, "drawn_from").reindex(labels.ids))
        if labels.numbers is None:  # a class of that time stands for the one that most of its items now have
            code = pd.Series(labels.code).groupby(before.code).transform(lambda now: now.mode()[0]).to_numpy()
        else:
            code = coding.of_labels(before)
        changed = _learned(code != labels.code, checks)
    else:
        return labels
    return LabelSet(coding.relabelled(labels.table, code)) if changed else labels


def _gold_as_ratings(labels: LabelSet, gold: pd.Series) -> np.ndarray:
    """Return the gold as numbers. Refuse a word, or a number that is far off the labels' scale."""
    numbers = as_floats(gold.str.replace(",", "."))
    lowest, highest = labels.ends
    # A check may lie outside the labels' range by as much as that range is wide.
    in_reach = abs(numbers - numbers.clip(lowest, highest)) <= (highest - lowest or np.inf)
    wrong = gold[~(in_reach & np.isfinite(numbers))].dropna()
    if len(wrong):
        raise DataError(
            f"The `gold` of item {wrong.index[0]!r} is {wrong.iloc[0]!r}. Write a number on the labels' "
            f"scale, which runs from {lowest:g} to {highest:g}, or ? if you cannot tell."
        )
    return numbers


class Measurement:
    """A job's labels beside their checks, with the gold coded as classes, as ratings or as both.

    With no `scale`, whole numbers are taken as both.

    Attributes
    ----------
    classes, ratings : ndarray or None
        Each check as the place of a class, and as a number. Either is None if it does not apply.
    """

    def __init__(self, job: Any, checks: Checks, gold: pd.Series, scale: str | None) -> None:
        self.job = job
        self.checks = checks
        self.gold = gold
        self.coding = AnswerCoding(job)
        self.classes: Any = None
        self.ratings = None
        if job.numbers is not None and scale != "classes":
            self.ratings = _gold_as_ratings(job, gold)
            if scale or "score" in job.table or not could_be_codes(np.r_[self.ratings, job.numbers]):
                return
        if scale == "rating":
            raise DataError(f"`scale` is 'rating', but the labels are {some(job.names())}. Leave it out.")
        if len(job.classes) > MAX_JUDGED_CLASSES:
            raise DataError(
                f"The labels hold {len(job.classes):,} classes. The limit is {MAX_JUDGED_CLASSES}."
            )
        self.classes = self.coding.of_gold(gold)

    def table(self, other: Any, group: np.ndarray, names: Any) -> pd.DataFrame:
        """Return every quantity for each group, with the gain over any `other` labels."""
        job = self.job
        quantities: list[dict] = []
        if self.classes is not None:
            items = Sampled(group, self.checks, self.classes)
            wanted = {1: 1} if job.binary else dict(enumerate(self.coding.classes))
            quantities += items.of_classes(job.code, wanted)
            if other:
                quantities.append(items.accuracy_gain(job.code, self.coding.of_labels(other)))
        if self.ratings is not None:
            items = Sampled(group, self.checks, self.ratings)
            quantities.append(items.mean_rating(job.numbers))
            if self.classes is None:
                quantities += items.errors(job.numbers, other)
        return pd.concat(pd.DataFrame(columns | {"group": names}) for columns in quantities)

    def caveats(self, table: pd.DataFrame) -> Iterator[str]:
        """Yield a sentence on each oddity of the checks or the labels that the `table` had to allow for."""
        job = self.job
        new = self.coding.classes[len(job.classes) :]
        if new and self.classes is not None:
            yield f"No label is {some(new)}. If that is a slip of typing, correct it."
        unchecked = sum(table.groupby("group")["checked"].max() == 0)
        if unchecked:
            yield f"There is no check, and so no estimate, in {count(unchecked, 'group')}."
        if self.ratings is not None:
            outside = self.gold[self.ratings.clip(*job.ends) != self.ratings].dropna().unique()
            if len(outside):
                yield (
                    f"Some checks lie outside the labels' range: {some(outside)}. They count as ratings. "
                    "If one means that you cannot tell, write ? instead."
                )
        unlabelled = np.sum(job.code < 0)
        if unlabelled:
            yield f"{count(unlabelled, 'item')} without a label count in the totals, and never as right."

    def weighted_checks(self) -> pd.DataFrame:
        """Return the answered checks. A stratum's answers share the weight of its skipped rows."""
        answered = self.gold.notna().to_numpy()
        _, stratum, weight = self.checks
        gold = self.ratings
        if gold is None:
            gold = np.take(self.coding.classes, np.nan_to_num(self.classes).astype(int))
        table = pd.DataFrame({"item": self.gold.index, "gold": gold, "stratum": stratum, "weight": weight})
        table["weight"] /= means(stratum, answered)
        return table[answered].reset_index(drop=True)


def estimate(
    labels: pd.DataFrame | pd.Series,
    sample: pd.DataFrame | pd.Series,
    by: str | pd.Series | None = None,
    against: pd.DataFrame | pd.Series | None = None,
    *,
    random: bool = False,
    relabelled: bool = False,
    scale: str | None = None,
    drawn_from: pd.DataFrame | None = None,
) -> Estimates:
    """Estimate each class's true share and how accurate the labels are, from a filled check sample.

    The figures are those that you would find by checking every item, and each has a 95% interval.

    Parameters
    ----------
    labels : DataFrame or Series
        The labels by item, as they were given to `check_sample`. Items that are marked in a `test_question`
        column count in no figure.
    sample : DataFrame
        The result of `check_sample`, with `gold` filled in from the top. Blank rows after the last check are
        ignored. For a blank or a "?" before it, the intervals allow for any answer.
    by : str or Series, optional
        A column of `labels`, or values by item. Every figure is then also given for each of its groups.
    against : DataFrame or Series, optional
        Other labels of the same items, such as another prompt's. The result then has the gain of `labels`
        over them.
    random : bool
        Set this to say that a `sample` of your own, with only `item` and `gold`, was drawn at random from all
        the items.
    relabelled : bool
        Set this to say that labels which have changed since the draw were made without the checks.
    scale : {"classes", "rating"}, optional
        How to take labels that are numbers. By default whole numbers are taken as both, and scores and
        fractions as ratings.
    drawn_from : DataFrame, optional
        The table that was given to `check_sample`. If the labels have changed since then far more often on
        the checked items than on the others, the figures are for these earlier labels.

    Returns
    -------
    Estimates
        A table with a row for each `quantity`, `class` and `group`: its `estimate`, the interval from `low`
        to `high`, and how many items were `checked` for it. Classes have a share, accuracy, precision, recall
        and accuracy_gain, as shares from 0 to 1. Yes/no labels have rows for class 1 alone. Ratings have a
        mean, a mean absolute error and an error_gain. `group` is empty for the whole job, and `estimate` is
        empty where no check tells. `attrs["notes"]` says what was allowed for, and `attrs["checks_to_halve"]`
        is how many more checks would halve the intervals.

    Examples
    --------
    >>> import pandas as pd
    >>> import bbias_helpers as bb
    >>> labels = pd.Series([0, 0, 0, 1] * 25)
    >>> sample = bb.check_sample(labels, 40)
    >>> sample["gold"] = (sample["item"].astype(int) % 4 == 3).astype(int)  # the checker agrees
    >>> bb.estimate(labels, sample).set_index("quantity")["estimate"].round(2).to_dict()
    {'share': 0.25, 'accuracy': 1.0, 'precision': 1.0, 'recall': 1.0}
    """
    check(scale=scale or "classes")
    given = LabelSet(labels)
    checks, gold, design = read_checks(sample, given, random)
    job = given.own
    other = None if against is None else LabelSet(_aligned(against, job, "against"), "against")

    since = ""  # how the labels have changed since the draw
    if not (design and design.fits(given)):
        job = _before_the_checks(job, checks, drawn_from)
        if design and not (relabelled or design.fits(job) or design.fits(other or job)):
            raise DataError(CHANGED_REFUSAL)
        other = other and _before_the_checks(other, checks)
        if job is not given.own:
            since = REPLACED_NOTE
        elif design:
            since = CHANGED_NOTE
    if not design:
        refuse_unless_like_the_job(checks.rows, job)

    measurement = Measurement(job, checks, gold, scale)
    if other and _learned(job.code != measurement.coding.of_labels(other), checks):
        raise DataError(LEARNED_REFUSAL)
    parts = [measurement.table(other, 0 * job.code, [None])]
    if by is not None:
        parts.append(measurement.table(other, *_groups(by, job)))
    whole = pd.concat(parts, ignore_index=True)
    table = whole[COLUMNS].astype({"class": object, "group": "str"}).round(12)

    notes = [since] if since else []
    if given.own is not given:
        notes.append("The figures leave out the test questions.")
    notes += measurement.caveats(table)
    n = len(gold)
    skipped = n - gold.count()
    if skipped:
        notes.append(
            f"The checker skipped {count(skipped, 'row')}. Skipped items may be the hard ones, so the "
            "intervals allow for any answer to them. Fill them in to narrow the intervals."
        )
    n_items = len(job.ids)
    # With n checks of N items, an interval's width goes as √(1/n − 1/N). It is halved at 4nN / (N + 3n).
    more = math.ceil(4 * n * n_items / (n_items + 3 * n)) - n
    if more and skipped <= n / 20:
        notes.append(f"About {more:,} more checks would halve the intervals.")
    found = Estimates(
        table,
        notes,
        counted=whole["counted"],
        yes=job.names()[-1],
        since_the_draw=since,
        checks=measurement.weighted_checks(),
    )
    found.attrs["checks_to_halve"] = more
    return found
