"""The page model, the pages that are composed from it, and training that allows for shared errors."""

from functools import cache
from itertools import product
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import average_precision_score
from sklearn.neighbors import KNeighborsClassifier

import bbias_helpers as bb
from bbias_helpers.labels.page_messages import pass_messages
from bbias_helpers.labels.page_model import PageModel
from bbias_helpers.learning import strategies
from bbias_helpers.learning.label_noise import reweighted
from bbias_helpers.paper import logistic
from bbias_helpers.tables import Votes

RNG = np.random.default_rng(0)
GOLD = (RNG.random(1500) < 0.25).astype(int)
ITEMS = pd.DataFrame({"item": [f"i{n:04d}" for n in range(1500)], "gold": GOLD})
FEATURES = pd.DataFrame(RNG.normal(GOLD[:, None], 1, (1500, 4)), ITEMS["item"])
POOL = ITEMS.drop(columns="gold")


@cache
def answered(bias, strength, n_batches=80):
    crowd = bb.SimulatedCrowd(ITEMS, bias=bias, bias_strength=strength)
    judgments = crowd(bb.random_batches(POOL, n_batches=n_batches), np.random.default_rng(1))
    return judgments, bb.aggregate(judgments, features=FEATURES, page_model=True)


def next_pages(bias, strength, **options):
    judgments, labels = answered(bias, strength)
    options = {"judgments": judgments, "n_batches": 20, "explain": True} | options
    return bb.select_batches(POOL, FEATURES, labels, **options)


@pytest.mark.parametrize("k", [1, 2, 4])
def test_a_pages_messages_equal_a_sum_over_every_state_of_its_items(k):
    rng = np.random.default_rng(k)
    likelihood, belief = rng.random((2, 3, k, k, 1)), rng.dirichlet(np.ones(6), k).T.reshape(2, 3, k, 1)
    joint = np.zeros_like(likelihood)
    for states in product(product((0, 1), range(3)), repeat=k):
        total = sum(c for c, _ in states)
        cells = [(c, noise, total - c, place, 0) for place, (c, noise) in enumerate(states)]
        chance = np.prod([likelihood[cell] * belief[cell[0], cell[1], cell[3], 0] for cell in cells])
        for cell in cells:
            joint[cell] += chance
    evidence = joint[..., 0, 0].sum()
    message, found, log_likelihood = pass_messages(likelihood, belief)
    assert found == pytest.approx(joint / evidence)
    assert np.exp(message) * belief == pytest.approx(joint.sum(axis=2) / evidence)
    assert log_likelihood == pytest.approx(np.log(evidence))


def test_the_page_model_recovers_a_planted_context_effect_and_no_slot_effect():
    rng, page = np.random.default_rng(2), np.arange(1500) // 5
    others = (np.bincount(page, GOLD)[page] - GOLD) / 4
    evidence = 2 * (2 * GOLD - 1) + rng.normal(size=1500) - 4 * (others - 0.3)
    item, worker = np.repeat(np.arange(1500), 6), np.tile(np.arange(6), 1500)
    label = (rng.random(9000) < expit(evidence[item])).astype(int)
    table = pd.DataFrame({"batch": page[item], "worker": worker, "position": item % 5 + 1})
    votes = Votes.of(table.assign(item=item, label=label))
    weights = PageModel(votes, GOLD).fit(np.tile([[0.75], [0.25]], 1500), 30).weights
    assert (weights[3] + weights[4]) / weights[1] == pytest.approx(-2, abs=0.3)
    assert np.abs(weights[5:]).max() < 0.4


@pytest.mark.parametrize(("bias", "strength"), [("none", 0), ("polarised", 2), ("assimilation", 1)])
def test_a_crowd_that_hides_no_positives_gets_whole_pages_of_informative_items(bias, strength):
    assert next_pages(bias, strength)["informative"].all()


@pytest.mark.parametrize(("k", "informative"), [(1, 1), (3, 2), (5, 2), (10, 4)])
def test_before_any_answers_two_items_in_five_are_informative(k, informative):
    pages = next_pages("none", 0, judgments=None, k=k)
    assert set(pages.groupby("batch")["informative"].sum()) == {informative}


