"""From votes on classes to labels: fit the model, try what may help it, and check it against the votes.

Terms:

- The model is Dawid and Skene's, which weighs each worker by their estimated errors (`dawid_skene.py`).
- A posterior is the chance of each class for each item, as an array of (classes, items).
- Gold is an item's known class. In arrays, -1 stands for no gold.
- A bloc is a group of workers who agree too well to be independent (`blocs.py`).
- An obstacle is a reason why the model would misjudge the workers (`obstacles.py`).
- The classifier, the groups, the page term and the page model are further sources of evidence, which
  `additions.py` describes.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..paper import logistic
from ..tables import MAX_CLASSES, Votes, class_codes, feature_matrix, group_codes, has, on_test_questions
from .additions import (
    ClassifierPrior,
    is_supported,
    with_classifier,
    with_groups,
    with_page_model,
    with_page_term,
)
from .blocs import Bloc, find_blocs, sources
from .dawid_skene import DawidSkene
from .doubt import calibrated, no_surer_than, toward_the_vote
from .held_out import CLEARLY, gold_gain, has_enough_gold, loses_to_a_vote, vote_scores, z_score
from .majority import leads, vote_shares, winners
from .obstacles import differ_in_strictness, sent_by_class
from .result import Labels, table_of


class ClassAggregator:
    """Chooses and fits a model for one job, and keeps a record of what it decided.

    Parameters
    ----------
    votes : Votes
    known : Series
        The gold by item id. It may have items that nobody judged.
    classes : list
        Those of the votes and of the gold.

    Attributes
    ----------
    notes : list of str
        What was decided, for the user.
    basis, used, why_a_vote
        As in `Labels`.
    """

    basis = "majority"
    why_a_vote = ""

    def __init__(self, votes: Votes, known: pd.Series, classes: list[Any]) -> None:
        label = class_codes(votes.table["label"], classes)
        self.votes = replace(votes, label=label, n_classes=max(len(classes), 2))
        self.classes = classes
        truth = pd.Series(class_codes(known, classes), known.index)
        self.unjudged = truth[~truth.index.isin(votes.ids)]
        self.model = DawidSkene(self.votes, truth.reindex(votes.ids, fill_value=-1).to_numpy())
        self.notes: list[str] = []
        self.blocs: list[Bloc] = []
        self.used: set[str] = set()

    def known_ids(self) -> pd.Index:
        """Return the ids of the judged items, and then of those with gold alone."""
        return self.votes.ids.append(self.unjudged.index)

    def classifier_on(self, features: pd.DataFrame | None) -> ClassifierPrior | None:
        """Return a classifier on these features, or None if there are none or the classes are too many."""
        if features is None:
            return None
        matrix = feature_matrix(features, self.known_ids())
        if len(self.classes) > MAX_CLASSES:
            self.notes.append(f"The features were not used: they take up to {MAX_CLASSES} classes.")
            return None
        return ClassifierPrior(logistic.design_matrix(matrix), self.unjudged.to_numpy(), {})

    def _obstacle(self) -> str:
        """Return why the model would misjudge these workers, or a blank. This also looks for blocs."""
        if len(self.votes.names) == 2:
            return "there are two workers, and votes cannot tell which of them is right"
        if sent_by_class(self.model):
            return "workers met different classes, which looks like a bias"
        if differ_in_strictness(self.votes):
            return "the workers differ mostly in how strict they are, and votes cannot tell who is right"
        self.blocs = find_blocs(self.votes)
        if not all(bloc.proven for bloc in self.blocs):
            return "votes cannot tell whether the workers who agree best are also right most often"
        return ""

    def fit_workers(self) -> str:
        """Fit the model, and return the obstacle that made all workers count alike, or "" if there is none.

        Two precautions are taken: each proven bloc counts as one worker, and after an obstacle all workers
        share one confusion matrix. Both are dropped if the gold shows that the model is clearly better
        without them.
        """
        obstacle = self._obstacle()
        if obstacle or self.blocs:
            voters = self.votes.merged(sources(self.blocs, self.votes))
            cautious = DawidSkene(voters, self.model.gold, alike=bool(obstacle)).fit()
            if not has_enough_gold(cautious.gold) or gold_gain(cautious, self.model.fit()) > -CLEARLY:
                self.model = cautious
                return obstacle
            self.blocs = []
        else:
            self.model.fit()
        return ""

    def _adopt(self, changed: DawidSkene | None, name: str, what: str = "") -> None:
        """Make `changed` the current model and add `name` to `used`, unless `changed` is None.

        If `what` is given, such as "features", a note tells the user whether they were used.
        """
        if changed:
            self.model = changed
            self.used.add(name)
        if what:
            verdict = "used: held-out answers show" if changed else "not used: nothing held out shows"
            self.notes.append(f"The {what} were {verdict} that they help.")

    def _try_classifier(self, classifier: ClassifierPrior) -> bool:
        """Adopt the classifier's predictions as the items' prior, if held-out data show that they help.

        Returns True if they were adopted although the labels do not match clearly more held-out votes. The
        caller must then not let the classifier make the labels surer: it learns from the votes, so it can
        agree with an error that the whole crowd shares.
        """
        changed = with_classifier(self.model, classifier)
        gains = vote_scores(changed) - vote_scores(self.model)
        helps = is_supported(changed, self.model, gains)
        self._adopt(changed if helps else None, "features", "features")
        return helps and z_score(gains[1]) <= CLEARLY

    def _give_way(self, reason: str) -> np.ndarray:
        """Note why the labels are a majority vote, and return its shares."""
        self.why_a_vote = f"The labels are a majority vote, because {reason}."
        self.notes.append(self.why_a_vote)
        return vote_shares(self.votes)

    def posterior(self, classifier: ClassifierPrior | None, page_term: bool, page_model: bool) -> np.ndarray:
        """Return the chance of each class, had the item's own gold been unknown, as (classes, items).

        It comes from the model with whatever helps it, or from a majority vote if that is safer.

        `page_term` and `page_model` say whether to try those two additions. This also sets `basis`, `used`
        and `notes`.
        """
        table = self.votes.table
        obstacle = self.fit_workers()
        by_votes = self.model
        unproven = classifier and self._try_classifier(classifier)
        group = None
        if has(table, "group"):
            group = np.empty_like(by_votes.gold)
            group[self.votes.item] = group_codes(table)
            self._adopt(with_groups(self.model, group), "groups")
        if page_model and classifier:
            changed = with_page_model(self.model, classifier, group)
            # Keep the page model unless it does worse on the gold by more than one standard error.
            if changed and gold_gain(changed, self.model) >= -1:
                self.notes.append(
                    "The labels are corrected for each item's page: that explains the votes better."
                )
                self._adopt(changed, "page model")
        if page_term and "page model" not in self.used:
            self._adopt(with_page_term(self.model), "page term", "workers' other answers on a page")

        if obstacle and self.used <= {"groups"}:
            return self._give_way(obstacle)
        if not self.blocs and loses_to_a_vote(self.model):
            return self._give_way("it matched held-out answers better than the model")
        if obstacle:
            self.notes.append(f"All workers count alike, because {obstacle}.")

        self.basis = "model"
        posterior = self.model.without_gold
        gold = self.model.gold.copy()
        # Test questions are easier or harder than the other items, so their gold must not calibrate.
        if gold.max() >= 0:
            gold[self.votes.item[on_test_questions(table)]] = -1
        if has_enough_gold(gold):
            self.basis = "calibrated"
            posterior = calibrated(posterior, gold)
            self.notes.append(f"The doubt is calibrated on {(gold >= 0).sum():,} items with gold.")
        elif unproven:
            posterior = no_surer_than(posterior, by_votes.without_gold)
        return posterior if "features" in self.used else toward_the_vote(posterior, self.model.votes)

    def labels(self, posterior: np.ndarray) -> Labels:
        """Return `aggregate`'s table for this `posterior`, which gold replaces on its items."""
        m = len(self.classes)  # the model has two classes even if the job has one
        posterior = posterior[:m] / posterior[:m].sum(axis=0)
        voted = winners(posterior, np.bincount(self.votes.label, minlength=m))
        table = table_of(self.votes, self.classes, posterior, voted, self.model.gold)
        labels = Labels(
            table, self.notes, basis=self.basis, used=self.used, blocs=self.blocs, why_a_vote=self.why_a_vote
        )
        if self.basis == "majority":
            labels.n_ties = (leads(self.votes)[self.model.lacks_gold] == 0).sum()
        return labels
