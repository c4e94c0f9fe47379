"""What a check sample measured, as a table that can say what it means.

A *check sample* is a random set of items that a person has labelled afresh. The table's `counted` figures
come from the labels alone, and its estimates correct them by the checks. `against` is a second set of labels
that the user gave for comparison, and a *gain* is how much better the first set is.
"""

from typing import Any

import pandas as pd

from ..markup import Answer
from ..tables import ResultTable, count

MOST_CLASSES = 4  # the summary gives the shares of at most this many classes
IN_POINTS = ["mean", "error", "error_gain"]  # of a rating scale. The other quantities are shares
SENTENCES = {
    "share": "The share of {class!r} is {estimate:.1f}% (95% interval {low:.1f} to {high:.1f}). "
    "Counting the labels gives {counted:.1f}%.",
    "mean": "The mean is {estimate:.2f} (95% interval {low:.2f} to {high:.2f}). "
    "The labels' own mean is {counted:.2f}.",
    "accuracy": "{estimate:.1f}% (95% interval {low:.1f} to {high:.1f}) of the labels are right.",
    "error": "a score is {estimate:.2f} (95% interval {low:.2f} to {high:.2f}) from the checker's rating, "
    "on average.",
    "precision": "Of the items labelled {class!r}, {estimate:.0f}% ({low:.0f} to {high:.0f}) really are: "
    "this is the precision.",
    "recall": "The labels find {estimate:.0f}% ({low:.0f} to {high:.0f}) of the true ones: "
    "this is the recall.",
    "accuracy_gain": "These labels' accuracy minus that of `against` is {estimate:+z.1f} percentage points "
    "({low:+z.1f} to {high:+z.1f}).",
    "error_gain": "The error of `against` minus these labels' is {estimate:+z.2f} "
    "({low:+z.2f} to {high:+z.2f}).",
}


def _whole_job(table: pd.DataFrame, *quantities: str) -> list[dict]:
    """Return the rows of these quantities that are for the whole job, and not for a group."""
    return table[table["quantity"].isin(quantities)].query("group == ''").to_dict("records")


def _sentence(row: dict) -> str:
    """Return one row of the table in words."""
    if pd.isna(row["estimate"]):
        return f"No check yet tells the {row['quantity'].replace('_', ' ')}."
    return SENTENCES[row["quantity"]].format_map(row)


