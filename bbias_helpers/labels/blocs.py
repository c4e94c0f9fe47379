"""Find workers who agree more than independent ones would, as when they paste one chatbot's answers.

Workers who answer alike may simply be good. Independent ones agree only through the truth, so the covariances
of answers within a group G, within the others O, and across the two obey Spearman's (1904) tetrad equation:

    cov(G, G) × cov(O, O) = cov(G, O)²

If the left side is larger, one side shares an error, and the equation does not say which. A group is taken
for a bloc only if its answers are nearly identical and the others are many. A small team has no such proof.

Terms:

- A bloc is such a group. It is proven if the shared error can be put down to its members.
- An outsider is a worker who is not in the group.
- A small team is a job in which at most `SMALL_TEAM` workers gave 95% of the answers.
- `apart` is the share of pairs of answers to one item that differ.
- The covariance of two answers is the chance that they are equal, less the chance that they would be equal if
  they were answers to unrelated items.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..tables import Votes, means, totals
from .close_groups import Group, Pairs, close_groups, sides_of_a_team
from .disagreement import distances

# These were chosen on seeds below 1000 of `benchmarks.labels pasting` and `teams`.
CLEAR = 2.5  # standard errors by which the tetrad equation must fail
# The same in a small team. It is lower because a finding there only makes all workers count alike.
CLEAR_IN_A_TEAM = 2.0
# The search picks the closest of many groups, which may agree well by luck. So a group is charged with `LUCK`
# more disagreements than it had, and with `LUCK_A_MEMBER` more for each member.
LUCK = 4.0
LUCK_A_MEMBER = 0.5
# The fewest items that two members and an outsider must have answered. The tetrad test needs as many again
# that two outsiders and a member answered.
FEWEST_ITEMS = 30
MOST_BLOCS = 10
SMALL_TEAM = 10  # workers, who give 95% of the answers or more
# A bloc is not proven if this many outsiders gave 95% of the outsiders' answers.
FEW_OUTSIDERS = 7
# Where outsiders seldom share an item, members must differ from each other less than `CLOSE` times as often
# as from an outsider, and must differ from an outsider on less than the share `FAR` of the items.
CLOSE = 0.65
FAR = 0.4
SCREENED = 20_000  # answers that a large job is first searched on, or 50 for each worker if that is more


class Bloc(NamedTuple):
    """Workers who agree more than their skill can be shown to explain."""

    members: np.ndarray  # workers' numbers
    inside: float  # the share of items on which two members differ
    across: float  # the same for a member and another worker
    proven: bool  # whether it is the members who share an error. If not, they only agree unusually well
    # The variance of the errors that a member makes alone, over that of the errors that all members share.
    own_error: float = 0


class Covariance(NamedTuple):
    """The covariance of two answers to the same item."""

    value: float  # the covariance itself
    errors: np.ndarray  # each item's part in the sampling error of `value`. Their norm is its standard error
    apart: float  # how often they differ
    two_sided: float  # the same, less what comes from one side giving some class more often
    n_items: int  # how many items have such a pair of answers


def is_small_team(worker: np.ndarray, size: int) -> bool:
    """Whether the busiest `size` workers gave 95% of these answers."""
    return np.sort(np.bincount(worker))[-size:].sum() >= 0.95 * len(worker)


def _covariance(votes: Votes, these: np.ndarray, those: np.ndarray) -> Covariance:
    """Return the covariance of one of `these` answers and one of `those`, which are masks of the votes."""
    n = totals(votes.item, those) - those
    apart = distances(votes.label, votes.item, those)
    # An item counts by its answers and not by their pairs, of which a test question would have most.
    each = 1 / totals(votes.item)
    weight = these * each * n
    other_weight = those * each * (totals(votes.item, these) - these)
    total = max(weight.sum(), 1e-9)
    rates = np.bincount(votes.label, weight) / total
    other_rates = np.bincount(votes.label, other_weight) / total
    centred = these * each * (n - apart) + weight * (rates @ other_rates - other_rates[votes.label])
    centred -= other_weight * rates[votes.label]
    covariance = centred.sum() / total
    errors = np.bincount(votes.item, centred - covariance * weight) / total
    share_apart = (these * each) @ apart / total
    two_sided = share_apart - np.abs(rates - other_rates).sum() / 2
    n_items = (np.bincount(votes.item, weight) > 0).sum()
    return Covariance(covariance, errors, share_apart, two_sided, n_items)


def _tetrad_test(votes: Votes, group: Group, in_a_team: bool) -> Bloc | None:
    """Return the group as a bloc if it agrees more than its skill can be shown to explain, and else None.

    Members were picked for agreeing, so an answer counts as a member's only if other items say so. And only
    items that both sides answered count, so that all met like items.

    Three covariances are compared: `within` the group, `among` the outsiders, and `across` the two.
    """
    share = means(votes.item, group.answers)
    mixed = (share > 0) & (share < 1)
    if not mixed.any():
        return None
    votes = votes.only(mixed)
    ours = group.answers[mixed]
    within = _covariance(votes, ours, ours)
    among = _covariance(votes, ~ours, ~ours)
    across = _covariance(votes, ours, ~ours)
    # Workers who are only stricter than the others differ from them in one direction.
    if within.n_items < FEWEST_ITEMS or within.apart > across.two_sided:
        return None
    bloc = Bloc(np.flatnonzero(group.workers), within.apart, across.apart, proven=False)
    if among.n_items < FEWEST_ITEMS:
        # One outsider cannot vouch for the group. One who hardly follows it is plainly the worse.
        follows = across.value > CLEAR * np.linalg.norm(across.errors) and across.apart < FAR
        return bloc if in_a_team and follows and within.apart < CLOSE * across.apart else None

    # `excess` is the left side of the tetrad equation less the right. `errors` gives its standard error, by
    # the delta method.
    errors = among.value * within.errors + within.value * among.errors - 2 * across.value * across.errors
    luck = 0 if in_a_team else (LUCK + LUCK_A_MEMBER * len(bloc.members)) / within.n_items
    excess = (within.value - luck) * among.value - across.value**2
    clear = CLEAR_IN_A_TEAM if in_a_team else CLEAR
    if among.value <= 0 or excess <= clear * np.linalg.norm(errors) or within.apart + luck > among.apart:
        return None
    if in_a_team:
        return bloc
    own_error = (within.apart + luck) * among.value / excess
    proven = not is_small_team(votes.worker[~ours], FEW_OUTSIDERS)
    nearly_identical = own_error < 1 and within.value > 2 * within.apart
    return bloc._replace(proven=proven, own_error=own_error) if nearly_identical else None


def _search(votes: Votes) -> list[Bloc]:
    """Find blocs one at a time. After each, the search goes on with its members as one worker."""
    blocs: list[Bloc] = []
    free = np.ones(votes.worker.max(initial=0) + 1, dtype=bool)
    for _ in range(MOST_BLOCS):
        votes = votes.without_repeats()
        votes = votes.only(totals(votes.item) > 1)
        if len(votes.item) <= 3 * FEWEST_ITEMS:
            break
        pairs = Pairs(votes, len(free))
        if not blocs and is_small_team(votes.worker, SMALL_TEAM):
            sides = [_tetrad_test(votes, side, True) for side in sides_of_a_team(votes, pairs, SMALL_TEAM)]
            return sorted(filter(None, sides), key=lambda bloc: bloc.inside / bloc.across)[:1]
        found = [
            _tetrad_test(votes, Group(workers & free, answers & free[votes.worker]), False)
            for workers, answers in close_groups(votes, pairs)
        ]
        if not any(found):
            break
        # Prefer a large bloc whose members make few errors of their own.
        best = min(filter(None, found), key=lambda bloc: (bloc.own_error + 0.1) / len(bloc.members))
        blocs.append(best)
        free[best.members] = False
        votes.worker[np.isin(votes.worker, best.members)] = best.members[0]  # these votes are a copy
    return blocs


def find_blocs(votes: Votes) -> list[Bloc]:
    """Return the groups of workers who agree too well to be independent, the closest first.

    No worker is in two. Ratings are taken as above their mean or not. A large job is searched in full only
    if a sample of its items shows a bloc.
    """
    if votes.is_rated:
        votes = replace(votes, label=(votes.label > votes.label.mean()).astype(int))
    share = max(SCREENED, 50 * votes.worker.max()) / len(votes.item)
    is_sampled = np.random.default_rng(0).random(len(votes.ids)) < share
    blocs = _search(votes.only(is_sampled[votes.item]))
    return _search(votes) if blocs and share < 1 else blocs


def sources(blocs: list[Bloc], votes: Votes) -> np.ndarray:
    """Return a number from 0 for each worker, which the members of a proven bloc share.

    With four workers, of whom the second and the fourth are a bloc, it is [0, 1, 2, 1].
    """
    source = np.arange(len(votes.names))
    for bloc in blocs:
        if bloc.proven:
            source[bloc.members] = bloc.members[0]
    return np.unique(source, return_inverse=True)[1]
