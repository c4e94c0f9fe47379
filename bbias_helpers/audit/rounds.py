"""Find the rounds of a job in which an item's later votes depend on its earlier answers.

An item that is sent again for its first answers regresses to the mean, and its new page is full of items like
it. Compared with itself across those rounds, it shows a contrast or a size effect that is not there. So the
audit takes such an item as a new one in each round. Within a round, nothing has selected on the answers.
"""

import numpy as np
from scipy.special import chdtrc, ndtr

from ..tables import means, renumber, totals, varies
from .by_key import largest, turns

FEWEST_ITEMS = 10  # that stop at some number of votes, and that go on, for that number to be tested
MOST_TESTS = 10
SELECTED, SORTED = 3.0, 4.0  # the z that shows each
LEAST_RATIO = 1.5  # of the chance of going on, between the tallies of items that did and that did not
LEAST_LIKENESS = 0.1  # of sorted pages, as a share of the answers' variance


def _tallies(item: np.ndarray, value: np.ndarray, n_items: int, nominal: bool) -> np.ndarray:
    """A code for each item's answers: the leading class and its votes, or a band of mean and of spread."""
    if nominal:
        code, leading = np.zeros(n_items, dtype=int), value.astype(int)
        np.maximum.at(code, item, totals(renumber(item, leading)) * 1000 + leading)
        return code
    n = np.maximum(np.bincount(item, minlength=n_items), 1)
    mean, square = (np.bincount(item, value**power, n_items) / n for power in (1, 2))
    spread = np.sqrt((square - mean**2).clip(0))
    return (5 * mean).round(6).clip(0, 4).astype(int) * 4 + (10 * spread).round(6).clip(0, 3).astype(int)


def _selected(
    item: np.ndarray, value: np.ndarray, turn: np.ndarray, gold: np.ndarray, m: int, nominal: bool
) -> bool:
    """Whether going on past m votes depends on the first m answers, and the later answers then regress.

    Items that merely differ, as test questions do, show the first sign and not the second.
    """
    n = np.bincount(item)
    ends = [(turn < m) & (n[item] >= m), (turn >= n[item] - m) & (n[item] > m)]
    tallies = np.concatenate([_tallies(item[rows], value[rows], len(n), nominal) for rows in ends])
    first, last = np.split(renumber(tallies, np.tile(gold, 2)), 2)
    going_on, by_tally, by_gold = (n > m)[n >= m], first[n >= m], gold[n >= m]
    expected = means(by_gold, going_on)
    chi_square = ((means(by_tally, going_on) - expected) ** 2 / (expected * (1 - expected) + 1e-9)).sum()
    dof = max(len(np.unique(by_tally)) - len(np.unique(by_gold)), 1)
    stopped, continued = np.bincount(going_on, means(by_tally, going_on)) / np.bincount(going_on)
    if chdtrc(dof, chi_square) > ndtr(-SELECTED) or continued < LEAST_RATIO * stopped:
        return False

    reached, went_on = (np.bincount(first[rows], minlength=2 * len(n)) for rows in (n >= m, n > m))
    first, last = first[n > m], last[n > m]
    # The chance of going on after each tally, among the other items.
    before, after = (
        (went_on[t] - (t == first) + going_on.mean()) / (reached[t] - (t == first) + 1) for t in (first, last)
    )
    drop = before - after
    return bool(drop.sum() > SELECTED * np.sqrt(drop @ drop + 0.01))


def _likeness(item_set: np.ndarray, value: np.ndarray) -> tuple[float, float]:
    """The covariance of two values with the same `item_set`, and its variance."""
    centred, n = value - value.mean(), np.bincount(item_set)
    products, pairs = np.bincount(item_set, centred) ** 2 - np.bincount(item_set, centred**2), n * (n - 1)
    if np.count_nonzero(pairs) < FEWEST_ITEMS:
        return np.nan, np.nan
    covariance = products.sum() / pairs.sum()
    return covariance, ((products - pairs * covariance) ** 2).sum() / pairs.sum() ** 2


def _sorted_visits(
    item: np.ndarray, item_set: np.ndarray, time: np.ndarray, excess: np.ndarray
) -> np.ndarray:
    """For each answer, how many of its item's pages so far were composed by the answers before them.

    Such pages hold items with like earlier answers, more than first pages hold items with like later ones.
    """
    visit = renumber(item, item_set)
    row = np.unique(visit, return_index=True)[1]
    start = -largest(visit, -time)[row]
    item, item_set, number = item[row], item_set[row], turns(item[row], start)
    mean = np.bincount(visit, excess) / np.bincount(visit)
    n, sums = np.bincount(item), np.bincount(item, mean)
    first = (number == 0) & (n[item] > 1)
    usual, unsure = _likeness(item_set[first], (sums[item] - mean)[first] / (n[item][first] - 1))
    composed = np.zeros(n.max(), dtype=int)
    for later in range(1, min(n.max(), MOST_TESTS + 1)):
        earlier, rows = np.bincount(item, mean * (number < later)) / later, number == later
        likeness, variance = _likeness(item_set[rows], earlier[item[rows]])
        composed[later:] = likeness - usual > max(
            SORTED * np.sqrt(variance + unsure), LEAST_LIKENESS * excess.var()
        )
    return composed.cumsum()[number][visit]


def rounds(
    item: np.ndarray, page: np.ndarray, item_set: np.ndarray, time: np.ndarray, value: np.ndarray,
    gold: np.ndarray, group: np.ndarray, *, nominal: bool,
) -> np.ndarray:  # fmt: skip
    """Each answer's round, which is 0 throughout unless later votes depend on earlier answers.

    Parameters
    ----------
    item, page, item_set, time, group : ndarray
        Codes for each answer. `time` is -1 where it is unknown.
    value : ndarray
        The class's number if `nominal`, or else the rating from 0 to 1.
    gold : ndarray
        A code for the item's gold. Choosing by gold, as the paper's experiment does, selects on no answer.
    """
    n, found = np.bincount(item), np.zeros(len(item), dtype=int)
    timed = (time >= 0).mean() > 0.9 and varies(item, time).any()
    # Without times, a page is of a later round if all its items went on to that round.
    fewest = -largest(page, -n[item])
    stopping = np.bincount(n)[:-1]
    tested = np.flatnonzero((stopping >= FEWEST_ITEMS) & (len(n) - stopping.cumsum() >= FEWEST_ITEMS))
    if len(tested):
        turn, of_item = turns(item, time * timed, fewest, item_set), np.zeros(len(n), dtype=int)
        of_item[item] = gold
        if any(_selected(item, value, turn, of_item, m, nominal) for m in tested[:MOST_TESTS]):
            cuts = np.flatnonzero(stopping >= 3)
            by_page = renumber(np.searchsorted(cuts, fewest), totals(page))
            found = np.searchsorted(cuts, turn, "right") if timed else by_page
    if timed and varies(item, item_set).any():
        score = 1.0 * (value == np.bincount(value.astype(int)).argmax()) if nominal else value
        excess = score - means(renumber(group + 1, gold), score)
        found = renumber(found, _sorted_visits(item, item_set, time, excess))
    return found
