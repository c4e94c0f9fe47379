"""What a check sample measured, in words."""

from typing import Any

import pandas as pd

from ..labels.estimates import Estimates
from ..markup import Answer, Skipped
from ..tables import count

MOST_CLASSES = 4  # that the answer tells of


def _figure(row: Any, form: str, unit: str = "", *, first: bool = False) -> str:
    low, estimate, high = (format(row[end], form) for end in ("low", "estimate", "high"))
    interval = f"{'95% interval ' * first}{low} to {high}"
    return f"not yet known ({interval})" if pd.isna(row["estimate"]) else f"{estimate}{unit} ({interval})"


def _whole(table: pd.DataFrame, quantity: str) -> list[Any]:
    return [
        row
        for _, row in table[(table["quantity"] == quantity) & (table["group"].fillna("") == "")].iterrows()
    ]


def accuracy_in_words(found: Estimates) -> str:
    lead = f"Going by {count(found.checked, 'random check')},"
    for row in _whole(found.table, "accuracy"):
        return f"{lead} {_figure(row, '.1%', first=True)} of the labels are right."
    error = _figure(_whole(found.table, "error")[0], ".2f", first=True)
    return f"{lead} a score is {error} from the checker's rating, on average."


def _gain(quality: pd.DataFrame) -> list[str]:
    said = []
    for row in _whole(quality, "accuracy_gain"):
        figure = _figure(row, "+.1f", " points")
        said += [f"These labels' accuracy less that of `against` is {figure}.", _better(row)]
    for row in _whole(quality, "error_gain"):
        said += [f"The error of `against` less these labels' is {_figure(row, '+.2f')}.", _better(row)]
    return said


def _better(gain: Any) -> str:
    if gain["low"] <= 0 <= gain["high"]:
        return "Neither is clearly better."
    return "These labels are better." if gain["low"] > 0 else "The labels in `against` are better."


def what_they_add_up_to(
    found: Estimates | Skipped, shares: Any, quality: Any, link: str, *notes: str
) -> Answer:
    """`shares` and `quality` are notebook 09's two tables, and `link` is the sheet's path."""
    if isinstance(found, Skipped):
        lead, _, request = found.paragraphs[0].partition(". ")
        return Answer(f"{lead}.", request, "Then run this notebook again.", *notes, link=link)
    rows = sorted(_whole(shares, "share"), key=lambda row: -row["estimate"])
    if len(rows) == 2:
        rows.reverse()  # the rarer of two is the likelier to be asked about
    said = [
        f"The share of {row['class']!r} is {_figure(row, '.1f', '%', first=not place)}. "
        f"Counting the labels gives {row['counted']:.1f}%."
        for place, row in enumerate(rows[:MOST_CLASSES])
    ]
    for row in _whole(shares, "mean"):
        said.append(
            f"The mean is {_figure(row, '.2f', first=True)}. The labels' own is {row['counted']:.2f}."
        )
    lead, _, counted = said[0].partition("). ")
    said = [counted, *said[1:], accuracy_in_words(found)]
    for precision, recall in zip(_whole(quality, "precision"), _whole(quality, "recall"), strict=True):
        if len(rows) <= 2 and precision["class"] == rows[0]["class"]:
            said.append(f"For {precision['class']!r}, precision is {_figure(precision, '.0f', '%')}")
            said.append(f"and recall {_figure(recall, '.0f', '%')}.")
    if n_groups := shares["group"].nunique() - 1:
        said.append(f"The tables have the same figures for each of {count(n_groups, 'group')}.")
    return Answer(f"{lead}).", *said, *_gain(quality), *found.notes, *notes, link=link)
