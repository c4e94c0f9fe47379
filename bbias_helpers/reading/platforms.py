"""Recognise a platform's export by its header, and take its judgments out as one row an answer.

CrowdFlower, Toloka and the files of Snow et al. already have a row for each answer, and are read here.
The other platforms each have a file of their own.
"""

import re
from dataclasses import dataclass

import pandas as pd

from ..tables import DataError
from . import argilla, label_studio, prodigy, qualtrics, slots
from .table import NAMES, Given, Table, key
from .values import flags

# The last name of a text, `comment`, is left out, since a job often asks its workers for one.
_CONTENT = {"text": NAMES["text"][:-1], "group": NAMES["group"]}
_SYSTEM = "unit_id started_at tainted worker_id golden created_at missed channel trust"  # CrowdFlower's
_NO_ANSWER = re.compile(r"(?i)^(X?_|Unnamed)|[_ ]gold(en|.reason)?$")
_READERS = {"Label Studio": label_studio, "Prodigy": prodigy, "Argilla": argilla}


@dataclass
class Layout:
    """`rows` has our column names. `page` tells one sitting from another, and `batch` is the source's own."""

    name: str
    rows: pd.DataFrame
    answer: str = ""  # the question, where the platform names it
    separator: str = "|"  # between the choices of one answer
    tests: bool = False  # gold is the platform's test answers, in the words of the question
    shape: str = ""  # the general layout, if it is no platform's


def platform(table: Table, given: Given) -> Layout | None:
    """The judgments of a platform's export, or None for any other table. Only the header decides."""
    if not given.get("batch", True):  # with no batches there are no pages either
        given = {"page": ""} | given
    for lead in ("", "X_"):  # R and other tools respell names that start with an underscore
        if table.has(f"{lead}unit_id", f"{lead}started_at", f"{lead}tainted"):
            respelt = {key(lead + name): f"_{name}" for name in _SYSTEM.split()}
            table.cells = table.cells.rename(columns={c: respelt.get(key(c), c) for c in table.cells})
    if table.has("_unit_id"):
        return _crowdflower(table, given)
    if table.prefixed("assignment:") and table.prefixed("output:"):
        return _toloka(table, given)
    if table.has("WorkerId") and table.prefixed("answer."):
        return Layout("MTurk", *slots.mturk(table, given))
    if qualtrics.is_export(table, given):
        return Layout("Qualtrics", *qualtrics.read(table, given))
    for name, reader in _READERS.items():
        if reader.is_export(table):
            return Layout(name, *reader.read(table, given))
    if table.has("!amt_worker_ids"):
        names = {"item": ["orig_id"], "worker": ["!amt_worker_ids"], "page": ["!amt_annotation_ids"]}
        chosen = table.choose(names | {"label": ["response"], "gold": ["gold"]} | _CONTENT, given)
        table.offer(chosen.get("label", ""), [])
        return Layout("Snow et al.", table.pick(chosen, "item", "worker", "label"))
    return None


def _crowdflower(table: Table, given: Given) -> Layout:
    """The answer is the one column that has test answers or is named like an answer."""
    if not table.has("_worker_id"):
        raise DataError("This CrowdFlower report is aggregated, and names no workers. Use the full report.")
    names = {"item": ["_unit_id"], "worker": ["_worker_id"], "page": ["_started_at"], "time": ["_started_at"]}
    chosen = table.choose(names | _CONTENT, given)
    own = sorted(name for name in table.cells if not _NO_ANSWER.search(name) and name not in chosen.values())
    if "label" not in chosen:
        asked = [name for name in own if table.has(f"{name}_gold")] or table.named("label") or own
        if len(asked) != 1:
            raise table.unclear("label", asked)
        chosen["label"] = asked[0]
        # Uploaded data is the same on all rows of a unit, and may be named like an answer too.
        varies = table.cells[own].groupby(table.column("item", "_unit_id")).nunique().max() > 1
        if varies.any() and not varies.get(asked[0]) and not table.has(f"{asked[0]}_gold"):
            raise table.unclear("label", own)
    table.offer(chosen["label"], own)
    tests = "gold" not in given and table.has(f"{chosen['label']}_gold")
    if tests:
        chosen["gold"] = f"{chosen['label']}_gold"
    rows = table.pick(chosen, "item", "worker")
    if table.has("_golden"):
        golden = flags(table.column("gold", "_golden"), "_golden")
        rows["test_question"] = golden.astype("str")
        if tests:
            rows["gold"] = rows["gold"].where(golden, "")
    if table.has("_tainted") and "status" not in given:
        tainted = flags(table.column("status", "_tainted"), "_tainted")
        rows["status"] = tainted.map({True: "tainted", False: "kept"})
    if "page" in rows and not {"page", "batch"} & set(given):
        _check_seconds(table, rows)
    return Layout("CrowdFlower", rows, chosen["label"], "\n", tests)


def _check_seconds(table: Table, rows: pd.DataFrame) -> None:
    """A spreadsheet saves times without seconds, which merges the pages that a worker began in one minute."""
    if rows["page"].str.contains(r":\d\d:(?:0[1-9]|[1-5]\d)|^\d+[.,]\d+$").any():
        return
    sizes = rows.drop_duplicates(["worker", "page", "item"]).groupby(["worker", "page"]).size()
    if sizes.max() > sizes.mode().min() or not rows["page"].str.contains(r"[1-9]\d?:|:\d?[1-9]").any():
        raise DataError(
            "`_started_at` has lost its seconds, as when a spreadsheet saves the file, so pages run "
            "together. Use the report as it was downloaded."
        )
    table.notes.append("Start times have no seconds, so a worker's pages begun in one minute would be one.")


def _toloka(table: Table, given: Given) -> Layout:
    names = {
        "item": ["ASSIGNMENT:task_id"],
        "worker": ["ASSIGNMENT:worker_id"],
        "page": ["ASSIGNMENT:assignment_id"],
        "status": ["ASSIGNMENT:status"],
        "time": ["ASSIGNMENT:started"],
    }
    chosen = table.choose(names, given)
    outputs = table.prefixed("output:")
    if "label" not in chosen and len(outputs) != 1:
        raise table.unclear("label", outputs)
    question = re.sub(r"(?i)^output:", "", str(chosen.get("label") or outputs[0]))
    if table.has(f"OUTPUT:{question}"):
        chosen["label"] = f"OUTPUT:{question}"
    table.offer(chosen["label"], outputs)
    tests = "gold" not in given and table.has(f"GOLDEN:{question}")
    if tests:
        chosen["gold"] = f"GOLDEN:{question}"
    inputs = table.prefixed("input:")
    if inputs and "item" not in chosen:
        chosen["item"] = slots.identity(table.cells[inputs])
    if "text" not in given:
        chosen["text"] = slots.text_column(table, inputs)
    rows = table.pick(table.choose({}, chosen), "item", "worker")
    golden = table.prefixed("golden:")
    if golden:
        rows["test_question"] = table.cells[golden].ne("").any(axis=1).astype("str")
    return Layout("Toloka", rows, question, tests=tests)
