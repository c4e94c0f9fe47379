"""The settings that say what a file's columns mean, and the refusal that asks for them."""

import glob
import shlex
from collections.abc import Iterable
from typing import Any

from ..tables import DataError
from .labels import as_list
from .table import NAMES

Settings = dict[str, Any]  # keywords of `read_judgments`, in which `columns` is a dictionary


class NeedsSettings(DataError):
    """A file that can be read once the user has said what its columns mean.

    `settings` holds suggested keywords for `read_judgments`, and `columns` the names of the file's columns.
    Inside the reader, a check gives only the settings that it would change, with each role as a keyword.
    """

    def __init__(self, message: str = "", **settings: Any) -> None:
        super().__init__(message)
        self.settings = settings
        self.columns: list[str] = []


def changed(settings: Settings, changes: Settings) -> Settings:
    """The settings after some changes. A role such as `item` goes into `columns`."""
    roles = {name: value for name, value in changes.items() if name in NAMES}
    others = {name: value for name, value in changes.items() if name not in NAMES}
    return settings | {"columns": settings["columns"] | roles} | others


def listing(names: Iterable[Any]) -> str:
    """Some columns as the value of a setting. In a name, a comma is written as the wildcard `?`."""
    written = [glob.escape(name).replace(",", "?") if "," in name else name for name in map(str, names)]
    return ",".join(written)


def as_keywords(settings: Settings) -> Settings:
    """The settings that are set, as a user would type them."""
    roles = [f"{role}={'+'.join(as_list(name, [str(name)]))}" for role, name in settings["columns"].items()]
    keywords = {}
    for name, value in (settings | {"columns": roles}).items():
        text = value if isinstance(value, str) else ",".join(as_list(value))
        if text and name != "header":
            keywords[name] = text
    return keywords if settings["header"] else keywords | {"header": False}


def ready_to_paste(keywords: Settings) -> str:
    """The keywords as they are written in Python and for `bbias run`."""
    python = ", ".join(f"{name}={value!r}" for name, value in keywords.items())
    shell = " ".join(f"-p {name} {shlex.quote(str(value))}" for name, value in keywords.items())
    return (
        f"Check these settings, and use them if they are right.\nIn Python: {python}\nFor bbias run: {shell}"
    )
