"""Cells as ids, answers, numbers and times. An error names the first row that is none of these."""

import ast
import json
import re
import warnings
from contextlib import suppress
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd

from ..tables import DataError, among, as_list, each, some, text_of
from ..tables.classes import NUMBER

MAX_DEPTH = 100  # of lists and objects within each other
NESTED = r'\[\s*[\[{]|\{\s*"'  # begins a cell that is no class: spans, regions and the like
_ALL_BUT_BRACKETS = r'(?:"(?:[^"\\]++|\\.)*+"?|[^\[\]{}"]++)++'  # those within a string do not nest
_SCALAR = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|(?:-?\d++\.?+\d*+|None|True|False)(?=[\s\]])"""
_SHORT_DATE = r"^(\d\d?)[/.-](\d\d?)[/.-](\d{4}|\d\d)\b"
# Zones as plain offsets. The parser would take GMT+5:30 to be behind GMT, and does not know MTurk's zones.
_ZONES = {
    r" ?(?:GMT|UTC) ?([+-][\d:]+)(?: \(.*\))?": r" \1",
    r" PST( \d{4})?$": r"\1 -0800",
    r" PDT( \d{4})?$": r"\1 -0700",
}
_TOO_DEEP = f"It cannot be read as JSON: it nests more than the limit of {MAX_DEPTH} levels. Flatten it."


def check_depth(text: str) -> None:
    """Refuse JSON that is nested past the limit, before any parser meets it."""
    steps = (1 if bracket in "[{" else -1 for bracket in re.sub(_ALL_BUT_BRACKETS, "", text))
    if max(accumulate(steps, initial=0)) > MAX_DEPTH:
        raise DataError(_TOO_DEEP)


def cell(value: Any) -> str:
    """Return any value as text: 7.0 is `7`, a missing value is blank, and a list or object is JSON."""
    if isinstance(value, str):
        if value.isascii():
            return value
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # JSON may cut an emoji
    if isinstance(value, list | tuple | dict | np.ndarray):
        try:
            return json.dumps(value, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v))
        except RecursionError:
            raise DataError(_TOO_DEEP) from None
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return "" if pd.isna(value) else text_of(value)


def as_one_text(value: Any, sign: str = ",") -> str:
    """Return a setting as one text, with `sign` between the values of a list."""
    return value if isinstance(value, str) else sign.join(as_list(value))


def parsed(text: Any) -> Any:
    """Return the list or object that a cell spells as JSON, Python or NumPy does, or else the cell itself."""
    if not (isinstance(text, str) and text.startswith(("[", "{"))):
        return text
    if text.count("[") + text.count("{") > MAX_DEPTH:
        check_depth(text)
    if re.fullmatch(rf"\[\s*(?:(?:{_SCALAR})\s*)+\]", text):
        text = f"[{', '.join(re.findall(_SCALAR, text))}]"  # NumPy writes no commas
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parse(text)
    return text


def choices(value: Any) -> str:
    """Return an answer as text, with `|` between the choices of a list. An empty list or object is blank."""
    value = parsed(value)
    if isinstance(value, list) and not any(isinstance(part, list | dict) for part in value):
        return "|".join(map(cell, value))
    return "" if value == {} else cell(value)


def ticked(ticks: pd.DataFrame) -> pd.Series:
    """Return the names of the columns that are true in each row, as one answer with `|` between them."""
    return pd.Series(["|".join(ticks.columns[row]) for row in ticks.to_numpy()], ticks.index)


def refuse(bad: pd.Series, cells: pd.Series, problem: str) -> None:
    """Raise a `DataError` about the first row that is `bad`. `{}` in the `problem` stands for its cell."""
    if bad.any():
        found = cells[bad.to_numpy()]
        others = f" (and {len(found) - 1:,} more)" if len(found) > 1 else ""
        raise DataError(f"Row {found.index[0]:,}{others} {problem.replace('{}', some(found.head(1)))}")


def ids(cells: pd.Series, role: str) -> pd.Series:
    """Return ids as written, less the spaces around them. Blank ones are missing."""
    cells = cells.str.strip(" \xa0")
    if cells.str.contains("+", regex=False).any():
        refuse(
            cells.str.fullmatch(r"\d([.,]\d+)?[eE]\+\d\d"),
            cells,
            f"has the {role} id {{}}, a long number whose last digits were rounded away. "
            "Use the original export, or import the column as text.",
        )
    return cells.mask(cells == "")


def respelt(own: pd.Series, known: pd.Series) -> pd.Series:
    """Return ids as they are spelt among the `known` ones, where one side has 7.0 and the other has 7."""
    for other in (own.str.replace(r"^(\d+)\.0$", r"\1", regex=True), own + ".0"):
        own = own.mask(~among(own, known) & among(other, known) & ~among(other, own), other)
    return own


def look_alikes(cells: pd.Series) -> list[str]:
    """Return a note if some ids may be one id typed in two ways. They stay apart, since ids are exact."""
    distinct = cells.drop_duplicates()
    loose = distinct if distinct.str.isascii().all() else distinct.str.normalize("NFKC")  # which is slow
    loose = loose.str.lower().str.removesuffix(".0").str.lstrip("0")
    alike = loose[loose.duplicated()]
    if alike.empty:
        return []
    pair = sorted(distinct[loose == alike.min()])
    return [f"Some {cells.name} ids differ only in spelling, such as {some(pair)}, and are kept apart."]


def answers(cells: pd.Series) -> pd.Series:
    """Return label cells with lists spelt as `choices`. Spreadsheet errors and nested objects are refused."""
    odd = cells[cells.str.startswith(("[", "{", "#"))]
    is_error = odd.str.fullmatch(r"#(DIV/0|VALUE|REF|NUM|NULL)!|#NAME\?")
    refuse(is_error, odd, "has the spreadsheet error {} for a label. Correct or clear that cell.")
    if odd.str.fullmatch(r"#.*|\[-?[\d.]+, ?-?[\d.]+[\])]").all():
        return cells  # no lists, or only ranges such as [0, 5]
    cells = each(cells, choices)
    refuse(cells.str.match(NESTED), cells, "has the label {}, which is no class. Write one, or a list.")
    return cells


def numbers(cells: pd.Series) -> pd.Series:
    """Return cells as floats, with NaN for a blank. A decimal comma is read if it cannot mark thousands."""
    text = cells.str.strip().str.replace("−", "-")
    may_be_thousands = (
        text[text.str.contains(",", regex=False)].str.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+").all()
    )
    if not (may_be_thousands or text.str.contains(r"\.").any()):
        text = text.str.replace(",", ".")
    is_number = text.str.fullmatch(f"({NUMBER})?")
    refuse(~is_number, cells, f"has {{}} in {cells.name!r}. Write plain numbers like 1234.5, or remove it.")
    return text.mask(text == "").astype("float64[pyarrow]").astype(float)


def times(cells: pd.Series, month_first: bool = False) -> pd.Series:
    """Return cells as times, in UTC where they name a zone. `month_first` settles dates such as 3/4/2024."""
    place, distinct = pd.factorize(cells.str.strip().replace("", None))
    text = pd.Series(distinct, dtype="str")
    if text.str.fullmatch(r"[0-9]+([.,][0-9]+)?").all():
        found = _times_from_numbers(text.str.replace(",", ".").astype(float))
    else:
        found = _times_from_words(text, month_first)
    result = pd.Series(found.astype("datetime64[us]").array.take(place, allow_fill=True), cells.index)
    refuse(result.isna() & (place >= 0), cells, "has the time {}. Write times as 2024-01-31 14:05:00.")
    return result


def _times_from_numbers(values: pd.Series) -> pd.Series:
    """Read spreadsheet days, Unix seconds or Unix milliseconds: whichever gives dates from 2000 to 2060."""
    # A spreadsheet's day 25569 is 1 January 1970. In Unix seconds, 946e6 is about 2000 and 2840e6 about 2060.
    for seconds in ((values - 25569) * 86400, values, values / 1000):
        if seconds.between(946e6, 2840e6).all():
            return pd.to_datetime(seconds, unit="s").dt.round("ms")
    return pd.Series(pd.NaT, values.index)


def _times_from_words(text: pd.Series, month_first: bool) -> pd.Series:
    """Parse written dates. All of the short ones, such as 3/4/2024, must show one order of day and month."""
    dated = text[text.str.match(_SHORT_DATE)]
    first, second, _ = dated.str.extract(_SHORT_DATE).astype(int).to_numpy().T
    day_first = (first > 12).any() or dated.str.match(r"\d+\.").all()
    if day_first:
        is_unclear = (second > 12).any()
    else:
        is_unclear = not (month_first or (second > 12).any() or (first == second).all())
    if is_unclear:
        raise DataError(f"{dated.iloc[0]!r} may have the day or the month first. Write dates as 2024-01-31.")
    text = text.str.replace(_SHORT_DATE, r"\3-\2-\1" if day_first else r"\3-\1-\2", regex=True)
    text = text.str.replace(r"^(\d\d-\d)", r"20\1", regex=True).replace(_ZONES, regex=True)
    text = text.where(text.str.contains(r"(?:^|\D)(?:19|20)\d\d(?:\D|$)"))  # or this year would be assumed
    with warnings.catch_warnings(action="ignore"):
        return pd.to_datetime(text, format="mixed", errors="coerce", utc=True).dt.tz_localize(None)
