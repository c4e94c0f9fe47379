"""The paper's active learning protocol (section 5), run for several strategies over paired seeds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .. import tables
from ..checks import check
from ..crowds.simulated import Crowd, SimulatedCrowd
from ..factor_graph.model import FactorGraph
from ..labels import classifier
from ..labels.aggregation import aggregate
from ..selection import quota_of, resolve, select_batches
from ..selection.designs import random_batches
from ..selection.redealing import redealt
from ..tables import DataError, some
from .metrics import evaluate
from .sweeps import sweep

START, VALIDATION, TEST, PAPER_TOTAL = 30, 343, 1372, 8727
POOL_SHARE = 0.9
LABELS = ("majority", "workers", "model", "page", "perfect")


@dataclass(frozen=True)
class Arm:
    """A way to select, and a way to turn votes into training labels. The text form is `"MU:workers"`.

    `labels` is "majority" (the paper's), "workers" (`aggregate`'s probabilities), "model" (those with the
    classifier as prior), "page" (and the page term, and VR aims at a crowd's quota) or "perfect" (gold, as a
    ceiling). `strategy` may also be a function with `select_batches`'s arguments. `options` override the
    comparison's for this arm.
    """

    strategy: str | Callable[..., pd.DataFrame]
    labels: str = "majority"
    options: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, text: "str | Arm | Callable[..., pd.DataFrame]") -> "Arm":
        if not isinstance(text, str):
            return text if isinstance(text, Arm) else cls(text)
        name, _, labels = text.partition(":")
        if labels and labels not in LABELS:
            raise DataError(f"After the colon in the strategy {text!r}, put one of {some(LABELS)}.")
        return cls(resolve(name), labels or ("page" if resolve(name) == "VR" else "majority"))


class Comparison(NamedTuple):
    curves: pd.DataFrame
    judgments: pd.DataFrame


def split(items: pd.DataFrame, seed: int) -> pd.Series:
    """Each item's part: "start", "validation", "test" or "pool", in the paper's proportions.

    Every part has the classes in their overall shares and at least one item of each.
    """
    rng, part = np.random.default_rng(seed), np.full(len(items), "pool", dtype=object)
    shares = {"start": START / len(items), "validation": VALIDATION / PAPER_TOTAL, "test": TEST / PAPER_TOTAL}
    for label in (0, 1):
        rows = rng.permutation(np.flatnonzero(items["gold"] == label))
        for name, share in shares.items():
            n = max(round(min(share, 0.2) * (items["gold"] == label).sum()), 1)
            part[rows[:n]], rows = name, rows[n:]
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


def _ask(crowd: Crowd, batches: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    answers = tables.as_judgments(crowd(batches, rng)).drop(columns="gold", errors="ignore")
    if not tables.is_binary(answers["label"]) or not tables.among(answers["item"], batches["item"]).all():
        raise DataError("The crowd must answer the items it is sent, with labels 0 and 1.")
    return answers


def _training_labels(
    how: str, judgments: pd.DataFrame, features: pd.DataFrame, start: pd.Series, gold: pd.Series
) -> pd.Series:
    if how == "perfect":
        return gold[judgments["item"].unique()]
    if how == "majority":
        return aggregate(judgments, method="majority")["label"]
    prior = {} if how == "workers" else {"features": features, "gold": start}
    return aggregate(judgments, page_term=how == "page", **prior)["probability"]


def _run(
    name: str, arm: Arm, seed: int, items: pd.DataFrame, features: pd.DataFrame, crowd: Crowd,
    rounds: int, pilot_batches: int, options: dict[str, Any],
) -> Comparison:  # fmt: skip
    """One strategy on one seed's split. The strategy sees no gold but that of the start."""
    options, part = {**options, **arm.options}, split(items, seed)
    gold = items.set_index("item")["gold"].astype(int)
    validation, test = part.to_numpy() == "validation", part.to_numpy() == "test"
    start = gold[part.to_numpy() == "start"]
    visible = items.loc[part.isin(["start", "pool"]), items.columns.intersection(["item", "group", "text"])]
    design = classifier.design_matrix(tables.feature_matrix(features, gold.index))
    select = arm.strategy if callable(arm.strategy) else select_batches
    votes, redeal, deals = 0, options.pop("pages") == "redealt", options.pop("deals")
    shape = options.pop("shape", "auto")  # of the β in WDA's crowd model
    aims = (arm.strategy, arm.labels) == ("VR", "page") and "quota" not in options
    if not callable(arm.strategy):
        options["strategy"] = arm.strategy
    if arm.strategy == "WDA" and "crowd_model" not in options:
        pilot = random_batches(items[part == "pool"], k=options["k"], n_batches=pilot_batches, seed=seed)
        pilot = _ask(crowd, pilot, np.random.default_rng([seed, 0]))
        options["crowd_model"], votes = FactorGraph(shape=shape).fit(pilot, features), len(pilot)
    if redeal and deals is None:
        if not isinstance(crowd, SimulatedCrowd):
            raise DataError(
                "Re-dealt pages need `deals`, an item's votes, and a crowd that answers a page once."
            )
        deals = crowd.votes

    def predicted(labels: pd.Series) -> np.ndarray:
        targets = np.column_stack([1 - labels, labels]).astype(float)
        known = design[tables.places(labels.index, gold.index)]
        weights = classifier.fit(known, targets, options["regularization"])
        return classifier.probabilities(design, weights)[:, 1]

    def scores(p: np.ndarray) -> dict[str, float]:
        return evaluate(gold.to_numpy()[test], p[test], gold.to_numpy()[validation], p[validation])

    labels, collected = start.astype(float), []
    p = predicted(labels)
    curve: list[dict[str, Any]] = [{"round": 0, "labelled": len(start), "votes": votes, **scores(p)}]
    for number in range(1, rounds + 1):
        batches = select(visible, features, labels, seed=seed * 10_000 + number, **options)
        explained = batches.filter(["guess", "gain", "intercept_part"]).mean().to_dict()
        if redeal and not batches.empty:
            chance = p[tables.places(batches["item"], gold.index)]
            batches = redealt(batches, chance, deals, np.random.default_rng([seed, number, 1]))
        if not batches.empty:
            batches = batches.drop(columns=list(explained), errors="ignore")
            batches["batch"] = f"r{number:02d}-" + batches["batch"]
            collected.append(_ask(crowd, batches, np.random.default_rng([seed, number])).assign(round=number))
        judgments = pd.concat(collected, ignore_index=True)
        truth = judgments["item"].map(gold)
        found = _training_labels(arm.labels, judgments, features, start, gold)
        if aims:
            options["quota"] = quota_of(judgments)
        p = predicted(labels := pd.concat([start, found]).astype(float))
        point = {"round": number, "labelled": len(labels), "votes": votes + len(judgments), **scores(p)}
        point["vote_error"] = (judgments["label"] != truth).mean()
        point["label_error"] = ((found > 0.5) != gold[found.index]).mean()
        curve.append(point | explained)
    keys = {"strategy": name, "seed": seed}
    judgments = judgments.assign(**keys, batch=f"{name}-s{seed}-" + judgments["batch"], gold=truth)
    return Comparison(pd.DataFrame([keys | point for point in curve]), judgments)


