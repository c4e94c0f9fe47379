"""Dawid and Skene's model (1979), for items that are usual or hard.

EM alternates between the items' states and the `Workers`. A state is a class, and whether the item is hard.

- On a usual item each worker answers by their skill and bias, or a busy one by a matrix of their own.
- On a hard one workers answer by their bias. Without this, split votes count as independent evidence,
  and probabilities come out too sure. It gets the label of a usual item, with far more doubt.

Shapes: `states` is (usual or hard, class, item). A `posterior` and a `prior_weight` are (class, item), and so
is `evidence`: the log-likelihood of an item's votes if it is usual, less that if it is hard.
"""

from collections import defaultdict
from copy import copy
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from ..tables import indicators
from . import busy_workers
from .vote_sums import VoteSums, vote_weights
from .workers import Counts, Workers

# These were chosen on other seeds of `tests.benchmarks.labels sweep`, and on the real jobs there.
ASSUMED_SHARES = np.array([0.8, 0.2])  # of usual and hard items
ASSUMED_ITEMS = 200  # the weight of that guess
HEEDED = 0.1  # the power to which a hard item's odds are raised
VOTES_WEIGHT = 0.2  # of the plain vote shares in the prevalence, which keeps a weak crowd's from collapsing
MOST_VOTES = 2  # times the median item's, that one item counts for in a check or in a worker's account
SHARES_ERROR = 0.25  # of a class's log share, which votes cannot tell from how often workers miss the class
LEAST_KEPT = 0.3  # of the differences between those shares
NEWTON_STEPS = 2  # for the workers, in each M step
SETTLED = 3e-3  # the mean change of an item's posterior


def _evened(counts: np.ndarray) -> np.ndarray:
    """The classes' shares, shrunk toward even ones by James and Stein's rule from four classes on."""
    logs = np.log(counts) - np.log(counts).mean()
    noise = max(len(logs) - 3, 0) * SHARES_ERROR**2
    return softmax(max(1 - noise / (logs @ logs + 1e-9), LEAST_KEPT) * logs)


