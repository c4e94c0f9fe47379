"""Answers and gold as 0 and 1, or as class names."""

import re
import unicodedata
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
_DECIMAL = re.compile(r"-?\d+(,\d\d?)?")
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


class Coding:
    """How one source's answers become labels, so that gold from elsewhere can be coded alike.

    `separator` joins the choices of a question that takes several. `parameter` names `positive` in messages.
    `levels` lists the words of a scale, which are read as 1, 2 and so on.
    """

    def __init__(
        self,
        answers: pd.Series,
        positive: Any,
        missing: Any,
        separator: str,
        parameter: str,
        levels: Any = None,
    ) -> None:
        counts = answers.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        self.separator = separator
        self.parameter = parameter
        self.notes = []
        # What is read as something else: the words of a scale, and the places in a taxonomy.
        self.respelt = {_typed(level): str(rank) for rank, level in enumerate(as_list(levels), 1)}
        parts = self._parts(counts.index)
        asked = [self.respelt.get(_typed(value), value) for value in as_list(positive, parts)]
        ends = [part.split(STEP)[-1] for part in set(parts)]
        places = {part: part.split(STEP) for part in parts if STEP in part}
        for place, steps in places.items():  # a place goes by its last step, unless another ends in the same
            self.respelt[_typed(place)] = steps[-1] if ends.count(steps[-1]) == 1 else "/".join(steps)
        self.missing = {"", *map(_typed, as_list(missing))} - set(map(_typed, asked))
        spellings = [part for part in self._parts(counts.index) if _typed(part) not in self.missing]
        others = set(spellings) - set(self.respelt.values())
        if levels and others:
            raise DataError(
                f"The answer {some(others)} is not in `levels`. Add it there, or to `missing`. "
                "If a level holds a comma, give `levels` as a list."
            )
        if all(map(_DECIMAL.fullmatch, spellings)):
            self.respelt |= {_typed(part): part.replace(",", ".") for part in spellings}
            spellings = self._parts(spellings)
        self.cut = None if set(asked) <= set(spellings) else cut_of(positive)
        if self.cut:
            asked = list(filter(self.cut, spellings)) or [positive]
        words = set(map(word, spellings))
        self.digits = bool(words & {"0", "1"})
        self.yes_no = words <= YES | NO and bool(spellings or not asked)
        self.names: dict[str, str] = {}  # each class, under its commonest spelling
        for part in spellings:
            plain = re.fullmatch(r"-?\d+", word(part))
            self.names.setdefault(
                self._key(part), word(part) if plain else unicodedata.normalize("NFC", part)
            )
        wanted = set(map(self._key, asked))
        self.positive = wanted or ({"1"} if self.yes_no else set())
        self.possible = {"0", "1"} if self.yes_no else set(self.names)
        for place, steps in places.items():  # `positive` may name a whole branch
            above = set(map(self._key, [*steps, *accumulate(steps, "{}/{}".format)]))
            self.possible |= above
            if above & wanted:
                self.positive = self.positive | self._keys(place)
        classes = sorted(self.names.values())
        if spellings and not wanted <= self.possible:
            absent = some(value for value in asked if self._key(value) not in self.possible)
            raise DataError(f"No label is {absent}. Set {parameter} to one or more of {some(classes, 30)}.")
        blanks = sorted(answer for answer in counts.index if answer.strip() and not self._keys(answer))
        if blanks:
            self.notes.append(f"{some(blanks)} is read as no label ({count(counts[blanks].sum(), 'row')}).")
        ones = [name for name in classes if self._key(name) in self.positive]
        zeros = [name for name in classes if name not in ones]
        self.meanings = ("no", "yes")  # of labels 0 and 1, in the user's words
        if self.cut:
            cut = positive.strip()
            self.meanings = (f"not {cut}", cut)
            self.notes.append(f"Label 1 is an answer {cut}, and 0 is any other.")
            return
        if ones and (asked or not self.digits):
            yes = " or ".join(ones)
            self.meanings = (" or ".join(zeros) if 0 < len(zeros) <= 3 else f"not {yes}", yes)
        if asked and spellings:
            self.notes.append(
                f"Label 1 is {some(ones, 20) or 'unused'}, and 0 is {some(zeros, 20) or 'unused'}."
            )
        elif not self.positive:
            self.notes.append(f"The classes are {some(classes, 20)}. Set {parameter} to make some yes.")

    def _parts(self, answers: Iterable[str]) -> list[str]:
        """The single choices in some answers, as they are read."""
        parts = [part for one in answers for part in (one.split(self.separator) if self.separator else [one])]
        return [self.respelt.get(_typed(part), part.strip()) for part in parts]

    def _key(self, part: str) -> str:
        """Yes, true and 1 are one class. A single letter counts too only among plain yes/no answers."""
        return class_key(_typed(part)) if self.yes_no or len(word(part)) > 1 else _typed(part)

    def _keys(self, answer: str) -> set[str]:
        return {self._key(part) for part in self._parts([answer]) if _typed(part) not in self.missing}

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
