"""The files of labels that a notebook gives out. None takes the place of work that is kept nowhere else."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from ..estimates.answer_coding import AnswerCoding, in_todays_words
from ..estimates.label_set import LabelSet
from ..estimates.sheet import how_to_take_over, same_texts
from ..markup import Link, Overview
from ..reading.checked import table_in
from ..reading.containers import is_data_file
from ..reading.writing import keep_copy
from ..tables import DataError, among, class_key, count, has, is_binary, places
from ..tables.corrections import YOU
from ..tables.joining import judged_items
from .corrections import CORRECTIONS, KEY, collect
from .data import Data
from .jobs import MARKS, job_name
from .saving import Saved, download_path, home, locked, place, write_table

DIGITS = 4
# Our own columns, which a labels file has under some settings and not under others.
OPTIONAL = r"class|.*probability|score|low|high|p_.*|text|source|model_label|labelled_by|test_question"


def _answers(table: pd.DataFrame) -> set[tuple[str, ...]]:
    """What a model answered, with what it was asked."""
    rows = table.query("label != ''")
    return set(zip(rows["item"], rows["label"].map(class_key), rows["model"], rows["prompt_id"], strict=True))


def _would_be_lost(old: pd.DataFrame, new: pd.DataFrame) -> bool:
    """Whether an `old` file holds more than corrections, and labels that can be worked out again."""
    if not old.columns.difference(new.columns).str.fullmatch(OPTIONAL).all():
        return True
    if "simulated data" in set(old.get("source", [])):
        return False
    if {"item", "label", "model", "prompt_id"}.issubset(old):
        return not _answers(old) <= _answers(table_in(new))
    return not MARKS.issubset(old)


class LabelFiles:
    """The labels as the user takes them away, with the corrections that they have made in earlier files.

    Parameters
    ----------
    data : Data
        From `load`.
    model : LanguageModel, optional
        Whose labels they are, if not a crowd's.
    """

    def __init__(self, data: Data, model: Any = None) -> None:
        self.data = data
        self.model = model
        self.notes: list[str] = []
        self.kept = home(data) / CORRECTIONS

    def for_export(self, labels: pd.DataFrame) -> pd.DataFrame:
        """`aggregate`'s table as the file has it: rounded, with the text and the classes' names."""
        data = self.data
        # An item keeps its place in the file even if its first row there was set aside.
        table = labels.round(DIGITS).take(places(labels.index, data.rows["item"]).argsort())
        if is_binary(table["label"]):
            table.insert(1, "class", table["label"].map(dict(enumerate(data.reading.meanings))))
        if has(data.judgments, "text"):
            table = table.join(judged_items(data.judgments).set_index("item")["text"])
        return table

    def corrected(self, labels: pd.DataFrame) -> pd.DataFrame:
        """The labels with each correction that the user has ever made in a file of this job's.

        Three more columns let a later run find the edits, whatever became of the ids.
        """
        if labels["label"].isna().all():
            return labels
        name = job_name(self.data)
        files = [path for path in home(self.data).glob("*_labels*") if is_data_file(path.name)]
        with locked(self.data):
            everyones = collect(files, self.kept)
        ours = everyones[everyones["job_name"] == name].drop_duplicates("key", keep="last")
        if len(ours):
            labels = self._with(ours.assign(item=ours["key"].str.removeprefix(KEY)), labels)
        elif len(everyones):
            self.notes.append(
                f"{CORRECTIONS} is kept, and not used. {how_to_take_over(everyones['job_name'].unique())}"
            )
        return labels.assign(job_name=name, as_saved=LabelSet(labels).named(), key=KEY + labels.index)

    def _with(self, corrections: pd.DataFrame, labels: pd.DataFrame) -> pd.DataFrame:
        """The labels with those of the `corrections` that are for today's items and classes."""
        job = LabelSet(labels)
        coding = AnswerCoding(job)
        usable = corrections[among(corrections["item"], job.ids) & same_texts(corrections, labels)]
        applied = {}
        for item, name in in_todays_words(usable.set_index("item")["label"], job, self.data.classes).items():
            with suppress(DataError):  # as for "not spam", once spam is one of several classes
                applied[item] = coding.number(name, "") if name else -1
        self.notes.append(
            f"These labels have {count(len(applied), 'correction')} of yours, kept in "
            f"{place(self.data, self.kept)}."
        )
        if len(corrections) > len(applied):
            self.notes.append(
                "The job's other corrections in that file are for other items, texts or classes."
            )
        if self.model:
            by = labels.get("labelled_by", pd.Series(self.model.name, labels.index))
            labels = labels.assign(
                model_label=labels.get("model_label", labels["label"]),
                labelled_by=by.mask(labels.index.isin(applied), YOU),
            )
        code = pd.Series(job.code, job.ids)
        code.update(applied)
        return coding.relabelled(labels, code.to_numpy())

    def about_kept(self) -> str:
        """What was kept, and where."""
        return " ".join(dict.fromkeys(self.notes))

    def download(self, name: str, table: pd.DataFrame) -> Link:
        """Write a table under `output_dir`, or else in `labels/`, named for the input and any prompt."""
        asked = ""
        if self.model:
            asked = self.model.name + self.model.prompt_id
            table = table.assign(
                model=self.model.name, question=self.model.question, prompt_id=self.model.prompt_id
            )
        path = download_path(self.data, name, asked)
        old = home(self.data) / path.name
        with locked(self.data):
            if old.exists():
                collect([old], self.kept)
                if _would_be_lost(table_in(old), table.reset_index(drop="item" in table)):
                    self.notes.append(f"Earlier labels are kept as {keep_copy(old).name}.")
            return write_table(table, path, self.data.stamp)

    def save(self, **results: Any) -> Saved | Overview | None:
        """`download` each result that is a table with rows."""
        tables = {name: one for name, one in results.items() if isinstance(one, pd.DataFrame) and len(one)}
        links = [self.download(name, table) for name, table in tables.items()]
        if self.data.settings.output_dir:
            return Saved(f"tables/{Path(link).name}" for link in links) or None
        return Overview(*links) if links else None
