"""One job on its way to labels: fit the model, try what may help it, and check it against the votes."""

from typing import Any

import numpy as np
import pandas as pd

from .. import tables
from ..paper import logistic
from . import additions, doubt, held_out, obstacles
from .blocs import Bloc, find_blocs, sources
from .dawid_skene import DawidSkene


def winners(shares: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """The likeliest of `shares` (class, item). A tie goes to the class with most `votes`, then the first."""
    preference = np.argsort(-votes, kind="stable")
    likeliest = shares >= shares.max(axis=0) - 1e-9
    return preference[likeliest[preference].argmax(axis=0)]


class Job:
    """Canonical judgments and their gold, as the model takes them. `notes` tell the user what was decided."""

    def __init__(self, judgments: tables.Numbered, known: pd.Series, classes: list[Any]) -> None:
        self.table, item, self.ids, self.worker, self.names = judgments
        self.classes = classes
        self.notes: list[str] = []
        label = tables.class_codes(self.table["label"], self.classes)
        truth = pd.Series(tables.class_codes(known, self.classes), known.index)
        self.unjudged = truth[~truth.index.isin(self.ids)]  # the gold of items with no vote
        gold = np.append(truth, -1)[truth.index.get_indexer(self.ids)]
        self.model = DawidSkene(item, self.worker, label, gold, max(len(self.classes), 2))
        self.blocs: list[Bloc] = []
        self.used: set[str] = set()  # of the additions
        self.why_a_vote = ""
        self.basis = "majority"  # of the probabilities, or else "model" or "calibrated"

    def known_ids(self) -> pd.Index:
        """Of the judged items, and then of those with gold alone."""
        return self.ids.append(self.unjudged.index)

    def _obstacle(self) -> str:
        """Why the model would misjudge these workers, or a blank."""
        if len(self.names) == 2:
            return "there are two workers, and votes cannot tell which of them is right"
        if obstacles.sent_by_class(self.model):
            return "workers met different classes, which looks like a bias"
        if obstacles.differ_in_strictness(self.model):
            return "the workers differ mostly in how strict they are, and votes cannot tell who is right"
        self.blocs = find_blocs(self.model.item, self.worker, self.model.label)
        if not all(bloc.proven for bloc in self.blocs):
            return "votes cannot tell whether the workers who agree best are also right most often"
        return ""

    def _fit_workers(self) -> str:
        """Settle the model, with each bloc as one worker. Returns why all workers count alike, if they do.

        Gold that clearly sides with the plain model overrules both.
        """
        obstacle = self._obstacle()
        plain = self.model
        is_guarded = obstacle or self.blocs
        if not is_guarded or held_out.has_enough_gold(plain.gold):
            plain.settle()
        if is_guarded:
            source = sources(self.blocs, len(self.names))
            guarded = DawidSkene(
                plain.item, source[self.worker], plain.label, plain.gold, plain.m, bool(obstacle)
            )
            guarded.settle()
            if held_out.gold_gain(guarded, plain) > -held_out.CLEARLY:
                self.model = guarded
                return obstacle
        self.blocs = []
        return ""

    def classifier_inputs(self, features: pd.DataFrame) -> additions.Inputs | None:
        """What a classifier on these features needs, or None if there are too many classes."""
        matrix = tables.feature_matrix(features, self.known_ids())
        if self.model.m > tables.MAX_CLASSES:
            self.notes.append(f"The features were not used: they take up to {tables.MAX_CLASSES} classes.")
            return None
        return additions.Inputs(logistic.design_matrix(matrix), self.unjudged.to_numpy(), {})

    def _adopts_classifier_unproven(self, classifier: additions.Inputs) -> bool:
        """Adopt it as the prior if it helps. Returns whether it was adopted with no clear gain in hits.

        A classifier learns from the votes, so it can agree with an error that the whole crowd shares.
        """
        changed = additions.with_classifier(self.model, classifier)
        gains = held_out.vote_gains(changed, self.model)
        self._adopt_if(additions.supported(changed, self.model, gains), changed, "features", "features")
        return "features" in self.used and held_out.z_of(gains.hits) <= held_out.CLEARLY

    def _try_page_model(self, classifier: additions.Inputs, group: np.ndarray | None) -> None:
        changed = additions.with_page_model(self.model, self.table, classifier, group)
        if changed and held_out.gold_gain(changed, self.model) >= -1:
            self.notes.append(
                "The labels are corrected for each item's page: that explains the votes better."
            )
            self._adopt(changed, "page model")

    def _try_page_term(self) -> None:
        page = tables.codes(self.table, "batch", "worker")
        changed, pull = additions.with_page_term(self.model, page)
        helps = additions.page_term_helps(changed, self.model, page, pull)
        self._adopt_if(helps, changed, "page term", "workers' other answers on a page")

    def _adopt(self, changed: DawidSkene, name: str) -> None:
        self.model = changed
        self.used.add(name)

    def _adopt_if(self, helps: bool, changed: DawidSkene, name: str, what: str) -> None:
        verdict = "were used: held-out answers show" if helps else "were not used: nothing held out shows"
        self.notes.append(f"The {what} {verdict} that they help.")
        if helps:
            self._adopt(changed, name)

    def _plain(self, reason: str) -> np.ndarray:
        self.why_a_vote = f"The labels are a majority vote, because {reason}."
        self.notes.append(self.why_a_vote)
        return self.model.vote_shares()

    def modelled(self, classifier: additions.Inputs | None, page_term: bool, page_model: bool) -> np.ndarray:
        """The chance of each class without the item's gold, by the model with what helps it or by a vote."""
        obstacle = self._fit_workers()
        by_votes = self.model
        unproven = classifier is not None and self._adopts_classifier_unproven(classifier)
        group = None
        if tables.has(self.table, "group"):
            row = np.empty(len(self.ids), dtype=int)
            row[self.model.item] = np.arange(len(self.table))
            group = pd.factorize(self.table["group"].take(row), use_na_sentinel=False)[0]
            self._adopt(additions.with_groups(self.model, group), "groups")
        if page_model and classifier:
            self._try_page_model(classifier, group)
        if page_term and "page model" not in self.used:
            self._try_page_term()
        if obstacle and self.used <= {"groups"}:
            return self._plain(obstacle)
        if not self.blocs and held_out.loses_to_a_vote(self.model):
            return self._plain("it matched held-out answers better than the model")
        if obstacle:
            self.notes.append(f"All workers count alike, because {obstacle}.")
        self.basis = "model"
        posterior = self.model.without_gold
        gold = self.model.gold.copy()
        if gold.max() >= 0:
            gold[self.model.item[tables.on_test_questions(self.table)]] = -1
        if held_out.has_enough_gold(gold):
            self.basis = "calibrated"
            posterior = doubt.calibrated(posterior, gold)
            self.notes.append(f"The doubt is calibrated on {(gold >= 0).sum():,} items with gold.")
        elif unproven:
            posterior = doubt.no_surer_than(posterior, by_votes.without_gold)
        return posterior if "features" in self.used else doubt.toward_the_vote(posterior, self.model)

    def labels(self, posterior: np.ndarray) -> pd.DataFrame:
        """The table of labels. Gold replaces the `posterior` of its items."""
        model = self.model
        classes = self.classes
        votes = np.bincount(model.label, minlength=len(classes))
        by_votes = winners(posterior[: len(classes)], votes)
        posterior = model.with_gold(posterior)[: len(classes)]
        posterior = posterior / posterior.sum(axis=0)
        from_gold = model.gold >= 0
        best = np.where(from_gold, model.gold, by_votes)
        labels = tables.label_table(posterior.T, best, classes, self.ids)
        if classes != [0, 1]:  # under this name it cannot be trained on as the probability of a yes
            labels = labels.rename(columns={"probability": "label_probability"})
        return labels.assign(
            doubt=1 - posterior.max(axis=0),
            votes=model.n_votes,
            from_gold=from_gold,
            voted_label=pd.Index(classes).take(by_votes),
        )

    def upheld_blocs(self) -> list[Bloc]:
        """The blocs that remain once the workers are fitted, since gold can clear one."""
        self._fit_workers()
        return self.blocs
