"""Each general layout gives the votes that went in, whatever those votes are."""

import json

import numpy as np
import pandas as pd
import pytest

from bbias_helpers import DataError, aggregate, read_judgments
from bbias_helpers.reading import NeedsSettings, judgments_in

from .helpers.made_up_votes import LAID_OUT, PEOPLE, as_suggested, said, save_each, spread, votes
from .helpers.small_tables import DATA, notes, table

VOTES = votes()
SCALES = [["0", "1"], ["yes", "no"], ["bug", "idea", "thanks"], list("12345"), list(map(str, range(101)))]


@pytest.mark.parametrize("layout", LAID_OUT)
def test_any_answers_are_read_alike_under_one_header_and_settings(layout):
    lay_out, settings = LAID_OUT[layout]
    # Each layout meets two of the scales, and each scale meets several layouts.
    place = list(LAID_OUT).index(layout)
    for seed in (2 * place, 2 * place + 1):
        rng = np.random.default_rng(seed)
        rows = votes(n_items=int(rng.choice([4, 8, 12, 40])), done=1)
        scale = SCALES[seed % len(SCALES)]
        # Skewed classes, and workers who range from unanimous to unrelated.
        shares = rng.dirichlet(np.ones(len(scale)))
        truth = np.repeat(rng.choice(scale, len(rows) // 3, p=shares), 3)
        is_right = rng.random(len(rows)) < rng.choice([0, 0.7, 1])
        rows["label"] = np.where(is_right, truth, rng.choice(scale, len(rows), p=shares))
        expected = rows.replace({"label": {"yes": "1", "no": "0"}})
        assert said(read_judgments(lay_out(rows), **settings)) == said(expected), seed


@pytest.mark.parametrize("layout", [name for name in LAID_OUT if name != "long"])
def test_the_suggested_settings_give_the_votes_that_went_in(layout):
    rows = votes(done=1)
    assert said(as_suggested(LAID_OUT[layout][0](rows))) == said(rows)


@pytest.mark.parametrize("name", ["Rater {n}", "coder{n}", "Expert #{n}"])
def test_numbered_annotators_need_no_setting(name):
    rows = read_judgments(spread(VOTES, name))
    assert said(rows, "item", "text", "label") == said(VOTES, "item", "text", "label")


def test_any_other_column_beside_numbered_annotators_is_asked_about():
    with pytest.raises(NeedsSettings) as refusal:
        read_judgments(spread(VOTES, "rater_{n}").assign(final="bug"))
    assert refusal.value.settings == {"layout": "wide", "answer": "rater_1,rater_2,rater_3"}
    assert "'final'" in str(refusal.value)


@pytest.mark.parametrize("answer", ["imke, joao,Kenji", PEOPLE, "[IJK]*", "????,K*"])
def test_annotators_by_list_or_pattern(answer):
    assert said(read_judgments(spread(VOTES).assign(language="en"), answer=answer)) == said(VOTES)


def test_a_pattern_matches_whole_names():
    wide = spread(VOTES, "{}_label").assign(label_source="bug")
    assert set(read_judgments(wide, answer="*_label")["worker"]) == set(PEOPLE)


@pytest.mark.parametrize("name", ["{{}}_{}", "{} ({{}})", "{}.{{}}"])
def test_a_question_names_each_annotators_column(name):
    mood = votes(classes=["calm", "angry"], seed=3)
    wide = spread(VOTES, name.format("kind")).merge(spread(mood, name.format("mood")))
    assert said(read_judgments(wide, answer="mood")) == said(mood)


def test_columns_of_names_beside_columns_of_answers():
    wide = table("id,annotator,label,annotator_2,label_2 a,kim,x,lee,y b,lee,y,max,y")
    rows = as_suggested(wide, columns="item=id")
    assert said(rows) == [("kim", "a", "x"), ("lee", "a", "y"), ("lee", "b", "y"), ("max", "b", "y")]


def test_other_people_behind_the_same_columns_in_each_batch():
    wide = table("id,batch,worker_0,worker_1 a,p,x,y b,q,x,x")
    assert list(as_suggested(wide)["worker"]) == ["p|worker_0", "p|worker_1", "q|worker_0", "q|worker_1"]
    assert read_judgments(wide, columns="worker=column")["worker"].nunique() == 2


def test_a_dataframes_index_holds_its_ids():
    wide = spread(VOTES, "rater{n}").set_index("item").rename_axis(None).drop(columns="text")
    assert said(read_judgments(wide), "item", "label") == said(VOTES, "item", "label")
    assert len(aggregate(wide)) == 20
    with pytest.raises(NeedsSettings):
        aggregate(wide.set_axis(PEOPLE, axis=1))


def test_rows_are_not_numbered_where_a_column_may_hold_ids():
    wide = spread(VOTES).rename(columns={"item": "Ticket no"})
    assert said(as_suggested(wide, layout="wide")) == said(VOTES)


def test_a_row_that_is_a_page_keeps_its_slots_order():
    pages = table("rater,id_10,spam_10,id_2,spam_2 kim,b,1,a,0 lee,,,c,1")
    rows = read_judgments(pages, layout="pages", answer="spam", columns="item=id")
    assert said(rows, "item", "position", "label") == [("a", "1", "0"), ("b", "2", "1"), ("c", "1", "1")]
    assert rows["batch"].nunique() == 2


@pytest.mark.parametrize("title", ["Which kind?", "Which kind? [{}]"])
def test_a_form_has_a_page_for_each_response(title, tmp_path):
    form = VOTES.pivot(index="worker", columns="item", values="label").rename(columns=title.format)
    form.insert(0, "Timestamp", "2024-05-13 09:00:00")
    form.assign(**{"Your age": "30"}).to_csv(tmp_path / "form.csv", index=False)
    expected = VOTES.assign(position=VOTES["item"].str[1:].astype(int) + 1)
    for source in (tmp_path / "form.csv", pd.read_csv(tmp_path / "form.csv")):
        rows = read_judgments(source, answer="Which kind?")
        assert said(rows, "position", "label") == said(expected, "position", "label")
        assert rows["worker"].nunique() == 3


def test_a_title_with_a_comma_can_be_pasted_back():
    titles = VOTES.assign(item="Well, is " + VOTES["item"] + " [so] good")
    form = titles.pivot(index="worker", columns="item", values="label").assign(age="30")
    assert said(as_suggested(form)) == said(titles)


@pytest.mark.parametrize(("name", "worker"), [("{}.csv", "file"), ("{}/done.csv", "folder")])
def test_a_file_or_folder_for_each_annotator(name, worker, tmp_path):
    save_each(VOTES, tmp_path, name)
    assert said(read_judgments(tmp_path, columns=f"worker={worker}")) == said(VOTES)


def test_a_sheet_for_each_annotator_among_other_sheets(tmp_path):
    sheets = {who: own.drop(columns="worker") for who, own in VOTES.groupby("worker")}
    others = {"Codebook": table("label,meaning bug,broken"), "Final": sheets["Imke"]}
    with pd.ExcelWriter(tmp_path / "a.xlsx") as writer:
        for title, rows in (others | sheets).items():
            rows.to_excel(writer, sheet_name=title, index=False)
    assert said(as_suggested(tmp_path / "a.xlsx")) == said(VOTES)


@pytest.mark.parametrize(
    ("votes", "answer", "worker"),
    [
        ({"kim": "x", "lee": "y"}, "votes[*]", "key"),
        ([["kim", "x"], ["lee", "y"]], "votes[*][1]", "votes[*][0]"),
        ("kim:x;lee:y", "votes[*][1]", "votes[*][0]"),
        ([{"by": {"id": "kim"}, "v": "x"}, {"by": {"id": "lee"}, "v": "y"}], "votes[*].v", "votes[*].by.id"),
    ],
)
def test_votes_within_each_item(votes, answer, worker):
    items = pd.DataFrame({"id": ["a"], "votes": [votes if isinstance(votes, str) else json.dumps(votes)]})
    rows = read_judgments(items, answer=answer, columns={"worker": worker})
    assert said(rows) == [("kim", "a", "x"), ("lee", "a", "y")]


def test_lists_of_votes_without_names_or_of_another_length():
    assert said(read_judgments(table("id,votes a,1;0"), answer="votes[*]")) == [
        ("1", "a", "1"),
        ("2", "a", "0"),
    ]
    with pytest.raises(DataError, match="Row 2 "):
        read_judgments(table("id,who,votes a,u;v,1;0 b,u;v,1"), answer="votes[*]", columns="worker=who[*]")


@pytest.mark.parametrize("columns", [["worker", "item", "label"], ["item", *PEOPLE], PEOPLE])
def test_following_the_message_keeps_the_first_row_of_a_file_with_no_header(columns, tmp_path):
    rows = votes(done=1)
    cells = rows if "worker" in columns else spread(rows)
    cells[columns].to_csv(tmp_path / "a.csv", header=False, index=False)
    assert said(as_suggested(tmp_path / "a.csv"), "label") == said(rows, "label")


def test_levels_order_the_answers_the_gold_and_positive():
    source = table("item,worker,label a,w,High b,w,low c,w,NA d,w,mid")
    rows = read_judgments(source, levels="low,mid,high", gold={"a": "mid"})
    assert list(rows["label"]) == ["3", "1", "2"]
    assert rows["gold"][0] == "2"
    assert list(read_judgments(source, levels="low,mid,high", positive="mid,high")["label"]) == [1, 0, 1]
    with pytest.raises(DataError, match=r"'mid'.*`levels`"):
        read_judgments(source, levels="low,high")


@pytest.mark.parametrize("scale", [["1,5", "2,5", "5"], ["0,25", "0,8", "1"]])
def test_ratings_with_decimal_commas_are_numbers(scale):
    rows = votes(classes=scale)
    expected = rows.assign(label=rows["label"].str.replace(",", "."))
    assert said(read_judgments(rows)) == said(expected)


def test_rows_with_neither_item_nor_answer_are_skipped_with_a_count():
    rows = read_judgments(table("worker,item,label w,, w,a,1 w,b,0 w,,"))
    assert list(rows["item"]) == ["a", "b"]
    assert "2 rows" in notes(rows)


def test_items_keep_the_files_order():
    assert list(read_judgments(table("id,rater1,rater2 2,x,y 10,x,x 1,,y"))["item"]) == [
        "2",
        "2",
        "10",
        "10",
        "1",
    ]


def test_every_column_is_used_or_listed_and_any_can_be_carried():
    wide = spread(VOTES).rename(columns={"text": "Message"}).assign(shop=list("ab") * 10)
    reading = judgments_in(wide, answer=PEOPLE, carry=["shop"])
    assert reading.unused == ["Message", "shop"]
    assert "'Message', 'shop'" in " ".join(reading.notes)
    assert reading.table.groupby("item")["shop"].first().tolist() == list("ab") * 10


@pytest.mark.parametrize(
    ("source", "settings"),
    [
        (VOTES, {}),
        (spread(VOTES), {"layout": "wide"}),
        (DATA / "toloka.tsv", {}),
        (DATA / "mturk_slots.csv", {}),
        (DATA / "label_studio.json", {}),
    ],
    ids=range(5),
)
def test_a_reading_names_its_answer_in_words_that_select_it(source, settings):
    found = judgments_in(source, **settings)
    assert judgments_in(source, answer=found.answer, **settings).table.equals(found.table)


@pytest.mark.parametrize("name", ["items.csv", "features.csv", "gold.csv"])
def test_other_tables_are_not_taken_for_judgments(name):
    with pytest.raises(DataError):
        read_judgments(DATA / name)


@pytest.mark.parametrize(
    "header", [",,Imke,,Joao,\nid,text,kind,note,kind,note", "id,text,Imke,,Joao,\n,,kind,note,kind,note"]
)
def test_a_header_of_two_rows(header, tmp_path):
    wide = spread(VOTES).assign(a="", b="")[["item", "text", "Imke", "a", "Joao", "b"]]
    (tmp_path / "a.csv").write_text(f"{header}\n{wide.to_csv(index=False, header=False)}")
    assert said(read_judgments(tmp_path / "a.csv", answer="kind")) == said(VOTES.query("worker != 'Kenji'"))


@pytest.mark.parametrize(
    "source",
    [
        VOTES.rename(columns={"item": "post"}).assign(id=range(len(VOTES))),
        VOTES.drop(columns="item"),
        VOTES.set_axis(["wer", "was", "satz", "urteil"], axis=1),
        VOTES.assign(worker=VOTES["worker"].map(PEOPLE.index).map("rater{}".format))
        .pivot(index="worker", columns="item", values="label")
        .rename_axis(None),
    ],
    ids=["ids of rows", "texts only", "other words", "annotators in the index"],
)
def test_the_suggestion_finds_the_workers_and_the_items(source):
    assert list(as_suggested(source)[["worker", "item", "label"]].nunique()) == [3, 20, 3]
