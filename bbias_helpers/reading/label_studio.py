"""Read Label Studio's exports: JSON, and the two *flat* ones, JSON-MIN and CSV.

In Label Studio, a *task* is one page of uploaded *data*, and an *annotation* is one worker's answers to a
task. A *control* is one question on the form. A form can show several items in three ways: with numbered
controls, with one control that is asked *per item* of a list, or with a *Repeater*, which copies its controls
for each entry of a list. All three become numbered *slots* here (`label_1`, `label_2`), which `slots.py`
turns into a row for each item.

An export is first split into three tables with a row for each annotation: what is known `about` it, its
task's `inputs`, and its `answers` by control. `given` maps our column names to the columns that the user
named, and holds the setting `answer` as `label`.
"""

import re
from collections import Counter, defaultdict
from typing import Any

import pandas as pd

from ..tables import DataError, as_flags, count, each, some
from ..tables.coding import STEP
from . import slots
from .roles import UPLOAD
from .table import Roles, Table, key, names_of
from .values import cell, parsed, times

Parts = tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]
_KINDS = {"choices", "rating", "number", "taxonomy", "selected"}  # of result that hold a class
# What a flat export's column is called, less any slot number, if it is surely the task's data.
_DATA = (
    r"(?i)(.*[ _])?(id|gold|url)|item|text|sentence|image|audio|video|html"
    r"|batch|campaign|question|position|time|focal|dealt"
)
_ABOUT = [
    "id",
    "annotator",
    "annotation_id",
    "created_at",
    "updated_at",
    "lead_time",
    "agreement",
    "history",
    "was_cancelled",
]


def is_export(table: Table) -> bool:
    """Whether the header is that of tasks with their annotations, or of JSON-MIN or CSV."""
    has_tasks = table.has("annotations") and bool(table.prefixed("data."))
    return has_tasks or table.has("id", "annotator", "annotation_id", "created_at")


def _answer(values: Any) -> str:
    """Return one control's results as one answer. What is no class stays JSON, and is refused later."""
    match values:
        case str():
            return values
        case dict():
            return _answer([values])
        case [dict() as value] if len(value) == 1 and _KINDS.issuperset(value):
            (chosen,) = value.values()
            paths = chosen if isinstance(chosen, list) else [chosen]
            return "|".join(STEP.join(map(cell, p)) if isinstance(p, list) else cell(p) for p in paths)
    return cell([values]) if values else ""


def _author(annotation: dict, edits: Counter) -> str:
    """Return who made an annotation, or else who edited it last. `edits` counts those by pair of users."""
    who = annotation.get("completed_by")
    author = cell(who.get("id", who.get("email")) if isinstance(who, dict) else who)
    editor = cell(annotation.get("updated_by"))
    if editor not in ("", author):
        made, edited = times(pd.Series([cell(annotation.get(name)) for name in ("created_at", "updated_at")]))
        if edited - made > pd.Timedelta(seconds=1):  # whoever imported it has not edited it
            edits[editor, author] += 1
            return editor
    return author


def _nested(table: Table, targets: dict) -> Parts:
    """Split a JSON export into `about`, `inputs` and `answers`.

    `targets` is filled with the name of the element that each control asks about, such as a text or an image.
    The name is None for a control that is asked per item.
    """
    edits: Counter = Counter()
    rows = []
    about = []
    answers = []
    task_ids = table.column("id" if table.has("id") else "row")
    for row, annotations in table.column("annotations").items():
        try:
            for annotation in parsed(annotations or "[]"):
                results = defaultdict(list)
                for result in annotation.get("result") or []:
                    name = cell(result.get("from_name") or result["type"])
                    target = result.get("to_name", name)
                    if result.get("item_index") is not None:
                        name += f"_{result['item_index']}"
                        target = None
                    results[name].append(result.get("value"))
                    targets[name] = target
                annotation |= {"annotator": _author(annotation, edits), "id": task_ids[row]}
                about.append({name: cell(annotation.get(name)) for name in _ABOUT})
                answers.append({name: _answer(values) for name, values in results.items()})
                rows.append(row)
        except (AttributeError, KeyError, TypeError):
            raise DataError(f"The annotations of record {row:,} are altered. Export as JSON again.") from None
    for (editor, author), n in edits.items():
        table.notes.append(
            f"User {editor} edited {count(n, 'annotation')} of user {author}, and the edited answers count "
            f"as user {editor}'s. For votes of their own, annotators should use Label All Tasks."
        )
    return slots.frame(about, rows), table.under("data.").loc[rows], slots.frame(answers, rows)


