"""Tables that users build in memory give the right result or a DataError, never a silent misreading."""

import numpy as np
import pandas as pd
import pytest

import bbias_helpers as bb
from bbias_helpers.simulation.example import plain_items
from bbias_helpers.tables import against_rest

from .helpers.notebook_steps import data_of

ITEMS = plain_items(400)
GOLD = ITEMS["gold"]
FEATURES = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 3))).add(GOLD, axis=0)
CROWD = bb.SimulatedCrowd(ITEMS)
BLIND = CROWD(bb.random_batches(ITEMS, n_batches=120), np.random.default_rng(0))
JUDGMENTS = BLIND.assign(gold=BLIND["item"].astype(int).map(GOLD))
NAMES = {0: "ham", 1: "spam"}
NAMED = BLIND.assign(label=BLIND["label"].map(NAMES))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bb.aggregate(BLIND.drop(columns="worker")), "'worker'"),
        (lambda: bb.aggregate(BLIND[:2].assign(label=[1, None])), "'label'.*'1'"),
        (lambda: bb.aggregate(BLIND[:2].assign(label=["spam", " "])), "index '1'"),
        (lambda: bb.aggregate(BLIND.assign(gold=BLIND["label"])), "Item .*gold"),
        (lambda: bb.aggregate(BLIND[:0]), "no rows"),
        (lambda: bb.aggregate(NAMED, gold=GOLD), "'ham'.*`positive`"),
        (lambda: bb.aggregate(BLIND, gold=GOLD.map(NAMES)), "'ham'.*`positive`"),
        (lambda: bb.aggregate(BLIND, features=FEATURES.to_numpy(), gold=GOLD), "`features`.*ndarray"),
        (lambda: bb.aggregate(BLIND, features=FEATURES.mask(FEATURES > 3)), "Feature .* item"),
        (lambda: bb.FactorGraph().fit(BLIND, FEATURES.set_axis(list("aab"), axis=1)), "'a'"),
        (lambda: bb.select_batches(ITEMS, FEATURES, bb.aggregate(NAMED)["label_probability"]), "whole table"),
        (lambda: bb.select_batches(ITEMS, FEATURES, None, crowd_model=bb.FactorGraph()), "must be fitted"),
        (lambda: bb.select_batches(ITEMS, FEATURES, None, seed=-1), "`seed`"),
        (lambda: bb.text_features(pd.DataFrame({"item": [1, 2], "text": ["", " "]})), "blank"),
        (lambda: bb.random_batches(ITEMS, k=5.0), "`k`"),
        (lambda: bb.SimulatedCrowd(ITEMS, votes=0), "`votes`"),
        (lambda: bb.SimulatedCrowd(ITEMS.assign(gold="ham")), "two classes"),
        (lambda: bb.compare_strategies(ITEMS, FEATURES, CROWD, rounds=2.0), "`rounds`"),
        (lambda: bb.compare_strategies(ITEMS, FEATURES, lambda *_: None), "DataFrame"),
    ],
)
def test_faulty_input_is_refused(call, message):
    with pytest.raises(bb.DataError, match=message):
        call()


def test_blank_gold_is_no_gold():
    gold = GOLD.map(NAMES).where(GOLD.index < 100, "")
    pd.testing.assert_frame_equal(bb.aggregate(NAMED, gold=gold), bb.aggregate(NAMED, gold=gold[:100]))
    pd.testing.assert_frame_equal(
        *(bb.select_batches(ITEMS, FEATURES, labels) for labels in (gold, GOLD[:100]))
    )


def test_an_item_column_is_the_id_and_no_feature():
    shuffled = FEATURES.rename_axis("item").reset_index().sample(frac=1, random_state=0, ignore_index=True)
    np.testing.assert_allclose(*(bb.FactorGraph().fit(BLIND, f).alpha_ for f in (shuffled, FEATURES)))
    pd.testing.assert_frame_equal(bb.aggregate(BLIND, gold=ITEMS[::-2]), bb.aggregate(BLIND, gold=GOLD[::-2]))


