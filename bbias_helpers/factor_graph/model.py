"""The paper's model of a page's answers (section 3)."""

import warnings
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg, sparse

from .. import tables
from ..checks import LARGEST_BATCH, check
from ..intervals import clustered_covariance, margin
from ..tables import DataError, some
from . import counts
from .likelihood import Likelihood, Pages
from .optimizers import OPTIMIZERS, Penalised

BETA_RIDGE = 0.1  # keeps β finite for a count that never occurs
INTERCEPT_RIDGE = 1e-3
LARGEST_FREE_SIZE = 12


def gold_features(table: pd.DataFrame, classes: list[Any]) -> pd.DataFrame:
    """Indicators of each item's gold, with one more for items that have none."""
    if not tables.has(table, "gold"):
        raise DataError("The factor graph needs features or gold to tell items apart. Give one of them.")
    known = table.drop_duplicates("item")
    gold = tables.class_codes(known["gold"], classes)
    names = ["gold"] if classes == [0, 1] else [f"gold_{name}" for name in classes[1:]]
    indicators = gold[:, None] == np.r_[1 : len(classes), -1]
    return pd.DataFrame(indicators.astype(float), index=known["item"], columns=[*names, "no_gold"])


class FactorGraph:
    """Answers follow each item's features, and a page factor β favours some counts of answers over others.

    With two classes P(y | batch) ∝ exp(Σ yᵢ (α·xᵢ + a_k) + β[Σ yᵢ]), where each page size k has its own
    intercept a_k. β is fixed at 0 for unanimous pages, so inner values below 0 mean polarised answers
    and values above 0 a quota. Workers or groups that merely differ also push β below 0: take the verdict
    from `page_test`.

    `shape` is "free" (a value for each count), "quadratic" (one number for all sizes, in proportion to the
    pairs of answers that differ), "none" (β = 0: logistic regression) or "auto": free for sizes up to 12
    that have at least 30 pages and three for each value, and quadratic for the others. `regularization`
    is the ridge on α for standardised features. `optimizer` is "lbfgs" or the paper's "gradient" ascent.

    Zhuang and Young, "Leveraging In-Batch Annotation Bias for Crowdsourced Active Learning", WSDM 2015.
    """

    def __init__(
        self,
        *,
        shape: str = "auto",
        regularization: float = 1.0,
        optimizer: str = "lbfgs",
        max_iter: int = 200,
        tol: float = 1e-6,
    ) -> None:
        check(shape=shape, optimizer=optimizer)
        self.shape, self.regularization, self.optimizer = shape, regularization, optimizer
        self.max_iter, self.tol = max_iter, tol

    def fit(self, judgments: pd.DataFrame, features: pd.DataFrame | None = None) -> "FactorGraph":
        """Maximise the likelihood. Without `features`, gold is the one feature."""
        table = tables.as_judgments(judgments)
        self.classes_ = tables.classes_of(*(table[c] for c in ("label", "gold") if c in table))
        label, m = tables.class_codes(table["label"], self.classes_), len(self.classes_)
        if label.min() == label.max():
            raise DataError("Every answer is the same, which leaves no fit. Check `answer` and `positive`.")
        size = tables.page_sizes(table, LARGEST_BATCH)
        self.sizes_, n_pages = np.unique(size, return_counts=True)
        bases = self._bases(n_pages)
        self.uses_gold_ = features is None
        if features is None:
            features = gold_features(table, self.classes_)
        features = tables.by_item(features, "features")
        item, ids = pd.factorize(table["item"])
        matrix = tables.feature_matrix(features, ids)
        self._fit = features.attrs.get("fit")
        self._columns, centre = pd.DataFrame(features).columns, matrix.mean(axis=0)
        matrix -= centre
        spread = np.sqrt(np.einsum("ij,ij->j", matrix, matrix) / len(matrix))
        spread[spread <= 1e-12 * np.abs(centre)] = np.inf
        matrix /= spread

        first = size.cumsum() - size
        rows = [first[size == k, None] + np.arange(k) for k in self.sizes_]
        pages = [Pages.of(r, item, label, m, basis) for r, basis in zip(rows, bases, strict=True)]
        self._likelihood = likelihood = Likelihood(matrix, pages, m)
        self._page_keys = table[["batch", "worker"]].take(np.concatenate([r[:, 0] for r in rows]))
        self._ridge = np.full(likelihood.n_parameters, BETA_RIDGE)
        self._ridge[: likelihood.first_beta] = INTERCEPT_RIDGE
        self._ridge[: likelihood.n_alpha] = max(self.regularization, 1e-9)
        loss = Penalised(likelihood, self._ridge, len(table))
        self._theta, history, self.converged_ = OPTIMIZERS[self.optimizer](loss, self.max_iter, self.tol)
        self.history_ = pd.Series(history, name="log_likelihood").rename_axis("iteration")
        if not self.converged_ and self.optimizer == "lbfgs":
            warnings.warn(f"It had not converged by step {len(history) - 1}: raise `max_iter`.", stacklevel=2)

        alpha, intercepts, _ = likelihood.split(self._theta)
        self._alpha = alpha / spread[:, None]
        self._intercepts = intercepts - centre @ self._alpha
        self.alpha_ = self._by_class(self._alpha, self._columns)
        self.intercepts_ = self._by_class(self._intercepts, pd.Index(self.sizes_, name="size"))
        self.__dict__.pop("beta_", None)
        return self

    def _by_class(self, values: np.ndarray, index: pd.Index) -> Any:
        frame = pd.DataFrame(values, index=index, columns=self.classes_[1:])
        return frame[1].rename(None) if self.classes_ == [0, 1] else frame

    def _bases(self, n_pages: np.ndarray) -> list[sparse.csr_array]:
        """For each size, the matrix that turns the free values into β.

        Column 0 is the quadratic shape. A free size adds its own departures from that shape, so the ridge
        pulls a rare count toward its neighbours and not toward 0.
        """
        shapes = [counts.bias_shape(int(k), len(self.classes_)) for k in self.sizes_]
        departures = []
        for k, pages, shape in zip(self.sizes_, n_pages, shapes, strict=True):
            enough = k <= LARGEST_FREE_SIZE and pages >= max(30, 3 * len(shape))
            free = self.shape == "free" or (self.shape == "auto" and enough)
            departures.append(sparse.eye_array(len(shape), format="csr")[:, np.flatnonzero(shape * free)])
        shared = sparse.csr_array(np.concatenate(shapes)[:, None] * (self.shape != "none"))
        basis = sparse.csr_array(sparse.hstack([shared, sparse.block_diag(departures)]))
        return [basis[start:end] for start, end in pairwise(np.cumsum([0, *map(len, shapes)]))]

    def _count_table(self) -> pd.DataFrame:
        vectors = np.concatenate([counts.count_vectors(int(k), len(self.classes_)) for k in self.sizes_])
        if self.classes_ == [0, 1]:
            return pd.DataFrame({"size": vectors.sum(axis=1), "positives": vectors[:, 1]})
        by_class = {f"n_{name}": column for name, column in zip(self.classes_, vectors.T, strict=True)}
        return pd.DataFrame({"size": vectors.sum(axis=1), **by_class})

    @cached_property
    def beta_(self) -> pd.DataFrame:
        """β for each page size and count, with 95% intervals clustered by batch and by worker."""
        likelihood = self._likelihood
        inverse = linalg.inv(likelihood.information(self._theta) + np.diag(self._ridge))
        directions = inverse[:, likelihood.first_beta :]
        influence = likelihood.page_scores(self._theta, directions)
        batch, worker = (tables.codes(self._page_keys, column) for column in ("batch", "worker"))
        basis = sparse.vstack([pages.basis for pages in likelihood.sizes]).toarray()
        covariances = [clustered_covariance(influence, key) for key in (batch, worker)]
        covariances += [influence.T @ influence, directions[likelihood.first_beta :]]
        by_batch, by_worker, by_page, own = (((basis @ c) * basis).sum(axis=1) for c in covariances)
        # A sandwich shrinks to nothing on few clusters or an unseen count; the model's own variance does not.
        variance = np.max([by_batch + by_worker - by_page, by_batch, own], axis=0)
        freedom = min(batch.max(), worker.max()) if worker.max() else batch.max()
        beta, reach = basis @ likelihood.split(self._theta)[2], margin(variance, max(freedom, 1))
        return self._count_table().assign(beta=beta, low=beta - reach, high=beta + reach)

    def expected_counts(self) -> pd.DataFrame:
        """How many fitted pages show each count, and how many the model expects."""
        likelihood = self._likelihood
        chances = [counts.infer(*terms).count_probabilities for terms in likelihood.terms(self._theta)]
        expected = [repeats @ chance for repeats, chance in zip(likelihood.repeats, chances, strict=True)]
        observed = np.concatenate(likelihood.observed_counts)
        return self._count_table().assign(observed=observed, expected=np.concatenate(expected))

    def page_factor(self, k: int) -> np.ndarray:
        """β on pages of k. A size that was not fitted gets the quadratic shape nearest to the fitted ones."""
        m, values = len(self.classes_), self._likelihood.split(self._theta)[2]
        fitted = [pages.basis @ values for pages in self._likelihood.sizes]
        if k in self.sizes_:
            return fitted[int(np.searchsorted(self.sizes_, k))]
        shape = np.concatenate([counts.bias_shape(int(size), m) for size in self.sizes_])
        weight = np.concatenate(self._likelihood.observed_counts) * shape
        return counts.bias_shape(k, m) * (weight @ np.concatenate(fitted)) / (weight @ shape or 1)

    def logits(self, features: pd.DataFrame, ids: Any, k: int) -> np.ndarray:
        """(items, classes): each item's own logits, with the intercept of the fitted size nearest to k."""
        tables.same_fit(self._fit, features)
        features = pd.DataFrame(tables.by_item(features, "features"))
        if absent := [column for column in self._columns if column not in features]:
            raise DataError(f"These features lack {some(absent)}. Fit the crowd model on the same features.")
        scores = tables.feature_matrix(features[self._columns], ids) @ self._alpha
        return counts.with_first_class(scores + self._intercepts[np.abs(self.sizes_ - k).argmin()])

    def _pages(self, table: pd.DataFrame, features: pd.DataFrame | None) -> Any:
        """For each page size in canonical judgments: the rows of its pages, their logits and β."""
        if features is None and not self.uses_gold_:
            raise DataError("This model was fitted on features. Pass them here too.")
        features = gold_features(table, self.classes_) if features is None else features
        size = tables.page_sizes(table, LARGEST_BATCH)
        for k in map(int, np.unique(size)):
            rows = (size.cumsum() - size)[size == k, None] + np.arange(k)
            logits = self.logits(features, table["item"].take(rows.ravel()), k)
            yield rows, logits.reshape(*rows.shape, -1), self.page_factor(k)

    def probability(self, judgments: pd.DataFrame, features: pd.DataFrame | None = None) -> pd.Series:
        """The probability q of each page's annotation, indexed by batch and worker."""
        table = tables.as_judgments(judgments, named=self.classes_ != [0, 1])
        label = pd.Index(tables.as_text(self.classes_)).get_indexer(tables.as_text(table["label"]))
        if (label < 0).any():
            unknown = some(table["label"][label < 0], 1)
            raise DataError(f"The model knows the classes {some(self.classes_)}, not {unknown}.")
        log_q = np.full(len(table), np.nan)
        for rows, logits, beta in self._pages(table, features):
            log_q[rows[:, 0]] = counts.log_probability(logits, beta, label[rows])
        return table.assign(q=np.exp(log_q)).set_index(["batch", "worker"])["q"].dropna()

    def sample(
        self, batches: pd.DataFrame, features: pd.DataFrame | None = None, *, votes: int = 1, seed: Any = 0
    ) -> pd.DataFrame:
        """Simulated judgments: `votes` independent annotations of each batch."""
        workers = pd.DataFrame({"worker": [f"draw{number}" for number in range(1, votes + 1)]})
        table = batches.merge(workers, how="cross").assign(label=self.classes_[-1])
        table = tables.as_judgments(table, named=self.classes_ != [0, 1])
        label, rng = np.empty(len(table), dtype=int), np.random.default_rng(seed)
        for rows, logits, beta in self._pages(table, features):
            label[rows] = counts.sample(logits, beta, rng)
        return table.drop(columns="score", errors="ignore").assign(label=np.array(self.classes_)[label])
