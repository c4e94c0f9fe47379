"""How a notebook starts: its parameters are checked, its input is read, or it stops and says why."""

from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NoReturn

from IPython.display import display

from ..markup import Answer, Skipped
from ..reading.table import naming
from ..tables import DataError
from . import parameters, showing
from .inputs import Inputs
from .needs import lacking
from .parameter_file import read_parameters


class Stop(Exception):
    """Ends Run All. It goes by the one name that papermill takes for a clean stop."""

    def _render_traceback_(self) -> list[str]:
        return ["The notebook stops here."]


Stop.__name__ = "SystemExit"


class Settings(SimpleNamespace):
    """A notebook's `number`, each parameter in its own type, and the inputs `chosen` in notebook 01."""


def read_settings(number: str, variables: dict[str, Any]) -> Settings:
    """Check a notebook's parameters. If they name no file, the choice saved by notebook 01 fills in.

    Parameters
    ----------
    number : str
        Such as "02". It starts the names of saved files.
    variables : dict
        The notebook's `globals()`, which are only read.
    """
    showing.describe(None)
    # Such a copy would give equation 6 the λ that was meant for the pool's entropy.
    if number in ("04", "05") and "entropy_weight" in variables and "utility" not in variables:
        remedy = "Move it aside, run `bbias init .`, and copy your edits over."
        raise DataError(
            f"Notebook {number} was copied by an older `bbias init`, before WDA was mended. {remedy}"
        )
    if "settings" not in variables and not variables.get("shared_dir"):  # `bbias run` has checked the names
        parameters.refuse_misspelt(variables)
    saved: dict[str, Any] = {}
    choice = Path(variables.get("saved_choice") or "")
    if choice.is_file() and not any(map(variables.get, parameters.SOURCES)):
        with naming(str(choice)):
            parameters.checked(saved := read_parameters(choice))
    chosen = {
        name: value for name, value in parameters.inputs_among(saved).items() if variables.get(name) is None
    }
    return Settings(
        number=number, chosen=chosen, **parameters.checked(variables | chosen, parameters.parsers_of(number))
    )


def skip(reason: str) -> NoReturn:
    """Stop a notebook that has nothing to show. The report gives it one line, with the `reason`."""
    display(Skipped(reason), metadata={"bbias": {"skipped": True}})
    raise Stop


def load(settings: Settings, purpose: str) -> Inputs:
    """Read the input, and stop if it cannot serve. Results shown from here on say what they are for.

    Parameters
    ----------
    settings : Settings
        From `read_settings`.
    purpose : str
        What the notebook cannot do without: one of `needs.NEEDS`, such as "labels".
    """
    showing.describe(None)
    data = Inputs(vars(settings), purpose)
    if purpose != "campaign":  # which reads what it needs, and may have all of that in its folder
        data.read()
    if reason := lacking(data, purpose):
        display(data)
        skip(reason)
    showing.describe(data)
    return data


def require(data: Inputs, purpose: str, *, so_far: Callable[[], Answer]) -> None:
    """Stop a notebook part way, with its answer `so_far`, if the input cannot serve the next `purpose`."""
    if reason := lacking(data, purpose):
        display(Skipped(reason))
        display(so_far(), metadata={"bbias": {"answer": True}})
        raise Stop
