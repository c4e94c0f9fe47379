"""The time and memory that `bbias run` and `make test` take: `python -m benchmarks.first_run`."""

import argparse
import os
import subprocess
import sys
import tempfile
import time

import numpy as np
import pandas as pd
import psutil

import bbias_helpers as bb

from .common import ROOT, SHARED, markdown

RUN = ["-c", "import sys; from bbias_helpers.cli import main; sys.exit(main())", "run", "--out", "OUT"]
TEST = "-m pytest -q -n 2 --dist loadgroup --nbval --nbval-current-env notebooks tests"


def write_job(path):
    """Write a simulated job of 30,000 judgments on pages of five, with no text and no gold."""
    items = bb.example_items()
    batches = bb.random_batches(items, n_batches=1200)
    judgments = bb.SimulatedCrowd(items, votes=5)(batches, np.random.default_rng(0))
    judgments[["batch", "worker", "item", "label", "position"]].to_csv(path, index=False)


def resident(process):
    """Return the bytes of memory that a process and all its descendants hold now."""
    try:
        return sum(one.memory_info().rss for one in [process, *process.children(recursive=True)])
    except psutil.Error:  # one of them has just ended
        return 0


def measured(arguments):
    """Run Python with these arguments. Return its seconds by the clock, and its peak memory in MB."""
    environment = os.environ | {"PYTHONPATH": str(ROOT), "BBIAS_SHARED_DATA": str(SHARED)}
    start = time.monotonic()
    peak = 0
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, *(out if word == "OUT" else word for word in arguments)]
        process = psutil.Popen(command, cwd=ROOT, env=environment, stdout=subprocess.DEVNULL)
        while process.poll() is None:
            peak = max(peak, resident(process))
            time.sleep(0.05)
    assert process.returncode == 0, f"{arguments} failed"
    return time.monotonic() - start, peak / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="of `bbias run`, whose median counts")
    parser.add_argument("--tests", action="store_true", help="also time `make test`, once")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        job = f"{folder}/job.csv"
        write_job(job)
        commands = [("bbias run", RUN), ("on 30,000 judgments", [*RUN, "-p", "judgments_file", job])]
        commands *= options.runs
        if options.tests:
            commands.append(("make test", TEST.split()))
        rows = [(name, *measured(arguments)) for name, arguments in commands]
    print(markdown(pd.DataFrame(rows, columns=["command", "seconds", "MB"]).groupby("command").median()))


if __name__ == "__main__":
    main()
