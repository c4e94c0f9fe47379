"""Take the judgments out of a table, as one row an answer. Only the header and the settings decide how."""

import re

import numpy as np
import pandas as pd

from ..tables import DataError, count, some
from . import paths
from .families import ID_NAMES, RATER, WORKER_NAMES, Family, behind, named, numbered
from .platforms import Layout, platform
from .roles import interpret
from .settings import NeedsSettings, listing
from .table import NAMES, Given, Table, key, known_names
from .values import cell

LAYOUTS = {
    "long": "a row for each answer",
    "wide": "a column for each annotator",
    "respondents": "a row for each respondent",
    "pages": "a row for each page",
    "files": "a file, sheet or folder for each annotator",
    "nested": "votes listed in each item",
}
FILE_NAMES = ("file", "folder", "filename")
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


def read_any(
    table: Table, given: Given, layout: str | None, blanks: bool
) -> tuple[Layout, list[str], list[str]]:
    """The judgments of one table, its answer columns if it has several, and the columns that no role took.

    `blanks` says that an empty cell among the annotators' or respondents' columns is an answer too.
    """
    if layout == "files":
        given = {"worker": "file"} | given
    if layout not in ("long", "wide", "pages"):
        found = platform(table, given)
        if found:
            return interpret(table, found, given), [], _unused_uploads(table)
    columns = list(table.cells)
    layout = layout or _implied(table, given)
    family = _answer_columns(table, given, layout)
    table = table.with_cells(table.cells.assign(**{} if table.has("filename") else {"filename": table.stem}))
    chosen = _roles(table, given, layout, family)
    if family:
        rows = _melted(table, chosen, family, layout, blanks or layout == "pages")
    else:
        rows = _unnested(table, chosen) if layout == "nested" else table.pick(chosen, [])
    empty = (rows["item"].str.strip() == "") & (rows["label"].str.strip() == "")
    if empty.any():
        table.notes.append(f"Skipped {count(empty.sum(), 'row')} with neither an item nor an answer.")
        rows = rows[~empty]
    used = {*family.values()}.union(*(behind(table, name) for name in chosen.values()))
    unused = [column for column in columns if column not in used]
    answer = given.get("label") or chosen.get("label") or listing(family.values())
    table.offer(answer if family else [*table.matches(answer), answer][0], unused)
    name = "crowd-kit" if table.has("task", "worker", "label") else "judgments table"
    found = Layout(name if layout == "long" else LAYOUTS[layout], rows, shape=layout)
    return interpret(table, found, given), list(family.values()), unused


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
    if worker in FILE_NAMES and not table.matches(worker):
        return "files"
    if several and not has_item and (table.has("timestamp") or table.matches(str(worker))):
        return "respondents"
    if worker and not re.fullmatch(r"(.+\+)?column|file\+worker", worker) or table.has("worker"):
        return "long"
    if several or (not answer and len(others) > 1 and all(map(RATER.fullmatch, others))):
        return "wide"
    raise NeedsSettings("The header does not say which columns hold the workers and their answers.")


def _answer_columns(table: Table, given: Given, layout: str) -> Family:
    """The columns that hold the answers, in the layouts that have several."""
    if layout not in ("wide", "respondents", "pages"):
        return {}
    answer = given.get("label", "*")
    family = (layout == "pages" and numbered(table, answer)) or named(table, answer)
    if "*" in answer:  # a pattern leaves out the columns that have another role
        roles = table.choose(_ROLES[layout], given | {"label": None})
        taken = set().union(*(behind(table, name) for name in roles.values()))
        family = {name: column for name, column in family.items() if column not in taken}
    if "label" not in given and sum(map(bool, map(RATER.fullmatch, family))) > 1:
        family = {name: column for name, column in family.items() if not known_names([name])}
    if not family or (layout == "pages" and "label" not in given):
        raise NeedsSettings("`answer` does not name the columns that hold the answers.")
    return family


