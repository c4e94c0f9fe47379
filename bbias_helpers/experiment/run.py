"""One run of the paper's protocol: one strategy, on one split of the items.

The paper is Zhuang and Young (2015). The items are split into those that `start` with their gold (true)
label, the `pool` that the strategy picks from, `validation` items on which thresholds are tuned, and `test`
items. In each round the strategy picks batches, the crowd answers them, and the classifier is trained again
and scored. The strategy WDA first buys a pilot: answers to random batches, to which it fits its model of the
crowd.
"""

from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .. import tables
from ..learning import Learner
from ..learning.own_strategy import Function
from ..learning.strategies import labelled_rows, resolve
from ..paper import FactorGraph
from ..paper.designs import members, random_batches
from ..simulation.crowd import Crowd, SimulatedCrowd
from ..tables import DataError, some
from .metrics import PUBLISHED, evaluate, evaluate_classes

START = 30  # items. The paper also had 343 for validation and 1,372 for test, of 8,727
PARTS = ("start", "pool", "validation", "test")
# How votes become training labels. `Learner` describes the first four, and "perfect" puts gold in each vote.
LABELS = ("majority", "workers", "model", "page", "perfect")


def parse_strategy(strategy: str | Function, n_classes: int = 2) -> tuple[str | Function, str]:
    """Split a name such as "MU:workers" into the way to select and the one of `LABELS` to train on.

    With no colon, the paper's four strategies and a user's function train on "majority", and ours on "page".
    """
    if callable(strategy):
        return strategy, "majority"
    name, _, labels = strategy.strip().partition(":")
    if labels and labels not in LABELS:
        raise DataError(f"After the colon in the strategy {strategy!r}, put one of {some(LABELS)}.")
    name = resolve(name, n_classes)
    return name, labels or ("majority" if name in PUBLISHED.index else "page")


def split(items: pd.DataFrame, seed: int) -> np.ndarray:
    """Return the one of `PARTS` that each item goes to, in the paper's proportions.

    Every part has the classes in their overall shares, and at least one item of each.
    """
    rng = np.random.default_rng(seed)
    part = np.full(len(items), "pool", dtype=object)
    shares = {"start": START / len(items), "validation": 343 / 8727, "test": 1372 / 8727}
    for of_class in members(tables.codes(items, "gold")):
        rows = rng.permutation(of_class)
        for name, share in shares.items():
            n = max(round(min(share, 0.2) * len(of_class)), 1)
            part[rows[:n]] = name
            rows = rows[n:]
    return part


@dataclass
class Setup:
    """What all the runs of a comparison share."""

    items: pd.DataFrame  # each with gold
    features: pd.DataFrame
    crowd: Crowd
    classes: tables.Classes
    rounds: int
    pilot_batches: int
    reshuffles: int | None  # how often a round's items are reshuffled, or None for fixed pages
    options: dict[str, Any]  # for the `Learner`


