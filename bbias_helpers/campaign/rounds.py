"""A campaign's next round: when it is due, and which batches it holds."""

from typing import Any

import numpy as np
import pandas as pd

from ..tables import DataError, among, codes
from . import hold_out, pilot
from .folder import MANIFEST, csv_bytes
from .records import HOLD_OUT, Records
from .results import FETCHED, WIDGET_PAGES, workers_on
from .round_files import round_files
from .settings import OWN, CampaignSettings
from .state import State


def is_due(records: Records) -> bool:
    """Say whether the newest round is answered far enough for the next to be prepared.

    A file is handed in when its user wants to go on, so its first answer is enough. The widget's pages must
    each have been seen. Label Studio is asked at any moment, so there every page needs all its workers.
    """
    sent = records.open_batches()
    newest = sent[sent["round"] == records.newest("rounds")]
    rows = records.answers().query("status != 'blank'")
    rows = rows[rows["batch"].isin(newest["batch"])]
    by_hand = rows[~rows["file"].str.contains(FETCHED)]
    from_file = (by_hand["file"] != WIDGET_PAGES) & by_hand["status"].isin(["kept", "repeated"])
    is_all_seen = all(workers_on(newest, by_hand))
    return any(from_file) or is_all_seen or all(workers_on(newest, rows) >= newest["votes"])


def affordable(records: Records) -> int:
    """Return how many batches the next round may have, after the votes that are received or awaited."""
    committed = records.progress()[["votes_received", "votes_awaited"]].sum(axis=None)
    return records.settings.affordable(int(committed))


def prepare(records: Records) -> None:
    """Hold back a share of any items that are new, and then choose and write the next round."""
    items = records.pool.items
    settings = records.settings
    number = records.newest("rounds") + 1
    stored = records.hold_out()
    sent = among(items["item"], records.batches()["item"])
    extended = hold_out.extended(stored, items, records.pool.family, sent, settings, number)
    if len(extended) or settings.pages != "fixed":
        records.amend()  # an earlier release could not read what follows
    if len(extended) > len(stored):
        records.publish(HOLD_OUT, csv_bytes(extended))
    free = ~among(items["item"], records.open_batches()["item"])
    batches = choose(number, records.state(), strategy_of(records, settings), free, affordable(records))
    if len(batches):
        batches["campaign"] = records.manifest()["id"]
        records.publish(f"rounds/{number:03d}", round_files(batches, settings))


def strategy_of(records: Records, settings: CampaignSettings) -> Any:
    """Return the strategy's stored name, or the user's function that it stands for."""
    name = settings.strategy.removeprefix(OWN)
    if name == settings.strategy:
        return name
    if not callable(records.given_strategy):
        raise DataError(
            f"{records.path}: Its batches are picked by your function {name}, which a folder cannot store. "
            f"Open it with Campaign(path, strategy={name}), or change `strategy` in {MANIFEST}."
        )
    return records.given_strategy


def choose(number: int, state: State, strategy: Any, free: np.ndarray | bool, n_batches: int) -> pd.DataFrame:
    """Return the batches of round `number`, with the `strategy` used and the `votes` that each needs.

    `strategy` is a name or the user's function. `free` (items,) says which items are in no open round, and
    True stands for all of them. An ordinary round mixes the strategy's batches with the check sample's.
    """
    settings = state.settings
    seed = settings.seed * 10_000 + number
    if number == 1 and settings.experiments:
        return _named(pilot.batches(state.items, settings, seed), number, "pilot", state)

    rng = np.random.default_rng([seed, 1])
    k = settings.k
    unchecked = free & state.measured & ~state.has_votes
    checks = hold_out.check_batches(
        state.items[unchecked], state.learner.chances[unchecked], k, n_batches, rng
    )
    # The checks' share is rounded as a running total, so that small rounds get theirs too.
    share = settings.check_share * n_batches
    n_checks = int(round(share * number, 9)) - int(round(share * (number - 1), 9))
    n_training = max(n_batches - min(n_checks, len(checks) // k), 1)
    training, used = state.learner.select(free & ~state.held_out, strategy, n_batches=n_training, seed=seed)
    checks = checks[: k * (n_batches - training["batch"].nunique())]
    pages = _as_pages(state, training.filter(["batch", "item", "position", "score", "group"]), rng)
    if len(checks):
        pages = _mixed(pages, _as_pages(state, checks, rng), rng)
    return _named(pages, number, used, state)


def _named(batches: pd.DataFrame, number: int, strategy: str, state: State) -> pd.DataFrame:
    """Return batches as they are stored: with their round in their names, their texts and their strategy."""
    if "text" in state.items:
        batches["text"] = batches["item"].map(state.items.set_index("item")["text"])
    batches["batch"] = f"r{number:03d}-" + batches["batch"]
    batches["score"] = [float(f"{score:.5g}") for score in batches["score"]]
    votes = batches.pop("votes")
    return batches.assign(strategy=strategy, votes=votes)


def _as_pages(state: State, batches: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Return the batches as workers get them, fixed or reshuffled, with the `votes` that each needs."""
    if state.settings.pages == "fixed" or batches.empty:
        return batches.assign(votes=state.settings.votes)
    return state.learner.reshuffle(batches, state.settings.votes, rng).assign(votes=1)


def _mixed(training: pd.DataFrame, checks: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Join training and check pages in one table, and number them anew.

    Check pages go in at random places, so that a round which is cut short has its share of them.
    """
    both = pd.concat([training.assign(check=False), checks.assign(check=True)], ignore_index=True)
    n_training = training["batch"].nunique()
    turns = np.r_[:n_training, rng.uniform(0, n_training, checks["batch"].nunique())]
    both["turn"] = turns[codes(both, "check", "batch")]
    both = both.sort_values([*both.filter(["vote"]), "turn", "position"])
    numbers = pd.factorize(both.pop("turn"))[0] + 1
    width = max(3, len(str(len(turns))))
    return both.assign(batch=[f"b{number:0{width}d}" for number in numbers])
