"""The table of labels that `aggregate` returns, and its summary in words.

Gold is a label that is known to be right. An item's doubt is the chance that its label is wrong.
"""

import numpy as np
import pandas as pd

from ..markup import Answer
from ..tables import ResultTable, Votes, count, label_table

MOST_CLASSES = 6  # the summary gives the counts of at most this many classes


def table_of(
    votes: Votes, classes: list, chances: np.ndarray, voted: np.ndarray, gold: np.ndarray
) -> pd.DataFrame:
    """Return the columns that classes and ratings share. Gold replaces its items' labels and chances.

    `chances` is (classes, items). `voted` and `gold` are each item's place in `classes`, or -1 for no gold.
    """
    from_gold = gold >= 0
    chances = np.where(from_gold, gold == np.arange(len(classes))[:, None], chances)
    label = np.where(from_gold, gold, voted)
    table = label_table(chances.T, label, classes, votes.ids)
    if classes != [0, 1]:  # under this name it cannot be trained on as the probability of a yes
        table = table.rename(columns={"probability": "label_probability"})
    return table.assign(
        doubt=1 - chances[label, np.arange(len(label))],
        votes=np.bincount(votes.item),
        from_gold=from_gold,
        voted_label=pd.Index(classes).take(voted),
    )


class Labels(ResultTable):
    """The result of `aggregate`.

    Attributes
    ----------
    notes : list of str
        What was decided on the way to these labels.
    basis : {"majority", "model", "calibrated"}
        Where the probabilities come from: the shares of the votes, the model, or the model checked on gold.
    used : set of str
        What informed the labels, of "features", "groups", "page term", "page model" and, for ratings,
        "raters".
    why_a_vote : str
        Why the model gave way to a majority vote, if it did.
    n_ties : int
        In a majority vote, the number of items without gold whose two commonest answers are level.
    blocs : list
        The groups of workers who agree unusually well. `annotators` names those who answer from one source.

    Examples
    --------
    >>> import pandas as pd
    >>> import bbias_helpers as bb
    >>> answers = {"w1": [1, 1, 0, 0], "w2": [1, 1, 0, 0], "w3": [1, 0, 0, 0]}
    >>> judgments = bb.read_judgments(pd.DataFrame(answers, list("abcd")), layout="wide")
    >>> bb.aggregate(judgments, method="majority").basis
    'majority'
    """

    _metadata = ("notes", "basis", "used", "why_a_vote", "blocs", "n_ties")
    why_a_vote = ""
    n_ties = 0

    def summary(
        self, meanings: tuple[str, str] = ("no", "yes"), corrected: pd.Series | None = None
    ) -> Answer:
        """Count the labels of each class, and say how they were made.

        Parameters
        ----------
        meanings : pair of str
            The words for 0 and 1.
        corrected : Series, optional
            The labels after your own corrections. The classes are then counted in these.

        Returns
        -------
        Answer
            Text, which shows in a notebook or with `print`.

        Examples
        --------
        >>> import pandas as pd
        >>> import bbias_helpers as bb
        >>> answers = {"w1": [1, 1, 0, 0], "w2": [1, 1, 0, 0], "w3": [1, 0, 0, 0]}
        >>> judgments = bb.read_judgments(pd.DataFrame(answers, list("abcd")), layout="wide")
        >>> bb.aggregate(judgments, method="majority").summary(("ham", "spam"))
        4 labels. Items by class: 'ham' (2), 'spam' (2). They come from a majority vote.
        >>> bb.aggregate(judgments, method="majority").summary(corrected=pd.Series([1, 0, 0, 0]))
        4 labels. Items by class: 'no' (3), 'yes' (1). They come from a majority vote.
        """
        n_gold = self["from_gold"].sum()
        from_gold = f"Your gold replaced the result for {count(n_gold, 'item')}." if n_gold else ""
        if "score" in self:
            return Answer(f"{count(len(self), 'score')}.", *self._about_scores(), from_gold)
        labels = self["label"] if corrected is None else corrected
        names = labels.astype(object).replace(dict(enumerate(meanings)))
        counts = names.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        classes = ", ".join(f"{name!r} ({n:,})" for name, n in counts[:MOST_CLASSES].items())
        if len(counts) > MOST_CLASSES:
            classes += " and others"
        how = "They come from the votes, with more weight on the reliable workers."
        if self.basis == "majority":
            how = self.why_a_vote or "They come from a majority vote."
        if self["votes"].max() == 1:
            how = "They come from one vote each."
        if "features" in self.used:
            how += (
                " We also used the items' texts, or any `features_file`, since that predicted votes better."
            )
        if self.n_ties:
            how += f" Ties, which went to the commoner class and need another vote: {self.n_ties:,}."
        if n_gold == len(self):
            how = ""
        return Answer(f"{count(len(self), 'label')}.", f"Items by class: {classes}.", how, from_gold)

    def _about_scores(self) -> list[str]:
        """Return the sentences on the range of the scores, and on how sure they are."""
        said = [
            "The answers are ratings, so use the `score` column, which runs from "
            f"{self['score'].min():.3g} to {self['score'].max():.3g}."
        ]
        if "scale_top" in self:
            said.append("The groups are on different scales, so compare only scores with one `scale_top`.")
        half_width = ((self["high"] - self["low"]) / 2)[~self["from_gold"]].median()
        if half_width >= 0:  # it is NaN if there are no intervals
            said.append(f"With many more such raters, a typical score could move by up to {half_width:.2g}.")
        return said
