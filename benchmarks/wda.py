"""WDA beside the paper's other strategies, with simulated crowds: `python -m benchmarks.wda`."""

import pandas as pd

from bbias_helpers.experiment import Arm, curves

from .common import NO_SHARED, SHARED, interval, markdown, run_parts
from .worlds import WORLDS, runs

FOUR = {name: name for name in ("RND", "MU", "DA", "WDA")}


def leads(found):
    """Mean average precision, WDA's lead over the others, and WDA's own at the start and the end."""
    row = curves.averages(found)["average_precision"].map("{:.1f}".format).to_dict()
    for other in ("RND", "MU", "DA"):
        row[f"WDA less {other}"] = interval(curves.differences(found, other).loc["WDA"], 1)
    curve = curves.bands(found.query("strategy == 'WDA'"), "average_precision")["mean"]
    row["WDA, rounds 0, 1 and last"] = ", ".join(curve.iloc[[0, 1, -1]].map("{:.0f}".format))
    return pd.Series(row)


def show(found):
    print(markdown(found.groupby("world", sort=False).apply(leads)))
    mean = found.groupby(["strategy", "seed", "round"], sort=False)["average_precision"].mean().reset_index()
    print(f"Over the rows, WDA less MU: {interval(curves.differences(mean, 'MU').loc['WDA'], 1)}\n")


def short(seeds):
    """8 rounds of 10 pages, or on the example 10 of 20, with a polarised crowd of strength 2."""
    show(runs(FOUR, WORLDS, "polarised", 2, seeds))


def whole(seeds):
    """The same with the paper's 20 rounds of 50 pages, which a smaller pool scales down."""
    show(runs(FOUR, WORLDS, "polarised", 2, seeds, {"rounds": 20, "n_batches": 50}))


def parts(seeds):
    """On scamspot: mean average precision less MU's, as the crowd or one part of WDA changes."""
    arms = {
        "MU": "MU",
        "WDA": "WDA",
        "WDA with β = 0": Arm("WDA", options={"shape": "none"}),
        "WDA with λ = 0.5": Arm("WDA", options={"entropy_weight": 0.5}),
        "WDA with the pool's entropy": Arm("WDA", options={"utility": "pool"}),
    }
    table = {}
    for bias, strength in {"none": 0, "polarised": 2, "ranking": 3}.items():
        found = runs(arms, ["scamspot"], bias, strength, seeds).query("strategy != 'pilot alone'")
        small = runs(
            {"WDA with a pilot of 100 pages": "WDA"},
            ["scamspot"],
            bias,
            strength,
            seeds,
            {"pilot_batches": 100},
        )
        found = pd.concat([found, small.query("strategy != 'pilot alone'")])
        table[bias] = curves.differences(found, "MU").apply(interval, axis=1, digits=1)
    print(markdown(pd.DataFrame(table)))


if __name__ == "__main__":
    run_parts(__doc__, [short, whole, parts], runs=20) if SHARED.is_dir() else print(NO_SHARED)
