"""Search for groups of workers who answer far more alike than the crowd does.

An answer is a vector: a class as ones and zeros, or a rating less its rater's mean. The distance between two
is half their squared difference, which for classes is 1 if they differ.
"""

from collections.abc import Iterator
from copy import copy
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import expit

from ..tables import places_within, renumber, totals

# These were chosen on seeds below 1000 of `tests.benchmarks.labels pasting`.
ENOUGH = 1.0  # the log-likelihood ratio that makes a worker a member
RIVALS = (0.5, 0.2)  # how far an outsider is taken to be, from the members' distance (0) to the others' (1)
LOOSEST = 0.6  # members' distance from each other, over the others' distance from them
STEPS, SEEDS = 20, 4
MOST_VOTERS = 20  # of one item who are compared in pairs, so that memory follows the judgments


class Group(NamedTuple):
    workers: np.ndarray  # for each, whether they belong
    answers: np.ndarray  # for each, whether its worker's answers to other items say so


class Votes:
    """One answer for each worker and item, on the items that have several.

    Each answer's vector holds its `value` in its `column`, and is 0 elsewhere.
    """

    def __init__(self, item: np.ndarray, worker: np.ndarray, column: np.ndarray, value: np.ndarray) -> None:
        meeting = renumber(item, worker)
        first = np.flatnonzero(meeting > np.r_[-1, np.maximum.accumulate(meeting)[:-1]])
        rows = first[totals(item[first]) > 1]
        self.item, self.worker, self.column, self.value = item[rows], worker[rows], column[rows], value[rows]
        self.cell, self.n_workers = renumber(self.item, self.column), worker.max(initial=0) + 1
        self.for_classes = bool((value == 1).all())

    def __getitem__(self, rows: np.ndarray) -> Self:
        some = copy(self)
        for name in ("item", "worker", "column", "value", "cell"):
            setattr(some, name, getattr(self, name)[rows])
        return some

    def merged(self, members: np.ndarray) -> Self:
        """With one answer an item from these workers together."""
        worker = np.where(np.isin(self.worker, members), members[0], self.worker)
        fewer = type(self)(self.item, worker, self.column, self.value)
        fewer.n_workers = self.n_workers
        return fewer

    def against(self, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each answer, sums over its item's other answers: of `weight`, and of products and distances."""
        n, weighted = totals(self.item, weight) - weight, weight * self.value
        products = self.value * (totals(self.cell, weighted) - weighted)
        if self.for_classes:
            return n, products, n - products
        squares = totals(self.item, weighted * self.value) - weighted * self.value
        return n, products, (n * self.value**2 + squares) / 2 - products


class Pairs:
    """(worker, worker): how many items two workers `shared`, and the sum of their answers' `distance`."""

    def __init__(self, votes: Votes) -> None:
        sizes, rows = np.bincount(votes.item), np.arange(len(votes.item))
        if sizes.max() > MOST_VOTERS:
            shuffled = np.argsort(votes.item + np.random.default_rng(0).random(len(rows)))
            rows = shuffled[places_within(sizes) < MOST_VOTERS]

        def by_worker(values: np.ndarray, key: np.ndarray) -> sparse.csr_array:
            where = votes.worker[rows].astype(np.int32), key[rows].astype(np.int32)
            return sparse.csr_array((values[rows], where), (votes.n_workers, key.max() + 1))

        met, said = by_worker(np.ones(len(votes.item)), votes.item), by_worker(votes.value, votes.cell)
        squares = both = met @ met.T
        if not votes.for_classes:
            squares = by_worker(votes.value**2 / 2, votes.item) @ met.T
            squares += squares.T
        self.for_classes, self.n_answers = votes.for_classes, both.diagonal()
        self.shared, self.distance = both - sparse.diags_array(self.n_answers), squares - said @ said.T
        n = np.maximum(self.n_answers, 1)
        self.mean = by_worker(votes.value, votes.column).toarray() / n[:, None]
        self.square, self.usual = squares.diagonal() / n, self.distance.sum() / self.shared.sum()

    def by_chance(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        """The mean distance between these workers' answers to different items."""
        return (self.square[one] + self.square[other]) / 2 - (self.mean[one] * self.mean[other]).sum(axis=-1)

    def closest(self, most: int = 1000) -> np.ndarray:
        """(pair, 2): workers who are far closer than is usual, and than by chance, the clearest first."""
        close = sparse.triu(self.usual * self.shared - 2.5 * self.distance, 1, format="coo")
        taken = np.flatnonzero(close.data > 2 * self.usual)
        taken = taken[np.argsort(-close.data[taken], kind="stable")[:most]]
        one, other = close.row[taken], close.col[taken]
        # Two workers who nearly always give one answer are close by chance.
        chance = self.by_chance(one, other)
        order = np.argsort(-close.data[taken] * np.minimum(chance / self.usual, 1) ** 2, kind="stable")
        return np.c_[one, other][order]

    def grown(self, chance: np.ndarray, rival: float) -> tuple[np.ndarray, float, float] | None:
        """EM for a mixture of two Poisson rates of distance from the members: theirs, and an outsider's.

        Returns each worker's `chance` of being a member, and what a distance and an answer add to its
        log-odds. None if the group is not close.
        """
        for step in range(STEPS):
            n, distance = self.shared @ chance, self.distance @ chance
            once = np.minimum(self.n_answers / np.maximum(n, 1e-9), 1)  # an answer may meet several members
            n, distance = n * once, distance * once
            outside = (1 - chance) @ distance / max((1 - chance) @ n, 1e-9)
            inside = (chance @ distance + outside) / (chance @ n + 1)
            if not 0 < inside < outside * (1 if step < 3 else LOOSEST):
                return None
            other = inside + rival * (outside - inside)
            dispersion = 1 - (inside + other) / 2 if self.for_classes else inside + other
            by_distance, by_answer = np.log(inside / other) / dispersion, (other - inside) / dispersion
            evidence = distance * by_distance + n * by_answer
            # Half a step, since two workers who vouch for each other would otherwise take turns.
            before, chance = chance, (chance + expit(evidence - ENOUGH) * (evidence > ENOUGH / 2)) / 2
            if np.abs(chance - before).sum() < 0.01 * chance.sum():
                break
        return chance, by_distance, by_answer


def _group(votes: Votes, chance: np.ndarray, by_distance: float, by_answer: float) -> Group:
    n, _, distance = votes.against(chance[votes.worker])
    each = distance / np.maximum(n, 1) * by_distance + np.minimum(n, 1) * by_answer
    evidence = np.bincount(votes.worker, each, votes.n_workers)
    return Group(evidence > ENOUGH, evidence[votes.worker] - each > ENOUGH)


def close_groups(votes: Votes) -> Iterator[Group]:
    """Those that grow from the workers who agree most with everyone, and from the closest pairs."""
    pairs = Pairs(votes)
    chance = 1.0 * (pairs.distance.sum(axis=1) < pairs.usual * pairs.shared.sum(axis=1))
    seeds, seen = pairs.closest(), set()
    for _ in range(SEEDS + 1):
        for rival in RIVALS:
            if not (grown := pairs.grown(chance, rival)):
                break
            chance, likely = grown[0], grown[0] > 0.5
            if likely.sum() > 1 and likely.tobytes() not in seen:
                seen.add(likely.tobytes())
                yield _group(votes, *grown)
        else:
            seeds = seeds[~likely[seeds].all(axis=1)]
        if not len(seeds):
            return
        chance = 1.0 * np.isin(np.arange(votes.n_workers), seeds[0])
        seeds = seeds[~chance[seeds].any(axis=1)]
