"""The judgments, items, features and labels tables: check them and put them in one canonical form.

Every function returns a sorted copy with string ids, so that no result depends on the caller's
row order, index or id type, and the caller's table is never modified.
"""

import operator
import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

YES = frozenset({"1", "yes", "y", "true", "t"})
NO = frozenset({"0", "no", "n", "false", "f"})
MAX_PAGE_SIZE = 200
MAX_JUDGED_CLASSES = 200  # that can be read, aggregated and audited
MAX_CLASSES = 20  # wherever a classifier or a crowd is fitted to them
DEALT_WITHIN_GROUPS = "random within groups"  # in a `dealt` column; "random" is across all items


class DataError(ValueError):
    """Input that the user must fix. The message names the place and the remedy."""

    def __init__(self, message: str = "", choices: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.choices = list(choices)  # the names that the message asks the user to choose from

    def _render_traceback_(self) -> list[str]:
        """IPython shows this line in place of a traceback."""
        return [str(self)]


def some(values: Iterable[Any], most: int = 5) -> str:
    """The first few values, quoted, for an error message."""
    values = list(values)
    shown = ", ".join(repr(str(value)[:60]) for value in values[:most])
    return shown + (f" and {len(values) - most:,} more" if len(values) > most else "")


def count(number: Any, noun: str) -> str:
    """`1 row` or `2,000 rows`."""
    return f"{int(number):,} {noun}{'' if number == 1 else 's'}"


def as_text(values: Any) -> pd.Series:
    """Values as strings, with the number 7.0 written `7`. Missing values stay missing."""
    values = pd.Series(values)
    if isinstance(values.dtype, pd.StringDtype):
        return values.astype("str")
    position, distinct = pd.factorize(values)
    names = [str(int(v)) if isinstance(v, float | np.floating) and v % 1 == 0 else str(v) for v in distinct]
    return pd.Series(pd.array(names, dtype="str").take(position, allow_fill=True), index=values.index)


def as_names(values: pd.Series) -> pd.Series:
    """Values as class names. A blank is no class."""
    names = as_text(values)
    return names.mask(names.str.strip() == "")


def as_flags(values: pd.Series) -> np.ndarray:
    """A yes/no column as booleans, with a blank as no."""
    if not is_binary(flags := as_labels(values)):
        raise DataError(f"The column {values.name!r} holds {some(flags.dropna().unique())}. Use yes and no.")
    return flags.fillna(0).to_numpy(dtype=bool)


def as_labels(values: pd.Series) -> pd.Series:
    """Plainly yes/no values as 0 and 1 (`Int64`), anything else as class names."""
    if values.dtype.kind in "iub" and set(values.dropna().unique()) <= {0, 1}:
        return values.astype("Int64")
    names = as_names(values)
    words = {name: name.strip().lower().removesuffix(".0") for name in names.dropna().unique()}
    if set(words.values()) <= YES | NO:
        return names.map({name: int(word in YES) for name, word in words.items()}).astype("Int64")
    return names


def is_binary(labels: pd.Series) -> bool:
    """Whether canonical labels are 0 and 1 rather than class names."""
    return labels.dtype.kind in "iu"


def classes_of(*labels: pd.Series, limit: int = MAX_CLASSES) -> list[Any]:
    """The sorted classes of canonical label columns: always `[0, 1]` for binary ones."""
    if is_binary(labels[0]):
        return [0, 1]
    classes = sorted({str(name) for column in labels for name in column.dropna().unique()})
    if len(classes) > limit:
        raise DataError(
            f"The labels hold {len(classes):,} classes ({some(classes)}) and the limit is {limit}. "
            "Check `answer`, or set `positive` to take some classes against the rest."
        )
    return classes


def class_codes(labels: pd.Series, classes: list[Any]) -> np.ndarray:
    """Each canonical label's place in `classes`, or -1 where it is missing."""
    if is_binary(labels):
        return labels.fillna(-1).to_numpy(dtype=np.int64)
    return pd.Index(classes).get_indexer(labels)


def codes(table: pd.DataFrame, *columns: str) -> np.ndarray:
    """Number the distinct values of some columns 0, 1, ... in sorted order. A missing value counts as one."""
    combined = pd.factorize(table[columns[0]], sort=True, use_na_sentinel=False)[0]
    for column in columns[1:]:
        part, distinct = pd.factorize(table[column], sort=True, use_na_sentinel=False)
        combined = pd.factorize(combined * len(distinct) + part, sort=True)[0]
    return combined


def places_within(sizes: np.ndarray) -> np.ndarray:
    """Each row's place in its run, for runs of these sizes: (2, 3) gives 0, 1, 0, 1, 2."""
    return np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes)


def places(ids: Any, others: Any) -> np.ndarray:
    """Where each id is among `others`, or -1. pandas' own look-ups first copy every string out of Arrow."""
    return pc.index_in(pa.array(as_text(ids)), pa.array(as_text(others))).fill_null(-1).to_numpy()


