"""How nbval's kernels start."""

import os
import tempfile
from unittest import mock

import pytest

INPUTS = tempfile.TemporaryDirectory()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item):
    """They share the example, as under `bbias run`. Outputs are saved on one thread, and must hold on two."""
    if item.path.suffix != ".ipynb":
        return (yield)
    threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "2")
    with mock.patch.dict(os.environ, threads, BBIAS_RUN=INPUTS.name):
        return (yield)
