"""Does an item's slot on the page change its answer, or how often that answer is wrong?

`position` is the audit's test. It tries a trend down the page, each end against the middle, and one inner
slot against the rest, and reports the clearest with Bonferroni's correction. `position_effects` gives a table
with a row for every slot, from the same `Regression`.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components
from scipy.special import fdtrc

from ..intervals import LEVEL, effective_clusters, margin
from ..tables import (
    MAX_PAGE_SIZE,
    against_rest,
    as_judgments,
    has,
    indicators,
    means,
    renumber,
    totals,
    varies,
)
from .answers import Answers
from .design import read_design
from .regression import Estimate, Regression, best_comparison, clearest
from .wording import NO_ORDER, NO_PAGES, REORDER, p_in_words

MOST_SLOTS_DRAWN = 12
INNER_SHARE = 0.2  # of the false alarms, for the slots between the ends, where effects are rarer
LARGE = 0.1  # a difference between slots that is reported though different items filled them
MIN_ITEMS = 10  # at a position, for its interval to mean anything


def _shapes(depth: np.ndarray, used: np.ndarray, slots: np.ndarray, longest: int) -> dict[str, np.ndarray]:
    """Return, by what they compare, a trend over the `used` answers and the two ends if there is a middle.

    `depth` is how far down its page each answer is, from 0 to 1. `slots` are those of the used answers, and
    `longest` is the size of their largest page.
    """
    top = depth[used].min()
    length = depth[used].max() - top
    ends = "in the last slot rather than the first"
    if length < 1:
        ends = f"in slot {slots.max() + 1} rather than slot {slots.min() + 1}"
    if longest == 2:
        return {ends: depth}
    return {
        ends: ((depth - top) / max(length, 1e-9)).clip(0, 1),
        "in the first slot rather than the middle": depth == 0,
        "in the last slot rather than the middle": depth == 1,
    }


def _candidates(regression: Regression, outcomes: dict, depth: np.ndarray) -> tuple[list, list]:
    """Return the estimates for the trend and the ends, and those for the inner slot that stands out most."""
    answers = regression.answers
    used = regression.used
    slots = answers.slot[used]
    shapes = _shapes(depth, used, slots, answers.shown_size[used].max())
    is_inner = (answers.slot > 0) & (depth < 1)
    n_inner = np.bincount(slots, is_inner[used])
    left = regression.residuals(*outcomes.values(), *shapes.values())
    trend, *ends = left[len(outcomes) :]
    # Each end is fitted beside the other, which leaves the middle to compare it with.
    causes = [[trend], ends, ends[::-1]]
    n_tests = len(outcomes) * len(shapes) / (1 - INNER_SHARE if ends else 1)
    outer = []
    inner = []
    for measure, outcome in zip(outcomes, left, strict=False):
        for (compares, shape), cause in zip(shapes.items(), causes, strict=False):
            slope = regression.slope(outcome, *cause)
            if slope:
                outer.append(
                    regression.estimate(slope, shape, measure=measure, compares=compares, n_tests=n_tests)
                )
        if n_inner.any():
            z = abs(np.bincount(slots, is_inner[used] * outcome)) / np.sqrt(n_inner + 1)
            slot = z.round(6).argmax()
            shape = (answers.slot == slot) & (depth < 1)
            slope = regression.slope(outcome, *regression.residuals(shape))
            if slope:
                estimate = regression.estimate(
                    slope,
                    shape,
                    measure=measure,
                    compares=f"in slot {slot + 1} rather than the others",
                    n_tests=len(outcomes) * np.count_nonzero(n_inner) / INNER_SHARE,
                )
                inner.append(estimate)
    return outer, inner


def position(answers: Answers, level: float) -> Estimate | str:
    """Estimate the effect of the slot or the trend that stands out most, in yeses or in errors.

    Where neither gold nor chance makes different items comparable, only a large effect at `level` is
    reported. Without an estimate, the result is a sentence on why there is none.
    """
    size = answers.shown_size
    ordered = (size > 1) & (answers.slot >= 0)
    if not ordered.any():
        return NO_ORDER if size.max() > 1 else NO_PAGES
    moving = answers.moves(answers.slot, ordered)
    depth = answers.slot.clip(0) / np.maximum(size - 1, 1)

    def profile(regression: Regression, outcome: np.ndarray) -> pd.DataFrame:
        """Tabulate the outcome by slot, as on a page of the commonest size. Each end is a band by itself."""
        usual_size = np.bincount(size[ordered]).argmax()
        at = 1 + depth * (usual_size - 1)
        band = at.round()
        if usual_size > MOST_SLOTS_DRAWN:
            band = np.ceil(depth * (MOST_SLOTS_DRAWN - 2)) + (depth == 1)
        return regression.profile(outcome, band, at)

    def fit(regression: Regression) -> Estimate | None:
        """Return the clearest estimate under one comparison, or None if there is none to report."""
        outcomes = {"yeses": answers.label}
        if answers.has_gold:
            outcomes["errors"] = answers.errors
        elif regression.same_items:
            outcomes["disagreement"] = answers.errors
        outer, inner = _candidates(regression, outcomes, depth)
        if not outer + inner:
            return None
        passing = [one for one in outer + inner if one.p_value < level]
        best = clearest(passing or outer or inner)
        is_fair = regression.same_items or answers.has_gold or answers.is_random
        if not is_fair and (not passing or abs(best.slope.value) < LARGE):
            return None
        exposure = 1.0 * ordered * best.exposure
        if best.measure == "yeses":
            exposure -= ordered * (np.median(exposure[regression.used]) if size.max() > 2 else 0.5)
        elif best.slope.value < 0:
            exposure -= ordered  # errors count from the slots that have fewest
        outcome = outcomes[best.measure]
        return replace(
            best,
            exposure=exposure,
            baseline=(outcome - best.slope.value * exposure)[regression.used].mean(),
            fixed=moving.mean() < 0.5,
            profile=partial(profile, regression, outcome),
        )

    estimate = best_comparison(fit, answers, moving, ordered, control=size)
    return estimate or f"Too few items were seen in different slots. {REORDER}"


def _unmeasured(reason: str) -> pd.DataFrame:
    """Return the empty table of `position_effects`, with the reason as its explanation."""
    table = pd.DataFrame(columns=["position", "effect", "low", "high", "items"], dtype=float)
    table.attrs.update(p_value=np.nan, explanation=f"Position effects cannot be measured: {reason}.")
    return table


def _comparable(stratum: np.ndarray, place: np.ndarray) -> np.ndarray:
    """Mark the answers of items that move, among well-visited places that the moves link into one set.

    Place 0 stands for an unknown position.
    """
    weight = 1 / totals(renumber(stratum, place))  # an item counts once at each place
    used = place > 0
    while True:
        keep = used & varies(2 * stratum + used, place) & (totals(place, used * weight) > MIN_ITEMS - 0.5)
        if not keep.any():
            return keep
        if (keep == used).all():
            break
        used = keep
    visits = indicators(stratum).T @ indicators(place, used)
    linked = connected_components(visits.T @ visits)[1][place]
    return used & (linked == np.bincount(linked, used).argmax())


def _slot_effects(regression: Regression, place: np.ndarray, centred: np.ndarray) -> tuple:
    """Return each place's effect, the half-width of its interval, and the p-value of all places at once.

    `centred` is each answer less its stratum's mean. Strata are the only fixed effects here, so the places'
    indicators are residualised without a solver, and stay sparse however long the pages are.
    """
    stratum = regression.stratum
    usual = indicators(stratum).T @ indicators(place, 1 / totals(stratum))
    k = place.max() + 1
    effect, by_item, by_worker, by_both = regression.level_effects(
        centred, indicators(place) - usual[stratum], 1 / k
    )
    n_items = effective_clusters(abs(centred), regression.item)
    n_workers = effective_clusters(abs(centred), regression.cluster)
    by_worker *= n_workers / max(n_workers - 1, 1)  # the usual correction for few clusters
    of_workers = (by_worker - by_both).diagonal().clip(0)  # what clustering by worker adds
    # The fit uses up k of the items. As in `Regression.slope`, one more answer that goes the other way keeps
    # the variance above 0 where position explains every disagreement.
    covariance = by_item * n_items / max(n_items - k, 1) + np.diag(of_workers + np.bincount(place) ** -2.0)
    variance = covariance.diagonal()
    # Satterthwaite's degrees of freedom, for a sum of two variances.
    share = of_workers / variance
    dof = 1 / ((1 - share) ** 2 / max(n_items - 1, 1) + share**2 / max(n_workers - 1, 1))
    wald = effect[1:] @ np.linalg.solve(covariance[1:, 1:], effect[1:])
    p_value = fdtrc(k - 1, max(n_items - k + 1, 1), wald / (k - 1))
    return effect, margin(variance, dof), float(f"{p_value:.6g}")


def position_effects(judgments: pd.DataFrame, *, positive: Any = None) -> pd.DataFrame:
    """Measure how much each position raises the chance of a yes, above the average position.

    Each item is compared with itself on pages of the same size.

    Parameters
    ----------
    judgments : DataFrame
        One row for each answer, with its `position` on the page.
    positive : optional
        With class names, the class to take against the rest.

    Returns
    -------
    DataFrame
        A row for each `position`: the `effect` in percentage points, its 95% interval (`low`, `high`), and
        how many `items` were compared there. `attrs["p_value"]` tests all positions at once, and
        `attrs["explanation"]` puts that in words. Where nothing can be compared, the table is empty and the
        explanation says why.

    Examples
    --------
    >>> import bbias_helpers as bb
    >>> items = pd.DataFrame({"item": range(100)})
    >>> pages = bb.trial_batches(items, sizes=[2], deals=6)
    >>> judgments = pages.assign(worker=pages["deal"], label=pages["position"] == 1)
    >>> bb.position_effects(judgments)["effect"].tolist()
    [50.0, -50.0]
    """
    table = against_rest(as_judgments(judgments).drop(columns="gold", errors="ignore"), positive)
    if not has(table, "position"):
        return _unmeasured("`position` is not recorded")
    (answers,) = read_design(table)
    numbers = pd.to_numeric(table["position"], errors="coerce").take(answers.row)
    place, positions = pd.factorize(numbers, sort=True)
    if not 0 < len(positions) <= MAX_PAGE_SIZE:
        return _unmeasured(f"`position` must number the places on a page, from 1 to at most {MAX_PAGE_SIZE}")
    # All rounds are taken together, and a stratum is an item at one page size.
    item = answers.original_item
    answers = replace(answers, item=item, block=renumber(item, answers.shown_size))
    if not answers.moves(place, place >= 0).any():
        return _unmeasured("no item appears in more than one position")
    used = _comparable(answers.block, place + 1)
    if not used.any():
        return _unmeasured(f"no position has {MIN_ITEMS} items that also appear elsewhere at one page size")
    # Each worker may favour slots of their own, so all of a worker's answers count as one cluster.
    regression = Regression(replace(answers, page=answers.worker), used, same_items=False, workers=False)
    items = pd.Series(regression.item).groupby(positions[place[used]]).nunique()
    centred = answers.label[used] - means(regression.stratum, answers.label[used])
    n_disputed = len(set(regression.item[centred != 0]))
    if n_disputed < max(MIN_ITEMS, len(items)):
        return _unmeasured(f"voters disagree on only {n_disputed} of the items that move")

    effect, half_width, p_value = _slot_effects(regression, pd.factorize(place[used], sort=True)[0], centred)
    result = pd.DataFrame(
        {"effect": effect, "low": effect - half_width, "high": effect + half_width}, items.index
    )
    result = (100 * result).round(6) + 0.0
    effect = result["effect"]
    figures = f"({regression.item.max() + 1:,} items, {p_in_words(p_value)})"
    if p_value < LEVEL:
        explanation = (
            f"Position matters {figures}: the same item gets a yes {np.ptp(effect):.1f} percentage "
            f"points more often in position {effect.idxmax():g} than in position {effect.idxmin():g}."
        )
    else:
        explanation = (
            f"No position effect was detected {figures}. The intervals allow up to "
            f"{result.abs().max(axis=None):.1f} percentage points from the average position."
        )
    result.attrs.update(p_value=p_value, explanation=explanation)
    return result.assign(items=items).reset_index(names="position")
