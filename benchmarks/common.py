"""What the benchmarks share: the real data's folder, timing, and Markdown tables."""

import argparse
import os
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FIGURES = ROOT / "figures"
SHARED = Path(os.environ.get("BBIAS_SHARED_DATA", ROOT.parent / "shared" / "data"))
NO_SHARED = "Skipped: the real data is not here. Set BBIAS_SHARED_DATA to its folder."


def markdown(frame, digits=2):
    """A DataFrame as a Markdown table. A named index becomes its first columns."""
    if any(frame.index.names):
        frame = frame.reset_index()
    rows = [list(frame.columns), ["---"] * frame.shape[1]]
    rows += [
        [f"{v:.{digits}f}" if isinstance(v, float) else v for v in row]
        for row in frame.itertuples(index=False)
    ]
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in rows) + "\n"


def interval(row, digits=2):
    return "{:+.{n}f} ({:+.{n}f} to {:+.{n}f})".format(*row[["mean", "low", "high"]], n=digits)


def seconds(function, repeats=5):
    """The least processor time of several calls, which other load on the machine disturbs least."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return min(times)


def run_parts(description, functions, runs=200, first_seed=1000):
    """A command line over functions of a range of seeds, each of which prints its results."""
    parts = {part.__name__: part for part in functions}
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)} (default: all)")
    parser.add_argument("--runs", type=int, default=runs)
    parser.add_argument("--first-seed", type=int, default=first_seed)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    for part in arguments.parts or parts:
        print(f"## {parts[part].__doc__}\n", flush=True)
        parts[part](range(arguments.first_seed, arguments.first_seed + arguments.runs))
