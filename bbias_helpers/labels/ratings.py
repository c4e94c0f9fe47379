"""A score for each rated item, allowing for raters who are harsh, generous or noisy.

    rating  =  the item's score + the rater's bias + noise with the rater's own variance

Biases have a normal prior and variances an inverse gamma one. Both are estimated. Where raters hardly differ,
the score is the plain mean, which is as good and easier to check.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..intervals import margin
from ..tables import totals
from .screen import rise_and_run

STEPS = 30
LEAST_NOISE = 0.1  # of the common variance, so that no rater counts for everything
FOLLOWING_ENOUGH = 0.7  # of the usual slope on the others' ratings, for a rater to count in full
WORTH_CORRECTING = 0.1  # the share of a score's error variance that raters' differences must explain
BORROWED_VOTES = 4  # by which an item's own spread is shrunk toward its raters' usual one
BOUNDING_VOTES = 3  # from this many on, a score stays between its item's lowest and highest rating


class Ratings(NamedTuple):
    score: np.ndarray
    low: np.ndarray
    high: np.ndarray
    error: np.ndarray  # the standard deviation of a normal that has this interval
    bias: np.ndarray  # by rater, in the scale's points
    noise: np.ndarray  # likewise, as a standard deviation
    plain: bool  # whether the scores are plain means


def _shrunk_variances(squares: np.ndarray, dof: np.ndarray, worker: np.ndarray) -> np.ndarray:
    """Each rater's variance, drawn toward the common one as far as chance explains their differences."""
    sums, n = np.bincount(worker, squares), np.bincount(worker, dof)
    common = sums.sum() / n.sum()
    # By the method of moments. Products of two of a rater's squares are unbiased, whatever the tails.
    excess = squares - common * dof
    n_pairs = (n**2).sum() - dof @ dof
    between = ((np.bincount(worker, excess) ** 2).sum() - excess @ excess) / max(n_pairs, 1e-9)
    weight = np.clip(excess @ excess / n.sum() / max(between, 1e-12), 4, 1e6)
    return (sums + weight * common) / (n + weight)


def _following(item: np.ndarray, worker: np.ndarray, value: np.ndarray) -> np.ndarray:
    """From 0 to 1, how far each rater's ratings move with the others' on the same items.

    Someone who always gives the middle rating is close to everything, and would pass for precise.
    """
    products, squares = rise_and_run(item, worker, value)
    if products.sum() <= 0:
        return np.ones(len(products))
    borrowed = BORROWED_VOTES * squares.sum() / (totals(item) > 1).sum()
    slope = (products * squares.sum() / products.sum() + borrowed) / (squares + borrowed)
    return (slope / FOLLOWING_ENOUGH).clip(0.05, 1)


def _raters(
    item: np.ndarray, worker: np.ndarray, value: np.ndarray, used: np.ndarray, common: float
) -> tuple:
    """From the `used` ratings: each rater's bias, the variance of their noise, and their ratings' weight."""
    n_ratings = np.bincount(worker)
    bias, noise, bias_variance = np.zeros(len(n_ratings)), np.full(len(n_ratings), common), common / 4
    heeded = _following(item, worker, value) ** 2
    for _ in range(STEPS):
        weight = (heeded / noise)[worker]
        total = np.bincount(item, weight)
        score = np.bincount(item, weight * (value - bias[worker])) / total
        residual = used * (value - bias[worker] - score[item])
        dof = used * (1 - weight / total[item])  # the share of a rating that the score does not absorb
        information = np.bincount(worker, dof) / noise
        unsure = 1 / (information + 1 / bias_variance)
        # A half step, since the raters of one item would otherwise correct for each other twice.
        bias = bias + 0.5 * unsure * (np.bincount(worker, residual) / noise - bias / bias_variance)
        bias -= np.average(bias, weights=heeded * n_ratings)
        bias_variance = max(bias @ bias / max(information @ unsure, 1e-9), 1e-6 * common)
        dof *= 1 - dof * (unsure / noise)[worker]
        noise = np.maximum(_shrunk_variances(residual**2, dof, worker), LEAST_NOISE * common)
    return bias, noise, heeded / (noise + unsure)


def fit(item: np.ndarray, worker: np.ndarray, value: np.ndarray, *, plain: bool = False) -> Ratings:
    """With a 95% interval, NaN if no ordinary item has two raters. `plain` takes the mean of all ratings."""
    ends = value.min(), value.max()
    mean = np.bincount(item, value) / np.bincount(item)
    # A rater's repeated ratings of an item count as their mean.
    once = pd.DataFrame({"item": item, "worker": worker, "value": value}).groupby(["item", "worker"]).mean()
    item, worker, value = (column.to_numpy() for _, column in once.reset_index().items())
    n_votes = np.bincount(item)
    score, none = np.bincount(item, value) / n_votes, np.zeros(worker.max() + 1)
    ordinary = n_votes <= max(5 * np.median(n_votes), 20)  # checks are easier, and would hide the noise
    spare, squares = (n_votes - 1) @ ordinary, (value - score[item]) ** 2 @ ordinary[item]
    if spare == 0 or squares < 1e-12:
        error = np.full(len(score), 0 if spare > 30 else np.nan)
        return Ratings(score, score - error, score + error, error, none, none + error[0], True)
    common = squares / spare
    bias, noise, trust = _raters(item, worker, value, ordinary[item], common)
    weight, corrected = trust[worker], value - bias[worker]
    alike = plain or 1 / weight.mean() > (1 - WORTH_CORRECTING) * common
    if alike:
        weight, corrected = np.full(len(value), 1 / common), value
    total = np.bincount(item, weight)
    score = np.bincount(item, weight * corrected) / total
    dof = n_votes - 1 + BORROWED_VOTES
    spread = (np.bincount(item, weight * (corrected - score[item]) ** 2) + BORROWED_VOTES) / dof
    half_width = margin(spread / total, np.minimum(dof, spare))
    given = once["value"].groupby("item")
    bounded = np.where(n_votes >= BOUNDING_VOTES, score.clip(given.min(), given.max()), score.clip(*ends))
    bounded = mean if plain else bounded
    low, high = np.minimum(score - half_width, bounded), np.maximum(score + half_width, bounded)
    return Ratings(
        bounded, low.clip(*ends), high.clip(*ends), half_width / 1.96, bias, np.sqrt(noise), bool(alike)
    )
