"""`select_batches`: from the user's tables to a strategy's arrays, and back."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .. import tables
from ..labels.page_model import PageModel
from ..paper import algorithm1, baselines, logistic
from ..paper.designs import batch_table
from ..paper.factor_graph import FactorGraph
from ..paper.objective import Batch, Problem
from ..tables import DataError, some
from ..tables.checks import check
from . import fast_solver
from .composition import page_model_of, recipe_for
from .own_classifier import check_classifier, class_chances
from .own_strategy import Function, checked_picks, name_of
from .refits import gain_parts
from .targets import label_targets
from .variance_reduction import variance_reduction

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
    n_classes, largest = problem.targets.shape[1], fast_solver.LARGEST_K[objective]
    if n_classes > 2 or problem.k > largest:
        raise DataError(
            f"The fast solver takes two classes and batches of up to {largest}, "
            f"and this is {n_classes} classes and k = {problem.k}. Set `solver` to 'algorithm1'."
        )
    return problem.top_batches(fast_solver.FastSolver(problem, objective).best_of)


def _explanation(problem: Problem, chosen: list[Batch]) -> dict[str, np.ndarray]:
    """Columns for the table of the `chosen` batches."""
    rows, guess = np.array([batch.rows for batch in chosen]), np.array([batch.guess for batch in chosen])
    gain, part = gain_parts(problem, rows, guess)
    guess = np.take_along_axis(guess, rows.argsort(axis=1), axis=1).ravel()
    return {"guess": guess, "gain": gain.repeat(problem.k), "intercept_part": part.repeat(problem.k)}


def _composed(
    problem: Problem, pool: pd.DataFrame, model: PageModel | None, rng: np.random.Generator
) -> pd.DataFrame:
    """VR's batches, composed for the crowd that `model` describes."""
    share = logistic.probabilities(problem.pool, problem.weights)[:, 1].mean() if model else 0.5
    informative, slots = recipe_for(model, problem.k, share)
    chosen = variance_reduction(problem, informative, rng)
    rows = np.array([batch.rows for batch in chosen])
    order = rows.argsort(axis=1) if slots is None else np.broadcast_to(slots.argsort(), rows.shape)
    table = batch_table(pool, list(np.take_along_axis(rows, order, axis=1)), [one.score for one in chosen])
    return table.assign(informative=order.ravel() < informative)


