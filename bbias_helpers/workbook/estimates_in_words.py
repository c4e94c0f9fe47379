"""What a check sample measured, in words."""

from typing import Any

import pandas as pd

from ..markup import Answer, Skipped
from ..tables import count

MOST_CLASSES = 4  # that the answer tells of
# Accuracy is told from `estimate`'s table, and the others from notebook 09's tables, which are in percent.
SENTENCES = {
    "share": "The share of {class!r} is {estimate:.1f}% (95% interval {low:.1f} to {high:.1f}). "
    "Counting the labels gives {counted:.1f}%.",
    "mean": "The mean is {estimate:.2f} (95% interval {low:.2f} to {high:.2f}). "
    "The labels' own is {counted:.2f}.",
    "accuracy": "{estimate:.1%} (95% interval {low:.1%} to {high:.1%}) of the labels are right.",
    "error": "a score is {estimate:.2f} (95% interval {low:.2f} to {high:.2f}) from the checker's rating, "
    "on average.",
    "precision": "For {class!r}, precision is {estimate:.0f}% ({low:.0f} to {high:.0f}).",
    "recall": "Its recall is {estimate:.0f}% ({low:.0f} to {high:.0f}).",
    "accuracy_gain": "These labels' accuracy less that of `against` is {estimate:+z.1f} points "
    "({low:+z.1f} to {high:+z.1f}).",
    "error_gain": "The error of `against` less these labels' is {estimate:+z.2f} "
    "({low:+z.2f} to {high:+z.2f}).",
}


def _whole(table: pd.DataFrame, *quantities: str) -> list[dict[str, Any]]:
    """The rows of these quantities that are for the whole job."""
    return table[table["quantity"].isin(quantities) & (table["group"].fillna("") == "")].to_dict("records")


def _sentence(row: dict[str, Any]) -> str:
    if pd.isna(row["estimate"]):
        return f"No check yet tells the {row['quantity'].replace('_', ' ')}."
    return SENTENCES[row["quantity"]].format_map(row)


def accuracy_in_words(found: pd.DataFrame) -> str:
    """How good the labels are, from `estimate`'s table."""
    row = _whole(found, "accuracy", "error")[0]
    return f"Going by {count(row['checked'], 'random check')}, {_sentence(row)}"


def _better(gain: dict[str, Any]) -> str:
    if gain["low"] <= 0 <= gain["high"]:
        return "Neither is clearly better."
    return "These labels are better." if gain["low"] > 0 else "The labels in `against` are better."


def what_they_add_up_to(found: Any, shares: Any, quality: Any, link: str, *notes: str) -> Answer:
    """`found` is from `Checking.measure`, `shares` and `quality` are 09's tables, and `link` is the sheet."""
    if isinstance(found, Skipped):
        lead, _, request = found.paragraphs[0].partition(". ")
        return Answer(f"{lead}.", request, "Then run this notebook again.", *notes, link=link)
    rows = _whole(shares.sort_values("estimate", ascending=False, kind="stable"), "share", "mean")
    if len(rows) == 2:
        rows.reverse()  # the rarer of two is the likelier to be asked about
    said = [*map(_sentence, rows[:MOST_CLASSES]), accuracy_in_words(found)]
    if len(rows) <= 2:
        said += map(_sentence, _whole(quality[quality["class"] == rows[0]["class"]], "precision", "recall"))
    if shares["group"].any():
        said.append("The tables break these figures down by group.")
    for gain in _whole(quality, "accuracy_gain", "error_gain"):
        said += [_sentence(gain), _better(gain)]
    lead, _, rest = " ".join(said).partition("). ")
    return Answer(f"{lead}).", rest, *notes, link=link)
