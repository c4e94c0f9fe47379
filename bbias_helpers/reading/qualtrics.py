"""Qualtrics: a row for each response. A matrix is a page, and so is a loop or a run of like questions.

Two rows below the header give each column's `wording`, and its id, which the survey's author cannot change.
An id is `QID7` for a single question, `QID7_2` for a statement of a matrix, and `2_QID7` for a turn of a
loop. `QID7_DO` lists the order in which the statements were displayed, or `QID7_DO_2` gives one's place.

A *response* is one person's pass through the survey. A *matrix* asks one question about several *statements*,
which are our items. A *loop* repeats a question for each entry of a list. `given` maps our column names to
the columns that the user named, and its `label` is the setting `answer`.
"""

import re
from fnmatch import fnmatchcase

import pandas as pd

from ..tables import NO, DataError, as_list, some
from .table import Roles, Table, key, names_of
from .values import refuse

Pages = dict[str, list[str]]  # the columns of each question
_DASH = " [-–] "  # between a question and its statement, and possibly within either
_NO_RESPONSE = r"(?i).*(preview|test|spam).*|1|2|8|9|12|17"  # in `Status`, as words or as codes


def is_export(table: Table, given: Roles) -> bool:
    """Whether the header is Qualtrics's. An export that has an item column was reshaped since."""
    if not table.has("ResponseId", "StartDate"):
        return False
    return table.choose(names_of("item"), given).get("item", "column").endswith("column")


def _import_id(text: str) -> str:
    """Return a column's id from its cell of JSON."""
    found = re.findall(r'"(?:ImportId|choiceId)" *: *"?([^",}]+)', text)
    return ":".join(found).replace("_DO:", "_DO_")


def _grouped(ids: pd.Series, pattern: str, number: str) -> Pages:
    """Group the columns by the part of their id that a `pattern` captures.

    A group is named as its first column without the `number`, or by its id if that name is taken.
    """
    pages: Pages = {}
    for name, members in ids.groupby(ids.str.extract(pattern)[0], sort=False):
        columns = list(members.index)
        tag = re.sub(number, "", columns[0])
        pages[name if tag in (*columns, *pages) else tag] = columns
    return pages


def _pages(table: Table, offered: Pages, singles: pd.Series, answer: str) -> Pages:
    """Return the pages that `answer` lists, or else the only one of those `offered`.

    `answer` may name or match questions, join columns as `Q1+Q2`, or match the names or the wording of
    single questions, which are then one page. `singles` holds that wording by column.
    """
    # Single questions that open with the same words are offered too, unless a matrix is larger.
    openings = singles.str.extract(r"^([^ ,]+(?: [^ ,]+){0,2})")[0].value_counts()
    choices = [*offered, *openings.index[openings > max([2, *map(len, offered.values())])] + "*"]
    pages = {} if answer or len(choices) > 1 else offered
    for wanted in as_list(answer, offered):
        pattern = key(wanted)
        found = {name: offered[name] for name in offered if fnmatchcase(key(name), pattern)}
        if set(wanted.split("+")).issubset(table.cells):
            found = {wanted: wanted.split("+")}
        alike = [one[0] for one in singles.items() if any(fnmatchcase(key(text), pattern) for text in one)]
        pages |= found or {wanted: alike}
    if not (pages and all(pages.values())):
        raise DataError(
            "The questions to read are unclear. Set `answer` to the columns of a page, such as Q1+Q2 or Q*, "
            f"or to some of the questions that were found: {some(choices, 40) or 'none'}.",
            choices,
        )
    table.question([",".join(pages)], choices)
    return pages


def _statements(text: str) -> list[str]:
    """Return each text that follows a dash in a column's wording. One of them is the column's statement.

    `Is it spam? - Buy - now` gives `Buy - now` and `now`, since a question may hold a dash too.
    """
    return re.findall(f"(?s){_DASH}(?=(.*))", text)


def _suffixes(ids: pd.Series, start: str) -> dict[str, str]:
    """Return the columns whose id is `start` and a number, under that number."""
    numbers = ids.str.extract(rf"^{re.escape(start)}_(x?\d+)$")[0].dropna()
    return {number: column for column, number in numbers.items()}


