"""The simulated world like the paper's."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bbias_helpers as bb
from bbias_helpers.experiment import Comparison
from bbias_helpers.simulation.paper_world import paper_crowd, paper_features, paper_items


def test_positives_are_rare_and_clustered_and_the_crowd_shares_its_errors():
    items = paper_items()
    assert 0.05 < items["gold"].mean() < 0.07
    beside = items.groupby("group")["gold"].transform(
        lambda gold: (gold.sum() - gold) / max(len(gold) - 1, 1)
    )
    assert beside[items["gold"] == 1].mean() > 3 * beside[items["gold"] == 0].mean()
    batches = bb.random_batches(items, n_batches=1500)
    answers = paper_crowd(items, bias="none")(batches, np.random.default_rng(0))
    yeses = answers["label"].groupby(answers["item"].map(items.set_index("item")["kind"])).mean()
    assert 0.35 < yeses["soliciting"] < 0.65 < yeses["reference"]
    assert yeses["opinion"] < 0.2
    assert paper_features(items).std().tolist() == pytest.approx([1] * 12)


def test_bands_stay_inside_the_metrics_range():
    runs = pd.DataFrame({"strategy": "MU", "seed": [0, 1, 2], "round": 1, "auc": [0.02, 0.9, 1.0]})
    assert Comparison(runs, None).bands("auc")[["low", "high"]].to_numpy().tolist() == [[0, 100]]


def test_the_protocol_runs_in_that_world(run):
    run("04", example_world="paper", rounds=2, n_seeds=1, pilot_batches=50, n_jobs=1, study="none")
    table = pd.read_csv("output/tables/04_paper_world.csv")
    assert len(table) == 9
    assert table["R@.95"].iloc[-1] == 51.97  # the published WDA
    assert Path("output/figures/04_paper_world.png").is_file()
