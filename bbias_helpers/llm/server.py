"""Make one call to a server with OpenAI's API, and read what its answer means.

A *page* is the items of one prompt. A page's *room* is the most tokens that its reply is allowed.

Servers differ in which options of the API they accept, and a *dialect* is one choice of those options. The
first request uses the fullest dialect. If the server rejects it, the page is sent again in a plainer one, for
example with no JSON schema. The dialect that gets an answer is remembered for later pages.
"""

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
from .replies import Reply, digest

THINKING_TOKENS = 4000  # the room that a reasoning model gets by default
THINKS_UNASKED = r"(^|/)(o\d|gpt-5(?!\.|-chat)|gpt-oss)"  # OpenAI's reasoning models
OUR_FIELDS = {"model", "messages", "stream", "n", "max_tokens", "max_completion_tokens"}
UNEXPECTED_JSON = ValueError, LookupError, TypeError, AttributeError, RecursionError


class Dialect(NamedTuple):
    """The options with which a request is sent, of those that some servers reject."""

    reply_format: str  # "schema", "json" or "text", from the best down
    # Whether the room is sent as `max_completion_tokens`, which OpenAI's reasoning models demand. Otherwise
    # it is sent as `max_tokens`, the only name that Ollama knows.
    reasoning: bool = False
    temperature: bool = True  # whether a temperature is sent

    def plainer(self, error: str) -> "Dialect":
        """Drop the option that an error names, or else take the next best format if there is one."""
        if "max_completion_tokens" in error and not self.reasoning:
            return self._replace(reasoning=True)
        if "temperature" in error and self.temperature:
            return self._replace(temperature=False)
        return self._replace(reply_format="json" if self.reply_format == "schema" else "text")


def _seconds_to_wait(response: requests.Response) -> float | None:
    """Return the wait that a server asks for, in a header or, as Gemini does, in the body."""
    with suppress(KeyError, ValueError):
        return float(response.headers["retry-after-ms"]) / 1000
    after = response.headers.get("Retry-After", "")
    with suppress(ValueError):
        return float(after)
    with suppress(ValueError):
        return parsedate_to_datetime(after).timestamp() - time()
    delay = re.search(r'"retryDelay":\s*"(\d+\.?\d*)s', response.text)
    return float(delay[1]) if delay else None


def _tokens_in(body: dict) -> tuple[int | None, int | None]:
    """Return the prompt and reply tokens. Some services count a model's thinking in the total alone."""
    usage = body.get("usage") or {}
    sent = usage.get("prompt_tokens")
    received = usage.get("completion_tokens")
    if usage.get("total_tokens"):
        received = max(received or 0, usage["total_tokens"] - (sent or 0))
    return sent, received


def _error_in(body: dict) -> Any:
    """Return the error that a body reports, whatever the status was, or None."""
    choice = (body.get("choices") or [{}])[0]
    failed = choice.get("finish_reason") == "error" or body.get("choices") == []
    return body.get("error") or choice.get("error") or ("It ended with an error." if failed else None)


def _reply_in(body: dict, room: int) -> Reply:
    """Return the reply in the body of a call that went well. Of a reply in parts, only the text counts."""
    choice = body["choices"][0]
    message = choice.get("message") or {}
    content = message.get("content") or ""
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part.get("type") == "text")
    ended = "refusal" if message.get("refusal") else choice.get("finish_reason") or "stop"
    return Reply(str(content), ended, *_tokens_in(body), room, str(body.get("model") or ""))


