"""One round of active learning: votes to training labels, labels to a classifier, and on to the next pages.

Experiments and campaigns both run this, so what a comparison measures is what a campaign does. The tables
are read once. After that a round works on arrays with a row for each item, and each fit starts from the last.
"""

from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from .. import tables
from ..labels.additions import ClassifierPrior
from ..labels.class_aggregator import ClassAggregator
from ..labels.majority import winners
from ..paper import FactorGraph, logistic
from ..paper.designs import batch_table
from ..tables import Classes
from .label_noise import reweighted
from .own_classifier import class_chances
from .own_strategy import Function, name_of
from .reshuffling import reshuffled
from .selection import crowd_of, select_batches
from .strategies import Candidates, Crowd, Knowledge, Options, labelled_rows, resolve

PRIOR_RIDGE = 0.3  # of the classifier that serves as the labels' prior


class Voted(NamedTuple):
    """What the votes say."""

    rows: np.ndarray  # of the items that have any
    shares: np.ndarray  # (rows, classes)
    may_be_swayed: bool = False  # whether the page moves the crowd's yeses, or no answers can tell yet


class Learner:
    """What is known from the answers so far.

    Parameters
    ----------
    items : DataFrame
        Every item that is to be scored, in canonical form. Its `gold` is the starting labels.
    features : DataFrame
        By item.
    classes : Classes
    labels : {"majority", "workers", "model", "page"}
        How votes become training labels: by majority, as in the paper; by `aggregate`'s model of the workers;
        by that with the classifier as prior; or by that with a correction for the page.
    crowd_model : FactorGraph, optional
        For WDA. Without it, one is fitted to the answers so far.
    classifier : estimator, optional
        A scikit-learn classifier that makes the predictions in place of our logistic regression.
    **options
        Those of `select_batches`.
    """

    def __init__(
        self,
        items: pd.DataFrame,
        features: pd.DataFrame,
        classes: Classes,
        labels: str = "page",
        *,
        crowd_model: FactorGraph | None = None,
        classifier: Any = None,
        **options: Any,
    ) -> None:
        self.features = features
        self.classes = classes
        self.labels = labels
        self.crowd_model = crowd_model
        self.classifier = classifier
        self.options = options
        self.candidates = Candidates(items.drop(columns="gold"), features)
        self.ids = pd.Index(items["item"])
        self.gold = tables.class_codes(items["gold"], classes.labels)  # -1 where there is none
        self.votes = pd.DataFrame(np.empty((0, 2), dtype=int), columns=["item", "label"])  # see `_coded`
        self._models_the_page = labels == "page" and len(classes.labels) == 2
        self._workers: dict[str, int] = {}
        self._weights: np.ndarray | None = None
        self._prior_starts: logistic.Starts = {}
        self._noise_starts: dict[int, logistic.Starts] = {}

    def _coded(self, judgments: pd.DataFrame) -> pd.DataFrame:
        """Some more judgments as numbers. An item is a row of the items, and a label is a class's place."""
        worker, names = judgments["worker"].array.factorize()
        numbers = [self._workers.setdefault(name, len(self._workers)) for name in names.tolist()]
        position = judgments.get("position", pd.Series(np.nan, judgments.index))
        columns = {
            "batch": len(self.votes) + judgments["batch"].array.factorize()[0],
            "worker": np.array(numbers, dtype=int)[worker],
            "item": self.ids.get_indexer(judgments["item"]),
            "label": tables.class_codes(judgments["label"], self.classes.labels),
            "position": position.to_numpy(dtype=float, na_value=np.nan),
        }
        return pd.DataFrame(columns, copy=False)

    def learn(self, judgments: pd.DataFrame) -> Self:
        """Add these canonical judgments to those so far. They are worked through when a result is read."""
        if len(judgments):
            more = self._coded(judgments)
            self.votes = pd.concat([self.votes, more], ignore_index=True) if len(self.votes) else more
        for result in ("_voted", "shares", "targets", "weights", "chances"):
            vars(self).pop(result, None)
        return self

    def _by_majority(self, votes: pd.DataFrame) -> Voted:
        m = len(self.classes.labels)
        cell = votes["label"].to_numpy() * len(self.ids) + votes["item"].to_numpy()
        tally = np.bincount(cell, minlength=m * len(self.ids)).reshape(m, -1)
        rows = np.flatnonzero(tally.any(axis=0))
        return Voted(rows, np.eye(m)[winners(tally[:, rows], tally.sum(axis=1))])

    def _by_model(self, votes: pd.DataFrame, with_prior: bool) -> Voted:
        if tables.has(self.candidates.items, "group"):
            votes = votes.assign(group=self.candidates.groups[votes["item"]])
        with_gold = np.flatnonzero(self.gold >= 0)
        job = ClassAggregator(
            tables.Votes.of(votes),
            pd.Series(self.gold[with_gold], with_gold),
            list(range(len(self.classes.labels))),
        )
        classifier = None
        if with_prior:
            design = self.candidates.design[job.known_ids()]
            classifier = ClassifierPrior(
                design, job.unjudged.to_numpy(), self._prior_starts, [PRIOR_RIDGE], rounds=1
            )
        posterior = job.posterior(classifier, page_term=False, page_model=self._models_the_page)
        return Voted(job.votes.ids.to_numpy(), posterior.T, "page model" in job.used)

    def _count(self, votes: pd.DataFrame, with_prior: bool) -> Voted:
        if votes.empty:
            no_shares = np.empty((0, len(self.classes.labels)))
            return Voted(np.empty(0, dtype=int), no_shares, may_be_swayed=self._models_the_page)
        if self.labels == "majority":
            return self._by_majority(votes)
        return self._by_model(votes, with_prior)

    def _with_gold(self, voted: Voted) -> np.ndarray:
        m = len(self.classes.labels)
        shares = np.zeros((len(self.ids), m))
        shares[voted.rows] = voted.shares
        shares[self.gold >= 0] = np.eye(m)[self.gold[self.gold >= 0]]
        return shares

    @cached_property
    def _voted(self) -> Voted:
        return self._count(self.votes, with_prior=self.labels in ("model", "page"))

    @cached_property
    def shares(self) -> np.ndarray:
        """(items, classes): the labels so far, as the chance of each class. An item with none has zeros."""
        return self._with_gold(self._voted)

    def shares_by_votes(self, judgments: pd.DataFrame) -> np.ndarray:
        """Like `shares`, from these other `judgments` and with no help from the classifier."""
        return self._with_gold(self._count(self._coded(judgments), with_prior=False))

    def _reweighted(self, shares: np.ndarray, starts: dict[int, logistic.Starts]) -> np.ndarray:
        rows = np.flatnonzero(labelled_rows(shares))
        trusted = self.gold[rows] >= 0
        # A classifier of the user's may see a class where our linear one sees only noise.
        if self.labels not in ("model", "page") or trusted.all() or self.classifier is not None:
            return shares
        targets = np.zeros_like(shares)
        targets[rows] = reweighted(self.candidates.design[rows], shares[rows], trusted, starts)
        return targets

    @cached_property
    def targets(self) -> np.ndarray:
        """(items, classes): how much each item counts for each class when the classifier is trained."""
        return self._reweighted(self.shares, self._noise_starts)

    def table_of(self, shares: np.ndarray) -> pd.DataFrame:
        """The rows of `shares` or `targets` that have a label, by item and class."""
        table = pd.DataFrame(shares, self.ids, self.classes.labels)
        return table[labelled_rows(shares)].sort_index()

    @property
    def has_classifier(self) -> bool:
        """One that has met a single class would call everything that class, and be sure of it."""
        met = np.concatenate([self.gold[self.gold >= 0], self.votes["label"]])
        return bool(np.count_nonzero(np.bincount(met)) > 1)

    @cached_property
    def weights(self) -> np.ndarray:
        """Of our logistic regression on the `targets`."""
        self._weights = self.candidates.fit(self.targets, self.options["regularization"], self._weights)
        return self._weights

    def chances_from(self, some: np.ndarray) -> np.ndarray:
        """(items, classes) by our logistic regression, had only `some` of the items been labelled.

        It leaves the warm starts alone, so that no result depends on what was read before it.
        """
        targets = self._reweighted(self.shares * some[:, None], {})
        weights = self.candidates.fit(targets, self.options["regularization"], self.weights)
        return logistic.probabilities(self.candidates.design, weights)

    @cached_property
    def chances(self) -> np.ndarray:
        """(items, classes) by the classifier, or all alike until there is one."""
        m = len(self.classes.labels)
        if not self.has_classifier:
            return np.full((len(self.ids), m), 1 / m)
        if self.classifier is None:
            return logistic.probabilities(self.candidates.design, self.weights)
        targets = self.table_of(self.targets)
        return class_chances(self.classifier, self.features, targets, self.ids, self.options["seed"])

    @cached_property
    def _given_crowd(self) -> Crowd | None:
        if self.crowd_model is None:
            return None
        return crowd_of(self.crowd_model, self.classes.labels, self.features, self.ids, self.options["k"])

    def _fitted_crowd(self) -> Crowd | None:
        """The factor graph of the answers so far, which needs answers of every class."""
        if len(np.unique(self.votes["label"])) < len(self.classes.labels):
            return None
        judgments = self.votes.copy()
        judgments["item"] = self.ids.take(self.votes["item"])
        judgments["label"] = np.take(self.classes.stand_ins, self.votes["label"])
        model = FactorGraph().fit(judgments, self.features)
        return crowd_of(model, self.classes.stand_ins, self.features, self.ids, self.options["k"])

    def _own_batches(self, strategy: Function, offered: np.ndarray, options: dict[str, Any]) -> pd.DataFrame:
        shares = self.table_of(self.shares)
        labels = shares.iloc[:, 1].rename(None) if shares.shape[1] == 2 else shares.add_prefix("p_")
        models = {"crowd_model": self.crowd_model, "classifier": self.classifier}
        items = self.candidates.items[offered]
        return select_batches(items, self.features, labels, strategy=strategy, **models, **options)

    def select(
        self, offered: np.ndarray, strategy: str | Function, **options: Any
    ) -> tuple[pd.DataFrame, str]:
        """The next batches, and the name of the strategy that could be used for them.

        `offered` says which items a strategy may see. Those of them that have no label are the pool.
        """
        options = self.options | options
        if not offered.any():
            return batch_table(self.candidates.items, []), name_of(strategy)
        if callable(strategy):
            return self._own_batches(strategy, offered, options), name_of(strategy)
        strategy = resolve(strategy, len(self.classes.labels))
        labelled = labelled_rows(self.shares)
        if strategy != "VR" and not labelled.any():
            strategy = "RND"
        crowd = (self._given_crowd or self._fitted_crowd()) if strategy == "WDA" else None
        if strategy == "WDA" and crowd is None:
            strategy = "DA"
            options["entropy_weight"] = None  # WDA's λ is for another utility
        chances = None if self.classifier is None else self.chances
        known = Knowledge(self.targets, self.weights, chances, crowd, self._voted.may_be_swayed)
        batches = self.candidates.choose(strategy, offered & ~labelled, known, Options.of(strategy, options))
        return batches, strategy

    def reshuffle(self, batches: pd.DataFrame, votes: int, rng: np.random.Generator) -> pd.DataFrame:
        """The items of some `batches` on new pages for each vote, each with likely and unlikely ones."""
        chances = self.chances[self.ids.get_indexer(batches["item"])]
        # With more classes, an item's likeliest class comes first and its probability second.
        order = chances[:, 1] if chances.shape[1] == 2 else chances.argmax(axis=1) + chances.max(axis=1)
        return reshuffled(batches, order, votes, rng)
