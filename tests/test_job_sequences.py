"""Notebook 08's job under random runs, settings, interrupts, kills and server failures.

To add a kind of step, write a method of `Story` and name it in `STEPS`. What must hold after every step goes
in `Story.check`.
"""

import json
import random
import signal
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path

import nbformat
import pandas as pd
import pytest

import bbias_helpers as bb

from . import in_process
from .benchmarks.common import ROOT
from .stand_in import completion, refusal, right_answer, texts_of

STEPS = ["run", "change_price", "change_cap", "change_concurrency", "interrupt", "kill", "fail", "fail"]
JOB = {
    "items_file": "items.csv",
    "question": "Is it spam?",
    "model": "m",
    "sizes": "1,4,8",
    "deals": 1,
    "accepted_loss": 10,
    "label_all": True,
}
PRICES = [(None, None), (0, 0), (2, None), (0.4, 1.6), (1.25, 10), (1, 3)]


class Killed(BaseException):
    """Ends a run as a kill does: nothing of ours catches it."""


def write_the_job():
    """The items, of which the first 50 have gold, and notebook 08 as far as it pays or labels."""
    spam = [n % 2 == 0 for n in range(100)]
    texts = [f"{n} {'spam' if spam[n] else 'fine'}{' odd' if n in (70, 85) else ''}" for n in range(100)]
    items = pd.DataFrame({"id": range(100), "text": texts, "label": spam[:50] + [None] * 50})
    items.to_csv("items.csv", index=False)
    notebook = nbformat.read(ROOT / "notebooks" / "08_batch_size.ipynb", 4)
    last = next(n for n, cell in enumerate(notebook.cells) if cell.source.startswith("## What became"))
    notebook.cells = notebook.cells[:last]
    nbformat.write(notebook, "job.ipynb")


def flawed(request):
    """A model that errs past the fourth slot, and garbles any page on which an odd text has company."""
    texts = texts_of(request)
    if len(texts) > 1 and "odd" in str(texts):
        return completion(request, "Sure!")
    answers = {key: label if int(key) <= 4 else "no" for key, label in right_answer(request).items()}
    return completion(request, json.dumps(answers))


class Story:
    """One user's runs of the job, with a folder of results and a folder of replies of their own."""

    def __init__(self, server, seed):
        self.server = server
        self.rng = random.Random(seed)
        self.output = Path(f"output_{seed}")
        self.replies = Path(f"replies_{seed}")
        self.given = JOB | {"output_dir": str(self.output), "cache_dir": str(self.replies)}
        self.paid = []  # the texts of each page that the server billed
        self.errors = 0
        self.labels = pd.Series()  # the model's, as last seen

    def run(self, trouble=lambda call: None):
        """Returns the number of calls. `trouble` may give another answer to the call of each number."""
        calls = []

        def answer(request):
            calls.append(request)
            if other := trouble(len(calls)):
                self.errors += 1
                return other
            self.paid.append(tuple(texts_of(request).values()))
            return flawed(request)

        self.server.answer = answer
        in_process.run_all(Path("job.ipynb"), self.given, skip="lab-only")
        return len(calls)

    def change_price(self):
        self.given["price"], self.given["reply_price"] = self.rng.choice(PRICES)

    def change_cap(self):
        self.given["max_tokens_total"] = self.rng.choice([None, None, 10, self.rng.randrange(3000, 18_000)])

    def change_concurrency(self):
        self.given["concurrency"] = self.rng.choice([1, 2, 4])

    def _some_call(self):
        """Often one of the last, which are for halves."""
        return self.rng.randint(1, max(self.rng.choice([15, 130 - len(self.paid)]), 5))

    def _stop_with(self, error):
        """Raise an error in the run during one call, which the server drops unbilled."""
        chosen = self._some_call()
        raised = threading.Event()

        def stop(*_):
            raised.set()
            raise error

        def trouble(call):
            if call == chosen:
                signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
                raised.wait(30)
                return 0, ""

        earlier = signal.signal(signal.SIGUSR1, stop)
        with suppress(error):
            self.run(trouble)
        signal.signal(signal.SIGUSR1, earlier)
        for thread in threading.enumerate():
            if thread.name.endswith("(_work)"):
                thread.join(30)

    def interrupt(self):
        self._stop_with(KeyboardInterrupt)

    def kill(self):
        self._stop_with(Killed)

    def fail(self):
        first = self._some_call()
        spell = range(first, first + self.rng.choice([3, 6, 12, 1000]))
        error = self.rng.choice([refusal(503), refusal(503), refusal(403), refusal(402)])
        try:
            self.run(lambda call: error if call in spell else None)
        except bb.DataError as stop:
            assert "the server said" in str(stop)

    def check(self):
        """No page is paid for twice, whole or in parts, and no label changes or goes once it is given."""
        usable = [page for page in self.paid if len(page) > 1 and "odd" not in str(page)]
        assert max(Counter(page for page in self.paid if len(page) > 1).values(), default=1) == 1
        assert not {page[: len(page) // 2] for page in usable if len(page) == 4} & set(usable)
        stored = [json.loads(path.read_bytes())["replies"] for path in self.replies.glob("*.json")]
        assert all(len(replies) == 1 for replies in stored)
        # After three errors one item tests the server. Only such a reply is paid for and not stored.
        assert 0 <= len(self.paid) - len(stored) <= self.errors // 3
        if (path := self.output / "tables" / "08_labels.csv").exists():
            labels = pd.read_csv(path, index_col="item")["model_label"].dropna().astype(int)
            assert set(self.labels.items()) <= set(labels.items())
            self.labels = labels


@pytest.mark.parametrize(
    "seed", [*range(1, 3), *(pytest.param(n, marks=pytest.mark.slow) for n in range(3, 11))]
)
def test_no_page_is_paid_for_twice_and_the_labels_are_those_of_an_undisturbed_run(
    server, tmp_path, monkeypatch, seed
):
    monkeypatch.chdir(tmp_path)
    write_the_job()
    undisturbed = Story(server, 0)
    undisturbed.run()
    undisturbed.check()
    assert len(undisturbed.labels) == 100 and {len(page) for page in undisturbed.paid} == {1, 2, 4, 8}

    story = Story(server, seed)
    for step in story.rng.choices(STEPS, k=8):
        print(step, story.given)  # shown if the test fails
        getattr(story, step)()
        story.check()
    story.given["max_tokens_total"] = None
    story.run()
    story.check()
    assert story.labels.equals(undisturbed.labels)

    story.change_price()
    story.change_cap()
    assert story.run() == 0
    story.check()
