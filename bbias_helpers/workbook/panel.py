"""A panel of controls over a function that a notebook defines.

Controls `observe` and update widgets in place. `interact` is avoided: it can stall papermill.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import ipywidgets

from ..markup import Link, Note, paragraph
from ..plots import Chart
from ..tables import DataError
from .showing import rendered

FAILED = Note("These settings failed. JupyterLab's log console has the cause.")
FADED = "<style>.bbias-stale img, .bbias-stale .bbias-result {opacity: 0.35}</style>"


class Box(ipywidgets.VBox):
    """Controls, with the same words in their place wherever widgets do not run."""

    def __repr__(self) -> str:
        return "Interactive panel: open this notebook in JupyterLab."


def arranged(controls: dict[str, Any], on_change: Callable) -> ipywidgets.Box:
    """Put the controls side by side, each labelled with its name unless it has a label."""
    for name, control in controls.items():
        control.description = control.description or name.replace("_", " ")
        control.style.description_width = "9em"
        if hasattr(control, "continuous_update"):
            control.continuous_update = False
        control.observe(on_change, "value")
    return ipywidgets.Box(list(controls.values()), layout={"flex_flow": "row wrap", "max_width": "700px"})


def values_of(controls: dict[str, Any]) -> dict[str, Any]:
    """Return each control's value, by its name."""
    return {name: control.value for name, control in controls.items()}


class Panel(Box):
    """Controls over a `view`, which runs at once and after every change.

    Parameters
    ----------
    view : callable
        Takes each control's value by name, and returns what to show: a figure, notes and tables.
        A view that takes long may yield several such results, and each replaces the one before.
    stamp : str
        Marks the figure and the tables, such as "simulated data".
    **controls
        Widgets from `ipywidgets`, each under the name of the view's argument that it sets.

    Examples
    --------
    >>> import ipywidgets
    >>> from bbias_helpers.workbook import Note, Panel
    >>> slider = ipywidgets.IntSlider(5)
    >>> panel = Panel(lambda size: [Note(f"Pages of {size}")], size=slider)
    >>> slider.value = 8
    >>> "Pages of 8" in panel.text.value
    True
    """

    def __init__(self, view: Callable, stamp: str = "", **controls: Any) -> None:
        super().__init__()
        self.view = view
        self.stamp = stamp
        self.controls = controls
        self.status = ipywidgets.HTML(layout={"min_height": "2em"})
        self.image = ipywidgets.Image(
            layout={"max_width": "100%", "align_self": "flex-start", "display": "none"}
        )
        self.text = ipywidgets.HTML().add_class("jp-RenderedHTMLCommon")  # styled as a cell's output is
        self.text.add_class("bbias-result")
        # A link in an HTML widget would reload JupyterLab. In an output, JupyterLab opens its file in a tab.
        self.links = ipywidgets.Output()
        self.children = [arranged(controls, self.refresh), self.status, self.image, self.text, self.links]
        self.add_class("bbias-panel")
        self.refresh()

    def mark(self, why_out_of_date: str) -> None:
        """Fade the result and say why it is out of date. An empty text takes the mark away."""
        if why_out_of_date:
            self.status.value = FADED + paragraph(why_out_of_date, lead="Out of date.")
            self.add_class("bbias-stale")
        else:
            self.status.value = ""
            self.remove_class("bbias-stale")

    def refresh(self, _event: Any = None) -> None:
        """Run the view on the controls' values."""
        self.mark("The new result is on its way.")
        try:
            returned = self.view(**values_of(self.controls))
            for results in returned if isinstance(returned, Iterator) else [returned]:
                self.show(results)
                self.mark("")
        except DataError as error:
            self.show([Note(str(error))])
        except BaseException:
            self.show([FAILED])  # JupyterLab hides a callback's traceback
            raise
        finally:
            self.mark("")

    def show(self, results: Sequence) -> None:
        """Put a figure, notes and tables in place of those that are shown."""
        display = "none"
        links = []
        html = ""
        for result in results:
            if isinstance(result, Chart):
                self.image.value = result.stamp(self.stamp).image()
                self.image.layout.width = f"{100 * result.get_figwidth():.0f}px"
                display = "block"
            elif isinstance(result, Link):
                links.append({"output_type": "display_data", "data": rendered(result), "metadata": {}})
            elif result is not None:
                html += rendered(result, self.stamp)["text/html"]
        self.image.layout.display = display
        self.links.outputs = links
        self.text.value = html
