"""Refresh the notebooks' saved outputs: `python -m tests.refresh [NOTEBOOK ...]`."""

import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import nbformat

from bbias_helpers.cli.notebooks import find_notebooks
from bbias_helpers.cli.runner import side_by_side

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


if __name__ == "__main__":
    planned = {path.resolve(): {} for path in find_notebooks(sys.argv[1:])}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for path, (notebook, _) in zip(planned, side_by_side(planned, Path(folder), 2, skip=""), strict=True):
            save(notebook, path)
            print(path.name)
