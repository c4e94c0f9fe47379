"""How good the classifier is, round by round, and whether another round is worth its votes.

`truth` draws the true classes of the hold-out set many times. Each draw, under random weights for the items,
gives one precision and one recall. The figure is their median, and the interval their 2.5% and 97.5% points.

The hold-out set is the items that are kept out of training. Those of them that have votes are checked, and
make up the check sample. An item is flagged if its score is above the threshold.
"""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import logit

from . import truth

FEWEST_CHECKED = 20  # with fewer checked items, the classifier is not measured
FEWEST_FLAGGED = 5  # of the hold-out set, for a threshold's precision to mean anything
MOST_HELD_OUT = 5000  # unchecked items that are weighed, which bounds time and memory
# The best of many thresholds looks better than it is, so we ask for more than the 80% chance of reaching the
# wanted precision that we promise. A threshold is offered only if some threshold reaches it in 85% of the
# draws. We then pick the lowest one that does so in 95%, or the surest one if none does.
OFFERED = 0.85
PICKED = 0.95
# If tripling the training items added fewer points of average precision than this, doubling them will add
# under one. That, and the fewest items to judge by, were chosen on seeds below 100 of
# `benchmarks.campaigns`.
WORTHWHILE = 2.0
FEWEST_TRAINED = 300


def against_best_rival(chances: np.ndarray, place: int) -> np.ndarray:
    """A class's probability against the likeliest other class. It is above 0.5 where that class is likeliest.

    `chances` has the classes on its last axis. Of two classes, the result is the probability itself.
    """
    own = chances[..., place]
    return own / (own + np.delete(chances, place, axis=-1).max(axis=-1))


