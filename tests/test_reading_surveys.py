"""Made-up exports of Qualtrics and Argilla, and what holds for every platform."""

import json

import numpy as np
import pandas as pd
import pytest

from bbias_helpers import DataError, read_judgments

from .helpers.made_up_votes import read_table
from .helpers.small_tables import answers, hits, notes, table, values


def survey(path, **columns):
    """Each column is its wording, its ImportId, and three responses, of which the last is a preview."""
    system = {
        "StartDate": ["Start Date", "startDate", *["2024-05-01 10:00:00"] * 3],
        "Status": ["Response Type", "status", "IP Address", "IP Address", "Survey Preview"],
        "IPAddress": ["IP Address", "ipAddress", *["192.0.2.1"] * 3],
        "ResponseId": ["Response ID", "_recordId", "R_a", "R_b", "R_c"],
        "rude_1": ["Rude? - first text", "QID7_1", "Yes", "No", "No"],
        "rude_2": ["Rude? - second text", "QID7_2", "No", "-99", "No"],
        "rude_3": ["Rude? - third text", "QID7_3", "Yes", "", "No"],
    }
    rows = pd.DataFrame(system | columns)
    rows.loc[1] = [
        json.dumps(dict(zip(["ImportId", "choiceId"], n.split(":"), strict=False))) for n in rows.loc[1]
    ]
    rows.to_csv(path, index=False)
    return path


def test_a_matrix_is_a_page_and_nothing_personal_comes_along(tmp_path):
    rows = read_judgments(path := survey(tmp_path / "s.csv"), keep="all")
    assert rows["status"].tolist() == ["kept"] * 4 + ["blank"] * 2 + ["rejected"] * 3
    kept = rows.query("status == 'kept'")
    assert kept["label"].tolist() == [1, 0, 1, 0]
    assert kept["position"].tolist() == [1, 2, 3, 1]
    assert kept["text"].iloc[1] == "second text"
    assert "display order" in notes(rows)
    assert "IPAddress" not in read_table(path)
    assert read_judgments(pd.read_csv(path).drop(1), keep="all").equals(rows)  # as the Excel export has it


@pytest.mark.parametrize(
    "order",
    [
        {
            f"rude_DO_{n}": ["", f"QID7_DO:{n}", *shown]
            for n, shown in enumerate(["321", "112", ["2", "", "3"]], 1)
        },
        {"rude_DO": ["", "QID7_DO", "2|3|1", "2|1", "1|2|3"]},
        {"rude_DO": ["", "QID7_DO", "second text|third text|first text", "second text|first text", "1|2|3"]},
    ],
)
def test_display_order_gives_positions_and_leaves_out_what_was_not_shown(order, tmp_path):
    rows = read_judgments(survey(tmp_path / "s.csv", **order), keep="all").query("worker != 'R_c'")
    assert rows["position"].tolist() == [3, 1, 2, 2, 1]


def test_several_matrices_and_loose_questions_must_be_named(tmp_path):
    more = {f"spam_{n}": [f"Spam? - {n}", f"QID8_{n}", "Yes", "No", "No"] for n in (1, 2)}
    more |= {f"Q{n}": [f"Text {n}?", f"QID{n}", "a,b", "b", "b"] for n in (1, 2)}
    with pytest.raises(DataError, match="'rude', 'spam'"):
        read_judgments(path := survey(tmp_path / "s.csv", **more))
    assert read_judgments(path, answer="rude,spam")["batch"].value_counts().tolist() == [4, 4]
    assert read_judgments(path, answer="Q1+Q2", positive="a")["label"].tolist() == [1, 1, 0, 0]


def test_matrices_that_share_a_tag_and_looped_ones_are_all_offered(tmp_path):
    more = {f"rude_{n + 3}": [f"Rude? - {n}", f"QID8_{n}", "Yes", "No", "No"] for n in (1, 2)}
    more |= {f"1_Q9_{n}": [f"Spam? - {n}", f"1_QID9_{n}", "Yes", "No", "No"] for n in (1, 2)}
    with pytest.raises(DataError, match="'rude', 'QID8', '1_Q9'"):
        read_judgments(path := survey(tmp_path / "s.csv", **more))
    assert read_judgments(path, answer="*")["batch"].value_counts().tolist() == [4, 4, 4]


def test_a_dash_in_the_question_does_not_hide_the_statement(tmp_path):
    said = {
        f"rude_{n}": [f"Part 1 - Rude? - {t}", f"QID7_{n}", "Yes", "No", "No"] for n, t in enumerate("abc", 1)
    }
    rows = read_judgments(survey(tmp_path / "s.csv", **said, rude_DO=["", "QID7_DO", *["b|c|a"] * 3]))
    assert rows["position"].tolist() == [3, 1, 2] * 2


