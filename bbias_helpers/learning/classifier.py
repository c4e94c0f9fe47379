"""The classifier that you take away: everything that scoring needs, in one JSON file.

The features' axes are multiplied into the weights, so the file holds one weight for each n-gram.
"""

import json
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

from .. import tables
from ..paper import logistic
from ..paper.estimator import Estimator
from ..reading.writing import write_whole
from ..tables import DataError, some
from ..tables.checks import check
from .embedding import Embedding
from .features import NGRAMS, TextAxes, distinct_texts, raw_blocks
from .targets import label_targets

FORMAT, VERSION = "bbias classifier", 1
TEXTS_AT_ONCE = 10_000


def _listed(numbers: np.ndarray) -> list[Any]:
    """To nine digits or so, which keeps the file short."""
    return np.char.mod("%.9g", numbers).astype(float).tolist()


def _text_parts(axes: TextAxes, slopes: np.ndarray) -> dict[str, Any]:
    on_ngrams, on_embedding = np.split(slopes, [axes.axes[0].shape[1]])
    ngrams = {"terms": axes.vectoriser.get_feature_names_out().tolist(), "idf": _listed(axes.vectoriser.idf_)}
    parts: dict[str, Any] = {"ngrams": ngrams | {"weights": _listed(axes.axes[0] @ on_ngrams)}}
    if axes.embedding:
        named = {"name": axes.embedding.name, "checksum": axes.embedding.checksum}
        parts["embedding"] = named | {"weights": _listed(axes.axes[1] @ on_embedding)}
    return parts


class Numbers(NamedTuple):
    """Numeric features by item, and what `tables.with_columns` needs to find the same ones again."""

    table: pd.DataFrame
    names: list[str] | None
    fit: str | None = None


