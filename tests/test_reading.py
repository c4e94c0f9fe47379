"""What the readers make of each layout, and what they refuse."""

import json

import numpy as np
import pandas as pd
import pytest

from bbias_helpers import DataError
from bbias_helpers.reading import read_features, read_items, read_judgments
from bbias_helpers.reading.values import times
from bbias_helpers.reading.writing import write_csv
from bbias_helpers.tables import as_judgments

from . import make_samples
from .helpers.made_up_votes import read_table, said
from .helpers.small_tables import DATA, answers, hits, notes, pages, table, values


def test_the_committed_samples_are_the_generated_ones(tmp_path):
    make_samples.main(tmp_path)
    made = {path.name: path.read_text("utf-8") for path in tmp_path.iterdir()}
    assert len(made) == 12
    assert made == {name: (DATA / name).read_text("utf-8") for name in made}


def test_our_own_samples_fit_together():
    judgments, items = (
        read_judgments(DATA / "judgments.csv", gold=DATA / "gold.csv"),
        read_items(DATA / "items.csv"),
    )
    raw = pd.read_csv(DATA / "judgments.csv", dtype={"item": str}, parse_dates=["time"])
    pd.testing.assert_frame_equal(as_judgments(judgments.drop(columns="gold")), as_judgments(raw))
    assert list(judgments["item"]) == list(raw["item"])
    assert judgments.groupby("item")["gold"].first().tolist() == items["gold"].tolist()
    features = read_features(DATA / "features.csv")
    assert features.index.tolist() == items["item"].tolist()
    assert np.array_equal(features, np.loadtxt(DATA / "features.csv", delimiter=",", skiprows=1)[:, 1:])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "layout", "aside", "optional"),
    [
        ("crowdflower.csv", "CrowdFlower", {"tainted": 10}, "gold time text test_question"),
        ("toloka.tsv", "Toloka", {"expired": 10}, "gold time text test_question"),
        ("mturk_slots.csv", "MTurk", {"rejected": 10}, "position time text"),
        ("mturk_one_hot.csv", "MTurk", {"rejected": 10}, "position time text"),
        ("mturk_task_answers.csv", "MTurk", {"rejected": 10}, "position time text"),
        ("label_studio.json", "Label Studio", {"cancelled": 10}, "position time text"),
        ("snow.tsv", "Snow et al.", {}, "gold"),
    ],
)
def test_every_platform_gives_the_same_pages(file, layout, aside, optional, tmp_path):
    positive = 1 if file == "snow.tsv" else "spam"
    own = (
        read_judgments(DATA / "judgments.csv").query("batch <= 'b016'").merge(read_items(DATA / "items.csv"))
    )
    rows = read_judgments(DATA / file, positive=positive)
    assert pages(rows) == pages(own)
    assert rows["batch"].nunique() == 16
    assert list(rows) == ["batch", "worker", "item", "label", *optional.split()]
    assert set(rows.attrs) == {"layout", "notes"}
    assert rows.attrs["layout"] == layout
    if "test_question" in rows:
        assert rows["test_question"].equals(rows["gold"].notna())
    for column in optional.removesuffix("test_question").split():
        known = rows.dropna(subset=column)
        expected = own[own["item"].isin(known["item"])]
        assert sorted(zip(known["item"], known[column], strict=True)) == sorted(
            zip(expected["item"], expected[column], strict=True)
        )
    everything = read_judgments(DATA / file, positive=positive, keep="all")
    assert everything["status"].value_counts().to_dict() == {"kept": 240, **aside}
    write_csv(everything, tmp_path / "all.csv")
    pd.testing.assert_frame_equal(read_judgments(tmp_path / "all.csv"), rows)


def test_without_pages_each_item_is_a_batch():
    rows = read_judgments(DATA / "crowd_kit.csv")
    assert rows["batch"].equals(rows["item"])
    assert set(rows["label"]) == {"ok", "spam"}
    assert len(rows) == 240
    assert rows.attrs["layout"] == "crowd-kit"
    assert "batch=" in notes(rows)


def test_any_long_table_through_columns():
    source = table("who,day,screen,a,b,said ann,1,1,x,1,yes ann,1,1,x,2,no ann,2,1,x,1,no")
    rows = read_judgments(source, answer="said", columns="worker=who, batch=day+screen,item=a+b")
    assert rows.to_numpy().tolist() == [
        ["1|1", "ann", "x|1", 1],
        ["1|1", "ann", "x|2", 0],
        ["2|1", "ann", "x|1", 0],
    ]


