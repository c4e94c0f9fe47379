"""A simulated replica of a job: the same items, pages and votes, with page effects that can be switched off.

An answer's log-odds are its item's plus the page's push. An effect on errors turns a share of the answers
into coin tosses. Each item's log-odds are drawn from what its own votes allow. A label is a majority vote.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special
from scipy.special import expit, softmax

from ..tables import renumber, totals
from .estimate import Estimate
from .job import Job
from .residuals import pair_sum

GRID = np.linspace(-6, 6, 25)  # of an item's log-odds
MOST_ANSWERS = 20_000  # a larger job is represented by a random sample of its items
# Without gold, an item is positive with chance expit(sharpness × its log-odds). Votes cannot tell the
# sharpness, so it is drawn from this range. `tests.benchmarks.effects sharpness` measures it against gold.
SHARPNESS = (0.5, 20.0)
POSITIVE = expit(np.sqrt(np.prod(SHARPNESS)) * GRID)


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

    def dealt_again(self, within: np.ndarray, rng: np.random.Generator) -> "Term":
        """Each answer with the exposure of a random one that has the same `within`."""
        order = np.empty(len(within), dtype=int)
        order[np.argsort(within, kind="stable")] = np.argsort(within + rng.random(len(within)))
        return replace(
            self, exposure=self.exposure[order], unseen=self.unseen[order], source=np.arange(len(order))
        )


class Replica:
    """Of one class against the rest. `rows` are the job's answers that it holds."""

    def __init__(self, job: Job, estimates: dict[str, Estimate], rng: np.random.Generator) -> None:
        item = job.answers.item
        order = rng.permutation(item.max() + 1)
        chosen = order[: max(np.searchsorted(np.bincount(item)[order].cumsum(), MOST_ANSWERS, "right"), 100)]
        self.job, self.rows = job, np.flatnonzero(np.isin(item, chosen))
        self.item, self.yes = renumber(item[self.rows]), job.yes[self.rows]
        self.votes = np.bincount(self.item)
        self.gold = np.bincount(self.item, job.gold[self.rows]) / self.votes
        self.terms = [self._term(kind, estimate) for kind, estimate in estimates.items()]
        self.group = renumber(job.group[self.rows][np.unique(self.item, return_index=True)[1]])
        # How far a unit of log-odds moves the average answer.
        self.response = max(
            self._posterior(0, 0)[self.item].mean(axis=0) @ (expit(GRID) * expit(-GRID)), 0.01
        )
        posterior = self._posterior(*self._pushes(self.terms, None))
        self.tilt = self._tilt(posterior @ POSITIVE) * np.isnan(self.gold)
        posterior *= 1 + POSITIVE * np.expm1(self.tilt[:, None])
        self.posterior = posterior / posterior.sum(axis=1, keepdims=True)

    def _tilt(self, positive: np.ndarray) -> np.ndarray:
        """How much likelier each item is to be `positive`, in log-odds, for what the rest of its group are.

        Contrast does most harm where groups differ, since it pushes each group's usual class the wrong way.
        """
        centred, n_pairs = positive - positive.mean(), pair_sum(self.group)
        between = pair_sum(self.group, centred) / n_pairs if n_pairs else 0
        if between <= 1e-6:
            return np.zeros(len(positive))
        others = totals(self.group, centred) - centred
        lift = others / (totals(self.group) - 1 + max(centred.var() / between - 1, 0) + 1e-9)
        # An uncertain item shows only part of its class, so groups differ by more than they seem to.
        lift *= positive.mean() * (1 - positive.mean()) / centred.var()
        rate = positive.mean().clip(0.02, 0.98)
        return special.logit((rate + lift).clip(0.02, 0.98)) - special.logit(rate)

    def _term(self, kind: str, estimate: Estimate) -> Term:
        rows, slope = self.rows, estimate.slope
        source = np.arange(len(rows)) if estimate.source is None else renumber(estimate.source[rows])
        unseen = np.broadcast_to(estimate.unseen, estimate.exposure.shape)[rows]
        headroom = max(1 - 1 / self.job.n_classes - estimate.baseline, 0.1)
        if estimate.measure == "yeses":
            headroom = 0
        elif (kind, estimate.measure) == ("position", "disagreement"):
            headroom *= self._share_seen_as_dissent()
        return Term(kind, slope.value, slope.error, estimate.exposure[rows], unseen, source, headroom)

    def _share_seen_as_dissent(self) -> float:
        """Of what a coin toss adds to a vote's dissent, the share that is left once it sways the majority."""
        votes = self.votes[self.item]
        others = totals(self.item, self.yes) - self.yes

        def stands_out(yes: np.ndarray, label: np.ndarray) -> np.ndarray:
            return np.abs(yes - label) - np.abs(others / np.maximum(votes - 1, 1) - label)

        flipped, label = 1 - self.yes, majority(others + self.yes, votes)
        swayed = stands_out(flipped, majority(others + flipped, votes)) - stands_out(self.yes, label)
        unswayed = stands_out(flipped, label) - stands_out(self.yes, label)
        return float(np.clip(swayed.sum() / max(unswayed.sum(), 1), 0.3, 1))

    def _chance(self, logit: np.ndarray, lapse: np.ndarray | float) -> np.ndarray:
        return np.clip((1 - lapse) * expit(logit) + lapse / self.job.n_classes, 1e-6, 1 - 1e-6)

    def _posterior(self, push: np.ndarray | float, lapse: np.ndarray | float) -> np.ndarray:
        """(items, grid): each item's log-odds without the page, under a prior fitted to its gold class."""
        logs = [np.log(np.abs(1 - self.yes - self._chance(logit + push, lapse))) for logit in GRID]
        likelihood = softmax(np.column_stack([np.bincount(self.item, log) for log in logs]), axis=1)
        posterior = np.empty_like(likelihood)
        for members in (self.gold == 0, self.gold == 1, np.isnan(self.gold)):
            part, prior = likelihood[members], np.exp(-(GRID**2) / 18)
            for _ in range(40 if len(part) else 0):
                prior *= (1 / (part @ prior)) @ part / len(part)
            posterior[members] = part * prior / (part @ prior)[:, None]
        return posterior

    def _pushes(self, terms: list[Term], rng: np.random.Generator | None) -> tuple[np.ndarray, np.ndarray]:
        """Each answer's extra log-odds and its chance of being a coin toss. `rng` draws what is unseen."""
        push, lapse = np.zeros(len(self.item)), np.zeros(len(self.item))
        for term in terms:
            if term.headroom:
                lapse += term.value * term.exposure / term.headroom
                continue
            unseen = term.unseen * rng.normal(size=term.source.max() + 1)[term.source] if rng else 0
            push += term.value * (term.exposure + unseen) / self.response
        return push, lapse.clip(-1, 1)

    def draw(self, rng: np.random.Generator) -> "Draw":
        below = (rng.random((len(self.votes), 1)) > self.posterior.cumsum(axis=1)[:, :-1]).sum(axis=1)
        logit = GRID[below] + rng.uniform(-0.25, 0.25, len(below))
        sharpness = np.exp(rng.uniform(*np.log(SHARPNESS)))
        positive = np.where(np.isnan(self.gold), expit(sharpness * logit + self.tilt), self.gold)
        return Draw(self, logit, positive, rng.random(len(self.item)))

    def chances(self, logit: np.ndarray, terms: list[Term], rng: np.random.Generator) -> np.ndarray:
        push, lapse = self._pushes(terms, rng)
        return self._chance(logit[self.item] + push, lapse)


def majority(yeses: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """1 for yes and 0 for no. A tie is a half of each."""
    return (1 + np.sign(2 * yeses - votes)) / 2


@dataclass(frozen=True)
class Draw:
    """One version of the items, and of the workers' luck, on which layouts can be compared."""

    replica: Replica
    logit: np.ndarray
    positive: np.ndarray  # the chance that each item really is
    luck: np.ndarray

    def wrong_among(self, labels: np.ndarray) -> float:
        """Wrong labels per 1,000."""
        return 1000 * float(np.mean(labels + self.positive - 2 * labels * self.positive))

    def wrong(self, terms: list[Term], rng: np.random.Generator) -> float:
        """The same, for new answers under these effects."""
        yes = self.luck < self.replica.chances(self.logit, terms, rng)
        return self.wrong_among(majority(np.bincount(self.replica.item, yes), self.replica.votes))
