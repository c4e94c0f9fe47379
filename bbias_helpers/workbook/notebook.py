"""How a notebook starts and stops: its parameters are checked, and its input is read."""

import difflib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from IPython.display import display

from ..markup import Skipped
from ..reading.table import naming
from ..tables import DataError
from . import showing
from .data import Data
from .loading import read_data
from .needs import lacking
from .parameter_file import CHOICE, read_parameters
from .settings import SOURCES, TYPES, Given, Settings, checked, inputs_among, refuse_unknown


class Stop(Exception):
    """Ends a notebook early, without a traceback.

    The class is renamed "SystemExit" below, since papermill takes an error of that name for a clean stop.
    """

    def _render_traceback_(self) -> list[str]:
        return ["The notebook stops here."]


Stop.__name__ = "SystemExit"


def read_settings(number: str, variables: Given) -> Settings:
    """Check a notebook's parameters. If they name no file, the choice saved by notebook 01 fills in.

    Parameters
    ----------
    number : str
        Such as "02". It starts the names of saved files.
    variables : dict
        The notebook's `globals()`, which are only read.

    Returns
    -------
    Settings
        With each parameter as an attribute.

    Examples
    --------
    >>> from bbias_helpers.workbook import read_settings
    >>> settings = read_settings("04", {"rounds": "3", "strategies": "mu,wda"})
    >>> settings.rounds, settings.strategies, settings.k
    (3, ['MU', 'WDA'], 5)
    """
    showing.mark_results(None)
    variables = {"saved_choice": CHOICE} | variables
    # Papermill, when run without `bbias run`, turns a misspelt parameter into a variable and says nothing. So
    # refuse a variable whose name is nearly one of ours. Once `settings` exists the cell is being run again,
    # and such a variable may be the notebook's own.
    if "settings" not in variables and not variables.get("shared_dir"):
        plain = [name for name in variables if isinstance(variables[name], str | int | float | list | dict)]
        refuse_unknown(name for name in plain if difflib.get_close_matches(name, TYPES, cutoff=0.9))
    chosen = {}
    choice = Path(variables["saved_choice"] or "")
    if choice.is_file() and not any(map(variables.get, SOURCES)):
        with naming(str(choice)):
            saved = inputs_among(checked(read_parameters(choice)))
        chosen = {name: value for name, value in saved.items() if variables.get(name) is None}
    settings = Settings.of(variables | chosen, number)
    settings.chosen = chosen
    return settings


def load(settings: Settings) -> Data:
    """Read the input, and stop if this notebook cannot use it. Later results say which data they are for.

    Parameters
    ----------
    settings : Settings
        From `read_settings`.

    Returns
    -------
    Data
        The user's tables, or the simulated example if the settings name no file.

    Examples
    --------
    >>> from pathlib import Path
    >>> from bbias_helpers.workbook import load, read_settings
    >>> _ = Path("job.csv").write_text("worker,item,label\\nw1,a,spam\\nw1,b,ham\\nw2,a,spam\\nw2,b,ham\\n")
    >>> data = load(read_settings("06", {"judgments_file": "job.csv"}))
    >>> len(data.judgments), len(data.items)
    (4, 2)
    """
    showing.mark_results(None)
    data = read_data(settings)
    reason = lacking(data, settings.number)
    if reason:
        display(data)
        stop(Skipped(reason))
    showing.mark_results(data)
    return data


def stop(answer: Any) -> NoReturn:
    """End a notebook here.

    Parameters
    ----------
    answer : Note
        What stands for the notebook in the report. A `Skipped` note takes one line there.

    Raises
    ------
    Stop
        Always. JupyterLab and papermill take it for a clean end.

    Examples
    --------
    >>> from bbias_helpers.workbook import Note, stop
    >>> try:
    ...     stop(Note("There is nothing to compare."))
    ... except Exception as ending:
    ...     print(type(ending).__name__)
    There is nothing to compare.
    SystemExit
    """
    display(answer, metadata={"bbias": {"answer": True}})
    raise Stop


def attempt(function: Callable, *arguments: Any, **keywords: Any) -> Any:
    """Take a step that not every job allows.

    Parameters
    ----------
    function : callable
        The step.
    *arguments, **keywords
        What the step is called with.

    Returns
    -------
    object
        Its result, or if it raises `DataError`, a `Skipped` note with the reason.

    Examples
    --------
    >>> import bbias_helpers as bb
    >>> from bbias_helpers.workbook import attempt
    >>> attempt(bb.study_size, 1, base_rate=0.8).lead
    'Skipped.'
    """
    try:
        return function(*arguments, **keywords)
    except DataError as reason:
        return Skipped(reason)
