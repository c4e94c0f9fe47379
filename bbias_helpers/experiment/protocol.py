"""The paper's active learning protocol (section 5), run for several strategies over paired seeds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .. import tables
from ..learning import Learner
from ..learning.own_classifier import check_classifier
from ..learning.own_strategy import name_of
from ..learning.selection import resolve
from ..markup import Note, table_html, table_text
from ..paper import logistic
from ..paper.designs import random_batches
from ..paper.factor_graph import FactorGraph
from ..simulation.crowd import Crowd, SimulatedCrowd
from ..tables import DataError, some
from ..tables.checks import check
from .curves import averages, bands
from .metrics import METRICS, evaluate
from .sweeps import sweep

START, VALIDATION, TEST, PAPER_TOTAL = 30, 343, 1372, 8727
POOL_SHARE = 0.9
YES_OR_NO = tables.Classes(["no", "yes"])
Strategies = str | Sequence[Any] | Mapping[str, Any]
LABELS = ("majority", "workers", "model", "page", "perfect")


@dataclass(frozen=True)
class Arm:
    """A way to select, and a way to turn votes into training labels. The text form is `"MU:workers"`.

    `labels` is "majority" (the paper's), "workers" (`aggregate`'s probabilities), "model" (those with the
    classifier as prior), "page" (corrected for the page, which VR then composes) or "perfect" (gold, as a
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


class _Tables(NamedTuple):
    curves: pd.DataFrame
    judgments: pd.DataFrame


class Comparison(_Tables):
    """The pair `(curves, judgments)` from `compare_strategies`. It shows as the paper's Table 2.

    Attributes
    ----------
    notes : list of str
        Where the protocol had to be scaled down.
    """

    notes: list[str]

    def table(self) -> pd.DataFrame:
        """Each strategy's scores in percent, as means over the rounds and the seeds."""
        return averages(self.curves).rename(columns=METRICS)

    def plot(self, *metrics: str) -> Any:
        """The paper's Figure 5: a panel of learning curves for each of the `metrics`, or the usual three."""
        from .. import plots  # slow to import

        metrics = metrics or ("average_precision", "f1_tuned", "recall_at_95")
        return plots.learning_curves({METRICS[metric]: bands(self.curves, metric) for metric in metrics})

    def _repr_html_(self) -> str:
        return Note(*self.notes)._repr_html_() + table_html(self.table().round(1))

    def __repr__(self) -> str:
        return "\n".join([*self.notes, table_text(self.table().round(1))])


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


def _run(
    name: str, arm: Arm, seed: int, items: pd.DataFrame, features: pd.DataFrame, crowd: Crowd,
    rounds: int, pilot_batches: int, options: dict[str, Any],
) -> tuple[pd.DataFrame, pd.DataFrame]:  # fmt: skip
    """One strategy's curve and judgments on one seed's split. It sees no gold but that of the start."""
    options, part = {**options, **arm.options}, split(items, seed).to_numpy()
    gold = items.set_index("item")["gold"].astype(int)
    visible = items.filter(["item", "group", "text"])[np.isin(part, ["start", "pool"])]
    pilot_votes, deals = 0, options.pop("deals")
    shape = options.pop("shape", "auto")  # of the β in WDA's crowd model
    if arm.strategy == "WDA" and "crowd_model" not in options:
        pilot = random_batches(items[part == "pool"], k=options["k"], n_batches=pilot_batches, seed=seed)
        pilot = _ask(crowd, pilot, np.random.default_rng([seed, 0]))
        options["crowd_model"], pilot_votes = FactorGraph(shape=shape).fit(pilot, features), len(pilot)
    if (reshuffle := options.pop("pages") == "redealt") and deals is None:
        if not isinstance(crowd, SimulatedCrowd):
            raise DataError(
                "Reshuffling needs `deals`, an item's votes, and a crowd that answers a page once."
            )
        deals = crowd.votes
    start, perfect = gold.astype("Int64").where(part == "start"), arm.labels == "perfect"
    learner = Learner(features, start, YES_OR_NO, "majority" if perfect else arm.labels, seed=seed, **options)

    def point(number: int) -> dict[str, Any]:
        p, test, validation = learner.chances[:, 1], part == "test", part == "validation"
        spent = {"labelled": len(learner.shares), "votes": pilot_votes + len(learner.judgments)}
        scores = evaluate(gold.to_numpy()[test], p[test], gold.to_numpy()[validation], p[validation])
        return {"strategy": name, "seed": seed, "round": number, **spent, **scores}

    curve, collected = [point(0)], []
    for number in range(1, rounds + 1):
        batches, _ = learner.select(visible, arm.strategy, seed=seed * 10_000 + number)
        explained = batches.filter(["guess", "gain", "intercept_part", "informative"]).mean().to_dict()
        if len(batches):
            if reshuffle:
                batches = learner.reshuffle(batches, deals, np.random.default_rng([seed, number, 1]))
            batches = batches.drop(columns=list(explained), errors="ignore")
            batches["batch"] = f"r{number:02d}-" + batches["batch"]
            collected.append(_ask(crowd, batches, np.random.default_rng([seed, number])).assign(round=number))
        elif not collected:
            raise DataError(f"The strategy {name!r} picked nothing in the first round, so it has no curve.")
        judgments = pd.concat(collected, ignore_index=True)
        truth = gold.to_numpy()[tables.places(judgments["item"], gold.index)]
        voted = learner.learn(judgments.assign(label=truth) if perfect else judgments).shares[1]
        voted = voted.drop(learner.gold.index)
        errors = {"vote_error": (judgments["label"] != truth).mean()}
        errors["label_error"] = ((voted > 0.5) != gold[voted.index]).mean()
        curve.append(point(number) | errors | explained)
    batch = f"{name}-s{seed}-" + judgments["batch"]
    return pd.DataFrame(curve), judgments.assign(strategy=name, seed=seed, batch=batch, gold=truth)


def arms_of(strategies: Strategies) -> dict[str, Arm]:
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
    return {name: Arm.of(arm) for name, arm in strategies.items()}


def with_gold(items: pd.DataFrame, fewest: int = 10) -> pd.DataFrame:
    """The items that have gold, which are refused unless it is yes and no and `fewest` have each."""
    items, needs = tables.as_items(items), "Comparing strategies needs"
    if not tables.has(items, "gold"):
        raise DataError(f"{needs} items with gold. Set `items_file`, or `gold_file` with your judgments.")
    if not tables.is_binary(gold := items["gold"].dropna()):
        classes = some(sorted(gold.unique()), 20)
        raise DataError(f"{needs} gold as 0 and 1. Set `positive` or `item_positive`, from {classes}.")
    if (rarest := min((gold == 0).sum(), (gold == 1).sum())) < fewest:
        raise DataError(f"{needs} at least {fewest} gold items of each class, and one has {rarest}.")
    return items.loc[gold.index].reset_index(drop=True)


def compare_strategies(
    items: pd.DataFrame,
    features: pd.DataFrame,
    crowd: Crowd,
    *,
    strategies: Strategies = ("RND", "MU", "DA", "WDA", "VR"),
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
        Items with yes/no `gold`, and their features.
    crowd : callable
        `(batches, rng) -> judgments`.
    strategies : sequence or mapping by name
        Names, or functions as in `select_batches`. The paper's four and your own train on majority votes,
        and VR on `aggregate`'s probabilities. A name such as "MU:model" mixes them: see `Arm`.
    classifier : estimator, optional
        A scikit-learn classifier to train and score, which MU also asks. DA, WDA and VR go on choosing by
        our logistic regression, since they need its Hessian.
    rounds, n_batches, k, max_per_group, n_seeds : int
        The size of the experiment.
    pilot_batches : int
        Random batches that WDA first pays for. They fit its crowd model and nothing else.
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
    """
    arms = arms_of(strategies)
    check(rounds=rounds, n_batches=n_batches, n_seeds=n_seeds, seed=seed, k=k, max_per_group=max_per_group)
    check(
        pages=pages,
        deals=1 if deals is None else deals,
        pilot_batches=pilot_batches,
        regularization=regularization,
    )
    check_classifier(classifier)
    if deals and pages != "redealt":
        raise DataError('`deals` counts reshuffled pages. Set `pages` to "redealt", or leave it out.')
    items = with_gold(items)
    features = tables.by_item(features, "features").sort_index()
    seeds = range(seed, seed + n_seeds)
    pools = [items[split(items, one) == "pool"] for one in seeds]
    rounds, n_batches, notes = _scaled(pools, rounds, n_batches, k, max_per_group)
    options.update(k=k, n_batches=n_batches, max_per_group=max_per_group, regularization=regularization)
    options.update(pages=pages, deals=deals, classifier=classifier)
    world = items, features, crowd, rounds, pilot_batches, options
    tasks = [(name, arm, one, *world) for name, arm in arms.items() for one in seeds]
    runs = sweep(_run, tasks, n_jobs=n_jobs, scheduler=scheduler, progress=progress)
    curves, judgments = (pd.concat(parts, ignore_index=True) for parts in zip(*runs, strict=True))
    sent = judgments.groupby(["strategy", "seed"])["item"].nunique() // k
    if sent.min() < rounds * n_batches:
        sent_so = f"a run sent as few as {sent.min():,} of its {rounds * n_batches:,} batches"
        notes.append(f"Some rounds ran short, as they do once few groups have {k} items left: {sent_so}.")
    comparison = Comparison(curves, judgments)
    comparison.notes = curves.attrs["notes"] = notes
    return comparison
