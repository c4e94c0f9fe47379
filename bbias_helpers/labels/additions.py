"""What else may inform a label: the item's features, its group, and the rest of its page.

Each `with_` function returns a changed copy of a fitted model. Features and the page term can do harm, so
they are used only if `is_supported` finds that what the model was not shown supports them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, log_expit

from ..paper import logistic
from ..tables import codes, means, totals
from .dawid_skene import DawidSkene
from .held_out import CLEARLY, gold_gain, vote_scores, z_score
from .page_model import fit_page_model

GROUP_WEIGHTS = (1.0, 16.0, 1e9)  # items of each class by which a group is shrunk toward the whole
# A vote from the same page as its item's others shares the page's effect, so taking that out matches it a
# little less often. Up to this share of votes, that is no sign of harm.
SHARED_WITH_THE_PAGE = 0.01
# Log-odds, between all other answers being no and all being yes. A stronger pull means that workers mark a
# fixed number of items, and taking it out then overcorrects.
MODERATE_PULL = -5.0


@dataclass
class ClassifierPrior:
    """A logistic regression on the items' features, whose leave-one-out predictions serve as the prior."""

    design: np.ndarray  # of the judged items, and then of those with gold alone
    unjudged_gold: np.ndarray
    starts: logistic.Starts  # from any earlier fits on these columns
    ridges: Sequence[float] = (0.03, 0.3, 3.0, 30.0)  # to choose from
    rounds: int = 2  # of fitting the classifier to the labels, and the labels to it

    def predict(self, model: DawidSkene) -> np.ndarray:
        """Predict each judged item from all the others' posteriors. Returns (classes, items).

        Only the ridge that predicts best is kept for later calls.
        """
        targets = np.r_[model.posterior.T, np.eye(model.votes.n_classes)[self.unjudged_gold]]
        trials = {
            ridge: logistic.held_out_probabilities(self.design, targets, ridge, self.starts).clip(1e-6)
            for ridge in self.ridges
        }
        best = max(trials, key=lambda ridge: (targets * np.log(trials[ridge])).sum())
        self.ridges = [best]
        return trials[best][: len(model.gold)].T


def _set_prior(model: DawidSkene, prior: np.ndarray) -> None:
    """Give the model a prior, scaled so that the items without gold keep their prevalence."""
    mean = prior @ model.lacks_gold + 1
    model.prior_weight = prior * (mean.sum() / mean)[:, None]


def _prior(model: DawidSkene) -> np.ndarray:
    """Return the chance of each class for each item before its votes, as (classes, items)."""
    weights = model.prevalence()[:, None] * model.prior_weight
    return weights / weights.sum(axis=0)


def _group_prior(model: DawidSkene, group: np.ndarray) -> np.ndarray:
    """Return the prior, scaled by how much commoner than expected each class is in the rest of the group."""
    prior = _prior(model)
    posterior = model.posterior

    def scaled(weight: float) -> np.ndarray:
        """Return the scaled prior, with each group shrunk toward the whole by this `weight`."""
        trial = prior.copy()
        for row, found in zip(trial, posterior, strict=True):
            row *= (totals(group, found) - found + weight) / (totals(group, row) - row + weight)
        trial /= trial.sum(axis=0)
        return trial

    return scaled(max(GROUP_WEIGHTS, key=lambda weight: np.vdot(posterior, np.log(scaled(weight)))))


def with_classifier(model: DawidSkene, classifier: ClassifierPrior) -> DawidSkene:
    """Return the model with the classifier's predictions as its prior."""
    model = model.copy()
    classifier = replace(classifier)  # a copy, since it keeps the ridge that it chooses
    for _ in range(classifier.rounds):
        _set_prior(model, classifier.predict(model))
        model.fit()
    return model


def with_groups(model: DawidSkene, group: np.ndarray) -> DawidSkene:
    """Return the model with a prior that leans toward the other labels in each item's `group`."""
    model = model.copy()
    _set_prior(model, _group_prior(model, group))
    return model.fit(steps=2)


