"""What the answers so far say: the training labels, the classifier's predictions and its quality."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .. import tables
from ..labels import classifier
from ..labels.aggregation import aggregate, winners
from .quality import FEWEST_CHECKED, Quality
from .settings import Settings


def codes_of(settings: Settings) -> list[Any]:
    """Stand-ins for the classes, so that an early no and yes of no/maybe/yes do not pass for 0 and 1."""
    m = len(settings.classes)
    return [0, 1] if m == 2 else [f"c{number:02d}" for number in range(m)]


def recoded(table: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    codes = dict(zip(settings.labels, codes_of(settings), strict=True))
    kind = "Int64" if len(codes) == 2 else "str"
    return table.assign(**{c: table[c].map(codes).astype(kind) for c in ("label", "gold") if c in table})


def class_shares(
    items: pd.DataFrame, features: pd.DataFrame | None, judgments: pd.DataFrame, settings: Settings
) -> pd.DataFrame:
    """The chance of each class, as `p_` columns, for the items that have gold or votes."""
    gold, codes = recoded(items, settings).set_index("item")["gold"].dropna(), codes_of(settings)
    shares = pd.DataFrame({f"p_{code}": gold == code for code in codes}, dtype=float)
    if not judgments.empty:
        coded, usable = recoded(judgments, settings), None if features is None else gold
        voted = aggregate(coded, features=features, gold=usable, page_term=len(codes) == 2)
        if len(codes) == 2:
            voted = voted.assign(p_0=1 - voted["probability"], p_1=voted["probability"])
        shares = shares.combine_first(voted.reindex(columns=shares.columns, fill_value=0.0))
    return shares


@dataclass
class State:
    """What a campaign knows from its answers so far. Votes on `reserved` items train nothing."""

    items: pd.DataFrame
    features: pd.DataFrame
    judgments: pd.DataFrame
    reserved: np.ndarray  # for each of the items
    settings: Settings

    def same_as(self, other: "State") -> bool:
        same_tables = self.features is other.features and self.judgments.equals(other.judgments)
        return (
            same_tables and np.array_equal(self.reserved, other.reserved) and self.settings == other.settings
        )

    @cached_property
    def training(self) -> pd.DataFrame:
        return self.judgments[~tables.among(self.judgments["item"], self.items["item"][self.reserved])]

    @cached_property
    def shares(self) -> pd.DataFrame:
        """What the classifier trains on."""
        return class_shares(self.items, self.features, self.training, self.settings)

    @property
    def has_classifier(self) -> bool:
        """One that has met a single class would call everything that class, and be sure of it."""
        return pd.concat([self.items["gold"], self.training["label"]]).nunique() > 1

    @cached_property
    def _design(self) -> np.ndarray:
        return classifier.design_matrix(tables.feature_matrix(self.features, self.items["item"]))

    def _predicted(self, shares: pd.DataFrame) -> np.ndarray:
        known = self._design[tables.places(shares.index, self.items["item"])]
        weights = classifier.fit(known, shares.to_numpy(), self.settings.regularization)
        return classifier.probabilities(self._design, weights)

    @cached_property
    def chances(self) -> np.ndarray:
        """(items, classes) by the classifier, or all alike until there is one."""
        m = len(self.settings.classes)
        return self._predicted(self.shares) if self.has_classifier else np.full((len(self.items), m), 1 / m)

    @cached_property
    def quality(self) -> dict[str, Quality]:
        """By class: the second of two, or each of more. Empty until the check sample has enough answers."""
        ids, judgments, settings = self.items["item"][self.reserved], self.judgments, self.settings
        checks = judgments[tables.among(judgments["item"], ids)]
        if not self.has_classifier or checks["item"].nunique() < FEWEST_CHECKED:
            return {}
        since = self.training.groupby("item")["round"].min().reindex(self.shares.index, fill_value=0)
        since[tables.among(since.index, self.items["item"][self.items["gold"].notna()])] = 0
        numbers = pd.Index(np.unique(since), name="round")
        scores = np.array(
            [self._predicted(self.shares[since <= number])[self.reserved] for number in numbers]
        )
        rounds = pd.DataFrame(
            {"votes": [(judgments["round"] <= number).sum() for number in numbers]}, numbers
        )
        rounds["trained"] = [(since <= number).sum() for number in numbers]
        tally = pd.crosstab(checks["item"], checks["label"]).reindex(index=ids, columns=settings.labels)
        tally = tally.fillna(0).to_numpy(dtype=int)
        judged = range(1 if len(settings.classes) == 2 else 0, len(settings.classes))
        return {
            settings.classes[c]: Quality(scores[..., c], rounds, tally[:, c], tally.sum(axis=1))
            for c in judged
        }

    @property
    def threshold(self) -> float | None:
        """The one for the wanted precision, if the check sample shows one."""
        if not (self.settings.wanted_precision and self.quality):
            return None
        return self.quality[self.settings.classes[1]].threshold_for(self.settings.wanted_precision)

    def all_labels(self) -> pd.DataFrame:
        """Every item's `label`, `probability`, `basis` and `votes`. The classifier fills in the pool."""
        table, settings, judgments, shares = (
            self.items.set_index("item"),
            self.settings,
            self.judgments,
            self.shares,
        )
        if len(self.training) < len(judgments):
            shares = shares.combine_first(class_shares(self.items, None, judgments, settings))
        p, known = shares.reindex(table.index).to_numpy(copy=True), tables.among(table.index, shares.index)
        if self.has_classifier:
            p[~known] = self.chances[~known]
        blank = np.isnan(p[:, 0])
        votes = judgments["label"].value_counts().reindex(settings.labels, fill_value=0).to_numpy(dtype=int)
        best, threshold = winners(p.T, votes), self.threshold
        if threshold is not None:
            best[~known] = p[~known, 1] > threshold
        label = pd.Series(np.array(settings.labels)[best], table.index)
        labels = pd.DataFrame({"label": label.astype(table["gold"].dtype).mask(blank)})
        if settings.labels == [0, 1]:
            labels["probability"] = p[:, 1]
        else:
            names = ["probability", *(f"p_{name}" for name in settings.labels)]
            labels[names] = np.c_[p[np.arange(len(p)), best], p]
        has_gold = table["gold"].notna()
        labels["basis"] = np.select([has_gold, known, blank], ["gold", "votes", "none"], "classifier")
        labels["votes"] = judgments["item"].value_counts().reindex(table.index, fill_value=0)
        return labels.round(4).join(table.drop(columns="gold"))
