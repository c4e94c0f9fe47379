"""`aggregate` against crowd-kit's Dawid-Skene: `python -m tests.benchmarks.labels`."""

import warnings

import numpy as np
import pandas as pd
from crowdkit.aggregation import DawidSkene

import bbias_helpers as bb
from bbias_helpers.crowds.example import plain_items

from .common import NO_SHARED, SHARED, markdown, seconds

SEEDS = range(200, 230)  # the model was chosen on other seeds


def crowd_kit(judgments):
    with warnings.catch_warnings(action="ignore"):
        return DawidSkene().fit_predict_proba(
            judgments.rename(columns={"item": "task"})[["task", "worker", "label"]]
        )[1]


METHODS = {
    "majority vote": lambda judgments: bb.aggregate(judgments, method="majority")["probability"],
    "crowd-kit": crowd_kit,
    "aggregate": lambda judgments: bb.aggregate(judgments)["probability"],
    "without groups": lambda judgments: bb.aggregate(judgments.drop(columns="group", errors="ignore"))[
        "probability"
    ],
    "with page term": lambda judgments: bb.aggregate(judgments, page_term=True)["probability"],
}


def scores(judgments, gold, items=None):
    """Error and Brier score in percent. An exact tie counts as half an error."""
    probabilities = {name: method(judgments) for name, method in METHODS.items()}
    if items is not None:
        probabilities["with text"] = bb.aggregate(judgments, features=bb.text_features(items))["probability"]
    found = {}
    for name, p in probabilities.items():
        truth = gold[p.index].to_numpy(dtype=float)
        found["error", name] = 100 * np.where(p == 0.5, 0.5, (p > 0.5) != truth).mean()
        found["Brier", name] = 100 * ((p - truth) ** 2).mean()
    return pd.Series(found)


def mixture(seed, n_items=5000, **options):
    """Simulated judgments from workers who differ in lean, skill and workload, with spammers and no quiz."""
    items = plain_items(n_items, seed=seed)
    crowd = bb.SimulatedCrowd(items, votes=6, n_workers=400, activity_sd=1.8, quiz=0, seed=seed, **options)
    judgments = crowd(
        bb.random_batches(items, n_batches=n_items // 5, seed=seed), np.random.default_rng(seed)
    )
    return judgments, items["gold"].set_axis(items["item"].astype(str))


def real_jobs():
    """Each job's judgments without gold, its gold, and its items' texts."""
    snow, cid = SHARED / "crowd" / "snow", SHARED / "crowd" / "cid"
    jobs = {
        "Snow RTE": (
            bb.read_judgments(snow / "rte.standardized.tsv"),
            bb.read_items(snow / "rte1.tsv", columns="item=id,text=text+hypothesis"),
        )
    }
    for job in ("755704", "771159"):
        judgments = bb.read_judgments(
            cid / f"job_{job}_full_with_untrusted.csv",
            answer="verify_relationship",
            positive="yes_direct",
            gold=cid / f"job_{job}_gold.csv",
            columns="text=form_sentence",
            keep="all",
        )
        jobs[f"CID {job}"] = judgments, judgments.groupby("item", as_index=False)["text"].first()
    return {
        name: (job.drop(columns="gold"), job.groupby("item")["gold"].first(), items)
        for name, (job, items) in jobs.items()
    }


def main():
    rows = {}
    if SHARED.is_dir():
        rows = {name: scores(*job) for name, job in real_jobs().items()}
        rows["mean of the three"] = pd.DataFrame(rows).mean(axis=1)
    else:
        print(NO_SHARED)
    for bias in ("none", "polarised", "quota", "ranking"):
        rows[f"simulated, bias {bias}"] = pd.concat(
            [scores(*mixture(seed, bias=bias)) for seed in SEEDS], axis=1
        ).mean(axis=1)
    table = pd.concat(rows, axis=1, sort=False).T.rename_axis("judgments").astype(object).fillna("")
    for measure in ("error", "Brier"):
        print(f"{measure} (%)\n\n{markdown(table[measure])}")
    large, _ = mixture(100, 50_000)
    theirs, ours = seconds(lambda: crowd_kit(large), 3), seconds(lambda: bb.aggregate(large))
    print(
        f"{len(large):,} judgments: crowd-kit {theirs:.2f} s, aggregate {ours:.2f} s, "
        f"{theirs / ours:.1f} times faster"
    )


if __name__ == "__main__":
    main()
