"""A check refuses a doubtful file. Its suggestion reads the file rightly, and a setting overrules it."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest

import bbias_helpers as bb
from bbias_helpers import DataError, read_judgments
from bbias_helpers.reading import NeedsSettings, judgments_in
from bbias_helpers.reading.writing import write_csv

from .helpers.label_studio_exports import made, result, saved, task
from .helpers.made_up_votes import PEOPLE, as_suggested, said, save_each, spread, votes
from .helpers.small_tables import answers, pages, table

VOTES = votes()
BITS = votes(classes=["0", "1"], done=1)
BY_TEXT = ("worker", "text", "label")


def suggestion(source, **settings):
    with pytest.raises(NeedsSettings) as refusal:
        read_judgments(source, **settings)
    return refusal.value.settings


def test_the_message_has_the_settings_for_python_and_for_the_command():
    with pytest.raises(NeedsSettings) as refusal:
        read_judgments(spread(VOTES, "by {}").replace("thanks", "*"), positive="bug")
    python, shell = (line.partition(": ")[2] for line in str(refusal.value).splitlines()[-2:])
    expected = {"layout": "wide", "answer": "by Imke,by Joao,by Kenji", "missing": "*", "positive": "bug"}
    words = shlex.split(shell)
    assert refusal.value.settings == expected
    assert dict(re.findall(r"(\w+)='(.*?)'", python)) == expected
    assert dict(zip(words[1::3], words[2::3], strict=True)) == expected


@pytest.mark.parametrize(
    ("tick", "lay_out"), [("on", pd.DataFrame), ("true", spread), ("spam", pd.DataFrame)]
)
def test_unticked_boxes_are_not_dropped(tick, lay_out):
    ticks = lay_out(BITS.replace({"label": {"0": "", "1": tick}}))
    assert said(read_judgments(ticks, **suggestion(ticks))) == said(BITS)


def test_blanks_can_be_said_to_be_no_answers():
    sparse = VOTES.assign(label=VOTES["label"].where(VOTES.index < 20, ""))
    assert suggestion(sparse) == {"blank": "missing"}
    assert len(read_judgments(sparse, blank="missing")) == 20


def test_a_large_file_with_one_answer_is_refused_until_it_is_called_complete():
    rows = votes(60).assign(label="spam")
    with pytest.raises(DataError, match=r"'spam'.*`blank`"):
        read_judgments(rows)
    assert len(read_judgments(rows, blank="missing")) == len(rows)


def test_a_class_that_looks_like_a_blank_is_asked_about():
    regions = votes(classes=["EU", "NA", "APAC"])
    assert said(read_judgments(regions, **suggestion(regions))) == said(regions)
    from_r = spread(VOTES, "rater{n}").fillna("NA")
    assert len(read_judgments(from_r, **suggestion(from_r))) == len(VOTES)
    assert len(read_judgments(answers("1", "NA", "3"))) == 2


def test_a_status_is_asked_about():
    of_items = VOTES.assign(status=(VOTES["item"] < "m05").map({True: "rejected", False: "approved"}))
    assert len(read_judgments(of_items, **suggestion(of_items))) == len(VOTES)
    of_work = VOTES.assign(status=(VOTES["worker"] == "Imke").map({True: "rejected", False: "approved"}))
    assert set(read_judgments(of_work, **suggestion(of_work))["worker"]) == {"Joao", "Kenji"}


def test_a_page_is_asked_about():
    of_document = VOTES.assign(page=VOTES["item"].str[:2])
    assert read_judgments(of_document, **suggestion(of_document))["batch"].nunique() == 20
    of_job = BITS.assign(page=BITS["worker"] + BITS["item"].str[:2])
    assert read_judgments(of_job, **suggestion(of_job))["batch"].nunique() == 2


MANY = votes(200, done=1)
MAJORITY = MANY.groupby("item")["label"].agg(lambda labels: labels.mode()[0]).to_numpy()


@pytest.mark.parametrize(
    "extra", [{"Lead": MAJORITY}, {"final": "bug"}, {"language": "en"}, {"words": range(200)}], ids=range(4)
)
def test_a_column_that_is_no_annotator_is_asked_about_unless_it_is_listed(extra):
    wide = spread(MANY).assign(**extra)
    assert suggestion(wide, layout="wide")["answer"] == "Imke,Joao,Kenji"
    assert read_judgments(wide, answer=[*PEOPLE, *extra])["worker"].nunique() == 4


def test_initials_are_an_annotator_and_a_standard_deviation_is_not():
    ratings = spread(votes(classes=["1", "2", "3", "4"], done=1))
    assert "SD" in set(read_judgments(ratings.rename(columns={"Imke": "SD"}), layout="wide")["worker"])
    deviations = ratings.assign(SD=ratings[PEOPLE].astype(int).std(axis=1) + 0.01)
    assert suggestion(deviations, layout="wide")["answer"] == "Imke,Joao,Kenji"


@pytest.mark.parametrize("below", ["Mean,2.5,2,2", "x,2.15,2,1.85", "sums,43,40,37", "high,35%,30%,25%"])
def test_rows_of_statistics_are_refused(below):
    wide = spread(votes(classes=["1", "2", "3"]), "rater{n}").drop(columns="text")
    wide.loc[20] = below.split(",")
    with pytest.raises(DataError, match="Row 21 "):
        read_judgments(wide)
    assert read_judgments(wide, columns="status=")["item"].nunique() == 21


@pytest.mark.parametrize("sign", ["#", ";", "; ", ",", "/", " + ", "\n"])
def test_several_choices_in_a_cell_are_asked_about(sign):
    source = answers(f"bug{sign}idea", "bug", f"idea{sign}thanks", "thanks")
    assert list(read_judgments(source, **suggestion(source, positive="bug"))["label"]) == [1, 1, 0, 0]


def test_a_sign_can_be_said_to_part_no_choices():
    source = answers("bug;idea", "bug", "idea;thanks", "thanks")
    assert list(read_judgments(source, answer="label[split=]", positive="bug")["label"]) == [0, 1, 0, 0]


def test_several_votes_in_one_cell_are_no_class():
    with pytest.raises(DataError, match="`layout`"):
        read_judgments(answers("1;1;0", "0;0;0"))


@pytest.mark.parametrize(
    "classes", [["C#", "C", "F#"], ["Yes, fully", "Yes", "No, not at all"], ["Sci/Art", "Art"]]
)
def test_a_sign_within_a_class_is_no_separator(classes):
    assert list(read_judgments(answers(*classes))["label"]) == classes


def test_an_uploaded_label_is_not_taken_for_the_answer():
    rows = MANY.assign(decision=MANY["label"], label=MANY["item"].str[-1])
    with pytest.raises(DataError, match="'label', 'decision'"):
        read_judgments(rows)
    assert said(read_judgments(rows, answer="decision")) == said(MANY)


@pytest.mark.parametrize("name", ["Joao (1)", "Copy of Joao", "merged"])
def test_a_copy_or_a_summary_is_not_one_more_annotator(name, tmp_path):
    save_each(VOTES, tmp_path)
    (tmp_path / f"{name}.csv").write_text((tmp_path / "Joao.csv").read_text())
    with pytest.raises(DataError, match=re.escape(name)):
        read_judgments(tmp_path, layout="files")
    assert read_judgments(tmp_path, columns="worker=file")["worker"].nunique() == 4


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("text", {"id": lambda own: range(len(own))}),
        ("Nachricht", {"id": lambda own: range(len(own))}),
        ("Nachricht", {}),
    ],
)
def test_files_in_different_orders_are_not_paired_by_row(ids, text, tmp_path):
    def shuffled(own, who):
        return own.drop(columns="item").sample(frac=1, random_state=ord(who[0])).assign(**ids)

    save_each(VOTES.rename(columns={"text": text}), tmp_path, change=shuffled)
    assert said(read_judgments(tmp_path, **suggestion(tmp_path, layout="files"))) == said(VOTES, *BY_TEXT)


def test_one_id_with_two_texts():
    source = table("worker,item,text,label a,1,cat,1 b,1,dog,0")
    assert suggestion(source) == {"columns": "item=text+item"}
    assert len(read_judgments(source, columns="text=")) == 2
    assert len(read_judgments(source.assign(text=["Cat ", "cat"]))) == 2
    remarks = VOTES.drop(columns="text").assign(comment=VOTES["worker"] + " is unsure")
    assert said(read_judgments(remarks, **suggestion(remarks))) == said(VOTES)


@pytest.mark.parametrize("form", ["JSON", "CSV"])
def test_label_studio_on_each_annotators_own_machine(form, tmp_path):
    few = votes(6, people=PEOPLE[:2], done=1)
    for day, (who, own) in enumerate(few.groupby("worker"), 1):
        tasks = [
            task(
                100 * day + n,
                {"audio": f"/data/upload/{day}/{day:08x}-{item}.wav"},
                made(1, [result(label)], day),
            )
            for n, (item, label) in enumerate(own[["item", "label"]].to_numpy())
        ]
        saved(tasks, tmp_path / f"{who}.txt", form)
    expected = few.assign(worker=few["worker"] + "|1", item=few["item"] + ".wav")
    assert said(read_judgments(tmp_path, **suggestion(tmp_path, answer="kind"))) == said(expected)


def run(seed=0):
    """A model's judgments, with the columns that notebook 08 writes."""
    items = pd.DataFrame({"item": [f"i{n}" for n in range(12)]})
    batches = bb.trial_batches(items, sizes=[1, 4], deals=2, seed=seed)
    return batches.assign(worker="model-a", label=batches["item"].str.len() % 2)


