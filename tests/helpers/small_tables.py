"""Tiny tables for the reading tests, and ways to look at what was read."""

import pandas as pd

from benchmarks.common import ROOT

DATA = ROOT / "data"


def table(text):
    """Rows are separated by spaces, and cells by commas."""
    header, *rows = (row.split(",") for row in text.split(" "))
    return pd.DataFrame(rows, columns=header)


def answers(*labels, **columns):
    """One page, on which item `i0` has the first label."""
    items = [f"i{n}" for n in range(len(labels))]
    return pd.DataFrame({"batch": "b", "worker": "w", "item": items, "label": list(labels), **columns})


def values(column):
    """A column as a list, with None where a value is missing."""
    return [None if pd.isna(value) else value for value in column]


def notes(frame):
    """A reading's notes as one text."""
    return " ".join(frame.attrs["notes"])


def pages(rows):
    """Each page's (item, label) pairs, in a form that can be compared."""
    return sorted(
        tuple(zip(p["item"], p["label"], strict=True)) for _, p in rows.groupby(["batch", "worker"])
    )


def hits(text):
    """A `table` as MTurk's results, with a HIT for each row."""
    rows = table(text)
    return rows.assign(HITId=[f"h{n}" for n in rows.index], WorkerId="w")
