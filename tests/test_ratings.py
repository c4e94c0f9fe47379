"""Answers on a scale: scores, cuts, agreement, and how the notebooks tell them from classes."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import bbias_helpers as bb
from bbias_helpers.labels import aggregate_with_workers
from bbias_helpers.labels.agreement import is_scale
from bbias_helpers.simulation.example import plain_items

from .benchmarks.shapes import Shape, job, rated_job


def scores(judgments, **options):
    return bb.aggregate(judgments, scale="rating", **options)


@pytest.mark.parametrize("raters", ["harsh and generous", "careful and noisy"])
def test_the_score_beats_the_mean_where_raters_differ_and_its_interval_holds(raters):
    judgments, truth = rated_job(raters, 0)
    ours, plain = scores(judgments), scores(judgments, method="majority")
    assert (ours["score"] - truth).std() < 0.92 * (plain["score"] - truth).std()
    assert 0.92 < truth[ours.index].between(ours["low"], ours["high"]).mean() < 0.99
    given = judgments.groupby(judgments["item"].astype(str))["label"]
    assert ours["score"].between(given.min(), given.max()).all()
    assert plain["score"].to_numpy() == pytest.approx(given.mean().to_numpy())


def test_the_leans_are_near_those_of_a_regression_and_like_raters_get_the_plain_mean():
    judgments, _ = rated_job("harsh and generous", 0, items=200, workers=8)
    terms = smf.ols("label ~ C(item) + C(worker)", judgments).fit().params.filter(like="worker")
    lean = aggregate_with_workers(judgments, scale="rating").workers["lean"].to_numpy()
    assert lean[1:] - lean[0] == pytest.approx(terms.to_numpy(), abs=0.06)
    alike, _ = rated_job("alike", 0)
    assert np.allclose(scores(alike)["score"], scores(alike, method="majority")["score"])
    assert "plain means" in scores(alike).attrs["notes"][0]


def test_the_middle_of_a_scale_keeps_its_items():
    judgments, _ = rated_job("both", 0, votes=7)
    ours, plain = (
        bb.aggregate(judgments, method=m)["label"].value_counts() for m in ("dawid-skene", "majority")
    )
    assert (ours[["3", "4", "5"]] > 0.7 * plain[["3", "4", "5"]]).all()


def test_gold_fixes_a_score_only_if_it_is_on_the_scale():
    judgments, truth = rated_job("alike", 0, items=50)
    fixed = scores(judgments, gold=truth[:10]).loc[truth.index[:10]]
    assert (
        fixed["from_gold"].all()
        and (fixed["low"] == truth[:10]).all()
        and (fixed["score"] == truth[:10]).all()
    )
    assert (fixed["label"].astype(int) == truth[:10].round()).all()
    unused = scores(judgments.assign(gold=judgments["item"] % 2))
    assert not unused["from_gold"].any() and "gold was not used" in unused.attrs["notes"][0]


def test_lone_ratings_and_a_scale_without_steps():
    lone = scores(pd.DataFrame({"worker": "w", "item": [1, 2], "label": [3, 5]}))
    assert lone["score"].tolist() == [3, 5] and lone["low"].isna().all()
    judgments, _ = rated_job("alike", 0)
    smooth = judgments.assign(label=judgments["label"] + np.random.default_rng(0).random(len(judgments)))
    found = scores(smooth)
    assert (
        found["score"].mean() == pytest.approx(smooth["label"].mean())
        and "21 steps" in found.attrs["notes"][0]
    )
    with pytest.raises(bb.DataError, match="'label' holds 'good'"):
        scores(smooth.assign(label="good"))


@pytest.mark.parametrize(("name", "column"), [("truthfulness", "truth"), ("gpt4_dialogues", "human")])
def test_real_scores_follow_the_reference_as_well_as_the_mean(shared, name, column):
    path = shared / "effects" / f"{name}.csv"
    items = pd.read_csv(path, dtype={"item": str}).groupby("item")[["score", column]].mean()
    judgments = bb.read_judgments(path, answer="score")
    assert is_scale(judgments)
    assert scores(judgments)["score"].corr(items[column]) >= items["score"].corr(items[column]) - 1e-9


@pytest.mark.parametrize("method", ["dawid-skene", "majority"])
def test_the_label_is_the_level_nearest_the_score(method):
    found = scores(rated_job("both", 0)[0], method=method)
    assert (found["label"].astype(int) - found["score"]).abs().max() <= 0.5 + 1e-9
    assert found.filter(like="p_").sum(axis=1).to_numpy() == pytest.approx(1)


def test_the_doubt_is_how_often_endless_raters_would_give_another_level():
    judgments, truth = rated_job("both", 0, items=2000)
    found = scores(judgments)
    wrong = found["label"].astype(int) != truth[found.index].round()
    assert found["doubt"].mean() == pytest.approx(wrong.mean(), abs=0.07)


@pytest.mark.parametrize("method", ["dawid-skene", "majority"])
def test_one_raters_repeats_give_no_interval(method):
    repeats = rated_job("alike", 0, items=50, votes=11)[0].assign(worker="model")
    found = scores(repeats, method=method)
    assert found[["low", "high"]].isna().all(axis=None) and "no interval" in found.attrs["notes"][0]
    assert found["score"].mean() == pytest.approx(repeats["label"].mean())


def test_numbers_that_only_name_classes_are_no_scale():
    assert is_scale(rated_job("both", 0, items=50)[0])
    named = job(Shape("one coin", 10), 0)[0]
    assert not is_scale(named) and not is_scale(named.assign(label=named["label"].str[1:]))


RATED = pd.DataFrame({"worker": "w", "item": range(5), "label": ["0", "49.5", "50", "100", "n/a"]})


@pytest.mark.parametrize(
    ("cut", "labels"),
    [(">=50", [0, 0, 1, 1]), (" > 50", [0, 0, 0, 1]), ("<50", [1, 1, 0, 0]), ("≤0", [1, 0, 0, 0])],
)
def test_positive_takes_a_cut(cut, labels):
    read = bb.read_judgments(RATED.assign(gold=[0, 49, 50, 77.7, 3]), positive=cut)
    assert read["label"].tolist() == read["gold"].tolist() == labels
    assert bb.tables.against_rest(bb.read_judgments(RATED), cut)["label"].tolist() == labels


def test_a_cut_keeps_yes_and_no_gold_and_refuses_what_it_cannot_cut():
    assert bb.read_judgments(RATED.assign(gold=[1, 1, 0, 0, 0]), positive=">=50")["gold"].tolist() == [
        1,
        1,
        0,
        0,
    ]
    with pytest.raises(bb.DataError, match="No label is '>100'"):
        bb.read_judgments(RATED, positive=">100")
    with pytest.raises(bb.DataError, match="needs numbers, but one label is 'skip'"):
        bb.read_judgments(RATED.replace("n/a", "skip"), positive=">=50")
    ages = pd.DataFrame({"worker": "w", "item": [1, 2], "label": ["<18", "adult"]})
    assert bb.read_judgments(ages, positive="<18")["label"].tolist() == [1, 0]


def test_the_notebooks_see_a_scale_and_say_so(run):
    judgments, truth = rated_job("both", 0, items=200)
    judgments.assign(batch=judgments["item"] // 5, gold=truth.to_numpy()[judgments["item"]].round(2)).pipe(
        lambda table: table.assign(gold=table["gold"].where(table["item"] < 30))
    ).to_csv("rated.csv", index=False)
    report = run("01 02 03 05 06", judgments_file="rated.csv")
    assert report.count("ratings on a scale from 1 to 7") == 3 and "alpha (ordinal)" in report
    assert "200 scores" in report and "correlation with the gold" not in report  # 30 items may be any
    assert {"label", "score", "low", "high", "doubt", "p_4"} <= set(
        pd.read_csv("output/tables/06_labels.csv")
    )
    assert "200 labels" in run("06", judgments_file="rated.csv", positive=">=4")


def test_the_notebooks_take_100_classes_and_skip_what_cannot(run):
    job(Shape("MACE", 100, votes=3, items=300, gold="random"), 0)[0].to_csv("many.csv", index=False)
    report = run("01 02 03 04 05 06", judgments_file="many.csv")
    assert "300 labels" in report and "Verdict: not found" in report and "the limit is 20" in report


@pytest.mark.parametrize("cut", ["<=2", ">=0"])
def test_gold_of_0_and_1_is_yes_and_no_even_where_those_numbers_pass_the_cut(cut):
    table = pd.DataFrame({"worker": "w", "item": range(4), "label": [-1, 1, 2, 5], "gold": [1, 1, 0, 0]})
    assert bb.read_judgments(table, positive=cut)["gold"].tolist() == [1, 1, 0, 0]
    assert bb.tables.against_rest(bb.read_judgments(table), cut)["gold"].tolist() == [1, 1, 0, 0]
    with pytest.raises(bb.DataError, match="which are not ratings"):
        bb.read_judgments(table.assign(gold=[0.9, 0.8, 0.1, 0.2]), positive=cut)


def test_raters_who_repeat_themselves_or_never_vary_do_not_take_over():
    judgments, truth = rated_job("harsh and generous", 0, votes=7, workers=20)
    repeated = pd.concat([judgments, judgments.drop_duplicates("item")])
    assert scores(repeated)["score"].to_numpy() == pytest.approx(scores(judgments)["score"].to_numpy())
    lazy = judgments.assign(label=judgments["label"].mask(judgments["worker"] < 6, 4))
    ours, plain = (scores(lazy, method=method)["score"] for method in ("dawid-skene", "majority"))
    assert (ours - truth).std() < (plain - truth).std() + 1e-9


def test_checks_give_lone_ratings_no_interval():
    judgments, _ = rated_job("alike", 0, votes=1)
    checks = pd.DataFrame({"item": "check", "worker": range(40), "label": 7})
    assert scores(pd.concat([judgments, checks]))["low"].isna().all()


@pytest.mark.filterwarnings("error")
def test_an_item_with_one_rating_does_not_spoil_the_test_of_coupling():
    rng, items = np.random.default_rng(0), plain_items(300)
    pages = bb.SimulatedCrowd(items, n_workers=15, quiz=0)(bb.random_batches(items, n_batches=60), rng)
    rated = pages.assign(label=rng.integers(1, 6, len(pages)))
    lone = rated[:1].assign(item="lone", position=6, label=3)
    before, after = (
        bb.page_effects(table, scale="rating").effects.loc["coupling", ["effect", "low", "high"]].tolist()
        for table in (rated, pd.concat([rated, lone]))
    )
    assert after == pytest.approx(before, abs=0.1)
