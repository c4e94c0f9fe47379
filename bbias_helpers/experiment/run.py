"""One run of the paper's protocol: one strategy, on one split of the items."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import entr

from .. import tables
from ..learning import Learner
from ..learning.strategies import labelled_rows, resolve
from ..paper.designs import members, random_batches
from ..paper.factor_graph import FactorGraph
from ..simulation.crowd import Crowd, SimulatedCrowd
from ..tables import DataError, some
from .metrics import PUBLISHED, evaluate, evaluate_classes

START, VALIDATION, TEST, PAPER_TOTAL = 30, 343, 1372, 8727
PARTS = ("start", "pool", "validation", "test")
EXPLAINED = ["guess", "gain", "informative"]
LABELS = ("majority", "workers", "model", "page", "perfect")


@dataclass(frozen=True)
class Arm:
    """A way to select, and a way to turn votes into training labels. The text form is `"MU:workers"`.

    `labels` is "majority" (the paper's), "workers" (`aggregate`'s probabilities), "model" (those with the
    classifier as prior), "page" (those, corrected for the page) or "perfect" (gold, as a ceiling).
    `strategy` may also be a function with `select_batches`'s arguments. `options` override the
    comparison's for this arm.
    """

    strategy: str | Callable[..., pd.DataFrame]
    labels: str = "majority"
    options: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, text: "str | Arm | Callable[..., pd.DataFrame]", n_classes: int = 2) -> "Arm":
        if not isinstance(text, str):
            return text if isinstance(text, Arm) else cls(text)
        name, _, labels = text.partition(":")
        if labels and labels not in LABELS:
            raise DataError(f"After the colon in the strategy {text!r}, put one of {some(LABELS)}.")
        strategy = resolve(name, n_classes)
        return cls(strategy, labels or ("majority" if strategy in PUBLISHED.index else "page"))


def split(items: pd.DataFrame, seed: int) -> pd.Series:
    """Each item's part: "start", "validation", "test" or "pool", in the paper's proportions.

    Every part has the classes in their overall shares and at least one item of each.
    """
    rng, part = np.random.default_rng(seed), np.full(len(items), "pool", dtype=object)
    shares = {"start": START / len(items), "validation": VALIDATION / PAPER_TOTAL, "test": TEST / PAPER_TOTAL}
    for of_class in members(tables.codes(items, "gold")):
        rows = rng.permutation(of_class)
        for name, share in shares.items():
            n = max(round(min(share, 0.2) * len(of_class)), 1)
            part[rows[:n]] = name
            rows = rows[n:]
    return pd.Series(part, index=items.index)


class World(NamedTuple):
    """What all the runs of a comparison share."""

    items: pd.DataFrame  # each with gold
    features: pd.DataFrame
    crowd: Crowd
    classes: tables.Classes

    def ask(self, batches: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        """The crowd's answers. Those of a user's own crowd are checked."""
        answers = self.crowd(batches, rng)
        if type(self.crowd) is SimulatedCrowd and self.crowd.classes == self.classes.labels:
            return answers
        answers = tables.as_judgments(answers, named=not self.classes.binary)
        labels = self.classes.coded(answers["label"])
        if labels.isna().any() or not tables.among(answers["item"], batches["item"]).all():
            raise DataError(
                f"The crowd must answer the items it is sent, with {some(self.classes.labels, 20)}."
            )
        labels = labels.astype("int64") if self.classes.binary else labels
        return answers.drop(columns="gold", errors="ignore").assign(label=labels)


class Run:
    """One strategy on one seed's split. Its learner sees no gold but that of the start."""

    def __init__(self, world: World, arm: Arm, seed: int, options: dict[str, Any]) -> None:
        self.world = world
        self.arm = arm
        self.seed = seed
        self.options = {**options, **arm.options}
        self.deals = _deals(world.crowd, self.options.pop("pages", "fixed"), self.options.pop("deals", None))
        self.shape = self.options.pop("shape", "auto")  # of the β in WDA's crowd model
        self.gold = tables.class_codes(world.items["gold"], world.classes.labels)
        part = split(world.items, seed).to_numpy()
        self.start, self.pool, self.validation, self.test = (part == name for name in PARTS)
        items = world.items.filter(["item", "group", "text"])
        items["gold"] = world.items["gold"].where(self.start)
        labels = "majority" if arm.labels == "perfect" else arm.labels
        self.learner = Learner(items, world.features, world.classes, labels, seed=seed, **self.options)

    def scores(self, learner: Learner) -> dict[str, float]:
        """Of a learner's classifier, on the test items."""
        if not self.world.classes.binary:
            return evaluate_classes(self.gold[self.test], learner.chances[self.test])
        yes = learner.chances[:, 1]
        return evaluate(
            self.gold[self.test], yes[self.test], self.gold[self.validation], yes[self.validation]
        )

    def buy_pilot(self, n_batches: int) -> dict[str, float]:
        """Fit WDA's crowd model to random batches. Returns their votes, and what training on them scores."""
        pool = self.world.items.filter(["item", "group"])[self.pool]
        batches = random_batches(pool, k=self.options["k"], n_batches=n_batches, seed=self.seed)
        answers = self.world.ask(batches, np.random.default_rng([self.seed, 0]))
        self.learner.crowd_model = FactorGraph(shape=self.shape).fit(answers, self.world.features)
        return {"seed": self.seed, "votes": len(answers), **self.scores(copy(self.learner).learn(answers))}

    def play(self, number: int) -> tuple[pd.DataFrame, dict[str, float]]:
        """Choose, ask and learn. Returns the round's answers, and the means of what `explain` adds."""
        offered = self.start | self.pool
        batches, _ = self.learner.select(offered, self.arm.strategy, seed=self.seed * 10_000 + number)
        if batches.empty:
            return batches, {}
        explained = {name: batches.pop(name).mean() for name in EXPLAINED if name in batches}
        if self.deals:
            batches = self.learner.reshuffle(
                batches, self.deals, np.random.default_rng([self.seed, number, 1])
            )
        batches["batch"] = f"r{number:02d}-" + batches["batch"]
        answers = self.world.ask(batches, np.random.default_rng([self.seed, number]))
        self.learner.learn(
            answers.assign(label=self.gold_of(answers)) if self.arm.labels == "perfect" else answers
        )
        return answers, explained

    def gold_of(self, answers: pd.DataFrame) -> pd.Series:
        """Each answer's right label."""
        right = self.gold[tables.places(answers["item"], self.world.items["item"])]
        return pd.Series(pd.Index(self.world.classes.labels).take(right), answers.index)

    def point(self, pilot_votes: float) -> dict[str, float]:
        """Where the curve stands now: what was spent, the scores, and the shares that are wrong."""
        votes = self.learner.votes
        labelled = labelled_rows(self.learner.shares)
        point = {
            "labelled": labelled.sum(),
            "votes": pilot_votes + len(votes),
            **self.scores(self.learner),
        }
        in_pool = self.learner.chances[self.pool & ~labelled]
        point["pool_entropy"] = entr(in_pool).sum() / max(len(in_pool), 1) / np.log(in_pool.shape[1])
        if len(votes.item):
            point["vote_error"] = (votes.label != self.gold[votes.item]).mean()
            wrong = self.learner.shares.argmax(axis=1) != self.gold
            point["label_error"] = wrong[labelled & ~self.start].mean()
        return point


