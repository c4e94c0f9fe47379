"""Notebook 01's panel: what it shows of a file, its uploads, and what it remembers."""

import re
import shutil
from contextlib import chdir
from pathlib import Path

import pytest

from bbias_helpers.workbook import load, loading
from bbias_helpers.workbook.parameter_file import read_parameters

from .helpers import chooser as chooser_helpers
from .helpers.chooser import (
    CHOICE_V1,
    control,
    new_chooser,
    said,
    saved,
    settings,
    upload,
    upload_all,
    within,
)

home = chooser_helpers.home
pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("home")]
REMEMBERED, REMEMBERED_V1 = Path("my_data_remembered.yml"), CHOICE_V1.with_name("my_data_remembered_v1.yml")
LONG = b"worker,item,verdict,note,text\nw1,a,spam,x,<b>buy\nw2,a,ok,y,<b>buy\nw1,b,ok,z,hello\n"


def with_a_file():
    upload(chooser := new_chooser(), "long.csv", LONG)
    control(chooser, "Answer column").value = "verdict"
    control(chooser, "spam").value = True
    chooser.confirm.click()
    return chooser


def test_the_panel_shows_the_answer_column_and_the_first_rows_in_the_files_words():
    chooser = with_a_file()
    assert "verdict" in said(chooser)
    assert "<b>" not in chooser.said.value
    assert "worker item label text w1 a spam <b>buy w2 a ok <b>buy w1 b ok hello" in said(chooser)


