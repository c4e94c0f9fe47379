"""The files of labels that a notebook gives out. None takes the place of work that is kept nowhere else."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from ..labels.answer_coding import AnswerCoding
from ..llm import LanguageModel
from ..markup import Link
from ..reading.checked import table_in
from ..reading.containers import is_data_file
from ..reading.writing import keep_copy, write_csv
from ..tables import DataError, class_key, count, places
from .corrections import CORRECTIONS, collect, keyed
from .history import History, locked
from .inputs import Inputs
from .model_labels import YOU
from .saving import Saved, download_path, home, place

# Our own columns, which a labels file has under some settings and not under others.
OPTIONAL = r"class|.*probability|score|low|high|p_.*|text|source|model_label|labelled_by"


def _answers(table: pd.DataFrame) -> set[tuple[str, ...]]:
    """What a model answered, with what it was asked."""
    rows = table[table["label"] != ""]
    return set(zip(rows["item"], rows["label"].map(class_key), rows["model"], rows["prompt_id"], strict=True))


def _would_be_lost(old: pd.DataFrame, new: pd.DataFrame) -> bool:
    """Whether an `old` file holds more than corrections, and labels that can be worked out again."""
    if not old.columns.difference(new.columns).str.fullmatch(OPTIONAL).all():
        return True
    if "simulated data" in old.get("source", pd.Series()).array:
        return False
    if {"item", "label", "model", "prompt_id"} <= set(old):
        return not _answers(old) <= _answers(table_in(new))
    return not {"key", "as_saved"} <= set(old)


class Links(list[Link]):
    def _repr_html_(self) -> str:
        return "".join(link._repr_html_() for link in self)


class LabelFiles:
    """Writes a crowd's labels, or a `model`'s."""

    def __init__(self, data: Inputs, model: LanguageModel | None = None) -> None:
        self.data = data
        self.model = model
        self.notes: list[str] = []

    def corrected(self, labels: pd.DataFrame) -> pd.DataFrame:
        """The labels with each correction that the user has ever made in a file of this job's."""
        if labels["label"].isna().all():
            return labels
        files = [path for path in home(self.data).glob("*_labels*") if is_data_file(path.name)]
        with locked(self.data):
            self.history = History(self.data, labels)
            corrections = self.history.as_today(collect(files, self.history))
        coding = AnswerCoding(self.history.job)
        code = self.history.job.code.copy()
        applied = []
        for row, name in zip(places(corrections.index, labels.index), corrections, strict=True):
            with suppress(DataError):  # as for "not spam", once spam is one of several classes
                if row >= 0:
                    code[row] = coding.number(name, "") if name else -1
                    applied.append(labels.index[row])
        if len(corrections):
            kept = place(self.data, self.history.home / CORRECTIONS)
            self._say(f"These labels have {count(len(applied), 'correction')} of yours, kept in {kept}.")
        if len(corrections) > len(applied):
            self._say(f"That file has {len(corrections) - len(applied):,} more, for other items or classes.")
        if applied and self.model:
            for note in self.history.about_wording():
                self._say(note)
            by = labels.get("labelled_by", pd.Series(self.model.name, labels.index))
            labels = labels.assign(
                model_label=labels.get("model_label", labels["label"]),
                labelled_by=by.mask(labels.index.isin(applied), YOU),
            )
        return keyed(coding.relabelled(labels, code) if applied else labels, self.history)

    def _say(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)

    def about_kept(self) -> str:
        """What was kept, and where."""
        return " ".join(self.notes)

    def download(self, name: str, table: pd.DataFrame) -> Link:
        """Write a table under `output_dir`, or else in `labels/`, named for the input and any prompt."""
        asked = ""
        if self.model:
            asked = self.model.name + self.model.prompt_id
            table = table.assign(
                model=self.model.name, question=self.model.question, prompt_id=self.model.prompt_id
            )
        if self.data.stamp:
            table = table.assign(source=self.data.stamp)
        path = download_path(self.data, name, asked)
        old = home(self.data) / path.name
        with locked(self.data):
            if old.exists() and _would_be_lost(table_in(old), table.reset_index(drop="item" in table)):
                self._say(f"Earlier labels are kept as {keep_copy(old).name}.")
            if old.exists() and "key" in table:
                collect([old], self.history)
            write_csv(table, path)
        return Link(path.as_posix())

    def save(self, **results: Any) -> Saved | Links | None:
        """`download` each result that is a table with rows."""
        tables = {name: one for name, one in results.items() if isinstance(one, pd.DataFrame) and len(one)}
        links = Links(self.download(name, table) for name, table in tables.items())
        if "output_dir" in self.data.given:
            return Saved(f"tables/{Path(link).name}" for link in links) or None
        return links or None
