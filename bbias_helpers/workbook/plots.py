"""Figures. Each function takes a result and an optional `ax`, computes nothing, and returns the axes.

Where a job may give no result, an empty table draws nothing and returns None.
"""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PURPLE, SKY, GREY = "#CC79A7", "#56B4E9", "#707070"
LOOKS = {"RND": (GREY, "x"), "MU": (BLUE, "o"), "DA": (ORANGE, "s"), "WDA": (RED, "D"), "VR": (GREEN, "^")}
REFERENCE: dict[str, Any] = {"color": "black", "linewidth": 0.8, "linestyle": "--"}
POINTS: dict[str, Any] = {"fmt": "o", "color": BLUE, "capsize": 3}
TREATMENTS = {"size": "page size", "positives": "other positives on the page"}
FACTORS = {"bias": "bias (polarised < 0 < quota)", "clarity": "log-odds of a right answer"}


def plain(text: object) -> str:
    """A label that matplotlib will not read as mathematics, or hide for its leading underscore."""
    text = str(text).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def row(n: int = 1, *, width: float = 4.6, height: float = 3.3, **options: Any) -> Any:
    """A new figure in the workbook's look: its axes, or a row of n."""
    figure = Figure(figsize=(width * n, height), layout="constrained")
    axes = figure.subplots(1, n, **options)
    for ax in figure.axes:
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(axis="y", color="#e8e8e8")
        ax.set_axisbelow(True)
    return axes


def png(axes: Any, stamp: str = "", dpi: int = 100) -> bytes:
    """The image of the figure that holds `axes`, with a `stamp` such as "simulated data"."""
    figure, image = np.ravel(axes)[0].figure, io.BytesIO()
    if stamp:
        figure.suptitle(stamp, x=0.995, ha="right", fontsize=9, style="italic", color=GREY)
    figure.savefig(image, format="png", dpi=dpi, metadata={"Software": None})
    return image.getvalue()


def legend_above(ax: Axes) -> None:
    """An empty title makes the room, since a legend wider than its axes would squeeze them."""
    ax.set_title(" ")
    above: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderpad": 0}
    ax.legend(frameon=False, ncols=6, fontsize=9, **above).set_in_layout(False)


def _whole_numbers() -> MaxNLocator:
    return MaxNLocator(integer=True, min_n_ticks=1, steps=[1, 2, 5, 10])


def _errors(table: pd.DataFrame, middle: str) -> np.ndarray:
    return np.clip([table[middle] - table["low"], table["high"] - table[middle]], 0, None).astype(float)


def _look(strategy: str, place: int) -> dict[str, Any]:
    name, _, labels = strategy.upper().replace("AUTO", "VR").replace(" ", ":").partition(":")
    colour, marker = LOOKS.get(name, ((PURPLE, SKY, "black")[place % 3], "v"))
    style = ("--", ":", "-.")[place % 3] if labels else "-"
    return {"color": colour, "marker": marker, "markersize": 4, "linestyle": style, "label": plain(strategy)}


def histogram(tally: pd.Series, xlabel: str, ylabel: str, ax: Axes | None = None) -> Axes:
    """Bars of how often each whole number occurs."""
    ax = ax or row()
    ax.bar(tally.index, tally, color=BLUE)
    ax.xaxis.set_major_locator(_whole_numbers())
    ax.set(xlabel=xlabel, ylabel=ylabel, xlim=(0, tally.index.max() + 1))
    return ax


def threshold(chances: pd.Series, cut: float, xlabel: str, ax: Axes | None = None) -> Axes:
    """How items' probabilities are spread, with a line at `cut`."""
    ax = ax or row(width=6.5)
    ax.hist(chances, 40, range=(0, 1), color=BLUE)
    ax.axvline(cut, **REFERENCE)
    ax.yaxis.set_major_locator(_whole_numbers())
    ax.set(xlabel=plain(xlabel), ylabel="items", xlim=(0, 1))
    return ax


def ratios(table: pd.DataFrame, rate: str, by: str, ax: Axes | None = None) -> Axes:
    """One panel of the paper's Figures 1 and 2. A ratio of 0 or infinity sits at the edge as an arrow."""
    ax, rows = ax or row(), table[table["rate"] == rate].dropna(subset="ratio")
    ends = rows[["ratio", "low", "high"]].astype(float)
    values = ends.to_numpy()
    finite = np.r_[values[np.isfinite(values) & (values > 0)], 0.9, 1.1]
    bottom, top = finite.min() / 1.08, finite.max() * 1.08
    drawn = rows.assign(**ends.clip(bottom, top))
    for comparison, points in drawn.groupby("comparison"):
        look = POINTS if comparison == "same items" else POINTS | {"color": ORANGE, "mfc": "white"}
        ax.errorbar(points["threshold"], points["ratio"], _errors(points, "ratio"), label=comparison, **look)
    for edge, marker in ((bottom, "kv"), (top, "k^")):
        beyond = drawn["threshold"][(drawn["low"] == edge) | (drawn["high"] == edge)]
        ax.plot(beyond, [edge] * len(beyond), marker, clip_on=False, in_layout=False)
    ax.axhline(1, **REFERENCE)
    ax.set(xlabel=f"threshold on {TREATMENTS[by]}", ylabel=f"{rate} at or above ÷ {rate} below", yscale="log")
    ticks = 2.0 ** np.arange(-10, 11, 2 if top / bottom > 200 else 1)
    if top / bottom < 5:
        ticks = np.array(MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(bottom, top))
    ax.set(yticks=ticks[(ticks >= bottom) & (ticks <= top)], ylim=(bottom, top))
    ax.yaxis.set_major_formatter("{x:.3g}")
    ax.yaxis.set_minor_formatter(NullFormatter())
    if len(rows):
        ax.xaxis.set_major_locator(_whole_numbers())
        ax.set_xlim(rows["threshold"].min() - 0.5, rows["threshold"].max() + 0.5)
        legend_above(ax)
    else:
        ax.set_xticks([])
        ax.text(0.5, 0.7, "nothing to compare", ha="center", transform=ax.transAxes)
    return ax


