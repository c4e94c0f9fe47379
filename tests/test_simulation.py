"""The simulated comments and crowds."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

import bbias_helpers as bb
from bbias_helpers.paper import counts
from bbias_helpers.simulation.crowd import gibbs_sample
from bbias_helpers.simulation.example import plain_items
from bbias_helpers.simulation.fitted import fitted_crowd

ITEMS = plain_items()
BATCHES = bb.random_batches(ITEMS)
ALIKE = {"leniency_sd": 0, "skill_sd": 0, "spammers": 0, "difficulty_sd": 0, "group_sd": 0, "quiz": 0}


def answers(crowd):
    judgments = crowd(BATCHES, np.random.default_rng(0))
    return judgments.assign(gold=judgments["item"].astype(int).map(ITEMS["gold"]))


@pytest.mark.slow
def test_the_example_is_seeded_and_neither_trivial_nor_hopeless():
    items = bb.example_items()
    pd.testing.assert_frame_equal(bb.example_items(300, seed=1), bb.example_items(300, seed=1))
    sizes = items["group"].value_counts()
    assert len(items) == 8727
    assert 400 < len(sizes) < 700
    assert sizes.max() > 8 * sizes.median()
    assert set(items["kind"][items["gold"] == 1]) == {
        "promotion",
        "soliciting",
        "greeting",
        "bare link",
        "abuse",
        "ambiguous",
    }
    features, gold = bb.text_features(items), items["gold"].astype(int)
    scores = LogisticRegression(C=10).fit(features[:2000], gold[:2000]).decision_function(features[2000:])
    assert features.shape == (8727, 100)
    assert 0.7 < average_precision_score(gold[2000:], scores) < 0.95


def test_text_features_depend_on_the_texts_alone():
    items = pd.DataFrame({"item": [1, 2, 3, 4, 5], "text": ["buy now", "nice post", "buy now", None, "🙂"]})
    features = bb.text_features(items)
    renamed = bb.text_features(items.assign(item=list("edcba"))[::-1])
    np.testing.assert_array_equal(features, renamed[::-1])
    assert features.loc["1"].equals(features.loc["3"])
    assert len(features.drop_duplicates()) == 4


def test_random_batches_deal_each_item_once_within_its_group():
    assert BATCHES["item"].is_unique
    assert len(BATCHES) == 5000
    assert (BATCHES.groupby("batch")["group"].nunique() == 1).all()


@pytest.mark.parametrize(("bias", "sign"), [("none", 0), ("polarised", -1), ("quota", 1)])
def test_identical_workers_follow_the_planted_beta(bias, sign):
    judgments = answers(bb.SimulatedCrowd(ITEMS, bias=bias, votes=20, **ALIKE))
    model = bb.FactorGraph().fit(judgments)
    np.testing.assert_allclose(model.beta_["beta"], sign * np.array([0, 0.4, 0.6, 0.6, 0.4, 0]), atol=0.12)
    assert model.alpha_["gold"] == pytest.approx(4, abs=0.1)
    assert (judgments.groupby("item")["worker"].nunique() == 20).all()


def test_a_ranking_crowd_marks_a_few_whatever_the_page_holds():
    marks = (
        answers(bb.SimulatedCrowd(ITEMS, bias="ranking", bias_strength=2, **ALIKE))
        .groupby(["batch", "worker"])["label"]
        .sum()
    )
    assert set(marks) == {1, 2}


def test_the_quiz_keeps_out_bad_workers():
    def accuracy(quiz):
        return (
            answers(bb.SimulatedCrowd(ITEMS, spammers=0.4, quiz=quiz))
            .eval("right = label == gold")
            .groupby("worker")["right"]
            .mean()
        )

    assert (accuracy(0) < 0.6).mean() > 0.25
    assert (accuracy(0.7) < 0.6).mean() < 0.1


@pytest.mark.parametrize("bias", ["none", "polarised"])
def test_a_fitted_crowd_errs_like_the_one_it_was_fitted_to(bias):
    real = answers(bb.SimulatedCrowd(ITEMS, bias=bias, bias_strength=2, clarity=2.6, activity_sd=1, seed=3))
    crowd = fitted_crowd(ITEMS, real)
    assert crowd.bias == bias
    if bias != "none":
        assert crowd.bias_strength == pytest.approx(2, abs=0.6)
    np.testing.assert_allclose(
        *(table.groupby("gold")["label"].mean() for table in (answers(crowd), real)), atol=0.03
    )


@pytest.mark.parametrize("strength", [-3, 0, 2])
def test_gibbs_draws_have_the_factor_graphs_exact_counts(strength):
    logits = np.random.default_rng(0).normal(size=(1, 4, 3))
    exact = counts.infer(logits, strength * counts.bias_shape(4, 3)).count_probabilities[0]
    weight = strength * counts.pair_weight(4)
    drawn = gibbs_sample(np.repeat(logits, 10_000, axis=0), weight, np.random.default_rng(1))
    assert np.bincount(counts.count_index(drawn, 3), minlength=15) / 10_000 == pytest.approx(exact, abs=0.015)


def test_a_sheet_with_empty_worker_and_label_columns_gets_the_crowds_own():
    items = bb.example_items(200)
    crowd = bb.SimulatedCrowd(items)
    batches = bb.random_batches(items, n_batches=4)
    plain = crowd(batches, np.random.default_rng(0))
    filled = crowd(batches.assign(worker="", label=""), np.random.default_rng(0))
    pd.testing.assert_frame_equal(filled, plain, check_like=True)
