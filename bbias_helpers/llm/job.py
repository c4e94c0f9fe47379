"""A model's job as its stored replies leave it: what is answered, what is halved, and what is left to ask.

The quote, the cap and the labels all come from one walk over the pages. So a run depends on an earlier one
only through what that one stored.
"""

from collections import Counter
from itertools import compress

import numpy as np
import pandas as pd

from .budget import TIMES_THE_ESTIMATE
from .calls import Calls
from .cut_prompts import SHORTEST_CONTEXT, were_cut
from .pages import Page
from .replies import digest
from .server import THINKING_TOKENS

# Pages are asked in order. After this many unasked ones with no stored parts, the rest have none either.
MOST_SEARCHED = 20


class Job:
    """The pages of one `LanguageModel`. With `retry_failed`, those that failed before are asked again."""

    def __init__(self, calls: Calls, retry_failed: bool) -> None:
        self.calls = calls
        self.retry_failed = retry_failed
        self.source = calls.source
        self.store = calls.store
        self.budget = calls.budget

    def walk(self, pages: list[Page], halving: bool, ask: bool = False) -> list[Page]:
        """Return the pages with what is stored of them and, if `halving`, the halves of those that failed.

        With `ask`, the model is asked for what is missing on the way.
        """
        walked: list[Page] = []
        while pages:
            walked += pages
            self._look_up(pages)
            self._mark_cut(pages, walked)
            divisible = [page for page in pages if halving and page.size > 1]
            self._mark_halved(divisible)
            for page in set(pages).difference(divisible):  # a page that was halved stays so
                self._reopen(page)
            if ask:
                self.calls.ask(pages)
                self._mark_cut(pages, walked)
                self.give_up(divisible)
            pages = [half for page in divisible if page.failed for half in page.halves()]
        return walked

    def _look_up(self, pages: list[Page]) -> None:
        """Give each page its key, and any stored reply or error.

        A page that occurs again gets another key and so another call, which shows the model's noise.
        """
        seen = Counter[str]()
        for page in pages:
            request = digest([self.source.identity, page.request])
            seen[request] += 1
            page.key = f"{request}-{seen[request]}"
            page.read(self.store.get(page.key))
            self.budget.learn(page)
            error = self.store.decisions.get(page.name)
            if error:
                page.read(None)
                page.status, page.reason = error

    def _mark_cut(self, pages: list[Page], walked: list[Page]) -> None:
        """Fail those `pages` whose prompts the server cut, going by the `walked` and all used pages."""
        by_key = self.budget.pages | {page.key: page for page in walked}
        counted = [page for page in by_key.values() if page.counted]
        tokens = np.array([page.tokens[0] for page in counted])
        if any(tokens >= SHORTEST_CONTEXT):
            cut = were_cut([page.composition for page in counted], tokens)
            for page in set(pages).intersection(compress(counted, cut)):
                page.status = "too long"
                page.reason = f"the server cut the prompt to {page.tokens[0]:,} tokens"

    def _mark_halved(self, pages: list[Page]) -> None:
        """Fail the unasked pages of which half is paid for in parts, with no decision stored to say so."""
        misses = 0
        for page in pages:
            if page.status == "not asked" and misses < MOST_SEARCHED:
                parts = page.parts()
                self._look_up(parts)
                # A single item that the trial asked about is no sign of halving.
                own = [part for part in parts if self.budget.pages.get(part.key, part).batch == part.batch]
                if sum(part.size for part in own if part.reply) >= page.size // 2:
                    page.status = "no reply"
                else:
                    misses += 1

    def _reopen(self, page: Page) -> None:
        """Make a page that failed in an earlier run unasked, if asking again may now help."""
        reply = page.reply
        more_room = reply and reply.ended == "length" and reply.room < self.source.room(page)
        if page.failed and page.key not in self.store.bought and (more_room or self.retry_failed):
            page.rejected = reply
            page.read(None)

    def give_up(self, pages: list[Page]) -> None:
        """Store these pages' unpaid errors, so that later runs take them as failed and do not ask again."""
        self.store.decide(
            {
                page.name: [page.status, page.reason] if page.failed and not page.reply else None
                for page in pages
            }
        )

    def estimate(self, pages: list[Page]) -> pd.Series:
        """Return `LanguageModel.estimate` for pages from `walk`."""
        missing = [page for page in pages if page.status == "not asked"]
        sent, received = self.budget.estimate(missing, self.source.thinking_tokens)
        tokens = sent + received
        cap = TIMES_THE_ESTIMATE * tokens
        if missing:  # leave room for the worst case of the last call
            longest = max(missing, key=lambda page: page.likely)
            cap = max(cap, tokens + self.calls.most_tokens(longest) + THINKING_TOKENS)
        return pd.Series(
            {
                "pages": len(pages),
                "stored": len(pages) - len(missing),
                "stored_tokens": sum(sum(page.tokens) for page in pages if page.key not in self.budget.pages),
                "calls": len(missing),
                "tokens": tokens,
                "prompt_tokens": sent,
                "reply_tokens": received,
                "cap": self.budget.cap or cap,
            }
        )
