"""The built-in strategies and their options, on arrays. `select_batches` and the `Learner` both end here."""

import math
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from .. import tables
from ..paper import algorithm1, baselines, logistic
from ..paper.designs import batch_table
from ..paper.objective import ENTROPY_WEIGHTS, Batch, Problem
from ..tables import DataError, some
from ..tables.checks import check
from . import fast_solver
from .margin import smallest_margins
from .variance_reduction import variance_reduction

STRATEGIES = ("RND", "MU", "DA", "WDA", "VR", "margin")
# About half of VR's picks are positive, and a crowd that ranks or contrasts misses positives that come
# together. So for such a crowd, only this share of a page is picked for its information.
CAUTIOUS_SHARE = 0.4


def resolve(strategy: str, n_classes: int = 2) -> str:
    """The named strategy behind a name in any case. "auto" is the best one measured for so many classes."""
    names = {name.upper(): name for name in STRATEGIES} | {"AUTO": "VR" if n_classes == 2 else "margin"}
    name = names.get(str(strategy).upper())
    if name is None:
        raise DataError(f"There is no strategy {strategy!r}. Choose one of {some(['auto', *STRATEGIES], 7)}.")
    if name == "VR" and n_classes > 2:
        raise DataError(f"VR takes two classes, not {n_classes}. Use auto, or set `positive`.")
    return name


def utility_in_force(strategy: str, utility: str, entropy_weight: float | None) -> tuple[str, float]:
    """The utility that a strategy works with, and its λ. Only WDA has a choice of utility."""
    if strategy != "WDA":
        utility = "pool"
    return utility, ENTROPY_WEIGHTS[utility] if entropy_weight is None else entropy_weight


@dataclass(frozen=True)
class CommonOptions:
    """Those of `select_batches`'s arguments that a campaign stores too, with their defaults."""

    k: int = 5
    n_batches: int = 50
    max_per_group: int = 1
    seed: int = 0
    regularization: float = logistic.REGULARIZATION
    utility: str = "batch"
    entropy_weight: float | None = None
    solver: str = "fast"


@dataclass(frozen=True)
class Options(CommonOptions):
    """The numbers and choices among `select_batches`'s arguments, checked."""

    objective: str = "optimistic"
    extraction: str = "columns"
    step: float = algorithm1.STEP
    quota: float | None = None
    explain: bool = False

    def __post_init__(self) -> None:
        optional = {"entropy_weight": self.entropy_weight, "quota": self.quota}
        unset = {"explain", *(name for name, value in optional.items() if value is None)}
        check(**{name: value for name, value in vars(self).items() if name not in unset})

    @classmethod
    def of(cls, strategy: str, given: dict[str, Any]) -> Self:
        """The `given` options of a built-in strategy. One that it does not have is refused."""
        unknown = given.keys() - {one.name for one in fields(cls)}
        if unknown:
            raise DataError(f"{strategy} has no option {some(sorted(unknown))}. Check its spelling.")
        return cls(**given)


class Crowd(NamedTuple):
    """WDA's model of the crowd."""

    logits: np.ndarray  # (items, m)
    beta: np.ndarray


class Knowledge(NamedTuple):
    """What a strategy is told. The arrays have a row for each of the `Candidates`."""

    targets: np.ndarray  # (items, m): how much each counts for each class, which is 0 if it has no label
    weights: np.ndarray  # of the logistic regression on those targets
    chances: np.ndarray | None = None  # (items, m) by the user's own classifier, which MU and margin ask
    crowd: Crowd | None = None
    may_be_swayed: bool = False  # whether the page moves the crowd's yeses, or no answers can tell yet


def labelled_rows(targets: np.ndarray) -> np.ndarray:
    """Whether each item has any share of a class."""
    return targets @ np.ones(targets.shape[1]) > 0


