"""From a file to a corrected share with no code, and no check lost on the way."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bbias_helpers as bb
from bbias_helpers import cli
from benchmarks.shapes import Shape, job

from .helpers.flagged_items import LABELS, TRUTH
from .helpers.notebook_steps import in_09

NAMES = {0: "ham", 1: "spam"}
MINE = pd.DataFrame(
    {
        "ID": LABELS.index,
        "gpt": LABELS["label"].map(NAMES),
        "old": ["ham", "spam"] * 1500,
        "site": LABELS["group"],
    }
)
OWN = {"labels_file": "mine.csv", "answer": "gpt", "positive": "spam"}


def fill(path, truth, rows=None):
    sheet = pd.read_csv(path, dtype=str)
    sheet.assign(gold=sheet["item"][:rows].map(truth)).to_csv(path, index=False)


def share(quantity="share"):
    return pd.read_csv("output/tables/09_estimates.csv").set_index("quantity").loc[[quantity]].iloc[0]


def test_a_file_of_the_users_gets_a_sheet_and_then_estimates_and_more_rows(run):
    MINE.to_csv("mine.csv", index=False, sep=";")
    sheet, report = "output/tables/09_check_sample.csv", run("09", **OWN)
    assert not Path("output/tables/09_estimates.csv").exists()
    assert 'href="tables/09_check_sample.csv"' in report
    fill(sheet, TRUTH.map(NAMES), 150)
    report = run("09", **OWN, by="Site", against="old", n_checks=300)
    assert share()["low"] < TRUTH.mean() < share()["high"] < LABELS["label"].mean()
    assert f"{LABELS['label'].mean():.1%}" in report
    assert share()["checked"] == 150
    assert share("accuracy_gain")["low"] > 0
    assert "These labels are better" in report
    assert Path("output/figures/09_shares.png").exists()
    assert pd.read_csv(sheet)["gold"].notna().value_counts().tolist() == [150, 150]
    assert len(pd.read_csv("output/tables/09_shares.csv")) == 4


@pytest.mark.slow
def test_checks_of_06_measure_its_labels_and_outlive_every_later_run(run):
    judgments, truth = job(Shape("GLAD", votes=3), 0)
    judgments.to_csv("job.csv", index=False)
    sheet = Path("output/tables/06_check_sample.csv")
    assert "Quality is not yet measured" in run("06", judgments_file="job.csv")
    fill(sheet, truth)
    checks = sheet.read_bytes()
    report = run("06 09", judgments_file="job.csv")
    assert "not yet measured" not in report
    assert sheet.read_bytes() == checks
    accuracy = share("accuracy")
    assert accuracy["low"] < bb.aggregate(judgments)["label"].eq(truth).mean() < accuracy["high"]
    run("09", labels_file="output/tables/06_labels.csv")
    assert share("accuracy").equals(accuracy)
    judgments[::2].to_csv("job.csv", index=False)
    assert "200 random checks" in run("06", judgments_file="job.csv")
    assert sheet.read_bytes() == checks


@pytest.mark.slow
def test_the_path_from_unlabelled_texts_to_a_share(run, server):
    rng = np.random.default_rng(0)
    texts = [f"{word} number {n}" for n, word in enumerate(rng.choice(["win", "hello"], 300))]
    pd.DataFrame({"text": texts}).to_csv("texts.csv", index=False)
    asking = {"question": "Is it spam?", "model": "m", "sizes": "1,5", "trial_items": 40, "label_all": "yes"}
    report = run("08", items_file="texts.csv", **asking)
    assert not Path("output/tables/09_estimates.csv").exists()
    assert 'href="tables/08_check_sample.csv"' in report
    sheet = pd.read_csv(path := "output/tables/08_check_sample.csv")
    sheet.assign(gold=sheet["text"].str.contains("win").map({True: "yes", False: "no"})).to_csv(
        path, index=False
    )
    assert re.search(
        r"The share of &#x27;yes&#x27; is \d", run("09", labels_file="output/tables/08_labels.csv")
    )
    assert share()["low"] <= np.mean(["win" in text for text in texts]) <= share()["high"]


@pytest.mark.slow
def test_gold_of_the_users_own_needs_their_word(run, capsys):
    human = TRUTH.map(NAMES).sample(300, random_state=0)
    MINE.assign(human=human).to_csv("mine.csv", index=False)
    given = OWN | {"checked_file": "mine.csv", "columns": "gold=human"}
    assert cli.main(["run", "09", *(word for pair in given.items() for word in ("-p", *pair))]) == 1
    assert "checked_at_random" in capsys.readouterr().err
    run("09", **given, checked_at_random="yes")
    assert share()["checked"] == 300


@pytest.mark.slow
def test_a_sheet_kept_elsewhere_can_be_added_to_and_work_in_another_column_is_kept(run):
    MINE.to_csv("mine.csv", index=False)
    sheet = Path("output/tables/09_check_sample.csv")
    run("09", **OWN, n_checks=50)
    Path("kept.csv").write_bytes(sheet.read_bytes())
    fill("kept.csv", TRUTH.map(NAMES))
    run("09", **OWN, checked_file="kept.csv", n_checks=80)
    assert share()["checked"] == 50
    fill(sheet, TRUTH.map(NAMES))
    run("09", **OWN, checked_file="kept.csv", n_checks=80)
    assert share()["checked"] == 80
    pd.read_csv(sheet).assign(gold=None, mine="spam").to_csv(sheet, index=False)
    assert "&#x27;mine&#x27;" in run("09", **OWN)
    work = sheet.read_bytes()
    assert "tables/09_check_sample_2.csv" in run("09", **OWN | {"answer": "old"})
    assert sheet.read_bytes() == work


def groups_by(name, rows, **given):
    rows.to_csv("job.csv", index=False)
    return in_09({"judgments_file": "job.csv", "by": name} | given)["groups"].dropna().to_dict()


@pytest.mark.parametrize("name", ["Site Name", "status", "page"])
@pytest.mark.parametrize("layout", ["long", "wide"])
def test_any_column_of_the_crowd_labels_file_serves_as_by(name, layout, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = pd.DataFrame({"item": [*"cabd"], name: ["x", "y", "x", ""], "Imke": [1, 0, 1, 0], "Joao": 1})
    given = {"layout": layout, "answer": "Imke,Joao", "columns": "status=,page="}
    if layout == "long":
        rows = rows.melt(["item", name], var_name="worker", value_name="label")
        given["answer"] = "label"
    assert groups_by(name.lower(), rows, **given) == {"c": "x", "a": "y", "b": "x"}


@pytest.mark.parametrize(("name", "cause"), [("country", "one value for each item"), ("nation", "'country'")])
def test_by_is_refused_if_it_is_about_the_workers_or_no_column(name, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = pd.DataFrame({"item": [*"aabb"], "worker": [*"vwvw"], "label": [1, 0, 1, 1], "country": [*"xyxy"]})
    with pytest.raises(bb.DataError, match=cause):
        groups_by(name, rows)


def test_the_notebook_breaks_its_figures_down_by_an_unused_column(run):
    rows = pd.DataFrame({"item": LABELS.index, "Imke": LABELS["label"], "site": LABELS["group"]})
    rows.assign(Joao=rows["Imke"]).to_csv("job.csv", index=False)
    given = {"judgments_file": "job.csv", "layout": "wide", "answer": "Imke,Joao", "by": "site"}
    run("09", **given)
    fill("output/tables/06_check_sample.csv", TRUTH)
    run("09", **given)
    counted = pd.read_csv("output/tables/09_shares.csv", dtype={"group": str}).dropna(subset="group")
    expected = 100 * rows.groupby(rows["site"].astype(str))["Imke"].mean()
    assert counted.set_index("group")["counted"].to_dict() == pytest.approx(expected.to_dict())
