"""Qualtrics: a row for each response. A matrix is a page, as is a loop or a run of like questions."""

import re
from collections import defaultdict
from fnmatch import fnmatchcase

import pandas as pd

from ..tables import NO, DataError, some
from .labels import as_list
from .table import NAMES, Given, Table, key
from .values import refuse

Pages = dict[str, list[str]]  # the columns of each question
_DASH = " [-–] "  # between a question and its statement, and possibly within either
_NO_RESPONSE = r"(?i).*(preview|test|spam).*|1|2|8|9|12|17"  # in `Status`, as words or as codes


_NO_ORDER = "No display order was exported, so position is the order of the columns."
_UNSEEN = (
    "An empty cell of a loop or a single question is taken for an item that was not shown. If everyone saw "
    "all of them, join their columns in `answer`, as in Q1+Q2."
)


def _import_id(text: str) -> str:
    """Qualtrics's own name for a column, from the third row. `QID1_DO_2` is where statement 2 was shown."""
    found = re.findall(r'"(?:ImportId|choiceId)" *: *"?([^",}]+)', text)
    return ":".join(found).replace("_DO:", "_DO_")


def is_export(table: Table, given: Given) -> bool:
    """Whether the header is Qualtrics's. An export that has an item column was reshaped since."""
    if not table.has("ResponseId", "StartDate"):
        return False
    item = table.choose({"item": NAMES["item"]}, given).get("item", "column")
    return str(item).endswith("column")


def _matrices(ids: dict[str, str]) -> Pages:
    """The columns of each matrix, under its tag, or under Qualtrics's own name if the tag is taken."""
    matrices = defaultdict(list)
    for column, name in ids.items():
        match = re.fullmatch(r"((?:\d+_)?\D.*)_x?\d+", name)  # within a loop, the turn's number leads
        if match and "_DO_" not in name:
            matrices[match[1]].append(column)
    tagged = {}
    for name, columns in matrices.items():
        tag = columns[0].rpartition("_")[0]
        tagged[name if not tag or tag in tagged else tag] = columns
    return tagged


def _loops(ids: dict[str, str]) -> Pages:
    """The questions of Loop & Merge, which have a column for each turn: `1_Q5`, `2_Q5` and so on."""
    loops = defaultdict(list)
    for column, name in ids.items():
        if re.fullmatch(r"\d+_Q(ID)?\d+", name):
            loops[column.partition("_")[2] or name.partition("_")[2]].append(column)
    return {name: columns for name, columns in loops.items() if len(columns) > 1}


def _singles(ids: dict[str, str]) -> list[str]:
    """The columns of questions that are in no matrix or loop."""
    return [column for column, name in ids.items() if re.fullmatch(r"Q(ID)?\d+", name)]


def _pages(offered: Pages, ids: dict[str, str], wording: pd.Series, answer: str) -> Pages:
    """The columns of each page that `answer` lists.

    It may name a question or match several, join columns as `Q1+Q2`, or match the names or the wording of
    single questions, which are then one page.
    """
    pages: Pages = {}
    for wanted in as_list(answer, offered):
        pattern = key(wanted)
        found = {name: offered[name] for name in offered if fnmatchcase(key(name), pattern)}
        if set(wanted.split("+")) <= set(ids):
            found = {wanted: wanted.split("+")}
        matching = [c for c in _singles(ids) if any(fnmatchcase(key(n), pattern) for n in (c, wording[c]))]
        if not found and not matching:
            return {}
        pages |= found or {wanted: matching}
    return pages


def _tails(text: str) -> list[str]:
    """What a statement may be, within a column's wording: whatever follows any dash."""
    return [text[dash.end() :] for dash in re.finditer(_DASH, text)]


def _split_order(column: str, ids: dict[str, str], wording: pd.Series) -> str | None:
    """The column that says where a statement was shown, if the order has a column for each."""
    matrix, _, number = ids[column].rpartition("_")
    orders = {name.rpartition("_")[2]: c for c, name in ids.items() if name.startswith(f"{matrix}_DO_")}
    if not orders:
        return next((other for other in ids if other.endswith(f"_DO_{column}")), None)
    for tail in _tails(wording[column]):
        if len(worded := [c for c in orders.values() if tail in _tails(wording[c])]) == 1:
            return worded[0]
    # A matrix numbers these columns by row, whatever its statements' ids. A slider numbers them by id.
    rows = _statements(matrix, ids)
    by_row = set(orders) == {str(row) for row in range(1, len(rows) + 1)}
    if found := orders.get(str(rows.index(number) + 1) if by_row and number in rows else number):
        return found
    raise DataError(f"None of {some(orders.values())} is the display order of {column!r}. Export again.")


def _statements(matrix: str, ids: dict[str, str]) -> list[str]:
    """The ids of a matrix's statements, from its first row to its last."""
    return re.findall(rf"(?m)^{re.escape(matrix)}_(x?\d+)$", "\n".join(ids.values()))


