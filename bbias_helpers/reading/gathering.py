"""Read all of a source's tables under one set of settings, or refuse with the settings that they need.

A *source* is all the files, sheets or DataFrames that the user gave together. A *refusal* is a
`NeedsSettings` error, which says what is unclear and suggests settings. `given` maps our column names to the
columns that the user named, and holds the setting `answer` as `label`.
"""

from dataclasses import replace
from typing import Any

from ..tables import MISSING, DataError, count, some
from . import checks, label_studio, suggest
from .checks import Source
from .layouts import LAYOUTS, read_any, select_rows
from .settings import NeedsSettings, ReaderSettings, ready_to_paste
from .sources import load, name_of, stack
from .table import Roles, Table, key, naming

_MOST_QUESTIONS = 6  # that one refusal asks


def gather(path: Any, settings: ReaderSettings) -> Source:
    """Return the judgments of all tables, with their answers as written, once they have passed the checks."""
    if settings.layout and settings.layout not in LAYOUTS:
        raise DataError(f"`layout` is {settings.layout!r}. Set it to one of {some(LAYOUTS, 6)}.")
    try:
        tables = load(path, settings, judgments=True)
    except DataError as error:
        if settings.sheet or not error.choices:
            raise
        every_sheet = load(path, replace(settings, sheet="*"))
        raise NeedsSettings(str(error), sheet=suggest.sheets(every_sheet)) from None
    # The end of `Topic[split=;]` says what stands between the choices of one answer.
    answer, split, sign = settings.answer.partition("[split=")
    given = dict(settings.columns)
    with naming(name_of(tables)):
        if answer:
            for table in tables:
                given["label"] = select_rows(table, answer)
        try:
            source = _read(tables, given, settings)
            if source.layout:
                checks.check_roles(source)
                checks.check_repeats(source)
                if not split:
                    checks.check_choices(source, settings.positive)
            label_studio.check_servers(source.rows, given, source.taken.get("batch") == "task.id")
            checks.check_items(source)
            checks.check_workers(source)
            if not settings.blank:
                checks.check_blanks(source, settings.positive)
            if settings.missing is MISSING and not settings.levels:
                checks.check_missing_words(source, settings.positive)
        except NeedsSettings as refusal:
            refusal.choices = list(tables[0].cells)
            refusal.settings = refusal.settings or suggest.suggest(tables, given, settings.layout)
            raise
    if sign[:-1]:
        source.rows["label"] = source.rows["label"].str.replace(sign[:-1], "|").str.replace("\n", "|")
    return source


def _read(tables: list[Table], given: Roles, settings: ReaderSettings) -> Source:
    """Read the tables, which must be of one kind, and put their rows together."""
    first = tables[0]
    parts = []
    kinds = []
    for table in tables:
        with naming(table.name):
            part = read_any(table, given, settings.layout, bool(settings.blank_answer))
            pages = "pages" if "batch" in part or "page" in part else "no pages"
            kinds.append(f"{table.layout or table.platform + ' ' + table.taken['answer']} with {pages}")
            if key(kinds[-1]) != key(kinds[0]):
                raise DataError(f"It is {kinds[-1]}, but {first.name} is {kinds[0]}. Read them separately.")
        parts.append(part.sort_index(kind="stable"))
    rows = stack(tables, parts)
    # Notebook 08 saves a language model's judgments with these columns, and with the model as the worker.
    # Files from two runs of one model count as two workers, so each file's name is added to the worker's.
    if first.has("batch", "position", "deal") and not given.keys() & {"worker", "batch"}:
        runs = rows["table"].map(lambda place: f" ({tables[place].file})")
        rows.loc[rows.groupby("worker")["table"].transform("nunique") > 1, "worker"] += runs
    unused = [name for name in first.offered if name not in first.taken.values()]
    return Source(tables, rows, given, first.taken, first.layout, unused)


def completed(refusal: NeedsSettings, path: Any, settings: ReaderSettings) -> DataError:
    """Return the refusal with all the settings that the file needs, found by trying each suggestion."""
    problems = [str(refusal)]
    for _ in range(_MOST_QUESTIONS):
        settings = settings.changed(refusal.settings)
        try:
            source = gather(path, settings)
        except NeedsSettings as further:
            if str(further) not in problems:
                problems.append(str(further))
            refusal = further
        except DataError as error:
            problems.append(f"The likeliest settings do not read it. {error}")
            break
        else:
            keywords = settings.keywords()
            question = "\n".join(problems)
            complete = NeedsSettings(
                f"{question}\nThe settings below read {count(source.rows['item'].nunique(), 'item')}, "
                f"answered by {some(source.rows['worker'].unique())}. They leave these columns unused: "
                f"{some(source.unused, 40) or 'none'}. {ready_to_paste(keywords)}",
                **keywords,
            )
            complete.question = question
            return complete
    problems.append(
        "To say what the columns mean, set `layout`, `answer`, and `columns` as in worker=NAME,item=NAME. "
        f"The columns are {some(refusal.choices, 40)}."
    )
    return DataError("\n".join(problems), refusal.choices)
