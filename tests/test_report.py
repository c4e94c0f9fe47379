"""The report: short before anything is unfolded, with no dead link, and true to each notebook's result."""

import html
import re
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pytest

import bbias_helpers as bb
from bbias_helpers import cli
from bbias_helpers.cli import runner
from benchmarks.common import ROOT
from benchmarks.crowds import Crowd, World

from .helpers import in_process

SAMPLE = {f"{name}_file": ROOT / "data" / f"{name}.csv" for name in ("judgments", "gold", "items")}
BRIEF = {"rounds": 1, "n_batches": 5, "n_seeds": 2, "pilot_batches": 50}


def unfolded_words(report):
    body = report.partition("<body>")[2]
    body = re.sub(r"(?s)(?<=</summary>).*?</details>|<style>.*?</style>", "", body)
    return html.unescape(re.sub(r"<[^>]+>", " ", body)).split()


def dead_links(report):
    links = {html.unescape(link) for link in re.findall(r'href="([^"]*)"', report)}
    anchors = {f"#{name}" for name in re.findall(r' id="([^"]*)"', report)}
    return [link for link in links - anchors if not Path("output", unquote(link)).is_file()]


@pytest.mark.parametrize(
    "given",
    [
        {"judgments_file": ROOT / "data" / "crowdflower.csv", "positive": "spam"},
        {"judgments_file": ROOT / "data" / "crowd_kit.csv"},
        pytest.param(SAMPLE | BRIEF, marks=pytest.mark.slow),
    ],
    ids=["an export", "no pages", "gold and text"],
)
def test_a_users_report_is_short_and_its_links_lead_somewhere(run, given):
    report = run("", **given)
    assert 100 < len(unfolded_words(report)) <= 1000
    assert dead_links(report) == []
    assert 'href="tables/06_labels.csv"' in report.partition("</header>")[0]


def test_a_notebook_that_cannot_use_the_input_is_not_started(tmp_path, monkeypatch):
    started = []

    def side_by_side(planned, *arguments):
        started.extend(path.name[:2] for path in planned)
        yield from in_process.one_by_one(planned, *arguments)

    monkeypatch.setattr(runner, "side_by_side", side_by_side)
    flat = str(ROOT / "data" / "crowd_kit.csv")
    cli.main(["run", "01", "03", "04", "07", "08", "-p", "judgments_file", flat, "--out", str(tmp_path)])
    assert started == ["01"]
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count('<div class="skipped">') == 4


def test_a_caption_goes_with_its_figure(run):
    judgments = Crowd(World(layout="reshuffled"), 1).judgments()
    judgments.to_csv("gold.csv", index=False)
    judgments.drop(columns="gold").to_csv("plain.csv", index=False)
    caption = "The paper found a lower TPR"
    assert caption in run("02", judgments_file="gold.csv")
    assert caption not in run("02", judgments_file="plain.csv")


@pytest.mark.slow
@pytest.mark.parametrize(("bias", "direction"), [("polarised", "higher"), ("contrast", "lower")])
def test_the_words_on_figure_2_follow_the_crowd_and_05_has_02s_verdict(run, bias, direction):
    report = run("02 05", bias=bias, rounds=1, n_batches=5, pilot_batches=50)
    ratios = pd.read_csv("output/tables/02_ratios_by_positives.csv").query("rate == 'TPR'")
    n_clear = len(ratios.query({"higher": "low > 1", "lower": "high < 1"}[direction]))
    assert n_clear > 0
    assert re.search(rf"TPR[^.]*{direction}\D*{n_clear}", report)
    verdicts = re.findall(r"[vV]erdict: (\w[\w ]*)\.(?:</strong>)? ([^.]*)\.", report)
    assert len(verdicts) == 2
    assert verdicts[0] == verdicts[1]


def test_workers_who_are_left_out_count_in_no_label_and_are_accounted_for(run):
    judgments = bb.read_judgments(SAMPLE["judgments_file"])
    names = judgments["worker"].value_counts().index[:2]
    run("01 06", judgments_file=SAMPLE["judgments_file"], leave_out=",".join(names), aggregation="majority")
    theirs = judgments["worker"].isin(names)
    labels = pd.read_csv("output/tables/06_labels.csv", dtype={"item": str}, index_col="item")
    expected = judgments[~theirs].groupby("item")["label"].mean()
    assert labels["probability"].to_dict() == pytest.approx(expected.to_dict(), abs=1e-4)
    assert pd.read_csv("output/tables/01_rows.csv", index_col="status")["rows"]["left out"] == theirs.sum()
    assert "We excluded 2 workers" in Path("output/tables/06_methods.txt").read_text(encoding="utf-8")


def test_leaving_out_a_worker_whom_the_file_lacks_is_refused(run, capsys):
    assert cli.main(
        ["run", "06", "-p", "judgments_file", str(SAMPLE["judgments_file"]), "-p", "leave_out", "x"]
    )
    assert "`leave_out`" in capsys.readouterr().err
