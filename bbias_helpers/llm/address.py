"""A model server's address, and which key may be sent there. Only this file reads a key."""

import os
import re
from contextlib import suppress
from urllib.parse import urlsplit

from requests import PreparedRequest

from ..tables import DataError

# The headers that name an OpenAI account, each with the environment variable that holds its value.
ACCOUNT_HEADERS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
# Host names that mean the user's own computer.
THIS_MACHINE = r"(.+\.)?localhost\.?|127(\.\d+)+|0\.0\.0\.0|::1?"
# What follows the API's root: slashes, "/chat/completions", an empty query and a fragment.
PAST_THE_ROOT = r"(/chat/completions)?/*(?=[?#]|$)|\?(?=#|$)|#.*"


def proxies_for(url: str) -> dict[str, str]:
    """Return the `proxies` with which `requests` reaches this machine directly, despite `$http_proxy`."""
    host = urlsplit(url).hostname or ""
    return {"no_proxy": host} if re.fullmatch(THIS_MACHINE, host) else {}


def checked_address(address: str) -> str:
    """Return the root of a server's API, or refuse an address that is malformed or may hold a key.

    "http://localhost:8080/v1/chat/completions" becomes "http://localhost:8080/v1". The only query that is
    allowed, and kept, is Azure's `?api-version=`.
    """
    with suppress(ValueError):
        parts = urlsplit(address)
        holds_no_key = "@" not in parts.netloc and re.fullmatch(r"(api-version=[\w.-]+)?", parts.query)
        if holds_no_key and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return re.sub(PAST_THE_ROOT, "", address)
    raise DataError(
        "`base_url` must be an address such as http://127.0.0.1:8080/v1, with no password or key in it. "
        "The key goes in the variable that `api_key_env` names."
    )


def checked_variable(name: str) -> str:
    """Return `name` if it is, or looks like, the name of an environment variable.

    Anything else may be a key that was pasted by mistake, so it is refused with a message that omits it.
    """
    if name in os.environ or re.fullmatch(r"[A-Z][A-Z0-9]{0,19}(_[A-Z0-9]{1,20})*", name):
        return name
    raise DataError("`api_key_env` must be the name of an environment variable, such as MY_KEY, not a key.")


class Address:
    """A server's address, and the key that may be sent there.

    Give the object to `requests` as `auth`. It then adds the key to each request, and `requests` does not
    send a password from the user's `.netrc` file instead.

    Parameters
    ----------
    base_url : str, optional
        By default $OPENAI_BASE_URL, or else OpenAI's.
    api_key_env : str, optional
        The variable that holds this server's key. Without it, only those two addresses get OpenAI's key.

    Attributes
    ----------
    url : str
    variable : str
        The variable from which the key is read, or a blank if no key is sent.
    """

    def __init__(self, base_url: str | None, api_key_env: str | None) -> None:
        default = os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com/v1"
        self.url = checked_address(base_url or default)
        parts = urlsplit(self.url)
        is_openai = parts.scheme == "https" and f".{parts.hostname}".endswith(".api.openai.com")
        self._gets_openais_key = is_openai or self.url == re.sub(PAST_THE_ROOT, "", default)
        self._needs_key = is_openai or api_key_env
        self.variable = "OPENAI_API_KEY" if self._gets_openais_key else ""
        if api_key_env:
            self.variable = checked_variable(api_key_env)

    def to(self, path: str) -> str:
        """Return the URL of one of the API's paths, such as "models"."""
        root, mark, query = self.url.partition("?")
        return f"{root}/{path}{mark}{query}"

    def key(self) -> str:
        """Return the key or a blank. Refuse one that is needed and missing, or that no header can hold."""
        key = os.environ.get(self.variable, "").strip()
        if self._needs_key and not key:
            raise DataError(
                f"Set {self.variable} to the key for {self.url}, or `base_url` to another server."
            )
        if not (key.isascii() and key.isprintable()):
            raise DataError(f"{self.variable} holds a character that no key has. Copy it again.")
        return key

    def __call__(self, request: PreparedRequest) -> PreparedRequest:
        """Add the key to a request, and OpenAI's account where OpenAI's key may go."""
        key = self.key()
        if key:
            is_azure = "?" in self.url
            request.headers.update({"api-key": key} if is_azure else {"Authorization": f"Bearer {key}"})
        for header, variable in ACCOUNT_HEADERS.items():
            if self._gets_openais_key and os.environ.get(variable):
                request.headers[header] = os.environ[variable].strip()
        return request

    def without_key(self, text: str) -> str:
        """Return a server's message with the key hidden, so that the message can be shown.

        Any word that starts with the key's first 8 characters is replaced by the name of the key's variable.
        """
        start = re.escape(self.key()[:8])
        return re.sub(rf"{start}\S*", self.variable, text) if start else text
