"""The campaign folder: its manifest, its lock, and writes that happen whole or not at all.

The manifest is campaign.json. It holds the folder's format `version`, the campaign's `id`, its `settings`,
the numbers of the rounds that the user has `closed`, and how its `features` were made.
"""

import json
import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from ..reading.table import naming
from ..reading.writing import csv_text, unguard, write_to_disk
from ..tables import DataError, some
from .settings import CampaignSettings, tidied

VERSION = 3
MANIFEST = "campaign.json"
LOCK_SECONDS = 600
RESTORE = "Restore it from a backup, or undo the edit."
# What reading a damaged JSON file can raise.
UNREADABLE = (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError)
# The types of the stored tables' columns. Any other column is text.
TYPES: dict[str, Any] = defaultdict(
    lambda: "str",
    position=int,
    votes=int,
    round=int,
    score=float,
    vote="Int64",
    reserved=bool,
    focal=bool,
    check=bool,
)


def json_bytes(value: Any) -> bytes:
    """Return a value as the content of a JSON file."""
    return (json.dumps(value, indent=1, ensure_ascii=False) + "\n").encode()


def csv_bytes(table: pd.DataFrame) -> bytes:
    """Return a table as the content of a CSV file."""
    return csv_text(table).encode()


def empty_table(columns: list[str]) -> pd.DataFrame:
    """Return a table with no rows, whose columns have the types of stored ones."""
    return pd.DataFrame({name: pd.Series(dtype=TYPES[name]) for name in columns})


def read_table(path: Path, columns: list[str]) -> pd.DataFrame:
    """Read a stored table, which must have these `columns`. A blank cell is missing."""
    try:
        cells = pd.read_csv(path, dtype=TYPES, keep_default_na=False, na_values=[""])
    except UNREADABLE as error:
        raise DataError(f"{path}: It cannot be read ({error}). {RESTORE}") from None
    absent = set(columns).difference(cells)
    if absent:
        raise DataError(f"{path}: It lacks the column {some(absent)}. {RESTORE}")
    # `unguard` removes the mark that keeps a spreadsheet from running a cell, such as =1+1, as a formula.
    return cells.assign(**cells.select_dtypes("str").apply(unguard))


def _sync(folder: Path) -> None:
    """Make a folder's list of names survive a power cut. Windows has no such call."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


class Folder:
    """Reads and writes the files in a campaign's folder.

    Names are relative to `path`, and no stored name is absolute, so the folder can be moved.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser().absolute()
        self._cache: dict = {}

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other writers out. The system lifts the lock if this process dies."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with FileLock(self.path / ".lock", timeout=LOCK_SECONDS):
                yield
        except Timeout:
            raise DataError(f"{self.path}: Another run is using it. Let that end, then run again.") from None
        except OSError as error:
            raise DataError(
                f"{self.path}: It cannot be written ({error}). Nothing stored is harmed. "
                "Free some space, check its access or close its files in other programs, then run again."
            ) from error

    def publish(self, name: str, content: bytes | dict[str, bytes]) -> None:
        """Write a file, or a new folder of files by name, and put it in place by one rename.

        The caller holds the lock. A file that already has this content is left alone.
        """
        target = self.path / name
        draft = self.path / ".draft"
        if self.holds(name, content):
            return
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        source = draft / target.name
        if isinstance(content, bytes):
            write_to_disk(source, content)
        else:
            source.mkdir()
            for file, data in content.items():
                write_to_disk(source / file, data)
            _sync(source)
        target.parent.mkdir(exist_ok=True)
        os.replace(source, target)
        draft.rmdir()
        for folder in {target.parent, self.path}:
            _sync(folder)

    def has(self, name: str) -> bool:
        """Say whether a file or folder of this name is there."""
        return (self.path / name).exists()

    def holds(self, name: str, content: Any) -> bool:
        """Say whether a file of this name is there, with just this content."""
        return (self.path / name).is_file() and (self.path / name).read_bytes() == content

    def numbered(self, parent: str) -> list[Path]:
        """List the folders `parent/001`, `parent/002`, ... in order."""
        folders = [path for path in self.path.glob(f"{parent}/*") if path.name.isdecimal()]
        return sorted(folders, key=lambda path: int(path.name))

    def newest(self, parent: str) -> int:
        """Return the highest number among the folders in `parent`, or 0 if there is none."""
        return max((int(path.name) for path in self.numbered(parent)), default=0)

    def cached(self, read: Callable[[], Any], *patterns: str) -> Any:
        """Return `read()`. It is called again only if the settings, or files of these patterns, change.

        The `patterns` are globs within the folder. They are also the key under which the value is kept, so
        each kind of value needs patterns of its own.
        """
        stamp = [self.manifest()["settings"]]
        for pattern in patterns:
            for file in sorted(self.path.glob(pattern)):
                stat = file.stat()
                stamp.append((file, stat.st_ino, stat.st_mtime_ns, stat.st_size))
        old_stamp, value = self._cache.get(patterns, (None, None))
        if stamp != old_stamp:
            value = read()
            self._cache[patterns] = stamp, value
        # A caller may add columns to a table, so each gets its own view.
        return value.copy(deep=False) if isinstance(value, pd.DataFrame) else value

    @property
    def settings(self) -> CampaignSettings:
        """The manifest's settings, checked."""
        stored = self.manifest()["settings"]
        with naming(str(self.path / MANIFEST)):
            return CampaignSettings(**tidied(stored))

    def amend(self, **changes: Any) -> None:
        """Rewrite the manifest with these entries changed, and with the current format version.

        With no `changes`, only the format is brought up to date. Callers do that before they store something
        that an earlier release would misread, since a release refuses a version that is later than its own.
        The caller holds the lock.
        """
        self.publish(MANIFEST, json_bytes(self.manifest() | changes | {"version": VERSION}))

    def manifest(self) -> dict[str, Any]:
        """Read the manifest. Its `version` is the stored one, and its form is always the current one."""
        path = self.path / MANIFEST
        try:
            manifest = json.loads(path.read_bytes())
            if manifest["version"] <= VERSION:
                self._upgrade(manifest)
                for name, kind in {"id": str, "closed": list, "settings": dict, "features": dict}.items():
                    if not isinstance(manifest[name], kind):
                        raise TypeError(f"{name} is not a {kind.__name__}")
                return manifest
        except UNREADABLE as error:
            raise DataError(f"{path}: It cannot be read ({error!r}). {RESTORE}") from None
        raise DataError(f"{path}: It is stored in version {manifest['version']}. Upgrade bbias.")

    def _upgrade(self, manifest: dict[str, Any]) -> None:
        """Bring the manifest of an earlier version into the current form, in place."""
        settings = manifest["settings"]
        if manifest["version"] == 1:
            # Version 1 had no check sample, and did not keep the features' names.
            settings.setdefault("check_share", 0)
            manifest["features"] = {"source": "text"}
            if self.has("features.csv"):
                manifest["features"] = {"source": "given", "columns": None, "fit": None}
        if manifest["version"] < 3:
            # Versions 1 and 2 had no setting `utility`, and always used the one that is now called "pool". A
            # weight of 0.5 was their default, and becomes None, which stands for today's default. Any other
            # weight was the user's choice, and so keeps the utility that it was chosen for.
            if settings.get("entropy_weight", 0.5) == 0.5:
                settings["entropy_weight"] = None
            else:
                settings.setdefault("utility", "pool")
