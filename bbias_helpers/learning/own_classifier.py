"""Any scikit-learn classifier in place of our logistic regression."""

from typing import Any

import numpy as np
from scipy.special import softmax

from ..paper import counts
from ..tables import DataError
from .features import feature_table
from .strategies import Selector, labelled_rows


def check_classifier(classifier: Any) -> None:
    """Refuse what is neither None nor a scikit-learn classifier."""
    if classifier is None:
        return
    from sklearn.base import BaseEstimator, is_classifier  # slow to import

    if not (isinstance(classifier, BaseEstimator) and is_classifier(classifier)):
        raise DataError(
            f"`classifier` is {classifier!r:.80}. "
            "It must be a scikit-learn classifier, such as RandomForestClassifier()."
        )


def class_chances(classifier: Any, selector: Selector, targets: np.ndarray, seed: int) -> np.ndarray:
    """Train a copy of a scikit-learn classifier, and score all the items with it.

    Parameters
    ----------
    classifier : estimator
        It stays as it is. A copy with no `random_state` gets `seed`.
    selector : Selector
        The items and their features, which the classifier gets unscaled and under their own names.
    targets : ndarray of shape (items, classes)
        Each item's share of each class, with zeros for an item that has no label. Fractions become
        `sample_weight`. A classifier that takes none, such as a pipeline, gets the likeliest class.

    Returns
    -------
    ndarray of shape (items, classes)
        `predict_proba`, or without it the softmax of `decision_function`.
    """
    from sklearn.base import clone
    from sklearn.utils.validation import has_fit_parameter

    table = feature_table(selector.features, selector.items["item"])
    labelled = labelled_rows(targets)
    likeliest = targets[labelled].argmax(axis=1)
    chances = np.zeros(targets.shape)
    if np.ptp(likeliest) == 0:  # most classifiers refuse a single class
        return chances + targets[labelled].mean(axis=0)

    model = clone(classifier)
    for name, value in model.get_params().items():
        if name.endswith("random_state") and value is None:
            model.set_params(**{name: seed % 2**32})
    if np.isin(targets, (0, 1)).all() or not has_fit_parameter(model, "sample_weight"):
        model.fit(table[labelled], likeliest)
    else:
        row, label = targets.nonzero()
        model.fit(table.take(row), label, sample_weight=targets[row, label])

    if hasattr(model, "predict_proba"):
        chances[:, model.classes_] = model.predict_proba(table)
    elif hasattr(model, "decision_function"):
        scores = model.decision_function(table)
        if scores.ndim == 1:
            scores = counts.binary(scores)
        chances[:, model.classes_] = softmax(scores, axis=1)
    else:
        chances[range(len(table)), model.predict(table)] = 1
    return chances
