"""TPR and FPR ratios between test and control batches (the paper's section 2.3), with 95% intervals."""

from typing import Any

import numpy as np
import pandas as pd

from ..intervals import clustered_covariance, effective_clusters, margin
from ..tables import DataError, against_rest, as_judgments, codes, flags_in, has, totals
from ..tables.checks import check

COLUMNS = "rate threshold ratio low high control_answers test_answers items comparison"
FEWEST_PAIRED_ITEMS = 5
FEWEST_ANSWERS = 10  # in each arm


def _variance(rows: pd.DataFrame, score: np.ndarray, weight: np.ndarray, paired: bool) -> tuple[float, float]:
    """The variance of the summed scores, clustered by item and by worker, and its degrees of freedom."""
    test = rows["test"].to_numpy()

    def clustered(*columns: str) -> float:
        key = codes(rows, *columns)
        shares = [np.bincount(key, weight * arm) / weight[arm].sum() for arm in (test, ~test)]
        leverage = np.minimum(np.maximum(*shares), 0.5)
        return clustered_covariance((score / np.sqrt(1 - leverage[key]))[:, None], key).item()

    def dof(column: str) -> float:
        return max(effective_clusters(weight, codes(rows, column)) - 1, 1)

    # Items of one group resemble each other, which matters once they are no longer compared with themselves.
    unit = "item"
    if not paired and "group" in rows:
        arms = rows.groupby("group")["test"].nunique()
        unit = "group" if len(arms) >= 10 or (arms == 1).all() else "item"
    by_unit = max(map(clustered, {unit, "item"}))  # a group's variance is 0 when it fills an arm
    by_worker = clustered("worker")
    variance = max(by_unit + by_worker - clustered(unit, "worker"), by_unit)
    variance += 2 / test.sum() ** 2 + 2 / (~test).sum() ** 2
    unsure = by_unit**2 / dof(unit) + by_worker**2 / dof("worker")
    return variance, np.clip(variance**2 / max(unsure, 1e-300), 1, 1e6)


def _upper_bound(rows: pd.DataFrame, expected: float) -> float:
    """For an arm with no yes, where `expected` is the number it would have at the other arm's rate."""
    yes = rows[rows["label"] == 1]
    return 3.84 * len(yes) / min(yes["item"].nunique(), yes["worker"].nunique()) / expected


def _ratio(rows: pd.DataFrame, paired: bool) -> tuple[float, float, float]:
    """The Mantel-Haenszel ratio of yes-rates and its interval. Arm 1 is the control, arm 2 the test."""
    y, test = rows["label"].to_numpy(), rows["test"].to_numpy()
    stratum = codes(rows, "item") if paired else np.zeros(len(rows), dtype=int)
    n1, n2, x1, x2 = (np.bincount(stratum, values) for values in (~test, test, y * ~test, y * test))
    total = n1 + n2
    a, b = np.sum(x2 * n1 / total), np.sum(x1 * n2 / total)
    if a == 0 and b == 0:
        return np.nan, np.nan, np.nan
    if a == 0:
        return 0.0, 0.0, _upper_bound(rows, np.sum(x1 * n2 / n1))
    if b == 0:
        return np.inf, 1 / _upper_bound(rows, np.sum(x2 * n1 / n2)), np.inf

    ratio = a / b
    mean = ((x1 + x2) / (n1 + ratio * n2))[stratum]
    weight = np.where(test, (n1 / total)[stratum], (n2 / total)[stratum])
    score = weight * np.where(test, (y - ratio * mean) / a, -(y - mean) / b)
    factor = np.exp(2 * np.arcsinh(margin(*_variance(rows, score, weight, paired)) / 2))
    return ratio, ratio / factor, ratio * factor


def rate_ratios(judgments: pd.DataFrame, *, by: str = "positives", positive: Any = None) -> pd.DataFrame:
    """How the yes-rate of gold items changes at or above each threshold of a treatment, against below it.

    The treatment is the page's `"size"` or its number of other `"positives"`, known only where all the
    other items on the page have gold. `rate` is "TPR" for positive items and "FPR" for negative ones. In a
    batch that has a `focal` item, only it counts. A threshold with under ten answers in an arm has no row,
    and a ratio with no yes in either arm is NaN.

    Where at least five items occur in both arms, only those count. `comparison` is then "same items" if
    all are marked as `focal`, as in the paper, and "all repeated items" if not. With fewer it is
    "different items", and the ratio is only an association. If a `varied` column says that a batch is from
    the experiment on the other treatment, the batch is left out.
    """
    check(by=by)
    table = against_rest(as_judgments(judgments), positive)
    if not has(table, "gold"):
        raise DataError("TPR and FPR need gold. Add a `gold` column, or set `gold_file`.")
    page, known = codes(table, "batch", "worker"), table["gold"].notna().to_numpy()
    gold = table["gold"].fillna(0).to_numpy(dtype=int)
    level = totals(page) if by == "size" else totals(page, gold).astype(int) - gold
    counted = known if by == "size" else totals(page, ~known) == 0
    focal = flags_in(table, "focal")
    counted = counted & (focal | (totals(codes(table, "batch"), focal) == 0))
    # A worker who left an item of a designed batch blank still saw it, so the fullest page tells the level.
    fullest = pd.Series(level).groupby(codes(table, "batch", "item")).transform("max")
    level = np.where(focal, fullest, level)
    if "varied" in table:
        counted &= ~table["varied"].isin({"size", "positives"} - {by}).to_numpy()
    keys = {column: codes(table, column) for column in ("item", "worker", "group") if has(table, column)}
    answers = pd.DataFrame({**keys, "label": table["label"], "gold": gold, "level": level, "focal": focal})
    answers = answers[counted]

    found = []
    for rate, truth in (("TPR", 1), ("FPR", 0)):
        of_class = answers[answers["gold"] == truth]
        for threshold in np.unique(of_class["level"])[1:]:
            rows = of_class.assign(test=of_class["level"] >= threshold)
            in_both = rows.groupby("item")["test"].transform("mean").between(0, 1, inclusive="neither")
            paired = rows["item"][in_both].nunique() >= min(FEWEST_PAIRED_ITEMS, rows["item"].nunique())
            rows = rows[in_both] if paired else rows
            sizes = (~rows["test"]).sum(), rows["test"].sum(), rows["item"].nunique()
            if min(sizes[:2]) >= FEWEST_ANSWERS:
                comparison = "same items" if rows["focal"].all() else "all repeated items"
                comparison = comparison if paired else "different items"
                found.append((rate, threshold, *_ratio(rows, paired), *sizes, comparison))
    return pd.DataFrame(found, columns=COLUMNS.split())