def _deals(crowd: Crowd, pages: str, deals: int | None) -> int | None:
    """How often a round's items are reshuffled, or None for fixed pages."""
    if pages == "fixed":
        return None
    if deals:
        return deals
    if not isinstance(crowd, SimulatedCrowd):
        raise DataError("Reshuffling needs `deals`, an item's votes, and a crowd that answers a page once.")
    return crowd.votes


def run_arm(
    name: str, arm: Arm, seed: int, world: World, rounds: int, pilot_batches: int, options: dict[str, Any]
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """One strategy's curve, judgments and pilot on one seed's split."""
    run = Run(world, arm, seed, options)
    pilot = []
    if arm.strategy == "WDA" and run.learner.crowd_model is None:
        pilot.append(run.buy_pilot(pilot_batches))
    pilot_votes = pilot[0]["votes"] if pilot else 0
    curve = [run.point(pilot_votes)]
    collected = {}
    for number in range(1, rounds + 1):
        answers, explained = run.play(number)
        if len(answers):
            collected[number] = answers
        elif not collected:
            raise DataError(f"The strategy {name!r} picked nothing in the first round, so it has no curve.")
        curve.append(run.point(pilot_votes) | explained)
    keys = pd.DataFrame({"strategy": name, "seed": seed, "round": range(rounds + 1)})
    judgments = pd.concat(collected.values(), ignore_index=True)
    judgments["round"] = np.repeat(list(collected), list(map(len, collected.values())))
    batch = f"{name}-s{seed}-" + judgments["batch"]
    judgments = judgments.assign(strategy=name, seed=seed, batch=batch, gold=run.gold_of(judgments))
    return keys.join(pd.DataFrame(curve)), judgments, pd.DataFrame(pilot)
