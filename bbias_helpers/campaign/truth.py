"""What the held-out items really are, as far as the check sample's votes and the classifier's scores tell.

Votes are wrong too often to stand for the truth: with rare positives, the crowd's false yeses can outnumber
them. So a small Bayesian model explains each checked item's yeses, and gives the hold-out set's labels as
random draws.

    P(positive | score) = floor + (1 − floor − gap) · σ(offset + slope · score)
    yeses | class       ~ beta-binomial, with the class's own rate of yeses and one `steadiness`

It assumes that, given the class, the crowd's errors do not follow the score. An error that crowd and
classifier share stays unseen.
"""

import numpy as np
from scipy.special import betaln, expit

# Normal priors, as (mean, sd). Rates are in log-odds, and the slope and the steadiness in logs.
PRIORS = {
    "offset": (-1.0, 3.0),
    "slope": (1.1, 0.8),  # for one standard deviation of the scores
    "floor": (-5.5, 1.2),
    "gap": (-4.5, 1.2),
    "yeses to negatives": (-1.8, 1.0),
    "yeses to positives": (1.8, 1.0),
    "steadiness": (1.8, 0.8),
}
CHAINS, STEPS = 400, 200


def _positive(parameters: np.ndarray, score: np.ndarray) -> np.ndarray:
    offset, slope, floor, gap = parameters.T[:4, :, None]
    return expit(floor) + (1 - expit(floor) - expit(gap)) * expit(offset + np.exp(slope) * score)


def _likelihoods(parameters: np.ndarray, tallies: np.ndarray) -> np.ndarray:
    """(class, chain, tally) for `tallies` of (yeses, votes), up to a factor that the classes share."""
    rates, steadiness = expit(parameters.T[4:6, :, None]), np.exp(parameters[:, 6:])
    a, b, (yeses, votes) = rates * steadiness, (1 - rates) * steadiness, tallies.T
    return np.exp(betaln(a + yeses, b + votes - yeses) - betaln(a, b))


def chances(score: np.ndarray, yeses: np.ndarray, votes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(draws, items): the chance that each item is positive, under each draw. Most have no votes.

    With one vote an item, a worker's errors cannot be told from the classifier's, so votes count as true.
    """
    score, checked = (score - score.mean()) / (score.std() or 1), votes > 0
    tallies, kind = np.unique(np.c_[yeses, votes][checked], axis=0, return_inverse=True)
    trusted = np.array([tallies[:, 1] - tallies[:, 0], tallies[:, 0]])[:, None] if is_lone(votes) else None
    mean, sd = np.array(list(PRIORS.values())).T

    def joint(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        no, yes = (_likelihoods(parameters, tallies) if trusted is None else trusted)[..., kind]
        prior = _positive(parameters, score[checked]).clip(1e-9, 1 - 1e-9)
        return no * (1 - prior), yes * prior

    def log_density(parameters: np.ndarray) -> np.ndarray:
        fit = np.log(np.add(*joint(parameters)) + 1e-300).sum(axis=1)
        workers_help = parameters[:, 5] > parameters[:, 4]
        return np.where(workers_help, fit - (((parameters - mean) / sd) ** 2).sum(axis=1) / 2, -1e300)

    # Metropolis chains start from the prior. Each takes its step from the gap between two others.
    parameters = rng.normal(mean, sd, (CHAINS, len(mean)))
    density = log_density(parameters)
    for step in range(STEPS):
        if step in (STEPS // 10, STEPS // 4):  # stragglers start again from the better half
            again = np.tile(np.argsort(-density)[: CHAINS // 2], 2)
            parameters, density = parameters[again], density[again]
        proposed = parameters + 0.5 * (rng.permutation(parameters) - rng.permutation(parameters))
        offered = log_density(proposed)
        taken = np.log(rng.random(CHAINS)) < offered - density
        parameters[taken], density[taken] = proposed[taken], offered[taken]
    drawn, (no, yes) = _positive(parameters, score), joint(parameters)
    drawn[:, checked] = yes / (no + yes)
    return drawn


def is_lone(votes: np.ndarray) -> bool:
    """Whether most of the checked items have a single vote."""
    return bool(np.median(votes[votes > 0]) < 2)
