"""The types of notebook parameters. Each carries the function that reads a value of it.

Values come as Python objects, from YAML, or as text from a command line, so each parser takes all three.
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


def ruled(name: str, value: Any) -> Any:
    """A number or a choice, by the rule that the package's functions have for this name."""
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


def _text(_: str, value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | PathLike):
        raise DataError("It must be one name or path.")
    return str(value)


def _files(name: str, value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_text(name, one) for one in value]
    return _text(name, value)


def _values(_: str, value: Any) -> Any:
    """One value or several. The readers split `2,3`, since only they can tell whether it is one value."""
    if isinstance(value, dict):
        raise DataError("It must be a value or a list, such as 2,3.")
    return value


def _mapping(_: str, value: Any) -> Any:
    if not (isinstance(value, dict) or (isinstance(value, str) and "=" in value)):
        raise DataError("It must map our names to the file's, such as group=media,gold=type.")
    return value


def _flag(_: str, value: Any) -> bool:
    if str(value).lower() not in YES | NO:
        raise DataError("It must be yes or no.")
    return str(value).lower() in YES


def _encoding(name: str, value: Any) -> str:
    try:
        codecs.lookup(_text(name, value))
    except LookupError:
        raise DataError("It must name an encoding, such as utf-8, cp1250 or shift_jis.") from None
    return str(value)


def _strategies(_: str, value: Any) -> list[Any]:
    """Names, and the user's own functions."""
    if not isinstance(value, list | tuple):
        value = [value] if callable(value) else str(value).split(",")
    strategies = []
    for strategy in value or [""]:
        if not callable(strategy):
            strategy = str(strategy).strip()
            if ":" not in strategy and strategy.lower() != "auto":
                strategy = strategy.upper()
        parse_strategy(strategy)
        strategies.append(strategy)
    return list(dict.fromkeys(strategies))


def _model(name: str, value: Any) -> Any:
    return value if callable(value) else _text(name, value)


def _sizes(_: str, value: Any) -> list[int]:
    sizes = {int(size) if size.isdecimal() else 0 for size in as_list(value)}
    if len(sizes) < 2 or not all(map(PAGE_SIZE.accepts, sizes)):
        raise DataError(f"It must be two or more {PAGE_SIZE.wanted}, such as 1,5,10.")
    return sorted(sizes)


def _json_object(_: str, value: Any) -> str:
    """As text, since a YAML file's values reach us as text, and 0.9 must stay a number."""
    with suppress(TypeError, ValueError):
        if isinstance(json.loads(value), dict):
            return value
    raise DataError("""It must be a JSON object in quotes, such as '{"top_p": 0.9}'.""")


def _server(name: str, value: Any) -> str:
    """An address, or a variable's name. A key in its place is refused before any file can record it."""
    check = {
        "base_url": address.checked_address,
        "api_key_env": address.checked_variable,
        "label_studio_url": label_studio.checked_address,
    }
    return check[name](_text(name, value))


Whole = Annotated[int | None, ruled]
Number = Annotated[float | None, ruled]
Choice = Annotated[str | None, ruled]
Text = Annotated[str | None, _text]
Flag = Annotated[bool | None, _flag]
Files = Annotated[Any, _files]
Values = Annotated[Any, _values]
Columns = Annotated[Any, _mapping]
Encoding = Annotated[str | None, _encoding]
Strategies = Annotated[Any, _strategies]
Model = Annotated[Any, _model]
Sizes = Annotated[Any, _sizes]
Json = Annotated[str | None, _json_object]
Server = Annotated[str | None, _server]
