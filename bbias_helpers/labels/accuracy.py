"""How often each worker is right, and whether that differs from the others beyond chance."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betaincinv, ndtri, softmax

from .dawid_skene import EASY, DawidSkene

BORROWED_ANSWERS = 10  # that the model's own rate for a worker counts as


def _standing(model: DawidSkene) -> np.ndarray:
    """Against the other voters on the same items, at one 5% chance of a false mark among all the workers."""
    item, worker, n_others = model.item, model.worker, model.n_votes[model.item] - 1
    # By gold or by plain agreement, since the model's labels favour the workers whom it already trusts.
    has_gold, agreement = (
        model.gold[item] >= 0,
        (model.tally[model.label, item] - 1) / np.maximum(n_others, 1),
    )
    right, weight = np.where(has_gold, model.label == model.gold[item], agreement), model.weight[item]
    others = (np.bincount(item, right)[item] - right) / np.maximum(n_others, 1)
    # A lone vote has no others, and two without gold always agree equally. They are set against their like.
    for alone in (has_gold & (n_others == 0), ~has_gold & (n_others == 1)):
        others[alone] = right[alone].sum() / max(alone.sum(), 1)
    lead = (right - others) * weight
    # A lucky run has a small variance of its own, so everyone's is the least that counts.
    usual = np.bincount(worker, weight**2) * (lead @ lead) / max(weight @ weight, 1)
    z = np.bincount(worker, lead) / np.sqrt(np.maximum(np.bincount(worker, lead**2), usual) + 1)
    clear = -ndtri(0.025 / len(z))
    return np.select([z < -clear, z > clear], ["below", "above"], "no different")


def accuracies(model: DawidSkene, classes: list[Any]) -> pd.DataFrame:
    """A row for each worker, with a 95% interval on the accuracy. Right means as the model has the item."""
    workers, weighted = model.workers, model.posterior * model.weight
    usual, easy, hard = model.eases
    modelled = usual * np.divide(*workers.odds()) + easy * EASY + hard * softmax(workers.lean, axis=0)
    met = model.per_worker(weighted)
    recall = (model.per_answer(weighted) + BORROWED_ANSWERS * modelled) / (met + BORROWED_ANSWERS)
    accuracy, n = model.posterior.mean(axis=1) @ recall, met.sum(axis=0) + BORROWED_ANSWERS
    low, high = (betaincinv(n * accuracy + 0.5, n * (1 - accuracy) + 0.5, end) for end in (0.025, 0.975))
    table = pd.DataFrame(
        {"judgments": np.bincount(model.worker), "accuracy": accuracy, "low": low, "high": high}
    )
    rates = ["specificity", "sensitivity"] if classes == [0, 1] else [f"recall_{name}" for name in classes]
    return table.assign(standing=_standing(model)).join(pd.DataFrame(recall[: len(classes)].T, columns=rates))
