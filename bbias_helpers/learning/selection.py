"""`select_batches`, which chooses the unlabelled items to send to the crowd next.

This file checks the user's tables and turns them into arrays. strategies.py makes the choice.
"""

from typing import Any

import numpy as np
import pandas as pd

from .. import tables
from ..labels.aggregation import aggregate
from ..paper import FactorGraph
from ..tables import DataError, some
from ..tables.checks import check
from .own_classifier import check_classifier, class_chances
from .own_strategy import Function, own_batches
from .strategies import Options, Selector, checked_options, resolve
from .targets import label_targets


def _page_may_sway(judgments: pd.DataFrame | None, classes: list[Any], features: pd.DataFrame) -> bool:
    """Return whether the other items on a page may be changing the crowd's answers.

    This is True if `aggregate` finds that a correction for each item's page explains the answers better. It
    is also True if there are no answers yet, since nothing then rules it out.
    """
    if judgments is None or len(judgments) == 0:
        return True
    table = tables.as_judgments(judgments).drop(columns="gold", errors="ignore")
    unknown = set(table["label"].unique()) - set(classes)
    if unknown:
        raise DataError(f"`judgments` has the class {some(unknown)}, and `labels` has not. Code both alike.")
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
    **options: Any,
) -> pd.DataFrame:
    """Choose the next batches to send to the crowd.

    A batch is k unlabelled items of one group, shown in random order. With no labels yet, every strategy but
    VR picks at random.

    Parameters
    ----------
    items : DataFrame
        The items. Those without a label are the pool to choose from. Their gold is never looked at.
    features : DataFrame
        Numbers that describe each item, indexed by item id.
    labels : Series, dict or DataFrame
        The labels so far: classes or probabilities of 1 by item id, or the table that `aggregate` returns.
    strategy : str or callable, default "auto"
        "RND" picks at random, and "MU" picks the most uncertain items. "DA" and "WDA" are the paper's
        discriminative strategies. "VR" picks the items that most lower the variance of the predictions.
        "margin" picks the items whose two likeliest classes are closest. "auto" is VR for two classes, and
        margin for more. Your own function `(items, features, labels, **options)` must return a table of
        `batch` and `item`. It gets `k`, `n_batches`, `max_per_group`, `seed`, `regularization` and whatever
        else you set here, and its picks are checked against the pool.
    judgments : DataFrame, optional
        The crowd's answers so far. VR picks two items in five for their information and the rest at random,
        until these answers show that the page does not sway the crowd. With them, give
        `aggregate(judgments, features=features, page_model=True)` as the `labels`. WDA fits its model of the
        crowd to them, if there is no `crowd_model`.
    classifier : estimator, optional
        A scikit-learn classifier for MU and margin to ask, in place of our logistic regression.
    crowd_model : FactorGraph, optional
        WDA's model of the crowd, fitted on the same features.
    k : int, default 5
        The number of items in a batch.
    n_batches : int, default 50
        The number of batches to choose.
    max_per_group : int, default 1
        The most batches from one group. Items with no group have no such limit.
    seed : int, default 0
        Draws the random picks, and the order that settles ties.
    regularization : float, default 0.5
        The ridge penalty of the logistic regression.
    **options
        Any of the parameters below, or options for your own strategy.
    utility : {"batch", "pool"}, default "batch"
        What WDA maximises. "batch" is the paper's equation 6, which rewards the entropy of the batch's own
        items. "pool" is section 4's F, which rewards a fall in the pool's entropy. DA always takes "pool".
    entropy_weight : float, optional
        The paper's λ, for DA and WDA. The default is 0.99 with "batch", and 0.5 with "pool".
    solver : {"fast", "algorithm1"}, default "fast"
        How DA and WDA search. The paper's Algorithm 1 is far slower, and takes any number of classes.
    objective : {"optimistic", "expected"}, default "optimistic"
        Whether WDA values a batch by its best answers, as the paper does, or by the mean over all answers.
    extraction : {"columns", "totals"}, default "columns"
        How Algorithm 1 takes a batch from its matrix S.
    quota : float, optional
        The probability of a yes around which VR picks, in place of even odds.
    explain : bool, default False
        With True, VR adds the column `informative`, which marks the items that were not picked at random.
        DA and WDA add the answer that they hope for (`guess`) and the batch's `gain` under those answers,
        unless the `objective` is "expected".

    Returns
    -------
    DataFrame
        A row for each chosen item, with `batch`, `item`, `position`, `score`, and `group` if the items have
        one. The best batch comes first. There are fewer than `n_batches` if the pool cannot fill them.

    Examples
    --------
    >>> import bbias_helpers as bb
    >>> items = bb.example_items(200)
    >>> labels = items.set_index("item")["gold"][:30]
    >>> batches = bb.select_batches(items, bb.text_features(items), labels, k=3, n_batches=2)
    >>> batches["batch"].tolist()
    ['b001', 'b001', 'b001', 'b002', 'b002', 'b002']
    """
    common = {
        "k": k,
        "n_batches": n_batches,
        "max_per_group": max_per_group,
        "seed": seed,
        "regularization": regularization,
    }
    check(**common)
    options.update(common)
    check_classifier(classifier)
    if crowd_model and not hasattr(crowd_model, "classes_"):
        raise DataError("`crowd_model` must be fitted: FactorGraph().fit(judgments, features).")
    if isinstance(items, pd.DataFrame):
        items = items.drop(columns="gold", errors="ignore")
    items = tables.as_items(items)
    shares = label_targets(labels, crowd_model.classes_ if crowd_model else None)
    pool = items[~tables.among(items["item"], shares.index)]
    if callable(strategy):
        options.update(judgments=judgments, classifier=classifier, crowd_model=crowd_model)
        return own_batches(strategy, items, features, labels, pool, options)

    checked = checked_options(options)
    classes = list(shares)
    strategy = resolve(strategy, len(classes))
    labelled = pd.DataFrame({"item": shares.index})
    selector = Selector(pd.concat([labelled, pool.filter(["item", "group"])], ignore_index=True), features)
    targets = np.pad(shares, [(0, len(pool)), (0, 0)])
    if strategy == "WDA":
        if not crowd_model and judgments is not None:
            crowd_model = FactorGraph().fit(judgments, features)
        if not crowd_model or crowd_model.classes_ != classes:
            raise DataError(
                "WDA needs `crowd_model`, or `judgments` to fit one to, with the same classes as `labels`."
            )
        selector.set_crowd(crowd_model, k)
    chances = None
    if strategy in ("MU", "margin") and classifier is not None and len(shares):
        chances = class_chances(classifier, selector, targets, seed)
    cautious = strategy == "VR" and _page_may_sway(judgments, classes, features)
    in_pool = selector.items.index >= len(shares)
    weights = selector.fit(targets, regularization)
    return selector.choose(strategy, checked, in_pool, targets, weights, chances, cautious)
