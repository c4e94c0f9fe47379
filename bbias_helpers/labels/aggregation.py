"""One label for each item, from its votes, its gold and its features."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .. import tables
from ..tables import DataError, some
from ..tables.checks import check
from ..tables.ratings import as_numbers, as_ratings, is_share
from . import ratings
from .accuracy import accuracies
from .job import Job

STEPS_OF_A_LONG_SCALE = 21


class Aggregation(NamedTuple):
    labels: pd.DataFrame
    workers: pd.DataFrame
    notes: list[str]  # on what was decided
    basis: str  # of the probabilities: "majority", "model" or "calibrated"


def _usable_gold(gold: Any, table: pd.DataFrame, features: pd.DataFrame | None) -> pd.Series | None:
    """The part of the `gold` argument that is about judged items, or items with features."""
    if isinstance(gold, pd.DataFrame):
        if "gold" not in gold:
            raise DataError("`gold` must be a Series by item id, or a table with a `gold` column.")
        gold = tables.by_item(gold, "gold")["gold"]
    if gold is None or (gold := tables.by_item(gold, "gold").dropna()).empty:
        return None
    usable = tables.among(gold.index, table["item"])
    if features is not None:
        usable |= tables.among(gold.index, tables.by_item(features, "features").index)
    if not usable.any():
        raise DataError(f"No id in `gold` ({some(gold.index)}) is an item ({some(table['item'].unique())}).")
    return gold[usable]


def _rated_job(judgments: pd.DataFrame, gold: Any) -> tuple[Job, np.ndarray, pd.Series]:
    """The job with its ratings as classes, the ratings as numbers, and the gold that is on their scale."""
    table, notes = as_ratings(judgments), []
    value, more = as_numbers(table["label"]), _usable_gold(gold, table, None)
    known = table.reindex(columns=["item", "gold"]).assign(file="the judgments")
    if more is not None:
        given = {"item": more.index, "gold": as_numbers(more.rename("gold")), "file": "`gold`"}
        known = pd.concat([known, pd.DataFrame(given)])
    known = tables.one_per_item(known, "gold", "Keep one.").astype(float)
    if is_share(known.to_numpy(), value):
        known = known[:0]
        notes.append("The gold was not used: it runs from 0 to 1, and the ratings do not.")
    steps = np.unique(value)
    if len(steps) > tables.MAX_JUDGED_CLASSES:
        steps = np.linspace(steps[0], steps[-1], STEPS_OF_A_LONG_SCALE).round(9)
        notes.append(f"`label` takes the ratings in {len(steps)} steps. `score` takes them as they are.")

    def nearest(numbers: Any) -> np.ndarray:
        return tables.as_text(steps[np.searchsorted((steps[1:] + steps[:-1]) / 2, numbers)]).to_numpy()

    job = Job(table.assign(label=nearest(value)), pd.Series(nearest(known), known.index, dtype="str"))
    job.notes += notes
    return job, value, known


def _fit(
    judgments: pd.DataFrame, features: Any, gold: Any, method: str, scale: str | None, **page: bool
) -> tuple[pd.DataFrame, Job, ratings.Ratings | None]:
    check(method=method, scale=scale or "classes")
    if scale == "rating":
        job, value, known = _rated_job(judgments, gold)
    else:
        table = tables.as_judgments(judgments)
        job = Job(table, tables.gold_of(table, _usable_gold(gold, table, features), "`gold`"))
    if any(page.values()) and job.classes != [0, 1]:
        raise DataError(f"`{max(page, key=page.__getitem__)}` needs labels that are 0 and 1. Set `positive`.")
    if page["page_model"] and features is None:
        raise DataError("`page_model` needs `features`. Give them, or use `page_term` alone.")
    labels = job.labels(job.model.posterior if method == "majority" else job.modelled(features, **page))
    if scale != "rating":
        return labels, job, None
    rated = ratings.fit(job.model.item, job.model.worker, value, plain=method == "majority")
    if rated.plain and method != "majority":
        job.notes.append("The scores are plain means, since the raters hardly differ.")
    for place, column in enumerate(["score", "low", "high"], 1):
        scores = np.where(labels["from_gold"], known.reindex(job.ids), getattr(rated, column))
        labels.insert(place, column, scores)
    return labels, job, rated


def aggregate_with_workers(
    judgments: pd.DataFrame,
    *,
    features: pd.DataFrame | None = None,
    gold: pd.Series | None = None,
    method: str = "dawid-skene",
    page_term: bool = False,
    page_model: bool = False,
    scale: str | None = None,
) -> Aggregation:
    """`aggregate`'s labels, and each worker's `accuracy`, its interval, `standing` and rate by class.

    With ratings, workers also have a `lean` and a `noise`, in the scale's points.
    """
    labels, job, rated = _fit(
        judgments, features, gold, method, scale, page_term=page_term, page_model=page_model
    )
    if method == "majority":
        job.model.settle()
    workers = accuracies(job.model, job.classes).set_axis(pd.Index(job.names, name="worker"))
    if rated:
        workers.insert(1, "lean", rated.bias)
        workers.insert(2, "noise", rated.noise)
    return Aggregation(labels, workers, job.notes, job.basis)


def aggregate(
    judgments: pd.DataFrame,
    *,
    features: pd.DataFrame | None = None,
    gold: pd.Series | None = None,
    method: str = "dawid-skene",
    page_term: bool = False,
    page_model: bool = False,
    scale: str | None = None,
) -> pd.DataFrame:
    """The best label for each judged item: `label`, `probability`, `doubt`, `votes` and `from_gold`.

    `probability` is P(1). Class names have a `p_<class>` column each, and `label_probability` in its place.
    `doubt` is the chance that `label` is wrong. Gold, from the judgments' column and from `gold`, fixes
    its items' labels, informs the worker estimates and calibrates the doubt: drop the column to withhold it.
    `scale="rating"` takes answers as numbers, and adds a `score` with a 95% interval (`low`, `high`).

    `method="majority"` gives vote shares and plain means. A tie goes to the class with most votes overall,
    then to the first by name. Where the judgments have a `group`, an item's prior leans toward its
    group-mates' labels. `features` offer a classifier as the prior, and `page_term` lets each vote lean with
    the worker's other answers on its page. Each is used only if held-out answers support it, and the model
    itself gives way to a majority vote that does better on them. `attrs["notes"]` says what was decided.

    `page_model` takes out a strong effect of the other items or of the slot, and needs `features`. It is only
    for pages that were filled and ordered without knowing the classes, as `select_batches` does. On a file
    sorted by class, it would take the order for an effect.
    """
    labels, job, _ = _fit(
        judgments, features, gold, method, scale, page_term=page_term, page_model=page_model
    )
    labels.attrs["notes"] = job.notes
    return labels
