"""Replies that were paid for: one JSON file each, named after the request, written whole or not at all."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from ..reading.writing import write_whole
from ..tables import DataError

VERSION = 1


class Reply(NamedTuple):
    content: str
    ended: str = "stop"  # the server's `finish_reason`, or "refusal"
    prompt_tokens: int | None = None  # None if the server did not say
    reply_tokens: int | None = None
    room: int = 0  # the most tokens that the reply was allowed


class ReplyStore:
    """With no folder, replies last as long as this object."""

    def __init__(self, folder: Path | None) -> None:
        self.folder, self._held = folder, dict[str, Reply]()

    def get(self, key: str) -> Reply | None:
        if key in self._held or not self.folder or not (path := self.folder / f"{key}.json").is_file():
            return self._held.get(key)
        try:
            stored = json.loads(path.read_bytes())
            version = stored.pop("format_version")
            reply = Reply(**stored) if version == VERSION else None
        except (ValueError, TypeError, KeyError, AttributeError):
            raise DataError(f"{path} is damaged. Delete it, and that page is asked again.") from None
        if reply is None:
            raise DataError(f"{path} is stored in version {version}, past {VERSION}. Upgrade bbias.")
        return reply

    def put(self, key: str, reply: Reply) -> None:
        self._held[key] = reply
        if self.folder:
            stored = json.dumps({"format_version": VERSION} | reply._asdict(), indent=1)
            write_whole(self.folder / f"{key}.json", stored.encode())

    @contextmanager
    def claim(self, key: str) -> Iterator[None]:
        """Keep another run from paying for this reply meanwhile. It also tries the folder before we pay."""
        if not self.folder:
            yield
            return
        try:
            (self.folder / "locks").mkdir(parents=True, exist_ok=True)
            claimed = FileLock(self.folder / "locks" / key[:3]).acquire()
        except OSError as error:
            remedy = "Set `cache_dir` to a folder that can be written."
            raise DataError(
                f"Replies cannot be stored in {self.folder}: {error.strerror}. {remedy}"
            ) from None
        with claimed:
            yield
