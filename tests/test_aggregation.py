import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats import inter_rater

import bbias_helpers as bb
from bbias_helpers.audit.agreement import calibration, fleiss_kappa, ordinary, pairwise_kappa
from bbias_helpers.crowds.example import plain_items
from bbias_helpers.labels import dawid_skene
from bbias_helpers.labels.aggregation import aggregate_with_workers


def simulated(n=2000, gold=None, **options):
    items = plain_items(n) if gold is None else plain_items(n).assign(gold=gold)
    crowd = bb.SimulatedCrowd(items, **{"quiz": 0, "spammers": 0.3, **options})
    return crowd(bb.random_batches(items, n_batches=n // 5), np.random.default_rng(0)), items.set_index(
        items["item"].astype(str)
    )["gold"]


def error(labels, gold):
    return (labels["label"] != gold[labels.index]).mean()


def table(*rows):
    return pd.DataFrame(rows, columns=["item", "worker", "label"])


def test_the_posterior_is_bayes_rule_under_the_fitted_workers():
    judgments, _ = simulated(200)
    item, worker = (pd.factorize(judgments[column])[0] for column in ("item", "worker"))
    label = judgments["label"].to_numpy()
    model = dawid_skene.DawidSkene(item, worker, label, np.full(200, -1), 2)
    for _ in range(30):
        model.settle(np.array([[0.7], [0.3]]))
    yes = model.logits[:, 1] - model.logits[:, 0]
    for one in range(10):
        sign, who = 2 * label[item == one] - 1, worker[item == one]
        no_, yes_, hard = (
            np.prod(1 / (1 + np.exp(-sign * logit[who]))) for logit in (*yes, yes.mean(axis=0))
        )
        joint = np.array([0.7, 0.3]) * ((1 - model.hard) * np.array([no_, yes_]) + model.hard * hard)
        assert model.posterior[1, one] == pytest.approx(joint[1] / joint.sum(), abs=1e-3)


def test_momentum_comes_nearer_to_plain_ems_answer_in_the_same_steps():
    judgments, _ = simulated()
    item, worker = (pd.factorize(judgments[column])[0] for column in ("item", "worker"))
    plain, quick = (
        dawid_skene.DawidSkene(item, worker, judgments["label"].to_numpy(), np.full(2000, -1), 2)
        for _ in range(2)
    )
    path = []
    for _ in range(500):
        plain.settle(steps=1)  # a first step carries nothing over
        path.append(plain.posterior)
    quick.settle(steps=15)
    assert np.abs(quick.posterior - path[-1]).mean() < 0.5 * np.abs(path[14] - path[-1]).mean()


def test_it_beats_majority_vote_and_is_calibrated():
    judgments, gold = simulated(5000)
    labels = bb.aggregate(judgments)
    assert error(labels, gold) < 0.8 * error(bb.aggregate(judgments, method="majority"), gold)
    bands = calibration(labels, gold)
    assert bands["items"].sum() == 5000
    assert np.average((bands["confidence"] - bands["right"]).abs(), weights=bands["items"]) < 0.04


def test_worker_accuracy_follows_the_measured_one():
    judgments, gold = simulated(5000)
    measured = (judgments["label"] == judgments["item"].map(gold)).groupby(judgments["worker"]).mean()
    assert (aggregate_with_workers(judgments).workers["accuracy"] - measured).abs().mean() < 0.03


def test_telling_features_help_and_noise_does_no_harm():
    judgments, gold = simulated(votes=3)
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(len(gold), 60)), index=gold.index)
    plain = error(bb.aggregate(judgments), gold)
    assert error(bb.aggregate(judgments, features=noise.add(0.4 * gold, axis=0)), gold) < 0.6 * plain
    assert error(bb.aggregate(judgments, features=noise), gold) < plain + 0.01


def test_the_page_term_helps_where_workers_mark_their_top_few():
    judgments, gold = simulated(5000, bias="ranking")
    assert error(bb.aggregate(judgments, page_term=True), gold) < 0.9 * error(bb.aggregate(judgments), gold)


def test_groups_help_where_their_rates_differ_and_do_no_harm_elsewhere():
    judgments, gold = simulated(5000, votes=3, group_sd=0)
    without = error(bb.aggregate(judgments.drop(columns="group")), gold)
    assert error(bb.aggregate(judgments), gold) < 0.95 * without
    arbitrary = judgments.assign(group=judgments["item"].astype(int) % 250)
    assert error(bb.aggregate(arbitrary), gold) == pytest.approx(without, abs=0.003)


def test_gold_fixes_its_items_from_the_column_or_the_argument():
    judgments, gold = simulated(500)
    given = gold[:200]
    labels = bb.aggregate(judgments, gold=given)
    assert (labels.loc[given.index, "probability"] == given).all() and labels["from_gold"].sum() == 200
    pd.testing.assert_frame_equal(bb.aggregate(judgments.assign(gold=judgments["item"].map(given))), labels)
    with pytest.raises(bb.DataError, match="contradicts"):
        bb.aggregate(judgments.assign(gold=judgments["item"].map(given)), gold=1 - given)
    with pytest.raises(bb.DataError, match="No id in `gold`"):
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
        labels.rename(lambda item: item[-2::-1]).sort_index(), bb.aggregate(judgments, features=features)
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
    judgments, gold = simulated(gold=np.random.default_rng(0).choice(list("abcd"), 2000))
    labels = bb.aggregate(judgments)
    shares = labels[["p_a", "p_b", "p_c", "p_d"]]
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    np.testing.assert_allclose(shares.max(axis=1), labels["probability"])
    assert error(labels, gold) < 0.9 * error(bb.aggregate(judgments, method="majority"), gold)
    features = pd.get_dummies(gold, dtype=float) + np.random.default_rng(1).normal(0, 0.5, (2000, 4))
    assert error(bb.aggregate(judgments, features=features), gold) < 0.7 * error(labels, gold)
    with pytest.raises(bb.DataError, match="limit is 20"):
        bb.aggregate(table(*[(item, "w", item) for item in range(21)]))


def test_fleiss_kappa_matches_statsmodels_and_leaves_test_questions_out():
    judgments, _ = simulated(300, gold=np.arange(300) % 3)
    expected = inter_rater.fleiss_kappa(pd.crosstab(judgments["item"], judgments["label"]))
    easy = table(
        *[(f"test{item}", worker, str(item % 3)) for item in range(20) for worker in range(60)]
    ).assign(batch="quiz")
    assert fleiss_kappa(ordinary(pd.concat([judgments, easy]))) == pytest.approx(expected)


def test_kappa_matches_scikit_learn():
    judgments, _ = simulated(300, gold=np.arange(300) % 3, n_workers=8)
    wide, pairs = judgments.pivot(index="item", columns="worker", values="label"), pairwise_kappa(judgments)
    assert len(pairs) == 28
    for pair in pairs.itertuples():
        both = wide[[pair.worker, pair.other]].dropna()
        assert (pair.items, pair.kappa) == (
            len(both),
            pytest.approx(cohen_kappa_score(*both.to_numpy(str).T)),
        )


@pytest.mark.parametrize("n_gold", [0, 1, 30])
@pytest.mark.parametrize("with_features", [False, True])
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
