"""The fast solver for DA and WDA on two classes: search with a second-order gain, then refit the finalists.

Adding a batch A with labels y moves the classifier by δ = H⁻¹X_Aᵀr, where r = y − σ(s_A + K r) and
K = X_A H⁻¹X_Aᵀ. The gain is then about G·δ + ½δᵀMδ plus A's own terms, with G and M the gradient and
Hessian of F. All of that lives in k × k blocks, so thousands of candidates are scored at once.

Arrays over candidates keep the candidates last: (k, candidates) and (k, k, candidates).
"""

from collections.abc import Callable
from itertools import product

import numpy as np
from scipy.special import expit

from ..paper.objective import Batch, Problem, best_first, rounded, weighted
from .refits import entropy, exact_gains, log_likelihood, residuals

LARGEST_K = {"optimistic": 12, "expected": 7}
SHORTLIST = 16  # items searched in a group, or 2k if that is more
STARTS = 3  # starting batches improved by swaps, in each group that may reach the top
CHUNK = 4096  # candidates at a time, which keeps the work in the processor's cache


class FastSolver:
    def __init__(self, problem: Problem, objective: str = "optimistic") -> None:
        self.problem, self.expected = problem, objective == "expected"
        pool, labelled, weight = problem.pool, problem.labelled, problem.entropy_weight
        self.logit = s = pool @ problem.weights[:, 0]
        p, fitted = expit(s), expit(labelled @ problem.weights[:, 0])
        v = p * (1 - p)
        gradient = (1 - weight) * labelled.T @ (problem.targets[:, 1] - fitted) + weight * pool.T @ (s * v)
        curvature = weight * (pool.T * (v * (1 + s * (1 - 2 * p)))) @ pool
        curvature -= (1 - weight) * (labelled.T * (fitted * (1 - fitted))) @ labelled
        self.moves = pool @ problem.inverse_hessian
        self.bends = self.moves @ curvature
        self.slope = self.moves @ gradient

        # What a batch of k items like this one would be worth, under each label.
        own = [np.einsum("ij,ij->i", self.moves, other)[None, None] for other in (pool, self.bends)]
        rows = np.arange(len(pool))[None]
        gains = np.stack([self._gain(rows, np.full_like(rows, label), *own) for label in (0, 1)])
        crowd = problem.crowd_logits
        chance = 1.0 if crowd is None else expit(np.outer([-1, 1], crowd[:, 1] - crowd[:, 0]))
        self.promise = rounded(weighted(gains, chance**problem.k))

    def _gain(self, rows: np.ndarray, labels: np.ndarray, kernel: np.ndarray, bend: np.ndarray) -> np.ndarray:
        r, s = residuals(self.logit[rows], labels, kernel)
        weight = self.problem.entropy_weight
        own = (1 - weight) * log_likelihood(s, labels) + weight * entropy(s)
        return (own + r * (self.slope[rows] + np.einsum("abn,bn->an", bend, r) / 2)).sum(axis=0)

    def _shortlist(self, rows: np.ndarray, most: int) -> np.ndarray:
        if len(rows) <= most:
            return rows
        in_turn = np.argsort(-self.promise[:, rows], axis=1, kind="stable")[:, :most].T.ravel()
        return rows[np.sort(list(dict.fromkeys(in_turn))[:most])]

    def _load(self, groups: list[np.ndarray]) -> None:
        """Shortlist each group into a row of equal-width tables, with K and X H⁻¹MH⁻¹Xᵀ among its items."""
        lists = [self._shortlist(rows, max(SHORTLIST, 2 * self.problem.k)) for rows in groups]
        size = np.array([len(rows) for rows in lists])
        self.real = np.arange(size.max()) < size[:, None]
        self.rows: np.ndarray = np.zeros(self.real.shape, dtype=int)
        self.rows[self.real] = np.concatenate(lists)
        moves = self.moves[self.rows]
        self.kernel = moves @ self.problem.pool[self.rows].transpose(0, 2, 1)
        self.bend = moves @ self.bends[self.rows].transpose(0, 2, 1)

    def _gains(self, group: np.ndarray, slots: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """The approximate gain of candidates, each a group, k slots of its shortlist and k labels."""
        gains, width = np.empty(len(group)), self.rows.shape[1]
        for start in range(0, len(group), CHUNK):
            part = slice(start, start + CHUNK)
            slot = np.ascontiguousarray(slots[part].T)
            label = np.ascontiguousarray(labels[part].T, dtype=float)
            cell = group[part] * width + slot
            pair = cell[:, None] * width + slot
            kernel, bend = self.kernel.take(pair), self.bend.take(pair)
            gains[part] = self._gain(self.rows.take(cell), label, kernel, bend)
        return gains

    def _objective(self, rows: np.ndarray, labels: np.ndarray, gains: Callable) -> np.ndarray:
        """q × `gains(labels)` of each batch, or the expectation of the gain over all annotations."""
        if not self.expected:
            return weighted(gains(labels), self.problem.q(rows, labels))
        annotations = (np.broadcast_to(y, rows.shape) for y in product((0, 1), repeat=self.problem.k))
        return np.sum([self.problem.q(rows, y) * gains(y) for y in annotations], axis=0)

    def _values(self, group: np.ndarray, slots: np.ndarray, labels: np.ndarray) -> np.ndarray:
        rows = self.rows[group[:, None], slots]
        return rounded(self._objective(rows, labels, lambda y: self._gains(group, slots, y)))

    def _starts(self) -> tuple[np.ndarray, np.ndarray]:
        """(groups, k + 1, k) slots and labels: for each count of positives, the most promising items."""
        k, groups = self.problem.k, np.arange(len(self.rows))
        slots = np.empty((len(groups), k + 1, k), dtype=int)
        labels = np.broadcast_to((np.arange(k) < np.arange(k + 1)[:, None]).astype(int), slots.shape)
        for positives in range(k + 1):
            promise = np.where(self.real, self.promise[:, self.rows], -np.inf)
            for place, label in enumerate(labels[0, positives]):
                slots[:, positives, place] = best = promise[label].argmax(axis=1)
                promise[:, groups, best] = -np.inf
        return slots, labels

    def _improve(self, group: np.ndarray, slots: np.ndarray, labels: np.ndarray, value: np.ndarray) -> None:
        """In place, make each batch's best swap (one item, one label, or both) until none helps."""
        active, k = np.arange(len(group)), self.problem.k
        for _ in range(2 * k):
            taken = slots[active, :, None] == np.arange(self.rows.shape[1])
            open_to = taken | (self.real[group[active]] & ~taken.any(axis=1))[:, None]
            state, place, slot, label = np.nonzero(open_to[..., None] & [True, not self.expected])
            state, move = active[state], np.arange(len(state))
            new_slots, new_labels = slots[state], labels[state]
            new_slots[move, place], new_labels[move, place] = slot, label
            trial = self._values(group[state], new_slots, new_labels)
            best = np.lexsort((-trial, state))[np.flatnonzero(np.diff(state, prepend=-1))]
            best = best[trial[best] > value[active] + 1e-3 * np.abs(value[active])]
            active = state[best]
            if not len(active):
                break
            slots[active], labels[active], value[active] = new_slots[best], new_labels[best], trial[best]

    def best_of(self, groups: list[np.ndarray]) -> list[Batch]:
        """The best batch of each group that can reach the top `n_batches`, scored by an exact refit."""
        self._load(groups)
        k, wanted, starts = self.problem.k, self.problem.n_batches, 1 if self.expected else STARTS
        slots, labels = (array.reshape(-1, k) for array in self._starts())
        group = np.repeat(np.arange(len(groups)), k + 1)
        value = self._values(group, slots, labels)
        by_group = value.reshape(-1, k + 1)
        contenders = best_first(by_group.max(axis=1))[: 2 * wanted + 10]
        kept = contenders[:, None] * (k + 1) + best_first(by_group[contenders])[:, :starts]
        group, slots, labels, value = (array[kept.ravel()] for array in (group, slots, labels, value))
        self._improve(group, slots, labels, value)

        by_group = value.reshape(kept.shape)
        finalists = best_first(by_group.max(axis=1))[: wanted + wanted // 5 + 2]
        state = finalists * kept.shape[1] + by_group[finalists].argmax(axis=1)
        rows = self.rows[group[state, None], slots[state]]
        scores = self._objective(rows, labels[state], lambda y: exact_gains(self.problem, rows, y))
        return list(map(Batch, rows, scores, labels[state]))
