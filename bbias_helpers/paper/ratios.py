"""TPR and FPR ratios between test and control batches (the paper's section 2.3), with 95% intervals.

In each stratum, the control arm has x₁ yeses in n₁ answers and the test arm x₂ in n₂. Mantel and Haenszel's
ratio of the yes-rates is

    a / b,    where a = Σ x₂ n₁ / (n₁ + n₂) and b = Σ x₁ n₂ / (n₁ + n₂).

Where items are compared with themselves ("paired"), each item is a stratum. Otherwise all form one. The
functions take `rows`: a table of answers with `item`, `worker`, `label`, `test` and perhaps `group`.

TPR and FPR, the true and the false positive rate, are the shares of yeses on items whose gold (their known
label) is yes and no. The treatment is the size of an item's page, or the number of other positives on it. The
test arm is the answers whose `level` of the treatment is at or above a threshold, and the control arm is the
rest. A focal item is the one that a designed batch was built to measure.
"""

from typing import Any

import numpy as np
import pandas as pd

from ..intervals import effective_clusters, margin
from ..tables import DataError, against_rest, as_judgments, codes, flags_in, has, totals, varies
from ..tables.checks import check

COLUMNS = "rate threshold ratio low high control_answers test_answers items comparison"
FEWEST_PAIRED_ITEMS = 5
FEWEST_ANSWERS = 10  # in each arm


def _half_width(rows: pd.DataFrame, score: np.ndarray, weight: np.ndarray, paired: bool) -> float:
    """Return half the width of the log ratio's interval, with errors clustered by item and by worker.

    `score` is each answer's part in the error of the log ratio, and `weight` its weight in a or b.
    """
    test = rows["test"].to_numpy()

    def clustered(*columns: str) -> float:
        """Return the variance of the log ratio, with the answers clustered by these columns.

        A cluster that fills much of an arm shows too little error, so its square is raised, at most twofold.
        """
        key = codes(rows, *columns)
        shares = [np.bincount(key, weight * arm) / (weight @ arm) for arm in (test, ~test)]
        leverage = np.maximum(*shares).clip(max=0.5)
        return np.bincount(key, score) ** 2 @ (1 / (1 - leverage))

    def dof(column: str) -> float:
        """Return the degrees of freedom of a variance that is clustered by this column."""
        return max(effective_clusters(weight, codes(rows, column)) - 1, 1)

    # Items of one group resemble each other, which matters once they are no longer compared with themselves.
    unit = "item"
    if not paired and "group" in rows:
        n_arms = rows.groupby("group")["test"].nunique()
        if len(n_arms) >= 10 or n_arms.max() == 1:
            unit = "group"
    by_unit = max(map(clustered, {unit, "item"}))  # a group's variance is 0 when it fills an arm
    by_worker = clustered("worker")
    variance = by_unit + max(by_worker - clustered(unit, "worker"), 0)
    variance += 2 / test.sum() ** 2 + 2 / (~test).sum() ** 2  # never 0, even if all answers are yes
    satterthwaite = variance**2 / max(by_unit**2 / dof(unit) + by_worker**2 / dof("worker"), 1e-300)
    return margin(variance, np.clip(satterthwaite, 1, 1e6))


def _upper_bound(rows: pd.DataFrame, expected: float) -> float:
    """Return the upper end of the interval of (the rate in an arm with no yes) / (the other arm's rate).

    `expected` is how many yeses the empty arm would have at the other arm's rate. 3.84, or 1.96², is the 95%
    score bound on the mean of a count that came out as 0. Yeses come in clusters, so the bound is multiplied
    by the yeses for each item or for each worker, whichever is more.
    """
    yes = rows[rows["label"] == 1]
    return 3.84 * len(yes) / yes[["item", "worker"]].nunique().min() / expected


def _ratio(rows: pd.DataFrame, paired: bool) -> tuple[float, float, float]:
    """Return the ratio of the test arm's yes-rate to the control arm's, and the ends of its interval."""
    y = rows["label"].to_numpy()
    test = rows["test"].to_numpy()
    stratum = codes(rows, "item") if paired else np.zeros_like(y)
    n1 = totals(stratum, ~test)
    n2 = totals(stratum, test)
    weight = np.where(test, n1, n2) / (n1 + n2)
    b, a = np.bincount(test, weight * y)
    if a == b == 0:
        return np.nan, np.nan, np.nan
    if a == 0:
        return 0.0, 0.0, _upper_bound(rows, y @ (n2 / n1))
    if b == 0:
        return np.inf, 1 / _upper_bound(rows, y @ (n1 / n2)), np.inf

    ratio = a / b
    control_rate = totals(stratum, y) / (n1 + ratio * n2)
    score = weight * np.where(test, (y - ratio * control_rate) / a, (control_rate - y) / b)
    # The inverse-sinh interval. It is close to exp(half-width) when that is small, and narrower when not.
    factor = np.exp(2 * np.arcsinh(_half_width(rows, score, weight, paired) / 2))
    return ratio, ratio / factor, ratio * factor


