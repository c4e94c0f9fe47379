"""Checks and corrections outlive later runs, changes of setting, other jobs and spreadsheets."""

import itertools
import os
import random
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bbias_helpers as bb
from bbias_helpers.cli import results
from bbias_helpers.reading import writing
from bbias_helpers.reading.checked import sheet_in, table_in
from bbias_helpers.reading.writing import write_to_disk
from bbias_helpers.workbook import CheckSheet, LabelFiles
from benchmarks.common import ROOT

from .helpers.in_process import run_all
from .helpers.notebook_steps import data_of, in_09, labels_file, measured

pytestmark = pytest.mark.slow

FIXTURES = Path(__file__).parent / "fixtures"
TABLES = Path("output/tables")
SHEET = TABLES / "06_check_sample.csv"
LABELS = TABLES / "06_labels.csv"
TWO = ["ham", "spam"]
SIX = ["ham", "spam", "news", "joke", "rant", "négatif"]
JOB = {"judgments_file": "job.csv"}


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_job(classes=TWO, seed=0, n=600, text="words", ids="{:04d}", path="job.csv"):
    """Three workers who each err on a third of the items. Returns the truth."""
    rng = np.random.default_rng(seed)
    truth = pd.Series(rng.choice(classes, n), [ids.format(number) for number in range(n)])
    rows = pd.concat(
        pd.DataFrame({"item": truth.index, "worker": worker, "label": truth.array}) for worker in "abc"
    )
    rows["label"] = rows["label"].mask(rng.random(3 * n) < 1 / 3, rng.choice(classes, 3 * n))
    rows[text] = f"Crème brûlée {seed}, 東京 " + rows["item"]
    rows.to_csv(path, index=False)
    return truth


def label(**given):
    """What notebook 06 does with its labels and their sheet, by a majority vote."""
    data = data_of(JOB | {"output_dir": "output", "aggregation": "majority"} | given, "06")
    files = LabelFiles(data)
    labels = files.corrected(labels_file(data))
    files.save(labels=labels)
    checks = CheckSheet(data, labels)
    checks.notes += files.notes
    return checks


def of_file(path="mine.csv", **given):
    return in_09({"labels_file": path, "output_dir": "output"} | given)["checks"]


def fill(truth, path=SHEET, rows=None):
    sheet = sheet_in(path)
    sheet.assign(gold=sheet["item"][:rows].map(truth)).to_csv(path, index=False)


def correct(changes, column="label", path=LABELS):
    table = table_in(path).set_index("item")
    table.loc[list(changes), column] = list(changes.values())
    table.to_csv(path)


def classes_in(path=LABELS):
    table = table_in(path).set_index("item")
    return table["class" if "class" in table else "label"]


def accuracy(checks):
    return measured(checks).set_index("quantity").loc["accuracy", "estimate"]


def share_of_spam(checks):
    shares = measured(checks).shares
    return shares.set_index("class").loc["spam", "estimate"]


@pytest.mark.parametrize(
    ("classes", "change"),
    [
        (TWO, {"positive": "spam"}),
        (SIX, {"positive": "spam"}),
        (SIX[:3], {"gold_file": "gold.csv"}),
        (TWO, {"columns": "text=words", "seed": 1}),
    ],
)
def test_checks_still_count_after_a_change_of_setting(classes, change):
    truth = write_job(classes)
    truth[:100].rename("gold").rename_axis("item").to_csv("gold.csv")
    label(n_checks=250)
    fill(truth)
    before = share_of_spam(label())
    after = label(**change)
    assert measured(after)["checked"].max() == 250
    assert share_of_spam(after) == pytest.approx(before, abs=1)
    assert [path.name for path in TABLES.glob("*check_sample*")] == [SHEET.name]
    assert ("text" in sheet_in(SHEET)) == ("columns" in change)
    assert not [*TABLES.glob("*earlier*")]
    assert share_of_spam(label(**change, checked_file=str(SHEET))) == share_of_spam(after)