def among(ids: Any, others: Any) -> np.ndarray:
    return places(ids, others) >= 0


def has(table: pd.DataFrame, column: str) -> bool:
    """Whether an optional column is there and holds at least one value."""
    return column in table and bool(table[column].notna().any())


def _with_ids(table: pd.DataFrame, name: str, required: list[str], ids: list[str]) -> pd.DataFrame:
    if not isinstance(table, pd.DataFrame):
        raise DataError(f"The {name} must be a DataFrame, not {type(table).__name__}. Read a file first.")
    if absent := [column for column in required if column not in table]:
        raise DataError(f"The {name} table lacks {some(absent)}. Rename any of {some(table.columns, 12)}.")
    if table.empty:
        raise DataError(f"The {name} table has no rows.")
    for column in required:
        if (blank := table[column].isna()).any():
            place = some(table.index[blank])
            raise DataError(f"The {name} table has no {column!r} at index {place}. Fill in or remove them.")
    table = table.reset_index(drop=True)
    return table.assign(**{c: as_text(table[c]) for c in ids if c in table and table[c].dtype != "str"})


def gold_like(gold: pd.Series, labels: pd.Series) -> pd.Series:
    """Gold in the coding and the letter case of the canonical `labels`."""
    if not is_binary(labels):
        spelt = {name.strip().casefold(): name for name in as_names(labels).dropna().unique()}
        names = as_names(gold)
        names = names.where(among(names, labels), names.str.strip().str.casefold().map(spelt)).fillna(names)
        if names.notna().any() and is_binary(as_labels(names)) and not among(names, labels).any():
            raise DataError(
                f"The labels are {some(labels.unique())} but gold holds {some(names.dropna().unique())}. "
                "Give gold by class name, or read both with the same `positive`."
            )
        return names
    if not is_binary(gold := as_labels(gold)):
        raise DataError(
            f"The labels are 0 and 1 but gold holds {some(gold.dropna().unique())}. "
            "Give gold as 0 and 1, or read both with the same `positive`."
        )
    return gold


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
    item's rows or on none. Without a `batch` column every item is a page of its own.
    `named` keeps class names even where these rows happen to hold only yes and no.
    """
    required = ["worker", "item", "label"]
    if "batch" in getattr(judgments, "columns", []):
        required.append("batch")
    table = _with_ids(judgments, "judgments", required, ["batch", "worker", "item", "group"])
    if "batch" not in table:
        repeat = table.groupby(["worker", "item"]).cumcount()
        table["batch"] = table["item"].where(repeat == 0, table["item"] + "#" + as_text(repeat))
    labels = as_names(table["label"]) if named else as_labels(table["label"])
    if (blank := labels.isna().to_numpy()).any():
        raise DataError(f"The label at index {some(judgments.index[blank])} is blank. Fill in or remove it.")
    table["label"] = labels.astype("int64") if is_binary(labels) else labels
    item, worker, batch = (codes(table, column) for column in ("item", "worker", "batch"))
    if "gold" in table:
        gold = gold_like(table["gold"], labels)
        table["gold"] = gold.groupby(item).transform("first")
        if (clash := (gold.notna() & (gold != table["gold"])).fillna(False)).any():
            raise DataError(f"Item {some(table['item'][clash].unique())} has two gold labels. Keep one.")
    page = pd.factorize(batch * (worker.max() + 1) + worker, sort=True)[0]
    place = page * (item.max() + 1) + item
    order = np.argsort(place)
    if (repeated := np.diff(place[order]) == 0).any():
        row = table.iloc[order[repeated.argmax()]]
        raise DataError(
            f"Worker {row['worker']!r} answers item {row['item']!r} twice in batch {row['batch']!r}. "
            "Remove one row, or give each page its own batch id."
        )
    return table.take(order).reset_index(drop=True)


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


def cut_of(positive: Any) -> Callable[[str], bool] | None:
    """If `positive` is a cut such as `>=50`, whether an answer passes it."""
    cut = (
        re.fullmatch(r"(>=|<=|≥|≤|>|<)\s*(-?\d*\.?\d+)", positive.strip())
        if isinstance(positive, str)
        else None
    )
    if not cut:
        return None
    passes = {">": operator.gt, "<": operator.lt, ">=": operator.ge, "<=": operator.le}
    compare = passes[cut[1].replace("≥", ">=").replace("≤", "<=")]

    def test(answer: str) -> bool:
        number = pd.to_numeric(answer, errors="coerce")
        if np.isnan(number):
            remedy = "List the answers that mean yes, or put this one in `missing`."
            raise DataError(
                f"The cut {positive!r} needs numbers, but one label is {some([answer])}. {remedy}"
            )
        return bool(compare(number, float(cut[2])))

    return test


def against_rest(table: pd.DataFrame, positive: Any = None) -> pd.DataFrame:
    """A canonical table with `label` and `gold` as 1 for the `positive` class or classes and 0 otherwise."""
    columns = [column for column in ("label", "gold") if column in table]
    if all(is_binary(table[column]) for column in columns) and positive is None:
        return table
    found = sorted({name for column in columns for name in as_text(table[column]).dropna().unique()})
    if positive is None:
        raise DataError(f"This takes one class against the rest. Set `positive` to one of {some(found, 20)}.")
    wanted = set(as_text(list(positive) if isinstance(positive, list | tuple | set) else [positive]))
    if not wanted <= set(found) and (passes := cut_of(positive)):
        if "gold" in table and is_binary(gold := as_labels(table["gold"])):
            return against_rest(table.drop(columns="gold"), positive).assign(gold=gold)
        wanted = set(filter(passes, found))
        if not wanted:
            raise DataError(f"`positive` is {positive!r}, but the classes are {some(found, 20)}.")
    if is_binary(table[columns[0]]):
        wanted, found = set(as_text(as_labels(pd.Series(list(wanted))))), ["0", "1"]
    if unknown := wanted - set(found):
        raise DataError(f"`positive` is {some(sorted(unknown))}, but the classes are {some(found, 20)}.")
    binary = {c: as_text(table[c]).isin(wanted).astype("Int64").mask(table[c].isna()) for c in columns}
    return table.assign(**{c: v.astype("int64") if c == "label" else v for c, v in binary.items()})


def as_items(items: pd.DataFrame) -> pd.DataFrame:
    """Items sorted by id, each once, with `gold` as 0/1 (`Int64`) or class names."""
    table = _with_ids(items, "items", ["item"], ["item", "group"])
    if (repeated := table["item"].duplicated()).any():
        raise DataError(f"The items table lists {some(table['item'][repeated].unique())} twice. Keep one.")
    if "gold" in table:
        table["gold"] = as_labels(table["gold"])
    return table.sort_values("item", ignore_index=True)


def group_codes(items: pd.DataFrame) -> np.ndarray:
    """Each item's group as a number. Items with no group form one group together."""
    return codes(items, "group") if "group" in items else np.zeros(len(items), dtype=np.int64)


