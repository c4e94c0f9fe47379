"""Three effects of what is on a page: the other items, the item just before, and the number of items.

Each test returns an `Estimate` from a `Regression`, or a sentence on why there is none. The first two regress
an answer on the *content* of other items, which is how positive those are: by their gold, or else by what
other pages said of them. No two answers on one page are compared, so a worker's drift cannot fool the tests.

A *page* is what one worker answered at one time, *gold* is an item's known true label, and *drift* is a
change in a worker's leniency over time. Each test hands a function `fit` to `best_comparison`. That compares
the *moving* items, which were seen in several circumstances, with themselves. If too few items move, it
compares different items.
"""

from functools import cached_property, partial

import numpy as np
import pandas as pd

from ..tables import means, places_within, renumber, totals, varies
from .answers import Answers, first_rows, mean_by, pair_sum, runs
from .fixed_pages import bias_elsewhere, fixed_pages
from .regression import FEWEST_CLUSTERS, RANGE_IN_SDS, Estimate, Regression, best_comparison, pooled
from .wording import NO_ORDER, NO_PAGES, REORDER

MANY_VOTES = 20  # an item with this many votes is little moved by any one of them
PAIRS_AT_ONCE = 30_000  # few enough to stay in the processor's cache
ENOUGH_AT_A_SIZE = 100  # a page size with fewer answers is pooled with the next. A small job needs fewer
LEAST_SIZE_RATIO = 1.5  # the largest pages must be this many times the smallest, for size to be tested
# Size is confounded with time if two sizes are further apart than this, on average, in a worker's sequence of
# pages. The gap is a share of that sequence.
MOST_TIME_GAP = 0.15

RESHUFFLE = "Assign the same items to new pages at random, so that each meets different ones."
RESIZE = "Show the same items on pages of different sizes."
# What a slope compares. {0} and {1} are the words for a positive item and a negative one.
CONTEXT_PHRASES = {
    "whole": "when the other items on the page are all {0} rather than all {1}",
    "part": "when {high:.0%} of the other items on the page are {0} rather than {low:.0%}",
    "ratings": "when the other items on the page are {step:.2g} higher on the scale",
}
PREVIOUS_PHRASES = {
    "whole": "when the item before is {0} rather than {1}",
    "part": "when the chance that the item before is {0} is {high:.0%} rather than {low:.0%}",
    "ratings": "when the item before is {step:.2g} higher on the scale",
}


