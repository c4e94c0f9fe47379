"""The smallest trial that would settle what a job leaves open, and the batches for a trial.

A trial shows each item alone and on pages, reshuffled several times, so that every item can be compared with
itself. If one item gives an estimate with variance v, an effect d shows four times in five with

    v × (3.42 / d)²

items, where 3.42 is 2.58 for a two-sided test at 1% (5% shared by five tests) plus 0.84 for 80% power.

A *deal* is one random assignment of the items to pages. The *kinds* of effect that a trial can settle are
the page's other items ("context"), the item just before ("previous"), "position" and the page's "size".
"""

from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..paper.designs import batch_table, how_assigned, members
from ..tables import DataError, as_items, group_codes, means, totals
from ..tables.checks import PAGE_SIZE, check
from .answers import Answers, first_rows

# The numbers of deals to try at each size. With under 3, an item's other votes say too little about it. More
# are planned only if the job has too few items for 3.
DEALS = range(3, 7)
USUAL_SIZE = 10  # for a job that has shown its items alone
# The effects that a trial is sized to show, in percentage points.
WORTH_SHOWING = {"context": 25, "previous": 10, "position": 10, "size": 5}
FEWEST_PAGES = 10  # in one deal
STANDARD_ERRORS = 2.58 + 0.84


class TrialPlan(NamedTuple):
    """A trial of `items` items, each shown `deals` times alone and as often on pages of `size`."""

    items: int
    size: int
    deals: int
    votes: int  # in all
    enough: bool  # whether the job has as many as `items` items
    kinds: tuple[str, ...]  # of effect that it is to settle
    within_groups: bool  # whether each page is to hold items of one group only


def _is_trial(answers: Answers) -> bool:
    """Say whether the job is a trial already: most of its items were shown alone and on different pages."""
    paged = answers.shown_size > 1
    reshuffled = answers.moves(answers.item_set, paged)
    return (totals(answers.item, reshuffled) * totals(answers.item, ~paged) > 0).mean() > 0.8


def _items_needed(answers: Answers, kinds: tuple[str, ...], k: int, deals: int) -> int:
    """Return how many items would show these `kinds`, alone and on pages of `k`, shuffled `deals` times."""
    # An answer's variance is the items' plus the noise of a vote. With single votes, suppose half is noise.
    variance = max((answers.label - means(answers.page_group, answers.label)).var(), 0.01)
    # `n_spare` counts the votes beyond each item's first, which are the degrees of freedom of the noise.
    n_spare = len(answers) - answers.item.max() - 1
    noise = ((answers.label - answers.share) ** 2).sum() / n_spare if n_spare > 30 else variance / 2
    noise = np.clip(noise, variance / 10, variance * 0.9)
    # The variance of the items' content, on the scale from a negative item to a positive one.
    if answers.has_gold:
        content = max(np.nanvar(answers.gold - means(answers.page_group, np.nan_to_num(answers.gold))), 0.01)
    else:
        content = variance * (variance - noise) / (variance - noise + noise / (deals - 1))
    # The variance of each estimate from one item, over the noise.
    factors = {
        "context": (k - 1) / content / (deals - 1),
        "previous": 2 * k / (k - 1) / content / (deals - 1),
        "position": 1.7 * k * (k - 1) / max(k - 2, 0.5) / (deals - 1),  # 1.7 for its several tests
        "size": 2 / deals,
    }
    needed = noise * max(factors[kind] * (100 * STANDARD_ERRORS / WORTH_SHOWING[kind]) ** 2 for kind in kinds)
    return k * int(np.ceil(max(needed / k, FEWEST_PAGES)))


