"""`bb.aggregate` on classes: against Bayes' rule by hand, and against a majority vote."""

import tracemalloc
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

import bbias_helpers as bb
from bbias_helpers.labels import dawid_skene, held_out
from bbias_helpers.labels.dawid_skene import Counts, Workers
from bbias_helpers.labels.scoring import calibration
from bbias_helpers.simulation.example import plain_items
from bbias_helpers.tables import Votes
from benchmarks.common import ROOT
from benchmarks.shapes import KINDS, Shape, against_majority, job, ordered_job, shapes
from benchmarks.teams import Rare, Team, beside_a_vote, small_job, stopped_at_a_lead

from .helpers.labels import figures, long


@cache
def simulated(n=2000, classes=None, **options):
    """The judgments of a simulated crowd with spammers, and the gold by item."""
    items = plain_items(n, seed=options.get("seed", 0))
    if classes:
        items["gold"] = np.random.default_rng(0).choice(list(classes), n)
    crowd = bb.SimulatedCrowd(items, **{"quiz": 0, "spammers": 0.3, **options})
    judgments = crowd(bb.random_batches(items, n_batches=n // 5), np.random.default_rng(0))
    return judgments, items["gold"].set_axis(items["item"].astype(str))


def error(labels, gold):
    return (labels["label"] != gold[labels.index]).mean()


def table(*rows):
    return pd.DataFrame(rows, columns=["item", "worker", "label"])


def fitted(judgments, m=2):
    votes = replace(Votes.of(judgments), n_classes=m)
    return dawid_skene.DawidSkene(votes, np.full(len(votes.ids), -1)).fit()


def by_hand(model, rows):
    """The chance of these votes on one item, and the posterior, from each worker's whole confusion matrix."""
    workers = model.workers
    usual = model.class_shares.copy()
    hard = 1.0
    for answer, worker in zip(model.votes.label[rows], model.votes.worker[rows], strict=True):
        logits = workers.crowd + workers.bias[:, worker] + np.diag(workers.skill[:, worker])
        usual *= softmax(logits, axis=1)[:, answer]
        hard *= softmax(workers.bias[:, worker])[answer]
    share = expit(model.usual_odds)
    joint = share * usual + (1 - share) * hard * softmax(dawid_skene.HARD_ITEM_POWER * np.log(usual))
    return joint.sum(), joint / joint.sum()


@pytest.mark.parametrize("m", [2, 4])
def test_the_posterior_and_the_held_out_scores_are_bayes_rule_under_the_fitted_workers(m):
    model = fitted(job(Shape("confusion", m, items=100), 0)[0], m)
    scores, hits, _ = held_out.vote_scores(model)
    for one in range(10):
        rows = np.flatnonzero(model.votes.item == one)
        chance, posterior = by_hand(model, rows)
        assert model.posterior[:, one] == pytest.approx(posterior)
        without = [by_hand(model, rows[rows != row]) for row in rows]
        assert scores[one] == pytest.approx(sum(np.log(chance / others) for others, _ in without))
        assert hits[one] == ([rest.argmax() for _, rest in without] == model.votes.label[rows]).sum()


def test_the_workers_terms_recover_a_planted_crowd():
    rng, m = np.random.default_rng(0), 3
    lean, skill = rng.normal(0, 0.6, (2, m, 30))
    chances = softmax(2 * np.eye(m)[..., None] + lean + np.eye(m)[..., None] * skill[:, None], axis=1)
    seen, fit = 2000 * chances, Workers(m, 30)
    by_worker = seen.sum(axis=0), seen.sum(axis=1), np.einsum("ccw->cw", seen)
    counts = Counts(*by_worker, confused=seen.sum(axis=2), busy=None, items=None, voted=None)
    for _ in range(200):
        fit.update_skill(counts)
        fit.update_bias(counts)
        fit.update_crowd(counts)
    assert np.divide(*fit.odds()) == pytest.approx(np.einsum("ccw->cw", chances), abs=0.04)


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_a_quick_cut_of_the_sweep_never_loses_to_a_majority_vote(kind):
    for shape in shapes(kind)[list(KINDS).index(kind) % 6 :: 6]:
        found = against_majority(shape, range(30 if shape.items < 1000 else 3))
        assert found["aggregate"] < found["majority vote"] + 1, shape


@pytest.mark.parametrize("gold", ["none", "checks"])
def test_a_check_on_every_page_changes_next_to_nothing(gold):
    judgments, _ = job(Shape("one coin", votes=3, checks=1, gold=gold), 0)
    labels, without = bb.aggregate(judgments), bb.aggregate(judgments[judgments["item"] < 1000])
    assert labels.basis == "model"
    assert error(without, labels["label"]) < 0.01
    unanimous = judgments.groupby(judgments["item"].astype(str))["label"].mean().isin([0, 1])
    assert error(labels[unanimous[labels.index]], bb.aggregate(judgments, method="majority")["label"]) == 0


def test_a_model_that_gold_refutes_gives_way_to_the_majority(monkeypatch):
    judgments, truth = job(Shape("one coin", alike=True), 0)
    monkeypatch.setattr(dawid_skene, "_shrunk_shares", lambda counts: np.array([1, 1e-9]))
    labels = bb.aggregate(judgments, gold=truth[:300])
    assert labels["label"].equals(bb.aggregate(judgments, gold=truth[:300], method="majority")["label"])


def test_held_out_scores_do_not_depend_on_how_many_votes_are_taken_at_once(monkeypatch):
    model = fitted(job(Shape("confusion", 3, workers=6, items=200), 0)[0], 3)
    model.page_shift = np.random.default_rng(0).normal(size=(3, 1000))
    whole = held_out.vote_scores(model)
    monkeypatch.setattr(held_out, "CELLS_AT_ONCE", 700)
    np.testing.assert_allclose(held_out.vote_scores(model), whole)


def test_noisy_ratings_that_would_slide_as_classes_get_a_majority_vote():
    rng = np.random.default_rng(0)
    ratings = rng.normal(2.2, 0.6, (2000, 1)) + rng.normal(size=(2000, 15))
    judgments = long(ratings.round().clip(0, 4)).sample(frac=1, random_state=0).groupby("item").head(7)
    assert bb.aggregate(judgments, scale="classes").basis == "majority"


def test_the_summary_counts_the_classes_the_ties_and_the_gold():
    judgments = long([[1, 1], [1, 0], [0, 1], [0, 0], [1, 1]])
    labels = bb.aggregate(judgments, gold=pd.Series({2: 1}))
    assert figures(labels.summary()) == [5, 4, 1, 1, 1]
    assert "'spam'" in repr(labels.summary(("ham", "spam")))


def test_items_come_in_the_order_in_which_the_judgments_first_name_them():
    judgments = table(*[(item, worker, item % 2) for worker in "abc" for item in (10, 2, 1, 100)])
    assert bb.aggregate(judgments).index.tolist() == ["10", "2", "1", "100"]


def test_test_questions_stay_out_of_an_estimate_from_these_labels():
    judgments, truth = job(Shape("one coin", votes=1, checks=500, gold="checks"), 0)
    labels = bb.aggregate(judgments.assign(test_question=judgments["item"] >= 1000))
    sample = bb.check_sample(labels, 1000)
    found = bb.estimate(labels, sample.assign(gold=sample["item"].map(truth))).set_index("quantity")
    assert found.loc["accuracy", "estimate"] == pytest.approx(1 - error(labels.loc[truth.index], truth))


@pytest.mark.parametrize(
    "shape",
    [
        Rare("misses many", 0.005),
        Rare("mixed skill", 0.02, workers=3),
        Team("novices who share errors", 6, 0.15),
        Team("families of models", 4, 0.15),
        Team("families of models", 6, 0.3, classes=3, draw=1),
        Team("models and people", 7, draw=1),
        Team("mixed strictness", 6, 0.15),
        Team("strict and lenient", 5, 0.15, draw=1),
        Team("mixed strictness", 2, 0.3, classes=3, draw=1),
    ],
    ids=str,
)
def test_small_teams_and_rare_classes_do_not_lose_to_a_majority_vote(shape):
    found = beside_a_vote(shape, range(2))
    assert found["error behind"] <= 1
    assert found["F1 behind"] <= 2


def test_a_rare_class_is_found_as_often_as_by_a_vote():
    judgments, truth = small_job(Rare("misses many", 0.005), 3)
    ours, plain = (bb.aggregate(judgments, method=method)["label"] for method in ("dawid-skene", "majority"))
    assert ours[truth == 1].sum() >= plain[truth == 1].sum() > 30


def team_of(accuracies, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.integers(2, size=2000)
    answers = truth[:, None] ^ (rng.random((2000, len(accuracies))) > accuracies)
    return long(answers), pd.Series(truth).rename(str)


@pytest.mark.parametrize(
    "accuracies", [[0.95, 0.9, 0.65, 0.65, 0.6], [0.9, 0.9, 0.9, 0.5], [0.97] + [0.7] * 4]
)
def test_a_small_team_that_errs_independently_is_still_weighed(accuracies):
    judgments, truth = team_of(accuracies)
    plain = bb.aggregate(judgments, method="majority")
    assert error(bb.aggregate(judgments), truth) < 0.7 * error(plain, truth)


def test_team_members_who_always_say_yes_are_discounted():
    judgments, truth = team_of([0.85] * 5)
    judgments.loc[judgments["worker"] > 2, "label"] = 1
    plain = bb.aggregate(judgments, method="majority")
    assert error(bb.aggregate(judgments), truth) < 0.5 * error(plain, truth)


def test_gold_settles_whether_those_who_agree_best_are_right():
    judgments, truth = team_of([0.9, 0.9, 0.9, 0.68])
    assert bb.aggregate(judgments).basis == "majority"
    helped = bb.aggregate(judgments, gold=truth[:800]).drop(truth.index[:800])
    assert error(helped, truth) < 0.8 * error(bb.aggregate(judgments), truth)


def test_features_still_help_a_team_that_counts_alike():
    judgments, truth = team_of([0.8, 0.8])
    features = pd.DataFrame(np.random.default_rng(1).normal(size=(2000, 10)), truth.index).add(
        0.5 * truth, axis=0
    )
    assert error(bb.aggregate(judgments, features=features), truth) < 0.7 * error(
        bb.aggregate(judgments), truth
    )


def test_votes_that_stop_at_a_lead_keep_the_model():
    judgments, truth = job(Shape("confusion", classes=4, votes=7, items=3000), 0)
    bought = stopped_at_a_lead(judgments, 0)
    assert error(bb.aggregate(bought), truth) < error(bb.aggregate(bought, method="majority"), truth)


def test_votes_that_follow_a_first_flag_keep_the_model():
    judgments, truth = job(Shape("one coin", classes=3, votes=3, commonest=0.7, sent="if flagged"), 0)
    assert error(bb.aggregate(judgments), truth) < error(bb.aggregate(judgments, method="majority"), truth)


def test_the_experts_of_a_real_team_keep_their_unanimous_labels(shared):
    experts = ["rater_0", "rater_1", "rater_2"]
    summaries = pd.read_csv(shared / "model_and_human" / "summaries.csv").query("aspect == 'consistency'")
    judgments = summaries.melt("item", [*experts, "gpt-4o", "gpt-4o-mini"], "worker", "label").dropna()
    judgments["label"] = judgments["label"] >= 4
    labels = bb.aggregate(judgments)
    passed = summaries.set_index("item")[experts] >= 4
    unanimous = passed[passed.nunique(axis=1) == 1]["rater_0"]
    assert error(labels.loc[unanimous.index], unanimous) == 0
    assert bb.annotators(judgments)["bloc"].isna().all()


def test_gold_calibrates_the_doubt_where_workers_share_errors():
    judgments, truth = job(Shape("one coin", items=2000), 0)
    truth ^= np.random.default_rng(0).random(2000) < 0.15
    alone, helped = (bb.aggregate(judgments, gold=g).drop(truth.index[:500]) for g in (None, truth[:500]))
    assert alone["doubt"].mean() < 0.6 * error(alone, truth)
    assert helped["doubt"].mean() == pytest.approx(error(helped, truth), abs=0.04)
    assert "500" in helped.attrs["notes"][0]


@pytest.mark.slow
def test_200_classes_take_memory_for_the_judgments_and_leave_the_features_out():
    judgments, truth = job(Shape("MACE", 200, votes=3, items=2000, workers=3000), 0)
    features = pd.DataFrame({"x": np.arange(2000)})
    tracemalloc.start()
    labels = bb.aggregate(judgments, features=features)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * judgments["worker"].nunique() * 200**2 / 2
    assert labels.filter(like="p_").shape == (2000, 200)
    assert error(labels, truth) < 0.35
    assert "features" not in labels.used
    assert "20" in labels.attrs["notes"][0]


def test_it_beats_majority_vote_and_is_calibrated():
    judgments, gold = simulated(5000)
    labels = bb.aggregate(judgments)
    assert error(labels, gold) < 0.8 * error(bb.aggregate(judgments, method="majority"), gold)
    bands = calibration(labels, gold)
    assert bands["items"].sum() == 5000
    assert np.average((bands["confidence"] - bands["right"]).abs(), weights=bands["items"]) < 0.04


def test_telling_features_help_and_noise_does_no_harm():
    judgments, gold = simulated(votes=3)
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(len(gold), 60)), index=gold.index)
    plain = error(bb.aggregate(judgments), gold)
    assert error(bb.aggregate(judgments, features=noise.add(0.4 * gold, axis=0)), gold) < 0.6 * plain
    assert error(bb.aggregate(judgments, features=noise), gold) < plain + 0.01


def test_the_page_term_helps_where_workers_mark_their_top_few():
    judgments, gold = simulated(5000, bias="ranking")
    assert error(bb.aggregate(judgments, page_term=True), gold) < 0.9 * error(bb.aggregate(judgments), gold)


def ranked_on_redealt_pages(strength):
    items = plain_items(2000)
    crowd = bb.SimulatedCrowd(items, bias="ranking", bias_strength=strength, votes=1)
    judgments = crowd(bb.trial_batches(items, sizes=[5], deals=5), np.random.default_rng(0))
    return judgments, items["gold"].set_axis(items["item"].astype(str))


def test_the_page_term_helps_on_redealt_pages_too():
    judgments, gold = ranked_on_redealt_pages(1)
    assert error(bb.aggregate(judgments, page_term=True), gold) < 0.9 * error(bb.aggregate(judgments), gold)


def test_the_page_term_is_left_out_where_it_would_cost():
    judgments, _ = ranked_on_redealt_pages(3)
    offered = bb.aggregate(judgments, page_term=True)
    assert offered.equals(bb.aggregate(judgments))
    assert "page term" not in offered.used
    assert len(offered.attrs["notes"]) == 1


@pytest.mark.parametrize("number", ["755704", "771159"])
def test_text_does_not_worsen_the_probabilities_of_the_cid_jobs(shared, number):
    folder = shared / "crowd" / "cid"
    judgments = bb.read_judgments(
        folder / f"job_{number}_full_with_untrusted.csv",
        answer="verify_relationship",
        positive="yes_direct",
        gold=folder / f"job_{number}_gold.csv",
        columns="text=form_sentence",
    )
    known = judgments.groupby("item")[["gold", "text"]].first()
    plain, with_text = (
        (
            (bb.aggregate(judgments.drop(columns="gold"), features=f)["probability"] - known["gold"]) ** 2
        ).mean()
        for f in (None, bb.text_features(known.reset_index()))
    )
    assert with_text < plain + 0.002


def test_groups_help_where_their_rates_differ_and_do_no_harm_elsewhere():
    errors = []
    for seed in range(2):
        judgments, gold = simulated(5000, votes=3, group_sd=0, seed=seed)
        arbitrary = judgments.assign(group=judgments["item"].astype(int) % 250)
        errors.append(
            [error(bb.aggregate(j), gold) for j in (judgments.drop(columns="group"), judgments, arbitrary)]
        )
    without, grouped, at_random = np.mean(errors, axis=0)
    assert grouped < 0.95 * without
    assert at_random == pytest.approx(without, abs=0.003)


def test_gold_fixes_its_items_from_the_column_or_the_argument():
    judgments, gold = simulated(500)
    given = gold[:200]
    labels = bb.aggregate(judgments, gold=given)
    assert (labels.loc[given.index, "probability"] == given).all()
    assert labels["from_gold"].sum() == 200
    pd.testing.assert_frame_equal(bb.aggregate(judgments.assign(gold=judgments["item"].map(given))), labels)
    with pytest.raises(bb.DataError, match="`gold`"):
        bb.aggregate(judgments.assign(gold=judgments["item"].map(given)), gold=1 - given)
    with pytest.raises(bb.DataError, match=r"`gold`.*'elsewhere'"):
        bb.aggregate(judgments, gold=pd.Series({"elsewhere": 1}))


def test_row_order_and_id_spelling_change_nothing():
    judgments, gold = simulated(500)
    features = pd.DataFrame(np.random.default_rng(1).normal(size=(500, 5)), index=gold.index).add(
        gold, axis=0
    )
    respelt = judgments.sample(frac=1, random_state=0).assign(
        item=lambda t: t["item"].str[::-1] + "x", worker=lambda t: t["worker"].str[::-1]
    )
    labels = bb.aggregate(respelt, features=features.rename(lambda item: item[::-1] + "x"))
    pd.testing.assert_frame_equal(
        labels.rename(lambda item: item[-2::-1]).sort_index(),
        bb.aggregate(judgments, features=features).sort_index(),
    )


@pytest.mark.parametrize("rows", [slice(None), slice(None, None, -1)])
def test_a_tie_goes_to_the_commoner_class_then_the_first_by_name(rows):
    tied = [("t", "a", "dog"), ("t", "b", "cat")]
    assert bb.aggregate(table(*tied)[rows], method="majority")["label"]["t"] == "cat"
    assert bb.aggregate(table(*tied)[rows])["label"]["t"] == "cat"
    assert bb.aggregate(table(*tied, ("u", "a", "dog"))[rows], method="majority")["label"]["t"] == "dog"


@pytest.mark.parametrize("workers", [1, 50])
def test_lone_votes_stand_but_are_not_certain(workers):
    judgments = table(*[(item, item % workers, int(item % 10 == 0)) for item in range(300)])
    labels = bb.aggregate(judgments).rename(int).sort_index()
    assert labels["label"].tolist() == judgments["label"].tolist()
    assert labels["doubt"].between(0.1, 0.3).all()


@pytest.mark.parametrize("answer", [0, 1, "cat"])
def test_unanimous_answers_give_that_label(answer):
    labels = bb.aggregate(table(*[(item, worker, answer) for item in range(30) for worker in range(3)]))
    assert labels["label"].tolist() == [answer] * 30


def test_four_classes():
    judgments, gold = simulated(1000, "abcd")
    labels = bb.aggregate(judgments)
    shares = labels[["p_a", "p_b", "p_c", "p_d"]]
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    np.testing.assert_allclose(shares.max(axis=1), labels["label_probability"])
    assert error(labels, gold) < 0.9 * error(bb.aggregate(judgments, method="majority"), gold)
    features = pd.get_dummies(gold, dtype=float) + np.random.default_rng(1).normal(0, 0.5, (1000, 4))
    assert error(bb.aggregate(judgments, features=features), gold) < 0.7 * error(labels, gold)
    with pytest.raises(bb.DataError, match=r"201.*200"):
        bb.aggregate(table(*[(item, "w", item) for item in range(201)]))


@pytest.mark.parametrize(("n_gold", "with_features"), [(0, True), (1, False), (30, False), (30, True)])
def test_a_little_gold_or_weak_features_do_not_erase_rare_lone_yeses(n_gold, with_features):
    rng = np.random.default_rng(0)
    gold = pd.Series(rng.random(2000) < 0.07).astype(int)
    judgments = table(*zip(gold.index, gold.index % 20, gold ^ (rng.random(2000) < 0.03), strict=True))
    features = pd.DataFrame(rng.normal(size=(2000, 5))).add(0.2 * gold, axis=0) if with_features else None
    labels = (
        bb.aggregate(judgments.assign(group=gold.index // 20), gold=gold[:n_gold], features=features)
        .rename(int)
        .sort_index()
    )
    assert labels["label"][n_gold:].tolist() == judgments["label"][n_gold:].tolist()


@pytest.mark.parametrize("with_features", [False, True])
def test_gold_of_one_class_does_not_drag_the_other_items_along(with_features):
    judgments, gold = simulated(votes=3)
    clean = gold[gold == 0].sample(frac=0.6, random_state=0)
    features = (
        pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 5)), gold.index).add(0.3 * gold, axis=0)
        if with_features
        else None
    )
    helped, alone = (
        bb.aggregate(judgments, gold=known, features=features).drop(clean.index) for known in (clean, None)
    )
    assert error(helped, gold) <= error(alone, gold)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_any_small_job_gives_finite_probabilities(seed):
    rng = np.random.default_rng(seed)
    for _ in range(8):
        n, n_items, n_workers, m = rng.choice([1, 2, 5, 30, 400], 4).clip(1, [400, 400, 400, 30])
        judgments = table(*rng.integers([n_items, n_workers, m + 1], size=(n, 3)))
        judgments["group"] = judgments["item"] % 3
        gold = judgments.groupby("item")["label"].last().sample(frac=rng.choice([0, 0.3, 1]), random_state=0)
        features = pd.DataFrame(rng.normal(size=(n_items, 2)))
        binary = bool(judgments["label"].max() < 2)
        labels = bb.aggregate(judgments, gold=gold, features=features, page_term=binary)
        assert labels["doubt"].between(0, 1).all()
        assert labels["from_gold"].sum() == len(gold)
        assert bb.aggregate(judgments, gold=gold, scale="rating")["score"].notna().all()