class Server:
    """A model on a server. It learns from refusals in which `Dialect` that server wants to be asked.

    The parameters are `LanguageModel`'s, whose `request_fields` and `reasoning_effort` are in `fields`.

    Attributes
    ----------
    identity : list
        What, beside a request, names its stored reply.
    dropped_temperature : bool
        Whether a reply came without the temperature, since the server refused it.
    """

    def __init__(
        self,
        name: str,
        address: Address,
        temperature: float,
        thinking_tokens: int | None,
        timeout: float,
        fields: dict,
        json_schema: bool,
    ) -> None:
        ours = OUR_FIELDS.intersection(fields)
        if ours:
            raise DataError(
                f"Leave {some(ours)} out of `request_fields`. For longer replies, raise `thinking_tokens`."
            )
        self.name = name
        self.address = address
        self.identity = [address.url, name, float(temperature), *sorted(fields.items())]
        effort = fields.get("reasoning_effort")
        thinks = effort != "none" if effort else re.search(THINKS_UNASKED, name)
        self.thinking_tokens = THINKING_TOKENS if thinks and thinking_tokens is None else thinking_tokens
        self.dropped_temperature = False
        self._fields = {"model": name, "temperature": temperature} | fields
        self._timeout = timeout
        self._first = Dialect("schema" if json_schema else "text")
        self._answered: dict[int, Dialect] = {}  # by page size, since a schema can be too large
        self._trying: dict[Page, Dialect] = {}  # the next dialect for each page whose request was rejected

    def _send(self, path: str, body: Any = None, timeout: float = 5) -> requests.Response:
        """Post a body to one of the API's paths, or get that path. No redirect is followed."""
        return requests.request(
            "POST" if body else "GET",
            self.address.to(path),
            json=body,
            auth=self.address,
            proxies=proxies_for(self.address.url),
            timeout=(5, timeout),
            allow_redirects=False,
        )

    def marks(self) -> dict:
        """Return a hash of the model's entry in the server's list of models, or nothing if there is no entry.

        The hash is stored with each reply, so that a reply is not reused once the name stands for other
        weights. Asking for the list is free, and sends no item.
        """
        with suppress(requests.RequestException, *UNEXPECTED_JSON):
            models = self._send("models").json()["data"]
            named = [one for one in models if one["id"] in (self.name, f"{self.name}:latest")]
            (entry,) = named or models  # llama.cpp answers to any name with the one model that it has
            meta = entry.get("meta") or {}
            weights = [meta.get("n_params"), meta.get("size")]
            # Ollama gives the time when the name got its weights. Others give the time of asking.
            created = entry.get("created") if entry.get("owned_by") == "library" else None
            return {"listed": digest([entry["id"], entry.get("root"), weights, created])[:12]}
        return {}

    def _dialect(self, page: Page) -> Dialect:
        """Return the dialect in which to send a page.

        A page that was rejected gets the plainer dialect chosen for it. Any other gets the dialect that
        worked for the nearest page size at or below its own, or else for the nearest above, or else the
        fullest.
        """
        nearest = min(
            [*self._answered], key=lambda size: (size > page.size, abs(size - page.size)), default=0
        )
        return self._trying.get(page) or self._answered.get(nearest, self._first)

    def room(self, page: Page) -> int:
        """Return the most tokens that a page's reply is allowed, thinking included."""
        thinking = self.thinking_tokens
        if thinking is None:
            thinking = THINKING_TOKENS if self._dialect(page).reasoning else 0
        return page.prompt.reply_room(page.size) + thinking

    def ask(self, page: Page) -> Reply | Failure:
        """Make one call. A fault that every page would meet, such as a wrong key, raises `DataError`."""
        dialect = self._dialect(page)
        room = self.room(page)
        request = page.request | self._fields
        request["max_completion_tokens" if dialect.reasoning else "max_tokens"] = room
        if not dialect.temperature:
            del request["temperature"]
        if dialect.reply_format == "json":
            request["response_format"] = {"type": "json_object"}
        if dialect.reply_format == "text":
            del request["response_format"]
        try:
            return self._outcome(self._send("chat/completions", request, self._timeout), page, dialect, room)
        except requests.RequestException as error:
            if not any(isinstance(cause, MaxRetryError) for cause in error.args):  # it was connected
                return Failure("no reply", "the call timed out, or the line broke", (page.likely[0], room))
            untrusted = re.search(r"certificate verify failed[^(]*", str(error))
        # These are raised out here, so that they carry no trace of the request and its key.
        if untrusted:
            raise DataError(
                f"The certificate of {self.address.url} is not trusted ({untrusted[0].strip()}). If your "
                "organisation signs its own, set REQUESTS_CA_BUNDLE to the file of its authority."
            )
        raise DataError(f"Cannot reach {self.address.url}. Check `base_url`, and that the server is running.")

    def _outcome(
        self, response: requests.Response, page: Page, dialect: Dialect, room: int
    ) -> Reply | Failure:
        """Read a response as a reply or as a failure, and learn from it which dialect to use."""
        status = response.status_code
        if response.is_redirect:
            raise DataError(f"{self.address.url} has moved, and no key follows it. Correct `base_url`.")
        error: Any = response.text
        billed = 0, 0
        try:
            body = response.json()
            if isinstance(body, list):  # as Gemini sends an error
                body = body[0]
            if status == 200 and not _error_in(body):
                reply = _reply_in(body, room)
                self._answered[page.size] = dialect
                self.dropped_temperature |= not dialect.temperature
                return reply
            sent, received = _tokens_in(body)
            billed = sent or 0, received or 0
            error = _error_in(body) or body
        except UNEXPECTED_JSON:
            if status < 400 and not self._answered:
                raise DataError(
                    f"{self.address.url} does not answer as OpenAI's API does. "
                    "Check `base_url`, which usually ends in /v1."
                ) from None

        details = error if isinstance(error, dict) else {}
        message = " ".join(str(details.get("message", error)).split())
        reason = f"the server said ({status}): {self.address.without_key(message)[:300].rstrip('.')}"
        error = str(error)
        if status < 400:  # an error inside a success has a code of its own
            code = str(details.get("code"))
            status = int(code) if re.fullmatch(r"[45]\d\d", code) else 502
        self._stop_if_fatal(status, error, reason)
        if status in (408, 409, 429) or status >= 500:
            kind = "rate limit" if status == 429 else "no reply"
            return Failure(kind, reason, billed, _seconds_to_wait(response))
        if status in (400, 422):
            if dialect.reasoning and "max_tokens" in message and "max_completion_tokens" not in message:
                return Reply("", "length", None, room, room)  # how a reasoning model may run out of room
            # If this dialect has worked for a page at least as large, the fault is in this page's items.
            proven = any(size >= page.size and one == dialect for size, one in self._answered.copy().items())
            plainer = dialect.plainer(error)
            if plainer != dialect and not proven:
                self._trying[page] = plainer
                return Failure("again", reason, billed)
        # "too long" and "refused" are handled alike, so a wrong guess here changes only what the user reads.
        return Failure("too long" if status == 413 or "context" in error else "refused", reason, billed)

    def _stop_if_fatal(self, status: int, error: str, reason: str) -> None:
        """Raise `DataError` for a wrong key, a wrong model or address, or an account with no credit."""
        url = self.address.url
        if status == 401:
            sent = f"the key in {self.address.variable}" if self.address.key() else "a call with no key"
            raise DataError(
                f"{url} refused {sent} (401). Check the key, and that `api_key_env` names its variable."
            )
        if status in (404, 405) and not self._answered:
            raise DataError(
                f"Asked for {self.name!r} at {url}, {reason}. "
                "Check `model`, and `base_url`, which usually ends in /v1."
            )
        if status == 402 or "insufficient_quota" in error:
            raise DataError(f"The account at {url} is out of credit: {reason}.")
