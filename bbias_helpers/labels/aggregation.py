"""One label for each item, from its votes, its gold and its features."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .. import tables
from ..checks import check
from ..tables import DataError, some
from . import classifier
from .dawid_skene import DawidSkene

PRIOR_RIDGES = (0.03, 0.3, 3.0, 30.0)
PRIOR_ROUNDS = 2
GROUP_WEIGHTS = (2.0, 8.0, 1e9)  # items of each class by which a group is shrunk toward the whole


class Aggregation(NamedTuple):
    labels: pd.DataFrame
    workers: pd.DataFrame


def _classifier_prior(model: DawidSkene, design: np.ndarray, unjudged_gold: np.ndarray) -> np.ndarray:
    """Settle the model with held-out predictions as its prior, under the ridge that first predicts best."""
    ridges = list(PRIOR_RIDGES)
    for _ in range(PRIOR_ROUNDS):
        targets = np.r_[model.posterior.T, np.eye(model.m)[unjudged_gold]]
        trials = [classifier.held_out_probabilities(design, targets, ridge).clip(1e-6) for ridge in ridges]
        best = int(np.argmax([(targets * np.log(trial)).sum() for trial in trials]))
        prior, ridges = model.rebalanced(trials[best][: len(model.gold)].T), [ridges[best]]
        model.settle(prior)
    return prior


def _group_prior(prior: np.ndarray, posterior: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Scale each item's prior by how much commoner each class is among its group-mates than theirs expect."""
    prior = np.broadcast_to(prior, posterior.shape)
    found = np.stack([np.bincount(group, row)[group] - row for row in posterior])
    expected = np.stack([np.bincount(group, row)[group] - row for row in prior])
    trials = [prior * (found + weight) / (expected + weight) for weight in GROUP_WEIGHTS]
    trials = [trial / trial.sum(axis=0) for trial in trials]
    return max(trials, key=lambda trial: (posterior * np.log(trial)).sum())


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


def aggregate_with_workers(
    judgments: pd.DataFrame,
    *,
    features: pd.DataFrame | None = None,
    gold: pd.Series | None = None,
    method: str = "dawid-skene",
    page_term: bool = False,
) -> Aggregation:
    """`aggregate`'s labels, and a table of each worker's estimated chance of a right answer in each class."""
    check(method=method)
    table = tables.as_judgments(judgments)
    known = tables.gold_of(table, _usable_gold(gold, table, features), "`gold`")
    classes = tables.classes_of(table["label"], known)
    if page_term and classes != [0, 1]:
        raise DataError("`page_term` needs labels that are 0 and 1. Set `positive`.")
    (item, ids), (worker, names) = (pd.factorize(table[column], sort=True) for column in ("item", "worker"))
    truth, m = pd.Series(tables.class_codes(known, classes), known.index), max(len(classes), 2)
    label = tables.class_codes(table["label"], classes)
    model = DawidSkene(item, worker, label, truth.reindex(ids, fill_value=-1).to_numpy(), m)

    if method == "dawid-skene":
        model.settle()
        prior = None
        if features is not None:
            unjudged = truth.drop(ids, errors="ignore")
            design = classifier.design_matrix(tables.feature_matrix(features, ids.append(unjudged.index)))
            prior = _classifier_prior(model, design, unjudged.to_numpy())
        if tables.has(table, "group"):
            row = np.empty(len(ids), dtype=int)
            row[item] = np.arange(len(item))
            group = tables.codes(table[["group"]].take(row), "group")
            prior = _group_prior(model.prevalence() if prior is None else prior, model.posterior, group)
            prior = model.rebalanced(prior)
            model.settle(prior, steps=3)
        if page_term:
            model.add_page_term(tables.codes(table, "batch", "worker"), prior)

    posterior = model.posterior[: len(classes)] / model.posterior[: len(classes)].sum(axis=0)
    best = winners(posterior, model.tally[: len(classes)].sum(axis=1))
    labels = pd.DataFrame({"label": pd.Index(classes).take(best)}).set_axis(pd.Index(ids, name="item"))
    if classes == [0, 1]:
        labels["probability"] = posterior[1]
    else:
        labels["probability"] = posterior.max(axis=0)
        labels[[f"p_{name}" for name in classes]] = posterior.T
        labels.attrs["class_names"] = True
    labels = labels.assign(doubt=1 - posterior.max(axis=0), votes=model.n_votes, from_gold=model.gold >= 0)

    right = model.recall()[: len(classes)]
    rates = ["specificity", "sensitivity"] if classes == [0, 1] else [f"recall_{name}" for name in classes]
    workers = pd.DataFrame({"judgments": np.bincount(worker)}, pd.Index(names, name="worker"))
    workers["accuracy"] = posterior.mean(axis=1) @ right
    workers[rates] = right.T
    return Aggregation(labels, workers)


def aggregate(
    judgments: pd.DataFrame,
    *,
    features: pd.DataFrame | None = None,
    gold: pd.Series | None = None,
    method: str = "dawid-skene",
    page_term: bool = False,
) -> pd.DataFrame:
    """The best label for each judged item: `label`, `probability`, `doubt`, `votes` and `from_gold`.

    `probability` is P(1). With class names it is P(`label`), beside a `p_<class>` column for each.
    `doubt` is the chance that `label` is wrong. Gold, from the judgments' column and from `gold`, fixes
    its items' labels and informs the worker estimates: drop the column to withhold it.

    `method="majority"` gives vote shares. A tie goes to the class with most votes overall, then to the
    first by name. Where the judgments have a `group`, an item's prior leans toward its group-mates' labels.
    `page_term` lets each vote lean with the worker's other answers on its page, which helps under a quota.
    """
    fit = aggregate_with_workers(judgments, features=features, gold=gold, method=method, page_term=page_term)
    return fit.labels
