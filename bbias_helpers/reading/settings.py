"""The settings that say what a file's columns mean, and the refusal that asks for them."""

import glob
import shlex
from dataclasses import dataclass, replace
from typing import Any, Self

from ..tables import MISSING, NO, DataError, as_list
from .containers import FileOptions
from .table import NAMES, parse_columns
from .values import as_one_text


class NeedsSettings(DataError):
    """A file that can be read once the user has said what its columns mean.

    Attributes
    ----------
    settings : dict
        Suggested keywords for `read_judgments`. They are a guess, so check them before you pass them back.
    question : str
        What is unclear, without the suggestion.

    Examples
    --------
    >>> import pandas as pd
    >>> import bbias_helpers as bb
    >>> table = pd.DataFrame({"id": ["a", "b"], "w1": ["bug", "idea"], "w2": ["bug", "bug"]})
    >>> try:
    ...     bb.read_judgments(table)
    ... except NeedsSettings as refusal:
    ...     print(refusal.settings)
    {'layout': 'wide', 'answer': 'w1,w2'}
    """

    def __init__(self, message: str = "", **settings: Any) -> None:
        # Inside the reader, a check gives only the settings that it would change. A role is a keyword too.
        super().__init__(message)
        self.settings = settings
        self.question = message


def listing(names: Any) -> str:
    """Return a list of columns or sheets as one text. A comma within a name becomes the wildcard `?`."""
    if isinstance(names, str):
        return names
    return ",".join(glob.escape(name).replace(",", "?") if "," in name else name for name in as_list(names))


@dataclass
class ReaderSettings(FileOptions):
    """The keywords of `read_judgments`. `answer` becomes one text, and `columns` a dictionary."""

    layout: Any = None
    answer: Any = None
    columns: Any = None
    blank: Any = None
    missing: Any = MISSING
    positive: Any = None
    levels: Any = None

    def __post_init__(self) -> None:
        self.columns = parse_columns(self.columns, NAMES, "`columns`")
        label = self.columns.pop("label", "")
        self.answer = listing(self.answer) or label
        self.sheet = listing(self.sheet)
        self.blank = listing(self.blank)
        self.header = str(self.header).lower() not in NO

    @property
    def blank_answer(self) -> str:
        """The answer that a blank stands for. It is itself blank if a blank is no answer."""
        return "" if self.blank == "missing" else self.blank

    def changed(self, changes: dict) -> Self:
        """Return the settings after some changes. A role such as `item` goes into `columns`."""
        roles = {name: value for name, value in changes.items() if name in NAMES}
        others = {name: changes[name] for name in changes.keys() - roles}
        return replace(self, columns=self.columns | roles, **others)

    def keywords(self) -> dict:
        """Return the settings that are set, as a user would type them."""
        typed = vars(self) | {"columns": list(map("=".join, self.columns.items()))}
        return {
            name: value if value is False else as_one_text(value)
            for name, value in typed.items()
            if as_list(value) and value is not getattr(ReaderSettings, name)
        }


def ready_to_paste(keywords: dict) -> str:
    """Return the keywords as they are written in Python and for `bbias run`."""
    python = ", ".join(f"{name}={value!r}" for name, value in keywords.items())
    shell = " ".join(f"-p {name} {shlex.quote(str(value))}" for name, value in keywords.items())
    return f"If that is right, use these settings.\nIn Python: {python}\nFor bbias run: {shell}"
