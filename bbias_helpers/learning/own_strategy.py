"""A user's own strategy: a function `(items, features, labels, **options) -> batches`."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from .. import tables
from ..paper.designs import batch_table, members
from ..tables import DataError, some
from .strategies import Options

Function = Callable[..., pd.DataFrame]
ALWAYS_GIVEN = ("k", "n_batches", "max_per_group", "seed", "regularization")


def name_of(strategy: str | Function) -> str:
    """A strategy's name, or its function's."""
    return (
        strategy.strip()
        if isinstance(strategy, str)
        else getattr(strategy, "__name__", type(strategy).__name__)
    )


def own_batches(
    strategy: Function,
    items: pd.DataFrame,
    features: pd.DataFrame,
    labels: Any,
    pool: pd.DataFrame,
    options: Options,
    others: dict[str, Any],
) -> pd.DataFrame:
    """Call a user's strategy with the `options` and `others` that were set, and check what it picks."""
    defaults = vars(Options()) | {"judgments": None, "classifier": None, "crowd_model": None}
    given = {}
    for name, value in (vars(options) | others).items():
        unset = name in defaults and type(value) is type(defaults[name]) and value == defaults[name]
        if name in ALWAYS_GIVEN or not unset:
            given[name] = value
    remedy = "A strategy must take (items, features, labels, **options)."
    tables.check_call(strategy, remedy, items, features, labels, **given)
    picks = strategy(items, features, labels, **given)
    return _checked_picks(name_of(strategy), picks, pool, options.k, options.n_batches)


def _checked_picks(name: str, picks: Any, pool: pd.DataFrame, k: int, n_batches: int) -> pd.DataFrame:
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
