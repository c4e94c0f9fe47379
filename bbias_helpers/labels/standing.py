"""Compare each worker's answers with the other workers' answers to the same items.

No model's labels are used, since they favour the workers whom the model already trusts. Every figure is a
mean over pairs of answers, so it does not depend on how many others there are. A worker's lead on an item is
their agreement (or accuracy) less the panel's mean there, and their standing is a z-test of their total lead.
"""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ..intervals import LEVEL
from ..tables import Votes, codes, means, renumber, totals, varies
from ..tables.ratings import scale_tops
from .disagreement import agreement_by, distances_to_others

BORROWED_RATINGS = 10  # of the usual spread, which are added to each rater's own
OWN_SHARE = 0.25  # of the variance of a worker's lead over the others
SMALLEST_GAP = 0.02  # in agreement. With thousands of answers, a smaller one is clear and still trivial
FEWEST_ITEMS = 5  # for an interval that is narrower than the whole range
FEWEST_ALIKE = 10  # items that must all get one answer, before the worker is named for it
UNLIKELY = 0.001  # the chance that another worker would have given that answer to all those items


def standardised(votes: Votes, bias: np.ndarray) -> np.ndarray:
    """Return the ratings less each rater's `bias`, as z-scores within their scale.

    Each rater's spread is brought to that of all raters on the same items.
    """
    z = votes.label - bias[votes.worker]
    z -= means(pd.factorize(scale_tops(votes.table))[0], z)
    z /= z.std() or 1
    own = totals(votes.worker, z**2) + BORROWED_RATINGS
    usual = totals(votes.worker, means(votes.item, z**2)) + BORROWED_RATINGS
    return z * np.sqrt(usual / own)


def gives_one_answer(votes: Votes) -> np.ndarray:
    """Return for each worker whether they never varied, although their items call for different answers."""
    label = codes(votes.table, "label")
    n_voters = votes.n_voters[votes.item]
    on_the_item = totals(renumber(votes.item, label), votes.weight) / n_voters
    share = np.where(n_voters > 1, on_the_item, totals(label) / len(label))
    unlikely = np.bincount(votes.worker, votes.weight * np.log(share)) < np.log(UNLIKELY)
    constant = np.bincount(votes.worker, varies(votes.worker, label)) == 0
    return constant & unlikely & (np.bincount(votes.worker, votes.weight).round() >= FEWEST_ALIKE)


class Comparison:
    """The distance of each answer from the panel's other answers to its item.

    Parameters
    ----------
    votes : Votes
    voters : Votes
        The same, with a bloc's members as one worker. They count once, and not for each other.
    in_panel : ndarray of bool
        For each vote, whether it is one that the others are compared with.
    values : ndarray
        Each vote's class, or its `standardised` rating. The agreement of ratings is their correlation.
    """

    def __init__(self, votes: Votes, voters: Votes, in_panel: np.ndarray, values: np.ndarray) -> None:
        self.votes = votes
        self.panel_weight = in_panel * voters.weight
        self.n_panel = totals(votes.item, self.panel_weight).round()
        self.n_others = self.n_panel - in_panel
        self.observed = distances_to_others(voters, values, self.panel_weight) / self.n_others.clip(1)
        self.by_chance = np.ones(len(values))
        if votes.is_rated:
            squares = self.panel_weight * values**2
            of_others = totals(votes.item, squares) - totals(voters.meeting, squares)
            self.by_chance = values**2 + of_others / self.n_others.clip(1)
            self.by_chance /= 2
            self.observed /= 2

    def _panel_mean(self, numbers: np.ndarray) -> np.ndarray:
        """Return for each vote the mean of `numbers` over the panel's votes on its item."""
        return totals(self.votes.item, self.panel_weight * numbers) / self.n_panel.clip(1)

    def _total(self, numbers: np.ndarray) -> np.ndarray:
        """Return for each worker the sum of `numbers` over their votes, with repeats counted once."""
        return np.bincount(self.votes.worker, self.votes.weight * numbers)

    def agreement(self, counted: np.ndarray) -> pd.DataFrame:
        """Return each worker's agreement on the `counted` votes, and the panel's own on the same items."""
        counted = counted & (self.n_others > 0)
        worker = self.votes.worker
        weight = self.votes.weight * counted
        least = -1 if self.votes.is_rated else 0
        table = agreement_by(worker, weight, self.observed, self.by_chance)
        few = table["estimate"].notna() & (self._total(counted).round() < FEWEST_ITEMS)
        table.loc[few, ["low", "high"]] = [least, 1]
        panel = self._panel_mean(self.observed), self._panel_mean(self.by_chance)
        table["typical"] = agreement_by(worker, weight * (self.n_panel > 1), *panel)["estimate"]
        return table.clip(least).rename(columns={"estimate": "agreement"})

    def standings(self, right: np.ndarray) -> np.ndarray:
        """Return each worker's standing, with one 5% chance of a false "above" or "below" among them all.

        `right` is 1 or 0 for a vote that is judged by its gold, and NaN for the rest.
        """
        by_gold = np.isfinite(right)
        shared = self.n_others > 0
        # If two workers differ on an item, it takes gold or a third to tell which of them to doubt.
        counted = self.n_others + by_gold >= 2
        panel = self.panel_weight * shared
        ratio = panel @ self.observed / max(panel @ self.by_chance, 1e-12)
        agreeing = ratio * self.by_chance - self.observed  # 0 on average, for the panel
        score = np.where(by_gold, right, agreeing)
        lead = counted * (score - self._panel_mean(score))

        # Among like members of the panel, any of an item's leads could have been this worker's, which gives
        # the variance. The worker's own lead counts extra, so that a few wild ratings do not decide, and an
        # outsider has no other. Adding 1 keeps a few answers from being enough.
        own_share = np.where(self.panel_weight > 0, OWN_SHARE, 1)
        squares = own_share * lead**2 + (1 - own_share) * self._panel_mean(lead**2)
        total = self._total(lead)
        z = total / np.sqrt(self._total(counted * squares) + 1)
        n_counted = self._total(counted)
        is_clear = (np.abs(z) > -ndtri(LEVEL / len(z) / 2)) & (np.abs(total) >= SMALLEST_GAP * n_counted)

        # If a third worker only sees the disputes, the first two differ on every item that counts here. So a
        # worker who also has items with just one other is not marked down if they agree well on the whole.
        excused = (self._total(shared & ~counted) > 0) & (self._total(shared * agreeing) > 0)
        cases = [n_counted == 0, is_clear & (z > 0), is_clear & ~excused]
        return np.select(cases, ["not compared", "above", "below"], "no different")
