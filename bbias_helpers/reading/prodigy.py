"""Prodigy: a record for each task that someone saw. `answer` is the button that they pressed."""

import pandas as pd

from ..tables import DataError, some, word
from .table import NAMES, Given, Table, key
from .values import each, refuse

_UNNAMED = r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d$"


def is_export(table: Table) -> bool:
    """Whether the header has Prodigy's `answer`, beside its hashes, its session or its accepted options."""
    marks = ("_input_hash", "_task_hash", "_session_id", "_annotator_id", "accept")
    return any(table.has("answer", mark) for mark in marks)


def _question(table: Table, answer: str | None) -> tuple[Table, str]:
    """The tasks to read, and their column of answers. `answer` may name one of the labels asked about."""
    if table.has("accept"):
        table.offer(answer or "accept", ["accept", "answer"])
        return table, answer or "accept"
    asked = table.column("label", "label").str.strip() if table.has("label") else pd.Series(dtype="str")
    labels = sorted({word(label): label for label in asked.unique() if label}.values())
    if not answer and len(labels) > 1:
        raise DataError(
            f"It asks about several labels. Set `answer` to one, from {some(labels, 40)}.", labels
        )
    if not answer and table.has("_view_id"):
        views = table.column("label", "_view_id")
        remedy = "Set `answer` to the field that holds one class for each task, or to answer for the button."
        problem = f"has the view {{}}, where the button need not be the answer. {remedy}"
        refuse(views.str.contains("manual|text_input|blocks"), views, problem)
    answer = answer or "answer"
    table.offer(answer, labels if len(labels) > 1 else ["answer"])
    if word(answer) in map(word, labels):
        table.notes.append(f"Only the tasks about {answer!r} are read.")
        return table.with_cells(table.cells[each(asked, word) == word(answer)]), "answer"
    return table, answer


def read(table: Table, given: Given) -> tuple[pd.DataFrame, str]:
    """The judgments of an export: the options that were chosen, or else the button, for one `label`."""
    tasks, answer = _question(table, given.get("label"))
    buttons = tasks.column("label", "answer").str.lower()
    problem = "has {} in `answer`, which is none of Prodigy's buttons. Rename that column."
    refuse(~buttons.isin(["", "accept", "reject", "ignore"]), buttons, problem)
    names = {
        "worker": ["_annotator_id", "_session_id", *NAMES["worker"]],
        "item": ["item item_id", "id", "meta.id", "_input_hash", "_task_hash", "text"],
        "time": ["_timestamp"],
    }
    chosen = tasks.choose(names | {role: NAMES[role] for role in ("text", "gold", "group")}, given)
    rows = tasks.pick({"worker": "file"} | chosen | {"label": answer}, "item")
    if "worker" not in given and rows["worker"][rows["worker"].str.contains(_UNNAMED)].nunique() > 1:
        raise DataError(
            "Its sessions are named by their times, so one person may have several. Set `columns` to "
            f"worker=file if a file is one person's work, or to worker={chosen['worker']} if a session is."
        )
    by_button = key(answer) == "answer"
    if by_button and "item" not in given and tasks.has("_task_hash"):
        shown = tasks.column("item", "_task_hash").groupby(rows["item"]).transform("nunique")
        problem = "has the item {}, which is in several tasks, as with different spans."
        refuse(shown > 1, rows["item"], f"{problem} Set `columns` to item=_task_hash to keep them apart.")
    statuses = {"ignore": "cancelled", "reject": "kept" if by_button else "rejected"}
    rows["status"] = buttons.map(statuses).fillna("kept").astype("str")
    rows["label"] = rows["label"].mask(by_button & (buttons == "ignore"), "")
    return rows, answer
