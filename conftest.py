"""How nbval's notebooks are spread over processes, and how their kernels start."""

import os
from unittest import mock

import pytest

collect_ignore = ["tests/fixtures"]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A notebook's cells stay in one process. Tests on real data and of whole runs are slow ones."""
    for item in items:
        if item.path.suffix == ".ipynb":
            item.add_marker(pytest.mark.xdist_group(item.path.stem))
        elif {"shared", "run"} & {*item.fixturenames}:
            item.add_marker(pytest.mark.slow)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item):
    """Outputs are saved on one thread, and must hold on two."""
    if item.path.suffix != ".ipynb":
        return (yield)
    threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "2")
    threads["OPENBLAS_THREAD_TIMEOUT"] = "4"  # an idle thread sleeps, and leaves its core to other tests
    with mock.patch.dict(os.environ, threads):
        return (yield)
