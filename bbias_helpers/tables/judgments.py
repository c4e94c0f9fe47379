"""The judgments and items tables, checked and put in canonical form.

The *judgments* have a row for each answer, with its `worker`, `item` and `label`. A *batch* is a set of items
that were shown together, and a *page* is one worker's answers to one batch. *Gold* is an item's trusted
label. A *test question* is an item that was shown in order to check the workers.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from .classes import as_labels, as_names, flags_in, gold_like, is_binary
from .errors import DataError, count, some
from .keys import as_text, codes, renumber
from .votes import Votes, vote_weights

MAX_PAGE_SIZE = 200
# An item with more than this many times the median item's voters is taken for a test question.
MOST_VOTES = 5
# The column `dealt` says how items were assigned to pages: "random" across all items, or this value.
DEALT_WITHIN_GROUPS = "random within groups"


def _with_ids(table: pd.DataFrame, name: str, required: list[str]) -> pd.DataFrame:
    """Check that a table has values in the `required` columns. Return a copy with its ids as text."""
    if not isinstance(table, pd.DataFrame):
        raise DataError(f"The {name} must be a DataFrame, not {type(table).__name__}. Read a file first.")
    for column in required:
        if column not in table:
            raise DataError(
                f"The {name} table lacks {column!r}. Rename any of {some(table, 12)}, or pass it through "
                f"`read_{name}`."
            )
        if table[column].hasnans:
            place = some(table.index[table[column].isna()])
            raise DataError(f"The {name} table has no {column!r} at index {place}. Fill in or remove them.")
    if table.empty:
        raise DataError(f"The {name} table has no rows.")
    table = table.reset_index(drop=True)
    for column in ("batch", "worker", "item", "group"):
        if column in table and table[column].dtype != "str":
            table[column] = as_text(table[column])
    return table


def one_per_item(rows: pd.DataFrame, column: str, remedy: str) -> pd.Series:
    """Return each item's value of a column. Rows may leave it blank, but may not contradict each other.

    The message names each row's `file`, and its `row` number if it has one.
    """
    values = rows.dropna(subset=column).drop_duplicates(["item", column])
    clashes = values["item"][values["item"].duplicated()]
    if len(clashes):
        places = []
        for _, row in values[values["item"] == clashes.min()].head(2).iterrows():
            number = f"row {row['row']:,} of " if "row" in row else ""
            places.append(f"{some([row[column]])} in {number}{row['file']}")
        raise DataError(
            f"Rows contradict each other on {count(clashes.nunique(), 'item')}: "
            f"{clashes.min()!r} has {column} {' and '.join(places)}. {remedy}"
        )
    return values.set_index("item")[column]


def gold_of(judgments: pd.DataFrame, more: pd.Series | None = None, source: str = "") -> pd.Series:
    """Return the judgments' gold by item, together with `more` gold by item that `source` gives."""
    own = judgments.get("gold", judgments["label"][:0]).dropna()
    if own.empty and more is None:
        return own
    rows = pd.DataFrame({"item": judgments["item"][own.index], "gold": own, "file": "the judgments"})
    if more is not None:
        added = gold_like(more, judgments["label"]).rename("gold").rename_axis("item").reset_index()
        rows = pd.concat([rows, added.assign(file=source)])
    return one_per_item(rows, "gold", f"Keep one: {source} contradicts the other gold.").sort_index()


def as_judgments(judgments: pd.DataFrame, *, named: bool = False) -> pd.DataFrame:
    """Return judgments sorted by batch, worker and item, so that each page is a run of rows.

    `label` is `int64` 0/1 or class names, and `gold` follows it (`Int64` or names), known on all of an
    item's rows or on none. Without a `batch` column every item is a page of its own. An item may come
    twice on a page.
    `named` keeps class names even where these rows happen to hold only yes and no.
    """
    return as_votes(judgments, named=named).table


