"""Every notebook parameter, and how its value is read. Defaults stand in the notebooks themselves.

Values come as Python objects, from YAML, or as text from a command line, so each parser takes all three.
"""

import codecs
import difflib
import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import chain
from numbers import Integral
from os import PathLike
from symtable import symtable
from typing import Any

from ..campaign import label_studio
from ..experiment import Arm
from ..llm.address import checked_address, checked_variable
from ..reading.labels import as_list
from ..tables import NO, YES, DataError
from ..tables.checks import PAGE_SIZE, RULES

FILES: tuple[str, ...] = ("judgments_file", "gold_file", "items_file", "features_file", "results_file")
FILES += ("labels_file", "checked_file")
# Any one of these turns the example off.
SOURCES = ("labels_file", "judgments_file", "items_file", "features_file", "campaign_dir")
READING = ("blank", "levels", "sheet", "header")  # these describe crowd labels, and no other file
DESCRIBING = {
    "judgments_file": ("answer", "positive", "columns", "layout", *READING, "gold_file"),
    "items_file": ("item_positive", "item_columns"),
}
INPUTS = (*SOURCES, *chain(*DESCRIBING.values()), "missing", "scale", "dealt", "results_file", "encoding")


def _ruled(name: str, value: Any) -> Any:
    """A number or a choice, by its rule in `checks`."""
    rule, parsed = RULES[name], value
    if rule.kind is str:
        parsed = str(value).lower().replace("polarized", "polarised")
    elif not isinstance(value, bool):
        with suppress(TypeError, ValueError):
            parsed = float(value)
            if rule.kind is Integral and parsed.is_integer():
                parsed = int(parsed)
    if not rule.accepts(parsed):
        raise DataError(f"It must be {rule.wanted}.")
    return parsed


def _text(_: str, value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | PathLike):
        raise DataError("It must be one name or path.")
    return str(value)


def _files(name: str, value: Any) -> str | list[str]:
    return [_text(name, one) for one in value] if isinstance(value, list | tuple) else _text(name, value)


def _values(_: str, value: Any) -> Any:
    """One answer or several. The readers split `2,3`, since only they can tell whether it is one value."""
    if isinstance(value, dict):
        raise DataError("It must be a value or a list, such as 2,3.")
    return value


def _mapping(_: str, value: Any) -> Any:
    if not (isinstance(value, dict) or (isinstance(value, str) and "=" in value)):
        raise DataError("It must map our names to the file's, such as group=media,gold=type.")
    return value


def _strategies(_: str, value: Any) -> list[Any]:
    """Names, and the user's own functions."""
    listed = (
        value if isinstance(value, list | tuple) else [value] if callable(value) else str(value).split(",")
    )
    given = [one if callable(one) else str(one).strip() for one in listed]
    for one in given or [""]:
        Arm.of(one)
    as_typed = [one for one in given if callable(one) or ":" in one or one.lower() == "auto"]
    return list(dict.fromkeys(one if one in as_typed else str(one).upper() for one in given))


def _encoding(name: str, value: Any) -> str:
    try:
        codecs.lookup(_text(name, value))
    except LookupError:
        raise DataError("It must name an encoding, such as utf-8, cp1250 or shift_jis.") from None
    return str(value)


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


def _flag(_: str, value: Any) -> bool:
    if str(value).lower() not in YES | NO:
        raise DataError("It must be yes or no.")
    return str(value).lower() in YES


