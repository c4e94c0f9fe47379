"""From a notebook's settings to its `Data`. All files are read at once, so a fault shows early.

A `Reading` is a table that was read from a file, with notes on how it was read. `shared_dir` is set only by
`bbias run`, whose notebooks keep there what they can share.
"""

from dataclasses import replace
from typing import Any

import pandas as pd

from ..experiment.example import example_judgments
from ..llm.item_files import with_own_gold_only
from ..reading import Reading, features_in, items_in, judgments_in
from ..reading.checked import labels_in
from ..reading.values import respelt
from ..simulation import example_items, paper_features, paper_items
from ..tables import MISSING, DataError, among, as_judgments, as_list, some
from ..tables.joining import items_with, judged_items, judgments_with
from ..tables.ratings import is_rated
from .data import Data
from .settings import Crowd, General, Input, Reader, Settings
from .sharing import shared_table

_last: dict[str, Data] = {}  # what this process read last for `bbias run`, during which no file changes


def read_data(settings: Settings) -> Data:
    """Read the files that the settings name, or make the example if they name none.

    Under `bbias run`, notebooks with the same input share one reading of it.
    """
    others = (
        settings.labels_file,
        settings.model,
        settings.new_items_file,
        settings.embedding,
        settings.example_world,
    )
    if not settings.shared_dir or any(others):  # these are read only by some notebooks
        return _read(settings)
    key = repr(settings.keywords(Input, Crowd, General))
    if key not in _last:
        _last.clear()
        _last[key] = _read(settings)
    return replace(_last[key], settings=settings)


def _read(settings: Settings) -> Data:
    """Do the work of `read_data`, with nothing shared."""
    paper_like = settings.example_world == "paper"
    if settings.embedding and (paper_like or settings.features_file):
        raise DataError("`embedding` is for features of the text, and this run has others. Leave it out.")
    if not settings.source:
        return _example(settings)
    if paper_like:
        raise DataError("`example_world` chooses a simulated example. Leave it out, or give no input.")
    data = Data(settings)
    if settings.labels_file and settings.number in ("09", ""):
        missing = settings.missing or MISSING
        data.reading = labels_in(
            settings.labels_file, settings.roles, settings.positive, missing, settings.encoding
        )
        data.labels = _noted(data, "Labels", data.reading)
    elif settings.judgments_file:
        _add_judgments(data)
    if settings.items_file:
        _add_items(data)
    elif data.judgments is not None:
        data.items = judged_items(data.judgments)
    if settings.new_items_file:
        reading = _items_in(settings.new_items_file, settings)
        data.new_items = _noted(data, "New items", reading)
        if reading.numbered and not settings.features_file:  # a campaign's own rows have the same numbers
            data.new_items = data.new_items.drop(columns="item")
            data.notes.append("In the campaign, each new item has an id that is made from its text.")
    if settings.features_file:
        features = _noted(data, "Features", features_in(settings.features_file, settings.encoding))
        if data.items is not None:
            features = features.set_index(respelt(features.index.to_series(), data.items["item"]))
        data.given_features = features
    return data


def _noted(data: Data, name: str, reading: Reading) -> pd.DataFrame:
    """Add a reading's notes to the data's, each after this `name`, and return its table."""
    data.notes += [f"{name}: {note}" for note in reading.notes]
    return reading.table


def _usable(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows whose status is "kept", as judgments in the file's order."""
    kept = rows[rows["status"] == "kept"].drop(columns="status")
    if kept.empty:
        raise DataError(f"No row of `judgments_file` is usable: all are {some(rows['status'].unique())}.")
    kept = as_judgments(kept.assign(row=kept.index))
    return kept.sort_values("row", ignore_index=True).drop(columns="row")


def _add_judgments(data: Data) -> None:
    """Read `judgments_file` and any gold into `data`, and set aside the workers of `leave_out`."""
    settings = data.settings
    reading = judgments_in(
        settings.judgments_file, gold=settings.gold_file, keep="all", **settings.keywords(Reader)
    )
    data.reading = reading
    layout = reading.layout.removesuffix(".")
    data.notes.append(f"Layout of the crowd labels: {layout}. The answer is taken from `{reading.answer}`.")
    rows = _noted(data, "Crowd labels", reading)
    left_out = as_list(settings.leave_out)
    strangers = set(left_out).difference(rows["worker"].unique())
    if strangers:
        raise DataError(f"`leave_out` names {some(sorted(strangers))}, and the file has no such worker.")
    theirs = rows["worker"].isin(left_out) & (rows["status"] == "kept")
    data.rows = rows.assign(status=rows["status"].mask(theirs, "left out"))
    data.judgments = _usable(data.rows)
    data.is_rated = is_rated(data.judgments, settings.scale)
    # `strays` is the reader's message on answers that do not fit the scale. It matters only for ratings.
    if data.is_rated and reading.strays:
        raise DataError(reading.strays)


def _items_in(path: Any, settings: Settings) -> Reading:
    """Read a file of items. They need no ids of their own, unless another file must be joined to them."""
    numbered = not (settings.judgments_file or settings.features_file)
    missing = settings.missing or MISSING
    return items_in(path, settings.item_positive, settings.item_columns, missing, numbered, settings.encoding)


def _add_items(data: Data) -> None:
    """Read `items_file` into `data`, and join it with any judgments."""
    settings = data.settings
    reading = _items_in(settings.items_file, settings)
    if settings.model:
        reading = with_own_gold_only(
            reading, settings.items_file, settings.item_columns, settings.encoding, settings.question
        )
    data.items = _noted(data, "Items", reading)
    if data.judgments is not None:
        items = data.items.assign(item=respelt(data.items["item"], data.rows["item"]))
        data.judgments = judgments_with(data.judgments, items)
        data.items = items_with(items, data.judgments)
        unlisted = (~among(data.judgments["item"].unique(), items["item"])).sum()
        if unlisted:
            data.notes.append(f"`items_file` lacks {unlisted:,} of the judged items.")


def _example(settings: Settings) -> Data:
    """Return the built-in example: simulated items, and a simulated crowd's answers."""
    if settings.example_world == "paper":
        items = shared_table(settings, "paper", paper_items)
        return answered(Data(settings, items=items, given_features=paper_features(items, seed=settings.seed)))
    return answered(Data(settings, items=shared_table(settings, "example", example_items)))


def answered(example: Data) -> Data:
    """Return the example with its simulated crowd's answers to the paper's experiments."""
    settings = example.settings
    key = settings.keywords(Crowd), settings.k, settings.seed, settings.example_world == "paper"
    rows = shared_table(
        settings, key, lambda: example_judgments(example.items, example.crowd, settings.k, settings.seed)
    ).assign(status="kept")
    judgments = judgments_with(_usable(rows), example.items)
    return replace(example, rows=rows, judgments=judgments, reading=Reading(rows, "simulated", []))