def test_a_sheet_grows_by_the_labels_of_its_draw_after_they_have_changed():
    truth = write_job()
    first = label(n_checks=100).labels
    fill(truth)
    label(aggregation="dawid-skene", positive="spam", n_checks=150, columns="text=words")
    sheet = sheet_in(SHEET)
    assert list(sheet) == ["item", "text", "gold", "design", "job_name"]
    assert sheet["text"].str[-4:].equals(sheet["item"])
    assert sheet["design"].tolist() == bb.check_sample(first, 50, earlier=sheet[:100])["design"].tolist()
    assert sheet["gold"].tolist() == [*truth[sheet["item"][:100]], *[""] * 50]


@pytest.mark.parametrize("way", ["corrections", "gold", "a file of the user's"])
def test_labels_that_were_mended_by_the_checks_do_not_pass_them(way):
    truth = write_job()
    label().labels["label"].to_csv("mine.csv")
    fill(truth)
    before = accuracy(label())
    checked = truth[sheet_in(SHEET)["item"]]
    mended = checked[checked != classes_in()[checked.index]]
    if way == "corrections":
        correct(mended.to_dict())
        assert accuracy(of_file(str(LABELS))) == before
        after = label()
    elif way == "gold":
        mended.rename("gold").rename_axis("item").to_csv("gold.csv")
        after = label(gold_file="gold.csv")
    else:
        correct(mended.to_dict(), path="mine.csv")
        after = of_file(positive="spam", job_name="job.csv: label")
    assert (after.job.named()[checked.index] == checked).all()
    assert accuracy(after) == before < 0.97


def test_better_labels_that_never_saw_the_checks_are_measured_as_they_are():
    truth = write_job()
    label().labels["label"].to_csv("mine.csv")
    fill(truth)
    truth.rename("label").rename_axis("item").to_csv("mine.csv")
    assert accuracy(of_file(job_name="job.csv: label")) == 1


@pytest.mark.parametrize("useless", ["first.csv", "mine.csv"])
def test_checks_measure_the_labels_of_another_file_only_on_the_users_word(useless):
    truth = write_job().rename("label").rename_axis("item")
    truth.to_csv("first.csv")
    truth.to_csv("mine.csv")
    truth.sample(frac=1, random_state=0).set_axis(truth.index).to_csv(useless)
    sheet = of_file("first.csv").path
    fill(truth, sheet)
    right = pytest.approx(0.5 if useless == "mine.csv" else 1, abs=0.07)
    assert not of_file().has_checks
    assert accuracy(of_file(job_name="first.csv: label")) == right
    assert accuracy(of_file(checked_file=str(sheet), against="first.csv")) == right


def test_a_file_exported_under_a_new_name_is_told_how_to_take_over_the_work():
    truth = write_job()
    label()
    fill(truth)
    item = classes_in().eq("ham").idxmax()
    correct({item: "spam"})
    shutil.copy("job.csv", "again.csv")
    again = label(judgments_file="again.csv")
    assert not again.has_checks
    assert classes_in()[item] == "ham"
    assert ["'job.csv: label'" in note and "`job_name`" in note for note in again.notes] == [True, True]
    again = label(judgments_file="again.csv", job_name="job.csv: label")
    assert measured(again)["checked"].max() == 200
    assert classes_in()[item] == "spam"


def test_a_file_is_one_job_however_its_path_and_its_answer_column_are_given():
    truth = write_job()
    label()
    fill(truth)
    assert label(judgments_file=str(Path("job.csv").absolute()), answer="label").has_checks


@pytest.mark.parametrize("change", [{"seed": 1}, {"ids": "1{:03d}"}, {"n": 601}])
def test_other_items_under_the_same_file_name_get_a_sheet_of_their_own(change):
    truth = write_job(text="text" if "seed" in change else "words")
    label()
    fill(truth)
    write_job(text="text" if "seed" in change else "words", **change)
    checks = label()
    assert not checks.has_checks
    assert checks.path.name == "06_check_sample_2.csv"


