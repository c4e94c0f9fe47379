"""The fast solver for DA and WDA on two classes: a search by swaps, on a second-order estimate of the gain.

Let H be the Hessian of the classifier's loss. Adding a batch of items X with labels y and present log-odds s
moves the classifier's weights by δ = H⁻¹Xᵀr. The residuals r solve r = y − σ(s + K r), with the kernel
K = X H⁻¹Xᵀ. The gain in the utility F is then about G·δ + ½δᵀMδ plus the batch's own terms, where G and M are
the gradient and Hessian of the rest of F. All of that needs only k × k matrices, so thousands of candidate
batches are scored at once.

A candidate is a `group`, k `slots` in that group's shortlist of items, and k `labels`. Arrays have the
candidates on their last axis: (k, candidates) or (k, k, candidates).
"""

from itertools import product

import numpy as np
from scipy import linalg
from scipy.special import expit

from ..paper import logistic
from ..paper.objective import Batch, Problem, best_first, rounded, weighted

LARGEST_K = {"optimistic": 12, "expected": 7}
SHORTLIST = 12  # items searched in a group, or 2k if that is more
STARTS = 2  # starting batches improved by swaps, in each group that may reach the top
CHUNK = 2048  # candidates scored at a time, which keeps the work in the processor's cache
TOLERANCE = 0.3  # in log-odds. A Newton step this short leaves an error of about a hundredth


