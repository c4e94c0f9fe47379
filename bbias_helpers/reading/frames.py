"""A DataFrame that a method was given in another layout, such as with a column for each annotator."""

import pandas as pd

from .judgments import judgments_in


def reshaped(judgments: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Return judgments as they are, or else as `read_judgments` gives them, with its notes.

    A table with a `worker` or a `label` is taken to have a row for each answer.
    """
    if not isinstance(judgments, pd.DataFrame) or "worker" in judgments or "label" in judgments:
        return judgments, []
    reading = judgments_in(judgments)
    return reading.table, reading.notes
