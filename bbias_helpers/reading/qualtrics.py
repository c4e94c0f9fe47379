"""Qualtrics: a row for each response. A matrix is a page, as is a loop or a run of like questions."""

import re
from collections import Counter, defaultdict
from fnmatch import fnmatchcase

import pandas as pd

from ..tables import DataError, some
from . import respondents
from .labels import as_list
from .melting import listed
from .table import NAMES, Given, Table, key
from .values import parsed, refuse

Pages = dict[str, list[str]]  # the columns of each question
_DASH = " [-–] "  # between a question and its statement, and possibly within either
_NO_RESPONSE = r"(?i).*(preview|test|spam).*|1|2|8|9|12|17"  # in `Status`, as words or as codes


def _import_id(text: str) -> str:
    """Qualtrics's own name for a column, from the third row. `QID1_DO_2` is where statement 2 was shown."""
    about = found if isinstance(found := parsed(text), dict) else {}
    return ":".join(str(about[n]) for n in ("ImportId", "choiceId") if n in about).replace("_DO:", "_DO_")


def has_items_in_columns(table: Table, given: Given) -> bool:
    """Whether a row is a whole response, and not one answer of an export that was reshaped."""
    return str(table.choose({"item": NAMES["item"]}, given).get("item", "column")).endswith("column")


def is_export(table: Table, given: Given) -> bool:
    """Whether the header is Qualtrics's. An export that has an item column was reshaped since."""
    if not table.has("ResponseId", "StartDate"):
        return False
    item = table.choose({"item": NAMES["item"]}, given).get("item", "column")
    return str(item).endswith("column")


def _matrices(ids: dict[str, str]) -> Pages:
    matrices = defaultdict(list)
    for column, name in ids.items():
        if "_DO_" not in name and (
            match := re.fullmatch(r"((?:\d+_)?\D.*)_x?\d+", name)
        ):  # a loop's number leads
            matrices[match[1]].append(column)
    tags = {matrix: columns[0].rpartition("_")[0] or matrix for matrix, columns in matrices.items()}
    uses = Counter(tags.values())
    return {tag if uses[tag] == 1 else matrix: matrices[matrix] for matrix, tag in tags.items()}


def _loops(ids: dict[str, str]) -> Pages:
    """The questions of Loop & Merge, which have a column for each turn: `1_Q5`, `2_Q5` and so on."""
    loops = defaultdict(list)
    turns = {
        column: found for column, name in ids.items() if (found := re.fullmatch(r"(\d+)_(Q(?:ID)?\d+)", name))
    }
    for column in sorted(turns, key=lambda column: int(turns[column][1])):
        loops[turns[column][2]].append(column)
    return {columns[0].partition("_")[2] or name: columns for name, columns in loops.items() if columns[1:]}


def _singles(cells: pd.DataFrame, ids: dict[str, str], wording: pd.Series) -> tuple[Pages, bool]:
    """Single questions that ask the same about different items, and whether that is plain."""
    titles = {c: wording.get(c) or c for c, name in ids.items() if re.fullmatch(r"Q(ID)?\d+", name)}
    families, worded = respondents.questions(cells, titles)
    pages = {name: list(family.values()) for name, family in families.items() if len(family) > 2}
    # Exported as numbers, the answers to any two questions look alike.
    coded = any(cells[columns].stack().str.fullmatch(r"[-\d.]*").all() for columns in pages.values())
    return pages, worded or not coded


def _pages(offered: Pages, ids: dict[str, str], answer: str | None, plain: bool) -> Pages:
    """The columns of each page: the only question, or those that `answer` lists. `Q1+Q2` is a page."""
    pages: Pages = {}
    for wanted in as_list(answer, offered) or [""]:
        found = {name: offered[name] for name in offered if not wanted or key(name) == key(wanted)}
        found = found or {
            n: offered[n] for n in offered if " " not in n and fnmatchcase(n.lower(), wanted.lower())
        }
        if set(wanted.split("+")) <= set(ids):
            found = {wanted: wanted.split("+")}
        elif answer and not found and (columns := listed(wanted, [c for c in ids if "_DO" not in ids[c]])):
            found = {wanted: columns}
        if not found or (not answer and (len(found) > 1 or not plain)):
            choose = f"one or more of {some(offered, 40)}, or " * bool(offered)
            remedy = f"Set `answer` to {choose}the columns of a page, such as Q1+Q2 or Q*."
            raise DataError(f"The questions to read are unclear. {remedy}", offered)
        pages |= found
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
    for tail in _tails(wording.get(column, "")):
        if len(worded := [c for c in orders.values() if tail in _tails(wording.get(c, ""))]) == 1:
            return worded[0]
    # A matrix numbers these columns by row, whatever its statements' ids. A slider numbers them by id.
    rows = _statements(matrix, ids)
    by_row = set(orders) == {str(row) for row in range(1, len(rows) + 1)}
    if found := orders.get(str(rows.index(number) + 1) if by_row and number in rows else number):
        return found
    raise DataError(f"None of {some(orders.values())} is the display order of {column!r}. Export again.")


def _statements(matrix: str, ids: dict[str, str]) -> list[str]:
    """The ids of a matrix's statements, from its first row to its last."""
    return [
        found[1] for name in ids.values() if (found := re.fullmatch(rf"{re.escape(matrix)}_(x?\d+)", name))
    ]


