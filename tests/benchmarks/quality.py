"""Strategies on real comments with simulated crowds: `python -m tests.benchmarks.quality`."""

import pandas as pd

import bbias_helpers as bb
from bbias_helpers.experiment import curves, studies
from bbias_helpers.experiment.protocol import Arm
from bbias_helpers.experiment.sweeps import sweep

from .common import NO_SHARED, SHARED, interval, markdown
from .corpora import PER_GROUP, features_of, items_of
from .peers import badge, uncertainty_sampling

SEEDS = range(200, 220)  # every setting was chosen on seeds below 20
CORPORA = ("scamspot", "youtube")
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


def run(arms, name, features, bias, seed):
    crowd = bb.SimulatedCrowd(items_of(name), bias=bias, seed=seed)
    found, _ = bb.compare_strategies(
        crowd.items, features, crowd, strategies=arms, seed=seed, max_per_group=PER_GROUP[name], **PROTOCOL
    )
    return found.assign(corpus=name, crowd=bias)


def against_the_field():
    tasks = [
        (ARMS, name, features_of(name), bias, seed) for name in CORPORA for bias in BIASES for seed in SEEDS
    ]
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


def ablation():
    tasks = [
        (studies.ABLATION, name, features_of(name), BIASES[seed % 4], seed)
        for name in CORPORA
        for seed in SEEDS
    ]
    found = pd.concat(sweep(run, tasks, n_jobs=-1, progress=True), ignore_index=True)
    steps = {
        name: studies.ablation_steps(rows).apply(interval, axis=1) for name, rows in found.groupby("corpus")
    }
    print(f"Ablation: points of mean average precision\n\n{markdown(pd.DataFrame(steps))}")


if __name__ == "__main__":
    if SHARED.is_dir():
        against_the_field()
        ablation()
    else:
        print(NO_SHARED)
