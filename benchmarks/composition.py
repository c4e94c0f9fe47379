"""`auto` on two classes, with simulated crowds: `python -m benchmarks.composition`."""

import io
import json
from functools import cache

import pandas as pd

from bbias_helpers import plots
from bbias_helpers.experiment import Arm, curves

from .common import FIGURES, NO_SHARED, SHARED, in_last_release, interval, markdown, run_parts
from .corpora import REAL
from .worlds import WORLDS, runs

CELL = ["world", "crowd", "pages"]
UNTUNED = "CID, 14%"  # texts that no setting was chosen on
STRENGTHS = {
    "none": 0,
    "polarised": 1,
    "quota": 1,
    "assimilation": 1,
    "position": 1,
    "contrast": 1,
    "ranking": 3,
}


@cache
def cell(strategy, name, bias, pages, seeds):
    return runs(strategy, [name], bias, STRENGTHS[bias], seeds, {"pages": pages})


def cells(strategies, worlds, crowds, layouts, seeds):
    found = [
        cell(strategy, name, bias, pages, seeds)
        for name in worlds
        for bias in crowds
        for pages in layouts
        for strategy in strategies
    ]
    return pd.concat(found, ignore_index=True)


def precision(found, by):
    return 100 * found.query("round > 0").pivot_table("average_precision", by, "strategy", sort=False)


def last(found):
    return found[found["round"] == found.groupby("world")["round"].transform("max")]


def wrong(found, by):
    return 100 * last(found).pivot_table("label_error", by, "strategy", sort=False)


def strong(seeds):
    """Ranking and contrast crowds: mean average precision, and in brackets the final % of wrong labels."""
    found = cells(
        ["RND", "MU", "auto"], [*WORLDS, UNTUNED], ["ranking", "contrast"], ["fixed", "redealt"], seeds
    )
    means, errors = precision(found, CELL), wrong(found, CELL)
    print(markdown(means.map("{:.1f}".format) + errors.map(" ({:.1f})".format)))
    print(f"Means: {means.mean().round(1).to_dict()}, and of wrong labels {errors.mean().round(1).to_dict()}")
    print(f"Worst cell less RND: {(means['auto'] - means['RND']).min():+.1f}")
    print(f"Worst cell's wrong labels less RND's: {(errors['auto'] - errors['RND']).max():+.1f}\n")


def unbiased(seeds):
    """No page effect: mean average precision, beside `auto` of the last release."""
    given = json.dumps([{"released": "auto"}, WORLDS, "none", 0, list(seeds)])
    released = pd.read_csv(io.StringIO(in_last_release("worlds", given)))
    found = pd.concat([cells(["RND", "MU", "auto"], WORLDS, ["none"], ["fixed"], seeds), released])
    table = precision(found, "world")
    table["auto less released"] = found.groupby("world").apply(
        lambda rows: interval(curves.differences(rows, "released").loc["auto"], 1)
    )
    print(markdown(table, 1))


def peers(seeds):
    """No page effect: mean average precision, beside scikit-activeml's strategies on majority votes."""
    from .peers import badge, entropy_sampling

    tuned = {
        "regularization": 2.0
    }  # on these texts, the best ridge for uncertainty sampling on majority votes
    arms = {"UncertaintySampling": Arm(entropy_sampling, options=tuned), "Badge": Arm(badge, options=tuned)}
    found = pd.concat([runs(arms, REAL, "none", 0, seeds), cells(["auto"], REAL, ["none"], ["fixed"], seeds)])
    print(markdown(precision(found, "world"), 1))


def by_crowd(seeds):
    """What knowing the bias adds on the real texts, by kind of crowd, in points."""
    found = cells(["auto", "VR:model"], REAL, STRENGTHS, ["fixed"], seeds)
    measures = {
        "average precision gained": precision(found, ["crowd", "seed"]),
        "wrong labels avoided": -wrong(found, ["crowd", "seed"]),
    }
    axes = plots.row(2, width=3.9, sharey=True)
    for ax, (measure, means) in zip(axes, measures.items(), strict=True):
        gains = curves.with_interval((means["auto"] - means["VR:model"]).groupby("crowd", sort=False))
        print(measure, markdown(gains.round(2)), sep="\n")
        chart = plots.gains(gains, f"{measure} (points)", ax)
    axes[0].set_ylabel("the crowd's page effect")
    (FIGURES / "bias_gains.png").write_bytes(chart.stamp("real texts, simulated crowds").image())


def reshuffled(seeds):
    """Reshuffled pages less fixed ones on the real texts, in points."""
    found = cells(["auto"], REAL, ["none", "polarised", "ranking", "contrast"], ["fixed", "redealt"], seeds)
    table = {}
    for crowd, rows in found.assign(strategy=found["pages"]).groupby("crowd", sort=False):
        table[crowd] = {
            "wrong labels": interval(
                curves.differences(last(rows), "fixed", "label_error").loc["redealt"], 1
            ),
            "average precision": interval(curves.differences(rows, "fixed").loc["redealt"], 1),
        }
    print(markdown(pd.DataFrame(table).T.rename_axis("crowd")))


if __name__ == "__main__":
    parts = [unbiased, strong, by_crowd, reshuffled, peers]
    run_parts(__doc__, parts, runs=20, first_seed=2000) if SHARED.is_dir() else print(NO_SHARED)
