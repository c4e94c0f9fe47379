"""Two rounds through a real Label Studio's API, with a personal token and simulated annotators who sign up.

One works in the browser and the others through the REST API. With BBIAS_SCREENSHOT set to a file name,
the page that the first one sees is saved there.
"""

import os
import secrets
from pathlib import Path

import pytest

import bbias_helpers as bb
from bbias_helpers.campaign import Campaign

from .helpers.browser import chromium, free_port, new_page, serving
from .helpers.campaigns import contents

pytestmark = pytest.mark.live

PROGRAM = os.environ.get(
    "BBIAS_LABEL_STUDIO", Path(__file__).parents[1] / ".venv-label-studio/bin/label-studio"
)
PASSWORD = secrets.token_hex(12)
SCREENSHOT = os.environ.get("BBIAS_SCREENSHOT")
QUESTION = "Is this simulated comment inappropriate?"
MARKUP = ' <b>Only</b> $9 & "more" $text_1'


@pytest.fixture
def address(tmp_path):
    assert Path(PROGRAM).is_file(), f"{PROGRAM} is missing. Run `make test-live`, or set BBIAS_LABEL_STUDIO."
    port = free_port()
    command = [Path(PROGRAM).absolute(), "start", "--no-browser", "--internal-host", "127.0.0.1"]
    quiet = {"LATEST_VERSION_CHECK": "false", "COLLECT_ANALYTICS": "false"}
    quiet |= {
        "SENTRY_DSN": "",
        "FRONTEND_SENTRY_DSN": "",
        "LABEL_STUDIO_LOCAL_FILES_SERVING_ENABLED": "true",
        "LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT": str(tmp_path),
        "LABEL_STUDIO_BASE_DATA_DIR": str(tmp_path / "studio"),
    }
    with serving([*command, "--port", str(port)], port, tmp_path / "studio.log", quiet) as address:
        yield address


class Annotator:
    def __init__(self, browser, address, number):
        self.page, self.address = new_page(browser, 1100, 900), address
        self.page.request.get(f"{address}/user/signup/")
        form = {
            "email": f"simulated{number}@example.com",
            "password": PASSWORD,
            "how_find_us": "Search engine",
        }
        self.page.request.post(f"{address}/user/signup/", form=form | {"csrfmiddlewaretoken": self.token()})
        self.id = str(self.call("GET", "current-user/whoami")["id"])

    def token(self):
        return next(
            cookie["value"] for cookie in self.page.context.cookies() if cookie["name"] == "csrftoken"
        )

    def call(self, method, path, data=None):
        headers = {"X-CSRFToken": self.token()}
        response = self.page.request.fetch(
            f"{self.address}/api/{path}", method=method, data=data, headers=headers
        )
        assert response.ok, response.text()
        return response.json()

    def export(self, project, file, kind="JSON"):
        reply = self.page.request.get(f"{self.address}/api/projects/{project}/export?exportType={kind}")
        file.write_bytes(reply.body())
        return file


def result(labels):
    return [
        {"from_name": f"label_{i}", "to_name": f"shown_{i}", "type": "choices", "value": {"choices": [label]}}
        for i, label in enumerate(labels, 1)
    ]


def test_two_rounds_with_three_annotators(address, tmp_path, monkeypatch):
    from playwright.sync_api import expect

    items = bb.example_items(300).drop(columns="group")
    truth = items.set_index("item")["gold"]
    items["gold"] = items["gold"].where(items.index < 30)
    items["text"] += "" if SCREENSHOT else MARKUP
    campaign = Campaign(tmp_path / "campaign", items, question=QUESTION, n_batches=3, votes=3)

    def right(task):
        return [["no", "yes"][truth[task["data"][f"item_{slot}"]]] for slot in range(1, 6)]

    with chromium() as browser:
        first, second, third = (Annotator(browser, address, number) for number in (1, 2, 3))
        monkeypatch.setenv("LABEL_STUDIO_API_KEY", first.call("POST", "token/")["token"])
        campaign.send(address)
        campaign.send(f"{address}/projects/")
        (created,) = first.call("GET", "projects/")["results"]
        assert (created["task_number"], created["maximum_annotations"]) == (3, 3)
        project = created["id"]

        def label_in_browser(skip):
            page = first.page
            with page.expect_response(lambda r: "next_task" in r.url) as shown:
                page.goto(f"{address}/projects/{project}/data?labeling=1")
            for number in range(3):
                task = shown.value.json()
                texts = [task["data"][f"text_{slot}"] for slot in range(1, 6)]
                expect(page.locator(".lsf-htx-richtext")).to_have_text(texts)
                expect(page.get_by_role("heading", name=QUESTION)).to_be_visible()
                for slot, label in enumerate(right(task) * (number != skip)):
                    page.locator(f"input[name={label}]").nth(slot).click()
                    if slot == 2 and number == 0 and skip is None and SCREENSHOT:
                        page.screenshot(path=SCREENSHOT, clip={"x": 0, "y": 0, "width": 780, "height": 606})
                with page.expect_response(lambda r: "next_task" in r.url) as shown:
                    page.get_by_role("button", name="skip" if number == skip else "submit").first.click()

        def label_by_api(annotator, pages):
            for _ in range(pages):
                task = annotator.call("GET", f"projects/{project}/next")
                made = annotator.call(
                    "POST", f"tasks/{task['id']}/annotations", {"result": result(right(task))}
                )
            return task, made

        label_in_browser(skip=None)
        task, made = label_by_api(second, 3)
        label_by_api(third, 1)
        assert campaign.fetch(address).rows == {"new": 35}
        campaign.advance()
        assert campaign.progress()["votes_awaited"].tolist() == [10]  # so there is no next round yet

        label_by_api(third, 2)
        changed = [{"no": "yes", "yes": "no"}[right(task)[0]], *right(task)[1:]]
        second.call("PATCH", f"annotations/{made['id']}", {"result": result(changed)})
        assert campaign.fetch(address).rows == {"new": 10, "changed": 1, "repeated": 34}
        campaign.advance()
        campaign.send(address)
        label_in_browser(skip=2)
        for annotator in (second, third):
            label_by_api(annotator, 3)
        assert campaign.fetch(address).rows == {"new": 40, "repeated": 45, "cancelled": 5}
        campaign.advance()
        campaign.send(address)

        before = contents(campaign.path)
        campaign.fetch(address)
        campaign.advance()
        campaign.send(address)
        assert contents(campaign.path) == before
        assert first.call("GET", f"projects/{project}")["task_number"] == 9
        by_hand = first.export(project, tmp_path / "export.json")
        assert "new" not in campaign.take_in(by_hand).rows

        (storage := tmp_path / "storage").mkdir()
        made = first.call("POST", "storages/export/localfiles", {"project": project, "path": str(storage)})
        first.call("POST", f"storages/export/localfiles/{made['id']}/sync")
        forms = [storage, *(first.export(project, tmp_path / kind, kind) for kind in ("JSON_MIN", "CSV"))]

    assert campaign.progress()["votes_received"].tolist() == [45, 40, 0]
    judgments = campaign.judgments()
    assert set(judgments["worker"]) == {first.id, second.id, third.id}
    wrong = judgments[judgments["label"] != judgments["item"].map(truth)]
    assert wrong[["worker", "item"]].to_numpy().tolist() == [[second.id, task["data"]["item_1"]]]
    columns = ["batch", "item", "label", "position", "text"]
    for form in [by_hand, *forms]:
        read = bb.read_judgments(form)
        assert sorted(read[columns].to_numpy().tolist()) == sorted(judgments[columns].to_numpy().tolist()), (
            form
        )
