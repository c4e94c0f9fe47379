"""β with the items and the workers taken out.

Given a worker's m other yeses on the page, the log-odds of a yes are

    item + β[m + 1] − β[m] + slot + the worker's lean + the worker's gain × how positive the item looks.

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
from scipy.sparse.linalg import cg
from scipy.special import binom, expit, ndtri

from ..intervals import clustered_covariance
from ..paper.counts import bias_shape
from ..tables import DataError, indicators, places_within, renumber, totals
from . import wording
from .answers import Answers, as_answers, obstacle
from .coupling_z import compare
from .residuals import after_fit
from .screen import screened

LARGEST_FREE_SIZE = 8
PAGES_PER_FREE_VALUE = 30
MOST_PARTNERS, PAIR_BUDGET = 3, 1_000_000
SHUFFLED_ANSWERS = 100_000
STEPS_PER_JACOBIAN = 5
# Prior standard deviations, in log-odds.
LEAN_SD, GAIN_SD, SLOT_SD, STRENGTH_SD, DEPARTURE_SD = 1.0, 2.0, 1.0, 10.0, 1.0
OTHERS_WEIGHT = 0.5  # of the other items' yes-share in how positive an item looks


def opposed_pairs(answers: Answers, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows of a yes and a no on one item, and the pair's weight: 2/n among n votes.

    On an item with many votes each majority answer meets only a few of the others, at a higher weight.
    In a very large job it meets one.
    """
    item = renumber(answers.item)
    order = np.lexsort((rng.random(len(item)), answers.label, item))
    votes, yeses = np.bincount(item), np.bincount(item, answers.label).astype(int)
    noes, fewer = votes - yeses, np.minimum(yeses, votes - yeses)
    n_pairs = (votes - fewer) * np.minimum(fewer, np.clip(PAIR_BUDGET // len(item), 1, MOST_PARTNERS))
    of = np.repeat(np.arange(len(votes)), n_pairs)
    turn, major = np.divmod(places_within(n_pairs), (votes - fewer)[of])
    minor = (major + turn) % fewer[of]
    start, mostly_no = (votes.cumsum() - votes)[of], (noes > yeses)[of]
    yes = order[start + noes[of] + np.where(mostly_no, minor, major)]
    no = order[start + np.where(mostly_no, major, minor)]
    weight = (2 * yeses * noes / votes)[of] / n_pairs[of]
    # Pairs of the same workers side by side keep the fit of a large job in the processor's cache.
    worker = renumber(answers.worker)
    near = np.lexsort((worker[no], worker[yes] // 64))
    return yes[near], no[near], weight[near]


def count_contrasts(
    answers: Answers, first_row: np.ndarray, steps: sparse.csr_array
) -> tuple[sparse.csr_array, ...]:
    """Each answer's row `first_row` + m of `steps`, and that less its placebo, where m is hypergeometric."""
    kind = renumber(answers.worker, answers.size, answers.label)
    one = np.unique(kind, return_index=True)[1]
    size = answers.size[one]
    of = np.repeat(one, size)
    m = places_within(size)
    yeses = (totals(answers.worker, answers.label) - answers.label)[of]
    noes, others = totals(answers.worker)[of] - 1 - yeses, answers.size[of] - 1
    chance = binom(yeses, m) * binom(noes, others - m) / binom(yeses + noes, others)
    placebo = sparse.csr_array((chance, (kind[of], first_row[of] + m)), (len(one), steps.shape[0])) @ steps
    seen = steps[first_row + totals(answers.page, answers.label).astype(int) - answers.label]
    return seen, seen - placebo[kind]


def _shuffled_fits(answers: Answers, rng: np.random.Generator) -> list[tuple[Answers, np.ndarray]]:
    """The answers with each item's votes shuffled, a few times, and what the worker terms then absorb."""
    item, share, votes = renumber(answers.item), answers.share(), totals(answers.item)
    labels = np.empty((len(answers), np.clip(SHUFFLED_ANSWERS // len(answers), 4, 40)), dtype=np.int64)
    for column in labels.T:
        column[np.argsort(item, kind="stable")] = answers.label[np.argsort(item + rng.random(len(item)))]
    variance = share * (1 - share) * votes / np.maximum(votes - 1, 1)
    absorbed = np.subtract(*after_fit(labels, item, variance, *_nuisance(answers)))
    return [(replace(answers, label=label), part) for label, part in zip(labels.T, absorbed.T, strict=True)]


def _basis(sizes: np.ndarray, free: list[int]) -> np.ndarray:
    """β at each count of each size (rows), from one strength and the free sizes' departures (columns)."""
    shape = np.concatenate([bias_shape(k) for k in sizes])
    inner = np.concatenate([(np.arange(k + 1) % k > 0) & (k in free) for k in sizes])
    return np.column_stack([shape, np.eye(len(shape))[:, inner]])


def _nuisance(answers: Answers) -> tuple[sparse.csr_array, np.ndarray]:
    """The columns for workers and slots, and the prior precision of each."""
    share, worker = answers.share(), renumber(answers.worker)
    looks = share + OTHERS_WEIGHT * (totals(answers.page, share) - share) / np.maximum(answers.size - 1, 1)
    blocks = [indicators(worker), indicators(worker, looks - looks.mean()), indicators(answers.slot())]
    precision = np.repeat(np.array([LEAN_SD, GAIN_SD, SLOT_SD]) ** -2, [block.shape[1] for block in blocks])
    return sparse.hstack(blocks, format="csr"), precision


def conditional_logit(
    design: sparse.csr_array,
    instruments: sparse.csr_array,
    prior: np.ndarray,
    nuisance: sparse.csr_array,
    nuisance_prior: np.ndarray,
    weight: np.ndarray,
    offset: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Solve instrumentsᵀe + offset = prior × b and nuisanceᵀe = nuisance_prior × u by Newton steps, for
    e = weight × σ(−design·b − nuisance·u). Return b, its inverse Jacobian and each pair's score."""
    b, u = np.zeros(len(prior)), np.zeros(len(nuisance_prior))
    dense_instruments = instruments.toarray()  # a product of two sparse matrices takes ten times as long
    is_close = False
    for turn in range(200):
        miss = expit(-(design @ b + nuisance @ u))
        error = weight * miss
        # The Jacobian takes most of the time, so one serves for a few steps. The last must be up to date.
        is_renewed = is_close or turn % STEPS_PER_JACOBIAN == 0
        if is_renewed:
            curvature = sparse.diags_array(error * (1 - miss))
            across = (curvature @ nuisance).T
            hessian = across @ nuisance + sparse.diags_array(nuisance_prior)
            solve = partial(cg, hessian, rtol=1e-9, M=sparse.diags_array(1 / hessian.diagonal()))
            absorbed = np.array([solve(column)[0] for column in (across @ dense_instruments).T])
            coupling = across @ design.toarray()
            direct = dense_instruments.T @ (curvature @ design)
            inverse = np.linalg.inv(direct + np.diag(prior) - absorbed @ coupling)
        slack = error @ nuisance - nuisance_prior * u
        b_step = inverse @ (error @ instruments + offset - prior * b - absorbed @ slack)
        u_step = solve(slack - coupling @ b_step)[0]
        is_close = np.abs(b_step).max() < 1e-4 and (u_step**2).mean() < 1e-6
        if is_close and is_renewed:
            scores = nuisance @ -absorbed.T
            scores += dense_instruments
            scores *= error[:, None]
            return b + b_step, inverse, scores
        b, u = b + b_step.clip(-3, 3), u + u_step.clip(-3, 3)
    raise DataError("The adjusted β cannot be estimated: the fit does not settle. Collect more pages.")


def _covariances(scores: np.ndarray, answers: Answers, yes: np.ndarray, no: np.ndarray) -> list[np.ndarray]:
    """The covariance of the summed scores if pairs depend through items, or also pages, or also workers."""
    by_item = clustered_covariance(scores, answers.item[yes])
    by_answer = clustered_covariance(scores, yes, no) - scores.T @ scores
    covariances = [by_item]
    for unit in (answers.page, answers.worker):
        a, b = np.minimum(unit[yes], unit[no]), np.maximum(unit[yes], unit[no])
        by_unit = clustered_covariance(scores, a, b) - clustered_covariance(scores, renumber(a, b))
        covariances.append(by_item + by_unit - by_answer)
    return covariances


def adjusted_beta(judgments: pd.DataFrame, *, positive: Any = None, seed: int = 0) -> pd.DataFrame:
    """The size of a page effect, net of differences among items and workers, with 95% intervals.

    The columns are `size`, `positives`, `beta`, `low` and `high`. β is 0 for no positives and for all;
    negative values between mean polarised and positive ones a quota. The sizes in `attrs["free_sizes"]`
    have a value fitted for each count. Larger or rarer pages share one strength times `bias_shape`,
    fitted to all pages. Drift and group taste are not removed: take the verdict from `page_test`.
    `seed` fixes the shuffles behind a correction of bias.
    """
    answers = as_answers(judgments, positive)
    reason = obstacle(answers)
    answers = screened(answers)
    if reason := reason or compare(answers, rough=True).shortage:
        raise DataError(f"The adjusted β cannot be estimated. {wording.say(reason)}")
    sizes, size_code, n_answers = np.unique(answers.size, return_inverse=True, return_counts=True)
    enough = (n_answers / sizes >= PAGES_PER_FREE_VALUE * (sizes - 1)) & (sizes <= LARGEST_FREE_SIZE)
    free = [int(k) for k in sizes[enough] if k > 1]
    table = pd.DataFrame([(k, c) for k in sizes for c in range(k + 1)], columns=["size", "positives"])
    first_row = ((sizes + 1).cumsum() - sizes - 1)[size_code]
    rng = np.random.default_rng(seed)
    yes, no, weight = opposed_pairs(answers, rng)
    shuffled = _shuffled_fits(answers, rng)
    nuisance, shrink = _nuisance(answers)
    nuisance = nuisance[yes] - nuisance[no]

    def fit(basis: np.ndarray) -> np.ndarray:
        """β and its standard error at every row of the table."""
        steps = sparse.csr_array(np.diff(basis, axis=0))
        design, instruments = (rows[yes] - rows[no] for rows in count_contrasts(answers, first_row, steps))
        # Shuffling makes workers alike, and they need all of this correction; very unlike workers need
        # little. So half is made, and the interval allows for the other half.
        leaks = [part @ count_contrasts(fake, first_row, steps)[1] for fake, part in shuffled]
        offset = np.mean(leaks, axis=0) / 2
        prior = np.r_[STRENGTH_SD, np.full(basis.shape[1] - 1, DEPARTURE_SD)] ** -2
        b, inverse, scores = conditional_logit(design, instruments, prior, nuisance, shrink, weight, offset)
        # The prior's share keeps the interval wide at a count that hardly occurs.
        covariances = _covariances(scores, answers, yes, no) + np.diag(prior) + np.outer(offset, offset)
        loadings = basis @ inverse
        return np.array([basis @ b, np.sqrt(((loadings @ covariances) * loadings).sum(axis=2).max(axis=0))])

    is_free = table["size"].isin(free).to_numpy()
    estimate = np.zeros((2, len(table)))
    for rows, sizes_freed in ((is_free, free), (~is_free & (table["size"] > 1), [])):
        if rows.any():
            estimate[:, rows] = fit(_basis(sizes, sizes_freed))[:, rows]
    beta, margin = estimate[0], ndtri(0.975) * estimate[1]
    for name, values in {"beta": beta, "low": beta - margin, "high": beta + margin}.items():
        table[name] = values.round(6) + 0.0
    table = table[table["size"] > 1].reset_index(drop=True)
    table.attrs["free_sizes"] = free
    return table
