"""Measure what each page size costs a model in errors and in tokens, and choose one.

A *plan* is a page size and a number of votes, each vote from a new shuffle. The *baseline* is one vote at the
smallest size. A plan's *loss* is its errors less the baseline's, on the same items. docs/methods/page-size.md
explains the method.

A *page*, or *batch*, is the items of one prompt, and a *deal* is one shuffle of the items into pages. *Gold*
is the user's own labels. The trial adds items in blocks, and takes a *look* at the result after each. Errors
are worked out as distances, where a wrong class is 1, and are multiplied by `unit` to be shown.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ..intervals import margin
from ..tables import DataError
from ..tables.checks import check
from .pages import FAILURES
from .trial_errors import Reference, scores_against_gold

FEWEST_ITEMS = 20  # answered at the smallest size and at another, for the two to be compared
Z_90 = 1.28  # standard errors to a one-sided 90% bound
# Added to the items' sum of squares, as if two more had been wrong. A small trial may meet no error by luck,
# and its standard error would then be 0.
PRIOR_VARIANCE = 2
CLASS_LIMIT = 5  # one class's items may lose this many times the accepted loss
# A plan is worth a longer trial if it takes under this share of the advised plan's tokens.
WORTH_SETTLING = 0.8
COLUMNS = [
    "size",
    "votes",
    "items",
    "error",
    "error_low",
    "error_high",
    "loss",
    "loss_low",
    "loss_high",
    "tokens",
    "tokens_low",
    "tokens_high",
    "reply_share",
]


def sequential_z(share: float, looks: int) -> float:
    """Return how many standard errors above a loss its upper bound lies, for 90% confidence over all `looks`.

    `share` is the part of the planned items that has been asked. Dividing by its root makes early looks
    stricter, as O'Brien and Fleming proposed. 1.645 is the value for looking after every item, and 0.583 /
    √looks is Siegmund's correction for looking less often.
    """
    return max(Z_90, 1.645 - 0.583 / looks**0.5) / share**0.5


class ItemMean:
    """The mean of an error or a loss over items, with its uncertainty.

    `by_item` has each item's value. The mean's variance is the usual one for independent items, plus a
    `page_variance` for the tendency of items on one page to go wrong together.
    """

    def __init__(self, by_item: pd.Series, page_variance: float) -> None:
        self.by_item = by_item
        self.page_variance = page_variance
        self.mean = by_item.mean()
        self.dof = max(len(by_item) - 1, 1)
        self.item_variance = (((by_item - self.mean) ** 2).sum() + PRIOR_VARIANCE) / self.dof**2

    def bound(self, z: float) -> float:
        """Return the mean plus `z` standard errors."""
        return self.mean + z * np.sqrt(self.item_variance + self.page_variance)

    def interval(self, rows: pd.DataFrame) -> np.ndarray:
        """Return the mean and its 95% interval, which is wider if the answers' `rows` are on few pages."""
        n_pages = rows["batch"].nunique()
        pages_dof = max(n_pages - 1, 1)
        of_pages = self.page_variance * n_pages / pages_dof
        variance = self.item_variance + of_pages
        half_width = margin(variance, variance / (self.item_variance / self.dof + of_pages / pages_dof))
        return self.mean + half_width * np.array([0, -1, 1])


def _mean_error(rows: pd.DataFrame, less: ItemMean | None = None) -> ItemMean:
    """Return the mean over items of the `error` in `rows`, which has a row for each answer.

    With `less`, each item's error under that other plan is subtracted first, which gives a loss. The page
    variance is the sum of the products of residuals that share a page. An answer's `weight` is its part in
    its item's error: 1/3 if it is one of three that are averaged, and 1 if it is a vote in a majority.
    """
    if less:
        rows = rows.assign(error=rows["error"] - rows["item"].map(less.by_item)).dropna(subset="error")
    by_item = rows.groupby("item")["error"].mean()
    residual = rows["weight"] * (rows["error"] - by_item.mean()) / len(by_item)
    page_variance = sum(residual.groupby(rows["batch"]).sum() ** 2) - sum(residual**2)
    return ItemMean(by_item, max(page_variance, 0))


