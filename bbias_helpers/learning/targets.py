"""What a classifier trains on, from labels in any of the forms that a user may hold them."""

from typing import Any

import pandas as pd

from .. import tables
from ..tables import DataError, some


def _plain_labels(labels: pd.Series, named: bool) -> pd.Series:
    """Return the labels that are not blank, as probabilities of 1 or as class names.

    With `named`, the classes are known to have names, so a label such as 1 is read as a name too.
    """
    if labels.name in ("label_probability", "doubt"):
        raise DataError(
            f"`{labels.name}` does not say which class an item is. Pass `aggregate`'s whole table."
        )
    names = labels if labels.dtype.kind == "f" else tables.as_names(labels)
    labels = labels[names.notna()]
    if named:
        return tables.as_text(labels)
    numbers = pd.to_numeric(labels.astype(object), errors="coerce").astype(float)
    valid = numbers.between(0, 1)
    if valid.all():
        return numbers
    if numbers.notna().all() and (numbers % 1).any():
        raise DataError(f"The label of item {some(labels.index[~valid])} is no probability. Use 0 to 1.")
    return tables.as_labels(labels)


def _from_table(table: pd.DataFrame) -> pd.DataFrame | pd.Series:
    """Return the `p_<class>` columns of `aggregate`'s table, or for yes and no its `probability`.

    A `label` that the user changed becomes certain, and one that they cleared becomes missing.
    """
    shares = table.filter(regex="^p_")
    is_named = len(shares.columns) > 0
    if not is_named and "probability" not in table:
        raise DataError("`labels` must be a Series by item id, or the table that `aggregate` returns.")
    if "label" not in table:
        return shares if is_named else table["probability"]
    label, changed = tables.corrections(table)
    if not is_named:
        return table["probability"].mask(changed, label.astype(float))
    columns = "p_" + label[changed].dropna()
    unknown = label[columns.index[~columns.isin(shares.columns)]]
    if len(unknown):
        raise DataError(
            f"The label of item {some(unknown.index)} is {some(unknown.unique())}, which has no `p_` column. "
            "Correct it, or pass the `label` column alone."
        )
    certain = pd.get_dummies(columns, dtype=float).reindex(columns=shares.columns, fill_value=0.0)
    return shares.mask(changed, certain, axis=0)


def label_targets(labels: Any, classes: list[Any] | None = None) -> pd.DataFrame:
    """Return each labelled item's share of each class, as a table by item and class.

    `labels` are classes, probabilities of 1, or `aggregate`'s table. A missing label leaves its item out.
    `classes` adds those classes that no label shows yet. For example, {"a": 1, "b": 0.8} gives the columns 0
    and 1, with the rows (0, 1) and (0.2, 0.8).
    """
    labels = tables.by_item({} if labels is None else labels, "labels").sort_index()
    names = [] if classes is None or classes == [0, 1] else classes
    if isinstance(labels, pd.DataFrame):
        labels = _from_table(labels)
    if isinstance(labels, pd.Series):
        labels = _plain_labels(labels, named=bool(names))
        if labels.dtype.kind in "iuf":
            return pd.DataFrame({0: 1 - labels, 1: labels}, dtype=float)
        labels = pd.get_dummies(labels, prefix="p", dtype=float)
    shares = labels.dropna().rename(columns=lambda column: column[2:])
    found = tables.classes_of(pd.Series([*shares, *names], dtype="str"))
    if len(found) < 2:
        found.append("")  # a classifier needs two classes, so a nameless one stands for all the others
    return shares.reindex(columns=found, fill_value=0.0)
