"""Nothing paid for is lost: failures, rival processes, moves, damage and the stored format."""

import itertools
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import bbias_helpers as bb
from bbias_helpers.campaign import Campaign, folder

from .helpers.campaigns import FEATURES, ITEMS, SMALL, answered, contents, world

VERSION_1 = Path(__file__).parent / "fixtures" / "campaign_v1"
VERSION_2 = VERSION_1.with_name("campaign_v2")
MORE_ITEMS, MORE_FEATURES, TRUTH = world(220)
MORE_FEATURES[:60] = FEATURES


class Crash(BaseException):
    """No handler catches it, as none would if the process were killed."""


def fail_at(patch, number):
    """Make the numbered write stop halfway, or the numbered rename or flush not happen."""
    calls = itertools.count()

    def failing(real, torn=lambda *_: None):
        def call(*arguments):
            if next(calls) == number:
                torn(*arguments)
                raise Crash
            return real(*arguments)

        return call

    patch.setattr(
        folder, "write_to_disk", failing(folder.write_to_disk, lambda p, d: p.write_bytes(d[: len(d) // 2]))
    )
    patch.setattr(os, "replace", failing(os.replace))
    patch.setattr(folder, "_sync", failing(lambda _: None))


def start(path):
    Campaign(path, ITEMS, FEATURES, **SMALL).advance()


def take_in(path):
    campaign = Campaign(path)
    campaign.take_in(answered(campaign.batches(1)[:9], truth=TRUTH))
    campaign.advance()


def close(path):
    Campaign(path).close(1)


def add_items(path):
    Campaign(path).add_items(MORE_ITEMS, MORE_FEATURES)


def set_budget(path):
    Campaign(path, budget=500)


def start_with_a_reserve(path):
    Campaign(path, MORE_ITEMS, MORE_FEATURES, **SMALL).advance()


STEPS = [([], start_with_a_reserve, 26), ([start, add_items], take_in, 26), ([start], close, 3)]
STEPS += [([start], add_items, 5), ([start], set_budget, 3)]


@pytest.mark.slow
@pytest.mark.parametrize(("before", "step", "writes"), STEPS)
def test_a_failure_at_each_write_ends_as_an_unbroken_run_does(tmp_path, monkeypatch, before, step, writes):
    monkeypatch.setattr("secrets.token_hex", lambda _: "0123")
    (base := tmp_path / "base").mkdir()
    for earlier in before:
        earlier(base)
    step(unbroken := shutil.copytree(base, tmp_path / "unbroken"))
    for number in itertools.count():
        broken = shutil.copytree(base, tmp_path / str(number))
        with monkeypatch.context() as patch:
            fail_at(patch, number)
            try:
                step(broken)
                break
            except Crash:
                pass
        if (broken / "campaign.json").exists():
            assert len(Campaign(broken).judgments()) in (0, 18)
        step(broken)
        assert contents(broken) == contents(unbroken), number
    assert number >= writes


def test_a_full_disk_is_explained_and_harms_nothing(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    start(tmp_path)
    before = contents(tmp_path)
    monkeypatch.setattr(folder, "write_to_disk", full)
    with pytest.raises(bb.DataError, match="No space left"):
        take_in(tmp_path)
    assert contents(tmp_path) == before


RIVAL = """
import sys
from bbias_helpers.campaign import Campaign, Desk

campaign, name = Campaign(sys.argv[1]), sys.argv[2]
print(flush=True)
input()
for batch, page in campaign.batches(1).groupby("batch"):
    campaign.take_in(page[["batch", "item"]].assign(worker=name, label=1))
    Desk(campaign.records).answer(name + " in the widget", "save", batch, ["no"] * 3)
    campaign.advance()
"""


@pytest.mark.slow
def test_two_processes_at_once_lose_nothing_and_open_one_round(tmp_path):
    start(tmp_path)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        subprocess.Popen([sys.executable, "-c", RIVAL, tmp_path, "w1"], **pipes) as first,
        subprocess.Popen([sys.executable, "-c", RIVAL, tmp_path, "w2"], **pipes) as second,
    ):
        for rival in (first, second):
            rival.stdout.readline()
        for rival in (first, second):
            rival.stdin.write(b"\n")
            rival.stdin.flush()
    assert (first.returncode, second.returncode) == (0, 0)
    assert Campaign(tmp_path).progress()["votes_received"].tolist() == [48, 0]
    assert len(bb.read_judgments(tmp_path / "judgments.csv")) == 48


def test_a_run_that_cannot_get_the_lock_says_so(tmp_path, monkeypatch):
    start(tmp_path)
    monkeypatch.setattr(folder, "LOCK_SECONDS", 0)
    with folder.Folder(tmp_path).locked(), pytest.raises(bb.DataError, match=re.escape(str(tmp_path))):
        take_in(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("campaign.json", '"version": 3', '"version": 4', "version 4"),
        ("campaign.json", '"k": 3', '"k": 3,', r"campaign\.json"),
        ("campaign.json", '"k": 3', '"k": "three"', r"campaign\.json: `k` is 'three'"),
        ("items.csv", "\n0", "\n", r"items\.csv"),
        ("rounds/001/batches.csv", "position", "place", r"batches\.csv.*'position'"),
        ("rounds/001/batches.csv", ",2,c", ",two,c", r"batches\.csv"),
        ("results/001/answers.csv", "r001", "r005", "results"),
    ],
)
def test_a_newer_or_damaged_folder_is_refused(tmp_path, file, old, new, message):
    start(tmp_path)
    take_in(tmp_path)
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
    before = contents(tmp_path)
    with pytest.raises(bb.DataError, match=message):
        Campaign(tmp_path).advance()
    assert contents(tmp_path) == before


def test_a_saved_version_1_campaign_opens_elsewhere_and_goes_on(tmp_path):
    """The fixture holds simulated answers. Never regenerate it: every release must open it as it is."""
    campaign = Campaign(shutil.copytree(VERSION_1, tmp_path / "moved"))
    assert campaign.progress().to_numpy().tolist() == [
        ["VR", "closed", 4, 2, 1, 1, 15, 0],
        ["VR", "out", 4, 0, 1, 3, 3, 21],
    ]
    assert campaign.answers()["status"].value_counts().to_dict() == {
        "kept": 18,
        "blank": 3,
        "cancelled": 3,
        "repeated": 2,
        "replaced": 1,
    }
    assert campaign.take_in(campaign.path / "results/001/1-export.json").rows == {"repeated": 9}
    campaign.take_in(answered(campaign.batches(2)))
    labels = campaign.advance()
    assert labels["basis"].value_counts().to_dict() == {"classifier": 33, "votes": 21, "gold": 6}
    assert campaign.progress()["state"].tolist() == ["closed", "complete", "out"]
    kept = {name: data for name, data in contents(VERSION_1).items() if "/" in name}
    assert kept.items() <= contents(campaign.path).items()
    assert json.loads((campaign.path / "campaign.json").read_bytes())["version"] == 1
    saved = bb.Classifier.load(campaign.path / "classifier.json").predict(
        campaign.items, campaign.records.pool.features
    )
    predicted = labels.query("basis == 'classifier'")
    assert saved["label"][predicted.index].tolist() == predicted["label"].tolist()


def test_a_version_1_campaign_takes_the_current_version_when_it_takes_new_items(tmp_path):
    campaign = Campaign(shutil.copytree(VERSION_1, tmp_path / "moved"))
    answers, settings, progress = campaign.answers(), campaign.settings, campaign.progress()
    assert campaign.add_items(MORE_ITEMS[60:], MORE_FEATURES) == 160
    assert json.loads((campaign.path / "campaign.json").read_bytes())["version"] == 3
    again = Campaign(campaign.path)
    assert again.answers().equals(answers)
    assert again.progress().equals(progress)
    assert again.settings == settings
    again.take_in(answered(again.batches(2)))
    assert len(again.advance()) == 220
    assert again.reserve().empty
    assert len(again.batches(3)) == 12


def test_a_saved_version_2_campaign_opens_elsewhere_and_goes_on(tmp_path):
    """Re-dealt pages, added items, a check sample and a fetched export, simulated. Never regenerate it."""
    campaign = Campaign(shutil.copytree(VERSION_2, tmp_path / "moved"))
    assert campaign.progress()[["votes_received", "votes_awaited"]].to_numpy().tolist() == [[30, 0], [0, 30]]
    assert (len(campaign.items), campaign.reserve()["reserved"].sum()) == (220, 42)
    assert campaign.batches().groupby("round")["check"].sum().tolist() == [6, 6]
    campaign.take_in(answered(campaign.batches(2), ["w"], TRUTH))
    assert campaign.advance()["basis"].value_counts().to_dict() == {"classifier": 184, "votes": 30, "gold": 6}
    assert campaign.progress().index.tolist() == [1, 2]
    assert "`budget`" in campaign.next_step()
    kept = {name: data for name, data in contents(VERSION_2).items() if "/" in name}
    assert kept.items() <= contents(campaign.path).items()


def third_round(saved, path, **settings):
    """A copy of a saved campaign that has chosen its third round. Any `settings` are written into it."""
    manifest = shutil.copytree(saved, path) / "campaign.json"
    if settings:
        stored = json.loads(manifest.read_bytes())
        manifest.write_text(json.dumps(stored | {"version": 3, "settings": stored["settings"] | settings}))
    campaign = Campaign(path)
    campaign.take_in(answered(campaign.batches(2)))
    campaign.advance()
    return campaign


@pytest.mark.parametrize("name", ["campaign_v2_wda", "campaign_v3"])
def test_a_saved_wda_campaign_goes_on_by_equation_6(tmp_path, name):
    """The fixtures hold simulated answers. Never regenerate them."""
    saved = VERSION_1.with_name(name)
    campaign = third_round(saved, tmp_path / "moved")
    printed = third_round(saved, tmp_path / "printed", utility="batch", entropy_weight=0.99)
    by_pool = third_round(saved, tmp_path / "pool", utility="pool", entropy_weight=0.5)
    assert set(campaign.batches(3)["strategy"]) == {"WDA"}
    assert campaign.batches(3).equals(printed.batches(3))
    assert not campaign.batches(3).equals(by_pool.batches(3))
    kept = {name: data for name, data in contents(saved).items() if "/" in name}
    assert kept.items() <= contents(campaign.path).items()

    settings = campaign.settings
    campaign.close(3)  # which rewrites the manifest
    assert json.loads((campaign.path / "campaign.json").read_bytes())["version"] == 3
    assert Campaign(campaign.path).settings == settings


def test_a_stored_entropy_weight_of_the_users_own_keeps_the_utility_that_it_was_chosen_for(tmp_path):
    path = shutil.copytree(VERSION_1.with_name("campaign_v2_wda"), tmp_path / "moved")
    manifest = path / "campaign.json"
    manifest.write_text(manifest.read_text().replace('"entropy_weight": 0.5', '"entropy_weight": 0.7'))
    settings = Campaign(path, entropy_weight=0.7).settings
    assert (settings.utility, settings.entropy_weight) == ("pool", 0.7)


def test_the_old_default_may_be_given_again_only_where_it_still_holds(tmp_path):
    assert Campaign(shutil.copytree(VERSION_2, tmp_path / "auto"), entropy_weight=0.5).settings.k == 3
    with pytest.raises(bb.DataError, match="entropy_weight"):
        Campaign(
            shutil.copytree(VERSION_1.with_name("campaign_v2_wda"), tmp_path / "wda"), entropy_weight=0.5
        )


def test_deeply_nested_json_is_refused(tmp_path):
    (tmp_path / "campaign.json").write_text("[" * 100_000)
    for opening in (lambda: Campaign(tmp_path), lambda: bb.Classifier.load(tmp_path / "campaign.json")):
        with pytest.raises(bb.DataError, match=r"campaign\.json"):
            opening()
