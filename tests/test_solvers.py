"""The solvers of DA and WDA, and VR, each against a slow and plain route to the same numbers."""

from itertools import combinations, product
from math import comb

import numpy as np
import pytest
from scipy import optimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from bbias_helpers.learning import fast_solver, variance_reduction
from bbias_helpers.paper import algorithm1, baselines, counts, logistic
from bbias_helpers.paper.objective import ENTROPY_WEIGHTS, Problem


def make_problem(
    seed=0,
    *,
    m=2,
    k=3,
    groups=12,
    size=7,
    weighted=True,
    utility="batch",
    entropy_weight=None,
    n_batches=None,
):
    rng = np.random.default_rng(seed)
    design = logistic.design_matrix(rng.normal(size=(60 + groups * size, 6)))
    logits = design[:, :-1] @ rng.normal(0, 2.5, (6, m))
    targets = np.eye(m)[(logits + rng.gumbel(size=logits.shape)).argmax(axis=1)[:60]]
    crowd = (logits[60:], -counts.bias_shape(k, m)) if weighted else (None, None)
    return Problem(
        design[:60],
        targets,
        design[60:],
        np.repeat(range(groups), size),
        k,
        n_batches or groups,
        np.ones(groups, dtype=int),
        0.5,
        ENTROPY_WEIGHTS[utility] if entropy_weight is None else entropy_weight,
        *crowd,
        utility=utility,
    )


def corner(n, rows, labels, m):
    """S and ν for a whole batch: every ν_y S_iy is 0 or 1."""
    nu, s = np.bincount(labels, minlength=m), np.zeros((n, m))
    s[rows, labels] = 1 / nu[labels]
    s[:, nu == 0] = 1 / n
    return s, nu


@pytest.mark.parametrize("nu", [(2, 3), (0, 5), (4, 1), (1, 1, 2), (3, 0, 2)])
@pytest.mark.parametrize("n", [5, 6, 12])
def test_the_projection_matches_a_general_qp_solver(nu, n):
    nu = np.array(nu)
    z = np.random.default_rng([n, *nu]).normal(0, 1.5, (n, len(nu)))
    columns, rows = np.tile(np.eye(len(nu)), n), np.kron(np.eye(n), nu)
    peer = optimize.minimize(
        lambda s: (((s - z.ravel()) ** 2).sum() / 2, s - z.ravel()),
        np.full(z.size, 1 / n),
        jac=True,
        method="SLSQP",
        bounds=[(0, 1)] * z.size,
        constraints=[optimize.LinearConstraint(columns, 1, 1), optimize.LinearConstraint(rows, ub=1 + 1e-9)],
        options={"ftol": 1e-13, "maxiter": 500},
    )
    np.testing.assert_allclose(algorithm1.project(z, nu).ravel(), peer.x, atol=1e-5)


def peer_utility(problem, rows, labels):
    """F by scikit-learn's classifier, with equation 6 written as the paper prints it."""
    x = np.r_[problem.labelled, problem.pool[rows]][:, :-1]
    y = np.r_[problem.targets[:, 1].astype(int), labels]
    peer = LogisticRegression(C=2, tol=1e-10).fit(x, y)
    likelihood = peer.predict_log_proba(x)[np.arange(len(y)), y].sum()
    p = peer.predict_proba(problem.pool[:, :-1])
    if problem.utility == "pool":
        third = np.delete(p * np.log(p), rows, axis=0).sum()
    else:
        s, nu = corner(len(p), rows, labels, 2)
        third = (s * (1 - nu.sum()) * p * np.log(p))[:, nu > 0].sum()
    return (1 - problem.entropy_weight) * likelihood + problem.entropy_weight * third


@pytest.mark.parametrize("utility", ["batch", "pool"])
@pytest.mark.parametrize("labels", [(0, 0, 0), (0, 1, 1), (1, 1, 1)])
def test_the_gain_of_a_whole_batch_is_that_of_the_printed_utility(labels, utility):
    problem = make_problem(utility=utility, entropy_weight=0.7)
    rows, labels, nothing = np.array([1, 4, 6]), np.array(labels), np.empty(0, dtype=int)
    expected = peer_utility(problem, rows, labels) - peer_utility(problem, nothing, nothing)
    assert problem.gain(rows, labels) == pytest.approx(expected, abs=2e-3)
    s, nu = corner(7, rows, labels, 2)
    weights = problem.refit(np.arange(7), s * nu)
    assert problem.relaxed_gain(weights, np.arange(7), s, nu)[0] == pytest.approx(problem.gain(rows, labels))


