"""Studies over `compare_strategies`: what moves WDA, and where each part of the default pays."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..simulation.crowd import SimulatedCrowd
from ..simulation.paper_world import PAPER_RIDGE, paper_crowd, paper_features, paper_items
from ..tables import as_items
from .curves import bands, differences, with_interval
from .protocol import Strategies, arms_of, compare_strategies
from .run import Arm
from .sweeps import sweep

# Each step adds one thing to the step before it.
ABLATION = {
    "random batches, majority vote": "RND",
    "+ select by uncertainty (MU)": "MU",
    "+ select by variance (VR)": "VR:majority",
    "+ model the workers": "VR:workers",
    "+ classifier as prior": "VR:model",
    "+ model the page (auto)": "VR:page",
}
# The default, and the same strategy with no knowledge of how the page sways the crowd.
AWARE_AND_BLIND = {"aware": "VR:page", "blind": "VR:model"}
KINDS_OF_CROWD = {"none": 0, "polarised": 1, "quota": 1, "assimilation": 1, "position": 1, "contrast": 1}
KINDS_OF_CROWD |= {"ranking": 3}  # each with its strength
MEASURED = Path(__file__).with_name("bias_gains.csv")  # written by `tests.benchmarks.composition`


def ablation_steps(curves: pd.DataFrame) -> pd.DataFrame:
    """What each step of `ABLATION` adds to mean average precision."""
    return pd.concat([differences(curves, before).loc[[after]] for before, after in pairwise(ABLATION)])


def bias_gains(curves: pd.DataFrame) -> pd.DataFrame:
    """What knowing the bias adds, in points with 95% intervals, by measure and `crowd`.

    `curves` are those of `AWARE_AND_BLIND`. Average precision is a mean over the rounds, and the wrong labels
    are counted after the last.
    """
    last = curves[curves["round"] == curves["round"].max()]
    measures = {
        "average precision gained": (curves[curves["round"] > 0], "average_precision", 100),
        "wrong labels avoided": (last, "label_error", -100),
    }
    gains = {}
    for name, (rows, column, scale) in measures.items():
        means = rows.pivot_table(column, ["crowd", "seed"], "strategy", sort=False)
        gains[name] = with_interval((scale * (means["aware"] - means["blind"])).groupby("crowd", sort=False))
    return pd.concat(gains, names=["measure"])


def measured_bias_gains() -> pd.DataFrame:
    """`bias_gains` as the project's benchmark measured them, on real texts with simulated crowds."""
    return pd.read_csv(MEASURED, index_col=["measure", "crowd"])


def _under(bias: str, seed: int, crowd: SimulatedCrowd, options: dict[str, Any]) -> pd.DataFrame:
    crowd = replace(crowd, bias=bias, bias_strength=KINDS_OF_CROWD[bias], seed=seed)
    options = options | {"strategies": AWARE_AND_BLIND, "seed": seed, "n_seeds": 1}
    return compare_strategies(crowd.items, crowd=crowd, **options).curves.assign(crowd=bias)


def bias_study(
    features: pd.DataFrame,
    crowd: SimulatedCrowd,
    *,
    seeds: Sequence[int],
    n_jobs: int = 1,
    scheduler: str | None = None,
    progress: bool | Callable[[int, int], None] = False,
    **options: Any,
) -> pd.DataFrame:
    """`bias_gains` when this `crowd` is given each page effect of `KINDS_OF_CROWD` in turn.

    `options` go to `compare_strategies`.
    """
    options["features"] = features
    tasks = [(bias, seed, crowd, options) for bias in KINDS_OF_CROWD for seed in seeds]
    return bias_gains(pd.concat(sweep(_under, tasks, n_jobs=n_jobs, scheduler=scheduler, progress=progress)))


