"""Suggest settings for a file that cannot be read without them.

Everything here is a guess from names and cells. So nothing here is ever applied: a person confirms it first.
"""

import re
from collections import defaultdict
from itertools import combinations

import numpy as np
import pandas as pd

from ..tables import class_key
from . import paths, slots
from .families import ID_NAMES, RATER, WORKER_NAMES, named
from .settings import Settings, listing
from .table import Given, Table, known_names

SAMPLE = 2000  # rows that a column is judged by
OUTVOTED = 10  # times that every other annotator is outvoted, before one who never is stands out
RESULTS = r"final|gold|truth|majority|consensus|adjudicat\w+|resolved|merged|combined|summary|decision"
_ASIDES = (
    rf"{RESULTS}|agree\w*|mean|average|avg|median|total|notes?|comments?|remarks?|reason\w*|conf|confidence"
)
_ASIDES += "|sure|seconds|duration|rt|time|date|timestamp|split|source|age|gender|consent|feedback|is"
_PEOPLE = r"(worker|annotator|rater|coder|judge|labeler|user|participant|respondent|evaluator|reviewer)s?"
_PEOPLE += "|who|username|email|prolific"
_ANSWERS = r"(label|answer|response|judge?ment|annotation|vote|rating|score|choice|verdict|value)s?"
IDS = "id|key|no|nr|index|idx|ids|uid|ref|unnamed|filename"


def mentions(name: str, words: str) -> bool:
    """Whether a short name holds one of some words, as `finalLabel` holds `final`."""
    parts = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    return any(re.fullmatch(words, part) for part in parts)


def is_aside(name: str) -> bool:
    """Whether a name suggests something about the answers, such as their majority or a remark."""
    return len(name.split()) < 5 and mentions(name, _ASIDES) or mentions(name, "consent|comments")


def is_distinct(cells: pd.Series) -> bool:
    """Whether nearly every row has a value of its own."""
    return cells[cells != ""].nunique() > 0.8 * len(cells)


def is_prose(cells: pd.Series) -> bool:
    """Whether a column holds many different sentences."""
    return cells.str.match(r"[^\[{]\S*\s+\S+\s+\S").mean() > 0.5 and cells.nunique() > min(len(cells) / 2, 12)


def _shape(name: str) -> str:
    """What the columns of one question share: the name, less its numbers and any item in brackets."""
    return re.sub(r" \(\d+\)$|\.\d+$|\s*\[.*\]$|\d+", "", name)


def questions(names: list[str]) -> list[list[str]]:
    """The names in groups that seem to ask one question each, the largest first."""
    by_shape = defaultdict(list)
    by_ending = defaultdict(list)
    for name in names:
        by_shape[_shape(name)].append(name)
        by_ending[re.split("[ _.]", name)[-1]].append(name)
    groups = by_ending if min(map(len, by_ending.values()), default=0) > 1 else by_shape
    if len(by_shape) < len(names):
        groups = by_shape
    return sorted(groups.values(), key=len, reverse=True)


def unlike(cells: pd.DataFrame) -> list[str]:
    """The columns whose values mostly occur in no other column. The numbers of a slider need not."""
    values = cells.mask(cells == "").melt().dropna()
    values["value"] = values["value"].map(class_key)
    values["shared"] = values.groupby("value")["variable"].transform("nunique") > 1
    values["number"] = values["value"].str.fullmatch(r"-?[\d.,]+")
    columns = values.groupby("variable")
    numeric = columns["number"].mean() > 0.9
    sliders = numeric & (columns["value"].nunique() > columns.size() / 3)
    odd = columns["shared"].mean() < 0.3
    if 2 * sliders.sum() > numeric.sum() > 1:
        odd &= ~numeric
    return list(odd.index[odd])


def never_outvoted(cells: pd.DataFrame) -> list[str]:
    """The one column that is always with the majority, while each of the others is often outvoted."""
    if not 2 < cells.shape[1] <= 30:
        return []
    votes = pd.factorize(cells.mask(cells == "").to_numpy().ravel())[0].reshape(cells.shape)
    given = votes >= 0
    support = (votes[:, :, None] == votes[:, None, :]).sum(axis=2) * given
    outvoted = (given & (support < support.max(axis=1, keepdims=True))).sum(axis=0)
    least, second = np.argsort(outvoted)[:2]
    stands_out = outvoted[least] == 0 and outvoted[second] >= OUTVOTED
    return [cells.columns[least]] if stands_out and given[:, least].mean() > 0.9 else []


