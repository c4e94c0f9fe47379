"""Every notebook parameter, and how its value is checked. Defaults stand in the notebooks themselves.

Values come as Python objects, from YAML, or as text from a command line, so each kind takes all three.
"""

import ast
import difflib
import math
from collections.abc import Callable, Iterable
from os import PathLike
from typing import Any

from ..crowds.simulated import BIASES
from ..experiment.protocol import Arm
from ..tables import MAX_PAGE_SIZE, DataError, some

Kind = Callable[[Any], Any]


def number(kind: type, low: float, high: float = math.inf) -> Kind:
    wanted = "a whole number" if kind is int else "a number"
    wanted += f" from {low} to {high}" if high < math.inf else f" of at least {low}"

    def parse(value: Any) -> Any:
        try:
            parsed = float(value)
        except (TypeError, ValueError):
            raise DataError(f"It must be {wanted}.") from None
        if (
            isinstance(value, bool)
            or not (math.isfinite(parsed) and low <= parsed <= high)
            or kind(parsed) != parsed
        ):
            raise DataError(f"It must be {wanted}.")
        return kind(parsed)

    return parse


def choice(*choices: str) -> Kind:
    def parse(value: Any) -> str:
        if (word := str(value).lower().replace("polarized", "polarised")) not in choices:
            raise DataError(f"Choose one of {some(choices, 10)}.")
        return word

    return parse


def text(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | PathLike):
        raise DataError("It must be one name or path.")
    return str(value)


def files(value: Any) -> str | list[str]:
    return [text(one) for one in value] if isinstance(value, list | tuple) else text(value)


def values(value: Any) -> Any:
    """One answer or several. The readers split `2,3`, since only they can tell whether it is one value."""
    if isinstance(value, dict):
        raise DataError("It must be a value or a list, such as 2,3.")
    return value


def mapping(value: Any) -> Any:
    if not (isinstance(value, dict) or (isinstance(value, str) and "=" in value)):
        raise DataError("It must map our names to the file's, such as group=media,gold=type.")
    return value


def strategies(value: Any) -> list[str]:
    names = [
        str(name).strip() for name in (value if isinstance(value, list | tuple) else str(value).split(","))
    ]
    for name in names or [""]:
        Arm.of(name)
    return list(dict.fromkeys(n.upper() if ":" not in n and n.lower() != "auto" else n for n in names))


def jobs(value: Any) -> int:
    if not (parsed := number(int, -1)(value)):
        raise DataError("It must be a number of processes, or -1 for all cores.")
    return parsed


PARAMETERS: dict[str, Kind] = {
    "judgments_file": files,
    "answer": text,
    "positive": values,
    "columns": mapping,
    "gold_file": files,
    "missing": values,
    "items_file": files,
    "item_positive": values,
    "item_columns": mapping,
    "features_file": files,
    "bias": choice(*BIASES),
    "bias_strength": number(float, 0, 10),
    "votes": number(int, 1, 30),
    "aggregation": choice("dawid-skene", "majority"),
    "strategies": strategies,
    "solver": choice("fast", "algorithm1"),
    "objective": choice("optimistic", "expected"),
    "k": number(int, 1, MAX_PAGE_SIZE),
    "rounds": number(int, 1),
    "n_batches": number(int, 1),
    "max_per_group": number(int, 1),
    "pilot_batches": number(int, 1),
    "entropy_weight": number(float, 0, 1),
    "regularization": number(float, 1e-4),
    "study": choice("small", "none"),
    "campaign_dir": text,
    "results_file": files,
    "close_round": number(int, 1),
    "question": text,
    "classes": values,
    "pilot": choice("none", "positives", "size"),
    "seed": number(int, 0, 10**9),
    "n_seeds": number(int, 1),
    "n_jobs": jobs,
    "scheduler": text,
    "output_dir": text,
}


def assigned(source: str) -> list[str]:
    """The names that a parameters cell sets."""
    statements = [node for node in ast.parse(source).body if isinstance(node, ast.Assign | ast.AnnAssign)]
    targets = [
        t for node in statements for t in (node.targets if isinstance(node, ast.Assign) else [node.target])
    ]
    return [target.id for target in targets if isinstance(target, ast.Name)]


def refuse_unknown(names: Iterable[str], own: Iterable[str] = ()) -> None:
    """`own` are the names that a user's edited notebook declares besides ours."""
    known = [*PARAMETERS, *own]
    for name in names:
        if name not in known:
            nearest = difflib.get_close_matches(str(name), known, n=1, cutoff=0)[0]
            raise DataError(f"There is no parameter {name!r}. The nearest is {nearest!r}.")


def checked(given: dict[str, Any]) -> dict[str, Any]:
    """Our parameters among `given`, each as its own type. None and an empty text mean "not set"."""
    parsed: dict[str, Any] = {}
    for name in [name for name in PARAMETERS if name in given]:
        try:
            parsed[name] = None if given[name] is None or given[name] == "" else PARAMETERS[name](given[name])
        except DataError as error:
            raise DataError(f"Parameter `{name}` is {given[name]!r}. {error}") from None
    for needed, dependants in {
        "judgments_file": ("answer", "positive", "columns", "gold_file"),
        "items_file": ("item_positive", "item_columns"),
    }.items():
        stray = [name for name in dependants if parsed.get(name) is not None]
        if stray and not parsed.get(needed) and not parsed.get("campaign_dir"):
            raise DataError(
                f"`{stray[0]}` describes `{needed}`, which is not set. Crowd labels take `answer`, "
                "`positive`, "
                "`columns` and `gold_file`; items take `item_positive` and `item_columns`."
            )
    return parsed
