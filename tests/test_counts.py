from itertools import product

import numpy as np
import pytest
from scipy.special import logsumexp

from bbias_helpers import DataError
from bbias_helpers.paper import counts


def enumerated(logits, beta):
    """Every annotation of one batch, its entry of β, and its unnormalised log-probability."""
    k, m = logits.shape
    vectors = [tuple(vector) for vector in counts.count_vectors(k, m)]
    labels = np.array(list(product(range(m), repeat=k)))
    entry = np.array([vectors.index(tuple(np.bincount(y, minlength=m))) for y in labels])
    return labels, entry, logits[np.arange(k), labels].sum(axis=1) + beta[entry]


def drawn(k, m, n=3):
    rng = np.random.default_rng([k, m])
    return rng.normal(0, 1.5, (n, k, m)), rng.normal(size=len(counts.count_vectors(k, m)))


@pytest.mark.parametrize(("k", "m"), [(1, 2), (2, 2), (5, 2), (9, 2), (4, 3), (6, 4)])
def test_inference_equals_enumeration(k, m):
    logits, beta = drawn(k, m)
    inferred = counts.infer(logits, beta)
    for batch, own in enumerate(logits):
        labels, entry, score = enumerated(own, beta)
        p = np.exp(score - logsumexp(score))
        assert inferred.log_normaliser[batch] == pytest.approx(logsumexp(score))
        np.testing.assert_allclose(inferred.marginals[batch], np.einsum("a,akm->km", p, np.eye(m)[labels]))
        np.testing.assert_allclose(inferred.count_probabilities[batch], np.bincount(entry, p))
        every = np.broadcast_to(own, (len(labels), k, m))
        np.testing.assert_allclose(counts.log_probability(every, beta, labels), np.log(p))


@pytest.mark.parametrize(("k", "m"), [(4, 2), (3, 3)])
def test_samples_follow_the_enumerated_distribution(k, m):
    (logits,), beta = drawn(k, m, n=1)
    _, _, score = enumerated(logits, beta)
    samples = counts.sample(np.broadcast_to(logits, (100_000, k, m)), beta, np.random.default_rng(0))
    seen = np.bincount(samples @ m ** np.arange(k)[::-1], minlength=m**k) / len(samples)
    np.testing.assert_allclose(seen, np.exp(score - logsumexp(score)), atol=0.005)


def test_extreme_logits_on_a_page_of_fifty_stay_finite():
    scores = np.where(np.arange(50) % 2, 900.0, -900.0)[None]
    inferred = counts.infer(counts.binary(scores), -5 * counts.bias_shape(50))
    np.testing.assert_allclose(inferred.marginals[0, :, 1], np.arange(50) % 2)
    assert inferred.log_normaliser[0] == pytest.approx(25 * 900 - 5 * 0.4 * 25 * 25 / 49)


def test_the_standard_shape_on_pages_of_five():
    np.testing.assert_allclose(counts.bias_shape(5), [0, 0.4, 0.6, 0.6, 0.4, 0])


def test_too_many_count_vectors_are_refused():
    with pytest.raises(DataError, match=r"2,000.*`positive`"):
        counts.count_vectors(20, 6)
