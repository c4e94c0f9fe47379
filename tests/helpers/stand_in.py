"""A stand-in for an OpenAI-compatible server, on loopback. It calls a text "yes" if it holds "spam"."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "made-up-key-" + "q7" * 8


def texts_of(request):
    content = request["messages"][-1]["content"]
    return json.JSONDecoder().raw_decode(content[content.index('{"1"') :])[0]


def right_answer(request):
    return {key: "yes" if "spam" in str(text) else "no" for key, text in texts_of(request).items()}


def completion(request, content=None, finish_reason="stop", refusal=None, prompt_tokens=None):
    """A token is two characters here, which is more tokens than the product expects."""
    content = json.dumps(right_answer(request)) if content is None else content
    sent = prompt_tokens or len("".join(message["content"] for message in request["messages"])) // 2
    choice = {"finish_reason": finish_reason, "message": {"content": content, "refusal": refusal}}
    return 200, {
        "choices": [choice],
        "usage": {"prompt_tokens": sent, "completion_tokens": len(content) // 2},
    }


def with_body(**parts):
    """An `answer` that is right, with these parts of the body added or replaced."""
    return lambda request: (200, completion(request)[1] | parts)


def refusal(status, message="", **headers):
    return status, {"error": {"message": message}}, headers or {"retry-after-ms": "1"}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.keys.add(self.headers["Authorization"])
        self.server.headers.append(self.headers)
        status, body, *headers = (
            self.server.answer(request) if self.path == self.server.path else refusal(404)
        )
        if isinstance(body, dict):
            usage = body.get("usage", {})
            self.server.billed.append(usage.get("total_tokens") or sum(usage.values()))
        if status:  # or else the line just breaks
            self.send(status, body, *headers)

    def do_GET(self):
        self.server.headers.append(self.headers)
        listed = self.server.models and self.path == "/v1/models"
        self.send(*(200, {"data": self.server.models}) if listed else refusal(404))

    def send(self, status, body, *headers):
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        with suppress(OSError):  # the client may have given up
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", **dict(*headers)}.items():
                self.send_header(name, value)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass


@contextmanager
def serving(handler=Handler, tls=None):
    """Set the server's `answer` to change what it does. It keeps the `requests`, and the tokens `billed`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.answer, server.requests, server.billed, server.keys = completion, [], [], set()
        server.headers, server.models, server.path = [], [], "/v1/chat/completions"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
