"""Exact inference in the factor graph (the paper's equations 1 and 2).

    P(y | batch)  =  exp(Σᵢ logits[i, yᵢ] + β[the counts of y]) / Z

The page factor β sees only how many answers fall in each class. So a backward and a forward pass over the
items keep track of those counts, and nothing lists all mᵏ annotations.

Shapes: `logits` is (batches, k, m) for k items and m classes. `beta` has one entry for each row of
`count_vectors(k, m)`. With two classes, entry c belongs to c positives.

A batch is k items on one page, and an annotation y is one worker's k answers to it. An item's logits say how
likely each answer is for that item alone. A count vector says how many answers fall in each class, such as
(3, 2) for three noes and two yeses. Z is the sum of the numerator over all annotations. The paper is Zhuang
and Young (WSDM 2015).
"""

from functools import cache
from itertools import combinations_with_replacement
from math import comb
from typing import NamedTuple

import numpy as np

from ..tables import DataError

MAX_COUNT_VECTORS = 2000


class Inference(NamedTuple):
    """The result of `infer`.

    Attributes
    ----------
    log_normaliser : ndarray
        (batches,): log Z.
    marginals : ndarray
        (batches, k, m): the chance that each item gets each class.
    count_probabilities : ndarray
        (batches, count vectors): the chance of each entry of β.
    """

    log_normaliser: np.ndarray
    marginals: np.ndarray
    count_probabilities: np.ndarray


def n_count_vectors(k: int, m: int) -> int:
    """Return in how many ways k answers can be split over m classes."""
    return comb(k + m - 1, m - 1)


@cache
def count_vectors(k: int, m: int) -> np.ndarray:
    """Return every way to split k answers over m classes, one to a row."""
    size = n_count_vectors(k, m)
    if size > MAX_COUNT_VECTORS:
        raise DataError(
            f"Pages of {k} items with {m} classes need {size:,} values of β and the limit is "
            f"{MAX_COUNT_VECTORS:,}. Set `positive` to take one class against the rest."
        )
    annotations = np.array(list(combinations_with_replacement(range(m), k)), dtype=int)
    return np.eye(m, dtype=int)[annotations].sum(axis=1)


@cache
def _successors(k: int, m: int) -> np.ndarray:
    """Return a look-up table of (m, count vectors of k answers), for adding one answer to a count vector.

    Entry [c, i] is the row of `count_vectors(k + 1, m)` that results if row i of `count_vectors(k, m)` gets
    one more answer of class c.
    """
    place = {tuple(vector): index for index, vector in enumerate(count_vectors(k + 1, m))}
    return np.array([[place[tuple(v)] for v in count_vectors(k, m) + one] for one in np.eye(m, dtype=int)])


def count_index(labels: np.ndarray, m: int) -> np.ndarray:
    """Return the entry of β that each annotation (a row of class numbers) uses."""
    index = np.zeros(len(labels), dtype=int)
    for slot, label in enumerate(labels.T):
        index = _successors(slot, m)[label, index]
    return index


def _backward(logits: np.ndarray, beta: np.ndarray) -> tuple[np.ndarray, list[np.ndarray], np.ndarray]:
    """Sum out the items from the last to the first. The arrays have the batches last, for speed.

    Returns
    -------
    own : ndarray
        (k, m, batches): each item's class probabilities, were there no page factor.
    expected : list of ndarray
        Entry j is (count vectors of j, batches): the expected page factor, given the first j answers' counts.
    log_normaliser : ndarray
    """
    _, k, m = logits.shape
    scores = logits.transpose(1, 2, 0).copy()
    top = scores.max(axis=1, keepdims=True)
    own = np.exp(scores - top)
    total = own.sum(axis=1, keepdims=True)
    own /= total
    expected = [np.exp(beta - beta.max())[:, None].repeat(len(logits), axis=1)]
    for slot in reversed(range(k)):
        expected.insert(0, np.einsum("csn,cn->sn", expected[0][_successors(slot, m)], own[slot]))
    return own, expected, (top + np.log(total)).sum(axis=(0, 1)) + beta.max() + np.log(expected[0][0])


