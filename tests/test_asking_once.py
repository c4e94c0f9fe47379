"""A file that needs settings: what the panel and `bbias run` ask, and how the answer is given and kept."""

import shlex
import shutil
from pathlib import Path

import nbformat
import pandas as pd
import papermill
import pytest

import bbias_helpers as bb
from bbias_helpers import cli
from bbias_helpers.reading import NeedsSettings
from bbias_helpers.workbook import load

from .helpers import chooser as chooser_helpers
from .helpers.chooser import (
    CHOICE_V1,
    control,
    new_chooser,
    notebook,
    said,
    saved,
    settings,
    shown,
    team_sheet,
    upload,
)

home = chooser_helpers.home
pytestmark = pytest.mark.usefixtures("home")
CHOICE_V2 = CHOICE_V1.with_name("my_data_v2.yml")
# The settings of the workbook that `write_book` saves, and the ratings that they give, item by item.
BOOK = {"judgments_file": "uploads/book.xlsx", "layout": "wide", "answer": "2,3", "columns": "item=1"}
BOOK |= {"blank": "no", "levels": "no,maybe,yes", "sheet": "votes", "header": False}
RATINGS = ["3", "2", "1", "3", "2", "1"]


def asked():
    chooser = new_chooser()
    upload(chooser, "team.csv", team_sheet().to_csv(index=False).encode())
    return chooser


def write_book():
    Path("uploads").mkdir(exist_ok=True)
    votes = pd.DataFrame([["c", "yes", "maybe"], ["a", "", "yes"], ["b", "maybe", ""]])
    with pd.ExcelWriter("uploads/book.xlsx") as book:
        pd.DataFrame({"x": [1], "y": [2]}).to_excel(book, sheet_name="workings", index=False)
        votes.to_excel(book, sheet_name="votes", index=False, header=False)


def labels_read():
    return load(settings("06")).judgments["label"].tolist()


def test_the_panel_holds_the_readers_own_suggestion_and_saves_it_only_once_it_is_confirmed():
    chooser = asked()
    with pytest.raises(NeedsSettings) as refusal:
        bb.read_judgments("uploads/team.csv")
    assert control(chooser, "Layout").value == refusal.value.settings["layout"]
    assert "r0" in said(chooser)
    control(chooser, "Mei").value = False
    assert saved() == {"judgments_file": "uploads/team.csv"}
    control(chooser, "Mei").value = True
    control(chooser, "Confirm").click()
    assert saved() == {"judgments_file": "uploads/team.csv"} | refusal.value.settings
    assert chooser.confirm not in chooser.children


def test_each_role_has_a_control_and_the_answer_reaches_later_notebooks_and_runs(home, run, monkeypatch):
    monkeypatch.chdir(home / "notebooks")
    chooser = asked()
    control(chooser, "spam").value = True
    control(chooser, "expert").value = False
    control(chooser, "Gold column").value = "expert"
    control(chooser, "Item column").value = "ref"
    control(chooser, "Text column").value = "remark"
    control(chooser, "Group column").value = "forum"
    chooser.confirm.click()
    judgments = load(settings("06")).judgments
    sheet = team_sheet()
    expected = sheet.melt(["ref", "remark", "forum", "expert"]).replace({"spam": 1, "ok": 0})
    found = judgments[["item", "text", "group", "gold", "worker", "label"]]
    assert sorted(found.to_numpy().tolist()) == sorted(expected.to_numpy().tolist())
    assert not new_chooser().question
    monkeypatch.chdir(home)
    assert "3 workers labelled 30 items" in run("01 -f notebooks/my_data.yml")


def test_a_confirmed_file_is_not_asked_about_again_after_another_one():
    chooser = asked()
    chooser.confirm.click()
    confirmed = saved()
    control(chooser, "Crowd labels").value = "../data/snow.tsv"
    control(chooser, "Crowd labels").value = "uploads/team.csv"
    assert saved() == confirmed
    assert not chooser.question


def test_a_suggestion_that_was_left_unconfirmed_is_not_remembered():
    chooser = asked()
    control(chooser, "Mei").value = False
    control(chooser, "Crowd labels").value = "../data/snow.tsv"
    assert not chooser.question
    control(chooser, "Crowd labels").value = "uploads/team.csv"
    assert chooser.question
    assert saved() == {"judgments_file": "uploads/team.csv"}


