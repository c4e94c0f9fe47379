"""A campaign's projects on a Label Studio server.

Nothing about them is stored here. A project is known by a mark in its description and a task by its batch,
and the server is asked what it has before anything is sent. So any step can be repeated.
"""

import os
import re
import time
from contextlib import suppress
from itertools import count
from typing import Any
from urllib.parse import urlsplit

from ..llm.address import proxies_for
from ..tables import DataError
from .intake import Receipt
from .records import Records
from .round_files import audience, label_studio_config, label_studio_tasks, page_size

TOKEN = "LABEL_STUDIO_API_KEY"
SECONDS = 120  # to wait for a reply, or for an import to end
POLL_SECONDS = 1
PAGE = 100  # entries of a list to ask for at a time


def send(records: Records, url: str) -> Receipt:
    """Import the batches that are short of votes and not on the server yet.

    A Label Studio project has one page size and one number of annotations, so each pair of those gets its own
    project. So does each set of pages that needs workers of its own: a shuffle of a reshuffled round ("vote
    2"), or a team of a paired study ("team 3").
    """
    campaign = records.manifest()["id"]
    studio = LabelStudio(url, campaign)
    n_sent = 0
    links = []
    with records.locked():
        settings = records.settings
        batches = records.short_of_votes()
        projects = studio.projects()
        for (size, votes, whose), pages in batches.groupby([page_size(batches), "votes", audience(batches)]):
            kind = f"pages of {size}, {whose}" if whose else f"pages of {size}"
            mark = f"bbias campaign {campaign} ({kind}, annotations: {votes})"
            project = next((found for found in projects if mark in found["description"]), None)
            if project is None:
                description = {
                    "title": f"{records.path.name[:24]}: {kind}",
                    "description": f"{mark}. Keep this line.",
                    "label_config": label_studio_config(settings.classes, size),
                    "maximum_annotations": int(votes),
                }
                project = studio.call("POST", "projects/", json=description).json()
            pages = pages[~pages["batch"].isin(studio.batches_in(project["id"]))]
            if len(pages):
                studio.add_tasks(project["id"], label_studio_tasks(pages, settings))
            n_sent += pages["batch"].nunique()
            links.append(f"{studio.url}/projects/{project['id']}")
    notes = [f"Annotators work at {', '.join(links)}"] if links else []
    if audience(batches).any():
        notes.append("Give each vote's or team's projects to annotators of its own.")
    return Receipt({"sent": n_sent}, notes)


