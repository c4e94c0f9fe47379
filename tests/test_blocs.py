"""Workers who answer from one source count once, and workers who are merely good do not."""

import numpy as np
import pandas as pd
import pytest

import bbias_helpers as bb
from bbias_helpers.labels.blocs import _covariance
from bbias_helpers.tables import Votes
from benchmarks.shapes import CROWDS, RATERS, Shape, job, pasted_job, rated_job, rated_with_runs
from benchmarks.teams import Team, small_job

from .helpers.labels import figures, long


def wrong(labels, truth):
    return (labels["label"][truth.index] != truth).mean()


def named(workers):
    return set(workers.index[workers["bloc"].notna()])


@pytest.mark.parametrize("shape", [Shape("one coin"), Shape("confusion", 4), Shape("GLAD", votes=3)], ids=str)
def test_pasted_answers_count_once_and_their_workers_are_named(shape):
    judgments, _, pasting = pasted_job(0, shape=shape)
    labels = bb.aggregate(judgments)
    notes = labels.notes
    workers = bb.annotators(judgments)
    jobs = [pasted_job(seed, shape=shape)[:2] for seed in range(3)]
    ours, plain = (
        sum(wrong(bb.aggregate(j, method=m), t) for j, t in jobs) for m in ("dawid-skene", "majority")
    )
    assert ours < 0.9 * plain
    assert len(named(workers) ^ set(pasting.index)) <= 2
    assert [bloc.proven for bloc in labels.blocs] == [True]
    assert all(f"'{name}'" in notes[0] for name in named(workers))
    assert str(len(named(workers))) in bb.agreement(judgments).attrs["notes"][0]
    assert labels["votes"].sum() == workers["answers"].sum() == len(judgments)


@pytest.mark.slow
@pytest.mark.parametrize("share", [0.2, 0.35, 0.5])
@pytest.mark.parametrize("right", [0.6, 0.8, 0.9, 0.95])
def test_the_labels_are_within_a_point_of_a_majority_votes_or_better(share, right):
    excess = [
        wrong(bb.aggregate(judgments), truth) - wrong(bb.aggregate(judgments, method="majority"), truth)
        for judgments, truth, _ in (pasted_job(seed, share, right) for seed in range(1000, 1004))
    ]
    assert np.mean(excess) < 0.01


def test_two_chatbots_are_two_blocs():
    judgments, _, pasting = pasted_job(0, 0.5, 0.65, sources=2)
    paragraph = bb.methods_section(judgments, bb.aggregate(judgments), None).paragraphs[0]
    blocs = bb.annotators(judgments)["bloc"]
    assert blocs.max() == 2
    assert figures(paragraph.partition("bbias")[0])[-2:] == [blocs.count(), 2]
    assert (pasting.groupby(blocs).nunique() == 1).all()


@pytest.mark.parametrize("crowd", CROWDS)
def test_independent_workers_form_no_bloc(crowd):
    assert not named(bb.annotators(job(Shape(crowd), 1000)[0]))


def test_neither_do_experts_nor_workers_who_always_say_yes():
    judgments, truth = job(Shape("one coin"), 0)
    right = truth.to_numpy()[judgments["item"]] ^ (np.random.default_rng(0).random(len(judgments)) < 0.02)
    judgments["label"] = (
        judgments["label"].mask(judgments["worker"] < 12, right).mask(judgments["worker"] > 31, 1)
    )
    assert not named(bb.annotators(judgments))


def test_gold_that_sides_with_the_bloc_clears_it():
    judgments, seeming, pasting = pasted_job(0, 0.4, 0.75)
    members = judgments[judgments["worker"].astype(str).isin(pasting.index)]
    truth = members.groupby(members["item"].astype(str))["label"].first()
    labels = bb.aggregate(judgments, gold=truth[:150])
    with_gold = judgments.assign(gold=judgments["item"].astype(str).map(truth[:150]))
    assert not named(bb.annotators(with_gold))
    assert wrong(labels, truth[150:]) < 0.05 < wrong(labels, seeming)


def test_a_plain_mean_still_names_the_bloc_and_counts_each_member():
    judgments, _ = rated_with_runs(0, runs=12, people=10)
    result = bb.aggregate(judgments, method="majority", scale="rating")
    assert all(f"'run{n}'" in result.notes[0] for n in range(12))
    assert result["score"].mean() == pytest.approx(judgments["label"].mean())


def test_runs_of_one_model_are_one_rater():
    judgments, truth = rated_with_runs(0, runs=12, people=10)
    labels = bb.aggregate(judgments, scale="rating")
    workers = bb.annotators(judgments, scale="rating")
    plain = bb.aggregate(judgments, scale="rating", method="majority")
    assert named(workers) == {f"run{n}" for n in range(12)}
    assert (labels["score"] - truth).std() < 0.85 * (plain["score"] - truth).std()
    assert truth[labels.index].between(labels["low"], labels["high"]).mean() > 0.92


def test_runs_among_few_people_count_apart_and_alike():
    judgments, _ = rated_with_runs(0)
    labels = bb.aggregate(judgments, scale="rating")
    notes = labels.notes
    workers = bb.annotators(judgments, scale="rating")
    assert not named(workers)
    assert labels["score"].to_numpy() == pytest.approx(judgments.groupby("item")["label"].mean().to_numpy())
    assert all(f"'run{n}'" in notes[0] for n in range(5))


def test_experts_beside_novices_who_share_errors_are_no_bloc_and_rank_first():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=(1000, 1))
    misleading = rng.random((1000, 1)) < 0.25
    answers = truth ^ np.c_[rng.random((1000, 3)) < 0.03, misleading ^ (rng.random((1000, 2)) < 0.1)]
    judgments = long(answers)
    labels = bb.aggregate(judgments)
    workers = bb.annotators(judgments)
    assert not named(workers)
    assert (labels["label"] != truth[:, 0]).mean() < 0.03
    assert set(workers["agreement"].nlargest(3).index) == {"0", "1", "2"}


@pytest.mark.parametrize("size", [5, 24])
def test_strict_raters_are_no_bloc(size):
    judgments, _ = small_job(Team("strict and lenient", size, draw=2), 0)
    assert not named(bb.annotators(judgments))


def test_a_large_job_is_screened_and_then_searched_whole():
    judgments, _, pasting = pasted_job(0, shape=Shape("one coin", items=5000))
    assert named(bb.annotators(judgments)) == set(pasting.index)


@pytest.mark.parametrize("raters", RATERS)
def test_independent_raters_form_no_bloc(raters):
    assert not named(bb.annotators(rated_job(raters, 0)[0], scale="rating"))


def test_the_covariance_is_that_over_a_list_of_pairs():
    judgments, _ = job(Shape("confusion", 3, items=100), 0)
    votes = Votes.of(judgments)
    ours = votes.worker % 2 == 0
    pairs = pd.DataFrame({"item": votes.item, "label": votes.label})
    pairs = pairs[ours].merge(pairs[~ours], on="item")
    expected = sum(np.cov(pairs["label_x"] == c, pairs["label_y"] == c, ddof=0)[0, 1] for c in range(3))
    found, _, distance, *_ = _covariance(votes, ours, ~ours)
    assert (found, distance) == pytest.approx((expected, (pairs["label_x"] != pairs["label_y"]).mean()))
