"""The audit in plain words: its findings, their cost, the advice, and what the paper's own measures add.

Why one effect cannot be tested, and what its estimate rests on, is worded beside the test that finds it out.

The five *kinds* of page effect are the keys of TOPICS. A *verdict* or a *status* is "found", "suspected",
"not found" or "not testable". `shown` holds, by kind, the estimates that the verdict rests on, the clearest
first. The *harm* is the majority-vote labels in 1,000 that the effects made wrong. A *remedy* is a change of
layout, and its *gain* is the wrong labels in 1,000 that it would save. *Gold* is a known true label. The
paper's *β* has a value for each count of yeses on a page, and says how much likelier that count is made.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from ..markup import Answer
from ..paper.counts import bias_shape
from .answers import Answers, mean_by
from .harm import Effects, Harm, Remedy
from .regression import Estimate
from .trial import TrialPlan

WORTHWHILE = 3  # labels per 1,000, below which a remedy is not advised
TOPICS = {
    "context": "the content of the other items on the page",
    "previous": "the previous item on the page",
    "position": "an item's place on the page",
    "size": "the page size",
    "coupling": "the worker's own answers to the other items",
}
NAMES = {  # of an effect above 0, and below
    "context": ("assimilation", "contrast"),
    "previous": ("assimilation", "contrast"),
    "coupling": ("polarised", "quota"),
}
COUPLING_HEADLINES = {
    "polarised": {
        "found": "Answers are polarised: a worker tends to give a whole page the same answer.",
        "suspected": "Answers may be polarised: a worker tends to give a whole page the same answer.",
    },
    "quota": {
        "found": "Workers keep to a quota: they mark about the same number on every page.",
        "suspected": "Workers may keep to a quota: they mark about the same number on every page.",
    },
}
MEASURES = {  # for ratings, and for classes
    "yeses": ("Rating", "Yes-rate"),
    "errors": ("Distance from gold", "Error rate"),
    "disagreement": ("Distance from other ratings", "Rate of disagreement"),
}
RATES = {"TPR": "true positive rate (TPR)", "FPR": "false positive rate (FPR)"}
CONFOUNDS = {
    "drift": "workers whose leniency drifts over time",
    "group taste": "workers who treat some groups of items differently",
    "position": "an effect of position on pages shown in shuffled order",
}
ACTIONS = {
    "shuffle": "Shuffle the order on the page for each vote",
    "reshuffle": "Reshuffle the pages for each vote, so that an item meets different items",
    "reshuffle across groups": "Reshuffle the pages across groups for each vote, where pages may mix groups",
    "smaller pages": "Cut the page size to {size}",
}
NO_PAGES = (
    "Every page holds one item, or no pages are recorded. "
    "If a column tells which items were shown together, set `columns` to batch=NAME."
)
NO_ORDER = "The order on the page is not recorded. Add a `position` column."
REORDER = "Show the same items again in shuffled order."


def sentences(*parts: str) -> str:
    """Join sentences with spaces, leaving out the empty ones."""
    return " ".join(filter(None, parts))


def topics(kinds: Iterable[str], last: str = "and") -> str:
    """Name these kinds of effect in a list such as "a, b and c"."""
    *others, final = (TOPICS[kind] for kind in kinds)
    return f"{', '.join(others)} {last} {final}" if others else final


def p_in_words(p_value: float) -> str:
    """Write a p-value to three decimals."""
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"


def name_of(kind: str, estimate: Estimate) -> str:
    """Return the field's name for an effect in this direction, or "" if there is none."""
    return NAMES[kind][bool(estimate.slope < 0)] if kind in NAMES else ""


def effect(estimate: Estimate) -> str:
    """State one effect as a sentence, with its 95% interval."""
    answers = estimate.answers
    measure = MEASURES[estimate.measure][answers.n_classes > 0]
    if estimate.measure == "yeses" and answers.name is not None:
        measure = f"Rate of {answers.name!r}"
    digits = sum([answers.unit < 50, answers.unit < 8])  # 0 for percentages, and 2 for ratings from 1 to 5
    value, low, high = (f"{end:+z.{digits}f}" for end in estimate.reported())
    points = "percentage points" if answers.n_classes else "on the scale"
    return f"{measure}: {value} {points} (95% interval {low} to {high}) {estimate.compares}."


def note(kind: str, estimate: Estimate, status: str) -> str:
    """Write what stands beside an effect's numbers in the table of effects."""
    if status == "not found":
        return f"{effect(estimate)} No clear effect: among this many checks, chance could give that."
    name = name_of(kind, estimate).capitalize()
    return sentences(name and f"{name}.", effect(estimate), estimate.caveat)


