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
from .columns import ADDRESS, is_classes
from .labels import STEP
from .table import NAMES, Given, Table, key, known_names
from .values import NESTED, cell, each, flags, parsed, times

Parts = tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]
_KINDS = [[kind] for kind in ("choices", "rating", "number", "taxonomy", "selected")]  # of a class's value
_RESULT = rf'\[?\{{"(?:{"|".join(kind for (kind,) in _KINDS)})":'  # such a value in a flat export
_ABOUT = ["id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement", "history"]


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


def _other_editor(annotation: dict[str, Any], author: Any) -> str:
    """Whoever edited an annotation last, if not its `author`. Whoever imported it has not edited it."""
    editor = cell(annotation.get("updated_by"))
    if editor in ("", cell(author)):
        return ""
    made, edited = times(pd.Series([cell(annotation.get(name)) for name in ("created_at", "updated_at")]))
    return editor if edited - made > pd.Timedelta(seconds=1) else ""


def _nested(table: Table, targets: dict[str, Any]) -> Parts:
    """JSON, by task or by annotation. `targets` gets what each control points at: None if it is per item."""
    rows, about, inputs, answers, stored = [], [], [], [], table.has("task.data")
    edits: Counter[tuple[str, str]] = Counter()
    for row, task in table.cells.rename(columns=str.lower).to_dict("index").items():
        try:
            for one in [task] if stored else parsed(task["annotations"] or "[]"):
                results = defaultdict(list)
                for result in parsed(task["result"]) if stored else one.get("result") or []:
                    name, index = cell(result.get("from_name") or result["type"]), result.get("item_index")
                    name += "" if index is None else f"_{index}"
                    results[name].append(result.get("value"))
                    targets[name] = result.get("to_name", name) if index is None else None
                who = one.get("completed_by") or task.get("completed_by.id")
                who = who.get("id", who.get("email")) if isinstance(who, dict) else who
                if editor := _other_editor(one, who):
                    edits[editor, cell(who)] += 1
                known = one | {"annotator": editor or who, "id": task.get("task.id", task.get("id", row))}
                about.append({name: cell(known.get(name)) for name in [*_ABOUT[:5], "was_cancelled"]})
                inputs.append({n: cell(v) for n, v in parsed(task.get("task.data", "{}")).items()})
                answers.append({name: _answer(values) for name, values in results.items()})
                rows.append(row)
        except (AttributeError, KeyError, TypeError):
            raise DataError(f"The annotations of record {row:,} are altered. Export as JSON again.") from None
    for (editor, first), n in sorted(edits.items()):
        table.notes.append(
            f"User {editor} edited {count(n, 'annotation')} of user {first}, and the edited answers count as "
            f"user {editor}'s. For votes of their own, annotators should use Label All Tasks."
        )
    data = slots.frame(inputs, rows) if stored else table.under("data.").loc[rows]
    return slots.frame(about, rows), data, slots.frame(answers, rows)


def _flat_answer(text: str) -> str:
    value = parsed(text)
    return text if isinstance(value, str) else _answer(value if isinstance(value, list) else [value])


def _uploaded(cells: pd.DataFrame, question: dict[str, str]) -> set[str]:
    """The columns of a flat export that are the task's data by their place, name or shape."""
    order = [key(column) for column in cells]
    # JSON-MIN has the data, the task's id, the answers and then the annotator. The CSV is alphabetical.
    found = set(cells.columns[: order.index("id")]) if order.index("id") < order.index("annotator") else set()
    repeater = any(name.endswith("_0") for name in question)
    for name, asks in question.items():
        named = re.search("item|gold|truth|^text$", asks) or re.search(r"(?i)(^|[ _])id([ _]?\d+)?$", name)
        distinct = re.search("id$|text", asks) and cells[name].is_unique
        listed = repeater and asks == key(name) and cells[name].str.startswith("[").all()
        if named or distinct or listed or cells[name].str.contains(ADDRESS).all():
            found.add(name)
    return found


