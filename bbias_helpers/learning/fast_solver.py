"""The fast solver for DA and WDA on two classes: a search by swaps, on a second-order gain.

Adding a batch A with labels y moves the classifier by δ = H⁻¹X_Aᵀr, where r = y − σ(s_A + K r) and
K = X_A H⁻¹X_Aᵀ. The gain is then about G·δ + ½δᵀMδ plus A's own terms, with G and M the gradient and
Hessian of the rest of F. All of that lives in k × k blocks, so thousands of candidates are scored at once.

A candidate is a group, k slots of that group's shortlist, and k labels. Arrays keep the candidates last.
"""

from itertools import product

import numpy as np
from scipy import linalg
from scipy.special import expit

from ..paper import logistic
from ..paper.objective import Batch, Problem, best_first, rounded, weighted
from .refits import entropy, log_likelihood, residuals

LARGEST_K = {"optimistic": 12, "expected": 7}
SHORTLIST = 12  # items searched in a group, or 2k if that is more
STARTS = 2  # starting batches improved by swaps, in each group that may reach the top
CHUNK = 2048  # candidates at a time, which keeps the work in the processor's cache


def _expansion(problem: Problem, logit: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """H, the Hessian of the classifier's loss. Then G and M, the gradient and Hessian of F with no batch."""
    weight = problem.entropy_weight
    ridge = logistic.ridges(problem.pool.shape[1], problem.regularization)
    hessian = logistic.hessian(
        problem.labelled, problem.targets.sum(axis=1), problem.weights, problem.regularization
    )
    # At the fitted weights, the log-likelihood's gradient just balances the ridge's.
    gradient = (1 - weight) * ridge * problem.weights[:, 0]
    curvature = (1 - weight) * (np.diag(ridge) - hessian)
    if problem.utility == "pool":
        p = expit(logit)
        variance = p * (1 - p)
        gradient += weight * (logit * variance) @ problem.pool
        curvature += weight * (problem.pool.T * (variance * (1 + logit * (1 - 2 * p)))) @ problem.pool
    return hessian, gradient, curvature


class FastSolver:
    """Finds each group's best batch for a two-class `problem`, under the "optimistic" or "expected" gain."""

    def __init__(self, problem: Problem, objective: str = "optimistic") -> None:
        self.problem = problem
        self.expected = objective == "expected"
        self.logit = problem.pool @ problem.weights[:, 0]
        hessian, gradient, curvature = _expansion(problem, self.logit)
        # Along these axes H is the identity and M is diagonal.
        self.curvatures, axes = linalg.eigh(curvature, hessian)
        self.points = problem.pool @ axes
        self.slope = self.points @ (gradient @ axes)
        self.promise = self._promise()

    def _promise(self) -> np.ndarray:
        """(label, pool): what a batch of k items like this one would be worth."""
        squares = self.points**2
        kernel = squares.sum(axis=1)[None, None]
        bend = (squares @ self.curvatures)[None, None]
        rows = np.arange(len(squares))[None]
        gains = np.stack([self._gain(rows, np.full_like(rows, label), kernel, bend) for label in (0, 1)])
        crowd = self.problem.crowd_logits
        chance = 1.0 if crowd is None else expit(np.outer([-1, 1], crowd[:, 1] - crowd[:, 0]))
        return rounded(weighted(gains, chance**self.problem.k))

    def _gain(self, rows: np.ndarray, labels: np.ndarray, kernel: np.ndarray, bend: np.ndarray) -> np.ndarray:
        """Of batches of pool `rows`, given K and X H⁻¹MH⁻¹Xᵀ among each one's items."""
        problem = self.problem
        r, logit = residuals(self.logit[rows], labels, kernel)
        log_p = log_likelihood(logit, labels)
        gain = (1 - problem.entropy_weight) * log_p
        gain += r * (self.slope[rows] + np.einsum("abn,bn->an", bend, r) / 2)
        if problem.utility == "pool":
            gain += problem.entropy_weight * entropy(logit)
        else:
            yeses = labels.sum(axis=0)
            with_label = np.where(labels, yeses, len(labels) - yeses)  # ν_y
            gain -= problem.batch_weight * np.exp(log_p) * log_p / with_label
        return gain.sum(axis=0)

    def _shortlist(self, rows: np.ndarray, most: int) -> np.ndarray:
        """A group's most promising items, taken for each label in turn."""
        if len(rows) <= most:
            return rows
        in_turn = np.argsort(-self.promise[:, rows], axis=1, kind="stable")[:, :most].T.ravel()
        return rows[sorted(list(dict.fromkeys(in_turn.tolist()))[:most])]

    def _load(self, groups: list[np.ndarray]) -> None:
        """Shortlist each group into a row of equal-width tables, with K and X H⁻¹MH⁻¹Xᵀ among its items."""
        lists = [self._shortlist(rows, max(SHORTLIST, 2 * self.problem.k)) for rows in groups]
        size = np.array([len(rows) for rows in lists])
        self.real = np.arange(size.max()) < size[:, None]
        self.rows: np.ndarray = np.zeros(self.real.shape, dtype=int)
        self.rows[self.real] = np.concatenate(lists)
        points = self.points[self.rows]
        self.kernel = points @ points.transpose(0, 2, 1)
        self.bend = (points * self.curvatures) @ points.transpose(0, 2, 1)

    def _values(self, group: np.ndarray, slots: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Each candidate's q × gain, or the expectation of its gain over all annotations."""
        values = np.empty(len(group))
        width = self.rows.shape[1]
        for start in range(0, len(group), CHUNK):
            part = slice(start, start + CHUNK)
            cell = group[part] * width + slots[:, part]
            pair = cell[:, None] * width + slots[:, part]
            rows = self.rows.take(cell)
            blocks = self.kernel.take(pair), self.bend.take(pair)
            if self.expected:
                every = product((0, 1), repeat=self.problem.k)
                annotations = [np.broadcast_to(np.array(y)[:, None], rows.shape) for y in every]
                values[part] = sum(
                    self.problem.q(rows.T, y.T) * self._gain(rows, y, *blocks) for y in annotations
                )
            else:
                y = labels[:, part]
                values[part] = weighted(self._gain(rows, y, *blocks), self.problem.q(rows.T, y.T))
        return rounded(values)

    def _starts(self) -> tuple[np.ndarray, np.ndarray]:
        """(k, groups, k + 1) slots and labels: for each count of yeses, the most promising items."""
        k = self.problem.k
        groups = np.arange(len(self.rows))
        slots = np.empty((k, len(groups), k + 1), dtype=int)
        labels = (np.arange(k)[:, None] < np.arange(k + 1)).astype(int)
        in_groups = np.where(self.real, self.promise[:, self.rows], -np.inf)
        for yeses in range(k + 1):
            promise = in_groups.copy()
            for place, label in enumerate(labels[:, yeses]):
                best = promise[label].argmax(axis=1)
                slots[place, :, yeses] = best
                promise[:, groups, best] = -np.inf
        return slots, np.broadcast_to(labels[:, None], slots.shape)

    def _improve(self, group: np.ndarray, slots: np.ndarray, labels: np.ndarray, value: np.ndarray) -> None:
        """In place, make each batch's best swap until none helps. A swap puts in another item, or label."""
        active = np.arange(len(group))
        for _ in range(2 * self.problem.k):
            taken = slots.T[active, :, None] == np.arange(self.rows.shape[1])
            free = self.real[group[active]] & ~taken.any(axis=1)
            batch, place, slot = np.nonzero(taken | free[:, None])
            batch = active[batch]
            swap = np.arange(len(batch))
            new_slots = slots[:, batch]
            new_labels = labels[:, batch]
            new_labels[place, swap] ^= new_slots[place, swap] == slot
            new_slots[place, swap] = slot
            trial = self._values(group[batch], new_slots, new_labels)
            best = np.lexsort((-trial, batch))[np.flatnonzero(np.diff(batch, prepend=-1))]
            best = best[trial[best] > value[active] + 1e-3 * np.abs(value[active])]
            active = batch[best]
            if not len(active):
                break
            slots[:, active] = new_slots[:, best]
            labels[:, active] = new_labels[:, best]
            value[active] = trial[best]

    def best_of(self, groups: list[np.ndarray]) -> list[Batch]:
        """The best batch of each of these groups of pool rows that can reach the top `n_batches`."""
        self._load(groups)
        k = self.problem.k
        slots, labels = (array.reshape(k, -1) for array in self._starts())
        group = np.repeat(np.arange(len(groups)), k + 1)
        value = self._values(group, slots, labels)

        by_group = value.reshape(-1, k + 1)
        contenders = best_first(by_group.max(axis=1))[: self.problem.n_batches * 6 // 5 + 5]
        starts = 1 if self.expected else STARTS
        kept = contenders[:, None] * (k + 1) + best_first(by_group[contenders])[:, :starts]
        group, slots, labels, value = (array[..., kept.ravel()] for array in (group, slots, labels, value))
        self._improve(group, slots, labels, value)

        best = np.arange(len(kept)) * kept.shape[1] + value.reshape(kept.shape).argmax(axis=1)
        rows = self.rows[group[best], slots[:, best]]
        if self.expected:
            return list(map(Batch, rows.T, value[best]))
        return list(map(Batch, rows.T, value[best], labels[:, best].T))
