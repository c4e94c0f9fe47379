"""The controls of a simulated crowd, which the panels of notebooks 02, 03 and 04 share.

A control has the name of the notebook parameter that it sets. So a panel's result comes from the same
`Data` as a batch run's, and its command is a list of those parameters.
"""

import shlex
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from ipywidgets import HTML, Dropdown, FloatSlider, IntSlider

from ..markup import Note, paragraph
from ..tables.checks import BIASES
from .choice import as_typed
from .data import Data
from .loading import answered
from .panel import Panel
from .settings import Given

# These settings are left to the batch run, and change no number in a panel.
NOT_IN_COMMAND = ("saved_choice", "shared_dir", "output_dir", "n_jobs", "study")


def crowd_controls(data: Data) -> dict[str, Any]:
    """Make controls that start from the crowd of `data`. Their ranges widen to take that crowd in."""
    crowd = data.crowd
    k = data.settings.k
    strength = abs(crowd.bias_strength)
    return {
        "bias": Dropdown(options=BIASES, value=crowd.bias, description="kind of bias"),
        "bias_strength": FloatSlider(strength, max=max(4, strength), step=0.25, description="strength"),
        "k": IntSlider(k, min=min(2, k), max=max(8, k), description="page size"),
        "votes": IntSlider(crowd.votes, min=1, max=max(9, crowd.votes)),
    }


def with_crowd(data: Data, changes: Given) -> Data:
    """Return `data` with some of its settings changed. No file is read again."""
    return replace(data, settings=data.settings.changed(**changes))


def command(study: Data) -> Note:
    """Return a note with the `bbias run` command that has the same settings as the data `study`."""
    words = ["bbias", "run", study.settings.number]
    for name, value in study.settings.given.items():
        if name not in NOT_IN_COMMAND:
            words += ["-p", name, as_typed(value)]
    return Note(f"To repeat this in batch, run in this notebook's folder: `{shlex.join(words)}`")


class CrowdPanel(Panel):
    """The built-in example, answered by a simulated crowd that the reader sets.

    Parameters
    ----------
    view : callable
        Takes the example as that crowd answers it, and yields what to show, as for `Panel`.
    data : Data
        From `load`. The controls start from its settings, and its files are not used.

    Examples
    --------
    >>> from bbias_helpers.workbook import CrowdPanel, Note, load, read_settings
    >>> def view(study):
    ...     yield [Note(f"{len(study.judgments):,} judgments")]
    >>> CrowdPanel(view, load(read_settings("02", {"votes": 1, "k": 2})))
    Interactive panel: open this notebook in JupyterLab.
    """

    def __init__(self, view: Callable[[Data], Iterator], data: Data) -> None:
        example = data.example

        def with_command(**crowd: Any) -> Iterator[list]:
            """Yield the view's results for this crowd, each with its command."""
            study = answered(with_crowd(example, crowd))
            for results in view(study):
                yield [*results, command(study)]

        super().__init__(with_command, example.stamp, **crowd_controls(example))
        if not data.simulated:
            said = (
                f"This panel shows the simulated example, and does not use {data.name}. "
                "If this notebook's first cell names a file, take it out before you run the command below."
            )
            self.children = [HTML(paragraph(said, lead="Not your data.")), *self.children]
