"""The built-in strategies and their options, on arrays. `select_batches` and the `Learner` both end here.

A strategy chooses batches (pages) of k items from the pool, which is the items that have no label yet.

- RND picks at random.
- MU (maximum uncertainty) picks the items that the classifier is least sure of.
- DA (discriminative active learning) picks the batch that would most raise a utility, which rewards fitting
  the labels and has a term in the predictions' entropy. λ, or `entropy_weight`, is the weight of that term.
- WDA is DA, weighted by the chance that the crowd gives the hoped-for labels (Zhuang and Young, 2015).
- VR (variance reduction) picks the items that most lower the variance of the predictions.
- margin picks the items whose two likeliest classes are closest.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .. import tables
from ..paper import FactorGraph, algorithm1, baselines, logistic
from ..paper.designs import batch_table
from ..paper.objective import ENTROPY_WEIGHTS, Batch, Problem
from ..tables import DataError, some
from ..tables.checks import check
from . import fast_solver
from .margin import smallest_margins
from .variance_reduction import variance_reduction

STRATEGIES = ("RND", "MU", "DA", "WDA", "VR", "margin")
# About half of VR's picks are positive. Workers who judge an item against the others on its page miss
# positives that come together. For such a crowd, VR picks only this share of a page, and the rest is random.
CAUTIOUS_SHARE = 0.4


def resolve(strategy: str, n_classes: int = 2) -> str:
    """Return the one of `STRATEGIES` that a name in any letter case means. "auto" depends on the classes."""
    names = {name.upper(): name for name in STRATEGIES}
    names["AUTO"] = "VR" if n_classes == 2 else "margin"
    name = names.get(str(strategy).upper())
    if name is None:
        raise DataError(f"There is no strategy {strategy!r}. Choose auto, or one of {some(STRATEGIES, 6)}.")
    if name == "VR" and n_classes > 2:
        raise DataError(f"VR takes two classes, not {n_classes}. Use auto, or set `positive`.")
    return name


def utility_in_force(strategy: str, utility: str, entropy_weight: float | None) -> tuple[str, float]:
    """Return the utility that a strategy works with, and its λ. Only WDA has a choice of utility."""
    if strategy != "WDA":
        utility = "pool"
    return utility, ENTROPY_WEIGHTS[utility] if entropy_weight is None else entropy_weight


@dataclass(frozen=True)
class CommonOptions:
    """Those options of `select_batches` that a campaign stores too, with their defaults."""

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
    """All the options of the built-in strategies. `select_batches` describes them."""

    objective: str = "optimistic"
    extraction: str = "columns"
    quota: float | None = None
    explain: bool = False


def checked_options(given: dict[str, Any]) -> Options:
    """Return the `given` options with the defaults. An unknown one, or one out of range, is refused."""
    defaults = vars(Options())
    for name, value in given.items():
        if name not in defaults:
            raise DataError(f"The built-in strategies have no option `{name}`. Check its spelling.")
        if name != "explain" and value is not defaults[name]:
            check(**{name: value})
    return Options(**given)


def labelled_rows(targets: np.ndarray) -> np.ndarray:
    """Return whether each item has a label, from its shares of the classes (items, classes)."""
    return targets @ np.ones(targets.shape[1]) > 0


class Selector:
    """Fits the classifier on a fixed set of items, and chooses batches among them.

    Attributes
    ----------
    design : ndarray
        The items' features as the classifier's design matrix.
    crowd : tuple or None
        WDA's model of the crowd, once `set_crowd` is called: its logits (items, classes), and β, which is
        the log-weight that it adds to a page's answers for each count of the classes among them.
    """

    def __init__(self, items: pd.DataFrame, features: pd.DataFrame) -> None:
        self.items = items
        self.features = features
        self.design = logistic.design_matrix(tables.feature_matrix(features, items["item"]))
        self.groups = tables.group_codes(items)
        self.crowd: tuple[np.ndarray, np.ndarray] | None = None
        self._without_group = np.unique(self.groups[items["group"].isna()] if "group" in items else 0)

    def set_crowd(self, crowd_model: FactorGraph, k: int) -> None:
        """Keep for WDA what a fitted factor graph predicts for these items on pages of k."""
        self.crowd = crowd_model.logits(self.features, self.items["item"], k), crowd_model.page_factor(k)

    def fit(self, targets: np.ndarray, regularization: float, start: np.ndarray | None = None) -> np.ndarray:
        """Return the weights of the logistic regression on those items that have `targets`."""
        labelled = labelled_rows(targets)
        return logistic.fit(self.design[labelled], targets[labelled], regularization, start)

    def choose(
        self,
        strategy: str,
        options: Options,
        in_pool: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray,
        chances: np.ndarray | None,
        cautious: bool,
    ) -> pd.DataFrame:
        """Return the table of the batches that a built-in strategy chooses.

        Parameters
        ----------
        strategy : str
            One of `STRATEGIES`.
        options : Options
        in_pool : ndarray of shape (items,)
            Whether each item may be chosen.
        targets : ndarray of shape (items, classes)
            How much each item counts for each class. An item with no label has zeros.
        weights : ndarray
            Those of the logistic regression on the `targets`.
        chances : ndarray of shape (items, classes), or None
            The predictions of the user's own classifier, which MU and margin then go by.
        cautious : bool
            Whether the page may sway the crowd, so that VR fills part of each page at random.
        """
        k = options.k
        rng = np.random.default_rng(options.seed)
        pool = rng.permutation(np.flatnonzero(in_pool))
        groups = self.groups[pool]
        if np.bincount(groups).max(initial=0) < k:
            return batch_table(self.items, [])
        labelled = labelled_rows(targets)
        limits = np.full(self.groups.max() + 1, options.max_per_group)
        limits[self._without_group] = options.n_batches
        utility, entropy_weight = utility_in_force(strategy, options.utility, options.entropy_weight)
        problem = Problem(
            self.design[labelled],
            targets[labelled],
            self.design.take(pool, axis=0),
            groups,
            k,
            options.n_batches,
            limits,
            options.regularization,
            entropy_weight,
            utility=utility,
            fitted=weights,
        )
        if strategy == "WDA" and self.crowd:
            logits, problem.beta = self.crowd
            problem.crowd_logits = logits[pool]
        if chances is not None:
            chances = chances[pool]

        informative = math.ceil(CAUTIOUS_SHARE * k) if cautious else k
        if strategy == "VR":
            chosen = variance_reduction(problem, informative, options.quota or 0.5, rng)
        elif strategy == "RND" or not labelled.any():
            chosen = baselines.random(problem, rng)
        elif strategy == "MU":
            chosen = baselines.maximum_uncertainty(problem, chances)
        elif strategy == "margin":
            chosen = smallest_margins(problem, chances, rng)
        else:
            chosen = _discriminative(problem, options)

        rows, scores, guesses = map(np.array, zip(*chosen, strict=True))
        order = rows.argsort()  # the pool's order is random, and so each page's is too
        table = batch_table(self.items, list(pool[np.sort(rows)]), scores)
        if options.explain and strategy == "VR":
            table["informative"] = order.ravel() < informative
        elif options.explain and guesses[0] is not None:
            table["guess"] = np.take_along_axis(guesses, order, axis=1).ravel()
            table["gain"] = np.repeat(list(map(problem.gain, rows, guesses)), k)
        return table


def _discriminative(problem: Problem, options: Options) -> list[Batch]:
    """Return the batches of WDA, or of DA if the problem has no model of the crowd.

    The solver "algorithm1" is the paper's own search, and "fast" is the one in fast_solver.py.
    """
    objective = "optimistic" if problem.beta is None else options.objective
    if options.solver == "algorithm1":
        if objective == "expected":
            raise DataError("Algorithm 1 has no expected-utility form. Set `solver` to 'fast'.")
        best_batch = partial(algorithm1.best_batch, problem, extraction=options.extraction)
        return problem.top_batches(lambda groups: list(map(best_batch, groups)))
    largest = fast_solver.LARGEST_K[objective]
    if problem.targets.shape[1] > 2 or problem.k > largest:
        raise DataError(
            f"The fast solver takes only two classes and a `k` of up to {largest}. "
            "Set `solver` to 'algorithm1'."
        )
    return problem.top_batches(fast_solver.FastSolver(problem, objective).best_of)
