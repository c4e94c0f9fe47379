"""A labelling job's figures: its pages, labels and workers, what to buy, and what a check sample measured."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes

from .chart import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    RED,
    REFERENCE,
    drawn,
    error_bars,
    legend_above,
    legend_below,
    name_rows,
    plain,
    points,
    row,
)

MOST_NAMED = 30  # workers, on an axis
MOST_SHARES = 20
STANDINGS = {  # each one's colour and marker
    "one answer": ("black", "X"),
    "below": (RED, "v"),
    "no different": (GREY, "o"),
    "above": (BLUE, "^"),
    "not compared": (ORANGE, "s"),
}
PLANS = {  # each kind's name in the legend, its line and marker, and its colour
    "fixed": ("a fixed number", "o-", BLUE),
    "lead": ("until one answer leads", "s", GREEN),
    "doubt": ("more while in doubt", "D", ORANGE),
    "majority": ("all votes, majority", "^", GREY),
}


@drawn("Pages by their size, and items by their number of votes")
def pages(sizes: pd.Series, votes: pd.Series) -> Axes:
    """Draw how many pages have each size, and how many items have each number of votes.

    Parameters
    ----------
    sizes : Series
        The number of pages, indexed by their size.
    votes : Series
        The number of items, indexed by their number of votes.

    Returns
    -------
    Chart or None
        The figure, or None if there are no pages.

    Examples
    --------
    >>> from bbias_helpers import plots
    >>> chart = plots.pages(pd.Series({1: 40, 5: 90}), pd.Series({3: 20, 5: 86}))
    """
    left, right = row(2, whole="both")
    left.bar(sizes.index, sizes)
    left.set(xlabel="items on a page", ylabel="pages", xlim=(0, sizes.index.max() + 1))
    right.bar(votes.index, votes)
    right.set(xlabel="votes on an item", ylabel="items", xlim=(0, votes.index.max() + 1))
    return left


@drawn("Items by their probability, with the threshold")
def threshold(chances: pd.Series, cut: float, xlabel: str) -> Axes:
    """Draw a histogram of the items' probabilities, with a line at a threshold.

    Parameters
    ----------
    chances : Series
        Each item's probability, from 0 to 1.
    cut : float
        Where the line goes.
    xlabel : str
        What the probabilities are of.

    Returns
    -------
    Chart or None
        The figure, or None if there are no items.

    Examples
    --------
    >>> from bbias_helpers import plots
    >>> chart = plots.threshold(pd.Series([0.1, 0.2, 0.9]), 0.5, "probability of spam")
    """
    ax = row(width=6.5, whole="y")
    ax.hist(chances, 40, range=(0, 1))
    ax.axvline(cut, **REFERENCE)
    ax.set(xlabel=plain(xlabel), ylabel="items", xlim=(0, 1))
    return ax


@drawn("The share of right labels against their stated probability")
def calibration(bands: pd.DataFrame) -> Axes:
    """Draw the share of labels that are `right` in each band against its mean `confidence`."""
    ax = row()
    ax.axline((1, 1), slope=1, label="calibrated", **REFERENCE)
    points(ax, bands["confidence"], bands, "right")
    ax.set(xlabel="probability given to the label", ylabel="share that agree with gold")
    return legend_above(ax)


@drawn("Each worker's agreement with the others, with its 95% interval")
def workers(table: pd.DataFrame, reference: Sequence[str]) -> Axes:
    """Draw the table of `annotators`, a line for each worker. Their names are shown if there is room."""
    ax = row(width=7.4, height=1.5 + 0.2 * min(len(table), MOST_NAMED))
    table = table.assign(place=range(len(table)))
    has_room = len(table) <= MOST_NAMED
    size = 6 if has_room else 2.5
    for standing, part in table.groupby("standing", sort=False):
        colour, marker = STANDINGS[standing]
        ax.hlines(part["place"], part["low"], part["high"], color=colour, alpha=0.4, linewidth=size / 3)
        ax.plot(part["agreement"], part["place"], marker, color=colour, markersize=size, label=standing)
    ax.plot(table["typical"], table["place"], "|", color=GREEN, ms=2 * size, label="typical, same items")
    if has_room:
        name_rows(
            ax, [f"{name[:24]} (reference)" if name in reference else name[:24] for name in table.index]
        )
    else:
        ax.set(yticks=[], ylim=(len(table), -1))
    other = "a reference worker" if reference else "another worker"
    measure = "correlation with" if "lean" in table else "share of answers that agree with"
    ax.set(xlabel=f"{measure} {other}", ylabel="workers")
    return legend_below(ax)


@drawn("Each plan's votes an item against the share of its labels that are wrong, or changed")
def cost_and_error(plans: pd.DataFrame) -> Axes:
    """Draw the table of `buying_plans`, with a ring around the recommended plan."""
    ax = row(width=7.5)
    measure = "wrong" if "wrong" in plans else "changed"
    for kind, rows in plans.sort_values("votes").groupby("kind"):
        name, style, colour = PLANS[str(kind)]
        bars = 100 * error_bars(rows, measure) if measure == "wrong" else None
        ax.errorbar(rows["votes"], 100 * rows[measure], bars, fmt=style, c=colour, elinewidth=0.7, label=name)
    best = plans[plans["recommended"]]
    ax.scatter(best["votes"], 100 * best[measure], 130, "none", edgecolors="black", label="recommended")
    ax.set(xlabel="votes an item", ylabel=f"labels {measure} (%)")
    return legend_below(ax, 3)


@drawn("The counted figure beside the corrected one, with its 95% interval")
def corrected(table: pd.DataFrame) -> Axes | None:
    """Draw the `shares` of `estimate`: for the whole job, and then for the groups with the most checks."""
    table = table.dropna(subset="estimate")
    if table.empty:
        return None
    shown = table.nlargest(MOST_SHARES, "checked").sort_index()
    ax = row(width=6.5, height=1.4 + 0.35 * len(shown))
    place = range(len(shown))
    bars = error_bars(shown, "estimate")
    ax.errorbar(shown["estimate"], place, xerr=bars, fmt="o", capsize=3, label="corrected by the checks")
    ax.plot(shown["counted"], place, "D", markersize=5, zorder=3, label="counted from the labels")
    groups = ("group " + shown["group"]).replace("group ", "all items")
    name_rows(ax, (shown["class"].astype(str) + ", " + groups).str.removeprefix(", ").str[:40])
    xlabel = "share of the items (%)" if (table["quantity"] == "share").all() else "mean rating"
    if len(shown) < len(table):
        xlabel += f"; the {MOST_SHARES} best checked of {len(table):,}"
    ax.set(xlabel=xlabel)
    return legend_above(ax)


@drawn("Errors and tokens against page size, with 95% intervals")
def page_sizes(table: pd.DataFrame, measure: str, accepted_loss: float, rated: bool) -> Axes:
    """Draw a language model's errors, its loss and its tokens against the number of items to a prompt.

    `table` is the page size trial's, indexed by `size` and `votes`. `measure` is "errors" if it has gold, and
    `rated` says that the answers are scores. A line marks the `accepted_loss`.
    """
    axes = row(3, width=3.4)
    sizes = table.index.unique("size")
    standard = "the gold" if measure == "errors" else f"size {sizes.min()}"
    labels = {
        "error": f"mean points from {standard}" if rated else f"labels unlike {standard} (%)",
        "loss": f"points more than at size {sizes.min()}",
        "tokens": "tokens an item",
    }
    for ax, (name, label) in zip(axes, labels.items(), strict=True):
        ends = table.assign(low=table[f"{name}_low"], high=table[f"{name}_high"]).reset_index()
        for votes, rows in ends.groupby("votes"):
            if votes == 1:
                points(ax, rows["size"], rows, name, "o-", label="1 vote")
            else:
                points(ax, 1.05 * rows["size"], rows, name, "s-", label=f"{votes} votes, reshuffled")
        ax.set(xscale="log", xlabel="items to a prompt", ylabel=label)
        ax.set_xticks(sizes, sizes)
        ax.minorticks_off()
        if name == "loss":
            ax.axhline(accepted_loss, label="accepted loss", **REFERENCE)
        else:
            ax.set_ylim(bottom=0)
    return legend_below(ax)
