"""The workbook's look, the figure that shows itself in a notebook, and parts that several figures share."""

import base64
import io
from collections.abc import Callable, Collection
from contextlib import nullcontext
from functools import wraps
from typing import Any
from unittest import mock

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from ..markup import Skipped

# Okabe and Ito's colours, which colour-blind readers can tell apart. A series with no colour takes the next.
BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
RED = "#D55E00"
PURPLE = "#CC79A7"
SKY = "#56B4E9"
GREY = "#707070"
# The look of a dashed line that marks a value to compare with, such as "no effect".
REFERENCE: dict[str, Any] = {"color": "black", "linewidth": 0.8, "linestyle": "--"}

# Each kind of file, without the date and version that would make it differ from run to run.
FORMATS = {"png": {"Software": None}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
# An SVG's ids are otherwise random, and publishers refuse a PDF with matplotlib's usual Type 3 fonts.
FILE_SETTINGS: Any = {"svg.hashsalt": "bbias", "pdf.fonttype": 42}
# The parts of a font that say how to place its letters. A PDF has its letters placed already.
PLACEMENT_TABLES = ["GDEF", "GPOS", "GSUB", "MATH", "kern"]


class Chart(Figure):
    """A matplotlib figure that shows itself as an image in a notebook. Every plot returns one.

    Attributes
    ----------
    description : str
        What the figure shows, for those who cannot see it.

    Examples
    --------
    >>> from bbias_helpers import plots
    >>> chart = plots.graph(3)
    >>> chart.savefig("graph.png")
    """

    description = "Figure"
    _images: dict[str, bytes]

    def stamp(self, text: str) -> "Chart":
        """Write a mark in the figure's corner, unless it has one already.

        Parameters
        ----------
        text : str
            The mark, such as "simulated data".

        Returns
        -------
        Chart
            This figure.

        Examples
        --------
        >>> Chart().stamp("simulated data").get_suptitle()
        'simulated data'
        """
        if text and not self.get_suptitle():
            self.suptitle(text, x=0.995, ha="right", fontsize=9, color=GREY)
        return self

    def image(self, kind: str = "png") -> bytes:
        """Render the figure as a file's contents. The same figure always gives the same bytes.

        Parameters
        ----------
        kind : {"png", "svg", "pdf"}
            The kind of file.

        Returns
        -------
        bytes
            The file's contents.

        Examples
        --------
        >>> Chart().image("pdf")[:4]
        b'%PDF'
        """
        engine = self.get_layout_engine()
        if engine:
            # The figure is laid out once for all kinds of file. `savefig` would do it each time.
            FigureCanvasAgg(self)  # which keeps the sizes of the texts for the PNG
            engine.execute(self)
            self.set_layout_engine(None)
        # `stale` is matplotlib's mark for a figure that has changed.
        if self.stale or not hasattr(self, "_images"):
            self._images = {}
        if kind not in self._images:
            file = io.BytesIO()
            with matplotlib.rc_context(FILE_SETTINGS), _quick_fonts() if kind == "pdf" else nullcontext():
                self.savefig(file, format=kind, metadata=FORMATS[kind])
            self._images[kind] = file.getvalue()
            self.stale = False
        return self._images[kind]

    def _repr_mimebundle_(self, **_options: Any) -> dict[str, str]:
        """Give a notebook the PNG, and the description as its text."""
        return {"image/png": base64.b64encode(self.image()).decode(), "text/plain": self.description}


def _quick_fonts() -> Any:
    """Return a context in which a PDF leaves out the `PLACEMENT_TABLES`, which are slow to trim.

    matplotlib has no setting for that, so the default of fontTools is changed. Were it renamed, only time
    would be lost.
    """
    from fontTools.subset import Options  # slow to import

    dropped = Options().drop_tables + PLACEMENT_TABLES
    return mock.patch.object(Options, "_drop_tables_default", dropped, create=True)


def drawn(description: str) -> Callable:
    """Make a decorator for a function that draws its first argument and returns one of the axes.

    The decorated function returns the whole `Chart` with this `description`, or None if there is nothing to
    draw: the argument is None, skipped or an empty table, or the function returned None.
    """

    def decorate(draw: Callable) -> Callable:
        """Wrap one drawing function."""

        @wraps(draw)
        def chart(result: Any, *arguments: Any, **options: Any) -> Chart | None:
            """Draw the `result`, if there is one."""
            if result is None or isinstance(result, Skipped) or getattr(result, "empty", False):
                return None
            ax = draw(result, *arguments, **options)
            if ax is None:
                return None
            ax.figure.description = description
            return ax.figure

        return chart

    return decorate


def plain(text: object) -> str:
    """Return a label that matplotlib will not read as mathematics, or hide for its leading underscore."""
    text = str(text).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def row(
    n: int = 1, *, rows: int = 1, width: float = 4.6, height: float = 3.3, whole: str = "", **options: Any
) -> Any:
    """Start a figure in the workbook's look, with `rows` of `n` axes. Return the axes as `subplots` does.

    `width` is that of one of the axes and `height` that of the figure, in inches. `whole` names the axis that
    has ticks at whole numbers only: "x", "y" or "both". `options` go to `subplots`.
    """
    figure = Chart(figsize=(width * n, height), layout="constrained")
    axes = figure.subplots(rows, n, **options)
    for ax in figure.axes:
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(axis="y", color="#e8e8e8")
        ax.set(axisbelow=True)
        ax.set_prop_cycle(color=[BLUE, ORANGE, GREEN, RED, PURPLE, SKY])
        ax.set_title("", y=1)  # or matplotlib measures the axes for a title's place at every draw
        if whole:
            ax.locator_params(whole, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10])  # type: ignore[arg-type]
    return axes


def legend_above(ax: Axes) -> Axes:
    """Put the legend in a line above the axes, and return them.

    An empty title makes the room, since a legend wider than its axes would squeeze them.
    """
    ax.set_title(" ")
    legend = ax.legend(
        frameon=False, ncols=6, fontsize=9, loc="lower left", bbox_to_anchor=(0, 1), borderpad=0
    )
    legend.set_in_layout(False)
    return ax


def legend_below(ax: Axes, columns: int = 6) -> Axes:
    """Put one legend for all of the figure's axes below them, with each label once. Return the axes."""
    keys: dict = {}
    for one in ax.figure.axes:
        handles, labels = one.get_legend_handles_labels()
        keys.update(zip(labels, handles, strict=True))
    ax.figure.legend(
        handles=keys.values(), loc="outside lower left", ncols=columns, frameon=False, fontsize=9
    )
    return ax


def name_rows(ax: Axes, names: Collection) -> None:
    """Label the heights 0, 1, 2 and so on with these `names`, from the top down."""
    ax.set_yticks(range(len(names)), map(plain, names))
    ax.set_ylim(len(names) - 0.5, -0.5)


def error_bars(table: pd.DataFrame, middle: str) -> np.ndarray:
    """Return how far `low` and `high` are from the column `middle`, with shape (2, rows)."""
    return np.clip([table[middle] - table["low"], table["high"] - table[middle]], 0, None).astype(float)


def points(ax: Axes, x: Any, table: pd.DataFrame, middle: str, fmt: str = "o", **look: Any) -> None:
    """Draw the column `middle` against `x`, each point with its interval from `low` to `high`."""
    ax.errorbar(x, table[middle], error_bars(table, middle), fmt=fmt, capsize=3, **look)
