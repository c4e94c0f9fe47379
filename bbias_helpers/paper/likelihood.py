"""The factor graph's log-likelihood (the paper's equation 3), with its gradient and Hessian.

Write h(y) for the statistics of a page's answers y: the features summed over the items that got each class,
followed by the page factor's features g(y). Then

    log P(y)    =  θ·h(y) − log Z,    where Z = Σ exp(θ·h) over all possible answers
    gradient    =  h(y) − E[h]
    − Hessian   =  Cov[h]

Shapes: a page has k items, an item has d features, and there are m classes. θ holds α as (d, m − 1) row
after row, and then the weights of g.

A page is one worker's answers to k items that were shown together. α weighs the items' features. The page
factor β has a value for each count vector, which says how many of a page's answers fall in each class
(`counts.py`). A set is a distinct list of items, which several workers' pages may share.
"""

from itertools import product

import numpy as np
from scipy import sparse

from ..tables import indicators, renumber
from . import counts

IMPOSSIBLE = -1e4  # a logit that rules a class out


class Pages:
    """The likelihood of all pages of one size. Pages with the same set of items share Z and E[h].

    Parameters
    ----------
    features : ndarray
        (items, d)
    item, label : ndarray
        (pages, k): each answer's row of `features`, and its class.
    g : ndarray
        (count vectors, weights): the page factor's features. β is `g @ weights`.
    m : int
        The number of classes.
    """

    def __init__(
        self, features: np.ndarray, item: np.ndarray, label: np.ndarray, g: np.ndarray, m: int
    ) -> None:
        used, item = np.unique(item, return_inverse=True)
        self.x = features[used]
        self.g = sparse.csr_array(g)
        self.n_alpha = features.shape[1] * (m - 1)
        self.set_of = renumber(*item.T)  # each page's set of items
        _, first, self.repeats = np.unique(self.set_of, return_index=True, return_counts=True)
        self.sets = item[first]  # (sets, k): rows of x
        self.answers = np.eye(m)[label]  # (pages, k, m)
        self.count_of = counts.count_index(label, m)  # each page's entry of β
        self.histogram = np.bincount(self.count_of, minlength=len(g))
        self.observed = self._total_h(item, self.answers, self.histogram)

    def _total_h(self, item: np.ndarray, answers: np.ndarray, histogram: np.ndarray) -> np.ndarray:
        """Return the sum of h over some pages, from their answers (pages, k, m) and a histogram of counts."""
        by_item = indicators(item.ravel()).T @ answers.reshape(item.size, -1)
        return np.append(self.x.T @ by_item[:, 1:], histogram @ self.g)

    def factors(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the items' logits (sets, k, m), and β."""
        scores = self.x @ theta[: self.n_alpha].reshape(self.x.shape[1], -1)
        return counts.with_first_class(scores)[self.sets], self.g @ theta[self.n_alpha :]

    def log_likelihood(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the log-likelihood and its gradient."""
        exact = counts.infer(*self.factors(theta))
        answers = self.repeats[:, None, None] * exact.marginals
        expected = self._total_h(self.sets, answers, self.repeats @ exact.count_probabilities)
        return theta @ self.observed - self.repeats @ exact.log_normaliser, self.observed - expected

    def information(self, theta: np.ndarray) -> np.ndarray:
        """Return minus the Hessian of the log-likelihood, which is Cov[h] summed over the pages.

        The covariance of "this item gets this class" with any statistic z is P(answer) × (E[z | answer] −
        E[z]). So the rows for α come from fixing each answer in turn, and running the inference again.
        """
        logits, beta = self.factors(theta)
        n, k, m = logits.shape
        exact = counts.infer(logits, beta)
        x = self.x[self.sets]  # (sets, k, d)
        alpha_rows = np.zeros((self.n_alpha, len(theta)))
        for slot, label in product(range(k), range(1, m)):
            fixed = logits.copy()
            fixed[:, slot] = IMPOSSIBLE
            fixed[:, slot, label] = 0
            given = counts.infer(fixed, beta)
            weight = (self.repeats * exact.marginals[:, slot, label])[:, None]
            with_answers = weight[..., None] * (given.marginals - exact.marginals)[..., 1:]
            with_features = (x.swapaxes(1, 2) @ with_answers).reshape(n, -1)
            with_g = weight * (given.count_probabilities - exact.count_probabilities) @ self.g
            alpha_rows[label - 1 :: m - 1] += np.hstack([x[:, slot].T @ with_features, x[:, slot].T @ with_g])
        p = exact.count_probabilities
        of_counts = np.diag(self.repeats @ p) - p.T * self.repeats @ p
        return np.block([[alpha_rows], [alpha_rows[:, self.n_alpha :].T, self.g.T @ of_counts @ self.g]])

    def scores(self, theta: np.ndarray) -> np.ndarray:
        """Return each page's own gradient, as (pages, parameters)."""
        exact = counts.infer(*self.factors(theta))
        residual = self.answers - exact.marginals[self.set_of]
        n, k, m = residual.shape
        cells = self.sets[self.set_of].ravel(), k * np.arange(n + 1)  # of a sparse matrix of (pages, items)
        by_class = [sparse.csr_array((residual[..., c].ravel(), *cells)) @ self.x for c in range(1, m)]
        of_g = self.g[self.count_of].toarray() - (exact.count_probabilities @ self.g)[self.set_of]
        return np.hstack([np.dstack(by_class).reshape(n, -1), of_g])
