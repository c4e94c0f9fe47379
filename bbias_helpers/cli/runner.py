"""Run notebooks through papermill into an output folder.

A `Plan` maps the path of each notebook to its parameters. A stage is a part of a plan whose notebooks can run
at the same time. A chapter is an executed notebook, as the report shows it.
"""

import hashlib
import os
import platform
import tempfile
from collections.abc import Iterator
from contextlib import closing
from datetime import date
from importlib.metadata import version
from itertools import groupby
from pathlib import Path
from typing import Any

import nbformat

from ..markup import Skipped
from ..reading import input_files
from ..tables import DataError
from ..workbook.loading import read_data
from ..workbook.needs import lacking
from ..workbook.settings import FILES, Given, Settings, inputs_among
from . import report, results
from .engine import NotebookFailed
from .notebooks import Plan, bundled, is_unedited
from .workers import side_by_side

PACKAGES = ("bbias", "numpy", "scipy", "pandas", "scikit-learn", "matplotlib", "papermill")


def _skipped(path: Path, given: Given) -> Any:
    """If one of our notebooks cannot use the input, return a notebook of only its title and the reason.

    Otherwise return None: the notebook must be run.
    """
    if not is_unedited(path):
        return None
    settings = Settings.of(given, path.name[:2])
    try:
        reason = settings.source and lacking(read_data(settings), settings.number)
    except DataError as error:
        raise NotebookFailed(f"{path.stem} failed: {error}") from None
    if not reason:
        return None
    marks = {"bbias": {"answer": True, "skipped": reason}}
    output = nbformat.v4.new_output("display_data", {"text/plain": repr(Skipped(reason))}, metadata=marks)
    notebook = nbformat.read(path, 4)
    notebook.cells[1:] = [nbformat.v4.new_code_cell(outputs=[output])]
    return notebook


def _chapters(stage: Plan, folder: Path, n_jobs: int) -> Iterator[report.Chapter]:
    """Run some notebooks into `folder`, and print their answers. Those that must skip are not started."""
    skipped = {path: _skipped(path, given) for path, given in stage.items()}
    to_run = {path: given for path, given in stage.items() if not skipped[path]}
    with closing(side_by_side(to_run, folder, n_jobs)) as runs:
        for path in stage:
            if skipped[path]:
                nbformat.write(skipped[path], folder / path.name)
            notebook, seconds = next(runs) if path in to_run else (skipped[path], 0)
            chapter = report.Chapter(path.stem, notebook)
            print(f"{path.stem} ({seconds:.0f} s)", *chapter.lines(), sep="\n    ", flush=True)
            yield chapter


def _stages(planned: Plan) -> list[Plan]:
    """Split a plan into stages, whose notebooks can run at the same time.

    A campaign or a user's own notebook may feed the next one, so each of those is a stage by itself.
    """

    def alone(path: Path) -> Path | None:
        """Return the path of a notebook that runs alone, and None for any other."""
        ours = (bundled("notebooks") / path.name).exists()
        return None if ours and not (path.name[:2] == "07" and planned[path].get("campaign_dir")) else path

    return [{path: planned[path] for path in paths} for _, paths in groupby(planned, alone)]


def record_of(planned: Plan) -> Given:
    """Return what run.json holds: the date, notebooks, parameters, versions and hashes of the input files.

    If two notebooks have different values of a parameter, `parameters` has that of the earlier notebook.
    """
    given: Given = {}
    for taken in planned.values():
        given = {name: value for name, value in taken.items() if value is not None} | given
    hashes = {}
    files = [taken.get(name) for taken in planned.values() for name in FILES]
    for path in input_files([*filter(None, files)]):
        with path.open("rb") as file:
            hashes[str(path)] = hashlib.file_digest(file, "sha256").hexdigest()
    return {
        "date": date.today().isoformat(),
        "notebooks": [path.stem for path in planned],
        "parameters": given,
        "inputs": {path.stem: inputs_among(taken) for path, taken in planned.items()},
        "versions": {"python": platform.python_version()} | {name: version(name) for name in PACKAGES},
        "sha256": hashes,
    }


def run(planned: Plan, out: Path) -> Path:
    """Run notebooks with their checked parameters, and return the report's path."""
    if any(path.resolve().parent == (out / "notebooks").resolve() for path in planned):
        raise DataError(f"Writing to {out} would overwrite the notebooks themselves. Choose another --out.")
    record = record_of(planned)
    n_jobs = record["parameters"].get("n_jobs", 2)
    if n_jobs < 0:
        n_jobs = os.cpu_count() or 1
    with results.drafting(out) as draft:
        chapters: list[report.Chapter] = []
        for stage in _stages(planned):
            with tempfile.TemporaryDirectory() as shared:  # where a stage's notebooks share what they read
                for taken in stage.values():
                    taken.update(output_dir=str(draft), shared_dir=shared)
                chapters += _chapters(stage, draft / "notebooks", n_jobs)
        report.write(draft, "report.html", record, chapters=chapters)
        results.publish(draft, out, record["sha256"])
    return out / "report.html"