def select_batches(
    items: pd.DataFrame,
    features: pd.DataFrame,
    labels: Any,
    *,
    strategy: str | Function = "auto",
    judgments: pd.DataFrame | None = None,
    classifier: Any = None,
    crowd_model: FactorGraph | None = None,
    k: int = 5,
    n_batches: int = 50,
    max_per_group: int = 1,
    seed: int = 0,
    regularization: float = logistic.REGULARIZATION,
    entropy_weight: float = ENTROPY_WEIGHT,
    solver: str = "fast",
    objective: str = "optimistic",
    extraction: str = "columns",
    step: float = algorithm1.STEP,
    quota: float | None = None,
    explain: bool = False,
    **own_options: Any,
) -> pd.DataFrame:
    """Choose the next batches to send.

    A batch is k pool items of one group, shown in random order unless VR finds that the slot matters. With no
    labels yet, every strategy but VR picks at random. Ties go to a random order drawn from `seed`.

    Parameters
    ----------
    items : DataFrame
        Those without a label are the pool. Their gold is never looked at.
    features : DataFrame
        By item.
    labels : Series, dict or DataFrame
        Labels or probabilities of 1 by item id, or `aggregate`'s table.
    strategy : str or callable
        "RND", "MU", "DA", "WDA", "VR" or "auto". Or your own function `(items, features, labels, **options)`
        that returns a table of `batch` and `item`. It gets `k`, `n_batches`, `max_per_group`, `seed`,
        `regularization` and whatever else you set here, and its picks are checked against the pool.
    judgments : DataFrame, optional
        The answers so far. VR learns from them how the crowd responds to a page, and composes pages for it.
        Give `aggregate(judgments, features=features, page_model=True)` as the `labels` with them.
    classifier : estimator, optional
        A scikit-learn classifier for MU to ask, in place of our logistic regression.
    crowd_model : FactorGraph, optional
        For WDA, fitted on the same features.
    k, n_batches, max_per_group : int
        Items to a batch, batches in all, and batches from one group. Items with no group have no such limit.
    regularization : float
        The logistic regression's ridge.
    entropy_weight : float
        The paper's λ, for DA and WDA.
    solver : {"fast", "algorithm1"}
        For DA and WDA.
    objective : {"optimistic", "expected"}
        For WDA.
    extraction : {"columns", "totals"}
        How Algorithm 1 takes a batch from S.
    step : float
        Algorithm 1's η.
    quota : float, optional
        The probability of a yes around which VR picks, in place of even odds.
    explain : bool
        Add the best-case `guess`, its `gain` and that gain's `intercept_part` to the batches of DA and WDA,
        where the fast solver is optimistic. VR adds whether each item was picked as `informative`.

    Returns
    -------
    DataFrame
        `batch`, `item`, `position`, `score`, and `group` if known, best first. There are fewer than
        `n_batches` if the pool cannot fill them.
    """
    check(k=k, n_batches=n_batches, max_per_group=max_per_group, seed=seed, regularization=regularization)
    check(entropy_weight=entropy_weight, solver=solver, objective=objective, extraction=extraction)
    check(step=step, quota=0.5 if quota is None else quota)
    check_classifier(classifier)
    if crowd_model is not None and not hasattr(crowd_model, "classes_"):
        raise DataError("`crowd_model` must be fitted: FactorGraph().fit(judgments, features).")
    if isinstance(items, pd.DataFrame):
        items = items.drop(columns="gold", errors="ignore")
    items = tables.as_items(items)
    targets = label_targets(labels, crowd_model.classes_ if crowd_model else None)
    pool = items[~tables.among(items["item"], targets.index)]
    if callable(strategy):
        always = {"k": k, "n_batches": n_batches, "max_per_group": max_per_group, "seed": seed}
        others = {"classifier": classifier, "crowd_model": crowd_model, "entropy_weight": entropy_weight}
        others |= {"solver": solver, "objective": objective, "extraction": extraction, "step": step}
        others |= {"quota": quota, "explain": explain}
        defaults = select_batches.__kwdefaults__ or {}
        own_options |= {name: value for name, value in others.items() if value != defaults[name]}
        own_options |= {} if judgments is None else {"judgments": judgments}
        own_options |= always | {"regularization": regularization}
        remedy = "A strategy must take (items, features, labels, **options)."
        tables.check_call(strategy, remedy, items, features, labels, **own_options)
        picks = strategy(items, features, labels, **own_options)
        return checked_picks(name_of(strategy), picks, pool, k, n_batches)
    if own_options:
        raise DataError(f"{strategy} has no option {some(own_options)}. Check its spelling.")
    strategy, rng = resolve(strategy, targets.shape[1]), np.random.default_rng(seed)
    if strategy == "VR" and targets.shape[1] > 2:
        raise DataError(f"VR takes two classes, not {targets.shape[1]}. Use MU, or set `positive`.")
    if strategy == "WDA" and (crowd_model is None or list(targets.columns) != crowd_model.classes_):
        raise DataError("WDA needs `crowd_model`: FactorGraph().fit(judgments, features), on these classes.")

    pool = pool.take(rng.permutation(len(pool)))
    groups = tables.group_codes(pool)
    if np.bincount(groups, minlength=1).max() < k:
        return batch_table(pool, [])
    limits = np.full(groups.max() + 1, max_per_group)
    limits[groups[pool["group"].isna()] if "group" in pool else 0] = n_batches
    ids = targets.index.append(pd.Index(pool["item"]))
    known, unknown = np.split(logistic.design_matrix(tables.feature_matrix(features, ids)), [len(targets)])
    problem = Problem(
        known, targets.to_numpy(), unknown, groups, k, n_batches, limits, regularization, entropy_weight
    )
    problem.aim = quota or problem.aim
    if strategy == "WDA" and crowd_model:
        problem.crowd_logits = crowd_model.logits(features, pool["item"], k)
        problem.beta = crowd_model.page_factor(k)

    if strategy == "VR":
        batches = _composed(problem, pool, page_model_of(judgments, targets, known), rng)
        return batches if explain else batches.drop(columns="informative")
    if strategy == "RND" or targets.empty:
        chosen = baselines.random(problem, rng)
    elif strategy == "MU":
        own = None if classifier is None else class_chances(classifier, features, targets, pool["item"], seed)
        chosen = baselines.maximum_uncertainty(problem, own)
    else:
        objective = objective if strategy == "WDA" else "optimistic"
        chosen = _discriminative(problem, solver, objective, extraction, step)
    table = batch_table(pool, [np.sort(batch.rows) for batch in chosen], [batch.score for batch in chosen])
    guessed = chosen and chosen[0].guess is not None and objective == "optimistic"
    return table.assign(**_explanation(problem, chosen)) if explain and guessed else table
