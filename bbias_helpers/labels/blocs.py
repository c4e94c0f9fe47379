"""Find blocs: workers who answer from one source, as when they paste a chatbot's answers or are runs of it.

Workers who answer alike may simply be good. Independent ones agree only through the truth, so the covariances
of answers within a group G, within the others O, and across the two obey Spearman's (1904) tetrad equation:

    cov(G, G) × cov(O, O) = cov(G, O)²

What cov(G, G) has beyond that is the variance of an error that the group shares. A group is a bloc if it
shares more error than its members make alone, and agrees more closely than the others do.
"""

from typing import NamedTuple

import numpy as np

from ..tables import means, totals
from .close_groups import Group, Votes, close_groups

# These were chosen on seeds below 1000 of `tests.benchmarks.labels pasting`.
CLEAR = 2.5  # standard errors by which the tetrad equation must fail
LUCK, LUCK_A_MEMBER = 4.0, 0.5  # disagreements that the closest of many groups may have been spared
FEWEST_ITEMS = 30  # with two members and an outsider, and likewise with two outsiders and a member
MOST_BLOCS = 10


class Bloc(NamedTuple):
    members: np.ndarray  # workers' numbers
    inside: float  # the mean distance between two members' answers to an item
    outside: float  # the same for two other workers
    own_error: float  # the variance of a member's, over that of the error which they share


def _covariance(votes: Votes, these: np.ndarray, those: np.ndarray) -> tuple[float, np.ndarray, float, int]:
    """Of one of `these` answers and one of `those` to the same item.

    Returns the covariance, each item's part in its error, the mean distance, and how many items count.
    """
    n, products, distance = votes.against(those.astype(float))
    # An item counts by its answers and not by their pairs, of which a test question would have most.
    each = 1 / totals(votes.item)
    weight, other_weight = these * each * n, those * each * (totals(votes.item, these) - these)
    total = max(weight.sum(), 1e-9)
    mean, other_mean = (np.bincount(votes.column, w * votes.value) / total for w in (weight, other_weight))
    centred = these * each * products + weight * (mean @ other_mean - votes.value * other_mean[votes.column])
    centred -= other_weight * votes.value * mean[votes.column]
    covariance, n_items = centred.sum() / total, np.count_nonzero(np.bincount(votes.item, weight))
    errors = np.bincount(votes.item, centred - covariance * weight) / total
    return covariance, errors, (these * each) @ distance / total, int(n_items)


def _as_bloc(votes: Votes, group: Group) -> Bloc | None:
    """The group, if it is a bloc.

    Members were picked for agreeing, so an answer counts as a member's only if other items say so. And only
    items that both sides answered count, so that all met like items.
    """
    share = means(votes.item, group.answers)
    mixed = (share > 0) & (share < 1)
    if group.workers.sum() < 2 or not mixed.any():
        return None
    votes, ours = votes[mixed], group.answers[mixed]
    within, error_within, inside, n_within = _covariance(votes, ours, ours)
    if n_within < FEWEST_ITEMS or within < 2 * inside:
        return None
    among, error_among, outside, n_among = _covariance(votes, ~ours, ~ours)
    if n_among < FEWEST_ITEMS or among <= 0:
        return None
    across, error_across, *_ = _covariance(votes, ours, ~ours)
    luck = (LUCK + LUCK_A_MEMBER * group.workers.sum()) * (1 if votes.for_classes else outside) / n_within
    excess = (within - luck) * among - across**2
    error = np.linalg.norm(among * error_within + within * error_among - 2 * across * error_across)
    if excess > CLEAR * error and inside + luck < min(excess / among, outside):
        return Bloc(np.flatnonzero(group.workers), inside, outside, (inside + luck) / (excess / among))
    return None


def find_blocs(item: np.ndarray, worker: np.ndarray, answer: np.ndarray) -> list[Bloc]:
    """The blocs among the workers, the closest first.

    Parameters
    ----------
    item, worker : ndarray
        Each answer's item and worker, as numbers from 0.
    answer : ndarray
        Integers are classes, and floats are ratings.

    Returns
    -------
    list of Bloc
        No worker is in two.
    """
    if answer.dtype.kind == "f":
        votes = Votes(item, worker, np.zeros_like(item), answer - means(worker, answer))
    else:
        votes = Votes(item, worker, answer, np.ones(len(item)))
    blocs: list[Bloc] = []
    free = np.ones(votes.n_workers, dtype=bool)
    while len(blocs) < MOST_BLOCS and len(votes.item) > 3 * FEWEST_ITEMS:
        groups = (
            Group(workers & free, answers & free[votes.worker]) for workers, answers in close_groups(votes)
        )
        if not (found := [bloc for group in groups if (bloc := _as_bloc(votes, group))]):
            break
        blocs.append(min(found, key=lambda bloc: (bloc.own_error + 0.1) / len(bloc.members)))
        free[blocs[-1].members] = False
        votes = votes.merged(blocs[-1].members)
    return blocs


def sources(blocs: list[Bloc], n_workers: int) -> np.ndarray:
    """For each worker, a number from 0 that the members of a bloc share."""
    source = np.arange(n_workers)
    for bloc in blocs:
        source[bloc.members] = bloc.members[0]
    return np.unique(source, return_inverse=True)[1]
