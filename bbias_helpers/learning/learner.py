"""One round of active learning: votes to training labels, labels to a classifier, and on to the next pages.

Experiments and campaigns both run this, so what a comparison measures is what a campaign does. The tables
are read once. After that a round works on arrays with a row for each item, and each fit starts from the last.

Three arrays of shape (items, classes) follow from one another. `shares` are the labels, as the chance of each
class given the votes. `targets` are the training weights: the shares, with less weight on labels that look
wrong. `chances` are the predictions of the classifier that is trained on the targets. Gold is a label that is
known to be right. strategies.py defines the strategies RND, DA, WDA and VR.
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

PRIOR_RIDGE = 0.3  # the ridge penalty of the classifier whose predictions serve as the labels' prior


class Learner:
    """The labels, the classifier and the next batches that follow from the answers so far.

    Parameters
    ----------
    items : DataFrame
        Every item to be scored, as `tables.as_items` returns them. Its `gold` is the starting labels.
    features : DataFrame
        By item.
    classes : Classes
        The classes that an answer may have.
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
        """Return new judgments with numbers in place of names, in the form of `votes`.

        A worker who was seen before keeps the same number. Batches get numbers that `votes` does not have
        yet.
        """
        known = self._workers
        columns = {
            "batch": len(self.votes) + judgments["batch"].array.factorize()[0],
            "worker": [known.setdefault(name, len(known)) for name in judgments["worker"].tolist()],
            "item": self.ids.get_indexer(judgments["item"]),
            "label": tables.class_codes(judgments["label"], self.classes.labels),
            "position": np.array(judgments.get("position", np.nan), dtype=float),
        }
        return pd.DataFrame(columns, copy=False)

    def learn(self, judgments: pd.DataFrame) -> Self:
        """Add judgments, as `tables.as_judgments` returns them, to those so far. Returns the learner.

        The cached results are dropped, and nothing is fitted again until one of them is read.
        """
        if len(judgments):
            more = self._as_votes(judgments)
            self.votes = pd.concat([self.votes, more], ignore_index=True) if len(self.votes) else more
        for result in ("_aggregated", "targets", "weights", "chances"):
            vars(self).pop(result, None)
        return self

    def _aggregate(self, votes: pd.DataFrame, with_prior: bool) -> tuple[np.ndarray, bool]:
        """Turn votes and gold into each item's shares of the classes, as (items, classes).

        With `with_prior`, a classifier's predictions may serve as each item's prior. The second result says
        whether the other items on a page may be changing the answers. It is True if a correction for the page
        was adopted, or would be tried but there are no votes yet.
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
        """Return our logistic regression's `chances`, had only the items marked in `some` been labelled.

        A campaign uses this to see how good its classifier was after an earlier round. The stored starting
        points of the fits are not changed, so calling this does not alter any later result.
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
        With no labels yet, every built-in strategy but VR is replaced by random picks (RND). WDA is replaced
        by DA if it has no model of the crowd, and cannot fit one because some class has no vote yet.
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
                options["entropy_weight"] = None  # DA takes its own default, as its utility differs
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
