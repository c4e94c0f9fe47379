"""Stratified reshuffling: the same items and votes, with other items beside each item for each vote."""

import numpy as np
import pandas as pd

from ..paper.designs import batch_table
from ..tables import DataError

MIN_VOTES_FOR_RANDOM = 3


def reshuffled(
    batches: pd.DataFrame, chance: np.ndarray, votes: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Reshuffle the items of some equal `batches` for each vote. Each page is for one worker.

    The items are cut into k strata by their `chance` of a yes, and a page takes one from each, whatever its
    group. Balanced pages would hide a page effect from the audit, so the last of three or more shuffles is
    plainly random. `vote` numbers the shuffles: give each to workers of its own, and nobody meets an item
    twice.
    """
    if batches["batch"].value_counts().nunique() > 1 or batches["item"].duplicated().any():
        raise DataError('Reshuffling needs batches of one size that share no item. Set `pages` to "fixed".')
    strata = np.argsort(chance.round(7), kind="stable").reshape(-1, batches["batch"].nunique())
    pages: list[np.ndarray] = []
    for vote in range(1, votes + 1):
        at_random = vote == votes and votes >= MIN_VOTES_FOR_RANDOM
        shuffled = rng.permuted(strata, axis=None if at_random else 1)
        pages.extend(rng.permuted(shuffled.T, axis=1))
    return batch_table(batches, pages).assign(vote=np.repeat(range(1, votes + 1), len(batches)))
