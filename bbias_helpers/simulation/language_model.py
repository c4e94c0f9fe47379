"""A simulated language model, which labels a page of texts and makes more errors on longer pages.

A page is the texts that go into one prompt. The loss is how much higher the error rate is than on single
texts.
"""

import zlib
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ..tables import as_text

ERROR_RATE = 0.06  # on an item that is sent alone
FAILURE_RATE = 0.003  # the chance, for each item past the first, that a reply is one answer short
# An answer is wrong when a standard normal number falls low enough. That number has a part that is fixed for
# the item (70% of the variance), one that the page's items share (5%), and one that is drawn anew for the
# item on each page (25%). These are the three parts' standard deviations.
ITEM_SD = 0.7**0.5
PAGE_SD = 0.05**0.5
OTHER_SD = 0.5


def simulated_model(
    items: pd.DataFrame,
    *,
    loss: Callable[[int], float] = lambda size: 0.0002 * (size - 1) ** 2,
    seed: int = 0,
) -> Callable[[list[str]], list[str]]:
    """Return a function that labels a page of these items' texts, from their gold.

    On a page it is wrong `loss(size)` more often than on single items, mostly in the later slots. The same
    page always gets the same reply, as at temperature 0.
    """
    known = items.dropna(subset="gold").drop_duplicates("text")
    row_of = {text: row for row, text in enumerate(known["text"])}
    truth, classes = pd.factorize(as_text(known["gold"]), sort=True)
    rng = np.random.default_rng([seed, 8])
    ease = rng.normal(0, ITEM_SD, len(known))
    mistaken = (truth + rng.integers(1, len(classes), len(known))) % len(classes)

    def simulated(texts: list[str]) -> list[str]:
        """Label one page of texts."""
        rows = np.array([row_of[text] for text in texts])
        size = len(texts)
        luck = np.random.default_rng([seed, zlib.crc32(rows.tobytes())])
        noise = luck.normal(0, PAGE_SD) + luck.normal(0, OTHER_SD, size)
        # The extra errors rise evenly from the first slot to the last, and their mean is `loss(size)`.
        chance = ERROR_RATE + loss(size) * np.arange(1, 2 * size, 2) / size
        is_wrong = ease[rows] + noise < ndtri(chance)
        labels = classes[np.where(is_wrong, mistaken[rows], truth[rows])].tolist()
        return labels[1:] if luck.random() < FAILURE_RATE * (size - 1) else labels

    return simulated
