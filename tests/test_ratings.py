"""Answers on a scale: scores, cuts, agreement, and how the notebooks tell them from classes."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import bbias_helpers as bb
from bbias_helpers import cli
from bbias_helpers.labels.scoring import correlation
from bbias_helpers.simulation.example import plain_items
from bbias_helpers.tables.ratings import is_rated
from benchmarks.shapes import Shape, job, ordered_job, rated_job


def scores(judgments, **options):
    return bb.aggregate(judgments, scale="rating", **options)


@pytest.mark.parametrize("raters", ["harsh and generous", "careful and noisy"])
def test_the_score_beats_the_mean_where_raters_differ_and_its_interval_holds(raters):
    judgments, truth = rated_job(raters, 0)
    ours, plain = scores(judgments).sort_index(), scores(judgments, method="majority").sort_index()
    assert (ours["score"] - truth).std() < 0.92 * (plain["score"] - truth).std()
    assert 0.92 < truth[ours.index].between(ours["low"], ours["high"]).mean() < 0.99
    given = judgments.groupby(judgments["item"].astype(str))["label"]
    assert ours["score"].between(given.min(), given.max()).all()
    assert plain["score"].to_numpy() == pytest.approx(given.mean().to_numpy())


def test_the_leans_are_near_those_of_a_regression_and_like_raters_get_the_plain_mean():
    judgments, _ = rated_job("harsh and generous", 0, items=200, workers=8)
    terms = smf.ols("label ~ C(item) + C(worker)", judgments).fit().params.filter(like="worker")
    lean = bb.annotators(judgments, scale="rating")["lean"].sort_index().to_numpy()
    assert lean[1:] - lean[0] == pytest.approx(terms.to_numpy(), abs=0.06)
    alike, _ = rated_job("alike", 0)
    assert np.allclose(scores(alike)["score"], scores(alike, method="majority")["score"])
    assert len(scores(alike).attrs["notes"]) == 1


def test_the_middle_of_a_scale_keeps_its_items():
    judgments, _ = rated_job("both", 0, votes=7)
    ours, plain = (
        bb.aggregate(judgments, method=m)["label"].value_counts() for m in ("dawid-skene", "majority")
    )
    assert (ours[["3", "4", "5"]] > 0.7 * plain[["3", "4", "5"]]).all()


def test_two_raters_labels_do_not_drift_with_no_scale_given():
    judgments, _ = rated_job("alike", 0, votes=2, workers=2)
    judgments["label"] = judgments["label"].clip(1, 5)
    labels = bb.aggregate(judgments)["label"].astype(int)
    assert labels.mean() == pytest.approx(judgments["label"].mean(), abs=0.002)


def test_gold_fixes_a_score_only_if_it_is_on_the_scale():
    judgments, truth = rated_job("alike", 0, items=50)
    fixed = scores(judgments, gold=truth[:10]).loc[truth.index[:10]]
    assert fixed["from_gold"].all()
    assert (fixed["low"] == truth[:10]).all()
    assert (fixed["score"] == truth[:10]).all()
    assert (fixed["label"].astype(int) == truth[:10].round()).all()
    unused = scores(judgments.assign(gold=judgments["item"] % 2))
    assert not unused["from_gold"].any()
    assert "gold" in unused.attrs["notes"][0]


def test_lone_ratings_and_a_scale_without_steps():
    lone = scores(pd.DataFrame({"worker": "w", "item": [1, 2], "label": [3, 5]}))
    assert lone["score"].tolist() == [3, 5]
    assert lone["low"].isna().all()
    judgments, _ = rated_job("alike", 0)
    smooth = judgments.assign(label=judgments["label"] + np.random.default_rng(0).random(len(judgments)))
    found = scores(smooth)
    assert found["score"].mean() == pytest.approx(smooth["label"].mean())
    assert found.filter(like="p_").shape[1] == 21
    assert "21" in found.attrs["notes"][0]
    with pytest.raises(bb.DataError, match=r"'label'.*'good'"):
        scores(smooth.assign(label="good"))


@pytest.mark.parametrize(("name", "column"), [("truthfulness", "truth"), ("gpt4_dialogues", "human")])
def test_real_scores_follow_the_reference_as_well_as_the_mean(shared, name, column):
    path = shared / "effects" / f"{name}.csv"
    items = pd.read_csv(path, dtype={"item": str}).groupby("item")[["score", column]].mean()
    judgments = bb.read_judgments(path, answer="score")
    assert is_rated(judgments, None)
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
    assert found[["low", "high"]].isna().all(axis=None)
    assert "interval" in found.attrs["notes"][0]
    assert found["score"].mean() == pytest.approx(repeats["label"].mean())


def test_numbers_that_only_name_classes_are_no_scale():
    assert is_rated(rated_job("both", 0, items=50)[0], None)
    named = job(Shape("one coin", 10), 0)[0]
    assert not is_rated(named, None)
    assert not is_rated(named.assign(label=named["label"].str[1:]), None)


def on_pages(values):
    """Three of twelve raters' answers to 300 items, on pages of five. `values` turns z-scores into them."""
    rng = np.random.default_rng(0)
    item = np.concatenate([rng.permutation(300) for _ in range(3)])
    page = np.arange(900) // 5
    z = 0.9 * rng.normal(size=300)[item] + rng.normal(0, 0.4, 900)
    worker = page // 60 * 4 + page % 4
    columns = {"batch": page, "worker": worker, "item": item, "position": np.arange(900) % 5}
    return pd.DataFrame(columns | {"label": values(z)})


