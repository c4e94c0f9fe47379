"""Batches built by design rather than by a strategy: random pilots and the paired experiment.

A batch is the items that are shown together on a page. A pilot is a first, small job. The paired experiment
shows one item, the focal item, in two batches that differ in size or in how many of the other items are
positive, and compares its answers. That difference is the treatment. Gold is an item's known label. A team is
a set of workers who get the same batches.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise, product
from typing import Any

import numpy as np
import pandas as pd

from ..tables import (
    DEALT_WITHIN_GROUPS,
    DataError,
    against_rest,
    as_items,
    group_codes,
    has,
    places_within,
    totals,
)
from ..tables.checks import COUNT, check


def members(groups: np.ndarray) -> list[np.ndarray]:
    """Return the row numbers of each group, with the groups in sorted order.

    For the `groups` [7, 2, 7], the result is the arrays [1] and [0, 2].
    """
    order = np.argsort(groups, kind="stable")
    edges = np.flatnonzero(np.diff(groups[order])) + 1
    return [order[start:end] for start, end in pairwise([0, *edges.tolist(), None])]


def batch_table(
    items: pd.DataFrame, batches: Sequence[np.ndarray], scores: Any = np.nan, *, prefix: str = "b"
) -> pd.DataFrame:
    """Return a table with a row for each item of each batch: `batch`, `item`, `position`, `score`, `group`.

    Each of the `batches` lists row numbers of `items`, in the order in which they are shown. `scores` has a
    number for each batch, or one for all. The batches are named b001, b002 and so on, after the `prefix`.
    There is a `group` only if the items have one.
    """
    n = len(batches)
    sizes = np.array([len(batch) for batch in batches], dtype=int)
    rows = np.concatenate([*batches, np.empty(0, dtype=int)])
    width = max(3, len(str(n)))
    names = pd.array([f"{prefix}{number + 1:0{width}d}" for number in range(n)], dtype="str")
    columns = {
        "batch": names.repeat(sizes),
        "item": items["item"].array.take(rows),
        "position": places_within(sizes) + 1,
        "score": np.full(n, scores, dtype=float).repeat(sizes),
    }
    if "group" in items:
        columns["group"] = items["group"].array.take(rows)
    return pd.DataFrame(columns)


def how_assigned(items: pd.DataFrame) -> str:
    """Return the value for the `dealt` column, which records that the batches were filled at random.

    The value is "random", or `DEALT_WITHIN_GROUPS` if the items have several groups. A reader of the answers
    can then notice if the `group` column has been lost.
    """
    return DEALT_WITHIN_GROUPS if group_codes(items).any() else "random"


def random_batches(
    items: pd.DataFrame, *, k: int = 5, n_batches: int = 1000, seed: int = 0, prefix: str = "b"
) -> pd.DataFrame:
    """Put items into batches at random. No item repeats until the items have all been used.

    Parameters
    ----------
    items : DataFrame
        The items. If they have a `group`, each batch stays within one group.
    k : int
        The number of items in a batch.
    n_batches : int
        How many batches to make.
    seed : int
        Fixes the random order.
    prefix : str
        The start of each batch's name.

    Returns
    -------
    DataFrame
        A row for each item of each batch, with `batch`, `item` and `position`. The column `dealt` tells the
        audit that the items were assigned at random.

    Examples
    --------
    >>> import pandas as pd
    >>> import bbias_helpers as bb
    >>> items = pd.DataFrame({"item": range(6)})
    >>> bb.random_batches(items, k=3, n_batches=2)["batch"].tolist()
    ['b001', 'b001', 'b001', 'b002', 'b002', 'b002']
    """
    COUNT.check("k", k)
    check(n_batches=n_batches, seed=seed)
    items = as_items(items)
    rng = np.random.default_rng(seed)
    groups = [rows for rows in members(group_codes(items)) if len(rows) >= k]
    if not groups:
        raise DataError(f"No group holds {k} items. Lower `k`, or drop the `group` column.")
    batches: list[np.ndarray] = []
    while len(batches) < n_batches:
        shuffled = [rng.permutation(rows)[: len(rows) // k * k] for rows in groups]
        batches.extend(rng.permutation(np.concatenate(shuffled).reshape(-1, k)))
    return batch_table(items, batches[:n_batches], prefix=prefix).assign(dealt=how_assigned(items))


def teams(batches: pd.DataFrame, n_teams: int = 1) -> pd.Series:
    """Return each row's team, numbered from 1, such that no team meets one of its focal items twice.

    A batch goes to the least busy of the first `n_teams` that may take it, or else to a further team.
    """
    met: dict[str, set[int]] = defaultdict(set)  # by item, the teams that have seen it
    met_as_focal: dict[str, set[int]] = defaultdict(set)
    load: Counter[int] = Counter()
    shown = batches.groupby("batch")["item"].apply(list)
    team_of = {}
    for batch, focal in batches.loc[batches["focal"], ["batch", "item"]].to_numpy():
        barred = met[focal].union(*(met_as_focal[item] for item in shown[batch]))
        further = min(set(range(1, len(barred) + 2)) - barred)
        team = min(set(range(1, n_teams + 1)) - barred, key=load.__getitem__, default=further)
        met_as_focal[focal].add(team)
        for item in shown[batch]:
            met[item].add(team)
        load[team] += 1
        team_of[batch] = team
    return batches["batch"].map(team_of)


def paired_batches(
    items: pd.DataFrame,
    *,
    by: str = "positives",
    k: int = 5,
    n_pairs: int = 100,
    positive: Any = None,
    seed: int = 0,
    prefix: str = "x",
) -> pd.DataFrame:
    """Make pairs of batches that show the same item on two different pages, to test the page's effect.

    This is the experiment of the paper's section 2.3.

    A pair of batches shows one focal item twice, among other items of its group. The control batch is below a
    threshold of the treatment, and the test batch is at or above it. Half the focal items are positive, since
    the true and the false positive rate need both kinds.

    Parameters
    ----------
    items : DataFrame
        The items to draw from. Only those with `gold` are used.
    by : {"positives", "size"}
        The treatment. "positives" varies how many of the other k − 1 items are positive, with thresholds
        from 1 to k − 1. "size" varies the size of the batch, with thresholds from 2 to k.
    k : int
        The number of items in a full batch.
    n_pairs : int
        The number of pairs at each threshold. There are fewer if the gold cannot supply that many.
    positive : str or list, optional
        With class names, the classes that mean yes.
    seed : int
        Fixes the random choices.
    prefix : str
        The start of each batch's name.

    Returns
    -------
    DataFrame
        The batches in random order, with the further columns `focal` and `team`. Give each team's batches to
        workers of its own, and nobody meets a focal item a second time.

    Examples
    --------
    >>> import pandas as pd
    >>> import bbias_helpers as bb
    >>> items = pd.DataFrame({"item": range(20), "gold": [0, 1] * 10})
    >>> batches = bb.paired_batches(items, k=3, n_pairs=4)
    >>> batches["batch"].nunique()  # 2 thresholds × 4 pairs × 2 batches
    16
    """
    COUNT.check("k", k)
    check(by=by, n_pairs=n_pairs, seed=seed)
    items = as_items(items).filter(["item", "group", "gold"])
    if not has(items, "gold"):
        raise DataError("The paired experiment needs items with gold. Add a `gold` column to the items.")
    items = against_rest(items.dropna(subset="gold", ignore_index=True), positive)
    gold = items["gold"].to_numpy(dtype=int)
    group = group_codes(items)
    rows_of = members(group)
    rng = np.random.default_rng(seed)

    # The levels of the treatment that each item's group can give it.
    if by == "size":
        lowest = np.ones_like(gold)
        highest = totals(group).clip(max=k)
    else:
        other_positives = totals(group, gold).astype(int) - gold
        other_negatives = totals(group) - 1 - other_positives
        lowest = (k - 1 - other_negatives).clip(0)
        highest = other_positives.clip(max=k - 1)

    def batch_around(focal: int, level: int) -> np.ndarray:
        """Return the rows of a random batch that holds the `focal` row, at this level of the treatment."""
        others = rng.permutation(rows_of[group[focal]])
        others = others[others != focal]
        if by == "size":
            return rng.permutation([focal, *others[: level - 1]])
        is_positive = gold[others] == 1
        return rng.permutation([focal, *others[is_positive][:level], *others[~is_positive][: k - 1 - level]])

    shown = []
    for threshold, label in product(range(1, k + 1), (0, 1)):
        able = np.flatnonzero((gold == label) & (lowest < threshold) & (highest >= threshold))
        for focal in rng.permutation(able)[: (n_pairs + label) // 2]:
            levels = rng.integers([lowest[focal], threshold], [threshold, highest[focal] + 1])
            shown += [(focal, batch_around(focal, level)) for level in levels]
    if not shown:
        raise DataError(
            f"No group has enough gold to vary the {by} of a batch of {k}. Add gold or lower `k`."
        )
    rng.shuffle(shown)
    table = batch_table(items, [batch for _, batch in shown], prefix=prefix)
    table["focal"] = np.concatenate([batch == focal for focal, batch in shown])
    return table.assign(team=teams(table))