def lacks_header(table: Table) -> bool:
    """Whether the names of a file's columns look like the cells below them."""
    if table.index is not None or list(table.cells) == [str(n + 1) for n in range(table.cells.shape[1])]:
        return False
    cells = table.cells.head(200)
    return all(
        _shape(name) in {"Unnamed: ", *map(_shape, cells[name])} or is_prose(cells[name]) and " " in name
        for name in cells
    )


def sheets(tables: list[Table], answer: str) -> str:
    """The sheets that have the answer's column, or else those like the commonest kind of sheet."""
    tables = [table for table in tables if not mentions(table.sheet, RESULTS)] or tables
    alike = [[one for one in tables if one.has(*table.cells)] for table in tables if table.cells.shape[1] > 1]
    answered = [table for table in tables if named(table, answer)]
    best = answered or max(alike or [tables], key=lambda group: sum(table.cells.size for table in group))
    return listing(dict.fromkeys(table.sheet for table in best))


def shared_column(tables: list[Table], names: list[str]) -> str | None:
    """The column that tells each table's rows apart, and whose values the tables share most."""
    names = [name for name in names if all(name in t.cells and is_distinct(t.cells[name]) for t in tables)]

    def merit(name: str) -> tuple[bool, int, bool]:
        cells = pd.concat([table.cells[name] for table in tables])
        counts_rows = len(tables) > 1 and cells.str.fullmatch(r"\d{1,4}").all()
        return not counts_rows, -cells.nunique(), mentions(name, IDS)

    return max(names, key=merit, default=None)


def _answer_columns(cells: pd.DataFrame, layout: str) -> list[str]:
    """The columns that seem to be the annotators of one question, or its items."""
    names = [name for name in cells if not is_aside(name) and (cells[name] != "").any()]
    names = [name for name in names if layout == "respondents" or not mentions(name, IDS)]
    if "label_1" in names or "label_2" not in names:
        names = [name for name in names if not known_names([name])]
    odd = unlike(cells[names]) if names else []
    alike = [name for name in names if name not in odd]
    groups = questions(alike)
    if groups and len(groups[0]) > 1 and (layout == "wide" or len(groups[0]) > len(alike) / 4):
        # Models often stand beside numbered people, under names such as `gpt-4o`.
        models = [group[0] for group in groups if len(group) == 1 and re.search(r"\d|^label$", group[0])]
        alike = [name for name in alike if name in groups[0] + models]
    majority = never_outvoted(cells[alike]) if layout == "wide" else []
    return [name for name in alike if name not in majority or RATER.fullmatch(name)]


def _lists(cells: pd.DataFrame, has_worker: bool) -> Settings:
    """The paths to the votes and their workers, if each row seems to list them."""
    inside = paths.within(cells)
    found = [re.sub(r"\[0\]", paths.EVERY, path, count=1) for path in inside if "[0]" in path]
    for name, column in cells.items():
        if column.str.match(r"\[[^{\]]|\{|[^,;|]{1,20}[,;|]").mean() > 0.5 and not is_prose(column):
            found.append(name + paths.EVERY)
    people = [path for path in found if mentions(path.rstrip("[*]").split(paths.EVERY)[-1], _PEOPLE)]
    votes = [path for path in found if path not in people and mentions(paths.last_step(path), _ANSWERS)]
    if votes and people:
        return {"answer": votes[0], "worker": people[0]}
    if not votes or has_worker or not votes[0].endswith(paths.EVERY):
        return {}
    if cells[votes[0].removesuffix(paths.EVERY)].str.match(r"\[\[|\w+:").any():  # pairs of worker and vote
        return {"answer": f"{votes[0]}[1]", "worker": f"{votes[0]}[0]"}
    return {"answer": votes[0]}


def _slots(cells: pd.DataFrame) -> Settings:
    """The numbered columns that hold the items and the answers, if each row seems to be a page."""
    families = {name: list(one.values()) for name, one in slots.families(cells).items() if len(one) > 1}
    variety = pd.Series({name: cells[columns].stack().nunique() for name, columns in families.items()})
    if len(variety) < 2 or variety.max() <= 2 * variety.min():
        return {}
    return {"answer": variety.idxmin(), "item": variety.idxmax()}


def _crossing(cells: pd.DataFrame, worker: str | None, item: str | None) -> Settings:
    """A worker and an item column that both repeat their values, but seldom repeat a pair of them."""
    names = [name for name in cells if 1 < cells[name].nunique() and not is_distinct(cells[name])]
    names.sort(key=lambda name: not mentions(name, IDS))
    for pair in combinations(dict.fromkeys(filter(None, [worker, item, *names[:12]])), 2):
        if {worker, item} <= {None, *pair} and cells[list(pair)].duplicated().mean() < 0.05:
            fewer, more = sorted(pair, key=lambda name: (name != worker, name == item, cells[name].nunique()))
            return {"worker": fewer, "item": more}
    return {}


