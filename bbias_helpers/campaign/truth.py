"""What the held-out items really are, as far as the check sample's votes and the classifier's scores tell.

Votes are wrong too often to stand for the truth: with rare positives, the crowd's false yeses can outnumber
them. So a small Bayesian model explains each checked item's yeses, and gives the hold-out set's labels as
random draws.

    P(positive | score) = floor + (1 − floor − gap) · σ(offset + slope · score)
    yeses | class       ~ beta-binomial, with the class's own rate of yeses and one `concentration`

It assumes that, given the class, the crowd's errors do not follow the score. An error that crowd and
classifier share stays unseen.

σ is the logistic function. `floor` is the chance that an item with a very low score is positive all the same,
and `gap` the chance that one with a very high score is negative. The lower the `concentration`, the more the
items of one class differ in their rate of yeses. A tally is a distinct pair of counts (yeses, noes). The
parameters are sampled by many Metropolis chains at once, and each chain's last state is one draw.
"""

import numpy as np
from scipy.special import betaln, expit

# Normal priors, as (mean, sd). Rates are in log-odds, and the slope and the concentration in logs.
PRIORS = {
    "offset": (-1.0, 3.0),
    "slope": (1.1, 0.8),  # for one standard deviation of the scores
    "floor": (-5.5, 1.2),
    "gap": (-4.5, 1.2),
    "yeses to negatives": (-1.8, 1.0),
    "yeses to positives": (1.8, 1.0),
    "concentration": (1.8, 0.8),
}
CHAINS = 400
STEPS = 200
RESTARTS = (20, 50)  # at these steps, the worse half of the chains start again from the better half


def _chance_of_positive(parameters: np.ndarray, score: np.ndarray) -> np.ndarray:
    """Return P(positive | score) as (chains, items), for `parameters` (chains, 7) in the order of PRIORS."""
    offset, slope, floor, gap = parameters.T[:4, :, None]
    return expit(floor) + (1 - expit(floor) - expit(gap)) * expit(offset + np.exp(slope) * score)


def _likelihoods(parameters: np.ndarray, yeses: np.ndarray, noes: np.ndarray) -> np.ndarray:
    """Return P(yeses, noes | class) as (2, chains, tallies), up to a factor that the classes share."""
    rates = expit(parameters.T[4:6, :, None])
    concentration = np.exp(parameters[:, 6:])
    a = rates * concentration
    b = (1 - rates) * concentration
    return np.exp(betaln(a + yeses, b + noes) - betaln(a, b))


def chances(
    score: np.ndarray, yeses: np.ndarray, votes: np.ndarray, trust_votes: bool, rng: np.random.Generator
) -> np.ndarray:
    """Return (draws, items): the chance that each item is positive, under each draw of the parameters.

    `score`, `yeses` and `votes` are (items,), and most items have no votes. With `trust_votes` the votes
    count as true. That is for one vote an item, where a worker's errors cannot be told from the classifier's.
    """
    score = (score - score.mean()) / (score.std() or 1)
    checked = votes > 0
    tallies, tally_of = np.unique(np.c_[yeses, votes - yeses][checked], axis=0, return_inverse=True)
    mean, sd = np.array(list(PRIORS.values())).T

    def joint(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return P(votes, negative) and P(votes, positive), each as (chains, checked items)."""
        if trust_votes:
            # The counts of yeses and noes stand in for the likelihoods, so a lone vote rules out the other
            # class.
            if_positive, if_negative = tallies[tally_of].T
        else:
            if_negative, if_positive = _likelihoods(parameters, *tallies.T)[..., tally_of]
        prior = _chance_of_positive(parameters, score[checked]).clip(1e-9, 1 - 1e-9)
        return if_negative * (1 - prior), if_positive * prior

    def log_posterior(parameters: np.ndarray) -> np.ndarray:
        """Return each chain's log density. Workers must say yes to positives more often than to negatives."""
        log_likelihood = np.log(np.add(*joint(parameters)) + 1e-300).sum(axis=1)
        log_prior = -(((parameters - mean) / sd) ** 2).sum(axis=1) / 2
        return np.where(parameters[:, 5] > parameters[:, 4], log_likelihood + log_prior, -1e300)

    # Metropolis chains start from the prior. Each takes its step from the gap between two others.
    parameters = rng.normal(mean, sd, (CHAINS, len(mean)))
    density = log_posterior(parameters)
    for step in range(STEPS):
        if step in RESTARTS:
            better_half = np.tile(np.argsort(-density)[: CHAINS // 2], 2)
            parameters = parameters[better_half]
            density = density[better_half]
        proposed = parameters + 0.5 * (rng.permutation(parameters) - rng.permutation(parameters))
        proposed_density = log_posterior(proposed)
        accepted = np.log(rng.random(CHAINS)) < proposed_density - density
        parameters[accepted] = proposed[accepted]
        density[accepted] = proposed_density[accepted]

    drawn = _chance_of_positive(parameters, score)
    negative, positive = joint(parameters)
    drawn[:, checked] = positive / (negative + positive)
    return drawn
