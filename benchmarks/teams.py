"""Simulated jobs of small teams and of rare classes, on which `aggregate` must not lose to a majority vote.

A team's `draw` fixes its members, and the seed fixes only the items and the luck of the answers. So a mean
over seeds cannot hide a kind of team that `aggregate` gets wrong.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn.metrics import f1_score

import bbias_helpers as bb

TEAMS = (
    "mixed skill",
    "experts and novices",
    "novices who share errors",
    "mixed strictness",
    "strict and lenient",
    "families of models",
    "models and people",
)
RARE = ("careful", "misses many", "false alarms", "mixed skill", "borderline items")


@dataclass(frozen=True)
class Team:
    """Everyone answers every item. `positives` is the share of the last class."""

    kind: str
    size: int
    positives: float = 0.5
    classes: int = 2
    draw: int = 0
    items: int = 1000


@dataclass(frozen=True)
class Rare:
    """Each item is answered by `votes` of the `workers`."""

    kind: str
    positives: float
    votes: int = 3
    workers: int = 30


def _with_slips(truth, accuracy, classes, rng):
    """(item, worker): the true class as often as each worker's `accuracy`, and else any other."""
    shape = len(truth), len(accuracy)
    slips = rng.integers(1, classes, shape) * (rng.random(shape) > accuracy)
    return (truth[:, None] + slips) % classes


def _in_families(truth, family, accuracy, copied, classes, rng):
    """Each worker gives their family's answer to a share of the items that is `copied`."""
    shared = _with_slips(truth, accuracy, classes, rng)[:, family]
    own = _with_slips(truth, accuracy[family], classes, rng)
    return np.where(rng.random(own.shape) < copied, shared, own)


def _by_strictness(team, members, rng):
    """Items lie on a line, and each worker cuts it at a place of their own."""
    if team.kind == "mixed strictness":
        strictness = members.normal(0, 0.5, team.size)
    else:
        n_strict = members.integers(1, team.size)
        strictness = members.uniform(0.3, 0.8) * np.where(np.arange(team.size) < n_strict, 1, -1)
        strictness[-1] *= members.integers(2)
    noise = members.uniform(0.2, 0.6) * members.lognormal(0, 0.2, team.size)
    cuts = ndtri(np.linspace(0, 1 - team.positives, team.classes)[1:])
    quality = rng.normal(size=team.items)
    seen = quality[:, None] + noise * rng.normal(size=(team.items, team.size)) - strictness
    return np.searchsorted(cuts, seen), np.searchsorted(cuts, quality)


def _team_answers(team, rng):
    size, classes = team.size, team.classes
    members = np.random.default_rng([team.draw, size, TEAMS.index(team.kind), 16])
    if "strict" in team.kind:
        return _by_strictness(team, members, rng)
    shares = np.r_[np.full(classes - 1, (1 - team.positives) / (classes - 1)), team.positives]
    truth = rng.choice(classes, team.items, p=shares)
    if team.kind == "mixed skill":
        return _with_slips(truth, members.uniform(0.6, 0.97, size), classes, rng), truth
    in_first = np.arange(size) < members.integers(1, size)
    apart = np.arange(size)
    if team.kind == "families of models":
        family = members.integers(members.integers(2, 4), size=size)
        accuracy = members.uniform(0.7, 0.93, 3)
    elif team.kind == "models and people":
        family = np.where(in_first, 0, apart)
        accuracy = members.uniform(0.72, 0.93, size)
    else:
        family = apart if team.kind == "experts and novices" else np.where(in_first, apart, size - 1)
        accuracy = np.where(in_first, members.uniform(0.92, 0.99), members.uniform(0.62, 0.8))
    return _in_families(truth, family, accuracy, members.uniform(0.6, 1), classes, rng), truth


