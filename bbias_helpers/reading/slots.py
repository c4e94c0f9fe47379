"""Records that are each a whole page, with its items in numbered slots, as MTurk's and Label Studio's are."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import pandas as pd

from ..tables import DataError, count, some
from .table import Given, Table, check_size, from_records, key
from .values import NESTED, choices, each, flags, parsed, refuse, ticked

EMPTY_SLOT = "(empty slot)"  # stands for the item of a slot that had none
_ONE_CLASS = "One class to an item is read. If Label Studio's answers are per item, export as JSON."
_ID = re.compile(r"(?i:(^|[^a-z])(id|item|itemid))$|[a-z](Id|ID)$")
_BATCH = re.compile(r"(?i)(^|[.:])(batch|hit|campaign)[ _]?(id|index|no)?$")
_COUNTER = re.compile(
    r"(?i)(^|[.:])(index|idx|row|n|no|number|batch|hit|page|task|campaign)[ _]?(id|index|no)?$"
)


Fields = dict[Any, str]  # a question's field in each slot. A lone field has the slot None
_MTURK = {
    "worker": "WorkerId",
    "batch": "HITId",
    "page": "AssignmentId",
    "status": "AssignmentStatus",
    "time": "AcceptTime",
}


def identity(inputs: pd.DataFrame) -> list[str]:
    """The inputs that tell one item from another: those that are named like ids, or else all of them."""
    content = sorted(name for name in inputs if not _BATCH.search(name)) or sorted(inputs)
    ids = [name for name in content if _ID.search(name)]
    telling = [name for name in content if name in ids or not _COUNTER.search(name)]
    if ids and inputs[telling].drop_duplicates().duplicated(ids).any():
        raise DataError(
            f"Rows with the same {some(ids)} differ in their other inputs. Set `columns` to "
            f"item={'+'.join(telling)} if they are different items, or to item={'+'.join(ids)} if not."
        )
    return ids or content


def text_column(table: Table, inputs: list[str]) -> str | None:
    """The input that is named like a text, or the only one that is not an id."""
    content = [c for c in inputs if not (_ID.search(c) or _COUNTER.search(c) or key(c).endswith("gold"))]
    named = [name for name in table.named("text") if name in inputs]
    return named[0] if named else content[0] if len(content) == 1 else None


def families(names: Iterable[str]) -> dict[str, dict[int, str]]:
    """Numbered names by what is left without the number: `fit_2.high` is slot 2 of `fit.high`."""
    families: dict[str, dict[int, str]] = defaultdict(dict)
    for name in sorted(names):
        if match := re.fullmatch(r"([^.]*?)[ _-]?([0-9]{1,4})([^0-9.]*(\..*)?)", name):
            families[(match[1] + match[3]).strip("_").lower() or "slot"][int(match[2])] = name
    return dict(families)


def has_inputs(fields: Iterable[Any], inputs: Iterable[str]) -> bool:
    """Whether some family of inputs has all of these slots."""
    return any(set(fields) <= set(slots) for slots in families(inputs).values())


def _said(answers: pd.DataFrame, field: str) -> pd.Series:
    """A field's answers. Those of `fit` may be in true/false columns, such as `fit.high` and `fit.low`."""
    options = [field] if field in answers else sorted(c for c in answers if c.startswith(f"{field}."))
    for option, cells in answers[options].items():
        refuse(
            cells.str.match(NESTED), cells, f"has {{}} in {option!r}, which are no class labels. {_ONE_CLASS}"
        )
    if len(options) == 1:
        return answers[options[0]]
    return ticked(pd.DataFrame({name.partition(".")[2]: flags(answers[name], name) for name in options}))


def _slotted(fields: set[str], inputs: list[str]) -> dict[str, Fields]:
    """The questions that have a field in each slot, beside inputs with the same numbers or names."""
    uploaded = families(inputs)
    slotted: dict[str, Any] = {}
    for family, slots in families(fields).items():
        if has_inputs(slots, inputs) and (len(slots) > 1 or "item" in uploaded):
            slotted[family] = slots
        # The inputs may count from 0 and the answers from 1, or the other way round.
        for shift in (-1, 1):
            moved = {slot + shift: name for slot, name in slots.items()}
            if len(slots) > 1 and set(moved) in map(set, uploaded.values()):
                slotted.setdefault(family, moved)
    return slotted


def _question(
    table: Table, answers: list[str], inputs: list[str], answer: Any, apart: list[str]
) -> tuple[str, Fields]:
    """The question that `answer` names, or the only one. The families in `apart` must be named."""
    whole = {name.partition(".")[0] for name in answers}  # `fit` for `fit.high`
    offered = {name: {None: name} for name in whole.union(answers)} | _slotted(whole.union(answers), inputs)
    numbered = {name: fields for name, fields in _slotted(whole, inputs).items() if name not in apart}
    main = sorted(whole.difference(*(fields.values() for fields in numbered.values())).union(numbered))
    # A form may name each answer after the input that it judges. Unless some of those are numbered, they
    # could as well be several questions whose right answers were uploaded.
    if len(main) > 1 and len(whole.intersection(inputs)) > 1:
        offered["slots"] = {name: name for name in whole.intersection(inputs)}
        main = ["slots"] if numbered and whole.issubset(inputs) else [*main, "slots"]
    if answer:
        wanted = [name for name in sorted(offered) if key(name) == key(answer).removeprefix("answer.")][:1]
    else:
        wanted = ["label"] if "label" in main and "item_1" in inputs else main  # as a campaign names them
    if len(wanted) != 1:
        raise table.unclear("label", main + apart)
    others = [name for name in main if name not in wanted]
    if others:
        table.notes.append(f"Answers to {some(others)} are not read.")
    table.offer(wanted[0], main)
    return wanted[0], offered[wanted[0]]