def test_workers_who_were_sent_their_own_classes_get_a_majority_vote():
    assert bb.aggregate(job(Shape(sent="by class", classes=3), 0)[0]).basis == "majority"


def test_busy_workers_who_always_give_one_answer_are_no_obstacle():
    judgments, truth = job(Shape("one coin", items=3000, workers=300, votes=3), 0)
    items = np.arange(3000)
    spam = [(item, f"yes{n}", 1) for item in items[:1200] for n in (0, 1)]
    spam += [(item, "no", 0) for item in items[2000:]] + [(item, "yes0", 1) for item in items[:300] + 3000]
    spammed = pd.concat([judgments[["item", "worker", "label"]], table(*spam)])
    ours, plain = (bb.aggregate(spammed, method=m).loc[truth.index] for m in ("dawid-skene", "majority"))
    assert not ours.attrs["notes"]
    assert error(ours, truth) < 0.7 * error(plain, truth)


@pytest.mark.parametrize("seed", [1, 6, 9])
def test_a_weak_crowd_of_many_workers_keeps_its_class_shares(seed):
    judgments, truth = job(Shape("confusion", votes=3, workers=1000), seed)
    plain = bb.aggregate(judgments, method="majority")
    assert error(bb.aggregate(judgments), truth) < error(plain, truth) + 0.02


