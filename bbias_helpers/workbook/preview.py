"""What notebook 01's panel shows of the chosen files, and what its lists may offer."""

from contextlib import suppress
from typing import Any

import pandas as pd

from .. import markup
from ..reading import NeedsSettings, Reading
from ..tables import DataError, is_binary
from .answers import loaded, read_as
from .inputs import Inputs
from .parameters import inputs_among

FIRST_ROWS = 5
COLUMNS = ("batch", "position", "worker", "item", "label", "gold", "group", "text")
LONGEST_TEXT = 90  # characters
# These say what to make of the answers once they are read. A fault in one must not empty the lists.
INTERPRETING = ("positive", "gold_file")


def _in_words(labels: pd.Series, reading: Reading) -> pd.Series:
    return labels.map(dict(enumerate(reading.meanings))) if is_binary(labels) else labels


def _first_rows(data: Inputs) -> pd.DataFrame:
    """Of the crowd labels, with yes and no in the user's words, or else of the items."""
    rows: pd.DataFrame = data.items
    if data.judgments is not None and data.reading:
        rows = data.judgments.drop(columns=[] if data.has_pages else "batch")
        for column in rows.columns.intersection(["label", "gold"]):
            rows[column] = _in_words(rows[column], data.reading)
    rows = rows.head(FIRST_ROWS).filter(COLUMNS).dropna(axis=1, how="all")
    return rows.replace(rf"(?s)^(.{{{LONGEST_TEXT}}}).+", r"\1…", regex=True)


def _described(data: Inputs) -> str:
    if data.simulated:
        return markup.paragraph("With no file, the notebooks run on the simulated example.")
    if data.items is None:
        return data._repr_html_()
    parts = [loaded(data.rows, data.items)._repr_html_()]
    if data.reading:
        parts.append(markup.paragraph(read_as(data.reading)))
    parts.append(markup.table_html(_first_rows(data), "The first rows, as they are read."))
    return "".join([*parts, markup.Note(*data.notes(), data.about_scale())._repr_html_()])


class Preview:
    """The chosen files, read. No file makes this raise.

    Parameters
    ----------
    chosen : dict
        Input parameters.

    Attributes
    ----------
    settings : dict
        The parameters that the files were read with: those chosen, or the reader's suggestion.
    question : str
        Why the reader suggests settings. Blank if it needs none.
    html : str
        What was read, or why nothing was.
    reading : Reading
        Of the crowd labels, before `positive` and the gold. Empty if they cannot be read.
    values : list of str
        What `positive` may be.
    """

    def __init__(self, chosen: dict[str, Any]) -> None:
        self.settings = chosen
        self.question = ""
        self.reading = Reading(pd.DataFrame(), "", [])
        self.values: list[str] = []
        try:
            self._read()
        except DataError as error:
            self.html = markup.paragraph(str(error), lead="Not read yet.")
            self.reading = self.reading._replace(answers=error.choices, columns=error.choices)
        except Exception as error:  # JupyterLab would hide it, and the panel would seem to ignore the choice
            cause = f"The reader failed on this input ({type(error).__name__}: {str(error)[:300]})."
            self.html = markup.paragraph(f"{cause} Try other settings, or save it as CSV.", lead="Not read.")
        with suppress(Exception):  # `html` reports it
            self._offer()

    def _read(self) -> None:
        try:
            self.html = _described(Inputs(self.settings))
        except NeedsSettings as refusal:
            self.question = str(refusal).rsplit("\n", 2)[0]  # the last two lines are settings to paste
            unset = dict.fromkeys(["layout", "answer", "columns"])  # unless they are suggested again
            self.settings = inputs_among(self.settings | unset | refusal.settings)
            self.html = _described(Inputs(self.settings))

    def _offer(self) -> None:
        reading = Inputs(self.settings | dict.fromkeys(INTERPRETING)).reading
        if reading and "judgments_file" in self.settings:
            self.reading = reading
            labels = _in_words(reading.table.query("status == 'kept'")["label"], reading)
            self.values = sorted({part for label in labels.unique() for part in str(label).split("|")})