def checked_address(url: str) -> str:
    """Return the server's own address, also from that of one of its pages. Refuse what is no address."""
    parts = urlsplit(url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
        raise DataError(
            f"`label_studio_url` must be an address such as http://localhost:8080. The token goes in {TOKEN}."
        )
    path = re.sub(r"/(projects|user|api)(/.*)?$", "", parts.path).rstrip("/")
    return f"{parts.scheme}://{parts.netloc}{path}"


class LabelStudio:
    """A client of the server at `url`, for the campaign of this id."""

    def __init__(self, url: str, campaign: str) -> None:
        self.url = checked_address(url)
        self.campaign = campaign
        self._token = os.environ.get(TOKEN, "").strip()
        if not re.fullmatch(r"[A-Za-z0-9_.=-]+", self._token):
            raise DataError(f"Set {TOKEN} to your token. Label Studio shows it under Account & Settings.")
        # A personal token has three parts, and is traded for one that lasts a few minutes.
        self._is_personal = self._token.count(".") == 2
        self._headers = {} if self._is_personal else {"Authorization": f"Token {self._token}"}

    def _authorised(self, request: Any) -> Any:
        """Add the token to a request. Given as `auth`, this keeps a .netrc entry from taking its place."""
        request.headers.update(self._headers)
        return request

    def _request(self, method: str, path: str, **options: Any) -> Any:
        """Make one request to the API, and return the response whatever its status."""
        import requests  # slow to import

        url = f"{self.url}/api/{path}"
        try:
            return requests.request(
                method,
                url,
                auth=self._authorised,
                proxies=proxies_for(url),
                timeout=SECONDS,
                allow_redirects=False,
                **options,
            )
        except requests.RequestException as error:
            raise DataError(
                f"Label Studio at {self.url} did not answer ({type(error).__name__}). "
                "Check that it runs, then run again: nothing is sent twice."
            ) from None

    def _checked(self, response: Any) -> Any:
        """Return a response that is a success and holds JSON. Raise what is wrong with any other."""
        status = response.status_code
        if status in (401, 403):
            raise DataError(
                f"Label Studio refused the token in {TOKEN}. Under Account & Settings, make a "
                "new Personal Access Token, and copy it whole."
            )
        with suppress(ValueError):
            response.json()
            if status < 300:
                return response
        raise DataError(
            f"{self.url} gave status {status}, with the reply {response.text[:300]!r}. "
            "Check `label_studio_url`, and whether it needs https."
        )

    def call(self, method: str, path: str, **options: Any) -> Any:
        """Make a request, with a fresh token if one is needed, and return the checked response."""
        response = self._request(method, path, **options) if self._headers else None
        if self._is_personal and (response is None or response.status_code == 401):
            self._headers = {}
            fresh = self._checked(self._request("POST", "token/refresh/", json={"refresh": self._token}))
            self._headers = {"Authorization": f"Bearer {fresh.json()['access']}"}
            response = self._request(method, path, **options)
        return response if method == "DELETE" else self._checked(response)  # a deletion returns no JSON

    def _listed(self, path: str, key: str, total: str, **query: Any) -> list[dict]:
        """Fetch a whole list. Each reply has some entries under `key`, and their number under `total`."""
        found = []
        for page in count(1):
            reply = self.call("GET", path, params=query | {"page": page, "page_size": PAGE}).json()
            found += reply[key]
            if len(found) >= reply[total] or not reply[key]:
                break
        return found

    def projects(self) -> list[dict]:
        """Return this campaign's projects, oldest first."""
        projects = self._listed("projects/", "results", "count", ordering="id")
        return [project for project in projects if self.campaign in (project["description"] or "")]

    def exports(self) -> list[tuple[str, bytes]]:
        """Return a file name and the JSON export for each project that has an annotation or a skip."""
        files = []
        for project in self.projects():
            response = self.call("GET", f"projects/{project['id']}/export?exportType=JSON")
            if any(task["annotations"] for task in response.json()):
                files.append((f"project-{project['id']}.json", response.content))
        return files

    def batches_in(self, project: int) -> set[str]:
        """Return the batches that a project holds. Delete untouched copies, which a broken import leaves."""
        tasks = self._listed("tasks/", "tasks", "total", project=project, fields="all")
        batch_of = {
            task["id"]: task["data"]["batch"]
            for task in tasks
            if task["data"].get("campaign") == self.campaign
        }
        batches = set(batch_of.values())
        if len(batches) == len(batch_of):
            return batches
        # The list may leave out other people's drafts, which the export has.
        tasks += self.call("GET", f"projects/{project}/export?exportType=JSON&download_all_tasks=true").json()
        signs_of_work = ["annotations", "total_annotations", "cancelled_annotations", "drafts"]
        begun = {task["id"] for task in tasks if any(map(task.get, signs_of_work))}
        kept = set(map(batch_of.get, begun))
        for task in sorted(batch_of.keys() - begun):
            if batch_of[task] in kept:
                self.call("DELETE", f"tasks/{task}/")
            kept.add(batch_of[task])
        return batches

    def add_tasks(self, project: int, tasks: list[dict]) -> None:
        """Import tasks. Some editions do so in the background, and show a failure only to those who ask."""
        number = self.call("POST", f"projects/{project}/import", json=tasks).json().get("import")
        deadline = time.monotonic() + SECONDS
        while number:
            state = self.call("GET", f"projects/{project}/imports/{number}/").json()
            if state.get("status") == "completed":
                return
            if state.get("status") == "failed":
                raise DataError(
                    f"Label Studio failed to import: {state.get('error')!s:.300}. Mend that, and run again."
                )
            if time.monotonic() > deadline:
                raise DataError("Label Studio is still importing. Wait a little, then run again.")
            time.sleep(POLL_SECONDS)
