"""Time and memory at one size and at ten times that: `python -m benchmarks.scale`. Needs Linux.

Each measurement has a process of its own. Memory is the rise of its peak resident size during the call.
"""

import ctypes
import gc
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow

import bbias_helpers as bb
from bbias_helpers.simulation.example import plain_items

from .common import markdown

JUDGMENTS = (100_000, 1_000_000)
POOL = (10_000, 100_000)


def prepare(folder, n):
    """Simulated judgments with no bias, so that the page test also has to find what it could detect."""
    items = plain_items(n // 5)
    crowd = bb.SimulatedCrowd(items, n_workers=n // 500, activity_sd=1)
    crowd(bb.random_batches(items, n_batches=n // 25), np.random.default_rng(0)).to_csv(
        folder / f"{n}.csv", index=False
    )


def features_for(n):
    items = plain_items(n)
    return items, pd.DataFrame(
        np.random.default_rng(0).normal(size=(n, 100)) + 0.2 * items[["gold"]].to_numpy()
    )


def task(name, folder, n):
    """Everything that the step needs, and then the step itself as a function."""
    if name.startswith("select"):
        items, features = features_for(n)
        pilot = bb.SimulatedCrowd(items[:1000])(
            bb.random_batches(items[:1000], n_batches=200), np.random.default_rng(0)
        )
        options = {
            "strategy": name.split()[1],
            "crowd_model": bb.FactorGraph().fit(pilot, features[:1000]),
        }
        return lambda: bb.select_batches(items, features, items["gold"][:500], **options)
    judgments = bb.read_judgments(folder / f"{n}.csv")
    if name == "fit":
        features = features_for(n // 5)[1]
        return lambda: bb.FactorGraph().fit(judgments, features).beta_
    return lambda: getattr(bb, name)(judgments)


def megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(name, folder, n):
    step = task(name, folder, n)
    release_free_memory()
    Path("/proc/self/clear_refs").write_text("5")  # restarts the count of the peak
    before, start = megabytes("VmRSS"), time.process_time()
    step()
    return time.process_time() - start, megabytes("VmHWM") - before, megabytes("VmHWM")


def release_free_memory():
    """Or a small step would fit into what its preparation freed, and seem to need nothing."""
    gc.collect()
    pyarrow.default_memory_pool().release_unused()
    ctypes.CDLL(None).malloc_trim(0)


def main():
    steps = dict.fromkeys(["page_test", "adjusted_beta", "fit", "aggregate"], JUDGMENTS)
    steps |= dict.fromkeys(["select auto", "select WDA"], POOL)
    rows = {}
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh,
    ):
        for n in JUDGMENTS:
            prepare(Path(folder), n)
        for name, sizes in steps.items():
            small, large = (fresh.submit(measure, name, Path(folder), n).result() for n in sizes)
            rows[name] = {
                "seconds, large": large[0],
                "time ratio": large[0] / small[0],
                "memory ratio": large[1] / small[1],
                "whole process, large (GB)": large[2] / 1024,
            }
    print(markdown(pd.DataFrame(rows).T.rename_axis("step")))


if __name__ == "__main__":
    main()
