"""The first step of every function in this folder: from the user's judgments to votes.

The judgments are a table with a row for each answer. `Votes` holds the same answers as arrays of numbers.
Answers are either classes, such as "spam", or ratings, such as 1 to 5. Gold is an item's known answer.
"""

from dataclasses import replace

import pandas as pd

from ..tables import Votes, as_votes
from ..tables.checks import check
from ..tables.ratings import as_numbers, as_ratings, is_rated, is_share

GOLD_IS_A_SHARE = "The gold was not used: it runs from 0 to 1, and the ratings do not."


def rated_votes(table: pd.DataFrame) -> Votes:
    """Return the votes of judgments that have already been checked, with the labels as ratings (floats)."""
    return replace(Votes.of(table), label=as_numbers(table["label"]))


def read_votes(judgments: pd.DataFrame, scale: str | None) -> Votes:
    """Check the judgments and return their votes, as ratings if `scale` or else the answers say so."""
    check(scale=scale or "classes")
    return rated_votes(as_ratings(judgments)) if is_rated(judgments, scale) else as_votes(judgments)


def with_usable_gold(votes: Votes, notes: list[str]) -> pd.DataFrame:
    """Return the votes' table of judgments, without its `gold` column if that cannot be used.

    Gold cannot be used if it runs from 0 to 1 while the ratings reach 2 or more. A sentence that says so is
    then appended to `notes`.
    """
    table = votes.table
    if votes.is_rated and "gold" in table and is_share(table["gold"].to_numpy(), votes.label):
        notes.append(GOLD_IS_A_SHARE)
        return table.drop(columns="gold")
    return table