def test_a_correction_is_not_given_to_another_text_that_took_its_id():
    write_job(text="text", n=60)
    label()
    item = classes_in().eq("ham").idxmax()
    correct({item: "spam"})
    rows = pd.read_csv("job.csv", dtype=str)
    rows.assign(text=rows["text"].mask(rows["item"] == item, "Something else")).to_csv("job.csv", index=False)
    label()
    assert classes_in()[item] == "ham"


def write_job_with_test_questions():
    """A third of the items are test questions, which every worker gets right. Returns the truth of all."""
    truth = write_job()
    rows = pd.read_csv("job.csv", dtype=str)
    tests = rows["item"] < "0200"
    gold = rows["item"].map(truth).where(tests)
    rows.assign(label=gold.fillna(rows["label"]), gold=gold, test_question=tests).to_csv(
        "job.csv", index=False
    )
    return truth


def test_the_checkers_sheet_has_no_weights_which_would_hint_at_the_labels():
    write_job()
    label()
    assert "weight" not in pd.read_csv(SHEET)


def test_test_questions_are_neither_drawn_nor_counted():
    truth = write_job_with_test_questions()
    labels = label(n_checks=600).labels["label"]
    assert sheet_in(SHEET)["item"].min() == "0200"
    fill(truth)
    right = (labels == truth)[200:].mean()
    assert accuracy(label()) == pytest.approx(right)
    assert accuracy(of_file(str(LABELS))) == pytest.approx(right)
    shares = measured(label()).shares.set_index("class")
    assert shares.loc["spam", "counted"] == pytest.approx(100 * (labels[200:] == "spam").mean())


def test_a_sheet_that_was_drawn_with_the_test_questions_counts_without_them():
    truth = write_job_with_test_questions()
    labels = label(output_dir="elsewhere").labels
    TABLES.mkdir(parents=True)
    bb.check_sample(labels.drop(columns="test_question"), 300).to_csv(SHEET, index=False)
    label(n_checks=600)
    fill(truth)
    assert accuracy(label()) == pytest.approx((labels["label"] == truth)[200:].mean())


def test_the_real_job_with_many_test_questions_is_measured_on_its_own_items(shared):
    folder = shared / "crowd" / "cid"
    given = {"judgments_file": str(folder / "job_771159_full_with_untrusted.csv"), "positive": "yes_direct"}
    gold = pd.read_csv(folder / "job_771159_gold.csv", dtype=str).set_index("item")["gold"]
    labels = label(**given, n_checks=2000).labels.query("not test_question")["label"]
    fill(gold)
    assert len(labels) == 649
    assert accuracy(label(**given)) == pytest.approx((labels == gold[labels.index].astype(int)).mean())


def test_a_report_that_scores_the_labels_against_gold_does_not_call_them_unmeasured(run):
    write_job().rename("gold").rename_axis("item").to_csv("gold.csv")
    report = run("06 09", **JOB, gold_file="gold.csv")
    assert "% of the labels would be wrong" in report
    assert "not yet measured" not in report


def test_a_yes_keeps_the_meaning_that_it_had_and_is_refused_where_it_had_two():
    truth = write_job()
    label(positive="spam")
    fill(truth.map({"spam": "Yes", "ham": "no"}))
    before = share_of_spam(label(positive="spam"))
    assert share_of_spam(label()) == pytest.approx(before, abs=1)
    with pytest.raises(bb.DataError, match="class"):
        measured(label(positive="ham"))


def test_a_check_that_names_several_classes_or_none_is_never_counted_as_one():
    truth = write_job(SIX)
    label(positive="spam")
    fill(truth.where(truth == "spam", "not spam"))
    with pytest.raises(bb.DataError, match="not spam"):
        measured(label())
    fill(truth.replace("spam", "spm"))
    with pytest.raises(bb.DataError, match="'spm'"):
        measured(label(positive="spam"))


def test_checks_on_a_scale_are_cut_as_the_labels_are():
    truth = write_job([*"12345"])
    label()
    fill(truth)
    found = measured(label(positive=">=4")).set_index("quantity").loc["share"]
    assert found["low"] < (truth >= "4").mean() < found["high"] < found["low"] + 0.12


