"""Find the items that a classifier can hardly tell apart, so that none is tested on a copy of another.

Two items are linked if the cosine between their features is high. A family is a set of items that such links
connect, such as one spam message with small changes of wording.
"""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import betaincinv

from ..paper import logistic
from ..tables import totals

DIMENSIONS = 100  # the most principal components on which items are compared
# The cosines above which items are linked. Each item takes the lowest that leaves its family small enough.
COSINES = (0.95, 0.85, 0.7)
# A family may hold this share of all items. A larger one is a common kind of item, which new data has too.
LARGEST_SHARE = 0.02
CHANCE_COPIES = 0.01  # the most links that an item may expect to get by chance, to unrelated items
ORDERINGS = 40  # how many times `_likely_pairs` sorts the items
BITS = 30  # the random hyperplanes in each of those sorts


def _directions(features: pd.DataFrame) -> np.ndarray:
    """Return each item's whitened principal components, scaled to length 1."""
    from sklearn.preprocessing import normalize  # slow to import
    from sklearn.utils.extmath import randomized_svd

    centred = logistic.design_matrix(features.to_numpy())
    centred[:, -1] = 0  # the intercept
    components, spreads, _ = randomized_svd(centred, DIMENSIONS, n_iter=2, random_state=0)
    return normalize(components[:, spreads >= spreads[0] / 100])


def _likely_pairs(directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return pairs of rows that may be alike, as (2, pairs), and each pair's cosine.

    Sorting the items by their sides of some random hyperplanes puts like items next to each other.
    """
    rng = np.random.default_rng(0)
    pairs = []
    cosines = []
    for _ in range(ORDERINGS):
        sides = directions @ rng.normal(size=(directions.shape[1], BITS)) > 0
        order = np.argsort(sides @ 2 ** np.arange(BITS), kind="stable")
        ordered = directions[order]
        pairs.append([order[1:], order[:-1]])
        cosines.append(np.einsum("ij,ij->i", ordered[1:], ordered[:-1]))
    return np.hstack(pairs), np.concatenate(cosines)


def families(features: pd.DataFrame) -> np.ndarray:
    """Number the items so that near-copies share a number.

    Parameters
    ----------
    features : DataFrame
        A row of numbers for each item.

    Returns
    -------
    ndarray
        For each item, the first row of its family. An item with no near-copy has its own row.
    """
    directions = _directions(features)
    pairs, cosines = _likely_pairs(directions)
    n_items, width = directions.shape
    # With few features, unrelated items often point the same way. Their cosine has a beta distribution.
    by_chance = 1 - 2 * betaincinv((width - 1) / 2, (width - 1) / 2, CHANCE_COPIES / n_items)
    family = np.arange(n_items)
    for least in COSINES:
        close = (cosines > least) & (cosines > by_chance)
        links = sparse.coo_array((cosines[close], pairs[:, close]), shape=(n_items, n_items))
        linked = connected_components(links, directed=False)[1]
        first_row = np.unique(linked, return_index=True)[1][linked]
        family = np.where(totals(linked) <= LARGEST_SHARE * n_items, first_row, family)
    return family
