"""A user's own file: chosen in notebook 01, or set in a first cell, in JupyterLab and under `bbias run`."""

import json
import shutil
import subprocess
from pathlib import Path

import nbformat
import pandas as pd
import pytest

import bbias_helpers as bb
from bbias_helpers.cli.notebooks import plan
from bbias_helpers.workbook import Chooser, download, load
from bbias_helpers.workbook.data import Data
from bbias_helpers.workbook.parameter_file import read_parameters
from bbias_helpers.workbook.settings import Settings, inputs_among
from benchmarks.common import ROOT

from .helpers import chooser as chooser_helpers
from .helpers.chooser import (
    CHOICE_V1,
    control,
    new_chooser,
    notebook,
    settings,
    shown,
    upload,
)
from .helpers.in_process import run_all
from .helpers.notebook_steps import data_of

home = chooser_helpers.home
CROWDFLOWER = {"judgments_file": "../data/crowdflower.csv", "positive": "spam"}


def set_first_cell(home, number, **values):
    edited = nbformat.read(path := notebook(home, number), 4)
    (cell,) = [cell for cell in edited.cells if "parameters" in cell.metadata.get("tags", [])]
    cell.source += "".join(f"\n{name} = {value!r}" for name, value in values.items())
    nbformat.write(edited, path)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "answer"),
    [
        ("crowdflower.csv", "verdict"),
        ("toloka.tsv", "OUTPUT:verdict"),
        ("mturk_one_hot.csv", "verdict"),
        ("label_studio.json", "label"),
    ],
)
def test_the_lists_offer_each_platforms_answer_and_its_values(home, name, answer):
    chooser = new_chooser()
    control(chooser, "Crowd labels").value = f"../data/{name}"
    control(chooser, "Answer column").value = answer
    control(chooser, "spam").value = True
    assert "240 judgments on 48 pages" in chooser.said.value
    expected = {"judgments_file": f"../data/{name}", "answer": answer, "positive": ["spam"]}
    assert read_parameters(Path("my_data.yml")) == expected
    assert control(new_chooser(), "spam").value
    assert not control(new_chooser(), "ok").value


@pytest.mark.slow
def test_an_unclear_file_asks_for_its_answer_and_another_file_forgets_it(home):
    chooser = new_chooser()
    assert not Path("my_data.yml").exists()
    upload(chooser, "<b>.csv", b"worker,item,tone,topic\nw1,a,no,007\nw2,a,yes,1\nw2,b,yes,2\n")
    assert chooser.question
    assert "<b>" not in chooser.said.value
    control(chooser, "Answer column").value = "topic"
    control(chooser, "007").value = True
    control(chooser, "2").value = True
    chooser.confirm.click()
    assert load(settings("06")).judgments["label"].tolist() == [1, 0, 1]
    control(chooser, "Crowd labels").value = "../data/snow.tsv"
    assert read_parameters(Path("my_data.yml")) == {"judgments_file": "../data/snow.tsv"}
    control(chooser, "Crowd labels").value = ""
    assert load(settings("06")).simulated


def test_an_upload_overwrites_no_other_file(home):
    first, second = (f"worker,item,label\nw,{item},1\n".encode() for item in "ab")
    for content in (first, second, first):
        upload(new_chooser(), "../export.csv", content)
    assert {path.name: path.read_bytes() for path in Path("uploads").iterdir()} == {
        "export.csv": first,
        "new_export.csv": second,
    }


def test_a_chosen_file_that_is_gone_stops_the_others_and_can_be_replaced(home):
    upload(new_chooser(), "gone.csv", b"worker,item,label\nw,a,1\n")
    Path("uploads/gone.csv").unlink()
    with pytest.raises(bb.DataError, match=r"gone\.csv"):
        run_all(notebook(home, "02"))
    control(new_chooser(), "Crowd labels").value = "../data/snow.tsv"
    assert len(load(settings("02")).judgments) == 240


def test_a_saved_version_1_choice_reaches_the_notebooks_and_bbias_run(home, run, monkeypatch):
    shutil.copy(CHOICE_V1, home / "notebooks" / "my_data.yml")
    report = run("01 06 -f notebooks/my_data.yml")
    assert "240 judgments" in report
    assert "simulated" not in report.lower().replace("simulated example", "")
    monkeypatch.chdir(home / "notebooks")
    said = shown(home, "06")
    assert "../data/crowdflower.csv" in said[0]
    assert "This is for crowdflower.csv" in " ".join(said)
    (saved,) = Path("labels").glob("crowdflower_labels_????????.csv")
    in_batch = pd.read_csv(home / "output/tables/06_labels.csv")
    assert pd.read_csv(saved).drop(columns="job_name").equals(in_batch.drop(columns="job_name"))
    assert set(pd.read_csv(saved)["label"]) == {0, 1}
    assert saved.as_posix() in said[-1]


def test_the_labels_of_another_file_or_question_are_kept(home):
    inputs = [CROWDFLOWER, CROWDFLOWER | {"positive": "ok"}, {"judgments_file": "uploads/crowdflower.csv"}]
    assert (
        len({download(Data(Settings.of(given)), "labels", pd.DataFrame({"item": []})) for given in inputs})
        == 3
    )


def test_a_typo_in_the_panel_is_not_saved(home):
    shutil.copy(CHOICE_V1, "my_data.yml")
    control(chooser := new_chooser(), "All named columns").value = "foo"
    assert "columns" in chooser.said.value
    assert control(chooser, "spam").value
    assert Path("my_data.yml").read_bytes() == CHOICE_V1.read_bytes()


def test_a_newer_choice_is_refused(home):
    Path("my_data.yml").write_text(CHOICE_V1.read_text().replace("format_version: 1", "format_version: 3"))
    with pytest.raises(bb.DataError, match="version 3"):
        settings("02")


