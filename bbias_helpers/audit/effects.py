"""The audit: five kinds of page effect under one verdict, with their harm and what to do about it."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..intervals import LEVEL
from ..markup import Answer, Note, Skipped, paragraph, steps
from ..tables.checks import check
from ..tables.ratings import about_scales, is_rated
from . import advice, wording
from .decision import KINDS, STATUSES, Result, clearest_class, distinct, each_kind, judged, with_confounding
from .estimate import Estimate
from .harm import Harm, harm, shift
from .job import MOST_CLASSES, Job, as_jobs, canonical
from .remark import Remark
from .remedies import Remedy, remedies
from .replica import Replica
from .trial import WORTH_SHOWING, Trial, smallest_trial, trial_sheet


class PageEffects:
    """The result of `page_effects`. The harm and the advice are worked out when they are first read.

    `effects` has each kind's `status`, `effect`, 95% interval (`low`, `high`), `p_value` and `note`.
    `leading` names the kinds behind the verdict, the clearest first.
    """

    def __init__(self, table: pd.DataFrame, jobs: list[Job], level: float, seed: int) -> None:
        self.table, self._jobs, self.level, self._seed = table, jobs, level, seed
        self._job, self._results = jobs[0], each_kind(jobs, level)
        best = {kind: clearest_class(self._results[kind]) for kind in KINDS}
        self.estimates = with_confounding(
            {k: one for k, one in best.items() if isinstance(one, Estimate)}, level
        )
        significant = judged(self.estimates, level)
        self.estimates |= significant
        statuses = dict.fromkeys(KINDS, "not testable") | dict.fromkeys(self.estimates, "not found")
        statuses |= {kind: "suspected" if one.caveats else "found" for kind, one in significant.items()}
        self.verdict = min(statuses.values(), key=STATUSES.index)
        self.leading = [kind for kind in distinct(significant, level) if statuses[kind] == self.verdict]
        self.leading = self.leading or list(significant)[:1]
        self._shown = {kind: significant[kind] for kind in self.leading}
        rows = [self._row(kind, one, statuses[kind]) for kind, one in (best | self.estimates).items()]
        columns = ["status", "effect", "low", "high", "p_value", "note"]
        self.effects = pd.DataFrame(rows, pd.Index(KINDS, name="kind"), columns)

    def _row(self, kind: str, result: Estimate | Remark, status: str) -> tuple:
        if isinstance(result, Remark):
            return status, np.nan, np.nan, np.nan, np.nan, wording.say(result, job=self._job)
        numbers = np.round(result.job.unit * np.array([result.slope.value, *result.interval()]), 6) + 0.0
        note = wording.note(kind, result, status, alone=result.p_value < self.level)
        return status, *numbers, float(f"{result.p_value:.6g}"), note

    def by_class(self, kind: str) -> list[tuple[Job, Result]]:
        """Each class that was taken against the rest, with its estimate of this kind or why it has none."""
        return list(zip(self._jobs, self._results[kind], strict=False))

    @property
    def untested(self) -> dict[str, str]:
        """The kinds that could not be tested, and what each would need."""
        return self.effects["note"][self.effects["status"] == "not testable"].to_dict()

    def _replicas(self, best: dict[str, Estimate]) -> list[Replica]:
        """One for each class, with that class's own effects on yeses and the common ones on errors.

        Only gold can say which labels are wrong, so without it there are none.
        """
        if not (self._job.n_classes and self._job.has_gold):
            return []
        replicas = []
        for number, job in enumerate(self._jobs):
            estimates = {}
            for kind, estimate in best.items():
                own = self._results[kind][number] if estimate.measure == "yeses" else estimate
                if isinstance(own, Estimate) and own.measure == estimate.measure:
                    estimates[kind] = own
            replicas.append(Replica(job, estimates, np.random.default_rng(self._seed)))
        return replicas

    @cached_property
    def harm(self) -> Harm | None:
        """Labels per 1,000 that the effects shown made wrong, or None without gold.

        After "not found", `high` is the most that the page could have, and None unless all five were tested.
        """
        replicas = (
            self._replicas(self._shown or distinct(self.estimates, self.level))
            if self._shown or not self.untested
            else []
        )
        return (
            harm(replicas, np.random.default_rng([self._seed, 1]), found=bool(self._shown))
            if replicas
            else None
        )

    @property
    def _unsure(self) -> list[str]:
        """The kinds that were not found, but whose interval leaves room for an effect worth showing."""
        wide = [
            kind
            for kind, one in self.estimates.items()
            if np.ptp(one.interval()) > WORTH_SHOWING.get(kind, 50) / 50
        ]
        return [kind for kind in wide if self.effects.loc[kind, "status"] == "not found"]

    @property
    def too_small(self) -> bool:
        """Whether nothing was found, but a costly effect could have been missed."""
        return self.verdict == "not found" and bool(self._unsure)

    @cached_property
    def _remedies(self) -> dict[str, Remedy]:
        if not self._shown:
            return {}
        return remedies(
            self._job, self._replicas(self._shown), self._shown, np.random.default_rng([self._seed, 2])
        )

    @property
    def remedies(self) -> pd.DataFrame:
        """The numbers behind the advice, with remedies that would not help. `gain` is per 1,000 labels."""
        table = pd.DataFrame(self._remedies.values(), pd.Index(self._remedies, name="remedy"), Remedy._fields)
        return (
            table.drop(columns="number")
            .round(1)
            .assign(advised=table.index.isin(advice.advised(self._remedies)))
        )

    @cached_property
    def trial(self) -> Trial | None:
        """The smallest trial that would settle what this job leaves open."""
        if self._job.has_fixed_answers:
            return None  # a trial shows items alone, and one item cannot be ranked
        standing = distinct(self.estimates, self.level)
        suspected = [kind for kind in standing if self.effects.loc[kind, "status"] == "suspected"]
        return smallest_trial(
            self._job, [*suspected, *self.untested, *(self._unsure if self.too_small else [])]
        )

    @cached_property
    def advice(self) -> list[str]:
        """What to do, the most valuable first."""
        clear = self.verdict == "not found" and not self.untested and not self.too_small
        return advice.advice(self._job, self.verdict, self._shown, self._remedies, self.trial, clear=clear)

    @property
    def headline(self) -> str:
        return wording.headline(self.verdict, self._shown, self.too_small, [*self.estimates])

    @property
    def findings(self) -> list[str]:
        said = [] if self._job.n_classes else about_scales(self.table)
        said += [wording.effect(estimate) for estimate in self._shown.values()]
        said += dict.fromkeys(wording.say(*one.caveats) for one in self._shown.values() if one.caveats)
        if self._job.has_rounds:
            said.append(wording.say(Remark("rounds")))
        if self.verdict == "not testable" or self._job.has_fixed_answers:
            said.append(self.effects.loc["context", "note"])
        if len(self._jobs) == MOST_CLASSES < self._job.n_classes:
            said.append(
                wording.say(Remark("commonest classes", tested=MOST_CLASSES, classes=self._job.n_classes))
            )
        return said

    @property
    def cost(self) -> str:
        """The harm in words, or for ratings how far the leading effect moved them."""
        if self.harm:
            return wording.cost(self.verdict, self.harm)
        if not self._shown:
            return ""
        if self._job.n_classes:
            return wording.NO_GOLD
        return wording.cost_of_ratings(self.verdict, shift(self._shown[self.leading[0]]))

    @property
    def explanation(self) -> str:
        return " ".join(filter(None, [self.headline, *self.findings, self.cost]))

    def chart(self) -> pd.DataFrame:
        """The tested `effects`, each with its `measure` and a wider interval that holds for all at once."""
        rows = {}
        for kind, one in self.estimates.items():
            joint = one.slope.interval(self.level / len(self.estimates) / one.chosen_from)
            rows[kind] = one.measure, *one.job.unit * np.clip(joint, -1, 1)
        table = self.effects.join(
            pd.DataFrame(rows.values(), list(rows), ["measure", "joint_low", "joint_high"])
        )
        explained = self.estimates.keys() - distinct(self.estimates, self.level).keys()
        confounded = (
            table.index.isin(explained) & (table["status"] == "suspected") & ~table.index.isin(self.leading)
        )
        return table.assign(word=table["status"].mask(confounded, "confounded")).loc[[*self.estimates]]

    def profile(self, kind: str) -> pd.DataFrame | Skipped:
        """The data behind an effect: its measure's `rate` `at` each level of its cause, with an interval."""
        if kind not in self.estimates:
            return Skipped(self.effects.loc[kind, "note"])
        return self.estimates[kind].profile()

    def plot(self, kind: str | None = None) -> Any:
        """A figure of the effects that were tested, or of the data behind one `kind` if there is any."""
        from .. import plots  # slow to import

        if kind is None:
            return plots.effects(self.chart(), ratings=not self._job.n_classes)
        measure = self.estimates[kind].measure if kind in self.estimates else ""
        return plots.profile(self.profile(kind), kind, measure, ratings=not self._job.n_classes)

    def shifts(self, kind: str) -> pd.DataFrame:
        """The judgments, with the `shift` toward a yes that this effect gave each, in points."""
        estimate = self.estimates[kind]
        job, shift = estimate.job, estimate.slope.value * estimate.exposure
        if estimate.measure != "yeses":
            shift = shift * (1 - 2 * np.where(np.isnan(job.gold), job.answers.share(), job.gold))
        yes, shift = (pd.Series(values, job.answers.row).round(6) for values in (job.yes, job.unit * shift))
        return self.table.assign(yes=yes, shift=shift)

    def summary(self) -> Answer:
        """The verdict, the findings behind it and their cost, without the advice."""
        return Answer(f"Verdict: {self.verdict}. {self.headline}", *self.findings, self.cost)

    def caption(self) -> Note:
        """How to read `plot()`, and which effects it lacks."""
        said = []
        if self.estimates:
            said.append(
                "Dots are estimates, and 0 means no effect. Thick line: 95% interval. Thin line: the same, "
                "widened for making several tests at once. A thin line clear of 0 rules out chance."
            )
            if "suspected" in set(self.effects["status"]):
                said.append("A hollow dot may have another cause.")
            if "confounded" in set(self.chart()["word"]):
                said.append("Confounded means that another of these effects would also produce it.")
        if self.untested:
            said.append(
                f"Not testable here: {wording.listed([wording.TOPICS[kind] for kind in self.untested])}."
            )
        return Note(" ".join(said))

    def page_tests(self) -> dict[str, Any]:
        """The test of coupling behind the verdict, as `page_test` gives it, by class."""
        from .coupling_test import page_tests

        return page_tests(self)

    def trial_sheet(self) -> pd.DataFrame:
        """The batches of the trial that the advice names, to fill in. Empty if it names none."""
        return trial_sheet(self.table, self.trial, seed=self._seed)

    def about_ratios(self, ratios: pd.DataFrame, by: str) -> Note:
        """What a table of `rate_ratios` shows, and whether this audit confirms it."""
        from .paper_measures import about_ratios

        return about_ratios(self, ratios, by)

    def about_beta(self, adjusted: pd.DataFrame) -> Answer:
        """What the table of `adjusted_beta` means, given this audit's verdict on coupling."""
        from .paper_measures import about_beta

        return about_beta(self, adjusted)

    def _repr_html_(self) -> str:
        return (
            paragraph("", lead=f"Verdict: {self.verdict}. {self.headline}")
            + steps(self.findings, numbered=False)
            + (paragraph(self.cost, lead="The cost.") if self.cost else "")
            + paragraph("", lead="What to do.")
            + steps(self.advice)
        )

    def __repr__(self) -> str:
        return "\n- ".join([f"Verdict: {self.verdict}. {self.explanation}", *self.advice])


