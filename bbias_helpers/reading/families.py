"""Find the columns that a setting names: by a list, by a pattern, or by the question that they share.

A *family* is the columns that ask one question, as a dictionary by what tells them apart: a worker, an item,
or the number of a *slot*, which is a place on a page. The family of the question `tone` may be `{"Imke":
"tone_Imke", "Joao": "tone_Joao"}`.
"""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

import pandas as pd

from . import paths
from .table import NAMES, Table

Family = dict[str, str]
RATER = re.compile(
    r"(?i)(annotator|rater|coder|worker|judge|label+er|reviewer|expert)([ _#.-]*\d+|[ _.-][a-z](?![a-z]))"
)
ID_NAMES = f"{NAMES['item']} > custom_id > id > uuid"  # of items, in a table with a row for each


def named(table: Table, name: str) -> Family:
    """Return the columns that a setting names, in the file's order or in that of its list."""
    parts = name.split(",")
    if table.matches(name):
        # To a title that comes again, our reader adds ` (2)`, and pandas adds `.1`.
        copies = list(filter(re.compile(rf"(?i){re.escape(name)}( \(\d+\)|\.\d+)?").fullmatch, table.cells))
        if len(set(map(str.casefold, copies))) > 1:
            return {str(number): column for number, column in enumerate(copies, 1)}
        parts = [name]
    listed = [_matching(table, part.strip()) for part in parts]
    family = _asking(table, name.strip("*_ "))
    if not all(listed):
        return family
    # Under `*_label`, the column `Imke_label` is Imke's.
    short = {column: rest for rest, column in family.items() if re.search(r"[\W_]\*|\*[\W_]", name)}
    return {short.get(column, column): column for part in listed for column in part}


def answer_columns(columns: Iterable[str], answer: str) -> list[str]:
    """Return those of a file's `columns` that the setting `answer` names, in the file's order."""
    family = named(Table("", pd.DataFrame(columns=columns)), answer).values()
    return [column for column in columns if column in family]


def _matching(table: Table, pattern: str) -> list[str]:
    """Return the column of this name, or else the columns that match it as a pattern."""
    if pattern in table.cells:
        return [pattern]
    fitting = [column for column in table.cells if fnmatchcase(column.casefold(), pattern.casefold())]
    return table.matches(pattern)[:1] or fitting


def _asking(table: Table, question: str) -> Family:
    """Return the columns whose names begin or end with a question, as `tone_1` and `Imke (tone)` do."""
    word = re.escape(question)
    pattern = re.compile(rf"(?is){word}(?:[\W_]+|(?=\d))(.+?)[\])]?|(.+?)[\W_]+{word}[\])]?")
    found = filter(None, map(pattern.fullmatch, table.cells))
    return {match[1] or match[2]: match[0] for match in found if question}


def numbered(table: Table, question: str) -> Family:
    """Return the columns of a question's numbered slots, such as `spam_1` and `spam_2`, in that order."""
    family = _asking(table, question)
    return {slot: family[slot] for slot in sorted(filter(str.isdecimal, family), key=int)}


def used_by(table: Table, names: Iterable[str]) -> set[str]:
    """Return the columns from which the cells of some names, paths or families come."""
    parts = {part for name in names for part in table.matches(name) or name.split("+")}
    inside = [path for path in paths.within(table.cells.head(5)) if paths.last_step(path) in parts]
    starts = {paths.start(table.cells, path) for path in [*parts, *inside]}
    return starts.union(*(named(table, part).values() for part in parts))
