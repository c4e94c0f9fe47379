"""The factor graph: its drawing, its β, the climb to it and its fit (the paper's Figures 3 and 4)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..markup import Skipped
from .chart import (
    BLUE,
    GREEN,
    ORANGE,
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

SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")  # matplotlib's formulas are slow to set up


@drawn("The factor graph of one page: each answer is tied to its item by φ, and all answers by γ")
def graph(k: int) -> Axes:
    """The paper's Figure 3, for a page of k items."""
    ax, middle = row(width=7.5, height=3.4), (k + 1) / 2

    def node(x: float, y: float, name: str, shape: str, colour: str) -> None:
        ax.plot(x, y, shape, markersize=30 if shape == "o" else 20, color=colour, markeredgecolor="black")
        ax.text(
            x, y, name, ha="center", va="center", color="white" if shape == "s" else "black", style="italic"
        )

    for i in range(1, k + 1):
        ax.plot([i, i, middle], [0, 2, 3], color="black", linewidth=1)
        subscript = str(i).translate(SUBSCRIPTS)
        node(i, 0, f"x{subscript}", "o", "#d0d0d0")
        node(i, 1, "φ", "s", BLUE)
        node(i, 2, f"y′{subscript}", "o", "white")
    node(middle, 3, "γ", "s", RED)
    for height, words in enumerate(["features, known", "item factors (α)", "answers", "page factor (β)"]):
        ax.text(k + 0.5, height, words, va="center")
    ax.set(xlim=(0.5, 1.3 * k + 0.7), ylim=(-0.4, 3.3))
    ax.set_axis_off()
    ax.figure.suptitle(" ")  # a drawing holds no data, so it takes no stamp
    return ax


def _count_axis(ax: Axes, table: pd.DataFrame) -> None:
    size, counted = table["size"].iloc[0], table.filter(regex="^n_")
    if "positives" in table:
        ax.xaxis.set_major_locator(whole_numbers())
        ax.set_xlabel(f"yeses on a page of {size}")
    else:
        vectors = ["·".join(map(str, vector)) for vector in counted.to_numpy()]
        ax.set_xticks(range(len(table)), vectors, rotation=90, fontsize=8)
        classes = " · ".join(name[2:22] for name in counted)
        ax.set_xlabel(plain(f"answers on a page of {size}: {classes}"), wrap=True)


@drawn("β for each count of yeses on a page, with 95% intervals")
def betas(
    tables: Mapping[str, pd.DataFrame], ax: Axes | None = None, *, planted: Any = None, size: int = 0
) -> Axes | None:
    """The paper's Figure 4(a): bars of β on pages of one `size`, with 95% intervals, by estimate."""
    tables = {name: table for name, table in tables.items() if not isinstance(table, Skipped)}
    tables = {name: table[table["size"] == size] if size else table for name, table in tables.items()}
    if not (tables := {name: table for name, table in tables.items() if len(table)}):
        return None
    ax, width = ax or row(width=6.5), 0.8 / len(tables)
    ax.use_sticky_edges = False
    for place, (name, table) in enumerate(tables.items()):
        x = np.arange(len(table)) + width * (place + 0.5) - 0.4
        errors = error_bars(table, "beta") if "low" in table else None
        colour = GREEN if name.startswith("adjusted") else (BLUE, ORANGE)[place % 2]
        ax.bar(x, table["beta"], width, yerr=errors, color=colour, error_kw={"lw": 1}, label=plain(name))
    if planted is not None:
        ax.plot(planted, "kD", mfc="white", markersize=5, label="planted β")
    ax.axhline(0, **REFERENCE)
    _count_axis(ax, table)
    ax.set_ylabel("β (log-odds)\n← polarised    quota →")
    legend_above(ax)
    return ax


@drawn("The log-likelihood after each step of the fit")
def convergence(histories: Mapping[str, pd.Series], ax: Axes | None = None) -> Axes:
    """The paper's Figure 4(b)."""
    ax = ax or row(width=6.5)
    for (name, history), colour, style in zip(histories.items(), (BLUE, ORANGE), ("-", "--"), strict=False):
        ax.plot(history, color=colour, linestyle=style, label=name)
    ax.set_xscale("symlog", linthresh=1, linscale=0.3)
    ax.xaxis.set_major_formatter("{x:g}")
    ax.set(xlabel="iteration", ylabel="log-likelihood (nats)", xlim=(0, None))
    ax.legend(frameon=False)
    return ax


@drawn("β for each count of yeses on a page, and the log-likelihood after each step of the fit")
def factor_graph(beta: pd.DataFrame, history: pd.Series, *, own: bool = False) -> Axes:
    """The paper's Figure 4, for one page size. The sign of a user's `own` β has no fixed meaning."""
    left, right = row(2)
    betas({"β": beta}, left)
    if own:
        left.set_ylabel("β (log-odds): higher is favoured")
    convergence({"this fit": history}, right)
    return left


@drawn("Pages by their count of answers, observed and expected")
def page_counts(
    table: pd.DataFrame, bars: str, lines: list[str], ylabel: str = "pages", ax: Axes | None = None
) -> Axes:
    """How often each count of answers occurs: one column of `table` as bars and others as markers."""
    ax = ax or row(width=6.5)
    ax.bar(range(len(table)), table[bars], color=SKY, label=bars)
    for name, marker, colour in zip(lines, "ox", ("black", RED), strict=False):
        ax.plot(table[name].to_numpy(), marker, color=colour, label=name)
    _count_axis(ax, table)
    ax.set_ylabel(ylabel)
    legend_above(ax)
    return ax