def test_a_ranking_crowd_gets_two_informative_items_among_ordinary_ones():
    pages = next_pages("ranking", 3)
    blind = next_pages("ranking", 3, judgments=answered("none", 0)[0])
    assert set(pages.groupby("batch")["informative"].sum()) == {2}
    assert pages["item"].is_unique
    assert not pages["item"].isin(answered("ranking", 3)[0]["item"]).any()
    gold = ITEMS.set_index("item")["gold"]
    assert gold[pages["item"]].mean() < gold[blind["item"]].mean() - 0.05


def test_an_effect_in_a_long_job_is_found_from_its_last_pages_and_fitted_on_all():
    crowd = bb.SimulatedCrowd(ITEMS, bias="contrast")
    judgments = crowd(bb.random_batches(POOL, n_batches=300), np.random.default_rng(1))
    aware, blind = (
        bb.aggregate(judgments, features=FEATURES, page_model=on)["label"] for on in (True, False)
    )
    first = judgments["item"][:2500].unique()
    gold = ITEMS.set_index("item")["gold"][first]
    assert (aware[first] != gold).mean() < 0.85 * (blind[first] != gold).mean()


def test_composed_pages_keep_to_their_groups_and_ignore_gold_and_row_order():
    judgments, labels = answered("ranking", 3)
    items = POOL.assign(group=np.arange(1500) % 30)
    pages = bb.select_batches(items, FEATURES, labels, judgments=judgments, n_batches=10)
    assert items.set_index("item")["group"][pages["item"]].groupby(pages["batch"].array).nunique().eq(1).all()
    with_gold = judgments.merge(ITEMS).sample(frac=1, random_state=0)
    again = bb.select_batches(items.assign(gold=GOLD), FEATURES, labels, judgments=with_gold, n_batches=10)
    assert again["item"].tolist() == pages["item"].tolist()


def test_judgments_of_other_classes_than_the_labels_are_refused():
    judgments = answered("none", 0)[0]
    with pytest.raises(bb.DataError, match=r"`judgments` .*'spam'"):
        next_pages("none", 0, judgments=judgments.assign(label=judgments["label"].map({0: "ham", 1: "spam"})))


@pytest.mark.parametrize(("bias", "strength"), [("ranking", 3), ("contrast", 1)])
def test_modelling_the_page_mends_labels(bias, strength):
    judgments, labels = answered(bias, strength, n_batches=200)
    gold, blind = ITEMS.set_index("item")["gold"][labels.index], bb.aggregate(judgments, features=FEATURES)
    assert (labels["label"] != gold).mean() < 0.85 * (blind["label"] != gold).mean()


def test_false_positives_that_the_crowd_is_sure_of_lose_their_pull_and_gold_keeps_its_own():
    rng = np.random.default_rng(3)
    gold = np.arange(900) < 45
    design = logistic.design_matrix(rng.normal(gold[:, None] * (np.arange(40) < 8), 1, (900, 40)))
    said = np.eye(2)[(gold | (rng.random(900) < 0.08)).astype(int)]
    trusted = np.arange(900) % 10 == 0
    targets = reweighted(design, said, trusted, {})
    assert targets.sum(axis=0) == pytest.approx(said.sum(axis=0))
    assert (targets[trusted] == said[trusted]).all()
    before, after = (design @ logistic.fit(design, given)[:, 0] for given in (said, targets))
    assert average_precision_score(gold, after) > average_precision_score(gold, before) + 0.02


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_a_campaign_composes_its_pages_once_it_has_met_a_ranking_crowd(tmp_path, monkeypatch, seed):
    start, informative = ITEMS.assign(gold=ITEMS["gold"].where(ITEMS.index < 30)), {}
    picking = Mock(wraps=strategies.variance_reduction)
    monkeypatch.setattr(strategies, "variance_reduction", picking)
    for bias in ("none", "ranking"):
        crowd = bb.SimulatedCrowd(ITEMS, bias=bias, bias_strength=3, seed=seed)
        campaign = bb.Campaign(tmp_path / bias, start, FEATURES, n_batches=30, check_share=0, seed=seed)
        for number in (1, 2):
            campaign.take_in(crowd(campaign.batches(number), np.random.default_rng(number)))
            campaign.advance()
        informative[bias] = picking.call_args.args[1]  # of a page's five items, in round 3
    assert informative == {"none": 5, "ranking": 2}


