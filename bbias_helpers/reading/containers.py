"""Turn a file's bytes, or a DataFrame, into tables of text. The content decides the format, not the name.

A *record* is a JSON object that stands for one row. A *familiar name* is a column name that the reader
recognises, such as `worker_id`: `known_names` counts them. Label Studio's *storage* is a folder to which it
writes a JSON file for each annotation.
"""

import gzip
import io
import json
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import PurePath
from statistics import mode
from typing import Any

import chardet
import numpy as np
import pandas as pd

from ..tables import DataError, as_list, count, some
from .delimited import from_grid, grid, read_delimited
from .table import ENDING, NAMES, Table, check_size, from_records, key, known_names, naming, tidy
from .values import as_one_text, cell, check_depth

MAX_BYTES = 2**30
_DETECTION: dict = {
    "encoding_era": chardet.EncodingEra.MODERN_WEB,
    "prefer_superset": True,
    "max_bytes": MAX_BYTES,
}
File = tuple[str, bytes]  # a file's name and content


@dataclass
class FileOptions:
    """What the user said about how the files are saved."""

    encoding: str | None = None
    sheet: Any = None  # the titles or patterns of the sheets to read, as a list or with commas between
    header: bool = True


def is_data_file(name: str) -> bool:
    """Whether to read a file in a folder or archive. Label Studio's storage names its files by number."""
    return bool(re.fullmatch(rf"(?i)\d+|(?!\.|~\$|readme|licen[cs]e).*{ENDING}", PurePath(name).name))


def check_bytes(size: int) -> None:
    """Refuse a file, or its unpacked content, of this size if that is past the limit."""
    if size > MAX_BYTES:
        raise DataError(f"It holds more than the limit of {MAX_BYTES >> 20:,} MB. Split it into parts.")


@contextmanager
def _parsing(kind: str, remedy: str = "Export it again.") -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into a `DataError`."""
    try:
        yield
    except (DataError, MemoryError):
        raise
    except Exception as error:
        raise DataError(f"It cannot be read as {kind} ({error!s:.120}). {remedy}") from None


def _as_cells(values: pd.Series) -> pd.Series:
    """Apply `cell` to a column. pandas does it faster for numbers, times and strings."""
    if values.dtype.kind == "f":
        return values.astype(float).astype("str").fillna("").str.removesuffix(".0")
    if values.dtype.kind in "iubM" or values.dtype == "str":
        return values.astype("str").fillna("")
    return pd.Series(map(cell, values), dtype="str")


def from_frame(name: str, frame: pd.DataFrame) -> Table:
    """Return a DataFrame as a table. A named index becomes a column, and objects spread as `data.text`."""
    frame = frame.reset_index([level for level in frame.index.names if level not in (None, *frame.columns)])
    check_size(*frame.shape)
    columns = []
    for levels, values in frame.items():
        title = as_one_text(levels, " ")  # `pivot` gives names of several levels
        if _holds_records(values):
            inner = from_records([value if isinstance(value, dict) else {} for value in values])
            columns += [(f"{title}.{cell(part)}", _as_cells(column)) for part, column in inner.items()]
        else:
            columns.append((title, _as_cells(values)))
    return tidy(name, columns, np.arange(len(frame)) + 1)


def _is_records(value: Any) -> bool:
    """Whether a value is a list of one or more dictionaries."""
    return isinstance(value, list) and set(map(type, value)) == {dict}


def _holds_records(values: pd.Series) -> bool:
    """Whether a column holds objects with much the same keys. Objects that are keyed by worker do not.

    Such a column is spread into a column for each key. The test is that all objects together have at most 100
    keys more than four times those of the largest one. Keys that are workers' ids soon pass that.
    """
    objects = values.dtype == object and values.dropna().tolist()
    return _is_records(objects) and len(set().union(*objects)) <= 100 + 4 * max(map(len, objects))


def _without_repeats(pairs: list) -> dict:
    """Make a JSON object's dictionary, and refuse a key that comes twice."""
    found = dict(pairs)
    if len(found) < len(pairs):
        raise DataError(f"A JSON object has the key {mode(name for name, _ in pairs)!r} twice. Keep one.")
    return found


def _parse_json(text: str) -> Any:
    """Return a JSON file's value, or the list of values in JSON Lines."""
    check_depth(text)
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    find_next = re.compile(r"\S").search
    values = []
    start = find_next(text)
    while start:
        value, end = decoder.raw_decode(text, start.start())
        values.append(value)
        start = find_next(text, end)
    return values[0] if len(values) == 1 else values


