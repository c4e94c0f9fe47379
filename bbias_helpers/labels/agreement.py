"""How well workers agree with each other.

Krippendorff's α and Fleiss' κ are both 1 less a ratio: the mean distance between two workers' answers to one
item, over that between any two answers on the same scale. α counts each answer alike, and κ each item.
Classes are at a distance of 0 or 1. Ratings are at the squared difference of their values (interval α) or of
their mid-ranks (ordinal α).

A vote is one worker's answer to one item, and an item's voters are the different workers who answered it. A
rating's scale is told by its top, so that a job may mix ratings from 1 to 3 with ratings from 1 to 5.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..markup import Answer
from ..reading.frames import reshaped
from ..tables import DataError, ResultTable, Votes, codes, count, means, own_items, some, totals
from ..tables.ratings import about_scales, scale_tops
from .blocs import find_blocs
from .disagreement import agreement_by, distances, distances_to_others
from .inputs import rated_votes, read_votes
from .pairs import pair_table

MOST_WORKERS = 500  # `by="pair"` compares only this many of the busiest workers
ENDS = "where 0 is chance and 1 is perfect."


class Agreement(ResultTable):
    """The result of `agreement`.

    Attributes
    ----------
    n_items, n_tests : int
        How many items were measured, and how many test questions were left out.
    notes : list of str
        What was left out of the figures, and what may have raised them.
    by : str or None
        What the figures are broken down by.
    rated : bool
        Whether the answers were taken as ratings.

    Examples
    --------
    >>> import pandas as pd
    >>> import bbias_helpers as bb
    >>> answers = pd.DataFrame({"w1": [1, 1, 0, 0], "w2": [1, 1, 0, 0], "w3": [1, 0, 0, 0]}, list("abcd"))
    >>> judgments = bb.read_judgments(answers, layout="wide")
    >>> bb.agreement(judgments).n_items
    4
    """

    _metadata = ("notes", "n_items", "n_tests", "by", "rated")

    def summary(self) -> Answer:
        """Give the main figure in words, or with `by` its lowest and highest values, and then the notes.

        Returns
        -------
        Answer
            Text, which shows in a notebook or with `print`.

        Examples
        --------
        >>> import pandas as pd
        >>> import bbias_helpers as bb
        >>> answers = {"w1": [1, 1, 0, 0], "w2": [1, 1, 0, 0], "w3": [1, 0, 0, 0]}
        >>> judgments = bb.read_judgments(pd.DataFrame(answers, list("abcd")), layout="wide")
        >>> bb.agreement(judgments).summary()
        Krippendorff's alpha (nominal) is 0.69 (95% interval -1.47 to 0.99), where 0 is chance and 1 ...
        """
        if self.by == "pair":
            name = "Cohen's weighted kappa" if self.rated else "Cohen's kappa"
            rows = self.loc[:, "kappa":]
        else:
            name = f"Krippendorff's alpha ({'ordinal' if self.rated else 'nominal'})"
            rows = self.xs(name, level="measure") if self.by else self.loc[[name]]
        figures = rows.iloc[:, 0].dropna()
        if figures.empty:
            said = [
                "Agreement beyond chance cannot be measured: too few answers are shared, or they never vary."
            ]
        elif len(rows) > 1:
            said = [
                f"{name} averages {figures.mean():z.2f} by {self.by}, {ENDS}",
                f"The lowest is {figures.min():z.2f}, for {figures.idxmin()}.",
                f"The highest is {figures.max():z.2f}, for {figures.idxmax()}.",
            ]
        else:
            estimate, low, high = rows.iloc[0, :3]
            interval = f" (95% interval {low:z.2f} to {high:z.2f})" if pd.notna(low) else ""
            said = [f"{name} is {estimate:z.2f}{interval}, {ENDS}"]
            if not self.by:
                said.append(f"Two workers give an item the same answer {self.iloc[-1, 0]:.0%} of the time.")
        return Answer(*said, *self.notes)


def _shared(table: pd.DataFrame, rated: bool) -> Votes:
    """Return the votes on the items that have several voters."""
    shared = table[table.groupby("item")["worker"].transform("nunique") > 1]
    return rated_votes(shared) if rated else Votes.of(shared)


def _scale_numbers(votes: Votes) -> np.ndarray:
    """Return for each vote a number that is shared by the votes on one scale. Classes are all on one."""
    return pd.factorize(scale_tops(votes.table))[0] if votes.is_rated else np.zeros_like(votes.item)


def _measures(votes: Votes) -> pd.DataFrame:
    """Return a row for each measure of agreement, with its `estimate` and its 95% interval (`low`, `high`).

    Every item in `votes` must have two or more voters.
    """
    n_voters = votes.n_voters
    ones = np.ones_like(n_voters, int)
    scale = _scale_numbers(votes)

    def disagreement(values: np.ndarray) -> np.ndarray:
        """Return each item's mean distance between two workers' answers."""
        to_others = distances_to_others(votes, values, votes.weight)
        return np.bincount(votes.item, votes.weight * to_others) / (n_voters * (n_voters - 1))

    def beyond_chance(values: np.ndarray, size: np.ndarray, correction: float) -> pd.DataFrame:
        """Return one row: 1 − `correction` × (the distance within items) / (the distance by chance).

        `values` has a class number or a rating for each vote. `size` is each item's weight: its number of
        voters for α, and 1 for κ. The row is NaN if all the values are equal.
        """
        share = size / size.sum()
        weight = votes.weight * (share / n_voters)[votes.item]
        to_any = distances(values, scale, weight) / totals(scale, weight)
        # Each item's part in the mean distance between any two answers on one scale.
        apart = np.bincount(votes.item, weight * to_any)
        by_chance = 2 * apart - share * apart.sum()  # an item's answers are at both ends of those distances
        found = agreement_by(0 * ones, ones, share * disagreement(values), by_chance, correction)
        return found if np.ptp(values) else found * np.nan

    classes = codes(votes.table, "label")
    metrics = {"nominal": classes}
    if votes.is_rated:
        level = np.unique(votes.label, return_inverse=True)[1]
        counts = np.bincount(level, votes.weight)
        metrics["ordinal"] = (counts.cumsum() - counts / 2)[level]  # the mid-rank of each rating
        metrics["interval"] = votes.label
    rows = {
        f"Krippendorff's alpha ({name})": beyond_chance(values, n_voters, 1 - 1 / n_voters.sum())
        for name, values in metrics.items()
    }
    rows["Fleiss' kappa"] = beyond_chance(classes, ones, 1)
    rows["raw agreement"] = agreement_by(0 * ones, ones, disagreement(classes)).clip(0)
    return pd.concat(rows, names=["measure"]).droplevel(1)


def _by_column(table: pd.DataFrame, by: str, overall: pd.DataFrame, rated: bool) -> pd.DataFrame:
    """Return the measures of agreement for each value of the column `by`.

    `overall` is the table of measures for the whole job. A value in which no item has two voters gets the
    same rows, filled with NaN.
    """
    if by not in table:
        raise DataError(
            f"`by` is {by!r}. It must be 'pair' or one of the columns {some(table.columns, 12)}. "
            "To keep another column of your file, read it with `columns='group=NAME'`."
        )
    parts = {}
    for value, rows in table.groupby(by, dropna=False):
        votes = _shared(rows, rated)
        found = _measures(votes) if len(votes.ids) else overall * np.nan
        parts[value] = found.assign(items=len(votes.ids))
    return pd.concat(parts, names=[by])


def _by_pair(votes: Votes) -> pd.DataFrame:
    """Return Cohen's κ for each two of the busiest workers.

    The mean of its scale is first taken off each rating. Otherwise two workers would seem to agree merely
    because both give higher numbers on the longer scale.
    """
    if votes.is_rated:
        votes = replace(votes, label=votes.label - means(_scale_numbers(votes), votes.label))
    busiest = np.argsort(-np.bincount(votes.worker), kind="stable")[:MOST_WORKERS]
    return pair_table(votes.only(np.isin(votes.worker, busiest)))


def agreement(
    judgments: pd.DataFrame, *, scale: str | None = None, by: str | None = None, min_items: int = 10
) -> Agreement:
    """Measure how well workers agree: Krippendorff's α, Fleiss' κ and raw agreement, or Cohen's κ by pair.

    Test questions are left out: those that the `test_question` column marks, and items with over five times
    the usual number of votes. So are items with one voter. A worker's repeats count as one answer.

    Parameters
    ----------
    judgments : DataFrame
        One row for each answer. A table with a column for each annotator is reshaped, as by `read_judgments`.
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

    Examples
    --------
    >>> import pandas as pd
    >>> import bbias_helpers as bb
    >>> answers = pd.DataFrame({"w1": [1, 1, 0, 0], "w2": [1, 1, 0, 0], "w3": [1, 0, 0, 0]}, list("abcd"))
    >>> judgments = bb.read_judgments(answers, layout="wide")
    >>> bb.agreement(judgments)["estimate"].round(2).to_dict()
    {"Krippendorff's alpha (nominal)": 0.69, "Fleiss' kappa": 0.66, 'raw agreement': 0.83}
    """
    judgments, notes = reshaped(judgments)
    everything = read_votes(judgments, scale)
    rated = everything.is_rated
    own = own_items(everything.table)
    votes = _shared(own, rated)
    n_items = len(votes.ids)
    if not n_items:
        raise DataError("Agreement needs items that two or more workers answered, and this job has none.")
    if rated:
        notes += about_scales(own)
    notes += [
        f"{len(bloc.members):,} workers seem to answer from one source, which raises these figures. "
        "`annotators` names them."
        for bloc in find_blocs(votes)
        if bloc.proven
    ]

    def leave_out(n: int, noun: str, which: str = "") -> None:
        """Add a note such as "These figures leave out 3 items with one voter.", unless n is 0 or less."""
        if n > 0:
            notes.append(f"These figures leave out {count(n, noun)}{which}.")

    n_own = own["item"].nunique()
    n_tests = len(everything.ids) - n_own
    leave_out(n_tests, "test question")
    leave_out(n_own - n_items, "item", " with one voter")
    if by == "pair":
        pairs = _by_pair(votes)
        found = pairs[pairs["items"] >= min_items]
        leave_out(len(votes.names) - MOST_WORKERS, "worker", f" past the {MOST_WORKERS} busiest")
        leave_out(len(pairs) - len(found), "pair", f" of workers who share fewer than {min_items} items")
    elif by is None:
        found = _measures(votes)
    else:
        found = _by_column(own, by, _measures(votes), rated)
        empty = found.index[found["items"] == 0].unique(0)
        leave_out(len(empty), "value", f" of `{by}` in which no item has two voters ({some(empty)})")
    return Agreement(found, notes, n_items=n_items, n_tests=n_tests, by=by, rated=rated)
