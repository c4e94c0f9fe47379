"""How good a job's labels are, and what they add up to, as a check sample measures it."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from .. import tables
from ..tables import MAX_JUDGED_CLASSES, DataError, count, some
from ..tables.checks import check
from ..tables.ratings import could_be_codes
from .answer_coding import AnswerCoding
from .filled_sample import Filled, filled, refuse_unless_like_the_job
from .label_set import LabelSet
from .quantities import Figures, Sampled

MOST_GROUPS = 10_000
BEYOND_CHANCE = 1e-3  # the p-value at which two sets of labels differ too often on the checked items


class Estimates(NamedTuple):
    table: pd.DataFrame
    notes: list[str]
    checked: int
    checks_to_halve: int
    since_the_draw: str  # what changed labels mean for the figures, if they did change


def _groups(by: Any, labels: LabelSet) -> tuple[np.ndarray, list[str]]:
    """Each item's group by its place, and the groups' names."""
    if isinstance(by, pd.Series):
        by = tables.by_item(by, "by")
        if (places := tables.places(labels.ids, by.index)).min() < 0:
            raise DataError(f"`by` lacks item {some(labels.ids[places < 0])}. Give every item a group.")
        values = by.take(places)
    elif isinstance(by, str) and by in labels.table:
        values = labels.table[by]
    else:
        columns = some(labels.table.columns, 20)
        raise DataError(
            f"`by` is {by!r}. It must be one of the labels' columns ({columns}), or a Series by item."
        )
    group, names = pd.factorize(values, sort=values.dtype != object, use_na_sentinel=False)
    if len(names) > MOST_GROUPS:
        raise DataError(f"`by` makes {len(names):,} groups, and the limit is {MOST_GROUPS:,}. Join some.")
    return group, tables.as_names(pd.Series(names)).fillna("(blank)").tolist()


def _aligned(against: Any, labels: LabelSet) -> LabelSet:
    """The other labels, in the order of the first."""
    other = tables.by_item(against, "against")
    if (places := tables.places(labels.ids, other.index)).min() < 0:
        raise DataError(
            f"`against` lacks {count((places < 0).sum(), 'item')}, such as {some(labels.ids[places < 0])}. "
            "Give it a row for every item, with a blank where it has no label."
        )
    return LabelSet(other.take(places), "against")


def _learned(differ: np.ndarray, sample: Filled) -> bool:
    """Whether two sets of labels `differ` on more of the checked items than chance allows."""
    weights = sample.checks.weight[differ[sample.rows]]
    return len(weights) > 0 and bdtrc(len(weights) - 1, differ.sum(), 1 / weights.mean()) < BEYOND_CHANCE


def _as_drawn(labels: LabelSet, drawn_from: LabelSet, coding: AnswerCoding) -> np.ndarray:
    """Each item's class at the draw. A class of that time stands for the one that most of its items have."""
    before = _aligned(drawn_from.table, labels)
    if labels.numbers is not None:
        return coding.of_labels(before)
    return pd.Series(labels.code).groupby(before.code).transform(lambda now: now.mode()[0]).to_numpy()


def _before_the_checks(labels: LabelSet, sample: Filled, drawn_from: LabelSet | None) -> LabelSet:
    """Labels that a person corrected by the checks would pass them, so such changes are taken back."""
    coding = AnswerCoding(labels)
    if labels.unaided is not None:
        code = coding.of_labels(LabelSet(labels.unaided))
        changed = (code != labels.code)[sample.rows].any()
    elif drawn_from is not None:
        code = _as_drawn(labels, drawn_from, coding)
        changed = _learned(code != labels.code, sample)
    else:
        return labels
    return LabelSet(coding.relabelled(labels.table, code)) if changed else labels


