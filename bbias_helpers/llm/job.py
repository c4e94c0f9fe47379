"""Work out from the stored replies which pages are answered, which have failed, and which are left to ask.

A *page* is the items of one prompt. A page that gave no labels has *failed*, and with `halving` it is asked
again as two halves. Its *parts* are its halves, their halves, and so on. A page's *key* is the name under
which its reply is stored. An error brings no reply to store, so `give_up` records it among the store's
`decisions` instead.

The estimate of the cost, the cap on tokens and the labels all come from `Job.walk`. So a run depends on an
earlier one only through what that one stored.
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
        """Mark as "too long" those of the `pages` whose prompts the server silently shortened.

        That is judged by comparing token counts among the pages `walked` so far and all that the model has
        used.
        """
        by_key = self.budget.pages | {page.key: page for page in walked}
        counted = [page for page in by_key.values() if page.counted]
        tokens = np.array([page.tokens[0] for page in counted])
        if any(tokens >= SHORTEST_CONTEXT):
            cut = were_cut([page.composition for page in counted], tokens)
            for page in set(pages).intersection(compress(counted, cut)):
                page.status = "too long"
                page.reason = f"the server cut the prompt to {page.tokens[0]:,} tokens"

    def _mark_halved(self, pages: list[Page]) -> None:
        """Mark as failed each page that an earlier run must have halved, though it left no record.

        Such a page has no stored reply, but its parts have replies for at least half as many items as it
        holds. Marking it makes this run use those replies, where it would otherwise pay for the whole page.
        """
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
        """Set a page that failed in an earlier run back to "not asked", if asking again may now help.

        That is so if the user set `retry_failed`, or if the reply ran out of tokens and is now allowed more.
        """
        reply = page.reply
        more_room = reply and reply.ended == "length" and reply.room < self.source.room(page)
        if page.failed and page.key not in self.store.bought and (more_room or self.retry_failed):
            page.rejected = reply
            page.read(None)

    def give_up(self, pages: list[Page]) -> None:
        """Record which of these pages failed with no reply, so that later runs do not ask them again.

        Any earlier record of the other pages is cleared.
        """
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
