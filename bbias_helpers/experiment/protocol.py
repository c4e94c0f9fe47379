"""The paper's active learning protocol (section 5), run for several strategies over paired seeds."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import entr

from .. import tables
from ..learning import Learner
from ..learning.own_classifier import check_classifier
from ..learning.own_strategy import name_of
from ..learning.selection import check_crowd_model
from ..learning.strategies import labelled_rows, resolve
from ..paper import logistic
from ..paper.designs import members, random_batches
from ..paper.factor_graph import FactorGraph
from ..simulation.crowd import Crowd, SimulatedCrowd
from ..tables import DataError, some
from ..tables.checks import check
from .comparison import Comparison
from .metrics import PUBLISHED, evaluate, evaluate_classes
from .sweeps import sweep

START, VALIDATION, TEST, PAPER_TOTAL = 30, 343, 1372, 8727
PARTS = ("start", "pool", "validation", "test")
POOL_SHARE = 0.9
FOR_TWO_CLASSES = ("RND", "MU", "DA", "WDA", "VR")
FOR_MANY_CLASSES = ("RND", "MU", "margin")  # the fast solver of DA and WDA takes two
EXPLAINED = ["guess", "gain", "informative"]
Strategies = str | Sequence[Any] | Mapping[str, Any]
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


def _scaled(
    pools: list[pd.DataFrame], rounds: int, n_batches: int, k: int, per_group: int
) -> tuple[int, int, list[str]]:
    """The rounds and batches that every seed's pool can fill, and a note if that is less than was asked."""
    held = [np.bincount(tables.group_codes(pool)) // k for pool in pools]
    if not (total := min(int(batches.sum()) for batches in held)):
        raise DataError(f"No group has {k} items with gold left for the pool. Lower `k`, or drop `group`.")
    # Items with no group go together without a limit.
    loose = [pool["group"].isna().sum() // k if "group" in pool else total for pool in pools]
    allowed = [np.minimum(batches, per_group * rounds).sum() for batches in held]
    offered = int(np.add(allowed, loose).min()) // rounds
    # Strategies that had to take the whole pool would all end alike, so some of it is left.
    roomy = int(POOL_SHARE * total) // rounds
    size = max(min(n_batches, offered, roomy), 1)
    fewer = min(rounds, total // size)
    if (fewer, size) == (rounds, n_batches):
        return rounds, n_batches, []
    cause = f"The pool holds only {total:,} batches"
    if offered < roomy:
        cause = f"The groups give only {offered} batches a round (raise `max_per_group` for more)"
    note = f"the protocol is scaled down from {rounds} rounds of {n_batches} batches to {fewer} of {size}"
    return fewer, size, [f"{cause}, so {note}."]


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
        return answers.drop(columns="gold", errors="ignore")


class Run:
    """One strategy on one seed's split. Its learner sees no gold but that of the start."""

    def __init__(self, world: World, arm: Arm, seed: int, options: dict[str, Any]) -> None:
        self.world = world
        self.arm = arm
        self.seed = seed
        self.options = {**options, **arm.options}
        self.deals = _deals(world.crowd, self.options.pop("pages"), self.options.pop("deals"))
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
            "votes": pilot_votes + len(votes.item),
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
    if pages == "fixed" or deals:
        return None if pages == "fixed" else deals
    if not isinstance(crowd, SimulatedCrowd):
        raise DataError("Reshuffling needs `deals`, an item's votes, and a crowd that answers a page once.")
    return crowd.votes


def _run(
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


def arms_of(strategies: Strategies, n_classes: int = 2) -> dict[str, Arm]:
    """Each strategy under its name: its key in a mapping, its text, or its function's name."""
    if not isinstance(strategies, Mapping):
        listed = strategies.split(",") if isinstance(strategies, str) else strategies
        listed = [
            one.strip() if isinstance(one, str) else one for one in ([listed] if callable(listed) else listed)
        ]
        strategies = {name_of(getattr(one, "strategy", one)): one for one in listed}
        if any(one not in strategies.values() for one in listed):
            raise DataError("Two strategies have the same name. Give a mapping from names to strategies.")
    if not strategies:
        raise DataError("Name at least one strategy.")
    return {name: Arm.of(arm, n_classes) for name, arm in strategies.items()}


def with_gold(items: pd.DataFrame, fewest: int = 10) -> pd.DataFrame:
    """The items that have gold. They are refused unless `fewest` have each class."""
    items = tables.as_items(items)
    needs = "Comparing strategies needs"
    if not tables.has(items, "gold"):
        raise DataError(f"{needs} items with gold. Set `items_file`, or `gold_file` with your judgments.")
    gold = items["gold"].dropna()
    classes = tables.classes_of(gold)
    if len(classes) <= 2 and not tables.is_binary(gold):
        remedy = f"Set `positive` or `item_positive`, from {some(classes)}."
        raise DataError(f"{needs} to know which of two classes means yes. {remedy}")
    sizes = gold.value_counts().reindex(classes, fill_value=0)
    if sizes.min() < fewest:
        rarest = f"{some([sizes.idxmin()])} has {sizes.min()}"
        raise DataError(f"{needs} at least {fewest} gold items of each class, and {rarest}.")
    return items.loc[gold.index].reset_index(drop=True)


def compare_strategies(
    items: pd.DataFrame,
    features: pd.DataFrame,
    crowd: Crowd,
    *,
    strategies: Strategies | None = None,
    classifier: Any = None,
    rounds: int = 20,
    n_batches: int = 50,
    n_seeds: int = 5,
    seed: int = 0,
    k: int = 5,
    max_per_group: int = 1,
    regularization: float = logistic.REGULARIZATION,
    pilot_batches: int = 1000,
    pages: str = "fixed",
    deals: int | None = None,
    n_jobs: int = 1,
    scheduler: str | None = None,
    progress: bool | Callable[[int, int], None] = False,
    **options: Any,
) -> Comparison:
    """Run the paper's protocol for several strategies against one crowd.

    Each of the seeds `seed`, `seed` + 1, ... splits the items that have gold anew, alike for all strategies.
    A pool too small for the protocol scales it down.

    Parameters
    ----------
    items, features : DataFrame
        Items with `gold`, as yes and no or as 3 to 20 class names, and their features.
    crowd : callable
        `(batches, rng) -> judgments`.
    strategies : sequence or mapping by name, optional
        Names, or functions as in `select_batches`. The paper's four and your own train on majority votes,
        and VR and margin on `aggregate`'s probabilities. A name such as "MU:model" mixes them: see `Arm`.
        The default is RND, MU, DA, WDA and VR, or with more than two classes RND, MU and margin.
    classifier : estimator, optional
        A scikit-learn classifier to train and score, which MU and margin also ask. DA, WDA and VR go on
        choosing by our logistic regression, since they need its Hessian.
    rounds, n_batches, k, max_per_group, n_seeds : int
        The size of the experiment.
    pilot_batches : int
        Random batches that WDA first pays for. They fit its crowd model, and do not train its classifier.
    pages : {"fixed", "redealt"}
        "redealt" reshuffles the items into new pages for each vote, across groups.
    deals : int, optional
        The votes on an item of reshuffled pages. A crowd of your own needs it, and must answer a page once.
    n_jobs, scheduler, progress
        Processes, or the address of a Dask scheduler, and a bar. They do not change the result.
    **options
        For `select_batches`. With `explain=True` the curves hold each round's means of its columns.

    Returns
    -------
    Comparison
        `(curves, judgments)`. `curves` has a row for each strategy, seed and round (0 is the start), with
        the test metrics as fractions, the `votes` spent, and the shares of wrong votes and training labels.
        `pool_entropy` is the mean entropy of the pool's predictions, as a share of the most there can be.
        With more than two classes, the metrics are `accuracy` and `macro_f1`.
    """
    check(rounds=rounds, n_batches=n_batches, n_seeds=n_seeds, seed=seed, k=k, max_per_group=max_per_group)
    check(
        pages=pages,
        deals=1 if deals is None else deals,
        pilot_batches=pilot_batches,
        regularization=regularization,
    )
    check_classifier(classifier)
    check_crowd_model(options.get("crowd_model"))
    if deals and pages != "redealt":
        raise DataError('`deals` counts reshuffled pages. Set `pages` to "redealt", or leave it out.')
    items = with_gold(items)
    classes = tables.Classes(map(str, tables.classes_of(items["gold"])))
    if strategies is None:
        strategies = FOR_TWO_CLASSES if classes.binary else FOR_MANY_CLASSES
    arms = arms_of(strategies, len(classes.labels))
    features = tables.by_item(features, "features").sort_index()
    seeds = range(seed, seed + n_seeds)
    pools = [items[split(items, one) == "pool"] for one in seeds]
    rounds, n_batches, notes = _scaled(pools, rounds, n_batches, k, max_per_group)
    options.update(k=k, n_batches=n_batches, max_per_group=max_per_group, regularization=regularization)
    options.update(pages=pages, deals=deals, classifier=classifier)
    shared = World(items, features, crowd, classes), rounds, pilot_batches, options
    tasks = [(name, arm, one, *shared) for name, arm in arms.items() for one in seeds]
    runs = sweep(_run, tasks, n_jobs=n_jobs, scheduler=scheduler, progress=progress)
    curves, judgments, pilots = (pd.concat(parts, ignore_index=True) for parts in zip(*runs, strict=True))
    labelled = curves.groupby(["strategy", "seed"])["labelled"]
    sent = (labelled.last() - labelled.first()) // k
    if sent.min() < rounds * n_batches:
        sent_so = f"a run sent as few as {sent.min():,} of its {rounds * n_batches:,} batches"
        notes.append(f"Some rounds ran short, as they do once few groups have {k} items left: {sent_so}.")
    comparison = Comparison(curves, judgments)
    comparison.notes = curves.attrs["notes"] = notes
    comparison.pilot = pilots.drop_duplicates("seed", ignore_index=True)
    return comparison
