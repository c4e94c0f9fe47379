"""A campaign's connection to Label Studio, against a stand-in. tests/test_live.py has the real one."""

import shutil
from itertools import count

import pandas as pd
import pytest

import bbias_helpers as bb
from bbias_helpers.campaign import Campaign, label_studio

from .helpers import stand_in, stand_in_studio
from .helpers.campaigns import FEATURES, ITEMS, SMALL, TRUTH, annotation, contents


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv(label_studio.TOKEN, stand_in_studio.PERSONAL)
    monkeypatch.setattr(label_studio, "PAGE", 3)
    with stand_in.serving(stand_in_studio.Handler) as running:
        running.studio, running.url = stand_in_studio.Studio(), running.url.removesuffix("/v1")
        yield running


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    return Campaign(tmp_path_factory.mktemp("studio"), ITEMS, FEATURES, **SMALL).path


@pytest.fixture
def campaign(template, tmp_path):
    return Campaign(shutil.copytree(template, tmp_path / "campaign"))


def annotate(studio, worker):
    for task in studio.tasks:
        labels = [["no", "yes"][TRUTH[task["data"][f"item_{slot}"]]] for slot in (1, 2, 3)]
        task["annotations"].append(annotation(worker, labels))


def test_each_run_of_the_notebook_fetches_and_sends_and_the_token_reaches_no_file(
    server, campaign, run, tmp_path
):
    def once():
        return run("07", campaign_dir="campaign", label_studio_url=f"{server.url}/projects/?page=1")

    once()
    assert len(server.studio.tasks) == 4
    assert [project["maximum_annotations"] for project in server.studio.projects] == [2]
    annotate(server.studio, 1)
    once()
    assert campaign.progress()["votes_received"].tolist() == [12]
    assert len(server.studio.tasks) == 4
    annotate(server.studio, 2)
    server.studio.access = "second"
    once()
    assert campaign.progress()["votes_received"].tolist() == [24, 0]
    assert len(server.studio.tasks) == 8
    assert not any(stand_in_studio.PERSONAL.encode() in data for data in contents(tmp_path).values())
    before = contents(campaign.path)
    campaign.fetch(server.url)
    assert campaign.send(server.url).rows == {"sent": 0}
    assert contents(campaign.path) == before


@pytest.mark.slow
@pytest.mark.parametrize("lands", [True, False])
def test_a_connection_lost_at_each_request_sends_nothing_twice(server, campaign, lands):
    for number in count(1):
        server.studio = studio = stand_in_studio.Studio()
        studio.broken, studio.lands = number, lands
        try:
            campaign.send(server.url)
            break
        except bb.DataError as error:
            assert server.url in str(error)
        campaign.send(server.url)
        assert (len(studio.projects), len(studio.tasks)) == (1, 4)
    assert number > 5


def test_untouched_twins_of_a_late_import_go_and_other_peoples_tasks_stay(server, campaign):
    campaign.send(server.url)
    first, second, *_ = tasks = server.studio.tasks
    tasks += [first | {"id": 90}, second | {"id": 91, "annotations": [{}]}, first | {"id": 92, "data": {}}]
    campaign.send(server.url)
    assert [task["id"] for task in server.studio.tasks] == [first["id"], 4, 5, 91, 92]


@pytest.mark.parametrize("token", ["", "an.old.one", "old"])
def test_a_bad_token_is_explained(server, campaign, monkeypatch, token):
    monkeypatch.setenv(label_studio.TOKEN, token)
    with pytest.raises(bb.DataError, match=label_studio.TOKEN):
        campaign.send(server.url)
    monkeypatch.setenv(label_studio.TOKEN, stand_in_studio.LEGACY)
    assert campaign.send(server.url).rows == {"sent": 4}


def test_a_twin_with_somebodys_draft_stays(server, campaign):
    campaign.send(server.url)
    server.studio.tasks.append(server.studio.tasks[0] | {"id": 90, "drafts": [1]})
    campaign.send(server.url)
    assert [task["id"] for task in server.studio.tasks] == [3, 4, 5, 90]


def test_a_netrc_entry_does_not_replace_the_token(server, campaign, tmp_path, monkeypatch):
    (netrc := tmp_path / "netrc").write_text("machine 127.0.0.1 login someone password made-up")
    monkeypatch.setenv("NETRC", str(netrc))
    assert campaign.send(server.url).rows == {"sent": 4}


def test_an_import_in_the_background_is_awaited_and_its_failure_is_told(server, campaign, monkeypatch):
    monkeypatch.setattr(label_studio, "POLL_SECONDS", 0)
    server.studio.import_states = [{"status": "in_progress"}, {"status": "failed", "error": "no room"}]
    with pytest.raises(bb.DataError, match="no room"):
        campaign.send(server.url)
    server.studio.tasks, server.studio.import_states = [], [{"status": "created"}, {"status": "completed"}]
    assert campaign.send(server.url).rows == {"sent": 4}
    assert not server.studio.import_states


def test_a_rejection_and_a_correction_outlast_the_next_fetch(server, campaign):
    campaign.send(server.url)
    annotate(server.studio, 1)
    campaign.fetch(server.url)
    first = campaign.judgments()[["batch", "worker", "item", "label"]]
    corrected = first[:1].assign(label=1 - first["label"][0])
    campaign.take_in(corrected)
    campaign.take_in(first[3:6].assign(status="rejected"))
    annotate(server.studio, 2)
    assert campaign.fetch(server.url).rows == {"new": 12, "repeated": 8, "replaced": 4}
    now = campaign.judgments().query("worker == '1'")[first.columns]
    assert now.to_numpy().tolist() == pd.concat([corrected, first[1:3], first[6:]]).to_numpy().tolist()
