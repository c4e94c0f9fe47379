"""Hold the labels of all a job's items, in the forms needed to draw a check sample and to measure them.

A *check sample* is a random set of items that a person, the *checker*, labels afresh. The table of labels may
have a `score` for ratings, a `class` with a yes/no label in the user's words, and a column `p_NAME` with the
probability of each class. A class's *place* is its index in `classes`.
"""

import zlib
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..tables import (
    UNAIDED,
    DataError,
    as_labels,
    as_names,
    as_text,
    by_item,
    class_codes,
    class_key,
    corrections,
    flags_in,
    has,
    is_binary,
    some,
)


def _checksums(texts: list[str]) -> np.ndarray:
    """Return each text's CRC-32."""
    return np.fromiter(map(zlib.crc32, map(str.encode, texts)), np.uint64)


def as_floats(values: Any) -> np.ndarray:
    """Return the values as numbers, and NaN where one is none."""
    return pd.to_numeric(pd.Series(values), errors="coerce").to_numpy(float, na_value=np.nan)


class LabelSet:
    """The labels of a job, from a Series by item or a table with a `label` or a `score`.

    Messages call the labels `name`.

    Attributes
    ----------
    table : DataFrame
        By item id.
    ids : Index
    binary : bool
        Whether the labels are yes and no.
    classes : list
        `[0, 1]` for yes and no, and otherwise the names that occur.
    code : ndarray
        Each item's class by its place, or -1 if it has no label.
    levels : Index
        The classes that have a `p_` column.
    unaided : Series or None
        The labels as they were before the user's known answers and corrections replaced any, if the table
        has a column of those.
    """

    def __init__(self, labels: Any, name: str = "labels") -> None:
        table = by_item(labels, name)
        if isinstance(table, pd.Series):
            table = table.to_frame("label")
        if "label" not in table and "score" in table:
            table = table.assign(label=table["score"])
        if "label" not in table or table["label"].isna().all():
            raise DataError(f"`{name}` needs a `label` for its items. It has {some(table, 12)}.")
        self.table = table
        self.ids = table.index
        self.levels = table.filter(regex="^p_").columns.str[2:]
        self.unaided = next((table[column] for column in UNAIDED if has(table, column)), None)
        place, distinct = pd.factorize(table["label"])
        written = as_labels(pd.Series(distinct))
        self.binary = is_binary(written)
        self.classes: list[Any] = [0, 1] if self.binary else sorted(written.dropna().unique())
        self.code = np.r_[class_codes(written, self.classes), -1][place]

    @cached_property
    def own(self) -> "LabelSet":
        """The labels without the items marked as `test_question`, which are no part of the job itself."""
        tests = flags_in(self.table, "test_question")
        return LabelSet(self.table[~tests]) if tests.any() else self

    @cached_property
    def numbers(self) -> np.ndarray | None:
        """Each item's label as a number, or None if the labels are no numbers.

        A table of ratings gives its `score`, but for an item whose label the user has corrected.
        """
        levels = as_floats(self.classes)
        level = np.append(levels, np.nan)[self.code]
        if not {"score", "low", "high"}.issubset(self.table):
            return level if np.isfinite(levels).all() and not self.binary else None
        score = as_floats(self.table["score"])
        return np.where(corrections(self.table)[1], level, score) if len(self.levels) else score

    @cached_property
    def ends(self) -> tuple[float, float]:
        """The lowest and the highest point of the scale, as far as the labels show it."""
        shown = np.r_[self.numbers, as_floats(self.levels)]
        return np.nanmin(shown), np.nanmax(shown)

    @cached_property
    def doubt(self) -> np.ndarray:
        """A number that is higher for less sure labels, rounded as in a file. It is 0 if none is given."""
        for column, sign in {"doubt": 1, "probability": -1, "confidence": -1}.items():
            if column in self.table:
                value = as_floats(self.table[column]).round(4)
                if column == "probability" and self.binary:
                    value = np.abs(value - 0.5).round(4)
                return np.nan_to_num(sign * value)
        return np.zeros(len(self.ids))

    @cached_property
    def id_numbers(self) -> np.ndarray:
        """The ids as numbers, and NaN where one is none."""
        return as_floats(self.ids)

    @cached_property
    def id_checksums(self) -> np.ndarray:
        """Each id's checksum."""
        return _checksums(self.ids.tolist())

    def checksum_of(self, values: np.ndarray) -> int:
        """Return a 32-bit checksum of which item has which of these `values`, one whole number for each item.

        The order of the items does not matter. Check samples store the result, so the formula must not
        change.
        """
        mixed = (self.id_checksums + 1) * (2 * values.astype(np.uint64) + 1)
        return int((mixed % (2**32 - 5)).sum()) % 2**32

    @cached_property
    def checksum(self) -> int:
        """A checksum of the items with their labels. No label counts as a blank one."""
        return self.checksum_of(_checksums([*map(class_key, self.classes), ""])[self.code])

    def names(self) -> list[str]:
        """Return each class in the user's words."""
        if not self.binary:
            return self.classes
        if "class" not in self.table:
            return ["no", "yes"]
        written = as_names(self.table["class"])
        return [min(written[self.code == c].mode(), default=plain) for c, plain in enumerate(["no", "yes"])]

    def choices(self) -> str:
        """Return what a checker may write, for a message."""
        if len(self.classes) == 2:
            return " or ".join(map(repr, self.names()[::-1]))
        if self.numbers is not None:
            return "a number on the labels' scale (they run from {:g} to {:g})".format(*self.ends)
        return some(self.classes, 20)

    def named(self) -> pd.Series:
        """Return by item its class in the user's words or its score, and a blank for no label."""
        names = (
            self.numbers if "score" in self.table else pd.array(self.names()).take(self.code, allow_fill=True)
        )
        return as_text(pd.Series(names, self.ids)).fillna("")
