"""Who gets which page in the notebook. tests/test_browser.py has the browser's half."""

import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import bbias_helpers as bb
from bbias_helpers.campaign import Campaign, Desk, records

from .helpers.campaigns import FEATURES, ITEMS, SMALL

TICKS = ["yes", "no", "no"]


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    return Campaign(tmp_path_factory.mktemp("desk"), ITEMS, FEATURES, **SMALL | {"votes": 1}).path


@pytest.fixture
def desk(template, tmp_path):
    return Desk(Campaign(shutil.copytree(template, tmp_path / "campaign")).records)


def test_people_who_start_together_get_different_votes_of_reshuffled_pages(tmp_path):
    campaign = Campaign(tmp_path, ITEMS, FEATURES, pages="redealt", **SMALL)
    vote_of = campaign.batches(1).groupby("batch")["vote"].first()
    desk = Desk(campaign.records)
    assert [vote_of[desk.answer(name, "open")["page"]["batch"]] for name in "ab"] == [1, 2]


def test_two_people_get_different_pages_and_one_name_is_one_voter(desk):
    first, second = (desk.answer(name, "open")["page"] for name in ("Worker A", "worker b"))
    assert (first["batch"], second["batch"]) == ("r001-b001", "r001-b002")
    reply = desk.answer(" worker  a", "save", first["batch"], TICKS)
    assert (reply["name"], reply["names"]) == ("Worker A", ["Worker A"])
    assert reply["page"]["place"] == "Round 1, page 3 of 4"
    desk.answer("WORKER A", "save", first["batch"], TICKS)
    assert Campaign(desk.records.path).judgments()["worker"].tolist() == ["Worker A"] * 3


@pytest.mark.slow
def test_back_shows_the_saved_ticks_and_a_skipped_page_can_be_answered_after_all(desk):
    first = desk.answer("w", "open")["page"]["batch"]
    second = desk.answer("w", "save", first, TICKS)["page"]["batch"]
    third = desk.answer("w", "skip", second)["page"]["batch"]
    assert third not in (first, second)
    assert desk.answer("w", "back", third)["page"]["labels"] == [None] * 3
    assert desk.answer("w", "back", second)["page"]["labels"] == TICKS
    desk.answer("w", "save", second, TICKS)
    assert len(Campaign(desk.records.path).judgments()) == 6


def test_nothing_is_saved_without_a_name_and_practice_does_not_say_saved(desk):
    batch = desk.answer("w", "open")["page"]["batch"]
    with pytest.raises(bb.DataError, match="name"):
        desk.answer(" ", "save", batch, TICKS)
    message = Desk(desk.records, practice=True).answer("w", "save", batch, TICKS)["message"]
    assert "practice only" in message
    assert "Saved" not in message


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(7))
def test_no_sequence_of_clicks_and_restarts_loses_a_tick_an_answer_or_a_page(tmp_path, seed):
    """Against a plain record of what two people did."""
    desk, rng = Desk(Campaign(tmp_path, ITEMS, FEATURES, **SMALL).records), np.random.default_rng(seed)
    saved, ticked, visited = {}, {}, {"a": [], "b": []}
    replies = {name: desk.answer(name, "open") for name in visited}
    for _ in range(30):
        name, action = rng.choice(["a", "b"]), rng.choice(["tick", "save", "skip", "back", "back", "restart"])
        batch = (replies[name]["page"] or {}).get("batch", "")
        labels = rng.choice(["yes", "no"], 3).tolist()
        if action == "restart":
            desk = Desk(Campaign(tmp_path).records)
            assert desk.answer(name, "open")["page"] == replies[name]["page"]
        elif action == "back":
            earlier = visited[name][: visited[name].index(batch)] if batch in visited[name] else visited[name]
            assert replies[name]["back"] == bool(earlier)
            replies[name] = desk.answer(name, "back", batch)
            assert (replies[name]["page"] or {}).get("batch", "") == (earlier[-1] if earlier else batch)
        elif batch and action == "tick":
            desk.answer(name, "tick", batch, ticked.setdefault((name, batch), [None, *labels[1:]]))
            replies[name] = desk.answer(name, "open")
        elif batch:
            replies[name] = desk.answer(name, action, batch, labels)
            assert ("Skipped" in replies[name]["message"]) == (
                action == "skip" and (name, batch) not in saved
            )
            saved |= {(name, batch): labels} if action == "save" else {}
            visited[name] += [batch] * (batch not in visited[name])
            ticked.pop((name, batch), None)
        if page := replies[name]["page"]:
            key = name, page["batch"]
            assert page["labels"] == ticked.get(key, saved.get(key, [None] * 3))
    stored = Campaign(desk.records.path).judgments().groupby(["worker", "batch"])["label"].agg(list).to_dict()
    assert stored == {key: [int(label == "yes") for label in labels] for key, labels in saved.items()}


def test_back_keeps_the_ticks_of_the_page_being_filled_and_saving_returns_to_it(desk):
    first = desk.answer("w", "open")["page"]["batch"]
    second = desk.answer("w", "save", first, TICKS)["page"]["batch"]
    desk.answer("w", "back", second, ["no", None, None])
    page = desk.answer("w", "save", first, ["no"] * 3)["page"]
    assert (page["batch"], page["labels"]) == (second, ["no", None, None])


def test_a_click_reads_only_the_widgets_own_answers_again(desk):
    Campaign(desk.records.path).take_in(
        Campaign(desk.records.path).batches(1)[:3].assign(worker="other", label="no")
    )
    batch = desk.answer("w", "open")["page"]["batch"]
    with mock.patch.object(records, "read_table", wraps=records.read_table) as reader:
        desk.answer("w", "save", batch, TICKS)
    assert [call.args[0].name for call in reader.call_args_list] == ["widget.csv"]


def test_a_saved_version_1_seat_opens_and_a_later_or_damaged_one_is_refused(desk):
    shutil.copytree(Path(__file__).parent / "fixtures" / "seats_v1", desk.records.path / "seats")
    page = desk.answer("WORKER A", "open")["page"]
    assert (page["batch"], page["labels"]) == ("r001-b002", ["yes", None, "no"])
    (seat,) = (desk.records.path / "seats").iterdir()
    for content in [seat.read_text().replace('"version": 1', '"version": 2'), "[" * 100_000]:
        seat.write_text(content)
        with pytest.raises(bb.DataError, match=seat.name):
            desk.answer("worker a", "open")


def test_after_the_last_page_it_says_that_the_classifier_lacks_the_round_until_it_has_it(tmp_path):
    desk = Desk(Campaign(tmp_path, ITEMS, FEATURES, **SMALL | {"votes": 1, "budget": 6}).records)
    reply = desk.answer("w", "open")
    while reply["page"]:
        assert "classifier" not in reply["message"]
        reply = desk.answer("w", "save", reply["page"]["batch"], TICKS)
    assert "classifier" in reply["message"]
    assert "classifier" in desk.answer("w", "open")["message"]
    Campaign(desk.records.path).advance()
    reply = desk.answer("w", "open")
    assert reply["page"] is None
    assert "classifier" not in reply["message"]
