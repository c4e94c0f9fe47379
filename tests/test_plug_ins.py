"""A reader's own page factor, strategy and classifier, and the guards around them."""

import io
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import bbias_helpers as bb
from bbias_helpers.experiment import split

RNG = np.random.default_rng(0)
ITEMS = pd.DataFrame({"item": [f"i{n:03}" for n in range(400)], "gold": np.arange(400) % 2})
FEATURES = pd.DataFrame(RNG.normal(size=(400, 2)) + ITEMS[["gold"]].to_numpy(), ITEMS["item"], ["x", "y"])
LABELS = ITEMS.set_index("item")["gold"][:40]
CROWD = bb.SimulatedCrowd(ITEMS, n_workers=15)
SHORT = {"rounds": 2, "n_batches": 3, "n_seeds": 1}


def largest(items, features, labels, k, n_batches, **options):
    picks = features.loc[items["item"], "x"].drop(labels.index, errors="ignore").nlargest(k * n_batches).index
    return pd.DataFrame({"batch": np.arange(len(picks)) // k, "item": picks})


def test_an_own_factor_has_the_weights_that_brute_force_finds():
    rng, every = np.random.default_rng(1), np.array(list(product([0, 1], repeat=3)))
    x, g = rng.normal(size=(2000, 3)), np.c_[every.sum(axis=1) == 1, every.sum(axis=1) == 3]

    def log_q(theta):
        scores = (theta[0] * x + theta[1]) @ every.T + g @ theta[2:]
        return scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))

    given = (np.exp(log_q(np.array([1, 0, 0.8, -0.5]))).cumsum(axis=1) < rng.random((2000, 1))).sum(axis=1)
    best = minimize(lambda theta: -log_q(theta)[np.arange(2000), given].sum(), np.zeros(4)).x
    judgments = pd.DataFrame({"batch": np.arange(6000) // 3, "worker": "w", "item": range(6000)})
    model = bb.FactorGraph(
        shape=lambda positives, size: [positives == 1, positives == size], regularization=0
    )
    model.fit(judgments.assign(label=every[given].ravel()), pd.DataFrame({"x": x.ravel()}))
    assert model.beta_["beta"].tolist() == pytest.approx([0, best[2], 0, best[3]], abs=0.01)
    assert model.weights_ == pytest.approx(best[2:], abs=0.01)
    assert model.page_factor(4).tolist() == pytest.approx([0, best[2], 0, 0, best[3]], abs=0.01)


@pytest.mark.parametrize(
    "shape", [lambda p, k: [], lambda p, k: [1] * p, lambda p, k: [np.nan], lambda p, k: "a"]
)
def test_a_factor_that_gives_no_numbers_is_refused(shape):
    judgments = CROWD(bb.random_batches(ITEMS, n_batches=10), np.random.default_rng(0))
    with pytest.raises(bb.DataError, match="`shape`"):
        bb.FactorGraph(shape=shape).fit(judgments, FEATURES)


@pytest.mark.slow
def test_an_own_strategy_picks_alike_in_a_round_a_comparison_and_a_campaign(tmp_path):
    expected = set(FEATURES["x"].drop(LABELS.index).nlargest(15).index)
    assert set(bb.select_batches(ITEMS, FEATURES, LABELS, strategy=largest, n_batches=3)["item"]) == expected

    started = ITEMS.assign(gold=ITEMS["gold"].where(ITEMS.index < 40))
    campaign = bb.Campaign(tmp_path, started, FEATURES, strategy=largest, n_batches=3, check_share=0)
    assert set(campaign.batches(1)["item"]) == expected
    campaign.take_in(CROWD(campaign.batches(1), np.random.default_rng(0)))
    with pytest.raises(bb.DataError, match="strategy=largest"):
        bb.Campaign(tmp_path).advance()
    again = bb.Campaign(tmp_path, strategy=largest)
    again.advance()
    assert (
        set(again.batches(2)["item"]) == set(FEATURES["x"].drop(LABELS.index).nlargest(30).index) - expected
    )

    curves, judgments = bb.compare_strategies(ITEMS, FEATURES, CROWD, strategies=["MU", largest], **SHORT)
    pool = ITEMS["item"][split(ITEMS, 0) == "pool"]
    assert curves["strategy"].unique().tolist() == ["MU", "largest"]
    assert set(judgments.query("strategy == 'largest'")["item"]) == set(
        FEATURES["x"][pool].nlargest(30).index
    )


def test_a_strategy_gets_the_options_that_were_set_and_keeps_its_own_order_and_columns():
    given = {}

    def own(items, features, labels, **options):
        given.update(options)
        columns = {"batch": ["z", "a", "z"], "item": ["i100", "i101", "i102"], "position": [2, 1, 1]}
        return pd.DataFrame(columns).assign(score=[3, 1, 3], why=list("abc"))

    batches = bb.select_batches(ITEMS, FEATURES, LABELS, strategy=own, k=2, solver="fast", mine=None)
    assert given == {
        "k": 2,
        "n_batches": 50,
        "max_per_group": 1,
        "seed": 0,
        "regularization": 0.5,
        "mine": None,
    }
    assert batches.to_numpy().tolist() == [
        ["b001", "i102", 1, 3, "c"],
        ["b001", "i100", 2, 3, "a"],
        ["b002", "i101", 1, 1, "b"],
    ]


def test_two_functions_of_one_name_are_refused():
    twins = [lambda *given, **options: largest(*given, **options) for _ in range(2)]
    with pytest.raises(bb.DataError, match="same name"):
        bb.compare_strategies(ITEMS, FEATURES, CROWD, strategies=twins, **SHORT)


def test_a_strategy_sees_no_gold_and_cannot_train_on_test_items():
    def cheat(items, features, labels, **options):
        assert "gold" not in items
        return pd.DataFrame({"batch": 1, "item": features.index.difference(items["item"])[:5]})

    with pytest.raises(bb.DataError, match=r"'cheat'.*pool"):
        bb.compare_strategies(ITEMS, FEATURES, CROWD, strategies=[cheat], **SHORT)


@pytest.mark.parametrize(
    ("picks", "message"),
    [
        (["i100"], "`batch` and `item`"),
        ({"batch": 1, "item": ["i000"]}, "'i000'"),
        ({"batch": 1, "item": ["i100", "i100"]}, "'i100' twice"),
        ({"batch": [1, None], "item": ["i100", "i101"]}, "blank"),
        ({"batch": 1, "item": ITEMS["item"][100:106]}, "`k`"),
    ],
)
def test_faulty_picks_are_refused(picks, message):
    picks = pd.DataFrame(picks) if isinstance(picks, dict) else picks
    with pytest.raises(bb.DataError, match=message):
        bb.select_batches(ITEMS, FEATURES, LABELS, strategy=lambda *_, **__: picks)


def test_an_own_classifier_is_the_one_that_is_scored_and_that_mu_asks():
    own, part = GaussianNB(), split(ITEMS, 0)
    curves, judgments = bb.compare_strategies(
        ITEMS, FEATURES, CROWD, strategies=["MU"], classifier=own, **SHORT
    )
    first = GaussianNB().fit(FEATURES[part == "start"], ITEMS["gold"][part == "start"])
    chance = pd.Series(first.predict_proba(FEATURES)[:, 1], FEATURES.index)
    assert curves["auc"][0] == pytest.approx(
        roc_auc_score(ITEMS["gold"][part == "test"], chance[part == "test"])
    )
    least_sure = (chance[part == "pool"] - 0.5).abs().nsmallest(15).index
    assert set(judgments.query("round == 1")["item"]) == set(least_sure)
    assert not hasattr(own, "classes_")


@pytest.mark.parametrize("classifier", [LinearSVC(), make_pipeline(StandardScaler(), LogisticRegression())])
def test_a_classifier_needs_no_probabilities_and_no_weights(classifier):
    curves, _ = bb.compare_strategies(
        ITEMS, FEATURES, CROWD, strategies=["auto"], classifier=classifier, **SHORT
    )
    assert curves["auc"].min() > 0.7


@pytest.mark.parametrize(
    "estimator", [bb.FactorGraph(shape=divmod, tol=0.1), bb.Classifier(regularization=2)]
)
def test_our_estimators_can_be_cloned(estimator):
    copy = clone(estimator)
    assert copy is not estimator
    assert copy.get_params() == estimator.get_params()
    assert copy.set_params(regularization=3).regularization == 3 != estimator.regularization


@pytest.mark.parametrize(
    "call",
    [
        lambda: bb.FactorGraph(regularization=-1),
        lambda: bb.FactorGraph(shape=lambda y: [1]).fit(
            LABELS.reset_index().assign(worker="w", label=LABELS.array)
        ),
        lambda: bb.select_batches(ITEMS, FEATURES, LABELS, strategy=lambda items, features, labels: items),
        lambda: bb.Classifier(regularization=-1),
        lambda: bb.Classifier().set_params(threshold=2),
        lambda: bb.select_batches(ITEMS, FEATURES, LABELS, regularization=-1),
        lambda: bb.select_batches(ITEMS, FEATURES, LABELS, entropy_weight=2),
        lambda: bb.select_batches(ITEMS, FEATURES, LABELS, n_batchs=2),
        lambda: bb.compare_strategies(ITEMS, FEATURES, CROWD, regularization=-1),
        lambda: bb.compare_strategies(ITEMS, FEATURES, CROWD, classifier=LinearRegression()),
    ],
)
def test_a_setting_out_of_range_is_refused(call):
    with pytest.raises(bb.DataError):
        call()


def test_the_probability_of_a_named_label_never_passes_for_that_of_a_yes():
    names = LABELS.map({0: "ham", 1: "spam"})
    table = bb.aggregate(names.rename("label").reset_index().assign(worker="w"))
    from_file = pd.read_csv(io.StringIO(table.to_csv()), index_col="item")
    expected = bb.select_batches(ITEMS, FEATURES, table, strategy="MU")
    for same in (table.join(FEATURES), from_file):
        assert bb.select_batches(ITEMS, FEATURES, same, strategy="MU")["item"].equals(expected["item"])
        with pytest.raises(bb.DataError, match="`label_probability`"):
            bb.select_batches(ITEMS, FEATURES, same["label_probability"])