def _refuse_changed(sample: Filled, labels: LabelSet, other: LabelSet | None, relabelled: bool) -> None:
    """Labels that were corrected by the checks would pass every one of them."""
    sets = [labels] if other is None else [labels, other]
    if sample.design and not relabelled and not any(map(sample.design.fits, sets)):
        raise DataError(
            "The labels have changed since the check sample was drawn. Labels that learned from the checks "
            "would look better than they are. Give the labels as they were then. New ones, made without the "
            "checks, can be measured beside them: give the old ones as `against`."
        )
    if other is not None and _learned(labels.code != AnswerCoding(labels).of_labels(other), sample):
        raise DataError(
            "The two sets of labels differ far more often on the checked items than elsewhere, so one of "
            "them has learned from the checks. Measure it with a new check sample."
        )


def _numeric_gold(labels: LabelSet, gold: pd.Series, scale: str | None) -> np.ndarray | None:
    """The gold as numbers, if it and the labels may be ratings."""
    numbers = pd.to_numeric(gold.str.replace(",", "."), errors="coerce")
    words = gold[gold.notna() & ~np.isfinite(numbers)]
    if scale == "rating" and labels.numbers is None:
        raise DataError(f"`scale` is 'rating', but the labels are {some(labels.names())}. Leave it out.")
    if labels.numbers is None or scale == "classes":
        return None
    if len(words):
        raise DataError(f"The `gold` of item {words.index[0]!r} is {words.iloc[0]!r}. Write a number.")
    lowest, highest = labels.ends
    if len(beyond := gold[(numbers - numbers.clip(lowest, highest)).abs() > (highest - lowest or np.inf)]):
        raise DataError(
            f"The `gold` of item {beyond.index[0]!r} is {beyond.iloc[0]}, and the labels run from "
            f"{lowest:g} to {highest:g}. Use their scale, and write ? where you cannot tell."
        )
    return numbers.to_numpy(float, na_value=np.nan)


def _table(figures: Iterator[Figures], groups: list[Any]) -> pd.DataFrame:
    quantity, label, *numbers = zip(*figures, strict=True)
    columns = {"quantity": np.repeat(quantity, len(groups))}
    columns["class"] = pd.Series(np.array(label, object).repeat(len(groups)), dtype=object)
    columns["group"] = pd.array(groups * len(quantity), dtype="str")
    shares = np.isin(columns["quantity"], ["share", "accuracy", "precision", "recall"])
    *ends, checked = map(np.concatenate, numbers)
    for name, end in zip(("estimate", "low", "high"), ends, strict=True):
        columns[name] = np.where(shares, end.clip(0, 1), end).round(12) + 0.0
    return pd.DataFrame(columns | {"checked": checked})


