"""Tables indexed by item, and features as a matrix of numbers.

Text features are learned from a set of texts, and one such learning is a *fit*. Column 7 of one fit has
nothing to do with column 7 of another. So each column's name ends in a code for its fit, as in
`text_7_3fa9c2d1`, and features of different fits are refused.
"""

import re
from typing import Any

import numpy as np
import pandas as pd

from .errors import DataError, some
from .keys import as_text, places

OTHER_FIT = (
    "Text features of different fits have different axes, and together would give nonsense. "
    "Pass the same items to `text_features` as `fit_on` each time."
)


def by_item(values: Any, name: str) -> Any:
    """Return a Series or DataFrame indexed by unique string ids, from its `item` column or its index."""
    values = pd.Series(values) if isinstance(values, dict) else values
    if not isinstance(values, pd.Series | pd.DataFrame):
        raise DataError(f"`{name}` must be a pandas table indexed by item id, not {type(values).__name__}.")
    if isinstance(values, pd.DataFrame) and "item" in values:
        values = values.set_index("item")
    values = values.set_axis(pd.Index(as_text(values.index), name="item"))
    if len(values.index.array.unique()) < len(values):
        repeated = values.index[values.index.duplicated()].unique()
        raise DataError(f"`{name}` lists item {some(repeated)} twice. Keep one row each.")
    return values


def feature_matrix(features: pd.DataFrame, ids: Any) -> np.ndarray:
    """Return the feature rows of the given items, in that order, as finite floats."""
    features = pd.DataFrame(by_item(features, "features"))
    if features.columns.has_duplicates:
        repeated = features.columns[features.columns.duplicated()]
        raise DataError(f"Two features are named {some(repeated)}. Rename one.")
    ids = as_text(ids).array
    rows = places(ids, features.index)
    if (rows < 0).any():
        raise DataError(f"The features have no row for item {some(ids[rows < 0].unique())}. Add one each.")
    try:
        matrix = np.ascontiguousarray(features.astype(float).to_numpy()[rows])
    except (TypeError, ValueError):
        words = features.select_dtypes(exclude=["number", "bool"]).columns
        raise DataError(f"Feature column {some(words)} is not numeric. Encode or remove it.") from None
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        if fit_of(features.columns[column]) and len(set(map(fit_of, features.columns)) - {""}) > 1:
            raise DataError(OTHER_FIT)
        place = f"{features.columns[column]!r} of item {ids[row]!r}"
        raise DataError(f"Feature {place} is missing or infinite. Fill it in.")
    return matrix


def fit_of(column: Any) -> str:
    """Return the code of a text feature's fit, such as `3fa9c2d1` for `text_7_3fa9c2d1`, or else a blank."""
    named = re.fullmatch(r"(?:text|embedding)_\d+_([0-9a-f]{8}(?:d\d+)?)", str(column))
    return named[1] if named else ""


def with_columns(features: pd.DataFrame, names: Any, width: int = 0, fit: str | None = None) -> pd.DataFrame:
    """Return the features, cut to the columns that a model was fitted on.

    Parameters
    ----------
    features : DataFrame
        By item.
    names : sequence or None
        The model's columns. Without names they are taken by place, and there must be `width` of them.
    fit : str, optional
        The fit of the model's text features, where a classifier or campaign file stores it apart from
        their names.
    """
    features = pd.DataFrame(by_item(features, "features")).rename(columns=str)
    if names is None:
        if features.shape[1] != width:
            raise DataError(f"There are {features.shape[1]} features. Give the same {width} as at the start.")
        return features
    names = list(map(str, names))
    fits = {column: fit_of(column) for column in features if fit_of(column)}
    # A model may know `text_7_3fa9c2d1` as just `text_7`. Such a column is renamed, unless `fit` says that
    # the model used another fit.
    bare = {c: c.rpartition("_")[0] for c, own in fits.items() if own.startswith((fit or "")[:8])}
    features = features.rename(columns={c: n for c, n in bare.items() if n in names and n not in features})
    absent = [name for name in names if name not in features]
    if absent:
        if fits and (fit or fit_of(absent[0])) and fit_of(absent[0]) not in fits.values():
            raise DataError(OTHER_FIT)
        raise DataError(f"These features lack {some(absent)}. Give the same columns as at the start.")
    return features[names]
