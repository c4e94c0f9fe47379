"""MTurk and Label Studio, where one record is a whole page and its items sit in numbered slots."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import pandas as pd

from ..tables import DataError, count, some
from .containers import cell, parse_json
from .table import NAMES, Given, Table, check_size, key
from .values import each, word

_ID = re.compile(r"(?i:(^|[^a-z])(id|item|itemid))$|[a-z](Id|ID)$")
_BATCH = re.compile(r"(?i)(^|[.:])(batch|hit|campaign)[ _]?(id|index|no)?$")
_COUNTER = re.compile(
    r"(?i)(^|[.:])(index|idx|row|n|no|number|batch|hit|page|task|campaign)[ _]?(id|index|no)?$"
)


def identity(inputs: pd.DataFrame) -> list[str]:
    """The inputs that tell one item from another: the ids if they settle the rest, or else all of them."""
    content = [column for column in inputs if not _BATCH.search(column)] or list(inputs)
    named = [column for column in content if _ID.search(column)]
    telling = [column for column in content if column in named or not _COUNTER.search(column)]
    settled = named and len(inputs[named].drop_duplicates()) == len(inputs[telling].drop_duplicates())
    return sorted(named if settled else content)


def text_column(table: Table, inputs: list[str]) -> str | None:
    """The input that is named like a text, or the only one that is not an id."""
    content = [c for c in inputs if not (_ID.search(c) or _COUNTER.search(c) or key(c).endswith("gold"))]
    named = [c for tier in NAMES["text"] for name in tier.split() for c in table.matches(name) if c in inputs]
    return named[0] if named else content[0] if len(content) == 1 else None


def _families(names: Iterable[str]) -> dict[str, dict[int, str]]:
    """Numbered names by what is left without the number: `fit_2.high` is slot 2 of `fit.high`."""
    families: dict[str, dict[int, str]] = defaultdict(dict)
    for name in sorted(names):
        if match := re.fullmatch(r"([^.]*?)[ _-]?([0-9]{1,4})([^0-9.]*(\..*)?)", name):
            families[(match[1] + match[3]).strip("_").lower() or "slot"][int(match[2])] = name
    return dict(families)


def _one_hot(answers: pd.DataFrame) -> dict[str, pd.Series]:
    """Each question's answers, with true/false columns such as `fit.high` and `fit.low` joined into `fit`."""
    questions, options = dict(answers.items()), defaultdict(list)
    for name in sorted(name for name in questions if "." in name):
        options[name.partition(".")[0]].append(name)
    for question, names in options.items():
        words = {name: each(answers[name], word) for name in names}
        ticks_only = all(w.isin(["true", "false", "1", "0", ""]).all() for w in words.values())
        if ticks_only and question not in questions:
            ticked = pd.Series("", index=answers.index, dtype="str")
            for name in names:
                ticked = ticked.mask(words[name].isin(["true", "1"]), ticked + "|" + name.partition(".")[2])
            questions[question] = ticked.str[1:] if len(names) > 1 else answers[names[0]]
    return questions


def _question(
    questions: dict[str, pd.Series], inputs: pd.DataFrame, answer: Any
) -> tuple[str, dict[Any, str]]:
    """The question to read and its answer field in each slot. A lone field has the slot None."""
    known, uploaded = _families(inputs), {key(name): name for name in inputs}
    offered: dict[str, dict[Any, str]] = {name: {None: name} for name in questions}
    for family, fields in _families(questions).items():
        has_inputs = any(set(fields) <= set(slots) for slots in known.values())
        if has_inputs and (len(fields) > 1 or "item" in known):
            offered[family] = dict(fields)
    # A form may send inputs back unchanged, and may name each answer after the input that it judges.
    echoes = {n for n in questions if key(n) in uploaded and questions[n].equals(inputs[uploaded[key(n)]])}
    paired = sorted(n for n in questions if key(n) in uploaded and n not in echoes)
    said = [set(questions[name]) - {""} for name in paired]
    # Slots share their choices, and hold items. Other pairs are questions with a known answer uploaded.
    slotted = len(paired) > 1 and all(
        not choices
        or (choices & max(said, key=len) and not set(inputs[uploaded[key(name)]]) <= {"", *choices})
        for name, choices in zip(paired, said, strict=True)
    )
    if slotted and not any(set(paired) == set(fields.values()) for fields in offered.values()):
        offered["slots"] = {uploaded[key(name)]: name for name in paired}
    whole = {name for name in questions if "." not in name or name.partition(".")[0] not in questions}
    parts = [set(fields.values()) for fields in offered.values() if None not in fields]
    main = [
        name
        for name, fields in sorted(offered.items())
        if (used := set(fields.values())) <= (whole - echoes or whole)
        and not any(used < part or (None in fields and used == part) for part in parts)
    ]
    main = [name for name in main if any((questions[f] != "").any() for f in offered[name].values())] or main
    spans = [n for n in main if any(questions[f].str.match(r"\[\s*[\[{]").any() for f in offered[n].values())]
    named = [name for name in offered if key(name) == key(re.sub(r"(?i)^answer\.", "", str(answer)))]
    if chosen := [name for name in (named if answer else main * (len(main) == 1)) if name not in spans]:
        return chosen[0], offered[chosen[0]]
    problem = f"There is no answer {answer!r}." if answer and not named else "The answer column is unclear."
    if spans or not main:
        problem = f"There are no class labels in {some(spans) or 'it'}, only spans, regions or free text."
    if others := [name for name in main if name not in spans]:
        raise DataError(f"{problem} Set `answer` to the question to read, from {some(others, 40)}.", others)
    raise DataError(f"{problem} Export a task in which workers choose among classes.")


