"""Adjust a posterior where the model's own confidence cannot be trusted."""

from itertools import product

import numpy as np
import scipy

from .dawid_skene import DawidSkene

CLOSE_CALL = 0.5  # the log-odds that a class gains from all of an item's votes, beyond the model's own
POWERS = np.linspace(1, 0.1, 10)
SHARES_WRONG = np.array([0, 0.01, 0.02, 0.04, 0.07, 0.1, 0.15, 0.2, 0.3, 0.4])


def toward_the_vote(posterior: np.ndarray, model: DawidSkene) -> np.ndarray:
    """Give close calls to the majority, and never overturn an answer that nobody opposed.

    The model's own errors decide a close call as often as its knowledge does. An unopposed answer, or the
    commonest of an only voter's, is raised to just the likeliest class.
    """
    chances = np.exp(model.votes.of_answers(CLOSE_CALL) / model.n_voters)
    chances *= posterior
    chances /= chances.sum(axis=0)
    tally = model.tally()
    most = tally.max(axis=0)
    unopposed = (tally == most) & ((model.n_voters == 1) | (most == model.n_votes))
    behind = chances.max(axis=0) - chances.max(axis=0, where=unopposed, initial=0)
    np.add(chances, np.where(behind > 0, behind + 0.01, 0), out=chances, where=unopposed)
    return np.divide(chances, chances.sum(axis=0), out=chances)


def flattened(posterior: np.ndarray, power: float, share: float = 0) -> np.ndarray:
    """Less sure, with no label changed: raised to a `power`, and with a `share` spread over the classes."""
    raised = posterior**power
    return (1 - share) * raised / raised.sum(axis=0) + share / len(posterior)


def no_surer_than(posterior: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Flattened until its labels are on average as sure as those of the `other` posterior."""

    def surplus(power: float) -> float:
        return flattened(posterior, power).max(axis=0).mean() - other.max(axis=0).mean()

    if surplus(0.1) < 0 < surplus(1):
        return flattened(posterior, scipy.optimize.brentq(surplus, 0.1, 1))
    return posterior


def calibrated(model: DawidSkene, gold: np.ndarray) -> np.ndarray:
    """The posterior, as much less sure as this `gold` calls for. Never surer, since gold is often easy."""
    counted = np.flatnonzero(gold[model.known] >= 0)
    true = gold[model.known][counted], counted
    chances = {power: flattened(model.without_gold, power)[true] for power in POWERS}

    def log_score(setting: tuple[float, float]) -> float:
        power, share = setting
        return np.log((1 - share) * chances[power] + share / model.m + 1e-9).sum()

    return flattened(model.posterior, *max(product(POWERS, SHARES_WRONG), key=log_score))
