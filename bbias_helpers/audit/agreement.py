"""How well workers agree with each other, and how well probabilities agree with gold."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtri

from ..tables import DataError, as_judgments, codes

MOST_WORKERS = 500
FEWEST_GOLD = 20


def ordinary(judgments: pd.DataFrame) -> pd.DataFrame:
    """Without the items that have over five times the median's votes. Such test questions flatter a crowd."""
    votes = judgments.groupby("item").size()
    return judgments[judgments["item"].map(votes) <= 5 * votes.median()]


def fleiss_kappa(judgments: pd.DataFrame) -> float:
    """Over the items with two or more votes, each counting once. NaN without any, or if all votes agree."""
    tally = as_judgments(judgments).groupby(["item", "label"]).size().unstack(fill_value=0).to_numpy()
    tally = tally[tally.sum(axis=1) > 1]
    if np.count_nonzero(tally.sum(axis=0)) < 2:
        return np.nan
    votes = tally.sum(axis=1, keepdims=True)
    observed = (tally * (tally - 1) / (votes * (votes - 1))).sum(axis=1).mean()
    chance = ((tally / votes).mean(axis=0) ** 2).sum()
    return float((observed - chance) / (1 - chance))


def pairwise_kappa(judgments: pd.DataFrame, *, min_items: int = 10) -> pd.DataFrame:
    """Cohen's kappa for each pair of the 500 busiest workers who share at least `min_items` items.

    A worker's repeated answers to an item count as their average. A pair who both always gave one and
    the same answer has no kappa and no row.
    """
    table = as_judgments(judgments)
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
    margins = [(one @ saw.T).toarray() for one in said]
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


def calibration(labels: pd.DataFrame, gold: pd.Series) -> pd.DataFrame:
    """How often `aggregate`'s label is right in each band of its confidence, with Wilson 95% intervals."""
    scored = _against(labels, gold)
    by_band = scored.groupby(pd.cut(scored["confidence"].round(6), [0, 0.6, 0.7, 0.8, 0.9, 0.97, 1]))
    n, right, z = by_band.size(), by_band["right"].mean(), ndtri(0.975)
    centre = (n * right + z**2 / 2) / (n + z**2)
    reach = z * np.sqrt(n * right * (1 - right) + z**2 / 4) / (n + z**2)
    bands = pd.DataFrame({"items": n}).join(by_band.mean())
    return bands.assign(low=centre - reach, high=centre + reach).reset_index(drop=True)
