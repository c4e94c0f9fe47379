"""A user's function in a model's place, and what tells it from another of the same name."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from types import CodeType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from ..tables import Classes
from .pages import Page
from .prompts import keyed
from .replies import Marks, Reply, digest

Function = Callable[[list[Any]], Sequence[Any] | None]
DEPTH = 3  # steps from the function to what it uses
PLAIN = (str, bytes, int, float, type(None), np.ndarray, np.generic, pd.DataFrame, pd.Series)


def _instructions(code: CodeType) -> list[Any]:
    """What code does, whatever its file, its line numbers and its comments."""
    constants = [
        _instructions(one)
        if isinstance(one, CodeType)
        else repr(sorted(map(repr, one)) if isinstance(one, frozenset) else one)
        for one in code.co_consts
    ]
    return [code.co_code.hex(), code.co_names, constants]


def _names(code: CodeType) -> set[str]:
    return {*code.co_names}.union(*(_names(one) for one in code.co_consts if isinstance(one, CodeType)))


def _is_plain(value: Any, depth: int = 10) -> bool:
    if isinstance(value, dict | list | tuple | set | frozenset):
        inner = value.values() if isinstance(value, dict) else value
        return depth > 0 and all(_is_plain(one, depth - 1) for one in inner)
    return isinstance(value, PLAIN)


def _used_by(value: Any) -> dict[str, Any]:
    """What a function reads, or what an object holds."""
    if inspect.isfunction(value):
        around = {name: value.__globals__[name] for name in _names(value.__code__) & {*value.__globals__}}
        around |= inspect.getclosurevars(value).nonlocals
        return around | {"defaults": value.__defaults__, "keywords": value.__kwdefaults__}
    if inspect.ismethod(value):
        return {"method": value.__func__, "self": value.__self__}
    if isinstance(value, partial):
        return {"function": value.func, "arguments": value.args, **value.keywords}
    if isinstance(value, dict | list | tuple):
        return {
            str(name): one for name, one in (value.items() if isinstance(value, dict) else enumerate(value))
        }
    if isinstance(value, type | ModuleType):
        return {}
    held = {name: one for name, one in getattr(value, "__dict__", {}).items() if not name.startswith("__")}
    return held | ({"call": type(value).__call__} if callable(value) else {})


def _marks(value: Any, path: str, depth: int) -> Iterator[tuple[str, str]]:
    import joblib  # slow to import

    if _is_plain(value):
        yield path, joblib.hash(value)[:12]
        return
    own = _instructions(value.__code__) if inspect.isfunction(value) else type(value).__qualname__
    yield path, digest([own, str(getattr(value, "__name__", ""))])[:12]
    for name, used in _used_by(value).items() if depth else ():
        yield from _marks(used, f"{path}.{name}", depth - 1)


class OwnFunction:
    """A function from a page's items to their labels, or to None if it refuses the page."""

    thinking_tokens = None
    dropped_temperature = False

    def __init__(self, function: Function, coding: Classes) -> None:
        self.function = function
        self.coding = coding
        self.name = getattr(function, "__name__", type(function).__name__)
        self.asked_of = [self.name]

    def marks(self) -> Marks:
        """Hashes of the function's code and of the values that it uses, each under a hash of its name."""
        return {digest(path)[:8]: mark for path, mark in _marks(self.function, "", DEPTH)}

    def room(self, page: Page) -> int:
        return page.likely[1]

    def ask(self, page: Page) -> Reply:
        if (labels := self.function(list(page.texts))) is None:
            return Reply("", "refusal")
        said = ["" if label is None else str(label) for label in labels]
        return Reply(keyed([self.coding.name_of(label) or label for label in said]))
