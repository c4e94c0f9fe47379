"""The check sample: which items are held back from training, and which of those workers get next.

A strategy takes the hard items out of the pool, so what it leaves is easier than new items will be. The
hold-out set is drawn before that, and stands for them.

The hold-out set is stored as a table with a row for each `item` that has taken part in a draw. The item is
`reserved` if the draw held it back, and `round` says before which round that was. The check sample is those
reserved items that workers have been given. `k` is the number of items on a page.
"""

import numpy as np
import pandas as pd

from ..paper.designs import batch_table
from ..tables import among, group_codes
from .folder import empty_table
from .settings import CampaignSettings

SMALLEST_POOL = 200  # below this a hold-out set would be too small to tell anything
NO_HOLD_OUT = empty_table(["item", "reserved", "round"])


def _drawn(items: pd.DataFrame, share: float, k: int, rng: np.random.Generator) -> np.ndarray:
    """Draw whether each item is held back, as an array (items,).

    Every item has the same chance. A group gives whole pages of `k`, or if it is smaller, all or nothing.
    """
    order = rng.permutation(len(items))
    group = group_codes(items)[order]
    sizes = np.bincount(group)
    page = sizes.clip(1, k)
    n_taken = page * np.floor(share * sizes / page + rng.random(len(sizes)))  # rounded at random
    held = np.empty(len(items), dtype=bool)
    held[order] = pd.Series(group).groupby(group).cumcount() < n_taken[group]
    return held


def extended(
    hold_out: pd.DataFrame,
    items: pd.DataFrame,
    family: np.ndarray,
    sent: np.ndarray | bool,
    settings: CampaignSettings,
    number: int,
) -> pd.DataFrame:
    """Return the `hold_out` table, with a row added for each item that takes part in the draw now.

    Those are the items that have no gold, have not been sent, and were in no earlier draw. `number` is the
    round that is being prepared. `sent` (items,) says which of the `items` have been in a round, and False
    stands for none.

    `family` (items,) is the same number for near-copies, and is the row of the first of them. Only that first
    item is drawn for, and the others go where it goes.
    """
    new = ~(sent | items["gold"].notna().to_numpy() | among(items["item"], hold_out["item"]))
    if not settings.check_share or not new.any() or len(hold_out) + new.sum() < SMALLEST_POOL:
        return hold_out
    # The first row of each family whose members are all new.
    first = np.setdiff1d(family, family[~new])
    rng = np.random.default_rng([settings.seed, number, 2])
    held = held_back(items, hold_out).copy()
    held[first] = _drawn(items.iloc[first], settings.check_share, settings.k, rng)
    drawn = items[["item"]].assign(reserved=np.isin(family, family[held]), round=number)
    return pd.concat([hold_out, drawn[new]], ignore_index=True)


def held_back(items: pd.DataFrame, hold_out: pd.DataFrame) -> np.ndarray:
    """Say of each of the `items` whether the hold-out set reserves it."""
    return among(items["item"], hold_out["item"][hold_out["reserved"]])


def check_batches(
    items: pd.DataFrame, chances: np.ndarray, k: int, n: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Draw up to n batches of held-out `items`, each within a group.

    `chances` (items, classes) are the classifier's probabilities. The draw aims at as many likely members of
    a rare class as of a common one.
    """
    if items.empty:
        return batch_table(items, [])
    weight = (chances / chances.mean(axis=0)).sum(axis=1).round(6)
    # Sorting by exponential waiting times draws by weight without replacement.
    wait = rng.exponential(size=len(items)) / weight
    queue = pd.DataFrame({"wait": wait, "group": group_codes(items)}).sort_values("wait")
    # Cut each group's queue into pages of k, and take the n full pages whose first items waited least.
    pages = queue.groupby(["group", queue.groupby("group").cumcount() // k])["wait"]
    first = pages.min()[pages.size() == k].nsmallest(n).index
    return batch_table(items, [rng.permutation(pages.groups[page]) for page in first])
