"""What a model's calls should cost, what they have cost, and where they must stop.

Tokens and prices come in pairs: those of the prompts, and those of the replies. A price is for a million.

A *page* is the items of one prompt, and its *key* is the name under which its reply is stored. A *quote* is
the estimate of a run's cost that the user is asked to agree to. The user's *cap* is `max_tokens_total`.
"""

import math
from threading import Lock
from typing import Any

import numpy as np

from .pages import Page

TIMES_THE_ESTIMATE = 3  # with no cap from the user, a run may spend this many times its estimate
THINKING_USED = 0.25  # an estimate supposes that a model uses this share of its `thinking_tokens`


def cost(prices: Any, tokens: Any) -> Any:
    """Return what a pair of token counts costs at a pair of prices."""
    return np.dot(prices, tokens) / 1e6


def money(amount: float) -> str:
    """Write an amount to the cent, or to two digits if that is finer."""
    decimals = max(2, 1 - math.floor(math.log10(amount or 1)))
    return f"{amount:,.{decimals}f}"


class Budget:
    """The tokens of one `LanguageModel`. Threads share it.

    Attributes
    ----------
    used : int
        The tokens of all replies that were used, stored ones included.
    cap : int or None
        The user's cap on `used`.
    spent : ndarray
        The prompt and reply tokens that were bought. A lost reply counts as the longest that it could be.
    limit, most_cost : float
        The caps on `spent`, in tokens and in money at the `prices`.
    quoted : bool
        Whether an accepted quote sets those two. Otherwise each use of the model sets its own `limit`.
    longest_reply : int
        The most tokens that the server has counted in one reply.
    pages : dict
        By key, the pages whose replies were used.
    counted : dict
        By key, the two token counts that a page's length suggests, and the two that the server gave.
    """

    def __init__(self, cap: int | None) -> None:
        self.cap = cap
        self.limit = self.most_cost = math.inf
        self.quoted = False
        self.used = self.longest_reply = 0
        self.spent = np.zeros(2, int)
        self.prices = 0, 0
        self.pages: dict[str, Page] = {}
        self.counted: dict[str, tuple] = {}
        self._lock = Lock()

    def spend(self, page: Page, tokens: tuple) -> None:
        """Count the tokens of a call about a page."""
        with self._lock:
            self.used += sum(tokens)
            self.spent += tokens
            if page.key and page.reply:
                self.pages[page.key] = page

    def reuse(self, pages: list[Page]) -> None:
        """Count these pages' stored replies toward the cap, unless they are counted already."""
        with self._lock:
            for page in pages:
                if page.reply and page.key not in self.pages:
                    self.pages[page.key] = page
                    self.used += sum(page.tokens)

    def fits(self, tokens: int) -> bool:
        """Whether this many more tokens may be bought."""
        if self.cap and self.used + tokens > self.cap:
            return False
        return sum(self.spent) + tokens <= self.limit and cost(self.prices, self.spent) <= self.most_cost

    def hold(self) -> None:
        """Let nothing be bought until the user agrees to a quote."""
        self.quoted = True
        self.limit = 0

    def allow(self, tokens: int) -> None:
        """Let this many more tokens be bought. If the user gave a cap, that cap alone applies instead."""
        self.limit = math.inf if self.cap else sum(self.spent) + tokens

    def learn(self, page: Page) -> None:
        """Note the server's token counts for a page, to correct later estimates."""
        if page.counted:
            self.counted[page.key] = page.likely + page.tokens
            self.longest_reply = max(self.longest_reply, page.tokens[1])

    def estimate(self, pages: list[Page], thinking_tokens: int | None) -> tuple[int, int]:
        """Estimate the prompt tokens and the reply tokens that these pages would take in all.

        The estimate starts from the prompts' length. Once the server has counted some pages, prompts are
        scaled by how far off the estimate was for those, and each reply gets their mean excess, such as
        thinking.
        """
        scale = 1.0
        extra = (thinking_tokens or 0) * THINKING_USED
        if self.counted:
            likely_sent, likely_received, sent, received = np.mean([*self.counted.values()], axis=0)
            scale = sent / likely_sent
            extra = received - likely_received
        replies = sum(max(page.likely[1] + extra, 1) for page in pages)
        return round(scale * sum(page.likely[0] for page in pages)), round(replies)

    def about_spent(self) -> str:
        """Say what was bought, in tokens and, if there are prices, in money."""
        said = "This run spent {:,} tokens ({:,} in prompts and {:,} in replies)."
        if any(self.prices):
            said += f" They cost {money(cost(self.prices, self.spent))}."
        return said.format(sum(self.spent), *self.spent)

    def why_stopped(self) -> str:
        """Say why some pages went unasked, and how to go on."""
        if not self.limit:
            return "The cost was not agreed to. Run all cells again."
        if self.cap:
            return f"The run stopped to stay within `max_tokens_total` ({self.cap:,}). Raise that to go on."
        return (
            "The run stopped to stay within its cap, which was set from the estimate. Run again to go on, "
            "with a new estimate from the server's counts."
        )
