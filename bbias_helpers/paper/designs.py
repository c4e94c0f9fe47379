"""Batches built by design rather than by a strategy: random pilots, trials and the paired experiment."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from ..tables import DEALT_WITHIN_GROUPS, DataError, against_rest, as_items, group_codes, has, places_within
from ..tables.checks import COUNT, check


def members(groups: np.ndarray) -> list[np.ndarray]:
    """The row numbers in each group that has any, in row order."""
    order = np.argsort(groups, kind="stable")
    edges = np.flatnonzero(np.diff(groups[order])) + 1
    return [order[start:end] for start, end in pairwise([0, *edges.tolist(), len(order)])]


def batch_table(
    items: pd.DataFrame, batches: Sequence[np.ndarray], scores: Any = np.nan, *, prefix: str = "b"
) -> pd.DataFrame:
    """The batches table for lists of row numbers in `items`, each list in the order it is shown."""
    sizes = np.array([len(batch) for batch in batches], dtype=int)
    rows = np.concatenate([*batches, np.empty(0, dtype=int)])
    width = max(3, len(str(len(batches))))
    names = pd.array([f"{prefix}{number:0{width}d}" for number in range(1, len(batches) + 1)], dtype="str")
    columns = {
        "batch": names.repeat(sizes),
        "item": items["item"].array.take(rows),
        "position": places_within(sizes) + 1,
        "score": np.repeat(np.full(len(batches), scores, dtype=float), sizes),
    }
    if "group" in items:
        columns["group"] = items["group"].array.take(rows)
    return pd.DataFrame(columns, copy=False)


def how_assigned(items: pd.DataFrame) -> str:
    """The `dealt` column of a random design. It names the groups, so that losing them cannot pass unseen."""
    return DEALT_WITHIN_GROUPS if group_codes(items).any() else "random"


def random_batches(
    items: pd.DataFrame, *, k: int = 5, n_batches: int = 1000, seed: int = 0, prefix: str = "b"
) -> pd.DataFrame:
    """Random batches of k, each within one group. No item repeats until the items have all been used."""
    COUNT.check("k", k)
    check(n_batches=n_batches, seed=seed)
    items, rng = as_items(items), np.random.default_rng(seed)
    groups = [rows for rows in members(group_codes(items)) if len(rows) >= k]
    if not groups:
        raise DataError(f"No group holds {k} items. Lower `k`, or drop the `group` column.")
    batches: list[np.ndarray] = []
    while len(batches) < n_batches:
        shuffled = [rng.permutation(rows)[: len(rows) // k * k].reshape(-1, k) for rows in groups]
        batches.extend(rng.permutation(np.concatenate(shuffled)))
    return batch_table(items, batches[:n_batches], prefix=prefix).assign(dealt=how_assigned(items))


def teams(batches: pd.DataFrame, n_teams: int = 1) -> pd.Series:
    """Each row's team, such that no team meets one of its focal items a second time.

    A batch goes to the least busy of the first `n_teams` that may take it, or else to a further team.
    """
    met: dict[str, set[int]] = defaultdict(set)
    met_as_focal: dict[str, set[int]] = defaultdict(set)
    load: dict[int, int] = defaultdict(int)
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
    """The experiment of the paper's section 2.3: `n_pairs` pairs of batches at each threshold.

    A pair shows one `focal` item twice among others of its group: in a control batch below the
    threshold and in a test batch at or above it. `by="size"` varies the batch size (thresholds 2 to k).
    `by="positives"` varies how many of the other k − 1 items are positive (thresholds 1 to k − 1).
    Only items with gold are used. Half the focal items are positive, since TPR and FPR need both kinds.
    Where the gold cannot supply that many pairs there are fewer. Batches come in random order.
    Give each `team`'s batches to workers of its own, and nobody meets a focal item a second time.
    """
    COUNT.check("k", k)
    check(by=by, n_pairs=n_pairs, seed=seed)
    items, rng = as_items(items).filter(["item", "group", "gold"]), np.random.default_rng(seed)
    if not has(items, "gold"):
        raise DataError("The paired experiment needs items with gold. Add a `gold` column to the items.")
    items = against_rest(items[items["gold"].notna()].reset_index(drop=True), positive)
    gold, group = items["gold"].to_numpy(dtype=int), group_codes(items)
    rows_of = members(group)
    n_others = np.bincount(group)[group] - 1
    n_positive = np.bincount(group, gold).astype(int)[group] - gold
    if by == "size":
        lowest, highest = np.ones_like(gold), np.minimum(n_others + 1, k)
    else:
        lowest, highest = np.maximum(k - 1 - (n_others - n_positive), 0), np.minimum(n_positive, k - 1)

    def batch_around(focal: int, level: int) -> np.ndarray:
        others = rng.permutation(rows_of[group[focal]])
        others = others[others != focal]
        if by == "size":
            return rng.permutation(np.r_[focal, others[: level - 1]])
        beside = np.r_[others[gold[others] == 1][:level], others[gold[others] == 0][: k - 1 - level]]
        return rng.permutation(np.r_[focal, beside])

    shown = []
    for threshold in range(2, k + 1) if by == "size" else range(1, k):
        for label, wanted in enumerate((n_pairs // 2, n_pairs - n_pairs // 2)):
            able = np.flatnonzero((gold == label) & (lowest < threshold) & (highest >= threshold))
            for focal in rng.permutation(able)[:wanted]:
                levels = rng.integers([lowest[focal], threshold], [threshold, highest[focal] + 1])
                shown += [(focal, batch_around(focal, level)) for level in levels]
    if not shown:
        raise DataError(
            f"No group has enough gold to vary the {by} of a batch of {k}. Add gold or lower `k`."
        )
    shown = [shown[index] for index in rng.permutation(len(shown))]
    table = batch_table(items, [batch for _, batch in shown], prefix=prefix)
    table["focal"] = np.concatenate([batch == focal for focal, batch in shown])
    return table.assign(team=teams(table))
