"""Read exports in which one record is a whole page of items, as MTurk's and Label Studio's can be.

- A *record* is one worker's work on one page. Its *inputs* are the fields that were uploaded to be shown, and
  its *answers* are the fields that the worker filled in.
- A *slot* is a place for an item on the page. A *family* is the fields whose names differ only in the slot's
  number: `word_1` and `word_2` are the family `word`, in the slots 1 and 2.
- A *role* is one of our own columns, such as `worker` or `item`. `given` maps roles to the columns that the
  user named, and holds the setting `answer` under the role `label`.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import pandas as pd

from ..tables import DataError, as_flags, count, each, some
from .table import NAMES, Roles, Table, check_size, from_records, key
from .values import NESTED, choices, parsed, refuse, ticked

EMPTY_SLOT = "(empty slot)"  # stands for the item of a slot that had none
# The names of inputs that hold an item's id, a batch's id, or a mere running number.
_ID = re.compile(r"(?i:(^|[^a-z])(id|item|itemid))$|[a-z](Id|ID)$").search
_BATCH = re.compile(r"(?i)(^|[.:])(batch|hit|campaign)[ _]?(id|index|no)?$").search
_COUNTER = re.compile(
    r"(?i)(^|[.:])(index|idx|row|n|no|number|batch|hit|page|task|campaign)[ _]?(id|index|no)?$"
).search
_MTURK = {
    "worker": "WorkerId",
    "batch": "HITId",
    "page": "AssignmentId",
    "status": "AssignmentStatus",
    "time": "AcceptTime",
}
Families = dict[str, dict[Any, str]]  # each family's field in each slot. A lone field has the slot None


def identity(inputs: pd.DataFrame) -> list[str]:
    """Return the inputs that tell one item from another: those that are named like ids, or else all."""
    content = sorted([name for name in inputs if not _BATCH(name)] or inputs)
    ids = list(filter(_ID, content))
    telling = [name for name in content if name in ids or not _COUNTER(name)]
    if ids and inputs[telling].drop_duplicates().duplicated(ids).any():
        raise DataError(
            f"Rows with the same {some(ids)} differ in their other inputs. Set `columns` to "
            f"item={'+'.join(telling)} if they are different items, or to item={'+'.join(ids)} if not."
        )
    return ids or content


def text_column(table: Table, inputs: list[str]) -> str:
    """Return the input that is named like a text, else the only one that is no id, else a blank."""
    for name in table.named(NAMES["text"]):
        if name in inputs:
            return name
    content = [name for name in inputs if not (_ID(name) or _COUNTER(name) or key(name).endswith("gold"))]
    return content[0] if len(content) == 1 else ""


def families(names: Iterable[str]) -> Families:
    """Group numbered names by what is left without the number: `fit_2.high` is slot 2 of `fit.high`."""
    found: Families = defaultdict(dict)
    for name in sorted(names):
        match = re.fullmatch(r"([^.]*?)[ _-]?([0-9]{1,4})([^0-9.]*(\..*)?)", name)
        if match:
            found[(match[1] + match[3]).strip("_").lower() or "slot"][int(match[2])] = name
    return found


def has_inputs(slots: Iterable[int], inputs: Iterable[str]) -> bool:
    """Whether some family of inputs has all of these slots."""
    return any(map(set(slots).issubset, families(inputs).values()))


def _answers_to(field: str, answers: pd.DataFrame) -> pd.Series:
    """Return each record's answer in one field, as text. Refuse nested JSON, such as spans or regions.

    The field `fit` is either one column, or a true/false column for each option, such as `fit.high` and
    `fit.low`. In the second case the answer is the names of the options that are true.
    """
    columns = [field] if field in answers else sorted(c for c in answers if c.startswith(f"{field}."))
    options = answers[columns]
    for name, cells in options.items():
        refuse(
            cells.str.match(NESTED),
            cells,
            f"has {{}} in {name!r}, which are no class labels. One class to an item is read. "
            "If Label Studio's answers are per item, export as JSON.",
        )
    if options.shape[1] == 1:
        return options.iloc[:, 0]
    return ticked(options.apply(as_flags).rename(columns=lambda name: name.partition(".")[2]))


def _slotted(fields: set[str], inputs: pd.DataFrame) -> Families:
    """Return the families among the answer `fields` that are one question, asked once for each slot.

    `spam_1` and `spam_2` are such a family if the inputs have the same slots, as `text_1` and `text_2` do.
    The result numbers the slots as the inputs do.
    """
    uploaded = families(inputs)
    slotted = {}
    for family, slots in families(fields).items():
        # The inputs may count from 0 and the answers from 1, or the other way round.
        for shift in (1, -1):
            moved = {slot + shift: name for slot, name in slots.items()}
            if len(slots) > 1 and set(moved) in map(set, uploaded.values()):
                slotted[family] = moved
        # A lone numbered answer, such as `q1`, may just be a question's name. It counts as a slot only beside
        # inputs called `item_1` and so on, as on the pages that this package writes.
        if has_inputs(slots, inputs) and (len(slots) > 1 or "item" in uploaded):
            slotted[family] = slots
    return slotted


def _fields_to_read(
    table: Table, answers: pd.DataFrame, inputs: pd.DataFrame, answer: str, apart: list
) -> dict:
    """Return the answer field of each slot, for the question that `answer` names or for the only question.

    The result is like `{1: "spam_1", 2: "spam_2"}`, or `{None: "spam"}` if a record has one answer.

    `apart` lists the families whose numbers count questions and not items, as when `q1` and `q2` both ask
    about one text. Each of their fields is a question of its own, unless `answer` names the family.
    """
    whole = {name.partition(".")[0] for name in answers}  # `fit` for `fit.high`
    fields = whole.union(answers)
    offered = {name: {None: name} for name in fields} | _slotted(fields, inputs)
    numbered = {name: slots for name, slots in _slotted(whole, inputs).items() if name not in apart}
    questions = sorted(whole.difference(*map(dict.values, numbered.values())).union(numbered))
    # Namesakes are answer fields that have an input's name: `Answer.left` and `Answer.right` beside
    # `Input.left` and `Input.right`. They may be one question about two items, which the user selects with
    # answer="slots". They may also be two questions whose right answers were uploaded. So "slots" is assumed
    # only if every answer field is a namesake and some of them are numbered slots.
    namesakes = whole.intersection(inputs)
    if len(questions) > 1 and len(namesakes) > 1:
        offered["slots"] = {name: name for name in namesakes}
        questions = ["slots"] if numbered and whole == namesakes else [*questions, "slots"]
    wanted = questions
    if answer:
        wanted = [name for name in sorted(offered) if key(name) == key(answer).removeprefix("answer.")][:1]
    # A campaign's pages have the inputs `item_1`, `item_2`, ... and the answers `label_1`, `label_2`, ...
    elif "label" in questions and "item_1" in inputs:
        wanted = ["label"]
    question = table.question(wanted, questions + apart)
    others = [name for name in questions if name != question]
    if others:
        table.notes.append(f"Answers to {some(others)} are not read.")
    return offered[question]


def unfold(
    table: Table, pages: pd.DataFrame, inputs: pd.DataFrame, answers: pd.DataFrame, given: Roles, apart: list
) -> tuple[Table, Roles]:
    """Return a table with a row for each slot, and the column that each role takes in it.

    `pages`, `inputs` and `answers` have a row for each record, and `pages` has the names of our roles. If
    there are slots, the column `empty` marks those without an item.

    `apart` lists the numbered answer families that are separate questions (see `_fields_to_read`).
    """
    is_mturk = table.platform == "MTurk"
    prefix = "Input." if is_mturk else "data."
    own_id = f"{prefix}item"
    fields = _fields_to_read(table, answers, inputs, given.get("label", ""), apart)
    cells = pd.concat([pages, inputs.add_prefix(prefix)], axis=1)
    is_numbered = isinstance(next(iter(fields)), int)
    found = families(inputs) if is_numbered else {"slot": fields}
    # `own` holds the input families that give each slot a value of its own. All other inputs are shared by
    # the whole page.
    own = {prefix + family: names for family, names in found.items() if fields.keys() & names.keys() - {None}}
    if own:
        shared = cells.drop(columns=[prefix + name for names in own.values() for name in names.values()])
        slots = sorted(set().union(*own.values()))
        check_size(len(cells) * len(slots), shared.shape[1] + len(own))
        parts = []
        for position, slot in enumerate(slots, 1):
            part = shared.assign(**{family: inputs.get(names.get(slot), "") for family, names in own.items()})
            part["label"] = _answers_to(fields[slot], answers) if slot in fields else ""
            parts.append(part.assign(position=str(position)) if is_numbered else part)
        cells = pd.concat(parts).sort_index(kind="stable")
        cells["empty"] = (cells[[own_id] if own_id in own else list(own)] == "").all(axis=1)
        table.notes.append(
            f"The answer is {table.taken['answer']!r}, in {count(len(slots), 'slot')} to a page."
        )
    else:
        cells["label"] = _answers_to(fields[None], answers)

    uploaded = table.with_cells(cells.filter(regex=f"^{prefix}").sort_index(axis=1))
    chosen = {role: role for role in (*_MTURK, "position") if role in cells}
    chosen |= uploaded.choose({r: r for r in ("gold", "group", "focal", "dealt") if r not in given}, {})
    content = [name for name in sorted(own or uploaded.cells) if name not in chosen.values()]
    chosen["text"] = text_column(uploaded, content)
    if own_id in content:
        chosen["item"] = own_id
    elif content and "item" not in given and (own or is_mturk):
        item = identity(cells[content])
        # With no id, an item is known by its content, together with the inputs that the whole page shares. So
        # the result "Paris" is one item on the page of one search query, and another item on the page of
        # another query.
        if own and not all(map(_ID, item)):
            context = [name for name in uploaded.cells if name not in own and not _COUNTER(name)]
            item = (list(filter(_ID, context)) or context) + item
        chosen["item"] = "+".join(item)
    return table.with_cells(cells), chosen


def pick(long: Table, chosen: Roles) -> pd.DataFrame:
    """Return the `chosen` columns of the table from `unfold`, each under the name of its role.

    A slot with no item gets the status `blank`, so that it is never read as a box that was left unticked.
    """
    rows = long.pick(long.choose({}, chosen | {"label": "label"}), "worker", "item")
    empty = long.cells.get("empty")
    if empty is not None and empty.any():
        long.notes.append(f"Found {count(empty.sum(), 'slot')} with no item, counted as blank.")
        rows["status"] = rows.get("status", "")
        rows.loc[empty & rows["status"].str.fullmatch("(?i)|kept|approved|submitted"), "status"] = "blank"
        rows.loc[empty, "label"] = ""
        rows.loc[empty & (rows["item"] == ""), "item"] = EMPTY_SLOT
    return rows


def frame(records: list, index: Any) -> pd.DataFrame:
    """Return dictionaries of strings as a table of cells, with a blank where one lacks a key."""
    return from_records(records, index).astype("str").fillna("")


def _form_fields(value: Any, prefix: str = "") -> dict[str, str]:
    """Return a form's nested answers under dotted names, as MTurk's own columns have them."""
    if isinstance(value, dict):
        return {
            n: v for name, part in value.items() for n, v in _form_fields(part, f"{prefix}{name}.").items()
        }
    if isinstance(value, list) and not prefix:
        return {name: answer for form in value for name, answer in _form_fields(form).items()}
    return {prefix[:-1]: choices(value)}


def mturk(table: Table, given: Roles) -> pd.DataFrame:
    """Return the judgments of MTurk's batch results."""
    pages = pd.DataFrame({role: table.column(name) for role, name in _MTURK.items() if table.has(name)})
    answers = {}
    for name, cells in table.under("answer.").items():
        if key(name) == "taskanswers":
            forms = frame([_form_fields(parsed(text.strip() or "[]")) for text in cells], cells.index)
            problem = "has {} in Answer.taskAnswers, which is no form. Export again."
            refuse(forms.filter([""]).ne("").any(axis=1), cells, problem)
            answers.update(forms)
        else:
            answers.setdefault(name, each(cells, choices))
    long, chosen = unfold(table, pages, table.under("input."), pd.DataFrame(answers), given, [])
    if "position" in chosen:
        table.notes.append("Position is the slot's number, which is wrong if the task shuffled its slots.")
    return pick(long, {"item": chosen.get("batch", "")} | chosen | given)
