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
        self.question = message  # what is unclear, without the suggestion


def listing(names: Any) -> str:
    """A setting as text. Within a name of a list, a comma is written as the wildcard `?`."""
    if isinstance(names, str):
        return names
    return ",".join(glob.escape(name).replace(",", "?") if "," in name else name for name in as_list(names))


def as_settings(columns: Any = None, missing: Any = MISSING, header: Any = True, **others: Any) -> Settings:
    """The keywords of `read_judgments` in one form. `missing` is blank unless the user chose the words."""
    given = parse_columns(columns, NAMES, "`columns`")
    roles = {role: "+".join(as_list(name, [str(name)])) for role, name in given.items()}
    label = roles.pop("label", "")
    settings: Settings = {name: others.get(name) for name in ("positive", "levels", "encoding")}
    return {
        "layout": others.get("layout") or "",
        "answer": listing(others.get("answer")) or label,
        "columns": roles,
        "sheet": listing(others.get("sheet")),
        "header": str(header).lower() not in NO,
        "blank": listing(others.get("blank")),
        "missing": "" if as_list(missing) == list(MISSING) else as_list(missing) or [""],
    } | settings


def changed(settings: Settings, changes: Settings) -> Settings:
    """The settings after some changes. A role such as `item` goes into `columns`."""
    roles = {name: value for name, value in changes.items() if name in NAMES}
    return {name: changes.get(name, settings[name]) for name in settings} | {
        "columns": settings["columns"] | roles
    }


def as_keywords(settings: Settings) -> Settings:
    """The settings that are set, as a user would type them."""
    roles = ",".join(map("=".join, settings["columns"].items()))
    keywords: Settings = {
        name: ",".join(as_list(value, [str(value)]))
        for name, value in (settings | {"columns": roles}).items()
    }
    keywords["header"] = "" if settings["header"] else False
    return {name: value for name, value in keywords.items() if value != ""}


def ready_to_paste(keywords: Settings) -> str:
    """The keywords as they are written in Python and for `bbias run`."""
    python = ", ".join(f"{name}={value!r}" for name, value in keywords.items())
    shell = " ".join(f"-p {name} {shlex.quote(str(value))}" for name, value in keywords.items())
    return f"If that is right, use these settings.\nIn Python: {python}\nFor bbias run: {shell}"
