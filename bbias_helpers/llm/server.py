"""One call to an OpenAI-compatible server, and what each kind of answer means."""

import re
from contextlib import suppress
from email.utils import parsedate_to_datetime
from time import time
from typing import Any, NamedTuple

import requests
from urllib3.exceptions import MaxRetryError

from ..tables import DataError, some
from .address import Address, proxies_for
from .pages import Failure, Page
from .replies import Marks, Reply, digest

THINKING_TOKENS = 4000  # the room that a reasoning model gets by default
CONNECT_SECONDS = 5
SCHEMA, ANY_JSON, TEXT = range(3)  # what a reply is held to, from the best down
THINKS_UNASKED = re.compile(r"(^|/)(o\d|gpt-5(?!\.|-chat)|gpt-oss)")  # OpenAI's reasoning models
OUR_FIELDS = {"model", "messages", "stream", "n", "max_tokens", "max_completion_tokens"}


class Dialect(NamedTuple):
    """One way to word a request."""

    reasoning: bool = False  # OpenAI's reasoning models refuse `max_tokens`, and Ollama knows nothing else
    temperature: bool = True
    format: int = SCHEMA

    def plainer(self, error: str) -> "Dialect | None":
        """Without the option that an error names, or else with the next best format."""
        if "max_completion_tokens" in error and not self.reasoning:
            return self._replace(reasoning=True)
        if "temperature" in error and self.temperature:
            return self._replace(temperature=False)
        return self._replace(format=self.format + 1) if self.format < TEXT else None


def _wait_asked(response: requests.Response) -> float | None:
    """In seconds, from a header, or from the body as Gemini gives it."""
    after = response.headers.get("Retry-After", "")
    delay = re.search(r'"retryDelay":\s*"([\d.]+)s', response.text)
    for seconds in (
        lambda: float(response.headers.get("retry-after-ms", "")) / 1000,
        lambda: float(after),
        lambda: parsedate_to_datetime(after).timestamp() - time(),
        lambda: float(delay[1] if delay else ""),
    ):
        with suppress(ValueError):
            return max(0.0, seconds())
    return None


def _tokens(body: dict[str, Any]) -> tuple[int | None, int | None]:
    """Of the prompt and the reply. Some services count a model's thinking in the total alone."""
    usage = body.get("usage") or {}
    sent = usage.get("prompt_tokens") or None
    received = usage.get("completion_tokens")
    if total := usage.get("total_tokens"):
        received = max(received or 0, total - (sent or 0))
    return sent, received


def _error_in(body: dict[str, Any]) -> Any:
    """The error that a body reports, whatever the status was."""
    choice = (body.get("choices") or [{}])[0]
    failed = choice.get("finish_reason") == "error" or body.get("choices") == []
    return body.get("error") or choice.get("error") or ("It ended with an error." if failed else None)


def _reply(body: dict[str, Any], room: int) -> Reply:
    choice = body["choices"][0]
    message = choice.get("message") or {}
    content = message.get("content") or ""
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part.get("type") == "text")
    ended = "refusal" if message.get("refusal") else choice.get("finish_reason") or "stop"
    return Reply(str(content), ended, *_tokens(body), room, str(body.get("model") or ""))


