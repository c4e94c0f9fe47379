"""Crowd labels from any layout: rebuild the pages, join gold and account for every row."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..tables import (
    DataError,
    as_judgments,
    codes,
    count,
    has,
    is_binary,
    one_per_item,
    page_sizes,
    renumber,
    some,
)
from ..tables.ratings import about_strays
from . import annotator_files, label_checks, label_studio
from .combining import combined
from .datasets import dataset_name
from .items import GOLD, Reading, read_gold, read_items
from .labels import MISSING, Coding
from .layouts import SET_ASIDE
from .shapes import LAYOUTS
from .sources import load, name_of, with_rows
from .table import NAMES, Given, naming, parse_columns
from .values import look_alikes

STATUSES = ("kept", *SET_ASIDE)
_OPTIONAL = ("gold", "position", "time", "group", "text", "focal", "dealt", "test_question")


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
    layout : {"long", "wide", "respondents", "files", "nested"}, optional
        How the labels are laid out. A platform's export is recognised, and so is a layout that is plain.

    Returns
    -------
    DataFrame
        A row for each answer. `attrs` holds the `layout` and `notes` on what was inferred.
    """
    options = {"answer": answer, "positive": positive, "gold": gold, "columns": columns, "missing": missing}
    return judgments_in(path, keep=keep, encoding=encoding, layout=layout, **options).with_attrs()


def judgments_in(
    path: Any,
    *,
    answer: Any,
    positive: Any,
    gold: Any,
    columns: Any,
    keep: str,
    missing: Any,
    encoding: str | None,
    layout: str | None = None,
) -> Reading:
    """`read_judgments`, with the layout and the notes beside the table."""
    if keep not in ("usable", "all"):
        raise DataError(f"`keep` is 'usable' or 'all', not {keep!r}.")
    if layout and layout not in LAYOUTS:
        raise DataError(f"`layout` is {layout!r}. Set it to one of {some(LAYOUTS)}, or leave it out.")
    given = _given(columns, answer)
    sheets = partial(annotator_files.sheets, answer=given.get("label"), told=layout == "files")
    tables = with_rows(load(path, encoding, judgments=True, sheets=sheets), "`columns`")
    name, (found, first, notes) = name_of(tables), combined(tables, given, layout)
    del tables
    rows, item = found.rows, first.taken["item"] if found.shape not in ("", "long") else given.get("item")
    notes += look_alikes(rows["worker"], "worker") + look_alikes(rows["item"], "item")
    blank = gold is None or (isinstance(gold, str) and not gold)
    trusted = None if blank else read_gold(gold, item, found.answer, encoding)
    with naming(name):
        if "task" in rows:
            label_studio.keep_latest(rows)
        if found.shape not in ("", "long"):
            missing = label_checks.with_marks(rows["label"], missing)
        if found.shape and not found.separator:
            label_checks.read_decimal_commas(rows, notes)
        separator = found.separator or label_checks.split_choices(rows, positive, notes)
        coding = Coding(rows["label"], positive, missing, separator, "`positive`")
        rows["label"] = coding.labels(rows["label"])
        rows["status"] = rows["status"].mask((rows["status"] == "kept") & rows["label"].isna(), "blank")
        if "gold" in rows:
            rows["gold"] = (coding.test_answers if found.tests else coding.gold)(rows["gold"])
        _join_gold(rows, trusted, coding, notes)
        if dataset_name(path) and "text" not in given:
            rows["text"] = read_items(path).set_index("item")["text"].reindex(rows["item"]).array
        rows["batch"] = _batches(rows, notes)
        _mark_duplicates(rows, notes)
        result = _finish(rows, keep)
    notes, answer = list(dict.fromkeys(notes + coding.notes)), first.taken["answer"]
    answers = list(dict.fromkeys([*first.offered, answer]))
    classes = [*coding.names.values()]
    strays = about_strays(rows.loc[rows["status"] == "kept", ["worker", "item", "label", "file", "row"]])
    return Reading(result, found.name, notes, coding.meanings, answer, answers, classes, strays=strays)


