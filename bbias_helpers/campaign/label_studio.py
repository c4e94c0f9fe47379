"""A campaign's projects on a Label Studio server.

Nothing about them is stored here. A project is known by a mark in its description and a task by its batch,
and the server is asked what it has before anything is sent. So any step can be repeated.
"""

import os
import re
import time
from itertools import count
from typing import Any
from urllib.parse import urlsplit

import pandas as pd

from ..llm.address import proxies_for
from ..tables import DataError
from . import outgoing
from .settings import Settings

TOKEN = "LABEL_STUDIO_API_KEY"
SECONDS = 120
POLL_SECONDS = 1
PAGE = 100


def checked_address(url: str) -> str:
    """The server's own address, also from that of one of its pages."""
    parts = urlsplit(url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
        raise DataError(
            f"`label_studio_url` must be an address such as http://localhost:8080. The token goes in {TOKEN}."
        )
    return f"{parts.scheme}://{parts.netloc}" + re.sub(r"/(projects|user|api)(/.*)?$", "", parts.path).rstrip(
        "/"
    )


class LabelStudio:
    def __init__(self, url: str, campaign: str) -> None:
        self.url, self.campaign = checked_address(url), campaign
        self._token = os.environ.get(TOKEN, "").strip()
        if not re.fullmatch(r"[\w.=-]+", self._token, re.ASCII):
            raise DataError(f"Set {TOKEN} to your token. Label Studio shows it under Account & Settings.")
        # A personal token has three parts, and is traded for one that lasts a few minutes.
        self._personal = self._token.count(".") == 2
        self._authorization = "" if self._personal else f"Token {self._token}"

    def _send(self, method: str, path: str, **options: Any) -> Any:
        import requests  # slow to import

        def authorised(request: Any) -> Any:
            """As `auth`, which keeps a .netrc entry for this host from taking the token's place."""
            request.headers.update({"Authorization": self._authorization} if self._authorization else {})
            return request

        try:
            url = f"{self.url}/api/{path}"
            options["proxies"] = proxies_for(url)
            return requests.request(
                method, url, auth=authorised, timeout=SECONDS, allow_redirects=False, **options
            )
        except requests.RequestException as error:
            raise DataError(
                f"Label Studio at {self.url} did not answer ({type(error).__name__}). "
                "Check that it runs, then run again: nothing is sent twice."
            ) from None

    def _read(self, reply: Any) -> Any:
        if reply.status_code in (401, 403):
            raise DataError(
                f"Label Studio at {self.url} refused the token in {TOKEN}. Under Account & Settings, make a "
                "new Personal Access Token, and copy it whole."
            )
        try:
            content = reply.json()
        except ValueError:
            raise DataError(
                f"{self.url} gave status {reply.status_code} and no answer of Label Studio's. "
                "Check `label_studio_url`, and whether it needs https."
            ) from None
        if reply.status_code >= 300:
            raise DataError(f"Label Studio at {self.url} gave status {reply.status_code}: {content!s:.300}")
        return content

    def _call(self, method: str, path: str, **options: Any) -> Any:
        reply = self._send(method, path, **options) if self._authorization else None
        if self._personal and (reply is None or reply.status_code == 401):
            self._authorization = ""
            fresh = self._read(self._send("POST", "token/refresh/", json={"refresh": self._token}))
            self._authorization = f"Bearer {fresh['access']}"
            reply = self._send(method, path, **options)
        return reply

    def _all(self, path: str, key: str, total: str, **query: Any) -> list[dict[str, Any]]:
        found: list[dict[str, Any]] = []
        for page in count(1):
            part = self._read(self._call("GET", path, params=query | {"page": page, "page_size": PAGE}))
            found += part[key]
            if len(found) >= part[total] or not part[key]:
                break
        return found

    def _projects(self) -> list[dict[str, Any]]:
        """This campaign's, oldest first."""
        projects = self._all("projects/", "results", "count", ordering="id")
        return [project for project in projects if self.campaign in (project["description"] or "")]

    def exports(self) -> dict[int, bytes]:
        """The JSON export of each project that has an annotation or a skip."""
        found = {}
        for project in self._projects():
            reply = self._call("GET", f"projects/{project['id']}/export", params={"exportType": "JSON"})
            if any(task["annotations"] for task in self._read(reply)):
                found[project["id"]] = reply.content
        return found

    def _batches_in(self, project: int) -> set[str]:
        """Which batches it holds. An import whose connection broke may have left untouched twins."""
        tasks = self._all("tasks/", "tasks", "total", project=project, fields="all")
        tasks = [task for task in tasks if task["data"].get("campaign") == self.campaign]
        begun, held = {task["id"] for task in tasks if _is_begun(task)}, set()
        if len({task["data"]["batch"] for task in tasks}) < len(tasks):
            # The list may leave out other people's drafts, which the export has.
            query = {"exportType": "JSON", "download_all_tasks": "true"}
            exported = self._read(self._call("GET", f"projects/{project}/export", params=query))
            begun |= {task["id"] for task in exported if _is_begun(task)}
        for task in sorted(tasks, key=lambda task: (task["id"] not in begun, task["id"])):
            if task["data"]["batch"] in held and task["id"] not in begun:
                self._call("DELETE", f"tasks/{task['id']}/")
            held.add(task["data"]["batch"])
        return held

    def _import(self, project: int, tasks: list[dict[str, Any]]) -> None:
        """Some editions import in the background, and show a failure only to those who ask."""
        number = self._read(self._call("POST", f"projects/{project}/import", json=tasks)).get("import")
        deadline = time.monotonic() + SECONDS
        while number:
            state = self._read(self._call("GET", f"projects/{project}/imports/{number}/"))
            if state.get("status") == "completed":
                return
            if state.get("status") == "failed":
                cause = f"{state.get('error')!s:.300}"
                raise DataError(
                    f"Label Studio at {self.url} failed to import: {cause}. Mend that, and run again."
                )
            if time.monotonic() > deadline:
                raise DataError(
                    f"Label Studio at {self.url} is still importing. Wait a little, then run again."
                )
            time.sleep(POLL_SECONDS)

    def send(self, batches: pd.DataFrame, settings: Settings, title: str) -> tuple[int, list[str]]:
        """Import the batches that are not there yet. Returns how many, and the address of each project used.

        A project has one page size and one number of annotations. Each vote or team has its own too.
        """
        projects, sent, links = self._projects(), 0, []
        kinds = [outgoing.page_size(batches), batches["votes"], outgoing.crew(batches)]
        for (size, votes, crew), pages in batches.groupby(kinds):
            kind = f"pages of {size}" + (f", {crew}" if crew else "")
            mark = f"bbias campaign {self.campaign} ({kind}, annotations: {votes})"
            project = next((one for one in projects if mark in one["description"]), None)
            if project is None:
                new = {"title": f"{title[:24]}: {kind}", "description": f"{mark}. Keep this line."}
                new["label_config"] = outgoing.label_studio_config(settings.classes, size)
                project = self._read(
                    self._call("POST", "projects/", json=new | {"maximum_annotations": int(votes)})
                )
            pages = pages[~pages["batch"].isin(self._batches_in(project["id"]))]
            if tasks := outgoing.label_studio_tasks(pages, settings):
                self._import(project["id"], tasks)
            sent += len(tasks)
            links.append(f"{self.url}/projects/{project['id']}")
        return sent, links


def _is_begun(task: dict[str, Any]) -> bool:
    return any(map(task.get, ["annotations", "total_annotations", "cancelled_annotations", "drafts"]))
