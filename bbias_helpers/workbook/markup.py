"""HTML for text and tables, in which whatever a user wrote stays text."""

import re
from html import escape

import numpy as np
import pandas as pd

# These classes stop JupyterLab from typesetting the text between two dollar signs.
PLAIN = "tex2jax_ignore mathjax_ignore"
LONGEST_CELL = 400


def paragraph(text: str, *, lead: str = "") -> str:
    """A paragraph with `backticks` as code, after a bold `lead`."""
    body = re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text))
    return f'<p class="{PLAIN}">' + (f"<strong>{escape(lead)}</strong> " if lead else "") + f"{body}</p>"


def cells(frame: pd.DataFrame, digits: int = 2) -> pd.DataFrame:
    """A table as the text that is shown. A named index becomes its first columns."""

    def shown(value: object) -> str:
        if pd.isna(value):
            return "–"
        if isinstance(value, bool | np.bool_):
            return "yes" if value else "no"
        if isinstance(value, float | np.floating):
            # The first rounding keeps a value such as 0.125 from going either way with its last bit.
            return f"{round(round(float(value), 9), digits) + 0.0:,.{digits}f}"
        text = f"{value:,}" if isinstance(value, int | np.integer) else str(value)
        return text if len(text) <= LONGEST_CELL else text[:LONGEST_CELL] + "…"

    return (frame.reset_index() if any(frame.index.names) else frame).astype(object).map(shown)


def table(shown: pd.DataFrame, caption: str = "", *, mark_last: bool = False) -> str:
    """A table of `cells`. Columns of numbers are set to the right."""
    sides = [
        "right" if column.astype(str).str.fullmatch(r"[-\d.,]+|–|inf").all() else "left"
        for _, column in shown.items()
    ]

    def row(values: object, tag: str, style: str = "") -> str:
        pairs = zip(np.asarray(values), sides, strict=True)
        return (
            "<tr>"
            + "".join(
                f'<{tag} style="text-align:{side}{style}">{escape(str(v))}</{tag}>' for v, side in pairs
            )
            + "</tr>"
        )

    rows = [
        row(values, "td", ";font-weight:bold" * (mark_last and place == len(shown)))
        for place, values in enumerate(shown.to_numpy(), 1)
    ]
    heading = f'<p class="{PLAIN}"><em>{escape(caption)}</em></p>' if caption else ""
    body = f"<thead>{row(shown.columns, 'th')}</thead><tbody>{''.join(rows)}</tbody>"
    return f'{heading}<table class="{PLAIN}">{body}</table>'
