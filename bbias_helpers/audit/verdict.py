"""The audit: run the five tests, and decide which effects stand at one false alarm rate for all together.

An effect is significant if its p-value is below the level over the number of kinds tested (Bonferroni's
rule). It is then "found", or "suspected" if it has a caveat. Context and coupling need more care, as each
shows in the other's test: positive items draw yeses, and coupled answers pass those on to their page.

A *page* is what one worker answered at one time. The five *kinds* of effect are the page's other items
(*context*), the item just before, the position, the page's size, and the worker's own other answers on the
page (*coupling*). A *caveat* is a sentence on another possible cause that the data cannot rule out. *Gold* is
an item's known true label. In this file `pull` is the estimate of coupling, and `shift` is that of context or
of the item before.
"""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ..intervals import LEVEL
from ..markup import Answer, Note, Skipped, paragraph, steps
from ..tables import DataError, against_rest, as_judgments, commonest_size
from ..tables.checks import check
from ..tables.ratings import about_scales, as_ratings, is_rated
from . import wording
from .answers import Answers
from .coupling import coupling
from .coupling_result import PageTest, add_sensitivity, describe
from .design import MOST_CLASSES, read_design, read_yes_no
from .effects import Content, context, previous, size
from .harm import Bootstrap, Effects, Harm, Remedy, harm, remedies
from .position import position
from .regression import Estimate, clearest
from .trial import WORTH_SHOWING, TrialPlan, smallest_trial, trial_sheet

KINDS = tuple(wording.TOPICS)
STATUSES = ("found", "suspected", "not found", "not testable")
CHANCE = "The effect passes its own test, but among this many checks chance could give it."


def _run_tests(by_class: list[Answers], level: float) -> dict[str, list]:
    """Return, for each kind, each class's `Estimate` or the reason for none. Size has one for all classes."""
    level /= len(KINDS)
    # The tests that need most memory go first, while no other's results are held.
    results = {"coupling": [coupling(answers, level) for answers in by_class]}
    results["position"] = [position(answers, level) for answers in by_class]
    if by_class[0].has_fixed_answers:
        # Under a rule such as a ranking, coupling's reason says why these two mean nothing either.
        results["previous"] = results["context"] = results["coupling"]
    else:
        results["previous"] = list(map(previous, by_class))
        results["context"] = list(map(context, by_class))
    results["size"] = [size(by_class[0], level)]
    return results


def _coupling_explains(shift: Estimate, pull: Estimate) -> bool:
    """Say whether the context slope `shift` is no more than the coupling `pull` would give.

    Coupling alone gives a context slope of its own size, times the yeses that positive content draws. Context
    alone gives about twice that or more. The line is drawn at 2.5 standard errors or a factor of 1.75.
    """
    if shift.answers is not pull.answers or shift.slope * pull.slope <= 0:
        return False
    gain = Content(shift.answers).gain * shift.span / pull.span
    passed_on = gain * abs(pull.slope)
    error = np.hypot(shift.error, gain * pull.error)
    return abs(shift.slope) - passed_on < max(2.5 * error, 0.75 * passed_on)


def _explained(estimates: Effects, level: float) -> str | None:
    """Name the one of context and coupling that another effect accounts for, if either.

    `estimates` are by kind. The result is "context" if coupling is significant at `level` and large enough to
    give the context slope. It is "coupling" if a significant effect of context or of the item before would
    look like this coupling. Otherwise it is None.
    """
    pull = estimates.get("coupling")
    if not pull:
        return None
    if "context" in estimates and pull.p_value < level and _coupling_explains(estimates["context"], pull):
        return "context"
    for kind, shift in estimates.items():
        if kind in ("context", "previous") and shift.p_value < level:
            if pull.slope < 0:
                explains = kind == "context" and shift.slope < 0
            else:
                # A shift that all of an item's voters had is part of the item, and gives little coupling.
                explains = not shift.fixed or pull.p_value >= level / len(KINDS)
            if explains:
                return "coupling"
    return None