class Candidates:
    """Items with their groups as numbers, and their features as the classifier's `design` matrix."""

    def __init__(self, items: pd.DataFrame, features: pd.DataFrame) -> None:
        self.items = items
        self.design = logistic.design_matrix(tables.feature_matrix(features, items["item"]))
        self.groups = tables.group_codes(items)
        self._without_group = np.unique(self.groups[items["group"].isna()] if "group" in items else 0)

    def fit(self, targets: np.ndarray, regularization: float, start: np.ndarray | None = None) -> np.ndarray:
        """The weights of the logistic regression on the items that have `targets`."""
        labelled = labelled_rows(targets)
        return logistic.fit(self.design[labelled], targets[labelled], regularization, start)

    def choose(self, strategy: str, in_pool: np.ndarray, known: Knowledge, options: Options) -> pd.DataFrame:
        """The table of a named strategy's batches, from the items that are `in_pool`."""
        rng = np.random.default_rng(options.seed)
        pool = rng.permutation(np.flatnonzero(in_pool))
        if np.bincount(self.groups[pool], minlength=1).max() < options.k:
            return batch_table(self.items, [])
        problem = self._problem(strategy, pool, known, options)
        chances = None if known.chances is None else known.chances[pool]
        informative = math.ceil(CAUTIOUS_SHARE * options.k) if known.may_be_swayed else options.k
        if strategy == "VR":
            chosen = variance_reduction(problem, informative, options.quota or 0.5, rng)
        elif strategy == "RND" or not len(problem.labelled):
            chosen = baselines.random(problem, rng)
        elif strategy == "MU":
            chosen = baselines.maximum_uncertainty(problem, chances)
        elif strategy == "margin":
            chosen = smallest_margins(problem, chances, rng)
        else:
            chosen = _discriminative(problem, options)

        rows = np.array([batch.rows for batch in chosen])
        order = rows.argsort(axis=1)  # the pool's order is random, and so is a page's
        shown = pool[np.take_along_axis(rows, order, axis=1)]
        table = batch_table(self.items, list(shown), [batch.score for batch in chosen])
        if options.explain and strategy == "VR":
            table["informative"] = order.ravel() < informative
        elif options.explain and chosen[0].guess is not None:
            guesses = np.array([batch.guess for batch in chosen])
            table["guess"] = np.take_along_axis(guesses, order, axis=1).ravel()
            table["gain"] = np.repeat(list(map(problem.gain, rows, guesses)), options.k)
        return table

    def _problem(self, strategy: str, pool: np.ndarray, known: Knowledge, options: Options) -> Problem:
        labelled = labelled_rows(known.targets)
        limits = np.full(self.groups.max() + 1, options.max_per_group)
        limits[self._without_group] = options.n_batches
        utility, entropy_weight = utility_in_force(strategy, options.utility, options.entropy_weight)
        problem = Problem(
            labelled=self.design[labelled],
            targets=known.targets[labelled],
            pool=self.design[pool],
            groups=self.groups[pool],
            k=options.k,
            n_batches=options.n_batches,
            limits=limits,
            regularization=options.regularization,
            entropy_weight=entropy_weight,
            utility=utility,
            fitted=known.weights,
        )
        if strategy == "WDA" and known.crowd:
            problem.crowd_logits = known.crowd.logits[pool]
            problem.beta = known.crowd.beta
        return problem


def _discriminative(problem: Problem, options: Options) -> list[Batch]:
    """The batches of WDA, or of DA if the problem has no crowd."""
    objective = "optimistic" if problem.beta is None else options.objective
    if options.solver == "algorithm1":
        if objective == "expected":
            raise DataError("Algorithm 1 has no expected-utility form. Set `solver` to 'fast'.")
        best_batch = partial(algorithm1.best_batch, problem, extraction=options.extraction, step=options.step)
        return problem.top_batches(lambda groups: [best_batch(rows) for rows in groups])
    n_classes = problem.targets.shape[1]
    largest = fast_solver.LARGEST_K[objective]
    if n_classes > 2 or problem.k > largest:
        raise DataError(
            f"The fast solver takes two classes and batches of up to {largest}, "
            f"and this is {n_classes} classes and k = {problem.k}. Set `solver` to 'algorithm1'."
        )
    return problem.top_batches(fast_solver.FastSolver(problem, objective).best_of)