def _is_named(field: str, given: Roles) -> bool:
    """Whether the user's settings name a field of the data."""
    return key(field) in re.split("[+.]", key("+".join(given.values())))


def _flat(table: Table, given: Roles) -> Parts:
    """Split JSON-MIN or CSV. They do not tell answers from uploaded data, so any column may be the answer."""
    cells = table.cells[table.column("annotation_id") != ""]
    own = {column: name for name in _ABOUT for column in table.matches(name)}
    rest = cells.drop(columns=own)
    stem = {name: re.sub(r"[ _-]?\d+$", "", name) for name in rest}
    data = {name for name in rest if re.fullmatch(_DATA, stem[name]) or _is_named(stem[name], given)}
    # JSON-MIN has the data, the task's id, the answers and then the annotator. The CSV is alphabetical.
    before_id = cells.rename(columns=own).loc[:, :"id"]
    if "annotator" not in before_id:
        data.update(before_id)
    questions = sorted({stem[name] for name in rest if name not in data})
    if "item_1" in rest and "label" in questions:  # as a campaign names them
        questions = ["label"]
    wanted = key(given.get("label") or "+".join(questions))
    answers = [name for name in rest if wanted in (key(name), key(stem[name]))]
    if len(cells) and not answers:
        raise table.unclear("label", questions)
    # Other columns may be other answers. They are taken for data only if no column is surely the items'.
    inputs = rest.drop(columns=answers)
    known = inputs.filter(sorted(data))
    if slots.families(known) or (known.size and not slots.families(answers)):
        inputs = known
    said = rest[answers].apply(each, function=lambda text: _answer(parsed(text)))
    return cells[list(own)].rename(columns=own), inputs, said


def _spread(cells: pd.Series) -> pd.DataFrame:
    """Spread a column of lists into numbered columns. A list of objects gives such columns for each field."""
    records = []
    for entries in map(parsed, cells):
        record: dict = {}
        for slot, entry in enumerate(entries if isinstance(entries, list) else []):
            fields = entry if isinstance(entry, dict) else {cells.name: entry}
            record |= {f"{field}_{slot}": cell(value) for field, value in fields.items()}
        records.append(record)
    return slots.frame(records, cells.index)


def _with_slots(inputs: pd.DataFrame, given: Roles) -> pd.DataFrame:
    """Return the inputs with their list of items in numbered columns. Of several, `columns` must name it."""
    lists = {name: _spread(cells) for name, cells in inputs.items()}
    source = {field: name for name in lists for field in slots.families(lists[name])}
    shown = set(source.values())
    if len(shown) > 1:
        shown = {source[field] for field in source if _is_named(field, given)}
        if "item" not in given or not shown:
            raise DataError(
                f"Several lists may hold the items. Set `columns` to item=NAME, from {some(source)}."
            )
    return pd.concat([inputs.drop(columns=shown), *map(lists.get, shown)], axis=1)


def _pages(about: pd.DataFrame, inputs: pd.DataFrame) -> pd.DataFrame:
    """Return the columns that are the same for all items of an annotation, such as its worker and its time.

    `task.content` is a hash of the task's data, which tells apart two servers' tasks that have one id. `turn`
    is the annotation's place in the file.
    """
    pages = pd.DataFrame({"worker": about["annotator"], "time": about["created_at"], "task.id": about["id"]})
    pages["status"] = "kept"
    pages.loc[pages["worker"] == "", ["worker", "status"]] = ["(deleted user)", "anonymous"]
    pages.loc[as_flags(about["was_cancelled"]), "status"] = "cancelled"
    pages["task.content"] = [
        str(hash(frozenset(pair for pair in zip(inputs, row, strict=True) if pair[1])))
        for row in inputs.to_numpy()
    ]
    pages["task.edited"] = about["updated_at"].mask(about["updated_at"] == "", about["created_at"])
    return pages.assign(turn=range(len(pages)))


