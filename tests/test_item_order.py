"""Tables come back in the user's order of items, and no result depends on that order."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bbias_helpers as bb
from bbias_helpers import cli
from benchmarks.common import ROOT

from .helpers.notebook_steps import data_of, in_09, labels_file, measured

CLASSES = [["ham", "spam"], ["ham", "news", "spam"], ["1", "2", "3", "4", "5"]]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def simulated_items(classes=CLASSES[0], n=120):
    """Their ids run from 1, so that an order by text would be 1, 10, 100."""
    rng = np.random.default_rng(0)
    items = pd.DataFrame({"item": np.arange(1, n + 1).astype(str), "gold": rng.choice(classes, n)})
    return items.assign(text="simulated " + items["gold"] + " number " + items["item"])


def simulated_votes(classes):
    rng = np.random.default_rng(1)
    votes = simulated_items(classes).merge(pd.DataFrame({"worker": list("abcd")}), how="cross")
    slips = rng.random(len(votes)) < 0.3
    return votes.assign(label=votes.pop("gold").mask(slips, rng.choice(classes, len(votes))))


def shuffled(table, seed):
    return table.sample(frac=1, random_state=seed)


def labels_of(votes):
    """Notebook 06's labels file."""
    votes.to_csv("votes.csv", index=False)
    data = data_of({"judgments_file": "votes.csv"})
    return labels_file(data)


@pytest.mark.parametrize(("seed", "classes"), list(enumerate(CLASSES)))
def test_the_labels_file_follows_the_votes_file_and_holds_the_same_labels_and_check_sample(classes, seed):
    votes = simulated_votes(classes)
    mixed = shuffled(votes, seed)
    in_order = labels_of(votes)
    labels = labels_of(mixed)
    assert labels.index.tolist() == mixed["item"].unique().tolist()
    pd.testing.assert_frame_equal(labels.loc[in_order.index], in_order, check_exact=True)
    pd.testing.assert_frame_equal(bb.check_sample(labels, 40, seed), bb.check_sample(in_order, 40, seed))


def test_an_item_keeps_its_place_though_its_first_answer_is_blank():
    votes = simulated_votes(CLASSES[0]).sort_values("worker", kind="stable", ignore_index=True)
    votes.loc[2, "label"] = ""
    assert labels_of(votes).index.tolist() == simulated_items()["item"].tolist()


def test_checks_still_count_after_the_file_is_sorted_another_way():
    votes = simulated_votes(CLASSES[0])
    given = {"judgments_file": "votes.csv", "n_checks": 40}
    votes.to_csv("votes.csv", index=False)
    checks = in_09(given)["checks"]
    truth = simulated_items().set_index("item")["gold"]
    checks.sample.assign(gold=checks.sample["item"].map(truth)).to_csv(checks.path, index=False)
    before = measured(in_09(given)["checks"])
    shuffled(votes, 0).to_csv("votes.csv", index=False)
    pd.testing.assert_frame_equal(measured(in_09(given)["checks"]), before)


def test_predictions_follow_the_items_and_do_not_depend_on_their_order():
    items = simulated_items(CLASSES[1])
    mixed = shuffled(items, 0).astype({"item": int})
    predicted = bb.Classifier().fit(mixed).predict(mixed)
    assert predicted.index.tolist() == mixed["item"].astype(str).tolist()
    expected = bb.Classifier().fit(items).predict(items)
    pd.testing.assert_frame_equal(predicted.loc[items["item"]], expected, check_exact=True)


def test_bbias_predict_follows_its_file():
    items = shuffled(simulated_items(), 0)
    bb.Classifier().fit(items).save("classifier.json")
    items.to_csv("items.csv", index=False)
    cli.main(["predict", "classifier.json", "items.csv"])
    predicted = pd.read_csv("predictions.csv", dtype=str)
    assert predicted["item"].tolist() == items["item"].tolist()
    assert predicted["label"].tolist() == items["gold"].tolist()


@pytest.mark.parametrize(("seed", "strategy"), list(enumerate(["RND", "MU", "DA"])))
def test_selection_does_not_depend_on_the_order_of_the_items_file(strategy, seed):
    def selected(items):
        items.to_csv("items.csv", index=False)
        data = data_of({"items_file": "items.csv", "item_positive": "spam"})
        known = data.items.set_index("item")["gold"]
        known = known[known.index.astype(int) <= 20]
        return bb.select_batches(data.items, data.features, known, strategy=strategy, k=3, n_batches=4)

    items = simulated_items()
    pd.testing.assert_frame_equal(selected(shuffled(items, seed)), selected(items))


def test_a_models_labels_follow_the_items_file_and_another_order_costs_no_call(run, server):
    given = {"items_file": "items.csv", "question": "Is it spam?", "model": "m", "sizes": "1,4"}
    items = simulated_items().drop(columns="gold")
    calls = []
    for table in (items, shuffled(items, 0)):
        table.to_csv("items.csv", index=False)
        run("08", **given, label_all="yes", trial_items=40)
        labels = pd.read_csv("output/tables/08_labels.csv", dtype=str)
        assert labels["item"].tolist() == table["item"].tolist()
        calls.append(len(server.requests))
    assert calls[0] == calls[1] > 0


def rows_of(path):
    return sorted(pd.read_csv(path).round(9).to_csv(index=False).splitlines())


def test_every_table_of_a_run_holds_the_same_rows_in_any_order_of_the_file(run):
    export = pd.read_csv(ROOT / "data" / "judgments.csv", dtype=str)
    export = export.merge(pd.read_csv(ROOT / "data" / "gold.csv", dtype=str))
    export = export[export["batch"].isin(export["batch"].unique()[:100])]
    runs = []
    for table in (export, shuffled(export, 0)):
        table.to_csv("votes.csv", index=False)
        run("01 02 03 05 06", judgments_file="votes.csv")
        labels = pd.read_csv("output/tables/06_labels.csv", dtype=str)
        assert labels["item"].tolist() == table["item"].unique().tolist()
        runs.append({path.name: rows_of(path) for path in Path("output/tables").glob("*.csv")})
    assert runs[0] == runs[1]
