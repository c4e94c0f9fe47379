"""`select_batches`: from the user's tables to a strategy's arrays, and back."""

from typing import Any

import numpy as np
import pandas as pd

from .. import tables
from ..factor_graph.model import FactorGraph
from ..labels import classifier
from ..tables import DataError, some
from . import algorithm1, baselines, fast, variance
from .designs import batch_table
from .problem import Batch, Problem

STRATEGIES = ("RND", "MU", "DA", "WDA", "VR")
SOLVERS = ("fast", "algorithm1")
ENTROPY_WEIGHT = 0.5


def resolve(strategy: str, n_classes: int = 2) -> str:
    """The named strategy behind a name in any case. "auto" is the best one measured."""
    name = str(strategy).upper()
    if name == "AUTO":
        return "VR" if n_classes == 2 else "MU"
    if name not in STRATEGIES:
        raise DataError(f"There is no strategy {strategy!r}. Choose one of {some(['auto', *STRATEGIES], 6)}.")
    return name


def label_targets(labels: Any, classes: list[Any] | None = None) -> pd.DataFrame:
    """Each labelled item's share of each class, from labels, probabilities of 1, or `aggregate`'s table.

    A missing label leaves its item unlabelled. `classes` adds those that no label shows yet.
    """
    labels = tables.by_item(pd.Series(dtype=float) if labels is None else labels, "labels").sort_index()
    names = None if classes is None or classes == [0, 1] else classes
    if isinstance(labels, pd.DataFrame) and "probability" not in labels:
        raise DataError("`labels` must be a Series by item id, or the table that `aggregate` returns.")
    if isinstance(labels, pd.DataFrame) and not (shares := labels.filter(regex="^p_")).columns.size:
        labels = labels["probability"]
    if isinstance(labels, pd.Series):
        if labels.name == "probability" and labels.attrs.get("class_names"):
            raise DataError(
                "With class names, `probability` is that of each label. Pass `aggregate`'s whole table."
            )
        labels = labels[tables.as_names(labels).notna()]
        numbers = pd.to_numeric(labels.astype(object), errors="coerce").astype(float)
        if names:
            labels = tables.as_text(labels)
        elif numbers.notna().all() and (numbers.between(0, 1).all() or (numbers % 1 != 0).any()):
            labels = numbers
        else:
            labels = tables.as_labels(labels)
        if labels.dtype.kind in "iuf":
            if not (valid := labels.between(0, 1)).all():
                raise DataError(
                    f"The label of item {some(labels.index[~valid])} is no probability. Use 0 to 1."
                )
            return pd.DataFrame({0: 1 - labels, 1: labels}, dtype=float)
        shares = pd.get_dummies(labels, prefix="p", dtype=float)
    shares = shares.dropna().rename(columns=lambda column: column[2:])
    found = tables.classes_of(pd.Series([*shares.columns, *(names or [])], dtype="str"))
    # With one class seen so far, the second stands for whatever else there is.
    return shares.reindex(columns=found + [""] * (len(found) < 2), fill_value=0.0)


def _check(name: str, value: Any, choices: Any) -> None:
    if value not in choices:
        raise DataError(f"`{name}` is {value!r}. Choose one of {some(choices)}.")


def _discriminative(
    problem: Problem, solver: str, objective: str, extraction: str, step: float
) -> list[Batch]:
    if solver == "algorithm1":
        if objective == "expected":
            raise DataError("Algorithm 1 has no expected-utility form. Set `solver` to 'fast'.")
        return problem.top_batches(
            lambda groups: [algorithm1.best_batch(problem, g, extraction, step) for g in groups]
        )
    if problem.targets.shape[1] > 2 or problem.k > fast.LARGEST_K[objective]:
        raise DataError(
            f"The fast solver takes two classes and batches of up to {fast.LARGEST_K[objective]}, "
            "and this is "
            f"{problem.targets.shape[1]} classes and k = {problem.k}. Set `solver` to 'algorithm1'."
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
    _check("solver", solver, SOLVERS)
    _check("objective", objective, fast.LARGEST_K)
    _check("extraction", extraction, algorithm1.EXTRACTIONS)
    tables.require_counts(k=k, n_batches=n_batches, max_per_group=max_per_group)
    tables.require_counts(0, seed=seed)
    if crowd_model is not None and not hasattr(crowd_model, "classes_"):
        raise DataError("`crowd_model` must be fitted: FactorGraph().fit(judgments, features).")
    if k > tables.MAX_PAGE_SIZE or not (regularization > 0 and 0 <= entropy_weight <= 1):
        raise DataError(
            f"`k` ({k}) must be at most {tables.MAX_PAGE_SIZE}, `regularization` ({regularization}) above 0, "
            f"and `entropy_weight` ({entropy_weight}) from 0 to 1."
        )
    items = tables.as_items(
        items.drop(columns="gold", errors="ignore") if isinstance(items, pd.DataFrame) else items
    )
    targets = label_targets(labels, crowd_model.classes_ if crowd_model else None)
    strategy, rng = resolve(strategy, targets.shape[1]), np.random.default_rng(seed)
    if strategy == "VR" and targets.shape[1] > 2:
        raise DataError(f"VR takes two classes, not {targets.shape[1]}. Use MU, or set `positive`.")
    if strategy == "WDA" and (crowd_model is None or list(targets.columns) != crowd_model.classes_):
        raise DataError(
            "WDA needs `crowd_model`: FactorGraph().fit(judgments, features), on the labels' classes."
        )

    pool = items[~tables.among(items["item"], targets.index)]
    pool = pool.take(rng.permutation(len(pool)))
    groups = tables.group_codes(pool)
    if np.bincount(groups, minlength=1).max() < k:
        return batch_table(pool, [])
    limits = np.full(groups.max() + 1, max_per_group)
    limits[groups[pool["group"].isna()] if "group" in pool else 0] = n_batches
    design = classifier.design_matrix(
        tables.feature_matrix(features, targets.index.append(pd.Index(pool["item"])))
    )
    problem = Problem(
        design[: len(targets)], targets.to_numpy(), design[len(targets) :], groups, k, n_batches, limits,
        regularization, entropy_weight,
    )  # fmt: skip
    if strategy == "WDA" and crowd_model:
        problem.crowd_logits, problem.beta = (
            crowd_model.logits(features, pool["item"], k),
            crowd_model.page_factor(k),
        )

    if strategy == "VR":
        chosen = variance.variance_reduction(problem)
    elif strategy == "RND" or targets.empty:
        chosen = baselines.random(problem, rng)
    elif strategy == "MU":
        chosen = baselines.maximum_uncertainty(problem)
    else:
        chosen = _discriminative(
            problem, solver, objective if strategy == "WDA" else "optimistic", extraction, step
        )
    return batch_table(pool, [np.sort(batch.rows) for batch in chosen], [batch.score for batch in chosen])
