"""A paragraph for a paper's methods section: what was done to this data, and what was left out."""

from importlib.metadata import version

import pandas as pd

from ..labels.aggregation import Aggregation
from ..markup import Note, Skipped
from ..tables import count, has, is_binary, on_test_questions
from .inputs import Inputs

REFERENCES = {
    "Dawid and Skene, 1979": "Dawid, A. P. and Skene, A. M. (1979). Maximum likelihood estimation of "
    "observer error-rates using the EM algorithm. Applied Statistics, 28(1), 20–28.",
    "Fleiss, 1971": "Fleiss, J. L. (1971). Measuring nominal scale agreement among many raters. "
    "Psychological Bulletin, 76(5), 378–382.",
    "Krippendorff, 2019": "Krippendorff, K. (2019). Content Analysis: An Introduction to Its Methodology, "
    "4th edition. Sage.",
}
ADDITIONS = {
    "features": "A classifier on the items' features gave each item's prior.",
    "groups": "An item's prior allowed for the labels of the rest of its group.",
    "page term": "Each answer was corrected for the worker's other answers on its page.",
    "page model": "Each answer was corrected for the other items on its page, and for its place there.",
}


def _collected(data: Inputs) -> list[str]:
    judgments: pd.DataFrame = data.judgments
    rows: pd.DataFrame = data.rows
    voters = judgments.groupby("item")["worker"].nunique()
    said = ["The data are simulated."] * data.simulated
    said.append(
        f"{count(judgments['worker'].nunique(), 'worker')} gave {count(len(judgments), 'judgment')} on "
        f"{count(len(voters), 'item')}, with a median of {count(voters.median(), 'worker')} an item."
    )
    aside = rows["status"][rows["status"] != "kept"].value_counts()
    if len(aside):
        reasons = ", ".join(f"{n:,} {status}" for status, n in aside.items())
        said.append(f"Before that, {aside.sum():,} of the {len(rows):,} rows were left out ({reasons}).")
    if "positive" in data.given and is_binary(judgments["label"]) and data.reading:
        said.append(
            "Answers were reduced to two classes: '{1}' against '{0}'.".format(*data.reading.meanings)
        )
    return said


def _agreed(judgments: pd.DataFrame, agreement: pd.DataFrame | Skipped) -> list[str]:
    if isinstance(agreement, Skipped):
        return ["Agreement could not be measured, since none of the job's own items had two workers."]
    tests = on_test_questions(judgments)
    n_items = (judgments[~tests].groupby("item")["worker"].nunique() > 1).sum()
    cited = {"Krippendorff's alpha (nominal)": "; Krippendorff, 2019", "Fleiss' kappa": "; Fleiss, 1971"}
    figures = [
        f"{name} was {estimate:.2f} (95% interval {low:.2f} to {high:.2f}{cited.get(name, '')})"
        for name, estimate, low, high in agreement.dropna().itertuples()
    ]
    said = [f"On the {count(n_items, 'item')} with two or more workers, {', '.join(figures)}."] * bool(
        figures
    )
    if tests.any():
        said.append(f"These figures leave out {count(judgments['item'][tests].nunique(), 'test question')}.")
    return said


def _aggregated(result: Aggregation) -> list[str]:
    labels, workers = result.labels, result.workers
    if "score" in labels:
        said = ["Each item's score is the mean of its ratings."]
        if "raters" in result.used:
            said = ["Each item's score is a mean of its ratings, allowing for each rater's bias and noise."]
    elif result.basis == "majority":
        said = ["Each item's label is its majority vote, with ties going to the commoner class."]
    else:
        said = [
            "Labels were inferred with a hierarchical model of each worker's confusion matrix (Dawid and "
            "Skene, 1979), extended to items that are hard for everyone."
        ]
        said += [sentence for name, sentence in ADDITIONS.items() if name in result.used]
    if has(workers, "bloc"):
        n_sources = count(workers["bloc"].max(), "source")
        how = "once for each source" if result.basis != "majority" else "separately in the labels"
        said.append(
            f"{workers['bloc'].count():,} workers shared their errors, as if from {n_sources}. "
            f"They were counted {how}, and separately in the agreement, which they raise."
        )
    if n_gold := labels["from_gold"].sum():
        said.append(f"Gold replaced the result for {count(n_gold, 'item')}.")
    return [*said, f"No worker was excluded for their accuracy. The software was bbias {version('bbias')}."]


def methods_section(data: Inputs, result: Aggregation, agreement: pd.DataFrame | Skipped) -> Note:
    """The paragraph, and then each work that it cites."""
    text = " ".join([*_collected(data), *_agreed(data.judgments, agreement), *_aggregated(result)])
    return Note(text, *(reference for cited, reference in REFERENCES.items() if cited in text))