def test_corrections_outlive_settings_other_jobs_and_the_file_and_can_be_taken_back():
    write_job(SIX, n=100)
    label()
    voted = classes_in()
    to_spam, to_ham, emptied = voted.index[voted == "ham"][0], *voted.index[voted == "spam"][:2]
    correct({to_spam: "Spam", to_ham: "ham", emptied: ""})
    expected = voted.copy()
    expected[[to_spam, to_ham, emptied]] = ["spam", "ham", ""]
    assert "3 corrections" in label().notes[0]
    assert classes_in().equals(expected)
    label(positive="spam")
    assert table_in(LABELS).set_index("item")["label"][[to_spam, to_ham, emptied]].tolist() == ["1", "0", ""]
    write_job(SIX, seed=1, n=100, path="other.csv")
    other = label(judgments_file="other.csv").labels
    assert (other["label"] == other["voted_label"]).all()
    LABELS.unlink()
    label()
    assert classes_in().equals(expected)
    correct({to_spam: "ham"})
    for _ in range(2):
        label()
        assert classes_in()[to_spam] == "ham"
    assert len(table_in(TABLES / "corrections.csv")) == 4
    assert not [*TABLES.glob("*earlier*")]


@pytest.mark.parametrize(("column", "written"), [("label", "1"), ("class", "spam")])
def test_corrections_are_kept_by_class_name_though_they_outnumber_the_class(column, written):
    write_job([*["ham"] * 20, "spam"])
    label(positive="spam")
    hams = classes_in().index[classes_in() == "ham"][:100]
    correct(dict.fromkeys(hams, written), column)
    assert (label(positive="ham").labels["label"][hams] == 0).all()
    assert (classes_in()[hams] == "spam").all()


@pytest.mark.parametrize(("column", "written"), [("label", "0"), ("class", "ham")])
def test_a_correction_is_taken_back_in_either_column(column, written):
    write_job(n=60)
    label(positive="spam")
    item = classes_in().eq("ham").idxmax()
    correct({item: "1"})
    assert label(positive="spam").labels["label"][item] == 1
    correct({item: written}, column)
    assert of_file(str(LABELS)).job.named()[item] == "ham"
    assert bb.read_items(LABELS).set_index("item")["gold"][item] == 0
    assert label(positive="spam").labels["label"][item] == 0


def test_a_correction_waits_for_the_next_run_of_its_own_job_and_follows_it_as_it_grows():
    write_job()
    everything = pd.read_csv("job.csv", dtype=str)
    everything[everything["item"] < "0300"].to_csv("job.csv", index=False)
    label()
    item = classes_in().eq("ham").idxmax()
    correct({item: "spam"})
    write_job(SIX, seed=1, path="other.csv")
    label(judgments_file="other.csv")
    everything.to_csv("job.csv", index=False)
    labels = label().labels
    assert len(labels) == 600
    assert labels.loc[item, ["label", "voted_label"]].tolist() == ["spam", "ham"]
    assert item not in bb.ask_again(labels, -1).index


def test_a_corrected_score_or_rating_is_kept():
    write_job([*"12345"], n=60)
    label(scale="rating")
    low = classes_in().index[classes_in() == "1"]
    correct({low[0]: "5"})
    correct({low[1]: "3.5"}, "score")
    for _ in range(2):
        assert label(scale="rating").labels["label"][low[:3]].tolist() == ["5", "3.5", "1"]


def test_a_column_of_the_users_in_the_labels_file_is_kept_in_one_copy():
    write_job(n=60)
    label()
    table_in(LABELS).assign(why="mine").to_csv(LABELS, index=False)
    work = LABELS.read_bytes()
    label()
    label()
    assert [path.read_bytes() for path in TABLES.glob("*earlier*")] == [work]


