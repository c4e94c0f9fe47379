"""One label for each item, from its votes, its gold and its features."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .. import scales, tables
from ..checks import check
from ..tables import DataError, some
from . import additions, classifier, held_out, ratings
from .accuracy import accuracies
from .dawid_skene import DawidSkene

STEPS_OF_A_LONG_SCALE = 21


class Aggregation(NamedTuple):
    labels: pd.DataFrame
    workers: pd.DataFrame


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


def winners(shares: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """The likeliest of `shares` (class, item). A tie goes to the class with most `votes`, then the first."""
    preference = np.argsort(-votes, kind="stable")
    return preference[shares[preference].round(9).argmax(axis=0)]


class _Job:
    """Canonical judgments and their gold, as the model takes them. `notes` tell the user what was decided."""

    def __init__(self, table: pd.DataFrame, known: pd.Series) -> None:
        self.table, self.notes = table, list[str]()
        self.classes = tables.classes_of(table["label"], known, limit=tables.MAX_JUDGED_CLASSES)
        item, self.ids = pd.factorize(table["item"], sort=True)
        worker, self.names = pd.factorize(table["worker"], sort=True)
        self.truth = pd.Series(tables.class_codes(known, self.classes), known.index)
        label, gold = (
            tables.class_codes(table["label"], self.classes),
            self.truth.reindex(self.ids, fill_value=-1),
        )
        self.model = DawidSkene(item, worker, label, gold.to_numpy(), max(len(self.classes), 2))
        self.basis = "majority"

    def _try_classifier(self, features: pd.DataFrame) -> bool:
        unjudged = self.truth.drop(self.ids, errors="ignore")
        matrix = tables.feature_matrix(features, self.ids.append(unjudged.index))
        if self.model.m > tables.MAX_CLASSES:
            self.notes.append(f"The features were not used: they take up to {tables.MAX_CLASSES} classes.")
            return False
        changed = additions.with_classifier(self.model, classifier.design_matrix(matrix), unjudged.to_numpy())
        return self._adopt(changed, "features", additions.supported(changed, self.model))

    def _try_page_term(self) -> None:
        page = tables.codes(self.table, "batch", "worker")
        changed = additions.with_page_term(self.model, page)
        self._adopt(
            changed, "workers' other answers on a page", additions.page_term_helps(changed, self.model, page)
        )

    def _adopt(self, changed: DawidSkene, what: str, helps: bool) -> bool:
        verdict = "were used: held-out answers show" if helps else "were not used: nothing held out shows"
        self.notes.append(f"The {what} {verdict} that they help.")
        self.model = changed if helps else self.model
        return helps

    def modelled(self, features: pd.DataFrame | None, page_term: bool) -> np.ndarray:
        """The chance of each class, by the model with what helps it, or by the votes if they do better."""
        self.model.settle()
        by_votes = self.model
        unproven = features is not None and self._try_classifier(features)
        if unproven:
            # A classifier learns from the votes, so it can agree with an error that the whole crowd shares.
            gains = held_out.hits(self.model)[0] - held_out.hits(by_votes)[0]
            unproven = held_out.z_of(gains) < held_out.CLEARLY
        if tables.has(self.table, "group"):
            row = np.empty(len(self.ids), dtype=int)
            row[self.model.item] = np.arange(len(self.table))
            group = tables.codes(self.table[["group"]].take(row), "group")
            self.model = additions.with_groups(self.model, group)
        if page_term:
            self._try_page_term()
        if held_out.loses_to_plurality(self.model):
            self.notes.append(
                "The labels are a majority vote, which matched held-out answers better than the model."
            )
            return held_out.vote_shares(self.model)
        if held_out.has_enough_gold(self.model):
            self.basis = "calibrated"
            self.notes.append(
                f"The probabilities are calibrated on {len(self.model.known):,} items with gold."
            )
            return held_out.calibrated(self.model)
        self.basis = "model"
        return (
            held_out.no_surer_than(self.model.posterior, by_votes.posterior)
            if unproven
            else self.model.posterior
        )

    def labels(self, posterior: np.ndarray) -> pd.DataFrame:
        model, classes = self.model, self.classes
        posterior = np.where(model.gold >= 0, model.posterior, posterior)[: len(classes)]
        posterior /= posterior.sum(axis=0)
        best = winners(posterior, model.tally[: len(classes)].sum(axis=1))
        columns = {"label": pd.Index(classes).take(best), "probability": posterior[-1]}
        if classes != [0, 1]:
            columns["probability"] = posterior.max(axis=0)
            columns |= {f"p_{name}": chance for name, chance in zip(classes, posterior, strict=True)}
        columns |= {"doubt": 1 - posterior.max(axis=0), "votes": model.n_votes, "from_gold": model.gold >= 0}
        labels = pd.DataFrame(columns, pd.Index(self.ids, name="item"))
        labels.attrs.update(notes=self.notes, basis=self.basis)
        if classes != [0, 1]:
            labels.attrs["class_names"] = True
        return labels


def _rated_job(judgments: pd.DataFrame, gold: Any) -> tuple[_Job, np.ndarray, pd.Series]:
    """The job with its ratings as classes, the ratings as numbers, and the gold that is on their scale."""
    table, notes = scales.as_ratings(judgments), []
    value, more = scales.as_numbers(table["label"]), _usable_gold(gold, table, None)
    known = table.reindex(columns=["item", "gold"]).assign(file="the judgments")
    if more is not None:
        given = pd.DataFrame(
            {"item": more.index, "gold": scales.as_numbers(more.rename("gold")), "file": "`gold`"}
        )
        known = pd.concat([known, given])
    known = tables.one_per_item(known, "gold", "Keep one.").astype(float)
    if scales.is_share(known.to_numpy(), value):
        known = known[:0]
        notes.append("The gold was not used: it runs from 0 to 1, and the ratings do not.")
    steps = np.unique(value)
    if len(steps) > tables.MAX_JUDGED_CLASSES:
        steps = np.linspace(steps[0], steps[-1], STEPS_OF_A_LONG_SCALE).round(9)
        notes.append(f"`label` takes the ratings in {len(steps)} steps. `score` takes them as they are.")

    def nearest(numbers: Any) -> np.ndarray:
        return tables.as_text(steps[np.searchsorted((steps[1:] + steps[:-1]) / 2, numbers)]).to_numpy()

    job = _Job(table.assign(label=nearest(value)), pd.Series(nearest(known), known.index, dtype="str"))
    job.notes += notes
    return job, value, known


def _fit(
    judgments: pd.DataFrame, features: Any, gold: Any, method: str, page_term: bool, scale: str | None
) -> tuple[pd.DataFrame, _Job, ratings.Ratings | None]:
    check(method=method, scale=scale or "classes")
    if scale == "rating":
        job, value, known = _rated_job(judgments, gold)
    else:
        table = tables.as_judgments(judgments)
        job = _Job(table, tables.gold_of(table, _usable_gold(gold, table, features), "`gold`"))
    if page_term and job.classes != [0, 1]:
        raise DataError("`page_term` needs labels that are 0 and 1. Set `positive`.")
    labels = job.labels(job.model.posterior if method == "majority" else job.modelled(features, page_term))
    if scale != "rating":
        return labels, job, None
    rated = ratings.fit(job.model.item, job.model.worker, value, plain=method == "majority")
    if rated.plain and method != "majority":
        labels.attrs["notes"].append(
            "The scores are plain means: the raters differ too little to correct for."
        )
    for place, column in enumerate(["score", "low", "high"], 1):
        labels.insert(
            place, column, np.where(labels["from_gold"], known.reindex(job.ids), getattr(rated, column))
        )
    return labels, job, rated


def aggregate_with_workers(
    judgments: pd.DataFrame,
    *,
    features: pd.DataFrame | None = None,
    gold: pd.Series | None = None,
    method: str = "dawid-skene",
    page_term: bool = False,
    scale: str | None = None,
) -> Aggregation:
    """`aggregate`'s labels, and each worker's `accuracy`, its interval, `standing` and rate by class.

    With ratings, workers also have a `lean` and a `noise`, in the scale's points.
    """
    labels, job, rated = _fit(judgments, features, gold, method, page_term, scale)
    if method == "majority":
        job.model.settle()
    workers = accuracies(job.model, job.classes).set_axis(pd.Index(job.names, name="worker"))
    if rated:
        workers.insert(1, "lean", rated.lean)
        workers.insert(2, "noise", rated.noise)
    return Aggregation(labels, workers)


def aggregate(
    judgments: pd.DataFrame,
    *,
    features: pd.DataFrame | None = None,
    gold: pd.Series | None = None,
    method: str = "dawid-skene",
    page_term: bool = False,
    scale: str | None = None,
) -> pd.DataFrame:
    """The best label for each judged item: `label`, `probability`, `doubt`, `votes` and `from_gold`.

    `probability` is P(1). With class names it is P(`label`), beside a `p_<class>` column for each.
    `doubt` is the chance that `label` is wrong. Gold, from the judgments' column and from `gold`, fixes
    its items' labels, informs the worker estimates and calibrates the doubt: drop the column to withhold it.
    `scale="rating"` takes answers as numbers, and adds a `score` with a 95% interval (`low`, `high`).

    `method="majority"` gives vote shares and plain means. A tie goes to the class with most votes overall,
    then to the first by name. Where the judgments have a `group`, an item's prior leans toward its
    group-mates' labels. `features` offer a classifier as the prior, and `page_term` lets each vote lean with
    the worker's other answers on its page. Each is used only if held-out answers support it, and the model
    itself gives way to a majority vote that does better on them. `attrs["notes"]` says what was decided.
    """
    return _fit(judgments, features, gold, method, page_term, scale)[0]