@pytest.mark.parametrize(
    ("written", "positive", "expected"),
    [
        (["Yes", "no", "TRUE", "1.0", " 0 ", "N"], None, [1, 0, 1, 1, 0, 0]),
        (["Yes", "no", "1"], True, [1, 0, 1]),
        (["Yes", "no", "Maybe"], True, [1, 0, 0]),
        (["Yes", "no"], "No", [0, 1]),
        (["0", "0"], 1, [0, 0]),
        ([0, 1, 2.0, 3], "2,3", [0, 0, 1, 1]),
        (["0", "1", "2.0", "3"], [2, 3], [0, 0, 1, 1]),
        (["0", "1", "2"], "2,0", [1, 0, 1]),
        (["0", "1", "2"], 0, [1, 0, 0]),
        (["a, b", "a", "b"], "a, b", [1, 0, 0]),
        (["m", "f", "n"], "f", [0, 1, 0]),
        (["spam", "Spam", "spam", "none", "?", ""], None, ["spam", "spam", "spam", "none", None, None]),
        (["NA", "EU"], "NA", [1, 0]),
    ],
)
def test_labels(written, positive, expected):
    rows = read_judgments(answers(*written), positive=positive, keep="all")
    assert values(rows["label"]) == expected
    assert rows["status"].tolist() == ["blank" if label is None else "kept" for label in expected]


def test_missing_words_can_be_chosen():
    rows = read_judgments(answers("yes", "no", "skip", "unknown"), missing="skip")
    assert rows["label"].tolist() == ["yes", "no", "unknown"]
    assert "'skip'" in notes(rows)


@pytest.mark.parametrize(
    ("written", "positive", "gold", "expected"),
    [
        (["spam", "ok"], "spam", [0, 1], [0, 1]),
        (["spam", "ok"], "spam", ["OK", "spam"], [0, 1]),
        (["spam", "ok"], None, ["OK", "unknown"], ["ok", None]),
        ([0, 3], "3", [1, 0], [1, 0]),
        ([1, 3], "3", [1, 3], [0, 1]),
        ([1, 0], None, ["no", None], [0, None]),
        (["yes", "no", "maybe"], "maybe", ["yes", "no", "yes"], [0, 0, 0]),
    ],
)
def test_gold_as_bits_or_class_names(written, positive, gold, expected):
    series = pd.Series(gold, index=[f"i{n}" for n in range(len(gold))])
    assert values(read_judgments(answers(*written), positive=positive, gold=series)["gold"]) == expected


def test_gold_in_a_column_is_read_as_gold_in_a_file_is():
    assert values(read_judgments(answers("spam", "ok", gold=[0, 1]), positive="spam")["gold"]) == [0, 1]
    assert values(read_judgments(answers("spam", "ok", gold=["OK", "?"]))["gold"]) == ["ok", None]


def test_gold_ids_that_passed_through_floats_or_match_in_part():
    rows = read_judgments(table("worker,item,label w,7,1 w,8,1"), gold=table("id,truth 7.0,0 9.0,1"))
    assert values(rows["gold"]) == [0, None]
    assert "1 of 2 items" in notes(rows)
    assert "1 item " in notes(rows)


def test_a_gold_file_may_not_contradict_test_answers_unless_they_are_switched_off():
    flipped = 1 - read_items(DATA / "gold.csv").set_index("item")["gold"]
    with pytest.raises(DataError, match=r"8 items.*'0005'.*crowdflower.csv.*gold="):
        read_judgments(DATA / "crowdflower.csv", positive="spam", gold=flipped)
    rows = read_judgments(DATA / "crowdflower.csv", positive="spam", gold=flipped, columns="gold=")
    assert rows["gold"].tolist() == flipped[rows["item"]].tolist()


def test_duplicates():
    source = table("batch,worker,item,label,time b,w,x,1, b,w,x,1, b,w,y,0, b,w,y,1, c,w,x,0,")
    rows = read_judgments(source, keep="all")
    assert rows["status"].tolist() == ["kept", "duplicate", "duplicate", "duplicate", "kept"]
    assert "1 case" in notes(rows)
    timed = read_judgments(source.assign(time=[f"2024-01-{day}" for day in (11, 12, 14, 13, 15)]))
    assert timed[["item", "label"]].to_numpy().tolist() == [["x", 1], ["y", 1], ["x", 0]]


