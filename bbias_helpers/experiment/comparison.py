"""The result of `compare_strategies`, as the paper's Table 2 and Figure 5."""

from typing import Any, NamedTuple

import pandas as pd

from ..markup import Note, table_html, table_text
from .curves import averages, bands, margins
from .metrics import NAMES

PLOTTED = ("average_precision", "f1_tuned", "recall_at_95", "accuracy", "macro_f1")
PILOT = "WDA's pilot alone"


class _Tables(NamedTuple):
    curves: pd.DataFrame
    judgments: pd.DataFrame


class Comparison(_Tables):
    """The pair `(curves, judgments)` from `compare_strategies`. It shows as the paper's Table 2.

    Attributes
    ----------
    notes : list of str
        Where the protocol had to be scaled down.
    pilot : DataFrame
        For each `seed`, the `votes` of WDA's pilot, and the scores of a classifier that is trained on their
        majority and the starting labels. It is empty if no pilot was bought.
    """

    notes: list[str]
    pilot: pd.DataFrame

    def table(self) -> pd.DataFrame:
        """Each strategy's scores in percent, as means over the rounds and the seeds."""
        return averages(self.curves).rename(columns=NAMES)

    def intervals(self) -> pd.DataFrame:
        """`table` with a row for the pilot, and beside each score half its 95% interval over the seeds."""
        runs = pd.concat([self.curves, self.pilot.assign(strategy=PILOT, round=1)])
        means = averages(runs).rename(columns=NAMES)
        half_widths = margins(runs).rename(columns=NAMES).add_suffix(" ±")
        return means.join(half_widths)[[column for name in means for column in (name, f"{name} ±")]]

    def summary(self) -> pd.DataFrame:
        """`intervals` as text, such as "85.6 ± 0.4"."""
        table = self.intervals()
        cells = {}
        for name in table.columns[::2]:
            half_width = table[f"{name} ±"].map(" ± {:.1f}".format, na_action="ignore")
            cells[name] = table[name].map("{:.1f}".format) + half_width.astype("str").fillna("")
        return pd.DataFrame(cells)

    def plot(self, *metrics: str) -> Any:
        """The paper's Figure 5: a panel of learning curves for each of the `metrics`, or the usual ones."""
        from .. import plots  # slow to import

        metrics = metrics or tuple(metric for metric in PLOTTED if metric in self.curves)
        panels = {NAMES[metric]: bands(self.curves, metric) for metric in metrics}
        pilot = 100 * self.pilot.filter(metrics).mean().dropna()
        return plots.learning_curves(panels, pilot.rename(NAMES).to_dict())

    def caption(self) -> str:
        """What the figure shows, in words that can stand under it in a manuscript."""
        n_seeds = self.curves["seed"].nunique()
        per_round = self.curves.groupby(["strategy", "seed"])["labelled"].diff().max()
        said = [f"Test scores by round. Each round labels at most {per_round:,.0f} more items."]
        if self.curves["round"].max() >= 10:
            said.append("The vertical axes leave out the low scores of the first rounds.")
        if n_seeds > 1:
            said.append(
                f"Lines are means over {n_seeds} random splits of the items. Each small panel has one "
                "strategy's 95% band, with the other strategies in grey. The bands are for comparing "
                "strategies: each split's mean over the strategies was subtracted before they were computed."
            )
        if len(self.pilot):
            said.append(
                f"WDA first fits its model of the crowd to a pilot of {self.pilot['votes'].mean():,.0f} "
                "votes, which no other strategy sees. The dotted line is a classifier trained on that pilot."
            )
        if "f1_tuned" in self.curves:
            said.append("F1* is F1 at the threshold that did best on validation.")
            said.append("R@.95 is the recall at 95% precision.")
        return " ".join(said)

    def _repr_html_(self) -> str:
        return Note(*self.notes)._repr_html_() + table_html(self.summary())

    def __repr__(self) -> str:
        return "\n".join([*self.notes, table_text(self.summary())])
