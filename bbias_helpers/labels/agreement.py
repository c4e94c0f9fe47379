"""How well workers agree with each other.

Krippendorff's α and Fleiss' κ are both 1 less a ratio: the mean distance between two workers' answers to one
item, over that between any two answers on the same scale. α counts each answer alike, and κ each item.
"""

from typing import Any

import numpy as np
import pandas as pd

from ..markup import Answer
from ..reading.frames import reshaped
from ..tables import (
    DataError,
    ResultTable,
    as_judgments,
    codes,
    count,
    means,
    own_items,
    renumber,
    some,
    totals,
)
from ..tables.checks import check
from ..tables.ratings import about_scales, as_numbers, as_ratings, is_rated, scale_tops
from .blocs import find_blocs
from .disagreement import agreement_by, distances
from .pairs import pair_table

MOST_WORKERS = 500  # whose pairs are compared
ENDS = "where 0 is chance and 1 is perfect."


class Agreement(ResultTable):
    """`agreement`'s table. `n_items` items were measured, and `n_tests` test questions left out."""

    _metadata = ("notes", "n_items", "n_tests", "by", "rated")

    def summary(self) -> Answer:
        """The main figure in words, or with `by` its lowest and highest values. Then the notes."""
        if self.by == "pair":
            name = "Cohen's weighted kappa" if self.rated else "Cohen's kappa"
            rows = self[["kappa", "low", "high"]].rename(columns={"kappa": "estimate"})
            names = [f"{one!r} with {other!r}" for one, other in self.index]
            raw = self["raw_agreement"]
        else:
            name = f"Krippendorff's alpha ({'ordinal' if self.rated else 'nominal'})"
            measure = self.index.get_level_values("measure")
            rows = self.loc[measure == name, ["estimate", "low", "high"]]
            names = [repr(value) for value in rows.index.get_level_values(0)]
            raw = self.loc[measure == "raw agreement", "estimate"]
        figures = rows["estimate"]
        if figures.isna().all():
            lead = (
                "Agreement beyond chance cannot be measured: too few answers are shared, or they never vary."
            )
            return Answer(lead, *self.notes)
        if len(rows) > 1:
            return Answer(
                f"{name} averages {figures.mean():z.2f} by {self.by}, {ENDS}",
                f"The lowest is {figures.min():z.2f}, for {names[figures.argmin()]}.",
                f"The highest is {figures.max():z.2f}, for {names[figures.argmax()]}.",
                *self.notes,
            )
        estimate, low, high = rows.iloc[0]
        interval = f" (95% interval {low:z.2f} to {high:z.2f})" if pd.notna(low) else ""
        same = f"Two workers give an item the same answer {raw.iloc[0]:.0%} of the time."
        return Answer(f"{name} is {estimate:z.2f}{interval}, {ENDS}", same, *self.notes)


def _shared(table: pd.DataFrame) -> pd.DataFrame:
    """The answers to items that have several voters."""
    return table[table.groupby("item")["worker"].transform("nunique") > 1]


class _Answers:
    """Those to items that have several voters. A worker's repeats together weigh as one answer."""

    def __init__(self, table: pd.DataFrame, rated: bool) -> None:
        self.rated = rated
        self.item = codes(table, "item")
        self.worker, self.names = pd.factorize(table["worker"], sort=True)
        self.classes = pd.factorize(table["label"])[0]
        self.values = as_numbers(table["label"]) if rated else self.classes
        self.scale = pd.factorize(scale_tops(table))[0] if rated else np.zeros_like(self.item)
        self.meeting = renumber(self.item, self.worker)
        self.weight = 1 / totals(self.meeting)
        self.voters = np.bincount(self.item, self.weight)

    def ranks(self) -> np.ndarray:
        """Each answer's mid-rank. Squared differences of these are Krippendorff's ordinal distances."""
        level = np.unique(self.values, return_inverse=True)[1]
        counts = np.bincount(level, self.weight)
        return (counts.cumsum() - counts / 2)[level]

    def disagreement(self, values: np.ndarray) -> np.ndarray:
        """For each item, the mean distance between two workers' answers."""
        to_all, to_own = (distances(values, key, self.weight) for key in (self.item, self.meeting))
        return np.bincount(self.item, self.weight * (to_all - to_own)) / (self.voters * (self.voters - 1))


def _overall(observed: np.ndarray, by_chance: Any = 1, correction: float = 1) -> np.ndarray:
    """`agreement_by` with all items in one group."""
    ones = np.ones(len(observed), dtype=int)
    return agreement_by(0 * ones, ones, observed, by_chance, correction)[:, 0]


def _corrected(answers: _Answers, values: np.ndarray, *, by_item: bool) -> np.ndarray:
    """Agreement beyond chance: κ if `by_item`, and otherwise α."""
    if values.min() == values.max():
        return np.full(3, np.nan)
    size = np.ones(len(answers.voters)) if by_item else answers.voters
    share = size / size.sum()
    weight = answers.weight * (share / answers.voters)[answers.item]
    to_any = distances(values, answers.scale, weight) / totals(answers.scale, weight)
    apart = np.bincount(answers.item, weight * to_any)
    by_chance = 2 * apart - share * apart.sum()  # an item's answers are at both ends of the chance distances
    return _overall(share * answers.disagreement(values), by_chance, 1 if by_item else 1 - 1 / size.sum())