def _positions(cells: pd.DataFrame, ids: dict[str, str], column: str, wording: pd.Series) -> pd.Series | None:
    """Where each response saw a statement, blank if nowhere. None if no display order was exported."""
    if split := _split_order(column, ids, wording):
        return cells[split]
    matrix, _, number = ids[column].rpartition("_")
    for other in [other for other, name in ids.items() if name.endswith("_DO")]:
        shown = cells[other].str.split("|").explode()  # one column lists them all, by number or in words
        seen, names = set(shown) - {""}, [column]
        if ids[other] == f"{matrix}_DO":
            names = [tail for tail in _tails(wording.get(column, "")) if tail in seen][:1]
            rows = _statements(matrix, ids)
            places = [str(row) for row in range(1, len(rows) + 1)]
            by_id, by_row = (
                bool(seen & set(r)) and seen & {*rows, *places} <= set(r) for r in (rows, places)
            )
            if by_id and by_row and rows != places:
                raise DataError(
                    f"The numbers in {other!r} may be the statements' rows or their ids, which differ. "
                    "Export again with the choice text, or with the order split into columns."
                )
            names.append(places[rows.index(number)] if by_row and number in rows else number)
        elif column not in seen:
            continue
        place = (shown.groupby(level=0).cumcount() + 1)[shown.isin(names)]
        return place.groupby(level=0).first().astype("str").reindex(cells.index, fill_value="")
    return None


def _texts(columns: list[str], wording: pd.Series, is_matrix: bool) -> list[str]:
    """Each item's own words. They are blank where all have the same, as when the items are pictures."""
    texts = [wording.get(column, "") for column in columns]
    if is_matrix:
        texts = [re.split(_DASH, text, maxsplit=1)[-1] for text in texts]
    return texts if len(set(texts)) > 1 or len(texts) == 1 else [""] * len(texts)


def _note_participants(table: Table, cells: pd.DataFrame) -> None:
    """Point out a column of people's ids by which somebody responded twice."""
    for name in [
        name for name in cells if re.search(r"(?i)participant|prolific_?pid|worker|annotator", name)
    ]:
        if cells[name][cells[name] != ""].duplicated().any():
            remedy = f"If it names people, set `columns` to worker={name}."
            table.notes.append(
                f"Each response is taken for a worker, though some share their {name!r}. {remedy}"
            )


def read(table: Table, given: Given) -> tuple[pd.DataFrame, str]:
    """The judgments of a CSV, TSV or Excel export, and the questions that they answer."""
    heading = ~table.column("worker", "ResponseId").str.match("R_|FS_").cummax()
    above, cells = table.cells[heading], table.cells[~heading]
    if len(above) > 2:
        raise DataError(f"Row {above.index[2]:,} has no ResponseId that begins with R_. Export again.")
    wording, import_ids = (above.iloc[row] if row < len(above) else pd.Series() for row in (0, 1))
    ids = {column: _import_id(import_ids.get(column, "")) or column for column in cells}
    names = {"worker": ["ResponseId"], "page": ["ResponseId"], "time": ["StartDate"], "status": ["Status"]}
    chosen = table.choose(
        names, {role: name for role, name in given.items() if role not in ("label", "item")}
    )
    common = pd.DataFrame({role: table.column(role, name)[~heading] for role, name in chosen.items()})
    if "status" in common and "status" not in given:
        common["status"] = common["status"].str.fullmatch(_NO_RESPONSE).map({True: "rejected", False: "kept"})
    if "worker" not in given:
        _note_participants(table, cells)
    matrices, loops, (singles, plain) = _matrices(ids), _loops(ids), _singles(cells, ids, wording)
    offered, answer = matrices | loops, given.get("label")
    # A few single questions beside a larger matrix are about the respondent.
    longest = max(map(len, offered.values()), default=0)
    offered |= {n: columns for n, columns in singles.items() if len(columns) > longest or n == answer}
    parts, pages = [], _pages(offered, ids, answer, plain or longest > 0)
    table.offer(",".join(pages), offered)
    for page, columns in pages.items():
        together = page in matrices or page == "+".join(columns)
        everything = together or respondents.saw_everything(cells[columns])
        seen = (everything | (cells[columns] != "")).astype(int)
        places = seen.cumsum(axis=1).astype("str").where(seen > 0, "")
        for column, text in zip(columns, _texts(columns, wording, together), strict=True):
            if (position := _positions(cells, ids, column, wording)) is None:
                position = places[column]
                table.notes.append(respondents.ORDER_NOTE)
            label = cells[column].replace("-99", "")  # seen but not answered
            problem = f"answers {column!r}, which its display order lacks. Export without that order."
            refuse((position == "") & (label != ""), label, problem)
            parts.append(common.assign(batch=page, column=column, text=text, position=position, label=label))
        if not together:
            table.notes.append(
                f"The {len(columns):,} columns of {page!r} are items, and each response is one page."
            )
    rows = pd.concat(parts).query("position != ''")
    rows["item"] = table.with_cells(rows).column("item", given.get("item") or "column")
    table.taken["item"] = "column"
    if "batch" in given:  # the user's own pages, or none
        rows = (
            rows.assign(batch=common["batch"]) if given["batch"] else rows.drop(columns=["batch", "position"])
        )
    return rows.drop(columns="column"), ",".join(pages)