def _given(columns: Any, answer: Any) -> Given:
    """The columns that the user named. The answer is under `label`, and is text."""
    given = parse_columns(columns, list(NAMES), "`columns`")
    label = given.pop("label", None)
    if pd.api.types.is_list_like(answer):
        label = ",".join(map(str, answer))
    elif answer not in (None, ""):
        label = answer
    if label not in (None, "", []):
        given["label"] = "+".join(map(str, label)) if isinstance(label, list | tuple) else str(label)
    if "batch" in given and not given["batch"]:
        given.setdefault("page", None)
    return given


def _join_gold(rows: pd.DataFrame, given: tuple | None, coding: Coding, notes: list[str]) -> None:
    """Put each item's gold, from its own rows or from what `read_gold` has `given`, on all of its rows."""
    known = [rows.loc[rows["gold"].notna(), ["item", "gold", "file", "row"]]] if "gold" in rows else []
    if given:
        gold, more = given
        with naming(str(gold["file"].iloc[0])):
            gold["gold"] = coding.gold(gold["gold"])
            items = pd.Index(rows["item"].unique())
            # An id column that passed through floats has 7.0 for 7.
            for respelt in (gold["item"].str.replace(r"^(\d+)\.0$", r"\1", regex=True), gold["item"] + ".0"):
                better = (items.get_indexer(gold["item"]) < 0) & (items.get_indexer(respelt) >= 0)
                gold["item"] = gold["item"].mask(better, respelt)
            if not (matched := items.get_indexer(gold["item"]) >= 0).any():
                raise DataError(
                    f"None of its ids ({some(gold['item'], 3)}) is a judged item ({some(items, 3)}). "
                    f"Check {GOLD}, or set `columns` to item=NAME for the column that holds the same ids."
                )
        judged, others = (gold["item"][part & gold["gold"].notna()].nunique() for part in (matched, ~matched))
        notes += [*more, f"The gold given covers {judged:,} of {count(len(items), 'item')}."]
        notes += [f"Gold for {count(others, 'item')} that nobody judged is not used."] * bool(others)
        known.append(gold)
    if known:
        remedy = f"Correct one, or set `columns` to gold= (blank) to take gold from {GOLD} alone."
        rows["gold"] = one_per_item(pd.concat(known), "gold", remedy).reindex(rows["item"]).array


def _batches(rows: pd.DataFrame, notes: list[str]) -> pd.Series:
    """Batch ids under which (`batch`, `worker`) is one page, whatever the order of the rows."""
    if "page" not in rows and "batch" in rows:
        if rows["file"].nunique() > 1:
            files = rows["file"].cat.codes.groupby(codes(rows, "batch", "worker")).nunique()
            if spread := (files > 1).sum():
                notes.append(
                    f"Rows from several files share a batch and worker, and make {count(spread, 'page')}. "
                    "If each file numbers its own batches, set `columns` to batch=file+batch."
                )
        return rows["batch"]
    if "page" in rows:
        page = codes(rows, "worker", "page", *rows.columns.intersection(["batch"]))
        batch = rows["batch"] if "batch" in rows else _by_content(rows["item"], page)
    else:
        notes.append(
            "No pages are recorded, so each item is its own batch: labels can be aggregated, but in-batch "
            "bias cannot be measured. If a column tells which items were shown together, set `columns` to "
            "batch=NAME."
        )
        if _numbered(rows, "worker", "item").max() + 1 == len(rows):  # nobody met an item twice
            return rows["item"]
        page, batch = codes(rows, "worker", "item", *rows.columns.intersection(["time"])), rows["item"]
    # A worker who gets the same batch again is on another page: `b#2`. Usable pages come first, by time.
    visits = pd.DataFrame({"pair": codes(rows.assign(batch=batch), "batch", "worker")})
    visits = visits.assign(unused=rows["status"] != "kept", time=rows.get("time", 0)).groupby(page).min()
    visit = visits.sort_values(["unused", "time"], kind="stable").groupby("pair").cumcount().sort_index()
    again = pd.Series(visit.to_numpy()[page] + 1)
    return batch.mask(again > 1, batch[again > 1] + "#" + again[again > 1].astype("str"))


