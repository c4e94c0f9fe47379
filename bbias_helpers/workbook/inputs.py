"""What a notebook works on: the user's files, or else the built-in example, never a mixture."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .. import tables
from ..crowds.example import example_items
from ..crowds.fitted import fitted_crowd
from ..crowds.simulated import SimulatedCrowd
from ..labels.features import text_features
from ..reading import MISSING, read_features, read_items, read_judgments
from ..selection.designs import random_batches
from ..tables import DataError, has, some

ABOUT_ITEMS = ("text", "group", "gold")
EXAMPLE_BATCHES = 1000  # as in the paper's pilot


class Inputs:
    """Each table is read when it is first asked for, and is None where the user's input lacks it."""

    def __init__(self, parameters: dict[str, Any]) -> None:
        self._given = {name: value for name, value in parameters.items() if value is not None}
        self.simulated = not self._given.keys() & {
            "judgments_file",
            "items_file",
            "features_file",
            "campaign_dir",
        }
        self._joining: list[str] = []

    @cached_property
    def rows(self) -> pd.DataFrame | None:
        """Every row of the crowd labels, with its `status`."""
        get = self._given.get
        if self.simulated:
            batches = random_batches(
                self.items, k=get("k", 5), n_batches=EXAMPLE_BATCHES, seed=get("seed", 0)
            )
            return self.crowd(batches, np.random.default_rng(get("seed", 0))).assign(status="kept")
        if "judgments_file" not in self._given:
            return None
        return read_judgments(
            get("judgments_file"),
            answer=get("answer"),
            positive=get("positive"),
            gold=get("gold_file"),
            columns=get("columns"),
            missing=get("missing", MISSING),
            keep="all",
        )

    @cached_property
    def _listed_items(self) -> pd.DataFrame | None:
        get = self._given.get
        if self.simulated:
            return example_items()
        if "items_file" not in self._given:
            return None
        return read_items(
            get("items_file"),
            positive=get("item_positive"),
            columns=get("item_columns"),
            missing=get("missing", MISSING),
        )

    @cached_property
    def judgments(self) -> pd.DataFrame | None:
        """The usable rows, with whatever text, group and gold the items add."""
        if self.rows is None:
            return None
        kept = self.rows[self.rows["status"] == "kept"].drop(columns="status")
        if kept.empty:
            raise DataError(
                f"No row of `judgments_file` is usable: all are {some(self.rows['status'].unique())}."
            )
        kept = tables.as_judgments(kept)
        if self._listed_items is None:
            return kept
        listed = self._listed_items.set_index("item")
        if not (matched := tables.among(kept["item"], listed.index)).all():
            self._joining.append(
                f"`items_file` lacks {kept['item'][~matched].nunique():,} of the judged items."
            )
        if has(listed, "gold") and matched.any():
            gold = listed["gold"][tables.among(listed.index, kept["item"])]
            if tables.is_binary(gold) != tables.is_binary(kept["label"]):
                raise DataError(
                    f"The answers are {some(kept['label'].unique())} but the items' gold is "
                    f"{some(gold.dropna().unique())}. Set both `positive` and `item_positive`, or neither."
                )
            kept["gold"] = tables.gold_of(kept, gold, "`items_file`").reindex(kept["item"]).array
        for column in ("text", "group"):
            if has(listed, column) and matched.any():
                added = listed[column].reindex(kept["item"]).set_axis(kept.index)
                kept[column] = added.fillna(kept[column]) if column in kept else added
        return kept

    @cached_property
    def judged_items(self) -> pd.DataFrame | None:
        if self.judgments is None:
            return None
        columns = [column for column in ABOUT_ITEMS if has(self.judgments, column)]
        return self.judgments.groupby("item")[columns].first().reset_index()

    @cached_property
    def items(self) -> pd.DataFrame | None:
        """Those of `items_file`, with whatever the judgments add about them, or else the judged ones."""
        items, judged = self._listed_items, None if self.simulated else self.judged_items
        if items is None or judged is None:
            return judged if items is None else items
        added = (
            judged.set_index("item").reindex(items["item"]).set_axis(items.index).dropna(axis=1, how="all")
        )
        return items.assign(**{c: items[c].fillna(added[c]) if has(items, c) else added[c] for c in added})

    @cached_property
    def features(self) -> pd.DataFrame | None:
        """Those of `features_file`, or else features of the items' texts."""
        if "features_file" in self._given:
            return read_features(self._given["features_file"])
        known = [
            table
            for table in (self._listed_items, None if self.simulated else self.judged_items)
            if table is not None and has(table, "text")
        ]
        if (
            not known
            or (texts := pd.concat([table[["item", "text"]] for table in known]))["text"].nunique() < 2
        ):
            return None
        return text_features(texts.drop_duplicates("item"))

    def features_of(self, table: pd.DataFrame | None) -> pd.DataFrame | None:
        """The features, if there are any for this table's items. A `features_file` must cover them all."""
        if table is None or self.features is None:
            return None
        if "features_file" in self._given:
            tables.feature_matrix(self.features, table["item"].unique())
        return self.features if tables.among(table["item"], self.features.index).all() else None

    @cached_property
    def _crowd(self) -> tuple[SimulatedCrowd, str]:
        options = {
            name: self._given[name]
            for name in ("bias", "bias_strength", "votes", "seed")
            if name in self._given
        }
        if self.simulated or self.judgments is None or not tables.is_binary(self.judgments["label"]):
            return SimulatedCrowd(self.items, **{"bias": "polarised", **options}), "has the default workers"
        return fitted_crowd(self.items, self.judgments, **options), "has workers fitted to your judgments"

    @property
    def crowd(self) -> SimulatedCrowd:
        """A simulated crowd that can answer any batch of the items that have gold."""
        return self._crowd[0]

    def about_crowd(self) -> str:
        crowd, origin = self._crowd
        bias = (
            "no page effect"
            if crowd.bias == "none"
            else f"a {crowd.bias} page effect of strength {crowd.bias_strength:.2g}"
        )
        return f"The crowd is simulated. It {origin} and {bias}, and gives {crowd.votes} votes a batch."

    def notes(self) -> list[str]:
        """What the readers inferred, and what did not join."""
        read = {"Crowd labels": self.rows, "Items": self._listed_items}
        read["Features"] = self.features if "features_file" in self._given else None
        notes = [
            f"{name}: {note}"
            for name, t in read.items()
            if t is not None
            for note in t.attrs.get("notes", [])
        ]
        return notes + (self._joining if self.judgments is not None else [])

    def lacks(self, purpose: str) -> str | None:
        """What the input is missing for a purpose, and how to supply it, or None if it has all it needs."""
        if purpose == "strategies":
            items = self.items
            if items is None or not has(items, "gold"):
                return (
                    "Comparing strategies needs items with gold. Set `items_file`, "
                    "or `gold_file` with your judgments."
                )
            if not tables.is_binary(items["gold"]):
                return (
                    "Learning curves take one class against the rest. "
                    "Set `positive` or `item_positive` to one of "
                    f"{some(tables.classes_of(items['gold']), 20)}."
                )
            if min((items["gold"] == label).sum() for label in (0, 1)) < 25:
                return "Comparing strategies needs at least 25 gold items of each class."
            if (
                items["gold"].notna().groupby(tables.group_codes(items)).sum() < 2 * self._given.get("k", 5)
            ).all():
                return (
                    "Comparing strategies needs groups with enough gold items to fill batches. "
                    "Lower `k`, or leave `group` out."
                )
            if not self.simulated and self.features_of(items[items["gold"].notna()]) is None:
                return "Comparing strategies needs features. Map a column to `text`, or set `features_file`."
            return None
        if self.judgments is None:
            return "This needs crowd labels. Set `judgments_file`."
        if purpose == "labels":
            return None
        if purpose == "ratios" and not has(self.judgments, "gold"):
            return "TPR and FPR need gold. Set `gold_file`."
        if purpose == "ratios" and not tables.is_binary(self.judgments["label"]):
            return (
                "TPR and FPR take one class against the rest. "
                f"Set `positive` to one of {some(tables.classes_of(self.judgments['label']), 20)}."
            )
        if not self.judgments.duplicated(["batch", "worker"]).any():
            return (
                "Every page holds one item. If items were shown together, "
                "name that column in `columns` as batch=NAME."
            )
        if purpose == "factor graph" and self.judgments["label"].nunique() < 2:
            return "Every answer is the same. Check `answer` and `positive`."
        if (
            purpose == "factor graph"
            and not has(self.judgments, "gold")
            and self.features_of(self.judgments) is None
        ):
            return (
                "The factor graph needs gold or features. Set `gold_file` or `features_file`, "
                "or map a column to `text`."
            )
        return None