def _json(name: str, value: Any, saved: FileOptions) -> list[Table]:
    """Return the table in a JSON value. An object may hold several, which are chosen as sheets are."""
    if not isinstance(value, dict):
        return [_records_table(name, value)]
    if "completed_by" in value or {"annotations", "data"} <= set(value):  # one record of Label Studio's
        return [_records_table(name, [value])]
    lists = {title: part for title, part in value.items() if _is_records(part) and "item" not in value}
    header = Table(name, from_records([records[0] for records in lists.values()]))
    # Several lists whose records name no item are each the votes on the item that their key names.
    has_items = header.named(f"{NAMES['item']} {NAMES['text']}") or (
        header.has("id") and not header.named(NAMES["worker"])
    )
    if has_items or len(lists) == 1:
        tables = {title: _records_table(name, records) for title, records in lists.items()}
        return _chosen_sheets(tables, _named_sheets(lists, saved.sheet), lists)
    return [from_frame(name, _object_frame(value))]


def _records_table(name: str, records: Any) -> Table:
    """Return a list of records as a table. A stored Label Studio annotation becomes a task that holds it."""
    if records != [] and not _is_records(records):
        raise DataError('Its JSON is not a list of records. Write it as [{"item": ...}, {"item": ...}].')
    for place, record in enumerate(records):
        if "completed_by" in record and isinstance(record.get("task"), dict):
            records[place] = record.pop("task") | {"annotations": [record]}
    return from_frame(name, from_records(records))


def _object_frame(value: dict) -> pd.DataFrame:
    """Return the rows of a JSON object that is one record, a table by columns, or keyed by item id."""
    is_named = known_names(value) > 1 or "item" in value
    parts = value.values()
    if is_named and not all(isinstance(part, list | dict) for part in parts):
        return from_records([value])
    if {"columns", "data"} <= set(value):
        return pd.DataFrame(value["data"], columns=value["columns"], dtype=object)
    # Columns are equally long and hold no records. Any other list holds one item's votes.
    lengths = {isinstance(part, list) and not _is_records(part) and len(part) for part in parts}
    if is_named or (len(lengths) == 1 and all(lengths)):
        return pd.DataFrame(value, dtype=object)
    name = "votes" if list in map(type, parts) else "value"
    return from_records(
        [{"item": item} | (part if isinstance(part, dict) else {name: part}) for item, part in value.items()]
    )


def _sheet_rows(sheet: Any, with_formulas: Any) -> Iterator[list[str]]:
    """Yield a worksheet's rows as text. Refuse a formula that was saved without its value."""
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()  # some programs record a wrong size
    with_formulas.reset_dimensions()
    for saved, typed in zip(sheet, with_formulas, strict=True):
        for shown, source in zip(saved, typed, strict=True):
            if source.data_type == "f" and shown.value is None and shown.data_type == "n":
                raise DataError(
                    f"Cell {source.coordinate} of sheet {sheet.title!r} is a formula with no saved value. "
                    "Save the file from a spreadsheet, or set `sheet` to another."
                )
        row = [cell(unescape(cell(one.value))) for one in saved]
        yield row if any(row) else []


def _named_sheets(titles: Any, sheet: Any) -> list[str]:
    """Return the titles that the setting `sheet` names or matches as a pattern, in any letter case."""
    found = []
    for name in as_list(sheet, titles):
        matching = [title for title in titles if title == name or fnmatchcase(key(title), key(name))]
        if not matching:
            raise DataError(f"There is no sheet {name!r}. Set `sheet` to one of {some(titles, 20)}.", titles)
        found += matching
    return found


def _chosen_sheets(tables: dict[str, Table], named: list[str], titles: Any) -> list[Table]:
    """Return the `named` tables, with a note on the rest of the file's `titles`.

    If none is named, all are read, and must have the same columns. But beside a sheet with several of our
    column names, a sheet that has none of them is left out.
    """
    read = [title for title in tables if title in named]
    if not named:
        known = {title: known_names(table.cells) for title, table in tables.items()}
        read = [title for title in tables if known[title] or max(known.values()) < 2]
        if len({frozenset(map(key, tables[title].cells)) for title in read}) > 1:
            raise DataError(
                f"The sheets {some(read, 20)} have different columns. Set `sheet` to the one to read, or to "
                "* for all of them. Or save the table in a file of its own.",
                read,
            )
    first = tables[read[0]]
    others = [title for title in titles if title not in read]
    if others:
        first.notes.append(f"Read sheet {some(read)}, and not {some(others)}. `sheet` chooses others.")
    if len(read) == 1:
        return [first]
    return [replace(tables[title], name=f"{first.name}/{title}", sheet=title) for title in read]


