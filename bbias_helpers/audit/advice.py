"""What to do, in sentences. A remedy has a number only where gold supports one."""

import numpy as np

from .estimate import Estimate
from .job import Job
from .remedies import Remedy
from .trial import Trial
from .wording import TOPICS, listed

WORTHWHILE = 3  # labels per 1,000
NO_CHANGE = "Change nothing about the pages: all five effects were tested, and none showed."
NO_REMEDY = "No remedy is known to help here. The notes on each effect say what would make it testable."
SEVERAL_VOTES = "Keep several workers on each item, since one worker's mistakes on a page go together."
ASK_AGAIN = "To improve any label that is not gold, get more votes on the least sure items."
RECORD_MORE = (
    "To tell this from workers who drift, or who treat some groups differently, "
    "record `time`, `group` and `position` next time, "
    "and either mix groups on a page or give each worker several pages of a group."
)
RECORD_PAGES = (
    "To learn whether items shown together sway each other's answers, "
    "next time record each answer's `batch` (the items shown together) and its `position` there."
)
FREE = {
    "shuffle": "Shuffle the order on the page for each vote",
    "reshuffle": "Reshuffle the pages for each vote, so that an item meets different items",
    "reshuffle across groups": "Reshuffle the pages across groups for each vote, where pages may mix groups",
}
BY_A_CAMPAIGN = "Notebook 07 can make such pages for you: set `pages` to 'redealt'."


def advised(remedies: dict[str, Remedy]) -> list[str]:
    """The changes that are not known to be worth too little, the most valuable first."""
    gains = {name: one.gain for name, one in remedies.items() if name != "fixed pages"}
    if gains.get("reshuffle across groups", 0) < max(gains.get("reshuffle", 0), 0) + WORTHWHILE:
        gains.pop("reshuffle across groups", None)
    return sorted(
        (name for name in gains if not gains[name] < WORTHWHILE), key=lambda name: -np.nan_to_num(gains[name])
    )


def _outcome(remedy: Remedy, price: str) -> str:
    change = f"about {abs(remedy.gain):.0f} {'fewer' if remedy.gain > 0 else 'more'}"
    return f"{change} wrong labels in 1,000, {price} (simulated from your answers and gold)."


def _change(name: str, remedy: Remedy) -> str:
    action, price = FREE.get(name, ""), "for no extra votes"
    if name == "smaller pages":
        action = "Show items alone" if remedy.number == 1 else f"Use pages of at most {remedy.number} items"
        price = f"for the same votes on {remedy.pages:,} more pages"
    return f"{action}." if np.isnan(remedy.gain) else f"{action}: {_outcome(remedy, price)}"


def _same_layout(shown: dict[str, Estimate], remedies: dict[str, Remedy]) -> str:
    """What to say of the pages when they have an effect, and no change to them is advised."""
    if list(shown) == ["coupling"]:
        return SEVERAL_VOTES
    if remedies.get("fixed pages", Remedy(0)).gain <= -WORTHWHILE:
        outcome = _outcome(remedies["fixed pages"], "for the same votes")
        return f"Keep reshuffling the pages for each vote. With fixed pages, expect {outcome}"
    if remedies.keys() & {"shuffle", "reshuffle"}:
        return "Do not bother to reorder or reshuffle the pages: by your gold, it would gain next to nothing."
    if any(estimate.measure != "yeses" for estimate in shown.values()):
        return ""
    if all(not estimate.fixed for estimate in shown.values()):
        return "Keep mixing the items into new pages for each vote, which averages part of the effect out."
    return "Take several votes for each item, each on a reshuffled page, to average part of the effect out."


def _trial(trial: Trial, job: Job, *, urgent: bool) -> str:
    topics = listed([TOPICS[kind] for kind in trial.kinds])
    if not trial.enough:
        n_items = job.item.max() + 1
        return f"Testing {topics} would take about {trial.items:,} items, and this job has {n_items:,}."
    plan = (
        f"show {trial.items:,} items {trial.deals} times alone and {trial.deals} times on pages of "
        f"{trial.sizes[-1]}, for {trial.votes:,} votes. Have each worker alternate between the two."
    )
    if trial.votes > len(job.item):
        plan += f" The trial costs more than the job itself, which took {len(job.item):,} votes."
    return (
        f"Run a trial to test {topics}: {plan}"
        if urgent
        else f"Only if you also want to test {topics}, run a trial: {plan}"
    )


def advice(
    job: Job,
    verdict: str,
    shown: dict[str, Estimate],
    remedies: dict[str, Remedy],
    trial: Trial | None,
    *,
    clear: bool,
) -> list[str]:
    """Sentences, the most valuable first. Until an effect is found, the trial comes before them all.

    `clear` says that all five effects were tested closely, and none showed.
    """
    changes = advised(remedies)
    said = [_change(name, remedies[name]) for name in changes]
    if verdict == "suspected":
        said = [f"If the effect is real, {sentence[0].lower()}{sentence[1:]}" for sentence in said]
    if reshuffling := [number for number, name in enumerate(changes) if name.startswith("reshuffle")]:
        said[reshuffling[0]] += f" {BY_A_CAMPAIGN}"
    if shown and not changes:
        said.append(_same_layout(shown, remedies))
    if clear:
        said.append(NO_CHANGE)
    # No trial of ours settles coupling.
    if unsure_of_coupling := [*shown][:1] == ["coupling"] and verdict == "suspected":
        said.append(RECORD_MORE if any("confound" in one.values for one in shown["coupling"].caveats) else "")
    if shown and verdict == "found":
        said.append(ASK_AGAIN)
    if trial:
        is_dear = verdict == "not found" and trial.votes > len(job.item)
        urgent = verdict != "found" and not unsure_of_coupling and not is_dear
        said.insert(0 if urgent else len(said), _trial(trial, job, urgent=urgent))
    if job.size.max() == 1:
        said.insert(0, RECORD_PAGES)
    return [sentence for sentence in said if sentence] or [NO_REMEDY]
