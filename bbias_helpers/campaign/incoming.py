"""Results: check a file against what was sent, and decide which of all the answers count."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from ..reading import MISSING, sources
from ..reading.containers import Saved, read_bytes
from ..reading.labels import STEP, Coding
from ..reading.layouts import read_layout
from ..reading.slots import EMPTY_SLOT
from ..reading.table import Table, known_names, naming
from ..reading.values import each, refuse
from ..reading.writing import csv_text
from ..tables import DataError, among, as_text, count, some, word
from .settings import Settings

KEY = ["batch", "worker", "item"]
COLUMNS = [*KEY, "label", "status", "time", "edited"]
WIDGET_PAGES = "results/widget.csv"
FETCHED = "label-studio@"  # begins the stored name of an export that we fetched. A user's file loses its @.
_WITHDRAWN = ["rejected", "tainted"]


def raw_files(results: Any) -> list[tuple[str, bytes]]:
    """The name and bytes of each file. They are read once, so that what is kept is what was counted."""
    if isinstance(results, pd.DataFrame):
        return [("results.csv", csv_text(results).encode())]
    return sources.raw_files(results)


def stamps(times: pd.Series) -> pd.Series:
    """UTC times as text that sorts in order."""
    return times.astype("datetime64[us]").dt.strftime("%Y-%m-%d %H:%M:%S.%f").astype("str")


def _was_sent(rows: pd.DataFrame, sent: pd.DataFrame) -> pd.Series:
    """Whether each row's batch held its item."""
    found, expected = (pd.MultiIndex.from_frame(table[["batch", "item"]]) for table in (rows, sent))
    return pd.Series(found.isin(expected), rows.index)


def _as_sheet(pages: pd.DataFrame) -> pd.DataFrame:
    """Our file of one row a page, with one row a slot as our sheet has. Empty slots are left out."""
    slots = pd.concat(
        pages.assign(position=slot, item=pages[f"item_{slot}"], label=pages.get(f"label_{slot}", ""))
        for slot in pages.filter(regex=r"^item_\d+$").columns.str.removeprefix("item_")
    )
    return slots[(slots["item"] != "") | (slots["label"] != "")]


def _mend_sheet(table: Table, sent: pd.DataFrame) -> None:
    """Undo what filling in our sheet does: a name typed only once, and ids taken for numbers or dates."""
    cells = table.cells.copy()
    named, answered = (cells[column].str.strip() != "" for column in ("worker", "label"))
    if len(names := cells["worker"][named].str.strip().unique()) == 1:
        cells["worker"] = names[0]
        if (answered & ~named).any():
            table.notes.append(f"Every answer is taken to be by {names[0]!r}.")
    else:
        refuse(answered & ~named, cells["label"], "has a label and no worker. Put a name in `worker`.")
        cells["worker"] = cells["worker"].where(named, "(nobody)")
    slots = sent.assign(position=as_text(sent["position"]))[["batch", "position", "item"]]
    meant = cells[["batch", "position"]].merge(slots, how="left")["item"].set_axis(cells.index)
    mangled = meant.str.fullmatch(r"[-+\d.,:/eE ]+") & cells["item"].str.contains(r"\d")
    mangled &= ~_was_sent(cells, slots)
    if mangled.any():
        cells["item"] = cells["item"].mask(mangled, meant)
        table.notes.append(f"Restored the item id of {count(mangled.sum(), 'row')} from batch and position.")
    table.cells = cells


