"""What to send a language model: a trial of page sizes, and then every item at the size chosen."""

from typing import Any

import numpy as np
import pandas as pd

from .. import tables
from ..audit.trial import trial_batches
from ..tables import DataError
from ..tables.checks import check
from .model import LanguageModel
from .size_trial import FEWEST_ITEMS

FEWEST_GOLD = 50  # items, for a trial to count errors and not disagreements


def trial_sample(items: pd.DataFrame, n: int, seed: int = 0) -> pd.DataFrame:
    """A random `n` of the items. A larger sample holds a smaller one.

    It keeps to those with gold if there are enough, and of several classes. Otherwise the gold is left out.
    """
    check(trial_items=n)
    items = tables.as_items(items).drop(columns="group", errors="ignore")
    gold = items.get("gold", pd.Series())
    enough = gold.count() >= min(FEWEST_GOLD, len(items)) and gold.nunique() > 1
    pool = items.dropna(subset="gold") if enough else items.drop(columns="gold", errors="ignore")
    return pool.take(np.random.default_rng(seed).permutation(len(pool))[:n]).reset_index(drop=True)


def trial_pages(sample: pd.DataFrame, sizes: Any, deals: int, seed: int = 0) -> pd.DataFrame:
    """`model_pages`, once it is clear that they can give an answer."""
    if len(sample) < FEWEST_ITEMS:
        raise DataError(
            f"A trial needs {FEWEST_ITEMS} items with text, and this has {len(sample)}. Add some."
        )
    if deals < 2 and "gold" not in sample:
        raise DataError("Without gold, the model's own noise must be measured. Set `deals` to 2 or more.")
    return model_pages(sample, sizes, deals, seed)


def model_pages(items: pd.DataFrame, sizes: Any, deals: int, seed: int = 0) -> pd.DataFrame:
    """`trial_batches` with each size shuffled by itself, so that more `sizes` or `deals` keep the pages.

    Single items cost most and a new shuffle does not change their page, so they go twice at most. Sizes are
    mixed in time, so a run that stops early has some of each.
    """
    parts = []
    for k in sizes:
        times = min(deals, 2) if k == 1 else deals
        parts.append(
            trial_batches(items[["item"]], sizes=k, deals=times, seed=seed * 1000 + k, prefix=f"k{k}-")
        )
    batches = pd.concat(parts, ignore_index=True)
    page = pd.factorize(batches["batch"])[0]
    turn = np.random.default_rng(seed).permutation(page.max() + 1)[page]
    return batches.take(np.argsort(turn, kind="stable")).reset_index(drop=True)


def job_pages(
    model: LanguageModel, items: pd.DataFrame, size: int, votes: int = 1, seed: int = 0
) -> pd.DataFrame:
    """The batches that label all the items with text."""
    items = model.with_text(items)
    return model_pages(items, [min(size, len(items))], votes, seed)


def label_everything(
    model: LanguageModel, items: pd.DataFrame, size: int, votes: int = 1, seed: int = 0
) -> tuple[pd.DataFrame, list[str]]:
    """Judgments of all items with text, and notes on what is missing.

    A page that fails is asked again in halves, down to single items, all under one cap. The model's
    `pages` are then those of the whole job that were not halved, each under its first item.
    """
    judgments = model(job_pages(model, items, size, votes, seed), halving=True)
    judgments["position"] = judgments.groupby("batch").cumcount() + 1
    return judgments.drop(columns="size"), model.notes(model.pages)