def _numbered(rows: pd.DataFrame, *columns: str) -> np.ndarray:
    """As `codes`, but in order of appearance, which saves sorting the ids."""
    return renumber(*(pd.factorize(rows[column], use_na_sentinel=False)[0] for column in columns))


def _by_content(items: pd.Series, page: np.ndarray) -> pd.Series:
    """An id for each row's page that depends only on the set of items on it."""
    item, distinct = pd.factorize(items)
    hashes = pd.util.hash_array(distinct.to_numpy(dtype=object), categorize=False)
    pairs = np.unique(page * len(distinct) + item)
    sums = np.zeros(page.max() + 1, dtype=np.uint64)
    np.add.at(sums, pairs // len(distinct), hashes[pairs % len(distinct)])
    return pd.Series(pd.array([f"b{value:016x}" for value in sums.tolist()], dtype="str").take(page))


def _mark_duplicates(rows: pd.DataFrame, notes: list[str]) -> None:
    """Of several answers to one item in one place, keep the first. If none is first, they must agree."""
    if (met := _numbered(rows, "worker", "item")).max(initial=-1) + 1 == len(rows):
        return
    kept = (rows["status"] == "kept").to_numpy()
    place = renumber(met, _numbered(rows, "batch", *rows.columns.intersection(["position"])))
    answer = pd.Series(place)[kept]
    if (repeats := rows.loc[answer.index[answer.duplicated(keep=False)]]).empty:
        return
    repeats = repeats.assign(answer=answer, turn=codes(repeats, "time") if "time" in rows else 0)
    first = repeats[repeats["turn"] == repeats.groupby("answer")["turn"].transform("min")]
    agreed = first.groupby("answer")["label"].transform("nunique") == 1
    details = [column for column in _OPTIONAL if column in rows]
    winners = first[agreed].sort_values(["answer", *details]).drop_duplicates("answer")
    rows.loc[repeats.index.difference(winners.index), "status"] = "duplicate"
    if torn := first["answer"][~agreed].nunique():
        notes.append(
            f"In {count(torn, 'case')} a worker gave one item different answers on one page, in no known "
            "order. All of those answers are set aside as duplicates."
        )


def _finish(rows: pd.DataFrame, keep: str) -> pd.DataFrame:
    """The canonical table of the kept rows, or of all."""
    if "text" in rows:
        rows["text"] = rows["text"].replace("", None)
    for role in {"focal", "test_question"} & set(rows):
        rows[role] = rows[role].fillna(False).astype(bool)
    if "test_question" in rows and not rows["test_question"].any():
        del rows["test_question"]
    if "position" in rows and rows["position"].notna().all():
        rows["position"] = rows["position"].astype("int64")
    ours = ["batch", "worker", "item", "label", *(column for column in _OPTIONAL if has(rows, column))]
    if (kept := rows["status"] == "kept").any():
        try:
            page_sizes(usable := as_judgments(rows.loc[kept, ours]))
        except DataError as error:
            raise DataError(f"{error} Set `columns` to batch=NAME, or batch= (blank) for no pages.") from None
        if keep == "usable":
            return usable
    elif keep == "usable":
        reasons = ", ".join(f"{n:,} {status}" for status, n in rows["status"].value_counts().items())
        remedy = "Check `answer`, or export again."
        if (rows["status"] == "duplicate").any():
            remedy = "Set `columns` to item=A+B, with the columns that together tell the items apart."
        raise DataError(f"No row is usable ({reasons}). {remedy}")
    if is_binary(rows["label"]) and rows["label"].notna().all():
        rows["label"] = rows["label"].astype("int64")
    order = ["batch", "worker", "item", "status", "label", *(c for c in ("time", "position") if c in ours)]
    return rows[[*ours, "status"]].take(np.argsort(codes(rows, *order), kind="stable")).reset_index(drop=True)