def test_two_runs_of_one_model_are_two_workers_with_no_setting(tmp_path):
    runs = {"short": run(), "long": run(seed=1)}
    for prompt, rows in runs.items():
        write_csv(rows, tmp_path / prompt / "08_judgments.csv")
    rows = read_judgments(tmp_path)
    for prompt, own in runs.items():
        assert said(rows[rows["worker"] == f"model-a ({prompt})"], "batch", "item") == said(
            own, "batch", "item"
        )
    assert read_judgments(tmp_path, columns="batch=file+batch")["worker"].nunique() == 1


def test_exports_that_overlap_count_once_and_workers_numbered_anew_are_asked_about():
    assert said(read_judgments([VOTES[:30], VOTES])) == said(VOTES)
    teams = [spread(votes(seed=seed), "rater_{n}") for seed in (0, 1)]
    assert read_judgments(teams, **suggestion(teams))["worker"].nunique() == 6
    assert read_judgments(teams, columns="batch=file+item,worker=column")["worker"].nunique() == 3


def test_files_that_each_number_their_batches_are_asked_about():
    days = [answers(1, 0), answers(0, 0, item=["x", "y"])]
    assert pages(read_judgments(days, **suggestion(days))) == [(("i0", 1), ("i1", 0)), (("x", 0), ("y", 0))]


