"""Jobs in which the model would misjudge the workers, so that all of them should count alike.

The model (`dawid_skene.py`) estimates each worker's bias and skill from the votes alone. It goes wrong if
workers were given different classes of items, or if they only differ in where they draw the line.
"""

import numpy as np

from ..tables import Votes, varies
from .blocs import is_small_team
from .dawid_skene import DawidSkene

# Past these, the model loses to a majority vote in `benchmarks.labels sweep` and `teams`.
# The next four are for `sent_by_class`. Beyond chance, `together` may be at most this share of `agreement`.
MOST_CORRELATION = 0.4
MOST_LIFT = 1.5  # `together` may also be at most this many times the agreement by chance
WEAK_AGREEMENT = 0.07  # a crowd is weak if its agreement is no more than this above chance
MOST_IF_WEAK = 0.6  # takes the place of `MOST_CORRELATION` in a weak crowd
# The largest team that `differ_in_strictness` tests. In a larger one, strict and lenient workers balance.
STRICT_TEAM = 7
MOST_FROM_STRICTNESS = 0.3  # the share of a team's disagreements that its members' answer rates explain


def sent_by_class(model: DawidSkene) -> bool:
    """Return whether workers were given different classes of items, as when one got mostly spam.

    The model would take that for a bias of the worker. The sign of it is that a worker's answer to one item
    predicts what others say of that worker's other items. Three rates of agreement are compared:

    - `together`: of a worker's answer with other workers' answers to that worker's other items.
    - `agreement`: of two workers' answers to the same item.
    - `by_chance`: of any two answers.

    An answer counts no more because its worker gave many others, so a few busy workers who always give one
    answer do not trip this test. Each item counts by the model's `check_weight`, which caps the say of an
    item with very many votes.
    """
    votes = model.votes
    tally = votes.tally
    weight = (votes.n_voters > 1) * model.check_weight
    each = weight / np.maximum(votes.n_voters - 1, 1)
    # `own` and `others` are (classes, workers): a worker's answers, and the others' on the same items.
    # `selves` and `agreeing` are by worker: the weight of the pairs on one item, and of those that agree.
    # `votes.met` is (items, workers), with a 1 where the worker answered the item.
    own = votes.sum_by_worker(weight)
    others = (tally * each) @ votes.met - votes.sum_by_worker(each)
    selves = weight**2 @ votes.met
    agreeing = votes.sum_by_worker((tally - 1) * (weight * each)).sum(axis=0)
    n = own.sum(axis=0)
    rest = n - selves / np.maximum(n, 1e-9)  # the weight of a worker's other items
    counted = rest >= 1
    by_chance = ((own[:, counted].sum(axis=1) / max(n @ counted, 1)) ** 2).sum()
    # There are too few answers, or too few pairs that would agree by chance, to tell.
    if n @ counted < 50 or (n @ rest) * by_chance < 200:
        return False
    together = ((own * others).sum(axis=0) - agreeing)[counted] @ (1 / rest[counted]) / (n @ counted)
    agreement = agreeing.sum() / selves.sum()
    # A crowd that hardly agrees gives a rough ratio, so more is asked of it.
    most = MOST_CORRELATION if agreement - by_chance > WEAK_AGREEMENT else MOST_IF_WEAK
    return together - by_chance > most * max(agreement - by_chance, 0.02) or together > MOST_LIFT * by_chance


def differ_in_strictness(votes: Votes) -> bool:
    """Whether a small team disagrees mostly because some members give a class more often than others do.

    They then rank the items alike and draw the line in different places, and no vote tells which is right.
    """
    if not is_small_team(votes.worker, STRICT_TEAM):
        return False
    always_one_answer = ~varies(votes.worker, votes.label)
    # If over 5% of the votes are by workers who never vary, the difference is not one of strictness.
    if always_one_answer.mean() > 0.05:
        return False
    tally = votes.tally
    # (class, worker): how much more often they gave it than the other voters on their items did.
    surplus = votes.sum_by_worker(votes.n_voters) - tally @ votes.met
    disagreements = votes.n_voters @ votes.n_voters - (tally**2).sum()
    return np.abs(surplus).sum() / 2 > MOST_FROM_STRICTNESS * disagreements
