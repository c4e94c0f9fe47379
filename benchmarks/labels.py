"""`aggregate` against a majority vote and crowd-kit, and whether its numbers are honest.

    python -m benchmarks.labels [PART ...] [--runs N] [--first-seed N]

The model was shaped on seeds below 3000, and the default seeds start there.
"""

import tracemalloc
import warnings
from functools import partial
from itertools import product
from unittest.mock import patch

import numpy as np
import pandas as pd
from crowdkit.aggregation import DawidSkene
from joblib import Parallel, delayed
from sklearn.metrics import f1_score

import bbias_helpers as bb
from bbias_helpers.labels.scoring import correlation
from bbias_helpers.simulation.example import plain_items

from .common import NO_SHARED, SHARED, markdown, run_parts, seconds
from .shapes import (
    CROWDS,
    KINDS,
    RATERS,
    Shape,
    against_majority,
    job,
    ordered_job,
    pasted_job,
    rated_job,
    rated_with_runs,
    shapes,
)
from .teams import RARE, TEAMS, beside_a_vote, rare_jobs, stopped_at_a_lead, teams_of


def crowd_kit(judgments):
    """The labels of crowd-kit's Dawid and Skene."""
    with warnings.catch_warnings(action="ignore"):
        return DawidSkene().fit_predict(
            judgments.rename(columns={"item": "task"})[["task", "worker", "label"]]
        )


def many(seeds, times):
    """This many times more seeds, for a part whose jobs are small."""
    return range(seeds.start, seeds.start + times * len(seeds))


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
    for number in ("755704", "771159"):
        judgments = bb.read_judgments(
            cid / f"job_{number}_full_with_untrusted.csv",
            answer="verify_relationship",
            positive="yes_direct",
            gold=cid / f"job_{number}_gold.csv",
            columns="text=form_sentence",
            keep="all",
        )
        jobs[f"CID {number}"] = judgments, judgments.groupby("item", as_index=False)["text"].first()
    return {
        name: (table.drop(columns="gold"), table.groupby("item")["gold"].first(), items)
        for name, (table, items) in jobs.items()
    }


def standard_sets():
    """The votes of each standard truth-inference set, and its true classes as text."""
    return {
        folder.name: (
            pd.read_csv(folder / "votes.csv"),
            pd.read_csv(folder / "truth.csv", dtype=str, index_col="item").iloc[:, 0],
        )
        for folder in sorted((SHARED / "benchmarks").iterdir())
    }


def right(labels, truth):
    return 100 * (labels.rename(str).astype(str)[truth.index] == truth).mean()


def right_by_majority(votes, truth):
    """With ties as fractions."""
    tally = pd.crosstab(votes["item"].astype(str), votes["label"].astype(str)).loc[truth.index]
    top = tally.eq(tally.max(axis=1), axis=0)
    return 100 * ((top & pd.get_dummies(truth)).sum(axis=1) / top.sum(axis=1)).mean()


def mean_f1(labels, truth):
    return 100 * f1_score(truth, labels.rename(str).astype(str)[truth.index], average="macro")


def field(seeds):
    """The standard sets with the truth withheld: % right, the classes' mean F1, and processor seconds"""
    if not SHARED.is_dir():
        return print(NO_SHARED)
    rows = {}
    for name, (votes, truth) in standard_sets().items():
        labels = bb.aggregate(votes)["label"]
        plain = bb.aggregate(votes, method="majority")["label"]
        rows[name] = {
            "majority vote": right_by_majority(votes, truth),
            "crowd-kit": right(crowd_kit(votes), truth),
            "aggregate": right(labels, truth),
            "F1, majority vote": mean_f1(plain, truth),
            "F1, aggregate": mean_f1(labels, truth),
            "crowd-kit (s)": seconds(partial(crowd_kit, votes), 3),
            "aggregate (s)": seconds(partial(bb.aggregate, votes), 3),
        }
    table = pd.DataFrame(rows).T.rename_axis("set")
    table.loc["mean"] = mean = table.mean()
    print(markdown(table), f"{mean['crowd-kit (s)'] / mean['aggregate (s)']:.1f} times as fast.\n", sep="\n")


def stopped(seeds):
    """The standard sets with each item's votes stopped at a lead of two, in random orders: % right"""
    if not SHARED.is_dir():
        return print(NO_SHARED)
    rows = []
    for (name, (votes, truth)), seed in product(standard_sets().items(), seeds):
        bought = stopped_at_a_lead(votes, seed)
        rows.append((name, right_by_majority(bought, truth), right(bb.aggregate(bought)["label"], truth)))
    table = pd.DataFrame(rows, columns=["set", "majority vote", "aggregate"]).groupby("set").mean()
    table.loc["mean"] = table.mean()
    print(markdown(table, 1))


