"""How each worker answers an item of each class, in memory that grows with classes × workers.

    log-odds of answer a to class c  =  crowd[c, a] + bias[a, worker] + (skill[c, worker] if a is c)

`crowd` is a confusion matrix that all share. On a hard item only the bias is left. The workers' terms have
normal priors whose variances are estimated, so that workers who are alike count alike.
"""

from typing import NamedTuple

import numpy as np

ASSUMED_LOG_ODDS = 1.7  # of a right answer, in a crowd whose votes cannot be checked against anything
ASSUMED_VARIANCE, ASSUMED_WORKERS = 0.3, 4  # of each of the workers' terms, and the weight of that guess
# Votes can hardly tell a rare class from the errors on a common one. So each class's row of the crowd's
# matrix is drawn toward the other rows, by a prior that grows with the items that could pass for that class.
# A common class, or one of many, is left nearly free, as ordered classes need.
CROWD_PRECISION = 2.0
EVEN_HANDED = 0.2
# Workers who hardly ever miss the common class may still often miss a rare one. So that prior is centred on
# at most these log-odds of a right answer, which are 90%.
MOST_LOG_ODDS = 2.15


class Counts(NamedTuple):
    """The votes, shared out among the states of their items."""

    met: np.ndarray  # (class, worker), on usual items
    right: np.ndarray  # (class, worker), of those
    confused: np.ndarray  # (class, answer), of those
    answered: np.ndarray  # (answer, worker), on all items


def _newton(gradient: np.ndarray, curvature: np.ndarray) -> np.ndarray:
    return np.clip(gradient / curvature, -1, 1)


def _variance(terms: np.ndarray, measured: np.ndarray) -> float:
    """MacKay's update. `measured` is the share of each term that the data and not the prior decides."""
    return ((terms**2).sum() + ASSUMED_WORKERS * ASSUMED_VARIANCE) / (measured.sum() + ASSUMED_WORKERS)


def _centred(terms: np.ndarray, measured: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """With a mean of 0 over the workers, since what all of them do belongs in the crowd's matrix."""
    mean = (weight * terms).sum(axis=1) / ((weight * measured).sum(axis=1) + 1e-9)
    return terms - measured * mean[:, None]


class Workers:
    def __init__(self, m: int, n_workers: int, alike: bool = False) -> None:
        self.alike = alike
        self.diagonal = np.eye(m, dtype=bool)
        self.crowd = (ASSUMED_LOG_ODDS + np.log(m - 1)) * self.diagonal
        self.bias, self.skill = np.zeros((2, m, n_workers))
        self.bias_variance = self.general_variance = self.class_skill_variance = ASSUMED_VARIANCE

    def _slips(self) -> np.ndarray:
        return np.exp(self.crowd) * ~self.diagonal

    def odds(self) -> tuple[np.ndarray, np.ndarray]:
        """(class, worker): the odds of the right answer to a usual item, and the sum of the odds of all."""
        right = np.exp(self.crowd.diagonal()[:, None] + self.bias + self.skill)
        return right, right + self._slips() @ np.exp(self.bias)

    def update(self, counts: Counts) -> None:
        """One Newton step on each of the skills, the leans and the crowd's matrix."""
        if not self.alike:
            self._update_skill(counts)
            self._update_lean(counts)
        self._update_crowd(counts)

    def _update_skill(self, counts: Counts) -> None:
        """A skill is a `common` part, the worker's `general` one, and their `class_skill` for the class."""
        chance = np.divide(*self.odds())
        curvature, gradient = counts.met * chance * (1 - chance), counts.right - counts.met * chance
        pull = curvature * self.skill + np.clip(gradient, -curvature - 2, curvature + 2)
        # Integrate out the class-specific skills and then the general skills, and solve on the way back.
        unmeasured = 1 / (1 + self.class_skill_variance * curvature)
        information, evidence = (unmeasured * curvature).sum(axis=0), (unmeasured * pull).sum(axis=0)
        shrunk = 1 / (1 + self.general_variance * information)
        usual = self.crowd[self.diagonal].mean() - self.crowd[~self.diagonal].mean()
        prior_pull = ASSUMED_LOG_ODDS + np.log(len(chance) - 1) - usual
        common = (shrunk @ evidence + prior_pull) / (shrunk @ information + 1)
        general = self.general_variance * shrunk * (evidence - information * common)
        class_skill = self.class_skill_variance * unmeasured * (pull - curvature * (general + common))
        class_skill = _centred(class_skill, 1 - unmeasured, curvature)
        self.skill, self.crowd = general + class_skill, self.crowd + common * self.diagonal
        self.general_variance = _variance(general, 1 - shrunk)
        self.class_skill_variance = _variance(class_skill, 1 - unmeasured)

    def _update_lean(self, counts: Counts) -> None:
        (right, total), bias, precision = self.odds(), np.exp(self.bias), 1 / self.bias_variance
        slips, rate, guess, m = self._slips().T, counts.met / total, bias / bias.sum(axis=0), len(bias)
        guessed = counts.answered.sum(axis=0) - counts.met.sum(axis=0)
        expected = rate * right + slips @ rate * bias + guessed * guess
        squares = rate / total * right**2 + slips**2 @ (rate / total) * bias**2 + guessed * guess**2
        # Raising one answer's odds lowers the others', so with m answers each needs (m − 1)/m of its step.
        curvature = (expected - squares) * m / (m - 1) + precision
        step = _newton(counts.answered - expected - precision * self.bias, curvature)
        measured = 1 - precision / curvature
        self.bias = _centred(self.bias + step, measured, curvature)
        self.bias_variance = _variance(self.bias, measured * (m - 1) / m)

    def _update_crowd(self, counts: Counts) -> None:
        right, total = self.odds()
        m = len(self.crowd)
        rate = counts.met / total
        expected = rate @ np.exp(self.bias).T * self._slips() + np.diag((rate * right).sum(axis=1))
        size = expected.sum(axis=1, keepdims=True) + 1e-9
        curvature = expected * (1 - expected / size) * m / (m - 1)
        floor = CROWD_PRECISION * np.log2(m)
        rarity = (size.sum() - size) / (m - 1) / size  # the size of another class, over this one's
        precision = floor + EVEN_HANDED * curvature * rarity / (m - 1)
        on, off = (
            np.average(self.crowd[c], weights=floor + curvature[c]) for c in (self.diagonal, ~self.diagonal)
        )
        surplus = max(on - off - np.log(m - 1) - MOST_LOG_ODDS, 0)
        centre = np.where(self.diagonal, on, off) - surplus * (self.diagonal - 1 / m)
        gradient = counts.confused - expected - precision * (self.crowd - centre)
        self.crowd = self.crowd + _newton(gradient, curvature + precision)
