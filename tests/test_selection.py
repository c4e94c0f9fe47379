"""One contract for every strategy."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import bbias_helpers as bb
from benchmarks.common import ROOT

WAYS = {
    **{name: {"strategy": name} for name in ("RND", "MU", "DA", "WDA", "VR", "margin")},
    "WDA pool": {"strategy": "WDA", "utility": "pool"},
    "WDA expected": {"strategy": "WDA", "objective": "expected"},
}
BY_ALGORITHM_1 = {
    "DA algorithm1": {"strategy": "DA", "solver": "algorithm1"},
    "WDA algorithm1": {"strategy": "WDA", "solver": "algorithm1", "extraction": "totals"},
}
SIZES = [2, 3, 4, 5, 7, 9, 30]


def world(classes=(0, 1)):
    rng = np.random.default_rng(0)
    items = pd.DataFrame({"item": range(12 + sum(SIZES)), "group": np.repeat(range(8), [12, *SIZES])})
    features = pd.DataFrame(rng.normal(size=(len(items), 4)))
    gold = pd.Series(np.array(classes)[features.to_numpy()[:, : len(classes)].argmax(axis=1)])
    pilot = bb.SimulatedCrowd(items.assign(gold=gold), bias="polarised", quiz=0)(
        bb.random_batches(items, k=3, n_batches=40), rng
    )
    return items, features, gold[:12], bb.FactorGraph().fit(pilot, features)


ITEMS, FEATURES, LABELS, MODEL = world()


@pytest.fixture(params=WAYS)
def select(request):
    """`select_batches` on the small world, by each of the quick ways in turn."""

    def chosen(items=ITEMS, features=FEATURES, labels=LABELS, **options):
        return bb.select_batches(
            items,
            features,
            labels,
            **{"k": 3, "n_batches": 4, "crowd_model": MODEL, **WAYS[request.param], **options},
        )

    return chosen


def assert_valid(batches, n_batches, labelled=range(12), per_group=1):
    assert batches["batch"].nunique() == n_batches
    assert batches["item"].is_unique
    assert not set(batches["item"].astype(int)) & set(labelled)
    assert batches["position"].tolist() == [1, 2, 3] * n_batches
    assert np.isfinite(batches["score"]).all()
    if "group" in batches:
        assert (batches["group"].astype(int).to_numpy() == ITEMS["group"][batches["item"].astype(int)]).all()
        assert (batches.groupby("batch")["group"].nunique() == 1).all()
        assert (batches.groupby("group")["batch"].nunique() <= per_group).all()


def test_batches_are_k_distinct_unlabelled_items_of_one_group(select):
    assert_valid(select(), 4)
    assert_valid(select(n_batches=9, max_per_group=2), 9, per_group=2)


def test_without_groups_any_items_go_together(select):
    assert_valid(select(ITEMS[["item"]]), 4)


def test_row_order_id_type_and_the_pools_gold_change_nothing(select):
    items = ITEMS.sample(frac=1, random_state=0).assign(item=lambda t: t["item"].astype(str), gold=1)
    before = items.copy()
    pd.testing.assert_frame_equal(select(items, FEATURES[::-1], LABELS[::-1]), select())
    pd.testing.assert_frame_equal(items, before)


def test_identical_items_are_told_apart_by_the_seed_alone(select):
    same = FEATURES * 0 + 1
    batches = select(features=same)
    assert_valid(batches, 4)
    pd.testing.assert_frame_equal(select(ITEMS[::-1], same), batches)
    assert set(select(features=same, seed=1)["item"]) != set(batches["item"])


@pytest.mark.parametrize("labels", [LABELS * 0, LABELS * 0 + 1, None], ids=["no", "yes", "none"])
def test_a_start_with_one_class_or_none(select, labels):
    assert_valid(select(labels=labels), 4, labelled=[] if labels is None else labels.index)


def test_an_exhausted_pool_gives_what_is_left(select):
    assert_valid(select(n_batches=50), 6)
    empty = select(labels=pd.Series(np.arange(len(ITEMS) - 2) % 2))
    assert empty.empty
    assert list(empty.columns) == ["batch", "item", "position", "score", "group"]
    assert select(labels=pd.Series(np.arange(len(ITEMS)) % 2)).empty


def test_soft_labels(select):
    assert_valid(select(labels=0.2 + 0.6 * LABELS), 4)


@pytest.mark.parametrize("way", BY_ALGORITHM_1)
def test_algorithm_1_keeps_the_same_contract(way):
    """It is slow, so it gets a pool with three groups that can fill a batch."""
    items = ITEMS[:26]

    def select(items=items, features=FEATURES, labels=LABELS, **options):
        options = {"k": 3, "crowd_model": MODEL} | BY_ALGORITHM_1[way] | options
        return bb.select_batches(items, features, labels, **options)

    assert_valid(select(labels=0.2 + 0.6 * LABELS), 3)
    assert_valid(select(items[["item"]][:19], labels=LABELS * 0), 2)
    same = FEATURES * 0 + 1
    tied = select(items[21:], same)
    pd.testing.assert_frame_equal(select(items[21:][::-1], same), tied)
    assert select(items[21:], same, seed=1)["item"].tolist() != tied["item"].tolist()


def test_labels_as_floats_choose_as_whole_numbers_do():
    as_floats = bb.select_batches(ITEMS, FEATURES, LABELS.astype(float))
    pd.testing.assert_frame_equal(as_floats, bb.select_batches(ITEMS, FEATURES, LABELS))


def test_an_empty_series_of_labels_is_no_labels():
    empty = bb.select_batches(ITEMS, FEATURES, LABELS[:0])
    pd.testing.assert_frame_equal(empty, bb.select_batches(ITEMS, FEATURES, None))


def test_soft_labels_are_not_rounded():
    soft, hard = (
        bb.select_batches(ITEMS, FEATURES, labels, strategy="MU", k=3)
        for labels in (0.4 + 0.2 * LABELS, LABELS)
    )
    assert soft["score"].min() > hard["score"].min() + 0.05


def all_choices():
    return "".join(
        bb.select_batches(ITEMS, FEATURES, LABELS, k=3, n_batches=3, crowd_model=MODEL, **way)[
            ["batch", "item"]
        ].to_csv()
        for way in (WAYS | BY_ALGORITHM_1).values()
    )


@pytest.mark.slow
def test_another_process_chooses_the_same():
    code = "from tests.test_selection import all_choices; print(all_choices(), end='')"
    environment = os.environ | {"PYTHONHASHSEED": "7", "OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2"}
    assert (
        subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, env=environment, text=True)
        == all_choices()
    )


@pytest.mark.slow
@pytest.mark.parametrize("way", ["RND", "MU", "margin", "DA algorithm1", "WDA algorithm1"])
def test_three_classes(way):
    items, features, labels, model = world(("cat", "dog", "eel"))
    options = {"k": 3, "n_batches": 2, "crowd_model": model, **(WAYS | BY_ALGORITHM_1)[way]}
    assert_valid(bb.select_batches(items[:33], features, labels, **options), 2)
    assert_valid(bb.select_batches(items[:21], features, labels.where(labels != "eel", "cat"), **options), 2)
    shares = pd.get_dummies(labels, prefix="p", dtype=float).assign(label=labels, probability=1.0)
    pd.testing.assert_frame_equal(
        *(bb.select_batches(items[:21], features, given, **options) for given in (shares, labels))
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strategy": "WDA"}, "`crowd_model`"),
        ({"strategy": "best"}, "'best'"),
        ({"strategy": "DA", "k": 13}, "`k` .* 12"),
        ({"strategy": "WDA", "utility": "best"}, "`utility` is 'best'"),
        ({"strategy": "VR", "labels": pd.Series(list("abc"))}, "VR"),
        ({"labels": LABELS + 0.5}, "probability"),
        ({"n_batchs": 2}, "n_batchs"),
        ({"k": 0}, "`k` is 0"),
        ({"features": FEATURES[:-1]}, "'71'"),
        ({"strategy": "DA", "labels": pd.Series(list("abc"))}, "'algorithm1'"),
    ],
)
def test_what_cannot_be_done_is_refused(options, message):
    with pytest.raises(bb.DataError, match=message):
        bb.select_batches(**{"items": ITEMS, "features": FEATURES, "labels": LABELS, **options})


def test_wda_explains_a_batch_by_the_answers_that_it_hopes_for():
    options = {"strategy": "WDA", "crowd_model": MODEL, "k": 3, "n_batches": 3, "explain": True}
    batches = bb.select_batches(ITEMS[:26], FEATURES, LABELS, solver="algorithm1", **options)
    hoped = batches.assign(worker="w", label=batches["guess"])
    best = batches.groupby("batch").first()
    assert best["score"].to_numpy() == pytest.approx(
        best["gain"] * MODEL.probability(hoped, FEATURES).to_numpy()
    )


def test_with_three_classes_auto_asks_where_two_classes_tie_and_mu_where_all_do():
    corners = np.array([[0, 4], [-3.5, -2], [3.5, -2]])
    points = np.r_[np.repeat(corners, 10, axis=0), np.tile([0, -2.5], (20, 1)), np.tile([0, 0.3], (20, 1))]
    items, labels = pd.DataFrame({"item": range(70)}), pd.Series(np.repeat(list("abc"), 10))
    auto, mu = (
        bb.select_batches(items, pd.DataFrame(points), labels, strategy=name, n_batches=1)["item"].astype(int)
        for name in ("auto", "MU")
    )
    assert (auto < 50).all()
    assert (mu >= 50).all()
