"""A user's own strategy: a function `(items, features, labels, **options) -> batches`."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from .. import tables
from ..paper.designs import batch_table, members
from ..tables import DataError, some

Function = Callable[..., pd.DataFrame]


def name_of(strategy: str | Function) -> str:
    """A strategy's name, or its function's."""
    return (
        strategy.strip()
        if isinstance(strategy, str)
        else getattr(strategy, "__name__", type(strategy).__name__)
    )


def checked_picks(name: str, picks: Any, pool: pd.DataFrame, k: int, n_batches: int) -> pd.DataFrame:
    """What the strategy `name` returned, as a batches table, if it keeps to the pool and the budget."""

    def refuse(fault: str) -> NoReturn:
        raise DataError(f"The strategy {name!r} {fault}")

    if not isinstance(picks, pd.DataFrame) or not {"batch", "item"} <= set(picks.columns):
        refuse("must return a table with a row for each pick, and the columns `batch` and `item`.")
    if picks.empty:
        return batch_table(pool, [])
    if picks[["batch", "item"]].isna().any(axis=None):
        refuse("left a `batch` or an `item` blank. Fill in both on every row.")
    picks = picks.reset_index(drop=True)
    picks = picks.assign(
        row=tables.places(picks["item"], pool["item"]), number=pd.factorize(picks["batch"])[0]
    )
    if len(outside := picks["item"][picks["row"] < 0]):
        refuse(
            f"picked {some(outside.unique())}, outside the pool. Pick among the `items` that have no label."
        )
    if len(twice := picks["item"][picks.duplicated(["number", "row"])]):
        refuse(f"put {some(twice.unique())} twice in one batch. Put each once.")
    sizes = np.bincount(picks["number"])
    if len(sizes) > n_batches or sizes.max() > k:
        asked = f"Keep to `n_batches` ({n_batches}) and `k` ({k})."
        refuse(f"returned {len(sizes)} batches of up to {sizes.max()} items. {asked}")
    picks = picks.sort_values(["number", *picks.columns.intersection(["position"])], kind="stable")
    batches = [picks["row"].to_numpy()[rows] for rows in members(picks["number"].to_numpy())]
    scores = picks.groupby("number")["score"].first().to_numpy() if "score" in picks else np.nan
    table = batch_table(pool, batches, scores)
    others = picks.columns.difference([*table.columns, "row", "number", "text"], sort=False)
    return table.join(picks[others].reset_index(drop=True))
