"""Reshuffled pages against fixed ones, under simulated crowds: `python -m tests.benchmarks.redealing`."""

import pandas as pd

import bbias_helpers as bb
from bbias_helpers.experiment import Arm, curves
from bbias_helpers.experiment.sweeps import sweep

from .common import NO_SHARED, SHARED, interval, markdown, run_parts
from .corpora import PER_GROUP, REAL, features_of, items_of

CROWDS = [("none", 0), *((bias, s) for bias in ("polarised", "quota", "ranking") for s in (1, 3))]
CROWDS += [(bias, 1) for bias in ("contrast", "assimilation", "previous", "position", "size")]
ARMS = {"fixed": Arm("VR", "page"), "reshuffled": Arm("VR", "page", {"pages": "redealt"})}


def run(name, features, bias, strength, seed):
    crowd = bb.SimulatedCrowd(items_of(name), bias=bias, bias_strength=strength, seed=seed)
    protocol = {"rounds": 10, "n_batches": 10, "n_seeds": 1, "seed": seed, "max_per_group": PER_GROUP[name]}
    found, _ = bb.compare_strategies(crowd.items, features, crowd, strategies=ARMS, **protocol)
    found["label_error"] = found.groupby("strategy")["label_error"].transform("last")
    return found.assign(corpus=name, crowd=f"{bias} {strength}")


def change(rows):
    errors = 100 * rows.groupby("strategy")["label_error"].mean()
    return pd.Series(
        {
            "wrong labels, fixed (%)": errors["fixed"],
            "reshuffled (%)": errors["reshuffled"],
            "change": interval(curves.differences(rows, "fixed", "label_error").loc["reshuffled"]),
            "change in average precision": interval(curves.differences(rows, "fixed").loc["reshuffled"]),
        }
    )


def crowds(seeds):
    """Every crowd. The seeds take the three real corpora in turn."""
    names = {seed: REAL[seed % 3] for seed in seeds}
    tasks = [(name, features_of(name), *crowd, seed) for crowd in CROWDS for seed, name in names.items()]
    found = pd.concat(sweep(run, tasks, n_jobs=-1), ignore_index=True)
    print(markdown(found.groupby("crowd", sort=False).apply(change), 1))


if __name__ == "__main__":
    run_parts(__doc__, [crowds], runs=24) if SHARED.is_dir() else print(NO_SHARED)
