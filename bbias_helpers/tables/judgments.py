"""The judgments and items tables, checked and put in canonical form."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from .classes import as_flags, as_labels, as_names, gold_like, is_binary
from .errors import DataError, count, some
from .keys import as_text, codes, renumber
from .votes import Votes, vote_weights

MAX_PAGE_SIZE = 200
MOST_VOTES = 5  # times the median item's. An item with more is taken for a test question
DEALT_WITHIN_GROUPS = "random within groups"  # in a `dealt` column; "random" is across all items


def _with_ids(table: pd.DataFrame, name: str, required: list[str], ids: list[str]) -> pd.DataFrame:
    if not isinstance(table, pd.DataFrame):
        raise DataError(f"The {name} must be a DataFrame, not {type(table).__name__}. Read a file first.")
    if absent := [column for column in required if column not in table]:
        remedy = f"Rename any of {some(table.columns, 12)}, or pass it through `read_{name}`."
        raise DataError(f"The {name} table lacks {some(absent)}. {remedy}")
    if table.empty:
        raise DataError(f"The {name} table has no rows.")
    for column in required:
        if (blank := table[column].isna()).any():
            place = some(table.index[blank])
            raise DataError(f"The {name} table has no {column!r} at index {place}. Fill in or remove them.")
    table = table.reset_index(drop=True)
    return table.assign(**{c: as_text(table[c]) for c in ids if c in table and table[c].dtype != "str"})


def one_per_item(rows: pd.DataFrame, column: str, remedy: str) -> pd.Series:
    """Each item's value of a column. Rows may leave it blank, but may not contradict each other.

    The message names each row's `file`, and its `row` number if it has one.
    """
    values = rows[rows[column].notna()].drop_duplicates(["item", column])
    clashes = values[values["item"].duplicated(keep=False)]
    if len(clashes):
        item, places = clashes["item"].min(), []
        for _, row in clashes[clashes["item"] == item].head(2).iterrows():
            number = f"row {row['row']:,} of " if "row" in row else ""
            places.append(f"{str(row[column])[:60]!r} in {number}{row['file']}")
        raise DataError(
            f"Rows contradict each other on {count(clashes['item'].nunique(), 'item')}: "
            f"{item!r} has {column} {' and '.join(places)}. {remedy}"
        )
    return values.set_index("item")[column]


def gold_of(judgments: pd.DataFrame, more: pd.Series | None = None, source: str = "") -> pd.Series:
    """The gold of canonical judgments by item, together with `more` gold by item that `source` gives."""
    own = judgments.get("gold", judgments["label"][:0]).dropna()
    if own.empty and more is None:
        return own
    rows = pd.DataFrame({"item": judgments["item"][own.index], "gold": own, "file": "the judgments"})
    if more is not None:
        added = gold_like(more, judgments["label"]).rename("gold").rename_axis("item").reset_index()
        rows = pd.concat([rows, added.assign(file=source)])
    return one_per_item(rows, "gold", f"Keep one: {source} contradicts the other gold.").sort_index()


def as_judgments(judgments: pd.DataFrame, *, named: bool = False) -> pd.DataFrame:
    """Judgments sorted by batch, worker and item, so that each page is a run of rows.

    `label` is `int64` 0/1 or class names, and `gold` follows it (`Int64` or names), known on all of an
    item's rows or on none. Without a `batch` column every item is a page of its own. An item may come
    twice on a page.
    `named` keeps class names even where these rows happen to hold only yes and no.
    """
    return as_votes(judgments, named=named).table


def as_votes(judgments: pd.DataFrame, *, named: bool = False) -> Votes:
    """Return `as_judgments` as arrays, which reuse the numbers that it sorts by."""
    required = ["worker", "item", "label"]
    if "batch" in getattr(judgments, "columns", []):
        required.append("batch")
    table = _with_ids(judgments, "judgments", required, ["batch", "worker", "item", "group"])
    item, ids = pd.factorize(table["item"], sort=True)
    worker, names = pd.factorize(table["worker"], sort=True)
    if "batch" not in table and pd.Index(renumber(item, worker)).is_unique:
        table["batch"], batch = table["item"], item
    else:
        if "batch" not in table:
            repeat = table.groupby([worker, item]).cumcount()
            again = table["item"][repeat > 0] + "#" + as_text(repeat[repeat > 0])
            table["batch"] = table["item"].mask(repeat > 0, again)
        batch = codes(table, "batch")
    labels = as_names(table["label"]) if named else as_labels(table["label"])
    if (blank := labels.isna().to_numpy()).any():
        raise DataError(f"The label at index {some(judgments.index[blank])} is blank. Fill in or remove it.")
    table["label"] = labels.astype("int64") if is_binary(labels) else labels
    if "gold" in table:
        gold = gold_like(table["gold"], labels)
        table["gold"] = gold.groupby(item).transform("first")
        if (clash := (gold.notna() & (gold != table["gold"])).fillna(False)).any():
            raise DataError(f"Item {some(table['item'][clash].unique())} has two gold labels. Keep one.")
    page = batch * len(names) + worker
    if page.max() > 2**32:  # or the next product could overflow
        page = pd.factorize(page, sort=True)[0]
    place = page * len(ids) + item
    order = np.argsort(place)
    if (np.diff(place[order]) == 0).any():
        order = np.lexsort((codes(table, *table.columns.intersection(["position"]), "label"), place))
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
    if "test_question" in judgments:
        tests |= np.bincount(item, as_flags(judgments["test_question"])) > 0
    return tests[item]


def own_items(judgments: pd.DataFrame) -> pd.DataFrame:
    """Without the test questions, which are easier or harder than the job's own items."""
    return judgments[~on_test_questions(judgments)]


def page_sizes(judgments: pd.DataFrame, limit: int = MAX_PAGE_SIZE) -> np.ndarray:
    """The size of each page of canonical judgments, in row order. Pages past the limit are refused."""
    sizes = np.bincount(codes(judgments, "batch", "worker"))
    if sizes.max() > limit:
        row = judgments.iloc[sizes[: sizes.argmax()].sum()]
        raise DataError(
            f"Worker {row['worker']!r} has {sizes.max():,} items in batch {row['batch']!r} and the limit is "
            f"{limit} to a page. Check that `batch` names the items that were shown together."
        )
    return sizes


def commonest_size(judgments: pd.DataFrame, sizes: Iterable[int] = range(2, MAX_PAGE_SIZE + 1)) -> int:
    """The size, among `sizes`, that most pages have."""
    size = judgments.groupby(["batch", "worker"]).size()
    return int(size[size.isin(sizes)].mode()[0])


def as_items(items: pd.DataFrame) -> pd.DataFrame:
    """Items sorted by id, each once, with `gold` as 0/1 (`Int64`) or class names."""
    table = _with_ids(items, "items", ["item"], ["item", "group"])
    if (repeated := table["item"].duplicated()).any():
        raise DataError(f"The items table lists {some(table['item'][repeated].unique())} twice. Keep one.")
    if "gold" in table:
        table["gold"] = as_labels(table["gold"])
    return table.sort_values("item", ignore_index=True)
