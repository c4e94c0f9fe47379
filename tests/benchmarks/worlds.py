"""Real texts on which pages are composed, and runs on them. It also runs in a clone of an earlier commit."""

import json
import sys

import joblib
import numpy as np
import pandas as pd

import bbias_helpers as bb

from .corpora import PER_GROUP, features_of, items_of

WORLDS = ("scamspot", "scamspot, no groups", "scamspot, 6% positives", "youtube", "yelp")


def world(name):
    """Its items, its features and its batches a group."""
    corpus, _, change = name.partition(", ")
    items = items_of(corpus).dropna(subset="gold")
    if change == "no groups":
        items = items.drop(columns="group")
    elif change:
        items = items[(items["gold"] == 0) | (np.random.default_rng(0).random(len(items)) < 0.127)]
    return items, features_of(corpus), PER_GROUP[corpus]


def run(arms, name, given, bias, strength, pages, seed, rounds):
    items, features, per_group = given
    crowd = bb.SimulatedCrowd(items, bias=bias, bias_strength=strength, seed=seed)
    protocol = {"rounds": rounds, "n_batches": 10, "n_seeds": 1, "max_per_group": per_group, "pages": pages}
    curves, _ = bb.compare_strategies(items, features, crowd, strategies=arms, seed=seed, **protocol)
    return curves.assign(world=name, crowd=bias, pages=pages)


def runs(arms, crowds, pages, seeds, worlds=WORLDS, rounds=6):
    """The curves of every combination. `crowds` gives each kind its strength."""
    tasks = [
        joblib.delayed(run)(arms, name, given, *crowd, layout, seed, rounds)
        for name, given in zip(worlds, map(world, worlds), strict=True)
        for crowd in crowds.items()
        for layout in pages
        for seed in seeds
    ]
    return pd.concat(joblib.Parallel(-1)(tasks), ignore_index=True)


if __name__ == "__main__":
    print(runs({"earlier": "auto"}, *json.loads(sys.argv[1])).to_csv())
