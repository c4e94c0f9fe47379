"""Whom to keep: the table of workers, people or models, and what leaving some out would change.

Terms:

- Gold is an item's known answer. A test question is an item that is there to check the workers.
- The panel is the workers whom the user names as `reference`. Without one, each worker is compared with all
  the others.
- A worker's standing is the verdict of that comparison, such as "below" (`standing.py`).
- A bloc is a group of workers who answer from one source, such as a chatbot (`blocs.py`).
- A rater's lean is how many points above the others they rate on average.
"""

from typing import Any

import numpy as np
import pandas as pd

from ..markup import Answer
from ..reading.frames import reshaped
from ..tables import (
    DataError,
    ResultTable,
    Votes,
    as_text,
    count,
    flags_in,
    gold_of,
    has,
    is_binary,
    on_test_questions,
    own_items,
    some,
)
from ..tables.ratings import about_scales
from . import ratings
from .aggregation import aggregate
from .blocs import Bloc, find_blocs, sources
from .inputs import read_votes, with_usable_gold
from .scoring import gaps
from .standing import compare, standardised

MOST_NAMED = 3  # in a sentence of the summary
# The standings that call for a look at the worker, each with its rank in the sorted table.
TO_LOOK_AT = {"one answer": 0, "below": 1}
AGAINST_THE_PANEL = {
    "one answer": ", and gave one answer throughout",
    "below": ", clearly less than the panel on the same items",
    "above": ", clearly more than the panel on the same items",
    "no different": ", not clearly more or less than the panel on the same items",
    "not compared": "",
}


def _named(workers: Any, names: pd.Index, argument: str) -> list[str]:
    """Return the names in `workers`, which is a list or text such as "ann, bo".

    A name that is not among `names` raises a DataError, which blames the parameter called `argument`.
    """
    if pd.api.types.is_scalar(workers):
        workers = [name.strip() for name in str(workers).split(",") if name.strip()]
    wanted = pd.Index(as_text(list(workers))).unique()
    unknown = wanted.difference(names)
    if len(unknown):
        raise DataError(f"`{argument}` names {some(unknown)}, but the workers are {some(names, 12)}.")
    return wanted.tolist()


