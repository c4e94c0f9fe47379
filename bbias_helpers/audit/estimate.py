"""What a test of one kind of page effect returns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..intervals import margin
from .job import Job
from .regression import FEWEST_ANSWERS, Design, Slope
from .remark import Remark

WIDEST = 0.5  # an interval that holds 0 and reaches further than this either way says nothing
REACH = 4.0  # standard deviations from a low exposure to a high one, which hold about 95% of the answers


@dataclass(frozen=True)
class Estimate:
    """`slope` is the change in `measure`, from 0 to 1, as an answer's `exposure` goes up by 1.

    The exposure is 0 where the page does no harm. What workers really saw differs from it by an unknown
    amount with sd `unseen`, which is the same for the answers that share a `source`.
    """

    job: Job
    slope: Slope
    measure: str  # "yeses", "errors" or "disagreement"
    compares: Remark  # the two circumstances
    exposure: np.ndarray
    unseen: np.ndarray | float = 0.0
    source: np.ndarray | None = None
    baseline: float = 0.0  # the rate of errors or disagreement at no exposure
    fixed: bool = False  # whether an item's voters all had the same exposure
    chosen_from: float = 1  # how many tests it stands for, under Bonferroni's rule
    rivals: int = 1  # how many of those could have come first by chance
    remarks: tuple[Remark, ...] = ()  # on how it was measured
    caveats: tuple[Remark, ...] = ()  # what it rests on that the data cannot show
    profile: Callable[[], pd.DataFrame] = pd.DataFrame
    confirmed: bool = False  # by another test, which passed in its place
    span: float = 1.0  # a unit of exposure, in its cause's own units
    details: Any = None  # of the test behind it

    @property
    def p_value(self) -> float:
        return min(self.slope.p_value * self.chosen_from, 1.0)

    def interval(self, level: float = 0.05) -> tuple[float, float]:
        low, high = self.slope.interval(level / self.rivals)
        return max(low, -1.0), min(high, 1.0)  # no rate can move further

    def over_range(self, sd: float, unit: float, centre: float) -> "Estimate":
        """The same effect from a low exposure to a high one, as far as the data reach and at most a `unit`.

        `sd` is the exposure's. `centre` is its mean as a share of the unit, around which the range is named.
        """
        span = max(min(REACH * sd, unit), 1e-9)
        if abs(self.slope.value) * span > 1:
            span = 1 / abs(self.slope.value)
        share = span / max(unit, span)
        low = float(np.clip(centre - share / 2, 0, 1 - share))
        compares = self.compares
        if not self.job.n_classes:
            compares = Remark(f"{compares.key} of ratings", step=span * self.job.unit)
        elif share < 0.995:
            compares = Remark(f"part of {compares.key}", low=low, high=low + share)
        slope = self.slope._replace(value=self.slope.value * span, error=self.slope.error * span)
        exposures = {"exposure": self.exposure / span, "unseen": self.unseen / span}
        return replace(self, slope=slope, compares=compares, span=span, **exposures)


def caveats_of(job: Job, design: Design, slope: Slope) -> tuple[Remark, ...]:
    if not design.same_items and not job.random:
        return (Remark("not known random"),)
    return (Remark("few items"),) if slope.few_items else ()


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


def clearest(slopes: list[Slope]) -> tuple[int, int]:
    """Which slope is furthest from chance, and how many are near enough to have come first in its place."""
    t = np.abs([slope.t for slope in slopes]).round(6)
    return int(t.argmax()), int((t > t.max() - 3).sum())


def profile(
    job: Job, design: Design | None, outcome: np.ndarray, level: np.ndarray, x: np.ndarray
) -> pd.DataFrame:
    """The mean `outcome` at each `level`, for like items and workers, with the mean `x` there.

    Intervals are for a level's distance from the mean of all.
    """
    if design is None:
        return pd.DataFrame()
    levels, n_answers = np.unique(level[design.rows], return_counts=True)
    left, *columns = design.residuals(outcome, *(level == one for one in levels))
    matrix, share = np.array(columns), n_answers / n_answers.sum()
    centring = np.eye(len(levels)) - share
    influence = centring @ np.linalg.pinv(matrix @ matrix.T, rtol=1e-8, hermitian=True) @ matrix
    effects = influence @ left
    scores = influence * (left - effects @ matrix)
    variance = [
        max(design.variance(score, design.item), design.variance(score, design.page)) for score in scores
    ]
    rate, half_width = outcome[design.rows].mean() + effects, margin(np.array(variance), design.page.max())
    table = pd.DataFrame({"rate": rate, "low": rate - half_width, "high": rate + half_width})
    table = job.unit * (table.clip(0, 1) if job.n_classes else table)
    table.insert(0, "at", pd.Series(x[design.rows]).groupby(level[design.rows]).mean().to_numpy())
    return table.assign(answers=n_answers).round(6)


def bands(values: np.ndarray, used: np.ndarray, most: int = 6) -> np.ndarray:
    """Cut values into up to `most` bands of equal width, with the rare extremes in the outer ones."""
    values = values.round(9)
    low, high = np.quantile(values[used], [0.02, 0.98], method="inverted_cdf")
    band = np.digitize(values, np.linspace(low, high, 2 * most - 1)[1::2] + 1e-9)
    return pooled(band, used, min(max(used.sum() / 50, FEWEST_ANSWERS), used.sum() / 2))


def pooled(levels: np.ndarray, counted: np.ndarray, enough: float) -> np.ndarray:
    """Number the levels from the lowest up, pooling neighbours until each band has `enough` answers."""
    band_of, band, held = np.zeros(levels.max() + 1, dtype=int), 0, 0
    for level, n_answers in enumerate(np.bincount(levels, counted)):
        if n_answers and held >= enough:
            band, held = band + 1, 0
        band_of[level], held = band, held + n_answers
    return np.minimum(band_of, max(band - (held < enough), 0))[levels]
