"""Store the replies that were paid for: a JSON file for each request, written whole or not at all.

docs/model-servers.md gives the format. A model's *marks* are hashes, by name, that tell it from another model
or function of the same name.

A *key* names one request's file: it is a hash of the model and the request, with a count of the request's
repeats. A reply is *bought* when this run gets it from the model, and not from a file.
"""

import hashlib
import json
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from ..reading.writing import write_whole
from ..tables import DataError

VERSION = 2


class Reply(NamedTuple):
    """What a model said to one request."""

    content: str
    ended: str = "stop"  # the server's `finish_reason`, or "refusal"
    prompt_tokens: int | None = None  # None if the server did not say
    reply_tokens: int | None = None  # thinking included
    room: int = 0  # the most tokens that the reply was allowed
    served: str = ""  # the model that the server said had answered
    marks: dict | None = None  # None in version 1


def digest(value: Any) -> str:
    """Return a hash of a value's JSON."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:40]


def _replies_in(stored: dict) -> list[Reply]:
    """Return a file's replies. A file of version 1 is one bare reply, which may be an error."""
    return [Reply(**one) for one in stored.get("replies", [stored]) if one["ended"] != "error"]


class ReplyStore:
    """The replies of one model, in a folder that other models and runs share.

    Parameters
    ----------
    folder : Path or None
        With None, the replies last as long as this object.
    identity : list
        The model's name, and the settings that change its replies.
    marks : callable
        Returns the model's marks. It is not called until a reply is compared or bought.

    Attributes
    ----------
    bought : dict
        By key, the replies that this object was given.
    passed_over : set
        The keys under which another model's reply was found.
    decisions : dict
        What the replies alone cannot tell a later run: each trial's length, and the pages that were given up.
    """

    def __init__(self, folder: Path | None, identity: list, marks: Callable) -> None:
        self.folder = folder
        self.marks = cache(marks)
        # The marks that are stored: those that are the same after the first call as before it. A user's
        # function may keep a counter or a log, whose hash would never match in a later run.
        self._lasting_marks = cache(lambda: dict(self.marks().items() & marks().items()))
        self.bought: dict[str, Reply] = {}
        self.passed_over: set[str] = set()
        self._decisions_file = f"decisions/{digest(identity)}"
        self.decisions = self._read(self._decisions_file, dict)

    def _read(self, name: str, parse: Callable) -> Any:
        """Return what `parse` makes of a file's content, or an empty dictionary if there is no file."""
        path = Path(f"{self.folder}/{name}.json")
        if not (self.folder and path.is_file()):
            return {}
        try:
            stored = json.loads(path.read_bytes())
            if stored.pop("format_version") <= VERSION:
                return parse(stored)
        except (ValueError, TypeError, KeyError, AttributeError):
            raise DataError(f"{path} is damaged. Delete it, and run again.") from None
        raise DataError(f"{path} was stored by a later release. Upgrade bbias.")

    def _write(self, name: str, **content: Any) -> None:
        """Replace a file with this content."""
        stored = json.dumps({"format_version": VERSION} | content, indent=1)
        write_whole(f"{self.folder}/{name}.json", stored.encode())

    def get(self, key: str) -> Reply | None:
        """Return the newest reply under a key, leaving out any with a mark that differs from our model's."""
        if key in self.bought:
            return self.bought[key]
        for reply in reversed(self._read(key, _replies_in)):
            if all(self.marks().get(name, mark) == mark for name, mark in (reply.marks or {}).items()):
                return reply
            self.passed_over.add(key)
        return None

    def put(self, key: str, reply: Reply) -> None:
        """Add a reply to those under its key. The caller holds the key's `lock`."""
        self.bought[key] = reply
        if self.folder:
            replies = [*self._read(key, _replies_in), reply._replace(marks=self._lasting_marks())]
            self._write(key, replies=[one._asdict() for one in replies])

    def decide(self, decisions: dict) -> None:
        """Record these entries among the `decisions`, on disk too, keeping any that another run has added.

        An entry is a trial's name with the numbers of items at which its blocks end, or a page's name with
        the status and reason of its failure. None clears a page's entry.
        """
        changes = {name: value for name, value in decisions.items() if self.decisions.get(name) != value}
        self.decisions |= changes
        if changes and self.folder:
            with self.lock(self._decisions_file):
                self._write(self._decisions_file, **self._read(self._decisions_file, dict) | changes)

    def lock(self, key: str) -> Any:
        """Return a context in which no other run buys this key's reply. Refuse an unwritable folder."""
        if not self.folder:
            return nullcontext()
        self.marks()  # before any call can change them
        locks = self.folder / "locks"
        try:
            locks.mkdir(parents=True, exist_ok=True)
            # Keys that start alike share a lock file, so that the folder does not get one for each reply.
            return FileLock(locks / key[:3]).acquire()
        except OSError as error:
            raise DataError(
                f"Replies cannot be stored in {self.folder}: {error.strerror}. "
                "Set `cache_dir` to a folder that can be written."
            ) from None
