"""Compare each worker's answers with the other workers' answers to the same items.

No model's labels are used, since they favour the workers whom the model already trusts. Every figure is a
mean over pairs of answers, so it does not depend on how many others there are. A worker's lead on an item is
their agreement (or accuracy) less the panel's mean there, and their standing is a z-test of their total lead.

The panel is the workers with whom each is compared: those whom the user named, or else all. An outsider is a
worker who is not in it. Gold is an item's known answer. A bloc is a group of workers who answer from one
source. The distance between two classes is 0 or 1, and between two ratings their squared difference.
"""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ..intervals import LEVEL
from ..tables import Votes, codes, means, renumber, totals, varies
from ..tables.ratings import scale_tops
from .disagreement import agreement_by, distances_to_others

# Each rater's spread is shrunk toward the usual one, as if they had given this many more usual ratings.
BORROWED_RATINGS = 10
# In the variance of a panel member's lead, the weight of their own squared lead. The panel's has the rest.
OWN_SHARE = 0.25
SMALLEST_GAP = 0.02  # in agreement. With thousands of answers, a smaller one is clear and still trivial
# A worker with fewer items than this gets the whole range as their interval.
FEWEST_ITEMS = 5
FEWEST_ALIKE = 10  # items that must all get one answer, before the worker is named for it
# The worker is named only if the chance that others would give that answer to all those items is below this.
UNLIKELY = 0.001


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


def compare(
    votes: Votes,
    voters: Votes,
    in_panel: np.ndarray,
    values: np.ndarray,
    tests: np.ndarray,
    right: np.ndarray,
) -> pd.DataFrame:
    """Compare each answer with the panel's other answers to its item. The arrays have an entry for each vote.

    Parameters
    ----------
    votes : Votes
    voters : Votes
        The same, with a bloc's members as one worker. They count once, and not for each other.
    in_panel : ndarray of bool
        Whether the vote is one that the others are compared with.
    values : ndarray
        Its class, or its `standardised` rating. The agreement of ratings is their correlation.
    tests : ndarray of bool
        Whether it is on a test question. Those count for the standing, and not for the agreement.
    right : ndarray
        1 or 0 if it is judged by its gold, and otherwise NaN.

    Returns
    -------
    DataFrame
        By worker: `answers`, `agreement`, `low`, `high`, `typical` and `standing`, as in `annotators`.
    """
    panel = in_panel * voters.weight
    n_panel = totals(votes.item, panel).round()
    n_others = n_panel - in_panel
    shared = n_others > 0

    def panel_mean(numbers: np.ndarray) -> np.ndarray:
        """Return for each vote the mean of `numbers` over the panel's votes on its item."""
        return totals(votes.item, panel * numbers) / n_panel.clip(1)

    def total(numbers: np.ndarray) -> np.ndarray:
        """Return for each worker the sum of `numbers` over their votes, with repeats counted once."""
        return np.bincount(votes.worker, votes.weight * numbers)

    # Each vote's mean distance from the panel's others, and the distance that chance would give.
    observed = distances_to_others(voters, values, panel) / n_others.clip(1)
    by_chance = np.ones_like(observed)
    least = 0
    if votes.is_rated:
        squares = panel * values**2
        of_others = totals(votes.item, squares) - totals(voters.meeting, squares)
        by_chance = (values**2 + of_others / n_others.clip(1)) / 2
        observed /= 2
        least = -1

    # Agreement, beside the panel's own on the same items.
    measured = shared & ~tests
    weight = votes.weight * measured
    table = agreement_by(votes.worker, weight, observed, by_chance)
    table.loc[table["estimate"].notna() & (total(measured).round() < FEWEST_ITEMS), ["low", "high"]] = (
        least,
        1,
    )
    typical = agreement_by(votes.worker, weight * (n_panel > 1), panel_mean(observed), panel_mean(by_chance))
    table = table.assign(typical=typical["estimate"]).clip(least).rename(columns={"estimate": "agreement"})
    table.insert(0, "answers", np.bincount(votes.worker))

    # Each vote's lead. If two workers differ on an item, it takes gold or a third to tell which to doubt.
    by_gold = np.isfinite(right)
    counted = n_others + by_gold >= 2
    ratio = panel * shared @ observed / max(panel * shared @ by_chance, 1e-12)
    agreeing = ratio * by_chance - observed  # 0 on average, for the panel
    score = np.where(by_gold, right, agreeing)
    lead = counted * (score - panel_mean(score))

    # Among like members of the panel, any of an item's leads could have been this worker's, which gives the
    # variance. The worker's own lead counts extra, so that a few wild ratings do not decide, and an outsider
    # has no other. Adding 1 keeps a few answers from being enough. The level is shared among all workers.
    own_share = np.where(in_panel, OWN_SHARE, 1)
    variance = total(counted * (own_share * lead**2 + (1 - own_share) * panel_mean(lead**2))) + 1
    by_luck = -ndtri(LEVEL / len(table) / 2) * np.sqrt(variance)
    threshold = np.maximum(by_luck, SMALLEST_GAP * total(counted))

    # If a third worker only sees the disputes, the first two differ on every item that counts here. So a
    # worker who also has items with just one other is not marked down if they agree well on the whole.
    excused = (total(shared & ~counted) > 0) & (total(shared * agreeing) > 0)
    cases = {
        "one answer": gives_one_answer(votes),
        "not compared": total(counted) == 0,
        "above": total(lead) > threshold,
        "below": (total(lead) < -threshold) & ~excused,
    }
    table["standing"] = np.select(list(cases.values()), list(cases), "no different")
    return table.set_axis(votes.names.rename("worker"))
