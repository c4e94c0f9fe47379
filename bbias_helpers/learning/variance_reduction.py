"""Variance reduction (VR), for two classes: the items that most lower the variance of the predictions.

With v = p(1 − p), the classifier's Hessian H, and W = Σ v²xxᵀ over the pool, an item scores

    v² xᵀH⁻¹WH⁻¹x / (1 + v xᵀH⁻¹x)

Plain variance reduction has one v in front, and the second leans toward uncertain items. Each pick is added
to H, so a round does not ask the same question twice.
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

# A ridge that suits prediction hides from H how little the labels say about rare directions, and those are
# the ones to ask about. So VR selects with this share of it.
RIDGE_SHARE = 0.1
# Past this many labels for each feature, the ridge and a round's own picks change the scores little. Two
# short cuts then lose nothing that we could measure: the classifier is not refitted under the smaller ridge,
# and the round is taken from a shortlist of about so many items and groups.
MANY_LABELS = 3
SHORTLIST, SHORTLISTED_GROUPS = 500, 100
DRAWS = 8  # of random items to fill a page, among which the most ordinary is taken


@dataclass
class _Items:
    """Some of the pool's items, along axes on which H starts as the identity and W is diagonal."""

    rows: np.ndarray  # of the pool
    x: np.ndarray
    v: np.ndarray
    leverage: np.ndarray  # xᵀH⁻¹x
    benefit: np.ndarray  # xᵀH⁻¹WH⁻¹x

    def __getitem__(self, some: np.ndarray) -> Self:
        return type(self)(
            self.rows[some], self.x[some], self.v[some], self.leverage[some], self.benefit[some]
        )

    def scores(self) -> np.ndarray:
        return rounded(self.v**2 * self.benefit / (1 + self.v * self.leverage))

    def update(self, loss: np.ndarray) -> None:
        """`loss` (2, picks, d) holds each pick's u and c. H⁻¹ has lost uuᵀ, and H⁻¹WH⁻¹ ucᵀ + cuᵀ."""
        products = (loss.reshape(-1, loss.shape[2]) @ self.x.T).reshape(2, loss.shape[1], -1)
        uu, uc = (products[0] * products).sum(axis=1)
        self.leverage -= uu
        self.benefit -= 2 * uc


def _variances(design: np.ndarray, weights: np.ndarray, aim: float = 0.5) -> np.ndarray:
    """Each item's v, which peaks where the chance of a yes is `aim`."""
    p = expit(design @ weights[:, 0] - logit(aim))
    return p * (1 - p)


def _gram(design: np.ndarray, row_weight: np.ndarray) -> np.ndarray:
    scaled = design * np.sqrt(row_weight)[:, None]
    return scaled.T @ scaled


def _pool_items(problem: Problem, weights: np.ndarray, ridge: float, aim: float) -> tuple[_Items, np.ndarray]:
    """The whole pool, and the diagonal of W."""
    hessian = _gram(problem.labelled, _variances(problem.labelled, weights) * problem.targets.sum(axis=1))
    hessian += np.diag(logistic.ridges(len(hessian), ridge))
    v = _variances(problem.pool, weights, aim)
    spread, axes = linalg.eigh(_gram(problem.pool, v**2), hessian)
    x = problem.pool @ axes
    leverage = np.einsum("ij,ij->i", x, x)
    benefit = np.einsum("ij,ij,j->i", x, x, spread)
    return _Items(np.arange(len(x)), x, v, leverage, benefit), spread


