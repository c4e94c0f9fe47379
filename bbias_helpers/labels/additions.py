"""What else may inform a label: the item's features, its group, and the rest of its page.

Each `with_` function returns a changed copy of a settled model. Features and the page term can do harm, so
each has a test of whether what the model was not shown supports it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from ..paper import logistic
from ..tables import means, totals
from .dawid_skene import DawidSkene
from .held_out import CLEARLY, VoteScores, gold_gain, vote_gains, z_of
from .page_model import fit_page_model

PRIOR_RIDGES = (0.03, 0.3, 3.0, 30.0)
PRIOR_ROUNDS = 2
GROUP_WEIGHTS = (1.0, 16.0, 1e9)  # items of each class by which a group is shrunk toward the whole
# A vote from the same page as its item's others shares the page's effect, so taking that out matches it a
# little less often. Up to this share of votes, that is no sign of harm.
SHARED_WITH_THE_PAGE = 0.01
# Log-odds, between all other answers being no and all being yes. A stronger pull means that workers mark a
# fixed number of items, and taking it out then overcorrects.
MODERATE_PULL = -5.0


class Inputs(NamedTuple):
    """What a classifier needs to serve as the prior."""

    design: np.ndarray  # of the judged items, and then of those with gold alone
    unjudged_gold: np.ndarray
    starts: logistic.Starts  # from any earlier fits on these columns
    ridges: Sequence[float] = PRIOR_RIDGES  # to choose from
    rounds: int = PRIOR_ROUNDS  # of fitting the classifier to the labels, and the labels to it


def _as_prior_weight(prior: np.ndarray, model: DawidSkene) -> np.ndarray:
    """A prior learned partly from gold, over its mean on the other items, whose prevalence then stands."""
    mean = (prior @ model.typical)[:, None] + 1
    return prior * (mean.sum() / mean)


def _held_out_prior(
    posterior: np.ndarray, classifier: Inputs, ridges: Sequence[float]
) -> tuple[np.ndarray, float]:
    """Each judged item's prediction from all the others, (class, item), under the best of the `ridges`."""
    targets = np.r_[posterior.T, np.eye(len(posterior))[classifier.unjudged_gold]]
    trials = [
        logistic.held_out_probabilities(classifier.design, targets, ridge, classifier.starts).clip(1e-6)
        for ridge in ridges
    ]
    best = int(np.argmax([(targets * np.log(trial)).sum() for trial in trials]))
    return trials[best][: posterior.shape[1]].T, ridges[best]


def with_classifier(model: DawidSkene, classifier: Inputs) -> DawidSkene:
    """With held-out predictions as the prior, under the ridge that first predicts best."""
    model = model.copy()
    ridges = classifier.ridges
    for _ in range(classifier.rounds):
        prior, ridge = _held_out_prior(model.posterior, classifier, ridges)
        model.prior_weight = _as_prior_weight(prior, model)
        ridges = [ridge]
        model.settle()
    return model


def with_page_model(
    model: DawidSkene, table: pd.DataFrame, classifier: Inputs, group: np.ndarray | None
) -> DawidSkene | None:
    """For two classes: with the page model's posterior, if that finds an effect.

    It takes a classifier, since votes alone cannot tell a page of negatives from one of positives that hid
    each other.
    """
    changed = model.copy()
    ridges = list(classifier.ridges)

    def prior_given(chance: np.ndarray) -> np.ndarray:
        changed.without_gold = np.stack([1 - chance, chance])
        prior, ridge = _held_out_prior(changed.posterior, classifier, ridges)
        changed.prior_weight = _as_prior_weight(prior, changed)
        ridges[:] = [ridge]
        if group is not None:
            changed.prior_weight = _as_prior_weight(_group_prior(changed, group), changed)
        return _prior(changed)[1]

    numbers = model.item, model.worker, model.label
    pages = fit_page_model(table, numbers, model.gold, _prior(model)[1], prior_given)
    if pages is None:
        return None
    changed.without_gold = np.stack([1 - pages.without_gold, pages.without_gold])
    changed.prior_weight = model.prior_weight
    return changed