def _flat(table: Table, answer: Any) -> Parts:
    """JSON-MIN and CSV do not tell answers from uploaded data, but only answers can differ within a task."""
    cells = table.cells[table.column("label", "annotation_id") != ""]
    own = {column: name for name in _ABOUT for column in cells if key(column) == key(name)}
    about, rest = cells[list(own)].rename(columns=own), cells.drop(columns=list(own))
    question = {name: key(name) for name in rest}
    for family, names in slots.families(rest).items():
        question |= dict.fromkeys(names.values(), key(family)) if len(names) > 1 else {}
    varies = rest.groupby(about["id"]).nunique().max() > 1
    likely = {key(str(answer))} if answer else set(" ".join(NAMES["label"]).split())
    asked = {question[name] for name in rest if varies[name] or likely & {question[name], key(name)}}
    if not (answer or varies.any()):  # with one annotator, any column in the same words may be theirs
        uploaded = _uploaded(cells, question)
        plain = [name for name in rest if name not in uploaded]
        words = {"", *rest[[name for name in rest if question[name] in asked]].to_numpy().ravel()}
        doubtful = not asked & {question[name] for name in plain}
        asked |= {question[name] for name in plain if doubtful or set(rest[name]) <= words}
        asked |= {question[name] for name in plain if rest[name].str.match(_RESULT).any()}
        unknown = [name for name in plain if not known_names([name]) and key(name) != "campaign"]
        asked |= {question[name] for name in unknown if is_classes(rest[name]) and not rest[name].is_unique}
        if others := [name for name in unknown if question[name] not in asked]:
            table.notes.append(
                f"{some(others)} is taken for uploaded data. If it is the answer, set `answer`."
            )
    answers = [name for name in rest if question[name] in asked]
    if len(cells) and not answers:
        raise table.unclear("label", sorted(set(question.values())))
    return about, rest.drop(columns=answers), rest[answers].apply(each, function=_flat_answer)


def _unfolded(name: str, lists: list[Any], index: pd.Index) -> pd.DataFrame:
    """One list for each annotation, as numbered columns."""
    records: list[dict[str, str]] = [{} for _ in lists]
    for record, entries in zip(records, lists, strict=True):
        for slot, entry in enumerate(entries if isinstance(entries, list) else []):
            parts = entry.items() if isinstance(entry, dict) else [(name, entry)]
            record |= {f"{part}_{slot}": cell(value) for part, value in parts}
    return slots.frame(records, index)


def _as_slots(inputs: pd.DataFrame, needed: pd.Series, item: Any) -> pd.DataFrame:
    """The inputs, with the items' lists in numbered columns. Those always have the `needed` length."""
    lists = {name: list(map(parsed, cells)) for name, cells in inputs.items()}
    sizes = {name: tuple(len(v) if isinstance(v, list) else 0 for v in lists[name]) for name in lists}
    fitting = [name for name in lists if any(sizes[name]) and (needed <= list(sizes[name])).all()]
    fitting = [name for name in fitting if inputs[name].nunique() > 1] or fitting  # not a list of choices
    unfolded = {name: _unfolded(name, lists[name], inputs.index) for name in fitting}
    parts = {part: name for name in fitting for part in slots.families(unfolded[name])}
    named = [name for part, name in parts.items() if key(part) == key(str(item).removeprefix("data."))]
    if len(lengths := {sizes[name] for name in named or fitting}) > 1:
        problem = f"Any of the lists {some(fitting)} may hold the items."
        raise DataError(f"{problem} Set `columns` to item=NAME, from {some(parts)}.")
    shown = [name for name in fitting if sizes[name] in lengths]
    return pd.concat([inputs.drop(columns=shown), *(unfolded[name] for name in shown)], axis=1)


def _numbered(
    inputs: pd.DataFrame, answers: pd.DataFrame, targets: dict, item: Any
) -> tuple[pd.DataFrame, list[str]]:
    """The inputs of per-item and Repeater pages as slots, and the families that only ask about one thing."""
    apart = []
    for name, fields in slots.families(answers).items():
        aims = {targets.get(field, field) for field in fields.values()}
        if None in aims or fields.get(0, "").endswith("_0"):
            n_slots = pd.DataFrame({n: (answers[f] != "") * (n + 1) for n, f in fields.items()}).max(axis=1)
            if not slots.has_inputs(fields, inputs):
                inputs = _as_slots(inputs, n_slots, item)
            if None in aims and not slots.has_inputs(fields, inputs):
                raise DataError(f"No list in the data has an item for each answer to {name!r}. Export again.")
        elif len(aims) == 1 < len(fields) and "item_1" not in inputs:
            apart.append(name)
    return inputs, apart