def test_two_questions_in_one_file_share_neither_checks_nor_corrections():
    truth = write_job()
    rows = pd.read_csv("job.csv", dtype=str).rename(columns={"label": "spammy"})
    rows.assign(rude=rows["spammy"].mask(rows.index % 9 == 0, "ham")).to_csv("job.csv", index=False)
    label(answer="spammy")
    fill(truth)
    correct({classes_in().eq("ham").idxmax(): "spam"})
    rude = label(answer="rude")
    assert not rude.has_checks
    assert (rude.labels["label"] == rude.labels["voted_label"]).all()
    assert not of_file(str(LABELS)).has_checks
    assert SHEET.name in rude.notes[0]
    assert measured(label(answer="spammy"))["checked"].max() == 200


@pytest.mark.parametrize(("other", "folder"), [("labels", "output"), ("texts", "elsewhere")])
def test_checked_file_left_set_is_neither_counted_nor_shown_nor_written_for_another_job(other, folder):
    truth = write_job(text="text" if other == "texts" else "words")
    label()
    fill(truth)
    kept = Path(shutil.copy(SHEET, "kept.csv"))
    work = kept.read_bytes()
    path = "job.csv" if other == "texts" else "other.csv"
    write_job(seed=1, text="text" if other == "texts" else "words", path=path)
    checks = label(judgments_file=path, checked_file="kept.csv", output_dir=folder)
    assert not checks.has_checks
    assert "kept.csv" in checks.notes[-1]
    desk = checks.widget().desk
    page = desk.answer("", "open")["page"]
    assert page["labels"] == [None]
    assert page["place"] == "Item 1 of 200"
    desk.answer("", "save", page["batch"], ["ham"])
    assert kept.read_bytes() == SHEET.read_bytes() == work
    assert sheet_in(checks.path)["gold"][0] == "ham"


def test_only_a_sheet_with_no_work_in_it_gives_way_to_another_jobs():
    write_job()
    label()
    write_job(seed=1, n=500)
    assert label().path == SHEET
    SHEET.write_bytes(b"PK\x03\x04 damaged")
    checks = label()
    assert SHEET.read_bytes() == b"PK\x03\x04 damaged"
    assert SHEET.name in checks.notes[0]


def test_the_widget_saves_each_check_and_cannot_tell_replaces_a_tick():
    pd.DataFrame({"item": range(40), "label": TWO * 20, "text": "=1+1"}).to_csv("mine.csv", index=False)
    checks = of_file(n_checks=6)
    desk = checks.widget().desk
    first = desk.answer("", "open")["page"]
    assert first["texts"] == ["=1+1"]
    assert first["labels"] == [None]
    desk.answer("", "tick", first["batch"], ["spam"])
    sheet_in(checks.path).assign(note="mine").to_csv(checks.path, index=False)
    second = of_file().widget().desk.answer("", "open")["page"]
    desk.answer("", "tick", second["batch"], ["spam"])
    third = desk.answer("", "skip", second["batch"])["page"]
    assert desk.answer("", "back", third["batch"], ["ham"])["page"]["batch"] == second["batch"]
    saved = sheet_in(checks.path)
    assert saved["gold"][:4].tolist() == ["spam", "?", "ham", ""]
    assert set(saved["note"]) == {"mine"}
    with pytest.raises(bb.DataError, match="answers"):
        desk.answer("", "tick", first["batch"], ["eggs"])


def test_a_workbook_beside_the_sheet_counts_with_the_widgets_checks_and_is_never_written():
    truth = write_job()
    label()
    sheet = sheet_in(SHEET)
    book = SHEET.with_suffix(".xlsx")
    sheet.assign(gold=sheet["item"][:50].map(truth)).to_excel(book, index=False)
    (TABLES / f"~${book.name}").write_bytes(b"\x05owner")
    work = book.read_bytes()
    checks = label()
    desk = checks.widget().desk
    page = desk.answer("", "open")["page"]
    assert page["place"] == "Item 51 of 200"
    assert checks.place.endswith(".xlsx")
    assert not checks.notes
    desk.answer("", "tick", page["batch"], ["ham"])
    with pytest.raises(bb.DataError, match=book.name):
        desk.answer("", "tick", sheet["design"][0], ["ham"])
    assert measured(label(n_checks=220))["checked"].max() == 51
    assert book.read_bytes() == work
    fill(truth.map({"ham": "spam", "spam": "ham"}), rows=1)
    with pytest.raises(bb.DataError, match=f"{SHEET.name} and .*{book.name}: "):
        measured(label())


