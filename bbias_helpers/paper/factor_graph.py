"""The paper's model of a page's answers (section 3)."""

import warnings
from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg, sparse

from .. import tables
from ..intervals import clustered_covariance, margin
from ..tables import DataError, some
from ..tables.checks import LARGEST_BATCH, NOT_NEGATIVE, check
from . import counts
from .estimator import Estimator
from .likelihood import Likelihood, Pages
from .optimizers import OPTIMIZERS, Penalised

BETA_RIDGE = 0.1  # keeps β finite for a count that never occurs
INTERCEPT_RIDGE = 1e-3
LARGEST_FREE_SIZE = 12
NOT_A_SHAPE = "`shape` must return a list of finite numbers, always of one length, such as [positives == 1]."
Shape = Callable[[int, int], Any]


def gold_features(table: pd.DataFrame, classes: list[Any]) -> pd.DataFrame:
    """Indicators of each item's gold, with one more for items that have none."""
    if not tables.has(table, "gold"):
        raise DataError("The factor graph needs features or gold to tell items apart. Give one of them.")
    known = table.drop_duplicates("item")
    gold = tables.class_codes(known["gold"], classes)
    names = ["gold"] if classes == [0, 1] else [f"gold_{name}" for name in classes[1:]]
    indicators = gold[:, None] == np.r_[1 : len(classes), -1]
    return pd.DataFrame(indicators.astype(float), index=known["item"], columns=[*names, "no_gold"])


def checked_pages(table: pd.DataFrame) -> tuple[list[Any], np.ndarray]:
    """The classes and page sizes of canonical judgments. Those that the model cannot fit are refused."""
    classes = tables.classes_of(*(table[column] for column in ("label", "gold") if column in table))
    if table["label"].nunique() < 2:
        raise DataError("Every answer is the same, which leaves no fit. Check `answer` and `positive`.")
    sizes = tables.page_sizes(table)
    if (largest := int(sizes.max())) > LARGEST_BATCH:
        raise DataError(f"Pages hold up to {largest} items, and the factor graph's limit is {LARGEST_BATCH}.")
    counts.count_vectors(largest, len(classes))
    return classes, sizes


def _own_features(shape: Shape, k: int) -> np.ndarray:
    """(k + 1, features): the user's g at each count of yeses on a page of k."""
    tables.check_call(
        shape, "`shape` must take (positives, size): a page's number of yeses, and its size.", 0, k
    )
    returned = [shape(positives, k) for positives in range(k + 1)]
    try:
        g = np.array([np.ravel(row) for row in returned], dtype=float)
    except (TypeError, ValueError):
        g = np.empty(0)
    if not g.size or not np.isfinite(g).all():
        raise DataError(f"{NOT_A_SHAPE} For 0 to {k} yeses on a page of {k} it returned {some(returned)}.")
    return g


