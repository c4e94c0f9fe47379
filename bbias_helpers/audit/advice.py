"""What to do, in sentences. A remedy is advised only where its gain for this job is worth having."""

from ..tables import count
from .estimate import Estimate
from .harm import Harm
from .job import Job
from .remedies import MORE, Remedy
from .trial import Trial
from .wording import TOPICS, listed

WORTHWHILE = 3  # labels per 1,000
FEWEST_ITEMS = 300  # to show that a loss is smaller than that
NO_CHANGE = "Change nothing about the pages: nothing here shows that it would help."
SEVERAL_VOTES = "Take several votes an item, since one worker's answers to a page are not independent."
RECORD_MORE = (
    "To tell this from workers who drift, or who treat some groups differently, "
    "record `time`, `group` and `position` next time, "
    "and either mix groups on a page or give each worker several pages of a group."
)
FREE = {
    "shuffle": "Shuffle the order on the page for each vote",
    "re-deal": "Reshuffle the pages for each vote, so that an item meets different items",
    "re-deal across groups": "If pages may mix groups, reshuffle them across all groups for each vote",
}
DEALT_FOR_YOU = "A campaign does that, across groups, with `pages` set to redealt."


def advised(remedies: dict[str, Remedy]) -> list[str]:
    """The changes that are worth their trouble, the most valuable first."""
    gains = {
        name: remedy.gain for name, remedy in remedies.items() if name not in ("fewer votes", "fixed pages")
    }
    if gains.get("re-deal across groups", 0) < max(gains.get("re-deal", 0), 0) + WORTHWHILE:
        gains.pop("re-deal across groups", None)
    return sorted((name for name in gains if gains[name] >= WORTHWHILE), key=lambda name: -gains[name])


def _outcome(remedy: Remedy, price: str) -> str:
    basis = "replayed from your answers" if remedy.replayed else "simulated"
    change = f"about {abs(remedy.gain):.0f} {'fewer' if remedy.gain > 0 else 'more'}"
    if -1.5 < remedy.gain < WORTHWHILE:
        change = "hardly any more"
    return f"{change} wrong labels in 1,000, {price} ({basis})."


def _change(job: Job, name: str, remedy: Remedy) -> str:
    if name == "smaller pages":
        action = "Show items alone" if remedy.number == 1 else f"Use pages of at most {remedy.number} items"
        return f"{action}: {_outcome(remedy, f'for the same votes on {remedy.pages:,} more pages')}"
    if name == "ask again":
        action = f"Get {MORE} more votes on the {count(remedy.number, 'item')} with the closest votes"
        if job.has_gold:
            when = f"where one vote decides ({remedy.number:,} items here)"
            action = f"Next time, get {MORE} more votes {when}"
        return f"{action}: {_outcome(remedy, f'for {remedy.votes:,} votes')}"
    return f"{FREE[name]}: {_outcome(remedy, 'for no extra votes')}"


def _votes(job: Job, remedy: Remedy) -> str:
    """Whether to buy fewer votes next time."""
    outcome = _outcome(remedy, f"to save {-remedy.votes:,} votes")
    if remedy.gain <= -WORTHWHILE:
        return f"Do not buy fewer votes. With only {count(remedy.number, 'vote')} an item, expect {outcome}"
    if job.answers.item.max() < FEWEST_ITEMS:
        return ""
    return f"Next time, {count(remedy.number, 'vote')} an item would do: {outcome}"


def _same_layout(job: Job, shown: dict[str, Estimate], remedies: dict[str, Remedy]) -> str:
    """What to say of the pages when no change to them is advised."""
    if not shown.keys() - {"coupling"}:
        return SEVERAL_VOTES if shown else NO_CHANGE
    if remedies.get("fixed pages", Remedy(0)).gain <= -WORTHWHILE:
        outcome = _outcome(remedies["fixed pages"], "for the same votes")
        return f"Keep reshuffling the pages for each vote. With fixed pages, expect {outcome}"
    if remedies.keys() & {"shuffle", "re-deal"}:
        return "Do not bother to reorder or reshuffle the pages: it would gain next to nothing (simulated)."
    if any(estimate.measure != "yeses" for estimate in shown.values()):
        return ""
    if all(not estimate.fixed for estimate in shown.values()):
        return (
            "Keep mixing the items into new pages for each vote. Combining the votes averages the effect out."
        )
    return "Take several votes an item, each on a reshuffled page, to average part of the effect out."


def _trial(trial: Trial, at_stake: float, *, settled: bool) -> str:
    shown = f"{trial.deals} times on pages of {trial.sizes[-1]}"
    if len(trial.sizes) > 1:
        shown = f"{trial.deals} times alone and {shown}"
    plan = f"show {trial.items:,} items {shown}, for {trial.votes:,} votes."
    if not trial.enough:
        plan += " That is every item, and will show only a large effect."
    topics = listed([TOPICS[kind] for kind in trial.kinds])
    if not settled:
        return f"Run a trial to settle it: {plan}"
    if trial.kinds == ("size",) and at_stake >= WORTHWHILE:
        return f"Try smaller pages, which could save up to those {at_stake:.0f} labels. Run a trial: {plan}"
    return f"Only if you also want to test {topics}, run a trial: {plan}"


def advice(
    job: Job,
    shown: dict[str, Estimate],
    remedies: dict[str, Remedy],
    trial: Trial | None,
    harm: Harm | None,
    *,
    settled: bool,
) -> list[str]:
    """Sentences by what each could gain. Until the verdict is `settled`, the trial comes before them all."""
    changes = advised(remedies)
    sentences = {name: _change(job, name, remedies[name]) for name in changes}
    if dealing := [name for name in changes if name.startswith("re-deal")]:
        sentences[dealing[0]] += f" {DEALT_FOR_YOU}"
    ranked = [(remedies[name].gain, sentence) for name, sentence in sentences.items()]
    new_layout = set(changes) - {"ask again"}
    if (shown or harm or settled) and not new_layout:
        worth = -remedies.get("fixed pages", Remedy(0)).gain if shown.keys() - {"coupling"} else 1000
        ranked.append((worth, _same_layout(job, shown, remedies)))
    if "fewer votes" in remedies:
        ranked.append((-1000, _votes(job, remedies["fewer votes"])))
    if "coupling" in shown and shown["coupling"].caveats:
        # No trial of ours settles that.
        ranked.append((harm.estimate / 2 if harm else 0, RECORD_MORE))
        settled = True
    if trial:
        # A trial's gain is a hope, so it counts for half and only where no new layout is known to help.
        at_stake = max(harm.estimate, 0) if harm and not new_layout else 0
        ranked.append((at_stake / 2 - 1 if settled else 2000, _trial(trial, at_stake, settled=settled)))
    said = [sentence for _, sentence in sorted(ranked, key=lambda pair: -pair[0]) if sentence]
    return said or [NO_CHANGE]