def _add_caveat(estimates: Effects, explained: str | None, level: float) -> None:
    """Put a caveat, in place, on the estimate of the kind `explained`, which is the result of `_explained`.

    If coupling explains a context effect that is significant and had no caveat, coupling counts as confirmed.
    """
    if not explained:
        return
    pull = estimates["coupling"]
    if explained == "context":
        shift = estimates["context"]
        # Nothing that mimics coupling gives a context effect, so a sound one shows that the coupling is real.
        if not shift.caveat and shift.p_value < level / len(estimates):
            pull.confirmed = True
            pull.caveat = ""
        shift.caveat = "Answers that pull each other would give this too, since positive items draw yeses."
    elif pull.slope > 0:
        pull.confounds = ("page composition", *pull.confounds)
        pull.caveat = wording.sentences(
            "What the other items are can shift a whole page, which looks the same.", pull.caveat
        )


def _significant(estimates: Effects, level: float) -> Effects:
    """Return the significant estimates: first those without a caveat, and then the clearest first.

    Coupling is also suspected if it passes `level` before correction, or if it passes the corrected level
    together with context. Context is then suspected too, if it passes `level` before correction. Both get
    a caveat that says so.
    """
    corrected = level / max(len(estimates), 1)
    found = [kind for kind, one in estimates.items() if one.p_value < corrected or one.confirmed]
    if "coupling" in estimates:
        pair = {kind: one for kind, one in estimates.items() if kind in ("context", "coupling")}
        # Stouffer's method combines the two tests into one z, which is large if they agree in sign.
        z = sum(np.sign(one.slope) * ndtri(one.p_value / 2) for one in pair.values()) / np.sqrt(2)
        if pair["coupling"].p_value < level or abs(z) >= -ndtri(corrected / 2):
            for kind, one in pair.items():
                if one.p_value < level and kind not in found:
                    found.append(kind)
                    one.caveat = one.caveat or CHANCE
    found.sort(key=lambda kind: (bool(estimates[kind].caveat), -estimates[kind].t))
    return {kind: estimates[kind] for kind in found}


