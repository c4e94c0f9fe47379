"""Where each person stands in the labelling widget. It is kept in the campaign, so it outlasts a restart.

Each person has a file of their own under `seats/`, so that no two write the same one.
"""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path

from ..reading.writing import write_whole
from ..tables import DataError
from .folder import UNREADABLE, json_bytes
from .results import name_key

VERSION = 1


@dataclass
class Seat:
    """One person's `name`, the batch that is `showing`, and the `ticks` that are not saved, by batch."""

    name: str
    showing: str
    ticks: dict[str, list[str | None]]


def _file(campaign: Path, name: str) -> Path:
    """Return the path of a person's file in a campaign's folder."""
    return campaign / f"seats/{hashlib.sha256(name_key(name).encode()).hexdigest()[:16]}.json"


def _read(file: Path) -> Seat:
    """Read a person's file. Refuse one that is damaged, or of a later version."""
    try:
        stored = json.loads(file.read_bytes())
        if stored.pop("version") == VERSION:
            return Seat(**stored)
    except UNREADABLE:
        raise DataError(f"{file}: It cannot be read. Delete it, which loses only unsaved ticks.") from None
    raise DataError(f"{file}: It is stored in a later version. Upgrade bbias.")


def all_seats(campaign: Path) -> list[Seat]:
    """Return the seat of everyone who has opened the widget."""
    return [_read(file) for file in campaign.glob("seats/*.json")]


def seat_of(campaign: Path, name: str) -> Seat:
    """Return a person's stored seat, or else a new one."""
    file = _file(campaign, name)
    return _read(file) if file.exists() else Seat(" ".join(name.split()), "", {})


def keep(campaign: Path, seat: Seat) -> None:
    """Store a seat in a campaign's folder."""
    write_whole(_file(campaign, seat.name), json_bytes({"version": VERSION} | asdict(seat)))