def test_argilla_nested_and_flattened(tmp_path):
    said = [{"value": ["spam", "rude"], "user_id": "u1"}, {"value": ["fine"], "user_id": "u2"}]
    nested = [{"id": "r1", "fields": {"text": "x"}, "responses": {"tags": said}, "status": "completed"}]
    nested.append({"id": "r2", "fields": {"text": "y"}, "responses": {}, "status": "pending"})
    (tmp_path / "records.json").write_text(json.dumps(nested))
    rows = read_judgments(tmp_path / "records.json", positive="spam")
    assert rows[["worker", "item", "label", "text"]].to_numpy().tolist() == [
        ["u1", "r1", 1, "x"],
        ["u2", "r1", 0, "x"],
    ]
    assert "drafts" in notes(rows)
    lists = {"": ["spam", "fine"], ".users": ["u1", "u2"], ".status": ["submitted", "draft"]}
    flat = pd.DataFrame([{"id": "r1", "text": "x"} | {f"tags.responses{k}": v for k, v in lists.items()}])
    flat.to_csv(tmp_path / "flat.csv", index=False)
    flat.to_parquet(tmp_path / "flat.parquet")
    pd.read_parquet(tmp_path / "flat.parquet").to_csv(tmp_path / "arrays.csv")  # as ['spam' 'fine']
    for source in (flat, tmp_path / "flat.csv", tmp_path / "arrays.csv"):
        assert read_judgments(source, keep="all")["status"].tolist() == ["kept", "blank"]
    with pytest.raises(DataError, match=r"Row 1 .*spam"):
        read_judgments(flat.assign(**{"tags.responses.users": [["u1"]]}))


def test_several_choices_and_no_answer_on_any_platform():
    cells = ['["spam"]', '["rude", "spam"]', '["fine"]', "{}", "[]"]
    mturk = hits("Input.text a b c d e").assign(**{"Answer.category.labels": cells})
    toloka = table("INPUT:text,ASSIGNMENT:worker_id a,w b,w c,w d,w e,w")
    toloka["OUTPUT:tags"] = ["spam", "rude,spam", "fine, not spam", "", ""]
    for source in (mturk, toloka, answers(*cells)):
        rows = read_judgments(source, positive="spam", keep="all").sort_values("item")
        assert values(rows["label"]) == [1, 1, 0, None, None]


def test_thousands_are_not_decimals_and_more_names_are_known():
    assert read_judgments(answers("1,000", "10", "10,000", "10,0"))["label"].tolist() == [
        "1,000",
        "10",
        "10,000",
        "10",
    ]
    assert read_judgments(table("coder,instance_id,label u,i,1"))["item"].tolist() == ["i"]


def test_ranges_are_classes_and_not_lists():
    assert read_judgments(answers("[0, 5]", "[5, 10]"), positive="[0, 5]")["label"].tolist() == [1, 0]
    assert read_judgments(answers("[0, 5]", "[5]"), positive="5")["label"].tolist() == [1, 1]


def order_of(ids, numbers, worded):
    """Three statements with these ids, shown third, first and second, and their order under `numbers`."""
    columns = {}
    for row, (own, number, place) in enumerate(zip(ids, numbers, "312", strict=True), 1):
        columns[f"rude_{row}"] = [f"Rude? - text {row}", f"QID7_{own}", "Yes", "No", "No"]
        wording = f"Rude? - Display Order - text {row}" * worded
        columns[f"rude_DO_{number}"] = [wording, f"QID7_DO:{number}", *place * 3]
    return columns


@pytest.mark.parametrize(
    ("ids", "numbers", "worded"),
    [
        ([3, 1, 2], [1, 2, 3], False),
        ([3, 1, 2], [1, 2, 3], True),
        ([1, 40, 41], [1, 2, 3], False),
        ([4, 1, 9], [4, 1, 9], False),
        ([3, 1, 2], [3, 1, 2], True),
    ],
)
def test_display_order_follows_a_matrixs_rows_and_a_sliders_ids(ids, numbers, worded, tmp_path):
    rows = read_judgments(survey(tmp_path / "s.csv", **order_of(ids, numbers, worded)))
    assert rows["position"].tolist() == [3, 1, 2] * 2


def test_a_listed_order_that_may_be_rows_or_ids_is_refused(tmp_path):
    moved = {name: one for name, one in order_of([3, 1, 2], "123", False).items() if "DO" not in name}
    with pytest.raises(DataError, match="'rude_DO'"):
        read_judgments(survey(tmp_path / "s.csv", **moved, rude_DO=["", "QID7_DO", *["2|3|1"] * 3]))


def without_matrix(path, **columns):
    pd.read_csv(survey(path, **columns)).drop(columns=["rude_1", "rude_2", "rude_3"]).to_csv(
        path, index=False
    )
    return path


def test_loop_and_merge_has_an_item_for_each_turn(tmp_path):
    loops = {
        f"{n}_{q}": [f"text {n} - {q}?", f"{n}_QID{i}", "Yes", "No", "No"]
        for n in (1, 2)
        for i, q in enumerate("ab")
    }
    with pytest.raises(DataError, match="'a', 'b'"):
        read_judgments(path := without_matrix(tmp_path / "s.csv", **loops))
    rows = read_judgments(path, answer="b")
    assert rows["item"].tolist() == ["1_b", "2_b"] * 2
    assert rows["position"].tolist() == [1, 2] * 2
    unpaged = read_judgments(path, answer="b", columns="batch=")
    assert unpaged["batch"].equals(unpaged["item"])
    assert "position" not in unpaged


