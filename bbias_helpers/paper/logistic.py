"""The paper's classifier: ridge logistic regression, here on soft and weighted labels.

    loss      =  Σ ridge × w² / 2  −  Σᵢ Σ_y targets[i, y] × log p(y | xᵢ)
    gradient  =  ridge × w  +  Σᵢ xᵢ (nᵢ pᵢ − targets[i]),      where nᵢ is the sum of targets[i]
    Hessian   =  diag(ridge)  +  Σᵢ nᵢ pᵢ (1 − pᵢ) xᵢ xᵢᵀ       with two classes

Shapes: `design` is (items, d) with the intercept last. `targets` is (items, m): how much each row counts for
each class. `weights` is (d, m − 1). With two classes, design @ weights is the log-odds of class 1.

There are d columns and m classes. The ridge is the L2 penalty on the weights. A soft label splits an item
among the classes, such as (0.2, 0.8).
"""

from functools import cache
from itertools import combinations_with_replacement

import numpy as np
import scipy
from scipy import linalg
from scipy.special import expit

REGULARIZATION = 0.5
INTERCEPT_RIDGE = 0.01  # keeps the fit finite when the labels hold one class
MIXED_UNITS = 20  # columns whose spreads differ by this factor are taken to be in different units
TOLERANCE = 1e-7  # twice what one more Newton step would take off the loss
WIDE = 1000  # with more weights than this, a Hessian over all of them is too slow

# Of earlier fits, by ridge and class: the weights, and the Cholesky factor of the Hessian.
Starts = dict[tuple[float, int], tuple[np.ndarray, np.ndarray]]


