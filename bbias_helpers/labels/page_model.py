"""A model of yes/no votes in which the page matters: the classes of the other items, and the slot.

The log-odds of a yes are the worker's lean + the worker's skill × the item's evidence on this page. That is

    intercept + clarity × (±1, by the item's class) + spread × (noise that all the item's voters share)
    + context × (the share of the other items that are positive) + first × (whether any of them is)
    + fading × (±1) × (how far down the page it is) + drift × (how far down the page it is)

The classes are unknown, so EM alternates between `pass_messages` and a Newton step on those weights.
"""

from collections.abc import Callable, Iterable
from copy import copy
from functools import cache
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit

from ..paper.designs import members
from ..tables import codes, has, renumber
from .page_messages import pass_messages
from .vote_sums import vote_weights

LARGEST_PAGE = 20  # the work for a vote grows with the square of its page's size
CELLS_AT_ONCE = 400_000  # pages × size³
NOISE, NOISE_SHARES = np.sqrt(3) * np.array([-1, 0, 1]), np.array([1, 4, 1]) / 6  # Gauss–Hermite's points

# These were chosen on seeds below 20 of `tests.benchmarks.composition`.
# The normal priors of the intercept, clarity, spread, context, first, fading and drift.
PRIOR_MEAN, PRIOR_SD = np.array([0, 2, 1, 0, 0, 0, 0.0]), np.array([1, 0.5, 0.3, 2, 1, 1, 1])
LEAN_SD, SKILL_SD = 0.9, 0.4
EFFECTS = {"context": [3, 4], "slot": [5, 6]}  # the weights of each
LARGE = {"context": 2.0, "slot": 1.0}  # log-odds, from one end of an effect to the other
CLEAR = 3.0  # the log-likelihood that an effect must add
STEPS, PRIOR_ROUNDS = 5, 2
SCREENED = 3000  # answers. A large effect shows in a tenth as many


@cache
def _terms(k: int) -> np.ndarray:
    """(weight, slot, class, noise, positives among the others): what each weight multiplies."""
    down = np.linspace(-0.5, 0.5, k) * (k > 1)
    down, sign, noise, others = np.meshgrid(down, [-1, 1], NOISE, np.arange(k), indexing="ij")
    share, first = (others / max(k - 1, 1) - 0.3) * (k > 1), ((others > 0) - 0.7) * (k > 1)
    return np.stack([np.ones_like(down), sign, noise, share, first, sign * down, down])


class _Pages(NamedTuple):
    """Distinct pages of one size. A source is a worker in a slot, and a cell is a place on a page."""

    items: np.ndarray  # (place, pages)
    worker: np.ndarray  # of each source
    terms: np.ndarray  # (weight, slot, state and positives among the others)
    slot: np.ndarray  # of each source
    said: sparse.csr_array  # (cell, no or yes × source): how many votes


