"""What did the page cost in wrong labels, and what would another layout gain? Both need gold.

Both come from a parametric bootstrap, which keeps the job's items, pages and votes and draws new answers:

    P(yes) = (1 − lapse) × σ(the item's log-odds + shift) + lapse / (the number of classes)

An effect on yeses adds to the shift, and an effect on errors to the lapse rate. Each item's log-odds come
from their posterior, given its votes and its gold. A label is a majority vote. The harm is the difference in
wrong labels with the effects on and off, under the same random numbers. A remedy changes the exposures.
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
HARM_DRAWS = 200
REMEDY_DRAWS = 60
# The bootstrap is simpler than a crowd. This is the standard deviation of the log of its harm over the true
# one, from `benchmarks.effects replica` on jobs so large that little else is uncertain.
MODEL_ERROR = 0.25

Effects = dict[str, Estimate]  # by kind


class Harm(NamedTuple):
    """Majority labels per 1,000 that the page made wrong, less those it made right, with a 95% interval."""

    estimate: float
    low: float
    high: float


class Remedy(NamedTuple):
    """What a change of layout would gain and cost."""

    gain: float  # fewer wrong labels per 1,000, or NaN without gold
    pages: int = 0  # more pages
    size: int = 0  # the page size that it names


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


def _exposed_as(effect: Estimate, rows: np.ndarray, source: np.ndarray) -> Estimate:
    """Return the effect with the exposures of these `rows`, and a new `source` for what is unseen of them."""
    unseen = np.broadcast_to(effect.unseen, effect.exposure.shape)
    return replace(effect, exposure=effect.exposure[rows], unseen=unseen[rows], source=source)


class Bootstrap:
    """A model of one class against the rest, on a sample of the `answers` that have gold."""

    def __init__(self, answers: Answers, effects: Effects, seed: int) -> None:
        item = answers.original_item
        order = np.random.default_rng(seed).permutation(item.max() + 1)
        n_chosen = np.bincount(item)[order].cumsum().searchsorted(MOST_ANSWERS, "right")
        used = np.isin(item, order[: max(n_chosen, 100)]) & np.isfinite(answers.gold)
        self.used = used
        self.label = answers.label[used]
        self.n_classes = answers.n_classes
        self.item = renumber(item[used])
        self.gold = mean_by(self.item, answers.gold[used])  # (items,)
        self.effects = {}
        for kind, effect in effects.items():
            source = answers.row if effect.source is None else effect.source
            self.effects[kind] = _exposed_as(effect, used, renumber(source[used]))
        # How far a unit of log-odds moves the average answer.
        self.response = max(
            self._posterior(0, 0)[self.item].mean(axis=0) @ (expit(GRID) * expit(-GRID)), 0.01
        )
        self.cumulative = self._posterior(*self._shift_and_lapse(self.effects)).cumsum(axis=1)

    def _shift_and_lapse(self, effects: Effects, rng: Any = None) -> tuple:
        """Return each answer's extra log-odds and its lapse rate. An `rng` draws the unseen exposure too."""
        shift: Any = 0
        lapse: Any = 0
        for effect in effects.values():
            if effect.measure == "yeses":
                unseen = effect.unseen * rng.normal(size=effect.source.max() + 1)[effect.source] if rng else 0
                shift += effect.slope.value * (effect.exposure + unseen) / self.response
            else:
                # How far lapses on every answer could raise the errors.
                headroom = max(1 - 1 / self.n_classes - effect.baseline, 0.1)
                lapse += effect.slope.value * effect.exposure / headroom
        return shift, np.clip(lapse, -1, 1)

    def _chance(self, logit: np.ndarray, shift: Any, lapse: Any) -> np.ndarray:
        """Return each answer's chance of a yes."""
        return np.clip((1 - lapse) * expit(logit + shift) + lapse / self.n_classes, 1e-6, 1 - 1e-6)

    def _posterior(self, shift: Any, lapse: Any) -> np.ndarray:
        """Return each item's posterior (items, grid) without the page, under a prior for its gold class."""
        likelihoods = (abs(1 - self.label - self._chance(logit, shift, lapse)) for logit in GRID)
        posterior = np.column_stack([np.bincount(self.item, np.log(one)) for one in likelihoods])
        for members in (self.gold == 0, self.gold == 1):
            posterior[members] = grid_posterior(posterior[members], np.exp(-(GRID**2) / 18), steps=40)
        return posterior

    def draw(self, rng: np.random.Generator) -> Callable[[Effects], float]:
        """Draw the items and the workers' luck. Return a function from effects to wrong labels."""
        logit = draw_from(GRID, self.cumulative, rng) + rng.uniform(-0.25, 0.25, len(self.gold))
        luck = rng.random(len(self.item))

        def wrong(effects: Effects) -> float:
            """Return the wrong majority labels per 1,000. A tie is half wrong."""
            yes = luck < self._chance(logit[self.item], *self._shift_and_lapse(effects, rng))
            majority = (1 + np.sign(np.bincount(self.item, yes - 0.5))) / 2
            return 1000 * abs(majority - self.gold).mean()

        return wrong


