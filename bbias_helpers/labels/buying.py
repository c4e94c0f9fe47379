"""What to buy: replay a job's own votes under plans that take fewer of them.

Each item's votes are put in a random order, and a plan buys from the front: a fixed number, until one answer
leads, or while the label is in doubt. A plan's labels are compared with those of all the votes, and with any
gold.
"""

from typing import Any

import numpy as np
import pandas as pd

from .. import tables
from ..intervals import wilson
from ..markup import Answer
from ..reading.frames import reshaped
from ..tables import DataError, count
from ..tables.ratings import could_be_codes
from .aggregation import aggregate
from .inputs import read_votes, with_usable_gold
from .scoring import FEWEST_GOLD, rating_scores

SEEN = ["batch", "worker", "item", "label", "group"]  # the columns that a plan may see
NUMBERS = (1, 2, 3, 4, 5, 7, 10, 15, 25, 50)  # of votes an item, at which the labels are fitted anew
MOST_REPLAYED = 100_000  # votes. A larger job is replayed on a random sample of its items
FEWEST_ITEMS = 50  # for a cheaper plan to be recommended
LEAD = 2  # votes
DOUBT = 0.1  # an item with more doubt is worth another vote
WIDTH = 0.33  # the same for the width of a score's interval, as a share of the scale
NEAR = 0.1  # two scores count as the same if they are within this share of the scale
GIVEN_UP = 0.2  # the recommended plan may change this many labels for each that a single vote changes
COSTLY = 2 / 3  # if the usual limit on doubt takes more of the votes than this, a looser one is tried
KEEP = "Do not buy fewer votes next time."
BY_CALL = {
    "correlation": "the scores' correlation with the gold",
    "wrong": "the share of wrong labels",
    "changed": "the share that changes",
}


def _span(scores: pd.DataFrame) -> Any:
    """Return the length of each item's scale, in `aggregate`'s table of ratings."""
    levels = scores.filter(regex="^p_").columns.str[2:].astype(float)
    return scores.get("scale_top", levels.max()) - levels.min()


def ask_again(labels: pd.DataFrame, limit: float | None = None) -> pd.DataFrame:
    """The items that are worth another vote, the least sure first. This needs no plan.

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
    >>> answers = {"ann": [1, 1, 0, 0], "bo": [1, 1, 0, 0], "cy": [1, 0, 0, 0]}
    >>> judgments = pd.DataFrame(answers, list("abcd")).stack().rename_axis(["item", "worker"])
    >>> judgments = judgments.reset_index(name="label")
    >>> bb.ask_again(bb.aggregate(judgments, method="majority")).index.tolist()
    ['b']
    """
    if "score" in labels:
        unsure = ((labels["high"] - labels["low"]) / _span(labels)).fillna(1).round(4)
        shown = ["score", "low", "high"]
        usual_limit = WIDTH
    else:
        unsure = labels["doubt"].round(4)
        shown = ["class", "doubt"]
        usual_limit = DOUBT
    if limit is None:
        limit = usual_limit
    is_lone = (labels["votes"] == 1) & (unsure == 0)  # a majority vote never doubts a single vote
    is_known = labels["from_gold"] | tables.corrections(labels)[1]
    listed = unsure[((unsure > limit) | is_lone) & ~is_known].sort_values(ascending=False, kind="stable")
    return labels.loc[listed.index].filter(["label", *shown, "votes", "text"])


def _leads(votes: pd.DataFrame) -> pd.Series:
    """Return, after each vote in turn, by how many votes its item's commonest answer leads the next one."""
    tally = votes.groupby(["item", "label"]).cumcount() + 1
    is_catching_up = votes.assign(tally=tally).duplicated(["item", "tally"])  # another answer got there first
    first = tally.groupby(votes["item"]).cummax()
    second = tally.where(is_catching_up, 0).groupby(votes["item"]).cummax()
    return first - second