def _pages_of(table: pd.DataFrame, item: np.ndarray, worker: np.ndarray, label: np.ndarray) -> list[_Pages]:
    """Workers who saw the same items share a page here, whatever the order that each saw them in."""
    page, weight, found = codes(table, "batch", "worker"), vote_weights(item, worker), []
    shown = table["position"].to_numpy(float, na_value=0) if has(table, "position") else item
    order, size = np.lexsort([item, page]), np.bincount(page)[page]
    for k in np.unique(size):
        rows = order[size[order] == k].reshape(-1, k)
        slots = shown[rows].argsort(axis=1).argsort(axis=1)
        number = renumber(*item[rows].T)
        distinct = item[rows[np.unique(number, return_index=True)[1]]]
        at_once, terms = max(CELLS_AT_ONCE // k**3, 1), _terms(k).reshape(len(PRIOR_MEAN), k, -1)
        for first, part in zip(range(0, len(distinct), at_once), members(number // at_once), strict=True):
            items, votes = distinct[first : first + at_once].T, rows[part].ravel()
            cell = (np.arange(k) * items.shape[1] + number[part, None] - first).ravel()
            sources, source = np.unique(worker[votes] * k + slots[part].ravel(), return_inverse=True)
            where, shape = (cell, label[votes] * len(sources) + source), (items.size, 2 * len(sources))
            said = sparse.csr_array((weight[votes], where), shape)
            found.append(_Pages(items, sources // k, terms, sources % k, said))
    return found


class PageModel:
    """Over a judgments `table`, with its item, worker and class numbers. `gold` is 0, 1 or -1 by item.

    Attributes
    ----------
    effects : set of str
        Those of `EFFECTS` that the model has.
    weights : ndarray
    without_gold : ndarray
        Each item's chance of being positive, had its own gold been unknown.
    """

    def __init__(
        self, table: pd.DataFrame, item: np.ndarray, worker: np.ndarray, label: np.ndarray, gold: np.ndarray
    ) -> None:
        self._pages, self._gold = _pages_of(table, item, worker, label), gold
        self._messages = [np.zeros((2, len(NOISE), *pages.items.shape)) for pages in self._pages]
        self._heard = self._summed_messages()
        self._met = np.bincount(np.concatenate([pages.items.ravel() for pages in self._pages]))
        self.effects = {"context", "slot"} if has(table, "position") else {"context"}
        self.weights = PRIOR_MEAN
        self.lean = np.zeros(worker.max() + 1)
        self.skill = np.ones(worker.max() + 1)

    def with_effects(self, effects: Iterable[str]) -> Self:
        """A copy to fit further. Fitting replaces arrays and never writes into them."""
        other = copy(self)
        other.effects = set(effects)
        other.weights = np.where(other._free(), self.weights, 0)
        return other

    def _free(self) -> np.ndarray:
        left_out = [place for name in EFFECTS.keys() - self.effects for place in EFFECTS[name]]
        return ~np.isin(np.arange(len(PRIOR_MEAN)), left_out)

    def _log_odds(self, pages: _Pages) -> tuple[np.ndarray, np.ndarray]:
        """The evidence, and the log-odds of a yes: (source, state and positives among the others)."""
        evidence = np.tensordot(self.weights, pages.terms, 1)[pages.slot]
        return evidence, self.lean[pages.worker, None] + self.skill[pages.worker, None] * evidence

    def _summed_messages(self) -> np.ndarray:
        """(class, noise, item): the sum of the pages' messages."""
        items = np.concatenate([pages.items.ravel() for pages in self._pages])
        messages = np.hstack([message.reshape(2 * len(NOISE), -1) for message in self._messages])
        return np.stack([np.bincount(items, row) for row in messages]).reshape(2, len(NOISE), -1)

    def _update_items(self, prior: np.ndarray) -> list[np.ndarray]:
        """The E step. Returns the expected votes on each set of pages: (no or yes, source, state)."""
        prior = prior.clip(0.005, 0.995)
        shares = np.log(np.stack([1 - prior, prior])[:, None] * NOISE_SHARES[:, None])
        with_gold = np.where(self._gold == np.array([1, 0])[:, None, None], -np.inf, shares)
        logs, messages, votes, log_likelihood = with_gold + self._heard, [], [], 0.0
        for pages, old in zip(self._pages, self._messages, strict=True):
            k, log_odds = len(pages.items), self._log_odds(pages)[1]
            likelihood = (pages.said @ _log_chances(log_odds)).T
            top = likelihood.max(axis=0)
            belief = _normalised(logs[..., pages.items] - old)[0]
            new, joint, fit = pass_messages(np.exp(likelihood - top).reshape(2, len(NOISE), k, k, -1), belief)
            # An item on several pages closes loops, which undamped messages would swing around.
            messages.append(np.where((self._met[pages.items] > 1) & old.any(), (old + new) / 2, new))
            log_likelihood += fit + top.sum() - np.log((belief * np.exp(messages[-1])).sum(axis=(0, 1))).sum()
            votes.append((pages.said.T @ joint.reshape(len(likelihood), -1).T).reshape(2, *log_odds.shape))
        self._messages = messages
        self._heard = heard = self._summed_messages()
        self.without_gold = _normalised(shares + heard)[0][1].sum(axis=0)
        departures = np.r_[(self.weights - PRIOR_MEAN) / PRIOR_SD, self.lean / LEAN_SD]
        penalty = (departures @ departures + (((self.skill - 1) / SKILL_SD) ** 2).sum()) / 2
        self.score = log_likelihood + _normalised(with_gold + heard)[1].sum() - penalty  # Bethe's estimate
        return votes

    def _residuals(self, pages: _Pages, votes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The evidence, the yeses less those expected, and their variance."""
        (evidence, log_odds), total = self._log_odds(pages), votes.sum(axis=0)
        p = expit(log_odds)
        return evidence, votes[1] - total * p, total * p * (1 - p)

    def _update_weights(self, votes: list[np.ndarray]) -> None:
        gradient, hessian = (PRIOR_MEAN - self.weights) / PRIOR_SD**2, np.diag(PRIOR_SD**-2)
        for pages, counted in zip(self._pages, votes, strict=True):
            _, residual, variance = self._residuals(pages, counted)
            in_slot, skill = pages.slot == np.arange(len(pages.items))[:, None], self.skill[pages.worker]
            terms = pages.terms.reshape(len(gradient), -1)
            gradient += terms @ (in_slot * skill @ residual).ravel()
            hessian += terms * (in_slot * skill**2 @ variance).ravel() @ terms.T
        free, step = self._free(), np.zeros(len(gradient))
        step[free] = np.linalg.solve(hessian[free][:, free], gradient[free])
        self.weights = self.weights + step.clip(-2, 2)

    def _update_workers(self, votes: list[np.ndarray]) -> None:
        sums = np.zeros((5, len(self.lean)))
        for pages, counted in zip(self._pages, votes, strict=True):
            x, residual, variance = self._residuals(pages, counted)
            parts = residual, residual * x, variance, variance * x, variance * x * x
            sums += [np.bincount(pages.worker, part.sum(axis=1), len(self.lean)) for part in parts]
        by_lean, by_skill = sums[0] - self.lean / LEAN_SD**2, sums[1] - (self.skill - 1) / SKILL_SD**2
        a, b, c = sums[2] + LEAN_SD**-2, sums[3], sums[4] + SKILL_SD**-2
        self.lean = self.lean + ((c * by_lean - b * by_skill) / (a * c - b * b)).clip(-1, 1)
        self.skill = self.skill + ((a * by_skill - b * by_lean) / (a * c - b * b)).clip(-0.5, 0.5)

    def climb(self, prior: np.ndarray, steps: int = STEPS) -> Self:
        """Some steps of EM, given each item's `prior` chance of being positive."""
        for _ in range(steps):
            votes = self._update_items(prior)
            self._update_weights(votes)
            self._update_workers(votes)
        return self

    def settle(self, prior: np.ndarray, steps: int = STEPS) -> Self:
        """`climb`, and then bring the posterior and the score up to date."""
        self.climb(prior, steps)
        self._update_items(prior)
        return self

    def large_effects(self, share: float = 1) -> set[str]:
        """Those that reach this `share` of `LARGE`.

        A pull toward the other items never counts: it is as likely to be alike items as the page.
        """
        context, slot = (self.weights[places] for places in EFFECTS.values())
        sizes = {"context": -context.sum(), "slot": np.abs(slot).max()}
        return {name for name in self.effects if sizes[name] > share * LARGE[name]}


def _log_chances(log_odds: np.ndarray) -> np.ndarray:
    """The log-probabilities of a no, and below them those of a yes."""
    no = -np.maximum(log_odds, 0) - np.log(1 + np.exp(-np.abs(log_odds)))
    return np.concatenate([no, no + log_odds])


def _normalised(logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The states' chances from their logs, and the log of what they summed to."""
    top = logs.max(axis=(0, 1))
    chances = np.exp(logs - top)
    total = chances.sum(axis=(0, 1))
    return chances / total, top + np.log(total)


def fit_page_model(
    table: pd.DataFrame,
    numbers: tuple[np.ndarray, np.ndarray, np.ndarray],
    gold: np.ndarray,
    prior: np.ndarray,
    prior_given: Callable[[np.ndarray], np.ndarray],
) -> PageModel | None:
    """The model with the effects that are both large and clear, or None if there is no such effect.

    Parameters
    ----------
    table : DataFrame
        Judgments.
    numbers : tuple of ndarray
        Each row's item, worker and class.
    gold, prior : ndarray
        By item: 0, 1 or -1 for none, and the chance of a positive before its votes.
    prior_given : callable
        A new prior from the model's chances, for a prior that was learned from the same votes.
    """
    page = codes(table, "batch", "worker")
    if not 1 < np.bincount(page).max() <= LARGEST_PAGE:
        return None
    # Most jobs have no large effect, and their last pages are enough to show that.
    item, worker, label = numbers
    last = np.isin(page, page[-SCREENED:])
    judged, renumbered = np.unique(item[last], return_inverse=True)
    model = PageModel(table[last], renumbered, worker[last], label[last], gold[judged]).climb(prior[judged])
    if not last.all() and model.large_effects(0.5):
        model = PageModel(table, *numbers, gold).climb(prior)
    effects = model.large_effects(0.5)  # an effect grows as the fit goes on
    if not effects:
        return None
    model = model.settle(prior, steps=0).with_effects(effects)
    for _ in range(PRIOR_ROUNDS):
        prior = prior_given(model.without_gold)
        model.settle(prior)
    large = model.large_effects()
    without = {name: model.with_effects(effects - {name}).settle(prior) for name in large}
    clear = {name for name, other in without.items() if model.score - other.score > CLEAR}
    return None if not clear else model if clear == effects else model.with_effects(clear).settle(prior)
