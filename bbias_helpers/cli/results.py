"""A run's output folder. Results are drafted apart, and replace the old ones all together or not at all.

`out` is the output folder, and the draft is a folder inside it that the run writes to. A sweep is a run for
each value of a parameter, with one joint report.
"""

import json
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import nbformat
from filelock import FileLock, Timeout

from ..reading.writing import keep_copy
from ..tables import DataError
from ..workbook.saving import DRAFT
from . import report

REPLACED = ".replaced"
FOLDERS = ("notebooks", "figures", "tables")
KEPT = re.compile(r"check_sample|_labels\.|08_\w*judgments")  # tables that hold the user's work or money
# These two are moved out first and moved in last. So if they are there, all of their run's results are too.
SEALS = ("run.json", "report.html")
_UNCHANGED = (
    "Earlier results are as they were. Check its access, close it in other programs, or choose another --out."
)


@contextmanager
def drafting(out: Path) -> Iterator[Path]:
    """Lock the folder `out`, and yield an empty draft folder in it. The system lifts a dead run's lock."""
    for folder in [out / name for name in FOLDERS if (out / name).exists()]:
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise DataError(f"{folder} is no folder that can be written. {_UNCHANGED}")
    out.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(out / ".lock").acquire(timeout=0)
    except Timeout:
        raise DataError(f"Another run is writing to {out}. Let it end, or choose another --out.") from None
    with lock:
        draft = out / DRAFT
        shutil.rmtree(draft, ignore_errors=True)
        for name in FOLDERS:
            (draft / name).mkdir(parents=True)
        (out / ".lock").touch()  # its time is the run's start
        yield draft


def _saved_before(out: Path, notebooks: list[Path]) -> list[Path]:
    """List what these notebooks, or a sweep, saved in `out` earlier, but for files with the user's work."""
    names = []
    with suppress(OSError, ValueError, KeyError):
        names += json.loads((out / "run.json").read_bytes())["files"]
    for notebook in notebooks:
        with suppress(OSError, ValueError):
            names += report.Chapter("", nbformat.read(out / "notebooks" / notebook.name, 4)).files
    return [Path(name) for name in names if str(Path(name).parent) in FOLDERS and not KEPT.search(name)]


def publish(draft: Path, out: Path, inputs: Iterable[str], swept: Iterable[Path] = ()) -> None:
    """Move the old results in `out` aside and the draft's in. If any move fails, all are taken back.

    An old result that the draft lacks goes too, so that it cannot pass for new, unless it is one of the run's
    `inputs`. The old results are those of the notebooks in the draft. A sweep's draft holds no notebooks, so
    a sweep gives their paths as `swept`.
    """
    new = [path.relative_to(draft) for path in sorted(draft.rglob("*")) if path.is_file()]
    new.sort(key=lambda name: str(name) in SEALS)
    input_paths = {Path(name).resolve() for name in inputs}
    stale = _saved_before(out, [*(draft / "notebooks").iterdir(), *swept])
    old = dict.fromkeys(
        [*reversed(new), *(name for name in stale if (out / name).resolve() not in input_paths)]
    )
    moves = [(out / name, out / REPLACED / name) for name in old if (out / name).is_file()]
    # The lock file's time is the run's start. A table that the user has edited since then is kept as a copy.
    for path, _ in moves:
        if KEPT.search(path.name) and path.stat().st_mtime_ns > (out / ".lock").stat().st_mtime_ns:
            print(
                f"{path} was saved during the run, and is kept as {keep_copy(path).name}. "
                "Run again to take up any corrections in it.",
                file=sys.stderr,
            )
    moves += [(draft / name, out / name) for name in new]
    done = []
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            if target.is_dir():
                raise IsADirectoryError(f"{target} is a folder")
            done.append((source, target))
            shutil.move(source, target)
    except BaseException as error:
        for source, target in reversed(done):
            if source.exists():
                target.unlink(missing_ok=True)
            else:
                shutil.move(target, source)
        shutil.rmtree(out / REPLACED, ignore_errors=True)
        if isinstance(error, OSError):
            raise DataError(f"The results cannot be put in {out} ({error}). {_UNCHANGED}") from None
        raise
    for folder in (out / REPLACED, draft):
        shutil.rmtree(folder, ignore_errors=True)
