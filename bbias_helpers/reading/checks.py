"""Checks on what was read. Each may refuse a file and name the setting that settles it. None repairs one.

A *role* is one of our own columns, such as `worker` or `item`. A *layout* is how a table that is no
platform's export holds its answers: `long` has a row for each answer, `wide` a column for each annotator, and
`respondents` a column for each item. To *ask* is to raise `NeedsSettings`, whose keywords are the suggested
settings. `positive` is the user's setting for the answers that mean yes.
"""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..tables import MISSING, NO, YES, DataError, as_list, some, varies, word
from .accounting import numbered
from .families import RATER
from .roles import UPLOAD
from .settings import NeedsSettings
from .suggest import ASIDES, RESULTS, answer_columns, lacks_header, mentions, shape, shared_column
from .table import NAMES, Roles, Table

# The least evidence on which a check refuses. Chance does not reach these on a small file.
MIN_BLANKS = 10
MIN_UNANIMOUS = 40  # answers that repeat another worker's
MIN_ALIKE = 100  # answers that are all the same
LAST_ROWS = 15  # in which statistics are looked for
_STATISTIC = r"(?i) *(mean|average|avg|median|total|sum|count|sd|std|stdev|kappa|alpha)s?[: ]*"
_FIGURE = re.compile(r"-?\d+[.,](\d\d+|[^05\D])|[\d.,]+ ?%|(?!10$)[1-9]\d+")  # no rating on a short scale
# Signs that people type for no answer, words for a ticked box, and words for no answer that may be classes.
_MARKS = {"*", "-", "--", "–", "—", "."}
_TICKS = {"on", "x", "checked", "✓", "✔"}
_COULD_BE_CLASSES = {"na", "n/a", "null", "unknown"}


class Source(NamedTuple):
    """The judgments of all of a source's tables, before their answers are coded."""

    tables: list[Table]
    rows: pd.DataFrame  # as `sources.stack` gives them
    given: Roles  # the columns that the user named
    taken: Roles  # the columns that were read
    layout: str  # blank for a platform's export
    unused: list[str]

    def cells(self, name: str) -> pd.Series:
        """Return one of the source's own columns, with a value for each judgment."""
        cells = pd.concat(dict(enumerate(table.cells.filter([name]) for table in self.tables)))
        return self.rows[["table", "row"]].join(cells[name].rename("cell"), on=["table", "row"])["cell"]


def _differs(rows: pd.DataFrame, within: str, across: str) -> np.ndarray:
    """For each row, whether the rows that share its columns `within` differ in the columns `across`."""
    return varies(numbered(rows, within), numbered(rows, across))


def _is_most_of_a_file(rows: pd.DataFrame, marked: np.ndarray) -> bool:
    """Whether over half of the rows of some file or Label Studio project are `marked`."""
    return pd.Series(marked).groupby(numbered(rows, "table project")).mean().max() > 0.5


def check_answer_columns(table: Table, names: list[str], answer: str) -> None:
    """Ask about annotators or items that the user did not list by name, and that may be something else."""
    if "," in answer or table.matches(answer) or all(map(RATER.fullmatch, names)):
        return
    if not answer and lacks_header(table):
        raise NeedsSettings("Its first row looks like answers, and not like the names of columns.")
    if table.layout == "respondents" and not answer and len(set(map(shape, names))) > 1:
        raise NeedsSettings("The header does not say which columns are the items of one question.")
    if table.layout == "wide":
        # What the user asked for is no reason for doubt, such as `source` in `source_*`.
        cells = table.cells[names].rename(columns=lambda name: name.replace(answer.strip("*"), ""))
        doubtful = np.array(names)[~cells.columns.isin(answer_columns(cells))]
        if len(doubtful):
            raise NeedsSettings(
                f"{some(doubtful)} may hold remarks, another question or the others' majority. "
                "List the annotators' columns in `answer`."
            )


