"""The classifier that you take away: everything that scoring needs, in one JSON file.

A text classifier is trained on a few features, each of which is a weighted sum of the text's character
n-grams (see `TextAxes`). Those sums are multiplied out for saving, so the file holds weights for the n-grams
themselves.
docs/classifier.md describes the file.
"""

import json
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import softmax

from .. import tables
from ..paper import counts, logistic
from ..paper.estimator import Estimator
from ..reading.writing import write_whole
from ..tables import DataError, some
from ..tables.checks import check
from .embedding import Embedding
from .features import NGRAMS, TextAxes, distinct_texts, feature_table, raw_blocks
from .targets import label_targets

FORMAT = "bbias classifier"
VERSION = 1
# The parts that a file may have, and what each holds beside its `weights`.
PARTS = {"ngrams": ["terms", "idf"], "embedding": ["name", "checksum"], "numbers": ["columns", "fit"]}
TEXTS_AT_ONCE = 10_000


class Numbers(NamedTuple):
    """A table of numeric `features` by item, with what identifies its columns when new items are scored.

    `names` are the columns' names, or None if columns are matched by their order. If the features came from
    `text_features`, `fit` may hold the checksum of the texts that they were fitted on.
    """

    features: pd.DataFrame
    names: list[str] | None
    fit: str | None = None


def _listed(numbers: np.ndarray) -> list[Any]:
    """Return an array as lists of numbers with nine digits, which keeps the file short."""
    return np.char.mod("%.9g", numbers).astype(float).tolist()


def _parts_of(source: TextAxes | Numbers, slopes: np.ndarray) -> dict[str, Any]:
    """Return the file's `PARTS`, for a classifier with these `slopes` on the features of a `source`."""
    if isinstance(source, Numbers):
        return {"numbers": {"columns": source.names, "fit": source.fit, "weights": _listed(slopes)}}
    width = source.axes[0].shape[1]
    parts = {}
    parts["ngrams"] = {
        "terms": source.vectoriser.get_feature_names_out().tolist(),
        "idf": _listed(source.vectoriser.idf_),
        "weights": _listed(source.axes[0] @ slopes[:width]),
    }
    if source.embedding:
        parts["embedding"] = {
            "name": source.embedding.name,
            "checksum": source.embedding.checksum,
            "weights": _listed(source.axes[1] @ slopes[width:]),
        }
    return parts


def _parts_in(stored: dict[str, Any]) -> dict[str, Any]:
    """Return the `PARTS` of a stored classifier. Raises KeyError or ValueError if they are damaged."""
    parts = {
        name: {key: stored[name][key] for key in [*keys, "weights"]}
        for name, keys in PARTS.items()
        if name in stored
    }
    if list(parts) not in (["numbers"], ["ngrams"], ["ngrams", "embedding"]):
        raise ValueError("its weights are missing")
    weights = np.vstack([stored["intercepts"], *(part["weights"] for part in parts.values())]).astype(float)
    if weights.shape[1] != len(stored["classes"]) - 1 or not np.isfinite(weights).all():
        raise ValueError("its weights do not fit its classes")
    if "ngrams" in parts and len(set(map(len, parts["ngrams"].values()))) > 1:
        raise ValueError("its weights do not fit its terms")
    return parts


