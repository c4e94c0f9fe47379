"""The types of notebook parameters, and how a value of each is checked and converted.

Values come as Python objects, from YAML, or as text from a command line, so each parser takes all three.
A type is annotated with its parsers. Numbers and choices have none, and go by the table `RULES`.
"""

import codecs
import json
from contextlib import suppress
from numbers import Integral
from os import PathLike
from typing import Annotated, Any

from ..campaign import label_studio
from ..experiment import parse_strategy
from ..llm import address
from ..tables import NO, YES, DataError, as_list
from ..tables.checks import PAGE_SIZE, RULES


def parse(name: str, kind: Any, value: Any) -> Any:
    """Return the `value` of the parameter `name` as its type `kind`. Raise `DataError` if it is none."""
    if hasattr(kind, "__metadata__"):
        for parser in kind.__metadata__:
            value = parser(value)
        return value
    rule = RULES[name]
    if rule.kind is str:
        value = str(value).lower().replace("polarized", "polarised")
    elif not isinstance(value, bool):
        with suppress(TypeError, ValueError):
            value = float(value)
            if rule.kind is Integral and value.is_integer():
                value = int(value)
    if not rule.accepts(value):
        raise DataError(f"It must be {rule.wanted}.")
    return value


def _text(value: Any) -> str:
    """Return one name, number or path as text."""
    if isinstance(value, bool) or not isinstance(value, str | int | PathLike):
        raise DataError("It must be one name or path.")
    return str(value)


def _files(value: Any) -> Any:
    """Return a path, or a list of paths, as text."""
    return list(map(_text, value)) if isinstance(value, list | tuple) else _text(value)


def _values(value: Any) -> Any:
    """Accept one value or several. The readers split `2,3`, since only they can tell if it is one value."""
    if isinstance(value, dict):
        raise DataError("It must be a value or a list, such as 2,3.")
    return value


def _mapping(value: Any) -> Any:
    """Accept a dictionary, or text such as `group=media`."""
    if not (isinstance(value, dict) or "=" in str(value)):
        raise DataError("It must map our names to the file's, such as group=media,gold=type.")
    return value


def _flag(value: Any) -> bool:
    """Return any spelling of yes or no as True or False."""
    word = str(value).lower()
    if word not in YES | NO:
        raise DataError("It must be yes or no.")
    return word in YES


def _encoding(name: str) -> str:
    """Accept the name of a text encoding."""
    with suppress(LookupError):
        codecs.lookup(name)
        return name
    raise DataError("It must name an encoding, such as utf-8, cp1250 or shift_jis.")


def _strategies(value: Any) -> list:
    """Return a list of strategies' names and the user's own functions, each once."""
    if not isinstance(value, list | tuple):
        value = [value] if callable(value) else str(value).split(",")
    strategies = []
    for strategy in value or [""]:
        if not callable(strategy):
            strategy = str(strategy).strip()
            if ":" not in strategy and strategy.lower() != "auto":
                strategy = strategy.upper()
        parse_strategy(strategy)  # refuses an unknown name
        strategies.append(strategy)
    return list(dict.fromkeys(strategies))


def _model(value: Any) -> Any:
    """Accept a model's name, or the user's own function."""
    return value if callable(value) else _text(value)


def _sizes(value: Any) -> list[int]:
    """Return two or more page sizes, in rising order."""
    sizes = {int(size) if size.isdecimal() else 0 for size in as_list(value)}
    if len(sizes) < 2 or not all(map(PAGE_SIZE.accepts, sizes)):
        raise DataError(f"It must be two or more {PAGE_SIZE.wanted}, such as 1,5,10.")
    return sorted(sizes)


def _json_object(value: Any) -> str:
    """Accept a JSON object as text. A YAML file's values reach us as text, and 0.9 must stay a number."""
    with suppress(TypeError, ValueError):
        if isinstance(json.loads(value), dict):
            return value
    raise DataError("""It must be a JSON object in quotes, such as '{"top_p": 0.9}'.""")


Whole = int | None
Number = float | None
Choice = str | None
Text = Annotated[str | None, _text]
Flag = Annotated[bool | None, _flag]
Files = Annotated[Any, _files]
Values = Annotated[Any, _values]
Columns = Annotated[Any, _mapping]
Encoding = Annotated[Text, _encoding]
Strategies = Annotated[Any, _strategies]
Model = Annotated[Any, _model]
Sizes = Annotated[Any, _sizes]
Json = Annotated[str | None, _json_object]
# A key that is typed in place of one of these is refused before any file can record it.
ModelAddress = Annotated[Text, address.checked_address]
KeyVariable = Annotated[Text, address.checked_variable]
StudioAddress = Annotated[Text, label_studio.checked_address]
