import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bbias_helpers import DataError
from bbias_helpers.audit import adjusted_beta, page_test, position_effects
from benchmarks.verdicts import (
    FOUND,
    LENIENCY,
    MIXED,
    answered_again,
    mixed_pages,
    quick,
    read_jobs,
    simulated_job,
)


@pytest.fixture(scope="module")
def small():
    return simulated_job(3, n_batches=80, n_workers=20, **MIXED)


@pytest.mark.parametrize(("bias", "sign"), [("polarised", 1), ("quota", -1)])
def test_finds_a_planted_bias(bias, sign):
    test = page_test(simulated_job(1, n_batches=300, n_workers=15, bias=bias, bias_strength=2, **MIXED))
    assert test.verdict == bias
    assert sign * test.z > 3
    assert test.p_value == pytest.approx(2 * stats.norm.sf(abs(test.z)))
    assert test.detectable is None
    assert test.pages_needed is None


def test_spammers_are_set_aside_and_would_have_fooled_it():
    job = simulated_job(0, n_batches=800, n_workers=20, rate_sd=3)
    spam = job["worker"].isin(["w01", "w02", "w03", "w04"])
    # They answer a whole page alike.
    job.loc[spam, "label"] = job["time"].dt.minute[spam] % 2
    test = quick(job)
    assert list(test.screen.index[test.screen["set_aside"]]) == ["w01", "w02", "w03", "w04"]
    assert test.screen["judgments"].to_dict() == job["worker"].value_counts().to_dict()
    assert test.verdict == "not detected"
    assert test.z_unscreened > 3
    assert f"{test.z_unscreened:.1f}" in test.explanation


@pytest.mark.parametrize(
    ("name", "column", "knob"), [("drift", "time", "drift_sd"), ("group taste", "group", "taste_sd")]
)
def test_a_confound_is_removed_or_named(name, column, knob):
    job = simulated_job(2, n_batches=600, n_workers=15, **MIXED, **{knob: 0.8})
    known, withheld = quick(job), quick(job.drop(columns=column))
    assert known.verdict == "not detected"
    assert withheld.verdict == "polarised"
    assert name in withheld.not_ruled_out
    assert f"`{column}`" in withheld.explanation


@pytest.fixture(scope="module")
def polarised():
    """With no word that the pages are random, or else their context effect would confirm the coupling."""
    job = simulated_job(4, n_batches=240, n_workers=10, bias="polarised", bias_strength=3, **MIXED)
    return job.drop(columns="dealt")


@pytest.fixture(scope="module")
def polarised_test(polarised):
    return quick(polarised)


def test_confounds_are_ruled_out_only_by_a_real_comparison(polarised, polarised_test):
    assert polarised_test.not_ruled_out == ()
    one_page_a_group = quick(polarised.assign(group=polarised["batch"]))
    assert (one_page_a_group.verdict, one_page_a_group.not_ruled_out) == ("polarised", ("group taste",))
    assert one_page_a_group.z == pytest.approx(polarised_test.z, abs=0.2)
    assert quick(polarised.assign(time="2025-01-01")).not_ruled_out == ("drift",)
    assert quick(polarised.assign(group=polarised["item"])).not_ruled_out == ()


def test_times_may_be_dates_text_or_numbers(polarised, polarised_test):
    for time in [polarised["time"].dt.strftime("%m/%d/%Y %H:%M:%S"), polarised["time"].astype("int64")]:
        test = quick(polarised.assign(time=time))
        assert (test.z, test.not_ruled_out) == (polarised_test.z, ())


def test_a_position_effect_is_no_quota():
    job = simulated_job(5, n_batches=500, redealt=True, position_effect=4, **LENIENCY)
    assert quick(job).verdict == "not detected"
    blind = quick(job.drop(columns="position"))
    assert (blind.verdict, blind.not_ruled_out) == ("quota", ("position",))


def test_a_size_effect_is_no_polarisation():
    assert quick(answered_again(mixed_pages(0, n_items=3000), 0, size_effect=0.5)).verdict == "not detected"


