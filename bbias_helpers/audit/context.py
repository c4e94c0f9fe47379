"""Does what the page-mates are, or what the item before is, move an item's answer?

Neither test compares two answers on one page, so a worker's mood cannot fool them.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from .answers import ONE_ITEM_PAGES, means, totals
from .content import Content
from .estimate import Estimate, bands, doubt_of, profile
from .fixed_pages import fixed_pages
from .job import Job, moves
from .regression import Design

WIDEST = 0.5  # an interval that holds 0 and reaches further than this either way says nothing
REDEAL = "Deal the same items again at random, so that each meets different page-mates."
NO_ORDER = "The order on the page is not recorded. Add a `position` column."


def informative(estimate: Estimate | None) -> Estimate | None:
    if estimate is None:
        return None
    low, high = estimate.slope.interval(0.05)
    return None if high - low > 2 * WIDEST and low < 0 < high else estimate


def same_items_or_others(moving: np.ndarray, estimate: Callable[[bool], Estimate | None]) -> Estimate | None:
    """Compare items with themselves, unless so few are `moving` that different items tell far more."""
    same = informative(estimate(True)) if moving.any() else None
    if same and moving.mean() > 0.3:
        return same
    other = informative(estimate(False))
    return other if not same or (other and other.slope.error < same.slope.error / 2) else same


def _positive(job: Job) -> tuple[str, str]:
    """The words for an item at each end of the content's scale."""
    if not job.n_classes:
        return "top-rated", "bottom-rated"
    return ("positive", "negative") if job.name is None else (repr(job.name), "something else")


def _basis(job: Job) -> str:
    return (
        "Items count as positive by their gold."
        if job.has_gold
        else "Items count as positive by their other votes."
    )


def context(job: Job) -> Estimate | str:
    answers, content, (high, low) = job.answers, Content.of(job), _positive(job)
    paged = answers.size > 1
    if not paged.any():
        return ONE_ITEM_PAGES
    where = f"when its page-mates are all {high} than when they are all {low}"
    moving = paged & moves(job, np.where(paged, job.company, job.company.max() + 1))
    n_mates = np.maximum(answers.size - 1, 1)

    def estimate(same_items: bool) -> Estimate | None:
        if not (same_items or job.has_gold):
            return fixed_pages(job, where) if moving.mean() < 0.5 else None
        used = moving if same_items else paged & np.isfinite(job.gold)
        design = Design.of(job, used, same_items=same_items)
        if design is None:
            return None
        mates = content.of_mates()
        outcome, cause = design.residuals(job.yes, mates)
        # Where content comes from votes, a worker's term carries a page's own answers into its residuals,
        # which looks like assimilation. The instrument leaves each page out of its worker's term.
        instrument = cause + design.leverage * totals(answers.page[design.rows], cause)
        if not (slope := design.slope(outcome, cause, instrument=None if job.has_gold else instrument)):
            return None
        # One vote's noise is in its own answer and in other answers' mates, so pairs of votes count twice.
        # Clustering misses that, and this is the most that it can add to the variance.
        slope = slope._replace(error=slope.error * np.sqrt(1 + content.noise_share()))
        fewest, most = np.quantile(mates[design.rows], [0.025, 0.975]).clip(0, 1)
        return Estimate(
            job,
            slope,
            "yeses",
            where,
            exposure=paged * (mates - mates[paged].mean()),
            unseen=paged * np.sqrt(content.unknown() / n_mates),
            source=job.company,
            fixed=moving.mean() < 0.5,
            note=f"{_basis(job)} On most pages, {fewest:.0%} to {most:.0%} of the page-mates are.",
            doubt=doubt_of(job, design, slope),
            profile=partial(profile, job, design, job.yes, bands(mates, used), 100 * mates),
        )

    if found := same_items_or_others(moving, estimate):
        return found
    if not job.has_gold and totals(answers.item).max() == 1:
        return f"Each item has one vote and too few have gold. {REDEAL}"
    return f"The pages are too few, or too much alike in their share of {high} items. {REDEAL}"


def _neighbour(job: Job, step: int) -> np.ndarray:
    """The row of the answer `step` places further down the page, or -1."""
    ordered = np.flatnonzero(job.slot >= 0)
    start = np.searchsorted(job.answers.page, job.answers.page)
    at = np.full(len(start), -1)
    at[(start + job.slot)[ordered]] = ordered
    inside = (job.slot >= 0) & (job.slot + step >= 0) & (job.slot + step < job.answers.size)
    row = at[np.where(inside, start + job.slot + step, 0)]
    # A gap in the positions is an answer that was set aside, which hides the true neighbour.
    return np.where(inside & (job.answers.position[row] - job.answers.position == step), row, -1)


def previous(job: Job) -> Estimate | str:
    """The slope on the item before, less that on the item after: whatever is not due to order cancels."""
    answers, (high, low) = job.answers, _positive(job)
    ordered = (answers.size > 1) & (job.slot >= 0)
    if not ordered.any():
        return NO_ORDER if answers.size.max() > 1 else ONE_ITEM_PAGES
    content, before, after = Content.of(job), _neighbour(job, -1), _neighbour(job, 1)
    level = content.elsewhere()
    usual = means(job.group, level)
    earlier, later = (np.where(row < 0, usual, level[row]) for row in (before, after))
    item_before = np.where(before < 0, 0, answers.item[before] + 1)
    moving = ordered & moves(job, item_before)

    def estimate(same_items: bool) -> Estimate | None:
        used = moving if same_items else ordered & np.isfinite(job.gold)
        design = Design.of(job, used, same_items=same_items)
        if design is None or not (same_items or job.has_gold):
            return None
        if not (slope := design.slope(*design.residuals(job.yes, earlier, earlier + later))):
            return None
        return Estimate(
            job,
            slope,
            "yeses",
            f"after a {high} item than after " + (f"a {low} one" if job.name is None else low),
            exposure=(before >= 0) * (earlier - level.mean()),
            unseen=(before >= 0) * np.sqrt(content.unknown()[before]),
            source=item_before,
            fixed=moving.mean() < 0.5,
            note=_basis(job),
            doubt=doubt_of(job, design, slope),
            profile=partial(_after_each, job, same_items, used & (before >= 0), earlier),
        )

    shuffle = "Show the same items again in shuffled order."
    return (
        same_items_or_others(moving, estimate) or f"Too few items were seen after different items. {shuffle}"
    )


def _after_each(job: Job, same_items: bool, used: np.ndarray, earlier: np.ndarray) -> pd.DataFrame:
    return profile(
        job, Design.of(job, used, same_items=same_items), job.yes, bands(earlier, used, 4), 100 * earlier
    )
