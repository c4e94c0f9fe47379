"""A file's cells as text, and how to find its header and its columns."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from ..tables import NO, DataError, as_text, count, some, word
from . import paths
from .values import each, ticked

MAX_COLUMNS = 20_000
MAX_CELLS = 200_000_000
HEADER_ROWS = 30

# The names that a column may have, as tiers from the surest down. Two matches in one tier are ambiguous.
Names = Mapping[str, Sequence[str]]
NAMES: Names = {
    "worker": [
        "worker",
        "worker_id annotator annotator_id rater rater_id performer labeler coder judge",
        "user_id",
    ],
    "item": ["item", "item_id task task_id unit_id comment_id", "instance_id"],
    "label": ["label", "answer response judgment judgement annotation vote rating"],
    "batch": ["batch", "batch_id hit_id"],
    "page": ["page page_id assignment_id"],
    "gold": ["gold", "gold_label true_label truth ground_truth"],
    "text": ["text", "content comment_text sentence tweet body", "comment"],
    "group": ["group", "group_id post_id"],
    "position": ["position"],
    "time": ["time", "timestamp"],
    "focal": ["focal"],
    "varied": ["varied"],
    "dealt": ["dealt"],
    "test_question": ["test_question"],
    "status": ["status"],
}
Given = dict[str, Any]  # the column that the user named for each role
_PREFIX = re.compile(r"^(input|output|answer|data|fields|metadata)[.:]")
# CrowdFlower's and Qualtrics's columns that tell who or where a person is.
_PERSONAL = re.compile(r"_(ip|city|region|country)")
_RESPONDENT = re.compile(r"ipaddress|location(lat|long)itude|recipient.*|external(data)?reference")


@lru_cache(maxsize=4096)
def key(name: str) -> str:
    """A column name without case, spaces or inner underscores: `Worker ID` is `worker_id`.

    A minus sign stays, since `score_-1` is not `score_1`.
    """
    return re.sub(
        r"(?<=.)(?:[\s_]|(?<=[^\W_])-|-(?!\d))", "", unicodedata.normalize("NFKC", name).strip().casefold()
    )


_KNOWN = {key(name) for tiers in NAMES.values() for tier in tiers[:2] for name in tier.split()}
_KNOWN |= {"id", "class", "_unitid", "_workerid", "origid", "assignment:workerid", "assignment:status"}


def known_names(row: Iterable[str]) -> int:
    """How many different cells of a row are familiar column names."""
    return len({key(cell) for cell in row if len(cell) < 40} & _KNOWN)


def header_row(rows: list[list[str]]) -> int:
    """Which of a file's first rows holds the column names, below any title or export details."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    wide = [i for i, count in enumerate(filled) if 2 * count > max(filled) or known_names(rows[i]) > 1]
    if not wide:
        raise DataError("It is empty. Export or save it again.")
    best = max(wide, key=lambda i: min(known_names(rows[i]), 2))
    complete = len(set(rows[wide[0]]) - {""}) >= max(filled)
    return wide[0] if complete and known_names(rows[best]) < 2 else best