def test_what_is_saved_while_a_run_is_going_is_kept(capsys):
    truth = write_job()
    label()
    item = classes_in().eq("ham").idxmax()
    with results.drafting(Path("output")) as draft:
        label(output_dir=str(draft))
        fill(truth)
        correct({item: "spam"})
        results.publish(draft, Path("output"), [])
    assert "06_labels_earlier_1.csv" in capsys.readouterr().err
    assert measured(label())["checked"].max() == 200
    assert classes_in()[item] == "spam"


SETTINGS = {
    "positive": [None, "spam", "ham"],
    "gold_file": [None, "gold.csv"],
    "columns": [None, "text=words"],
    "aggregation": ["majority", "dawid-skene"],
    "judgments_file": ["job.csv", "job.csv", "other.csv"],
}


@pytest.mark.parametrize("seed", range(7))
def test_no_sequence_of_runs_settings_edits_and_kills_loses_a_check_or_a_correction(seed, monkeypatch):
    """Against a plain record of what the user wrote. A kill comes in place of one of the run's writes."""
    rng = random.Random(seed)
    truth = write_job(n=300)
    write_job(n=300, seed=1, path="other.csv")
    truth[:30].rename("gold").rename_axis("item").to_csv("gold.csv")
    expected = label(output_dir="undisturbed").job.named()
    written = {"checks": 0, "job": "job.csv"}
    label()

    def edit():
        written["checks"] += 10
        fill(truth, rows=written["checks"])
        if written["job"] == "job.csv":
            item = rng.choice(truth.index[25:35])
            if classes_in()[item] == table_in(LABELS).set_index("item")["as_saved"][item]:
                expected[item] = "ham" if classes_in()[item] == "spam" else "spam"
                correct({item: expected[item]}, "class" if "class" in table_in(LABELS) else "label")

    def dying_at(turn):
        writes = itertools.count()

        def write(*arguments):
            if next(writes) == turn:
                raise KeyboardInterrupt
            write_to_disk(*arguments)

        return write

    edit()
    for _ in range(10):
        given = {name: rng.choice(values) for name, values in SETTINGS.items()}
        with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
            patch.setattr(writing, "write_to_disk", dying_at(rng.randrange(6)))
            with results.drafting(Path("output")) as draft:
                label(**given, output_dir=str(draft))
                if rng.random() < 0.4:
                    edit()
                results.publish(draft, Path("output"), [])
                written["job"] = given["judgments_file"]
        if rng.random() < 0.6:
            edit()
        assert sheet_in(SHEET)["gold"].ne("").sum() == written["checks"]
    last = label()
    assert last.job.named().equals(expected)
    assert measured(last)["checked"].max() == written["checks"]


def as_released(version):
    """A folder that an earlier release left, and the file that it was made from."""
    shutil.copytree(FIXTURES / version, TABLES.parent)
    shutil.copy(ROOT / "data" / "crowdflower.csv", "job.csv")
    return sheet_in(SHEET)


@pytest.mark.parametrize("change", [{}, {"positive": "spam"}])
def test_the_checks_of_an_earlier_release_count_and_its_labels_file_is_kept(change):
    sheet = as_released("checks_v1")
    labels = LABELS.read_bytes()
    for aggregation in ("dawid-skene", "majority"):
        checks = label(**change, aggregation=aggregation)
        own = sheet["item"].isin(checks.job.own.ids)
        assert measured(checks)["checked"].max() == (sheet["gold"][own] != "").sum() > 20
    assert sheet_in(SHEET).drop(columns="job_name").equals(sheet)
    assert (TABLES / "06_labels_earlier_1.csv").read_bytes() == labels