def test_a_worker_who_gets_the_same_items_again_is_on_another_page():
    source = table("page,worker,item,label,time p2,w,x,1,2024-01-01 p1,w,x,0,2024-01-02 p3,v,x,1,2024-01-03")
    rows = as_judgments(read_judgments(source, columns="page=page"))
    batch = rows["batch"][0]
    assert rows.iloc[:, [0, 1, 3]].to_numpy().tolist() == [
        [batch, "v", 1],
        [batch, "w", 1],
        [f"{batch}#2", "w", 0],
    ]


def test_optional_columns():
    rows = read_judgments(answers(1, 0, position=[0, 1], focal=["TRUE", ""], group=["g", ""], ip="192.0.2.1"))
    assert list(rows) == ["batch", "worker", "item", "label", "position", "group", "focal"]
    assert [values(rows[c]) for c in ("position", "group", "focal")] == [[1, 2], ["g", None], [True, False]]
    assert "'007', '7'" in notes(read_judgments(table("worker,item,label w,7,1 w,007,1")))


@pytest.mark.parametrize(
    "written",
    [
        "2024-03-14T18:30:00Z",
        "2024-03-14 19:30:00+01:00",
        "3/14/2024 6:30:00 PM",
        "14/03/24 18:30",
        "14.03.2024 18:30",
        "2024/03/14 18:30",
        "14 Mar 2024 18:30:00",
        "March 14, 2024 6:30 pm",
        "Thu Mar 14 11:30:00 PDT 2024",
        "45365.7708333333",
        "1710441000",
        "1710441000000",
    ],
)
def test_times(written):
    assert values(times(pd.Series([written, ""]))) == [pd.Timestamp("2024-03-14 18:30"), None]


@pytest.mark.parametrize(
    ("written", "cause"), [("3/4/2024", "'3/4/2024'"), ("12.5", "'12.5'"), ("10:30", "10:30")]
)
def test_unclear_times_are_not_guessed(written, cause):
    rows = read_judgments(answers(1, time=[written]))
    assert "time" not in rows
    assert cause in notes(rows)
    with pytest.raises(DataError, match=cause):
        read_judgments(answers(1, when=[written]), columns="time=when")


def test_crowdflower_personal_columns_cannot_be_reached():
    assert not {"_ip", "_city", "_country"} & set(read_table(DATA / "crowdflower.csv"))
    with pytest.raises(DataError, match="'_ip'"):
        read_judgments(DATA / "crowdflower.csv", columns="text=_ip")


def test_crowdflower_as_other_programs_leave_it():
    report, clean = read_table(DATA / "crowdflower.csv"), read_judgments(DATA / "crowdflower.csv")
    assert read_judgments(report.rename(columns=lambda name: "X" * name.startswith("_") + name)).equals(clean)
    minutes = report.assign(_started_at=report["_started_at"].str[:-3])
    assert pages(read_judgments(minutes)) == pages(clean)
    for damaged in (
        minutes.replace({"_started_at": {"3/14/2024 09:04": "3/14/2024 09:00"}}).assign(_worker_id="w"),
        report.assign(_started_at="3/14/2024"),
    ):
        with pytest.raises(DataError, match="_started_at"):
            read_judgments(damaged)


def test_crowdflower_questions():
    report = read_table(DATA / "crowdflower.csv")
    two = report.assign(sure=report["_worker_id"] > "w15")
    assert read_judgments(two).equals(read_judgments(report))
    with pytest.raises(DataError, match=r"`answer`.* 'sure', 'verdict'\."):
        read_judgments(two.drop(columns="verdict_gold"))
    either = read_judgments(report.replace({"verdict_gold": {"spam": "ok\nspam"}}), positive="spam")
    assert set(either["gold"].dropna()) == {0}
    assert len(either.attrs["notes"]) == len(read_judgments(report, positive="spam").attrs["notes"]) + 1