def _answers(
    table: Table, sent: pd.DataFrame, settings: Settings, given: dict[str, Any], positive: Any
) -> pd.DataFrame:
    ours = sent["campaign"].iloc[0]
    for column in table.matches("campaign"):
        cells = table.cells[column]
        problem = f"is from the campaign {{}}, and this is {ours!r}. Set `campaign_dir` to that one's folder."
        refuse(~cells.str.strip().isin([ours, ""]), cells, problem)
    if table.has("campaign", "batch", "worker", "item_1", "label_1"):
        table.cells = _as_sheet(table.cells)
    if table.has("Input.campaign", "Input.batch"):  # MTurk's results for our file of pages
        given = {"batch": "Input.batch"} | given
    is_sheet = {"campaign", "batch", "position", "item", "label", "worker"} <= set(table.cells)
    if is_sheet and "worker" not in given:
        _mend_sheet(table, sent)
    layout = read_layout(table, given)
    rows = layout.rows[layout.rows["item"] != EMPTY_SLOT]
    if "batch" not in rows:
        raise DataError("It does not say which batch each answer is from. Set `columns` to batch=NAME.")
    problem = "has the batch {}, which this campaign never sent. Check `campaign_dir` and the `batch` column."
    refuse(pd.Series(~among(rows["batch"], sent["batch"])), rows["batch"], problem)
    as_sent = dict(zip(sent["item"].str.strip(" \xa0"), sent["item"], strict=True))  # version 1 kept spaces
    rows["item"] = rows["item"].map(as_sent).fillna(rows["item"])
    problem = "has the item {} in a batch that did not hold it. Check that the file is from this campaign."
    refuse(~_was_sent(rows, sent), rows["item"], problem)
    written = rows["label"]
    if positive not in (None, "", []):
        written = Coding(written, positive, MISSING, layout.separator, "`positive`").labels(written)
    else:
        written = written.str.replace(f".*{STEP}", "", regex=True)
    label = settings.coding.coded(written)
    answered = (rows["status"] == "kept") & ~each(rows["label"], word).isin(["", *MISSING])
    problem = f"has the label {{}}. Write one of {some(settings.classes, 20)}, or leave it blank."
    refuse(answered & label.isna(), rows["label"], problem)
    rows = rows.assign(label=as_text(label), time=stamps(rows.get("time", pd.Series(pd.NaT, rows.index))))
    rows["status"] = rows["status"].mask((rows["status"] == "kept") & label.isna(), "blank")
    rows["edited"] = stamps(rows["edited"]) if "edited" in rows else rows["time"]
    answers = rows[rows["status"] == "kept"].drop_duplicates([*KEY, "edited", "label"])
    problem = "has a second, different answer by {} to one item. Remove one, or give workers different names."
    refuse(answers.duplicated([*KEY, "edited"]), answers["worker"], problem)
    return rows[COLUMNS]


def _fitting_answers(
    table: Table, sent: pd.DataFrame, settings: Settings, given: dict[str, Any], positive: Any
) -> pd.DataFrame:
    """Of several questions in an export, ours is the one whose answers are all among the classes."""
    try:
        return _answers(table, sent, settings, given, positive)
    except DataError as unclear:
        fitting = {}
        for question in [] if "label" in given else unclear.choices:
            with suppress(DataError):
                rows = _answers(
                    replace(table, notes=[]), sent, settings, given | {"label": question}, positive
                )
                if (rows["status"] == "kept").any():
                    fitting[question] = rows
        if len(fitting) != 1:
            raise
    question, rows = fitting.popitem()
    table.notes.append(f"The answers are in {question!r}.")
    return rows


def read_answers(
    name: str,
    data: bytes,
    sent: pd.DataFrame,
    settings: Settings,
    given: dict[str, Any],
    positive: Any = None,
    encoding: str | None = None,
) -> tuple[pd.DataFrame, list[str]]:
    """A file's rows under `COLUMNS`, and notes. One row that does not fit the campaign refuses the file."""
    parts, notes = [], []
    tables = read_bytes(name, data, Saved(encoding, sheet="*"))
    # Beside our sheet, a workbook may hold others, such as the workers' instructions.
    most = max(known_names(table.cells) for table in tables)
    for table in tables:
        if table.sheet and known_names(table.cells) < most:
            notes.append(f"{Path(name).name}: The sheet {table.sheet!r} is not read.")
            continue
        with naming(table.name):
            if not table.cells.empty:
                parts.append(_fitting_answers(table, sent, settings, given, positive))
        notes += [f"{Path(name).name}: {note}" for note in table.notes]
    if not any((part["status"] != "blank").any() for part in parts):
        raise DataError(f"{name}: It holds no answer yet. Fill in `label`, or export again later.")
    return pd.concat(parts).astype("str").sort_values(COLUMNS, ignore_index=True), notes


