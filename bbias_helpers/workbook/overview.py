"""Notebook 06's answer for a job with no pages. The report opens on it, in place of a verdict."""

import pandas as pd

from ..audit.advice import RECORD_PAGES
from ..labels.aggregation import Aggregation
from ..markup import Answer, Overview, Skipped
from ..tables import count, some
from . import labelling
from .checking import Checking

MOST_CLASSES = 6  # whose counts are given
NAME_THE_COLUMN = "If the file has that under another name, set `columns` to batch=NAME."


def _classes(labels: pd.DataFrame) -> str:
    """How many items of a `labels_file` have each label."""
    if "score" in labels:
        return f"The scores run from {labels['score'].min():.3g} to {labels['score'].max():.3g}."
    counts = labels["class" if "class" in labels else "label"].value_counts().sort_index()
    counts = counts.sort_values(ascending=False, kind="stable")
    said = [f"{name!r} ({n:,})" for name, n in counts[:MOST_CLASSES].items()]
    if others := counts[MOST_CLASSES:].sum():
        said.append(f"others ({others:,})")
    return f"Items by class: {', '.join(said)}."


def _agreement(agreement: pd.DataFrame | Skipped, *, rated: bool) -> list[str]:
    if isinstance(agreement, Skipped):
        return agreement.paragraphs
    alpha, low, high = agreement.loc[f"Krippendorff's alpha ({'ordinal' if rated else 'nominal'})"]
    if pd.isna(alpha):
        return ["The answers never vary, so agreement beyond chance cannot be measured."]
    interval = f" (95% interval {low:z.2f} to {high:z.2f})" if pd.notna(low) else ""
    raw = agreement.loc["raw agreement", "estimate"]
    return [
        f"Krippendorff's {'ordinal ' * rated}alpha is {alpha:z.2f}{interval},",
        "where 0 is chance and 1 is perfect.",
        f"Two workers give an item the same answer {raw:.0%} of the time.",
    ]


def _workers(workers: pd.DataFrame, judgments: pd.DataFrame, *, compared: bool) -> list[str]:
    said = [f"{count(len(workers), 'worker')} gave {count(len(judgments), 'judgment')}."]
    if compared:
        said.append(labelling.standings(workers))
    if len(below := workers.index[workers["standing"] == "below"]):
        said.append(f"Clearly worse: {some(below)}.")
    return said


def overview(
    result: Aggregation,
    checks: Checking,
    n_doubtful: int,
    scores: pd.DataFrame | Skipped,
    used: str,
    agreement: pd.DataFrame | Skipped,
    kept: str = "",
) -> Overview:
    """The labels, the agreement, the workers and the check sample, and what a page verdict would take.

    Parameters
    ----------
    result, checks, n_doubtful, scores, used, kept
        As for `labelling.best_labels`.
    agreement : DataFrame or Skipped
        From `bb.agreement`.
    """
    lead, *about = labelling.about_labels(result, n_doubtful, used)
    compared = not isinstance(agreement, Skipped)
    return Overview(
        Answer(lead, _classes(checks.labels), *about, kept),
        Answer("Agreement.", *_agreement(agreement, rated="score" in result.labels)),
        Answer("Workers.", *_workers(result.workers, checks.data.judgments, compared=compared)),
        Answer("Check sample.", labelling.quality(result, checks, scores, used), link=checks.place),
        Answer("No pages of several items are recorded.", RECORD_PAGES, NAME_THE_COLUMN),
    )
