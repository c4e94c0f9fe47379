"""From what the user names (files, patterns, folders, datasets, DataFrames) to tables of text."""

import glob
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from ..tables import DataError, some
from .containers import Saved, check_bytes, from_frame, is_data_file, joined, read_bytes
from .datasets import dataset_name, dataset_tables, fetch
from .table import Table, naming


def input_files(path: Any) -> list[Path]:
    """The local files that a source stands for, each once. A dataset is downloaded; a DataFrame has none."""
    if isinstance(path, pd.DataFrame | pd.Series | dict):
        return []
    if isinstance(path, list | tuple):
        return list({file.resolve(): file for part in path for file in input_files(part)}.values())
    if not isinstance(path, str | os.PathLike) or not str(path).strip():
        raise DataError(f"Give a file, a folder, a pattern, a DataFrame or dataset:NAME, not {path!r}.")
    if name := dataset_name(path):
        return fetch(name)
    text = os.path.expanduser(path)
    if os.path.isfile(text):
        return [Path(text)]
    if os.path.isdir(text):
        for pattern in ("*", "*/*"):  # a folder with no files of its own may have one for each annotator
            found = map(Path, sorted(glob.glob(os.path.join(glob.escape(text), pattern))))
            if files := [file for file in found if is_data_file(file.name) and file.is_file()]:
                return files
        raise DataError(f"{text}: The folder holds no CSV, TSV, JSON, xlsx or Parquet file. Name the file.")
    if files := [Path(file) for file in sorted(glob.glob(text, recursive=True)) if os.path.isfile(file)]:
        return files
    if "," in text:
        # A name may hold commas itself, so the commas after a file's ending are tried first.
        names = re.sub(r"(\.[a-zA-Z]\w*) *,", "\\1\0", text).split("\0")
        return input_files(
            [name.strip() for name in (names if names[1:] else text.split(",")) if name.strip()]
        )
    raise DataError(f"{text}: There is no such file. Check the name; the current folder is {Path.cwd()}.")


def load(
    source: Any,
    encoding: str | None = None,
    parameter: str = "`columns`",
    *,
    sheet: Any = None,
    header: bool = True,
    judgments: bool = False,
) -> list[Table]:
    """Load every table of a source as cells of text.

    Parameters
    ----------
    source : str, Path, DataFrame, list or dict
        A file, a pattern, a folder, `dataset:NAME` or a DataFrame, a list of them, or DataFrames by name.
    encoding : str, optional
        That of text files, in place of the detected one.
    parameter : str
        What messages call the setting that chooses columns.
    sheet : str or list, optional
        The titles of a workbook's sheets to read, or patterns such as `*`.
    header : bool
        False says that no row names the columns. They are then called "1", "2" and so on.
    judgments : bool
        Whether to take a dataset's crowd labels rather than its items.

    Returns
    -------
    list of Table
        One for each file, sheet or DataFrame that has rows, each with a different `file`.
    """
    tables = _tables(source, Saved(encoding, sheet, header), judgments)
    if not tables:
        raise DataError("No file was given. Give a file, a folder, a pattern, a DataFrame or dataset:NAME.")
    filled = [table for table in tables if not table.cells.empty]
    if not filled:
        raise DataError(f"{name_of(tables)}: It has no rows of data. Export or save it again.")
    if len(tables) > 1:
        filled[0].notes.append(
            f"Read {len(tables):,} files or sheets, of which {len(filled):,} have rows: "
            f"{some([table.sheet or table.stem for table in filled], 10)}."
        )
    for table, name in zip(tables, _short_names(tables), strict=True):
        table.file = name
        table.parameter = parameter
        table.alone = len(filled) == 1
    return filled


def _tables(source: Any, saved: Saved, judgments: bool, name: str = "the DataFrame") -> list[Table]:
    if isinstance(source, pd.DataFrame):
        if not saved.header:
            source = source.set_axis(range(1, source.shape[1] + 1), axis=1)
        with naming(name):
            return [replace(from_frame(name, source), index=source.index)]
    if isinstance(source, list | tuple) and any(isinstance(part, pd.DataFrame) for part in source):
        source = {f"DataFrame {n}": part for n, part in enumerate(source, 1)}
    if isinstance(source, dict):
        return [table for n, part in source.items() for table in _tables(part, saved, judgments, str(n))]
    dataset = dataset_name(source)
    if dataset:
        return dataset_tables(dataset, judgments)
    return [table for file in raw_files(source) for table in read_bytes(*file, saved)]


def _short_names(tables: list[Table]) -> list[str]:
    """A different name for each table: its file's or sheet's, or else the parts of the paths that differ."""
    everywhere = set.intersection(*(set(table.places) for table in tables))
    differing = ["/".join(p for p in table.places if p not in everywhere) or table.stem for table in tables]
    for names in ([table.stem for table in tables], differing, [Path(table.name).name for table in tables]):
        if len(set(names)) == len(tables):
            return names
    return [table.name for table in tables]


def raw_files(source: Any) -> list[tuple[str, bytes]]:
    """The name and content of each of a source's files."""
    files = []
    for file in input_files(source):
        with naming(str(file)):
            try:
                check_bytes(file.stat().st_size)
                files.append((str(file), file.read_bytes()))
            except OSError as error:
                raise DataError(f"It cannot be opened ({error.strerror}). Check its access.") from None
    return joined(files)


def name_of(tables: list[Table]) -> str:
    """What to call some tables together in a message."""
    return tables[0].name if len(tables) == 1 else some((Path(table.name).name for table in tables), 3)


def stack(tables: list[Table], parts: list[pd.DataFrame]) -> pd.DataFrame:
    """Each table's part, one under another, with the `file` and `row` that every row came from."""
    rows = pd.concat([part.assign(row=part.index) for part in parts], ignore_index=True)
    files = pd.Categorical([table.name for table in tables])
    return rows.assign(file=files.repeat([len(part) for part in parts]))
