"""A campaign's pilot: the paper's paired experiment (section 2.3) as round 1, and the power that it has.

Each focal item is shown in control batches and in test batches. A batch is a test batch if its level, which
is its size (Figure 1) or its number of other positives (Figure 2), is at or above a threshold. Focal items
with gold 1 measure the TPR, and those with gold 0 the FPR. The power at a threshold follows from the number
of pairs there: an item with c control batches and t test batches is worth 2ct / (c + t) pairs.

A focal item is the one item of a batch whose answers are compared. The TPR and the FPR are the shares of yes
among the answers to positive and to negative items. A ratio is such a rate in the test batches divided by
that in the control batches, and the base rate is the rate that is assumed for the control batches. `by` names
what an experiment varies: "size" or "positives". A team is a set of workers, whose batches never show one of
their focal items twice.
"""

import math

import numpy as np
import pandas as pd

from ..paper.designs import paired_batches, teams
from ..paper.power import WORKERS, power_of, study_size
from ..tables import codes
from .settings import CampaignSettings

USUAL_BATCHES = 200  # if neither a size nor an effect is given
USUAL_RATIOS = {"TPR": 0.8, "FPR": 1.5}  # for which the power is told, if the user names none


def named_effects(settings: CampaignSettings) -> list[tuple[str, float | None, float]]:
    """Return (rate's name, the user's ratio or None, base rate) for the FPR and then for the TPR.

    So an item's gold, 0 or 1, is the index of the rate that it measures.
    """
    return [("FPR", settings.fpr_ratio, settings.base_fpr), ("TPR", settings.tpr_ratio, settings.base_tpr)]


def _pairs(batches: pd.DataFrame, items: pd.DataFrame, by: str, k: int) -> pd.DataFrame:
    """Count the pairs that each focal item is worth. Rows are (`gold`, `item`), and columns thresholds."""
    table = batches.merge(items[["item", "gold"]])
    page = table.groupby("batch")["gold"]
    if by == "size":
        level = page.transform("size")
        thresholds = range(2, k + 1)
    else:
        level = page.transform("sum") - table["gold"]
        thresholds = range(1, k)
    is_test = pd.DataFrame({threshold: level >= threshold for threshold in thresholds})
    by_item = is_test[table["focal"]].groupby([table["gold"], table["item"]])
    # This is 2ct / (c + t), since the sum is t and the mean is t / (c + t).
    return 2 * by_item.sum() * (1 - by_item.mean())


def _experiment(items: pd.DataFrame, by: str, settings: CampaignSettings, seed: int) -> pd.DataFrame:
    """Return one experiment's batches: as many as were asked for, or else as the named ratios need."""
    needed = {
        gold: study_size(ratio, base_rate, power=settings.power, votes=settings.votes)
        for gold, (_, ratio, base_rate) in enumerate(named_effects(settings))
        if ratio
    }
    if settings.pilot_batches or not needed:
        n_batches = (settings.pilot_batches or USUAL_BATCHES) // len(settings.experiments)
        # There are k - 1 thresholds, and a pair at each of them takes two batches.
        n_pairs = max(n_batches // (2 * max(settings.k - 1, 1)), 2)
        return paired_batches(items, by=by, k=settings.k, n_pairs=n_pairs, seed=seed, prefix=by)
    most = max(needed.values())
    batches = paired_batches(items, by=by, k=settings.k, n_pairs=2 * most, seed=seed, prefix=by)
    # A pair also serves thresholds other than its own, so that is more than enough. Go through the focal
    # items in random order, and keep each one that adds to a threshold which still has too few pairs.
    kept = []
    for gold, pairs in _pairs(batches, items, by, settings.k).groupby("gold"):
        pairs = pairs.droplevel("gold").sample(frac=1, random_state=np.random.default_rng(seed))
        is_needed = (pairs > 0) & (pairs.cumsum() - pairs < needed.get(gold, most))
        kept.extend(pairs.index[is_needed.any(axis=1)])
    chosen = batches["batch"][batches["focal"] & batches["item"].isin(kept)]
    return batches[batches["batch"].isin(chosen)]


def batches(items: pd.DataFrame, settings: CampaignSettings, seed: int) -> pd.DataFrame:
    """Return the batches of all the pilot's experiments in one random order, divided evenly among teams."""
    items = settings.coding.by_place(items)
    table = pd.concat(
        _experiment(items, by, settings, seed + number).assign(varied=by, votes=settings.votes)
        for number, by in enumerate(settings.experiments)
    )
    turn = np.random.default_rng(seed).permutation(table["batch"].nunique())[codes(table, "batch")]
    table["batch"] = [f"x{number + 1:04d}" for number in turn]
    table = table.sort_values(["batch", "position"], ignore_index=True)
    # With too few teams the further ones get only a page or two, so raise their number until none is added.
    n_teams = math.ceil(WORKERS / settings.votes)
    while True:
        table["team"] = teams(table, n_teams)
        if table["team"].max() <= n_teams:
            return table
        n_teams = table["team"].max()


def power(batches: pd.DataFrame, items: pd.DataFrame, settings: CampaignSettings) -> pd.DataFrame:
    """Return the power of a pilot's `batches` at each threshold. See `Campaign.pilot_power`."""
    items = settings.coding.by_place(items)
    rows = []
    for by in settings.experiments:
        of_experiment = batches[batches["varied"] == by] if "varied" in batches else batches
        totals = _pairs(of_experiment, items, by, settings.k).groupby("gold").sum()
        for (gold, threshold), n_pairs in totals.reindex([1, 0], fill_value=0).stack().items():
            rate, ratio, base_rate = named_effects(settings)[gold]
            ratio = ratio or USUAL_RATIOS[rate]
            chance = power_of(n_pairs, ratio, base_rate, batches["votes"].max())
            rows.append((by, rate, threshold, n_pairs, ratio, chance))
    return pd.DataFrame(rows, columns=["by", "rate", "threshold", "pairs", "ratio", "power"])
