"""Crowd labels from any layout: read each table, check the whole, and code the answers."""

import re
from collections.abc import Sequence
from typing import Any

import pandas as pd

from ..tables import NO, DataError, some, word
from ..tables.ratings import about_strays
from . import checks, label_studio, suggest
from .accounting import batches, finish, join_gold, mark_duplicates
from .datasets import dataset_name
from .items import Reading, notes_of, read_gold, read_items
from .labels import MISSING, Coding, as_list, as_ranks
from .layouts import LAYOUTS, read_any, selected
from .platforms import Layout
from .roles import SET_ASIDE
from .settings import NeedsSettings, Settings, as_keywords, changed, listing, ready_to_paste
from .sources import load, name_of, stack, with_rows
from .table import NAMES, Table, key, naming, parse_columns
from .values import look_alikes

STATUSES = ("kept", *SET_ASIDE)
_MOST_QUESTIONS = 6  # that one refusal asks


def read_judgments(
    path: Any,
    *,
    answer: Any = None,
    positive: Any = None,
    gold: Any = None,
    columns: Any = None,
    keep: str = "usable",
    missing: Any = MISSING,
    encoding: str | None = None,
    layout: str | None = None,
    blank: Any = None,
    levels: Any = None,
    sheet: Any = None,
    header: bool = True,
) -> pd.DataFrame:
    """Read crowd labels as `batch`, `worker`, `item`, `label`, and the optional columns that the source has.

    Parameters
    ----------
    path : str, Path, DataFrame, list or dict
        A file, a pattern, a folder, `dataset:NAME` or a DataFrame, a list of them, or DataFrames by name.
    answer : str or list, optional
        The answer's column, question or path into JSON, or the annotators' columns.
    positive : optional
        The value or values that mean 1, or a cut such as `">=50"`.
    gold : str, Path, DataFrame or Series, optional
        Trusted labels by item id.
    columns : dict or str, optional
        Our names to the source's, as in `{"text": "sentence"}`.
    keep : {"usable", "all"}
        "all" also returns the rows that are set aside, with a `status`.
    missing : list of str
        The words that mean no answer.
    encoding : str, optional
        That of text files, in place of the detected one.
    layout : {"long", "wide", "respondents", "pages", "files", "nested"}, optional
        How the labels are laid out. A platform's export and a table with our column names need none.
    blank : str, optional
        The answer that a blank stands for, such as "no" for an unticked box. "missing" means no answer.
    levels : str or list, optional
        The words of a scale from lowest to highest. They are read as the ratings 1, 2 and so on.
    sheet : str or list, optional
        The sheets of a workbook to read.
    header : bool
        False says that no row names the columns, which then go by number from 1.

    Returns
    -------
    DataFrame
        A row for each answer, in the file's order. `attrs` holds the `layout`, and `notes` on the reading.

    Raises
    ------
    NeedsSettings
        If the file's meaning is unclear. Its `settings` are a suggestion, to be checked and passed back.
    """
    return judgments_in(**locals()).with_attrs()


def judgments_in(
    path: Any, *, gold: Any = None, keep: str = "usable", carry: Sequence[str] = (), **keywords: Any
) -> Reading:
    """`read_judgments`, with what was read beside the table. `carry` names source columns to keep in it."""
    if keep not in ("usable", "all"):
        raise DataError(f"`keep` is 'usable' or 'all', not {keep!r}.")
    settings = _settings(**keywords)
    try:
        source, found = _checked(path, settings)
    except NeedsSettings as refusal:
        raise _completed(refusal, path, settings) from None
    tables = source.tables
    rows = source.rows
    notes = notes_of(tables) + look_alikes(rows["worker"], "worker") + look_alikes(rows["item"], "item")
    if source.layout and source.unused:
        notes.append(f"These columns are not used: {some(source.unused, 40)}.")
    trusted = None
    if gold is not None and not (isinstance(gold, str) and not gold):
        trusted = read_gold(gold, source.taken["item"], found.answer, settings["encoding"])
        trusted[0]["gold"] = as_ranks(trusted[0]["gold"], settings["levels"])
    with naming(name_of(tables)):
        coding = _code(rows, found, settings)
        join_gold(rows, trusted, coding, notes)
        if dataset_name(path) and "text" not in source.given:
            rows["text"] = read_items(path).set_index("item")["text"].reindex(rows["item"]).array
        if "task" in rows:
            label_studio.keep_latest(rows)
        rows["batch"] = batches(rows, notes)
        mark_duplicates(rows, notes)
        result = finish(rows, keep)
        for name in [name for name in carry if name not in result]:
            cells = [table.column("group", name).rename(name).to_frame() for table in tables]
            result[name] = source.aligned(cells)[name]
    answer = source.taken["answer"]
    return Reading(
        result.reset_index(drop=True),
        found.name,
        list(dict.fromkeys(notes + coding.notes)),
        coding.meanings,
        answer,
        answers=list(dict.fromkeys([*tables[0].offered, answer])),
        classes=list(coding.names.values()),
        strays=about_strays(rows.loc[rows["status"] == "kept", ["worker", "item", "label", "file", "row"]]),
        columns=list(dict.fromkeys(name for table in tables for name in table.cells)),
        unused=source.unused,
    )


