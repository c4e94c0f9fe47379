"""The result of `compare_strategies`, as the paper's Table 2 and Figure 5.

Scores are in percent, and intervals are 95% t intervals over the seeds.

The paper is Zhuang and Young (2015). A run is one strategy on one seed's split of the items. WDA is the
paper's strategy, which needs a model of the crowd. Its pilot is the random batches that it pays for before
the first round, to fit that model.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..intervals import margin
from ..markup import Answer, Note, Skipped, table_html, table_text
from .metrics import NAMES, PUBLISHED

PLOTTED = ("average_precision", "f1_tuned", "recall_at_95", "accuracy", "macro_f1")
SPELT_OUT = {
    "RND": "RND (random picks)",
    "MU": "MU (maximum uncertainty)",
    "DA": "DA (discriminative learning)",
    "WDA": "WDA (the paper's own)",
    "VR": "VR (variance reduction)",
}


def with_interval(values: pd.Series, by: Any = "strategy") -> pd.DataFrame:
    """Return the `mean` of the values in each group, and its interval from `low` to `high`."""
    groups = values.groupby(by, sort=False)
    mean = groups.mean()
    half_width = margin(groups.sem() ** 2, groups.count() - 1)
    return pd.DataFrame({"mean": mean, "low": mean - half_width, "high": mean + half_width})


def _by_run(curves: pd.DataFrame) -> pd.DataFrame:
    """Return each metric in percent by strategy and seed, as its mean over the rounds after the start."""
    later = curves[curves["round"] > 0].set_index(["strategy", "seed"]).filter(NAMES)
    return 100 * later.groupby(level=[0, 1], sort=False).mean()


class _Pair(NamedTuple):
    """The two tables that a `Comparison` unpacks into."""

    curves: pd.DataFrame
    judgments: pd.DataFrame


class Comparison(_Pair):
    """The pair `(curves, judgments)` that `compare_strategies` returns. It shows as the paper's Table 2.

    Attributes
    ----------
    curves : DataFrame
        A row for each `strategy`, `seed` and `round`, where round 0 is the start. It has the test metrics as
        fractions, the items `labelled`, the `votes` spent, and the shares of wrong votes (`vote_error`) and
        of wrong training labels (`label_error`). With more than two classes, the metrics are `accuracy` and
        `macro_f1`.
    judgments : DataFrame
        All the crowd's answers in the rounds, with their `strategy`, `seed`, `round` and `gold`.
    notes : list of str
        Where the protocol had to be scaled down.
    pilot : DataFrame
        For each `seed`, the `votes` of WDA's pilot, and the scores of a classifier that is trained on their
        majority and the starting labels. It is empty if no pilot was bought.
    metric : str
        The main metric: "average_precision", or with more than two classes "accuracy".

    Examples
    --------
    >>> import bbias_helpers as bb
    >>> items = bb.example_items(150)
    >>> inputs = items, bb.text_features(items), bb.SimulatedCrowd(items)
    >>> comparison = bb.compare_strategies(*inputs, strategies="RND,MU", rounds=2, n_seeds=2)
    >>> comparison.metric
    'average_precision'
    """

    notes: list[str]
    pilot: pd.DataFrame

    @property
    def metric(self) -> str:
        """The main metric: "average_precision", or with more than two classes "accuracy"."""
        return "accuracy" if "accuracy" in self.curves else "average_precision"

    def table(self) -> pd.DataFrame:
        """Give each strategy's scores, as means over the rounds and the seeds.

        Returns
        -------
        DataFrame
            A row for each strategy, and a column for each metric, in percent.

        Examples
        --------
        >>> import bbias_helpers as bb
        >>> items = bb.example_items(150)
        >>> inputs = items, bb.text_features(items), bb.SimulatedCrowd(items)
        >>> comparison = bb.compare_strategies(*inputs, strategies="RND,MU", rounds=2, n_seeds=2)
        >>> comparison.table().index.tolist()
        ['RND', 'MU']
        """
        return _by_run(self.curves).groupby("strategy", sort=False).mean().rename(columns=NAMES)

    def intervals(self) -> pd.DataFrame:
        """Give the scores of `table` with their 95% intervals over the seeds.

        Returns
        -------
        DataFrame
            `table`, with a row for WDA's pilot if there was one. Beside each score, a column that ends in ±
            has half the width of its interval.

        Examples
        --------
        >>> import bbias_helpers as bb
        >>> items = bb.example_items(150)
        >>> inputs = items, bb.text_features(items), bb.SimulatedCrowd(items)
        >>> comparison = bb.compare_strategies(*inputs, strategies="RND,MU", rounds=2, n_seeds=2)
        >>> comparison.intervals().columns[:2].tolist()
        ['Average precision', 'Average precision ±']
        """
        curves = pd.concat([self.curves, self.pilot.assign(strategy="WDA's pilot alone", round=1)])
        table = pd.DataFrame()
        for name, scores in _by_run(curves).rename(columns=NAMES).items():
            interval = with_interval(scores)
            table[name] = interval["mean"]
            table[f"{name} ±"] = interval["high"] - interval["mean"]
        return table

    def _as_text(self) -> pd.DataFrame:
        """Return `intervals` as text, such as "85.6 ± 0.4". One seed gives no interval."""
        text = self.intervals().map("{:.1f}".format)
        cells = {name: text[name] + " ± " + text[f"{name} ±"] for name in text.columns[::2]}
        return pd.DataFrame(cells).replace(" ± nan", "", regex=True)

    def beside_the_paper(self, as_text: bool = False) -> pd.DataFrame:
        """Put the scores of `intervals` in one table with those that the paper published in its Table 2.

        Parameters
        ----------
        as_text : bool, default False
            Whether to write each score and its interval in one cell, such as "85.6 ± 0.4".

        Returns
        -------
        DataFrame
            A row for each `source` and `strategy`. With more than two classes there are no published rows.

        Examples
        --------
        >>> import bbias_helpers as bb
        >>> items = bb.example_items(150)
        >>> inputs = items, bb.text_features(items), bb.SimulatedCrowd(items)
        >>> comparison = bb.compare_strategies(*inputs, strategies="RND,MU", rounds=2, n_seeds=2)
        >>> float(comparison.beside_the_paper().loc[("published (2015)", "WDA"), "AUC"])
        98.17
        """
        ours = self._as_text() if as_text else self.intervals()
        published = PUBLISHED.rename(columns=NAMES) if "auc" in self.curves else pd.DataFrame()
        if as_text:
            published = published.map("{:.2f}".format)
        parts = {"this run, simulated": ours, "published (2015)": published}
        return pd.concat(parts, names=["source", "strategy"])

    def bands(self, metric: str | None = None) -> pd.DataFrame:
        """Give each strategy's learning curve, with a 95% band for comparing it with the others.

        A seed's split makes the task easier or harder for all strategies alike, so that shared part is taken
        out of the spread. These are the within-subject intervals of Cousineau and Morey.

        Parameters
        ----------
        metric : str, optional
            A column of `curves`. The default is the main metric.

        Returns
        -------
        DataFrame
            `mean`, `low` and `high` in percent, and the name of the `metric`, by strategy and round.

        Examples
        --------
        >>> import bbias_helpers as bb
        >>> items = bb.example_items(150)
        >>> inputs = items, bb.text_features(items), bb.SimulatedCrowd(items)
        >>> comparison = bb.compare_strategies(*inputs, strategies="RND,MU", rounds=2, n_seeds=2)
        >>> comparison.bands().loc["MU"].index.tolist()
        [0, 1, 2]
        """
        metric = metric or self.metric
        values = 100 * self.curves.set_index(["strategy", "seed", "round"])[metric]
        n = self.curves["strategy"].nunique()
        if n > 1:
            mean = values.groupby(["strategy", "round"]).transform("mean")
            residual = values - mean
            shared = residual.groupby(["seed", "round"]).transform("mean")
            values = mean + (residual - shared) * np.sqrt(n / (n - 1))
        return with_interval(values, ["strategy", "round"]).clip(0, 100).assign(metric=NAMES[metric])

    def gains(self, baseline: str, metric: str | None = None) -> pd.DataFrame:
        """Give each other strategy's lead over one of them, on the same seeds.

        Parameters
        ----------
        baseline : str
            The name of the strategy to compare with.
        metric : str, optional
            A column of `curves`. The default is the main metric.

        Returns
        -------
        DataFrame
            By strategy, the `mean` lead in percentage points, and its 95% interval from `low` to `high`.

        Examples
        --------
        >>> import bbias_helpers as bb
        >>> items = bb.example_items(150)
        >>> inputs = items, bb.text_features(items), bb.SimulatedCrowd(items)
        >>> comparison = bb.compare_strategies(*inputs, strategies="RND,MU", rounds=2, n_seeds=2)
        >>> comparison.gains("RND").index.tolist()
        ['MU']
        """
        scores = _by_run(self.curves)[metric or self.metric]
        return with_interval(scores.sub(scores[baseline], level="seed")).drop(baseline)

    def votes_to_reach(self, target: float) -> pd.Series:
        """Give the votes that each strategy spends before its mean curve first reaches a score.

        Parameters
        ----------
        target : float
            The score to reach on the main metric, in percent.

        Returns
        -------
        Series
            The votes by strategy, with any pilot's, interpolated between rounds. NaN means never.

        Examples
        --------
        >>> import bbias_helpers as bb
        >>> items = bb.example_items(150)
        >>> inputs = items, bb.text_features(items), bb.SimulatedCrowd(items)
        >>> comparison = bb.compare_strategies(*inputs, strategies="RND,MU", rounds=2, n_seeds=2)
        >>> comparison.votes_to_reach(0).tolist()
        [0.0, 0.0]
        """
        votes = pd.Series(name="votes", dtype=float).rename_axis("strategy")
        for strategy, rows in self.curves.groupby("strategy", sort=False):
            curve = rows.groupby("round")[[self.metric, "votes"]].mean()
            shortfall = (target - 100 * curve[self.metric]).round(9)
            first = np.argmax(shortfall <= 0)  # 0 if the curve never gets there
            around = slice(max(first - 1, 0), first + 1)
            votes[strategy] = np.interp(0, -shortfall[around], curve["votes"][around], right=np.nan)
        return votes

    def summary(self) -> Answer:
        """Say which strategy did best, and whether chance could explain its lead.

        Returns
        -------
        Answer
            A few sentences, which show in a notebook or with `print`.

        Examples
        --------
        >>> import bbias_helpers as bb
        >>> items = bb.example_items(150)
        >>> inputs = items, bb.text_features(items), bb.SimulatedCrowd(items)
        >>> comparison = bb.compare_strategies(*inputs, strategies="RND,MU", rounds=2, n_seeds=2)
        >>> print(comparison.summary())
        Of several ways to pick the next items to label, ... did best...
        """
        table = self.table()
        if "AUC" in table and table["AUC"].max() < 60:
            said = "No mean AUC reaches 60%, and chance is 50%. Try a `features_file`."
            return Answer("No strategy learned much.", said, *self.notes)
        scores = table[NAMES[self.metric]]
        best, *others = scores.sort_values(ascending=False).index
        lead = f"Of several ways to pick the next items to label, {SPELT_OUT.get(best, best)} did best"
        said = (
            f"A classifier trained on the items that it picks has {scores.name.lower()} "
            f"{scores[best]:.1f}% (100% is perfect), as a mean over the rounds."
        )
        if others:
            second = others[0]
            gain, low, high = self.gains(second).loc[best]
            if self.curves["seed"].nunique() > 1:
                said += (
                    f" That is {gain:.1f} points (95% interval {low:z.1f} to {high:.1f}) "
                    f"ahead of the next best, {SPELT_OUT.get(second, second)}."
                )
            if low > 0:
                return Answer(f"{lead}.", said, *self.notes)
            said += " To tell them apart, repeat the simulation more often by raising `n_seeds`."
        return Answer(f"{lead}, but not clearly.", said, *self.notes)

    def about_paper(self) -> Note:
        """Say whether the lead of WDA over MU that the paper found also holds here.

        Returns
        -------
        Note
            A few sentences. It is empty unless both strategies ran on two classes.

        Examples
        --------
        >>> import bbias_helpers as bb
        >>> items = bb.example_items(150)
        >>> inputs = items, bb.text_features(items), bb.SimulatedCrowd(items)
        >>> short = {"rounds": 2, "n_seeds": 1, "pilot_batches": 20}
        >>> comparison = bb.compare_strategies(*inputs, strategies="MU,WDA", **short)
        >>> print(comparison.about_paper())
        WDA is ahead of MU on 5 of the 6 published metrics in the paper, and on ...
        """
        if not {"MU", "WDA"}.issubset(self.curves["strategy"]) or "auc" not in self.curves:
            return Note()
        leads = pd.DataFrame([self.gains("MU", metric).loc["WDA"] for metric in PUBLISHED])
        here, ahead, _ = (leads > 0).sum()  # by the mean, and by the interval's low end
        behind = sum(leads["high"] < 0)
        said = f"WDA is ahead of MU on 5 of the 6 published metrics in the paper, and on {here} here."
        if self.curves["seed"].nunique() == 1:
            return Note(f"{said} One seed cannot say whether that is chance.")
        holds = "holds" if ahead and here >= 5 else "does not show"
        return Note(
            f"{said} Allowing for chance, WDA is clearly ahead on {ahead} and clearly behind on {behind}. "
            f"So the paper's lead over MU {holds} in this run."
        )

    def about_pilot(self) -> Note:
        """Say what WDA's pilot would score if it trained the classifier, beside where WDA ends.

        Returns
        -------
        Note
            Two sentences, or a `Skipped` note if WDA did not run.

        Examples
        --------
        >>> import bbias_helpers as bb
        >>> items = bb.example_items(150)
        >>> inputs = items, bb.text_features(items), bb.SimulatedCrowd(items)
        >>> short = {"rounds": 2, "n_seeds": 1, "pilot_batches": 20}
        >>> comparison = bb.compare_strategies(*inputs, strategies="MU,WDA", **short)
        >>> print(comparison.about_pilot())
        A classifier trained on the pilot's 500 votes alone has average precision ...
        """
        wda = self.curves[self.curves["strategy"] == "WDA"]
        if self.pilot.empty or wda.empty:
            return Skipped("No strategy bought a pilot in this run.")
        metric = self.metric
        last = wda.groupby("round").mean(numeric_only=True).iloc[-1]
        alone = self.pilot.mean()
        return Note(
            f"A classifier trained on the pilot's {alone['votes']:,.0f} votes alone has "
            f"{NAMES[metric].lower()} {alone[metric]:.1%}. WDA ends at {last[metric]:.1%}, after the pilot "
            f"and {last['votes'] - alone['votes']:,.0f} more votes."
        )

    def plot(self, *metrics: str) -> Any:
        """Draw the learning curves, as the paper's Figure 5 does.

        Parameters
        ----------
        *metrics : str
            Columns of `curves`, each of which gets a row of panels. The default is the usual two or three.

        Returns
        -------
        Figure
            A matplotlib figure.

        Examples
        --------
        >>> import bbias_helpers as bb
        >>> items = bb.example_items(150)
        >>> inputs = items, bb.text_features(items), bb.SimulatedCrowd(items)
        >>> comparison = bb.compare_strategies(*inputs, strategies="RND,MU", rounds=2, n_seeds=2)
        >>> figure = comparison.plot("auc")
        """
        from .. import plots  # slow to import

        metrics = metrics or tuple(self.curves.filter(PLOTTED))
        panels = {NAMES[metric]: self.bands(metric) for metric in metrics}
        pilot = 100 * self.pilot.mean().rename(NAMES)
        return plots.learning_curves(panels, pilot.to_dict())

    def caption(self) -> str:
        """Describe the figure of `plot`, in words that can stand under it in a manuscript.

        Returns
        -------
        str
            The caption.

        Examples
        --------
        >>> import bbias_helpers as bb
        >>> items = bb.example_items(150)
        >>> inputs = items, bb.text_features(items), bb.SimulatedCrowd(items)
        >>> comparison = bb.compare_strategies(*inputs, strategies="RND,MU", rounds=2, n_seeds=2)
        >>> print(comparison.caption())
        Test scores by round. Each round labels at most ...
        """
        curves = self.curves
        n_seeds = curves["seed"].nunique()
        per_round = curves.groupby(["strategy", "seed"])["labelled"].diff().max()
        said = f"Test scores by round. Each round labels at most {per_round:,.0f} more items."
        if curves["round"].max() >= 10:
            said += " The vertical axes leave out the low scores of the first rounds."
        if n_seeds > 1:
            said += (
                f" Lines are means over {n_seeds} random splits of the items. Each small panel has one "
                "strategy's 95% band, with the other strategies in grey. The bands are for comparing "
                "strategies: each split's mean over the strategies was subtracted before they were computed."
            )
        if len(self.pilot):
            said += (
                f" WDA first fits its model of the crowd to a pilot of {self.pilot['votes'].mean():,.0f} "
                "votes, which no other strategy sees. The dotted line is a classifier trained on that pilot."
            )
        if "f1_tuned" in curves:
            said += (
                " F1* is F1 at the threshold that did best on validation."
                " R@.95 is the recall at 95% precision."
            )
        return said

    def _repr_html_(self) -> str:
        return Note(*self.notes)._repr_html_() + table_html(self._as_text())

    def __repr__(self) -> str:
        return "\n".join([*self.notes, table_text(self._as_text())])
