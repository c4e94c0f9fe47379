"""Turn a file's bytes, or a DataFrame, into tables of text. The content decides the format, not the name."""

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

from ..tables import DataError, count, some
from .delimited import from_grid, grid, read_delimited
from .labels import as_list
from .table import Table, check_size, from_records, key, known_names, naming, tidy
from .values import cell, check_depth

MAX_BYTES = 2**30
_DETECTION: dict[str, Any] = {"encoding_era": chardet.EncodingEra.MODERN_WEB, "prefer_superset": True}
_DATA_FILE = r"\d+|.*\.(csv|tsv|tab|txt|json|jsonl|ndjson|manifest|xlsx|parquet|zip|gz)"


@dataclass(frozen=True)
class Saved:
    """What the user said about how the files are saved."""

    encoding: str | None = None
    sheet: Any = None  # the titles or patterns of the sheets to read, as a list or with commas between
    header: bool = True


def is_data_file(name: str) -> bool:
    """Whether to read a file in a folder or archive. Label Studio's storage names its files by number."""
    base = PurePath(name).name.lower()
    about = base.startswith((".", "~$", "readme", "license", "licence"))
    return bool(re.fullmatch(_DATA_FILE, base)) and not about


def check_bytes(size: int, verb: str = "holds") -> None:
    if size > MAX_BYTES:
        raise DataError(f"It {verb} more than the limit of {MAX_BYTES / 2**20:,.0f} MB. Split it into parts.")


@contextmanager
def _parsing(kind: str, remedy: str = "Export it again.") -> Iterator[None]:
    """Libraries raise errors of many kinds on a damaged file."""
    try:
        yield
    except (DataError, MemoryError):
        raise
    except Exception as error:
        raise DataError(f"It cannot be read as {kind} ({str(error)[:120]}). {remedy}") from None


def _text(values: pd.Series) -> pd.Series:
    if values.dtype.kind == "f":
        return values.astype(float).astype("str").fillna("").str.removesuffix(".0")
    if values.dtype.kind in "iubM" or isinstance(values.dtype, pd.StringDtype):
        return values.astype("str").fillna("")
    return pd.Series([cell(value) for value in values], dtype="str")


def from_frame(name: str, frame: pd.DataFrame) -> Table:
    """A DataFrame as a table. A named index becomes a column, and objects spread into `data.text` columns."""
    frame = frame.reset_index([level for level in frame.index.names if level not in (None, *frame.columns)])
    check_size(*frame.shape)
    columns = [pair for title, values in frame.items() for pair in _spread(_title(title), values)]
    return tidy(name, columns, np.arange(len(frame)) + 1)


def _title(title: Any) -> str:
    """A column's name. One with several levels, as `pivot` gives, is their words in a row."""
    return " ".join(map(cell, title)).strip() if isinstance(title, tuple) else cell(title)


def _spread(title: str, values: pd.Series) -> list[tuple[str, pd.Series]]:
    present = values.dropna() if values.dtype == object else []
    objects = len(present) > 0 and all(isinstance(value, dict) for value in present)
    # An object keyed by worker has few of its many keys in each row, and stays in one cell.
    if objects and len({part for value in present for part in value}) <= 100 + 4 * max(map(len, present)):
        inner = from_records([value if isinstance(value, dict) else {} for value in values])
        return [(f"{title}.{cell(part)}", _text(column)) for part, column in inner.items()]
    return [(title, _text(values))]


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise DataError(f"A JSON object has the key {mode(name for name, _ in pairs)!r} twice. Keep one.")
    return found


def _json_values(text: str) -> Iterator[Any]:
    """One for a JSON file, and one a line for JSON Lines."""
    check_depth(text)
    decoder, more, end = json.JSONDecoder(object_pairs_hook=_object), re.compile(r"\S"), 0
    while start := more.search(text, end):
        value, end = decoder.raw_decode(text, start.start())
        yield value


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(one, dict) for one in value)


def _is_one_task(value: dict[str, Any]) -> bool:
    """Whether an object is one of Label Studio's tasks or annotations."""
    return "completed_by" in value or ("annotations" in value and isinstance(value.get("data"), dict))


