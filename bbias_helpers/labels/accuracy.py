"""How often each worker is right, and whether that differs from the others beyond chance."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betaincinv, ndtri, softmax

from .dawid_skene import EASY, DawidSkene, vote_weights

BORROWED_ANSWERS = 10  # that the model's own rate for a worker counts as


def _leads(model: DawidSkene) -> np.ndarray:
    """How many standard errors each worker is ahead of the other voters on the same items.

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
    weight = model.weight[item] * vote_weight
    lead *= weight
    # A lucky run has a small variance of its own, so everyone's is the least that counts.
    usual = np.bincount(worker, weight**2) * (lead @ lead) / max(weight @ weight, 1)
    return np.bincount(worker, lead) / np.sqrt(np.maximum(np.bincount(worker, lead**2), usual) + 1)


def _recall(model: DawidSkene, posterior: np.ndarray) -> np.ndarray:
    """(class, worker): the share of right answers, if the items' classes follow this posterior."""
    workers, weighted, (usual, easy, hard) = model.workers, posterior * model.weight, model.eases
    modelled = usual * np.divide(*workers.odds()) + easy * EASY + hard * softmax(workers.bias, axis=0)
    right, met = model.per_answer(weighted), model.per_worker(weighted)
    return (right + BORROWED_ANSWERS * modelled) / (met + BORROWED_ANSWERS)


def accuracies(model: DawidSkene, classes: list[Any]) -> pd.DataFrame:
    """A row for each worker. `standing` has one 5% chance of a false mark among all of them.

    Votes cannot tell hard items from careless workers, so the accuracy's 95% interval reaches up to what it
    would be if every label were right.
    """
    posterior, prevalence = model.posterior, model.posterior.mean(axis=1)
    recall, labelled = _recall(model, posterior), posterior == posterior.max(axis=0)
    accuracy = prevalence @ recall
    at_best = np.maximum(prevalence @ _recall(model, labelled / labelled.sum(axis=0)), accuracy)
    n = np.bincount(model.worker, model.weight[model.item] * model.vote_weight) + BORROWED_ANSWERS
    low = betaincinv(n * accuracy + 0.5, n * (1 - accuracy) + 0.5, 0.025)
    high = betaincinv(n * at_best + 0.5, n * (1 - at_best) + 0.5, 0.975)

    z, clear, typical = _leads(model), -ndtri(0.025 / len(n)), np.average(accuracy, weights=n)
    below, above = (z < -clear) & (high < typical), (z > clear) & (low > typical)
    columns = {"judgments": np.bincount(model.worker), "accuracy": accuracy, "low": low, "high": high}
    columns["standing"] = np.select([below, above], ["below", "above"], "no different")
    rates = ["specificity", "sensitivity"] if classes == [0, 1] else [f"recall_{name}" for name in classes]
    return pd.DataFrame(columns | dict(zip(rates, recall, strict=False)))
