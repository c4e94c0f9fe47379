"""A paragraph for a paper's methods section: what was done to this data, and what was left out."""

from importlib.metadata import version
from typing import Any

import pandas as pd

from ..markup import Note
from ..tables import count, is_binary
from .result import Labels

REFERENCES = {
    "Dawid and Skene, 1979": "Dawid, A. P. and Skene, A. M. (1979). Maximum likelihood estimation of "
    "observer error-rates using the EM algorithm. Applied Statistics, 28(1), 20–28.",
    "Fleiss, 1971": "Fleiss, J. L. (1971). Measuring nominal scale agreement among many raters. "
    "Psychological Bulletin, 76(5), 378–382.",
    "Krippendorff, 2019": "Krippendorff, K. (2019). Content Analysis: An Introduction to Its Methodology, "
    "4th edition. Sage.",
}
# The citation that follows the interval of each of these measures.
CITED = {"Krippendorff's alpha (nominal)": "; Krippendorff, 2019", "Fleiss' kappa": "; Fleiss, 1971"}
# A sentence for each entry that `Labels.used` may have.
ADDITIONS = {
    "features": "A classifier on the items' features gave each item's prior.",
    "groups": "An item's prior allowed for the labels of the rest of its group.",
    "page term": "Each answer was corrected for the worker's other answers on its page.",
    "page model": "Each answer was corrected for the other items on its page, and for its place there.",
}


def _collected(rows: pd.DataFrame, meanings: Any) -> list[str]:
    """Return the sentences on what was collected, and on what was set aside.

    `rows` are the judgments. Any `status` column is "kept", or else the reason why the row was set aside.
    `meanings` are the words for the labels 0 and 1, or None.
    """
    status = rows.get("status", pd.Series("kept", rows.index))
    judgments = rows[status == "kept"]
    voters = judgments.groupby("item")["worker"].nunique()
    said = [
        f"{count(judgments['worker'].nunique(), 'worker')} gave {count(len(judgments), 'judgment')} on "
        f"{count(len(voters), 'item')}, with a median of {count(voters.median(), 'worker')} an item."
    ]
    aside = status[status != "kept"].value_counts()
    if len(aside):
        reasons = ", ".join(f"{n:,} {reason}" for reason, n in aside.items())
        said.append(f"Before that, {aside.sum():,} of the {len(rows):,} rows were set aside ({reasons}).")
    n_excluded = rows["worker"][status == "left out"].nunique()
    said.append(f"We excluded {count(n_excluded, 'worker')}." if n_excluded else "We excluded no worker.")
    if meanings and is_binary(judgments["label"]):
        said.append("Answers were reduced to two classes: '{1}' against '{0}'.".format(*meanings))
    return said


def _agreed(agreement: Any) -> list[str]:
    """Return the sentences on how well the workers agreed."""
    if not isinstance(agreement, pd.DataFrame):
        return ["Agreement could not be measured, since none of the job's own items had two workers."]
    figures = ", ".join(
        f"{name} was {estimate:.2f} (95% interval {low:.2f} to {high:.2f}{CITED.get(name, '')})"
        for name, estimate, low, high in agreement.dropna().itertuples()
    )
    said = []
    if figures:
        said.append(f"On the {count(agreement.n_items, 'item')} with two or more workers, {figures}.")
    if agreement.n_tests:
        said.append(f"These figures leave out {count(agreement.n_tests, 'test question')}.")
    return said


def _aggregated(labels: Labels) -> list[str]:
    """Return the sentences on how the votes became labels."""
    if "raters" in labels.used:
        said = ["Each item's score is a mean of its ratings, allowing for each rater's bias and noise."]
    elif "score" in labels:
        said = ["Each item's score is the mean of its ratings."]
    elif labels.basis == "majority":
        said = ["Each item's label is its majority vote, with ties going to the commoner class."]
    else:
        said = [
            "Labels were inferred with a hierarchical model of each worker's confusion matrix (Dawid and "
            "Skene, 1979), extended to items that are hard for everyone."
        ]
        said += [sentence for name, sentence in ADDITIONS.items() if name in labels.used]
    sizes = [len(bloc.members) for bloc in labels.blocs if bloc.proven]
    if sizes:
        how = "separately in the labels" if labels.basis == "majority" else "once for each source"
        said.append(
            f"{sum(sizes):,} workers shared their errors, as if from "
            f"{count(len(sizes), 'source')}. They were counted {how}, and separately in the "
            "agreement, which they raise."
        )
    if labels["from_gold"].any():
        said.append(f"Gold replaced the result for {count(labels['from_gold'].sum(), 'item')}.")
    return [*said, f"The software was bbias {version('bbias')}."]


def methods_section(judgments: pd.DataFrame, labels: Labels, agreement: Any, meanings: Any = None) -> Note:
    """Write a paragraph for a paper on how these labels were made, followed by each work that it cites.

    Parameters
    ----------
    judgments : DataFrame
        The answers. If they were read with `keep="all"`, the paragraph also tells of the rows set aside.
    labels : DataFrame
        The labels, as `aggregate` returned them.
    agreement : DataFrame or None
        The workers' agreement, as `agreement` returned it.
    meanings : pair of str, optional
        What 0 and 1 stand for, if several answers were joined into them.

    Returns
    -------
    Note
        Text, which shows in a notebook or with `print`.

    Examples
    --------
    >>> import pandas as pd
    >>> import bbias_helpers as bb
    >>> answers = pd.DataFrame({"w1": [1, 1, 0, 0], "w2": [1, 1, 0, 0], "w3": [1, 0, 0, 0]}, list("abcd"))
    >>> judgments = bb.read_judgments(answers, layout="wide")
    >>> note = bb.methods_section(judgments, bb.aggregate(judgments), bb.agreement(judgments))
    >>> note.paragraphs[0].split(". ")[0]
    '3 workers gave 12 judgments on 4 items, with a median of 3 workers an item'
    """
    text = " ".join([*_collected(judgments, meanings), *_agreed(agreement), *_aggregated(labels)])
    return Note(text, *(reference for cited, reference in REFERENCES.items() if cited in text))
