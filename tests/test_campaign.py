"""A campaign from start to finish, against simulated workers."""

import json
import re
import shutil
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pandas as pd
import pytest

import bbias_helpers as bb
from bbias_helpers.campaign import Campaign, Desk

from .helpers.campaigns import FEATURES, ITEMS, SMALL, TRUTH, annotation, answered, contents, world
from .helpers.made_up_votes import read_table
from .helpers.notebook_steps import data_of

AWKWARD = ["=1+1", '<b>bold</b> & "so", $x$', "NA", "two\nlines", "'=quoted", "café ☕", "@me", "-3"]


def export(campaign, file, *annotations):
    """A Label Studio export of round 1, in which the first tasks have these annotations."""
    tasks = json.loads((campaign.path / "rounds/001/label_studio_tasks.json").read_bytes())
    made = [*annotations, *[[]] * len(tasks)]
    file.write_text(json.dumps([t | {"id": i, "annotations": made[i]} for i, t in enumerate(tasks)]))
    return file


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    started = Campaign(tmp_path_factory.mktemp("campaign"), ITEMS, FEATURES, **SMALL)
    started.advance()
    return started.path


@pytest.fixture
def campaign(template, tmp_path):
    return Campaign(shutil.copytree(template, tmp_path / "campaign"))


def test_a_round_trip_labels_the_whole_pool_and_prepares_the_next_round(campaign):
    first = campaign.batches(1)
    assert first.groupby("batch")["position"].agg(list).tolist() == [[1, 2, 3]] * 4
    assert campaign.take_in(answered(first)).rows == {"new": 24}
    labels = campaign.advance()
    assert labels["basis"].value_counts().to_dict() == {"classifier": 42, "votes": 12, "gold": 6}
    assert labels["label"].tolist() == TRUTH.tolist()
    assert labels.loc[first["item"], "votes"].eq(2).all()
    assert len(set(campaign.batches()["item"]) - set(TRUTH.index[:6])) == 24
    progress = campaign.progress()[["state", "votes_received", "votes_awaited"]]
    assert progress.to_numpy().tolist() == [["complete", 24, 0], ["out", 0, 24]]
    assert read_table(campaign.path / "labels.csv")["label"].tolist() == TRUTH.astype(str).tolist()
    read = bb.read_judgments(campaign.path / "judgments.csv")
    assert len(read) == 24
    assert read["label"].tolist() == TRUTH[read["item"]].tolist()


@pytest.mark.slow
def test_opening_with_no_results_changes_nothing(campaign):
    campaign.take_in(answered(campaign.batches(1)))
    campaign.advance()
    before = {file: file.stat().st_mtime_ns for file in map(campaign.path.joinpath, contents(campaign.path))}
    Campaign(campaign.path).advance()
    Campaign(campaign.path, ITEMS[::-1], FEATURES[::-1], strategy="AUTO", **SMALL).advance()
    assert {f: f.stat().st_mtime_ns for f in map(campaign.path.joinpath, contents(campaign.path))} == before


@pytest.mark.parametrize(
    ("again", "message"),
    [
        ({"k": 4}, r"`k`.*campaign\.json"),
        ({"classes": "ham,spam"}, "`classes`"),
        ({"items": ITEMS[1:]}, "`new_items_file`"),
        ({"features": FEATURES + 1}, "features"),
    ],
)
def test_what_is_given_again_must_agree(campaign, again, message):
    with pytest.raises(bb.DataError, match=message):
        Campaign(campaign.path, **again)


