"""A method's result that is a table."""

from collections.abc import Sequence
from typing import Any

import pandas as pd


class ResultTable(pd.DataFrame):
    """A DataFrame that keeps what its method found beside the rows. Any pandas operation gives a plain one.

    Subclasses add `summary()` for the result in words, and `figure()` if it can be drawn.

    Parameters
    ----------
    table : DataFrame
    notes : list of str
        What was decided, or left out. They are also in `attrs["notes"]`, which pandas passes on to copies.
    **facts
        Further attributes. A subclass lists their names in `_metadata`.
    """

    _metadata: Any = ("notes",)

    def __init__(self, table: pd.DataFrame, notes: Sequence[str] = (), **facts: Any) -> None:
        super().__init__(table)
        self.notes = list(notes)
        self.attrs["notes"] = self.notes
        for name, value in facts.items():
            setattr(self, name, value)
