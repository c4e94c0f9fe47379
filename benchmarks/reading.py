"""Time and memory of reading: a long table against another commit, and wide tables against their cells.

python -m benchmarks.reading [--against COMMIT]
"""

import argparse
import io
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from .common import ROOT, markdown

RELEASED = "e80d5de"
CLASSES = np.array(["spam", "rude", "fine"])
# Each reading has a process of its own, whose peak memory is the reading's. The first call loads libraries.
READ = """
import re, sys, time, pandas, bbias_helpers as bb
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
bb.read_judgments(pandas.DataFrame({"worker": ["w"], "item": "i", "label": 1}))
before, start = peak(), time.process_time()
rows = bb.read_judgments(sys.argv[1])
print(len(rows), time.process_time() - start, peak() - before)
"""


def measure(path, code=ROOT):
    """The judgments read, the processor seconds and the added peak megabytes, with the package in `code`."""
    settings = os.environ | {"PYTHONPATH": str(code)}
    said = subprocess.check_output([sys.executable, "-c", READ, path], cwd=code, env=settings, text=True)
    return list(map(float, said.split()))


def long_tables(n=300_000):
    rng = np.random.default_rng(0)
    item = np.arange(n) % (n // 5)
    plain = pd.DataFrame({"worker": np.arange(n) // 500, "item": item, "label": rng.choice(CLASSES, n)})
    paged = plain.assign(batch=item // 5, position=item % 5 + 1)
    texts = paged.assign(text=[f"This is comment number {i}, which is of a usual length." for i in item])
    return {"no pages": plain, "pages": paged, "pages and texts": texts}


def long_against(commit, folder, repeats=20):
    archive = subprocess.check_output(["git", "archive", commit, "bbias_helpers"], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder / "other", filter="data")
    results = {}
    for name, table in long_tables().items():
        table.to_csv(path := folder / "long.csv", index=False)
        now, then = np.min([[measure(path), measure(path, folder / "other")] for _ in range(repeats)], axis=0)
        assert now[0] == then[0] == len(table)
        results[name] = {"seconds": now[1], f"seconds at {commit}": then[1], "ratio": now[1] / then[1]}
    return pd.DataFrame(results).T.rename_axis("300,000 judgments")


def wide_growth(folder):
    rng, results = np.random.default_rng(0), {}
    for n_items, n_raters in [(25_000, 50), (100_000, 12), (50_000, 50), (100_000, 50)]:
        names = [f"rater_{n}" for n in range(n_raters)]
        table = pd.DataFrame(rng.choice(CLASSES, (n_items, n_raters)), columns=names).rename_axis("id")
        table.to_csv(folder / "wide.csv")
        n, seconds, megabytes = np.min([measure(folder / "wide.csv") for _ in range(2)], axis=0)
        assert n == table.size
        each = {"seconds a million cells": seconds / n * 1e6, "MB a million cells": megabytes / n * 1e6}
        results[f"{n_items:,} × {n_raters}"] = {"seconds": seconds, "MB": megabytes} | each
    return pd.DataFrame(results).T.rename_axis("items × annotators")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--against", default=RELEASED, metavar="COMMIT", help="default: the last release")
    commit = parser.parse_args().against
    with tempfile.TemporaryDirectory() as folder:
        print(markdown(long_against(commit, Path(folder))), flush=True)
        print(markdown(wide_growth(Path(folder)), digits=1))


if __name__ == "__main__":
    main()
