"""Ridge logistic regression on soft, weighted labels, with the Hessian that selection needs.

Shapes: `design` is (items, d) with the intercept last. `targets` is (items, m): how much of each row
counts for each class. `weights` is (d, m − 1); with two classes, design @ weights is the log-odds of 1.
"""

from functools import cache
from itertools import combinations_with_replacement

import numpy as np
import scipy
from scipy import linalg
from scipy.special import expit

REGULARIZATION = 0.5
INTERCEPT_RIDGE = 0.01  # keeps the fit finite when the labels hold one class
MIXED_UNITS = 20
SETTLED = 1e-7  # twice what one more Newton step would take off the loss
WIDE = 1000  # columns, past which a matrix with fewer rows is worked on in the space of its rows

# Of earlier fits, by ridge and class: the weights, and the Cholesky factor of the Hessian.
Starts = dict[tuple[float, int], tuple[np.ndarray, np.ndarray]]


def _barely_varies(features: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Whether each column is one value but for a jitter, or in all but one row in a hundred."""
    middle = np.median(features, axis=0)
    return (spread < np.minimum(0.01, np.abs(middle) / 400)) | ((features != middle).mean(axis=0) <= 0.01)


def _scaling(features: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's mean, whether it varies, and the divisor of each that does."""
    mean = features.mean(axis=0)
    centred = features - mean
    spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(features))
    varies = (spread > 1e-12 * np.abs(mean)) & (spread > 1e-5 * min(spread.max(initial=0), 1))
    small = np.flatnonzero(varies & (MIXED_UNITS * spread < spread.max(initial=0)))
    if not _barely_varies(features[:, small], spread[small]).all():
        return mean, varies, spread[varies] * np.sqrt(varies.sum())
    return mean, varies, np.full(varies.sum(), np.linalg.norm(spread[varies]))


def design_matrix(features: np.ndarray, *, by_column: bool = False) -> np.ndarray:
    """Centre the features, scale them to a total variance of 1, and add an intercept.

    Columns keep their relative sizes, which carry meaning in embeddings. Where their spreads differ
    over twentyfold they are taken to be in different units, and each is standardised first. Unless it must
    be `by_column`, a wide one is rotated into as many columns as rows, which changes no prediction.
    """
    mean, varies, divisor = _scaling(features)
    design = np.ones((len(features), len(divisor) + 1))
    np.subtract(features if varies.all() else features[:, varies], mean[varies], out=design[:, :-1])
    design[:, :-1] /= divisor
    if by_column or len(divisor) <= max(len(design), WIDE):
        return design
    squares, axes = np.linalg.eigh(design[:, :-1] @ design[:, :-1].T)
    return np.c_[axes * np.sqrt(squares.clip(0)), design[:, -1]]


