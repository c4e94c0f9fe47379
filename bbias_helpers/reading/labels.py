"""Answers and gold as 0 and 1, or as class names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd

from ..tables import NO, YES, DataError, class_key, count, cut_of, some, word
from ..tables.ratings import is_share
from .values import cell, each

MISSING = ("unknown", "unlabelled", "unlabeled", "n/a", "na", "nan", "<na>", "null", "?", "#n/a")
STEP = " › "  # between the levels of an answer from a taxonomy
_NUMBER = re.compile(r"-?\d*\.?\d+")
_KEYBOARD = str.maketrans("‘’“”–—", "''\"\"--")


def _typed(text: str) -> str:
    """As `word`, less a word processor's quotation marks and dashes. Stored checksums pin `word` itself."""
    return word(text).translate(_KEYBOARD)


def as_list(value: Any, whole: Iterable[str] = ()) -> list[str]:
    """A parameter as strings. `2,3` is two values, unless it is one of the values in `whole`."""
    if isinstance(value, str):
        if value.strip().casefold() in {name.strip().casefold() for name in whole}:
            return [value] if value.strip() else []
        value = [part.strip(" '\"") for part in re.sub(r"^\[(.*)\]$", r"\1", value.strip()).split(",")]
    return [text for part in (value if pd.api.types.is_list_like(value) else [value]) if (text := cell(part))]


def as_ranks(answers: pd.Series, levels: Any, missing: Any = None) -> pd.Series:
    """The words of a scale as 1, 2 and so on. If `missing` is given, any other answer must be among it."""
    ranks = {_typed(level): str(rank) for rank, level in enumerate(as_list(levels), 1)}
    known = {"", *ranks, *map(_typed, as_list(missing))}
    others = [answer for answer in answers.dropna().unique() if _typed(answer) not in known]
    if others and missing is not None:
        raise DataError(f"The answer {some(others)} is not in `levels`. Add it there, or to `missing`.")
    return each(answers, lambda answer: ranks.get(_typed(answer), answer))


