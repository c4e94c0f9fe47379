"""Refresh the notebooks' saved outputs: `python -m tests.refresh [NOTEBOOK ...]`."""

import sys
import tempfile
from pathlib import Path

import nbformat

from bbias_helpers.cli import runner

WIDGET = "application/vnd.jupyter.widget-view+json"
KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}


def refresh(path):
    """Run a notebook and save it without timestamps, widget state or anything else that differs by run."""
    with tempfile.TemporaryDirectory() as folder:
        notebook = runner.execute(path, Path(folder, path.name), {})
    notebook.metadata = {"kernelspec": KERNEL, "language_info": {"name": "python"}}
    for cell in notebook.cells:
        cell.metadata = {"tags": cell.metadata["tags"]} if cell.metadata.get("tags") else {}
        for output in cell.get("outputs", []):
            output.get("data", {}).pop(WIDGET, None)
    nbformat.write(notebook, path)


if __name__ == "__main__":
    for path in runner.find_notebooks(sys.argv[1:]):
        refresh(path)
        print(path)
