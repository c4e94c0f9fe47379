"""The paper's Figures 1 and 2."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullFormatter

from .chart import ORANGE, POINTS, REFERENCE, drawn, error_bars, legend_above, row, whole_numbers

TREATMENTS = {"size": "page size", "positives": "other positives on the page"}
LOOKS = {
    "same items": POINTS,
    "all repeated items": POINTS | {"mfc": "white"},
    "different items": POINTS | {"color": ORANGE, "mfc": "white"},
}


def _panel(table: pd.DataFrame, rate: str, by: str, ax: Axes) -> Axes:
    """A ratio of 0 or infinity sits at the edge as an arrow."""
    rows = table[table["rate"] == rate].dropna(subset="ratio")
    ends = rows[["ratio", "low", "high"]].astype(float)
    values = ends.to_numpy()
    finite = np.r_[values[np.isfinite(values) & (values > 0)], 0.9, 1.1]
    bottom, top = finite.min() / 1.08, finite.max() * 1.08
    shown = rows.assign(**ends.clip(bottom, top))
    for comparison, points in shown.groupby("comparison"):
        look = LOOKS[str(comparison)]
        ax.errorbar(
            points["threshold"], points["ratio"], error_bars(points, "ratio"), label=comparison, **look
        )
    for edge, marker in ((bottom, "kv"), (top, "k^")):
        beyond = shown["threshold"][(shown["low"] == edge) | (shown["high"] == edge)]
        ax.plot(beyond, [edge] * len(beyond), marker, clip_on=False, in_layout=False)
    ax.axhline(1, **REFERENCE)
    ax.set(xlabel=f"threshold on {TREATMENTS[by]}", ylabel=f"{rate} ratio (test ÷ control)", yscale="log")
    ticks = 2.0 ** np.arange(-10, 11, 2 if top / bottom > 200 else 1)
    if top / bottom < 5:
        ticks = np.array(MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(bottom, top))
    ax.set(yticks=ticks[(ticks >= bottom) & (ticks <= top)], ylim=(bottom, top))
    ax.yaxis.set_major_formatter("{x:.3g}")
    ax.yaxis.set_minor_formatter(NullFormatter())
    if len(rows):
        ax.xaxis.set_major_locator(whole_numbers())
        ax.set_xlim(rows["threshold"].min() - 0.5, rows["threshold"].max() + 0.5)
        legend_above(ax)
    else:
        ax.set_xticks([])
        ax.text(0.5, 0.7, "nothing to compare", ha="center", transform=ax.transAxes)
    return ax


@drawn("TPR and FPR ratios between test and control batches, with 95% intervals")
def ratios(table: pd.DataFrame, by: str) -> list[Axes]:
    """`rate_ratios`: the paper's Figure 1 if it is `by` "size", and Figure 2 if by "positives"."""
    return [_panel(table, rate, by, ax) for rate, ax in zip(("TPR", "FPR"), row(2), strict=True)]


@drawn("TPR and FPR ratios by page size and by the number of other positives, with 95% intervals")
def figures_1_and_2(tables: dict[str, pd.DataFrame]) -> np.ndarray:
    """A row of `ratios` for each table, under its treatment's name. Fixed margins make it quick to draw."""
    grid = row(2, rows=2, height=5.4)
    figure = grid[0, 0].figure
    figure.set_layout_engine(None)
    figure.subplots_adjust(left=0.08, right=0.99, bottom=0.09, top=0.9, wspace=0.22, hspace=0.45)
    for number, (by, table) in enumerate(tables.items()):
        for rate, ax in zip(("TPR", "FPR"), grid[number], strict=True):
            _panel(table, rate, by, ax).set_title(f"Figure {number + 1}, {rate}", loc="right", fontsize=10)
    return grid