def _prior(model: DawidSkene) -> np.ndarray:
    """The chance of each class for each item, before its votes."""
    weights = model.prevalence() * model.prior_weight
    return weights / weights.sum(axis=0)


def _group_prior(model: DawidSkene, group: np.ndarray) -> np.ndarray:
    """The prior, scaled by how much commoner each class is among an item's group-mates than theirs expect."""
    prior = _prior(model)
    posterior = model.posterior

    def scaled(weight: float) -> np.ndarray:
        trial = np.empty_like(prior)
        for row, found, expected in zip(trial, posterior, prior, strict=True):
            row[:] = (totals(group, found) - found + weight) / (totals(group, expected) - expected + weight)
        trial *= prior
        return np.divide(trial, trial.sum(axis=0), out=trial)

    return scaled(max(GROUP_WEIGHTS, key=lambda weight: np.vdot(posterior, np.log(scaled(weight)))))


def with_groups(model: DawidSkene, group: np.ndarray) -> DawidSkene:
    """With a prior that leans toward the labels of the other items in each item's `group`."""
    model = model.copy()
    model.prior_weight = _as_prior_weight(_group_prior(model, group), model)
    model.settle(steps=2)
    return model


def with_page_term(model: DawidSkene, page: np.ndarray) -> tuple[DawidSkene, float]:
    """For two classes: let a vote lean with the worker's other answers on its `page`.

    Returns the model and that pull, in log-odds.
    """
    model = model.copy()
    label = model.label
    worker = model.worker
    workers = model.workers
    # Three states matter here: a usual no, a usual yes, and a hard item.
    states = model.states_given(model.evidence(model.votes), model.prior_weight)
    weight = np.r_[states[0], states[1].sum(axis=0, keepdims=True)][:, model.item]
    bias = np.diff(workers.bias, axis=0)
    own = np.r_[np.diff(workers.crowd) + bias + workers.skill * [[-1], [1]], bias][:, worker]
    mates = (np.bincount(page, label)[page] - label) / np.maximum(np.bincount(page)[page] - 1, 1)
    # Centred for each worker and state, since their own terms already hold the average pull.
    usual = np.stack([np.bincount(worker, w * mates) / (np.bincount(worker, w) + 1e-9) for w in weight])
    mates, pull = mates - usual[:, worker], 0.0
    for _ in range(10):  # Newton steps, under a N(0, 1) prior on the pull
        p = expit(own + pull * mates)
        gradient = (weight * (label - p) * mates).sum() - pull
        pull += gradient / ((weight * p * (1 - p) * mates**2).sum() + 1)
    before, after = (-np.logaddexp(0, (1 - 2 * label) * (own + x * mates)) for x in (0, pull))
    change = (after - before) * model.vote_weight
    model.page_guessing = change[2]
    model.page_shift = change[:2] - change[2]
    model.e_step()
    return model, pull


def supported(changed: DawidSkene, model: DawidSkene, gains: VoteScores, spared_hits: float = 0) -> bool:
    """By the gold if that is clear. Else held-out votes must get likelier, and match as many labels."""
    by_gold = gold_gain(changed, model)
    if by_gold < -1 or by_gold > CLEARLY:
        return by_gold > 0
    return gains.hits.sum().round(9) >= -spared_hits and z_of(gains.log_chance) > CLEARLY


def page_term_helps(changed: DawidSkene, model: DawidSkene, page: np.ndarray, pull: float) -> bool:
    """Never where a worker's answers go together: that is as likely to be the items as the page."""
    if pull >= 0:
        return False
    spared_hits = np.inf
    if pull <= MODERATE_PULL:
        item_set = np.bincount(page, np.sqrt(model.item + 1))[page]  # equal for pages with the same items
        same_pages = np.isclose(item_set, means(model.item, item_set), 1e-12)
        spared_hits = SHARED_WITH_THE_PAGE * model.weight[model.item] @ same_pages
    return supported(changed, model, vote_gains(changed, model), spared_hits)
