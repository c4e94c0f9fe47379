"""The two-class classifier after adding a batch, for many candidate batches at once."""

import numpy as np

from ..paper import logistic
from ..paper.objective import Problem


def _solve(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """Gaussian elimination across candidates, in place: LAPACK's overhead would dwarf systems this small."""
    for j in range(len(vector) - 1):
        factor = matrix[j + 1 :, j] / matrix[j, j]
        matrix[j + 1 :, j + 1 :] -= factor[:, None] * matrix[j, j + 1 :]
        vector[j + 1 :] -= factor * vector[j]
    for j in reversed(range(len(vector))):
        vector[j] /= matrix[j, j]
        vector[:j] -= matrix[:j, j] * vector[j]
    return vector


def _sigmoid(logit: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logit / 2)


def residuals(logit: np.ndarray, labels: np.ndarray, kernel: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Solve r = y − σ(s + K r) by damped Newton steps. Returns r and the new logits s + K r."""
    r, logit, diagonal = np.zeros_like(logit), logit.copy(), np.arange(len(logit))
    for step in range(30):
        p = _sigmoid(logit)
        jacobian = (p * (1 - p))[:, None] * kernel
        jacobian[diagonal, diagonal] += 1
        change = _solve(jacobian, labels - p - r)
        move = np.einsum("abn,bn->an", kernel, change)
        largest = np.abs(move).max(axis=0)
        # A sigmoid's slope says little about points more than a few logits away.
        damping = 1 / np.maximum(largest / (3 if step < 4 else 1), 1)
        r += damping * change
        logit += damping * move
        if largest.max() < 0.1:
            break
    return r, logit


def log_likelihood(logit: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return labels * logit - np.maximum(logit, 0) - np.log1p(np.exp(-np.abs(logit)))


def entropy(logit: np.ndarray) -> np.ndarray:
    """`classifier.entropy` for two classes, straight from the log-odds: most of a round is spent here."""
    size = np.abs(logit)
    odds = np.exp(-size)
    return np.log1p(odds) + size * odds / (1 + odds)


def _refitted(problem: Problem, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The weights (batches, d) if each of some batches (batches, k) came back with its labels.

    Each refit takes Newton steps with today's Hessian plus its own batch's terms (by Woodbury's identity).
    One that has not settled after a few steps, because the batch changes too much, is redone in full.
    """
    labelled, targets, inverse = problem.labelled, problem.targets[:, 1], problem.inverse_hessian
    added, ridge = problem.pool[rows], logistic.ridges(len(inverse), problem.regularization)
    moves = added @ inverse
    kernel = moves @ added.transpose(0, 2, 1)
    r, _ = residuals((added @ problem.weights[:, 0]).T, labels.T, kernel.transpose(1, 2, 0))
    weights = problem.weights.T + np.einsum("an,nad->nd", r, moves)
    for _ in range(12):
        p = _sigmoid(np.einsum("nad,nd->na", added, weights))
        gradient = (_sigmoid(weights @ labelled.T) - targets) @ labelled + ridge * weights
        gradient += np.einsum("na,nad->nd", p - labels, added)
        v = (p * (1 - p))[..., None]
        absorbed = np.linalg.solve(np.eye(rows.shape[1]) + v * kernel, v * (moves @ gradient[..., None]))
        step = gradient @ inverse - (absorbed * moves).sum(axis=1)
        weights -= step
        unsettled = (step * gradient).sum(axis=1) > 1e-11
        if not unsettled.any():
            break
    for batch in np.flatnonzero(unsettled):
        weights[batch] = problem.refit(rows[batch], np.eye(2)[labels[batch]])[:, 0]
    return weights


def _gains(problem: Problem, rows: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    labelled, targets = problem.labelled, problem.targets[:, 1]
    own = np.einsum("nad,nd->na", problem.pool[rows], weights)
    likelihood = log_likelihood(weights @ labelled.T, targets).sum(axis=1)
    likelihood += log_likelihood(own, labels).sum(axis=1)
    parts = np.array_split(problem.pool, len(problem.pool) // 512 + 1)
    left = sum(entropy(weights @ part.T).sum(axis=1) for part in parts) - entropy(own).sum(axis=1)
    return (1 - problem.entropy_weight) * likelihood - problem.entropy_weight * left - problem.utility_now


def exact_gains(problem: Problem, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The rise in F if each of some batches (batches, k) came back with its labels."""
    return _gains(problem, rows, labels, _refitted(problem, rows, labels))


def gain_parts(problem: Problem, rows: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`exact_gains`, and the part of each that is lost if the intercept is held where it was.

    The features are centred, so the intercept moves every item's log-odds alike and changes no ranking.
    """
    weights = _refitted(problem, rows, labels)
    held = np.column_stack([weights[:, :-1], np.full(len(rows), problem.weights[-1, 0])])
    gains = _gains(problem, rows, labels, weights)
    return gains, gains - _gains(problem, rows, labels, held)
