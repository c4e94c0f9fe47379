"""Search for groups of workers who answer far more alike than the crowd does.

Two workers differ on their shared items at some rate. A group grows from a seed by EM on a mixture of two
Poisson rates: the low one at which members differ from members, and the higher one of an outsider. This file
only proposes groups, and `blocs.py` tests them. The votes here have no repeats and no lone answers.

Terms:

- A bloc is a group of workers who answer from one source, such as a chatbot. An outsider is any other worker.
- A seed is a first guess at a group's members, such as two workers who nearly always agree.
- EM (expectation-maximisation) estimates in turn the two rates, and each worker's `chance` of being a member.
- `apart` counts the answers that differ from another worker's answer to the same item.
- A repeat is a worker's second answer to an item, and a lone answer is its item's only one.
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
# The rates at which an outsider is supposed to differ from members, tried in turn. 0 stands for the members'
# own rate, and 1 for the mean rate of all other workers.
OUTSIDER_DISTANCES = (0.5, 0.2)
# A group is dropped unless its members differ from each other less than this many times as often as the other
# workers differ from them.
LOOSEST = 0.6
STEPS = 20  # the most steps of EM
SEEDS = 4  # how many close pairs are tried as seeds
# Only this many random voters of an item are compared, since its pairs grow with the square of its voters.
MOST_VOTERS = 20


class Group(NamedTuple):
    """Some workers who may be a bloc."""

    workers: np.ndarray  # for each worker, whether they belong
    # For each vote, whether its worker counts as a member. In `close_groups` only the worker's answers to
    # other items decide that, so that an answer cannot select itself.
    answers: np.ndarray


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

    def closest(self) -> np.ndarray:
        """Return up to 1,000 pairs of workers who seldom differ, as (pairs, 2), the clearest first.

        A pair is listed if 2.5 times its differences are still fewer than the crowd's usual rate would give
        on its shared items, with two items to spare.
        """
        close = sparse.triu(self.usual * self.shared - 2.5 * self.apart, 1, format="coo")
        taken = np.flatnonzero(close.data > 2 * self.usual)
        taken = taken[np.argsort(-close.data[taken], kind="stable")[:1000]]
        pairs = np.c_[close.row, close.col][taken]
        # Two workers who nearly always give one answer are close by chance.
        beyond_chance = np.minimum(self.by_chance(*pairs.T) / self.usual, 1)
        return pairs[np.argsort(-close.data[taken] * beyond_chance**2, kind="stable")]

    def fit_mixture(self, chance: np.ndarray, distance: float) -> tuple[np.ndarray, float, float] | None:
        """Run EM from each worker's `chance` of being a member. `distance` is one of `OUTSIDER_DISTANCES`.

        Returns the new chances and two weights. A worker's log-odds of being a member change by `by_answer`
        for each answer that is compared with members' answers, and by `by_difference` (which is negative) for
        each that differs. Returns None if the members are not much closer than the others.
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
            # An answer differs or not, so its variance is binomial: this share of a Poisson count's.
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
    """Return the group that `Pairs.fit_mixture` found, given the three values that it returned."""
    weight = chance[votes.worker]
    n = totals(votes.item, weight) - weight
    apart = distances(votes.label, votes.item, weight)
    each = apart / np.maximum(n, 1) * by_difference + np.minimum(n, 1) * by_answer
    evidence = np.bincount(votes.worker, each, len(chance))
    return Group(evidence > ENOUGH, evidence[votes.worker] - each > ENOUGH)


def close_groups(votes: Votes, pairs: Pairs) -> Iterator[Group]:
    """Yield groups of workers who may be blocs.

    The first seed is all the workers who differ from the others less often than is usual. The later seeds are
    the closest pairs, apart from those inside a group that was already found.
    """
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
    """Yield the subsets of a small team that may share an error. The team is the `size` busiest workers.

    Each member gives three subsets: that member with their allies, the rest of the team, and the whole team
    but that member. Two workers are allies if they agree more than their agreement with the others explains,
    by the tetrad equation of `blocs.py`.
    """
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