@pytest.mark.parametrize(
    ("items", "settings", "message"),
    [
        (None, {}, "`items_file`"),
        (world(known=60)[0], {}, "gold="),
        (ITEMS.assign(group=ITEMS["item"]), {}, "group="),
        (ITEMS, {"classes": "spam,ham"}, "'0', '1'.*`classes`"),
        (ITEMS.assign(gold="spam"), {}, "`classes`"),
        (world(known=0)[0], {"classes": "a,b,c", "strategy": "VR"}, "VR"),
        (world(known=0)[0], {"classes": "a,b,c", "strategy": "WDA"}, "`solver`"),
        (world(known=0)[0], {"pilot": "size"}, "gold"),
        (ITEMS, {"votes": 0}, "`votes`"),
        (ITEMS, {"vote": 3}, "'vote'"),
    ],
)
def test_a_bad_start_leaves_nothing_behind(tmp_path, items, settings, message):
    with pytest.raises(bb.DataError, match=message):
        Campaign(tmp_path / "new", items, FEATURES, **settings)
    assert not (tmp_path / "new").exists()


def test_a_start_overwrites_none_of_the_users_files(tmp_path):
    (tmp_path / "labels.csv").write_text("mine")
    with pytest.raises(bb.DataError, match=r"labels\.csv"):
        Campaign(tmp_path, ITEMS, FEATURES)
    assert contents(tmp_path) == {"labels.csv": b"mine"}


def test_the_same_answers_count_once_however_they_are_saved(campaign, tmp_path):
    rows = answered(campaign.batches(1))
    rows.to_csv(tmp_path / "first.csv", index=False)
    campaign.take_in(tmp_path / "first.csv")
    campaign.advance()
    before = contents(campaign.path)
    assert before["results/001/1-first.csv"] == (tmp_path / "first.csv").read_bytes()
    resaved = rows[::-1].assign(label=rows["label"].map({0: "No", 1: "YES"}))
    resaved.to_csv(tmp_path / "again.tsv", sep="\t", index=False)
    assert campaign.take_in([tmp_path / "first.csv", tmp_path / "again.tsv"]).rows == {"repeated": 48}
    campaign.advance()
    assert contents(campaign.path) == before


@pytest.mark.slow
def test_partial_and_late_results_open_one_round_and_resend_nothing(campaign):
    rows = answered(campaign.batches(1))
    campaign.take_in(rows[:6])
    campaign.take_in(rows[6:12].query("worker == 'w1'"))
    campaign.advance()
    assert campaign.progress().loc[1].tolist() == ["VR", "out", 4, 1, 1, 2, 9, 15]
    assert re.search(r"rounds/002.* 24 .*rounds/001.* 15 .*`close_round`", campaign.next_step())
    assert campaign.take_in(rows).rows == {"new": 15, "repeated": 9}
    campaign.advance()
    assert campaign.progress()["state"].tolist() == ["complete", "out"]
    assert campaign.batches()["item"].is_unique


@pytest.mark.slow
def test_closing_a_round_returns_its_unanswered_items_and_late_answers_still_count(tmp_path):
    campaign = Campaign(tmp_path, ITEMS[:18], FEATURES, **SMALL)
    first = campaign.batches(1)
    campaign.take_in(answered(first[:3]))
    campaign.advance()
    assert campaign.progress().index.tolist() == [1]
    campaign.close(1)
    campaign.advance()
    assert set(campaign.batches(2)["item"]) == set(first["item"][3:])
    assert campaign.progress()["votes_awaited"].tolist() == [0, 18]
    assert campaign.take_in(answered(first[3:6])).rows == {"new": 6}
    with pytest.raises(bb.DataError, match="7"):
        campaign.close(7)


@pytest.mark.slow
def test_the_last_items_go_out_once_k_is_lowered(tmp_path):
    campaign = Campaign(tmp_path, ITEMS[:20], FEATURES, **SMALL)
    campaign.take_in(answered(campaign.batches(1)))
    campaign.advance()
    assert re.search(" 2 .*`k`", campaign.next_step())
    manifest = tmp_path / "campaign.json"
    manifest.write_text(manifest.read_text().replace('"k": 3', '"k": 2'))
    campaign.advance()
    campaign.take_in(answered(campaign.batches(2)))
    assert set(campaign.advance()["basis"]) == {"gold", "votes"}
    assert campaign.progress().index.tolist() == [1, 2]
    assert "pool" in campaign.next_step()


