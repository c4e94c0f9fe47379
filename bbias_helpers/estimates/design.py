"""Split a job's items into strata for a check sample, and record on each row how it was drawn.

A *check sample* is a random *draw* of items that a person labels afresh, to measure the job's labels. A
*stratum* is a set of similar items that is sampled by itself. A label's *doubt* is a number that is higher
for less sure labels. *Test questions* are items that were added to test the workers, and `labels.own` is the
labels without them.

Each row of the sample has a `Design`, written as a code in its `design` column. So the filled sheet alone
tells what each row stands for, and whether the labels have changed since the draw.
"""

import hashlib
import re
import struct
from operator import xor
from typing import NamedTuple, Self

import numpy as np

from ..tables import DataError
from .label_set import LabelSet

USUAL_STRATA = 12  # the most, unless the sample has room for more
UNSURE = 0.25  # the share of a class's items, by their doubt, that form a stratum of their own
SMALLEST_SPLIT = 0.05  # of the items: a rarer class is not split by doubt
STEPS = [0.2, 0.4, 0.6, 0.8]  # the quantiles at which a scale with too many levels is cut into strata
_LAYOUT = struct.Struct(">IIHHIIII")  # the fields of a `Design`, as 28 bytes


def strata(labels: LabelSet, most: int) -> np.ndarray:
    """Return each item's stratum: its label, and whether that label is among its class's least sure.

    Strata are numbered from 0, and `most` is the limit on their number. If there are too many classes, the
    rarest share a stratum. If there is room to spare, the commonest classes are split by doubt first.
    """
    code = labels.code + 1
    if len(labels.classes) >= most and labels.numbers is not None:
        scores = labels.numbers.round(4)
        code = np.nanquantile(scores, STEPS, method="lower").searchsorted(scores)
    sizes = np.bincount(code)
    commonest = np.argsort(-sizes, kind="stable")
    # Each class gets twice its rank by size, which leaves the next odd number for its unsure items.
    stratum = 2 * commonest.argsort().clip(max=most - 1)[code]
    for common in commonest[: max(most - np.count_nonzero(sizes), 0)]:
        if sizes[common] >= SMALLEST_SPLIT * len(code):
            rows = code == common
            stratum[rows] += labels.doubt[rows] > np.quantile(labels.doubt[rows], 1 - UNSURE, method="lower")
    return np.unique(stratum, return_inverse=True)[1]


class Design(NamedTuple):
    """What one row of a check sample knows of its draw."""

    seed: int
    turn: int  # its place in the draw, from 0
    most_strata: int  # the limit that `strata` was given
    stratum: int
    size: int  # of the stratum
    n_items: int  # that the sample was drawn from
    labels: int  # a checksum of the items with their labels
    strata: int  # a checksum of the items with their strata

    def code(self, item: str) -> str:
        """Return the design as text for the row of this `item`: "v1" and 66 hexadecimal digits.

        The first 5 bytes are a hash of the item's id and the design, which shows if a code is moved to
        another row. The rest is the design, scrambled so that the checker cannot guess the label from the
        stratum. The "v" keeps a spreadsheet from taking the code for a number.
        """
        packed = _LAYOUT.pack(*self)
        check = hashlib.sha256(item.encode() + packed).digest()[:5]
        return "v1" + (check + _masked(packed, check)).hex()

    def items_of(self, labels: LabelSet) -> LabelSet:
        """Return the labels of the items that this draw was made from: with or without the test questions.

        Samples now leave test questions out. Those of earlier releases did not, which shows in `n_items`.
        """
        return labels if self.n_items == len(labels.ids) else labels.own

    def fits(self, labels: LabelSet) -> bool:
        """Whether the sample was drawn from these labels: they are the same, or they give the same strata."""
        return self.labels == self.items_of(labels).checksum or self.same_strata(labels)

    def same_strata(self, labels: LabelSet) -> bool:
        """Whether these labels would give the same draw."""
        labels = self.items_of(labels)
        return self.strata == labels.checksum_of(strata(labels, self.most_strata))

    @classmethod
    def of(cls, code: str) -> Self | None:
        """Return the design in a `code`, or None if it holds none."""
        if re.fullmatch(r"v[2-9]\w{20,}", code):
            raise DataError("This check sample was drawn by a later release. Upgrade bbias.")
        if not re.fullmatch("v1[0-9a-f]{66}", code):
            return None
        data = bytes.fromhex(code[2:])
        return cls(*_LAYOUT.unpack(_masked(data[5:], data[:5])))


def _masked(data: bytes, key: bytes) -> bytes:
    """Scramble the data with a key, or unscramble them."""
    return bytes(map(xor, data, hashlib.shake_128(key).digest(len(data))))
