"""A notebook's files: its tables and figures under `output_dir`, and the labels to take away."""

import zlib
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock
from IPython.display import Latex

from ..markup import Link, Note
from ..reading.writing import write_csv, write_whole
from .data import Data, described
from .settings import Input

DRAFT = ".unfinished"  # the `output_dir` of `bbias run`, within the folder that its results then move to


class Saved(list[str]):
    """The files that `save` wrote in `output_dir`. The report links to them, and a rerun removes them."""

    def _repr_mimebundle_(self, **_options: Any) -> tuple[dict[str, str], dict[str, Any]]:
        note = Note(f"Saved in `output_dir`: {', '.join(self)}.")
        return {"text/html": note._repr_html_(), "text/plain": repr(note)}, {"bbias": {"file": list(self)}}


def write_table(table: pd.DataFrame | pd.Series, path: Path, stamp: str) -> Link:
    """Write a table as CSV, with any `stamp` as its `source`, and link to it."""
    frame = pd.DataFrame(table)
    frame = frame.reset_index() if any(frame.index.names) else frame
    write_csv(frame.assign(source=stamp) if stamp and "source" not in frame else frame, path)
    return Link(path.as_posix())


def save(data: Data, **results: Any) -> Saved | None:
    """Save tables as CSV, notes as text and figures as PNG, SVG and PDF, if `output_dir` is set.

    Parameters
    ----------
    data : Data
        From `load`.
    **results
        By the file's name: a table, note, figure or IPython `Latex`, or a tuple of them. A skipped or empty
        one gets no file.

    Returns
    -------
    list of str or None
        The files, which the report links to.
    """
    from ..plots.chart import FORMATS, Chart  # slow to import

    folder = data.settings.output_dir
    if not folder:
        return None
    saved = Saved()
    for name, result in results.items():
        stem = f"{data.settings.number}_{name}"
        for one in result if isinstance(result, tuple) else [result]:
            if isinstance(one, Chart):
                for kind in FORMATS:
                    saved.append(f"figures/{stem}.{kind}")
                    write_whole(Path(folder, saved[-1]), one.stamp(data.stamp).image(kind))
            elif isinstance(one, pd.DataFrame | pd.Series) and not one.empty:
                saved.append(f"tables/{stem}.csv")
                write_table(one, Path(folder, saved[-1]), data.stamp)
            elif isinstance(one, Latex):
                saved.append(f"tables/{stem}.tex")
                write_whole(Path(folder, saved[-1]), one.data.encode())
            elif type(one) is Note:
                saved.append(f"tables/{stem}.txt")
                write_whole(Path(folder, saved[-1]), f"{one!r}\n".encode())
    return saved or None


def home(data: Data, part: str = "tables") -> Path:
    """The folder in which the user fills in sheets and corrects labels, or the "history" that goes with it.

    Neither is ever in a run's draft.
    """
    if not data.settings.output_dir:
        return Path("labels", part.removeprefix("tables"))
    return Path(data.settings.output_dir.removesuffix(DRAFT), part)


def locked(data: Data) -> FileLock:
    """Held by whichever notebook or widget is adding to the checks and corrections in a folder."""
    return FileLock(home(data, "history") / "lock")


def place(data: Data, path: Path) -> Link:
    """A file's path, from the report or the notebook."""
    in_report = data.settings.shared_dir and path.parent == home(data)
    return Link(f"tables/{path.name}" if in_report else path.as_posix())


def download_path(data: Data, name: str, asked: str = "") -> Path:
    """Under `output_dir`, or else in `labels/`, with a checksum of the input and of what was `asked`."""
    settings = data.settings
    if settings.output_dir:
        return Path(settings.output_dir, "tables", f"{settings.number}_{name}.csv")
    # The checksum keeps apart two files of one name, and two questions in one file.
    checksum = zlib.crc32((described(settings.keywords(Input)) + asked).encode())
    return Path("labels", f"{Path(data.name).stem}_{name}_{checksum:08x}.csv")


def download(data: Data, name: str, table: Any) -> Link | None:
    """Save a table to take away, even if `output_dir` is not set.

    Parameters
    ----------
    data : Data
        From `load`.
    name : str
        Goes into the file's name.
    table : DataFrame

    Returns
    -------
    Link or None
        To the file. A skipped result gets none.
    """
    if not isinstance(table, pd.DataFrame) or table.columns.empty:
        return None
    return write_table(table, download_path(data, name), data.stamp)