def _unfold(
    table: Table, pages: pd.DataFrame, inputs: pd.DataFrame, answers: pd.DataFrame, given: Given, prefix: str
) -> tuple[Table, Given, str]:
    """One row a slot, the inputs that hold its item and text, and the question. `pages` has our names."""
    questions = _one_hot(answers)
    question, fields = _question(questions, inputs, given.get("label"))
    own: dict[str, dict[Any, str]] = {}
    if all(isinstance(slot, int) for slot in fields):
        own = {name: slots for name, slots in _families(inputs).items() if set(fields) & set(slots)}
    elif None not in fields:
        own = {"slot": {slot: slot for slot in fields}}
    shared = [name for name in inputs if not any(name in slots.values() for slots in own.values())]
    slots = sorted({slot for family in own.values() for slot in family}) or [None]
    check_size(len(pages) * len(slots), len(shared) + len(own))
    parts, common = [], pd.concat([pages, inputs[shared].add_prefix(prefix)], axis=1)
    for position, slot in enumerate(slots, 1):
        part = common.assign(**{prefix + n: inputs[f[slot]] if slot in f else "" for n, f in own.items()})
        part["label"] = questions[fields[slot]] if slot in fields else ""
        if isinstance(slot, int):
            part["position"] = str(position)
        if own:
            empty = (part[[prefix + name for name in (["item"] if "item" in own else own)]] == "").all(axis=1)
            # An MTurk template shows all of its slots. A Label Studio task has only those in its data.
            shown = ~empty | (part["label"] != "") | (prefix == "Input.")
            part = part.assign(label=part["label"].mask(empty, ""), empty=empty)[shown]
        parts.append(part)
    long = Table(table.name, pd.concat(parts), table.notes)
    table.notes.append(f"The answer is {question!r}, in {count(len(slots), 'slot')} to a page.")
    mine, context = sorted(prefix + name for name in own), sorted(prefix + name for name in shared)
    roles = [*pages, "label", "position"]
    chosen: Given = {role: role for role in roles if role in long.cells and "." not in role}
    uploaded = Table(table.name, long.cells[mine + context])
    chosen |= uploaded.choose(
        {role: [role] for role in ("gold", "group", "focal", "dealt") if role not in given}, {}
    )
    content = [name for name in mine or context if name not in chosen.values()]
    if text := text_column(uploaded, content):
        chosen["text"] = text
    if prefix + "item" in content:
        chosen["item"] = prefix + "item"
    elif content:
        chosen["item"] = identity(long.cells[content])
        # The same word under another heading is another item, unless the slot has an id of its own.
        context = [name for name in context if not _COUNTER.search(name)]
        if mine and not all(_ID.search(name) for name in chosen["item"]):
            chosen["item"] = ([name for name in context if _ID.search(name)] or context) + chosen["item"]
    return long, chosen, question


def _pick(long: Table, chosen: Given, given: Given) -> pd.DataFrame:
    chosen = long.choose({}, chosen | {role: name for role, name in given.items() if role != "label"})
    rows = long.pick(chosen, ["worker", "item"])
    if "empty" in long.cells and (empty := long.cells["empty"]).any():
        long.notes.append(f"Found {count(empty.sum(), 'slot')} with no item, counted as blank.")
        rows["item"] = rows["item"].mask(empty & (rows["item"] == ""), "(empty slot)")
    return rows


def _fields(value: Any, prefix: str = "") -> dict[str, str]:
    """A form's nested answers under dotted names, as MTurk's own columns have them."""
    if isinstance(value, dict):
        return {n: v for name, part in value.items() for n, v in _fields(part, f"{prefix}{name}.").items()}
    if isinstance(value, list) and all(isinstance(part, str) for part in value):
        value = "|".join(value)
    return {prefix[:-1]: cell(value)}


