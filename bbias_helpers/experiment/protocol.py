"""The paper's active learning protocol (section 5), run for several strategies on the same splits.

The paper is Zhuang and Young (2015). Gold is an item's true label. The pool is the items that a strategy may
pick from, and a page, or batch, is k of them from one group. run.py plays a single run.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from .. import tables
from ..learning.own_classifier import check_classifier
from ..learning.own_strategy import name_of
from ..paper import logistic
from ..simulation.crowd import Crowd, SimulatedCrowd
from ..tables import DataError, some
from ..tables.checks import check
from .comparison import Comparison
from .run import Run, Setup, parse_strategy, split, whole_run
from .sweeps import sweep

POOL_SHARE = 0.9  # the most of the pool that a run uses. Strategies that took all of it would end alike


def with_gold(items: pd.DataFrame, fewest: int = 10) -> pd.DataFrame:
    """Return the items that have gold. They are refused if a class has fewer than `fewest`."""
    items = tables.as_items(items)
    if not tables.has(items, "gold"):
        raise DataError(
            "Comparing strategies needs items with gold. "
            "Set `items_file`, or `gold_file` with your judgments."
        )
    items = items.dropna(subset="gold", ignore_index=True)
    classes = tables.classes_of(items["gold"])
    if len(classes) <= 2 and classes != [0, 1]:
        raise DataError(
            "Comparing strategies needs to know which of two classes means yes. "
            f"Set `positive` or `item_positive`, from {some(classes)}."
        )
    sizes = items["gold"].value_counts().reindex(classes, fill_value=0)
    if sizes.min() < fewest:
        raise DataError(
            f"Comparing strategies needs at least {fewest} gold items of each class, "
            f"and '{sizes.idxmin()}' has {sizes.min()}."
        )
    return items


def _by_name(strategies: Any) -> Mapping[str, Any]:
    """Return each strategy under its name: its key in a mapping, its text, or its function's name."""
    if isinstance(strategies, Mapping):
        return strategies
    if isinstance(strategies, str):
        strategies = strategies.split(",")
    named: dict[str, Any] = {}
    for strategy in [strategies] if callable(strategies) else strategies:
        if named.setdefault(name_of(strategy), strategy) != strategy and callable(strategy):
            raise DataError("Two strategies have the same name. Give a mapping from names to strategies.")
    return named


