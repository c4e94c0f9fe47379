"""The files of labels that a notebook gives out. None takes the place of work that is kept nowhere else.

The user corrects a label by editing such a file. The file's marks, the columns `job_name`, `key` and
`as_saved`, let a later run find those edits. It copies them to corrections.csv, and applies them to the job's
labels from then on.
"""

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
    """Return a model's answers in a table as a set of (item, label, model, prompt)."""
    rows = table.query("label != ''")
    return set(zip(rows["item"], rows["label"].map(class_key), rows["model"], rows["prompt_id"], strict=True))


def _would_be_lost(old: pd.DataFrame, new: pd.DataFrame) -> bool:
    """Say whether writing `new` over an `old` labels file would lose anything.

    Corrections are kept elsewhere, and a crowd's labels can be worked out again. A column of the user's, a
    model's paid answers and a file without our marks cannot.
    """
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

    Examples
    --------
    >>> from pathlib import Path
    >>> from bbias_helpers.workbook import LabelFiles, load, read_settings
    >>> _ = Path("job.csv").write_text("worker,item,label\\nw1,a,spam\\nw1,b,ham\\nw2,a,spam\\nw2,b,ham\\n")
    >>> data = load(read_settings("06", {"judgments_file": "job.csv"}))
    >>> import bbias_helpers as bb
    >>> files = LabelFiles(data)
    >>> labels = files.corrected(files.for_export(bb.aggregate(data.judgments)))
    >>> path = Path(files.download("labels", labels))

    Correct item b in the file. From then on the labels have that correction.

    >>> _ = path.write_text(path.read_text().replace("b,ham", "b,spam"))
    >>> files.corrected(files.for_export(bb.aggregate(data.judgments)))["label"].tolist()
    ['spam', 'spam']
    >>> files.about_kept()
    'These labels have 1 correction of yours, kept in labels/corrections.csv.'
    """

    def __init__(self, data: Data, model: Any = None) -> None:
        self.data = data
        self.model = model
        self.notes: list[str] = []
        self.kept = home(data) / CORRECTIONS

    def for_export(self, labels: pd.DataFrame) -> pd.DataFrame:
        """Put labels in the form that the labels file has.

        Parameters
        ----------
        labels : DataFrame
            From `aggregate`.

        Returns
        -------
        DataFrame
            The labels in the order of the user's file, rounded, with the `text` and the user's `class` names.
        """
        data = self.data
        # An item keeps its place in the file even if its first row there was set aside.
        table = labels.round(DIGITS).take(places(labels.index, data.rows["item"]).argsort())
        if is_binary(table["label"]):
            table.insert(1, "class", table["label"].map(dict(enumerate(data.reading.meanings))))
        if has(data.judgments, "text"):
            table = table.join(judged_items(data.judgments).set_index("item")["text"])
        return table

    def corrected(self, labels: pd.DataFrame) -> pd.DataFrame:
        """Apply each correction that the user has ever made in a labels file of this job.

        Parameters
        ----------
        labels : DataFrame
            The labels, by item.

        Returns
        -------
        DataFrame
            The corrected labels. The further columns `job_name`, `as_saved` and `key` let a later run find
            the user's edits, whatever became of the ids.
        """
        if labels["label"].isna().all():
            return labels
        name = job_name(self.data)
        files = [path for path in home(self.data).glob("*_labels*") if is_data_file(path.name)]
        with locked(self.data):
            everyones = collect(files, self.kept)
        ours = everyones[everyones["job_name"] == name].drop_duplicates("key", keep="last")
        if len(ours):
            labels = self._apply(ours.assign(item=ours["key"].str.removeprefix(KEY)), labels)
        elif len(everyones):
            self.notes.append(
                f"{CORRECTIONS} is kept, and not used. {how_to_take_over(everyones['job_name'].unique())}"
            )
        return labels.assign(job_name=name, as_saved=LabelSet(labels).named(), key=KEY + labels.index)

    def _apply(self, corrections: pd.DataFrame, labels: pd.DataFrame) -> pd.DataFrame:
        """Return the labels with those of the `corrections` that are for today's items and classes."""
        job = LabelSet(labels)
        coding = AnswerCoding(job)
        usable = corrections[among(corrections["item"], job.ids) & same_texts(corrections, labels)]
        # By item, the number of its corrected class, or -1 if the user has blanked its label.
        applied = {}
        for item, name in in_todays_words(usable.set_index("item")["label"], job, self.data.classes).items():
            with suppress(DataError):  # as for "not spam", once spam is one of several classes
                applied[item] = coding.number(name, "") if name else -1
        self.notes.append(
            f"These labels have {count(len(applied), 'correction')} of yours, kept in "
            f"{place(self.data, self.kept)}."
        )
        if len(corrections) > len(applied):
            self.notes.append("The job's other corrections there are for other items, texts or classes.")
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
        """Say which corrections were applied, and which earlier files were kept.

        Returns
        -------
        str
            Some sentences, or nothing if there is nothing to tell.
        """
        return " ".join(dict.fromkeys(self.notes))

    def download(self, name: str, table: pd.DataFrame) -> Link:
        """Write a table under `output_dir`, or else in `labels/`. The user's work in an earlier one is kept.

        Parameters
        ----------
        name : str
            Goes into the file's name.
        table : DataFrame
            Labels, or a model's judgments.

        Returns
        -------
        Link
            The file's path, which shows as a link.
        """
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
        """Write several tables as `download` does.

        Parameters
        ----------
        **results
            By the file's name. A result that is skipped or has no rows gets no file.

        Returns
        -------
        object or None
            It shows as links to the files. It is None if no file was written.
        """
        links = [
            self.download(name, table)
            for name, table in results.items()
            if isinstance(table, pd.DataFrame) and len(table)
        ]
        if self.data.settings.output_dir:
            return Saved(f"tables/{Path(link).name}" for link in links) or None
        return Overview(*links) if links else None