def test_the_sheet_of_an_earlier_release_does_not_count_for_other_answers_to_its_items():
    as_released("checks_v1")
    answers = pd.read_csv("job.csv", dtype=str)
    column = label(output_dir="elsewhere").data.reading.answer
    flipped = answers["_unit_id"].isin(answers["_unit_id"].unique()[::4])
    answers[column] = answers[column].mask(flipped, answers[column].map({"ok": "spam", "spam": "ok"}))
    answers.to_csv("job.csv", index=False)
    assert not label(aggregation="dawid-skene").has_checks


def test_a_sheet_that_names_no_job_counts_for_changed_labels_once_it_is_named_and_then_for_no_other_job():
    truth = write_job()
    sample = bb.check_sample(label(output_dir="elsewhere").labels)
    sample.assign(gold=sample["item"].map(truth)).to_csv("kept.csv", index=False)
    TABLES.mkdir(parents=True)
    shutil.copy("kept.csv", SHEET)
    assert "`checked_file`" in label(aggregation="dawid-skene", positive="ham", job_name="mine").notes[0]
    write_job(seed=1, path="other.csv")
    assert label(aggregation="dawid-skene", checked_file="kept.csv").has_checks
    assert label(aggregation="dawid-skene").has_checks
    assert not label(judgments_file="other.csv", checked_file="kept.csv").has_checks


def test_the_history_and_the_corrections_of_version_1_open():
    as_released("history_v1")
    checks = label(positive="spam", n_checks=32)
    assert len(sheet_in(SHEET)) == 32  # which takes the labels of the draw
    assert measured(checks)["checked"].max() == 20
    assert classes_in()["0010"] == "spam"


def test_a_sheet_whose_accents_a_spreadsheet_garbled_still_counts():
    truth = write_job(text="text")
    label()
    fill(truth)
    SHEET.write_text(SHEET.read_text(encoding="latin-1"), encoding="utf-8")
    assert measured(label())["checked"].max() == 200


def test_checks_outlive_one_more_annotator_in_a_file_with_a_column_for_each():
    truth = write_job()
    pd.read_csv("job.csv", dtype=str).pivot(index="item", columns="worker", values="label").to_csv("job.csv")
    label(layout="wide", answer="a,b")
    fill(truth)
    assert measured(label(layout="wide", answer="a,b,c"))["checked"].max() == 200


def write_wide_job():
    truth = write_job()
    votes = pd.read_csv("job.csv", dtype=str).pivot(index="item", columns="worker", values="label")
    votes.set_axis(["rater_1", "rater_2", "rater_3"], axis=1).to_csv("job.csv")
    return truth


@pytest.mark.parametrize("before", [{}, {"answer": "rater_*"}, {"answer": "rater_3,rater_2,rater_1"}])
def test_checks_and_corrections_outlive_another_way_of_naming_the_same_columns(before):
    truth = write_wide_job()
    label(**before)
    fill(truth)
    item = classes_in().eq("ham").idxmax()
    correct({item: "spam"})
    checks = label(layout="wide", answer="rater_1,rater_2,rater_3")
    assert measured(checks)["checked"].max() == 200
    assert classes_in()[item] == "spam"


def test_two_questions_with_the_very_same_answers_share_no_checks():
    truth = write_job()
    rows = pd.read_csv("job.csv", dtype=str)
    rows.assign(rude=rows["label"]).to_csv("job.csv", index=False)
    label(answer="label")
    fill(truth)
    assert not label(answer="rude").has_checks


def test_two_sheets_of_a_workbook_are_two_jobs():
    with pd.ExcelWriter("job.xlsx") as book:
        for seed, name in enumerate(["spammy", "rude"]):
            truth = write_job(seed=seed, n=30)
            pd.read_csv("job.csv", dtype=str).to_excel(book, sheet_name=name, index=False)
    label(judgments_file="job.xlsx", sheet="rude")
    fill(truth)
    assert not label(judgments_file="job.xlsx", sheet="spammy").has_checks
    assert label(judgments_file="job.xlsx", sheet="rude").has_checks


def through_libreoffice(paths, ending, *options):
    profile = f"-env:UserInstallation={Path('profile').resolve().as_uri()}"
    command = ["soffice", profile, "--headless", *options, "--convert-to", ending, "--outdir", "saved"]
    subprocess.run([*command, *map(str, paths)], check=True, capture_output=True, timeout=300)