class FactorGraph(Estimator):
    """Answers follow each item's features, and a page factor β favours some counts of answers over others.

    With two classes, P(y | batch) ∝ exp(Σ yᵢ (α·xᵢ + a_k) + β[Σ yᵢ]), where each page size k has its own
    intercept a_k (the paper's equations 1 to 3). β is fixed at 0 for unanimous pages, so inner values below
    0 mean polarised answers and values above 0 a quota. Workers or groups that merely differ also lower β:
    take the verdict from `page_effects`.

    Parameters
    ----------
    shape : str or callable
        The paper's g. "free" gives each count a value. "quadratic" is one number for all sizes, in
        proportion to the pairs of answers that differ. "none" is β = 0: logistic regression. "auto" is free
        for sizes up to 12 that have at least 30 pages and three for each value, and else quadratic.
        Your own is a function `(positives, size)` that returns a list of numbers, each of which gets one
        weight for all page sizes. It takes yes/no answers, and β is then 0 wherever the numbers are.
    regularization : float
        The ridge on α, for standardised features.
    optimizer : {"lbfgs", "gradient"}
        "gradient" is the paper's plain ascent.
    max_iter : int
        The most steps.
    tol : float
        The gradient, for each judgment, at which the fit has converged.

    Attributes
    ----------
    alpha_, intercepts_ : Series, or DataFrame by class
        By feature, and by page size.
    beta_ : DataFrame
        β by page size and count, with 95% intervals.
    weights_ : ndarray
        The free values behind β. For your own `shape`, one for each number that it returns.
    history_ : Series
        The log-likelihood after each step.
    converged_ : bool

    References
    ----------
    Zhuang and Young, "Leveraging In-Batch Annotation Bias for Crowdsourced Active Learning", WSDM 2015.

    Examples
    --------
    >>> import bbias_helpers as bb
    >>> items = bb.example_items(500)
    >>> judgments = bb.SimulatedCrowd(items)(bb.random_batches(items), np.random.default_rng(0))
    >>> model = bb.FactorGraph(shape=lambda positives, size: [positives == 1])
    >>> len(model.fit(judgments, items.set_index("item")[["gold"]].astype(float)).weights_)
    1
    """

    def __init__(
        self,
        *,
        shape: str | Shape = "auto",
        regularization: float = 1.0,
        optimizer: str = "lbfgs",
        max_iter: int = 200,
        tol: float = 1e-6,
    ) -> None:
        check(shape="free" if callable(shape) else shape, optimizer=optimizer, max_iter=max_iter, tol=tol)
        NOT_NEGATIVE.check("regularization", regularization)
        self.shape, self.regularization, self.optimizer = shape, regularization, optimizer
        self.max_iter, self.tol = max_iter, tol

    def fit(self, judgments: pd.DataFrame, features: pd.DataFrame | None = None) -> "FactorGraph":
        """Maximise the likelihood. Without `features`, gold is the one feature."""
        table = tables.as_judgments(judgments)
        self.classes_, size = checked_pages(table)
        label, m = tables.class_codes(table["label"], self.classes_), len(self.classes_)
        self.sizes_, n_pages = np.unique(size, return_counts=True)
        bases = self._bases(n_pages)
        self.uses_gold_ = features is None
        if features is None:
            features = gold_features(table, self.classes_)
        features = tables.by_item(features, "features")
        item, ids = pd.factorize(table["item"])
        matrix = tables.feature_matrix(features, ids)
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
            warnings.warn(
                f"The fit had not converged by step {len(history) - 1}: raise `max_iter`.", stacklevel=2
            )

        alpha, intercepts, self.weights_ = likelihood.split(self._theta)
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
        if callable(self.shape):
            if self.classes_ != [0, 1]:
                raise DataError("Your own `shape` counts yeses, and these are classes. Set `positive`.")
            own = [_own_features(self.shape, int(k)) for k in self.sizes_]
            if len({g.shape[1] for g in own}) > 1:
                raise DataError(NOT_A_SHAPE)
            return list(map(sparse.csr_array, own))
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
        dof = min(batch.max(), worker.max()) if worker.max() else batch.max()
        beta, half_width = basis @ likelihood.split(self._theta)[2], margin(variance, max(dof, 1))
        return self._count_table().assign(beta=beta, low=beta - half_width, high=beta + half_width)

    def plot(self, size: int | None = None) -> Any:
        """The paper's Figure 4: β on pages of this `size`, or of the commonest, and the climb to it."""
        from .. import plots  # slow to import

        return plots.factor_graph(
            self.beta_.loc[self.common_counts(size).index], self.history_, own=callable(self.shape)
        )

    def common_counts(self, size: int | None = None) -> pd.DataFrame:
        """`expected_counts` for one page size, or the commonest. Several classes keep 30 counts or so."""
        table = self.expected_counts()
        pages = table.groupby("size")["observed"].sum()
        size = size or int((pages * (pages.index > 1)).idxmax())
        return table[table["size"] == size].nlargest(max(size + 1, 30), "observed").sort_index()

    def __repr__(self) -> str:
        shape = getattr(self.shape, "__name__", self.shape)
        if not hasattr(self, "history_"):
            return f"FactorGraph with shape {shape!r}, not fitted yet."
        fitted = f"{len(self._page_keys):,} pages and {tables.count(len(self._columns), 'feature')}"
        weights = tables.count(np.count_nonzero(self.weights_), "weight")
        reached = f"log-likelihood {self.history_.iloc[-1]:,.0f}"
        return f"FactorGraph with shape {shape!r} ({weights} in β), on {fitted}: {reached}."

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
        if callable(self.shape):
            return _own_features(self.shape, k) @ values
        fitted = [pages.basis @ values for pages in self._likelihood.sizes]
        if k in self.sizes_:
            return fitted[int(np.searchsorted(self.sizes_, k))]
        shape = np.concatenate([counts.bias_shape(int(size), m) for size in self.sizes_])
        weight = np.concatenate(self._likelihood.observed_counts) * shape
        return counts.bias_shape(k, m) * (weight @ np.concatenate(fitted)) / (weight @ shape or 1)

    def logits(self, features: pd.DataFrame, ids: Any, k: int) -> np.ndarray:
        """(items, classes): each item's own logits, with the intercept of the fitted size nearest to k."""
        scores = tables.feature_matrix(tables.with_columns(features, self._columns), ids) @ self._alpha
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
