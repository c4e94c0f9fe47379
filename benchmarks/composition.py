"""`auto` on two classes, with simulated crowds: `python -m benchmarks.composition`."""

from functools import cache
from itertools import product

import pandas as pd

from bbias_helpers import plots

from .common import FIGURES, NO_SHARED, SHARED, interval, markdown, run_parts
from .corpora import REAL
from .worlds import WORLDS, compared, runs

SETTING = ["world", "crowd", "pages"]
UNTUNED = "CID, 14%"  # texts that no setting was chosen on
STRENGTHS = {"none": 0, "polarised": 1, "quota": 1, "assimilation": 1, "contrast": 1, "ranking": 3}


@cache
def cell(strategy, world, bias, pages, seeds):
    return runs(strategy, [world], bias, STRENGTHS[bias], seeds, pages=pages)


def cells(strategies, worlds, crowds, layouts, seeds):
    """The curves of every combination. Parts that share one run it only once."""
    settings = product(worlds, crowds, layouts, strategies)
    found = [cell(strategy, world, bias, pages, seeds) for world, bias, pages, strategy in settings]
    return pd.concat(found, ignore_index=True)


def last_rounds(curves):
    return curves[curves["round"] == curves.groupby("world")["round"].transform("max")]


def precision(curves, by):
    return 100 * curves.query("round > 0").pivot_table("average_precision", by, "strategy", sort=False)


def wrong(curves, by):
    return 100 * last_rounds(curves).pivot_table("label_error", by, "strategy", sort=False)


def gains(curves, baseline):
    """The other strategy's lead over `baseline`, in points: in average precision, and in right labels."""
    in_precision = compared(curves).gains(baseline).iloc[0]
    at_end = last_rounds(curves).assign(round=1, accuracy=lambda rows: 1 - rows["label_error"])
    in_labels = compared(at_end).gains(baseline, "accuracy").iloc[0]
    return {"average precision gained": in_precision, "wrong labels avoided": in_labels}


def strong(seeds):
    """Ranking and contrast crowds: mean average precision, and in brackets the final % of wrong labels."""
    worlds = [*WORLDS, UNTUNED]
    curves = cells(["RND", "MU", "auto"], worlds, ["ranking", "contrast"], ["fixed", "redealt"], seeds)
    table = precision(curves, "world").map("{:.1f}".format) + wrong(curves, "world").map(" ({:.1f})".format)
    print(markdown(table))
    means = precision(curves, SETTING)
    errors = wrong(curves, SETTING)
    print(markdown(pd.DataFrame({"average precision": means.mean(), "wrong labels": errors.mean()}), 1))
    for other in ("RND", "MU"):
        lead = means["auto"] - means[other]
        print(f"auto is ahead of {other} in {sum(lead > 0)} of {len(lead)} settings.", end=" ")
        print(f"Its worst lead is {lead.min():+.1f}, in {lead.idxmin()}.")
    excess = errors["auto"] - errors["RND"]
    print(f"auto has more wrong labels than RND in {sum(excess > 0)} settings.", end=" ")
    print(f"The most is {excess.max():+.1f}, in {excess.idxmax()}.\n")


def unbiased(seeds):
    """No page effect: mean average precision, with scikit-activeml's Badge on the real texts."""
    from .peers import badge

    # On these texts, 2 was the best ridge for uncertainty sampling on majority votes.
    peer = runs({"Badge": badge}, REAL, "none", 0, seeds, regularization=2.0)
    curves = pd.concat([cells(["RND", "MU", "auto"], WORLDS, ["none"], ["fixed"], seeds), peer])
    table = precision(curves, "world")
    table["auto less MU"] = curves.groupby("world").apply(
        lambda rows: interval(compared(rows).gains("MU").loc["auto"], 1)
    )
    print(markdown(table, 1))


def by_crowd(seeds):
    """What modelling the page adds on the real texts, by kind of crowd, in points."""
    found = {
        bias: gains(cells(["auto", "VR:model"], REAL, [bias], ["fixed"], seeds), "VR:model")
        for bias in STRENGTHS
    }
    axes = plots.row(2, width=3.9, sharey=True)
    for ax, measure in zip(axes, found["none"], strict=True):
        table = pd.DataFrame({bias: found[bias][measure] for bias in found}).T.rename_axis("crowd")
        print(measure, markdown(table, 1), sep="\n")
        chart = plots.gains(table, f"{measure} (points)", ax)
    axes[0].set_ylabel("the crowd's page effect")
    (FIGURES / "bias_gains.png").write_bytes(chart.stamp("real texts, simulated crowds").image())


def reshuffled(seeds):
    """Reshuffled pages beside fixed ones on the real texts, in points."""
    table = {}
    for bias in ("none", "ranking", "contrast"):
        curves = cells(["auto"], REAL, [bias], ["fixed", "redealt"], seeds)
        found = gains(curves.assign(strategy=curves["pages"]), "fixed")
        table[bias] = {measure: interval(gain, 1) for measure, gain in found.items()}
    print(markdown(pd.DataFrame(table).T.rename_axis("crowd")))


if __name__ == "__main__":
    parts = [strong, by_crowd, reshuffled, unbiased]
    run_parts(__doc__, parts, runs=10, first_seed=2000) if SHARED.is_dir() else print(NO_SHARED)
