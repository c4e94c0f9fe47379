"""How often each worker is right, and whether they agree with the others more or less than is usual.

A standing takes two steps. Each answer gets a number for its agreement with the other workers' answers, and
then each worker's numbers are set against those of the others on the same items. Neither step uses a model's
labels, which favour the workers whom it already trusts.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betaincinv, expit, ndtri, softmax

from ..intervals import LEVEL
from ..tables import renumber, totals, varies
from .dawid_skene import DawidSkene
from .screen import others_mean, slopes
from .vote_sums import vote_weights

BORROWED_ANSWERS = 10  # that the model's own rate for a worker counts as


def class_agreement(item: np.ndarray, worker: np.ndarray, label: np.ndarray) -> np.ndarray:
    """For each answer, the share of the other workers' answers to its item that are the same, or NaN."""
    n_others = totals(item) - totals(renumber(item, worker))
    n_alike = totals(renumber(item, label)) - totals(renumber(item, label, worker))
    return n_alike / np.where(n_others > 0, n_others, np.nan)


def rating_agreement(item: np.ndarray, worker: np.ndarray, rating: np.ndarray) -> np.ndarray:
    """For each rating, how much it raises the correlation of ratings with the other raters' mean, or NaN.

    This is the correlation's influence function. A distance would favour whoever keeps to mid-scale.
    Its root is taken, so that a few wild ratings do not decide, and halved, to vary as much as a share does.
    """
    pairs = pd.DataFrame({"own": rating, "others": others_mean(item, worker, rating)})
    z = (pairs - pairs.mean()) / pairs.std()
    product = z["own"] * z["others"]
    influence = product - product.mean() * (z["own"] ** 2 + z["others"] ** 2) / 2
    return (np.sign(influence) * np.sqrt(influence.abs() / influence.std()) / 2).to_numpy()


def standings(item: np.ndarray, worker: np.ndarray, answer: np.ndarray, agreement: np.ndarray) -> np.ndarray:
    """Each worker's standing, with one 5% chance of a false "above" or "below" among them all.

    Parameters
    ----------
    item, worker, answer : ndarray
        For each answer. Items and workers are numbered from 0.
    agreement : ndarray
        How good each answer is, or NaN if nothing tells. Lone answers are set against each other.

    Returns
    -------
    ndarray
        "above", "below" or "no different", or "one answer" for a worker who never varied although the
        answers to their items vary too much for that to be chance.
    """
    weight = np.isfinite(agreement) * vote_weights(item, worker)
    peers = np.where(varies(item, worker), item + 1, 0)
    share = weight / np.maximum(totals(peers, weight), 1)
    lead = np.nan_to_num(agreement - totals(peers, share * np.nan_to_num(agreement)))
    # Among like workers, any of an item's leads could have been this worker's, which gives the variance.
    # Adding 1 keeps a few answers from being enough.
    variance = np.bincount(worker, weight * totals(peers, share * lead**2)) + 1
    z = np.bincount(worker, weight * lead) / np.sqrt(variance)
    level = LEVEL / len(z)
    clear = -ndtri(level / 2)

    share_alike = totals(renumber(item, pd.factorize(answer)[0])) / totals(item)
    unlikely = np.bincount(worker, np.log(share_alike)) < np.log(level)
    constant = np.bincount(worker, varies(worker, answer)) == 0
    words = ["one answer", "below", "above"]
    return np.select([constant & unlikely, z < -clear, z > clear], words, "no different")


def _recall(model: DawidSkene, posterior: np.ndarray) -> np.ndarray:
    """(class, worker): the share of right answers, if the items' classes follow this posterior."""
    weighted = posterior * model.weight
    usual = expit(model.usual_odds)
    modelled = usual * np.divide(*model.workers.odds()) + (1 - usual) * softmax(model.workers.bias, axis=0)
    right = model.votes.per_answer(weighted) + BORROWED_ANSWERS * modelled
    return right / (model.votes.per_worker(weighted) + BORROWED_ANSWERS)


def accuracies(model: DawidSkene, classes: list[Any]) -> pd.DataFrame:
    """A row for each worker. Of two classes, those whom the audit screens out stand as "unclear" at best.

    Votes cannot tell hard items from careless workers, so the accuracy's 95% interval reaches up to what it
    would be if every label were right.
    """
    posterior = model.posterior
    prevalence = posterior.mean(axis=1)
    recall = _recall(model, posterior)
    labelled = posterior == posterior.max(axis=0)
    accuracy = prevalence @ recall
    at_best = np.maximum(prevalence @ _recall(model, labelled / labelled.sum(axis=0)), accuracy)
    n = model.votes.per_worker(model.weight) + BORROWED_ANSWERS
    low = betaincinv(n * accuracy + 0.5, n * (1 - accuracy) + 0.5, 0.025)
    high = betaincinv(n * at_best + 0.5, n * (1 - at_best) + 0.5, 0.975)

    votes = model.item, model.worker, model.label
    gold = model.gold[model.item]
    agreement = np.where(gold >= 0, model.label == gold, class_agreement(*votes))
    standing = standings(*votes, agreement)
    if model.m == 2:
        standing[(standing == "no different") & slopes(*votes)[1]] = "unclear"
    columns = {"accuracy": accuracy, "low": low, "high": high, "standing": standing}
    rates = ["specificity", "sensitivity"] if classes == [0, 1] else [f"recall_{name}" for name in classes]
    return pd.DataFrame(columns | dict(zip(rates, recall, strict=False)))