def _named_lists(value: Any) -> dict[str, list[dict[str, Any]]]:
    """An object's lists of records, if they are tables: one for each split or annotator, say.

    Several lists whose records name no item are each the votes on the item that their key names.
    """
    if not isinstance(value, dict) or _is_one_task(value) or "item" in value:
        return {}
    lists = {title: part for title, part in value.items() if _is_records(part)}
    header = Table("", from_records([part[0] for part in lists.values()]))
    has_items = (
        header.named("item") or header.named("text") or (header.has("id") and not header.named("worker"))
    )
    return lists if has_items or len(lists) == 1 else {}


def _json(name: str, text: str, saved: Saved) -> list[Table]:
    """The file's one table, or its named lists, which are chosen as sheets are."""
    with _parsing("JSON"):
        values = list(_json_values(text))
        value = values[0] if len(values) == 1 else values
        lists = _named_lists(value)
        if not lists:
            return [from_frame(name, _json_frame(value))]
        tables = {title: from_frame(name, from_records(part)) for title, part in lists.items()}
    return _picked(name, tables, _named_sheets(list(tables), saved.sheet), list(tables))


def _json_frame(value: Any) -> pd.DataFrame:
    """A list of records, a single record, an object of columns, or an object keyed by item id."""
    if isinstance(value, dict):
        parts = list(value.values())
        named = known_names(value) > 1 or "item" in value
        # Columns are equally long and hold no records. Any other list holds one item's votes.
        plain = [len(part) for part in parts if isinstance(part, list) and not _is_records(part)]
        if _is_one_task(value) or (named and not all(isinstance(part, list | dict) for part in parts)):
            value = [value]
        elif {"columns", "data"} <= set(value):
            return pd.DataFrame(value["data"], columns=value["columns"], dtype=object)
        elif named or (len(plain) == len(parts) and len(set(plain)) == 1):
            return pd.DataFrame(value, dtype=object)
        else:
            name = "votes" if any(isinstance(part, list) for part in parts) else "value"
            value = [
                {"item": n} | (part if isinstance(part, dict) else {name: part}) for n, part in value.items()
            ]
    if not isinstance(value, list) or not all(isinstance(record, dict) for record in value):
        raise DataError('Its JSON is not a list of records. Write it as [{"item": ...}, {"item": ...}].')
    return from_records(value)


def _sheet_rows(sheet: Any, with_formulas: Any) -> Iterator[list[str]]:
    from openpyxl.utils.escape import unescape

    for one in (sheet, with_formulas):
        one.reset_dimensions()
    for saved, typed in zip(sheet.iter_rows(), with_formulas.iter_rows(), strict=True):
        for shown, source in zip(saved, typed, strict=True):
            if source.data_type == "f" and shown.value is None and shown.data_type == "n":
                place = f"Cell {source.coordinate} of sheet {sheet.title!r}"
                raise DataError(
                    f"{place} is a formula with no saved value. Save the file from a spreadsheet, "
                    "or set `sheet` to another."
                )
        row = [cell(unescape(cell(one.value))) for one in saved]
        yield row if any(row) else []


def _named_sheets(titles: list[str], sheet: Any) -> list[str]:
    """The titles that `sheet` names or matches as a pattern, in any letter case."""
    found = []
    for name in as_list(sheet, titles):
        matching = [title for title in titles if title == name or fnmatchcase(key(title), key(name))]
        if not matching:
            raise DataError(f"There is no sheet {name!r}. Set `sheet` to one of {some(titles, 20)}.", titles)
        found += matching
    return found


def _picked(name: str, tables: dict[str, Table], named: list[str], titles: list[str]) -> list[Table]:
    """The `named` sheets, with a note on the rest of the file's `titles`.

    If none is named, all are read, and must have the same columns. But beside a sheet with several of our
    column names, a sheet that has none of them is left out.
    """
    most = max(known_names(table.cells) for table in tables.values())
    usual = [title for title, table in tables.items() if known_names(table.cells) or most < 2]
    if not named and len({frozenset(map(key, tables[title].cells)) for title in usual}) > 1:
        raise DataError(
            f"The sheets {some(usual, 20)} have different columns. Set `sheet` to the one to read, or to * "
            "for all of them. Or save the table in a file of its own.",
            usual,
        )
    read = [title for title in tables if title in (named or usual)]
    others = [title for title in titles if title not in read]
    if others:
        tables[read[0]].notes.append(
            f"Read sheet {some(read)}, and not {some(others)}. `sheet` chooses others."
        )
    if len(read) == 1:
        return [tables[read[0]]]
    return [replace(tables[title], name=f"{name}/{title}", sheet=title, file=title) for title in read]


