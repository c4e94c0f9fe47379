"""What did the page cost in wrong labels, and what would another layout gain? Both need gold.

Both come from a parametric bootstrap, which keeps the job's items, pages and votes and draws new answers:

    P(yes) = (1 − lapse) × σ(the item's log-odds + shift) + lapse / (the number of classes)

An effect on yeses adds to the shift, and an effect on errors to the lapse rate. Each item's log-odds come
from their posterior, given its votes and its gold. A label is a majority vote. The harm is the difference in
wrong labels with the effects on and off, under the same random numbers. A remedy changes the exposures.

*Gold* is an item's known true label, and a *lapse* is an answer given at random. An answer's *exposure* to an
effect is how much of the cause it met, such as how positive the other items on its page were. The effect on
that answer is slope × exposure. A *remedy* is a change of layout, such as smaller pages. The *kinds* of
effect are "context", "previous", "position", "size" and "coupling".
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, softmax

from ..tables import renumber, totals
from .answers import Answers, first_rows, mean_by, shuffled_within
from .regression import Estimate

GRID = np.linspace(-6, 6, 25)  # of an item's log-odds
MOST_ANSWERS = 20_000  # a larger job is represented by a random sample of its items
HARM_DRAWS = 200  # simulated jobs behind the harm. With several classes, each gets a share of them
REMEDY_DRAWS = 60  # the same for each remedy
# The bootstrap is simpler than a crowd. This is the standard deviation of the log of its harm over the true
# one, from `benchmarks.effects replica` on jobs so large that little else is uncertain.
MODEL_ERROR = 0.25

Effects = dict[str, Estimate]  # by kind
# A scenario turns the effects as they were measured into others. `dict` is the one that changes nothing.
Scenario = Callable[[Effects], Effects]


class Harm(NamedTuple):
    """The majority-vote labels in 1,000 that the page made wrong, less those that it made right.

    Attributes
    ----------
    estimate : float
        The best guess. It is 0 if no effect was found.
    low, high : float
        The ends of its 95% interval.

    Examples
    --------
    >>> Harm(12.0, 4.5, 21.0).high
    21.0
    """

    estimate: float
    low: float
    high: float


class Remedy(NamedTuple):
    """What a change of layout would gain and cost."""

    gain: float  # fewer wrong labels per 1,000, or NaN without gold
    pages: int = 0  # how many more pages the same votes would take
    size: int = 0  # the page size to cut to, for the remedy "smaller pages"


def grid_posterior(log_likelihood: np.ndarray, prior: np.ndarray, steps: int) -> np.ndarray:
    """Return each item's posterior on a grid, after `steps` of EM have fitted the `prior` to all items.

    `log_likelihood` and the result have shape (items, grid), and `prior` has shape (grid,).
    """
    likelihood = softmax(log_likelihood, axis=1)
    for _ in range(steps):
        prior = prior * ((1 / (likelihood @ prior)) @ likelihood)
    return likelihood * prior / (likelihood @ prior)[:, None]


def draw_from(grid: np.ndarray, cumulative: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw a point of the `grid` for each item, from the running sums (items, grid) of its posterior."""
    return grid[(rng.random((len(cumulative), 1)) > cumulative[:, :-1]).sum(axis=1)]


def _shift_and_lapse(effects: Effects) -> tuple:
    """Add up a `Bootstrap`'s effects to each answer's extra log-odds and its lapse rate."""
    shift = sum(one.slope * one.exposure for one in effects.values() if one.measure == "yeses")
    lapse = sum(one.slope * one.exposure for one in effects.values() if one.measure != "yeses")
    return shift, np.clip(lapse, -1, 1)