class DawidSkene:
    """The model of one job.

    Parameters
    ----------
    item, worker, label : ndarray
        Of each vote, as numbers from 0.
    gold : ndarray
        Each item's class, or -1.
    m : int
        The number of classes.
    alike : bool
        Whether all workers are taken to answer alike.

    Attributes
    ----------
    without_gold : ndarray
        The chance of each class, had the item's own gold been unknown. It starts as the shares of the votes.
    prior_weight : ndarray
        Multiplies the prior of each item's class, as its features or its group may.
    page_shift : ndarray or None
        What the rest of its page adds to each vote's evidence.
    page_guessing : ndarray
        What that adds to the vote's log chance on a hard item.
    """

    def __init__(
        self,
        item: np.ndarray,
        worker: np.ndarray,
        label: np.ndarray,
        gold: np.ndarray,
        m: int,
        alike: bool = False,
    ) -> None:
        self.item = item
        self.worker = worker
        self.label = label
        self.gold = gold
        self.m = m
        self.vote_weight = vote_weights(item, worker)
        self.n_votes = np.bincount(item)
        self.n_voters = np.bincount(item, self.vote_weight).round()
        self.checkable = (self.n_voters > 1) | (gold >= 0)
        most = MOST_VOTES * max(np.median(self.n_voters), 3)
        # Lone votes cannot measure a worker. But where a first vote decides whether an item gets more,
        # leaving them out would bias the others. So they count if any item of the job's own has several.
        any_overlap = self.n_voters[gold < 0].max(initial=0) > 1
        self.capped = np.minimum(most / self.n_voters, 1) * (self.checkable | any_overlap)
        self.weight = self.checkable * self.capped
        # Gold is left out of the prevalence because it is often chosen by class, as a list of known spam is.
        self.typical = (gold < 0).astype(float)

        n_workers = worker.max() + 1
        rows = np.arange(len(item))
        self.votes = VoteSums(slice(0, None), rows, item, worker, label, self.vote_weight, m, n_workers)
        self.blocks = self.votes.blocks()
        self.answered = self.votes.per_answer(self.capped)
        self.workers = Workers(m, n_workers, alike)
        self.busy = busy_workers.busy_ones(self.votes) & (not alike)
        self.own_matrices = np.zeros((self.busy.sum() * m, m))
        self.prior_weight = np.broadcast_to(1.0, (m, len(gold)))
        self.page_shift: np.ndarray | None = None
        self.page_guessing = np.zeros(1)
        self.without_gold = self.votes.of_answers(1) / self.n_voters
        self.sums: dict[str, Any] = defaultdict(float)  # of the votes, for the M step

    def copy(self) -> "DawidSkene":
        """One to try a change on. Fitting replaces arrays and never writes into them."""
        other = copy(self)
        other.workers = copy(self.workers)
        return other

    def with_gold(self, chances: np.ndarray) -> np.ndarray:
        """These chances, with each item that has gold certain of it."""
        if self.gold.max() < 0:
            return chances
        return np.where(self.gold < 0, chances, self.gold == np.arange(self.m)[:, None])

    @property
    def posterior(self) -> np.ndarray:
        return self.with_gold(self.without_gold)

    def tally(self) -> np.ndarray:
        """Each item's votes for each class, with a worker's repeats in full."""
        tally = np.zeros((self.m, len(self.gold)))
        np.add.at(tally, (self.label, self.item), 1)
        return tally

    def vote_shares(self) -> np.ndarray:
        """With a third of a vote added, shared out as all the votes are, which only settles ties."""
        tally = self.tally()
        return (tally + tally.sum(axis=1, keepdims=True) / len(self.label) / 3) / (self.n_votes + 1 / 3)

    def prevalence(self) -> np.ndarray:
        """(class, 1): each class's share of the items that have no gold."""
        counted = (self.without_gold @ self.typical)[:, None] + 1
        return counted / counted.sum()

    def evidence(self, votes: VoteSums) -> np.ndarray:
        """What these votes say of their items, under the fitted workers."""
        workers = self.workers
        meeting = np.log(np.exp(workers.bias).sum(axis=0) / workers.odds()[1])
        evidence = workers.crowd @ votes.tally + votes.of_answers(workers.skill) + votes.of_voters(meeting)
        if self.busy.any():
            evidence += (busy_workers.answers(votes, self.busy) @ self.own_matrices).T
        if self.page_shift is not None:
            evidence += self.page_shift[:, votes.rows] @ indicators(votes.item)
        return evidence

    def states_given(self, evidence: np.ndarray, prior_weight: np.ndarray) -> np.ndarray:
        """Bayes' rule, with gold unknown."""
        logs = evidence + np.log(self.classes)[:, None]
        top = logs.max(axis=0)
        states = np.exp([logs - top, HEEDED * (logs - top)])
        usual = expit(top + self.usual_odds)  # of the likeliest class, against a hard item
        states[0] *= usual
        states[1] *= (1 - usual) / states[1].sum(axis=0)
        states *= prior_weight
        return np.divide(states, states.sum(axis=(0, 1)), out=states)

    def _add(self, votes: VoteSums, states: np.ndarray) -> None:
        """Add these votes, shared out among their items' states, to the sums that the M step needs."""
        sums = self.sums
        typical = self.typical[votes.items]
        usual = states[0] * self.capped[votes.items]
        sums["met"] += votes.per_worker(usual)
        sums["right"] += votes.per_answer(usual)
        sums["confused"] += usual @ votes.tally.T
        sums["states"] += states @ typical
        sums["voted"] += votes.tally @ (states[0].sum(axis=0) * typical / self.n_voters[votes.items])
        if self.busy.any():
            sums["busy"] += busy_workers.answers(votes, self.busy).T @ usual.T

    def _lone_posterior(self, evidence: np.ndarray, prior_weight: np.ndarray) -> np.ndarray:
        """Against a lone vote, the prior counts only as far as the workers have been measured."""
        measured = self.checkable.sum() / (self.checkable.sum() + ASSUMED_ITEMS)
        discount = (1 - measured) * np.log(self.classes)[:, None]
        return self.states_given(evidence - discount, prior_weight**measured).sum(axis=0)

    def e_step(self) -> float:
        """Update the posterior, and the sums that follow from it. Returns its mean change."""
        before = self.without_gold
        self.without_gold = np.empty_like(before)
        self.sums = defaultdict(float)
        change = 0.0
        for votes in self.blocks:
            evidence = self.evidence(votes)
            prior_weight = self.prior_weight[:, votes.items]
            states = self.states_given(evidence, prior_weight)
            posterior = states.sum(axis=0)
            lone = np.flatnonzero(~self.checkable[votes.items])
            posterior[:, lone] = self._lone_posterior(evidence[:, lone], prior_weight[:, lone])
            self.without_gold[:, votes.items] = posterior
            change += np.abs(posterior - before[:, votes.items]).sum()

            gold = self.gold[votes.items]
            known = np.flatnonzero(gold >= 0)
            usual = expit(evidence[gold[known], known] + self.usual_odds)
            states[..., known] = 0
            states[:, gold[known], known] = usual, 1 - usual
            self._add(votes, states)
        return change / len(self.gold)

    def _m_step(self) -> None:
        """Update the workers, and the shares of hard items and of the classes."""
        sums = self.sums
        for _ in range(NEWTON_STEPS):
            self.workers.update(Counts(sums["met"], sums["right"], sums["confused"], self.answered))
        if self.busy.any():
            self.own_matrices = busy_workers.log_ratios(self.workers, self.busy, sums["busy"])
        usual, hard = sums["states"].sum(axis=1) + ASSUMED_ITEMS * ASSUMED_SHARES
        self.usual_odds = np.log(usual / hard)
        self.classes = _evened(
            sums["states"][0] + VOTES_WEIGHT * sums["voted"] + 20 * self.prevalence()[:, 0]
        )

    def settle(self, steps: int = 100) -> None:
        """EM, until the posterior settles."""
        if not self.sums:
            start = self.posterior
            for votes in self.blocks:
                self._add(votes, ASSUMED_SHARES[:, None, None] * start[:, votes.items])
        for _ in range(steps):
            self._m_step()
            if self.e_step() < SETTLED:
                break