@pytest.mark.slow
@pytest.mark.parametrize("pages", ["fixed", "redealt"])
def test_a_first_round_may_hold_every_item(tmp_path, pages):
    campaign = Campaign(tmp_path, ITEMS[6:15], FEATURES, pages=pages, **SMALL)
    sent = campaign.batches(1)
    campaign.take_in(sent[["batch", "item"]].assign(worker=sent["batch"], label=sent["item"].map(TRUTH)))
    assert set(campaign.advance()["basis"]) == {"votes"}
    assert len(campaign.progress()) == 1


def test_cumulative_exports_count_the_latest_edit_whichever_arrives_last(campaign, tmp_path):
    def take(name, *annotations):
        return campaign.take_in(export(campaign, tmp_path / name, *annotations)).rows

    first, skip = annotation(1, ["no", "no", "no"]), annotation(2, [], cancelled=True)
    assert take("a.json", [first, skip]) == {"cancelled": 3, "new": 3}
    edited, other = annotation(1, ["yes", "no", "no"], edited=5), annotation(2, ["yes"] * 3, 6)
    assert take("b.json", [edited, skip], [other]) == {"cancelled": 3, "changed": 1, "new": 3, "repeated": 2}
    assert take("stale.json", [first]) == {"repeated": 2, "replaced": 1}
    assert campaign.judgments()["label"].tolist() == [1, 0, 0, 1, 1, 1]
    # Submitting a task a second time changes the page. It does not add one.
    assert take("c.json", [edited, annotation(1, ["no"] * 3, 9)])["changed"] == 1
    assert campaign.judgments()["label"].tolist() == [0, 0, 0, 1, 1, 1]


def test_a_later_file_corrects_or_rejects_an_answer_and_a_blank_does_not(campaign):
    rows = answered(campaign.batches(1)[:3], ["w1"]).assign(label="no", status="approved")
    campaign.take_in(rows)
    later = rows.assign(label=["yes", "", "no"], status=["approved", "approved", "rejected"])
    assert campaign.take_in(later).rows == {"blank": 1, "changed": 1, "rejected": 1}
    assert campaign.judgments()[["position", "label"]].to_numpy().tolist() == [[1, 1], [2, 0]]
    assert sorted(campaign.answers()["status"]) == [
        "blank",
        "kept",
        "kept",
        "rejected",
        "replaced",
        "replaced",
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: rows.assign(campaign="c0ther"), "'c0ther'"),
        (lambda rows: rows.replace("r001-b002", "r009-b002"), "Row 8 .*'r009-b002'"),
        (lambda rows: rows.assign(item="000"), "'000'"),
        (lambda rows: rows.assign(label=[*rows["label"][1:], "yse"]), "Row 25 .*'yse'"),
        (lambda rows: rows.assign(worker="w1", label=rows.index % 2), "'w1'"),
        (lambda rows: rows.drop(columns="batch"), "batch="),
        (lambda rows: rows.assign(label=""), "`label`"),
    ],
)
def test_one_bad_file_is_refused_with_nothing_changed(campaign, tmp_path, spoil, message):
    rows, before = answered(campaign.batches(1)), contents(campaign.path)
    rows.to_csv(tmp_path / "good.csv", index=False)
    spoil(rows).to_csv(tmp_path / "bad.csv", index=False)
    with pytest.raises(bb.DataError, match=f"bad.csv: .*{message}"):
        campaign.take_in([tmp_path / "good.csv", tmp_path / "bad.csv"])
    assert contents(campaign.path) == before


def test_a_twin_campaigns_export_is_refused(campaign, tmp_path):
    twin = Campaign(tmp_path / "twin", ITEMS, FEATURES, **SMALL)
    assert twin.batches()["item"].equals(campaign.batches()["item"])
    with pytest.raises(bb.DataError, match="`campaign_dir`"):
        campaign.take_in(export(twin, tmp_path / "twin.json", [annotation(1, ["no"] * 3)]))


