"""The model takes it that who answers an item, and how many do, says nothing of its class. Is that so?

Neither test may be tripped by a few busy workers who always give one answer. The model is at its best there.
"""

import numpy as np

from .dawid_skene import DawidSkene

# Past these, the model loses to a majority vote in `tests.benchmarks.labels sweep`.
MOST_CORRELATION, MOST_LIFT, MOST_DIFFERENCE = 0.4, 1.5, 0.15
WEAK_AGREEMENT, MOST_IF_WEAK = 0.07, 0.6


def _sent_by_class(model: DawidSkene) -> bool:
    """Whether a worker's answer to one item predicts what others say of that worker's other items.

    Every answer counts alike, however many more its worker gave.
    """
    weight = (model.n_voters > 1) * model.weight
    each = weight / np.maximum(model.n_voters - 1, 1)
    own = model.per_answer(np.broadcast_to(weight, model.weighted_votes.shape))
    others = model.per_worker(model.weighted_votes * each)
    others -= model.per_answer(np.broadcast_to(each, model.weighted_votes.shape))
    selves = model.per_worker(weight[None] ** 2)[0]
    agreeing = model.per_answer((model.weighted_votes - 1) * weight * each).sum(axis=0)
    n = own.sum(axis=0)
    rest = n - selves / np.maximum(n, 1e-9)  # the weight of a worker's other items
    counted = rest >= 1
    by_chance = ((own[:, counted].sum(axis=1) / max(n @ counted, 1)) ** 2).sum()
    if n @ counted < 50 or (n @ rest) * by_chance < 200:
        return False
    together = ((own * others).sum(axis=0) - agreeing)[counted] @ (1 / rest[counted]) / (n @ counted)
    agreement = agreeing.sum() / selves.sum()
    # A crowd that hardly agrees gives a rough ratio, so more is asked of it.
    most = MOST_CORRELATION if agreement - by_chance > WEAK_AGREEMENT else MOST_IF_WEAK
    return together - by_chance > most * max(agreement - by_chance, 0.02) or together > MOST_LIFT * by_chance


def _more_votes_by_answer(model: DawidSkene) -> bool:
    """Whether the same workers gave other answers where theirs stayed the only vote, beyond chance."""
    lone, others = (
        model.per_answer(np.broadcast_to(items, model.weighted_votes.shape))
        for items in (1.0 * ~model.checkable, model.typical)
    )
    n_lone, n_others = lone.sum(axis=0), others.sum(axis=0)
    n = np.maximum(n_lone + n_others, 1)
    if (compared := (n_lone * n_others / n).sum()) < 15:
        return False
    # Mantel and Haenszel's weights
    difference = np.abs(((lone * n_others - others * n_lone) / n).sum(axis=1)).sum() / 2 / compared
    return difference > MOST_DIFFERENCE + np.sqrt(model.m / compared) / 2


def obstacle(model: DawidSkene) -> str | None:
    """Why the model would misjudge these workers, if it would."""
    if _more_votes_by_answer(model):
        return "an item's first answer seems to have decided whether it got more"
    return "workers met different classes, which looks like a bias" if _sent_by_class(model) else None
