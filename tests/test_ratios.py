import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from statsmodels.stats.contingency_tables import StratifiedTable

import bbias_helpers as bb
from bbias_helpers.simulation.example import plain_items

from .helpers.paper import experiment


def test_the_ratio_is_mantel_haenszels():
    judgments = experiment(0, paired=True, ratio=0.7)
    dropped = judgments[["batch", "worker"]].drop_duplicates().sample(100, random_state=0)
    judgments = judgments.merge(dropped, how="left", indicator=True).query("_merge == 'left_only'")
    focal = judgments[judgments["focal"]]
    strata = [
        pd.crosstab(rows["batch"] % 2, rows["label"])
        .reindex(index=[1, 0], columns=[True, False], fill_value=0)
        .to_numpy()
        for _, rows in focal.groupby("item")
    ]
    assert bb.rate_ratios(judgments, by="size")["ratio"].item() == pytest.approx(
        StratifiedTable(strata).riskratio_pooled
    )


def test_an_arm_without_a_yes_gives_a_bound_and_no_yes_gives_nan():
    judgments = experiment(0, paired=True, ratio=0, rate=1.0)
    none_in_test = bb.rate_ratios(judgments, by="size").iloc[0]
    assert (none_in_test["ratio"], none_in_test["low"]) == (0, 0)
    assert none_in_test["high"] == pytest.approx(3.84 * (300 / 30) / 300)
    mirrored = bb.rate_ratios(judgments.assign(label=~judgments["label"]), by="size").iloc[0]
    assert (mirrored["ratio"], mirrored["low"]) == (np.inf, pytest.approx(1 / 0.128))
    assert (
        bb.rate_ratios(judgments.assign(label=0), by="size")[["ratio", "low", "high"]].isna().all(axis=None)
    )


def test_other_positives_are_counted_only_where_the_whole_page_has_gold():
    pages = {"calm": ("n", 0), "spam": ("p", 1), "unknown": ("u", None)}
    judgments = pd.DataFrame(
        [
            (batch, worker, item, int(batch != "calm" or worker < 5), gold)
            for batch, mate in pages.items()
            for worker in range(10)
            for item, gold in [("x", 0), mate]
        ],
        columns=["batch", "worker", "item", "label", "gold"],
    )
    found = bb.rate_ratios(judgments.assign(focal=judgments["item"] == "x")).iloc[0]
    assert found[["rate", "threshold", "ratio", "control_answers", "test_answers"]].tolist() == [
        "FPR",
        1,
        2,
        10,
        10,
    ]


@pytest.mark.parametrize("by", ["size", "positives"])
def test_the_paired_design_shows_each_focal_item_on_both_sides_within_its_group(by):
    items = plain_items(1000)
    batches = bb.paired_batches(items, by=by, n_pairs=20)
    batches["gold"] = batches["item"].astype(int).map(items["gold"])
    each = batches.groupby("batch").agg(
        size=("item", "nunique"), groups=("group", "nunique"), focal=("focal", "sum")
    )
    assert len(each) == 160
    assert each["size"].sum() == len(batches)
    assert (each[["groups", "focal"]] == 1).all(axis=None)
    level = (
        batches["batch"].map(each["size"])
        if by == "size"
        else batches.groupby("batch")["gold"].transform("sum") - batches["gold"]
    )
    span = level[batches["focal"]].groupby(batches["item"]).agg(["min", "max"])
    for threshold in range(2, 6) if by == "size" else range(1, 5):
        assert ((span["min"] < threshold) & (span["max"] >= threshold)).sum() >= 20
    assert by == "size" or (each["size"] == 5).all()


@pytest.mark.parametrize(("bias", "side"), [("polarised", "low > 1"), ("quota", "high < 1")])
def test_a_planted_bias_moves_the_false_positive_rate(bias, side):
    items = plain_items()
    judgments = bb.SimulatedCrowd(items, bias=bias, bias_strength=2)(
        bb.paired_batches(items, n_pairs=300), np.random.default_rng(0)
    )
    ratios = bb.rate_ratios(judgments.assign(gold=judgments["item"].astype(int).map(items["gold"])))
    assert ratios.query("rate == 'FPR'").eval(side).tolist() == [True] * 4


def test_class_names_need_a_positive():
    judgments = experiment(0, paired=True, ratio=0.7)
    named = judgments.assign(
        label=judgments["label"].map({True: "spam", False: "ham"}),
        gold=judgments["gold"].map({1: "spam", 0: "other"}),
    )
    pd.testing.assert_frame_equal(
        bb.rate_ratios(named, by="size", positive="spam"), bb.rate_ratios(judgments, by="size")
    )
    with pytest.raises(bb.DataError, match="'ham', 'other', 'spam'"):
        bb.rate_ratios(named)


@pytest.mark.slow
def test_a_few_groups_that_each_fall_in_one_arm_widen_the_interval():
    covered = []
    for seed in range(60):
        judgments, rng = experiment(seed, paired=False), np.random.default_rng(seed)
        group = judgments["batch"] // 40
        label = rng.random(len(group)) < expit(rng.normal(0, 0.7, 6)[group])
        judgments = judgments.assign(group=group.where(judgments["focal"]), label=label)
        covered.append(bb.rate_ratios(judgments, by="size").eval("low <= 1 <= high").item())
    assert np.mean(covered) >= 0.9