class Content:
    """An estimate of how positive each answer's item is.

        content = prior + (the sum of the item's residuals) / (their number + shrinkage)

    That is the best linear predictor of the item's true yes-rate, so noise does not flatten a slope on it.
    The `prior` is what the item's gold or its group predicts. A `residual` is an answer less its worker's
    bias and the prior. The `shrinkage` is the variance of a vote's noise over that of the items' true
    content. With gold for most items the prior is the gold, the shrinkage is infinite, and votes add nothing.

    Three more attributes are numbers. `gain` is how much an item's own yes-rate rises with a unit of content.
    `unexplained` is the variance of the content around the prior. `unseen` is the variance of what workers
    see in an item beyond the prior, which the estimate of wrong labels allows for.
    """

    def __init__(self, answers: Answers) -> None:
        self.answers = answers
        yes = answers.label - bias_elsewhere(answers.label - answers.share, answers.worker, answers.page)
        known = np.isfinite(answers.gold)
        mean_gold = np.nansum(answers.gold) / max(known.sum(), 1)
        gold = np.nan_to_num(answers.gold - mean_gold)
        gap = gold @ yes / max(gold @ gold, 1e-9)  # in yes-rate, between positive and negative items
        self.prior = np.where(known, yes.mean() + gap * gold, means(renumber(answers.block, known), yes))
        self.residual = yes - self.prior
        # The variance of the items' true content around their priors.
        variance = max(pair_sum(answers.item, self.residual) / max(pair_sum(answers.item), 1), 0)
        self.shrinkage = np.inf
        if answers.has_gold:
            self.prior = gold + mean_gold
            self.gain = gap  # in an item's own yes-rate, for a unit of content
            self.unexplained = 0.0  # gold is taken as all of an item's content
            # Workers see more in an item than its gold. The harm allows for this variance.
            self.unseen = min(variance / max(gap**2, 1e-9), gold.var())
        else:
            self.gain = 1.0
            self.unexplained = self.unseen = variance
            if variance > 1e-9:
                self.shrinkage = max(self.residual.var() - variance, 1e-3) / variance

    def unit(self) -> float:
        """Return the content of a positive item less that of a negative one, which is 1 for gold.

        Without gold it is the gap between two classes that would spread as the items do.
        """
        variance = self.prior.var() + self.unexplained
        if not self.answers.n_classes:
            return min(RANGE_IN_SDS * np.sqrt(variance), 1.0)
        rate = self.prior.mean()
        return 1.0 if self.answers.has_gold else min(np.sqrt(variance / max(rate * (1 - rate), 1e-9)), 1.0)

    def leave_one_out(self) -> np.ndarray:
        """Return the content of each answer's item, without that answer."""
        others = totals(self.answers.item, self.residual) - self.residual
        return self.prior + others / (self.answers.votes - 1 + self.shrinkage)

    @cached_property
    def of_others(self) -> np.ndarray:
        """The mean content of the other items on each answer's page, from pages without the answer's item.

        A page that holds both items would tie the two through its worker's drift.
        """
        answers = self.answers
        mean = answers.mean_of_others(self.prior)
        if self.shrinkage == np.inf:
            return mean
        item = answers.item
        page_start = answers.page.searchsorted(answers.page)
        n_votes = answers.votes
        sums = totals(item, self.residual)
        by_item = item.argsort(kind="stable")
        chunk = np.bincount(item, answers.size).cumsum() // PAIRS_AT_ONCE
        for start, stop in runs(chunk[item[by_item]]):
            rows = by_item[start:stop]
            sizes = answers.size[rows]
            # These arrays have an entry for each pair of an answer (`own`) and one on its page (`other`).
            own = rows.repeat(sizes)
            other = page_start[own] + places_within(sizes)
            pair = renumber(item[own], item[other])
            weight = 1 / answers.repeats[own]
            together = totals(pair, weight * self.residual[other])
            n_together = totals(pair, weight)
            # Of an item that many saw, and always beside this one, only this page's answer is left out.
            always = (n_together > n_votes[other] - 0.5) & (n_votes[other] >= MANY_VOTES)
            together[always] = self.residual[other[always]]
            n_together[always] = 1
            # `apart` is the other item's content less its prior, by its votes on pages without the own item.
            apart = (own != other) * (sums[other] - together) / (n_votes[other] - n_together + self.shrinkage)
            mean[rows] += np.add.reduceat(apart, sizes.cumsum() - sizes) / np.maximum(sizes - 1, 1)
        return mean


def _context_slope(regression: Regression, content: Content) -> Estimate | None:
    """Regress the answers on the content of the other items on their pages."""
    answers = regression.answers
    outcome, cause = regression.residuals(answers.label, content.of_others)
    instrument = cause
    if not answers.has_gold:
        # A worker's term carries a page's own answers into its residuals, which looks like assimilation
        # where content comes from votes. The instrument leaves each page out of its worker's term.
        instrument = cause + regression.leverage * totals(answers.page[regression.used], cause)
    estimate = regression.estimate(
        outcome,
        cause,
        instrument=instrument,
        exposure=answers.centred(content.of_others),
        profile=partial(regression.profile, answers.label, 100 * content.of_others),
    )
    if estimate and content.shrinkage < np.inf:
        # One vote's noise is in its own answer and in the content beside other answers, so pairs of
        # votes count twice. Clustering misses that, which adds at most this share to the variance.
        noise_share = content.shrinkage / (np.median(answers.votes) - 1 + content.shrinkage)
        estimate.error *= np.sqrt(1 + noise_share)
    return estimate


def context(answers: Answers) -> Estimate | str:
    """Estimate the slope of an answer on the mean content of the other items on its page."""
    paged = answers.paged
    if not paged.any():
        return NO_PAGES
    content = Content(answers)
    moving = paged & varies(answers.item, paged * (answers.item_set + 1))
    # Pages count as fixed if most answers are to items that always had the same items beside them.
    fixed = moving.mean() < 0.5

    def fit(regression: Regression) -> Estimate | None:
        """Estimate the effect under one comparison, or return None if too little varies."""
        if regression.same_items or answers.has_gold:
            return _context_slope(regression, content)
        return fixed_pages(regression, content.leave_one_out()) if fixed else None

    estimate = best_comparison(fit, answers, moving, paged)
    if estimate:
        # The variance of the other items' true mean content is at least what random pages would give.
        variance = answers.mean_of_others(content.prior)[paged].var()
        variance += content.unexplained * (1 / answers.n_others[paged]).mean()
        if not fixed:
            variance = max(variance, content.of_others[paged].var())
        estimate.fixed = fixed
        estimate.unseen = paged * np.sqrt(content.unseen / answers.n_others)
        estimate.source = answers.item_set
        estimate.rescale(np.sqrt(variance), content.unit(), content.prior.mean(), CONTEXT_PHRASES)
        return estimate
    if not answers.has_gold and answers.votes.max() == 1:
        return f"Each item has one vote and too few have gold. {RESHUFFLE}"
    return f"The pages are too few, or too much alike in the kinds of item that they hold. {RESHUFFLE}"


