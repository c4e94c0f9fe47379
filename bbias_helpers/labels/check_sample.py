"""Draw the items whose labels a person should check."""

from typing import Any

import numpy as np
import pandas as pd

from .. import tables
from ..tables import DataError
from ..tables.checks import check
from .check_design import USUAL_STRATA, Design, strata
from .filled_sample import as_sheet, designs_in
from .label_set import LabelSet

# A stratum's share of the checks is its share of the items to this power. 1 would leave a rare class
# unchecked, and 0.5 widens the shares' intervals beyond those of plain random checks.
POWER = 0.75
CHECKS_A_STRATUM = 10  # for there to be more than the usual number of strata


def _drawn(labels: LabelSet, stratum: np.ndarray, n: int, seed: int) -> np.ndarray:
    """The places of the first n items of a shuffled order, any start of which is a stratified sample."""
    by_id = labels.ids.array.argsort()
    in_order, turns, rows = stratum[by_id], [], []
    for number, size in enumerate(np.bincount(stratum)):
        rng = np.random.default_rng([seed, number])
        rows.append(by_id[in_order == number][rng.permutation(size)[:n]])
        # Each stratum's first item comes early, and the others at its own pace.
        turn = np.arange(len(rows[-1])) + rng.random(len(rows[-1]))
        turns.append(np.r_[turn[0] * 1e-9, turn[1:] / size**POWER])
    return np.concatenate(rows)[np.argsort(np.concatenate(turns))[:n]]


def check_sample(
    labels: pd.DataFrame | pd.Series, n: int = 200, seed: int = 0, *, earlier: pd.DataFrame | None = None
) -> pd.DataFrame:
    """A random sample of the items, for a person to label afresh. `estimate` takes it once `gold` is filled.

    Rare classes and unsure labels get more than their share of the rows, which `estimate` allows for. The
    order is shuffled, so the checker may stop at any row. The sheet does not show the labels.

    Parameters
    ----------
    labels : DataFrame or Series
        By item: `aggregate`'s table, or any with a `label`. A `doubt`, `probability` or `confidence` column
        tells which labels are unsure, and a `text` column goes into the sheet.
    n : int
        How many items to draw. A job with fewer gives all of its own.
    seed : int
    earlier : DataFrame, optional
        A sample of the same labels. The result is that sample, with its checks, and then `n` more rows.

    Returns
    -------
    DataFrame
        `item`, any `text`, an empty `gold`, and `design`: a code that says how the row was drawn. Keep it.
    """
    check(n_checks=n, seed=seed)
    job, most, start = LabelSet(labels), max(USUAL_STRATA, min(n // CHECKS_A_STRATUM, 1000)), 0
    seed %= 2**32
    if earlier is not None:
        before = designs_in(earlier := as_sheet(earlier), job)[1]
        seed, most = map(int, before.iloc[0][["seed", "most_strata"]])
        start = before["turn"][before["seed"] == seed].max() + 1
    stratum = strata(job, most)
    sizes, checksums = np.bincount(stratum), (job.checksum, job.checksum_of(stratum))
    if earlier is not None and before["strata"][0] != checksums[1]:
        raise DataError(
            "The labels or their doubts have changed since the earlier draw, so it cannot be added to. "
            "Give the same table as then, or draw a new sample."
        )
    if start + n < len(sizes):
        raise DataError(f"These labels need at least {len(sizes)} checks, not {n}. Draw more.")
    rows = _drawn(job, stratum, start + n, seed)[start:]
    columns: dict[str, Any] = {"item": job.ids[rows]}
    if tables.has(job.table, "text"):
        columns["text"] = job.table["text"].array.take(rows)
    columns["gold"] = None
    columns["design"] = [
        Design(seed, turn, most, stratum[row], sizes[stratum[row]], len(stratum), *checksums).code(item)
        for turn, (row, item) in enumerate(zip(rows, columns["item"], strict=True), start)
    ]
    sample = pd.DataFrame(columns)
    return sample if earlier is None else pd.concat([earlier, sample], ignore_index=True)
