"""What a check sample measured."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from .chart import ORANGE, POINTS, drawn, error_bars, legend_above, plain, row

MOST_ROWS = 20


@drawn("The counted figure beside the corrected one, with its 95% interval")
def corrected(table: pd.DataFrame, ax: Axes | None = None) -> Axes | None:
    """Shares or means for the whole job, and then for the groups that have the most checks."""
    table = table.dropna(subset="estimate")
    shown = table.loc[
        table["checked"].sort_values(ascending=False, kind="stable").index[:MOST_ROWS]
    ].sort_index()
    ax, at = ax or row(width=6.5, height=1.4 + 0.35 * len(shown)), np.arange(len(shown))
    bars = error_bars(shown, "estimate")
    ax.errorbar(shown["estimate"], at, xerr=bars, label="corrected by the checks", **POINTS)
    ax.plot(shown["counted"], at, "D", color=ORANGE, markersize=5, zorder=3, label="counted from the labels")
    groups = ("group " + shown["group"]).where(shown["group"] != "", "all items")
    names = (shown["class"].astype(str) + ", " + groups).str.removeprefix(", ")
    ax.set_yticks(at, [plain(name[:40]) for name in names])
    measure = "share of the items (%)" if (table["quantity"] == "share").all() else "mean rating"
    more = f"; the {len(shown)} best checked of {len(table):,}" * (len(shown) < len(table))
    ax.set(xlabel=measure + more, ylim=(len(shown) - 0.4, -0.6))
    legend_above(ax)
    return ax
