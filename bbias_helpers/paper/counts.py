"""Exact inference in the factor graph P(y | batch) ∝ exp(Σᵢ logits[i, yᵢ] + β[counts of y]).

The page factor sees only how many answers fall in each class. So the items are convolved into a
distribution of count vectors, and a backward pass gives the marginals: nothing enumerates the mᵏ
annotations.

Shapes: `logits` is (batches, k, m) for k items and m classes. `beta` has one entry for each row of
`count_vectors(k, m)`; with two classes, entry c belongs to c positives.
"""

from functools import cache
from itertools import combinations_with_replacement
from math import comb
from typing import NamedTuple

import numpy as np

from ..tables import DataError

MAX_COUNT_VECTORS = 2000


class Inference(NamedTuple):
    log_normaliser: np.ndarray  # (batches,)
    marginals: np.ndarray  # (batches, k, m): P(yᵢ = class)
    count_probabilities: np.ndarray  # (batches, count vectors)


def n_count_vectors(k: int, m: int) -> int:
    """In how many ways k answers can be split over m classes."""
    return comb(k + m - 1, m - 1)


@cache
def count_vectors(k: int, m: int) -> np.ndarray:
    """Every way to split k answers over m classes, one to a row."""
    size = n_count_vectors(k, m)
    if size > MAX_COUNT_VECTORS:
        raise DataError(
            f"Pages of {k} items with {m} classes need {size:,} values of β and the limit is "
            f"{MAX_COUNT_VECTORS:,}. Set `positive` to take one class against the rest."
        )
    splits = combinations_with_replacement(range(m), k)
    return np.array([np.bincount(np.array(split, dtype=int), minlength=m) for split in splits])


@cache
def _successors(k: int, m: int) -> np.ndarray:
    """(m, count vectors of k): where each count vector goes when one more answer joins a class."""
    place = {tuple(vector): index for index, vector in enumerate(count_vectors(k + 1, m))}
    return np.array([[place[tuple(v + one)] for v in count_vectors(k, m)] for one in np.eye(m, dtype=int)])


def count_index(labels: np.ndarray, m: int) -> np.ndarray:
    """The entry of β that each annotation (a row of class numbers) uses."""
    index = np.zeros(len(labels), dtype=int)
    for slot in range(labels.shape[1]):
        index = _successors(slot, m)[labels[:, slot], index]
    return index


def _independent(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each item's own class probabilities as (k, m, batches), and each batch's log normaliser."""
    scores = np.ascontiguousarray(logits.transpose(1, 2, 0))
    top = scores.max(axis=1, keepdims=True)
    weights = np.exp(scores - top)
    total = weights.sum(axis=1, keepdims=True)
    return weights / total, (top + np.log(total)).sum(axis=(0, 1))


def _backward(own: np.ndarray, beta: np.ndarray) -> list[np.ndarray]:
    """Entry j is the expected page factor, given the counts among the first j answers."""
    k, m, n = own.shape
    expected = [np.broadcast_to(np.exp(beta - beta.max())[:, None], (len(beta), n))]
    for slot in reversed(range(k)):
        expected.append(np.einsum("csn,cn->sn", expected[-1][_successors(slot, m)], own[slot]))
    return expected[::-1]


def log_normaliser(logits: np.ndarray, beta: np.ndarray) -> np.ndarray:
    own, log_total = _independent(logits)
    return log_total + beta.max() + np.log(_backward(own, beta)[0][0])


def infer(logits: np.ndarray, beta: np.ndarray) -> Inference:
    own, log_total = _independent(logits)
    k, m, n = own.shape
    expected = _backward(own, beta)
    total = expected[0][0]
    reached = np.ones((1, n))
    marginals = np.empty_like(own)
    for slot in range(k):
        following = np.zeros((len(expected[slot + 1]), n))
        for label, successor in enumerate(_successors(slot, m)):
            flow = reached * own[slot, label]
            following[successor] += flow
            marginals[slot, label] = np.einsum("sn,sn->n", flow, expected[slot + 1][successor])
        reached = following
    marginals, chances = (marginals / total).transpose(2, 0, 1), (reached * expected[k] / total).T
    return Inference(log_total + beta.max() + np.log(total), marginals, chances)


def log_probability(logits: np.ndarray, beta: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The log-probability of one annotation (batches, k) of each batch."""
    own = np.take_along_axis(logits, labels[..., None], axis=2).sum(axis=(1, 2))
    return own + beta[count_index(labels, logits.shape[2])] - log_normaliser(logits, beta)


def sample(logits: np.ndarray, beta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw one annotation (batches, k) of each batch."""
    own, _ = _independent(logits)
    k, m, n = own.shape
    expected = _backward(own, beta)
    state, batch = np.zeros(n, dtype=int), np.arange(n)
    labels = np.empty((n, k), dtype=int)
    for slot in range(k):
        successor = _successors(slot, m)[:, state]
        cumulative = np.cumsum(own[slot] * expected[slot + 1][successor, batch], axis=0)
        labels[:, slot] = (rng.random(n) * cumulative[-1] >= cumulative[:-1]).sum(axis=0)
        state = successor[labels[:, slot], batch]
    return labels


def with_first_class(scores: np.ndarray) -> np.ndarray:
    """Logits (..., m) from the log-odds (..., m − 1) of the later classes against the first."""
    return np.concatenate([np.zeros_like(scores[..., :1]), scores], axis=-1)


def binary(scores: np.ndarray) -> np.ndarray:
    """Two-class logits (..., 2) from the log-odds of a yes."""
    return with_first_class(scores[..., None])


def bias_shape(k: int, m: int = 2) -> np.ndarray:
    """β of a quota of strength 1, which is (0, .4, .6, .6, .4, 0) on pages of 5. Negate it to polarise.

    At every page size, unanimous other answers move an answer's log-odds by 0.4.
    """
    disagreeing_pairs = (k**2 - (count_vectors(k, m) ** 2).sum(axis=1)) / 2  # c(k − c) with two classes
    return disagreeing_pairs * pair_weight(k)


def pair_weight(k: int) -> float:
    """What each pair of answers that disagree adds to `bias_shape`."""
    return 0.4 / max(k - 1, 1)
