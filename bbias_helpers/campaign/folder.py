"""The campaign folder: its manifest, its lock, and writes that happen whole or not at all."""

import json
import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from ..reading.writing import csv_text, unguard, write_to_disk
from ..tables import DataError, some

VERSION = 3
MANIFEST = "campaign.json"
LOCK_SECONDS = 600
RESTORE = "Restore it from a backup, or undo the edit."


def json_bytes(value: Any) -> bytes:
    return (json.dumps(value, indent=1, ensure_ascii=False) + "\n").encode()


def csv_bytes(table: pd.DataFrame) -> bytes:
    return csv_text(table).encode()


def _sync(folder: Path) -> None:
    """Make a folder's list of names survive a power cut. Windows has no such call."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


class Folder:
    """Names are relative to `path`, and none that is stored is absolute, so the folder can be moved."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser().absolute()
        self._read: dict[str, tuple[Any, Any]] = {}
        self._held: dict[str, Any] | None = None  # the manifest, while the lock keeps others from changing it

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other writers out. The system lifts the lock if this process dies."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with FileLock(self.path / ".lock", timeout=LOCK_SECONDS):
                self._held = self._read_manifest() if self.has(MANIFEST) else None
                try:
                    yield
                finally:
                    self._held = None
        except Timeout:
            raise DataError(f"{self.path}: Another run is using it. Let that end, then run again.") from None
        except OSError as error:
            raise DataError(
                f"{self.path}: It cannot be written ({error}). Nothing stored is harmed. "
                "Free some space, check its access or close its files in other programs, then run again."
            ) from error

    def publish(self, name: str, content: bytes | Mapping[str, bytes]) -> None:
        """Under the lock, put a file, or a new folder of files, in place by one rename."""
        target, draft = self.path / name, self.path / ".draft"
        if isinstance(content, bytes) and self.holds(name, content):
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
        return (self.path / name).exists()

    def holds(self, name: str, content: bytes) -> bool:
        return (self.path / name).is_file() and (self.path / name).read_bytes() == content

    def numbered(self, parent: str) -> dict[int, str]:
        """The folders `parent/001`, `parent/002`, ... by number."""
        names = [path.name for path in (self.path / parent).glob("*") if path.name.isdecimal()]
        return {int(name): f"{parent}/{name}" for name in sorted(names, key=int)}

    def table(self, name: str, columns: Sequence[str]) -> pd.DataFrame:
        """A stored table, as the text that was written. A blank cell is missing."""
        try:
            cells = pd.read_csv(self.path / name, dtype="str", keep_default_na=False, na_values=[""])
        except (OSError, ValueError) as error:
            raise DataError(f"{self.path / name}: It cannot be read ({error}). {RESTORE}") from None
        if absent := [column for column in columns if column not in cells]:
            raise DataError(f"{self.path / name}: It lacks the column {some(absent)}. {RESTORE}")
        return pd.DataFrame({column: unguard(values) for column, values in cells.items()})

    def remembered(self, key: str, names: Sequence[str], read: Callable[[], pd.DataFrame]) -> pd.DataFrame:
        """What `read` gives, read again only once one of these files has been replaced or edited."""
        stats = [(self.path / name).stat() for name in names if self.has(name)]
        stamp = [*names, *((one.st_ino, one.st_mtime_ns, one.st_size) for one in stats)]
        if key not in self._read or self._read[key][0] != stamp:
            self._read[key] = stamp, read()
        return self._read[key][1].copy(deep=False)

    def _from_version_1(self, manifest: dict[str, Any]) -> dict[str, Any]:
        """Version 1's manifest in version 2's form. It kept no features' names, and had no check sample."""
        features: dict[str, Any] = {"source": "text"}
        if self.has("features.csv"):
            features = {"source": "given", "columns": None, "fit": None}
        return manifest | {"features": features, "settings": {"check_share": 0} | manifest["settings"]}

    def _from_version_2(self, manifest: dict[str, Any]) -> dict[str, Any]:
        """Version 2's manifest in version 3's form. Its `entropy_weight` was always for the pool's entropy.

        The default of 0.5 gives way to each utility's own. A value that the user chose keeps its utility.
        """
        settings = manifest["settings"]
        if settings.get("entropy_weight", 0.5) == 0.5:
            return manifest | {"settings": settings | {"entropy_weight": None}}
        return manifest | {"settings": {"utility": "pool"} | settings}

    def amend(self, **changes: Any) -> None:
        """Under the lock, change the manifest and mark the folder as this version's."""
        self.publish(MANIFEST, json_bytes(self.manifest() | changes | {"version": VERSION}))
        self._held = self._read_manifest()

    def manifest(self) -> dict[str, Any]:
        """Its `version` is the stored one, and its form is always the current one."""
        return self._held or self._read_manifest()

    def _read_manifest(self) -> dict[str, Any]:
        path = self.path / MANIFEST
        try:
            manifest = json.loads(path.read_bytes())
            newer = manifest["version"] > VERSION
            if manifest["version"] == 1:
                manifest = self._from_version_1(manifest)
            if manifest["version"] in (1, 2):
                manifest = self._from_version_2(manifest)
            for name, kind in {"id": str, "closed": list, "settings": dict, "features": dict}.items():
                if not newer and not isinstance(manifest[name], kind):
                    raise TypeError(f"{name} is not a {kind.__name__}")
        except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise DataError(f"{path}: It cannot be read ({error!r}). {RESTORE}") from None
        if newer:
            raise DataError(f"{path}: It is stored in version {manifest['version']}. Upgrade bbias.")
        return manifest
