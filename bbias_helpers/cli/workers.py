"""The processes that execute a run's notebooks side by side.

A worker here is such a process. A paying notebook is one that sends requests to a language model.
"""

import gc
import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Generator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, wait
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from .engine import NotebookFailed, execute
from .notebooks import Plan

LONGEST = ("04", "06", "07")  # the notebooks that take the most time
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
GRACE = 5  # seconds that a paying notebook gets after Ctrl-C
_worker: dict = {}  # what a worker process was started with


def _end_with(parent: Any) -> None:
    """Wait for the `parent` process to end, and then end this one."""
    parent.join()
    os._exit(1)


def _start_worker(is_stopped: Any) -> None:
    """Set a worker up. It hears of Ctrl-C only from the command, and ends if the command is killed."""
    _worker["is_stopped"] = is_stopped
    if os.name == "posix":
        os.setpgrp()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=[multiprocessing.parent_process()], daemon=True).start()
    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    # One thread is faster on matrices this small, and sums in the same order everywhere.
    os.environ.update(ONE_THREAD)
    threadpool_limits(1)


def _execute(*arguments: Any) -> Any:
    """Execute a notebook, unless Ctrl-C came while it waited: it may be one that pays a model."""
    return None if _worker["is_stopped"].is_set() else execute(*arguments)


def _signal_all(workers: Any, number: int) -> None:
    """Signal the workers, and the processes that they have started. Windows has no such groups."""
    for worker in workers:
        with suppress(AttributeError, OSError):
            os.killpg(worker.pid, number)


def side_by_side(planned: Plan, folder: Path, n_jobs: int) -> Generator:
    """Run independent notebooks into `folder`, and yield each with its seconds. A failure ends the rest."""
    import_module("..plots", __package__)  # on Linux the workers are forked, and so need not import it
    gc.freeze()  # or else every collection would walk through all that was imported
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    is_stopped = context.Event()
    earlier = multiprocessing.active_children()
    with ProcessPoolExecutor(min(n_jobs, len(planned)), context, _start_worker, (is_stopped,)) as pool:
        # The longest start first, so that none is left to run alone at the end.
        order = sorted(planned, key=lambda path: not path.name.startswith(LONGEST))
        runs = {path: pool.submit(_execute, path, folder / path.name, planned[path]) for path in order}
        workers = set(multiprocessing.active_children()).difference(earlier)
        try:
            for path in planned:
                yield runs[path].result()
        except BrokenExecutor:
            raise NotebookFailed(f"{path.stem} failed: its process was ended. Is memory short?") from None
        except KeyboardInterrupt:
            # A notebook that pays a model gets a moment to store its replies and say what it spent.
            is_stopped.set()
            _signal_all(workers, signal.SIGINT)
            wait([runs[path] for path in planned if planned[path].get("model")], GRACE)
            raise
        finally:
            _signal_all(workers, signal.SIGTERM)  # a worker that has a kernel ends that first
            for worker in workers:
                worker.join(1)
                worker.kill()
