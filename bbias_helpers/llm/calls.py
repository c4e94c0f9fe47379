"""Send many pages to one model, several at a time, within the budget and the server's rate limits.

A *page* is the items of one prompt. The main thread starts calls and acts on their outcomes. Each call has a
thread, which stores its reply and counts its tokens.

An error may be one page's fault or the whole server's, and its wording does not reliably tell which. So after
several errors in a row, one item is sent alone as a *test*. If tests fail too, the run stops. A test is the
only kind of page that has no `key`, the name under which a reply is stored.
"""

import json
import random
import time
from collections import deque
from concurrent.futures import Future, as_completed, wait
from dataclasses import dataclass
from statistics import mode
from threading import Thread

from ..tables import DataError, count
from .budget import Budget
from .own_function import OwnFunction
from .pages import FAILURES, Failure, Page
from .replies import Reply, ReplyStore
from .server import Server

TRIES = 3  # for a page that meets a time-out or a server error
SUSPICIOUS = 3  # after this many failed pages in a row, calls go one by one and single items test the server
MOST_FAILED_TESTS = 2  # of the server, after which the run stops
MOST_UNUSABLE = 10  # paid replies in a row with no labels, after which the run stops
LONGEST_PAUSE = 30  # seconds, unless a rate limit asks for more
LONGEST_WAIT = 600  # seconds in all for one rate limit
MOST_PAUSES = 40  # for one rate limit
TEMPLATE_TOKENS = 100  # the most that a server is taken to add to a prompt


