"""Suggest settings for a file that cannot be read without them.

Everything here is a guess from names and cells. So nothing here is ever applied: a person confirms it first.

`cells` is a table's cells as text. `given` maps our column names to the columns that the user named. A
*layout* is how a table holds its answers: `long` has a row for each answer, `wide` a column for each
annotator, `respondents` a row for each person, `pages` a row for each page of items, `files` a file for each
annotator, and `nested` a list of votes in each item's row. The shares and counts in the tests below are rules
of thumb.
"""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd

from ..tables import class_key
from . import paths, slots
from .families import ID_NAMES, RATER, named
from .settings import listing
from .table import NAMES, Roles, Table, known_names

SAMPLE = 2000  # rows that a column is judged by
# A column that is never outvoted is taken for the majority's answer, and not for an annotator, if every other
# column is outvoted at least this often.
OUTVOTED = 10
# Words in the names of columns that hold ids, combined answers, anything else that is no annotator's answer,
# times, people and answers.
IDS = "ids?|key|no|nr|index|idx|uid|ref|unnamed|filename"
RESULTS = r"final|gold|truth|majority|consensus|adjudicat\w+|resolved|merged|combined|summary|decision"
ASIDES = (
    rf"{RESULTS}|agree\w*|mean|average|avg|median|total|sum|same|notes?|comments?|remarks?|reason\w*|conf|confidence"
    "|sure|seconds|duration|rt|time|date|timestamp|split|source|age|gender|feedback|is|status|error"
)
_TIME = "time|timestamp|date"
PERSON = "worker|annotator|rater|coder|judge|labeler|user|participant|respondent|evaluator|reviewer|prolific"
_ANSWER = "(label|answer|response|judge?ment|annotation|vote|rating|score|choice|verdict|value)s?"


def mentions(name: str, words: str) -> bool:
    """Whether a name holds one of some words, as `finalLabel` holds `final`. A sentence does not count."""
    parts = re.findall(r"[A-Z]?[^\W\dA-Z_]+|[A-Z]+", name)
    return name.count(" ") < 3 and any(re.fullmatch(words, part.lower()) for part in parts)


def _is_distinct(cells: pd.Series) -> bool:
    """Whether nearly every row has a value of its own."""
    return cells.nunique() > 0.8 * len(cells)


def _is_prose(cells: pd.Series) -> bool:
    """Whether a column holds many different sentences."""
    return cells.str.match(r"[^\[{]*\D \S+ \D").mean() > 0.9 and cells.nunique() > min(len(cells) / 2, 9)


def shape(name: str) -> str:
    """Return what the columns of one question share: the name, less its numbers and any item in brackets."""
    return re.sub(r" \(\d+\)$|\.\d+$|\s*\[.*\]$|\d+", "", name)


def lacks_header(table: Table) -> bool:
    """Whether the names of a file's columns look like the cells below them."""
    if table.index is not None or list(table.cells)[:2] == ["1", "2"]:
        return False
    return all(
        {"Unnamed:", *map(shape, cells)}.issuperset(shape(name).split())
        or (name.count(" ") > 2 and _is_prose(cells))
        for name, cells in table.cells.head(100).items()
    )


def _in_other_words(cells: pd.DataFrame) -> list[str]:
    """Return the columns whose values seldom occur in any other column, such as remarks among annotators.

    A column with few values is not judged. Where most columns hold many different numbers, as from a slider,
    those columns are not returned, since such answers seldom match exactly.
    """
    said = {name: list(map(class_key, filter(None, column))) for name, column in cells.items()}
    n_columns = Counter(value for values in said.values() for value in set(values))
    varied = [name for name in said if len(set(said[name])) > 5]
    sliders = [name for name in varied if not re.search(r"[^-\d.,]", "".join(said[name]))]
    return [
        name
        for name, values in said.items()
        if (name in varied or len(values) >= 10 or len("".join(values)) > 100)
        and np.mean([n_columns[value] > 1 for value in (set(values) if name in sliders else values)]) < 0.4
        and not (name in sliders and 2 * len(sliders) > len(said))
    ]


def _never_outvoted(cells: pd.DataFrame) -> list[str]:
    """Return the column that is always with the majority, if each of the others is often outvoted."""
    support = cells.apply(lambda column: cells.eq(column, axis=0).sum(axis=1)).mask(cells == "")
    outvoted = support.lt(support.max(axis=1), axis=0).sum()
    seldom = outvoted[outvoted < OUTVOTED]
    return list(support[seldom.index].dropna(axis=1)) if list(seldom) == [0] else []


