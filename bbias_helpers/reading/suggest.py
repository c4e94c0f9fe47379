"""Suggest settings for a file that cannot be read without them.

Everything here is a guess from names and cells. So nothing here is ever applied: a person confirms it first.
"""

import re
from collections import Counter

import numpy as np
import pandas as pd

from ..tables import class_key
from . import paths, slots
from .families import ID_NAMES, RATER, named
from .settings import Settings, listing
from .table import Given, Table, known_names

SAMPLE = 2000  # rows that a column is judged by
OUTVOTED = 10  # times that every other annotator is outvoted, before one who never is stands out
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


def is_distinct(cells: pd.Series) -> bool:
    """Whether nearly every row has a value of its own."""
    return cells.nunique() > 0.8 * len(cells)


def _is_prose(cells: pd.Series) -> bool:
    """Whether a column holds many different sentences."""
    return cells.str.match(r"[^\[{]*\D \S+ \D").mean() > 0.9 and cells.nunique() > min(len(cells) / 2, 9)


def shape(name: str) -> str:
    """What the columns of one question share: the name, less its numbers and any item in brackets."""
    return re.sub(r" \(\d+\)$|\.\d+$|\s*\[.*\]$|\d+", "", name)


def lacks_header(table: Table) -> bool:
    """Whether the names of a file's columns look like the cells below them."""
    return (
        table.index is None
        and list(table.cells)[:2] != ["1", "2"]
        and all(
            set(shape(name).split()) <= {"Unnamed:", *map(shape, cells)}
            or (_is_prose(cells) and name.count(" ") > 2)
            for name, cells in table.cells.head(100).items()
        )
    )


def _unlike(cells: pd.DataFrame) -> list[str]:
    """The columns with enough values that hardly occur in any other. The numbers of a slider need not."""
    said = {name: [class_key(value) for value in column if value] for name, column in cells.items()}
    spread = Counter(value for values in said.values() for value in set(values))
    varied = [name for name in said if len(set(said[name])) > 5]
    sliders = [name for name in varied if not re.search(r"[^-\d.,]", "".join(said[name]))]
    return [
        name
        for name, values in said.items()
        if (name in varied or len(values) >= 10 or len("".join(values)) > 100)
        and np.mean([spread[value] > 1 for value in (set(values) if name in sliders else values)]) < 0.4
        and not (name in sliders and 2 * len(sliders) > len(said))
    ]


def _never_outvoted(cells: pd.DataFrame) -> list[str]:
    """The one column that is always with the majority, while each of the others is often outvoted."""
    support = cells.apply(lambda column: cells.eq(column, axis=0).sum(axis=1)).mask(cells == "")
    outvoted = support.lt(support.max(axis=1), axis=0).sum()
    seldom = outvoted[outvoted < OUTVOTED]
    return list(support[seldom.index].dropna(axis=1)) if list(seldom) == [0] else []


def answer_columns(cells: pd.DataFrame) -> list[str]:
    """The columns that seem to answer one question: its annotators, or else its items."""
    is_first_label = "label_2" in cells and "label_1" not in cells
    names = [name for name in cells if not mentions(name, f"{ASIDES}|{IDS}") and "consent" not in name]
    cells = cells[[name for name in names if is_first_label or not known_names([name])]].head(SAMPLE)
    cells = cells.drop(columns=_unlike(cells))
    # Several questions show as equal groups of like names, such as `rater1_tone` or `Imke_tone`.
    for question_of in (shape, lambda name: re.split("[ _]", name)[-1]):
        questions = cells.columns.map(question_of)
        if not questions.is_unique and questions.value_counts().nunique() == 1:
            cells = cells.loc[:, questions == questions[0]]
    majority = _never_outvoted(cells) if 2 < cells.shape[1] <= 30 else []
    return [name for name in cells if name not in majority or RATER.fullmatch(name)]


def sheets(tables: list[Table]) -> str:
    """The sheets that have the columns of some sheet, where those hold the most cells between them."""
    tables = [table for table in tables if not mentions(table.sheet, RESULTS)] or tables
    groups = {table.sheet: [other.sheet for other in tables if other.has(*table.cells)] for table in tables}
    return listing(groups[max(tables, key=lambda table: table.cells.size * len(groups[table.sheet])).sheet])


def shared_column(tables: list[Table], names: list[str]) -> str | None:
    """The column that tells each table's rows apart, and whose values the tables share most."""
    cells = pd.concat([table.cells for table in tables])
    names = [name for name in names if is_distinct(tables[0].cells[name])]
    if len(tables) > 1:  # small numbers may only count each file's rows
        names = [name for name in names if not cells[name].str.fullmatch(r"[\d.]{1,5}").any()]
    return min(names, key=cells.nunique().get, default=None)


def _lists(cells: pd.DataFrame) -> Settings:
    """The paths to the votes and to their workers, if each row seems to list them."""
    found = [path.replace("[0]", paths.EVERY, 1) for path in paths.within(cells) if "[0]" in path]
    for name, column in cells.items():
        if column.str.match(r"\[[^{\]]|\{|[^,;|]{1,20}[,;|]").mean() > 0.5 and not _is_prose(column):
            found.append(name + paths.EVERY)
    people = [path for path in found if mentions(path.rpartition("].")[2], f"({PERSON})s?")]
    votes = [path for path in found if path not in people and mentions(paths.last_step(path), _ANSWER)]
    return dict(zip(["answer", "worker"], votes[:1] + people[:1], strict=False)) if votes else {}


