"""Show sentences and tables in a notebook and in the HTML report that is made from it.

All text is escaped, so that nothing in a user's data is taken for HTML or for mathematics.
"""

import re
from html import escape
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd

# These classes stop JupyterLab from typesetting the text between two dollar signs.
PLAIN = "tex2jax_ignore mathjax_ignore"
LONGEST_CELL = 400  # characters
MOST_ROWS = 25  # of a table that are shown
LONG_CELL = 100  # characters, which would make a very tall row of a narrow column
P_VALUES = ("p", "p_value")  # the names of columns that hold p-values


class Link(str):
    """The path of a saved file, which shows as a link to it."""

    def as_html(self) -> str:
        """Return the link as an HTML anchor."""
        return f'<a href="{quote(self)}">{escape(self)}</a>'

    def _repr_html_(self) -> str:
        return paragraph("Saved as", self)


def paragraph(*parts: str, lead: str = "") -> str:
    """Return sentences and links as one HTML paragraph, with `backticks` as code, after a bold `lead`."""
    html = [f"<strong>{escape(lead)}</strong>"] if lead else []
    for part in filter(None, parts):
        if isinstance(part, Link):
            html.append(part.as_html())
        else:
            html.append(re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(part)))
    return f'<p class="{PLAIN}">{" ".join(html)}</p>' if html else ""


def steps(sentences: list[str], *, numbered: bool = True) -> str:
    """Return an HTML list, with a paragraph for each sentence."""
    items = "".join(f"<li>{paragraph(sentence)}</li>" for sentence in sentences)
    return f"<ol>{items}</ol>" if numbered else f"<ul>{items}</ul>"


class Note:
    """Some paragraphs to show in a notebook and in the report.

    Parameters
    ----------
    *paragraphs : str
        The text, in which `backticks` mark code. Empty paragraphs are left out.
    lead : str
        Words in bold before the first paragraph.

    Examples
    --------
    >>> Note("Two items have no text.", "", lead="Read.")
    Read. Two items have no text.
    """

    def __init__(self, *paragraphs: str, lead: str = "") -> None:
        self.paragraphs = list(filter(None, paragraphs))
        self.lead = lead

    def _repr_html_(self) -> str:
        first, *others = self.paragraphs or [""]
        return paragraph(first, lead=self.lead) + "".join(map(paragraph, others))

    def __repr__(self) -> str:
        return " ".join([self.lead, "\n".join(self.paragraphs)]).strip()


class Answer(Note):
    """A finding in bold, with the sentences that go with it. Every result's `summary()` is one.

    Parameters
    ----------
    lead : str
        The finding.
    *sentences : str
        The sentences and links that follow it in the same paragraph.

    Examples
    --------
    >>> Answer("Use 5 items to a prompt.", "This saves half of the tokens.").lead
    'Use 5 items to a prompt.'
    """

    def __init__(self, lead: str, *sentences: str) -> None:
        super().__init__(" ".join(filter(None, sentences)), lead=lead)
        self.sentences = sentences

    def _repr_html_(self) -> str:
        return paragraph(*self.sentences, lead=self.lead)


class Overview:
    """Several answers, shown one below another.

    Parameters
    ----------
    *answers : Note or None
        None stands for an answer that does not apply, and is left out.

    Examples
    --------
    >>> Overview(Note("First."), None, Note("Second."))
    First.
    Second.
    """

    def __init__(self, *answers: Any) -> None:
        self.answers = [answer for answer in answers if answer is not None]

    def _repr_html_(self) -> str:
        return "".join(answer._repr_html_() for answer in self.answers)

    def __repr__(self) -> str:
        return "\n".join(filter(None, map(repr, self.answers)))


class Skipped(Note):
    """Stands for a result that this data cannot give, and says why. Nothing is drawn or saved of it.

    Whatever is asked of it, such as its `figure()`, is skipped too, without giving the reason again.
    Like None, it counts as false.

    Parameters
    ----------
    reason : str or Exception
        Why there is no result.

    Examples
    --------
    >>> result = Skipped("This needs gold.")
    >>> result
    Skipped. This needs gold.
    >>> bool(result.figure())
    False
    """

    def __init__(self, reason: str | Exception = "") -> None:
        super().__init__(str(reason), lead="Skipped." if reason else "")

    def __getattr__(self, name: str) -> "Skipped":
        if name.startswith("_"):
            raise AttributeError(name)
        return Skipped()

    def __bool__(self) -> bool:
        return False

    def __call__(self, *_arguments: Any, **_keywords: Any) -> "Skipped":
        return self

    def _repr_mimebundle_(self, **_options: Any) -> tuple[dict[str, str], dict[str, Any]]:
        # The report reads this metadata, to tell a skipped result from a real one and to give the reason.
        return {}, {"bbias": {"skipped": " ".join(self.paragraphs)}}


