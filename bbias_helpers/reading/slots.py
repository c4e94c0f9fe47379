"""Records that are each a whole page, with its items in numbered slots, as MTurk's and Label Studio's are."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from ..tables import DataError, count, some, word
from .table import NAMES, Given, Table, check_size, key
from .values import NESTED, choices, each, parsed, refuse

_ONE_CLASS = "One class to an item is read. If Label Studio's answers are per item, export as JSON."
_ID = re.compile(r"(?i:(^|[^a-z])(id|item|itemid))$|[a-z](Id|ID)$")
_BATCH = re.compile(r"(?i)(^|[.:])(batch|hit|campaign)[ _]?(id|index|no)?$")
_COUNTER = re.compile(
    r"(?i)(^|[.:])(index|idx|row|n|no|number|batch|hit|page|task|campaign)[ _]?(id|index|no)?$"
)


Questions = dict[str, pd.Series]  # the answers in each field
Fields = dict[Any, str]  # a question's field in each slot. A lone field has the slot None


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


def families(names: Iterable[str]) -> dict[str, dict[int, str]]:
    """Numbered names by what is left without the number: `fit_2.high` is slot 2 of `fit.high`."""
    families: dict[str, dict[int, str]] = defaultdict(dict)
    for name in sorted(names):
        if match := re.fullmatch(r"([^.]*?)[ _-]?([0-9]{1,4})([^0-9.]*(\..*)?)", name):
            families[(match[1] + match[3]).strip("_").lower() or "slot"][int(match[2])] = name
    return dict(families)


def by_slot(cells: pd.DataFrame, own: dict[str, dict[Any, str]]) -> pd.DataFrame:
    """Turn a row for each page into a row for each slot, in the order of the pages.

    Parameters
    ----------
    cells : DataFrame
        A row for each page.
    own : dict
        For each new column, the column of `cells` that fills it in each slot, as `families` gives them.

    Returns
    -------
    DataFrame
        The new columns, blank where a slot lacks one, `position` from "1", and the other columns of
        `cells`. Each row keeps its page's index.
    """
    slots = sorted({slot for family in own.values() for slot in family})
    shared = cells.drop(columns=[name for family in own.values() for name in family.values()])
    check_size(len(cells) * len(slots), shared.shape[1] + len(own))
    parts = []
    for position, slot in enumerate(slots, 1):
        filled = {name: cells[family[slot]] if slot in family else "" for name, family in own.items()}
        parts.append(shared.assign(position=str(position)).assign(**filled))
    page = np.tile(np.arange(len(cells)), len(slots))
    return pd.concat(parts).take(np.argsort(page, kind="stable"))


def has_inputs(fields: Iterable[Any], inputs: Iterable[str]) -> bool:
    """Whether some family of inputs has all of these slots."""
    return any(set(fields) <= set(slots) for slots in families(inputs).values())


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


def _offered(questions: Questions, inputs: pd.DataFrame) -> tuple[dict[str, Fields], set[str]]:
    """Each question that could be read, and the fields that only send an input back unchanged."""
    known, uploaded = families(inputs), {key(name): name for name in inputs}
    offered: dict[str, Fields] = {name: {None: name} for name in questions}
    for family, fields in families(questions).items():
        if not has_inputs(fields, inputs) and len(fields) > 1:  # one may count from 0, and the other from 1
            counted = [sorted(slots) for slots in known.values() if len(slots) == len(fields)]
            shifts = [by for by in (-1, 1) if [slot + by for slot in sorted(fields)] in counted]
            fields = {slot + shifts[0]: name for slot, name in fields.items()} if shifts else fields
        if has_inputs(fields, inputs) and (len(fields) > 1 or "item" in known):
            offered[family] = dict(fields)
    # A form may name each answer after the input that it judges. Such slots share their choices and hold
    # items. Other pairs are questions with a known answer uploaded.
    namesakes = {name: inputs[uploaded[key(name)]] for name in sorted(questions) if key(name) in uploaded}
    echoes = {name for name in namesakes if questions[name].equals(namesakes[name])}
    said = {name: set(questions[name]) - {""} for name in namesakes if name not in echoes}
    most = max(said.values(), key=len, default=set())
    slotted = all(words & most and set(namesakes[n]) - {"", *words} for n, words in said.items() if words)
    if slotted and len(said) > 1 and not any(set(said) == set(f.values()) for f in offered.values()):
        offered["slots"] = {uploaded[key(name)]: name for name in said}
    return offered, echoes


def _question(
    table: Table, questions: Questions, inputs: pd.DataFrame, answer: Any, apart: Iterable[str]
) -> tuple[str, Fields]:
    """The question to read. The numbered families in `apart` are slots only if `answer` says so."""
    offered, echoes = _offered(questions, inputs)
    whole = {name for name in questions if "." not in name[:-1] or name.partition(".")[0] not in questions}
    usual = {name: set(offered[name].values()) for name in sorted(offered) if name not in apart}
    slotted = [used for name, used in usual.items() if None not in offered[name]]
    main = [
        name
        for name, used in usual.items()
        if used <= (whole - echoes or whole)
        and not any(used < part or (None in offered[name] and used == part) for part in slotted)
    ]
    said = {name: pd.concat([questions[field] for field in offered[name].values()]) for name in offered}
    nested = {name: cells[found] for name, cells in said.items() if (found := cells.str.match(NESTED)).any()}
    main = [name for name in main if (said[name] != "").any()] or main
    classes = [name for name in main if name not in nested]
    named = [name for name in offered if key(name) == key(re.sub(r"(?i)^answer\.", "", str(answer)))]
    wanted = named[:1] if answer else [name for name in main if name in nested][:1] or classes
    if len(wanted) == 1 and wanted[0] not in nested:
        if others := [name for name in main if name != wanted[0]]:
            table.notes.append(f"Answers to {some(others)} are not read.")
        table.offer(wanted[0], classes)
        return wanted[0], offered[wanted[0]]
    problem = f"There is no answer {answer!r}." if answer else "The answer column is unclear."
    if len(wanted) == 1:
        problem = f"There are no class labels in {wanted[0]!r}, which holds {some(nested[wanted[0]][:1])}."
    remedy = f"Set `answer` to the question to read, from {some(classes, 40)}."
    raise DataError(f"{problem} {remedy if classes else _ONE_CLASS}", classes)


def unfold(
    table: Table,
    pages: pd.DataFrame,
    inputs: pd.DataFrame,
    answers: pd.DataFrame,
    given: Given,
    prefix: str,
    apart: Iterable[str] = (),
) -> tuple[Table, Given, str]:
    """One row a slot, the inputs that hold its item and text, and the question. `pages` has our names."""
    questions = _one_hot(answers)
    question, fields = _question(table, questions, inputs, given.get("label"), apart)
    own: dict[str, dict[Any, str]] = {}
    if all(isinstance(slot, int) for slot in fields):
        own = {name: slots for name, slots in families(inputs).items() if set(fields) & set(slots)}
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
    long = table.with_cells(pd.concat(parts))
    table.notes.append(f"The answer is {question!r}, in {count(len(slots), 'slot')} to a page.")
    mine, context = sorted(prefix + name for name in own), sorted(prefix + name for name in shared)
    chosen: Given = {role: role for role in NAMES if role in long.cells}
    uploaded = Table(table.name, long.cells[mine + context])
    chosen |= uploaded.choose({r: [r] for r in ("gold", "group", "focal", "dealt") if r not in given}, {})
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


def pick(long: Table, chosen: Given, given: Given) -> pd.DataFrame:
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
    if isinstance(value, list) and not prefix:
        return {name: answer for form in value for name, answer in _fields(form).items()}
    return {prefix[:-1]: choices(value)}


def frame(records: list[dict[str, str]], index: Any) -> pd.DataFrame:
    check_size(len(records), len({name for record in records for name in record}))
    return pd.DataFrame(records, index=index, dtype="str").fillna("")


def mturk(table: Table, given: Given) -> tuple[pd.DataFrame, str]:
    """The judgments of a batch results file, and the question that they answer."""
    names = {"worker": "WorkerId", "batch": "HITId", "page": "AssignmentId"}
    names |= {"status": "AssignmentStatus", "time": "AcceptTime"}
    pages = pd.DataFrame({role: table.column(role, name) for role, name in names.items() if table.has(name)})
    answers: Questions = {}
    for name, cells in table.under("answer.").items():
        if key(name) == "taskanswers":
            forms = frame([_fields(parsed(text.strip() or "[]")) for text in cells], cells.index)
            if "" in forms:
                refuse(
                    forms[""] != "", cells, "has {} in Answer.taskAnswers, which is no form. Export again."
                )
            answers |= dict(forms.items())
        else:
            answers.setdefault(name, each(cells, lambda text: choices(parsed(text))))
    long, chosen, question = unfold(
        table, pages, table.under("input."), pd.DataFrame(answers), given, "Input."
    )
    if "position" in chosen:
        table.notes.append("Position is the slot's number, which is wrong if the task shuffled its slots.")
    return pick(long, {"item": "batch"} | chosen if "batch" in pages else chosen, given), question
