"""Dawid and Skene's model (1979), for items that are usual, easy or hard.

EM alternates between the items' states and the `Workers`. A state is an ease and a class.

- On a usual item each worker answers by their skill and bias, or a busy one by a matrix of their own.
- On an easy one, such as an attention check, nearly everyone is right. That says nothing about a worker.
- On a hard one workers answer by their bias. Without this, split votes count as independent evidence,
  and probabilities come out too sure. It gets the label of a usual item, with far more doubt.

Shapes: `states` is (ease, class, item), and a `posterior` or a `prior_weight` is (class, item). `evidence` is
the log-likelihood on a usual and on an easy item, less that on a hard one: (2, class, item).
"""

from copy import copy

import numpy as np
import pandas as pd
from scipy import sparse

from .busy_workers import BusyWorkers
from .workers import Counts, Workers

# These were chosen on other seeds of `tests.benchmarks.labels sweep`, and on the real jobs there.
ASSUMED_SHARES, ASSUMED_ITEMS = np.array([0.7, 0.1, 0.2]), 200  # of each ease, and the weight of that guess
EASY = 0.98  # the chance of a right answer to an easy item
HEEDED = 0.1  # the power to which a hard item's odds are raised
VOTES_WEIGHT = 0.2  # of the plain vote shares in the prevalence, which keeps a weak crowd's from collapsing
MOST_VOTES = 2  # times the median item's, that one item counts for in a check or in a worker's account
SETTLED = 2e-3  # the mean change of an item's posterior


def _incidence(weight: np.ndarray, rows: np.ndarray, columns: np.ndarray, *shape: int) -> sparse.csr_array:
    return sparse.csr_array((weight, (rows.astype(np.int32), columns.astype(np.int32))), shape)


def vote_weights(item: np.ndarray, worker: np.ndarray) -> np.ndarray:
    """A worker who meets an item again tends to repeat themselves, so their answers together count as one."""
    meeting = item * (worker.max() + 1) + worker
    if np.diff(np.sort(meeting)).all():
        return np.ones(len(meeting))
    meeting = pd.factorize(meeting)[0]
    return 1 / np.bincount(meeting)[meeting]


