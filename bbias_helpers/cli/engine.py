"""How one notebook is executed. Ours need no kernel, whose start and imports take longer than their cells.

That holds for our notebooks as we give them out, which run in this process. A notebook that the user has
edited or written gets a Jupyter kernel. Cells with the tag LAB_ONLY are for JupyterLab, and are skipped.
"""

import signal
import sys
import time
from pathlib import Path
from typing import Any

import papermill
from IPython.core.interactiveshell import InteractiveShell
from IPython.display import display
from IPython.utils.capture import capture_output
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpec
from nbformat.v4 import new_output
from papermill.engines import Engine, papermill_engines
from traitlets.config import Config

from ..workbook.settings import Given
from .notebooks import is_unedited
from .report import LAB_ONLY

# A kernel that is told to end may flush a socket that it has closed, and tornado then prints a traceback.
QUIET = ["--log-level=CRITICAL", "-c", "__import__('logging').getLogger('tornado').setLevel('CRITICAL')"]


class NotebookFailed(Exception):
    """A notebook stopped. The message is its cause."""


class ThisPython(AsyncKernelManager):
    """Starts kernels with this very Python. The user's own `python3` kernel may lack this package."""

    kernel_spec = KernelSpec(
        argv=[sys.executable, "-m", "ipykernel_launcher", *QUIET, "-f", "{connection_file}"]
    )


class InThisProcess(Engine):
    """A papermill engine that runs the cells in this process's IPython, which first forgets its variables."""

    @classmethod
    def execute_managed_notebook(cls, nb_man: Any, kernel_name: str, **options: Any) -> None:
        """Run the code cells in order and store their outputs, up to the first that fails."""
        shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
        shell.reset()
        shell.display_trap.hook = lambda value: value is None or display(value)
        for cell in nb_man.nb.cells:
            if cell.cell_type != "code" or LAB_ONLY in cell.metadata.tags:
                continue
            nb_man.cell_start(cell)
            with capture_output(stderr=not options["stderr_file"]) as captured:
                error = shell.run_cell(cell.source, store_history=True).error_in_exec
            cell.outputs = [
                new_output("display_data", one.data, metadata=one.metadata) for one in captured.outputs
            ]
            if error:
                lines = captured.stdout.splitlines()
                cell.outputs.append(
                    new_output("error", ename=type(error).__name__, evalue=str(error), traceback=lines)
                )
                nb_man.cell_exception(cell)
                return
            nb_man.cell_complete(cell)


papermill_engines.register("bbias", InThisProcess)


def execute(source: Path, target: Path, given: Given) -> tuple[Any, float]:
    """Run the notebook `source` into `target`. Return the executed notebook, and the seconds that it took.

    It runs in the caller's folder, where the relative paths among the `given` parameters were meant.
    """
    start = time.monotonic()
    is_paying = bool(given.get("model"))  # the model's estimate and its own bar then go to the terminal
    # Only a notebook that pays a model hears Ctrl-C, so that it can store its replies. The command ends the
    # others.
    signal.signal(signal.SIGINT, signal.default_int_handler if is_paying else signal.SIG_IGN)
    options = {
        "request_save_on_cell_execute": False,
        "skip_cells_with_tag": LAB_ONLY,
        "progress_bar": sys.stderr.isatty() and not is_paying and {"leave": False, "desc": source.stem},
        "stderr_file": sys.stderr if is_paying else None,
    }
    # A user's own code may change more than variables, so it gets a kernel of its own. So does 04 when it
    # starts processes, which only a kernel ends cleanly.
    is_plain = is_unedited(source) and not (source.name[:2] == "04" and given.get("n_jobs"))
    options |= {"engine_name": "bbias"} if is_plain else {"kernel_manager_class": ThisPython}
    # Papermill fills in any {name} in a path, so real braces are doubled.
    paths = [str(path).replace("{", "{{").replace("}", "}}") for path in (source, target)]
    try:
        return papermill.execute_notebook(*paths, given, **options), time.monotonic() - start
    except papermill.PapermillExecutionError as error:
        ours = error.ename in ("DataError", "NeedsSettings")
        cause = error.evalue if ours else f"{error.ename}: {error.evalue} (see {target})"
    except RuntimeError as error:
        cause = f"its kernel stopped ({error}). Is memory short?"
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    raise NotebookFailed(f"{source.stem} failed: {cause}")