def _positions(cells: pd.DataFrame, ids: dict[str, str], column: str, wording: pd.Series) -> pd.Series | None:
    """Where each response saw a statement, blank if nowhere. None if no display order was exported."""
    split = _split_order(column, ids, wording)
    if split:
        return cells[split]
    matrix, _, number = ids[column].rpartition("_")
    for order in [other for other, name in ids.items() if name.endswith("_DO")]:
        shown = cells[order].str.split("|").explode()  # one column lists them all, by number or in words
        names = [column]
        if ids[order] == f"{matrix}_DO":
            names = [tail for tail in _tails(wording[column]) if (shown == tail).any()][:1]
            row = _statements(matrix, ids).index(number) + 1
            if not names and number != str(row) and shown.str.isdecimal().any():
                raise DataError(
                    f"The numbers in {order!r} may be the statements' rows or their ids, which differ. "
                    "Export again with the choice text, or with the order split into columns."
                )
            names.append(number)
        elif not (shown == column).any():
            continue
        place = (shown.groupby(level=0).cumcount() + 1)[shown.isin(names)]
        return place.groupby(level=0).first().astype("str").reindex(cells.index, fill_value="")
    return None


def _note_participants(table: Table, cells: pd.DataFrame) -> None:
    """Point out a column of people's ids by which somebody responded twice."""
    for name, people in cells.filter(regex=r"(?i)participant|prolific_?pid|worker|annotator").items():
        if people[people != ""].duplicated().any():
            table.notes.append(
                f"Each response is taken for a worker, though some share their {name!r}. "
                f"If it names people, set `columns` to worker={name}."
            )


def _responses(table: Table) -> tuple[pd.DataFrame, pd.Series, dict[str, str]]:
    """The responses, and from the rows above them, each column's wording and Qualtrics's own name for it."""
    heading = ~table.column("worker", "ResponseId").str.match("R_|FS_").cummax()
    above = table.cells[heading]
    if len(above) > 2:
        raise DataError(f"Row {above.index[2]:,} has no ResponseId that begins with R_. Export again.")
    above = above.reset_index(drop=True).reindex([0, 1], fill_value="")
    ids = {column: _import_id(text) or column for column, text in above.iloc[1].items()}
    return table.cells[~heading], above.iloc[0], ids


def _questions(table: Table, ids: dict[str, str], wording: pd.Series, answer: str | None) -> Pages:
    """The pages that `answer` lists, or else the only matrix or loop."""
    offered = _matrices(ids) | _loops(ids)
    # Single questions that open with the same words are offered too, unless a matrix is larger.
    longest = max(map(len, offered.values()), default=0)
    openings = wording[_singles(ids)].str.extract(r"^([^ ,]+(?: [^ ,]+){0,2})", expand=False).value_counts()
    choices = [*offered, *(f"{words}*" for words in openings.index[openings > max(longest, 2)])]
    pages = _pages(offered, ids, wording, answer) if answer else offered
    if not pages or (not answer and len(choices) > 1):
        choose = f"one or more of {some(choices, 40)}, or " if choices else ""
        remedy = f"Set `answer` to {choose}the columns of a page, such as Q1+Q2 or Q*."
        raise DataError(f"The questions to read are unclear. {remedy}", choices)
    table.offer(",".join(pages), choices)
    return pages


def read(table: Table, given: Given) -> tuple[pd.DataFrame, str]:
    """The judgments of a CSV, TSV or Excel export, and the questions that they answer."""
    cells, wording, ids = _responses(table)
    names = {"worker": ["ResponseId"], "page": ["ResponseId"], "time": ["StartDate"], "status": ["Status"]}
    responses = table.with_cells(cells)
    common = responses.pick(responses.choose(names, given | {"label": "", "item": ""}))
    if "status" not in given:
        set_aside = common.get("status", pd.Series("", cells.index)).str.fullmatch(_NO_RESPONSE)
        common["status"] = set_aside.map({True: "rejected", False: "kept"})
    if "worker" not in given:
        _note_participants(table, cells)
    pages = _questions(table, ids, wording, given.get("label"))
    parts = []
    for page, columns in pages.items():
        together = page in _matrices(ids) or page == "+".join(columns)
        seen = (together | (cells[columns] != "")).astype(int)
        places = seen.cumsum(axis=1).astype("str").where(seen > 0, "")
        texts = wording[columns].replace(f"(?s)^.*?{_DASH}", "", regex=True) if together else wording[columns]
        if texts.nunique() == 1 < len(texts):  # as when the items are pictures
            texts[:] = ""
        for column, text in texts.items():
            position = _positions(cells, ids, column, wording)
            if position is None:
                position = places[column]
                table.notes.append(_NO_ORDER if together else f"{_NO_ORDER} {_UNSEEN}")
            label = cells[column].replace("-99", "")  # seen but not answered
            problem = f"answers {column!r}, which its display order lacks. Export without that order."
            refuse((position == "") & (label != ""), label, problem)
            parts.append(
                common.assign(
                    batch=common.get("batch", page), column=column, text=text, position=position, label=label
                )
            )
        if not together:
            table.notes.append(f"The columns of {page!r} are items, and each response is one page.")
    rows = pd.concat(parts).query("position != ''").sort_index(kind="stable")
    if table.has("Finished"):  # what a respondent left before reaching is no unticked box
        left = responses.column("status", "Finished").str.lower().isin(NO).loc[rows.index]
        rows.loc[left & (rows["label"] == "") & (rows["status"] == "kept"), "status"] = "blank"
    rows["item"] = table.with_cells(rows).column("item", given.get("item") or "column")
    table.taken["item"] = "column"
    if not given.get("batch", True):
        rows = rows.drop(columns=["batch", "position"])
    return rows.drop(columns="column"), ",".join(pages)
