"""What each page size costs a model in errors and in tokens, and which to use.

A plan is a page size and a number of votes, each vote from a new shuffle. Its loss is its errors less those
of one vote at the smallest size, on the same items. Without gold, the smallest size's answers stand in for
it. A rating's error is its distance from the gold.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ..intervals import margin
from ..tables import DataError
from ..tables.checks import check
from .losses import Reference, against_gold
from .pages import FAILURES, failures_in_words

FEWEST_ITEMS = 20  # answered at the smallest size and at another, for the two to be compared
SURE = 1.28  # standard errors: 90%, one way
UNSEEN = 2  # items' worth of variance that is added, since a small trial may meet no error by luck
OF_ONE_CLASS = 5  # times the accepted loss, that one class's items may lose
WORTH_SETTLING = 0.8  # of the advised plan's tokens, for a cheaper plan to be worth a larger trial
Plan = tuple[int, int]


class ClassLoss(NamedTuple):
    name: Any
    loss: float
    at_least: float


class Advice(NamedTuple):
    size: int
    votes: int
    unsettled: list[Plan]  # clearly cheaper plans that the trial can neither allow nor rule out
    items_needed: int | None  # in a trial that would allow the likeliest of those, if its estimate holds


def _mean(rows: pd.DataFrame, less: pd.Series | None = None) -> tuple[pd.Series, float]:
    """Each item's mean `wrong` `less` another's, and the variance that shared pages add to their mean."""
    if less is not None:
        rows = rows.assign(wrong=rows["wrong"] - rows["item"].map(less)).dropna(subset="wrong")
    by_item = rows.groupby("item")["wrong"].mean()
    residual = rows["share"] * (rows["wrong"] - by_item.mean()) / max(len(by_item), 1)
    together = (residual.groupby(rows["batch"]).sum() ** 2).sum() - (residual**2).sum()
    return by_item, max(together, 0)


def _variance(by_item: pd.Series, of_pages: float) -> float:
    return (((by_item - by_item.mean()) ** 2).sum() + UNSEEN) / max(len(by_item) - 1, 1) ** 2 + of_pages


def _bound(by_item: pd.Series, of_pages: float, standard_errors: float) -> float:
    return by_item.mean() + standard_errors * np.sqrt(_variance(by_item, of_pages))


def _sure(share: float, looks: int) -> float:
    """The standard errors of a bound that holds 90% over all `looks`, with a `share` of the items in.

    This is O'Brien and Fleming's shape. Its height is the one for looking all the time, 1.645, less
    Siegmund's correction for looking only now and then.
    """
    return max(SURE, 1.645 - 0.583 / np.sqrt(looks)) / np.sqrt(min(share, 1))


def _interval(by_item: pd.Series, of_pages: float, n_pages: int) -> np.ndarray:
    """A mean and its 95% interval. The pages' part of the variance has fewer degrees of freedom."""
    items_dof = max(len(by_item) - 1, 1)
    pages_dof = max(n_pages - 1, 1)
    of_items = _variance(by_item, 0)
    of_pages = of_pages * n_pages / pages_dof
    total = of_items + of_pages
    half_width = margin(total, 1 / (of_items / total / items_dof + of_pages / total / pages_dof))
    return by_item.mean() + np.array([0, -half_width, half_width])


