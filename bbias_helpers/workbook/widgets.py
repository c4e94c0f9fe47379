"""A panel of controls over a function that a notebook defines.

Controls `observe` and update an Image and an HTML widget. `interact` is avoided: it can stall papermill.
"""

from collections.abc import Callable
from typing import Any

import ipywidgets
from IPython.display import display

from .. import markup
from ..tables import DataError
from . import plots

View = Callable[..., tuple[Any, str]]
PLACEHOLDER = "Interactive panel: open this notebook in JupyterLab."


def show(widget: ipywidgets.Widget, placeholder: str = PLACEHOLDER) -> None:
    """Display a widget, with the same words in its place wherever widgets do not run."""
    display(ipywidgets.Widget._repr_mimebundle_(widget) | {"text/plain": placeholder}, raw=True)


def bring_into_view() -> None:
    """Scroll to the running cell. Run All leaves JupyterLab at the end, however early the notebook stops."""
    script = "setTimeout(() => element.scrollIntoView({block: 'center'}), 300)"  # once it is on the page
    display({"application/javascript": script}, raw=True)


class Panel:
    """`view` takes each control's value by name, and returns some axes (or None) and HTML from `markup`.

    It runs at once and after every change. With `slow`, it waits for a Run button and also takes
    `progress`, a function of (done, total) that moves a bar. `stamp` marks the figure.
    """

    def __init__(self, view: View, *, slow: bool = False, stamp: str = "", **controls: Any) -> None:
        self.view, self.slow, self.stamp, self.controls = view, slow, stamp, controls
        self.image = ipywidgets.Image(layout={"max_width": "100%", "align_self": "flex-start"})
        self.image.layout.display = "none"
        self.text = ipywidgets.HTML().add_class("jp-RenderedHTMLCommon")  # styled as a cell's output is
        self.bar = ipywidgets.FloatProgress(max=1)
        self.button = ipywidgets.Button(description="Run", button_style="primary")
        self.button.on_click(self.refresh)
        for name, control in controls.items():
            control.description = control.description or name.replace("_", " ")
            control.style.description_width = "9em"
            if hasattr(control, "continuous_update"):
                control.continuous_update = False
            if not slow:
                control.observe(self.refresh, "value")
        running = [ipywidgets.HBox([self.button, self.bar])] if slow else []
        self.box = ipywidgets.VBox([*controls.values(), *running, self.image, self.text])
        self.box.add_class("bbias-panel")
        if not slow:
            self.refresh()

    def _progress(self, done: int, total: int) -> None:
        self.bar.value = done / total

    def refresh(self, _event: Any = None) -> None:
        values = {name: control.value for name, control in self.controls.items()}
        self.button.disabled, self.bar.value, axes = True, 0, None
        # Stays in place of the old result if the view raises, since JupyterLab hides a callback's traceback.
        html = markup.paragraph("These settings failed. JupyterLab's log console has the cause.")
        try:
            axes, html = self.view(**values, **({"progress": self._progress} if self.slow else {}))
        except DataError as error:
            html = markup.paragraph(str(error))
        finally:
            if axes is not None:
                self.image.value = plots.png(axes, self.stamp)
            self.image.layout.display = "none" if axes is None else "block"
            self.text.value, self.button.disabled = html, False

    def show(self) -> None:
        show(self.box)