class Annotators(ResultTable):
    """The result of `annotators`.

    Attributes
    ----------
    judgments : DataFrame
        The answers that were compared.
    reference : list of str
        The workers of the panel, if one was named.
    rated : bool
        Whether the answers were taken as ratings.

    Examples
    --------
    >>> import pandas as pd
    >>> import bbias_helpers as bb
    >>> answers = pd.DataFrame({"w1": [1, 1, 0, 0], "w2": [1, 1, 0, 0], "w3": [1, 0, 0, 0]}, list("abcd"))
    >>> judgments = bb.read_judgments(answers, layout="wide")
    >>> bb.annotators(judgments).to_look_at
    []
    """

    _metadata = ("notes", "judgments", "reference", "rated")

    @property
    def to_look_at(self) -> list[str]:
        """A list of the workers who give one answer throughout, or who do worse than the others."""
        return self.index[self["standing"].isin(TO_LOOK_AT)].tolist()

    def _in_words(self, agreement: float) -> str:
        """Return an agreement as words: "85% of the time", or for ratings "at a correlation of 0.85"."""
        if pd.isna(agreement):
            return "to a degree that cannot be measured"
        return f"at a correlation of {agreement:z.2f}" if self.rated else f"{agreement:.0%} of the time"

    def _medians(self, rows: pd.DataFrame) -> str:
        """Return in words how far these workers agree with the others, and with any gold."""
        words = f"with the others {self._in_words(rows['agreement'].median())}"
        if has(rows, "accuracy") and not self.rated:
            words += f", and with the gold {rows['accuracy'].median():.0%} of the time"
        return words

    def _who_stands_out(self, rows: pd.DataFrame) -> list[str]:
        """Return a sentence for each reason to look at some of these workers."""
        below = rows[rows["standing"] == "below"]
        groups = {
            "gave one answer throughout": rows[rows["standing"] == "one answer"],
            f"did worse than others on the same items (agreeing {self._medians(below)})": below,
            "seem to answer from one source, such as a chatbot": rows.dropna(subset="bloc"),
        }
        return [
            f"{count(len(group), 'worker')} {reason}: {some(group.index, MOST_NAMED)}."
            for reason, group in groups.items()
            if len(group)
        ]

    def _against_the_panel(self) -> Answer:
        """Return the summary for a job with a reference panel."""
        panel = self.loc[self.reference]
        outsiders = self.drop(self.reference)
        lead = f"The reference workers agree with each other {self._in_words(panel['agreement'].mean())}."
        if len(panel) == 1:
            lead = "There is one reference worker, so the panel has no agreement of its own to compare with."
        said = []
        for name, row in outsiders.head(MOST_NAMED).iterrows():
            words = f"{name!r} agrees with the reference {self._in_words(row['agreement'])}"
            words += AGAINST_THE_PANEL[row["standing"]]
            if self.rated:
                words += f". The ratings differ from the panel's by {row['lean']:+.2f} points on average"
            said.append(f"{words}.")
        if len(outsiders) > MOST_NAMED:
            said.append("The table has the other workers.")
        return Answer(lead, *said, *self._who_stands_out(panel))

    def summary(self) -> Answer:
        """Say whom to look at and why, or with `reference` how the other workers compare with that panel.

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
        >>> bb.annotators(judgments).summary()
        Among 3 workers, none is shown to be worse than the others. The median worker agrees with the ...
        """
        if self.reference:
            return self._against_the_panel()
        n_alone = (self["standing"] == "not compared").sum()
        if n_alone == len(self):
            return Answer("The workers cannot be compared.", "That takes gold, or three workers on an item.")
        n_named = (self["standing"].isin(TO_LOOK_AT) | self["bloc"].notna()).sum()
        workers = count(len(self), "worker")
        lead = f"Look at the work of {n_named:,} of the {workers}."
        if not n_named:
            lead = f"Among {workers}, none is shown to be worse than the others."
        said = [*self._who_stands_out(self), f"The median worker agrees {self._medians(self)}."]
        if n_alone:
            said.append(
                f"{count(n_alone, 'worker')} could not be judged, as too few others had the same items."
            )
        return Answer(lead, *said)

    def figure(self) -> Any:
        """Draw each worker's agreement with its interval.

        Returns
        -------
        Figure or None
            A matplotlib figure, or None if no worker's agreement could be measured.

        Examples
        --------
        >>> import pandas as pd
        >>> import bbias_helpers as bb
        >>> answers = {"w1": [1, 1, 0, 0], "w2": [1, 1, 0, 0], "w3": [1, 0, 0, 0]}
        >>> judgments = bb.read_judgments(pd.DataFrame(answers, list("abcd")), layout="wide")
        >>> figure = bb.annotators(judgments).figure()
        """
        from .. import plots  # slow to import

        return plots.workers(self.dropna(subset="agreement"), self.reference)

    def without(self, workers: Any = None, **options: Any) -> Answer:
        """Say what leaving some workers out would change on the job's own items.

        The labels that are compared are made without the gold.

        Parameters
        ----------
        workers : list of str, or text with commas, optional
            The workers to leave out. By default, those in `to_look_at`.
        **options
            Options for `aggregate`. The `scale` is this table's own.

        Returns
        -------
        Answer
            The votes lost, the items left with no vote, the labels that change and, with gold, the wrong
            labels before and after. For ratings it gives how far the scores move, and are from the gold.

        Examples
        --------
        >>> import pandas as pd
        >>> import bbias_helpers as bb
        >>> answers = {"w1": [1, 1, 0, 0], "w2": [1, 1, 0, 0], "w3": [1, 0, 0, 0]}
        >>> judgments = bb.read_judgments(pd.DataFrame(answers, list("abcd")), layout="wide")
        >>> bb.annotators(judgments).without("w3")
        Leaving out 1 worker loses 4 of 12 votes, and leaves 0 items with no vote. 0 of the 4 labels ...
        """
        names = _named(self.to_look_at if workers is None else workers, self.index, "workers")
        if not names:
            return Answer("No worker is left out, so nothing changes.")
        if len(names) == len(self):
            raise DataError("Leaving out every worker leaves no labels. Name fewer workers.")
        votes = self.judgments.drop(columns="gold", errors="ignore")
        lost = votes["worker"].isin(names)
        options["scale"] = "rating" if self.rated else "classes"
        column = "score" if self.rated else "label"
        own = own_items(self.judgments)
        before = aggregate(votes, **options)[column]
        after = aggregate(votes[~lost], **options)[column].filter(own["item"].unique())
        moved = gaps(after, before)
        gold = gold_of(own).filter(after.index)
        old = gaps(before, gold)
        new = gaps(after, gold)
        if self.rated:
            change = f"The scores move by {moved.mean():.2f} points on average."
            error = f"their mean distance from it goes from {old.mean():.2f} to {new.mean():.2f} points"
        else:
            change = f"{moved.sum():,} of the {len(after):,} labels would change."
            error = f"the wrong labels go from {old.sum():,} to {new.sum():,}"
        return Answer(
            f"Leaving out {count(len(names), 'worker')} loses {lost.sum():,} of {count(len(votes), 'vote')}, "
            f"and leaves {count(own['item'].nunique() - len(after), 'item')} with no vote.",
            change,
            f"On {count(len(gold), 'item')} with gold, {error}." if len(gold) else "",
        )


