"""scikit-activeml's strategies with `select_batches`' arguments. They pick any items, whatever the group."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from skactiveml.classifier import SklearnClassifier
from skactiveml.pool import Badge, UncertaintySampling
from sklearn.linear_model import LogisticRegression

from bbias_helpers.paper.designs import batch_table
from bbias_helpers.paper.logistic import design_matrix


def select(strategy, items, features, labels, *, k, n_batches, seed, regularization, **_):
    x = design_matrix(features.loc[items["item"]].to_numpy())[:, :-1]
    classes = [0, 1] if labels.ndim == 1 else list(range(labels.shape[1]))
    labels = labels if labels.ndim == 1 else pd.Series(labels.to_numpy().argmax(axis=1), labels.index)
    y = labels.reindex(items["item"]).to_numpy(dtype=float, na_value=np.nan)
    model = SklearnClassifier(LogisticRegression(C=1 / regularization), classes=classes, random_state=seed)
    with warnings.catch_warnings(action="ignore"):
        rows = strategy(random_state=seed).query(x, y, model, batch_size=k * n_batches)
    return batch_table(items, list(np.random.default_rng(seed).permutation(rows).reshape(-1, k)))


badge = partial(select, Badge)
margin_sampling = partial(select, partial(UncertaintySampling, method="margin_sampling"))
