"""The paper's Algorithm 1: relax the choice of a batch to a matrix S, and climb by projected gradient steps.

    maximise  q̂(S, ν) × (F̂(S, ν) − F)    subject to  S ≥ 0,  each column of S sums to 1,  S ν ≤ 1

For one group, `s` is (items, m) and column y says which items are taken with label y. `nu` is (m,) and
counts the batch's labels. So `s * nu` is each item's share of each label.

The paper is Zhuang and Young (WSDM 2015), and "line 9" and the like are lines of its algorithm. The aim is to
choose k items of one group from the pool of unlabelled items, and for each a hoped-for label out of m
classes. To relax that choice is to let an item be taken in part.

F is the classifier's utility now, and F̂ its utility with the relaxed batch (`objective.py`). Their
difference is the gain. q̂ is the chance that the crowd gives the batch those labels, by the factor graph
(`counts.py`).
"""

from collections.abc import Iterator
from functools import cache
from itertools import product

import numpy as np
import scipy

from . import counts
from .objective import Batch, Problem, best_first, rounded, weighted

STEP = 0.5  # η. Much longer steps swing between corners, since taking an item changes its own reward
MAX_STEPS = 20
TOLERANCE = 1e-3  # the climb ends when no entry of S moves by this much
STARTS = 2  # values of ν whose batches are improved by swaps
Picks = tuple[tuple[int, int], ...]  # a batch as sorted pairs of a pool row and its label