def test_a_column_with_one_of_our_names_can_be_left_out_and_taken_back():
    chooser = new_chooser()
    upload(chooser, "long.csv", b"worker,item,label,gold\nw1,a,1,1\nw2,a,0,1\n")
    control(chooser, "Gold column").value = "(none)"
    assert "gold" not in load(settings("06")).judgments
    control(chooser, "Gold column").value = ""
    assert saved() == {"judgments_file": "uploads/long.csv"}


@pytest.mark.slow
def test_the_panel_and_the_notebook_list_the_unused_columns(home):
    chooser = asked()
    control(chooser, "Mei").value = False
    chooser.confirm.click()
    assert "'forum', 'Mei'" in said(chooser)
    assert "'forum', 'Mei'" in " ".join(shown(home, "01"))


def test_a_stored_choice_that_relied_on_a_guess_is_asked_about_and_keeps_its_other_settings():
    team_sheet().to_csv("team.csv", index=False)
    Path("my_data.yml").write_text(
        "format_version: 1\njudgments_file: team.csv\npositive: [spam]\ndealt: random"
    )
    chooser = new_chooser()
    chooser.confirm.click()
    assert saved()["dealt"] == "random"
    assert set(labels_read()) == {0, 1}


def test_the_panel_sets_the_sheet_the_header_the_blank_and_the_levels():
    write_book()
    chooser = new_chooser()
    control(chooser, "Crowd labels").value = "uploads/book.xlsx"
    control(chooser, "Sheet").value = "votes"
    control(chooser, "The first row holds").value = "False"
    control(chooser, "Layout").value = "wide"
    chooser.choose("answer", "2,3")
    control(chooser, "Item column").value = "1"
    control(chooser, "An empty answer means").value = "no"
    control(chooser, "Words of a scale, in order").value = "no,maybe,yes"
    chooser.confirm.click()
    assert settings("06").chosen.keys() == BOOK.keys()
    assert labels_read() == RATINGS


def test_a_saved_version_2_choice_opens():
    """Never regenerate the fixture: every release must open it as it is."""
    write_book()
    shutil.copy(CHOICE_V2, "my_data.yml")
    assert labels_read() == RATINGS


def test_saved_version_2_memories_open():
    """Never regenerate the fixture: every release must open it as it is."""
    write_book()
    shutil.copy(CHOICE_V2.with_name("my_data_remembered_v2.yml"), "my_data_remembered.yml")
    control(new_chooser(), "Crowd labels").value = "uploads/book.xlsx"
    assert labels_read() == RATINGS


def test_bbias_run_passes_the_four_settings_to_every_notebook_that_takes_a_layout(run):
    write_book()
    for number, given in cli.notebooks.plan([], {name: str(value) for name, value in BOOK.items()}).items():
        if "layout" in given:
            assert {name: given[name] for name in BOOK} == BOOK, number
    run("06 09", **BOOK)
    labels = pd.read_csv("output/tables/06_labels.csv")
    assert labels["item"].tolist() == ["c", "a", "b"]
    assert labels["votes"].tolist() == [2, 2, 2]


@pytest.mark.slow
def test_plain_papermill_takes_the_four_settings(home):
    write_book()
    executed = papermill.execute_notebook(
        notebook(home, "01"), "out.ipynb", BOOK, km=cli.engine.ThisPython(), progress_bar=False
    )
    assert "6 judgments" in nbformat.writes(executed)


def test_a_setting_for_crowd_labels_is_refused_with_a_labels_file():
    with pytest.raises(bb.DataError, match=r"`sheet`.*`judgments_file`"):
        settings("09", labels_file="mine.xlsx", sheet="labels")


def test_bbias_run_prints_the_settings_once_and_they_work_as_pasted(run, capfd):
    team_sheet().to_csv("team.csv", index=False)
    assert cli.main(["run", "01", "06", "-p", "judgments_file", "team.csv"]) == 1
    printed = "".join(capfd.readouterr())
    assert "Traceback" not in printed
    (line,) = [line for line in printed.splitlines() if "-p layout" in line]
    words = shlex.split(line[line.index("-p ") :])
    pasted = dict(zip(words[1::3], words[2::3], strict=True))
    assert "4 workers labelled 30 items" in run("01", judgments_file="team.csv", **pasted)