@dataclass
class Calls:
    """The calls of one `LanguageModel`. `ask` is the way in."""

    source: Server | OwnFunction
    store: ReplyStore
    budget: Budget
    concurrency: int
    progress: bool

    def __post_init__(self) -> None:
        self._good_texts: deque = deque(maxlen=20)  # items that the model is known to take
        self._unusable: list[str] = []  # the statuses of the paid replies in a row that gave no labels
        self._running: dict[Future, Page] = {}

    def ask(self, pages: list[Page]) -> None:
        """Ask about the unasked ones of these pages, until each has its status or the cap is near."""
        self._good_texts += [page.texts[0] for page in pages if page.status == "answered"]
        self._waiting = deque(page for page in pages if page.status == "not asked")
        self._running = {}
        self._width = 1  # calls at a time. They go one by one at first, and after trouble
        self._resume = 0.0  # the time at which a pause ends
        self._pauses: list[float] = []  # for the present rate limit
        self._errors: list[Page] = []  # the pages in a row that got no reply
        try:
            self._run(pages)
        except (DataError, KeyboardInterrupt) as stop:
            wait(self._running, timeout=1)
            stop.args = (f"{str(stop) or 'Interrupted.'} {self.about_stop()}",)
            raise

    def about_stop(self) -> str:
        """Say what a run that is stopped midway has spent and kept."""
        said = self.budget.about_spent()
        under_way = sum(not call.done() for call in self._running)
        if under_way:
            said += f" The server may also bill for {count(under_way, 'call')} under way."
        if self.store.folder and self.budget.pages:
            said += f" The replies so far, {len(self.budget.pages):,} in all, are stored for the next run."
        return said

    def most_tokens(self, page: Page) -> int:
        """Return the most tokens that one call about this page can take, prompt and reply together.

        The prompt counts a token for each byte of the whole request, since no token is shorter and some
        servers add the JSON schema to the prompt. The reply counts as its allowed length, or as twice the
        longest reply so far if that is more, since some servers let a model think past the allowed length.
        """
        sent = len(json.dumps(page.request, ensure_ascii=False).encode()) + TEMPLATE_TOKENS
        return sent + max(self.source.room(page), 2 * self.budget.longest_reply)

    def _run(self, pages: list[Page]) -> None:
        """Start a call if one may start, or else take in a call that has ended, or else sit out a pause."""
        from tqdm import tqdm  # slow to import

        total = len(self._waiting)
        with tqdm(total=total, unit="call", mininterval=2, disable=not (self.progress and total)) as bar:
            while self._waiting or self._running:
                if self._next_may_start():
                    self._start(self._waiting.popleft())
                elif self._running:
                    call = next(as_completed(self._running))
                    page = self._running.pop(call)
                    self._take_in(page, call.result())
                    bar.update(bool(page.key) and page.status != "not asked")
                    self._test_the_server(pages)
                elif self._resume:
                    time.sleep(max(self._resume - time.monotonic(), 0))
                    self._resume = 0
                else:  # the next call does not fit under the cap
                    return

    def _next_may_start(self) -> bool:
        """Whether the next waiting page may be sent now.

        No pause may be in force, a thread must be free, and the budget must cover the worst case of this call
        together with all those under way.
        """
        if not self._waiting or len(self._running) >= self._width or time.monotonic() < self._resume:
            return False
        return self.budget.fits(sum(map(self.most_tokens, [self._waiting[0], *self._running.values()])))

    def _start(self, page: Page) -> None:
        """Start a page's call. A user's function runs in this thread, unless they asked for more."""
        call: Future = Future()
        if self.concurrency == 1 and isinstance(self.source, OwnFunction):
            self._work(page, call)
        else:  # a daemon, so that an interrupt need not wait. It stores its reply whenever that comes
            Thread(target=self._work, args=(page, call), daemon=True).start()
        self._running[call] = page

    def _work(self, page: Page, call: Future) -> None:
        """Get a page's outcome, and hand it or any error to the main thread."""
        try:
            call.set_result(self._buy_once(page) if page.key else self._buy(page))
        except Exception as error:
            call.set_exception(error)

    def _buy_once(self, page: Page) -> Reply | Failure:
        """Buy a page's reply and store it, unless another run has just stored one."""
        with self.store.lock(page.key):
            stored = self.store.get(page.key)
            if stored and stored != page.rejected:
                page.read(stored)
                return stored
            outcome = self._buy(page)
            if isinstance(outcome, Reply):
                self.store.put(page.key, outcome)
            return outcome

    def _buy(self, page: Page) -> Reply | Failure:
        """Make one call. It is counted here, since the run may have been stopped when it returns."""
        outcome = self.source.ask(page)
        if isinstance(outcome, Reply):
            page.read(outcome)
            self.budget.spend(page, page.tokens)
        else:
            self.budget.spend(page, outcome.tokens)
        return outcome

    def _take_in(self, page: Page, outcome: Reply | Failure) -> None:
        """Act on a call's outcome. A failure that another call may mend goes back in the queue."""
        if isinstance(outcome, Reply):
            return self._after_a_reply(page)
        status, reason, _, seconds = outcome
        if status == "again":  # the server rejected an option, and the next request will be plainer
            return self._waiting.appendleft(page)
        if status == "rate limit" and self._pause_for_rate_limit(reason, seconds):
            return self._waiting.append(page)  # at the back, since this page alone may be too large
        page.tries += 1
        if status == "no reply" and page.tries < TRIES:
            self._pause(page.tries / 2 if seconds is None else min(seconds, LONGEST_PAUSE))
            return self._waiting.appendleft(page)
        page.status = status.replace("rate limit", "no reply")
        page.reason = reason
        self._errors.append(page)

    def _after_a_reply(self, page: Page) -> None:
        """Note that the server works, and stop the run if too many paid replies in a row gave no labels."""
        self.budget.learn(page)
        self._errors = []
        self._pauses = []
        if not page.failed:
            self._good_texts += page.texts
        if page.key:
            self._unusable = [*self._unusable, page.status] if page.failed else []
        self._width = self.concurrency if len(self._unusable) < SUSPICIOUS else 1
        if len(self._unusable) >= MOST_UNUSABLE:
            commonest = mode(self._unusable)
            self._unusable = []
            raise DataError(
                f"None of {MOST_UNUSABLE} replies in a row was usable. Most were: {commonest}. "
                f"{FAILURES[commonest]} After such a change, set `retry_failed` too."
            )

    def _pause(self, seconds: float) -> None:
        """Start no call for this long."""
        self._resume = max(self._resume, time.monotonic() + seconds)

    def _pause_for_rate_limit(self, reason: str, seconds: float | None) -> bool:
        """Pause for the `seconds` that the server asked, or else for twice as long as the last time.

        Past the longest wait, return False if only this page is held up, and otherwise stop the run.
        """
        if seconds is None:
            seconds = min(2 ** len(self._pauses) / 2, LONGEST_PAUSE)
        if sum(self._pauses) + seconds > LONGEST_WAIT or len(self._pauses) >= MOST_PAUSES:
            if self._good_texts and not self._waiting:
                return False
            raise DataError(f"The rate limit will not lift soon: {reason}. Run again later.")
        if self._resume <= time.monotonic():  # calls that were under way together count once
            self._pauses.append(seconds)
        self._width = 1
        self._pause(seconds)
        return True

    def _test_the_server(self, pages: list[Page]) -> None:
        """After several errors in a row, put a test at the front of the queue, or stop if tests have failed.

        The test is one item, if possible one that the model has answered before. If the test is answered, the
        server works, and the errors were the fault of the pages that met them.
        """
        all_failed = self._errors and not (self._good_texts or self._waiting or self._running)
        if len(self._errors) < SUSPICIOUS and not all_failed:
            return
        if sum(not page.key for page in self._errors) >= MOST_FAILED_TESTS:
            raise DataError(
                f"{len(self._errors)} pages in a row failed, single items too: {self._errors[-1].reason}. "
                "Check the model, its key and its server, and run again."
            )
        self._width = 1
        if all(page.key for page in [*self._waiting, *self._running.values()]):  # no test is under way
            choose = random.Random(len(self._errors) + self.budget.used).choice
            text = choose(self._good_texts or choose(pages).texts)
            self._waiting.appendleft(Page([text], pages[0].prompt))
