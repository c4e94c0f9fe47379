"""A campaign's next round: when it is due, and which batches it holds.

A batch is a page of items that a worker answers together, and a round is the batches that go out at one time.
Training batches are picked by the strategy, and their answers train the classifier. Check batches are drawn
from the hold-out set, which is never trained on, and their answers measure the classifier. A pilot is the
paper's paired experiment, which takes the place of round 1 if the user asks for it.

`records` is the campaign's folder, with its stored tables. `state` is what follows from the answers so far,
such as the classifier.
"""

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

    That depends on how the answers came in. Any one of these is enough:

    - The user has handed in a file with an answer to the round. A user does that when they want to go on.
    - Someone has answered or skipped every page, in the notebook's widget or in a file that was handed in.
    - Every page has all its workers. Only this counts for answers that we fetched from Label Studio, since a
      fetch can come at any moment.

    A round that the user has closed is not waited for.
    """
    sent = records.open_batches()
    newest = sent[sent["round"] == records.newest("rounds")]
    rows = records.answers().query("status != 'blank'")
    rows = rows[rows["batch"].isin(newest["batch"])]
    by_hand = rows[~rows["file"].str.contains(FETCHED)]
    # A row is "kept" if it is the answer that counts. It is "repeated" if another row, with the same label by
    # the same worker for that item and batch, counts in its place. Either way the file held an answer.
    from_file = (by_hand["file"] != WIDGET_PAGES) & by_hand["status"].isin(["kept", "repeated"])
    is_all_seen = all(workers_on(newest, by_hand))
    return any(from_file) or is_all_seen or all(workers_on(newest, rows) >= newest["votes"])


def affordable(records: Records) -> int:
    """Return how many batches the next round may have: `n_batches`, or fewer if the `budget` is short.

    Votes that are still awaited count as spent.
    """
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
        # Write the current format version into campaign.json. Releases that know nothing of hold-out sets or
        # reshuffled pages then refuse the folder, and do not misread it.
        records.amend()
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
    True stands for all of them. An ordinary round has up to `n_batches`. A pilot has a size of its own, and
    is never cut to fit. A round that alone would cost more than the `budget` is refused.
    """
    settings = state.settings
    # Each pair of a campaign's seed and a round's number gives a seed of its own.
    seed = settings.seed * 10_000 + number
    if number == 1 and settings.experiments:
        batches = pilot.batches(state.items, settings, seed)
        used = "pilot"
    else:
        batches, used = _ordinary(number, state, strategy, free, n_batches, seed)
    votes = batches.pop("votes")
    if settings.budget and votes.sum() > settings.budget:
        raise DataError(
            f"`budget` is {settings.budget:,} votes, and round {number} needs at least {votes.sum():,}. "
            "Raise it."
        )
    if "text" in state.items:
        batches["text"] = batches["item"].map(state.items.set_index("item")["text"])
    batches["batch"] = f"r{number:03d}-" + batches["batch"]
    batches["score"] = [float(f"{score:.5g}") for score in batches["score"]]
    return batches.assign(strategy=used, votes=votes)


def _ordinary(
    number: int, state: State, strategy: Any, free: np.ndarray | bool, n_batches: int, seed: int
) -> tuple[pd.DataFrame, str]:
    """Return the training and check pages of a round, and the name of the strategy used. See `choose`."""
    settings = state.settings
    rng = np.random.default_rng([seed, 1])
    k = settings.k
    # `state.measured` marks the held-out items that can measure the classifier: one from each set of
    # near-copies, and none that is a near-copy of a training item.
    unchecked = free & state.measured & ~state.has_votes
    checks = hold_out.check_batches(
        state.items[unchecked], state.learner.chances[unchecked], k, n_batches, rng
    )
    # Round down the running total of check batches, so that small rounds get their share too. With 0.4 of a
    # batch due in each round, rounds 3 and 5 get one. Rounding to 9 digits only removes floating-point error.
    share = settings.check_share * n_batches
    n_checks = int(round(share * number, 9)) - int(round(share * (number - 1), 9))
    n_training = max(n_batches - min(n_checks, len(checks) // k), 1)
    training, used = state.learner.select(free & ~state.held_out, strategy, n_batches=n_training, seed=seed)
    # Check batches fill the rest of the round, which is more than their share if the strategy ran short.
    checks = checks[: k * (n_batches - training["batch"].nunique())]
    pages = _as_pages(state, training.filter(["batch", "item", "position", "score", "group"]), rng)
    if len(checks):
        pages = _mixed(pages, _as_pages(state, checks, rng), rng)
    return pages, used


def _as_pages(state: State, batches: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Return the batches as workers get them, with the number of `votes` that each page needs.

    With fixed pages and 5 votes, five workers answer the same page. With reshuffled pages, the items are put
    on new pages five times over, and one worker answers each. The column `vote` then numbers those shuffles.
    """
    if state.settings.pages == "fixed" or batches.empty:
        return batches.assign(votes=state.settings.votes)
    return state.learner.reshuffle(batches, state.settings.votes, rng).assign(votes=1)


def _mixed(training: pd.DataFrame, checks: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Join training and check pages in one table, and number them anew.

    Check pages go in at random places, so that a round which is cut short has its share of them.
    """
    both = pd.concat([training.assign(check=False), checks.assign(check=True)], ignore_index=True)
    n_training = training["batch"].nunique()
    # A page's turn is its place in the round. Training pages have 0, 1, 2, ..., and check pages fall between.
    turns = np.r_[:n_training, rng.uniform(0, n_training, checks["batch"].nunique())]
    both["turn"] = turns[codes(both, "check", "batch")]
    both = both.sort_values([*both.filter(["vote"]), "turn", "position"])
    numbers = pd.factorize(both.pop("turn"))[0] + 1
    width = max(3, len(str(len(turns))))
    return both.assign(batch=[f"b{number:0{width}d}" for number in numbers])
