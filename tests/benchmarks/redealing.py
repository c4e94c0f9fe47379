"""Re-dealt pages against fixed ones, under simulated crowds: `python -m tests.benchmarks.redealing`."""

import pandas as pd

import bbias_helpers as bb
from bbias_helpers.experiment import Arm, curves
from bbias_helpers.experiment.sweeps import sweep
from bbias_helpers.learning.quota import quota_of

from .common import NO_SHARED, SHARED, interval, markdown, run_parts
from .corpora import PER_GROUP, REAL, features_of, items_of

CROWDS = [("none", 0), *((bias, s) for bias in ("polarised", "quota", "ranking") for s in (1, 3))]
CROWDS += [(bias, 1) for bias in ("contrast", "assimilation", "previous", "position", "size")]
ARMS = {
    "fixed, no aim": Arm("VR", "page", {"quota": None}),
    "re-dealt, no aim": Arm("VR", "page", {"quota": None, "pages": "redealt"}),
    "fixed": Arm("VR", "page"),
    "re-dealt": Arm("VR", "page", {"pages": "redealt"}),
}


def run(arms, name, features, bias, strength, seed):
    crowd = bb.SimulatedCrowd(items_of(name), bias=bias, bias_strength=strength, seed=seed)
    protocol = {"rounds": 10, "n_batches": 10, "n_seeds": 1, "seed": seed, "max_per_group": PER_GROUP[name]}
    found, judgments = bb.compare_strategies(
        crowd.items, features, crowd, strategies={arm: ARMS[arm] for arm in arms}, **protocol
    )
    aimed = {arm: quota_of(rows) is not None for arm, rows in judgments.groupby("strategy")}
    found["label_error"] = found.groupby("strategy")["label_error"].transform("last")
    return found.assign(corpus=name, crowd=f"{bias} {strength}", aimed=found["strategy"].map(aimed))


def change(rows):
    errors = 100 * rows.groupby("strategy")["label_error"].mean()
    return pd.Series(
        {
            "wrong labels, fixed (%)": errors["fixed"],
            "re-dealt (%)": errors["re-dealt"],
            "change": interval(curves.differences(rows, "fixed", "label_error").loc["re-dealt"]),
            "change in average precision": interval(curves.differences(rows, "fixed").loc["re-dealt"]),
        }
    )


def crowds(seeds):
    """Every crowd. The seeds take the three real corpora in turn."""
    names = {seed: REAL[seed % 3] for seed in seeds}
    arms = ["fixed", "re-dealt"]
    tasks = [
        (arms, name, features_of(name), *crowd, seed) for crowd in CROWDS for seed, name in names.items()
    ]
    by_crowd = pd.concat(sweep(run, tasks, n_jobs=-1), ignore_index=True).groupby("crowd", sort=False)
    table = by_crowd.apply(change).assign(**{"quota seen (%)": 100 * by_crowd["aimed"].mean()})
    print(markdown(table, 1))


def ranking(seeds):
    """A ranking crowd of strength 3, with and without VR's aim at its quota."""
    tasks = [(ARMS, name, features_of(name), "ranking", 3, seed) for name in PER_GROUP for seed in seeds]
    found = pd.concat(sweep(run, tasks, n_jobs=-1), ignore_index=True)
    found = pd.concat([found, found.assign(corpus="all four")], ignore_index=True).query("round > 0")
    for measure in ("label_error", "average_precision"):
        print(
            measure,
            markdown(100 * found.pivot_table(measure, "corpus", "strategy", sort=False), 1),
            sep="\n\n",
        )
    print(markdown(found.groupby("corpus", sort=False).apply(change), 1))


if __name__ == "__main__":
    run_parts(__doc__, [ranking, crowds], runs=24) if SHARED.is_dir() else print(NO_SHARED)