def test_a_busy_worker_who_swaps_two_classes_is_read_the_right_way_round():
    judgments, truth = job(Shape("one coin", 4, votes=3, items=3000, workers=4), 0)
    swapping = judgments["worker"] == judgments["worker"].mode()[0]
    swapped = judgments["label"].mask(swapping, judgments["label"].replace({"c000": "c001", "c001": "c000"}))
    labels = bb.aggregate(judgments.assign(label=swapped))
    assert error(labels, truth) < error(bb.aggregate(judgments), truth) + 0.03


@pytest.mark.parametrize(("careful", "noise"), [(6, 0.7), (9, 1), (12, 0.7)])
def test_ordered_classes_do_not_slide_along_their_scale(careful, noise):
    judgments, truth = ordered_job(0, careful, noise)
    labels = bb.aggregate(judgments)
    assert error(labels, truth) < error(bb.aggregate(judgments, method="majority"), truth) - 0.04
    assert labels["label"].astype(int).mean() == pytest.approx(truth.astype(int).mean(), abs=0.1)


def test_an_item_that_splits_a_thousand_voters_goes_to_their_majority():
    rng, shares = np.random.default_rng(0), np.r_[[0.05] * 12, [0.95] * 6, 0.58]
    votes = rng.random((len(shares), 1000)) < shares[:, None]
    assert bb.aggregate(long(votes))["label"]["18"] == 1