def test_toloka_without_task_ids_and_with_every_status():
    source = table(
        "INPUT:query,INPUT:url,OUTPUT:ok,GOLDEN:ok,"
        "ASSIGNMENT:assignment_id,ASSIGNMENT:worker_id,ASSIGNMENT:status "
        "q,u,2,1,a1,w1,ACCEPTED q,u,1,1,a2,w2,SUBMITTED q,u,2,1,a3,w3,REJECTED "
        "q,u,,1,a4,w4,SKIPPED q,u,,1,a5,w5,ACTIVE"
    )
    rows = read_judgments(source, positive=2, keep="all")
    assert rows["status"].tolist() == ["kept", "kept", "rejected", "cancelled", "blank"]
    assert set(rows["item"]) == {"q|u"}
    assert set(rows["gold"]) == {0}


def test_mturk_items_keep_their_context_and_empty_slots_are_blank():
    source = hits(
        "Input.query,Input.doc1,Input.doc2,Input.gold1,Input.gold2,Answer.r1,Answer.r2 "
        "q,a,b,1,,1,0 p,a,,,,0,1"
    )
    rows = read_judgments(source, keep="all")
    assert rows["item"].tolist() == ["q|a", "q|b", "p|a", "p|"]
    assert [values(rows[c]) for c in ("label", "gold")] == [[1, 0, 0, None], [1, None, None, None]]
    assert read_judgments(source, columns="item=doc")["item"].tolist() == ["a", "b", "a"]


def test_mturk_answers_named_after_their_inputs():
    rows = read_judgments(
        hits("Input.left,Input.right,Answer.left,Answer.right a,b,yes,no c,d,no,no"), answer="slots"
    )
    assert pages(rows) == [(("a", 1), ("b", 0)), (("c", 0), ("d", 0))]
    assert "position" not in rows
    known = hits("Input.id,Input.spam,Input.rude,Answer.spam,Answer.rude a,no,no,yes,no b,yes,no,no,yes")
    with pytest.raises(DataError, match="from 'rude', 'spam'"):
        read_judgments(known)


def test_mturk_several_choices_and_ids_that_do_not_settle_the_item():
    source = hits("Input.post_id,Input.text,Answer.tags p,a,x|y p,b,y p,c,y|x")
    with pytest.raises(DataError, match=r"item=Input\.post_id\+Input\.text"):
        read_judgments(source)
    assert read_judgments(source, columns="item=post_id+text")["label"].tolist() == ["x|y", "y", "x|y"]
    rows = read_judgments(source, positive="x", columns="item=post_id+text")
    assert rows[["item", "label"]].to_numpy().tolist() == [["p|a", 1], ["p|b", 0], ["p|c", 1]]


def test_mturk_one_item_known_only_by_its_number():
    rows = read_judgments(hits("Input.batch,Input.index,Input.ask,Answer.prime 1,7,q,yes 2,8,q,no"))
    assert rows["item"].tolist() == ["q|7", "q|8"]


def annotation(who, cancelled=False, **choices):
    result = [{"from_name": name, "value": {"choices": [choice]}} for name, choice in choices.items()]
    return {"completed_by": who, "was_cancelled": cancelled, "result": result}


def test_label_studio_batches(tmp_path):
    full = {"batch": "r1", "campaign": "c", "item_1": "007", "text_1": "x", "item_2": "NA", "text_2": "y"}
    short = {"batch": "r2", "campaign": "c", "item_1": "z", "text_1": "z"}
    tasks = [
        {"id": 5, "data": full, "annotations": [annotation({"id": 1}, label_1="yes"), annotation(2, True)]},
        {"id": 6, "data": short, "annotations": [annotation(1, True), annotation(1, label_1="no")]},
        {"id": 7, "data": short, "annotations": []},
    ]
    (tmp_path / "export.json").write_text(json.dumps(tasks))
    rows = read_judgments(tmp_path / "export.json", keep="all")
    in_order = rows.sort_values(["batch", "worker", "item", "status"]).drop(columns="text")
    assert [values(row) for row in in_order.to_numpy()] == [
        ["r1", "1", "007", 1, 1, "kept"],
        ["r1", "1", "NA", None, 2, "blank"],
        ["r1", "2", "007", None, 1, "cancelled"],
        ["r1", "2", "NA", None, 2, "cancelled"],
        ["r2", "1", "z", None, 1, "cancelled"],
        ["r2", "1", "z", 0, 1, "kept"],
    ]
    assert "1 task" in notes(rows)
    flat = read_table(tmp_path / "export.json")
    assert read_judgments(flat[flat["data.campaign"] == "c"], keep="all").equals(rows)
    skipped = pd.DataFrame([{"id": 5, "data": full, "annotations": [annotation(2, True)]}])
    assert read_judgments(skipped, positive="spam", keep="all")["status"].tolist() == ["cancelled"] * 2


