"""A score for each rated item, allowing for raters who are harsh, generous or noisy.

    rating  =  the item's score + the rater's lean + noise with the rater's own variance

Leans have a normal prior and variances an inverse gamma one. Both are estimated. Where raters hardly differ,
the score is the plain mean, which is as good and easier to check.
"""

from typing import NamedTuple

import numpy as np

from ..intervals import margin

STEPS = 30
WORTH_CORRECTING = 0.1  # the share of a score's error variance that raters' differences must explain
BORROWED_VOTES = 4  # by which an item's own spread is shrunk toward its raters' usual one
BOUNDING_VOTES = 3  # from this many on, a score stays between its item's lowest and highest rating


class Ratings(NamedTuple):
    score: np.ndarray
    low: np.ndarray
    high: np.ndarray
    lean: np.ndarray  # by rater, in the scale's points
    noise: np.ndarray  # likewise, as a standard deviation
    plain: bool  # whether the scores are plain means


def _shrunk_variances(squares: np.ndarray, freedom: np.ndarray, worker: np.ndarray) -> np.ndarray:
    """Each rater's variance, drawn toward the common one as far as chance explains their differences."""
    sums, n = np.bincount(worker, squares), np.bincount(worker, freedom)
    common = sums.sum() / n.sum()
    # By the method of moments. Products of two of a rater's squares are unbiased, whatever the tails.
    excess = squares - common * freedom
    n_pairs = (n**2).sum() - freedom @ freedom
    between = ((np.bincount(worker, excess) ** 2).sum() - excess @ excess) / max(n_pairs, 1e-9)
    weight = np.clip(excess @ excess / n.sum() / max(between, 1e-12), 4, 1e6)
    return (sums + weight * common) / (n + weight)


def _raters(item: np.ndarray, worker: np.ndarray, value: np.ndarray, common: float) -> tuple[np.ndarray, ...]:
    """Each rater's lean, the variance of their noise, and that of the lean's error. `common` is the start."""
    lean, noise, lean_variance = np.zeros(worker.max() + 1), np.full(worker.max() + 1, common), common / 4
    for _ in range(STEPS):
        weight = 1 / noise[worker]
        total = np.bincount(item, weight)
        score = np.bincount(item, weight * (value - lean[worker])) / total
        residual = value - lean[worker] - score[item]
        freedom = 1 - weight / total[item]  # the share of a rating that its item's score does not absorb
        information = np.bincount(worker, weight * freedom)
        unsure = 1 / (information + 1 / lean_variance)
        # A half step, since the raters of one item would otherwise correct for each other twice.
        lean = lean + 0.5 * unsure * (np.bincount(worker, weight * residual) - lean / lean_variance)
        lean -= lean.mean()
        measured = information * unsure
        lean_variance = max(lean @ lean / max(measured.sum(), 1e-9), 1e-6 * common)
        freedom *= 1 - weight * freedom * unsure[worker]
        noise = np.maximum(_shrunk_variances(residual**2, freedom, worker), 0.02 * common)
    return lean, noise, unsure


def fit(item: np.ndarray, worker: np.ndarray, value: np.ndarray, *, plain: bool = False) -> Ratings:
    """With a 95% interval, which is NaN if no item has two ratings. `plain` takes the mean in any case."""
    n_votes = np.bincount(item)
    score, none = np.bincount(item, value) / n_votes, np.zeros(worker.max() + 1)
    spare, squares = len(value) - len(score), ((value - score[item]) ** 2).sum()
    if spare == 0 or squares < 1e-12:
        reach = 0 if spare else np.nan
        return Ratings(score, score - reach, score + reach, none, none + reach, True)
    common = squares / spare
    lean, noise, unsure = _raters(item, worker, value, common)
    weight, corrected = 1 / (noise + unsure)[worker], value - lean[worker]
    plain = plain or 1 / weight.mean() > (1 - WORTH_CORRECTING) * common
    if plain:
        weight, corrected = np.full(len(value), 1 / common), value
    total = np.bincount(item, weight)
    score = np.bincount(item, weight * corrected) / total
    freedom = n_votes - 1 + BORROWED_VOTES
    spread = (np.bincount(item, weight * (corrected - score[item]) ** 2) + BORROWED_VOTES) / freedom
    reach = margin(spread / total, np.minimum(freedom, spare))
    lowest, highest = np.full(len(score), np.inf), np.full(len(score), -np.inf)
    np.minimum.at(lowest, item, value)
    np.maximum.at(highest, item, value)
    ends = value.min(), value.max()
    bounded = np.where(n_votes >= BOUNDING_VOTES, score.clip(lowest, highest), score.clip(*ends))
    low, high = np.minimum(score - reach, bounded), np.maximum(score + reach, bounded)
    return Ratings(bounded, low.clip(*ends), high.clip(*ends), lean, np.sqrt(noise), bool(plain))