@pytest.mark.slow
def test_knowing_the_bias_pays_under_a_ranking_crowd_and_costs_nothing_without_one():
    avoided = []
    for seed in range(3):
        crowd = bb.SimulatedCrowd(ITEMS, bias="ranking", bias_strength=3, seed=seed)
        options = {"strategies": "VR:page,VR:model", "rounds": 4, "n_batches": 15, "n_seeds": 1, "seed": seed}
        curves = bb.compare_strategies(ITEMS, FEATURES, crowd, **options).curves
        wrong = curves.groupby("strategy")["label_error"].last()
        avoided.append(100 * (wrong["VR:model"] - wrong["VR:page"]))
    assert np.mean(avoided) > 5
    # Two runs soon pick different items, which moves their errors by 1.5 points. So both get one job.
    gold, costs = ITEMS["gold"].set_axis(ITEMS["item"].astype(str)), []
    for seed in range(8):
        crowd = bb.SimulatedCrowd(ITEMS, bias="none", seed=seed)
        options = {"strategies": "VR", "rounds": 4, "n_batches": 15, "n_seeds": 1, "seed": seed}
        answers = bb.compare_strategies(ITEMS, FEATURES, crowd, **options).judgments[
            ["batch", "worker", "item", "label", "position"]
        ]
        aware, blind = (
            bb.aggregate(answers, features=FEATURES, page_term=on, page_model=on)["label"]
            for on in (True, False)
        )
        costs.append(100 * ((aware != gold[aware.index]).mean() - (blind != gold[blind.index]).mean()))
    assert abs(np.mean(costs)) < 0.5


def test_a_rare_class_keeps_its_recall_under_a_perfect_crowd():
    rng, gold = np.random.default_rng(4), np.arange(1200) % 40 == 0
    design = logistic.design_matrix(rng.normal(4 * gold[:, None] * (np.arange(10) == 0), 1, (1200, 10)))
    said = np.eye(2)[gold[:200].astype(int)]
    targets = reweighted(design[:200], said, np.zeros(200, dtype=bool), {})
    before, after = (design[200:] @ logistic.fit(design[:200], given)[:, 0] > 0 for given in (said, targets))
    assert after[gold[200:]].mean() >= before[gold[200:]].mean() > 0


def test_a_class_that_only_the_users_classifier_can_see_is_learned():
    points = pd.DataFrame(np.random.default_rng(5).normal(size=(1500, 2)), ITEMS["item"])
    items = ITEMS.assign(gold=((points**2).sum(axis=1) < 0.2).to_numpy(int))
    options = {"strategies": "RND:model", "rounds": 1, "n_batches": 80, "n_seeds": 1}
    crowd = bb.SimulatedCrowd(items, clarity=8, spammers=0)
    curves, _ = bb.compare_strategies(items, points, crowd, classifier=KNeighborsClassifier(), **options)
    assert curves["f05"].iloc[-1] > 0.8


def test_pages_sorted_by_class_do_not_pass_for_an_effect_of_the_slot():
    pages = ITEMS[:500].assign(batch=np.arange(500) // 5).sort_values(["batch", "gold"], ascending=False)
    votes = pages.assign(position=np.arange(500) % 5 + 1).merge(
        pd.Series(list("abc"), name="worker"), "cross"
    )
    votes["label"] = votes.pop("gold") ^ (np.random.default_rng(6).random(1500) < 0.1)
    labels = bb.aggregate(votes, features=FEATURES, page_term=True)["label"].sort_index()
    assert (labels != GOLD[:500]).mean() < 0.04
    with pytest.raises(bb.DataError, match="`features`"):
        bb.aggregate(votes, page_model=True)
