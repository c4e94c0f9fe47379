"""Where a model is asked, and which key may go there. Only this file reads a key."""

import os
import re
from contextlib import suppress
from urllib.parse import urlsplit

from requests import PreparedRequest

from ..tables import DataError

OPENAI = "https://api.openai.com/v1"
OPENAI_KEY = "OPENAI_API_KEY"
ACCOUNT = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
THIS_MACHINE = re.compile(r"(.+\.)?localhost\.?|127(\.\d+)+|0\.0\.0\.0|::1?")


def proxies_for(url: str) -> dict[str, str]:
    """The `proxies` with which `requests` reaches this machine directly, whatever `$http_proxy` says."""
    host = urlsplit(url).hostname or ""
    return {"no_proxy": host} if THIS_MACHINE.fullmatch(host) else {}


def checked_address(address: str) -> str:
    """The address up to `/chat/completions`, with Azure's `?api-version=` if it has one."""
    with suppress(ValueError):
        parts = urlsplit(address)
        plain = "@" not in parts.netloc and re.fullmatch(r"(api-version=[\w.-]+)?", parts.query)
        if plain and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            base, mark, query = address.partition("#")[0].partition("?")
            return base.rstrip("/").removesuffix("/chat/completions") + (mark + query if query else "")
    wanted = "an address such as http://127.0.0.1:8080/v1, with no password or key in it"
    raise DataError(f"`base_url` must be {wanted}. The key goes in the variable that `api_key_env` names.")


def checked_variable(name: str) -> str:
    """The name of an environment variable. Anything else may be the key itself, and is never shown."""
    if name in os.environ or re.fullmatch(r"[A-Z][A-Z0-9]{0,19}(_[A-Z0-9]{1,20})*", name):
        return name
    raise DataError("`api_key_env` must be the name of an environment variable, such as MY_KEY, not a key.")


class Address:
    """A server's address. As the `auth` of a request it adds the key, and keeps a `.netrc` entry out.

    Parameters
    ----------
    base_url : str, optional
        By default $OPENAI_BASE_URL, or else OpenAI's.
    api_key_env : str, optional
        The variable that holds this server's key. Without it, only those two addresses get one.
    """

    def __init__(self, base_url: str | None, api_key_env: str | None) -> None:
        usual = os.environ.get("OPENAI_BASE_URL") or OPENAI
        self.text = checked_address(base_url or usual)
        self._parts = parts = urlsplit(self.text)
        self._openai = parts.scheme == "https" and f".{parts.hostname}".endswith(".api.openai.com")
        self._usual = self._openai
        with suppress(DataError):
            self._usual |= self.text == checked_address(usual)
        self._named = checked_variable(api_key_env) if api_key_env else None
        self.variable = self._named or (OPENAI_KEY if self._usual else None)

    def __str__(self) -> str:
        return self.text

    def to(self, path: str) -> str:
        return self._parts._replace(path=f"{self._parts.path}/{path}").geturl()

    def _key(self) -> str:
        return os.environ.get(self.variable, "").strip() if self.variable else ""

    def check_key(self) -> None:
        """Refuse a key that is needed and missing, or that no header can hold."""
        if not (key := self._key()) and (self._named or self._openai):
            other = "" if self._named else ", or `base_url` to a server of your own"
            raise DataError(f"Set {self.variable} in the environment{other}.")
        if not (key.isascii() and key.isprintable()):
            raise DataError(f"{self.variable} holds a character that no key has. Copy it again.")

    def __call__(self, request: PreparedRequest) -> PreparedRequest:
        if key := self._key():
            azure = self._parts.query  # the only one that an address may have
            request.headers.update({"api-key": key} if azure else {"Authorization": f"Bearer {key}"})
        if self._usual:
            request.headers.update(
                {h: os.environ[v].strip() for h, v in ACCOUNT.items() if os.environ.get(v)}
            )
        return request

    def about_key(self) -> str:
        """What to check when the server will not let us in."""
        if self._key():
            return f"Check {self.variable}, and that it may use this model."
        return "No key was sent. Set `api_key_env` to the name of the variable that holds this server's key."

    def without_key(self, text: str) -> str:
        """A server's words, less any that quote the key or its start."""
        key = self._key()
        return re.sub(rf"{re.escape(key[:8])}\S*", str(self.variable), text) if key else text
