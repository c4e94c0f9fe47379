"""Account for every row: join gold, rebuild the pages, and set duplicates aside."""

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
from .items import GOLD
from .labels import Coding
from .table import naming

_OPTIONAL = ("gold", "position", "time", "group", "text", "focal", "dealt", "test_question")


def join_gold(rows: pd.DataFrame, gold: pd.DataFrame | None, coding: Coding, notes: list[str]) -> None:
    """Put each item's gold, from its own rows or from the `gold` given, on all of its rows."""
    known = [rows.loc[rows["gold"].notna(), ["item", "gold", "file", "row"]]] if "gold" in rows else []
    if gold is not None:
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
        notes.append(f"The gold given covers {judged:,} of {count(len(items), 'item')}.")
        notes += [f"Gold for {count(others, 'item')} that nobody judged is not used."] * bool(others)
        known.append(gold)
    if known:
        remedy = f"Correct one, or set `columns` to gold= (blank) to take gold from {GOLD} alone."
        rows["gold"] = one_per_item(pd.concat(known), "gold", remedy).reindex(rows["item"]).array


def batches(rows: pd.DataFrame, notes: list[str]) -> pd.Series:
    """Batch ids under which (`batch`, `worker`) is one page, whatever the order of the rows."""
    if "page" not in rows and "batch" in rows:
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


def mark_duplicates(rows: pd.DataFrame, notes: list[str]) -> None:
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


def finish(rows: pd.DataFrame, keep: str) -> pd.DataFrame:
    """The canonical table of the kept rows or of all, in the order and with the index of `rows`."""
    if "text" in rows:
        rows["text"] = rows["text"].replace("", None)
    for role in {"focal", "test_question"} & set(rows):
        rows[role] = rows[role].fillna(False).astype(bool)
    if "test_question" in rows and not rows["test_question"].any():
        del rows["test_question"]
    if "position" in rows and rows["position"].notna().all():
        rows["position"] = rows["position"].astype("int64")
    ours = ["batch", "worker", "item", "label", *(column for column in _OPTIONAL if has(rows, column))]
    kept = rows["status"] == "kept"
    if kept.any():
        try:
            usable = as_judgments(rows.loc[kept, ours].assign(order=rows.index[kept]))
            page_sizes(usable)
        except DataError as error:
            raise DataError(f"{error} Set `columns` to batch=NAME, or batch= (blank) for no pages.") from None
        if keep == "usable":
            return usable.set_index("order").sort_index()
    elif keep == "usable":
        reasons = ", ".join(f"{n:,} {status}" for status, n in rows["status"].value_counts().items())
        remedy = "Check `answer`, or export again."
        if (rows["status"] == "duplicate").any():
            remedy = "Set `columns` to item=A+B, with the columns that together tell the items apart."
        raise DataError(f"No row is usable ({reasons}). {remedy}")
    if is_binary(rows["label"]) and rows["label"].notna().all():
        rows["label"] = rows["label"].astype("int64")
    return rows[[*ours, "status"]]