def answer_columns(cells: pd.DataFrame) -> list[str]:
    """Return the columns that seem to hold the answers to one question.

    There is one for each annotator if a row is an item, and one for each item if a row is a respondent.
    """
    is_first_label = "label_2" in cells and "label_1" not in cells  # then `label` is one of them
    names = [name for name in cells if not mentions(name, f"{ASIDES}|{IDS}|consent")]
    cells = cells[[name for name in names if is_first_label or not known_names([name])]].head(SAMPLE)
    cells = cells.drop(columns=_in_other_words(cells))
    # Several questions show as equal groups of like names, such as `rater1_tone` or `Imke_tone`.
    for question_of in (shape, lambda name: re.split("[ _]", name)[-1]):
        questions = cells.columns.map(question_of)
        if not questions.is_unique and questions.value_counts().nunique() == 1:
            cells = cells.loc[:, questions == questions[0]]
    majority = _never_outvoted(cells) if 2 < cells.shape[1] <= 30 else []
    return [name for name in cells if name not in majority or RATER.fullmatch(name)]


def sheets(tables: list[Table]) -> str:
    """Suggest which sheets to read: of the sets of sheets with the same columns, that with most cells."""
    tables = [table for table in tables if not mentions(table.sheet, RESULTS)] or tables
    best = max(tables, key=lambda table: table.cells.size * sum(other.has(*table.cells) for other in tables))
    return listing([table.sheet for table in tables if table.has(*best.cells)])


def shared_column(tables: list[Table], names: Iterable[str]) -> str | None:
    """Return the column that tells each table's rows apart, and whose values the tables share most."""
    cells = pd.concat(table.cells for table in tables)
    names = [name for name in names if _is_distinct(tables[0].cells[name])]
    if len(tables) > 1:  # small numbers may only count each file's rows
        names = [name for name in names if not cells[name].str.fullmatch(r"[\d.]{1,5}").any()]
    return min(names, key=cells.nunique().get, default=None)


def _listed_votes(cells: pd.DataFrame) -> dict:
    """Return the paths to the `answer` and perhaps the `worker`, if each row seems to list its votes."""
    found = [path.replace("[0]", paths.EVERY, 1) for path in paths.within(cells) if "[0]" in path]
    for name, column in cells.items():
        if column.str.match(r"\[[^{\]]|\{|[^,;|]{1,20}[,;|]").mean() > 0.5 and not _is_prose(column):
            found.append(name + paths.EVERY)
    votes: dict = {}
    for path in found:
        if mentions(path.rpartition("].")[2], f"({PERSON})s?"):
            votes.setdefault("worker", path)
        elif mentions(paths.last_step(path), _ANSWER):
            votes.setdefault("answer", path)
    return votes if "answer" in votes else {}


def _slots(cells: pd.DataFrame) -> dict:
    """Return the numbered columns of the `answer` and of the `item`, if each row seems to be a page."""
    families = slots.families(cells).items()
    variety = pd.Series(
        {name: cells[[*one.values()]].stack().nunique() for name, one in families if len(one) > 1}
    )
    return {"answer": variety.idxmin(), "item": variety.idxmax()} if variety.max() > 2 * variety.min() else {}


def _crossing(cells: pd.DataFrame, other: pd.Series) -> str | None:
    """Return the column that seems to hold the items if `other` holds the workers, or the other way round.

    Its values repeat, but each seldom comes twice with the same value of `other`.
    """
    names = [
        name
        for name, column in cells.items()
        if _is_distinct(column + "|" + other) and not (column.is_unique or mentions(name, _ANSWER))
    ]
    return max(names, key=lambda name: (mentions(name, f"item|{IDS}"), -cells[name].nunique()), default=None)


def _answer(tables: list[Table], cells: pd.DataFrame) -> str | None:
    """Return the one column or path, among those of `cells`, that seems to hold the answers."""
    table, *others = tables
    merit = {}
    for name in [*cells, *paths.within(cells)][:100]:
        values = table.column(name)
        # A column that is the same in two annotators' files came with the items.
        is_uploaded = others and values.equals(others[0].cells.get(name))
        is_content = (
            mentions(name, f"{ASIDES}|text|group") or _is_prose(values) or values.str.match(r"\[?\{").any()
        )
        variety = values[values != ""].nunique()
        if variety > 1 and not (is_uploaded or is_content):
            merit[name] = (mentions(paths.last_step(name), _ANSWER), -variety)
    answer = max(merit, key=merit.__getitem__, default=None)
    if answer and "Zone Type" in cells:  # Gorilla also writes rows for what is only shown
        answer += f"[Zone Type={max(cells['Zone Type'], key=lambda zone: 'response' in zone)}]"
    return answer


