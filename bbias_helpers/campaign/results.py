"""Which of all the rows that were taken in count as answers.

A row is one worker's answer to one item of one batch, which is its `KEY`. It has a `status`: "kept" for an
answer, and otherwise why it is none, such as "blank", "cancelled" or "rejected".

Of several answers with one `KEY`, only one stays "kept". Each of the others becomes "repeated" if it has the
same label as that one, and "replaced" if it has another or if the answer was withdrawn. A platform withdraws
an answer by marking it "rejected", or "tainted" if it does not trust the worker.
"""

import numpy as np
import pandas as pd

KEY = ["batch", "worker", "item"]
COLUMNS = [*KEY, "label", "status", "time", "edited"]
WIDGET_PAGES = "results/widget.csv"
FETCHED = "label-studio@"  # begins the stored name of an export that we fetched. A user's file loses its @.
WITHDRAWN = ["rejected", "tainted"]
TIME_FORMAT = "%Y-%m-%d %H:%M:%S.%f"  # in UTC. As text, these sort in order of time.


def name_key(name: str) -> str:
    """Return a worker's name without differences of letter case and spacing."""
    return " ".join(name.casefold().split())


def one_spelling(answers: pd.DataFrame) -> pd.DataFrame:
    """Give each name typed into the widget its first known spelling. The files' spellings come first."""
    is_typed = answers["file"] == WIDGET_PAGES
    in_files = answers["worker"][~is_typed].unique()
    in_widget = answers["worker"][is_typed].unique()
    known = {name_key(name): name for name in reversed([*in_files, *in_widget])}
    spelling = {name: known[name_key(name)] for name in in_widget if name not in in_files}
    return answers.replace({"worker": spelling})


def with_status(answers: pd.DataFrame) -> pd.DataFrame:
    """Keep one answer for each `KEY`, and change the others' `status` to "repeated" or "replaced".

    The latest counts: by the time of its last edit where that is known, and otherwise by arrival, which is
    the order of the rows. A row that was seen before is no new arrival, so an export that holds it again
    undoes no correction. A rejection withdraws an answer. A blank or a skip does not.
    """
    rows = answers[answers["status"].isin(["kept", *WITHDRAWN])]
    is_copy = rows.duplicated([*KEY, "label", "status", "edited"])
    copies = rows[is_copy].query("status == 'kept'")
    rows = rows[~is_copy]

    # Sort the rows by their `turn`, which is the time of the last edit. A row with no time takes that of the
    # row before it with the same KEY. A rejection that came before any answer with a time is `early`, and
    # goes just after the first such answer. Copies go first, so that they never win.
    edited = rows.groupby(KEY)["edited"]
    is_early = rows["status"].isin(WITHDRAWN) & edited.ffill().isna() & edited.bfill().notna()
    rows = rows.assign(turn=edited.ffill().mask(is_early, edited.bfill()), early=is_early)
    rows = pd.concat([copies, rows.sort_values(["turn", "early"], kind="stable", na_position="first")])

    last = rows.groupby(KEY)[["label", "status"]].transform("last")
    is_superseded = rows.duplicated(KEY, keep="last") & (rows["status"] == "kept")
    is_same = (rows["label"] == last["label"]) & (last["status"] == "kept")
    answers = answers.copy()
    answers.loc[rows.index[is_superseded], "status"] = np.where(
        is_same[is_superseded], "repeated", "replaced"
    )
    return answers


def workers_on(batches: pd.DataFrame, answers: pd.DataFrame) -> np.ndarray:
    """Count, for each row of `batches`, the workers who have a row for its batch among the `answers`."""
    return answers.groupby("batch")["worker"].nunique().reindex(batches["batch"], fill_value=0).to_numpy()


def rows_for(batches: pd.DataFrame, answers: pd.DataFrame) -> np.ndarray:
    """Count, for each row of `batches`, the rows of `answers` that have its batch and item."""
    slots = pd.MultiIndex.from_frame(batches[["batch", "item"]])
    return answers.value_counts(slots.names).reindex(slots, fill_value=0).to_numpy()
