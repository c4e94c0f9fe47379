"""A sweep's finished runs as one set of tables, figures on shared axes, and one page.

A run here is a `sweep.SweepRun`, of which its `label`, `values` and `folder` are read.
"""

import base64
import csv
from collections import defaultdict
from io import StringIO
from pathlib import Path
from typing import Any

import nbformat
import pandas as pd

from ..plots.chart import FORMATS
from ..plots.sweeps import DRAWINGS, side_by_side
from ..reading.writing import csv_text
from ..workbook.settings import Given
from . import report
from .results import KEPT


def write(runs: list, record: Given, draft: Path) -> None:
    """Write a sweep's tables, figures and report.html into `draft`, and its `record` as run.json."""
    *_, last_values = record["sweep"].values()
    chapters = {name: _chapter(name, runs, len(last_values), draft) for name in record["notebooks"]}
    record["files"] = [path.relative_to(draft).as_posix() for path in sorted(draft.glob("*/*"))]
    reports = {run.label: f"runs/{run.folder.name}/report.html" for run in runs}
    report.write(draft, "sweep.html", record, chapters=chapters, reports=reports)


def _chapter(name: str, runs: list, n_columns: int, draft: Path) -> dict[str, Any]:
    """Write one notebook's joint tables and figures, and return what sweep.html shows of that notebook."""
    answers = {}
    pictures: dict = defaultdict(dict)  # by the figure's name and the run's label
    tables: dict = defaultdict(dict)  # each table's path, by its name and the run
    for run in runs:
        notebook = report.Chapter(name, nbformat.read(run.folder / "notebooks" / f"{name}.ipynb", 4))
        answers[run.label] = notebook.lines()
        for path in map(run.folder.joinpath, notebook.files):
            if path.suffix == ".png":
                pictures[path.stem][run.label] = base64.b64encode(path.read_bytes()).decode()
            elif path.suffix == ".csv" and not KEPT.search(path.name):
                tables[path.stem][run] = path

    charts = []
    for table, paths in tables.items():
        _stack(paths, draft / "tables" / f"{table}.csv")
        if table not in DRAWINGS:
            continue
        chart = side_by_side(
            {run.label: pd.read_csv(paths[run]) for run in paths}, DRAWINGS[table], n_columns
        )
        if chart:
            for kind in FORMATS:
                (draft / "figures" / f"{table}.{kind}").write_bytes(chart.image(kind))
            image = base64.b64encode(chart.image()).decode()
            charts.append({"name": table, "title": DRAWINGS[table].title, "image": image})
    # How many different contents each table has over the runs. If that is always 1, the sweep changed
    # nothing.
    n_versions = {len({path.read_bytes() for path in paths.values()}) for paths in tables.values()}
    return {
        "title": notebook.title,
        "answers": answers,
        "tables": tables,
        "pictures": pictures,
        "charts": charts,
        "unchanged": n_versions == {1},
    }


def _as_written(source: Any) -> pd.DataFrame:
    """Read a CSV file's cells as text, so that an id such as 007 and the guards against formulas stay."""
    return pd.read_csv(source, dtype=str, keep_default_na=False)


def _stack(paths: dict[Any, Path], target: Path) -> None:
    """Write the tables at these `paths`, one for each run, as one. The swept values are its first columns."""
    tables = pd.concat(dict(enumerate(map(_as_written, paths.values())))).droplevel(1)
    swept = _as_written(StringIO(csv_text(pd.DataFrame([run.values for run in paths]))))
    # A table may have a column of that name already, as the curves have `votes` and `seed`.
    swept.columns = [f"swept_{name}" if name in tables else name for name in swept]
    text = swept.join(tables, how="right").to_csv(index=False, lineterminator="\n", quoting=csv.QUOTE_ALL)
    target.write_bytes(text.encode("utf-8" if text.isascii() else "utf-8-sig"))