def test_booleans_among_probabilities_are_numbers():
    mixed = pd.concat([GOLD[:20] == 1, 0.2 + 0.6 * GOLD[20:40]])
    pd.testing.assert_frame_equal(
        *(bb.select_batches(ITEMS, FEATURES, labels) for labels in (mixed, mixed.astype(float)))
    )


def test_yes_and_no_among_three_classes_keep_their_names():
    items = ITEMS.assign(gold=np.array(["maybe", "no", "yes"])[ITEMS["item"] % 3])
    judgments = bb.SimulatedCrowd(items, clarity=5)(
        bb.random_batches(items, n_batches=200), np.random.default_rng(0)
    )
    model = bb.FactorGraph().fit(judgments.assign(gold=judgments["item"].astype(int).map(items["gold"])))
    sampled = model.sample(items.loc[[1, 2, 4, 5, 8]].assign(batch="b"), votes=50)
    assert (sampled["label"] == sampled["gold"]).mean() > 0.8
    assert model.probability(sampled.assign(label=sampled["gold"])).min() > 0.4


def test_focal_may_be_words_and_leaves_other_batches_whole():
    experiment = CROWD(bb.paired_batches(ITEMS.assign(label="other"), n_pairs=20), np.random.default_rng(0))
    experiment["gold"] = experiment["item"].astype(int).map(GOLD)
    worded = experiment.assign(focal=experiment["focal"].map({True: "yes", False: "no"}))
    pd.testing.assert_frame_equal(bb.rate_ratios(worded, positive="yes"), bb.rate_ratios(experiment))
    together = bb.rate_ratios(pd.concat([JUDGMENTS, experiment]))
    all_focal = bb.rate_ratios(pd.concat([JUDGMENTS.assign(focal=True), experiment]))
    pd.testing.assert_frame_equal(together, all_focal.assign(comparison="all repeated items"))


def test_items_with_no_group_fill_rounds_without_limit():
    items = ITEMS.assign(group=ITEMS["group"].where(ITEMS["group"] < 2))
    curves, _ = bb.compare_strategies(
        items, FEATURES, CROWD, strategies={"own": bb.select_batches}, rounds=2, n_batches=10, n_seeds=1
    )
    assert curves["labelled"].tolist() == [30, 80, 130]


def test_the_missing_words_reach_the_items(tmp_path):
    (tmp_path / "items.csv").write_text("item,gold\n1,spam\n2,skip\n3,ham\n")
    items = data_of({"items_file": tmp_path / "items.csv", "item_positive": "spam", "missing": "skip"}).items
    assert items["gold"].tolist() == [1, pd.NA, 0]


@pytest.mark.parametrize(
    ("labels", "gold", "positive", "expected"),
    [
        (["a", "b", "c"], ["b", None, "d"], ["a", "d"], [[1, 0], [0, pd.NA], [0, 1]]),
        ([0, 1, 1], [1, 1, 0], "no", [[1, 0], [0, 0], [0, 1]]),
        (["1", "50", "80"], ["60", "2", None], ">=50", [[0, 1], [1, 0], [1, pd.NA]]),
        (["1", "50", "80"], ["1", "0", "1"], ">=50", [[0, 1], [1, 0], [1, 1]]),
        (["0", "1", "2"], ["0", "1", "1"], 2, [[0, 0], [0, 0], [1, 0]]),
    ],
)
def test_some_classes_against_the_rest(labels, gold, positive, expected):
    table = against_rest(pd.DataFrame({"label": labels, "gold": gold}), positive)
    assert table.astype(object).to_numpy().tolist() == expected


@pytest.mark.parametrize("positive", [None, "eggs", ">=5"])
def test_against_the_rest_needs_a_class_that_is_there(positive):
    with pytest.raises(bb.DataError, match="'ham'"):
        against_rest(NAMED, positive)
