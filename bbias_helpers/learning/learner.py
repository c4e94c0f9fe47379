"""One round of active learning: votes to training labels, labels to a classifier, and on to the next pages.

Experiments and campaigns both run this, so what a comparison measures is what a campaign does.
"""

from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from .. import tables
from ..labels import aggregate
from ..paper import FactorGraph, logistic
from ..paper.designs import batch_table
from ..tables import Classes
from .label_noise import reweighted
from .own_classifier import class_chances
from .own_strategy import Function, name_of
from .reshuffling import reshuffled
from .selection import resolve, select_batches

NO_JUDGMENTS = pd.DataFrame(columns=["batch", "worker", "item", "label"])


class Learner:
    """What is known from the answers so far.

    Parameters
    ----------
    features : DataFrame
        By item.
    gold : Series
        The starting labels, with an entry for every item that is to be scored. Most are missing.
    classes : Classes
    labels : {"majority", "workers", "model", "page"}
        How votes become training labels: by majority, as in the paper; by `aggregate`; by that with the
        classifier as prior; or by that with the page model, when VR also composes pages for the crowd.
    **options
        Those of `select_batches`. Its `regularization` or `classifier` also makes the predictions.
    """

    def __init__(
        self, features: pd.DataFrame, gold: pd.Series, classes: Classes, labels: str = "page", **options: Any
    ) -> None:
        self.features, self.ids, self.gold = features, gold.index, gold.dropna()
        self.classes, self.labels, self.options = classes, labels, options
        self.learn(NO_JUDGMENTS)

    def learn(self, judgments: pd.DataFrame) -> Self:
        """Take these as all the answers so far. They are worked through when a result is first read."""
        self.judgments = judgments
        for result in ("shares", "targets", "chances"):
            vars(self).pop(result, None)
        return self

    def shares_given(self, judgments: pd.DataFrame, *, with_prior: bool = True) -> pd.DataFrame:
        """The chance of each class, for the items that have gold or votes among these `judgments`."""
        stand_ins, gold = self.classes.stand_ins, self.classes.by_place(self.gold.to_frame("gold"))["gold"]
        shares = pd.DataFrame({f"p_{code}": gold == code for code in stand_ins}, dtype=float)
        if len(judgments):
            options: dict[str, Any] = {"page_term": self.labels == "page" and len(stand_ins) == 2}
            if with_prior and self.labels in ("model", "page"):
                options.update(features=self.features, gold=gold, page_model=options["page_term"])
            method = "majority" if self.labels == "majority" else "dawid-skene"
            voted = aggregate(self.classes.by_place(judgments), method=method, **options)
            if method == "majority":
                voted = pd.get_dummies(voted["label"], prefix="p", dtype=float)
            elif len(stand_ins) == 2:
                voted = voted.assign(p_0=1 - voted["probability"], p_1=voted["probability"])
            shares = shares.combine_first(voted.reindex(columns=shares.columns, fill_value=0.0))
        return shares.set_axis(self.classes.labels, axis=1)

    @cached_property
    def shares(self) -> pd.DataFrame:
        """The labels so far, as the chance of each class."""
        return self.shares_given(self.judgments)

    def targets_given(self, shares: pd.DataFrame) -> pd.DataFrame:
        """What a classifier trains on: how much each item of these `shares` counts for each class."""
        trusted = tables.among(shares.index, self.gold.index)
        # A classifier of the user's may see a class where our linear one sees only noise.
        if (
            self.labels not in ("model", "page")
            or trusted.all()
            or self.options.get("classifier") is not None
        ):
            return shares
        known = self._design[tables.places(shares.index, self.ids)]
        return pd.DataFrame(reweighted(known, shares.to_numpy(), trusted), shares.index, shares.columns)

    @cached_property
    def targets(self) -> pd.DataFrame:
        return self.targets_given(self.shares)

    @property
    def has_classifier(self) -> bool:
        """One that has met a single class would call everything that class, and be sure of it."""
        return len({*self.gold.unique(), *self.judgments["label"].unique()}) > 1

    @cached_property
    def _design(self) -> np.ndarray:
        return logistic.design_matrix(tables.feature_matrix(self.features, self.ids))

    def predicted(self, targets: pd.DataFrame) -> np.ndarray:
        """(items, classes): the probabilities from a classifier that is trained on these `targets`."""
        if (classifier := self.options.get("classifier")) is not None:
            return class_chances(classifier, self.features, targets, self.ids, self.options["seed"])
        known = self._design[tables.places(targets.index, self.ids)]
        weights = logistic.fit(known, targets.to_numpy(), self.options["regularization"])
        return logistic.probabilities(self._design, weights)

    @cached_property
    def chances(self) -> np.ndarray:
        """(items, classes) by the classifier, or all alike until there is one."""
        m = len(self.classes.labels)
        return self.predicted(self.targets) if self.has_classifier else np.full((len(self.ids), m), 1 / m)

    def select(
        self, items: pd.DataFrame, strategy: str | Function, **options: Any
    ) -> tuple[pd.DataFrame, str]:
        """The next batches from these `items`, and the name of the strategy that could be used for them."""
        m, options = len(self.classes.labels), self.options | options
        strategy = strategy if callable(strategy) else resolve(strategy, m)
        if items.empty:
            return batch_table(items, []), name_of(strategy)
        judgments = self.classes.by_place(self.judgments) if m == 2 else self.judgments
        if strategy == "VR":
            if self.labels == "page":
                options.setdefault("judgments", judgments)
        elif self.shares.empty and not callable(strategy):
            strategy = "RND"
        elif strategy == "WDA" and "crowd_model" not in options:
            if judgments["label"].nunique() < m:
                strategy = "DA"  # WDA without a crowd model, which needs answers of every class
            else:
                options["crowd_model"] = FactorGraph().fit(judgments, self.features)
        labels = self.shares.iloc[:, 1].rename(None) if m == 2 else self.shares.add_prefix("p_")
        return select_batches(items, self.features, labels, strategy=strategy, **options), name_of(strategy)

    def reshuffle(self, batches: pd.DataFrame, votes: int, rng: np.random.Generator) -> pd.DataFrame:
        """The items of some `batches` on new pages for each vote, each with likely and unlikely ones."""
        chances = self.chances[tables.places(batches["item"], self.ids)]
        # With more classes, an item's likeliest class comes first and its probability second.
        order = chances[:, 1] if chances.shape[1] == 2 else chances.argmax(axis=1) + chances.max(axis=1)
        return reshuffled(batches, order, votes, rng)
