"""A stand-in for the part of Label Studio's API that a campaign uses, on loopback."""

import json
from http.server import BaseHTTPRequestHandler
from itertools import count
from urllib.parse import parse_qsl, urlsplit

PERSONAL, LEGACY = "made.up.token", "madeuptoken"


class Studio:
    """It hangs up on the request numbered `broken`, after acting on it if `lands`."""

    def __init__(self):
        self.projects, self.tasks, self.ids = [], [], count(1)
        self.requests, self.broken, self.lands, self.access = 0, None, True, "first"
        self.import_states = []  # with any, it imports in the background and reports these in turn

    def _page(self, rows, query, key, total):
        size, page = int(query["page_size"]), int(query["page"])
        return {key: rows[size * (page - 1) : size * page], total: len(rows)}

    def _of(self, project):
        tasks = [task for task in self.tasks if task["project"] == int(project)]
        return [task | {"total_annotations": len(task["annotations"])} for task in tasks]

    def answer(self, method, path, query, body, authorization):
        if path == ["token", "refresh"]:
            return (200, {"access": self.access}) if body["refresh"] == PERSONAL else (401, {})
        if authorization not in (f"Bearer {self.access}", f"Token {LEGACY}"):
            return 401, {}
        match [method, *path]:
            case ["GET", "projects"]:
                return 200, self._page(self.projects, query, "results", "count")
            case ["POST", "projects"]:
                self.projects.append(body | {"id": next(self.ids)})
                return 201, self.projects[-1]
            case ["POST", "projects", project, "import"]:
                self.tasks += [
                    t | {"id": next(self.ids), "project": int(project), "annotations": []} for t in body
                ]
                return 201, {"import": 7} if self.import_states else {}
            case ["GET", "projects", _, "imports", "7"]:
                return 200, self.import_states.pop(0)
            case ["GET", "projects", project, "export"]:
                return 200, [
                    task for task in self._of(project) if task["annotations"] or "download_all_tasks" in query
                ]
            case ["GET", "tasks"]:
                listed = [task | {"drafts": []} for task in self._of(query["project"])]  # only one's own
                return 200, self._page(listed, query, "tasks", "total")
            case ["DELETE", "tasks", number]:
                self.tasks = [task for task in self.tasks if task["id"] != int(number)]
                return 200, {}
        return 404, {}


class Handler(BaseHTTPRequestHandler):
    def respond(self):
        studio, url = self.server.studio, urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
        studio.requests += 1
        broken = studio.requests == studio.broken
        if broken and not studio.lands:
            return
        path, query = url.path.strip("/").split("/")[1:], dict(parse_qsl(url.query))
        status, reply = studio.answer(self.command, path, query, body, self.headers["Authorization"])
        if not broken:
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

    do_GET = do_POST = do_DELETE = respond

    def log_message(self, *_):
        pass