def test_the_votes_label_stands_beside_the_gold():
    judgments, _ = job(Shape("one coin"), 0)
    blind = bb.aggregate(judgments)
    against = 1 - blind["label"][blind["doubt"].nsmallest(5).index]
    labels = bb.aggregate(judgments, gold=against)
    assert (labels["label"] != labels["voted_label"]).equals(labels["from_gold"])
    assert labels["from_gold"].sum() == 5


def test_gold_on_test_questions_calibrates_nothing():
    judgments, _ = job(Shape("one coin", gold="random"), 0)
    marked = judgments.assign(test_question=judgments["gold"].notna())
    assert [bb.aggregate(j).basis for j in (judgments, marked)] == ["calibrated", "model"]


def test_a_workers_repeat_of_an_item_on_one_page_is_no_reason_to_refuse():
    judgments = bb.read_judgments(ROOT / "data" / "judgments.csv").drop(columns="position", errors="ignore")
    repeated = pd.concat([judgments, judgments[::50].assign(label=lambda rows: 1 - rows["label"])])
    labels = bb.aggregate(repeated)
    assert labels["votes"].sum() == len(repeated)
    assert labels.equals(bb.aggregate(repeated[::-1]).loc[labels.index])
    assert bb.page_effects(repeated).verdict == bb.page_effects(judgments).verdict
    assert bb.agreement(repeated)["estimate"].notna().all()