def test_a_first_cell_beats_the_choice_and_in_01_becomes_it(home):
    shutil.copy(CHOICE_V1, "my_data.yml")
    own = {"judgments_file": "../data/snow.tsv"}
    first = settings("01", **own)
    assert inputs_among(first.given) == own
    Chooser(first)
    assert read_parameters(Path("my_data.yml")) == own
    Chooser(settings("01", positive="0"))
    assert read_parameters(Path("my_data.yml")) == own | {"positive": "0"}


def recorded(home):
    record = json.loads((home / "output" / "run.json").read_text())
    inputs = {name[:2]: Path(given["judgments_file"]).name for name, given in record["inputs"].items()}
    assert {Path(path).name for path in record["sha256"]} == set(inputs.values())
    return inputs


def test_a_file_in_one_first_cell_is_the_whole_runs_and_is_recorded(home, run):
    set_first_cell(home, "06", **CROWDFLOWER)
    report = run("01 06 07")
    assert "240 judgments" in report
    assert "simulated data" not in report.lower()
    assert not Path("labels").exists()
    assert recorded(home) == dict.fromkeys(["01", "06", "07"], "crowdflower.csv")


def test_a_first_cell_describes_the_commands_file_only_if_it_fits(home, run, capsys):
    set_first_cell(home, "01", **CROWDFLOWER)
    assert "Label 1 is &#x27;spam&#x27;" in run("01", judgments_file="data/toloka.tsv")
    assert "3,600 judgments" in run("01", judgments_file="data/judgments.csv")
    assert recorded(home) == {"01": "judgments.csv"}
    assert "replaces" in capsys.readouterr().err


def test_first_cells_that_differ_each_keep_their_own(home, run):
    set_first_cell(home, "01", **CROWDFLOWER)
    set_first_cell(home, "06", judgments_file=str(ROOT / "data" / "snow.tsv"))
    report = run("01 05 06")
    assert "This is for crowdflower.csv" in report
    assert "This is for snow.tsv" in report
    assert recorded(home) == {"01": "crowdflower.csv", "05": "crowdflower.csv", "06": "snow.tsv"}


def test_a_verdict_opens_the_report_though_another_notebooks_file_has_no_pages(home, run):
    set_first_cell(home, "02", **CROWDFLOWER)
    set_first_cell(home, "06", judgments_file="../data/crowd_kit.csv")
    report = run("02 06")
    assert report.index("Verdict: ") < report.index("This is for crowd_kit.csv") < report.index("</header>")


def test_a_campaign_is_never_reported_beside_the_example(home, run):
    items = pd.DataFrame({"item": range(9), "text": [f"simulated text {n}" for n in range(9)]})
    campaign = bb.Campaign(home / "notebooks" / "mine", items, k=3)
    campaign.batches(1).assign(worker="w", label=[0, 1, 1] * 3).to_csv(home / "results.csv")
    set_first_cell(home, "07", campaign_dir="mine")
    report = run("02 07", results_file="results.csv")
    assert "9 votes are spent" in report
    assert "simulated data" not in report.lower()
    assert 'id="02_bias_verification"' not in report
    assert list(pd.read_csv("output/tables/07_taken_in.csv")) == ["outcome", "rows"]


def test_the_scale_and_the_word_on_random_pages_are_set_in_the_panel_and_reach_the_notebooks(home):
    chooser = new_chooser()
    control(chooser, "Crowd labels").value = "../data/snow.tsv"
    control(chooser, "Answers are").value = "rating"
    control(chooser, "Items were put on pages").value = "random"
    for number in ("02", "03", "04", "05", "06"):
        assert (settings(number).scale, settings(number).dealt) == ("rating", "random")
    planned = plan(["01", "02", "03", "04", "05", "06"], read_parameters(Path("my_data.yml")))
    assert {(given["scale"], given["dealt"]) for given in planned.values()} == {("rating", "random")}
    control(chooser, "Crowd labels").value = "../data/toloka.tsv"
    assert read_parameters(Path("my_data.yml")) == {"judgments_file": "../data/toloka.tsv"}


def test_a_campaign_starts_from_texts_alone_and_its_printed_command_works_elsewhere(run, tmp_path, capsys):
    texts = [f"simulated {word} {n}" for n in range(15) for word in ("offer", "thought")]
    pd.DataFrame({"text": texts}).to_csv("texts.csv", index=False)
    run("07", campaign_dir="my campaign", items_file="texts.csv", votes=1)
    sent = bb.Campaign("my campaign").batches(1)
    sent.assign(worker="w", label=sent["text"].str.contains("offer")).to_csv("results.csv", index=False)
    run("07", campaign_dir="my campaign", results_file="results.csv")
    command = capsys.readouterr().out.rpartition("run: ")[2].partition("ITEMS_FILE")[0]
    subprocess.run(f"{command} {tmp_path / 'texts.csv'}", shell=True, cwd="output", check=True)
    assert pd.read_csv("output/predictions.csv")["label"].tolist() == [1, 0] * 15


def test_ids_that_a_spreadsheet_saved_as_decimals_join_the_judged_items(tmp_path):
    rows = [(item, worker, item % 2) for item in range(101, 111) for worker in "ab"]
    pd.DataFrame(rows, columns=["item", "worker", "label"]).to_csv(tmp_path / "job.csv", index=False)
    items = pd.DataFrame({"item": [f"{item}.0" for item in range(101, 111)]})
    items.assign(text="about " + items["item"]).to_csv(tmp_path / "items.csv", index=False)
    data = data_of({"judgments_file": str(tmp_path / "job.csv"), "items_file": str(tmp_path / "items.csv")})
    assert data.judgments.drop_duplicates("item").set_index("item")["text"]["101"] == "about 101.0"