def _settings(columns: Any = None, missing: Any = MISSING, header: Any = True, **others: Any) -> Settings:
    """The keywords in one form. `missing` is None unless the user chose the words."""
    settings = (
        dict.fromkeys(["layout", "answer", "positive", "blank", "levels", "sheet", "encoding"]) | others
    )
    if settings["layout"] and settings["layout"] not in LAYOUTS:
        raise DataError(
            f"`layout` is {settings['layout']!r}. Set it to one of {some(LAYOUTS, 6)}, or leave it out."
        )
    roles = parse_columns(columns, list(NAMES), "`columns`")
    roles = {role: "+".join(as_list(name, [str(name)])) for role, name in roles.items()}
    answer = settings["answer"]
    answer = listing(answer) if pd.api.types.is_list_like(answer) else "" if answer is None else str(answer)
    label = roles.pop("label", "")
    settings["answer"] = answer or label
    settings["columns"] = roles
    settings["missing"] = None if as_list(missing) == list(MISSING) else as_list(missing)
    settings["header"] = word(str(header)) not in NO
    return settings


def _load(path: Any, settings: Settings) -> list[Table]:
    saved = {"encoding": settings["encoding"], "header": settings["header"], "judgments": True}
    try:
        return with_rows(load(path, sheet=settings["sheet"], **saved), "`columns`")
    except DataError as error:
        if settings["sheet"] or not error.choices:
            raise
        sheets = suggest.sheets(load(path, sheet="*", **saved), settings["answer"])
        raise NeedsSettings(str(error), sheet=sheets) from None


def _checked(path: Any, settings: Settings) -> tuple[checks.Source, Layout]:
    """The judgments of all tables with their answers as written, and the first table's layout."""
    tables = _load(path, settings)
    # `Topic[split=;]` says what stands between the choices of one answer.
    answer, split, sign = (settings["answer"] or "").partition("[split=")
    given = dict(settings["columns"])
    try:
        for place, table in enumerate(tables):
            with naming(table.name):
                tables[place], label = selected(table, answer)
        given |= {"label": label} if label else {}
        source, found = _read(tables, given, settings)
        with naming(name_of(tables)):
            _check(source, settings, bool(split))
    except NeedsSettings as refusal:
        refusal.columns = list(tables[0].cells)
        if not any(refusal.settings.values()) and not NAMES.keys() & refusal.settings:
            refusal.settings = suggest.suggest(
                tables, given, refusal.settings.get("layout", settings["layout"])
            )
            if "answer" in refusal.settings and label:
                refusal.settings["answer"] = refusal.settings["answer"] and refusal.settings[
                    "answer"
                ] + settings["answer"].removeprefix(label)
        raise
    if split:
        source.taken["answer"] += split + sign
        found.separator = sign[:-1].replace("newline", "\n")
    return source, found


def _read(tables: list[Table], given: dict[str, str], settings: Settings) -> tuple[checks.Source, Layout]:
    """Read the tables, which must be of one kind, and put their rows together."""
    blanks = as_list(settings["blank"]) not in ([], ["missing"])
    layouts = []
    answers = []
    unused = []
    kinds = []
    for table in tables:
        with naming(table.name):
            found, columns, others = read_any(table, given, settings["layout"], blanks)
            pages = (
                " and ".join(found.rows.columns.intersection(["batch", "page"]).sort_values()) or "no pages"
            )
            about = f", answer {found.answer!r} and item {table.taken['item']!r}" if found.answer else ""
            kinds.append(f"{found.name} with {pages}{about}")
            if key(kinds[-1]) != key(kinds[0]):
                raise DataError(
                    f"It is {kinds[-1]}, but {tables[0].name} is {kinds[0]}. Read them separately."
                )
        layouts.append(found)
        answers.append(columns)
        unused += others
    parts = [found.rows.sort_index(kind="stable").assign(table=n) for n, found in enumerate(layouts)]
    rows = stack(tables, parts)
    found.tests = any(one.tests for one in layouts)
    # Notebook 08 writes these columns. Two of its runs with one model are two workers.
    if all(table.has("batch", "position", "deal") for table in tables) and not {"worker", "batch"} & set(
        given
    ):
        in_several = rows.groupby("worker")["table"].transform("nunique") > 1
        runs = rows["table"].map(lambda place: f" ({tables[place].file})")
        rows["worker"] = rows["worker"].mask(in_several, rows["worker"] + runs)
    return checks.Source(tables, rows, given, found.shape, answers, list(dict.fromkeys(unused))), found


