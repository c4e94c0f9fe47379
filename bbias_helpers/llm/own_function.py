"""Let a user's Python function answer in a model's place, and notice when that function has changed.

Replies are stored under the function's name, so an edited function would otherwise get the old one's replies.
To prevent that, each reply is stored with *marks*: hashes of the function's code and of the values that it
uses. Any change to how the marks are worked out makes users' stored replies look like another function's. A
*page* is the items that the function is given in one call.
"""

import inspect
from collections.abc import Callable, Iterator
from functools import partial
from types import CodeType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from ..tables import Classes
from .pages import Page
from .prompts import numbered
from .replies import Reply, digest

DEPTH = 3  # steps that are followed. A helper that the function calls is one, and a global of that helper two
DATA = str, bytes, int, float, type(None), np.ndarray, np.generic, pd.DataFrame, pd.Series


def _instructions(value: Any) -> Any:
    """Describe a code object or one of its constants, without its file, line numbers and comments."""
    if isinstance(value, CodeType):
        return [value.co_code.hex(), value.co_names, list(map(_instructions, value.co_consts))]
    return repr(sorted(map(repr, value)) if isinstance(value, frozenset) else value)


def _names_in(code: CodeType) -> set[str]:
    """Return the names that some code reads, also in the functions that it defines."""
    return set(code.co_names).union(*(_names_in(one) for one in code.co_consts if isinstance(one, CodeType)))


def _is_data(value: Any, depth: int = 10) -> bool:
    """Whether a value is text, numbers or tables, or a container of nothing else."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple | set | frozenset):
        return depth > 0 and all(_is_data(one, depth - 1) for one in value)
    return isinstance(value, DATA)


def _used_by(value: Any) -> dict:
    """Return by name what a function reads, or what an object holds."""
    if inspect.isfunction(value):
        names = _names_in(value.__code__).intersection(value.__globals__)
        return {
            **{name: value.__globals__[name] for name in names},
            **inspect.getclosurevars(value).nonlocals,
            "defaults": value.__defaults__,
            "keywords": value.__kwdefaults__,
        }
    if inspect.ismethod(value):
        return {"method": value.__func__, "self": value.__self__}
    if isinstance(value, partial):
        return {"function": value.func, "arguments": value.args, **value.keywords}
    if isinstance(value, dict):
        return value
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    if isinstance(value, type | ModuleType):
        return {}
    held = {name: one for name, one in getattr(value, "__dict__", {}).items() if not name.startswith("__")}
    if callable(value):
        held["call"] = type(value).__call__
    return held


def _hashes(value: Any, path: str, depth: int) -> Iterator[tuple]:
    """Yield the path and hash of a value, and of all that it uses down to `depth` steps.

    A path is the chain of names that leads from the function to the value, such as ".helper.THRESHOLD".
    """
    import joblib  # slow to import

    if _is_data(value):
        yield path, joblib.hash(value)
        return
    kind = _instructions(value.__code__) if inspect.isfunction(value) else type(value).__qualname__
    yield path, digest([kind, str(getattr(value, "__name__", ""))])
    if depth:
        for name, used in _used_by(value).items():
            yield from _hashes(used, f"{path}.{name}", depth - 1)


class OwnFunction:
    """Stands in for a `Server`. The function takes a page's items, and returns their labels or None."""

    thinking_tokens = None
    dropped_temperature = False

    def __init__(self, function: Callable, coding: Classes) -> None:
        self.function = function
        self.coding = coding
        self.name = getattr(function, "__name__", type(function).__name__)
        self.identity = [self.name]

    def marks(self) -> dict:
        """Return the hashes of the function and of what it uses, each under a hash of its path."""
        return {digest(path)[:8]: mark[:12] for path, mark in _hashes(self.function, "", DEPTH)}

    def room(self, page: Page) -> int:
        """Return the tokens that a page's reply is counted as."""
        return page.likely[1]

    def ask(self, page: Page) -> Reply:
        """Call the function, and write its labels as a server's reply. None is a refusal."""
        labels = self.function(list(page.texts))
        if labels is None:
            return Reply("", "refusal")
        written = ["" if label is None else str(label) for label in labels]
        return Reply(numbered([self.coding.name_of(label) or label for label in written]))
