"""Turn a file's bytes, or a DataFrame, into tables of text. The content decides the format, not the name."""

import gzip
import io
import json
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ..tables import DataError, count, some
from .delimited import as_utf8, from_grid, grid, read_delimited
from .table import Table, check_size, known_names, naming, tidy

MAX_BYTES = 2**30
MAX_DEPTH = 50
SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".json", ".jsonl", ".ndjson", ".xlsx", ".parquet", ".zip", ".gz")


def is_data_file(name: str) -> bool:
    """Whether to read a file that was found in a folder or archive."""
    base = PurePath(name).name.lower()
    return base.endswith(SUFFIXES) and not base.startswith((".", "~$", "readme", "license", "licence"))


def check_bytes(size: int, verb: str = "holds") -> None:
    if size > MAX_BYTES:
        raise DataError(f"It {verb} more than the limit of {MAX_BYTES / 2**20:,.0f} MB. Split it into parts.")


@contextmanager
def _parsing(kind: str) -> Iterator[None]:
    """Libraries raise errors of many kinds on a damaged file."""
    try:
        yield
    except (DataError, MemoryError):
        raise
    except Exception as error:
        raise DataError(f"It cannot be read as {kind} ({str(error)[:120]}). Export it again.") from None


def cell(value: Any) -> str:
    """Any value as text: 7.0 is `7`, a missing value is blank, and a list or object is JSON."""
    if isinstance(value, str):
        whole = value.isascii()  # other text may hold half of a surrogate pair
        return value if whole else value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if isinstance(value, list | tuple | dict | np.ndarray):
        return json.dumps(value, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v))
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float | np.floating) and abs(float(value)) < 2**53 and value % 1 == 0:
        return str(int(value))
    return cell(value.decode(errors="replace")) if isinstance(value, bytes) else str(value)


def _text(values: pd.Series) -> pd.Series:
    if values.dtype.kind == "f":
        numbers = values.to_numpy(dtype=float, na_value=np.nan)
        whole = (np.abs(numbers) < 2**53) & (numbers == np.round(numbers))
        values = pd.Series(pa.array(numbers, from_pandas=True).cast(pa.string()), dtype="str")
        return values.fillna("").mask(whole, pd.Series(np.where(whole, numbers, 0).astype(int)).astype("str"))
    if values.dtype.kind in "iubM" or isinstance(values.dtype, pd.StringDtype):
        return values.astype("str").fillna("").reset_index(drop=True)
    return pd.Series([cell(value) for value in values], dtype="str")


def from_frame(name: str, frame: pd.DataFrame, notes: list[str] | None = None) -> Table:
    """A DataFrame as a table. A named index becomes a column, and objects spread into `data.text` columns."""
    if named := [level for level in frame.index.names if level is not None and level not in frame.columns]:
        frame = frame.reset_index(named)
    check_size(*frame.shape)
    columns = [pair for title, values in frame.items() for pair in _spread(cell(title), values)]
    cells = pd.DataFrame(dict(enumerate(values for _, values in columns)), index=range(len(frame)))
    return tidy(name, [title for title, _ in columns], cells.set_axis(cells.index + 1), notes or [])


def _spread(title: str, values: pd.Series) -> list[tuple[str, pd.Series]]:
    present = values.dropna() if values.dtype == object else []
    if len(present) and all(isinstance(value, dict) for value in present):
        inner = _records([value if isinstance(value, dict) else {} for value in values])
        return [(f"{title}.{cell(part)}", _text(column)) for part, column in inner.items()]
    return [(title, _text(values))]


def _records(records: list[dict[str, Any]]) -> pd.DataFrame:
    titles = list(dict.fromkeys(title for record in records for title in record))
    check_size(len(records), len(titles))
    frame = pd.DataFrame(records, columns=pd.Index(titles, dtype=object, tupleize_cols=False), dtype=object)
    return frame.set_axis([cell(title) for title in titles], axis=1)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        twice = [name for name, times in Counter(name for name, _ in pairs).items() if times > 1]
        raise DataError(f"A JSON object has the key {some(twice)} twice. Keep one.")
    return found


def parse_json(text: str) -> list[Any]:
    """The JSON values in a text: one for a JSON file, one a line for JSON Lines."""
    if text.count("[") + text.count("{") > MAX_DEPTH:
        signs = np.frombuffer(re.sub(r'(?s)"(?:[^"\\]++|\\.)*+"?|[^\[\]{}"]+', "", text).encode(), np.uint8)
        if np.where(np.isin(signs, list(b"[{")), 1, -1).cumsum().max(initial=0) > MAX_DEPTH:
            raise DataError(f"Its JSON is nested deeper than the limit of {MAX_DEPTH} levels. Flatten it.")
    decoder, more, values, end = json.JSONDecoder(object_pairs_hook=_object), re.compile(r"\S"), [], 0
    with _parsing("JSON"):
        while start := more.search(text, end):
            value, end = decoder.raw_decode(text, start.start())
            values.append(value)
    return values


