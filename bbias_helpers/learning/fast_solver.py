"""A fast search for the batches that the strategies DA and WDA would send to the crowd, for two classes.

DA is discriminative active learning, and WDA is the version of Zhuang and Young (2015) that allows for the
crowd. Both choose a batch of k items from one group of the pool, which is the items that have no label yet.

- The utility F scores the classifier. It is (1 − λ) × the log-likelihood of the labels + λ × a term in the
  entropy of the predictions, where λ is `entropy_weight`. With the utility "pool", that term is minus the
  entropy of the items left in the pool. With "batch", it rewards the entropy of the batch's own items.
- A batch's gain is how much F rises if the batch gets certain labels and the classifier is trained again.
- q is the chance that the crowd gives the batch those labels, by WDA's model of the crowd. For DA, q is 1.
- The "optimistic" objective values a batch at q × gain, for the labels that make this largest. The "expected"
  objective values it at the sum of q × gain over all 2ᵏ possible sets of labels.

Training again for each batch would be slow, so the gain is estimated. Let H be the Hessian of the
classifier's loss, and σ the sigmoid. Adding items with features X, labels y and present log-odds s moves the
classifier's weights by δ = H⁻¹Xᵀr. The residuals r solve r = y − σ(s + K r), with the kernel K = X H⁻¹Xᵀ. The
gain is then about G·δ + ½δᵀMδ plus the batch's own terms of F, where G and M are the gradient and Hessian of
the rest of F. That needs only k × k matrices, so thousands of batches are scored at once.

The search shortlists each group's most promising items, starts from batches of the best of them, and changes
one item or label at a time while that helps. A candidate is one batch under trial: the number of its `group`,
its k `slots` (places in that group's shortlist), and its k `labels` (0 or 1). Arrays have the candidates on
their last axis: (k, candidates) or (k, k, candidates).
"""

from itertools import product

import numpy as np
from scipy import linalg
from scipy.special import expit

from ..paper import logistic
from ..paper.objective import Batch, Problem, best_first, rounded, weighted

LARGEST_K = {"optimistic": 12, "expected": 7}  # the largest batch that each objective accepts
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
    """Solve r = y − σ(s + K r) by damped Newton steps. Returns r and the new log-odds s + K r.

    `logit` is s, `labels` is y and `kernel` is K. A residual is an item's label less the probability of a yes
    that the classifier would give it after training on the batch.
    """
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

        # `gradient` is G and `curvature` is M. At the fitted weights, the gradient of the log-likelihood
        # equals that of the ridge penalty, which is quicker to compute.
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

        # Change to axes along which H is the identity and M is diagonal, so that K is a matrix of dot
        # products of `points`. An item's `slope` is xᵀH⁻¹G, so G·δ is the sum of slope × residual.
        self.curvatures, axes = linalg.eigh(curvature, hessian)
        self.points = pool @ axes
        self.slope = self.points @ (gradient @ axes)
        self.item_values = self._item_values()

    def _item_values(self) -> np.ndarray:
        """Return a rough value of each pool item with each label, as (2, pool), by which to shortlist.

        The value is the gain from adding that item alone, times a stand-in for q. The rest of the batch is
        not known yet, so the stand-in is the q of k such items answered independently: the chance that the
        crowd gives this item this label, to the power k.
        """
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
            # Each label earns the mean of −p log p over the batch's items that have it. So an item's term
            # is divided by the number of items with its label (the paper's ν_y): 2, 2, 1 for yes, yes, no.
            same_label = (labels == labels[:, None]).sum(axis=0)
            gain -= problem.batch_weight * np.exp(log_p) * log_p / same_label
        return gain.sum(axis=0)

    def _shortlist(self, groups: list[np.ndarray]) -> None:
        """Store each group's most promising items in `rows`, and the `kernel` and `curvature` among them.

        The shortlist takes the best item as a no, the best as a yes, the second best as a no, and so on.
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
        """Return each candidate's value under the objective. The "expected" one ignores the `labels`."""
        values = np.zeros(len(group))
        for start in range(0, len(group), CHUNK):
            part = slice(start, start + CHUNK)
            rows = self.rows[group[part], slots[:, part]]
            pairs = group[part], slots[:, None, part], slots[:, part]
            matrices = self.kernel[pairs], self.curvature[pairs]
            if self.expected:
                for answers in product((0, 1), repeat=self.k):
                    y = np.broadcast_to(answers, rows.T.shape)
                    values[part] += self.problem.q(rows.T, y) * self._gain(rows, y.T, *matrices)
            else:
                y = labels[:, part]
                values[part] = weighted(self._gain(rows, y, *matrices), self.problem.q(rows.T, y.T))
        return rounded(values)

    def _starts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the `group`, `slots` and `labels` of the candidates from which the search starts.

        Each group has k + 1 of them, with 0 to k yeses. The one with two yeses takes the two items that are
        worth most as a yes, and fills up with those that are worth most as a no.
        """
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
        """Return the best batch of each promising group. Each of the `groups` is an array of pool rows.

        A group is left out if its starting batches rank well below those of the best `n_batches` groups.
        """
        self._shortlist(groups)
        group, slots, labels = self._starts()
        value = self._values(group, slots, labels)

        # Only the best starts of the best groups are improved. Swaps can change the groups' order, so a
        # fifth more groups than are wanted, and five more, stay in: 65 groups for 50 batches.
        by_group = value.reshape(len(groups), -1)
        contenders = best_first(by_group.max(axis=1))[: self.problem.n_batches * 6 // 5 + 5]
        starts = 1 if self.expected else STARTS
        kept = contenders[:, None] * (self.k + 1) + best_first(by_group[contenders])[:, :starts]
        group, slots, labels, value = (array[..., kept.ravel()] for array in (group, slots, labels, value))
        self._improve(group, slots, labels, value)

        best = np.arange(0, len(value), starts) + value.reshape(-1, starts).argmax(axis=1)
        rows = self.rows[group, slots]
        return [Batch(rows[:, n], value[n], None if self.expected else labels[:, n]) for n in best]
