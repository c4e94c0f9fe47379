"""Find workers who agree more than independent ones would, as when they paste one chatbot's answers.

Workers who answer alike may simply be good. Independent ones agree only through the truth, so the covariances
of answers within a group G, within the others O, and across the two obey Spearman's (1904) tetrad equation:

    cov(G, G) × cov(O, O) = cov(G, O)²

If the left side is larger, one side shares an error, and the equation does not say which. A group is taken
for a bloc only if its answers are nearly identical and the others are many. A small team has no such proof.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..tables import means, totals
from .close_groups import Group, Pairs, Votes, close_groups

# These were chosen on seeds below 1000 of `tests.benchmarks.labels pasting` and `teams`.
CLEAR = 2.5  # standard errors by which the tetrad equation must fail
LUCK = 4.0  # disagreements that the closest of many groups may have been spared
LUCK_A_MEMBER = 0.5
FEWEST_ITEMS = 30  # with two members and an outsider, and likewise with two outsiders and a member
MOST_BLOCS = 10
SMALL_TEAM = 10  # workers, who give nine tenths of the answers or more
FEW_OUTSIDERS = 7  # likewise
CLOSE = 0.65  # members' distance from each other, over their distance from a lone outsider
FAR = 0.4  # the share of items on which a lone outsider may differ from a member
SCREENED = 20_000  # answers that a large job is first searched on, or 50 for each worker if that is more


class Bloc(NamedTuple):
    members: np.ndarray  # workers' numbers
    inside: float  # the mean distance between two members' answers to an item
    across: float  # the same for a member and another worker
    proven: bool  # whether it is the members who share an error. If not, they only agree unusually well
    own_error: float = 0  # the variance of a member's, over that of the error which they share


class Covariance(NamedTuple):
    """Of two answers to the same item."""

    value: float
    errors: np.ndarray  # each item's part in its error
    distance: float  # the mean one
    one_sided: float  # the part of that distance that comes from giving some class more often
    n_items: int


def is_small_team(worker: np.ndarray, size: int = SMALL_TEAM) -> bool:
    """Whether the busiest `size` workers gave nine tenths of these answers."""
    return np.sort(np.bincount(worker))[-size:].sum() >= 0.9 * len(worker)


def _covariance(votes: Votes, these: np.ndarray, those: np.ndarray) -> Covariance:
    """Of one of `these` answers and one of `those`."""
    n, products, distance = votes.against(those.astype(float))
    # An item counts by its answers and not by their pairs, of which a test question would have most.
    each = 1 / totals(votes.item)
    weight = these * each * n
    other_weight = those * each * (totals(votes.item, these) - these)
    total = max(weight.sum(), 1e-9)
    mean = np.bincount(votes.column, weight * votes.value) / total
    other_mean = np.bincount(votes.column, other_weight * votes.value) / total
    centred = these * each * products + weight * (mean @ other_mean - votes.value * other_mean[votes.column])
    centred -= other_weight * votes.value * mean[votes.column]
    covariance = centred.sum() / total
    return Covariance(
        covariance,
        errors=np.bincount(votes.item, centred - covariance * weight) / total,
        distance=(these * each) @ distance / total,
        one_sided=np.abs(mean - other_mean).sum() / 2,
        n_items=int(np.count_nonzero(np.bincount(votes.item, weight))),
    )


def _judged(votes: Votes, group: Group, in_a_team: bool) -> Bloc | None:
    """The group, if it agrees more than its skill can be shown to explain.

    Members were picked for agreeing, so an answer counts as a member's only if other items say so. And only
    items that both sides answered count, so that all met like items.
    """
    share = means(votes.item, group.answers)
    mixed = (share > 0) & (share < 1)
    if group.workers.sum() < 2 or not mixed.any():
        return None
    votes = votes[mixed]
    ours = group.answers[mixed]
    within = _covariance(votes, ours, ours)
    if within.n_items < FEWEST_ITEMS or not (in_a_team or within.value > 2 * within.distance):
        return None
    among = _covariance(votes, ~ours, ~ours)
    across = _covariance(votes, ours, ~ours)
    bloc = Bloc(np.flatnonzero(group.workers), within.distance, across.distance, proven=False)
    if among.n_items < FEWEST_ITEMS:
        # One outsider cannot vouch for the group. One who hardly follows it is plainly the worse.
        follows = across.value > CLEAR * np.linalg.norm(across.errors)
        follows &= across.distance < FAR or not votes.for_classes
        return bloc if in_a_team and follows and within.distance < CLOSE * across.distance else None

    errors = among.value * within.errors + within.value * among.errors - 2 * across.value * across.errors
    luck = (LUCK + LUCK_A_MEMBER * len(bloc.members)) / within.n_items
    luck *= 1 if votes.for_classes else among.distance
    excess = (within.value - luck * (not in_a_team)) * among.value - across.value**2
    if among.value <= 0 or excess <= CLEAR * np.linalg.norm(errors) or within.distance > among.distance:
        return None
    if in_a_team:
        return bloc
    shared_error = excess / among.value
    # Workers who are only stricter than the others differ from them in one direction.
    if within.distance + luck > min(shared_error, among.distance, across.distance - across.one_sided):
        return None
    proven = not is_small_team(votes.worker[~ours], FEW_OUTSIDERS)
    return bloc._replace(proven=proven, own_error=(within.distance + luck) / shared_error)


def _sides_of_a_team(votes: Votes) -> Iterator[Group]:
    """For each member: those who agree with them beyond the equation, all the rest, and all but them."""
    pairs = Pairs(votes)
    team = np.argsort(-pairs.n_answers, kind="stable")[:SMALL_TEAM]
    shared = pairs.shared[team][:, team].toarray()
    products = shared * pairs.by_chance(team[:, None], team) - pairs.distance[team][:, team].toarray()
    # For each pair, the left side less the right, summed over all pairs of other members.
    excess = products * (shared @ products @ shared) - shared * (products @ shared @ products)
    alone = np.eye(len(team), dtype=bool)
    with_allies = alone | (excess > 0)
    for side in np.unique(np.r_[with_allies, ~with_allies, ~alone], axis=0):
        members = np.isin(np.arange(votes.n_workers), team[side])
        yield Group(members, members[votes.worker])


def _search(votes: Votes) -> list[Bloc]:
    if len(votes.item) <= 3 * FEWEST_ITEMS:
        return []
    if is_small_team(votes.worker):
        found = filter(None, (_judged(votes, side, in_a_team=True) for side in _sides_of_a_team(votes)))
        return sorted(found, key=lambda bloc: bloc.inside / bloc.across)[:1]
    blocs: list[Bloc] = []
    free = np.ones(votes.n_workers, dtype=bool)
    while len(blocs) < MOST_BLOCS and len(votes.item) > 3 * FEWEST_ITEMS:
        groups = (
            Group(workers & free, answers & free[votes.worker]) for workers, answers in close_groups(votes)
        )
        judged = (_judged(votes, group, in_a_team=False) for group in groups)
        bloc = min(filter(None, judged), key=lambda b: (b.own_error + 0.1) / len(b.members), default=None)
        if bloc is None:
            break
        blocs.append(bloc)
        free[bloc.members] = False
        votes = votes.merged(bloc.members)
    return blocs


def find_blocs(item: np.ndarray, worker: np.ndarray, answer: np.ndarray) -> list[Bloc]:
    """The groups of workers who agree too well to be independent, the closest first.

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
        columns = item, worker, np.zeros_like(item), answer - means(worker, answer)
    else:
        columns = item, worker, answer, np.ones(len(item))
    share = max(SCREENED, 50 * worker.max()) / len(item)
    screened = (np.random.default_rng(0).random(item.max() + 1) < share)[item]
    blocs = _search(Votes(*(column[screened] for column in columns)))
    return _search(Votes(*columns)) if blocs and share < 1 and not is_small_team(worker) else blocs


def sources(blocs: list[Bloc], n_workers: int) -> np.ndarray:
    """For each worker, a number from 0 that the members of a proven bloc share."""
    source = np.arange(n_workers)
    for bloc in blocs:
        if bloc.proven:
            source[bloc.members] = bloc.members[0]
    return np.unique(source, return_inverse=True)[1]
