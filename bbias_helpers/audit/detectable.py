"""The weakest bias that a layout would show, found by simulating answers on its own pages."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, log_expit, ndtri, softmax

from ..paper import counts
from ..tables import renumber
from .answers import Answers
from .coupling_z import compare
from .replica import drawn, fitted_posterior
from .screen import screened

POWER = 0.8
STRONGEST = 8.0
WEAKEST_TRIED = 0.5  # weaker biases are scaled down from this one, since z is then linear in the strength
SIMULATED_ANSWERS = 800_000  # for each kind of bias
# The workers simulated here are equally skilled, which overstates z by up to this factor.
# `tests.benchmarks.verdicts constants` measures it.
OPTIMISM = 1.1
GRID = np.linspace(-5, 5, 21)  # of an item's log-odds


def plausible_logits(answers: Answers, rng: np.random.Generator) -> np.ndarray:
    """Log-odds of a yes, item plus worker, under which a crowd would disagree as much as this one.

    An item's own few votes would make it look surer than it is. So the distribution of the items'
    log-odds is estimated on a grid, and each item is drawn from its posterior.
    """
    item, worker = renumber(answers.item), renumber(answers.worker)
    yeses = np.bincount(item, answers.label)
    noes = np.bincount(item, 1 - answers.label)
    likelihood = softmax(np.outer(yeses, log_expit(GRID)) + np.outer(noes, log_expit(-GRID)), axis=1)
    posterior = fitted_posterior(likelihood, np.ones(len(GRID)), steps=49)
    logit = GRID[drawn(posterior.cumsum(axis=1), rng)][item]
    p = expit(logit)
    worker_bias = (np.bincount(worker, answers.label - p) / (np.bincount(worker, p * (1 - p)) + 2))[worker]
    # Leans pull an item's yes-share toward a half, by about this factor on the log-odds.
    return logit * np.sqrt(1 + np.pi / 8 * worker_bias.var()) + worker_bias


def simulate(answers: Answers, logits: np.ndarray, strength: float, rng: np.random.Generator) -> Answers:
    """New answers on the same pages: a quota if `strength` is positive, polarised if negative."""
    label = np.empty_like(answers.label)
    for k in np.flatnonzero(np.bincount(answers.size)).tolist():
        rows = np.flatnonzero(answers.size == k).reshape(-1, k)
        for part in np.array_split(rows, 1 + rows.size * k // 4_000_000):
            label[part] = counts.sample(counts.binary(logits[part]), strength * counts.bias_shape(k), rng)
    return replace(answers, label=label)


def detectable_strengths(
    answers: Answers, critical: float, widening: float, rng: np.random.Generator
) -> dict[str, float]:
    """For each kind of bias, the strength at which z passes `critical` with probability POWER.

    Each run moves the strength to where the runs so far put the mean z that this power needs.
    `widening` is the factor by which the controls raised the standard error on the real answers.
    A result above STRONGEST is only a straight-line extrapolation.
    """
    needed = (critical + ndtri(POWER)) * widening * OPTIMISM
    n_runs = int(np.clip(SIMULATED_ANSWERS // (len(answers) + 4000), 2, None))
    logits = [plausible_logits(answers, rng) for _ in range(min(n_runs // 2, 16))]
    found = {}
    for kind, sign in {"polarised": 1, "quota": -1}.items():
        strength, weighted_z, weighted_strength = 1.0, 0.0, 0.0
        for run in range(n_runs):
            tried = np.clip(strength, WEAKEST_TRIED, STRONGEST)
            z = compare(
                screened(simulate(answers, logits[run % len(logits)], -sign * tried, rng)), rough=True
            ).z
            # Later runs are nearer the answer, and count for more.
            weighted_z += (run + 1) * sign * np.nan_to_num(z)
            weighted_strength += (run + 1) * tried
            strength = needed * weighted_strength / weighted_z if weighted_z > 0 else np.inf
        found[kind] = float(f"{strength:.2g}")
    return found