def _neighbour(answers: Answers, step: int) -> np.ndarray:
    """Return the row of the answer that is `step` places further down each answer's page, or -1."""
    page = answers.page
    position = answers.position
    order = np.lexsort((position, page))
    row = np.empty_like(order)
    row[order] = np.roll(order, -step)
    # A gap in the positions is an answer that was set aside, which hides the true neighbour.
    return np.where((answers.slot >= 0) & (page[row] == page) & (position[row] - position == step), row, -1)


def previous(answers: Answers) -> Estimate | str:
    """Estimate the slope on the content of the item before, less that on the item after.

    The item after is a placebo: subtracting its slope cancels whatever is not due to order.
    """
    ordered = answers.paged & (answers.slot >= 0)
    if not ordered.any():
        return NO_ORDER if answers.paged.any() else NO_PAGES
    content = Content(answers)
    # `level` is each item's content. Where an answer has no neighbour, the usual content stands in.
    level = content.leave_one_out()
    usual = means(answers.block, level)
    before = _neighbour(answers, -1)
    after = _neighbour(answers, 1)
    follows = before >= 0
    earlier = np.where(follows, level[before], usual)
    later = np.where(after >= 0, level[after], usual)
    item_before = follows * (answers.item[before] + 1)
    known = ordered & (follows | (answers.slot == 0))
    moving = answers.moves(item_before, known)

    def profile(regression: Regression) -> pd.DataFrame:
        """Tabulate the yes-rate against the content of the item before, with the placebo slope taken off."""
        used = regression.used & follows
        regression = Regression(answers, used, regression.same_items)
        placebo = regression.estimate(*regression.residuals(answers.label, later, earlier))
        outcome = answers.label - (placebo.slope if placebo else 0) * (earlier - earlier[used].mean())
        return regression.profile(outcome, 100 * earlier)

    def fit(regression: Regression) -> Estimate | None:
        """Estimate the effect under one comparison, or return None if too little varies."""
        return regression.estimate(
            *regression.residuals(answers.label, earlier, earlier + later),
            exposure=follows * (earlier - level.mean()),
            unseen=follows * np.sqrt(content.unseen),
            source=item_before,
            fixed=moving.mean() < 0.5,
            profile=partial(profile, regression),
        )

    estimate = best_comparison(fit, answers, moving, known & answers.has_gold)
    if estimate:
        estimate.rescale(1.0, content.unit(), 0.5, PREVIOUS_PHRASES)
        return estimate
    return f"Too few items were seen after different items. {REORDER}"