class Bootstrap:
    """A simulator of the job's answers, for one class against the rest, under the measured `effects`.

    It keeps the answers that have gold, for a random sample of items with about MOST_ANSWERS answers. `item`
    numbers those items from 0, and `cumulative` has the running sums of each one's posterior on GRID.
    """

    def __init__(self, answers: Answers, effects: Effects, seed: int) -> None:
        item = answers.original_item
        order = np.random.default_rng(seed).permutation(item.max() + 1)
        n_chosen = np.bincount(item)[order].cumsum().searchsorted(MOST_ANSWERS, "right")
        used = np.isin(item, order[: max(n_chosen, 100)]) & np.isfinite(answers.gold)
        self.answers = answers[used]
        self.item = renumber(item[used])
        self.gold = mean_by(self.item, answers.gold[used])  # (items,)
        # How far a unit of log-odds moves the average answer.
        response = max(self._posterior(0, 0)[self.item].mean(axis=0) @ (expit(GRID) * expit(-GRID)), 0.01)
        # The effects are restated for the sample, with exposures in log-odds or in the lapse rate.
        self.effects = {}
        for kind, effect in effects.items():
            exposure, unseen, source = np.broadcast_arrays(effect.exposure, effect.unseen, effect.source)
            # How far lapses on every answer could raise the errors above those at no exposure.
            headroom = 1 - 1 / answers.n_classes - (answers.errors - effect.slope * exposure)[used].mean()
            unit = response if effect.measure == "yeses" else max(headroom, 0.1)
            self.effects[kind] = replace(
                effect,
                exposure=exposure[used] / unit,
                unseen=unseen[used] / unit,
                source=renumber(source[used]),
            )
        self.cumulative = self._posterior(*_shift_and_lapse(self.effects)).cumsum(axis=1)

    def _chance(self, logit: np.ndarray, shift: Any, lapse: Any) -> np.ndarray:
        """Return each answer's chance of a yes."""
        return np.clip((1 - lapse) * expit(logit + shift) + lapse / self.answers.n_classes, 1e-6, 1 - 1e-6)

    def _posterior(self, shift: Any, lapse: Any) -> np.ndarray:
        """Return each item's posterior (items, grid) without the page, under a prior for its gold class."""
        likelihoods = (abs(1 - self.answers.label - self._chance(logit, shift, lapse)) for logit in GRID)
        posterior = np.column_stack([np.bincount(self.item, np.log(one)) for one in likelihoods])
        # EM fits each gold class its own prior, starting from a normal curve with standard deviation 3.
        for members in (self.gold == 0, self.gold == 1):
            posterior[members] = grid_posterior(posterior[members], np.exp(-(GRID**2) / 18), steps=40)
        return posterior

    def wrong_labels(self, scenarios: list[Scenario], rng: np.random.Generator) -> list[float]:
        """Draw the items and the workers' luck once. Return each scenario's share of wrong majority labels.

        A tie is half wrong.
        """
        # The uniform noise spreads each draw over its step of the grid, which is 0.5 wide.
        logit = draw_from(GRID, self.cumulative, rng) + rng.uniform(-0.25, 0.25, len(self.gold))
        luck = rng.random(len(self.item))
        effects = {}
        for kind, one in self.effects.items():
            unseen = one.unseen * rng.normal(size=one.source.max() + 1)[one.source]
            effects[kind] = replace(one, exposure=one.exposure + unseen)
        shares = []
        for scenario in scenarios:
            yes = luck < self._chance(logit[self.item], *_shift_and_lapse(scenario(effects)))
            majority = (1 + np.sign(np.bincount(self.item, yes - 0.5))) / 2
            shares.append(abs(majority - self.gold).mean())
        return shares


