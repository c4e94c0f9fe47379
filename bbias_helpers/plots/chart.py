"""The workbook's look, and the figure that shows itself in a notebook."""

import base64
import io
from collections.abc import Callable
from functools import wraps
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..markup import Skipped

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PURPLE, SKY, GREY = "#CC79A7", "#56B4E9", "#707070"
REFERENCE: dict[str, Any] = {"color": "black", "linewidth": 0.8, "linestyle": "--"}
POINTS: dict[str, Any] = {"fmt": "o", "color": BLUE, "capsize": 3}

# Each kind of file, without the date and version that would make it differ from run to run.
FORMATS = {"png": {"Software": None}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}


class Chart(Figure):
    """A matplotlib figure that shows as an image, with its `description` for those who cannot see it."""

    description = "Figure"
    _images: dict[str, bytes]

    def stamp(self, text: str) -> "Chart":
        """Write a mark such as "simulated data" in the corner, unless there is one already."""
        if text and not self.get_suptitle():
            self.suptitle(text, x=0.995, ha="right", fontsize=9, color=GREY)
        return self

    def image(self, kind: str = "png") -> bytes:
        """The figure as "png", "svg" or "pdf". The same figure always gives the same bytes."""
        if self.stale or not hasattr(
            self, "_images"
        ):  # stale is matplotlib's mark for a figure that has changed
            self._images = {}
        if kind not in self._images:
            file = io.BytesIO()
            # Type 42 embeds TrueType fonts. Publishers refuse matplotlib's usual Type 3.
            with matplotlib.rc_context({"svg.hashsalt": "bbias", "pdf.fonttype": 42}):
                self.savefig(file, format=kind, metadata=FORMATS[kind])
            self.set_layout_engine(None)  # laying it out takes most of the time, and once is enough
            self._images[kind], self.stale = file.getvalue(), False
        return self._images[kind]

    def _repr_mimebundle_(self, **_options: Any) -> dict[str, str]:
        return {"image/png": base64.b64encode(self.image()).decode(), "text/plain": self.description}


def drawn(description: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make a function that draws a result on some axes return their `Chart`, or None for no result."""

    def decorate(draw: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(draw)
        def chart(result: Any, *arguments: Any, **options: Any) -> Chart | None:
            if result is None or isinstance(result, Skipped) or getattr(result, "empty", False):
                return None
            if (axes := draw(result, *arguments, **options)) is None:
                return None
            figure = np.ravel(axes)[0].figure
            figure.description = description
            return figure

        return chart

    return decorate


def plain(text: object) -> str:
    """A label that matplotlib will not read as mathematics, or hide for its leading underscore."""
    text = str(text).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def row(n: int = 1, *, rows: int = 1, width: float = 4.6, height: float = 3.3, **options: Any) -> Any:
    """A new figure in the workbook's look: its axes, or one or more `rows` of n."""
    figure = Chart(figsize=(width * n, height), layout="constrained")
    axes = figure.subplots(rows, n, **options)
    for ax in figure.axes:
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(axis="y", color="#e8e8e8")
        ax.set_axisbelow(True)
    return axes


def legend_above(ax: Axes) -> None:
    """An empty title makes the room, since a legend wider than its axes would squeeze them."""
    ax.set_title(" ")
    above: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderpad": 0}
    ax.legend(frameon=False, ncols=6, fontsize=9, **above).set_in_layout(False)


def whole_numbers(most: int = 10) -> MaxNLocator:
    return MaxNLocator(most, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10])


def error_bars(table: pd.DataFrame, middle: str) -> np.ndarray:
    return np.clip([table[middle] - table["low"], table["high"] - table[middle]], 0, None).astype(float)
