"""The ablation of our default strategy: what each of its parts adds."""

from itertools import pairwise

import pandas as pd

from .curves import differences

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
