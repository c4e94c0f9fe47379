"""Processor time and memory of reading simulated CSV files. The memory figure needs Linux.

python -m benchmarks.reading
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from .common import ROOT, markdown

CLASSES = ["spam", "rude", "fine"]
# Each reading has a process of its own, whose peak memory is the reading's. The first call loads libraries.
READ = """
import re, sys, time, pandas, bbias_helpers as bb
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
bb.read_judgments(pandas.DataFrame({"worker": ["w"], "item": "i", "label": 1}))
before = peak()
start = time.process_time()
rows = bb.read_judgments(sys.argv[1])
print(len(rows), time.process_time() - start, peak() - before)
"""


def simulated_tables(n=1_000_000):
    """Tables of `n` answers each, by what they hold."""
    rng = np.random.default_rng(0)
    item = np.arange(n) % (n // 5)
    plain = pd.DataFrame({"worker": np.arange(n) // 500, "item": item, "label": rng.choice(CLASSES, n)})
    paged = plain.assign(batch=item // 5, position=item % 5 + 1)
    texts = [f"This is comment number {i}, which is of a usual length." for i in item]
    wide = pd.DataFrame(rng.choice(CLASSES, (n // 50, 50))).add_prefix("rater_")
    return {
        "a row for each answer": plain,
        "with pages": paged,
        "with pages and texts": paged.assign(text=texts),
        "a column for each of 50 annotators": wide.reset_index(names="id"),
    }


def measure(path):
    """The answers read, the processor seconds, and the megabytes that reading adds to the peak memory."""
    said = subprocess.check_output([sys.executable, "-c", READ, path], cwd=ROOT, text=True)
    return list(map(float, said.split()))


def main():
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "answers.csv"
        for name, table in simulated_tables().items():
            table.to_csv(path, index=False)
            n_answers, seconds, megabytes = np.min([measure(path) for _ in range(2)], axis=0)
            assert n_answers == 1_000_000
            results[name] = {"processor seconds": seconds, "added peak memory, MB": megabytes}
    print(markdown(pd.DataFrame(results).T.rename_axis("1,000,000 answers"), digits=1))


if __name__ == "__main__":
    main()
