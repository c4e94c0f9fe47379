"""Active learning: Algorithm 1 at work, learning curves (the paper's Figure 5), and the studies."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from .chart import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    POINTS,
    PURPLE,
    RED,
    REFERENCE,
    SKY,
    drawn,
    error_bars,
    legend_above,
    plain,
    row,
    whole_numbers,
)

LOOKS = {"RND": (GREY, "x"), "MU": (BLUE, "o"), "DA": (ORANGE, "s"), "WDA": (RED, "D"), "VR": (GREEN, "^")}
FACTORS = {"bias": "bias (polarised < 0 < quota)", "clarity": "log-odds of a right answer"}


def _look(strategy: str, place: int) -> dict[str, Any]:
    name, _, labels = strategy.upper().replace("AUTO", "VR").replace(" ", ":").partition(":")
    colour, marker = LOOKS.get(name, ((PURPLE, SKY, "black")[place % 3], "v"))
    style = ("--", ":", "-.")[place % 3] if labels else "-"
    return {"color": colour, "marker": marker, "markersize": 4, "linestyle": style, "label": plain(strategy)}


@drawn("Each item's share of the batch, and the objective, after each step of Algorithm 1")
def relaxation(shares: pd.DataFrame, objective: Any) -> Axes:
    """S converging. `shares` has a row for each step and a column for each item, and holds S ν."""
    left, right = row(2)
    for (item, share), marker in zip(shares.items(), cycle("osD^vP")):
        taken = share.iloc[-1] > 0.5
        left.plot(
            share,
            marker=marker,
            markersize=4,
            color=BLUE if taken else GREY,
            label=plain(item) if taken else None,
        )
    left.set(xlabel="step", ylabel="an item's share of the batch, Sν", ylim=(-0.03, 1.03))
    legend_above(left)
    right.plot(objective, "o-", color=RED, markersize=4)
    right.set(xlabel="step", ylabel="objective O (equation 7)")
    for ax in (left, right):
        ax.xaxis.set_major_locator(whole_numbers())
    return left


@drawn("A learning curve for each strategy, with 95% bands")
def learning_curve(bands: pd.DataFrame, metric: str, ax: Axes | None = None, *, legend: bool = True) -> Axes:
    """One panel of the paper's Figure 5."""
    ax = ax or row(width=6.5)
    for place, (strategy, band) in enumerate(bands.reset_index().groupby("strategy", sort=False)):
        (line,) = ax.plot(band["round"], band["mean"], **_look(strategy, place))
        ax.fill_between(band["round"], band["low"], band["high"], color=line.get_color(), alpha=0.12, lw=0)
    lowest, highest = bands["mean"].min(), bands["mean"].max()
    room = max(highest - lowest, 1) / 6
    ax.set(xlabel="round", ylabel=f"{metric} (%)", ylim=(max(lowest - room, 0), min(highest + room, 100.5)))
    ax.xaxis.set_major_locator(whole_numbers())
    if legend:
        legend_above(ax)
    return ax


@drawn("Learning curves for each strategy, with 95% bands")
def learning_curves(bands: Mapping[str, pd.DataFrame]) -> Any:
    """The paper's Figure 5: a panel for each metric's name and its `curves.bands`."""
    axes = np.atleast_1d(row(len(bands), width=3.6 if len(bands) > 1 else 6.5))
    for ax, (metric, band) in zip(axes, bands.items(), strict=True):
        learning_curve(band, metric, ax, legend=ax is axes[0])
    return axes


@drawn("Single runs of each strategy, beside the paper's one")
def single_runs(runs: pd.DataFrame, published: pd.Series, metric: str, ax: Axes | None = None) -> Axes:
    """A dot for each seed of each strategy, with their mean and the paper's one run."""
    ax, places = ax or row(width=6.5), np.arange(runs.shape[1])
    for place, (strategy, scores) in enumerate(runs.items()):
        x = place + np.linspace(-0.2, 0.2, len(scores))
        look: dict[str, Any] = _look(strategy, place) | {"linestyle": "", "label": None}
        ax.plot(x, scores, **look, clip_on=False)
    ax.hlines(runs.mean(), places - 0.3, places + 0.3, color="black", label="mean of our runs")
    ax.plot(published.reindex(runs.columns).to_numpy(), "k*", mfc="white", ms=13, label="the paper's one run")
    ax.set_xticks(places, map(plain, runs.columns))
    ax.set(ylabel=f"{metric} (%), mean over rounds", ylim=(0, None))
    legend_above(ax)
    return ax


@drawn("The intercept's share of the gain that DA and WDA expect")
def gain_parts(parts: pd.DataFrame) -> Any:
    """`curves.gain_parts`: a panel for each strategy, with each part's share of a round's gain."""
    by_strategy = parts.groupby("strategy", sort=False)
    axes = np.atleast_1d(row(by_strategy.ngroups, sharey=True))
    for ax, (strategy, rows) in zip(axes, by_strategy, strict=True):
        share = 100 * rows["intercept's part"] / (rows["intercept's part"] + rows["the rest"])
        share, rounds = share.clip(0, 100), rows.index.get_level_values("round")
        ax.bar(rounds, share, color=GREY, label="intercept's part: changes no ranking")
        ax.bar(rounds, 100 - share, bottom=share, color=SKY, label="the rest")
        ax.xaxis.set_major_locator(whole_numbers())
        ax.set(xlabel=plain(f"round of {strategy}"), ylim=(0, 100))
    axes[0].set_ylabel("share of a batch's expected gain (%)")
    legend_above(axes[0])
    return axes


@drawn("Average precision less MU's, as one setting changes")
def study(table: pd.DataFrame) -> Any:
    """`wda_study`: a panel for each factor."""
    axes = np.atleast_1d(row(table["factor"].nunique(), width=2.5, sharey=True))
    for ax, (factor, rows) in zip(axes, table.groupby("factor", sort=False), strict=True):
        for place, (strategy, points) in enumerate(rows.groupby("strategy", sort=False)):
            x = np.arange(len(points)) + (place - 1) * 0.06
            ax.errorbar(
                x, points["mean"], error_bars(points, "mean"), elinewidth=0.8, **_look(strategy, place)
            )
        ax.axhline(0, **REFERENCE)
        ax.set_xticks(range(len(points)), [f"{value:g}" for value in points["value"]])
        ax.set_xlabel(FACTORS.get(factor, factor))
    axes[0].set_ylabel("average precision\nless MU's (points)")
    legend_above(axes[0])
    return axes


@drawn("What each step adds, with 95% intervals")
def gains(table: pd.DataFrame, xlabel: str, ax: Axes | None = None) -> Axes:
    """Named differences with their intervals."""
    ax = ax or row(width=6.5, height=1.2 + 0.35 * len(table))
    ax.errorbar(table["mean"], range(len(table)), xerr=error_bars(table, "mean"), **POINTS)
    ax.axvline(0, **REFERENCE)
    ax.set_yticks(range(len(table)), [plain(name) for name in table.index])
    ax.set(xlabel=xlabel, ylim=(len(table) - 0.5, -0.5))
    return ax


@drawn("What knowing the bias adds under each kind of crowd, with 95% intervals")
def bias_gains(table: pd.DataFrame) -> Any:
    """`studies.bias_gains`: a panel for each measure."""
    by_measure = table.groupby("measure", sort=False)
    axes = row(by_measure.ngroups, width=3.9, sharey=True)
    for ax, (measure, rows) in zip(axes, by_measure, strict=True):
        gains(rows.droplevel("measure"), f"{measure} (points)", ax)
    axes[0].set_ylabel("the crowd's page effect")
    return axes
