"""The paper's protocol, its summaries, and the pairs of batches."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import bbias_helpers as bb
from bbias_helpers.experiment import Comparison, split
from bbias_helpers.experiment.metrics import evaluate_classes
from bbias_helpers.paper.logistic import design_matrix

ITEMS = bb.example_items(1200)
NOISE = np.random.default_rng(0).normal(size=(1200, 8))
FEATURES = pd.DataFrame(NOISE + 0.6 * ITEMS[["gold"]].to_numpy(float), ITEMS["item"])
CROWD = bb.SimulatedCrowd(ITEMS, bias="polarised")
GOLD = ITEMS.set_index("item")["gold"]


def compare(items=ITEMS, crowd=CROWD, **options):
    return bb.compare_strategies(
        items, FEATURES, crowd, **{"rounds": 2, "n_batches": 6, "n_seeds": 2, "pilot_batches": 50, **options}
    )


@pytest.fixture(scope="module")
def serial():
    return compare()


def test_the_example_splits_as_the_paper_does():
    items = pd.DataFrame({"gold": np.arange(8727) % 7 == 0})
    assert pd.Series(split(items, 0)).value_counts().to_dict() == {
        "pool": 6982,
        "test": 1372,
        "validation": 343,
        "start": 30,
    }


def test_strategies_share_a_start_and_pay_for_their_votes(serial):
    table, judgments = serial
    assert (table.query("round == 0").groupby("seed")["auc"].nunique() == 1).all()
    assert table.query("round == 0")["auc"].nunique() == 2
    last = table.query("round == 2").groupby("strategy")
    assert last["votes"].mean().to_dict() == {
        "RND": 300,
        "MU": 300,
        "DA": 300,
        "VR": 300,
        "WDA": 300 + 50 * 25,
    }
    assert (last["labelled"].mean() == 90).all()
    wrong = (judgments["label"] != judgments["item"].map(GOLD)).groupby(judgments["strategy"]).mean()
    np.testing.assert_allclose(last["vote_error"].mean(), wrong.astype(float))
    for seed, asked in judgments.groupby("seed"):
        assert set(split(ITEMS, seed)[ITEMS["item"].isin(asked["item"])]) == {"pool"}


def test_the_table_has_plain_t_intervals_over_the_seeds(serial):
    by_seed = 100 * serial.curves.query("strategy == 'MU' and round > 0").groupby("seed")["auc"].mean()
    interval = stats.ttest_1samp(by_seed, 0).confidence_interval()
    mean, half_width = serial.intervals().loc["MU", ["AUC", "AUC ±"]]
    assert (mean - half_width, mean + half_width) == pytest.approx(tuple(interval))


def test_the_pilots_score_is_that_of_a_classifier_trained_on_it_and_the_start():
    asked = []

    def oracle(batches, rng):
        asked.append(batches["item"])
        return batches.assign(worker="oracle", label=batches["item"].map(GOLD))

    found = compare(crowd=oracle, strategies="WDA", rounds=1, n_seeds=1)
    part = split(ITEMS, 0)
    trained = (part == "start") | ITEMS["item"].isin(asked[0])
    x, y = design_matrix(FEATURES.to_numpy())[:, :-1], GOLD.to_numpy(int)
    peer = LogisticRegression(C=2, tol=1e-8).fit(x[trained], y[trained])
    expected = metrics.roc_auc_score(y[part == "test"], peer.decision_function(x[part == "test"]))
    assert found.pilot["auc"].item() == pytest.approx(expected, abs=1e-3)
    assert found.curves["labelled"].tolist() == [30, 60]


@pytest.mark.slow
def test_wda_learns_by_equation_6_and_not_by_the_pools_entropy():
    items = bb.example_items(4000)
    inputs = items, bb.text_features(items), bb.SimulatedCrowd(items, bias="polarised", bias_strength=2)
    size = {"rounds": 4, "n_batches": 15}
    score = bb.compare_strategies(*inputs, strategies="MU,WDA", **size).table()["Average precision"]
    by_pool = bb.compare_strategies(*inputs, strategies="WDA", utility="pool", **size).table()
    assert score["WDA"] > score["MU"] - 2
    assert by_pool["Average precision"]["WDA"] < score["MU"] - 15


def test_twenty_classes_are_compared_by_accuracy():
    rng = np.random.default_rng(0)
    kind = np.arange(1000) % 20
    items = pd.DataFrame({"item": range(1000), "gold": [f"class {number}" for number in kind]})
    features = pd.DataFrame(2 * rng.normal(size=(20, 6))[kind] + rng.normal(size=(1000, 6)))
    crowd = bb.SimulatedCrowd(items, bias="polarised")
    found = bb.compare_strategies(items, features, crowd, rounds=2, n_batches=30, n_seeds=1)
    assert found.table().index.tolist() == ["RND", "MU", "margin"]
    assert found.table().columns.tolist() == ["Accuracy", "Macro F1"]
    accuracy = found.curves.query("strategy == 'margin'")["accuracy"]
    assert accuracy.iloc[-1] > accuracy.iloc[0] + 0.05
    assert 0.6 < (found.judgments["label"] == found.judgments["gold"]).mean() < 0.9


def test_an_own_crowd_may_spell_the_classes_its_own_way():
    items = ITEMS[["item"]].assign(gold=np.array(["ant", "bee", "cat"])[np.arange(len(ITEMS)) % 3])
    gold = items.set_index("item")["gold"]

    def shouting(batches, rng):
        return batches.assign(worker="w", label=batches["item"].map(gold).str.upper())

    assert compare(items, shouting, strategies="RND").curves["label_error"].max() == 0


def test_the_metrics_of_many_classes_count_a_class_that_is_never_predicted():
    chances = np.array([[0.6, 0.3, 0.1], [0.2, 0.7, 0.1], [0.5, 0.1, 0.4], [0.1, 0.8, 0.1]])
    scores = evaluate_classes(np.array([0, 1, 2, 1]), chances)
    assert scores == pytest.approx({"accuracy": 3 / 4, "macro_f1": (2 / 3 + 1 + 0) / 3})


def test_a_users_crowd_and_strategy_fit_and_see_no_gold():
    def oracle(batches, rng):
        assert "gold" not in batches
        return batches.assign(worker="oracle", label=batches["item"].map(GOLD))

    def strategy(items, features, labels, **options):
        assert list(items.columns) == ["item", "group", "text"]
        return bb.select_batches(items, features, labels, strategy="MU", **options)

    table, _ = compare(crowd=oracle, strategies={"own": strategy, "perfect": "MU:perfect"})
    assert (table["label_error"].dropna() == 0).all()
    np.testing.assert_allclose(*(rows["auc"] for _, rows in table.groupby("strategy")))


@pytest.mark.slow
def test_processes_and_row_order_change_nothing(serial):
    parallel = compare(ITEMS.sample(frac=1, random_state=0), n_jobs=2, progress=True)
    for ours, theirs in zip(parallel, serial, strict=True):
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)


@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_results(serial):
    from distributed import LocalCluster

    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        found = compare(scheduler=cluster.scheduler_address)
        assert cluster.scheduler.n_tasks > 0
    for ours, theirs in zip(found, serial, strict=True):
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)


@pytest.mark.parametrize(("n_groups", "size", "is_by_groups"), [(1, 33, False), (3, 3, True)])
def test_a_small_pool_scales_the_protocol_down_and_says_so(n_groups, size, is_by_groups):
    items = ITEMS.assign(group=np.arange(1200) % n_groups if n_groups > 1 else None)
    found = compare(items, strategies="RND", rounds=5, n_batches=50, n_seeds=1)
    assert found.judgments.groupby("round")["batch"].nunique().tolist() == [size] * 5
    (note,) = found.curves.attrs["notes"]
    assert f"5 of {size}" in note
    assert ("`max_per_group`" in note) == is_by_groups


def test_rounds_that_run_short_are_noted():
    def one_batch(items, features, labels, **options):
        return bb.select_batches(items, features, labels, strategy="RND", **options | {"n_batches": 1})

    (note,) = compare(strategies=one_batch, n_seeds=1).notes
    assert "2 of its 12" in note


def test_paired_differences_match_a_paired_t_test():
    rng = np.random.default_rng(0)
    table = pd.MultiIndex.from_product(
        [["MU", "VR"], range(6), [0, 1]], names=["strategy", "seed", "round"]
    ).to_frame(index=False)
    table["average_precision"] = rng.uniform(0.4, 0.6, len(table))
    mu, vr = (100 * rows["average_precision"] for _, rows in table.query("round == 1").groupby("strategy"))
    interval = stats.ttest_rel(vr, mu).confidence_interval()
    assert tuple(Comparison(table, None).gains("MU").loc["VR", ["low", "high"]]) == pytest.approx(
        tuple(interval)
    )
    band = Comparison(table, None).bands().loc["VR", 1]
    assert (band["mean"], band["high"] - band["low"]) == pytest.approx(
        (vr.mean(), np.ptp(interval) / np.sqrt(2))
    )


def test_votes_to_reach_interpolates_and_counts_a_pilot():
    table = pd.DataFrame(
        {
            "strategy": np.repeat(["a", "b", "c"], 2),
            "round": [0, 1] * 3,
            "votes": [0, 100, 500, 600, 0, 100],
            "average_precision": [0.5, 0.9, 0.5, 0.8, 0.5, 0.6],
        }
    )
    np.testing.assert_allclose(Comparison(table, None).votes_to_reach(80), [75, 600, np.nan])


def test_case_pairs_show_votes_and_flag_single_ones():
    said = {
        ("b1", "x"): "111",
        ("b1", "p"): "110",
        ("b2", "x"): "001",
        ("b2", "y"): "000",
        ("b3", "y"): "1",
        ("b3", "q"): "0",
    }
    said |= {("b4", "t"): "10", ("b4", "u"): "11", ("b5", "t"): "11", ("b5", "v"): "11"}
    said |= {("b6", "m"): "1", ("b6", "n"): "1", ("b7", "m"): "0", ("b7", "n"): "0"}
    judgments = pd.DataFrame(
        [(b, w, i, int(y)) for (b, i), ys in said.items() for w, y in enumerate(ys)],
        columns=["batch", "worker", "item", "label"],
    )
    pairs = bb.CasePairs(judgments)
    assert pairs.table[["item", "single_votes"]].to_numpy().tolist() == [["x", False], ["y", True]]
    assert pairs.show(0).to_numpy().tolist() == [
        ["", "yes 2/3", "p", "no 3/3", "y"],
        ["▶", "yes 3/3", "x", "no 2/3", "x"],
    ]
    assert pairs.caution(1) != pairs.caution(0)


def test_strategy_pairs_have_the_named_strategy_on_the_left():
    _, judgments = compare(strategies=["MU", "RND", "VR"], n_seeds=1, n_batches=30)
    pairs = bb.CasePairs(judgments, left="VR").table
    assert len(pairs)
    assert pairs["batch"].str.startswith("VR").all()
    assert not pairs["batch_other"].str.startswith("VR").any()
    assert {batch.split("-")[0] for batch in pairs["batch_other"][:2]} == {"MU", "RND"}
