"""Read all of a source's tables under one set of settings, or refuse with the settings that they need."""

from functools import partial
from typing import Any

import pandas as pd

from ..tables import DataError, count, some
from . import checks, label_studio, suggest
from .checks import Source
from .layouts import LAYOUTS, read_any, select_rows
from .settings import NeedsSettings, Settings, as_keywords, changed, ready_to_paste
from .sources import load, name_of, stack
from .table import Given, Table, key, naming

_MOST_QUESTIONS = 6  # that one refusal asks


def checked(path: Any, settings: Settings) -> Source:
    """The judgments of all tables, with their answers as written."""
    if settings["layout"] not in ("", *LAYOUTS):
        raise DataError(f"`layout` is {settings['layout']!r}. Set it to one of {some(LAYOUTS, 6)}.")
    sheets = partial(load, path, settings["encoding"], header=settings["header"], judgments=True)
    try:
        tables = sheets(sheet=settings["sheet"])
    except DataError as error:
        if settings["sheet"] or not error.choices:
            raise
        raise NeedsSettings(str(error), sheet=suggest.sheets(sheets(sheet="*"))) from None
    # The end of `Topic[split=;]` says what stands between the choices of one answer.
    answer, _, sign = settings["answer"].partition("[split=")
    with naming(name_of(tables)):
        labels = [select_rows(table, answer) for table in tables]
        given = settings["columns"] | ({"label": labels[0]} if answer else {})
        try:
            source = _read(tables, given, settings)
            _check(source, settings)
        except NeedsSettings as refusal:
            refusal.columns = list(tables[0].cells)
            refusal.settings = refusal.settings or suggest.suggest(tables, given, settings["layout"])
            raise
    if sign[:-1]:
        source.rows["label"] = source.rows["label"].str.replace(sign[:-1], "|").str.replace("\n", "|")
    return source


def _read(tables: list[Table], given: Given, settings: Settings) -> Source:
    """Read the tables, which must be of one kind, and put their rows together."""
    parts: list[pd.DataFrame] = []
    kinds = []
    for table in tables:
        with naming(table.name):
            found = read_any(table, given, settings["layout"], settings["blank"] not in ("", "missing"))
            pages = "pages" if {"batch", "page"} & set(found.rows) else "no pages"
            kinds.append(f"{found.name} {found.answer} with {pages}")
            if key(kinds[-1]) != key(kinds[0]):
                raise DataError(
                    f"It is {kinds[-1]}, but {tables[0].name} is {kinds[0]}. Read them separately."
                )
        parts.append(found.rows.sort_index(kind="stable").assign(table=len(parts)))
    rows = stack(tables, parts)
    # Notebook 08 writes these columns. Two of its runs with one model are two workers.
    if table.has("batch", "position", "deal") and not {"worker", "batch"} & set(given):
        runs = rows["table"].map(lambda place: f" ({tables[place].file})")
        rows.loc[rows.groupby("worker")["table"].transform("nunique") > 1, "worker"] += runs
    taken = {"answer": ""} | tables[0].taken
    unused = [name for name in tables[0].offered if name not in taken.values()]
    return Source(tables, rows, given, taken, found, found.shape, unused, settings["positive"])


def _check(source: Source, settings: Settings) -> None:
    """Run each check that the user's settings have not already answered."""
    if source.layout:
        checks.check_roles(source)
        checks.check_repeats(source)
        if "[split=" not in settings["answer"]:
            checks.check_choices(source)
    label_studio.check_servers(source.rows, source.given, paged=source.taken.get("batch") == "task.id")
    checks.check_items(source)
    checks.check_workers(source)
    if not settings["blank"]:
        checks.check_blanks(source)
    if not (settings["missing"] or settings["levels"]):
        checks.check_missing_words(source)


def completed(refusal: NeedsSettings, path: Any, settings: Settings) -> DataError:
    """The refusal with all the settings that the file needs, found by trying each suggestion in turn."""
    problems = [str(refusal)]
    for _ in range(_MOST_QUESTIONS):
        settings = changed(settings, refusal.settings)
        try:
            source = checked(path, settings)
        except NeedsSettings as further:
            problems.append(str(further))
            refusal = further
        except DataError as error:
            problems.append(f"The likeliest settings do not read it. {error}")
            break
        else:
            keywords = as_keywords(settings)
            question = "\n".join(dict.fromkeys(problems))
            problems.append(
                f"The settings below read {count(source.rows['item'].nunique(), 'item')}, answered by "
                f"{some(source.rows['worker'].unique())}. They leave these columns unused: "
                f"{some(source.unused, 40) or 'none'}. {ready_to_paste(keywords)}"
            )
            complete = NeedsSettings("\n".join(dict.fromkeys(problems)), **keywords)
            complete.question = question
            complete.columns = list(source.tables[0].cells)
            return complete
    problems.append(
        "To say what the columns mean, set `layout`, `answer`, and `columns` as in worker=NAME,item=NAME. "
        f"The columns are {some(refusal.columns, 40)}."
    )
    return DataError("\n".join(dict.fromkeys(problems)), refusal.columns)
