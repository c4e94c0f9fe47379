"""The paper's active learning protocol (section 5), run for several strategies over paired seeds."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .. import tables
from ..learning.own_classifier import check_classifier
from ..learning.own_strategy import name_of
from ..learning.selection import check_crowd_model
from ..paper import logistic
from ..simulation.crowd import Crowd
from ..tables import DataError, some
from ..tables.checks import check
from .comparison import Comparison
from .run import Arm, Run, World, run_arm, split
from .sweeps import sweep

POOL_SHARE = 0.9
FOR_TWO_CLASSES = ("RND", "MU", "DA", "WDA", "VR")
FOR_MANY_CLASSES = ("RND", "MU", "margin")  # the fast solver of DA and WDA takes two
Strategies = str | Sequence[Any] | Mapping[str, Any]


def _scaled(
    items: pd.DataFrame, seeds: range, rounds: int, n_batches: int, k: int, per_group: int
) -> tuple[int, int, list[str]]:
    """The rounds and batches that every seed's pool can fill, and a note if that is less than was asked."""
    pools = [items[split(items, seed) == "pool"] for seed in seeds]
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
    cause = f"The items with gold fill only {total:,} pages"
    if offered < roomy:
        cause = f"The groups give only {offered} batches a round (raise `max_per_group` for more)"
    note = f"the run is scaled down from {rounds} rounds of {n_batches} pages to {fewer} of {size}"
    return fewer, size, [f"{cause}, so {note}."]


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


def _world(items: pd.DataFrame, features: pd.DataFrame, crowd: Crowd) -> World:
    items = with_gold(items)
    classes = tables.Classes(map(str, tables.classes_of(items["gold"])))
    return World(items, tables.by_item(features, "features").sort_index(), crowd, classes)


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
    world = _world(items, features, crowd)
    if strategies is None:
        strategies = FOR_TWO_CLASSES if world.classes.binary else FOR_MANY_CLASSES
    arms = arms_of(strategies, len(world.classes.labels))
    seeds = range(seed, seed + n_seeds)
    rounds, n_batches, notes = _scaled(world.items, seeds, rounds, n_batches, k, max_per_group)
    options.update(k=k, n_batches=n_batches, max_per_group=max_per_group, regularization=regularization)
    options.update(pages=pages, deals=deals, classifier=classifier)
    shared = world, rounds, pilot_batches, options
    tasks = [(name, arm, one, *shared) for name, arm in arms.items() for one in seeds]
    runs = sweep(run_arm, tasks, n_jobs=n_jobs, scheduler=scheduler, progress=progress)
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


def growing_curves(
    items: pd.DataFrame,
    features: pd.DataFrame,
    crowd: Crowd,
    *,
    strategies: Strategies,
    rounds: int,
    n_seeds: int,
    seed: int,
    pilot_batches: int,
    **options: Any,
) -> Iterator[tuple[pd.DataFrame, int, list[str]]]:
    """The scores of `compare_strategies`, with all its runs taking each round together.

    Parameters
    ----------
    items, features, crowd, strategies, rounds, n_seeds, seed, pilot_batches, **options
        As for `compare_strategies`, but nothing is checked and nothing has a default.

    Yields
    ------
    tuple
        After each round: the curves so far, the number of rounds in all, and any notes on scaling down.
    """
    world = _world(items, features, crowd)
    seeds = range(seed, seed + n_seeds)
    size = options["n_batches"], options["k"], options["max_per_group"]
    rounds, options["n_batches"], notes = _scaled(world.items, seeds, rounds, *size)
    arms = arms_of(strategies, len(world.classes.labels))
    runs = [(name, Run(world, arm, one, options)) for name, arm in arms.items() for one in seeds]
    points = []
    for number in range(rounds + 1):
        for name, run in runs:
            if number > 0:
                run.play(number)
            elif run.arm.strategy == "WDA":
                run.buy_pilot(pilot_batches)
            points.append({"strategy": name, "seed": run.seed, "round": number, **run.scores(run.learner)})
        if number > 0:
            yield pd.DataFrame(points), rounds, notes