def _task_answers(row: int, text: str) -> dict[str, str]:
    # Some exports spell true and false as Python does. Quoted text is matched first, and left alone.
    python = {"True": "true", "False": "false", "None": "null"}
    try:
        tokens = r'"(?:[^"\\]++|\\.)*+"?|True|False|None'
        forms = parse_json(re.sub(tokens, lambda m: python.get(m[0], m[0]), text))
    except DataError as error:
        raise DataError(f"Row {row:,}, Answer.taskAnswers: {error}") from None
    forms = [form for value in forms for form in (value if isinstance(value, list) else [value])]
    return {name: value for form in forms for name, value in _fields(form).items()}


def _frame(records: list[dict[str, str]], index: Any) -> pd.DataFrame:
    check_size(len(records), len({name for record in records for name in record}))
    return pd.DataFrame(records, index=index, dtype="str").fillna("")


def _under(table: Table, prefix: str) -> pd.DataFrame:
    return table.cells[table.prefixed(prefix)].rename(columns=lambda name: name[len(prefix) :])


def mturk(table: Table, given: Given) -> tuple[pd.DataFrame, str]:
    """The judgments of a batch results file, and the question that they answer."""
    names = {"worker": "WorkerId", "batch": "HITId", "page": "AssignmentId"}
    names |= {"status": "AssignmentStatus", "time": "AcceptTime"}
    pages = pd.DataFrame({role: table.column(role, name) for role, name in names.items() if table.has(name)})
    answers = _under(table, "answer.")
    for column in [column for column in answers if key(column) == "taskanswers"]:
        forms = _frame([_task_answers(*pair) for pair in answers.pop(column).items()], answers.index)
        answers = answers.assign(**{name: forms[name] for name in forms})
    long, chosen, question = _unfold(table, pages, _under(table, "input."), answers, given, "Input.")
    if "position" in chosen:
        table.notes.append("Position is the slot's number, which is wrong if the task shuffled its slots.")
    return _pick(long, {"item": "batch"} | chosen if "batch" in pages else chosen, given), question


def _annotation(annotation: dict[str, Any]) -> tuple[dict[str, str], dict[str, str]]:
    """Who made a Label Studio annotation and when, and its answer to each control that takes a class."""
    who, answers = annotation.get("completed_by"), {}
    for result in annotation.get("result") or []:
        value = result.get("value") or {}
        if len(value) == 1 and (kind := next(iter(value))) in ("choices", "rating", "number", "taxonomy"):
            choices = value[kind] if isinstance(value[kind], list) else [value[kind]]
            leaves = [choice[-1] if isinstance(choice, list) else choice for choice in choices]
            answers[cell(result["from_name"])] = "|".join(map(cell, leaves))
    page = {
        "worker": cell(who.get("id", who.get("email")) if isinstance(who, dict) else who),
        "time": cell(annotation.get("created_at")),
        "status": "cancelled" if word(cell(annotation.get("was_cancelled"))) in ("true", "1") else "kept",
    }
    return page, answers


def label_studio(table: Table, given: Given) -> tuple[pd.DataFrame, str]:
    """The judgments of a JSON export, and the control that they answer."""
    rows, records = [], []
    for row, text in table.column("label", "annotations").items():
        try:
            found = [_annotation(annotation) for value in parse_json(text) for annotation in value]
        except (AttributeError, IndexError, KeyError, TypeError):
            raise DataError(f"The annotations of task {row:,} are altered. Export as JSON again.") from None
        rows += [row] * len(found)
        records += found
    if not rows:
        raise DataError("No task has an annotation yet. Export again when some are labelled.")
    if waiting := len(table.cells) - len(set(rows)):
        table.notes.append(f"Found {count(waiting, 'task')} with no annotation yet.")
    pages, answers = (_frame(list(part), rows) for part in zip(*records, strict=True))
    inputs = _under(table, "data.").loc[rows]
    pages["task.id"] = table.column("item", "id" if table.has("id") else "row").loc[rows]
    if answers.columns.empty and "item_1" in inputs:
        answers["label_1"] = pd.Series("", index=rows, dtype="str")
    long, chosen, question = _unfold(table, pages, inputs, answers, given, "data.")
    if "data.batch" in long.cells and "position" in chosen:
        chosen["batch"] = "data.batch"
    elif len(long.cells) > len(rows) or "position" in chosen:
        chosen["batch"] = "task.id"
    else:
        own = long.find("item", ["data.item", "data.item_id", "data.id"])
        chosen["item"] = own or "task.id"
    return _pick(long, chosen, given), question
