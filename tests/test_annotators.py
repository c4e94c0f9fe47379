"""`bb.annotators` against lists of pairs, simulated workers and real ones."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import recall_score

import bbias_helpers as bb
from benchmarks.shapes import Shape, job, pasted_job, rated_job

from .helpers.labels import figures, long

EXPERTS = ["rater_0", "rater_1", "rater_2"]
MODELS = ["gpt-4o", "gpt-4o-mini"]


@pytest.mark.parametrize("reference", [None, [0, 1, 2]])
def test_agreement_is_that_over_a_list_of_pairs_with_repeats_as_one_answer(reference):
    judgments, _ = job(Shape("confusion", 3, votes=5, items=200, workers=7), 0)
    again = judgments[::9].assign(batch=-1, label=0)
    judgments = pd.concat([judgments.sample(frac=0.8, random_state=0), again])
    panel = reference or range(7)
    pairs = judgments.merge(judgments[judgments["worker"].isin(panel)], on="item").query(
        "worker_x != worker_y"
    )
    same = pairs["label_x"] == pairs["label_y"]
    by_pair = same.groupby([pairs["worker_x"], pairs["item"], pairs["worker_y"]]).mean()
    by_item = by_pair.groupby(["worker_x", "item"]).mean()
    of_the_panel = by_item.loc[list(panel)].groupby("item").mean()
    seen = judgments.drop_duplicates(["worker", "item"])
    typical = seen["item"].map(of_the_panel).groupby(seen["worker"]).mean()

    found = bb.annotators(judgments, "classes", reference).sort_index()
    assert found["agreement"].tolist() == pytest.approx(by_item.groupby("worker_x").mean().tolist())
    assert found["typical"].tolist() == pytest.approx(typical.tolist(), nan_ok=True)
    assert found["answers"].tolist() == judgments.groupby("worker").size().tolist()


def test_for_ratings_it_is_the_mean_correlation_with_the_panel_whatever_a_raters_lean_and_spread():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(1000, 5)) * [0.4, 0.6, 0.8, 0.6, 1.5]
    ratings = (rng.normal(size=(1000, 1)) + noise) * [1, 0.7, 1.3, 0.5, 1] + [0, 1, -1, 2, -0.5]
    correlations = pd.DataFrame(np.corrcoef(ratings.T)).mask(np.eye(5, dtype=bool))
    found = bb.annotators(long(ratings), reference="0, 1, 2").sort_index()
    assert found["agreement"].tolist() == pytest.approx(
        correlations[[0, 1, 2]].mean(axis=1).tolist(), abs=0.005
    )
    assert found["lean"].tolist() == pytest.approx(ratings.mean(axis=0) - ratings[:, :3].mean(), abs=0.02)
    assert found["standing"][["3", "4"]].tolist() == ["no different", "below"]


@pytest.mark.parametrize("scale", ["classes", "rating"])
def test_intervals_hold_the_agreement_on_many_more_items(scale):
    judgments, _ = rated_job("both", 0, items=3000, votes=3, workers=20)
    true = bb.annotators(judgments, scale)["agreement"]
    parts = [
        bb.annotators(part, scale).loc[true.index] for _, part in judgments.groupby(judgments["item"] % 10)
    ]
    assert 0.92 < np.mean([true.between(part["low"], part["high"]) for part in parts]) < 0.99


@pytest.mark.parametrize("reference", [None, [2, 3]])
def test_workers_who_had_harder_items_agree_less_and_are_not_marked_for_it(reference):
    rng = np.random.default_rng(0)
    error = np.repeat([0.35, 0.03], 1000)[:, None]
    answers = (rng.integers(2, size=(2000, 1)) ^ (rng.random((2000, 6)) < error)).astype(float)
    answers[:1000, :2] = np.nan
    answers[1000:, 4:] = np.nan
    found = bb.annotators(long(answers), reference=reference)
    assert found.loc["5", "high"] < found.loc["0", "low"] - 0.3
    assert set(found["standing"][["0", "1", "4", "5"]]) == {"no different"}


def test_a_careless_worker_comes_first_and_is_named():
    judgments, _ = job(Shape("one coin", alike=True), 0)
    judgments["worker"] = "w" + judgments["worker"].astype(str)
    name = judgments["worker"].mode()[0]
    careless = judgments["worker"] == name
    judgments.loc[careless, "label"] = np.arange(careless.sum()) % 2
    found = bb.annotators(judgments)
    assert found.to_look_at == [name]
    assert found.index[0] == name
    assert repr(name) in repr(found.summary())


def test_two_workers_are_not_marked_because_a_third_only_settles_their_disputes():
    rng = np.random.default_rng(0)
    answers = (rng.integers(2, size=(2000, 1)) ^ (rng.random((2000, 3)) < 0.1)).astype(float)
    answers[answers[:, 0] == answers[:, 1], 2] = np.nan
    assert bb.annotators(long(answers)).to_look_at == []


@pytest.mark.slow
def test_a_few_wild_ratings_do_not_mark_like_raters():
    marked = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        ratings = rng.normal(size=(100, 1)) + 0.5 * rng.standard_t(3, size=(100, 12))
        marked += bool(bb.annotators(long(ratings)).to_look_at)
    assert marked <= 1


def test_gold_decides_the_standing_and_gives_the_rates_that_scikit_learn_does():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=500)
    misled = truth ^ (rng.random(500) < 0.3)
    answers = np.c_[truth, misled, misled, misled] ^ (rng.random((500, 4)) < 0.05)
    judgments = long(answers)
    assert bb.annotators(judgments).to_look_at == ["0"]
    found = bb.annotators(judgments.assign(gold=judgments["item"].map(pd.Series(truth[:400]))))
    assert found.loc["0", "standing"] == "above"
    rates = [
        (truth == answers[:, 1])[:400].mean(),
        *recall_score(truth[:400], answers[:400, 1], average=None),
    ]
    columns = ["accuracy", "specificity", "sensitivity", "gold_items"]
    assert found.loc["1", columns].tolist() == pytest.approx([*rates, 400])
    assert "accuracy" not in bb.annotators(judgments)


def test_a_rating_is_right_if_it_is_the_level_nearest_the_gold():
    judgments = long([[1, 2], [3, 5], [4, 4]], ["a", "b"])
    found = bb.annotators(judgments.assign(gold=judgments["item"].map({0: 1.3, 1: 3})), "rating").sort_index()
    assert found["accuracy"].tolist() == [1, 0]
    assert found["gold_distance"].tolist() == pytest.approx([0.15, 1.35])
    assert "accuracy" not in bb.annotators(judgments.assign(gold=judgments["item"] % 2), "rating")


def test_test_questions_count_for_accuracy_and_not_for_agreement():
    judgments, _ = job(Shape("one coin", votes=3, checks=1, gold="checks"), 0)
    found = bb.annotators(judgments).sort_index()
    own = bb.annotators(judgments[judgments["item"] < 1000]).sort_index()
    assert found["agreement"].tolist() == pytest.approx(own["agreement"].tolist())
    assert set(found["gold_items"]) == {1}


def test_the_few_items_that_a_large_panel_answered_are_not_taken_for_test_questions():
    answers = np.tile(np.arange(200.0)[:, None] % 2, 14)
    answers[20:, 2:] = np.nan
    assert set(bb.annotators(long(answers), reference=range(2, 14))["agreement"]) == {1}


def test_whoever_cannot_be_compared_keeps_a_row_and_is_not_passed():
    pair = long([[0, 0], [1, 1], [0, 1], [1, 1]], ["a", "b"])
    found = bb.annotators(pd.concat([pair, pd.DataFrame({"item": [9], "worker": "alone", "label": 1})]))
    assert found["agreement"].to_dict() == pytest.approx({"a": 0.75, "b": 0.75, "alone": np.nan}, nan_ok=True)
    assert found.loc["a", ["low", "high"]].tolist() == [0, 1]
    assert set(found["standing"]) == {"not compared"}


def test_a_bloc_counts_once_so_that_it_does_not_put_the_honest_workers_below():
    judgments, _, pasting = pasted_job(0, 0.5, 0.6, Shape("one coin", alike=True))
    found = bb.annotators(judgments)
    assert found.to_look_at
    assert set(found.to_look_at) <= set(pasting.index)


def test_keeping_to_the_middle_of_the_scale_does_not_pass_for_skill():
    rng = np.random.default_rng(0)
    quality = rng.normal(size=(2000, 1))
    experts = 1.5 * (quality + rng.normal(0, 0.5, (2000, 3)))
    timid = 0.7 * (quality + rng.normal(0, 0.9, (2000, 2)))
    judgments = long((4 + np.c_[experts, timid]).round().clip(1, 7))
    standing = bb.annotators(judgments, scale="rating").sort_index()["standing"]
    assert standing.tolist() == ["above"] * 3 + ["below"] * 2


def test_a_rater_who_answers_at_random_stands_below():
    judgments, _ = rated_job("harsh and generous", 0, workers=20)
    guessed = np.random.default_rng(0).integers(1, 8, len(judgments))
    judgments["label"] = judgments["label"].mask(judgments["worker"] == 7, guessed)
    workers = bb.annotators(judgments, scale="rating").sort_index()
    assert workers.index[workers["standing"] == "below"].tolist() == ["7"]


@pytest.mark.slow
@pytest.mark.parametrize("top", [7, 3])
def test_like_raters_are_seldom_marked_even_where_most_ratings_are_the_top(top):
    marked = 0
    for seed in range(100, 120):
        judgments, _ = rated_job("alike", seed, items=200, votes=3)
        judgments["label"] = judgments["label"].clip(upper=top)
        standing = bb.annotators(judgments, scale="rating").sort_index()["standing"]
        marked += (standing != "no different").any()
    assert marked <= 2


@pytest.mark.parametrize("scale", ["rating", "classes"])
def test_whoever_gives_one_answer_throughout_is_named(scale):
    judgments, _ = rated_job("both", 0, items=200, votes=4)
    judgments.loc[judgments["worker"] == 7, "label"] = 4
    brief = pd.DataFrame({"item": [0, 1], "worker": "brief", "label": 4})
    workers = bb.annotators(pd.concat([judgments, brief]), scale=scale).sort_index()
    assert workers.index[workers["standing"] == "one answer"].tolist() == ["7"]


def test_saying_no_to_items_that_all_call_no_is_not_held_against_a_worker():
    item = np.arange(3000) // 3
    judgments = pd.DataFrame({"item": item, "worker": np.arange(3000) % 30, "label": (item < 2).astype(int)})
    assert "one answer" not in set(bb.annotators(judgments).sort_index()["standing"])


@pytest.mark.parametrize(("n_items", "named"), [(9, []), (10, ["0"])])
def test_one_answer_takes_ten_items(n_items, named):
    answers = np.tile(np.arange(n_items)[:, None] % 5, 4)
    answers[:, 0] = 0
    found = bb.annotators(long(answers), "classes")
    assert found.index[found["standing"] == "one answer"].tolist() == named


def test_one_answer_is_named_where_no_item_has_a_second_worker():
    judgments = pd.DataFrame({"item": range(90), "worker": np.repeat(["a", "b", "c"], 30)})
    judgments["label"] = (judgments["item"] % 2).mask(judgments["worker"] == "c", 1)
    assert bb.annotators(judgments).to_look_at == ["c"]


@pytest.mark.parametrize("scale", ["rating", "classes"])
def test_all_17_real_workers_who_gave_one_answer_come_first(shared, scale):
    judgments = bb.read_judgments(next((shared / "crowd" / "toloka").glob("*.tsv")))
    given = judgments.groupby("worker")["label"].agg(["size", "nunique"]).query("size >= 10 and nunique == 1")
    found = bb.annotators(judgments, scale)
    assert len(given) == 17
    assert set(found.index[:17]) == set(found.index[found["standing"] == "one answer"]) == set(given.index)


@pytest.mark.parametrize("scale", [None, "classes"])
@pytest.mark.parametrize("reference", [None, EXPERTS])
def test_real_experts_rank_above_two_models(shared, scale, reference):
    judgments = bb.read_judgments(shared / "model_and_human" / "summaries.csv", answer=EXPERTS + MODELS)
    found = bb.annotators(judgments, scale, reference)
    assert found["agreement"][EXPERTS].min() > found["agreement"][MODELS].max()
    assert "gpt-4o-mini" in found.to_look_at
    assert set(found.to_look_at) <= set(MODELS)
    if reference:
        assert found["standing"][MODELS].tolist() == ["below", "below"]


def test_leaving_out_gives_what_aggregating_twice_without_gold_does():
    judgments, _ = job(Shape("one coin", votes=2, workers=8, gold="random"), 0)
    votes = judgments.drop(columns="gold")
    lost = votes["worker"] < 3
    after = bb.aggregate(votes[~lost], method="majority")["label"]
    before = bb.aggregate(votes, method="majority")["label"][after.index]
    gold = judgments.groupby(judgments["item"].astype(str))["gold"].first()
    known = gold[after.index].dropna()
    wrong = [(labels[known.index] != known).sum() for labels in (before, after)]
    expected = [
        3,
        lost.sum(),
        2000,
        1000 - len(after),
        (before != after).sum(),
        len(after),
        len(known),
        *wrong,
    ]
    assert figures(bb.annotators(judgments).without("0,1,2", method="majority")) == expected


def test_leaving_out_a_rater_gives_the_scores_change_in_points():
    judgments = long([[1, 3], [4, 5]], ["a", "b"]).assign(gold=[1, 4, 1, 4])
    found = bb.annotators(judgments, "rating").without(["b"], method="majority")
    assert figures(found) == [1, 2, 4, 0, 0.75, 2, 0.75, 0]


def test_leaving_out_the_only_user_of_a_third_class_changes_no_other_label():
    judgments = long([["yes", "yes", "unsure"], ["no", "no", "unsure"]], ["a", "b", "c"])
    assert figures(bb.annotators(judgments).without("c")) == [1, 2, 6, 0, 0, 2]


def test_names_must_be_workers_and_someone_must_remain():
    judgments = long([[0, 1], [1, 1]], ["a", "b"])
    with pytest.raises(bb.DataError, match="'c'"):
        bb.annotators(judgments, reference="a,c")
    with pytest.raises(bb.DataError, match="every worker"):
        bb.annotators(judgments).without("a,b")


@pytest.mark.parametrize("workers", [5, 40])
def test_the_figure_has_each_workers_agreement_and_its_legend_fits(workers):
    found = bb.annotators(job(Shape("one coin", items=200, workers=workers), 0)[0])
    chart = found.figure()
    chart.draw_without_rendering()
    points = np.concatenate([line.get_xdata() for line in chart.axes[0].lines[:-1]])
    assert sorted(points) == sorted(found["agreement"])
    assert chart.legends[0].get_window_extent().x1 <= chart.bbox.x1


@pytest.mark.parametrize("seed", range(20))
def test_any_small_job_gives_ordered_intervals_and_words_whatever_the_rows_order(seed):
    scale = "rating" if seed % 2 else "classes"
    rng = np.random.default_rng(seed)
    n_rows, *sizes = rng.choice([1, 2, 5, 26, 200], 4).clip(1, [200, 200, 200, 9])
    judgments = pd.DataFrame(rng.integers(sizes, size=(n_rows, 3)), columns=["item", "worker", "label"])
    judgments["gold"] = (judgments["item"] % sizes[2]).where(judgments["item"] % 3 == 0)
    judgments["gold"] = judgments["gold"].where(judgments["gold"].isin(judgments["label"]))
    reference = judgments["worker"][: seed % 3].tolist()
    found = bb.annotators(judgments, scale, reference)
    measured = found.dropna(subset="agreement")
    assert measured["agreement"].between(measured["low"], measured["high"]).all()
    assert found["answers"].sum() == n_rows
    assert "nan" not in repr(found.summary())
    pd.testing.assert_frame_equal(bb.annotators(judgments[::-1], scale, reference), found)