def _digits(column: pd.Series) -> int:
    """Return the decimals to show: as many as the column was rounded to, up to four, and otherwise two."""
    values = np.array([value for value in column if isinstance(value, float | np.floating)], dtype=float)
    return next((n for n in range(5) if np.array_equal(values.round(n), values, equal_nan=True)), 2)


def _cell(value: Any, digits: int) -> str:
    """Return one value as the text of a cell, with a float rounded to `digits`."""
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return "–"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, float | np.floating):
        if np.isinf(value):
            return "∞" if value > 0 else "-∞"
        # The first rounding keeps a value such as 0.125 from going either way with its last bit.
        return f"{round(float(value), 9):z,.{digits}f}"
    text = f"{value:,}" if isinstance(value, int | np.integer) else " ".join(str(value).split())
    return text if len(text) <= LONGEST_CELL else text[:LONGEST_CELL] + "…"


def _column(name: Any, column: pd.Series) -> list[str]:
    """Return a column's cells as text. A small p-value is shown as "< 0.001"."""
    if name in P_VALUES and column.dtype.kind == "f":
        return ["< 0.001" if p < 0.001 else _cell(p, 3) for p in column]
    digits = _digits(column)
    return [_cell(value, digits) for value in column.astype(object)]


def _cells(table: pd.DataFrame | pd.Series) -> pd.DataFrame:
    """Return the first rows as text. The index becomes columns, unless it only numbers the rows."""
    shown = pd.DataFrame(table.head(MOST_ROWS))
    if any(shown.index.names) or shown.index.dtype.kind != "i":
        shown = shown.reset_index(names=[name or "" for name in shown.index.names], allow_duplicates=True)
    columns = [_column(name, column) for name, column in shown.items()]
    return pd.DataFrame(columns, list(shown.columns)).T


def _caption(table: pd.DataFrame | pd.Series, caption: str) -> str:
    """Return the caption, with a sentence added if the table is empty or is not shown whole."""
    rows = f"First {MOST_ROWS} of {len(table):,} rows." if len(table) > MOST_ROWS else ""
    return " ".join(filter(None, [caption, rows if len(table) else "No rows."]))


def table_text(table: pd.DataFrame | pd.Series, caption: str = "") -> str:
    """Return a table as plain lines, whose spelling does not depend on pandas' version or options."""
    shown = _cells(table)
    lines = [" | ".join(map(str, row)) for row in [shown.columns, *shown.to_numpy()]] if len(table) else []
    return "\n".join(filter(None, [_caption(table, caption), *lines]))


def table_html(table: pd.DataFrame | pd.Series, caption: str = "") -> str:
    """Return a table's first rows as HTML, with numbers to the right and words to the left."""
    caption = _caption(table, caption)
    heading = f'<p class="{PLAIN}"><em>{escape(caption)}</em></p>' if caption else ""
    if table.empty:
        return heading
    shown = _cells(table)
    rules = {"bbias": "tr > * {text-align: right}"}  # CSS, by the name of its class
    for n, (_, column) in enumerate(shown.items(), 1):
        if not column.str.fullmatch(r"[-\d.,]+|–|-?∞|< [\d.]+").all():
            rules[f"words-{n}"] = f"tr > :nth-child({n}) {{text-align: left}}"
        if column.str.len().max() > LONG_CELL:
            rules[f"long-{n}"] = f"tr > :nth-child({n}) {{min-width: 24em}}"
    style = " ".join(f"table.{name} {rule}" for name, rule in rules.items())
    body = shown.to_html(index=False, border=0, classes=[PLAIN, *rules])
    return f"<style>{style}</style>{heading}" + re.sub(r">\s*\n\s*<", "><", body)