class PageEffects:
    """The result of `page_effects`. The harm and the advice are worked out when they are first read.

    Attributes
    ----------
    verdict : str
        "found", "suspected", "not found" or "not testable". It is the strongest status of the five kinds.
    effects : DataFrame
        A row for each kind, with its `status`, the `effect`, its 95% interval (`low`, `high`), the `p_value`
        and a `note` that says what was compared.
    harm : Harm or None
        How many majority-vote labels in 1,000 the effects made wrong, as an `estimate` with an interval from
        `low` to `high`. It is None for ratings, and unless at least 90% of the answers have a gold label.
    advice : list of str
        What to do, the most valuable first.
    remedies : DataFrame
        The changes to the pages that were weighed. `gain` is the wrong labels in 1,000 that each would save
        (NaN without gold), `pages` is the pages that it would add, and `advised` says whether it is worth it.
    headline : str
        The verdict in a sentence or two.
    findings : list of str
        The effects behind the verdict in sentences, followed by their caveats.
    explanation : str
        The headline, the findings and their cost, as one paragraph.
    leading : list of str
        The kinds behind the verdict, the clearest first.
    untested : dict
        The kinds that could not be tested, and what each would need.
    too_small : bool
        Whether nothing was found, but a costly effect could have been missed.

    Examples
    --------
    >>> import pandas as pd
    >>> import bbias_helpers as bb
    >>> judgments = pd.DataFrame({"item": range(2000), "worker": "w1", "label": [0, 1] * 1000})
    >>> found = bb.page_effects(judgments)
    >>> found.verdict
    'not testable'
    >>> list(found.untested)
    ['context', 'previous', 'position', 'size', 'coupling']

    With pages and gold, the result also gives the harm and weighs the remedies.

    >>> import numpy as np
    >>> items = pd.DataFrame({"item": range(200), "gold": [0, 1] * 100})
    >>> crowd = bb.SimulatedCrowd(items, bias="contrast", bias_strength=3)
    >>> judgments = crowd(bb.trial_batches(items, sizes=[4]), np.random.default_rng(0))
    >>> found = bb.page_effects(judgments.assign(gold=judgments["item"].astype(int) % 2))
    >>> found.harm.estimate > 0
    True
    >>> found.remedies.columns.tolist()
    ['gain', 'pages', 'advised']
    >>> print(found.advice[0])
    With several votes for each item, each on a reshuffled page, ...
    """

    def __init__(self, by_class: list[Answers], level: float, seed: int) -> None:
        self._level = level
        self._seed = seed
        self._classes = by_class
        self._answers = by_class[0]
        self.table = self._answers.table
        self._results = _run_tests(by_class, level)
        estimates = {}
        self.untested = {}
        for kind in KINDS:
            tested = [one for one in self._results[kind] if isinstance(one, Estimate)]
            for one in tested:
                one.n_tests *= len(tested)
            if tested:
                estimates[kind] = clearest(tested)
            else:
                self.untested[kind] = self._results[kind][0]
        self.estimates = estimates
        self._explained = _explained(estimates, level)
        _add_caveat(estimates, self._explained, level)
        significant = _significant(estimates, level)

        self._status = {kind: "not found" if kind in estimates else "not testable" for kind in KINDS}
        self._status |= {kind: "suspected" if one.caveat else "found" for kind, one in significant.items()}
        self.verdict = min(self._status.values(), key=STATUSES.index)
        explained = _explained(significant, level)
        leading = [kind for kind in significant if kind != explained and self._status[kind] == self.verdict]
        self.leading = leading or list(significant)[:1]
        # These are the estimates that the headline, the findings and the advice speak of.
        self._shown = {kind: significant[kind] for kind in self.leading}
        # After "not found", the kinds whose interval leaves room for an effect worth showing.
        # That is an interval more than twice as wide as the effect, which is in percentage points (hence 100
        # / 2 = 50). Coupling has no entry in WORTH_SHOWING, and takes 50 points.
        self._unsure = [
            kind
            for kind, one in estimates.items()
            if not significant
            and np.ptp(one.reported()) / one.answers.unit > WORTH_SHOWING.get(kind, 50) / 50
        ]
        self.too_small = bool(self._unsure)
        self.headline = wording.headline(self.verdict, self._shown, self.too_small, estimates)
        columns = ["status", "effect", "low", "high", "p_value", "note"]
        self.effects = pd.DataFrame(map(self._row, KINDS), pd.Index(KINDS, name="kind"), columns)

    def _row(self, kind: str) -> tuple:
        """Return one kind's row of `effects`."""
        status = self._status[kind]
        if kind in self.untested:
            return status, *[np.nan] * 4, self.untested[kind]
        one = self.estimates[kind]
        numbers = one.reported().round(6) + 0.0
        return status, *numbers, float(f"{one.p_value:.6g}"), wording.note(kind, one, status)

    @cached_property
    def _models(self) -> list[Bootstrap]:
        """A bootstrap for each class, with that class's own effects on yeses and the common ones on errors.

        They have the effects shown, or after "not found" all that were tested. Without gold there are none.
        """
        if not (self._answers.n_classes and self._answers.has_gold):
            return []
        common = self._shown or {kind: one for kind, one in self.estimates.items() if kind != self._explained}
        models = []
        for number, answers in enumerate(self._classes):
            effects = {}
            for kind, estimate in common.items():
                own = self._results[kind][number] if estimate.measure == "yeses" else estimate
                if isinstance(own, Estimate) and own.measure == estimate.measure:
                    effects[kind] = own
            models.append(Bootstrap(answers, effects, self._seed))
        return models

    @cached_property
    def harm(self) -> Harm | None:
        """How many majority-vote labels in 1,000 the page effects made wrong.

        The harm has an `estimate`, and an interval from `low` to `high`. It is None for ratings, and unless
        at least 90% of the answers have a gold label.

        After "not found", `high` is the most that the page could have cost. All five kinds must then have
        been tested.
        """
        if (self._shown or not self.untested) and self._models:
            return harm(self._models, np.random.default_rng([self._seed, 1]), found=bool(self._shown))
        return None

    @cached_property
    def _remedies(self) -> dict[str, Remedy]:
        """The remedies that apply, by name."""
        if not self._shown:
            return {}
        return remedies(self._answers, self._models, self._shown, np.random.default_rng([self._seed, 2]))

    @property
    def remedies(self) -> pd.DataFrame:
        """A table of the changes to the pages that were weighed, including those that would not help.

        `gain` is the wrong labels in 1,000 that a change would save (NaN without gold), `pages` is the pages
        that it would add, and `advised` says whether it is worth making.
        """
        table = pd.DataFrame(self._remedies.values(), pd.Index(self._remedies, name="remedy"), Remedy._fields)
        return (
            table.drop(columns="size")
            .round(1)
            .assign(advised=table.index.isin(wording.advised(self._remedies)))
        )

    @cached_property
    def trial(self) -> TrialPlan | None:
        """The smallest trial that would settle what this job leaves open."""
        suspected = [kind for kind in KINDS if self._status[kind] == "suspected" and kind != self._explained]
        return smallest_trial(self._answers, [*suspected, *self.untested, *self._unsure])

    @cached_property
    def advice(self) -> list[str]:
        """A list of sentences that say what to do, the most valuable first."""
        clear = not (self._shown or self.untested or self.too_small)
        return wording.advice(
            self._answers, self.verdict, self._shown, self._remedies, self.trial, clear=clear
        )

    @property
    def findings(self) -> list[str]:
        """The effects behind the verdict in sentences, followed by their caveats."""
        answers = self._answers
        said = [] if answers.n_classes else about_scales(self.table)
        said += map(wording.effect, self._shown.values())
        said += dict.fromkeys(one.caveat for one in self._shown.values() if one.caveat)
        if answers.has_rounds:
            said.append(
                "Some items' later votes depend on their earlier answers, so answers are compared only "
                "within a round."
            )
        if not self.estimates or answers.has_fixed_answers:
            said.append(self.untested["context"])
        if len(self._classes) == MOST_CLASSES < answers.n_classes:
            said.append(f"The {MOST_CLASSES} commonest of the {answers.n_classes} classes were tested.")
        return said

    @property
    def cost(self) -> str:
        """The harm in words, or for ratings how far the leading effect moved them."""
        return wording.cost(self.verdict, self.harm, self._shown)

    @property
    def explanation(self) -> str:
        """The headline, the findings and their cost, as one paragraph.

        Examples
        --------
        >>> import pandas as pd
        >>> import bbias_helpers as bb
        >>> judgments = pd.DataFrame({"item": range(2000), "worker": "w1", "label": [0, 1] * 1000})
        >>> print(bb.page_effects(judgments).explanation)
        These judgments cannot show whether the page changes the answers. ...
        """
        return wording.sentences(self.headline, *self.findings, self.cost)

    def _chart(self) -> pd.DataFrame:
        """Return the tested `effects`, each with its `measure` and an interval that holds for all at once."""
        rows = []
        for kind, one in self.estimates.items():
            joint = one.interval(self._level / len(self.estimates) / one.n_tests).clip(-1, 1)
            word = self._status[kind]
            if kind == self._explained and word == "suspected" and kind not in self.leading:
                word = "confounded"
            rows.append((one.measure, *one.answers.unit * joint, word))
        return pd.DataFrame(rows, list(self.estimates), ["measure", "joint_low", "joint_high", "word"]).join(
            self.effects
        )

    def profile(self, kind: str) -> pd.DataFrame | Skipped:
        """Tabulate the data behind one effect: the rate of yeses, or of errors, at each level of its cause.

        Parameters
        ----------
        kind : {"context", "previous", "position", "size"}
            The effect.

        Returns
        -------
        DataFrame or Skipped
            A row for each level: where it is (`at`), the `rate` for like items and workers, its 95% interval
            (`low`, `high`), and the number of `answers`. If the kind was not testable, a note says why.

        Examples
        --------
        >>> import numpy as np
        >>> import pandas as pd
        >>> import bbias_helpers as bb
        >>> items = pd.DataFrame({"item": range(200), "gold": [0, 1] * 100})
        >>> crowd = bb.SimulatedCrowd(items, bias="contrast", bias_strength=3)
        >>> judgments = crowd(bb.trial_batches(items, sizes=[4]), np.random.default_rng(0))
        >>> list(bb.page_effects(judgments).profile("context"))
        ['at', 'rate', 'low', 'high', 'answers']
        """
        if kind in self.untested:
            return Skipped(self.untested[kind])
        return self.estimates[kind].profile()

    def plot(self, kind: str | None = None) -> Any:
        """Draw the effects that were tested, or the data behind one of them.

        Parameters
        ----------
        kind : {"context", "previous", "position", "size"}, optional
            The effect whose `profile` to draw. By default all effects are drawn, with their intervals.

        Returns
        -------
        Chart or None
            A matplotlib figure, or None if nothing could be tested.

        Examples
        --------
        >>> import numpy as np
        >>> import pandas as pd
        >>> import bbias_helpers as bb
        >>> items = pd.DataFrame({"item": range(200), "gold": [0, 1] * 100})
        >>> crowd = bb.SimulatedCrowd(items, bias="contrast", bias_strength=3)
        >>> judgments = crowd(bb.trial_batches(items, sizes=[4]), np.random.default_rng(0))
        >>> chart = bb.page_effects(judgments).plot()
        """
        from .. import plots  # matplotlib is slow to import

        ratings = not self._answers.n_classes
        if kind is None:
            return plots.effects(self._chart(), ratings=ratings)
        measure = self.estimates[kind].measure if kind in self.estimates else ""
        return plots.profile(self.profile(kind), kind, measure, ratings=ratings)

    def shifts(self, kind: str) -> pd.DataFrame:
        """Return the judgments with two more columns, which say what the effect of one `kind` did to each.

        `yes` is 1 if the answer is the tested class, or is the rating on a scale from 0 to 1. `shift` is how
        far the effect moved the answer toward a yes, in the user's units. An effect on errors moves a
        positive item's answers down and a negative item's up.
        """
        estimate = self.estimates[kind]
        answers = estimate.answers
        shift = answers.unit * estimate.slope * estimate.exposure
        if estimate.measure != "yeses":
            shift *= 1 - 2 * np.where(np.isnan(answers.gold), answers.share, answers.gold)
        return self.table.assign(**pd.DataFrame({"yes": answers.label, "shift": shift}, answers.row).round(6))

    def summary(self) -> Answer:
        """Put the verdict in words.

        Returns
        -------
        Answer
            The verdict, the findings behind it and their cost, without the advice.

        Examples
        --------
        >>> import pandas as pd
        >>> import bbias_helpers as bb
        >>> judgments = pd.DataFrame({"item": range(2000), "worker": "w1", "label": [0, 1] * 1000})
        >>> bb.page_effects(judgments).summary()
        Verdict: not testable. ...
        """
        return Answer(f"Verdict: {self.verdict}. {self.headline}", *self.findings, self.cost)

    def caption(self) -> Note:
        """Say how to read the figure of `plot()`, and which effects it lacks.

        Returns
        -------
        Note
            The caption.

        Examples
        --------
        >>> import pandas as pd
        >>> import bbias_helpers as bb
        >>> judgments = pd.DataFrame({"item": range(2000), "worker": "w1", "label": [0, 1] * 1000})
        >>> bb.page_effects(judgments).caption()
        Not testable here: ...
        """
        said = []
        if self.estimates:
            said.append(
                "Dots are estimates, and 0 means no effect. Thick line: 95% interval. Thin line: the same, "
                "widened for making several tests at once. A thin line clear of 0 rules out chance."
            )
        if "suspected" in self._status.values():
            said.append(
                "A hollow dot may have another cause. It is marked confounded if that cause is another of "
                "these effects."
            )
        if self.untested:
            said.append(f"Not testable here: {wording.topics(self.untested)}.")
        return Note(" ".join(said))

    def page_tests(self) -> dict[str, PageTest]:
        """Test, for each class, whether a worker's answers on one page sway each other.

        The tests are those of `page_test`, but without `detectable`.

        Returns
        -------
        dict of str to PageTest
            The tests, by the class that is taken against the rest. Yes/no answers and ratings have the one
            key "yes".

        Examples
        --------
        >>> import pandas as pd
        >>> import bbias_helpers as bb
        >>> judgments = pd.DataFrame({"item": range(2000), "worker": "w1", "label": [0, 1] * 1000})
        >>> bb.page_effects(judgments).page_tests()["yes"].status
        'not testable'
        """
        tests = {}
        for answers, result in zip(self._classes, self._results["coupling"], strict=True):
            status = "not found"
            if result is self.estimates.get("coupling"):
                status = self._status["coupling"]
            elif isinstance(result, Estimate) and result.p_value < self._level:
                status = "suspected"
            tests[answers.name or "yes"] = describe(answers, result, status)
        return tests

    def trial_sheet(self) -> pd.DataFrame:
        """Make the batches of the trial that the advice names.

        Returns
        -------
        DataFrame
            The batches, with blank `worker` and `label` columns. Filled in, they read as judgments. The table
            is empty if no trial is advised, or if the job has too few items for one.

        Examples
        --------
        >>> import pandas as pd
        >>> import bbias_helpers as bb
        >>> judgments = pd.DataFrame({"item": range(2000), "worker": "w1", "label": [0, 1] * 1000})
        >>> sheet = bb.page_effects(judgments).trial_sheet()
        >>> sorted(set(sheet["size"]))
        [1, 10]
        """
        return trial_sheet(self.table, self.trial, seed=self._seed)

    def about_ratios(self, ratios: Any, by: str) -> Note:
        """Say what the paper's ratios show, and whether this audit confirms it.

        Parameters
        ----------
        ratios : DataFrame
            The result of `rate_ratios`.
        by : {"size", "positives"}
            What its thresholds are on, as given to `rate_ratios`.

        Returns
        -------
        Note
            A paragraph, or a note on why there are no ratios.

        Examples
        --------
        >>> import numpy as np
        >>> import pandas as pd
        >>> import bbias_helpers as bb
        >>> items = pd.DataFrame({"item": range(200), "gold": [0, 1] * 100})
        >>> crowd = bb.SimulatedCrowd(items, bias="contrast", bias_strength=3)
        >>> judgments = crowd(bb.trial_batches(items, sizes=[4]), np.random.default_rng(0))
        >>> ratios = bb.rate_ratios(judgments.assign(gold=judgments["item"].astype(int) % 2))
        >>> note = bb.page_effects(judgments).about_ratios(ratios, "positives")
        """
        if not isinstance(ratios, pd.DataFrame):
            return ratios  # a note on why they were skipped
        if ratios.empty:
            return Skipped(
                "Too few pages with gold differ in their size, or in their number of positive items."
            )
        kind = "size" if by == "size" else "context"
        return Note(wording.about_ratios(ratios, kind, self.effects, self.leading))

    def about_beta(self, adjusted: Any) -> Answer:
        """Say what the adjusted β means, given this audit's verdict on coupling.

        Parameters
        ----------
        adjusted : DataFrame
            The result of `adjusted_beta`.

        Returns
        -------
        Answer
            How strongly a worker's answers pull each other, or why β does not describe this job.

        Examples
        --------
        >>> import numpy as np
        >>> import pandas as pd
        >>> import bbias_helpers as bb
        >>> items = pd.DataFrame({"item": range(200), "gold": [0, 1] * 100})
        >>> crowd = bb.SimulatedCrowd(items, bias="contrast", bias_strength=3)
        >>> judgments = crowd(bb.trial_batches(items, sizes=[4]), np.random.default_rng(0))
        >>> answer = bb.page_effects(judgments).about_beta(bb.adjusted_beta(judgments))
        """
        status = self._status["coupling"]
        if status in ("not found", "not testable"):
            return Answer(
                "There is no effect for the paper's model to measure.",
                "That model measures how much a worker's own answers on a page sway each other.",
                f"This job {'does not' if status == 'not found' else 'cannot'} show that effect.",
            )
        if not isinstance(adjusted, pd.DataFrame):
            return Answer(
                "The size of the pull between a worker's answers is not estimated.", *adjusted.paragraphs
            )
        estimate = self.estimates["coupling"]
        if "page composition" in estimate.confounds:
            return Answer(
                "The paper's model misreads this job.",
                "The other items on a page move the answers here.",
                "The model mistakes that for a worker's answers swaying each other.",
            )
        is_usual = adjusted["size"] == commonest_size(self.table, adjusted["size"])
        return wording.pull(adjusted[is_usual], estimate, status)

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