def two_utilities(
    items: pd.DataFrame, features: pd.DataFrame, crowd: SimulatedCrowd, **options: Any
) -> dict[str, pd.DataFrame]:
    """WDA by equation 6 and by the pool's entropy, each at its own default λ: three measures' `bands`.

    `options` go to `compare_strategies`.
    """
    arms = {"WDA": Arm("WDA"), "pool utility": Arm("WDA", options={"utility": "pool"})}
    options |= {"utility": "batch", "entropy_weight": None}
    curves, judgments = compare_strategies(items, features, crowd, strategies=arms, **options)
    sent = judgments.groupby(["strategy", "seed", "round"], sort=False)["gold"].mean().reset_index()
    return {
        "Positives sent": bands(sent, "gold"),
        "The pool's entropy": bands(curves, "pool_entropy"),
        "Average precision": bands(curves, "average_precision"),
    }


def _thinned(items: pd.DataFrame, kept: float) -> pd.DataFrame:
    """The items with only a share of their positives."""
    items = as_items(items)
    positive = (items["gold"] == 1).fillna(False).to_numpy(dtype=bool)
    return items[~positive | (np.random.default_rng(0).random(len(items)) < kept)]


def _setting(factor: str, value: float, seed: int, crowd: SimulatedCrowd, options: dict) -> pd.DataFrame:
    changes: dict[str, Any] = {"seed": seed}
    if factor in ("λ", "ridge"):
        options = options | {"entropy_weight" if factor == "λ" else "regularization": value}
    elif factor == "bias":
        changes |= {"bias": "polarised" if value < 0 else "quota", "bias_strength": abs(value)}
    elif factor == "clarity":
        changes |= {"clarity": value}
    else:
        changes |= {"items": _thinned(crowd.items, value)}
    crowd = replace(crowd, **changes)
    options = {"strategies": "RND,MU,DA,WDA"} | options | {"seed": seed, "n_seeds": 1}
    curves, _ = compare_strategies(crowd.items, crowd=crowd, **options)
    return curves.assign(factor=factor, value=value)


def wda_study(
    features: pd.DataFrame,
    crowd: SimulatedCrowd,
    factors: Mapping[str, Sequence[float]],
    *,
    seeds: Sequence[int],
    n_jobs: int = 1,
    scheduler: str | None = None,
    progress: bool | Callable[[int, int], None] = False,
    **options: Any,
) -> pd.DataFrame:
    """Each strategy's mean average precision less MU's, as one factor at a time moves away from `crowd`.

    The factors are "λ", "ridge" (the classifier's, for all strategies), "bias" (its strength: polarised
    below 0, quota above), "clarity" (the crowd's log-odds of a right answer) and "positives kept" (a share).
    Each seed draws new workers and a new split. `options` go to `compare_strategies`.
    """
    settings = [(factor, value) for factor, values in factors.items() for value in values]
    options["features"] = features
    tasks = [(*setting, seed, crowd, options) for setting in settings for seed in seeds]
    curves = pd.concat(sweep(_setting, tasks, n_jobs=n_jobs, scheduler=scheduler, progress=progress))
    return curves.groupby(["factor", "value"], sort=False).apply(differences, "MU").reset_index()


def _in_paper_world(items: pd.DataFrame, seed: int, options: dict[str, Any]) -> pd.DataFrame:
    world = items, paper_features(items, seed=seed), paper_crowd(items, seed=seed)
    return compare_strategies(*world, seed=seed, n_seeds=1, **options).curves


def paper_world(
    seeds: Sequence[int],
    *,
    strategies: Strategies = "RND,MU,DA,WDA",
    n_jobs: int = 1,
    scheduler: str | None = None,
    progress: bool | Callable[[int, int], None] = False,
    **options: Any,
) -> pd.DataFrame:
    """The curves of the paper's four strategies in the world built to resemble its own.

    Each seed draws the workers, the noise in the features and the split. `options` go to
    `compare_strategies`.
    """
    items, options = paper_items(), {"regularization": PAPER_RIDGE} | options
    arms = arms_of(strategies)
    tasks = [(items, seed, options | {"strategies": {name: arms[name]}}) for seed in seeds for name in arms]
    curves = sweep(_in_paper_world, tasks, n_jobs=n_jobs, scheduler=scheduler, progress=progress)
    return pd.concat(curves, ignore_index=True)