def measured(
    labels: Any,
    sample: Any,
    by: Any = None,
    against: Any = None,
    *,
    random: bool = False,
    relabelled: bool = False,
    scale: str | None = None,
    drawn_from: LabelSet | None = None,
) -> Estimates:
    """`estimate`'s table, with its notes beside it. `drawn_from` are the labels at the draw, if known."""
    check(scale=scale or "classes")
    job = given = LabelSet(labels)
    checks = filled(sample, given, random=random)
    since = ""
    if not (checks.design and checks.design.fits(given)):
        job = _before_the_checks(given, checks, drawn_from)
        if job is not given:
            since = (
                "Gold or corrections have replaced labels of checked items, which would pass their own "
                "checks. So the figures are for the labels without those changes."
            )
        elif checks.design:
            since = "The labels have changed since the sheet was drawn, and its checks still count."
    notes = [since] if since else []
    if checks.design is None:
        refuse_unless_like_the_job(checks.rows, job)
    other = None if against is None else _aligned(against, job)
    if other is not None and since:
        relabelled |= bool(checks.design and checks.design.fits(other))
        other = _before_the_checks(other, checks, None)
    _refuse_changed(checks, job, other, relabelled)
    ratings = _numeric_gold(job, checks.gold, scale)
    as_classes = ratings is None or (
        scale is None and "score" not in job.table and could_be_codes(np.r_[ratings, job.numbers])
    )
    if as_classes and len(job.classes) > MAX_JUDGED_CLASSES:
        raise DataError(f"The labels hold {len(job.classes):,} classes. The limit is {MAX_JUDGED_CLASSES}.")
    if not as_classes and other is not None and other.numbers is None:
        raise DataError(f"The labels are ratings, but `against` holds {some(other.names())}. Use numbers.")
    coding = AnswerCoding(job)
    if as_classes:
        gold, other_code = coding.of_gold(checks.gold), coding.of_labels(other) if other else None
        if new := coding.classes[len(job.classes) :]:
            notes.append(f"No label is {some(new)}. If that is a slip of typing, correct it.")

    def figures(group: np.ndarray) -> Iterator[Figures]:
        if as_classes:
            items = Sampled(group, checks.rows, checks.checks, gold)
            yield from items.of_classes(job.code, {1: 1} if job.binary else dict(enumerate(coding.classes)))
            if other_code is not None:
                yield items.accuracy_gain(job.code, other_code)
        if ratings is not None and job.numbers is not None:
            items = Sampled(group, checks.rows, checks.checks, ratings)
            yield from items.of_ratings(job.numbers, other.numbers if other else None, errors=not as_classes)

    parts = [_table(figures(np.zeros(len(job.ids), dtype=int)), [None])]
    if by is not None:
        group, names = _groups(by, given)
        parts.append(_table(figures(group), names))
        if unchecked := len(names) - len(np.unique(group[checks.rows[checks.gold.notna()]])):
            notes.append(f"{unchecked:,} of the {len(names):,} groups have no check, and so no estimate.")
    if ratings is not None and len(outside := checks.gold[(ratings < job.ends[0]) | (ratings > job.ends[1])]):
        notes.append(
            f"{count(len(outside), 'check')} lie outside the labels' range, with {some(outside.unique())}. "
            "They count as ratings. If one means that you cannot tell, write ? instead."
        )
    if unlabelled := (job.code < 0).sum():
        notes.append(f"{count(unlabelled, 'item')} without a label count in the totals, and never as right.")
    if skipped := int(checks.gold.isna().sum()):
        notes.append(
            f"The checker skipped {count(skipped, 'row')}. Skipped items may be the hard ones, so the "
            "intervals allow for any answer to them. Fill them in to narrow the intervals."
        )
    n, n_items = len(checks.rows), len(job.ids)
    more = math.ceil(4 * n * n_items / (n_items + 3 * n)) - n  # an interval's width goes as √(1/n − 1/N)
    if more and skipped <= n / 20:
        notes.append(f"About {more:,} more checks would halve the intervals.")
    return Estimates(pd.concat(parts, ignore_index=True), notes, n - skipped, more, since)


def estimate(
    labels: pd.DataFrame | pd.Series,
    sample: pd.DataFrame | pd.Series,
    by: str | pd.Series | None = None,
    against: pd.DataFrame | pd.Series | None = None,
    *,
    random: bool = False,
    relabelled: bool = False,
    scale: str | None = None,
) -> pd.DataFrame:
    """What all the items would show if each were checked as the sample was, with 95% intervals.

    Parameters
    ----------
    labels : DataFrame or Series
        By item, as they were given to `check_sample`.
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

    Returns
    -------
    DataFrame
        `quantity`, `class`, `group`, `estimate`, `low`, `high`, and how many items were `checked` for it.
        Classes have a share, accuracy, precision and recall, from 0 to 1, and an accuracy_gain. Yes/no labels
        have rows for class 1 alone. Ratings have a mean, their mean absolute error, and an error_gain.
        `group` is empty for the whole job, and `estimate` where no check tells. `attrs["notes"]` says what
        was allowed for, and how many more checks would halve the intervals.
    """
    found = measured(labels, sample, by, against, random=random, relabelled=relabelled, scale=scale)
    found.table.attrs = {"notes": found.notes, "checks_to_halve": found.checks_to_halve}
    return found.table
