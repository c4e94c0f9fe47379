"""Does an item's slot on the page change its answer, or how often that is wrong?"""

from functools import partial
from typing import NamedTuple

import numpy as np

from ..tables import renumber
from .estimate import Estimate, caveats_of, clearest, profile, same_items_or_others
from .job import Job, moves
from .regression import Design, Slope
from .remark import Remark

MOST_SLOTS_DRAWN = 12
INNER_SHARE = (
    0.2  # of the false alarms that the slots between the ends may have, since effects there are rarer
)
LARGE = 0.1  # a difference between slots that is reported though different items filled them


def _outcomes(job: Job, same_items: bool) -> dict[str, np.ndarray]:
    """Yeses, and errors wherever gold or an item's other votes tell them."""
    if job.has_gold:
        return {"yeses": job.yes, "errors": job.errors}
    return {"yeses": job.yes, "disagreement": job.errors} if same_items else {"yeses": job.yes}


def _down(job: Job) -> np.ndarray:
    """How far down its page each answer is, from 0 to 1."""
    return job.slot.clip(0) / np.maximum(job.size - 1, 1)


def _shapes(job: Job, rows: np.ndarray) -> dict[Remark, np.ndarray]:
    """A trend over the slots that these rows reach, and then the two ends if there is a middle."""
    down = _down(job)
    top, bottom = down[rows].min(), down[rows].max()
    ends = Remark("last against first slot")
    if bottom - top < 1:
        ends = Remark("two slots", low=job.slot[rows].min() + 1, high=job.slot[rows].max() + 1)
    if job.size[rows].max() == 2:
        return {ends: down}
    trend = ((down - top) / max(bottom - top, 1e-9)).clip(0, 1)
    return {ends: trend, Remark("first slot"): down == 0, Remark("last slot"): down == 1}


def _inner_slot(job: Job, rows: np.ndarray, left: np.ndarray) -> tuple[int, int]:
    """The slot between the ends whose residuals stand out most, and how many such slots there are."""
    inner = (job.slot[rows] > 0) & (job.slot[rows] < job.size[rows] - 1)
    n = np.bincount(job.slot[rows], inner)
    z = np.abs(np.bincount(job.slot[rows], inner * left)) / np.sqrt(n + 1)
    return int(z.round(6).argmax()), int(np.count_nonzero(n))


class _Test(NamedTuple):
    slope: Slope
    measure: str
    compares: Remark
    shape: np.ndarray
    one_of: float  # the tests that it stands for, under Bonferroni's rule


def _tests(job: Job, design: Design, outcomes: dict[str, np.ndarray]) -> list[_Test]:
    """For each outcome: a trend, each end against the middle, and one inner slot against all others."""
    shapes, tests = _shapes(job, design.rows), []
    left = design.residuals(*outcomes.values(), *shapes.values())
    trend, *ends = left[len(outcomes) :]
    causes = [(trend,), ends, ends[::-1]] if ends else [(trend,)]
    one_of = len(outcomes) * len(causes) / (1 - INNER_SHARE * bool(ends))
    for measure, outcome in zip(outcomes, left, strict=False):
        for (compares, shape), cause in zip(shapes.items(), causes, strict=True):
            if slope := design.slope(outcome, *cause):
                tests.append(_Test(slope, measure, compares, shape, one_of))
        slot, n_inner = _inner_slot(job, design.rows, outcome)
        shape = (job.slot == slot) & (slot < job.size - 1)
        if n_inner and (slope := design.slope(outcome, *design.residuals(shape))):
            compares = Remark("inner slot", slot=slot + 1)
            tests.append(_Test(slope, measure, compares, shape, len(outcomes) * n_inner / INNER_SHARE))
    return tests


def position(job: Job, level: float) -> Estimate | Remark:
    """The slot or the trend that stands out most, in yeses or in errors.

    Where neither gold nor chance makes different items comparable, only a large effect at `level` is
    reported.
    """
    ordered = (job.size > 1) & (job.slot >= 0)
    if not ordered.any():
        return Remark("no order" if job.size.max() > 1 else "one-item pages")
    moving = ordered & moves(job, job.slot, among=ordered)

    def estimate(same_items: bool) -> Estimate | None:
        known = np.isfinite(job.gold) | (not job.has_gold)
        design = Design.of(job, moving if same_items else ordered & known, same_items=same_items, slots=False)
        if design is None:
            return None
        design.controls.append(renumber(job.size[design.rows]))
        outcomes = _outcomes(job, same_items)
        if not (tests := _tests(job, design, outcomes)):
            return None
        # Of those that could pass, the clearest describes the slots best.
        passing = [test for test in tests if test.slope.p_value * test.one_of < level]
        tests = passing or [test for test in tests if test.compares.key != "inner slot"] or tests
        best, rivals = clearest([test.slope for test in tests])
        slope, measure, compares, shape, one_of = tests[best]
        comparable = same_items or job.has_gold or job.random
        if not comparable and (slope.p_value * one_of >= level or abs(slope.value) < LARGE):
            return None
        exposure = ordered * shape.astype(float)
        if measure == "yeses":
            exposure -= ordered * np.median(exposure[design.rows]) if job.size.max() > 2 else ordered / 2
        elif slope.value < 0:
            exposure -= ordered  # errors count from the slots that have fewest
        return Estimate(
            job,
            slope,
            measure,
            compares,
            exposure,
            baseline=(outcomes[measure] - slope.value * exposure)[design.rows].mean(),
            fixed=moving.mean() < 0.5,
            chosen_from=one_of,
            rivals=rivals,
            caveats=caveats_of(job, design, slope),
            profile=partial(profile, job, design, outcomes[measure], *_slots_drawn(job, ordered)),
        )

    return same_items_or_others(moving, estimate) or Remark("same slots")


def _slots_drawn(job: Job, ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each answer's band and slot, as on a page of the commonest size. Each end is a band by itself."""
    size = np.bincount(job.size[ordered]).argmax()
    down = _down(job)
    at = 1 + down * (size - 1)
    if size <= MOST_SLOTS_DRAWN:
        return at.round().astype(int), at
    return np.ceil(down * (MOST_SLOTS_DRAWN - 2)).astype(int) + (down == 1), at
