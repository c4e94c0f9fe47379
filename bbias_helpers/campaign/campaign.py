"""A labelling campaign: choose batches, take the answers in, retrain, repeat.

Rounds and results are only ever added, each as one folder, and the rest is derived from them. So a run
that dies leaves a sound campaign, and the next `advance` does whatever is still due.
"""

import re
import secrets
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .. import tables
from ..audit import PageEffects, PageTest, page_effects, page_tests
from ..learning.classifier import Classifier
from ..learning.features import TextAxes
from ..learning.near_copies import families
from ..learning.own_strategy import Function
from ..llm.model import LanguageModel
from ..paper import rate_ratios
from ..reading.table import NAMES, naming, parse_columns
from ..tables import DataError, class_key, count, some
from . import checking, incoming, outgoing, pilot, rounds
from .folder import MANIFEST, RESTORE, VERSION, Folder, csv_bytes, json_bytes
from .incoming import FETCHED, WIDGET_PAGES
from .label_studio import LabelStudio
from .pool import Pool, as_given, as_stored, cleaned, features_of, origin_of
from .quality import Quality
from .settings import CHANGEABLE, FIXED, OWN, Settings, tidied
from .state import NO_JUDGMENTS, State
from .summary import Summary

HOLD_OUT, CLASSIFIER = "reserve.csv", "classifier.json"
_SENT = ["batch", "item", "position", "strategy", "votes", "campaign"]
_OURS = (
    "items.csv",
    "features.csv",
    "labels.csv",
    "judgments.csv",
    "rounds",
    "results",
    HOLD_OUT,
    CLASSIFIER,
)


class Receipt(NamedTuple):
    """How many rows were "new", "changed", "repeated", "replaced" or set aside, and what was inferred."""

    rows: dict[str, int]
    notes: list[str]


