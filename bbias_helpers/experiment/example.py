"""The built-in example: the paper's experiments, answered by a simulated crowd."""

import numpy as np
import pandas as pd

from ..paper.designs import paired_batches, random_batches
from ..simulation.crowd import SimulatedCrowd
from ..tables import flags_in

# The pairs of batches at each threshold. At the threshold 3 of "size", for example, one batch of a pair has
# fewer than 3 items and the other has 3 or more.
PAIRS = 100
RANDOM_BATCHES = 400


def example_judgments(items: pd.DataFrame, crowd: SimulatedCrowd, k: int, seed: int) -> pd.DataFrame:
    """Return the simulated crowd's answers to the three experiments of Zhuang and Young (2015).

    Each batch's name starts with its experiment, and the experiments start 30 days apart.

    - "size" shows one item in two batches of different sizes, of up to k items.
    - "positives" shows one item in two batches of k, with different numbers of positive items beside it.
    - "random" has random batches of k. It is the only experiment if k is 1.

    The item that a pair of batches shares is called focal. The column `focal` is True on its rows, and False
    on all others, including those of the random batches.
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
    # Two columns hold for only part of the joined table: `team` says which set of workers gets a paired
    # batch, and `dealt` declares that items were assigned to batches at random.
    judgments = pd.concat(parts, ignore_index=True).drop(columns=["team", "dealt"], errors="ignore")
    return judgments.assign(focal=flags_in(judgments, "focal"))
