"""Does the size of its page change how often an item's answer is wrong?"""

from functools import partial

import numpy as np
import pandas as pd

from ..tables import means, renumber, totals
from .estimate import Estimate, caveats_of, pooled, profile, same_items_or_others
from .job import Job, moves
from .regression import FEWEST_CLUSTERS, Design, Slope
from .remark import Remark

ENOUGH_AT_A_SIZE = 100  # answers, or a tenth of a small job's
LEAST_SIZE_RATIO = 1.5  # pages that are only a little shorter are leftovers
LATER = 0.15  # of a worker's pages, by which the two sizes may differ in their mean turn


def _size_bands(sizes: np.ndarray, counted: np.ndarray) -> np.ndarray:
    return pooled(sizes, counted, np.clip(counted.sum() / 10, 20, ENOUGH_AT_A_SIZE))


def _disagreement(job: Job, smallest: np.ndarray) -> np.ndarray:
    """Each answer's distance from the item's other answers on the smallest pages, or NaN without any."""
    item = job.answers.item
    others = totals(item, smallest) - smallest
    others[others == 0] = np.nan
    if job.n_classes:
        return 1 - (totals(renumber(item, job.value), smallest) - smallest) / others
    return job.distance((totals(item, smallest * job.value) - smallest * job.value) / others)


def _between_pools(job: Job, design: Design, outcome: np.ndarray, band: np.ndarray) -> Slope | None:
    """The slope of each size's mean outcome on its logarithm, with the pools of workers as the units."""
    pool = renumber(band[design.rows])
    y, x = (np.bincount(pool, v) / np.bincount(pool) for v in design.residuals(outcome, np.log(job.size)))
    if len(x) < 3 or x.var() < 1e-9:
        return None
    line, covariance = np.polyfit(x, y, 1, cov=True)
    return Slope(line[0], np.sqrt(covariance[0, 0]) + 1e-12, len(x) - 2)


def _goes_with(job: Job, rows: np.ndarray, band: np.ndarray) -> Remark | None:
    """What else sets the largest pages apart from the smallest, among workers who had both."""
    rows = rows[np.unique(job.answers.page[rows], return_index=True)[1]]
    rows = rows[(band[rows] == 0) | (band[rows] == band.max())]
    worker, time, large = renumber(job.answers.worker[rows]), job.answers.time[rows], band[rows] > 0
    for end in (large, ~large):
        own, others = np.bincount(worker, end), np.bincount(worker, ~end)
        if (own == 1).mean() > 0.9 and len(own) >= FEWEST_CLUSTERS and np.median(others) >= 3:
            return Remark("size of a quiz")
    if (time >= 0).mean() > 0.9:
        turn = pd.Series(time).groupby(worker).rank(pct=True).to_numpy()
        gap = abs(np.diff(np.bincount(large, turn - means(worker, turn)) / np.bincount(large)).item())
        if gap > max(LATER, 2 * np.sqrt((1 / large.sum() + 1 / (~large).sum()) / 12)):
            return Remark("size goes with time")
    return None


def size(job: Job, level: float) -> Estimate | Remark:
    """Errors on the largest pages less those on the smallest. Sizes between them are fitted, not pooled."""
    sizes, worker = job.size, job.answers.worker
    band = _size_bands(sizes, np.ones(len(sizes)))
    if sizes[band == band.max()].mean() < LEAST_SIZE_RATIO * sizes[band == 0].mean():
        return Remark("one size")
    measure, outcome = "errors", job.distance(job.truth)
    remarks: tuple[Remark, ...] = ()
    if not job.has_gold:
        measure, outcome = "disagreement", _disagreement(job, band == 0)
        remarks = (Remark("disagreement with small pages", small=_span(sizes[band == 0])),)
    known = np.isfinite(outcome)
    band = _size_bands(sizes, known)
    # Where each worker kept to one size, a worker's term would swallow the effect.
    had_several = totals(renumber(worker, band)) < totals(worker)
    if crossed := bool(had_several.mean() > 0.5):
        known &= had_several
    moving = known & moves(job, band, among=known)

    def estimate(same_items: bool) -> Estimate | None:
        design = Design.of(
            job, moving if same_items else known, same_items=same_items, slots=False, workers=crossed
        )
        if design is None or not band.any() or not (same_items or job.has_gold):
            return None
        left, *steps = design.residuals(outcome, *(band == number for number in range(1, band.max() + 1)))
        if not (slope := design.slope(left, *steps[::-1])):
            return None
        fitted = np.linalg.lstsq(np.transpose(steps), left)[0]
        exposure = np.r_[0, fitted / (slope.value or 1)].clip(0, 1.5)[band]
        caveats = caveats_of(job, design, slope)
        if crossed and (confound := _goes_with(job, design.rows, band)):
            caveats = (confound,)
        # Pools may simply differ, but they would not get steadily worse over many sizes.
        if not crossed and not (
            (trend := _between_pools(job, design, outcome, band)) and trend.p_value < level
        ):
            caveats = (Remark("size goes with pools"),)
        smallest, largest = (_span(sizes[known & (band == end)]) for end in (0, band.max()))
        return Estimate(
            job,
            slope,
            measure,
            Remark("size", small=smallest, large=largest),
            exposure,
            baseline=(outcome - slope.value * exposure)[design.rows].mean(),
            remarks=remarks,
            caveats=caveats,
            profile=partial(profile, job, design, outcome, band, sizes),
        )

    lacking = Remark(
        "sizes in rounds" if job.has_rounds else "same sizes" if job.has_gold else "same sizes, no gold"
    )
    return same_items_or_others(moving, estimate) or lacking


def _span(sizes: np.ndarray) -> tuple[int, int]:
    """The range of sizes that nearly all of these answers had."""
    low, high = np.quantile(sizes, [0.1, 0.9], method="inverted_cdf")
    return int(low), int(high)