def check_statistics(table: Table, names: list[str]) -> None:
    """Refuse rows of means or totals below the answers, which are in the columns `names`."""
    last = table.cells.tail(min(LAST_ROWS, len(table.cells) // 2))
    above = table.cells.tail(200).drop(last.index)
    answers = above[names].to_numpy().ravel()
    is_short_scale = len(answers) >= 10 and not any(map(_FIGURE.fullmatch, answers))
    always_filled = above.ne("").all().to_numpy()
    is_answer = last.columns.isin(names)
    for number, row in zip(last.index, last.to_numpy(), strict=True):
        new = set(row[is_answer]) - {"", *answers}
        is_headed = any(re.fullmatch(_STATISTIC, cell) for cell in row[~is_answer])
        has_figures = is_short_scale and len(list(filter(_FIGURE.fullmatch, new))) > 1
        if has_figures or (is_headed and (new or "" in row[always_filled])):
            raise DataError(
                f"Row {number:,} holds {some(filter(None, row), 4)}, which look like statistics. Delete such "
                "rows. If they are answers after all, `columns` set to status= (blank) turns this check off."
            )


def check_roles(source: Source) -> None:
    """Ask about columns and files whose names could have another meaning than they were read with."""
    table = source.tables[0]
    rows = source.rows
    found = {role: name for role, name in source.taken.items() if role not in source.given}

    status = found.get("status")
    if status and (rows["status"] != "kept").any():
        is_ours = table.has("batch", "worker", "item", "label") and "kept" in table.cells[status].array
        if not is_ours:
            raise NeedsSettings(
                f"{status!r} may be about the items, or about the work. In `columns`, status= (blank) keeps "
                "every row, and status=NAME sets rejected work aside.",
                status=status if _differs(rows, "item", "status").any() else "",
            )
    page = found.get("page", "")
    if page.lower().startswith("page"):
        raise NeedsSettings(
            f"{page!r} may be a page of a document, or tell which items were shown together. In `columns`, "
            "page= (blank) says the first, and page=NAME says the second.",
            page="" if _differs(rows, "page", "worker").any() else page,
        )

    worker = found.get("worker")
    if table.has(f"{worker}_2"):
        raise NeedsSettings("Each row seems to hold several people's answers.")
    if worker == "column" and "batch" in rows and rows["worker"][0][-1].isdigit():
        raise NeedsSettings(
            "The numbered columns may hold other people in each batch. In `columns`, worker=batch+column "
            "says that they do, and worker=column says that each column is one person.",
            worker=f"{source.taken['batch']}+column" if mentions(found["answer"], "worker") else worker,
        )
    for one in source.tables:
        if worker == "file" and (mentions(one.file, f"{RESULTS}|copy|old|backup") or "(" in one.file):
            raise DataError(
                f"{one.file!r} may be a copy, or made from the others' answers. Give only the annotators' "
                "files, or name their sheets in `sheet`. If each is one annotator's after all, set `columns` "
                "to worker=file."
            )

    label = found.get("label")
    # A column `deal` marks the judgments that notebook 08 saves. A language model gave them, so its votes may
    # well all agree.
    if label and source.unused and not table.has("deal") and not _differs(rows, "item", "label").any():
        is_telling = rows["item"].duplicated().sum() > MIN_UNANIMOUS
        rivals = [name for name in source.unused if is_telling or name in table.named(NAMES["label"])]
        if rivals:
            problem = f"No two workers differ on {label!r}, so it may have come with the items."
            raise table.unclear("label", [label, *rivals], problem)


def _loosely(texts: pd.Series) -> pd.Series:
    """Return texts without their case, spaces and punctuation."""
    return texts.str.normalize("NFKC").str.lower().str.replace(f"{UPLOAD}|[\\s.,;:!?'\"‘’“”]", "", regex=True)


def check_items(source: Source) -> None:
    """Ask about files that give one item different ids, and about an id that comes with different texts."""
    rows = source.rows
    text = source.taken.get("text")
    has_parts = numbered(rows, "table project").any()
    if has_parts and "item" not in source.given and source.layout != "long":
        name = text or (rows["item"].str.isdecimal().all() and shared_column(source.tables, source.unused))
        if name:
            parts = rows.assign(text=_loosely(rows["text"] if text else source.cells(name)))
            # A row has moved if its text is in several files, but under its own id in only one of them.
            moved = _differs(parts, "text", "table project") & ~_differs(parts, "text item", "table project")
            if _is_most_of_a_file(rows, moved):
                raise NeedsSettings(f"The files give different ids to the same {name!r}.", item=name)
    if not text:
        return
    clashes = rows[(rows["text"] > "") & _differs(rows, "item", "text")]
    clashes = clashes[_differs(clashes.assign(text=_loosely(clashes["text"])), "item", "text")]
    if len(clashes):
        item, row, file = clashes.iloc[0][["item", "row", "file"]]
        longer_id = f"{'file' if has_parts else text}+{source.taken['item']}"
        # If most rows clash, the ids are probably at fault. Otherwise the suggestion is to ignore the texts.
        is_rife = 2 * len(clashes) > len(rows) and text.lower() != "comment"
        raise NeedsSettings(
            f"The item {item!r} has different texts, one of them in row {row} of {file}. "
            f"In `columns`, text= (blank) says that the ids are right, item={text} goes by the texts, and "
            f"item={longer_id} keeps the items apart.",
            **{"item": longer_id} if is_rife else {"text": ""},
        )


def check_workers(source: Source) -> None:
    """Ask whether a name or a batch id that comes in several files is the same in all of them."""
    rows = source.rows
    # The worker ids of the other platforms hold in every file.
    has_own_names = source.tables[0].platform in ("", "Label Studio", "Prodigy")
    if len(source.tables) < 2 or source.given.keys() & {"worker", "batch"} or not has_own_names:
        return
    work = "worker item batch" if source.layout else "worker item"
    again = _differs(rows, work, "table")
    # Everybody is user 1 or admin on a server of their own.
    if _is_most_of_a_file(rows, again) or rows["worker"][again].isin(["1", "admin"]).any():
        # Exports that overlap hold the same answers with the same times, apart from later edits.
        if (_differs(rows, f"{work} edited", "label") | _differs(rows, work, "item time"))[again].any():
            raise NeedsSettings(
                "Workers of the same name answered the same items in several files. In `columns`, "
                "worker=file+NAME says that each file has its own workers, and batch=file+NAME that they "
                "answered twice. If one file replaces another, give only that one.",
                worker=f"file+{source.taken['worker']}",
            )
    elif (
        source.layout
        and "batch" in rows
        and _is_most_of_a_file(rows, _differs(rows, "worker batch", "table"))
    ):
        raise NeedsSettings(
            "The files use the same batch ids for different items.", batch=f"file+{source.taken['batch']}"
        )


def check_repeats(source: Source) -> None:
    """Ask if workers often answer one item several times, in rows that an unused column tells apart.

    For example, the item may be a prompt's id, while a column `system` says whose output was rated.
    """
    rows = source.rows
    if not source.unused or ("time" in rows and "item" in source.given):
        return
    place = "table worker item batch page position"
    if numbered(rows, place).max() > 0.7 * len(rows):  # few answers share a place
        return
    for name in source.unused:
        kind = source.cells(name)
        is_kind = kind.nunique() < len(rows) / 4 and not mentions(name, ASIDES)
        if is_kind and _differs(rows.assign(kind=kind), place, "kind").mean() > 0.8:
            role = "batch" if mentions(name, "round|session|run|wave|day|week") else "item"
            raise NeedsSettings(
                f"A worker has several answers to one item, in rows that differ in {name!r}. In `columns`, "
                "item=A+B makes them different items, and batch=A+B different occasions. To read one kind "
                "only, set `answer` to NAME[COLUMN=VALUE].",
                **{role: f"{source.taken['item']}+{name}"},
            )


def check_blanks(source: Source, positive: Any) -> None:
    """Ask what a blank means where most answers are blank, or where only one answer was ever given."""
    rows = source.rows
    labels = rows["label"][rows["status"] == "kept"]
    said = set(map(word, labels.unique())) - {""}
    n_answers = (labels != "").sum()
    n_cells = len(labels)
    # The answers look like ticks in a box if there is only one, or one is a word for a tick, and none is no.
    is_tick = (len(said) == 1 or said & _TICKS) and not said & NO
    if is_tick and source.layout in ("wide", "respondents"):  # their empty cells have no rows
        n_cells = rows["worker" if source.layout == "wide" else "item"].nunique() * len(
            source.tables[0].cells
        )
    fewest = 1 if said <= _TICKS else max(MIN_BLANKS, 0 if is_tick else n_answers)
    if said and n_cells - n_answers >= fewest:
        raise NeedsSettings(
            f"Many answers are blank, and the others are {some(sorted(said))}. If a blank is a box that was "
            "left unticked, set `blank` to the answer that it stands for, such as no. If it is no answer, "
            "set `blank` to missing.",
            blank="no" if is_tick or not (source.layout or said & NO) else "missing",
            positive=positive or (sorted(said - YES) if is_tick else None),
        )
    if is_tick and ((n_answers >= MIN_ALIKE and len(said) == 1) or said <= _TICKS):
        raise DataError(
            f"Every answer is {some(said)}. If the file lists only the ticked items, add rows for the "
            "others. If it is complete, set `blank` to missing."
        )


def check_missing_words(source: Source, positive: Any) -> None:
    """Ask about an answer that may be a class, and may as well stand for no answer."""
    labels = source.rows["label"]
    said = {word(answer): answer for answer in labels.unique()}
    classes = "".join(said[name] for name in said.keys() - {*MISSING, *_MARKS, *YES, *NO})
    doubtful = _MARKS if source.layout not in ("", "long") and "+" not in said else set()
    if re.search(r"[^-\d.,\s]", classes):  # the classes are names, and not numbers
        doubtful = doubtful | _COULD_BE_CLASSES
    doubtful = doubtful.intersection(said).difference(map(word, as_list(positive)))
    if doubtful:
        # The suggestion keeps a word as a class if all the classes are upper-case codes, as NA is among
        # countries, or if workers agree on it. `agreed` is the word's share of the answers on the items where
        # it was given. The limit is a little over halfway from its share of all answers to 1.
        written = sorted(said[name] for name in doubtful)
        has_it = labels.isin(written)
        agreed = has_it.groupby(source.rows["item"]).transform("mean")[has_it].mean()
        missing = doubtful | said.keys() & MISSING
        if agreed > 0.55 + has_it.mean() / 2 or classes.isupper():
            missing -= _COULD_BE_CLASSES
        raise NeedsSettings(
            f"The answer {some(written)} may be a class, or may mean no answer. "
            "`missing` lists the words that mean no answer, and every other word is a class.",
            missing=sorted(missing) or "?",
        )


def check_choices(source: Source, positive: Any) -> None:
    """Ask about answers that seem to be several choices, or several people's votes, in one cell."""
    said = {word(answer.replace("\n", ";")) for answer in source.rows["label"].unique()}
    wanted = set(map(word, as_list(positive, said)))
    for sign in "#;,/+&":
        lists = [one.split(sign) for one in said - wanted if sign in one and not re.fullmatch(r"\d+,5", one)]
        parts = {part.strip() for one in lists for part in one}
        if parts and "" not in parts:
            if any(len(set(one)) < len(one) > 2 for one in lists):
                raise NeedsSettings("A cell seems to hold several people's votes.")
            if parts <= said or parts & wanted:
                raise NeedsSettings(
                    f"Some answers seem to be several choices with {sign!r} between them. If they are, end "
                    "`answer` with [split=SIGN]. If each is one class, end it with [split=].",
                    answer=f"{source.taken['answer']}[split={sign}]",
                )
