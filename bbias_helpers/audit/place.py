"""Does an item's slot, or the size of its page, change its answer or how often that is wrong?"""

from functools import partial

import numpy as np

from ..intervals import effective_clusters
from .answers import ONE_ITEM_PAGES, renumber, totals
from .context import NO_ORDER, same_items_or_others
from .estimate import Estimate, clearest, doubt_of, pooled, profile
from .job import Job, moves
from .regression import MANY_CLUSTERS, Design, Slope

ENOUGH_AT_A_SIZE = 100  # answers, or a tenth of a small job's
LEAST_SIZE_RATIO = 1.5  # pages that are only a little shorter are leftovers, or have skipped answers
MOST_SLOTS_DRAWN = 12


def _outcomes(job: Job, same_items: bool) -> dict[str, np.ndarray]:
    """Yeses, and errors wherever gold or an item's other votes tell them."""
    if job.has_gold:
        return {"yeses": job.yes, "errors": job.errors}
    return {"yeses": job.yes, "disagreement": job.errors} if same_items else {"yeses": job.yes}


def _down(job: Job) -> np.ndarray:
    """How far down its page each answer is, from 0 to 1."""
    return job.slot.clip(0) / np.maximum(job.answers.size - 1, 1)


def _shapes(job: Job, rows: np.ndarray) -> dict[str, np.ndarray]:
    """A trend over the slots that these rows reach, and then the two ends if there is a middle."""
    down = _down(job)
    top, bottom = down[rows].min(), down[rows].max()
    where = "in the last slot than in the first"
    if bottom - top < 1:
        where = f"in slot {job.slot[rows].max() + 1} than in slot {job.slot[rows].min() + 1}"
    if job.answers.size[rows].max() == 2:
        return {where: down}
    trend = ((down - top) / max(bottom - top, 1e-9)).clip(0, 1)
    ends = {
        "in the first slot than in the middle": down == 0,
        "in the last slot than in the middle": down == 1,
    }
    return {where: trend, **ends}


def position(job: Job) -> Estimate | str:
    """The clearest of the first slot, the last slot and a steady trend, each for yeses and for errors."""
    size, slot = job.answers.size, job.slot
    ordered = (size > 1) & (slot >= 0)
    if not ordered.any():
        return NO_ORDER if size.max() > 1 else ONE_ITEM_PAGES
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
            (measure, where): slope
            for measure, outcome in zip(outcomes, left, strict=False)
            for where, cause in zip(shapes, causes, strict=True)
            if (slope := design.slope(outcome, *cause))
        }
        if not slopes:
            return None
        best, rivals = clearest(list(slopes.values()))
        (measure, where), slope = list(slopes.items())[best]
        exposure = ordered * shapes[where].astype(float)
        if measure == "yeses":
            exposure -= ordered * np.median(exposure[design.rows]) if ends else ordered / 2
        elif slope.value < 0:
            exposure -= ordered  # errors count from the slots that have fewest
        level, at = _slots_drawn(job, ordered)
        return Estimate(
            job,
            slope,
            measure,
            where,
            exposure,
            baseline=(outcomes[measure] - slope.value * exposure)[design.rows].mean(),
            fixed=moving.mean() < 0.5,
            chosen_from=len(slopes),
            rivals=rivals,
            doubt=doubt_of(job, design, slope),
            profile=partial(profile, job, design, outcomes[measure], level, at),
        )

    shuffle = "Show the same items again in shuffled order."
    return same_items_or_others(moving, estimate) or f"Too few items were seen in different slots. {shuffle}"


def _slots_drawn(job: Job, ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each answer's band and slot, as on a page of the commonest size. Each end is a band by itself."""
    size = np.bincount(job.answers.size[ordered]).argmax()
    down = _down(job)
    at = 1 + down * (size - 1)
    if size <= MOST_SLOTS_DRAWN:
        return at.round().astype(int), at
    return np.ceil(down * (MOST_SLOTS_DRAWN - 2)).astype(int) + (down == 1), at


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


def _between_workers(job: Job, design: Design, outcome: np.ndarray) -> Slope | None:
    """The slope of each worker's mean outcome on their mean log page size, with workers as the only units."""
    worker = renumber(job.answers.worker[design.rows])
    y, x = (
        np.bincount(worker, v) / np.bincount(worker)
        for v in design.residuals(outcome, np.log(job.answers.size))
    )
    y, x, freedom = y - y.mean(), x - x.mean(), len(x) - 2
    if freedom < 1 or x @ x < 1e-9:
        return None
    value = x @ y / (x @ x)
    return Slope(value, np.sqrt(((y - value * x) ** 2).sum() / freedom / (x @ x)) + 1e-12, freedom)


def size(job: Job, level: float) -> Estimate | str:
    """Errors on the largest pages less those on the smallest. Sizes between them are fitted, not pooled."""
    sizes, worker = job.answers.size, job.answers.worker
    trial = "Show the same items on pages of different sizes."
    band = _size_bands(sizes, np.ones(len(sizes)))
    if sizes[band == band.max()].mean() < LEAST_SIZE_RATIO * sizes[band == 0].mean():
        return f"Nearly all pages have about the same size. {trial}"
    measure, outcome, note = "errors", job.distance(job.truth), ""
    if not job.has_gold:
        measure, outcome = "disagreement", _disagreement(job, band == 0)
        note = f"It is disagreement with the item's other answers on pages of {_span(sizes[band == 0])}."
    known = np.isfinite(outcome)
    band = _size_bands(sizes, known)
    moving = known & moves(job, band)
    # Where each worker kept to one size, a worker's term would swallow the effect.
    crossed = bool((totals(renumber(worker, band)) < totals(worker)).mean() > 0.5)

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
        doubt = doubt_of(job, design, slope)
        if not crossed and effective_clusters(np.ones(len(design.rows)), worker[design.rows]) < MANY_CLUSTERS:
            trend = _between_workers(job, design, outcome)
            if not trend or trend.p_value >= level:
                doubt = (
                    "Each size had its own few workers, who may simply differ. Give each worker every size."
                )
        smallest, largest = (_span(sizes[known & (band == end)]) for end in (0, band.max()))
        return Estimate(
            job,
            slope,
            measure,
            f"on pages of {largest} than on pages of {smallest}",
            exposure,
            baseline=(outcome - slope.value * exposure)[design.rows].mean(),
            note=note,
            doubt=doubt,
            profile=partial(profile, job, design, outcome, band, sizes),
        )

    without_gold = "" if job.has_gold else " Without gold, the smallest size needs two votes an item."
    return (
        same_items_or_others(moving, estimate)
        or f"Too few items were seen at two sizes. {trial}{without_gold}"
    )


def _span(sizes: np.ndarray) -> str:
    """The size that nearly all of these answers had, or else their range."""
    low, high = np.quantile(sizes, [0.1, 0.9], method="inverted_cdf")
    return f"{low}" if low == high else f"{low} to {high}"
