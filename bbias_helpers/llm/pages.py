"""A page of items on its way to a model, and what may become of it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .cut_prompts import composition
from .prompts import Prompt
from .replies import Reply

# A page's status is "not asked", "answered", "no reply", or one of these. Each has what may mend it.
FAILURES = {
    "cut short": "If the model thinks before it answers, raise `thinking_tokens`.",
    "refused": "Reword `question`, or use another model.",
    "malformed": "Add worked examples, or set `json_schema` to no if the server mishandles a schema.",
    "wrong count": "Check that the server takes a JSON schema, or use smaller pages.",
    "too long": "Use smaller pages, or give the server a longer context.",
}
BAD_ENDINGS = {"length": "cut short", "content_filter": "refused", "refusal": "refused"}


class Failure(NamedTuple):
    """A call that brought no reply."""

    status: str  # "refused", "too long", "no reply", "rate limit", or "again" to ask in another dialect
    reason: str
    tokens: tuple  # of the prompt and the reply, that may have been billed
    wait: float | None = None  # seconds, if the server said


@dataclass(eq=False)
class Page:
    """The items of one prompt, with the reply and the labels once they have come.

    Attributes
    ----------
    size : int
        The number of items.
    request : dict
        What is sent.
    likely : (int, int)
        The prompt and reply tokens that the request's length suggests.
    """

    texts: list  # for each item its text, or a dictionary of its fields
    prompt: Prompt
    batch: str = ""
    rows: range = range(0)  # the items' rows in the table of batches
    key: str = ""  # names its stored replies. A page without one only tests the server
    status: str = "not asked"
    reason: str = ""  # for a failure
    reply: Reply | None = None
    rejected: Reply | None = None  # a stored reply that a new one is to replace
    tries: int = 0  # calls that met a time-out or a server error

    def __post_init__(self) -> None:
        self.size = len(self.texts)
        self.request = self.prompt.request(self.texts)
        self.likely = self.prompt.likely_tokens(self.request, self.size)

    def halves(self) -> list["Page"]:
        """Return the two pages in which this one is asked again. A single item has none."""
        middle = self.size // 2
        return [
            Page(self.texts[half], self.prompt, self.batch + letter, self.rows[half])
            for letter, half in [("a", slice(middle)), ("b", slice(middle, None))]
            if middle
        ]

    def parts(self) -> list["Page"]:
        """Return the page's halves, their halves, and so on."""
        return [part for half in self.halves() for part in (half, *half.parts())]

    def read(self, reply: Reply | None) -> None:
        """Set the page's `status` and any `labels` from a reply. None makes the page unasked."""
        self.reply = reply
        self.reason = ""
        self.status = "not asked"
        if reply:
            status, self.labels = self.prompt.read(reply.content, self.size)
            self.status = BAD_ENDINGS.get(reply.ended, status)

    @property
    def name(self) -> str:
        """The name of a stored decision about the page. The trial and the labelling may share a `key`."""
        return f"{self.batch} {self.key}"

    @property
    def failed(self) -> bool:
        """Whether the page was asked and gave no labels."""
        return self.status not in ("answered", "not asked")

    @cached_property
    def composition(self) -> np.ndarray:
        """The prompt's counts of words, bytes and characters, by which a cut prompt is found."""
        return composition(" ".join(message["content"] for message in self.request["messages"]))

    @property
    def counted(self) -> bool:
        """Whether the `tokens` are the server's count, and not our estimate."""
        return bool(self.reply and self.reply.prompt_tokens)

    @property
    def tokens(self) -> tuple[int, int]:
        """The prompt and reply tokens that the page's reply took."""
        if not self.reply:
            return 0, 0
        sent, received = self.likely
        if self.reply.reply_tokens is not None:
            received = self.reply.reply_tokens
        return self.reply.prompt_tokens or sent, received
