"""The items on which strategies are measured, and runs on them."""

from functools import cache, partial
from unittest.mock import patch

import numpy as np
import pandas as pd

import bbias_helpers as bb
from bbias_helpers.experiment import Comparison
from bbias_helpers.experiment.sweeps import sweep

from .corpora import PER_GROUP, REAL, features_of, items_of

WORLDS = ("example", *REAL, "example, 6%", "scamspot, 6%")
PILOT = "pilot alone"


@cache
def world(name):
    """Its items and their features. A name such as "yelp, 6%" drops positives until they are that share."""
    corpus, _, share = name.partition(", ")
    items = items_of(corpus).dropna(subset="gold")
    if share:
        wanted = int(share.removesuffix("%")) / 100
        found = items["gold"].mean()
        kept = wanted / (1 - wanted) * (1 - found) / found
        items = items[(items["gold"] == 0) | (np.random.default_rng(0).random(len(items)) < kept)]
    return items, features_of(corpus)


def run(strategies, name, inputs, bias, strength, seed, shape="auto", **options):
    """One seed's curves in one world, and WDA's pilot as a strategy. `shape` is that of WDA's β."""
    corpus = name.partition(", ")[0]
    size = {"rounds": 10, "n_batches": 20} if corpus == "example" else {"rounds": 8, "n_batches": 10}
    protocol = {"n_seeds": 1, "seed": seed, "max_per_group": PER_GROUP[corpus], "pages": "fixed"}
    protocol |= size | options
    items, features = inputs
    crowd = bb.SimulatedCrowd(items, bias=bias, bias_strength=strength, seed=seed)
    with patch("bbias_helpers.experiment.run.FactorGraph", partial(bb.FactorGraph, shape=shape)):
        comparison = bb.compare_strategies(items, features, crowd, strategies=strategies, **protocol)
    pilot = comparison.pilot.assign(strategy=PILOT, round=1)
    return pd.concat([comparison.curves, pilot]).assign(world=name, crowd=bias, pages=protocol["pages"])


def runs(strategies, worlds, bias, strength, seeds, **options):
    """The curves in each of the `worlds`, under one simulated crowd. `options` go to `run`."""
    tasks = [(strategies, name, world(name), bias, strength, seed) for name in worlds for seed in seeds]
    return pd.concat(sweep(partial(run, **options), tasks, n_jobs=-1), ignore_index=True)


def compared(curves):
    """A `Comparison` of these curves. Where they are of several worlds, a seed counts as their mean."""
    means = curves.groupby(["strategy", "seed", "round"], sort=False).mean(numeric_only=True)
    return Comparison(means.reset_index(), pd.DataFrame())