def headline(verdict: str, shown: Effects, too_small: bool, tested: Effects) -> str:
    """State the verdict in a sentence or two, which name the effects behind it, or what is left open.

    `tested` has every kind that could be tested. `too_small` says that nothing was found, but that a costly
    effect could have been missed.
    """
    if verdict == "not testable":
        return "These judgments cannot show whether the page changes the answers."
    if not shown:
        end = ", but the job is too small to rule one out." if too_small else "."
        if len(tested) == len(TOPICS):
            return f"No page effect was found{end}"
        return (
            f"We look for 5 kinds of page effect, and this job can test only {len(tested)}. "
            f"The job shows no effect of {topics(tested, 'or')}{end}"
        )
    first, *others = shown
    if first != "coupling":
        changes = "changes" if verdict == "found" else "may change"
        return f"The page {changes} the answers, through {topics(shown)}."
    also = f" The answers also follow {topics(others)}." if others else ""
    return COUPLING_HEADLINES[name_of(first, shown[first])][verdict] + also


def cost(verdict: str, harm: Harm | None, shown: Effects) -> str:
    """State the harm, or for ratings what taking the leading effect out of them would change."""
    start = "This effect" if verdict == "found" else "If real, this effect"
    if harm:
        most = f"{max(harm.high, 1) / 1000:.1%}"
        if verdict == "not found":
            return f"An effect too weak to see would make at most {most} of majority-vote labels wrong."
        if harm.estimate < 0.5:
            return f"{start} hardly changes your labels: at most {most} more are wrong after a majority vote."
        return (
            f"{start} made about {harm.estimate / 1000:.1%} of majority-vote labels wrong "
            f"(95% interval {harm.low / 10:z.1f} to {harm.high / 10:z.1f})."
        )
    if not shown:
        return ""
    leading, *_ = shown.values()
    answers = leading.answers
    if answers.n_classes:
        return (
            "Votes alone cannot tell how many labels this made wrong. To count them, give gold for the items."
        )
    if leading.measure == "yeses":
        what = "moved an item's mean rating"
        exposure = np.sign(leading.slope) * abs(mean_by(answers.original_item, leading.exposure)).mean()
    else:
        what = "changed a rating's error"
        exposure = leading.exposure.mean()
    low, size, high = sorted(exposure * leading.reported())
    return f"{start} {what} by about {size:z.2g} on the scale, on average ({low:z.2g} to {high:z.2g})."


def advised(remedies: dict[str, Remedy]) -> list[str]:
    """Name the remedies to advise, the most valuable first: those that gain WORTHWHILE, or an unknown amount.

    Reshuffling across groups must gain that much more than reshuffling within them. "fixed pages" is only
    measured for comparison, and is never advised.
    """
    gains = {name: one.gain for name, one in remedies.items() if name != "fixed pages"}
    if gains.get("reshuffle across groups", 0) < max(gains.get("reshuffle", 0), 0) + WORTHWHILE:
        gains.pop("reshuffle across groups", None)
    worthwhile = [name for name in gains if not gains[name] < WORTHWHILE]  # a gain of NaN is kept
    return sorted(worthwhile, key=lambda name: -np.nan_to_num(gains[name]))


def _change(name: str, remedy: Remedy, verdict: str) -> str:
    """Write the advice for one remedy. Its gain and its cost in pages are stated only if gold gave a gain."""
    said = ACTIONS[name].format(size=remedy.size)
    if not np.isnan(remedy.gain):
        price = f"for the same votes on {remedy.pages:,} more pages" if remedy.pages else "for no extra votes"
        said += (
            f": about {remedy.gain:.0f} fewer wrong labels in 1,000, {price} "
            "(simulated from your answers and gold)"
        )
    said += "." if verdict == "found" else ". This helps only if the effect is real."
    if name.startswith("reshuffle"):
        said += " Notebook 07 can make such pages for you: set `pages` to 'redealt'."
    return said


def _same_layout(shown: Effects, remedies: dict[str, Remedy]) -> str:
    """Say what to do with pages that have an effect, when no change to them is advised."""
    if list(shown) == ["coupling"]:
        return "Keep several workers on each item, since one worker's mistakes on a page go together."
    if remedies.keys() & {"shuffle", "reshuffle"}:
        return "Do not bother to reorder or reshuffle the pages: by your gold, it would gain next to nothing."
    if any(one.measure != "yeses" for one in shown.values()):
        return ""
    return "With several votes for each item, each on a reshuffled page, part of the effect averages out."


def _trial(trial: TrialPlan, answers: Answers, *, urgent: bool) -> str:
    """Advise a trial, or say that the job has too few items for one.

    A trial is a small experiment that shows items both alone and on pages. One that is not `urgent` is
    offered as optional.
    """
    kinds = topics(trial.kinds)
    if not trial.enough:
        n_items = answers.original_item.max() + 1
        return (
            f"To test {kinds}, you would need a new job that shows about {trial.items:,} items both alone "
            "and on shuffled pages. "
            f"This job has only {n_items:,}."
        )
    start = (
        f"Run a trial to test {kinds}" if urgent else f"Only if you also want to test {kinds}, run a trial"
    )
    plan = (
        f"{start}: show {trial.items:,} items {trial.deals} times alone and {trial.deals} times on pages of "
        f"{trial.size}, for {trial.votes:,} votes. Have each worker alternate between the two."
    )
    if trial.votes > len(answers):
        plan += f" The trial costs more than the job itself, which took {len(answers):,} votes."
    return plan


