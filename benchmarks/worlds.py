"""The items on which strategies are measured, and runs on them. It also runs under the last release."""

import json
import sys
from functools import cache

import joblib
import numpy as np
import pandas as pd

import bbias_helpers as bb

from .corpora import PER_GROUP, REAL, features_of, items_of

WORLDS = ("example", *REAL, "example, 6%", "scamspot, 6%")


@cache
def world(name):
    """Its items and their features. A name such as "yelp, 6%" drops positives until they are that share."""
    corpus, _, share = name.partition(", ")
    items = items_of(corpus).dropna(subset="gold")
    if share:
        wanted, found = int(share.removesuffix("%")) / 100, items["gold"].mean()
        kept = wanted / (1 - wanted) * (1 - found) / found
        items = items[(items["gold"] == 0) | (np.random.default_rng(0).random(len(items)) < kept)]
    return items, features_of(corpus)


def run(arms, name, given, bias, strength, seed, options):
    corpus = name.partition(", ")[0]
    size = {"rounds": 10, "n_batches": 20} if corpus == "example" else {"rounds": 8, "n_batches": 10}
    protocol = (
        {"n_seeds": 1, "seed": seed, "max_per_group": PER_GROUP[corpus], "pages": "fixed"} | size | options
    )
    crowd = bb.SimulatedCrowd(given[0], bias=bias, bias_strength=strength, seed=seed)
    comparison = bb.compare_strategies(*given, crowd, strategies=arms, **protocol)
    pilot = getattr(comparison, "pilot", pd.DataFrame()).assign(strategy="pilot alone", round=1)
    return pd.concat([comparison.curves, pilot]).assign(world=name, crowd=bias, pages=protocol["pages"])


def runs(arms, worlds, bias, strength, seeds, options=None):
    """The curves in each of the `worlds`, under one simulated crowd. `options` go to `compare_strategies`."""
    tasks = [
        joblib.delayed(run)(arms, name, world(name), bias, strength, seed, options or {})
        for name in worlds
        for seed in seeds
    ]
    return pd.concat(joblib.Parallel(-1)(tasks), ignore_index=True)


if __name__ == "__main__":
    print(runs(*json.loads(sys.argv[1])).to_csv())
