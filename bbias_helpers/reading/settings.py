"""The settings that say what a file's columns mean, and the refusal that asks for them."""

import glob
import shlex
from typing import Any

from ..tables import NO, DataError
from .labels import MISSING, as_list
from .table import NAMES, parse_columns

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


def listing(names: Any) -> str:
    """A setting as text. Within a name of a list, a comma is written as the wildcard `?`."""
    if isinstance(names, str):
        return names
    return ",".join(glob.escape(name).replace(",", "?") if "," in name else name for name in as_list(names))


def as_settings(columns: Any = None, missing: Any = MISSING, header: Any = True, **others: Any) -> Settings:
    """The keywords of `read_judgments` in one form. `missing` is blank unless the user chose the words."""
    settings = {name: listing(others.get(name)) for name in ("layout", "answer", "blank", "sheet")}
    settings |= {name: others.get(name) for name in ("positive", "levels", "encoding")}
    roles = parse_columns(columns, NAMES, "`columns`")
    settings["columns"] = {role: "+".join(as_list(name, [str(name)])) for role, name in roles.items()}
    settings["answer"] = settings["answer"] or settings["columns"].pop("label", "")
    settings["missing"] = "" if as_list(missing) == list(MISSING) else as_list(missing) or [""]
    settings["header"] = str(header).lower() not in NO
    return settings


def changed(settings: Settings, changes: Settings) -> Settings:
    """The settings after some changes. A role such as `item` goes into `columns`."""
    roles = {name: value for name, value in changes.items() if name in NAMES}
    return {name: changes.get(name, settings[name]) for name in settings} | {
        "columns": settings["columns"] | roles
    }


def ready_to_paste(problem: str, settings: Settings) -> NeedsSettings:
    """The refusal that ends in the settings, as they are written in Python and for `bbias run`."""
    roles = ",".join(f"{role}={name}" for role, name in settings["columns"].items())
    texts = {name: listing(value) for name, value in (settings | {"columns": roles, "header": None}).items()}
    keywords: Settings = {name: text for name, text in texts.items() if text}
    if not settings["header"]:
        keywords["header"] = False
    python = ", ".join(f"{name}={value!r}" for name, value in keywords.items())
    shell = " ".join(f"-p {name} {shlex.quote(str(value))}" for name, value in keywords.items())
    advice = f"If that is right, use them.\nIn Python: {python}\nFor bbias run: {shell}"
    return NeedsSettings(f"{problem} {advice}", **keywords)
