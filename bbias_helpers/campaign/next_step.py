"""What the user should do next with a campaign, in words."""

from ..tables import among, count
from . import pilot, rounds
from .records import Records


def next_step(records: Records) -> str:
    """Say which round is ready or why none is, which rounds still await votes, and how a study stands."""
    progress = rounds.progress(records)
    if rounds.is_due(records):
        said = _why_no_new_round(records)
    else:
        newest = progress.iloc[-1]
        batches = "1 batch" if newest["batches"] == 1 else f"{newest['batches']:,} batches"
        said = [
            f"Round {newest.name} is ready in rounds/{newest.name:03d}: {batches} ({newest['strategy']}), "
            f"awaiting {count(newest['votes_awaited'], 'vote')}."
        ]
        progress = progress.iloc[:-1]
    for number, votes in progress.query("state == 'out'")["votes_awaited"].items():
        said.append(
            f"Round {number} still awaits {count(votes, 'vote')}: take them in when they come, "
            f"or set `close_round` to {number}."
        )
    sent = records.batches()
    if records.settings.experiments and "focal" in sent:
        study = sent.query("round == 1")
        said += pilot.about_teams(study, records.judgments())
        said += pilot.about_power(pilot.power(study, records.pool.items, records.settings), records.settings)
    return " ".join(said)


def _why_no_new_round(records: Records) -> list[str]:
    """Explain why no round was prepared although one was due. A paired study needs none."""
    state = records.state()
    is_used = state.has_votes | among(state.items["item"], records.out()["item"])
    n_left = state.items["gold"][~is_used].isna().sum()
    said = ["The pool has run out, so there is no new round."]
    if records.is_only_a_study():
        said = ["The paired study is one round, so no other follows."]
        if not n_left:
            return said
    if not rounds.affordable(records):
        budget = count(state.settings.budget, "vote")
        return [f"The budget of {budget} is used up, so there is no new round. Raise `budget` to go on."]
    if n_left:
        said.append(
            f"Groups too small for a page of {state.settings.k} hold {count(n_left, 'unlabelled item')}. "
            "To send those too, lower `k` in campaign.json."
        )
    return said