def test_other_platforms_results_are_read_with_their_own_names(campaign):
    rows = answered(campaign.batches(1))
    theirs = pd.DataFrame({"page no": rows["batch"], "item": rows["item"], "worker": rows["worker"]})
    theirs["verdict"] = rows["label"].map({0: "ham", 1: "spam"})
    campaign.take_in(theirs, answer="verdict", positive="spam", columns="batch=page no")
    judgments = campaign.judgments()
    assert len(judgments) == 24
    assert judgments["label"].tolist() == TRUTH[judgments["item"]].tolist()


def test_a_sheet_survives_a_spreadsheet_that_turns_ids_into_numbers(campaign, tmp_path):
    sheet, book = read_table(campaign.path / "rounds/001/sheet.csv"), openpyxl.Workbook()
    book.active.append(list(sheet))
    for number, row in sheet.iterrows():
        label = ["no", "yes"][TRUTH[row["item"]]] if number < 9 else None
        book.active.append(list((row.to_dict() | {"item": int(row["item"]), "label": label}).values()))
    book.save(tmp_path / "sheet.xlsx")
    with pytest.raises(bb.DataError, match=r"Row 2 .*`worker`"):
        campaign.take_in(tmp_path / "sheet.xlsx")
    book.active.cell(2, sheet.columns.get_loc("worker") + 1, "w1")
    book.save(tmp_path / "sheet.xlsx")
    receipt = campaign.take_in(tmp_path / "sheet.xlsx")
    assert receipt.rows == {"blank": 3, "new": 9}
    assert re.search("'w1'.* 12 ", " ".join(receipt.notes))
    assert set(campaign.judgments()["worker"]) == {"w1"}
    assert campaign.judgments()["item"].tolist() == sheet["item"][:9].tolist()


def test_text_stays_text_and_in_order_on_every_way_out(tmp_path):
    items, question = pd.DataFrame({"item": AWKWARD, "text": AWKWARD[::-1]}), "<i>Over $5?</i>"
    Campaign(tmp_path, items, k=8, classes=["a<b", '"c" & d'], question=question)
    campaign, folder = Campaign(tmp_path, items), tmp_path / "rounds/001"
    sent = campaign.batches(1)
    assert dict(zip(sent["item"], sent["text"], strict=True)) == dict(items.to_numpy())
    as_shown = pd.read_csv(folder / "sheet.csv", dtype=str, keep_default_na=False)
    assert not any(cell.startswith(tuple("=+-@")) for cell in as_shown.to_numpy().ravel())
    (task,) = json.loads((folder / "label_studio_tasks.json").read_bytes())
    assert [task["data"][f"text_{slot}"] for slot in range(1, 9)] == sent["text"].tolist()
    config = ElementTree.parse(folder / "label_studio_config.xml")
    assert [choice.get("value") for choice in config.iter("Choice")] == ["a<b", '"c" & d'] * 8
    # The labelling page writes these as text, which tests/test_browser.py checks.
    assert Desk(campaign.records).answer("w1", "open")["page"]["texts"] == sent["text"].tolist()
    campaign.take_in(read_table(folder / "sheet.csv").assign(worker="w1", label="a<b"))
    assert campaign.judgments()["item"].tolist() == sent["item"].tolist()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("strategy", "used"),
    [("auto", ["VR", "VR"]), ("MU", ["RND", "MU"]), ("WDA", ["RND", "WDA"])],
)
def test_a_start_with_no_labels_predicts_nothing_until_it_can(tmp_path, strategy, used):
    campaign = Campaign(tmp_path, ITEMS.drop(columns="gold"), FEATURES, strategy=strategy, **SMALL)
    assert campaign.advance()[["label", "probability"]].isna().all(axis=None)
    assert campaign.page_tests() == {}
    campaign.take_in(answered(campaign.batches(1)))
    assert campaign.advance()["label"].tolist() == TRUTH.tolist()
    assert campaign.progress()["strategy"].tolist() == used