def both_ratios(table: pd.DataFrame, by: str) -> Any:
    if table.empty:
        return None
    return [ratios(table, rate, by, ax) for rate, ax in zip(("TPR", "FPR"), row(2), strict=True)]


def positions(effects: pd.DataFrame, ax: Axes | None = None) -> Axes | None:
    if effects.empty:
        return None
    ax = ax or row()
    ax.errorbar(effects["position"], effects["effect"], _errors(effects, "effect"), **POINTS)
    ax.axhline(0, **REFERENCE)
    ax.xaxis.set_major_locator(_whole_numbers())
    ax.set(xlabel="position on the page", ylabel="extra yeses (percentage points)")
    return ax


def _count_axis(ax: Axes, table: pd.DataFrame) -> None:
    size, counted = table["size"].iloc[0], table.filter(regex="^n_")
    if "positives" in table:
        ax.xaxis.set_major_locator(_whole_numbers())
        ax.set_xlabel(f"yeses on a page of {size}")
    else:
        vectors = ["·".join(map(str, vector)) for vector in counted.to_numpy()]
        ax.set_xticks(range(len(table)), vectors, rotation=90, fontsize=8)
        classes = " · ".join(name[2:22] for name in counted)
        ax.set_xlabel(plain(f"answers on a page of {size}: {classes}"), wrap=True)


def betas(
    tables: Mapping[str, pd.DataFrame], ax: Axes | None = None, *, planted: Any = None, size: int = 0
) -> Axes | None:
    """The paper's Figure 4(a): bars of β on pages of one `size`, with 95% intervals, by estimate."""
    tables = {name: t[t["size"] == size] if size and len(t) else t for name, t in tables.items()}
    if not (tables := {name: table for name, table in tables.items() if len(table)}):
        return None
    ax, width = ax or row(width=6.5), 0.8 / len(tables)
    for place, (name, table) in enumerate(tables.items()):
        x = np.arange(len(table)) + width * (place + 0.5) - 0.4
        errors = _errors(table, "beta") if "low" in table else None
        colour = GREEN if name.startswith("adjusted") else (BLUE, ORANGE)[place % 2]
        ax.bar(x, table["beta"], width, yerr=errors, color=colour, error_kw={"lw": 1}, label=plain(name))
    if planted is not None:
        ax.plot(planted, "kD", mfc="white", markersize=5, label="planted β")
    ax.axhline(0, **REFERENCE)
    _count_axis(ax, table)
    ax.use_sticky_edges = False
    ax.set_ylabel("β (log-odds)\n← polarised    quota →")
    legend_above(ax)
    return ax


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


def learning_curves(bands: pd.DataFrame, metric: str, ax: Axes | None = None, *, legend: bool = True) -> Axes:
    """One panel of the paper's Figure 5."""
    ax = ax or row(width=6.5)
    for place, (strategy, band) in enumerate(bands.reset_index().groupby("strategy", sort=False)):
        (line,) = ax.plot(band["round"], band["mean"], **_look(strategy, place))
        ax.fill_between(band["round"], band["low"], band["high"], color=line.get_color(), alpha=0.12, lw=0)
    lowest, highest = bands["mean"].min(), bands["mean"].max()
    room = max(highest - lowest, 1) / 6
    ax.set(xlabel="round", ylabel=f"{metric} (%)", ylim=(max(lowest - room, 0), min(highest + room, 100.5)))
    ax.xaxis.set_major_locator(_whole_numbers())
    if legend:
        legend_above(ax)
    return ax


def single_runs(runs: pd.DataFrame, published: pd.Series, metric: str, ax: Axes | None = None) -> Axes | None:
    """A dot for each seed of each strategy, with their mean and the paper's one run."""
    if runs.empty:
        return None
    ax, places = ax or row(width=6.5), np.arange(runs.shape[1])
    for place, (strategy, scores) in enumerate(runs.items()):
        x = place + np.linspace(-0.2, 0.2, len(scores))
        look: dict[str, Any] = _look(strategy, place) | {"linestyle": "", "label": None}
        ax.plot(x, scores, **look, clip_on=False)
    ax.hlines(runs.mean(), places - 0.3, places + 0.3, color="black", label="mean of our runs")
    ax.plot(published.reindex(runs.columns).to_numpy(), "k*", mfc="white", ms=13, label="the paper's one run")
    ax.set_xticks(places, map(plain, runs.columns))
    ax.set(ylabel=f"{metric} (%), mean over rounds", ylim=(0, None))
    legend_above(ax)
    return ax


