"""The tables in a campaign's folder, and what follows from them.

Another process may write to the folder at any time. So a table is kept only while its files are unchanged.
"""

from functools import partial

import pandas as pd

from ..learning.classifier import Classifier
from ..tables import DataError, among
from . import results
from .folder import RESTORE, Folder
from .hold_out import NO_HOLD_OUT, held_back
from .pool import Pool
from .state import State

HOLD_OUT = "reserve.csv"
# Each of these is a pattern of names within the folder.
ITEM_FILES = ("items.csv", "items/*/items.csv")
ANSWER_FILES = ("results/*/answers.csv", results.WIDGET_PAGES)
BATCH_COLUMNS = ["batch", "item", "position", "strategy", "votes", "campaign"]


class Records(Folder):
    """A campaign's folder, with a method for each table that can be read from it."""

    @property
    def pool(self) -> Pool:
        """The items and their features."""
        return self.remembered(lambda: Pool(self, self.manifest()["features"], self.settings), *ITEM_FILES)

    def hold_out(self) -> pd.DataFrame:
        """Return each `item` that could be held back, whether it is `reserved`, and since which `round`."""
        if not self.has(HOLD_OUT):
            return NO_HOLD_OUT
        stored = self.table(HOLD_OUT, NO_HOLD_OUT.columns)
        if not (stored["round"].str.isdecimal() & stored["reserved"].isin(["True", "False"])).all():
            raise DataError(f"{self.path / HOLD_OUT}: It was altered. {RESTORE}")
        return stored.assign(reserved=stored["reserved"] == "True", round=stored["round"].astype(int))

    def batches(self) -> pd.DataFrame:
        """Return the batches of all rounds, with a row for each item of each."""
        return self.remembered(self._read_batches, "rounds/*/batches.csv")

    def _read_batches(self) -> pd.DataFrame:
        """Read and check each round's batches.csv, and join them with a `round` column."""
        parts = []
        for number, name in self.numbered("rounds").items():
            part = self.table(f"{name}/batches.csv", BATCH_COLUMNS)
            has_numbers = part["position"].str.isdecimal() & part["votes"].str.isdecimal()
            if not (has_numbers & among(part["item"], self.pool.items["item"])).all():
                raise DataError(f"{self.path / name}/batches.csv: It or items.csv was altered. {RESTORE}")
            parts.append(part.assign(round=number))
        sent = stacked(parts, [*BATCH_COLUMNS, "round"])
        types = {"position": int, "votes": int, "round": int, "score": float, "vote": "Int64"}
        sent = sent.astype({column: types[column] for column in types if column in sent})
        return sent.assign(**sent.filter(["focal", "check"]) == "True")

    def is_only_a_study(self) -> bool:
        """Say whether the paired experiment is the only round so far."""
        return set(self.batches()["strategy"]) == {"pilot"}

    def out(self) -> pd.DataFrame:
        """Return the batches of the rounds that are not closed."""
        sent = self.batches()
        return sent[~sent["round"].isin(self.manifest()["closed"])]

    def short_of_votes(self, new_to: str = "") -> pd.DataFrame:
        """Return the batches that are out and lack workers, but for those that the named worker answered."""
        out = self.out()
        judgments = self.judgments()
        answered = out["batch"].isin(judgments["batch"][judgments["worker"] == new_to])
        return out[(results.workers_on(out, judgments) < out["votes"]) & ~answered]

    def arrived(self) -> pd.DataFrame:
        """Return all rows in order of arrival. The widget's come first, so that a file can correct them."""
        files = [results.WIDGET_PAGES] if self.has(results.WIDGET_PAGES) else []
        files += [f"{name}/answers.csv" for name in self.numbered("results").values()]
        columns = [*results.COLUMNS, "file"]
        return stacked([self.remembered(partial(self.table, file, columns), file) for file in files], columns)

    def answers(self) -> pd.DataFrame:
        """Return all rows, each with a `status` that is "kept" if it counts."""
        return self.remembered(
            lambda: results.with_status(results.one_spelling(self.arrived())), *ANSWER_FILES
        )

    def judgments(self) -> pd.DataFrame:
        """Return the answers that count as a judgments table, with each one's `round`."""
        kept = self.answers().query("status == 'kept'")
        table = kept[[*results.KEY, "label", "time"]].assign(label=self.settings.coding.coded(kept["label"]))
        table = table.merge(self.batches().filter(["batch", "item", "position", "focal", "varied", "round"]))
        table = table.merge(self.pool.items)
        if len(table) != len(kept) or table["label"].hasnans:
            raise DataError(f"{self.path}: Its results no longer fit its rounds or its classes. {RESTORE}")
        return table.sort_values(["batch", "worker", "position"], ignore_index=True)

    def state(self) -> State:
        """Return what is known from the answers so far."""
        return self.remembered(self._read_state, HOLD_OUT, *ITEM_FILES, *ANSWER_FILES)

    def _read_state(self) -> State:
        """Gather what a `State` is computed from."""
        pool = self.pool
        held_out = held_back(pool.items, self.hold_out())
        return State(pool.items, pool.features, self.judgments(), held_out, pool.family, self.settings)

    def classifier(self) -> Classifier:
        """Return the classifier of the labels so far, in the form that can be saved."""
        state = self.state()
        learner = state.learner
        if not learner.has_classifier:
            raise DataError(
                "There is no classifier until gold or votes show two classes. Take more answers in."
            )
        classifier = Classifier(regularization=self.settings.regularization, threshold=state.threshold)
        return classifier.fit_shares(learner.table_of(learner.targets), self.pool.for_classifier())


def stacked(parts: list[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    """Join tables one below the other. Of no tables, return an empty one with these columns."""
    return pd.concat(parts or [pd.DataFrame(columns=columns, dtype="str")], ignore_index=True)