class DawidSkene:
    """Over judgments given as item, worker and class numbers. `gold` is each item's class, or -1.

    A `prior_weight` multiplies the prior of each item's class, as its features or its group may.
    """

    def __init__(
        self, item: np.ndarray, worker: np.ndarray, label: np.ndarray, gold: np.ndarray, m: int
    ) -> None:
        self.item, self.worker, self.label, self.gold, self.m = item, worker, label, gold, m
        n_items, n_workers = len(gold), worker.max() + 1
        by_item, by_worker = label * n_items + item, label * n_workers + worker
        self.vote_weight = vote_weights(item, worker)
        self._met = _incidence(self.vote_weight, item, worker, n_items, n_workers)
        self._said = _incidence(self.vote_weight, by_item, by_worker, m * n_items, m * n_workers)
        self._met_by, self._said_by = self._met.T, self._said.T
        self.tally = np.bincount(by_item, minlength=m * n_items).reshape(m, -1).astype(float)
        self.weighted_votes = np.bincount(by_item, self.vote_weight, m * n_items).reshape(m, -1)
        self.n_votes, self.n_voters = np.bincount(item), np.bincount(item, self.vote_weight).round()
        self.known = np.flatnonzero(gold >= 0)
        # A lone voter agrees with themselves, which says nothing about them.
        self.checkable = (self.n_voters > 1) | (gold >= 0)
        most = MOST_VOTES * max(np.median(self.n_voters), 3)
        self.weight = self.checkable * np.minimum(most / self.n_voters, 1)
        # Gold is left out of the prevalence because it is often chosen by class, as a list of known spam is.
        # So are lone votes, since a first answer often decides whether an item gets more.
        self.typical = ((self.n_voters > 1) & (gold < 0)).astype(float)
        self.workers, self.prior_weight = Workers(m, n_workers), np.ones((m, n_items))
        self.busy = BusyWorkers(item, worker, label, self.vote_weight, m)
        self.own_matrices = np.zeros((len(self.busy.numbers) * m, m))
        # A page term sets each vote's evidence, the change in its log chance on a hard item, and the pull.
        self.page_evidence: np.ndarray | None = None
        self.page_guessing, self.page_pull = np.zeros(1), 0.0
        self.posterior = np.where(gold >= 0, gold == np.arange(m)[:, None], self.tally / self.n_votes)
        self.states = ASSUMED_SHARES[:, None, None] * self.posterior

    def copy(self) -> "DawidSkene":
        """One to try a change on. Fitting replaces arrays and never writes into them."""
        other = copy(self)
        other.workers = copy(self.workers)
        return other

    def per_worker(self, values: np.ndarray) -> np.ndarray:
        """(class, worker): the sums of `values` (class, item) over the items that the worker met."""
        return np.stack([self._met_by @ row for row in values])

    def per_answer(self, values: np.ndarray) -> np.ndarray:
        """The same, over the items to which the worker gave that class."""
        return (self._said_by @ values.ravel()).reshape(self.m, -1)

    def _counts(self) -> Counts:
        usual = self.states[0] * self.checkable
        not_easy = usual.sum(axis=0) + self.states[2].sum(axis=0) * self.checkable
        answered = self.per_answer(np.broadcast_to(not_easy, usual.shape))
        return Counts(self.per_worker(usual), self.per_answer(usual), usual @ self.weighted_votes.T, answered)

    def prevalence(self) -> np.ndarray:
        """(class, 1): each class's share of the items with several voters and no gold."""
        counted = (self.posterior @ self.typical)[:, None] + 1
        return counted / counted.sum()

    def _update_shares(self) -> None:
        """Each ease's share of those items, and each class's share of the usual and the easy ones."""
        counted = self.states @ self.typical
        eases = counted.sum(axis=1) + ASSUMED_ITEMS * ASSUMED_SHARES
        voted = self.states[:2].sum(axis=1) * (self.typical / self.n_voters) @ self.weighted_votes.T
        classes = counted[:2] + VOTES_WEIGHT * voted + 20 * self.prevalence().T
        self.eases, self.classes = eases / eases.sum(), classes / classes.sum(axis=1, keepdims=True)

    def _terms(self) -> tuple[np.ndarray, np.ndarray, float]:
        """The evidence's parts: for meeting a class, for giving an answer, and for being right when easy."""
        guessing = np.log(np.exp(self.workers.bias).sum(axis=0))
        slip = np.log((1 - EASY) / (self.m - 1))
        meeting = guessing - np.log(self.workers.odds()[1])
        return meeting, guessing - self.workers.bias + slip, np.log(EASY) - slip

    def _evidence(self) -> np.ndarray:
        meeting, giving, being_right = self._terms()
        usual = self.workers.crowd @ self.weighted_votes + np.stack([self._met @ row for row in meeting])
        usual += (self._said @ self.workers.skill.ravel()).reshape(usual.shape)
        usual += (self.busy.by_item @ self.own_matrices).T
        easy = being_right * self.weighted_votes + (self._said @ giving.ravel()).reshape(usual.shape).sum(
            axis=0
        )
        return np.stack([usual, easy])

    def evidence_of_votes(self, rows: np.ndarray) -> np.ndarray:
        """(2, class, row): what each of these votes adds to its item's evidence."""
        if self.page_evidence is not None:
            return self.page_evidence.take(rows, axis=2)
        (meeting, giving, being_right), label, worker = self._terms(), self.label[rows], self.worker[rows]
        given, cell = label == np.arange(self.m)[:, None], label * giving.shape[1] + worker
        usual = self.workers.crowd.take(label, axis=1) + meeting.take(worker, axis=1)
        usual += given * self.workers.skill.take(cell) + (self.busy.by_vote[rows] @ self.own_matrices).T
        return self.vote_weight[rows] * np.stack([usual, giving.take(cell) + given * being_right])

    def states_given(self, evidence: np.ndarray, prior_weight: np.ndarray) -> np.ndarray:
        """Bayes' rule, with gold unknown."""
        logs = np.empty((3, *evidence.shape[1:]))
        np.add(evidence, np.log(self.eases[:2, None] * self.classes)[..., None], out=logs[:2])
        logs[2] = HEEDED * (logs[0] - logs[0].max(axis=0))
        top = np.maximum(logs[:2].max(axis=(0, 1)), 0)
        logs[:2] -= top
        states = np.exp(logs, out=logs)
        states[2] *= self.eases[2] * np.exp(-top) / states[2].sum(axis=0)
        states *= prior_weight
        return np.divide(states, states.sum(axis=(0, 1)), out=states)

    def update_items(self, evidence: np.ndarray) -> None:
        """The E step. `without_gold` is the posterior that the `known` items would have had."""
        self._update_shares()
        prior_weight = self.prior_weight
        if not self.checkable.all():
            # Lone votes have their own prevalence, which counts as far as the workers have been measured.
            lone = (self.weighted_votes @ ~self.checkable)[:, None] + 1
            measured = self.checkable.sum() / (self.checkable.sum() + ASSUMED_ITEMS)
            prior_weight = np.where(
                self.checkable,
                prior_weight,
                (prior_weight * lone / lone.sum()) ** measured / self.prevalence(),
            )
        states, true = (
            self.states_given(evidence, prior_weight),
            (slice(None), self.gold[self.known], self.known),
        )
        self.without_gold = states[..., self.known].sum(axis=0)
        # Items with gold have their own mix of eases: they may be checks, or the disputed ones.
        logs = np.r_[evidence[true], np.zeros((1, len(self.known)))]
        eases = self.states[true].sum(axis=1) + 10 * ASSUMED_SHARES
        with_gold = eases[:, None] * np.exp(logs - logs.max(axis=0))
        states[..., self.known] = 0
        states[true] = with_gold / with_gold.sum(axis=0)
        self.evidence, self.states, self.posterior = evidence, states, states.sum(axis=0)

    def settle(self, steps: int = 100) -> None:
        """EM, until the posterior settles."""
        for step in range(steps):
            counts, previous = self._counts(), self.posterior
            for _ in range(1 if step else 3):
                self.workers.update(counts)
            if len(self.busy.numbers):
                self.own_matrices = self.busy.log_ratios(self.workers, self.states[0] * self.checkable)
            self.update_items(self._evidence())
            if np.abs(self.posterior - previous).sum(axis=0).mean() < SETTLED:
                break