def test_relaxed_q_is_equation_five_with_its_binomials():
    rng, nu, beta = np.random.default_rng(0), np.array([2, 3]), -counts.bias_shape(5)
    scores, s = rng.normal(size=8), rng.dirichlet(np.ones(8), 2).T
    mean = scores @ s
    z = sum(
        comb(2, a) * comb(3, b) * np.exp(a * mean[0] + b * mean[1] + beta[a + b])
        for a in range(3)
        for b in range(4)
    )
    assert algorithm1.relaxed_q(counts.binary(scores), beta, s, nu)[0] == pytest.approx(
        np.exp(3 * mean[1] + beta[3]) / z
    )


@pytest.mark.parametrize("nu", [(1, 2), (3, 0), (1, 1, 1)])
@pytest.mark.parametrize("utility", ["batch", "pool"])
@pytest.mark.parametrize("entropy_weight", [0.2, 1.0], ids=["loss", "gain"])
def test_the_objectives_gradient_matches_finite_differences(nu, entropy_weight, utility):
    problem = make_problem(m=len(nu), utility=utility, entropy_weight=entropy_weight)
    rows, nu = np.arange(7), np.array(nu)
    s = np.random.default_rng(0).dirichlet(np.ones(7), len(nu)).T
    weights = problem.refit(rows, s * nu)

    def value(flat):
        gain, q, _ = algorithm1.objective(problem, rows, flat.reshape(s.shape), nu, weights)
        return gain * q if gain > 0 else gain

    gradient = algorithm1.objective(problem, rows, s, nu, weights)[2]
    np.testing.assert_allclose(gradient.ravel(), optimize.approx_fprime(s.ravel(), value, 1e-7), atol=1e-5)


def test_both_extractions_take_distinct_items():
    s, nu = np.array([[0.45, 0.5], [0.3, 0.0], [0.25, 0.3], [0.0, 0.2]]), np.array([1, 1])
    assert sorted(algorithm1.extract(s, nu, "columns")[0]) == [0, 1]
    assert sorted(algorithm1.extract(s, nu, "totals")[0]) == [0, 2]


def test_residuals_solve_their_equation_where_plain_iteration_would_not():
    rng = np.random.default_rng(0)
    x = rng.normal(0, 3, (200, 5, 4))
    kernel = np.einsum("nad,nbd->abn", x, x)
    logit = rng.normal(0, 4, (5, 200))
    labels = rng.integers(2, size=(5, 200))
    r, moved = fast_solver.residuals(logit, labels, kernel)
    np.testing.assert_allclose(moved, logit + np.einsum("abn,bn->an", kernel, r), atol=1e-9)
    np.testing.assert_allclose(r, labels - expit(moved), atol=1e-3)


@pytest.mark.parametrize("utility", ["batch", "pool"])
def test_the_approximate_gain_follows_exact_refits(utility):
    problem = make_problem(utility=utility, weighted=False)
    solver, rng = fast_solver.FastSolver(problem), np.random.default_rng(0)
    solver._shortlist([np.arange(12)])
    slots, labels = rng.random((100, 12)).argsort(axis=1)[:, :3], rng.integers(2, size=(100, 3))
    exact = [problem.gain(rows, y) for rows, y in zip(slots, labels, strict=True)]
    approximate = solver._values(np.zeros(100, dtype=int), slots.T, labels.T)
    assert np.corrcoef(approximate, exact)[0, 1] > 0.99
    assert np.median(np.abs(approximate / exact - 1)) < 0.1


