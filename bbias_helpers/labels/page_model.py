"""A model of yes/no votes in which the page matters: the classes of the other items, and the slot.

The log-odds of a yes are the worker's bias + the worker's skill × the item's evidence on this page, which is

    intercept + clarity × (±1, by the item's class) + spread × (noise that all the item's voters share)
    + context × (the share of the other items that are positive) + first × (whether any of them is)
    + fading × (±1) × (how far down the page it is) + drift × (how far down the page it is).

These seven weights and the workers' terms have normal priors. The classes are unknown, so EM alternates
between belief propagation (`pass_messages`) and a Newton step on the weights and on the workers.

A state is an item's class, one of three levels of noise, and the number of positives among the page's other
items. A prior or a posterior is (2, items): the chances of a negative and of a positive.

A page is the items that one worker saw together, and a slot is a position on it. The "context" effect is the
weights `context` and `first`, and the "slot" effect is `fading` and `drift`. Gold is an item's known class.
EM is expectation-maximisation: its E step infers the states, and its M step fits the weights.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import expit, log_expit, logsumexp, softmax

from ..paper.designs import members
from ..tables import Votes, codes, has, indicators, renumber, totals
from .page_messages import pass_messages

LARGEST_PAGE = 20  # the work for a vote grows with the square of its page's size
CELLS_AT_ONCE = 400_000  # pages × size³
NOISE = np.sqrt(3) * np.array([-1, 0, 1])  # Gauss–Hermite's three points
NOISE_SHARES = np.array([1, 4, 1]) / 6

# These were chosen on seeds below 20 of `benchmarks.composition`.
# The next three are for the intercept, clarity, spread, context, first, fading and drift.
EFFECT_OF = ["", "", "", "context", "context", "slot", "slot"]
PRIOR_MEAN = np.array([0, 2, 1, 0, 0, 0, 0.0])
PRIOR_SD = np.array([1, 0.5, 0.3, 2, 1, 1, 1])
WORKER_SD = np.array([0.9, 0.4])  # of a worker's bias, and of their skill
LARGE = {"context": 2.0, "slot": 1.0}  # log-odds, from one end of an effect to the other
CLEAR = 3.0  # the log-likelihood that an effect must add
STEPS = 5
PRIOR_ROUNDS = 2
SCREENED = 3000  # answers. A large effect shows in a tenth as many


@cache
def _terms(k: int) -> np.ndarray:
    """Return what each weight multiplies on a page of k items, as (weights, slots, states)."""
    slots = np.linspace(-0.5, 0.5, k)
    down, sign, noise, others = np.meshgrid(slots, [-1, 1], NOISE, range(k), indexing="ij")
    # The constants 0.3 and 0.7 roughly centre these two terms.
    context = others / max(k - 1, 1) - 0.3
    first = (others > 0) - 0.7
    terms = np.stack([np.ones_like(down), sign, noise, context, first, sign * down, down])
    if k == 1:  # an item that is alone has neither context nor slot
        terms[3:] = 0
    return terms.reshape(len(terms), k, -1)


class _Pages(NamedTuple):
    """Distinct pages of one size, with their votes.

    A source is one worker in one slot. A place is an item's rank by number among its page's items, which is
    the same for all workers, whatever the order in which they saw them.
    """

    items: np.ndarray  # (places, pages)
    worker: np.ndarray  # of each source
    slot: np.ndarray  # of each source
    # (weights, slots, states), from `_terms`.
    terms: np.ndarray
    said: sparse.csr_array  # (places × pages, no or yes × sources): how many votes


def _split_into_pages(votes: Votes) -> list[_Pages]:
    """Group the votes by page. Workers who saw the same items share one, in whatever order they saw them.

    Returns a `_Pages` for each page size, or several if one would take too much memory.
    """
    table = votes.table
    page = codes(table, "batch", "worker")
    shown = table["position"].to_numpy(float, na_value=0) if has(table, "position") else votes.item
    order = np.lexsort([votes.item, page])
    size = totals(page)[order]
    found = []
    for k in np.unique(size):
        of_this_size = order[size == k].reshape(-1, k)
        item_set = renumber(*votes.item[of_this_size].T)
        for part in members(item_set // (CELLS_AT_ONCE // k**3)):
            rows = of_this_size[part]
            _, first, number = np.unique(item_set[part], return_index=True, return_inverse=True)
            items = votes.item[rows[first]].T
            place = np.arange(k) * len(first) + number[:, None]
            slot = shown[rows].argsort().argsort()
            sources, source = np.unique(votes.worker[rows] * k + slot, return_inverse=True)
            answer = votes.label[rows] * len(sources) + source
            cells = votes.weight[rows].ravel(), (place.ravel(), answer.ravel())
            said = sparse.csr_array(cells, (items.size, 2 * len(sources)))
            found.append(_Pages(items, sources // k, sources % k, _terms(k), said))
    return found


class PageModel:
    """The model of one job.

    Parameters
    ----------
    votes : Votes
        Whose table has a `batch`, and perhaps a `position`.
    gold : ndarray
        By item: 0, 1, or -1 for none.

    Attributes
    ----------
    effects : set of str
        Which of "context" and "slot" the model has.
    weights : ndarray
        The seven weights of the evidence.
    workers : ndarray
        (workers, 2): each worker's bias, and their skill less 1.
    without_gold : ndarray
        The posterior, had each item's own gold been unknown.
    score : float
        Bethe's estimate of the log-likelihood, plus the log of the priors.
    """

    def __init__(self, votes: Votes, gold: np.ndarray) -> None:
        self._gold = gold
        self._pages = _split_into_pages(votes)
        self._item_of_place = indicators(np.concatenate([pages.items for pages in self._pages], axis=None))
        self._n_pages = self._item_of_place.sum(axis=0)
        # Messages are logs. Each page's are (class, noise, places, pages), and their sums are by item.
        self._messages = [np.zeros(1)] * len(self._pages)
        self._message_sums: Any = 0
        self.effects = {"context", "slot"} if has(votes.table, "position") else {"context"}
        self.weights = PRIOR_MEAN
        self.workers = np.zeros((len(votes.names), 2))

    def with_effects(self, effects: set[str]) -> Self:
        """Return a copy that has only these effects. Fitting replaces arrays and never writes into them."""
        other = copy(self)
        other.effects = effects
        other.weights = self.weights * other._is_free()
        return other

    def _is_free(self) -> np.ndarray:
        """Return whether each weight is fitted. Those of the effects that are left out stay at 0."""
        return np.isin(EFFECT_OF, ["", *self.effects])

    def _log_odds(self, pages: _Pages) -> tuple[np.ndarray, np.ndarray]:
        """Return the evidence and the log-odds of a yes, each as (sources, states)."""
        evidence = np.tensordot(self.weights, pages.terms, 1)[pages.slot]
        bias, extra_skill = self.workers[pages.worker].T[..., None]
        return evidence, bias + (1 + extra_skill) * evidence

    def _e_step(self, prior: np.ndarray) -> list[np.ndarray]:
        """Update the posterior and the score. Returns each `_Pages`' expected votes: (2, sources, states)."""
        log_prior = np.log(prior.clip(0.005, 0.995)[:, None] * NOISE_SHARES[:, None])
        # Gold rules out the other class: gold of 1 rules out class 0, and gold of 0 rules out class 1.
        with_gold = np.where(self._gold == [[[1]], [[0]]], -np.inf, log_prior)
        logs = with_gold + self._message_sums
        messages = []
        counts = []
        score = 0.0
        for pages, old in zip(self._pages, self._messages, strict=True):
            k = len(pages.items)
            _, log_odds = self._log_odds(pages)
            log_no = log_expit(-log_odds)
            log_likelihood = (pages.said @ np.vstack([log_no, log_no + log_odds])).T
            top = log_likelihood.max(axis=0)
            likelihood = np.exp(log_likelihood - top).reshape(2, len(NOISE), k, k, -1)
            belief = softmax(logs[..., pages.items] - old, axis=(0, 1))
            new, joint, fit = pass_messages(likelihood, belief)
            # An item on several pages closes loops, which undamped messages would swing around.
            new = np.where((self._n_pages[pages.items] > 1) & old.any(), (old + new) / 2, new)
            messages.append(new)
            score += fit + top.sum() - np.log((belief * np.exp(new)).sum(axis=(0, 1))).sum()
            counts.append((pages.said.T @ joint.reshape(-1, len(top)).T).reshape(2, *log_odds.shape))

        self._messages = messages
        by_place = np.hstack([message.reshape(2 * len(NOISE), -1) for message in messages])
        sums = (by_place @ self._item_of_place).reshape(logs.shape)
        self._message_sums = sums
        self.without_gold = softmax(log_prior + sums, axis=(0, 1)).sum(axis=1)
        score += logsumexp(with_gold + sums, axis=(0, 1)).sum()
        departures = np.append((self.weights - PRIOR_MEAN) / PRIOR_SD, self.workers / WORKER_SD)
        self.score = score - departures @ departures / 2
        return counts

    def _residuals(self, pages: _Pages, counts: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the evidence, the yeses less those expected, and their variance: (sources, states) each."""
        evidence, log_odds = self._log_odds(pages)
        p = expit(log_odds)
        expected = counts.sum(axis=0) * p
        return evidence, counts[1] - expected, expected * (1 - p)

    def _update_weights(self, counts: list[np.ndarray]) -> None:
        """Take the first half of the M step: a Newton step on the weights."""
        gradient = (PRIOR_MEAN - self.weights) / PRIOR_SD**2
        hessian = np.diag(PRIOR_SD**-2)
        for pages, counted in zip(self._pages, counts, strict=True):
            _, residual, variance = self._residuals(pages, counted)
            # (slots, sources): each source's skill, in the row of its slot.
            skill = np.eye(len(pages.items))[:, pages.slot] * (1 + self.workers[pages.worker, 1])
            terms = pages.terms.reshape(len(gradient), -1)
            gradient += terms @ (skill @ residual).ravel()
            hessian += terms * (skill**2 @ variance).ravel() @ terms.T
        free = self._is_free()
        self.weights = self.weights.copy()
        self.weights[free] += np.linalg.solve(hessian[free][:, free], gradient[free]).clip(-2, 2)

    def _update_workers(self, counts: list[np.ndarray]) -> None:
        """Take the second half of the M step: a Newton step on each worker's bias and skill."""
        gradient = -self.workers / WORKER_SD**2
        hessian = np.tile(np.diag(WORKER_SD**-2), (len(gradient), 1, 1))
        for pages, counted in zip(self._pages, counts, strict=True):
            evidence, residual, variance = self._residuals(pages, counted)
            design = np.stack([np.ones_like(evidence), evidence], axis=1)  # (sources, 2, states)
            np.add.at(gradient, pages.worker, np.einsum("sak,sk->sa", design, residual))
            np.add.at(hessian, pages.worker, design * variance[:, None] @ design.swapaxes(1, 2))
        step = np.linalg.solve(hessian, gradient[..., None])[..., 0]
        self.workers = self.workers + step.clip([-1, -0.5], [1, 0.5])

    def climb(self, prior: np.ndarray, steps: int = STEPS) -> Self:
        """Take some steps of EM under this `prior`. The posterior and the score then lag by one M step."""
        for _ in range(steps):
            counts = self._e_step(prior)
            self._update_weights(counts)
            self._update_workers(counts)
        return self

    def fit(self, prior: np.ndarray, steps: int = STEPS) -> Self:
        """Take some steps of EM, and then bring the posterior and the score up to date."""
        self.climb(prior, steps)._e_step(prior)
        return self

    def large_effects(self, share: float = 1) -> set[str]:
        """Return the names of the effects whose size is above this `share` of their limit in `LARGE`.

        The context counts only if positives beside an item make a yes less likely. The opposite pattern also
        arises when similar items are put on one page, so it is no evidence of an effect.
        """
        sizes = {"context": -self.weights[3:5].sum(), "slot": np.abs(self.weights[5:]).max()}
        return {name for name in self.effects if sizes[name] > share * LARGE[name]}


def fit_page_model(
    votes: Votes, gold: np.ndarray, prior: np.ndarray, prior_given: Callable[[np.ndarray], np.ndarray]
) -> PageModel | None:
    """Return the model with the effects that are both large and clear, or None if there is no such effect.

    Parameters
    ----------
    votes : Votes
    gold : ndarray
        By item: 0, 1, or -1 for none.
    prior : ndarray
        (2, items): the chance of each class before the item's votes.
    prior_given : callable
        Gives a new prior from the model's posterior, for a prior that was learned from the same votes.
    """
    page = codes(votes.table, "batch", "worker")
    if not 1 < np.bincount(page).max() <= LARGEST_PAGE:
        return None
    # Most jobs have no large effect, and their last pages are enough to show that.
    last = np.isin(page, page[-SCREENED:])
    judged, item = np.unique(votes.item[last], return_inverse=True)
    screened = replace(votes.only(last), item=item, table=votes.table[last])
    model = PageModel(screened, gold[judged]).climb(prior[:, judged])
    if not last.all() and model.large_effects(0.5):
        model = PageModel(votes, gold).climb(prior)
    effects = model.large_effects(0.5)  # an effect grows as the fit goes on
    if not effects:
        return None

    model = model.fit(prior, steps=0).with_effects(effects)
    for _ in range(PRIOR_ROUNDS):
        prior = prior_given(model.without_gold)
        model.fit(prior)
    clear = set()
    for name in model.large_effects():
        without = model.with_effects(effects - {name}).fit(prior)
        if model.score - without.score > CLEAR:
            clear.add(name)
    if not clear:
        return None
    return model if clear == effects else model.with_effects(clear).fit(prior)
