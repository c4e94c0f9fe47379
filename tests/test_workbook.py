"""The notebooks, run as a user runs them."""

import html
import json
import os
import re
import shutil
import subprocess
import sys

import ipywidgets
import krippendorff
import numpy as np
import pandas as pd
import pytest

import bbias_helpers as bb
from bbias_helpers import cli, markup, plots
from bbias_helpers.workbook import Panel
from benchmarks.common import ROOT
from benchmarks.crowds import Crowd, World

from .helpers.notebook_steps import data_of

SHORT = {"rounds": 2, "n_batches": 8, "n_seeds": 2, "pilot_batches": 100, "n_jobs": 1}


def saved(folder):
    return set(os.listdir(f"output/{folder}"))


def test_real_crowd_labels(run, shared):
    cid = shared / "crowd" / "cid"
    report = run(
        "01 02 03 05 06",
        judgments_file=cid / "job_771159_full_with_untrusted.csv",
        answer="verify_relationship",
        positive="yes_direct",
        columns="text=form_sentence",
        gold_file=cid / "job_771159_gold.csv",
    )
    assert "4,174 judgments on 699 pages" in report
    assert "456 tainted rows were set aside" in report
    assert report.index("Verdict: not found") < report.index("<section")
    assert {
        "02_ratios_by_size.png",
        "02_ratios_by_positives.png",
        "03_beta.png",
        "06_calibration.png",
    } <= saved("figures")
    assert "05_judgments_1.csv" in saved("tables")
    assert "no evidence of bias" in report
    assert "simulated data" not in report.lower()
    assert "<span class" not in report


def test_the_report_opens_on_a_decision_in_plain_words(run):
    Crowd(World("last slot", 3.0), 1).judgments().drop(columns="gold").to_csv("slots.csv", index=False)
    report = re.sub(r'src="[^"]*"', "", run("02 06", judgments_file="slots.csv"))
    opening = report[report.index("<header>") : report.index("</header>")]
    parts = [
        "slots.csv",
        "in the last slot",
        "Votes alone cannot tell",
        "<img",
        "Shuffle the order",
        "06_labels.csv",
    ]
    places = [opening.index(part) for part in parts]
    assert places == sorted(places)
    assert not re.search(r"\bz\b|β|log-odds", opening)
    assert not re.search(r"\b(inf|nan)\b|-0\.0\b|>0\.000<|p = 0\.000", report)


def test_real_comments(run, shared):
    path = shared / "comments" / "scamspot" / "comments_extracted.json"
    report = run(
        "02 04 05",
        items_file=path,
        item_positive="scam",
        item_columns="group=media,gold=type",
        **SHORT | {"n_batches": 200, "study": "none"},
    )
    assert "This needs crowd labels" in report
    assert "scaled down" in report
    assert "simulated crowd" in report
    assert set(pd.read_csv("output/tables/04_curves.csv")["strategy"]) == {"RND", "MU", "DA", "WDA", "VR"}
    assert "05_strategies_1.csv" in saved("tables")


def test_strategies_are_compared_on_more_than_two_classes(run):
    items = bb.example_items(1500)
    items = items[items["kind"].isin(["opinion", "look-alike", "promotion"])]
    items[["item", "text"]].assign(gold=items["kind"]).to_csv("kinds.csv", index=False)
    run("04 05", items_file="kinds.csv", rounds=2, n_batches=10, n_seeds=2)
    table = pd.read_csv("output/tables/04_table_2.csv", index_col="strategy")
    assert table.index.tolist() == ["RND", "MU", "margin"]
    assert table.loc["margin", "Accuracy"] > 100 * items["kind"].value_counts(normalize=True).max()


def test_toloka_gives_a_verdict_and_labels_with_no_other_parameter(run, shared):
    report = run("02 03 06", judgments_file=next((shared / "crowd" / "toloka").glob("*.tsv")))
    assert "Verdict: " in report
    assert "1,729 scores" in report
    assert "scale from 0 to 3" in report
    report = run("02 06", judgments_file=next((shared / "crowd" / "toloka").glob("*.tsv")), scale="classes")
    assert "1,729 labels" in report
    assert len(pd.read_csv("output/tables/02_page_test.csv")) == 4


