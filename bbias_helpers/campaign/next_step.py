"""What the user should do next with a campaign, in words.

A study, or pilot, is the paper's paired experiment as round 1. It shows each focal item on several pages, and
compares the answers to it. Its pages are divided among teams of workers, so that nobody sees a focal item
twice.
"""

from ..tables import among, count
from . import pilot, rounds
from .records import Records


def next_step(records: Records) -> str:
    """Say which rounds await votes, why there is no new round if one was due, and how a study stands."""
    awaited = records.progress().query("state == 'out'")["votes_awaited"]
    said = [
        f"Round {number} is ready in rounds/{number:03d}, and awaits {count(votes, 'vote')}."
        for number, votes in awaited[::-1].items()
    ]
    is_due = rounds.is_due(records)
    if len(awaited) > 1 or (is_due and len(awaited)):
        said.append("If a round's votes will never come, set `close_round` to its number.")
    if is_due:
        said.append(_why_no_new_round(records))
    if records.settings.experiments and "focal" in records.batches():
        said += _about_teams(records) + _about_power(records)
    return " ".join(said)


def _why_no_new_round(records: Records) -> str:
    """Explain why no round was prepared although one was due."""
    state = records.state()
    is_used = state.has_votes | among(state.items["item"], records.open_batches()["item"])
    n_left = state.items["gold"][~is_used].isna().sum()
    if records.is_only_a_study() and not n_left:
        return "The paired study is one round, so no other follows."
    if not rounds.affordable(records):
        return "The budget is used up, so there is no new round. Raise `budget` to go on."
    if not n_left:
        return "The pool has run out, so there is no new round."
    return (
        f"Groups too small for a page hold {count(n_left, 'unlabelled item')}, so there is no new round. "
        "To send those too, lower `k` in campaign.json."
    )


def _about_teams(records: Records) -> list[str]:
    """Return sentences on a study's workers and results.

    Before any answer is in, they say how many workers and teams are needed. After that, they say how to draw
    the figures, and how many workers saw a focal item more than once.
    """
    judgments = records.judgments()
    if judgments.empty:
        n_teams = records.batches()["team"].nunique()
        n_workers = n_teams * records.settings.votes
        return [f"The pilot needs {n_workers} workers or more, in {n_teams} teams that share no worker."]
    said = ["To draw the study's figures, run notebook 02 with this campaign's judgments.csv."]
    is_repeat = judgments["focal"] & judgments.duplicated(["worker", "item"], keep=False)
    n_repeating = judgments["worker"][is_repeat].nunique()
    if n_repeating:
        said.append(
            f"A focal item was seen more than once by {count(n_repeating, 'worker')}. "
            "Workers who remember an answer pull the ratios toward 1."
        )
    return said


def _about_power(records: Records) -> list[str]:
    """Say what power a study has, and how to get more if that is less than the user asked for."""
    settings = records.settings
    table = pilot.power(records.batches().query("round == 1"), records.pool.items, settings)
    said = []
    for rate, named, base_rate in reversed(pilot.named_effects(settings)):
        power = table["power"][table["rate"] == rate]
        said.append(
            f"If the {rate} of {base_rate:.0%} changes by a ratio of {named or pilot.USUAL_RATIOS[rate]:g}, "
            f"the pilot has {power.min():.0%} to {power.max():.0%} power to show it, "
            "depending on the threshold."
        )
        if named and power.min() < settings.power and not settings.pilot_batches:
            said.append(
                f"The items with gold are too few to give the weakest threshold {settings.power:.0%} power. "
                "Start a new campaign with more gold, more `votes`, larger groups or a lower `k`."
            )
    said.append(f"The positive class is {settings.classes[1]!r}.")
    if not (settings.tpr_ratio or settings.fpr_ratio):
        said.append("To size it for an effect, start a new campaign with `tpr_ratio` or `fpr_ratio`.")
    return said
