"""Turn written answers and gold into labels: 0 and 1, or class names.

A *taxonomy* is a tree of classes. A *place* in it is a path such as `Animal › Dog`, and each part of that
path is a *step*. A *cut* is a value of `positive` that is a comparison, such as `>=50`.
"""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd

from .classes import NO, NUMBER, YES, as_labels, class_key, cut_of, is_binary, word
from .errors import DataError, count, some
from .keys import as_list, as_text, each
from .ratings import is_share

# The words for no answer.
MISSING = ("unknown", "unlabelled", "unlabeled", "n/a", "na", "nan", "<na>", "null", "?", "#n/a")
STEP = " › "  # between the levels of an answer from a taxonomy
_BITS = {"0", "1"}
_KEYBOARD = str.maketrans("‘’“”–—", "''\"\"--")


@lru_cache(maxsize=2**16)
def _typed(text: str) -> str:
    """Return an answer in its standard spelling (`word`), with plain quotation marks and dashes as well.

    `word` cannot do this itself, because checksums in users' saved files depend on what it returns.
    """
    return word(text).translate(_KEYBOARD)


class Coding:
    """How one source's answers become labels, so that gold from elsewhere can be coded alike.

    An answer holds one or more *choices*, with a `separator` between them. A *key* is what all spellings of
    a choice have in common. `positive`, `missing` and `levels` are as in `read_judgments`, and messages call
    the first of these `parameter`.

    Attributes
    ----------
    names : dict
        Each class's commonest spelling, by key.
    positive : set of str
        The keys that mean 1. If there are none, the labels are class names.
    meanings : tuple of str
        What 0 and 1 stand for, in the user's words.
    notes : list of str
    """

    def __init__(
        self,
        answers: pd.Series,
        positive: Any,
        missing: Any = MISSING,
        levels: Any = None,
        separator: str = "|",
        parameter: str = "`positive`",
    ) -> None:
        counts = answers.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        # If `positive` itself holds a `|`, then `a|b` is one class, and answers are not split.
        self.separator = "" if "|" in str(positive) else separator
        self.parameter = parameter
        self.notes: list[str] = []

        # `respelt` maps a choice to what it is read as. A word in `levels` becomes its rank, a number with a
        # decimal comma (`2,5`) gets a point, and a place in a taxonomy gets a short name.
        self.respelt = {_typed(level): str(rank) for rank, level in enumerate(as_list(levels), 1)}
        written = self._choices(counts.index)
        asked = [self.respelt.get(_typed(value), value) for value in as_list(positive, written)]
        self.missing = set(map(_typed, ["", *as_list(missing)])) - set(map(_typed, asked))
        written = [choice for choice in written if _typed(choice) not in self.missing]
        strangers = levels and set(written) - set(self.respelt.values())
        if strangers:
            raise DataError(
                f"The answer {some(strangers)} is not in `levels`. Add it there, or to `missing`. "
                "If a level holds a comma, give `levels` as a list."
            )
        if all(re.fullmatch(r"-?\d+(,\d\d?)?", choice) for choice in written):
            self.respelt |= {_typed(choice): choice.replace(",", ".") for choice in written if "," in choice}
        places = {choice: choice.split(STEP) for choice in written if STEP in choice}
        ends = [choice.split(STEP)[-1] for choice in set(written)]
        for place, steps in places.items():  # a place goes by its last step, unless another ends in the same
            self.respelt[_typed(place)] = steps[-1] if ends.count(steps[-1]) == 1 else "/".join(steps)
        said = [choice for choice in self._choices(counts.index) if _typed(choice) not in self.missing]

        self.cut = None if set(asked) <= set(said) else cut_of(positive)
        if self.cut:
            asked = list(filter(self.cut, said)) or [positive]
        words = set(map(word, said))
        self.has_digits = not words.isdisjoint(_BITS)
        self.is_yes_no = words <= YES | NO and bool(said or not asked)
        self.names: dict[str, str] = {}
        for choice in said:
            is_whole = re.fullmatch(r"-?\d+", word(choice))
            name = word(choice) if is_whole else unicodedata.normalize("NFC", choice)
            self.names.setdefault(self._key(choice), name)

        self.positive = set(map(self._key, asked or (["1"] if self.is_yes_no else [])))
        self.possible = set(_BITS if self.is_yes_no else self.names)
        for place, steps in places.items():  # `positive` may name a whole branch
            above = set(map(self._key, [*steps, *accumulate(steps, "{}/{}".format)]))
            self.possible |= above
            if above.intersection(map(self._key, asked)):
                self.positive |= self._keys(place)
        classes = sorted(self.names.values())
        absent = [value for value in asked if self._key(value) not in self.possible]
        if said and absent:
            raise DataError(
                f"No label is {some(absent)}. Set {parameter} to one or more of {some(classes, 30)}."
            )

        blanks = sorted(answer for answer in counts.index if answer.strip() and not self._keys(answer))
        if blanks:
            self.notes.append(f"{some(blanks)} is read as no label ({count(counts[blanks].sum(), 'row')}).")
        ones = [name for name in classes if self._key(name) in self.positive]
        zeros = [name for name in classes if self._key(name) not in self.positive]
        self.meanings = ("no", "yes")
        if ones and (asked or not self.has_digits):
            yes = positive.strip() if self.cut else " or ".join(ones)
            self.meanings = (
                " or ".join(zeros) if 0 < len(zeros) <= 3 and not self.cut else f"not {yes}",
                yes,
            )
        if self.cut:
            self.notes.append(f"Label 1 is an answer {positive}, and 0 is any other.")
        elif asked and said:
            self.notes.append(
                f"Label 1 is {some(ones, 20) or 'unused'}, and 0 is {some(zeros, 20) or 'unused'}."
            )
        elif not self.positive:
            self.notes.append(f"The classes are {some(classes, 20)}. Set {parameter} to make some yes.")

    def _choices(self, answers: Iterable[str]) -> list[str]:
        """Split answers into their single choices, and respell those."""
        parts = [part for one in answers for part in (one.split(self.separator) if self.separator else [one])]
        return [self.respelt.get(_typed(part), part.strip()) for part in parts]

    def _key(self, choice: str) -> str:
        """Return a choice's key. Yes, true and 1 share one. So do y and t, but only among yes/no answers."""
        typed = _typed(choice)
        return class_key(typed) if self.is_yes_no or len(typed) > 1 else typed

    def _keys(self, answer: str) -> set[str]:
        """Return the keys of an answer's choices, leaving out the words for no answer."""
        return {self._key(choice) for choice in self._choices([answer]) if _typed(choice) not in self.missing}

    def _label(self, answer: str) -> Any:
        """Return an answer's label, or None if it is no answer."""
        keys = self._keys(answer)
        if not keys:
            return None
        if self.positive:
            return int(any(map(self.cut or self.positive.__contains__, keys)))
        return "|".join(sorted(self.names.get(key, key) for key in keys))

    def labels(self, answers: pd.Series) -> pd.Series:
        """Return the answers as `Int64` 0 and 1 or as class names, missing where there is no answer."""
        return each(answers, self._label, "Int64" if self.positive else "str")

    def test_answers(self, gold: pd.Series) -> pd.Series:
        """Return as labels the right answers to a platform's test questions.

        A test question may accept several answers. If those have different labels, it gives no gold.
        """
        n_labels = each(gold, lambda accepted: len(set(map(self._label, self._keys(accepted)))), "float")
        is_several = n_labels > 1
        if is_several.any():
            self.notes.append(
                f"Test questions that accept several labels ({count(is_several.sum(), 'row')}) give no gold."
            )
        return self.labels(gold.mask(is_several))

    def gold(self, gold: pd.Series) -> pd.Series:
        """Return as labels the gold that a user wrote, either as 0 and 1 or in the answers' own words."""
        written = sorted(filter(self._keys, gold.dropna().unique()))
        keys = set().union(*map(self._keys, written))
        words = set(map(word, written))
        if written and words <= YES | NO and self.positive:
            # Yes and No are class names if workers could answer them, as they can beside Maybe.
            are_classes = not words & _BITS and keys.issubset(self.names)
            if self.cut or not (are_classes or self.positive & _BITS):
                self.notes.append("Gold is written as 0 and 1, and 1 is taken to be positive.")
                return gold.map({bit: int(class_key(bit)) for bit in written}).astype("Int64")
            if "0" in self.positive and words <= _BITS and not self.has_digits:
                raise DataError("Gold 1 may mean yes or positive, which is no. Use the answers' words.")
        on_a_scale = not self.is_yes_no and all(re.fullmatch(NUMBER, key) for key in keys | self.possible)
        if self.cut and on_a_scale and is_share(np.fromiter(keys, float), np.fromiter(self.possible, float)):
            raise DataError(f"Gold holds {some(written)}, which are not ratings. Use ratings, or 0 and 1.")
        unknown = keys - self.possible
        if unknown and self.names and not (on_a_scale and (self.cut or not self.positive)):
            if self.is_yes_no or keys.isdisjoint(self.positive or self.names):
                raise DataError(
                    f"Gold holds {some(written, 10)} but answers are {some(self.names.values())}. "
                    f"Write gold in the answers' words, or as 0 and 1 with {self.parameter} set."
                )
            self.notes.append(f"Gold holds {some(sorted(unknown))}, which no worker answered.")
        return self.labels(gold)


def against_rest(table: pd.DataFrame, positive: Any) -> pd.DataFrame:
    """Return judgments or items with `label` and `gold` as 1 for the `positive` classes, and 0 otherwise."""
    columns = {name: table[name] for name in ("label", "gold") if name in table}
    if positive is None and all(map(is_binary, columns.values())):
        return table
    if cut_of(positive) and "gold" in columns and is_binary(as_labels(table["gold"])):
        table = table.assign(gold=as_labels(columns.pop("gold")))  # a yes or no beside ratings is not cut
    coding = Coding(pd.concat(map(as_text, columns.values())), positive, missing=(), separator="")
    if not as_list(positive):
        classes = some(sorted(coding.names.values()), 20)
        raise DataError(f"This takes one class against the rest. Set `positive` to one of {classes}.")
    labels = {name: coding.labels(as_text(column)) for name, column in columns.items()}
    return table.assign(**labels).astype({"label": "int64"} if "label" in table else {})
