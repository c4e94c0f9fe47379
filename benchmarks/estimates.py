"""`estimate`'s intervals over repeated check samples, beside ppi_py and plain random checks.

    python -m benchmarks.estimates [PART ...] [--runs N] [--first-seed N]

The tables are people's and language models' labels of the same items. The people's stand for the checks.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from statsmodels.stats.proportion import proportion_confint

import bbias_helpers as bb

from .common import NO_SHARED, SHARED, markdown, run_parts, seconds

CHECKS = (50, 200, 500)
KEYS = ["quantity", "class", "group"]


class Case(NamedTuple):
    labels: pd.DataFrame  # with `label`, and `group` to give figures by
    truth: pd.Series
    against: pd.Series | None = None


def cases():
    folder = SHARED / "model_and_human"
    polite, relevant, morals, summaries = (
        pd.read_csv(folder / f"{name}.csv", dtype={"item": str}, index_col="item")
        for name in ("politeness", "relevance", "morals", "summaries")
    )

    def case(label, truth, against=None, **columns):
        columns.setdefault("group", np.arange(len(label)) // 30)
        return Case(pd.DataFrame({"label": label, **columns}), truth, against)

    grades = relevant.drop(columns="group")
    high = (grades >= 2).astype(float).where(grades.notna())
    good = summaries.iloc[:, 3:] >= 3.5
    return {
        "politeness": case(polite["gpt4o"], polite["human"], group=polite["hedge"]),
        "politeness, with confidence": case(
            polite["gpt4o"], polite["human"], confidence=polite["confidence"]
        ),
        "relevance": case(high["gpt-4o"], high["human"], high["llama3-8b-instruct"], group=relevant["group"]),
        "relevance, a weak model": case(high["claude-3-haiku"], high["human"]),
        "relevance, four grades": case(grades["gpt-4o"], grades["human"], grades["claude-3-haiku"]),
        "care": case(morals["chatgpt_care"], morals["human_care"], morals["other_prompt_care"]),
        "purity (2%)": case(morals["chatgpt_purity"], morals["human_purity"]),
        "summaries": case(good["gpt-4o"], good["human"], good["gpt-4o-mini"], group=summaries["system"]),
        "summaries, ratings": case(
            *(summaries[c] for c in ("gpt-4o", "human", "gpt-4o-mini")), group=summaries["aspect"]
        ),
    }


def true_values(case):
    """What checking every item would show, by plain counting."""
    table = case.labels.assign(gold=case.truth, other=np.nan if case.against is None else case.against)
    table = table.astype(dict.fromkeys(["label", "gold", "other"], float))
    classes = [1] if table["gold"].max() == 1 else table["gold"].unique()
    found = {}
    for group, rows in [("", table), *table.groupby(table["group"].astype(str))]:
        label = rows["label"]
        gold = rows["gold"]
        other = rows["other"]
        error = (label - gold).abs()
        whole = {"accuracy": label == gold, "accuracy_gain": 1.0 * (label == gold) - (other == gold)}
        whole |= {"mean": gold, "error": error, "error_gain": (other - gold).abs() - error}
        found |= {(name, "", group): values.mean() for name, values in whole.items()}
        for c in classes:
            each = {"share": gold == c, "precision": gold[label == c] == c, "recall": label[gold == c] == c}
            found |= {(name, f"{c:g}", group): values.mean() for name, values in each.items()}
    return pd.Series(found).rename_axis(KEYS).dropna()


def draws(case, n, seeds, by="group"):
    """Each figure of each draw, with the `true` value and whether the interval `held` it."""
    found = []
    for seed in seeds:
        sample = bb.check_sample(case.labels, n, seed)
        sample["gold"] = case.truth[sample["item"]].array
        found.append(bb.estimate(case.labels, sample, by=by, against=case.against))
    table = pd.concat(found)
    table[KEYS] = table[KEYS].fillna("").astype(str)
    table = table.join(true_values(case).rename("true"), on=KEYS, how="inner")
    held = table["true"].between(table["low"] - 1e-9, table["high"] + 1e-9)
    return table.assign(held=100.0 * held, width=table["high"] - table["low"])


@cache
def _all_draws(seeds):
    grid = {(name, n): case for name, case in cases().items() for n in CHECKS}
    found = Parallel(n_jobs=-1)(delayed(draws)(case, n, seeds) for (_, n), case in grid.items())
    found = [table.drop(columns=["estimate", "low", "high", "true", "checked"]) for table in found]
    return pd.concat(dict(zip(grid, found, strict=True)), names=["table", "checks", None]).reset_index(
        level=[0, 1]
    )


def coverage(seeds):
    """% of intervals that hold the truth. A cell is one table, number of checks and class"""
    table = _all_draws(seeds).copy()
    table["of"] = np.where(table["group"] == "", "the whole job", "groups")
    cells = table.groupby(["of", "quantity", "table", "checks", "class"], sort=False)["held"].mean()
    summary = cells.groupby(["of", "quantity"], sort=False).agg(cells="size", held="mean", worst="min")
    print(markdown(summary, 1), f"The worst cell is {cells.idxmin()}.", sep="\n")
    print(f"For whole jobs, {cells['the whole job'].mean():.1f}% hold over all.\n")


def _peers(case, n, seeds):
    from ppi_py import ppi_mean_ci

    gold = case.truth.to_numpy(float)
    label = case.labels["label"].to_numpy(float, na_value=0.5)
    found = []
    for seed in seeds:
        checked, rest = np.split(np.random.default_rng(seed).permutation(len(gold)), [n])
        ppi = np.ravel(ppi_mean_ci(gold[checked], label[checked], label[rest], alpha=0.05))
        found.append([ppi.clip(0, 1), proportion_confint(gold[checked].sum(), n, method="wilson")])
    low, high = np.transpose(found)
    return 100 * np.c_[((low <= gold.mean()) & (gold.mean() <= high)).mean(axis=1), (high - low).mean(axis=1)]


def shares(seeds):
    """The share of yeses: % of intervals that hold it, and their mean width in points"""
    ours = _all_draws(seeds).query("quantity == 'share' and group == ''")
    rows = {}
    for name, case in cases().items():
        for n in CHECKS if case.truth.max() == 1 else ():
            own = ours.query("table == @name and checks == @n")
            figures = [(own["held"].mean(), 100 * own["width"].mean()), *_peers(case, n, seeds)]
            rows[name, n] = ["{:.0f}, {:.2f}".format(*pair) for pair in figures]
    table = pd.DataFrame(rows, ["estimate", "ppi_py", "plain random checks"]).T
    print(markdown(table.rename_axis(["table", "checks"])))


def speed(seeds):
    """Processor seconds on a million simulated labels of 5 classes in 50 groups, with 500 checks"""
    rng = np.random.default_rng(seeds[0])
    n = 1_000_000
    columns = {
        "label": rng.choice(list("abcde"), n),
        "doubt": rng.random(n),
        "group": rng.integers(50, size=n),
    }
    labels = pd.DataFrame(columns, pd.Index(rng.permutation(n).astype(str), name="item"))
    sample = bb.check_sample(labels, 500).assign(gold=rng.choice(list("abcde"), 500))
    steps = {
        "pandas: count by group": lambda: labels.groupby("group")["label"].value_counts(normalize=True),
        "check_sample": lambda: bb.check_sample(labels, 500),
        "estimate, by group": lambda: bb.estimate(labels, sample, by="group"),
    }
    times = pd.Series({name: seconds(step, 3) for name, step in steps.items()}).rename_axis("step")
    print(markdown(pd.DataFrame({"seconds": times, "times pandas": times / times.iloc[0]})))


if __name__ == "__main__":
    run_parts(__doc__, [coverage, shares, speed], runs=150) if SHARED.is_dir() else print(NO_SHARED)