SCALES = {
    "z-scores": lambda z: z,
    "0 to 100": lambda z: (50 + 25 * z).round().clip(0, 100).astype(int),
    "1 to 5": lambda z: (3 + z).round().clip(1, 5).astype(int),
}


@pytest.mark.parametrize("name", SCALES)
def test_every_function_sees_a_scale_unasked(name):
    judgments = on_pages(SCALES[name])
    assert bb.aggregate(judgments)["score"].equals(scores(judgments)["score"])
    assert bb.agreement(judgments).equals(bb.agreement(judgments, scale="rating"))
    assert bb.page_effects(judgments).effects.equals(bb.page_effects(judgments, scale="rating").effects)


def test_the_users_word_decides():
    judgments = on_pages(SCALES["1 to 5"])
    assert "score" not in bb.aggregate(judgments, scale="classes")
    assert len(bb.agreement(judgments, scale="classes")) == 3
    assert len(bb.page_effects(judgments, scale="classes").page_tests()) == 5
    assert bb.page_effects(judgments, positive=">=4").table["label"].isin([0, 1]).all()


def test_ordered_classes_keep_their_labels_beside_a_score():
    judgments, truth = ordered_job(0, careful=4, noise=0.4)
    unasked = bb.aggregate(judgments)
    assert unasked.drop(columns=["score", "low", "high"]).equals(bb.aggregate(judgments, scale="classes"))
    nearest = scores(judgments)["label"]
    assert (unasked["label"] == truth[unasked.index]).mean() > (nearest == truth[nearest.index]).mean()


def test_many_class_codes_are_not_averaged():
    rng = np.random.default_rng(0)
    item = np.arange(3000) // 3
    label = np.where(rng.random(3000) < 0.8, item % 300, rng.integers(300, size=3000))
    with pytest.raises(bb.DataError, match="300"):
        bb.aggregate(pd.DataFrame({"worker": np.arange(3000) % 3, "item": item, "label": label}))


@pytest.mark.parametrize("method", ["dawid-skene", "majority"])
@pytest.mark.parametrize("lowest", [1, 4])
def test_ties_do_not_drift_or_depend_on_the_order_of_rows(method, lowest):
    judgments, _ = rated_job("alike", 0, votes=2, workers=2)
    judgments["label"] = judgments["label"].clip(lowest, 5)
    found = scores(judgments, method=method)
    assert (found["score"] % 1 == 0.5).mean() > 0.2
    assert found["label"].astype(int).mean() == pytest.approx(judgments["label"].mean(), abs=0.002)
    assert scores(judgments.sample(frac=1, random_state=0), method=method)["label"][found.index].equals(
        found["label"]
    )


@pytest.mark.parametrize("function", [bb.aggregate, bb.agreement, bb.page_effects])
@pytest.mark.parametrize("scale", [None, "rating"])
def test_a_slip_of_typing_is_refused_with_its_row(function, scale):
    judgments = on_pages(SCALES["1 to 5"])
    judgments.loc[123, "label"] = 44
    with pytest.raises(bb.DataError, match=r"123.*44"):
        function(judgments, scale=scale)
    if scale:
        function(judgments, scale="classes")


def test_a_notebook_names_the_slips_row_in_the_file(run, capsys):
    judgments = on_pages(SCALES["1 to 5"])
    judgments.loc[123, "label"] = 44
    judgments.to_csv("slip.csv", index=False)
    assert cli.main(["run", "06", "-p", "judgments_file", "slip.csv"]) != 0
    assert re.search(r"125.*slip\.csv.*44", capsys.readouterr().err)


@pytest.mark.parametrize(
    "values",
    [
        lambda z: np.exp(1.2 * z),
        lambda z: np.exp(z).round(),
        lambda z: np.exp(0.8 * z).round(),
        lambda z: np.where(z > 2.2, 90, 5 * (1 + z).round().clip(0, 2)),
        lambda z: np.where(z < -2.2, 0, 90 + 5 * z.round().clip(-2, 2)),
        lambda z: np.array([1, 2, 3, 5, 8, 13, 40])[(2 + 1.5 * z).round().clip(0, 6).astype(int)],
    ],
    ids=["skewed", "counts", "fewer counts", "mostly low of 100", "mostly high of 100", "growing steps"],
)
def test_long_and_skewed_scales_are_not_refused(values):
    judgments = on_pages(values)
    found = scores(judgments, method="majority")
    assert found["score"].mean() == pytest.approx(judgments["label"].mean())


