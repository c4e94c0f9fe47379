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
from .table import NAMES, Given, Table, key, known_names
from .values import each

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
        chosen = table.choose(NAMES, {"page": None} | given if table.has_role("batch") else given)
        found = Layout("judgments table", table.pick(chosen, ["worker", "item", "label"]), shape="long")
    return interpret(table, found, given)


def read_any(table: Table, given: Given, layout: str, blanks: bool) -> tuple[Layout, list[str]]:
    """The judgments of one table, and the columns that no role took.

    `blanks` says that an empty cell among the annotators' or respondents' columns is an answer too.
    """
    if layout == "files":
        given = {"worker": "file"} | given
    try:
        found = None if layout in ("long", "wide", "pages") else platform(table, given)
    except DataError as error:
        if len(error.choices) == 1 and "label" not in given:
            raise NeedsSettings(str(error), answer=error.choices[0]) from None
        raise
    if found:
        return interpret(table, found, given), _unused_uploads(table)
    layout = layout or _implied(table, given)
    family = _answer_columns(table, given, layout)
    names = list(family.values())
    chosen = _roles(table, given, layout, names)
    if "status" not in given:
        checks.check_statistics(table, names or table.matches(chosen["label"]))
    used = {*names}.union(*(behind(table, name) for name in chosen.values()))
    unused = [column for column in table.cells if column not in used]
    table = table.with_cells(pd.DataFrame({"filename": table.stem, **table.cells}))
    if family:
        rows = _melted(table, chosen, family, blanks or layout == "pages")
    else:
        rows = _unnested(table, chosen) if layout == "nested" else table.pick(chosen, [])
    table.taken.update(chosen)
    table.offer(given.get("label") or chosen.get("label") or listing(names), unused)
    empty = (rows["item"] == "") & (rows["label"] == "")
    if empty.any():
        table.notes.append(f"Skipped {count(empty.sum(), 'row')} with neither an item nor an answer.")
        rows = rows[~empty]
    name = "crowd-kit" if table.has("task", "worker", "label") else "judgments table"
    found = Layout(name if layout == "long" else LAYOUTS[layout], rows, shape=layout)
    return interpret(table, found, given), unused


def _unused_uploads(table: Table) -> list[str]:
    """The user's own columns in a platform's export that no role took. The others are the platform's."""

    def stem(name: str) -> str:
        return re.sub(r"^(input|output|answer|data)[.:]|\d", "", key(name))

    taken = tuple(stem(part) for name in table.taken.values() for part in name.split("+"))
    own = "(?!_)" if table.has("_unit_id") else "(?i)(input|output|answer|data)[.:]"
    return [name for name in table.cells if re.match(own, name) and not stem(name).startswith(taken)]


def _implied(table: Table, given: Given) -> str:
    """The layout, where the header and the other settings leave only one."""
    answer = given.get("label", "")
    worker = given.get("worker") or table.find("worker", WORKER_NAMES)
    has_item = "item" in given or table.find("item", ID_NAMES) or table.has_role("text")
    several = len(named(table, answer)) > 1
    others = [name for name in table.cells if not known_names([name]) and name not in given.values()]
    if paths.EVERY in answer:
        return "nested"
    if worker in ("file", "folder", "filename") and not table.matches(worker):
        return "files"
    if several and not has_item and (table.has("timestamp") or table.matches(str(worker))):
        return "respondents"
    if (worker and not re.fullmatch(r"(.+\+)?column|file\+worker", worker)) or table.has("worker"):
        return "long"
    if several or (not answer and len(others) > 1 and all(map(RATER.fullmatch, others))):
        return "wide"
    raise NeedsSettings(_UNCLEAR)


def _answer_columns(table: Table, given: Given, layout: str) -> Family:
    """The columns that hold the answers, in the layouts that have several."""
    if layout not in ("wide", "respondents", "pages"):
        return {}
    answer = given.get("label", "")
    family = numbered(table, answer) if layout == "pages" else named(table, answer or "*")
    if "*" in answer or not answer:  # the columns that have another role are left out
        taken = [behind(table, name) for name in table.choose(_ROLES[layout], given | {"label": ""}).values()]
        family = {name: column for name, column in family.items() if not any(column in one for one in taken)}
    if not family:
        raise NeedsSettings("`answer` does not name the columns that hold the answers.")
    checks.check_answer_columns(table, list(family.values()), answer, layout)
    return family