def _size_bands(sizes: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """Return each answer's band of page sizes, numbered from 0 for the smallest.

    Neighbouring sizes share a band until it has enough of the answers that are `counted`. Enough is a tenth
    of them, but at least 20 and at most ENOUGH_AT_A_SIZE.
    """
    return pooled(sizes, counted, np.clip(counted.sum() / 10, 20, ENOUGH_AT_A_SIZE))


def _usual_range(sizes: np.ndarray) -> str:
    """Name the range that nearly all of these sizes are in, such as "5" or "4 to 6"."""
    low, high = np.quantile(sizes, [0.1, 0.9], method="inverted_cdf")
    return f"{low} to {high}" if low < high else str(low)


def _disagreement(answers: Answers, smallest: np.ndarray) -> np.ndarray:
    """Return each answer's distance from its item's other answers on the `smallest` pages, or NaN if none."""
    n_others = totals(answers.item, smallest) - smallest
    n_others[n_others == 0] = np.nan
    if answers.n_classes:
        return 1 - (totals(renumber(answers.item, answers.value), smallest) - smallest) / n_others
    ratings = smallest * answers.value
    return answers.distance((totals(answers.item, ratings) - ratings) / n_others)


def _pools_show_a_trend(regression: Regression, outcome: np.ndarray, band: np.ndarray, level: float) -> bool:
    """Say whether the outcome follows the logarithm of the page size, at the significance `level`.

    This is for jobs where each `band` of sizes had its own pool of workers. Pools may differ by chance, so
    each is only one point of the regression, and it takes three.
    """
    pool = renumber(band[regression.used])
    y, x = (
        mean_by(pool, one) for one in regression.residuals(outcome, np.log(regression.answers.shown_size))
    )
    if len(x) < 3 or x.var() < 1e-9:
        return False
    line, covariance = np.polyfit(x, y, 1, cov=True)
    return (
        Estimate(regression.answers, line[0], np.sqrt(covariance[0, 0]) + 1e-12, len(x) - 2).p_value < level
    )


def _size_confound(answers: Answers, used: np.ndarray, band: np.ndarray) -> str:
    """Say what else sets the largest pages apart from the smallest, or return "" if nothing does."""
    rows = np.flatnonzero(used & ((band == 0) | (band == band.max())))
    rows = rows[first_rows(answers.page[rows])]  # one for each page
    worker = renumber(answers.worker[rows])
    is_large = band[rows] > 0
    for end in (is_large, ~is_large):
        has_one = np.bincount(worker, end) == 1
        if (
            has_one.mean() > 0.9
            and len(has_one) >= FEWEST_CLUSTERS
            and np.median(np.bincount(worker, ~end)) >= 3
        ):
            return (
                "Each worker had one page of one of the sizes, as in a quiz, where workers take more care "
                "and some are sent away."
            )
    time = answers.time[rows]
    if (time >= 0).mean() > 0.9:
        # `turn` runs from 0 to 1 over a worker's pages. It is uniform, so its variance is 1/12, and the gap
        # must also exceed two standard errors.
        turn = pd.Series(time).groupby(worker).rank(pct=True)
        gap = np.ptp(mean_by(is_large, turn - means(worker, turn)))
        if gap > max(MOST_TIME_GAP, 2 * np.sqrt((1 / np.bincount(is_large)).sum() / 12)):
            return (
                "One page size came later in time than the other, and the workers may have changed meanwhile."
            )
    return ""


def size(answers: Answers, level: float) -> Estimate | str:
    """Estimate the error rate on the largest pages less that on the smallest, or say why that cannot be done.

    Without gold, disagreement with the item's votes on the smallest pages stands in for errors. Each size
    between gets a term of its own. If each size had its own pool of workers, the estimate has a caveat,
    unless the pools show a trend with size that is significant at `level`.
    """
    sizes = answers.shown_size
    band = _size_bands(sizes, np.ones(len(sizes)))
    if sizes[band == band.max()].mean() < LEAST_SIZE_RATIO * sizes[band == 0].mean():
        return f"Nearly all pages have about the same size. {RESIZE}"
    outcome = answers.distance(answers.truth) if answers.has_gold else _disagreement(answers, band == 0)
    known = np.isfinite(outcome)
    band = _size_bands(sizes, known)
    # Where each worker kept to one size, a worker's term would swallow the effect.
    had_several = varies(answers.worker, band)
    is_crossed = had_several.mean() > 0.5
    if is_crossed:
        known &= had_several

    def fit(regression: Regression) -> Estimate | None:
        """Estimate the effect under one comparison, or return None if too little varies."""
        if not band.any():
            return None
        left, *steps = regression.residuals(outcome, *(band == number + 1 for number in range(band.max())))
        small, large = (_usual_range(sizes[known & (band == end)]) for end in (0, band.max()))
        estimate = regression.estimate(
            left,
            *steps[::-1],
            measure="errors" if answers.has_gold else "disagreement",
            compares=f"on pages of {large} rather than {small}",
            profile=partial(regression.profile, outcome, sizes, band),
        )
        if not estimate:
            return None
        fitted = np.linalg.lstsq(np.transpose(steps), left)[0]
        # A band's exposure is its own effect as a share of the largest band's, and 0 for the smallest.
        estimate.exposure = np.append(0, fitted / (estimate.slope or 1)).clip(0, 1.5)[band]
        if is_crossed:
            estimate.caveat = _size_confound(answers, regression.used, band) or estimate.caveat
        elif not _pools_show_a_trend(regression, outcome, band, level):
            estimate.caveat = "Each page size had its own pool of workers, and the pools may simply differ."
        return estimate

    moving = answers.moves(band, known)
    usable = known & answers.has_gold
    estimate = best_comparison(fit, answers, moving, usable, control=np.zeros_like(band), workers=is_crossed)
    if estimate:
        return estimate
    if answers.has_rounds:
        return f"The sizes were in different rounds, whose items were chosen differently. {RESIZE}"
    return (
        f"Too few items were seen at two sizes. {RESIZE} Without gold, the smallest needs two votes an item."
    )