def _shortlist(score: np.ndarray, groups: np.ndarray, pages: np.ndarray, problem: Problem) -> np.ndarray:
    """The best items of the best groups, laid out by group. Each group has enough for its `pages`."""
    rank = np.empty(len(score), dtype=int)
    rank[np.lexsort((-score, groups))] = places_within(np.bincount(groups))
    totals = np.bincount(groups, score * (rank < problem.k))
    able = np.flatnonzero(pages)
    kept = able[best_first(totals[able])[: max(SHORTLISTED_GROUPS, 2 * problem.n_batches)]]
    depth = np.zeros(len(pages), dtype=int)
    depth[kept] = np.maximum(SHORTLIST // len(kept), problem.k * pages[kept])
    rows = np.flatnonzero(rank < depth[groups])
    return rows[np.argsort(groups[rows], kind="stable")]


def _best_group(score: np.ndarray, groups: np.ndarray, n: int) -> int:
    """Among scores that are laid out by group, the group whose best n have the largest sum."""
    # Two keys in one sort: a score moves an item by less than one group.
    order = np.argsort(groups - score / (2 * score.max() + 1e-300))
    starts = np.flatnonzero(np.diff(groups, prepend=-1))
    totals = score[order[starts[:, None] + np.arange(n)]].sum(axis=1)
    return groups[starts[rounded(totals).argmax()]]


def _take(items: _Items, n: int, inverse: np.ndarray, spread: np.ndarray) -> tuple[Batch, np.ndarray]:
    """Take the best n `items` one at a time, adding each to H, whose `inverse` changes in place.

    Returns them with the `loss` for `update`, so that the other items can catch up.
    """
    picked: list[int] = []
    total = 0.0
    loss = np.zeros((2, n, len(inverse)))
    u, c = loss
    for turn in range(n):
        if turn:
            items.update(loss[:, turn - 1, None])
        score = items.scores()
        score[picked] = -np.inf
        best = int(score.argmax())
        picked.append(best)
        total += score[best]
        # Sherman-Morrison: adding the item takes uuᵀ from H⁻¹. The rows of u that are still 0 take nothing.
        x, v = items.x[best], items.v[best]
        new = (inverse @ x - (u @ x) @ u) * math.sqrt(v / (1 + v * items.leverage[best]))
        weighted = spread * new
        c[turn] = inverse @ weighted - (u @ weighted) @ u - new * (new @ weighted / 2)
        u[turn] = new
    inverse -= u.T @ u
    return Batch(items.rows[picked], total), loss


def _ordinary(rows: np.ndarray, n: int, chance: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """n of these pool `rows` at random, with a mean `chance` of a yes that is near the whole pool's.

    Random items show how the crowd behaves on an ordinary page, which keeps the labels from drifting.
    """
    draws = np.array([rng.choice(rows, n, replace=False) for _ in range(DRAWS)])
    return draws[np.abs(chance[draws].mean(axis=1) - chance.mean()).round(7).argmin()]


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
        For the ordinary items.

    Returns
    -------
    list of Batch
    """
    groups = problem.groups
    pages = np.minimum(np.bincount(groups) // problem.k, problem.limits[: groups.max() + 1])
    pages = np.minimum(pages, problem.n_batches)
    ridge = RIDGE_SHARE * problem.regularization
    if len(problem.labelled) > MANY_LABELS * problem.pool.shape[1]:
        items, spread = _pool_items(problem, problem.weights, ridge, aim)
        items = items[_shortlist(items.scores(), groups, pages, problem)]
    else:
        weights = logistic.fit(problem.labelled, problem.targets, ridge, problem.weights)
        items, spread = _pool_items(problem, weights, ridge, aim)
        items = items[np.argsort(groups, kind="stable")]
    listed_group = groups[items.rows]
    chance = expit(problem.pool @ problem.weights[:, 0])
    inverse = np.eye(len(spread))
    free = np.ones(len(groups), dtype=bool)

    chosen: list[Batch] = []
    while len(chosen) < problem.n_batches and pages[listed_group].any():
        open_to = free[items.rows] & (pages[listed_group] > 0)
        group = _best_group(items.scores()[open_to], listed_group[open_to], informative)
        batch, loss = _take(items[open_to & (listed_group == group)], informative, inverse, spread)
        items.update(loss)
        free[batch.rows] = False
        if informative < problem.k:
            others = _ordinary(np.flatnonzero(free & (groups == group)), problem.k - informative, chance, rng)
            free[others] = False
            batch = Batch(np.concatenate([batch.rows, others]), batch.score)
        pages[group] -= 1
        chosen.append(batch)
    return chosen
