"""A page on its way to a model, and what may become of it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..tables import count, some
from .cut_prompts import make_up
from .prompts import Prompt, Shown
from .replies import Reply

FAILURES = {  # that are the page's own, and what may mend each
    "cut short": "If the model thinks before it answers, raise `thinking_tokens`.",
    "refused": "Reword `question`, or use another model.",
    "malformed": "Add worked examples, or set `json_schema` to no if the server mishandles a schema.",
    "wrong count": "Check that the server takes a JSON schema, or use smaller pages.",
    "too long": "Use smaller pages, or give the server a longer context.",
}
ENDINGS = {"length": "cut short", "content_filter": "refused", "refusal": "refused"}


class Failure(NamedTuple):
    """A call that brought no reply."""

    status: str  # "refused", "too long", "no reply", "rate limit", or "again" in another way
    reason: str = ""
    wait: float | None = None  # seconds, if the server said
    tokens: tuple[int, int] | None = (0, 0)  # that were billed. None if nobody can tell


@dataclass(eq=False)
class Page:
    texts: list[Shown]
    prompt: Prompt
    batch: str = ""
    rows: range = range(0)  # of the job's batches
    key: str = ""  # of its stored replies. A page without one only tests the server
    status: str = "not asked"
    reason: str = ""
    reply: Reply | None = None
    rejected: Reply | None = None  # a stored reply that a new one is to replace
    labels: tuple[str, ...] = ()
    tries: int = 0

    def __post_init__(self) -> None:
        self.size = len(self.texts)
        self.request = self.prompt.request(self.texts)
        self.likely = self.prompt.likely_tokens(self.request, self.size)

    def halves(self) -> list["Page"]:
        """The two pages in which this one is asked again. A single item has none."""
        middle = self.size // 2
        parts = {"a": slice(middle), "b": slice(middle, None)} if middle else {}
        return [
            Page(self.texts[part], self.prompt, self.batch + name, self.rows[part])
            for name, part in parts.items()
        ]

    def parts(self) -> list["Page"]:
        """Its halves, their halves, and so on."""
        return [part for half in self.halves() for part in (half, *half.parts())]

    @property
    def name(self) -> str:
        """Under which a decision about it is stored. The trial and the labelling may share a `key`."""
        return f"{self.batch} {self.key}"

    @property
    def failed(self) -> bool:
        """Whether it was asked and gave no labels."""
        return self.status not in ("answered", "not asked")

    def read(self, reply: Reply | None) -> None:
        """Take the page's labels from a reply, or else the reason why it holds none."""
        self.reply = reply
        self.status = "not asked"
        self.reason = ""
        if reply:
            found = ENDINGS.get(reply.ended) or self.prompt.labels(reply.content, self.size)
            if isinstance(found, str):
                self.status = found
            else:
                self.status = "answered"
                self.labels = found

    @cached_property
    def make_up(self) -> np.ndarray:
        return make_up(" ".join(message["content"] for message in self.request["messages"]))

    @property
    def counted(self) -> bool:
        """Whether the `tokens` are the server's count, and not our estimate."""
        return bool(self.reply and self.reply.prompt_tokens)

    @property
    def tokens(self) -> tuple[int, int]:
        """Of the prompt and of the reply."""
        if not self.reply:
            return 0, 0
        received = self.reply.reply_tokens
        return self.reply.prompt_tokens or self.likely[0], self.likely[1] if received is None else received


def failures_in_words(pages: pd.DataFrame) -> list[str]:
    """Which rows of a model's `pages` were asked and gave no labels, and why."""
    lost = pages[~pages["status"].isin(["answered", "not asked"])].groupby("status")
    counts = ", ".join(f"{status} {len(rows):,}" for status, rows in lost)
    said = [f"Of {count(len(pages), 'page')}, these gave no labels: {counts}."] if counts else []
    for status, rows in lost:
        where = f"{status.capitalize()}, for {pages.index.name} {some(rows.index.unique())}"
        said.append(f"{where}: {rows['reason'].max()}".removesuffix(": ") + ".")
    return said
