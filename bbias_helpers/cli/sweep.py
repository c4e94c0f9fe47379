"""`bbias run --sweep`: an ordinary run for each value, in a folder of its own, and then one report."""

import hashlib
import json
import os
import re
import zlib
from itertools import product
from pathlib import Path
from typing import Any

from ..tables import DataError
from ..workbook.settings import SOURCES
from . import results, runner, sweep_report
from .notebooks import plan

FINISHED = ".finished"  # holds a run's `_fingerprint`
WHERE_IT_RUNS = ("n_jobs", "scheduler", "output_dir", "shared_dir")  # these do not change a run's results


def _values(name: str, text: str) -> list[str]:
    """The values to sweep. Semicolons part values that hold commas themselves."""
    values = [value.strip() for value in text.split(";" if ";" in text else ",")]
    if len(values) < 2 or not all(values):
        raise DataError(f"`--sweep {name}` takes two or more values, such as 0,2,4. None may be empty.")
    return values


def _guarded(planned: runner.Plan) -> runner.Plan:
    """Refuse a run that would advance a campaign, or pay a model without the user's word."""
    for taken in planned.values():
        if taken.get("campaign_dir"):
            raise DataError(
                "A sweep would advance the campaign once for each value. Leave `campaign_dir` out."
            )
        if taken.get("dry_run") is None and any(map(taken.get, SOURCES)):
            if taken.get("model"):
                raise DataError(
                    "A sweep asks the model once for each value, and each value has a cap of its own. "
                    "Add `-p dry_run yes` to see the costs, or `-p dry_run no` to pay them."
                )
            taken["dry_run"] = True  # an edited notebook may name a model in its first cell
    return planned


def _folder(out: Path, values: dict[str, str]) -> Path:
    """Where one value's run goes. The checksum keeps apart values whose plain letters are the same."""
    label = sweep_report.label(values)
    letters = re.sub(r"[^A-Za-z0-9.]+", "_", label)[:50]
    return out / "runs" / f"{letters}_{zlib.crc32(label.encode()):08x}"


def _sources(planned: runner.Plan) -> str:
    """A hash of all that a run's results depend on: its settings, input files, notebooks and libraries."""
    record = runner.record_of(planned)
    settings = [
        {name: taken[name] for name in taken if name not in WHERE_IT_RUNS} for taken in planned.values()
    ]
    digest = hashlib.sha256(repr([settings, record["sha256"], record["versions"]]).encode())
    # A parameter that a user has added to a notebook may name a file too.
    named = [Path(str(value)) for taken in settings for value in taken.values() if os.path.isfile(str(value))]
    for path in [*named, *planned, *sorted(Path(__file__).parents[1].rglob("*.py"))]:
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _fingerprint(sources: str, folder: Path) -> str:
    """`sources`, and a hash of the run's files, since a user may correct a label or delete a table."""
    digest = hashlib.sha256(sources.encode())
    for path in sorted(folder.glob("[!.]*/*.*")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _is_finished(planned: runner.Plan, folder: Path) -> bool:
    mark = folder / FINISHED
    return mark.is_file() and mark.read_text() == _fingerprint(_sources(planned), folder)


def run(names: list[str], given: dict[str, Any], swept: dict[str, str], out: Path) -> Path:
    """Check every value, run those that are not yet finished, and write the report.

    Parameters
    ----------
    names, given, out
        The notebooks, the parameters that all runs share, and the output folder.
    swept : dict
        One or two parameters, each with its values as they were typed.

    Returns
    -------
    Path
        The report.
    """
    if len(swept) > 2:
        raise DataError("`--sweep` takes one parameter or two. Set the others with -p.")
    if swept.keys() & {"output_dir", "shared_dir"}:
        raise DataError("A sweep chooses each value's folders itself. Use --out to say where they go.")
    grid = {name: _values(name, text) for name, text in swept.items()}
    points = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    plans = [_guarded(plan(names, given | values)) for values in points]
    if any(plans.count(planned) > 1 for planned in plans):
        raise DataError(
            "Two runs of this sweep would be the same. Give each value once, and sweep only parameters "
            "that these notebooks take."
        )
    records = [runner.record_of(planned) for planned in plans]  # this also finds a missing file
    folders = [_folder(out, values) for values in points]
    with results.drafting(out) as draft:
        for number, (values, planned, folder) in enumerate(zip(points, plans, folders, strict=True), 1):
            print(f"Run {number} of {len(points)}: {sweep_report.label(values)}", flush=True)
            # A model's job may have stopped at its cap, and running it again buys no reply twice.
            pays = any(taken.get("dry_run") is False for taken in planned.values())
            if not pays and _is_finished(planned, folder):
                print("    This run was finished earlier.")
                continue
            sources = _sources(planned)
            runner.run(planned, folder)
            (folder / FINISHED).write_text(_fingerprint(sources, folder))
        if not all(map(_is_finished, plans, folders)):
            raise DataError("A file changed while the sweep was running. Run the same command again.")
        record = records[0] | {"sweep": grid}
        record["sha256"] = {name: one["sha256"][name] for one in records for name in one["sha256"]}
        record["parameters"] = {name: value for name, value in given.items() if name not in grid}
        del record["inputs"]  # they may differ by value, and each run has its own record
        record["files"] = sweep_report.write(list(zip(points, folders, strict=True)), record, draft)
        (draft / "run.json").write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
        results.publish(draft, out, [Path(name).resolve() for name in record["sha256"]], list(plans[0]))
    return out / "report.html"
