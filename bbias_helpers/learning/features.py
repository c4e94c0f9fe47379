"""Numeric features from text: character n-grams, and a sentence embedding if one is named."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..tables import DataError, as_items, as_text, by_item, feature_matrix, has
from .embedding import Embedding

MAX_FITTED_TEXTS = 20_000
MAX_CHARACTERS = 5_000
NGRAMS = {"analyzer": "char_wb", "ngram_range": (2, 4), "sublinear_tf": True}
DIMENSIONS = 100  # the most features from the n-grams, and again from the embedding


def feature_table(features: pd.DataFrame, ids: pd.Series) -> pd.DataFrame:
    """Return the features of the items with these ids, as checked numbers, under column names of text."""
    names = pd.DataFrame(by_item(features, "features")).columns.map(str)
    return pd.DataFrame(feature_matrix(features, ids), ids, names)


def distinct_texts(items: pd.DataFrame) -> tuple[np.ndarray, pd.Index]:
    """Return each item's place among the distinct texts, and those texts. A missing text counts as empty."""
    if not has(items, "text"):
        raise DataError("The items have no text. Map a column to `text`, or give numbers in `features_file`.")
    return pd.factorize(as_text(items["text"]).fillna("").str[:MAX_CHARACTERS], sort=True)


def raw_blocks(texts: pd.Index, vectoriser: Any, embedding: Embedding | None) -> list[Any]:
    """Return a matrix of the texts' TF-IDF, and a matrix of their embeddings if there is an `embedding`."""
    tfidf = vectoriser.transform(texts)
    return [tfidf, embedding(texts)] if embedding else [tfidf]


def _main_axes(block: Any) -> np.ndarray:
    """Return a matrix's leading right singular vectors, as columns."""
    from sklearn.utils.extmath import randomized_svd  # slow to import

    return randomized_svd(block, min(DIMENSIONS, *block.shape), n_iter=4, random_state=0)[2].T


class TextAxes:
    """The directions along which some items' texts differ most.

    Attributes
    ----------
    axes : list of ndarray
        For each of the `raw_blocks`, the matrix that turns it into features. The features of the two blocks
        have the same total variance.
    fit : str
        A checksum of the texts and the embedding. It ends each feature's name, so that features which were
        fitted on other texts cannot be mistaken for these.
    features : DataFrame
        The features of the items that the axes were fitted on, by item.
    """

    def __init__(self, items: pd.DataFrame, embedding: str | Path | None = None) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer  # slow to import

        items = as_items(items)
        row, texts = distinct_texts(items)
        if len(texts) < 2:
            raise DataError(
                "Every item has the same text. Map another column to `text`, or set `features_file`."
            )
        self.embedding = Embedding(embedding) if embedding else None
        self.vectoriser = TfidfVectorizer(**NGRAMS, min_df=2 if len(texts) >= 50 else 1)
        step = math.ceil(len(texts) / MAX_FITTED_TEXTS)
        try:
            fitted = self.vectoriser.fit_transform(texts[::step])
        except ValueError:
            raise DataError("The texts are blank or share nothing. Map another column to `text`.") from None
        blocks = [fitted if step == 1 else self.vectoriser.transform(texts)]
        axes = [_main_axes(fitted)]
        spreads = [(blocks[0] @ axes[0]).std(axis=0)]
        checksum = ""
        if self.embedding:
            checksum = self.embedding.checksum
            vectors = self.embedding(texts)
            directions = _main_axes(vectors[::step] - vectors.mean(axis=0))
            spread = (vectors @ directions).std(axis=0)
            scale = math.hypot(*spreads[0]) / math.hypot(*spread) if spreads[0].any() and spread.any() else 1
            blocks.append(vectors)
            axes.append(scale * directions)
            spreads.append(scale * spread)
        # Drop the directions with under a tenth of the largest spread. `logistic.design_matrix` would take
        # very unequal spreads for different units, and scale the small ones up.
        least = np.hstack(spreads).max() / 10
        self.axes = [matrix[:, spread >= least] for matrix, spread in zip(axes, spreads, strict=True)]
        self.fit = f"{pd.util.hash_pandas_object(pd.Series([*texts, checksum])).sum():016x}"
        self.features = self.table(items, row, blocks)

    def table(self, items: pd.DataFrame, row: np.ndarray, blocks: list[Any]) -> pd.DataFrame:
        """Return the items' features, as a table by item.

        `blocks` are the `raw_blocks` of the distinct texts, and `row` is each item's row in them.
        """
        columns = {}
        for kind, block, axes in zip(["text", "embedding"], blocks, self.axes, strict=False):
            for number, values in enumerate((block @ axes).T, 1):
                columns[f"{kind}_{number}_{self.fit:.8}"] = values[row].round(8)
        table = pd.DataFrame(columns, items["item"])
        table.attrs["fit"] = self.fit
        return table


def text_features(
    items: pd.DataFrame, *, embedding: str | Path | None = None, fit_on: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Turn the items' texts into up to 100 numeric features each.

    The features are the TF-IDF of character 2- to 4-grams, reduced by a singular value decomposition.

    Parameters
    ----------
    items : DataFrame
        The items, with `item` and `text`. A missing text counts as empty, and only the first 5,000
        characters of a text are read.
    embedding : str or Path, optional
        A sentence embedding model, named as on Hugging Face or as a folder. It adds up to 100 more features.
    fit_on : DataFrame, optional
        The items whose texts decide what each feature means. The default is `items`.

    Returns
    -------
    DataFrame
        The features, indexed by item. A column's meaning depends on the texts that it was fitted on, so its
        name ends in a checksum of them, and a model refuses the columns of another fit. To score new texts,
        use `Classifier` or `fit_on`.

    Examples
    --------
    >>> import bbias_helpers as bb
    >>> items = bb.example_items(200)
    >>> bb.text_features(items).shape
    (200, 100)
    >>> bb.text_features(items[:3], fit_on=items).shape
    (3, 100)
    """
    if fit_on is None:
        return TextAxes(items, embedding).features
    axes = TextAxes(fit_on, embedding)
    items = as_items(items)
    row, texts = distinct_texts(items)
    return axes.table(items, row, raw_blocks(texts, axes.vectoriser, axes.embedding))
