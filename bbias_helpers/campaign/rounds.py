"""A campaign's rounds: how far they are answered, when the next is due, and which batches it holds."""

import math

import numpy as np
import pandas as pd

from ..learning.own_strategy import Function
from ..tables import DataError, among, codes, some
from . import hold_out, pilot
from .folder import MANIFEST, csv_bytes
from .records import HOLD_OUT, Records
from .results import FETCHED, WIDGET_PAGES, rows_for, workers_on
from .round_files import round_files
from .settings import OWN, CampaignSettings
from .state import State


def progress(records: Records) -> pd.DataFrame:
    """Count each round's batches by how far they are answered, and its votes. See `Campaign.progress`."""
    slots = records.batches()
    slots["received"] = rows_for(slots, records.judgments())
    slots["awaited"] = (slots["votes"] - slots["received"]).clip(lower=0)
    by_batch = slots.groupby(["round", "batch"])
    received = by_batch["received"].sum()
    awaited = by_batch["awaited"].sum()
    counts = {
        "batches": 1,
        "complete": awaited == 0,
        "partial": (awaited > 0) & (received > 0),
        "unanswered": received == 0,
        "votes_received": received,
        "votes_awaited": awaited,
    }
    table = pd.DataFrame(counts).groupby("round").sum()
    closed = table.index.isin(records.manifest()["closed"])
    table.insert(0, "strategy", slots.groupby("round")["strategy"].first())
    table.insert(1, "state", np.select([table["votes_awaited"] == 0, closed], ["complete", "closed"], "out"))
    table.loc[closed, "votes_awaited"] = 0
    return table


def is_due(records: Records) -> bool:
    """Say whether the newest round is answered far enough for the next to be prepared.

    A file is handed in when its user wants to go on, so its first answer is enough. The widget's pages must
    each have been seen. Label Studio is asked at any moment, so there every page needs all its workers.
    """
    out = records.out()
    newest = out[out["round"] == records.newest("rounds")]
    rows = records.answers().query("status != 'blank'")
    rows = rows[rows["batch"].isin(newest["batch"])]
    by_hand = rows[~rows["file"].str.contains(FETCHED)]
    from_file = (by_hand["file"] != WIDGET_PAGES) & by_hand["status"].isin(["kept", "repeated"])
    is_all_seen = all(workers_on(newest, by_hand))
    return any(from_file) or is_all_seen or all(workers_on(newest, rows) >= newest["votes"])


def affordable(records: Records) -> int:
    """Return how many batches the next round may have, after the votes that are received or awaited."""
    committed = progress(records)[["votes_received", "votes_awaited"]].sum(axis=None)
    return records.settings.affordable(int(committed))


def advance(records: Records) -> pd.DataFrame:
    """Prepare a round if one is due, write the files that follow from the answers, and return all labels."""
    with records.locked():
        if is_due(records) and affordable(records):
            _prepare(records)
        state = records.state()
        labels = state.all_labels()
        records.publish("labels.csv", csv_bytes(labels))
        if len(state.judgments) or records.has("judgments.csv"):
            records.publish("judgments.csv", csv_bytes(state.judgments))
        if state.learner.has_classifier:
            records.publish("classifier.json", records.classifier().to_json())
        else:
            (records.path / "classifier.json").unlink(missing_ok=True)
    return labels


def close(records: Records, number: int) -> None:
    """Mark the round of this number as closed in the manifest."""
    with records.locked():
        sent = records.numbered("rounds")
        if number not in sent:
            raise DataError(f"There is no round {number!r} to close. The rounds are {some(sent, 50)}.")
        records.amend(closed=sorted({*records.manifest()["closed"], int(number)}))


def _prepare(records: Records) -> None:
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
    free = ~among(items["item"], records.out()["item"])
    batches = choose(number, records.state(), strategy_of(records, settings), free, affordable(records))
    if len(batches):
        batches["campaign"] = records.manifest()["id"]
        records.publish(f"rounds/{number:03d}", round_files(batches, settings))


def strategy_of(records: Records, settings: CampaignSettings) -> str | Function:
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


def choose(
    number: int, state: State, strategy: str | Function, free: np.ndarray | bool, n_batches: int
) -> pd.DataFrame:
    """Return the batches of round `number`, with the `strategy` used and the `votes` that each needs.

    `free` (items,) says which items are not out already. True stands for all of them.
    """
    settings = state.settings
    seed = settings.seed * 10_000 + number
    if number == 1 and settings.experiments:
        batches = pilot.batches(state.items, settings, seed).assign(strategy="pilot")
    else:
        batches = _training_and_checks(number, state, strategy, free, n_batches, seed)
    if "text" in state.items:
        batches["text"] = batches["item"].map(state.items.set_index("item")["text"])
    batches["batch"] = f"r{number:03d}-" + batches["batch"]
    batches["score"] = [float(f"{score:.5g}") for score in batches["score"]]
    return batches[[*batches.columns.drop(["strategy", "votes"]), "strategy", "votes"]]


def _training_and_checks(
    number: int, state: State, strategy: str | Function, free: np.ndarray | bool, n_batches: int, seed: int
) -> pd.DataFrame:
    """Return an ordinary round: the strategy's batches, mixed with the check sample's. See `choose`."""
    k = state.settings.k
    rng = np.random.default_rng([seed, 1])
    unchecked = free & state.measured & ~state.has_votes
    checks = hold_out.check_batches(
        state.items[unchecked], state.learner.chances[unchecked], k, n_batches, rng
    )
    # The checks' share is rounded as a running total, so that small rounds get theirs too.
    share = state.settings.check_share * n_batches
    n_checks = math.floor(round(share * number, 9)) - math.floor(round(share * (number - 1), 9))
    n_training = max(n_batches - min(n_checks, len(checks) // k), 1)
    training, used = state.learner.select(free & ~state.held_out, strategy, n_batches=n_training, seed=seed)
    checks = checks[: k * (n_batches - training["batch"].nunique())]
    pages = _as_pages(state, training.filter(["batch", "item", "position", "score", "group"]), rng)
    if len(checks):
        pages = _mixed(pages, _as_pages(state, checks, rng), rng)
    return pages.assign(strategy=used)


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
    ranks = turns.argsort(kind="stable").argsort()
    both["turn"] = ranks[codes(both, "check", "batch")]
    both = both.sort_values([*both.filter(["vote"]), "turn", "position"])
    numbers = pd.factorize(both.pop("turn"))[0] + 1
    width = max(3, len(str(len(turns))))
    return both.assign(batch=[f"b{number:0{width}d}" for number in numbers])