def test_label_studio_one_item_tasks():
    tasks = pd.DataFrame([{"id": 5, "data": {"text": "x"}, "annotations": [annotation(1, mood="up")]}])
    assert read_judgments(tasks).to_numpy().tolist() == [["5", "1", "5", "up", "x"]]
    assert read_judgments(tasks.assign(data=[{"item": "a", "text": "x"}]))["item"].tolist() == ["a"]
    span = {"from_name": "ner", "value": {"start": 0, "end": 1, "labels": ["X"]}}
    with pytest.raises(DataError, match="'ner'"):
        read_judgments(tasks.assign(annotations=[[{"completed_by": 1, "result": [span]}]]))


@pytest.mark.parametrize(
    ("source", "arguments", "message"),
    [
        (
            answers("a", "b"),
            {"positive": "a,c"},
            "'c'.*`positive`.*'a', 'b'",
        ),
        (answers(1, 0), {"positive": "spam"}, "'spam'.*`positive`"),
        (answers(1), {"answer": "verdict"}, "'verdict'.*`answer`"),
        (answers(1), {"columns": "media=group"}, "`columns`.*'media'"),
        (answers(1), {"columns": "group"}, "`columns`.*'group'"),
        (answers(1), {"keep": "some"}, "`keep`.*'some'"),
        (answers("", "?"), {}, "'blank'"),
        (answers(1, "#REF!"), {}, "Row 2 .*#REF!"),
        (answers(1, 1, worker=["w", ""]), {}, "Row 2 .*worker"),
        (answers(1, position=["left"]), {}, "Row 1 .*'left'.*'position'"),
        (answers(1, item=["1.23457E+18"]), {}, "Row 1 .*1.23457E"),
        (answers(1, item=[2.0**60]), {}, "Row 1 .*item"),
        (answers(0, *[1] * 200), {}, "201 .*200"),
        (answers(1), {"gold": {"other": 1}}, "'other'.*gold_file"),
        (answers(1), {"gold": table("item,gold i0,1 i0,0")}, "'i0'.*row 1.*row 2"),
        (answers(1), {"gold": table("a,b i0,1")}, "`item`.*'a', 'b'"),
        (answers("a", "b"), {"gold": {"i0": 1}}, "'1'.*`positive`"),
        (answers("a", "b"), {"gold": {"i0": "A!", "i1": "b"}, "positive": "a"}, "'A!'"),
        (answers("yes", "no"), {"gold": {"i0": 1}, "positive": "no"}, "Gold 1"),
        (table("worker,item,answer,rating w,i,1,2"), {}, "from 'answer', 'rating'"),
        (table("worker,item,label,label w,i,1,0"), {}, r"'label', 'label \(2\)'"),
        (table("_unit_id,_trusted_judgments,q 1,3,a"), {}, "full report"),
        (table("item,text i,x j,y"), {}, "worker=NAME,item=NAME.*'item', 'text'"),
        (answers('{"start": 1}'), {}, "Row 1 .*start"),
        ([DATA / "toloka.tsv", DATA / "snow.tsv"], {}, "snow.tsv.*toloka.tsv"),
        ([DATA / "judgments.csv", DATA / "crowd_kit.csv"], {}, "crowd_kit.csv.*judgments.csv"),
    ],
)
def test_refusals(source, arguments, message):
    with pytest.raises(DataError, match=message) as error:
        read_judgments(source, **arguments)
    assert error.type is DataError