def _check(source: checks.Source, settings: Settings, is_split: bool) -> None:
    if source.layout:
        checks.check_answer_columns(source)
        checks.check_statistics(source)
        checks.check_roles(source)
        checks.check_files(source)
        checks.check_uploaded_label(source)
        checks.check_repeats(source)
    label_studio.check_servers(source.rows, source.given, paged=source.taken.get("batch") == "task.id")
    checks.check_items(source)
    if source.layout or "task" in source.rows or source.tables[0].has("_task_hash"):
        checks.check_workers(source)
    if not as_list(settings["blank"]):
        checks.check_blanks(source, settings["positive"])
    if settings["missing"] is None and not settings["levels"]:
        checks.check_missing_words(source, settings["positive"])
    if source.layout and not is_split:
        checks.check_choices(source, settings["positive"])


def _completed(refusal: NeedsSettings, path: Any, settings: Settings) -> DataError:
    """The refusal with all the settings that the file needs, found by trying each suggestion in turn."""
    problems = [str(refusal)]
    columns = refusal.columns
    for _ in range(_MOST_QUESTIONS):
        suggested = changed(settings, refusal.settings)
        if suggested == settings:
            break
        settings = suggested
        try:
            source, _ = _checked(path, settings)
        except NeedsSettings as further:
            refusal = further
            columns = further.columns
            problems.append(str(further).removeprefix(f"{getattr(further, 'file', '')}: "))
            continue
        except DataError as error:
            problems.append(f"With the likeliest settings, {error}")
            break
        rows = source.rows[source.rows["label"] != ""]
        problems.append(
            f"The settings below read {len(rows):,} answers on {rows['item'].nunique():,} items, by the "
            f"workers {some(rows['worker'].unique())}."
        )
        if source.unused:
            problems.append(f"They do not use the columns {some(source.unused, 40)}.")
        keywords = as_keywords(settings)
        complete = NeedsSettings("\n".join([*dict.fromkeys(problems), ready_to_paste(keywords)]), **keywords)
        complete.columns = columns or list(source.tables[0].cells)
        return complete
    problems.append(
        f"Set `layout` to one of {some(LAYOUTS, 6)}, `answer` to the answers' columns, and `columns` to "
        f"worker=NAME,item=NAME. The columns are {some(columns, 40)}."
    )
    return DataError("\n".join(dict.fromkeys(problems)), columns)


def _code(rows: pd.DataFrame, found: Layout, settings: Settings) -> Coding:
    """Turn the answers and the gold in `rows` into labels, and mark the rows that have none."""
    missing = MISSING if settings["missing"] is None else settings["missing"]
    positive = settings["positive"]
    blank = ",".join(as_list(settings["blank"]))
    if blank not in ("", "missing"):
        is_blank = (rows["label"].str.strip() == "") & (rows["status"] == "kept")
        rows["label"] = rows["label"].mask(is_blank, blank)
    roles = rows.columns.intersection(["label", "gold"])
    if settings["levels"]:
        for role in roles:
            rows[role] = as_ranks(rows[role], settings["levels"], missing if role == "label" else None)
        if as_list(positive):
            positive = ",".join(as_ranks(pd.Series(as_list(positive)), settings["levels"]))
    written = {answer.strip().casefold() for answer in rows["label"].unique()} - {"", *as_list(missing)}
    commas = any("," in answer for answer in written) and found.shape and found.separator != ","
    if commas and all(re.fullmatch(r"-?\d+(,\d\d?)?", answer) for answer in written):
        rows[roles] = rows[roles].replace(",", ".", regex=True)
    is_whole = found.separator in str(positive)  # as when `positive` is the class a|b
    coding = Coding(rows["label"], positive, missing, "" if is_whole else found.separator, "`positive`")
    rows["label"] = coding.labels(rows["label"])
    rows["status"] = rows["status"].mask((rows["status"] == "kept") & rows["label"].isna(), "blank")
    if "gold" in rows:
        rows["gold"] = (coding.test_answers if found.tests else coding.gold)(rows["gold"])
    return coding
