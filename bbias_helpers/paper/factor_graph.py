"""The paper's model of a page's answers (section 3), as an estimator that takes and gives tables.

The paper is Zhuang and Young (WSDM 2015). A page is one worker's answers to one batch of k items, and there
are m classes. α weighs the items' features. The page factor β has a value for each count vector, which says
how many of a page's answers fall in each class. β is `g @ weights_`, where the matrix g is set by `shape`. θ
holds α, the intercepts and those weights. Gold is an item's known label. Canonical judgments are those that
`as_judgments` returns, in which each page's rows are together.
"""

import warnings
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import linalg

from ..intervals import clustered_covariance, margin
from ..tables import (
    DataError,
    as_judgments,
    by_item,
    check_call,
    class_codes,
    classes_of,
    codes,
    count,
    feature_matrix,
    has,
    page_sizes,
    places,
    some,
    with_columns,
)
from ..tables.checks import LARGEST_BATCH, NOT_NEGATIVE, check
from . import counts
from .estimator import Estimator
from .likelihood import Pages
from .optimizers import Loss, gradient_ascent, lbfgs

BETA_RIDGE = 0.1  # keeps β finite for a count that never occurs
INTERCEPT_RIDGE = 1e-3
LARGEST_FREE_SIZE = 12  # of a page whose counts each get their own β, under the shape "auto"
Shape = Callable[[int, int], Any]


def gold_features(table: pd.DataFrame, classes: list[Any]) -> pd.DataFrame:
    """Return features by item: an indicator of each class of gold but the first, and one for no gold."""
    if not has(table, "gold"):
        raise DataError("The factor graph needs features or gold to tell items apart. Give one of them.")
    known = table.drop_duplicates("item")
    gold = class_codes(known["gold"], classes)
    names = ["gold"] if classes == [0, 1] else [f"gold_{name}" for name in classes[1:]]
    indicators = gold[:, None] == np.r_[1 : len(classes), -1]
    return pd.DataFrame(indicators, known["item"], [*names, "no_gold"], dtype=float)


def _rows_by_size(table: pd.DataFrame) -> dict[int, np.ndarray]:
    """For each page size k in canonical judgments, return the rows of its pages as (pages, k)."""
    size = page_sizes(table)
    if size.max() > LARGEST_BATCH:
        raise DataError(
            f"Pages hold up to {size.max()} items, and the factor graph's limit is {LARGEST_BATCH}."
        )
    first_row = size.cumsum() - size
    return {k: first_row[size == k, None] + np.arange(k) for k in np.unique(size).tolist()}


def _own_g(shape: Shape, sizes: list[int]) -> np.ndarray:
    """Return the matrix g for a `shape` that the user wrote, and refuse one that returns bad values.

    g has a row for each count of yeses, from 0 to k, for each page size k in `sizes`. The row is what
    `shape(positives, k)` returns.
    """
    usage = "`shape` must take (positives, size): a page's number of yeses, and its size."
    check_call(shape, usage, 0, 1)
    returned = [shape(positives, k) for k in sizes for positives in range(k + 1)]
    try:
        g = np.array([np.ravel(row) for row in returned], dtype=float)
    except (TypeError, ValueError):
        g = np.empty(0)
    if not g.size or not np.isfinite(g).all():
        raise DataError(
            "`shape` must return a list of finite numbers, always of one length, such as [positives == 1]. "
            f"It returned {some(returned)}."
        )
    return g


