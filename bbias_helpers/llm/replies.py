"""Replies that were paid for: a JSON file for each request, written whole or not at all."""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from ..reading.writing import write_whole
from ..tables import DataError

VERSION = 2
Marks = dict[str, str]  # what tells one model or function from another of the same name


class Reply(NamedTuple):
    content: str
    ended: str = "stop"  # the server's `finish_reason`, or "refusal"
    prompt_tokens: int | None = None  # None if the server did not say
    reply_tokens: int | None = None  # thinking included
    room: int = 0  # the most tokens that the reply was allowed
    served: str = ""  # the model that the server said had answered
    marks: Marks | None = None  # None in version 1


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:40]


def _replies(stored: dict[str, Any]) -> list[Reply]:
    replies = stored.get("replies", [stored])  # version 1 is one bare reply, and may be an error
    return [Reply(**one) for one in replies if one["ended"] != "error"]


class ReplyStore:
    """The replies of one model, in a folder that others share. With none, they last as long as this object.

    Parameters
    ----------
    folder : Path or None
    asked_of : list
        The model's name, and what else is known of it without asking.
    marks : callable
        Gives the model's `Marks`. It is not called until a reply is compared or bought.

    Attributes
    ----------
    decisions : dict
        What the replies alone cannot tell a later run: each trial's length, and the pages that were given up.
    """

    def __init__(self, folder: Path | None, asked_of: list[Any], marks: Callable[[], Marks]) -> None:
        self.folder = folder
        self.marks = cache(marks)
        # Those that the first call has not changed, as it would a function's counter or log.
        self._lasting_marks = cache(lambda: dict(self.marks().items() & marks().items()))
        self.bought: dict[str, Reply] = {}
        self.others: set[str] = set()  # the requests for which another model's reply is stored
        self._decisions_file = f"decisions/{digest(asked_of)}"
        self.decisions = self._read(self._decisions_file, dict)

    def _read(self, name: str, parse: Callable[[dict[str, Any]], Any]) -> Any:
        if not self.folder or not (path := self.folder / f"{name}.json").is_file():
            return {}
        try:
            stored = json.loads(path.read_bytes())
            if (version := stored.pop("format_version")) <= VERSION:
                return parse(stored)
        except (ValueError, TypeError, KeyError, AttributeError):
            raise DataError(f"{path} is damaged. Delete it, and run again.") from None
        raise DataError(f"{path} is stored in version {version}, past {VERSION}. Upgrade bbias.")

    def _write(self, name: str, content: dict[str, Any]) -> None:
        stored = json.dumps({"format_version": VERSION} | content, indent=1)
        write_whole(f"{self.folder}/{name}.json", stored.encode())

    def get(self, key: str) -> Reply | None:
        if key in self.bought:
            return self.bought[key]
        for reply in reversed(self._read(key, _replies)):
            # It is today's model's unless some mark that both have tells them apart.
            marks = reply.marks or {}
            if all(self.marks().get(name, mark) == mark for name, mark in marks.items()):
                return reply
            self.others.add(key)
        return None

    def put(self, key: str, reply: Reply) -> None:
        """Add a reply to those of its request."""
        self.bought[key] = reply
        if self.folder:
            replies = [*self._read(key, _replies), reply._replace(marks=self._lasting_marks())]
            self._write(key, {"replies": [one._asdict() for one in replies]})

    def decide(self, decisions: dict[str, Any]) -> None:
        """Add to the `decisions`, and keep any that another run has stored meanwhile."""
        changes = {name: value for name, value in decisions.items() if self.decisions.get(name) != value}
        self.decisions |= changes
        if changes and self.folder:
            with self.claim(self._decisions_file):
                self._write(self._decisions_file, self._read(self._decisions_file, dict) | changes)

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
            self.marks()  # before any call can change them
            yield
