"""Does an item's slot on the page change its answer, or how often that is wrong?"""

from functools import partial

import numpy as np

from ..tables import renumber
from .estimate import Estimate, caveats_of, clearest, profile, same_items_or_others
from .job import Job, moves
from .regression import Design
from .remark import Remark

MOST_SLOTS_DRAWN = 12


def _outcomes(job: Job, same_items: bool) -> dict[str, np.ndarray]:
    """Yeses, and errors wherever gold or an item's other votes tell them."""
    if job.has_gold:
        return {"yeses": job.yes, "errors": job.errors}
    return {"yeses": job.yes, "disagreement": job.errors} if same_items else {"yeses": job.yes}


def _down(job: Job) -> np.ndarray:
    """How far down its page each answer is, from 0 to 1."""
    return job.slot.clip(0) / np.maximum(job.answers.size - 1, 1)


def _shapes(job: Job, rows: np.ndarray) -> dict[Remark, np.ndarray]:
    """A trend over the slots that these rows reach, and then the two ends if there is a middle."""
    down = _down(job)
    top, bottom = down[rows].min(), down[rows].max()
    ends = Remark("last against first slot")
    if bottom - top < 1:
        ends = Remark("two slots", low=job.slot[rows].min() + 1, high=job.slot[rows].max() + 1)
    if job.answers.size[rows].max() == 2:
        return {ends: down}
    trend = ((down - top) / max(bottom - top, 1e-9)).clip(0, 1)
    return {ends: trend, Remark("first slot"): down == 0, Remark("last slot"): down == 1}


def position(job: Job) -> Estimate | Remark:
    """The clearest of the first slot, the last slot and a steady trend, each for yeses and for errors."""
    size, slot = job.answers.size, job.slot
    ordered = (size > 1) & (slot >= 0)
    if not ordered.any():
        return Remark("no order" if size.max() > 1 else "one-item pages")
    moving = ordered & moves(job, slot)

    def estimate(same_items: bool) -> Estimate | None:
        if not (same_items or job.has_gold or job.random):
            return None
        known = np.isfinite(job.gold) | ~job.has_gold
        design = Design.of(job, moving if same_items else ordered & known, same_items=same_items, slots=False)
        if design is None:
            return None
        design.controls.append(renumber(size[design.rows]))
        outcomes, shapes = _outcomes(job, same_items), _shapes(job, design.rows)
        left = design.residuals(*outcomes.values(), *shapes.values())
        trend, *ends = left[len(outcomes) :]
        causes = [(trend,), ends, ends[::-1]] if ends else [(trend,)]
        slopes = {
            (measure, compares): slope
            for measure, outcome in zip(outcomes, left, strict=False)
            for compares, cause in zip(shapes, causes, strict=True)
            if (slope := design.slope(outcome, *cause))
        }
        if not slopes:
            return None
        best, rivals = clearest(list(slopes.values()))
        (measure, compares), slope = list(slopes.items())[best]
        exposure = ordered * shapes[compares].astype(float)
        if measure == "yeses":
            exposure -= ordered * np.median(exposure[design.rows]) if ends else ordered / 2
        elif slope.value < 0:
            exposure -= ordered  # errors count from the slots that have fewest
        level, at = _slots_drawn(job, ordered)
        return Estimate(
            job,
            slope,
            measure,
            compares,
            exposure,
            baseline=(outcomes[measure] - slope.value * exposure)[design.rows].mean(),
            fixed=moving.mean() < 0.5,
            chosen_from=len(slopes),
            rivals=rivals,
            caveats=caveats_of(job, design, slope),
            profile=partial(profile, job, design, outcomes[measure], level, at),
        )

    return same_items_or_others(moving, estimate) or Remark("same slots")


def _slots_drawn(job: Job, ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each answer's band and slot, as on a page of the commonest size. Each end is a band by itself."""
    size = np.bincount(job.answers.size[ordered]).argmax()
    down = _down(job)
    at = 1 + down * (size - 1)
    if size <= MOST_SLOTS_DRAWN:
        return at.round().astype(int), at
    return np.ceil(down * (MOST_SLOTS_DRAWN - 2)).astype(int) + (down == 1), at