class Replay:
    """A job's votes, each item's in the order of purchase. A plan gives `aggregate`'s table of labels.

    Attributes
    ----------
    turn : ndarray
        Each vote's place among those of its item, from 0.
    most : int
        The most votes that a plan buys for one item.
    final : DataFrame
        The labels from all the votes.
    """

    def __init__(self, judgments: pd.DataFrame, scale: str) -> None:
        self.votes = judgments.filter(SEEN).sort_values("item", kind="stable")
        self.scale = scale
        self.turn = self.votes.groupby("item").cumcount().to_numpy()
        self.most = int(self.votes["item"].value_counts().median())
        self.numbers = [number for number in NUMBERS if number < self.most] + [self.most]
        self._fitted: dict[bytes, pd.DataFrame] = {}
        self.final = self.buy(np.inf)

    def buy(self, allowed: Any) -> pd.DataFrame:
        """Return the labels from each item's first `allowed` votes. Plans with the same votes share a fit."""
        bought = self.turn < allowed
        key = bought.tobytes()
        if key not in self._fitted:
            self._fitted[key] = aggregate(self.votes[bought], scale=self.scale)
        return self._fitted[key]

    def until_lead(self) -> pd.DataFrame:
        """Return the labels from buying votes until one answer leads by `LEAD`."""
        stops = pd.Series(np.where(_leads(self.votes) >= LEAD, self.turn + 1, self.most), self.votes["item"])
        return self.buy(stops.groupby("item").transform("min").to_numpy().clip(max=self.most))

    def while_in_doubt(self, limit: float) -> pd.DataFrame:
        """Return the labels from buying two votes, and then more while an item's doubt is above `limit`."""
        allowed = 2
        for more in np.diff(self.numbers[1:]):
            in_doubt = self.buy(allowed)["doubt"] > limit
            allowed += more * np.repeat(in_doubt.to_numpy(), self.final["votes"])
        return self.buy(allowed)

    def share_unlike(self, labels: pd.DataFrame, other: pd.Series) -> float:
        """Return the share of the `other` labels or scores, by item, from which these differ."""
        if self.scale == "rating":
            distance = (labels["score"] - other).abs() / _span(self.final)
            return (distance[other.index].round(9) > NEAR).mean()
        # Votes that lack the class "maybe" give the label 1 where all the votes give "yes".
        return (tables.class_keys(labels["label"][other.index]) != tables.class_keys(other)).mean()

    def changed(self, labels: pd.DataFrame) -> float:
        """Return the share of the labels that differ from those of all the votes."""
        return self.share_unlike(labels, self.final["score" if self.scale == "rating" else "label"])

    def _doubt_limits(self, tolerated: float) -> list[float]:
        """Return the limits on doubt to replay. Each takes several fits, so few are tried."""
        labels = self.while_in_doubt(DOUBT)
        if self.changed(labels) > tolerated:
            return [DOUBT, DOUBT / 2]
        if labels["votes"].sum() > COSTLY * len(self.votes):
            return [DOUBT, DOUBT * 2]
        return [DOUBT]

    def plans(self, *, is_repeats: bool) -> pd.DataFrame:
        """Return a row for each plan that applies, with its `labels`. The two with all votes come first."""
        tolerated = GIVEN_UP * self.changed(self.buy(1))
        majority = aggregate(self.votes, scale=self.scale, method="majority")
        rows: list[tuple] = [
            ("all votes", "fixed", None, self.final),
            ("all votes, majority", "majority", None, majority),
        ]
        rows += [(count(n, "vote"), "fixed", n, self.buy(n)) for n in self.numbers if n <= self.turn.max()]
        if self.scale == "classes" and self.most > 2:
            start = f"2 to {self.most} votes, stopping when"
            rows.append((f"{start} one answer leads by {LEAD}", "lead", LEAD, self.until_lead()))
            if not is_repeats:  # the model counts a worker's repeats as one vote, so they never settle doubt
                for limit in self._doubt_limits(tolerated):
                    name = f"{start} the label is {1 - limit:.0%} sure"
                    rows.append((name, "doubt", limit, self.while_in_doubt(limit)))
        plans = pd.DataFrame(rows, columns=["plan", "kind", "setting", "labels"])
        plans["votes"] = [labels["votes"].mean() for labels in plans["labels"]]
        plans["changed"] = plans["labels"].map(self.changed)
        cheapest = plans["votes"][plans["changed"] <= tolerated].idxmin()
        plans["recommended"] = plans.index == (cheapest if len(self.final) >= FEWEST_ITEMS else 0)
        return plans


