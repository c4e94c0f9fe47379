"""Active learning's figures: Algorithm 1 at work, learning curves (the paper's Figure 5), and comparisons.

A *strategy* chooses the next batch of items to have labelled. RND picks at random, and MU picks the items
about which the classifier is most uncertain. DA and WDA are the paper's strategies, and Algorithm 1 is its
search for their batch. WDA first learns how the crowd behaves from a *pilot* of random batches. VR is this
package's default for two classes, MARGIN is its default for more, and AUTO is whichever of the two applies.
"""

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
    PURPLE,
    RED,
    REFERENCE,
    SKY,
    drawn,
    error_bars,
    legend_above,
    legend_below,
    name_rows,
    plain,
    row,
)

DEFAULT = GREEN, "^"  # the look of this package's default strategy, under any of its names
LOOKS = {  # each strategy's colour and marker
    "RND": (GREY, "x"),
    "MU": (BLUE, "o"),
    "DA": (ORANGE, "s"),
    "WDA": (RED, "D"),
    "VR": DEFAULT,
    "MARGIN": DEFAULT,
    "AUTO": DEFAULT,
}


def look_of(strategy: str, place: int) -> dict[str, Any]:
    """Return the keywords for plotting a strategy, which is number `place` in its figure.

    A named strategy has the same colour everywhere. A variant, such as "MU:model", has a broken line.
    """
    name, _, variant = strategy.upper().replace(" ", ":").partition(":")
    colour, marker = LOOKS.get(name, ([PURPLE, SKY, "black"][place % 3], "v"))
    style = ["--", ":", "-."][place % 3] if variant else "-"
    return {"color": colour, "marker": marker, "markersize": 4, "linestyle": style, "label": plain(strategy)}


@drawn("Each item's share of the batch, and the objective, after each step of Algorithm 1")
def relaxation(shares: pd.DataFrame, objective: Any) -> Axes:
    """Draw how the paper's Algorithm 1 settles on a batch.

    Parameters
    ----------
    shares : DataFrame
        Each item's share of the batch, which is Sν in the paper. A row is a step, and a column is an item.
    objective : list of float
        The objective after each step.

    Returns
    -------
    Chart
        The figure. Its legend names the items that are taken.

    Examples
    --------
    >>> from bbias_helpers import plots
    >>> chart = plots.relaxation(pd.DataFrame({"a": [0.5, 0.8, 1], "b": [0.5, 0.2, 0]}), [1.0, 1.6, 1.8])
    """
    left, right = row(2, whole="x")
    is_taken = shares.iloc[-1] > 0.5
    left.plot(shares.loc[:, ~is_taken], color=GREY)
    for item, marker in zip(shares.columns[is_taken], cycle("osD^vP")):
        left.plot(shares[item], color=BLUE, marker=marker, markersize=4, label=plain(item))
    left.set(xlabel="step", ylabel="an item's share of the batch, Sν")
    right.plot(objective, "o-", color=RED, markersize=4)
    right.set(xlabel="step", ylabel="objective O (equation 7)")
    return legend_above(left)


