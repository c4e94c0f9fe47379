"""A file's cells as text, and how a column is found by its name.

A *role* is one of our own columns, such as `worker` or `item`. The keys of `NAMES` list them, and
docs/data-formats.md defines them. Each role has *familiar names*, by which its column is recognised. The user
may name another column in the setting `columns`, and such columns are *given*. The answers' column has the
role `label`, and the user names it in the setting `answer`. A *path* leads into the JSON in a cell, as
`body.choices[0].label` does.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from ..tables import NO, DataError, as_text, count, each, some, word
from . import paths
from .values import as_one_text, ticked

MAX_COLUMNS = 20_000
MAX_CELLS = 200_000_000
ENDING = r"(?i:\.(csv|tsv|tab|txt|json|jsonl|ndjson|manifest|xlsx|parquet|zip|gz))"

Roles = dict[str, str]  # a column, or familiar names, for each role
# Familiar names are listed in tiers. The names before a `>` win over those after it, and two columns in one
# tier are ambiguous.
WORKER_NAMES = "worker > worker_id annotator annotator_id rater rater_id performer labeler coder judge"
TEXT_NAMES = "text > content comment_text sentence tweet body"
NAMES = {
    "worker": f"{WORKER_NAMES} > user_id",
    "item": "item > item_id task task_id unit_id comment_id > instance_id",
    "label": "label > answer response judgment judgement annotation vote rating",
    "batch": "batch > batch_id hit_id",
    "page": "page page_id assignment_id",
    "gold": "gold > gold_label true_label truth ground_truth",
    "text": f"{TEXT_NAMES} > comment",
    "group": "group > group_id post_id",
    "position": "position",
    "time": "time > timestamp",
    "focal": "focal",
    "varied": "varied",
    "dealt": "dealt",
    "test_question": "test_question",
    "status": "status",
}
_PREFIX = re.compile(r"^(input|output|answer|data|fields|metadata)[.:]")
# The columns that tell who or where a person is.
_PERSONAL_IN_CROWDFLOWER = "_(ip|city|region|country)"
_PERSONAL_IN_QUALTRICS = "ipaddress|location(lat|long)itude|recipient.*|external(data)?reference"


@lru_cache(maxsize=4096)
def key(name: str) -> str:
    """Return a column's name without case, spaces or inner underscores, so `Worker ID` equals `worker_id`.

    A minus sign stays, since `score_-1` is not `score_1`.
    """
    name = unicodedata.normalize("NFKC", name).strip().casefold()
    return re.sub(r"(?<=.)(?:[\s_]|(?<=[^\W_])-|-(?!\d))", "", name)


_KNOWN = {key(name) for names in NAMES.values() for tier in names.split(">")[:2] for name in tier.split()}
_KNOWN |= {"id", "class", "_unitid", "_workerid", "origid", "assignment:workerid", "assignment:status"}


def known_names(row: Iterable[str]) -> int:
    """Count the different cells of a row that are familiar column names."""
    return len({key(cell) for cell in row if len(cell) < 40} & _KNOWN)


def names_of(*roles: str) -> Roles:
    """Return the familiar names of some roles."""
    return {role: NAMES[role] for role in roles}


def check_size(rows: int, columns: int) -> None:
    """Refuse a table that would not fit in memory."""
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise DataError(
            f"It is past the limit of {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells. "
            "Remove the columns that are not needed."
        )


def from_records(records: list, index: Any = None) -> pd.DataFrame:
    """Return a table with a row for each dictionary, and a column for each key."""
    check_size(len(records), len(set().union(*records)))
    return pd.DataFrame(records, index, dtype=object)


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Start the message of a `DataError` with the file that it is about, unless it names one already."""
    try:
        yield
    except DataError as error:
        if not error.file:
            error.args = (f"{name}: {error}",)
            error.file = name
        raise


def parse_columns(columns: Any, roles: Iterable[str], parameter: str) -> Roles:
    """Parse the setting `columns`, a dictionary or a text like `group=media,gold=type`.

    Only the listed `roles` are allowed. Messages call the setting `parameter`.
    """
    if isinstance(columns, str) and "=" in columns:
        columns = dict(pair.partition("=")[::2] for pair in re.split(r",(?=\s*\w+\s*=)", columns))
    if not isinstance(columns or {}, dict):
        raise DataError(f"Write {parameter} as ours=theirs, such as group=media,gold=type, not {columns!r}.")
    given = {
        str(role).strip().lower(): as_one_text(name, "+").strip() for role, name in (columns or {}).items()
    }
    unknown = given.keys() - roles
    if unknown:
        raise DataError(f"In {parameter}, {some(unknown)} is left of `=`, which takes {some(roles, 20)}.")
    return given


