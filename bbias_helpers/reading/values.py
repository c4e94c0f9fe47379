"""Cells as ids, answers, numbers, flags and times. An error names the first row that is none of these."""

import ast
import json
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd

from ..tables import NO, YES, DataError, among, some, word

MAX_DEPTH = 100  # of lists and objects within each other
NESTED = r'\[\s*[\[{]|\{\s*"'  # begins a cell that is no class: spans, regions and the like
_QUOTED = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_SCALAR = rf"{_QUOTED}|(?:-?\d++\.?+\d*+|None|True|False)(?=[\s\]])"
_NOT_BRACKETS = bytes(set(range(256)) - set(b'"[]{}'))
# Zones as plain offsets. The parser would take GMT+5:30 to be behind GMT, and does not know MTurk's zones.
_ZONES = {
    r" ?(?:GMT|UTC) ?([+-][\d:]+)(?: \(.*\))?": r" \1",
    r" PST( \d{4})?$": r"\1 -0800",
    r" PDT( \d{4})?$": r"\1 -0700",
}
_TOO_DEEP = f"It cannot be read as JSON: it nests more than the limit of {MAX_DEPTH} levels. Flatten it."


def check_depth(text: str) -> None:
    """Refuse JSON that is nested past the limit, before any parser meets it."""
    plain = text.encode(errors="replace").replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = plain.translate(None, _NOT_BRACKETS).replace(b'""', b"")
    brackets = re.sub(rb'"[^"]*"?', b"", marks)  # those within a string do not nest
    if max(accumulate(1 if sign in b"[{" else -1 for sign in brackets), default=0) > MAX_DEPTH:
        raise DataError(_TOO_DEEP)


def cell(value: Any) -> str:
    """Any value as text: 7.0 is `7`, a missing value is blank, and a list or object is JSON."""
    if isinstance(value, str):
        whole = value.isascii()  # other text may hold half of a surrogate pair
        return value if whole else value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if isinstance(value, list | tuple | dict | np.ndarray):
        try:
            return json.dumps(value, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v))
        except RecursionError:
            raise DataError(_TOO_DEEP) from None
    if isinstance(value, float | np.floating) and abs(float(value)) < 2**53 and value % 1 == 0:
        return str(int(value))
    return (
        "" if pd.isna(value) else value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    )


def parsed(text: str) -> Any:
    """The list or object that a cell spells, as JSON, Python or NumPy does. Any other cell stays text."""
    if not text.startswith(("[", "{")):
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
    """An answer as text, with `|` between several choices. An empty list or object is no answer."""
    if isinstance(value, list) and not any(isinstance(part, list | dict) for part in value):
        return "|".join(map(cell, value))
    return "" if value == {} else cell(value)


def ticked(ticks: pd.DataFrame) -> pd.Series:
    """The names of the columns that are true in each row, as one answer with `|` between them."""
    return pd.Series(["|".join(ticks.columns[row]) for row in ticks.to_numpy()], ticks.index, "str")


def refuse(bad: pd.Series, cells: pd.Series, problem: str) -> None:
    """Raise if any cell is `bad`. `{}` in the `problem` stands for the first such cell."""
    if bad.any():
        first, others = int(bad.to_numpy().argmax()), int(bad.sum()) - 1
        place = f"Row {cells.index[first]:,}" + (f" (and {others:,} more)" if others else "")
        raise DataError(f"{place} {problem.replace('{}', repr(cells.iloc[first][:60]))}")


def each(cells: pd.Series, function: Callable[[str], Any], dtype: str = "str") -> pd.Series:
    """A function of every cell, computed once for each distinct value."""
    place, distinct = pd.factorize(cells)
    results = pd.array([function(value) for value in distinct.tolist()], dtype=dtype)
    return pd.Series(results.take(place, allow_fill=True), index=cells.index)


def ids(cells: pd.Series, role: str) -> pd.Series:
    """Ids as written, less the spaces around them. Blank ones are missing."""
    cells = cells.str.strip(" \xa0")
    if cells.str.contains("+", regex=False).any():
        rounded = cells.str.fullmatch(r"\d([.,]\d+)?[eE]\+\d\d")
        problem = f"has the {role} id {{}}, a long number whose last digits were rounded away."
        refuse(rounded, cells, f"{problem} Use the original export, or import the column as text.")
    return cells.mask(cells == "")


def respelt(own: pd.Series, known: pd.Series) -> pd.Series:
    """Ids as they are spelt among the `known` ones, where only one side passed through floats: 7.0 for 7."""
    for other in (own.str.replace(r"^(\d+)\.0$", r"\1", regex=True), own + ".0"):
        own = own.mask(~among(own, known) & among(other, known) & ~among(other, own), other)
    return own


