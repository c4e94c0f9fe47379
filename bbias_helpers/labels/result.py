"""`aggregate`'s table, which can say what it holds."""

import numpy as np

from ..markup import Answer
from ..tables import ResultTable, count

MOST_CLASSES = 6  # whose counts the summary gives


class Labels(ResultTable):
    """The result of `aggregate`.

    Attributes
    ----------
    basis : {"majority", "model", "calibrated"}
        Of the probabilities.
    used : set
        Of "features", "groups", "page term" and "page model", or for ratings "raters".
    why_a_vote : str
        Why the model gave way to a majority vote, if it did.
    n_ties : int
        Of a majority vote, the items without gold whose two commonest answers are level.
    blocs : list of list of str
        The workers who answer from one source.

    Examples
    --------
    >>> import pandas as pd
    >>> import bbias_helpers as bb
    >>> answers = {"ann": [1, 1, 0, 0], "bo": [1, 1, 0, 0], "cy": [1, 0, 0, 0]}
    >>> judgments = pd.DataFrame(answers, list("abcd")).stack().rename_axis(["item", "worker"])
    >>> judgments = judgments.reset_index(name="label")
    >>> bb.aggregate(judgments, method="majority").summary()
    4 labels. Items by class: 'no' (2), 'yes' (2). They come from a majority vote.
    """

    _metadata = ("notes", "basis", "used", "why_a_vote", "blocs", "n_ties")

    def summary(self, meanings: tuple[str, str] = ("no", "yes")) -> Answer:
        """Count the labels of each class, and say how they were made.

        `meanings` are the words for 0 and 1.
        """
        n_gold = self["from_gold"].sum()
        from_gold = f"Of these, {n_gold:,} are copied from your gold." if n_gold else ""
        if "score" in self:
            return Answer(f"{count(len(self), 'score')}.", from_gold, *self._about_scores())
        counts = self["label"].map(lambda label: meanings[label] if "probability" in self else label)
        counts = counts.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        classes = [f"{name!r} ({n:,})" for name, n in counts[:MOST_CLASSES].items()]
        if len(counts) > MOST_CLASSES:
            classes.append(f"others ({counts[MOST_CLASSES:].sum():,})")
        which = "The others come" if n_gold else "They come"
        how = f"{which} from the votes, with more weight on the reliable workers."
        if self.basis == "majority":
            how = self.why_a_vote or f"{which} from a majority vote."
        if self["votes"].max() == 1:
            how = f"{which} from one vote each."
        ties = ""
        if self.n_ties:
            ties = f"Ties, which went to the commoner class and need another vote: {self.n_ties:,}."
        if n_gold == len(self):
            how = ""
        return Answer(
            f"{count(len(self), 'label')}.",
            f"Items by class: {', '.join(classes)}.",
            from_gold,
            how,
            ties,
        )

    def _about_scores(self) -> list[str]:
        """Return the sentences on the range of the scores, and on how sure they are."""
        said = [
            "The answers are ratings, so use the `score` column, which runs from "
            f"{self['score'].min():.3g} to {self['score'].max():.3g}."
        ]
        if "scale_top" in self:
            said.append("The groups are on different scales, so compare only scores with one `scale_top`.")
        half_width = ((self["high"] - self["low"]) / 2)[~self["from_gold"]].median()
        if np.isfinite(half_width):
            said.append(f"With many more such raters, a typical score could move by up to {half_width:.2g}.")
        return said
