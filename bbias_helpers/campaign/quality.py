"""How good the classifier is, round by round, and whether another round is worth its votes."""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import logit

from . import truth

FEWEST_CHECKED = 20
FEWEST_FLAGGED = 5  # of the hold-out set, for a threshold's precision to mean anything
MOST_HELD_OUT = 5000  # unchecked items that are weighed, which bounds time and memory
# The best of many thresholds looks better than it is. So for four in five to reach the wanted precision, one
# is offered only if some threshold has the first of these chances, and is then picked for the second.
OFFERED, PICKED = 0.85, 0.95
# If tripling the training items added fewer points of average precision than this, doubling them will add
# under one. That, and the fewest items to judge by, were chosen on seeds below 100 of
# `tests.benchmarks.campaigns`.
WORTHWHILE, FEWEST_TRAINED = 2.0, 300


def against_best_rival(chances: np.ndarray, place: int) -> np.ndarray:
    """A class's probability against the likeliest other class. It is above 0.5 where that class is likeliest.

    `chances` has the classes on its last axis. Of two classes, the result is the probability itself.
    """
    own = chances[..., place]
    return own / (own + np.delete(chances, place, axis=-1).max(axis=-1))


class Quality:
    """One class against the rest, on new items like the pool. Figures are shares, with 95% intervals.

    `scores` (rounds, held-out items) are each round's classifier's probabilities `against_best_rival`, so a
    threshold of 0.5 flags the items that get this class as their likeliest. `rounds` says how many `votes`
    and `trained` items each had. `yeses` and `votes` are the check sample's, for the same items.
    """

    def __init__(
        self, scores: np.ndarray, rounds: pd.DataFrame, yeses: np.ndarray, votes: np.ndarray
    ) -> None:
        rng, checked = np.random.default_rng(0), votes > 0
        self.checked, self.lone = int(checked.sum()), truth.is_lone(votes)
        sampled = min(MOST_HELD_OUT / len(votes), 1)
        kept = checked | (rng.random(len(votes)) < sampled)
        self._scores, self._rounds = scores[:, kept].round(7), rounds
        latest = logit(self._scores[-1].clip(1e-7, 1 - 1e-7))
        self._chances = truth.chances(latest, yeses[kept], votes[kept], rng)
        self._counts_for = np.where(checked[kept], 1, 1 / sampled)
        # Random weights add the uncertainty about how far the hold-out set is like other items (the Bayesian
        # bootstrap).
        self._weights = self._counts_for * rng.exponential(size=self._chances.shape)
        self._positives = self._weights * (rng.random(self._chances.shape) < self._chances)
        # The bootstrap knows only what it has seen, so 20 right of 20 would leave no doubt. Each end of an
        # interval therefore allows for half an item that speaks for it.
        self._unseen = rng.gamma(0.5, size=len(self._chances))

    def _at(self, score: np.ndarray, threshold: float) -> dict[str, float]:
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
        """The latest classifier's `precision` and `recall` where it flags above this probability."""
        return pd.Series(self._at(self._scores[-1], threshold))

    def _average_precisions(self) -> np.ndarray:
        """One for each round's classifier."""
        order = np.argsort(-self._scores, kind="stable")
        positive = (self._chances.mean(axis=0) * self._counts_for)[order]
        precision = positive.cumsum(axis=1) / self._counts_for[order].cumsum(axis=1)
        return np.average(precision, axis=1, weights=positive)

    def by_round(self, threshold: float = 0.5) -> pd.DataFrame:
        """Each round's classifier, judged on everything that the check sample has shown so far."""
        figures = pd.DataFrame([self._at(score, threshold) for score in self._scores], self._rounds.index)
        return self._rounds.join(figures).assign(average_precision=self._average_precisions())

    @cached_property
    def _assured(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Thresholds from high to low, and the precision that each reaches with those two chances."""
        order = np.argsort(-self._scores[-1], kind="stable")
        score = np.r_[self._scores[-1][order], 0]
        flagged = self._weights[:, order].cumsum(axis=1) + self._unseen[:, None]
        reached = self._positives[:, order].cumsum(axis=1) / flagged
        usable = (np.diff(score) < 0) & (np.arange(len(order)) >= FEWEST_FLAGGED - 1)
        offered, picked = np.quantile(reached, [1 - OFFERED, 1 - PICKED], axis=0)[:, usable]
        return ((score[1:] + score[:-1]) / 2).round(8)[usable], offered, picked

    def threshold_for(self, precision: float) -> float | None:
        """A threshold with four chances in five of reaching this precision, if there is one."""
        thresholds, offered, picked = self._assured
        if not (offered >= precision).any():
            return None
        return float(thresholds[picked >= min(precision, picked.max())][-1])

    def threshold(self, precision: float) -> float:
        """That one, or else the surest that there is. So asking for more never gives a lower one."""
        if (found := self.threshold_for(precision)) is not None:
            return found
        thresholds, _, picked = self._assured
        surest = thresholds[picked == picked.max(initial=0)]
        return max(float(surest[-1]), 0.5) if len(surest) else 0.5

    @property
    def gain(self) -> float | None:
        """The points of average precision that the last two thirds of its training added, if known."""
        trained = self._rounds["trained"].to_numpy()
        if trained[-1] < FEWEST_TRAINED or trained[0] > trained[-1] / 3:
            return None
        precisions = self._average_precisions()
        return 100 * float(precisions[-1] - np.interp(trained[-1] / 3, trained, precisions))
