"""Run notebooks through papermill into an output folder."""

import hashlib
import json
import logging
import os
import platform
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import nbformat
import papermill
import yaml

from ..reading import input_files
from ..tables import DataError, some
from ..workbook import parameters
from . import report

PACKAGES = ("bbias", "numpy", "scipy", "pandas", "scikit-learn", "statsmodels", "matplotlib", "papermill")
DRAFT, FOLDERS = ".unfinished", ("notebooks", "figures", "tables")
FILE_PARAMETERS = ("judgments_file", "gold_file", "items_file", "features_file", "results_file")


class NotebookFailed(Exception):
    """A notebook stopped. The message is its cause."""


def bundled(folder: str) -> Path:
    """The `notebooks` or `data` that come with the package: inside a wheel, or beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / "bundled" / folder if (package / "bundled").is_dir() else package.parent / folder


def find_notebooks(names: list[str]) -> list[Path]:
    """Notebooks by number, name or path; all by default. A copy made by `bbias init` comes before ours."""
    folder = Path("notebooks") if Path("notebooks/01_data.ipynb").is_file() else bundled("notebooks")
    known = sorted(folder.glob("[0-9][0-9]_*.ipynb"))

    def find(name: str) -> Path:
        if name.endswith(".ipynb") and Path(name).is_file():
            return Path(name)
        for path in known:
            if name.zfill(2) in (path.name[:2], path.stem, path.name):
                return path
        if Path(name).is_file():
            raise DataError(f"{name} is no notebook. For crowd labels, write: -p judgments_file {name}")
        raise DataError(
            f"There is no notebook {name!r}. Choose from {some([path.stem for path in known], 20)}."
        )

    return list(dict.fromkeys(map(find, names))) or known


def _declared(path: Path) -> list[str]:
    try:
        cells = nbformat.read(path, 4).cells
        tagged = [cell for cell in cells if "parameters" in cell.metadata.get("tags", [])]
        names = [name for cell in tagged for name in parameters.assigned(cell.source)]
    except (ValueError, SyntaxError, nbformat.ValidationError) as error:
        raise DataError(f"{path} cannot be read as a notebook with parameters: {error}") from None
    if not tagged:
        raise DataError(f"{path} has no cell tagged 'parameters', so it would ignore them. Add the tag.")
    return names


def _hashes(given: dict[str, Any]) -> dict[Path, str]:
    hashes = {}
    for path in [path for name in FILE_PARAMETERS if given.get(name) for path in input_files(given[name])]:
        with path.open("rb") as file:
            hashes[path] = hashlib.file_digest(file, "sha256").hexdigest()
    return hashes


@contextmanager
def _this_python_as_kernel() -> Iterator[None]:
    """The user's own `python3` kernel may be another environment, without this package."""
    before = os.environ.get("JUPYTER_PATH", "")
    with tempfile.TemporaryDirectory() as folder:
        (spec := Path(folder, "kernels", "python3")).mkdir(parents=True)
        argv = [sys.executable, "-m", "ipykernel_launcher", "--log-level=CRITICAL", "-f", "{connection_file}"]
        (spec / "kernel.json").write_text(
            json.dumps({"argv": argv, "display_name": "Python 3", "language": "python"})
        )
        os.environ["JUPYTER_PATH"] = os.pathsep.join(filter(None, [folder, before]))
        try:
            yield
        finally:
            os.environ["JUPYTER_PATH"] = before


def execute(source: Path, target: Path, given: dict[str, Any]) -> Any:
    """Run one notebook in the caller's folder, so that relative paths mean what the caller meant."""
    logging.getLogger("papermill").setLevel(logging.ERROR)
    with _this_python_as_kernel():
        try:
            return papermill.execute_notebook(
                source, target, given, kernel_name="python3", request_save_on_cell_execute=False,
                progress_bar={"leave": False, "desc": source.stem} if sys.stderr.isatty() else False,
            )  # fmt: skip
        except papermill.PapermillExecutionError as error:
            cause = (
                error.evalue
                if error.ename == "DataError"
                else f"{error.ename}: {error.evalue} (see {target})"
            )
            raise NotebookFailed(f"{source.stem} failed: {cause}") from None
        except RuntimeError as error:
            raise NotebookFailed(
                f"{source.stem} failed: its kernel stopped ({error}). Is memory short?"
            ) from None


def _clear(out: Path, earlier: Path, inputs: list[Path]) -> None:
    """Remove what an earlier run of a notebook saved, so that no stale result passes for a new one."""
    try:
        saved = report.saved_files(nbformat.read(earlier, 4))
    except (OSError, ValueError):
        return
    for path in [out / name for name in saved]:
        if path.resolve().parent.parent == out.resolve() and path.resolve() not in inputs:
            path.unlink(missing_ok=True)


def run(names: list[str], given: dict[str, Any], out: Path) -> Path:
    """Check the parameters, run the notebooks in turn, and return the report's path."""
    declared = {path: _declared(path) for path in find_notebooks(names)}
    all_declared = {name for names in declared.values() for name in names}
    parameters.refuse_unknown(given, all_declared)
    own = {
        name: yaml.safe_load(v) if isinstance(v, str) else v
        for name, v in given.items()
        if name not in parameters.PARAMETERS
    }
    given = own | {name: value for name, value in parameters.checked(given).items() if value is not None}
    if unused := sorted(given.keys() - all_declared):
        print(f"Not used by these notebooks: {', '.join(unused)}", file=sys.stderr)
    if any(path.resolve().parent == (out / "notebooks").resolve() for path in declared):
        raise DataError(f"Writing to {out} would overwrite the notebooks themselves. Choose another --out.")
    hashes = _hashes(given)

    # Results are drafted apart, so that a run that fails leaves the last good ones as they were.
    shutil.rmtree(draft := out / DRAFT, ignore_errors=True)
    for folder in FOLDERS:
        (draft / folder).mkdir(parents=True)
    executed = []
    for path, takes in declared.items():
        start = time.monotonic()
        taken = {name: value for name, value in (given | {"output_dir": str(draft)}).items() if name in takes}
        executed.append(execute(path, draft / "notebooks" / path.name, taken))
        print(f"{path.stem} ({time.monotonic() - start:.0f} s)", flush=True)
        for answer in report.answer_texts(executed[-1]):
            print(f"    {answer}", flush=True)

    record = {
        "notebooks": [path.stem for path in declared],
        "parameters": given,
        "versions": {"python": platform.python_version()} | {name: version(name) for name in PACKAGES},
        "sha256": {str(path): digest for path, digest in hashes.items()},
    }
    (draft / "run.json").write_text(json.dumps(record, indent=2, default=str) + "\n", encoding="utf-8")
    (draft / "report.html").write_text(report.render(executed, record), encoding="utf-8")
    for path in declared:
        _clear(out, out / "notebooks" / path.name, [path.resolve() for path in hashes])
    shutil.copytree(draft, out, dirs_exist_ok=True)
    shutil.rmtree(draft)
    return out / "report.html"
