"""`select_batches`: from the user's tables to a strategy's arrays, and back."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .. import tables
from ..checks import check
from ..factor_graph.model import FactorGraph
from ..labels import classifier
from ..labels.targets import label_targets
from ..tables import DataError, some
from . import algorithm1, baselines, fast, variance
from .designs import batch_table
from .problem import Batch, Problem
from .refits import gain_parts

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


def _explanation(problem: Problem, chosen: list[Batch]) -> dict[str, np.ndarray]:
    """Columns for the table of the `chosen` batches."""
    rows, guess = np.array([batch.rows for batch in chosen]), np.array([batch.guess for batch in chosen])
    gain, part = gain_parts(problem, rows, guess)
    guess = np.take_along_axis(guess, rows.argsort(axis=1), axis=1).ravel()
    return {"guess": guess, "gain": gain.repeat(problem.k), "intercept_part": part.repeat(problem.k)}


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
    quota: float | None = None,
    explain: bool = False,
) -> pd.DataFrame:
    """The next batches to send, best first: `batch`, `item`, `position`, `score`, and `group` if known.

    `labels` maps item ids to labels or probabilities, or is `aggregate`'s table. Every other item is the
    pool. A batch is k pool items of one group, shown in random order, and a group gives at most
    `max_per_group`; items with no group go together without that limit. Fewer than `n_batches` come back
    when the pool cannot fill them. With no labels yet, every strategy but VR picks at random.

    WDA needs a `crowd_model` fitted on the same features. `entropy_weight` (λ) and `solver` apply to DA and
    WDA, `objective` ("optimistic" or "expected") to WDA, and `extraction` and `step` (η) to Algorithm 1.
    `quota` is the share of every page that the crowd marks, if it has one: VR then aims at that probability.
    `explain` adds to DA's and WDA's batches the best-case `guess`, its `gain`, and that gain's
    `intercept_part`, where the fast solver is optimistic. Ties go to a random order drawn from `seed`.
    """
    check(k=k, n_batches=n_batches, max_per_group=max_per_group, seed=seed, regularization=regularization)
    check(entropy_weight=entropy_weight, solver=solver, objective=objective, extraction=extraction)
    check(quota=0.5 if quota is None else quota)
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
    problem.aim = quota or problem.aim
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
    table = batch_table(pool, [np.sort(batch.rows) for batch in chosen], [batch.score for batch in chosen])
    guessed = chosen and chosen[0].guess is not None and objective == "optimistic"
    return table.assign(**_explanation(problem, chosen)) if explain and guessed else table