def _added_errors(
    models: list[Bootstrap], scenarios: list[Scenario], n_draws: int, rng: np.random.Generator
) -> np.ndarray:
    """Return the wrong labels per 1,000 that each scenario has beyond the first: (scenarios - 1, draws)."""
    draws = range(n_draws // min(len(models), 5))
    wrong = np.sum([[model.wrong_labels(scenarios, rng) for _ in draws] for model in models], axis=0).T
    # With a model for each class, a wrong label counts twice: as a miss in one and a false yes in another.
    return 1000 * (wrong[1:] - wrong[0]) / min(len(models), 2)


def harm(models: list[Bootstrap], rng: np.random.Generator, *, found: bool) -> Harm:
    """Return the wrong labels in 1,000 that the `models` give with their effects, less those without.

    If no effect was `found`, the estimate and the low end are 0, and the high end is the most that an effect
    could have cost.
    """

    def redrawn(effects: Effects) -> Effects:
        """Draw each effect's slope from its own uncertainty."""
        return {kind: replace(one, slope=rng.normal(one.slope, one.error)) for kind, one in effects.items()}

    # The scenarios are: no effects, the effects as measured, and the effects with their slopes redrawn.
    measured, plausible = _added_errors(models, [lambda _: {}, dict, redrawn], HARM_DRAWS, rng)
    low, high = np.quantile(plausible * rng.lognormal(0, MODEL_ERROR, len(plausible)), [0.025, 0.975])
    estimate = measured.mean()
    ends = [estimate, min(low, estimate), max(high, estimate)] if found else [0, 0, max(high, 0)]
    return Harm(*(np.round(ends, 1) + 0.0).tolist())


def remedies(
    answers: Answers, models: list[Bootstrap], shown: Effects, rng: np.random.Generator
) -> dict[str, Remedy]:
    """Return, by name, the remedies that apply to the effects `shown`, whether or not they help.

    "shuffle" gives each vote a new order on the page, and "reshuffle" gives each vote new pages. "fixed
    pages" is the reverse, for comparison only: every vote on an item gets the same page. `shown` are the
    effects that the verdict reports. Without gold there are no `models`, and the gains are NaN.
    """

    def gain(kinds: Any, change: Callable) -> float:
        """Return the mean fall in wrong labels if these `kinds` had the exposure `change(exposure)`."""

        def remedied(effects: Effects) -> Effects:
            """Return the effects with `change` applied to the exposures of the `kinds`."""
            return effects | {
                kind: replace(one, exposure=change(one.exposure))
                for kind, one in effects.items()
                if kind in kinds
            }

        return _added_errors(models, [remedied, dict], REMEDY_DRAWS, rng).mean() if models else np.nan

    sample = models[0].answers if models else answers  # every class has the same one

    def shuffling(kinds: list[str], within: np.ndarray) -> Remedy:
        """Give each answer the exposure of a random one with the same key `within`."""
        return Remedy(gain(kinds, lambda exposure: exposure[shuffled_within(within, rng)]))

    found = {}
    # A new page or a new order for each vote can only help where an item has several.
    if np.median(np.bincount(answers.original_item)) > 1:
        fixed = [kind for kind in shown if shown[kind].fixed]
        of_order = [kind for kind in fixed if kind in ("previous", "position")]
        if of_order:
            found["shuffle"] = shuffling(of_order, sample.page)
        # Under a quota, an item that always shares its page with positives is always passed over.
        if "context" in fixed or ("coupling" in fixed and shown["coupling"].slope < 0):
            found["reshuffle"] = shuffling(fixed, sample.page_group)
        if models and "context" in shown and answers.page_group.any():
            found["reshuffle across groups"] = shuffling(["context", *fixed], np.zeros_like(sample.page))
        if models and not fixed and "size" not in shown:
            # On fixed pages, every vote on an item would have the exposure of its first.
            item = models[0].item
            first = first_rows(item)[item]
            found["fixed pages"] = Remedy(gain(shown, lambda exposure: exposure[first]))
    if "size" in shown and shown["size"].slope > 0:
        # Take the largest size that was tried and keeps three quarters of what the smallest would gain.
        sizes = answers.shown_size
        exposure = shown["size"].exposure
        is_usual = totals(sizes) >= min(0.05 * len(sizes), 100)
        best = int(sizes[is_usual & (exposure <= exposure.mean() / 4)].max(initial=sizes.min()))
        share = exposure[sizes == best][0] / exposure.max()
        capped = gain(["size"], lambda exposure: exposure.clip(max=share * exposure.max()))
        found["smaller pages"] = Remedy(capped, round((1 / np.minimum(sizes, best) - 1 / sizes).sum()), best)
    return found