def _beside_a_vote(cells, seeds):
    rows = Parallel(n_jobs=-1)(delayed(beside_a_vote)(cell, seeds) for cell in cells)
    table = pd.DataFrame(rows, pd.Index([cell.kind for cell in cells], name="kind"))
    behind = (table["error behind"] > 1) | (table["F1 behind"] > 2)
    by_kind = table.groupby("kind", sort=False)
    summary = by_kind.mean().assign(**by_kind.max().filter(like="behind"))
    print(markdown(summary.assign(lost=behind.groupby("kind").sum().astype(str)), 1))
    for place in np.flatnonzero(behind):
        print(cells[place], table.iloc[place].filter(like="behind").round(1).to_dict())
    print(f"{behind.sum()} of {len(cells)} are over 1 point of error or 2 of F1 behind.\n")


def teams(seeds):
    """Simulated teams of 2 to 7: error and F1, and the most by which any team is behind a majority vote"""
    cells = [team for kind in TEAMS for team in teams_of(kind, seeds[:3])]
    _beside_a_vote(cells, seeds)


def rare(seeds):
    """Simulated jobs with 0.2 to 5% of positives, measured as the teams are"""
    _beside_a_vote([cell for kind in RARE for cell in rare_jobs(kind)], seeds)


def ordered(seeds):
    """% wrong on five ordered classes, where 12 workers make near misses or answer at random"""
    rows = {}
    for careful, noise in product((6, 12), (0.5, 1)):
        found = []
        for judgments, truth in (ordered_job(seed, careful, noise) for seed in seeds):
            peer = crowd_kit(judgments)
            plain, own = (bb.aggregate(judgments, method=m)["label"] for m in ("majority", "dawid-skene"))
            with patch("bbias_helpers.labels.dawid_skene.ANSWERS_A_CELL", np.inf):
                without = bb.aggregate(judgments)["label"]
            found.append([100 - right(labels, truth) for labels in (plain, peer, own, without)])
        rows[careful, noise] = np.mean(found, axis=0)
    table = pd.DataFrame(rows, ["majority vote", "crowd-kit", "aggregate", "without whole matrices"]).T
    print(markdown(table.rename_axis(["careful workers", "their noise"]), 1))


PASTING = {
    "40 workers, 5 votes": {},
    "3 votes": {"shape": Shape("GLAD", votes=3)},
    "4 classes": {"shape": Shape("confusion", 4)},
    "400 workers": {"shape": Shape("one coin", workers=400)},
    "two chatbots": {"sources": 2},
    "9 answers in 10 pasted": {"copied": 0.9},
    "7 answers in 10 pasted": {"copied": 0.7},
}


def _pasted(kind, share, accuracy, seed):
    judgments, truth, pasting = pasted_job(seed, share, accuracy, **PASTING[kind])
    labels = bb.aggregate(judgments)
    plain = bb.aggregate(judgments, method="majority")
    workers = bb.annotators(judgments)
    named = workers["bloc"].notna().groupby(workers.index.isin(pasting.index)).mean()
    wrong = [(table["label"][truth.index] != truth).mean() for table in (plain, labels)]
    return kind, share, accuracy, *wrong, named[True], named[False]


def pasting(seeds):
    """20 to 50% of workers paste answers that are 60 to 95% right: % of labels wrong, and of workers named"""
    grid = product(PASTING, (0.2, 0.35, 0.5), (0.6, 0.7, 0.8, 0.9, 0.95), seeds)
    rows = Parallel(n_jobs=-1)(delayed(_pasted)(*cell) for cell in grid)
    columns = ["job", "share", "accuracy", "majority vote", "aggregate", "pasters named", "others named"]
    cells = 100 * pd.DataFrame(rows, columns=columns).groupby(columns[:3], sort=False).mean()
    worst = (cells["aggregate"] - cells["majority vote"]).groupby("job", sort=False).max()
    print(markdown(cells.groupby("job", sort=False).mean().assign(worst=worst), 1))
    found = []
    for judgments, truth in (rated_with_runs(seed, runs=12, people=10) for seed in many(seeds, 4)):
        plain = judgments.groupby(judgments["item"].astype(str))["label"].mean()
        own = bb.aggregate(judgments, scale="rating")
        held = 100 * truth[own.index].between(own["low"], own["high"]).mean()
        found.append(((plain - truth).std(), (own["score"] - truth).std(), held))
    said = (
        "12 runs and 10 people rate: the plain mean is off by {:.2f}, the score by {:.2f}, {:.0f}% covered.\n"
    )
    print(said.format(*np.mean(found, axis=0)))