class Quality:
    """How well the classifier finds one class among new items like the pool. Figures are shares.

    Parameters
    ----------
    scores : ndarray of (rounds, held-out items)
        Each round's classifier's probabilities `against_best_rival`. So a threshold of 0.5 flags the items
        that get this class as their likeliest.
    rounds : DataFrame
        How many `votes` and `trained` items each round's classifier had.
    yeses, votes : ndarray of (held-out items,)
        The check sample's votes for this class, and its votes in all. Most items have none.

    Attributes
    ----------
    checked : int
        How many items have votes.
    lone : bool
        Whether most of those have a single vote.

    Examples
    --------
    Forty items have one vote each, and the classifier agrees with every vote.

    >>> import numpy as np
    >>> import pandas as pd
    >>> from bbias_helpers.campaign import Quality
    >>> yeses = np.arange(40) % 2
    >>> rounds = pd.DataFrame({"votes": [0], "trained": [100]})
    >>> quality = Quality(0.1 + 0.8 * yeses[None], rounds, yeses, np.ones(40, int))
    >>> quality.at(0.5)[["precision_low", "precision"]].round(1).tolist()
    [0.9, 1.0]
    """

    def __init__(
        self, scores: np.ndarray, rounds: pd.DataFrame, yeses: np.ndarray, votes: np.ndarray
    ) -> None:
        rng = np.random.default_rng(0)
        checked = votes > 0
        self.checked = int(checked.sum())
        self.lone = bool(np.median(votes[checked]) < 2)
        sampled = min(MOST_HELD_OUT / len(votes), 1)
        kept = checked | (rng.random(len(votes)) < sampled)
        self._scores = scores[:, kept].round(7)
        self._rounds = rounds
        latest = logit(self._scores[-1].clip(1e-7, 1 - 1e-7))
        self._chances = truth.chances(latest, yeses[kept], votes[kept], self.lone, rng)  # (draws, items)
        self._stands_for = np.where(checked[kept], 1, 1 / sampled)  # how many held-out items each stands for
        # Random weights add the uncertainty about how far the hold-out set is like other items (the Bayesian
        # bootstrap).
        self._weights = self._stands_for * rng.exponential(size=self._chances.shape)
        self._positives = self._weights * (rng.random(self._chances.shape) < self._chances)
        # The bootstrap knows only what it has seen, so 20 right of 20 would look certain. `_unseen` is the
        # random weight of half an imagined item. It counts as a mistake at an interval's low end, and as a
        # hit at its high end.
        self._unseen = rng.gamma(0.5, size=len(self._chances))

    def _at(self, score: np.ndarray, threshold: float) -> dict[str, float]:
        """Return precision and recall with their 95% intervals, for one round's `score` (items,)."""
        flagged = score > threshold
        hits = self._positives @ flagged
        totals = {
            "precision": self._weights @ flagged if flagged.any() else np.nan,
            "recall": np.maximum(self._positives.sum(axis=1), 1e-12),
        }
        figures = {}
        for name, total in totals.items():
            figures[f"{name}_low"] = np.percentile(hits / (total + self._unseen), 2.5)
            figures[name] = np.median(hits / total)
            figures[f"{name}_high"] = np.percentile((hits + self._unseen) / (total + self._unseen), 97.5)
        return figures

    def at(self, threshold: float = 0.5) -> pd.Series:
        """Measure the latest classifier at a threshold.

        Parameters
        ----------
        threshold : float
            The probability above which an item is flagged.

        Returns
        -------
        Series
            `precision` and `recall`, each with the `_low` and `_high` end of its 95% interval.
        """
        return pd.Series(self._at(self._scores[-1], threshold))

    def _average_precisions(self) -> np.ndarray:
        """Return the average precision of each round's classifier, as an array (rounds,)."""
        order = np.argsort(-self._scores, kind="stable")
        positive = (self._chances.mean(axis=0) * self._stands_for)[order]
        precision = positive.cumsum(axis=1) / self._stands_for[order].cumsum(axis=1)
        return np.average(precision, axis=1, weights=positive)

    def by_round(self, threshold: float = 0.5) -> pd.DataFrame:
        """Measure each round's classifier on everything that the check sample has shown so far.

        Parameters
        ----------
        threshold : float
            As in `at`.

        Returns
        -------
        DataFrame
            By round: `votes`, `trained`, the figures of `at`, and `average_precision`.
        """
        figures = pd.DataFrame([self._at(score, threshold) for score in self._scores], self._rounds.index)
        return self._rounds.join(figures).assign(average_precision=self._average_precisions())

    @cached_property
    def _lower_bounds(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Three arrays (thresholds,): the candidate thresholds from high to low, and two precisions for each.

        A threshold reaches the first precision in a share OFFERED of the draws, and the second in a share
        PICKED. The candidates lie midway between neighbouring scores.
        """
        order = np.argsort(-self._scores[-1], kind="stable")
        score = np.r_[self._scores[-1][order], 0]
        flagged = self._weights[:, order].cumsum(axis=1) + self._unseen[:, None]
        reached = self._positives[:, order].cumsum(axis=1) / flagged
        usable = (np.diff(score) < 0) & (np.arange(len(order)) >= FEWEST_FLAGGED - 1)
        offered, picked = np.quantile(reached, [1 - OFFERED, 1 - PICKED], axis=0)[:, usable]
        return ((score[1:] + score[:-1]) / 2).round(8)[usable], offered, picked

    def threshold_for(self, precision: float) -> float | None:
        """Find a threshold that has four chances in five of reaching a precision.

        Parameters
        ----------
        precision : float
            The wanted precision, such as 0.9.

        Returns
        -------
        float or None
            The threshold, or None if no threshold is that likely to reach it.
        """
        thresholds, offered, picked = self._lower_bounds
        if not (offered >= precision).any():
            return None
        return float(thresholds[picked >= min(precision, picked.max())][-1])

    def threshold(self, precision: float) -> float:
        """Choose the threshold for a precision. Asking for more precision never gives a lower threshold.

        Parameters
        ----------
        precision : float
            The wanted precision, such as 0.9.

        Returns
        -------
        float
            That of `threshold_for`. If there is none, it is the threshold with the surest precision.
        """
        found = self.threshold_for(precision)
        if found is not None:
            return found
        thresholds, _, picked = self._lower_bounds
        surest = thresholds[picked == picked.max(initial=0)]
        return max(float(surest[-1]), 0.5) if len(surest) else 0.5

    @property
    def gain(self) -> float | None:
        """How many points of average precision the classifier has gained since it had a third of its labels.

        It is None if there are fewer than FEWEST_TRAINED labels, or if the first classifier had more than a
        third of them.
        """
        trained = self._rounds["trained"].to_numpy()
        if trained[-1] < FEWEST_TRAINED or trained[0] > trained[-1] / 3:
            return None
        precisions = self._average_precisions()
        return 100 * float(precisions[-1] - np.interp(trained[-1] / 3, trained, precisions))