def _workbook(name: str, data: bytes, saved: Saved) -> list[Table]:
    """The sheets that the user named, or else the usual ones. A hidden sheet needs its exact title."""
    import openpyxl  # slow to import, and seldom needed

    tables = {}
    with _parsing("a workbook"), warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        formulas = openpyxl.load_workbook(io.BytesIO(data), read_only=True)
        shown = [s.title for s in book.worksheets if s.sheet_state == "visible" or s.title == saved.sheet]
        named = _named_sheets(shown, saved.sheet)
        for title in named or shown:
            with naming(f"{name}/{title}" if len(shown) > 1 else name):
                cells = grid(_sheet_rows(book[title], formulas[title]))
                if len(cells.values):
                    tables[title] = from_grid(name, cells, saved.header)
    if not tables:
        raise DataError("It is empty, or its sheets are hidden. Export or save it again.")
    return _picked(name, tables, named, book.sheetnames)


def _archive(name: str, data: bytes, saved: Saved) -> list[Table]:
    with _parsing("a zip archive"), zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_bytes(sum(member.file_size for member in archive.infolist()), "unpacks to")
        if "xl/workbook.xml" in archive.namelist():
            return _workbook(name, data, saved)
        files = sorted(file for file in archive.namelist() if not file.endswith("/"))
        parts = [(f"{name}/{file}", archive.read(file)) for file in files if is_data_file(file)]
    if not parts:
        raise DataError("The archive holds no CSV, TSV, JSON, xlsx or Parquet file. Add the table.")
    tables = [table for part in joined(parts) for table in read_bytes(*part, saved, packed=True)]
    if len(parts) < len(files):
        tables[0].notes.append(f"Skipped {count(len(files) - len(parts), 'other file')} in the archive.")
    return tables


def _parquet(data: bytes) -> pd.DataFrame:
    import pyarrow.parquet as pq  # slow to import

    about = pq.read_metadata(io.BytesIO(data))
    check_size(about.num_rows, about.num_columns)
    check_bytes(sum(about.row_group(n).total_byte_size for n in range(about.num_row_groups)), "unpacks to")
    columns = pq.ParquetFile(io.BytesIO(data)).read()
    columns.validate(full=True)
    frame = columns.to_pandas(integer_object_nulls=True)
    unnamed = frame.index.names == [None] and "__index_level_0__" in columns.column_names
    return frame.rename_axis("Unnamed: 0") if unnamed else frame  # as pandas would write it to CSV


def joined(files: list[tuple[str, bytes]]) -> list[tuple[str, bytes]]:
    """Files by name and content. Label Studio's storage, with an annotation to a file, becomes one."""
    stored = len(files) > 1 and all(data[:1] == b"{" and b'"completed_by"' in data for _, data in files)
    return [(str(PurePath(files[0][0]).parent), b"\n".join(data for _, data in files))] if stored else files


def read_bytes(name: str, data: bytes, saved: Saved, packed: bool = False) -> list[Table]:
    """The tables in a file. `packed` says that it came out of an archive."""
    with naming(name):
        if data.startswith((b"\x1f\x8b", b"PK\x03\x04", b"PK\x05\x06")):
            if packed and b"xl/workbook.xml" not in data:
                raise DataError("It is an archive inside an archive. Unpack the outer one first.")
            if data.startswith(b"PK"):
                return _archive(name, data, saved)
            with _parsing("gzip"), gzip.open(io.BytesIO(data)) as stream:
                data = stream.read(MAX_BYTES + 1)
            check_bytes(len(data), "unpacks to")
            return read_bytes(name, data, saved, packed=True)
        if data.startswith(b"PAR1") and b"\0" in data:
            with _parsing("Parquet"):
                return [from_frame(name, _parquet(data))]
        with _parsing("text", "Set `encoding`, or unpack it and save the table as CSV or xlsx."):
            used = saved.encoding or chardet.detect(data, max_bytes=len(data) + 1, **_DETECTION)["encoding"]
            text = data.decode(used or "utf-8").removeprefix("\ufeff")
        if re.search(r"(?i)\.(nd)?jsonl?(\.gz)?$", name) or re.match(r'\s*(\{|\[\s*[\[{"\]])', text):
            tables = _json(name, text, saved)
        else:
            tables = [read_delimited(name, text.encode(), saved.header)]
    if not (saved.encoding or str(used).lower().startswith("utf") or text.isascii()):
        tables[0].notes.append(f"The text was read as {used}. If it looks wrong, set `encoding`.")
    return tables