@pytest.mark.slow
def test_not_detected_says_how_many_more_pages_would_do():
    layout = {"n_batches": 200, "n_workers": 20, **MIXED}
    test = page_test(simulated_job(0, **layout))
    assert test.detectable == max(test.detectable_by_kind.values())
    assert test.pages_needed == 3600
    assert "3,600" in test.explanation


@pytest.mark.slow
def test_nothing_depends_on_row_order_or_ids(small):
    rng = np.random.default_rng(0)
    other = small.sample(frac=1, random_state=0)
    for column in ("batch", "worker", "item", "group"):
        ids = other[column].unique()
        other[column] = other[column].map(dict(zip(ids, rng.permutation(len(ids)), strict=True)))
    before = other.copy()
    first, second = page_test(small), page_test(other)
    assert first.verdict == "not detected"
    assert (first.z, first.detectable_by_kind, first.explanation) == (
        second.z,
        second.detectable_by_kind,
        second.explanation,
    )
    pd.testing.assert_frame_equal(adjusted_beta(small), adjusted_beta(other), atol=1e-6)
    pd.testing.assert_frame_equal(other, before)


def test_one_class_against_the_rest(small):
    named = small.assign(label=np.where(small["label"], "spam", np.where(small.index % 2, "ham", "eggs")))
    assert page_test(named, positive="spam", sensitivity=False).z == quick(small).z
    pd.testing.assert_frame_equal(adjusted_beta(named, positive="spam"), adjusted_beta(small))
    for function in (page_test, adjusted_beta, position_effects):
        with pytest.raises(DataError, match="`positive`"):
            function(named)


def test_level(small):
    p_value = quick(small).p_value
    assert page_test(small, level=(1 + p_value) / 2).verdict in FOUND
    with pytest.raises(DataError, match="`level`"):
        page_test(small, level=5)


@pytest.mark.parametrize(
    ("change", "word"),
    [
        (lambda job: job[job["worker"] == job.groupby("batch")["worker"].transform("first")], "vote"),
        (lambda job: job[job["worker"] == "w01"], "One worker"),
        (lambda job: job.assign(batch=job["item"]), "one item"),
        (lambda job: job.drop(columns="batch"), "batch=NAME"),
        (lambda job: job.assign(label=job["item"].astype(int) % 2), "unanimous"),
        (lambda job: job.assign(label=0), "unanimous"),
        (lambda job: job.assign(worker=job["worker"] + job["batch"]), "one page"),
        (lambda job: job[job["batch"] < "b005"], "15 pages"),
        (lambda job: job.head(1), "one item"),
    ],
)
def test_not_testable_says_why(small, change, word):
    test = page_test(change(small))
    assert test.verdict == "not testable"
    assert np.isnan([test.z, test.p_value]).all()
    assert word in test.explanation
    assert test.detectable is None
    with pytest.raises(DataError, match=word):
        adjusted_beta(change(small))


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seeds", [range(15), pytest.param(range(15, 60), marks=pytest.mark.benchmark)])
def test_ragged_tiny_tables_give_an_answer_or_a_reason(seeds):
    for seed in seeds:
        rng = np.random.default_rng(seed)
        n = rng.integers(2, 600)
        tops = {
            "batch": n // 12,
            "worker": 8,
            "item": n // 3,
            "label": 0,
            "position": 4,
            "time": 40,
            "group": 5,
        }
        job = pd.DataFrame({c: rng.integers(rng.integers(top + 1) + 2, size=n) for c, top in tops.items()})
        job = job.drop_duplicates(["batch", "worker", "item"]).groupby(["batch", "worker"]).head(20)
        job = job.assign(
            **{c: job[c].mask(rng.random(len(job)) < 0.1) for c in ("position", "time", "group")}
        )
        test = quick(job)
        assert np.isfinite(test.z) == (test.verdict != "not testable")
        assert np.isfinite(position_effects(job).to_numpy(dtype=float)).all()
        if test.verdict != "not testable":
            assert np.isfinite(adjusted_beta(job).to_numpy()).all()


def test_real_jobs(shared):
    tests = {name: quick(judgments) for name, judgments in read_jobs().items()}
    assert [test.verdict for test in tests.values()] == ["not detected"] * 5 + ["not testable"] * 5
    assert tests["Snow RTE"].z_unscreened > 3
