"""Simulated jobs of many shapes, on which `aggregate` must not lose to a majority vote.

The crowds follow five textbook models of workers, written apart from the package's own simulator.
"""

from dataclasses import dataclass, fields, replace

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

import bbias_helpers as bb

from .teams import stopped_at_a_lead

CROWDS = ("one coin", "confusion", "GLAD", "MACE", "Thurstone")


@dataclass(frozen=True)
class Shape:
    crowd: str = "GLAD"
    classes: int = 2
    votes: int = 5
    items: int = 1000
    workers: int = 40
    commonest: float = 0.0  # that class's share, or 0 for equal shares. Others then thin out by rank
    alike: bool = False  # whether the workers are
    easy: float = 0.0  # the share of items that nearly everyone gets right
    hard: float = 0.0  # the share on which half the answers or more are guesses
    odd_ones: str = "any"  # the classes of those: "any", "first" for easy ones, or "even" for hard ones
    checks: int = 0  # easy items of the last class, one of which is on every page
    sent: str = "evenly"  # or "by class", or one of the ways in `_as_sent`
    gold: str = "none"  # or "random", "one class", "checks", "easy" or "disputed"

    def but(self, **changes):
        return replace(self, **changes)

    def __str__(self):
        own = [f.name for f in fields(self) if f.name == "crowd" or getattr(self, f.name) != f.default]
        return ", ".join(f"{name} {getattr(self, name)}" for name in own).removeprefix("crowd ")


