"""The labels of a whole job, as a check sample and its estimates take them."""

import zlib
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from .. import tables
from ..tables import UNAIDED, DataError, class_key, some, word


def _checksums(texts: Any) -> np.ndarray:
    as_bytes = pa.array(texts, pa.large_string()).cast(pa.large_binary()).to_numpy(zero_copy_only=False)
    return np.fromiter(map(zlib.crc32, as_bytes), np.uint64, len(as_bytes))


class LabelSet:
    """`labels` are a Series by item, or a table with a `label` or `score`. Messages call them `name`.

    Attributes
    ----------
    table : DataFrame
        By item id.
    classes : list
        `[0, 1]` for yes and no, and otherwise the names that occur.
    code : ndarray
        Each item's class by its place, or -1 if it has no label.
    unaided : Series or None
        The labels before gold and corrections, if the table tells.
    """

    def __init__(self, labels: Any, name: str = "labels") -> None:
        table = tables.by_item(labels, name)
        if isinstance(table, pd.Series):
            table = table.to_frame("label")
        if "label" not in table and "score" in table:
            table = table.assign(label=table["score"])
        if "label" not in table or table["label"].isna().all():
            raise DataError(f"`{name}` needs a `label` for its items. It has {some(table.columns, 12)}.")
        if {"probability", "class"} <= set(table):
            label, changed = tables.corrections(table)
            # A corrected row may still have its old `class`, so the other rows tell what each name means.
            known = changed & table["class"].isin(table["class"][~changed].unique())
            table = table.assign(label=label, **{"class": table["class"].mask(known)})
        self.table, self.ids = table, table.index
        self.unaided = next((table[column] for column in UNAIDED if tables.has(table, column)), None)
        place, distinct = pd.factorize(table["label"])
        written = tables.as_labels(pd.Series(distinct))
        self.binary = tables.is_binary(written)
        self.classes: list[Any] = [0, 1] if self.binary else sorted(written.dropna().unique())
        self.code = np.r_[tables.class_codes(written, self.classes), -1][place]

    @cached_property
    def numbers(self) -> np.ndarray | None:
        """Each item's `score` unless its label was corrected, or else its label if all are numbers."""
        levels = pd.to_numeric(pd.Series(self.classes), errors="coerce").to_numpy(float)
        level = np.r_[levels, np.nan][self.code]
        if not {"score", "low", "high"} <= set(self.table):
            return level if np.isfinite(levels).all() and not self.binary else None
        score = pd.to_numeric(self.table["score"], errors="coerce").to_numpy(float, na_value=np.nan)
        rated = self.table.filter(regex="^p_").columns.size
        return np.where(tables.corrections(self.table)[1], level, score) if rated else score

    @cached_property
    def ends(self) -> tuple[float, float]:
        """Of the scale, as far as the labels show it."""
        levels = pd.to_numeric(
            self.table.columns.astype("str").str.extract("^p_(.*)", expand=False), errors="coerce"
        )
        shown = np.r_[self.numbers, levels]
        return float(np.nanmin(shown)), float(np.nanmax(shown))

    @cached_property
    def doubt(self) -> np.ndarray:
        """Higher for less sure labels, and all alike if the table does not say. Rounded as in a file."""
        for column in ("doubt", "probability", "confidence"):
            if column in self.table:
                value = pd.to_numeric(self.table[column], errors="coerce").to_numpy(float, na_value=np.nan)
                of_yes = column == "probability" and self.binary
                value = -np.abs(value.round(4) - 0.5) if of_yes else value if column == "doubt" else -value
                return np.nan_to_num(value.round(4))
        return np.zeros(len(self.ids))

    @cached_property
    def id_checksums(self) -> np.ndarray:
        return _checksums(self.ids)

    def checksum_of(self, values: np.ndarray) -> int:
        """Of the items with these whole numbers, in any order."""
        mixed = (self.id_checksums + np.uint64(1)) * (2 * values.astype(np.uint64) + np.uint64(1))
        return int((mixed % np.uint64(2**32 - 5)).sum() % 2**32)

    @cached_property
    def checksum(self) -> int:
        """Of the items with their labels."""
        return self.checksum_of(np.r_[_checksums([*map(class_key, self.classes)]), np.uint64(0)][self.code])

    def names(self) -> list[str]:
        """Each class in the user's words."""
        if not self.binary:
            return self.classes
        if "class" not in self.table:
            return ["no", "yes"]
        usual = (tables.as_names(self.table["class"][self.code == c]).mode() for c in (0, 1))
        return [next(iter(found), plain) for found, plain in zip(usual, ["no", "yes"], strict=True)]

    def words(self) -> dict[str, int]:
        """The place of the class that each of the user's words falls in. A class may be "a or b"."""
        return {word(part): c for c, name in enumerate(self.names()) for part in (*name.split(" or "), name)}

    def named(self) -> pd.Series:
        """By item, its class in the user's words or its score, and a blank for no label."""
        names = (
            self.numbers if "score" in self.table else pd.array(self.names()).take(self.code, allow_fill=True)
        )
        return tables.as_text(pd.Series(names, self.ids)).fillna("")
