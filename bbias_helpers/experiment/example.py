"""The built-in example: the paper's experiments, answered by a simulated crowd."""

import numpy as np
import pandas as pd

from ..paper.designs import paired_batches, random_batches
from ..simulation.crowd import SimulatedCrowd

PAIRS = 100  # at each threshold
RANDOM_BATCHES = 400


def example_judgments(items: pd.DataFrame, crowd: SimulatedCrowd, k: int, seed: int) -> pd.DataFrame:
    """Answers to the two paired experiments of section 2.3 and to section 3's random batches, a month apart.

    Each batch's name starts with its experiment: "size", "positives" or "random".
    """
    experiments = [
        paired_batches(items, by=by, k=k, n_pairs=PAIRS, seed=seed, prefix=by)
        for by in ("size", "positives")
        if k > 1
    ]
    experiments.append(random_batches(items, k=k, n_batches=RANDOM_BATCHES, seed=seed, prefix="random"))
    rng, parts = np.random.default_rng(seed), []
    for month, batches in enumerate(experiments):
        answers = crowd(batches, rng)
        parts.append(answers.assign(time=answers["time"] + pd.Timedelta(days=30 * month)))
    judgments = pd.concat(parts, ignore_index=True).drop(columns=["team", "dealt"], errors="ignore")
    return judgments.assign(focal=judgments.get("focal", pd.Series(False, judgments.index)).eq(True))