def _slots(cells: pd.DataFrame) -> Settings:
    """The numbered columns that hold the answers and the items, if each row seems to be a page."""
    families = {name: list(one.values()) for name, one in slots.families(cells).items() if len(one) > 1}
    variety = pd.Series({name: cells[columns].stack().nunique() for name, columns in families.items()})
    return {"answer": variety.idxmin(), "item": variety.idxmax()} if variety.max() > 2 * variety.min() else {}


def _crossing(cells: pd.DataFrame, other: pd.Series) -> str | None:
    """The column that repeats its values, but seldom beside the same value of the `other`."""
    names = [name for name in cells if not mentions(name, _ANSWER) and is_distinct(cells[name] + other)]
    names = [name for name in names if not cells[name].is_unique]
    return max(names, key=lambda name: (mentions(name, f"item|{IDS}"), -cells[name].nunique()), default=None)


def _answer(table: Table, cells: pd.DataFrame) -> str | None:
    """The one column or path that seems to hold the answers."""
    merit = {}
    for name in [*cells, *paths.within(cells)][:100]:
        values = table.column("label", name).head(SAMPLE)
        variety = len(set(values) - {""})
        if variety > 1 and not (
            mentions(name, f"{ASIDES}|text|group") or _is_prose(values) or values.str.match(r"\[?\{").any()
        ):
            merit[name] = (mentions(paths.last_step(name), _ANSWER), -variety)
    return max(merit, key=merit.__getitem__, default=None)


def suggest(tables: list[Table], given: Given, layout: str) -> Settings:
    """The changes to the settings under which some tables would most likely be read rightly."""
    table = tables[0]
    if lacks_header(table):
        return {"header": False, "answer": ""}
    cells = table.cells.head(SAMPLE)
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
    several = len(alike) > 1 and not (is_crossed and not item and not texts)
    votes = _lists(cells)
    page = _slots(spare)
    names = [name for name in cells if re.fullmatch(rf"(?i)({PERSON})[ _]?\d*", name)]
    labels = [name for name in cells if re.fullmatch(rf"(?i){_ANSWER}[ _]?\d*", name)]
    if len(names) == len(labels) > 1:
        return {"layout": "wide", "answer": listing(labels), "worker": listing(names)}
    if layout:
        pass
    elif (
        table.alone
        and not (table.has_own_index or item or texts or votes)
        and len(alike) > max(2 * len(cells), 9)
    ):
        layout = "respondents"  # a few coders in rows, and many items in columns
        worker = first
        alike = [name for name in alike if name != first]
    elif table.has_own_index and RATER.fullmatch(table.column("worker", "index").iloc[0]):
        layout = "respondents"
    elif "worker" in votes or (votes and not worker and table.alone):
        layout = "nested"
    elif any(map(RATER.search, alike)) or (asked and several and item in cells and is_distinct(cells[item])):
        layout = "wide"
    elif worker and page:
        layout = "pages"
    elif several and not item and (is_distinct(cells[worker]) if worker in cells else mentions(first, _TIME)):
        layout = "respondents"
    elif worker or (table.alone and not several and not is_distinct(cells.get(item, cells[first]))):
        layout = "long"
    else:
        layout = "wide" if several else "files"

    changes: Settings = {"layout": layout}
    if layout == "long":
        if first == "1":  # with no header, the workers are likely to be fewer than the items
            first = cells.iloc[:, :2].nunique().idxmin()
        worker = worker or (_crossing(spare, cells[item]) if item in cells else first)
        if "item" not in given and (not item or cells[item].is_unique):
            changes["item"] = _crossing(cells, table.column("worker", worker or "row")) or item
        else:
            changes["item"] = item
    elif layout in ("wide", "nested", "files") and not item:
        ids = [name for name in spare if mentions(name, IDS)] if table.alone else list(cells)
        changes["item"] = shared_column(tables, ids) or (table.alone and table.numbering)
    if layout in ("long", "pages", "respondents"):
        changes["worker"] = worker
    if texts and table.alone and "text" not in given and not table.named("text"):
        changes["text"] = texts[0]
    if layout not in ("long", "files"):
        changes |= {"nested": votes, "pages": page}.get(layout, {"answer": listing(alike)})
    elif "label" not in given:
        if not table.alone:  # a column that is the same in two annotators' files came with the items
            spare = spare.drop(
                columns=[name for name in spare if table.cells[name].equals(tables[1].cells.get(name))]
            )
        changes["answer"] = _answer(table, spare.drop(columns=changes.values(), errors="ignore"))
        if changes["answer"] and "Zone Type" in cells:  # Gorilla also writes rows for what is only shown
            changes["answer"] += f"[Zone Type={max(cells['Zone Type'], key=lambda zone: 'response' in zone)}]"
    return {name: value for name, value in changes.items() if value}
