"""Is the advised page size safe, and is it cheap? On simulated models whose loss at each size is known.

    python -m benchmarks.batch_size [PART ...] [--runs N] [--first-seed N]

The rule's constants were chosen on seeds below 1000, and the default seeds start there.
"""

from functools import cache, partial

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import bbias_helpers as bb
from bbias_helpers.llm.trial_pages import shuffled_pages
from bbias_helpers.llm.trial_result import TrialResult
from bbias_helpers.simulation import simulated_model

from .common import markdown, run_parts

# Notebook 08's defaults, on a large job.
SIZES = (1, 5, 10, 20)
DEALS = 3
ACCEPTED = 2
ITEMS = 1200
CURVES = {  # the loss in points at sizes 5, 10 and 20
    "none": (0, 0, 0),
    "gentle": (0.2, 0.5, 1),
    "steady": (1, 2.5, 5),
    "rising": (0.3, 1.6, 7),
    "cliff at 20": (0, 0, 15),
    "cliff at 10": (0.5, 10, 20),
    "just too much": (3, 3, 3),
    "steep": (19, 32, 35),
}


def texts(n, seed):
    rng = np.random.default_rng(seed)
    words = [f"Made-up text {i}: " + "some words " * rng.integers(2, 12) for i in range(n)]
    return pd.DataFrame({"item": map(str, range(n)), "text": words, "gold": rng.integers(2, size=n)})


def model_of(curve, items, seed):
    losses = dict(zip(SIZES, (0, *CURVES[curve]), strict=True))
    function = simulated_model(items, loss=lambda size: losses.get(size, 0) / 100, seed=seed)
    return bb.LanguageModel(items, question="Is this made-up text spam?", model=function, progress=False)


def trial_of(curve, seed, n_items):
    """All items at all sizes, with no early end."""
    items = texts(n_items, seed)
    model = model_of(curve, items, seed)
    batches = shuffled_pages(items, SIZES, DEALS, seed)
    judgments = model(batches)
    return TrialResult(judgments.merge(items), batches, model.pages)


def staged_of(curve, seed, gold=True):
    """The trial as notebook 08 runs it."""
    items = texts(ITEMS, seed)
    model = model_of(curve, items, seed)
    if not gold:
        items = items.drop(columns="gold")
    return bb.PageSizeTrial(model, items, trial_items=ITEMS, seed=seed).run().result


@cache
def truth(curve):
    """Each plan's loss and tokens. The loss of one vote is planted, and the rest is from a huge trial."""
    table = trial_of(curve, 999, 10_000).table[["loss", "tokens"]]
    table.loc[[(size, 1) for size in SIZES], "loss"] = (0, *CURVES[curve])
    return table


def judged(design, curve, true, seed):
    trial = design(curve, seed)
    plan, _ = trial.advice(ACCEPTED)
    chosen = true.loc[plan]
    best = true.query("loss <= @ACCEPTED")["tokens"].min()
    single = trial.table.xs(1, level="votes")[1:]
    planted = true["loss"].xs(1, level="votes")[single.index]
    return {
        "within the loss": 100 * (chosen["loss"] <= ACCEPTED),
        "at most twice the tokens": 100 * (chosen["tokens"] <= 2 * best),
        "loss covered": 100 * planted.between(single["loss_low"], single["loss_high"]).mean(),
        "trial's tokens (thousands)": trial.pages[["prompt_tokens", "reply_tokens"]].sum(axis=None) / 1000,
    }


def table_of(design, seeds):
    """Each model has seeds of its own. Shared ones would share the luck of their single items."""
    rows = {}
    for number, (curve, losses) in enumerate(CURVES.items()):
        true = truth(curve)
        own = [seed * len(CURVES) + number for seed in seeds]
        runs = Parallel(n_jobs=-1)(delayed(judged)(design, curve, true, seed) for seed in own)
        rows[f"{curve} ({', '.join(map(str, losses))})"] = pd.DataFrame(runs).mean()
    table = pd.DataFrame(rows).T.rename_axis("loss at 5, 10 and 20")
    table.loc["mean"] = table.mean()
    return table


def with_gold(seeds):
    """% of runs with notebook 08's defaults and gold"""
    print(markdown(table_of(staged_of, seeds), 1))


def without_gold(seeds):
    """The defaults without gold, on half as many runs"""
    table = table_of(partial(staged_of, gold=False), seeds[: len(seeds) // 2])
    print(markdown(table.drop(columns="loss covered"), 1))


def covered_when_pages_fail_together(n_items, seed):
    items = texts(n_items, seed)
    rng = np.random.default_rng(seed)
    batches = shuffled_pages(items, (1, 20), DEALS, seed)
    pages = batches.groupby("batch").size().to_frame("items")
    spoilt = batches["batch"].map((pages["items"] > 1) & (rng.random(len(pages)) < 0.2))
    judgments = batches.merge(items, how="left")
    judgments["label"] = judgments["gold"] ^ (rng.random(len(judgments)) < 0.05 + 0.3 * spoilt)
    trial = TrialResult(
        judgments, batches, pages.assign(status="answered", prompt_tokens=100, reply_tokens=9)
    )
    return trial.table["loss_low"][20, 1] <= 6 <= trial.table["loss_high"][20, 1]


def spoilt_pages(seeds):
    """% covered where one page of 20 in five has 30 points more errors, on eight times as many runs"""
    own = range(8 * seeds[0], 8 * seeds[-1] + 8)
    for n_items in (100, 400):
        covered = Parallel(n_jobs=-1)(
            delayed(covered_when_pages_fail_together)(n_items, seed) for seed in own
        )
        print(f"{n_items} items: {100 * np.mean(covered):.1f}")


if __name__ == "__main__":
    run_parts(__doc__, [with_gold, without_gold, spoilt_pages], runs=30)
