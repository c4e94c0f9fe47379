"""Which job a run is. Checks and corrections are kept under the job's name, and count for no other."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from ..reading.labels import as_list
from .inputs import Inputs
from .parameters import SOURCES

# The columns by which a labels file of ours says whose it is, and which of its rows were edited.
MARKS = {"job_name", "as_saved", "key"}


def job_name(data: Inputs) -> str:
    """The user's `job_name`, or the one in a labels file of ours, or else the input file and its question.

    The question is the one that a model is asked, or else the first answer column. The labels play no part.
    """
    if "job_name" in data.given:
        return data.given["job_name"]
    if data.labels_file and MARKS.issubset(data.labels_file.table):
        return data.labels_file.table["job_name"].max()
    source = next(filter(None, map(data.given.get, SOURCES)), "simulated example")
    file = Path(np.ravel(source)[0]).as_posix().removeprefix(f"{Path.cwd().as_posix()}/")
    question = as_list(data.reading.answer if data.reading else data.roles.get("label", "label"))
    if data.purpose == "model":
        question = [data.given.get("question", "model")]
    name = ": ".join([file, *as_list(data.options["sheet"])[:1], *question[:1]])
    return " ".join(name.split())


def how_to_take_over(names: Iterable[str]) -> str:
    """What to say of a file that holds the work of the jobs with these `names`."""
    return (
        f"It is for another job, {' or '.join(map(repr, names))}. If this run asks the same question "
        "about the same items, set `job_name` to that name."
    )


def same_texts(rows: pd.DataFrame, labels: pd.DataFrame) -> pd.Series:
    """For each row, whether its `item` has the same `text` among the `labels`, or lacks a text in either.

    Only plain letters and digits are compared, since a spreadsheet may have garbled the rest.
    """
    texts = pd.DataFrame({"then": rows.get("text"), "now": rows["item"].map(labels.get("text", {}))})
    texts = texts.astype("str").fillna("").replace("[^A-Za-z0-9]", "", regex=True)
    return (texts["then"] == texts["now"]) | (texts == "").any(axis=1)
