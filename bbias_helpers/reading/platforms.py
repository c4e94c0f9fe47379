"""Recognise a platform's export by its header, and take its judgments out as one row an answer.

CrowdFlower, Toloka and the files of Snow et al. already have a row for each answer, and are read here.
The other platforms each have a file of their own. Each reader takes a table and the columns that the user
has `given` by role, and returns cells of text under the names of the roles.

A *role* is one of our own columns, such as `worker` or `item`. The role `label` in `given` is the setting
`answer`. CrowdFlower calls an item a *unit*, a test question *golden*, and the work of someone whom it no
longer trusts *tainted*.
"""

import re

import numpy as np
import pandas as pd

from ..tables import DataError, as_flags
from . import argilla, label_studio, prodigy, qualtrics, slots
from .table import NAMES, TEXT_NAMES, Roles, Table, key

# `comment` is not taken for the text, since a job often asks its workers for one.
_CONTENT = {"text": TEXT_NAMES, "group": NAMES["group"]}
# CrowdFlower's own columns. R and other tools respell names that start with an underscore.
_SYSTEM = r"(?i)^(X?_)?(?=(unit.?id|started.?at|tainted|worker.?id|golden|created.?at|missed|channel|trust)$)"
_NOT_A_QUESTION = r"(?i)^(X?_|Unnamed)|[_ ]gold(en|.reason)?$"


def read_export(table: Table, given: Roles) -> pd.DataFrame | None:
    """Return the judgments of an export and set `table.platform`. Return None for any other table."""
    if given.get("batch") == "":  # with no batches there are no pages either
        given = {"page": ""} | given
    if table.has("unit_id", "started_at", "tainted") or table.has("X_unit_id", "X_started_at", "X_tainted"):
        table.cells = table.cells.rename(columns=lambda name: re.sub(_SYSTEM, "_", name))
    for name, is_export, read in [
        ("CrowdFlower", table.has("_unit_id"), _crowdflower),
        ("Toloka", table.prefixed("assignment:") and table.prefixed("output:"), _toloka),
        ("MTurk", table.has("WorkerId") and table.prefixed("answer."), slots.mturk),
        ("Qualtrics", qualtrics.is_export(table, given), qualtrics.read),
        ("Label Studio", label_studio.is_export(table), label_studio.read),
        ("Prodigy", prodigy.is_export(table), prodigy.read),
        ("Argilla", argilla.questions(table), argilla.read),
        ("Snow et al.", table.has("!amt_worker_ids"), _snow),
    ]:
        if is_export:
            table.platform = name
            return read(table, given)
    return None


def _snow(table: Table, given: Roles) -> pd.DataFrame:
    """Read a file of Snow et al. (2008)."""
    names = {"item": "orig_id", "worker": "!amt_worker_ids", "page": "!amt_annotation_ids", "gold": "gold"}
    label = table.question([given.get("label") or "response"], [])
    return table.pick(table.choose(names | _CONTENT, given | {"label": label}), "item")


def _crowdflower(table: Table, given: Roles) -> pd.DataFrame:
    """Read a full report. The answer is the one column that has test answers or is named like an answer."""
    if not table.has("_worker_id"):
        raise DataError("This CrowdFlower report is aggregated, and names no workers. Use the full report.")
    names = {"item": "_unit_id", "worker": "_worker_id", "page": "_started_at", "time": "_started_at"}
    chosen = table.choose(names | _CONTENT, given)
    own = sorted(
        name for name in table.cells if not (re.search(_NOT_A_QUESTION, name) or name in chosen.values())
    )
    asked = [chosen["label"]] if "label" in chosen else [name for name in own if table.has(f"{name}_gold")]
    if not asked:
        # Uploaded data may be named like an answer too, but is the same on all rows of a unit.
        varies = table.cells[own].groupby(table.column("_unit_id")).nunique().max() > 1
        asked = table.named(NAMES["label"]) or own
        if varies.any() and not varies.filter(asked).any():
            raise table.unclear("label", own)
    label = chosen["label"] = table.question(asked, own if len(asked) == 1 else asked)
    has_tests = "gold" not in given and table.has(f"{label}_gold")
    if has_tests:
        chosen["gold"] = f"{label}_gold"
    rows = table.pick(chosen, "item", "worker")
    if table.has("_golden"):
        rows["test_question"] = table.column("_golden")
        if has_tests:
            rows["gold"] = rows["gold"].where(as_flags(rows["test_question"]), "")
    if table.has("_tainted") and "status" not in given:
        rows["status"] = np.where(as_flags(table.column("_tainted")), "tainted", "kept")
    if "page" in rows and not given.keys() & {"page", "batch"}:
        _check_seconds(table, rows)
    for role in rows.filter(["label", "gold"]):  # each of several choices has a line
        rows[role] = rows[role].str.replace("\n", "|")
    return rows


def _check_seconds(table: Table, rows: pd.DataFrame) -> None:
    """Refuse or note start times without seconds, which merge the pages that a worker began in one minute."""
    if rows["page"].str.contains(r":\d\d:(?:0[1-9]|[1-5]\d)|^\d+[.,]\d+$").any():
        return
    sizes = rows.groupby(["worker", "page"])["item"].nunique()
    if sizes.max() > sizes.mode().min() or not rows["page"].str.contains(r"[1-9]\d?:|:\d?[1-9]").any():
        raise DataError(
            "`_started_at` has lost its seconds, as when a spreadsheet saves the file, so pages run "
            "together. Use the report as it was downloaded."
        )
    table.notes.append("Start times have no seconds, so a worker's pages begun in one minute would be one.")


def _toloka(table: Table, given: Roles) -> pd.DataFrame:
    """Read a pool's results. Without task ids, the inputs tell the items apart."""
    names = {
        "item": "ASSIGNMENT:task_id",
        "worker": "ASSIGNMENT:worker_id",
        "page": "ASSIGNMENT:assignment_id",
        "status": "ASSIGNMENT:status",
        "time": "ASSIGNMENT:started",
    }
    outputs = table.prefixed("output:")
    asked = outputs
    if given.get("label"):
        asked = table.matches(f"OUTPUT:{given['label']}") or [given["label"]]
    label = table.question(asked, outputs)
    inputs = table.prefixed("input:")
    names["gold"] = key(re.sub("(?i)^(output:)?", "GOLDEN:", label))
    chosen = table.choose(names, {"text": slots.text_column(table, inputs)} | given | {"label": label})
    if inputs and "item" not in chosen:
        chosen["item"] = "+".join(slots.identity(table.cells[inputs]))
    rows = table.pick(chosen, "item", "worker")
    return rows.assign(test_question=table.under("golden:").ne("").any(axis=1).astype("str"))