page_tests = PageEffects.page_tests


def page_effects(
    judgments: pd.DataFrame,
    *,
    positive: Any = None,
    scale: str | None = None,
    dealt: str | None = None,
    level: float = LEVEL,
    seed: int = 0,
) -> PageEffects:
    """Test whether the page that an item is shown on changes its answers, and say what to do about it.

    Gold (labels that you trust) is optional. With gold, the result also says how many labels went wrong.

    Effects are in percentage points for the same item, or in the ratings' own units. Each effect compares the
    two ends of the range that the job's pages cover. Five kinds are tested:

        context    yeses, as more of the other items on the page are positive. Below 0 is contrast
        previous   yeses, after a positive item rather than a negative one, beyond context
        position   yeses or errors, in the slot that stands out most
        size       errors, from the smallest pages to the largest; without gold, disagreement
        coupling   yeses, as more of the worker's other answers are yes. Below 0 is a quota

    Where items got more votes because of their first answers, only answers of one round are compared.

    Parameters
    ----------
    judgments : DataFrame
        One row for each answer, with its `batch`. `position`, `time`, `group` and `gold` are used if there.
    positive : optional
        With class names, the class to take against the rest. By default each class is, in turn.
    scale : {"rating", "classes"}, optional
        What the answers are. By default the answers themselves tell.
    dealt : {"random"}, optional
        Your word that items were assigned to pages at random, within groups if there are any.
    level : float
        The highest chance of a false "found" that you accept, over all five kinds together.
    seed : int
        Fixes the simulations behind the harm and the advice.

    Returns
    -------
    PageEffects
        Its `verdict` and each kind's status are "found", "suspected", "not found" or "not testable".
        "suspected" is significant, but rests on something that the data cannot show.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> import bbias_helpers as bb
    >>> items = pd.DataFrame({"item": range(200), "gold": [0, 1] * 100})
    >>> crowd = bb.SimulatedCrowd(items, bias="contrast", bias_strength=3)
    >>> judgments = crowd(bb.trial_batches(items, sizes=[4]), np.random.default_rng(0))
    >>> found = bb.page_effects(judgments)
    >>> found.verdict, found.leading
    ('found', ['context'])
    """
    check(level=level, seed=seed, scale=scale or "classes", dealt=dealt or "random")
    if positive is None:
        rated = is_rated(judgments, scale)
        table = as_ratings(judgments) if rated else as_judgments(judgments)
    elif scale == "rating":
        raise DataError(
            "`positive` turns answers into yes and no, and `scale` keeps them as ratings. Set one."
        )
    else:
        rated = False
        table = against_rest(as_judgments(judgments), positive)
    return PageEffects(read_design(table, rated=rated, dealt=dealt), level, seed)


