"""Find the rounds of a job in which an item's later votes depend on its earlier answers.

An item that is sent again for its first answers regresses to the mean, and its new page is full of items like
it. Compared with itself across those rounds, it shows a contrast or a size effect that is not there. So the
audit takes such an item as a new one in each round. Within a round, nothing has selected on the answers.

There are two signs of rounds: the first answers decide which items get more votes, or they decide which items
share a page later. Choosing items by their gold, as the paper's experiment does, is neither.

A *page* is what one worker answered at one time, and *gold* is an item's known true label. A *contrast* is a
fall in yeses beside more positive items. An item's *tally* is a summary of some of its answers, such as "2
votes for yes". An item *goes on* past m votes if it gets more than m.
"""

from dataclasses import replace

import numpy as np
from scipy.special import chdtrc, ndtr

from ..tables import means, renumber, totals, varies
from .answers import Answers, first_rows, largest, mean_by, rank_within

FEWEST_ITEMS = 10  # that stop at some number of votes, and that go on, for that number to be tested
MOST_TESTS = 10  # each sign is tested at no more than this many numbers of votes, or of visits
SELECTED_Z = 3.0  # shows that items were selected for more votes
SORTED_Z = 4.0  # shows that pages were sorted by earlier answers
# The tallies of items that went on must predict going on this many times as strongly as those of the rest.
LEAST_RATIO = 1.5
# Pages count as sorted only if their items' extra covariance is this share of the answers' variance.
LEAST_LIKENESS = 0.1


def _tallies(answers: Answers, used: np.ndarray) -> np.ndarray:
    """Sum up each item's `used` answers in one key, with shape (items,).

    For classes the key is the leading class and its votes. For ratings it is a band of mean and of spread.
    """
    item = answers.item[used]
    value = answers.value[used]
    if answers.n_classes:
        # Votes and class are packed into one number, so that an item's largest is that of its leading class.
        tally = totals(renumber(item, value)) * 1000 + value
    else:
        mean = means(item, value)
        spread = np.sqrt((means(item, value**2) - mean**2).clip(0))
        # Ratings run from 0 to 1. The mean has five bands of 0.2 and the spread four of 0.1, packed likewise.
        tally = (5 * mean).round(6).clip(0, 4).astype(int) * 4 + (10 * spread).round(6).clip(0, 3).astype(int)
    by_item = np.zeros(answers.item.max() + 1, dtype=int)
    np.maximum.at(by_item, item, tally)
    return by_item


def _is_selected(answers: Answers, turn: np.ndarray, gold: np.ndarray, m: int) -> bool:
    """Say whether going on past m votes depends on the first m answers, and later answers then regress.

    `turn` numbers each item's answers from 0, and `gold` is a key with shape (items,). Items that merely
    differ, as test questions do, show the first sign and not the second.
    """
    votes = answers.votes
    first = _tallies(answers, (turn < m) & (votes >= m))
    last = _tallies(answers, (turn >= votes - m) & (votes > m))
    first, last = np.split(renumber(np.append(first, last), np.tile(gold, 2)), 2)

    # A chi-square test of going on against the first tally, within classes of gold.
    n_votes = np.bincount(answers.item)
    reached = n_votes >= m
    went_on = n_votes > m
    going_on = went_on[reached]
    expected = means(gold[reached], going_on)
    observed = means(first[reached], going_on)
    chi_square = ((observed - expected) ** 2 / (expected * (1 - expected) + 1e-9)).sum()
    dof = max(len(set(first[reached])) - len(set(gold[reached])), 1)
    stopped, continued = mean_by(going_on, observed)
    if chdtrc(dof, chi_square) > ndtr(-SELECTED_Z) or continued < LEAST_RATIO * stopped:
        return False

    def chance_of_going_on(tally: np.ndarray) -> np.ndarray:
        """Return the chance of going on after each item's `tally`, among the other items."""
        n_went_on, n_reached = (
            np.bincount(first, items, 2 * len(first))[tally] - (tally == first)
            for items in (went_on, reached)
        )
        return (n_went_on + going_on.mean())[went_on] / (n_reached + 1)[went_on]

    # If items were picked for their first answers, their last answers look less like a reason to go on.
    drop = chance_of_going_on(first) - chance_of_going_on(last)
    return drop.sum() > SELECTED_Z * np.sqrt(drop @ drop + 0.01)


