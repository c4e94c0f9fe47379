"""A simulated labeller whose labels are to be measured."""

import numpy as np
import pandas as pd


def world(n=3000, share=0.2, seed=0):
    """The labels of one that flags too much, and is less sure where it is wrong, and then the truth."""
    rng = np.random.default_rng(seed)
    truth = pd.Series(rng.random(n) < share, dtype=int).rename("{:05d}".format)
    signal = 2 * truth - 0.6 + rng.normal(size=n) * 0.8
    labels = pd.DataFrame({"label": (signal > 0).astype(int), "doubt": 0.5 * np.exp(-signal.abs())})
    return labels.assign(group=np.arange(n) % 3), truth


LABELS, TRUTH = world()