def gain_parts(parts: pd.DataFrame) -> Any:
    """`curves.gain_parts`: a panel for each strategy, with each part's share of a round's gain."""
    if parts.empty:
        return None
    by_strategy = parts.groupby("strategy", sort=False)
    axes = np.atleast_1d(row(by_strategy.ngroups, sharey=True))
    for ax, (strategy, rows) in zip(axes, by_strategy, strict=True):
        share = 100 * rows["intercept's part"] / (rows["intercept's part"] + rows["the rest"])
        share, rounds = share.clip(0, 100), rows.index.get_level_values("round")
        ax.bar(rounds, share, color=GREY, label="intercept's part: changes no ranking")
        ax.bar(rounds, 100 - share, bottom=share, color=SKY, label="the rest")
        ax.xaxis.set_major_locator(_whole_numbers())
        ax.set(xlabel=plain(f"round of {strategy}"), ylim=(0, 100))
    axes[0].set_ylabel("share of a batch's expected gain (%)")
    legend_above(axes[0])
    return axes


def study(table: pd.DataFrame) -> Any:
    """`wda_study`: a panel for each factor."""
    axes = np.atleast_1d(row(table["factor"].nunique(), width=2.5, sharey=True))
    for ax, (factor, rows) in zip(axes, table.groupby("factor", sort=False), strict=True):
        for place, (strategy, points) in enumerate(rows.groupby("strategy", sort=False)):
            x = np.arange(len(points)) + (place - 1) * 0.06
            ax.errorbar(x, points["mean"], _errors(points, "mean"), elinewidth=0.8, **_look(strategy, place))
        ax.axhline(0, **REFERENCE)
        ax.set_xticks(range(len(points)), [f"{value:g}" for value in points["value"]])
        ax.set_xlabel(FACTORS.get(factor, factor))
    axes[0].set_ylabel("average precision\nless MU's (points)")
    legend_above(axes[0])
    return axes


def gains(table: pd.DataFrame, xlabel: str, ax: Axes | None = None) -> Axes:
    """Named differences with their intervals."""
    ax = ax or row(width=6.5, height=1.2 + 0.35 * len(table))
    ax.errorbar(table["mean"], range(len(table)), xerr=_errors(table, "mean"), **POINTS)
    ax.axvline(0, **REFERENCE)
    ax.set_yticks(range(len(table)), [plain(name) for name in table.index])
    ax.set(xlabel=xlabel, ylim=(len(table) - 0.5, -0.5))
    return ax


def calibration(bands: pd.DataFrame, ax: Axes | None = None) -> Axes | None:
    if bands.empty:
        return None
    ax, start = ax or row(), min(bands["confidence"].min(), 0.5)
    ax.plot([start, 1], [start, 1], label="calibrated", **REFERENCE)
    ax.errorbar(bands["confidence"], bands["right"], _errors(bands, "right"), **POINTS)
    ax.set(xlabel="probability given to the label", ylabel="share that agree with gold")
    ax.legend(frameon=False)
    return ax


def workers(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Each worker's accuracy with its interval, in colour where it differs from the others' beyond chance."""
    ax = ax or row()
    for standing, colour in [("no different", GREY), ("above", BLUE), ("below", RED)]:
        part = table[table["standing"] == standing]
        ax.vlines(part["judgments"], part["low"], part["high"], color=colour, alpha=0.3, linewidth=1)
        ax.scatter(part["judgments"], part["accuracy"], s=18, color=colour, label=standing)
    ax.set(xlabel="judgments by the worker", ylabel="estimated accuracy", xlim=(0, None))
    legend_above(ax)
    return ax


def raters(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    ax = ax or row()
    ax.scatter(table["lean"], table["noise"], s=18, color=BLUE, alpha=0.6)
    ax.set_ylim(0, 1.1 * np.nanmax([table["noise"].max(), 1e-3]))
    ax.axvline(0, **REFERENCE)
    ax.set(
        xlabel="← harsh    lean, in the scale's points    generous →", ylabel="noise, in the scale's points"
    )
    return ax


def votes_by_round(progress: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The votes received in each round, and above them those still awaited."""
    ax, received = ax or row(), progress["votes_received"]
    ax.bar(progress.index, received, 0.6, color=BLUE, label="received")
    ax.bar(progress.index, progress["votes_awaited"], 0.6, received, color="#d0d0d0", label="awaited")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(_whole_numbers())
    ax.set(xlabel="round", ylabel="votes (answers to one item)", xlim=(0.4, progress.index.max() + 0.6))
    ax.set_ylim(0, 1.05 * max((received + progress["votes_awaited"]).max(), 1))
    legend_above(ax)
    return ax
