"""Refresh the notebooks' saved outputs: `python -m tests.refresh [NOTEBOOK ...]`."""

import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor

import nbformat
import papermill

from bbias_helpers.cli.engine import ThisPython
from bbias_helpers.cli.notebooks import find_notebooks
from bbias_helpers.cli.workers import ONE_THREAD

WIDGET = "application/vnd.jupyter.widget-view+json"
KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}


def save(notebook, path):
    """Without timestamps, widget state or anything else that differs by run."""
    notebook.metadata = {"kernelspec": KERNEL, "language_info": {"name": "python"}}
    for cell in notebook.cells:
        cell.metadata = {"tags": cell.metadata["tags"]} if cell.metadata.get("tags") else {}
        for output in cell.get("outputs", []):
            output.get("data", {}).pop(WIDGET, None)
    nbformat.write(notebook, path)


def refresh(path):
    """Every cell runs, in a real kernel and an empty folder."""
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder, "kernel_manager_class": ThisPython, "progress_bar": False}
        save(papermill.execute_notebook(path, f"{folder}/out.ipynb", **options), path)
    return path.name


if __name__ == "__main__":
    os.environ.update(ONE_THREAD)
    with ProcessPoolExecutor(2) as pool:
        print(*pool.map(refresh, [path.resolve() for path in find_notebooks(sys.argv[1:])]), sep="\n")
