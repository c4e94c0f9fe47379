"""How good a job's labels are, and what they add up to, as a check sample measures it.

`estimate` reads the checks, makes sure that the labels have not learned from them, codes the gold as classes
or as ratings, works out each quantity for each group, and notes what it allowed for.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from .. import tables
from ..tables import MAX_JUDGED_CLASSES, DataError, count, some
from ..tables.checks import check
from ..tables.ratings import could_be_codes
from .answer_coding import AnswerCoding
from .filled_sample import Filled, checked_rows, filled, refuse_unless_like_the_job
from .label_set import LabelSet, as_floats
from .quantities import Sampled
from .results import Estimates

COLUMNS = ["quantity", "class", "group", "estimate", "low", "high", "checked"]
MOST_GROUPS = 10_000
BEYOND_CHANCE = 1e-3  # the p-value at which two sets of labels differ too often on the checked items


def _aligned(values: Any, labels: LabelSet, name: str) -> Any:
    """Return a table or Series by item in the order of the `labels`."""
    values = tables.by_item(values, name)
    places = tables.places(labels.ids, values.index)
    absent = labels.ids[places < 0]
    if len(absent):
        raise DataError(
            f"`{name}` lacks {count(len(absent), 'item')}, such as {some(absent)}. "
            "Give it a row for every item, with a blank where it has no value."
        )
    return values.take(places)


def _groups(by: Any, labels: LabelSet) -> tuple[np.ndarray, list[str]]:
    """Return each item's group by its place, and the groups' names."""
    if isinstance(by, pd.Series):
        values = _aligned(by, labels, "by")
    elif str(by) in labels.table:
        values = labels.table[by]
    else:
        raise DataError(
            f"`by` is {by!r}. It must be one of the labels' columns ({some(labels.table, 20)}), "
            "or a Series by item."
        )
    group, names = pd.factorize(values, sort=values.dtype != object, use_na_sentinel=False)
    if len(names) > MOST_GROUPS:
        raise DataError(f"`by` makes {len(names):,} groups, and the limit is {MOST_GROUPS:,}. Join some.")
    return group, tables.as_names(pd.Series(names)).fillna("(blank)").tolist()


def _learned(differ: np.ndarray, sample: Filled) -> bool:
    """Whether two sets of labels `differ` on more of the checked items than chance allows."""
    weights = sample.checks.weight[differ[sample.checks.rows]]
    return len(weights) > 0 and bdtrc(len(weights) - 1, differ.sum(), 1 / weights.mean()) < BEYOND_CHANCE


def _before_the_checks(labels: LabelSet, sample: Filled, drawn_from: Any = None) -> LabelSet:
    """Return the labels without changes that the checks caused, since such labels would pass the checks."""
    coding = AnswerCoding(labels)
    if labels.unaided is not None:
        code = coding.of_labels(LabelSet(labels.unaided))
        changed = (code != labels.code)[sample.checks.rows].any()
    elif drawn_from is not None:
        before = LabelSet(tables.by_item(drawn_from, "drawn_from").reindex(labels.ids))
        if labels.numbers is None:  # a class of that time stands for the one that most of its items now have
            code = pd.Series(labels.code).groupby(before.code).transform(lambda now: now.mode()[0]).to_numpy()
        else:
            code = coding.of_labels(before)
        changed = _learned(code != labels.code, sample)
    else:
        return labels
    return LabelSet(coding.relabelled(labels.table, code)) if changed else labels


def _unaided(given: LabelSet, other: Any, sample: Filled, drawn_from: Any, relabelled: bool) -> tuple:
    """For labels that are not those of the draw, return both sets as they were before the checks.

    The third result is a sentence on what has changed, or a blank.
    """
    job = _before_the_checks(given.own, sample, drawn_from)
    if sample.design and not relabelled and not any(map(sample.design.fits, [job, other or job])):
        raise DataError(
            "The labels have changed since the check sample was drawn. Labels that learned from the "
            "checks would look better than they are. Give the labels as they were then. New ones, made "
            "without the checks, can be measured beside them: give the old ones as `against`."
        )
    since = ""
    if job is not given.own:
        since = (
            "Gold or corrections have replaced labels of checked items, which would pass their own "
            "checks. So the figures are for the labels without those changes."
        )
    elif sample.design:
        since = (
            "The labels have changed since the sheet was drawn. Its checks still count, provided that "
            "the labels answer the same question."
        )
    return job, other and _before_the_checks(other, sample), since


def _gold_as_ratings(labels: LabelSet, gold: pd.Series, scale: str | None) -> np.ndarray | None:
    """Return the gold as numbers, or None unless it and the labels may be ratings."""
    if scale == "rating" and labels.numbers is None:
        raise DataError(f"`scale` is 'rating', but the labels are {some(labels.names())}. Leave it out.")
    if labels.numbers is None or scale == "classes":
        return None
    numbers = as_floats(gold.str.replace(",", "."))
    words = gold[~np.isfinite(numbers)].dropna()
    if len(words):
        raise DataError(f"The `gold` of item {words.index[0]!r} is {words.iloc[0]!r}. Write a number.")
    lowest, highest = labels.ends
    beyond = gold[np.abs(numbers - numbers.clip(lowest, highest)) > (highest - lowest or np.inf)]
    if len(beyond):
        raise DataError(
            f"The `gold` of item {beyond.index[0]!r} is {beyond.iloc[0]}, and the labels run from "
            f"{lowest:g} to {highest:g}. Use their scale, and write ? where you cannot tell."
        )
    return numbers


class Measurement:
    """A job's labels beside their checks, with the gold coded as classes, as ratings or as both.

    Attributes
    ----------
    classes, ratings : ndarray or None
        Each check's gold as the place of a class, and as a number. Either is None if it does not apply.
    """

    def __init__(self, job: LabelSet, other: LabelSet | None, sample: Filled, scale: str | None) -> None:
        self.job = job
        self.other = other
        self.sample = sample
        self.coding = AnswerCoding(job)
        if other and _learned(job.code != self.coding.of_labels(other), sample):
            raise DataError(
                "The two sets of labels differ far more often on the checked items than elsewhere, so one of "
                "them has learned from the checks. Measure it with a new check sample."
            )
        self.ratings = _gold_as_ratings(job, sample.gold, scale)
        self.classes = None
        undecided = scale is None and "score" not in job.table
        if self.ratings is None or (undecided and could_be_codes(np.r_[self.ratings, job.numbers])):
            if len(job.classes) > MAX_JUDGED_CLASSES:
                raise DataError(
                    f"The labels hold {len(job.classes):,} classes. The limit is {MAX_JUDGED_CLASSES}."
                )
            self.classes = self.coding.of_gold(sample.gold)
        elif other and other.numbers is None:
            raise DataError(
                f"The labels are ratings, but `against` holds {some(other.names())}. Use numbers."
            )

    def table(self, group: np.ndarray, names: list[Any]) -> pd.DataFrame:
        """Return every quantity for each group, from each item's `group` and the groups' `names`."""
        job: Any = self.job
        parts: list[dict] = []
        if self.classes is not None:
            items = Sampled(group, self.sample.checks, self.classes)
            parts += items.of_classes(
                job.code, {1: 1} if job.binary else dict(enumerate(self.coding.classes))
            )
            if self.other:
                parts.append(items.accuracy_gain(job.code, self.coding.of_labels(self.other)))
        if self.ratings is not None:
            items = Sampled(group, self.sample.checks, self.ratings)
            parts += items.of_ratings(
                job.numbers, self.other and self.other.numbers, errors=self.classes is None
            )
        return pd.concat(pd.DataFrame(part | {"group": names}) for part in parts)

    def caveats(self, table: pd.DataFrame) -> Iterator[str]:
        """Yield a sentence on each oddity of the checks or the labels that the `table` had to allow for."""
        new = self.coding.classes[len(self.job.classes) :]
        if new and self.classes is not None:
            yield f"No label is {some(new)}. If that is a slip of typing, correct it."
        unchecked = table.groupby("group")["checked"].max() == 0
        if unchecked.any():
            yield f"{unchecked.sum():,} of the {len(unchecked):,} groups have no check, and so no estimate."
        if self.ratings is not None:
            lowest, highest = self.job.ends
            outside = self.sample.gold[(self.ratings < lowest) | (self.ratings > highest)]
            if len(outside):
                yield (
                    f"{count(len(outside), 'check')} lie outside the labels' range: "
                    f"{some(outside.unique())}. They count as ratings. "
                    "If one means that you cannot tell, write ? instead."
                )
        unlabelled = (self.job.code < 0).sum()
        if unlabelled:
            yield f"{count(unlabelled, 'item')} without a label count in the totals, and never as right."


def _checks_to_halve(gold: pd.Series, n_items: int, notes: list[str]) -> int:
    """Return how many more checks would halve the intervals, and add to `notes` how best to narrow them."""
    n = len(gold)
    skipped = n - gold.count()
    if skipped:
        notes.append(
            f"The checker skipped {count(skipped, 'row')}. Skipped items may be the hard ones, so the "
            "intervals allow for any answer to them. Fill them in to narrow the intervals."
        )
    more = math.ceil(4 * n * n_items / (n_items + 3 * n)) - n  # an interval's width goes as √(1/n − 1/N)
    if more and skipped <= n / 20:
        notes.append(f"About {more:,} more checks would halve the intervals.")
    return more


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
    """What all the items would show if each were checked as the sample was, with 95% intervals.

    Parameters
    ----------
    labels : DataFrame or Series
        By item, as they were given to `check_sample`. No figure counts an item marked as `test_question`.
    sample : DataFrame
        From `check_sample`, with `gold` filled in from the top. Blanks after the last check are ignored. For
        those before it, the intervals allow any answer.
    by : str or Series, optional
        A column of `labels`, or values by item. Every figure is also given for each of its groups.
    against : DataFrame or Series, optional
        Other labels of the same items, such as another prompt's, to give the gain of `labels` over them.
    random : bool
        Your word that a `sample` of `item` and `gold`, without our design, is a plain random one.
    relabelled : bool
        Your word that labels which changed since the draw were made without the checks.
    scale : {"classes", "rating"}, optional
        By default whole numbers are taken as both, and scores and fractions as ratings.
    drawn_from : DataFrame, optional
        The table that was given to `check_sample`. If the labels have changed since then far more often on
        the checked items than on the others, the figures are for these earlier ones.

    Returns
    -------
    DataFrame
        `quantity`, `class`, `group`, `estimate`, `low`, `high`, and how many items were `checked` for it.
        Classes have a share, accuracy, precision and recall, from 0 to 1, and an accuracy_gain. Yes/no labels
        have rows for class 1 alone. Ratings have a mean, their mean absolute error, and an error_gain.
        `group` is empty for the whole job, and `estimate` where no check tells. `attrs["notes"]` says what
        was allowed for, and how many more checks would halve the intervals. `.summary()` puts the table in
        words, `.figure()` draws the shares, and `.checks` has each checked item with its `weight`.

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
    checked = filled(sample, given, random=random)
    job = given.own
    other = None if against is None else LabelSet(_aligned(against, job, "against"), "against")
    since = ""
    if not (checked.design and checked.design.fits(given)):
        job, other, since = _unaided(given, other, checked, drawn_from, relabelled)
    if not checked.design:
        refuse_unless_like_the_job(checked.checks.rows, job)

    measurement = Measurement(job, other, checked, scale)
    parts = [measurement.table(np.zeros_like(job.code), [None])]
    if by is not None:
        parts.append(measurement.table(*_groups(by, job)))
    whole = pd.concat(parts, ignore_index=True)
    table = whole[COLUMNS].astype({"class": object, "group": "str"}).round(12)

    notes = [since] if since else []
    if given.own is not given:
        notes.append("The figures leave out the test questions.")
    notes += measurement.caveats(table)
    more = _checks_to_halve(checked.gold, len(job.ids), notes)
    found = Estimates(
        table,
        notes,
        counted=whole["counted"],
        yes=job.names()[-1],
        since_the_draw=since,
        checks=checked_rows(checked, job),
    )
    found.attrs["checks_to_halve"] = more
    return found
