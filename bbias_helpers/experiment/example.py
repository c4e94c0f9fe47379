"""The built-in example: the paper's experiments, answered by a simulated crowd."""

import numpy as np
import pandas as pd

from ..paper.designs import paired_batches, random_batches
from ..simulation.crowd import SimulatedCrowd
from ..tables import flags_in

PAIRS = 100  # at each threshold
RANDOM_BATCHES = 400


def example_judgments(items: pd.DataFrame, crowd: SimulatedCrowd, k: int, seed: int) -> pd.DataFrame:
    """Return the answers to the paper's two paired experiments and to its random batches, a month apart.

    Each batch's name starts with its experiment: "size", "positives" or "random".
    """
    experiments = [
        paired_batches(items, by=by, k=k, n_pairs=PAIRS, seed=seed, prefix=by)
        for by in ("size", "positives")
        if k > 1
    ]
    experiments.append(random_batches(items, k=k, n_batches=RANDOM_BATCHES, seed=seed, prefix="random"))
    rng = np.random.default_rng(seed)
    parts = []
    for month, batches in enumerate(experiments):
        answers = crowd(batches, rng)
        answers["time"] += pd.Timedelta(days=30 * month)
        parts.append(answers)
    judgments = pd.concat(parts, ignore_index=True).drop(columns=["team", "dealt"], errors="ignore")
    return judgments.assign(focal=flags_in(judgments, "focal"))