def smallest_trial(answers: Answers, unsettled: list[str]) -> TrialPlan | None:
    """Plan a trial for the `unsettled` kinds: items alone and on pages of the job's largest usual size.

    That tests all the kinds that a trial can, so none is left for a further trial. A job that is a trial
    already gets one only if it would need more items than it has.
    """
    kinds = tuple(kind for kind in WORTH_SHOWING if kind in unsettled)
    # A trial shows items alone, and one item cannot be ranked.
    if not kinds or answers.has_fixed_answers:
        return None
    sizes = answers.shown_size[answers.shown_size > 1]
    k = USUAL_SIZE
    if len(sizes):
        # A size is usual if it has over a fifth of the answers that share a page.
        usual = np.flatnonzero(np.bincount(sizes) > len(sizes) / 5)
        k = int(usual.max() if len(usual) else np.median(sizes))
    group_sizes = np.bincount(answers.page_group[first_rows(answers.original_item)])
    within_groups = bool(answers.page_group.any() and group_sizes.max() > 1)
    if within_groups:
        k = min(k, int(group_sizes.max()))
    for deals in DEALS:
        needed = _items_needed(answers, kinds, k, deals)
        enough = bool(needed <= group_sizes.sum())
        if enough:
            break
    if enough and _is_trial(answers):
        return None
    return TrialPlan(needed, k, deals, 2 * deals * needed, enough, kinds, within_groups)


def trial_batches(
    items: pd.DataFrame, *, sizes: Any = (1, 5, 10, 20), deals: int = 3, seed: int = 0, prefix: str = "t"
) -> pd.DataFrame:
    """Make batches that show every item at each page size, which makes every page effect testable.

    One vote on each batch is enough. Pages stay within groups, and what is left of a group goes on a
    shorter page.

    Parameters
    ----------
    items : DataFrame
        One row for each `item`, with its `group` if there are groups.
    sizes : int or list of int
        The page sizes.
    deals : int
        How many times the items are assigned to pages at random, at each size.
    seed : int
        Fixes the shuffles.
    prefix : str
        The start of every batch's id.

    Returns
    -------
    DataFrame
        A row for each item of each batch, with the batches in random order. `size` and `deal` say which
        shuffle a batch is from.

    Examples
    --------
    >>> import pandas as pd
    >>> import bbias_helpers as bb
    >>> batches = bb.trial_batches(pd.DataFrame({"item": list("abcd")}), sizes=[1, 2], deals=3)
    >>> batches.groupby("size")["batch"].nunique().to_dict()
    {1: 12, 2: 6}
    """
    check(deals=deals, seed=seed)
    sizes = sorted(set(np.ravel(sizes).tolist()))
    for size in sizes or [None]:
        PAGE_SIZE.check("sizes", size)
    items = as_items(items)
    groups = members(group_codes(items))
    largest = max(map(len, groups))
    if largest < sizes[-1]:
        raise DataError(
            f"A page can hold at most {largest} of these items, and not {sizes[-1]}. Lower `sizes`, or add "
            "items. If there is a `group` column, pages stay within groups unless you drop it."
        )
    rng = np.random.default_rng(seed)
    pages = [
        (page, size, deal)
        for size, deal, rows in product(sizes, range(1, deals + 1), groups)
        for page in np.split(rng.permutation(rows), range(size, len(rows), size))
    ]
    rng.shuffle(pages)
    batches, size_of, deal_of = zip(*pages, strict=True)
    lengths = list(map(len, batches))
    return batch_table(items, batches, prefix=prefix).assign(
        size=np.repeat(size_of, lengths), deal=np.repeat(deal_of, lengths), dealt=how_assigned(items)
    )


def trial_sheet(judgments: pd.DataFrame, trial: TrialPlan | None, *, seed: int = 0) -> pd.DataFrame:
    """Make the batches of an audit's `trial` from some of the judged items, for `PageEffects.trial_sheet`."""
    if trial is None or not trial.enough:
        return pd.DataFrame()
    items = as_items(judgments.filter(["item", "group", "text"]).groupby("item", as_index=False).first())
    if not trial.within_groups:
        items = items.drop(columns="group", errors="ignore")
    rng = np.random.default_rng(seed)
    k = trial.size
    # Items come a few pages' worth of one group at a time, so that shuffles can differ and pages stay full.
    lots = [
        lot
        for rows in members(group_codes(items))
        for lot in np.array_split(rng.permutation(rows), max(len(rows) // (4 * k), 1))
    ]
    rng.shuffle(lots)
    # Lots too small to fill two pages are used last.
    lots.sort(key=lambda lot: len(lot) < 2 * k)
    chosen = items.take(np.concatenate(lots)[: trial.items])
    batches = trial_batches(chosen, sizes=(1, k), deals=trial.deals, seed=seed)
    sheet = batches.drop(columns="score").merge(chosen.filter(["item", "text"]), how="left")
    return sheet.assign(worker="", label="")
