"""The items that share one prompt to a language model, with the model's reply and the labels in it.

A *page* is those items. A page that gives no labels has *failed*, and may be asked again as two pages of half
the size. Replies are stored on disk, so that none is paid for twice. A reply is stored under the page's
`key`, which is a hash of the model and the request, with a count of that request's repeats.

A new page, or a new half, has a blank key. `Job._look_up` in job.py sets the key before the page is asked.
The only page that is asked without a key is one that calls.py makes to test whether the server works, and its
reply is not stored.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .cut_prompts import composition
from .prompts import Prompt
from .replies import Reply

# A page's status is "not asked", "answered", "no reply", or one of these, each with advice for the user.
FAILURES = {
    "cut short": "If the model thinks before it answers, raise `thinking_tokens`.",
    "refused": "Reword `question`, or use another model.",
    "malformed": "Add worked examples, or set `json_schema` to no if the server mishandles a schema.",
    "wrong count": "Check that the server takes a JSON schema, or use smaller pages.",
    "too long": "Use smaller pages, or give the server a longer context.",
}
# A page's status, by the reason that the server gave for ending the reply.
BAD_ENDINGS = {"length": "cut short", "content_filter": "refused", "refusal": "refused"}


class Failure(NamedTuple):
    """A call that brought no reply.

    The `status` is "refused", "too long", "no reply" (a time-out or a server error), "rate limit" or "again".
    "again" means that the server rejected the request, and that the page is to be sent again with one option
    dropped or changed, such as the JSON schema or the temperature.
    """

    status: str
    reason: str  # what went wrong, in words for the user
    tokens: tuple  # of the prompt and the reply, that may have been billed
    wait: float | None = None  # the seconds that the server asked us to wait, if it did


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
    labels : tuple of str
        A class for each item, in order. `read` sets this from a reply. Use it only while the `status` is
        "answered": before any reply it does not exist, and `read(None)` does not clear it.
    """

    texts: list  # for each item its text, or a dictionary of its fields
    prompt: Prompt
    batch: str = ""  # the page's id in the table of batches, which lists the items of every page
    rows: range = range(0)  # the items' rows in the table of batches
    key: str = ""  # the name under which its replies are stored
    status: str = "not asked"
    reason: str = ""  # why the page failed, if that is known
    reply: Reply | None = None
    rejected: Reply | None = None  # a stored reply that gave no labels, for which a new one is to be bought
    tries: int = 0  # its failed calls, not counting a rate limit that was waited out or an "again"

    def __post_init__(self) -> None:
        self.size = len(self.texts)
        self.request = self.prompt.request(self.texts)
        self.likely = self.prompt.likely_tokens(self.request, self.size)

    def halves(self) -> list["Page"]:
        """Return the two pages in which this one is asked again. A single item has none.

        The halves of batch "7" are "7a" and "7b". They have no `key` until `Job._look_up` gives them one.
        """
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
        """Take a reply as this page's, and set the `status` and the `labels` from it.

        With None, the page has no reply and its status is "not asked" again. Any `labels` are then out of
        date.
        """
        self.reply = reply
        self.reason = ""
        self.status = "not asked"
        if reply:
            status, self.labels = self.prompt.read(reply.content, self.size)
            self.status = BAD_ENDINGS.get(reply.ended, status)

    @property
    def name(self) -> str:
        """The name under which `Job.give_up` records on disk that this page failed with no reply.

        A later run that finds the record does not ask again. The name includes the batch, because the trial
        of page sizes and the final labelling can send the same request, and so have the same `key`. A failure
        in the trial must not keep the labelling from asking.
        """
        return f"{self.batch} {self.key}"

    @property
    def failed(self) -> bool:
        """Whether the page was asked and gave no labels."""
        return self.status not in ("answered", "not asked")

    @cached_property
    def composition(self) -> np.ndarray:
        """The prompt's counts of words, bytes and kinds of character.

        cut_prompts.py compares them with the server's token count, to find prompts that the server shortened.
        """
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