@pytest.mark.slow
@pytest.mark.parametrize("classes", [("no", "maybe", "yes"), ("0", "1", "2"), ("spam", "ham")])
def test_a_class_may_first_appear_in_a_later_file(tmp_path, classes):
    items, features, truth = world(known=0, classes=classes)
    campaign = Campaign(tmp_path, items, features, classes=classes, **SMALL)
    rows = answered(campaign.batches(1), truth=truth)
    campaign.take_in(rows[rows["label"] == classes[0]])
    assert set(campaign.advance()["basis"]) == {"votes", "none"}
    campaign.take_in(rows)
    campaign.take_in(answered(campaign.batches(2), truth=truth))
    labels = campaign.advance()
    assert labels["label"].tolist() == truth.tolist()
    assert labels[[f"p_{name}" for name in classes]].sum(axis=1).to_numpy() == pytest.approx(1, abs=1e-3)
    assert list(campaign.page_tests()) == list(classes if len(classes) > 2 else classes[1:])


@pytest.mark.slow
def test_a_pilot_finds_a_planted_page_effect_and_hides_its_design(tmp_path):
    items, features, truth = world(200, known=150)
    campaign = Campaign(tmp_path, items, features, pilot="positives", n_batches=2)
    pilot = campaign.batches(1)
    assert pilot.groupby("batch")["focal"].sum().tolist() == [1] * 200
    for name in ("sheet_team1.csv", "pages_team1.csv", "label_studio_tasks_team1.json"):
        assert not any(word in (tmp_path / "rounds/001" / name).read_text() for word in ("focal", "gold"))
    crowd = bb.SimulatedCrowd(items.assign(gold=truth.array), bias="polarised", bias_strength=2)
    campaign.take_in(crowd(pilot, np.random.default_rng(0)))
    campaign.advance()
    assert campaign.page_tests()["yes"].verdict == "polarised"
    assert campaign.progress()["strategy"].tolist() == ["pilot", "VR"]
    assert bb.rate_ratios(bb.read_judgments(tmp_path / "judgments.csv"))["ratio"].median() > 1


def test_the_widget_shows_nobody_a_focal_item_twice(tmp_path):
    items, features, truth = world(known=50)
    campaign = Campaign(tmp_path, items, features, pilot="positives", pilot_batches=16, k=3, votes=10)
    pilot = campaign.batches(1)
    batch, item = pilot.loc[pilot["focal"], ["batch", "item"]].iloc[0]
    campaign.take_in(answered(pilot[pilot["batch"] == batch], ["w1"], truth))
    again = set(pilot["batch"][pilot["item"] == item]) - {batch}
    assert again
    assert again <= set(Desk(campaign.records).pages_for("w2")["batch"])
    assert again.isdisjoint(Desk(campaign.records).pages_for("w1")["batch"])


def test_each_page_size_of_a_pilot_gets_its_own_label_studio_project(tmp_path):
    campaign = Campaign(tmp_path, world(known=30)[0], FEATURES, k=3, pilot="size", pilot_batches=16)
    sizes = campaign.batches(1).groupby("batch").size().value_counts()
    for size, suffix in {1: "_1", 2: "_2", 3: ""}.items():
        files = tmp_path.glob(f"rounds/001/label_studio_tasks{suffix}_team*.json")
        tasks = [task for file in files for task in json.loads(file.read_bytes())]
        config = ElementTree.parse(tmp_path / f"rounds/001/label_studio_config{suffix}.xml")
        assert (len(tasks), len(list(config.iter("Choices")))) == (sizes[size], size)


