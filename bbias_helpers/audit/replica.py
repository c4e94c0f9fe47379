"""A parametric bootstrap of a job with gold: its items, pages and votes, with page effects to switch off.

An answer's log-odds are its item's plus the page's shift. An effect on errors turns a share of the answers
into coin tosses. Each item's log-odds are drawn from what its own votes allow. A label is a majority vote.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, softmax

from ..tables import renumber
from .estimate import Estimate
from .job import Job

GRID = np.linspace(-6, 6, 25)  # of an item's log-odds
MOST_ANSWERS = 20_000  # a larger job is represented by a random sample of its items


def fitted_posterior(likelihood: np.ndarray, prior: np.ndarray, steps: int) -> np.ndarray:
    """(items, grid): each item's posterior, once the `prior` has been fitted to all of them by EM."""
    for _ in range(steps):
        prior = prior * ((1 / (likelihood @ prior)) @ likelihood)
    return likelihood * prior / (likelihood @ prior)[:, None]


def drawn(cumulative: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A place on the grid for each item, from the running sums of its posterior."""
    return (rng.random((len(cumulative), 1)) > cumulative[:, :-1]).sum(axis=1)


@dataclass(frozen=True)
class Term:
    """One effect on the replica's answers. The fields are those of an `Estimate`."""

    kind: str
    value: float
    error: float
    exposure: np.ndarray
    unseen: np.ndarray
    source: np.ndarray
    headroom: float  # how far coin tosses could raise the errors, or 0 for an effect on yeses

    def reshuffled(self, within: np.ndarray, rng: np.random.Generator) -> "Term":
        """Each answer with the exposure of a random one that has the same `within`."""
        order = np.empty_like(within)
        order[np.argsort(within, kind="stable")] = np.argsort(within + rng.random(len(within)))
        return replace(
            self, exposure=self.exposure[order], unseen=self.unseen[order], source=np.arange(len(order))
        )


class Replica:
    """Of one class against the rest. `rows` are the job's answers that it holds."""

    def __init__(self, job: Job, estimates: dict[str, Estimate], rng: np.random.Generator) -> None:
        item = job.item
        order = rng.permutation(item.max() + 1)
        chosen = order[: max(np.searchsorted(np.bincount(item)[order].cumsum(), MOST_ANSWERS, "right"), 100)]
        self.job, self.rows = job, np.flatnonzero(np.isin(item, chosen) & np.isfinite(job.gold))
        self.item, self.yes = renumber(item[self.rows]), job.yes[self.rows]
        self.votes = np.bincount(self.item)
        self.gold = np.bincount(self.item, job.gold[self.rows]) / self.votes
        self.terms = [self._term(kind, estimate) for kind, estimate in estimates.items()]
        # How far a unit of log-odds moves the average answer.
        self.response = max(
            self._posterior(0, 0)[self.item].mean(axis=0) @ (expit(GRID) * expit(-GRID)), 0.01
        )
        self.cumulative = self._posterior(*self._shifts(self.terms, None)).cumsum(axis=1)

    def _term(self, kind: str, estimate: Estimate) -> Term:
        rows, slope = self.rows, estimate.slope
        source = np.arange(len(rows)) if estimate.source is None else renumber(estimate.source[rows])
        unseen = np.broadcast_to(estimate.unseen, estimate.exposure.shape)[rows]
        headroom = max(1 - 1 / self.job.n_classes - estimate.baseline, 0.1)
        if estimate.measure == "yeses":
            headroom = 0
        return Term(kind, slope.value, slope.error, estimate.exposure[rows], unseen, source, headroom)

    def _chance(self, logit: np.ndarray, lapse: np.ndarray | float) -> np.ndarray:
        return np.clip((1 - lapse) * expit(logit) + lapse / self.job.n_classes, 1e-6, 1 - 1e-6)

    def _posterior(self, shift: np.ndarray | float, lapse: np.ndarray | float) -> np.ndarray:
        """(items, grid): each item's log-odds without the page, under a prior fitted to its gold class."""
        logs = [np.log(np.abs(1 - self.yes - self._chance(logit + shift, lapse))) for logit in GRID]
        likelihood = softmax(np.column_stack([np.bincount(self.item, log) for log in logs]), axis=1)
        posterior = np.empty_like(likelihood)
        for members in (self.gold == 0, self.gold == 1):
            posterior[members] = fitted_posterior(likelihood[members], np.exp(-(GRID**2) / 18), steps=40)
        return posterior

    def _shifts(self, terms: list[Term], rng: np.random.Generator | None) -> tuple[np.ndarray, np.ndarray]:
        """Each answer's extra log-odds and its chance of being a coin toss. `rng` draws what is unseen."""
        shift, lapse = np.zeros(len(self.item)), np.zeros(len(self.item))
        for term in terms:
            if term.headroom:
                lapse += term.value * term.exposure / term.headroom
                continue
            unseen = term.unseen * rng.normal(size=term.source.max() + 1)[term.source] if rng else 0
            shift += term.value * (term.exposure + unseen) / self.response
        return shift, lapse.clip(-1, 1)

    def draw(self, rng: np.random.Generator) -> "Draw":
        logit = GRID[drawn(self.cumulative, rng)] + rng.uniform(-0.25, 0.25, len(self.votes))
        return Draw(self, logit, rng.random(len(self.item)))

    def chances(self, logit: np.ndarray, terms: list[Term], rng: np.random.Generator) -> np.ndarray:
        shift, lapse = self._shifts(terms, rng)
        return self._chance(logit[self.item] + shift, lapse)


def majority(yeses: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """1 for yes and 0 for no. A tie is a half of each."""
    return (1 + np.sign(2 * yeses - votes)) / 2


@dataclass(frozen=True)
class Draw:
    """One version of the items, and of the workers' luck, on which layouts can be compared."""

    replica: Replica
    logit: np.ndarray
    luck: np.ndarray

    def wrong(self, terms: list[Term], rng: np.random.Generator) -> float:
        """Wrong labels per 1,000, for new answers under these effects."""
        yes = self.luck < self.replica.chances(self.logit, terms, rng)
        labels = majority(np.bincount(self.replica.item, yes), self.replica.votes)
        return 1000 * float(np.mean(np.abs(labels - self.replica.gold)))