def compare_strategies(
    items: pd.DataFrame,
    features: pd.DataFrame,
    crowd: Crowd,
    *,
    strategies: Sequence[str] | Mapping[str, Any] = ("RND", "MU", "DA", "WDA", "VR"),
    rounds: int = 20,
    n_batches: int = 50,
    n_seeds: int = 5,
    seed: int = 0,
    k: int = 5,
    max_per_group: int = 1,
    regularization: float = classifier.REGULARIZATION,
    pilot_batches: int = 1000,
    pages: str = "fixed",
    deals: int | None = None,
    n_jobs: int = 1,
    scheduler: str | None = None,
    progress: bool | Callable[[int, int], None] = False,
    **options: Any,
) -> Comparison:
    """Learning curves of each strategy against `crowd`, and the judgments they collected.

    Each of the seeds `seed`, `seed` + 1, ... splits the items that have gold anew, alike for all strategies.
    `curves` has a row for each strategy, seed and round (0 is the start), with the test metrics as
    fractions, the `votes` spent, and the shares of wrong votes and wrong training labels so far. WDA
    first pays for `pilot_batches` random batches, which fit its crowd model and nothing else.

    The paper's four strategies train on majority votes and VR on `aggregate`'s probabilities; a name such as
    "MU:model" mixes them (see `Arm`), and a mapping from names may hold functions like `select_batches`.

    `pages="redealt"` gives each vote new page-mates from any group. A `SimulatedCrowd` then spends the same
    votes. Any other crowd must answer each page once, and `deals` says how many votes an item gets.

    A pool too small for the protocol scales it down, and `curves.attrs["notes"]` says so. Other `options` go
    to `select_batches`, and with `explain=True` the curves hold each round's means of its columns. `n_jobs`,
    `scheduler` (a Dask address) and `progress` do not change the result.
    """
    named = strategies.split(",") if isinstance(strategies, str) else strategies
    named = named if isinstance(named, Mapping) else {name.strip(): name.strip() for name in named}
    arms = {name: Arm.of(arm) for name, arm in named.items()}
    if not arms:
        raise DataError("Name at least one strategy.")
    check(rounds=rounds, n_batches=n_batches, n_seeds=n_seeds, seed=seed, k=k, max_per_group=max_per_group)
    check(pages=pages, deals=1 if deals is None else deals)
    if deals and pages != "redealt":
        raise DataError('`deals` counts re-dealt pages. Set `pages` to "redealt", or leave it out.')
    items = tables.as_items(items)
    if not tables.has(items, "gold") or not tables.is_binary(items["gold"]):
        raise DataError("Learning curves need gold as 0 and 1. Set `positive` or `item_positive`.")
    items = items[items["gold"].notna()].reset_index(drop=True)
    fewest = min((items["gold"] == label).sum() for label in (0, 1))
    if fewest < 10:
        raise DataError(f"Learning curves need at least 10 gold items of each class, and one has {fewest}.")
    features = tables.by_item(features, "features").sort_index()
    seeds = range(seed, seed + n_seeds)
    pools = [items[split(items, one) == "pool"] for one in seeds]
    rounds, n_batches, notes = _scaled(pools, rounds, n_batches, k, max_per_group)
    options.update(k=k, n_batches=n_batches, max_per_group=max_per_group, regularization=regularization)
    options.update(pages=pages, deals=deals)
    world = items, features, crowd, rounds, pilot_batches, options
    tasks = [(name, arm, one, *world) for name, arm in arms.items() for one in seeds]
    runs = sweep(_run, tasks, n_jobs=n_jobs, scheduler=scheduler, progress=progress)
    curves, judgments = (pd.concat(parts, ignore_index=True) for parts in zip(*runs, strict=True))
    sent = judgments.groupby(["strategy", "seed"])["item"].nunique() // k
    if sent.min() < rounds * n_batches:
        sent_so = f"a run sent as few as {sent.min():,} of its {rounds * n_batches:,} batches"
        notes.append(f"Late rounds ran short of groups with {k} items left: {sent_so}.")
    curves.attrs["notes"] = notes
    return Comparison(curves, judgments)
