"""How tables hold classes: as 0 and 1 if the answers are plainly no and yes, and otherwise by name.

*Labels* are answers in one of these two forms, and *gold* is the trusted labels. The setting `positive` names
the answers that become 1. It may be a *cut*, which is a comparison such as `>=50`.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache
from operator import ge, gt, le, lt
from typing import Any

import numpy as np
import pandas as pd

from .errors import DataError, some
from .keys import among, as_text, each

YES = {"1", "yes", "y", "true", "t"}
NO = {"0", "no", "n", "false", "f"}
NUMBER = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"
_BITS = dict.fromkeys(YES, "1") | dict.fromkeys(NO, "0")
_COMPARISONS = {">": gt, "<": lt, ">=": ge, "<=": le, "≥": ge, "≤": le}
MAX_JUDGED_CLASSES = 200  # that can be read, aggregated and audited
MAX_CLASSES = 20  # wherever a classifier or a crowd is fitted to them


@lru_cache(maxsize=2**16)
def word(value: str) -> str:
    """Return an answer in a standard spelling, for comparing: ` Yes. ` gives `yes`, and `2.0` gives `2`."""
    text = " ".join(unicodedata.normalize("NFKC", value).casefold().split())
    if re.fullmatch(r"[+-]?\d{1,15}(\.0+|,00?|(\.\d+)?e[+-]\d\d?)", text):
        return f"{float(text.replace(',', '.')):.15g}"
    return re.sub(r"(?<=\w)\.$", "", text)


def class_key(name: Any) -> str:
    """Return a class as `word` does, but with each word for yes as `1`, and each word for no as `0`."""
    plain = word(str(name))
    return _BITS.get(plain, plain)


def class_keys(names: pd.Series) -> pd.Series:
    """Return the `class_key` of each name. Missing ones stay missing."""
    return each(names, class_key)


def as_names(values: pd.Series) -> pd.Series:
    """Return values as class names. A blank is missing."""
    names = as_text(values)
    return names.mask(names.str.strip() == "")


def as_labels(values: pd.Series) -> pd.Series:
    """Return values that are all plainly yes or no as 1 and 0 (`Int64`), and any others as class names."""
    if values.dtype.kind in "iub" and set(values.dropna().unique()) <= {0, 1}:
        return values.astype("Int64")
    names = as_names(values)
    if all(word(name) in _BITS for name in names.dropna().unique()):
        return each(names, lambda name: word(name) in YES, "Int64")
    return names


def is_binary(labels: pd.Series) -> bool:
    """Whether the result of `as_labels` is 0 and 1, rather than class names."""
    return labels.dtype.kind in "iu"


def as_flags(values: pd.Series) -> np.ndarray:
    """Return a yes/no column as booleans, with a blank as no."""
    flags = as_labels(values)
    if not is_binary(flags):
        raise DataError(f"The column {values.name!r} holds {some(flags.dropna().unique())}. Use yes and no.")
    return flags.to_numpy(bool, na_value=False)


def flags_in(table: pd.DataFrame, column: str) -> np.ndarray:
    """Return an optional yes/no column as booleans, which are all False if the table lacks it."""
    return as_flags(table[column]) if column in table else np.zeros(len(table), bool)


def classes_of(*labels: pd.Series, limit: int = MAX_CLASSES) -> list:
    """Return the sorted classes in some columns of labels. They are always `[0, 1]` for binary labels."""
    if is_binary(labels[0]):
        return [0, 1]
    classes = sorted({str(name) for column in labels for name in column.dropna().unique()})
    if len(classes) > limit:
        raise DataError(
            f"The labels hold {len(classes):,} classes ({some(classes)}) and the limit is {limit}. "
            "Check `answer`, set `positive` to take some classes against the rest, or set `scale` to rating."
        )
    return classes


def class_codes(labels: pd.Series, classes: list) -> np.ndarray:
    """Return each label's place in `classes`, or -1 where it is missing."""
    return labels.to_numpy(int, na_value=-1) if is_binary(labels) else pd.Index(classes).get_indexer(labels)


