"""The paper's protocol in the simulated world like its own: `python -m benchmarks.paper_world`."""

import pandas as pd

from bbias_helpers import compare_strategies, plots
from bbias_helpers.experiment import METRICS, PUBLISHED
from bbias_helpers.experiment.sweeps import sweep
from bbias_helpers.simulation.paper_world import PAPER_RIDGE, paper_crowd, paper_features, paper_items

from .common import FIGURES, interval, markdown, run_parts
from .worlds import compared

STRATEGIES = "RND,MU,DA,WDA,auto"


def one_run(items, seed):
    """Each seed draws the workers, the noise in the features and the split."""
    world = items, paper_features(items, seed=seed), paper_crowd(items, seed=seed)
    return compare_strategies(
        *world, strategies=STRATEGIES, seed=seed, n_seeds=1, regularization=PAPER_RIDGE
    ).curves


def table(seeds):
    """Table 2 in percent, with 95% intervals over seeds."""
    items = paper_items()
    found = pd.concat(sweep(one_run, [(items, seed) for seed in seeds], n_jobs=-1), ignore_index=True)
    comparison = compared(found)
    comparison.pilot = pd.DataFrame()
    scores = comparison.beside_the_paper(as_text=True).loc["this run, simulated"]
    scores = scores[[METRICS[metric] for metric in PUBLISHED]]
    scores.loc["WDA less MU"] = [
        interval(comparison.gains("MU", metric).loc["WDA"], 1) for metric in PUBLISHED
    ]
    print(markdown(scores))
    runs = 100 * found.query("round > 0").pivot_table("recall_at_95", "seed", "strategy", sort=False)
    published = PUBLISHED["recall_at_95"]
    lead = runs["WDA"] - runs["MU"]
    reported = published["WDA"] - published["MU"]
    print(f"One run's WDA less MU in R@.95 has sd {lead.std():.1f}. {sum(lead >= reported)} reach theirs.")
    chart = plots.single_runs(runs[PUBLISHED.index], published, METRICS["recall_at_95"])
    (FIGURES / "paper_world.png").write_bytes(chart.stamp("simulated data").image())


if __name__ == "__main__":
    run_parts(__doc__, [table], runs=20)
