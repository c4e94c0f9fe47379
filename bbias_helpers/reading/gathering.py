"""Read all of a source's tables under one set of settings, or refuse with the settings that they need."""

from typing import Any

from ..tables import DataError, some
from . import checks, label_studio, suggest
from .checks import Source
from .layouts import LAYOUTS, read_any, selected
from .platforms import Layout
from .settings import NeedsSettings, Settings, changed, ready_to_paste
from .sources import load, name_of, stack, with_rows
from .table import Given, Table, key, naming

_MOST_QUESTIONS = 6  # that one refusal asks


def checked(path: Any, settings: Settings) -> tuple[Source, Layout]:
    """The judgments of all tables with their answers as written, and the layout that they share."""
    if settings["layout"] not in ("", *LAYOUTS):
        raise DataError(f"`layout` is {settings['layout']!r}. Set it to one of {some(LAYOUTS, 6)}.")
    saved = {"encoding": settings["encoding"], "header": settings["header"], "judgments": True}
    try:
        tables = with_rows(load(path, sheet=settings["sheet"], **saved), "`columns`")
    except DataError as error:
        if settings["sheet"] or not error.choices:
            raise
        sheets = suggest.sheets(load(path, sheet="*", **saved), settings["answer"])
        raise NeedsSettings(str(error), sheet=sheets) from None
    # The end of `Topic[split=;]` says what stands between the choices of one answer.
    answer, split, sign = settings["answer"].partition("[split=")
    for place, table in enumerate(tables):
        with naming(table.name):
            tables[place], label = selected(table, answer)
    given = settings["columns"] | ({"label": label} if label else {})
    try:
        source, found = _read(tables, given, settings, sign[:-1])
        with naming(name_of(tables)):
            _check(source, found, settings, bool(split))
    except NeedsSettings as refusal:
        refusal.columns = list(tables[0].cells)
        if not refusal.settings:
            refusal.settings = suggest.suggest(tables, given, settings["layout"])
            if refusal.settings.get("answer"):
                refusal.settings["answer"] += settings["answer"].removeprefix(label)
        raise
    source.taken["answer"] += split + sign
    return source, found


def _read(tables: list[Table], given: Given, settings: Settings, sign: str) -> tuple[Source, Layout]:
    """Read the tables, which must be of one kind, and put their rows together."""
    parts = []
    kinds = []
    unused: dict[str, None] = {}
    for table in tables:
        with naming(table.name):
            found, others = read_any(
                table, given, settings["layout"], settings["blank"] not in ("", "missing")
            )
            pages = "pages" if {"batch", "page"} & set(found.rows) else "no pages"
            kinds.append(
                f"{found.name} with {pages}" + (f" and the answer {found.answer}" if found.answer else "")
            )
            if key(kinds[-1]) != key(kinds[0]):
                raise DataError(
                    f"It is {kinds[-1]}, but {tables[0].name} is {kinds[0]}. Read them separately."
                )
        parts.append(found.rows.sort_index(kind="stable").assign(table=len(parts)))
        unused |= dict.fromkeys(others)
    rows = stack(tables, parts)
    if sign:
        rows["label"] = rows["label"].str.replace(sign, "|").str.replace("\n", "|")
    # Notebook 08 writes these columns. Two of its runs with one model are two workers.
    if table.has("batch", "position", "deal") and not {"worker", "batch"} & set(given):
        runs = rows["table"].map(lambda place: f" ({tables[place].file})")
        rows.loc[rows.groupby("worker")["table"].transform("nunique") > 1, "worker"] += runs
    return Source(tables, rows, given, tables[0].taken, found.shape, list(unused)), found


def _check(source: Source, found: Layout, settings: Settings, is_split: bool) -> None:
    """Run each check that the user's settings have not already answered."""
    positive = settings["positive"]
    if source.layout:
        checks.check_roles(source)
        checks.check_repeats(source)
    label_studio.check_servers(source.rows, source.given, paged=source.taken.get("batch") == "task.id")
    checks.check_items(source)
    if source.layout or found.name in ("Label Studio", "Prodigy"):  # others' worker ids hold in every file
        checks.check_workers(source)
    if not settings["blank"]:
        checks.check_blanks(source, positive)
    if not (settings["missing"] or settings["levels"]):
        checks.check_missing_words(source, positive)
    if source.layout and not is_split:
        checks.check_choices(source, positive)


def completed(refusal: NeedsSettings, path: Any, settings: Settings) -> DataError:
    """The refusal with all the settings that the file needs, found by trying each suggestion in turn."""
    problems = [str(refusal)]
    for _ in range(_MOST_QUESTIONS):
        settings = changed(settings, refusal.settings)
        try:
            source, _ = checked(path, settings)
        except DataError as further:
            problems.append(str(further))
            if not isinstance(further, NeedsSettings):
                break
            refusal = further
        else:
            problems.append(
                f"The settings below read {source.rows['item'].nunique():,} items by the workers "
                f"{some(source.rows['worker'].unique())}. Columns not used: {some(source.unused, 40) or 'none'}."
            )
            complete = ready_to_paste("\n".join(problems), settings)
            complete.columns = list(source.tables[0].cells)
            return complete
    problems.append(
        "Set `layout`, `answer` to the answers' columns, and `columns` to worker=NAME,item=NAME. "
        f"The columns are {some(refusal.columns, 40)}."
    )
    return DataError("\n".join(dict.fromkeys(problems)), refusal.columns)
