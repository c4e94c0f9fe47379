"""Take the judgments out of a table, as one row an answer. Only the header and the settings decide how."""

import re

import numpy as np
import pandas as pd

from ..tables import DataError, count, some, word
from . import checks, paths
from .families import ID_NAMES, RATER, WORKER_NAMES, Family, behind, named, numbered
from .platforms import Layout, platform
from .roles import interpret
from .settings import NeedsSettings, listing
from .suggest import IDS, PERSON, mentions
from .table import NAMES, Given, Table, known_names
from .values import each, refuse

LAYOUTS = {
    "long": "a row for each answer",
    "wide": "a column for each annotator",
    "respondents": "a row for each respondent",
    "pages": "a row for each page",
    "files": "a file, sheet or folder for each annotator",
    "nested": "votes listed in each item",
}
_UNCLEAR = "The header does not say which columns hold the workers, the items and the answers."
_ABOUT_ITEMS = {role: names for role, names in NAMES.items() if role not in ("worker", "label", "page")}
_ABOUT_ITEMS["item"] = ID_NAMES
# The roles that each layout finds by the names of the columns.
_ROLES = {
    "long": {**NAMES, "worker": WORKER_NAMES},
    "wide": _ABOUT_ITEMS,
    "respondents": {
        "worker": [*WORKER_NAMES, "respondent respondent_id participant participant_id"],
        "time": NAMES["time"],
    },
    "pages": {"worker": WORKER_NAMES, "batch": NAMES["batch"], "time": NAMES["time"]},
    "files": _ABOUT_ITEMS | {"label": NAMES["label"]},
    "nested": _ABOUT_ITEMS,
}


def read_layout(table: Table, given: Given) -> Layout:
    """The judgments of a platform's export or of a long table, as a campaign takes them in."""
    found = platform(table, given)
    if not found:
        rows = table.pick(table.choose(NAMES, _without_page(table, given)), "worker", "item", "label")
        found = Layout("judgments table", rows, shape="long")
    return interpret(table, found, given)


def _without_page(table: Table, given: Given) -> Given:
    """Beside a column of batches, no column is taken for the page by its name."""
    return {"page": ""} | given if "batch" in given or table.named("batch") else given


def read_any(table: Table, given: Given, layout: str, blanks: bool) -> Layout:
    """The judgments of one table. The columns that no role took are left in `table.offered`.

    `blanks` says that an empty cell among the annotators' or respondents' columns is an answer too.
    """
    if layout == "files":
        given = {"worker": "file"} | given
    try:
        found = None if layout in ("long", "wide", "pages") else platform(table, given)
    except DataError as error:
        if len(error.choices) == 1:
            raise NeedsSettings(str(error), answer=error.choices[0]) from None
        raise
    return interpret(table, found or _general(table, given, layout or _implied(table, given), blanks), given)


def _general(table: Table, given: Given, layout: str, blanks: bool) -> Layout:
    family = _answer_columns(table, given, layout) if layout in ("wide", "respondents", "pages") else {}
    names = list(family.values())
    rest = table.with_cells(table.cells.drop(columns=names))
    chosen = _roles(rest, given, layout)
    if "status" not in given:
        checks.check_statistics(table, names or table.matches(chosen["label"]))
    if family:
        rows = _melted(table, chosen, family, blanks or layout == "pages")
    else:
        rows = _unnested(table, chosen) if layout == "nested" else table.pick(chosen)
    table.taken.update(chosen)
    used = behind(table, chosen.values())
    table.offer(chosen["label"] or listing(names), [name for name in rest.cells if name not in used])
    empty = (rows["item"] == "") & (rows["label"] == "")
    if empty.any():
        table.notes.append(f"Skipped {count(empty.sum(), 'row')} with neither an item nor an answer.")
    name = "crowd-kit" if table.has("task", "worker", "label") else "judgments table"
    return Layout(name if layout == "long" else LAYOUTS[layout], rows[~empty], shape=layout)


def _implied(table: Table, given: Given) -> str:
    """The layout, where the header and the other settings leave only one."""
    answer = given.get("label", "")
    worker = given.get("worker") or table.find("worker", WORKER_NAMES) or "column"
    others = [name for name in table.cells if not known_names([name]) and name not in given.values()]
    if paths.EVERY in answer:
        return "nested"
    if worker in ("file", "folder"):
        return "files"
    if table.has("worker") or not re.fullmatch(r"(.+\+)?(column|worker)", worker):
        return "long"
    family = named(table, answer).values()
    if len(family) > 1 and not any(mentions(name, PERSON) for name in others if name not in family):
        is_form = table.has("timestamp") and not (table.named("text") or table.find("item", ID_NAMES))
        return "respondents" if is_form else "wide"
    if len(others) > 1 and all(map(RATER.fullmatch, others)) and not answer:
        return "wide"
    raise NeedsSettings(_UNCLEAR)


