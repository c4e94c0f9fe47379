"""Go from what the user names (files, patterns, folders, datasets, DataFrames) to tables of text."""

import glob
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from ..tables import DataError, some
from .containers import File, FileOptions, check_bytes, from_frame, is_data_file, joined, read_bytes
from .datasets import dataset_name, dataset_tables, fetch
from .table import Table, naming


def _files_matching(pattern: str) -> list[Path]:
    """Return the files that a pattern matches, in sorted order."""
    return [Path(file) for file in sorted(glob.glob(pattern, recursive=True)) if os.path.isfile(file)]


def input_files(source: Any) -> list[Path]:
    """Return the local files that a source stands for, each once. A dataset is downloaded first."""
    if isinstance(source, pd.DataFrame | dict):
        return []
    if isinstance(source, list | tuple):
        return list({file.resolve(): file for part in source for file in input_files(part)}.values())
    if not (isinstance(source, str | os.PathLike) and source):
        raise DataError(f"Give a file, a folder, a pattern, a DataFrame or dataset:NAME, not {source!r}.")
    if dataset_name(source):
        return fetch(dataset_name(source))
    text = os.path.expanduser(source)
    if os.path.isdir(text):
        for pattern in ("/*", "/*/*"):  # a folder with no files of its own may have one for each annotator
            files = [file for file in _files_matching(glob.escape(text) + pattern) if is_data_file(file.name)]
            if files:
                return files
        raise DataError(f"{text}: The folder holds no CSV, TSV, JSON, xlsx or Parquet file. Name the file.")
    files = _files_matching(glob.escape(text)) or _files_matching(text)
    if files:
        return files
    if "," not in text:
        raise DataError(f"{text}: There is no such file. Check the name; the current folder is {Path.cwd()}.")
    # A name may hold commas itself, so the commas after a file's ending are tried first.
    names = re.sub(r"(\.[a-zA-Z]\w*) *,", "\\1\0", text)
    return input_files(list(filter(None, map(str.strip, names.split("\0" if "\0" in names else ",")))))


def load(
    source: Any, saved: FileOptions, parameter: str = "`columns`", judgments: bool = False
) -> list[Table]:
    """Return a table for each file, sheet or DataFrame of a source that has rows.

    `parameter` is what messages call the setting that names columns. `judgments` takes a dataset's crowd
    labels rather than its items.
    """
    dataset = dataset_name(source)
    tables = dataset_tables(dataset, judgments) if dataset else _tables(source, saved)
    if not tables:
        raise DataError("No file was given. Give a file, a folder, a pattern, a DataFrame or dataset:NAME.")
    filled = [
        replace(table, file=name, parameter=parameter)
        for table, name in zip(tables, _short_names(tables), strict=True)
        if table.cells.size
    ]
    if not filled:
        raise DataError(f"{name_of(tables)}: It has no rows of data. Export or save it again.")
    for table in filled:
        table.alone = len(filled) == 1
    if len(tables) > 1:
        filled[0].notes.append(
            f"Read {len(tables):,} files or sheets, of which {len(filled):,} have rows: "
            f"{some([table.file for table in filled], 10)}."
        )
    return filled


def _tables(source: Any, saved: FileOptions, name: str = "the DataFrame") -> list[Table]:
    """Return the tables of files, of a DataFrame that is called `name`, or of several DataFrames."""
    if isinstance(source, pd.DataFrame):
        if not saved.header:
            source = source.set_axis(range(1, source.shape[1] + 1), axis=1)
        return [replace(from_frame(name, source), index=source.index)]
    if isinstance(source, list | tuple) and any(isinstance(part, pd.DataFrame) for part in source):
        source = {f"DataFrame {n}": part for n, part in enumerate(source, 1)}
    if isinstance(source, dict):
        return [table for name, part in source.items() for table in _tables(part, saved, str(name))]
    return [table for file in raw_files(source) for table in read_bytes(*file, saved)]


def _short_names(tables: list[Table]) -> list[str]:
    """Return a different name for each table: its file's or sheet's, else what differs in its path."""
    paths = [table.path for table in tables]
    common = set(paths[0].parts).intersection(*(path.parts for path in paths))
    differing = ["/".join(part for part in path.parts if part not in common) or path.name for path in paths]
    for names in ([path.name for path in paths], differing, [Path(table.name).name for table in tables]):
        if len(set(names)) == len(tables):
            return names
    return [table.name for table in tables]


def raw_files(source: Any) -> list[File]:
    """Return the name and content of each of a source's files."""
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
    """Return what to call some tables together in a message."""
    return tables[0].name if len(tables) == 1 else some((Path(table.name).name for table in tables), 3)


def notes_of(tables: list[Table]) -> list[str]:
    """Return the notes of some tables, each once."""
    return list(dict.fromkeys(note for table in tables for note in table.notes))


def stack(tables: list[Table], parts: list[pd.DataFrame]) -> pd.DataFrame:
    """Put each table's part under the last. Add each row's `table` (a number), `file` and `row`."""
    rows = pd.concat(part.assign(row=part.index, table=place) for place, part in enumerate(parts))
    files = pd.Categorical([table.name for table in tables])
    return rows.assign(file=files.take(rows["table"])).reset_index(drop=True)
