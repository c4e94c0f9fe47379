"""Check a fitted model against what it was not shown: each vote from its item's others, and the gold."""

from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from .dawid_skene import DawidSkene

ENOUGH_GOLD = 50  # judged items
ENOUGH_OF_A_CLASS = 3
CLEARLY = 1.64  # standard errors, one way
SIZEABLE = 0.01  # the share of held-out votes that the model may match less often than a majority does
EQUALLY_VOTED = 0.85  # the share of items


class VoteScores(NamedTuple):
    """For each item, how well its votes are predicted, each from the others."""

    log_chance: np.ndarray
    hits: np.ndarray  # how many match the label from the others
    plain_hits: np.ndarray  # the same for the others' majority


def z_of(gains: np.ndarray) -> float:
    """How many standard errors the sum of the items' `gains` is above 0."""
    return gains.sum() / max(np.linalg.norm(gains), 1e-9)


def vote_scores(model: DawidSkene) -> VoteScores:
    """Leave each vote out in turn. Items with one voter score 0."""
    log_chance = log_softmax(model.workers.bias, axis=0)[model.label, model.worker] + model.page_guessing
    hits, plain_hits = np.zeros((2, len(model.item)))
    for votes in model.blocks:
        each = votes.one_by_one()
        own = model.evidence(each)
        others = model.evidence(votes).take(votes.item, axis=1) - own
        states = model.states_given(others, model.prior_weight[:, votes.items].take(votes.item, axis=1))
        log_chance[votes.rows] += np.log((states[0] * np.exp(own) + states[1]).sum(axis=0))
        hits[votes.rows] = states.sum(axis=0).argmax(axis=0) == votes.label
        tally = votes.tally.take(votes.item, axis=1) - each.tally
        plain_hits[votes.rows] = (tally + model.classes[:, None] / 2).argmax(axis=0) == votes.label
    weight = model.weight * (model.n_voters > 1)
    return VoteScores(*(weight * np.bincount(model.item, score) for score in (log_chance, hits, plain_hits)))


def vote_gains(changed: DawidSkene, model: DawidSkene) -> VoteScores:
    """How much higher the `changed` model scores."""
    return VoteScores(*np.subtract(vote_scores(changed), vote_scores(model)))


def has_enough_gold(gold: np.ndarray) -> bool:
    """Gold of one class alone would reward any bias toward that class. -1 is no gold."""
    of_class = np.bincount(gold[gold >= 0], minlength=2)
    others = of_class.sum() - of_class.max()
    return of_class.sum() >= ENOUGH_GOLD and others >= ENOUGH_OF_A_CLASS


def gold_gain(changed: DawidSkene, model: DawidSkene) -> float:
    """The z of the fall in the gold items' Brier score, had their gold been unknown. 0 with too little."""
    if not has_enough_gold(model.gold):
        return 0.0
    gains = (model.without_gold - model.posterior) ** 2 - (changed.without_gold - changed.posterior) ** 2
    return z_of(gains.sum(axis=0))


def loses_to_a_vote(model: DawidSkene) -> bool:
    """Whether a majority vote is clearly better at matching the gold or, with too little, held-out votes.

    Votes show that ordered classes have slid along their scale. They show nothing where they stopped once
    they agreed, since the last then always matches the majority. So nearly all items must have equally many.
    """
    if has_enough_gold(model.gold):
        modelled = model.without_gold.argmax(axis=0) == model.gold
        voted = model.vote_shares().argmax(axis=0) == model.gold
        return z_of(voted - modelled.astype(float)) > CLEARLY
    if model.m == 2 or np.mean(model.n_voters == np.median(model.n_voters)) < EQUALLY_VOTED:
        return False
    _, hits, plain_hits = vote_scores(model)
    return z_of((1 - SIZEABLE) * plain_hits - hits) > CLEARLY
