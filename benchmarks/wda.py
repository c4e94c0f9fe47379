"""WDA beside the paper's other strategies, with simulated crowds: `python -m benchmarks.wda`."""

import pandas as pd

from .common import NO_SHARED, SHARED, interval, markdown, run_parts
from .worlds import PILOT, WORLDS, compared, runs


def row_of(curves):
    """Each strategy's mean average precision, and WDA's lead over MU."""
    comparison = compared(curves)
    row = comparison.table()["Average precision"].map("{:.1f}".format)
    row["WDA less MU"] = interval(comparison.gains("MU").loc["WDA"], 1)
    return row


def show(curves):
    table = curves.groupby("world", sort=False).apply(row_of)
    table.loc["mean of the six"] = row_of(curves)
    print(markdown(table))


def short(seeds):
    """8 rounds of 10 pages, or on the example 10 of 20, with a polarised crowd of strength 2."""
    show(runs("RND,MU,DA,WDA", WORLDS, "polarised", 2, seeds))


def whole(seeds):
    """The same with the paper's 20 rounds of 50 pages, which a smaller pool scales down."""
    show(runs("RND,MU,DA,WDA", WORLDS, "polarised", 2, seeds, rounds=20, n_batches=50))


def parts(seeds):
    """On scamspot: mean average precision less MU's, as the crowd or one part of WDA changes."""
    variants = {
        "WDA": {},
        "WDA with β = 0": {"shape": "none"},
        "WDA with λ = 0.5": {"entropy_weight": 0.5},
        "WDA with the pool's entropy": {"utility": "pool"},
        "WDA with a pilot of 100 pages": {"pilot_batches": 100},
    }
    table = {}
    for bias, strength in {"polarised": 2, "ranking": 3}.items():
        curves = [runs("MU", ["scamspot"], bias, strength, seeds)]
        for name, options in variants.items():
            curves.append(runs({name: "WDA"}, ["scamspot"], bias, strength, seeds, **options))
        gains = compared(pd.concat(curves)).gains("MU").drop(PILOT)
        table[f"{bias} crowd"] = gains.apply(interval, axis=1, digits=1)
    print(markdown(pd.DataFrame(table)))


if __name__ == "__main__":
    run_parts(__doc__, [short, whole, parts], runs=20) if SHARED.is_dir() else print(NO_SHARED)