class Campaign:
    """The campaign in the folder `path`. If there is none, one is started on `items`, with its first round.

    Items' gold is the starting labels. Without `features`, they come from the text, and from its `embedding`
    if one is named. Other `settings` are `question`, `classes`, `votes`, `pages`, `pilot`, `pilot_batches`,
    `tpr_ratio`, `fpr_ratio`, `base_tpr`, `base_fpr`, `power`, `check_share`, `budget`, `wanted_precision`,
    `precision_for`, and `select_batches`'s `strategy`, `k`, `n_batches`, `max_per_group`, `seed`, `solver`,
    `regularization`, `utility` and `entropy_weight`. All are stored, so `path` alone opens the campaign
    later. What is given again must agree, but for a new `budget`, `wanted_precision` or `precision_for`.
    Of a `strategy` that is your own function only the name is stored, so give it again to prepare a round.
    """

    def __init__(
        self,
        path: str | Path,
        items: pd.DataFrame | None = None,
        features: pd.DataFrame | None = None,
        **settings: Any,
    ) -> None:
        self._folder, given = Folder(path), tidied(settings)
        self.path, self._function = self._folder.path, settings.get("strategy")
        self._last_pool: Pool | None = None
        self._last_state: State | None = None
        items = None if items is None else tables.as_items(items)
        if not self._folder.has(MANIFEST):
            if items is None:
                raise DataError(f"{self.path}: It holds no campaign. Check its name, or set `items_file`.")
            self._start(*cleaned(items, features), given)
        self._agree(items, features, given)

    def _start(self, items: pd.DataFrame, features: pd.DataFrame | None, given: dict[str, Any]) -> None:
        """Choose the first round before writing anything, so that bad input leaves no campaign behind."""
        if "classes" not in given and tables.has(items, "gold") and not tables.is_binary(items["gold"]):
            given = given | {"classes": tables.classes_of(items["gold"])}
        settings = Settings(**given)
        items, name = as_stored(items, settings), f"c{secrets.token_hex(6)}"
        manifest = {"version": VERSION, "id": name, "closed": [], "settings": asdict(settings)}
        manifest["features"] = origin = origin_of(features)
        files, axes = {"items.csv": csv_bytes(items)}, None
        if features is None:
            features = (axes := TextAxes(items, embedding=settings.embedding)).features
        elif settings.embedding:
            raise DataError(
                "`embedding` is for text, and the features given replace the text. Give only one."
            )
        else:
            files["features.csv"] = csv_bytes(features := features_of(items, features))
            features = as_given(features, origin)
        family = families(features)
        reserve = checking.extended(checking.NO_HOLD_OUT, items, family, False, settings, 1)
        state = State(items, features, NO_JUDGMENTS, checking.held_back(items, reserve), family, settings)
        first = rounds.first_round(state, self._strategy(settings))
        if len(reserve):
            files[HOLD_OUT] = csv_bytes(reserve)
        with self._folder.locked():
            if self._folder.has(MANIFEST):
                return  # another process started it meanwhile
            ours = [file for file, data in files.items() if self._folder.holds(file, data)]
            if taken := [file for file in _OURS if self._folder.has(file) and file not in ours]:
                raise DataError(f"{self.path}: It holds {some(taken)} but no {MANIFEST}. Use another folder.")
            for file, data in (files | {MANIFEST: json_bytes(manifest)}).items():
                self._folder.publish(file, data)
            self._folder.publish("rounds/001", outgoing.round_files(first.assign(campaign=name), settings))
        self._pool.features = features
        self._pool.family = family
        if axes:
            self._pool.axes = axes

    def _strategy(self, settings: Settings) -> str | Function:
        """The stored name, or the user's function that it stands for."""
        if not settings.strategy.startswith(OWN):
            return settings.strategy
        if not callable(self._function):
            name = settings.strategy.removeprefix(OWN)
            raise DataError(
                f"{self.path}: Its batches are picked by your function {name}, which a folder cannot store. "
                f"Open it with Campaign(path, strategy={name}), or change `strategy` in {MANIFEST}."
            )
        return self._function

    def _agree(self, items: pd.DataFrame | None, features: pd.DataFrame | None, given: dict) -> None:
        settings = self.settings
        changed = settings.differences(given)
        for name in sorted(changed.keys() - CHANGEABLE):
            other = "start a new campaign" if name in FIXED else f"change it in {self.path / MANIFEST}"
            held = f"this campaign has {getattr(settings, name)!r}"
            raise DataError(f"`{name}` is {changed[name]!r}, but {held}. Omit it, or {other}.")
        remedy = "differ from those that this campaign started with. Leave them out, or start a new campaign."
        if items is not None:
            if not tables.among(items["item"], self.items["item"]).all():  # version 1 stored ids as given
                items, features = cleaned(items, features)
            stored, known = csv_bytes(as_stored(items, settings)), (self._pool.by_lot[0], self.items)
            if stored not in map(csv_bytes, known):
                raise DataError(f"{self.path}: The items {remedy} To add items, use `new_items_file`.")
        if features is not None:
            first = self._pool.by_lot[0]
            if not np.array_equal(features_of(first, features), features_of(first, self.features)):
                raise DataError(f"{self.path}: The features {remedy}")
        if changed:
            with self._folder.locked():
                self._folder.amend(settings=asdict(Settings(**asdict(self.settings) | changed)))

    def __repr__(self) -> str:
        settings, gold = self.settings, self.items["gold"]
        return (
            f"A campaign on {len(gold):,} items, {gold.count():,} of them with gold.\n"
            f"Workers see “{settings.question}” and choose from {', '.join(settings.classes)}.\n"
            f"Rounds have up to {settings.n_batches:,} batches of {settings.k}, with {settings.votes} votes."
        )

    @property
    def id(self) -> str:
        return self._folder.manifest()["id"]

    @property
    def settings(self) -> Settings:
        stored = self._folder.manifest()["settings"]
        with naming(str(self.path / MANIFEST)):
            return Settings(**tidied(stored))

    @property
    def _pool(self) -> Pool:
        """The last one, with what it has computed, unless some run has added items since."""
        now, last = Pool(self._folder, self.settings), self._last_pool
        if last is None or (last.lots, last.embedding) != (now.lots, now.embedding):
            last = self._last_pool = now
        return last

    @property
    def items(self) -> pd.DataFrame:
        return self._pool.items

    @property
    def features(self) -> pd.DataFrame:
        return self._pool.features

    def add_items(self, items: pd.DataFrame, features: pd.DataFrame | None = None) -> int:
        """Add items to the pool, with `features` if the first had them. Returns how many were new.

        Items with `text` and no `item` get ids that are made from their texts.
        """
        with self._folder.locked():
            files, n_new = self._pool.files_to_add(items, features)
            if n_new:
                self._folder.amend()
                self._folder.publish(f"items/{max(self._folder.numbered('items'), default=0) + 1:03d}", files)
        return n_new

    def reserve(self) -> pd.DataFrame:
        """Each item that could be held back for checks: whether it is `reserved`, and since which `round`."""
        if not self._folder.has(HOLD_OUT):
            return checking.NO_HOLD_OUT
        stored = self._folder.table(HOLD_OUT, checking.NO_HOLD_OUT.columns)
        if not (stored["round"].str.isdecimal() & stored["reserved"].isin(["True", "False"])).all():
            raise DataError(f"{self.path / HOLD_OUT}: It was altered. {RESTORE}")
        return stored.assign(reserved=stored["reserved"] == "True", round=stored["round"].astype(int))

    def _state(self) -> State:
        """The last one, with what it has computed, unless anything has changed since."""
        pool = self._pool
        held_out = checking.held_back(pool.items, self.reserve())
        now = State(pool.items, pool.features, self.judgments(), held_out, pool.family, self.settings)
        if self._last_state is None or not self._last_state.same_as(now):
            self._last_state = now
        return self._last_state

    def batches(self, round: int | None = None) -> pd.DataFrame:
        """The batches of one round, or of all."""
        numbered = self._folder.numbered("rounds")
        files = [f"{name}/batches.csv" for name in numbered.values()]
        sent = self._folder.remembered("batches", files, lambda: self._sent(numbered))
        return sent if round is None else sent[sent["round"] == round].reset_index(drop=True)

    def _sent(self, numbered: dict[int, str]) -> pd.DataFrame:
        parts, ids = [], self.items["item"]
        for number, name in numbered.items():
            parts.append(part := self._folder.table(f"{name}/batches.csv", _SENT).assign(round=number))
            counts = part["position"].str.isdecimal() & part["votes"].str.isdecimal()
            if not (counts & tables.among(part["item"], ids)).all():
                raise DataError(f"{self.path / name}/batches.csv: It or items.csv was altered. {RESTORE}")
        sent = pd.concat(parts or [pd.DataFrame(columns=[*_SENT, "round"], dtype="str")], ignore_index=True)
        types = {"position": int, "votes": int, "round": int, "score": float, "vote": "Int64"}
        sent = sent.astype({column: types[column] for column in types if column in sent})
        for flag in sent.columns.intersection(["focal", "check"]):
            sent[flag] = sent[flag] == "True"
        return sent

    def _result_files(self) -> list[str]:
        """In order of arrival. The widget's come first, so a file can correct them."""
        names = [WIDGET_PAGES] if self._folder.has(WIDGET_PAGES) else []
        return names + [f"{name}/answers.csv" for name in self._folder.numbered("results").values()]

    def _arrived(self) -> pd.DataFrame:
        folder, columns = self._folder, [*incoming.COLUMNS, "file"]
        parts = [
            folder.remembered(name, [name], partial(folder.table, name, columns))
            for name in self._result_files()
        ]
        return pd.concat(parts or [pd.DataFrame(columns=columns, dtype="str")], ignore_index=True)

    def answers(self) -> pd.DataFrame:
        """Every row ever taken in, with its `file` and a `status` that is "kept" if it counts."""
        return self._folder.remembered(
            "answers", self._result_files(), lambda: incoming.settle(incoming.one_spelling(self._arrived()))
        )

    def judgments(self) -> pd.DataFrame:
        """The answers that count, as a judgments table with each one's `round`."""
        kept, sent = self.answers().query("status == 'kept'"), self.batches()
        table = kept[[*incoming.KEY, "label", "time"]].assign(label=self.settings.coding.coded(kept["label"]))
        table = table.merge(sent.filter(["batch", "item", "position", "focal", "varied", "round"]))
        table = table.merge(self.items)
        if len(table) != len(kept) or table["label"].isna().any():
            raise DataError(f"{self.path}: Its results no longer fit its rounds or its classes. {RESTORE}")
        return table.sort_values(["batch", "worker", "position"], ignore_index=True)

    def progress(self) -> pd.DataFrame:
        """Each round's state, its batches by how far they are answered, and votes received and awaited."""
        judgments = self.judgments()
        return rounds.progress(self.batches(), judgments, self._folder.manifest()["closed"])

    def page_tests(self) -> dict[str, PageTest]:
        """The page test so far, by the class taken against the rest. Empty before the first answer."""
        found = self.page_effects()
        if found is None:
            return {}
        tests = page_tests(found)
        classes = self.settings.classes
        if len(classes) == 2:
            return {classes[1]: tests["yes"]}
        return {name: tests[name] for name in classes if name in tests}

    def page_effects(self) -> PageEffects | None:
        """The audit so far, or None before the first answer."""
        judgments = self.judgments()
        if len(self.settings.classes) == 2:
            judgments = self.settings.coding.by_place(judgments)
        return None if judgments.empty else page_effects(judgments, scale="classes", seed=self.settings.seed)

    def pilot_power(self) -> pd.DataFrame:
        """The pilot's `power` to show a `ratio`, for each figure (`by`), `rate` and `threshold`."""
        return pilot.power(self.batches(1), self.settings.coding.by_place(self.items), self.settings)

    def pilot_ratios(self) -> dict[str, pd.DataFrame]:
        """The pilot's `rate_ratios` by "size" (Figure 1) and "positives" (Figure 2), once it has answers."""
        answers = self.settings.coding.by_place(self.judgments().query("round == 1"))
        return {by: rate_ratios(answers, by=by) for by in self.settings.experiments if len(answers)}

    def quality(self) -> dict[str, Quality]:
        """What the check sample says of the classifier, by class. Empty until it has enough answers."""
        return self._state().quality

    def threshold(self) -> float:
        """The probability of the second class above which it is given: by `wanted_precision`, or else 0.5."""
        return self._state().threshold or 0.5

    def sought(self) -> str:
        """Of two classes, the one that `wanted_precision` is for."""
        return self.settings.classes[self._state().sought]

    def classifier(self) -> Classifier:
        """The classifier so far, as `advance` saves it."""
        learner = self._state().learner
        if not learner.has_classifier:
            raise DataError(
                "There is no classifier until gold or votes show two classes. Take more answers in."
            )
        fitted = Classifier(regularization=self.settings.regularization, threshold=self.threshold())
        return fitted.fit_shares(learner.table_of(learner.targets), self._pool.for_classifier())

    def summary(self) -> Summary:
        """Whether to go on, and how good the classifier is, in words. Its `by_round()` has the figures."""
        return Summary(self, self._state().all_labels())

    def widget(self, *, practice: bool = False) -> Any:
        """A page on which people label the open batches in JupyterLab. `practice` marks it as a demo."""
        from .desk import Desk
        from .labelling_page import LabellingPage  # slow to import

        return LabellingPage(Desk(self, practice=practice))

    def has_learned_all(self) -> bool:
        """Whether `advance` has run since the last answer came, so that the saved files hold it."""
        judgments = self.judgments()
        return judgments.empty or self._folder.holds("judgments.csv", csv_bytes(judgments))

    def out(self) -> pd.DataFrame:
        """The batches of the rounds that are not closed."""
        sent = self.batches()
        return sent[~sent["round"].isin(self._folder.manifest()["closed"])]

    def take_in(
        self,
        results: Any,
        *,
        answer: Any = None,
        positive: Any = None,
        columns: Any = None,
        encoding: str | None = None,
    ) -> Receipt:
        """Store the answers in a file, several files or a DataFrame. If any is refused, nothing changes.

        The options are `read_judgments`'s, for results from other platforms.
        """
        given = parse_columns(columns, list(NAMES), "`columns`") | ({"label": answer} if answer else {})
        return self._store(incoming.raw_files(results), given, positive=positive, encoding=encoding)

    def _store(
        self, raw: list[tuple[str, bytes]], given: dict[str, Any], mark: str = "", **options: Any
    ) -> Receipt:
        with self._folder.locked():
            earlier, sent, settings = self._arrived(), self.batches(), self.settings
            if sent.empty:
                raise DataError(f"{self.path}: No round has been sent. Run once without `results_file`.")
            seen = {csv_bytes(rows[incoming.COLUMNS]) for _, rows in earlier.groupby("file")}
            name = f"results/{max(self._folder.numbered('results'), default=0) + 1:03d}"
            files: dict[str, bytes] = {}
            parts, notes, repeated = [], [], 0
            for source, data in raw:
                rows, more = incoming.read_answers(source, data, sent, settings, given, **options)
                if (content := csv_bytes(rows)) in seen:
                    notes += [] if mark else [f"{Path(source).name}: {incoming.taken_before(rows, earlier)}"]
                    repeated += len(rows)
                    continue
                seen.add(content)
                safe = re.sub(r"[^\w.-]", "_", Path(source).name, flags=re.ASCII)
                file = f"{len(files) + 1}-{mark}{safe[-100:]}"
                files[file] = data
                parts.append(rows.assign(file=f"{name}/{file}"))
                notes += more
            counts = {}
            if parts:
                counts = incoming.tally(incoming.one_spelling(earlier), arriving := pd.concat(parts))
                self._folder.publish(name, files | {"answers.csv": csv_bytes(arriving)})
        if repeated:
            counts["repeated"] = counts.get("repeated", 0) + repeated
        return Receipt(counts, notes)

    def fetch(self, url: str) -> Receipt:
        """Take in the answers on the Label Studio at `url`. Its token is in LABEL_STUDIO_API_KEY."""
        exports = LabelStudio(url, self.id).exports()
        raw = [(f"project-{number}.json", content) for number, content in exports.items()]
        if not raw:
            return Receipt({}, [])
        with self._folder.locked():
            self._folder.amend()
        return self._store(raw, {}, FETCHED)

    def send(self, url: str) -> Receipt:
        """Send that Label Studio each batch that is out and short of votes, unless it has it already."""
        studio = LabelStudio(url, self.id)
        with self._folder.locked():
            out = self.out()
            short = out[rounds.voters(out, self.judgments()) < out["votes"]]
            sent, links = studio.send(short, self.settings, self.path.name)
        notes = [f"Annotators work at {', '.join(links)}"] if links else []
        if outgoing.crew(short).any():
            notes.append("Give each vote's or team's projects to annotators of its own.")
        return Receipt({"sent": sent}, notes)

    def open_to(self, worker: str) -> pd.DataFrame:
        """The batches that are out, short of votes, and new to this worker."""
        out, judgments = self.out(), self.judgments()
        met = out["batch"].isin(judgments["batch"][judgments["worker"] == worker.strip()])
        return out[(rounds.voters(out, judgments) < out["votes"]) & ~met][["batch", "item", "position"]]

    def ask(self, model: LanguageModel) -> Receipt:
        """Have a model answer, as one worker, the batches that are open to it."""
        if set(map(class_key, model.classes)) != set(map(class_key, self.settings.classes)):
            raise DataError(f"Give the model the campaign's `classes`: {some(self.settings.classes, 20)}.")
        answers = model(self.open_to(model.name))
        rows = self.take_in(answers).rows if len(answers) else {}
        return Receipt(rows, model.notes(model.pages))

    def save_page(self, batch: str, worker: str, labels: list[str] | None) -> None:
        """Store one worker's labels for a batch, in its order. None records that the worker skipped it."""
        page, settings = self.batches().query("batch == @batch")[["batch", "item"]], self.settings
        coded = settings.coding.coded(pd.Series(labels or [""] * len(page), dtype="str"))
        whole = len(coded) == len(page) and (not labels or coded.notna().all())
        if page.empty or not worker.strip() or not whole:
            raise DataError(f"Give a name, and one of {some(settings.classes, 20)} for all of {batch!r}.")
        now = incoming.stamps(pd.Series([pd.Timestamp.now("UTC").tz_localize(None)]))[0]
        page = page.assign(worker=worker.strip(), label=tables.as_text(coded).array, time=now, edited=now)
        page = page.assign(status="kept" if labels else "cancelled", file=WIDGET_PAGES)
        with self._folder.locked():
            saved = self._arrived().query("file == @WIDGET_PAGES")
            self._folder.publish(WIDGET_PAGES, csv_bytes(pd.concat([saved, page])))

    def close(self, round: int) -> None:
        """Stop waiting for a round. Its unanswered items return to the pool. Late answers still count."""
        with self._folder.locked():
            if round not in (sent := self._folder.numbered("rounds")):
                raise DataError(f"There is no round {round!r} to close. The rounds are {some(sent, 50)}.")
            self._folder.amend(closed=sorted({*self._folder.manifest()["closed"], int(round)}))

    def _due(self, newest: int) -> bool:
        return rounds.is_due(self.out().query("round == @newest"), self.answers())

    def _affordable(self) -> int:
        committed = self.progress()[["votes_received", "votes_awaited"]].to_numpy().sum()
        return rounds.affordable(self.settings, int(committed))

    def _prepare(self, number: int, n_batches: int) -> None:
        """Hold back a share of any items that are new, then choose the round."""
        items, settings, reserve = self.items, self.settings, self.reserve()
        sent = tables.among(items["item"], self.batches()["item"])
        extended = checking.extended(reserve, items, self._pool.family, sent, settings, number)
        if len(extended) or settings.pages != "fixed":
            self._folder.amend()
        if len(extended) > len(reserve):
            self._folder.publish(HOLD_OUT, csv_bytes(extended))
        free = ~tables.among(items["item"], self.out()["item"])
        batches = rounds.choose(number, self._state(), self._strategy(settings), free, n_batches)
        if not batches.empty:
            batches["campaign"] = self.id
            self._folder.publish(f"rounds/{number:03d}", outgoing.round_files(batches, settings))

    def advance(self) -> pd.DataFrame:
        """Refit, prepare the next round if one is due, write the classifier, and write and return all labels.

        With nothing new to act on, this changes nothing. It can be repeated safely.
        """
        with self._folder.locked():
            newest = max(self._folder.numbered("rounds"), default=0)
            if self._due(newest) and (n_batches := self._affordable()):
                self._prepare(newest + 1, n_batches)
            labels = (state := self._state()).all_labels()
            self._folder.publish("labels.csv", csv_bytes(labels))
            if not state.judgments.empty or self._folder.has("judgments.csv"):
                self._folder.publish("judgments.csv", csv_bytes(state.judgments))
            if state.learner.has_classifier:
                self._folder.publish(CLASSIFIER, self.classifier().to_json())
            else:
                (self.path / CLASSIFIER).unlink(missing_ok=True)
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
        elif not self._affordable():
            said = [
                f"The budget of {count(self.settings.budget, 'vote')} is used up, so there is no new round."
            ]
            said.append("Raise `budget` to go on.")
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
        if self.settings.experiments and "focal" in self.batches():
            said += pilot.about_teams(self.batches(1), self.judgments())
            said += pilot.about_power(self.pilot_power(), self.settings)
        return " ".join(said)
