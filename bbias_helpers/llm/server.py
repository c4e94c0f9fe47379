"""An OpenAI-compatible server: one request, and what each kind of failure means. Only this knows the key."""

import json
import os
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from ..tables import DataError
from .replies import Reply

KEY = "OPENAI_API_KEY"
OPENAI = "https://api.openai.com/v1"
THINKING_TOKENS = 4000  # the room that a reasoning model gets by default
AGAIN = "again"  # the server has told us how it wants to be asked


def checked_address(address: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(address)
        if "@" in parts.netloc or parts.query:
            parts = parts._replace(scheme="")
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return address.rstrip("/")
    wanted = "an address such as http://127.0.0.1:8080/v1, with no password or key in it"
    raise DataError(f"`base_url` must be {wanted}. The key goes in the environment, as {KEY}.")


class Server:
    def __init__(
        self,
        model: str,
        base_url: str | None,
        temperature: float,
        thinking_tokens: int | None,
        timeout: float,
    ) -> None:
        self.address = checked_address(base_url or os.environ.get("OPENAI_BASE_URL") or OPENAI)
        self.model, self.thinking_tokens, self._timeout = model, thinking_tokens, timeout
        self._options: dict[str, Any] = {"temperature": temperature}
        # OpenAI's reasoning models refuse this name, and Ollama knows no other.
        self._room_is_called = "max_tokens"
        self._client: Any = None

    def connect(self) -> None:
        """Before the first request, so that stored replies can be read with no key and no client."""
        try:
            import openai
        except ImportError:
            raise DataError("A model needs the openai package. Run: pip install openai") from None
        key = os.environ.get(KEY, "").strip()
        if not key and self.address == OPENAI:
            raise DataError(f"Set {KEY} in the environment, or `base_url` to a server of your own.")
        if not (key.isascii() and key.isprintable()):
            raise DataError(f"{KEY} holds a character that no key has. Copy it again.")
        options: dict[str, Any] = {
            "api_key": key or "none",
            "base_url": self.address,
            "timeout": self._timeout,
        }
        self._client = self._client or openai.OpenAI(**options)

    def ask(self, request: dict[str, Any], room: int) -> Reply | str:
        """The reply, or else `AGAIN` or the status of a page that cost nothing. The client retries twice."""
        import openai

        options = self._options | {self._room_is_called: room}
        try:
            raw = self._client.chat.completions.with_raw_response.create(
                model=self.model, **request, **options
            )
        except openai.APITimeoutError:
            return "no reply"
        except openai.APIConnectionError:
            stop = f"Cannot reach {self.address}. Check `base_url`, and that the server is running."
        except openai.APIStatusError as error:
            if outcome := self._outcome(error.status_code, str(error.body).lower()):
                return outcome
            stop = self._explained(error.status_code, error.body)
        else:
            return self._reply(raw.text, room)
        raise DataError(stop)  # out here, so that it carries no trace of the request

    def _outcome(self, status: int, said: str) -> str | None:
        """What a refusal means for one page, or None if it would be the same for all."""
        if status in (401, 403, 404) or "insufficient_quota" in said:
            return None
        if status == 413 or any(
            f"context{sign}{w}" in said for sign in " _" for w in ("length", "size", "window")
        ):
            return "too long"
        if status in (408, 409, 429) or status >= 500:
            return "no reply"
        if "content_filter" in said or "invalid_prompt" in said:
            return "refused"
        if "max_completion_tokens" in said and self._room_is_called == "max_tokens":
            self._room_is_called = "max_completion_tokens"
            self.thinking_tokens = THINKING_TOKENS if self.thinking_tokens is None else self.thinking_tokens
            return AGAIN
        if "temperature" in said and self._options:
            self._options = {}
            return AGAIN
        return None

    def _explained(self, status: int, body: Any) -> str:
        if status in (401, 403):  # the server's own words may quote the key
            return f"{self.address} refused the key ({status}). Check {KEY}, and that it may use this model."
        if status in (404, 405):
            remedy = "Check `model`, and `base_url`, which usually ends in /v1."
            return f"{self.address} has no model {self.model!r} ({status}). {remedy}"
        said = " ".join(str(body.get("message", body) if isinstance(body, dict) else body).split())
        said = said.replace(os.environ.get(KEY, "").strip() or KEY, KEY)
        return f"{self.address} refused the request ({status}): {said[:300]}"

    def _reply(self, text: str, room: int) -> Reply:
        try:
            body = json.loads(text)
            choice, usage = (body["choices"] or [{}])[0], body.get("usage") or {}
            message = choice.get("message") or {}
            ended = "refusal" if message.get("refusal") else choice.get("finish_reason") or "stop"
            tokens = usage.get("prompt_tokens") or None, usage.get("completion_tokens")
        except (ValueError, LookupError, TypeError, AttributeError):
            remedy = "Check `base_url`, which usually ends in /v1."
            raise DataError(f"{self.address} does not answer as OpenAI's API does. {remedy}") from None
        return Reply(str(message.get("content") or ""), ended, *tokens, room)
