"""Summaries of `compare_strategies`' curves. Scores come out in percent, with 95% t intervals over seeds."""

from typing import Any

import numpy as np
import pandas as pd

from ..intervals import margin
from .metrics import NAMES


def with_interval(values: Any) -> pd.DataFrame:
    """`mean`, `low` and `high` of a grouped Series. One value gives no interval."""
    mean, half_width = values.mean(), margin(values.sem() ** 2, values.count() - 1)
    return pd.DataFrame({"mean": mean, "low": mean - half_width, "high": mean + half_width})


def metrics_of(curves: pd.DataFrame) -> list[str]:
    """The metrics that these curves have. The first is the main one."""
    return [metric for metric in NAMES if metric in curves]


def bands(curves: pd.DataFrame, metric: str) -> pd.DataFrame:
    """A metric by strategy and round, with intervals for comparing the strategies.

    A seed's split makes it easier or harder for all strategies alike, so that shared part is taken out
    of the spread (the within-subject intervals of Cousineau and Morey).
    """
    values, n = curves[metric], curves["strategy"].nunique()
    keys = [curves["strategy"], curves["round"]]
    if n > 1:
        mean = values.groupby(keys).transform("mean")
        shared = (values - mean).groupby([curves["seed"], curves["round"]]).transform("mean")
        values = mean + (values - mean - shared) * np.sqrt(n / (n - 1))
    return (100 * with_interval(values.groupby(keys, sort=False))).clip(0, 100)


def _by_seed(curves: pd.DataFrame) -> pd.DataFrame:
    later = curves[curves["round"] > 0]
    return 100 * later.groupby(["strategy", "seed"], sort=False)[metrics_of(curves)].mean()


def averages(curves: pd.DataFrame) -> pd.DataFrame:
    """The paper's Table 2: each metric's mean over the rounds after the start, and over seeds."""
    return _by_seed(curves).groupby("strategy", sort=False).mean()


def margins(curves: pd.DataFrame) -> pd.DataFrame:
    """Half the width of the interval around each of the `averages`."""
    by_strategy = _by_seed(curves).groupby("strategy", sort=False)
    return margin(by_strategy.sem() ** 2, by_strategy.count() - 1)


def differences(curves: pd.DataFrame, baseline: str, metric: str = "average_precision") -> pd.DataFrame:
    """Each strategy's mean over rounds less the baseline's on the same seed."""
    by_seed = curves[curves["round"] > 0].groupby(["strategy", "seed"], sort=False)[metric].mean()
    paired = by_seed.sub(by_seed[baseline], level="seed").drop(baseline, level="strategy")
    return 100 * with_interval(paired.groupby("strategy", sort=False))


def votes_to_reach(curves: pd.DataFrame, target: float, metric: str = "average_precision") -> pd.Series:
    """The votes, pilots included, at which each mean curve first reaches `target` percent. NaN if never."""

    def crossing(curve: pd.DataFrame) -> float:
        score, votes = 100 * curve[metric].to_numpy(), curve["votes"].to_numpy()
        if not (reached := np.flatnonzero(score >= target - 1e-9)).size:
            return np.nan
        span = slice(max(reached[0] - 1, 0), reached[0] + 1)
        return float(np.interp(target, score[span], votes[span]))

    means = curves.groupby(["strategy", "round"], sort=False)[[metric, "votes"]].mean()
    return means.groupby("strategy", sort=False).apply(crossing).rename("votes")
