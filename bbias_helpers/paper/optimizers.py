"""Two ways to maximise the factor graph's likelihood: the paper's gradient ascent, and L-BFGS."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy
from scipy import linalg

from .likelihood import Likelihood

RESTART = 25  # L-BFGS steps before the curvature is measured again


class Solution(NamedTuple):
    theta: np.ndarray
    history: list[float]  # the log-likelihood at the start and after each step
    converged: bool


@dataclass
class Penalised:
    """The loss for each of n judgments. A call leaves its plain log-likelihood in `latest`."""

    likelihood: Likelihood
    ridge: np.ndarray
    n: int
    latest: float = np.nan

    def __call__(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        self.latest, gradient = self.likelihood.value_and_gradient(theta)
        return (self.ridge @ theta**2 / 2 - self.latest) / self.n, (self.ridge * theta - gradient) / self.n

    def curvature(self, theta: np.ndarray) -> np.ndarray:
        return (self.likelihood.information(theta) + np.diag(self.ridge)) / self.n


def gradient_ascent(loss: Penalised, max_iter: int, tol: float) -> Solution:
    """Steps of one length, the inverse of the largest curvature at the start."""
    theta = np.zeros(len(loss.ridge))
    step, gradient = 1 / linalg.eigvalsh(loss.curvature(theta))[-1], loss(theta)[1]
    history = [loss.latest]
    while len(history) <= max_iter and np.abs(gradient).max() > tol:
        theta = theta - step * gradient
        gradient = loss(theta)[1]
        history.append(loss.latest)
    return Solution(theta, history, bool(np.abs(gradient).max() <= tol))


def lbfgs(loss: Penalised, max_iter: int, tol: float) -> Solution:
    """L-BFGS in coordinates where the curvature is the identity, and so needs few steps."""

    def whitened(point: np.ndarray, origin: np.ndarray, whiten: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = loss(origin + whiten @ point)
        return value, gradient @ whiten

    def record(_: np.ndarray) -> None:
        history.append(loss.latest)

    theta = np.zeros(len(loss.ridge))
    loss(theta)
    history = [loss.latest]
    while True:
        whiten = linalg.lapack.dtrtri(linalg.cholesky(loss.curvature(theta)))[0]
        options = {"maxiter": min(RESTART, max_iter + 1 - len(history)), "gtol": tol, "ftol": 0}
        result = scipy.optimize.minimize(
            whitened, 0 * theta, (theta, whiten), "L-BFGS-B", jac=True, callback=record, options=options
        )
        # Below about 1e-7 the loss no longer changes in floating point.
        theta, converged = theta + whiten @ result.x, bool(np.abs(result.jac).max() <= max(tol, 1e-7))
        if converged or len(history) > max_iter or not result.nit:
            return Solution(theta, history, converged)


OPTIMIZERS = {"lbfgs": lbfgs, "gradient": gradient_ascent}
