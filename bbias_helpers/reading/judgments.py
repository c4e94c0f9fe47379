"""Crowd labels from any layout: code the answers, and account for every row."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from ..tables import DataError, some
from ..tables.ratings import about_strays
from . import label_studio
from .accounting import batches, finish, join_gold, mark_duplicates
from .datasets import dataset_name
from .gathering import checked, completed
from .items import Reading, notes_of, read_gold, read_items
from .labels import MISSING, Coding
from .platforms import Layout
from .roles import SET_ASIDE
from .settings import NeedsSettings, Settings, as_settings
from .sources import name_of
from .table import naming
from .values import look_alikes

STATUSES = ("kept", *SET_ASIDE)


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
    settings = as_settings(**keywords)
    try:
        source = checked(path, settings)
    except NeedsSettings as refusal:
        raise completed(refusal, path, settings) from None
    tables = source.tables
    rows = source.rows
    found = source.found
    notes = notes_of(tables) + look_alikes(rows["worker"], "worker") + look_alikes(rows["item"], "item")
    if source.layout and source.unused:
        notes.append(f"These columns are not used: {some(source.unused, 40)}.")
    trusted = None
    if not (gold is None or (isinstance(gold, str) and not gold)):
        trusted, about_gold = read_gold(gold, source.taken["item"], found.answer, settings["encoding"])
        notes += about_gold
    with naming(name_of(tables)):
        coding = _code(rows, found, settings)
        join_gold(rows, trusted, coding, notes)
        if dataset_name(path) and "text" not in source.given:
            rows["text"] = rows["item"].map(read_items(path).set_index("item")["text"])
        if "task" in rows:
            label_studio.keep_latest(rows)
        rows["batch"] = batches(rows, notes)
        mark_duplicates(rows, notes)
        result = finish(rows, keep)
    for name in carry:
        if name not in result:
            result[name] = source.cells(name)
    answer = settings["answer"] if "=" in settings["answer"] else source.taken["answer"]
    return Reading(
        result.reset_index(drop=True),
        found.name,
        notes + coding.notes,
        coding.meanings,
        answer,
        answers=list(dict.fromkeys([*tables[0].offered, answer])),
        classes=list(coding.names.values()),
        strays=about_strays(rows.loc[rows["status"] == "kept", ["worker", "item", "label", "file", "row"]]),
        columns=list(tables[0].cells),
        unused=source.unused,
    )


def _code(rows: pd.DataFrame, found: Layout, settings: Settings) -> Coding:
    """Turn the answers and the gold in `rows` into labels, and mark the rows that have none."""
    kept = rows["status"] == "kept"
    said = rows["label"]
    if settings["blank"] not in ("", "missing"):
        said = said.mask(kept & (said.str.strip() == ""), settings["blank"])
    separator = "" if "|" in str(settings["positive"]) else found.separator  # it may be the class a|b
    missing = settings["missing"] or MISSING
    coding = Coding(said, settings["positive"], missing, separator, "`positive`", settings["levels"])
    rows["label"] = coding.labels(said)
    rows["status"] = rows["status"].mask(kept & rows["label"].isna(), "blank")
    if "gold" in rows:
        rows["gold"] = (coding.test_answers if found.tests else coding.gold)(rows["gold"])
    return coding
