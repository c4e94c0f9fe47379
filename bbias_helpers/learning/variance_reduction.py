"""Variance reduction (VR): the batches that most reduce the variance of the pool's predictions."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from ..paper.objective import Batch, Problem, rounded
from .composition import companions

RIDGE_SHARE = 0.1
SHORTLIST = 1024  # of a group's items, from which its batch is taken


@dataclass
class _Terms:
    """What some items' scores need: v, xᵀH⁻¹x (`leverage`) and xᵀH⁻¹WH⁻¹x (`benefit`)."""

    x: np.ndarray
    v: np.ndarray
    leverage: np.ndarray
    benefit: np.ndarray

    def scores(self) -> np.ndarray:
        return rounded(self.v**2 * self.benefit / (1 + self.v * self.leverage))

    def update(self, u: np.ndarray, across: np.ndarray, weight: np.ndarray) -> None:
        """H⁻¹ has lost uuᵀ for each row of u. `across` is H⁻¹Wu before that loss, and `weight` uᵀWu."""
        along, across = np.split(np.r_[u, across] @ self.x.T, 2)
        self.benefit += (along * (along * weight[:, None] - 2 * across)).sum(axis=0)
        self.leverage -= (along**2).sum(axis=0)


def _best_group(score: np.ndarray, starts: np.ndarray, k: int) -> np.ndarray:
    """Among scores laid out by group, where the top item is of each group whose best k sum highest."""
    score, sizes, totals, tops = score.copy(), np.diff(starts, append=len(score)), np.zeros(len(starts)), []
    for _ in range(k):
        best = np.maximum.reduceat(score, starts)
        places = np.flatnonzero(score == np.repeat(best, sizes))
        tops.append(places[np.searchsorted(places, starts)])
        score[tops[-1]], totals = -np.inf, totals + best
    return tops[0][rounded(totals) == rounded(totals).max()]


def variance_reduction(problem: Problem, informative: int, rng: np.random.Generator) -> list[Batch]:
    """Take the best group's batch an item at a time, adding each item to the Hessian H.

    With v = p(1 − p) and W = Σ v² xxᵀ over the pool, an item scores v² xᵀH⁻¹WH⁻¹x / (1 + v xᵀH⁻¹x). Plain
    variance reduction has one v in front; the second leans toward uncertain items. Since H grows as the
    round fills, the round does not ask the same question twice.

    Only the first `informative` items of a batch are picked so. `companions` fill the rest.

    It selects with a tenth of the ridge. A ridge that suits prediction hides from H how little the labels
    say about rare directions, and those are the ones to ask about.
    """
    chance = expit(problem.pool @ problem.weights[:, 0]) if informative < problem.k else np.empty(0)
    problem = replace(problem, regularization=RIDGE_SHARE * problem.regularization)
    pool, groups, k, inverse = problem.pool, problem.groups, problem.k, problem.inverse_hessian.copy()
    p = expit(pool @ problem.weights[:, 0] - logit(problem.aim))
    v = p * (1 - p)
    spread = (pool.T * v**2) @ pool
    leverage = np.einsum("ij,ij->i", pool @ inverse, pool)
    benefit = np.einsum("ij,ij->i", pool @ (inverse @ spread @ inverse), pool)
    terms = _Terms(pool, v, leverage, benefit)
    order = np.argsort(groups, kind="stable")
    starts = np.flatnonzero(np.diff(groups[order], prepend=-1))
    allowed, free = np.minimum(np.bincount(groups) // k, problem.limits), np.ones(len(pool), dtype=bool)

    chosen: list[Batch] = []
    while len(chosen) < problem.n_batches and allowed.any():
        score = np.where(free & (allowed[groups] > 0), terms.scores(), -np.inf)
        winner = groups[order[_best_group(score[order], starts, informative)].min()]
        rows = in_group = np.flatnonzero(free & (groups == winner))
        if len(rows) > SHORTLIST:
            rows = rows[score[rows] >= np.partition(score[rows], -SHORTLIST)[-SHORTLIST]]
        near = _Terms(pool[rows], v[rows], terms.leverage[rows], terms.benefit[rows])
        picked, total, losses = [], 0.0, []
        for _ in range(informative):
            score = np.where(free[rows], near.scores(), -np.inf)
            best, total = score.argmax(), total + score.max()
            # Sherman-Morrison: adding the item takes uuᵀ from H⁻¹.
            u = inverse @ near.x[best] * np.sqrt(near.v[best] / (1 + near.v[best] * near.leverage[best]))
            losses.append((u[None], (inverse @ (spread @ u))[None], np.array([u @ spread @ u])))
            near.update(*losses[-1])
            inverse -= np.outer(u, u)
            picked.append(rows[best])
            free[rows[best]] = False
        if informative < k:
            rest = in_group[free[in_group]]
            picked.extend(rest[companions(chance[rest], k - informative, chance.mean(), rng)])
            free[picked] = False
        # The rest of the pool catches up once a batch, since each pass over it is bound by memory.
        terms.update(*map(np.concatenate, zip(*losses, strict=True)))
        allowed[winner] -= 1
        chosen.append(Batch(np.array(picked), total))
    return chosen