def _workbook(name: str, file: io.BytesIO, saved: FileOptions) -> list[Table]:
    """Return the tables of an xlsx file. A hidden sheet is read only if `sheet` is its exact title."""
    import openpyxl  # slow to import, and seldom needed

    tables = {}
    with warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        formulas = openpyxl.load_workbook(file, read_only=True)
        shown = [s.title for s in book.worksheets if s.sheet_state == "visible" or s.title == saved.sheet]
        named = _named_sheets(shown, saved.sheet)
        for title in named or shown:
            with naming(f"{name}/{title}"):
                cells = grid(_sheet_rows(book[title], formulas[title]))
                if len(cells.values):
                    tables[title] = from_grid(name, cells, saved.header)
    if not tables:
        raise DataError("It is empty, or its sheets are hidden. Export or save it again.")
    return _chosen_sheets(tables, named, book.sheetnames)


def _archive(name: str, file: io.BytesIO, saved: FileOptions) -> list[Table]:
    """Return the tables in a zip archive. An xlsx file is one too."""
    with _parsing("a zip archive or a workbook"), zipfile.ZipFile(file) as archive:
        check_bytes(sum(member.file_size for member in archive.infolist()))
        members = sorted(member for member in archive.namelist() if not member.endswith("/"))
        if "xl/workbook.xml" in members:
            return _workbook(name, file, saved)
        files = [(f"{name}/{member}", archive.read(member)) for member in filter(is_data_file, members)]
    if not files:
        raise DataError("The archive holds no CSV, TSV, JSON, xlsx or Parquet file. Add the table.")
    tables = [table for part in joined(files) for table in read_bytes(*part, saved, is_packed=True)]
    if len(files) < len(members):
        tables[0].notes.append(f"Skipped {count(len(members) - len(files), 'other file')} in the archive.")
    return tables


def _parquet(file: io.BytesIO) -> pd.DataFrame:
    """Read a Parquet file, after checking the size that it declares."""
    import pyarrow.parquet as pq  # slow to import

    about = pq.read_metadata(file)
    check_size(about.num_rows, about.num_columns)
    check_bytes(sum(about.row_group(n).total_byte_size for n in range(about.num_row_groups)))
    columns = pq.ParquetFile(file).read()
    columns.validate(full=True)
    frame = columns.to_pandas(integer_object_nulls=True)
    is_unnamed = frame.index.names == [None] and "__index_level_0__" in columns.column_names
    return frame.rename_axis("Unnamed: 0") if is_unnamed else frame  # as pandas would write it to CSV


def joined(files: list[File]) -> list[File]:
    """Join the files of Label Studio's storage, which has one for each annotation. Leave any others."""
    if len(files) > 1 and all(data[:1] == b"{" and b'"completed_by"' in data for _, data in files):
        return [(str(PurePath(files[0][0]).parent), b"\n".join(data for _, data in files))]
    return files


def read_bytes(name: str, data: bytes, saved: FileOptions, is_packed: bool = False) -> list[Table]:
    """Return the tables in a file. `is_packed` says that it came out of an archive."""
    file = io.BytesIO(data)
    with naming(name):
        if data.startswith((b"\x1f\x8b", b"PK\x03\x04", b"PK\x05\x06")):
            if is_packed and b"xl/workbook.xml" not in data:
                raise DataError("It is an archive inside an archive. Unpack the outer one first.")
            if data.startswith(b"PK"):
                return _archive(name, file, saved)
            with _parsing("gzip"):
                data = gzip.GzipFile(fileobj=file).read(MAX_BYTES + 1)
            check_bytes(len(data))
            return read_bytes(name, data, saved, is_packed=True)
        if data.startswith(b"PAR1") and b"\0" in data:
            with _parsing("Parquet"):
                return [from_frame(name, _parquet(file))]
        with _parsing("text", "Set `encoding`, or unpack it and save the table as CSV or xlsx."):
            encoding = saved.encoding or chardet.detect(data, **_DETECTION)["encoding"] or "utf-8"
            text = data.decode(encoding).removeprefix("\ufeff")
        if re.search(r"(?i)\.(nd)?jsonl?(\.gz)?$", name) or re.match(r'\s*(\{|\[\s*[\[{"\]])', text):
            with _parsing("JSON"):
                tables = _json(name, _parse_json(text), saved)
        else:
            tables = [read_delimited(name, text, saved.header)]
    if not (saved.encoding or encoding.lower().startswith("utf") or text.isascii()):
        tables[0].notes.append(f"The text was read as {encoding}. If it looks wrong, set `encoding`.")
    return tables
