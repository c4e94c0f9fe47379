"""One round of active learning: votes to training labels, labels to a classifier, and on to the next pages.

Experiments and campaigns both run this, so what a comparison measures is what a campaign does. The tables
are read once. After that a round works on arrays with a row for each item, and each fit starts from the last.
"""

from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from .. import tables
from ..labels.additions import ClassifierPrior
from ..labels.class_aggregator import ClassAggregator
from ..labels.majority import winners
from ..paper import FactorGraph, logistic
from ..paper.designs import batch_table
from .label_noise import reweighted
from .own_classifier import class_chances
from .own_strategy import Function, name_of, own_batches
from .reshuffling import reshuffled
from .strategies import Selector, checked_options, labelled_rows, resolve

PRIOR_RIDGE = 0.3  # of the classifier that serves as the labels' prior


class Learner:
    """The labels, the classifier and the next batches that follow from the answers so far.

    Parameters
    ----------
    items : DataFrame
        Every item that is to be scored, in canonical form. Its `gold` is the starting labels.
    features : DataFrame
        By item.
    classes : Classes
    labels : {"majority", "workers", "model", "page"}
        How votes become training labels: by majority, as in the paper; by `aggregate`'s model of the workers;
        by that model with the classifier as prior; or by that with a correction for the page too.
    classifier : estimator, optional
        A scikit-learn classifier that makes the predictions in place of our logistic regression.
    **options
        Those of `select_batches`.

    Attributes
    ----------
    votes : DataFrame
        The judgments so far, as numbers: an `item` is a row of `items`, and a `label` is a class's place.
    knows_crowd : bool
        Whether the `selector` was given a model of the crowd. If not, WDA fits one to the votes each round.
    """

    def __init__(
        self,
        items: pd.DataFrame,
        features: pd.DataFrame,
        classes: tables.Classes,
        labels: str = "page",
        classifier: Any = None,
        **options: Any,
    ) -> None:
        self.classes = classes
        self.n_classes = len(classes.labels)
        self.labels = labels
        self.classifier = classifier
        self.options = options
        self.selector = Selector(items.drop(columns="gold"), features)
        self.knows_crowd = False
        self.ids = pd.Index(items["item"])
        self.gold = tables.class_codes(items["gold"], classes.labels)  # -1 where there is none
        self.votes = pd.DataFrame(columns=["item", "label"], dtype=int)
        self._workers: dict[str, int] = {}
        # Where the last round's fits ended, for the next ones to start from.
        self._weights: np.ndarray | None = None
        self._prior_starts: logistic.Starts = {}
        self._noise_starts: dict[int, logistic.Starts] = {}

    def _as_votes(self, judgments: pd.DataFrame) -> pd.DataFrame:
        """Return more judgments in the form of `votes`. Workers keep their numbers, and batches get new."""
        worker, names = judgments["worker"].array.factorize()
        numbers = [self._workers.setdefault(name, len(self._workers)) for name in names.tolist()]
        columns = {
            "batch": len(self.votes) + judgments["batch"].array.factorize()[0],
            "worker": np.take(numbers, worker),
            "item": self.ids.get_indexer(judgments["item"]),
            "label": tables.class_codes(judgments["label"], self.classes.labels),
            "position": np.array(judgments.get("position", np.nan), dtype=float),
        }
        return pd.DataFrame(columns, copy=False)

    def learn(self, judgments: pd.DataFrame) -> Self:
        """Add these canonical judgments to those so far. Nothing is fitted until a result is read."""
        if len(judgments):
            more = self._as_votes(judgments)
            self.votes = pd.concat([self.votes, more], ignore_index=True) if len(self.votes) else more
        for result in ("_aggregated", "targets", "weights", "chances"):
            vars(self).pop(result, None)
        return self

    def _aggregate(self, votes: pd.DataFrame, with_prior: bool) -> tuple[np.ndarray, bool]:
        """Turn votes and gold into each item's shares of the classes, as (items, classes).

        Also returns whether the page model found an effect, or there are no votes yet to show one.
        """
        one_hot = np.eye(self.n_classes)
        shares = np.zeros((len(self.ids), self.n_classes))
        with_gold = np.flatnonzero(self.gold >= 0)
        page_model = self.labels == "page" and self.n_classes == 2
        if len(votes) and self.labels == "majority":
            cell = votes["label"].to_numpy() * len(shares) + votes["item"].to_numpy()
            tally = np.bincount(cell, minlength=shares.size).reshape(self.n_classes, -1)
            voted = np.flatnonzero(tally.any(axis=0))
            shares[voted] = one_hot[winners(tally[:, voted], tally.sum(axis=1))]
        elif len(votes):
            if tables.has(self.selector.items, "group"):
                votes = votes.assign(group=self.selector.groups[votes["item"]])
            gold = pd.Series(self.gold)[with_gold]
            job = ClassAggregator(tables.Votes.of(votes), gold, list(range(self.n_classes)))
            prior = None
            if with_prior:
                design = self.selector.design[job.known_ids()]
                prior = ClassifierPrior(
                    design, job.unjudged.to_numpy(), self._prior_starts, [PRIOR_RIDGE], rounds=1
                )
            shares[job.votes.ids] = job.posterior(prior, page_term=False, page_model=page_model).T
            page_model = "page model" in job.used
        shares[with_gold] = one_hot[self.gold[with_gold]]
        return shares, page_model

    @cached_property
    def _aggregated(self) -> tuple[np.ndarray, bool]:
        """The result of `_aggregate` on all the votes so far."""
        return self._aggregate(self.votes, with_prior=self.labels in ("model", "page"))

    @property
    def shares(self) -> np.ndarray:
        """The labels so far, as the chance of each class (items, classes). An item with none has zeros."""
        return self._aggregated[0]

    def shares_by_votes(self, judgments: pd.DataFrame) -> np.ndarray:
        """Return the `shares` that these other `judgments` give, with no help from the classifier."""
        return self._aggregate(self._as_votes(judgments), with_prior=False)[0]

    def _reweighted(self, shares: np.ndarray, starts: dict[int, logistic.Starts]) -> np.ndarray:
        """Return `shares` with less weight on the labels that the other items make unlikely."""
        rows = labelled_rows(shares)
        has_gold = self.gold[rows] >= 0
        # A classifier of the user's may see a class where our linear one sees only noise.
        if self.labels not in ("model", "page") or has_gold.all() or self.classifier is not None:
            return shares
        targets = shares.copy()
        targets[rows] = reweighted(self.selector.design[rows], shares[rows], has_gold, starts)
        return targets

    @cached_property
    def targets(self) -> np.ndarray:
        """How much each item counts for each class when the classifier is trained, as (items, classes)."""
        return self._reweighted(self.shares, self._noise_starts)

    def table_of(self, shares: np.ndarray) -> pd.DataFrame:
        """Return the rows of `shares` or `targets` that have a label, as a table by item and class."""
        return pd.DataFrame(shares, self.ids, self.classes.labels)[labelled_rows(shares)].sort_index()

    @property
    def has_classifier(self) -> bool:
        """Whether gold and votes show two classes. With one, every item would surely be that class."""
        met = np.append(self.gold[self.gold >= 0], self.votes["label"])
        return len(pd.unique(met)) > 1

    @cached_property
    def weights(self) -> np.ndarray:
        """The weights of our logistic regression on the `targets`."""
        self._weights = self.selector.fit(self.targets, self.options["regularization"], self._weights)
        return self._weights

    def chances_from(self, some: np.ndarray) -> np.ndarray:
        """Return the `chances` by our logistic regression, had only `some` of the items been labelled.

        It leaves the fits' starting points alone, so that no result depends on what was read before it.
        """
        targets = self._reweighted(self.shares * some[:, None], {})
        weights = self.selector.fit(targets, self.options["regularization"], self.weights)
        return logistic.probabilities(self.selector.design, weights)

    @cached_property
    def chances(self) -> np.ndarray:
        """The classifier's predictions, as (items, classes). They are all alike until there is one."""
        if not self.has_classifier:
            return np.full(self.shares.shape, 1 / self.n_classes)
        if self.classifier is None:
            return logistic.probabilities(self.selector.design, self.weights)
        return class_chances(self.classifier, self.selector, self.targets, self.options["seed"])

    def select(
        self, offered: np.ndarray, strategy: str | Function, **options: Any
    ) -> tuple[pd.DataFrame, str]:
        """Return the next batches, and the name of the strategy that chose them.

        `offered` says which items a strategy may see. Those of them that have no label are the pool.
        With no labels, RND stands in for any strategy but VR. Without votes for every class, DA does for WDA.
        """
        options = self.options | options
        selector = self.selector
        labelled = labelled_rows(self.shares)
        in_pool = offered & ~labelled
        if not offered.any():
            return batch_table(selector.items, []), name_of(strategy)
        if callable(strategy):
            shares = self.table_of(self.shares)
            labels = shares.iloc[:, 1].rename(None) if self.n_classes == 2 else shares.add_prefix("p_")
            items = selector.items[offered].reset_index(drop=True)
            options["classifier"] = self.classifier
            batches = own_batches(
                strategy, items, selector.features, labels, selector.items[in_pool], options
            )
            return batches, name_of(strategy)

        strategy = resolve(strategy, self.n_classes)
        if strategy != "VR" and not labelled.any():
            strategy = "RND"
        if strategy == "WDA" and not self.knows_crowd:
            if self.votes["label"].nunique() == self.n_classes:
                judgments = self.votes.copy()
                judgments["item"] = self.ids.take(judgments["item"])
                judgments["label"] = np.take(self.classes.stand_ins, judgments["label"])
                selector.set_crowd(FactorGraph().fit(judgments, selector.features), options["k"])
            else:
                strategy = "DA"
                options["entropy_weight"] = None  # WDA's λ is for another utility
        chances = None if self.classifier is None else self.chances
        cautious = self._aggregated[1]
        batches = selector.choose(
            strategy, checked_options(options), in_pool, self.targets, self.weights, chances, cautious
        )
        return batches, strategy

    def reshuffle(self, batches: pd.DataFrame, votes: int, rng: np.random.Generator) -> pd.DataFrame:
        """Put the items of some `batches` on new pages for each vote, each with likely and unlikely items."""
        chances = self.chances[self.ids.get_indexer(batches["item"])]
        # With more classes, items are ordered by their likeliest class, and then by its probability.
        order = chances[:, 1] if self.n_classes == 2 else chances.argmax(axis=1) + chances.max(axis=1)
        return reshuffled(batches, order, votes, rng)
