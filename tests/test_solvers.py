from dataclasses import replace
from itertools import combinations, product
from math import comb

import numpy as np
import pytest
from scipy import optimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from bbias_helpers.learning import fast_solver, refits, variance_reduction
from bbias_helpers.paper import algorithm1, baselines, counts, logistic
from bbias_helpers.paper.objective import Problem


def gain_by_refit(problem, rows, labels):
    """The exact rise in F if the batch came back with these labels."""
    shares = np.eye(problem.targets.shape[1])[labels]
    return problem.utility(problem.refit(rows, shares), rows, shares) - problem.utility_now


def make_problem(seed=0, *, m=2, k=3, groups=12, size=7, weighted=True, entropy_weight=0.5, n_batches=None):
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
        entropy_weight,
        *crowd,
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


@pytest.mark.parametrize("labels", [(0, 0, 0), (0, 1, 1), (1, 1, 1)])
def test_the_relaxed_f_equals_the_exact_one_at_a_whole_batch(labels):
    problem, rows, labels = make_problem(entropy_weight=0.3), np.array([1, 4, 6]), np.array(labels)
    x, y = (
        np.r_[problem.labelled, problem.pool[rows]][:, :-1],
        np.r_[problem.targets[:, 1].astype(int), labels],
    )
    peer = LogisticRegression(C=2, tol=1e-10).fit(x, y)
    left = peer.predict_proba(np.delete(problem.pool, rows, axis=0)[:, :-1])
    exact = 0.7 * peer.predict_log_proba(x)[np.arange(len(y)), y].sum() + 0.3 * (left * np.log(left)).sum()
    s, nu = corner(7, rows, labels, 2)
    group = np.arange(7)
    relaxed = problem.utility(problem.refit(group, s * nu), group, s * nu)
    assert relaxed == pytest.approx(exact, rel=1e-4)
    assert relaxed - problem.utility_now == pytest.approx(gain_by_refit(problem, rows, labels))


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
@pytest.mark.parametrize("entropy_weight", [0.2, 1.0], ids=["loss", "gain"])
def test_the_objectives_gradient_matches_finite_differences(nu, entropy_weight):
    problem, rows, nu = make_problem(m=len(nu), entropy_weight=entropy_weight), np.arange(7), np.array(nu)
    s = np.random.default_rng(0).dirichlet(np.ones(7), len(nu)).T
    weights = problem.refit(rows, s * nu)

    def value(flat):
        gain, q, _ = algorithm1.objective(problem, rows, flat.reshape(s.shape), nu, weights)
        return gain * q if gain > 0 else gain

    gradient = algorithm1.objective(problem, rows, s, nu, weights)[2]
    np.testing.assert_allclose(gradient.ravel(), optimize.approx_fprime(s.ravel(), value, 1e-7), atol=1e-5)


def test_both_extractions_take_distinct_items():
    s, nu = np.array([[0.45, 0.5], [0.3, 0.0], [0.25, 0.3], [0.0, 0.2]]), np.array([1, 1])
    assert sorted(algorithm1.extract(s, nu, "columns")) == [0, 1]
    assert sorted(algorithm1.extract(s, nu, "totals")) == [0, 2]


def test_residuals_solve_their_equation_where_plain_iteration_would_not():
    rng = np.random.default_rng(0)
    x = rng.normal(0, 3, (200, 5, 4))
    kernel, logit, labels = (
        np.einsum("nad,nbd->abn", x, x),
        rng.normal(0, 4, (5, 200)),
        rng.integers(2, size=(5, 200)),
    )
    r, moved = refits.residuals(logit, labels, kernel)
    np.testing.assert_allclose(moved, logit + np.einsum("abn,bn->an", kernel, r), atol=1e-9)
    np.testing.assert_allclose(r, labels - expit(moved), atol=1e-3)


def test_the_approximate_gain_follows_exact_refits():
    problem = make_problem()
    solver, rng = fast_solver.FastSolver(problem), np.random.default_rng(0)
    solver._load([np.arange(14)])
    slots, labels = rng.random((100, 14)).argsort(axis=1)[:, :3], rng.integers(2, size=(100, 3))
    exact = [gain_by_refit(problem, rows, y) for rows, y in zip(slots, labels, strict=True)]
    approximate = solver._gains(np.zeros(100, dtype=int), slots, labels)
    assert np.corrcoef(approximate, exact)[0, 1] > 0.99
    assert np.median(np.abs(approximate / exact - 1)) < 0.1


