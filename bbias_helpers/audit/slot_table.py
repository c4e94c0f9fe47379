"""Does an item's place on the page change its label?"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components
from scipy.special import fdtrc

from ..intervals import clustered_covariance, effective_clusters, margin
from ..tables import (
    MAX_PAGE_SIZE,
    against_rest,
    as_judgments,
    codes,
    has,
    indicators,
    means,
    renumber,
    totals,
)
from . import wording
from .job import as_jobs
from .remark import Remark

MIN_ITEMS = 10  # at a position, for its interval to mean anything


def _unmeasured(reason: Remark) -> pd.DataFrame:
    table = pd.DataFrame(columns=["position", "effect", "low", "high", "items"], dtype=float)
    table.attrs.update(p_value=np.nan, explanation=wording.slots_unmeasured(reason))
    return table


def _comparable(stratum: np.ndarray, place: np.ndarray) -> np.ndarray:
    """The rows of items that move, among well-visited positions that moves link into one set."""
    rows = np.arange(len(place))
    while len(rows):
        visits = (indicators(stratum[rows]).T @ indicators(place[rows]) > 0).astype(int)
        linked = connected_components(visits.T @ visits)[1][place[rows]]
        keep = (visits.sum(axis=1)[stratum[rows]] > 1) & (visits.sum(axis=0)[place[rows]] >= MIN_ITEMS)
        if keep.all():
            keep = linked == np.bincount(linked).argmax()
        if keep.all():
            break
        rows = rows[keep]
    return rows


def _fit(table: pd.DataFrame, centred: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Least squares with a mean for each item and size: the effects, their margins, and the joint p-value."""
    stratum, place = codes(table, "item", "size"), codes(table, "position")
    item, worker, k = codes(table, "item"), codes(table, "worker"), place.max() + 1
    usual = indicators(stratum).T @ indicators(place, 1 / totals(stratum))
    design = indicators(place) - indicators(stratum) @ usual
    # Adding a constant makes the effects sum to zero.
    bread = np.linalg.inv((design.T @ design).toarray() + 1 / k) - 1 / k
    effect = bread @ np.bincount(place, centred)
    residual = centred - design @ effect
    scores = design * residual[:, None]
    keys = item, worker, renumber(item, worker)
    by_item, by_worker, by_both = (bread @ clustered_covariance(scores, key) @ bread for key in keys)
    # Workers add to the items' covariance only in the directions where they raise it.
    extra, directions = np.linalg.eigh(by_worker - by_both)
    by_worker = (directions * np.maximum(extra, 0)) @ directions.T
    n_items, n_workers = (effective_clusters(np.abs(centred), key) for key in (item, worker))
    by_item *= n_items / max(n_items - k, 1)
    if np.abs(residual).max() < 1e-9:
        # Position explains every disagreement. The covariance is then that of one answer going otherwise.
        by_item += bread @ bread
    covariance = by_item + by_worker
    unsure = np.diag(by_item) ** 2 / max(n_items - 1, 1) + np.diag(by_worker) ** 2 / max(n_workers - 1, 1)
    dof = np.diag(covariance) ** 2 / (unsure + 1e-30)
    wald = effect[1:] @ np.linalg.solve(covariance[1:, 1:] + 1e-12 * np.eye(k - 1), effect[1:])
    p_value = fdtrc(k - 1, max(n_items - k + 1, 1), wald / (k - 1))
    return effect, margin(np.diag(covariance), dof), float(f"{p_value:.6g}")


def position_effects(judgments: pd.DataFrame, *, positive: Any = None) -> pd.DataFrame:
    """How much each position raises the chance of a yes, in percentage points above the average position.

    Each item is compared with itself on pages of the same size. The columns are `position`, `effect`,
    `low` and `high` (a 95% interval clustered by item and by worker) and `items`, how many were compared
    there. `attrs["p_value"]` tests all positions at once and `attrs["explanation"]` puts it in words.
    Where nothing can be compared the table is empty and the explanation says why.
    """
    table = against_rest(as_judgments(judgments).drop(columns="gold", errors="ignore"), positive)
    if not has(table, "position"):
        return _unmeasured(Remark("no position"))
    (job,) = as_jobs(table, None, None)
    numbers = pd.to_numeric(table["position"], errors="coerce")
    table = table.assign(size=pd.Series(job.size, job.answers.row), position=numbers)[numbers.notna()]
    if not 0 < numbers.nunique() <= MAX_PAGE_SIZE:
        return _unmeasured(Remark("position is no place", most=MAX_PAGE_SIZE))
    if table.groupby("item")["position"].nunique().max() == 1:
        return _unmeasured(Remark("no item moves"))
    table = table.iloc[_comparable(codes(table, "item", "size"), codes(table, "position"))]
    if table.empty:
        return _unmeasured(Remark("few items move", least=MIN_ITEMS))
    items, label = table.groupby("position")["item"].nunique(), table["label"].to_numpy()
    centred = label - means(codes(table, "item", "size"), label)
    n_disputed = table["item"][centred != 0].nunique()
    if n_disputed < max(MIN_ITEMS, len(items)):
        return _unmeasured(Remark("few moving items disputed", items=n_disputed))

    effect, half_width, p_value = _fit(table, centred)
    points = pd.DataFrame(
        {"effect": effect, "low": effect - half_width, "high": effect + half_width}, items.index
    )
    result = ((100 * points).round(6) + 0.0).assign(items=items)
    explanation = wording.slots(result, table["item"].nunique(), p_value)
    result.attrs.update(p_value=p_value, explanation=explanation)
    return result.reset_index()
