"""Simulated crowds: workers who differ, answering pages with or without a page effect."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from numbers import Real

import numpy as np
import pandas as pd
import scipy

from .. import tables
from ..paper import counts
from ..tables import DataError, as_flags, as_items, as_text, codes, has, some
from ..tables.checks import NOT_NEGATIVE, RULES, check

Crowd = Callable[[pd.DataFrame, np.random.Generator], pd.DataFrame]

QUIZ_PAGES, QUIZ_PAGE_SIZE = 10, 5
AMBIGUOUS_CLARITY = 0.3
DRIFT_CORRELATION = 0.95
SWEEPS = 20


def gibbs_sample(logits: np.ndarray, pair_weight: float, rng: np.random.Generator) -> np.ndarray:
    """Like `counts.sample` where β adds `pair_weight` for each two answers that disagree, for any classes.

    Each answer is drawn in turn given the others, so nothing lists the count vectors.
    """
    one_hot = np.eye(logits.shape[2])
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=2)
    for slot in list(range(logits.shape[1])) * (SWEEPS if pair_weight else 0):
        others = one_hot[labels].sum(axis=1) - one_hot[labels[:, slot]]
        given_others = logits[:, slot] - pair_weight * others
        labels[:, slot] = (given_others + rng.gumbel(size=others.shape)).argmax(axis=1)
    return labels


@dataclass
class SimulatedCrowd:
    """A crowd `(batches, rng) -> judgments` that can answer any batch of the items that have gold.

    The log-odds of a yes are bias + skill × evidence. Bias and skill belong to the worker. An item's
    evidence is ±`clarity` by its gold (30% of that if the items mark it `ambiguous`) plus noise that
    every worker shares. With more classes there is one such logit for each class, and `clarity` is the
    log-odds of the right class against all the others together.

    `bias` sets the page effect. "polarised" and "quota" are the factor graph with
    β = ∓`bias_strength` × (0, .4, .6, .6, .4, 0) on pages of 5. "ranking" is no factor graph: workers rank
    the page and mark its top few, a number between what they saw and what they expect of a page.
    The other kinds change an item's evidence θ, for every worker alike. With s for `bias_strength`:

        "assimilation", "contrast"   θ ± s × (the other items' mean θ, less all items' mean)
        "previous"                   θ − s/5 × (the θ of the item before, less all items' mean)
        "position"                   θ × e^(−s) in the last slot, fading steadily from the first
        "size"                       θ × (page size)^(−s/4)

    A batch gets `votes` workers, or one if it was reshuffled and so has a `vote` number.
    `seed` fixes the workers and the items' evidence. The `rng` of a call draws who answers, and what.
    """

    items: pd.DataFrame = field(repr=False)
    _: KW_ONLY
    bias: str = "none"
    bias_strength: float = 1.0
    votes: int = 5
    n_workers: int = 60
    clarity: float = 2.0
    leniency_sd: float = 0.7  # of a worker's bias
    skill_sd: float = 0.35  # of a worker's log skill
    spammers: float = 0.15  # the share with no skill and a wider bias
    activity_sd: float = 0.0  # of the log of how many pages a worker takes
    difficulty_sd: float = 1.0  # of an item's evidence
    group_sd: float = 0.5  # of the evidence that a group's items share
    drift_sd: float = 0.0  # of a bias that wanders over a worker's pages within a call
    taste_sd: float = 0.0  # of a worker's bias for one group within a call
    # Log-odds of a yes in the last position less the first, or each position's own, from top to bottom.
    position_effect: float | tuple[float, ...] = 0.0
    quiz: float = 0.7  # the share of answers on ten test batches that a worker must get right
    workers: pd.DataFrame | None = field(default=None, repr=False)  # given `lean`, `skill`, `activity`
    evidence: pd.Series | None = field(default=None, repr=False)  # for a yes, by item, in place of ±`clarity`
    seed: int = 0

    def __post_init__(self) -> None:
        items = as_items(self.items)
        # A fitted strength may pass the notebooks' limit, or reverse an effect that has no named opposite.
        reversible = self.bias in ("previous", "position", "size") and isinstance(self.bias_strength, Real)
        NOT_NEGATIVE.check("bias_strength", abs(self.bias_strength) if reversible else self.bias_strength)
        own = {"bias_strength", *["position_effect"] * isinstance(self.position_effect, tuple)}
        check(**{name: value for name, value in vars(self).items() if name in RULES.keys() - own})
        if not has(items, "gold"):
            raise DataError("A simulated crowd answers from gold, and no item has any. Add a `gold` column.")
        items = items[items["gold"].notna()]
        self._ids = pd.Index(items["item"])
        self.classes = tables.classes_of(items["gold"])
        self._gold = tables.class_codes(items["gold"], self.classes)
        self._groups = tables.group_codes(items)
        if len(self.classes) < 2:
            raise DataError(f"All the gold is {some(self.classes)}. A simulated crowd needs two classes.")
        if self.bias == "ranking" and len(self.classes) > 2:
            raise DataError("A ranking crowd marks yes or no. Use two classes or another `bias`.")

        rng = np.random.default_rng(self.seed)
        ambiguous = as_flags(items["ambiguous"]) if "ambiguous" in items else False
        clarity = self.clarity * np.where(ambiguous, AMBIGUOUS_CLARITY, 1.0)
        clarity = clarity + np.log(len(self.classes) - 1)
        self._evidence = np.eye(len(self.classes))[self._gold] * np.reshape(clarity, (-1, 1))
        if self.evidence is not None:
            if len(self.classes) > 2:
                raise DataError("`evidence` is for a yes against a no. Use two classes, or leave it out.")
            given = tables.by_item(self.evidence, "evidence").dropna()
            given = given[tables.among(given.index, self._ids)]
            self._evidence[tables.places(given.index, self._ids)] = counts.binary(given.to_numpy(float))
        self._evidence += self._noise(rng, self.difficulty_sd, len(items))
        by_group = self._noise(rng, self.group_sd if has(items, "group") else 0, self._groups.max() + 1)
        self._evidence += by_group[self._groups]
        self._recruit(rng)

    def _noise(self, rng: np.random.Generator, sd: float, *shape: int) -> np.ndarray:
        """One draw for each class, such that the difference of two classes has this sd."""
        return rng.normal(0, sd / np.sqrt(2), (*shape, len(self.classes)))

    def _recruit(self, rng: np.random.Generator) -> None:
        """Draw the applicants, and keep those who pass the entry quiz."""
        if self.workers is None:
            n, workload = self.n_workers, 1
            spammer = rng.random(n) < self.spammers
            self._skill = np.where(spammer, 0, rng.lognormal(0, self.skill_sd, n))
            self._bias = self._noise(rng, self.leniency_sd, n) + spammer[:, None] * self._noise(rng, 1, n)
        else:
            n, workload = len(self.workers), self.workers["activity"].to_numpy()
            self._skill = self.workers["skill"].to_numpy()
            self._bias = counts.binary(self.workers["lean"].to_numpy())
        self._names = pd.array([f"w{number:0{len(str(n))}d}" for number in range(1, n + 1)], dtype="str")
        self._activity = rng.lognormal(0, self.activity_sd, n)
        self._activity *= workload
        quiz = np.tile(rng.integers(len(self._ids), size=(QUIZ_PAGES, QUIZ_PAGE_SIZE)), (n, 1))
        answers = self._answer(self._logits(np.repeat(np.arange(n), QUIZ_PAGES), self._evidence[quiz]), rng)
        score = (answers == self._gold[quiz]).reshape(n, -1).mean(axis=1)
        self._hired = np.flatnonzero(score >= self.quiz)
        if len(self._hired) < self.votes:
            passed = f"{len(self._hired)} of {n} simulated workers passed the quiz"
            raise DataError(f"{passed}, too few for {self.votes} votes. Lower `votes` or `bias_strength`.")

    def _logits(self, worker: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        return self._bias[worker, None] + self._skill[worker, None, None] * evidence

    def _on_pages(self, evidence: np.ndarray) -> np.ndarray:
        """The `evidence` (pages, slots, classes) as it looks in its place on the page."""
        k, strength = evidence.shape[1], self.bias_strength
        unusual = evidence - self._evidence.mean(axis=0)
        others = (unusual.sum(axis=1, keepdims=True) - unusual) / max(k - 1, 1)
        match self.bias:
            case "assimilation":
                return evidence + strength * others
            case "contrast":
                return evidence - strength * others
            case "previous":
                return evidence - strength / 5 * np.pad(unusual[:, :-1], [(0, 0), (1, 0), (0, 0)])
            case "position":
                return evidence * np.exp(-strength * np.linspace(0, 1, k))[:, None]
            case "size":
                return evidence * k ** (-strength / 4)
        return evidence

    def _by_slot(self, k: int) -> np.ndarray:
        """The extra log-odds of a yes in each slot of a page of k."""
        if not isinstance(self.position_effect, tuple):
            return self.position_effect * (np.arange(k) - (k - 1) / 2) / max(k - 1, 1)
        slots = np.linspace(0, 1, len(self.position_effect))
        return np.interp(np.linspace(0, 1, k), slots, self.position_effect) * (k > 1)

    def beta(self, k: int) -> np.ndarray:
        """The β planted on pages of k. It is 0 for a crowd that is unbiased or no factor graph."""
        return self._quota * counts.bias_shape(k, len(self.classes))

    def describe(self) -> str:
        """The crowd in two sentences, for a caption."""
        workers = "the default workers" if self.workers is None else "workers fitted to your judgments"
        effect = f"a page effect ({self.bias}) of strength {self.bias_strength:.2g}"
        if self.bias == "none":
            effect = "yeses that depend on the slot" if self.position_effect else "no page effect"
        return f"The crowd is simulated. It has {workers}, {effect} and {self.votes} workers to a batch."

    @property
    def _quota(self) -> float:
        """The strength of the quota, which is below 0 for a polarised crowd."""
        return {"polarised": -1, "quota": 1}.get(self.bias, 0) * self.bias_strength

    def _answer(self, logits: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        pages, k, m = logits.shape
        if counts.n_count_vectors(k, m) > counts.MAX_COUNT_VECTORS:
            return gibbs_sample(logits, self._quota * counts.pair_weight(k), rng)
        if self.bias != "ranking":
            return counts.sample(logits, self.beta(k), rng)
        impression = logits[..., 1] - logits[..., 0] + rng.logistic(size=(pages, k))
        habit = min(self.bias_strength / 2, 1) * (k > 1)
        marks = (1 - habit) * (impression > 0).sum(axis=1) + habit * max(k * self._gold.mean(), 1)
        rank = (-impression).argsort(axis=1).argsort(axis=1)
        return (rank < np.floor(marks + rng.random(pages))[:, None]).astype(int)

    def _assign(self, team: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """`votes` distinct workers for each batch, active ones more often, from its `team` first."""
        chosen, member_of = [], np.arange(len(self._hired)) % (team.max() + 1)
        for start in range(0, len(team), 2000):
            outsider = team[start : start + 2000, None] != member_of
            wait = rng.exponential(size=outsider.shape) / self._activity[self._hired]
            wait[outsider] += wait.max()
            chosen.append(np.argsort(wait, axis=1)[:, : self.votes].copy())
        return self._hired[np.concatenate(chosen)].ravel()

    def _drift(
        self, worker: np.ndarray, group: np.ndarray, minute: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Each page's extra bias from drift and from the page's group, neither of which is a page effect."""
        drift = np.zeros((len(worker), len(self.classes)))
        if self.taste_sd:
            pair = np.unique(worker * (group.max() + 1) + group, return_inverse=True)[1]
            drift += self._noise(rng, self.taste_sd, pair.max() + 1)[pair]
        for one in np.unique(worker) if self.drift_sd else ():
            pages = np.flatnonzero(worker == one)
            steps = self._noise(rng, self.drift_sd, len(pages))
            steps[1:] *= np.sqrt(1 - DRIFT_CORRELATION**2)
            wander = scipy.signal.lfilter([1], [1, -DRIFT_CORRELATION], steps, axis=0)
            drift[pages[minute[pages].argsort()]] += wander
        return drift

    def __call__(self, batches: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        shown = {name: values for name, values in batches.items() if name != "score"}
        shown |= {name: as_text(shown[name]) for name in ("batch", "item")}
        if batches.empty:
            return pd.DataFrame(shown).assign(worker="", label=0)
        item = self._ids.get_indexer(shown["item"])
        if (item < 0).any():
            raise DataError(
                f"The simulated crowd cannot answer {some(shown['item'][item < 0])}: it has no gold."
            )
        batch = pd.factorize(shown["batch"], sort=True)[0]
        position = shown["position"].to_numpy() if "position" in shown else item
        order = np.lexsort([item, position, batch])
        item = item[order]
        batch_size = np.bincount(batch)
        first = np.repeat(batch_size.cumsum() - batch_size, self.votes)
        size = np.repeat(batch_size, self.votes)
        teams = [column for column in shown if column in ("team", "vote")]
        team = codes(batches, *teams)[order] if teams else np.zeros(len(batches), dtype=int)
        worker = self._assign(team[first[:: self.votes]], rng)
        if "vote" in shown:
            asked = shown["vote"].isna().to_numpy()[order[first]] | (np.arange(len(first)) % self.votes == 0)
            first, size, worker = first[asked], size[asked], worker[asked]
        minute = rng.permutation(len(worker))
        drift = self._drift(worker, self._groups[item[first]], minute, rng)

        parts = []
        for k in np.unique(size):
            pages = np.flatnonzero(size == k)
            rows = first[pages, None] + np.arange(k)
            logits = (
                self._logits(worker[pages], self._on_pages(self._evidence[item[rows]])) + drift[pages, None]
            )
            logits[..., 1] += self._by_slot(k)
            parts.append((rows.ravel(), np.repeat(pages, k), self._answer(logits, rng).ravel()))
        row, page, label = map(np.concatenate, zip(*parts, strict=True))
        columns = [(name, values.array.take(order[row])) for name, values in shown.items()]
        columns.insert(1, ("worker", self._names.take(worker[page])))
        time = np.datetime64("2025-01-01T00:00:00") + minute[page].astype("timedelta64[m]")
        return pd.DataFrame(dict(columns, label=np.array(self.classes)[label], time=time), copy=False)
