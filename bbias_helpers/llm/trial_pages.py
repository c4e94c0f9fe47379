"""Choose the items of a trial of page sizes, and assign items to pages at random.

A *page*, or *batch*, is the items of one prompt. A *deal* is one shuffle of all the items into pages. *Gold*
is the user's own labels.
"""

from typing import Any

import numpy as np
import pandas as pd

from ..audit.trial import trial_batches
from ..tables import as_items

FEWEST_GOLD = 50  # items with gold. With fewer, a trial compares the answers with those on the smallest pages


def trial_sample(items: pd.DataFrame, n: int, seed: int = 0) -> pd.DataFrame:
    """Return a random `n` of the items. A larger sample starts with a smaller one.

    If enough items have gold, and the gold has several classes, only those items are drawn. Otherwise all
    items may be drawn, and the `gold` column is dropped.
    """
    items = as_items(items).drop(columns="group", errors="ignore")
    gold = items.get("gold", pd.Series())
    enough = gold.count() >= min(FEWEST_GOLD, len(items)) and gold.nunique() > 1
    pool = items.dropna(subset="gold") if enough else items.drop(columns="gold", errors="ignore")
    return pool.take(np.random.default_rng(seed).permutation(len(pool))[:n]).reset_index(drop=True)


def shuffled_pages(items: pd.DataFrame, sizes: Any, deals: int, seed: int = 0) -> pd.DataFrame:
    """Return batches that show each item `deals` times at each of the page `sizes`.

    Each size is shuffled by itself, so that more `sizes` or `deals` keep the earlier pages. Single items cost
    most and a new shuffle does not change their page, so they go twice at most. The sizes are mixed in time,
    so a run that stops early has some of each.
    """
    batches = pd.concat(
        trial_batches(
            items[["item"]],
            sizes=size,
            deals=min(deals, 2) if size == 1 else deals,
            seed=seed * 1000 + size,
            prefix=f"k{size}-",
        )
        for size in sizes
    )
    page, names = batches["batch"].factorize()
    turn = np.random.default_rng(seed).permutation(len(names))[page]
    return batches.take(turn.argsort(kind="stable")).reset_index(drop=True)