@pytest.mark.parametrize(("column", "n_items"), [("system", 40), ("round", 20)])
def test_several_answers_to_one_id_are_asked_about(column, n_items):
    rows = pd.concat([BITS.assign(**{column: "old"}), BITS.assign(**{column: "new"}, label="1")])
    found = read_judgments(rows, **suggestion(rows))
    assert (len(found), found["item"].nunique()) == (len(rows), n_items)
    assert said(read_judgments(rows, answer=f"label[{column}=old]")) == said(BITS)


@pytest.mark.parametrize("content", ["item,gold\n", None])
def test_an_error_in_the_gold_file_names_that_file_alone(tmp_path, content):
    if content:
        (tmp_path / "gold.csv").write_text(content)
    with pytest.raises(DataError, match=f"^{re.escape(str(tmp_path))}/gold.csv: "):
        read_judgments(VOTES, gold=tmp_path / "gold.csv")


def test_a_status_of_the_items_is_asked_about_even_if_one_is_kept():
    rows = votes(30, done=1).rename(columns={"worker": "rater"})
    rows["status"] = np.where(rows["item"] < "m15", "kept", "rejected")
    assert len(as_suggested(rows)) == 90


@pytest.mark.parametrize("marks", [["x", "x?"], ["x", "✓"]])
def test_unticked_boxes_are_asked_about_beside_several_kinds_of_tick(marks):
    rng = np.random.default_rng(0)
    ticks = rng.choice(["", *marks], (40, 3), p=[0.7, 0.25, 0.05])
    table = as_suggested(
        pd.DataFrame(ticks, columns=["rater_1", "rater_2", "rater_3"]).reset_index(names="id")
    )
    assert len(table) == 120
    assert table["label"].sum() == (ticks != "").sum()


def test_a_row_of_medians_is_refused_although_they_are_whole_numbers():
    wide = spread(votes(30, classes=["1", "2", "3"], done=1), "rater_{n}")
    wide.loc[30] = ["Median", "", "2", "2", "2"]
    with pytest.raises(bb.DataError, match="Median"):
        bb.read_judgments(wide)


def test_a_few_coders_in_rows_are_not_suggested_as_items():
    by_coder = votes(30, done=1).pivot(index="worker", columns="item", values="label")
    table = as_suggested(by_coder.reset_index(names="Name").rename_axis(columns=None))
    assert said(table) == said(votes(30, done=1))


def test_an_annotator_called_id_is_read_or_listed_beside_the_ids():
    wide = spread(votes(30, people=["JK", "MB", "ID"], done=1)).rename(columns={"item": "id"})
    assert judgments_in(wide, layout="wide", answer="JK,MB").unused == ["ID"]
    assert set(read_judgments(wide, layout="wide", answer="JK,MB,ID")["worker"]) == {"JK", "MB", "ID"}


def test_a_label_that_came_with_the_items_is_not_suggested_as_the_annotators_answer(tmp_path):
    rows = votes(30, done=1)

    def prefilled(own, who):
        return own.rename(columns={"label": "my_label"}).assign(label=["bug", "idea"] * 15)

    assert said(as_suggested(save_each(rows, tmp_path, change=prefilled))) == said(rows)
