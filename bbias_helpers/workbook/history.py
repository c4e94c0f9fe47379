"""The labels that earlier runs had, which tell whose checks and corrections a folder holds."""

import numpy as np
import pandas as pd
from filelock import FileLock

from ..labels.check_design import Design
from ..labels.label_set import LabelSet
from ..reading.writing import write_whole
from ..tables import DataError, as_names, renumber, totals
from .inputs import Inputs
from .saving import home

FOLDER = ".history"
VERSION = "v1"
# The share of the labels' Gini impurity that other labels of the same question explain, at the least.
# With two classes, it is a correlation of about 0.3.
RELATED = 0.1


def _paired(earlier: pd.DataFrame, labels: pd.DataFrame, column: str) -> np.ndarray:
    """An array of (2, items): a column of both tables as codes, for the items that have it in both."""
    both = earlier[["item", column]].merge(labels[column].reset_index(), on="item")
    both = both.apply(as_names).dropna()
    return pd.factorize(pd.concat([both[f"{column}_x"], both[f"{column}_y"]]))[0].reshape(2, -1)


def same_texts(earlier: pd.DataFrame, labels: pd.DataFrame) -> bool:
    """Whether most items of an `earlier` table have the text that `labels` give them, where both have one."""
    if "text" not in earlier or "text" not in labels:
        return True
    before, now = _paired(earlier, labels, "text")
    return (before == now).sum() >= (before != now).sum()


def same_job(earlier: pd.DataFrame, labels: pd.DataFrame) -> bool:
    """Whether an `earlier` table of `item` and `label` is about the same items and question as `labels`.

    Two jobs may both number their items from 1, so ids cannot tell. The texts must agree, and the earlier
    labels must predict these, under whatever names, by Goodman and Kruskal's tau.
    """
    before, now = _paired(earlier, labels, "label")
    if len(now) < min(earlier["label"].count(), labels["label"].count()) / 2:
        return False
    if (before != now).any():
        predicted = np.mean(totals(renumber(before, now)) / totals(before))
        by_chance = totals(now).mean() / len(now)
        if predicted - by_chance <= RELATED * (1 - by_chance):
            return False
    return same_texts(earlier, labels)


def locked(data: Inputs) -> FileLock:
    """Held by whichever notebook or widget is adding to the checks and corrections in a folder."""
    return FileLock(home(data) / FOLDER / "lock")


class History:
    """What a notebook's folder remembers of the job that has these `labels`.

    Attributes
    ----------
    job : LabelSet
        The labels now.
    records, others : dict
        The labels of this job and of other jobs in earlier runs, by their file's name.
    name : str
        That of one of the `records`.
    """

    def __init__(self, data: Inputs, labels: pd.DataFrame) -> None:
        self.job = LabelSet(labels)
        self.home = home(data)
        self.column = data.answer_column
        self.records: dict[str, LabelSet] = {}
        self.others: dict[str, LabelSet] = {}
        for path in sorted(self.home.glob(f"{FOLDER}/*.parquet")):
            if not path.name.startswith(f"{VERSION}-"):
                raise DataError(f"{path} was stored by a later release. Upgrade bbias.")
            record = pd.read_parquet(path)
            same_column = len({self.column, record["answer_column"][0]} - {""}) < 2
            side = self.records if same_column and same_job(record, labels) else self.others
            side[path.stem] = LabelSet(record)
        if self.job.names() not in [record.names() for record in self.records.values()]:
            self._remember()
        self.name = min(self.records)

    def _remember(self) -> None:
        record = self.job.table.assign(answer_column=self.column).reset_index().astype("str")
        name = f"{VERSION}-{pd.util.hash_pandas_object(record).sum():016x}"
        write_whole(self.home / FOLDER / f"{name}.parquet", record.to_parquet())
        self.records[name] = self.job

    def labels_of(self, draw: Design) -> LabelSet | None:
        """The labels from which a sheet was drawn. If they are today's, they are remembered from now on."""
        for record in [*self.records.values(), *self.others.values()]:
            if draw.same_strata(record):
                return record
        if not draw.same_strata(self.job):
            return None
        self._remember()
        return self.job
