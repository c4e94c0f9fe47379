"""The audit's figures: all page effects at once, and the data behind each one.

A page effect is a change in a worker's answers that comes from the page on which the items were shown. Its
five *kinds* are the keys of WHERE. Its *measure* is what changes: yeses, errors against the true labels
(gold), or disagreement with the other workers. `ratings=True` says that the answers are scores on a scale.
"""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from .chart import BLUE, GREY, RED, REFERENCE, drawn, name_rows, points, row

# For each kind, the circumstance in which its effect is measured, as the figure words it.
WHERE = {
    "context": "if the other items are positive",
    "previous": "after a positive item",
    "position": "in the slot that differs most",
    "size": "on larger pages",
    "coupling": "if the worker said yes to others",
}
RATED_WHERE = WHERE | {
    "context": "if the other items are top-rated",
    "previous": "after a top-rated item",
    "coupling": "if the worker rated others high",
}
# For each kind, the label of the x axis in `profile`.
AXES = {
    "context": "other items on the page that are positive (%)",
    "previous": "how positive the item before is (%)",
    "position": "slot on the page",
    "size": "items on the page",
}
MEASURES = {"yeses": "yeses", "errors": "wrong answers", "disagreement": "dissenting answers"}
RATED_MEASURES = {"yeses": "rating", "errors": "distance from gold", "disagreement": "disagreement"}
# For each status: the colour of the lines, that inside the dot, and the weight of the word beside them.
LOOKS = {"found": (RED, RED, "bold"), "suspected": (BLUE, "white", None), "not found": (GREY, GREY, None)}


@drawn("The page effects that could be tested, with their intervals")
def effects(table: pd.DataFrame, *, ratings: bool = False) -> Axes:
    """Draw a line for each tested effect, narrow enough for a phone, with all words in the margins.

    `table` has the columns of `PageEffects.effects`. It also has each effect's `measure`, the `word` to show
    beside it, and an interval for all tests at once, from `joint_low` to `joint_high`.
    """
    ax = row(width=5.5, height=1.05 + 0.45 * len(table))
    measures = RATED_MEASURES if ratings else MEASURES
    where = RATED_WHERE if ratings else WHERE
    titles = []
    for place, one in enumerate(table.itertuples()):
        colour, face, weight = LOOKS[one.status]
        titles.append(f"{measures[one.measure].capitalize()}\n{where[one.Index]}")
        ax.hlines(place, one.joint_low, one.joint_high, color=colour, linewidth=1)
        ax.hlines(place, one.low, one.high, color=colour, linewidth=3.5)
        ax.plot(one.effect, place, "o", color=colour, markerfacecolor=face, markersize=7)
        ax.text(
            1.03, place, one.word, transform=ax.get_yaxis_transform(), va="center", c=colour, weight=weight
        )
    ax.axvline(0, zorder=1.8, **REFERENCE)  # above the grid and behind the intervals
    # The axis is symmetric, and spans at least 10 percentage points each way, so a tiny effect looks tiny.
    limit = max(*np.abs(ax.get_xlim()), 0 if ratings else 10)
    words = (
        "lower    change in the scale's points    higher"
        if ratings
        else "fewer    change in percentage points    more"
    )
    ax.set(xlim=(-limit, limit), xlabel=f"← {words} →")
    name_rows(ax, titles)
    ax.tick_params("y", length=0, labelsize=9.5)
    ax.spines["left"].set_visible(False)
    return ax


@drawn("The answers at each level of an effect's cause, with 95% intervals")
def profile(table: pd.DataFrame, kind: str, measure: str, *, ratings: bool) -> Axes:
    """Draw `PageEffects.profile` for a `kind` of effect, with a line at the mean of all answers.

    `table` has a row for each level of the cause: where it is (`at`), the `rate` of the `measure` there, that
    rate's interval (`low`, `high`), and the number of `answers`.
    """
    ax = row(width=5.5, whole="x")
    points(ax, table["at"], table, "rate", "o-")
    ax.axhline(np.average(table["rate"], weights=table["answers"]), **REFERENCE)
    ax.set(xlabel=AXES[kind], ylabel=RATED_MEASURES[measure] if ratings else f"{MEASURES[measure]} (%)")
    return ax
