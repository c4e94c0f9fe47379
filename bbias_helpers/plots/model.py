"""The factor graph's figures: its drawing, its β and how well it fits (the paper's Figures 3 and 4).

The factor graph is Zhuang and Young's model of one worker's answers to a page of items. A factor φ, with
weights α, ties each answer y′ to its item's features x. A factor γ ties the page's answers together, with a
weight β for each count of yeses. A β that favours the middle counts is a *quota*, and one that favours all
yes or all no is *polarised*.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..markup import Skipped
from .chart import BLUE, GREEN, RED, REFERENCE, SKY, drawn, error_bars, legend_above, plain, row

SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")  # matplotlib's formulas are slow to set up


@drawn("The factor graph of one page: each answer is tied to its item by φ, and all answers by γ")
def graph(k: int) -> Axes:
    """Draw the paper's Figure 3, the factor graph of one page.

    Parameters
    ----------
    k : int
        The number of items on the page.

    Returns
    -------
    Chart
        The figure.

    Examples
    --------
    >>> from bbias_helpers import plots
    >>> chart = plots.graph(5)
    """
    ax = row(width=7.5, height=3.4)
    middle = (k + 1) / 2

    def node(x: float, y: float, name: str, shape: str, face: str, ink: str) -> None:
        """Draw a circle or a square of colour `face`, with its name in `ink`."""
        ax.plot(x, y, shape, markersize=28, color=face, markeredgecolor="black")
        ax.text(x, y, name, ha="center", va="center", color=ink, style="italic")

    for i in range(1, k + 1):
        ax.plot([i, i, middle], [0, 2, 3], color="black", linewidth=1)
        subscript = str(i).translate(SUBSCRIPTS)
        node(i, 0, f"x{subscript}", "o", "#d0d0d0", "black")
        node(i, 1, "φ", "s", BLUE, "white")
        node(i, 2, f"y′{subscript}", "o", "white", "black")
    node(middle, 3, "γ", "s", RED, "white")
    for height, words in enumerate(["features, known", "item factors (α)", "answers", "page factor (β)"]):
        ax.text(k + 0.5, height, words, va="center")
    ax.set(xlim=(0.5, 1.3 * k + 0.7), ylim=(-0.4, 3.4))
    ax.set_axis_off()
    ax.figure.suptitle(" ")  # a drawing holds no data, so it takes no stamp
    return ax


def _label_counts(ax: Axes, table: pd.DataFrame) -> None:
    """Label the x axis with the rows of `table`: a page's count of yeses, or its count of each class."""
    size = table["size"].iloc[0]
    if "positives" in table:
        ax.set_xlabel(f"yeses on a page of {size}")
    else:
        # With several classes, the column `n_cat` counts the answers "cat". A name is cut to 20 characters.
        counts = table.filter(regex="^n_").astype(str)
        ax.set_xticks(range(len(table)), counts.agg("·".join, axis=1), rotation=90, fontsize=8)
        classes = " · ".join(name[2:22] for name in counts)
        ax.set_xlabel(plain(f"answers on a page of {size}: {classes}"), wrap=True)


def _beta_bars(ax: Axes, tables: Mapping[str, pd.DataFrame]) -> None:
    """Draw each table's β as bars side by side, with intervals where it has them."""
    width = 0.8 / len(tables)
    ax.use_sticky_edges = False
    for place, (name, table) in enumerate(tables.items()):
        x = np.arange(len(table)) + width * (place + 0.5) - 0.4
        errors = error_bars(table, "beta") if "low" in table else None
        colour = GREEN if name.startswith("adjusted") else None
        ax.bar(x, table["beta"], width, yerr=errors, color=colour, error_kw={"lw": 1}, label=plain(name))
    ax.axhline(0, **REFERENCE)
    _label_counts(ax, table)
    ax.set_ylabel("β (log-odds)\n← polarised    quota →")