@pytest.mark.parametrize("regularization", [0.5, 0.001])
def test_side_by_side_refits_equal_single_ones(regularization):
    problem, rng = replace(make_problem(), regularization=regularization), np.random.default_rng(0)
    rows, labels = rng.random((40, 84)).argsort(axis=1)[:, :3], rng.integers(2, size=(40, 3))
    singly = [gain_by_refit(problem, *batch) for batch in zip(rows, labels, strict=True)]
    np.testing.assert_allclose(refits.exact_gains(problem, rows, labels), singly, atol=1e-4)


def worth(problem, rows, objective="optimistic"):
    """A batch's objective by an exact refit for every annotation."""
    labels = np.array(list(product((0, 1), repeat=len(rows))))
    gain = np.array([gain_by_refit(problem, np.array(rows), y) for y in labels])
    q = problem.q(np.broadcast_to(rows, labels.shape), labels)
    return q @ gain if objective == "expected" else np.where(gain > 0, q * gain, gain).max()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("weighted", "objective", "entropy_weight"),
    [
        (False, "optimistic", 0.5),
        (True, "optimistic", 0.5),
        (True, "optimistic", 0.0),
        (True, "expected", 0.7),
    ],
)
def test_the_fast_solver_gets_near_the_brute_force_optimum(weighted, objective, entropy_weight):
    problem = make_problem(groups=5, size=6, weighted=weighted, entropy_weight=entropy_weight)
    found, mean, best = [], [], []
    for batch in problem.top_batches(fast_solver.FastSolver(problem, objective).best_of):
        group = np.flatnonzero(problem.groups == problem.groups[batch.rows[0]])
        every = [worth(problem, rows, objective) for rows in combinations(group, 3)]
        (
            found.append(worth(problem, batch.rows, objective)),
            mean.append(np.mean(every)),
            best.append(max(every)),
        )
        assert batch.score == pytest.approx(found[-1], rel=0.05)
    assert (sum(found) - sum(mean)) / (sum(best) - sum(mean)) > 0.95


@pytest.mark.parametrize("weighted", [False, True])
def test_algorithm_1_climbs_from_its_uniform_start_and_stays_feasible(weighted):
    problem, nu = make_problem(weighted=weighted), np.array([1, 2])
    for rows in np.arange(35).reshape(5, 7):
        start, _ = algorithm1.climb(problem, rows, nu, step=0)
        value, s = algorithm1.climb(problem, rows, nu, algorithm1.STEP)
        assert value > start and s.min() >= 0 and (s @ nu).max() < 1 + 1e-4
        np.testing.assert_allclose(s.sum(axis=0), 1, atol=1e-4)


@pytest.mark.slow
def test_algorithm_1_beats_a_random_batch():
    problem, shares = make_problem(groups=5, size=6, weighted=False), []
    for group in np.arange(30).reshape(5, 6):
        every = [worth(problem, rows) for rows in combinations(group, 3)]
        shares.append(
            (worth(problem, algorithm1.best_batch(problem, group).rows) - np.mean(every))
            / (max(every) - np.mean(every))
        )
    assert np.mean(shares) > 0.6


def test_mu_takes_the_largest_summed_entropy():
    problem = make_problem(n_batches=1)
    p = expit(problem.pool @ problem.weights[:, 0])
    entropy = -p * np.log(p) - (1 - p) * np.log(1 - p)
    best = max(
        (rows for group in np.arange(84).reshape(12, 7) for rows in combinations(group, 3)),
        key=lambda rows: entropy[list(rows)].sum(),
    )
    assert sorted(baselines.maximum_uncertainty(problem)[0].rows) == list(best)


def test_vr_matches_recomputing_the_hessian_after_each_item():
    problem = make_problem(groups=1, size=40, n_batches=3)
    problem.limits[:] = 3
    ridge, pool = variance_reduction.RIDGE_SHARE * 0.5, problem.pool
    weights = logistic.fit(problem.labelled, problem.targets, ridge)
    hessian = logistic.hessian(problem.labelled, np.ones(60), weights, ridge)
    v = expit(pool @ weights[:, 0]) * expit(-pool @ weights[:, 0])
    spread, picked = sum(w**2 * np.outer(x, x) for w, x in zip(v, pool, strict=True)), []
    for _ in range(9):
        z = np.linalg.solve(hessian, pool.T).T
        score = {
            i: v[i] ** 2 * z[i] @ spread @ z[i] / (1 + v[i] * z[i] @ pool[i])
            for i in range(40)
            if i not in picked
        }
        picked.append(best := max(score, key=score.get))
        hessian = hessian + v[best] * np.outer(pool[best], pool[best])
    assert (
        np.concatenate(
            [batch.rows for batch in variance_reduction.variance_reduction(problem, problem.k, None)]
        ).tolist()
        == picked
    )
