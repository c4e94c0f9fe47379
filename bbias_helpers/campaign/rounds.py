"""The arithmetic of a round: its batches and its progress."""

import math

import numpy as np
import pandas as pd

from .. import tables
from ..learning.own_strategy import Function
from ..tables import DataError
from . import pilot
from .checking import check_batches
from .incoming import FETCHED, WIDGET_PAGES
from .settings import Settings
from .state import State


def _as_pages(state: State, batches: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """The batches as workers get them, with the `votes` that each needs."""
    if state.settings.pages == "fixed" or batches.empty:
        return batches.assign(votes=state.settings.votes)
    return state.learner.reshuffle(batches, state.settings.votes, rng).assign(votes=1)


def _mixed(training: pd.DataFrame, checks: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """One table, numbered anew. Check pages go in at random places, so a round cut short has its share."""
    both = pd.concat([training.assign(check=False), checks.assign(check=True)], ignore_index=True)
    page, n_training = tables.codes(both, "check", "batch"), training["batch"].nunique()
    turn = np.r_[np.arange(n_training), rng.uniform(0, n_training, checks["batch"].nunique())]
    both = both.assign(turn=turn[page], page=page)
    both = both.sort_values([*both.columns.intersection(["vote"]), "turn", "page", "position"])
    numbers, width = pd.factorize(both["page"])[0] + 1, max(3, len(str(len(turn))))
    return both.drop(columns=["turn", "page"]).assign(batch=[f"b{n:0{width}d}" for n in numbers])


def _with_checks(
    number: int, state: State, strategy: str | Function, free: np.ndarray, n_batches: int, seed: int
) -> pd.DataFrame:
    settings, items, rng = state.settings, state.items, np.random.default_rng([seed, 1])
    unchecked = free & state.measured & ~tables.among(items["item"], state.judgments["item"])
    drawn = check_batches(items[unchecked], state.learner.chances[unchecked], settings.k, n_batches, rng)
    # Rounded as a running total, so that small rounds get their share too.
    before, after = (math.floor(round(settings.check_share * n_batches * n, 9)) for n in (number - 1, number))
    n_checks = min(after - before, drawn["batch"].nunique())
    pool = free & ~state.held_out
    training, used = state.learner.select(pool, strategy, n_batches=max(n_batches - n_checks, 1), seed=seed)
    training = training.filter(["batch", "item", "position", "score", "group"])
    checks = drawn[: settings.k * (n_batches - training["batch"].nunique())]
    pages = _as_pages(state, training, rng)
    if len(checks):
        pages = _mixed(pages, _as_pages(state, checks, rng), rng)
    return pages.assign(strategy=used)


def affordable(settings: Settings, committed: int) -> int:
    """How many batches the next round may have, once `committed` votes are received or awaited."""
    if settings.budget is None:
        return settings.n_batches
    return max(min(settings.n_batches, (settings.budget - committed) // (settings.k * settings.votes)), 0)


def choose(
    number: int, state: State, strategy: str | Function, free: np.ndarray, n_batches: int
) -> pd.DataFrame:
    """Round `number`'s batches, with the `strategy` used. `free` says which items are not out already."""
    settings, items = state.settings, state.items
    seed = settings.seed * 10_000 + number
    if number == 1 and settings.pilot != "none":
        batches = pilot.batches(settings.coding.by_place(items), settings, seed).assign(strategy="pilot")
    else:
        batches = _with_checks(number, state, strategy, free, n_batches, seed)
    if "text" in items:
        batches["text"] = items.set_index("item")["text"].reindex(batches["item"]).array
    batches["batch"] = f"r{number:03d}-" + batches["batch"]
    batches["score"] = [float(f"{score:.5g}") for score in batches["score"]]
    return batches[[*batches.columns.drop(["strategy", "votes"]), "strategy", "votes"]]


def first_round(state: State, strategy: str | Function) -> pd.DataFrame:
    """Round 1, or the reason why there can be none."""
    settings = state.settings
    first = choose(1, state, strategy, np.ones_like(state.held_out), max(affordable(settings, 0), 1))
    if first.empty and state.items["gold"].notna().all():
        raise DataError("Every item has gold. To label them anyway, set `item_columns` to gold= (blank).")
    if first.empty:
        remedy = "Lower `k`, or set `item_columns` to group= (blank)."
        raise DataError(f"No group has {settings.k} items without gold. {remedy}")
    if settings.budget and (cost := first["votes"].sum()) > settings.budget:
        raise DataError(
            f"`budget` is {settings.budget:,} votes, and round 1 needs at least {cost:,}. Raise it."
        )
    return first


def voters(batches: pd.DataFrame, answers: pd.DataFrame) -> np.ndarray:
    """For each row of `batches`, how many workers have rows for its batch among the `answers`."""
    return answers.groupby("batch")["worker"].nunique().reindex(batches["batch"], fill_value=0).to_numpy()


def is_due(newest: pd.DataFrame, answers: pd.DataFrame) -> bool:
    """Whether to prepare a round, given the batches that are out from the `newest`.

    A file is handed in when its user wants to go on, so its first answer is enough. The widget's pages must
    each have been seen. Label Studio is asked at any moment, so there every page needs all its workers.
    """
    rows = answers[answers["batch"].isin(newest["batch"]) & (answers["status"] != "blank")]
    by_hand = rows[~rows["file"].str.contains(FETCHED)]
    if ((by_hand["file"] != WIDGET_PAGES) & by_hand["status"].isin(["kept", "repeated"])).any():
        return True
    return bool(voters(newest, by_hand).all() or (voters(newest, rows) >= newest["votes"]).all())


def progress(sent: pd.DataFrame, judgments: pd.DataFrame, closed: list[int]) -> pd.DataFrame:
    """Each round's batches by how far they are answered, and its votes. A vote is one answer to one item."""
    got = judgments.groupby(["batch", "item"]).size().rename("got")
    slots = sent.join(got, on=["batch", "item"]).fillna({"got": 0})
    slots["short"] = (slots["votes"] - slots["got"]).clip(lower=0)
    batches = slots.groupby(["round", "batch"])[["got", "short"]].sum().astype(int)
    got, short = batches["got"], batches["short"]
    table = pd.DataFrame({"batches": 1, "complete": short == 0, "partial": (short > 0) & (got > 0)})
    table = table.assign(unanswered=got == 0, votes_received=got, votes_awaited=short).groupby("round").sum()
    ended = table.index.isin(closed)
    table.insert(0, "strategy", slots.groupby("round")["strategy"].first())
    table.insert(1, "state", np.select([table["votes_awaited"] == 0, ended], ["complete", "closed"], "out"))
    return table.assign(votes_awaited=table["votes_awaited"].mask(ended, 0))
