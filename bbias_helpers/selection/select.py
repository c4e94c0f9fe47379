"""`select_batches`: from the user's tables to a strategy's arrays, and back."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .. import tables
from ..checks import check
from ..factor_graph.model import FactorGraph
from ..labels import classifier
from ..tables import DataError, some
from . import algorithm1, baselines, fast, variance
from .designs import batch_table
from .problem import Batch, Problem

STRATEGIES = ("RND", "MU", "DA", "WDA", "VR")
ENTROPY_WEIGHT = 0.5


def resolve(strategy: str, n_classes: int = 2) -> str:
    """The named strategy behind a name in any case. "auto" is the best one measured."""
    name = str(strategy).upper()
    if name == "AUTO":
        return "VR" if n_classes == 2 else "MU"
    if name not in STRATEGIES:
        raise DataError(f"There is no strategy {strategy!r}. Choose one of {some(['auto', *STRATEGIES], 6)}.")
    return name


def _plain_labels(labels: pd.Series, named: bool) -> pd.Series:
    """Labels without the blank ones, as class names or as probabilities of 1."""
    if labels.name == "probability" and labels.attrs.get("class_names"):
        raise DataError("With class names, `probability` is each label's. Pass `aggregate`'s whole table.")
    labels = labels[tables.as_names(labels).notna()]
    if named:
        return tables.as_text(labels)
    numbers = pd.to_numeric(labels.astype(object), errors="coerce").astype(float)
    valid = numbers.between(0, 1)
    if valid.all():
        return numbers
    if numbers.notna().all() and (numbers % 1 != 0).any():
        raise DataError(f"The label of item {some(labels.index[~valid])} is no probability. Use 0 to 1.")
    return tables.as_labels(labels)


def label_targets(labels: Any, classes: list[Any] | None = None) -> pd.DataFrame:
    """Each labelled item's share of each class, from labels, probabilities of 1, or `aggregate`'s table.

    A missing label leaves its item unlabelled. `classes` adds those that no label shows yet.
    """
    labels = tables.by_item(pd.Series(dtype=float) if labels is None else labels, "labels").sort_index()
    names = [] if classes is None or classes == [0, 1] else classes
    if isinstance(labels, pd.DataFrame):
        if "probability" not in labels:
            raise DataError("`labels` must be a Series by item id, or the table that `aggregate` returns.")
        shares = labels.filter(regex="^p_")
        labels = labels if shares.columns.size else labels["probability"]
    if isinstance(labels, pd.Series):
        labels = _plain_labels(labels, named=bool(names))
        if labels.dtype.kind in "iuf":
            return pd.DataFrame({0: 1 - labels, 1: labels}, dtype=float)
        shares = pd.get_dummies(labels, prefix="p", dtype=float)
    shares = shares.dropna().rename(columns=lambda column: column[2:])
    found = tables.classes_of(pd.Series([*shares.columns, *names], dtype="str"))
    if len(found) < 2:
        found.append("")  # stands for whatever else there is
    return shares.reindex(columns=found, fill_value=0.0)


def _discriminative(
    problem: Problem, solver: str, objective: str, extraction: str, step: float
) -> list[Batch]:
    if solver == "algorithm1":
        if objective == "expected":
            raise DataError("Algorithm 1 has no expected-utility form. Set `solver` to 'fast'.")
        best_batch = partial(algorithm1.best_batch, problem, extraction=extraction, step=step)
        return problem.top_batches(lambda groups: [best_batch(rows) for rows in groups])
    n_classes, largest = problem.targets.shape[1], fast.LARGEST_K[objective]
    if n_classes > 2 or problem.k > largest:
        raise DataError(
            f"The fast solver takes two classes and batches of up to {largest}, "
            f"and this is {n_classes} classes and k = {problem.k}. Set `solver` to 'algorithm1'."
        )
    return problem.top_batches(fast.FastSolver(problem, objective).best_of)


def select_batches(
    items: pd.DataFrame,
    features: pd.DataFrame,
    labels: Any,
    *,
    strategy: str = "auto",
    crowd_model: FactorGraph | None = None,
    k: int = 5,
    n_batches: int = 50,
    max_per_group: int = 1,
    seed: int = 0,
    regularization: float = classifier.REGULARIZATION,
    entropy_weight: float = ENTROPY_WEIGHT,
    solver: str = "fast",
    objective: str = "optimistic",
    extraction: str = "columns",
    step: float = algorithm1.STEP,
) -> pd.DataFrame:
    """The next batches to send, best first: `batch`, `item`, `position`, `score`, and `group` if known.

    `labels` maps item ids to labels or probabilities, or is `aggregate`'s table. Every other item is the
    pool. A batch is k pool items of one group, shown in random order, and a group gives at most
    `max_per_group`; items with no group go together without that limit. Fewer than `n_batches` come back
    when the pool cannot fill them. With no labels yet, every strategy but VR picks at random.

    WDA needs a `crowd_model` fitted on the same features. `entropy_weight` (λ) and `solver` apply to DA and
    WDA, `objective` ("optimistic" or "expected") to WDA, and `extraction` and `step` (η) to Algorithm 1.
    Ties go to a random order drawn from `seed`.
    """
    check(k=k, n_batches=n_batches, max_per_group=max_per_group, seed=seed, regularization=regularization)
    check(entropy_weight=entropy_weight, solver=solver, objective=objective, extraction=extraction)
    if crowd_model is not None and not hasattr(crowd_model, "classes_"):
        raise DataError("`crowd_model` must be fitted: FactorGraph().fit(judgments, features).")
    if isinstance(items, pd.DataFrame):
        items = items.drop(columns="gold", errors="ignore")
    items = tables.as_items(items)
    targets = label_targets(labels, crowd_model.classes_ if crowd_model else None)
    strategy, rng = resolve(strategy, targets.shape[1]), np.random.default_rng(seed)
    if strategy == "VR" and targets.shape[1] > 2:
        raise DataError(f"VR takes two classes, not {targets.shape[1]}. Use MU, or set `positive`.")
    if strategy == "WDA" and (crowd_model is None or list(targets.columns) != crowd_model.classes_):
        raise DataError("WDA needs `crowd_model`: FactorGraph().fit(judgments, features), on these classes.")

    pool = items[~tables.among(items["item"], targets.index)]
    pool = pool.take(rng.permutation(len(pool)))
    groups = tables.group_codes(pool)
    if np.bincount(groups, minlength=1).max() < k:
        return batch_table(pool, [])
    limits = np.full(groups.max() + 1, max_per_group)
    limits[groups[pool["group"].isna()] if "group" in pool else 0] = n_batches
    ids = targets.index.append(pd.Index(pool["item"]))
    known, unknown = np.split(classifier.design_matrix(tables.feature_matrix(features, ids)), [len(targets)])
    problem = Problem(
        known, targets.to_numpy(), unknown, groups, k, n_batches, limits, regularization, entropy_weight
    )
    if strategy == "WDA" and crowd_model:
        problem.crowd_logits = crowd_model.logits(features, pool["item"], k)
        problem.beta = crowd_model.page_factor(k)

    if strategy == "VR":
        chosen = variance.variance_reduction(problem)
    elif strategy == "RND" or targets.empty:
        chosen = baselines.random(problem, rng)
    elif strategy == "MU":
        chosen = baselines.maximum_uncertainty(problem)
    else:
        objective = objective if strategy == "WDA" else "optimistic"
        chosen = _discriminative(problem, solver, objective, extraction, step)
    return batch_table(pool, [np.sort(batch.rows) for batch in chosen], [batch.score for batch in chosen])
