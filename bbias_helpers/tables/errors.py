"""The error for input that the user must fix, and what its messages are made with."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

# Names that the package no longer has. A notebook copied from an older release imports one of these before
# any other name that has gone, so `unknown_name` can tell its user how to upgrade.
OLD_NAMES = {
    "answers",
    "calibration",
    "Checking",
    "Desk",
    "estimating",
    "pairwise_kappa",
    "Prices",
    "StagedTrial",
    "studies",
    "upper_half",
}


class DataError(ValueError):
    """The error that is raised for input that you must fix. It is a `ValueError`.

    The message names the place and the remedy.

    Parameters
    ----------
    message : str
        What is wrong, and what to do about it.
    choices : iterable of str
        The names that the message asks you to choose from, such as a file's columns.

    Attributes
    ----------
    choices : list of str
        Those names. The list is empty if there is nothing to choose.

    Examples
    --------
    >>> import bbias_helpers as bb
    >>> try:
    ...     bb.read_items("no_such_file.csv")
    ... except bb.DataError as error:
    ...     print(error)
    no_such_file.csv: There is no such file. ...
    """

    file = ""  # the file that the message starts with, if any

    def __init__(self, message: str = "", choices: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.choices = list(choices)

    def _render_traceback_(self) -> list[str]:
        """IPython shows this line in place of a traceback."""
        return [str(self)]


def some(values: Iterable[Any], most: int = 5) -> str:
    """Return the first few values, quoted, for an error message."""
    values = list(values)
    shown = ", ".join(repr(str(value)[:60]) for value in values[:most])
    return shown + (f" and {len(values) - most:,} more" if len(values) > most else "")


def count(number: Any, noun: str) -> str:
    """Return a number with its noun: `1 row` or `2,000 rows`."""
    return f"{int(number):,} {noun}{'' if number == 1 else 's'}"


def check_call(function: Callable[..., Any], remedy: str, *arguments: Any, **options: Any) -> None:
    """Refuse a user's function that cannot be called with these arguments."""
    try:
        inspect.signature(function).bind(*arguments, **options)
    except TypeError as error:
        raise DataError(f"{remedy} Calling yours fails: {error}.") from None


def unknown_name(name: str) -> NoReturn:
    """Serve as a subpackage's `__getattr__`: explain a name in `OLD_NAMES`, and refuse any other as usual."""
    if name in OLD_NAMES:
        raise DataError(
            "This notebook was copied from an older release. Move it aside, run `bbias init .` in the folder "
            "that holds `notebooks`, and copy your edits over."
        )
    raise AttributeError(name)