def _counted_answers(table: pd.DataFrame, by: str) -> pd.DataFrame:
    """Return the answers that count toward a ratio, with their `level` of the treatment `by`.

    An answer counts if its item has gold, and for "positives" if its whole page has. In a batch with a focal
    item, only that item counts. Batches that were designed to vary the other treatment are left out.
    """
    page = codes(table, "batch", "worker")
    known = table["gold"].notna().to_numpy()
    gold = table["gold"].fillna(0).to_numpy(dtype=int)
    if by == "size":
        level = totals(page)
    else:
        level = totals(page, gold).astype(int) - gold
        known = totals(page, ~known) == 0
    focal = flags_in(table, "focal")
    counted = known & (focal | (totals(codes(table, "batch"), focal) == 0))
    if "varied" in table:
        counted &= ~table["varied"].isin({"size", "positives"} - {by})
    # A worker who left an item of a designed batch blank still saw it, so the fullest page tells the level.
    fullest = pd.Series(level).groupby(codes(table, "batch", "item")).transform("max")
    answers = pd.DataFrame({key: codes(table, key) for key in ("item", "worker", "group") if has(table, key)})
    answers = answers.assign(label=table["label"], gold=gold, focal=focal, level=fullest.where(focal, level))
    return answers[counted]


def rate_ratios(judgments: pd.DataFrame, *, by: str = "positives", positive: Any = None) -> pd.DataFrame:
    """Measure how the page changes the true and the false positive rate, as in the paper's Figures 1 and 2.

    The true positive rate (TPR) is the share of yeses on items whose gold is yes. The false positive rate
    (FPR) is that on items whose gold is no. At each threshold, the rate on pages at or above it (the test
    arm) is divided by the rate on pages below it (the control arm).

    Parameters
    ----------
    judgments : DataFrame
        The answers, with `gold`. In a batch that has a `focal` item, only that item counts. If a `varied`
        column says that a batch is from the experiment on the other treatment, the batch is left out.
    by : {"positives", "size"}
        The treatment: the number of other positives on the page, or the page's size. The first is known only
        where every item on the page has gold.
    positive : str or list, optional
        With class names, the classes that mean yes.

    Returns
    -------
    DataFrame
        A row for each `rate` and `threshold` that has at least ten answers in each arm. It holds the
        `ratio`, its 95% interval (`low`, `high`), and the numbers of `control_answers`, `test_answers` and
        `items`. A ratio with no yes in either arm is NaN.

        Where at least five items occur in both arms, only those count. `comparison` is then "same items" if
        all are marked as `focal`, as in the paper, and "all repeated items" if not. With fewer it is
        "different items", and the ratio is only an association.

    Examples
    --------
    >>> import numpy as np
    >>> import bbias_helpers as bb
    >>> items = bb.example_items(500)
    >>> batches = bb.paired_batches(items, by="size", k=2, n_pairs=20)
    >>> judgments = bb.SimulatedCrowd(items)(batches, np.random.default_rng(0)).merge(items[["item", "gold"]])
    >>> bb.rate_ratios(judgments, by="size")[["rate", "threshold", "comparison"]].to_numpy().tolist()
    [['TPR', 2, 'same items'], ['FPR', 2, 'same items']]
    """
    check(by=by)
    table = against_rest(as_judgments(judgments), positive)
    if not has(table, "gold"):
        raise DataError("TPR and FPR need gold. Add a `gold` column, or set `gold_file`.")
    answers = _counted_answers(table, by)
    found = []
    for rate, truth in (("TPR", 1), ("FPR", 0)):
        of_class = answers[answers["gold"] == truth]
        for threshold in np.unique(of_class["level"])[1:]:
            rows = of_class.assign(test=of_class["level"] >= threshold)
            in_both = rows[varies(rows["item"].to_numpy(), rows["test"].to_numpy())]
            paired = in_both["item"].nunique() >= min(FEWEST_PAIRED_ITEMS, rows["item"].nunique())
            comparison = "different items"
            if paired:
                rows = in_both
                comparison = "same items" if rows["focal"].all() else "all repeated items"
            n_answers = np.bincount(rows["test"])
            if n_answers.min() >= FEWEST_ANSWERS:
                found.append(
                    (rate, threshold, *_ratio(rows, paired), *n_answers, rows["item"].nunique(), comparison)
                )
    return pd.DataFrame(found, columns=COLUMNS.split())
