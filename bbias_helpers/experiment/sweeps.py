"""Run independent tasks through joblib, on this machine or on a Dask cluster."""

from collections.abc import Callable, Sequence
from typing import Any

from threadpoolctl import threadpool_limits

from ..tables import DataError

WORKER_SECONDS = 30  # how long to wait for a Dask cluster's first worker


def _on_one_thread(function: Callable[..., Any], task: tuple[Any, ...]) -> Any:
    """Return `function(*task)` on one BLAS thread, which is faster here and always sums in the same order."""
    with threadpool_limits(1):
        return function(*task)


def _dask_client(scheduler: str) -> Any:
    """Connect to the Dask scheduler at this address, and wait until it has a worker."""
    try:
        from distributed import Client
    except ImportError:
        raise DataError('`scheduler` needs Dask. In the project folder, run: pip install ".[dask]"') from None
    try:
        client = Client(scheduler, timeout=10)
    except (OSError, ValueError):
        raise DataError(f"No Dask `scheduler` answers at {scheduler!r}. Start it, or unset that.") from None
    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except TimeoutError:
        client.close()
        raise DataError(f"The Dask `scheduler` at {scheduler!r} has no workers. Start one.") from None
    return client


def sweep(
    function: Callable[..., Any],
    tasks: Sequence[tuple[Any, ...]],
    n_jobs: int = 1,
    scheduler: str | None = None,
    progress: bool = False,
) -> list[Any]:
    """Return `function(*task)` for each task, in order, from `n_jobs` processes or a Dask `scheduler`."""
    import joblib  # slow to import
    from tqdm.auto import tqdm

    if scheduler:
        with _dask_client(scheduler), joblib.parallel_config(backend="dask"):
            return sweep(function, tasks, n_jobs=-1, progress=progress)
    calls = (joblib.delayed(_on_one_thread)(function, task) for task in tasks)
    results = joblib.Parallel(n_jobs, return_as="generator")(calls)
    return list(tqdm(results, total=len(tasks), leave=False, disable=not progress))
