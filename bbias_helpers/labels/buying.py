"""What to buy: replay a job's own votes under plans that take fewer of them.

Each item's votes are put in a random order, and a plan buys from the front: a fixed number, until one answer
leads, or while the label is in doubt. A plan's labels are compared with those of all the votes, and with any
gold.

An item's doubt is the chance, by `aggregate`'s model, that its label is wrong. Its lead is the number of
votes by which its commonest answer is ahead of the next. Gold is a label that is known to be right.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..intervals import wilson
from ..markup import Answer
from ..reading.frames import reshaped
from ..tables import (
    MAX_CLASSES,
    DataError,
    ResultTable,
    Votes,
    among,
    codes,
    corrections,
    count,
    gold_of,
    own_items,
)
from ..tables.ratings import could_be_codes
from .aggregation import aggregate
from .inputs import read_votes, with_usable_gold
from .majority import leads
from .scoring import FEWEST_GOLD, correlation, gaps

SEEN = ["batch", "worker", "item", "label", "group"]  # the columns that a plan may see
NUMBERS = (1, 2, 3, 4, 5, 7, 10, 15, 25, 50)  # of votes an item, at which the labels are fitted anew
MOST_REPLAYED = 100_000  # votes. A larger job is replayed on a random sample of its items
FEWEST_ITEMS = 50  # for a cheaper plan to be recommended
LEAD = 2  # the "lead" plan stops when one answer is this many votes ahead
DOUBT = 0.1  # an item with more doubt is worth another vote
WIDTH = 0.33  # the same for the width of a score's interval, as a share of the scale
NEAR = 0.1  # two scores count as the same if they are within this share of the scale
GIVEN_UP = 0.2  # the recommended plan may change this many labels for each that a single vote changes
COSTLY = 2 / 3  # if the usual limit on doubt takes more of the votes than this, a looser one is tried
KEEP = "Do not buy fewer votes next time."
# The measures by which the summary shows what repeated calls to one model gain, the best measure first.
BY_CALL = {
    "correlation": "the scores' correlation with the gold",
    "wrong": "the share of wrong labels",
    "changed": "the share that changes",
}


def _span(scores: pd.DataFrame) -> Any:
    """Return the highest rating of each item's scale less the lowest, such as 4 for ratings from 1 to 5.

    `scores` is `aggregate`'s table of ratings, which has a column `p_<level>` for each level. The result is
    one number if all the items are on one scale.
    """
    levels = scores.filter(regex="^p_").columns.str[2:].astype(float)
    return scores.get("scale_top", levels.max()) - levels.min()


def ask_again(labels: pd.DataFrame, limit: float | None = None) -> pd.DataFrame:
    """List the items that are worth another vote, the least sure first.

    Parameters
    ----------
    labels : DataFrame
        `aggregate`'s table. Labels that came from gold, or that the user has corrected, are left out.
    limit : float, optional
        The `doubt` above which an item is listed, by default 0.1. For ratings it is the width of the score's
        interval as a share of the scale, and by default 0.33.

    Returns
    -------
    DataFrame
        By item: `label`, `doubt` (or `score`, `low` and `high`), `votes`, and any `class` and `text`.

    Examples
    --------
    >>> import pandas as pd
    >>> import bbias_helpers as bb
    >>> answers = pd.DataFrame({"w1": [1, 1, 0, 0], "w2": [1, 1, 0, 0], "w3": [1, 0, 0, 0]}, list("abcd"))
    >>> judgments = bb.read_judgments(answers, layout="wide")
    >>> bb.ask_again(bb.aggregate(judgments, method="majority")).index.tolist()
    ['b']
    """
    if "score" in labels:
        unsure = ((labels["high"] - labels["low"]) / _span(labels)).fillna(1).round(4)
        shown = ["label", "score", "low", "high", "votes", "text"]
    else:
        unsure = labels["doubt"].round(4)
        shown = ["label", "class", "doubt", "votes", "text"]
    if limit is None:
        limit = WIDTH if "score" in labels else DOUBT
    is_lone = (labels["votes"] == 1) & (unsure == 0)  # a majority vote never doubts a single vote
    is_known = labels["from_gold"] | corrections(labels)[1]
    listed = unsure[((unsure > limit) | is_lone) & ~is_known].sort_values(ascending=False, kind="stable")
    return labels.loc[listed.index].filter(shown)


class Replay:
    """A job's votes, of which each item's are bought in the order of their rows.

    A plan has a `kind` and a `setting`: a "fixed" number of votes, the "lead" at which it stops, or the
    "doubt" at which it stops. Labels are `aggregate`'s table, with the items in sorted order.
    """

    def __init__(self, judgments: pd.DataFrame, scale: str) -> None:
        self.table = judgments.filter(SEEN).sort_values("item", kind="stable")
        self.votes = Votes.of(self.table)
        self.scale = scale
        self.turn = self.table.groupby("item").cumcount().to_numpy()  # each vote's place, from 0
        self._fitted: dict[bytes, pd.DataFrame] = {}

    def labels(self, allowed: Any = np.inf) -> pd.DataFrame:
        """Return `aggregate`'s table for each item's first `allowed` votes. The results are cached.

        `allowed` is one number, or an array that gives for each vote the number that its item may have.
        """
        bought = self.turn < allowed
        key = bought.tobytes()
        if key not in self._fitted:
            self._fitted[key] = aggregate(self.table[bought], scale=self.scale)
        return self._fitted[key]

    def wants_more(self, kind: str, setting: float, allowed: Any = np.inf) -> np.ndarray:
        """Return whether a plan would ask about each item again, after its first `allowed` votes."""
        if kind == "doubt":
            return self.labels(allowed)["doubt"].to_numpy() > setting
        bought = self.votes.only(self.turn < allowed)
        if kind == "lead":
            # One class more than was seen, so that there is a runner-up even if all answers are the same.
            return leads(replace(bought, n_classes=bought.label.max() + 2)) < setting
        return np.bincount(bought.item) < setting

    def in_rounds(self, kind: str, setting: float, totals: Any) -> pd.DataFrame:
        """Return the labels that a plan ends with, if it buys votes in rounds.

        With `totals` of (2, 3, 5), every item gets two votes. Each item that the plan still wants then gets
        one more, and each that it wants after that gets two more.
        """
        allowed = totals[0]
        for more in np.diff(totals):
            allowed = allowed + more * self.wants_more(kind, setting, allowed)[self.votes.item]
        return self.labels(allowed)

    def share_unlike(self, labels: pd.DataFrame, other: pd.Series | None = None) -> float:
        """Return the share of these labels that differ from the `other` ones, or from those of all votes."""
        final = self.labels()
        column = "score" if self.scale == "rating" else "label"
        gap = gaps(labels[column], final[column] if other is None else other)
        if self.scale == "rating":
            gap = (gap / _span(final)).dropna().round(9) > NEAR
        return gap.mean()

    def plans(self, *, is_repeats: bool) -> pd.DataFrame:
        """Return a row for each plan that applies, with its `labels`. The two with all votes come first.

        `is_repeats` says that most items' votes are all by one worker or model.
        """
        final = self.labels()
        most = int(final["votes"].median())  # that a cheaper plan buys for one item
        numbers = [number for number in NUMBERS if number < most] + [most]
        tolerated = GIVEN_UP * self.share_unlike(self.labels(1))
        majority = aggregate(self.table, scale=self.scale, method="majority")
        rows: list[tuple] = [
            ("all votes", "fixed", None, final),
            ("all votes, majority", "majority", None, majority),
        ]
        rows += [(count(n, "vote"), "fixed", n, self.labels(n)) for n in numbers if n <= self.turn.max()]
        if self.scale == "classes" and most > 2:
            start = f"2 to {most} votes, stopping when"
            by_lead = self.in_rounds("lead", LEAD, range(2, most + 1))
            rows.append((f"{start} one answer leads by {LEAD}", "lead", LEAD, by_lead))

            def add_doubt_plan(limit: float) -> pd.DataFrame:
                """Add the row of the plan that stops at this doubt, and return its labels."""
                labels = self.in_rounds("doubt", limit, numbers[1:])
                rows.append((f"{start} the label is {1 - limit:.0%} sure", "doubt", limit, labels))
                return labels

            if not is_repeats:  # the model counts a worker's repeats as one vote, so they never settle doubt
                usual = add_doubt_plan(DOUBT)
                # Each limit takes several fits, so at most one more is tried.
                if self.share_unlike(usual) > tolerated:
                    add_doubt_plan(DOUBT / 2)
                elif usual["votes"].sum() > COSTLY * len(self.table):
                    add_doubt_plan(DOUBT * 2)
        plans = pd.DataFrame(rows, columns=["plan", "kind", "setting", "labels"])
        plans["votes"] = [labels["votes"].mean() for labels in plans["labels"]]
        plans["changed"] = plans["labels"].map(self.share_unlike)
        cheapest = plans["votes"][plans["changed"] <= tolerated].idxmin()
        plans["recommended"] = plans.index == (cheapest if len(final) >= FEWEST_ITEMS else 0)
        return plans


class BuyingPlans(ResultTable):
    """The result of `buying_plans`.

    Attributes
    ----------
    judgments : DataFrame
        All of the job's answers, one to a row.
    scale : {"classes", "rating"}
        How the answers were replayed.
    n_items, n_gold : int
        How many items were replayed, and how many of those have gold.
    is_repeats : bool
        Whether most items' votes are all by one worker or model.

    Examples
    --------
    >>> import pandas as pd
    >>> import bbias_helpers as bb
    >>> answers = pd.DataFrame({"w1": [1, 1, 0, 0], "w2": [1, 1, 0, 0], "w3": [1, 0, 0, 0]}, list("abcd"))
    >>> judgments = bb.read_judgments(answers, layout="wide")
    >>> bb.buying_plans(judgments).n_items
    4
    """

    _metadata = ("notes", "judgments", "scale", "n_items", "n_gold", "is_repeats")

    def summary(self) -> Answer:
        """Name the recommended plan, and say what it saves and what it costs in labels.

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
        >>> bb.buying_plans(judgments).summary()
        Do not buy fewer votes next time. With under 50 items, this job cannot tell whether fewer ...
        """
        if self.n_items < FEWEST_ITEMS:
            return Answer(
                KEEP, f"With under {FEWEST_ITEMS} items, this job cannot tell whether fewer would do."
            )
        (named,) = self[self["recommended"]].itertuples()
        things = "of the scores by over a tenth of the scale" if self.scale == "rating" else "of the labels"
        replayed = f"Replayed on {count(self.n_items, 'item')} of this job,"
        if named.plan == "all votes":
            said = [
                KEEP,
                f"{replayed} every way of buying fewer votes that we tried changes "
                f"{self['changed'][2:].min():.1%} or more {things}.",
            ]
        else:
            _, at_most = wilson(named.changed, self.n_items)
            saved = 1 - named.votes / self["votes"][0]
            said = [
                f"Next time, buy each item {named.plan}.",
                f"{replayed} this plan saves {saved:.0%} of the votes, and changes {named.changed:.1%} "
                f"{things} (at most {at_most:.1%}, allowing for chance).",
            ]
            if self.n_gold:
                said.append(
                    f"Of {count(self.n_gold, 'item')} with gold, the plan gets {named.wrong:.1%} wrong, and "
                    f"all the votes get {self['wrong'][0]:.1%} wrong."
                )
        if self.is_repeats:
            measure = self.filter(BY_CALL).columns[0]  # the best that this job has
            calls = self[self["kind"] == "fixed"].sort_values("votes")
            figures = calls[measure].map("{:.3f}".format) + " with " + calls["plan"]
            said.append(
                f"As the same worker or model is asked again, {BY_CALL[measure]} is {', '.join(figures)}."
            )
        return Answer(*said)

    def figure(self) -> Any:
        """Draw each plan's votes against its wrong labels, or without gold against those that it changes.

        Returns
        -------
        Figure
            A matplotlib figure.

        Examples
        --------
        >>> import pandas as pd
        >>> import bbias_helpers as bb
        >>> answers = {"w1": [1, 1, 0, 0], "w2": [1, 1, 0, 0], "w3": [1, 0, 0, 0]}
        >>> judgments = bb.read_judgments(pd.DataFrame(answers, list("abcd")), layout="wide")
        >>> figure = bb.buying_plans(judgments).figure()
        """
        from .. import plots  # slow to import

        return plots.cost_and_error(self)

    def next_round(self, labels: pd.DataFrame | None = None, limit: float | None = None) -> pd.DataFrame:
        """List the items for which the recommended plan would buy another vote now.

        The plan picks by the votes alone, as in the replay, but with no cap on an item's votes. If the advice
        is to keep all the votes, the usual `limit` decides.

        Parameters
        ----------
        labels : DataFrame, optional
            `aggregate`'s table for the job. Labels that came from gold, or that you corrected, are left out.
        limit : float, optional
            List the items with more doubt than this, whatever the plan. The usual limit is 0.1. For ratings
            it is the width of the score's interval as a share of the scale, and the usual limit is 0.33.

        Returns
        -------
        DataFrame
            By item, the least sure first: `label`, `doubt` (or `score`, `low` and `high`), `votes`, and any
            `class` and `text`.

        Examples
        --------
        >>> import pandas as pd
        >>> import bbias_helpers as bb
        >>> answers = {"w1": [1, 1, 0, 0], "w2": [1, 1, 0, 0], "w3": [1, 0, 0, 0]}
        >>> judgments = bb.read_judgments(pd.DataFrame(answers, list("abcd")), layout="wide")
        >>> bb.buying_plans(judgments).next_round(limit=0.25).index.tolist()
        ['b']
        """
        if labels is None:
            labels = aggregate(self.judgments, scale=self.scale)
        if self.scale == "classes":
            labels = labels.drop(columns="score", errors="ignore")
        (named,) = self[self["recommended"]].itertuples()
        if limit is not None or named.plan == "all votes":
            return ask_again(labels, limit)
        # Where gold shows that the model is too sure, the doubt in `labels` is calibrated upward. That would
        # list more items than the replay, which has no gold, bought for.
        replay = Replay(own_items(self.judgments), self.scale)
        wanted = replay.votes.ids[replay.wants_more(named.kind, named.setting)]
        # A limit of -1 lists every item, which leaves the choice to `wanted`.
        listed = ask_again(labels, named.setting if named.kind == "doubt" else -1)
        return listed[among(listed.index, wanted)]


def _canonical(judgments: pd.DataFrame, scale: str | None, notes: list[str]) -> tuple[pd.DataFrame, str]:
    """Return the checked judgments, and whether to replay them as "classes" or as a "rating".

    What is decided here is appended to `notes`, for the user.
    """
    votes = read_votes(judgments, scale)
    table = with_usable_gold(votes, notes)
    if not votes.is_rated:
        return table, "classes"
    if scale or not could_be_codes(votes.label) or len(np.unique(votes.label)) > MAX_CLASSES:
        return table, "rating"
    notes.append("The numbers are replayed as classes. If you use their `score`, set `scale` to rating.")
    return table.round({"gold": 0}), "classes"


def _shuffled_sample(judgments: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Shuffle the votes. Of a large job, keep a random sample of the items, each with all its votes."""
    rng = np.random.default_rng(seed)
    shuffled = judgments.take(rng.permutation(len(judgments)))
    item = codes(shuffled, "item")
    n_items = item.max() + 1
    is_drawn = rng.permutation(n_items) < n_items * MOST_REPLAYED / len(judgments)
    return shuffled[is_drawn[item]]


