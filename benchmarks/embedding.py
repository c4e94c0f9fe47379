"""What a sentence embedding saves, on real comments: `python -m benchmarks.embedding`."""

import pandas as pd

import bbias_helpers as bb
from bbias_helpers import plots
from bbias_helpers.experiment import Arm, curves
from bbias_helpers.experiment.sweeps import sweep
from bbias_helpers.learning.embedding import SUGGESTED

from .common import FIGURES, NO_SHARED, SHARED, markdown, run_parts
from .corpora import PER_GROUP, REAL, features_of, items_of

BIASES = ("none", "polarised", "quota", "ranking")
MU = Arm("MU", options={"regularization": 2.0})  # the ridge that served majority votes best on tuning seeds


def run(name, features, suffix, seed):
    crowd = bb.SimulatedCrowd(items_of(name), bias=BIASES[seed % 4], seed=seed)
    protocol = {"rounds": 10, "n_batches": 10, "n_seeds": 1, "seed": seed, "max_per_group": PER_GROUP[name]}
    arms = {f"MU{suffix}": MU, f"auto{suffix}": "auto"}
    return bb.compare_strategies(crowd.items, features, crowd, strategies=arms, **protocol)[0].assign(
        corpus=name
    )


def votes(seeds):
    """Votes to reach the best of MU with n-grams. The seeds take four simulated crowds in turn."""
    kinds = {"": None, " + embedding": SUGGESTED}
    tasks = [(n, features_of(n, kinds[kind]), kind, seed) for n in REAL for kind in kinds for seed in seeds]
    found = pd.concat(sweep(run, tasks, n_jobs=-1), ignore_index=True)
    measures = ["average_precision", "votes"]
    together = found.groupby(["strategy", "seed", "round"], sort=False)[measures].mean().reset_index()
    table, panels = {}, {}
    for name, rows in [*found.groupby("corpus"), ("mean of the three", together)]:
        bands = curves.bands(rows, "average_precision")
        target, last = bands.loc["MU", "mean"].max(), bands["mean"].groupby("strategy", sort=False).last()
        reached = curves.votes_to_reach(rows, target).round(-1).map("{:,.0f}".format).replace("nan", "never")
        table[f"{name}, to {target:.1f}%"] = reached + last.map(" ({:.1f})".format)
        if name in REAL:
            panels[f"Avg. precision, {name}"] = bands
    print(markdown(pd.DataFrame(table)))
    (FIGURES / "real_comments.png").write_bytes(
        plots.learning_curves(panels).stamp("real comments, simulated crowds").image()
    )


if __name__ == "__main__":
    run_parts(__doc__, [votes], runs=20) if SHARED.is_dir() else print(NO_SHARED)