def page_effects(
    judgments: pd.DataFrame,
    *,
    positive: Any = None,
    scale: str | None = None,
    dealt: str | None = None,
    level: float = LEVEL,
    seed: int = 0,
) -> PageEffects:
    """Test whether the page changes the answers, say what that cost, and advise. Gold is used where known.

    The verdict and each kind's status are "found", "suspected", "not found" or "not testable". "found" is a
    false alarm at most `level` of the time over all kinds together. "suspected" is significant, but rests on
    something that the data cannot show. Effects are in percentage points for the same item, from a low
    exposure to a high one, as far as the job's pages reach:

        context    yeses, as more of the other items on the page are positive. Below 0 is contrast
        previous   yeses, after a positive item rather than a negative one, beyond context
        position   yeses or errors, in the slot that stands out most
        size       errors, from the smallest pages to the largest; without gold, disagreement
        coupling   yeses, as more of the worker's other answers are yes. Below 0 is a quota

    Where items got more votes because of their first answers, only answers of one round are compared.

    With class names, each class is taken against the rest unless `positive` names one. Ratings give effects
    in their own units. `scale` is "rating" or "classes", and by default the answers tell. `dealt="random"` is
    your word that items were assigned to pages at random, within groups if there are any. `seed` affects only
    the harm and the advice.
    """
    given = {name: value for name, value in {"scale": scale, "dealt": dealt}.items() if value is not None}
    check(level=level, seed=seed, **given)
    if positive is not None:
        scale = scale or "classes"
    scale = "rating" if is_rated(judgments, scale) else None
    table = canonical(judgments, positive, scale)
    return PageEffects(table, as_jobs(table, scale, dealt), level, seed)
