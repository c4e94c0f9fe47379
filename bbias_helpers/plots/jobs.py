"""A labelling job: its pages, labels and workers, a campaign's rounds, and a model's page sizes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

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

MOST_NAMED = 30  # workers, on an axis
STANDINGS = {
    "one answer": ("black", "X"),
    "below": (RED, "v"),
    "no different": (GREY, "o"),
    "above": (BLUE, "^"),
    "not compared": (ORANGE, "s"),
}


def _histogram(tally: pd.Series, xlabel: str, ylabel: str, ax: Axes) -> Axes:
    """Bars of how often each whole number occurs."""
    ax.bar(tally.index, tally, color=BLUE)
    ax.xaxis.set_major_locator(whole_numbers())
    ax.set(xlabel=xlabel, ylabel=ylabel, xlim=(0, tally.index.max() + 1))
    return ax


@drawn("Pages by their size, and items by their number of votes")
def pages(sizes: pd.Series, votes: pd.Series) -> Axes:
    """How many pages have each size, and how many items each number of votes."""
    left, right = row(2)
    _histogram(sizes, "items on a page", "pages", left)
    return _histogram(votes, "votes on an item", "items", right)


@drawn("Items by their probability, with the threshold")
def threshold(chances: pd.Series, cut: float, xlabel: str, ax: Axes | None = None) -> Axes:
    """How items' probabilities are spread, with a line at `cut`."""
    ax = ax or row(width=6.5)
    ax.hist(chances, 40, range=(0, 1), color=BLUE)
    ax.axvline(cut, **REFERENCE)
    ax.yaxis.set_major_locator(whole_numbers())
    ax.set(xlabel=plain(xlabel), ylabel="items", xlim=(0, 1))
    return ax


@drawn("The share of right labels against their stated probability")
def calibration(bands: pd.DataFrame, ax: Axes | None = None) -> Axes:
    ax, start = ax or row(), min(bands["confidence"].min(), 0.5)
    ax.plot([start, 1], [start, 1], label="calibrated", **REFERENCE)
    ax.errorbar(bands["confidence"], bands["right"], error_bars(bands, "right"), **POINTS)
    ax.set(xlabel="probability given to the label", ylabel="share that agree with gold")
    ax.legend(frameon=False)
    return ax


@drawn("Each worker's agreement with the others, with its 95% interval")
def workers(table: pd.DataFrame, reference: Sequence[str] = ()) -> Axes:
    """`annotators`' table, a line for each worker. Their names are shown if there is room."""
    ax = row(width=7.4, height=1.5 + 0.2 * min(len(table), MOST_NAMED))
    table = table.assign(place=range(len(table)))
    size = 6 if len(table) <= MOST_NAMED else 2.5
    for standing, part in table.groupby("standing", sort=False):
        colour, marker = STANDINGS[standing]
        ax.hlines(part["place"], part["low"], part["high"], color=colour, alpha=0.4, linewidth=size / 3)
        ax.plot(part["agreement"], part["place"], marker, color=colour, markersize=size, label=standing)
    ax.plot(
        table["typical"], table["place"], "|", color=GREEN, markersize=2 * size, label="typical, same items"
    )
    names = [plain(name[:24]) + " (reference)" * (name in reference) for name in table.index]
    ax.set_yticks(*((table["place"], names) if len(table) <= MOST_NAMED else ([], [])))
    other = "a reference worker" if reference else "another worker"
    measure = "correlation with" if "lean" in table else "share of answers that agree with"
    ax.set(xlabel=f"{measure} {other}", ylabel="workers", ylim=(len(table) - 0.5, -0.5))
    ax.figure.legend(loc="outside upper center", ncols=6, frameon=False, fontsize=9, columnspacing=1)
    return ax


@drawn("Votes received and awaited in each round")
def votes_by_round(progress: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The votes received in each round, and above them those still awaited."""
    ax, received = ax or row(), progress["votes_received"]
    ax.bar(progress.index, received, 0.6, color=BLUE, label="received")
    ax.bar(progress.index, progress["votes_awaited"], 0.6, received, color="#d0d0d0", label="awaited")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(whole_numbers())
    ax.set(xlabel="round", ylabel="votes (answers to one item)", xlim=(0.4, progress.index.max() + 0.6))
    ax.set_ylim(0, 1.05 * max((received + progress["votes_awaited"]).max(), 1))
    legend_above(ax)
    return ax


@drawn("Precision and recall by round, with 95% bands")
def quality(table: pd.DataFrame) -> Any:
    """A campaign's quality by round: precision and recall with their bands."""
    axes = row(2, sharey=True)
    for ax, measure in zip(axes, ["precision", "recall"], strict=True):
        colours = [BLUE, ORANGE, GREEN, RED, PURPLE, SKY] * 4
        for (name, rows), colour in zip(table.groupby("class", sort=False), colours, strict=False):
            ax.plot(rows["votes"], rows[measure], "o-", color=colour, markersize=4, label=plain(name))
            ax.fill_between(
                rows["votes"], rows[f"{measure}_low"], rows[f"{measure}_high"], color=colour, alpha=0.15, lw=0
            )
        ax.set(xlabel="votes spent, a point a round", ylabel=f"{measure} (%)", ylim=(0, 101))
    legend_above(axes[0])
    return axes


@drawn("Errors and tokens against page size, with 95% intervals")
def page_sizes(table: pd.DataFrame, measure: str, accepted_loss: float, rated: bool) -> Any:
    """`TrialResult.table`: errors, the loss and tokens against page size, with 95% intervals."""
    axes, sizes = row(3, width=3.4), table.index.unique("size")
    wrong = "wrong labels (%)" if measure == "errors" else f"labels unlike size {sizes.min()}'s (%)"
    if rated:
        wrong = (
            f"mean points from {'the gold' if measure == 'errors' else f'the scores at size {sizes.min()}'}"
        )
    names = {"error": wrong, "loss": f"points more than at size {sizes.min()}", "tokens": "tokens an item"}
    for ax, (name, label) in zip(axes, names.items(), strict=True):
        for votes, rows in table.groupby("votes"):
            bars = rows[name] - rows[f"{name}_low"], rows[f"{name}_high"] - rows[name]
            look = {"color": BLUE, "label": "1 vote"}
            if votes > 1:
                look = {"color": ORANGE, "label": f"{votes} votes, reshuffled", "fmt": "s"}
            at = rows.index.get_level_values("size") * (1.05 if votes > 1 else 1)
            ax.errorbar(at, rows[name], np.clip(bars, 0, None), linestyle="-", **POINTS | look)
        ax.set(xscale="log", xlabel="items to a prompt", ylabel=label)
        ax.set_xticks(sizes, map(str, sizes))
        ax.xaxis.set_minor_locator(NullLocator())
    accepted = axes[1].axhline(accepted_loss, **REFERENCE)
    axes[1].legend([accepted], ["accepted"], loc="upper left", frameon=False, fontsize=9)
    axes[0].set_ylim(bottom=0)
    axes[2].set_ylim(bottom=0)
    legend_above(axes[0])
    return axes
