"""What else may inform a label: the item's features, its group, and the rest of its page.

Each `with_` function returns a changed copy of a fitted model. Features and the page term can do harm, so
they are used only if `is_supported` finds that what the model was not shown supports them.

Terms:

- Gold is an item's known class. `model.gold` is -1 for an item that has none.
- An item's prior is the chance of each class before its votes are seen, and its posterior is the chance
  after. Both are arrays of (classes, items).
- A group is a set of items that the judgments' `group` column puts together, such as one post's comments.
- A page is the items that one worker saw together.
- The page term lets a yes/no vote depend on the same worker's other answers on the page. Its strength is the
  `pull`, which is negative if more yeses elsewhere on the page make a yes less likely.
- The page model (`page_model.py`) lets a vote depend on the true classes of the page's other items, and on
  the item's position.
- A usual item is answered with skill. On a hard one, workers answer by their bias alone (`dawid_skene.py`).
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

# The strengths of shrinkage that `_group_prior` tries. Each is a number of imaginary items of each class that
# are added to every group. The last is so large that the groups then have no effect.
GROUP_WEIGHTS = (1.0, 16.0, 1e9)
# A vote from the same page as its item's others shares the page's effect, so taking that out matches it a
# little less often. Up to this share of votes, that is no sign of harm.
SHARED_WITH_THE_PAGE = 0.01
# Log-odds, between all other answers being no and all being yes. A stronger pull means that workers mark a
# fixed number of items, and taking it out then overcorrects.
MODERATE_PULL = -5.0


@dataclass
class ClassifierPrior:
    """A logistic regression on the items' features, whose leave-one-out predictions serve as the prior."""

    # The features, with a row for each judged item and then for each item that has gold but no votes.
    design: np.ndarray
    unjudged_gold: np.ndarray  # the class of each item that has gold but no votes
    starts: logistic.Starts  # the results of earlier fits, from which later ones start to save time
    ridges: Sequence[float] = (0.03, 0.3, 3.0, 30.0)  # the L2 penalties to choose from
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
    """Set `model.prior_weight` from a `prior`, in place.

    The model has its own estimate of how common each class is. So each class's row of the prior is divided by
    its average over the items without gold, and only the differences between items are left.
    """
    mean = prior @ model.lacks_gold + 1
    model.prior_weight = prior * (mean.sum() / mean)[:, None]


def _prior(model: DawidSkene) -> np.ndarray:
    """Return the chance of each class for each item before its votes, as (classes, items)."""
    weights = model.prevalence()[:, None] * model.prior_weight
    return weights / weights.sum(axis=0)


def _group_prior(model: DawidSkene, group: np.ndarray) -> np.ndarray:
    """Return the model's prior, adjusted by the labels of the other items in each item's group.

    `group` is each item's group number. If the rest of a group holds twice as much of a class as the prior
    expects, the item's prior for that class is doubled, before shrinkage. The shrinkage is the one of
    `GROUP_WEIGHTS` that predicts the posteriors best.
    """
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

    The page model needs a classifier. Votes alone cannot tell a page of true negatives from a page of
    positives that made each other look negative.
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
    """Return whether the `changed` model is better than `model`, judged on data that neither was shown.

    `gains` is `vote_scores(changed) - vote_scores(model)`. Gold decides if the z-score of the change on it is
    below -1 or above `CLEARLY`. Otherwise the held-out votes must become clearly likelier, and the number of
    them that match the model's label (the hits) may fall by at most `spared_hits`.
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
        # For each vote, whether all the voters of its item saw it beside the same other items.
        same_pages = np.isclose(item_set, means(item, item_set), 1e-12)
        spared_hits = SHARED_WITH_THE_PAGE * model.check_weight[item] @ same_pages
    gains = vote_scores(changed) - vote_scores(model)
    return changed if is_supported(changed, model, gains, spared_hits) else None
