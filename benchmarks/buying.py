"""What the recommended plan of `buying_plans` saves, and what it costs in labels.

    python -m benchmarks.buying [PART ...] [--runs N] [--first-seed N]

The rule was chosen on the standard sets and CID 771159 with seeds below 10. The default seeds start at 1000.
"""

from functools import partial

import pandas as pd

import bbias_helpers as bb

from .common import NO_SHARED, SHARED, markdown, run_parts


def standard_set(name):
    folder = SHARED / "benchmarks" / name
    truth = pd.read_csv(folder / "truth.csv", index_col="item").iloc[:, 0]
    votes = pd.read_csv(folder / "votes.csv")
    return votes.assign(gold=votes["item"].map(truth))


def cid_job(number):
    folder = SHARED / "crowd" / "cid"
    return bb.read_judgments(
        folder / f"job_{number}_full_with_untrusted.csv",
        answer="verify_relationship",
        positive="yes_direct",
        gold=folder / f"job_{number}_gold.csv",
    )


def cut_to_five(judgments, seed):
    return judgments.sample(frac=1, random_state=seed).groupby("item").head(5)


def outcome(judgments, seed):
    """The recommended plan beside all the votes, in percent."""
    plans = bb.buying_plans(judgments, seed=seed).set_index("plan")
    named = plans[plans["recommended"]].iloc[0]
    return 100 * pd.Series(
        {
            "votes": named["votes"] / plans.loc["all votes", "votes"],
            "changed": named["changed"],
            "wrong": named["wrong"],
            "all votes": plans.loc["all votes", "wrong"],
            "majority": plans.loc["all votes, majority", "wrong"],
        }
    )


def _print_means(make_jobs, seeds):
    rows = {
        name: pd.DataFrame([outcome(make(seed), seed) for seed in seeds]).mean()
        for name, make in make_jobs.items()
    }
    table = pd.DataFrame(rows).T.rename_axis("job")
    table.loc["mean"] = table.mean()
    print(markdown(table, 1))


def standard(seeds):
    """The standard sets cut to five votes: % of the votes bought, and % of labels changed and wrong"""
    if not SHARED.is_dir():
        return print(NO_SHARED)
    names = sorted(folder.name for folder in (SHARED / "benchmarks").iterdir())
    _print_means({name: partial(cut_to_five, standard_set(name)) for name in names}, seeds)


def others(seeds):
    """The same for other real jobs"""
    if not SHARED.is_dir():
        return print(NO_SHARED)
    entailment = bb.read_judgments(SHARED / "crowd" / "snow" / "rte.standardized.tsv")
    jobs = {
        "CID 771159": lambda seed: cid_job(771159),
        "CID 755704": lambda seed: cid_job(755704),
        "Snow RTE, ten votes": lambda seed: entailment,
    }
    _print_means(jobs, seeds)


def calls(seeds):
    """GPT-4's scores: their correlation with people's, by the number of reshuffled calls"""
    if not SHARED.is_dir():
        return print(NO_SHARED)
    scores = bb.read_judgments(
        SHARED / "effects" / "gpt4_dialogues.csv", answer="score", columns="gold=human"
    )
    plans = pd.concat([bb.buying_plans(scores, seed=seed) for seed in seeds])
    print(markdown(plans[plans["kind"] == "fixed"].groupby("votes")[["correlation"]].mean(), 3))


if __name__ == "__main__":
    run_parts(__doc__, [standard, others, calls], runs=5)
