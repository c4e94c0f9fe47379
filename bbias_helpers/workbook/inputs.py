"""What a notebook works on: the user's files, or else the built-in example, never a mixture."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from filelock import FileLock

from .. import tables
from ..campaign.settings import Settings
from ..labels.agreement import is_scale
from ..learning.features import TextAxes
from ..paper.designs import paired_batches, random_batches
from ..paper.factor_graph import gold_features
from ..paper.logistic import REGULARIZATION
from ..reading import MISSING, read_features, read_items, read_judgments
from ..simulation.crowd import SimulatedCrowd
from ..simulation.example import example_items
from ..simulation.fitted import fitted_crowd
from ..simulation.paper_world import PAPER_RIDGE, paper_crowd, paper_features, paper_items
from ..tables import DataError, has, some
from ..tables.ratings import as_numbers
from .needs import NEEDS
from .parameters import INPUTS, SOURCES

ABOUT_ITEMS = ("text", "group", "gold")
EXAMPLE_BATCHES, EXAMPLE_PAIRS = 1000, 300  # the batches are as many as in the paper's pilot
DEMONSTRATION_ITEMS = 3000


def run_folder() -> str | None:
    """Under `bbias run`, the folder in which its notebooks share their inputs."""
    return os.environ.get("BBIAS_RUN")


def shared(key: Any, build: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    """The table that `build` returns, built by the first of a run's notebooks to ask for this `key`."""
    if not (folder := run_folder()):
        return build()
    path = Path(folder, hashlib.sha256(repr(key).encode()).hexdigest())
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            build().to_parquet(path)
    return pd.read_parquet(path)


