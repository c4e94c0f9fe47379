"""`bbias run` and `make test` beside those of an earlier commit: `python -m benchmarks.first_run`."""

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

from .common import RELEASE, ROOT, SHARED, markdown

RUN = ["-c", "import sys; from bbias_helpers.cli import main; sys.exit(main())", "run", "--out", "OUT"]
TEST = "-m pytest -q -n 2 --dist loadgroup --nbval --nbval-current-env notebooks tests"


def write_job(path):
    """A simulated job of 30,000 judgments on pages of five, with no text and no gold."""
    items = bb.example_items()
    batches = bb.random_batches(items, n_batches=1200)
    judgments = bb.SimulatedCrowd(items, votes=5)(batches, np.random.default_rng(0))
    judgments[["batch", "worker", "item", "label", "position"]].to_csv(path, index=False)


def resident(process):
    try:
        return sum(one.memory_info().rss for one in [process, *process.children(recursive=True)])
    except psutil.Error:  # one of them has just ended
        return 0


def measured(arguments, folder):
    """Seconds by the clock, and the peak memory in MB of the command with all that it starts."""
    environment = os.environ | {"PYTHONPATH": str(folder), "BBIAS_SHARED_DATA": str(SHARED)}
    start, peak = time.monotonic(), 0
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, *(word.replace("OUT", out) for word in arguments)]
        process = psutil.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
        while process.poll() is None:
            peak = max(peak, resident(process))
            time.sleep(0.05)
    assert process.returncode == 0, f"{arguments} failed in {folder}"
    return time.monotonic() - start, peak / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commit", default=RELEASE)
    parser.add_argument("--runs", type=int, default=3, help="of `bbias run`, whose median counts")
    parser.add_argument("--tests", action="store_true", help="also time `make test`, once")
    options = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as before:
        subprocess.run(["git", "clone", "--quiet", ROOT, before], check=True)
        subprocess.run(["git", "checkout", "--quiet", options.commit], cwd=before, check=True)
        job = f"{before}/job.csv"
        write_job(job)
        runs = [("bbias run", RUN), ("on 30,000 judgments", [*RUN, "-p", "judgments_file", job])]
        for name, arguments in runs * options.runs + [("make test", TEST.split())] * options.tests:
            rows.append((name, *measured(arguments, before), *measured(arguments, ROOT)))
    table = pd.DataFrame(rows, columns=["command", "seconds before", "MB before", "seconds", "MB"])
    table = table.groupby("command").median()
    table["time ratio"] = table["seconds"] / table["seconds before"]
    print(markdown(table.assign(**{"memory ratio": table["MB"] / table["MB before"]})))


if __name__ == "__main__":
    main()
