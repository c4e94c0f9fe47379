"""A campaign's check sample, budget, new items and classifier, against simulated workers."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import beta
from sklearn.metrics import precision_score, recall_score

import bbias_helpers as bb
from bbias_helpers.campaign import Campaign, Quality, hold_out
from bbias_helpers.campaign.quality import WORTHWHILE
from bbias_helpers.campaign.settings import CampaignSettings
from bbias_helpers.learning.near_copies import families

from .helpers.campaigns import FEATURES, ITEMS, SMALL, answered, contents, world

pytestmark = pytest.mark.slow

POOL, NUMBERS, GOLD = world(400)


def first_hold_out(groups, seed=0):
    rows = np.arange(len(groups))
    items = pd.DataFrame({"item": rows, "group": groups}).astype(str).assign(gold=None)
    return hold_out.extended(hold_out.NO_HOLD_OUT, items, rows, False, CampaignSettings(seed=seed), 1).merge(
        items
    )


@pytest.fixture
def checked(tmp_path):
    return Campaign(tmp_path, POOL, NUMBERS, k=5, n_batches=25, votes=2)


def test_the_check_sample_takes_its_share_and_trains_nothing(checked):
    sent, reserve = checked.batches(1), checked.reserve().set_index("item")["reserved"]
    assert sent["check"].sum() == 25
    assert sent["item"].map(reserve).equals(sent["check"])
    assert reserve.mean() == pytest.approx(0.2, abs=0.02)
    assert "check" not in (checked.path / "rounds/001/sheet.csv").read_text()
    checked.take_in(answered(sent[~sent["check"]], truth=GOLD))
    before = checked.classifier().to_json()
    checked.take_in(answered(sent[sent["check"]], truth=1 - GOLD))
    assert checked.classifier().to_json() == before
    assert (checked.advance()["basis"] == "votes").sum() == 125


def test_the_saved_classifier_is_the_one_behind_the_labels(checked):
    checked.take_in(answered(checked.batches(1), truth=GOLD))
    predicted = checked.advance().query("basis == 'classifier'")
    saved = bb.Classifier.load(checked.path / "classifier.json").predict(POOL, NUMBERS).loc[predicted.index]
    assert saved["probability"].to_numpy() == pytest.approx(predicted["probability"], abs=1e-4)
    assert checked.quality()["yes"].at(0.5)[["precision", "recall"]].min() > 0.9
    again = Campaign(checked.path, wanted_precision=0.7)
    again.advance()
    assert bb.Classifier.load(again.path / "classifier.json").threshold == again.threshold() < 0.5


def test_every_item_has_the_same_chance_of_the_reserve_whatever_its_group():
    draws = [first_hold_out(np.repeat([0, 1, 2, 3], [2, 7, 41, 250]), seed) for seed in range(300)]
    shares = pd.concat(draws).groupby("group")["reserved"].mean()
    assert shares.tolist() == pytest.approx([0.2] * 4, abs=0.04)


def judged(seed, n_rounds=1, learning=0.0):
    """3% positives, a check sample that favours likely ones, and votes that are wrong one time in eight."""
    rng = np.random.default_rng(seed)
    gold = rng.random(4000) < 0.03
    clarity = 3.2 - learning * np.arange(n_rounds)[::-1, None]
    scores = expit(clarity * (clarity * (gold - 0.5) + rng.normal(size=4000)) - 3.5)
    votes = np.zeros(4000, int)
    sample = hold_out.check_batches(
        pd.DataFrame({"item": range(4000)}), np.c_[1 - scores[-1], scores[-1]], 5, 40, rng
    )
    votes[sample["item"]] = 5
    rounds = pd.DataFrame({"votes": 0, "trained": 100 * np.arange(1, n_rounds + 1)})
    return Quality(scores, rounds, rng.binomial(votes, np.where(gold, 7 / 8, 1 / 8)), votes), gold, scores[-1]


def test_intervals_hold_the_truth_though_false_yeses_outnumber_the_positives():
    held, reached = [], []
    for seed in range(6):
        quality, gold, score = judged(seed)
        said = quality.at(0.5)
        for name, true in {"precision": precision_score, "recall": recall_score}.items():
            low, high = said[[f"{name}_low", f"{name}_high"]]
            held.append(low <= true(gold, score > 0.5) <= high < low + 0.55)
        reached.append(gold[score > quality.threshold_for(0.7)].mean())
    assert sum(held) >= 11
    assert 0.7 < np.median(reached) < 0.85


def test_asking_for_more_precision_never_lowers_the_threshold():
    quality = judged(0)[0]
    thresholds = [quality.threshold(wanted) for wanted in np.linspace(0.3, 0.999, 200)]
    assert quality.threshold_for(0.999) is None
    assert thresholds[0] < thresholds[-1]
    assert (np.diff(thresholds) >= 0).all()


@pytest.mark.parametrize("classes", ["spam,ham", "ham,spam"])
def test_the_wanted_precision_is_for_the_rarer_class_or_the_one_named(classes, tmp_path):
    rng = np.random.default_rng(0)
    gold = pd.Series(np.where(rng.random(1500) < 0.25, "spam", "ham")).rename(str)
    features = pd.DataFrame({"x": rng.normal(size=1500) + 2 * (gold == "spam")})
    items = pd.DataFrame({"item": gold.index})
    campaign = Campaign(
        tmp_path, items, features, classes=classes, n_batches=100, votes=1, wanted_precision=0.85
    )
    campaign.take_in(
        campaign.batches(1).assign(worker="w", label=lambda rows: rows["item"].map(gold))[
            ["batch", "item", "worker", "label"]
        ]
    )
    assert re.search("'spam'.*`precision_for`", str(campaign.summary()))
    for sought, wanted in {"spam": 0.85, "ham": 0.95}.items():
        campaign = Campaign(
            tmp_path, wanted_precision=wanted, precision_for=None if sought == "spam" else "Ham"
        )
        given = campaign.classifier().predict(items, features)["label"] == sought
        assert campaign.records.state().target_name == sought
        assert (gold[given] == sought).mean() >= wanted
        assert given.sum() > 50
    with pytest.raises(bb.DataError, match="`precision_for`"):
        Campaign(tmp_path, precision_for="eggs")


def test_twenty_right_of_twenty_leave_room_for_doubt():
    gold, rounds = np.arange(40) % 2, pd.DataFrame({"votes": [0], "trained": [100]})
    said = Quality(0.1 + 0.8 * gold[None], rounds, gold, np.ones(40, int)).at(0.5)
    assert said[["precision_low", "recall_low"]].tolist() == pytest.approx(
        [beta.ppf(0.025, 20, 0.5)] * 2, abs=0.04
    )
    assert said[["precision", "precision_high"]].tolist() == pytest.approx([1, 1])


def test_a_group_smaller_than_a_page_is_reserved_whole_or_not_at_all():
    reserve = first_hold_out(np.arange(400) // 4)
    assert set(reserve.groupby("group")["reserved"].sum()) == {0, 4}


def test_it_says_to_stop_only_once_learning_has():
    assert judged(0, 4, learning=0.5)[0].gain >= WORTHWHILE
    assert judged(0, 4)[0].gain < WORTHWHILE
    assert judged(0, 1)[0].gain is None


def test_a_budget_shortens_the_last_round_then_ends_the_campaign_until_it_is_raised(tmp_path):
    campaign = Campaign(tmp_path, ITEMS, FEATURES, **SMALL, budget=40)
    for number in (1, 2):
        campaign.take_in(answered(campaign.batches(number)))
        campaign.advance()
    assert campaign.progress()["votes_received"].tolist() == [24, 12]
    assert "`budget`" in campaign.next_step()
    assert "early" not in campaign.summary().lead
    Campaign(tmp_path, budget=100).advance()
    assert campaign.progress()["votes_awaited"].tolist() == [0, 0, 24]
    with pytest.raises(bb.DataError, match=r"`budget`.* 6"):
        Campaign(tmp_path / "poor", ITEMS, FEATURES, **SMALL, budget=5)


def test_new_items_join_once_get_their_share_of_the_reserve_and_are_sent(tmp_path):
    comments = bb.example_items(500)[["item", "text", "gold"]]
    old, new = comments[:250].assign(gold=comments["gold"][:40]), comments[250:].drop(columns="gold")
    campaign = Campaign(tmp_path, old, n_batches=10, votes=1)
    assert (campaign.add_items(new), campaign.add_items(pd.concat([old, new]))) == (250, 0)
    campaign.take_in(answered(campaign.batches(1), ["w"], comments.set_index("item")["gold"]))
    assert len(Campaign(tmp_path, old).advance()) == 500
    pool = campaign.items.assign(family=campaign.records.pool.family).merge(campaign.reserve(), how="left")
    wholly_new = pool.groupby("family").filter(lambda rows: rows["round"].eq(2).all())
    drawn = wholly_new.groupby("family")["reserved"].first()
    assert drawn.sum() == pytest.approx(0.2 * len(drawn), abs=campaign.settings.k)
    assert campaign.batches(2)["item"].isin(new["item"]).any()
    assert json.loads((tmp_path / "campaign.json").read_text())["features"] == {"source": "text"}
    before = contents(tmp_path)
    with pytest.raises(bb.DataError, match=new["item"].min()):
        campaign.add_items(new.assign(text="another"))
    assert contents(tmp_path) == before


def test_new_items_of_a_campaign_on_numbers_need_theirs(tmp_path):
    campaign = Campaign(tmp_path, ITEMS[:40], FEATURES, **SMALL)
    with pytest.raises(bb.DataError, match="`features_file`"):
        campaign.add_items(ITEMS[40:])
    campaign.add_items(ITEMS[40:], FEATURES[[1, 0]])
    assert campaign.records.pool.features.to_numpy() == pytest.approx(FEATURES.to_numpy())


def answer_round(campaign, number, gold):
    sent = campaign.batches(number)[["batch", "item"]]
    campaign.take_in(sent.assign(worker="w", label=sent["item"].map(gold)))


def test_with_three_classes_the_figures_are_the_saved_classifiers(tmp_path):
    """A heavy ridge keeps the likeliest class under 0.5, though it is nearly always right."""
    rng = np.random.default_rng(0)
    place = rng.integers(3, size=900)
    gold = pd.Series(np.array(["a", "b", "c"])[place]).rename(str)
    features = pd.DataFrame(4 * np.eye(3)[place] + rng.normal(size=(900, 3)), gold.index)
    items = pd.DataFrame({"item": gold.index})
    campaign = Campaign(
        tmp_path, items, features, classes="a,b,c", votes=1, n_batches=100, regularization=200
    )
    answer_round(campaign, 1, gold)
    predicted = campaign.classifier().predict(items, features).loc[gold.index]
    assert (predicted["p_a"][gold == "a"] > 0.5).mean() < 0.7
    said = campaign.summary().by_round().groupby("class").last()
    for name, score in {"precision": precision_score, "recall": recall_score}.items():
        true = 100 * score(gold, predicted["label"], average=None)
        assert said[name].tolist() == pytest.approx(true, abs=7)
    assert campaign.threshold() == 0.5
    assert "`wanted_precision`" not in " ".join(campaign.summary().about_thresholds())


def copied(n_originals, copies, seed=0):
    """Items, features and gold. The label is a coin toss, so only a copy can tell a classifier anything."""
    rng = np.random.default_rng(seed)
    original = rng.permutation(np.repeat(np.arange(n_originals), copies))
    numbers = rng.normal(size=(n_originals, 120))[original] + rng.normal(0, 0.2, (len(original), 120))
    features = pd.DataFrame(numbers).rename(index="{:04d}".format)
    gold = pd.Series(rng.integers(2, size=n_originals)[original], features.index)
    return pd.DataFrame({"item": features.index, "original": original}), features, gold


def test_near_copies_of_numbers_are_one_family():
    items, features, _ = copied(150, 6)
    assert pd.factorize(families(features))[0].tolist() == pd.factorize(items["original"])[0].tolist()


def test_near_copies_of_texts_are_one_family():
    rng = np.random.default_rng(0)
    words = ["".join(letters) for letters in rng.choice(list("abcdefghijklmnop"), (500, 5))]
    texts = [" ".join(rng.choice(words, 10)) for _ in range(150)]
    edited = [f"{text} {word}" for text in texts for word in rng.choice(words, 4)]
    items = pd.DataFrame({"item": [f"{row:03d}" for row in range(600)], "text": edited})
    assert families(bb.text_features(items)).tolist() == (np.arange(600) // 4 * 4).tolist()


@pytest.mark.parametrize("width", [1, 2, 5, 50])
@pytest.mark.parametrize("coarse", [False, True])
def test_unrelated_items_are_not_taken_for_copies(width, coarse):
    numbers = np.random.default_rng(0).normal(size=(3000, width))
    features = pd.DataFrame(np.sign(numbers) if coarse else numbers)
    assert len(np.unique(families(features))) > 2940


def test_copies_stay_on_one_side_of_the_hold_out_when_more_are_added(tmp_path):
    items, features, gold = copied(200, 4)
    campaign = Campaign(tmp_path, items[:400], features, votes=1, n_batches=10)
    campaign.add_items(items[400:], features)
    answer_round(campaign, 1, gold)
    campaign.advance()
    by_original = campaign.reserve().merge(items).groupby("original")["reserved"]
    assert by_original.nunique().max() == 1
    assert by_original.first().mean() == pytest.approx(0.2, abs=0.03)


def test_copies_do_not_make_a_coin_toss_look_learnable(tmp_path):
    items, features, gold = copied(250, 8)
    campaign = Campaign(tmp_path, items, features, votes=1, n_batches=80, strategy="RND")
    answer_round(campaign, 1, gold)
    assert campaign.quality()["yes"].at()["precision_low"] < 0.5


def test_a_stored_hold_out_that_splits_copies_gives_no_figures_from_them(tmp_path, monkeypatch):
    items, features, gold = copied(100, 12)
    monkeypatch.setattr("bbias_helpers.campaign.pool.families", lambda table: np.arange(len(table)))
    started = Campaign(tmp_path, items, features, votes=1, n_batches=100, strategy="RND")
    answer_round(started, 1, gold)
    assert started.batches(1)["check"].sum() == 100
    monkeypatch.undo()
    assert Campaign(tmp_path).quality() == {}
