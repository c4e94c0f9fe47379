"""A campaign's items and their features: those that it started with, and those added since."""

import hashlib
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .. import tables
from ..learning.classifier import Numbers
from ..learning.features import TextAxes
from ..learning.near_copies import families
from ..reading.table import naming
from ..reading.values import ids
from ..tables import DataError, some
from .folder import Folder, csv_bytes
from .settings import Settings


def as_stored(items: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """Items with only the columns that a campaign keeps, and gold as one of its classes."""
    gold = items.get("gold", pd.Series(None, items.index))
    if (foreign := gold.notna() & settings.coding.coded(gold).isna()).any():
        held, classes = some(gold[foreign].unique()), some(settings.classes, 20)
        raise DataError(f"The items' gold holds {held}, not {classes}. Set `classes` or `item_positive`.")
    kept = {c: tables.as_text(items[c]).str.replace("\0", "\ufffd") for c in ("group", "text") if c in items}
    kept = {column: values.mask(values == "") for column, values in kept.items()}
    return pd.DataFrame({"item": items["item"], **kept, "gold": settings.coding.coded(gold)})


def cleaned(items: pd.DataFrame, features: pd.DataFrame | None) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """Items and their features under the ids that results will be read with: no spaces around them."""
    items = tables.as_items(items)
    items = tables.as_items(items.assign(item=ids(items["item"], "item")))
    if features is not None:
        features = tables.by_item(features, "features")
        features = features.set_axis(pd.Index(ids(features.index.to_series(), "item"), name="item"))
    return items, features


def _text_keys(items: pd.DataFrame) -> pd.Series:
    """A key for each row, from its group, its text and how many rows before it have the same."""
    cells = items.reindex(columns=["group", "text"]).apply(tables.as_text).fillna("")
    repeat = cells.groupby(["group", "text"]).cumcount().astype("str")
    keys = cells["group"] + "\n" + cells["text"] + "\n" + repeat
    return keys.map(lambda key: "t" + hashlib.sha256(key.encode()).hexdigest()[:12])


def ids_by_text(items: pd.DataFrame, known: pd.DataFrame) -> pd.Series:
    """Ids for `items` that have none. A text that is `known` has its id, so a file may be given twice."""
    keys = _text_keys(items)
    return keys.map(known["item"].set_axis(_text_keys(known))).fillna(keys)


def features_of(items: pd.DataFrame, features: pd.DataFrame) -> pd.DataFrame:
    matrix = tables.feature_matrix(features, items["item"])
    return pd.DataFrame(matrix, pd.Index(items["item"], name="item")).rename(columns=lambda j: f"x{j + 1}")


def as_given(stored: pd.DataFrame, origin: dict[str, Any]) -> pd.DataFrame:
    """`features_of`, under the names that the columns came with, which a user's strategy may go by."""
    return stored.set_axis(origin["columns"], axis=1) if origin["columns"] else stored


def origin_of(features: pd.DataFrame | None) -> dict[str, Any]:
    """How the features were made, for the manifest."""
    if features is None:
        return {"source": "text"}
    columns = pd.DataFrame(tables.by_item(features, "features")).columns
    return {"source": "given", "columns": list(map(str, columns)), "fit": None}


class Pool:
    """Nothing stored depends on the axes of text features, so they are fitted anew on all the items."""

    def __init__(self, folder: Folder, settings: Settings) -> None:
        self._folder, self._settings = folder, settings
        self.lots = ["", *(f"{name}/" for name in folder.numbered("items").values())]
        self.embedding, self.origin = settings.embedding, folder.manifest()["features"]

    @cached_property
    def by_lot(self) -> list[pd.DataFrame]:
        parts = []
        for lot in self.lots:
            stored = self._folder.table(f"{lot}items.csv", ["item", "gold"])
            with naming(str(self._folder.path / f"{lot}items.csv")):
                parts.append(as_stored(tables.as_items(stored), self._settings))
        return parts

    @cached_property
    def items(self) -> pd.DataFrame:
        with naming(str(self._folder.path / "items")):
            return as_stored(tables.as_items(pd.concat(self.by_lot)), self._settings)

    @cached_property
    def axes(self) -> TextAxes:
        return TextAxes(self.items, embedding=self.embedding)

    @cached_property
    def features(self) -> pd.DataFrame:
        if self.origin["source"] == "text":
            return self.axes.features
        stored = pd.concat([self._folder.table(f"{lot}features.csv", ["item"]) for lot in self.lots])
        with naming(str(self._folder.path / "features.csv")):
            return as_given(features_of(self.items, stored.set_index("item")), self.origin)

    @cached_property
    def family(self) -> np.ndarray:
        return families(self.features)

    def for_classifier(self) -> TextAxes | Numbers:
        """The text's axes, or the given features under the names that they came with."""
        if self.origin["source"] == "text":
            return self.axes
        return Numbers(self.features, self.origin["columns"], self.origin["fit"])

    def files_to_add(
        self, items: pd.DataFrame, features: pd.DataFrame | None
    ) -> tuple[dict[str, bytes], int]:
        """The files of a lot for those of `items` that are new, and how many they are."""
        if "text" in items and "item" not in items:
            items = items.assign(item=ids_by_text(items, self.items))
        items, features = cleaned(items, features)
        items = as_stored(items, self._settings)
        known = tables.among(items["item"], self.items["item"])
        again = items[known].set_index("item")
        stored = self.items.set_index("item").reindex(index=again.index, columns=again.columns)
        if (changed := (again.notna() & (again.astype("str") != stored.astype("str"))).any(axis=1)).any():
            raise DataError(
                f"Item {some(again.index[changed])} is in the campaign with another text, group or gold. "
                "Give new items ids of their own."
            )
        if (new := items[~known]).empty:
            return {}, 0
        files = {"items.csv": csv_bytes(new)}
        if self.origin["source"] == "text":
            if features is not None or not tables.has(new, "text"):
                raise DataError(
                    "This campaign's features come from text. Give new items with text and no features."
                )
            return files, len(new)
        if features is None:
            raise DataError(
                "This campaign has numeric features. Give them for the new items, in `features_file`."
            )
        features = tables.with_columns(
            features, self.origin["columns"], self.features.shape[1], self.origin["fit"]
        )
        return files | {"features.csv": csv_bytes(features_of(new, features))}, len(new)
