"""What did the page cost? In wrong labels where gold can tell, and for ratings in their own units."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .estimate import Estimate
from .replica import Replica

N_DRAWS = 200
# The replica is simpler than a crowd. This is the sd of the log of its harm over the true one, from
# `tests.benchmarks.effects replica` on jobs so large that little else is uncertain.
REPLICA_ERROR = 0.25


class Harm(NamedTuple):
    """Majority labels per 1,000 that the page made wrong, less those it made right, with a 95% interval."""

    estimate: float
    low: float
    high: float


class Shift(NamedTuple):
    """On the ratings' scale, with a 95% interval: how far items' means moved, or else a rating's error."""

    estimate: float
    low: float
    high: float
    of_means: bool


def shift(estimate: Estimate) -> Shift:
    """What taking the fitted effect out of the job's own ratings would change."""
    job, of_means = estimate.job, estimate.measure == "yeses"
    by_item = np.bincount(job.item, estimate.exposure) / np.bincount(job.item)
    exposure = (
        np.sign(estimate.slope.value) * np.abs(by_item).mean() if of_means else estimate.exposure.mean()
    )
    low, high = sorted(job.unit * exposure * end for end in estimate.interval())
    return Shift(job.unit * exposure * estimate.slope.value, low, high, of_means)


def share_of(replicas: list[Replica]) -> float:
    """With many classes, a wrong label is wrong in two of them against the rest."""
    return 1.0 if len(replicas) == 1 else 0.5


def harm(replicas: list[Replica], rng: np.random.Generator, *, found: bool) -> Harm:
    """Answer the replicas with their effects and without. If none was `found`, the interval starts at 0."""
    n_draws = max(N_DRAWS // len(replicas), 40)
    at_estimate, plausible = np.zeros(n_draws), np.zeros(n_draws)
    for replica in replicas:
        for number in range(n_draws):
            draw = replica.draw(rng)
            without = draw.wrong([], rng)
            terms = [replace(term, value=rng.normal(term.value, term.error)) for term in replica.terms]
            plausible[number] += draw.wrong(terms, rng) - without
            at_estimate[number] += draw.wrong(replica.terms, rng) - without if found else 0
    plausible *= rng.lognormal(0, REPLICA_ERROR, n_draws)
    estimate = at_estimate.mean()
    low, high = np.quantile(plausible, [0.025, 0.975])
    ends = estimate, min(low, estimate) if found else 0, max(high, estimate)
    return Harm(*(round(float(share_of(replicas) * end), 1) + 0.0 for end in ends))
