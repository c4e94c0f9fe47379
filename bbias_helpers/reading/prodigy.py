"""Prodigy: a record for each task that someone saw. Its column `answer` is the button that they pressed.

The buttons are accept, reject and ignore. Where a task offers options, the chosen ones are in the column
`accept`. `given` maps our column names to the columns that the user named, and its `label` is the setting
`answer`.
"""

import pandas as pd

from ..tables import DataError, each, some, word
from .table import NAMES, Roles, Table, key, names_of
from .values import refuse

_NAMES = names_of("text", "gold", "group") | {
    "worker": f"_annotator_id > _session_id > {NAMES['worker']}",
    "item": "item item_id > id > meta.id > _input_hash > _task_hash > text",
    "time": "_timestamp",
}
_UNNAMED_SESSION = r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d$"


def is_export(table: Table) -> bool:
    """Whether the header has Prodigy's `answer`, beside its hashes, its session or its accepted options."""
    marks = "_input_hash _task_hash _session_id _annotator_id accept"
    return table.has("answer") and any(map(table.has, marks.split()))


def _answer_column(table: Table, answer: str) -> str:
    """Return the column of answers. If `answer` names a label that tasks ask about, drop the other tasks."""
    if table.has("accept"):
        return table.question([answer or "accept"], ["accept", "answer"])
    asked = table.column("label") if table.has("label") else pd.Series(dtype="str")
    labels = sorted({word(label): label for label in asked.unique() if label}.values())
    if not answer and len(labels) > 1:
        raise DataError(
            f"It asks about several labels. Set `answer` to one, from {some(labels, 40)}.", labels
        )
    if not answer and table.has("_view_id"):
        views = table.column("_view_id")
        refuse(
            views.str.contains("manual|text_input|blocks"),
            views,
            "has the view {}, where the button need not be the answer. Set `answer` to the field that holds "
            "one class for each task, or to answer for the button.",
        )
    answer = table.question([answer or "answer"], labels if len(labels) > 1 else ["answer"])
    if word(answer) not in map(word, labels):
        return answer
    table.notes.append(f"Only the tasks about {answer!r} are read.")
    table.cells = table.cells[each(asked, word) == word(answer)]
    return "answer"


def read(table: Table, given: Roles) -> pd.DataFrame:
    """Return the judgments of an export: the options that were chosen, or else the button."""
    answer = _answer_column(table, given.get("label", ""))
    rows = table.pick({"worker": "file"} | table.choose(_NAMES, given) | {"label": answer}, "item")
    sessions = rows["worker"]
    if "worker" not in given and sessions[sessions.str.contains(_UNNAMED_SESSION)].nunique() > 1:
        raise DataError(
            "Its sessions are named by their times, so one person may have several. Set `columns` to "
            f"worker=file if a file is one person's, or to worker={table.taken['worker']} if a session is."
        )
    is_button = key(answer) == "answer"
    if is_button and "item" not in given and table.has("_task_hash"):
        refuse(
            table.column("_task_hash").groupby(rows["item"]).transform("nunique") > 1,
            rows["item"],
            "has the item {}, which is in several tasks, as with different spans. "
            "Set `columns` to item=_task_hash to keep them apart.",
        )
    buttons = table.column("answer").str.lower()
    rejected = "kept" if is_button else "rejected"
    rows["status"] = buttons.map({"": "kept", "accept": "kept", "reject": rejected, "ignore": "cancelled"})
    problem = "has {} in `answer`, which is none of Prodigy's buttons. Rename that column."
    refuse(rows["status"].isna(), buttons, problem)
    rows.loc[is_button & (buttons == "ignore"), "label"] = ""
    return rows
