"""A campaign's figures: its votes and its classifier's quality, round by round.

A campaign sends items out to be labelled in rounds, and trains a classifier on the answers after each.
"""

import pandas as pd
from matplotlib.axes import Axes

from .chart import drawn, legend_above, plain, row


@drawn("Votes received and awaited in each round")
def votes_by_round(progress: pd.DataFrame) -> Axes:
    """Draw the votes received in each round, and above them those still awaited.

    Parameters
    ----------
    progress : DataFrame
        The table of `Campaign.progress`: `votes_received` and `votes_awaited`, indexed by round.

    Returns
    -------
    Chart or None
        The figure, or None if there are no rounds.

    Examples
    --------
    >>> from bbias_helpers import plots
    >>> progress = pd.DataFrame({"votes_received": [50, 20], "votes_awaited": [0, 30]}, [1, 2])
    >>> chart = plots.votes_by_round(progress)
    """
    ax = row(whole="both")
    ax.use_sticky_edges = False  # or the foot of an empty bar would be the top of the axes
    received = progress["votes_received"]
    ax.bar(progress.index, received, 0.6, label="received")
    ax.bar(progress.index, progress["votes_awaited"], 0.6, received, color="#d0d0d0", label="awaited")
    ax.set(xlabel="round", ylabel="votes (answers to one item)", xmargin=0.2, ylim=(0, None))
    return legend_above(ax)


@drawn("Precision and recall by round, with 95% bands")
def quality(table: pd.DataFrame) -> Axes:
    """Draw the precision and the recall of a campaign's classifier against the votes spent.

    Parameters
    ----------
    table : DataFrame
        A row for each round and `class`, with the `votes` so far, and `precision` and `recall` in percent.
        Their intervals are in `precision_low`, `precision_high`, `recall_low` and `recall_high`.

    Returns
    -------
    Chart or None
        The figure, or None if the table is empty.

    Examples
    --------
    >>> from bbias_helpers import plots
    >>> table = pd.DataFrame({"class": "spam", "votes": [100, 200], "precision": [60, 70], "recall": 50})
    >>> table = table.assign(precision_low=55, precision_high=75, recall_low=40, recall_high=60)
    >>> chart = plots.quality(table)
    """
    axes = row(2, sharey=True)
    for ax, measure in zip(axes, ["precision", "recall"], strict=True):
        for name, rows in table.groupby("class", sort=False):
            # Lines and bands each take the colours in turn, so a class has the same colour in both.
            ax.plot(rows["votes"], rows[measure], "o-", markersize=4, label=plain(name))
            ax.fill_between(rows["votes"], rows[f"{measure}_low"], rows[f"{measure}_high"], alpha=0.15)
        ax.set(xlabel="votes spent, a point a round", ylabel=f"{measure} (%)", ylim=(0, 101))
    return legend_above(axes[0])