class BuyingPlans(tables.ResultTable):
    """The result of `buying_plans`.

    Attributes
    ----------
    judgments : DataFrame
        The whole job, in canonical form.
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
    >>> answers = {"ann": [1, 1, 0, 0], "bo": [1, 1, 0, 0], "cy": [1, 0, 0, 0]}
    >>> judgments = pd.DataFrame(answers, list("abcd")).stack().rename_axis(["item", "worker"])
    >>> judgments = judgments.reset_index(name="label")
    >>> bb.buying_plans(judgments).n_items
    4
    """

    _metadata = ("notes", "judgments", "scale", "n_items", "n_gold", "is_repeats")

    def summary(self) -> Answer:
        """Name the recommended plan, and say what it saves and what it costs in labels."""
        if self.n_items < FEWEST_ITEMS:
            too_few = f"With under {FEWEST_ITEMS} items, this job cannot tell whether fewer would do."
            return Answer(KEEP, too_few)
        (named,) = self[self["recommended"]].itertuples()
        things = "of the scores by over a tenth of the scale" if self.scale == "rating" else "of the labels"
        replayed = f"Replayed on {count(self.n_items, 'item')} of this job,"
        if named.plan == "all votes":
            advice = KEEP
            cost = f"{replayed} each cheaper plan changes {self['changed'][2:].min():.1%} or more {things}."
        else:
            advice = f"Next time, buy each item {named.plan}."
            saved = 1 - named.votes / self["votes"].max()
            _, at_most = wilson(named.changed, self.n_items)
            cost = (
                f"{replayed} this plan saves {saved:.0%} of the votes, and changes {named.changed:.1%} "
                f"{things} (at most {at_most:.1%}, allowing for chance)."
            )
        return Answer(advice, cost, self._by_call() if self.is_repeats else self._by_gold(named))

    def _by_gold(self, named: Any) -> str:
        """Say how many more labels the `named` plan gets wrong, if there is gold to tell."""
        if not self.n_gold or named.plan == "all votes":
            return ""
        more = 100 * (named.wrong - self["wrong"][0])
        things = ("more" if more >= 0 else "fewer") + (" scores" if self.scale == "rating" else " labels")
        return (
            f"Going by {count(self.n_gold, 'item')} with gold, {abs(more):.1f} {things} in 100 are then "
            "wrong than with all the votes."
        )

    def _by_call(self) -> str:
        """Say what each further call to a model gains, by the best measure that the job has."""
        measure = self.filter(BY_CALL).columns[0]
        calls = self[self["kind"] == "fixed"].sort_values("votes")
        figures = calls[measure].map("{:.3f}".format) + " with " + calls["plan"]
        return f"As the same worker or model is asked again, {BY_CALL[measure]} is {', '.join(figures)}."

    def figure(self) -> Any:
        """Draw each plan's votes against its wrong labels, or without gold against those that it changes."""
        from .. import plots  # slow to import

        return plots.cost_and_error(self)

    def next_round(self, labels: pd.DataFrame | None = None, limit: float | None = None) -> pd.DataFrame:
        """The items of the job as it stands that the recommended plan would ask about again.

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
        """
        if labels is None:
            labels = aggregate(self.judgments, scale=self.scale)
        if self.scale == "classes":
            labels = labels.drop(columns="score", errors="ignore")
        (named,) = self[self["recommended"]].itertuples()
        if limit is not None or named.plan == "all votes":
            return ask_again(labels, limit)
        votes = tables.own_items(self.judgments).filter(SEEN)
        if named.kind == "doubt":
            # Gold can raise the doubt in `labels`, which would list more items than the replay bought for.
            is_wanted = aggregate(votes, scale=self.scale)["doubt"] > named.setting
        elif named.kind == "lead":
            is_wanted = _leads(votes).groupby(votes["item"]).last() < named.setting
        else:
            is_wanted = votes["item"].value_counts() < named.setting
        listed = ask_again(labels, named.setting if named.kind == "doubt" else -1)
        return listed[tables.among(listed.index, is_wanted.index[is_wanted])]


def _canonical(judgments: pd.DataFrame, scale: str | None, notes: list[str]) -> tuple[pd.DataFrame, str]:
    """Return the judgments in canonical form, and whether to replay them as "classes" or as a "rating"."""
    votes = read_votes(judgments, scale)
    table = with_usable_gold(votes, notes)
    if not votes.is_rated:
        return table, "classes"
    if scale or not could_be_codes(votes.label) or len(np.unique(votes.label)) > tables.MAX_CLASSES:
        return table, "rating"
    notes.append("The numbers are replayed as classes. If you use their `score`, set `scale` to rating.")
    return table.round({"gold": 0}), "classes"


def _shuffled_sample(judgments: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Shuffle the votes. Of a large job, keep a random sample of the items, each with all its votes."""
    rng = np.random.default_rng(seed)
    shuffled = judgments.take(rng.permutation(len(judgments)))
    item = tables.codes(shuffled, "item")
    n_items = item.max() + 1
    is_drawn = rng.permutation(n_items) < n_items * MOST_REPLAYED / len(judgments)
    return shuffled[is_drawn[item]]


def buying_plans(judgments: pd.DataFrame, *, scale: str | None = None, seed: int = 0) -> BuyingPlans:
    """How many votes to buy for an item next time, from a replay of this job's own votes.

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
        For the order of the votes, and the sample of items from a job of over 100,000 votes.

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
    >>> answers = {"ann": [1, 1, 0, 0], "bo": [1, 1, 0, 0], "cy": [1, 0, 0, 0]}
    >>> judgments = pd.DataFrame(answers, list("abcd")).stack().rename_axis(["item", "worker"])
    >>> judgments = judgments.reset_index(name="label")
    >>> bb.buying_plans(judgments).set_index("plan")["votes"].round(1).head(4).to_dict()
    {'all votes': 3.0, 'all votes, majority': 3.0, '1 vote': 1.0, '2 votes': 2.0}
    """
    judgments, notes = reshaped(judgments)
    table, scale = _canonical(judgments, scale, notes)
    own = tables.own_items(table)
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
    gold = tables.gold_of(sample)
    if len(gold):
        plans["wrong"] = [replay.share_unlike(one, gold) for one in labels]
        plans["low"], plans["high"] = np.clip(wilson(plans["wrong"], len(gold)), 0, 1)
    if scale == "rating" and len(gold) >= FEWEST_GOLD and gold.nunique() > 1:
        plans["correlation"] = rating_scores(labels.to_dict(), gold).squeeze()
    return BuyingPlans(
        plans,
        notes,
        judgments=table,
        scale=scale,
        n_items=len(replay.final),
        n_gold=len(gold),
        is_repeats=is_repeats,
    )
