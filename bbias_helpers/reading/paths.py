"""Paths into the JSON that a cell holds: `body.choices[0].label`, or `tasks[name=T0].value`.

JSON that is stored as a string within JSON, as a language model's reply is, is entered like any other.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import pandas as pd

from ..tables import DataError
from .values import cell, parsed

EVERY = "[*]"  # in a path, each entry of a list
_STEP = re.compile(r"\[([^\]]*)\]|([^.\[]+)")
_FENCE = re.compile(r"\A```\w*\s*|\s*```\Z")
_OPENS_JSON = re.compile(r"[\[{]|```").match
_SAMPLE = 200  # rows that are searched for the paths that a column has


def _opened(value: Any) -> Any:
    """Parse a string that spells JSON, also within a code fence or with no-break spaces."""
    if not isinstance(value, str):
        return value
    found = parsed(_FENCE.sub("", value.strip()))
    return parsed(found.replace("\xa0", " ")) if isinstance(found, str) else found


def _step(value: Any, step: str) -> Any:
    """Return the part of a value that one step names: a key, a place in a list, or `field=wanted`."""
    if isinstance(value, dict):
        return value.get(step)
    name, _, wanted = map(str.strip, step.partition("="))
    for place, entry in enumerate(value if isinstance(value, list) else []):
        if step == str(place) or (wanted and isinstance(entry, dict) and cell(entry.get(name)) == wanted):
            return entry
    return None


def entries(text: str) -> dict:
    """Return a cell's entries, under their keys or their places from 1. `a,b` and `a:1;b:0` are lists too."""
    value = _opened(text or [])
    if isinstance(value, str):
        value = [part.split(":") if ":" in part else part for part in re.split(r"\s*[,;|]\s*", value)]
    return value if isinstance(value, dict) else dict(enumerate(value, 1))


def follow(value: Any, path: str) -> str:
    """Return what is at the end of a path, as a cell. It is blank where the path leads nowhere."""
    for bracketed, plain in _STEP.findall(path):
        value = _step(_opened(value), bracketed or plain)
    return cell(value)


def start(columns: Iterable[str], path: str) -> str:
    """Return the column in which a path begins, or else a blank."""
    fitting = [name for name in columns if re.match(rf"(?i){re.escape(name)}[.\[]", path)]
    return max(fitting, key=len, default="")


def _paths_in(value: Any, path: str, depth: int = 0) -> Iterator[str]:
    """Yield the path to each plain value within a `value` that lies at `path`."""
    inner = _opened(value) if depth < 12 else None
    if isinstance(inner, dict):
        for name, part in inner.items():
            yield from _paths_in(part, f"{path}.{name}", depth + 1)
    elif isinstance(inner, list) and inner and isinstance(inner[0], dict):
        for place, part in enumerate(inner[:10]):
            task = _step(part, "task")  # Zooniverse names its entries, and may list them in any order
            yield from _paths_in(part, f"{path}[task={task}]" if task else f"{path}[{place}]", depth + 1)
    elif depth and value is not None:
        yield path


def within(cells: pd.DataFrame) -> list[str]:
    """Return the paths to the values within the JSON cells of a sample of the rows."""
    found: list[str] = []
    sample = cells[:: len(cells) // _SAMPLE + 1].to_numpy()
    for name, column in zip(cells, sample.T, strict=True):
        for text in filter(_OPENS_JSON, column):
            with suppress(DataError):  # a text may open with any number of brackets
                found += _paths_in(text, name)
    return list(dict.fromkeys(found))


def last_step(path: str) -> str:
    """Return the name that a path ends in."""
    return path.rpartition(".")[2]
