"""A score for each rated item, allowing for raters who are harsh, generous or noisy.

    rating  =  the item's score + the rater's bias + noise with the rater's own variance

Biases have a normal prior and variances an inverse gamma one. Both are estimated. Where raters hardly differ,
the score is the plain mean, which is as good and easier to check.

`dof` stands for degrees of freedom. An item is ordinary unless it has over 20 raters and over five times the
median number, which marks it as a test question. To borrow votes is to add that many imaginary ratings of the
usual kind, which steadies an estimate that rests on few real ones.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..intervals import margin
from ..tables import Votes, means, totals
from .screen import rise_and_run

STEPS = 30
LEAST_NOISE = 0.1  # of the common variance, so that no rater counts for everything
FOLLOWING_ENOUGH = 0.7  # of the usual slope on the others' ratings, for a rater to count in full
WORTH_CORRECTING = 0.1  # the share of a score's error variance that raters' differences must explain
BORROWED_VOTES = 4  # by which an item's own spread is shrunk toward its raters' usual one
BOUNDING_VOTES = 3  # from this many on, a score stays between its item's lowest and highest rating


class Ratings(NamedTuple):
    """Each item's score with its 95% interval, and each rater's bias and noise."""

    score: np.ndarray
    low: np.ndarray
    high: np.ndarray
    standard_error: np.ndarray  # of a normal distribution that has this interval
    bias: np.ndarray  # by rater, in the scale's points
    noise: np.ndarray  # likewise, as a standard deviation
    plain: bool  # whether the scores are plain means


def _shrunk_variances(squares: np.ndarray, dof: np.ndarray, worker: np.ndarray) -> np.ndarray:
    """Return each rater's variance, shrunk toward the common one as far as chance explains their spread.

    `squares` are the ratings' squared residuals, and `dof` the degrees of freedom that each of them has.
    """
    sums = np.bincount(worker, squares)
    n = np.bincount(worker, dof)
    common = sums.sum() / n.sum()
    # By the method of moments. Products of two of a rater's squares are unbiased, whatever the tails.
    excess = squares - common * dof
    n_pairs = n @ n - dof @ dof
    between = (((sums - common * n) ** 2).sum() - excess @ excess) / max(n_pairs, 1e-9)
    # `between` is the variance of the raters' true variances. `weight` is how many degrees of freedom the
    # common variance counts for: the more the raters differ, the fewer.
    weight = np.clip(excess @ excess / n.sum() / max(between, 1e-12), 4, 1e6)
    return (sums + weight * common) / (n + weight)


def _following(votes: Votes) -> np.ndarray:
    """Return for each rater how far their ratings move with the others' on the same items, from 0.05 to 1.

    This is the slope of their ratings on the others' mean, relative to the slope of all raters. Without it,
    someone who always gives the middle rating would be close to everything, and would pass for precise.
    """
    products, squares = rise_and_run(votes.item, votes.worker, votes.label)
    if products.sum() <= 0:
        return np.ones(len(products))
    borrowed = BORROWED_VOTES * squares.sum() / (totals(votes.item) > 1).sum()
    slope = (products * squares.sum() / products.sum() + borrowed) / (squares + borrowed)
    return (slope / FOLLOWING_ENOUGH).clip(0.05, 1)


def _raters(votes: Votes, used: np.ndarray, common: float) -> tuple[np.ndarray, ...]:
    """Return each rater's bias, the variance of their noise, and the weight of their ratings.

    Only the `used` ratings measure the raters. `common` is the variance of all raters' noise together.
    """
    item = votes.item
    worker = votes.worker
    n_ratings = np.bincount(worker)
    bias = np.zeros(len(n_ratings))
    noise = np.full(len(n_ratings), common)
    bias_variance = common / 4
    trust = _following(votes) ** 2
    for _ in range(STEPS):
        weight = (trust / noise)[worker]
        share = weight / totals(item, weight)  # of its item's score
        corrected = votes.label - bias[worker]
        residual = used * (corrected - totals(item, share * corrected))
        dof = used * (1 - share)
        information = np.bincount(worker, dof) / noise
        uncertainty = 1 / (information + 1 / bias_variance)  # the posterior variance of each bias
        # A half step, since the raters of one item would otherwise correct for each other twice.
        bias += 0.5 * uncertainty * (np.bincount(worker, residual) / noise - bias / bias_variance)
        bias -= np.average(bias, weights=trust * n_ratings)
        bias_variance = max(float(bias @ bias) / max(information @ uncertainty, 1e-9), 1e-6 * common)
        dof *= 1 - dof * (uncertainty / noise)[worker]
        noise = np.maximum(_shrunk_variances(residual**2, dof, worker), LEAST_NOISE * common)
    return bias, noise, trust / (noise + uncertainty)


def fit(votes: Votes, *, plain: bool = False) -> Ratings:
    """Fit the model. With `plain`, each score is the mean of all its ratings.

    The intervals are NaN if no ordinary item has two raters.
    """
    ends = votes.label.min(), votes.label.max()
    plain_mean = np.bincount(votes.item, votes.label) / np.bincount(votes.item)
    # A rater's repeated ratings of an item count as their mean.
    votes = replace(votes, label=means(votes.meeting, votes.label)).without_repeats()
    item = votes.item
    rating = votes.label
    n_votes = np.bincount(item)
    score = np.bincount(item, rating) / n_votes
    ordinary = n_votes <= max(5 * np.median(n_votes), 20)  # checks are easier, and would hide the noise
    total_dof = (n_votes - 1) @ ordinary
    squares = (rating - score[item]) ** 2 @ ordinary[item]
    # No two raters differ. With over 30 degrees of freedom the error is taken as 0, and otherwise as unknown.
    if total_dof == 0 or squares < 1e-12:
        error = np.full(len(score), 0 if total_dof > 30 else np.nan)
        bias = np.zeros(len(votes.names))
        return Ratings(score, score - error, score + error, error, bias, bias + error[0], True)

    common = squares / total_dof
    bias, noise, trust = _raters(votes, ordinary[item], common)
    weight = trust[votes.worker]
    corrected = rating - bias[votes.worker]
    # Use plain means if weighting the raters would take too little off the error variance.
    alike = plain or 1 / weight.mean() > (1 - WORTH_CORRECTING) * common
    if alike:
        weight[:] = 1 / common
        corrected = rating
    total = np.bincount(item, weight)
    score = np.bincount(item, weight * corrected) / total
    dof = n_votes - 1 + BORROWED_VOTES
    spread = (np.bincount(item, weight * (corrected - score[item]) ** 2) + BORROWED_VOTES) / dof
    half_width = margin(spread / total, np.minimum(dof, total_dof))

    given = pd.Series(rating).groupby(item)
    bounded = np.where(n_votes >= BOUNDING_VOTES, score.clip(given.min(), given.max()), score.clip(*ends))
    if plain:
        bounded = plain_mean
    low = np.minimum(score - half_width, bounded).clip(*ends)
    high = np.maximum(score + half_width, bounded).clip(*ends)
    return Ratings(bounded, low, high, half_width / 1.96, bias, np.sqrt(noise), alike)