def gold_like(gold: pd.Series, labels: pd.Series) -> pd.Series:
    """Return gold coded as the `labels` are: as 0 and 1, or as class names in the labels' letter case."""
    if is_binary(labels):
        gold = as_labels(gold)
        wanted = "" if is_binary(gold) else "as 0 and 1"
    else:
        spelt = {name.strip().casefold(): name for name in labels.dropna().unique()}
        gold = as_names(gold)
        gold = gold.where(among(gold, labels), gold.str.strip().str.casefold().map(spelt)).fillna(gold)
        are_bits = gold.count() and is_binary(as_labels(gold)) and not among(gold, labels).any()
        wanted = "by class name" if are_bits else ""
    if wanted:
        raise DataError(
            f"The labels are {some(labels.unique())} but gold holds {some(gold.dropna().unique())}. "
            f"Give gold {wanted}, or read both with the same `positive`."
        )
    return gold


def cut_of(positive: Any) -> Callable[[str], bool] | None:
    """If `positive` is a cut such as `>=50`, return a function that says whether an answer passes it."""
    cut = re.fullmatch(r"\s*([<>]=?|[≥≤])\s*(-?\d*\.?\d+)\s*", str(positive))
    if not cut:
        return None

    def passes(answer: str) -> bool:
        """Whether an answer passes the cut. Refuse one that is no number."""
        if not re.fullmatch(NUMBER, answer.strip()):
            raise DataError(
                f"The cut {positive!r} needs numbers, but one label is {answer[:60]!r}. "
                "List the answers that mean yes, or put this one in `missing`."
            )
        return _COMPARISONS[cut[1]](float(answer), float(cut[2]))

    return passes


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
        self._by_word: dict = {}
        self._by_key: dict = {}
        for name in names:
            self.add(name)
        keys = list(map(class_key, self.names))
        self.binary = sorted(keys) == ["0", "1"]
        self.labels: list = list(map(int, keys)) if self.binary else list(self.names)
        self.stand_ins: list = [0, 1] if len(keys) == 2 else [f"c{n:02d}" for n in range(len(keys))]

    def add(self, name: str) -> None:
        """Let `name_of` know one more name. A spelling that could mean two names means neither."""
        key = class_key(name)
        self.names.append(name)
        self._by_word[word(name)] = name
        self._by_key[key] = None if key in self._by_key else name

    def name_of(self, answer: Any) -> str | None:
        """Return the choice that an answer means, in any spelling, or None."""
        return self._by_word.get(word(str(answer))) or self._by_key.get(class_key(answer))

    def named(self, answers: pd.Series) -> pd.Series:
        """Return answers as `names`, and missing where one is no choice."""
        return each(as_text(answers), self.name_of)

    def coded(self, answers: pd.Series) -> pd.Series:
        """Return answers as `labels`, and missing where one is no choice."""
        labels = self.named(answers).map(dict(zip(self.names, self.labels, strict=True)))
        return labels.astype("Int64" if self.binary else "str")

    def by_place(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return a table whose `label` and `gold` are replaced by `stand_ins`, which depend only on order.

        With the choices `ham` and `spam` they become 0 and 1. With three choices they become `c00` to `c02`.
        """
        place = dict(zip(self.labels, self.stand_ins, strict=True))
        kind = "Int64" if len(place) == 2 else "str"
        return table.assign(**{c: table[c].map(place).astype(kind) for c in ("label", "gold") if c in table})


def label_table(chances: np.ndarray, best: np.ndarray, classes: list, ids: Any) -> pd.DataFrame:
    """Return each item's `label` and `probability`, from `chances` (items, classes) and its `best` class.

    `probability` is that of 1. With class names it is the label's, beside a `p_<class>` column for each.
    """
    columns = {"label": pd.Index(classes).take(best), "probability": chances[:, -1]}
    if classes != [0, 1]:
        columns["probability"] = chances[np.arange(len(chances)), best]
        columns |= {f"p_{name}": chance for name, chance in zip(classes, chances.T, strict=True)}
    return pd.DataFrame(columns, pd.Index(ids, name="item"))