class Classifier(Estimator):
    """A classifier that learns labels from items' text or numeric features, and can be saved as one file.

    The model is a logistic regression with a ridge penalty.

    Parameters
    ----------
    embedding : str or Path, optional
        A sentence embedding model to use beside the character n-grams, as for `text_features`.
    regularization : float, default 0.5
        The ridge penalty.
    threshold : float, default 0.5
        With two classes, an item gets the second if its probability is above this. You can change the
        attribute at any time.

    Attributes
    ----------
    classes_ : list
        The classes that it was trained on. Yes and no are 1 and 0.

    Examples
    --------
    >>> import bbias_helpers as bb
    >>> bb.Classifier().fit(bb.example_items(100))
    A classifier of 0, 1, on character n-grams.
    """

    def __init__(
        self,
        *,
        embedding: str | Path | None = None,
        regularization: float = logistic.REGULARIZATION,
        threshold: float = 0.5,
    ) -> None:
        check(regularization=regularization, threshold=threshold)
        self.embedding = embedding
        self.regularization = regularization
        self.threshold = threshold
        self.classes_: list[Any] = []
        self._parts: dict[str, Any] = {}

    def fit(self, items: pd.DataFrame, labels: Any = None, features: pd.DataFrame | None = None) -> Self:
        """Train the classifier.

        Parameters
        ----------
        items : DataFrame
            The items, with `item` and `text`. Items without a label still shape the text features.
        labels : Series, dict or DataFrame, optional
            Classes or probabilities of 1 by item id, or the table that `aggregate` returns. The default is
            the items' `gold`.
        features : DataFrame, optional
            Numbers by item id, to use in place of the text.

        Returns
        -------
        Classifier
            The same classifier, trained.

        Examples
        --------
        >>> import pandas as pd
        >>> import bbias_helpers as bb
        >>> items = pd.DataFrame({"item": ["a", "b"], "text": ["cheap pills", "see you at lunch"]})
        >>> bb.Classifier().fit(items, {"a": "spam", "b": "ham"}).classes_
        ['ham', 'spam']
        """
        items = tables.as_items(items)
        if labels is None:
            labels = items.set_index("item").get("gold")
        shares = label_targets(labels)
        if shares.any().sum() < 2:
            raise DataError("A classifier needs labels of at least two classes. Label more items.")
        unknown = shares.index[~tables.among(shares.index, items["item"])]
        if len(unknown):
            raise DataError(f"`labels` has item {some(unknown)}, which is not among the items. Add it.")
        if features is None:
            return self.fit_shares(shares, TextAxes(items, self.embedding))
        if self.embedding:
            raise DataError("`embedding` is for text, and `features` replace the text. Give only one.")
        table = feature_table(features, items["item"])
        return self.fit_shares(shares, Numbers(table, list(table)))

    def fit_shares(self, shares: pd.DataFrame, source: TextAxes | Numbers) -> Self:
        """Train on labels that are already checked, and return the classifier.

        `shares` has a row for each labelled item and a column for each class, and says how much the item
        counts for that class: 0.2 and 0.8 for an 80% chance of a yes. `source` has the features of these and
        other items.
        """
        matrix = source.features.to_numpy()
        design = logistic.design_matrix(matrix, by_column=True)
        rows = tables.places(shares.index, source.features.index)
        weights = logistic.fit(design[rows], shares.to_numpy(), self.regularization)
        slopes, intercepts = logistic.unscaled(matrix, weights)
        self.classes_ = list(shares)
        self._parts = {"intercepts": _listed(intercepts), **_parts_of(source, slopes)}
        vars(self).pop("_text_model", None)  # forget what was cached from an earlier fit
        return self

    @cached_property
    def _text_model(self) -> tuple[Any, Embedding | None, list[np.ndarray]]:
        """The vectoriser and the embedding that turn texts into `raw_blocks`, and each block's weights."""
        from sklearn.feature_extraction.text import TfidfVectorizer  # slow to import

        ngrams = self._parts["ngrams"]
        vectoriser = TfidfVectorizer(**NGRAMS, vocabulary=ngrams["terms"])
        vectoriser.idf_ = np.array(ngrams["idf"])
        weights = [np.array(self._parts[name]["weights"]) for name in PARTS if name in self._parts]
        stored = self._parts.get("embedding")
        if not stored:
            return vectoriser, None, weights
        embedding = Embedding(self.embedding or stored["name"])
        if embedding.checksum != stored["checksum"]:
            raise DataError(
                f"The files of {embedding.name!r} are not those that this classifier was trained with. "
                "Set `embedding` to a folder that holds them, or train it again."
            )
        return vectoriser, embedding, weights

    def _scores(self, items: pd.DataFrame, features: pd.DataFrame | None) -> np.ndarray:
        """Return the items' log-odds against the first class, without the intercepts."""
        stored = self._parts.get("numbers")
        if stored:
            if features is None:
                raise DataError("This classifier was trained on numeric features. Give those of these items.")
            features = tables.with_columns(features, stored["columns"], len(stored["weights"]), stored["fit"])
            return tables.feature_matrix(features, items["item"]) @ stored["weights"]
        if features is not None or "text" not in items:
            raise DataError("This classifier was trained on text. Give a `text` column, and no features.")
        row, texts = distinct_texts(items.assign(text=tables.as_text(items["text"]).fillna("")))
        vectoriser, embedding, weights = self._text_model
        scores = []
        for start in range(0, len(texts), TEXTS_AT_ONCE):
            blocks = raw_blocks(texts[start : start + TEXTS_AT_ONCE], vectoriser, embedding)
            scores.append(sum(block @ part for block, part in zip(blocks, weights, strict=True)))
        return np.vstack(scores)[row]

    def predict(self, items: pd.DataFrame, features: pd.DataFrame | None = None) -> pd.DataFrame:
        """Label some items. No item's score depends on the others.

        Parameters
        ----------
        items : DataFrame
            The items, with `item`, and with `text` if the classifier was trained on text.
        features : DataFrame, optional
            Their numbers by item id, if the classifier was trained on numeric features.

        Returns
        -------
        DataFrame
            `label` and `probability` by item, in the order of `items`. With yes and no, `probability` is that
            of a yes. With class names it is that of the label, and each class has a `p_<class>` column.

        Examples
        --------
        >>> import pandas as pd
        >>> import bbias_helpers as bb
        >>> items = pd.DataFrame({"item": ["a", "b"], "text": ["cheap pills", "see you at lunch"]})
        >>> classifier = bb.Classifier().fit(items, {"a": "spam", "b": "ham"})
        >>> classifier.predict(pd.DataFrame({"item": ["c"], "text": ["more pills"]}))["label"].tolist()
        ['spam']
        """
        self._require_fit()
        given = items.drop(columns="gold", errors="ignore") if hasattr(items, "columns") else items
        items = tables.as_items(given)
        log_odds = self._scores(items, features) + self._parts["intercepts"]
        p = softmax(counts.with_first_class(log_odds), axis=1)
        best = (p[:, 1] > self.threshold).astype(int) if len(self.classes_) == 2 else p.argmax(axis=1)
        predicted = tables.label_table(p, best, self.classes_, items["item"])
        return predicted.take(tables.places(given["item"], items["item"]))

    def _require_fit(self) -> None:
        """Raise a DataError if the classifier is not trained, or its `threshold` is not a probability."""
        if not self._parts:
            raise DataError("This classifier is not trained yet. Call `fit`, or `Classifier.load`.")
        check(threshold=self.threshold)

    def to_json(self) -> bytes:
        """Return what `save` writes."""
        self._require_fit()
        stored = {
            "format": FORMAT,
            "version": VERSION,
            "classes": self.classes_,
            "threshold": float(self.threshold),
            "regularization": float(self.regularization),
            **self._parts,
        }
        return json.dumps(stored, separators=(",", ":")).encode() + b"\n"

    def save(self, path: str | Path) -> None:
        """Write the classifier to a JSON file. If that fails, any earlier file is left as it was.

        Parameters
        ----------
        path : str or Path
            The file to write or replace. It holds pieces of your texts.

        Examples
        --------
        >>> import bbias_helpers as bb
        >>> bb.Classifier().fit(bb.example_items(100)).save("spam.json")
        """
        write_whole(path, self.to_json())

    @classmethod
    def load(cls, path: str | Path, *, embedding: str | Path | None = None) -> Self:
        """Read a saved classifier.

        Parameters
        ----------
        path : str or Path
            A campaign's classifier.json, or a file from `save`.
        embedding : str or Path, optional
            Where its embedding model is now, if that has moved.

        Returns
        -------
        Classifier
            The classifier, ready to `predict`.

        Examples
        --------
        >>> import bbias_helpers as bb
        >>> bb.Classifier().fit(bb.example_items(100)).save("spam.json")
        >>> bb.Classifier.load("spam.json").classes_
        [0, 1]
        """
        try:
            stored = json.loads(Path(path).expanduser().read_bytes())
            if stored["format"] != FORMAT:
                raise ValueError("it has another format")
            if stored["version"] > VERSION:
                raise DataError(f"It is stored in version {stored['version']}. Upgrade bbias.")
            loaded = cls(
                embedding=embedding, regularization=stored["regularization"], threshold=stored["threshold"]
            )
            loaded.classes_ = list(stored["classes"])
            loaded._parts = {"intercepts": stored["intercepts"], **_parts_in(stored)}
        except DataError as error:
            raise DataError(f"{path}: {error}") from None
        except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
            raise DataError(
                f"{path}: It is missing, damaged or no classifier ({error!r:.80}). "
                "Give a campaign's classifier.json, or a file from `Classifier.save`."
            ) from None
        return loaded

    def __repr__(self) -> str:
        if not self._parts:
            return "A classifier, not trained yet."
        names = {"ngrams": "character n-grams", "embedding": "an embedding", "numbers": "numeric features"}
        basis = " and ".join(name for part, name in names.items() if part in self._parts)
        return f"A classifier of {', '.join(map(str, self.classes_))}, on {basis}."