class SizeTrial:
    """From a model's judgments of `trial_pages`, those batches, and the model's `pages`.

    `table` has a row for each plan, in percent, or for a rating scale of these `levels` in its points.
    `measure` is "errors", or without gold "disagreement". A trial that may end at any of several `looks`,
    on the way to its `planned` items, gets stricter bounds.
    """

    def __init__(
        self,
        judgments: pd.DataFrame,
        batches: pd.DataFrame,
        pages: pd.DataFrame,
        *,
        levels: np.ndarray | None = None,
        planned: int | None = None,
        looks: int = 1,
    ) -> None:
        self.pages = pages.join(batches.groupby("batch")["size"].first())
        self.smallest = int(batches["size"].min())
        deals = int(batches["deal"].max())
        baseline = self.smallest, 1
        self.reference = Reference(judgments, self.smallest, levels)
        self.unit = self.reference.unit
        self.measure = "errors" if self.reference.is_gold else "disagreement"
        self.rated = levels is not None
        asked = batches.groupby("size")["item"].nunique()
        self._sure = {size: _sure(n / (planned or n), looks) for size, n in asked.items()}
        agreed = judgments[judgments["size"] == 1].groupby("item")["label"].agg(["size", "nunique"])
        self.changed_alone = agreed.query("size > 1")["nunique"] > 1  # by item, between two identical prompts
        self._rows: dict[Plan, pd.DataFrame] = {}
        votes = min(deals - 1 + deals % 2, 5)  # an even number would only add ties
        for size, rows in judgments.groupby("size"):
            self._rows[size, 1] = self._single(rows, size)
            if votes > 1 and size > self.smallest:
                self._rows[size, votes] = self._majority(rows[rows["deal"] <= votes], votes)
        self._rows = {
            plan: rows for plan, rows in self._rows.items() if rows["item"].nunique() >= FEWEST_ITEMS
        }
        if baseline not in self._rows:
            raise DataError(
                f"Too small a trial to tell: under {FEWEST_ITEMS} items have answers at the smallest size. "
                + " ".join([*failures_in_words(pages), "See why they failed, or add items."])
            )
        self._errors = {plan: _mean(rows) for plan, rows in self._rows.items()}
        base_errors = self._errors[baseline][0]
        losses = {plan: _mean(rows, base_errors) for plan, rows in self._rows.items()}
        self._losses = {plan: loss for plan, loss in losses.items() if len(loss[0]) >= FEWEST_ITEMS}
        self.n_items = len(base_errors)
        table = pd.DataFrame(map(self._row, self._losses)).set_index(["size", "votes"])
        self.table = table.sort_index(level=["votes", "size"])
        self.table.loc[baseline, ["loss", "loss_low", "loss_high"]] = 0.0
        self._bounds = pd.DataFrame(map(self._bounded, self.table.index), self.table.index)

    def plot(self, accepted_loss: float) -> Any:
        """A figure of errors, the loss and tokens against page size, with 95% intervals."""
        from .. import plots  # slow to import

        return plots.page_sizes(self.table, self.measure, accepted_loss, self.rated)

    def _single(self, rows: pd.DataFrame, size: int) -> pd.DataFrame:
        own = self.measure == "disagreement" and size == self.smallest
        rows = rows.assign(wrong=self.reference.distance(rows, own)).dropna(subset="wrong")
        return rows.assign(share=1 / rows.groupby("item")["item"].transform("size"))

    def _majority(self, rows: pd.DataFrame, votes: int) -> pd.DataFrame:
        """Of the items that got all their votes. A tie is as wrong as its labels are on average."""
        rows = rows[rows.groupby("item")["item"].transform("size") == votes]
        if self.rated:
            winning = rows = rows.assign(label=rows.groupby("item")["label"].transform("median"))
        else:
            backing = rows.groupby(["item", "label"])["item"].transform("size")
            winning = rows[backing == backing.groupby(rows["item"]).transform("max")]
        wrong = self.reference.distance(winning).groupby(winning["item"]).mean()
        return rows.assign(wrong=rows["item"].map(wrong), share=1.0).dropna(subset="wrong")

    def _row(self, plan: Plan) -> dict[str, float]:
        """Tokens are for each label obtained, so they include what failed pages cost."""
        size, votes = plan
        pages = self.pages[self.pages["size"] == size]
        spent = pages["prompt_tokens"] + pages["reply_tokens"]
        got = pages["items"] * (pages["status"] == "answered")
        tokens = spent.sum() / got.sum()
        half_width = margin(
            ((spent - tokens * got) ** 2).sum() / got.sum() ** 2, max((spent > 0).sum() - 1, 1)
        )
        n_pages = self._rows[plan]["batch"].nunique()
        measured = {
            "error": self.unit * _interval(*self._errors[plan], n_pages).clip(0, None if self.rated else 1),
            "loss": self.unit * _interval(*self._losses[plan], n_pages),
            "tokens": votes * np.array([tokens, max(tokens - half_width, 0), tokens + half_width]),
        }
        row: dict[str, float] = {"size": size, "votes": votes, "items": len(self._losses[plan][0])}
        for name, values in measured.items():
            row |= dict(zip([name, f"{name}_low", f"{name}_high"], values, strict=True))
        row["reply_share"] = pages["reply_tokens"].sum() / spent.sum()
        return row | (against_gold(self._rows[plan]) if self.rated and self.measure == "errors" else {})

    def failures(self) -> pd.DataFrame:
        """The number of pages of each size, by what became of them."""
        counts = pd.crosstab(self.pages["size"], self.pages["status"]).rename_axis(columns=None)
        always = counts.reindex(columns=["answered", *FAILURES], fill_value=0)
        return always.join(counts.filter(["no reply", "not asked"]))

    def _most_loss(self, plan: Plan) -> float:
        """An upper bound in points. A larger page is taken to lose no less, so its answers count too."""
        larger = sorted(other for other in self._losses if other[1] == plan[1] and other[0] >= plan[0])
        bounds = []
        for last in range(1, len(larger) + 1):
            by_item, of_pages = zip(*(self._losses[other] for other in larger[:last]), strict=True)
            pooled = pd.concat(by_item, axis=1).mean(axis=1)
            bounds.append(_bound(pooled, sum(of_pages) / last**2, self._sure[plan[0]]))
        return self.unit * max(min(bounds), self._losses[plan][0].mean())

    def worst_class(self, plan: Plan) -> ClassLoss:
        """The class whose items most surely lose, allowing for the choice among classes."""
        by_item, of_pages = self._losses[plan]
        classes = by_item.groupby(self.reference.class_of)
        sure = ndtri(0.05 / classes.ngroups)
        found = [
            ClassLoss(name, self.unit * own.mean(), self.unit * _bound(own, of_pages, sure))
            for name, own in classes
        ]
        return max(found, key=lambda one: one.at_least)

    def _bounded(self, plan: Plan) -> dict[str, float]:
        return {
            "at_most": 0.0 if plan == (self.smallest, 1) else self._most_loss(plan),
            "at_least": self.unit * _bound(*self._losses[plan], -SURE),
            "of_a_class": self.worst_class(plan).at_least,
        }

    def verdicts(self, accepted_loss: float) -> pd.DataFrame:
        """Each plan's `loss`, the most that it may be, and whether that is "within" what is accepted."""
        check(accepted_loss=accepted_loss)
        table = self.table[["tokens", "loss"]].join(self._bounds["at_most"])
        # A rare class can be lost whole within a small loss over all items.
        lost = self._bounds["of_a_class"] > OF_ONE_CLASS * accepted_loss
        beyond = (self._bounds["at_least"] > accepted_loss) | lost
        beyond = beyond.groupby("votes").cummax()
        verdict = np.select([beyond, table["at_most"] <= accepted_loss], ["beyond", "within"], "cannot tell")
        return table.assign(verdict=verdict)

    def advice(self, accepted_loss: float) -> Advice:
        """The cheapest plan within the loss, which is the largest page unless its failures cost too much."""
        table = self.verdicts(accepted_loss)
        allowed = table.query("verdict == 'within'")["tokens"]
        size, votes = allowed.idxmin()
        cheaper = table[table["tokens"] < WORTH_SETTLING * allowed.min()]
        unsettled = cheaper.query("verdict == 'cannot tell'")
        hopeful = unsettled[unsettled["loss"] < accepted_loss]
        # The bound's distance from the estimate shrinks with the root of the items. Twice is for bad luck.
        times = (
            (hopeful["at_most"] - hopeful["loss"]) / (accepted_loss - hopeful["loss"].clip(lower=0))
        ) ** 2
        needed = math.ceil(2 * max(times.min(), 1) * self.n_items / 100) * 100 if len(hopeful) else None
        return Advice(int(size), int(votes), unsettled.index.tolist(), needed)

    def same_cost(self) -> pd.DataFrame:
        """Each plan of several votes against one vote on the smaller page that costs most nearly the same."""
        rows = []
        tokens = self.table["tokens"]
        single = tokens.xs(1, level="votes")
        for (size, votes), cost in tokens.drop(1, level="votes").items():
            rival = np.log(single[single.index < size] / cost).abs().idxmin()
            answers = self._rows[size, votes]
            rivals_errors, of_rivals_pages = self._errors[rival, 1]
            by_item, of_pages = _mean(answers, rivals_errors)
            n_pages = answers["batch"].nunique()
            extra, low, high = self.unit * _interval(by_item, of_pages + of_rivals_pages, n_pages)
            verdict = "better" if high < 0 else "worse" if low > 0 else "cannot tell"
            rows.append((size, votes, cost, rival, single[rival], extra, low, high, verdict))
        columns = ["size", "votes", "tokens", "against size", "its tokens", f"extra {self.measure}"]
        return pd.DataFrame(rows, columns=[*columns, "low", "high", "verdict"])