def _solve(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """Solve each candidate's linear system by Gauss-Jordan elimination, overwriting both arguments.

    `np.linalg.solve` would spend most of its time in starting on systems this small.
    """
    for j, pivot_row in enumerate(matrix):
        factor = matrix[:, j] / pivot_row[j]
        factor[j] = 0
        matrix[:, j + 1 :] -= factor[:, None] * pivot_row[j + 1 :]
        vector -= factor * vector[j]
    return vector / matrix.diagonal().T


def residuals(logit: np.ndarray, labels: np.ndarray, kernel: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Solve r = y − σ(s + K r) by damped Newton steps. Returns r and the new log-odds s + K r."""
    r = np.zeros_like(logit)
    diagonal = np.arange(len(logit))
    for step in range(30):
        p = (1 + np.tanh(logit / 2)) / 2  # the sigmoid, faster than by `expit`
        jacobian = (p * (1 - p))[:, None] * kernel
        jacobian[diagonal, diagonal] += 1
        change = _solve(jacobian, labels - p - r)
        move = np.einsum("abn,bn->an", kernel, change)
        largest = abs(move).max(axis=0)
        # A sigmoid's slope says little about points more than a few log-odds away.
        longest_move = 3 if step < 4 else 1
        damping = np.maximum(largest / longest_move, 1)
        r += change / damping
        logit = logit + move / damping
        if largest.max() < TOLERANCE:
            break
    return r, logit


class FastSolver:
    """Finds each group's best batch for a two-class `problem`, under the "optimistic" or "expected" gain."""

    def __init__(self, problem: Problem, objective: str = "optimistic") -> None:
        self.problem = problem
        self.k = problem.k
        self.expected = objective == "expected"
        pool = problem.pool
        weights = problem.weights[:, 0]
        logit = pool @ weights
        self.logit = logit

        # G and M. At the fitted weights, the log-likelihood's gradient just balances the ridge's.
        entropy_weight = problem.entropy_weight
        ridge = logistic.ridges(len(weights), problem.regularization)
        row_weight = problem.targets.sum(axis=1)
        hessian = logistic.hessian(problem.labelled, row_weight, problem.weights, problem.regularization)
        gradient = (1 - entropy_weight) * ridge * weights
        curvature = (1 - entropy_weight) * (np.diag(ridge) - hessian)
        if problem.utility == "pool":
            p = expit(logit)
            variance = entropy_weight * p * (1 - p)
            gradient += (logit * variance) @ pool
            curvature += (pool.T * (variance * (1 + logit * (1 - 2 * p)))) @ pool

        # Along these axes H is the identity and M is diagonal.
        self.curvatures, axes = linalg.eigh(curvature, hessian)
        self.points = pool @ axes
        self.slope = self.points @ (gradient @ axes)
        self.item_values = self._item_values()

    def _item_values(self) -> np.ndarray:
        """Return a rough value of each pool item with each label, as (2, pool), by which to shortlist."""
        squares = self.points**2
        kernel = squares.sum(axis=1)[None, None]
        curvature = (squares @ self.curvatures)[None, None]
        rows = np.arange(len(squares))[None]
        gains = np.stack([self._gain(rows, np.full_like(rows, y), kernel, curvature) for y in (0, 1)])
        crowd = self.problem.crowd_logits
        chance = 1.0 if crowd is None else expit(crowd - crowd[:, ::-1]).T
        return rounded(weighted(gains, chance**self.k))

    def _gain(
        self, rows: np.ndarray, labels: np.ndarray, kernel: np.ndarray, curvature: np.ndarray
    ) -> np.ndarray:
        """Estimate each candidate's gain, from its pool `rows`, its K, and its `curvature` X H⁻¹MH⁻¹Xᵀ."""
        problem = self.problem
        r, logit = residuals(self.logit[rows], labels, kernel)
        log_normaliser = np.maximum(logit, 0) + np.log(1 + np.exp(-abs(logit)))  # log(1 + exp(logit))
        log_p = labels * logit - log_normaliser
        gain = (1 - problem.entropy_weight) * log_p
        gain += r * (self.slope[rows] + np.einsum("abn,bn->an", curvature, r) / 2)
        if problem.utility == "pool":
            entropy = log_normaliser - logit * expit(logit)
            gain += problem.entropy_weight * entropy
        else:
            same_label = (labels == labels[:, None]).sum(axis=0)  # the paper's ν_y
            gain -= problem.batch_weight * np.exp(log_p) * log_p / same_label
        return gain.sum(axis=0)

    def _shortlist(self, groups: list[np.ndarray]) -> None:
        """Keep each group's best items, taken for each label in turn, and the two matrices among them.

        `rows` is (groups, slots). It holds pool rows, and -1 in the slots that a small group cannot fill.
        """
        width = max(SHORTLIST, 2 * self.k)
        self.rows = np.full((len(groups), width), -1)
        for shortlist, rows in zip(self.rows, groups, strict=True):
            if len(rows) > width:
                ranking = np.argsort(-self.item_values[:, rows], kind="stable")[:, :width]
                in_turn = list(dict.fromkeys(ranking.T.flat))
                rows = rows[sorted(in_turn[:width])]
            shortlist[: len(rows)] = rows
        points = self.points[self.rows]
        self.kernel = points @ points.mT
        self.curvature = (points * self.curvatures) @ points.mT

    def _values(self, group: np.ndarray, slots: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return each candidate's q × gain, or the expectation of its gain over all possible answers."""
        values = np.zeros(len(group))
        width = self.rows.shape[1]
        for start in range(0, len(group), CHUNK):
            part = slice(start, start + CHUNK)
            # Positions in the flattened tables: of each item, and of each pair of a candidate's items.
            cell = group[part] * width + slots[:, part]
            pair = cell[:, None] * width + slots[:, part]
            rows = self.rows.take(cell)
            matrices = self.kernel.take(pair), self.curvature.take(pair)
            if self.expected:
                for answers in product((0, 1), repeat=self.k):
                    y = np.broadcast_to(answers, rows.T.shape)
                    values[part] += self.problem.q(rows.T, y) * self._gain(rows, y.T, *matrices)
            else:
                y = labels[:, part]
                values[part] = weighted(self._gain(rows, y, *matrices), self.problem.q(rows.T, y.T))
        return rounded(values)

    def _starts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return a candidate of the best single items for each group and each count of yeses, 0 to k."""
        number = np.arange(len(self.rows) * (self.k + 1))
        group, yeses = divmod(number, self.k + 1)
        labels = (np.arange(self.k)[:, None] < yeses).astype(int)
        values = np.where(self.rows >= 0, self.item_values[:, self.rows], -np.inf)[:, group]
        slots = np.empty_like(labels)
        for place, label in enumerate(labels):
            slots[place] = values[label, number].argmax(axis=1)
            values[:, number, slots[place]] = -np.inf
        return group, slots, labels

    def _improve(self, group: np.ndarray, slots: np.ndarray, labels: np.ndarray, value: np.ndarray) -> None:
        """Make each candidate's best swap, in place, until no swap raises its `value` by a thousandth.

        A swap puts another of the group's items in one place, or flips the label of the item that is there.
        """
        active = np.arange(len(group))
        for _ in range(2 * self.k):
            is_there = slots.T[active, :, None] == np.arange(self.rows.shape[1])  # (active, k, slots)
            is_free = (self.rows[group[active]] >= 0) & ~is_there.any(axis=1)
            batch, place, slot = np.nonzero(is_there | is_free[:, None])
            batch = active[batch]
            changed = place, np.arange(len(batch))
            new_slots = slots[:, batch]
            new_labels = labels[:, batch]
            new_labels[changed] ^= new_slots[changed] == slot
            new_slots[changed] = slot
            new_value = self._values(group[batch], new_slots, new_labels)

            best = np.lexsort((-new_value, batch))[batch.searchsorted(active)]
            best = best[new_value[best] > value[active] + 1e-3 * abs(value[active])]
            active = batch[best]
            if not len(active):
                break
            slots[:, active] = new_slots[:, best]
            labels[:, active] = new_labels[:, best]
            value[active] = new_value[best]

    def best_of(self, groups: list[np.ndarray]) -> list[Batch]:
        """Return the best batch of each of these groups of pool rows that can reach the top `n_batches`."""
        self._shortlist(groups)
        group, slots, labels = self._starts()
        value = self._values(group, slots, labels)

        # Only the best starts of the best groups are improved.
        by_group = value.reshape(len(groups), -1)
        contenders = best_first(by_group.max(axis=1))[: self.problem.n_batches * 6 // 5 + 5]
        starts = 1 if self.expected else STARTS
        kept = contenders[:, None] * (self.k + 1) + best_first(by_group[contenders])[:, :starts]
        group, slots, labels, value = (array[..., kept.ravel()] for array in (group, slots, labels, value))
        self._improve(group, slots, labels, value)

        best = np.arange(0, len(value), starts) + value.reshape(-1, starts).argmax(axis=1)
        rows = self.rows[group, slots]
        return [Batch(rows[:, n], value[n], None if self.expected else labels[:, n]) for n in best]