@dataclass
class Table:
    """One file, sheet or DataFrame, and what has been learned while reading it.

    `cells` holds strings, with `""` for a blank, and is indexed by the row numbers of the file.
    """

    name: str  # the path, as messages show it
    cells: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    parameter: str = "`columns`"  # the setting that names this table's columns, or blank if there is none
    taken: Roles = field(default_factory=dict)  # the column that each role was read from
    offered: Sequence[str] = ()  # what `answer` could be
    platform: str = ""  # whose export it is, if any
    layout: str = ""  # one of `LAYOUTS`, if it holds judgments and is no platform's export
    file: str = ""  # a short name that no other table of the source has
    sheet: str = ""  # its title, if several sheets of a workbook are read
    alone: bool = True  # whether it is its source's only table
    index: Any = None  # a DataFrame's own row labels

    @property
    def path(self) -> PurePath:
        """The folders, file and sheet that hold the table, without the files' endings."""
        return PurePath(re.sub(f"{ENDING}+(?=/|$)", "", self.name))

    @property
    def numbering(self) -> str:
        """The name that stands for the rows' numbers or labels, if no column holds ids."""
        return "row" if self.index is None else "index"

    @property
    def has_own_index(self) -> bool:
        """Whether the table is a DataFrame whose rows have labels, beyond a count from 0."""
        return self.index is not None and self.index.is_unique and not isinstance(self.index, pd.RangeIndex)

    def question(self, wanted: list[str], offered: Iterable[str]) -> str:
        """Record and return the one `wanted` value of `answer`. Otherwise ask for one of those `offered`."""
        if len(wanted) != 1:
            raise self.unclear("label", offered)
        self.taken["answer"] = wanted[0]
        self.offered = list(offered)
        return wanted[0]

    def with_cells(self, cells: pd.DataFrame) -> "Table":
        """Return the same file with other cells. Both tables share their `notes` and `taken`."""
        return replace(self, cells=cells)

    def matches(self, name: str) -> list[str]:
        """Return the columns called `name`: exactly, else by `key`, else after a prefix such as `Input.`."""
        columns = list(self.cells)
        spellings = (name, f"{name} (2)")  # `tidy` gives the second to a title that comes again
        return (
            [column for column in columns if column in spellings]
            or [column for column in columns if key(column) in map(key, spellings)]
            or [column for column in columns if _PREFIX.sub("", key(column)) == key(name)]
        )

    def has(self, *names: str) -> bool:
        """Whether there is a column for each of the names."""
        return set(map(key, self.cells)).issuperset(map(key, names))

    def prefixed(self, prefix: str) -> list[str]:
        """Return the columns whose names start with a lower-case prefix, in sorted order."""
        return sorted(column for column in self.cells if column.lower().startswith(prefix))

    def under(self, prefix: str) -> pd.DataFrame:
        """Return the cells of the `prefixed` columns, with the prefix taken off their names."""
        return self.cells[self.prefixed(prefix)].rename(columns=lambda name: name[len(prefix) :])

    def named(self, names: str) -> list[str]:
        """Return all the columns that have one of some familiar names, the surest first."""
        return [column for name in names.split() for column in self.matches(name)]

    def find(self, role: str, names: str) -> str:
        """Return the one column that goes by the surest of a role's familiar names, or else a blank."""
        for found in map(self.named, names.split(" > ")):
            if found:
                return self._only(role, sorted(set(found)))
        return ""

    def _only(self, role: str, found: list[str]) -> str:
        """Return the first of some columns. Refuse unless the others are copies of it."""
        if not all(self.cells[column].equals(self.cells[found[0]]) for column in found[1:]):
            raise self.unclear(role, found)
        return found[0]

    def unclear(self, role: str, candidates: Iterable[str] = (), problem: str = "") -> DataError:
        """Return the error that asks the user for a role's column. The `candidates` are all by default."""
        names = list(candidates) or [*self.cells, *paths.within(self.cells)]
        remedy = f"Set {self.parameter} to {role}=NAME" if self.parameter else f"Call one column `{role}`"
        if role == "label":
            role = "answer"
            remedy = "Set `answer` to its name"
        problem = problem or f"The {role} column is unclear."
        return DataError(f"{problem} {remedy}, from {some(names, 40)}.", names)

    def column(self, name: str, role: str = "label") -> pd.Series:
        """Return the cells that a name stands for: a column, a path, `file`, `row`, or several as `a+b`.

        A refusal asks for the column of this `role`.
        """
        found = self.matches(name)
        if found:
            return self.cells[self._only(role, found)]
        if "+" in name:
            joined, *others = [self.column(part.strip(), role) for part in name.split("+")]
            sign = "\n" if role == "text" else "|"
            for more in others:
                joined = joined + sign + more
            return joined.replace(sign * len(others), "")  # parts that are all blank make a blank
        rows = self.cells.index
        if name in ("file", "folder"):
            return pd.Series(self.path.parent.name if name == "folder" else self.file or self.path.name, rows)
        if name == "row":
            return rows.to_series().astype("str")
        if name == self.numbering:
            return as_text(self.index.to_flat_index()[rows - 1]).fillna("").set_axis(rows)
        return self._inside(name, role)

    def _inside(self, name: str, role: str) -> pd.Series:
        """Return the cells of a path into JSON, or of a question that has a column for each choice."""
        column = paths.start(self.cells, name)
        if column:
            found = each(self.cells[column], lambda text: paths.follow(text, name[len(column) :]))
            if (found != "").any():
                return found
        # The annotation tool Potato has a column `question:::choice` for each choice. It marks the chosen one
        # with a code, which may be 0, so only a blank or `false` is unticked there.
        is_pattern = name.endswith("*")
        options = self.under(name.lower()[:-1] if is_pattern else f"{name.lower()}:::")
        if options.size:
            unticked = options.map(word).isin(["", *NO] if is_pattern else ["", "false"])
            return ticked(~unticked.rename(columns=lambda choice: choice.strip(" :._-[]")))
        ends = [p for p in [*self.cells, *paths.within(self.cells)] if key(paths.last_step(p)) == key(name)]
        if len(ends) != 1:
            raise self.unclear(role, ends, f"There is no column {name!r}.")
        return self.column(ends[0], role)

    def choose(self, names: Roles, given: Roles) -> Roles:
        """Return each role's column: the `given` one, else the one found by its familiar `names`.

        A role that is given as a blank is left out. Only the text may share a column with a given role.
        """
        taken = set(map(key, given.values()))
        chosen = dict(given)
        for role in names:
            if role not in given:
                found = self.find(role, names[role])
                if key(found) not in taken or key(found) == role == "text":
                    chosen[role] = found
        return {role: name for role, name in chosen.items() if name}

    def pick(self, chosen: Roles, *required: str) -> pd.DataFrame:
        """Return the chosen columns under their roles' names, and note those that were called otherwise."""
        for role in required:
            if role not in chosen:
                raise self.unclear(role)
        self.taken.update(chosen)
        renamed = [f"{role} is {name!r}" for role, name in sorted(chosen.items()) if key(name) != role]
        if renamed:
            self.notes.append(f"Columns: {', '.join(renamed)}.")
        return pd.DataFrame({role: self.column(name, role) for role, name in chosen.items()})