def unscaled(features: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Slopes (features, m − 1) and intercepts: log-odds against the first class, on raw features."""
    mean, varies, divisor = _scaling(features)
    logits = weights @ _contrasts(weights.shape[1] + 1)
    odds, slopes = logits[:, 1:] - logits[:, :1], np.zeros((len(mean), weights.shape[1]))
    slopes[varies] = odds[:-1] / divisor[:, None]
    return slopes, odds[-1] - mean @ slopes


@cache
def _contrasts(m: int) -> np.ndarray:
    """(m − 1, m): turns scores into logits so that the ridge treats all classes alike."""
    return -linalg.helmert(m) / np.sqrt(2)


def log_probabilities(design: np.ndarray, weights: np.ndarray) -> np.ndarray:
    # Classes run along the first axis, where NumPy reduces a few long rows fastest.
    logits = np.dot(_contrasts(weights.shape[1] + 1).T, (design @ weights).T)
    logits -= logits.max(axis=0)
    return (logits - np.log(np.exp(logits).sum(axis=0))).T


def probabilities(design: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.exp(log_probabilities(design, weights))


def entropy(log_p: np.ndarray) -> np.ndarray:
    """Of each row of log-probabilities, in nats."""
    return -(np.exp(log_p) * log_p).sum(axis=1)


def ridges(d: int, regularization: float) -> np.ndarray:
    return np.r_[np.full(d - 1, regularization), INTERCEPT_RIDGE]


def hessian(
    design: np.ndarray, row_weight: np.ndarray, weights: np.ndarray, regularization: float
) -> np.ndarray:
    """Of the penalised loss, over the weights flattened one column after another."""
    (d, free), p = weights.shape, probabilities(design, weights)
    contrasts = _contrasts(free + 1)
    mean = p @ contrasts.T
    total = np.diag(np.tile(ridges(d, regularization), free))
    blocks = total.reshape(free, d, free, d)
    for a, b in combinations_with_replacement(range(free), 2):
        covariance = row_weight * (p @ (contrasts[a] * contrasts[b]) - mean[:, a] * mean[:, b])
        if a == b:
            scaled = design * np.sqrt(np.maximum(covariance, 0))[:, None]
            blocks[a, :, a] += scaled.T @ scaled
        else:
            blocks[a, :, b] = blocks[b, :, a] = design.T @ (design * covariance[:, None])
    return total


def _step_without_hessian(
    design: np.ndarray, row_weight: np.ndarray, weights: np.ndarray, ridge: np.ndarray, gradient: np.ndarray
) -> np.ndarray:
    """Newton's step by conjugate gradients, for so many classes that the Hessian would take seconds."""
    p = probabilities(design, weights).T
    contrasts = _contrasts(len(p))

    def times_hessian(flat: np.ndarray) -> np.ndarray:
        direction = flat.reshape(weights.shape)
        change = contrasts.T @ (design @ direction).T
        residual = row_weight * p * (change - (p * change).sum(axis=0))
        return ((contrasts @ residual @ design).T + ridge * direction).ravel()

    diagonal = ridge + (design**2).T @ (row_weight[:, None] * ((p * (1 - p)).T @ (contrasts**2).T))
    operator = scipy.sparse.linalg.LinearOperator((weights.size, weights.size), times_hessian, dtype=float)
    scaling = scipy.sparse.diags_array(1 / diagonal.ravel())
    return scipy.sparse.linalg.cg(operator, gradient.ravel(), rtol=0.01, M=scaling)[0].reshape(weights.shape)


def fit(
    design: np.ndarray,
    targets: np.ndarray,
    regularization: float = REGULARIZATION,
    start: np.ndarray | None = None,
    factor: np.ndarray | None = None,
) -> np.ndarray:
    """The weights, by Newton steps from `start`.

    A Hessian is reused for as long as it converges quickly. `factor` is the lower Cholesky factor of one to
    begin with.
    """
    d, m = design.shape[1], targets.shape[1]
    if d > max(2 * len(design), WIDE) and len(design):
        # The ridge leaves no weight outside the space of the rows.
        axes = linalg.block_diag(np.linalg.qr(design[:, :-1].T)[0], 1)
        return axes @ fit(design @ axes, targets, regularization, None if start is None else axes.T @ start)
    ridge = ridges(d, regularization)[:, None]
    by_class = np.ascontiguousarray(targets.T)
    row_weight = by_class.sum(axis=0)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_p = log_probabilities(design, weights).T
        residual = _contrasts(m) @ (row_weight * np.exp(log_p) - by_class)
        value = (ridge * weights**2).sum() / 2 - np.vdot(by_class, log_p)
        return value, (residual @ design).T + ridge * weights

    weights = np.zeros((d, m - 1)) if start is None else start
    value, gradient = loss(weights)
    last_decrement = np.inf
    for _ in range(200):
        if m > 2 and weights.size > WIDE:
            step = _step_without_hessian(design, row_weight, weights, ridge, gradient)
        else:
            if factor is None:
                factor = np.linalg.cholesky(hessian(design, row_weight, weights, regularization))
            step = linalg.lapack.dpotrs(factor.T, gradient.ravel("F"))[0].reshape(weights.shape, order="F")
        decrement = (step * gradient).sum()
        if decrement < SETTLED:
            return weights - step
        highest = value + 1e-9 * (1 + abs(value))
        value, gradient = loss(weights - step)
        while value > highest:
            step, factor = step / 2, None
            value, gradient = loss(weights - step)
        if decrement > last_decrement / 5:
            factor = None
        weights, last_decrement = weights - step, decrement
    raise ArithmeticError("The classifier did not converge. Raise `regularization`.")


def held_out_probabilities(
    design: np.ndarray, targets: np.ndarray, regularization: float, starts: Starts | None = None
) -> np.ndarray:
    """Each row's prediction by a classifier fitted to all the other rows, one class against the rest.

    One Newton step from the full fit stands in for each refit, so there are no folds, and nothing
    depends on a seed or on ids. Each fit begins at its entry in `starts`, and leaves its result there.
    """
    starts = {} if starts is None else starts
    m, total, logits = targets.shape[1], targets.sum(axis=1), []
    for label in [1] if m == 2 else range(m):
        share = targets[:, label]
        start = starts.get((regularization, label), ())
        weights = fit(design, np.column_stack([total - share, share]), regularization, *start)
        factor = np.linalg.cholesky(hessian(design, total, weights, regularization))
        starts[regularization, label] = weights, factor
        whitened = linalg.blas.dtrmm(1, linalg.lapack.dtrtri(factor, lower=True)[0], design.T, lower=True)
        leverage = np.einsum("ij,ij->j", whitened, whitened)  # xᵀH⁻¹x
        score = design @ weights[:, 0]
        p = expit(score)
        step = leverage * (share - total * p) / (1 - leverage * total * p * (1 - p))
        logits.append(score - step)
    chances = expit(np.array([-logits[0], logits[0]] if m == 2 else logits)) + 1e-300
    return (chances / chances.sum(axis=0)).T
