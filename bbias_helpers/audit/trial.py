"""The smallest trial that would settle what a job leaves open."""

from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..paper.designs import batch_table, how_assigned, members
from ..tables import DataError, as_items, group_codes, means, totals, varies
from ..tables.checks import PAGE_SIZE, check
from .job import Job

# Shuffles at each size. With fewer, an item's other votes say too little about it. Few items may get more.
DEALS = range(3, 7)
USUAL_SIZE = 10  # for a job that has shown its items alone
# The effects that a trial is sized to show, in points, four times in five at the level of five joint tests.
WORTH_SHOWING = {"context": 25, "previous": 10, "position": 10, "size": 5}
FEWEST_PAGES = 10
STANDARD_ERRORS = 2.58 + 0.84


class Trial(NamedTuple):
    """`trial_batches` of `items` items, with one vote a batch. `enough` is False if the job has fewer."""

    items: int
    sizes: tuple[int, ...]
    deals: int
    enough: bool
    kinds: tuple[str, ...]  # of effect that it is to settle
    within_groups: bool

    @property
    def votes(self) -> int:
        return self.items * len(self.sizes) * self.deals


def is_trial(job: Job) -> bool:
    """Whether most items were shown alone and on several pages, so that another trial would add only size."""
    item, paged = job.answers.item, job.size > 1
    reshuffled = paged & varies(2 * item + paged, job.item_set)
    return bool(((totals(item, reshuffled) > 0) & (totals(item, ~paged) > 0)).mean() > 0.8)


def _items_needed(job: Job, kinds: list[str], k: int, deals: int) -> int:
    answers = job.answers
    # An answer's variance is the items' plus the noise of a vote. With single votes, suppose half is noise.
    variance = max((job.yes - means(job.group, job.yes)).var(), 0.01)
    spare = len(answers) - answers.item.max() - 1
    noise = ((job.yes - answers.share()) ** 2).sum() / spare if spare > 30 else variance / 2
    noise = float(np.clip(noise, variance / 10, variance * 0.9))
    content = (variance - noise) ** 2 / (variance - noise + noise / (deals - 1))  # as other votes show it
    content /= (variance - noise) / variance  # on the scale from a negative item to a positive one
    if job.has_gold:
        content = max(
            (job.gold - means(job.group, np.nan_to_num(job.gold)))[np.isfinite(job.gold)].var(), 0.01
        )
    # The variance of each estimate from one item, which is compared with itself across shuffles.
    variances = {
        "context": noise * (k - 1) / content / (deals - 1),
        "previous": noise * 2 * k / (k - 1) / content / (deals - 1),
        "position": noise * 1.7 * k * (k - 1) / max(k - 2, 0.5) / (deals - 1),  # 1.7 for its several tests
        "size": noise * 2 / deals,
    }
    needed = max(variances[kind] * (100 * STANDARD_ERRORS / WORTH_SHOWING[kind]) ** 2 for kind in kinds)
    return k * int(np.ceil(max(needed, FEWEST_PAGES * k) / k))


def smallest_trial(job: Job, unsettled: list[str]) -> Trial | None:
    """For the `unsettled` kinds: items alone and on pages of the job's largest usual size.

    That tests all the kinds that a trial can, so none is left for a further trial. A job that is a trial
    already gets one only if it would need more items than it has.
    """
    kinds = [kind for kind in WORTH_SHOWING if kind in unsettled]
    n_items, first = int(job.item.max()) + 1, np.unique(job.item, return_index=True)[1]
    shown_together = job.size[job.size > 1]
    usual = np.flatnonzero(np.bincount(shown_together) > len(shown_together) / 5)
    k = int(usual.max() if len(usual) else np.median(shown_together)) if len(shown_together) else USUAL_SIZE
    within_groups = bool(job.group.any() and np.bincount(job.group[first]).max() > 1)
    k = min(k, int(np.bincount(job.group[first]).max())) if within_groups else k
    if not kinds:
        return None
    needed = {deals: _items_needed(job, kinds, k, deals) for deals in DEALS}
    deals = next((deals for deals in DEALS if needed[deals] <= n_items), DEALS[-1])
    if is_trial(job) and needed[deals] <= n_items:
        return None
    return Trial(needed[deals], (1, k), deals, needed[deals] <= n_items, tuple(kinds), within_groups)


def trial_batches(
    items: pd.DataFrame, *, sizes: Any = (1, 5, 10, 20), deals: int = 3, seed: int = 0, prefix: str = "t"
) -> pd.DataFrame:
    """Every item at each page size, assigned at random `deals` times: what makes every page effect testable.

    One vote on each batch is enough. Pages stay within groups, and what is left of a group goes on a
    shorter page. `size` and `deal` say which shuffle a batch is from. Batches come in random order.
    """
    check(deals=deals, seed=seed)
    sizes = sorted(set(np.ravel(sizes).tolist()))
    for size in sizes or [None]:
        PAGE_SIZE.check("sizes", size)
    items, rng = as_items(items), np.random.default_rng(seed)
    groups = members(group_codes(items))
    largest = max(map(len, groups))
    if largest < sizes[-1]:
        holder = "The largest group holds" if len(groups) > 1 else "There are"
        remedy = "drop the `group` column" if len(groups) > 1 else "add items"
        raise DataError(
            f"{holder} {largest} items, too few for a page of {sizes[-1]}. Lower `sizes`, or {remedy}."
        )
    pages = [
        (page, size, deal)
        for size, deal, rows in product(sizes, range(1, deals + 1), groups)
        for page in np.split(rng.permutation(rows), range(size, len(rows), size))
    ]
    batches, size_of, deal_of = zip(*(pages[index] for index in rng.permutation(len(pages))), strict=True)
    table, lengths = batch_table(items, batches, prefix=prefix), list(map(len, batches))
    return table.assign(
        size=np.repeat(size_of, lengths), deal=np.repeat(deal_of, lengths), dealt=how_assigned(items)
    )


def trial_sheet(judgments: pd.DataFrame, trial: Any, *, seed: int = 0) -> pd.DataFrame:
    """The batches of an audit's `trial`, on some of the judged items. Filled in, it reads as judgments."""
    if trial is None or not trial.enough:
        return pd.DataFrame()
    items = as_items(judgments.filter(["item", "group", "text"]).groupby("item", as_index=False).first())
    rng, k = np.random.default_rng(seed), max(trial.sizes)
    if not trial.within_groups:
        items = items.drop(columns="group", errors="ignore")
    # Items come a few pages' worth of one group at a time, so that shuffles can differ and pages stay full.
    lots = [
        lot
        for rows in members(group_codes(items))
        for lot in np.array_split(rng.permutation(rows), max(len(rows) // (4 * k), 1))
    ]
    lots = sorted((lots[index] for index in rng.permutation(len(lots))), key=lambda lot: len(lot) < 2 * k)
    chosen = items.take(np.concatenate(lots)[: trial.items])
    batches = trial_batches(chosen, sizes=trial.sizes, deals=trial.deals, seed=seed)
    sheet = batches.drop(columns="score").merge(chosen.filter(["item", "text"]), how="left")
    return sheet.assign(worker="", label="")