class TrialResult:
    """What a trial of page sizes measured. This is the `result` of a `PageSizeTrial`.

    A plan is a page size and a number of votes. Its loss is its errors less those of one vote at the smallest
    size. Errors and losses are in labels in 100, or for ratings in the scale's points.

    Parameters
    ----------
    judgments : DataFrame
        The model's answers, with any `gold`.
    batches : DataFrame
        The batches that were asked, with their `size` and `deal`.
    pages : DataFrame
        The model's `pages` after those batches.
    levels : ndarray, optional
        The levels of a rating scale.
    planned : int, optional
        The most items that the trial may use. Until they are all in, the bounds are stricter.
    looks : int
        The number of blocks after which the trial may end.

    Attributes
    ----------
    table : DataFrame
        By `size` and `votes`: the number of `items`, and the `error`, the `loss` and the `tokens` for each
        label, each with its 95% interval. Ratings with gold also have `rank_correlation`, `mean_bias` and
        `within_one`.
    measure : str
        "errors", or without gold "disagreement" with the answers on the smallest pages.
    rated : bool
        Whether the answers are ratings.

    Examples
    --------
    >>> import bbias_helpers as bb
    >>> items = pd.DataFrame({"item": range(40), "text": ["win", "hello"] * 20, "gold": [1, 0] * 20})
    >>> def finds_win(texts):
    ...     return ["win" in text for text in texts]
    >>> model = bb.LanguageModel(items, question="Is it spam?", model=finds_win, progress=False)
    >>> result = bb.PageSizeTrial(model, items, sizes=[1, 5], deals=1, trial_items=40).run().result
    >>> result.verdicts(accepted_loss=10)["verdict"].to_dict()
    {(1, 1): 'within', (5, 1): 'within'}
    """

    def __init__(
        self,
        judgments: pd.DataFrame,
        batches: pd.DataFrame,
        pages: pd.DataFrame,
        levels: np.ndarray | None = None,
        planned: int | None = None,
        looks: int = 1,
    ) -> None:
        self.pages = pages.join(batches.groupby("batch")["size"].first())
        self.smallest = smallest = int(batches["size"].min())
        self.reference = reference = Reference(judgments, smallest, levels)
        self.unit = reference.unit
        self.measure = "errors" if reference.is_gold else "disagreement"
        self.rated = levels is not None

        # Each plan's answers, with their `error` and `weight`.
        answers = {}
        deals = int(batches["deal"].max())
        # The largest odd number up to the deals, and at most 5. An even number would only add ties.
        votes = min(deals - 1 + deals % 2, 5)
        for size, rows in judgments.groupby("size"):
            errors = reference.distance(rows, own=size == smallest and not reference.is_gold)
            single = rows.assign(error=errors).dropna(subset="error")
            answers[size, 1] = single.assign(weight=1 / single.groupby("item").transform("size"))
            if votes > 1 and size > smallest:
                answers[size, votes] = self._majority(rows[rows["deal"] <= votes], votes)
        self._rows = {plan: rows for plan, rows in answers.items() if rows["item"].nunique() >= FEWEST_ITEMS}

        baseline = smallest, 1
        if baseline not in self._rows:
            raise DataError(
                f"Too small a trial to tell: under {FEWEST_ITEMS} items have answers at the smallest size. "
                f"The pages were: {pages['status'].value_counts().to_dict()}. {pages['reason'].max()}"
            )
        baseline_error = _mean_error(self._rows[baseline])
        self.n_items = len(baseline_error.by_item)
        losses = {plan: _mean_error(rows, baseline_error) for plan, rows in self._rows.items()}
        self._losses = {plan: loss for plan, loss in losses.items() if len(loss.by_item) >= FEWEST_ITEMS}
        table = pd.DataFrame(map(self._measured, self._losses))
        self.table = table.sort_values(["votes", "size"]).set_index(["size", "votes"])
        self.table.loc[baseline, ["loss", "loss_low", "loss_high"]] = 0

        asked = batches.groupby("size")["item"].nunique()
        self._z = {size: sequential_z(n / (planned or n), looks) for size, n in asked.items()}
        self._bounds = self.unit * pd.DataFrame(map(self._bounds_of, self.table.index), self.table.index)
        self._bounds.loc[baseline, "at_most"] = 0

    def _majority(self, rows: pd.DataFrame, votes: int) -> pd.DataFrame:
        """Return the answers of items with all their `votes`, each with the `error` of its item's majority.

        A tie is as wrong as its labels are on average. For ratings, the majority is the median.
        """
        rows = rows[rows.groupby("item").transform("size") == votes]
        if self.rated:
            rows = rows.assign(label=rows.groupby("item")["label"].transform("median"))
        backing = rows.groupby(["item", "label"]).transform("size")
        winning = rows[backing == backing.groupby(rows["item"]).transform("max")]
        error = self.reference.distance(winning).groupby(winning["item"]).mean()
        return rows.assign(error=rows["item"].map(error), weight=1).dropna(subset="error")

    def _measured(self, plan: tuple) -> dict:
        """Return a plan's row of the `table`. Tokens are for each label obtained, failed pages included."""
        size, votes = plan
        rows = self._rows[plan]
        loss = self._losses[plan]
        pages = self.pages[self.pages["size"] == size]
        spent = pages["prompt_tokens"] + pages["reply_tokens"]
        labelled = pages["items"] * (pages["status"] == "answered")
        tokens = spent.sum() / labelled.sum()
        variance = sum((spent - tokens * labelled) ** 2) / labelled.sum() ** 2
        half_width = margin(variance, max(sum(spent > 0) - 1, 1))
        values = [
            *plan,
            len(loss.by_item),
            *self.unit * _mean_error(rows).interval(rows).clip(0, None if self.rated else 1),
            *self.unit * loss.interval(rows),
            *votes * (tokens + half_width * np.array([0, -1, 1])).clip(0),
            pages["reply_tokens"].sum() / spent.sum(),
        ]
        row = dict(zip(COLUMNS, values, strict=True))
        if self.rated and self.reference.is_gold:
            row |= scores_against_gold(rows)
        return row

    def _bounds_of(self, plan: tuple) -> dict:
        """Return the upper and lower bounds on a plan's loss, and the lower bound for its worst class.

        A larger page is assumed to lose no less. So the loss averaged over this size and the next larger ones
        also bounds this size's loss, with less noise, and the lowest of those upper bounds is used.
        """
        size, votes = plan
        loss = self._losses[plan]
        pooled = []
        upper_bounds = []
        for (other_size, other_votes), other in self._losses.items():  # the sizes are in rising order
            if other_votes == votes and other_size >= size:
                pooled.append(other)
                by_item = pd.concat([one.by_item for one in pooled], axis=1).mean(axis=1)
                page_variance = sum(one.page_variance for one in pooled) / len(pooled) ** 2
                upper_bounds.append(ItemMean(by_item, page_variance).bound(self._z[size]))
        return {
            "at_most": max(min(upper_bounds), loss.mean),
            "at_least": loss.bound(-Z_90),
            "of_a_class": self.class_losses(plan).max(),
        }

    def class_losses(self, plan: tuple) -> pd.Series:
        """Return by class the least that its items lose, with 95% confidence over all the classes."""
        loss = self._losses[plan]
        classes = loss.by_item.groupby(self.reference.class_of)
        z = ndtri(0.05 / classes.ngroups)
        return classes.apply(lambda own: ItemMean(own, loss.page_variance).bound(z))

    def verdicts(self, accepted_loss: float) -> pd.DataFrame:
        """Judge each plan against the loss that you accept.

        Parameters
        ----------
        accepted_loss : float
            In labels in 100, or for ratings in the scale's points.

        Returns
        -------
        DataFrame
            By plan: its `tokens` for each label, its `loss`, the loss `at_most` with 90% confidence, and the
            `verdict`, which is "within", "beyond" or "cannot tell".
        """
        check(accepted_loss=accepted_loss)
        bounds = self._bounds
        # A rare class can be lost whole within a small loss over all items.
        beyond = (bounds["at_least"] > accepted_loss) | (bounds["of_a_class"] > CLASS_LIMIT * accepted_loss)
        beyond = beyond.groupby("votes").cummax()  # and so is every larger page
        verdict = np.select([beyond, bounds["at_most"] <= accepted_loss], ["beyond", "within"], "cannot tell")
        return self.table[["tokens", "loss"]].assign(at_most=bounds["at_most"], verdict=verdict)

    def advice(self, accepted_loss: float) -> tuple[tuple, list]:
        """Return the cheapest plan within the loss, and the sizes of clearly cheaper plans still in doubt."""
        table = self.verdicts(accepted_loss)
        allowed = table.query("verdict == 'within'")["tokens"]
        cheaper = table[table["tokens"] < WORTH_SETTLING * allowed.min()]
        in_doubt = cheaper.query("verdict == 'cannot tell'").index.unique("size")
        return tuple(map(int, allowed.idxmin())), sorted(in_doubt)

    def same_cost(self) -> pd.DataFrame:
        """Compare each plan of several votes with one vote on the smaller page that is nearest in cost.

        Returns
        -------
        DataFrame
            A row for each such plan, with its extra errors over that rival, their 95% interval, and a
            `verdict` of "better", "worse" or "cannot tell".
        """
        found = []
        tokens = self.table["tokens"]
        single = tokens.xs(1, level="votes")
        for (size, votes), cost in tokens.drop(1, level="votes").items():
            rival = np.log(single[single.index < size] / cost).abs().idxmin()
            rows = self._rows[size, votes]
            rivals_error = _mean_error(self._rows[rival, 1])
            difference = _mean_error(rows, rivals_error)
            difference.page_variance += rivals_error.page_variance
            extra, low, high = self.unit * difference.interval(rows)
            verdict = np.select([high < 0, low > 0], ["better", "worse"], "cannot tell").item()
            found.append((size, votes, cost, rival, single[rival], extra, low, high, verdict))
        names = ["size", "votes", "tokens", "against size", "its tokens", f"extra {self.measure}"]
        return pd.DataFrame(found, columns=[*names, "low", "high", "verdict"])

    def failures(self) -> pd.DataFrame:
        """Count the pages of each size by what became of them.

        Returns
        -------
        DataFrame
            A row for each size, and a column for each status.
        """
        counts = pd.crosstab(self.pages["size"], self.pages["status"]).rename_axis(columns=None)
        return counts.reindex(columns=["answered", *FAILURES, *counts.filter(["no reply"])], fill_value=0)

    def plot(self, accepted_loss: float) -> Any:
        """Draw the errors, the loss and the tokens against page size, with 95% intervals.

        Parameters
        ----------
        accepted_loss : float
            Drawn as a line across the loss.

        Returns
        -------
        Figure
        """
        from .. import plots  # slow to import

        return plots.page_sizes(self.table, self.measure, accepted_loss, self.rated)
