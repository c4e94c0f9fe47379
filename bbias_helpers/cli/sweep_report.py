"""A sweep's finished runs as one set of tables, figures on shared axes, and one page."""

import base64
import csv
import json
from collections import defaultdict
from io import StringIO
from pathlib import Path
from typing import Any

import nbformat
import pandas as pd

from ..plots.chart import FORMATS
from ..plots.sweeps import DRAWINGS, side_by_side
from ..reading.writing import csv_text
from . import report
from .results import KEPT


def label(values: dict[str, str]) -> str:
    """A run's name, such as "bias = quota, votes = 3"."""
    return ", ".join(f"{name} = {value}" for name, value in values.items())


def _as_written(source: Any) -> pd.DataFrame:
    """A CSV file's cells as text, so that an id such as 007 and the guards against formulas stay."""
    return pd.read_csv(source, dtype=str, keep_default_na=False)


def _stack(paths: dict[str, Path], points: dict[str, dict[str, str]], target: Path) -> None:
    """Write the runs' tables as one, with the swept values as its first columns."""
    tables = pd.concat({run: _as_written(path) for run, path in paths.items()}).droplevel(1)
    swept = _as_written(StringIO(csv_text(pd.DataFrame(points.values())))).set_axis(list(points))
    # A table may have a column of that name already, as the curves have `votes` and `seed`.
    swept.columns = [f"swept_{name}" if name in tables else name for name in swept]
    stacked = pd.concat([swept.loc[tables.index], tables], axis=1)
    text = stacked.to_csv(index=False, lineterminator="\n", quoting=csv.QUOTE_ALL)
    target.write_bytes(text.encode("utf-8" if text.isascii() else "utf-8-sig"))


def _draw(name: str, paths: dict[str, Path], columns: int, draft: Path) -> dict[str, Any] | None:
    """Save the figure of one table on shared axes, if it has one, and return what the page shows of it."""
    chart = name in DRAWINGS and side_by_side(
        {run: pd.read_csv(paths[run]) for run in paths}, DRAWINGS[name], columns
    )
    if not chart:
        return None
    for kind in FORMATS:
        (draft / "figures" / f"{name}.{kind}").write_bytes(chart.image(kind))
    return {"name": name, "title": DRAWINGS[name].title, "image": base64.b64encode(chart.image()).decode()}


def write(runs: list[tuple[dict[str, str], Path]], record: dict[str, Any], draft: Path) -> list[str]:
    """Write a sweep's tables, figures and report.html into `draft`.

    Parameters
    ----------
    runs : list
        Each run's swept values and its folder.
    record : dict
        What the sweep's run.json holds.
    draft : Path
        From `results.drafting`.

    Returns
    -------
    list of str
        The tables and figures that were written, as paths from `draft`.
    """
    points = {label(values): values for values, _ in runs}
    chapters: dict[str, Any] = defaultdict(
        lambda: {"answers": {}, "tables": {}, "pictures": {}, "charts": []}
    )
    for values, folder in runs:
        run = label(values)
        for name in json.loads((folder / "run.json").read_bytes())["notebooks"]:
            notebook = report.Chapter(name, nbformat.read(folder / "notebooks" / f"{name}.ipynb", 4))
            chapter = chapters[name]
            chapter["title"] = notebook.title
            chapter["answers"][run] = notebook.lines()
            for path in [folder / file for file in notebook.files]:
                if path.suffix == ".png":
                    picture = base64.b64encode(path.read_bytes()).decode()
                    chapter["pictures"].setdefault(path.stem, {})[run] = picture
                elif path.suffix == ".csv" and not KEPT.search(path.name):
                    chapter["tables"].setdefault(path.stem, {})[run] = path
    *_, last_values = record["sweep"].values()
    for chapter in chapters.values():
        for name, paths in chapter["tables"].items():
            _stack(paths, points, draft / "tables" / f"{name}.csv")
            if chart := _draw(name, paths, len(last_values), draft):
                chapter["charts"].append(chart)
        contents = [{path.read_bytes() for path in paths.values()} for paths in chapter["tables"].values()]
        chapter["unchanged"] = {len(versions) for versions in contents} == {1}
    files = [path.relative_to(draft).as_posix() for path in sorted(draft.glob("*/*"))]
    reports = {label(values): f"runs/{folder.name}/report.html" for values, folder in runs}
    page = report.page("sweep.html", record, chapters=chapters, reports=reports)
    (draft / "report.html").write_text(page, encoding="utf-8")
    return files
