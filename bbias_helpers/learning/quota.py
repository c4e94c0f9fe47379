"""Whether workers mark about the same share of every page, whatever is on it.

Such a crowd cannot say that most of a page is positive. Sent the items nearest to even odds, it marks too
few, the classifier's threshold rises, and the next round holds still more positives. So VR aims at that share
instead.
"""

import numpy as np
import pandas as pd

from ..tables import codes

FEWEST_PAGES = 30
# Of the variance of a page's yeses, over that of independent answers. The simulated ranking crowds are below
# it and the others are not: `python -m tests.benchmarks.redealing` counts the runs that cross it.
STEADY = 0.6


def quota_of(judgments: pd.DataFrame) -> float | None:
    """The share of yeses in yes/no `judgments` if it hardly varies from page to page, and otherwise None."""
    page = codes(judgments, "batch", "worker")
    size, yeses = np.bincount(page), np.bincount(page, judgments["label"].to_numpy(float))
    size, yeses = size[size > 1], yeses[size > 1]
    if len(size) < FEWEST_PAGES:
        return None
    share = yeses.sum() / size.sum()
    steady = ((yeses - share * size) ** 2).sum() < STEADY * size.sum() * share * (1 - share)
    return float(share) if steady else None
