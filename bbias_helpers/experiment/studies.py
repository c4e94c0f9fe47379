"""Two studies over `compare_strategies`: what each part of the default adds, and WDA's two utilities."""

from itertools import pairwise
from typing import Any

import pandas as pd

from ..simulation.crowd import SimulatedCrowd
from .curves import bands, differences
from .protocol import compare_strategies
from .run import Arm

# Each step adds one thing to the step before it.
ABLATION = {
    "random batches, majority vote": "RND",
    "+ select by uncertainty (MU)": "MU",
    "+ select by variance (VR)": "VR:majority",
    "+ model the workers": "VR:workers",
    "+ classifier as prior": "VR:model",
    "+ model the page (auto)": "VR:page",
}


def ablation_steps(curves: pd.DataFrame) -> pd.DataFrame:
    """What each step of `ABLATION` adds to mean average precision."""
    return pd.concat([differences(curves, before).loc[[after]] for before, after in pairwise(ABLATION)])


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
