"""What the answers so far say: the training labels, the classifier's predictions and its quality."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from .. import tables
from ..labels.majority import winners
from ..learning import Learner
from .quality import FEWEST_CHECKED, Quality, against_best_rival
from .settings import Settings

CLEARLY_RARER = 0.45  # of the items
NO_JUDGMENTS = pd.DataFrame(columns=["batch", "worker", "item", "label"])
SELECTING = ("k", "max_per_group", "solver", "regularization", "utility", "entropy_weight")


@dataclass
class State:
    """What a campaign knows from its answers so far. Votes on `held_out` items train nothing."""

    items: pd.DataFrame
    features: pd.DataFrame
    judgments: pd.DataFrame
    held_out: np.ndarray  # for each of the items
    family: np.ndarray  # likewise, and the same for near-copies
    settings: Settings

    def same_as(self, other: "State") -> bool:
        same_tables = self.features is other.features and self.judgments.equals(other.judgments)
        return (
            same_tables and np.array_equal(self.held_out, other.held_out) and self.settings == other.settings
        )

    @cached_property
    def training(self) -> pd.DataFrame:
        return self.judgments[~tables.among(self.judgments["item"], self.items["item"][self.held_out])]

    @cached_property
    def learner(self) -> Learner:
        options = {name: getattr(self.settings, name) for name in SELECTING}
        return Learner(self.items, self.features, self.settings.coding, **options).learn(self.training)

    @cached_property
    def measured(self) -> np.ndarray:
        """Whether each item stands for new ones: one of each held-out family that has trained nothing."""
        trained = self.family[self.learner.shares.any(axis=1)]
        unseen = self.held_out & ~np.isin(self.family, trained)
        checked = pd.Series(tables.among(self.items["item"], self.judgments["item"]))
        return checked.index.isin(checked[unseen].groupby(self.family[unseen]).idxmax())

    @cached_property
    def sought(self) -> int:
        """Of two classes, the place of the one that `wanted_precision` is for.

        That is `precision_for`, or else yes, or else the first if it is clearly the rarer.
        """
        settings = self.settings
        if settings.precision_for is not None:
            return settings.classes.index(str(settings.coding.name_of(settings.precision_for)))
        if settings.coding.binary or len(settings.classes) > 2 or not self.learner.has_classifier:
            return 1
        return int((self.learner.chances[:, 0] > 0.5).mean() >= CLEARLY_RARER)

    @cached_property
    def quality(self) -> dict[str, Quality]:
        """By class: the second of two and the `sought` one, or each of more. Empty with too few checks."""
        ids, judgments, settings = self.items["item"][self.measured], self.judgments, self.settings
        checks = judgments[tables.among(judgments["item"], ids)]
        if not self.learner.has_classifier or checks["item"].nunique() < FEWEST_CHECKED:
            return {}
        # The round since which each item has had a label.
        first_votes = self.training.groupby("item")["round"].min().reindex(self.items["item"])
        since = np.where(self.items["gold"].notna(), 0, first_votes.to_numpy(float, na_value=np.inf))
        numbers = pd.Index(np.unique(since[since < np.inf]).astype(int), name="round")
        scores = np.array([self.learner.chances_from(since <= number)[self.measured] for number in numbers])
        spent = [((judgments["round"] <= number).sum(), (since <= number).sum()) for number in numbers]
        rounds = pd.DataFrame(spent, numbers, ["votes", "trained"])
        tally = pd.crosstab(checks["item"], checks["label"]).reindex(index=ids, columns=settings.labels)
        tally = tally.fillna(0).to_numpy(dtype=int)
        judged = range(self.sought if len(settings.classes) == 2 else 0, len(settings.classes))
        return {
            settings.classes[c]: Quality(
                against_best_rival(scores, c), rounds, tally[:, c], tally.sum(axis=1)
            )
            for c in judged
        }

    @property
    def threshold(self) -> float | None:
        """For the second class: the one that the wanted precision calls for, once there are checks."""
        if not (self.settings.wanted_precision and self.quality):
            return None
        own = self.quality[self.settings.classes[self.sought]].threshold(self.settings.wanted_precision)
        return own if self.sought else round(1 - own, 8)

    def all_labels(self) -> pd.DataFrame:
        """Every item's `label`, `probability`, `basis` and `votes`. The classifier fills in the pool."""
        table, settings, judgments = self.items.set_index("item"), self.settings, self.judgments
        p = self.learner.shares.copy()
        if len(self.training) < len(judgments):
            untrained = ~p.any(axis=1)
            p[untrained] = self.learner.shares_by_votes(judgments)[untrained]
        known = p.any(axis=1)
        p[~known] = self.learner.chances[~known] if self.learner.has_classifier else np.nan
        blank = np.isnan(p[:, 0])
        votes = judgments["label"].value_counts().reindex(settings.labels, fill_value=0).to_numpy(dtype=int)
        best, threshold = winners(p.T, votes), self.threshold
        if threshold is not None:
            best[~known] = p[~known, 1] > threshold
        labels = tables.label_table(p, best, settings.labels, table.index)
        labels["label"] = labels["label"].astype(table["gold"].dtype).mask(blank)
        has_gold = table["gold"].notna()
        labels["basis"] = np.select([has_gold, known, blank], ["gold", "votes", "none"], "classifier")
        labels["votes"] = judgments["item"].value_counts().reindex(table.index, fill_value=0)
        return labels.round(4).join(table.drop(columns="gold"))