def worth(problem, rows, objective="optimistic"):
    """A batch's objective by an exact refit for every annotation."""
    labels = np.array(list(product((0, 1), repeat=len(rows))))
    gain = np.array([problem.gain(np.array(rows), y) for y in labels])
    q = problem.q(np.broadcast_to(rows, labels.shape), labels)
    return q @ gain if objective == "expected" else np.where(gain > 0, q * gain, gain).max()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "objective"),
    [
        ({}, "optimistic"),
        ({"seed": 7, "k": 4}, "optimistic"),
        ({"utility": "pool", "weighted": False}, "optimistic"),
        ({"utility": "pool"}, "optimistic"),
        ({"entropy_weight": 0.0}, "optimistic"),
        ({}, "expected"),
        ({"utility": "pool", "entropy_weight": 0.7}, "expected"),
    ],
)
def test_both_solvers_agree_with_a_search_of_every_batch(options, objective):
    problem = make_problem(groups=6, size=6, **options)
    groups = np.arange(36).reshape(6, 6)
    every = [[worth(problem, rows, objective) for rows in combinations(group, problem.k)] for group in groups]
    best, usual = np.max(every, axis=1), np.mean(every, axis=1)
    solved = [problem.top_batches(fast_solver.FastSolver(problem, objective).best_of)]
    if objective == "optimistic":
        solved.append([algorithm1.best_batch(problem, rows) for rows in groups])
    for batches in solved:
        batches.sort(key=lambda batch: batch.rows.min())
        found = np.array([worth(problem, batch.rows, objective) for batch in batches])
        assert np.isclose(found, best, rtol=2e-3).sum() >= 5  # a swap must gain a thousandth
        assert (found - usual).sum() / (best - usual).sum() > 0.98
        # The fast solver's score is a second-order estimate, and Algorithm 1's is exact.
        error = {"rel": 0.05, "abs": 0.01} if batches is solved[0] else {"rel": 1e-4}
        assert [batch.score for batch in batches] == pytest.approx(found, **error)


@pytest.mark.parametrize("options", [{}, {"utility": "pool", "weighted": False}], ids=["WDA", "DA"])
def test_algorithm_1_climbs_from_its_uniform_start_and_stays_feasible(options):
    problem, nu = make_problem(**options), np.array([1, 2])

    def value(rows, s):
        gain, q, _ = algorithm1.objective(problem, rows, s, nu, problem.refit(rows, s * nu))
        return gain * q if gain > 0 else gain

    for rows in np.arange(35).reshape(5, 7):
        *_, s = algorithm1.climb(problem, rows, nu)
        assert value(rows, s) > value(rows, np.full((7, 2), 1 / 7))
        assert s.min() >= 0
        assert (s @ nu).max() < 1 + 1e-4
        np.testing.assert_allclose(s.sum(axis=0), 1, atol=1e-4)


def test_wda_with_pages_of_one_asks_about_items_that_are_in_doubt():
    problem = make_problem(k=1, groups=1, size=80, n_batches=1)
    (batch,) = problem.top_batches(fast_solver.FastSolver(problem).best_of)
    distance = np.abs(problem.pool @ problem.weights[:, 0])
    assert distance[batch.rows[0]] < np.median(distance)


def test_mu_takes_the_largest_summed_entropy():
    problem = make_problem(n_batches=1)
    p = expit(problem.pool @ problem.weights[:, 0])
    entropy = -p * np.log(p) - (1 - p) * np.log(1 - p)
    best = max(
        (rows for group in np.arange(84).reshape(12, 7) for rows in combinations(group, 3)),
        key=lambda rows: entropy[list(rows)].sum(),
    )
    assert sorted(baselines.maximum_uncertainty(problem)[0].rows) == list(best)


@pytest.mark.parametrize("labelled", [15, 60], ids=["refitted", "shortlisted"])
def test_vr_matches_recomputing_the_hessian_after_each_item(labelled):
    problem = make_problem(groups=1, size=40, n_batches=3)
    problem.limits[:] = 3
    problem.labelled, problem.targets = problem.labelled[:labelled], problem.targets[:labelled]
    ridge, pool = variance_reduction.RIDGE_SHARE * 0.5, problem.pool
    weights = logistic.fit(problem.labelled, problem.targets, ridge if labelled == 15 else 0.5)
    hessian = logistic.hessian(problem.labelled, np.ones(labelled), weights, ridge)
    v = expit(pool @ weights[:, 0]) * expit(-pool @ weights[:, 0])
    spread, picked = sum(w**2 * np.outer(x, x) for w, x in zip(v, pool, strict=True)), []
    for _ in range(9):
        z = np.linalg.solve(hessian, pool.T).T
        score = {
            i: v[i] ** 2 * z[i] @ spread @ z[i] / (1 + v[i] * z[i] @ pool[i])
            for i in range(40)
            if i not in picked
        }
        best = max(score, key=score.get)
        picked.append(best)
        hessian = hessian + v[best] * np.outer(pool[best], pool[best])
    batches = variance_reduction.variance_reduction(problem, problem.k, 0.5, None)
    assert np.concatenate([batch.rows for batch in batches]).tolist() == picked
