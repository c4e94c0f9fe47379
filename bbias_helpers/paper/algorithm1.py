"""The paper's Algorithm 1: relax the choice of a batch to a matrix S, and climb by projected gradient steps.

For one group, `s` is (items, m) and column y says which items are taken with label y. `nu` is (m,) and
counts the batch's labels. So `s * nu` is each item's share of each label.
"""

from collections.abc import Iterator
from functools import cache
from itertools import product

import numpy as np
import scipy

from . import counts
from .objective import Batch, Problem, best_first, rounded, weighted

STEP = 0.5  # η. Much longer steps swing between corners, since taking an item changes its own reward
MAX_STEPS = 20
TOLERANCE = 1e-3
STARTS = 2  # values of ν whose batches are improved by swaps
Page = tuple[tuple[int, int], ...]  # a batch as sorted pairs of a pool row and its label


def _threshold(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row, the t at which Σ w·max(value − t·w, 0) is 1."""
    order = np.argsort(-values / weights, axis=1)
    value, weight = np.take_along_axis(values, order, axis=1), weights[order]
    return (((value * weight).cumsum(axis=1) - 1) / (weight**2).cumsum(axis=1)).max(axis=1)


def project(z: np.ndarray, nu: np.ndarray) -> np.ndarray:
    """The nearest S ≥ 0 whose columns sum to 1 and that takes no item more than once (S ν ≤ 1).

    Given a multiplier for each column, every row has a closed form, so only m numbers are searched.
    """
    shift, used = _threshold(z.T, np.ones(len(z))), nu > 0
    s = np.maximum(z - shift, 0)
    if (s @ nu).max() <= 1 + 1e-12:
        return s
    target, weight = z[:, used] - shift[used], nu[used]

    def rows_given(multiplier: np.ndarray) -> np.ndarray:
        free = target - multiplier
        return np.maximum(free - np.maximum(_threshold(free, weight), 0)[:, None] * weight, 0)

    def dual(multiplier: np.ndarray) -> tuple[float, np.ndarray]:
        rows = rows_given(multiplier)
        shortfall = 1 - rows.sum(axis=0)
        return multiplier @ shortfall - (rows * (rows / 2 - target)).sum(), shortfall

    options = {"gtol": 1e-9, "ftol": 0}
    best = scipy.optimize.minimize(dual, np.zeros(used.sum()), jac=True, method="L-BFGS-B", options=options)
    s[:, used] = rows_given(best.x)
    return s


def relaxed_q(
    logits: np.ndarray, beta: np.ndarray, s: np.ndarray, nu: np.ndarray
) -> tuple[float, np.ndarray]:
    """q̂ of equations 4 and 5, and its gradient in S.

    With the number of ways to choose each μ restored, equation 5 is the factor graph's own normaliser for
    a page that holds ν_y copies of column y's average item.
    """
    labels = np.repeat(np.arange(len(nu)), nu)
    page = (s.T @ logits)[labels][None]
    q = float(np.exp(counts.log_probability(page, beta, labels[None]))[0])
    one_hot = np.eye(len(nu))[labels]
    return q, q * logits @ (one_hot - counts.infer(page, beta).marginals[0]).T @ one_hot


def objective(
    problem: Problem, rows: np.ndarray, s: np.ndarray, nu: np.ndarray, weights: np.ndarray
) -> tuple[float, float, np.ndarray]:
    """The relaxed gain and q̂ (equation 7), and the gradient with the classifier held (equation 8)."""
    q, q_gradient = 1.0, np.zeros_like(s)
    if problem.crowd_logits is not None and problem.beta is not None:
        q, q_gradient = relaxed_q(problem.crowd_logits[rows], problem.beta, s, nu)
    gain = problem.relaxed_gain(weights, rows, s, nu)
    gain_gradient = problem.rewards(weights, rows, nu)
    # A loss is climbed unweighted, or the steps would only make the annotation less likely.
    return gain, q, q_gradient * gain + q * gain_gradient if gain > 0 else gain_gradient


def climb(problem: Problem, rows: np.ndarray, nu: np.ndarray, step: float = STEP) -> Iterator[np.ndarray]:
    """Lines 5 to 11: S after each step from a uniform start, with the classifier refitted as it moves."""
    s = np.full((len(rows), len(nu)), 1 / len(rows))
    weights = problem.weights
    for _ in range(MAX_STEPS):
        weights = problem.refit(rows, s * nu, weights)
        _, _, gradient = objective(problem, rows, s, nu, weights)
        previous = s
        s = project(s + step * gradient, nu)
        yield s
        if np.abs(s - previous).max() < TOLERANCE:
            return


def extract(s: np.ndarray, nu: np.ndarray, extraction: str) -> tuple[np.ndarray, np.ndarray]:
    """The batch in S and its labels: the k largest `"totals"` of Sν, or ν_y from each of the `"columns"`.

    Taking each column's top could pick one item twice, so the columns are solved as an assignment.
    """
    s = s.round(5)
    items = best_first(s @ nu)[: nu.sum()] if extraction == "totals" else np.arange(len(s))
    labels = np.repeat(np.arange(len(nu)), nu)
    taken, place = scipy.optimize.linear_sum_assignment(s[items][:, labels], maximize=True)
    return items[taken], labels[place]


def _swaps(page: Page, rows: list[int], m: int) -> Iterator[Page]:
    """The batches that differ from this one in one place: by its label, or by another of these `rows`."""
    for place in range(len(page)):
        kept = page[:place] + page[place + 1 :]
        others = [row for row in rows if row not in dict(kept)]
        for pair in product(others, range(m)):
            yield tuple(sorted([*kept, pair]))


def best_batch(problem: Problem, rows: np.ndarray, extraction: str = "columns", step: float = STEP) -> Batch:
    """Lines 3 to 15 for one group of pool `rows`.

    A spread-out S moves the classifier less than a real batch does, and so promises too much. So a batch is
    read off S after every step, and scored as it is. The best two are then improved by single swaps,
    among the items that any step took.
    """
    m = problem.targets.shape[1]

    @cache
    def value(page: Page) -> float:
        items, labels = np.array(page).T
        return float(rounded(weighted(problem.gain(items, labels), problem.q(items[None], labels[None])[0])))

    starts: list[Page] = []
    taken: set[int] = set()
    for nu in counts.count_vectors(problem.k, m):
        pages = []
        for s in climb(problem, rows, nu, step):
            items, labels = extract(s, nu, extraction)
            pages.append(tuple(sorted(zip(rows[items].tolist(), labels.tolist(), strict=True))))
            taken.update(rows[items].tolist())
        starts.append(max(pages, key=value))

    def improved(page: Page) -> Page:
        best = max(_swaps(page, sorted(taken), m), key=value)
        return improved(best) if value(best) > value(page) else page

    best = max(map(improved, sorted(starts, key=value)[-STARTS:]), key=value)
    items, labels = np.array(best).T
    return Batch(items, value(best), labels)
