"""`bb.agreement` against the krippendorff package, statsmodels and scikit-learn."""

import krippendorff
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats import inter_rater

import bbias_helpers as bb
from benchmarks.shapes import Shape, job, rated_job

from .helpers.labels import figures


@pytest.mark.parametrize("level", ["nominal", "ordinal", "interval"])
def test_alpha_matches_the_krippendorff_package_with_missing_answers(level):
    judgments = rated_job("both", 0, items=80, votes=4, workers=8)[0].sample(frac=0.6, random_state=0)
    judgments["label"] **= 2
    wide = judgments.pivot(index="worker", columns="item", values="label")
    found = bb.agreement(judgments, scale="rating").loc[f"Krippendorff's alpha ({level})"]
    assert found["estimate"] == pytest.approx(krippendorff.alpha(wide.to_numpy(), level_of_measurement=level))
    assert found["low"] < found["estimate"] < found["high"]


def test_kappa_matches_statsmodels_and_raw_agreement_a_count_of_pairs():
    judgments, _ = job(Shape("confusion", 3, items=300), 0)
    found, tally = bb.agreement(judgments)["estimate"], pd.crosstab(judgments["item"], judgments["label"])
    pairs = judgments.merge(judgments, on="item").query("worker_x < worker_y")
    assert found["Fleiss' kappa"] == pytest.approx(inter_rater.fleiss_kappa(tally))
    assert found["raw agreement"] == pytest.approx((pairs["label_x"] == pairs["label_y"]).mean())
    assert len(found) == 3


def test_the_intervals_are_near_a_bootstraps():
    judgments = rated_job("both", 0, items=300, votes=3, workers=6)[0]
    wide = judgments.pivot(index="worker", columns="item", values="label").to_numpy()
    draws = np.random.default_rng(0).integers(300, size=(400, 300))
    ends = np.quantile([krippendorff.alpha(wide[:, draw]) for draw in draws], [0.025, 0.975])
    found = bb.agreement(judgments).loc["Krippendorff's alpha (interval)", ["low", "high"]]
    assert found.to_numpy() == pytest.approx(ends, abs=0.015)


@pytest.mark.parametrize("checks", [1, 100])
def test_test_questions_and_repeats_change_nothing(checks):
    judgments, _ = job(Shape("one coin", votes=3, checks=checks), 0)
    own = judgments[judgments["item"] < 1000]
    if checks > 1:
        judgments["test_question"] = judgments["item"] >= 1000
    pd.testing.assert_frame_equal(bb.agreement(pd.concat([judgments, own[::7]])), bb.agreement(own))


def test_items_that_were_shared_out_among_lone_votes_count():
    shared, lone = job(Shape(votes=8, items=50), 0)[0], job(Shape(votes=1), 0)[0]
    both = pd.concat([shared, lone.assign(item=lone["item"] + 50)])
    pd.testing.assert_frame_equal(bb.agreement(both), bb.agreement(shared))


def test_perfect_agreement_on_few_items_is_not_certain_and_lone_votes_are_refused():
    rows = [(item, worker, item % 2) for item in range(10) for worker in "ab"]
    judgments = pd.DataFrame(rows, columns=["item", "worker", "label"])
    found = bb.agreement(judgments)
    assert (found[["estimate", "high"]] == 1).all(axis=None)
    assert (found["low"] < 0.8).all()
    assert bb.agreement(judgments.assign(label=1))["estimate"].isna().tolist() == [True, True, False]
    with pytest.raises(bb.DataError, match="workers"):
        bb.agreement(judgments.assign(worker="a"))


def test_a_real_job_leaves_out_the_platforms_test_questions(shared):
    path = shared / "crowd" / "cid" / "job_771159_full_with_untrusted.csv"
    options = {"answer": "verify_relationship", "positive": "yes_direct"}
    for gold in (None, path.with_name("job_771159_gold.csv")):
        found = bb.agreement(bb.read_judgments(path, gold=gold, **options))
        assert found.loc["Fleiss' kappa", "estimate"] == pytest.approx(0.53, abs=0.005)


