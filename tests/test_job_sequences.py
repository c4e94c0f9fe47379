"""Notebook 08's job under random runs, settings, edits, interrupts, kills and server failures.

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
from bbias_helpers.cli import results
from bbias_helpers.reading.checked import sheet_in, table_in
from benchmarks.common import ROOT

from .helpers import in_process, stand_in
from .helpers.notebook_steps import measured
from .helpers.stand_in import completion, refusal, right_answer, texts_of

STEPS = ["run", "change_price", "change_cap", "change_concurrency", "interrupt", "kill", "fail", "fail"]
EDITS = ["check_some", "correct_some", "save_as_xlsx", "add_rows", "edit_during_a_run", "run_another_job"]
JOB = {
    "items_file": "items.csv",
    "question": "Is it spam?",
    "model": "m",
    "sizes": "1,4,8",
    "deals": 1,
    "accepted_loss": 10,
    "label_all": True,
    "n_checks": 40,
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


def halves(pages):
    return {half for page in pages if len(page) == 4 for half in (page[:2], page[2:])}


class Story:
    """One user's runs of the job, with a folder of results and a folder of replies of their own."""

    def __init__(self, server, seed):
        self.server = server
        self.rng = random.Random(seed)
        self.output = Path(f"output_{seed}")
        self.replies = Path(f"replies_{seed}")
        self.given = JOB | {"cache_dir": str(self.replies)}
        self.asked = set()  # the texts of each page that the server was sent
        self.paid = []  # and of each that it billed
        self.errors = 0
        self.labels = pd.Series()  # the model's, as last seen
        self.sheet = self.output / "tables" / "08_check_sample.csv"
        self.labels_file = self.output / "tables" / "08_labels.csv"
        self.checks = {}  # all that the user has written, by item
        self.corrections = {}
        self.last_run = {}  # its variables

    def run(self, trouble=lambda call: None, meanwhile=lambda: None):
        """Returns the number of calls. `trouble` may give another answer to the call of each number.

        As under `bbias run`, the results are drafted. `meanwhile` happens before they are moved in.
        """
        calls = []

        def answer(request):
            calls.append(request)
            page = tuple(texts_of(request).values())
            self.asked.add(page)
            if other := trouble(len(calls)):
                self.errors += 1
                return other
            self.paid.append(page)
            return flawed(request)

        self.server.answer = answer
        self._run("job.ipynb", self.given, meanwhile)
        return len(calls)

    def _run(self, path, given, meanwhile):
        with results.drafting(self.output) as draft:
            notebook, self.last_run = in_process.run_all(
                Path(path), given | {"output_dir": str(draft)}, skip="lab-only"
            )
            nbformat.write(notebook, draft / "notebooks" / Path(path).name)
            meanwhile()
            results.publish(draft, self.output, [])

    def check_some(self):
        """The next rows of the sheet, by turns in any copy of it."""
        if copies := sorted(self.sheet.parent.glob("08_check_sample.*")):
            path = self.rng.choice(copies)
            sheet = sheet_in(path)
            for row in sheet.index[~sheet["item"].isin(self.checks)][:12]:
                answer = "yes" if "spam" in sheet.at[row, "text"] else "no"
                sheet.at[row, "gold"] = self.checks[sheet.at[row, "item"]] = answer
            (sheet.to_excel if path.suffix == ".xlsx" else sheet.to_csv)(path, index=False)

    def save_as_xlsx(self):
        if self.sheet.exists() and not self.sheet.with_suffix(".xlsx").exists():
            sheet_in(self.sheet).to_excel(self.sheet.with_suffix(".xlsx"), index=False)

    def correct_some(self):
        """Few items, so that some are corrected twice."""
        if self.labels_file.exists():
            labels = table_in(self.labels_file).set_index("item")
            for item in self.rng.sample(["10", "60", "61", "70", "99"], 2):
                if labels.at[item, "label"] == labels.at[item, "as_saved"].replace("yes", "1").replace(
                    "no", "0"
                ):
                    labels.at[item, "label"] = "0" if labels.at[item, "label"] == "1" else "1"
                    self.corrections[item] = labels.at[item, "label"]
            labels.to_csv(self.labels_file, sep=self.rng.choice(",;"))

    def add_rows(self):
        self.given["n_checks"] += 15

    def edit_during_a_run(self):
        self.run(meanwhile=lambda: (self.check_some(), self.correct_some()))

    def run_another_job(self):
        """With the same ids and classes, in the same folder."""
        other = {"item": range(100), "label": self.rng.choices(["yes", "no"], k=100), "text": "other"}
        pd.DataFrame(other).to_csv("other.csv", index=False)
        self._run(ROOT / "notebooks" / "09_estimates.ipynb", {"labels_file": "other.csv"}, lambda: None)
        assert not self.last_run["checks"].has_checks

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
        """No page is paid for twice, whole or in parts, and no label changes or goes once it is given.

        Every check is still in a copy of the sheet.
        """
        usable = [page for page in self.paid if len(page) > 1 and "odd" not in str(page)]
        assert max(Counter(page for page in self.paid if len(page) > 1).values(), default=1) == 1
        # Two pages can share a half by chance. It is rightly paid for if one of them gave no labels.
        assert halves(usable) & set(usable) <= halves(self.asked - set(usable))
        stored = [json.loads(path.read_bytes())["replies"] for path in self.replies.glob("*.json")]
        assert all(len(replies) == 1 for replies in stored)
        # After three errors one item tests the server. Only such a reply is paid for and not stored.
        assert 0 <= len(self.paid) - len(stored) <= self.errors // 3
        sheets = map(sheet_in, self.sheet.parent.glob("08_check_sample.*"))
        written = {
            row for sheet in sheets for row in zip(sheet["item"], sheet["gold"], strict=True) if row[1]
        }
        assert written == set(self.checks.items())
        if self.labels_file.exists():
            labels = table_in(self.labels_file).set_index("item")["model_label"]
            labels = labels[labels != ""]
            assert set(self.labels.items()) <= set(labels.items())
            self.labels = labels


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    """The labels file of one run that meets no trouble."""
    with stand_in.serving() as server, pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("undisturbed"))
        patch.setenv("OPENAI_BASE_URL", server.url)
        patch.setenv("OPENAI_API_KEY", stand_in.KEY)
        patch.setenv("BBIAS_CACHE", "cache")
        write_the_job()
        story = Story(server, 0)
        story.run()
        story.check()
        assert len(story.labels) == 100
        assert {len(page) for page in story.paid} == {1, 2, 4, 8}
        return table_in(story.labels_file).set_index("item")


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, 10))
def test_nothing_is_lost_or_paid_for_twice_and_the_labels_are_those_of_an_undisturbed_run(
    undisturbed, server, tmp_path, monkeypatch, seed
):
    monkeypatch.chdir(tmp_path)
    write_the_job()
    story = Story(server, seed)
    # Before the job is first finished there may be labels to correct, and after it there is a sheet too.
    for kinds in ([*STEPS, "correct_some"], [*STEPS[:4], *EDITS, *EDITS[:2]]):
        for step in story.rng.choices(kinds, k=8):
            print(step, story.given)  # shown if the test fails
            getattr(story, step)()
            story.check()
        story.given["max_tokens_total"] = None
        story.run()
        story.check()
        assert story.labels.equals(undisturbed["model_label"])
        expected = undisturbed["label"].to_dict() | story.corrections
        assert table_in(story.labels_file).set_index("item")["label"].to_dict() == expected
        checks = story.last_run["checks"]
        assert (measured(checks)["checked"].max() if checks.has_checks else 0) == len(story.checks)

    story.change_price()
    story.change_cap()
    assert story.run() == 0
    story.check()