def _against_gold(votes: Votes) -> pd.DataFrame:
    """Return a row for each vote that has gold, whose `accuracy` says whether the vote is right.

    A rating is right if it is within half a step of the gold, and it also gets its `gold_distance`. With
    yes/no gold, `specificity` repeats the accuracy where the gold is 0, and `sensitivity` where it is 1.
    """
    gold = votes.table["gold"]
    if votes.is_rated:
        levels = np.unique(votes.label)
        step = np.diff(levels).min(initial=np.ptp(levels))
        distance = (gold - votes.label).abs().dropna()
        return pd.DataFrame({"accuracy": distance <= step / 2, "gold_distance": distance})
    right = (votes.table["label"] == gold)[gold.notna()].astype(float)
    measures = right.to_frame("accuracy")
    if is_binary(gold):
        measures["specificity"] = right[gold == 0]
        measures["sensitivity"] = right[gold == 1]
    return measures


def _blocs(votes: Votes) -> list[Bloc]:
    """Return the blocs that `aggregate` counts as one worker each.

    `aggregate` drops the blocs if the gold shows that the labels are clearly better with their members
    counted separately. So where classes have gold, the blocs are taken from its result.
    """
    blocs = find_blocs(votes)
    if blocs and not votes.is_rated and has(votes.table, "gold"):
        blocs = aggregate(votes.table, scale="classes").blocs
    return [bloc for bloc in blocs if bloc.proven]


def annotators(judgments: pd.DataFrame, scale: str | None = None, reference: Any = None) -> Annotators:
    """Judge each worker: how far they agree with the others, whether they stand out, and their accuracy.

    Parameters
    ----------
    judgments : DataFrame
        One row for each answer. A table with a column for each annotator is reshaped, as by `read_judgments`.
    scale : {"classes", "rating"}, optional
        What the answers are. By default the answers themselves tell.
    reference : list of str, or text with commas, optional
        A panel of workers, such as the people beside some models. Every other worker is compared with the
        panel, and each member with the rest of it.

    Returns
    -------
    Annotators
        A DataFrame by `worker`, with those in `to_look_at` first, and then from the lowest agreement up.

        - `answers`: how many the worker gave. Elsewhere, their repeats of an item count as one.
        - `agreement`, and `low` and `high` of its 95% interval: how often another worker gives the same
          answer to an item. For ratings it is the correlation with another rater. It omits test questions.
        - `typical`: the agreement of all workers, or of the panel, on this worker's items.
        - `standing`: "below", "no different" or "above" the others on the same items, by gold where classes
          have it. Or "one answer" for a worker who never varied, or "not compared".
        - `bloc`: a number shared by workers who answer from one source.
        - With gold: `accuracy` on `gold_items` items, test questions included. Yes/no answers also have
          `specificity` and `sensitivity`, and ratings their mean `gold_distance`.
        - For ratings: the rater's `lean` and `noise`, in the scale's points.

        It also has `.summary()`, `.figure()`, `.to_look_at`, `.without()` and `.notes`.

    Examples
    --------
    >>> import pandas as pd
    >>> import bbias_helpers as bb
    >>> answers = pd.DataFrame({"w1": [1, 1, 0, 0], "w2": [1, 1, 0, 0], "w3": [1, 0, 0, 0]}, list("abcd"))
    >>> judgments = bb.read_judgments(answers, layout="wide")
    >>> bb.annotators(judgments)["agreement"].round(2).to_dict()
    {'w3': 0.75, 'w1': 0.88, 'w2': 0.88}
    """
    judgments, notes = reshaped(judgments)
    votes = read_votes(judgments, scale)
    names = votes.names
    rated = votes.is_rated
    panel = [] if reference is None else _named(reference, names, "reference")
    in_panel = names.isin(panel or names)
    blocs = _blocs(votes)
    source = sources([] if panel else blocs, votes)
    voters = votes.merged(source)

    values = votes.label
    if rated:
        notes += about_scales(votes.table)
        fit = ratings.fit(voters)
        bias = fit.bias[source]
        values = standardised(votes, bias)
    table = with_usable_gold(votes, notes)
    right = np.full(len(table), np.nan)
    by_gold = pd.DataFrame(index=names)
    if has(table, "gold"):
        measures = _against_gold(votes)
        by_worker = measures.groupby([table["worker"], table["item"]]).mean().groupby("worker")
        by_gold = by_worker.mean().reindex(names)
        by_gold["gold_items"] = by_worker.size().reindex(names, fill_value=0)
        if not rated and not panel:
            right[measures.index] = measures["accuracy"]
    # The items that a panel answered have more voters than the rest, and are no test questions for that.
    tests = flags_in(table, "test_question") if panel else on_test_questions(table)
    found = compare(votes, voters, in_panel[votes.worker], values, tests, right).join(by_gold)
    if rated:
        found["lean"] = bias - bias[in_panel].mean() if panel else bias
        found["noise"] = fit.noise[source]
    numbers = {member: n for n, bloc in enumerate(blocs, 1) for member in names[bloc.members]}
    found["bloc"] = pd.Series(numbers, dtype="Int64")

    found["urgency"] = found["standing"].map(TO_LOOK_AT)
    found = found.sort_values(["urgency", "bloc", "agreement"]).drop(columns="urgency")
    return Annotators(found, notes, judgments=table, reference=panel, rated=rated)
