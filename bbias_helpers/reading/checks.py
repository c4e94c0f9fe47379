"""Checks on what was read. Each may refuse a file and name the setting that settles it. None repairs one."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..tables import NO, YES, DataError, renumber, some, varies, word
from . import suggest
from .families import RATER, numbered
from .labels import MISSING, as_list
from .roles import without_upload
from .settings import NeedsSettings
from .table import Given, Table
from .values import each

# The least evidence on which a check refuses. Chance does not reach these on a small file.
MIN_BLANKS = 10
MIN_UNANIMOUS = 40  # answers that repeat another worker's
MIN_ALIKE = 100  # answers that are all the same
LAST_ROWS = 15  # in which statistics are looked for
_STATISTIC = re.compile(r"(?i) *(mean|average|avg|median|total|sum|count|sd|std|stdev|kappa|alpha)s?[: ]*")
_FIGURE = re.compile(r"-?\d+[.,]\d\d+|[\d.,]+ ?%|(?!10$)[1-9]\d+")
_MARKS = {"*", "-", "--", "–", "—", "."}
_COULD_BE_CLASSES = {"na", "n/a", "null", "unknown"}


@dataclass
class Source:
    """The judgments of all of a source's tables, before their answers are coded."""

    tables: list[Table]
    rows: pd.DataFrame  # `table` is the place of each row's table in `tables`
    given: Given
    taken: dict[str, str]  # the column that each role was read from
    layout: str  # blank for a platform's export
    unused: list[str]

    def cells(self, name: str) -> np.ndarray:
        """One of the source's own columns, with a value for each judgment."""
        cells = pd.concat(dict(enumerate(table.cells.reindex(columns=[name]) for table in self.tables)))
        return cells[name].reindex(pd.MultiIndex.from_frame(self.rows[["table", "row"]])).fillna("").array

    def codes(self, *roles: str) -> np.ndarray:
        """A number for each combination of values, in those of the roles that the source has."""
        return renumber(*(_numbers(self.rows[role]) for role in roles if role in self.rows))

    def is_most_of_a_file(self, marked: np.ndarray) -> bool:
        return pd.Series(marked).groupby(self.codes("table", "project")).mean().max() > 0.5


def _numbers(values: Any) -> np.ndarray:
    return pd.factorize(values, use_na_sentinel=False)[0]


def check_answer_columns(table: Table, names: list[str], answer: str, layout: str) -> None:
    """Ask about annotators or items that the user did not list by name, and that may be something else."""
    if ("," in answer or table.matches(answer)) or all(map(RATER.fullmatch, names)):
        return
    if not answer and "1" not in names and suggest.lacks_header(table):
        raise NeedsSettings("Its first row looks like answers, and not like the names of columns.")
    if layout == "respondents" and not answer and len(set(map(suggest.shape, names))) > 1:
        raise NeedsSettings("The header does not say which columns are the items of one question.")
    if layout == "wide":
        # What the user asked for is no reason for doubt, such as `source` in `source_*`.
        cells = table.cells[names].rename(columns=lambda name: name.replace(answer.strip("*"), ""))
        doubtful = ~cells.columns.isin(suggest.answer_columns(cells))
        if doubtful.any():
            raise NeedsSettings(
                f"{some(np.array(names)[doubtful])} may be no annotator, but a remark, another question or "
                "the others' majority. A list of columns in `answer` is read as it is."
            )


