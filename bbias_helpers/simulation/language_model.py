"""A made-up language model with a known loss at each page size: a function from texts to labels."""

import zlib
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ..tables import as_text

# The shares of an error's cause that stay with the item, and that a page's items have in common. The rest
# changes with every new page. A single item always gets the same answer, as at temperature 0.
OF_THE_ITEM, OF_THE_PAGE = 0.7, 0.05


def _example_loss(size: int) -> float:
    return 0.0002 * (size - 1) ** 2


def simulated_model(
    items: pd.DataFrame,
    *,
    error: float = 0.06,
    loss: Callable[[int], float] = _example_loss,
    failure: float = 0.003,
    seed: int = 0,
) -> Callable[[list[str]], list[str]]:
    """It is wrong on `error` of single items, and on `loss(size)` more on a page, mostly in later slots.

    With a chance of `failure` for each item past the first, a reply is one answer short.
    """
    known = items.dropna(subset="gold").drop_duplicates("text")
    truth, names = pd.factorize(as_text(known["gold"]), sort=True)
    classes, row_of = names.tolist(), {text: row for row, text in enumerate(known["text"])}
    rng = np.random.default_rng([seed, 8])
    ease, mistaken = (
        rng.normal(size=len(known)),
        (truth + rng.integers(1, len(classes), len(known))) % len(classes),
    )

    def simulated(texts: list[str]) -> list[str]:
        rows, size = np.array([row_of[text] for text in texts]), len(texts)
        luck = np.random.default_rng([seed, zlib.crc32(rows.tobytes())])
        noise = np.sqrt(OF_THE_PAGE) * luck.normal() + np.sqrt(1 - OF_THE_ITEM - OF_THE_PAGE) * luck.normal(
            size=size
        )
        chance = error + loss(size) * (2 * np.arange(size) + 1) / size
        wrong = np.sqrt(OF_THE_ITEM) * ease[rows] + noise < ndtri(chance)
        labels = [classes[code] for code in np.where(wrong, mistaken[rows], truth[rows])]
        return labels[1:] if luck.random() < failure * (size - 1) else labels

    return simulated
