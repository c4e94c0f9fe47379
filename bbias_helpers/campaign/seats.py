"""Where each person stands in the labelling widget. It is kept in the campaign, so it outlasts a restart.

Each person has a file of their own under `seats/`, so that no two write the same one.

Ticks are the labels that a person has chosen on a page, in the page's order, and has not yet saved.
"""

import hashlib
import json
from contextlib import suppress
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

    version: int
    name: str
    showing: str
    ticks: dict[str, list]

    def save(self, campaign: Path) -> None:
        """Store the seat in a campaign's folder."""
        write_whole(_file(campaign, self.name), json_bytes(asdict(self)))


def _file(campaign: Path, name: str) -> Path:
    """Return the path of a person's file in a campaign's folder."""
    return campaign / f"seats/{hashlib.sha256(name_key(name).encode()).hexdigest()[:16]}.json"


def read_seat(file: Path) -> Seat:
    """Read a person's file. Refuse one that is damaged, or of a later version."""
    with suppress(*UNREADABLE):
        seat = Seat(**json.loads(file.read_bytes()))
        if seat.version == VERSION:
            return seat
    raise DataError(
        f"{file}: It is damaged, or from a later release. "
        "Upgrade bbias, or delete it, which loses only unsaved ticks."
    )


def seat_of(campaign: Path, name: str) -> Seat:
    """Return a person's stored seat, or else a new one."""
    file = _file(campaign, name)
    return read_seat(file) if file.exists() else Seat(VERSION, " ".join(name.split()), "", {})
