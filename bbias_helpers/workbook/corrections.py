"""The labels that the user has corrected in our labels files. They are added to one file, and stay there."""

from pathlib import Path

import pandas as pd

from ..labels.label_set import LabelSet
from ..reading.checked import table_in
from ..reading.table import naming
from ..reading.writing import write_for_excel
from ..tables import class_key, corrections
from .history import History, same_job

CORRECTIONS = "corrections.csv"
COLUMNS = ["key", "label", "saved"]


def keyed(labels: pd.DataFrame, history: History) -> pd.DataFrame:
    """Labels with two more columns, by which an edit is found later, whatever became of the ids."""
    return labels.assign(as_saved=LabelSet(labels).named(), key=f"{history.name}:" + labels.index)


def edits_in(table: pd.DataFrame, history: History) -> pd.Series:
    """By key, the class of each row of a labels file that is no longer as we saved it."""
    if {"key", "as_saved"} <= set(table):
        table = table[table["key"] != ""].set_index("key").drop(columns="item", errors="ignore")
        now = LabelSet(table).named()
        before = table["as_saved"][now != table["as_saved"]]
        now = now[before.index]
        return now[now.map(class_key) != before.map(class_key)]
    if "voted_label" in table and same_job(table, history.job.table):
        return LabelSet(table).named()[corrections(table)[1].array].add_prefix(f"{history.name}:")
    return pd.Series()


def collect(files: list[Path], history: History) -> pd.Series:
    """Keep the edits in these labels files. Returns this job's newest correction of each item."""
    path = history.home / CORRECTIONS
    kept = table_in(path, COLUMNS) if path.exists() else pd.DataFrame(columns=COLUMNS, dtype="str")
    rows = kept
    for file in files:
        table = table_in(file)
        with naming(str(file)):
            edits = edits_in(table, history)
        saved = pd.Timestamp(file.stat().st_mtime_ns).isoformat(timespec="microseconds")
        found = pd.DataFrame({"key": edits.index, "label": edits.array, "saved": saved}, dtype="str")
        rows = pd.concat([rows, found]).drop_duplicates(COLUMNS)
    if len(rows) > len(kept):
        write_for_excel(rows, path)
    newest = rows.sort_values("saved", kind="stable")
    keys = newest["key"].str.extract("(?s)(?P<job>.*?):(?P<item>.*)")
    ours = keys["job"].isin(history.records).array
    return newest["label"][ours].groupby(keys["item"][ours].array).last()
