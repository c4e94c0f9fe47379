"""A sweep's figures: a panel for each swept value, all on the same axes.

A *sweep* runs one notebook several times, with a different value of a parameter each time. Each run saves its
tables, and DRAWINGS says, by a table's name, how to draw it. A *series* is the rows of a table that share one
colour and one entry in the legend.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from .chart import REFERENCE, Chart, legend_below, plain, row
from .strategies import look_of

MOST_COLUMNS = 4


class Drawing(NamedTuple):
    """How a saved table is drawn. In `series`, `xlabel` and `ylabel`, braces take a column's value."""

    title: str
    x: str
    y: str  # its interval is in the columns `low` and `high`
    series: str
    xlabel: str
    ylabel: str
    no_effect: float | None = None  # the height of a dashed line, if some value of `y` means no effect


RATIOS = Drawing("", "threshold", "ratio", "{rate}, {comparison}", "", "ratio (test ÷ control)", no_effect=1)
DRAWINGS = {
    "02_ratios_by_size": RATIOS._replace(
        title="Figure 1: TPR and FPR ratios by page size", xlabel="threshold on page size"
    ),
    "02_ratios_by_positives": RATIOS._replace(
        title="Figure 2: TPR and FPR ratios by the other positives on the page",
        xlabel="threshold on other positives",
    ),
    "03_beta": Drawing(
        title="Figure 4(a): β by the number of yeses",
        x="positives",
        y="beta",
        series="{estimate}",
        xlabel="yeses on a page of {size}",
        ylabel="β (log-odds)\n← polarised    quota →",
        no_effect=0,
    ),
    "04_learning_curves": Drawing(
        title="Figure 5: learning curves. The intervals are for comparing strategies within a panel",
        x="round",
        y="mean",
        series="{strategy}",
        xlabel="round",
        ylabel="{metric} (%)",
    ),
    "04_gains": Drawing(
        title="Each strategy's lead over the baseline, as a mean over the rounds",
        x="strategy",
        y="mean",
        series="{strategy}",
        xlabel="",
        ylabel="{metric}\nless {baseline}'s (points)",
        no_effect=0,
    ),
}


def _panel(ax: Axes, table: pd.DataFrame, drawing: Drawing, names: list[str]) -> None:
    """Draw the `table` of one swept value, as estimates with their intervals.

    `names` lists the series of all panels, so that a series has the same colour and place in each.
    """
    first = table.iloc[0]
    if "size" in table:  # β has rows for every page size, and the commonest size comes first
        table = table[table["size"] == first["size"]]
    for name, rows in table.groupby("series", sort=False):
        place = names.index(name)
        look = look_of(name, place)
        if drawing.x == "strategy":
            x = [place]
            ax.set_xticks(range(len(names)), map(plain, names))
            ax.set_xlim(-0.5, len(names) - 0.5)
        else:
            x = rows[drawing.x] + 0.06 * (place - (len(names) - 1) / 2)  # so that no interval hides another
        # An interval with no upper end runs off the top of the axes.
        ax.vlines(x, rows["low"], rows["high"].clip(upper=1e6), color=look["color"], linewidth=1)
        ax.plot(x, rows[drawing.y], **look)
    if drawing.no_effect is not None:
        ax.axhline(drawing.no_effect, **REFERENCE)
    ax.set(xlabel=drawing.xlabel.format_map(first), ylabel=plain(drawing.ylabel.format_map(first)))


def side_by_side(tables: Mapping[str, pd.DataFrame], drawing: Drawing, columns: int) -> Chart | None:
    """Draw one table of each swept value on shared axes.

    Parameters
    ----------
    tables : mapping
        The tables, by the title of their panels. None may be empty.
    drawing : Drawing
        One of `DRAWINGS`.
    columns : int
        The panels in a row, if that many fit.

    Returns
    -------
    Chart or None
        None if a table lacks the drawing's `x`, as β does with several classes.
    """
    if not all(drawing.x in table for table in tables.values()):
        return None
    columns = min(columns, len(tables), MOST_COLUMNS)
    rows = math.ceil(len(tables) / columns)
    axes = row(
        columns,
        rows=rows,
        width=3.2,
        height=2.7 * rows + 0.8,
        whole="x",
        sharex=True,
        sharey=True,
        squeeze=False,
    )
    whole = pd.concat(tables)
    whole["series"] = whole.apply(drawing.series.format_map, axis=1)
    names = whole["series"].unique().tolist()
    for ax, title in zip(axes.flat, tables, strict=False):
        _panel(ax, whole.loc[title], drawing, names)
        ax.set_title(plain(title.replace(", ", ",\n")), fontsize=10)
        ax.tick_params(labelleft=True, labelbottom=True)
    for unused in axes.flat[len(tables) :]:
        unused.set_visible(False)
    values = whole[[drawing.y, "low", "high"]].assign(no_effect=drawing.no_effect).to_numpy(float)
    values = values[np.isfinite(values)]
    room = np.ptp(values) / 20 or 1
    ax.set_ylim(values.min() - room, values.max() + room)
    legend_below(ax, 3)
    return ax.figure.stamp(", ".join(whole.get("source", pd.Series()).dropna().unique()))
