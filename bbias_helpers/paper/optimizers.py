"""Two ways to maximise the factor graph's likelihood: the paper's gradient ascent, and L-BFGS.

Each starts at θ = 0 and takes at most `max_iter` steps. It returns θ, the log-likelihood at the start and
after each step, and whether the gradient fell to `tol`.

The factor graph is the model of a page's answers, and θ is the vector of all its parameters
(`likelihood.py`). The ridge is an L2 penalty, with a strength for each parameter.
"""

from dataclasses import dataclass

import numpy as np
import scipy
from scipy import linalg

from .likelihood import Pages

RESTART = 25  # L-BFGS steps before the Hessian is computed again
Solution = tuple[np.ndarray, list[float], bool]


@dataclass
class Loss:
    """(Σ ridge × θ² / 2 − log-likelihood) / n, for n judgments on pages of several sizes."""

    sizes: list[Pages]
    ridge: np.ndarray
    n: int
    log_likelihood: float = np.nan  # at the θ of the latest call

    def __call__(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the loss and its gradient."""
        values, gradients = zip(*(pages.log_likelihood(theta) for pages in self.sizes), strict=True)
        self.log_likelihood = sum(values)
        value = self.ridge @ theta**2 / 2 - self.log_likelihood
        return value / self.n, (self.ridge * theta - sum(gradients)) / self.n

    def hessian(self, theta: np.ndarray) -> np.ndarray:
        """Return the loss's Hessian."""
        return (np.diag(self.ridge) + sum(pages.information(theta) for pages in self.sizes)) / self.n


def gradient_ascent(loss: Loss, max_iter: int, tol: float) -> Solution:
    """Follow the gradient. The step size is 1 over the largest curvature at the start."""
    theta = np.zeros_like(loss.ridge)
    step = 1 / linalg.eigvalsh(loss.hessian(theta))[-1]
    history = []
    while True:
        _, gradient = loss(theta)
        history.append(loss.log_likelihood)
        converged = bool(np.abs(gradient).max() <= tol)
        if converged or len(history) > max_iter:
            return theta, history, converged
        theta -= step * gradient


def lbfgs(loss: Loss, max_iter: int, tol: float) -> Solution:
    """Run L-BFGS in coordinates where the Hessian is the identity, so that it needs few steps."""

    def whitened_loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the loss and its gradient at a point in those coordinates, whose origin is θ."""
        value, gradient = loss(theta + whiten @ point)
        return value, gradient @ whiten

    theta = np.zeros_like(loss.ridge)
    loss(theta)
    history = [loss.log_likelihood]
    while True:
        whiten = linalg.inv(linalg.cholesky(loss.hessian(theta)))
        result = scipy.optimize.minimize(
            whitened_loss,
            np.zeros_like(theta),
            method="L-BFGS-B",
            jac=True,
            callback=lambda _: history.append(loss.log_likelihood),
            options={"maxiter": min(RESTART, max_iter + 1 - len(history)), "gtol": tol, "ftol": 0},
        )
        theta += whiten @ result.x
        # Below about 1e-7 the loss no longer changes in floating point.
        converged = bool(np.abs(result.jac).max() <= max(tol, 1e-7))
        if converged or len(history) > max_iter or not result.nit:
            return theta, history, converged
