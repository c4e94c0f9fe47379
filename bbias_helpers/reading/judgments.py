"""Read crowd labels from any layout: gather the rows, code the answers, and account for every row."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from ..tables import MISSING, Coding, DataError, some
from ..tables.ratings import about_strays
from . import label_studio
from .accounting import batches, finish, join_gold, mark_duplicates
from .datasets import dataset_name
from .gathering import completed, gather
from .items import Reading, read_gold, read_items
from .layouts import LAYOUTS
from .settings import NeedsSettings, ReaderSettings
from .sources import name_of, notes_of
from .table import naming
from .values import look_alikes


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
    """Read crowd labels from a platform's export or from a table of your own.

    Parameters
    ----------
    path : str, Path, DataFrame, list or dict
        A file, a pattern, a folder, `dataset:NAME` or a DataFrame. Several can be given as a list, and
        DataFrames also as a dictionary by name.
    answer : str or list, optional
        Where the answers are: a column, a question, a path into JSON, or the annotators' columns.
    positive : str, number or list, optional
        The answer or answers that become the label 1, or a cut such as `">=50"`. All others become 0.
    gold : str, Path, DataFrame or Series, optional
        Trusted labels by item id.
    columns : dict or str, optional
        The source's column for each of our names, as in `{"text": "sentence"}` or `"text=sentence"`.
    keep : {"usable", "all"}
        With "all", the rows that are set aside are returned too, and a column `status` says why.
    missing : str or list
        The words that mean no answer.
    encoding : str, optional
        The encoding of text files, in place of the detected one.
    layout : {"long", "wide", "respondents", "pages", "files", "nested"}, optional
        How the answers are laid out. A platform's export and a table with our column names need no layout.
    blank : str, optional
        The answer that a blank stands for, such as "no" for an unticked box. "missing" means no answer.
    levels : str or list, optional
        The words of a scale from lowest to highest. They are read as the ratings 1, 2 and so on.
    sheet : str or list, optional
        The sheets of a workbook to read, by title or by pattern.
    header : bool
        False says that no row names the columns, which then go by number from 1.

    Returns
    -------
    DataFrame
        A row for each answer, in the file's order, with `batch`, `worker`, `item` and `label`. Optional
        columns such as `gold`, `position`, `time` and `text` follow where the source has them.
        `attrs["layout"]` names the layout, and `attrs["notes"]` says how the file was read.

    Raises
    ------
    NeedsSettings
        If the file's meaning is unclear. Its `settings` are a suggestion, to be checked and passed back.
    DataError
        If the file must be corrected first.

    Examples
    --------
    >>> import pandas as pd
    >>> import bbias_helpers as bb
    >>> table = pd.DataFrame({"id": ["a", "b"], "w1": ["spam", "ok"], "w2": ["spam", None]})
    >>> bb.read_judgments(table, layout="wide", positive="spam")
      batch worker item  label
    0     a     w1    a      1
    1     a     w2    a      1
    2     b     w1    b      0
    """
    return judgments_in(**locals()).with_attrs()


def judgments_in(
    path: Any, *, gold: Any = None, keep: str = "usable", carry: Iterable[str] = (), **keywords: Any
) -> Reading:
    """As `read_judgments`, with what was learned beside the table. `carry` names source columns to add."""
    if keep not in ("usable", "all"):
        raise DataError(f"`keep` is 'usable' or 'all', not {keep!r}.")
    settings = ReaderSettings(**keywords)
    try:
        source = gather(path, settings)
    except NeedsSettings as refusal:
        raise completed(refusal, path, settings) from None
    first = source.tables[0]
    rows = source.rows
    notes = notes_of(source.tables) + look_alikes(rows["worker"]) + look_alikes(rows["item"])
    if first.layout and source.unused:
        notes.append(f"These columns are not used: {some(source.unused, 40)}.")
    trusted = read_gold(gold, first.taken, settings.encoding, notes)

    with naming(name_of(source.tables)):
        is_kept = rows["status"] == "kept"
        said = rows["label"]
        if settings.blank_answer:
            said = said.mask(is_kept & (said.str.strip() == ""), settings.blank)
        coding = Coding(said, settings.positive, settings.missing, settings.levels)
        rows["label"] = coding.labels(said)
        rows.loc[is_kept & rows["label"].isna(), "status"] = "blank"
        if "gold" in rows:
            are_tests = first.platform in ("CrowdFlower", "Toloka") and "gold" not in source.given
            rows["gold"] = (coding.test_answers if are_tests else coding.gold)(rows["gold"])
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
    layout = first.platform or LAYOUTS[first.layout]
    if first.layout == "long":
        layout = "crowd-kit" if first.has("task", "worker", "label") else "judgments table"
    answer = settings.answer if "=" in settings.answer else first.taken["answer"]
    return Reading(
        result.reset_index(drop=True),
        layout,
        notes + coding.notes,
        coding.meanings,
        answer,
        answers=list(dict.fromkeys([*first.offered, answer])),
        classes=list(coding.names.values()),
        strays=about_strays(rows.loc[rows["status"] == "kept", ["worker", "item", "label", "file", "row"]]),
        columns=list(first.cells),
        unused=source.unused,
    )