def _measures(answers: _Answers) -> pd.DataFrame:
    rows = {"Krippendorff's alpha (nominal)": _corrected(answers, answers.classes, by_item=False)}
    if answers.rated:
        rows["Krippendorff's alpha (ordinal)"] = _corrected(answers, answers.ranks(), by_item=False)
        rows["Krippendorff's alpha (interval)"] = _corrected(answers, answers.values, by_item=False)
    rows["Fleiss' kappa"] = _corrected(answers, answers.classes, by_item=True)
    rows["raw agreement"] = _overall(answers.disagreement(answers.classes)).clip(0)
    return pd.DataFrame(rows.values(), pd.Index(rows, name="measure"), ["estimate", "low", "high"])


def _by_column(table: pd.DataFrame, by: str, overall: pd.DataFrame, rated: bool) -> pd.DataFrame:
    """The rows of `overall` for each value of a column. They are NaN where no item has two voters."""
    if by not in table:
        raise DataError(
            f"`by` is {by!r}. It must be 'pair' or one of the columns {some(table.columns, 12)}. "
            "To keep another column of your file, read it with `columns='group=NAME'`."
        )
    parts = {}
    for value, rows in table.groupby(by, dropna=False):
        shared = _shared(rows)
        found = _measures(_Answers(shared, rated)) if len(shared) else overall * np.nan
        parts[value] = found.assign(items=shared["item"].nunique())
    return pd.concat(parts, names=[by])


def _by_pair(answers: _Answers) -> pd.DataFrame:
    """For the busiest workers. Ratings are centred, so that two scales do not pass for agreement."""
    busiest = np.argsort(-np.bincount(answers.worker), kind="stable")[:MOST_WORKERS]
    kept = np.isin(answers.worker, busiest)
    values = answers.values - means(answers.scale, answers.values) if answers.rated else answers.values
    pairs = pair_table(answers.item[kept], answers.worker[kept], values[kept])
    return pairs.rename(dict(enumerate(answers.names)))


def agreement(
    judgments: pd.DataFrame, *, scale: str | None = None, by: str | None = None, min_items: int = 10
) -> Agreement:
    """Krippendorff's α, Fleiss' κ and raw agreement on the job's own items, or Cohen's κ for each pair.

    Test questions are left out: those that the `test_question` column marks, and items with over five times
    the usual number of votes. So are items with one voter. A worker's repeats count as one answer.

    Parameters
    ----------
    judgments : DataFrame
        A table with a column for each annotator is reshaped, as by `read_judgments`.
    scale : {"classes", "rating"}, optional
        Ratings also get the ordinal and the interval α. By default the answers tell.
    by : str, optional
        A column of the judgments, to measure each of its values apart. Or "pair", to compare each two of
        the 500 busiest workers. That word always means workers, so rename a column that is called `pair`.
    min_items : int
        The fewest items that a pair must share to get a row.

    Returns
    -------
    Agreement
        A DataFrame by `measure`: the `estimate`, and `low` and `high` of a 95% interval for such workers on
        more such items. Raw agreement is the share of pairs of workers who agree, averaged over the items.
        α and κ are NaN if all answers are the same.

        By a column, each value has those rows, and its number of `items`. By pair, the index is `worker` and
        `other`, and the columns are `items`, `kappa` (with quadratic weights for ratings), `low`, `high`,
        `raw_agreement`, `raw_low` and `raw_high`.

        `.summary()` gives the result in words. `.notes` say what was left out, and tell of any bloc of
        workers and of groups on different scales. `.n_items` and `.n_tests` count the items that two or
        more workers answered, and the test questions.
    """
    check(scale=scale or "classes")
    judgments, notes = reshaped(judgments)
    rated = is_rated(judgments, scale)
    table = as_ratings(judgments) if rated else as_judgments(judgments)
    own = own_items(table)
    shared = _shared(own)
    if shared.empty:
        raise DataError("Agreement needs items that two or more workers answered, and this job has none.")
    answers = _Answers(shared, rated)
    if rated:
        notes += about_scales(own)
    notes += [
        f"{len(bloc.members):,} workers seem to answer from one source, which raises these figures. "
        "`annotators` names them."
        for bloc in find_blocs(answers.item, answers.worker, answers.values)
        if bloc.proven
    ]

    n_items = len(answers.voters)
    n_tests = table["item"].nunique() - own["item"].nunique()
    left_out = [(n_tests, "test question", ""), (own["item"].nunique() - n_items, "item", " with one voter")]
    found = _by_pair(answers) if by == "pair" else _measures(answers)
    if by == "pair":
        enough = found["items"] >= min_items
        found = found[enough]
        left_out.append((len(answers.names) - MOST_WORKERS, "worker", f" past the {MOST_WORKERS} busiest"))
        left_out.append(((~enough).sum(), "pair", f" of workers who share fewer than {min_items} items"))
    elif by is not None:
        found = _by_column(own, by, found, rated)
        empty = found.index[found["items"] == 0].unique(0)
        left_out.append((len(empty), "value", f" of `{by}` in which no item has two voters ({some(empty)})"))
    notes += [f"These figures leave out {count(n, noun)}{which}." for n, noun, which in left_out if n > 0]
    return Agreement(found, notes, n_items=n_items, n_tests=n_tests, by=by, rated=rated)
