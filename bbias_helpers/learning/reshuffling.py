"""Stratified reshuffling: the same items and votes, with other items beside each item for each vote."""

import numpy as np
import pandas as pd

from ..paper.designs import batch_table
from ..tables import DataError

MIN_VOTES_FOR_RANDOM = 3


def reshuffled(
    batches: pd.DataFrame, chance: np.ndarray, votes: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Put the items of `batches` on new pages, once for each of the `votes`. Returns a table of batches.

    All the batches have k items, and each new page is for one worker. `chance` has a number for each row of
    `batches`, such as the predicted probability of a yes. The items are sorted by it and cut into k equal
    strata, and a page takes one item from each stratum, whatever the item's group.

    Pages that all have the same mix could not show whether the mix changes the answers. So the last of three
    or more shuffles ignores the strata. The column `vote` numbers the shuffles from 1. If each shuffle goes
    to different workers, nobody meets an item twice.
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
