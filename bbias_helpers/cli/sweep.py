"""`bbias run --sweep`: an ordinary run for each value, in a folder of its own, and then one report.

For example, `--sweep votes 1,3,5` makes three runs. Each has a `Plan`, which maps the path of each notebook
to its parameters. A finished run is not repeated, so the same command goes on with a sweep that was stopped.
"""

import hashlib
import os
import re
import zlib
from itertools import product
from pathlib import Path

from ..tables import DataError
from ..workbook.settings import SOURCES, Given
from . import results, runner, sweep_report
from .notebooks import Plan, plan

FINISHED = ".finished"  # holds a hash of a run's sources and results
WHERE_IT_RUNS = ("n_jobs", "scheduler", "output_dir", "shared_dir")  # these do not change a run's results


def _values(name: str, text: str) -> list[str]:
    """Split the `text` after `--sweep NAME` into values. Semicolons part values that hold commas."""
    values = [value.strip() for value in text.split(";" if ";" in text else ",")]
    if len(values) < 2 or not all(values):
        raise DataError(f"`--sweep {name}` takes two or more values, such as 0,2,4. None may be empty.")
    return values


def _guard(planned: Plan) -> None:
    """Refuse a run that would advance a campaign, or pay a model without the user's word.

    On the user's own data, a notebook for which neither `model` nor `dry_run` is given has `dry_run` turned
    on in `planned`.
    """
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


def _hash(text: str, files: list[Path]) -> str:
    """Return one hash of a text and the contents of some files."""
    digest = hashlib.sha256(text.encode())
    for path in files:
        digest.update(path.read_bytes())
    return digest.hexdigest()


class SweepRun:
    """One run of a sweep: its swept `values` by name, its `label` for readers, its plan and its `folder`."""

    def __init__(self, values: dict[str, str], planned: Plan, out: Path) -> None:
        self.values = values
        self.planned = planned
        self.label = ", ".join(f"{name} = {value}" for name, value in values.items())
        # The checksum keeps apart values whose plain letters are the same.
        letters = re.sub(r"[^A-Za-z0-9.]+", "_", self.label)[:50]
        self.folder = out / "runs" / f"{letters}_{zlib.crc32(self.label.encode()):08x}"

    def _sources(self) -> str:
        """Hash all that the results depend on: the settings, input files, notebooks and libraries."""
        record = runner.record_of(self.planned)
        settings = [
            item for taken in self.planned.values() for item in taken.items() if item[0] not in WHERE_IT_RUNS
        ]
        # A parameter that a user has added to a notebook may name a file too.
        named = [Path(str(value)) for _, value in settings if os.path.isfile(str(value))]
        code = sorted(Path(__file__).parents[1].rglob("*.py"))
        return _hash(repr([settings, record["sha256"], record["versions"]]), [*named, *self.planned, *code])

    def _fingerprint(self, sources: str) -> str:
        """Hash `sources` with the run's files, since a user may correct a label or delete a table."""
        return _hash(sources, sorted(self.folder.glob("[!.]*/*.*")))

    def is_finished(self) -> bool:
        """Say whether the run was done, and neither its sources nor its results have changed since."""
        mark = self.folder / FINISHED
        return mark.is_file() and mark.read_text() == self._fingerprint(self._sources())

    def finish(self) -> None:
        """Run the notebooks and mark the run as finished, unless it is finished already."""
        # A model's job may have stopped at its cap, and running it again buys no reply twice.
        pays = any(taken.get("dry_run") is False for taken in self.planned.values())
        if not pays and self.is_finished():
            print("    This run was finished earlier.")
            return
        sources = self._sources()
        runner.run(self.planned, self.folder)
        (self.folder / FINISHED).write_text(self._fingerprint(sources))


def sweep(names: list[str], given: Given, swept: dict[str, str], out: Path) -> Path:
    """Check every value, run those that are not yet finished, and return the path of the joint report.

    `names` are the notebooks, and `given` the parameters that all runs share. `swept` has one or two
    parameters, each with its values as they were typed.
    """
    if len(swept) > 2:
        raise DataError("`--sweep` takes one parameter or two. Set the others with -p.")
    if swept.keys() & {"output_dir", "shared_dir"}:
        raise DataError("A sweep chooses each value's folders itself. Use --out to say where they go.")
    grid = {name: _values(name, text) for name, text in swept.items()}
    runs: list[SweepRun] = []
    hashes = {}
    for combination in product(*grid.values()):
        values = dict(zip(grid, combination, strict=True))
        planned = plan(names, given | values)
        _guard(planned)
        if any(run.planned == planned for run in runs):
            raise DataError(
                "Two runs of this sweep would be the same. Give each value once, and sweep only parameters "
                "that these notebooks take."
            )
        record = runner.record_of(planned)  # this also finds a missing file
        hashes.update(record["sha256"])
        runs.append(SweepRun(values, planned, out))
    del record["inputs"]  # they may differ by value, and each run has its own record
    record.update(
        sweep=grid, sha256=hashes, parameters={name: given[name] for name in given if name not in grid}
    )

    with results.drafting(out) as draft:
        for number, run in enumerate(runs, 1):
            print(f"Run {number} of {len(runs)}: {run.label}", flush=True)
            run.finish()
        if not all(run.is_finished() for run in runs):
            raise DataError("A file changed while the sweep was running. Run the same command again.")
        sweep_report.write(runs, record, draft)
        results.publish(draft, out, hashes, planned)
    return out / "report.html"