@pytest.mark.slow
def test_the_standard_sets(shared):
    right = {}
    for folder in (shared / "benchmarks").iterdir():
        votes, truth = pd.read_csv(folder / "votes.csv"), pd.read_csv(folder / "truth.csv", dtype=str)
        found = (bb.aggregate(votes, method=method)["label"] for method in ("dawid-skene", "majority"))
        right[folder.name] = [(f[truth["item"]].astype(str) == truth.iloc[:, 1].array).mean() for f in found]
    ours, plain = np.transpose(list(right.values()))
    assert len(ours) == 9
    assert ours.mean() >= 0.8344
    assert (ours > plain - 0.01).all()


def test_failing_tricky_checks_does_not_invert_a_workers_lone_votes():
    judgments, _ = job(Shape("one coin", checks=60, gold="checks", sent="once"), 0)
    tricked = (judgments["item"] >= 1000) & (np.random.default_rng(0).random(len(judgments)) < 0.7)
    judgments["gold"] = judgments["gold"].mask(judgments["item"] >= 1030, 0)
    judgments["label"] = judgments["gold"].fillna(judgments["label"]).astype(int) ^ tricked
    ours, plain = (bb.aggregate(judgments, method=method) for method in ("dawid-skene", "majority"))
    assert ours["label"].equals(plain["label"])


def test_each_method_is_scored_against_gold_that_it_was_not_shown():
    judgments, gold = simulated(500)
    features = pd.DataFrame({"x": gold + np.random.default_rng(0).normal(size=500)})
    scores = bb.score_methods(judgments.assign(gold=judgments["item"].map(gold)), features=features)
    blind = [bb.aggregate(judgments, **one) for one in ({"method": "majority"}, {}, {"features": features})]
    assert scores["wrong (%)"].tolist() == pytest.approx([100 * error(labels, gold) for labels in blind])
    assert scores["Brier (%)"].iloc[1] == pytest.approx(100 * ((blind[1]["probability"] - gold) ** 2).mean())
    with pytest.raises(bb.DataError, match="`gold_file`"):
        bb.score_methods(judgments)
