"""Run notebooks in the test's own process, which spares each a kernel's start and imports."""

import sys
import tempfile
from contextlib import redirect_stderr
from io import StringIO
from unittest import mock

import nbformat
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from papermill.iorw import load_notebook_node
from papermill.parameterize import parameterize_notebook
from traitlets.config import Config

from bbias_helpers.cli.report import LAB_ONLY
from bbias_helpers.workbook.notebook import Stop

EXAMPLE = tempfile.TemporaryDirectory()  # where all runs without input share the example


def run_all(path, given=None, *, skip="", warm=False):
    """The executed notebook, as papermill would leave it, and its variables. `warm` keeps earlier ones."""
    main = sys.modules["__main__"]  # IPython replaces it, and later tests could then spawn no process
    try:
        return _run_all(path, given, skip, warm)
    finally:
        sys.modules["__main__"] = main


def _run_all(path, given, skip, warm):
    notebook = load_notebook_node(str(path))
    notebook = parameterize_notebook(notebook, given) if given else notebook
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    if not warm:
        with mock.patch("gc.collect"):  # which would take longer than a small notebook does
            shell.reset()
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    for cell in cells:
        cell.outputs = []
    for cell in [cell for cell in cells if skip not in cell.metadata.get("tags", [])]:
        errors = StringIO()
        with capture_output() as captured, redirect_stderr(errors):
            result = shell.run_cell(cell.source, store_history=True)
        cell.outputs = [
            nbformat.v4.new_output("display_data", output.data, metadata=output.metadata)
            for output in captured.outputs
        ]
        if result.result is not None:
            data, metadata = shell.display_formatter.format(result.result)
            cell.outputs.append(nbformat.v4.new_output("display_data", data, metadata=metadata))
        assert "Warning" not in errors.getvalue(), errors.getvalue()
        if isinstance(result.error_in_exec, Stop):
            cell.metadata.papermill["exception"] = True
            break
        result.raise_error()
    return notebook, dict(shell.user_ns)


def one_by_one(planned, folder, _n_jobs):
    """Stands in for `runner.side_by_side`."""
    has_files = any(name.endswith("_file") for given in planned.values() for name in given)
    for path, given in planned.items():
        notebook, _ = run_all(
            path, given if has_files else given | {"shared_dir": EXAMPLE.name}, skip=LAB_ONLY
        )
        nbformat.write(notebook, folder / path.name)
        yield notebook, 0