def name_key(name: str) -> str:
    return " ".join(name.casefold().split())


def one_spelling(answers: pd.DataFrame) -> pd.DataFrame:
    """A name typed into the widget is the known name that differs only by case or spaces, a file's first."""
    typed = answers["file"] == WIDGET_PAGES
    in_files, in_widget = answers["worker"][~typed].unique(), answers["worker"][typed].unique()
    known = {name_key(name): name for name in [*in_files, *in_widget][::-1]}
    spelling = {name: known[name_key(name)] for name in in_widget if name not in in_files}
    return answers.assign(worker=answers["worker"].replace(spelling))


def settle(answers: pd.DataFrame) -> pd.DataFrame:
    """Keep one answer by a worker to an item of a batch, and mark the others "repeated" or "replaced".

    The latest counts: by the time of its last edit where that is known, and otherwise by arrival, which is
    the order of the rows. A row that was seen before is no new arrival, so an export that holds it again
    undoes no correction. A rejection withdraws an answer. A blank or a skip does not.
    """
    said = answers[answers["status"].isin(["kept", *_WITHDRAWN])]
    again = said.duplicated([*KEY, "label", "status", "edited"])
    seen, said = said[again & (said["status"] == "kept")], said[~again]
    edited = said.groupby(KEY)["edited"]
    # A rejection with no time is of the answer before it, or if it came early, of the first to arrive.
    early = said["status"].isin(_WITHDRAWN) & edited.ffill().isna() & edited.bfill().notna()
    said = said.assign(turn=edited.ffill().mask(early, edited.bfill()), early=early)
    said = said.sort_values(["turn", "early"], kind="stable", na_position="first")
    said = pd.concat([seen, said])
    last = said.groupby(KEY)[["label", "status"]].transform("last")
    earlier = said.duplicated(KEY, keep="last") & (said["status"] == "kept")
    same = (said["label"] == last["label"]) & (last["status"] == "kept")
    answers = answers.copy()
    answers.loc[said.index[earlier & same], "status"] = "repeated"
    answers.loc[said.index[earlier & ~same], "status"] = "replaced"
    return answers


def tally(earlier: pd.DataFrame, arriving: pd.DataFrame) -> dict[str, int]:
    """What becomes of each arriving row: "new", "changed", "repeated", "replaced", or why it is set aside."""
    before = settle(earlier).query("status == 'kept'")[[*KEY, "label"]].rename(columns={"label": "before"})
    after = settle(pd.concat([earlier, arriving], ignore_index=True))
    after = after[len(earlier) :].merge(before, how="left")
    effect = pd.Series("changed", after.index).mask(after["label"] == after["before"], "repeated")
    effect = effect.mask(after["before"].isna(), "new").where(after["status"] == "kept", after["status"])
    return {str(name): int(rows) for name, rows in effect.value_counts().sort_index().items()}


def taken_before(rows: pd.DataFrame, earlier: pd.DataFrame) -> str:
    """What to tell someone who hands in the same `rows` again, perhaps to take a correction back."""
    said = "These answers were taken in before, and count once."
    standing = settle(earlier).query("status != 'repeated' and status != 'replaced'")
    both = rows[rows["status"] == "kept"].merge(standing, on=KEY, suffixes=("_here", ""))
    other = both[
        both["status"].isin(_WITHDRAWN) | (both["status"] == "kept") & (both["label"] != both["label_here"])
    ]
    if other.empty:
        return said
    folders = some(sorted({name.rpartition("/")[0] for name in other["file"]}))
    return (
        f"{said} For {count(len(other), 'answer')}, the correction in {some(other['file'].unique())} stands. "
        f"To undo it, move {folders} out of the campaign, and take in again any other file from there."
    )