def test_single_questions_that_ask_alike_are_items_in_their_blocks_order(tmp_path):
    singles = {f"Q{n}": [f"How rude is this? Text {n}", f"QID{n}", str(n), "1", "1"] for n in (1, 2, 3)}
    singles["age"] = ["Your age group", "QID9", "2", "3", "1"]
    order = {"Block_DO": ["", "BL_x_DO", "Q3|Q1|Q2", "Q1|Q2|Q3", "Q1|Q2|Q3"]}
    path = without_matrix(tmp_path / "s.csv", **singles, **order)
    with pytest.raises(DataError) as refusal:
        read_judgments(path)
    rows = read_judgments(path, **refusal.value.settings)
    assert rows["item"].tolist() == ["Q1", "Q2", "Q3"] * 2
    assert rows["position"].tolist() == [2, 3, 1, 1, 2, 3]
    unlike = {name: [name, *rest] for name, (_, *rest) in singles.items()}
    with pytest.raises(DataError, match="`answer`"):
        read_judgments(path := without_matrix(tmp_path / "s.csv", **unlike))
    assert read_judgments(path, answer="Q*")["item"].nunique() == 3


def test_what_a_respondent_never_reached_is_no_unticked_box(tmp_path):
    for finished, n_answers in [("True", 6), ("False", 4)]:
        path = survey(tmp_path / "s.csv", Finished=["Finished", "finished", "True", finished, "True"])
        assert len(read_judgments(path, blank="no")) == n_answers


def test_unticked_boxes_of_mturk_but_for_empty_slots_and_rejected_work():
    source = hits(
        "AssignmentStatus,Input.id_1,Input.id_2,Input.id_3,Answer.bad_1,Answer.bad_3 "
        "Approved,a,b,c,on, Approved,d,e,,, Rejected,f,g,h,,on"
    )
    rows = read_judgments(source, blank="no", positive="on")
    assert rows.set_index("item")["label"].to_dict() == {"a": 1, "b": 0, "c": 0, "d": 0, "e": 0}


def test_unticked_boxes_of_prodigy_but_for_ignored_tasks():
    tasks = {"id": list("abc"), "accept": [["bad"], [], []], "answer": ["accept", "accept", "ignore"]}
    rows = read_judgments(pd.DataFrame(tasks | {"_annotator_id": "w"}), blank="no", positive="bad")
    assert rows.set_index("item")["label"].to_dict() == {"a": 1, "b": 0}


def test_prodigy_asks_who_is_behind_unnamed_sessions_and_what_an_item_is():
    sessions = ["job-2024-05-01_10-00-00", "job-2024-05-02_10-00-00"]
    tasks = pd.DataFrame(
        {"_input_hash": 1, "_task_hash": [1, 2], "_session_id": sessions, "answer": "accept"}
    )
    tasks.loc[1, "answer"] = "reject"
    for columns, asked in [("item=_task_hash", "worker=file"), ("worker=file", "item=_task_hash")]:
        with pytest.raises(DataError, match=asked):
            read_judgments(tasks, columns=columns)
    rows = read_judgments(tasks, columns="worker=file,item=_task_hash")
    assert (rows["worker"].nunique(), rows["item"].nunique()) == (1, 2)


def test_an_uploaded_label_is_not_taken_for_a_crowdflower_answer():
    report = table("_unit_id,_worker_id,label,verdict 1,a,spam,spam 1,b,spam,ok 2,a,ok,ok")
    with pytest.raises(DataError, match="'label', 'verdict'"):
        read_judgments(report)
    assert read_judgments(report.drop(columns="label"))["label"].value_counts().to_dict() == {
        "ok": 2,
        "spam": 1,
    }


@pytest.mark.parametrize(
    "header",
    [
        "_unit_id,_worker_id,text,judgement",
        "Input.id,WorkerId,Input.text,Answer.spam",
        "INPUT:id,ASSIGNMENT:worker_id,INPUT:text,OUTPUT:spam",
        "id,annotator,text,choice,annotation_id,created_at",
    ],
)
def test_a_platforms_answers_never_change_what_is_read(header):
    rng = np.random.default_rng(0)
    places = [(item, worker) for item in "abcd" for worker in "uvw"]
    for share in (0.15, 0.5, 0.85):
        labels = rng.permutation(np.arange(len(places)) < share * len(places)).astype(int).tolist()
        cells = [
            [*place, f"about {place[0]}", label, 1, ""] for place, label in zip(places, labels, strict=True)
        ]
        names = header.split(",")
        rows = read_judgments(pd.DataFrame(cells).iloc[:, : len(names)].set_axis(names, axis=1))
        assert rows.set_index(["item", "worker"])["label"].to_dict() == dict(zip(places, labels, strict=True))
