"""Opening a campaign: start one in a folder that has none, and check what is given against what is stored."""

import secrets
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from .. import tables
from ..tables import DataError, some
from . import hold_out, rounds
from .folder import MANIFEST, VERSION, csv_bytes, json_bytes
from .pool import Pool, as_stored, cleaned, features_of
from .records import HOLD_OUT, ITEM_FILES, Records
from .round_files import round_files
from .settings import CHANGEABLE, FIXED, CampaignSettings, tidied
from .state import NO_JUDGMENTS, State

# A campaign writes these, so it does not start in a folder that holds one.
OUR_FILES = (
    "items.csv",
    "features.csv",
    "labels.csv",
    "judgments.csv",
    "rounds",
    "results",
    HOLD_OUT,
    "classifier.json",
)
OTHER_INPUT = "differ from those that this campaign started with. Leave them out, or start a new campaign."


def open_or_start(
    records: Records, items: pd.DataFrame | None, features: pd.DataFrame | None, given: dict[str, Any]
) -> None:
    """Start the campaign if need be. Refuse `items`, `features` or settings that are not its own."""
    given = tidied(given)
    if items is not None:
        items = tables.as_items(items)
    if not records.has(MANIFEST):
        if items is None:
            raise DataError(f"{records.path}: It holds no campaign. Check its name, or set `items_file`.")
        _start(records, *cleaned(items, features), given)

    settings = records.settings
    changed = settings.differences(given)
    for name in sorted(changed.keys() - CHANGEABLE):
        remedy = "start a new campaign" if name in FIXED else f"change it in {records.path / MANIFEST}"
        raise DataError(
            f"`{name}` is {changed[name]!r}, but this campaign has {getattr(settings, name)!r}. "
            f"Omit it, or {remedy}."
        )
    pool = records.pool
    if items is not None:
        if not tables.among(items["item"], pool.items["item"]).all():  # version 1 stored ids as given
            items, features = cleaned(items, features)
        if csv_bytes(as_stored(items, settings)) not in map(csv_bytes, [pool.first_items, pool.items]):
            raise DataError(f"{records.path}: The items {OTHER_INPUT} To add items, use `new_items_file`.")
    if features is not None:
        first = pool.first_items
        if not np.array_equal(features_of(first, features), features_of(first, pool.features)):
            raise DataError(f"{records.path}: The features {OTHER_INPUT}")
    if changed:
        with records.locked():
            records.amend(settings=asdict(replace(records.settings, **changed)))


def _start(
    records: Records, items: pd.DataFrame, features: pd.DataFrame | None, given: dict[str, Any]
) -> None:
    """Write a new campaign. Round 1 is chosen first, so that bad input leaves nothing behind."""
    if "classes" not in given and tables.has(items, "gold") and not tables.is_binary(items["gold"]):
        given = given | {"classes": tables.classes_of(items["gold"])}
    settings = CampaignSettings(**given)
    items = as_stored(items, settings)
    files = {"items.csv": csv_bytes(items)}
    pool = Pool(records, {"source": "text"}, settings)
    pool.items = items
    if features is not None:
        if settings.embedding:
            raise DataError(
                "`embedding` is for text, and the features given replace the text. Give only one."
            )
        names = list(map(str, features.columns))
        pool.origin = {"source": "given", "columns": names, "fit": None}
        features = features_of(items, features)
        files["features.csv"] = csv_bytes(features)
        pool.features = features.set_axis(names, axis=1)

    drawn = hold_out.extended(hold_out.NO_HOLD_OUT, items, pool.family, False, settings, 1)
    if len(drawn):
        files[HOLD_OUT] = csv_bytes(drawn)
    state = State(items, pool.features, NO_JUDGMENTS, hold_out.held_back(items, drawn), pool.family, settings)
    campaign_id = f"c{secrets.token_hex(6)}"
    first = _first_round(records, state).assign(campaign=campaign_id)
    files[MANIFEST] = json_bytes(
        {
            "version": VERSION,
            "id": campaign_id,
            "closed": [],
            "settings": asdict(settings),
            "features": pool.origin,
        }
    )

    with records.locked():
        if records.has(MANIFEST):
            return  # another process started it meanwhile
        # A file that holds just what we would write was left by a start that was cut short.
        taken = [name for name in OUR_FILES if records.has(name) and not records.holds(name, files.get(name))]
        if taken:
            raise DataError(f"{records.path}: It holds {some(taken)} but no {MANIFEST}. Use another folder.")
        for name, content in files.items():
            records.publish(name, content)
        records.publish("rounds/001", round_files(first, settings))
        # Keep the pool, so that its features are not computed again. Its items are read as they were stored.
        del pool.items
        records.remembered(lambda: pool, *ITEM_FILES)


def _first_round(records: Records, state: State) -> pd.DataFrame:
    """Return the batches of round 1, or raise the reason why there can be none."""
    settings = state.settings
    n_batches = max(settings.affordable(0), 1)
    first = rounds.choose(1, state, rounds.strategy_of(records, settings), True, n_batches)
    if first.empty and not state.items["gold"].hasnans:
        raise DataError("Every item has gold. To label them anyway, set `item_columns` to gold= (blank).")
    if first.empty:
        raise DataError(
            f"No group has {settings.k} items without gold. "
            "Lower `k`, or set `item_columns` to group= (blank)."
        )
    cost = first["votes"].sum()
    if settings.budget and cost > settings.budget:
        raise DataError(
            f"`budget` is {settings.budget:,} votes, and round 1 needs at least {cost:,}. Raise it."
        )
    return first
