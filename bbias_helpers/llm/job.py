"""A model's job as its stored replies leave it: what is answered, what is halved, and what is left to ask.

The quote, the cap and the labels all come from one walk over the pages, so no run depends on an earlier one
in any other way.
"""

from collections import Counter
from itertools import compress

import pandas as pd

from .budget import TIMES_THE_ESTIMATE
from .calls import Calls
from .cut_prompts import SHORTEST_CONTEXT, cut
from .pages import Page
from .replies import digest
from .server import THINKING_TOKENS

SEARCHED = 20  # unasked pages with no stored parts. Pages go in order, so those after them have none either


class Job:
    """The pages of one `LanguageModel`.

    Attributes
    ----------
    known : dict
        The pages whose replies earlier uses of the model took, by key.
    """

    def __init__(self, calls: Calls) -> None:
        self.calls = calls
        self.store = calls.store
        self.budget = calls.budget
        self.known: dict[str, Page] = {}

    def _look_up(self, pages: list[Page]) -> None:
        """Give pages what is stored. A page that occurs again is asked again, to show the model's noise."""
        seen = Counter[str]()
        for page in pages:
            request = digest([self.calls.source.asked_of, page.request])
            seen[request] += 1
            page.key = f"{request}-{seen[request]}"
            page.read(self.store.get(page.key))
            self.budget.learn(page)
            if error := self.store.decisions.get(page.name):
                page.read(None)
                page.status, page.reason = error

    def _mark_cut(self, pages: list[Page], earlier: list[Page]) -> None:
        """Take the labels from the pages whose prompts the server cut, going by its other counts too."""
        counted = [page for page in [*self.known.values(), *earlier, *pages] if page.counted]
        if any(page.tokens[0] >= SHORTEST_CONTEXT for page in counted):
            were_cut = cut([page.make_up for page in counted], [page.tokens[0] for page in counted])
            for page in set(pages).intersection(compress(counted, were_cut)):
                page.status = "too long"
                page.reason = f"the server cut the prompt to {page.tokens[0]:,} tokens"

    def _find_halved(self, pages: list[Page]) -> None:
        """Mark the unasked pages of which half is paid for in parts, with no decision stored to say so."""
        misses = 0
        for page in pages:
            if page.status == "not asked" and misses < SEARCHED:
                parts = page.parts()
                self._look_up(parts)
                # A single item that the trial asked about is no sign of halving.
                own = [part for part in parts if self.known.get(part.key, part).batch == part.batch]
                if sum(part.size for part in own if part.reply) >= page.size // 2:
                    page.status = "no reply"
                else:
                    misses += 1

    def walk(self, pages: list[Page], halving: bool, ask: bool = False) -> list[Page]:
        """The pages with what is stored of them and, if `halving`, the halves of those that failed.

        With `ask`, the model is asked for what is missing on the way.
        """
        walked: list[Page] = []
        while pages:
            self._look_up(pages)
            self._mark_cut(pages, walked)
            divisible = [page for page in pages if halving and page.size > 1]
            self._find_halved(divisible)
            for page in set(pages).difference(divisible):  # a page that was halved stays so
                self.calls.reopen(page)
            if ask:
                self.calls.ask(pages)
                self._mark_cut(pages, walked)
                self.give_up(divisible)
            walked += pages
            pages = [half for page in divisible if page.failed for half in page.halves()]
        return walked

    def give_up(self, pages: list[Page]) -> None:
        """Store the errors of these pages, so that later runs take them as failed and do not ask again."""
        errors = {page: [page.status, page.reason] for page in pages if page.failed and not page.reply}
        self.store.decide({page.name: errors.get(page) for page in pages})

    def estimate(self, pages: list[Page]) -> pd.Series:
        """`LanguageModel.estimate` of some walked pages."""
        missing = [page for page in pages if page.status == "not asked"]
        sent, received = self.budget.estimate(missing, self.calls.source.thinking_tokens)
        tokens = sent + received
        cap = TIMES_THE_ESTIMATE * tokens
        if missing:  # room for the worst case of the last call
            longest = max(missing, key=lambda page: page.likely)
            cap = max(cap, tokens + self.calls.most_tokens(longest) + THINKING_TOKENS)
        return pd.Series(
            {
                "pages": len(pages),
                "stored": len(pages) - len(missing),
                "stored_tokens": sum(sum(page.tokens) for page in pages if page.key not in self.known),
                "calls": len(missing),
                "tokens": tokens,
                "prompt_tokens": sent,
                "reply_tokens": received,
                "cap": self.budget.cap or cap,
            }
        )