def look_alikes(cells: pd.Series, role: str) -> list[str]:
    """A note on ids that may be one id typed in two ways. They stay apart, since ids are exact."""
    distinct = cells.drop_duplicates()
    loose = distinct if distinct.str.isascii().all() else distinct.str.normalize("NFKC")  # which is slow
    loose = loose.str.lower().str.removesuffix(".0").str.lstrip("0")
    alike = loose[loose.duplicated()]
    if alike.empty:
        return []
    pair = sorted(distinct[loose == alike.min()])
    return [f"Some {role} ids differ only in spelling, such as {some(pair)}, and are kept apart."]


def answers(cells: pd.Series) -> pd.Series:
    """Label cells, with lists spelt as `choices`. Errors and nested objects are refused."""
    if not cells.drop_duplicates().str.startswith(("#", "[", "{")).any():
        return cells
    broken = cells.str.fullmatch(r"#(DIV/0|VALUE|REF|NUM|NULL)!|#NAME\?")
    refuse(broken, cells, "has the spreadsheet error {} for a label. Correct or clear that cell.")
    if cells[cells.str.match(r"[\[{]")].str.fullmatch(r"\[-?[\d.]+, ?-?[\d.]+[\])]").all():
        return cells  # no lists, or only ranges such as [0, 5]
    cells = each(cells, lambda text: choices(parsed(text)))
    refuse(
        cells.str.match(NESTED), cells, "has the label {}, which is no class. Write one, or a list of them."
    )
    return cells


def flags(cells: pd.Series, name: str) -> pd.Series:
    """True/false cells as booleans. A blank is false."""
    words = each(cells, word)
    refuse(~words.isin([*YES, *NO, ""]), cells, f"has {{}} in {name!r}. Write true or false.")
    return words.isin(YES)


def numbers(cells: pd.Series, name: str) -> pd.Series:
    """Cells as floats, NaN where blank. A decimal comma is read where it cannot mark thousands."""
    place, distinct = pd.factorize(cells, use_na_sentinel=False)
    text = pd.Series(distinct).str.strip().str.replace("−", "-")
    commas = text[text.str.contains(",", regex=False)]
    if len(commas) and not text.str.contains(".", regex=False).any():
        thousands = commas.str.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+").all()
        text = text if thousands else text.str.replace(",", ".")
    valid = text.str.fullmatch(r"([+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?)?")
    problem = f"has {{}} in {name!r}. Write plain numbers like 1234.5, or remove the column."
    refuse(~valid.take(place), cells, problem)
    values = text.mask(text == "").astype("float64[pyarrow]").astype(float)
    return values.take(place).set_axis(cells.index)


def times(cells: pd.Series, month_first: bool = False) -> pd.Series:
    """Cells as times, in UTC where they name a zone. `month_first` settles dates such as 3/4/2024."""
    place, distinct = pd.factorize(cells.str.strip().replace("", None))
    text = pd.Series(distinct, dtype="str")
    if len(text) and text.str.fullmatch(r"[0-9]+([.,][0-9]+)?").all():
        found = _counted(text.str.replace(",", ".").astype(float))
    else:
        found = _written(text, month_first)
    result = pd.Series(found.astype("datetime64[us]").array.take(place, allow_fill=True), index=cells.index)
    refuse(result.isna() & (place >= 0), cells, "has the time {}. Write times as 2024-01-31 14:05:00.")
    return result


def _counted(values: pd.Series) -> pd.Series:
    """Spreadsheet days or Unix seconds or milliseconds, told apart by giving a date from 2000 to 2060."""
    for seconds in ((values - 25569) * 86400, values, values / 1000):
        if seconds.between(946e6, 2840e6).all():
            return pd.to_datetime((seconds * 1000).round().astype("int64"), unit="ms")
    return pd.Series(pd.NaT, index=values.index)


def _written(text: pd.Series, month_first: bool) -> pd.Series:
    short = r"^(\d\d?)[/.-](\d\d?)[/.-](\d{4}|\d\d)\b"
    dated = text[text.str.match(short)]
    if dated.size:
        first, second, _ = dated.str.extract(short).astype(int).to_numpy().T
        day_first = (first > 12).any() or dated.str.match(r"\d+\.").all()
        if not (day_first or month_first or (second > 12).any() or (first == second).all()):
            raise DataError(f"{dated.iloc[0]!r} may have the day or the month first. Write it as 2024-01-31.")
        if day_first and (second > 12).any():
            raise DataError("Some dates have the day first and some the month. Write dates as 2024-01-31.")
        text = text.str.replace(short, r"\3-\2-\1" if day_first else r"\3-\1-\2", regex=True)
        text = text.str.replace(r"^(\d\d-)", r"20\1", regex=True)
    text = text.replace(_ZONES, regex=True)
    text = text.where(text.str.contains(r"(?:^|\D)(?:19|20)\d\d(?:\D|$)"))  # or today's date would be assumed
    with warnings.catch_warnings(action="ignore"):
        return pd.to_datetime(text, format="mixed", errors="coerce", utc=True).dt.tz_localize(None)