def _json_frame(values: list[Any]) -> pd.DataFrame:
    """Records, a wrapper around records, columns, or an object keyed by item id."""
    value = values[0] if len(values) == 1 else values
    if isinstance(value, dict):
        parts = list(value.values())
        lists = [part for part in parts if isinstance(part, list) and part and isinstance(part[0], dict)]
        if "annotations" in value and isinstance(value.get("data"), dict):
            value = [value]
        elif {"columns", "data"} <= set(value):
            value = [dict(zip(value["columns"], row, strict=True)) for row in value["data"]]
        elif len(lists) == 1:
            value = lists[0]
        elif known_names(value) > 1 or "item" in value:
            nested = all(isinstance(part, list | dict) for part in parts)
            return pd.DataFrame(value if nested else [value], dtype=object)
        elif all(isinstance(part, dict) for part in parts):
            value = [{"item": item} | part for item, part in value.items()]
        elif all(isinstance(part, list) for part in parts):
            return pd.DataFrame(value, dtype=object)
        else:
            value = [{"item": item, "value": part} for item, part in value.items()]
    if not isinstance(value, list) or not all(isinstance(record, dict) for record in value):
        raise DataError('Its JSON is not a list of records. Write it as [{"item": ...}, {"item": ...}].')
    return _records(value)


def _workbook(name: str, data: bytes) -> list[Table]:
    """The sheet whose column names are the most familiar, and every other sheet with the same columns."""
    import openpyxl  # slow to import, and seldom needed

    sheets = {}
    with _parsing("a workbook"), warnings.catch_warnings(action="ignore"):
        for sheet in openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()
            rows = ([cell(value) for value in row] for row in sheet.iter_rows(values_only=True))
            if len((cells := grid(row if any(row) else [] for row in rows)).values):
                sheets[sheet.title] = cells
    tables, problems = {}, []
    for title, cells in sheets.items():
        try:
            tables[title] = from_grid(f"{name}/{title}" if len(sheets) > 1 else name, cells, [])
        except DataError as error:
            problems.append(f"Sheet {title!r}: {error}")
    if problems or not tables:
        raise DataError(" ".join(problems) or "It is empty. Export or save it again.")
    merit = {title: known_names(table.cells.columns) for title, table in tables.items()}
    best = [title for title in tables if merit[title] == max(merit.values())]
    if len({frozenset(tables[title].cells.columns) for title in best}) > 1:
        raise DataError(f"Any of the sheets {some(best)} may be the table. Save the right one on its own.")
    if others := [title for title in tables if title not in best]:
        tables[best[0]].notes.append(f"Read sheet {some(best)} of the workbook, and not {some(others)}.")
    return [tables[title] for title in best]


def _archive(name: str, data: bytes) -> list[Table]:
    with _parsing("a zip archive"), zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_bytes(sum(member.file_size for member in archive.infolist()), "unpacks to")
        if "xl/workbook.xml" in archive.namelist():
            return _workbook(name, data)
        files = sorted((m for m in archive.infolist() if not m.is_dir()), key=lambda m: m.filename)
        if not (members := [member for member in files if is_data_file(member.filename)]):
            raise DataError("The archive holds no CSV, TSV, JSON, xlsx or Parquet file. Add the table.")
        parts = [(f"{name}/{m.filename}", archive.open(m).read(m.file_size)) for m in members]
    tables = [table for part in parts for table in read_bytes(*part, packed=True)]
    if len(members) < len(files):
        tables[0].notes.append(f"Skipped {count(len(files) - len(members), 'other file')} in the archive.")
    return tables


def read_bytes(name: str, data: bytes, packed: bool = False) -> list[Table]:
    """The tables in a file. `packed` says that it came out of an archive."""
    with naming(name):
        if data.startswith((b"\x1f\x8b", b"PK\x03\x04", b"PK\x05\x06")):
            if packed and b"xl/workbook.xml" not in data:
                raise DataError("It is an archive inside an archive. Unpack the outer one first.")
            if data.startswith(b"PK"):
                return _archive(name, data)
            with _parsing("gzip"), gzip.open(io.BytesIO(data)) as stream:
                check_bytes(stream.seek(MAX_BYTES + 1), "unpacks to")  # measures without keeping anything
                data = gzip.decompress(data)
            return read_bytes(name, data, packed=True)
        if data.startswith(b"PAR1") and b"\0" in data:
            with _parsing("Parquet"):
                file = pq.ParquetFile(io.BytesIO(data))
                check_size(file.metadata.num_rows, file.metadata.num_columns)
                groups = map(file.metadata.row_group, range(file.num_row_groups))
                check_bytes(sum(group.total_byte_size for group in groups), "unpacks to")
                (columns := file.read()).validate(full=True)
                frame = columns.to_pandas(integer_object_nulls=True)
                if frame.index.names == [None] and "__index_level_0__" in columns.column_names:
                    frame = frame.rename_axis("Unnamed: 0")  # as pandas would have written it to CSV
                return [from_frame(name, frame)]
        if data.startswith((b"\xd0\xcf\x11\xe0", b"%PDF", b"BZh9", b"\xfd7zXZ")) or data[257:262] == b"ustar":
            raise DataError("This kind of file is not read. Unpack it, or save the table as CSV or xlsx.")
        data, notes = as_utf8(data)
        if re.search(r"(?i)\.(nd)?jsonl?(\.gz)?$", name) or re.match(rb'\s*(\{|\[\s*[\[{"\]])', data):
            with _parsing("JSON"):
                return [from_frame(name, _json_frame(parse_json(data.decode())), notes)]
        return [read_delimited(name, data, notes)]