def agreement(seeds):
    """% of `agreement`'s intervals that hold the value of 20,000 items, when those are drawn in small jobs"""
    rows = {}
    jobs = {
        "2 votes": job(Shape("GLAD", votes=2, items=20_000), 0)[0],
        "5 votes, lopsided": job(Shape("Thurstone", commonest=0.9, items=20_000), 0)[0],
        "ratings": rated_job("both", 0, items=20_000, votes=3)[0],
    }
    for (name, judgments), n_items in product(jobs.items(), (30, 300)):
        true, held = bb.agreement(judgments)["estimate"], []
        for seed in many(seeds, 20):
            drawn = judgments["item"].isin(np.random.default_rng(seed).choice(20_000, n_items, replace=False))
            found = bb.agreement(judgments[drawn], scale="rating" if name == "ratings" else None)
            held.append(true.between(found["low"], found["high"]))
        rows[name, n_items] = 100 * pd.DataFrame(held).mean()
    print(markdown(pd.DataFrame(rows).T.rename_axis(["job", "items"]).astype(object).fillna(""), 0))


def _wrong(labels, gold):
    """The % of wrong labels. An exact tie counts as half an error."""
    p = labels["probability"]
    return 100 * np.where(p == 0.5, 0.5, (p > 0.5) != gold[p.index]).mean()


def additions(seeds):
    """% wrong with gold withheld: real jobs with text, and simulated ones with groups and the page term"""
    rows = []
    for name, (judgments, gold, items) in real_jobs().items() if SHARED.is_dir() else ():
        options = [{"method": "majority"}, {}, {"features": bb.text_features(items)}]
        rows.append((name, *(_wrong(bb.aggregate(judgments, **one), gold) for one in options)))
    print(markdown(pd.DataFrame(rows, columns=["job", "majority vote", "aggregate", "with text"]), 1))
    rows = []
    for (bias, strength), seed in product([("none", 0), ("ranking", 1), ("ranking", 3)], seeds):
        judgments, gold = mixture(seed, bias=bias, bias_strength=strength)
        found = [
            bb.aggregate(judgments, method="majority"),
            bb.aggregate(judgments.drop(columns="group")),
            bb.aggregate(judgments),
            bb.aggregate(judgments, page_term=True),
        ]
        rows.append((bias, strength, *(_wrong(labels, gold) for labels in found)))
    columns = ["bias", "strength", "majority vote", "without groups", "with groups", "and the page term"]
    print(markdown(pd.DataFrame(rows, columns=columns).groupby(columns[:2]).mean(), 1))


def speed(seeds):
    """Processor seconds: the median of pairs of runs, taken in turn since a machine's speed drifts"""
    large, _ = mixture(seeds[0], 50_000)
    pairs = [(seconds(lambda: crowd_kit(large), 1), seconds(lambda: bb.aggregate(large), 1)) for _ in seeds]
    (theirs, own), ratios = np.median(pairs, axis=0), np.divide(*np.transpose(pairs))
    print(f"{len(large):,} judgments: crowd-kit {theirs:.2f}, ours {own:.2f}")
    print(f"Ratio {np.median(ratios):.1f}, from {ratios.min():.1f} to {ratios.max():.1f}")
    wide, _ = job(Shape("one coin", classes=200, items=60_000, workers=1000), seeds[0])
    tracemalloc.start()
    bb.aggregate(wide)
    print(f"{len(wide):,} judgments in 200 classes take {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB.\n")
    tracemalloc.stop()


def sweep(seeds):
    """Error in percent on simulated jobs of many shapes. "Worst" is the largest excess over majority vote"""
    cells = [(kind, shape) for kind in KINDS for shape in shapes(kind)]
    rows = Parallel(n_jobs=-1)(delayed(against_majority)(s, seeds) for _, s in cells)
    table = pd.DataFrame(rows, pd.Index([kind for kind, _ in cells], name="kind of job"))
    excess = table["aggregate"] - table["majority vote"]
    summary = table.groupby(level=0, sort=False).mean().assign(worst=excess.groupby(level=0).max())
    summary.loc[f"all {len(cells)} shapes"] = [*table.mean(), excess.max()]
    print(markdown(summary, 1), f"The worst is {cells[excess.argmax()][1]}.\n", sep="\n")


