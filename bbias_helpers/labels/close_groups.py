"""Search for groups of workers who answer far more alike than the crowd does.

Two workers differ on their shared items at some rate. A group grows from a seed by EM on a mixture of two
Poisson rates: the low one at which members differ from members, and the higher one of an outsider. This file
only proposes groups, and `blocs.py` tests them. The votes here have no repeats and no lone answers.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit

from ..tables import Votes, places_within, renumber, totals
from .disagreement import distances

# These were chosen on seeds below 1000 of `benchmarks.labels pasting`.
ENOUGH = 1.0  # the log-likelihood ratio that makes a worker a member
OUTSIDER_DISTANCES = (0.5, 0.2)  # from the members' distance (0) to the others' (1)
LOOSEST = 0.6  # members' distance from each other, over the others' distance from them
STEPS = 20
SEEDS = 4
MOST_VOTERS = 20  # of one item who are compared in pairs, so that memory follows the judgments


class Group(NamedTuple):
    """Some workers who may be a bloc."""

    workers: np.ndarray  # for each worker, whether they belong
    answers: np.ndarray  # for each vote, whether its worker's answers to other items say so


class Pairs:
    """How each two workers' answers compare.

    Attributes
    ----------
    shared, apart : sparse array
        (workers, workers): how many items both answered, and on how many of those they differed.
    usual : float
        How often two answers to an item differ, in the whole crowd.
    rates : ndarray
        (workers, classes): how often each worker gave each answer.
    """

    def __init__(self, votes: Votes, n_workers: int) -> None:
        shuffled = np.argsort(votes.item + np.random.default_rng(0).random(len(votes.item)))
        votes = votes.only(shuffled[places_within(np.bincount(votes.item)) < MOST_VOTERS])

        def by_worker(key: np.ndarray) -> sparse.csr_array:
            """Count each worker's votes for each value of the `key`."""
            return sparse.csr_array((np.ones(len(key)), (votes.worker, key)), (n_workers, key.max() + 1))

        met = by_worker(votes.item)
        said = by_worker(renumber(votes.item, votes.label))
        both = met @ met.T
        self.n_answers = both.diagonal()
        self.shared = both - sparse.diags_array(self.n_answers)
        self.apart = both - said @ said.T
        self.usual = self.apart.sum() / self.shared.sum()
        self.rates = by_worker(votes.label).toarray() / self.n_answers.clip(1)[:, None]

    def by_chance(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        """Return how often these workers' answers to different items differ."""
        return 1 - (self.rates[one] * self.rates[other]).sum(axis=-1)

    def closest(self, most: int = 1000) -> np.ndarray:
        """Return (pairs, 2): workers who are far closer than is usual and than by chance, clearest first."""
        close = sparse.triu(self.usual * self.shared - 2.5 * self.apart, 1, format="coo")
        taken = np.flatnonzero(close.data > 2 * self.usual)
        taken = taken[np.argsort(-close.data[taken], kind="stable")[:most]]
        pairs = np.c_[close.row, close.col][taken]
        # Two workers who nearly always give one answer are close by chance.
        beyond_chance = np.minimum(self.by_chance(*pairs.T) / self.usual, 1)
        return pairs[np.argsort(-close.data[taken] * beyond_chance**2, kind="stable")]

    def fit_mixture(self, chance: np.ndarray, distance: float) -> tuple[np.ndarray, float, float] | None:
        """Run EM from each worker's `chance` of being a member, with outsiders at this `distance`.

        Returns the new chances, and what a difference and an answer each add to their log-odds. Returns None
        if the group is not close.
        """
        for step in range(STEPS):
            n = self.shared @ chance
            once = np.minimum(self.n_answers / np.maximum(n, 1e-9), 1)  # an answer may meet several members
            n *= once
            apart = self.apart @ chance * once
            outside = (1 - chance) @ apart / max((1 - chance) @ n, 1e-9)
            inside = (chance @ apart + outside) / (chance @ n + 1)
            if not 0 < inside < outside * (1 if step < 3 else LOOSEST):
                return None
            other = inside + distance * (outside - inside)
            dispersion = 1 - (inside + other) / 2
            by_difference = np.log(inside / other) / dispersion
            by_answer = (other - inside) / dispersion
            evidence = apart * by_difference + n * by_answer
            # Half a step, since two workers who vouch for each other would otherwise take turns.
            change = (expit(evidence - ENOUGH) * (evidence > ENOUGH / 2) - chance) / 2
            chance = chance + change
            if np.abs(change).sum() < 0.01 * chance.sum():
                break
        return chance, by_difference, by_answer


def _group(votes: Votes, chance: np.ndarray, by_difference: float, by_answer: float) -> Group:
    """Return the group that a fitted mixture describes."""
    weight = chance[votes.worker]
    n = totals(votes.item, weight) - weight
    apart = distances(votes.label, votes.item, weight)
    each = apart / np.maximum(n, 1) * by_difference + np.minimum(n, 1) * by_answer
    evidence = np.bincount(votes.worker, each, len(chance))
    return Group(evidence > ENOUGH, evidence[votes.worker] - each > ENOUGH)


def close_groups(votes: Votes, pairs: Pairs) -> Iterator[Group]:
    """Yield the groups that grow from those who agree most with everyone, and from the closest pairs."""
    chance = 1.0 * (pairs.apart.sum(axis=1) < pairs.usual * pairs.shared.sum(axis=1))
    seeds = pairs.closest()
    seen = set()
    for _ in range(SEEDS + 1):
        for distance in OUTSIDER_DISTANCES:
            mixture = pairs.fit_mixture(chance, distance)
            if not mixture:
                break
            chance = mixture[0]
            likely = chance > 0.5
            if likely.sum() > 1 and likely.tobytes() not in seen:
                seen.add(likely.tobytes())
                yield _group(votes, *mixture)
        else:
            seeds = seeds[~likely[seeds].all(axis=1)]
        if not len(seeds):
            return
        chance = 1.0 * np.bincount(seeds[0], minlength=len(chance))
        seeds = seeds[~chance[seeds].any(axis=1)]


def sides_of_a_team(votes: Votes, pairs: Pairs, size: int) -> Iterator[Group]:
    """For each of the busiest workers, yield those who agree with them most, the rest, and all but them."""
    team = np.argsort(-pairs.n_answers, kind="stable")[:size]
    shared = pairs.shared[team][:, team].toarray()
    covariance = shared * pairs.by_chance(team[:, None], team) - pairs.apart[team][:, team].toarray()
    # For each pair, by how much it breaks the tetrad equation, summed over all pairs of other members.
    excess = covariance * (shared @ covariance @ shared) - shared * (covariance @ shared @ covariance)
    alone = np.eye(len(team), dtype=bool)
    with_allies = alone | (excess > 0)
    for side in np.unique(np.r_[with_allies, ~with_allies, ~alone], axis=0):
        members = np.bincount(team, side, len(pairs.n_answers)) > 0
        yield Group(members, members[votes.worker])
