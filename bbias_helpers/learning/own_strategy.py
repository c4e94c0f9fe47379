"""A user's own strategy: a function `(items, features, labels, **options)` that returns batches."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from .. import tables
from ..paper.designs import batch_table
from ..tables import DataError, some
from .strategies import Options

Function = Callable[..., pd.DataFrame]
# An option that has the default value listed here is not passed to the user's function. The function can then
# call `select_batches(..., solver="algorithm1", **options)` without giving `solver` twice.
UNSET = {
    "judgments": None,
    "classifier": None,
    "crowd_model": None,
    "entropy_weight": None,
    "utility": Options.utility,
    "solver": Options.solver,
}


def name_of(strategy: str | Function) -> str:
    """Return a strategy's name, or its function's."""
    if isinstance(strategy, str):
        return strategy.strip()
    return getattr(strategy, "__name__", type(strategy).__name__)


def own_batches(
    strategy: Function,
    items: pd.DataFrame,
    features: pd.DataFrame,
    labels: Any,
    pool: pd.DataFrame,
    options: dict[str, Any],
) -> pd.DataFrame:
    """Call a user's strategy, and return its picks as a table of batches. Its other columns are kept.

    `pool` holds the items that may be picked. A DataError is raised for any other pick, for a batch of more
    than `k` items, and for more than `n_batches` batches.
    """
    given = {
        name: value
        for name, value in options.items()
        if not (name in UNSET and isinstance(value, str | None) and value == UNSET[name])
    }
    remedy = "A strategy must take (items, features, labels, **options)."
    tables.check_call(strategy, remedy, items, features, labels, **given)
    picks = strategy(items, features, labels, **given)

    subject = f"The strategy {name_of(strategy)!r}"
    if not isinstance(picks, pd.DataFrame) or not {"batch", "item"}.issubset(picks):
        raise DataError(f"{subject} must return a table of its picks, with the columns `batch` and `item`.")
    if picks.empty:
        return batch_table(pool, [])
    if picks[["batch", "item"]].isna().any(axis=None):
        raise DataError(f"{subject} left a `batch` or an `item` blank. Fill in both on every row.")
    picks = picks.reset_index(drop=True)
    picks["batch"] = pd.factorize(picks["batch"])[0]
    picks["row"] = tables.places(picks["item"], pool["item"])
    outside = picks["item"][picks["row"] < 0]
    if len(outside):
        raise DataError(f"{subject} picked {some(outside)}, outside the pool. Pick `items` with no label.")
    twice = picks["item"][picks.duplicated(["batch", "row"])]
    if len(twice):
        raise DataError(f"{subject} put {some(twice)} twice in one batch. Put each once.")
    sizes = picks["batch"].value_counts()
    if len(sizes) > options["n_batches"] or sizes.max() > options["k"]:
        raise DataError(
            f"{subject} returned {len(sizes)} batches of up to {sizes.max()} items. "
            "Keep to `n_batches` and `k`."
        )

    picks = picks.sort_values(list(picks.filter(["batch", "position"])), kind="stable", ignore_index=True)
    by_batch = picks.groupby("batch")
    scores = by_batch["score"].first() if "score" in picks else np.nan
    table = batch_table(pool, [rows for _, rows in by_batch["row"]], scores)
    return table.join(picks.drop(columns=[*table, "row", "text"], errors="ignore"))
