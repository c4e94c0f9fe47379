"""Numeric features from text: character n-grams, and a sentence embedding if one is named."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..tables import DataError, as_items, as_text, has
from ..tables.checks import check
from .embedding import Embedding

MAX_FITTED_TEXTS = 20_000
MAX_CHARACTERS = 5_000
NGRAMS = {"analyzer": "char_wb", "ngram_range": (2, 4), "sublinear_tf": True}
DIMENSIONS = 100


def distinct_texts(items: pd.DataFrame) -> tuple[np.ndarray, pd.Index]:
    """Each item's place among the sorted texts, and those texts. A missing one counts as empty."""
    if not has(items, "text"):
        raise DataError("The items have no text. Map a column to `text`, or give numbers in `features_file`.")
    return pd.factorize(as_text(items["text"]).fillna("").str[:MAX_CHARACTERS], sort=True)


def _main_axes(block: Any, dimensions: int) -> np.ndarray:
    from sklearn.utils.extmath import randomized_svd  # slow to import

    return randomized_svd(block, min(dimensions, *block.shape), n_iter=4, random_state=0)[2].T


class TextAxes:
    """The directions along which some items' texts differ most, and those items' `features` along them.

    Texts become `blocks` of raw numbers: TF-IDF, and perhaps an embedding. Each block has its own `axes`
    (raw numbers, features), and the features of the two have the same total variance.
    """

    def __init__(
        self, items: pd.DataFrame, dimensions: int = DIMENSIONS, embedding: str | Path | None = None
    ) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer  # slow to import

        check(dimensions=dimensions)
        row, texts = distinct_texts(items := as_items(items))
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
        self.axes = [_main_axes(fitted, dimensions)]
        if self.embedding:
            blocks.append(vectors := self.embedding(texts))
            self.axes.append(_main_axes(vectors[::step] - vectors.mean(axis=0), dimensions))
        spreads = [(block @ axes).std(axis=0) for block, axes in zip(blocks, self.axes, strict=True)]
        if self.embedding and spreads[0].any() and spreads[1].any():
            scale = np.linalg.norm(spreads[0]) / np.linalg.norm(spreads[1])
            self.axes[1], spreads[1] = scale * self.axes[1], scale * spreads[1]
        # Directions along which the texts barely differ would pass for columns in other units.
        least = max(map(np.max, spreads)) / 10
        self.axes = [axes[:, spread >= least] for axes, spread in zip(self.axes, spreads, strict=True)]
        basis = pd.Series([*texts, self.embedding.checksum if self.embedding else ""])
        self.fit = f"{pd.util.hash_pandas_object(basis).sum():016x}"
        self._suffix = self.fit[:8] + ("" if dimensions == DIMENSIONS else f"d{dimensions}")
        self.features = self._table(items, row, blocks)

    def _table(self, items: pd.DataFrame, row: np.ndarray, blocks: list[Any]) -> pd.DataFrame:
        reduced = np.hstack([block @ axes for block, axes in zip(blocks, self.axes, strict=True)])
        widths = zip(["text", "embedding"], [axes.shape[1] for axes in self.axes], strict=False)
        columns = [f"{kind}_{n}_{self._suffix}" for kind, width in widths for n in range(1, width + 1)]
        table = pd.DataFrame(np.round(reduced[row], 8), pd.Index(items["item"], name="item"), columns)
        table.attrs["fit"] = self.fit
        return table

    def features_of(self, items: pd.DataFrame) -> pd.DataFrame:
        row, texts = distinct_texts(items := as_items(items))
        return self._table(items, row, raw_blocks(texts, self.vectoriser, self.embedding))


def raw_blocks(texts: pd.Index, vectoriser: Any, embedding: Embedding | None) -> list[Any]:
    return [vectoriser.transform(texts), *([embedding(texts)] if embedding else [])]


def text_features(
    items: pd.DataFrame,
    *,
    dimensions: int = DIMENSIONS,
    embedding: str | Path | None = None,
    fit_on: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Numeric features of the items' texts: TF-IDF of character 2- to 4-grams, reduced by SVD.

    Parameters
    ----------
    items : DataFrame
        With `item` and `text`. A missing text counts as empty, and only 5,000 characters of one are read.
    dimensions : int
        The most columns from the n-grams, and again from the embedding.
    embedding : str or Path, optional
        A sentence embedding model to add, named as on Hugging Face or as a folder.
    fit_on : DataFrame, optional
        The items whose texts set the axes, in place of `items`.

    Returns
    -------
    DataFrame
        Indexed by item. A column's meaning depends on the texts that it was fitted on, so its name ends in
        a checksum of them, and a model refuses the columns of another fit. To score new texts, use
        `Classifier` or `fit_on`.
    """
    if fit_on is None:
        return TextAxes(items, dimensions, embedding).features
    return TextAxes(fit_on, dimensions, embedding).features_of(items)
