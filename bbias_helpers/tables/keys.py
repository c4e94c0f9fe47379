"""Ids as text and as numbers, and sums over the rows that share one.

A *key* is an array with a non-negative integer for each row, such as the number of the row's item.
"""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse


def each(values: pd.Series, function: Callable, dtype: str = "str") -> pd.Series:
    """Apply a function to a column, calling it once for each distinct value. Missing values stay missing."""
    place, distinct = pd.factorize(values)
    results = pd.array(list(map(function, distinct.tolist())), dtype)
    return pd.Series(results.take(place, allow_fill=True), values.index)


def text_of(value: Any) -> str:
    """Return one value as a string, with the number 7.0 written `7`."""
    return str(value).removesuffix(".0") if pd.api.types.is_float(value) else str(value)


def as_text(values: Any) -> pd.Series:
    """Return values as strings, with the number 7.0 written `7`. Missing values stay missing."""
    values = pd.Series(values)
    return values.astype("str") if isinstance(values.dtype, pd.StringDtype) else each(values, text_of)


def as_list(value: Any, whole: Any = ()) -> list[str]:
    """Return a setting as a list of strings. `2,3` is two values, unless it is one of those in `whole`."""
    if isinstance(value, str) and value.strip().casefold() not in map(str.casefold, whole):
        value = [part.strip(" '\"") for part in re.sub(r"^\[(.*)\]$", r"\1", value.strip()).split(",")]
    values = value if pd.api.types.is_list_like(value) else [value]
    return [text_of(one) for one in values if pd.notna(one) and one != ""]


def codes(table: pd.DataFrame, *columns: str) -> np.ndarray:
    """Number the distinct values of some columns 0, 1, ... in sorted order. A missing value counts as one."""
    combined = pd.factorize(table[columns[0]], sort=True, use_na_sentinel=False)[0]
    for column in columns[1:]:
        part, distinct = pd.factorize(table[column], sort=True, use_na_sentinel=False)
        combined = pd.factorize(combined * len(distinct) + part, sort=True)[0]
    return combined


def places_within(sizes: np.ndarray) -> np.ndarray:
    """Return each row's place in its run, for runs of these sizes: (2, 3) gives 0, 1, 0, 1, 2."""
    return np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes)


def places(ids: Any, others: Any) -> np.ndarray:
    """Return where each id is among `others`, or -1. pandas would first copy every string out of Arrow."""
    return pc.index_in(pa.array(as_text(ids)), pa.array(as_text(others))).fill_null(-1).to_numpy()


def among(ids: Any, others: Any) -> np.ndarray:
    """For each id, whether it is one of the `others`."""
    return places(ids, others) >= 0


def has(table: pd.DataFrame, column: str) -> bool:
    """Whether an optional column is there and holds at least one value."""
    return column in table and bool(table[column].notna().any())


def group_codes(items: pd.DataFrame) -> np.ndarray:
    """Return each item's group as a number. Items with no group form one group together."""
    return codes(items, "group") if "group" in items else np.zeros(len(items), dtype=np.int64)


def renumber(*keys: np.ndarray) -> np.ndarray:
    """Number the distinct combinations of some non-negative keys in order of first appearance."""
    combined = keys[0].astype(np.int64)
    for key in keys[1:]:
        if combined.max(initial=0) > 2**31:  # or the product could overflow
            combined = pd.factorize(combined)[0]
        combined = combined * (int(key.max(initial=0)) + 1) + key
    return pd.factorize(combined, size_hint=int(min(combined.max(initial=0) + 1, len(combined))))[0]


def totals(key: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
    """For each row, the sum of `values` over the rows with its key, or how many such rows there are."""
    return np.bincount(key, values)[key]


def means(key: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each row, the mean of `values` over the rows with its key."""
    return totals(key, values) / totals(key)


def varies(key: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each row, whether the rows with its key hold more than one value."""
    one = np.zeros(key.max(initial=0) + 1, dtype=values.dtype)
    one[key] = values
    return totals(key, values != one[key]) > 0


def indicators(key: np.ndarray, values: np.ndarray | None = None) -> sparse.csr_array:
    """Return a sparse matrix that has each row's value, or 1, in the column of its key."""
    values = np.ones(len(key)) if values is None else values
    starts = np.arange(len(key) + 1, dtype=np.int32)
    return sparse.csr_array((values, key.astype(np.int32), starts), shape=(len(key), key.max() + 1))
