"""What the answers so far say: the training labels, the classifier's predictions and its quality.

Held-out items are kept out of training, so that their votes can measure the classifier. Such an item is
checked once it has a vote. A family is a set of items that are near-copies of each other. A class's place is
its index in the setting `classes`. `learner.shares` is each item's label from gold or votes, and
`learner.chances` is the classifier's prediction. Both are probabilities, as (items, classes).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..labels.majority import winners
from ..learning import Learner
from ..tables import among, label_table
from .quality import FEWEST_CHECKED, Quality, against_best_rival
from .settings import CampaignSettings

CLEARLY_RARER = 0.45  # a class with a smaller share of the items than this is clearly the rarer
NO_JUDGMENTS = pd.DataFrame(columns=["batch", "worker", "item", "label"])
# The settings that `Learner` takes.
SELECTING = ("k", "max_per_group", "solver", "regularization", "utility", "entropy_weight")


@dataclass
class State:
    """What a campaign knows from its answers so far. Each result is computed when it is first read.

    Votes on `held_out` items train nothing.
    """

    items: pd.DataFrame
    features: pd.DataFrame
    judgments: pd.DataFrame
    held_out: np.ndarray  # for each of the items
    family: np.ndarray  # likewise, and the same for near-copies
    settings: CampaignSettings

    @cached_property
    def has_votes(self) -> np.ndarray:
        """(items,): whether each item has an answer."""
        return among(self.items["item"], self.judgments["item"])

    @cached_property
    def training(self) -> pd.DataFrame:
        """The judgments that the classifier learns from."""
        return self.judgments[~among(self.judgments["item"], self.items["item"][self.held_out])]

    @cached_property
    def learner(self) -> Learner:
        """The model of the workers and the classifier, fitted to gold and the `training` judgments."""
        options = {name: getattr(self.settings, name) for name in SELECTING}
        return Learner(self.items, self.features, self.settings.coding, **options).learn(self.training)

    @cached_property
    def measured(self) -> np.ndarray:
        """(items,): whether each item is one of the held-out items on which the classifier is measured.

        It need not have votes yet: check batches are drawn from those that have none. A near-copy of a
        training item would flatter the classifier, so its whole family is left out. Any other held-out family
        counts once, through its first item with votes, or else its first item.
        """
        trained = self.family[self.learner.shares.any(axis=1)]
        unseen = self.held_out & ~np.isin(self.family, trained)
        checked = pd.Series(self.has_votes)
        return checked.index.isin(checked[unseen].groupby(self.family[unseen]).idxmax())

    @cached_property
    def target(self) -> int:
        """Of two classes, the place (0 or 1) of the one that `wanted_precision` is for.

        That is the class that `precision_for` names. Without that setting it is the second class, unless the
        classes are other than no and yes, and the classifier gives the first to clearly fewer items.
        """
        settings = self.settings
        if settings.precision_for is not None:
            return settings.classes.index(str(settings.coding.name_of(settings.precision_for)))
        if settings.coding.binary or len(settings.classes) > 2 or not self.learner.has_classifier:
            return 1
        return int((self.learner.chances[:, 0] > 0.5).mean() >= CLEARLY_RARER)

    @property
    def target_name(self) -> str:
        """The name of the `target` class."""
        return self.settings.classes[self.target]

    @cached_property
    def quality(self) -> dict[str, Quality]:
        """The classifier's quality by class. It is empty until enough items are checked.

        Of two classes, the second and the `target` one are measured. Of more, each is.
        """
        if not self.learner.has_classifier or np.sum(self.measured & self.has_votes) < FEWEST_CHECKED:
            return {}
        items = self.items
        judgments = self.judgments
        classes = self.settings.classes

        # Refit the classifier as it was after each round. Gold has been a label since round 0.
        labelled_since = items["item"].map(self.training.groupby("item")["round"].min())
        labelled_since = labelled_since.mask(items["gold"].notna(), 0)
        numbers = pd.Index(np.unique(labelled_since.dropna()), int, name="round")
        rounds = pd.DataFrame(0, numbers, ["votes", "trained"])
        chances = []
        for number in numbers:
            is_labelled = labelled_since.to_numpy() <= number
            chances.append(self.learner.chances_from(is_labelled)[self.measured])
            rounds.loc[number] = [np.sum(judgments["round"] <= number), is_labelled.sum()]

        tally = judgments.value_counts(["item", "label"]).unstack()
        tally = tally.reindex(index=items["item"][self.measured], columns=self.settings.labels)
        tally = tally.fillna(0).to_numpy(int)  # (measured items, classes)
        return {
            classes[place]: Quality(
                against_best_rival(np.array(chances), place), rounds, tally[:, place], tally.sum(axis=1)
            )
            for place in range(self.target if len(classes) == 2 else 0, len(classes))
        }

    @property
    def target_threshold(self) -> float:
        """The probability above which an item gets the `target` class: by `wanted_precision`, or else 0.5."""
        if self.settings.wanted_precision and self.quality:
            return self.quality[self.target_name].threshold(self.settings.wanted_precision)
        return 0.5

    @property
    def threshold(self) -> float:
        """The `target_threshold`, as a probability of the second class."""
        return self.target_threshold if self.target else round(1 - self.target_threshold, 8)

    def all_labels(self) -> pd.DataFrame:
        """Return every item's `label`, `probability`, `basis` and `votes`. The classifier fills the gaps."""
        items = self.items.set_index("item")
        classes = self.settings.labels
        chances = self.learner.shares.copy()  # (items, classes), with zeros for an item that has no label
        if len(self.training) < len(self.judgments):
            is_untrained = ~chances.any(axis=1)
            chances[is_untrained] = self.learner.shares_by_votes(self.judgments)[is_untrained]
        is_predicted = ~chances.any(axis=1)
        chances[is_predicted] = self.learner.chances[is_predicted] if self.learner.has_classifier else np.nan
        is_blank = np.isnan(chances[:, 0])

        votes_by_class = self.judgments["label"].value_counts().reindex(classes, fill_value=0)
        best = winners(chances.T, votes_by_class.to_numpy(int))
        if self.settings.wanted_precision and self.quality:
            best[is_predicted] = chances[is_predicted, 1] > self.threshold
        labels = label_table(chances, best, classes, items.index)
        gold = items.pop("gold")
        labels["label"] = labels["label"].astype(gold.dtype).mask(is_blank)
        labels["basis"] = np.select(
            [gold.notna(), is_blank, is_predicted], ["gold", "none", "classifier"], "votes"
        )
        labels["votes"] = self.judgments["item"].value_counts().reindex(items.index, fill_value=0)
        return labels.round(4).join(items)
