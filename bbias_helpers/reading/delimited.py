"""CSV and TSV with any usual separator, and the table within any grid of cells."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice, zip_longest
from statistics import multimode
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..tables import DataError, count
from .table import HEADER_ROWS, Table, check_size, header_row, key, known_names, tidy
from .writing import unguard

_STRAY_QUOTE = rb'(?m)(?:^|\t)"(?:[^"\t\r\n]|"")*+(?!"(?:[\t\r\n]|\Z))'  # opens a cell, and does not close it
_OPTIONAL = ("", "approve", "reject")  # columns at the end of a header, for which rows need no cells


def _lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")


def _dialect(data: bytes) -> dict[str, Any]:
    """The separator under which the first rows look most like a table."""
    lines = [line for line in islice(_lines(data), 200) if line.strip()] or [""]
    merits = {}
    for separator in ",\t;|":
        rows = list(islice(csv.reader(lines, delimiter=separator), HEADER_ROWS))
        widths = [len(row) for row in rows]
        usual = max(multimode(widths))
        # A space after every separator of the widest row is no part of the cells.
        spaced = usual > 1 and all(cell.startswith(" ") for cell in max(rows, key=len)[1:])
        merits[separator] = (max(map(known_names, rows)) > 1, usual > 1, widths.count(usual), usual, spaced)
    separator = max(merits, key=merits.__getitem__)
    return {"delimiter": separator, "skipinitialspace": merits[separator][-1]}


def grid(rows: Iterable[list[str]]) -> pa.LargeListArray:
    """Rows of cells in Arrow's memory, a chunk at a time, so that few Python strings are alive at once."""
    rows, kind = iter(rows), pa.large_list(pa.large_string())
    chunks = [pa.array([], kind)]
    while chunk := list(islice(rows, 500)):
        chunks.append(pa.array(chunk, kind))
    return pa.concat_arrays(chunks)


def _parse(data: bytes) -> pa.LargeListArray:
    dialect = _dialect(data)
    if dialect["delimiter"] == "\t" and b'"' in data and not data.startswith(b'"'):
        # Many TSV files quote nothing. Then every line is a full row, and quotation marks are text.
        plain = grid(csv.reader(_lines(data), quoting=csv.QUOTE_NONE, **dialect))
        if len(set(np.diff(plain.offsets)) - {0}) == 1 and re.search(_STRAY_QUOTE, data):
            return plain
    try:
        return grid(reader := csv.reader(_lines(data), strict=True, **dialect))
    except csv.Error:
        raise DataError(
            f"A quotation mark is out of place or never closed, at or before line {reader.line_num:,}. "
            "Fix it, or export the file again if it was cut short."
        ) from None


def _under(upper: list[str], lower: list[str]) -> list[str]:
    """The names that two rows give, where a merged cell of the upper one spans several of the lower.

    A name that the lower row has only once stays as it is.
    """
    names = []
    over = ""
    for above, below in zip_longest(upper, lower, fillvalue=""):
        over = above or (below and over)
        names.append(below if below and lower.count(below) == 1 else f"{over} {below}".strip())
    return names


def _repeats(row: list[str]) -> bool:
    return len(set(row) - {""}) < sum(map(bool, row))


def _is_upper_half(rows: list[list[str]]) -> bool:
    """Whether the first row has merged cells, and the second names the columns under them."""
    if len(rows) < 3 or rows[1][0] or not all(row[0] for row in [rows[0], *rows[2:]] if any(row)):
        return False
    return any(below and not above for above, below in zip_longest(rows[0], rows[1]))


def _header(rows: list[list[str]], notes: list[str]) -> tuple[int, list[str]]:
    """Which of the first rows ends the header, and the columns' names."""
    first = header_row(rows)
    last = first
    names = rows[first]
    # Merged cells stand above names that repeat, or above a row that has no first cell.
    upper = first if _is_upper_half(rows[first:]) else first - 1
    if upper == first or (first and _repeats(names) and sum(map(bool, rows[upper])) > 1):
        joined = _under(rows[upper], rows[upper + 1])
        if not _repeats(joined) and set(rows[upper]) & set(rows[upper + 1]) <= {""}:
            first = upper
            last = upper + 1
            names = joined
            notes.append("The column names are in two rows, which were joined.")
    titles = [row for row in rows[:first] if any(row)]
    if titles:
        notes.append(f"Skipped {count(len(titles), 'row')} above the column names.")
        parts = re.split(r"[,;|\t] *" if re.search(r"[,;|\t]", titles[-1][0]) else " +", titles[-1][0])
        if len(parts) == len(names) > 1 and not known_names(names):
            raise DataError(
                f"The row {titles[-1][0][:60]!r} may hold the column names, but it has another separator "
                "than the rows below. Give it the same separator, or remove it if it is a title. "
                "Without a row of names, set `header` to False."
            )
    return last, unguard(pd.Series(names, dtype="str")).tolist()