class Coding:
    """How one source's answers become labels, so that gold from elsewhere can be coded alike.

    `separator` joins the choices of a question that takes several. `parameter` names `positive` in messages.
    """

    def __init__(
        self, answers: pd.Series, positive: Any, missing: Any, separator: str, parameter: str
    ) -> None:
        counts = answers.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        self.separator, self.parameter, self.notes = separator, parameter, []
        # A place in a taxonomy goes by its last step, unless another place ends in the same.
        self.short: dict[str, str] = {}
        paths = {part: part.split(STEP) for answer in counts.index for part in self._split(answer)}
        ends = Counter(steps[-1] for steps in paths.values())
        self.short = {p: s[-1] if ends[s[-1]] == 1 else "/".join(s) for p, s in paths.items() if s[1:]}
        asked = as_list(positive, [part for answer in counts.index for part in self._split(answer)])
        self.missing = {"", *map(_typed, as_list(missing))} - set(map(_typed, asked))
        spellings = [part.strip() for answer in counts.index for part in self._split(answer)]
        spellings = [part for part in spellings if _typed(part) not in self.missing]
        self.cut = None if set(asked) <= set(spellings) else cut_of(positive)
        if self.cut:
            asked = list(filter(self.cut, spellings)) or [positive]
        self.digits = any(word(part) in ("0", "1") for part in spellings)
        self.yes_no = all(word(part) in YES | NO for part in spellings) and bool(spellings or not asked)
        self.names: dict[str, str] = {}  # each class, under its commonest spelling
        for part in spellings:
            plain = re.fullmatch(r"-?\d+", word(part))
            name = word(part) if plain else unicodedata.normalize("NFC", part)
            self.names.setdefault(self._key(part), name)
        self.positive = {self._key(value) for value in asked} or ({"1"} if self.yes_no else set())
        classes = sorted(self.names.values())
        self.possible = {"0", "1"} if self.yes_no else set(self.names)
        for path, name in self.short.items():
            above = set(map(self._key, [*paths[path], *accumulate(paths[path], "{}/{}".format)]))
            self.possible |= above
            if above & set(map(self._key, asked)):
                self.positive |= {self._key(name), self._key("/".join(paths[path]))}
        if spellings and (absent := [value for value in asked if self._key(value) not in self.possible]):
            remedy = f"Set {parameter} to one or more of {some(classes, 30)}."
            raise DataError(f"No label is {some(absent)}. {remedy}")
        if blanks := sorted(a for a in counts.index if a.strip() and not self._keys(a)):
            self.notes.append(f"{some(blanks)} is read as no label ({count(counts[blanks].sum(), 'row')}).")
        ones = sorted(name for key, name in self.names.items() if key in self.positive)
        zeros = [name for name in classes if name not in ones]
        self.meanings = ("no", "yes")  # of labels 0 and 1, in the user's words
        if self.cut:
            self.meanings = (f"not {positive.strip()}", positive.strip())
        elif ones and not (self.yes_no and self.digits and not asked):
            yes = " or ".join(ones)
            self.meanings = (" or ".join(zeros) if 0 < len(zeros) <= 3 else f"not {yes}", yes)
        if self.cut:
            self.notes.append(f"Label 1 is an answer {positive.strip()}, and 0 is any other.")
        elif asked and spellings:
            one, zero = some(ones, 20) or "unused", some(zeros, 20) or "unused"
            self.notes.append(f"Label 1 is {one}, and 0 is {zero}.")
        elif not self.positive:
            self.notes.append(f"The classes are {some(classes, 20)}. Set {parameter} to make some yes.")

    def _split(self, answer: str) -> list[str]:
        parts = answer.split(self.separator) if self.separator else [answer]
        return [self.short.get(part, part) for part in parts]

    def _key(self, part: str) -> str:
        """Yes, true and 1 are one class. A single letter counts too only among plain yes/no answers."""
        return class_key(_typed(part)) if self.yes_no or len(word(part)) > 1 else _typed(part)

    def _keys(self, answer: str) -> set[str]:
        return {self._key(part) for part in self._split(answer) if _typed(part) not in self.missing}

    def _code(self, keys: set[str]) -> Any:
        if not keys:
            return None
        if self.positive:
            return int(any(map(self.cut, keys)) if self.cut else bool(keys & self.positive))
        return "|".join(sorted(self.names.get(key, key) for key in keys))

    def labels(self, answers: pd.Series) -> pd.Series:
        """`Int64` 0/1 or class names, missing where there is no answer."""
        kind = "Int64" if self.positive else "str"
        return each(answers, lambda answer: self._code(self._keys(answer)), kind)

    def test_answers(self, gold: pd.Series) -> pd.Series:
        """A platform's test answers. One that accepts answers with different labels is not gold."""
        several = each(gold, lambda said: len({self._code({key}) for key in self._keys(said)}) > 1, "boolean")
        if (several := several.fillna(False)).any():
            rows = count(several.sum(), "row")
            self.notes.append(f"Test questions that accept several labels ({rows}) give no gold.")
        return self.labels(gold.mask(several))

    def gold(self, gold: pd.Series) -> pd.Series:
        """Gold that the user wrote, either as 0 and 1 or in the answers' own words."""
        written = sorted(value for value in gold.dropna().unique() if self._keys(value))
        keys, words = {key for value in written for key in self._keys(value)}, set(map(word, written))
        if written and words <= YES | NO and self.positive:
            # Yes and No are class names if workers could answer them, as they can beside Maybe.
            named = not words & {"0", "1"} and keys <= set(self.names)
            if self.cut or (not named and not self.positive & {"0", "1"}):
                self.notes.append("Gold is written as 0 and 1, and 1 is taken to be positive.")
                return each(gold, lambda bit: int(class_key(bit)) if self._keys(bit) else None, "Int64")
            if "0" in self.positive and words <= {"0", "1"} and not self.digits:
                raise DataError("Gold 1 may mean yes or positive, which is no. Use the answers' words.")
        unknown = keys - self.possible
        on_a_scale = not self.yes_no and all(map(_NUMBER.fullmatch, keys | self.possible))
        if self.cut and on_a_scale and is_share(*(np.array(list(v), float) for v in (keys, self.possible))):
            raise DataError(
                f"Gold holds {some(written)}, which are not ratings. Write it as ratings, or as 0 and 1."
            )
        if unknown and self.names and not (on_a_scale and (self.cut or not self.positive)):
            if self.yes_no or not keys & (self.positive or set(self.names)):
                raise DataError(
                    f"Gold holds {some(written, 10)} but answers are {some(sorted(self.names.values()))}. "
                    f"Write gold in the answers' words, or as 0 and 1 with {self.parameter} set."
                )
            self.notes.append(f"Gold holds {some(sorted(unknown))}, which no worker answered.")
        return self.labels(gold)
