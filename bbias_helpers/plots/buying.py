"""What each plan for buying votes costs, and how good its labels are."""

import pandas as pd
from matplotlib.axes import Axes

from .chart import BLUE, GREEN, GREY, ORANGE, drawn, error_bars, row

# For each kind of plan: its name in the legend, its line and marker, and its colour.
KINDS = {
    "fixed": ("a fixed number", "o-", BLUE),
    "lead": ("until one answer leads", "s", GREEN),
    "doubt": ("more while in doubt", "D", ORANGE),
    "majority": ("all votes, majority", "^", GREY),
}


@drawn("Each plan's votes an item against the share of its labels that are wrong, or changed")
def cost_and_error(plans: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The table of `buying_plans`, with a ring around the recommended plan."""
    ax = ax or row(width=7.5)
    has_gold = "wrong" in plans
    measure = "wrong" if has_gold else "changed"
    for kind, rows in plans.sort_values("votes").groupby("kind"):
        name, style, colour = KINDS[str(kind)]
        percent = 100 * rows[measure]
        bars = 100 * error_bars(rows, "wrong") if has_gold else None
        ax.errorbar(rows["votes"], percent, bars, fmt=style, color=colour, elinewidth=0.7, label=name)
    named = plans[plans["recommended"]]
    ax.scatter(named["votes"], 100 * named[measure], 130, "none", edgecolors="black", label="recommended")
    ax.set(
        xlabel="votes an item",
        ylabel="labels wrong (%), with 95% interval" if has_gold else "labels changed (%)",
    )
    ax.legend(frameon=False, fontsize=9, loc="upper left", bbox_to_anchor=(1, 1))
    return ax