class Run:
    """One strategy on one seed's split. Its learner sees no gold but that of the starting items.

    Attributes
    ----------
    curve : list of dict
        The scores and costs after each round so far. The first are those of the starting items.
    answers : list of DataFrame
        The crowd's answers in each round that sent anything.
    pilot : list of dict
        The votes and scores of WDA's pilot. It is empty for other strategies.
    """

    def __init__(self, setup: Setup, name: str, strategy: str | Function, labels: str, seed: int) -> None:
        self.setup = setup
        self.name = name
        self.strategy = strategy
        self.seed = seed
        self.is_perfect = labels == "perfect"
        items = setup.items.filter(["item", "group", "text", "gold"])
        self.gold = tables.class_codes(items["gold"], setup.classes.labels)
        part = split(items, seed)
        self.start, self.pool, self.validation, self.test = (part == one for one in PARTS)
        items["gold"] = items["gold"].where(self.start)
        labels = "majority" if self.is_perfect else labels
        self.learner = Learner(items, setup.features, setup.classes, labels, seed=seed, **setup.options)
        self.answers: list[pd.DataFrame] = []
        self.pilot = [self._buy_pilot()] if strategy == "WDA" else []
        self.curve = [self._point(0)]

    def _ask(self, batches: pd.DataFrame, number: int) -> pd.DataFrame:
        """Return the crowd's answers in the round of this `number`. A user's own crowd is checked."""
        crowd = self.setup.crowd
        classes = self.setup.classes
        answers = crowd(batches, np.random.default_rng([self.seed, number]))
        if type(crowd) is SimulatedCrowd and crowd.classes == classes.labels:
            return answers
        answers = tables.as_judgments(answers, named=not classes.binary)
        labels = classes.coded(answers["label"])
        if labels.hasnans or not tables.among(answers["item"], batches["item"]).all():
            raise DataError(f"The crowd must answer the items it is sent, with {some(classes.labels, 20)}.")
        return answers.drop(columns="gold", errors="ignore").assign(label=labels.to_numpy())

    def _scores(self, chances: np.ndarray) -> dict[str, float]:
        """Return the metrics on the test items, from a classifier's `chances` (items, classes)."""
        gold = self.gold
        if not self.setup.classes.binary:
            return evaluate_classes(gold[self.test], chances[self.test])
        yes = chances[:, 1]
        return evaluate(gold[self.test], yes[self.test], gold[self.validation], yes[self.validation])

    def _buy_pilot(self) -> dict[str, float]:
        """Have the crowd answer random batches, and fit WDA's model of the crowd to the answers.

        Returns the seed, the number of votes, and the test scores of a classifier that is trained on those
        votes. That classifier is a copy, so the run's own does not learn from the pilot.
        """
        setup = self.setup
        k = setup.options["k"]
        pool = setup.items.filter(["item", "group"])[self.pool]
        answers = self._ask(random_batches(pool, k=k, n_batches=setup.pilot_batches, seed=self.seed), 0)
        self.learner.selector.set_crowd(FactorGraph().fit(answers, setup.features), k)
        self.learner.knows_crowd = True
        trained = copy(self.learner).learn(answers)
        return {"seed": self.seed, "votes": len(answers), **self._scores(trained.chances)}

    def _point(self, number: int) -> dict[str, Any]:
        """Return the curve's row after the round of this `number`."""
        learner = self.learner
        votes = learner.votes
        labelled = labelled_rows(learner.shares)
        point = {
            "strategy": self.name,
            "seed": self.seed,
            "round": number,
            "labelled": labelled.sum(),
            "votes": len(votes) + sum(pilot["votes"] for pilot in self.pilot),
            **self._scores(learner.chances),
        }
        if number:
            point["vote_error"] = np.mean(votes["label"].to_numpy() != self.gold[votes["item"]])
            is_wrong = learner.shares.argmax(axis=1) != self.gold
            point["label_error"] = is_wrong[labelled & ~self.start].mean()
        return point

    def gold_of(self, answers: pd.DataFrame) -> np.ndarray:
        """Return the right label of each answer's item."""
        items = self.setup.items
        return items["gold"].to_numpy()[tables.places(answers["item"], items["item"])]

    def play_round(self) -> None:
        """Choose batches, ask the crowd, learn from its answers, and add a point to the curve."""
        learner = self.learner
        number = len(self.curve)
        batches, _ = learner.select(self.start | self.pool, self.strategy, seed=self.seed * 10_000 + number)
        if len(batches):
            if self.setup.reshuffles:
                rng = np.random.default_rng([self.seed, number, 1])
                batches = learner.reshuffle(batches, self.setup.reshuffles, rng)
            batches["batch"] = f"r{number:02d}-" + batches["batch"]
            answers = self._ask(batches, number)
            learner.learn(answers.assign(label=self.gold_of(answers)) if self.is_perfect else answers)
            self.answers.append(answers.assign(round=number))
        elif number == 1:
            raise DataError(f"The strategy {self.name!r} picked nothing in the first round.")
        self.curve.append(self._point(number))


def whole_run(setup: Setup, *arguments: Any) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Play all the rounds of the `Run` with these arguments. Returns its curve, judgments and pilot."""
    run = Run(setup, *arguments)
    for _ in range(setup.rounds):
        run.play_round()
    judgments = pd.concat(run.answers, ignore_index=True)
    judgments["batch"] = f"{run.name}-s{run.seed}-" + judgments["batch"]
    judgments = judgments.assign(strategy=run.name, seed=run.seed, gold=run.gold_of(judgments))
    return pd.DataFrame(run.curve), judgments, pd.DataFrame(run.pilot)