def tidy(name: str, columns: list[tuple[str, pd.Series]], rows: np.ndarray) -> Table:
    """Make a table from (title, cells) pairs and row numbers.

    Empty rows, repeated header rows and personal columns are left out. Each title is made unique.
    """
    is_survey = any(key(title) == "responseid" for title, _ in columns)
    personal = _PERSONAL_IN_QUALTRICS if is_survey else _PERSONAL_IN_CROWDFLOWER
    is_empty = np.ones(len(rows), bool)
    is_header = np.full(len(rows), len(columns) > 1)
    kept = {}
    for place, (title, cells) in enumerate(columns):
        title = title.replace("\ufeff", "").strip()
        if is_empty.any() or is_header.any():  # seldom so after the first column
            is_empty &= cells.str.strip().array == ""
            is_header &= cells.str.strip("\ufeff ").array == title
        if re.fullmatch(personal, key(title)) or not (title or (cells != "").any()):
            continue
        unique = title or f"Unnamed: {place}"
        copy = 1
        while unique in kept:
            copy += 1
            unique = f"{title} ({copy})"
        kept[unique] = cells.array
    is_header &= known_names(kept) > 0
    table = Table(name, pd.DataFrame(kept, rows)[~(is_empty | is_header)])
    if is_header.any():
        table.notes.append(f"Skipped {count(is_header.sum(), 'repeated header row')}.")
    return table
