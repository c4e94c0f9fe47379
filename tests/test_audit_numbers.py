"""The audit's sums and fits against slow, plain routes to the same numbers."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import sparse, stats
from statsmodels.stats.sandwich_covariance import cov_cluster

from bbias_helpers.audit import adjusted_beta, beta, coupling, position_effects
from bbias_helpers.audit.design import read_yes_no
from bbias_helpers.labels import screen
from bbias_helpers.paper import counts
from bbias_helpers.tables import as_judgments, renumber
from benchmarks.verdicts import FULL, LENIENCY, answered_again, mixed_pages, simulated_job


@pytest.fixture(scope="module")
def job():
    """Re-dealt among few workers, so that workers meet items, and pairs of items, more than once."""
    return simulated_job(0, n_batches=24, redealt=True, n_workers=6, clarity=1, **LENIENCY)


@pytest.fixture(scope="module")
def answers(job):
    return read_yes_no(job, None, gold=False)


def test_screen_slopes(job, answers):
    votes = job.merge(job, on="item", suffixes=("", "_other")).query("worker != worker_other")
    share = votes.groupby(["worker", "item"])["label_other"].mean().rename("share").reset_index()
    slopes = [
        np.polyfit(rows["share"], rows["label"], 1)[0] for _, rows in job.merge(share).groupby("worker")
    ]
    names = as_judgments(job)["worker"].to_numpy()[answers.row]
    found = screen.slopes(answers.item, answers.worker, answers.label)[0][answers.worker]
    assert pd.Series(found).groupby(names).first().to_numpy() == pytest.approx(slopes)


def test_the_terms_are_weighted_least_squares_residuals(answers):
    fitted = coupling.Residuals.of(answers)
    rows = fitted.answers
    share = rows.share
    give, workers = share * (1 - share), np.eye(6)[rows.worker]
    items, slots = pd.get_dummies(rows.item), coupling.slot_terms(rows).toarray()
    design = np.column_stack([items, slots, workers, workers * share[:, None]]) * np.sqrt(give)[:, None]
    target = (rows.label - share) / np.sqrt(give)
    left = target - design @ np.linalg.lstsq(design, target)[0]
    assert fitted.terms[:, 0] == pytest.approx(left * np.sqrt(give), abs=1e-6)


def test_pair_sums_match_loops(answers, monkeypatch):
    monkeypatch.setattr(coupling, "PAIRS_AT_ONCE", 100)
    fitted = coupling.Residuals.of(answers)
    rows, terms, response = fitted.answers, fitted.terms, fitted.working_weight * fitted.retained
    turn = pd.Series(rows.time).groupby(rows.worker).rank(method="dense").to_numpy()
    same = drift = drift_reach = taste = taste_reach = 0
    by_items = {}
    for a, b in combinations(range(len(rows)), 2):
        if rows.worker[a] != rows.worker[b]:
            continue
        product, again = terms[a] @ terms[b], rows.item[a] == rows.item[b]
        if rows.page[a] == rows.page[b]:
            same += product
            key = frozenset((rows.item[a], rows.item[b]))
            by_items[key] = by_items.get(key, 0) + fitted.restored[a] * fitted.restored[b]
            continue
        if abs(turn[a] - turn[b]) == 1:
            drift += product - again * terms[a, 0] * terms[b, 0]
            drift_reach += response[a] * response[b]
        if rows.group[a] == rows.group[b] and not again:
            taste += product
            taste_reach += response[a] * response[b]
    variance = sum(total**2 for total in by_items.values())
    assert fitted.same_page()[0] == pytest.approx(coupling.Sum(same, variance) - fitted.bias)
    exposure = fitted.expected_sum(renumber(rows.page))
    assert fitted.drift().value == pytest.approx(exposure * drift / drift_reach)
    assert fitted.group_interaction().value == pytest.approx(exposure * taste / taste_reach)


def test_opposed_pairs_weigh_every_answer_as_all_pairs_would():
    job = simulated_job(0, n_batches=8, votes=15, clarity=0.5)
    answers = read_yes_no(job, None, gold=False)
    yes, no, weight = beta.opposed_pairs(answers, np.random.default_rng(0))
    assert (answers.item[yes] == answers.item[no]).all()
    assert (answers.label[yes] - answers.label[no] == 1).all()
    assert len(set(zip(yes, no, strict=True))) == len(yes) <= 3 * len(answers)
    yeses = np.bincount(answers.item, answers.label)
    assert np.bincount(answers.item[yes], weight) == pytest.approx(2 * yeses * (15 - yeses) / 15)


def test_the_placebo_is_hypergeometric(answers):
    seen, contrast = beta.count_contrasts(
        answers, np.zeros(len(answers), dtype=int), sparse.eye_array(5).tocsr()
    )
    for row in range(0, len(answers), 50):
        others = np.arange(len(answers)) != row
        pool = answers.label[others & (answers.worker == answers.worker[row])]
        assert (
            seen[[row]].toarray().argmax()
            == answers.label[others & (answers.page == answers.page[row])].sum()
        )
        expected = stats.hypergeom.pmf(range(5), len(pool), pool.sum(), 4)
        assert (seen - contrast)[[row]].toarray()[0] == pytest.approx(expected)


def test_conditional_logit_matches_statsmodels():
    rng = np.random.default_rng(0)
    x, weight = rng.normal(0.2, 1, (400, 5)), rng.uniform(0.5, 1.5, 400)
    design = sparse.csr_array(x)
    b, _, influence = beta.conditional_logit(design, design, np.zeros(5), weight, np.zeros(2))
    model = sm.GLM(np.ones(400), x, sm.families.Binomial(), var_weights=weight)
    assert b == pytest.approx(model.fit().params[:2], abs=1e-6)
    assert influence.T @ influence == pytest.approx(model.fit(cov_type="HC0").cov_params()[:2, :2], rel=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(("bias", "sign"), [("none", 0), ("polarised", -1), ("quota", 1)])
def test_adjusted_beta_recovers_the_truth(bias, sign):
    fits = [adjusted_beta(simulated_job(seed, bias=bias, **FULL)) for seed in range(6)]
    fit = sum(fits) / len(fits)
    assert list(fit.columns) == ["size", "positives", "beta", "low", "high"]
    assert fit["beta"].to_numpy() == pytest.approx(sign * counts.bias_shape(5), abs=0.15)
    assert (fit.iloc[[0, -1], 2:] == 0).all(axis=None)
    assert (fit["high"] - fit["low"]).iloc[1:-1].between(0.25, 0.8).all()


def test_adjusted_beta_on_mixed_and_long_pages():
    pages = mixed_pages(0, n_items=4000, sizes=(1, 3, 5, 16, 50))
    fit = adjusted_beta(answered_again(pages, 0, strength=2, size_effect=0.02))
    assert fit.attrs["free_sizes"] == [3, 5]
    for size in (3, 5, 16, 50):
        rows, truth = fit[fit["size"] == size], 2 * counts.bias_shape(size)
        assert list(rows["positives"]) == list(range(size + 1))
        middle = rows.iloc[size // 2]
        assert middle["low"] < truth[size // 2] < middle["high"]
        assert middle["low"] > 0 or size in fit.attrs["free_sizes"]


def test_position_effects_match_least_squares():
    job = simulated_job(0, n_batches=40, redealt=True, position_effect=2, **LENIENCY)
    found = position_effects(job)
    moved = job[job.groupby("item")["position"].transform("nunique") > 1]
    contrasts = np.vstack([np.eye(4), -np.ones(4)])
    design = np.column_stack([contrasts[moved["position"] - 1], pd.get_dummies(moved["item"])])
    fit = sm.OLS(100.0 * moved["label"].to_numpy(), design).fit()
    assert found["effect"].to_numpy() == pytest.approx(contrasts @ fit.params[:4], abs=1e-5)
    covariance = cov_cluster(fit, pd.factorize(moved["item"])[0], use_correction=False)[:4, :4]
    widening = (found["high"] - found["effect"]) / (
        1.96 * np.sqrt(np.diag(contrasts @ covariance @ contrasts.T))
    )
    assert widening.between(1, 1.35).all()
    assert list(found["items"]) == list(moved.groupby("position")["item"].nunique())
    assert found.attrs["p_value"] < 0.001


def test_sorted_pages_are_no_position_effect():
    job = simulated_job(1, n_batches=200, redealt=True, **FULL)
    ease = job.groupby("item")["label"].transform("mean") + np.random.default_rng(0).normal(0, 0.2, len(job))
    job["position"] = ease.groupby(job["batch"]).rank().astype(int)
    assert np.ptp(job.groupby("position")["label"].mean()) > 0.4
    found = position_effects(job)
    assert found["effect"].abs().max() < 4
    assert found.attrs["p_value"] > 0.05


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda job: job.drop(columns="position"), "`position`"),
        (lambda job: job.assign(position=job["item"].astype(int) % 5), "10 items"),
        (lambda job: job.assign(position=range(len(job))), "`position`"),
        (lambda job: job.assign(label=1), " 0 "),
        (lambda job: job[job["item"].astype(int) < 6], "10 items"),
    ],
)
def test_position_effects_say_what_is_missing(job, change, reason):
    found = position_effects(change(job))
    assert found.empty
    assert list(found.columns) == ["position", "effect", "low", "high", "items"]
    assert reason in found.attrs["explanation"]
    assert np.isnan(found.attrs["p_value"])
