"""Check a fitted model against what it was not shown: each vote from its item's others, and the gold.

Gold is an item's known class, or -1 for none. A held-out vote is one that is predicted from the other votes
on its item. It is a hit if it equals the label that those other votes give. The Brier score is the squared
distance between an item's predicted chances and its gold.
"""

from dataclasses import replace

import numpy as np
from scipy.special import log_softmax

from ..paper.designs import members
from ..tables import indicators
from .dawid_skene import DawidSkene
from .majority import vote_shares

ENOUGH_GOLD = 50  # the fewest items with both votes and gold that can judge a model
ENOUGH_OF_A_CLASS = 3  # the fewest of those that must be outside the commonest class
CLEARLY = 1.64  # the z-score of a one-sided test at the 5% level
SIZEABLE = 0.01  # the share of held-out votes that the model may match less often than a majority does
EQUALLY_VOTED = 0.85  # the share of items that must have the median number of voters, in `loses_to_a_vote`
CELLS_AT_ONCE = 500_000  # votes × classes, which limits the memory


def z_score(gains: np.ndarray) -> float:
    """Return how many standard errors the sum of the items' `gains` is above 0."""
    return gains.sum() / max(np.linalg.norm(gains), 1e-9)


def vote_scores(model: DawidSkene) -> np.ndarray:
    """Leave each vote out in turn, and predict it from its item's others.

    Returns (3, items): the log chance of the item's votes, how many of them match the model's label, and how
    many match the majority's. An item with one voter scores 0.
    """
    votes = model.votes
    evidence = model.evidence(votes)
    # The log chance of each vote if its item is hard, so that the worker answers by their bias alone.
    guessing = log_softmax(model.workers.bias, axis=0)[votes.label, votes.worker] + model.page_guessing
    scores = np.empty((3, len(guessing)))
    for rows in members(np.arange(len(guessing)) * votes.n_classes // CELLS_AT_ONCE):
        item = votes.item[rows]
        # Put each vote on a copy of its item that has no other vote.
        copies = np.arange(len(rows))
        alone = replace(votes.only(rows), item=copies, ids=copies)
        alone.weight = votes.weight[rows]
        own = model.evidence(alone)
        usual, posterior = model.bayes(evidence.take(item, axis=1) - own, model.prior_weight[:, item])
        # The other votes on the item. Half of each class's share is added to settle ties.
        tally = votes.tally.take(item, axis=1) - alone.tally + model.class_shares[:, None] / 2
        scores[0, rows] = guessing[rows] + np.log((usual * np.exp(own) + (posterior - usual)).sum(axis=0))
        scores[1:, rows] = alone.label == [posterior.argmax(axis=0), tally.argmax(axis=0)]
    return scores @ indicators(votes.item) * model.check_weight * (votes.n_voters > 1)


def has_enough_gold(gold: np.ndarray) -> bool:
    """Whether the `gold` (-1 for none) can judge a model. One class alone would reward a bias toward it."""
    of_class = np.bincount(gold[gold >= 0], minlength=2)
    return of_class.sum() >= max(ENOUGH_GOLD, of_class.max() + ENOUGH_OF_A_CLASS)


def gold_gain(changed: DawidSkene, model: DawidSkene) -> float:
    """Return by how many standard errors `changed` predicts the gold better than `model`, by Brier score.

    The result is negative if `changed` is worse, and 0 if there is too little gold to tell.
    """
    if not has_enough_gold(model.gold):
        return 0.0
    gains = (model.without_gold - model.posterior) ** 2 - (changed.without_gold - changed.posterior) ** 2
    return z_score(gains.sum(axis=0))


def loses_to_a_vote(model: DawidSkene) -> bool:
    """Return whether a majority vote is clearly better than the model.

    Gold decides if there is enough of it. Otherwise held-out votes decide, but only with three or more
    classes, where they show if the model has shifted ordered classes along their scale. Nearly all items must
    also have equally many voters: if voting stopped once the votes agreed, an item's last vote would always
    match the majority.
    """
    votes = model.votes
    if has_enough_gold(model.gold):
        modelled = model.without_gold.argmax(axis=0) == model.gold
        voted = vote_shares(votes).argmax(axis=0) == model.gold
        return z_score(voted - modelled.astype(float)) > CLEARLY
    if votes.n_classes == 2 or np.mean(votes.n_voters == np.median(votes.n_voters)) < EQUALLY_VOTED:
        return False
    _, hits, majority_hits = vote_scores(model)
    return z_score((1 - SIZEABLE) * majority_hits - hits) > CLEARLY
