"""Take the judgments out of a table, as one row an answer. Only the header and the settings decide how.

A *role* is one of our own columns, such as `worker` or `item`. `given` holds the columns that the user named,
by role. The setting `answer` is there as the role `label`. Any other role is found by its *familiar names*,
such as `annotator` for the worker. A *family* is the columns that ask one question.

A role may also be one of these words: `file`, `folder` or `row` for where the answer stands, `column` for the
name of the answer's column, and `key` for a vote's key in a JSON object. `a+b` joins two of them.
"""

import re

import pandas as pd

from ..tables import DataError, count, each, some, word
from . import checks, paths
from .families import ID_NAMES, RATER, Family, named, numbered, used_by
from .platforms import read_export
from .reshaping import melted, unnested
from .roles import interpret
from .settings import NeedsSettings, listing
from .suggest import IDS, PERSON, mentions
from .table import NAMES, WORKER_NAMES, Roles, Table, known_names, names_of

LAYOUTS = {
    "long": "a row for each answer",
    "wide": "a column for each annotator",
    "respondents": "a row for each respondent",
    "pages": "a row for each page",
    "files": "a file, sheet or folder for each annotator",
    "nested": "votes listed in each item",
}
_UNCLEAR = "The header does not say which columns hold the workers, the items and the answers."
_ABOUT_ITEMS = NAMES | {"item": ID_NAMES, "worker": "", "label": "", "page": ""}
# The familiar names by which each layout finds its roles. `user_id` may be the author of a post.
_NAMES = {
    "long": NAMES | {"worker": WORKER_NAMES},
    "wide": _ABOUT_ITEMS,
    "respondents": {"worker": f"{WORKER_NAMES} > respondent respondent_id participant participant_id"}
    | names_of("time"),
    "pages": {"worker": WORKER_NAMES} | names_of("batch", "time"),
    "files": _ABOUT_ITEMS | names_of("label"),
    "nested": _ABOUT_ITEMS,
}


def read_layout(table: Table, given: Roles) -> pd.DataFrame:
    """Return the judgments of a platform's export or of a long table, as a campaign takes them in."""
    rows = read_export(table, given)
    if rows is None:
        table.layout = "long"
        rows = table.pick(_choose(table, NAMES, given), "worker", "item", "label")
    return interpret(table, rows, given)


def read_any(table: Table, given: Roles, layout: str, keep_blanks: bool) -> pd.DataFrame:
    """Return the judgments of a table in any layout. The columns that no role took go to `table.offered`.

    `keep_blanks` says that an empty cell among the annotators' or respondents' columns is an answer too.
    """
    if layout == "files":
        given = {"worker": "file"} | given
    try:
        rows = None if layout in ("long", "wide", "pages") else read_export(table, given)
    except DataError as error:
        if len(error.choices) == 1:
            raise NeedsSettings(str(error), answer=error.choices[0]) from None
        raise
    if rows is None:
        table.layout = layout or _implied_layout(table, given)
        rows = _read_general(table, given, keep_blanks)
    return interpret(table, rows, given)


def _choose(table: Table, names: Roles, given: Roles) -> Roles:
    """As `Table.choose`. But beside a column of batches, no column is taken for the page by its name."""
    has_batches = "batch" in given or table.named(NAMES["batch"])
    return table.choose(names, {"page": ""} | given if has_batches else given)


def _implied_layout(table: Table, given: Roles) -> str:
    """Return the layout, where the header and the other settings leave only one."""
    answer = given.get("label", "")
    worker = given.get("worker") or table.find("worker", WORKER_NAMES) or "column"
    if paths.EVERY in answer:
        return "nested"
    if worker in ("file", "folder"):
        return "files"
    if table.has("worker") or not re.fullmatch(r"(.+\+)?(column|worker)", worker):
        return "long"
    others = [name for name in table.cells if not known_names([name]) and name not in given.values()]
    family = named(table, answer).values()
    if len(family) > 1 and not any(mentions(name, PERSON) for name in others if name not in family):
        is_form = table.has("timestamp") and not table.named(f"{NAMES['text']} {ID_NAMES}")
        return "respondents" if is_form else "wide"
    if len(others) > 1 and all(map(RATER.fullmatch, others)) and not answer:
        return "wide"
    raise NeedsSettings(_UNCLEAR)


