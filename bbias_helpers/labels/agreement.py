"""How well workers agree with each other, and how well probabilities agree with gold."""

import numpy as np
import pandas as pd
from scipy import sparse

from ..tables import MAX_JUDGED_CLASSES, DataError, as_judgments, codes, renumber, totals
from ..tables.ratings import as_numbers

MOST_WORKERS = 500
FEWEST_GOLD = 20


def ordinary(judgments: pd.DataFrame) -> pd.DataFrame:
    """Without the items that have over five times the median's votes. Such test questions flatter a crowd."""
    votes = judgments.groupby("item").size()
    return judgments[judgments["item"].map(votes) <= 5 * votes.median()]


def fleiss_kappa(judgments: pd.DataFrame) -> float:
    """Over the items with two or more votes, each counting once. NaN without any, or if all votes agree."""
    table = as_judgments(judgments)
    item, label = codes(table, "item"), codes(table, "label")
    votes, alike = np.bincount(item)[item], totals(renumber(item, label))
    label, alike, votes = (column[votes > 1] for column in (label, alike, votes))
    if len(np.unique(label)) < 2:
        return np.nan
    observed = np.average((alike - 1) / (votes - 1), weights=1 / votes)
    chance = ((np.bincount(label, 1 / votes) / (1 / votes).sum()) ** 2).sum()
    return float((observed - chance) / (1 - chance))


def _distances(item: np.ndarray, rank: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each answer, over its item's others: the mean squared gap in `rank`, and the share that differ."""
    others = totals(item) - 1
    squares = totals(item, rank**2) - 2 * rank * totals(item, rank) + totals(item) * rank**2
    return squares / others, (totals(item) - totals(renumber(item, pd.factorize(rank)[0]))) / others


def _ranked(judgments: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The item and the mid-rank, from 0 to 1, of each rating of an item that has several."""
    rated = judgments[judgments["item"].duplicated(keep=False)]
    return codes(rated, "item"), pd.Series(as_numbers(rated["label"])).rank(pct=True).to_numpy()


def ordinal_alpha(judgments: pd.DataFrame) -> float:
    """Krippendorff's α for ordered ratings, in which a near miss counts as partial agreement."""
    item, rank = _ranked(judgments)
    if len(np.unique(rank)) < 2:
        return np.nan
    return float(1 - _distances(item, rank)[0].mean() / (2 * rank.var(ddof=1)))


def is_scale(judgments: pd.DataFrame) -> bool:
    """Whether the answers are ratings: four or more numbers, of which neighbours are mixed up most.

    Classes that merely have numbers for names are confused with near and far ones alike.
    """
    values = pd.to_numeric(pd.Series(judgments["label"].unique()), errors="coerce")
    if len(values) < 4 or not np.isfinite(values).all():
        return False
    if (values % 1 != 0).any() or len(values) > MAX_JUDGED_CLASSES:
        return True
    item, rank = _ranked(judgments)
    if len(np.unique(rank)) < 3:
        return False
    (squares, differing), (by_chance, chance) = _distances(item, rank), _distances(0 * item, rank)
    nearer = np.bincount(item, differing * by_chance.mean() / chance.mean() - squares)
    return bool(nearer.sum() > 2 * np.linalg.norm(nearer) + 1e-9)


def pairwise_kappa(judgments: pd.DataFrame, *, min_items: int = 10) -> pd.DataFrame:
    """Cohen's kappa for each pair of the 500 busiest workers who share at least `min_items` items.

    A worker's repeated answers to an item count as their average. A pair who both always gave one and
    the same answer has no kappa and no row, and neither has any pair on a scale of over 200 values.
    """
    table = as_judgments(judgments)
    if table["label"].nunique() > MAX_JUDGED_CLASSES:
        return pd.DataFrame(columns=["worker", "other", "items", "kappa"], dtype=float)
    busiest = table.groupby("worker").size().nlargest(MOST_WORKERS).index.sort_values()
    table = table[table["worker"].isin(busiest)]
    worker, item, label = (codes(table, column) for column in ("worker", "item", "label"))
    meeting = codes(table, "worker", "item")
    share = 1 / np.bincount(meeting)[meeting]
    said = [sparse.csr_array((share * (label == answer), (worker, item))) for answer in np.unique(label)]
    saw = sparse.csr_array((share, (worker, item)))
    shared = (saw @ saw.T).toarray().round()
    first, second = np.nonzero(np.triu(shared >= min_items, 1))
    n = shared[first, second]
    observed = sum((one @ one.T).toarray()[first, second] for one in said) / n
    margins = ((one @ saw.T).toarray() for one in said)
    chance = sum(margin[first, second] * margin[second, first] for margin in margins) / n**2
    pairs = pd.DataFrame({"worker": busiest[first], "other": busiest[second], "items": n.astype(int)})
    return pairs.assign(kappa=(observed - chance) / np.where(chance < 1 - 1e-9, 1 - chance, np.nan)).dropna()


def _against(labels: pd.DataFrame, gold: pd.Series) -> pd.DataFrame:
    """For each item with gold, the `confidence` in its label and whether that is `right`."""
    gold = gold.reindex(labels.index).dropna()
    right = (labels["label"][gold.index] == gold).astype(float)
    return pd.DataFrame({"confidence": 1 - labels["doubt"][gold.index], "right": right})


def label_scores(methods: dict[str, pd.DataFrame], gold: pd.Series) -> pd.DataFrame:
    """The error and the Brier score of some of `aggregate`'s tables, by their names."""
    if len(gold) < FEWEST_GOLD:
        raise DataError(f"Scoring needs gold on at least {FEWEST_GOLD} items. Set `gold_file`.")
    scored = pd.concat({name: _against(table, gold) for name, table in methods.items()}, names=["method"])
    errors = {"wrong (%)": 1 - scored["right"], "Brier (%)": (scored["confidence"] - scored["right"]) ** 2}
    errors["expected wrong (%)"] = 1 - scored["confidence"]
    return 100 * pd.DataFrame(errors).groupby("method", sort=False).mean()


def rating_scores(methods: dict[str, pd.DataFrame], gold: pd.Series) -> pd.DataFrame:
    """How closely the `score` in some of `aggregate`'s tables follows the gold, by their names."""
    if len(gold) < FEWEST_GOLD or gold.nunique() < 2:
        raise DataError(f"Scoring needs gold that varies, on at least {FEWEST_GOLD} items. Set `gold_file`.")
    truth = pd.Series(as_numbers(gold), gold.index)
    found = {name: table["score"].corr(truth) for name, table in methods.items()}
    return pd.Series(found, name="correlation with gold").rename_axis("method").to_frame()


def calibration(labels: pd.DataFrame, gold: pd.Series) -> pd.DataFrame:
    """How often `aggregate`'s label is right in each band of its confidence, with Wilson 95% intervals."""
    from statsmodels.stats.proportion import proportion_confint  # slow to import

    if (scored := _against(labels, gold)).empty:
        raise DataError("Calibration needs classes with gold. Set `gold_file`.")
    by_band = scored.groupby(pd.cut(scored["confidence"].round(6), [0, 0.6, 0.7, 0.8, 0.9, 0.97, 1]))
    bands = pd.DataFrame({"items": by_band.size()}).join(by_band.mean()).reset_index(drop=True)
    low, high = proportion_confint(bands["items"] * bands["right"], bands["items"], method="wilson")
    return bands.assign(low=low, high=high)
