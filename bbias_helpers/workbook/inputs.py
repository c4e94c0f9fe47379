"""What a notebook works on: the user's files, or else the built-in example, never a mixture."""

import hashlib
import json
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
from ..learning.features import TextAxes
from ..markup import Note
from ..paper.factor_graph import gold_features
from ..paper.logistic import REGULARIZATION
from ..reading import MISSING, Reading, features_in, items_in, judgments_in
from ..reading.checked import labels_in, roles_in
from ..reading.values import respelt
from ..simulation.crowd import SimulatedCrowd
from ..simulation.example import example_items
from ..simulation.fitted import fitted_crowd
from ..simulation.paper_world import PAPER_RIDGE, paper_crowd, paper_features, paper_items
from ..tables import DataError, has, some
from ..tables.ratings import about_scales, as_numbers, is_rated
from .example import STRENGTH, example_judgments
from .own_gold import with_own_gold_only
from .parameters import INPUTS, READING, SOURCES

ABOUT_ITEMS = ("text", "group", "gold")
DEMONSTRATION_ITEMS = 2000


class Inputs:
    """A notebook's `judgments`, `items` and `features`. Each is None where the user's input lacks it.

    `crowd` is a simulated crowd for the items, and `simulated` says whether all of it is the example.
    """

    def __init__(self, parameters: dict[str, Any], purpose: str = "items") -> None:
        self.purpose = purpose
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
        as_named = ("answer", "positive", "columns", "layout", "encoding", *READING)
        self.options: dict[str, Any] = {name: self.given.get(name) for name in as_named}
        self.options.update(gold=self.given.get("gold_file"), missing=self.given.get("missing", MISSING))

    def _shared(self, key: Any, build: Callable[[], Reading]) -> Reading:
        """What `build` gives. Of the notebooks that have one `shared_dir`, the first to ask builds it."""
        if not (folder := self.given.get("shared_dir")):
            return build()
        path = Path(folder, hashlib.sha256(repr(key).encode()).hexdigest())
        with FileLock(path.with_suffix(".lock")):
            if not path.with_suffix(".json").exists():
                table, *about = build()
                table.to_parquet(path)
                path.with_suffix(".json").write_text(json.dumps(about))
        return Reading(pd.read_parquet(path), *json.loads(path.with_suffix(".json").read_text()))

    def _made(self, key: Any, make: Callable[[], pd.DataFrame]) -> pd.DataFrame:
        return self._shared(key, lambda: Reading(make(), "", [])).table

    def read(self) -> None:
        """Read and join every file now, so that a fault shows before any result does."""
        _ = self.notes(), self.items

    @property
    def stamp(self) -> str:
        """What marks this notebook's results as simulated, or nothing."""
        if self.simulated:
            return "simulated data"
        by_crowd = self.purpose == "strategies" or (self.purpose == "cases" and self.judgments is None)
        return "simulated crowd" if by_crowd else ""

    def _note(self) -> Note:
        if self.simulated:
            return Note("No input was given, so this is the simulated example. Choose yours in notebook 01.")
        lead = "Your data, as chosen in notebook 01:" if self.given.get("chosen") else "Your data:"
        return Note(f"{lead} {self.description()}.")

    def _repr_html_(self) -> str:
        return self._note()._repr_html_()

    def __repr__(self) -> str:
        return repr(self._note())

    def name(self) -> str:
        """The name of the main input file."""
        source = next(filter(None, map(self.given.get, SOURCES)), "simulated")
        return Path(np.ravel(source)[0]).name.replace(":", "-").replace("*", "all")

    def description(self) -> str:
        names = [name for name in INPUTS if name in self.given]
        return "; ".join(f"`{name}` is {', '.join(map(str, np.ravel(self.given[name])))}" for name in names)

    @cached_property
    def reading(self) -> Reading | None:
        """Every row of the crowd labels with its `status`, and what the reader made of the file."""
        if self.simulated:
            key = (
                [self.given.get(name) for name in ("bias", "bias_strength", "votes")],
                self.k,
                self.seed,
                self.paper_like,
            )
            rows = self._made(key, lambda: example_judgments(self.items, self.crowd, self.k, self.seed))
            return Reading(rows.assign(status="kept"), "simulated", [])
        if not (path := self.given.get("judgments_file")) or "labels_file" in self.given:
            return None
        return self._shared((path, self.options), lambda: judgments_in(path, keep="all", **self.options))

    @property
    def rows(self) -> pd.DataFrame | None:
        return self.reading and self.reading.table

    @property
    def roles(self) -> dict[str, Any]:
        """The columns that the user named in `labels_file`."""
        if "labels_file" not in self.given:
            return {}
        return roles_in(self.options["columns"], self.options["answer"])

    @cached_property
    def labels_file(self) -> Reading | None:
        if not (path := self.given.get("labels_file")):
            return None
        return labels_in(path, self.roles, self.options["positive"], self.options["missing"], self.encoding)

    @property
    def classes(self) -> list[str]:
        """Those in the file of answers or labels, before `positive` joins any."""
        return getattr(self.labels_file or self.reading, "classes", [])

    @cached_property
    def _features_file(self) -> Reading:
        return features_in(self.given["features_file"], self.encoding)

    @cached_property
    def items_file(self) -> Reading | None:
        if not (path := self.given.get("items_file")):
            return None
        # Texts to label need no ids of their own, unless another file must be joined to them.
        alone = self.given.keys() & {"model", "campaign_dir", "labels_file"} and not self.given.keys() & {
            "judgments_file",
            "features_file",
        }
        reading = self.read_items(path, numbered=bool(alone))
        return with_own_gold_only(reading, self.given) if "model" in self.given else reading

    @cached_property
    def listed_items(self) -> pd.DataFrame | None:
        if self.simulated:
            return (
                self._made("paper", paper_items) if self.paper_like else self._made("example", example_items)
            )
        if self.items_file is None:
            return None
        items = self.items_file.table
        return items if self.rows is None else items.assign(item=respelt(items["item"], self.rows["item"]))

    def read_items(self, path: Any, *, numbered: bool = False) -> Reading:
        """A file of items, read as the parameters say."""
        positive, columns = self.given.get("item_positive"), self.given.get("item_columns")
        return items_in(path, positive, columns, self.options["missing"], numbered, self.encoding)

    @cached_property
    def judgments(self) -> pd.DataFrame | None:
        """The usable rows in the file's order, with whatever text, group and gold the items add."""
        if self.rows is None:
            return None
        kept = self.rows[self.rows["status"] == "kept"].drop(columns="status")
        if kept.empty:
            statuses = some(self.rows["status"].unique())
            raise DataError(f"No row of `judgments_file` is usable: all are {statuses}.")
        kept = tables.as_judgments(kept.assign(row=kept.index))
        kept = kept.sort_values("row", ignore_index=True).drop(columns="row")
        if self.listed_items is None:
            return kept
        listed = self.listed_items.set_index("item")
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
    def has_pages(self) -> bool:
        """Whether any page of the judgments holds several items."""
        return self.judgments is not None and bool(self.judgments.duplicated(["batch", "worker"]).any())

    @cached_property
    def scale(self) -> str | None:
        """Either "rating", if the user or the answers say so, or None for classes."""
        if not is_rated(self.judgments, self.given.get("scale")):
            return None
        if self.reading and self.reading.strays:
            raise DataError(self.reading.strays)
        return "rating"

    def about_scale(self) -> str:
        if not self.scale:
            return ""
        judgments: pd.DataFrame = self.judgments
        ratings = as_numbers(judgments["label"])
        said = f"The answers are taken as ratings on a scale from {ratings.min():g} to {ratings.max():g}."
        said = " ".join([said, *about_scales(judgments)])
        said += f" For yes and no, set `positive` to a cut such as >={np.median(ratings):g}."
        return said if "scale" in self.given else f"{said} If they only name classes, set `scale` to classes."

    @cached_property
    def judged_items(self) -> pd.DataFrame | None:
        if self.judgments is None:
            return None
        columns = [column for column in ABOUT_ITEMS if has(self.judgments, column)]
        return self.judgments.groupby("item", sort=False)[columns].first().reset_index()

    @cached_property
    def items(self) -> pd.DataFrame | None:
        """Those of `items_file`, with whatever the judgments add about them, or else the judged ones."""
        items = self.listed_items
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
            features = self._features_file.table
            if self.items is None:
                return features
            return features.set_index(respelt(features.index.to_series(), self.items["item"]))
        if self.paper_like:
            return paper_features(self.items, seed=self.seed)
        known = [self.listed_items, None if self.simulated else self.judged_items]
        with_text = [table[["item", "text"]] for table in known if table is not None and has(table, "text")]
        if not with_text:
            return None
        texts = pd.concat(with_text).drop_duplicates("item")
        if texts["text"].nunique() < 2:
            return None
        embedding = self.given.get("embedding")
        key = pd.util.hash_pandas_object(texts).sum(), embedding
        return self._made(key, lambda: TextAxes(texts, embedding=embedding).features)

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
        if self.simulated:
            return SimulatedCrowd(self.items, **{"bias": "polarised", "bias_strength": STRENGTH, **options})
        if self.judgments is None or not tables.is_binary(self.judgments["label"]):
            return SimulatedCrowd(self.items, **{"bias": "polarised", **options})
        return fitted_crowd(self.items, self.judgments, dealt=self.given.get("dealt"), **options)

    @property
    def ridge(self) -> float:
        """The user's `regularization`, or else the one that goes with the features."""
        return self.given.get("regularization", PAPER_RIDGE if self.paper_like else REGULARIZATION)

    def about_crowd(self) -> str:
        crowd = self.crowd
        workers = "the default workers" if crowd.workers is None else "workers fitted to your judgments"
        effect = f"a page effect ({crowd.bias}) of strength {crowd.bias_strength:.2g}"
        if crowd.bias == "none":
            effect = "yeses that depend on the slot" if crowd.position_effect else "no page effect"
        return f"The crowd is simulated. It has {workers}, {effect} and {crowd.votes} workers to a batch."

    def experiment(self, by: str) -> pd.DataFrame | None:
        """The user's judgments. In the example, those of its experiment on "size" or on "positives"."""
        if self.judgments is None or not self.simulated or self.k == 1:
            return self.judgments
        return self.judgments[self.judgments["batch"].str.startswith(by)]

    def campaign_start(self) -> tuple[Any, Any, dict[str, Any]]:
        """`Campaign`'s items, features and settings. The example has gold for only a few of its items."""
        settings = {one.name: self.given.get(one.name) for one in fields(Settings)}
        named = self.given.get("strategies", [])
        if len(named) == 1 and (callable(named[0]) or ":" not in named[0]):
            settings["strategy"] = named[0]
        elif named and not self.simulated:
            raise DataError("A campaign follows one strategy. Set `strategies` to one name, such as MU.")
        if not self.simulated:
            items = self.items if "items_file" in self.given else None
            adding = "new_items_file" in self.given  # then the features are the new items'
            return items, self.features if "features_file" in self.given and not adding else None, settings
        settings["question"] = settings["question"] or "Is this simulated comment inappropriate?"
        n_gold = 30 if settings["pilot"] in (None, "none") else 1000
        items = self._made("example", example_items)[:DEMONSTRATION_ITEMS]
        items["gold"] = items["gold"].where(items.index < n_gold)
        return items, None, settings | {"classes": None}

    def notes(self) -> list[str]:
        """What the readers inferred, and what did not join."""
        if self.simulated:
            return []
        read = {"Crowd labels": self.reading, "Items": self.items_file, "Labels": self.labels_file}
        if "features_file" in self.given:
            read["Features"] = self._features_file
        notes = [f"{name}: {note}" for name, reading in read.items() if reading for note in reading.notes]
        if self.judged_items is not None and self.listed_items is not None:
            unlisted = (~tables.among(self.judged_items["item"], self.listed_items["item"])).sum()
            if unlisted:
                notes.append(f"`items_file` lacks {unlisted:,} of the judged items.")
        return notes