class Server:
    """A model on a server. It learns from refusals how that server wants to be asked."""

    def __init__(
        self,
        name: str,
        address: Address,
        temperature: float,
        thinking_tokens: int | None,
        timeout: float,
        fields: dict[str, Any],
        json_schema: bool,
    ) -> None:
        if ours := OUR_FIELDS.intersection(fields):
            raise DataError(
                f"Leave {some(ours)} out of `request_fields`. For longer replies, raise `thinking_tokens`."
            )
        self.name = name
        self.address = address
        self.asked_of = [address.text, name, float(temperature), *sorted(fields.items())]
        effort = fields.get("reasoning_effort")
        thinks = effort != "none" if effort else THINKS_UNASKED.search(name)
        self.thinking_tokens = THINKING_TOKENS if thinks and thinking_tokens is None else thinking_tokens
        self.dropped_temperature = False
        self._fields = {"model": name, "temperature": temperature} | fields
        self._timeout = timeout
        self._first = Dialect(format=SCHEMA if json_schema else TEXT)
        self._answered: dict[int, Dialect] = {}  # by page size, since a schema can be too large
        self._trying: dict[Page, Dialect] = {}

    def _send(self, path: str, body: Any = None, seconds: float = CONNECT_SECONDS) -> requests.Response:
        self.address.check_key()
        return requests.request(
            "POST" if body else "GET",
            self.address.to(path),
            json=body,
            auth=self.address,
            proxies=proxies_for(self.address.text),
            timeout=(CONNECT_SECONDS, seconds),
            allow_redirects=False,
        )

    def marks(self) -> Marks:
        """What the server's list of models says of this one. Asking is free, and sends no item."""
        with suppress(requests.RequestException, ValueError, LookupError, TypeError, AttributeError):
            models = self._send("models").json()["data"]
            named = [one for one in models if one["id"] in (self.name, f"{self.name}:latest")]
            (one,) = named or models  # llama.cpp answers to any name with the one model that it has
            weights = [(one.get("meta") or {}).get(name) for name in ("n_params", "size")]
            # Ollama gives the time when the name got its weights. Others give the time of asking.
            created = one.get("created") if one.get("owned_by") == "library" else None
            return {"listed": digest([one["id"], one.get("root"), weights, created])[:12]}
        return {}

    def _dialect(self, page: Page) -> Dialect:
        """That of the nearest size that was answered, and of a smaller one if possible."""
        nearest = min(
            [*self._answered], key=lambda size: (size > page.size, abs(size - page.size)), default=0
        )
        return self._trying.get(page) or self._answered.get(nearest, self._first)

    def room(self, page: Page) -> int:
        """The most tokens that the reply is allowed."""
        usual = THINKING_TOKENS if self._dialect(page).reasoning else 0
        thinking = usual if self.thinking_tokens is None else self.thinking_tokens
        return page.prompt.reply_room(page.size) + thinking

    def _request(self, page: Page, dialect: Dialect) -> dict[str, Any]:
        request = page.request | self._fields
        request["max_completion_tokens" if dialect.reasoning else "max_tokens"] = self.room(page)
        if not dialect.temperature:
            del request["temperature"]
        if dialect.format == ANY_JSON:
            request["response_format"] = {"type": "json_object"}
        elif dialect.format == TEXT:
            del request["response_format"]
        return request

    def ask(self, page: Page) -> Reply | Failure:
        """Make one call. What no other page could escape, such as a wrong key, raises `DataError`."""
        dialect = self._dialect(page)
        room = self.room(page)
        request = self._request(page, dialect)
        self._trying.pop(page, None)
        try:
            outcome = self._outcome(
                self._send("chat/completions", request, self._timeout), page, dialect, room
            )
        except requests.RequestException as error:
            untrusted = re.search(r"certificate verify failed[^(]*", str(error))
            if not any(isinstance(cause, MaxRetryError) for cause in error.args):  # it was connected
                late = isinstance(error, requests.Timeout)
                return Failure("no reply", "the call timed out" if late else "the line broke", tokens=None)
        else:
            if isinstance(outcome, Reply):
                self._answered[page.size] = dialect
                self.dropped_temperature |= not dialect.temperature
            return outcome
        # Out here, so that it carries no trace of the request.
        if untrusted:
            raise DataError(
                f"The certificate of {self.address} is not trusted ({untrusted[0].strip()}). If your "
                "organisation signs its own, set REQUESTS_CA_BUNDLE to the file of its authority."
            )
        raise DataError(f"Cannot reach {self.address}. Check `base_url`, and that the server is running.")

    def _outcome(
        self, response: requests.Response, page: Page, dialect: Dialect, room: int
    ) -> Reply | Failure:
        status = response.status_code
        error: Any = response.text
        billed = 0, 0
        if response.is_redirect:
            raise DataError(
                f"{self.address} has moved ({status}), and no key follows it. Correct `base_url`."
            )
        try:
            body = response.json()
            body = body[0] if isinstance(body, list) else body
            if not (reported := _error_in(body)) and status == 200:
                return _reply(body, room)
            sent, received = _tokens(body)
            error = reported or body
            billed = sent or 0, received or 0
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            if status < 400 and not self._answered:
                raise DataError(
                    f"{self.address} does not answer as OpenAI's API does. "
                    "Check `base_url`, which usually ends in /v1."
                ) from None
        details = error if isinstance(error, dict) else {}
        if status < 400:
            code = str(details.get("code"))
            status = int(code) if re.fullmatch(r"[45]\d\d", code) else 502
        words = " ".join(str(details.get("message", error)).split())
        said = (
            f"the server said ({response.status_code}): {self.address.without_key(words)[:300].rstrip('.')}"
        )
        error = str(error)
        self._stop_if_for_all(status, error, said)
        if status in (408, 409, 429) or status >= 500:
            return Failure("rate limit" if status == 429 else "no reply", said, _wait_asked(response), billed)
        if status in (400, 422):
            if dialect.reasoning and "max_tokens" in words and "max_completion_tokens" not in words:
                return Reply("", "length", None, room, room)  # how a reasoning model may run out of room
            proven = any(size >= page.size and one == dialect for size, one in self._answered.copy().items())
            if not proven and (plainer := dialect.plainer(error)):
                self._trying[page] = plainer
                return Failure("again", said, tokens=billed)
        # The two are treated alike, so a service with other words for it loses only the name.
        return Failure("too long" if status == 413 or "context" in error else "refused", said, tokens=billed)

    def _stop_if_for_all(self, status: int, error: str, said: str) -> None:
        if status == 401:
            raise DataError(f"{self.address} refused the key ({status}). {self.address.about_key()}")
        if status in (404, 405) and not self._answered:
            raise DataError(
                f"Asked for {self.name!r} at {self.address}, {said}. "
                "Check `model`, and `base_url`, which usually ends in /v1."
            )
        if status == 402 or "insufficient_quota" in error:
            raise DataError(f"The account at {self.address} is out of credit: {said}.")