@drawn("β for each count of yeses on a page, with 95% intervals")
def betas(tables: Mapping[str, pd.DataFrame], *, planted: Any = None, size: int = 0) -> Axes | None:
    """Draw the paper's Figure 4(a): bars of β for each count of yeses on a page, with 95% intervals.

    Parameters
    ----------
    tables : dict of str to DataFrame
        Estimates by the name to show, such as `FactorGraph.beta_` and the table of `adjusted_beta`.
    planted : array, optional
        The true β of a simulated crowd, which is drawn as diamonds.
    size : int, optional
        The page size to draw. It is needed if a table has several.

    Returns
    -------
    Chart or None
        The figure, or None if no table has that size.

    Examples
    --------
    >>> from bbias_helpers import plots
    >>> table = pd.DataFrame({"size": 2, "positives": [0, 1, 2], "beta": [0, -0.4, 0]})
    >>> chart = plots.betas({"fitted β": table}, planted=[0, -0.5, 0])
    """
    shown = {}
    for name, table in tables.items():
        if not isinstance(table, Skipped):
            rows = table[table["size"] == size] if size else table
            if len(rows):
                shown[name] = rows
    if not shown:
        return None
    ax = row(width=6.5, whole="x")
    _beta_bars(ax, shown)
    if planted is not None:
        ax.plot(planted, "kD", mfc="white", markersize=5, label="planted β")
    return legend_above(ax)


def _label_iterations(ax: Axes) -> None:
    """Set the axes up for a fit's log-likelihood, with the iterations on a logarithmic scale from 0."""
    ax.set_xscale("symlog", linthresh=1, linscale=0.3)
    ax.xaxis.set_major_formatter("{x:g}")
    ax.set(xlabel="iteration", ylabel="log-likelihood (nats)", xlim=(0, None))


@drawn("The log-likelihood after each step of the fit")
def convergence(histories: Mapping[str, pd.Series]) -> Axes:
    """Draw the paper's Figure 4(b): the log-likelihood after each step of one or two fits.

    Parameters
    ----------
    histories : dict of str to Series
        The `history_` of each `FactorGraph`, by the name to show.

    Returns
    -------
    Chart
        The figure.

    Examples
    --------
    >>> from bbias_helpers import plots
    >>> chart = plots.convergence({"L-BFGS": pd.Series([-900, -720, -700])})
    """
    ax = row(width=6.5)
    for (name, history), style in zip(histories.items(), ["-", "--"], strict=False):
        ax.plot(history, style, label=name)
    _label_iterations(ax)
    return legend_above(ax)


@drawn("β for each count of yeses on a page, and the log-likelihood after each step of the fit")
def factor_graph(beta: pd.DataFrame, history: pd.Series, *, own: bool = False) -> Axes:
    """Draw the paper's Figure 4: one page size's `beta` table, and the log-likelihood `history` of the fit.

    `own` says that the user gave the page factor as a function of their own. The sign of β then need not mean
    polarised or quota, so the axis does not say so.
    """
    left, right = row(2, whole="x")
    _beta_bars(left, {"β": beta})
    if own:
        left.set_ylabel("β (log-odds): higher is favoured")
    right.plot(history)
    _label_iterations(right)
    return left


@drawn("Pages by their count of answers, observed and expected")
def page_counts(table: pd.DataFrame, bars: str, lines: list[str]) -> Axes:
    """Draw how many pages have each count of answers: one column as bars, and one or two as markers.

    Parameters
    ----------
    table : DataFrame
        The rows of `FactorGraph.expected_counts` for one page size.
    bars : str
        The column to draw as bars.
    lines : list of str
        The columns to draw as markers.

    Returns
    -------
    Chart or None
        The figure, or None if the table is empty.

    Examples
    --------
    >>> from bbias_helpers import plots
    >>> table = pd.DataFrame({"size": 2, "positives": [0, 1, 2], "observed": [9, 4, 7]})
    >>> chart = plots.page_counts(table.assign(expected=[8, 6, 6]), "observed", ["expected"])
    """
    ax = row(width=6.5, whole="x")
    ax.bar(range(len(table)), table[bars], color=SKY, label=bars)
    for name, marker, colour in zip(lines, "ox", ["black", RED], strict=False):
        ax.plot(table[name].to_numpy(), marker, color=colour, label=name)
    _label_counts(ax, table)
    ax.set_ylabel("pages")
    return legend_above(ax)
