"""Does what the other items on the page are move an item's answer?

No two answers on one page are compared, so a worker's drift cannot fool the test.
"""

from functools import cache, partial

import numpy as np

from ..tables import totals
from .content import Content
from .estimate import Estimate, bands, caveats_of, profile, same_items_or_others
from .fixed_pages import fixed_pages
from .job import Job, moves
from .regression import Design
from .remark import Remark


def context(job: Job) -> Estimate | Remark:
    answers, content = job.answers, Content.of(job)
    paged = answers.size > 1
    if not paged.any():
        return Remark("one-item pages")
    moving = paged & moves(job, np.where(paged, job.item_set, job.item_set.max() + 1))
    n_others = np.maximum(answers.size - 1, 1)

    mean_content = cache(content.of_others)

    def estimate(same_items: bool) -> Estimate | None:
        if not (same_items or job.has_gold):
            return fixed_pages(job) if moving.mean() < 0.5 else None
        used = moving if same_items else paged & np.isfinite(job.gold)
        design = Design.of(job, used, same_items=same_items)
        if design is None:
            return None
        others = mean_content()
        outcome, cause = design.residuals(job.yes, others)
        # Where content comes from votes, a worker's term carries a page's own answers into its residuals,
        # which looks like assimilation. The instrument leaves each page out of its worker's term.
        instrument = cause + design.leverage * totals(answers.page[design.rows], cause)
        if not (slope := design.slope(outcome, cause, instrument=None if job.has_gold else instrument)):
            return None
        # One vote's noise is in its own answer and in other answers' mates, so pairs of votes count twice.
        # Clustering misses that, and this is the most that it can add to the variance.
        slope = slope._replace(error=slope.error * np.sqrt(1 + content.noise_share()))
        return Estimate(
            job,
            slope,
            "yeses",
            Remark("context"),
            exposure=paged * (others - others[paged].mean()),
            unseen=paged * np.sqrt(content.unknown() / n_others),
            source=job.item_set,
            fixed=moving.mean() < 0.5,
            remarks=(content.basis(),),
            caveats=caveats_of(job, design, slope),
            profile=partial(profile, job, design, job.yes, bands(others, used), 100 * others),
        )

    if found := same_items_or_others(moving, estimate):
        # Where each item kept to one page, no other page tells what the items beside it are.
        sd = content.spread_of_pages(mean_content() if moving.mean() >= 0.5 else 0.0)
        return found.over_range(sd, content.unit(), content.prior.mean())
    if not job.has_gold and totals(answers.item).max() == 1:
        return Remark("one vote, no gold")
    return Remark("pages alike")