def by_item(values: Any, name: str) -> Any:
    """A Series or DataFrame indexed by string item ids, each once, from its `item` column or its index."""
    values = pd.Series(values) if isinstance(values, dict) else values
    if not isinstance(values, pd.Series | pd.DataFrame):
        raise DataError(f"`{name}` must be a pandas table indexed by item id, not {type(values).__name__}.")
    if isinstance(values, pd.DataFrame) and "item" in values:
        values = values.set_index("item")
    values = values.set_axis(pd.Index(as_text(values.index), name="item"))
    if len(values.index.array.unique()) < len(values):
        repeated = values.index[values.index.duplicated()].unique()
        raise DataError(f"`{name}` lists item {some(repeated)} twice. Keep one row each.")
    return values


def feature_matrix(features: pd.DataFrame, ids: Any) -> np.ndarray:
    """The feature rows of the given items, in that order, as finite floats."""
    features = pd.DataFrame(by_item(features, "features"))
    if features.columns.has_duplicates:
        repeated = features.columns[features.columns.duplicated()]
        raise DataError(f"Two features are named {some(repeated)}. Rename one.")
    ids = pd.Index(as_text(ids))
    rows = places(ids, features.index)
    if (rows < 0).any():
        raise DataError(f"The features have no row for item {some(ids[rows < 0].unique())}. Add one each.")
    try:
        matrix = np.ascontiguousarray(features.astype(float).to_numpy()[rows])
    except (TypeError, ValueError):
        words = features.select_dtypes(exclude=["number", "bool"]).columns
        raise DataError(f"Feature column {some(words)} is not numeric. Encode or remove it.") from None
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        place = f"{features.columns[column]!r} of item {ids[row]!r}"
        raise DataError(f"Feature {place} is missing or infinite. Fill it in.")
    return matrix


def same_fit(fit: str | None, features: pd.DataFrame) -> None:
    """Refuse text features whose axes are known to differ from those of a model's `fit`."""
    if fit and getattr(features, "attrs", {}).get("fit", fit) != fit:
        raise DataError(
            "These text features have other axes than those that the model was fitted on, and would give "
            "nonsense. Pass its items to `text_features` as `fit_on`."
        )


def with_columns(features: pd.DataFrame, names: list[str] | None, width: int) -> pd.DataFrame:
    """Features cut to the columns that a model knows: by their `names`, or by place without those."""
    features = pd.DataFrame(by_item(features, "features")).rename(columns=str)
    if names is None:
        if features.shape[1] != width:
            raise DataError(f"There are {features.shape[1]} features. Give the same {width} as at the start.")
        return features
    if absent := [name for name in names if name not in features]:
        raise DataError(f"These features lack {some(absent)}. Give the same columns as at the start.")
    return features[names]
