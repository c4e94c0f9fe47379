"""The paper's own measures, its ratios and its β, in words that agree with the audit's verdict."""

from typing import Any

import numpy as np
import pandas as pd

from ..markup import Answer, Note, Skipped
from ..paper import counts
from ..tables import commonest_size
from .coupling_test import page_tests
from .effects import PageEffects

KINDS = {"size": "size", "positives": "context"}  # the audit's effect that each figure shows
WHERE = {"size": "on larger pages", "positives": "beside more positive items"}
NO_RATIOS = {
    "size": "Too few items with gold were on pages of different sizes.",
    "positives": "Too few pages have gold for every item.",
}
RATES = {"TPR": "true positive rate (TPR)", "FPR": "false positive rate (FPR)"}
PULL = {"polarised": "the same way", "quota": "opposite ways"}


def strength_of(beta: pd.DataFrame) -> float:
    """The multiple of the standard quota shape nearest to one size's β. It is negative when polarised."""
    shape = counts.bias_shape(len(beta) - 1)
    return float(shape @ beta["beta"].to_numpy() / (shape @ shape))


def _changes(ratios: pd.DataFrame, by: str) -> list[str]:
    said = []
    for rate, rows in ratios.groupby("rate", sort=False):
        clear = {"higher": (rows["low"] > 1).sum(), "lower": (rows["high"] < 1).sum()}
        ways = " and ".join(f"{way} at {n} of {len(rows)} thresholds" for way, n in clear.items() if n)
        said.append(
            f"Here the {RATES[rate]} {WHERE[by]} is {f'clearly {ways}' if ways else 'not clearly different'}."
        )
    return said


def _beside_the_audit(found: PageEffects, ratios: pd.DataFrame, kind: str) -> str:
    status, effect = found.effects.loc[kind, ["status", "effect"]]
    significant = status in ("found", "suspected")
    above = (ratios["low"] > 1).sum()
    below = (ratios["high"] < 1).sum()
    if not above + below:
        weaker = "Each ratio uses only part of the answers, so it can miss the effect that the audit shows."
        return weaker if significant else ""
    coupling = found.effects.loc["coupling", "effect"]
    if "coupling" in found.leading and (kind == "size" or (above > below) == (coupling > 0)):
        return "The audit puts this down to coupling: a worker's answers on a page sway each other."
    if significant and (kind == "size" or (above > below) == (effect > 0)):
        return f"This is the audit's {kind} effect, seen in one class at a time."
    if (ratios["comparison"] == "different items").any():
        return "Some ratios compare different items, and the audit does not confirm them. Go by the audit."
    if status == "not testable":
        return "The audit could not test this on the batches that it was given."
    return "The audit, which allows for making several tests, does not confirm that. Go by the audit."


def about_ratios(found: PageEffects, ratios: Any, by: str) -> Any:
    """`PageEffects.about_ratios`."""
    if not isinstance(ratios, pd.DataFrame):
        return ratios
    if ratios.empty:
        return Skipped(NO_RATIOS[by])
    return Note(" ".join([*_changes(ratios, by), _beside_the_audit(found, ratios, KINDS[by])]))


def about_beta(found: PageEffects, adjusted: Any) -> Answer:
    """`PageEffects.about_beta`."""
    status = found.effects.loc["coupling", "status"]
    if status in ("not found", "not testable"):
        shows = "does not show" if status == "not found" else "cannot show"
        return Answer(
            "The paper's model has nothing to add.",
            "It covers one page effect only: a worker's own answers swaying each other.",
            f"This job {shows} that effect.",
        )
    if not isinstance(adjusted, pd.DataFrame):
        return Answer(
            "The size of the pull between a worker's answers is not estimated.", *adjusted.paragraphs
        )
    test = page_tests(found)["yes"]
    if "page composition" in test.not_ruled_out:
        return Answer(
            "The paper's model misreads this job.",
            "The other items on a page move the answers here.",
            "The model mistakes that for a worker's answers swaying each other.",
        )
    size = commonest_size(found.table, adjusted["size"])
    strength = strength_of(adjusted[adjusted["size"] == size]) * (1 if test.verdict == "quota" else -1)
    may = "" if status == "found" else "may "
    lead = f"A worker's answers on a page {may}pull each other {PULL[test.verdict]} ({test.verdict})."
    if strength <= 0:
        return Answer(lead, "The size of that pull is unclear, since the adjusted β does not confirm it.")
    return Answer(
        lead,
        f"When the worker's other answers on a page of {size} are all yes, the odds of a yes are "
        f"{'divided' if test.verdict == 'quota' else 'multiplied'} by {np.exp(0.4 * strength):.1f}.",
        f"To simulate such workers, set `bias_strength` to {strength:.1f}, where 0 is no bias.",
    )