def _threshold(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return for each row of `values` the t at which Σ w·max(value − t·w, 0) is 1, where w is `weights`.

    With weights of 1, subtracting t and clipping at 0 gives the nearest row that is not negative and sums to
    1. For the row (0.9, 0.3, 0.1), t is 0.1.
    """
    order = np.argsort(-values / weights)
    sums = np.take_along_axis(values * weights, order, axis=1).cumsum(axis=1)
    return ((sums - 1) / (weights[order] ** 2).cumsum(axis=1)).max(axis=1)


def project(z: np.ndarray, nu: np.ndarray) -> np.ndarray:
    """Line 9: find the nearest S ≥ 0 whose columns sum to 1, and that takes no item more than once.

    Given a Lagrange multiplier for each column, every row has a closed form, so only m numbers are searched.

    Parameters
    ----------
    z : ndarray
        (items, m): S after a gradient step.
    nu : ndarray
        (m,): how many items get each label.

    Returns
    -------
    ndarray
        S, as (items, m).

    Examples
    --------
    >>> import numpy as np
    >>> from bbias_helpers.paper.algorithm1 import project
    >>> project(np.array([[0.9, 0.1], [0.3, 0.9], [0.1, 0.4]]), np.array([1, 1])).round(2).tolist()
    [[0.8, 0.0], [0.2, 0.75], [0.0, 0.25]]
    """
    shifted = z - _threshold(z.T, np.ones(len(z)))
    s = np.maximum(shifted, 0)  # the answer, unless it takes an item more than once
    if (s @ nu).max() <= 1 + 1e-12:
        return s
    target = shifted[:, nu > 0]
    weight = nu[nu > 0]

    def rows_given(multiplier: np.ndarray) -> np.ndarray:
        """Return the nearest S with S ν ≤ 1, under these multipliers on the columns' sums."""
        free = target - multiplier
        return np.maximum(free - np.outer(_threshold(free, weight).clip(0), weight), 0)

    def dual(multiplier: np.ndarray) -> tuple[float, np.ndarray]:
        """Return minus the Lagrangian dual, and its gradient."""
        rows = rows_given(multiplier)
        shortfall = 1 - rows.sum(axis=0)
        return multiplier @ shortfall - np.vdot(rows, rows / 2 - target), shortfall

    options = {"gtol": 1e-9, "ftol": 0}
    best = scipy.optimize.minimize(dual, np.zeros(len(weight)), jac=True, method="L-BFGS-B", options=options)
    s[:, nu > 0] = rows_given(best.x)
    return s


def relaxed_q(
    logits: np.ndarray, beta: np.ndarray, s: np.ndarray, nu: np.ndarray
) -> tuple[float, np.ndarray]:
    """Equations 4 and 5: the chance q̂ that the crowd gives a relaxed batch its labels.

    With the number of ways to choose each μ restored, equation 5 is the factor graph's own normaliser for
    a page that holds ν_y copies of column y's average item.

    Parameters
    ----------
    logits, beta : ndarray
        The crowd's factor graph: (items, m) logits, and the page factor.
    s, nu : ndarray
        (items, m): which items are taken with each label. (m,): how many.

    Returns
    -------
    q : float
    gradient : ndarray
        Of q in S.

    Examples
    --------
    >>> import numpy as np
    >>> from bbias_helpers.paper.algorithm1 import relaxed_q
    >>> relaxed_q(np.zeros((2, 2)), np.zeros(3), np.eye(2), np.array([1, 1]))[0]
    0.25
    """
    labels = np.repeat(np.arange(len(nu)), nu)
    page = (s.T @ logits)[None, labels]
    q = np.exp(counts.log_probability(page, beta, labels[None])).item()
    one_hot = np.eye(len(nu))[labels]
    residual = one_hot - counts.infer(page, beta).marginals[0]
    return q, q * logits @ residual.T @ one_hot


def objective(
    problem: Problem, rows: np.ndarray, s: np.ndarray, nu: np.ndarray, weights: np.ndarray
) -> tuple[float, float, np.ndarray]:
    """Equations 7 and 8: the relaxed objective q̂ × gain, and its gradient q̂′ × gain + q̂ × gain′.

    Parameters
    ----------
    problem : Problem
        This round's labelled items, pool and settings.
    rows : ndarray
        One group's rows of the pool.
    s, nu : ndarray
        (rows, m): which items are taken with each label. (m,): how many.
    weights : ndarray
        Of the classifier, which is held as it is.

    Returns
    -------
    gain, q : float
    gradient : ndarray
        In S. A loss is climbed unweighted, or the steps would only make the annotation less likely.

    Examples
    --------
    >>> import numpy as np
    >>> from bbias_helpers.paper import Problem, algorithm1
    >>> labelled = np.array([[-1.0, 1], [1, 1]])
    >>> pool = np.array([[-2.0, 1], [0.1, 1], [0.5, 1]])
    >>> problem = Problem(labelled, np.eye(2), pool, np.zeros(3, int), 2, 1, np.ones(1), 0.5, 0.99)
    >>> s = np.full((3, 2), 1 / 3)
    >>> algorithm1.objective(problem, np.arange(3), s, np.array([1, 1]), problem.weights)[2].shape
    (3, 2)
    """
    gain, gradient = problem.relaxed_gain(weights, rows, s, nu)
    if problem.crowd_logits is None or problem.beta is None:
        return gain, 1.0, gradient
    q, q_gradient = relaxed_q(problem.crowd_logits[rows], problem.beta, s, nu)
    if gain > 0:
        gradient = q_gradient * gain + q * gradient
    return gain, q, gradient


def climb(problem: Problem, rows: np.ndarray, nu: np.ndarray, step: float = STEP) -> Iterator[np.ndarray]:
    """Lines 5 to 11: yield S after each step from a uniform start, and refit the classifier as it moves."""
    s = np.full((len(rows), len(nu)), 1 / len(rows))
    weights = None
    for _ in range(MAX_STEPS):
        weights = problem.refit(rows, s * nu, weights)
        _, _, gradient = objective(problem, rows, s, nu, weights)
        previous = s
        s = project(s + step * gradient, nu)
        yield s
        if np.abs(s - previous).max() < TOLERANCE:
            return


def extract(s: np.ndarray, nu: np.ndarray, extraction: str) -> tuple[np.ndarray, np.ndarray]:
    """Read a batch and its labels off S.

    Parameters
    ----------
    s, nu : ndarray
        (items, m): which items are taken with each label. (m,): how many.
    extraction : {"columns", "totals"}
        "columns" takes ν_y items from each column, as an assignment so that no item is taken twice. "totals"
        takes the k items with the largest S ν.

    Returns
    -------
    items, labels : ndarray
        The batch's rows of S, and their labels.

    Examples
    --------
    >>> import numpy as np
    >>> from bbias_helpers.paper.algorithm1 import extract
    >>> extract(np.array([[0.8, 0.0], [0.2, 0.3], [0.0, 0.7]]), np.array([1, 1]), "columns")
    (array([0, 2]), array([0, 1]))
    """
    s = s.round(5)
    items = best_first(s @ nu)[: nu.sum()] if extraction == "totals" else np.arange(len(s))
    labels = np.repeat(np.arange(len(nu)), nu)
    taken, place = scipy.optimize.linear_sum_assignment(s[items][:, labels], maximize=True)
    return items[taken], labels[place]


def _swaps(picks: Picks, rows: set[int], m: int) -> Iterator[Picks]:
    """Yield each batch that results from changing one of the `picks`, and also the batch itself.

    The new pick is any of the `rows` that the rest of the batch does not hold, with any of the m labels.
    """
    for place in range(len(picks)):
        kept = picks[:place] + picks[place + 1 :]
        for pair in product(sorted(rows.difference(dict(kept))), range(m)):
            yield tuple(sorted([*kept, pair]))


def best_batch(problem: Problem, rows: np.ndarray, extraction: str = "columns", step: float = STEP) -> Batch:
    """Lines 3 to 15: find one group's best batch, by a climb for each ν.

    A spread-out S moves the classifier less than a real batch does, and so promises too much. So a batch is
    read off S after every step, and scored as it is. The best two are then improved by single swaps,
    among the items that any step took.

    Parameters
    ----------
    problem : Problem
        This round's labelled items, pool and settings.
    rows : ndarray
        The group's rows of the pool.
    extraction : {"columns", "totals"}
        As for `extract`.
    step : float
        The step size η.

    Returns
    -------
    Batch
        Its `rows` of the pool, its `score` (q × gain), and the labels that it hopes for (`guess`).

    Examples
    --------
    >>> import numpy as np
    >>> from bbias_helpers.paper import Problem, algorithm1
    >>> labelled = np.array([[-1.0, 1], [1, 1]])
    >>> pool = np.array([[-2.0, 1], [0.1, 1], [0.5, 1]])
    >>> problem = Problem(labelled, np.eye(2), pool, np.zeros(3, int), 2, 1, np.ones(1), 0.5, 0.99)
    >>> algorithm1.best_batch(problem, np.arange(3)).rows.tolist()
    [1, 2]
    """
    m = problem.targets.shape[1]

    @cache
    def value(picks: Picks) -> float:
        """Return a batch's q × gain."""
        items, labels = np.transpose(picks)
        return rounded(weighted(problem.gain(items, labels), problem.q(items[None], labels[None]))).item()

    starts = []
    taken = set()
    for nu in counts.count_vectors(problem.k, m):
        found = []
        for s in climb(problem, rows, nu, step):
            items, labels = extract(s, nu, extraction)
            found.append(tuple(sorted(zip(rows[items], labels, strict=True))))
            taken.update(rows[items])
        starts.append(max(found, key=value))

    def improved(picks: Picks) -> Picks:
        """Make the best swap, until none helps."""
        best = max(_swaps(picks, taken, m), key=value)
        return improved(best) if value(best) > value(picks) else picks

    best = max(map(improved, sorted(starts, key=value)[-STARTS:]), key=value)
    items, labels = np.transpose(best)
    return Batch(items, value(best), labels)
