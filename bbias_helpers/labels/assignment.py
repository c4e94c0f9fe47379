"""The model takes it that who answers an item, and how many do, says nothing of its class. Is that so?"""

import numpy as np

from .dawid_skene import DawidSkene

# Past these, the model loses to a majority vote in `tests.benchmarks.labels sweep`.
MOST_CORRELATION, MOST_LIFT, MOST_DIFFERENCE = 0.4, 1.5, 0.15


def _sent_by_class(model: DawidSkene) -> bool:
    """Whether a worker's answer to one item predicts what others say of that worker's other items."""
    weight = (model.n_voters > 1) * model.weight
    each = weight / np.maximum(model.n_voters - 1, 1)
    own, counted_twice = (
        model.per_answer(np.broadcast_to(w, model.weighted_votes.shape)) for w in (weight, each)
    )
    others = model.per_worker(model.weighted_votes * each) - counted_twice
    n, n_selves = own.sum(axis=0), weight**2 @ model.n_voters
    n_pairs, by_chance = n @ n - n_selves, ((own.sum(axis=1) / max(n.sum(), 1)) ** 2).sum()
    if n_pairs * by_chance < 200:
        return False
    agreeing = (model.weighted_votes * (model.weighted_votes - 1)).sum(axis=0) @ (weight * each)
    together = ((own * others).sum() - agreeing) / n_pairs
    correlated = together - by_chance > MOST_CORRELATION * max(agreeing / n_selves - by_chance, 0.05)
    return correlated or together > MOST_LIFT * by_chance


def _more_votes_by_answer(model: DawidSkene) -> bool:
    """Whether the items that got a single vote got other answers than the rest, beyond chance."""
    lone, others = model.weighted_votes @ ~model.checkable, model.weighted_votes @ model.typical
    if min(lone.sum(), others.sum()) < 20:
        return False
    difference = np.abs(lone / lone.sum() - others / others.sum()).sum() / 2
    return difference > MOST_DIFFERENCE + np.sqrt(model.m / min(lone.sum(), others.sum())) / 2


def obstacle(model: DawidSkene) -> str | None:
    """Why the model would misjudge these workers, if it would."""
    if _more_votes_by_answer(model):
        return "an item's first answer seems to have decided whether it got more"
    return "workers met different classes, which looks like a bias" if _sent_by_class(model) else None
