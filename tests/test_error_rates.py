"""Checks that take hundreds of simulated jobs. `make bench` runs them, and `make test` does not."""

import numpy as np
import pandas as pd
import pytest

import bbias_helpers as bb
from bbias_helpers.paper import counts
from benchmarks.verdicts import FOUND, FULL, MIXED, quick, simulated_job

from .helpers.paper import experiment, simulate

pytestmark = pytest.mark.benchmark


@pytest.mark.parametrize("paired", [True, False])
def test_the_ratios_intervals_cover_93_to_98_percent(paired):
    found = pd.concat(
        bb.rate_ratios(experiment(seed, paired=paired, ratio=ratio), by="size").assign(truth=ratio)
        for seed in range(250)
        for ratio in [1.0 if seed % 2 else 0.7]
    )
    assert set(found["comparison"]) == {"same items" if paired else "different items"}
    assert 0.93 <= found.eval("low <= truth <= high").mean() <= 0.98


def test_the_factor_graphs_intervals_cover_a_planted_beta():
    planted, covered = -counts.bias_shape(4)[1:-1], []
    for seed in range(100):
        beta = bb.FactorGraph().fit(*simulate({4: 150}, strength=-1, seed=seed)[:2]).beta_[1:-1]
        covered.append((beta["low"] <= planted) & (planted <= beta["high"]))
    assert 0.92 <= np.mean(covered) <= 0.995


@pytest.mark.parametrize("votes", [2, 6])
def test_z_is_standard_without_bias(votes):
    z = [quick(simulated_job(s, n_batches=1200 // votes, votes=votes, **FULL)).z for s in range(30)]
    assert abs(np.mean(z)) < 0.55
    assert 0.65 < np.std(z) < 1.35


def test_the_detectable_strength_is_found_about_four_times_in_five():
    layout = {"n_batches": 200, "n_workers": 20, **MIXED}
    test = bb.page_test(simulated_job(0, **layout))
    for bias in FOUND:
        strength = test.detectable_by_kind[bias]
        z = [quick(simulated_job(s, bias=bias, bias_strength=strength, **layout)).z for s in range(12)]
        assert abs(np.mean(z)) == pytest.approx(2.9, abs=0.9)
