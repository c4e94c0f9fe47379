"""Dawid and Skene's model of workers (1979), with shrinkage and with a share of hard items.

Each worker has a confusion matrix, and EM alternates between the items' classes and the matrices.
Two things differ from the textbook:

- A worker's log-odds are shrunk toward the crowd's by a N(0, 1) prior, so a few answers prove little.
- On a hard item workers answer by their lean alone, whatever its class. Without this, split votes count
  as independent evidence: probabilities come out too sure, and hard items of a common class pass for
  items of a rare one. The share of hard items is estimated.

Shapes: `logits` is (class, answer, worker) and a posterior is (class, item). A state is a class for a
clear item, or the one state after those for a hard item.
"""

import numpy as np
from scipy import sparse
from scipy.special import expit, logit, softmax

ASSUMED_LOG_ODDS = 1.7  # of a right answer, in a crowd whose votes cannot be checked against anything
ASSUMED_HARD, ASSUMED_ITEMS = 0.15, 100  # the prior share of hard items, and its weight
PRECISION = 2.0  # on each answer's logit, which is 1 on the difference of two
MOMENTUM = 0.7  # the most of one EM step that is carried into the next


class DawidSkene:
    """Over judgments given as item, worker and class numbers. `gold` is each item's class, or -1."""

    def __init__(
        self, item: np.ndarray, worker: np.ndarray, label: np.ndarray, gold: np.ndarray, m: int
    ) -> None:
        self.item, self.worker, self.label, self.gold, self.m = item, worker, label, gold, m
        n_items, n_workers = len(gold), worker.max() + 1
        self.tally = np.bincount(label * n_items + item, minlength=m * n_items).reshape(m, -1)
        self.n_votes = self.tally.sum(axis=0)
        place = item.astype(np.int32), (label * n_workers + worker).astype(np.int32)
        self.votes = sparse.csr_array((np.ones(len(item)), place), (n_items, m * n_workers))
        self.by_worker = self.votes.T
        # A lone vote agrees with itself, which says nothing about its worker.
        self.checkable = (self.n_votes > 1) | (gold >= 0)
        self.checkable_votes = self.by_worker @ self.checkable
        self.typical = ((self.n_votes > 1) & (gold < 0)).astype(float)
        self.possible = (gold < 0) | (gold == np.arange(m)[:, None])
        self.assumed = (ASSUMED_LOG_ODDS + np.log(m - 1)) * (np.eye(m) - 1 / m)[..., None]
        self.crowd, self.logits = self.assumed.copy(), np.repeat(self.assumed, n_workers, axis=2)
        self.posterior = np.where(gold >= 0, self.possible, self.tally / self.n_votes)
        self.states = np.r_[self.posterior * (1 - ASSUMED_HARD), np.full((1, n_items), ASSUMED_HARD)]
        self._update_workers(steps=8)

    def _confusion(self) -> np.ndarray:
        """(state, answer, worker): the chance of each answer."""
        return softmax(np.r_[self.logits, self.logits.mean(axis=0, keepdims=True)], axis=1)

    def recall(self) -> np.ndarray:
        """(class, worker): the share of right answers, with the model's own rate counting as ten answers."""
        confusion = self._confusion()
        modelled = (1 - self.hard) * np.einsum("ccw->cw", confusion[:-1]) + self.hard * confusion[-1]
        seen = (self.by_worker @ (self.posterior * self.checkable).T).T.reshape(self.logits.shape)
        return (np.einsum("ccw->cw", seen) + 10 * modelled) / (seen.sum(axis=1) + 10)

    def _update_workers(self, steps: int = 1) -> None:
        """The M step: the share of hard items, and Newton steps on the workers' and the crowd's logits."""
        states = self.states * self.checkable
        self.hard = (states[-1].sum() + ASSUMED_HARD * ASSUMED_ITEMS) / (self.checkable.sum() + ASSUMED_ITEMS)
        clear = [self.by_worker @ state for state in states[:-1]]
        seen = np.stack([*clear, self.checkable_votes - sum(clear)]).reshape(self.m + 1, self.m, -1)
        for _ in range(steps):
            expected = seen.sum(axis=1, keepdims=True) * self._confusion()
            # The hard state's logits are the classes' mean, so its answers count toward every class.
            expected, observed = (counted[:-1] + counted[-1] / self.m for counted in (expected, seen))
            gradient = observed - expected - PRECISION * (self.logits - self.crowd)
            # The Hessian is diagonal less rank one, so Sherman-Morrison solves it.
            p, diagonal = expected / (expected.sum(axis=1, keepdims=True) + 1e-12), expected + PRECISION
            correction = (expected * gradient / diagonal).sum(axis=1, keepdims=True)
            correction /= 1 - (expected * p / diagonal).sum(axis=1, keepdims=True)
            step = (gradient + p * correction) / diagonal
            self.logits += step / np.maximum(2 * np.abs(step).max(axis=1, keepdims=True), 1)
            # A worker with few answers follows the crowd, and so does not hold it back.
            own = (expected / diagonal).max(axis=1, keepdims=True)
            pull = (self.logits - self.crowd).sum(axis=2, keepdims=True) + self.assumed - self.crowd
            move = pull / (own.sum(axis=2, keepdims=True) + 1)
            self.logits += (1 - own) * move
            self.crowd += move

    def prevalence(self) -> np.ndarray:
        """(class, 1): each class's share of the items with several votes and no gold.

        Gold is left out because it is often chosen by class, as a list of known spam is.
        """
        counted = (self.posterior @ self.typical)[:, None] + 1
        return counted / counted.sum()

    def rebalanced(self, prior: np.ndarray) -> np.ndarray:
        """A (class, item) prior learned partly from gold, scaled to the prevalence of the other items."""
        expected = (prior @ self.typical)[:, None] + 1
        scaled = prior * self.prevalence() / expected
        return scaled / scaled.sum(axis=0)

    def _update_items(self, evidence: np.ndarray, prior: np.ndarray | None) -> None:
        """The E step, from the votes' log-likelihood (state, item)."""
        prior = self.prevalence() if prior is None else prior
        if not self.checkable.all():
            # A prior may overturn a lone vote only as far as the workers' accuracy has been measured.
            measured = self.checkable.sum() / (self.checkable.sum() + ASSUMED_ITEMS)
            prior = np.where(self.checkable, prior, prior**measured)
        prior, likelihood = prior * self.possible, np.exp(evidence - evidence.max(axis=0)) + 1e-300
        clear, hard = (1 - self.hard) * prior * likelihood[:-1], self.hard * prior * likelihood[-1]
        total = (clear + hard).sum(axis=0)
        self.posterior = (clear + hard) / total
        self.states = np.r_[clear, hard.sum(axis=0, keepdims=True)] / total

    def settle(self, prior: np.ndarray | None = None, steps: int = 200) -> None:
        """EM until the posterior settles. Without a (class, item) `prior`, items share the prevalence.

        Workers' skill and the share of hard items trade off, so plain EM creeps. Nesterov's momentum
        reaches the same answer in fewer steps.
        """
        before = self.logits, self.crowd, logit(self.hard)
        for step in range(steps):
            now, carried = (self.logits, self.crowd, logit(self.hard)), min(step / (step + 4), MOMENTUM)
            self.logits, self.crowd, hard = (a + carried * (a - b) for a, b in zip(now, before, strict=True))
            self.hard, before, previous = expit(hard), now, self.posterior
            logs = np.log(self._confusion()).reshape(self.m + 1, -1)
            against_hard = [self.votes @ row for row in logs[:-1] - logs[-1]]
            self._update_items(np.stack([*against_hard, np.zeros(len(self.gold))]), prior)
            self._update_workers()
            if np.abs(self.posterior - previous).mean() < 1e-4:
                break

    def add_page_term(self, page: np.ndarray, prior: np.ndarray | None) -> None:
        """Redo the two-class posterior, letting a vote lean with the worker's other answers on its `page`."""
        label, worker, weight = self.label, self.worker, self.states[:, self.item]
        mates = (np.bincount(page, label)[page] - label) / np.maximum(np.bincount(page)[page] - 1, 1)
        # Centred for each worker and state, since the confusions already hold the average pull.
        usual = np.stack([np.bincount(worker, w * mates) / (np.bincount(worker, w) + 1e-9) for w in weight])
        mates = mates - usual[:, worker]
        own, pull = np.diff(np.log(self._confusion()), axis=1)[:, 0, worker], 0.0
        for _ in range(10):  # Newton steps, under a N(0, 1) prior on the pull
            p = expit(own + pull * mates)
            gradient = (weight * (label - p) * mates).sum() - pull
            pull += gradient / ((weight * p * (1 - p) * mates**2).sum() + 1)
        each = -np.logaddexp(0, (1 - 2 * label) * (own + pull * mates))
        self._update_items(np.stack([np.bincount(self.item, row) for row in each]), prior)
