"""Parse CSV and TSV, and find the table within a grid of cells: below any title, and above any totals.

A *grid* is a file's rows, each a list of text cells, before the header is known. A *familiar name* is a
column name that the reader recognises, such as `worker_id`: `known_names` counts those in a row.
"""

import csv
import io
import re
from collections.abc import Iterable
from itertools import islice, zip_longest
from statistics import multimode

import numpy as np
import pandas as pd
import pyarrow as pa

from ..tables import DataError, count
from .table import Table, check_size, key, known_names, tidy
from .writing import unguard

HEADER_ROWS = 30  # the first rows, among which the header is looked for
_STRAY_QUOTE = r'(?m)(?:^|\t)"(?:[^"\t\r\n]|"")*+(?!"(?:[\t\r\n]|\Z))'  # opens a cell, and does not close it
_OPTIONAL = ("", "approve", "reject")  # columns at the end of a header, for which rows need no cells
Row = list[str]


def _lines(text: str) -> Iterable[str]:
    """Return the lines with their endings. `StringIO` would take four bytes for each letter."""
    return io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="")


def _dialect(text: str) -> dict:
    """Return the options of `csv.reader` under which the first rows look most like a table."""
    lines = list(filter(str.strip, islice(_lines(text), 200))) or [""]
    merits = {}
    for separator in ",\t;|":
        rows = list(islice(csv.reader(lines, delimiter=separator), HEADER_ROWS))
        widths = list(map(len, rows))
        usual = max(multimode(widths))
        # A space after every separator of the widest row is no part of the cells.
        spaced = usual > 1 and all(cell.startswith(" ") for cell in max(rows, key=len)[1:])
        # The best separator gives a row of familiar names, then more than one column, then the most rows of
        # equal width, and then the most columns.
        merits[separator] = (max(map(known_names, rows)) > 1, usual > 1, widths.count(usual), usual, spaced)
    separator = max(merits, key=merits.__getitem__)
    return {"delimiter": separator, "skipinitialspace": merits[separator][-1]}


def grid(rows: Iterable[Row]) -> pa.Array:
    """Put rows of cells in Arrow's memory, a chunk at a time, so that few Python strings live at once."""
    kind = pa.large_list(pa.large_string())
    chunks = [pa.array([], kind)]
    for chunk in iter(lambda: list(islice(rows, 500)), []):
        chunks.append(pa.array(chunk, kind))
    return pa.concat_arrays(chunks)


def _parse(text: str) -> pa.Array:
    """Split a text into a grid of cells."""
    csv.field_size_limit(2**31 - 1)
    dialect = _dialect(text)
    if dialect["delimiter"] == "\t" and text.find('"') > 0 and re.search(_STRAY_QUOTE, text):
        # Many TSV files quote nothing. Then every line is a full row, and quotation marks are text.
        plain = grid(csv.reader(_lines(text), quoting=csv.QUOTE_NONE, **dialect))
        if len(set(np.diff(plain.offsets)) - {0}) == 1:
            return plain
    reader = csv.reader(_lines(text), strict=True, **dialect)
    try:
        return grid(reader)
    except csv.Error:
        raise DataError(
            f"A quotation mark is out of place or never closed, at or before line {reader.line_num:,}. "
            "Fix it, or export the file again if it was cut short."
        ) from None


def _filled(row: Row) -> Row:
    """Return the cells of a row that are not blank."""
    return list(filter(str.strip, row))


def _has_repeats(row: Row) -> bool:
    """Whether some name comes twice in a row."""
    return len(set(_filled(row))) < len(_filled(row))


def _header_row(rows: list[Row]) -> int:
    """Return which of a file's first rows holds the column names, below any title or export details."""
    widest = max((len(_filled(row)) for row in rows), default=0)
    wide = [i for i, row in enumerate(rows) if 2 * len(_filled(row)) > widest or known_names(row) > 1]
    if not wide:
        raise DataError("It is empty. Export or save it again.")
    if len(set(_filled(rows[wide[0]]))) == widest and max(map(known_names, rows)) < 2:
        return wide[0]  # it names every column, and no row has a better claim
    return max(wide, key=lambda i: min(known_names(rows[i]), 2))


def _joined_names(upper: Row, lower: Row) -> Row:
    """Return the names that two rows give, where a merged cell of the upper one spans several of the lower.

    A name that the lower row has only once stays as it is.
    """
    names = []
    over = ""
    for above, below in zip_longest(upper, lower, fillvalue=""):
        over = above or (below and over)
        names.append(below if below and lower.count(below) == 1 else f"{over} {below}".strip())
    return names


def _is_upper_half(rows: list[Row]) -> bool:
    """Whether the first row has merged cells, and the second names the columns under them."""
    if len(rows) < 3 or rows[1][0] or not all(row[0] for row in [rows[0], *rows[2:]] if any(row)):
        return False
    return any(below and not above for above, below in zip_longest(rows[0], rows[1]))