def test_a_wide_table_gives_what_its_long_form_gives():
    rng = np.random.default_rng(0)
    answers = (rng.random((40, 1)) < 0.5) ^ (rng.random((40, 3)) < 0.2)
    wide = pd.DataFrame(
        answers.astype(float), [f"m{n}" for n in range(40)], ["rater_1", "rater_2", "rater_3"]
    )
    wide.iloc[::7, 0] = np.nan
    long = wide.reset_index(names="item").melt("item", var_name="worker", value_name="label").dropna()
    assert bb.agreement(wide).equals(bb.agreement(long))
    assert bb.aggregate(wide).sort_index().equals(bb.aggregate(long).sort_index())
    with pytest.raises(bb.DataError, match="layout='wide'"):
        bb.aggregate(wide.set_axis(["tone", "topic", "urgent"], axis=1))


@pytest.mark.parametrize(("scale", "weights"), [("classes", None), ("rating", "quadratic")])
def test_each_pairs_kappa_matches_scikit_learn(scale, weights):
    judgments, _ = rated_job("both", 0, items=100, votes=8, workers=26)
    wide = judgments.pivot(index="item", columns="worker", values="label").rename(columns=str)
    shared = wide.notna().astype(int).T @ wide.notna().astype(int)
    found = bb.agreement(judgments, scale=scale, by="pair")
    assert len(found) == (np.triu(shared, 1) >= 10).sum()
    assert figures(found.notes[-1]) == [np.isin(np.triu(shared, 1), range(1, 10)).sum(), 10]
    for pair, row in found[::-6].iterrows():
        first, second = wide[list(pair)].dropna().to_numpy(int).T
        kappa = cohen_kappa_score(first, second, labels=range(1, 8), weights=weights)
        expected = [len(first), kappa, (first == second).mean()]
        assert row[["items", "kappa", "raw_agreement"]].tolist() == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("scale", "weights"), [("classes", None), ("rating", "quadratic")])
def test_a_pairs_interval_is_near_that_of_statsmodels(scale, weights):
    judgments, _ = rated_job("both", 0, items=2000, votes=2, workers=2)
    wide = judgments.pivot(index="item", columns="worker", values="label")
    expected = inter_rater.cohens_kappa(inter_rater.to_table(wide.to_numpy())[0], wt=weights)
    found = bb.agreement(judgments, scale=scale, by="pair").iloc[0]
    assert [found["low"], found["high"]] == pytest.approx([expected.kappa_low, expected.kappa_upp], abs=0.002)


def test_a_pair_who_never_vary_keep_their_row_and_too_few_items_leave_none():
    judgments = pd.DataFrame({"item": np.arange(20) // 2, "worker": ["a", "b"] * 10, "label": 1})
    found = bb.agreement(judgments, by="pair").loc["a", "b"]
    assert found[["kappa", "raw_agreement"]].tolist() == pytest.approx([np.nan, 1], nan_ok=True)
    too_few = bb.agreement(judgments, by="pair", min_items=11)
    assert too_few.empty
    assert figures(too_few.summary()) == [1, 11]


def test_workers_past_the_limit_of_pairs_are_counted():
    judgments = pd.DataFrame({"item": np.arange(504) // 2, "worker": range(504), "label": np.arange(504) % 3})
    found = bb.agreement(judgments, by="pair", min_items=1)
    assert figures(found.notes[0]) == [4, 500]
    assert len({*found.index.unique("worker"), *found.index.unique("other")}) <= 500


def test_each_value_of_a_column_is_measured_as_a_job_of_its_own_and_none_is_dropped():
    judgments, _ = job(Shape("confusion", 3, items=300), 0)
    judgments["topic"] = (judgments["item"] % 3).map({0: "cats", 1: "dogs"})
    lone = pd.DataFrame({"batch": [-1], "item": -1, "worker": 0, "label": 0, "topic": "fish"})
    found = bb.agreement(pd.concat([judgments, lone]), by="topic")
    cats = bb.agreement(judgments[judgments["topic"] == "cats"])
    pd.testing.assert_frame_equal(found.loc["cats"], cats.assign(items=100))
    assert found["items"].tolist() == [100] * 6 + [0] * 3 + [100] * 3
    assert found.loc["fish", "estimate"].isna().all()
    assert "'fish'" in repr(found.summary())
    with pytest.raises(bb.DataError, match="'topic'"):
        bb.agreement(judgments, by="subject")


def test_what_is_left_out_is_counted():
    judgments, _ = job(Shape("one coin", votes=3, checks=2), 0)
    found = bb.agreement(judgments[(judgments["item"] >= 7) | ~judgments["item"].duplicated()])
    assert (found.n_items, found.n_tests) == (993, 2)
    assert figures(found.notes) == [2, 7]
    assert f"{found['estimate'].iloc[0]:.2f}" in found.summary().lead
