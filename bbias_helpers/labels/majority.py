"""The majority vote. A worker who answered an item twice has two votes here."""

import numpy as np

from ..tables import Votes


def vote_counts(votes: Votes) -> np.ndarray:
    """Count each item's votes for each class. Returns (classes, items)."""
    cell = votes.label * len(votes.ids) + votes.item
    return np.bincount(cell, minlength=votes.n_classes * len(votes.ids)).reshape(votes.n_classes, -1)


def vote_shares(votes: Votes) -> np.ndarray:
    """Return each item's shares of votes, as (classes, items).

    To settle ties, each item gets a third of a vote more, which is shared out as all the job's votes are.
    """
    counts = vote_counts(votes)
    overall = counts.sum(axis=1, keepdims=True) / len(votes.item)
    return (counts + overall / 3) / (counts.sum(axis=0) + 1 / 3)


def winners(shares: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """Return each item's likeliest class, from `shares` (classes, items).

    A tie goes to the class with most `votes` in the whole job, and then to the first.
    """
    preference = np.argsort(-votes, kind="stable")
    likeliest = shares >= shares.max(axis=0) - 1e-9
    return preference[likeliest[preference].argmax(axis=0)]


def leads(votes: Votes) -> np.ndarray:
    """Return by how many votes each item's commonest answer leads the next one. A tie has a lead of 0."""
    second, first = np.partition(vote_counts(votes), -2, axis=0)[-2:]
    return first - second