def _class_weight(models: list[Bootstrap]) -> float:
    """Return what each class's wrong labels count for. With many classes, a wrong label is wrong in two."""
    return 1.0 if len(models) == 1 else 0.5


def harm(models: list[Bootstrap], rng: np.random.Generator, *, found: bool) -> Harm:
    """Compare the `models` with their effects and without. If none was `found`, the interval starts at 0."""
    n_draws = max(HARM_DRAWS // len(models), 40)
    estimate = 0.0
    plausible = np.zeros(n_draws)
    for model in models:
        for number in range(n_draws):
            wrong = model.draw(rng)
            without = wrong({})
            redrawn = {
                kind: replace(
                    one, slope=one.slope._replace(value=rng.normal(one.slope.value, one.slope.error))
                )
                for kind, one in model.effects.items()
            }
            plausible[number] += wrong(redrawn) - without
            if found:
                estimate += (wrong(model.effects) - without) / n_draws
    low, high = np.quantile(plausible * rng.lognormal(0, MODEL_ERROR, n_draws), [0.025, 0.975])
    ends = estimate, min(low, estimate) if found else 0, max(high, estimate)
    return Harm(*(round(float(_class_weight(models) * end), 1) + 0.0 for end in ends))


def remedies(
    answers: Answers, models: list[Bootstrap], shown: Effects, rng: np.random.Generator
) -> dict[str, Remedy]:
    """Return the remedies that apply to the effects `shown`, whether or not they help.

    Without `models`, which take gold, their gains are NaN.
    """

    def gain(change: Callable, kinds: Any) -> float:
        """Return the mean fall in wrong labels if `change(model, effect)` replaces these kinds of effect."""
        if not models:
            return np.nan
        n_draws = max(REMEDY_DRAWS // len(models), 8)
        total = 0.0
        for model in models:
            for _ in range(n_draws):
                wrong = model.draw(rng)
                before = wrong(model.effects)
                changed = {kind: change(model, one) for kind, one in model.effects.items() if kind in kinds}
                total += before - wrong(model.effects | changed)
        return _class_weight(models) * total / n_draws

    def shuffling(kinds: list[str], within: np.ndarray) -> Remedy:
        """Give each answer the exposure of a random one with the same key `within`."""

        def change(model: Bootstrap, effect: Estimate) -> Estimate:
            """Shuffle one effect's exposures."""
            rows = shuffled_within(within[model.used], rng)
            return _exposed_as(effect, rows, np.arange(len(rows)))

        return Remedy(gain(change, kinds))

    def kept_fixed(model: Bootstrap, effect: Estimate) -> Estimate:
        """Give every vote on an item the exposure of its first."""
        first = first_rows(model.item)[model.item]
        return _exposed_as(effect, first, effect.source[first])

    found = {}
    # A new page or a new order for each vote can only help where an item has several.
    if np.median(np.bincount(answers.original_item)) > 1:
        fixed = [kind for kind in shown if shown[kind].fixed]
        of_order = [kind for kind in fixed if kind in ("previous", "position")]
        if of_order:
            found["shuffle"] = shuffling(of_order, answers.page)
        # Under a quota, an item that always shares its page with positives is always passed over.
        if "context" in fixed or ("coupling" in fixed and shown["coupling"].slope.value < 0):
            found["reshuffle"] = shuffling(fixed, answers.page_group)
        if models and "context" in shown and answers.page_group.any():
            found["reshuffle across groups"] = shuffling(["context", *fixed], np.zeros_like(answers.page))
        if models and not fixed and "size" not in shown:
            found["fixed pages"] = Remedy(gain(kept_fixed, shown))
    if "size" in shown and shown["size"].slope.value > 0:
        # Take the largest size that was tried and keeps three quarters of what the smallest would gain.
        sizes = answers.shown_size
        exposure = shown["size"].exposure
        is_usual = totals(sizes) >= min(0.05 * len(sizes), 100)
        best = int(sizes[is_usual & (exposure <= exposure.mean() / 4)].max(initial=sizes.min()))
        cap = exposure[sizes == best][0]
        capped = gain(lambda _, effect: replace(effect, exposure=effect.exposure.clip(max=cap)), ["size"])
        found["smaller pages"] = Remedy(capped, round((1 / np.minimum(sizes, best) - 1 / sizes).sum()), best)
    return found
