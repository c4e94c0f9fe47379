"""A campaign's items and their features: those that it started with, and those added since."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..learning.classifier import Numbers
from ..learning.features import TextAxes
from ..learning.near_copies import families
from ..reading.table import naming
from ..reading.values import ids
from ..tables import DataError, among, as_items, as_text, by_item, feature_matrix, has, some, with_columns
from .folder import Folder, csv_bytes, read_table
from .settings import CampaignSettings


def as_stored(items: pd.DataFrame, settings: CampaignSettings) -> pd.DataFrame:
    """Return items with only the columns that a campaign keeps, and with gold as one of its classes."""
    stored = items.filter(["item", "group", "text"])
    for column in stored.columns.drop("item"):
        stored[column] = as_text(stored[column]).str.replace("\0", "\ufffd").replace("", None)
    gold = items.get("gold", pd.Series(None, items.index))
    stored["gold"] = settings.coding.coded(gold)
    foreign = gold[stored["gold"].isna()].dropna()
    if len(foreign):
        raise DataError(
            f"The items' gold holds {some(foreign.unique())}, not {some(settings.classes, 20)}. "
            "Set `classes` or `item_positive`."
        )
    return stored


def cleaned(items: pd.DataFrame, features: pd.DataFrame | None) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """Return items and their features under the ids that results will be read with: no spaces around them."""
    items = as_items(items)
    items = as_items(items.assign(item=ids(items["item"], "item")))
    if features is not None:
        features = pd.DataFrame(by_item(features, "features"))
        features = features.set_axis(ids(features.index.to_series(), "item"))
    return items, features


def _text_keys(items: pd.DataFrame) -> pd.Series:
    """Make an id for each row, from its group, its text and how many rows before it have the same."""
    cells = items.reindex(columns=["group", "text"]).apply(as_text).fillna("")
    repeat = cells.groupby(["group", "text"]).cumcount().astype("str")
    keys = cells["group"] + "\n" + cells["text"] + "\n" + repeat
    return keys.map(lambda key: "t" + hashlib.sha256(key.encode()).hexdigest()[:12])


def features_of(items: pd.DataFrame, features: pd.DataFrame) -> pd.DataFrame:
    """Return the `items`' features as they are stored: by item, with the columns x1, x2, ..."""
    matrix = feature_matrix(features, items["item"])
    return pd.DataFrame(matrix, items["item"]).rename(columns=lambda place: f"x{place + 1}")


@dataclass
class Pool:
    """The items in a campaign's `folder`. Each result is computed when it is first read.

    `origin` is campaign.json's entry on how the features were made. Its `source` is "text" or "given". Given
    features are stored, and `origin` has the names of their `columns`. Its `fit` is None in a new campaign:
    in older ones it may identify the text transform that made those columns.

    Features from text are not stored. They are fitted anew on all the items, including any that were added.
    """

    folder: Folder
    origin: dict[str, Any]
    settings: CampaignSettings

    def _files(self, name: str) -> list[Path]:
        """List the file of this name from the campaign's start, and then that of each later addition."""
        return [folder / name for folder in [self.folder.path, *self.folder.numbered("items")]]

    def read_items(self, files: list[Path]) -> pd.DataFrame:
        """Read and check some stored files of items, and return their rows sorted by id."""
        items = pd.concat(read_table(file, ["item", "gold"]) for file in files)
        with naming(", ".join(map(str, files))):
            return as_stored(as_items(items), self.settings)

    @cached_property
    def items(self) -> pd.DataFrame:
        """All the items, sorted by id."""
        return self.read_items(self._files("items.csv"))

    @cached_property
    def axes(self) -> TextAxes:
        """The transform from a text to its features, fitted on all the items."""
        return TextAxes(self.items, embedding=self.settings.embedding)

    @cached_property
    def features(self) -> pd.DataFrame:
        """The features by item. Given ones have the names that they came with, for a user's strategy."""
        if self.origin["source"] == "text":
            return self.axes.features
        stored = pd.concat(read_table(file, ["item"]) for file in self._files("features.csv"))
        with naming(str(self.folder.path / "features.csv")):
            features = features_of(self.items, stored.set_index("item"))
            return features.set_axis(self.origin["columns"] or features.columns, axis=1)

    @cached_property
    def family(self) -> np.ndarray:
        """(items,): a number that is the same for items that are near-copies of each other."""
        return families(self.features)

    def for_classifier(self) -> TextAxes | Numbers:
        """Return the features in the form that lets a saved classifier find them for new items."""
        if self.origin["source"] == "text":
            return self.axes
        return Numbers(self.features, self.origin["columns"], self.origin["fit"])

    def add(self, items: pd.DataFrame, features: pd.DataFrame | None) -> int:
        """Store those of the `items` that are new, and return how many. The caller holds the lock."""
        if "text" in items and "item" not in items:
            # A text that the campaign holds keeps its id, so a file may be given twice.
            keys = _text_keys(items)
            known_ids = self.items["item"].set_axis(_text_keys(self.items))
            items = items.assign(item=keys.map(known_ids).fillna(keys))
        items, features = cleaned(items, features)
        items = as_stored(items, self.settings)
        is_known = among(items["item"], self.items["item"])
        again = items[is_known].set_index("item")
        stored = self.items.set_index("item").reindex_like(again)
        is_changed = (again.notna() & (again.astype("str") != stored.astype("str"))).any(axis=1)
        if is_changed.any():
            raise DataError(
                f"Item {some(again.index[is_changed])} is in the campaign with another text, group or gold. "
                "Give new items ids of their own."
            )
        new = items[~is_known]
        if new.empty:
            return 0

        files = {"items.csv": csv_bytes(new)}
        if self.origin["source"] == "given":
            if features is None:
                raise DataError(
                    "This campaign has numeric features. Give them for the new items, in `features_file`."
                )
            features = with_columns(
                features, self.origin["columns"], self.features.shape[1], self.origin["fit"]
            )
            files["features.csv"] = csv_bytes(features_of(new, features))
        elif features is not None or not has(new, "text"):
            raise DataError(
                "This campaign's features come from text. Give new items with text and no features."
            )
        # Write the current format version, so that a release that knows nothing of added items refuses it.
        self.folder.amend()
        self.folder.publish(f"items/{self.folder.newest('items') + 1:03d}", files)
        return len(new)
