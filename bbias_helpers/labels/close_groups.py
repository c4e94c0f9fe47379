"""Search for groups of workers who answer far more alike than the crowd does."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit

from ..tables import places_within, renumber, totals

# These were chosen on seeds below 1000 of `tests.benchmarks.labels pasting`.
ENOUGH = 1.0  # the log-likelihood ratio that makes a worker a member
RIVALS = (0.5, 0.2)  # how far an outsider is taken to be, from the members' distance (0) to the others' (1)
LOOSEST = 0.6  # members' distance from each other, over the others' distance from them
STEPS = 20
SEEDS = 4
MOST_VOTERS = 20  # of one item who are compared in pairs, so that memory follows the judgments


class Group(NamedTuple):
    workers: np.ndarray  # for each, whether they belong
    answers: np.ndarray  # for each, whether its worker's answers to other items say so


class Votes(NamedTuple):
    """One answer for each worker and item, on the items that have several."""

    item: np.ndarray
    worker: np.ndarray
    label: np.ndarray
    cell: np.ndarray  # the same for equal answers to one item

    def only(self, rows: np.ndarray) -> "Votes":
        return Votes(*(column[rows] for column in self))

    def against(self, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each answer, the `weight` of its item's other answers, and of those that differ from it."""
        of_the_item = totals(self.item, weight)
        return of_the_item - weight, of_the_item - totals(self.cell, weight)


def one_each(item: np.ndarray, worker: np.ndarray, label: np.ndarray) -> Votes:
    """Without a worker's repeats of an item, and without lone answers."""
    first = np.unique(renumber(item, worker), return_index=True)[1]
    return Votes(item, worker, label, renumber(item, label)).only(first[totals(item[first]) > 1])


class Pairs:
    """(worker, worker): how many items two workers `shared`, and on how many of those they were `apart`."""

    def __init__(self, votes: Votes, n_workers: int) -> None:
        sizes = np.bincount(votes.item)
        shuffled = np.argsort(votes.item + np.random.default_rng(0).random(len(votes.item)))
        votes = votes.only(shuffled[places_within(sizes) < MOST_VOTERS])

        def by_worker(key: np.ndarray) -> sparse.csr_array:
            return sparse.csr_array((np.ones(len(key)), (votes.worker, key)), (n_workers, key.max() + 1))

        met = by_worker(votes.item)
        said = by_worker(votes.cell)
        both = met @ met.T
        self.n_answers = both.diagonal()
        self.shared = both - sparse.diags_array(self.n_answers)
        self.apart = both - said @ said.T
        self.usual = self.apart.sum() / self.shared.sum()
        self.rates = by_worker(votes.label).toarray() / np.maximum(self.n_answers, 1)[:, None]

    def by_chance(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        """How often these workers' answers to different items differ."""
        return 1 - (self.rates[one] * self.rates[other]).sum(axis=-1)

    def closest(self, most: int = 1000) -> np.ndarray:
        """(pair, 2): workers who are far closer than is usual, and than by chance, the clearest first."""
        close = sparse.triu(self.usual * self.shared - 2.5 * self.apart, 1, format="coo")
        taken = np.flatnonzero(close.data > 2 * self.usual)
        taken = taken[np.argsort(-close.data[taken], kind="stable")[:most]]
        pairs = np.c_[close.row, close.col][taken]
        # Two workers who nearly always give one answer are close by chance.
        beyond_chance = np.minimum(self.by_chance(*pairs.T) / self.usual, 1)
        return pairs[np.argsort(-close.data[taken] * beyond_chance**2, kind="stable")]

    def grown(self, chance: np.ndarray, rival: float) -> tuple[np.ndarray, float, float] | None:
        """EM for a mixture of two Poisson rates of differing from the members: theirs, and an outsider's.

        Returns each worker's `chance` of being a member, and what a difference and an answer add to its
        log-odds. None if the group is not close.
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
            other = inside + rival * (outside - inside)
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
    n, apart = votes.against(chance[votes.worker])
    each = apart / np.maximum(n, 1) * by_difference + np.minimum(n, 1) * by_answer
    evidence = np.bincount(votes.worker, each, len(chance))
    return Group(evidence > ENOUGH, evidence[votes.worker] - each > ENOUGH)


def close_groups(votes: Votes, pairs: Pairs) -> Iterator[Group]:
    """Those that grow from the workers who agree most with everyone, and from the closest pairs."""
    chance = 1.0 * (pairs.apart.sum(axis=1) < pairs.usual * pairs.shared.sum(axis=1))
    seeds = pairs.closest()
    seen = set()
    for _ in range(SEEDS + 1):
        for rival in RIVALS:
            grown = pairs.grown(chance, rival)
            if not grown:
                break
            chance = grown[0]
            likely = chance > 0.5
            if likely.sum() > 1 and likely.tobytes() not in seen:
                seen.add(likely.tobytes())
                yield _group(votes, *grown)
        else:
            seeds = seeds[~likely[seeds].all(axis=1)]
        if not len(seeds):
            return
        chance = 1.0 * np.bincount(seeds[0], minlength=len(chance))
        seeds = seeds[~chance[seeds].any(axis=1)]


def sides_of_a_team(votes: Votes, pairs: Pairs, size: int) -> Iterator[Group]:
    """For each of the busiest workers: those who agree with them most, the rest, and all but them."""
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
