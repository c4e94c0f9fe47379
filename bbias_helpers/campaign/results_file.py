"""Reading one file of results, and checking it against the batches that were sent.

Two of the layouts are the campaign's own, which come back filled in. Our sheet (sheet.csv) has a row for each
slot, which is one position on one page. Our file of pages (pages.csv) has a row for each page, with the
columns `item_1`, `label_1`, `item_2` and so on. Any other layout is left to the general reader.
"""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from ..reading.containers import FileOptions, read_bytes
from ..reading.layouts import read_layout
from ..reading.slots import EMPTY_SLOT
from ..reading.table import Table, known_names, naming
from ..reading.values import refuse
from ..tables import MISSING, Coding, DataError, as_text, count, each, some, word
from ..tables.coding import STEP
from .results import COLUMNS, KEY, TIME_FORMAT, rows_for
from .settings import CampaignSettings


@dataclass
class ResultsReader:
    """Reads answers to the batches that were `sent`.

    `roles` says which column holds what, such as the `label`. `positive` and `encoding` are as in
    `read_judgments`.
    """

    sent: pd.DataFrame
    settings: CampaignSettings
    roles: dict[str, Any] = field(default_factory=dict)
    positive: Any = None
    encoding: str | None = None

    def read(self, name: str, content: bytes) -> tuple[pd.DataFrame, list[str]]:
        """Return a file's rows under `COLUMNS`, and notes. One row that does not fit refuses the file."""
        parts = []
        notes = []
        tables = read_bytes(name, content, FileOptions(self.encoding, sheet="*"))
        # Beside our sheet, a workbook may hold others, such as the workers' instructions. Ours is the one
        # that has the most of our column names.
        most = max(known_names(table.cells) for table in tables)
        for table in tables:
            if table.sheet and known_names(table.cells) < most:
                notes.append(f"The sheet {table.sheet!r} is not read.")
                continue
            if not table.cells.empty:
                with naming(table.name):
                    parts.append(self._rows(table))
            notes += table.notes
        if all(part["status"].eq("blank").all() for part in parts):
            raise DataError(f"{name}: It holds no answer yet. Fill in `label`, or export again later.")
        return pd.concat(parts).astype("str").sort_values(COLUMNS, ignore_index=True), notes

    def _rows(self, table: Table) -> pd.DataFrame:
        """Check one table of a file against the batches, and return its rows under `COLUMNS`."""
        roles = self.roles
        ours = self.sent["campaign"].iloc[0]
        for column in table.matches("campaign"):
            cells = table.cells[column]
            refuse(
                ~cells.str.strip().isin([ours, ""]),
                cells,
                f"is from the campaign {{}}, and this is {ours!r}. Set `campaign_dir` to that one's folder.",
            )
        if table.has("campaign", "batch", "worker", "item_1", "label_1"):
            table.cells = _as_sheet(table.cells)
        if table.has("Input.campaign", "Input.batch"):  # MTurk's results for our file of pages
            roles = {"batch": "Input.batch"} | roles
        is_sheet = {"campaign", "batch", "position", "item", "label", "worker"} <= set(table.cells)
        if is_sheet and "worker" not in roles:
            table.cells = table.cells.assign(
                worker=_workers_of_sheet(table), item=self._items_of_sheet(table)
            )

        rows = read_layout(table, roles)
        rows = rows[rows["item"] != EMPTY_SLOT]
        rows["item"] = self._items_as_sent(rows)
        label = self._labels(rows)
        rows["label"] = as_text(label)
        rows.loc[(rows["status"] == "kept") & label.isna(), "status"] = "blank"
        rows["time"] = rows.get("time", pd.NaT)
        rows["edited"] = rows.get("edited", rows["time"])
        for column in ("time", "edited"):
            rows[column] = rows[column].astype("datetime64[us]").dt.strftime(TIME_FORMAT)

        answers = rows.query("status == 'kept'").drop_duplicates([*KEY, "edited", "label"])
        refuse(
            answers.duplicated([*KEY, "edited"]),
            answers["worker"],
            "has a second, different answer by {} to one item. Remove one, or give workers different names.",
        )
        return rows[COLUMNS]

    def _items_of_sheet(self, table: Table) -> pd.Series:
        """Return our sheet's item ids, and restore those that a spreadsheet took for numbers or dates.

        For example, Excel saves the id 007 as 7. The row's batch and position tell which item was sent there.
        """
        cells = table.cells
        slots = self.sent[["batch", "position", "item"]].astype("str")
        meant = cells[["batch", "position"]].merge(slots, how="left")["item"].set_axis(cells.index)
        is_mangled = meant.str.fullmatch(r"[-+\d.,:/eE ]+") & cells["item"].str.contains(r"\d")
        is_mangled &= rows_for(cells, slots) == 0
        if is_mangled.any():
            table.notes.append(
                f"Restored the item id of {count(is_mangled.sum(), 'row')} from batch and position."
            )
        return cells["item"].mask(is_mangled, meant)

    def _items_as_sent(self, rows: pd.DataFrame) -> pd.Series:
        """Return the rows' item ids as they were sent. Refuse a batch or an item that never was."""
        if "batch" not in rows:
            raise DataError("It does not say which batch each answer is from. Set `columns` to batch=NAME.")
        refuse(
            ~rows["batch"].isin(self.sent["batch"]),
            rows["batch"],
            "has the batch {}, which this campaign never sent. Check `campaign_dir` and the `batch` column.",
        )
        ids = self.sent["item"]
        as_sent = dict(zip(ids.str.strip(" \xa0"), ids, strict=True))  # version 1 kept the spaces around ids
        items = rows["item"].map(as_sent).fillna(rows["item"])
        refuse(
            pd.Series(rows_for(rows.assign(item=items), self.sent) == 0),
            items,
            "has the item {} in a batch that did not hold it. Check that the file is from this campaign.",
        )
        return items

    def _labels(self, rows: pd.DataFrame) -> pd.Series:
        """Return the rows' answers as the campaign's labels. Refuse one that is no class and not blank."""
        written = rows["label"]
        if self.positive in (None, "", []):
            chosen = written.str.replace(f".*{STEP}", "", regex=True)  # the last step of a nested choice
        else:
            chosen = Coding(written, self.positive).labels(written)
        labels = self.settings.coding.coded(chosen)
        is_answered = (rows["status"] == "kept") & ~each(written, word).isin(["", *MISSING])
        refuse(
            is_answered & labels.isna(),
            written,
            f"has the label {{}}. Write one of {some(self.settings.classes, 20)}, or leave it blank.",
        )
        return labels


def _as_sheet(pages: pd.DataFrame) -> pd.DataFrame:
    """Turn our file of one row a page into one row a slot, as our sheet has. Empty slots are left out."""
    slots = pd.concat(
        pages.assign(position=slot, item=pages[f"item_{slot}"], label=pages.get(f"label_{slot}", ""))
        for slot in pages.filter(regex=r"^item_\d+$").columns.str.removeprefix("item_")
    )
    return slots[(slots["item"] != "") | (slots["label"] != "")]


def _workers_of_sheet(table: Table) -> pd.Series | str:
    """Return the worker of each row of our sheet. If it holds a single name, that stands for all rows."""
    workers = table.cells["worker"].str.strip()
    labels = table.cells["label"].str.strip()
    is_named = workers != ""
    names = workers[is_named].unique()
    if len(names) == 1:
        if not is_named.all():
            table.notes.append(f"Every answer is taken to be by {names[0]!r}.")
        return names[0]
    refuse((labels != "") & ~is_named, labels, "has a label and no worker. Put a name in `worker`.")
    return workers.where(is_named, "(nobody)")
