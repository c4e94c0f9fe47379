"""What notebook 01's panel shows of the chosen files, and what its lists may offer.

The reader does not guess silently. If it is unsure how to read a file, it raises `NeedsSettings`, which holds
a question for the user and the settings that it suggests. The preview then shows the file as read with those.
"""

import pandas as pd

from ..markup import Note, paragraph, table_html
from ..reading import NeedsSettings, Reading
from ..tables import MAX_JUDGED_CLASSES, DataError, is_binary
from .data import Data
from .loading import read_data
from .settings import Given, Settings, inputs_among

FIRST_ROWS = 5
COLUMNS = ("batch", "position", "worker", "item", "label", "gold", "group", "text")
LONGEST_TEXT = 90  # characters


def _first_rows(data: Data) -> pd.DataFrame:
    """Return the first crowd labels, with yes and no in the user's words, or else the first items."""
    rows = data.items
    if data.judgments is not None:
        rows = data.judgments.drop(columns=[] if data.has_pages else "batch")
        if is_binary(rows["label"]):
            for column in rows.filter(["label", "gold"]):
                rows[column] = rows[column].map(dict(enumerate(data.reading.meanings)))
    rows = rows.head(FIRST_ROWS).filter(COLUMNS)
    return rows.replace(rf"(?s)^(.{{{LONGEST_TEXT}}}).+", r"\1…", regex=True)


class Preview:
    """Reads the files that the `chosen` parameters name. No file makes this raise.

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

    def __init__(self, chosen: Given) -> None:
        self.settings = chosen
        self.question = ""
        self.reading = Reading(pd.DataFrame(), "", [])
        try:
            try:
                self.html = self._read()
            except NeedsSettings as refusal:
                self.question = refusal.question
                unset = dict.fromkeys(["layout", "answer", "columns"])  # unless they are suggested again
                self.settings = inputs_among(chosen | unset | refusal.settings)
                self.html = self._read()
        except DataError as error:
            self.html = paragraph(str(error), lead="Not read yet.")
            self.reading = self.reading._replace(answers=error.choices, columns=error.choices)
        except Exception as error:  # JupyterLab would hide it, and the panel would seem to ignore the choice
            cause = f"The reader failed on this input ({type(error).__name__}: {error!s:.300})."
            self.html = paragraph(cause, "Try other settings, or save it as CSV.", lead="Not read.")

    def _read(self) -> str:
        """Read the files into `reading`, and return their counts, first rows and notes as HTML."""
        settings = Settings.of(self.settings)
        if not settings.source:
            return paragraph("With no file, the notebooks run on the simulated example.")
        data = read_data(settings)
        if data.items is None:
            return data._repr_html_()
        self.reading = data.reading or self.reading
        html = ""
        if len(data.classes) > MAX_JUDGED_CLASSES and not (data.is_rated or settings.positive):
            html = paragraph(
                lead=f"That column has {len(data.classes):,} different values. Choose the workers' answer."
            )
        html += data.summary()._repr_html_()
        html += table_html(_first_rows(data), "The first rows, as they are read.")
        return html + Note(*data.notes, data.about_scale())._repr_html_()