def suggest(tables: list[Table], given: Roles, layout: str | None) -> dict:
    """Return the changes to the settings under which some tables would most likely be read rightly."""
    table = tables[0]
    if lacks_header(table):
        return {"header": False, "answer": ""}
    cells = table.cells.head(SAMPLE)
    names = list(cells.filter(regex=rf"(?i)^({PERSON})[ _]?\d*$"))
    labels = list(cells.filter(regex=rf"(?i)^{_ANSWER}[ _]?\d*$"))
    if len(names) == len(labels) > 1:  # a column of names beside each column of answers
        return {"layout": "wide", "answer": listing(labels), "worker": listing(names)}

    # What the columns seem to hold.
    first = cells.columns[0]
    people = [name for name in cells if mentions(name, PERSON) and not RATER.search(name)]
    worker = given.get("worker") or next((name for name in people if (cells[name] > "").mean() > 0.9), None)
    item = given.get("item") or table.find("item", ID_NAMES)
    texts = [name for name in cells if _is_prose(cells[name])]
    spare = cells.drop(columns=[worker, item, *texts, *given.values()], errors="ignore")
    asked = list(named(table, given.get("label", "")).values())
    alike = answer_columns(cells[asked] if asked else spare)
    # Two columns that both repeat, but never repeat a pair of values, are workers and items.
    is_crossed = cells[first].nunique() < len(cells) / 5 and not cells.iloc[:, :2].duplicated().any()
    has_several = len(alike) > 1 and (item or texts or not is_crossed)
    votes = _listed_votes(cells)
    page = _slots(spare)
    # A bare table is the only one, and nothing in it shows that its rows are items.
    is_bare = table.alone and not (table.has_own_index or item or texts or votes)

    # The layout that fits them.
    if layout:
        pass
    elif is_bare and len(alike) > max(2 * len(cells), 9):
        layout = "respondents"  # a few coders in rows, and many items in columns
        worker = first
        alike = [name for name in alike if name != first]
    elif table.has_own_index and RATER.fullmatch(str(table.index[0])):
        layout = "respondents"
    elif "worker" in votes or (votes and not worker and table.alone):
        layout = "nested"
    elif any(map(RATER.search, alike)) or (
        asked and has_several and item in cells and _is_distinct(cells[item])
    ):
        layout = "wide"
    elif worker and page:
        layout = "pages"
    elif (
        has_several
        and not item
        and (_is_distinct(cells[worker]) if worker in cells else mentions(first, _TIME))
    ):
        layout = "respondents"
    elif worker or (table.alone and not has_several and not _is_distinct(cells.get(item, cells[first]))):
        layout = "long"
    else:
        layout = "wide" if has_several else "files"

    # The columns that this layout needs.
    changes: dict = {"layout": layout}
    if layout == "long":
        if first == "1":  # with no header, the workers are likely to be fewer than the items
            first = cells.iloc[:, :2].nunique().idxmin()
        worker = worker or (_crossing(spare, cells[item]) if item in cells else first)
        if "item" not in given and (not item or cells[item].is_unique):
            item = _crossing(cells, table.column(worker or "row", "worker")) or item
        changes["item"] = item
    if layout in ("long", "pages", "respondents"):
        changes["worker"] = worker
    elif not item:
        ids = [name for name in spare if mentions(name, IDS)] if table.alone else cells
        # Failing an id column, the rows of a single table are its items, and `numbering` is their name.
        changes["item"] = shared_column(tables, ids) or (table.alone and table.numbering)
    if texts and table.alone and "text" not in given and not table.named(NAMES["text"]):
        changes["text"] = texts[0]
    if layout not in ("long", "files"):
        changes |= {"nested": votes, "pages": page}.get(layout, {"answer": listing(alike)})
    elif "label" not in given:
        changes["answer"] = _answer(tables, spare.drop(columns=changes.values(), errors="ignore"))
    return {name: value for name, value in changes.items() if value}