def check_size(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise DataError(
            f"It has {rows:,} rows of {columns:,} columns, and the limits are {MAX_COLUMNS:,} columns and "
            f"{MAX_CELLS:,} cells. Remove the columns that are not needed."
        )


def from_records(records: list[dict[str, Any]], index: Any = None) -> pd.DataFrame:
    """A column for each key of some records, unless that makes too large a table."""
    check_size(len(records), len(set().union(*records)))
    return pd.DataFrame(records, index, dtype=object)


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Start the message of a `DataError` with the file that it is about, unless it names one already."""
    try:
        yield
    except DataError as error:
        if not hasattr(error, "file"):
            error.args = (f"{name}: {error}",)
            vars(error)["file"] = name
        raise


def parse_columns(columns: Any, roles: Iterable[str], parameter: str) -> dict[str, Any]:
    """The `columns` argument, a mapping or `group=media,gold=type`, as a checked dictionary."""
    if isinstance(columns, str) and "=" in columns:
        pairs = [pair.partition("=") for pair in re.split(r",(?=\s*\w+\s*=)", columns)]
        columns = {role: name.strip() for role, _, name in pairs}
    if not isinstance(columns or {}, Mapping):
        raise DataError(f"Write {parameter} as ours=theirs, such as group=media,gold=type, not {columns!r}.")
    columns = {str(role).strip().lower(): name for role, name in (columns or {}).items()}
    unknown = sorted(set(columns) - set(roles))
    if unknown:
        raise DataError(f"In {parameter}, {some(unknown)} is left of `=`, which takes {some(roles, 20)}.")
    return columns


@dataclass
class Table:
    """`cells` holds strings, `""` where blank, and is indexed by the row numbers of the file."""

    name: str
    cells: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    parameter: str = "`columns`"
    taken: dict[str, str] = field(default_factory=dict)  # the column that `pick` took for each role
    offered: list[str] = field(default_factory=list)  # what `answer` could be
    file: str = ""  # a short name that no other table of the source has
    sheet: str = ""  # its title, if several sheets of a workbook are read
    alone: bool = True  # whether it is its source's only table
    index: pd.Index | None = None  # a DataFrame's own row labels

    def __post_init__(self) -> None:
        self.file = self.file or self.stem

    @property
    def places(self) -> list[str]:
        """The folders, file and sheet that hold the table, without the files' endings."""
        path = self.name.removesuffix(f"/{self.sheet}") if self.sheet else self.name
        *folders, file = re.split(r"[/\\]", path)
        return [*folders, re.sub(r"(\.[A-Za-z]\w{0,7})+$", "", file), *[self.sheet] * bool(self.sheet)]

    @property
    def stem(self) -> str:
        return self.places[-1]

    @property
    def folder(self) -> str:
        return ["", *self.places][-2]

    @property
    def numbering(self) -> str:
        """What tells the rows apart if no column does."""
        return "row" if self.index is None else "index"

    @property
    def has_own_index(self) -> bool:
        """Whether it is a DataFrame whose rows have labels, beyond a count from 0."""
        return self.index is not None and self.index.is_unique and not isinstance(self.index, pd.RangeIndex)

    def offer(self, answer: str, answers: Iterable[str]) -> None:
        """Record the `answer` that is read, in the words that would select it, and what else could be."""
        self.taken.setdefault("answer", answer)
        self.offered[:] = answers

    def with_cells(self, cells: pd.DataFrame) -> "Table":
        """The same file in another shape. What is noted or taken there counts here too."""
        return replace(self, cells=cells)

    def matches(self, name: str) -> list[str]:
        """The columns called `name`: exactly, else loosely, else after a prefix such as `Input.`."""
        columns = list(self.cells.columns)
        return (
            [column for column in columns if column in (name, f"{name} (2)")]
            or [column for column in columns if key(column) in (key(name), key(f"{name} (2)"))]
            or [column for column in columns if _PREFIX.sub("", key(column)) == key(name)]
        )

    def has(self, *names: str) -> bool:
        return {key(name) for name in names} <= {key(column) for column in self.cells.columns}

    def prefixed(self, prefix: str) -> list[str]:
        return sorted(column for column in self.cells.columns if column.lower().startswith(prefix))

    def under(self, prefix: str) -> pd.DataFrame:
        """The `prefixed` columns, without the prefix."""
        return self.cells[self.prefixed(prefix)].rename(columns=lambda name: name[len(prefix) :])

    def named(self, role: str) -> list[str]:
        """The columns that have one of a role's familiar names, the surest first."""
        return [column for name in " ".join(NAMES[role]).split() for column in self.matches(name)]

    def find(self, role: str, tiers: Sequence[str]) -> str | None:
        """The one column that goes by a name in `tiers`, if there is any."""
        for tier in tiers:
            found = sorted({column for name in tier.split() for column in self.matches(name)})
            if found:
                return self._only(role, found)
        return None

    def _only(self, role: str, found: list[str], problem: str = "") -> str:
        """The first of some columns, which must all be copies of it."""
        if any(not self.cells[column].equals(self.cells[found[0]]) for column in found[1:]):
            raise self.unclear(role, found, problem)
        return found[0]

    def unclear(self, role: str, candidates: Sequence[str] = (), problem: str = "") -> DataError:
        """The error for a column that cannot be told without the user."""
        names = list(candidates or [*self.cells.columns, *paths.within(self.cells)])
        setting = "`answer` to its name" if role == "label" else f"{self.parameter} to {role}=NAME"
        problem = problem or f"The {role.replace('label', 'answer')} column is unclear."
        return DataError(f"{problem} Set {setting}, from {some(names, 40)}.", names)

    def column(self, role: str, name: Any) -> pd.Series:
        """The cells that the user's `name` stands for: a column or path, `a+b`, `file` or `row`."""
        parts = list(name) if isinstance(name, list | tuple) else [name]
        if len(parts) == 1 and not self.matches(str(parts[0])):
            parts = str(parts[0]).split("+")
        joined, *others = [self._single(role, str(part).strip()) for part in parts]
        sign = "\n" if role == "text" else "|"
        for more in others:
            joined = joined + sign + more
        return joined.replace(sign * len(others), "")  # parts that are all blank make a blank

    def _single(self, role: str, name: str) -> pd.Series:
        found = self.matches(name)
        if found:
            problem = f"Several columns answer to {name!r}. Rename all but one, or choose one."
            return self.cells[self._only(role, found, problem)]
        if name in ("file", "folder"):
            return pd.Series(getattr(self, name), index=self.cells.index, dtype="str")
        if name == "row":
            return self.cells.index.to_series().astype("str")
        if name == "index" and self.index is not None:
            labels = as_text(self.index.to_flat_index()[self.cells.index - 1])
            return labels.fillna("").set_axis(self.cells.index)
        inside = self._inside(role, name)
        if inside is None:
            raise self.unclear(role, problem=f"There is no column {name!r}.")
        return inside

    def _inside(self, role: str, name: str) -> pd.Series | None:
        """The cells of a path into JSON, or of a question that has a column for each choice."""
        column = paths.start(self.cells, name)
        if column:
            found = each(self.cells[column], lambda text: paths.follow(text, name[len(column) :]))
            return found if (found != "").any() else None
        # Potato writes `question:::choice`, and a code that may be 0 under the chosen one.
        options = self.under(name.lower()[:-1] if name.endswith("*") else f"{name.lower()}:::")
        if options.size:
            unticked = ["", *NO] if name.endswith("*") else ["", "false"]
            return ticked(~options.map(word).isin(unticked).rename(columns=lambda c: c.strip(" :._-[]")))
        ends = [p for p in [*self.cells, *paths.within(self.cells)] if key(paths.last_step(p)) == key(name)]
        if len(ends) > 1:
            raise self.unclear(role, ends)
        return self._single(role, ends[0]) if ends else None

    def choose(self, names: Names, given: Mapping[str, Any]) -> dict[str, Any]:
        """Each role's column: the `given` one, else the one found by `names`. A blank given one is off."""
        taken = {key(name) for name in given.values() if isinstance(name, str)}
        chosen = {role: name for role, name in given.items() if name not in (None, "", [])}
        for role in [role for role in names if role not in given]:
            found = self.find(role, names[role])
            if found and (key(found) not in taken or key(found) == role == "text"):
                chosen[role] = found
        return chosen

    def pick(self, chosen: Mapping[str, Any], *required: str) -> pd.DataFrame:
        """The chosen columns under our names."""
        for role in required:
            if role not in chosen:
                raise self.unclear(role)
        shown = {role: "+".join(map(str, np.ravel(name))) for role, name in chosen.items()}
        self.taken.update(shown)
        if renamed := [f"{role} is {n!r}" for role, n in sorted(shown.items()) if key(str(n)) != role]:
            self.notes.append(f"Columns: {', '.join(renamed)}.")
        return pd.DataFrame({role: self.column(role, name) for role, name in chosen.items()})


def tidy(name: str, columns: list[tuple[str, pd.Series]], rows: np.ndarray) -> Table:
    """A table of titled columns and numbered rows, less empty rows, repeated headers and personal columns."""
    personal = _RESPONDENT if "responseid" in [key(title) for title, _ in columns] else _PERSONAL
    empty = np.ones(len(rows), bool)
    repeated = np.full(len(rows), len(columns) > 1)
    kept = {}
    for place, (written, cells) in enumerate(columns):
        title = written.replace("\ufeff", "").strip()
        if empty.any():
            empty &= (cells.str.strip() == "").to_numpy()
        if repeated.any():
            repeated &= (cells.str.strip("\ufeff ") == title).to_numpy()
        if personal.fullmatch(key(title)) or not (title or (cells != "").any()):
            continue
        unique = title or f"Unnamed: {place}"
        copy = 1
        while unique in kept:
            copy += 1
            unique = f"{title} ({copy})"
        kept[unique] = cells.array
    repeated &= known_names(kept) > 0
    table = Table(name, pd.DataFrame(kept, index=rows)[~(empty | repeated)])
    if repeated.any():
        table.notes.append(f"Skipped {count(repeated.sum(), 'repeated header row')}.")
    return table