def test_users_text_stays_text_and_addresses_reach_no_output(run, tmp_path):
    classes = ["<script>alert(1)</script>", "$\\bad{$", "=1+1"]
    rng = np.random.default_rng(0)
    items = pd.DataFrame({"item": [f"=A{n}" for n in range(90)], "gold": rng.choice(classes, 90)})
    judgments = bb.SimulatedCrowd(items, quiz=0, n_workers=12)(
        bb.random_batches(items, k=3, n_batches=90), rng
    ).merge(items)
    judgments.assign(text=judgments["gold"] + judgments["item"], _ip="203.0.113.9").to_csv(
        "crowd.csv", index=False
    )
    report = run("01 02 03 05 06", judgments_file="crowd.csv")
    assert "<script" not in report
    assert "&lt;script&gt;" in report
    assert "03_beta.png" in saved("figures")
    for path in (tmp_path / "output").rglob("*.*"):
        assert b"203.0.113.9" not in path.read_bytes()
    for path in (tmp_path / "output" / "tables").iterdir():
        assert not pd.read_csv(path, dtype=str, header=None).stack().str.startswith("=").any()
    labels = bb.read_items("output/tables/06_labels.csv")
    assert labels[["item", "gold"]].equals(judgments[["item", "gold"]].drop_duplicates(ignore_index=True))


def test_without_pages_the_audit_says_what_is_missing_and_stale_results_go(run, tmp_path):
    sample = {"judgments_file": ROOT / "data" / "judgments.csv", "gold_file": ROOT / "data" / "gold.csv"}
    assert "600 labels" in run("03 06", kernels=True, **sample)
    assert "03_beta.png" in saved("figures")
    (tmp_path / "output" / "figures" / "03_mine.png").touch()
    (tmp_path / "flat.csv").write_text(
        "task,worker,label\n" + "".join(f"{n // 3},{n % 3},{n % 2}\n" for n in range(30))
    )
    report = run("", judgments_file="flat.csv")
    assert "no pages are recorded" in report
    assert "batch=NAME" in report
    assert "10 labels" in report
    assert [name for name in saved("figures") if name.startswith("03")] == ["03_mine.png"]
    record = json.loads((tmp_path / "output" / "run.json").read_text())
    assert record["parameters"] == {"judgments_file": "flat.csv"}
    assert len(record["sha256"]["flat.csv"]) == 64
    alone = run("02", judgments_file="flat.csv")
    assert "Verdict: not testable" in alone
    assert "next time record" in alone


def opening_of(report):
    return html.unescape(re.sub(r"<[^>]+>", "", report[report.index("<header>") : report.index("</header>")]))


def test_without_pages_the_report_opens_on_labels_agreement_workers_and_checks(run):
    rng = np.random.default_rng(0)
    truth, slips = np.arange(300) % 3 == 0, {"ann": 0.03, "bo": 0.03, "cy": 0.03, "<i>di": 0.4}
    votes = pd.DataFrame({name: truth ^ (rng.random(300) < slip) for name, slip in slips.items()})
    long = votes.map({True: "spam", False: "ok"}.get).rename_axis("item").reset_index()
    long.melt("item", var_name="worker", value_name="label").to_csv("flat.csv", index=False)
    report = run("01 02 03 05 06", judgments_file="flat.csv", positive="spam")
    counts = pd.read_csv("output/tables/06_labels.csv")["class"].value_counts()
    alpha = krippendorff.alpha(votes.T.to_numpy(int), level_of_measurement="nominal")
    parts = [
        "4 workers labelled 300 items",
        f"300 labels. Items by class: 'ok' ({counts['ok']}), 'spam' ({counts['spam']}).",
        f"is {alpha:.2f} (95% interval",
        "'<i>di'",
        "next time record each answer's batch",
        "200 random items in tables/06_check_sample.csv",
    ]
    places = [opening_of(report).index(part) for part in parts]
    assert places == sorted(places)
    assert report.count("next time record") == 1
    assert not re.search("<i>di|1,200 pages", report)
    assert "02_effects.csv" in saved("tables")


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([(n, "ann", n % 2) for n in range(20)], "Agreement needs items that two or more workers"),
        ([(n, name, "ok") for n in range(20) for name in "ab"], "they never vary"),
        ([(n, w, n % 5 + (w == n % 3)) for n in range(60) for w in range(3)], "alpha (ordinal) is 0.86"),
        ([(n, name, f"c{n % 8}") for n in range(16) for name in "ab"], "'c5' (2)"),
    ],
    ids=["one worker", "one answer", "ratings", "many classes"],
)
def test_the_opening_without_pages_fits_any_job(rows, expected, run):
    pd.DataFrame(rows, columns=["item", "worker", "label"]).to_csv("flat.csv", index=False)
    opening = opening_of(run("06", judgments_file="flat.csv"))
    assert expected in opening
    assert not re.search(r"\bnan\b", opening)


