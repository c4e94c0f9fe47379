"""The paper's Figures 1 and 2: how the true and the false positive rate change with the page.

A *threshold* splits the pages by their size, or by their number of other positive items. Those at or above it
are the *test* pages, and those below it the *control*. A *ratio* is the true positive rate (TPR) or the false
positive rate (FPR) on test pages over that on control pages, so 1 means no effect. Its *comparison* says
whether both sides held the same items, as `rate_ratios` explains.
"""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator

from .chart import BLUE, ORANGE, REFERENCE, drawn, legend_above, points, row

TREATMENTS = {"size": "page size", "positives": "other positives on the page"}
LOOKS = {  # for each comparison, the colour of a point and that inside it
    "same items": (BLUE, BLUE),
    "all repeated items": (BLUE, "white"),
    "different items": (ORANGE, "white"),
}


def _panel(ax: Axes, rows: pd.DataFrame, ylabel: str, by: str) -> None:
    """Draw one rate's ratios, indexed by threshold, on a logarithmic scale.

    `by` is a key of TREATMENTS. An interval that reaches 0 or infinity ends in an arrow at the edge.
    """
    ends = rows[["ratio", "low", "high"]].astype(float)
    finite = np.append(ends[(ends > 0) & (ends < np.inf)].fillna(1), [0.9, 1.1])
    bottom = finite.min() / 1.08
    top = finite.max() * 1.08
    for comparison, shown in ends.clip(bottom, top).groupby(rows["comparison"]):
        colour, face = LOOKS[comparison]
        points(ax, shown.index, shown, "ratio", color=colour, mfc=face, label=comparison)
    for edge, arrow, is_beyond in [(bottom, "kv", ends["low"] < bottom), (top, "k^", ends["high"] > top)]:
        for threshold in ends.index[is_beyond]:
            ax.plot(threshold, edge, arrow, clip_on=False)
    ax.axhline(1, **REFERENCE)
    ax.set(
        xlabel=f"threshold on {TREATMENTS[by]}", ylabel=ylabel, yscale="log", ylim=(bottom, top), xmargin=0.15
    )
    ax.yaxis.set_major_locator(
        MaxNLocator(7, steps=[1, 2, 5]) if top < 5 * bottom else LogLocator(subs=[1, 2, 5])
    )
    ax.yaxis.set_major_formatter("{x:.3g}")
    ax.minorticks_off()
    if len(rows):
        legend_above(ax)
    else:
        ax.set(xticks=[], title="nothing to compare")


def _both_rates(axes: np.ndarray, table: pd.DataFrame, by: str, prefix: str = "") -> Axes:
    """Draw the TPR and the FPR ratios on two axes, with a `prefix` to their labels. Return the second."""
    for ax, rate in zip(axes, ["TPR", "FPR"], strict=True):
        rows = table[table["rate"] == rate].dropna(subset="ratio").set_index("threshold")
        _panel(ax, rows, f"{prefix}{rate} ratio (test ÷ control)", by)
    return ax


@drawn("TPR and FPR ratios between test and control batches, with 95% intervals")
def ratios(table: pd.DataFrame, by: str) -> Axes:
    """Draw the ratios of the true and of the false positive rate at each threshold, with 95% intervals.

    Parameters
    ----------
    table : DataFrame
        The result of `rate_ratios`.
    by : {"size", "positives"}
        What the thresholds are on, as given to `rate_ratios`. These give the paper's Figures 1 and 2.

    Returns
    -------
    Chart or None
        The figure, or None if the table is empty.

    Examples
    --------
    >>> from bbias_helpers import plots
    >>> table = pd.DataFrame({"rate": ["TPR", "FPR"], "threshold": 2, "comparison": "same items"})
    >>> chart = plots.ratios(table.assign(ratio=[1.0, 0.7], low=[0.9, 0.5], high=[1.1, 0.9]), "size")
    """
    return _both_rates(row(2, whole="x"), table, by)


@drawn("TPR and FPR ratios by page size and by the number of other positives, with 95% intervals")
def figures_1_and_2(tables: dict[str, pd.DataFrame]) -> Axes:
    """Draw the paper's Figures 1 and 2 together, one above the other.

    Parameters
    ----------
    tables : dict of str to DataFrame
        The results of `rate_ratios` under the keys "size" and "positives", in that order.

    Returns
    -------
    Chart
        The figure.

    Examples
    --------
    >>> from bbias_helpers import plots
    >>> table = pd.DataFrame({"rate": ["TPR", "FPR"], "threshold": 2, "comparison": "same items"})
    >>> table = table.assign(ratio=[1.0, 0.7], low=[0.9, 0.5], high=[1.1, 0.9])
    >>> chart = plots.figures_1_and_2({"size": table, "positives": table})
    """
    grid = row(2, rows=2, height=5.4, whole="x")
    for number, (by, table) in enumerate(tables.items()):
        ax = _both_rates(grid[number], table, by, f"Figure {number + 1}\n")
    # Fixed margins are quicker to draw, which a panel's controls need.
    ax.figure.set_layout_engine(None)  # type: ignore[union-attr]
    ax.figure.subplots_adjust(left=0.1, right=0.99, bottom=0.09, top=0.9, wspace=0.28, hspace=0.45)
    return ax
