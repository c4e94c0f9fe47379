"""Which columns a setting names: by a list, by a pattern, or by the question that they share."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

import pandas as pd

from . import paths
from .table import NAMES, Table

Family = dict[str, str]  # columns that ask one question, under the worker, item or slot of each
RATER = re.compile(
    r"(?i)(annotator|rater|coder|worker|judge|label+er|reviewer|expert)([ _#.-]*\d+|[ _.-][a-z](?![a-z]))"
)
WORKER_NAMES = NAMES["worker"][:2]  # without `user_id`, which may be the author of a post
ID_NAMES = [*NAMES["item"], "custom_id", "id", "uuid"]
_COPY = r"( \(\d+\)|\.\d+)"  # what our reader and pandas add to a title that comes again


def named(table: Table, name: str) -> Family:
    """The columns that a setting names, in the file's order or in that of its list."""
    copies = [column for column in table.cells if re.fullmatch(f"(?i){re.escape(name)}{_COPY}?", column)]
    if len(set(map(str.casefold, copies))) > 1 and table.matches(name):
        return {str(number): column for number, column in enumerate(copies, 1)}
    parts = [name] if table.matches(name) else name.split(",")
    listed = [_matching(table, part.strip()) for part in parts]
    family = asking(table, name.strip("*_ "))
    if not all(listed):
        return family
    # Under `*_label`, the column `Imke_label` is Imke's.
    short = {column: rest for rest, column in family.items() if re.search(r"[\W_]\*|\*[\W_]", name)}
    return {short.get(column, column): column for part in listed for column in part}


def answer_columns(columns: Sequence[str], answer: str) -> list[str]:
    """Those of a file's `columns` that the setting `answer` names, in the file's order."""
    family = named(Table("", pd.DataFrame(columns=columns)), answer).values()
    return [column for column in columns if column in family]


def _matching(table: Table, pattern: str) -> list[str]:
    if pattern in table.cells:
        return [pattern]
    fitting = [column for column in table.cells if fnmatchcase(column.casefold(), pattern.casefold())]
    return table.matches(pattern)[:1] or fitting


def asking(table: Table, question: str) -> Family:
    """The columns whose names begin or end with a question, as `tone_1` and `Imke (tone)` do."""
    word = re.escape(question)
    pattern = re.compile(rf"(?is){word}(?:[\W_]+|(?=\d))(.+?)[\])]?|(.+?)[\W_]+{word}[\])]?")
    found = filter(None, map(pattern.fullmatch, table.cells))
    return {match[1] or match[2]: match[0] for match in found if question}


def numbered(table: Table, question: str) -> Family:
    """The columns of a question's numbered slots, such as `spam_1` and `spam_2`, in the slots' order."""
    family = asking(table, question)
    return {slot: family[slot] for slot in sorted(filter(str.isdecimal, family), key=int)}


def behind(table: Table, names: Iterable[str]) -> set[str | None]:
    """The columns from which the cells of some roles come."""
    parts = {part for name in names for part in table.matches(name) or name.split("+")}
    inside = [path for path in paths.within(table.cells.head(5)) if paths.last_step(path) in parts]
    starts = {paths.start(table.cells, path) for path in [*parts, *inside]}
    return starts.union(*(named(table, part).values() for part in parts))
