"""Where each person stands in the labelling widget. It is kept in the campaign, so it outlasts a restart."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ..reading.writing import write_whole
from ..tables import DataError
from .folder import json_bytes
from .incoming import name_key

VERSION = 1


@dataclass
class Seat:
    """One person's page, and the ticks that they have not saved, by batch."""

    name: str
    showing: str = ""
    ticks: dict[str, list[str | None]] = field(default_factory=dict)


class Seats:
    """A file for each person, so that no two write the same one."""

    def __init__(self, campaign: Path) -> None:
        self.folder = campaign / "seats"

    def _path(self, name: str) -> Path:
        return self.folder / f"{hashlib.sha256(name_key(name).encode()).hexdigest()[:16]}.json"

    def _read(self, path: Path) -> Seat:
        try:
            stored = json.loads(path.read_bytes())
            if stored.pop("version") == VERSION:
                return Seat(**stored)
        except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise DataError(
                f"{path}: It cannot be read. Delete it, which loses only unsaved ticks."
            ) from None
        raise DataError(f"{path}: It is stored in a later version. Upgrade bbias.")

    def all(self) -> list[Seat]:
        return [self._read(path) for path in sorted(self.folder.glob("*.json"))]

    def of(self, name: str) -> Seat:
        return self._read(self._path(name)) if self._path(name).exists() else Seat(name)

    def keep(self, seat: Seat) -> None:
        write_whole(self._path(seat.name), json_bytes({"version": VERSION} | asdict(seat)))
