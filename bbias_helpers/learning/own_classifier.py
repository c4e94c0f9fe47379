"""Any scikit-learn classifier in place of our logistic regression."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from .. import tables
from ..tables import DataError


def check_classifier(classifier: Any) -> None:
    """Refuse what is neither None nor a scikit-learn classifier."""
    if classifier is None:
        return
    from sklearn.base import BaseEstimator, is_classifier  # slow to import

    if not (isinstance(classifier, BaseEstimator) and is_classifier(classifier)):
        wanted = "a scikit-learn classifier, such as RandomForestClassifier()"
        raise DataError(f"`classifier` is {classifier!r:.80}. It must be {wanted}.")


def _fitted(classifier: Any, known: pd.DataFrame, shares: np.ndarray, seed: int) -> Any:
    from sklearn.base import clone
    from sklearn.utils.validation import has_fit_parameter

    model = clone(classifier)
    unseeded = [n for n, value in model.get_params().items() if n.endswith("random_state") and value is None]
    model.set_params(**dict.fromkeys(unseeded, seed % 2**32))
    if np.isin(shares, (0, 1)).all() or not has_fit_parameter(model, "sample_weight"):
        return model.fit(known, shares.argmax(axis=1))
    row, label = np.nonzero(shares)
    return model.fit(known.take(row), label, sample_weight=shares[row, label])


def class_chances(
    classifier: Any, features: pd.DataFrame, shares: pd.DataFrame, ids: Any, seed: int
) -> np.ndarray:
    """Train a copy of a scikit-learn classifier, and score some items with it.

    Parameters
    ----------
    classifier : estimator
        It stays as it is. A copy with no `random_state` gets `seed`.
    features : DataFrame
        By item. They are passed on unscaled, under their own names.
    shares : DataFrame
        Each labelled item's share of each class. Fractions become `sample_weight`. A classifier that takes
        none, such as a pipeline, gets the likeliest class.
    ids : sequence
        The items to score.

    Returns
    -------
    ndarray of shape (items, classes)
        `predict_proba`, or without it the softmax of `decision_function`.
    """
    names = pd.DataFrame(tables.by_item(features, "features")).columns.map(str)
    known, wanted = (
        pd.DataFrame(tables.feature_matrix(features, of), columns=names) for of in (shares.index, ids)
    )
    if len(np.unique(shares.to_numpy().argmax(axis=1))) < 2:  # most classifiers refuse a single class
        return np.tile(shares.mean(), (len(wanted), 1))
    model, chances = (
        _fitted(classifier, known, shares.to_numpy(), seed),
        np.zeros((len(wanted), shares.shape[1])),
    )
    if hasattr(model, "predict_proba"):
        chances[:, model.classes_] = model.predict_proba(wanted)
    elif hasattr(model, "decision_function"):
        scores = model.decision_function(wanted)
        chances[:, model.classes_] = softmax(
            np.c_[0 * scores, scores] if scores.ndim == 1 else scores, axis=1
        )
    else:
        chances[np.arange(len(wanted)), model.predict(wanted)] = 1
    return chances
