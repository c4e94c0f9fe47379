"""Does what the item just before is move an item's answer? No two answers on one page are compared."""

from functools import partial

import numpy as np
import pandas as pd

from ..tables import means
from .content import Content
from .estimate import Estimate, bands, caveats_of, profile, same_items_or_others
from .job import Job, moves
from .regression import Design
from .remark import Remark


def _neighbour(job: Job, step: int) -> np.ndarray:
    """The row of the answer `step` places further down the page, or -1."""
    page, position = job.answers.page, job.answers.position
    order, row = np.lexsort((position, page)), np.empty(len(page), dtype=int)
    row[order] = np.roll(order, -step)
    # A gap in the positions is an answer that was set aside, which hides the true neighbour.
    return np.where((job.slot >= 0) & (page[row] == page) & (position[row] - position == step), row, -1)


def previous(job: Job) -> Estimate | Remark:
    """The slope on the item before, less that on the item after: whatever is not due to order cancels."""
    answers = job.answers
    ordered = (answers.size > 1) & (job.slot >= 0)
    if not ordered.any():
        return Remark("no order" if answers.size.max() > 1 else "one-item pages")
    content, before, after = Content.of(job), _neighbour(job, -1), _neighbour(job, 1)
    level = content.elsewhere()
    usual = means(job.block, level)
    earlier, later = (np.where(row < 0, usual, level[row]) for row in (before, after))
    item_before = np.where(before < 0, 0, answers.item[before] + 1)
    known = ordered & ((before >= 0) | (job.slot == 0))
    moving = known & moves(job, item_before, among=known)

    def estimate(same_items: bool) -> Estimate | None:
        used = moving if same_items else known & np.isfinite(job.gold)
        design = Design.of(job, used, same_items=same_items)
        if design is None or not (same_items or job.has_gold):
            return None
        if not (slope := design.slope(*design.residuals(job.yes, earlier, earlier + later))):
            return None
        return Estimate(
            job,
            slope,
            "yeses",
            Remark("previous"),
            exposure=(before >= 0) * (earlier - level.mean()),
            unseen=(before >= 0) * np.sqrt(content.unknown()[before]),
            source=item_before,
            fixed=moving.mean() < 0.5,
            remarks=(content.basis(),),
            caveats=caveats_of(job, design, slope),
            profile=partial(_after_each, job, same_items, used & (before >= 0), earlier, later),
        )

    found = same_items_or_others(moving, estimate)
    return found.over_range(1.0, content.unit(), 0.5) if found else Remark("same neighbours")


def _after_each(
    job: Job, same_items: bool, used: np.ndarray, earlier: np.ndarray, later: np.ndarray
) -> pd.DataFrame:
    """Less the slope on the item after, which is what any other item on the page does."""
    if not (design := Design.of(job, used, same_items=same_items)):
        return pd.DataFrame()
    placebo = design.slope(*design.residuals(job.yes, later, earlier))
    outcome = job.yes - (placebo.value if placebo else 0) * (earlier - earlier[used].mean())
    return profile(job, design, outcome, bands(earlier, used, 4), 100 * earlier)