def _roles(table: Table, given: Given, layout: str, family: Family) -> Given:
    """The column of each role: the one that the user gave, the one that has its name, or a default."""
    rest = table.with_cells(table.cells.drop(columns=list(family.values())))
    paged = "batch" in given or table.has_role("batch")
    chosen = rest.choose(_ROLES[layout], {"page": None} | given if paged else given)
    row = "index" if table.has_own_index else table.numbering
    defaults = {}
    if family:
        chosen.pop("label", None)
    if layout == "wide":
        defaults["worker"] = "column"
    if layout in ("wide", "nested", "files") and (table.alone or table.has_own_index):
        defaults["item"] = row
    if layout == "respondents":
        defaults["worker"] = row if table.alone else f"file+{row}"
        defaults["item"] = "column"
    if layout == "pages" or (layout == "respondents" and "time" in chosen and "batch" not in given):
        defaults["page"] = "file+row"
    if layout == "pages":
        for role in {"item", "text", "gold", "group"} - set(given):
            names = " ".join(_ABOUT_ITEMS[role]).split()
            defaults |= {role: name for name in reversed(names) if numbered(rest, name)}
    chosen = defaults | chosen
    if layout == "nested" and paths.EVERY not in chosen.get("label", ""):
        raise NeedsSettings("`answer` does not say which list holds the votes.")
    needed = ["item"] if layout == "nested" else ["worker", "item"] if family else ["worker", "item", "label"]
    absent = [role.replace("label", "answer") for role in needed if role not in chosen]
    if absent:
        raise NeedsSettings(f"The header does not say which column holds the {' or the '.join(absent)}.")
    return {role: "+".join(map(str, np.ravel(name))) for role, name in chosen.items()}


def _melted(table: Table, chosen: Given, family: Family, layout: str, blanks: bool) -> pd.DataFrame:
    """A row for each cell of the answer columns, in the file's order.

    A role that names as many columns as there are answers is paired with them. In a role, `column` stands
    for the name of the answer's column.
    """
    answers = table.cells[list(family.values())]
    row, slot = np.nonzero((answers != "").to_numpy() | blanks)
    if not len(row):
        raise DataError(f"The columns {some(answers)} hold no answers. Fill them in, or set `answer`.")
    if len(row) < answers.size:
        table.notes.append(f"Left out {count(answers.size - len(row), 'empty cell')}.")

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
    if "page" in rows and layout != "wide":
        rows.setdefault("position", pd.array(slot + 1, dtype="str"))
        table.notes.append("Each row is taken as one page, and position is the columns' order.")
    table.taken.update(chosen)
    table.notes.append(f"The answers are in {count(len(family), 'column')}: {some(answers, 20)}.")
    return pd.DataFrame(rows, index=answers.index[row])


def _unnested(table: Table, chosen: Given) -> pd.DataFrame:
    """A row for each entry of the lists that the paths go through with `[*]`."""
    listed = {}
    for role, path in chosen.items():
        start, every, end = path.partition(paths.EVERY)
        if every:
            entries = [paths.entries(text) for text in table.column(role, start)]
            listed[role] = [[paths.follow(entry, end) for entry in one.values()] for one in entries]
            if role == "label" and "worker" not in chosen:
                listed["worker"] = [list(map(cell, one)) for one in entries]
                table.notes.append("Each vote's worker is its key, or else its place in the list.")
    lists = pd.DataFrame(listed, index=table.cells.index)
    sizes = lists.map(len)
    uneven = sizes.index[sizes.nunique(axis=1) > 1]
    if len(uneven):
        raise DataError(f"Row {uneven[0]:,} does not have one vote for each of its workers. Correct it.")
    votes = lists[sizes["label"] > 0].explode(list(listed)).astype("str")
    rows = table.pick({role: name for role, name in chosen.items() if role not in listed}, [])
    table.taken.update(chosen)
    return rows.loc[votes.index].assign(**{role: votes[role].array for role in listed})


def selected(table: Table, answer: str) -> tuple[Table, str]:
    """The rows that the end of `answer` selects, as `[Zone=button]` or `[row<14]` does, and its start."""
    found = re.fullmatch(r"(?s)(.+)\[(?:row<(\d+)|([^\]=]+)=([^\]]*))\]", answer)
    if not found or table.matches(answer) or not (found[2] or table.matches(found[3])):
        return table, answer
    if found[2]:
        wanted = table.cells.index < int(found[2])
    else:
        cells = table.column("label", found[3]).str.strip()
        wanted = cells.str.casefold() == found[4].strip().casefold()
        if not wanted.any():
            options = some(cells.unique(), 20)
            raise DataError(f"No row has {found[4]!r} in {found[3]!r}. In `answer`, use one of {options}.")
    table.notes.append(f"Left out {count((~wanted).sum(), 'row')} that `answer` does not select.")
    table.offer(answer, [])
    return selected(table.with_cells(table.cells[wanted]), found[1].strip())
