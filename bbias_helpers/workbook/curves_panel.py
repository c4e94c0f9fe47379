"""Notebook 04's panel, whose learning curves grow as the rounds finish."""

import threading
from html import escape
from typing import Any

import ipywidgets
import pandas as pd
from threadpoolctl import threadpool_limits

from .. import plots
from ..experiment import NAMES, Comparison
from ..experiment.protocol import growing_curves
from ..markup import Note
from ..tables import DataError
from ..tables.checks import BIASES
from .crowd_panel import command, crowd_controls, with_crowd
from .data import Data
from .panel import FAILED, Panel, arranged, values_of
from .settings import Given


class CurvesPanel(Panel):
    """Figure 5 for a simulated crowd that the reader sets. A run has its own thread, so that Stop is heard.

    Parameters
    ----------
    data : Data
        From `load`.
    comparison : Comparison
        The notebook's own run, which is shown first.
    **controls
        Widgets beside the crowd's, each under the name of the notebook parameter that it sets.

    Examples
    --------
    >>> import bbias_helpers as bb
    >>> from bbias_helpers.workbook import CurvesPanel, load, read_settings
    >>> bb.example_items(200)[["item", "text", "gold"]].to_csv("items.csv", index=False)
    >>> given = {"items_file": "items.csv", "strategies": "MU", "rounds": 1, "n_batches": 2, "n_seeds": 1}
    >>> data = load(read_settings("04", given))
    >>> comparison = bb.compare_strategies(data.items, data.features, data.crowd, **data.protocol)
    >>> CurvesPanel(data, comparison)
    Interactive panel: open this notebook in JupyterLab.
    """

    def __init__(self, data: Data, comparison: Comparison, **controls: Any) -> None:
        self.data = data
        self.settings = crowd_controls(data) | controls
        # A crowd that is fitted to the user's judgments may be of no kind in the list.
        if not data.simulated and not data.settings.bias:
            self.settings["bias"].options = [("as in the run above", ""), *zip(BIASES, BIASES, strict=True)]
            self.settings["bias"].value = ""
        # What is drawn: the controls' values, their study, its curves so far and its notes.
        self.result = self._changes(), data, comparison.curves, comparison.notes

        self.drawing = threading.Lock()
        self.stopping = threading.Event()
        self.run_button = ipywidgets.Button(description="Run", button_style="primary")
        self.run_button.on_click(self._start)
        self.stop_button = ipywidgets.Button(description="Stop", disabled=True)
        self.stop_button.on_click(lambda _: self.stopping.set())
        self.progress = ipywidgets.HTML()
        metrics = {NAMES[name]: name for name in comparison.curves.filter(NAMES)}
        super().__init__(self._view, data.stamp, metric=ipywidgets.Dropdown(options=metrics))
        buttons = ipywidgets.HBox([self.run_button, self.stop_button, self.progress])
        self.children = [arranged(self.settings, lambda _: self.mark("")), buttons, *self.children]

    def _changes(self) -> Given:
        """Return the parameters that the controls set. A crowd as in the run above keeps its own strength."""
        changes = values_of(self.settings)
        if not changes["bias"]:
            del changes["bias_strength"]
        return changes

    def mark(self, why_out_of_date: str) -> None:
        """As for `Panel`, but the mark stays while the controls differ from the run that is shown."""
        self.settings["bias_strength"].disabled = not self.settings["bias"].value
        changed = self._changes() != self.result[0]
        super().mark("These curves are for other settings. Press Run." if changed else "")

    def refresh(self, _event: Any = None) -> None:
        """Draw the curves so far. Both the run's thread and the choice of a metric ask for this."""
        with self.drawing:
            super().refresh()

    def _view(self, metric: str) -> list:
        """Return the figure, the notes, the means and the command for the curves so far."""
        _, study, curves, notes = self.result
        name = NAMES[metric]
        so_far = Comparison(curves, pd.DataFrame())
        means = so_far.table()[name].rename(f"{name} (%), mean of rounds 1 to {curves['round'].max()}")
        figure = plots.learning_curves({name: so_far.bands(metric)})
        return [figure, Note(study.crowd.describe(), *notes), means.round(1), command(study)]

    def _start(self, _event: Any) -> None:
        """Start a run with the controls' values, in a thread of its own."""
        if self.run_button.disabled:  # the second of two quick clicks
            return
        self.stopping.clear()
        self.run_button.disabled = True
        self.stop_button.disabled = False
        self.progress.value = "Starting."
        self.thread = threading.Thread(target=self._run, args=[self._changes()], daemon=True)
        self.thread.start()

    def _run(self, changes: Given) -> None:
        """Run the comparison, and draw it after each round. At the end, say how it ended."""
        ending = repr(FAILED)
        try:
            # As in a batch run, one BLAS thread makes the sums come out alike.
            with threadpool_limits(1):
                study = with_crowd(self.data, changes)
                growing = growing_curves(study.items, self.data.features, study.crowd, **study.protocol)
                for curves, rounds, notes in growing:
                    done = curves["round"].max()
                    self.result = changes, study, curves, notes
                    self.refresh()
                    self.progress.value = f"Round {done} of {rounds} is done."
                    if self.stopping.is_set() and done < rounds:
                        ending = f"Stopped after round {done} of {rounds}. The command runs them all."
                        return
            ending = "Finished."
        except DataError as error:
            ending = str(error)
        finally:
            self.progress.value = escape(ending)
            self.run_button.disabled = False
            self.stop_button.disabled = True
