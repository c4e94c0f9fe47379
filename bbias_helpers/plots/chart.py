"""The workbook's look, and the figure that shows itself in a notebook."""

import base64
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any
from unittest import mock

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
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
# The parts of a font that say how to place its letters. A PDF has its letters placed already.
PLACEMENT_TABLES = ["GDEF", "GPOS", "GSUB", "MATH", "kern"]


@contextmanager
def _pdf_fonts() -> Iterator[None]:
    """Embed TrueType fonts (Type 42), since publishers refuse matplotlib's usual Type 3.

    Most of a PDF's time would go to trimming the `PLACEMENT_TABLES`, so they are left out. matplotlib has no
    setting for that, so the default of fontTools is changed meanwhile. Were it renamed, only time is lost.
    """
    from fontTools.subset import Options  # slow to import

    dropped = Options().drop_tables + PLACEMENT_TABLES
    with (
        matplotlib.rc_context({"pdf.fonttype": 42}),
        mock.patch.object(Options, "_drop_tables_default", dropped, create=True),
    ):
        yield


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
        # `stale` is matplotlib's mark for a figure that has changed.
        if self.stale or not hasattr(self, "_images"):
            self._images = {}
        if kind not in self._images:
            self._fix_layout()
            file = io.BytesIO()
            with _pdf_fonts() if kind == "pdf" else matplotlib.rc_context({"svg.hashsalt": "bbias"}):
                self.savefig(file, format=kind, metadata=FORMATS[kind])
            self._images[kind] = file.getvalue()
            self.stale = False
        return self._images[kind]

    def _fix_layout(self) -> None:
        """Lay the figure out once for all kinds of file. `savefig` would do it each time, and draw twice."""
        engine = self.get_layout_engine()
        if engine:
            FigureCanvasAgg(self)  # which keeps the sizes of the texts for the PNG
            engine.execute(self)
            self.set_layout_engine(None)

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
        ax.set_title("", y=1)  # or matplotlib measures the axes for a title's place at every draw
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
