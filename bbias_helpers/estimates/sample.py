"""Draw the items whose labels a person should check.

The items are split into *strata*, which are sets of items with the same label and a like certainty. Each
stratum is sampled at random by itself. A row's *turn* is its position in the draw.
"""

import numpy as np
import pandas as pd

from ..tables import DataError, totals
from ..tables.checks import check
from .design import USUAL_STRATA, Design, strata
from .filled_sample import as_sheet, designs_in
from .label_set import LabelSet

# A stratum's share of the checks is its share of the items to this power. 1 would leave a rare class
# unchecked, and 0.5 widens the shares' intervals beyond those of plain random checks.
POWER = 0.75
CHECKS_A_STRATUM = 10  # a large sample may have one stratum for this many checks


def _drawn(labels: LabelSet, stratum: np.ndarray, n: int, seed: int) -> np.ndarray:
    """Return the positions among the labels of the `n` items that are drawn, in the sheet's order.

    Each stratum is shuffled, and the strata are interleaved so that the rows down to any point are a
    stratified sample too. A larger `n` gives the same rows first.
    """
    by_id = labels.ids.array.argsort()
    rows = []
    turns = []
    for number, size in enumerate(np.bincount(stratum)):
        rng = np.random.default_rng([seed, number])
        rows.append(rng.permutation(by_id[stratum[by_id] == number])[:n])
        # Rows are sorted by these times. Every stratum's first item gets a time near 0, so that each has a
        # check early. Its other items follow at a rate of size**POWER.
        turn = np.arange(min(size, n)) + rng.random(min(size, n))
        turns.append(np.where(turn < 1, turn * 1e-9, turn / size**POWER))
    return np.concatenate(rows)[np.argsort(np.concatenate(turns))[:n]]


def check_sample(
    labels: pd.DataFrame | pd.Series, n: int = 200, seed: int = 0, *, earlier: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Draw a random sample of the items, for a person to label afresh.

    Fill in the sample's `gold` column, and give it to `estimate`. Rare classes and unsure labels get more
    than their share of the rows, which `estimate` allows for. The order is shuffled, so the checker may stop
    at any row. The sample does not show the labels.

    Parameters
    ----------
    labels : DataFrame or Series
        By item: `aggregate`'s table, or any with a `label`. A `doubt`, `probability` or `confidence` column
        tells which labels are unsure, and a `text` column goes into the sheet. Items that are marked in a
        `test_question` column are left out.
    n : int
        How many items to draw. A job with fewer gives all of its own.
    seed : int
        Fixes the draw.
    earlier : DataFrame, optional
        A sample of the same labels. The result is that sample, with its checks, and then `n` more rows.

    Returns
    -------
    DataFrame
        `item`, any `text`, an empty `gold`, `design` and `weight`. Keep `design`, a code that says how the
        row was drawn. `weight` is how many items the row stands for if every row is checked. It hints at
        the label, so drop it from a sheet for the checker. `estimate` does not need it.

    Examples
    --------
    >>> import pandas as pd
    >>> import bbias_helpers as bb
    >>> labels = pd.Series([0, 0, 0, 1] * 25)
    >>> sample = bb.check_sample(labels, 20)
    >>> sample.columns.tolist()
    ['item', 'gold', 'design', 'weight']
    >>> round(sample["weight"].sum())
    100
    """
    check(n_checks=n, seed=seed)
    job = LabelSet(labels)
    if earlier is None:
        job = job.own
        seed %= 2**32
        most = max(USUAL_STRATA, min(n // CHECKS_A_STRATUM, 1000))
        start = 0
        drawn_before = []
    else:
        earlier = as_sheet(earlier)
        before, first = designs_in(earlier, job)
        if not first.same_strata(job):
            raise DataError(
                "The labels or their doubts have changed since the earlier draw, so it cannot be added to. "
                "Give the same table as then, or draw a new sample."
            )
        job = first.items_of(job)
        seed = first.seed
        most = first.most_strata
        start = before["turn"][before["seed"] == seed].max() + 1
        drawn_before = before["stratum"].tolist()
    stratum = strata(job, most)
    sizes = np.bincount(stratum)
    if start + n < len(sizes):
        raise DataError(f"These labels need at least {len(sizes)} checks, not {n}. Draw more.")
    rows = _drawn(job, stratum, start + n, seed)[start:]
    of_the_job = len(stratum), job.checksum, job.checksum_of(stratum)
    codes = [
        Design(seed, turn, most, stratum[row], sizes[stratum[row]], *of_the_job).code(job.ids[row])
        for turn, row in enumerate(rows, start)
    ]
    texts = job.table.filter(["text"]).dropna(axis=1, how="all")
    sample = texts.take(rows).reset_index().assign(gold=None, design=codes)
    drawn = np.array([*drawn_before, *stratum[rows]])
    return pd.concat([earlier, sample], ignore_index=True).assign(weight=sizes[drawn] / totals(drawn))
