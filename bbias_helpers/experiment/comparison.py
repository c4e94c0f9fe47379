"""The result of `compare_strategies`, as the paper's Table 2 and Figure 5."""

from typing import Any, NamedTuple

import pandas as pd

from ..markup import Answer, Note, Skipped, table_html, table_text
from .curves import averages, bands, differences, margins, metrics_of, votes_to_reach
from .metrics import NAMES, PUBLISHED

PLOTTED = ("average_precision", "f1_tuned", "recall_at_95", "accuracy", "macro_f1")
PILOT = "WDA's pilot alone"
SPELT_OUT = {
    "RND": "random picks",
    "MU": "maximum uncertainty",
    "DA": "discriminative learning",
    "WDA": "the paper's own",
    "VR": "variance reduction",
}


def _named(strategy: str) -> str:
    return f"{strategy} ({SPELT_OUT[strategy]})" if strategy in SPELT_OUT else strategy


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

    @property
    def metric(self) -> str:
        """The main one: average precision, or with more than two classes accuracy."""
        return metrics_of(self.curves)[0]

    def table(self) -> pd.DataFrame:
        """Each strategy's scores in percent, as means over the rounds and the seeds."""
        return averages(self.curves).rename(columns=NAMES)

    def intervals(self) -> pd.DataFrame:
        """`table` with a row for the pilot, and beside each score half its 95% interval over the seeds."""
        runs = pd.concat([self.curves, self.pilot.assign(strategy=PILOT, round=1)])
        means = averages(runs).rename(columns=NAMES)
        half_widths = margins(runs).rename(columns=NAMES).add_suffix(" ±")
        return means.join(half_widths)[[column for name in means for column in (name, f"{name} ±")]]

    def _as_text(self) -> pd.DataFrame:
        """`intervals` as text, such as "85.6 ± 0.4"."""
        table = self.intervals()
        cells = {}
        for name in table.columns[::2]:
            half_width = table[f"{name} ±"].map(" ± {:.1f}".format, na_action="ignore")
            cells[name] = table[name].map("{:.1f}".format) + half_width.astype("str").fillna("")
        return pd.DataFrame(cells)

    def beside_the_paper(self, as_text: bool = False) -> pd.DataFrame:
        """The paper's Table 2: `intervals`, and below them the published scores if there are two classes."""
        published = PUBLISHED.rename(columns=NAMES) if "auc" in self.curves else pd.DataFrame()
        tables = (
            [self._as_text(), published.map("{:.2f}".format)] if as_text else [self.intervals(), published]
        )
        return pd.concat(
            tables, keys=["this run, simulated", "published (2015)"], names=["source", "strategy"]
        )

    def bands(self) -> pd.DataFrame:
        """The main `metric` in percent by strategy and round, with 95% intervals."""
        return bands(self.curves, self.metric).assign(metric=NAMES[self.metric])

    def gains(self, baseline: str) -> pd.DataFrame:
        """Each other strategy's lead over the `baseline`, in points of `metric`, with 95% intervals."""
        return differences(self.curves, baseline, self.metric)

    def votes_to_reach(self, target: float) -> pd.Series:
        """The votes at which each strategy's main `metric` first reaches `target` percent, or NaN."""
        return votes_to_reach(self.curves, target, self.metric)

    def summary(self) -> Answer:
        """Which strategy did best, and whether chance could explain its lead."""
        means = averages(self.curves)
        if "auc" in means and means["auc"].max() < 60:
            said = (
                f"The best mean AUC is {means['auc'].max():.0f}%, and chance is 50%. Try a `features_file`."
            )
            return Answer("No strategy learned much.", said, *self.notes)
        best, *others = means[self.metric].sort_values(ascending=False).index
        lead = f"Of several ways to pick the next items to label, {_named(best)} did best"
        said = (
            f"A classifier trained on the items that it picks has {NAMES[self.metric].lower()} "
            f"{means.loc[best, self.metric]:.1f}% (100% is perfect), as a mean over the rounds."
        )
        if others and self.curves["seed"].nunique() > 1:
            gain, low, high = self.gains(others[0]).loc[best]
            said += (
                f" That is {gain:.1f} points (95% interval {low:z.1f} to {high:.1f}) ahead of the next best, "
            )
            said += f"{_named(others[0])}."
            if low > 0:
                return Answer(f"{lead}.", said, *self.notes)
        remedy = (
            "To tell them apart, repeat the simulation more often by raising `n_seeds`." if others else ""
        )
        return Answer(f"{lead}, but not clearly.", said, remedy, *self.notes)

    def about_paper(self) -> Note:
        """Whether the paper's lead of WDA over MU holds here."""
        if not {"MU", "WDA"} <= set(self.curves["strategy"]) or "auc" not in self.curves:
            return Note()
        leads = pd.DataFrame([differences(self.curves, "MU", metric).loc["WDA"] for metric in PUBLISHED])
        there = (PUBLISHED.loc["WDA"] > PUBLISHED.loc["MU"]).sum()
        here = (leads["mean"] > 0).sum()
        said = f"WDA is ahead of MU on {there} of the 6 published metrics in the paper, and on {here} here."
        if self.curves["seed"].nunique() == 1:
            return Note(f"{said} One seed cannot say whether that is chance.")
        ahead = (leads["low"] > 0).sum()
        behind = (leads["high"] < 0).sum()
        holds = "holds" if ahead and here >= there else "does not show"
        return Note(
            f"{said} Allowing for chance, WDA is clearly ahead on {ahead} and clearly behind on {behind}. "
            f"So the paper's lead over MU {holds} in this run."
        )

    def about_pilot(self) -> Note:
        """What WDA's pilot would give if it trained the classifier, beside where WDA ends."""
        wda = self.curves[self.curves["strategy"] == "WDA"]
        if self.pilot.empty or wda.empty:
            return Skipped("No strategy bought a pilot in this run.")
        metric = self.metric
        last = wda.groupby("round")[[metric, "votes"]].mean().iloc[-1]
        alone = self.pilot.mean()
        return Note(
            f"A classifier trained on the pilot's {alone['votes']:,.0f} votes alone has "
            f"{NAMES[metric].lower()} {alone[metric]:.1%}. WDA ends at {last[metric]:.1%}, after the pilot "
            f"and {last['votes'] - alone['votes']:,.0f} more votes."
        )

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
        return Note(*self.notes)._repr_html_() + table_html(self._as_text())

    def __repr__(self) -> str:
        return "\n".join([*self.notes, table_text(self._as_text())])