def check_statistics(table: Table, names: list[str]) -> None:
    """Refuse rows of means or totals below the answers."""
    last = table.cells.tail(min(LAST_ROWS, len(table.cells) // 2))
    above = table.cells[names].drop(last.index).tail(500).to_numpy().ravel()
    usual = {"", *above}
    is_short_scale = len(above) >= 10 and not any(map(_FIGURE.fullmatch, usual))
    for number, row in last.iterrows():
        new = set(row[names]) - usual
        is_headed = any(map(_STATISTIC.fullmatch, row.drop(names)))
        if (is_headed and new) or (is_short_scale and len(list(filter(_FIGURE.fullmatch, new))) > 1):
            raise DataError(
                f"Row {number:,} holds {some(sorted(new), 3)}, which look like statistics. Delete such rows. "
                "If they are answers, set `columns` to status= (blank), which says that every row counts."
            )


def check_roles(source: Source) -> None:
    """Ask about columns whose names could have another meaning than the one that they were read with."""
    table = source.tables[0]
    rows = source.rows
    found = {role: name for role, name in source.taken.items() if role not in source.given}
    status = found.get("status")
    # A file that we wrote has the status `kept`, which nobody else uses.
    if status and (rows["status"] != "kept").any() and "kept" not in source.cells(status):
        raise NeedsSettings(
            f"{status!r} may be about the items, or about the work. In `columns`, status= (blank) keeps "
            "every row, and status=NAME sets rejected work aside.",
            status=status if varies(source.codes("item"), source.codes("status")).any() else "",
        )
    page = found.get("page", "")
    if page.lower().startswith("page"):
        raise NeedsSettings(
            f"{page!r} may be a page of a document, or tell which items were shown together. In `columns`, "
            "page= (blank) says the first, and page=NAME says the second.",
            page="" if varies(source.codes("page"), source.codes("worker")).any() else page,
        )
    if source.layout == "long" and numbered(table, found.get("worker", "")):
        raise DataError(
            "Each row seems to hold several people's answers. Set `layout` to wide, `answer` to the list of "
            "the answers' columns, and `columns` to worker=A,B with the columns that hold the names."
        )
    name = rows["worker"].iloc[0]
    if found.get("worker") == "column" and "batch" in rows and name[-1].isdecimal():
        raise NeedsSettings(
            "The numbered columns may hold other people in each batch. In `columns`, worker=batch+column "
            "says that they do, and worker=column says that each column is one person.",
            worker=f"{source.taken['batch']}+column" if "worker" in name.lower() else "column",
        )
    ids = [name for name in source.unused if suggest.mentions(name, suggest.IDS)]
    if (
        found.get("item") in ("row", "index")
        and not table.has_own_index
        and suggest.shared_column([table], ids)
    ):
        raise NeedsSettings(f"{some(ids)} may hold the items' ids. If not, set `columns` to item=row.")
    if source.layout == "files" and "worker" in found:
        _check_files([table.file for table in source.tables])
    if "label" in found and not table.has("deal"):  # notebook 08 writes `deal` and `vote`
        _check_uploaded_label(source)


def _check_files(names: list[str]) -> None:
    """Refuse files that need not be one annotator's each."""
    made = [
        name for name in names if suggest.mentions(name, f"{suggest.RESULTS}|copy|old|backup") or "(" in name
    ]
    if made:
        raise DataError(
            f"{some(made)} may be a copy, or made from the others' answers. Give only the annotators' files "
            "or sheets. If each is one annotator's after all, set `columns` to worker=file."
        )
    if "/" in names[0]:
        raise NeedsSettings(
            "The annotators may go by folder, by filename or by file, which is both together.",
            worker="folder" if names[0][-1].isdecimal() else "filename",
        )


def _check_uploaded_label(source: Source) -> None:
    """Ask about an answer column that was found by its name, but may have come with the items."""
    item = source.codes("item")
    if not source.unused or varies(item, source.codes("label")).any():
        return
    for name in source.unused:
        is_rival = len(item) - item.max() > MIN_UNANIMOUS and not suggest.mentions(name, suggest.ASIDES)
        values = _numbers(source.cells(name))
        is_rival = is_rival and values.max() <= 100 and varies(item, values).any()
        if is_rival or name in source.tables[0].named("label"):
            raise NeedsSettings(
                "No two workers differ on the column that is named like the answer, so it may have come with "
                "the items. Set `answer` to the column that holds the workers' own answers.",
                answer=name,
            )


def _loosely(texts: Any) -> np.ndarray:
    """Numbers that are equal for texts which differ only in case, spaces and punctuation."""
    plain = without_upload(pd.Series(texts)).str.normalize("NFKC").str.lower()
    return _numbers(plain.str.replace("[\\s.,;:!?'\"‘’“”]", "", regex=True))


def check_items(source: Source) -> None:
    """Ask about files that give one item different ids, and about an id that comes with different texts."""
    rows = source.rows
    text = source.taken.get("text")
    item = source.codes("item")
    part = source.codes("table", "project")
    if part.any() and "item" not in source.given and (text or rows["item"].str.isdecimal().all()):
        name = text or suggest.shared_column(source.tables, source.unused)
        if name and source.layout != "long":
            content = _loosely(rows["text"] if text else source.cells(name))
            if source.is_most_of_a_file(varies(content, part) & ~varies(renumber(content, item), part)):
                raise NeedsSettings(f"The files give different ids to the same {name!r}.", item=name)
    if not text:
        return
    written = rows[["item", "text", "file", "row"]].assign(code=item)[rows["text"] > ""]
    written = written[varies(written["code"].to_numpy(), _numbers(written["text"]))]
    clashes = written[varies(written["code"].to_numpy(), _loosely(written["text"]))]
    if len(clashes):
        first = clashes.iloc[0]
        apart = f"file+{source.taken['item']}" if part.any() else f"{source.taken['item']}+{text}"
        is_rife = 2 * len(clashes) > len(rows) and text.lower() != "comment"
        raise NeedsSettings(
            f"The item {first['item']!r} has different texts, one of them in row {first['row']} of "
            f"{first['file']}. In `columns`, text= (blank) says that the ids are right, item={text} goes by "
            f"the texts, and item={apart} keeps the items apart.",
            **{"item": apart} if is_rife else {"text": ""},
        )


def check_workers(source: Source) -> None:
    """Ask whether a name or a batch id that comes in several files is the same in all of them."""
    if len(source.tables) < 2 or {"worker", "batch"} & set(source.given):
        return
    file = source.codes("table")
    work = ("worker", "item", "batch") if source.layout else ("worker", "item")
    pages = ("worker", "batch") if "batch" in source.rows else work
    again = varies(source.codes(*work), file)
    # Everybody is user 1 or admin on a server of their own.
    if source.is_most_of_a_file(again) or source.rows["worker"][again].isin(["1", "admin"]).any():
        # Exports that overlap hold the same answers with the same times, apart from later edits.
        differs = varies(source.codes(*work, "edited"), source.codes("label"))
        if (differs | varies(source.codes(*work), source.codes("worker", "time")))[again].any():
            raise NeedsSettings(
                "Workers of the same name answered the same items in several files. In `columns`, "
                "worker=file+NAME says that each file has its own workers, and batch=file+NAME that they "
                "answered twice. If one file replaces another, give only that one.",
                worker=f"file+{source.taken['worker']}",
            )
    elif source.layout and source.is_most_of_a_file(varies(source.codes(*pages), file)):
        problem = "The files use the same batch ids for different items."
        raise NeedsSettings(problem, batch=f"file+{source.taken['batch']}")


def check_repeats(source: Source) -> None:
    """Ask about ids under which most workers answer several things, such as each system's output."""
    place = source.codes("table", "worker", "item", "batch", "page", "position")
    if place.max() + 1 > 0.7 * len(place) or ("time" in source.rows and "item" in source.given):
        return
    item = source.taken["item"]
    for name in source.unused:
        values = _numbers(source.cells(name))
        is_kind = values.max() < len(values) / 4 and not suggest.mentions(name, suggest.ASIDES)
        if is_kind and renumber(place, values).max() > 1.4 * place.max():
            role = "batch" if suggest.mentions(name, "round|session|run|wave|day|week") else "item"
            raise NeedsSettings(
                f"A worker has several answers to one item, in rows that differ in {name!r}. In `columns`, "
                "item=A+B makes them different items, and batch=A+B different occasions. To read one kind "
                f"only, end `answer` with [{name}=VALUE].",
                **{role: f"{source.taken.get(role, item)}+{name}"},
            )


def check_blanks(source: Source, positive: Any) -> None:
    """Ask what a blank means where most answers are blank, or where only one answer was ever given."""
    labels = source.rows["label"][source.rows["status"] == "kept"]
    said = set(map(word, labels.unique())) - {""}
    answers = (labels != "").sum()
    is_tick = len(said) == 1 and not NO & said
    blanks = len(labels) - answers
    if is_tick and source.layout in ("wide", "respondents"):  # their empty cells have no rows
        across = source.rows["worker" if source.layout == "wide" else "item"].nunique()
        blanks = across * sum(len(table.cells) for table in source.tables) - answers
    fewest = (
        1
        if said <= {"on", "x", "checked", "✓", "✔"}
        else max(MIN_BLANKS, answers / 4 if is_tick else answers)
    )
    if said and blanks >= fewest:
        raise NeedsSettings(
            f"{blanks:,} answers are blank, and the other {answers:,} are {some(sorted(said))}. If a blank is "
            "a box that was left unticked, set `blank` to the answer that it stands for, such as no. If it "
            "is no answer, set `blank` to missing.",
            blank="no" if is_tick or not (source.layout or NO & said) else "missing",
            positive=positive or (list(said - YES) if is_tick else None),
        )
    if is_tick and answers >= MIN_ALIKE:
        raise DataError(
            f"Every answer is {some(said)}. If the file lists only the ticked items, add rows for the "
            "others. If it is complete, set `blank` to missing."
        )


def check_missing_words(source: Source, positive: Any) -> None:
    """Ask about an answer that may be a class, and may as well stand for no answer."""
    labels = each(source.rows["label"], word)
    said = set(labels.unique()) - set(map(word, as_list(positive)))
    classes = set(labels.unique()) - {"", *MISSING, *_MARKS}
    doubtful = said & _MARKS if source.layout not in ("", "long") and "+" not in said else set()
    if not all(re.fullmatch(r"-?[\d.,]+", name) for name in classes - YES - NO):
        doubtful |= said & _COULD_BE_CLASSES
    if doubtful:
        # A word is likely a class if it gathers on some items, or if all the classes are codes like NA.
        has_it = labels.isin(doubtful)
        gathered = (
            has_it.groupby(source.rows["item"]).transform("mean")[has_it].mean() > 0.55 + has_it.mean() / 2
        )
        is_class = gathered or set(map(len, classes | doubtful)) == {2}
        raise NeedsSettings(
            f"The answer {some(source.rows['label'][has_it].unique())} may be a class, or may mean no "
            "answer. `missing` lists the words that mean no answer, and every other word is a class.",
            missing=sorted(said & {*MISSING, *doubtful} - (doubtful - _MARKS if is_class else set())) or "?",
        )


def check_choices(source: Source, positive: Any) -> None:
    """Ask about answers that seem to be several choices, or several people's votes, in one cell."""
    said = {word(answer.replace("\n", ";")) for answer in source.rows["label"].unique()}
    wanted = set(map(word, as_list(positive, said)))
    for sign in "#;,/+&":
        lists = [
            one.split(sign) for one in said - wanted if sign in one and not re.fullmatch(r"-?\d+,5", one)
        ]
        parts = {part.strip() for one in lists for part in one}
        if any(len(set(one)) < len(one) > 2 for one in lists) and "" not in parts:
            raise NeedsSettings("A cell seems to hold several people's votes.")
        if parts and "" not in parts and (parts <= said or parts & wanted):
            raise NeedsSettings(
                f"Some answers seem to be several choices with {sign!r} between them. If they are, end "
                "`answer` with [split=SIGN]. If each is one class, end it with [split=].",
                answer=f"{source.taken['answer']}[split={sign}]",
            )
