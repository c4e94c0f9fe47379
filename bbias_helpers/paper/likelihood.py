"""The factor graph's log-likelihood and its derivatives, over pages of mixed sizes.

The parameter vector θ holds α (features × classes after the first), one intercept for each page size
and class after the first, and the free values of β, in that order.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from . import counts

IMPOSSIBLE = -1e4  # a logit that rules a class out


@dataclass
class Pages:
    """All pages of one size. Pages that hold the same items share a normaliser, computed once for the set."""

    labels: np.ndarray  # (pages, k) class numbers
    sets: np.ndarray  # (sets, k) item numbers
    set_of: np.ndarray  # (pages,)
    count_of: np.ndarray  # (pages,) entries of β
    basis: sparse.csr_array  # (count vectors, free values of β)

    @classmethod
    def of(cls, rows: np.ndarray, item: np.ndarray, label: np.ndarray, m: int, basis: Any) -> "Pages":
        shown = item[rows]
        order = np.lexsort(shown.T)
        new = np.r_[True, (np.diff(shown[order], axis=0) != 0).any(axis=1)]
        set_of = np.empty(len(rows), dtype=int)
        set_of[order] = new.cumsum() - 1
        return cls(label[rows], shown[order[new]], set_of, counts.count_index(label[rows], m), basis)


class Likelihood:
    def __init__(self, features: np.ndarray, sizes: list[Pages], m: int) -> None:
        self.features, self.sizes, self.m = features, sizes, m
        self.n_alpha = features.shape[1] * (m - 1)
        self.first_beta = self.n_alpha + len(sizes) * (m - 1)
        self.n_parameters = self.first_beta + sizes[0].basis.shape[1]
        self.repeats = [np.bincount(pages.set_of) for pages in sizes]
        self.observed_counts = [np.bincount(p.count_of, minlength=p.basis.shape[0]) for p in sizes]
        answers = [(pages.sets[pages.set_of], np.eye(m)[pages.labels]) for pages in sizes]
        self.observed = self._statistics(answers, self.observed_counts)

    def split(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        alpha, intercepts, beta = np.split(theta, [self.n_alpha, self.first_beta])
        return alpha.reshape(-1, self.m - 1), intercepts.reshape(-1, self.m - 1), beta

    def terms(self, theta: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each page size, the logits of its item sets and its β."""
        alpha, intercepts, beta = self.split(theta)
        scores = self.features @ alpha
        return [
            (counts.with_first_class(scores[pages.sets] + intercept), pages.basis @ beta)
            for pages, intercept in zip(self.sizes, intercepts, strict=True)
        ]

    def _statistics(
        self, answers: list[tuple[np.ndarray, np.ndarray]], histograms: list[np.ndarray]
    ) -> np.ndarray:
        """The paper's h over all pages, from each size's (items, answers by class) and count histogram."""
        by_item = np.zeros((len(self.features), self.m - 1))
        for item, weight in answers:
            for label in range(1, self.m):
                by_item[:, label - 1] += np.bincount(item.ravel(), weight[..., label].ravel(), len(by_item))
        by_size = [weight[..., 1:].sum(axis=(0, 1)) for _, weight in answers]
        by_count = sum(tally @ pages.basis for pages, tally in zip(self.sizes, histograms, strict=True))
        return np.concatenate([(self.features.T @ by_item).ravel(), *by_size, by_count])

    def value_and_gradient(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        value, answers, histograms = theta @ self.observed, [], []
        for pages, repeats, terms in zip(self.sizes, self.repeats, self.terms(theta), strict=True):
            inferred = counts.infer(*terms)
            value -= repeats @ inferred.log_normaliser
            answers.append((pages.sets, repeats[:, None, None] * inferred.marginals))
            histograms.append(repeats @ inferred.count_probabilities)
        return float(value), self.observed - self._statistics(answers, histograms)

    def _design(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """One size's features with a constant, and where α and that size's intercept lie in θ, by class."""
        design = np.column_stack([self.features, np.ones(len(self.features))])[self.sizes[index].sets]
        alpha, intercepts, _ = self.split(np.arange(self.n_parameters))
        return design, np.vstack([alpha, intercepts[index]])

    def information(self, theta: np.ndarray) -> np.ndarray:
        """Minus the Hessian: the covariance of h. Fixing each answer in turn gives the joint chances."""
        total, m = np.zeros((self.n_parameters,) * 2), self.m
        for index, (logits, beta) in enumerate(self.terms(theta)):
            pages, repeats, free = self.sizes[index], self.repeats[index], counts.infer(logits, beta)
            design, places = self._design(index)
            n, k, d = design.shape
            for label in range(1, m):
                with_answers, with_counts = np.empty((m, n, k, k)), np.empty((n, k, len(beta)))
                for slot in range(k):
                    fixed = logits.copy()
                    fixed[:, slot] = np.where(np.arange(m) == label, 0, IMPOSSIBLE)
                    given = counts.infer(fixed, beta)
                    weight = (repeats * free.marginals[:, slot, label])[:, None]
                    with_answers[:, :, slot] = weight * (given.marginals - free.marginals).transpose(2, 0, 1)
                    with_counts[:, slot] = weight * (given.count_probabilities - free.count_probabilities)
                flat, place = design.reshape(-1, d).T, places[:, label - 1]
                for other in range(1, m):
                    block = flat @ (with_answers[other] @ design).reshape(-1, d)
                    total[np.ix_(place, places[:, other - 1])] += block
                total[place, self.first_beta :] += flat @ with_counts.reshape(n * k, -1) @ pages.basis
            chance = free.count_probabilities
            covariance = np.diag(repeats @ chance) - chance.T @ (repeats[:, None] * chance)
            total[self.first_beta :, self.first_beta :] += pages.basis.T @ covariance @ pages.basis
        total[self.first_beta :, : self.first_beta] = total[: self.first_beta, self.first_beta :].T
        return total

    def page_scores(self, theta: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """Each page's gradient along the columns of `directions`, size after size."""
        scores = []
        for index, terms in enumerate(self.terms(theta)):
            pages, inferred = self.sizes[index], counts.infer(*terms)
            along_beta = pages.basis @ directions[self.first_beta :]
            score = along_beta[pages.count_of]
            score -= (inferred.count_probabilities @ along_beta)[pages.set_of]
            design, places = self._design(index)
            for label in range(1, self.m):
                residual = (pages.labels == label) - inferred.marginals[pages.set_of, :, label]
                for slot in range(design.shape[1]):
                    along_item = design[:, slot] @ directions[places[:, label - 1]]
                    score += residual[:, slot, None] * along_item[pages.set_of]
            scores.append(score)
        return np.concatenate(scores)
