"""The labels that earlier runs had, which tell whose checks and corrections a folder holds."""

from pathlib import Path

import pandas as pd
from filelock import FileLock

from ..labels.check_design import Design
from ..labels.label_set import LabelSet
from ..reading.labels import as_list
from ..reading.writing import write_whole
from ..tables import DataError, as_names, class_key, codes, cut_of, has, some, totals
from .inputs import Inputs
from .saving import home

VERSION = "v1"
# The share of the labels' Gini impurity that other labels of the same question explain, at the least.
# With two classes, it is a correlation of about 0.3.
RELATED = 0.1
MOST_TEXTS = 1000  # that are compared


def _paired(earlier: pd.DataFrame, labels: pd.DataFrame, column: str) -> pd.DataFrame:
    """A column of both tables side by side, for the items that have it in both."""
    now = labels[column].reindex(earlier["item"])
    return pd.DataFrame({"before": earlier[column].array, "now": now.array}).apply(as_names).dropna()


def same_texts(earlier: pd.DataFrame, labels: pd.DataFrame) -> bool:
    """Whether most items of an `earlier` table have the text that `labels` give them, where both have one.

    Only plain letters and digits are compared, since a spreadsheet may have garbled the rest.
    """
    if "text" not in earlier or "text" not in labels:
        return True
    texts = _paired(earlier, labels, "text").head(MOST_TEXTS).replace("[^A-Za-z0-9]", "", regex=True)
    return (texts["before"] == texts["now"]).sum() >= len(texts) / 2


def same_job(earlier: pd.DataFrame, labels: pd.DataFrame) -> bool:
    """Whether an `earlier` table of `item` and `label` is about the same items and question as `labels`.

    Two jobs may both number their items from 1, so ids cannot tell. The texts must agree, and the earlier
    labels must predict these, under whatever names, by Goodman and Kruskal's tau.
    """
    both = _paired(earlier, labels, "label")
    if len(both) < min(earlier["label"].count(), labels["label"].count()) / 2:
        return False
    if (both["before"] != both["now"]).any():
        predicted = (totals(codes(both, "before", "now")) / totals(codes(both, "before"))).mean()
        by_chance = (both["now"].value_counts(normalize=True) ** 2).sum()
        # Few items in many classes seem to predict, so twice what chance gives them is asked as well.
        margin = min(2 * (both["before"].nunique() - 1) / len(both), 0.5)
        if predicted - by_chance <= (RELATED + margin) * (1 - by_chance):
            return False
    return same_texts(earlier, labels)


def _same_question(columns: str, others: str) -> bool:
    """Whether two lists of answer columns overlap, or one is not known."""
    return not columns or not others or not set(as_list(columns)).isdisjoint(as_list(others))


def _stored(folder: Path) -> dict[str, pd.DataFrame]:
    """Each record by its name."""
    paths = sorted(folder.glob("*.parquet"))
    if not all(path.name.startswith(f"{VERSION}-") for path in paths):
        raise DataError(f"{folder} was written by a later release. Upgrade bbias.")
    return {path.stem: pd.read_parquet(path) for path in paths}


def _folder(data: Inputs) -> Path:
    """Beside a run's tables and not among them, or else in `labels/`."""
    return (home(data).parent if "output_dir" in data.given else home(data)) / "history"


def locked(data: Inputs) -> FileLock:
    """Held by whichever notebook or widget is adding to the checks and corrections in a folder."""
    return FileLock(_folder(data) / "lock")


class History:
    """What a notebook's folder remembers of the job that has these `labels`.

    Attributes
    ----------
    job : LabelSet
        The labels now.
    records, everything : dict
        The labels of this job, and of all jobs, in earlier runs, by their file's name.
    other_questions : list
        Those that were read from another column of answers.
    name : str
        That of one of the `records`.
    """

    def __init__(self, data: Inputs, labels: pd.DataFrame) -> None:
        self.data = data
        self.job = LabelSet(labels)
        self.home = home(data)
        self.classes = getattr(data.labels_file or data.reading, "classes", [])
        stored = _stored(_folder(data))
        columns = {name: record["answer_column"][0] for name, record in stored.items()}
        # A labels file of ours names a record, and so the question that it answers.
        named = str(labels["key"].iloc[0]).partition(":")[0] if "key" in labels else ""
        self.column = columns.get(named, data.answer_column)
        self.everything = {name: LabelSet(record) for name, record in stored.items()}
        self.records: dict[str, LabelSet] = {}
        self.other_questions: list[LabelSet] = []
        for name, record in self.everything.items():
            if not _same_question(columns[name], self.column):
                self.other_questions.append(record)
            elif same_job(stored[name], labels):
                self.records[name] = record
        self.question = labels["question"].iloc[0] if "question" in labels else data.given.get("question")
        if self.job.names() not in [record.names() for record in self.records.values()]:
            self._remember()
        self.name = min(self.records)

    def _remember(self) -> None:
        record = self.job.table.assign(answer_column=self.column, question=self.question)
        record = record.reset_index().astype("str")
        name = f"{VERSION}-{pd.util.hash_pandas_object(record).sum():016x}"
        write_whole(_folder(self.data) / f"{name}.parquet", record.to_parquet())
        self.records[name] = self.job

    def about_wording(self) -> list[str]:
        """A caution, if the job began under another question. Only the user knows if it means the same."""
        asked = {one.table["question"].iloc[0] for one in self.records.values() if has(one.table, "question")}
        earlier = sorted(asked - {self.question})
        if not earlier or not self.question:
            return []
        return [
            f"Some of your work may be for an earlier question, {some(earlier)}. It counts here on the "
            "assumption that the new question means the same. If not, use another `--out` or `output_dir`."
        ]

    def as_today(self, answers: pd.Series) -> pd.Series:
        """A person's answers in the words of today's labels, whatever `positive` was when they were given."""
        records = self.records.values()
        names = [name for record in records if not record.binary for name in record.classes]
        classes = set(map(class_key, [*names, *self.classes]))
        keys = answers.map(class_key, na_action="ignore")
        plain = keys.isin({"0", "1"}) & classes.isdisjoint({"0", "1"})
        meanings = {tuple(one.names()) for one in records if one.binary and one.names()[1] != "yes"}
        if plain.any() and len(meanings) > 1:
            meant = some(sorted(yes for _, yes in meanings))
            raise DataError(f"Yes has meant {meant}. For {some(answers[plain].unique())}, name the class.")
        for no, yes in meanings:
            answers = answers.mask(plain, keys.map({"0": no, "1": yes}))
        first, *others = self.job.names()
        if others and first == f"not {others[0]}" and not cut_of(others[0]):
            answers = answers.mask(keys.isin(classes - set(map(class_key, self.job.words()))), first)
        return answers

    def labels_of(self, draw: Design) -> LabelSet | None:
        """The labels from which a sheet was drawn. If they are today's, they are remembered from now on."""
        for record in [*self.records.values(), *self.everything.values()]:
            if draw.same_strata(record):
                return record
        if not draw.same_strata(self.job):
            return None
        self._remember()
        return self.job
