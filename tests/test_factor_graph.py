from itertools import product

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.optimize import approx_fprime

import bbias_helpers as bb
from bbias_helpers.paper import counts

from .helpers.paper import simulate


@pytest.mark.parametrize("m", [2, 3])
def test_derivatives_match_finite_differences(m):
    judgments, features, _ = simulate({1: 5, 2: 4, 4: 25}, m=m)
    loss = bb.FactorGraph().fit(judgments, features)._loss
    theta = np.random.default_rng(1).normal(0, 0.5, len(loss.ridge))
    _, gradient = loss(theta)
    atol = 1e-3 / loss.n
    np.testing.assert_allclose(gradient, approx_fprime(theta, lambda t: loss(t)[0], 1e-7), atol=atol)
    np.testing.assert_allclose(
        loss.hessian(theta), approx_fprime(theta, lambda t: loss(t)[1], 1e-7), atol=atol
    )
    for pages in loss.sizes:
        np.testing.assert_allclose(pages.scores(theta).sum(axis=0), pages.log_likelihood(theta)[1], atol=1e-8)


def test_likelihood_and_probability_equal_enumeration():
    judgments, features, _ = simulate({2: 12, 4: 15}, strength=-2)
    model = bb.FactorGraph().fit(judgments, features)
    expected = {}
    for (batch, worker), page in judgments.groupby(["batch", "worker"]):
        k = len(page)
        s = features.loc[page["item"]].to_numpy() @ model.alpha_ + model.intercepts_[k]
        beta = model.beta_.query("size == @k")["beta"].to_numpy()
        weight = {y: np.exp(s @ y + beta[sum(y)]) for y in product((0, 1), repeat=k)}
        expected[batch, str(worker)] = weight[tuple(page["label"])] / sum(weight.values())
    assert model.probability(judgments, features).to_dict() == pytest.approx(expected)
    assert model.history_.iloc[-1] == pytest.approx(np.log(list(expected.values())).sum())


def test_without_beta_it_is_logistic_regression():
    judgments, features, _ = simulate({5: 200})
    model = bb.FactorGraph(shape="none", regularization=0).fit(judgments, features)
    peer = sm.Logit(
        judgments["label"].to_numpy(), sm.add_constant(features.loc[judgments["item"]].to_numpy())
    ).fit(disp=0)
    np.testing.assert_allclose(np.r_[model.intercepts_, model.alpha_], peer.params, atol=1e-4)
    assert model.history_.iloc[-1] == pytest.approx(peer.llf)


@pytest.mark.parametrize("strength", [-1.5, 1.0])
def test_a_planted_beta_is_recovered(strength):
    judgments, features, alpha = simulate({5: 2000, 3: 1000}, strength=strength)
    model = bb.FactorGraph().fit(judgments, features)
    planted = strength * np.r_[counts.bias_shape(3), counts.bias_shape(5)]
    np.testing.assert_allclose(model.beta_["beta"], planted, atol=0.2)
    np.testing.assert_allclose(model.alpha_, alpha[:, 0], atol=0.05)
    assert list(model.beta_.columns) == ["size", "positives", "beta", "low", "high"]
    np.testing.assert_allclose(model.page_factor(4), strength * counts.bias_shape(4), atol=0.15)


def test_copies_of_each_page_do_not_narrow_the_intervals():
    judgments, features, _ = simulate({4: 400}, votes=1)
    copies = pd.concat(judgments.assign(worker=judgments["worker"] + 1000 * n) for n in range(9))
    once, repeated = (
        bb.FactorGraph().fit(table, features).beta_.eval("high - low") for table in (judgments, copies)
    )
    np.testing.assert_allclose(repeated, once, rtol=0.25)


def test_a_page_size_effect_leaves_beta_at_zero():
    judgments, features, _ = simulate({2: 4000, 6: 4000}, size_effect=0.15, votes=6)
    model = bb.FactorGraph().fit(judgments, features)
    assert model.beta_["beta"].abs().max() < 0.2
    assert model.intercepts_[6] - model.intercepts_[2] == pytest.approx(0.6, abs=0.08)


def test_mixed_sizes_up_to_fifty_share_one_strength():
    judgments, features, _ = simulate({13: 30, 20: 30, 35: 20, 50: 20}, strength=-2)
    beta = bb.FactorGraph().fit(judgments, features).beta_.query("size == 50")
    np.testing.assert_allclose(beta["beta"], -2 * counts.bias_shape(50), rtol=0.25)
    with pytest.raises(bb.DataError, match=r"51.*50"):
        bb.FactorGraph().fit(*simulate({51: 2})[:2])


@pytest.mark.slow
def test_four_classes_on_pages_of_six():
    judgments, features, _ = simulate({6: 1500}, strength=-1.5, m=4)
    model = bb.FactorGraph().fit(judgments, features)
    beta, planted = model.beta_, -1.5 * counts.bias_shape(6, 4)
    assert list(beta.columns[:5]) == ["size", "n_0", "n_1", "n_2", "n_3"]
    assert len(beta) == 84
    assert (beta["beta"][planted == 0] == 0).all()
    assert ((beta["low"] <= planted) & (planted <= beta["high"])).mean() > 0.85
    draws = (simulate({6: 1500}, strength=-1.5, m=4, seed=seed)[:2] for seed in range(4))
    one_number = np.mean(
        [bb.FactorGraph(shape="quadratic").fit(*draw).page_factor(6) for draw in draws], axis=0
    )
    np.testing.assert_allclose(one_number, planted, rtol=0.1)


def test_gradient_ascent_climbs_to_the_same_optimum():
    judgments, features, _ = simulate({3: 200}, strength=1)
    slow = bb.FactorGraph(optimizer="gradient", max_iter=5000).fit(judgments, features)
    fast = bb.FactorGraph().fit(judgments, features)
    assert slow.converged_
    assert len(fast.history_) < len(slow.history_)
    assert (np.diff(slow.history_[:10]) > 0).all()
    np.testing.assert_allclose(slow.beta_["beta"], fast.beta_["beta"], atol=1e-3)
    with pytest.warns(UserWarning, match="`max_iter`"):
        bb.FactorGraph(max_iter=1).fit(judgments, features)


def test_samples_from_a_fit_reproduce_its_expected_counts():
    judgments, features, _ = simulate({4: 300}, strength=-2, votes=1)
    model = bb.FactorGraph().fit(judgments, features)
    sampled = model.sample(judgments[["batch", "item"]], features, votes=100)
    seen = np.bincount(sampled.groupby(["batch", "worker"])["label"].sum()) / 100
    np.testing.assert_allclose(seen, model.expected_counts()["expected"], atol=3)


def test_gold_is_the_feature_by_default_and_missing_gold_is_not_zero():
    judgments, features, alpha = simulate({4: 400})
    gold = (features @ alpha[:, 0] > 0).astype("Int64").mask(np.arange(len(features)) % 3 == 0)
    model = bb.FactorGraph().fit(judgments.assign(gold=judgments["item"].map(gold)))
    assert model.alpha_["gold"] > model.alpha_["no_gold"] > 0.2
    with pytest.raises(bb.DataError, match="gold"):
        bb.FactorGraph().fit(judgments)