def _answer_columns(table: Table, given: Given, layout: str) -> Family:
    """The columns that hold the answers, in the layouts that have several."""
    answer = given.get("label", "")
    family = numbered(table, answer) if layout == "pages" else named(table, answer or "*")
    if "*" in answer or not answer:  # the columns that have another role are left out
        taken = behind(table, table.choose(_ROLES[layout], given | {"label": ""}).values())
        family = {name: column for name, column in family.items() if column not in taken}
    if not family:
        raise NeedsSettings(f"No columns go by the answer {answer!r}." if answer else _UNCLEAR)
    checks.check_answer_columns(table, list(family.values()), answer, layout)
    return family


def _roles(table: Table, given: Given, layout: str) -> Given:
    """The column of each role: the one that the user gave, the one that has its name, or a default."""
    row = table.numbering if table.alone or table.has_own_index else ""
    # The rows' numbers do not stand in for ids that a column may hold.
    has_ids = not table.has_own_index and any(mentions(name, IDS) for name in table.cells)
    item = "" if has_ids else row
    defaults = {
        "wide": {"worker": "column", "item": item, "label": ""},
        "respondents": {"worker": row or "file+row", "item": "column", "label": ""},
        "pages": {"page": "file+row"},
        "files": {"item": item},
        "nested": {"worker": "key", "item": item},
    }
    chosen = defaults.get(layout, {}) | table.choose(_ROLES[layout], _without_page(table, given))
    if layout == "respondents" and "time" in chosen and "batch" not in given:
        chosen.setdefault("page", "file+row")
    has_answer = paths.EVERY in given.get("label", "") if layout == "nested" else "label" in chosen
    if not (has_answer and chosen.get("worker") and chosen.get("item")):
        raise NeedsSettings(_UNCLEAR)
    return chosen


def _melted(table: Table, chosen: Given, family: Family, blanks: bool) -> pd.DataFrame:
    """A row for each cell of the answer columns, in the file's order.

    A role that names as many columns as there are answers is paired with them. In a role, `column` stands
    for the name of the answer's column.
    """
    answers = table.cells[list(family.values())]
    row, slot = np.nonzero((answers != "").to_numpy() | blanks)
    if not len(row):
        raise DataError(f"The columns {some(answers)} hold no answers. Fill them in, or set `answer`.")
    rows = {}
    for role, name in (chosen | {"label": ""}).items():
        paired = family if role == "label" else numbered(table, name) or named(table, name)
        by_column = re.fullmatch(r"(?:(.+)\+)?(?:column|worker)", name)
        if by_column and not table.matches(name):
            rows[role] = pd.array(list(family), dtype="str").take(slot)
            if by_column[1]:
                rows[role] = table.column(role, by_column[1]).array.take(row) + "|" + rows[role]
        elif len(paired) == len(family) and not table.matches(name):
            cells = pd.concat([table.cells[column] for column in paired.values()])
            rows[role] = cells.array.take(slot * len(answers) + row)
        else:
            rows[role] = table.column(role, name).array.take(row)
    table.notes.append(f"The answers are in the columns {some(answers, 20)}.")
    if chosen.get("page") == "file+row":
        rows.setdefault("position", pd.array(slot + 1, dtype="str"))
        table.notes.append("Each row is taken as one page, and position is the columns' order.")
    return pd.DataFrame(rows, index=answers.index[row])


def _unnested(table: Table, chosen: Given) -> pd.DataFrame:
    """A row for each entry of the lists that the paths go through with `[*]`.

    The worker `key` is each vote's key, or its place in the list.
    """
    lists = pd.DataFrame()
    for role, path in chosen.items():
        start, every, end = path.partition(paths.EVERY)
        if every:
            entries = table.column(role, start).map(paths.entries)
            lists[role] = entries.map(lambda one, end=end: [paths.follow(vote, end) for vote in one.values()])
            if chosen["worker"] == "key":
                lists["worker"] = entries.map(list)
    sizes = lists.map(len)
    refuse(
        sizes.nunique(axis=1) > 1, lists["label"].map(str), "has the votes {}, but not one for each worker."
    )
    votes = lists[sizes["label"] > 0].explode(list(lists)).astype("str")
    return votes.join(table.pick({role: name for role, name in chosen.items() if role not in lists}))


def select_rows(table: Table, answer: str) -> str:
    """Keep the rows that an `answer` such as `Response[Zone=button]` selects. Returns the rest of it."""
    found = re.fullmatch(r"(.+)\[([^\]=]+)=([^\]]*)\]", answer)
    if not found or table.matches(answer) or not table.matches(found[2]):
        return answer
    cells = table.column("label", found[2])
    wanted = each(cells, word) == word(found[3])
    if not wanted.any():
        raise DataError(f"No row has {found[3]!r} there. In `answer`, use one of {some(cells.unique(), 20)}.")
    table.notes.append(f"Left out {count((~wanted).sum(), 'row')} that `answer` does not select.")
    table.cells = table.cells[wanted]
    return found[1].strip()
