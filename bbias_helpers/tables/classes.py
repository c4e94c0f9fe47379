"""The one coding of classes: 0 and 1 for answers that are plainly no and yes, and otherwise names."""

import operator
import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from .errors import DataError, some
from .keys import (
    among,
    as_text,
)

YES = frozenset({"1", "yes", "y", "true", "t"})
NO = frozenset({"0", "no", "n", "false", "f"})
MAX_JUDGED_CLASSES = 200  # that can be read, aggregated and audited
MAX_CLASSES = 20  # wherever a classifier or a crowd is fitted to them


def word(value: str) -> str:
    """An answer without its accidents of spelling: ` Yes. ` is `yes`, and `2.0` is `2`."""
    text = " ".join(unicodedata.normalize("NFKC", value).casefold().split())
    if re.fullmatch(r"[+-]?\d{1,15}(\.0+|,00?|(\.\d+)?e[+-]\d\d?)", text):
        return f"{float(text.replace(',', '.')):.15g}"
    return re.sub(r"(?<=\w)\.$", "", text)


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
            "Check `answer`, set `positive` to take some classes against the rest, or set `scale` to rating."
        )
    return classes


def class_codes(labels: pd.Series, classes: list[Any]) -> np.ndarray:
    """Each canonical label's place in `classes`, or -1 where it is missing."""
    if is_binary(labels):
        return labels.fillna(-1).to_numpy(dtype=np.int64)
    return pd.Index(classes).get_indexer(labels)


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


def class_key(name: Any) -> str:
    """A class without its accidents of spelling. Yes, true and 1 are one class."""
    plain = word(str(name))
    return "1" if plain in YES else "0" if plain in NO else plain


def class_keys(names: pd.Series) -> pd.Series:
    """The `class_key` of each name. Missing ones stay missing."""
    return names.map({name: class_key(name) for name in names.dropna().unique()})


class Classes:
    """The choices that workers or a model are offered, and how the tables write each.

    Parameters
    ----------
    names : iterable of str
        The choices as they are shown.

    Attributes
    ----------
    labels : list
        Each choice as a label: 0 or 1 if the two are plainly no and yes, and otherwise its name.
    binary : bool
        Whether the labels are 0 and 1.
    stand_ins : list
        Each choice by its place. Of two, the second is 1. Of more, none can pass for a no or a yes.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self.names: list[str] = []
        self._by_word: dict[str, str] = {}
        self._by_key: dict[str, str | None] = {}
        for name in names:
            self.add(name)
        keys = [class_key(name) for name in self.names]
        self.binary = sorted(keys) == ["0", "1"]
        self.labels: list[Any] = [int(key) for key in keys] if self.binary else list(self.names)
        self.stand_ins: list[Any] = [0, 1] if len(keys) == 2 else [f"c{n:02d}" for n in range(len(keys))]

    def add(self, name: str) -> None:
        """Let `name_of` know one more name. A spelling that could mean two names means neither."""
        key = class_key(name)
        self.names.append(name)
        self._by_word[word(name)] = name
        self._by_key[key] = None if key in self._by_key else name

    def name_of(self, answer: Any) -> str | None:
        """The choice that an answer means, in any spelling, or None."""
        return self._by_word.get(word(str(answer))) or self._by_key.get(class_key(answer))

    def named(self, answers: pd.Series) -> pd.Series:
        """Answers as `names`, and missing where one is no choice."""
        written = as_text(answers)
        return written.map({one: self.name_of(one) for one in written.dropna().unique()}).astype("str")

    def coded(self, answers: pd.Series) -> pd.Series:
        """Answers as `labels`, and missing where one is no choice."""
        labels = self.named(answers).map(dict(zip(self.names, self.labels, strict=True)))
        return labels.astype("Int64" if self.binary else "str")

    def by_place(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table with its `label` and `gold` as `stand_ins`."""
        place = dict(zip(self.labels, self.stand_ins, strict=True))
        kind = "Int64" if len(place) == 2 else "str"
        return table.assign(**{c: table[c].map(place).astype(kind) for c in ("label", "gold") if c in table})


def label_table(chances: np.ndarray, best: np.ndarray, classes: list[Any], ids: Any) -> pd.DataFrame:
    """Each item's `label` and `probability`, from `chances` (items, classes) and its `best` class's place.

    `probability` is that of 1. With class names it is the label's, beside a `p_<class>` column for each.
    """
    columns = {"label": pd.Index(classes).take(best), "probability": chances[:, -1]}
    if classes != [0, 1]:
        columns["probability"] = chances[np.arange(len(chances)), best]
        columns |= {f"p_{name}": chance for name, chance in zip(classes, chances.T, strict=True)}
    return pd.DataFrame(columns, pd.Index(ids, name="item"))


def flags_in(table: pd.DataFrame, column: str) -> np.ndarray:
    """An optional yes/no column as booleans, which are all False if the table lacks it."""
    return as_flags(table[column]) if column in table else np.zeros(len(table), dtype=bool)
