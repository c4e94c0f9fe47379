"""What a classifier trains on, from labels in any of the forms that a user may hold them."""

from typing import Any

import pandas as pd

from .. import tables
from ..tables import DataError, some


def _plain_labels(labels: pd.Series, named: bool) -> pd.Series:
    """Labels without the blank ones, as class names or as probabilities of 1."""
    if labels.name in ("label_probability", "doubt"):
        raise DataError(
            f"`{labels.name}` does not say which class an item is. Pass `aggregate`'s whole table."
        )
    labels = labels[(labels if labels.dtype.kind == "f" else tables.as_names(labels)).notna()]
    if named:
        return tables.as_text(labels)
    numbers = pd.to_numeric(labels.astype(object), errors="coerce").astype(float)
    valid = numbers.between(0, 1)
    if valid.all():
        return numbers
    if numbers.notna().all() and (numbers % 1 != 0).any():
        raise DataError(f"The label of item {some(labels.index[~valid])} is no probability. Use 0 to 1.")
    return tables.as_labels(labels)


def _as_corrected(table: pd.DataFrame) -> pd.DataFrame:
    """`aggregate`'s table, in which a `label` that the user changed is certain, and a blank is no label."""
    label, changed = tables.corrections(table)
    if not changed.any():
        return table
    if tables.is_binary(label):
        return table.assign(probability=table["probability"].mask(changed, label.astype(float)))
    shares, columns = table.filter(regex="^p_").copy(), "p_" + label[changed].dropna()
    if len(unknown := columns[~columns.isin(shares.columns)]):
        raise DataError(
            f"The label of item {some(unknown.index)} is {some(label[unknown.index].unique())}, and the "
            f"classes are {some(shares.columns.str[2:], 20)}. Correct it, or pass the `label` column alone."
        )
    shares.loc[changed] = pd.get_dummies(columns, dtype=float).reindex(columns=shares.columns, fill_value=0.0)
    return shares


def label_targets(labels: Any, classes: list[Any] | None = None) -> pd.DataFrame:
    """Each labelled item's share of each class, from labels, probabilities of 1, or `aggregate`'s table.

    A missing label leaves its item unlabelled. `classes` adds those that no label shows yet.
    """
    labels = tables.by_item(pd.Series(dtype=float) if labels is None else labels, "labels").sort_index()
    names = [] if classes is None or classes == [0, 1] else classes
    if isinstance(labels, pd.DataFrame):
        shares = labels.filter(regex="^p_")
        if not shares.columns.size and "probability" not in labels:
            raise DataError("`labels` must be a Series by item id, or the table that `aggregate` returns.")
        if "label" in labels:
            labels = _as_corrected(labels)
            shares = labels.filter(regex="^p_")
        labels = labels if shares.columns.size else labels["probability"]
    if isinstance(labels, pd.Series):
        labels = _plain_labels(labels, named=bool(names))
        if labels.dtype.kind in "iuf":
            return pd.DataFrame({0: 1 - labels, 1: labels}, dtype=float)
        shares = pd.get_dummies(labels, prefix="p", dtype=float)
    shares = shares.dropna().rename(columns=lambda column: column[2:])
    found = tables.classes_of(pd.Series([*shares.columns, *names], dtype="str"))
    if len(found) < 2:
        found.append("")  # stands for whatever else there is
    return shares.reindex(columns=found, fill_value=0.0)
