"""Estimate the paper's β, free of the differences among items and among workers.

In Zhuang and Young's model, β[c] is what a page's log-probability gains from holding c yeses. It measures
*coupling*, which is the pull of a worker's answers on one page on each other. A *slot* is a place on a page,
and an item's *yes-share* is the share of its answers that are yes.

Given a worker's m other yeses on the page, the log-odds of a yes are

    item + β[m + 1] − β[m] + slot + the worker's bias + the worker's slope × how positive the item looks.

Among a yes and a no on one item the item cancels, which leaves a conditional logit. Worker terms fitted
to few answers would bias its β. So β's equations ask only how m differs from a placebo: the m expected
if the other items were drawn at random from the same worker's other answers. What bias is left comes from
fitting the worker's fellow voters, and is measured on answers shuffled within each item.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import bicgstab
from scipy.special import binom, expit

from ..intervals import clustered_covariance, margin
from ..paper.counts import bias_shape
from ..tables import DataError, indicators, places_within, renumber, totals
from .answers import Answers, first_rows, shuffled_within
from .coupling import TOO_FEW, obstacle, screened, slot_terms, statistic
from .design import read_yes_no
from .regression import residualise

# A *free* page size gets a β of its own for each count of yeses. Other sizes share one fitted multiple of
# `bias_shape`, the standard curve. A size is free if it is small enough and has enough pages for each value.
LARGEST_FREE_SIZE = 8
PAGES_PER_FREE_VALUE = 30
MOST_PARTNERS = 3  # the most opposite answers that one of an item's majority answers is paired with
PAIR_BUDGET = 1_000_000  # a large job gets fewer partners, to keep its pairs near this number
SHUFFLED_ANSWERS = 100_000  # the job is shuffled until it gives about this many answers, 4 to 40 times
STEPS_PER_JACOBIAN = 5
# Prior standard deviations, in log-odds.
NUISANCE_SDS = (1.0, 2.0, 1.0)  # of a worker's bias, a worker's slope and a slot
STRENGTH_SD = 10.0  # of the multiple of the standard curve
DEPARTURE_SD = 1.0  # of one count's β from the common shape
OTHERS_WEIGHT = 0.5  # of the other items' yes-share in how positive an item looks


def opposed_pairs(answers: Answers, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Pair yeses with noes on the same item. Return the rows of the yeses, those of the noes, and weights.

    Each of the three arrays has one entry for each pair. If every yes met every no, a pair on an item with n
    votes would weigh 2/n. To save time, each answer of the item's majority meets at most MOST_PARTNERS of the
    minority, and the weights are raised to keep the item's total. In a very large job it meets one.
    """
    item = renumber(answers.item)
    order = np.lexsort((rng.random(len(item)), answers.label, item))
    # These have an entry for each item.
    votes = np.bincount(item)
    yeses = np.bincount(item, answers.label).astype(int)
    noes = votes - yeses
    fewer = np.minimum(yeses, noes)
    more = votes - fewer
    n_pairs = more * np.minimum(fewer, np.clip(PAIR_BUDGET // len(item), 1, MOST_PARTNERS))
    # These have an entry for each pair. In `order`, an item's noes come just before its first yes.
    # `of` is the pair's item. `major` and `minor` number its two answers within the majority and the
    # minority.
    of = np.arange(len(votes)).repeat(n_pairs)
    turn, major = np.divmod(places_within(n_pairs), more[of])
    minor = (major + turn) % fewer[of]
    first_yes = (votes.cumsum() - yeses)[of]
    mostly_no = (noes > yeses)[of]
    yes = order[first_yes + np.where(mostly_no, minor, major)]
    no = order[first_yes - noes[of] + np.where(mostly_no, major, minor)]
    weight = (2 * yeses * noes / votes)[of] / n_pairs[of]
    # Pairs of the same workers side by side keep the fit of a large job in the processor's cache.
    near = np.lexsort((answers.worker[no], answers.worker[yes] // 64))
    return yes[near], no[near], weight[near]


def count_contrasts(
    answers: Answers, first_row: np.ndarray, steps: sparse.csr_array
) -> tuple[sparse.csr_array, ...]:
    """Return the terms of β in each answer's log-odds, and the same terms less their placebo.

    `steps` has a row for each page size and each number m of other yeses on the page, which holds the terms
    of β[m + 1] − β[m]. `first_row` is, for each answer, the row for its page size and m = 0. The placebo is
    the mean row if the page's other answers were drawn at random from all of the worker's other answers,
    which makes m hypergeometric. Both results have shape (answers, coefficients).
    """
    kind = renumber(answers.worker, answers.size, answers.label)  # answers of a kind have the same placebo
    first = first_rows(kind)
    size = answers.size[first]
    # These have an entry for each kind and each possible m. `of` is the row of the kind's first answer.
    of = first.repeat(size)
    m = places_within(size)
    yeses = (totals(answers.worker, answers.label) - answers.label)[of]
    pool = totals(answers.worker)[of] - 1
    n_drawn = answers.size[of] - 1
    chance = binom(yeses, m) * binom(pool - yeses, n_drawn - m) / binom(pool, n_drawn)
    placebo = sparse.csr_array((chance, (kind[of], first_row[of] + m)), (len(first), steps.shape[0])) @ steps
    seen = steps[first_row + totals(answers.page, answers.label).astype(int) - answers.label]
    return seen, seen - placebo[kind]


def _nuisance(answers: Answers) -> tuple[sparse.csr_array, np.ndarray]:
    """Return the regression's columns that are not β, and the prior precision of each.

    They are each worker's bias, each worker's slope on how positive the item looks, and each slot's effect.
    """
    worker = renumber(answers.worker)
    looks = answers.share + OTHERS_WEIGHT * answers.mean_of_others(answers.share)
    blocks = [indicators(worker), indicators(worker, looks - looks.mean()), slot_terms(answers)]
    return sparse.hstack(blocks, "csr"), np.repeat(NUISANCE_SDS, [block.shape[1] for block in blocks]) ** -2


def _shuffled_fits(answers: Answers, rng: np.random.Generator) -> list[tuple[Answers, np.ndarray]]:
    """Shuffle the labels among each item's voters several times, which removes any real coupling.

    Returns a pair for each shuffle: the shuffled answers, and the part of each label that the terms for
    workers and slots fit. `adjusted_beta` measures from these the bias that fitting those terms gives β.
    """
    item = renumber(answers.item)
    n_shuffles = np.clip(SHUFFLED_ANSWERS // len(answers), 4, 40)
    labels = np.column_stack([answers.label[shuffled_within(item, rng)] for _ in range(n_shuffles)])
    variance = answers.share * (1 - answers.share) * answers.votes / np.maximum(answers.votes - 1, 1)
    terms, precision = _nuisance(answers)
    absorbed = np.subtract(*residualise(labels, item, variance, terms, precision[:, None]))
    return [(replace(answers, label=label), part) for label, part in zip(labels.T, absorbed.T, strict=True)]


def conditional_logit(
    design: sparse.csr_array,
    instruments: sparse.csr_array,
    precision: np.ndarray,
    weight: np.ndarray,
    offset: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """Solve these equations for b by Newton steps:

        instrumentsᵀe + offset = precision × b,     where e = weight × σ(−design·b)

    The two matrices have a row for each pair. The p coefficients that have an `offset` come first, and the
    rest are a nuisance. Returns those p, their (p, p) block of the inverse Jacobian, and each pair's
    influence on them (pairs, p).
    """
    p = len(offset)
    b = np.zeros(len(precision))
    is_close = False
    for turn in range(200):
        miss = expit(-(design @ b))
        error = weight * miss
        # The Jacobian takes most of the time, so one serves for a few steps. The last must be up to date.
        is_renewed = is_close or turn % STEPS_PER_JACOBIAN == 0
        if is_renewed:
            jacobian = instruments.T @ (sparse.diags_array(error * (1 - miss)) @ design) + sparse.diags_array(
                precision
            )
            solve = partial(bicgstab, rtol=1e-9, M=sparse.diags_array(1 / jacobian.diagonal()))
        step = solve(jacobian, error @ instruments + np.pad(offset, (0, len(b) - p)) - precision * b)[0]
        b += step.clip(-3, 3)
        is_close = abs(step[:p]).max() < 1e-4 and (step**2).mean() < 1e-6
        if is_close and is_renewed:
            inverse = np.column_stack([solve(jacobian.T, unit)[0] for unit in np.eye(p, len(b))])
            return b[:p], inverse[:p].T, error[:, None] * (instruments @ inverse)
    raise DataError("The adjusted β cannot be estimated: the fit does not settle. Collect more pages.")


def _covariances(scores: np.ndarray, answers: Answers, yes: np.ndarray, no: np.ndarray) -> list[np.ndarray]:
    """Return three estimates of the covariance of the sum of `scores`, which has shape (pairs, coefficients).

    `yes` and `no` are the rows of each pair's two answers. The first estimate lets pairs on one item depend
    on each other. The second also lets pairs that share a page do so, and the third pairs that share a
    worker.
    """
    by_item = clustered_covariance(scores, answers.item[yes])
    by_answer = clustered_covariance(scores, yes, no) - scores.T @ scores
    covariances = [by_item]
    for unit in (answers.page, answers.worker):
        a, b = np.sort([unit[yes], unit[no]], axis=0)
        by_unit = clustered_covariance(scores, a, b) - clustered_covariance(scores, renumber(a, b))
        covariances.append(by_item + by_unit - by_answer)
    return covariances


def adjusted_beta(judgments: pd.DataFrame, *, positive: Any = None, seed: int = 0) -> pd.DataFrame:
    """Estimate how strongly a worker's answers on one page sway each other, as the paper's β.

    The estimate allows for differences among items and among workers. It does not allow for a worker's drift
    over time or taste for one group, so take the verdict from `page_test`.

    Parameters
    ----------
    judgments : DataFrame
        One row for each answer, with its `batch`.
    positive : optional
        With class names, the class to take against the rest.
    seed : int
        Fixes the shuffles behind a correction of bias.

    Returns
    -------
    DataFrame
        `beta` and its 95% interval (`low`, `high`) for each page `size` and number of `positives`. β is 0 for
        no positives and for all. Negative values between mean polarised, and positive ones a quota. The sizes
        in `attrs["free_sizes"]` have a value fitted for each count. Larger or rarer pages share one strength
        times `bias_shape`, fitted to all pages.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> import bbias_helpers as bb
    >>> items = pd.DataFrame({"item": range(600), "gold": [0, 1] * 300})
    >>> crowd = bb.SimulatedCrowd(items, bias="quota", bias_strength=4)
    >>> judgments = crowd(bb.trial_batches(items, sizes=[3], deals=1), np.random.default_rng(0))
    >>> (bb.adjusted_beta(judgments)["low"] > 0).tolist()
    [False, True, True, False]
    """
    answers = read_yes_no(judgments, positive, gold=False).without_repeats()
    reason = obstacle(answers)
    answers = screened(answers)
    if reason or not statistic(answers, rough=True):
        raise DataError(f"The adjusted β cannot be estimated. {reason or TOO_FEW}")
    sizes, n_answers = np.unique(answers.size, return_counts=True)
    enough = (n_answers / sizes >= PAGES_PER_FREE_VALUE * (sizes - 1)) & (sizes <= LARGEST_FREE_SIZE)
    free_sizes = sizes[enough & (sizes > 1)].tolist()
    # The table has a row for each size and each count of yeses.
    size = sizes.repeat(sizes + 1)
    count = places_within(sizes + 1)
    first_row = size.searchsorted(answers.size)
    rng = np.random.default_rng(seed)
    yes, no, weight = opposed_pairs(answers, rng)
    shuffled = _shuffled_fits(answers, rng)
    nuisance, precision = _nuisance(answers)
    nuisance = nuisance[yes] - nuisance[no]

    def fit(basis: np.ndarray) -> np.ndarray:
        """Return β and its variance, (2, table rows), for β a weighted sum of the columns of `basis`."""
        steps = sparse.csr_array(np.diff(basis, axis=0))
        design, instruments = (
            sparse.hstack([rows[yes] - rows[no], nuisance], "csr")
            for rows in count_contrasts(answers, first_row, steps)
        )
        # Shuffling makes workers alike, and they need all of this correction; very unlike workers need
        # little. So half is made, and the interval allows for the other half.
        # A leak is what one shuffled copy, which has no coupling, would add to β's equations all the same.
        leaks = [part @ count_contrasts(version, first_row, steps)[1] for version, part in shuffled]
        offset = np.mean(leaks, axis=0) / 2
        prior = np.append(STRENGTH_SD, np.full(len(offset) - 1, DEPARTURE_SD)) ** -2
        b, inverse, influence = conditional_logit(
            design, instruments, np.append(prior, precision), weight, offset
        )
        # The prior's share keeps the interval wide at a count that hardly occurs.
        added = inverse @ (np.diag(prior) + np.outer(offset, offset)) @ inverse.T
        covariances = _covariances(influence, answers, yes, no) + added
        return np.array([basis @ b, ((basis @ covariances) * basis).sum(axis=2).max(axis=0)])

    # Every size follows the standard shape, and each inner count of a free size may depart from it.
    shape = np.concatenate([bias_shape(k) for k in sizes])
    is_free = np.isin(size, free_sizes)
    departures = np.eye(len(size))[:, is_free & (count % size > 0)]
    estimate = np.zeros((2, len(size)))
    for rows, columns in ((is_free, [shape, departures]), (~is_free & (size > 1), [shape])):
        if rows.any():
            estimate[:, rows] = fit(np.column_stack(columns))[:, rows]
    beta, variance = estimate
    half_width = margin(variance, np.inf)
    table = pd.DataFrame(
        {"size": size, "positives": count, "beta": beta, "low": beta - half_width, "high": beta + half_width}
    )
    table = table[size > 1].reset_index(drop=True).round(6) + 0  # adding 0 turns -0.0 into 0.0
    table.attrs["free_sizes"] = free_sizes
    return table