def _read_general(table: Table, given: Roles, keep_blanks: bool) -> pd.DataFrame:
    """Return the judgments, as text, of a table in one of the `LAYOUTS`."""
    layout = table.layout
    family = _answer_columns(table, given) if layout in ("wide", "respondents", "pages") else {}
    names = list(family.values())
    rest = table.with_cells(table.cells.drop(columns=names))
    chosen = _roles(rest, given)
    answer = chosen.get("label") or listing(names)
    is_clear = paths.EVERY in answer if layout == "nested" else answer
    if not (is_clear and chosen.get("worker") and chosen.get("item")):
        raise NeedsSettings(_UNCLEAR)
    if "status" not in given:
        checks.check_statistics(table, names or table.matches(answer))
    table.taken.update(chosen)
    used = used_by(table, chosen.values())
    table.question([answer], [name for name in rest.cells if name not in used])
    if family:
        chosen.pop("label", None)
        rows = melted(table, chosen, family, keep_blanks or layout == "pages")
    else:
        rows = unnested(table, chosen) if layout == "nested" else table.pick(chosen)
    is_empty = (rows["item"] == "") & (rows["label"] == "")
    if is_empty.any():
        table.notes.append(f"Skipped {count(is_empty.sum(), 'row')} with neither an item nor an answer.")
    return rows[~is_empty]


def _answer_columns(table: Table, given: Roles) -> Family:
    """Return the columns that hold the answers, in the layouts that have several."""
    answer = given.get("label", "")
    family = numbered(table, answer) if table.layout == "pages" else named(table, answer or "*")
    if "*" in answer or not answer:  # the columns that have another role are left out
        taken = used_by(table, table.choose(_NAMES[table.layout], given | {"label": ""}).values())
        family = {name: column for name, column in family.items() if column not in taken}
    if not family:
        raise NeedsSettings(f"No columns go by the answer {answer!r}." if answer else _UNCLEAR)
    checks.check_answer_columns(table, list(family.values()), answer)
    return family


def _roles(table: Table, given: Roles) -> Roles:
    """Return each role's column: the given one, the one with a familiar name, or the layout's default."""
    chosen = _choose(table, _NAMES[table.layout], given)
    row = table.numbering if table.alone or table.has_own_index else ""
    if table.layout == "long":
        return chosen
    if table.layout == "pages":
        return {"page": "file+row"} | chosen
    if table.layout == "respondents":
        if "time" in chosen and "batch" not in given:
            chosen.setdefault("page", "file+row")
        return {"worker": row or "file+row", "item": "column"} | chosen
    if not table.has_own_index and any(mentions(name, IDS) for name in table.cells):
        row = ""  # the rows' numbers do not stand in for ids that a column may hold
    return {"worker": "key" if table.layout == "nested" else "column", "item": row} | chosen


def select_rows(table: Table, answer: str) -> str:
    """Keep the rows that an `answer` such as `Response[Zone=button]` selects. Returns `Response`."""
    found = re.fullmatch(r"(.+)\[([^\]=]+)=([^\]]*)\]", answer)
    if not found or table.matches(answer) or not table.matches(found[2]):
        return answer
    answer, column, value = found.groups()
    cells = table.column(column)
    wanted = each(cells, word) == word(value)
    if not wanted.any():
        raise DataError(f"No row has {value!r} there. In `answer`, use one of {some(cells.unique(), 20)}.")
    table.notes.append(f"Left out {count((~wanted).sum(), 'row')} that `answer` does not select.")
    table.cells = table.cells[wanted]
    return answer.strip()