def _scaling(features: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each column's mean, whether it varies, and the divisor of each column that does.

    The divisors bring the total variance to 1. They are all equal, unless the columns seem to be in different
    units, and then each is in proportion to its column's standard deviation.
    """
    mean = features.mean(axis=0)
    spread = features.std(axis=0)
    largest = spread.max(initial=0)
    varies = (spread > 1e-12 * np.abs(mean)) & (spread > 1e-5 * min(largest, 1))
    # A column with a small spread is in other units, unless it is one value with a jitter or in 99% of rows.
    small = varies & (MIXED_UNITS * spread < largest)
    middle = np.median(features[:, small], axis=0)
    is_jitter = spread[small] < np.minimum(0.01, np.abs(middle) / 400)
    is_rare = (features[:, small] != middle).mean(axis=0) <= 0.01
    if (is_jitter | is_rare).all():
        return mean, varies, np.full(varies.sum(), np.linalg.norm(spread[varies]))
    return mean, varies, spread[varies] * np.sqrt(varies.sum())


def design_matrix(features: np.ndarray, *, by_column: bool = False) -> np.ndarray:
    """Centre the features, scale them to a total variance of 1, and add an intercept.

    Columns keep their relative sizes, which carry meaning in embeddings. Where their spreads differ
    over twentyfold they are taken to be in different units, and each is standardised first. Unless it must
    be `by_column`, a wide matrix is rotated into as many columns as rows, which changes no prediction.
    """
    mean, varies, divisor = _scaling(features)
    x = features.compress(varies, axis=1) - mean[varies]
    x /= divisor
    if not by_column and len(divisor) > max(len(x), WIDE):
        squares, axes = np.linalg.eigh(x @ x.T)
        x = axes * np.sqrt(squares.clip(0))
    return np.column_stack([x, np.ones(len(x))])


def unscaled(features: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Convert `weights` that were fitted on `design_matrix(features, by_column=True)` to the raw features.

    Returns slopes (features, m − 1) and intercepts (m − 1,), which give each later class's log-odds against
    the first class.
    """
    mean, varies, divisor = _scaling(features)
    logits = weights @ _contrasts(weights.shape[1] + 1)
    odds = logits[:, 1:] - logits[:, :1]
    slopes = np.zeros((len(mean), weights.shape[1]))
    slopes[varies] = odds[:-1] / divisor[:, None]
    return slopes, odds[-1] - mean @ slopes


@cache
def _contrasts(m: int) -> np.ndarray:
    """Return the (m − 1, m) matrix that turns scores into logits, so that the ridge treats classes alike."""
    return -linalg.helmert(m) / np.sqrt(2)


def log_probabilities(design: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return log p(y | x), as (items, m)."""
    # Classes run along the first axis, where NumPy reduces a few long rows fastest.
    logits = np.dot(_contrasts(weights.shape[1] + 1).T, (design @ weights).T)
    logits -= logits.max(axis=0)
    return (logits - np.log(np.exp(logits).sum(axis=0))).T


def probabilities(design: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return p(y | x), as (items, m)."""
    return np.exp(log_probabilities(design, weights))


def ridges(d: int, regularization: float) -> np.ndarray:
    """Return the ridge on each of d columns, of which the last is the intercept."""
    return np.append(np.full(d - 1, regularization), INTERCEPT_RIDGE)


def hessian(
    design: np.ndarray, row_weight: np.ndarray, weights: np.ndarray, regularization: float
) -> np.ndarray:
    """Return the loss's Hessian, over the weights flattened one column after another."""
    d, n_columns = weights.shape
    p = probabilities(design, weights)
    contrasts = _contrasts(n_columns + 1)
    total = np.diag(np.tile(ridges(d, regularization), n_columns))
    blocks = total.reshape(n_columns, d, n_columns, d)  # a view
    for (i, a), (j, b) in combinations_with_replacement(enumerate(contrasts), 2):
        covariance = row_weight * (p @ (a * b) - (p @ a) * (p @ b))
        if i == j:  # a matrix times its own transpose takes half the time
            scaled = design.T * np.sqrt(covariance.clip(0))
            blocks[i, :, i] += scaled @ scaled.T
        else:
            blocks[i, :, j] = blocks[j, :, i] = design.T * covariance @ design
    return total


def fit(
    design: np.ndarray,
    targets: np.ndarray,
    regularization: float = REGULARIZATION,
    start: np.ndarray | None = None,
    factor: np.ndarray | None = None,
) -> np.ndarray:
    """Return the weights that minimise the loss, by Newton's method from `start`.

    A Hessian is reused for as long as it converges quickly. `factor` is the lower Cholesky factor of one to
    begin with. Many classes on many features are fitted by L-BFGS, which needs no Hessian.
    """
    n, d = design.shape
    m = targets.shape[1]
    if start is None:
        start = np.zeros((d, m - 1))
    if n and d > max(2 * n, WIDE):
        # The ridge leaves no weight outside the space of the rows, so fit within that space.
        axes = linalg.block_diag(np.linalg.qr(design[:, :-1].T)[0], 1)
        return axes @ fit(design @ axes, targets, regularization, axes.T @ start)
    ridge = np.tile(ridges(d, regularization), m - 1)
    by_class = targets.T.copy()
    row_weight = by_class.sum(axis=0)

    def as_weights(w: np.ndarray) -> np.ndarray:
        """Return flattened weights as (d, m − 1)."""
        return w.reshape(-1, d).T

    def loss(w: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the loss and its gradient, for weights that are flattened as in `hessian`."""
        log_p = log_probabilities(design, as_weights(w)).T
        residual = _contrasts(m) @ (row_weight * np.exp(log_p) - by_class)
        return ridge @ w**2 / 2 - np.vdot(by_class, log_p), ridge * w + (residual @ design).ravel()

    w = start.ravel("F")
    if m > 2 and len(w) > WIDE:
        return as_weights(scipy.optimize.minimize(loss, w, method="L-BFGS-B", jac=True, tol=1e-9).x)
    value, gradient = loss(w)
    last_decrement = np.inf
    for _ in range(200):
        if factor is None:
            factor = np.linalg.cholesky(hessian(design, row_weight, as_weights(w), regularization))
        step, _ = linalg.lapack.dpotrs(factor.T, gradient)  # H⁻¹ × gradient
        decrement = step @ gradient
        if decrement < TOLERANCE:
            return as_weights(w - step)
        highest = value + 1e-9 * (1 + abs(value))
        value, gradient = loss(w - step)
        # Compute the Hessian anew if the step made the loss worse, or if progress is under fivefold a step.
        if value > highest or decrement > last_decrement / 5:
            factor = None
        while value > highest:
            step /= 2
            value, gradient = loss(w - step)
        w = w - step
        last_decrement = decrement
    raise ArithmeticError("The classifier did not converge. Raise `regularization`.")


def held_out_probabilities(
    design: np.ndarray, targets: np.ndarray, regularization: float, starts: Starts
) -> np.ndarray:
    """Predict each row by a classifier fitted to all the other rows, one class against the rest.

    One Newton step from the full fit stands in for each refit, so there are no folds, and nothing
    depends on a seed or on ids. Each fit begins at its entry in `starts`, and leaves its result there.
    Returns (items, m).
    """
    total = targets.sum(axis=1)

    def log_odds(label: int) -> np.ndarray:
        """Return each row's leave-one-out log-odds of this class against the rest."""
        share = targets[:, label]
        start = starts.get((regularization, label), ())
        weights = fit(design, np.column_stack([total - share, share]), regularization, *start)
        factor = np.linalg.cholesky(hessian(design, total, weights, regularization))
        starts[regularization, label] = weights, factor
        inverse, _ = linalg.lapack.dtrtri(factor, lower=True)
        whitened = linalg.blas.dtrmm(1, inverse, design.T, lower=True)  # inverse @ design.T, in half the time
        leverage = np.einsum("ij,ij->j", whitened, whitened)  # xᵀH⁻¹x
        score = design @ weights[:, 0]
        p = expit(score)
        return score - leverage * (share - total * p) / (1 - leverage * total * p * (1 - p))

    m = targets.shape[1]
    logits = np.outer([-1, 1], log_odds(1)) if m == 2 else [log_odds(label) for label in range(m)]
    chances = expit(logits) + 1e-300
    return (chances / chances.sum(axis=0)).T
