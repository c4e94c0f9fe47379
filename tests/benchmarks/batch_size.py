"""Is the advised page size safe, and is it cheap? On simulated models whose loss at each size is known.

    python -m tests.benchmarks.batch_size [--runs N] [--first-seed N]

The rule's constants were chosen on seeds below 1000, and the default seeds start there.
"""

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import bbias_helpers as bb
from bbias_helpers.llm.sending import trial_pages
from bbias_helpers.llm.size_trial import SizeTrial
from bbias_helpers.simulation import simulated_model

from .common import markdown, run_parts

SIZES, DEALS, ACCEPTED, ITEMS = (1, 5, 10, 20), 3, 2, 1000  # notebook 08's defaults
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


def trial_of(curve, seed, n_items=ITEMS):
    items, losses = texts(n_items, seed), dict(zip(SIZES, (0, *CURVES[curve]), strict=True))
    function = simulated_model(items, loss=lambda size: losses.get(size, 0) / 100, seed=seed)
    model = bb.LanguageModel(items, question="Is this made-up text spam?", model=function, progress=False)
    batches = trial_pages(items, SIZES, DEALS, seed)
    judgments = model(batches)
    return SizeTrial(judgments.merge(items), batches, model.pages)


def truth(curve):
    """Each plan's loss and tokens. The loss of one vote is planted, and the rest is from a huge trial."""
    table = trial_of(curve, 999, 10_000).table[["loss", "tokens"]]
    table.loc[[(size, 1) for size in SIZES], "loss"] = (0, *CURVES[curve])
    return table


def judged(curve, true, seed):
    trial = trial_of(curve, seed)
    advice, best = trial.advice(ACCEPTED), true.query("loss <= @ACCEPTED")["tokens"].min()
    chosen, single = true.loc[advice.size, advice.votes], trial.table.xs(1, level="votes")[1:]
    planted = true["loss"].xs(1, level="votes")[1:]
    plain = true.loc[trial.table.query("loss <= @ACCEPTED")["tokens"].idxmin()]
    return {
        "within the loss": chosen["loss"] <= ACCEPTED,
        "at most twice the tokens": chosen["tokens"] <= 2 * best,
        "loss covered": planted.between(single["loss_low"], single["loss_high"]).mean(),
        "within, by the estimate alone": plain["loss"] <= ACCEPTED,
    }


def advice(seeds):
    """% of runs with notebook 08's defaults and gold"""
    rows = {}
    for curve, losses in CURVES.items():
        true = truth(curve)
        runs = Parallel(n_jobs=-1)(delayed(judged)(curve, true, seed) for seed in seeds[: len(seeds) // 4])
        rows[f"{curve} ({', '.join(map(str, losses))})"] = 100 * pd.DataFrame(runs).mean()
    table = pd.DataFrame(rows).T.rename_axis("loss at 5, 10 and 20")
    table.loc["mean"] = table.mean()
    print(markdown(table, 0))


if __name__ == "__main__":
    run_parts(__doc__, [advice])