def _positions(cells: pd.DataFrame, ids: pd.Series, wording: pd.Series, column: str) -> pd.Series | None:
    """Return where each response saw a column, blank if nowhere. Return None if no order was exported."""
    matrix, _, number = ids[column].rpartition("_")
    statements = _statements(wording[column])
    rows = {own: str(row) for row, own in enumerate(_suffixes(ids, matrix), 1)}
    row = rows.get(number, number)

    # The order may be split, with a column for each statement.
    split = _suffixes(ids, f"{matrix}_DO")
    if split:
        for statement in statements:
            worded = [order for order in split.values() if statement in _statements(wording[order])]
            if len(worded) == 1:
                return cells[worded[0]]
        # A matrix numbers these columns by row, whatever its statements' ids. A slider numbers them by id.
        order = split.get(row if set(split) == set(rows.values()) else number)
        if not order:
            raise DataError(f"No column holds the display order of {column!r}. Export again.")
        return cells[order]
    for order in cells:
        if order.endswith(f"_DO_{column}"):
            return cells[order]

    # Otherwise one column lists all that was shown, by number or in words.
    for order in ids.index[ids.str.endswith("_DO")]:
        shown = cells[order].str.split("|").explode()
        names = [column]
        if ids[order] == f"{matrix}_DO":
            names = [statement for statement in statements if statement in shown.array][:1]
            if not names and number != row and shown.str.isdecimal().any():
                raise DataError(
                    f"The numbers in {order!r} may be the statements' rows or their ids, which differ. "
                    "Export again with the choice text, or with the order split into columns."
                )
            names.append(number)
        elif column not in shown.array:
            continue
        place = (shown.groupby(level=0).cumcount() + 1)[shown.isin(names)]
        return place.groupby(level=0).first().astype("str").reindex(cells.index, fill_value="")
    return None


def read(table: Table, given: Roles) -> pd.DataFrame:
    """Return the judgments of a CSV, TSV or Excel export."""
    is_response = table.column("ResponseId").str.match("R_|FS_").cummax()
    above = table.cells[~is_response]
    if len(above) > 2:
        raise DataError(f"Row {above.index[2]:,} has no ResponseId that begins with R_. Export again.")
    above = above.reset_index(drop=True).reindex([0, 1], fill_value="")
    wording = above.iloc[0]
    ids = pd.Series({column: _import_id(text) or column for column, text in above.iloc[1].items()})
    cells = table.cells = table.cells[is_response]

    names = {"worker": "ResponseId", "page": "ResponseId", "time": "StartDate", "status": "Status"}
    responses = table.pick(table.choose(names, given | {"label": "", "item": ""}))
    responses["status"] = responses.get("status", "")
    if "status" not in given:
        responses["status"] = (
            responses["status"].str.fullmatch(_NO_RESPONSE).map({True: "rejected", False: ""})
        )
    for name, people in cells.filter(regex=r"(?i)participant|prolific_?pid|worker|annotator").items():
        if "worker" not in given and people[people != ""].duplicated().any():
            table.notes.append(
                f"Each response is taken for a worker, though some share their {name!r}. "
                f"If it names people, set `columns` to worker={name}."
            )

    matrices = _grouped(ids, r"^(?!.*_DO_)((?:\d+_)?\D.*)_x?\d+$", "_[^_]*$")
    loops = _grouped(ids, r"^\d+_(Q(?:ID)?\d+)$", "^[^_]*_")
    singles = wording[ids.str.fullmatch(r"Q(ID)?\d+")]
    parts = []
    for page, columns in _pages(table, matrices | loops, singles, given.get("label", "")).items():
        texts = wording[columns]
        is_one_screen = page in matrices or page == "+".join(columns)
        if is_one_screen:
            texts = texts.replace(f"(?s)^.*?{_DASH}", "", regex=True)
        else:
            table.notes.append(
                f"The columns of {page!r} are items, and each response is one page. Without a display order, "
                "an empty cell is taken for an item that was not shown. If everyone saw all of them, join "
                "their columns in `answer`, as in Q1+Q2."
            )
        if texts.nunique() == 1 < len(texts):  # as when the items are pictures
            texts[:] = ""
        seen = is_one_screen | (cells[columns] != "")
        in_column_order = seen.cumsum(axis=1).astype("str").where(seen, "")
        for column, text in texts.items():
            position = _positions(cells, ids, wording, column)
            if position is None:
                position = in_column_order[column]
                table.notes.append("No display order was exported, so position is the order of the columns.")
            label = cells[column].replace("-99", "")  # seen but not answered
            problem = f"answers {column!r}, which its display order lacks. Export without that order."
            refuse((position == "") & (label != ""), label, problem)
            batch = responses.get("batch", page)
            parts.append(
                responses.assign(batch=batch, column=column, text=text, position=position, label=label)
            )

    rows = pd.concat(parts).query("position != ''").sort_index(kind="stable")
    if table.has("Finished"):  # what a respondent left before reaching is no unticked box
        has_left = table.column("Finished").str.lower().isin(NO).loc[rows.index]
        rows.loc[has_left & (rows["label"] == "") & (rows["status"] == ""), "status"] = "blank"
    table.taken["item"] = "column"
    rows["item"] = table.with_cells(rows).column(given.get("item") or "column", "item")
    return rows.drop(columns=["column", "batch", "position"] if given.get("batch") == "" else "column")
