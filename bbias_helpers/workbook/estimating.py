"""Notebook 09's labels and comparisons, and its tables."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .. import tables
from ..campaign.labelling_page import LabellingPage
from ..labels import aggregate
from ..labels.estimates import Estimates
from ..markup import Note, Skipped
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
    """The column that `by` names, from the labels, from `items_file` or from the judgments."""
    if not (name := data.given.get("by")):
        return None
    sources = [labels]
    if "items_file" in data.given:
        cells, listed = rows_in(data.given["items_file"], data.given.get("item_columns"), True, data.encoding)
        sources.append(cells.set_axis(listed.table["item"]).groupby(level=0).first())
    if data.judged_items is not None:
        sources.append(data.judged_items.set_index("item"))
    for source in sources:
        if found := [column for column in source if tables.word(column) == tables.word(name)]:
            return source[found[0]]
    columns = dict.fromkeys(column for source in sources for column in source)
    raise DataError(f"`by` is {name!r}, and there is no such column. Choose from {some(columns, 30)}.")


def other_labels(data: Inputs, labels: pd.DataFrame) -> pd.DataFrame | None:
    """Those that `against` names: another column of `labels_file`, another file, or a worker's."""
    if not (name := data.given.get("against")):
        return None
    if sides := _sides(data):
        return sides[1]
    in_file = name in labels and "labels_file" in data.given
    if not in_file and not Path(name).exists():
        choices = labels.columns if data.judgments is None else data.judgments["worker"].unique()
        raise DataError(f"`against` is {name!r}. It must be a file, or one of {some(choices, 20)}.")
    path, roles = (data.given["labels_file"], data.roles | {"label": name}) if in_file else (name, data.roles)
    options = (data.given.get("positive") if data.labels_file else None), data.options["missing"]
    return labels_in(path, roles, *options, data.encoding).table


def widget(checks: Checking) -> LabellingPage | Note:
    """The labelling widget over the sheet, if that is one that it can write."""
    classes = checks.job.names()
    if checks.job.numbers is not None:
        levels = checks.labels.filter(regex="^p_").columns.str[2:].tolist() or classes
        classes = sorted(levels, key=float)
    if "design" not in checks.sample or len(classes) > MOST_CHOICES:
        return Note(
            f"The widget takes a sheet that we drew, and up to {MOST_CHOICES} answers. Use {checks.place}."
        )
    question = checks.data.given.get("question", "What is the right label?")
    return LabellingPage(CheckDesk(checks, question, classes))


def beside_the_count(found: Estimates | Skipped, checks: Checking, by: pd.Series | None) -> Any:
    """Each share or mean, with what `counted` labels alone would give. Shares are in percent."""
    if isinstance(found, Skipped):
        return found
    job, table = checks.job, in_percent(found, checks)
    quantity = "share" if (table["quantity"] == "share").any() else "mean"
    shares = {name: 100.0 * (job.code == c) for c, name in enumerate(job.names()) if quantity == "share"}
    values = pd.DataFrame(shares or {"": job.numbers})
    group = tables.as_names(by[job.ids]).fillna("(blank)").to_numpy() if by is not None else None
    counted = pd.concat(
        [values.groupby(key).mean() for key in (np.full(len(values), ""), group) if key is not None]
    )
    table = table[table["quantity"] == quantity].join(
        counted.stack().rename("counted"), on=["group", "class"]
    )
    return table[["quantity", "class", "group", "counted", "estimate", "low", "high", "checked"]].fillna(
        {"counted": 0}
    )


def in_percent(found: Estimates, checks: Checking) -> pd.DataFrame:
    """The table to show: shares in percent, classes in the user's words, and blanks as empty text."""
    table, numbers = found.table.copy(), ["estimate", "low", "high"]
    table.loc[~table["quantity"].isin(["mean", "error", "error_gain"]), numbers] *= 100
    if checks.job.binary:
        table["class"] = table["class"].replace({1: checks.job.names()[1]})
    return table.fillna({"class": "", "group": ""})


def quality(found: Estimates | Skipped, checks: Checking) -> Any:
    """The rows that say how good the labels are."""
    if isinstance(found, Skipped):
        return found
    return in_percent(found, checks).query("quantity not in ['share', 'mean']")