def ratings(seeds):
    """Scores: their correlation with the reference, and the % of 95% intervals that hold it"""
    rows = []
    for name, column in (
        {"truthfulness": "truth", "gpt4_dialogues": "human"}.items() if SHARED.is_dir() else ()
    ):
        path = SHARED / "effects" / f"{name}.csv"
        truth = pd.read_csv(path, dtype={"item": str}).groupby("item")[column].first()
        rows.append((name, bb.read_judgments(path, answer="score", columns="gold="), truth))
    rows += [(f"simulated, {kind}", *rated_job(kind, seed)) for kind in RATERS for seed in many(seeds, 4)]
    found = []
    for name, judgments, truth in rows:
        plain, own = (bb.aggregate(judgments, scale="rating", method=m) for m in ("majority", "dawid-skene"))
        held = (
            100 * truth[own.index].between(own["low"], own["high"]).mean() if "simulated" in name else np.nan
        )
        correlations = correlation(plain, truth), correlation(own, truth)
        found.append((name, *correlations, held))
    table = pd.DataFrame(found, columns=["raters", "plain mean", "score", "covered"])
    table = table.groupby("raters", sort=False).mean()
    print(markdown(table.assign(covered=table["covered"].map("{:.0f}".format).replace("nan", "")), 3))


def calibration(seeds):
    """Real jobs: % of labels wrong, and expected wrong, on a random half whose gold is withheld"""
    if not SHARED.is_dir():
        return print(NO_SHARED)
    rows = []
    for name, (judgments, gold, _) in real_jobs().items():
        for seed in many(seeds, 4):
            given = gold.sample(frac=0.5, random_state=seed)
            alone, helped = (bb.aggregate(judgments, gold=g).drop(given.index) for g in (None, given))
            wrong = [(labels["label"] != gold[labels.index]).mean() for labels in (alone, helped)]
            rows.append((name, wrong[0], alone["doubt"].mean(), wrong[1], helped["doubt"].mean()))
    columns = ["job", "no gold: wrong", "no gold: expected", "half gold: wrong", "half gold: expected"]
    print(markdown(100 * pd.DataFrame(rows, columns=columns).groupby("job", sort=False).mean(), 1))


def _workers_job(kind, seed, alike, items=1000):
    """The judgments, and the options for `annotators`."""
    if kind in CROWDS:
        return job(Shape(kind, alike=alike, items=items), seed)[0], {}
    if kind == "3 votes, 10% yes":
        shape = Shape("confusion", votes=3, commonest=0.9, alike=alike, items=items, workers=200)
        return job(shape, seed)[0], {}
    if kind == "panel of 2 among 5":
        shape = Shape("GLAD", alike=alike, items=items, workers=5)
        return job(shape, seed)[0], {"reference": [0, 1]}
    raters = "harsh and generous" if alike else "both"
    if kind == "ratings":
        return rated_job(raters, seed, items)[0], {"scale": "rating"}
    return rated_job(raters, seed, items, workers=5)[0], {"scale": "rating", "reference": [0, 1]}


def workers(seeds):
    """% of `annotators`' intervals that hold the value of 20,000 items, and % of jobs that mark anyone"""
    rows = {}
    for kind in [*CROWDS, "3 votes, 10% yes", "ratings", "panel of 2 among 5", "ratings, panel of 2 among 5"]:
        large, options = _workers_job(kind, 0, False, 20_000)
        true = bb.annotators(large, **options)["agreement"]
        found = []
        for seed in many(seeds, 10):
            drawn = large["item"].isin(np.random.default_rng(seed).choice(20_000, 200, replace=False))
            small = bb.annotators(large[drawn], **options).query("answers >= 5")
            differ, alike = (
                bb.annotators(_workers_job(kind, seed, same)[0], **options)["standing"]
                for same in (False, True)
            )
            found.append(
                {
                    "covered": true[small.index].between(small["low"], small["high"]).mean(),
                    "below, if they differ": (differ == "below").any(),
                    "below, if alike": (alike == "below").any(),
                    "above, if alike": (alike == "above").any(),
                    "one answer, if alike": (alike == "one answer").any(),
                }
            )
        rows[kind] = 100 * pd.DataFrame(found).mean()
    print(markdown(pd.DataFrame(rows).T.rename_axis("job"), 0))


if __name__ == "__main__":
    on_accuracy = [field, speed, stopped, sweep, teams, rare, pasting, ordered, additions, ratings]
    run_parts(__doc__, [*on_accuracy, calibration, workers, agreement], runs=5, first_seed=3000)
