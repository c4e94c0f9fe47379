"""A labelling campaign: choose batches, take the answers in, retrain, repeat.

Rounds and results are only ever added, each as one folder, and the rest is derived from them. So a run
that dies leaves a sound campaign, and the next `advance` does whatever is still due.
"""

import re
import secrets
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .. import tables
from ..audit import PageTest
from ..crowds import LanguageModel
from ..labels.features import text_features
from ..reading.table import NAMES, naming, parse_columns
from ..reading.writing import csv_text
from ..tables import DataError, count, some
from . import incoming, outgoing, rounds
from .folder import MANIFEST, RESTORE, VERSION, Folder, json_bytes
from .settings import Settings, class_key, tidied

WIDGET_PAGES = "results/widget.csv"
_SENT = ["batch", "item", "position", "strategy", "votes", "campaign"]
_OURS = ("items.csv", "features.csv", "labels.csv", "judgments.csv", "rounds", "results")


class Receipt(NamedTuple):
    """How many rows were "new", "changed", "repeated", "replaced" or set aside, and what was inferred."""

    rows: dict[str, int]
    notes: list[str]


def _csv(table: pd.DataFrame) -> bytes:
    return csv_text(table).encode()


def _as_stored(items: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """Items with only the columns that a campaign keeps, and gold as one of its classes."""
    gold = items.get("gold", pd.Series(None, items.index))
    if (foreign := gold.notna() & settings.coded(gold).isna()).any():
        held, classes = some(gold[foreign].unique()), some(settings.classes, 20)
        raise DataError(f"The items' gold holds {held}, not {classes}. Set `classes` or `item_positive`.")
    kept = {c: tables.as_text(items[c]).str.replace("\0", "\ufffd") for c in ("group", "text") if c in items}
    kept = {column: values.mask(values == "") for column, values in kept.items()}
    return pd.DataFrame({"item": items["item"], **kept, "gold": settings.coded(gold)})


def _features_of(items: pd.DataFrame, features: pd.DataFrame) -> pd.DataFrame:
    matrix = tables.feature_matrix(features, items["item"])
    return pd.DataFrame(matrix, pd.Index(items["item"], name="item")).rename(columns=lambda j: f"x{j + 1}")


class Campaign:
    """The campaign in the folder `path`. If there is none, one is started on `items`, with its first round.

    Items' gold is the starting labels. Without `features`, they come from the text. `settings` are
    `question`, `classes`, `votes`, `pilot`, `pilot_batches`, and `select_batches`'s `strategy`, `k`,
    `n_batches`, `max_per_group`, `seed`, `solver`, `regularization` and `entropy_weight`. All are stored, so
    `path` alone opens the campaign later. Whatever is given again must agree with what is stored.
    """

    def __init__(
        self,
        path: str | Path,
        items: pd.DataFrame | None = None,
        features: pd.DataFrame | None = None,
        **settings: Any,
    ) -> None:
        self._folder, given = Folder(path), tidied(settings)
        self.path = self._folder.path
        items = None if items is None else tables.as_items(items)
        if not self._folder.has(MANIFEST):
            if items is None:
                raise DataError(f"{self.path}: It holds no campaign. Check its name, or set `items_file`.")
            self._start(items, features, given)
        self._agree(items, features, given)

    def _start(self, items: pd.DataFrame, features: pd.DataFrame | None, given: dict[str, Any]) -> None:
        """Choose the first round before writing anything, so that bad input leaves no campaign behind."""
        if "classes" not in given and tables.has(items, "gold") and not tables.is_binary(items["gold"]):
            given = given | {"classes": tables.classes_of(items["gold"])}
        settings = Settings(**given)
        items, name = _as_stored(items, settings), f"c{secrets.token_hex(6)}"
        files = {"items.csv": _csv(items)}
        if features is None:
            features = text_features(items)
        else:
            files["features.csv"] = _csv(features := _features_of(items, features))
        none = pd.DataFrame({"label": []})
        shares = rounds.class_shares(items, features, none, settings)
        first = rounds.choose(1, items, features, none, shares, settings)
        if first.empty and items["gold"].notna().all():
            raise DataError("Every item has gold. To label them anyway, set `item_columns` to gold= (blank).")
        if first.empty:
            remedy = "Lower `k`, or set `item_columns` to group= (blank)."
            raise DataError(f"No group has {settings.k} items without gold. {remedy}")
        with self._folder.locked():
            if self._folder.has(MANIFEST):
                return  # another process started it meanwhile
            ours = [file for file, data in files.items() if self._folder.holds(file, data)]
            if taken := [file for file in _OURS if self._folder.has(file) and file not in ours]:
                raise DataError(f"{self.path}: It holds {some(taken)} but no {MANIFEST}. Use another folder.")
            manifest = {"version": VERSION, "id": name, "closed": [], "settings": asdict(settings)}
            for file, data in (files | {MANIFEST: json_bytes(manifest)}).items():
                self._folder.publish(file, data)
            self._folder.publish("rounds/001", outgoing.round_files(first.assign(campaign=name), settings))
        self.features = features

    def _agree(self, items: pd.DataFrame | None, features: pd.DataFrame | None, given: dict) -> None:
        settings = self.settings
        for name, value in given.items():
            if value != (old := getattr(settings, name)):
                fixed = name in ("classes", "pilot", "pilot_batches")
                other = "start a new campaign" if fixed else f"change it in {self.path / MANIFEST}"
                raise DataError(f"`{name}` is {value!r}, but this campaign has {old!r}. Omit it, or {other}.")
        remedy = "differ from those that this campaign started with. Leave them out, or start a new campaign."
        if items is not None and _csv(_as_stored(items, settings)) != _csv(self.items):
            raise DataError(f"{self.path}: The items {remedy}")
        if features is not None and not np.array_equal(_features_of(self.items, features), self.features):
            raise DataError(f"{self.path}: The features {remedy}")

    def __repr__(self) -> str:
        settings, gold = self.settings, self.items["gold"]
        return (
            f"A campaign on {len(gold):,} items, {gold.count():,} of them with gold.\n"
            f"Workers see “{settings.question}” and choose from {', '.join(settings.classes)}.\n"
            f"Rounds have up to {settings.n_batches:,} batches of {settings.k}, with {settings.votes} votes."
        )

    @property
    def settings(self) -> Settings:
        stored = self._folder.manifest()["settings"]
        with naming(str(self.path / MANIFEST)):
            return Settings(**tidied(stored))

    @cached_property
    def items(self) -> pd.DataFrame:
        stored, settings = self._folder.table("items.csv", ["item", "gold"]), self.settings
        with naming(str(self.path / "items.csv")):
            return _as_stored(tables.as_items(stored), settings)

    @cached_property
    def features(self) -> pd.DataFrame:
        if not self._folder.has("features.csv"):
            return text_features(self.items)
        stored = self._folder.table("features.csv", ["item"]).set_index("item")
        with naming(str(self.path / "features.csv")):
            return _features_of(self.items, stored)

    def batches(self, round: int | None = None) -> pd.DataFrame:
        """The batches of one round, or of all."""
        parts = []
        for number, name in self._folder.numbered("rounds").items():
            parts.append(part := self._folder.table(f"{name}/batches.csv", _SENT).assign(round=number))
            counts = part["position"].str.isdecimal() & part["votes"].str.isdecimal()
            if not (counts & tables.among(part["item"], self.items["item"])).all():
                raise DataError(f"{self.path / name}/batches.csv: It or items.csv was altered. {RESTORE}")
        sent = pd.concat(parts or [pd.DataFrame(columns=[*_SENT, "round"], dtype="str")], ignore_index=True)
        sent = sent.astype({"position": int, "votes": int, "round": int})
        if "score" in sent:
            sent["score"] = sent["score"].astype(float)
        if "focal" in sent:
            sent["focal"] = sent["focal"] == "True"
        return sent if round is None else sent[sent["round"] == round].reset_index(drop=True)

    def _arrived(self) -> pd.DataFrame:
        """Every stored answer in order of arrival. The widget's come first, so a file can correct them."""
        names = [WIDGET_PAGES] if self._folder.has(WIDGET_PAGES) else []
        names += [f"{name}/answers.csv" for name in self._folder.numbered("results").values()]
        columns = [*incoming.COLUMNS, "file"]
        parts = [self._folder.table(name, columns) for name in names]
        return pd.concat(parts or [pd.DataFrame(columns=columns, dtype="str")], ignore_index=True)

    def answers(self) -> pd.DataFrame:
        """Every row ever taken in, with its `file` and a `status` that is "kept" if it counts."""
        return incoming.settle(self._arrived())

    def judgments(self) -> pd.DataFrame:
        """The answers that count, as a judgments table with each one's `round`."""
        kept, sent = self.answers().query("status == 'kept'"), self.batches()
        table = kept[[*incoming.KEY, "label", "time"]].assign(label=self.settings.coded(kept["label"]))
        table = table.merge(sent.filter(["batch", "item", "position", "focal", "round"])).merge(self.items)
        if len(table) != len(kept) or table["label"].isna().any():
            raise DataError(f"{self.path}: Its results no longer fit its rounds or its classes. {RESTORE}")
        return table.sort_values(["batch", "worker", "position"], ignore_index=True)

    def progress(self) -> pd.DataFrame:
        """Each round's state, its batches by how far they are answered, and votes received and awaited."""
        judgments = self.judgments()
        return rounds.progress(self.batches(), judgments, self._folder.manifest()["closed"])

    def page_tests(self) -> dict[str, PageTest]:
        """The page test so far, by the class taken against the rest. Empty before the first answer."""
        return rounds.page_tests(self.judgments(), self.settings)

    def out(self) -> pd.DataFrame:
        """The batches of the rounds that are not closed."""
        sent = self.batches()
        return sent[~sent["round"].isin(self._folder.manifest()["closed"])]

    def take_in(
        self, results: Any, *, answer: Any = None, positive: Any = None, columns: Any = None
    ) -> Receipt:
        """Store the answers in a file, several files or a DataFrame. If any is refused, nothing changes.

        `answer`, `positive` and `columns` are `read_judgments`'s, for results from other platforms.
        """
        given = parse_columns(columns, list(NAMES), "`columns`") | ({"label": answer} if answer else {})
        raw = incoming.raw_files(results)
        with self._folder.locked():
            earlier, sent, settings = self._arrived(), self.batches(), self.settings
            if sent.empty:
                raise DataError(f"{self.path}: No round has been sent. Run once without `results_file`.")
            seen = {_csv(rows[incoming.COLUMNS]) for _, rows in earlier.groupby("file")}
            name = f"results/{max(self._folder.numbered('results'), default=0) + 1:03d}"
            files: dict[str, bytes] = {}
            parts, notes, repeated = [], [], 0
            for source, data in raw:
                rows, more = incoming.read_answers(source, data, sent, settings, given, positive)
                if (content := _csv(rows)) in seen:
                    notes.append(f"{Path(source).name}: These answers were taken in before, and count once.")
                    repeated += len(rows)
                    continue
                seen.add(content)
                safe = re.sub(r"[^\w.-]", "_", Path(source).name, flags=re.ASCII)
                file = f"{len(files) + 1}-{safe[-100:]}"
                files[file] = data
                parts.append(rows.assign(file=f"{name}/{file}"))
                notes += more
            counts = {}
            if parts:
                counts = incoming.tally(earlier, arriving := pd.concat(parts))
                self._folder.publish(name, files | {"answers.csv": _csv(arriving)})
        if repeated:
            counts["repeated"] = counts.get("repeated", 0) + repeated
        return Receipt(counts, notes)

    def ask(self, model: LanguageModel) -> Receipt:
        """Have a model answer, as one worker, each batch that is out, short of votes, and new to it."""
        if set(map(class_key, model.classes)) != set(map(class_key, self.settings.classes)):
            raise DataError(f"Give the model the campaign's `classes`: {some(self.settings.classes, 20)}.")
        out, judgments = self.out(), self.judgments()
        voters = judgments.groupby("batch")["worker"].nunique().reindex(out["batch"], fill_value=0).to_numpy()
        met = out["batch"].isin(judgments["batch"][judgments["worker"] == model.name.strip()])
        answers = model(out[(voters < out["votes"]) & ~met][["batch", "item", "position"]])
        rows = self.take_in(answers).rows if len(answers) else {}
        return Receipt(rows, answers.attrs["notes"])

    def save_page(self, batch: str, worker: str, labels: list[str] | None) -> None:
        """Store one worker's labels for a batch, in its order. None records that the worker skipped it."""
        page, settings = self.batches().query("batch == @batch")[["batch", "item"]], self.settings
        coded = settings.coded(pd.Series(labels or [""] * len(page), dtype="str"))
        whole = len(coded) == len(page) and (not labels or coded.notna().all())
        if page.empty or not worker.strip() or not whole:
            raise DataError(f"Give a name, and one of {some(settings.classes, 20)} for all of {batch!r}.")
        now = incoming.stamps(pd.Series([pd.Timestamp.now("UTC")]))[0]
        page = page.assign(worker=worker.strip(), label=tables.as_text(coded).array, time=now, edited=now)
        page = page.assign(status="kept" if labels else "cancelled", file=WIDGET_PAGES)
        with self._folder.locked():
            saved = self._arrived().query("file == @WIDGET_PAGES")
            self._folder.publish(WIDGET_PAGES, _csv(pd.concat([saved, page])))

    def close(self, round: int) -> None:
        """Stop waiting for a round. Its unanswered items return to the pool. Late answers still count."""
        with self._folder.locked():
            if round not in (sent := self._folder.numbered("rounds")):
                raise DataError(f"There is no round {round!r} to close. The rounds are {some(sent, 50)}.")
            manifest = self._folder.manifest()
            closed = sorted({*manifest["closed"], int(round)})
            self._folder.publish(MANIFEST, json_bytes(manifest | {"closed": closed}))

    def _due(self, newest: int) -> bool:
        """Whether the newest round is closed, has an answer from a file, or has had every page seen."""
        waiting, rows = set(self.out().query("round == @newest")["batch"]), self.answers()
        rows = rows[rows["batch"].isin(waiting)]
        from_file = (rows["file"] != WIDGET_PAGES) & (rows["status"] == "kept")
        return bool(from_file.any()) or waiting <= set(rows["batch"][rows["status"] != "blank"])

    def advance(self) -> pd.DataFrame:
        """Refit, prepare the next round if one is due, and write and return every item's label.

        With nothing new to act on, this changes nothing. It can be repeated safely.
        """
        with self._folder.locked():
            settings, judgments, items = self.settings, self.judgments(), self.items
            shares = rounds.class_shares(items, self.features, judgments, settings)
            newest = max(self._folder.numbered("rounds"), default=0)
            if self._due(newest):
                sent = tables.among(items["item"], self.out()["item"])
                out = sent & ~tables.among(items["item"], shares.index)
                batches = rounds.choose(newest + 1, items[~out], self.features, judgments, shares, settings)
                if not batches.empty:
                    batches["campaign"] = self._folder.manifest()["id"]
                    self._folder.publish(f"rounds/{newest + 1:03d}", outgoing.round_files(batches, settings))
            labels = rounds.all_labels(items, self.features, judgments, shares, settings)
            self._folder.publish("labels.csv", _csv(labels))
            if not judgments.empty or self._folder.has("judgments.csv"):
                self._folder.publish("judgments.csv", _csv(judgments))
        return labels

    def next_step(self) -> str:
        """What to do now, in words, once `advance` has run."""
        progress, items = self.progress(), self.items
        newest, k = max(progress.index, default=0), self.settings.k
        if not self._due(newest):
            row = progress.loc[newest]
            batches = "1 batch" if row["batches"] == 1 else f"{row['batches']:,} batches"
            work = f"{batches} ({row['strategy']}), awaiting {count(row['votes_awaited'], 'vote')}"
            said = [f"Round {newest} is ready in rounds/{newest:03d}: {work}."]
            progress = progress.drop(newest)
        else:
            used = pd.concat([self.out()["item"], self.judgments()["item"]])
            left = (items["gold"].isna() & ~tables.among(items["item"], used)).sum()
            said = ["The pool has run out, so there is no new round."]
            if left:
                said.append(f"Groups too small for a page of {k} hold {count(left, 'unlabelled item')}.")
                said.append(f"To send those too, lower `k` in {MANIFEST}.")
        for number, votes in progress.query("state == 'out'")["votes_awaited"].items():
            said.append(f"Round {number} still awaits {count(votes, 'vote')}: take them in when they come,")
            said.append(f"or set `close_round` to {number}.")
        return " ".join(said)