@pytest.mark.slow
def test_a_failed_notebook_gives_its_cause_in_a_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (earlier := tmp_path / "output" / "report.html").parent.mkdir()
    earlier.write_text("the last good report")
    assert (
        cli.main(
            ["run", "-p", "judgments_file", str(ROOT / "data" / "judgments.csv"), "-p", "positive", "maybe"]
        )
        == 1
    )
    (line,) = capsys.readouterr().err.splitlines()
    assert "01_data failed" in line
    assert "'maybe'" in line
    assert earlier.read_text() == "the last good report"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "expected"), [("judgments_file", "Verdict: "), ("judgements_file", "The nearest is")]
)
def test_plain_papermill_takes_relative_paths_and_catches_a_misspelling(name, expected, tmp_path):
    command = [
        sys.executable,
        "-m",
        "papermill",
        ROOT / "notebooks/02_bias_verification.ipynb",
        tmp_path / "out.ipynb",
        "-p",
        name,
        "data/judgments.csv",
    ]
    shutil.copytree(ROOT / "data", tmp_path / "data")
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert (finished.returncode == 0) == (name == "judgments_file")
    assert expected in (tmp_path / "out.ipynb").read_text(encoding="utf-8")


@pytest.mark.slow
def test_nbval_notices_a_broken_formula(tmp_path):
    shutil.copytree(ROOT / "bbias_helpers", tmp_path / "bbias_helpers")
    shutil.copy(ROOT / "notebooks" / "02_bias_verification.ipynb", tmp_path)
    ratios = tmp_path / "bbias_helpers" / "intervals.py"
    source = ratios.read_text(encoding="utf-8")
    assert source.count("0.975") == 1
    ratios.write_text(source.replace("0.975", "0.95"), encoding="utf-8")
    command = [sys.executable, "-m", "pytest", "-x", "--nbval", "--nbval-current-env"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, env=environment)
    assert finished.returncode == 1
    assert "Cell outputs differ" in finished.stdout


def test_items_add_text_and_gold_but_may_not_contradict(tmp_path):
    data = ROOT / "data"
    given = {
        "judgments_file": data / "judgments.csv",
        "items_file": data / "items.csv",
        "gold_file": data / "gold.csv",
    }
    assert data_of(given).judgments["text"].notna().all()
    gold = pd.read_csv(data / "gold.csv", dtype={"item": str})
    assert data_of(given | {"item_columns": "gold="}).items["gold"].count() == len(gold)
    gold.assign(gold=1 - gold["gold"]).to_csv(tmp_path / "flipped.csv", index=False)
    with pytest.raises(bb.DataError, match="contradicts"):
        _ = data_of(given | {"items_file": tmp_path / "flipped.csv"}).judgments


def test_a_panel_follows_its_controls_and_shows_an_error_as_text():
    def view(size):
        if size == 3:
            raise bb.DataError("<b>too big</b>")
        return plots.pages(pd.Series({size: 1}), pd.Series({1: 1})), markup.Note(f"size {size}")

    panel = Panel(view, size=(slider := ipywidgets.IntSlider(1)))
    first = bytes(panel.image.value)
    slider.value = 2
    assert "size 2" in panel.text.value
    assert bytes(panel.image.value) != first
    slider.value = 3
    assert "&lt;b&gt;too big" in panel.text.value
    assert panel.image.layout.display == "none"


def test_with_no_effect_and_no_text_the_case_study_is_one_line(run):
    Crowd(World(layout="reshuffled"), 1).judgments().to_csv("plain.csv", index=False)
    report = run("05", judgments_file="plain.csv")
    assert "Skipped" in report
    assert "Table 1" not in report
    assert not os.path.exists("output/tables")
