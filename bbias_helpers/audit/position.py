"""Does an item's slot on the page change its answer, or how often that answer is wrong?

`position` is the audit's test. It tries a trend down the page, each end against the middle, and one inner
slot against the rest, and reports the clearest with Bonferroni's correction. `position_effects` gives a table
with a row for every slot, from the same `Regression`.

A *page* is what one worker answered at one time, a *slot* is a place on it, and *gold* is an item's known
true label. An item *moves* if it was seen in several slots, so that it can be compared with itself.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from ..intervals import LEVEL
from ..tables import MAX_PAGE_SIZE, indicators, means, renumber, totals, varies
from .answers import Answers
from .design import read_yes_no
from .regression import Estimate, Regression, best_comparison, clearest
from .wording import NO_ORDER, NO_PAGES, REORDER, p_in_words

MOST_SLOTS_DRAWN = 12  # on longer pages, the table behind the effect pools neighbouring slots
# The slots between the ends get this share of the allowed false alarms, since effects are rarer there.
INNER_SHARE = 0.2
# Where slots held different items that may not be comparable, only a difference this large is reported.
LARGE = 0.1
MIN_ITEMS = 10  # at a position, for its interval to mean anything


def _shapes(answers: Answers, used: np.ndarray, depth: np.ndarray) -> dict[str, np.ndarray]:
    """Return the patterns over the slots that are to be tested, keyed by the words for what each compares.

    A pattern has a value from 0 to 1 for each answer. The first is a straight trend over the `used` answers.
    If some page has three or more items, indicators of the first slot and of the last follow. `depth` is how
    far down its page each answer is, from 0 to 1.
    """
    length = np.ptp(depth[used])
    compares = "in the last slot rather than the first"
    if length < 1:
        compares = "in the latest slot compared rather than the earliest"
    shapes = {compares: ((depth - depth[used].min()) / max(length, 1e-9)).clip(0, 1)}
    if answers.shown_size[used].max() > 2:
        shapes["in the first slot rather than the middle"] = depth == 0
        shapes["in the last slot rather than the middle"] = depth == 1
    return shapes


def _candidates(regression: Regression, outcomes: dict, depth: np.ndarray) -> tuple[list, list]:
    """Fit every pattern of `_shapes` to every outcome, and also the inner slot that stands out most.

    `outcomes` maps a measure's name, such as "yeses" or "errors", to each answer's value. Returns two lists
    of `Estimate`: those for the trend and the ends, and those for the inner slots.
    """
    answers = regression.answers
    used = regression.used
    shapes = _shapes(answers, used, depth)
    inner_slot = answers.slot * (depth < 1)  # 0 at both ends
    is_inner = inner_slot[used] > 0
    n_inner = np.bincount(inner_slot[used], is_inner)
    left = regression.residuals(*outcomes.values(), *shapes.values())
    trend, *ends = left[len(outcomes) :]
    # Each end is fitted beside the other, which leaves the middle to compare it with.
    causes = [[trend], ends, ends[::-1]]
    n_tests = len(outcomes) * len(shapes) / (1 - INNER_SHARE if ends else 1)
    outer = []
    inner = []
    for measure, outcome in zip(outcomes, left, strict=False):
        estimate = partial(regression.estimate, outcome, measure=measure)
        for (compares, shape), cause in zip(shapes.items(), causes, strict=False):
            outer.append(estimate(*cause, exposure=shape, compares=compares, n_tests=n_tests))
        if is_inner.any():
            z = abs(np.bincount(inner_slot[used], is_inner * outcome)) / np.sqrt(n_inner + 1)
            slot = z.round(6).argmax()
            shape = (answers.slot == slot) & (depth < 1)
            inner.append(
                estimate(
                    *regression.residuals(shape),
                    exposure=shape,
                    compares=f"in slot {slot + 1} rather than the others",
                    n_tests=len(outcomes) * np.count_nonzero(n_inner) / INNER_SHARE,
                )
            )
    return list(filter(None, outer)), list(filter(None, inner))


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

    # The data behind the effect are tabulated as on a page of the commonest size, with each end by itself.
    usual_size = int(np.bincount(size[ordered]).argmax())
    band = np.ceil(depth * (min(usual_size, MOST_SLOTS_DRAWN) - 2)) + (depth == 1)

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
        if not is_fair and (not passing or abs(best.slope) < LARGE):
            return None
        # Yeses count from the usual slot, and errors from the slots that have fewest.
        # `harmless` is the value of the pattern at which the slot is taken to do no harm.
        harmless = float(best.slope < 0)
        if best.measure == "yeses":
            harmless = np.median(best.exposure[regression.used]) if size.max() > 2 else 0.5
        best.exposure = ordered * (1.0 * best.exposure - harmless)
        best.fixed = moving.mean() < 0.5
        best.profile = partial(regression.profile, outcomes[best.measure], 1 + depth * (usual_size - 1), band)
        return best

    estimate = best_comparison(fit, answers, moving, ordered, control=size)
    return estimate or f"Too few items were seen in different slots. {REORDER}"


def _unmeasured(reason: str) -> pd.DataFrame:
    """Return the empty table of `position_effects`, with the reason as its explanation."""
    table = pd.DataFrame(columns=["position", "effect", "low", "high", "items"], dtype=float)
    table.attrs.update(p_value=np.nan, explanation=f"Position effects cannot be measured: {reason}.")
    return table


def _comparable(stratum: np.ndarray, place: np.ndarray) -> np.ndarray:
    """Mark the answers from which all positions can be compared with each other.

    `stratum` is a key for an item at one page size. `place` numbers the positions from 1, with 0 for unknown.
    An answer is kept if its stratum was seen at several places, and its place has MIN_ITEMS such strata. Two
    places are linked if a stratum was seen at both, and only the linked set with the most answers is kept.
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
    >>> import pandas as pd
    >>> import bbias_helpers as bb
    >>> items = pd.DataFrame({"item": range(100)})
    >>> pages = bb.trial_batches(items, sizes=[2], deals=6)
    >>> judgments = pages.assign(worker=pages["deal"], label=pages["position"] == 1)
    >>> bb.position_effects(judgments)["effect"].tolist()
    [50.0, -50.0]
    """
    answers = read_yes_no(judgments, positive, gold=False)
    numbers = pd.to_numeric(answers.table.reindex(columns=["position"])["position"], errors="coerce")
    place, positions = pd.factorize(numbers.take(answers.row), sort=True)
    if not 0 < len(positions) <= MAX_PAGE_SIZE:
        return _unmeasured(f"a `position` column must number the places on a page, up to {MAX_PAGE_SIZE}")
    # All rounds are taken together, and a stratum is an item at one page size.
    item = answers.original_item
    answers = replace(answers, item=item, block=renumber(item, answers.shown_size))
    used = _comparable(answers.block, place + 1)
    if not used.any():
        return _unmeasured(f"no position has {MIN_ITEMS} items that also appear elsewhere at one page size")
    # Each worker may favour slots of their own, so all of a worker's answers count as one cluster.
    regression = Regression(replace(answers, page=answers.worker), used, same_items=False, workers=False)
    stratum = regression.stratum
    centred = answers.label[used] - means(stratum, answers.label[used])
    place, kept = pd.factorize(place[used], sort=True)
    n_disputed = len(set(regression.item[centred != 0]))
    if n_disputed < max(MIN_ITEMS, len(kept)):
        return _unmeasured(f"voters disagree on only {n_disputed} of the items that move")

    # Strata are the only fixed effects here, so the places' indicators are residualised without a solver, and
    # stay sparse however long the pages are.
    usual = indicators(stratum).T @ indicators(place, 1 / totals(stratum))
    levels = indicators(place) - usual[stratum]
    result, p_value = regression.level_effects(centred, levels, np.bincount(place), 1 / len(kept))
    result = (100 * result).round(6) + 0.0
    finding = "Position matters" if p_value < LEVEL else "No position effect was detected"
    explanation = (
        f"{finding} ({regression.item.max() + 1:,} items, {p_in_words(p_value)}). The intervals allow up to "
        f"{result.abs().max(axis=None):.1f} percentage points from the average position."
    )
    result.insert(0, "position", positions[kept])
    result["items"] = pd.Series(regression.item).groupby(place).nunique()
    result.attrs.update(p_value=float(f"{p_value:.6g}"), explanation=explanation)
    return result