def _roles(table: Table, given: Given, layout: str, answers: list[str]) -> Given:
    """The column of each role: the one that the user gave, the one that has its name, or a default."""
    paged = "batch" in given or table.has_role("batch")
    rest = table.with_cells(table.cells.drop(columns=answers))
    chosen = rest.choose(_ROLES[layout], {"page": ""} | given if paged else given)
    row = table.numbering if table.alone or table.has_own_index else None
    defaults = {
        "wide": {"worker": "column", "item": row},
        "respondents": {"worker": row or "file+row", "item": "column"},
        "pages": {"page": "file+row"},
        "files": {"item": row},
        "nested": {"worker": "key", "item": row},
    }
    chosen = defaults.get(layout, {}) | chosen
    if layout == "respondents" and "time" in chosen and "batch" not in given:
        chosen.setdefault("page", "file+row")
    has_answer = (
        paths.EVERY in chosen.get("label", "") if layout == "nested" else answers or "label" in chosen
    )
    if not (has_answer and chosen.get("worker") and chosen.get("item")):
        raise NeedsSettings(_UNCLEAR)
    return {role: name for role, name in chosen.items() if role != "label" or not answers}


def _melted(table: Table, chosen: Given, family: Family, blanks: bool) -> pd.DataFrame:
    """A row for each cell of the answer columns, in the file's order.

    A role that names as many columns as there are answers is paired with them. In a role, `column` stands
    for the name of the answer's column.
    """
    answers = table.cells[list(family.values())]
    row, slot = np.nonzero((answers != "").to_numpy() | blanks)
    if not len(row):
        raise DataError(f"The columns {some(answers)} hold no answers. Fill them in, or set `answer`.")

    def stacked(columns: Family) -> pd.api.extensions.ExtensionArray:
        cells = pd.concat([table.cells[column] for column in columns.values()])
        return cells.array.take(slot * len(answers) + row)

    rows = {"label": stacked(family)}
    for role, name in chosen.items():
        paired = {} if table.matches(name) else numbered(table, name) or named(table, name)
        others = re.fullmatch(r"(?:(.+)\+)?(?:column|worker)", name)
        if others and not table.matches(name):
            rows[role] = pd.array(list(family), dtype="str").take(slot)
            if others[1]:
                rows[role] = table.column(role, others[1]).array.take(row) + "|" + rows[role]
        elif len(paired) == len(family):
            rows[role] = stacked(paired)
        else:
            rows[role] = table.column(role, name).array.take(row)
    if chosen.get("page") == "file+row":
        rows.setdefault("position", pd.array(slot + 1, dtype="str"))
        table.notes.append("Each row is taken as one page, and position is the columns' order.")
    table.notes.append(
        f"The answers are in {some(answers, 20)}, with {answers.size - len(row):,} cells left empty."
    )
    return pd.DataFrame(rows, index=answers.index[row])


def _unnested(table: Table, chosen: Given) -> pd.DataFrame:
    """A row for each entry of the lists that the paths go through with `[*]`."""
    listed = {}
    for role, path in chosen.items():
        start, every, end = path.partition(paths.EVERY)
        if every:
            entries = [paths.entries(text) for text in table.column(role, start)]
            listed[role] = [[paths.follow(entry, end) for entry in one.values()] for one in entries]
            if role == "label" and chosen["worker"] == "key":
                listed["worker"] = [list(one) for one in entries]
                table.notes.append("Each vote's worker is its key, or else its place in the list.")
    lists = pd.DataFrame(listed, index=table.cells.index)
    sizes = lists.map(len)
    uneven = sizes.index[sizes.nunique(axis=1) > 1]
    if len(uneven):
        raise DataError(f"Row {uneven[0]:,} does not have one vote for each of its workers. Correct it.")
    votes = lists[sizes["label"] > 0].explode(list(listed)).astype("str")
    rows = table.pick({role: name for role, name in chosen.items() if role not in listed}, [])
    return rows.loc[votes.index].assign(**{role: votes[role].array for role in listed})


def selected(table: Table, answer: str) -> tuple[Table, str]:
    """The rows that an `answer` such as `Response[Zone=button]` selects, and the answer without that."""
    found = re.fullmatch(r"(.+)\[([^\]=]+)=([^\]]*)\]", answer)
    if not found or table.matches(answer) or not table.matches(found[2]):
        return table, answer
    cells = table.column("label", found[2])
    wanted = each(cells, word) == word(found[3])
    if not wanted.any():
        raise DataError(f"No row has {found[3]!r} there. In `answer`, use one of {some(cells.unique(), 20)}.")
    table.notes.append(f"Left out {count((~wanted).sum(), 'row')} that `answer` does not select.")
    table.offer(answer, [])
    return table.with_cells(table.cells[wanted]), found[1].strip()