class FactorGraph(Estimator):
    """The paper's model of how a worker answers a whole page of items.

    The answers follow the items' features, and a page factor makes some counts of yeses likelier than others.

    With two classes, P(y | batch) ∝ exp(Σ yᵢ (α·xᵢ + a_k) + β[Σ yᵢ]), where each page size k has its own
    intercept a_k (the paper's equations 1 to 3). β is fixed at 0 for unanimous pages, so inner values below
    0 mean polarised answers and values above 0 a quota. Workers or groups that merely differ also lower β,
    so take the verdict from `page_effects`.

    Parameters
    ----------
    shape : str or callable
        The paper's g, which says how β may vary. "free" gives each count its own value. "quadratic" is one
        number for all sizes, in proportion to the pairs of answers that differ. "none" fixes β at 0, which
        is logistic regression. "auto" is free for sizes up to 12 that have at least 30 pages and three for
        each value, and otherwise quadratic. Your own is a function `(positives, size)` that returns a list
        of numbers, each of which gets one weight for all page sizes. It takes yes/no answers.
    regularization : float
        The ridge penalty on α, for standardised features.
    optimizer : {"lbfgs", "gradient"}
        "gradient" is the paper's plain gradient ascent.
    max_iter : int
        The most steps to take.
    tol : float
        The fit has converged when the gradient, divided by the number of judgments, is this small.

    Attributes
    ----------
    alpha_ : Series
        The weight of each feature. With class names it is a DataFrame, with a column for each class but the
        first.
    intercepts_ : Series
        Likewise, the intercept of each page size.
    beta_ : DataFrame
        β by page size and count, with 95% intervals.
    weights_ : ndarray
        The free values behind β. For your own `shape`, there is one for each number that it returns.
    history_ : Series
        The log-likelihood after each step.
    converged_ : bool
        Whether the gradient fell to `tol`.

    References
    ----------
    Zhuang and Young, "Leveraging In-Batch Annotation Bias for Crowdsourced Active Learning", WSDM 2015.

    Examples
    --------
    >>> import numpy as np
    >>> import bbias_helpers as bb
    >>> items = bb.example_items(500)
    >>> batches = bb.random_batches(items, n_batches=100)
    >>> judgments = bb.SimulatedCrowd(items)(batches, np.random.default_rng(0))
    >>> features = items.set_index("item")[["gold"]].astype(float)
    >>> bb.FactorGraph().fit(judgments, features).beta_.columns.tolist()
    ['size', 'positives', 'beta', 'low', 'high']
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
        self.shape = shape
        self.regularization = regularization
        self.optimizer = optimizer
        self.max_iter = max_iter
        self.tol = tol

    def fit(self, judgments: pd.DataFrame, features: pd.DataFrame | None = None) -> Self:
        """Fit the model to the judgments, by maximising their likelihood.

        Parameters
        ----------
        judgments : DataFrame
            One row for each answer. The pages may hold up to 50 items.
        features : DataFrame, optional
            Numbers by item. Without them, each item's gold is its one feature.

        Returns
        -------
        FactorGraph
            This model, fitted.

        Examples
        --------
        >>> import pandas as pd
        >>> import bbias_helpers as bb
        >>> judgments = pd.DataFrame({"item": range(8), "batch": list("aabbccdd"), "worker": "w1"})
        >>> judgments = judgments.assign(label=[0, 0, 1, 1, 0, 1, 1, 1], gold=[0, 1, 1, 0, 0, 1, 1, 1])
        >>> model = bb.FactorGraph().fit(judgments)
        >>> model.converged_
        True
        """
        table = as_judgments(judgments)
        if table["label"].nunique() < 2:
            raise DataError("Every answer is the same, which leaves no fit. Check `answer` and `positive`.")
        self.classes_ = classes_of(table["label"], table.get("gold", table["label"]))
        m = len(self.classes_)
        label = class_codes(table["label"], self.classes_)
        rows_of = _rows_by_size(table)
        self.sizes_ = np.array(list(rows_of))
        self._page_keys = table[["batch", "worker"]].take(np.concatenate([r[:, 0] for r in rows_of.values()]))
        self._set_page_factor(rows_of)

        self._uses_gold = features is None
        features = pd.DataFrame(by_item(self._features_or_gold(table, features), "features"))
        item, ids = pd.factorize(table["item"])
        x = feature_matrix(features, ids)
        centre = x.mean(axis=0)
        spread = x.std(axis=0)
        spread[spread <= 1e-12 * np.abs(centre)] = np.inf  # a constant feature gets no weight
        x -= centre
        x /= spread

        sizes = []
        for k, rows in rows_of.items():
            with_intercepts = np.hstack([x, np.tile(self.sizes_ == k, (len(x), 1))])
            sizes.append(Pages(with_intercepts, item[rows], label[rows], self._g[self._size == k], m))
        lengths = [len(centre) * (m - 1), len(sizes) * (m - 1), self._g.shape[1]]
        ridge = np.repeat([max(self.regularization, 1e-9), INTERCEPT_RIDGE, BETA_RIDGE], lengths)
        self._loss = Loss(sizes, ridge, len(table))
        optimize = lbfgs if self.optimizer == "lbfgs" else gradient_ascent
        self._theta, history, self.converged_ = optimize(self._loss, self.max_iter, self.tol)
        if not self.converged_ and optimize is lbfgs:
            warnings.warn("The fit has not converged: raise `max_iter`.", stacklevel=2)

        self.history_ = pd.Series(history, name="log_likelihood").rename_axis("iteration")
        self._observed = np.concatenate([pages.histogram for pages in sizes])
        alpha, intercepts, self.weights_ = np.split(self._theta, np.cumsum(lengths[:2]))
        self._alpha = alpha.reshape(-1, m - 1) / spread[:, None]
        self._intercepts = intercepts.reshape(-1, m - 1) - centre @ self._alpha
        self.alpha_ = self._by_class(self._alpha, features.columns)
        self.intercepts_ = self._by_class(self._intercepts, pd.Index(self.sizes_, name="size"))
        vars(self).pop("beta_", None)  # that of an earlier fit
        return self

    def _features_or_gold(self, table: pd.DataFrame, features: pd.DataFrame | None) -> pd.DataFrame:
        """Return the `features` if they are given, and otherwise indicators of the table's gold."""
        if features is not None:
            return features
        if not self._uses_gold:
            raise DataError("This model was fitted on features. Pass them here too.")
        return gold_features(table, self.classes_)

    def _by_class(self, values: np.ndarray, index: pd.Index) -> Any:
        """Return weights (rows, classes after the first) as a DataFrame, or for yes and no as a Series."""
        frame = pd.DataFrame(values, index, self.classes_[1:])
        return frame[1].rename(None) if self.classes_ == [0, 1] else frame

    def _set_page_factor(self, rows_of: dict[int, np.ndarray]) -> None:
        """List the count vectors of these page sizes, and set the matrix g that turns `weights_` into β.

        Column 0 of g is the quadratic shape. A free count adds its own departure from that shape, so the
        ridge pulls a rare count toward its neighbours and not toward 0.
        """
        m = len(self.classes_)
        vectors = np.concatenate([counts.count_vectors(k, m) for k in rows_of])
        self._size = vectors.sum(axis=1)
        self._quadratic = np.concatenate([counts.bias_shape(k, m) for k in rows_of])
        if self.classes_ == [0, 1]:
            self._counts = pd.DataFrame({"positives": vectors[:, 1]})
        elif callable(self.shape):
            raise DataError("Your own `shape` counts yeses, and these are classes. Set `positive`.")
        else:
            self._counts = pd.DataFrame(vectors, columns=self.classes_).add_prefix("n_")
        self._counts.insert(0, "size", self._size)

        if callable(self.shape):
            self._g = _own_g(self.shape, list(rows_of))
            return
        free_sizes = []
        for k, rows in rows_of.items():
            enough = k <= LARGEST_FREE_SIZE and len(rows) >= max(30, 3 * counts.n_count_vectors(k, m))
            if self.shape == "free" or (self.shape == "auto" and enough):
                free_sizes.append(k)
        free = np.flatnonzero(np.isin(self._size, free_sizes) & (self._quadratic > 0))
        departures = np.equal.outer(range(len(vectors)), free)
        self._g = np.column_stack([self._quadratic * (self.shape != "none"), departures])

    @cached_property
    def beta_(self) -> pd.DataFrame:
        """A table of the page factor β, for each page size and count of answers.

        Its 95% intervals, from `low` to `high`, are clustered by batch and by worker.
        """
        loss = self._loss
        of_weights = slice(-len(self.weights_), None)
        inverse = linalg.inv(loss.n * loss.hessian(self._theta))[:, of_weights]
        influence = np.concatenate([pages.scores(self._theta) @ inverse for pages in loss.sizes])

        def variance(covariance: np.ndarray) -> np.ndarray:
            """Return the variance of each β, from the covariance of the weights."""
            return (self._g @ covariance * self._g).sum(axis=1)

        batch = codes(self._page_keys, "batch")
        worker = codes(self._page_keys, "worker")
        by_batch = clustered_covariance(influence, batch)
        by_both = by_batch + clustered_covariance(influence, worker) - influence.T @ influence
        # A sandwich shrinks to nothing on few clusters or an unseen count; the model's own variance does not.
        widest = np.max([variance(by_both), variance(by_batch), variance(inverse[of_weights])], axis=0)
        dof = min(batch.max(), worker.max() or np.inf)  # one worker alone sets no limit
        half_width = margin(widest, max(dof, 1))
        beta = self._g @ self.weights_
        return self._counts.assign(beta=beta, low=beta - half_width, high=beta + half_width)

    def expected_counts(self) -> pd.DataFrame:
        """Compare how many of the fitted pages show each count of answers with how many the model expects.

        Returns
        -------
        DataFrame
            The rows of `beta_`, with the numbers of pages `observed` and `expected`.

        Examples
        --------
        >>> import pandas as pd
        >>> import bbias_helpers as bb
        >>> judgments = pd.DataFrame({"item": range(8), "batch": list("aabbccdd"), "worker": "w1"})
        >>> judgments = judgments.assign(label=[0, 0, 1, 1, 0, 1, 1, 1], gold=[0, 1, 1, 0, 0, 1, 1, 1])
        >>> model = bb.FactorGraph().fit(judgments)
        >>> model.expected_counts()["observed"].tolist()
        [1, 1, 2]
        """
        expected = [
            pages.repeats @ counts.infer(*pages.factors(self._theta)).count_probabilities
            for pages in self._loss.sizes
        ]
        return self._counts.assign(observed=self._observed, expected=np.concatenate(expected))

    def common_counts(self, size: int | None = None) -> pd.DataFrame:
        """Return the rows of `expected_counts` for one page size.

        Parameters
        ----------
        size : int, optional
            By default, the commonest size above 1.

        Returns
        -------
        DataFrame
            With several classes, only the 30 or so commonest counts are kept.

        Examples
        --------
        >>> import pandas as pd
        >>> import bbias_helpers as bb
        >>> judgments = pd.DataFrame({"item": range(8), "batch": list("aabbccdd"), "worker": "w1"})
        >>> judgments = judgments.assign(label=[0, 0, 1, 1, 0, 1, 1, 1], gold=[0, 1, 1, 0, 0, 1, 1, 1])
        >>> model = bb.FactorGraph().fit(judgments)
        >>> model.common_counts(2)["positives"].tolist()
        [0, 1, 2]
        """
        size = size or int(np.bincount(self._size, self._observed * (self._size > 1))[1:].argmax()) + 1
        rows = self.expected_counts()[self._size == size]
        return rows.nlargest(max(size + 1, 30), "observed").sort_index()

    def plot(self, size: int | None = None) -> Any:
        """Draw the paper's Figure 4: β with its intervals, and the log-likelihood after each step.

        Parameters
        ----------
        size : int, optional
            The page size whose β is drawn. By default, the commonest size above 1.

        Returns
        -------
        Figure
            A matplotlib figure.

        Examples
        --------
        >>> import pandas as pd
        >>> import bbias_helpers as bb
        >>> judgments = pd.DataFrame({"item": range(8), "batch": list("aabbccdd"), "worker": "w1"})
        >>> judgments = judgments.assign(label=[0, 0, 1, 1, 0, 1, 1, 1], gold=[0, 1, 1, 0, 0, 1, 1, 1])
        >>> model = bb.FactorGraph().fit(judgments)
        >>> figure = model.plot()
        """
        from .. import plots  # slow to import

        beta = self.beta_.loc[self.common_counts(size).index]
        return plots.factor_graph(beta, self.history_, own=callable(self.shape))

    def __repr__(self) -> str:
        shape = getattr(self.shape, "__name__", self.shape)
        if not hasattr(self, "history_"):
            return f"FactorGraph with shape {shape!r}, not fitted yet."
        return (
            f"FactorGraph with shape {shape!r} ({count(np.count_nonzero(self.weights_), 'weight')} in β), "
            f"on {len(self._page_keys):,} pages and {count(len(self.alpha_), 'feature')}: "
            f"log-likelihood {self.history_.iloc[-1]:,.0f}."
        )

    def page_factor(self, k: int) -> np.ndarray:
        """Return β on pages of k. A size that was not fitted gets the nearest quadratic shape."""
        if callable(self.shape):
            return _own_g(self.shape, [k]) @ self.weights_
        beta = self._g @ self.weights_
        if k in self.sizes_:
            return beta[self._size == k]
        weight = self._observed * self._quadratic
        return counts.bias_shape(k, len(self.classes_)) * (weight @ beta) / (weight @ self._quadratic or 1)

    def logits(self, features: pd.DataFrame, ids: Any, k: int) -> np.ndarray:
        """Return these items' own logits (items, classes), with the intercept of the size nearest to k."""
        scores = feature_matrix(with_columns(features, self.alpha_.index), ids) @ self._alpha
        return counts.with_first_class(scores + self._intercepts[np.abs(self.sizes_ - k).argmin()])

    def _factors(self, table: pd.DataFrame, features: pd.DataFrame | None) -> Iterator[tuple]:
        """For each page size in canonical judgments, yield the rows of its pages, their logits and β."""
        features = self._features_or_gold(table, features)
        for k, rows in _rows_by_size(table).items():
            logits = self.logits(features, table["item"].take(rows.ravel()), k)
            yield rows, logits.reshape(*rows.shape, -1), self.page_factor(k)

    def probability(self, judgments: pd.DataFrame, features: pd.DataFrame | None = None) -> pd.Series:
        """Return the probability q that the crowd would give each page the answers that it has.

        Parameters
        ----------
        judgments : DataFrame
            The answers to score. They need not be those that the model was fitted to.
        features : DataFrame, optional
            Numbers by item. They are needed if the model was fitted on features.

        Returns
        -------
        Series
            The probabilities, by batch and worker.

        Examples
        --------
        >>> import pandas as pd
        >>> import bbias_helpers as bb
        >>> judgments = pd.DataFrame({"item": range(8), "batch": list("aabbccdd"), "worker": "w1"})
        >>> judgments = judgments.assign(label=[0, 0, 1, 1, 0, 1, 1, 1], gold=[0, 1, 1, 0, 0, 1, 1, 1])
        >>> model = bb.FactorGraph().fit(judgments)
        >>> model.probability(judgments).round(1).tolist()
        [0.2, 0.4, 0.3, 0.7]
        """
        table = as_judgments(judgments, named=self.classes_ != [0, 1])
        label = places(table["label"], self.classes_)
        if (label < 0).any():
            unknown = some(table["label"][label < 0], 1)
            raise DataError(f"The model knows the classes {some(self.classes_)}, not {unknown}.")
        log_q = np.full(len(table), np.nan)
        for rows, logits, beta in self._factors(table, features):
            log_q[rows[:, 0]] = counts.log_probability(logits, beta, label[rows])
        return table.assign(q=np.exp(log_q)).set_index(["batch", "worker"])["q"].dropna()

    def sample(
        self, batches: pd.DataFrame, features: pd.DataFrame | None = None, *, votes: int = 1, seed: Any = 0
    ) -> pd.DataFrame:
        """Draw simulated answers from the fitted model.

        Parameters
        ----------
        batches : DataFrame
            The pages to answer, with the columns `batch` and `item`.
        features : DataFrame, optional
            Numbers by item. They are needed if the model was fitted on features.
        votes : int
            How many times each batch is answered.
        seed : int or Generator
            Fixes the random draws.

        Returns
        -------
        DataFrame
            Judgments, by the workers `draw1`, `draw2` and so on.

        Examples
        --------
        >>> import pandas as pd
        >>> import bbias_helpers as bb
        >>> judgments = pd.DataFrame({"item": range(8), "batch": list("aabbccdd"), "worker": "w1"})
        >>> judgments = judgments.assign(label=[0, 0, 1, 1, 0, 1, 1, 1], gold=[0, 1, 1, 0, 0, 1, 1, 1])
        >>> model = bb.FactorGraph().fit(judgments)
        >>> model.sample(judgments[["batch", "item", "gold"]], votes=2)["worker"].nunique()
        2
        """
        workers = pd.DataFrame({"worker": [f"draw{number + 1}" for number in range(votes)]})
        table = batches.merge(workers, how="cross").assign(label=self.classes_[-1])
        table = as_judgments(table, named=self.classes_ != [0, 1])
        label = np.empty(len(table), dtype=int)
        rng = np.random.default_rng(seed)
        for rows, logits, beta in self._factors(table, features):
            label[rows] = counts.sample(logits, beta, rng)
        return table.drop(columns="score", errors="ignore").assign(label=np.take(self.classes_, label))
