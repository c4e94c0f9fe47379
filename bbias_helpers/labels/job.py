"""One job on its way to labels: fit the model, try what may help it, and check it against the votes."""

from typing import Any

import numpy as np
import pandas as pd

from .. import tables
from ..paper import logistic
from . import additions, assignment, held_out
from .accuracy import accuracies
from .blocs import Bloc, find_blocs, sources
from .dawid_skene import DawidSkene


def winners(shares: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """The likeliest of `shares` (class, item). A tie goes to the class with most `votes`, then the first."""
    preference = np.argsort(-votes, kind="stable")
    return preference[shares[preference].round(9).argmax(axis=0)]


class Job:
    """Canonical judgments and their gold, as the model takes them. `notes` tell the user what was decided."""

    def __init__(self, table: pd.DataFrame, known: pd.Series, classes: list[Any]) -> None:
        self.table, self.notes = table, list[str]()
        self.classes = classes
        item, self.ids = pd.factorize(table["item"], sort=True)
        self.worker, self.names = pd.factorize(table["worker"], sort=True)
        self.truth = pd.Series(tables.class_codes(known, self.classes), known.index)
        label = tables.class_codes(table["label"], self.classes)
        gold = self.truth.reindex(self.ids, fill_value=-1).to_numpy()
        self.unjudged = self.truth.drop(self.ids, errors="ignore")  # the gold of items with no vote
        self.known_ids = self.ids.append(self.unjudged.index)
        self.model = DawidSkene(item, self.worker, label, gold, max(len(self.classes), 2))
        self.plain, self.blocs, self.source = self.model, list[Bloc](), np.arange(len(self.names))
        self.used: set[str] = set()  # of the additions
        self.basis = "majority"  # of the probabilities, or else "model" or "calibrated"

    def _fit_workers(self) -> None:
        """Settle the model, with each bloc as one worker unless gold shows that its members are just good."""
        apart = self.model = self.plain.copy()
        if not (blocs := find_blocs(apart.item, apart.worker, apart.label)):
            return apart.settle()
        source = sources(blocs, len(self.names))
        merged = DawidSkene(apart.item, source[apart.worker], apart.label, apart.gold, apart.m)
        merged.settle()
        if held_out.has_enough_gold(apart.gold):
            apart.settle()
            if held_out.gold_gain(merged, apart) < -held_out.CLEARLY:
                return None
        self.model, self.blocs, self.source = merged, blocs, source

    def classifier_inputs(self, features: pd.DataFrame) -> additions.Inputs | None:
        """What a classifier on these features needs, or None if there are too many classes."""
        matrix = tables.feature_matrix(features, self.known_ids)
        if self.model.m > tables.MAX_CLASSES:
            self.notes.append(f"The features were not used: they take up to {tables.MAX_CLASSES} classes.")
            return None
        return additions.Inputs(logistic.design_matrix(matrix), self.unjudged.to_numpy(), {})

    def _try_classifier(self, classifier: additions.Inputs) -> bool:
        """Adopt it as the prior if it helps. Returns whether it was adopted with no clear gain in hits.

        A classifier learns from the votes, so it can agree with an error that the whole crowd shares.
        """
        changed = additions.with_classifier(self.model, classifier)
        gained = held_out.hits_gained(changed, self.model)
        helps = additions.supported(changed, self.model, gained.sum().round(9) >= 0)
        return (
            self._adopt(changed, "features", "features", helps) and held_out.z_of(gained) <= held_out.CLEARLY
        )

    def _try_page_model(self, classifier: additions.Inputs, group: np.ndarray | None) -> bool:
        changed = additions.with_page_model(self.model, self.table, classifier, group)
        if changed is None or held_out.gold_gain(changed, self.model) < -1:
            return False
        self.notes.append("The labels are corrected for each item's page: that explains the votes better.")
        self.model, self.used = changed, self.used | {"page model"}
        return True

    def _try_page_term(self) -> bool:
        page = tables.codes(self.table, "batch", "worker")
        changed = additions.with_page_term(self.model, page)
        helps = additions.page_term_helps(changed, self.model, page)
        return self._adopt(changed, "page term", "workers' other answers on a page", helps)

    def _adopt(self, changed: DawidSkene, name: str, what: str, helps: bool) -> bool:
        verdict = "were used: held-out answers show" if helps else "were not used: nothing held out shows"
        self.notes.append(f"The {what} {verdict} that they help.")
        if helps:
            self.model, self.used = changed, self.used | {name}
        return helps

    def _plain(self, reason: str) -> np.ndarray:
        self.notes.append(f"The labels are a majority vote, because {reason}.")
        return held_out.vote_shares(self.plain)

    def modelled(self, classifier: additions.Inputs | None, page_term: bool, page_model: bool) -> np.ndarray:
        """The chance of each class, by the model with what helps it, or by the votes if they do better."""
        if reason := assignment.obstacle(self.model):
            return self._plain(reason)
        self._fit_workers()
        by_votes = self.model
        unproven = classifier is not None and self._try_classifier(classifier)
        group = None
        if tables.has(self.table, "group"):
            row = np.empty(len(self.ids), dtype=int)
            row[self.model.item] = np.arange(len(self.table))
            group = tables.codes(self.table[["group"]].take(row), "group")
            self.model, self.used = additions.with_groups(self.model, group), self.used | {"groups"}
        modelled = page_model and classifier is not None and self._try_page_model(classifier, group)
        page_aware = modelled or (page_term and self._try_page_term())
        # A correction for the page or for a bloc is meant to depart from what most votes say.
        if held_out.loses_to_plurality(self.model, by_votes=not (page_aware or self.blocs)):
            return self._plain("it matched held-out answers better than the model")
        self.basis, posterior = "model", self.model.posterior
        gold = self.model.gold.copy()
        if len(self.model.known):
            gold[self.model.item[tables.on_test_questions(self.table)]] = -1
        if held_out.has_enough_gold(gold):
            self.basis, posterior = "calibrated", held_out.calibrated(self.model, gold)
            self.notes.append(f"The doubt is calibrated on {(gold >= 0).sum():,} items with gold.")
        elif unproven:
            posterior = held_out.no_surer_than(posterior, by_votes.posterior)
        return posterior if "features" in self.used else held_out.with_unopposed_votes(posterior, self.model)

    def labels(self, posterior: np.ndarray) -> pd.DataFrame:
        """The table of labels. Gold replaces the `posterior` of its items."""
        model, classes = self.model, self.classes
        votes, voted = model.tally[: len(classes)].sum(axis=1), posterior.copy()
        if self.basis != "majority":
            voted[:, model.known] = model.without_gold
            voted = held_out.with_unopposed_votes(voted, model)
        posterior = np.where(model.gold >= 0, model.posterior, posterior)[: len(classes)]
        posterior /= posterior.sum(axis=0)
        best = winners(posterior, votes)
        labels = tables.label_table(posterior.T, best, classes, self.ids)
        if classes != [0, 1]:  # under this name it cannot be trained on as the probability of a yes
            labels = labels.rename(columns={"probability": "label_probability"})
        by_votes = np.where(model.gold >= 0, winners(voted[: len(classes)], votes), best)
        return labels.assign(
            doubt=1 - posterior.max(axis=0),
            votes=model.n_votes,
            from_gold=model.gold >= 0,
            voted_label=pd.Index(classes).take(by_votes),
        )

    def workers(self) -> pd.DataFrame:
        """A row for each source of answers."""
        if self.model is self.plain:
            self._fit_workers()
        return accuracies(self.model, self.classes)
