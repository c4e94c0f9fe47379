"""HTML for text and tables, in which whatever a user wrote stays text."""

import re
from html import escape
from urllib.parse import quote

import numpy as np
import pandas as pd

# These classes stop JupyterLab from typesetting the text between two dollar signs.
PLAIN = "tex2jax_ignore mathjax_ignore"
LONGEST_CELL = 400


class Link(str):
    """The path of a saved file, which shows as a link to it."""

    def _repr_html_(self) -> str:
        return f'<p class="{PLAIN}">Saved as <a href="{quote(self)}">{escape(self)}</a>.</p>'


def paragraph(text: str, *, lead: str = "") -> str:
    """A paragraph with `backticks` as code, after a bold `lead`."""
    body = re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text))
    bold = f"<strong>{escape(lead)}</strong> " if lead else ""
    return f'<p class="{PLAIN}">{bold}{body}</p>'


def steps(sentences: list[str], *, numbered: bool = True) -> str:
    items = "".join(f"<li>{paragraph(sentence)}</li>" for sentence in sentences)
    return f"<ol>{items}</ol>" if numbered else f"<ul>{items}</ul>"


def cells(frame: pd.DataFrame, digits: int = 2) -> pd.DataFrame:
    """A table as the text that is shown. A named index becomes its first columns."""

    def shown(value: object) -> str:
        if pd.isna(value):
            return "–"
        if isinstance(value, bool | np.bool_):
            return "yes" if value else "no"
        if isinstance(value, float | np.floating):
            if np.isinf(value):
                return "∞" if value > 0 else "-∞"
            # The first rounding keeps a value such as 0.125 from going either way with its last bit.
            return f"{round(round(float(value), 9), digits) + 0.0:,.{digits}f}"
        text = f"{value:,}" if isinstance(value, int | np.integer) else str(value)
        return text if len(text) <= LONGEST_CELL else text[:LONGEST_CELL] + "…"

    frame = frame.reset_index() if any(frame.index.names) else frame
    text = frame.astype(object).map(shown)
    for name in frame.columns.intersection(["p", "p_value"]):
        text[name] = [shown(p) if pd.isna(p) else "< 0.001" if p < 0.001 else f"{p:.3f}" for p in frame[name]]
    return text


def table(shown: pd.DataFrame, caption: str = "", *, mark_last: bool = False) -> str:
    """A table of `cells`. Columns of numbers are set to the right."""
    numeric = shown.astype(str).apply(lambda column: column.str.fullmatch(r"[-\d.,]+|–|-?∞|< [\d.]+").all())
    rules = {"bbias": "tr > * {text-align: right}"}
    for n in np.flatnonzero(~numeric.astype(bool)) + 1:
        rules[f"words-{n}"] = f"tr > :nth-child({n}) {{text-align: left}}"
    if mark_last:
        rules["marked"] = "tbody tr:last-child {font-weight: bold}"
    style = " ".join(f"table.{name} {rule}" for name, rule in rules.items())
    lines = shown.replace(r"\s+", " ", regex=True)  # or pandas would spell a line break as \n
    body = lines.to_html(index=False, border=0, classes=[PLAIN, *rules])
    heading = f'<p class="{PLAIN}"><em>{escape(caption)}</em></p>' if caption else ""
    return f"<style>{style}</style>{heading}" + re.sub(r">\s*\n\s*<", "><", body)
