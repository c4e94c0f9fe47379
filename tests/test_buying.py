"""`buying_plans`: its figures by a plain replay, the plan that it names, and the list for the next round."""

from collections import Counter
from functools import cache

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.proportion import proportion_confint

import bbias_helpers as bb
from bbias_helpers import tables
from bbias_helpers.labels import ask_again, buying
from benchmarks.buying import cid_job, cut_to_five, outcome, standard_set
from benchmarks.shapes import Shape, job, rated_job
from benchmarks.teams import stopped_at_a_lead

from .helpers.labels import figures


def crowd(seed=0, **shape):
    judgments, truth = job(Shape(**{"items": 300, "workers": 15} | shape), seed)
    return judgments.assign(gold=truth.to_numpy()[judgments["item"]])


@pytest.fixture(scope="module")
def plans():
    """The plans for `crowd()`."""
    return bb.buying_plans(crowd())


def model_calls(n_items=600, seed=0):
    """One model that answers each item seven times, and is right nine times in ten."""
    rng = np.random.default_rng(seed)
    gold = np.repeat(rng.integers(2, size=n_items), 7)
    label = gold ^ (rng.random(len(gold)) < 0.1)
    return pd.DataFrame({"item": np.arange(len(gold)) // 7, "worker": "model", "label": label, "gold": gold})


def named(plans):
    return plans[plans["recommended"]].squeeze()


def lead_of(answers):
    counts = [n for _, n in Counter(answers).most_common(2)] + [0]
    return counts[0] - counts[1]


def labels_from(queues, bought, **options):
    rows = [(item, *vote) for item, queue in queues.items() for vote in queue[: bought[item]]]
    return aggregated(tuple(rows), **options)


@cache
def aggregated(rows, **options):
    return bb.aggregate(pd.DataFrame(rows, columns=["item", "worker", "label"]), **options)


def plain_replay(queues, kind, setting):
    """Buy one vote at a time, up to five, from each item's queue of (worker, label)."""
    if kind == "majority" or np.isnan(setting):
        return labels_from(
            queues, dict.fromkeys(queues), method="majority" if kind == "majority" else "dawid-skene"
        )
    if kind == "fixed":
        return labels_from(queues, dict.fromkeys(queues, int(setting)))
    bought = dict.fromkeys(queues, 2)
    for _ in range(3):
        doubt = labels_from(queues, bought)["doubt"].to_dict()
        for item, queue in queues.items():
            answers = [label for _, label in queue[: bought[item]]]
            bought[item] += int(doubt[item] > setting if kind == "doubt" else lead_of(answers) < setting)
    return labels_from(queues, bought)


@pytest.mark.parametrize(("classes", "kept"), [(2, 1.0), (4, 0.92)])
def test_every_figure_agrees_with_a_plain_replay(classes, kept):
    judgments = crowd(crowd="confusion", classes=classes).sample(frac=kept, random_state=0)
    judgments = tables.as_judgments(judgments.assign(gold=judgments["gold"].where(judgments["item"] < 200)))
    queues = {}
    for vote in buying._shuffled_sample(judgments, 3).itertuples():
        queues.setdefault(vote.item, []).append((vote.worker, vote.label))
    final = bb.aggregate(judgments.drop(columns="gold"), scale="classes")["label"]
    gold = judgments.groupby("item")["gold"].first().dropna()

    plans = bb.buying_plans(judgments, scale="classes", seed=3)
    assert set(plans["kind"]) == {"fixed", "majority", "lead", "doubt"}
    for plan in plans.itertuples():
        labels = plain_replay(queues, plan.kind, plan.setting)
        n_wrong = (labels["label"][gold.index] != gold).sum()
        assert plan.votes == pytest.approx(labels["votes"].sum() / len(queues))
        assert plan.changed == pytest.approx((labels["label"][final.index] != final).mean())
        assert plan.wrong == pytest.approx(n_wrong / len(gold))
        interval = proportion_confint(n_wrong, len(gold), method="wilson")
        assert (plan.low, plan.high) == pytest.approx(interval, abs=0.001)


def test_the_named_plan_is_the_cheapest_that_changes_a_fifth_of_what_one_vote_does(plans):
    one_vote = plans.set_index("plan").loc["1 vote", "changed"]
    assert plans["recommended"].sum() == 1
    assert named(plans)["changed"] <= one_vote / 5
    assert (plans["changed"][plans["votes"] < named(plans)["votes"]] > one_vote / 5).all()


def test_gold_scores_the_plans_and_changes_nothing_else(plans):
    judgments = crowd()
    blind = bb.buying_plans(judgments.drop(columns="gold"))
    assert not {"wrong", "low", "high"} & set(blind)
    assert plans[blind.columns].equals(blind)


def test_the_order_of_the_rows_changes_nothing_and_the_seed_does(plans):
    judgments = crowd()
    assert bb.buying_plans(judgments.sort_values(["label", "worker"])).equals(plans)
    assert not bb.buying_plans(judgments, seed=1).equals(plans)


def test_test_questions_take_no_part(plans):
    judgments = crowd().assign(test_question=False)
    tests = crowd(seed=1, items=30).assign(item=lambda table: table["item"] + 1000, test_question=True)
    with_tests = bb.buying_plans(pd.concat([judgments, tests]))
    assert with_tests.equals(plans)
    assert figures(with_tests.notes) == [150]


@pytest.mark.parametrize("shared_items", [0, 100])
def test_a_job_of_mostly_single_votes_is_refused(shared_items):
    judgments = crowd()
    with pytest.raises(bb.DataError, match="two or more"):
        bb.buying_plans(judgments[~judgments["item"].duplicated() | (judgments["item"] < shared_items)])


def test_a_job_that_already_stops_early_is_told_to_keep_its_votes():
    plans = bb.buying_plans(stopped_at_a_lead(crowd(items=600), 0))
    assert named(plans)["plan"] == "all votes"
    assert plans.summary().lead == buying.KEEP
    assert len(plans.notes) == 1


def test_a_rare_class_is_not_left_to_one_vote():
    rng = np.random.default_rng(0)
    gold = np.repeat(np.arange(2000) < 20, 3)
    label = rng.random(6000) < np.where(gold, 0.7, 0.001)
    judgments = pd.DataFrame({"item": np.arange(6000) // 3, "worker": np.arange(6000) % 20, "label": label})
    assert named(bb.buying_plans(judgments))["votes"] > 2


def test_a_class_that_a_plan_never_bought_does_not_change_the_others():
    judgments = (
        crowd().assign(label=lambda table: table["gold"].map({0: "no", 1: "yes"})).drop(columns="gold")
    )
    judgments.loc[judgments.index[0], "label"] = "maybe"
    assert bb.buying_plans(judgments)["changed"].max() < 0.01


def test_each_further_call_to_a_model_gains_what_the_binomial_says():
    plans = bb.buying_plans(model_calls(3000))
    wrong = plans.set_index("plan")["wrong"]
    assert wrong[["1 vote", "3 votes", "5 votes"]].tolist() == pytest.approx([0.1, 0.028, 0.0086], rel=0.35)
    assert "doubt" not in set(plans["kind"])
    assert round(wrong["3 votes"], 3) in figures(plans.summary())


def test_a_model_that_never_wavers_needs_one_call_and_no_next_round():
    judgments = model_calls(100)
    plans = bb.buying_plans(judgments.assign(label=judgments.pop("gold")))
    assert named(plans)["votes"] == 1
    assert plans.next_round().empty


def test_ratings_count_scores_that_are_off_by_a_tenth_of_the_scale():
    judgments, truth = rated_job("both", 0, items=200)
    judgments["gold"] = truth.to_numpy()[judgments["item"]]
    plans = bb.buying_plans(judgments, scale="rating").set_index("plan")
    mean = judgments.groupby(judgments["item"].astype(str))["label"].mean()[truth.index]
    score = bb.aggregate(judgments.drop(columns="gold"), scale="rating")["score"][truth.index]
    plain = plans.loc["all votes, majority"]
    assert plain["changed"] == pytest.approx(((mean - score).abs() > 0.6).mean())
    assert plain["wrong"] == pytest.approx(((mean - truth).abs() > 0.6).mean())
    assert plain["correlation"] == pytest.approx(mean.corr(truth))
    assert plans.loc[["1 vote", "3 votes", "all votes"], "wrong"].is_monotonic_decreasing


def test_a_few_whole_numbers_are_classes_unless_told_and_a_slider_is_a_rating():
    judgments, truth = rated_job("both", 0, items=100, votes=3)
    judgments["gold"] = truth.to_numpy()[judgments["item"]]
    as_classes = bb.buying_plans(judgments.round(), scale="classes")
    assert bb.buying_plans(judgments).equals(as_classes)
    slider = judgments.assign(label=10 * judgments["label"] + judgments["worker"] % 10)
    assert bb.buying_plans(slider).scale == "rating"


def test_gold_of_yes_and_no_does_not_score_ratings():
    judgments, _ = rated_job("both", 0, items=100, votes=2)
    assert "wrong" not in bb.buying_plans(judgments.assign(gold=judgments["item"] % 2), scale="rating")


def test_a_large_job_is_replayed_on_whole_items_and_its_next_round_covers_them_all(monkeypatch):
    monkeypatch.setattr(buying, "MOST_REPLAYED", 500)
    plans = bb.buying_plans(crowd().drop(columns="gold"))
    assert plans.n_items == 100
    assert plans["votes"].max() == 5
    assert len(plans.notes) == 1
    assert len(plans.next_round(limit=-1)) == 300


def test_the_summary_and_the_figure_show_the_named_row(plans):
    row = named(plans)
    shares = [f"{share:.1%}" for share in (row["changed"], row["wrong"], plans["wrong"][0])]
    for part in (row["plan"], f"{1 - row['votes'] / 5:.0%}", *shares):
        assert part in repr(plans.summary())
    ring = plans.figure().axes[0].collections[-1]
    assert ring.get_offsets().tolist() == [[row["votes"], 100 * row["wrong"]]]


def test_the_next_round_of_a_doubt_plan_leaves_out_gold_and_corrections():
    judgments = crowd(crowd="one coin").drop(columns="gold")
    plans = bb.buying_plans(judgments)
    assert named(plans)["kind"] == "doubt"
    first, second, *_ = plans.next_round().index
    labels = bb.aggregate(judgments, gold=pd.Series({first: 1})).assign(text="words")
    labels.loc[second, "label"] = 1 - labels.loc[second, "label"]
    labels["class"] = labels["label"].map({0: "ham", 1: "spam"})
    doubt = labels["doubt"].drop([first, second])
    least_doubt = np.minimum(doubt, bb.aggregate(judgments)["doubt"][doubt.index])

    listed = plans.next_round(labels)
    assert set(listed.index) == set(doubt.index[least_doubt > named(plans)["setting"]])
    assert listed["doubt"].round(4).is_monotonic_decreasing
    assert list(listed.reset_index()) == ["item", "label", "class", "doubt", "votes", "text"]
    assert set(plans.next_round(labels, limit=0.3).index) == set(doubt.index[doubt > 0.3])
    assert first not in plans.next_round(labels, limit=-1).index


def test_gold_that_raises_the_doubt_does_not_lengthen_the_next_round():
    judgments = crowd(crowd="one coin")
    noisy_gold = (judgments["gold"] ^ (judgments["item"] % 3 == 0)).where(judgments["item"] < 100)
    plans = bb.buying_plans(judgments.assign(gold=noisy_gold))
    blind = bb.buying_plans(judgments.drop(columns="gold"))
    assert len(plans.next_round(limit=named(plans)["setting"])) == 200
    assert set(plans.next_round().index) == {item for item in blind.next_round().index if int(item) >= 100}


def test_a_few_items_cannot_show_that_fewer_votes_would_do():
    judgments = crowd(items=20)
    assert named(bb.buying_plans(judgments.assign(label=judgments["gold"])))["plan"] == "all votes"


def test_the_next_round_of_a_lead_plan_is_the_close_votes():
    judgments = model_calls().drop(columns="gold")
    plans = bb.buying_plans(judgments)
    leads = judgments.groupby(judgments["item"].astype(str))["label"].agg(lead_of)
    assert named(plans)["kind"] == "lead"
    assert (leads < 2).any()
    assert set(plans.next_round().index) == set(leads.index[leads < 2])


def test_the_next_round_of_a_fixed_plan_is_the_items_with_fewer_votes():
    judgments = crowd(items=60, votes=4).drop(columns="gold")
    short = judgments["item"].eq(7) & judgments["item"].duplicated()
    plans = bb.buying_plans(judgments[~short])
    plans["recommended"] = plans["plan"] == "3 votes"
    assert plans.next_round().index.tolist() == ["7"]


def test_a_majority_of_one_vote_is_worth_another():
    judgments = pd.DataFrame({"item": [*"abbcc"], "worker": [*"xxyxy"], "label": [1, 1, 1, 0, 1]})
    assert ask_again(bb.aggregate(judgments, method="majority")).index.tolist() == ["c", "a"]


def test_the_ratings_to_ask_about_again_have_the_widest_intervals():
    labels = bb.aggregate(rated_job("both", 0, votes=4)[0], scale="rating")
    width = (labels["high"] - labels["low"]) / 6
    listed = ask_again(labels)
    assert 0 < len(listed) < len(labels)
    assert set(listed.index) == set(width.index[width.round(4) > 0.33])
    assert width[listed.index].round(2).is_monotonic_decreasing
    assert list(listed) == ["label", "score", "low", "high", "votes"]


@pytest.mark.slow
def test_the_standard_sets_get_better_labels_than_a_majority_from_fewer_votes(shared):
    names = sorted(folder.name for folder in (shared / "benchmarks").iterdir())
    means = pd.DataFrame([outcome(cut_to_five(standard_set(name), 50), 0) for name in names]).mean()
    assert means["votes"] <= 70
    assert means["wrong"] <= means["majority"] - 2


def test_half_of_the_votes_on_cid_are_not_needed(shared):
    found = outcome(cid_job(771159), 0)
    assert found["votes"] == pytest.approx(50, abs=5)
    assert found["wrong"] <= found["majority"] + 1
