"""A labelling job's figures: its pages, labels and workers, what to buy, and what a check sample measured.

A *page* is the items that one worker answered at one time, and *gold* is an item's known true label. A *check
sample* is a random sample of items that someone labelled with care, to correct figures that were counted from
the job's labels.
"""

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

MOST_NAMED = 30  # with more workers than this, the axis does not name them
MOST_SHARES = 20  # the most rows that `corrected` draws
# A worker's standing says how they compare with others on the same items. "one answer" is a worker who gave
# the same answer throughout. Each standing has a colour and a marker.
STANDINGS = {
    "one answer": ("black", "X"),
    "below": (RED, "v"),
    "no different": (GREY, "o"),
    "above": (BLUE, "^"),
    "not compared": (ORANGE, "s"),
}
# The kinds of plan for buying votes, each with its name in the legend, its line and marker, and its colour.
PLANS = {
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
    """Draw the share of labels that are `right` in each band against its mean `confidence`.

    `bands` has a row for each range of the probability that was given to a label. `right` is the share of
    those labels that agree with gold, and its interval runs from `low` to `high`.
    """
    ax = row()
    ax.axline((1, 1), slope=1, label="calibrated", **REFERENCE)
    points(ax, bands["confidence"], bands, "right")
    ax.set(xlabel="probability given to the label", ylabel="share that agree with gold")
    return legend_above(ax)


@drawn("Each worker's agreement with the others, with its 95% interval")
def workers(table: pd.DataFrame, reference: Sequence[str]) -> Axes:
    """Draw the table of `annotators`, a line for each worker. Their names are shown if there is room.

    `table` is indexed by worker. It has each one's `agreement` with its interval (`low`, `high`), the
    `typical` agreement on the same items, and the `standing`. `reference` names the workers with whom the
    rest were compared, and is empty if all were compared with each other.
    """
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
    # For ratings `agreement` is a correlation, and for classes it is a share of answers. Only a table of
    # ratings has the column `lean` (how far a rater scores high or low), so that column tells which this is.
    measure = "correlation with" if "lean" in table else "share of answers that agree with"
    ax.set(xlabel=f"{measure} {other}", ylabel="workers")
    return legend_below(ax)


@drawn("Each plan's votes an item against the share of its labels that are wrong, or changed")
def cost_and_error(plans: pd.DataFrame) -> Axes:
    """Draw the table of `buying_plans`, with a ring around the recommended plan.

    A plan is a rule for how many votes to buy for each item. Its row has its `kind`, its mean `votes` for an
    item, and the share of labels that are `changed` from those that all the votes give. With gold it also has
    the share that are `wrong`, with an interval, and that share is drawn instead.
    """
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
    """Draw each class's share, or the mean rating, as the labels give it and as a check sample corrects it.

    `table` is the `shares` of the result of `estimate`. A row is for one `class` in one `group`, and an empty
    group stands for all items. `counted` is the figure from the labels, `estimate` is the corrected one, and
    `checked` is the number of checked items behind it. Only the MOST_SHARES best checked rows are drawn.
    """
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

    `table` is the page size trial's, indexed by `size` and `votes`. The *loss* is the errors beyond those of
    one vote at the smallest size, and a line marks the `accepted_loss`. `measure` is "errors" if answers were
    compared with gold, and "disagreement" if with those at the smallest size. `rated` says that they are
    scores.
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
                # These points sit 5% to the right, so that their intervals do not hide those of one vote.
                points(ax, 1.05 * rows["size"], rows, name, "s-", label=f"{votes} votes, reshuffled")
        ax.set(xscale="log", xlabel="items to a prompt", ylabel=label)
        ax.set_xticks(sizes, sizes)
        ax.minorticks_off()
        if name == "loss":
            ax.axhline(accepted_loss, label="accepted loss", **REFERENCE)
        else:
            ax.set_ylim(bottom=0)
    return legend_below(ax)
