"""How well labels, probabilities and scores agree with gold."""

import pandas as pd

from ..tables import DataError
from ..tables.ratings import as_numbers

FEWEST_GOLD = 20
_MORE_GOLD = f"at least {FEWEST_GOLD} of the job's own items. Test questions do not count. Set `gold_file`."


def _against(labels: pd.DataFrame, gold: pd.Series) -> pd.DataFrame:
    """For each item with gold, the `confidence` in its label and whether that is `right`."""
    gold = gold.reindex(labels.index).dropna()
    right = (labels["label"][gold.index] == gold).astype(float)
    return pd.DataFrame({"confidence": 1 - labels["doubt"][gold.index], "right": right})


def label_scores(methods: dict[str, pd.DataFrame], gold: pd.Series) -> pd.DataFrame:
    """The error and the Brier score of some of `aggregate`'s tables, by their names."""
    if len(gold) < FEWEST_GOLD:
        raise DataError(f"Scoring needs gold on {_MORE_GOLD}")
    scored = pd.concat({name: _against(table, gold) for name, table in methods.items()}, names=["method"])
    errors = {"wrong (%)": 1 - scored["right"], "Brier (%)": (scored["confidence"] - scored["right"]) ** 2}
    return 100 * pd.DataFrame(errors).groupby("method", sort=False).mean()


def rating_scores(methods: dict[str, pd.DataFrame], gold: pd.Series) -> pd.DataFrame:
    """How closely the `score` in some of `aggregate`'s tables follows the gold within a scale, by name."""
    if len(gold) < FEWEST_GOLD or gold.nunique() < 2:
        raise DataError(f"Scoring needs gold that varies, on {_MORE_GOLD}")
    truth = pd.Series(as_numbers(gold), gold.index)
    found = {}
    for name, table in methods.items():
        pairs = table.filter(["score", "scale_top"]).assign(truth=truth).dropna()
        if "scale_top" in pairs:
            pairs = pairs - pairs.groupby("scale_top").transform("mean")
        found[name] = pairs["score"].corr(pairs["truth"])
    return pd.Series(found, name="correlation with gold").rename_axis("method").to_frame()


def calibration(labels: pd.DataFrame, gold: pd.Series) -> pd.DataFrame:
    """How often `aggregate`'s label is right in each band of its confidence, with Wilson 95% intervals."""
    from statsmodels.stats.proportion import proportion_confint  # slow to import

    scored = _against(labels, gold)
    if len(scored) < FEWEST_GOLD:
        raise DataError(f"Calibration needs classes, with gold on {_MORE_GOLD}")
    by_band = scored.groupby(pd.cut(scored["confidence"].round(6), [0, 0.6, 0.7, 0.8, 0.9, 0.97, 1]))
    bands = pd.DataFrame({"items": by_band.size()}).join(by_band.mean()).reset_index(drop=True)
    low, high = proportion_confint(bands["items"] * bands["right"], bands["items"], method="wilson")
    return bands.assign(low=low, high=high)
