"""Turn the rows that were read into the judgments table: add gold, rebuild the pages, and mark duplicates.

`rows` has a row for each answer, with the `file` and `row` that it came from. Its `status` is `kept`, or the
reason why the answer is set aside. A *batch* is a set of items that were shown together, and a *page* is one
worker's answers to one batch. *Gold* is an item's trusted label. Functions add sentences for the user to
`notes`. docs/data-formats.md defines the optional columns.
"""

import numpy as np
import pandas as pd

from ..tables import (
    Coding,
    DataError,
    among,
    as_judgments,
    codes,
    count,
    has,
    one_per_item,
    page_sizes,
    renumber,
    some,
    totals,
)
from .table import naming
from .values import respelt

_GOLD = "`gold_file` (`gold` in read_judgments)"
_OPTIONAL = ("gold", "position", "time", "group", "text", "focal", "varied", "dealt", "test_question")


def numbered(rows: pd.DataFrame, columns: str) -> np.ndarray:
    """Return a number for each row, which is equal for rows that agree in all of the `columns`.

    `columns` is names with spaces between them, such as "worker item". Names that `rows` lacks are ignored.
    """
    return renumber(
        *(rows[name].factorize(use_na_sentinel=False)[0] for name in columns.split() if name in rows)
    )


def join_gold(rows: pd.DataFrame, gold: pd.DataFrame | None, coding: Coding, notes: list[str]) -> None:
    """Put each item's gold, from its own rows or from the `gold` given, on all of its rows."""
    known = rows.filter(["item", "gold", "file", "row"])
    if gold is not None:
        items = rows["item"].drop_duplicates()
        gold["item"] = respelt(gold["item"], items)
        with naming(gold["file"][0]):
            gold["gold"] = coding.gold(gold["gold"])
            if not among(gold["item"], items).any():
                raise DataError(
                    f"None of its ids ({some(gold['item'], 3)}) is a judged item ({some(items, 3)}). "
                    f"Check {_GOLD}, or set `columns` to item=NAME for the column that holds the same ids."
                )
        is_judged = among(gold.dropna()["item"].unique(), items)
        notes.append(f"The gold given covers {is_judged.sum():,} of {count(len(items), 'item')}.")
        if not is_judged.all():
            notes.append(f"Gold for {count((~is_judged).sum(), 'item')} that nobody judged is not used.")
        known = pd.concat([known, gold]) if "gold" in rows else gold
    if "gold" in known:
        remedy = f"Correct one, or set `columns` to gold= (blank) to take gold from {_GOLD} alone."
        rows["gold"] = one_per_item(known, "gold", remedy).reindex(rows["item"]).array


def batches(rows: pd.DataFrame, notes: list[str]) -> pd.Series:
    """Return batch ids under which (`batch`, `worker`) is one page, whatever the order of the rows."""
    if "page" in rows:
        page = codes(rows, *rows.filter(["worker", "page", "batch"]))
        batch = rows["batch"] if "batch" in rows else _hash_of_items(rows["item"], page)
    elif "batch" in rows:
        return rows["batch"]
    else:
        notes.append(
            "No pages are recorded, so each item is its own batch: labels can be aggregated, but in-batch "
            "bias cannot be measured. If a column tells which items were shown together, set `columns` to "
            "batch=NAME."
        )
        batch = rows["item"]
        if "time" not in rows:
            return batch
        page = codes(rows, "worker", "item", "time")
    # A worker who gets the same batch again is on another page: `b#2`. Usable pages come first, by time.
    pair = numbered(rows.assign(batch=batch), "batch worker")
    visits = pd.DataFrame({"pair": pair, "unused": rows["status"] != "kept", "time": rows.get("time", 0)})
    visits = visits.groupby(page).min().sort_values(["unused", "time"], kind="stable")
    visit = (visits.groupby("pair").cumcount() + 1).loc[page].set_axis(batch.index)
    return batch.mask(visit > 1, batch + "#" + visit.astype("str"))


def _hash_of_items(items: pd.Series, page: np.ndarray) -> pd.Series:
    """Return an id for each row's page that depends only on the set of items on it."""
    hashes = pd.DataFrame({"page": page, "item": pd.util.hash_array(items.to_numpy())})
    sums = hashes.drop_duplicates().groupby("page")["item"].sum()
    return sums.map("b{:016x}".format).take(page).set_axis(items.index)


def mark_duplicates(rows: pd.DataFrame, notes: list[str]) -> None:
    """Set the status `duplicate` where a worker answered one item again, in the same batch and position.

    The earliest answer is kept. If several are equally early, one is kept if they agree, and otherwise none.
    """
    if numbered(rows, "worker item").max() + 1 == len(rows):  # nobody met an item twice
        return
    place = numbered(rows, "worker item batch position status")
    is_repeated = (totals(place) > 1) & (rows["status"] == "kept")
    repeats = rows.assign(place=place, turn=codes(rows, "time") if "time" in rows else 0)[is_repeated]
    first = repeats[repeats["turn"] == repeats.groupby("place")["turn"].transform("min")]
    agreed = first.groupby("place")["label"].transform("nunique") == 1
    winners = first[agreed].sort_values(["place", *rows.filter(_OPTIONAL)]).drop_duplicates("place")
    rows.loc[repeats.index.difference(winners.index), "status"] = "duplicate"
    if not agreed.all():
        notes.append(
            f"In {count(first['place'][~agreed].nunique(), 'case')} a worker gave one item different answers "
            "on one page, in no known order. All of those answers are set aside as duplicates."
        )


def finish(rows: pd.DataFrame, keep: str) -> pd.DataFrame:
    """Return the judgments table of the kept rows, or of all, in the order and with the index of `rows`."""
    rows = rows.replace({"text": ""}, np.nan)
    for role in rows.filter(["focal", "test_question"]):
        rows[role] = rows[role].fillna(False).astype(bool)
    if "test_question" in rows and not rows["test_question"].any():
        del rows["test_question"]
    for role in rows.filter(["label", "position"]).select_dtypes("Int64").dropna(axis=1):
        rows[role] = rows[role].astype("int64")
    ours = ["batch", "worker", "item", "label", *(column for column in _OPTIONAL if has(rows, column))]
    usable = rows.loc[rows["status"] == "kept", ours]
    if len(usable):
        try:
            usable = as_judgments(usable.reset_index())
            page_sizes(usable)
        except DataError as error:
            raise DataError(f"{error} Set `columns` to batch=NAME, or batch= (blank) for no pages.") from None
    elif keep == "usable":
        raise DataError(
            f"No row is usable: all are {some(rows['status'].unique())}. Check `answer`. If the rows are "
            "duplicates, set `columns` to item=A+B, with the columns that together tell the items apart."
        )
    return usable.set_index("index").sort_index() if keep == "usable" else rows[[*ours, "status"]]