class Inputs:
    """Each table is read when it is first asked for, and is None where the user's input lacks it."""

    def __init__(self, parameters: dict[str, Any]) -> None:
        self.given = {name: value for name, value in parameters.items() if value is not None}
        self.simulated = not self.given.keys() & SOURCES
        self.paper_like = self.given.get("example_world") == "paper"
        if self.paper_like and not self.simulated:
            raise DataError("`example_world` chooses a simulated example. Leave it out, or give no input.")
        if "embedding" in self.given and (self.paper_like or "features_file" in self.given):
            raise DataError("`embedding` is for features of the text, and this run has others. Leave it out.")
        self.k, self.seed = self.given.get("k", 5), self.given.get("seed", 0)
        self.encoding = self.given.get("encoding")
        # `read_judgments`'s arguments.
        self.options = {name: self.given.get(name) for name in ("answer", "positive", "columns", "encoding")}
        self.options.update(gold=self.given.get("gold_file"), missing=self.given.get("missing", MISSING))

    def name(self) -> str:
        """The name of the main input file."""
        source = next((self.given[name] for name in SOURCES if name in self.given), "simulated")
        return Path(np.ravel(source)[0]).name.replace(":", "-").replace("*", "all")

    def description(self) -> str:
        given = {name: np.ravel(self.given[name]) for name in INPUTS if name in self.given}
        return "; ".join(f"`{name}` is {', '.join(map(str, values))}" for name, values in given.items())

    @cached_property
    def source(self) -> Any:
        """What `read_judgments` reads: the user's file, or simulated answers to random batches."""
        if not self.simulated:
            return self.given.get("judgments_file")
        batches = random_batches(self.items, k=self.k, n_batches=EXAMPLE_BATCHES, seed=self.seed)
        return self.crowd(batches, np.random.default_rng(self.seed))

    @cached_property
    def rows(self) -> pd.DataFrame | None:
        """Every row of the crowd labels, with its `status`."""
        if self.simulated:
            return self.source.assign(status="kept")
        if self.source is None:
            return None
        key = self.source, self.options
        return shared(key, lambda: read_judgments(self.source, keep="all", **self.options))

    @cached_property
    def _listed_items(self) -> pd.DataFrame | None:
        if self.simulated:
            return shared("paper", paper_items) if self.paper_like else shared("example", example_items)
        if not (path := self.given.get("items_file")):
            return None
        # A model's texts need no ids of their own, unless another file must be joined to them.
        alone = "model" in self.given and not self.given.keys() & {"judgments_file", "features_file"}
        return self.read_items(path, numbered=alone)

    def read_items(self, path: Any, *, numbered: bool = False) -> pd.DataFrame:
        """A file of items, read as the parameters say."""
        options: dict[str, Any] = {name: self.given.get(f"item_{name}") for name in ("positive", "columns")}
        return read_items(
            path, **options, missing=self.options["missing"], numbered=numbered, encoding=self.encoding
        )

    @cached_property
    def judgments(self) -> pd.DataFrame | None:
        """The usable rows, with whatever text, group and gold the items add."""
        if self.rows is None:
            return None
        kept = self.rows[self.rows["status"] == "kept"].drop(columns="status")
        if kept.empty:
            statuses = some(self.rows["status"].unique())
            raise DataError(f"No row of `judgments_file` is usable: all are {statuses}.")
        kept = tables.as_judgments(kept)
        if self._listed_items is None:
            return kept
        listed = self._listed_items.set_index("item")
        listed = listed[tables.among(listed.index, kept["item"])]
        for column in ("text", "group"):
            if has(listed, column):
                added = kept["item"].map(listed[column])
                kept[column] = added.fillna(kept[column]) if column in kept else added
        if has(listed, "gold"):
            if tables.is_binary(listed["gold"]) != tables.is_binary(kept["label"]):
                answers, gold = some(kept["label"].unique()), some(listed["gold"].dropna().unique())
                remedy = "Set both `positive` and `item_positive`, or neither."
                raise DataError(f"The answers are {answers} but the items' gold is {gold}. {remedy}")
            kept["gold"] = kept["item"].map(tables.gold_of(kept, listed["gold"], "`items_file`"))
        return kept

    @cached_property
    def scale(self) -> str | None:
        """The one that the user set, or else "rating" if the answers are plainly numbers on a scale."""
        if "scale" in self.given or self.judgments is None:
            return "rating" if self.given.get("scale") == "rating" else None
        return "rating" if is_scale(self.judgments) else None

    def about_scale(self) -> str:
        if not self.scale:
            return ""
        judgments: pd.DataFrame = self.judgments
        ratings = as_numbers(judgments["label"])
        said = f"The answers are taken as ratings on a scale from {ratings.min():g} to {ratings.max():g}."
        said += f" For yes and no, set `positive` to a cut such as >={np.median(ratings):g}."
        return said if "scale" in self.given else f"{said} If they only name classes, set `scale` to classes."

    @cached_property
    def judged_items(self) -> pd.DataFrame | None:
        if self.judgments is None:
            return None
        columns = [column for column in ABOUT_ITEMS if has(self.judgments, column)]
        return self.judgments.groupby("item")[columns].first().reset_index()

    @cached_property
    def items(self) -> pd.DataFrame | None:
        """Those of `items_file`, with whatever the judgments add about them, or else the judged ones."""
        items = self._listed_items
        if self.simulated or self.judgments is None or self.judged_items is None:
            return items
        if items is None:
            return self.judged_items
        if has(items, "gold") and not tables.is_binary(items["gold"]):
            items = items.assign(gold=tables.gold_like(items["gold"], self.judgments["label"]))
        added = items[["item"]].merge(self.judged_items, how="left").dropna(axis=1, how="all")
        return items.assign(**{c: items[c].fillna(added[c]) if has(items, c) else added[c] for c in added})

    @cached_property
    def features(self) -> pd.DataFrame | None:
        """Those of `features_file`, or else features of the items' texts."""
        if "features_file" in self.given:
            return read_features(self.given["features_file"], encoding=self.encoding)
        if self.paper_like:
            return paper_features(self.items, seed=self.seed)
        known = [self._listed_items, None if self.simulated else self.judged_items]
        with_text = [table[["item", "text"]] for table in known if table is not None and has(table, "text")]
        if not with_text:
            return None
        texts = pd.concat(with_text).drop_duplicates("item")
        if texts["text"].nunique() < 2:
            return None
        embedding = self.given.get("embedding")
        key = pd.util.hash_pandas_object(texts).sum(), embedding
        return shared(key, lambda: TextAxes(texts, embedding=embedding).features)

    def features_of(self, table: pd.DataFrame | None) -> pd.DataFrame | None:
        """The features, if there are any for this table's items. A `features_file` must cover them all."""
        if table is None or self.features is None:
            return None
        if "features_file" in self.given:
            tables.feature_matrix(self.features, table["item"].unique())
        return self.features if tables.among(table["item"], self.features.index).all() else None

    def gold_and_features(self) -> dict[str, pd.DataFrame]:
        """What sets the judged items apart, as numbers by item: their "gold", their "features", or both."""
        judgments: pd.DataFrame = self.judgments
        known = {}
        if has(judgments, "gold"):
            known["gold"] = gold_features(judgments, tables.classes_of(judgments["label"], judgments["gold"]))
        if self.features_of(judgments) is not None:
            known["features"] = self.features
        return known

    @cached_property
    def crowd(self) -> SimulatedCrowd:
        """A simulated crowd that can answer any batch of the items that have gold."""
        options = {n: self.given[n] for n in ("bias", "bias_strength", "votes", "seed") if n in self.given}
        if self.paper_like:
            return paper_crowd(self.items, **options)
        if self.simulated or self.judgments is None or not tables.is_binary(self.judgments["label"]):
            return SimulatedCrowd(self.items, **{"bias": "polarised", **options})
        return fitted_crowd(self.items, self.judgments, **options)

    @property
    def ridge(self) -> float:
        """The user's `regularization`, or else the one that goes with the features."""
        return self.given.get("regularization", PAPER_RIDGE if self.paper_like else REGULARIZATION)

    def about_crowd(self) -> str:
        crowd = self.crowd
        workers = "the default workers" if crowd.workers is None else "workers fitted to your judgments"
        effect = f"a {crowd.bias} page effect of strength {crowd.bias_strength:.2g}"
        if crowd.bias == "none":
            effect = "no page effect"
        return f"The crowd is simulated. It has {workers}, {effect} and {crowd.votes} votes a batch."

    def experiment(self, by: str) -> pd.DataFrame | None:
        """The user's judgments. In the example, the paper's paired experiment on "size" or "positives"."""
        if not self.simulated:
            return self.judgments
        items: pd.DataFrame = self.items
        batches = paired_batches(items, by=by, k=self.k, n_pairs=EXAMPLE_PAIRS, seed=self.seed)
        return self.crowd(batches, np.random.default_rng(self.seed)).merge(items[["item", "gold", "text"]])

    def campaign_start(self) -> tuple[Any, Any, dict[str, Any]]:
        """`Campaign`'s items, features and settings. The example has gold for only a few of its items."""
        settings = {one.name: self.given.get(one.name) for one in fields(Settings)}
        named = self.given.get("strategies", [])
        if len(named) == 1 and ":" not in named[0]:
            settings["strategy"] = named[0]
        elif named and not self.simulated:
            raise DataError("A campaign follows one strategy. Set `strategies` to one name, such as MU.")
        if not self.simulated:
            items = self.items if "items_file" in self.given else None
            adding = "new_items_file" in self.given  # then the features are the new items'
            return items, self.features if "features_file" in self.given and not adding else None, settings
        settings["question"] = settings["question"] or "Is this simulated comment inappropriate?"
        n_gold = 30 if settings["pilot"] in (None, "none") else 1000
        items = shared("example", example_items)[:DEMONSTRATION_ITEMS]
        items["gold"] = items["gold"].where(items.index < n_gold)
        return items, None, settings | {"classes": None}

    def notes(self) -> list[str]:
        """What the readers inferred, and what did not join."""
        read = {"Crowd labels": self.rows, "Items": self._listed_items}
        if "features_file" in self.given:
            read["Features"] = self.features
        found = {name: table.attrs.get("notes", []) for name, table in read.items() if table is not None}
        notes = [f"{name}: {note}" for name in found for note in found[name]]
        if self.judged_items is not None and self._listed_items is not None:
            unlisted = (~tables.among(self.judged_items["item"], self._listed_items["item"])).sum()
            if unlisted:
                notes.append(f"`items_file` lacks {unlisted:,} of the judged items.")
        return notes

    def lacks(self, purpose: str) -> str | None:
        """What the input is missing for one of `NEEDS`, and how to supply it, or None if it has it all."""
        return NEEDS[purpose](self)
