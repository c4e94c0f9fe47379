"""A simulated crowd that resembles the one behind some real judgments.

The workers' error rates are estimated from the judgments. So is a page effect, which is any way in which an
answer depends on the rest of its page. The audit (`page_effects`) tests five kinds: "context" (what the other
items are), "previous" (the item before), "position" (the slot), "size" (the page's length) and "coupling" (a
worker's answers on one page depend on each other). Its `leading` effects are those behind its verdict, and
the crowd gets the first of them.
"""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from ..audit import PageEffects, adjusted_beta, page_effects
from ..audit.wording import name_of, strength_of
from ..labels.aggregation import aggregate
from ..tables import DataError, as_judgments, codes, commonest_size
from .crowd import SimulatedCrowd

# Logistic-normal approximation: noise of variance σ² shrinks log-odds by √(1 + πσ²/8).
SHRINKAGE = np.pi / 8 * SimulatedCrowd.difficulty_sd**2
PRIOR_ANSWERS = 4  # each worker's rate is smoothed with this many answers at the average worker's rate
MAX_PAGES = 20_000  # the most pages that are simulated to match an effect's size
MATCHING_STEPS = 2
MAX_STRENGTH = 10.0


def _log_odds_of_yes(judgments: pd.DataFrame, chance: pd.Series) -> pd.Series:
    """Return each worker's log-odds of answering yes to the items of one true class.

    The true classes are not known, so each answer counts by the `chance` that its item is of that class.
    """
    yeses = (chance * judgments["label"]).groupby(judgments["worker"]).sum()
    answers = chance.groupby(judgments["worker"]).sum()
    usual = ((yeses + 0.05) / (answers + 0.1)).mean()
    return logit((yeses + PRIOR_ANSWERS * usual) / (answers + PRIOR_ANSWERS))


def _workers(judgments: pd.DataFrame, probability: pd.Series) -> pd.DataFrame:
    """Return a `bias`, `skill` and `activity` for each worker, with which simulated workers err alike.

    `probability` is each item's chance of being a yes. A simulated worker's log-odds of a yes are about (bias
    ± skill × clarity) / √(1 + SHRINKAGE × skill²), with + on true yeses and − on true noes. This solves those
    two equations for bias and skill. The activity is the worker's number of answers.
    """
    positive = judgments["item"].map(probability)
    on_yes = _log_odds_of_yes(judgments, positive)
    on_no = _log_odds_of_yes(judgments, 1 - positive)
    clarity = SimulatedCrowd.clarity
    widest = 0.95 * clarity / np.sqrt(SHRINKAGE)  # no skill could give a wider gap
    half_gap = np.clip((on_yes - on_no) / 2, -widest, widest)
    skill = half_gap / np.sqrt(clarity**2 - SHRINKAGE * half_gap**2)
    bias = (on_yes + on_no) / 2 * np.sqrt(1 + SHRINKAGE * skill**2)
    activity = judgments.groupby("worker").size()
    return pd.DataFrame({"bias": bias, "skill": skill, "activity": activity}).round(6)


def _with_effect(crowd: SimulatedCrowd, found: PageEffects, strength: float) -> SimulatedCrowd:
    """Return the crowd with the audit's leading effect, in the direction in which it was found."""
    kind = found.leading[0]
    estimate = found.estimates[kind]
    if kind in ("context", "coupling"):
        return replace(crowd, bias=name_of(kind, estimate), bias_strength=strength)
    if kind == "position" and estimate.measure == "yeses":
        rate = estimate.profile()["rate"]
        shape = (rate - rate.mean()) / max(np.ptp(rate), 1e-9)
        return replace(crowd, position_effect=tuple(round(strength * shape, 2)))
    sign = -1 if kind == "previous" else 1
    return replace(crowd, bias=kind, bias_strength=sign * math.copysign(strength, estimate.slope))


def _matching_strength(crowd: SimulatedCrowd, found: PageEffects, labels: pd.Series) -> float:
    """Return the `bias_strength` at which the simulated crowd shows as large an effect as the real one.

    The crowd answers the real pages, with `labels` as the truth, and its answers are audited. The strength is
    then scaled by the ratio of the real effect to the simulated one, and this is done `MATCHING_STEPS` times.
    """
    kind = found.leading[0]
    pages = found.table.filter(["item", "position", "group", "gold"])
    # Each worker's page becomes a batch. `vote` makes one simulated worker answer it, and `dealt` tells the
    # audit to take the items as assigned to pages at random.
    pages = pages.assign(batch=codes(found.table, "batch", "worker"), vote=1, dealt="random")
    pages = pages[pages["batch"] < MAX_PAGES]
    judged = pages.filter(["item", "group"]).drop_duplicates("item")
    crowd = replace(crowd, items=judged.assign(gold=judged["item"].map(labels)))
    strength = 1.0
    for _ in range(MATCHING_STEPS):
        answers = _with_effect(crowd, found, strength)(pages, np.random.default_rng(crowd.seed))
        simulated = abs(page_effects(answers).effects["effect"][kind])
        if simulated > 0:
            ratio = np.clip(abs(found.effects["effect"][kind]) / simulated, 0.25, 3)
            strength = min(round(strength * float(ratio), 2), MAX_STRENGTH)
    return strength


def fitted_crowd(
    items: pd.DataFrame, judgments: pd.DataFrame, *, dealt: str | None = None, **options: Any
) -> SimulatedCrowd:
    """Return a crowd for `items` with the error rates and the workload of each worker in yes/no `judgments`.

    It has the page effect that leads the audit, found or suspected, at the same size. The strength of
    coupling comes from `adjusted_beta`, at the commonest page size. The spread of the items' difficulty is
    assumed, not fitted. `dealt` goes to `page_effects`, and is "random" if the items were assigned to pages
    at random. `options` go to `SimulatedCrowd` and override the fit.
    """
    table = as_judgments(judgments)
    labels = aggregate(table)
    workers = _workers(table, labels["probability"])
    # Copies leave the mix as it is, and let a few real workers give many votes a batch.
    copies = math.ceil(2 * options.get("votes", SimulatedCrowd.votes) / len(workers))
    crowd = SimulatedCrowd(items, workers=pd.concat([workers] * copies), quiz=0, group_sd=0, **options)
    if "bias" in options:
        return crowd
    found = page_effects(judgments, dealt=dealt)
    if not found.leading:
        return crowd
    strength = crowd.bias_strength
    if "bias_strength" not in options:
        with suppress(DataError):  # where it cannot be measured, the default strength stands
            if found.leading[0] == "coupling":
                beta = adjusted_beta(judgments)
                beta = beta[beta["size"] == commonest_size(judgments, beta["size"])]
                strength = round(abs(strength_of(beta)), 2)
            else:
                strength = _matching_strength(crowd, found, labels["label"])
    return _with_effect(crowd, found, strength)
