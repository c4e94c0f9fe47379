"""Opening a campaign: start one in a folder that has none, and check what is given against what is stored.

`records` is the campaign's folder. Its manifest, campaign.json, holds the settings, and a folder that has one
holds a campaign. The `Pool` is the items with their features, and the hold-out set is those of them that are
kept out of training to measure the classifier.
"""

import secrets
from dataclasses import asdict, replace
from typing import Any

import pandas as pd

from ..learning.strategies import utility_in_force
from ..tables import DataError, among, as_items, classes_of, has, is_binary, some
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
    """Start the campaign if need be. Refuse `items`, `features` or `given` settings that are not its own."""
    given = tidied(given)
    if not records.has(MANIFEST):
        if items is None:
            raise DataError(f"{records.path}: It holds no campaign. Check its name, or set `items_file`.")
        _start(records, *cleaned(items, features), given)

    settings = records.settings
    # A stored `entropy_weight` of None stands for a default, and giving that default again is no change.
    _, entropy_weight = utility_in_force(settings.strategy, settings.utility, settings.entropy_weight)
    in_force = vars(settings) | {"entropy_weight": entropy_weight}
    changed = {name: value for name, value in given.items() if value != in_force[name]}
    for name in sorted(changed.keys() - CHANGEABLE):
        remedy = "start a new campaign" if name in FIXED else f"change it in {records.path / MANIFEST}"
        raise DataError(
            f"`{name}` is {given[name]!r}, but this campaign has {in_force[name]!r}. Omit it, or {remedy}."
        )
    _check_same_input(records.pool, items, features)
    if changed:
        with records.locked():
            records.amend(settings=asdict(replace(records.settings, **changed)))


def _check_same_input(pool: Pool, items: pd.DataFrame | None, features: pd.DataFrame | None) -> None:
    """Refuse `items` or `features` that are given again, and are not those of the campaign's start."""
    first_items = pool.read_items([pool.folder.path / "items.csv"])
    if items is not None:
        items = as_items(items)
        if not among(items["item"], pool.items["item"]).all():  # version 1 stored ids as given
            items, features = cleaned(items, features)
        if csv_bytes(as_stored(items, pool.settings)) not in map(csv_bytes, [first_items, pool.items]):
            raise DataError(f"The items {OTHER_INPUT} To add items, use `new_items_file`.")
    if features is not None and not features_of(first_items, features).equals(
        features_of(first_items, pool.features)
    ):
        raise DataError(f"The features {OTHER_INPUT}")


def _start(
    records: Records, items: pd.DataFrame, features: pd.DataFrame | None, given: dict[str, Any]
) -> None:
    """Write a new campaign. Round 1 is chosen first, so that bad input leaves nothing behind."""
    if "classes" not in given and has(items, "gold") and not is_binary(items["gold"]):
        given["classes"] = classes_of(items["gold"])
    settings = CampaignSettings(**given)
    items = as_stored(items, settings)
    files = {"items.csv": csv_bytes(items)}
    pool = Pool(records, {"source": "text"}, settings)
    pool.items = items  # the pool has no files to read yet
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
    manifest = {
        "version": VERSION,
        "id": f"c{secrets.token_hex(6)}",
        "closed": [],
        "settings": asdict(settings),
        "features": pool.origin,
    }
    files[MANIFEST] = json_bytes(manifest)
    # `choose` refuses a round that costs more than the budget. So ask for one batch even if the budget pays
    # for none, and the refusal will say what a round costs.
    n_batches = max(settings.affordable(0), 1)
    first = rounds.choose(1, state, rounds.strategy_of(records, settings), True, n_batches)
    if first.empty:
        raise DataError(
            f"Round 1 needs {settings.k} items that have no gold and are in one group. Lower `k`, or set "
            "`item_columns` to gold= (blank) to label items that have gold, or to group= to ignore groups."
        )
    first["campaign"] = manifest["id"]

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
        # Put the pool in the cache of `records.pool`, so that its features are not computed again. Deleting
        # its items makes it read them from items.csv, as any later run will.
        del pool.items
        records.cached(lambda: pool, *ITEM_FILES)
