"""`select_batches`: from the user's tables to a strategy's arrays, and back."""

from typing import Any

import numpy as np
import pandas as pd

from .. import tables
from ..labels.aggregation import aggregate
from ..paper.factor_graph import FactorGraph
from ..tables import DataError, some
from .own_classifier import check_classifier, class_chances
from .own_strategy import Function, own_batches
from .strategies import Candidates, Crowd, Knowledge, Options, resolve
from .targets import label_targets

NO_CROWD_MODEL = "WDA needs `crowd_model`, or `judgments` to fit one to, with the same classes as `labels`."


def check_crowd_model(model: FactorGraph | None) -> None:
    """Refuse what is neither None nor a fitted factor graph."""
    if model is not None and not hasattr(model, "classes_"):
        raise DataError("`crowd_model` must be fitted: FactorGraph().fit(judgments, features).")


def crowd_of(model: FactorGraph, classes: list[Any], features: pd.DataFrame, ids: Any, k: int) -> Crowd:
    """What a fitted factor graph expects of these items, on pages of k."""
    if model.classes_ != classes:
        raise DataError(NO_CROWD_MODEL)
    return Crowd(model.logits(features, ids, k), model.page_factor(k))


def _may_be_swayed(judgments: pd.DataFrame | None, classes: list[Any], features: pd.DataFrame) -> bool:
    """Whether the page model finds an effect, or there are no answers to show one."""
    if judgments is None or len(judgments) == 0:
        return True
    table = tables.as_judgments(judgments).drop(columns="gold", errors="ignore")
    unknown = set(table["label"].unique()) - set(classes)
    if unknown:
        raise DataError(
            f"`judgments` has the class {some(sorted(unknown))}, and `labels` has not. Code both alike."
        )
    table["label"] = tables.class_codes(table["label"], classes)
    return "page model" in aggregate(table, features=features, page_model=True).used


def select_batches(
    items: pd.DataFrame,
    features: pd.DataFrame,
    labels: Any,
    *,
    strategy: str | Function = "auto",
    judgments: pd.DataFrame | None = None,
    classifier: Any = None,
    crowd_model: FactorGraph | None = None,
    k: int = Options.k,
    n_batches: int = Options.n_batches,
    max_per_group: int = Options.max_per_group,
    seed: int = Options.seed,
    regularization: float = Options.regularization,
    utility: str = Options.utility,
    entropy_weight: float | None = Options.entropy_weight,
    solver: str = Options.solver,
    objective: str = Options.objective,
    extraction: str = Options.extraction,
    step: float = Options.step,
    quota: float | None = Options.quota,
    explain: bool = Options.explain,
    **own_options: Any,
) -> pd.DataFrame:
    """Choose the next batches to send.

    A batch is k pool items of one group, shown in random order. With no labels yet, every strategy but VR
    picks at random. Ties go to a random order drawn from `seed`.

    Parameters
    ----------
    items : DataFrame
        Those without a label are the pool. Their gold is never looked at.
    features : DataFrame
        By item.
    labels : Series, dict or DataFrame
        Labels or probabilities of 1 by item id, or `aggregate`'s table.
    strategy : str or callable
        "RND", "MU", "DA", "WDA", "VR", or "margin", which picks the items whose two likeliest classes are
        closest. "auto" is VR for two classes, and margin for more. Or your own function
        `(items, features, labels, **options)` that returns a table of `batch` and `item`.
        It gets `k`, `n_batches`, `max_per_group`, `seed`,
        `regularization` and whatever else you set here, and its picks are checked against the pool.
    judgments : DataFrame, optional
        The answers so far. VR picks two items in five for their information and the rest at
        random, until these show that the page does not sway the crowd. Give `aggregate(judgments,
        features=features, page_model=True)` as the `labels` with them. WDA fits its model of the crowd to
        them, if there is no `crowd_model`.
    classifier : estimator, optional
        A scikit-learn classifier for MU and margin to ask, in place of our logistic regression.
    crowd_model : FactorGraph, optional
        For WDA, fitted on the same features.
    k, n_batches, max_per_group : int
        Items to a batch, batches in all, and batches from one group. Items with no group have no such limit.
    regularization : float
        The logistic regression's ridge.
    utility : {"batch", "pool"}
        What WDA gains by. "batch" is the paper's equation 6, which rewards the entropy of the batch's own
        items. "pool" is section 4's F, which rewards a fall in the pool's entropy. DA always takes that.
    entropy_weight : float, optional
        The paper's λ, for DA and WDA. The default is 0.99 with equation 6, and 0.5 with the pool's entropy.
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
        DA and WDA add the answer that they hope for (`guess`) and the batch's `gain` under those answers,
        unless the `objective` is "expected". VR adds whether each item was picked as `informative`.

    Returns
    -------
    DataFrame
        `batch`, `item`, `position`, `score`, and `group` if known, best first. There are fewer than
        `n_batches` if the pool cannot fill them.
    """
    options = Options(
        k, n_batches, max_per_group, seed, regularization, utility, entropy_weight,
        solver, objective, extraction, step, quota, explain,
    )  # fmt: skip
    check_classifier(classifier)
    check_crowd_model(crowd_model)
    if isinstance(items, pd.DataFrame):
        items = items.drop(columns="gold", errors="ignore")
    items = tables.as_items(items)
    labelled = label_targets(labels, crowd_model.classes_ if crowd_model else None)
    pool = items[~tables.among(items["item"], labelled.index)]
    if callable(strategy):
        models = {"judgments": judgments, "classifier": classifier, "crowd_model": crowd_model}
        return own_batches(strategy, items, features, labels, pool, options, models | own_options)
    Options.of(strategy, own_options)
    strategy = resolve(strategy, labelled.shape[1])

    ids = pd.DataFrame({"item": labelled.index})
    candidates = Candidates(pd.concat([ids, pool.filter(["item", "group"])], ignore_index=True), features)
    ids = candidates.items["item"]
    targets = np.pad(labelled.to_numpy(), [(0, len(pool)), (0, 0)])
    weights = candidates.fit(targets, regularization)
    chances = None
    if strategy in ("MU", "margin") and classifier is not None and len(labelled):
        chances = class_chances(classifier, features, labelled, ids, seed)
    crowd = None
    if strategy == "WDA":
        if crowd_model is None and judgments is None:
            raise DataError(NO_CROWD_MODEL)
        crowd_model = crowd_model or FactorGraph().fit(judgments, features)
        crowd = crowd_of(crowd_model, list(labelled.columns), features, ids, k)
    swayed = strategy == "VR" and _may_be_swayed(judgments, list(labelled.columns), features)
    in_pool = np.arange(len(ids)) >= len(labelled)
    return candidates.choose(strategy, in_pool, Knowledge(targets, weights, chances, crowd, swayed), options)
