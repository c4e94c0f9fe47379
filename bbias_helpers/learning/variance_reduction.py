"""Variance reduction (VR), for two classes: pick the items that most lower the variance of the predictions.

The pool is the items that have no label yet, and a page (or batch) is k of them from one group. Let x be an
item's features, p the classifier's probability that it is a yes, and v = p(1 − p). Let H be the Hessian of
the classifier's loss, and W = Σ v²xxᵀ over the pool. Then an item scores

    v² xᵀH⁻¹WH⁻¹x / (1 + v xᵀH⁻¹x)

Plain variance reduction has one v in front, and the second favours uncertain items. Each pick adds its vxxᵀ
to H, which lowers the scores of the items that resemble it. The work is done along axes on which H starts as
the identity and W is diagonal. `spread` is that diagonal, and `inverse` is H⁻¹.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg
from scipy.special import expit, logit

from ..paper import logistic
from ..paper.objective import Batch, Problem, best_first, rounded
from ..tables import places_within

# VR selects with this share of the classifier's ridge penalty. The full penalty would hide from H how little
# the labels say about rare combinations of features, and those are the ones to ask about.
RIDGE_SHARE = 0.1
# Past this many labels for each feature, the ridge and a round's own picks change the scores little. Two
# short cuts then lose nothing that we could measure: the classifier is not refitted under the smaller ridge,
# and the round is taken from a shortlist of about SHORTLIST items in SHORTLISTED_GROUPS groups.
MANY_LABELS = 3
SHORTLIST = 500
SHORTLISTED_GROUPS = 100
DRAWS = 8  # how many random sets of items `_ordinary` draws, before it keeps the most typical


@dataclass
class _ScoredItems:
    """Some of the pool's items, with the terms of their scores."""

    rows: np.ndarray  # of the pool
    x: np.ndarray
    v: np.ndarray
    leverage: np.ndarray  # xᵀH⁻¹x
    benefit: np.ndarray  # xᵀH⁻¹WH⁻¹x

    def __getitem__(self, some: np.ndarray) -> Self:
        """Return a copy that holds some of the items."""
        return type(self)(*(array[some] for array in vars(self).values()))

    def scores(self) -> np.ndarray:
        """Return each item's score, given the picks so far."""
        return rounded(self.v**2 * self.benefit / (1 + self.v * self.leverage))

    def update(self, changes: np.ndarray) -> None:
        """Lower `leverage` and `benefit` in place, to allow for items that were just picked.

        A pick subtracts uuᵀ from H⁻¹, and ucᵀ + cuᵀ from H⁻¹WH⁻¹, for two vectors u and c that `_take`
        computes. `changes` has two rows for each pick: its u, and then its c.
        """
        products = changes @ self.x.T
        along_u = products[::2]
        self.leverage -= (along_u**2).sum(axis=0)
        self.benefit -= 2 * (along_u * products[1::2]).sum(axis=0)


def _score_pool(
    problem: Problem, weights: np.ndarray, ridge: float, aim: float
) -> tuple[_ScoredItems, np.ndarray]:
    """Return the whole pool under a classifier's `weights`, and the diagonal of W.

    `aim` is the probability of a yes at which an item counts as most uncertain. It is normally 0.5.
    """
    hessian = logistic.hessian(problem.labelled, problem.targets.sum(axis=1), weights, ridge)
    p = expit(problem.pool @ weights[:, 0] - logit(aim))
    v = p * (1 - p)  # peaks where the chance of a yes is `aim`
    scaled = problem.pool * v[:, None]
    spread, axes = linalg.eigh(scaled.T @ scaled, hessian)
    x = problem.pool @ axes
    leverage = np.einsum("ij,ij->i", x, x)
    benefit = np.einsum("ij,ij,j->i", x, x, spread)
    return _ScoredItems(np.arange(len(x)), x, v, leverage, benefit), spread


