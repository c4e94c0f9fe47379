"""Compare each worker's answers with the other workers' answers to the same items.

No model's labels are used, since they favour the workers whom the model already trusts. Every figure is a
mean over pairs of answers, so it does not depend on how many others there are.
"""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ..intervals import LEVEL
from ..tables import means, renumber, totals, varies
from .disagreement import agreement_by, distances
from .vote_sums import vote_weights

BORROWED_RATINGS = 10  # of the usual spread, which are added to each rater's own
OWN_SHARE = 0.25  # of the variance of a worker's lead over the others
SMALLEST_GAP = 0.02  # in agreement. With thousands of answers, a smaller one is clear and still trivial
FEWEST_ITEMS = 5  # for an interval that is narrower than the whole range
FEWEST_ALIKE = 10  # items that must all get one answer, before the worker is named for it
UNLIKELY = 0.001  # the chance that another worker would have given that answer to all those items


def standardised(item: np.ndarray, worker: np.ndarray, rating: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Ratings as z-scores, with each rater's spread brought to that of all raters on the same items."""
    z = rating - means(scale, rating)
    z /= z.std() or 1
    own = totals(worker, z**2) + BORROWED_RATINGS
    usual = totals(worker, means(item, z**2)) + BORROWED_RATINGS
    return z * np.sqrt(usual / own)


def gives_one_answer(item: np.ndarray, worker: np.ndarray, label: np.ndarray) -> np.ndarray:
    """For each worker, whether they never varied although their items call for different answers."""
    weight = vote_weights(item, worker)
    on_the_item = totals(renumber(item, label), weight) / totals(item, weight)
    in_the_job = totals(label) / len(label)
    share = np.where(varies(item, worker), on_the_item, in_the_job)
    unlikely = np.bincount(worker, weight * np.log(share)) < np.log(UNLIKELY)
    constant = np.bincount(worker, varies(worker, label)) == 0
    return constant & unlikely & (np.bincount(worker, weight).round() >= FEWEST_ALIKE)


class Comparison:
    """The distance of each answer from the panel's other answers to its item.

    Parameters
    ----------
    item, worker : ndarray
        For each answer, as numbers from 0.
    source : ndarray
        Like `worker`, but the members of a bloc share a number. They count once, and not for each other.
    in_panel : ndarray of bool
        Whether the answer is one that the others are compared with.
    values : ndarray
        Integers are classes. Floats are `standardised` ratings, whose agreement is their correlation.
    """

    def __init__(
        self,
        item: np.ndarray,
        worker: np.ndarray,
        source: np.ndarray,
        in_panel: np.ndarray,
        values: np.ndarray,
    ) -> None:
        self.item = item
        self.worker = worker
        self.weight = vote_weights(item, worker)
        meeting = renumber(item, source)
        self.vote = in_panel / totals(meeting)
        self.n_panel = totals(item, self.vote).round()
        self.n_others = self.n_panel - in_panel
        divisor = self.n_others.clip(1)
        self.observed = (distances(values, item, self.vote) - distances(values, meeting, self.vote)) / divisor
        self.by_chance = np.ones(len(item))
        self.least = 0
        if values.dtype.kind == "f":
            squares = self.vote * values**2
            self.observed /= 2
            self.by_chance = (values**2 + (totals(item, squares) - totals(meeting, squares)) / divisor) / 2
            self.least = -1

    def _panel_mean(self, numbers: np.ndarray) -> np.ndarray:
        """For each answer, the mean of `numbers` over the panel's answers to its item."""
        return totals(self.item, self.vote * numbers) / self.n_panel.clip(1)

    def agreement(self, counted: np.ndarray) -> pd.DataFrame:
        """Each worker's agreement on the `counted` answers, and the panel's own on the same items."""
        weight = self.weight * counted * (self.n_others > 0)
        estimate, low, high = agreement_by(self.worker, weight, self.observed, self.by_chance)
        few = np.isfinite(estimate) & (np.bincount(self.worker, weight).round() < FEWEST_ITEMS)
        low[few] = self.least
        high[few] = 1
        panel = self._panel_mean(self.observed), self._panel_mean(self.by_chance)
        typical = agreement_by(self.worker, weight * (self.n_panel > 1), *panel)[0]
        table = pd.DataFrame({"agreement": estimate, "low": low, "high": high, "typical": typical})
        return table.clip(self.least)

    def standings(self, right: np.ndarray) -> np.ndarray:
        """Each worker's standing, with one 5% chance of a false "above" or "below" among them all.

        `right` is 1 or 0 for an answer that is judged by its gold, and NaN for the rest.
        """
        by_gold = np.isfinite(right)
        # If two workers differ on an item, it takes gold or a third to tell which of them to doubt.
        weight = self.weight * (self.n_others + by_gold >= 2)
        shared = self.weight * (self.n_others > 0)
        panel = self.vote * (self.n_others > 0)
        ratio = panel @ self.observed / max(panel @ self.by_chance, 1e-12)
        agreeing = ratio * self.by_chance - self.observed  # 0 on average, for the panel
        score = np.where(by_gold, right, agreeing)
        lead = score - self._panel_mean(score)
        # Among like members of the panel, any of an item's leads could have been this worker's, which gives
        # the variance. The worker's own lead counts extra, so that a few wild ratings do not decide, and an
        # outsider has no other. Adding 1 keeps a few answers from being enough.
        own_share = np.where(self.vote > 0, OWN_SHARE, 1)
        squares = own_share * lead**2 + (1 - own_share) * self._panel_mean(lead**2)
        z = np.bincount(self.worker, weight * lead) / np.sqrt(np.bincount(self.worker, weight * squares) + 1)
        # If a third worker only sees the disputes, the first two differ on every item that counts here. So a
        # worker who also has items with just one other is not marked down if they agree well on the whole.
        has_other_items = np.bincount(self.worker, shared - weight) > 0
        excused = has_other_items & (np.bincount(self.worker, shared * agreeing) > 0)
        alone = np.bincount(self.worker, weight) == 0
        clear = -ndtri(LEVEL / len(z) / 2)
        z[
            np.abs(np.bincount(self.worker, weight * lead)) < SMALLEST_GAP * np.bincount(self.worker, weight)
        ] = 0
        below = (z < -clear) & ~excused
        return np.select([alone, below, z > clear], ["not compared", "below", "above"], "no different")