def unfold(
    table: Table,
    pages: pd.DataFrame,
    inputs: pd.DataFrame,
    answers: pd.DataFrame,
    given: Given,
    prefix: str,
    apart: list[str],
) -> tuple[Table, Given, str]:
    """One row a slot, the column that each role takes there, and the question. `pages` has our names."""
    question, fields = _question(table, list(answers), list(inputs), given.get("label"), apart)
    cells = pd.concat([pages, inputs.add_prefix(prefix)], axis=1)
    own: dict[str, Any] = {}
    if None in fields:
        cells["label"] = _said(answers, fields[None])
    else:
        numbered = all(isinstance(slot, int) for slot in fields)
        found: dict[str, Any] = families(inputs) if numbered else {"slot": fields}
        own = {prefix + family: names for family, names in found.items() if fields.keys() & names.keys()}
        shared = cells.drop(columns=[prefix + name for names in own.values() for name in names.values()])
        slots = sorted(set().union(*own.values()))
        check_size(len(cells) * len(slots), shared.shape[1] + len(own))
        parts = []
        for position, slot in enumerate(slots, 1):
            part = shared.assign(**{family: inputs.get(names.get(slot), "") for family, names in own.items()})
            part["label"] = _said(answers, fields[slot]) if slot in fields else ""
            parts.append(part.assign(position=str(position)) if numbered else part)
        cells = pd.concat(parts).sort_index(kind="stable")
        cells["empty"] = (cells[[f"{prefix}item"] if f"{prefix}item" in own else list(own)] == "").all(axis=1)
        table.notes.append(f"The answer is {question!r}, in {count(len(slots), 'slot')} to a page.")
    uploaded = Table(table.name, cells[sorted(name for name in cells if name.startswith(prefix))])
    chosen: Given = {role: role for role in (*_MTURK, "position", "label") if role in cells}
    chosen |= uploaded.choose({r: [r] for r in ("gold", "group", "focal", "dealt") if r not in given}, {})
    content = [name for name in sorted(own) or uploaded.cells if name not in chosen.values()]
    chosen["text"] = text_column(uploaded, content)
    if f"{prefix}item" in content:
        chosen["item"] = f"{prefix}item"
    elif content and "item" not in given and (own or prefix == "Input."):
        chosen["item"] = identity(cells[content])
        # The same word under another heading is another item, unless the slot has an id of its own.
        context = [name for name in uploaded.cells if name not in own and not _COUNTER.search(name)]
        if own and not all(_ID.search(name) for name in chosen["item"]):
            chosen["item"] = ([name for name in context if _ID.search(name)] or context) + chosen["item"]
    return table.with_cells(cells), chosen, question


def pick(long: Table, chosen: Given, given: Given) -> pd.DataFrame:
    """The slots under our names. A slot with no item has the status blank, since it had no box to tick."""
    rows = long.pick(long.choose({}, chosen | given | {"label": "label"}), "worker", "item")
    if "empty" in long.cells and long.cells["empty"].any():
        empty = long.cells["empty"]
        long.notes.append(f"Found {count(empty.sum(), 'slot')} with no item, counted as blank.")
        rows["status"] = rows.get("status", "")
        rows.loc[empty & rows["status"].str.fullmatch("(?i)|kept|approved|submitted"), "status"] = "blank"
        rows.loc[empty, "label"] = ""
        rows.loc[empty & (rows["item"] == ""), "item"] = EMPTY_SLOT
    return rows


def _fields(value: Any, prefix: str = "") -> dict[str, str]:
    """A form's nested answers under dotted names, as MTurk's own columns have them."""
    if isinstance(value, dict):
        return {n: v for name, part in value.items() for n, v in _fields(part, f"{prefix}{name}.").items()}
    if isinstance(value, list) and not prefix:
        return {name: answer for form in value for name, answer in _fields(form).items()}
    return {prefix[:-1]: choices(value)}


def frame(records: list[dict[str, str]], index: Any) -> pd.DataFrame:
    return from_records(records, index).astype("str").fillna("")


def mturk(table: Table, given: Given) -> tuple[pd.DataFrame, str]:
    """The judgments of a batch results file, and the question that they answer."""
    pages = pd.DataFrame({role: table.column(role, name) for role, name in _MTURK.items() if table.has(name)})
    answers = {}
    for name, cells in table.under("answer.").items():
        if key(name) == "taskanswers":
            forms = frame([_fields(parsed(text.strip() or "[]")) for text in cells], cells.index)
            problem = "has {} in Answer.taskAnswers, which is no form. Export again."
            refuse(forms.filter([""]).ne("").any(axis=1), cells, problem)
            answers.update(forms.items())
        else:
            answers.setdefault(name, each(cells, lambda text: choices(parsed(text))))
    long, chosen, question = unfold(
        table, pages, table.under("input."), pd.DataFrame(answers), given, "Input.", []
    )
    if "position" in chosen:
        table.notes.append("Position is the slot's number, which is wrong if the task shuffled its slots.")
    return pick(long, {"item": chosen.get("batch")} | chosen, given), question
