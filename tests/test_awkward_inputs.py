"""Tables from Python whose spelling, dates or shape could change a result."""

import shutil
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import bbias_helpers as bb
from bbias_helpers.audit.design import ranks
from bbias_helpers.experiment import sweeps
from bbias_helpers.paper import logistic

from .helpers.notebook_steps import data_of

RNG = np.random.default_rng(0)


def test_gold_in_another_letter_case_is_the_same_class(tmp_path):
    judgments = pd.DataFrame({"worker": "w", "item": ["a", "b"], "label": ["spam", "ham"]})
    judgments.to_csv(tmp_path / "j.csv", index=False)
    (tmp_path / "i.csv").write_text("item,gold\na,Spam\nb,HAM\nc,Ham\n")
    data = data_of({"judgments_file": tmp_path / "j.csv", "items_file": tmp_path / "i.csv"})
    assert data.judgments["gold"].tolist() == ["spam", "ham"]
    assert data.items["gold"].nunique() == 2
    assert bb.aggregate(judgments, gold=pd.Series({"a": "Ham"}))["label"].tolist() == ["ham", "ham"]


@pytest.mark.parametrize(
    ("dates", "expected"),
    [
        (["11/04/2024", "12/04/2024", "13/04/2024"], [0, 1, 2]),
        (["2024-05-11", "2024-04-12", None], [1, 0, -1]),
        (["12/05/2024", "11/04/2024"], [1, 0]),  # whichever of day and month is first
        (["11/05/2024", "12/04/2024"], [-1, -1]),
    ],
)
def test_times_in_memory_have_an_order_unless_it_is_in_doubt(dates, expected):
    assert ranks(pd.DataFrame({"time": dates}), "time").tolist() == expected


@pytest.mark.parametrize(
    "column", [1 + 1e-4 * RNG.normal(size=400), 1e-9 * RNG.normal(size=400), np.eye(400)[0] / 100]
)
def test_a_near_constant_feature_changes_no_other(column):
    features = np.random.default_rng(1).normal(size=(400, 3)) * [1, 2, 5]
    with_it, without = logistic.design_matrix(np.c_[features, column]), logistic.design_matrix(features)
    assert with_it[:, :3] == pytest.approx(without[:, :3], abs=1e-6)
    assert np.abs(with_it[:, 3:-1]).sum() < 0.01


def test_wide_features_are_narrowed_and_give_the_same_predictions():
    features, label = np.random.default_rng(2).normal(size=(60, 1500)), np.arange(40) % 2
    narrow, wide = logistic.design_matrix(features), logistic.design_matrix(features, by_column=True)
    assert narrow.shape == (60, 61)
    # scikit-learn has one ridge for all, so the intercept's weaker one becomes a longer column.
    stretched = wide * np.sqrt(0.5 / logistic.ridges(1501, 0.5))
    expected = LogisticRegression(C=2, fit_intercept=False, tol=1e-10).fit(stretched[:40], label)
    for design in (narrow, wide):
        found = logistic.probabilities(design, logistic.fit(design[:40], np.eye(2)[label]))
        assert found == pytest.approx(expected.predict_proba(stretched), abs=1e-5)


def test_memory_does_not_grow_with_workers_times_classes_squared():
    item = np.random.default_rng(3).integers(5000, size=15_000)
    judgments = pd.DataFrame({"worker": np.arange(15_000) // 3, "item": item, "label": item % 20 + 2})
    tracemalloc.start()
    bb.aggregate(judgments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * 5000 * 20 * 20 * 8  # three such arrays


def test_a_scheduler_with_no_workers_is_one_line(monkeypatch):
    from distributed import LocalCluster

    monkeypatch.setattr(sweeps, "WORKER_SECONDS", 0.2)
    options = {"n_workers": 0, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with LocalCluster(**options) as cluster, pytest.raises(bb.DataError, match="workers"):
        sweeps.sweep(abs, [(1,)], scheduler=cluster.scheduler_address)


def test_a_campaign_cleans_its_ids_and_explains_a_file_that_comes_again(tmp_path):
    items = pd.DataFrame({"item": ["a ", " b", "c", "d"], "x": [1, 2, 3, 4]})
    campaign = bb.Campaign(tmp_path / "c", items[["item"]], items, k=2)
    assert bb.Campaign(tmp_path / "c", items[["item"]], items).items["item"].tolist() == list("abcd")
    sheet = pd.read_csv(tmp_path / "c/rounds/001/sheet.csv").assign(worker="w", label="yes")
    for handed_in in (sheet, sheet.assign(label="no")):
        campaign.take_in(handed_in)
    (note,) = campaign.take_in(sheet).notes
    assert "4 answers" in note
    assert "'results/002'" in note
    shutil.rmtree(tmp_path / "c/results/002")
    assert campaign.judgments()["label"].tolist() == [1] * 4
