"""A simulated crowd that resembles the one behind some real judgments."""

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
BLUR = np.pi / 8 * SimulatedCrowd.difficulty_sd**2
MOST_PAGES, MATCHING_STEPS, STRONGEST = 20_000, 2, 10.0
BORROWED_ANSWERS = 4  # of the average worker's, which are added to each worker's own


def _with_effect(crowd: SimulatedCrowd, found: PageEffects, strength: float) -> SimulatedCrowd:
    """The crowd with the audit's leading effect, in the direction that it was found."""
    kind = found.leading[0]
    estimate = found.estimates[kind]
    if kind in ("context", "coupling"):
        return replace(crowd, bias=name_of(kind, estimate), bias_strength=strength)
    if (kind, estimate.measure) == ("position", "yeses"):
        rate = estimate.profile()["rate"].to_numpy()
        shape = (rate - rate.mean()) / max(np.ptp(rate), 1e-9)
        return replace(crowd, position_effect=tuple((strength * shape).round(2).tolist()))
    sign = np.sign(estimate.slope) * (-1 if kind == "previous" else 1)
    return replace(crowd, bias=kind, bias_strength=float(sign * strength))


def _matching_strength(crowd: SimulatedCrowd, found: PageEffects, labels: pd.Series) -> float:
    """The strength at which the audit finds as large an effect when `crowd` answers the job's own pages."""
    kind, table = found.leading[0], found.table
    pages = table.assign(batch=codes(table, "batch", "worker"), vote=1, dealt="random")
    pages = pages[pages["batch"] < MOST_PAGES].filter(
        ["batch", "item", "position", "group", "gold", "vote", "dealt"]
    )
    judged = pages.filter(["item", "group"]).drop_duplicates("item")
    crowd, strength = replace(crowd, items=judged.assign(gold=judged["item"].map(labels))), 1.0
    for _ in range(MATCHING_STEPS):
        answers = _with_effect(crowd, found, strength)(pages, np.random.default_rng(crowd.seed))
        again = page_effects(answers).effects.loc[kind, "effect"]
        ratio = abs(found.effects.loc[kind, "effect"] / again) if abs(again) > 0 else 1.0
        strength = min(round(strength * float(np.clip(ratio, 0.25, 3)), 2), STRONGEST)
    return strength


def _yes_rates(judgments: pd.DataFrame, chance: pd.Series) -> pd.Series:
    """Each worker's share of yeses on one class, given the `chance` that each answer's item is of it."""
    yeses = (chance * judgments["label"]).groupby(judgments["worker"]).sum()
    answers = chance.groupby(judgments["worker"]).sum()
    usual = ((yeses + 0.05) / (answers + 0.1)).mean()
    return (yeses + BORROWED_ANSWERS * usual) / (answers + BORROWED_ANSWERS)


def fitted_crowd(
    items: pd.DataFrame, judgments: pd.DataFrame, *, dealt: str | None = None, **options: Any
) -> SimulatedCrowd:
    """A crowd for `items` with the error rates and the workload of each worker in yes/no `judgments`.

    It has the page effect that leads the audit, found or suspected, at the same size. Coupling takes the
    adjusted β's strength. The spread of the items' difficulty is assumed, not fitted. `dealt` goes to
    `page_effects`. `options` go to `SimulatedCrowd` and override the fit.
    """
    table = as_judgments(judgments)
    labels = aggregate(table)
    positive = table["item"].map(labels["probability"])
    on_yes = logit(_yes_rates(table, positive))
    on_no = logit(_yes_rates(table, 1 - positive))
    clarity = SimulatedCrowd.clarity
    half_gap = ((on_yes - on_no) / 2).clip(-0.95 * clarity / np.sqrt(BLUR), 0.95 * clarity / np.sqrt(BLUR))
    skill = half_gap / np.sqrt(clarity**2 - BLUR * half_gap**2)
    lean = (on_yes + on_no) / 2 * np.sqrt(1 + BLUR * skill**2)
    workers = pd.DataFrame({"lean": lean, "skill": skill, "activity": table.groupby("worker").size()}).round(
        6
    )
    # Copies leave the mix as it is, and let a few real workers give many votes a batch.
    copies = math.ceil(2 * options.get("votes", SimulatedCrowd.votes) / len(workers))
    fitted: dict[str, Any] = {"workers": pd.concat([workers] * copies), "quiz": 0, "group_sd": 0}
    crowd = SimulatedCrowd(items, **fitted | options)
    if "bias" in options or not (found := page_effects(judgments, dealt=dealt)).leading:
        return crowd
    strength = options.get("bias_strength", 1.0)
    with suppress(DataError):  # where it cannot be measured, the default strength stands
        if "bias_strength" not in options and found.leading[0] == "coupling":
            beta = adjusted_beta(judgments)
            strength = round(
                abs(strength_of(beta[beta["size"] == commonest_size(judgments, beta["size"])])), 2
            )
        elif "bias_strength" not in options:
            strength = _matching_strength(crowd, found, labels["label"])
    return _with_effect(crowd, found, strength)