def _shortlist(score: np.ndarray, pages: np.ndarray, problem: Problem) -> np.ndarray:
    """Return the pool rows of the items with the highest `score` in the groups that score highest.

    `pages` says how many pages each group may give. A group that is kept has enough items to fill them.
    """
    groups = problem.groups
    rank = np.empty_like(groups)  # within the item's group
    rank[np.lexsort((-score, groups))] = places_within(np.bincount(groups))
    totals = np.bincount(groups, score * (rank < problem.k))
    able = np.flatnonzero(pages)
    kept = able[best_first(totals[able])[: max(SHORTLISTED_GROUPS, 2 * problem.n_batches)]]
    depth = np.zeros_like(pages)
    depth[kept] = np.maximum(SHORTLIST // len(kept), problem.k * pages[kept])
    return np.flatnonzero(rank < depth[groups])


def _best_group(score: np.ndarray, groups: np.ndarray, n: int) -> int:
    """Return the group whose best n scores have the largest sum. `groups` must be sorted."""
    # Sort by group, and within it by falling score. Scores are scaled to at most ½, so groups do not mix.
    order = np.argsort(groups - score / (2 * score.max() + 1e-300))
    starts = np.flatnonzero(np.diff(groups, prepend=-1))
    totals = score[order[starts[:, None] + np.arange(n)]].sum(axis=1)
    return groups[starts[rounded(totals).argmax()]]


def _take(items: _ScoredItems, n: int, inverse: np.ndarray, spread: np.ndarray) -> tuple[Batch, np.ndarray]:
    """Take the best n `items` one at a time, adding each to H, whose `inverse` changes in place.

    Returns the batch, and the changes with which to `update` the other items.
    """
    picked: list[int] = []
    changes: list[np.ndarray] = []
    total = 0.0
    for _ in range(n):
        if changes:
            items.update(np.array(changes[-2:]))
        score = items.scores()
        score[picked] = -np.inf
        best = int(score.argmax())
        picked.append(best)
        total += score[best]
        # The Sherman-Morrison formula.
        u = inverse @ items.x[best] * math.sqrt(items.v[best] / (1 + items.v[best] * items.leverage[best]))
        weighted = spread * u
        c = inverse @ weighted - u * (u @ weighted / 2)
        linalg.blas.dger(-1, u, u, a=inverse.T, overwrite_a=True)  # a faster `inverse -= np.outer(u, u)`
        changes += [u, c]
    return Batch(items.rows[picked], total), np.array(changes)


def _ordinary(rows: np.ndarray, n: int, chance: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw n of these pool `rows` at random, with a mean `chance` of a yes that is near the whole pool's.

    Random items show how the crowd behaves on an ordinary page, which keeps the labels from drifting.
    """
    draws = np.array([rng.choice(rows, n, replace=False) for _ in range(DRAWS)])
    distance = abs(chance[draws].mean(axis=1) - chance.mean())
    return draws[distance.round(7).argmin()]


def variance_reduction(
    problem: Problem, informative: int, aim: float, rng: np.random.Generator
) -> list[Batch]:
    """Fill one page after another from the group that then has the best items.

    Parameters
    ----------
    problem : Problem
        With two classes.
    informative : int
        How many of a page's items are picked by their score. They come first, and ordinary ones follow.
    aim : float
        The chance of a yes around which to pick.
    rng : Generator
        Draws the ordinary items.

    Returns
    -------
    list of Batch
    """
    groups = problem.groups
    pages = np.minimum(np.bincount(groups) // problem.k, problem.limits[: groups.max() + 1])
    pages = pages.clip(max=problem.n_batches)  # how many pages each group may still give
    ridge = RIDGE_SHARE * problem.regularization
    weights = problem.weights
    chance = expit(problem.pool @ weights[:, 0])
    has_many_labels = len(problem.labelled) > MANY_LABELS * len(weights)
    if not has_many_labels:
        weights = logistic.fit(problem.labelled, problem.targets, ridge, weights)
    items, spread = _score_pool(problem, weights, ridge, aim)
    rows = _shortlist(items.scores(), pages, problem) if has_many_labels else items.rows
    rows = rows[groups[rows].argsort(kind="stable")]
    items = items[rows]
    item_group = groups[rows]
    inverse = np.eye(len(spread))
    is_free = np.ones(len(groups), dtype=bool)

    chosen: list[Batch] = []
    while len(chosen) < problem.n_batches and pages[item_group].any():
        is_open = is_free[rows] & (pages[item_group] > 0)
        group = _best_group(items.scores()[is_open], item_group[is_open], informative)
        batch, changes = _take(items[is_open & (item_group == group)], informative, inverse, spread)
        items.update(changes)
        is_free[batch.rows] = False
        if informative < problem.k:
            others = np.flatnonzero(is_free & (groups == group))
            others = _ordinary(others, problem.k - informative, chance, rng)
            is_free[others] = False
            batch = Batch(np.append(batch.rows, others), batch.score)
        pages[group] -= 1
        chosen.append(batch)
    return chosen
