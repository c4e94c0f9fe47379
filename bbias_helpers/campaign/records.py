"""The tables in a campaign's folder, and what follows from them.

Another process may write to the folder at any time. So a table is cached only while its files are unchanged.

The pool is the campaign's items. A round is the batches that go out at one time, and it is closed once the
user has stopped waiting for it. Items that are held back are kept out of training, to measure the classifier.
Answers arrive in files, or from the notebook's labelling widget, and `results` decides which of them count.
"""

from typing import Any

import numpy as np
import pandas as pd

from ..tables import DataError, among
from .folder import RESTORE, Folder, empty_table, read_table
from .hold_out import NO_HOLD_OUT, held_back
from .pool import Pool
from .results import COLUMNS, KEY, WIDGET_PAGES, one_spelling, rows_for, with_status
from .state import State

HOLD_OUT = "reserve.csv"
# Each of these is a pattern of names within the folder.
ITEM_FILES = ("items.csv", "items/*/items.csv")
ANSWER_FILES = ("results/*/answers.csv", WIDGET_PAGES)
BATCH_COLUMNS = ["batch", "item", "position", "strategy", "votes", "campaign"]


class Records(Folder):
    """A campaign's folder, with a method for each table that can be read from it."""

    # The strategy that the campaign was opened with. It is kept here since a folder cannot store a function.
    given_strategy: Any = None

    @property
    def pool(self) -> Pool:
        """The items and their features."""
        return self.cached(lambda: Pool(self, self.manifest()["features"], self.settings), *ITEM_FILES)

    def hold_out(self) -> pd.DataFrame:
        """Return each `item` that could be held back, whether it is `reserved`, and since which `round`."""
        return read_table(self.path / HOLD_OUT, list(NO_HOLD_OUT)) if self.has(HOLD_OUT) else NO_HOLD_OUT

    def batches(self) -> pd.DataFrame:
        """Return the batches of all rounds, with a row for each item of each."""
        return self.cached(self._read_batches, "rounds/*/batches.csv")

    def _read_batches(self) -> pd.DataFrame:
        """Read and check each round's batches.csv, and join them with a `round` column."""
        parts = [
            read_table(folder / "batches.csv", BATCH_COLUMNS).assign(round=int(folder.name))
            for folder in self.numbered("rounds")
        ]
        sent = pd.concat(parts or [empty_table([*BATCH_COLUMNS, "round"])], ignore_index=True)
        if not among(sent["item"], self.pool.items["item"]).all():
            raise DataError(f"{self.path}: A round's batches.csv or items.csv was altered. {RESTORE}")
        return sent.assign(**sent.filter(["focal", "check"]).eq(True))  # some rounds lack these columns

    def is_only_a_study(self) -> bool:
        """Say whether the paired experiment is the only round so far."""
        return set(self.batches()["strategy"]) == {"pilot"}

    def open_batches(self) -> pd.DataFrame:
        """Return the batches of the rounds that are not closed."""
        sent = self.batches()
        return sent[~sent["round"].isin(self.manifest()["closed"])]

    def short_of_votes(self, new_to: str = "") -> pd.DataFrame:
        """Return the open batches that lack a vote, but for those that the worker `new_to` has answered."""
        sent = self.open_batches()
        answers = self.answers().query("status == 'kept'")
        short = sent["batch"][rows_for(sent, answers) < sent["votes"]]
        answered = answers["batch"][answers["worker"] == new_to]
        return sent[sent["batch"].isin(set(short) - set(answered))]

    def arrived(self) -> pd.DataFrame:
        """Return every stored row of answers, in order of arrival, before it is decided which of them count.

        The widget's rows come first, so that a file can correct them.
        """
        columns = [*COLUMNS, "file"]
        files = [folder / "answers.csv" for folder in self.numbered("results")]
        from_files = self.cached(lambda: [read_table(file, columns) for file in files], ANSWER_FILES[0])
        from_widget = self.cached(
            lambda: [read_table(file, columns) for file in self.path.glob(WIDGET_PAGES)], WIDGET_PAGES
        )
        return pd.concat([empty_table(columns), *from_widget, *from_files], ignore_index=True)

    def answers(self) -> pd.DataFrame:
        """Return all rows, each with a `status` that is "kept" if it counts."""
        return self.cached(lambda: with_status(one_spelling(self.arrived())), *ANSWER_FILES)

    def judgments(self) -> pd.DataFrame:
        """Return the answers that count as a judgments table, with each one's `round`."""
        kept = self.answers().query("status == 'kept'")
        table = kept[[*KEY, "label", "time"]].assign(label=self.settings.coding.coded(kept["label"]))
        table = table.merge(self.batches().filter(["batch", "item", "position", "focal", "varied", "round"]))
        table = table.merge(self.pool.items)
        if len(table) != len(kept) or table["label"].hasnans:
            raise DataError(f"{self.path}: Its results no longer fit its rounds or its classes. {RESTORE}")
        return table.sort_values(["batch", "worker", "position"], ignore_index=True)

    def progress(self) -> pd.DataFrame:
        """Count each round's batches by how far they are answered, and its votes. See `Campaign.progress`."""
        sent = self.batches()
        sent["received"] = rows_for(sent, self.judgments())
        sent["awaited"] = (sent["votes"] - sent["received"]).clip(lower=0)
        by_batch = sent.groupby(["round", "batch"])
        received = by_batch["received"].sum()
        awaited = by_batch["awaited"].sum()
        counts = {
            "batches": 1,
            "complete": awaited == 0,
            "partial": (awaited > 0) & (received > 0),
            "unanswered": received == 0,
            "votes_received": received,
            "votes_awaited": awaited,
        }
        table = pd.DataFrame(counts).groupby("round").sum()
        is_closed = table.index.isin(self.manifest()["closed"])
        table.insert(0, "strategy", sent.groupby("round")["strategy"].first())
        table.insert(
            1, "state", np.select([table["votes_awaited"] == 0, is_closed], ["complete", "closed"], "out")
        )
        table.loc[is_closed, "votes_awaited"] = 0
        return table

    def state(self) -> State:
        """Return the labels, the classifier and its quality, by the answers so far."""
        pool = self.pool

        def compute() -> State:
            """Gather the tables that the state follows from."""
            held_out = held_back(pool.items, self.hold_out())
            return State(pool.items, pool.features, self.judgments(), held_out, pool.family, self.settings)

        return self.cached(compute, HOLD_OUT, *ITEM_FILES, *ANSWER_FILES)
