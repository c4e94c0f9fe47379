"""The two-class classifier after adding a batch, for many candidate batches at once.

Arrays keep the candidates last: (k, candidates) and (k, k, candidates).
"""

import numpy as np

SETTLED = 0.3  # logits. A Newton step this short leaves an error of about a hundredth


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
    """Several times as fast as `scipy.special.expit`."""
    return 1 / (1 + np.exp(np.minimum(-logit, 700)))


def residuals(logit: np.ndarray, labels: np.ndarray, kernel: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Solve r = y − σ(s + K r) by damped Newton steps. Returns r and the new logits s + K r."""
    r = np.zeros_like(logit)
    logit = logit.copy()
    diagonal = np.arange(len(logit))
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
        if largest.max() < SETTLED:
            break
    return r, logit


def log_likelihood(logit: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """log p(label) from the log-odds of a yes."""
    return labels * logit - np.maximum(logit, 0) - np.log(1 + np.exp(-np.abs(logit)))


def entropy(logit: np.ndarray) -> np.ndarray:
    """A prediction's entropy from the log-odds of a yes."""
    size = np.abs(logit)
    odds = np.exp(-size)
    return np.log(1 + odds) + size * odds / (1 + odds)
