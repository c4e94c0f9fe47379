"""Numeric features from text."""

import math

import numpy as np
import pandas as pd

from ..tables import DataError, as_items, as_text, has

MAX_FITTED_TEXTS = 20_000
MAX_CHARACTERS = 5_000


def text_features(items: pd.DataFrame, *, dimensions: int = 100) -> pd.DataFrame:
    """TF-IDF of character 2- to 4-grams, reduced by SVD to at most `dimensions` columns, indexed by item.

    The result depends on the set of texts alone, not on ids or row order. A missing text counts as
    empty, and only a text's first 5,000 characters are read.
    """
    from sklearn.feature_extraction.text import TfidfVectorizer  # slow to import
    from sklearn.utils.extmath import randomized_svd

    items = as_items(items)
    if not has(items, "text"):
        raise DataError("The items have no text. Map a column to `text`, or give numbers in `features_file`.")
    row, texts = pd.factorize(as_text(items["text"]).fillna("").str[:MAX_CHARACTERS], sort=True)
    if len(texts) < 2:
        raise DataError("Every item has the same text. Map another column to `text`, or set `features_file`.")
    min_df = 2 if len(texts) >= 50 else 1
    vectoriser = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True, min_df=min_df)
    step = math.ceil(len(texts) / MAX_FITTED_TEXTS)
    try:
        fitted = vectoriser.fit_transform(texts[::step])
    except ValueError:
        raise DataError("The texts are blank or share nothing. Map another column to `text`.") from None
    _, _, axes = randomized_svd(fitted, min(dimensions, *fitted.shape), n_iter=4, random_state=0)
    reduced = (fitted if step == 1 else vectoriser.transform(texts)) @ axes.T
    # Directions along which the texts barely differ would pass for columns in other units.
    reduced = reduced[:, reduced.std(axis=0) >= reduced.std(axis=0).max() / 10]
    columns = [f"text_{number}" for number in range(1, reduced.shape[1] + 1)]
    return pd.DataFrame(np.round(reduced[row], 8), pd.Index(items["item"], name="item"), columns)