def infer(logits: np.ndarray, beta: np.ndarray) -> Inference:
    """Sum over every annotation of each batch.

    Parameters
    ----------
    logits : ndarray
        (batches, k, m): each item's own logit for each class.
    beta : ndarray
        The page factor. With two classes, entry c is for c positives.

    Returns
    -------
    Inference
        The `log_normaliser`, each item's `marginals`, and the `count_probabilities`.

    Examples
    --------
    >>> import numpy as np
    >>> from bbias_helpers.paper import counts
    >>> logits = counts.binary(np.zeros((1, 2)))
    >>> counts.infer(logits, np.array([0, -1.0, 0])).count_probabilities.round(2).tolist()
    [[0.37, 0.27, 0.37]]
    """
    own, expected, log_normaliser = _backward(logits, beta)
    k, m, _ = own.shape
    reached = 1 / expected[0]  # the chance of each count among the items so far, over the normaliser
    marginals = np.empty_like(own)
    for slot in range(k):
        ahead = expected[slot + 1]
        following = np.zeros_like(ahead)
        for label, successor in enumerate(_successors(slot, m)):
            flow = reached * own[slot, label]
            following[successor] += flow
            marginals[slot, label] = np.einsum("sn,sn->n", flow, ahead[successor])
        reached = following
    return Inference(log_normaliser, marginals.transpose(2, 0, 1), (reached * expected[k]).T)


def log_probability(logits: np.ndarray, beta: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the log-probability of one annotation (batches, k) of each batch."""
    own = np.take_along_axis(logits, labels[..., None], axis=2).sum(axis=(1, 2))
    *_, log_normaliser = _backward(logits, beta)
    return own + beta[count_index(labels, logits.shape[2])] - log_normaliser


def sample(logits: np.ndarray, beta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw one annotation (batches, k) of each batch, item after item."""
    own, expected, _ = _backward(logits, beta)
    n, k, m = logits.shape
    batch = np.arange(n)
    count = np.zeros_like(batch)  # each batch's count vector so far
    labels = np.empty((n, k), dtype=int)
    for slot in range(k):
        successor = _successors(slot, m)[:, count]
        cumulative = np.cumsum(own[slot] * expected[slot + 1][successor, batch], axis=0)
        labels[:, slot] = (rng.random(n) * cumulative[-1] >= cumulative[:-1]).sum(axis=0)
        count = successor[labels[:, slot], batch]
    return labels


def with_first_class(scores: np.ndarray) -> np.ndarray:
    """Return logits (..., m) from the log-odds (..., m − 1) of the later classes against the first."""
    return np.concatenate([np.zeros_like(scores[..., :1]), scores], axis=-1)


def binary(scores: np.ndarray) -> np.ndarray:
    """Turn the log-odds of a yes into logits for the two classes no and yes.

    Parameters
    ----------
    scores : ndarray
        Log-odds, in any shape.

    Returns
    -------
    ndarray
        It has one more axis, of length 2.

    Examples
    --------
    >>> import numpy as np
    >>> from bbias_helpers.paper import counts
    >>> counts.binary(np.array([1.5, -2.0])).tolist()
    [[0.0, 1.5], [0.0, -2.0]]
    """
    return with_first_class(scores[..., None])


def bias_shape(k: int, m: int = 2) -> np.ndarray:
    """Return the β of a standard quota, in which workers prefer a mix of answers on a page.

    It is proportional to the number of pairs of answers that differ: (0, .4, .6, .6, .4, 0) for two classes
    on pages of 5. A negative multiple of it makes workers prefer to give a whole page one answer. At every
    page size, unanimous other answers move an answer's log-odds by 0.4.
    """
    disagreeing_pairs = (k**2 - (count_vectors(k, m) ** 2).sum(axis=1)) / 2  # c(k − c) with two classes
    return disagreeing_pairs * pair_weight(k)


def pair_weight(k: int) -> float:
    """Return what each pair of answers that disagree adds to `bias_shape`."""
    return 0.4 / max(k - 1, 1)
