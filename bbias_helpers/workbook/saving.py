"""A notebook's files: its tables and figures under `output_dir`, and the labels to take away.

A `stamp` is the words that mark a result as simulated, such as "simulated data". Under `bbias run`,
`output_dir` is a draft folder, whose files move to the real output folder once the whole run has succeeded. A
sheet is the file in which the user checks a sample of the labels.
"""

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

    def _repr_mimebundle_(self, **_options: Any) -> tuple[dict, dict]:
        """Show as a note, and list the files in the output's metadata for the report."""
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
        The files, which the report links to. It is None if none was written.

    Examples
    --------
    >>> from pathlib import Path
    >>> from bbias_helpers.workbook import load, read_settings, save
    >>> _ = Path("job.csv").write_text("worker,item,label\\nw1,a,spam\\nw1,b,ham\\nw2,a,spam\\nw2,b,ham\\n")
    >>> data = load(read_settings("06", {"judgments_file": "job.csv", "output_dir": "out"}))
    >>> save(data, answers=data.judgments)
    ['tables/06_answers.csv']
    """
    from ..plots.chart import FORMATS, Chart  # slow to import

    folder = data.settings.output_dir
    if not folder:
        return None
    saved = Saved()
    for name, results_of_name in results.items():
        stem = f"{data.settings.number}_{name}"
        for result in results_of_name if isinstance(results_of_name, tuple) else [results_of_name]:
            files = {}
            if isinstance(result, Chart):
                files = {f"figures/{stem}.{kind}": result.stamp(data.stamp).image(kind) for kind in FORMATS}
            elif isinstance(result, Latex):
                files = {f"tables/{stem}.tex": result.data.encode()}
            elif type(result) is Note:
                files = {f"tables/{stem}.txt": f"{result!r}\n".encode()}
            elif isinstance(result, pd.DataFrame | pd.Series) and not result.empty:
                saved.append(f"tables/{stem}.csv")
                write_table(result, Path(folder, saved[-1]), data.stamp)
            for file, content in files.items():
                write_whole(Path(folder, file), content)
                saved.append(file)
    return saved or None


def home(data: Data, part: str = "tables") -> Path:
    """Return the folder in which the user fills in sheets and corrects labels.

    With the `part` "history", return the folder of the labels that sheets were drawn from. Neither is ever in
    a run's draft.

    The two folders are `tables` and `history` in the output folder. Without an `output_dir`, they are
    `labels` and `labels/history`.
    """
    if not data.settings.output_dir:
        return Path("labels", part.removeprefix("tables"))
    return Path(data.settings.output_dir.removesuffix(DRAFT), part)


def locked(data: Data) -> FileLock:
    """Return the lock that a notebook or a widget holds while it adds to the checks and corrections."""
    return FileLock(home(data, "history") / "lock")


def place(data: Data, path: Path) -> Link:
    """Return a link to a file that works from the report, or in JupyterLab from the notebook."""
    in_report = data.settings.shared_dir and path.parent == home(data)
    return Link(f"tables/{path.name}" if in_report else path.as_posix())


def download_path(data: Data, name: str, asked: str = "") -> Path:
    """Return where a table of this `name` is written: under `output_dir`, or else in `labels/`.

    In `labels/`, the name ends in a checksum of the input parameters and of what a model was `asked`.
    """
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
        What to save.

    Returns
    -------
    Link or None
        The file's path, which shows as a link. A skipped result gets no file.

    Examples
    --------
    >>> from pathlib import Path
    >>> from bbias_helpers.workbook import download, load, read_settings
    >>> _ = Path("job.csv").write_text("worker,item,label\\nw1,a,spam\\nw1,b,ham\\nw2,a,spam\\nw2,b,ham\\n")
    >>> data = load(read_settings("06", {"judgments_file": "job.csv"}))
    >>> download(data, "items", data.items)
    'labels/job_items_....csv'
    """
    if not isinstance(table, pd.DataFrame) or table.columns.empty:
        return None
    return write_table(table, download_path(data, name), data.stamp)