def page_test(
    judgments: pd.DataFrame,
    *,
    positive: Any = None,
    level: float = LEVEL,
    sensitivity: bool = True,
    seed: int = 0,
) -> PageTest:
    """Test whether a worker's answers on one page sway each other. The test needs no gold and no features.

    Workers who hardly follow the others are set aside. The rest are compared with the other voters on each
    item, and with themselves on their other pages.

    Parameters
    ----------
    judgments : DataFrame
        One row for each answer, with its `batch`. `time`, `group` and `position` are used where known.
    positive : optional
        With class names, the class to take against the rest.
    level : float
        The two-sided false alarm rate.
    sensitivity : bool
        False skips the simulation behind `detectable`.
    seed : int
        Fixes that simulation.

    Returns
    -------
    PageTest
        The `verdict`, with its `z`, `p_value` and `explanation`.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> import bbias_helpers as bb
    >>> items = pd.DataFrame({"item": range(600), "gold": [0, 1] * 300})
    >>> crowd = bb.SimulatedCrowd(items, bias="quota", bias_strength=4)
    >>> judgments = crowd(bb.trial_batches(items, sizes=[3], deals=1), np.random.default_rng(0))
    >>> bb.page_test(judgments).verdict
    'quota'
    """
    check(level=level)
    answers = read_yes_no(judgments, positive, gold=True)
    result = coupling(answers, level / len(KINDS))
    if isinstance(result, Estimate) and result.p_value < level:
        # Only the whole audit can tell whether another effect explains this one.
        return PageEffects([answers], level, seed).page_tests()["yes"]
    test = describe(answers, result, "not found")
    if sensitivity and isinstance(result, Estimate):
        add_sensitivity(test, result, level, np.random.default_rng(seed))
    return test