def _header(rows: list[Row], notes: list[str]) -> tuple[int, Row]:
    """Return which of a file's first rows ends the header, and the columns' names."""
    first = last = _header_row(rows)
    names = rows[first]
    # Merged cells stand above names that repeat, or above a row that has no first cell.
    upper = first if _is_upper_half(rows[first:]) else first - 1
    if upper == first or (first and _has_repeats(names) and len(_filled(rows[upper])) > 1):
        joined = _joined_names(rows[upper], rows[upper + 1])
        if not _has_repeats(joined) and set(_filled(rows[upper])).isdisjoint(rows[upper + 1]):
            first = upper
            last = upper + 1
            names = joined
            notes.append("The column names are in two rows, which were joined.")
    titles = [row[0] for row in rows[:first] if any(row)]
    if titles:
        notes.append(f"Skipped {count(len(titles), 'row')} above the column names.")
        title = titles[-1]
        parts = re.split(r"[,;|\t]", title)
        if len(parts if len(parts) > 1 else title.split()) == len(names) > 1 and not known_names(names):
            raise DataError(
                f"The row {title[:60]!r} may hold the column names, but it has another separator "
                "than the rows below. Give it the same separator, or remove it if it is a title. "
                "Without a row of names, set `header` to False."
            )
    return last, unguard(pd.Series(names)).tolist()


def from_grid(name: str, rows: pa.Array, header: bool, is_cut: bool | None = None) -> Table:
    """Return the table in a grid, without any title above it or totals below it. `name` is the file's.

    `header` says whether a row names the columns. `is_cut` is True for a text file that lacks its last line
    end and so may have been cut short, False for any other text file, and None for a sheet of a workbook.
    """
    lengths = np.diff(rows.offsets)
    body = np.arange(len(rows))
    notes: list[str] = []
    if header:
        opening = np.flatnonzero(lengths)[:HEADER_ROWS]
        last, names = _header(rows.take(opening).to_pylist(), notes)
        body = body[opening[last] + 1 :]
    else:
        names = [str(n + 1) for n in range(lengths.max(initial=0))]
    if is_cut is None:  # a sheet has no separators to go astray, so cells past the names are unnamed columns
        names += [""] * (lengths.max() - len(names))
    width = len(names)
    check_size(len(body), width)
    for i in body[lengths[body] > width]:
        if _filled(rows[i].as_py()[width:]):
            raise DataError(
                f"Row {i + 1:,} has {lengths[i]} cells under {width} column names. "
                "Name every column, and put quotation marks around a cell that holds the separator."
            )
    starts = rows.offsets.to_numpy()[body]
    columns = []
    for j, title in enumerate(names):
        cells = rows.values.take(pa.array(starts + j, mask=lengths[body] <= j)).fill_null("")
        columns.append((title, unguard(pd.Series(cells, dtype="str"))))
    table = tidy(name, columns, body + 1)
    table.notes += notes
    if len(table.cells) > 2 and _ends_in_totals(table.cells):
        table.notes.append(f"Skipped the last row, {table.cells.iloc[-1, 0]!r}, which is not data.")
        table.cells = table.cells[:-1]
    if is_cut is not None:
        _check_short_rows(table, lengths[table.cells.index - 1], names, is_cut)
    return table


def _ends_in_totals(cells: pd.DataFrame) -> bool:
    """Whether the last row is called a total and holds a sum or a count, or closes a Markdown code block."""
    last = cells.iloc[-1]
    name = last.iloc[0].strip()
    if not re.fullmatch(r"(?i)(grand )?(totals?|sum):?", name):
        return name == "```"
    totals = pd.to_numeric(last, errors="coerce")
    above = cells[:-1].apply(pd.to_numeric, errors="coerce")
    is_sum = np.isclose(totals, above.sum(), atol=0.01) & ((totals > above.max()) | (above.min() < 0))
    is_blank = (last == "") & (cells[:-1] != "").all()
    return (is_sum | (totals == len(above))).any() or (totals.count() and is_blank.any())


def _check_short_rows(table: Table, lengths: np.ndarray, header: Row, is_cut: bool) -> None:
    """Allow rows that lack their last cells, as MTurk's do, unless they look like pieces of a broken row."""
    width = max((i for i, name in enumerate(header, 1) if key(name) not in _OPTIONAL), default=0)
    short = lengths < width
    if not short.any():
        return
    broken = short & (lengths == 1)
    # A line break within a cell leaves two rows that together are as wide as the header.
    broken[:-1] |= short[:-1] & short[1:] & (lengths[:-1] + lengths[1:] - 1 == width)
    # A file that was cut off ends in its shortest row.
    broken[-1] |= (is_cut or short.sum() == 1) and (lengths[:-1] > lengths[-1]).all()
    if broken.any():
        raise DataError(
            f"Row {table.cells.index[broken][0]:,} has {count(lengths[broken][0], 'cell')} under "
            f"{width} column names. Complete or remove it, or export the file again if it was cut short."
        )
    table.notes.append(f"Cells missing from the end of {count(short.sum(), 'row')} were read as blank.")


def read_delimited(name: str, text: str, header: bool) -> Table:
    """Return the table in the text of a CSV or TSV file."""
    return from_grid(name, _parse(text), header, not text.endswith(("\n", "\r")))
