"""Simulated crowds: workers who differ, answering pages with or without a page effect.

A batch is some items that are shown together, a page is a batch in front of one worker, and a slot is a place
on the page. A page effect is any way in which an answer depends on the rest of its page. β is one such
effect, from Zhuang and Young (2015): a log-weight on a page's answers for each number of yeses among them.

The example data and tests/test_frozen_numbers.py depend on the order of the random draws here, so keep it.
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import scipy

from .. import tables
from ..paper import counts
from ..tables import DataError, as_text, some
from ..tables.checks import NOT_NEGATIVE, RULES, check

Crowd = Callable[[pd.DataFrame, np.random.Generator], pd.DataFrame]

QUIZ_PAGES = 10  # of five items each
AMBIGUOUS_CLARITY = 0.3  # the share of `clarity` that an item has if it is marked `ambiguous`
DRIFT_CORRELATION = 0.95  # between one of a worker's pages and the next
GIBBS_SWEEPS = 20
BATCHES_AT_ONCE = 2000


def gibbs_sample(logits: np.ndarray, pair_weight: float, rng: np.random.Generator) -> np.ndarray:
    """Draw answers (pages, slots) from a factor graph that adds `pair_weight` for each two that disagree.

    `logits` is (pages, slots, classes). Each answer is drawn in turn given the others, so this takes any
    number of classes, which `counts.sample` does not.
    """
    _, k, n_classes = logits.shape
    one_hot = np.eye(n_classes)
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=2)
    for slot in list(range(k)) * GIBBS_SWEEPS if pair_weight else []:
        others = one_hot[np.delete(labels, slot, axis=1)].sum(axis=1)
        labels[:, slot] = (logits[:, slot] - pair_weight * others + rng.gumbel(size=others.shape)).argmax(1)
    return labels


@dataclass
class SimulatedCrowd:
    """A simulated crowd, which answers any batches of the items that have gold when you call it.

    A worker's log-odds of a yes are the worker's bias, plus the worker's skill times the item's evidence. The
    evidence is +`clarity` or −`clarity` by the item's gold, plus noise that all workers share. With more
    classes there is one such number for each class.

    Parameters
    ----------
    items : DataFrame
        The items, with `gold`. An item that is marked in a column `ambiguous` has 30% of the `clarity`.
    bias : str, default "none"
        The page effect. Below, s is `bias_strength`, and θ is an item's evidence.

        - "polarised" and "quota" are the paper's factor graph, with β = ∓s × (0, .4, .6, .6, .4, 0) on pages
          of five.
        - "ranking" workers mark a page's top few: a number between what they see and what they expect.
        - "assimilation" and "contrast" move θ by ±s × (the other items' mean θ, less all items' mean).
        - "previous" moves θ by −s/5 × (the θ of the item before, less all items' mean).
        - "position" fades θ down the page, to θ × exp(−s) in the last slot.
        - "size" multiplies θ by the page size to the power −s/4.
    bias_strength : float, default 1
        The strength of the page effect.
    votes : int, default 5
        The workers who answer each batch. A reshuffled batch, which has a `vote` number, gets one.
    n_workers : int, default 60
        The workers who apply.
    clarity : float, default 2
        A typical worker's log-odds of the right class against all the others, before any noise.
    leniency_sd : float, default 0.7
        The standard deviation of the workers' bias.
    skill_sd : float, default 0.35
        The standard deviation of the log of their skill.
    spammers : float, default 0.15
        The share of applicants who have no skill, and a wider bias.
    activity_sd : float, default 0
        The standard deviation of the log of how many pages a worker takes.
    difficulty_sd : float, default 1
        The standard deviation of the noise in an item's evidence.
    group_sd : float, default 0.5
        The standard deviation of the noise that a group's items share.
    drift_sd : float, default 0
        The standard deviation of a bias that wanders over a worker's pages, within a call.
    taste_sd : float, default 0
        The standard deviation of a worker's bias for one group, within a call.
    position_effect : float or tuple of float, default 0
        The log-odds of a yes in the last slot less the first. A tuple gives each slot's own, from the top.
    quiz : float, default 0.7
        The share of the answers on ten test pages that an applicant must get right.
    workers : DataFrame, optional
        Each applicant's `bias`, `skill` and `activity`, in place of random ones. It takes two classes.
    evidence : Series, optional
        Some items' evidence for a yes by item id, in place of ±`clarity`. It takes two classes.
    seed : int, default 0
        Fixes the workers and the items' evidence. The `rng` of a call draws who answers, and what.

    Examples
    --------
    >>> import numpy as np
    >>> import bbias_helpers as bb
    >>> items = bb.example_items(100)
    >>> crowd = bb.SimulatedCrowd(items, bias="ranking", votes=3)
    >>> judgments = crowd(bb.random_batches(items, n_batches=2), np.random.default_rng(0))
    >>> len(judgments)
    30
    """

    items: pd.DataFrame = field(repr=False)
    _: KW_ONLY
    bias: str = "none"
    bias_strength: float = 1.0
    votes: int = 5
    n_workers: int = 60
    clarity: float = 2.0
    leniency_sd: float = 0.7
    skill_sd: float = 0.35
    spammers: float = 0.15
    activity_sd: float = 0.0
    difficulty_sd: float = 1.0
    group_sd: float = 0.5
    drift_sd: float = 0.0
    taste_sd: float = 0.0
    position_effect: float | tuple[float, ...] = 0.0
    quiz: float = 0.7
    workers: pd.DataFrame | None = field(default=None, repr=False)
    evidence: pd.Series | None = field(default=None, repr=False)
    seed: int = 0

    def __post_init__(self) -> None:
        """Check the settings, and draw the items' evidence (items, classes) and the workers."""
        settings = {name: value for name, value in vars(self).items() if name in RULES}
        # `bias_strength` is checked apart, since `fitted_crowd` may set it above the notebooks' limit. It may
        # also be negative, to reverse one of the three effects that have no opposite among the `bias` names.
        strength = settings.pop("bias_strength")
        if self.bias in ("previous", "position", "size") and isinstance(strength, Real):
            strength = abs(strength)
        NOT_NEGATIVE.check("bias_strength", strength)
        if isinstance(self.position_effect, tuple):
            del settings["position_effect"]
        check(**settings)
        # The multiple of the standard β. Above 0 it favours mixed answers, and below 0 answers all alike.
        self._quota = {"polarised": -1, "quota": 1}.get(self.bias, 0) * self.bias_strength

        items = tables.as_items(self.items)
        if not tables.has(items, "gold"):
            raise DataError("A simulated crowd answers from gold, and no item has any. Add a `gold` column.")
        items = items.dropna(subset="gold")
        self.classes = tables.classes_of(items["gold"])
        n_classes = len(self.classes)
        if n_classes < 2:
            raise DataError("All the gold is of one class. A simulated crowd needs two classes.")
        if n_classes > 2 and (self.bias == "ranking" or self.evidence is not None):
            raise DataError("A ranking crowd marks yes or no, as does one with `evidence`. Use two classes.")
        self._ids = pd.Index(items["item"])
        self._gold = tables.class_codes(items["gold"], self.classes)
        self._groups = tables.group_codes(items)

        rng = np.random.default_rng(self.seed)
        clarity = self.clarity * np.where(tables.flags_in(items, "ambiguous"), AMBIGUOUS_CLARITY, 1)
        evidence = np.eye(n_classes)[self._gold] * (clarity + np.log(n_classes - 1))[:, None]
        if self.evidence is not None:
            given = tables.by_item(self.evidence, "evidence").reindex(self._ids)
            evidence[given.notna()] = counts.binary(given.dropna().to_numpy())
        evidence += self._noise(rng, self.difficulty_sd, len(items))
        group_sd = self.group_sd if tables.has(items, "group") else 0
        self._evidence = evidence + self._noise(rng, group_sd, self._groups.max() + 1)[self._groups]
        self._recruit(rng)

    def _noise(self, rng: np.random.Generator, sd: float, n: int) -> np.ndarray:
        """Draw (n, classes) numbers, such that the difference between two classes has this `sd`."""
        return rng.normal(0, sd / np.sqrt(2), (n, len(self.classes)))

    def _recruit(self, rng: np.random.Generator) -> None:
        """Draw the applicants, and hire those who pass the entry quiz."""
        if self.workers is None:
            n = self.n_workers
            activity = 1
            is_spammer = rng.random(n) < self.spammers
            self._skill = np.where(is_spammer, 0, rng.lognormal(0, self.skill_sd, n))
            self._bias = self._noise(rng, self.leniency_sd, n) + is_spammer[:, None] * self._noise(rng, 1, n)
        else:
            n = len(self.workers)
            bias, self._skill, activity = self.workers[["bias", "skill", "activity"]].to_numpy().T
            self._bias = counts.binary(bias)
        self._names = pd.array([f"w{number:0{len(str(n))}d}" for number in range(1, n + 1)], dtype="str")
        self._activity = activity * rng.lognormal(0, self.activity_sd, n)
        quiz = np.tile(rng.integers(len(self._ids), size=(QUIZ_PAGES, 5)), (n, 1))
        logits = self._logits(np.arange(n).repeat(QUIZ_PAGES), self._evidence[quiz])
        is_right = self._answer(logits, rng) == self._gold[quiz]
        self._hired = np.flatnonzero(is_right.reshape(n, -1).mean(axis=1) >= self.quiz)
        if len(self._hired) < self.votes:
            raise DataError(
                f"{len(self._hired)} of {n} simulated workers passed the quiz, which is too few. "
                "Lower `votes` or `bias_strength`."
            )

    def _logits(self, worker: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        """Return the logits of each page's `worker` for its `evidence` (pages, slots, classes)."""
        return self._bias[worker, None] + self._skill[worker, None, None] * evidence

    def _on_pages(self, evidence: np.ndarray) -> np.ndarray:
        """Change the `evidence` (pages, slots, classes) to how it looks on the page, and return it."""
        k = evidence.shape[1]
        strength = self.bias_strength
        unusual = evidence - self._evidence.mean(axis=0)
        others = (unusual.sum(axis=1, keepdims=True) - unusual) / max(k - 1, 1)
        if self.bias == "assimilation":
            evidence += strength * others
        elif self.bias == "contrast":
            evidence -= strength * others
        elif self.bias == "previous":
            evidence[:, 1:] -= strength / 5 * unusual[:, :-1]
        elif self.bias == "position":
            evidence *= np.exp(np.linspace(0, -strength, k))[:, None]
        elif self.bias == "size":
            evidence *= k ** (-strength / 4)
        return evidence

    def _by_slot(self, k: int) -> np.ndarray:
        """Return the extra log-odds of a yes in each slot of a page of k."""
        effect: Any = self.position_effect
        if not isinstance(effect, tuple):
            effect = -effect / 2, effect / 2
        return np.interp(np.linspace(0, len(effect) - 1, k), range(len(effect)), effect)

    def _answer(self, logits: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Draw the answers (pages, slots) from their `logits` (pages, slots, classes)."""
        n_pages, k, n_classes = logits.shape
        if counts.n_count_vectors(k, n_classes) > counts.MAX_COUNT_VECTORS:
            return gibbs_sample(logits, self._quota * counts.pair_weight(k), rng)
        if self.bias != "ranking":
            return counts.sample(logits, self.beta(k), rng)
        # A ranking worker says yes to the `marks` items that look most positive. That number lies between
        # how many look positive here and how many a page usually holds, and is rounded at random.
        impression = logits[..., 1] - logits[..., 0] + rng.logistic(size=(n_pages, k))
        habit = min(self.bias_strength / 2, 1) if k > 1 else 0  # the weight of what a page usually holds
        marks = (1 - habit) * (impression > 0).sum(axis=1) + habit * max(k * self._gold.mean(), 1)
        rank = (-impression).argsort().argsort()
        return (rank < np.floor(marks + rng.random(n_pages))[:, None]).astype(int)

    def _assign(self, team: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Draw `votes` different workers for each batch. Returns their numbers, one batch after another.

        `team` has each batch's team number, and the hired workers are divided among the teams in turn. A
        batch goes to outsiders only if its team is too small. Workers with a higher activity are drawn more
        often.
        """
        member_of = np.arange(len(self._hired)) % (team.max() + 1)
        chosen = []
        for start in range(0, len(team), BATCHES_AT_ONCE):
            is_outsider = team[start : start + BATCHES_AT_ONCE, None] != member_of
            wait = rng.exponential(size=is_outsider.shape) / self._activity[self._hired]
            wait[is_outsider] += wait.max()
            chosen.append(self._hired[wait.argsort()[:, : self.votes]])
        return np.vstack(chosen).ravel()

    def _drift(
        self, worker: np.ndarray, group: np.ndarray, minute: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Draw an extra bias for each page, as (pages, classes), from each page's worker, group and minute.

        It is the sum of the worker's bias for that group (`taste_sd`) and a bias that wanders with time
        (`drift_sd`). Both make a page's answers alike, although no item changes the answer to another.
        """
        drift = np.zeros_like(self._bias[worker])
        if self.taste_sd:
            pairs, pair = np.unique([worker, group], axis=1, return_inverse=True)
            drift += self._noise(rng, self.taste_sd, pairs.shape[1])[pair]
        for one in np.unique(worker) if self.drift_sd else ():
            pages = np.flatnonzero(worker == one)
            steps = self._noise(rng, self.drift_sd, len(pages))
            steps[1:] *= np.sqrt(1 - DRIFT_CORRELATION**2)
            in_time = pages[minute[pages].argsort()]
            drift[in_time] += scipy.signal.lfilter([1], [1, -DRIFT_CORRELATION], steps, axis=0)
        return drift

    def __call__(self, batches: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        """Answer some batches.

        Parameters
        ----------
        batches : DataFrame
            A row for each item to show, with `batch` and `item`, and perhaps `position`, `team` and `vote`.
        rng : numpy.random.Generator
            Draws who answers, and what.

        Returns
        -------
        DataFrame
            The judgments: the batches' rows for each `worker` who got them, with a `label` and a `time`.
        """
        shown = batches.drop(columns=["score", "worker"], errors="ignore")
        shown = shown.assign(batch=as_text(batches["batch"]), item=as_text(batches["item"]))
        if batches.empty:
            return shown.assign(worker="", label=0)
        item = self._ids.get_indexer(shown["item"])
        unknown = shown["item"].array[item < 0]
        if len(unknown):
            raise DataError(f"The simulated crowd cannot answer {some(unknown)}: it has no gold.")
        batch = pd.factorize(shown["batch"], sort=True)[0]
        order = np.lexsort([item, shown.get("position", item), batch])  # the rows, as the pages show them

        # A page is a batch in front of one worker. Its rows are a run in `order`.
        batch_size = np.bincount(batch)
        batch_start = batch_size.cumsum() - batch_size
        first_row = order[batch_start]
        teams = [column for column in shown if column in ("team", "vote")]
        team = tables.codes(batches, *teams) if teams else 0 * batch
        worker = self._assign(team[first_row], rng)
        of_batch, turn = divmod(np.arange(len(worker)), self.votes)
        if "vote" in shown:
            is_asked = (turn == 0) | shown["vote"].array.isna()[first_row[of_batch]]
            worker = worker[is_asked]
            of_batch = of_batch[is_asked]
        minute = rng.permutation(len(worker))
        drift = self._drift(worker, self._groups[item[first_row[of_batch]]], minute, rng)

        parts = []
        for k in np.unique(batch_size):
            pages = np.flatnonzero(batch_size[of_batch] == k)
            rows = order[batch_start[of_batch[pages], None] + np.arange(k)]
            evidence = self._on_pages(self._evidence[item[rows]])
            logits = self._logits(worker[pages], evidence) + drift[pages, None]
            if k > 1:
                logits[..., 1] += self._by_slot(k)
            parts.append((rows.ravel(), pages.repeat(k), self._answer(logits, rng).ravel()))
        row, page, label = map(np.concatenate, zip(*parts, strict=True))
        columns = [(name, values.array.take(row)) for name, values in shown.items()]
        columns.insert(1, ("worker", self._names.take(worker[page])))
        time = np.datetime64("2025-01-01T00:00:00") + 60 * minute[page]
        return pd.DataFrame(dict(columns, label=np.take(self.classes, label), time=time), copy=False)

    def beta(self, k: int) -> np.ndarray:
        """Give the β that is planted in the crowd.

        Parameters
        ----------
        k : int
            The page size.

        Returns
        -------
        ndarray
            With two classes, β for 0 to k yeses. It is 0 unless the `bias` is "polarised" or "quota".

        Examples
        --------
        >>> import bbias_helpers as bb
        >>> bb.SimulatedCrowd(bb.example_items(100), bias="quota").beta(5).round(1).tolist()
        [0.0, 0.4, 0.6, 0.6, 0.4, 0.0]
        """
        return self._quota * counts.bias_shape(k, len(self.classes))

    def describe(self) -> str:
        """Describe the crowd in two sentences, for a caption.

        Returns
        -------
        str

        Examples
        --------
        >>> import bbias_helpers as bb
        >>> bb.SimulatedCrowd(bb.example_items(100)).describe()
        'The crowd is simulated. It has the default workers, no page effect and 5 workers to a batch.'
        """
        workers = "the default workers" if self.workers is None else "workers fitted to your judgments"
        effect = f"a page effect ({self.bias}) of strength {self.bias_strength:.2g}"
        if self.bias == "none":
            effect = "yeses that depend on the slot" if self.position_effect else "no page effect"
        return f"The crowd is simulated. It has {workers}, {effect} and {self.votes} workers to a batch."