def _draw(chances, rng):
    return (rng.random((len(chances), 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)


def _answers(shape, truth, item, worker, rng):
    m, n, spread = shape.classes, shape.workers, float(not shape.alike)
    right = truth[item]
    wrong = (right + rng.integers(1, m, len(item))) % m
    if shape.crowd == "one coin":
        accuracy = expit(1.4 + spread * 0.8 * rng.normal(size=n))
        return np.where(rng.random(len(item)) < accuracy[worker], right, wrong)
    if shape.crowd == "confusion":  # Dawid and Skene's: a matrix for the crowd, and each worker's around it
        recall, slips = rng.uniform(0.65, 0.92, (m, 1)), rng.dirichlet(np.full(m - 1, 3 / (m - 1)), m)
        matrix = np.array([np.roll(row, c) for c, row in enumerate(np.c_[recall, (1 - recall) * slips])])
        logits = np.log(matrix + 1e-9) + spread * 0.7 * rng.normal(size=(n, m, m))
        return _draw(softmax(logits[worker, right], axis=1), rng)
    if shape.crowd == "GLAD":  # ability times the item's ease
        ability, ease = rng.normal(1.5, 0.7 * spread, n), rng.lognormal(0, 0.7, len(truth))
        return np.where(rng.random(len(item)) < expit(ability[worker] * ease[item]), right, wrong)
    if shape.crowd == "MACE":  # a worker knows the answer, or else gives one of their favourites
        knows = rng.beta(2, 1.2, n) if spread else np.full(n, 0.6)
        favourites = rng.dirichlet(np.full(m, 2 / m), n) if spread else np.full((n, m), 1 / m)
        return np.where(rng.random(len(item)) < knows[worker], right, _draw(favourites[worker], rng))
    # Each item looks a little like every class, to everyone, and a worker adds a lean and noise.
    looks = (2.4 + 0.55 * np.log(m - 1)) * np.eye(m)[truth] + 0.8 * rng.normal(size=(len(truth), m))
    lean, noise = 0.5 * spread * rng.normal(size=(n, m)), rng.lognormal(0, 0.4 * spread, (n, 1))
    return (looks[item] + lean[worker] + noise[worker] * rng.normal(size=(len(item), m))).argmax(axis=1)


def _as_sent(shape, judgments, usual, is_usual):
    """Without the votes that this way of sending would not have bought, or with those that it repeats."""
    by_item = judgments.groupby("item")["label"]
    turn, first = by_item.cumcount(), by_item.transform("first")
    if shape.sent == "if flagged":
        return judgments[(turn == 0) | (first != usual)]
    if shape.sent == "if tied":
        tied = ((turn == 1) & (judgments["label"] != first)).groupby(judgments["item"]).transform("any")
        return judgments[(turn < 2) | tied]
    if shape.sent == "if suspect":  # something other than the votes sets most of the usual class aside
        return judgments[(turn == 0) | ~is_usual | (judgments["item"] % 5 == 0)]
    if shape.sent == "to a lead":
        return stopped_at_a_lead(judgments, 0)
    if shape.sent == "once":
        return judgments[(turn == 0) | (judgments["item"] >= shape.items)]
    if shape.sent == "twice":
        return pd.concat([judgments, judgments[turn == 0].assign(batch=lambda t: t["batch"] + shape.items)])
    return judgments


def job(shape, seed):
    """The judgments, with whatever gold the shape gives, and the true classes of the items to score."""
    rng, m, n = np.random.default_rng([seed, 11]), shape.classes, shape.items
    shares = np.full(m, 1 / m)
    if shape.commonest:
        rest = 1 / np.arange(1, m)
        shares = np.r_[shape.commonest, (1 - shape.commonest) * rest / rest.sum()]
    truth, kind = rng.choice(m, n, p=shares), rng.random(n)
    easy, hard = kind < shape.easy, kind > 1 - shape.hard
    if shape.odd_ones == "first":
        truth[easy] = 0
    if shape.odd_ones == "even":
        truth[hard] = rng.integers(m, size=hard.sum())

    # Pages of 5, each answered by `votes` different workers, some of whom are far busier than others.
    n_pages = n // 5
    keenness = rng.normal(0, 1, shape.workers) + rng.gumbel(size=(n_pages, shape.workers))
    if shape.sent == "by class":  # most pages hold one class, and go to that class's team
        truth = np.where(rng.random(n) < 0.9, np.repeat(truth[::5], 5), truth)
        keenness += 6 * (truth[::5, None] % 4 == np.arange(shape.workers) % min(m, 4))
    voters = np.argsort(keenness)[:, -shape.votes :]
    items = np.arange(n).reshape(n_pages, 5)
    if shape.checks:
        items = np.c_[items, n + rng.integers(shape.checks, size=n_pages)]
        truth = np.r_[truth, np.full(shape.checks, m - 1)]
        easy, hard = np.r_[easy, np.ones(shape.checks, bool)], np.r_[hard, np.zeros(shape.checks, bool)]
    batch, item, worker = (
        a.ravel()
        for a in np.broadcast_arrays(np.arange(n_pages)[:, None, None], items[:, None], voters[..., None])
    )
    label, luck = _answers(shape, truth, item, worker, rng), rng.random(len(item))
    label = np.where(easy[item] & (luck < 0.97), truth[item], label)
    label = np.where(hard[item] & (luck < 0.6), rng.integers(m, size=len(item)), label)

    chance, agreeing = rng.random(len(truth)), np.bincount(item, label == truth[item], len(truth))
    known = {
        "none": chance < 0,
        "random": chance < 0.15,
        "one class": (truth == m - 1) & (chance < 0.5),
        "checks": np.arange(len(truth)) >= n,
        "easy": easy & (chance < 0.3),
        "disputed": (agreeing > 0) & (agreeing < shape.votes) & (chance < 0.25),
    }[shape.gold]
    names = np.array([0, 1] if m == 2 else [f"c{c:03d}" for c in range(m)])
    judgments = pd.DataFrame({"batch": batch, "worker": worker, "item": item, "label": names[label]})
    judgments["gold"] = pd.Series(names[truth[item]]).where(known[item])
    judgments = _as_sent(shape, judgments, names[0], truth[item] == 0)
    scored = np.flatnonzero(~known[:n])
    return judgments, pd.Series(names[truth[scored]], scored.astype(str))


KINDS = {
    "plain": {},
    "one check on every page": {"checks": 1},
    "one check, with its gold": {"checks": 1, "gold": "checks"},
    "many checks, with their gold": {"checks": 100, "gold": "checks"},
    "most items easy": {"easy": 0.7},
    "most items easy, of one class": {"easy": 0.7, "odd_ones": "first"},
    "gold on easy items": {"easy": 0.4, "gold": "easy"},
    "many items hard": {"hard": 0.4},
    "hard items, lopsided classes": {"hard": 0.3, "commonest": 0.9},
    "hard items of any class among lopsided ones": {"hard": 0.3, "commonest": 0.9, "odd_ones": "even"},
    "lopsided classes": {"commonest": 0.8},
    "very lopsided classes": {"commonest": 0.97},
    "workers alike": {"alike": True},
    "workers alike, lopsided classes": {"alike": True, "commonest": 0.85},
    "many workers, all alike": {"alike": True, "workers": 1000},
    "many workers": {"workers": 1000},
    "few workers": {"workers": 10},
    "a small job": {"items": 100},
    "random gold": {"gold": "random"},
    "gold of one class": {"gold": "one class"},
    "gold of the rare class": {"gold": "one class", "commonest": 0.85},
    "gold on disputed items": {"gold": "disputed"},
    "more votes if the first flags it": {"sent": "if flagged", "commonest": 0.7},
    "more votes if two disagree": {"sent": "if tied"},
    "one vote, and checks with gold": {"sent": "once", "checks": 60, "gold": "checks"},
    "workers sent their own classes": {"sent": "by class"},
    "one worker answers twice": {"sent": "twice"},
    "votes stop at a lead of two": {"sent": "to a lead"},
    "more votes for suspect items": {"sent": "if suspect", "commonest": 0.8},
}
SIZES = [(2, 2), (2, 3), (3, 4), (2, 5), (10, 3), (2, 10), (5, 2), (2, 4), (100, 5), (3, 7), (20, 2)]


def shapes(kind):
    """Every (classes, votes) of `SIZES` in this kind of job, with the crowds in turn."""
    first = list(KINDS).index(kind)
    return [
        Shape(CROWDS[(first + number) % len(CROWDS)], classes, votes, **KINDS[kind])
        for number, (classes, votes) in enumerate(SIZES)
    ]


RATERS = {  # the sd of their leans, and of the log of their noise
    "alike": (0, 0),
    "harsh and generous": (0.6, 0),
    "careful and noisy": (0, 0.6),
    "both": (0.6, 0.6),
}


def rated_job(raters, seed, items=500, votes=5, workers=40):
    """Ratings from 1 to 7, and each item's mean rating by endless raters of the same kinds."""
    rng, (lean_sd, noise_sd) = np.random.default_rng([seed, 12]), RATERS[raters]
    quality = rng.normal(4, 1.1, (items, 1))

    def rate(lean, noise):
        return (quality + lean + noise * rng.normal(size=lean.shape)).round().clip(1, 7).astype(int)

    def hire(*shape):
        return rng.normal(0, lean_sd, shape), 0.8 * rng.lognormal(0, noise_sd, shape)

    (lean, noise), who = hire(workers), np.argsort(rng.random((items, workers)))[:, :votes]
    item, label = np.repeat(np.arange(items), votes), rate(lean[who], noise[who])
    truth = pd.Series(rate(*hire(items, 500)).mean(axis=1), np.arange(items).astype(str))
    return pd.DataFrame({"item": item, "worker": who.ravel(), "label": label.ravel()}), truth


def ordered_job(seed, careful, noise):
    """Five ordered classes and 12 busy workers. The `careful` ones add `noise`, and the rest guess."""
    rng = np.random.default_rng([seed, 15])
    truth, who = rng.integers(5, size=3000), rng.random((3000, 12)).argsort(axis=1)[:, :5]
    near = (truth[:, None] + rng.normal(0, noise, who.shape)).round().clip(0, 4).astype(int)
    label = np.where(who < careful, near, rng.integers(5, size=who.shape))
    judgments = pd.DataFrame(
        {"item": np.arange(3000).repeat(5), "worker": who.ravel(), "label": label.ravel()}
    )
    return judgments, pd.Series(truth.astype(str)).rename(str)


def pasted_job(seed, share=0.4, right=0.7, shape=None, copied=1.0, sources=1):
    """A job in which a `share` of workers paste a chatbot's answers, to a share of items that is `copied`.

    Returns the judgments, the true classes, and each pasting worker's chatbot.
    """
    shape, rng = shape or Shape("one coin"), np.random.default_rng([seed, 13])
    judgments, truth = job(shape, seed)
    classes, true = np.unique(truth, return_inverse=True)
    slip = rng.integers(1, len(classes), (sources, len(true))) * (rng.random((sources, len(true))) > right)
    pasting = rng.permutation(shape.workers)[: round(share * shape.workers)]
    chatbot = pd.Series(np.arange(len(pasting)) % sources, pasting)
    rows = judgments[judgments["worker"].isin(pasting) & (rng.random(len(judgments)) < copied)]
    answers = classes[(true + slip) % len(classes)]
    judgments.loc[rows.index, "label"] = answers[chatbot[rows["worker"]], rows["item"]]
    return judgments, truth, chatbot.rename(str)


def rated_with_runs(seed, runs=5, people=3, items=400):
    """Ratings by some runs of one model, which has a view of its own, and by people. With the true scores."""
    rng = np.random.default_rng([seed, 14])
    quality = rng.normal(4, 1, (items, 1))
    by_model = quality + rng.normal(0, 0.8, (items, 1)) + rng.normal(0, 0.25, (items, runs))
    ratings = np.c_[by_model, quality + rng.normal(0, 0.8, (items, people))].round().clip(1, 7).astype(int)
    names = [f"run{n}" for n in range(runs)] + [f"person{n}" for n in range(people)]
    wide = pd.DataFrame(ratings, columns=names).rename_axis("item").reset_index()
    truth = pd.Series(quality[:, 0], np.arange(items).astype(str))
    return wide.melt("item", var_name="worker", value_name="label"), truth


def against_majority(shape, seeds):
    """Means over the seeds, in percent."""
    rows = []
    for seed in seeds:
        judgments, truth = job(shape, seed)
        ours = bb.aggregate(judgments)
        plain = bb.aggregate(judgments, method="majority")
        rows.append(
            {
                "majority vote": (plain["label"][truth.index] != truth).mean(),
                "aggregate": (ours["label"][truth.index] != truth).mean(),
                "gave way": ours.basis == "majority",
                "false bloc": any(bloc.proven for bloc in ours.blocs),
            }
        )
    return 100 * pd.DataFrame(rows).mean()