def _answer(table: Table, cells: pd.DataFrame) -> str | None:
    """The one column or path that seems to hold the answers."""
    names = [name for name in cells if not cells[name].str.match(r"\[?\{").any()] + paths.within(cells)
    values = {name: table.column("label", name).head(SAMPLE) for name in names[:100] if not is_aside(name)}
    names = [name for name in values if values[name].nunique() > 1 and not is_prose(values[name])]
    names.sort(key=lambda name: (not mentions(paths.last_step(name), _ANSWERS), values[name].nunique()))
    if names and table.has("Zone Type"):  # Gorilla also writes rows for what is only shown
        zones = table.column("label", "Zone Type")
        return f"{names[0]}[Zone Type={zones.max() if zones.empty else max(zones, key=lambda z: 'response' in z)}]"
    return names[0] if names else None


def suggest(tables: list[Table], given: Given, layout: str | None) -> Settings:
    """The changes to the settings under which some tables would most likely be read rightly."""
    table = tables[0]
    if lacks_header(table):
        return {"header": False, "answer": None, "columns": {r: n for r, n in given.items() if n == "row"}}
    everything = table.cells.head(SAMPLE)
    answer = given.get("label")
    taken = [part for role, name in given.items() if role != "label" for part in str(name).split("+")]
    cells = everything.drop(columns=[column for name in taken for column in table.matches(name)])
    raters = list(filter(RATER.fullmatch, cells))
    people = [name for name in cells if mentions(name, _PEOPLE) and not re.search(r"\d", name)]
    people = [name for name in people if (cells[name] != "").all() and len(name.split()) < 4]
    worker = given.get("worker") or table.find("worker", WORKER_NAMES) or next(iter(people), None)
    item = given.get("item") or table.find("item", ID_NAMES)
    texts = [name for name in cells if is_prose(cells[name]) and (cells[name] != "").all()]
    spare = cells.drop(columns=[worker, item, *texts], errors="ignore")
    listed = list(named(table, answer).values()) if answer else []
    annotators = _answer_columns(spare[[name for name in listed if name in spare] or list(spare)], "wide")
    votes = _lists(cells, bool(worker) or len(tables) > 1)
    page = _slots(spare)
    pair = _crossing(
        everything, worker if worker in everything else None, item if item in everything else None
    )
    several = len(annotators) > 1 and not (answer and len(listed) < 2 and not layout)
    is_form = not (item or texts) and (worker or mentions(cells.columns[0], "time|timestamp|date"))
    if layout:
        pass
    elif votes:
        layout = "nested"
    elif several and raters:
        layout = "wide"
    elif page and worker:
        layout = "pages"
    elif several and (is_form or RATER.fullmatch(str(np.ravel(table.index)[0]))) and not (worker and pair):
        layout = "respondents"
    elif worker and worker not in ("file", "folder"):
        layout = "long"
    elif several and (item or texts or not pair or len(cells) < 20):
        layout = "wide"
    else:
        layout = "long" if pair and len(tables) == 1 and not texts else "files"
    changes: Settings = {"layout": layout}
    if layout in ("long", "pages", "respondents"):
        changes["worker"] = worker
    if layout in ("wide", "nested", "files") and not item:
        ids = [name for name in cells if mentions(name, IDS) or name not in annotators]
        changes["item"] = shared_column(
            tables, [name for name in ids if len(tables) > 1 or name not in texts]
        )
    if layout in ("long", "wide", "nested", "files") and texts and not table.has_role("text"):
        changes["text"] = given.get("text", texts[0] if len(tables) == 1 else None)
    if layout == "nested":
        changes |= votes
    elif layout == "pages":
        changes |= page | {"answer": answer or page.get("answer"), "item": item or page.get("item")}
    elif layout == "respondents":
        changes["answer"] = listing(_answer_columns(cells[listed] if listed else spare, layout))
    elif layout == "wide":
        labels = [name for name in cells if re.fullmatch(rf"(?i){_ANSWERS}([ _]?\d+)?", name)]
        names = [name for name in (worker, *raters) if name in cells]
        paired = len(labels) == len(names) > 1  # the annotators' columns then hold their names
        changes |= (
            {"answer": listing(labels), "worker": listing(names)}
            if paired
            else {"answer": listing(annotators)}
        )
    else:
        changes |= pair if layout == "long" else {}
        spare = spare.drop(columns=list(changes.values()), errors="ignore")
        changes["answer"] = answer or _answer(table, spare)
    return {name: value for name, value in changes.items() if value}
