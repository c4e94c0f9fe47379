"""Who gets which page in the notebook. tests/test_browser.py has the browser's half."""

import pytest

import bbias_helpers as bb
from bbias_helpers.campaign import Campaign, Desk

from .test_campaign import FEATURES, ITEMS, SMALL

TICKS = ["yes", "no", "no"]


@pytest.fixture
def desk(tmp_path):
    return Desk(Campaign(tmp_path, ITEMS, FEATURES, **SMALL | {"votes": 1}))


def test_two_people_get_different_pages_and_one_name_is_one_voter(desk):
    first, second = (desk.answer(name, "open")["page"] for name in ("Worker A", "worker b"))
    assert (first["place"], second["place"]) == ("Round 1, page 1 of 4", "Round 1, page 2 of 4")
    reply = desk.answer(" worker  a", "save", first["batch"], TICKS)
    assert (reply["name"], reply["names"]) == ("Worker A", ["Worker A"])
    assert reply["page"]["place"] == "Round 1, page 3 of 4"
    desk.campaign.save_page(first["batch"], "WORKER A", TICKS)
    assert desk.campaign.judgments()["worker"].tolist() == ["Worker A"] * 3


@pytest.mark.slow
def test_back_shows_the_saved_ticks_and_a_skipped_page_can_be_answered_after_all(desk):
    first = desk.answer("w", "open")["page"]["batch"]
    second = desk.answer("w", "save", first, TICKS)["page"]["batch"]
    assert desk.answer("w", "skip", second)["page"]["batch"] not in (first, second)
    assert desk.answer("w", "back", first)["page"]["labels"] == TICKS
    assert desk.answer("w", "back", second)["page"]["labels"] == [None] * 3
    desk.answer("w", "save", second, TICKS)
    assert len(desk.campaign.judgments()) == 6


def test_nothing_is_saved_without_a_name_and_practice_does_not_say_saved(desk):
    batch = desk.answer("w", "open")["page"]["batch"]
    with pytest.raises(bb.DataError, match="Give a name"):
        desk.answer(" ", "save", batch, TICKS)
    message = Desk(desk.campaign, practice=True).answer("w", "save", batch, TICKS)["message"]
    assert "practice only" in message and "Saved" not in message