def test_items():
    source = table("ID,Content,media,type 2,b,m,real 1,a,m,scam 1,a,,scam 3,,n,unknown")
    items = read_items(source, positive="scam", columns={"group": "media", "gold": "type"})
    assert [values(row) for row in items.to_numpy()] == [
        ["2", "b", "m", 0],
        ["1", "a", "m", 1],
        ["3", None, "n", None],
    ]
    assert "1 repeated row" in notes(items)
    assert read_items(table("text a b"), columns="item=row")["item"].tolist() == ["1", "2"]
    for arguments, message in [
        ({"positive": "scam"}, "item_columns.*gold=NAME"),
        ({"positive": "spam", "columns": "gold=type"}, "item_positive.*'real', 'scam'"),
        ({"columns": "item=media"}, "Row 3 .*item"),
        ({"columns": "item=type,text=row"}, "'scam'.*row 2.*row 3"),
    ]:
        with pytest.raises(DataError, match=message):
            read_items(source, **arguments)


def test_features(tmp_path):
    frame = pd.DataFrame({"x10": [1 / 3, 1e-30], "x2": [True, False]}, index=[8, 7])
    expected = pd.DataFrame(
        {"x2": [1.0, 0.0], "x10": [1 / 3, 1e-30]}, index=pd.Index(["8", "7"], name="item")
    )
    frame.to_csv(tmp_path / "f.csv", sep=";", decimal=",")
    frame.to_parquet(tmp_path / "f.parquet")
    for source in (frame, tmp_path / "f.csv", tmp_path / "f.parquet"):
        pd.testing.assert_frame_equal(read_features(source), expected, check_exact=True)
    for source, message in [
        (table("item,x a,1 b,"), "'x' of item 'b'"),
        (table("item,x a,1 a,2"), "item 'a'"),
        (table("item,x,gold a,1,1"), "'gold'"),
        (pd.DataFrame({"item": ["a"], "x": ["1,234"]}), "Row 1 .*'1,234'"),
    ]:
        with pytest.raises(DataError, match=message):
            read_features(source)


def test_a_word_processors_punctuation_makes_no_class_of_its_own():
    said = ["1 - Poor", "1 - Poor", "1 – Poor", "5 - Fine", "Can't tell", "Can't tell", "Can’t tell"]
    table = pd.DataFrame({"worker": "w", "item": range(7), "label": said})
    counts = read_judgments(table)["label"].value_counts().to_dict()
    assert counts == {"1 - Poor": 3, "5 - Fine": 1, "Can't tell": 3}
    rows = read_judgments(table, positive="1 - Poor", missing="can't tell")
    assert rows["label"].tolist() == [1, 1, 1, 0]


def prodigy(path, *records):
    base = {"text": "x", "_input_hash": 1, "_task_hash": 1, "answer": "accept"}
    path.write_text(
        "\n".join(json.dumps(base | {"_session_id": f"s{n}"} | one) for n, one in enumerate(records))
    )
    return path


def test_prodigys_options_are_the_answer_and_its_button_is_a_status(tmp_path):
    buttons = [{"accept": [2, 1]}, {"accept": [1], "answer": "reject"}, {"accept": [], "answer": "ignore"}]
    rows = read_judgments(prodigy(tmp_path / "a.jsonl", *buttons, {"accept": []}), keep="all")
    assert rows["status"].tolist() == ["kept", "rejected", "cancelled", "blank"]
    assert rows["label"][0] == "1|2"


def test_prodigys_label_is_the_question(tmp_path):
    asked = [{"label": "RUDE"}, {"label": "RUDE", "answer": "reject"}, {"label": "SPAM", "_task_hash": 2}]
    with pytest.raises(DataError, match="from 'RUDE', 'SPAM'"):
        read_judgments(path := prodigy(tmp_path / "a.jsonl", *asked))
    assert read_judgments(path, answer="rude")["label"].tolist() == ["accept", "reject"]
    with pytest.raises(DataError, match=r"'ner_manual'.*`answer`"):
        read_judgments(prodigy(path, {"_view_id": "ner_manual", "spans": []}))


def test_mturk_inputs_and_answers_that_count_from_different_numbers():
    rows = read_judgments(hits("Input.url1,Input.url2,Answer.ok0,Answer.ok1 a,b,yes,no"))
    assert said(rows, "item", "label", "position") == [("a", "1", "1"), ("b", "0", "2")]


def test_argilla_records_with_a_field_named_like_a_worker_and_arrays_of_numbers():
    lists = {"q.responses": "[3 1]", "q.responses.users": "['u' 'v']", "annotator": "uploaded"}
    assert said(read_judgments(pd.DataFrame([{"id": "r"} | lists]))) == [("u", "r", "3"), ("v", "r", "1")]
