"""One job on its way to labels: fit the model, try what may help it, and check it against the votes."""

import numpy as np
import pandas as pd

from .. import tables
from ..paper import logistic
from . import additions, assignment, held_out
from .dawid_skene import DawidSkene


def winners(shares: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """The likeliest of `shares` (class, item). A tie goes to the class with most `votes`, then the first."""
    preference = np.argsort(-votes, kind="stable")
    return preference[shares[preference].round(9).argmax(axis=0)]


class Job:
    """Canonical judgments and their gold, as the model takes them. `notes` tell the user what was decided."""

    def __init__(self, table: pd.DataFrame, known: pd.Series) -> None:
        self.table, self.notes = table, list[str]()
        self.classes = tables.classes_of(table["label"], known, limit=tables.MAX_JUDGED_CLASSES)
        item, self.ids = pd.factorize(table["item"], sort=True)
        worker, self.names = pd.factorize(table["worker"], sort=True)
        self.truth = pd.Series(tables.class_codes(known, self.classes), known.index)
        label = tables.class_codes(table["label"], self.classes)
        gold = self.truth.reindex(self.ids, fill_value=-1).to_numpy()
        self.model = DawidSkene(item, worker, label, gold, max(len(self.classes), 2))
        self.basis = "majority"  # of the probabilities, or else "model" or "calibrated"

    def _classifier_inputs(self, features: pd.DataFrame) -> additions.Inputs | None:
        unjudged = self.truth.drop(self.ids, errors="ignore")
        matrix = tables.feature_matrix(features, self.ids.append(unjudged.index))
        if self.model.m > tables.MAX_CLASSES:
            self.notes.append(f"The features were not used: they take up to {tables.MAX_CLASSES} classes.")
            return None
        return logistic.design_matrix(matrix), unjudged.to_numpy()

    def _try_classifier(self, classifier: additions.Inputs) -> bool:
        changed = additions.with_classifier(self.model, *classifier)
        return self._adopt(changed, "features", additions.supported(changed, self.model))

    def _try_page_model(self, classifier: additions.Inputs, group: np.ndarray | None) -> bool:
        changed = additions.with_page_model(self.model, self.table, classifier, group)
        if changed is None or held_out.gold_gain(changed, self.model) < -1:
            return False
        self.notes.append("The labels are corrected for each item's page: that explains the votes better.")
        self.model = changed
        return True

    def _try_page_term(self) -> bool:
        page = tables.codes(self.table, "batch", "worker")
        changed = additions.with_page_term(self.model, page)
        helps = additions.page_term_helps(changed, self.model, page)
        return self._adopt(changed, "workers' other answers on a page", helps)

    def _adopt(self, changed: DawidSkene, what: str, helps: bool) -> bool:
        verdict = "were used: held-out answers show" if helps else "were not used: nothing held out shows"
        self.notes.append(f"The {what} {verdict} that they help.")
        self.model = changed if helps else self.model
        return helps

    def _plain(self, reason: str) -> np.ndarray:
        self.notes.append(f"The labels are a majority vote, because {reason}.")
        return held_out.vote_shares(self.model)

    def modelled(self, features: pd.DataFrame | None, page_term: bool, page_model: bool) -> np.ndarray:
        """The chance of each class, by the model with what helps it, or by the votes if they do better."""
        self.model.settle()
        if reason := assignment.obstacle(self.model):
            return self._plain(reason)
        by_votes = self.model
        classifier = None if features is None else self._classifier_inputs(features)
        with_features = classifier is not None and self._try_classifier(classifier)
        # A classifier learns from the votes, so it can agree with an error that the whole crowd shares.
        unproven = with_features and not held_out.matches_more_votes(self.model, by_votes)
        group = None
        if tables.has(self.table, "group"):
            row = np.empty(len(self.ids), dtype=int)
            row[self.model.item] = np.arange(len(self.table))
            group = tables.codes(self.table[["group"]].take(row), "group")
            self.model = additions.with_groups(self.model, group)
        modelled = page_model and classifier is not None and self._try_page_model(classifier, group)
        page_aware = modelled or (page_term and self._try_page_term())
        if held_out.loses_to_plurality(self.model, page_aware):
            return self._plain("it matched held-out answers better than the model")
        self.basis, posterior = "model", self.model.posterior
        if held_out.has_enough_gold(self.model):
            self.basis, posterior = "calibrated", held_out.calibrated(self.model)
            self.notes.append(f"The doubt is calibrated on {len(self.model.known):,} items with gold.")
        elif unproven:
            posterior = held_out.no_surer_than(posterior, by_votes.posterior)
        return posterior if with_features else held_out.with_unopposed_votes(posterior, self.model)

    def labels(self, posterior: np.ndarray) -> pd.DataFrame:
        model, classes = self.model, self.classes
        posterior = np.where(model.gold >= 0, model.posterior, posterior)[: len(classes)]
        posterior /= posterior.sum(axis=0)
        best = winners(posterior, model.tally[: len(classes)].sum(axis=1))
        labels = tables.label_table(posterior.T, best, classes, self.ids)
        if classes != [0, 1]:  # under this name it cannot be trained on as the probability of a yes
            labels = labels.rename(columns={"probability": "label_probability"})
        return labels.assign(doubt=1 - posterior.max(axis=0), votes=model.n_votes, from_gold=model.gold >= 0)