class Classifier(Estimator):
    """Ridge logistic regression on items' text, or on numeric features.

    `embedding` is `text_features`'s. Of two classes, an item gets the second if its probability is above
    `threshold`, which can be changed at any time.
    """

    def __init__(
        self,
        *,
        embedding: str | Path | None = None,
        regularization: float = logistic.REGULARIZATION,
        threshold: float = 0.5,
    ) -> None:
        check(regularization=regularization, threshold=threshold)
        self.embedding, self.regularization, self.threshold = embedding, regularization, threshold
        self.classes_: list[Any] = []
        self._parts: dict[str, Any] = {}

    def fit(
        self, items: pd.DataFrame, labels: Any = None, features: pd.DataFrame | None = None
    ) -> "Classifier":
        """Train on `labels` by item id: classes, probabilities of 1, or `aggregate`'s table. Default: gold.

        Items without a label still shape the text features. `features` are numbers to use in place of text.
        """
        items = tables.as_items(items)
        if labels is None and "gold" in items:
            labels = items.set_index("item")["gold"]
        targets = label_targets(labels)
        if (targets.sum() > 0).sum() < 2:
            raise DataError("A classifier needs labels of at least two classes. Label more items.")
        if len(unknown := targets.index[~tables.among(targets.index, items["item"])]):
            raise DataError(f"`labels` has item {some(unknown)}, which is not among the items. Add it.")
        if features is None:
            return self.fit_shares(targets, TextAxes(items, embedding=self.embedding))
        if self.embedding:
            raise DataError("`embedding` is for text, and `features` replace the text. Give only one.")
        features = tables.by_item(features, "features")
        matrix = pd.DataFrame(tables.feature_matrix(features, items["item"]), items["item"], features.columns)
        return self.fit_shares(targets, Numbers(matrix, list(map(str, matrix.columns))))

    def fit_shares(self, shares: pd.DataFrame, features: TextAxes | Numbers) -> "Classifier":
        """Train on items' `shares` of each class, given features of these and the unlabelled items."""
        table = features.features if isinstance(features, TextAxes) else features.table
        design = logistic.design_matrix(matrix := table.to_numpy(), by_column=True)
        known = design[tables.places(shares.index, table.index)]
        weights = logistic.fit(known, shares.to_numpy(), self.regularization)
        slopes, intercepts = logistic.unscaled(matrix, weights)
        if isinstance(features, TextAxes):
            parts = _text_parts(features, slopes)
        else:
            parts = {"numbers": {"columns": features.names, "fit": features.fit, "weights": _listed(slopes)}}
        self.classes_, self._parts = shares.columns.tolist(), {"intercepts": _listed(intercepts), **parts}
        vars(self).pop("_readers", None)
        return self

    @cached_property
    def _readers(self) -> tuple[Any, Embedding | None, list[np.ndarray]]:
        """What turns texts into blocks of numbers, and each block's weights."""
        from sklearn.feature_extraction.text import TfidfVectorizer  # slow to import

        ngrams, stored = self._parts["ngrams"], self._parts.get("embedding")
        vectoriser = TfidfVectorizer(**NGRAMS, vocabulary=ngrams["terms"])
        vectoriser.idf_ = np.array(ngrams["idf"])
        if not stored:
            return vectoriser, None, [np.array(ngrams["weights"])]
        embedding = Embedding(self.embedding or stored["name"])
        if embedding.checksum != stored["checksum"]:
            raise DataError(
                f"The files of {embedding.name!r} are not those that this classifier was trained with. "
                "Set `embedding` to a folder that holds them, or train it again."
            )
        return vectoriser, embedding, [np.array(part["weights"]) for part in (ngrams, stored)]

    def _from_text(self, items: pd.DataFrame) -> np.ndarray:
        if "text" not in items:
            raise DataError("The items have no text. Map a column to `text`.")
        row, texts = distinct_texts(items.assign(text=tables.as_text(items["text"]).fillna("")))
        vectoriser, embedding, weights = self._readers
        scores = []
        for start in range(0, len(texts), TEXTS_AT_ONCE):
            blocks = raw_blocks(texts[start : start + TEXTS_AT_ONCE], vectoriser, embedding)
            scores.append(sum(block @ part for block, part in zip(blocks, weights, strict=True)))
        return np.concatenate(scores)[row]

    def _from_numbers(self, items: pd.DataFrame, features: pd.DataFrame | None) -> np.ndarray:
        if features is None:
            raise DataError("This classifier was trained on numeric features. Give them for these items too.")
        stored = self._parts["numbers"]
        features = tables.with_columns(features, stored["columns"], len(stored["weights"]), stored["fit"])
        return tables.feature_matrix(features, items["item"]) @ np.array(stored["weights"])

    def predict(self, items: pd.DataFrame, features: pd.DataFrame | None = None) -> pd.DataFrame:
        """`label` and `probability` by item, in the order of `items`. No item's score depends on another.

        `probability` is that of 1. With class names it is the label's, beside a `p_<class>` column for each.
        """
        self._require_fit()
        given = items.drop(columns="gold", errors="ignore") if hasattr(items, "columns") else items
        items = tables.as_items(given)
        if "numbers" in self._parts:
            scores = self._from_numbers(items, features)
        elif features is not None:
            raise DataError("This classifier was trained on text. Leave the features out.")
        else:
            scores = self._from_text(items)
        p = softmax(np.pad(scores + self._parts["intercepts"], [(0, 0), (1, 0)]), axis=1)
        best = (p[:, 1] > self.threshold).astype(int) if len(self.classes_) == 2 else p.argmax(axis=1)
        predicted = tables.label_table(p, best, self.classes_, items["item"])
        return predicted.take(tables.places(given["item"], items["item"]))

    def _require_fit(self) -> None:
        if not self._parts:
            raise DataError("This classifier is not trained yet. Call `fit`, or `Classifier.load`.")
        check(threshold=self.threshold)

    def to_json(self) -> bytes:
        self._require_fit()
        head = {"format": FORMAT, "version": VERSION, "classes": self.classes_}
        head |= {"threshold": float(self.threshold), "regularization": float(self.regularization)}
        return json.dumps(head | self._parts, separators=(",", ":")).encode() + b"\n"

    def save(self, path: str | Path) -> None:
        """Write the file whole, or leave what was there."""
        write_whole(path, self.to_json())

    @classmethod
    def load(cls, path: str | Path, *, embedding: str | Path | None = None) -> "Classifier":
        """Read a saved one. `embedding` says where its embedding model is now, if that has moved."""
        remedy = "Give a campaign's classifier.json, or a file from `Classifier.save`."
        try:
            stored = json.loads(Path(path).expanduser().read_bytes())
            if stored["format"] != FORMAT:
                raise ValueError(f"its format is {stored['format']!r}")
            if stored["version"] > VERSION:
                raise DataError(f"It is stored in version {stored['version']}. Upgrade bbias.")
            loaded = cls(
                embedding=embedding, **{name: stored[name] for name in ("regularization", "threshold")}
            )
            loaded.classes_ = list(stored["classes"])
            loaded._parts = _checked(stored, len(loaded.classes_) - 1)
        except DataError as error:
            raise DataError(f"{path}: {error}") from None
        except OSError as error:
            raise DataError(f"{path}: {error.strerror}. {remedy}") from None
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise DataError(f"{path}: It is no classifier, or is damaged ({error!r:.80}). {remedy}") from None
        return loaded

    def __repr__(self) -> str:
        if not self._parts:
            return "A classifier, not trained yet."
        names = {"ngrams": "character n-grams", "embedding": "an embedding", "numbers": "numeric features"}
        basis = " and ".join(name for part, name in names.items() if part in self._parts)
        return f"A classifier of {', '.join(map(str, self.classes_))}, on {basis}."


def _checked(stored: dict[str, Any], width: int) -> dict[str, Any]:
    """The parts of a stored classifier, if they fit together."""
    needed = {"ngrams": ["terms", "idf"], "embedding": ["name", "checksum"], "numbers": ["columns", "fit"]}
    parts = {
        name: {key: stored[name][key] for key in [*needed[name], "weights"]}
        for name in needed
        if name in stored
    }
    if list(parts) not in (["numbers"], ["ngrams"], ["ngrams", "embedding"]):
        raise ValueError("its weights are missing")
    for weights in [[stored["intercepts"]], *(part["weights"] for part in parts.values())]:
        if np.shape(weights)[1:] != (width,) or not np.isfinite(np.array(weights, dtype=float)).all():
            raise ValueError("its weights do not fit its classes")
    if "ngrams" in parts and len(set(map(len, parts["ngrams"].values()))) > 1:
        raise ValueError("its weights do not fit its terms")
    return {"intercepts": stored["intercepts"], **parts}