def _rare_answers(rare, rng):
    """(item, worker) for about 60 positives, or 3,000 items if those hold more."""
    n_items = max(round(60 / rare.positives), 3000)
    shape = n_items, rare.workers
    if rare.kind == "borderline items":
        quality = rng.normal(size=n_items)
        cut = ndtri(1 - rare.positives)
        seen = quality[:, None] + rng.normal(0, 0.2, rare.workers) + rng.normal(0, 0.4, shape)
        return (seen > cut).astype(int), (quality > cut).astype(int)
    found, false_alarms = {
        "careful": (0.9, 0.005),
        "misses many": (0.65, 0.01),
        "false alarms": (0.85, 0.06),
        "mixed skill": (rng.uniform(0.55, 0.95, rare.workers), 0.02 * rng.lognormal(0, 0.8, rare.workers)),
    }[rare.kind]
    truth = rng.random(n_items) < rare.positives
    answers = rng.random(shape) < np.where(truth[:, None], found, false_alarms)
    return answers.astype(int), truth.astype(int)


def small_job(shape, seed):
    """The judgments of a `Team` or of a `Rare` job, and each item's true class."""
    rng = np.random.default_rng([seed, 17])
    if isinstance(shape, Team):
        answers, truth = _team_answers(shape, rng)
        voters = np.broadcast_to(np.arange(shape.size), answers.shape)
    else:
        answers, truth = _rare_answers(shape, rng)
        voters = rng.random(answers.shape).argsort(axis=1)[:, : shape.votes]
    judgments = pd.DataFrame(
        {
            "item": np.arange(len(truth)).repeat(voters.shape[1]),
            "worker": voters.ravel(),
            "label": np.take_along_axis(answers, voters, axis=1).ravel(),
        }
    )
    return judgments, pd.Series(truth).rename(str)


def teams_of(kind, draws):
    """Teams of 2 to 7 of this kind, on even, uneven and three classes."""
    tasks = [(0.5, 2), (0.15, 2), (0.3, 3)]
    return [Team(kind, size, *task, draw) for size, task, draw in product(range(2, 8), tasks, draws)]


def rare_jobs(kind):
    """From 0.2 to 5% of positives, with crowds and with small teams."""
    crowds = [(2, 30), (3, 3), (3, 30), (5, 5), (5, 30)]
    return [Rare(kind, share, *crowd) for share, crowd in product((0.002, 0.005, 0.02, 0.05), crowds)]


def stopped_at_a_lead(judgments, seed, lead=2):
    """The votes in a random order, up to the one that puts an item's commonest answer `lead` ahead."""
    shuffled = judgments.sample(frac=1, random_state=seed)
    tally = pd.get_dummies(shuffled["label"], dtype=int).groupby(shuffled["item"]).cumsum()
    second, first = np.sort(tally.to_numpy(), axis=1)[:, -2:].T
    decided = pd.Series(first - second >= lead, shuffled.index)
    decided_before = decided.groupby(shuffled["item"]).cumsum() - decided
    return shuffled[decided_before == 0]


def beside_a_vote(shape, seeds):
    """The % of wrong labels and each class's F1 over all the seeds, by a vote and by `aggregate`."""
    jobs = [small_job(shape, seed) for seed in seeds]
    truth = np.concatenate([truth for _, truth in jobs])
    scores = {}
    for method in ("majority", "dawid-skene"):
        found = [
            bb.aggregate(votes, method=method, scale="classes")["label"][own.index] for votes, own in jobs
        ]
        labels = np.concatenate(found).astype(int)
        scores[method] = 100 * np.mean(labels != truth), 100 * f1_score(truth, labels, average=None)
    (plain_error, plain_f1), (error, f1) = scores.values()
    return pd.Series(
        {
            "error, majority vote": plain_error,
            "error, aggregate": error,
            "F1, majority vote": plain_f1[-1],
            "F1, aggregate": f1[-1],
            "error behind": error - plain_error,
            "F1 behind": (plain_f1 - f1).max(),
        }
    )
