"""What notebook 01's panel shows of the chosen files, and what its lists may offer."""

from typing import Any

import pandas as pd

from .. import markup
from ..reading import NeedsSettings, Reading
from ..tables import MAX_JUDGED_CLASSES, DataError, is_binary
from .data import Data
from .loading import read_data
from .settings import Settings, inputs_among

FIRST_ROWS = 5
COLUMNS = ("batch", "position", "worker", "item", "label", "gold", "group", "text")
LONGEST_TEXT = 90  # characters


def _first_rows(data: Data) -> pd.DataFrame:
    """Of the crowd labels, with yes and no in the user's words, or else of the items."""
    rows = data.items
    if data.judgments is not None:
        rows = data.judgments.drop(columns=[] if data.has_pages else "batch")
        if is_binary(rows["label"]):
            for column in rows.columns.intersection(["label", "gold"]):
                rows[column] = rows[column].map(dict(enumerate(data.reading.meanings)))
    rows = rows.head(FIRST_ROWS).filter(COLUMNS)
    return rows.replace(rf"(?s)^(.{{{LONGEST_TEXT}}}).+", r"\1…", regex=True)


def _described(data: Data) -> str:
    if data.items is None:
        return data._repr_html_()
    first_rows = markup.table_html(_first_rows(data), "The first rows, as they are read.")
    return (
        data.summary()._repr_html_() + first_rows + markup.Note(*data.notes, data.about_scale())._repr_html_()
    )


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
        Of the crowd labels. If they cannot be read, it holds only the columns that the refusal offers.
    """

    def __init__(self, chosen: dict[str, Any]) -> None:
        self.settings = chosen
        self.question = ""
        self.reading = Reading(pd.DataFrame(), "", [])
        try:
            self._read_or_ask()
        except DataError as error:
            self.html = markup.paragraph(str(error), lead="Not read yet.")
            if error.choices:
                self.reading = self.reading._replace(answers=error.choices, columns=error.choices)
        except Exception as error:  # JupyterLab would hide it, and the panel would seem to ignore the choice
            cause = f"The reader failed on this input ({type(error).__name__}: {str(error)[:300]})."
            self.html = markup.paragraph(f"{cause} Try other settings, or save it as CSV.", lead="Not read.")

    def _read_or_ask(self) -> None:
        try:
            self._read()
        except NeedsSettings as refusal:
            self.question = refusal.question
            unset = dict.fromkeys(["layout", "answer", "columns"])  # unless they are suggested again
            self.settings = inputs_among(self.settings | unset | refusal.settings)
            self._read()

    def _read(self) -> None:
        settings = Settings.of(self.settings)
        if not settings.source:
            self.html = markup.paragraph("With no file, the notebooks run on the simulated example.")
            return
        data = read_data(settings)
        self.reading = data.reading or self.reading
        self.html = _described(data)
        n_classes = len(self.reading.classes)
        if n_classes > MAX_JUDGED_CLASSES and not (data.is_rated or settings.positive):
            said = f"That column has {n_classes:,} different values. Choose the workers' answer."
            self.html = markup.paragraph("", lead=said) + self.html
