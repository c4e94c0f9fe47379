"""Many pages to one model: side by side, under the cap, through rate limits, and stopped when all fail.

Whether an error is a page's or the server's is told by what happens to other pages, not by its words.
"""

import json
import random
import threading
import time
from collections import deque
from queue import SimpleQueue
from statistics import mode
from typing import Any

from ..tables import DataError, count
from .budget import Budget
from .own_function import OwnFunction
from .pages import FAILURES, Failure, Page
from .prompts import Shown
from .replies import Reply, ReplyStore
from .server import Server

TRIES = 3  # for a page that meets a time-out or a server error
SUSPICIOUS = 3  # pages in a row with an error, after which single items test the server
TESTS = 2  # that fail too, before all is stopped
PATIENCE = 10  # paid replies in a row with no labels, before all is stopped
LONGEST_PAUSE, LONGEST_WAIT, MOST_PAUSES = 30, 600, 40  # for one rate limit. The first two are in seconds
TEMPLATE_TOKENS = 100  # the most that a server is taken to add to a prompt
GRACE = 1  # seconds for the calls under way, once a run is stopped


class Calls:
    """The calls of one `LanguageModel`. Runs of failures are counted across all its uses."""

    def __init__(
        self,
        source: Server | OwnFunction,
        store: ReplyStore,
        budget: Budget,
        concurrency: int,
        retry_failed: bool,
        progress: bool,
    ) -> None:
        self.source = source
        self.store = store
        self.budget = budget
        self.concurrency = concurrency
        self.retry_failed = retry_failed
        self.progress = progress
        self._answered = deque[Shown](maxlen=20)  # items that the model is known to take
        self._unusable: list[str] = []
        self._threads: dict[Page, threading.Thread] = {}

    def about_stop(self) -> str:
        """What a run that is stopped midway has spent and kept."""
        said = self.budget.about_spent()
        if under_way := sum(thread.is_alive() for thread in self._threads.values()):
            said += f" The server may also bill for {count(under_way, 'call')} under way."
        if self.store.folder and self.budget.replies:
            said += f" The replies so far, {len(self.budget.replies):,} in all, are stored for the next run."
        return said

    def reopen(self, page: Page) -> None:
        """Leave a page that failed in an earlier run to be asked again, if that may now help."""
        reply = page.reply
        more_room = reply and reply.ended == "length" and reply.room < self.source.room(page)
        if page.failed and page.key not in self.store.bought and (more_room or self.retry_failed):
            page.rejected = reply
            page.read(None)

    def _call(self, page: Page) -> Reply | Failure:
        """One call. It is counted here, since the run may have been stopped when it returns."""
        outcome = self.source.ask(page)
        if isinstance(outcome, Reply):
            page.read(outcome)
            self.budget.spend(page, page.tokens)
        else:
            self.budget.spend(page, outcome.tokens or (page.likely[0], self.source.room(page)))
        return outcome

    def _fetch(self, page: Page) -> Reply | Failure:
        """What came of a page. Another run may just have stored its reply."""
        if not page.key:
            return self._call(page)
        with self.store.claim(page.key):
            stored = self.store.get(page.key)
            if stored and stored != page.rejected:
                page.read(stored)
                return stored
            outcome = self._call(page)
            if isinstance(outcome, Reply):
                self.store.put(page.key, outcome)
            return outcome

    def _work(self, page: Page, done: SimpleQueue) -> None:
        try:
            done.put((page, self._fetch(page)))
        except Exception as error:
            done.put((page, error))

    def _start(self, page: Page) -> None:
        self._running[page] = self.most_tokens(page)
        if self.concurrency == 1 and isinstance(self.source, OwnFunction):
            return self._work(page, self._done)
        # A daemon, so that an interrupt need not wait. It stores its reply whenever that comes.
        thread = threading.Thread(target=self._work, args=(page, self._done), daemon=True)
        thread.start()
        self._threads[page] = thread

    def most_tokens(self, page: Page) -> int:
        """Of one call. No token is shorter than a byte, and some servers add the schema to the prompt.

        A server may not hold a model's thinking to the room that we give.
        """
        sent = len(json.dumps(page.request, ensure_ascii=False).encode()) + TEMPLATE_TOKENS
        return sent + max(self.source.room(page), 2 * self.budget.longest_reply)

    def _may_start(self, page: Page) -> bool:
        """Calls go one by one at first and after trouble, and their worst case must fit under the cap."""
        width = self.concurrency if self._going_well else 1
        if len(self._running) >= width or time.monotonic() < self._resume:
            return False
        return self.budget.fits(sum(self._running.values()) + self.most_tokens(page))

    def ask(self, pages: list[Page]) -> None:
        """Ask about the unasked ones of these pages, until all are settled or the cap is near."""
        self._answered += [page.texts[0] for page in pages if page.status == "answered"]
        self._waiting = deque(page for page in pages if page.status == "not asked")
        self._done = SimpleQueue[Any]()
        self._running: dict[Page, int] = {}
        self._going_well = False
        self._resume = 0.0
        self._pauses: list[float] = []
        self._errors: list[Page] = []  # in a row
        try:
            self._run(pages)
        except (DataError, KeyboardInterrupt) as stop:
            deadline = time.monotonic() + GRACE
            for thread in self._threads.values():
                thread.join(max(deadline - time.monotonic(), 0))
            stop.args = (f"{str(stop) or 'Interrupted.'} {self.about_stop()}",)
            raise

    def _run(self, pages: list[Page]) -> None:
        from tqdm import tqdm  # slow to import

        total = len(self._waiting)
        with tqdm(total=total, unit="call", mininterval=2, disable=not (self.progress and total)) as bar:
            while self._waiting or self._running:
                while self._waiting and self._may_start(self._waiting[0]):
                    self._start(self._waiting.popleft())
                if self._running:
                    bar.update(self._settle(*self._done.get()))
                    self._test_the_server(pages)
                elif self._resume:
                    time.sleep(max(self._resume - time.monotonic(), 0))
                    self._resume = 0.0
                else:
                    return

    def _settle(self, page: Page, outcome: Reply | Failure | Exception) -> bool:
        """Take in what came of a call. Returns whether one of the job's pages is done with."""
        del self._running[page]
        self._threads.pop(page, None)
        if isinstance(outcome, Exception):
            raise outcome
        if isinstance(outcome, Reply):
            self._after_a_reply(page)
        elif self._goes_again(page, outcome):
            return False
        else:
            page.status = outcome.status.replace("rate limit", "no reply")
            page.reason = outcome.reason
            self._errors.append(page)
        return bool(page.key)

    def _after_a_reply(self, page: Page) -> None:
        self.budget.learn(page)
        self._errors = []
        self._pauses = []
        if not page.failed:
            self._answered += page.texts
        if page.key:
            self._unusable = [*self._unusable, page.status] if page.failed else []
        self._going_well = len(self._unusable) < SUSPICIOUS
        if len(self._unusable) >= PATIENCE:
            commonest = mode(self._unusable)
            self._unusable = []
            raise DataError(
                f"None of {PATIENCE} replies in a row was usable, most for: {commonest}. "
                f"{FAILURES[commonest]} After such a change, set `retry_failed` too."
            )

    def _pause(self, seconds: float) -> None:
        self._resume = max(self._resume, time.monotonic() + seconds)

    def _goes_again(self, page: Page, failure: Failure) -> bool:
        """Put a page back in the queue, with a pause for all, if another call may end otherwise."""
        if failure.status == "rate limit":
            return self._wait_out(page, failure)
        if failure.status == "no reply":
            page.tries += 1
            if page.tries >= TRIES:
                return False
            self._pause(page.tries / 2 if failure.wait is None else min(failure.wait, LONGEST_PAUSE))
        elif failure.status != "again":
            return False
        self._waiting.appendleft(page)
        return True

    def _wait_out(self, page: Page, failure: Failure) -> bool:
        """The page goes to the back, since it alone may be too large for the limit."""
        pause = min(2 ** len(self._pauses) / 2, LONGEST_PAUSE) if failure.wait is None else failure.wait
        if sum(self._pauses) + pause > LONGEST_WAIT or len(self._pauses) >= MOST_PAUSES:
            if self._answered and not self._waiting:
                return False
            raise DataError(f"The rate limit will not lift soon: {failure.reason}. Run again later.")
        if self._resume <= time.monotonic():  # calls that were under way together count once
            self._pauses.append(pause)
        self._going_well = False
        self._pause(pause)
        self._waiting.append(page)
        return True

    def _test_the_server(self, pages: list[Page]) -> None:
        """After several errors, ask about one item alone. If that is answered, they were the pages' own."""
        never_answered = self._errors and not (self._answered or self._waiting or self._running)
        if len(self._errors) < SUSPICIOUS and not never_answered:
            return
        if sum(not page.key for page in self._errors) >= TESTS:
            raise DataError(
                f"{len(self._errors)} pages in a row failed, single items too: {self._errors[-1].reason}. "
                "Check the model, its key and its server, and run again."
            )
        self._going_well = False
        if all(page.key for page in [*self._waiting, *self._running]):
            choose = random.Random(len(self._errors) + self.budget.used).choice
            text = choose(self._answered or choose(pages).texts)
            self._waiting.appendleft(Page([text], pages[0].prompt))
