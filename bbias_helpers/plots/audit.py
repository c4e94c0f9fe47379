"""The audit: the page effects at once, and the data behind each."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .chart import (
    BLUE,
    GREY,
    POINTS,
    RED,
    REFERENCE,
    drawn,
    error_bars,
    row,
)

WHERE = {
    "context": "if the other items are positive",
    "previous": "after a positive item",
    "position": "in the slot that differs most",
    "size": "on larger pages",
    "coupling": "if the worker said yes to others",
}
RATED_WHERE = WHERE | {
    "context": "if the other items are top-rated",
    "previous": "after a top-rated item",
    "coupling": "if the worker rated others high",
}
AXES = {
    "context": "other items on the page that are positive (%)",
    "previous": "how positive the item before is (%)",
    "position": "slot on the page",
    "size": "items on the page",
}
MEASURES = {"yeses": "yeses", "errors": "wrong answers", "disagreement": "dissenting answers"}
RATED = {"yeses": "rating", "errors": "distance from gold", "disagreement": "disagreement"}
LOOKS = {"found": (RED, RED), "suspected": (BLUE, "white"), "not found": (GREY, GREY)}


@drawn("The page effects that could be tested, with their intervals")
def effects(chart: pd.DataFrame, ax: Axes | None = None, *, ratings: bool = False) -> Axes:
    """`PageEffects.chart`, narrow enough for a phone. The thin line allows for all the checks at once.

    All words stand in the margins, where no interval or line can cross them.
    """
    ax = ax or row(width=5.5, height=1.05 + 0.45 * len(chart))
    names = RATED if ratings else MEASURES
    titles = []
    for place, (kind, effect) in enumerate(chart.iterrows()):
        colour, face = LOOKS.get(effect["status"], (GREY, GREY))
        measure = names.get(effect["measure"], names["errors" if kind == "size" else "yeses"])
        titles.append(f"{measure.capitalize()}\n{(RATED_WHERE if ratings else WHERE)[kind]}")
        if pd.notna(effect["effect"]):
            ax.hlines(place, effect["joint_low"], effect["joint_high"], color=colour, linewidth=1)
            ax.hlines(place, effect["low"], effect["high"], color=colour, linewidth=3.5)
            ax.plot(effect["effect"], place, "o", color=colour, markerfacecolor=face, markersize=7)
        word = ax.text(1.03, place, effect["word"], transform=ax.get_yaxis_transform(), va="center")
        word.set(color=colour, fontsize=9.5, weight="bold" if face == RED else "normal")
    limit = 1.08 * np.nanmax(
        [*chart[["joint_low", "joint_high"]].astype(float).abs().max(), 1e-2 if ratings else 10]
    )
    ax.axvline(0, zorder=1.8, **REFERENCE)  # above the grid and behind the intervals
    ax.set(xlim=(-limit, limit), ylim=(len(chart) - 0.5, -0.5))
    ax.set_yticks(range(len(chart)), titles, fontsize=9.5)
    ax.tick_params(axis="y", length=0)
    ax.set_xlabel(
        "← lower    change in the scale's points    higher →"
        if ratings
        else "← fewer    change in percentage points    more →"
    )
    ax.spines["left"].set_visible(False)
    return ax


@drawn("The answers at each level of an effect's cause, with 95% intervals")
def profile(
    table: pd.DataFrame, kind: str, measure: str, ax: Axes | None = None, *, ratings: bool = False
) -> Axes:
    """`PageEffects.profile`, with a line at the mean of all answers."""
    ax = ax or row(width=5.5)
    ax.errorbar(table["at"], table["rate"], error_bars(table, "rate"), linestyle="-", **POINTS)
    ax.axhline(np.average(table["rate"], weights=table["answers"]), **REFERENCE)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    ax.set(xlabel=AXES[kind], ylabel=RATED[measure] if ratings else f"{MEASURES[measure]} (%)")
    return ax