def test_the_layout_is_offered_and_reaches_the_notebooks_and_bbias_run(run):
    Path("notebooks/sheet.csv").write_text(
        "id,red,green,blue\n" + "".join(f"x{n},1,0,{n % 2}\n" for n in range(12))
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir("notebooks")
        control(chooser := new_chooser(), "Crowd labels").value = "sheet.csv"
        control(chooser, "Layout").value = "wide"
        assert "3 workers labelled 12 items" in said(chooser)
        control(chooser, "Layout").value = "respondents"
        assert "12 workers labelled 3 items" in said(chooser)
        chooser.confirm.click()
        assert set(load(settings("06")).judgments["item"]) == {"red", "green", "blue"}
    report = run("01 02 03 04 05 06 -f notebooks/my_data.yml")
    assert "12 workers labelled 3 items" in report
    assert "3 labels." in report


def test_an_answer_that_no_list_holds_can_be_typed():
    upload(chooser := new_chooser(), "wide.csv", b"id,rater1,rater2,rater3\na,1,0,1\nb,0,0,1\n")
    (typed,) = [box for box in within(chooser) if "type A,B" in getattr(box, "placeholder", "")]
    typed.value = "rater[13]"
    assert "2 workers labelled" in said(chooser)
    assert [control(chooser, f"rater{n}").value for n in (1, 2, 3)] == [True, False, True]


def test_a_column_of_free_text_is_pointed_out():
    rows = "".join(f"w{n % 3},{n // 3},remark {n}\n" for n in range(300))
    upload(chooser := new_chooser(), "remarks.csv", f"worker,item,label\n{rows}".encode())
    assert " 300 different" in said(chooser)


def test_gold_and_items_are_uploaded_beside_the_crowd_labels_and_their_choices():
    chooser = with_a_file()
    before = saved()
    upload(chooser, "gold.csv", b"item,gold\na,spam\n", to="gold_file")
    upload(chooser, "items.csv", b"item,group\na,g\nb,h\n", to="items_file")
    assert saved() == before | {"gold_file": "uploads/gold.csv", "items_file": "uploads/items.csv"}
    assert "w1 a spam spam g <b>buy" in said(chooser)


def test_several_files_become_a_folder_that_replaces_no_other():
    files = {"ann.csv": b"item,label\na,1\nb,0\n", "bo.csv": b"item,label\na,1\nb,1\n"}
    for uploaded in (files, files | {"bo.csv": b"item,label\na,0\n"}, files):
        upload_all(chooser := new_chooser(), uploaded)
    assert "4 judgments. 2 workers" in said(chooser)
    listed = [path for _, path in control(chooser, "Crowd labels").options if path.startswith("uploads")]
    assert listed == ["uploads/ann_and_1_more", "uploads/new_ann_and_1_more"]
    assert saved() == {"judgments_file": listed[0]}
    with chdir(".."):
        from_outside = read_parameters(Path("notebooks/my_data.yml"))
    assert from_outside == {"judgments_file": str(Path(listed[0]).resolve())}


def test_an_upload_that_cannot_be_kept_says_so_and_changes_nothing():
    control(chooser := new_chooser(), "Crowd labels").value = "../data/snow.tsv"
    Path("uploads").touch()
    upload(chooser, "long.csv", LONG)
    assert "uploads/long.csv" in said(chooser)
    assert "240 judgments" in said(chooser)
    assert saved() == {"judgments_file": "../data/snow.tsv"}


def test_each_files_choices_come_back_and_none_passes_to_another_file():
    chooser = with_a_file()
    upload(chooser, "gold.csv", b"item,gold\na,spam\n", to="gold_file")
    upload(chooser, "items.csv", b"item,post\na,g\nb,h\n", to="items_file")
    control(chooser, "Items' columns").value = "group=post"
    control(chooser, "Encoding").value = "cp1250"
    control(chooser, "Words for no answer").value = "007"
    first = saved()
    control(chooser, "Crowd labels").value = "../data/snow.tsv"
    assert saved() == {"judgments_file": "../data/snow.tsv"}
    control(chooser, "Items, if separate").value = "uploads/items.csv"
    assert saved()["item_columns"] == "group=post"
    control(chooser, "Crowd labels").value = ""
    assert saved() == {}
    upload(new_chooser(), "long.csv", LONG)
    assert saved() == first
    assert first.keys() > {"positive", "gold_file", "items_file", "item_columns", "encoding", "missing"}


def test_items_that_were_chosen_first_stay_for_the_crowd_labels():
    control(chooser := new_chooser(), "Items, if separate").value = "../data/items.csv"
    assert "600 items and no crowd labels" in said(chooser)
    control(chooser, "Crowd labels").value = "../data/judgments.csv"
    assert saved()["items_file"] == "../data/items.csv"


def test_a_version_1_choice_is_remembered_when_another_file_is_picked():
    shutil.copy(CHOICE_V1, "my_data.yml")
    for file in ("snow.tsv", "crowdflower.csv"):
        control(new_chooser(), "Crowd labels").value = f"../data/{file}"
    assert saved() == read_parameters(Path(shutil.copy(CHOICE_V1, "released.yml")))


def test_saved_version_1_memories_open():
    """Never regenerate the fixture: every release must open it as it is."""
    shutil.copy(REMEMBERED_V1, REMEMBERED)
    control(chooser := new_chooser(), "Crowd labels").value = "../data/crowdflower.csv"
    assert control(chooser, "spam").value
    assert saved()["dealt"] == "random"
    control(chooser, "Crowd labels").value = "../data/judgments.csv"
    assert (saved()["gold_file"], saved()["item_columns"]) == ("../data/gold.csv", "group=")


@pytest.mark.parametrize(
    "content",
    ["format_version: 3", "{", "judgments_file: [a]", "judgments_file: {../data/snow.tsv: {scale: no}}"],
)
def test_memories_that_cannot_be_read_are_left_alone_and_stop_no_choice(content):
    REMEMBERED.write_text(content)
    control(chooser := new_chooser(), "Crowd labels").value = "../data/snow.tsv"
    assert REMEMBERED.name in said(chooser)
    assert "240 judgments" in said(chooser)
    assert REMEMBERED.read_text() == content
    assert saved() == {"judgments_file": "../data/snow.tsv"}


@pytest.mark.parametrize("to", ["judgments_file", "gold_file", "items_file"])
@pytest.mark.parametrize(
    "content",
    [b"", b"\0\1\2\xff" * 50, b"PK\3\4cut", b'{"a": [', b"[" * 5000, b"worker,item,label\n"],
    ids=["empty", "binary", "cut zip", "cut JSON", "deep JSON", "no rows"],
)
def test_a_bad_file_gets_a_message_now_and_when_the_panel_is_next_opened(content, to):
    upload(chooser := with_a_file(), "bad.csv", content, to)
    for panel in (chooser, new_chooser()):
        assert re.search(r"uploads/bad\.csv: ", said(panel))


def test_a_fault_of_the_readers_own_is_shown_and_the_controls_stay(monkeypatch):
    chooser = with_a_file()
    monkeypatch.setattr(loading, "judgments_in", lambda *_, **__: {}["gone"])
    control(chooser, "Layout").value = "wide"
    assert "KeyError: 'gone'" in said(chooser)
    assert control(chooser, "Layout").value == "wide"


def test_a_yes_that_the_file_no_longer_holds_can_be_cleared():
    with_a_file()
    Path("uploads/long.csv").write_bytes(LONG.replace(b"spam", b"junk"))
    chooser = new_chooser()
    assert "'spam'" in said(chooser)
    control(chooser, "These mean yes").value = ""
    assert "3 judgments" in said(chooser)
    assert not control(chooser, "junk").value


def test_lists_and_mappings_in_a_choice_show_as_one_would_type_them():
    Path("my_data.yml").write_text(
        "format_version: 1\njudgments_file: [../data/snow.tsv]\ncolumns: {gold: ''}\nmissing: [a, b]\n"
    )
    chooser = new_chooser()
    shown = [
        control(chooser, name).value for name in ("Crowd labels", "All named columns", "Words for no answer")
    ]
    assert shown == ["../data/snow.tsv", "gold=", "a,b"]
    assert "240 judgments" in said(chooser)
