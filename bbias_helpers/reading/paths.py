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
_SAMPLE = 200  # rows that are looked into for the paths that a column has


def _opened(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    found = parsed(_FENCE.sub("", value.strip()))
    return parsed(found.replace("\xa0", " ")) if isinstance(found, str) else found


def _step(value: Any, step: str) -> Any:
    if isinstance(value, dict):
        return value.get(step)
    if not isinstance(value, list):
        return None
    name, sign, wanted = (part.strip() for part in step.partition("="))
    if sign:
        return next((one for one in value if isinstance(one, dict) and cell(one.get(name)) == wanted), None)
    return value[int(step)] if step.isdecimal() and int(step) < len(value) else None


def entries(text: str) -> dict[Any, Any]:
    """The entries of a cell, under their keys or their places from 1. `a,b` and `a:1;b:0` are lists too."""
    value = _opened(text)
    if isinstance(value, str):
        parts = [part.strip() for part in re.split("[,;|]", value)] if value else []
        value = [part.split(":") if ":" in part else part for part in parts]
    return value if isinstance(value, dict) else dict(enumerate(value, 1))


def follow(value: Any, path: str) -> str:
    """What is at the end of a path, as a cell. It is blank where the path leads nowhere."""
    for bracketed, plain in _STEP.findall(path):
        value = _step(_opened(value), bracketed or plain)
    return cell(value)


def start(columns: Iterable[str], path: str) -> str | None:
    """The column in which a path begins."""
    fitting = [
        name for name in columns if path.casefold().startswith((f"{name}.".casefold(), f"{name}[".casefold()))
    ]
    return max(fitting, key=len, default=None)


def _ends(value: Any, path: str, depth: int = 0) -> Iterator[str]:
    inner = _opened(value) if depth < 12 else None
    if isinstance(inner, dict):
        for name, part in inner.items():
            yield from _ends(part, f"{path}.{name}", depth + 1)
    elif isinstance(inner, list) and inner and isinstance(inner[0], dict):
        for place, part in enumerate(inner[:10]):
            step = f"task={part['task']}" if isinstance(part, dict) and "task" in part else place
            yield from _ends(part, f"{path}[{step}]", depth + 1)
    elif depth and value is not None:
        yield path


def within(cells: pd.DataFrame) -> list[str]:
    """The paths to the values within the JSON cells of a sample of the rows."""
    found: dict[str, None] = {}
    for name, column in cells.iloc[:: len(cells) // _SAMPLE + 1].items():
        for text in column[column.str.startswith(("{", "[", "```"))]:
            with suppress(DataError):  # a text may open with any number of brackets
                found |= dict.fromkeys(_ends(text, str(name)))
    return list(found)


def last_step(path: str) -> str:
    """The name that a path ends in."""
    return path.rpartition(".")[2]