def _scale_down(setup: Setup, seeds: range) -> list[str]:
    """Lower the rounds and batches of `setup` to what every seed's pool can fill. Returns a note if so."""
    rounds = setup.rounds
    options = setup.options
    n_batches = options["n_batches"]
    groups = setup.items.reindex(columns=["group"])["group"]
    filled = []  # for each seed, the pages that its pool can fill
    allowed = []  # and how many of those `max_per_group` allows over all the rounds
    for seed in seeds:
        pages = groups[split(setup.items, seed) == "pool"].value_counts(dropna=False) // options["k"]
        limited = pages.clip(upper=options["max_per_group"] * rounds)
        filled.append(pages.sum())
        allowed.append(pages.where(pages.index.isna(), limited).sum())  # items with no group have no limit
    total = int(min(filled))
    if not total:
        raise DataError("No group has `k` items with gold left for the pool. Lower `k`, or drop `group`.")
    by_groups = int(min(allowed)) // rounds
    by_pool = int(POOL_SHARE * total) // rounds
    size = max(min(n_batches, by_groups, by_pool), 1)
    options["n_batches"] = size
    setup.rounds = min(rounds, total // size)
    if setup.rounds == rounds and size == n_batches:
        return []
    cause = f"The items with gold fill only {total:,} pages"
    if by_groups < by_pool:
        cause = f"The groups give only {by_groups} batches a round (raise `max_per_group` for more)"
    return [
        f"{cause}, so the run is scaled down from {rounds} rounds of {n_batches} pages "
        f"to {setup.rounds} of {size}."
    ]


def _plan(
    items: pd.DataFrame,
    features: pd.DataFrame,
    crowd: Crowd,
    strategies: Any,
    rounds: int,
    n_seeds: int,
    seed: int,
    pilot_batches: int,
    pages: str,
    deals: int | None = None,
    **options: Any,
) -> tuple[Setup, list[tuple[Any, ...]], list[str]]:
    """Turn the arguments of `compare_strategies` into the setup, each `Run`'s arguments, and any notes.

    `pages` is "fixed" if all of an item's votes come from one page, and "redealt" if the items are reshuffled
    into new pages for each vote. `deals` is then the number of shuffles. The notes say whether the rounds or
    batches had to be reduced to fit the pool.
    """
    if deals is not None and pages == "fixed":
        raise DataError('`deals` counts reshuffled pages. Set `pages` to "redealt", or leave it out.')
    if pages == "redealt":
        if deals is not None:
            check(deals=deals)
        elif isinstance(crowd, SimulatedCrowd):
            deals = crowd.votes
        else:
            raise DataError("Reshuffling needs `deals`, and a crowd that answers each page once.")
    items = with_gold(items)
    classes = tables.Classes(map(str, tables.classes_of(items["gold"])))
    features = tables.by_item(features, "features").sort_index()
    setup = Setup(items, features, crowd, classes, rounds, pilot_batches, deals, options)
    if strategies is None:
        # The fast solver of DA and WDA takes only two classes.
        strategies = "RND,MU,DA,WDA,VR" if classes.binary else "RND,MU,margin"
    seeds = range(seed, seed + n_seeds)
    tasks = [
        (setup, name, *parse_strategy(strategy, len(classes.labels)), one)
        for name, strategy in _by_name(strategies).items()
        for one in seeds
    ]
    if not tasks:
        raise DataError("Name at least one strategy.")
    return setup, tasks, _scale_down(setup, seeds)


def compare_strategies(
    items: pd.DataFrame,
    features: pd.DataFrame,
    crowd: Crowd,
    *,
    strategies: Any = None,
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
    progress: bool = False,
    **options: Any,
) -> Comparison:
    """Compare ways to choose batches, by running the paper's experiment against one crowd.

    A run starts from 30 labelled items. In each round its strategy chooses batches, the crowd answers them,
    and a classifier is trained on the answers and scored on test items. If the pool is too small for the
    rounds and batches, the run is scaled down, and the result's `notes` say so.

    Parameters
    ----------
    items : DataFrame
        The items, with `gold` as yes and no or as 3 to 20 class names. Items without gold are left out.
    features : DataFrame
        Numbers that describe each item, indexed by item id.
    crowd : callable
        A function `(batches, rng) -> judgments`, such as a `SimulatedCrowd`.
    strategies : str, list or dict, optional
        Names or functions, as for `select_batches`. A dict gives each a name of your own. The default is RND,
        MU, DA, WDA and VR, or with more than two classes RND, MU and margin. After a colon, as in "MU:model",
        a name may say which labels to train on: "majority" votes, `aggregate`'s model of the "workers", that
        "model" with the classifier as prior, that model corrected for the "page", or "perfect" gold. VR and
        margin train on "page" by default, and all the others on "majority".
    classifier : estimator, optional
        A scikit-learn classifier to train and score, which MU and margin also ask. DA, WDA and VR go on
        choosing by our logistic regression, since they need its Hessian.
    rounds : int, default 20
        The number of rounds in a run.
    n_batches : int, default 50
        The number of batches in a round.
    n_seeds : int, default 5
        The number of runs of each strategy. Each seed splits the items anew, alike for all strategies.
    seed : int, default 0
        The first of the seeds.
    k : int, default 5
        The number of items in a batch.
    max_per_group : int, default 1
        The most batches from one group in a round.
    regularization : float, default 0.5
        The ridge penalty of the logistic regression.
    pilot_batches : int, default 1000
        The random batches that WDA first pays for. They fit its model of the crowd, and do not train its
        classifier.
    pages : {"fixed", "redealt"}, default "fixed"
        "redealt" reshuffles a round's items into new pages for each vote, across groups.
    deals : int, optional
        The votes on each item of reshuffled pages. A crowd of your own needs this, and must answer each page
        once.
    n_jobs : int, default 1
        The number of processes, or -1 for all cores. It does not change the result.
    scheduler : str, optional
        The address of a Dask scheduler, to run on in place of this machine.
    progress : bool, default False
        Whether to show a progress bar.
    **options
        The other parameters of `select_batches`, such as `solver`, or options for your own strategy.

    Returns
    -------
    Comparison
        The pair `(curves, judgments)`, with methods that summarise and plot it.

    Examples
    --------
    >>> import bbias_helpers as bb
    >>> items = bb.example_items(300)
    >>> inputs = items, bb.text_features(items), bb.SimulatedCrowd(items)
    >>> curves, judgments = bb.compare_strategies(*inputs, strategies="MU", rounds=2, n_batches=4, n_seeds=1)
    >>> curves["votes"].tolist()
    [0, 100, 200]
    """
    settings: dict[str, Any] = {
        "k": k,
        "n_batches": n_batches,
        "max_per_group": max_per_group,
        "rounds": rounds,
        "n_seeds": n_seeds,
        "pilot_batches": pilot_batches,
        "seed": seed,
        "pages": pages,
        "regularization": regularization,
    }
    check(**settings)
    check_classifier(classifier)
    setup, tasks, notes = _plan(
        items, features, crowd, strategies, deals=deals, classifier=classifier, **settings, **options
    )
    runs = sweep(whole_run, tasks, n_jobs, scheduler, progress)
    curves, judgments, pilots = (pd.concat(parts, ignore_index=True) for parts in zip(*runs, strict=True))
    labelled = curves.groupby(["strategy", "seed"])["labelled"]
    sent = min(labelled.last() - labelled.first()) // k
    planned = setup.rounds * setup.options["n_batches"]
    if sent < planned:
        notes.append(
            f"Some rounds ran short, as they do once few groups have {k} items left: "
            f"a run sent as few as {sent:,} of its {planned:,} batches."
        )
    curves.attrs["notes"] = notes
    comparison = Comparison(curves, judgments)
    comparison.notes = notes
    comparison.pilot = pilots.drop_duplicates("seed", ignore_index=True)
    return comparison


def growing_curves(*inputs: Any, **protocol: Any) -> Iterator[tuple[pd.DataFrame, int, list[str]]]:
    """Run `compare_strategies` with all its runs taking each round together, for a panel to draw.

    The arguments are the same, but they are not checked and have no defaults. After each round, this yields
    the curves so far, the number of rounds in all, and any notes on scaling down.
    """
    setup, tasks, notes = _plan(*inputs, **protocol)
    runs = [Run(*task) for task in tasks]
    for _ in range(setup.rounds):
        points = []
        for run in runs:
            run.play_round()
            points += run.curve
        yield pd.DataFrame(points), setup.rounds, notes
