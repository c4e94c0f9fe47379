"""Label Studio's exports: JSON, a storage folder with a file for each annotation, JSON-MIN and CSV.

Each becomes three tables with a row for each annotation: what is known `about` it, its task's `inputs`,
and its `answers` by control. Every way to put several items on a page then becomes numbered `slots`.
"""

import re
from collections import Counter, defaultdict
from typing import Any

import pandas as pd

from ..tables import DataError, count, some
from . import slots
from .labels import STEP
from .table import NAMES, Given, Table, key
from .values import cell, each, flags, parsed, times

Parts = tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]
_KINDS = [["choices"], ["rating"], ["number"], ["taxonomy"], ["selected"]]  # of a class's value
# What a flat export's column is called, less any slot number, if it is surely the task's data.
_DATA = re.compile(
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
    """Whether the header is that of tasks, of stored annotations, or of JSON-MIN or CSV."""
    by_task = table.has("annotations") and bool(table.prefixed("data."))
    flat = table.has("id", "annotator", "annotation_id", "created_at")
    return by_task or flat or table.has("result", "task.data")


def _answer(values: list[Any]) -> str:
    """One control's results as one answer. Anything else stays JSON, which is never taken for a class."""
    if len(values) != 1 or not isinstance(values[0], dict) or list(values[0]) not in _KINDS:
        return cell([values]) if values else ""
    (chosen,) = values[0].values()
    paths = chosen if isinstance(chosen, list) else [chosen]
    return "|".join(STEP.join(map(cell, path)) if isinstance(path, list) else cell(path) for path in paths)


def _author(annotation: dict[str, Any], edits: Counter[tuple[str, str]]) -> str:
    """Who made an annotation, or else who edited it last. Whoever imported it has not edited it."""
    who = annotation.get("completed_by") or annotation.get("completed_by.id")
    author = cell(who.get("id", who.get("email")) if isinstance(who, dict) else who)
    editor = cell(annotation.get("updated_by"))
    if editor in ("", author):
        return author
    made, edited = times(pd.Series([cell(annotation.get(name)) for name in ("created_at", "updated_at")]))
    if not edited - made > pd.Timedelta(seconds=1):
        return author
    edits[editor, author] += 1
    return editor


def _nested(table: Table, targets: dict[str, Any]) -> Parts:
    """JSON, by task or by annotation. `targets` gets what each control points at: None if it is per item."""
    stored = table.has("task.data")
    edits: Counter[tuple[str, str]] = Counter()
    rows = []
    about = []
    inputs = []
    answers = []
    for row, task in table.cells.rename(columns=str.lower).to_dict("index").items():
        try:
            for one in [task] if stored else parsed(task["annotations"] or "[]"):
                results = defaultdict(list)
                for result in parsed(task["result"]) if stored else one.get("result") or []:
                    index = result.get("item_index")
                    name = cell(result.get("from_name") or result["type"])
                    name += "" if index is None else f"_{index}"
                    results[name].append(result.get("value"))
                    targets[name] = result.get("to_name", name) if index is None else None
                known = one | {
                    "annotator": _author(one, edits),
                    "id": task.get("task.id", task.get("id", row)),
                }
                about.append({name: cell(known.get(name)) for name in _ABOUT})
                answers.append({name: _answer(values) for name, values in results.items()})
                inputs.append({n: cell(v) for n, v in parsed(task.get("task.data", "{}")).items()})
                rows.append(row)
        except (AttributeError, KeyError, TypeError):
            raise DataError(f"The annotations of record {row:,} are altered. Export as JSON again.") from None
    for (editor, author), n in edits.items():
        table.notes.append(
            f"User {editor} edited {count(n, 'annotation')} of user {author}, and the edited answers count "
            f"as user {editor}'s. For votes of their own, annotators should use Label All Tasks."
        )
    data = slots.frame(inputs, rows) if stored else table.under("data.").loc[rows]
    return slots.frame(about, rows), data, slots.frame(answers, rows)


def _flat_answer(text: str) -> str:
    value = parsed(text)
    return text if isinstance(value, str) else _answer(value if isinstance(value, list) else [value])


def _is_named(field: str, given: Given) -> bool:
    """Whether `columns` names a field of the data."""
    return key(field) in re.split(r'[+.",]', key("+".join(map(cell, given.values()))))


def _flat(table: Table, given: Given) -> Parts:
    """JSON-MIN and CSV, which do not tell answers from uploaded data. Any other column may be the answer."""
    cells = table.cells[table.column("label", "annotation_id") != ""]
    own = {column: name for name in _ABOUT for column in cells if key(column) == key(name)}
    rest = cells.drop(columns=list(own))
    stem = {name: re.sub(r"[ _-]?\d+$", "", name) for name in rest}
    # JSON-MIN has the data, the task's id, the answers and then the annotator. The CSV is alphabetical.
    before_id = cells.loc[:, : table.matches("id")[0]]
    data = [name for name in rest if _DATA.fullmatch(stem[name]) or _is_named(stem[name], given)]
    if table.matches("annotator")[0] not in before_id:
        data += list(before_id)
    questions = sorted({stem[name] for name in rest if name not in data})
    if "item_1" in rest and "label" in questions:  # as a campaign names them
        questions = ["label"]
    wanted = key(given.get("label") or "+".join(questions))
    answers = [name for name in rest if wanted in (key(name), key(stem[name]))]
    if len(cells) and not answers:
        raise table.unclear("label", questions)
    # Other columns may be other answers. They are taken for data only if no column is surely the items'.
    inputs = rest.drop(columns=answers)
    known = inputs.filter(sorted(set(data)))
    if slots.families(known) or (known.size and not slots.families(answers)):
        inputs = known
    return cells[list(own)].rename(columns=own), inputs, rest[answers].apply(each, function=_flat_answer)


def _unfolded(name: str, cells: pd.Series) -> pd.DataFrame:
    """A column of lists as numbered columns. A list of objects gives such columns for each field."""
    records: list[dict[str, str]] = [{} for _ in cells]
    for record, entries in zip(records, map(parsed, cells), strict=True):
        for slot, entry in enumerate(entries if isinstance(entries, list) else []):
            parts = entry.items() if isinstance(entry, dict) else [(name, entry)]
            record |= {f"{part}_{slot}": cell(value) for part, value in parts}
    return slots.frame(records, cells.index)


def _as_slots(inputs: pd.DataFrame, given: Given) -> pd.DataFrame:
    """The inputs, with the list of items in numbered columns. Of several lists, `columns` must name it."""
    lists = {name: _unfolded(name, cells) for name, cells in inputs.items()}
    lists = {name: columns for name, columns in lists.items() if columns.size}
    if len(lists) > 1:
        parts = {part: name for name in lists for part in slots.families(lists[name])}
        shown = {name: lists[name] for part, name in parts.items() if _is_named(part, given)}
        if "item" not in given or not shown:
            problem = f"Any of the lists {some(lists)} may hold the items."
            raise DataError(f"{problem} Set `columns` to item=NAME, from {some(parts)}.")
        lists = shown
    return pd.concat([inputs.drop(columns=list(lists)), *lists.values()], axis=1)


def _numbered(
    inputs: pd.DataFrame, answers: pd.DataFrame, targets: dict, given: Given
) -> tuple[pd.DataFrame, list[str]]:
    """The inputs of per-item and Repeater pages as slots, and the families that only ask about one thing."""
    apart = []
    for name, fields in slots.families(answers).items():
        aims = {targets.get(field, field) for field in fields.values()}
        if None in aims or fields.get(0, "").endswith("_0"):
            if not slots.has_inputs(fields, inputs):
                inputs = _as_slots(inputs, given)
            if None in aims and not slots.has_inputs(fields, inputs):
                raise DataError(f"No list in the data has an item for each answer to {name!r}. Export again.")
        elif len(aims) == 1 < len(fields) and "item_1" not in inputs:
            apart.append(name)
    return inputs, apart


def _pages(about: pd.DataFrame, inputs: pd.DataFrame) -> pd.DataFrame:
    """What is the same for all slots. A task's `content` tells it from another server's of the same id."""
    pages = about.assign(worker=about["annotator"], time=about["created_at"], status="kept")
    pages.loc[pages["worker"] == "", ["worker", "status"]] = ["(deleted user)", "anonymous"]
    pages.loc[flags(about["was_cancelled"], "was_cancelled"), "status"] = "cancelled"
    pages["task.id"] = about["id"]
    pages["task.content"] = [
        str(hash(frozenset(pair for pair in zip(inputs, row, strict=True) if pair[1])))
        for row in inputs.to_numpy()
    ]
    pages["task.edited"] = about["updated_at"].mask(about["updated_at"] == "", about["created_at"])
    return pages.assign(turn=range(len(pages)))


def read(table: Table, given: Given) -> tuple[pd.DataFrame, str]:
    """Judgments with the columns that `keep_latest` needs, and the control that they answer."""
    targets: dict[str, Any] = {}
    flat = table.has("annotation_id")
    about, inputs, answers = _flat(table, given) if flat else _nested(table, targets)
    if about.empty:
        raise DataError("No task has an annotation yet. Export again when some are labelled.")
    waiting = len(table.cells) - about.index.nunique()
    if waiting:
        table.notes.append(f"Found {count(waiting, 'task')} with no annotation yet.")
    if answers.columns.empty and "item_1" in inputs:
        answers["label_1"] = pd.Series("", index=about.index, dtype="str")
    pages = _pages(about.reindex(columns=_ABOUT, fill_value=""), inputs)
    if not flat:  # so that `id` in `columns` is the data's
        pages = pages.drop(columns=_ABOUT)
    inputs, apart = _numbered(inputs, answers, targets, given)
    long, chosen, question = slots.unfold(table, pages, inputs, answers, given, "data.", apart)
    if "empty" in long.cells:  # there are slots, and a task has only those that its data fills
        long.cells = long.cells[~long.cells["empty"] | (long.cells["label"] != "")]
        chosen["batch"] = long.find("batch", ["data.batch"]) or "task.id"
    else:
        chosen["item"] = long.find("item", ["data.item", "data.item_id", "data.id"]) or "task.id"
        if flat:  # a sheet of ours may have been imported, with an item to a task
            roles = {"item", "batch", "gold", "group", "position", "time"} - set(given)
            chosen |= Table(table.name, inputs.add_prefix("data.")).choose({r: NAMES[r] for r in roles}, {})
    cells = long.cells
    rows = slots.pick(long, chosen, given).assign(turn=cells["turn"], edited=cells["task.edited"])
    rows["task"] = cells["task.id"] + " " + cells["task.content"]
    if "empty" in cells and "batch" not in given:
        rows["page"] = rows["task"]
        if "data.batch" in cells and cells.groupby("data.batch")["task.content"].nunique().max() > 1:
            raise DataError(
                "Tasks with different data have the same `batch`. If each task is a page of its own, "
                "set `columns` to batch=task.id."
            )
    if "task.id" in [(chosen | given).get(role) for role in ("item", "batch")]:
        rows["task_id"] = cells["task.id"]
    if table.has("project"):
        rows["project"] = table.column("group", "project").loc[rows.index].array
    return rows, question


def check_servers(rows: pd.DataFrame, given: Given, paged: bool) -> None:
    """Refuse the files of two servers, which both count their tasks and their users from 1."""
    if "task_id" not in rows or rows.groupby("task_id")["task"].nunique().max() == 1:
        return
    if paged or ("worker" not in given and rows.groupby("worker")["file"].nunique().max() > 1):
        raise DataError(
            "One task id holds different data twice, as in the files of two servers. "
            f"Set `columns` to worker=file+worker{',batch=file+task.id' if paged else ''}."
        )


def keep_latest(rows: pd.DataFrame) -> None:
    """Of a worker's annotations of a task, in all the files, only the last to be edited counts."""
    kept = rows[rows["status"] == "kept"]
    order = kept.sort_values([*kept.columns.intersection(["edited"]), "file", "turn"], na_position="first")
    last = order.groupby(["task", "worker"])[["file", "turn"]].transform("last")
    rows.loc[order.index[(order[["file", "turn"]] != last).any(axis=1)], "status"] = "duplicate"
