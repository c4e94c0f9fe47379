"""Qualtrics: a row for each response. A matrix question is a page, and its statements are the items."""

import re
from collections import Counter, defaultdict
from fnmatch import fnmatchcase

import pandas as pd

from ..tables import DataError, some
from .labels import as_list
from .table import Given, Table
from .values import parsed, refuse

_DASH = " [-–] "  # between a question and its statement, and possibly within either
_NO_RESPONSE = r"(?i).*(preview|test|spam).*|1|2|8|9|12|17"  # in `Status`, as words or as codes


def _import_id(text: str) -> str:
    """Qualtrics's own name for a column, from the third row. `QID1_DO_2` is where statement 2 was shown."""
    about = found if isinstance(found := parsed(text), dict) else {}
    return ":".join(str(about[n]) for n in ("ImportId", "choiceId") if n in about).replace("_DO:", "_DO_")


def _pages(ids: dict[str, str], answer: str | None) -> dict[str, list[str]]:
    """The columns of each page: the one matrix, or those that `answer` lists. `Q1+Q2` is a page too."""
    matrices = defaultdict(list)
    for column, name in ids.items():
        if match := re.fullmatch(r"((?:\d+_)?\D.*)(?<!_DO)_x?\d+", name):  # a loop's number comes first
            matrices[match[1]].append(column)
    tags = {matrix: columns[0].rpartition("_")[0] or matrix for matrix, columns in matrices.items()}
    uses = Counter(tags.values())
    offered = {tag if uses[tag] == 1 else matrix: matrices[matrix] for matrix, tag in tags.items()}
    pages: dict[str, list[str]] = {}
    for wanted in as_list(answer) or ["*"]:
        found = {name: offered[name] for name in offered if fnmatchcase(name.lower(), wanted.lower())}
        if set(wanted.split("+")) <= set(ids):
            found = {wanted: wanted.split("+")}
        if not found or (len(found) > 1 and not answer):
            remedy = f"Set `answer` to one or more matrices ({some(offered, 40)}), or a page such as Q1+Q2."
            raise DataError(f"The questions to read are unclear. {remedy}", offered)
        pages |= found
    return pages


def _positions(cells: pd.DataFrame, ids: dict[str, str], column: str, text: str) -> pd.Series | None:
    """Where each response saw a statement, blank if nowhere. None if no display order was exported."""
    matrix, _, number = ids[column].rpartition("_")
    for other, name in ids.items():
        if name == f"{matrix}_DO_{number}" or other.endswith(f"_DO_{column}"):
            return cells[other]
        if name == f"{matrix}_DO":  # one column, which lists the statements by number or in words
            shown = cells[other].str.split("|").explode()
            tails = [text, *(text[dash.end() :] for dash in re.finditer(_DASH, text))]
            words = next((tail for tail in tails if tail and (shown == tail).any()), number)
            place = (shown.groupby(level=0).cumcount() + 1)[shown.isin([number, words])]
            return place.groupby(level=0).first().astype("str").reindex(cells.index, fill_value="")
    return None


def read(table: Table, given: Given) -> tuple[pd.DataFrame, str]:
    """The judgments of a CSV, TSV or Excel export, and the questions that they answer."""
    heading = ~table.column("worker", "ResponseId").str.match("R_|FS_").cummax()
    above, cells = table.cells[heading], table.cells[~heading]
    if len(above) > 2:
        raise DataError(f"Row {above.index[2]:,} has no ResponseId that begins with R_. Export again.")
    wording, import_ids = (above.iloc[row] if row < len(above) else pd.Series() for row in (0, 1))
    ids = {column: _import_id(import_ids.get(column, "")) or column for column in cells}
    names = {"worker": ["ResponseId"], "page": ["ResponseId"], "time": ["StartDate"], "status": ["Status"]}
    chosen = table.choose(names, {role: name for role, name in given.items() if role != "label"})
    common = pd.DataFrame({role: table.column(role, name)[~heading] for role, name in chosen.items()})
    if "status" in common and "status" not in given:
        common["status"] = common["status"].str.fullmatch(_NO_RESPONSE).map({True: "rejected", False: "kept"})
    parts, pages = [], _pages(ids, given.get("label"))
    for page, columns in pages.items():
        for place, column in enumerate(columns, 1):
            text = re.split(_DASH, wording.get(column, ""), maxsplit=1)[-1]
            if (position := _positions(cells, ids, column, text)) is None:
                position = pd.Series(str(place), cells.index)
                table.notes.append("No display order was exported, so position is the columns' order.")
            label = cells[column].replace("-99", "")  # seen but not answered
            problem = f"answers {column!r}, which its display order lacks. Export without that order."
            refuse((position == "") & (label != ""), label, problem)
            parts.append(common.assign(batch=page, item=column, text=text, position=position, label=label))
    table.taken["item"] = "statement"
    return pd.concat(parts).query("position != ''"), ",".join(pages)