def with_page_model(
    model: DawidSkene, classifier: ClassifierPrior, group: np.ndarray | None
) -> DawidSkene | None:
    """Return a model of two classes with the page model's posterior, or None if that finds no effect.

    It takes a classifier, since votes alone cannot tell a page of negatives from one of positives that hid
    each other.
    """
    changed = model.copy()

    def prior_given(posterior: np.ndarray) -> np.ndarray:
        """Return the prior that the classifier and the groups give, once they learn from this `posterior`."""
        changed.without_gold = posterior
        _set_prior(changed, classifier.predict(changed))
        if group is not None:
            _set_prior(changed, _group_prior(changed, group))
        return _prior(changed)

    pages = fit_page_model(model.votes, model.gold, _prior(model), prior_given)
    if pages is None:
        return None
    changed.without_gold = pages.without_gold
    changed.prior_weight = model.prior_weight
    return changed


def _with_page_term(model: DawidSkene, page: np.ndarray) -> tuple[DawidSkene, float]:
    """Let each yes/no vote lean with the worker's other answers on its `page`.

    Returns the changed model, and the strength of that pull in log-odds.
    """
    model = model.copy()
    votes = model.votes
    label = votes.label
    workers = model.workers
    # Arrays are (3, votes), for the three states that matter here: a usual no, a usual yes, and a hard item.
    usual, _ = model.bayes(model.evidence(votes), model.prior_weight)
    weight = np.vstack([usual, 1 - usual.sum(axis=0)])[:, votes.item]
    bias = np.diff(workers.bias, axis=0)
    log_odds = np.r_[np.diff(workers.crowd) + bias + workers.skill * [[-1], [1]], bias][:, votes.worker]
    others = (totals(page, label) - label) / np.maximum(totals(page) - 1, 1)
    # The others' share is centred for each worker and state, whose own terms already hold the average pull.
    others = others - [totals(votes.worker, w * others) / (totals(votes.worker, w) + 1e-9) for w in weight]

    pull = 0.0
    for _ in range(10):  # Newton steps, under a N(0, 1) prior on the pull
        p = expit(log_odds + pull * others)
        gradient = (weight * (label - p) * others).sum() - pull
        pull += gradient / ((weight * p * (1 - p) * others**2).sum() + 1)

    sign = 2 * label - 1
    change = (log_expit(sign * (log_odds + pull * others)) - log_expit(sign * log_odds)) * votes.weight
    model.page_shift = change[:2] - change[2]
    model.page_guessing = change[2]
    model.e_step()
    return model, pull


def is_supported(changed: DawidSkene, model: DawidSkene, gains: np.ndarray, spared_hits: float = 0) -> bool:
    """Whether the `changed` model is better. `gains` are its `vote_scores` less the model's.

    Gold decides if it is clear. Otherwise held-out votes must become likelier, and no more than `spared_hits`
    fewer of them may match the labels.
    """
    by_gold = gold_gain(changed, model)
    if by_gold < -1 or by_gold > CLEARLY:
        return by_gold > 0
    log_chance, hits, _ = gains
    return hits.sum().round(9) >= -spared_hits and z_score(log_chance) > CLEARLY


def with_page_term(model: DawidSkene) -> DawidSkene | None:
    """Return a model of two classes with the page term, or None if the term does not help.

    It never helps where a worker's answers go together: that is as likely to be the items as the page.
    """
    item = model.votes.item
    page = codes(model.votes.table, "batch", "worker")
    changed, pull = _with_page_term(model, page)
    if pull >= 0:
        return None
    spared_hits = np.inf
    if pull <= MODERATE_PULL:
        item_set = totals(page, np.sqrt(item + 1))  # equal for pages with the same items
        same_pages = np.isclose(item_set, means(item, item_set), 1e-12)
        spared_hits = SHARED_WITH_THE_PAGE * model.check_weight[item] @ same_pages
    gains = vote_scores(changed) - vote_scores(model)
    return changed if is_supported(changed, model, gains, spared_hits) else None
