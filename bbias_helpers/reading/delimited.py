"""CSV and TSV in any usual encoding, with any usual separator."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa

from ..tables import DataError, count
from .table import HEADER_ROWS, Table, check_size, header_row, key, known_names, tidy
from .writing import unguard

_MARKS = {codecs.BOM_UTF32_LE: "utf-32", codecs.BOM_UTF32_BE: "utf-32", codecs.BOM_UTF8: "utf-8-sig"}
_MARKS |= {codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}


def as_utf8(data: bytes) -> tuple[bytes, list[str]]:
    """Text in UTF-8 without a byte-order mark, and a note where the encoding had to be inferred."""
    encoding = next((name for mark, name in _MARKS.items() if data.startswith(mark)), "utf-8")
    if encoding == "utf-8" and 4 * data[:400].count(0) > len(data[:400]):
        encoding = "utf-16-le" if data[0] else "utf-16-be"
    try:
        text = data.decode(encoding)
        return (data if encoding == "utf-8" else text.encode()), []
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
    sample = b"\n".join(islice((row for row in io.BytesIO(data) if not row.isascii()), 2000))[:500_000]
    high = len(re.findall(rb"[\x80-\xff]", sample))
    as_unicode = sample.decode(errors="ignore")
    damaged = len(as_unicode.encode()) - len(as_unicode.encode("ascii", "ignore")) > 0.7 * high
    if encoding == "utf-8" and not damaged and 0 not in sample:
        # Western text has lone accented letters, on which statistical detection is unreliable.
        western = 2 * sum(map(len, re.findall(rb"[\x80-\xff]{3,}", sample))) < high
        guesses = [match.encoding for match in charset_normalizer.from_bytes(sample)]
        for guess in ["cp1252"] * western + guesses[:1]:
            with suppress(UnicodeError):
                note = f"The text is not UTF-8 and was read as {guess}. If it looks wrong, save it as UTF-8."
                return data.decode(guess).encode(), [note]
    raise DataError(f"Line {line:,} is not readable text. Export the file again, or save it as CSV UTF-8.")


def _lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")


def _dialect(data: bytes) -> dict[str, Any]:
    """The separator under which the first rows look most like a table."""
    lines = list(islice(_lines(data), 200))

    def merit(separator: str) -> tuple[bool, int, float, int, bool]:
        rows = list(islice(filter(None, csv.reader(lines, delimiter=separator)), HEADER_ROWS))
        if not any(cell.strip() for row in rows for cell in row):
            return False, 0, 0, 0, False
        header, *body = rows[header_row(rows) :]
        even = float(np.mean([len(row) == len(header) for row in body or [header]]))
        spaced = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:] if cell)
        return len(header) > 1 and even > 0.5, known_names(header), even, len(header), spaced

    merits = {separator: merit(separator) for separator in ",\t;|"}
    separator = max(merits, key=lambda s: (merits[s][1] > 1, *merits[s]))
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
    reader = csv.reader(_lines(data), strict=True, **dialect)
    rows, problem = None, ""
    try:
        rows = grid(reader)
    except csv.Error:
        problem = f"A quotation mark is out of place or never closed, at or before line {reader.line_num:,}."
    if dialect["delimiter"] == "\t" and (rows is None or len(rows) < reader.line_num):
        # Many TSV files quote nothing. Then every line is a full row, and quotation marks are text.
        plain = grid(csv.reader(_lines(data), quoting=csv.QUOTE_NONE, **dialect))
        if len(set(np.diff(plain.offsets)) - {0}) == 1 and not data.startswith(b'"'):
            return plain
    if rows is None:
        raise DataError(f"{problem} Fix it, or export the file again if it was cut short.")
    return rows


def from_grid(name: str, rows: pa.LargeListArray, notes: list[str], cut: bool | None = None) -> Table:
    """The table under the header row. `cut` says that a text file lacks its last line end."""
    starts, lengths = np.asarray(rows.offsets)[:-1], np.diff(rows.offsets)
    first = np.flatnonzero(lengths)[:HEADER_ROWS]
    top = first[header_row([rows[i].as_py() for i in first])]
    header = unguard(pd.Series(rows[top].as_py(), dtype="str")).tolist()
    if above := sum(any(rows[i].as_py()) for i in first[first < top]):
        notes = [*notes, f"Skipped {count(above, 'row')} above the column names."]
    width, body = len(header), np.arange(top + 1, len(rows))
    check_size(len(body), width)
    for i in body[lengths[body] > width]:
        if any(cell.strip() for cell in rows[i].as_py()[width:]):
            raise DataError(
                f"Row {i + 1:,} has {lengths[i]} cells under {width} column names. "
                "Name every column, and put quotation marks around a cell that holds the separator."
            )
    columns = {}
    for j in range(width):
        cells = rows.values.take(pa.array(starts[body] + j, mask=lengths[body] <= j)).fill_null("")
        columns[j] = unguard(pd.Series(cells, dtype="str"))
    table = tidy(name, header, pd.DataFrame(columns).set_axis(body + 1), notes)
    if len(table.cells) > 2 and _is_footer(table.cells):
        table.notes.append(f"Skipped the last row, {table.cells.iloc[-1, 0]!r}, which is not data.")
        table.cells, cut = table.cells.iloc[:-1], cut and False
    if cut is not None:
        _check_short_rows(table, lengths[table.cells.index - 1], header, cut)
    return table


def _is_footer(cells: pd.DataFrame) -> bool:
    """Whether the last row holds totals, or closes a Markdown code block."""
    first, *rest = cells.iloc[-1]
    named = re.fullmatch(r"(Grand )?(Totals?|TOTALS?|Sum|SUM):?|```", first.strip())
    return bool(named) and all(re.fullmatch(r"[-\d., ]*", cell) for cell in rest)


def _check_short_rows(table: Table, lengths: np.ndarray, header: list[str], cut: bool) -> None:
    """Rows may leave out their last cells, as MTurk's do, unless they look like pieces of a broken row."""
    needed = [i + 1 for i, name in enumerate(header) if key(name) not in ("", "approve", "reject")]
    width = max(needed, default=0)
    if not (short := lengths < width).any():
        return
    broken = short & (lengths == 1)
    broken[:-1] |= short[:-1] & short[1:] & (lengths[:-1] + lengths[1:] - 1 == width)
    broken[-1] |= short[-1] and (cut or short.sum() == 1) and not (lengths[:-1] <= lengths[-1]).any()
    if broken.any():
        raise DataError(
            f"Row {table.cells.index[broken.argmax()]:,} has {count(lengths[broken.argmax()], 'cell')} under "
            f"{width} column names. Complete or remove it, or export the file again if it was cut short."
        )
    table.notes.append(f"Cells missing from the end of {count(short.sum(), 'row')} were read as blank.")


def read_delimited(name: str, data: bytes, notes: list[str]) -> Table:
    """A UTF-8 text table."""
    limit = csv.field_size_limit(2**31 - 1)
    try:
        return from_grid(name, _parse(data), notes, cut=not data.endswith((b"\n", b"\r")))
    finally:
        csv.field_size_limit(limit)