def advice(
    answers: Answers,
    verdict: str,
    shown: Effects,
    remedies: dict[str, Remedy],
    trial: TrialPlan | None,
    *,
    clear: bool,
) -> list[str]:
    """List what to do, the most valuable first. Until an effect is found, the trial comes before all else.

    `clear` says that all five effects were tested closely, and none showed.
    """
    said = [_change(name, remedies[name], verdict) for name in advised(remedies)]
    if shown and not said:
        said.append(_same_layout(shown, remedies))
    if clear:
        said.append("Change nothing about the pages: all five effects were tested, and none showed.")
    if verdict == "found":
        said.append("To improve the labels that come from votes, get more votes on the least sure items.")
    if trial:
        is_dear = verdict == "not found" and trial.votes > len(answers)
        # No trial of ours settles coupling.
        urgent = not (verdict == "found" or list(shown)[:1] == ["coupling"] or is_dear)
        said.insert(0 if urgent else len(said), _trial(trial, answers, urgent=urgent))
    if answers.shown_size.max() == 1:
        said.insert(
            0,
            "To learn whether items shown together sway each other's answers, "
            "next time record each answer's `batch` (the items shown together) and its `position` there.",
        )
    return list(filter(None, said)) or [
        "No remedy is known to help here. The notes on each effect say what would make it testable."
    ]


def about_ratios(ratios: pd.DataFrame, kind: str, effects: pd.DataFrame, leading: list[str]) -> str:
    """Say where a table of `rate_ratios` differs from 1, and whether the audit's `effects` confirm that.

    `kind` is the effect that the ratios measure, "size" or "context".
    """
    where = "on larger pages" if kind == "size" else "beside more positive items"
    said = []
    clear = ratios.assign(above=ratios["low"] > 1, below=ratios["high"] < 1)
    for rate, rows in clear.groupby("rate", sort=False):
        counts = {"higher": sum(rows["above"]), "lower": sum(rows["below"])}
        findings = [f"clearly {way} at {n} of {len(rows)} thresholds" for way, n in counts.items() if n]
        finding = " and ".join(findings) or "not clearly different at any threshold"
        said.append(f"The {RATES[rate]} {where} is {finding}.")
    above = sum(clear["above"])
    below = sum(clear["below"])
    agrees = ((effects["effect"] > 0) == (above > below)) | (kind == "size")
    if not above + below:
        said.append("Each ratio uses only part of the answers, so it can miss an effect.")
    elif "coupling" in leading and agrees["coupling"]:
        said.append("The audit puts this down to coupling: a worker's answers on a page sway each other.")
    elif effects["status"][kind] in ("found", "suspected") and agrees[kind]:
        said.append(f"This is the audit's {kind} effect, seen in one class at a time.")
    else:
        said.append(
            "The audit, which allows for differences among items and for chance, does not confirm that."
        )
    return " ".join(said)


def strength_of(beta: pd.DataFrame) -> float:
    """Return the `bias_strength` that best fits the table `beta`, which has one page size's β for each count.

    It is the least-squares multiple of `bias_shape`. Above 0 is a quota, and below 0 is polarised.
    """
    shape = bias_shape(len(beta) - 1)
    return float(shape @ beta["beta"] / (shape @ shape))


def pull(beta: pd.DataFrame, coupling: Estimate, status: str) -> Answer:
    """Say how strongly answers pull each other, from the adjusted β of one page size.

    `coupling` is the audit's estimate, which gives the direction, and `status` is its status. At strength 1,
    unanimous other answers move an answer's log-odds by 0.4.
    """
    may = "" if status == "found" else "may "
    is_quota = coupling.slope < 0
    ways = "opposite ways (quota)" if is_quota else "the same way (polarised)"
    lead = f"A worker's answers on a page {may}pull each other {ways}."
    strength = strength_of(beta) * (1 if is_quota else -1)
    if strength <= 0:
        return Answer(lead, "The size of that pull is unclear, since the adjusted β does not confirm it.")
    return Answer(
        lead,
        f"When the worker's other answers on a page of {len(beta) - 1} are all yes, the odds of a yes are "
        f"{'divided' if is_quota else 'multiplied'} by {np.exp(0.4 * strength):.1f}, compared with when "
        "those answers are evenly split.",
        f"Should you want to simulate a job with workers like these, set `bias_strength` to {strength:.1f}.",
    )
