"""Make a posterior less sure, where the model's own confidence cannot be trusted."""

from itertools import product

import numpy as np
import scipy

from .dawid_skene import DawidSkene

POWERS = np.linspace(1, 0.1, 10)
SHARES_WRONG = np.array([0, 0.01, 0.02, 0.04, 0.07, 0.1, 0.15, 0.2, 0.3, 0.4])


def with_unopposed_votes(posterior: np.ndarray, model: DawidSkene) -> np.ndarray:
    """Raise an item's only answer, or its only voter's commonest, to just the likeliest class.

    Nothing held out could check a model that overturns it.
    """
    shares = model.vote_shares()
    unopposed = (model.n_voters == 1) | (model.tally().max(axis=0) == model.n_votes)
    voted = (shares == shares.max(axis=0)) & unopposed
    behind = posterior.max(axis=0) - posterior.max(axis=0, where=voted, initial=0)
    raised = np.multiply(voted, np.where(behind > 0, behind + 0.01, 0), out=shares)
    raised += posterior
    return np.divide(raised, raised.sum(axis=0), out=raised)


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