def _likeness(item_set: np.ndarray, value: np.ndarray) -> tuple[float, float]:
    """Return the covariance of two values with the same `item_set`, and the variance of that estimate.

    Both are NaN if fewer than FEWEST_ITEMS sets have two values.
    """
    centred = value - value.mean()
    n = np.bincount(item_set)
    pairs = n * (n - 1)
    if np.count_nonzero(pairs) < FEWEST_ITEMS:
        return np.nan, np.nan
    products = np.bincount(item_set, centred) ** 2 - np.bincount(item_set, centred**2)
    covariance = products.sum() / pairs.sum()
    return covariance, ((products - pairs * covariance) ** 2).sum() / pairs.sum() ** 2


def _sorted_visits(answers: Answers, excess: np.ndarray) -> np.ndarray:
    """Count, for each answer, its item's visits so far whose pages were sorted by earlier answers.

    A visit is an item's stay in one set of items. Sorted pages hold items with like earlier answers, more
    than first pages hold items with like later ones. `excess` is each answer less what is usual for its item.
    """
    visit = renumber(answers.item, answers.item_set)
    # From here on, arrays have one entry for each visit.
    rows = first_rows(visit)
    item = answers.item[rows]
    item_set = answers.item_set[rows]
    number = rank_within(item, -largest(visit, -answers.time)[rows])
    mean = mean_by(visit, excess)
    n_later = totals(item) - 1
    first = (number == 0) & (n_later > 0)
    usual, usual_variance = _likeness(item_set[first], (totals(item, mean) - mean)[first] / n_later[first])
    is_sorted = np.zeros(number.max() + 1, dtype=int)
    for later in range(1, min(number.max(), MOST_TESTS) + 1):
        earlier = totals(item, mean * (number < later)) / later
        likeness, variance = _likeness(item_set[number == later], earlier[number == later])
        threshold = max(SORTED_Z * np.sqrt(variance + usual_variance), LEAST_LIKENESS * excess.var())
        is_sorted[later:] = likeness - usual > threshold
    return is_sorted.cumsum()[number][visit]


def split_into_rounds(answers: Answers) -> Answers:
    """Return the answers with a new `item` number for each item in each round, and likewise a new `block`.

    A block is a set of pages whose items may be compared. A job without rounds comes back as it is.
    """
    item = answers.item
    value = answers.value
    gold = np.nan_to_num(answers.truth + 1).astype(int) if answers.n_classes else answers.gold_level
    is_timed = (answers.time >= 0).mean() > 0.9 and varies(item, answers.time).any()
    number = np.zeros_like(item)  # of each answer's round

    n_stopping = np.bincount(np.bincount(item))[:-1]  # items, by their number of votes
    n_going_on = item.max() + 1 - n_stopping.cumsum()
    tested = np.flatnonzero(np.minimum(n_stopping, n_going_on) >= FEWEST_ITEMS)[:MOST_TESTS]
    if len(tested):
        # Without times, a page is of a later round if all its items went on to that round.
        fewest_votes = -largest(answers.page, -answers.votes)
        turn = rank_within(item, answers.time * is_timed, fewest_votes, answers.item_set)
        gold_by_item = mean_by(item, gold).astype(int)
        if any(_is_selected(answers, turn, gold_by_item, m) for m in tested):
            # A round ends at each number of votes at which three or more items stopped.
            cuts = np.flatnonzero(n_stopping >= 3)
            by_page = renumber(cuts.searchsorted(fewest_votes), answers.size)
            number = cuts.searchsorted(turn, "right") if is_timed else by_page
    if is_timed and varies(item, answers.item_set).any():
        score = 1.0 * (value == np.bincount(value).argmax()) if answers.n_classes else value
        excess = score - means(renumber(answers.group + 1, gold), score)
        number = renumber(number, _sorted_visits(answers, excess))
    if not number.any():
        return answers
    block = renumber(answers.page_group, largest(answers.page, number))
    return replace(answers, item=renumber(item, number), block=block)
