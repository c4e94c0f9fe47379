"""Run independent tasks through joblib, on this machine or on a Dask cluster."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

from threadpoolctl import threadpool_limits

from ..tables import DataError

WORKER_SECONDS = 30


def _on_one_thread(function: Callable[..., Any], task: tuple[Any, ...]) -> Any:
    """One BLAS thread is faster on matrices this small, and sums in the same order everywhere."""
    with threadpool_limits(1):
        return function(*task)


def _dask_client(scheduler: str) -> Any:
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
    *,
    n_jobs: int = 1,
    scheduler: str | None = None,
    progress: bool | Callable[[int, int], None] = False,
) -> list[Any]:
    """`function(*task)` for each task, in order. `progress` draws a bar, or is called with (done, total)."""
    import joblib  # slow to import
    from tqdm.auto import tqdm

    results: list[Any] = []
    with ExitStack() as stack:
        bar = stack.enter_context(tqdm(total=len(tasks), leave=False, disable=progress is not True))
        if scheduler:
            stack.enter_context(_dask_client(scheduler))
            stack.enter_context(joblib.parallel_config(backend="dask"))
        parallel = joblib.Parallel(n_jobs=-1 if scheduler else n_jobs, return_as="generator")
        for result in parallel(joblib.delayed(_on_one_thread)(function, task) for task in tasks):
            results.append(result)
            bar.update()
            if callable(progress):
                progress(len(results), len(tasks))
    return results
