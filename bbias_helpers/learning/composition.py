"""How a page is composed for the crowd: how many informative items, which beside them, and in what order."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import comb

from .. import tables
from ..labels.page_model import PageModel, fit_page_model
from ..paper import logistic
from ..tables import DataError, some

TOLERATED = 0.2  # the share of an informative item's votes that its fellows may turn wrong, at worst
PRIOR_RIDGE = 0.1
DRAWS = 8  # of random items to fill a page, among which the most ordinary is taken


class Recipe(NamedTuple):
    """How many of a page's items are picked for their information, and its slots from best to worst."""

    informative: int
    slots: np.ndarray | None = None  # None leaves the order random


def page_model_of(judgments: pd.DataFrame, targets: pd.DataFrame, design: np.ndarray) -> PageModel | None:
    """How the crowd responds to a page, if it clearly does. `design` has a row for each of the `targets`."""
    if judgments is None or not len(judgments):
        return None
    table = tables.as_judgments(judgments)
    if len(unknown := set(table["label"].unique()) - set(targets.columns)):
        raise DataError(
            f"`judgments` has the class {some(sorted(unknown))}, and `labels` has not. Code both alike."
        )
    (item, ids), worker = pd.factorize(table["item"], sort=True), pd.factorize(table["worker"], sort=True)[0]
    label = tables.class_codes(table["label"], list(targets.columns))
    prior, row = np.full(len(ids), label.mean()), tables.places(ids, targets.index)
    if len(targets) > 1:
        prior[row >= 0] = logistic.held_out_probabilities(design, targets.to_numpy(), PRIOR_RIDGE)[
            row[row >= 0], 1
        ]
    return fit_page_model(table, (item, worker, label), np.full(len(ids), -1), prior)


def _binomial(n: int, share: float) -> np.ndarray:
    positives = np.arange(n + 1)
    return comb(n, positives) * share**positives * (1 - share) ** (n - positives)


def worst_harm(model: PageModel, k: int, share: float) -> np.ndarray:
    """For 1 to k informative items on a page: the share of their votes that they turn wrong, at worst.

    The classifier cannot tell these items' classes, and its errors go together, so they may all be of one.
    The page's other items are random, and a `share` of those is positive.
    """
    wrong, on_pages = model.wrong_votes(k).mean(axis=0), []
    for fellows in range(k):
        chances = _binomial(k - 1 - fellows, share)
        on_pages.append([wrong[0, : k - fellows] @ chances, wrong[1, fellows:] @ chances])
    return (np.array(on_pages) - on_pages[0]).max(axis=1)


def recipe_for(model: PageModel | None, k: int, share: float) -> Recipe:
    """As many informative items as the crowd can take, in the slots where it makes fewest errors."""
    if model is None:
        return Recipe(k)
    informative = int(np.cumprod(worst_harm(model, k, share) <= TOLERATED).sum())
    by_slot = (model.wrong_votes(k) @ _binomial(k - 1, share)).sum(axis=1)
    return Recipe(informative, by_slot.argsort() if "slot" in model.effects else None)


def companions(chance: np.ndarray, n: int, share: float, rng: np.random.Generator) -> np.ndarray:
    """Which n items fill a page: random ones, whose mean `chance` of a yes is near the pool's `share`.

    Random items show how the crowd behaves on an ordinary page, which keeps the labels from drifting.
    """
    draws = np.array([rng.choice(len(chance), n, replace=False) for _ in range(DRAWS)])
    return draws[np.abs(chance[draws].mean(axis=1) - share).round(7).argmin()]
