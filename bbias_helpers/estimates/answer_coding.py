"""Match what a person wrote for an item to one of the classes of the labels that are being measured.

A *check*, or *gold*, is the answer that a person wrote on a *sheet* of randomly drawn items. A class's
*place* is its index in the list of classes. The user's setting `positive` turns several classes into yes and
no. The yes class is then named "spam", "spam or scam", or by a *cut* on numbers such as ">=50", and the other
class may be named "not spam".
"""

from typing import Any

import numpy as np
import pandas as pd

from ..tables import Classes, DataError, class_key, class_keys, cut_of, some, word
from .label_set import LabelSet


def in_todays_words(
    answers: pd.Series, labels: LabelSet, classes: list[str], earlier: LabelSet | None = None
) -> pd.Series:
    """Return a person's `answers` as class names of the present `labels`, though `positive` may have changed.

    `classes` are those in the user's data, before `positive` joins any. If they are ham, news and spam, and
    the labels are now "spam" and "not spam", an answer of "news" becomes "not spam". A plain yes or no means
    what it did for the `earlier` labels, from which the sheet was drawn.
    """
    names = labels.names()
    keys = class_keys(answers)
    known = set(map(class_key, classes))
    if earlier:
        known |= set(map(class_key, earlier.names()))
        bare = keys.isin({"0", "1"} - known)
        if labels.binary and earlier.names() != names and bare.any():
            raise DataError(
                "`positive` has changed since the sheet was drawn, so it is unclear what "
                f"{some(answers[bare].unique())} means. Set `positive` back, or name the class."
            )
        if earlier.binary:
            answers = answers.mask(bare, keys.map(dict(zip("01", earlier.names(), strict=True))))
    # Where the classes are "spam" and "not spam", any other of the input's classes is "not spam".
    yes = names[-1]
    if names[0] == f"not {yes}" and not cut_of(yes):
        return answers.mask(keys.isin(known - set(map(class_key, [yes, *yes.split(" or ")]))), names[0])
    return answers


class AnswerCoding:
    """Gives each class one number, however the `labels`, a second set of labels or the checks spell it.

    Attributes
    ----------
    classes : list
        Those of the labels, and then any others that were met.
    """

    def __init__(self, labels: LabelSet) -> None:
        self.labels = labels
        self.classes = list(labels.classes)
        self.names = labels.names()
        self.places = {name: place for place, name in enumerate(self.classes)}
        self.spellings = Classes(map(str, self.classes))
        # A class may be "a or b", and then each of those words falls in it.
        self.words = {
            word(part): c for c, name in enumerate(self.names) for part in (*name.split(" or "), name)
        }
        self.cut = cut_of(self.names[-1])

    def number(self, name: Any, where: str) -> int:
        """Return the place among `classes` of a name in any spelling, and add a new class if need be.

        `where` names the cell in a message.
        """
        written = word(str(name))
        if name in self.places:
            return self.places[name]
        # The user's own words come first: where grades 2 and 3 are yes, a gold of 1 is a no.
        if written in self.words:
            return self.words[written]
        if self.cut and pd.notna(pd.to_numeric(written, errors="coerce")):
            return int(self.cut(written))
        known = self.spellings.name_of(name)
        if known is not None:
            return self.places[int(known) if self.labels.binary else known]
        # A class that no label has is possible, but a mere sign such as "-" names none.
        if self.labels.binary or not any(map(str.isalnum, written)):
            raise DataError(f"{where} is {name!r}. Write {self.labels.choices()}, or ? if you cannot tell.")
        if written.removeprefix("not ").partition(" or ")[0] in self.words:
            raise DataError(f"{where} is {name!r}, which is no one class. Name it, or set `positive` back.")
        new = str(name).strip()
        self.places[new] = len(self.classes)
        self.classes.append(new)
        self.spellings.add(new)
        return self.places[new]

    def of_gold(self, gold: pd.Series) -> np.ndarray:
        """Return each check's class by its place, or NaN."""
        first = gold.dropna().drop_duplicates()
        written = set(map(word, first))
        # Checks of only 0 and 1 are no and yes, unless the user's own grades give those another meaning.
        if self.labels.binary and written <= {"0", "1"} and {"0", "1"}.isdisjoint(self.names):
            if any(self.words.get(digit, int(digit)) != int(digit) for digit in written):
                raise DataError(
                    f"The `gold` holds {some(first)}, which may be grades, or no and yes. "
                    f"Write {self.labels.choices()}, or yes or no."
                )
            self.cut = None
        numbers = {name: self.number(name, f"The `gold` of item {item!r}") for item, name in first.items()}
        # Ten or more checks, of which none names a class of the labels, must be in other words than theirs.
        if min(numbers.values()) >= len(self.names) > 1 and gold.count() >= 10:
            raise DataError(
                f"The `gold` holds {some(first)}, and the labels {some(self.names, 10)}. Use their words."
            )
        return gold.map(numbers).to_numpy(float, na_value=np.nan)

    def of_labels(self, other: LabelSet) -> np.ndarray:
        """Return each of the `other` labels by its class's place, or -1."""
        numbers = [self.number(name, "A label in `against`") for name in other.classes]
        return np.array([*numbers, -1])[other.code]

    def relabelled(self, table: pd.DataFrame, code: np.ndarray) -> pd.DataFrame:
        """Return the table with new labels: `code` has each row's class by its place, or -1 for no label.

        For yes and no, any `class` column, which has the label in the user's words, is replaced too.
        """
        table = table.assign(label=pd.array(self.classes).take(code, allow_fill=True))
        if self.labels.binary and "class" in table:
            table["class"] = pd.array(self.names).take(code, allow_fill=True)
        return table
