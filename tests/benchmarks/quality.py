"""Strategies on real comments with simulated crowds: `python -m tests.benchmarks.quality`."""

import pandas as pd

import bbias_helpers as bb
from bbias_helpers.experiment import curves, studies
from bbias_helpers.experiment.protocol import Arm
from bbias_helpers.experiment.sweeps import sweep
from bbias_helpers.workbook import plots

from .common import FIGURES, NO_SHARED, SHARED, interval, markdown
from .peers import badge, uncertainty_sampling

SEEDS = range(200, 220)  # every setting was chosen on seeds below 20
BIASES = ("none", "polarised", "quota", "ranking")
PROTOCOL = {"rounds": 10, "n_batches": 10, "n_seeds": 1}
TUNED = {"regularization": 2.0}  # the best ridge for majority votes under uncertainty sampling
ARMS = {
    "RND": Arm("RND", options=TUNED),
    "MU": Arm("MU", options=TUNED),
    "DA": "DA",
    "WDA": "WDA",
    "UncertaintySampling": Arm(uncertainty_sampling, options=TUNED),
    "Badge": Arm(badge, options=TUNED),
    "auto": "auto",
    "MU, perfect labels": "MU:perfect",
}


def corpora():
    """Each corpus's items with gold, their features, and how many batches a group may give in a round."""
    folder = SHARED / "comments"
    scamspot = bb.read_items(
        folder / "scamspot" / "comments_extracted.json", positive="scam", columns="group=media,gold=type"
    )
    youtube = bb.read_items(folder / "youtube", columns="group=file")
    return {
        name: (items, bb.text_features(items), limit)
        for name, items, limit in [("scamspot", scamspot, 1), ("youtube", youtube, 10)]
    }


def run(arms, name, corpus, bias, seed):
    items, features, limit = corpus
    crowd = bb.SimulatedCrowd(items, bias=bias, seed=seed)
    found, _ = bb.compare_strategies(
        items, features, crowd, strategies=arms, seed=seed, max_per_group=limit, **PROTOCOL
    )
    return found.assign(corpus=name, crowd=bias)


def against_the_field(data):
    tasks = [(ARMS, *corpus, bias, seed) for corpus in data.items() for bias in BIASES for seed in SEEDS]
    found = pd.concat(sweep(run, tasks, n_jobs=-1, progress=True), ignore_index=True)
    cells = found.groupby(["corpus", "crowd"], sort=False)
    means = cells.apply(lambda rows: curves.averages(rows)["average_precision"])
    print(f"Mean average precision (%)\n\n{markdown(means, 1)}")
    gain, gap = means["auto"] - means["MU"], means["MU, perfect labels"] - means["MU"]
    print(
        markdown(
            pd.DataFrame(
                {
                    "auto less MU": cells.apply(
                        lambda rows: interval(curves.differences(rows, "MU").loc["auto"])
                    ),
                    "gap": gap,
                }
            )
        )
    )
    print(f"auto closes {gain.sum() / gap.sum():.0%} of the gap.\n")
    savings = {}
    for name, rows in found.groupby("corpus"):
        target = curves.bands(rows, "average_precision").loc["MU", "mean"].max()
        savings[f"{name}, to {target:.1f}%"] = (
            curves.votes_to_reach(rows, target).round(-1).map("{:,.0f}".format).replace("nan", "never")
        )
    print(f"Votes to reach MU's best, over all crowds\n\n{markdown(pd.DataFrame(savings))}")

    axes = plots.row(2)
    for ax, (name, rows) in zip(axes, found.groupby("corpus"), strict=True):
        # A seed's four crowds share its split, so they are averaged before the spread over seeds is taken.
        rows = rows[rows["strategy"].isin(["RND", "MU", "DA", "WDA", "auto"])]
        rows = (
            rows.groupby(["strategy", "seed", "round"], sort=False)["average_precision"].mean().reset_index()
        )
        plots.learning_curves(
            curves.bands(rows, "average_precision"), f"Average precision, {name}", ax, legend=ax is axes[0]
        )
    (FIGURES / "real_comments.png").write_bytes(plots.png(axes, "real comments, simulated crowds"))


def ablation(data):
    tasks = [(studies.ABLATION, *corpus, BIASES[seed % 4], seed) for corpus in data.items() for seed in SEEDS]
    found = pd.concat(sweep(run, tasks, n_jobs=-1, progress=True), ignore_index=True)
    steps = {
        name: studies.ablation_steps(rows).apply(interval, axis=1) for name, rows in found.groupby("corpus")
    }
    print(f"Ablation: points of mean average precision\n\n{markdown(pd.DataFrame(steps))}")


if __name__ == "__main__":
    if SHARED.is_dir():
        against_the_field(data := corpora())
        ablation(data)
    else:
        print(NO_SHARED)
