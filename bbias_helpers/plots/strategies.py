"""Active learning: Algorithm 1 at work, learning curves (the paper's Figure 5), and the studies."""

from collections.abc import Mapping
from itertools import cycle
from string import ascii_lowercase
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
LOOKS["MARGIN"] = LOOKS["VR"]  # each is our default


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


def _by_strategy(bands: pd.DataFrame) -> list[tuple[pd.DataFrame, dict[str, Any]]]:
    groups = bands.reset_index().groupby("strategy", sort=False)
    return [(band, _look(strategy, place)) for place, (strategy, band) in enumerate(groups)]


def _mean_curves(ax: Axes, bands: pd.DataFrame, metric: str, pilot: float | None) -> None:
    """The mean curves, and as a dotted line the score of a classifier trained on WDA's `pilot`.

    The axis of a long run leaves out its first tenth, which would squeeze the rest together.
    """
    for band, look in _by_strategy(bands):
        ax.plot(band["round"], band["mean"], **look, markevery=max(len(band) // 10, 1), linewidth=1.4)
    rounds = bands.index.get_level_values("round")
    shown = bands["mean"][rounds >= rounds.max() // 10].tolist()
    if pilot is not None:
        ax.axhline(pilot, color="black", linestyle=":", linewidth=1.2, label="trained on WDA's pilot")
        shown.append(pilot)
    room = max(np.ptp(shown), 1) / 5
    ax.set(ylabel=f"{metric} (%)", ylim=(max(min(shown) - room, -1), min(max(shown) + room, 101)))
    ax.xaxis.set_major_locator(whole_numbers())


def _band(ax: Axes, band: pd.DataFrame, look: dict[str, Any], bands: pd.DataFrame) -> None:
    """One strategy's band, with every strategy's mean behind it."""
    ax.plot(bands["mean"].unstack("strategy"), color="#cccccc", linewidth=0.7)
    ax.fill_between(band["round"], band["low"], band["high"], color=look["color"], alpha=0.3, lw=0, zorder=2)
    ax.plot(band["round"], band["mean"], color=look["color"], linestyle=look["linestyle"], linewidth=1.4)
    ax.xaxis.set_major_locator(whole_numbers(3))


@drawn("Learning curves for all strategies together, and beside them each strategy's 95% band")
def learning_curves(bands: Mapping[str, pd.DataFrame], pilot: Mapping[str, float] | None = None) -> Any:
    """The paper's Figure 5: a row for each metric's name and its `curves.bands`, with the `pilot`'s score.

    Bands that overlap cannot be told apart, so each has a small panel of its own.
    """
    first = next(iter(bands.values()))
    names = list(first.index.unique("strategy")) if first["low"].notna().any() else []
    widths = [4.2] + [min(1.6, 6.6 / len(names)) for _ in names]
    size = {"width": (sum(widths) + 0.6) / len(widths), "height": 2.2 * len(bands) + 0.7}
    grid = row(
        len(widths), rows=len(bands), **size, width_ratios=widths, sharex=True, sharey="row", squeeze=False
    )
    for (together, *panels), (metric, of_metric) in zip(grid, bands.items(), strict=True):
        for ax, (band, look) in zip(panels, _by_strategy(of_metric), strict=False):
            _band(ax, band, look, of_metric)
            ax.set_title(look["label"], fontsize=9)
        _mean_curves(together, of_metric, metric, (pilot or {}).get(metric))
    for ax, letter in zip(grid[:, 0], ascii_lowercase if len(grid) > 1 else "", strict=False):
        ax.set_title(f"({letter})", loc="left", fontsize=9)
    for ax in grid[-1]:
        ax.set_xlabel("round")
    grid[0, 0].figure.legend(
        *grid[0, 0].get_legend_handles_labels(), loc="outside lower left", ncols=6, frameon=False
    )
    return grid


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


@drawn("What each step adds, with 95% intervals")
def gains(table: pd.DataFrame, xlabel: str, ax: Axes | None = None) -> Axes:
    """Named differences with their intervals."""
    ax = ax or row(width=6.5, height=1.2 + 0.35 * len(table))
    ax.errorbar(table["mean"], range(len(table)), xerr=error_bars(table, "mean"), **POINTS)
    ax.axvline(0, **REFERENCE)
    ax.set_yticks(range(len(table)), [plain(name) for name in table.index])
    ax.set(xlabel=xlabel, ylim=(len(table) - 0.5, -0.5))
    return ax
