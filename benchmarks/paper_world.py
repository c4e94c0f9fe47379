"""The paper's protocol in the simulated world like its own: `python -m benchmarks.paper_world`."""

import pandas as pd

from bbias_helpers import compare_strategies, plots
from bbias_helpers.experiment import METRICS, PUBLISHED, Arm, curves
from bbias_helpers.experiment.sweeps import sweep
from bbias_helpers.simulation.paper_world import PAPER_RIDGE, paper_crowd, paper_features, paper_items

from .common import FIGURES, interval, markdown, run_parts

ARMS = {name: name for name in PUBLISHED.index} | {"WDA without β": Arm("WDA", options={"shape": "none"})}
ARMS["auto"] = "auto"


def one_run(items, seed):
    """Each seed draws the workers, the noise in the features and the split."""
    world = items, paper_features(items, seed=seed), paper_crowd(items, seed=seed)
    return compare_strategies(
        *world, strategies=ARMS, seed=seed, n_seeds=1, regularization=PAPER_RIDGE
    ).curves


def table(seeds):
    """Table 2 in percent, with 95% intervals over seeds."""
    items = paper_items()
    found = pd.concat(sweep(one_run, [(items, seed) for seed in seeds], n_jobs=-1), ignore_index=True)
    ours, paired = {}, {}
    for metric in PUBLISHED:
        runs = curves.single_runs(found, metric)
        means = curves.with_interval(runs.melt().groupby("strategy", sort=False)["value"])
        ours[METRICS[metric]] = means.apply(
            lambda row: f"{row['mean']:.1f} ± {row.high - row['mean']:.1f}", axis=1
        )
        paired[METRICS[metric]] = {
            f"WDA less {other}": interval(curves.differences(found, other, metric).loc["WDA"], 1)
            for other in ("RND", "MU", "DA", "WDA without β")
        }
    print(markdown(pd.DataFrame(ours)), markdown(pd.DataFrame(paired).rename_axis("difference")), sep="\n")
    runs, published = curves.single_runs(found, "recall_at_95"), PUBLISHED["recall_at_95"]
    lead, reported = runs["WDA"] - runs["MU"], published["WDA"] - published["MU"]
    print(f"One run's WDA less MU in R@.95 has sd {lead.std():.1f}. {(lead >= reported).sum()} reach theirs.")
    chart = plots.single_runs(runs[PUBLISHED.index], published, METRICS["recall_at_95"])
    (FIGURES / "paper_world.png").write_bytes(chart.stamp("simulated data").image())


if __name__ == "__main__":
    run_parts(__doc__, [table], runs=30)