class Estimates(ResultTable):
    """The result of `estimate`: a table with a row for each quantity, class and group.

    Attributes
    ----------
    shares : DataFrame
        Each class's share in percent, or else the mean rating, beside what the `counted` labels give.
    quality : DataFrame
        The rows that say how good the labels are, in percent.
    counted : Series
        For each row of a share or a mean, what the labels alone give.
    yes : str
        The user's word for class 1.
    since_the_draw : str
        How the labels have changed since the sample was drawn, if they have.
    checks : DataFrame
        The checked items, with their `gold`, and the `stratum` and `weight` that a survey analysis needs. A
        weight is how many of the job's items a row stands for.

    Examples
    --------
    >>> import pandas as pd
    >>> import bbias_helpers as bb
    >>> labels = pd.Series([0, 0, 0, 1] * 25)
    >>> sample = bb.check_sample(labels, 40)
    >>> sample["gold"] = (sample["item"].astype(int) % 4 == 3).astype(int)  # the checker agrees
    >>> bb.estimate(labels, sample).checks.columns.tolist()
    ['item', 'gold', 'stratum', 'weight']
    """

    _metadata = ("notes", "counted", "yes", "since_the_draw", "checks")

    def _shown(self) -> pd.DataFrame:
        """Return the table with shares in percent, classes in the user's words, and blanks as empty text."""
        table = self.fillna({"class": "", "group": ""}).replace({"class": {1: self.yes}})
        table.insert(3, "counted", self.counted)
        table.loc[~table["quantity"].isin(IN_POINTS), ["counted", "estimate", "low", "high"]] *= 100
        return table

    @property
    def shares(self) -> pd.DataFrame:
        """A table of each class's share in percent, or else of the mean rating.

        The column `counted` has what the labels alone give, without the checks.

        Examples
        --------
        >>> import pandas as pd
        >>> import bbias_helpers as bb
        >>> labels = pd.Series([0, 0, 0, 1] * 25)
        >>> sample = bb.check_sample(labels, 40)
        >>> sample["gold"] = (sample["item"].astype(int) % 4 == 3).astype(int)  # the checker agrees
        >>> bb.estimate(labels, sample).shares["estimate"].round().tolist()
        [25.0]
        """
        table = self._shown()
        return table[table["quantity"] == ("share" if self["quantity"].eq("share").any() else "mean")]

    @property
    def quality(self) -> pd.DataFrame:
        """A table of the rows that say how good the labels are, in percent.

        Examples
        --------
        >>> import pandas as pd
        >>> import bbias_helpers as bb
        >>> labels = pd.Series([0, 0, 0, 1] * 25)
        >>> sample = bb.check_sample(labels, 40)
        >>> sample["gold"] = (sample["item"].astype(int) % 4 == 3).astype(int)  # the checker agrees
        >>> bb.estimate(labels, sample).quality["quantity"].tolist()
        ['accuracy', 'precision', 'recall']
        """
        return self._shown().query("quantity not in ['share', 'mean']").drop(columns="counted")

    def about_accuracy(self) -> str:
        """Say how good the labels are, in a sentence."""
        row = _whole_job(self.quality, "accuracy", "error")[0]
        return f"Going by {count(row['checked'], 'random check')}, {_sentence(row)}"

    def summary(self) -> Answer:
        """Put the estimates in words.

        Returns
        -------
        Answer
            The commonest classes' shares, how good the labels are, any comparison, and the notes.

        Examples
        --------
        >>> import pandas as pd
        >>> import bbias_helpers as bb
        >>> labels = pd.Series([0, 0, 0, 1] * 25)
        >>> sample = bb.check_sample(labels, 40)
        >>> sample["gold"] = (sample["item"].astype(int) % 4 == 3).astype(int)  # the checker agrees
        >>> print(bb.estimate(labels, sample).summary())
        The share of 'yes' is 25.0% (95% interval ...
        """
        rows = _whole_job(
            self.shares.sort_values("estimate", ascending=False, kind="stable"), "share", "mean"
        )
        quality = self.quality
        if len(rows) == 2:
            rows.reverse()  # the rarer of two is the likelier to be asked about
        said = [*map(_sentence, rows[:MOST_CLASSES]), self.about_accuracy()]
        if len(rows) <= 2:
            said += map(
                _sentence, _whole_job(quality[quality["class"] == rows[0]["class"]], "precision", "recall")
            )
        if self["group"].notna().any():
            said.append("The tables break these figures down by group.")
        for gain in _whole_job(quality, "accuracy_gain", "error_gain"):
            verdict = "Neither is clearly better."
            if gain["low"] > 0:
                verdict = "These labels are better."
            if gain["high"] < 0:
                verdict = "The labels in `against` are better."
            said += [_sentence(gain), verdict]
        return Answer(*said, *self.notes)

    def figure(self) -> Any:
        """Draw the `shares` with their intervals, beside what counting the labels gives.

        Returns
        -------
        Figure
            A matplotlib figure.

        Examples
        --------
        >>> import pandas as pd
        >>> import bbias_helpers as bb
        >>> labels = pd.Series([0, 0, 0, 1] * 25)
        >>> sample = bb.check_sample(labels, 40)
        >>> sample["gold"] = (sample["item"].astype(int) % 4 == 3).astype(int)  # the checker agrees
        >>> figure = bb.estimate(labels, sample).figure()
        """
        from .. import plots  # slow to import

        return plots.corrected(self.shares)
