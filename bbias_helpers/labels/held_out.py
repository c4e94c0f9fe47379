"""Check a fitted model against what it was not shown: each vote from its item's others, and the gold."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import scipy
from scipy.special import softmax

from .dawid_skene import DawidSkene

CELLS_AT_ONCE = 50_000  # votes × classes
ENOUGH_GOLD, ENOUGH_OF_A_CLASS = 50, 3  # judged items
ENOUGH_VOTES = 50_000  # to see a loss of a fraction of a point
CLEARLY = 1.64  # standard errors, one way
SIZEABLE = 0.01  # the share of held-out votes that the model may match less often than a plain vote does
POWERS, SHARES_WRONG = (
    np.linspace(1, 0.1, 10),
    np.array([0, 0.01, 0.02, 0.04, 0.07, 0.1, 0.15, 0.2, 0.3, 0.4]),
)


def z_of(gains: np.ndarray) -> float:
    """How many standard errors the sum of the items' `gains` is above 0."""
    return gains.sum() / max(np.linalg.norm(gains), 1e-9)


def _each_vote(
    model: DawidSkene, most: float = np.inf
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Rows of the items that have several voters, each one's evidence, and its item's states without it.

    With more than `most` such rows, a sample of the items is taken.
    """
    taken = model.n_voters > 1
    taken &= np.random.default_rng(0).random(len(taken)) * (model.n_votes @ taken) < most
    rows = np.flatnonzero(taken[model.item])
    at_once = max(CELLS_AT_ONCE // model.m, model.workers.bias.shape[1])
    for part in np.split(rows, range(at_once, len(rows), at_once)):
        own, item = model.evidence_of_votes(part), model.item[part]
        yield (
            part,
            own,
            model.states_given(
                model.evidence.take(item, axis=2) - own, model.prior_weight.take(item, axis=1)
            ),
        )


def _by_item(model: DawidSkene, scores: np.ndarray) -> np.ndarray:
    return np.bincount(model.item, scores) * model.weight


def log_scores(model: DawidSkene) -> np.ndarray:
    """For each item, the log of the chance that the model gave its votes, each predicted from the others."""
    scores = np.zeros(len(model.item))
    for rows, own, states in _each_vote(model):
        scores[rows] = np.log((states[:2] * np.exp(own)).sum(axis=(0, 1)) + states[2].sum(axis=0))
    guesses = np.log(softmax(model.workers.bias, axis=0))[model.label, model.worker]
    return _by_item(model, (scores + guesses + model.page_guessing) * (model.n_voters[model.item] > 1))


def hits(model: DawidSkene, most: float = np.inf) -> tuple[np.ndarray, np.ndarray]:
    """For each item, how many votes match the label from its others: by the model, and by plurality."""
    modelled, plain = np.zeros((2, len(model.item)))
    totals = model.tally.sum(axis=1, keepdims=True)
    tally = model.tally + 0.5 * totals / totals.sum()  # a tie goes to the commoner class
    for rows, _, states in _each_vote(model, most):
        own = model.label[rows], np.arange(len(rows))
        posterior, others = states.sum(axis=0), tally.take(model.item[rows], axis=1)
        others[own] -= 1
        modelled[rows], plain[rows] = (
            posterior[own] == posterior.max(axis=0),
            others[own] == others.max(axis=0),
        )
    return _by_item(model, modelled), _by_item(model, plain)


def hits_gained(changed: DawidSkene, model: DawidSkene) -> np.ndarray:
    """For each item, how many more of its votes match the label from its others under `changed`."""
    return hits(changed)[0] - hits(model)[0]


def has_enough_gold(gold: np.ndarray) -> bool:
    """Gold of one class alone would reward any bias toward that class. -1 is no gold."""
    of_class = np.bincount(gold[gold >= 0], minlength=2)
    others = of_class.sum() - of_class.max()
    return of_class.sum() >= ENOUGH_GOLD and others >= ENOUGH_OF_A_CLASS


def gold_gain(changed: DawidSkene, model: DawidSkene) -> float:
    """The z of the fall in the gold items' Brier score, had their gold been unknown. 0 with too little."""
    if not has_enough_gold(model.gold):
        return 0.0
    before, after = (((m.without_gold - m.posterior[:, m.known]) ** 2).sum(axis=0) for m in (model, changed))
    return z_of(before - after)


def loses_to_plurality(model: DawidSkene, by_votes: bool) -> bool:
    """Whether the plain vote is clearly better at matching the gold or, `by_votes`, held-out votes."""
    by_gold = 0.0
    if has_enough_gold(model.gold):
        truth = model.gold[model.known]
        modelled, plain = model.without_gold.argmax(axis=0), vote_shares(model)[:, model.known].argmax(axis=0)
        by_gold = z_of((modelled == truth) - (plain == truth).astype(float))
    if abs(by_gold) > CLEARLY:
        return by_gold < 0
    if not by_votes:
        return False
    modelled, plain = hits(model, ENOUGH_VOTES)
    return z_of(modelled - plain) < -CLEARLY and modelled.sum() < (1 - SIZEABLE) * plain.sum()


def with_unopposed_votes(posterior: np.ndarray, model: DawidSkene) -> np.ndarray:
    """Raise an item's only answer, or its only voter's commonest, to just the likeliest class.

    Nothing held out could check a model that overturns it.
    """
    shares = vote_shares(model)
    voted = shares == shares.max(axis=0)
    unopposed = (model.n_voters == 1) | (model.tally.max(axis=0) == model.n_votes)
    behind = posterior.max(axis=0) - (posterior * voted).max(axis=0)
    raised = posterior + voted * np.where(unopposed & (behind > 0), behind + 0.01, 0)
    return raised / raised.sum(axis=0)


def vote_shares(model: DawidSkene) -> np.ndarray:
    """With a third of a vote added, shared out as all the votes are. It settles ties, and nothing else."""
    added = model.tally.sum(axis=1, keepdims=True) / len(model.item) / 3
    return (model.tally + added) / (model.n_votes + 1 / 3)


def flattened(posterior: np.ndarray, power: float, share: float = 0) -> np.ndarray:
    """Less sure, with no label changed: raised to a `power`, and with a `share` spread over the classes."""
    raised = posterior**power
    return (1 - share) * raised / raised.sum(axis=0) + share / len(posterior)


def no_surer_than(posterior: np.ndarray, other: np.ndarray) -> np.ndarray:
    def surplus(power: float) -> float:
        return flattened(posterior, power).max(axis=0).mean() - other.max(axis=0).mean()

    return (
        flattened(posterior, scipy.optimize.brentq(surplus, 0.1, 1))
        if surplus(0.1) < 0 < surplus(1)
        else posterior
    )


def calibrated(model: DawidSkene, gold: np.ndarray) -> np.ndarray:
    """The posterior, as much less sure as this `gold` calls for. Never surer, since gold is often easy."""
    counted = np.flatnonzero(gold[model.known] >= 0)
    true = gold[model.known][counted], counted
    chances = {power: flattened(model.without_gold, power)[true] for power in POWERS}

    def log_score(setting: tuple[float, float]) -> float:
        power, share = setting
        return np.log((1 - share) * chances[power] + share / model.m + 1e-9).sum()

    return flattened(model.posterior, *max(product(POWERS, SHARES_WRONG), key=log_score))
