"""Notebook 09's labels and comparisons, and its tables."""

from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from .. import tables
from ..campaign.labelling_page import LabellingPage
from ..labels import aggregate
from ..markup import Note, Skipped
from ..reading import judgments_in
from ..reading.checked import labels_in
from ..reading.items import rows_in
from ..tables import DataError, some
from .check_desk import CheckDesk
from .checking import Checking
from .inputs import Inputs
from .label_files import LabelFiles
from .labelling import final_labels, labels_file

MOST_CHOICES = 30  # that the widget offers


def _sides(data: Inputs) -> tuple[pd.DataFrame, pd.DataFrame] | None:
    """If `against` is a worker, such as one run of a model: the others' labels and its own, without gold."""
    if data.simulated or data.judgments is None:
        return None
    if not (theirs := data.judgments["worker"] == data.given.get("against")).any():
        return None
    if theirs.all():
        raise DataError("`against` is the only worker. Give `judgments_file` both runs, as a.csv,b.csv.")
    votes = data.judgments.drop(columns="gold", errors="ignore")
    scale = data.scale or "classes"
    ours, other = (aggregate(votes[rows], method="majority", scale=scale) for rows in (~theirs, theirs))
    return labels_file(ours, data), labels_file(other, data)


def labels_and_checks(data: Inputs) -> tuple[pd.DataFrame, Checking]:
    """Those of `labels_file`, or else notebook 06's. The example's checks are its simulated gold."""
    if data.labels_file:
        labels = data.labels_file.table
        checks = Checking(data, labels, "09")
        if "model_label" in labels and "label" not in data.roles:
            checks.notes.append(
                "Your own labels are among these. To measure the model's alone, set `answer` to model_label."
            )
        return labels, checks
    if sides := _sides(data):
        return sides[0], Checking(data, sides[0], "09")
    labels = LabelFiles(data).corrected(labels_file(final_labels(data).labels, data))
    checks = Checking(data, labels, "06")
    if data.simulated:
        checks.sample = checks.sample.assign(gold=checks.sample["item"].map(tables.gold_of(data.judgments)))
    return labels, checks


def groups(data: Inputs, labels: pd.DataFrame) -> pd.Series | None:
    """The column that `by` names, from the labels, from `items_file` or from the crowd labels' file."""
    if not (name := data.given.get("by")):
        return None
    sources = [labels]
    if "items_file" in data.given:
        cells, listed = rows_in(data.given["items_file"], data.given.get("item_columns"), True, data.encoding)
        sources.append(cells.set_axis(listed.table["item"]).groupby(level=0).first())
    if data.judged_items is not None:
        sources.append(data.judged_items.set_index("item"))
    in_file = data.reading.columns if data.reading else []
    names = {tables.word(column): column for column in chain(in_file, *sources[::-1])}
    column = names.get(tables.word(name))
    if not column:
        raise DataError(f"`by` is {name!r}, and there is no such column. Choose from {some(names, 60)}.")
    for source in sources:
        if column in source:
            return source[column]
    rows = judgments_in(data.given["judgments_file"], carry=[column], **data.options).table
    rows = rows.assign(file=data.name()).replace({column: {"": None}})
    values = tables.one_per_item(rows, column, "`by` needs a column that has one value for each item.")
    return values.reindex(labels.index)


def other_labels(data: Inputs, labels: pd.DataFrame) -> pd.DataFrame | None:
    """Those that `against` names: another column of `labels_file`, another file, or a worker's."""
    if not (name := data.given.get("against")):
        return None
    if sides := _sides(data):
        return sides[1]
    path = name
    roles = data.roles
    if data.labels_file and name in labels:
        path = data.given["labels_file"]
        roles["label"] = name
    elif not Path(name).exists():
        choices = labels.columns if data.judgments is None else data.judgments["worker"].unique()
        raise DataError(f"`against` is {name!r}. It must be a file, or one of {some(choices, 20)}.")
    positive = data.labels_file and data.options["positive"]
    return labels_in(path, roles, positive, data.options["missing"], data.encoding).table


def widget(checks: Checking) -> LabellingPage | Note:
    """The labelling widget over the sheet, if that is one that it can write."""
    classes = checks.job.names()
    if checks.job.numbers is not None:
        classes = sorted(checks.job.levels.tolist() or classes, key=float)
    if "design" not in checks.sample or len(classes) > MOST_CHOICES:
        return Note(
            f"The widget takes a sheet that we drew, and up to {MOST_CHOICES} answers. Use {checks.place}."
        )
    question = checks.data.given.get("question", "What is the right label?")
    return LabellingPage(CheckDesk(checks, question, classes))


def _in_percent(found: pd.DataFrame, checks: Checking) -> pd.DataFrame:
    """The table to show: shares in percent, classes in the user's words, and blanks as empty text."""
    table = found.fillna({"class": "", "group": ""}).replace({"class": {1: checks.job.names()[-1]}})
    table.loc[~table["quantity"].isin(["mean", "error", "error_gain"]), ["estimate", "low", "high"]] *= 100
    return table


def beside_the_count(found: pd.DataFrame | Skipped, checks: Checking, by: pd.Series | None) -> Any:
    """Each share or mean, with what `counted` labels alone would give. Shares are in percent."""
    if isinstance(found, Skipped):
        return found
    job = checks.job.own
    table = _in_percent(found, checks)
    shares = table.query("quantity == 'share'")
    if len(shares):
        values = pd.DataFrame({name: 100.0 * (job.code == c) for c, name in enumerate(job.names())}, job.ids)
    else:
        shares = table.query("quantity == 'mean'")
        values = pd.DataFrame({"": job.numbers}, job.ids)
    counted = pd.DataFrame({"": values.mean()})
    if by is not None:
        counted = counted.join(values.groupby(tables.as_names(by).fillna("(blank)")).mean().T)
    shares = shares.join(counted.stack().rename("counted"), on=["class", "group"]).fillna({"counted": 0})
    return shares[["quantity", "class", "group", "counted", "estimate", "low", "high", "checked"]]


def quality(found: pd.DataFrame | Skipped, checks: Checking) -> Any:
    """The rows that say how good the labels are."""
    if isinstance(found, Skipped):
        return found
    return _in_percent(found, checks).query("quantity not in ['share', 'mean']")