def from_grid(name: str, rows: pa.LargeListArray, header: bool, cut: bool | None = None) -> Table:
    """The table in a grid. `cut` says that a text file lacks its last line end. It is None for a sheet."""
    starts = np.asarray(rows.offsets)[:-1]
    lengths = np.diff(rows.offsets)
    notes: list[str] = []
    if header:
        opening = np.flatnonzero(lengths)[:HEADER_ROWS]
        last, names = _header([rows[i].as_py() for i in opening], notes)
        body = np.arange(opening[last] + 1, len(rows))
    else:
        names = [str(n + 1) for n in range(lengths.max(initial=0))]
        body = np.arange(len(rows))
    if cut is None:  # a sheet has no separators to go astray, so cells beyond the names are unnamed columns
        names += [""] * (lengths.max() - len(names))
    width = len(names)
    check_size(len(body), width)
    for i in body[lengths[body] > width]:
        if any(cell.strip() for cell in rows[i].as_py()[width:]):
            raise DataError(
                f"Row {i + 1:,} has {lengths[i]} cells under {width} column names. "
                "Name every column, and put quotation marks around a cell that holds the separator."
            )
    columns = []
    for j, title in enumerate(names):
        cells = rows.values.take(pa.array(starts[body] + j, mask=lengths[body] <= j)).fill_null("")
        columns.append((title, unguard(pd.Series(cells, dtype="str"))))
    table = tidy(name, columns, body + 1)
    table.notes += notes
    if len(table.cells) > 2 and _is_footer(table.cells):
        table.notes.append(f"Skipped the last row, {table.cells.iloc[-1, 0]!r}, which is not data.")
        table.cells = table.cells.iloc[:-1]
        cut = cut and False
    if cut is not None:
        _check_short_rows(table, lengths[table.cells.index - 1], names, cut)
    return table


def _is_footer(cells: pd.DataFrame) -> bool:
    """Whether the last row closes a Markdown code block, or is called a total and holds a sum or a count."""
    name = cells.iloc[-1, 0].strip()
    if not re.fullmatch(r"(?i)(grand )?(totals?|sum):?", name):
        return name == "```"
    values = cells.iloc[:, 1:].apply(pd.to_numeric, errors="coerce")
    totals = values.iloc[-1]
    above = values.iloc[:-1]
    is_sum = np.isclose(totals, above.sum(), atol=0.01) & (totals > above.max())
    is_blank = (cells.iloc[-1] == "") & (cells.iloc[:-1] != "").all()
    return (is_sum | (totals == len(above))).any() or (totals.notna().any() and is_blank.any())


def _check_short_rows(table: Table, lengths: np.ndarray, header: list[str], cut: bool) -> None:
    """Rows may leave out their last cells, as MTurk's do, unless they look like pieces of a broken row."""
    width = max((i for i, name in enumerate(header, 1) if key(name) not in _OPTIONAL), default=0)
    short = lengths < width
    if not short.any():
        return
    broken = short & (lengths == 1)
    broken[:-1] |= short[:-1] & short[1:] & (lengths[:-1] + lengths[1:] - 1 == width)
    broken[-1] |= short[-1] and (cut or short.sum() == 1) and not (lengths[:-1] <= lengths[-1]).any()
    if broken.any():
        raise DataError(
            f"Row {table.cells.index[broken][0]:,} has {count(lengths[broken][0], 'cell')} under "
            f"{width} column names. Complete or remove it, or export the file again if it was cut short."
        )
    table.notes.append(f"Cells missing from the end of {count(short.sum(), 'row')} were read as blank.")


def read_delimited(name: str, data: bytes, header: bool) -> Table:
    """A UTF-8 text table."""
    csv.field_size_limit(2**31 - 1)
    return from_grid(name, _parse(data), header, cut=not data.endswith((b"\n", b"\r")))
