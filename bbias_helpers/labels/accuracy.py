"""How often each worker is right, and whether that differs from the others beyond chance."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betaincinv, ndtri, softmax

from ..tables import totals
from .dawid_skene import EASY, DawidSkene, vote_weights
from .screen import slopes

BORROWED_ANSWERS = 10  # that the model's own rate for a worker counts as


def _sides(worker: np.ndarray, lead: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Who is clearly behind, and who ahead, by each answer's `lead` over its item's others.

    There is one 5% chance of a false mark among all the workers.
    """
    lead = lead * weight
    # A lucky run has a small variance of its own, so everyone's is the least that counts.
    usual = np.bincount(worker, weight**2) * (lead @ lead) / max(weight @ weight, 1)
    z = np.bincount(worker, lead) / np.sqrt(np.maximum(np.bincount(worker, lead**2), usual) + 1)
    clear = -ndtri(0.025 / len(z))
    return z < -clear, z > clear


def _standings(below: np.ndarray, above: np.ndarray, screened: np.ndarray) -> np.ndarray:
    return np.select([below, above, screened], ["below", "above", "unclear"], "no different")


def rater_standings(item: np.ndarray, worker: np.ndarray, corrected: np.ndarray) -> np.ndarray:
    """By how near each rater's `corrected` ratings are to the others' on the same items."""
    weight = vote_weights(item, worker)
    voters = totals(item, weight)
    gap = np.abs(corrected - totals(item, weight * corrected) / voters)
    lead = (totals(item, weight * gap) / voters - gap) / max(gap.mean(), 1e-9)
    return _standings(*_sides(worker, lead, weight * (voters > 1.5)), slopes(item, worker, corrected)[1])


def _leads(model: DawidSkene) -> np.ndarray:
    """How far each answer is ahead of its item's others.

    By gold or by plain agreement, since the model's labels favour the workers whom it already trusts.
    """
    item, worker, vote_weight = model.item, model.worker, model.vote_weight
    n_others, has_gold = model.n_voters[item] - 1, model.gold[item] >= 0
    own = vote_weight / vote_weights(item * model.m + model.label, worker)
    agreement = (model.weighted_votes[model.label, item] - own) / np.maximum(n_others, 1)
    right = np.where(has_gold, model.label == model.gold[item], agreement)
    lead = right - (np.bincount(item, vote_weight * right) / model.n_voters)[item]
    alone = has_gold & (n_others == 0)  # these are set against each other
    lead[alone] = right[alone] - right[alone].sum() / max(alone.sum(), 1)
    return lead


def _recall(model: DawidSkene, posterior: np.ndarray) -> np.ndarray:
    """(class, worker): the share of right answers, if the items' classes follow this posterior."""
    workers, weighted, (usual, easy, hard) = model.workers, posterior * model.weight, model.eases
    modelled = usual * np.divide(*workers.odds()) + easy * EASY + hard * softmax(workers.bias, axis=0)
    right, met = model.per_answer(weighted), model.per_worker(weighted)
    return (right + BORROWED_ANSWERS * modelled) / (met + BORROWED_ANSWERS)


def accuracies(model: DawidSkene, classes: list[Any]) -> pd.DataFrame:
    """A row for each worker. Of two classes, those whom the audit screens out stand as "unclear" at best.

    Votes cannot tell hard items from careless workers, so the accuracy's 95% interval reaches up to what it
    would be if every label were right.
    """
    posterior, prevalence = model.posterior, model.posterior.mean(axis=1)
    recall, labelled = _recall(model, posterior), posterior == posterior.max(axis=0)
    accuracy = prevalence @ recall
    at_best = np.maximum(prevalence @ _recall(model, labelled / labelled.sum(axis=0)), accuracy)
    weight = model.weight[model.item] * model.vote_weight
    n = np.bincount(model.worker, weight) + BORROWED_ANSWERS
    low = betaincinv(n * accuracy + 0.5, n * (1 - accuracy) + 0.5, 0.025)
    high = betaincinv(n * at_best + 0.5, n * (1 - at_best) + 0.5, 0.975)

    (behind, ahead), typical = _sides(model.worker, _leads(model), weight), np.average(accuracy, weights=n)
    screened = slopes(model.item, model.worker, model.label)[1] if model.m == 2 else n < 0
    standing = _standings(behind & (high < typical), ahead & (low > typical), screened)
    columns = {"accuracy": accuracy, "low": low, "high": high, "standing": standing}
    rates = ["specificity", "sensitivity"] if classes == [0, 1] else [f"recall_{name}" for name in classes]
    return pd.DataFrame(columns | dict(zip(rates, recall, strict=False)))