def _curves(axes: np.ndarray, bands: pd.DataFrame, metric: str, pilot: float | None) -> None:
    """Draw one metric's mean curves on the first of the `axes`, and each strategy's band on one of the rest.

    `pilot` is the score of a classifier trained on WDA's pilot, which is drawn as a dotted line.
    """
    together, *panels = axes
    means = bands["mean"].unstack("strategy")
    for place, (strategy, band) in enumerate(bands.reset_index().groupby("strategy", sort=False)):
        look = look_of(strategy, place)
        together.plot(band["round"], band["mean"], **look, markevery=max(len(band) // 10, 1))
        if panels:
            ax = panels[place]
            ax.plot(means, color="#cccccc", linewidth=0.7)
            ax.fill_between(band["round"], band["low"], band["high"], fc=look["color"], alpha=0.3, zorder=2)
            ax.plot(band["round"], band["mean"], color=look["color"], linestyle=look["linestyle"])
            ax.set_title(look["label"], fontsize=9)
    # The axis of a long run leaves out its first tenth, which would squeeze the rest together.
    shown = means.loc[means.index.max() // 10 :].stack().dropna().tolist()
    if pilot is not None:
        together.axhline(pilot, color="black", linestyle=":", label="trained on WDA's pilot")
        shown.append(pilot)
    room = max(np.ptp(shown), 1) / 5
    together.set(ylabel=f"{metric} (%)", ylim=(max(min(shown) - room, -1), min(max(shown) + room, 101)))


@drawn("Learning curves for all strategies together, and beside them each strategy's 95% band")
def learning_curves(bands: Mapping[str, pd.DataFrame], pilot: Mapping[str, float] | None = None) -> Axes:
    """Draw the paper's Figure 5: a row for each metric in `bands`, with that metric's score in `pilot`.

    Each table is indexed by `strategy` and `round`, and has `mean`, `low` and `high`. Bands that overlap
    cannot be told apart, so each has a small panel of its own. A single seed gives no bands.
    """
    first, *_ = bands.values()
    n_panels = len(first.index.unique("strategy")) if first["low"].notna().any() else 0
    # In inches: the main panel, and then the small ones, which share 6.6 and have at most 1.6 each.
    widths = [4.2] + [min(1.6, 6.6 / max(n_panels, 1))] * n_panels
    grid = row(
        len(widths),
        rows=len(bands),
        width=(sum(widths) + 0.6) / len(widths),
        height=2.2 * len(bands) + 0.7,
        whole="x",
        width_ratios=widths,
        sharex=True,
        sharey="row",
        squeeze=False,
    )
    for axes, metric, letter in zip(grid, bands, "abcdefghi", strict=False):
        _curves(axes, bands[metric], metric, (pilot or {}).get(metric))
        if len(bands) > 1:
            axes[0].set_title(f"({letter})", loc="left", fontsize=9)
    for ax in axes:
        ax.set_xlabel("round")
        ax.locator_params("x", nbins=3)
    return legend_below(ax)


@drawn("Single runs of each strategy, beside the paper's one")
def single_runs(runs: pd.DataFrame, published: pd.Series, metric: str) -> Axes:
    """Draw a dot for each run of each strategy, with their mean and the paper's one run.

    Parameters
    ----------
    runs : DataFrame
        Scores in percent, with a row for each seed and a column for each strategy.
    published : Series
        The paper's score, by strategy.
    metric : str
        The name of the score.

    Returns
    -------
    Chart or None
        The figure, or None if there are no runs.

    Examples
    --------
    >>> from bbias_helpers import plots
    >>> runs = pd.DataFrame({"RND": [31, 35, 28], "MU": [40, 38, 45]})
    >>> chart = plots.single_runs(runs, pd.Series({"RND": 30, "MU": 42}), "recall")
    """
    ax = row(width=6.5)
    places = np.arange(runs.shape[1])
    for place, strategy in enumerate(runs):
        x = place + np.linspace(-0.2, 0.2, len(runs))
        ax.plot(
            x, runs[strategy], **look_of(strategy, place) | {"linestyle": "", "label": None}, clip_on=False
        )
    ax.hlines(runs.mean(), places - 0.3, places + 0.3, color="black", label="mean of our runs")
    ax.plot(places, published.reindex(runs.columns), "k*", mfc="white", ms=13, label="the paper's one run")
    ax.set_xticks(places, map(plain, runs))
    ax.set(ylabel=f"{metric} (%), mean over rounds", ylim=(0, None))
    return legend_above(ax)


@drawn("What each step adds, with 95% intervals")
def gains(table: pd.DataFrame, xlabel: str, ax: Axes | None = None) -> Axes:
    """Draw named differences with their intervals, and a line at no difference.

    Parameters
    ----------
    table : DataFrame
        Each difference's `mean`, `low` and `high`, indexed by its name.
    xlabel : str
        What the differences are of, with their unit.
    ax : Axes, optional
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    Chart or None
        The figure, or None if the table is empty.

    Examples
    --------
    >>> from bbias_helpers import plots
    >>> table = pd.DataFrame({"mean": [2.0], "low": [0.5], "high": [3.5]}, ["MU over RND"])
    >>> chart = plots.gains(table, "average precision gained (points)")
    """
    ax = ax or row(width=6.5, height=1.2 + 0.35 * len(table))
    ax.errorbar(table["mean"], range(len(table)), xerr=error_bars(table, "mean"), fmt="o", capsize=3)
    ax.axvline(0, **REFERENCE)
    ax.set_xlabel(xlabel)
    name_rows(ax, table.index)
    return ax