def as_votes(judgments: pd.DataFrame, *, named: bool = False) -> Votes:
    """Return the table of `as_judgments` inside a `Votes`, which numbers its items, workers and labels."""
    required = ["worker", "item", "label"]
    if "batch" in getattr(judgments, "columns", []):
        required.append("batch")
    table = _with_ids(judgments, "judgments", required)
    item, ids = pd.factorize(table["item"], sort=True)
    worker, names = pd.factorize(table["worker"], sort=True)
    if "batch" in table:
        batch = codes(table, "batch")
    else:
        table["batch"] = table["item"]
        batch = item
        # A worker's second answer to the item `a` goes on a page of its own, in the batch `a#1`.
        if not pd.Index(renumber(item, worker)).is_unique:
            repeat = table.groupby([worker, item]).cumcount()
            table.loc[repeat > 0, "batch"] += "#" + as_text(repeat[repeat > 0])
            batch = codes(table, "batch")
    labels = as_names(table["label"]) if named else as_labels(table["label"])
    if labels.hasnans:
        place = some(judgments.index[labels.isna()])
        raise DataError(f"The label at index {place} is blank. Fill in or remove it.")
    table["label"] = labels.astype("int64") if is_binary(labels) else labels
    if "gold" in table:
        gold = gold_like(table["gold"], labels)
        table["gold"] = gold.groupby(item).transform("first")
        clashes = table["item"][gold.notna() & (gold != table["gold"])]
        if len(clashes):
            raise DataError(f"Item {some(clashes.unique())} has two gold labels. Keep one.")
    # One number for each (batch, worker, item) sorts several times faster than the three do.
    page = batch * len(names) + worker
    if page.max() > 2**32:  # or the next product could overflow
        page = pd.factorize(page, sort=True)[0]
    place = page * len(ids) + item
    order = np.argsort(place)
    if not np.diff(place[order]).all():  # an item comes twice on a page
        order = np.lexsort((codes(table, *table.filter(["position", "label"])), place))
    table = table.take(order).reset_index(drop=True)
    return Votes(table, item[order], ids, worker[order], names, codes(table, "label"))


def on_test_questions(judgments: pd.DataFrame) -> np.ndarray:
    """For each row, whether its item is marked as a `test_question`, or has far more voters than is usual.

    Where most items have one voter, those with many may be the ones shared out to measure agreement. So they
    count as test questions only if they have gold.
    """
    item = codes(judgments, "item")
    voters = np.bincount(item, vote_weights(item, codes(judgments, "worker"))).round()
    tests = voters > MOST_VOTES * np.median(voters)
    if np.median(voters) < 2:
        tests &= np.bincount(item, judgments["gold"].notna()) > 0 if "gold" in judgments else False
    tests[item[flags_in(judgments, "test_question")]] = True
    return tests[item]


def own_items(judgments: pd.DataFrame) -> pd.DataFrame:
    """Return the judgments without test questions, which are easier or harder than the job's own items."""
    return judgments[~on_test_questions(judgments)]


def page_sizes(judgments: pd.DataFrame) -> np.ndarray:
    """Return the size of each page of `as_judgments`' table, in row order. Refuse one that is too large."""
    sizes = np.bincount(codes(judgments, "batch", "worker"))
    if sizes.max() > MAX_PAGE_SIZE:
        row = judgments.iloc[sizes[: sizes.argmax()].sum()]
        raise DataError(
            f"Worker {row['worker']!r} has {sizes.max():,} items in batch {row['batch']!r} and the limit is "
            f"{MAX_PAGE_SIZE} to a page. Check that `batch` names the items that were shown together."
        )
    return sizes


def commonest_size(judgments: pd.DataFrame, sizes: Iterable[int]) -> int:
    """Return the size, among `sizes`, that most pages have."""
    size = judgments.groupby(["batch", "worker"]).size()
    return int(size[size.isin(sizes)].mode()[0])


def as_items(items: pd.DataFrame) -> pd.DataFrame:
    """Return items sorted by id, each once, with `gold` as 0/1 (`Int64`) or class names."""
    table = _with_ids(items, "items", ["item"])
    repeated = table["item"][table["item"].duplicated()]
    if len(repeated):
        raise DataError(f"The items table lists {some(repeated.unique())} twice. Keep one.")
    if "gold" in table:
        table["gold"] = as_labels(table["gold"])
    return table.sort_values("item", ignore_index=True)