def _pages(about: pd.DataFrame, inputs: pd.DataFrame) -> pd.DataFrame:
    """What is the same for all slots. A task's `content` tells it from another server's of the same id."""
    worker, made = about["annotator"], about["created_at"]
    pages = pd.DataFrame({"worker": worker.replace("", "(deleted user)"), "time": made, "status": "kept"})
    pages["status"] = pages["status"].mask(worker == "", "anonymous")
    if "was_cancelled" in about:
        pages["status"] = pages["status"].mask(flags(about["was_cancelled"], "was_cancelled"), "cancelled")
    filled = [sorted(pair for pair in zip(inputs, row, strict=True) if pair[1]) for row in inputs.to_numpy()]
    content, edited = [str(hash(tuple(pairs))) for pairs in filled], about.get("updated_at", made)
    more = {"id": about["id"], "content": content, "edited": edited.mask(edited == "", made)}
    return pages.assign(**{f"task.{name}": values for name, values in more.items()}, turn=range(len(pages)))


def read(table: Table, given: Given) -> tuple[pd.DataFrame, str, pd.DataFrame | None]:
    """Judgments with the columns that `keep_latest` needs, their control, and the data of one-item tasks."""
    targets: dict[str, Any] = {}
    flat = table.has("annotation_id")
    about, inputs, answers = _flat(table, given.get("label")) if flat else _nested(table, targets)
    if about.empty:
        raise DataError("No task has an annotation yet. Export again when some are labelled.")
    if waiting := len(table.cells) - about.index.nunique():
        table.notes.append(f"Found {count(waiting, 'task')} with no annotation yet.")
    unread = [n for n, said in answers.items() if said.str.match(f"$|{NESTED}").all() and (said != "").any()]
    if 0 < len(unread) < answers.shape[1] and not given.get("label"):
        table.notes.append(f"{some(unread)} holds spans, regions or free text, and is not read.")
        answers = answers.drop(columns=unread)
    if answers.columns.empty and "item_1" in inputs:
        answers["label_1"] = pd.Series("", index=about.index, dtype="str")
    pages = _pages(about, inputs).assign(**about if flat else {})  # `columns` may name any of a table's own
    inputs, apart = _numbered(inputs, answers, targets, given.get("item"))
    long, chosen, question = slots.unfold(table, pages, inputs, answers, given, "data.", apart)
    cells, paged, data = long.cells, "position" in chosen, None
    if flat:  # any column that was taken for uploaded data could be the answer
        table.offered += [name for name in inputs if name not in table.offered and is_classes(inputs[name])]
    if paged or len(cells) > len(about):
        own = "data.batch" in cells and cells.groupby("data.batch")["task.content"].nunique().max() == 1
        chosen["batch"] = "data.batch" if own and paged else "task.id"
    else:
        chosen["item"] = long.find("item", ["data.item", "data.item_id", "data.id"]) or "task.id"
        data = inputs.add_prefix("data.")
        roles = ("item", "batch", "gold", "group", "position", "time")
        usual = {role: NAMES[role] for role in roles if role not in given}
        chosen |= Table(table.name, data).choose(usual if flat else {}, {})
    rows = slots.pick(long, chosen, given).assign(turn=cells["turn"], edited=cells["task.edited"])
    rows["task"] = cells["task.id"] + " " + cells["task.content"]
    if paged and "batch" not in given:
        rows["page"] = rows["task"]
    if "task.id" in [(chosen | given).get(role) for role in ("item", "batch")]:
        rows["task_id"] = cells["task.id"]
    if table.has("project"):
        rows["project"] = table.column("group", "project").loc[rows.index].array
    return rows, question, data


def check_servers(rows: pd.DataFrame, given: Given, paged: bool) -> None:
    """Refuse the files of two servers, which both count their tasks and their users from 1."""
    if "task_id" not in rows or not (clash := rows.groupby("task_id")["task"].transform("nunique") > 1).any():
        return
    if paged or ("worker" not in given and rows.groupby("worker")["file"].nunique().max() > 1):
        raise DataError(
            f"Task {rows['task_id'][clash].iloc[0]} holds different data twice, as files of two servers do. "
            f"Set `columns` to worker=file+worker{',batch=file+task.id' * paged}."
        )


def keep_latest(rows: pd.DataFrame) -> None:
    """Of a worker's annotations of a task, in all the files, only the last to be edited counts."""
    kept = rows[rows["status"] == "kept"]
    order = kept.sort_values([*kept.columns.intersection(["edited"]), "file", "turn"], na_position="first")
    last = order.groupby(["task", "worker"])[["file", "turn"]].transform("last")
    rows.loc[order.index[(order[["file", "turn"]] != last).any(axis=1)], "status"] = "duplicate"