def buying_plans(judgments: pd.DataFrame, *, scale: str | None = None, seed: int = 0) -> BuyingPlans:
    """Find how many votes to buy for an item next time, by replaying this job's own votes.

    Each item's votes are put in a random order, and each plan buys from the front: a fixed number, until one
    answer leads, or while `aggregate` is in doubt. A plan's labels come from `aggregate`, which sees only the
    votes that the plan has bought, and no gold. Test questions are left out.

    The recommended plan is the cheapest that changes at most a fifth as many labels as a single vote does.
    Gold only scores the plans, and takes no part in that choice. With under 50 items, it is "all votes".

    Parameters
    ----------
    judgments : DataFrame
        Most items need two or more votes. These may be one model's answers in several calls.
    scale : {"classes", "rating"}, optional
        Ratings are replayed under fixed numbers only, and a score counts as changed or wrong if it is off by
        more than a tenth of the scale. By default the answers tell, and up to 20 whole numbers are classes.
    seed : int
        Fixes the order of the votes, and the sample of items from a job of over 100,000 votes.

    Returns
    -------
    BuyingPlans
        A DataFrame with a row for each `plan`: its `kind` and `setting`, `votes` (the mean for an item),
        `changed` (the share of labels that differ from those of all the votes) and `recommended`. Gold adds
        the share `wrong` with its 95% interval (`low`, `high`), and for ratings a `correlation`. Shares run
        from 0 to 1. It also has `summary()`, `figure()`, `next_round()` and `notes`.

    Examples
    --------
    >>> import pandas as pd
    >>> import bbias_helpers as bb
    >>> answers = pd.DataFrame({"w1": [1, 1, 0, 0], "w2": [1, 1, 0, 0], "w3": [1, 0, 0, 0]}, list("abcd"))
    >>> judgments = bb.read_judgments(answers, layout="wide")
    >>> bb.buying_plans(judgments).set_index("plan")["votes"].round(1).head(4).to_dict()
    {'all votes': 3.0, 'all votes, majority': 3.0, '1 vote': 1.0, '2 votes': 2.0}
    """
    judgments, notes = reshaped(judgments)
    table, scale = _canonical(judgments, scale, notes)
    own = own_items(table)
    n_votes = own["item"].value_counts()
    if not n_votes.median() >= 2:
        raise DataError(
            "Plans are replayed from the job's own votes, so most items need two or more, apart from test "
            "questions. Collect five votes each for a few hundred random items, and give those."
        )
    if len(own) < len(table):
        notes.append(f"The {count(len(table) - len(own), 'vote')} on test questions took no part.")
    if n_votes.nunique() > 1:
        notes.append(
            f"Items have from {n_votes.min()} to {n_votes.max()} votes, and a plan cannot buy more than an "
            "item has. If your job gave more votes to disputed items, the plans look better than they are."
        )
    if len(own) > MOST_REPLAYED:
        notes.append(
            f"The plans were replayed on a random sample of the items, with about {MOST_REPLAYED:,} votes. "
            "In the whole job the model knows each worker better."
        )
    sample = _shuffled_sample(own, seed)
    is_repeats = sample.groupby("item")["worker"].nunique().median() < 2
    replay = Replay(sample, scale)
    plans = replay.plans(is_repeats=is_repeats)
    labels = plans.pop("labels")
    gold = gold_of(sample)
    if len(gold):
        plans["wrong"] = labels.apply(replay.share_unlike, other=gold)
        plans["low"], plans["high"] = np.clip(wilson(plans["wrong"], len(gold)), 0, 1)
    if scale == "rating" and len(gold) >= FEWEST_GOLD and gold.nunique() > 1:
        plans["correlation"] = labels.apply(correlation, gold=gold)
    return BuyingPlans(
        plans,
        notes,
        judgments=table,
        scale=scale,
        n_items=len(replay.votes.ids),
        n_gold=len(gold),
        is_repeats=is_repeats,
    )
