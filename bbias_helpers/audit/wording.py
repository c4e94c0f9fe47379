"""The audit in plain words. Estimators return numbers and remarks, and every sentence about them is here."""

from typing import Any

import numpy as np
import pandas as pd

from ..intervals import LEVEL
from .detectable import POWER, STRONGEST
from .estimate import Estimate
from .harm import Harm, Shift
from .job import Job
from .remark import Remark

TOPICS = {
    "context": "the other items on the page",
    "previous": "the item just before",
    "position": "the slot on the page",
    "size": "the page size",
    "coupling": "a worker's own other answers",
}
NAMES = {  # of an effect above 0, and below
    "context": ("assimilation", "contrast"),
    "previous": ("assimilation", "contrast"),
    "coupling": ("polarised", "quota"),
}
CONFOUNDS = {
    "drift": "workers whose leniency drifts over time",
    "group taste": "workers who treat some groups of items differently",
    "position": "an effect of position on pages shown in shuffled order",
    "page composition": "what the other items on the page are, which can shift a whole page either way",
}
NO_GOLD = "Votes alone cannot tell how many labels this made wrong. To count them, give gold for the items."
NO_PAGES = (
    "Every page holds one item, or no pages are recorded. "
    "If a column tells which items were shown together, set `columns` to batch=NAME."
)
_LIKE_ITEMS = "so a page effect looks the same as a page of like items"
_RESHUFFLE = "Assign the same items to new pages at random, so that each meets different ones."
_REORDER = "Show the same items again in shuffled order."
_RESIZE = "Show the same items on pages of different sizes."
_ALSO = "The effect could also come from {confound}:"
PHRASES = {
    # What a slope compares.
    "context": "when the other items on the page are all {positive} rather than all {negative}",
    "part of context": "when {high:.0%} of the other items on the page are {positive} rather than {low:.0%}",
    "context of ratings": "when the other items on the page are {step:.2g} higher on the scale",
    "previous of ratings": "when the item before is {step:.2g} higher on the scale",
    "inner slot": "in slot {slot} rather than the others",
    "part of coupling": "when {high:.0%} of the worker's other answers on the page are yes rather than "
    "{low:.0%}",
    "previous": "when the item before is {positive} rather than {negative}",
    "last against first slot": "in the last slot rather than the first",
    "two slots": "in slot {high} rather than slot {low}",
    "first slot": "in the first slot rather than the middle",
    "last slot": "in the last slot rather than the middle",
    "size": "on pages of {large} rather than {small}",
    "coupling": "when the worker's other answers on the page are all yes rather than all no",
    "coupling of ratings": "when the worker's other ratings on the page are {step:.2g} higher",
    # How it was measured.
    "content by gold": "Items count as {positive} by their gold.",
    "content by votes": "Items count as {positive} by their other votes.",
    "rounds": "Some items' later votes depend on their earlier answers, so answers are compared only within "
    "a round.",
    "from likeness": "The estimate comes from how alike different workers find the items of a batch.",
    "disagreement with small pages": "Disagreement is with the item's other answers on pages of {small}.",
    "commonest classes": "The {tested} commonest of the {classes} classes were tested.",
    # Caveats.
    "not known random": "The test compares different items, which is fair only if they were assigned to "
    "pages at random. If they were, run again with `dealt` set to 'random'.",
    "few items": "The estimate rests on a handful of items, which may not stand for others.",
    "size goes with pools": "Each page size had its own pool of workers, and the pools may simply differ.",
    "size goes with time": "One page size came later in time than the other, and the workers may have "
    "changed meanwhile.",
    "size of a quiz": "Each worker had one page of one of the sizes, as in a quiz, where workers take more "
    "care and some are sent away.",
    "chance": "The effect passes its own test, but among this many checks chance could give it.",
    "follows from context": "What the other items are can shift a whole page, which looks the same.",
    "follows from coupling": "Answers that pull each other would give this too, since positive items draw "
    "yeses.",
    "confound not recorded": _ALSO + " `{column}` is not recorded.",
    "weak control of drift": _ALSO + " the comparison with workers' consecutive pages is too weak to tell.",
    "weak control of group taste": _ALSO + " the comparison with workers' other pages in the same group is "
    "too weak to tell.",
    # Why an effect cannot be tested.
    "one-item pages": NO_PAGES,
    "fixed answers": "Every page, or nearly, holds the same answers, as when items are ranked. "
    "That is the task's rule and no bias, so it is not tested whether items sway each other.",
    "one worker": f"One worker gave every answer, {_LIKE_ITEMS}.",
    "one voter an item": f"Each item has one worker's vote, {_LIKE_ITEMS}. Collect three or more votes "
    "an item.",
    "unanimous": "The votes on every item are unanimous, so there is no disagreement for a page to explain.",
    "one page a worker": "Each worker answered one page, so a page effect looks like leniency. Give workers "
    "several.",
    "few pairs": "Too few pages hold two items on which voters disagree: there are in effect {pairs} such "
    "pairs, on {pages} pages beyond each worker's first, and the test needs {least_pairs} pairs on "
    "{least_pages} pages. Collect more pages from the same workers.",
    "one vote, no gold": f"Each item has one vote and too few have gold. {_RESHUFFLE}",
    "pages alike": "The pages are too few, or too much alike in their share of {positive} items. "
    + _RESHUFFLE,
    "no order": "The order on the page is not recorded. Add a `position` column.",
    "same neighbours": f"Too few items were seen after different items. {_REORDER}",
    "same slots": f"Too few items were seen in different slots. {_REORDER}",
    "one size": f"Nearly all pages have about the same size. {_RESIZE}",
    "sizes in rounds": f"The sizes were in different rounds, whose items were chosen differently. {_RESIZE}",
    "same sizes": f"Too few items were seen at two sizes. {_RESIZE}",
    "same sizes, no gold": f"Too few items were seen at two sizes. {_RESIZE} Without gold, the smallest size "
    "needs two votes an item.",
    "no position": "`position` is not recorded",
    "position is no place": "`position` must number the places on a page, from 1 to at most {most}",
    "no item moves": "no item appears in more than one position",
    "few items move": "no position has {least} items that also appear elsewhere at one page size",
    "few moving items disputed": "voters disagree on only {items} of the items that move",
    # The page test.
    "untestable": "Coupling cannot be tested.",
    "not detected": "No coupling was found (z = {z:.1f}, {p}).",
    "polarised": "Polarised: answers on a page are more alike than items and workers explain "
    "(z = {z:.1f}, {p}).",
    "quota": "A yes makes other yeses on the page rarer, as if workers kept to a quota (z = {z:.1f}, {p}).",
    "allowed for": "The test allows for signs of {confound}.",
    "screened": "The test set aside {aside:,} of {workers:,} workers ({share:.0%} of the answers) for hardly "
    "following the other voters.",
    "with the screened": "With them z would be {z:.1f}, but such workers can mimic a page effect.",
}


