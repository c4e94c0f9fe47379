"""What a model's calls should cost, what they have cost, and where they must stop."""

import math
from threading import Lock
from typing import NamedTuple

import numpy as np

from .pages import Page
from .replies import Reply

TIMES_THE_ESTIMATE = 3  # the cap, where none is given
THINKING_USED = 0.25  # of the room for it, in an estimate


class Prices(NamedTuple):
    """Of a million tokens."""

    prompt: float
    reply: float

    def of(self, prompt_tokens: float, reply_tokens: float) -> float:
        return (self.prompt * prompt_tokens + self.reply * reply_tokens) / 1e6


def money(amount: float) -> str:
    """To the cent, or to two digits if that is finer."""
    return f"{amount:,.{2 if amount <= 0 else max(2, 1 - math.floor(math.log10(amount)))}f}"


class Budget:
    """The tokens of one `LanguageModel`.

    Attributes
    ----------
    cap : int or None
        The user's cap on `used`.
    limit : float
        Another, on `spent`.
    most_cost : float
        Once more money than this is spent, no call starts.
    quoted : bool
        Whether the user's agreement sets those two. Otherwise each use of the model sets its own `limit`.
    used : int
        The tokens of all replies that were used, stored ones included.
    spent : array
        The prompt and reply tokens that were bought. A lost reply counts as the longest that it could be.
    replies : dict
        The replies that were used, by key.
    counted : dict
        By key, the prompt and reply tokens that a page's length suggests, and those that the server counted.
    prices : Prices
        With which `about_spent` gives the money too.
    """

    def __init__(self, cap: int | None) -> None:
        self.cap = cap
        self.limit = self.most_cost = math.inf
        self.quoted = False
        self.used = self.longest_reply = 0
        self.spent = np.zeros(2, int)
        self.replies: dict[str, Reply] = {}
        self.counted: dict[str, tuple[int, ...]] = {}
        self.prices = Prices(0, 0)
        self._lock = Lock()

    def spend(self, page: Page, tokens: tuple[int, int]) -> None:
        with self._lock:
            self.used += sum(tokens)
            self.spent += tokens
            if page.key and page.reply:
                self.replies[page.key] = page.reply

    def reuse(self, pages: list[Page]) -> None:
        """Count these pages' replies toward the cap, unless they are counted already."""
        with self._lock:
            for page in pages:
                if page.reply and page.key not in self.replies:
                    self.replies[page.key] = page.reply
                    self.used += sum(page.tokens)

    def fits(self, tokens: int) -> bool:
        under_cap = not self.cap or self.used + tokens <= self.cap
        under_limit = sum(self.spent) + tokens <= self.limit
        return under_cap and under_limit and self.prices.of(*self.spent) <= self.most_cost

    def hold(self) -> None:
        """Let nothing be bought until the user agrees to a quote."""
        self.quoted = True
        self.limit = 0

    def allow(self, tokens: int) -> None:
        """Let this many more be bought, or as many as the user's cap leaves if there is one."""
        self.limit = math.inf if self.cap else sum(self.spent) + tokens

    def learn(self, page: Page) -> None:
        """Note how a server's count differs from our estimate."""
        if page.counted:
            self.counted[page.key] = page.likely + page.tokens
            self.longest_reply = max(self.longest_reply, page.tokens[1])

    def estimate(self, pages: list[Page], thinking_tokens: int | None) -> tuple[int, int]:
        """Their prompt and reply tokens: from their length, corrected by any counts so far."""
        scale = 1.0
        extra = (thinking_tokens or 0) * THINKING_USED
        if self.counted:
            likely_sent, likely_received, sent, received = np.mean([*self.counted.values()], axis=0)
            scale = sent / likely_sent
            extra = received - likely_received
        replies = sum(max(page.likely[1] + extra, 1) for page in pages)
        return round(scale * sum(page.likely[0] for page in pages)), round(replies)

    def about_spent(self) -> str:
        sent, received = self.spent
        cost = f", which cost {money(self.prices.of(sent, received))}" if any(self.prices) else ""
        parts = f" ({sent:,} in prompts and {received:,} in replies){cost}" if sent else ""
        return f"This run spent {sent + received:,} tokens{parts}."

    def why_stopped(self, left: str) -> str:
        """A sentence for a run that had to leave some pages."""
        if not self.limit:
            return f"{left} went unasked, since the cost was not agreed to. Run all cells again."
        if self.cap:
            within = f"`max_tokens_total` ({self.cap:,}). Raise that and run again to go on"
            return f"The run stopped at {self.used:,} tokens with {left} left, to stay within {within}."
        return (
            f"The run stopped at {sum(self.spent):,} tokens with {left} left, to stay within its cap "
            f"({TIMES_THE_ESTIMATE} times the estimate, or more for a small job). Run again to go on, with a "
            "new estimate from the server's counts."
        )
