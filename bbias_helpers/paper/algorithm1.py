"""The paper's Algorithm 1: relax the choice of a batch to a matrix S, and climb by projected gradient steps.

For one group, `s` is (items, m) and column y says which items are taken with label y. `nu` is (m,) and
counts the batch's labels. So `s * nu` is each item's share of each label.
"""

import numpy as np
import scipy

from . import counts, logistic
from .objective import Batch, Problem, best_first, rounded, weighted

STEP = 100.0  # η: smaller steps found batches no better, and took longer
MAX_STEPS = 20
TOLERANCE = 1e-3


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
    gain = problem.utility(weights, rows, s * nu) - problem.utility_now
    log_p = logistic.log_probabilities(problem.pool[rows], weights)
    entropy = logistic.entropy(log_p)[:, None]
    gain_gradient = nu * ((1 - problem.entropy_weight) * log_p + problem.entropy_weight * entropy)
    # A loss is climbed unweighted, or the steps would only make the annotation less likely.
    return gain, q, q_gradient * gain + q * gain_gradient if gain > 0 else gain_gradient


def climb(problem: Problem, rows: np.ndarray, nu: np.ndarray, step: float = STEP) -> tuple[float, np.ndarray]:
    """Lines 5 to 11: the objective's value and S, from a uniform start, with a warm refit after each step."""
    s = np.full((len(rows), len(nu)), 1 / len(rows))
    weights, moved = problem.weights, np.inf
    for steps in range(MAX_STEPS + 1):
        weights = problem.refit(rows, s * nu, weights)
        gain, q, gradient = objective(problem, rows, s, nu, weights)
        if moved < TOLERANCE or steps == MAX_STEPS:
            break
        s, previous = project(s + step * gradient, nu), s
        moved = np.abs(s - previous).max()
    return float(weighted(np.array(gain), q)), s


def extract(s: np.ndarray, nu: np.ndarray, extraction: str) -> np.ndarray:
    """The batch in S: the k largest `"totals"` of Sν, or ν_y items from each of the `"columns"`.

    Taking each column's top could pick one item twice, so the columns are solved as an assignment.
    """
    if extraction == "totals":
        return best_first((s @ nu).round(5))[: nu.sum()]
    return scipy.optimize.linear_sum_assignment(np.repeat(s.round(5), nu, axis=1), maximize=True)[0]


def best_batch(problem: Problem, rows: np.ndarray, extraction: str = "columns", step: float = STEP) -> Batch:
    all_nu = counts.count_vectors(problem.k, problem.targets.shape[1])
    values, solutions = zip(*(climb(problem, rows, nu, step) for nu in all_nu), strict=True)
    best = int(rounded(np.array(values)).argmax())
    return Batch(rows[extract(solutions[best], all_nu[best], extraction)], values[best])
