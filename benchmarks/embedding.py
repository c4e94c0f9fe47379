"""What a sentence embedding saves, on real comments: `python -m benchmarks.embedding`."""

import pandas as pd

import bbias_helpers as bb
from bbias_helpers import plots
from bbias_helpers.experiment.sweeps import sweep
from bbias_helpers.learning.embedding import SUGGESTED

from .common import FIGURES, NO_SHARED, SHARED, markdown, run_parts
from .corpora import PER_GROUP, REAL, features_of, items_of
from .worlds import compared

BIASES = ("none", "polarised", "quota", "ranking")
RIDGES = {"MU": 2.0, "auto": 0.5}  # MU gets the ridge that served it best on the tuning seeds


def run(name, items, features, strategy, label, seed):
    """One curve of one strategy, under the crowd whose turn it is."""
    crowd = bb.SimulatedCrowd(items, bias=BIASES[seed % 4], seed=seed)
    protocol = {"rounds": 10, "n_batches": 10, "n_seeds": 1, "seed": seed, "max_per_group": PER_GROUP[name]}
    comparison = bb.compare_strategies(
        items, features, crowd, strategies={label: strategy}, regularization=RIDGES[strategy], **protocol
    )
    return comparison.curves.assign(corpus=name)


def votes(seeds):
    """Votes to reach the best of MU with n-grams. The seeds take four simulated crowds in turn."""
    tasks = [
        (name, items_of(name), features_of(name, embedding), strategy, strategy + suffix, seed)
        for name in REAL
        for suffix, embedding in {"": None, " + embedding": SUGGESTED}.items()
        for strategy in RIDGES
        for seed in seeds
    ]
    curves = pd.concat(sweep(run, tasks, n_jobs=-1), ignore_index=True)
    table = {}
    panels = {}
    needed = []
    for name, rows in curves.groupby("corpus"):
        comparison = compared(rows)
        bands = comparison.bands()
        target = bands.loc["MU", "mean"].max()
        last = bands["mean"].groupby("strategy", sort=False).last()
        needed.append(comparison.votes_to_reach(target))
        reached = needed[-1].round(-1).map("{:,.0f}".format).replace("nan", "never")
        table[f"{name}, to {target:.1f}%"] = reached + last.map(" ({:.1f})".format)
        panels[f"Avg. precision, {name}"] = bands
    total = sum(needed)
    table["votes saved in all"] = (1 - total / total["MU"]).map("{:.0%}".format).replace("nan%", "–")
    print(markdown(pd.DataFrame(table)))
    chart = plots.learning_curves(panels).stamp("real texts, simulated crowds")
    (FIGURES / "real_comments.png").write_bytes(chart.image())


if __name__ == "__main__":
    run_parts(__doc__, [votes], runs=20) if SHARED.is_dir() else print(NO_SHARED)