def on_two_scales():
    """Two questions, rated from 1 to 3 and from 1 to 9."""
    short = on_pages(lambda z: (2 + z).round().clip(1, 3)).assign(group="short")
    long = short.assign(group="long", label=4 * short["label"] - 3)
    long[["item", "batch"]] += 1000
    return short, pd.concat([short, long], ignore_index=True)


def test_groups_on_different_scales_are_named_and_compared_within_each():
    short, both = on_two_scales()
    found = scores(both)
    assert found["scale_top"].value_counts().to_dict() == {3: 300, 9: 300}
    assert "'short'" in found.attrs["notes"][0]
    alpha = "Krippendorff's alpha (interval)", "estimate"
    alone = bb.agreement(short, scale="rating").loc[alpha]
    assert bb.agreement(both).loc[alpha] == pytest.approx(alone, abs=0.001)
    only_the_scale = found["scale_top"] + np.random.default_rng(0).normal(size=600)
    assert abs(correlation(found, only_the_scale)) < 0.1


def test_the_audit_gives_effects_in_one_scales_points():
    short, both = on_two_scales()
    alone = bb.page_effects(short, scale="rating").effects.loc["previous", "effect"]
    assert bb.page_effects(both).effects.loc["previous", "effect"] == pytest.approx(alone, abs=0.01)


def test_groups_that_differ_in_quality_share_a_scale():
    rng = np.random.default_rng(0)
    group = np.arange(6000) // 100
    label = (np.linspace(-0.5, 3, 60)[group] + rng.normal(0, 0.6, 6000)).round().clip(0, 3)
    judgments = pd.DataFrame({"worker": "w", "item": range(6000), "group": group, "label": label})
    assert "scale_top" not in scores(judgments)


def test_real_scores_on_three_scales(shared):
    path = shared / "effects" / "gpt4_dialogues.csv"
    human = pd.read_csv(path).groupby("item")["human"].first()
    found = bb.aggregate(bb.read_judgments(path, answer="score"))
    assert correlation(found, human) == pytest.approx(0.75, abs=0.005)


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
    with pytest.raises(bb.DataError, match="'>100'"):
        bb.read_judgments(RATED, positive=">100")
    with pytest.raises(bb.DataError, match="'skip'"):
        bb.read_judgments(RATED.replace("n/a", "skip"), positive=">=50")
    ages = pd.DataFrame({"worker": "w", "item": [1, 2], "label": ["<18", "adult"]})
    assert bb.read_judgments(ages, positive="<18")["label"].tolist() == [1, 0]


def test_the_notebooks_see_a_scale_and_say_so(run):
    judgments, truth = rated_job("both", 0, items=200)
    judgments.assign(batch=judgments["item"] // 5, gold=truth.to_numpy()[judgments["item"]].round(2)).pipe(
        lambda table: table.assign(gold=table["gold"].where(table["item"] < 30))
    ).to_csv("rated.csv", index=False)
    report = run("01 02 03 05 06", judgments_file="rated.csv")
    assert "ratings on a scale from 1 to 7" in report
    assert "alpha (ordinal)" in report
    assert "200 scores" in report
    assert "would correlate with it" not in report
    assert {"label", "score", "low", "high", "doubt", "p_4"} <= set(
        pd.read_csv("output/tables/06_labels.csv")
    )
    assert "200 labels" in run("06", judgments_file="rated.csv", positive=">=4")
    as_classes = run("02 06", judgments_file="rated.csv", scale="classes")
    assert "200 labels" in as_classes
    assert "Rating: " in report
    assert "Rating: " not in as_classes


def test_the_notebooks_take_100_classes_and_skip_what_cannot(run):
    job(Shape("MACE", 100, votes=3, items=300, gold="random"), 0)[0].to_csv("many.csv", index=False)
    report = run("01 02 03 04 05 06", judgments_file="many.csv")
    assert "300 labels" in report
    assert "Verdict: not found" in report
    assert "the limit is 20" in report


@pytest.mark.parametrize("cut", ["<=2", ">=0"])
def test_gold_of_0_and_1_is_yes_and_no_even_where_those_numbers_pass_the_cut(cut):
    table = pd.DataFrame({"worker": "w", "item": range(4), "label": [-1, 1, 2, 5], "gold": [1, 1, 0, 0]})
    assert bb.read_judgments(table, positive=cut)["gold"].tolist() == [1, 1, 0, 0]
    assert bb.tables.against_rest(bb.read_judgments(table), cut)["gold"].tolist() == [1, 1, 0, 0]
    with pytest.raises(bb.DataError, match=r"0.9|0.1"):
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
