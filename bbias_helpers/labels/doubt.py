"""Adjust a posterior where the model's own confidence cannot be trusted.

A posterior is the chance of each class for each item, as an array of (classes, items). Each function takes
one and returns another. An item's label is its likeliest class. To flatten a posterior is to bring its
chances closer together, so that the labels stay the same and are less sure.
"""

from itertools import product

import numpy as np
import scipy

from ..tables import Votes
from .majority import vote_counts, vote_shares

CLOSE_CALL = 0.07  # the lead in probability below which the model does not overturn a majority
# `calibrated` tries each of these powers with each of these shares, as the arguments of `flattened`.
POWERS = np.linspace(1, 0.1, 10)
SHARES_WRONG = np.array([0, 0.01, 0.02, 0.04, 0.07, 0.1, 0.15, 0.2, 0.3, 0.4])


def toward_the_vote(posterior: np.ndarray, votes: Votes) -> np.ndarray:
    """Let the majority vote win where the model overturns it narrowly, or overturns unanimous voters.

    The majority's class is raised to 0.01 above the likeliest class, and the chances are scaled to sum to 1.
    The model's own errors decide a close call as often as its knowledge does.
    """
    voted = vote_shares(votes).argmax(axis=0), np.arange(len(votes.ids))
    unopposed = (votes.n_voters == 1) | (vote_counts(votes)[voted] == np.bincount(votes.item))
    behind = posterior.max(axis=0) - posterior[voted]
    raised = posterior.copy()
    raised[voted] += (behind + 0.01) * ((behind > 0) & (unopposed | (behind < CLOSE_CALL)))
    raised /= raised.sum(axis=0)
    return raised


def flattened(posterior: np.ndarray, power: float, share: float = 0) -> np.ndarray:
    """Raise the posterior to a `power`, and spread a `share` of it over the classes. No label changes."""
    raised = posterior**power
    return (1 - share) * raised / raised.sum(axis=0) + share / len(posterior)


def no_surer_than(posterior: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Flatten the posterior until its labels are on average as sure as those of the `other` posterior."""

    def surplus(power: float) -> float:
        """Return how much surer than the other's the labels are, at this power."""
        return flattened(posterior, power).max(axis=0).mean() - other.max(axis=0).mean()

    if surplus(0.1) < 0 < surplus(1):
        return flattened(posterior, scipy.optimize.brentq(surplus, 0.1, 1))
    return posterior


def calibrated(posterior: np.ndarray, gold: np.ndarray) -> np.ndarray:
    """Return the posterior, flattened as far as makes the `gold` likeliest.

    `gold` is each item's known class, or -1. The posterior is never made surer, since items with gold are
    often easier than the rest.
    """
    checked = posterior[:, gold >= 0]
    true = gold[gold >= 0] == np.arange(len(posterior))[:, None]

    def log_score(setting: tuple[float, float]) -> float:
        """Return the log chance of the gold, under this power and share."""
        return np.log(flattened(checked, *setting)[true] + 1e-9).sum()

    return flattened(posterior, *max(product(POWERS, SHARES_WRONG), key=log_score))