def read(table: Table, given: Roles) -> pd.DataFrame:
    """Return the judgments of an export, with the columns that `check_servers` and `keep_latest` need."""
    targets: dict = {}
    is_flat = table.has("annotation_id")
    about, inputs, answers = _flat(table, given) if is_flat else _nested(table, targets)
    if about.empty:
        raise DataError("No task has an annotation yet. Export again when some are labelled.")
    waiting = len(table.cells) - about.index.nunique()
    if waiting:
        table.notes.append(f"Found {count(waiting, 'task')} with no annotation yet.")
    if answers.empty and "item_1" in inputs:  # all of a campaign's tasks were skipped
        answers["label_1"] = ""
    pages = _pages(about.reindex(columns=_ABOUT, fill_value=""), inputs)
    if is_flat:  # `columns` may name any of the file's columns
        pages = about.assign(**pages)

    apart = []  # families of numbered controls that all ask about one item, and so are separate questions
    for name, fields in slots.families(answers).items():
        aims = {targets.get(field, field) for field in fields.values()}
        if None in aims or fields.get(0, "").endswith("_0"):  # per item, or a Repeater
            if not slots.has_inputs(fields, inputs):
                inputs = _with_slots(inputs, given)
            if None in aims and not slots.has_inputs(fields, inputs):
                raise DataError(f"No list in the data has an item for each answer to {name!r}. Export again.")
        elif len(aims) == 1 < len(fields) and "item_1" not in inputs:
            apart.append(name)

    long, chosen = slots.unfold(table, pages, inputs, answers, given, apart)
    cells = long.cells
    has_slots = "empty" in cells
    if has_slots:  # a task has only those slots that its data fills
        cells = long.cells = cells[~cells["empty"] | (cells["label"] != "")]
        chosen["batch"] = long.find("batch", "data.batch") or "task.id"
    else:
        chosen["item"] = long.find("item", "data.item > data.item_id > data.id") or "task.id"
        if is_flat:  # a sheet of ours may have been imported, with an item to a task
            names = names_of("item", "batch", "gold", "group", "position", "time")
            chosen |= table.with_cells(inputs.add_prefix("data.")).choose(names, given)
    chosen |= given
    rows = slots.pick(long, chosen).assign(turn=cells["turn"], edited=cells["task.edited"])
    rows["item"] = rows["item"].str.replace(UPLOAD, "", regex=True)
    rows["task"] = cells["task.id"] + " " + cells["task.content"]
    if has_slots and "batch" not in given:
        rows["page"] = rows["task"]
        if "data.batch" in cells and cells.groupby("data.batch")["task.content"].nunique().max() > 1:
            raise DataError(
                "Tasks with different data have the same `batch`. If each task is a page of its own, "
                "set `columns` to batch=task.id."
            )
    if "task.id" in (chosen["item"], chosen.get("batch")):
        rows["task_id"] = cells["task.id"]
    if table.has("project"):
        rows["project"] = table.column("project")
    return rows


def check_servers(rows: pd.DataFrame, given: Roles, is_paged: bool) -> None:
    """Refuse the files of two servers, which both count their tasks and their users from 1.

    `is_paged` says that the tasks' ids were taken as the batch ids.
    """
    if "task_id" not in rows or rows.groupby("task_id")["task"].nunique().max() == 1:
        return
    if is_paged or ("worker" not in given and rows.groupby("worker")["file"].nunique().max() > 1):
        raise DataError(
            "One task id holds different data twice, as in the files of two servers. "
            f"Set `columns` to worker=file+worker{',batch=file+task.id' if is_paged else ''}."
        )


def keep_latest(rows: pd.DataFrame) -> None:
    """Mark as duplicates all but the last edited of a worker's annotations of a task, across all files."""
    kept = rows[rows["status"] == "kept"]
    kept = kept.sort_values(list(kept.filter(["edited", "file", "turn"])), na_position="first")
    last = kept.groupby(["task", "worker"])[["file", "turn"]].transform("last")
    rows.loc[kept.index[(kept[["file", "turn"]] != last).any(axis=1)], "status"] = "duplicate"