@pytest.mark.slow
def test_the_widget_saves_each_page_and_resumes(campaign):
    def fill(name, reply, label):
        return desk.answer(name, "save", reply["page"]["batch"], [label] * 3)

    desk = Desk(campaign.records)
    assert desk.answer("", "open")["page"] is None
    first = desk.answer("w1", "open")
    with pytest.raises(bb.DataError, match="r001-b001"):
        fill("w1", first, None)
    assert campaign.judgments().empty
    second = fill("w1", first, "no")
    second = fill("w1", desk.answer("w1", "back", second["page"]["batch"]), "yes")
    desk.answer("w1", "skip", second["page"]["batch"])
    saved = Campaign(campaign.path).judgments()
    assert saved[["batch", "label"]].to_numpy().tolist() == [["r001-b001", 1]] * 3
    campaign.advance()
    assert campaign.progress().index.tolist() == [1]

    desk = Desk(Campaign(campaign.path).records)
    reply = desk.answer("w1", "open")
    assert reply["page"]["batch"] == "r001-b003"
    assert "2 pages" in reply["message"]
    reply = fill("w1", fill("w1", reply, "no"), "no")
    assert reply["page"] is None
    fill("w2", desk.answer("w2", "open"), "yes")
    assert desk.answer("w3", "open")["page"]["batch"] == "r001-b002"  # the first has its two votes
    campaign.advance()
    assert campaign.progress()["votes_received"].tolist() == [12, 0]


def test_an_edit_in_label_studio_counts_as_its_editors_and_is_told(tmp_path):
    campaign = Campaign(tmp_path / "c", ITEMS, FEATURES, **SMALL)
    by_the_first = annotation(1, ["yes"] * 3) | {"updated_by": 1}
    imported = annotation(3, ["no"] * 3) | {"updated_by": 9}
    receipt = campaign.take_in(export(campaign, tmp_path / "a.json", [by_the_first], [imported]))
    assert not [note for note in receipt.notes if "edited" in note]
    edited = annotation(1, ["no"] * 3, edited=5) | {"updated_by": 2}
    later = export(campaign, tmp_path / "b.json", [edited], [imported])
    assert any(re.search("2 edited.* 1", note) for note in campaign.take_in(later).notes)
    yeses = campaign.judgments().groupby("worker")["label"].sum()
    assert yeses.to_dict() == {"1": 3, "2": 0, "3": 0}
    assert set(bb.read_judgments(later)["worker"]) == {"2", "3"}


def test_files_with_only_texts_are_added_once_each(tmp_path):
    first = [f"simulated text {n}" for n in range(30)]
    second = ["a new one", "twice", "twice", first[7], "and another"]
    for name, texts in {"first": first, "second": second, "third": [*second, "the last"]}.items():
        pd.DataFrame({"text": texts}).to_csv(tmp_path / f"{name}.csv", index=False)
    given = {"campaign_dir": tmp_path / "c", "items_file": tmp_path / "first.csv"}
    campaign = Campaign(tmp_path / "c", data_of(given).items, **SMALL)
    sizes = []
    for name in ("second", "second", "first", "third"):
        campaign.add_items(data_of(given | {"new_items_file": tmp_path / f"{name}.csv"}).new_items)
        sizes.append(len(campaign.items))
    assert sizes == [34, 34, 34, 35]
    assert len(campaign.advance()) == 35
    assert sorted(campaign.items["text"]) == sorted([*first, *second[:3], "and another", "the last"])


def test_an_export_with_a_second_question_asks_which_is_the_answer(campaign):
    sent = campaign.batches(1).pivot(index="batch", columns="position", values="item")
    hits = pd.DataFrame({"HITId": sent.index, "AssignmentId": sent.index, "WorkerId": "w1"})
    hits["Input.batch"] = sent.index
    for slot, items in sent.items():
        hits[f"Input.item_{slot}"] = items.array
        hits[f"Answer.spam_{slot}"] = TRUTH[items].map({0: "no", 1: "yes"}).array
    hits["Answer.feedback"] = ["", "a nice task", "", ""]
    with pytest.raises(bb.DataError, match="`answer`"):
        campaign.take_in(hits)
    campaign.take_in(hits, answer="spam")
    taken = campaign.judgments()
    assert len(taken) == 12
    assert (taken["label"] == taken["item"].map(TRUTH)).all()
