"""What a notebook adds to the results that it shows: whose data they are, or that they are simulated."""

from typing import Any

import pandas as pd
from IPython import get_ipython
from IPython.display import display

from .. import markup
from ..audit import PageEffects
from ..experiment import CasePairs, Comparison
from ..tables import DataError
from .data import Data

RESULTS = (pd.DataFrame, pd.Series, markup.Answer, markup.Overview, PageEffects, Comparison, CasePairs)
NOT_READ = markup.Note("The input has not been read. Run all cells again from the top.", lead="Not shown.")
_current: dict[str, Any] = {"data": None}  # what this kernel read last


def rendered(result: Any, stamp: str = "", source: str = "") -> dict[str, str]:
    """Render a result by media type, with a `stamp` such as "simulated data" and the name of its `source`."""
    if hasattr(type(result), "savefig"):
        return result.stamp(stamp)._repr_mimebundle_()
    mark = f"({stamp.capitalize()}.)" if stamp else ""
    if isinstance(result, pd.DataFrame | pd.Series):
        return {"text/html": markup.table_html(result, mark), "text/plain": markup.table_text(result, mark)}
    about = f"This is for {source}. {mark}".strip() if source else mark
    if isinstance(result, markup.Answer):
        result = markup.Answer(result.lead, *result.sentences, about)
    elif not isinstance(result, markup.Note | markup.Link):
        result = markup.Overview(result, markup.Note(about))
    return {"text/html": result._repr_html_(), "text/plain": repr(result)}


def _shown(result: Any) -> dict[str, str]:
    """Render a result for IPython, marked as being for the data that this kernel read last."""
    data = _current["data"]
    if data is None:
        return rendered(NOT_READ)
    is_named_elsewhere = data.simulated or data.settings.shared_dir  # as it is at the top of the report
    return rendered(result, data.stamp, "" if is_named_elsewhere else data.name)


def bring_into_view(place: str = "center") -> None:
    """Keep the running cell in view until the user acts, or another cell asks for the same.

    Run All scrolls JupyterLab to the end, however early the notebook stops or waits. On a busy machine it
    does so late, so scrolling back once is not enough.
    """
    script = f"""
        clearInterval(window.bbiasScroll);
        window.bbiasScroll = setInterval(() => element.scrollIntoView({{block: "{place}"}}), 300);
        for (const action of ["keydown", "pointerdown", "wheel"])
            window.addEventListener(action, () => clearInterval(bbiasScroll), {{capture: true, once: true}});
    """
    display({"application/javascript": script}, raw=True)


def _show_a_stop(run: Any) -> None:
    """After a cell has run, scroll to it if it stopped the notebook."""
    error = run and run.error_in_exec
    if isinstance(error, DataError) or type(error).__name__ == "SystemExit":
        bring_into_view()


def mark_results(data: Data | None) -> None:
    """Have IPython mark results as being for `data`. With None it shows none, since they would be stale."""
    _current["data"] = data
    shell = get_ipython()
    if shell:
        shell.events.register("post_run_cell", _show_a_stop)
        formatter = shell.display_formatter.mimebundle_formatter
        formatter.for_type("bbias_helpers.plots.chart.Chart", _shown)  # by name, as it is slow to import
        for kind in RESULTS:
            formatter.for_type(kind, _shown)