# These have their rule in `checks`.
RULED = (
    "bias", "bias_strength", "votes", "aggregation", "seed", "n_seeds", "n_jobs",
    "k", "rounds", "n_batches", "max_per_group", "pilot", "pilot_batches",
    "solver", "objective", "utility", "entropy_weight", "regularization",
    "study", "close_round", "scale", "dealt",
)  # fmt: skip
Parsers = dict[str, Callable[[str, Any], Any]]
PARAMETERS: Parsers = {
    **dict.fromkeys(FILES, _files),
    **dict.fromkeys(["answer", "layout", "campaign_dir", "question", "scheduler", "output_dir"], _text),
    **dict.fromkeys(["positive", "item_positive", "missing", "classes", "blank", "levels"], _values),
    **dict.fromkeys(["columns", "item_columns"], _mapping),
    **dict.fromkeys(RULED, _ruled),
    "strategies": _strategies,
    "encoding": _encoding,
    "header": _flag,
    **dict.fromkeys(["sheet", "saved_choice", "shared_dir"], _text),
}
# Names such as `model` and `sizes` are common variables, so they are ours only where a model is asked.
ASKING: Parsers = {
    **dict.fromkeys(["instructions", "prompt", "cache_dir", "reasoning_effort"], _text),
    "request_fields": _json_object,
    **dict.fromkeys(["max_tokens_total", "concurrency", "thinking_tokens"], _ruled),
    **dict.fromkeys(["deals", "trial_items", "accepted_loss", "price", "reply_price"], _ruled),
    "model": _model,
    "base_url": lambda name, value: checked_address(_text(name, value)),
    "api_key_env": lambda name, value: checked_variable(_text(name, value)),
    "fields": _values,
    "examples_file": _files,
    "sizes": _sizes,
    **dict.fromkeys(["label_all", "retry_failed", "dry_run", "json_schema"], _flag),
}
# The same goes for these, in a notebook that chooses batches and in one that runs a campaign.
CHOOSING: Parsers = {"embedding": _text, "pages": _ruled, "example_world": _ruled}
CAMPAIGNING: Parsers = {
    **dict.fromkeys(["budget", "check_share", "wanted_precision"], _ruled),
    **dict.fromkeys(["tpr_ratio", "fpr_ratio", "base_tpr", "base_fpr", "power"], _ruled),
    "new_items_file": _files,
    "precision_for": _text,
    "label_studio_url": lambda name, value: label_studio.checked_address(_text(name, value)),
}
CHECKING: Parsers = {"n_checks": _ruled, "checked_at_random": _flag, "job_name": _text}
ESTIMATING: Parsers = dict.fromkeys(["by", "against"], _text)
EVERY = PARAMETERS | ASKING | CHOOSING | CAMPAIGNING | CHECKING | ESTIMATING
BY_NOTEBOOK = {
    "04": CHOOSING,
    "06": CHECKING,
    "07": ASKING | CHOOSING | CAMPAIGNING,
    "08": ASKING | CHECKING,
    "09": CHECKING | ESTIMATING,
}


def parsers_of(number: str) -> Parsers:
    """The parameters that we read in the notebook of this number."""
    return PARAMETERS | BY_NOTEBOOK.get(number, {})


def inputs_among(given: dict[str, Any]) -> dict[str, Any]:
    """The parameters that are set, and that name or describe an input."""
    return {name: given[name] for name in INPUTS if given.get(name) not in (None, "")}


def assigned(source: str) -> list[str]:
    """The names that a parameters cell sets."""
    return [name.get_name() for name in symtable(source, "cell", "exec").get_symbols() if name.is_assigned()]


def refuse_unknown(names: Iterable[str], own: Iterable[str] = ()) -> None:
    """`own` are the names that a user's edited notebook declares besides ours."""
    known = [*EVERY, *own]
    for name in names:
        if name not in known:
            nearest = difflib.get_close_matches(str(name), known, n=1, cutoff=0)[0]
            raise DataError(f"There is no parameter {name!r}. The nearest is {nearest!r}.")


def refuse_misspelt(variables: dict[str, Any]) -> None:
    """Plain papermill lets a misspelt parameter pass, as a variable whose name is nearly one of ours."""
    plain = [name for name, value in variables.items() if isinstance(value, str | int | float | list | dict)]
    refuse_unknown(name for name in plain if difflib.get_close_matches(name, EVERY, cutoff=0.9))


def checked(given: dict[str, Any], parsers: Parsers = PARAMETERS) -> dict[str, Any]:
    """Our parameters among `given`, each as its own type. None and an empty text mean "not set"."""
    parsed = {name: given[name] for name in parsers if name in given}
    for name, value in parsed.items():
        try:
            parsed[name] = None if value is None or value == "" else parsers[name](name, value)
        except DataError as error:
            may_hold_a_key = name.endswith(("_url", "_env"))
            shown = "" if may_hold_a_key else f"Parameter `{name}` is {value!r}. "
            raise DataError(f"{shown}{error}") from None
    for needed, describing in DESCRIBING.items():
        stray = [name for name in describing if parsed.get(name) is not None]
        stray = [name for name in stray if name in ("gold_file", *READING) or not parsed.get("labels_file")]
        if stray and not parsed.get(needed) and not parsed.get("campaign_dir"):
            raise DataError(
                f"`{stray[0]}` describes `{needed}`, which is not set. Crowd labels take `answer`, "
                "`positive`, `columns` and `gold_file`; items take `item_positive` and `item_columns`."
            )
    return parsed