@pytest.mark.skipif(not shutil.which("soffice"), reason="It needs LibreOffice Calc.")
@pytest.mark.parametrize("ending", ["xlsx", "csv:Text - txt - csv (StarCalc):59,34,76"])
def test_a_sheet_and_a_labels_file_survive_libreoffice(ending):
    import openpyxl

    truth = write_job(SIX, text="text")
    label()
    assert SHEET.read_bytes()[:3] == LABELS.read_bytes()[:3] == b"\xef\xbb\xbf"
    drawn, voted = sheet_in(SHEET), classes_in()
    # Without its import dialog, LibreOffice must be told the encoding.
    through_libreoffice([SHEET, LABELS], "xlsx", "--infilter=CSV:44,34,76")
    books = [Path("typed", path.with_suffix(".xlsx").name) for path in (SHEET, LABELS)]
    os.rename("saved", "typed")
    sheet, labels = map(openpyxl.load_workbook, books)
    assert [cell.value for cell in sheet.active["B"][1:]] == drawn["text"].tolist()
    for cell, item in zip(sheet.active["C"][1:], drawn["item"], strict=True):
        cell.value = truth[item]
    row = int(voted.eq("ham").argmax())
    labels.active.cell(row + 2, 2, "Négatif")
    sheet.save(books[0])
    labels.save(books[1])
    through_libreoffice(books, ending)
    shutil.copytree("saved", TABLES, dirs_exist_ok=True)
    checks = label()
    assert (classes_in() != voted).sum() == 1
    assert classes_in().iloc[row] == "négatif"
    expected = bb.estimate(voted, drawn.assign(gold=drawn["item"].map(truth))).set_index("quantity")
    assert accuracy(checks) == pytest.approx(expected.loc["accuracy", "estimate"], abs=0.005)
    assert measured(checks)["checked"].max() == 200


def test_a_correction_is_found_though_a_spreadsheet_rounded_the_ids():
    write_job(ids="1234567890123456{:03d}")
    label()
    row = int(classes_in().eq("ham").argmax())
    table = table_in(LABELS).assign(item="1.23457E+18")
    table.loc[row, "label"] = "spam"
    table[::-1].rename(columns=lambda name: name.replace("as_", "as ").title()).to_csv(
        LABELS, sep=";", index=False
    )
    labels = label().labels
    assert np.flatnonzero(labels["label"] != labels["voted_label"]).tolist() == [row]


def test_the_notebooks_keep_checks_and_corrections_in_batch(run):
    truth = write_job()
    run("06", **JOB, n_checks=250)
    fill(truth)
    item = classes_in().eq("ham").idxmax()
    correct({item: "spam"})
    report = run("06 09", **JOB, positive="spam", columns="text=words")
    assert "not yet measured" not in report
    assert "250 random checks" in report
    assert "tables/corrections.csv" in report
    assert classes_in()[item] == "spam"
    pd.DataFrame({"item": [1, 2], "text": ["a", "b"]}).to_csv("items.csv", index=False)
    work = LABELS.read_bytes(), SHEET.read_bytes()
    run("06", items_file="items.csv")  # which has no labels to save
    assert (LABELS.read_bytes(), SHEET.read_bytes()) == work


def test_the_notebooks_keep_checks_and_corrections_in_jupyterlab():
    truth = write_job()
    notebook = ROOT / "notebooks" / "06_labels.ipynb"
    (path,) = run_all(notebook, JOB)[1]["saved"].answers
    fill(truth, "labels/06_check_sample.csv")
    item = classes_in(path).eq("ham").idxmax()
    correct({item: "spam"}, path=path)
    for change in ({}, {"positive": "spam"}):
        variables = run_all(notebook, JOB | change)[1]
        assert classes_in(variables["saved"].answers[0])[item] == "spam"
        assert variables["checks"].has_checks
    assert run_all(ROOT / "notebooks" / "09_estimates.ipynb", JOB)[1]["found"]["checked"].max() == 200