def listed(words: list[str], last: str = "and") -> str:
    """`a, b and c`."""
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def _p(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"


def _spelt(name: str, value: Any) -> Any:
    if isinstance(value, tuple):  # a range
        return " to ".join(map(str, dict.fromkeys(value)))
    return CONFOUNDS[value] if name == "confound" else _p(value) if name == "p" else value


def say(*remarks: Remark, job: Job | None = None) -> str:
    """Remarks in words. The `job` names the two ends of an item's content."""
    ends = {"positive": "positive", "negative": "negative"}
    if job and not job.n_classes:
        ends = {"positive": "top-rated", "negative": "bottom-rated"}
    elif job and job.name is not None:
        ends = {"positive": repr(job.name), "negative": "something else"}
    return " ".join(
        PHRASES[one.key].format(**ends, **{name: _spelt(name, value) for name, value in one.values.items()})
        for one in remarks
    )


def _measure(estimate: Estimate) -> str:
    job = estimate.job
    if not job.n_classes:
        names = {
            "yeses": "Rating",
            "errors": "Distance from gold",
            "disagreement": "Distance from other ratings",
        }
        return names[estimate.measure]
    yeses = "Yes-rate" if job.name is None else f"Rate of {job.name!r}"
    return {"yeses": yeses, "errors": "Error rate", "disagreement": "Rate of disagreement"}[estimate.measure]


def effect(estimate: Estimate) -> str:
    """One effect as a sentence, with its 95% interval."""
    job, compares, unit = estimate.job, estimate.compares, estimate.job.unit
    digits = 0 if job.unit >= 50 else 1 if job.unit >= 8 else 2  # a hundredth of the scale or so
    value, low, high = (f"{unit * end:+z.{digits}f}" for end in (estimate.slope.value, *estimate.interval()))
    points = "percentage points" if job.n_classes else "on the scale"
    return f"{_measure(estimate)}: {value} {points} (95% interval {low} to {high}) {say(compares, job=job)}."


def name_of(kind: str, estimate: Estimate) -> str:
    """The field's name for an effect in this direction, if there is one."""
    return NAMES[kind][bool(estimate.slope.value < 0)] if kind in NAMES else ""


def note(kind: str, estimate: Estimate, status: str, *, alone: bool) -> str:
    """What stands beside an effect's numbers. `alone` means significant by itself."""
    said = [effect(estimate)]
    if status == "not found":
        said.append("Among this many checks, chance could give that." if alone else "No clear effect.")
    elif name := name_of(kind, estimate):
        said.insert(0, f"{name.capitalize()}.")
    remarks = [*estimate.remarks, *(estimate.caveats if status == "suspected" else ())]
    return " ".join(filter(None, [*said, say(*remarks, job=estimate.job)]))


def _in_words(number: int) -> str:
    return ["None", "One", "Two", "Three", "Four"][number]


def headline(verdict: str, shown: dict[str, Estimate], too_small: bool, tested: list[str]) -> str:
    """The verdict in a sentence or two, which name the effects behind it, or what is left open."""
    if verdict == "not testable":
        return "These judgments cannot show whether the page changes the answers."
    if next(iter(shown), "") == "coupling":
        also = f" The answers also follow {listed([TOPICS[kind] for kind in [*shown][1:]])}." * (
            len(shown) > 1
        )
        if name_of("coupling", shown["coupling"]) == "polarised":
            are = "are" if verdict == "found" else "may be"
            return f"Answers {are} polarised: a worker tends to give a whole page the same answer.{also}"
        keep = "keep" if verdict == "found" else "may keep"
        return f"Workers {keep} to a quota: they mark about the same number on every page.{also}"
    if shown:
        topics = listed([TOPICS[kind] for kind in shown])
        return f"The page {'changes' if verdict == 'found' else 'may change'} the answers, through {topics}."
    end = ", but the job is too small to rule one out." if too_small else "."
    if len(tested) == len(TOPICS):
        return f"No page effect was found{end}"
    unknown = f"{_in_words(len(TOPICS) - len(tested))} of the five page effects cannot be tested on this job."
    return f"{unknown} The job shows no effect of {listed([TOPICS[kind] for kind in tested], 'or')}{end}"


def cost(verdict: str, harm: Harm) -> str:
    """The harm in words."""
    most = f"{max(harm.high, 1) / 1000:.1%}"
    if verdict == "not found":
        return f"An effect too weak to see would make at most {most} of majority-vote labels wrong."
    start = "This effect" if verdict == "found" else "If real, this effect"
    if harm.estimate < 0.5:
        return f"{start} hardly changes your labels: at most {most} more are wrong after a majority vote."
    return (
        f"{start} made about {harm.estimate / 1000:.1%} of majority-vote labels wrong "
        f"(95% interval {harm.low / 10:z.1f} to {harm.high / 10:z.1f})."
    )


def cost_of_ratings(verdict: str, shift: Shift) -> str:
    """What the page did to ratings, in the scale's own units."""
    start = "This effect" if verdict == "found" else "If real, this effect"
    what = "moved an item's mean rating" if shift.of_means else "changed a rating's error"
    size = f"about {shift.estimate:z.2g} on the scale"
    return f"{start} {what} by {size}, on average ({shift.low:z.2g} to {shift.high:z.2g})."


def detectable(weakest: dict[str, float], pages_needed: int | None, *, like_items: bool) -> str:
    """What a page test's "not detected" leaves open."""
    names = {"polarised": "polarisation", "quota": "a quota"}
    shown = " or ".join(f"{names[kind]} of strength {v:g}" for kind, v in weakest.items() if np.isfinite(v))
    missed = " or ".join(names[kind] for kind, v in weakest.items() if np.isinf(v))
    said = ["At strength 1, a page whose other answers are unanimous moves an answer's log-odds by 0.4."]
    if shown:
        said.append(f"These pages would show {shown}, {POWER:.0%} of the time; a weaker bias is possible.")
    if missed:
        said.append(f"This job could miss {missed} even at strength {STRONGEST:g}.")
    if pages_needed:
        half = min(max(weakest.values()), STRONGEST) / 2
        how = ", with items assigned to them at random" if like_items else ""
        said.append(f"Showing both at strength {half:.2g} needs roughly {pages_needed:,} more pages{how}.")
    else:
        said.append("The job is too small to say how many more pages would do: get ten times as many.")
    return " ".join(said)


def slots_unmeasured(reason: Remark) -> str:
    """Why `position_effects` has no rows."""
    return f"Position effects cannot be measured: {say(reason)}."


def slots(effects: pd.DataFrame, n_items: int, p_value: float) -> str:
    """The table of `position_effects`, by position, in a sentence or two."""
    figures, effect = f"({n_items:,} items, {_p(p_value)})", effects["effect"]
    if p_value < LEVEL:
        return (
            f"Position matters {figures}: the same item gets a yes {np.ptp(effect):.1f} percentage "
            f"points more often in position {effect.idxmax():g} than in position {effect.idxmin():g}."
        )
    return (
        f"No position effect was detected {figures}. The intervals allow up to "
        f"{effects[['low', 'high']].abs().max(axis=None):.1f} percentage points from the average position."
    )
